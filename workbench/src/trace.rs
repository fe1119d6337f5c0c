//! `heddle trace`.

use crate::data::Json;
use heddle_calculus::Value;
use heddle_compiler::RunError;
use heddle_interpreter::{Access, AccessKind, Observer, Step};
use serde::Serialize;

use crate::failure::{Failure, Place};
use crate::load::Unit;
use crate::options::TraceOptions;
use crate::output::Output;
use crate::schedule::{self, Recorder};

/// Far more than anyone reads, and few enough that a loop without end does not fill the disk.
const DEFAULT_STEPS: u64 = 1_000_000;

#[derive(Serialize)]
struct Entry {
    step: u64,
    actor: String,
    rule: &'static str,
    #[serde(flatten)]
    place: Place,
    redex: String,
    /// What the step read or wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    effect: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<String>,
}

struct Watcher<'o> {
    recorder: Recorder<'o>,
    effect: Option<String>,
}

impl Observer for Watcher<'_> {
    fn access(&mut self, access: &Access<'_>) {
        let cell = format!("{}{:?}", Value::Buffer(access.buffer), access.buffer.shape.indices(access.offset));
        let verb = if access.kind == AccessKind::Read { "is" } else { "becomes" };
        self.effect = Some(format!("{cell} {verb} {}", access.value));
    }

    fn step(&mut self, step: Step) {
        self.recorder.step(step);
    }
}

pub fn trace(options: &TraceOptions, output: &mut Output) -> Result<(), Failure> {
    let running = &options.running;
    let unit = Unit::load(&running.start.file, &running.start.reading)?;
    running.start.check(&unit)?;
    running.check_outputs(&unit, None)?;
    let mut schedule = schedule::chosen(running)?;
    let mut watcher = Watcher { recorder: Recorder::new(running), effect: None };
    let mut state = running.start.state(&unit, DEFAULT_STEPS)?;
    output.line(format!("{:>6}  {:<8} {:<15} {:>4}  redex", "step", "actor", "rule", "line"));
    output.list("trace", |output| {
        // A recording must be whole even if nobody reads the rest of the trace.
        while state.outcome().is_none() && (!output.is_broken() || watcher.recorder.is_wanted()) {
            let (actor, step) = (schedule.pick(&state), state.steps() + 1);
            let redex = state.is_enabled(actor).then(|| state.describe(actor)).flatten().unwrap_or_default();
            let Step { rule, span, .. } = state
                .step(actor, &mut watcher)
                .map_err(|cause| running.failure(&unit, RunError::Schedule { step, cause }))?;
            let (place, effect) = (Place::of(span, &unit.sources), watcher.effect.take());
            let state = options.states.then(|| state.to_string());
            show(&Entry { step, actor: actor.to_string(), rule: rule.name(), place, redex, effect, state }, output);
        }
        Ok(())
    })?;
    watcher.recorder.save()?;
    output.field("steps", state.steps());
    match state.outcome() {
        Some(Ok(value)) => {
            output.line(format!("result: {value:.*}", crate::run::ELEMENTS_SHOWN));
            output.field("result", Json(value));
            Ok(())
        }
        Some(Err(failure)) => Err(unit.failure(failure)),
        None => Ok(()),
    }
}

fn show(entry: &Entry, output: &mut Output) {
    let Entry { step, actor, rule, redex, .. } = entry;
    let (line, effect) = (entry.place.line.unwrap_or(0), entry.effect.as_ref().map(|it| format!("  // {it}")));
    output.line(format_args!("{step:>6}  {actor:<8} {rule:<15} {line:>4}  {redex}{}", effect.unwrap_or_default()));
    entry.state.iter().flat_map(|state| state.lines()).for_each(|line| output.line(format_args!("        | {line}")));
    output.element(entry);
}
