//! Runs a program on the interpreter, on the simulator, or on both.

use heddle_calculus::{Checked, Code, Determinism, Diagnostic, Program, Value};
use heddle_gpu_sim::Machine;
use heddle_interpreter::{
    Device, Limits, Lockstep, Nudge, Observer, Order, Replay, Schedule, Standard, State, Survey, Variant,
};

use super::{Ended, Fidelity, Run, RunError};
use crate::{Lowered, Simulation, SimulationOptions};

/// The steps between two reports of progress.
const STRIDE: u64 = 1 << 20;

/// Runs one program. Change its fields first for anything but the defaults.
#[non_exhaustive]
pub struct Runner<'a> {
    program: &'a Program,
    /// What it was lowered from, and the class of that.
    source: Option<(&'a Program, Determinism)>,
    /// On the simulator, `steps` limits the host's steps, and apart from those the warp instructions.
    pub limits: Limits,
    /// The interpreter's schedule; lockstep if there is none.
    pub schedule: Option<&'a mut dyn Schedule>,
    /// The interpreter's semantics. The simulator has only the standard one.
    pub variant: &'a dyn Variant,
    /// The machine whose room for blocks the interpreter's default schedule keeps to. With none, all blocks fit.
    pub machine: Option<&'a Machine>,
    /// Device 1, 2 and so on, for which the program must have been [read](crate::settings_with_devices).
    pub devices: &'a [Machine],
    /// Watches the interpreter's run.
    pub observer: Option<&'a mut dyn Observer>,
    /// The simulator's workers and model of time. Its limits come from `limits`.
    pub simulation: SimulationOptions<'a>,
    /// Called now and then with the steps taken so far.
    #[doc(hidden)]
    pub on_steps: Option<&'a dyn Fn(u64)>,
    /// The bytes of the limit that the sides which have ended still hold.
    held_bytes: usize,
}

impl<'a> Runner<'a> {
    /// A runner with the default limits, the lockstep schedule and one worker.
    pub fn new(program: &'a Program) -> Self {
        Self {
            program,
            source: None,
            limits: Limits::default(),
            schedule: None,
            variant: &Standard,
            machine: None,
            devices: &[],
            observer: None,
            simulation: SimulationOptions::default(),
            on_steps: None,
            held_bytes: 0,
        }
    }

    /// A runner of a lowered program, which also holds it to its source. The schedule and the observer are the source's.
    pub fn lowered(source: &'a Program, lowered: &'a Lowered) -> Self {
        let mut runner = Self { source: Some((source, lowered.class_of_source)), ..Self::new(&lowered.program) };
        runner.simulation.library = &lowered.library;
        runner
    }

    /// Runs it on the interpreter, which needs no types.
    pub fn interpret(mut self, arguments: &[Value]) -> Result<Run<'a>, RunError> {
        let run = Run::new(Some(self.on_interpreter(arguments, None, None)?), None, None);
        self.with_source(run, arguments)
    }

    /// Runs the host on the interpreter and the kernels on the simulator. A source runs only to explain a trap.
    pub fn simulate(self, checked: &Checked, machine: &Machine, arguments: &[Value]) -> Result<Run<'a>, RunError> {
        let mut simulation = self.prepare(checked, machine, false)?;
        let simulated = Some(self.to_the_end(&mut simulation, arguments)?);
        let run = Run::new(None, simulated, Some(simulation));
        if run.outcome().is_ok() { Ok(run) } else { self.with_source(run, arguments) }
    }

    /// Runs it both ways. Unless the program is deterministic, the simulator goes first, and the interpreter
    /// takes the accumulations, atomics and fences in the simulator's order. If the first side gets stuck or reaches a
    /// limit, the second does not run.
    pub fn compare(mut self, checked: &Checked, machine: &Machine, arguments: &[Value]) -> Result<Run<'a>, RunError> {
        let replays = checked.determinism != Determinism::Deterministic;
        let mut simulation = self.prepare(checked, machine, replays)?;
        let run = if replays {
            let mut run = Run::new(None, Some(self.to_the_end(&mut simulation, arguments)?), Some(simulation));
            run.is_deterministic = false;
            if run.deciding().is_comparable() {
                self.held_bytes = run.held_bytes();
                run.interpreted = Some(self.on_interpreter(arguments, run.orders(|_| true), None)?);
            }
            run
        } else {
            let mut run = Run::new(Some(self.on_interpreter(arguments, None, None)?), None, None);
            if run.deciding().is_comparable() {
                self.held_bytes = run.held_bytes();
                run.simulated = Some(self.to_the_end(&mut simulation, arguments)?);
                run.simulation = Some(simulation);
            }
            run
        };
        self.with_source(run, arguments)
    }

    /// Runs it on the interpreter, and then with its launches on another device, whose end is [`Run::simulated`]. The
    /// device is spared a program that gets stuck, reaches a limit or races, since it need check for none of those.
    #[doc(hidden)]
    pub fn compare_on(mut self, device: &mut dyn Device, arguments: &[Value]) -> Result<Run<'a>, RunError> {
        let mut run = Run::new(Some(self.on_interpreter(arguments, None, None)?), None, None);
        let has_raced = run.outcome().as_ref().is_err_and(|failure| failure.code == Code::CheckedRace);
        if run.deciding().is_comparable() && !has_raced {
            self.held_bytes = run.held_bytes();
            run.simulated = Some(self.on_simulator(device, arguments)?);
        }
        self.with_source(run, arguments)
    }

    /// The source's own kernels take their accumulations and atomics in the order that they had in the lowered program.
    fn with_source(mut self, mut run: Run<'a>, arguments: &[Value]) -> Result<Run<'a>, RunError> {
        let Some((source, class)) = self.source.take().filter(|_| run.deciding().is_comparable()) else {
            return Ok(run);
        };
        run.share_equal_values();
        let lowered = std::mem::replace(&mut self.program, source);
        self.held_bytes = run.held_bytes();
        let of_version = |version: &Program| (0..version.kernels.len()).map(|kernel| kernel < source.kernels.len());
        let is_sources = Vec::from_iter(lowered.versions().flat_map(of_version));
        let orders = run.orders(|kernel| is_sources[kernel]);
        let ended = self.on_interpreter(arguments, orders.clone(), None)?;
        // The source has no launches of its blocks that could be too large for the machine.
        let misfits = run.deciding().outcome.as_ref().is_err_and(|failure| failure.code == Code::Launch);
        if ended.is_comparable() && !misfits {
            self.schedule = None;
            self.observer = None;
            let signs = |end: &Ended| end.survey.as_ref().map(|survey| survey.signs);
            let run_nudged = |nudge| {
                let nudged = self.on_interpreter(arguments, orders.clone(), Some(nudge))?;
                let has_changed_signs = signs(&nudged) != signs(&ended);
                Ok::<_, RunError>((nudged.outcome, has_changed_signs))
            };
            let fidelity = Fidelity::of(&ended.outcome, &run.deciding().outcome, class, run_nudged)?;
            // A GPU does not hand back what it prints.
            let has_lines = ended.outcome.is_ok() && (run.interpreted.is_some() || run.simulation.is_some());
            let prints_differ = has_lines && ended.printed != run.deciding().printed;
            run.fidelity = Some(match fidelity {
                Fidelity::Same if prints_differ && class == Determinism::Deterministic => Fidelity::Differs,
                Fidelity::Same if prints_differ => Fidelity::PrintsDiffer,
                _ => fidelity,
            });
        }
        run.source = Some(ended);
        Ok(run)
    }

    fn prepare(&self, checked: &Checked, machine: &Machine, logs: bool) -> Result<Simulation<'a>, Diagnostic> {
        let options = SimulationOptions { max_instructions: self.limits.steps, logs, ..self.simulation };
        Simulation::with_devices(self.program, checked, machine, self.devices, options)
    }

    fn start(&self, arguments: &[Value]) -> Result<State<'a>, Diagnostic> {
        let memory = self.limits.memory.saturating_sub(self.held_bytes);
        State::new(self.program, arguments, self.limits.with_memory(memory))
    }

    fn resident(&self) -> Vec<u64> {
        self.machine.map(|machine| crate::residency(self.program, machine, self.devices)).unwrap_or_default()
    }

    fn on_interpreter(
        &mut self,
        arguments: &[Value],
        orders: Option<Vec<&Order>>,
        nudge: Option<Nudge>,
    ) -> Result<Ended, RunError> {
        let mut state = self.start(arguments)?.under(self.variant).holding(&self.resident());
        let mut lockstep = Lockstep::default();
        let mut nobody = ();
        let mut replay = None;
        let is_source = self.source.is_none();
        let schedule = self.schedule.as_mut().filter(|_| is_source);
        let mut schedule: &mut dyn Schedule = schedule.map_or(&mut lockstep, |given| &mut **given);
        let observer = self.observer.as_mut().filter(|_| is_source);
        let observer: &mut dyn Observer = observer.map_or(&mut nobody, |given| &mut **given);
        let mut survey = (is_source && Lowered::is_needed(self.program)).then(|| Survey::nudging(nudge));
        if let Some(orders) = orders {
            schedule = replay.insert(Replay::new(schedule, orders));
        }
        loop {
            let stepped = match &mut survey {
                Some(survey) => state.run_surveyed(schedule, observer, STRIDE, survey),
                None => state.run(schedule, observer, STRIDE),
            };
            stepped.map_err(|cause| RunError::Schedule { step: state.steps() + 1, cause })?;
            if let Some(ended) = Ended::of(&mut state, self.held_bytes) {
                return Ok(Ended { survey, ..ended });
            }
            self.on_steps.inspect(|report| report(state.steps()));
        }
    }

    fn to_the_end(&self, simulation: &mut Simulation<'_>, arguments: &[Value]) -> Result<Ended, Diagnostic> {
        let ended = self.on_simulator(simulation, arguments);
        simulation.finish();
        ended
    }

    fn on_simulator(&self, device: &mut dyn Device, arguments: &[Value]) -> Result<Ended, Diagnostic> {
        // Only launches that meet others run on the interpreter's threads here.
        let resident = if self.program.is_concurrent { self.resident() } else { Vec::new() };
        let mut state = self.start(arguments)?.holding(&resident);
        loop {
            state.run_on(device, STRIDE);
            if let Some(ended) = Ended::of(&mut state, self.held_bytes) {
                return Ok(ended);
            }
            self.on_steps.inspect(|report| report(state.steps()));
        }
    }
}
