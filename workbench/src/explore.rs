//! `heddle explore`.

use std::collections::BTreeSet;
use std::path::Path;

use crate::data::{self, Json};
use heddle_calculus::{Ending, Sources};
use heddle_interpreter::{Exploration, Explorer, Reached};
use serde::Serialize;

use crate::failure::{Details, Failure, Status};
use crate::ledger::{self, Ledger};
use crate::load::Unit;
use crate::options::ExploreOptions;
use crate::output::{Output, counted};
use crate::progress::Bar;
use crate::run::ELEMENTS_SHOWN;
use crate::schedule::{self, Turn};

/// How many outcomes the text shows, and how many turns of a schedule.
const OUTCOMES_SHOWN: usize = 50;
const TURNS_SHOWN: usize = 12;

#[derive(Serialize)]
struct Entry<'a> {
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kind: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a Details>,
    schedule: serde_json::Value,
}

pub fn explore(options: &ExploreOptions, output: &mut Output) -> Result<(), Failure> {
    let start = &options.start;
    let unit = Unit::load(&start.file, &start.reading)?;
    let class = start.check(&unit)?.and_then(|checked| start.reading.verdict(&checked).1);
    output.field("determinism", class.map(|it| it.to_string()));
    let ledger = check_outputs(options, &unit)?;
    let state = start.state(&unit, u64::MAX)?;

    let bar = Bar::new("exploring");
    let (mut explorer, on_states) =
        (Explorer::default(), |states| bar.say(format!("exploring: {}", counted(states, "state"))));
    explorer.reduces = !options.no_reduction;
    explorer.max_states = options.max_states.unwrap_or(explorer.max_states);
    explorer.max_steps = start.caps.max_steps.unwrap_or(explorer.max_steps);
    explorer.on_states = Some(&on_states);
    let found = explorer.explore(&state);
    bar.close();

    let saved = options.schedules.iter().try_for_each(|folder| save_schedules(folder, &found, &ledger));
    report(&found, &unit, options.schedules.as_deref().filter(|_| saved.is_ok()), output);
    saved?;
    options.dot.iter().try_for_each(|path| crate::graph::save(path, &found, &unit))?;
    let failures = found.outcomes.iter().filter_map(|it| it.outcome.as_ref().err()).chain(&found.limit);
    let worst = failures.min_by_key(|it| {
        [Ending::Stuck, Ending::Trap].iter().position(|&ending| ending == it.code.ending()).unwrap_or(2)
    });
    worst.map_or(Ok(()), |failure| Err(unit.failure(failure)))
}

fn schedule_name(number: usize) -> String {
    format!("{number}.json")
}

/// The number of the outcome whose schedule has this name.
fn schedule_number(name: &str) -> Option<usize> {
    let number = name.strip_suffix(".json")?.parse().ok()?;
    (number > 0 && schedule_name(number) == name).then_some(number)
}

/// How many outcomes there are is not known yet, so no numbered file in the folder may be an input or the graph.
fn check_outputs(options: &ExploreOptions, unit: &Unit) -> Result<Ledger, Failure> {
    let mut ledger = options.start.ledger(unit)?;
    let Some(folder) = &options.schedules else {
        return options.dot.iter().try_for_each(|path| ledger.writes(path)).map(|()| ledger);
    };
    let graph = options.dot.as_deref().and_then(data::destination);
    let graph_name = graph.and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
    let names: BTreeSet<_> = ledger::names_in(folder).into_iter().chain(graph_name).collect();
    for name in names.iter().filter(|&name| schedule_number(name).is_some_and(|number| number > 1)) {
        ledger.reserves(&folder.join(name))?;
    }
    options.dot.iter().try_for_each(|path| ledger.reserves(path))?;
    ledger.writes_in(folder, &[schedule_name(1)])?;
    check_replaceable(folder, 1)?;
    if let Some(path) = &options.dot {
        data::probe(path).map_err(|cause| Failure::in_file("output", path, None, cause))?;
    }
    Ok(ledger)
}

/// The first `count` schedules may replace only schedules.
fn check_replaceable(folder: &Path, count: usize) -> Result<(), Failure> {
    let mut paths = (1..=count).map(|number| folder.join(schedule_name(number)));
    paths.find(|path| path.exists() && !schedule::is_saved(path)).map_or(Ok(()), |path| {
        let cause = "`explore` did not write this file, and needs its name; move it away, or choose another folder";
        Err(Failure::in_file("output", &path, None, cause))
    })
}

fn save_schedules(folder: &Path, found: &Exploration, ledger: &Ledger) -> Result<(), Failure> {
    let count = found.outcomes.len();
    check_replaceable(folder, count)?;
    for (number, reached) in (1..).zip(&found.outcomes) {
        schedule::save(&folder.join(schedule_name(number)), &turns(reached))?;
    }
    let is_beyond = |name: &str| schedule_number(name).is_some_and(|number| number > count);
    ledger.remove_stale(folder, |name| is_beyond(name) && schedule::is_saved(&folder.join(name)))
}

fn turns(reached: &Reached) -> Vec<Turn> {
    reached.schedule.iter().map(|&(actor, count)| Turn(actor, count)).collect()
}

/// As in `ok: [0, 1]` or `stuck (race)`.
pub fn headline(reached: &Reached) -> String {
    match &reached.outcome {
        Ok(value) => format!("ok: {value:.ELEMENTS_SHOWN$}"),
        Err(failure) => format!("{} ({})", format!("{:?}", failure.code.ending()).to_lowercase(), failure.code.kind()),
    }
}

/// The outcomes, for people.
pub fn listing(found: &Exploration, sources: &Sources, with_schedules: bool, output: &mut Output) {
    let (outcomes, states) = (counted(found.outcomes.len() as u64, "outcome"), counted(found.states() as u64, "state"));
    output.line(match &found.limit {
        None => format!("{outcomes}, from every schedule ({states})"),
        Some(limit) => format!("{outcomes} so far ({states}); there may be more, since {}", limit.message),
    });
    for (number, reached) in (1..=OUTCOMES_SHOWN).zip(&found.outcomes) {
        let failure = reached.outcome.as_ref().err();
        let place = failure.and_then(|it| it.span).map(|span| format!(" at line {}", sources.line(span)));
        let cause = failure.map(|it| format!("{}: {}", place.unwrap_or_default(), it.message));
        output.line(format!("{number:>3}. {}{}", headline(reached), cause.unwrap_or_default()));
        if with_schedules {
            output.line(format!("     by {}", abridged(&turns(reached))));
        }
    }
    if found.outcomes.len() > OUTCOMES_SHOWN {
        output.line(format!(
            "     and {} more, which `heddle explore --json` lists",
            found.outcomes.len() - OUTCOMES_SHOWN
        ));
    }
}

fn report(found: &Exploration, unit: &Unit, saved_in: Option<&Path>, output: &mut Output) {
    listing(found, &unit.sources, true, output);
    output.list("outcomes", |output| {
        for reached in found.outcomes.iter().take(if output.is_json { usize::MAX } else { 0 }) {
            let (result, failure) = (reached.outcome.as_ref().ok().map(Json), reached.outcome.as_ref().err());
            let (shown, kind) = (failure.map(|it| unit.failure(it)), failure.map(|it| it.code.kind()));
            let (status, error) = shown.as_ref().map_or((Status::Ok, None), |it| (it.status, Some(&*it.details)));
            output.element(Entry { status, result, kind, error, schedule: schedule::json(&turns(reached)) });
        }
    });
    match saved_in {
        _ if found.outcomes.is_empty() => {}
        Some(folder) => {
            output.line(format!("to replay the first: run with `--schedule @{}`", folder.join("1.json").display()))
        }
        None => output.line("`--schedules FOLDER` saves each schedule for `run` and `trace`"),
    }
    output.field("states", found.states());
    output.field("transitions", found.transitions().len());
    output.field("complete", found.is_complete());
}

fn abridged(turns: &[Turn]) -> String {
    let words = |turns: &[Turn]| turns.iter().map(Turn::to_string).collect::<Vec<_>>().join(" ");
    match turns.len().checked_sub(TURNS_SHOWN + 1) {
        None if turns.is_empty() => "any schedule".to_owned(),
        None => words(turns),
        Some(_) => {
            format!("{} ... {}", words(&turns[..TURNS_SHOWN / 2]), words(&turns[turns.len() - TURNS_SHOWN / 2..]))
        }
    }
}
