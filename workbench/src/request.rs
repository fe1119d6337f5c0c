//! The parts that requests share: where a program is read from, how it is checked, and what a run may use.
//!
//! A request is declared once. Its fields are also the options of its command, and their comments the text of `--help`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, ValueEnum};
use heddle_calculus::{Checked, Code, Determinism};
use heddle_gpu_sim::{Model, MwpCwp, Timing, WorkFlowGraph};
use heddle_interpreter::{Limits, Variant};

use crate::environment::Environment;
use crate::values::{binding, count, premise, size, variants};

/// The machine where a request names none.
pub const DEFAULT_MACHINE: &str = "h100";

/// How a program is read and checked.
#[derive(Clone, Debug, Args)]
pub struct Reading {
    /// Override a `const` or a `type`; WARP=2 changes the warp size everywhere.
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = binding)]
    pub settings: Vec<(String, String)>,
    /// A name from `heddle machines`, such as g80 or a100, or a machine file; `h100,sms=8` overrides a field.
    #[arg(long, value_name = "NAME|FILE", default_value = DEFAULT_MACHINE)]
    pub machine: String,
    /// One more device, named as for --machine, which is device 0. `stream(1)` runs on the first of these.
    #[arg(long = "device", value_name = "NAME|FILE")]
    pub devices: Vec<String>,
    /// Check without one static premise, such as sync-uniform; `heddle falsify --list` names them.
    #[arg(long, value_name = "PREMISE", value_parser = premise)]
    pub without: Vec<Code>,
}

impl Default for Reading {
    fn default() -> Self {
        Self { settings: Vec::new(), machine: DEFAULT_MACHINE.to_owned(), devices: Vec::new(), without: Vec::new() }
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
#[derive(Clone, Copy, Debug, Default, Args)]
pub struct Caps {
    /// The most steps, and on the simulator the most warp instructions [default: 5e9, but 1e6 for `trace`, and 1e8 over
    /// all schedules for `explore`]
    #[arg(long, value_name = "N", value_parser = count)]
    pub max_steps: Option<u64>,
    /// The most nested calls [default: 4e6]
    #[arg(long, value_name = "N", value_parser = count)]
    pub max_depth: Option<u64>,
    /// The most memory for live data and for what the run records, in bytes or as 512M or 16G [default: 8G]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_memory: Option<u64>,
}

/// What the interpreter starts from.
#[derive(Clone, Args, Default)]
pub struct Starting {
    /// The program.
    pub file: PathBuf,
    /// A parameter of `main`: a literal, or @FILE for a data file (.mtx, .npy, .csv, .json or a graph). Words
    /// before the path state how to read it, as in @table:no-header:FILE.
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = binding)]
    pub arguments: Vec<(String, String)>,
    /// How the program is read and checked.
    #[command(flatten)]
    pub reading: Reading,
    /// Skip the type checker. Every run-time check stays.
    #[arg(long)]
    pub untyped: bool,
    /// The dynamic semantics: standard, warp-synchronous, exited-threads-arrive, unified-memory, unchecked-loans or
    /// peer-access; several combine. Or a .toml file.
    #[arg(long, value_name = "NAME", default_value = "standard", value_parser = variants())]
    #[arg(action = ArgAction::Append, overrides_with = "variant")]
    pub variant: &'static dyn Variant,
    /// What the run may use.
    #[command(flatten)]
    pub caps: Caps,
    /// Where its files are, and what the system grants it.
    #[arg(skip)]
    pub environment: Environment,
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
#[derive(Clone, Args)]
pub struct Running {
    /// The program, its arguments and its limits.
    #[command(flatten)]
    pub start: Starting,
    /// The interpreter's schedule: lockstep, sequential, random, or @FILE for a recorded one.
    #[arg(long, value_name = "NAME|@FILE", default_value = "lockstep")]
    pub schedule: String,
    /// The seed of the random schedule.
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Save the schedule that the interpreter followed.
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
}

impl Default for Running {
    fn default() -> Self {
        Self { start: Starting::default(), schedule: "lockstep".to_owned(), seed: 0, record: None }
    }
}

/// Where a program runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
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
        ["interp", "sim", "both", "gpu"][self as usize]
    }

    /// Reads any place to run but a GPU, which gives no counters.
    pub(crate) fn with_costs() -> impl TypedValueParser<Value = Self> {
        let names = [Self::Interp, Self::Sim, Self::Both].into_iter().filter_map(|place| place.to_possible_value());
        PossibleValuesParser::new(names).try_map(|name| Self::from_str(&name, false))
    }
}

/// A built-in model of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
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
