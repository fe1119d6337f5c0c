//! `heddle report`: one self-contained page of a run. `docs/report.md` is its manual.
//!
//! A [`Sampler`] watches the run. With the counters that makes a [`Profile`], from which come the advice and
//! each picture. Every part has a limit on its size, and notes what it leaves out.

mod accesses;
mod advice;
mod code;
mod drawing;
mod history;
pub mod kernel;
mod layers;
mod markup;
mod options;
mod padding;
mod page;
mod profile;
mod reductions;
mod request;
mod sampler;
mod steps;
mod timeline;
mod tokens;

use std::num::NonZeroUsize;
use std::path::Path;

use crate::data;
use heddle_calculus::{CheckOptions, Ending, Sources, Value};
use heddle_compiler::Run;
use heddle_compiler::WarpId;
use heddle_interpreter::{Standard, State, Variant};
use serde_json::json;

pub use advice::{advise, fit_to_source};
pub use drawing::Drawing;
pub(crate) use markup::clipped;
pub use options::{EXAMPLE, KERNEL_EXAMPLE, ReportOptions};
pub use profile::Profile;
pub use sampler::Sampler;
pub use tokens::KEYWORDS;

use crate::bar::Bar;
use crate::failure::{Failure, Status};
use crate::output::{Output, counted};
use crate::prepared::Prepared;
use crate::progress::Progress;
use crate::request::Running;
use crate::schedule::{self, Recorder};
use crate::text::ELEMENTS_SHOWN;
use crate::{costs, workers};
use history::Follower;
use page::{Costs, Inference, MOST_ADVICE, Page};
use profile::Line;
use reductions::Reductions;
use timeline::{MOST_TIMELINES, Timeline};

const MOST_FACTS: usize = 24;
const FACT_WIDTH: usize = 120;
const RESULT_WIDTH: usize = 400;
const ERROR_WIDTH: usize = 4000;
/// The most rules of a typing derivation, and the most steps of a run whose schedules are explored.
const MOST_INFERENCES: usize = 1500;
const MOST_STEPS_TO_EXPLORE: u64 = 20_000;

pub fn report(options: &ReportOptions, output: &mut Output) -> Result<(), Failure> {
    let (running, path) =
        (&options.running.clone().request(workers::environment_with_workers(options.jobs)), &options.out);
    check_page(path)?;
    let prepared = Prepared::new(running, options.on, options.lowering.request())?;
    if options.warp.is_some() && prepared.compilable.is_none() {
        return Err(Failure::bad_input("usage", "`--warp` needs the simulator: use `--on sim` or `--on both`"));
    }
    let (unit, mut schedule, mut recorder) = (&prepared.unit, schedule::chosen(running)?, Recorder::new(running));
    running.check_outputs(unit, Some(path))?;

    let bar = Bar::new("reading the arguments");
    let (arguments, on_steps) = (running.start.arguments(unit)?, |steps| bar.steps(steps));
    let jobs = running.start.jobs(prepared.class);
    let of_launches = crate::progress::OfLaunches(&bar);
    let (sampler, mut runner) = (Sampler::new(&unit.machine), prepared.runner(&mut *schedule));
    runner.on_steps = Some(&on_steps);
    runner.simulation.jobs = jobs;
    runner.simulation.progress = Some(&of_launches);
    runner.simulation.probe = Some(&sampler);
    runner.simulation.model = options.model.chosen();
    if recorder.is_wanted() {
        runner.observer = Some(&mut recorder);
    }
    let mut run = prepared.run(runner, &arguments)?;

    bar.stage("drawing");
    let profile = run.simulation.as_ref().map(|it| Profile::new(it, &sampler, &unit.sources)).unwrap_or_default();
    let mut advice = advise(&profile, &unit.machine, &unit.sources);
    prepared.nested.iter().for_each(|(source, lowered)| fit_to_source(&mut advice, source, lowered));
    let subject = Subject { running, prepared: &prepared, arguments: &arguments, jobs, run: &run, profile: &profile };
    let page = subject.page(&advice, options.warp)?;
    bar.done();
    save(&page, path, &advice, &unit.sources, output, |output| {
        output.text(prepared.nested(&run));
        output.fields(prepared.nested(&run));
    })?;
    output.field("determinism", prepared.class.map(|it| it.to_string()));
    output.field("agree", run.agrees());
    output.field("steps", run.interpreted.as_ref().map(|it| it.steps));
    output.fields(run.simulation.take().map(|simulation| costs::Costs::of(simulation, unit)));
    let (ended, was_interpreted) = (prepared.value(&run).map(drop), run.interpreted.is_some());
    drop(run);
    if was_interpreted { recorder.save().and(ended) } else { ended }
}

fn check_page(path: &Path) -> Result<(), Failure> {
    if !path.extension().is_some_and(|it| it.eq_ignore_ascii_case("html") || it.eq_ignore_ascii_case("htm")) {
        return Err(Failure::in_file("output", path, None, "a report is saved as .html"));
    }
    Ok(())
}

/// Writes the page. The reply gets its advice, what `more` has to say, and its name.
fn save(
    page: &Page,
    path: &Path,
    advice: &[advice::Advice],
    sources: &Sources,
    output: &mut Output,
    more: impl FnOnce(&mut Output),
) -> Result<(), Failure> {
    let text = markup::render("page.html", page);
    data::write_atomically(path, |out| out.write_all(text.as_bytes()))
        .map_err(|cause| Failure::in_file("output", path, None, cause))?;
    advice.iter().take(MOST_ADVICE).for_each(|it| output.line(it.headline(sources)));
    more(output);
    output.line(format!("report: saved in {}", path.display()));
    output.field("page", path.display().to_string());
    output.list("advice", |output| {
        for advice::Advice { kind, line, finding, remedy, evidence, .. } in advice {
            let (file, line) = (sources.name(line.file), line.number);
            output.element(json!({
                "kind": kind, "file": file, "line": line, "finding": finding, "remedy": remedy, "evidence": evidence,
            }));
        }
    });
    Ok(())
}

fn status_name(failure: Option<&Failure>) -> String {
    json!(failure.map_or(Status::Ok, |it| it.status)).as_str().unwrap_or_default().to_owned()
}

fn error_text(failure: &Failure) -> String {
    clipped(&failure.to_string(), ERROR_WIDTH)
}

/// A run that has ended, with what it takes to run it again.
struct Subject<'a, 'r> {
    running: &'a Running,
    prepared: &'a Prepared<'a>,
    arguments: &'a [Value],
    jobs: NonZeroUsize,
    run: &'a Run<'r>,
    profile: &'a Profile,
}

impl Subject<'_, '_> {
    fn page(&self, advice: &[advice::Advice], warp: Option<WarpId>) -> Result<Page, Failure> {
        let (unit, value, mut omitted) = (&self.prepared.unit, self.prepared.value(self.run), Vec::new());
        let (machine, sources, failure) = (&unit.machine, &unit.sources, self.run.outcome().as_ref().err());
        let spans = failure.iter().flat_map(|it| it.span.into_iter().chain(it.labels.iter().map(|label| label.0)));
        let blamed: Vec<_> = spans.map(|span| Line::of(span, sources)).collect();
        let missing_costs = match &self.run.simulation {
            None => Some("All costs, since the simulator did not run. `--on sim` runs it alone."),
            Some(it) => it.failed_warp().map(|_| "The counters of the launch that failed, but not its pictures."),
        };
        omitted.extend(missing_costs.map(str::to_owned));
        Ok(Page {
            file: clipped(sources.name(Default::default()), FACT_WIDTH),
            status: status_name(value.as_ref().err()),
            facts: self.facts(&mut omitted),
            verdict: self.verdict(),
            result: value.as_ref().ok().map(|it| clipped(&format!("{it:.ELEMENTS_SHOWN$}"), RESULT_WIDTH)),
            error: value.as_ref().err().map(error_text),
            costs: Costs::new(self.profile, advice, machine, sources, &mut omitted),
            code: code::view(self.profile, sources, machine.warp, &blamed, &mut omitted),
            timelines: self.timelines(warp, &mut omitted)?,
            reductions: self.reductions(&mut omitted),
            derivations: self.derivations(&mut omitted),
            omitted,
        })
    }

    fn facts(&self, omitted: &mut Vec<String>) -> Vec<String> {
        let Running { start, schedule, seed, .. } = self.running;
        let experiments = [
            (start.variant.name() != Standard.name()).then(|| format!("--variant {}", start.variant.name())),
            (schedule != "lockstep").then(|| format!("--schedule {schedule}")),
            (schedule == "random").then(|| format!("--seed {seed}")),
        ];
        let bindings = start.arguments.iter().chain(&start.reading.settings);
        omitted.extend(bindings.clone().nth(MOST_FACTS).map(|_| "Some of the arguments and settings.".to_owned()));
        let bindings = bindings.take(MOST_FACTS).map(|(name, value)| format!("{name}={value}"));
        let facts = [start.reading.machine.clone()].into_iter().chain(bindings);
        facts.chain(experiments.into_iter().flatten()).map(|it| clipped(&it, FACT_WIDTH)).collect()
    }

    fn verdict(&self) -> String {
        let place = match (self.run.agrees(), &self.run.interpreted, &self.run.simulated) {
            (Some(true), ..) => "the interpreter and the simulator agree",
            (_, Some(_), Some(_)) => "ran on the interpreter and the simulator",
            (_, Some(_), None) => "ran on the interpreter",
            (_, None, _) => "ran on the simulator",
        };
        format!("{}; {place}", self.prepared.verdict)
    }

    /// Simulates the program again, to watch one warp.
    fn follow(&self, warp: WarpId, keeps_end: bool, why: &str) -> Option<Timeline> {
        let (unit, follower) = (&self.prepared.unit, Follower::new(warp, keeps_end));
        let mut runner = heddle_compiler::Runner::new(&unit.program);
        runner.limits = self.running.start.limits(runner.limits.steps);
        runner.simulation.jobs = self.jobs;
        runner.simulation.probe = Some(&follower);
        runner.simulate(self.prepared.compilable.as_ref()?, &unit.machine, self.arguments).ok()?;
        let (number, history) = follower.take()?;
        let kernel = self.profile.kernels.iter().find(|it| it.number == number)?;
        Some(timeline::view(kernel, &history, why, unit.machine.warp, &unit.sources))
    }

    fn timelines(&self, chosen: Option<WarpId>, omitted: &mut Vec<String>) -> Result<Vec<Timeline>, Failure> {
        let (unit, simulation, mut timelines) = (&self.prepared.unit, self.run.simulation.as_ref(), Vec::new());
        // To reach a limit again while watching would take far longer than the run did.
        let simulated = self.run.simulated.as_ref().and_then(|it| it.outcome.as_ref().err());
        let failed = simulated.filter(|it| it.code.ending() != Ending::Limit).and(simulation);
        let failed = failed.and_then(|it| it.failed_warp());
        timelines.extend(failed.and_then(|warp| self.follow(warp, true, "The warp that failed")));
        if let Some(warp) = chosen {
            timelines.push(self.follow(warp, false, "The chosen warp").ok_or_else(|| self.no_such_warp(warp))?);
        }
        let watched = self.profile.kernels.iter().filter_map(|it| Some((it, it.history.as_ref()?)));
        for (kernel, history) in watched.filter(|(_, it)| Some(it.warp) != failed && Some(it.warp) != chosen) {
            if timelines.len() == MOST_TIMELINES {
                omitted.push("The lanes over time of the least costly kernels. `--warp` draws any warp.".to_owned());
                break;
            }
            timelines.push(timeline::view(kernel, history, history.why_watched(), unit.machine.warp, &unit.sources));
        }
        Ok(timelines)
    }

    fn no_such_warp(&self, WarpId { launch, block, warp }: WarpId) -> Failure {
        let unit = &self.prepared.unit;
        let launches = self.run.simulation.as_ref().map_or(&[][..], |it| it.launches());
        let cause = match launches.get(launch) {
            Some(it) => {
                let warps = unit.program.kernels[it.kernel].block_size().div_ceil(unit.machine.warp.into());
                let blocks = it.blocks.iter().fold(1u64, |all, &n| all.saturating_mul(n.into()));
                format!("that launch has {} of {}", counted(blocks, "block"), counted(warps, "warp"))
            }
            None => format!("the simulator finished {}", page::launches(launches.len() as u64)),
        };
        let message = format!("--warp {launch}:b{block}.w{warp}: no such warp ran; {cause}, counted from 0");
        Failure::bad_input("usage", message)
    }

    fn reductions(&self, omitted: &mut Vec<String>) -> Option<Reductions> {
        let (start, unit) = (&self.running.start, &self.prepared.unit);
        let steps = self.run.interpreted.iter().chain(&self.run.simulated).map(|it| it.steps).max().unwrap_or(0);
        let is_small = steps.max(self.profile.totals().thread_instructions) <= MOST_STEPS_TO_EXPLORE;
        let state = is_small.then(|| State::new(&unit.program, self.arguments, start.limits(u64::MAX)).ok()).flatten();
        let graph = state.and_then(|it| reductions::view(&it.under(start.variant), &unit.sources, omitted));
        if graph.is_none() {
            omitted.push(format!(
                "The reduction graph, which is drawn for a short run with at most {} states. `heddle explore --dot` \
                 saves a larger one.",
                reductions::MOST_STATES
            ));
        }
        graph
    }

    fn derivations(&self, omitted: &mut Vec<String>) -> Vec<Vec<Inference>> {
        let start = &self.running.start;
        let is_small = !start.untyped && self.prepared.rules <= MOST_INFERENCES;
        let options = CheckOptions::without(&start.reading.without).deriving(true);
        let derived = is_small.then(|| self.prepared.source().check(&options).ok()).flatten();
        let trees: Vec<_> = derived.iter().flat_map(|it| &it.derivations).map(page::inferences).collect();
        if !trees.is_empty() && trees.iter().map(Vec::len).sum::<usize>() <= MOST_INFERENCES {
            return trees;
        }
        omitted.push(if start.untyped {
            "The typing derivation, since the program was not checked.".to_owned()
        } else {
            format!(
                "The typing derivation, which has over {MOST_INFERENCES} rules. `heddle check --derivation` prints it."
            )
        });
        Vec::new()
    }
}
