//! The options of the commands that have no folder of their own, and those that commands share.
//! The doc comments here are the text of `--help`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use heddle_calculus::{Checked, Code, Determinism};
use heddle_compiler::{Reduction, Strategy};
use heddle_interpreter::{Variant, combined};
use heddle_lab::{Property, Shard};

use crate::values::{binding, count, duration, jobs, premise, property, reduction, size, strategy, variant, warp};

/// How a program is read and checked.
#[derive(Args, Clone)]
pub struct Reading {
    /// Override a `const` or a `type`; WARP=2 changes the warp size everywhere
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = binding)]
    pub settings: Vec<(String, String)>,
    /// A name from `heddle machines`, such as g80 or a100, or a machine file; `h100,sms=8` overrides a field
    #[arg(long, value_name = "NAME|FILE", default_value = "h100")]
    pub machine: String,
    /// Check without one static premise, such as sync-uniform; `heddle falsify --list` names them
    #[arg(long, value_name = "PREMISE", value_parser = premise)]
    pub without: Vec<Code>,
}

impl Reading {
    /// What a program that passed may be called, and its class, which a dropped premise takes away.
    pub fn verdict(&self, checked: &Checked) -> (String, Option<Determinism>) {
        match self.without.iter().map(|it| format!("`{}`", it.name())).collect::<Vec<_>>() {
            dropped if dropped.is_empty() => {
                (format!("well-typed, {}", checked.determinism), Some(checked.determinism))
            }
            dropped => (format!("accepted without {}", dropped.join(", ")), None),
        }
    }
}

/// How `on device` is turned into kernels.
#[derive(Args, Clone, Copy, Default)]
pub struct Lowering {
    /// How `on device` maps an inner level: auto, or a thread or a warp for each segment, or flat over the elements
    #[arg(long, value_name = "auto|thread|warp|flat", default_value_t, value_parser = strategy)]
    pub strategy: Strategy,
    /// How `on device` does `reduce_by_index`: auto, direct, private, partition or sort
    #[arg(long, value_name = "METHOD", default_value_t, value_parser = reduction)]
    pub reduction: Reduction,
}

/// What the interpreter starts from.
#[derive(Args)]
pub struct Starting {
    /// The program
    pub file: PathBuf,
    /// A parameter of `main`: a literal, or @FILE for a data file (.mtx, .npy, .csv, .json or a graph). Words
    /// before the path state how to read it, as in @table:no-header:FILE
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = binding)]
    pub arguments: Vec<(String, String)>,
    #[command(flatten)]
    pub reading: Reading,
    /// Skip the type checker. Every run-time check stays
    #[arg(long)]
    pub untyped: bool,
    /// The dynamic semantics: standard, warp-synchronous, exited-threads-arrive or unified-memory; several combine
    #[arg(long = "variant", value_name = "NAME", default_value = "standard", value_parser = variant)]
    pub variants: Vec<&'static dyn Variant>,
    #[command(flatten)]
    pub caps: Caps,
}

impl Starting {
    pub fn variant(&self) -> &'static dyn Variant {
        combined(&self.variants)
    }
}

/// What one run may use.
#[derive(Args, Clone, Copy)]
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

/// What one run of the interpreter needs.
#[derive(Args)]
pub struct Running {
    #[command(flatten)]
    pub start: Starting,
    /// The interpreter's schedule: lockstep, sequential, random, or @FILE for a recorded one
    #[arg(long, value_name = "NAME|@FILE", default_value = "lockstep")]
    pub schedule: String,
    /// The seed of the random schedule
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Save the schedule that the interpreter followed
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
}

#[derive(Args)]
pub struct CheckOptions {
    /// The programs
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Print the typing derivations
    #[arg(long, value_name = "FORMAT")]
    pub derivation: Option<Notation>,
    /// Print the obligations of race freedom, for another solver to confirm
    #[arg(long, value_name = "FORMAT", conflicts_with = "derivation")]
    pub emit: Option<Obligations>,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct RunOptions {
    #[command(flatten)]
    pub running: Running,
    /// Where to run [default: both, but interp with --untyped, --without, --variant or a recorded schedule]
    #[arg(long, value_name = "WHERE")]
    pub on: Option<Backend>,
    #[command(flatten)]
    pub lowering: Lowering,
    /// Save the result as .npy, .csv, .json or .png
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// The model of time
    #[arg(long, value_name = "NAME", default_value = "timing")]
    pub model: Model,
    /// The simulator's worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    pub jobs: Option<NonZeroUsize>,
}

#[derive(Args)]
pub struct TraceOptions {
    #[command(flatten)]
    pub running: Running,
    /// Print the whole configuration, as terms and stores, after each step
    #[arg(long)]
    pub states: bool,
}

#[derive(Args)]
pub struct ExploreOptions {
    #[command(flatten)]
    pub start: Starting,
    /// Try every order of steps, and not just one of each class that must give the same outcome
    #[arg(long)]
    pub no_reduction: bool,
    /// The most states [default: 1e6]
    #[arg(long, value_name = "N", value_parser = count)]
    pub max_states: Option<u64>,
    /// Save each outcome's schedule in this folder, as 1.json, 2.json and so on, for `run --schedule @FILE`
    #[arg(long, value_name = "FOLDER")]
    pub schedules: Option<PathBuf>,
    /// Save the reduction graph for Graphviz
    #[arg(long, value_name = "FILE")]
    pub dot: Option<PathBuf>,
    /// The most worker threads; the search uses one
    #[arg(long, value_name = "N", value_parser = jobs)]
    pub jobs: Option<NonZeroUsize>,
}

#[derive(Args)]
pub struct FalsifyOptions {
    /// List the premises, variants and properties
    #[arg(long)]
    pub list: bool,
    /// How many programs to run [default: 1e4, but 1e5 with --without, and no limit with --seconds]
    #[arg(long, value_name = "N", value_parser = count)]
    pub tests: Option<u64>,
    /// When to stop
    #[arg(long, value_name = "N", value_parser = duration)]
    pub seconds: Option<Duration>,
    /// The seed of the campaign
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Test this property, on every program [default: all, with the costly ones on a sample]
    #[arg(long = "property", value_name = "NAME", value_parser = property)]
    pub properties: Vec<&'static dyn Property>,
    /// Check without one static premise, such as sync-uniform
    #[arg(long, value_name = "PREMISE", value_parser = premise)]
    pub without: Vec<Code>,
    /// The dynamic semantics: standard, warp-synchronous, exited-threads-arrive or unified-memory; several combine
    #[arg(long = "variant", value_name = "NAME", default_value = "standard", value_parser = variant)]
    pub variants: Vec<&'static dyn Variant>,
    /// Use one warp size [default: a mix, mostly of 2, 4 and 32]
    #[arg(long = "set", value_name = "WARP=N", value_parser = warp)]
    pub warp: Option<u32>,
    /// Run one of N equal parts of the tests; I counts from 0 or from 1
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Merge the replies that shards gave with --json
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[arg(conflicts_with_all = ["list", "tests", "seconds", "seed", "properties", "without", "variants", "warp", "shard"])]
    pub merge: Vec<PathBuf>,
    /// Worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    pub jobs: Option<NonZeroUsize>,
}

#[derive(Args)]
pub struct LowerCommand {
    /// The program
    pub file: PathBuf,
    #[command(flatten)]
    pub lowering: Lowering,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct CompileOptions {
    /// The program
    pub file: PathBuf,
    /// The stage to print
    #[arg(long, value_name = "STAGE")]
    pub emit: Stage,
    /// Leave the checks for traps out of the PTX
    #[arg(long)]
    pub unchecked: bool,
    #[command(flatten)]
    pub lowering: Lowering,
    #[command(flatten)]
    pub reading: Reading,
}

#[derive(Args)]
pub struct RulesOptions {
    /// One rule, such as T-Launch or E-Sync; `sync` finds the rules of that name in each judgement
    pub name: Option<String>,
    /// Print LaTeX for the mathpartir package
    #[arg(long)]
    pub latex: bool,
}

#[derive(Args)]
pub struct MachinesOptions {
    /// A machine, as for --machine
    #[arg(value_name = "NAME|FILE")]
    pub machine: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Notation {
    Text,
    Latex,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Obligations {
    /// An SMT-LIB script, each of whose checks must answer `unsat`
    Smt,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Backend {
    /// The checked interpreter
    Interp,
    /// The warp simulator
    Sim,
    /// Both, with their results compared
    Both,
    /// The interpreter and an NVIDIA GPU, with their results compared
    Gpu,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Model {
    /// Every warp and block, through the caches and the schedule
    Timing,
    /// Hong and Kim's formula, for an average warp
    MwpCwp,
    /// A work flow graph, for an average warp
    WorkFlowGraph,
    /// Counters alone, which is quicker
    None,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Stage {
    /// The core calculus, as a program that can be read back
    Core,
    /// Each kernel in first-order form, with its calls inlined
    Kernels,
    /// The warp IR that the simulator runs
    Ir,
    /// PTX for NVIDIA's GPUs, from sm_70 on
    Ptx,
}
