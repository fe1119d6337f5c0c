//! Programs for a machine with warps of four lanes, and runs of them.

use heddle_calculus::{CheckOptions, Checked, Code, Program, Sources};
use heddle_compiler::{Simulation, SimulationOptions, settings};
use heddle_gpu_sim::Machine;
use heddle_interpreter::{Limits, Outcome, State};

pub fn machine() -> Machine {
    let mut machine = Machine::default();
    machine.warp = 4;
    machine
}

pub fn checked(text: &str, without: &[Code]) -> (Program, Checked) {
    let settings = settings(&machine());
    let program = Program::from_text(&mut Sources::default(), text, &settings).unwrap();
    let checked = program.check(&CheckOptions::without(without)).unwrap();
    (program, checked)
}

/// With few instructions, a run that should end and does not fails its test quickly.
pub fn options<'a>() -> SimulationOptions<'a> {
    let mut options = SimulationOptions::default();
    options.max_instructions = 1000;
    options
}

pub fn simulate<'a>(text: &str, without: &[Code], options: SimulationOptions<'a>) -> (Outcome, Simulation<'a>) {
    simulate_within(Limits::default(), text, without, options)
}

pub fn simulate_within<'a>(
    limits: Limits,
    text: &str,
    without: &[Code],
    options: SimulationOptions<'a>,
) -> (Outcome, Simulation<'a>) {
    let (program, checked) = checked(text, without);
    let mut simulation = Simulation::new(&program, &checked, &machine(), options).unwrap();
    let mut state = State::new(&program, &[], limits).unwrap();
    state.run_on(&mut simulation, 1000);
    (state.outcome().unwrap().clone(), simulation)
}
