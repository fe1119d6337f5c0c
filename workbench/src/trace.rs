//! Runs a program on the interpreter, and hands over each step as it is taken.

use std::fmt;

use clap::Args;
use heddle_calculus::Value;
use heddle_compiler::RunError;
use heddle_interpreter::{Access, AccessKind, Observer, Printed, Schedule, State, Step};
use serde::{Serialize, Serializer};

use crate::data::Json;
use crate::failure::Place;
use crate::load::Unit;
use crate::reply::{Reply, printed_fields};
use crate::request::Running;
use crate::schedule::{self, Recorder};
use crate::text::ELEMENTS_SHOWN;

/// Far more than anyone reads, and few enough that a loop without end does not fill the disk.
const DEFAULT_STEPS: u64 = 1_000_000;

/// What [`trace`] takes.
#[derive(Clone, Default, Args)]
pub struct TraceRequest {
    /// The program, its arguments, its limits and its schedule.
    #[command(flatten)]
    pub running: Running,
    /// Print the whole configuration, as terms and stores, after each step.
    #[arg(long)]
    pub states: bool,
}

/// One step of a trace. It displays as a row under [`TraceStep::HEADER`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TraceStep {
    /// From 1.
    pub step: u64,
    /// Who took it.
    pub actor: String,
    /// By which rule.
    pub rule: &'static str,
    /// Where in the source.
    #[serde(flatten)]
    pub place: Place,
    /// The term that it reduced.
    pub redex: String,
    /// What it read or wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<String>,
    /// The configuration after it, if the request asked for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
}

impl TraceStep {
    /// The titles of the columns.
    pub const HEADER: &str = "  step  actor    rule            line  redex";
}

/// How a [`trace`] ended.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TraceResult {
    /// How many steps were taken.
    pub steps: u64,
    /// What the program printed, however it ended.
    #[serde(flatten, serialize_with = "printed_fields")]
    pub printed: Printed,
    /// The value of `main`, if the run came that far.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "value")]
    pub result: Option<Value>,
}

fn value<S: Serializer>(value: &Option<Value>, out: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(Json).serialize(out)
}

/// Runs a program as `heddle trace` does. Once it has started, `read` gets its steps, each taken when it is asked for.
/// The run ends where `read` stops, unless its schedule is being recorded.
pub fn trace(request: &TraceRequest, read: impl FnOnce(&mut dyn Iterator<Item = TraceStep>)) -> Reply<TraceResult> {
    Reply::gather(|found| {
        let running = &request.running;
        let unit = running.start.load()?;
        running.start.check(&unit)?;
        running.check_outputs(&unit, &[])?;
        let mut tracer = Tracer {
            request,
            unit: &unit,
            schedule: schedule::chosen(running)?,
            watcher: Watcher { recorder: Recorder::new(running), effect: None },
            state: running.start.state(&unit, DEFAULT_STEPS)?,
            misfit: None,
        };
        read(&mut tracer);
        if tracer.watcher.recorder.is_wanted() {
            tracer.by_ref().for_each(drop);
        }
        tracer.misfit.map_or(Ok(()), |error| Err(running.failure(&unit, error)))?;
        tracer.watcher.recorder.save()?;
        let ended =
            found.insert(TraceResult { steps: tracer.state.steps(), printed: tracer.state.printed(), result: None });
        ended.result = tracer.state.outcome().cloned().transpose().map_err(|error| unit.failure(&error))?;
        Ok(())
    })
}

struct Tracer<'a> {
    request: &'a TraceRequest,
    unit: &'a Unit,
    schedule: Box<dyn Schedule>,
    watcher: Watcher,
    state: State<'a>,
    /// That the schedule picked an actor which could not step.
    misfit: Option<RunError>,
}

impl Iterator for Tracer<'_> {
    type Item = TraceStep;

    fn next(&mut self) -> Option<TraceStep> {
        let state = &mut self.state;
        if state.outcome().is_some() || self.misfit.is_some() {
            return None;
        }
        let actor = self.schedule.pick(state);
        let step = state.steps() + 1;
        let redex = if state.is_enabled(actor) { state.describe(actor) } else { None };
        let taken = state.step(actor, &mut self.watcher);
        let Step { rule, span, .. } =
            taken.map_err(|cause| self.misfit = Some(RunError::Schedule { step, cause })).ok()?;
        Some(TraceStep {
            step,
            actor: actor.to_string(),
            rule: rule.name(),
            place: Place::of(span, &self.unit.sources),
            redex: redex.unwrap_or_default(),
            effect: self.watcher.effect.take(),
            state: if self.request.states { Some(state.to_string()) } else { None },
        })
    }
}

struct Watcher {
    recorder: Recorder,
    effect: Option<String>,
}

impl Observer for Watcher {
    fn access(&mut self, access: &Access<'_>) {
        let indices = access.buffer.shape.indices(access.offset - access.buffer.range().start);
        let cell = format!("{}{indices:?}{}", Value::Buffer(access.buffer), access.buffer.element.path_at(access.leaf));
        let verb = if access.kind == AccessKind::Read { "is" } else { "becomes" };
        let earlier = self.effect.take().map_or(String::new(), |earlier| earlier + ", ");
        self.effect = Some(format!("{earlier}{cell} {verb} {}", access.value));
    }

    fn step(&mut self, step: Step) {
        self.recorder.step(step);
    }
}

impl fmt::Display for TraceStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { step, actor, rule, place, redex, effect, state } = self;
        write!(f, "{step:>6}  {actor:<8} {rule:<15} {:>4}  {redex}", place.line.unwrap_or(0))?;
        effect.iter().try_for_each(|effect| write!(f, "  // {effect}"))?;
        state.iter().flat_map(|state| state.lines()).try_for_each(|line| write!(f, "\n        | {line}"))
    }
}

impl fmt::Display for TraceResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.printed.fmt(f)?;
        self.result.iter().try_for_each(|value| writeln!(f, "result: {value:.ELEMENTS_SHOWN$}"))
    }
}
