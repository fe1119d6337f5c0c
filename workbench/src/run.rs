//! `heddle run`.

use crate::data::{self, Json};
use heddle_compiler::Run;
use serde_json::json;

use crate::failure::Failure;
use crate::load::Unit;
use crate::options::RunOptions;
use crate::output::{Output, grouped};
use crate::prepared::Prepared;
use crate::progress::Bar;
use crate::schedule::{self, Recorder};
use crate::{costs, inputs, workers};

/// How many elements of each array the text shows.
pub const ELEMENTS_SHOWN: usize = 32;

pub fn run(options: &RunOptions, output: &mut Output) -> Result<(), Failure> {
    let running = &options.running;
    let prepared = Prepared::new(running, options.on, options.lowering)?;
    let unit = &prepared.unit;
    output.field("determinism", prepared.class.map(|it| it.to_string()));
    prepared.gpu.iter().for_each(|gpu| output.field("gpu", &gpu.name));
    running.check_outputs(unit, options.out.as_deref())?;
    let result_type = &inputs::main(unit)?.signature.result;
    let saving_failed = |error| Failure::of_data("output", error);
    options.out.as_ref().map_or(Ok(()), |path| data::check_writable(path, result_type)).map_err(saving_failed)?;
    let (mut schedule, mut recorder) = (schedule::chosen(running)?, Recorder::new(running));

    let bar = Bar::new("reading the arguments");
    let (arguments, on_steps) = (running.start.arguments(unit)?, |steps| bar.steps(steps));
    let mut runner = prepared.runner(&mut *schedule);
    if prepared.class.is_some() && prepared.compilable.is_some() {
        runner.simulation.jobs = workers::start(options.jobs);
    }
    runner.on_steps = Some(&on_steps);
    runner.simulation.progress = Some(&bar);
    runner.simulation.model = options.model.chosen();
    if recorder.is_wanted() {
        runner.observer = Some(&mut recorder);
    }
    let run = prepared.run(runner, &arguments);
    bar.close();
    let run = run?;
    drop(arguments);

    let value = prepared.value(&run);
    let saved = match (&value, &options.out) {
        (Ok(value), Some(path)) => data::write(path, value, result_type).map_err(saving_failed),
        _ => Ok(()),
    };
    match (&value, options.out.as_ref().filter(|_| saved.is_ok())) {
        (Ok(_), Some(path)) => output.line(format!("result: saved in {}", path.display())),
        (Ok(value), None) => {
            output.line(format!("result: {value:.ELEMENTS_SHOWN$}"));
            output.field("result", Json(value));
        }
        (Err(_), _) => {}
    }
    if value.is_ok() {
        output.line(summary(&run, &prepared));
        if let Some(reason) = prepared.idle_schedule() {
            output.line(format!("note: {reason}, so `--schedule` needs `--on interp` to change the result"));
        }
    }
    prepared.tell_of_blocks(&run, output);
    report(&run, unit, value.is_ok(), output);
    let (ended, was_interpreted) = (value.map(drop), run.interpreted.is_some());
    drop(run);
    let recorded = if was_interpreted { recorder.save() } else { Ok(()) };
    recorded.and(ended).and(saved)
}

fn summary(run: &Run<'_>, Prepared { unit, verdict: class, gpu, .. }: &Prepared<'_>) -> String {
    let interpreter = run.interpreted.as_ref().map(|it| format!("the interpreter ({} steps)", grouped(it.steps)));
    let simulator =
        gpu.as_ref().map_or(format!("the simulator ({})", unit.machine), |it| format!("the GPU ({})", it.name));
    match (interpreter, &run.simulated) {
        (Some(interpreter), Some(_)) if run.agrees().is_none() => {
            format!("{class}; ran on {interpreter} and {simulator}")
        }
        (Some(interpreter), Some(_)) => format!("{class}; {interpreter} and {simulator} agree"),
        (Some(interpreter), None) => format!("{class}; ran on {interpreter}"),
        (None, _) => format!("{class}; ran on {simulator}"),
    }
}

fn report(run: &Run<'_>, unit: &Unit, is_ok: bool, output: &mut Output) {
    output.field("agree", run.agrees());
    output.field("steps", run.interpreted.as_ref().map(|it| it.steps));
    if let Some(ended) = run.simulated.as_ref().or(run.interpreted.as_ref()) {
        output
            .field("transfers", json!({ "to_device": ended.transfers.to_device, "to_host": ended.transfers.to_host }));
    }
    let Some(simulation) = &run.simulation else { return };
    costs::fields(simulation, unit, output);
    if is_ok && !output.is_json {
        costs::tables(simulation, unit, output);
    }
}
