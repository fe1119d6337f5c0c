//! The steps that lead to an outcome. The reduction graph names only those that are a choice.

use heddle_calculus::Sources;
use heddle_interpreter::{Lockstep, Reached, Schedule, State};
use serde::Serialize;

use super::profile::Line;
use crate::explore::headline;
use crate::text::{clipped, counted};

pub const MOST_PATHS: usize = 6;
const MOST_STEPS: usize = 200;
const REDEX_WIDTH: usize = 80;

#[derive(Serialize)]
struct StepRow {
    actor: String,
    rule: &'static str,
    place: String,
    line: String,
    redex: String,
}

#[derive(Serialize)]
pub struct Path {
    title: String,
    outcome: String,
    steps: Vec<StepRow>,
}

pub fn view(start: &State<'_>, reached: &Reached, sources: &Sources) -> Path {
    let mut chosen = reached.schedule.iter().flat_map(|&(actor, count)| std::iter::repeat_n(actor, count));
    let mut state = start.clone();
    let mut rest = Lockstep::default();
    let mut steps = Vec::new();
    while state.outcome().is_none() && steps.len() < MOST_STEPS {
        // A schedule stops where no choice matters any more.
        let actor = chosen.next().unwrap_or_else(|| rest.pick(&state));
        let redex = clipped(&state.describe(actor).unwrap_or_default(), REDEX_WIDTH);
        let Ok(step) = state.step(actor, &mut ()) else { break };
        let line = Line::of(step.span, sources);
        let actor = actor.to_string();
        steps.push(StepRow { actor, rule: step.rule.name(), place: line.name(sources), line: line.key(), redex });
    }
    let part = if state.outcome().is_none() { "The first " } else { "" };
    let title = format!("{part}{} to", counted(steps.len() as u64, "step"));
    Path { title, outcome: clipped(&headline(reached), REDEX_WIDTH), steps }
}
