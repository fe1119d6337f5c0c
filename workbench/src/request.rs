//! The parts that requests share: where a program is read from, how it is checked, and what a run may use.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use heddle_calculus::{Checked, Code, Determinism};
use heddle_gpu_sim::{Model, MwpCwp, Timing, WorkFlowGraph};
use heddle_interpreter::{Limits, Standard, Variant};

use crate::environment::Environment;

/// The machine where a request names none.
pub const DEFAULT_MACHINE: &str = "h100";

/// How a program is read and checked.
#[derive(Clone, Debug)]
pub struct Reading {
    /// Each overrides a `const` or a `type`, as `--set NAME=VALUE` does.
    pub settings: Vec<(String, String)>,
    /// A built-in machine or a machine file, with any changes after commas, as in `h100,sms=8`.
    pub machine: String,
    /// The static premises to check without.
    pub without: Vec<Code>,
}

impl Default for Reading {
    fn default() -> Self {
        Self { settings: Vec::new(), machine: DEFAULT_MACHINE.to_owned(), without: Vec::new() }
    }
}

impl Reading {
    /// What a program that passed may be called, and its class, which a dropped premise takes away.
    pub(crate) fn verdict(&self, checked: &Checked) -> (String, Option<Determinism>) {
        if self.without.is_empty() {
            return (format!("well-typed, {}", checked.determinism), Some(checked.determinism));
        }
        let dropped: Vec<_> = self.without.iter().map(|premise| format!("`{}`", premise.name())).collect();
        (format!("accepted without {}", dropped.join(", ")), None)
    }
}

/// What one run may use. `None` leaves a limit at its default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Caps {
    /// The most steps, and on the simulator the most warp instructions.
    pub max_steps: Option<u64>,
    /// The most nested calls.
    pub max_depth: Option<u64>,
    /// The most bytes for live data and for what the run records.
    pub max_memory: Option<u64>,
}

/// What the interpreter starts from.
#[derive(Clone)]
pub struct Starting {
    /// The program.
    pub file: PathBuf,
    /// Each parameter of `main`, with a literal or with `@` and a data file.
    pub arguments: Vec<(String, String)>,
    /// How the program is read and checked.
    pub reading: Reading,
    /// Whether to skip the type checker. Every run-time check stays.
    pub untyped: bool,
    /// The dynamic semantics.
    pub variant: &'static dyn Variant,
    /// What the run may use.
    pub caps: Caps,
    /// Where its files are, and what the system grants it.
    pub environment: Environment,
}

impl Default for Starting {
    fn default() -> Self {
        Self {
            file: PathBuf::new(),
            arguments: Vec::new(),
            reading: Reading::default(),
            untyped: false,
            variant: &Standard,
            caps: Caps::default(),
            environment: Environment::default(),
        }
    }
}

impl Starting {
    pub(crate) fn limits(&self, default_steps: u64) -> Limits {
        let default = self.environment.default_limits();
        let narrow = |limit: u64| usize::try_from(limit).unwrap_or(usize::MAX);
        default
            .with_steps(self.caps.max_steps.unwrap_or(default_steps))
            .with_depth(self.caps.max_depth.map_or(default.depth, narrow))
            .with_memory(self.caps.max_memory.map_or(default.memory, narrow))
    }

    /// One, if the program may race: it would then give another result for each number of workers.
    pub(crate) fn jobs(&self, class: Option<Determinism>) -> NonZeroUsize {
        if class.is_some() { self.environment.jobs } else { NonZeroUsize::MIN }
    }
}

/// What one run of the interpreter needs.
#[derive(Clone)]
pub struct Running {
    /// The program, its arguments and its limits.
    pub start: Starting,
    /// `lockstep`, `sequential`, `random`, or `@` and the file of a recorded schedule.
    pub schedule: String,
    /// The seed of the random schedule.
    pub seed: u64,
    /// Where to save the schedule that the interpreter followed.
    pub record: Option<PathBuf>,
}

impl Default for Running {
    fn default() -> Self {
        Self { start: Starting::default(), schedule: "lockstep".to_owned(), seed: 0, record: None }
    }
}

/// Where a program runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Backend {
    /// The checked interpreter.
    Interp,
    /// The warp simulator.
    Sim,
    /// Both, with their results compared.
    Both,
    /// The interpreter and an NVIDIA GPU, with their results compared.
    Gpu,
}

impl Backend {
    /// As `--on` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Interp => "interp",
            Self::Sim => "sim",
            Self::Both => "both",
            Self::Gpu => "gpu",
        }
    }
}

/// A built-in model of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimeModel {
    /// Every warp and block, through the caches and the schedule.
    #[default]
    Timing,
    /// Hong and Kim's formula, for an average warp.
    MwpCwp,
    /// A work flow graph, for an average warp.
    WorkFlowGraph,
    /// Counters alone, which is quicker.
    None,
}

impl TimeModel {
    pub(crate) const ALL: &[Self] = &[Self::Timing, Self::MwpCwp, Self::WorkFlowGraph, Self::None];

    /// As `--model` spells it.
    pub fn name(self) -> &'static str {
        self.chosen().map_or("none", |model| model.name())
    }

    pub(crate) fn chosen(self) -> Option<&'static dyn Model> {
        match self {
            Self::Timing => Some(&Timing),
            Self::MwpCwp => Some(&MwpCwp),
            Self::WorkFlowGraph => Some(&WorkFlowGraph),
            Self::None => None,
        }
    }
}
