//! Checks a program, runs it, and gives its result and its costs.

use std::fmt;
use std::path::PathBuf;

use clap::Args;
use heddle_calculus::{Determinism, Type, Value};
use heddle_compiler::{LowerOptions, Probe, Run};
use heddle_interpreter::{Printed, Transfers};
use serde::{Serialize, Serializer};

use crate::costs::Costs;
use crate::data::{self, Json};
use crate::failure::Failure;
use crate::nested::Nested;
use crate::prepared::Prepared;
use crate::progress::{OfLaunches, Progress};
use crate::reply::{Reply, as_text, displayed, printed_fields};
use crate::request::{Backend, Running, TimeModel};
use crate::schedule::{self, Recorder};
use crate::text::{ELEMENTS_SHOWN, grouped};
use crate::{time, timeline};

/// What [`run`] takes.
#[derive(Clone, Default, Args)]
pub struct RunRequest {
    /// The program, its arguments, its limits and its schedule.
    #[command(flatten)]
    pub running: Running,
    /// Where to run [default: both, but interp with --untyped, --without, --variant or a recorded schedule]
    #[arg(long, value_name = "WHERE")]
    pub on: Option<Backend>,
    /// How `on device` is turned into kernels.
    #[command(flatten)]
    pub lowering: LowerOptions,
    /// Save the result as .npy, .csv, .json or .png.
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Save when each task runs, in modelled time, as JSON that Perfetto opens.
    #[arg(long, value_name = "FILE")]
    pub timeline: Option<PathBuf>,
    /// The model of time.
    #[arg(long, value_name = "NAME", default_value = "timing")]
    pub model: TimeModel,
}

/// What [`run`] found.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct RunResult {
    /// The program's class. `None` if a premise was waived.
    #[serde(serialize_with = "as_text")]
    pub determinism: Option<Determinism>,
    /// The name of the GPU, if it was to run on one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<String>,
    /// What the program printed, however it ended.
    #[serde(flatten, serialize_with = "printed_fields")]
    pub printed: Printed,
    /// `None` unless the run gave a value.
    #[serde(flatten)]
    pub answer: Option<Answer>,
    /// What there is to say about `on device` blocks.
    #[serde(flatten)]
    pub nested: Nested,
    /// `None` unless the program ran.
    #[serde(flatten)]
    pub sides: Option<Sides>,
    /// `None` unless the simulator ran.
    #[serde(flatten)]
    pub costs: Option<Costs>,
    /// The file that now has the time line.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "displayed")]
    pub timeline: Option<PathBuf>,
}

/// The value of `main`. It serialises as the field `result`, unless it was saved.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// The value.
    pub value: Value,
    /// Its type.
    pub ty: Type,
    /// The file that now has it.
    pub saved_in: Option<PathBuf>,
    /// Where it ran, and any note on that.
    summary: String,
}

/// How the interpreter and the simulator fared.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Sides {
    /// As [`Run::agrees`] says.
    pub agree: Option<bool>,
    /// Whether some launches met another party, and so ran on the interpreter in place of the simulator or the GPU.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub kept_launches: bool,
    /// The interpreter's, if it ran.
    pub steps: Option<u64>,
    /// The bytes that were copied.
    #[serde(serialize_with = "transfers")]
    pub transfers: Transfers,
}

fn transfers<S: Serializer>(transfers: &Transfers, out: S) -> Result<S::Ok, S::Error> {
    out.collect_map([("to_device", transfers.to_device), ("to_host", transfers.to_host)])
}

/// Checks a program and runs it, as `heddle run` does.
pub fn run(request: &RunRequest, progress: &dyn Progress) -> Reply<RunResult> {
    Reply::gather(|found| {
        let prepared = Prepared::new(&request.running, request.on, request.lowering)?;
        let result = found.insert(RunResult::before(&prepared));
        let is_timed = prepared.compilable.is_some() && prepared.gpu.is_none() && request.model.chosen().is_some();
        if request.timeline.is_some() && !is_timed {
            let message = "`--timeline` needs the simulator and a model of time: use `--on sim` or `--on both`, and a \
                           `--model` other than `none`";
            return Err(Failure::bad_input("usage", message));
        }
        request.running.check_outputs(&prepared.unit, &[&request.out, &request.timeline])?;
        let locate = |path: &PathBuf| request.running.start.environment.locate(path);
        let out = request.out.as_ref().map(locate);
        let timeline = request.timeline.as_ref().map(locate);
        let ty = &prepared.unit.main()?.signature.result;
        let saving_failed = |error| Failure::of_data("output", error);
        out.iter().try_for_each(|path| data::check_writable(path, ty)).map_err(saving_failed)?;
        let mut saved_timeline = Ok(None);
        let inspect = |run: &Run<'_>, _: &[Value]| {
            if let Some((simulation, path)) = run.simulation.as_ref().zip(timeline) {
                let rows = simulation.timeline().map(|timeline| timeline::Rows::of(timeline, &prepared.unit));
                saved_timeline = timeline::save(rows, &path).map(|()| Some(path));
            }
            Ok(())
        };
        let watch = Watch { model: request.model, probe: None, keeps_timeline: request.timeline.is_some() };
        let ended = execute(&prepared, watch, progress, inspect, result);
        let ended = ended.and(saved_timeline.map(|path| result.timeline = path));
        let Some((answer, path)) = result.answer.as_mut().zip(out) else { return ended };
        let saved = data::write(&path, &answer.value, ty).map(|()| answer.saved_in = Some(path));
        ended.and(saved.map_err(saving_failed))
    })
}

impl RunResult {
    /// What is known before the run.
    pub(crate) fn before(prepared: &Prepared<'_>) -> Self {
        Self { determinism: prepared.class, gpu: prepared.gpu.as_ref().map(|gpu| gpu.name.clone()), ..Self::default() }
    }
}

/// What to find out about a run's launches and copies, besides their counters.
pub struct Watch<'a> {
    pub model: TimeModel,
    pub probe: Option<&'a dyn Probe>,
    pub keeps_timeline: bool,
}

/// Runs a program and fills in the `result`. `inspect` is shown the run that has ended, with its arguments.
pub fn execute(
    prepared: &Prepared<'_>,
    watch: Watch<'_>,
    progress: &dyn Progress,
    inspect: impl FnOnce(&Run<'_>, &[Value]) -> Result<(), Failure>,
    result: &mut RunResult,
) -> Result<(), Failure> {
    let Prepared { running, unit, .. } = prepared;
    let mut schedule = schedule::chosen(running)?;
    let mut recorder = Recorder::new(running);

    progress.stage("reading the arguments");
    let arguments = running.start.arguments(unit)?;
    let on_steps = |steps| progress.steps(steps);
    let of_launches = OfLaunches(progress);
    let mut runner = prepared.runner(&mut *schedule);
    runner.on_steps = Some(&on_steps);
    runner.simulation.progress = Some(&of_launches);
    runner.simulation.model = watch.model.chosen();
    runner.simulation.probe = watch.probe;
    runner.simulation.keeps_timeline = watch.keeps_timeline;
    if recorder.is_wanted() {
        runner.observer = Some(&mut recorder);
    }
    let mut run = prepared.run(runner, &arguments)?;
    inspect(&run, &arguments)?;
    progress.done();
    drop(arguments);

    let ty = unit.main()?.signature.result.clone();
    let answered = prepared.value(&run).map(|value| {
        result.answer = Some(Answer { value: value.clone(), ty, saved_in: None, summary: summary(&run, prepared) });
    });
    let steps = run.interpreted.as_ref().map(|ended| ended.steps);
    let last = run.simulated.as_ref().or(run.interpreted.as_ref());
    result.sides = last.map(|ended| Sides {
        agree: run.agrees(),
        kept_launches: ended.has_kept_launches,
        steps,
        transfers: ended.transfers,
    });
    result.printed = run.printed().clone();
    result.nested = prepared.nested(&run);
    result.costs = run.simulation.take().map(|simulation| Costs::of(simulation, unit));
    drop(run);
    if steps.is_some() {
        recorder.save()?;
    }
    answered
}

fn summary(run: &Run<'_>, prepared: &Prepared<'_>) -> String {
    let interpreter = run.interpreted.as_ref().map(|ended| format!("the interpreter ({} steps)", grouped(ended.steps)));
    let simulator = match &prepared.gpu {
        Some(gpu) if prepared.kept_launches(run).is_some() => format!("the interpreter beside the GPU ({})", gpu.name),
        Some(gpu) => format!("the GPU ({})", gpu.name),
        None => format!("the simulator ({})", time::names(prepared.unit.machines())),
    };
    let sides = match (interpreter, &run.simulated) {
        (Some(interpreter), Some(_)) if run.agrees().is_none() => format!("ran on {interpreter} and {simulator}"),
        (Some(interpreter), Some(_)) => format!("{interpreter} and {simulator} agree"),
        (Some(interpreter), None) => format!("ran on {interpreter}"),
        (None, _) => format!("ran on {simulator}"),
    };
    let note = |reason| format!("\nnote: {reason}, so `--schedule` needs `--on interp` to change the result");
    let kept = prepared.kept_launches(run).map(|note| format!("\n{note}")).unwrap_or_default();
    format!("{}; {sides}{kept}{}", prepared.verdict, prepared.idle_schedule().map(note).unwrap_or_default())
}

impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(Some(("result", Json(&self.value))).filter(|_| self.saved_in.is_none()))
    }
}

impl fmt::Display for RunResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.printed.fmt(f)?;
        let Some(Answer { value, saved_in, summary, .. }) = &self.answer else { return self.nested.fmt(f) };
        match saved_in {
            Some(path) => writeln!(f, "result: saved in {}", path.display())?,
            None => writeln!(f, "result: {value:.ELEMENTS_SHOWN$}")?,
        }
        write!(f, "{summary}\n{}", self.nested)?;
        self.costs.iter().try_for_each(|costs| costs.fmt(f))?;
        self.timeline.iter().try_for_each(|path| writeln!(f, "time line: saved in {}", path.display()))
    }
}
