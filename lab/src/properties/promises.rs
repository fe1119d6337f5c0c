//! The promises about how runs end.

use heddle_calculus::{Determinism, Ending};
use heddle_interpreter::{Explorer, Outcome, Random, Sequential};

use super::{Verdict, Violation, describe};
use crate::Subject;
use crate::hasty::Hasty;

const MOST_STATES: u64 = 2000;

fn ending(outcome: &Outcome) -> Option<Ending> {
    outcome.as_ref().err().map(|failure| failure.code.ending())
}

/// A race is found whatever the order of its accesses, so a second schedule matters only if something ends the first early.
pub fn safety(subject: &Subject<'_>) -> Verdict {
    let is_one_enough = subject.outcome().is_ok()
        && subject.checked.as_ref().is_ok_and(|it| it.determinism == Determinism::Deterministic);
    let second = (!is_one_enough).then(|| subject.run(&mut Random::new(subject.seed), &mut ()));
    match [subject.outcome()].into_iter().chain(&second).find(|it| ending(it) == Some(Ending::Stuck)) {
        Some(Err(stuck)) => Verdict::Fails(Violation {
            message: format!("the run gets stuck: {}", stuck.message),
            call: "explore".to_owned(),
            status: Some("stuck"),
        }),
        _ => Verdict::Holds,
    }
}

pub fn determinism(subject: &Subject<'_>) -> Verdict {
    if !subject.checked.as_ref().is_ok_and(|it| it.determinism == Determinism::Deterministic) {
        return Verdict::Skipped;
    }
    let mut others = vec![subject.run_printing(&mut Sequential), subject.run_printing(&mut Random::new(subject.seed))];
    others.extend(subject.program.is_concurrent.then(|| subject.run_printing(&mut Hasty::new(subject.seed))));
    let in_lockstep = subject.in_lockstep();
    if in_lockstep.outcome.is_ok()
        && others.iter().any(|(outcome, printed)| outcome.is_ok() && *printed != in_lockstep.printed)
    {
        return Verdict::shown_by("run --on interp --schedule random", "two schedules print different lines");
    }
    let all = [subject.outcome()].into_iter().chain(others.iter().map(|(outcome, _)| outcome));
    let outcomes: Vec<_> = all.filter(|it| ending(it) != Some(Ending::Limit)).collect();
    let Some(first) = outcomes.iter().find(|it| it.is_ok()) else { return Verdict::Skipped };
    outcomes.iter().find(|it| *it != first).map_or(Verdict::Holds, |other| {
        Verdict::shown_by("explore", format!("one schedule {}, and another {}", describe(first), describe(other)))
    })
}

fn are_alike(one: &Outcome, other: &Outcome) -> bool {
    (ending(one), one.as_ref().ok()) == (ending(other), other.as_ref().ok())
}

/// Launches that meet beside the simulator have a schedule of their own, which must be one of the interpreter's.
pub fn agreement(subject: &Subject<'_>) -> Verdict {
    let Ok(checked) = &subject.checked else { return Verdict::Skipped };
    let compared = match subject.compared(checked) {
        Ok(compared) => compared,
        Err(error) => return Verdict::fails(format!("it cannot be run on both sides: {error}")),
    };
    let interpreted = &compared.interpreted.outcome;
    match compared.simulated.as_ref().filter(|&it| ![interpreted, it].map(ending).contains(&Some(Ending::Limit))) {
        None => Verdict::Skipped,
        Some(simulated) if are_alike(interpreted, simulated) => {
            let has_own_schedule = compared.has_met && checked.determinism != Determinism::Deterministic;
            if simulated.is_err() || compared.prints_alike || has_own_schedule {
                Verdict::Holds
            } else {
                Verdict::fails("the interpreter and the simulator print different lines")
            }
        }
        Some(simulated) if compared.has_met && checked.determinism != Determinism::Deterministic => {
            let mut explorer = Explorer::default();
            explorer.max_states = MOST_STATES;
            match explorer.explore(&subject.start()) {
                found if found.outcomes.iter().any(|reached| are_alike(&reached.outcome, simulated)) => Verdict::Holds,
                found if found.is_complete() => {
                    Verdict::fails(format!("the simulator {}, which no schedule does", describe(simulated)))
                }
                _ => Verdict::Skipped,
            }
        }
        Some(simulated) => Verdict::fails(format!(
            "the interpreter {}, but the simulator {}",
            describe(interpreted),
            describe(simulated)
        )),
    }
}
