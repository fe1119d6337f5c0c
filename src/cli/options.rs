//! The options that commands share, and the parts of a request that they make.
//! The doc comments here are the text of `--help`.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use heddle::calculus::Code;
use heddle::interpreter::{Variant, combined};
use heddle::lowering::{LowerOptions, Reduction, Strategy};
use heddle::workbench::values::{binding, count, premise, reduction, size, strategy, variant};
use heddle::workbench::{Backend, Caps, Environment, Reading, Running, Starting, TimeModel};

/// How a program is read and checked.
#[derive(Args, Clone)]
pub struct ReadingOptions {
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

impl ReadingOptions {
    pub fn request(self) -> Reading {
        Reading { settings: self.settings, machine: self.machine, without: self.without }
    }
}

/// How `on device` is turned into kernels.
#[derive(Args, Clone, Copy, Default)]
pub struct LoweringOptions {
    /// How `on device` maps an inner level: auto, or a thread or a warp for each segment, or flat over the elements
    #[arg(long, value_name = "auto|thread|warp|flat", default_value_t, value_parser = strategy)]
    pub strategy: Strategy,
    /// How `on device` does `reduce_by_index`: auto, direct, private, partition or sort
    #[arg(long, value_name = "METHOD", default_value_t, value_parser = reduction)]
    pub reduction: Reduction,
}

impl LoweringOptions {
    pub fn request(self) -> LowerOptions {
        let mut lowering = LowerOptions::default();
        lowering.strategy = self.strategy;
        lowering.reduction = self.reduction;
        lowering
    }
}

/// What the interpreter starts from.
#[derive(Args)]
pub struct StartingOptions {
    /// The program
    pub file: PathBuf,
    /// A parameter of `main`: a literal, or @FILE for a data file (.mtx, .npy, .csv, .json or a graph). Words
    /// before the path state how to read it, as in @table:no-header:FILE
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = binding)]
    pub arguments: Vec<(String, String)>,
    #[command(flatten)]
    pub reading: ReadingOptions,
    /// Skip the type checker. Every run-time check stays
    #[arg(long)]
    pub untyped: bool,
    /// The dynamic semantics: standard, warp-synchronous, exited-threads-arrive or unified-memory; several combine
    #[arg(long = "variant", value_name = "NAME", default_value = "standard", value_parser = variant)]
    pub variants: Vec<&'static dyn Variant>,
    #[command(flatten)]
    pub caps: CapsOptions,
}

impl StartingOptions {
    pub fn request(self, environment: Environment) -> Starting {
        Starting {
            file: self.file,
            arguments: self.arguments,
            reading: self.reading.request(),
            untyped: self.untyped,
            variant: combined(&self.variants),
            caps: self.caps.request(),
            environment,
        }
    }
}

/// What one run may use.
#[derive(Args, Clone, Copy)]
pub struct CapsOptions {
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

impl CapsOptions {
    pub fn request(self) -> Caps {
        Caps { max_steps: self.max_steps, max_depth: self.max_depth, max_memory: self.max_memory }
    }
}

/// What one run of the interpreter needs.
#[derive(Args)]
pub struct RunningOptions {
    #[command(flatten)]
    pub start: StartingOptions,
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

impl RunningOptions {
    pub fn request(self, environment: Environment) -> Running {
        Running {
            start: self.start.request(environment),
            schedule: self.schedule,
            seed: self.seed,
            record: self.record,
        }
    }
}

/// Takes one of some names, each with what it stands for and its help.
pub fn one_of<T: Copy + Send + Sync>(choices: &'static [(&str, T, &str)]) -> impl TypedValueParser<Value = T> {
    let help = |help: &'static str| if help.is_empty() { None } else { Some(help) };
    let names = choices.iter().map(|&(name, _, text)| PossibleValue::new(name).help(help(text)));
    let meaning = |name: String| choices.iter().find(|choice| choice.0 == name).expect("clap took only these").1;
    PossibleValuesParser::new(names).map(meaning)
}

const BACKENDS: &[(&str, Backend, &str)] = &[
    ("interp", Backend::Interp, "The checked interpreter"),
    ("sim", Backend::Sim, "The warp simulator"),
    ("both", Backend::Both, "Both, with their results compared"),
    ("gpu", Backend::Gpu, "The interpreter and an NVIDIA GPU, with their results compared"),
];

pub fn backend() -> impl TypedValueParser<Value = Backend> {
    one_of(BACKENDS)
}

/// Any place to run but a GPU, which gives no counters.
pub fn backend_with_costs() -> impl TypedValueParser<Value = Backend> {
    one_of(&BACKENDS[..3])
}

pub fn model() -> impl TypedValueParser<Value = TimeModel> {
    one_of(&[
        ("timing", TimeModel::Timing, "Every warp and block, through the caches and the schedule"),
        ("mwp-cwp", TimeModel::MwpCwp, "Hong and Kim's formula, for an average warp"),
        ("work-flow-graph", TimeModel::WorkFlowGraph, "A work flow graph, for an average warp"),
        ("none", TimeModel::None, "Counters alone, which is quicker"),
    ])
}

/// What is wrong with some options, in one line.
pub fn gist(error: &clap::Error) -> String {
    let text = error.to_string();
    let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    message.split_whitespace().collect::<Vec<_>>().join(" ")
}
