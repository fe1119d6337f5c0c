//! What a whole run found, and whether its sides agree.

mod fidelity;
mod runner;

use heddle_calculus::{Code, Diagnostic, Ending};
use heddle_interpreter::{NotEnabled, Order, Outcome, Printed, State, Survey, Transfers};

use crate::Simulation;
pub use fidelity::Fidelity;
pub use runner::Runner;

/// Why a run gave no outcome at all.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// There is no `main` that takes the arguments, or a kernel cannot be compiled.
    #[error(transparent)]
    Program(#[from] Diagnostic),
    /// The schedule picked an actor that could not step.
    #[error("step {step}: {cause}")]
    #[allow(missing_docs)]
    Schedule { step: u64, cause: NotEnabled },
}

/// How the interpreter or the simulator ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ended {
    /// Its value, or why it has none.
    pub outcome: Outcome,
    /// Beside the simulator, these are the host's alone.
    pub steps: u64,
    /// The bytes that it copied.
    pub transfers: Transfers,
    /// What it printed.
    pub printed: Printed,
    survey: Option<Survey>,
    /// Whether, beside a device, some launches met other parties, and so ran on the interpreter's threads.
    pub has_kept_launches: bool,
    /// What its value takes.
    bytes: usize,
}

impl Ended {
    /// Its end, if it has come to one. Earlier sides held this many bytes of the limit.
    fn of(state: &mut State<'_>, held_bytes: usize) -> Option<Self> {
        let outcome = state.outcome()?.clone().map_err(|failure| match failure.code {
            Code::Memory if held_bytes > 0 => {
                failure.and(format!(" beside the {held_bytes} bytes of the other side's results"))
            }
            _ => failure,
        });
        let bytes = if outcome.is_ok() { state.collect() } else { 0 };
        Some(Self {
            outcome,
            steps: state.steps(),
            transfers: state.transfers(),
            printed: state.printed(),
            survey: None,
            has_kept_launches: state.has_kept_launches(),
            bytes,
        })
    }

    fn ending(&self) -> Option<Ending> {
        self.outcome.as_ref().err().map(|failure| failure.code.ending())
    }

    /// Whether it gave a value or trapped. Only such runs are promised to agree.
    fn is_comparable(&self) -> bool {
        matches!(self.ending(), None | Some(Ending::Trap))
    }
}

/// What a [`Runner`] found. At least one side has run.
#[non_exhaustive]
pub struct Run<'a> {
    /// The interpreter's end, if it ran.
    pub interpreted: Option<Ended>,
    /// The simulator's end, if it ran.
    pub simulated: Option<Ended>,
    /// The simulator's launches and costs.
    pub simulation: Option<Simulation<'a>>,
    /// The interpreter's run of a lowered program's source.
    #[doc(hidden)]
    pub source: Option<Ended>,
    fidelity: Option<Fidelity>,
    is_deterministic: bool,
}

impl<'a> Run<'a> {
    fn new(interpreted: Option<Ended>, simulated: Option<Ended>, simulation: Option<Simulation<'a>>) -> Self {
        Self { interpreted, simulated, simulation, source: None, fidelity: None, is_deterministic: true }
    }

    /// The interpreter's outcome, since it is the definition, unless only the simulator failed to finish. That of a
    /// lowered program is its source's, if the source ran too and they do not differ by a fault.
    pub fn outcome(&self) -> &Outcome {
        &self.answering().outcome
    }

    /// What the run that has that outcome printed.
    pub fn printed(&self) -> &Printed {
        &self.answering().printed
    }

    fn answering(&self) -> &Ended {
        match &self.source {
            Some(source) if self.fidelity.is_some_and(|fidelity| fidelity != Fidelity::Differs) => source,
            _ => self.deciding(),
        }
    }

    fn held_bytes(&self) -> usize {
        let values: usize = self.interpreted.iter().chain(&self.simulated).map(|side| side.bytes).sum();
        values + self.simulation.as_ref().map_or(0, Simulation::held_bytes)
    }

    /// Keeps only one copy of a value that both sides gave.
    fn share_equal_values(&mut self) {
        if let (Some(interpreted), Some(simulated)) = (&self.interpreted, &mut self.simulated)
            && interpreted.outcome.is_ok()
            && interpreted.outcome.as_ref().ok() == simulated.outcome.as_ref().ok()
        {
            simulated.outcome = interpreted.outcome.clone();
            simulated.bytes = 0;
        }
    }

    /// The simulator's order of updates in each launch of the wanted kernels, if it kept a log. A launch that failed counts.
    fn orders(&self, is_wanted: impl Fn(usize) -> bool) -> Option<Vec<&Order>> {
        let simulation = self.simulation.as_ref().filter(|simulation| !simulation.orders().is_empty())?;
        let wanted = simulation.orders().iter().filter(|(kernel, _)| is_wanted(*kernel));
        Some(wanted.map(|(_, order)| &**order).collect())
    }

    fn deciding(&self) -> &Ended {
        let sides = || self.interpreted.iter().chain(&self.simulated);
        let unfinished = sides().find(|side| !side.is_comparable());
        unfinished.or(sides().next()).expect("a side has run")
    }

    /// The work and the depth of the source's `on device` blocks, if it has any and the interpreter ran it.
    #[doc(hidden)]
    pub fn survey(&self) -> Option<&Survey> {
        self.source.as_ref().or(self.interpreted.as_ref())?.survey.as_ref()
    }

    /// `None` unless a lowered program and its source both ran to a value or a trap.
    #[doc(hidden)]
    pub fn fidelity(&self) -> Option<Fidelity> {
        self.fidelity
    }

    /// Whether both gave one value, bit for bit, and printed the same lines. `None` unless both sides ran to a value or a trap, and not both to a trap.
    /// A lowered program must also give the value of its source, up to the rounding of floats; where rounding or the
    /// schedule decides more than that, it is `None`. So it is if they differ where launches that ran together had a
    /// schedule of their own.
    pub fn agrees(&self) -> Option<bool> {
        let [interpreted, simulated] =
            [&self.interpreted, &self.simulated].map(|side| side.as_ref().filter(|side| side.is_comparable()));
        let has_own_schedule = simulated?.has_kept_launches && !self.is_deterministic;
        // No device but the simulator hands back what it prints.
        let prints_differ = self.simulation.is_some() && interpreted?.printed != simulated?.printed;
        match (&interpreted?.outcome, &simulated?.outcome, self.fidelity) {
            (interpreted, simulated, _) if interpreted.as_ref().ok() != simulated.as_ref().ok() => {
                (!has_own_schedule).then_some(false)
            }
            (Ok(_), ..) if prints_differ => (!has_own_schedule).then_some(false),
            (.., Some(Fidelity::Differs)) => Some(false),
            (Err(_), ..) | (.., Some(Fidelity::RoundingDecides | Fidelity::ScheduleDecides)) => None,
            _ => Some(true),
        }
    }
}
