//! A program that is read, checked, lowered and ready to run, as a run and a report both need it.

use std::path::Path;

use heddle_calculus::{Checked, Determinism, Program, Value};
use heddle_compiler::{Fidelity, LowerOptions, Lowered, Run, RunError, Runner};
use heddle_interpreter::{Limits, Outcome, Schedule, Standard, Variant};

use crate::failure::{Failure, Status};
use crate::gpu::{self, Gpu};
use crate::load::Unit;
use crate::nested::{self, Nested, Survey};
use crate::request::{Backend, Running};
use crate::text::ELEMENTS_SHOWN;
use crate::values::droppable;

pub const KEPT_FROM_SIMULATOR: &str =
    "note: launches that met another party ran on the interpreter's threads; their costs are those of running alone";
const KEPT_FROM_GPU: &str =
    "note: launches that met another party ran on the interpreter's threads, and not on the GPU";

pub struct Prepared<'o> {
    pub running: &'o Running,
    backend: Backend,
    /// If the program was lowered, this has the lowered one.
    pub unit: Unit,
    /// The source, and what it was lowered to.
    pub nested: Option<(Program, Lowered)>,
    /// What the checker said, as in `well-typed, deterministic`.
    pub verdict: String,
    /// `None` if a premise was waived, and the program may race.
    pub class: Option<Determinism>,
    /// How many rules the checker applied.
    pub rules: usize,
    /// There unless it runs on the interpreter alone.
    pub compilable: Option<Checked>,
    pub gpu: Option<Gpu>,
}

impl<'o> Prepared<'o> {
    pub fn new(running: &'o Running, on: Option<Backend>, lowering: LowerOptions) -> Result<Self, Failure> {
        let usage = |message| Err(Failure::bad_input("usage", message));
        let start = &running.start;
        let without = &start.reading.without;
        let is_variant = start.variant.name() != Standard.name();
        let is_experiment = start.untyped || is_variant || !without.is_empty() || running.schedule.starts_with('@');
        let backend = on.unwrap_or(if is_experiment { Backend::Interp } else { Backend::Both });
        if backend == Backend::Sim && running.record.is_some() {
            return usage("`--record` saves the interpreter's schedule, and `--on sim` has none");
        }
        if backend != Backend::Interp && is_variant {
            return usage("the simulator has only the standard semantics: use `--on interp`");
        }
        let mut unit = start.load()?;
        let checked = start.check(&unit)?;
        let unchecked = || ("not type-checked".to_owned(), None);
        let (mut verdict, class) = checked.as_ref().map_or_else(unchecked, |checked| start.reading.verdict(checked));
        let rules = checked.as_ref().map_or(0, |checked| checked.rules.len());
        let (compilable, lowered) = match (backend, class) {
            (Backend::Interp, _) => (None, None),
            (_, Some(_)) => (checked, unit.lower(lowering)?),
            // The compiler needs types, so `--untyped` can waive no more for the simulator than `--without` can.
            _ => (Some(unit.compilable(&if start.untyped { droppable() } else { without.clone() })?), None),
        };
        if compilable.is_some() && class.is_none() && Lowered::is_needed(&unit.program) {
            verdict += ", so `on device` runs on the host";
        }
        let compilable = lowered.as_ref().map(|lowered| lowered.checked.clone()).or(compilable);
        let nested = lowered.map(|lowered| (std::mem::replace(&mut unit.program, lowered.program.clone()), lowered));
        let gpu = if backend == Backend::Gpu { Some(gpu::open()?) } else { None };
        Ok(Self { running, gpu, backend, unit, nested, verdict, class, rules, compilable })
    }

    /// The program as it was written.
    pub fn source(&self) -> &Program {
        self.nested.as_ref().map_or(&self.unit.program, |(source, _)| source)
    }

    /// A runner with the limits, the semantics and the workers that the request asks for.
    pub fn runner<'a>(&'a self, schedule: &'a mut dyn Schedule) -> Runner<'a> {
        let mut runner = match &self.nested {
            Some((source, lowered)) => Runner::lowered(source, lowered),
            None => Runner::new(&self.unit.program),
        };
        let start = &self.running.start;
        runner.limits = start.limits(Limits::default().steps);
        runner.machine = Some(&self.unit.machine);
        runner.devices = &self.unit.devices;
        runner.variant = start.variant;
        runner.simulation.jobs = start.jobs(self.class);
        runner.schedule = Some(schedule);
        runner
    }

    pub fn run<'a>(&self, runner: Runner<'a>, arguments: &[Value]) -> Result<Run<'a>, Failure> {
        let run = match &self.compilable {
            None => runner.interpret(arguments),
            Some(checked) if let Some(gpu) = &self.gpu => gpu::compare(gpu, runner, (&self.unit, checked), arguments)?,
            Some(checked) if self.backend == Backend::Sim => runner.simulate(checked, &self.unit.machine, arguments),
            Some(checked) => runner.compare(checked, &self.unit.machine, arguments),
        };
        let is_replay = self.is_replay();
        run.map_err(|error| match error {
            RunError::Schedule { .. } if is_replay || self.nested.is_some() => {
                let reason =
                    if is_replay { "follows the simulator's order of updates" } else { "runs the lowered program" };
                let cause = format!("{error}; beside the simulator the interpreter {reason}, so use `--on interp`");
                Failure::in_file("schedule", Path::new(self.running.schedule.trim_start_matches('@')), None, cause)
            }
            error => self.running.failure(&self.unit, error),
        })
    }

    /// Why `--schedule` cannot change the result, if it was given and cannot.
    pub fn idle_schedule(&self) -> Option<&'static str> {
        match self.backend {
            _ if self.running.schedule == "lockstep" => None,
            Backend::Sim => Some("the simulator has its own order"),
            Backend::Both if self.is_replay() => Some("the interpreter followed the simulator's order of updates"),
            _ => None,
        }
    }

    /// What to say if the simulator or the GPU did not run every launch.
    pub fn kept_launches(&self, run: &Run<'_>) -> Option<&'static str> {
        let note = if self.gpu.is_some() { KEPT_FROM_GPU } else { KEPT_FROM_SIMULATOR };
        run.simulated.as_ref().is_some_and(|ended| ended.has_kept_launches).then_some(note)
    }

    fn is_replay(&self) -> bool {
        self.backend == Backend::Both && self.class != Some(Determinism::Deterministic)
    }

    /// What there is to say about the run's `on device` blocks.
    pub fn nested(&self, run: &Run<'_>) -> Nested {
        let sources = &self.unit.sources;
        let simulated = self.nested.as_ref().zip(run.simulation.as_ref());
        let choices = simulated.map(|((_, lowered), simulation)| nested::choices(lowered, simulation, sources));
        Nested { survey: Survey::of(run, sources), choices }
    }

    /// The run's result, unless it failed or its sides differ.
    pub fn value<'r>(&self, run: &'r Run<'_>) -> Result<&'r Value, Failure> {
        let said = |outcome: &Outcome| match outcome {
            Ok(value) => format!("gives {value:.ELEMENTS_SHOWN$}"),
            Err(trap) => format!("traps with {trap}"),
        };
        let (Some(false), Some(interpreted), Some(simulated)) = (run.agrees(), &run.interpreted, &run.simulated) else {
            return run.outcome().as_ref().map_err(|failure| self.unit.failure(failure));
        };
        let interpreter = said(&interpreted.outcome);
        let simulator = said(&simulated.outcome);
        let message = match run.source.as_ref().filter(|_| run.fidelity() == Some(Fidelity::Differs)) {
            Some(source) if source.outcome == interpreted.outcome => {
                "the source and the lowered program print different lines; this is a fault in Heddle".to_owned()
            }
            Some(source) => format!(
                "the source {}, but the lowered program {interpreter}; this is a fault in Heddle",
                said(&source.outcome)
            ),
            None if interpreted.outcome.is_ok() && interpreted.outcome == simulated.outcome => {
                "the interpreter and the simulator print different lines; this is a fault in Heddle".to_owned()
            }
            None if self.gpu.is_some() && simulated.has_kept_launches => {
                format!("the interpreter {interpreter}, but the run with some launches on the GPU {simulator}")
            }
            None if self.gpu.is_some() => format!("the interpreter {interpreter}, but the GPU {simulator}"),
            None => format!("the interpreter {interpreter}, but the simulator {simulator}; this is a fault in Heddle"),
        };
        Err(Failure::new(Status::Disagree, "disagree", message))
    }
}
