//! The commands that need little more than their options: each makes a request, and prints its reply.
//! The doc comments on options are the text of `--help`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use heddle::calculus::Code;
use heddle::examples::ExamplesRequest;
use heddle::interpreter::{Variant, combined};
use heddle::lab::Property;
use heddle::workbench::values::{count, duration, jobs, premise, property, variant, warp};
use heddle::workbench::{
    self, Backend, Catalogue, CheckRequest, CompileRequest, Evidence, ExploreRequest, FalsifyRequest, LowerRequest,
    MachinesRequest, RulesRequest, RunRequest, Shard, Stage, StudyRequest, TimeModel, TraceRequest, TraceStep,
};

use crate::bar::Bar;
use crate::options::{LoweringOptions, ReadingOptions, RunningOptions, StartingOptions, backend, model, one_of};
use crate::printer::Printer;
use crate::system::{environment, environment_with_workers};

const NOTATIONS: &[(&str, Evidence, &str)] =
    &[("text", Evidence::Derivation, ""), ("latex", Evidence::LatexDerivation, "")];

const OBLIGATIONS: &[(&str, Evidence, &str)] =
    &[("smt", Evidence::Obligations, "An SMT-LIB script, each of whose checks must answer `unsat`")];

const STAGES: &[(&str, Stage, &str)] = &[
    ("core", Stage::Core, "The core calculus, as a program that can be read back"),
    ("kernels", Stage::Kernels, "Each kernel in first-order form, with its calls inlined"),
    ("ir", Stage::Ir, "The warp IR that the simulator runs"),
    ("ptx", Stage::Ptx, "PTX for NVIDIA's GPUs, from sm_70 on"),
];

#[derive(Args)]
pub struct CheckOptions {
    /// The programs
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Print the typing derivations
    #[arg(long, value_name = "FORMAT", value_parser = one_of(NOTATIONS))]
    derivation: Option<Evidence>,
    /// Print the obligations of race freedom, for another solver to confirm
    #[arg(long, value_name = "FORMAT", conflicts_with = "derivation", value_parser = one_of(OBLIGATIONS))]
    emit: Option<Evidence>,
    #[command(flatten)]
    reading: ReadingOptions,
}

/// Each file's failure is shown in its turn.
pub fn check(options: CheckOptions, mut printer: Printer) -> ExitCode {
    let reply = workbench::check(&CheckRequest {
        files: options.files,
        evidence: options.derivation.or(options.emit),
        reading: options.reading.request(),
        environment: environment(),
    });
    for file in reply.found.iter().flat_map(|result| &result.files) {
        printer.tell(&file.verdict);
    }
    printer.end(&reply)
}

#[derive(Args)]
pub struct RunOptions {
    #[command(flatten)]
    running: RunningOptions,
    /// Where to run [default: both, but interp with --untyped, --without, --variant or a recorded schedule]
    #[arg(long, value_name = "WHERE", value_parser = backend())]
    on: Option<Backend>,
    #[command(flatten)]
    lowering: LoweringOptions,
    /// Save the result as .npy, .csv, .json or .png
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The model of time
    #[arg(long, value_name = "NAME", default_value = "timing", value_parser = model())]
    model: TimeModel,
    /// The simulator's worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
}

pub fn run(options: RunOptions, printer: Printer) -> ExitCode {
    let RunOptions { running, on, lowering, out, model, jobs } = options;
    let environment = if on == Some(Backend::Interp) { environment() } else { environment_with_workers(jobs) };
    let request = RunRequest { running: running.request(environment), on, lowering: lowering.request(), out, model };
    let reply = workbench::run(&request, &Bar::default());
    printer.reply(&reply)
}

#[derive(Args)]
pub struct TraceOptions {
    #[command(flatten)]
    running: RunningOptions,
    /// Print the whole configuration, as terms and stores, after each step
    #[arg(long)]
    states: bool,
}

pub fn trace(options: TraceOptions, mut printer: Printer) -> ExitCode {
    let request = TraceRequest { running: options.running.request(environment()), states: options.states };
    let reply = workbench::trace(&request, |steps| {
        printer.line(TraceStep::HEADER);
        printer.list("trace", steps);
    });
    printer.reply(&reply)
}

#[derive(Args)]
pub struct ExploreOptions {
    #[command(flatten)]
    start: StartingOptions,
    /// Try every order of steps, and not just one of each class that must give the same outcome
    #[arg(long)]
    no_reduction: bool,
    /// The most states [default: 1e6]
    #[arg(long, value_name = "N", value_parser = count)]
    max_states: Option<u64>,
    /// Save each outcome's schedule in this folder, as 1.json, 2.json and so on, for `run --schedule @FILE`
    #[arg(long, value_name = "FOLDER")]
    schedules: Option<PathBuf>,
    /// Save the reduction graph for Graphviz
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
    /// The most worker threads; the search uses one
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
}

pub fn explore(options: ExploreOptions, printer: Printer) -> ExitCode {
    let ExploreOptions { start, no_reduction, max_states, schedules, dot, jobs: _ } = options;
    let request = ExploreRequest { start: start.request(environment()), no_reduction, max_states, schedules, dot };
    let reply = workbench::explore(&request, &Bar::default());
    printer.reply(&reply)
}

#[derive(Args)]
pub struct FalsifyOptions {
    /// List the premises, variants and properties
    #[arg(long)]
    list: bool,
    /// How many programs to run [default: 1e4, but 1e5 with --without, and no limit with --seconds]
    #[arg(long, value_name = "N", value_parser = count)]
    tests: Option<u64>,
    /// When to stop
    #[arg(long, value_name = "N", value_parser = duration)]
    seconds: Option<Duration>,
    /// The seed of the campaign
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Test this property, on every program [default: all, with the costly ones on a sample]
    #[arg(long = "property", value_name = "NAME", value_parser = property)]
    properties: Vec<&'static dyn Property>,
    /// Check without one static premise, such as sync-uniform
    #[arg(long, value_name = "PREMISE", value_parser = premise)]
    without: Vec<Code>,
    /// The dynamic semantics: standard, warp-synchronous, exited-threads-arrive or unified-memory; several combine
    #[arg(long = "variant", value_name = "NAME", default_value = "standard", value_parser = variant)]
    variants: Vec<&'static dyn Variant>,
    /// Use one warp size [default: a mix, mostly of 2, 4 and 32]
    #[arg(long = "set", value_name = "WARP=N", value_parser = warp)]
    warp: Option<u32>,
    /// Run one of N equal parts of the tests; I counts from 0 or from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Merge the replies that shards gave with --json
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[arg(conflicts_with_all = ["list", "tests", "seconds", "seed", "properties", "without", "variants", "warp", "shard"])]
    merge: Vec<PathBuf>,
    /// Worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
}

pub fn falsify(options: FalsifyOptions, printer: Printer) -> ExitCode {
    if options.list {
        return printer.reply(&Ok(Catalogue).into());
    }
    let request = FalsifyRequest {
        tests: options.tests,
        time: options.seconds,
        seed: options.seed,
        properties: options.properties,
        without: options.without,
        variant: combined(&options.variants),
        warp: options.warp,
        shard: options.shard,
        merge: options.merge,
        environment: environment_with_workers(options.jobs),
    };
    let reply = workbench::falsify(&request, &Bar::default());
    printer.reply(&reply)
}

#[derive(Args)]
pub struct LowerCommand {
    /// The program
    file: PathBuf,
    #[command(flatten)]
    lowering: LoweringOptions,
    #[command(flatten)]
    reading: ReadingOptions,
}

impl LowerCommand {
    fn request(self) -> LowerRequest {
        let Self { file, lowering, reading } = self;
        LowerRequest { file, reading: reading.request(), lowering: lowering.request(), environment: environment() }
    }
}

pub fn lower(options: LowerCommand, printer: Printer) -> ExitCode {
    printer.reply(&workbench::lower(&options.request()))
}

#[derive(Args)]
pub struct CompileOptions {
    /// The program
    file: PathBuf,
    /// The stage to print
    #[arg(long, value_name = "STAGE", value_parser = one_of(STAGES))]
    emit: Stage,
    /// Leave the checks for traps out of the PTX
    #[arg(long)]
    unchecked: bool,
    #[command(flatten)]
    lowering: LoweringOptions,
    #[command(flatten)]
    reading: ReadingOptions,
}

pub fn compile(options: CompileOptions, printer: Printer) -> ExitCode {
    let CompileOptions { file, emit, unchecked, lowering, reading } = options;
    let source = LowerCommand { file, lowering, reading }.request();
    printer.reply(&workbench::compile(&CompileRequest { source, emit, unchecked }))
}

#[derive(Args)]
pub struct RulesOptions {
    /// One rule, such as T-Launch or E-Sync; `sync` finds the rules of that name in each judgement
    name: Option<String>,
    /// Print LaTeX for the mathpartir package
    #[arg(long)]
    latex: bool,
}

pub fn rules(RulesOptions { name, latex }: RulesOptions, printer: Printer) -> ExitCode {
    printer.reply(&workbench::rules(&RulesRequest { name, latex }))
}

#[derive(Args)]
pub struct MachinesOptions {
    /// A machine, as for --machine
    #[arg(value_name = "NAME|FILE")]
    machine: Option<String>,
}

pub fn machines(MachinesOptions { machine }: MachinesOptions, printer: Printer) -> ExitCode {
    printer.reply(&workbench::machines(&MachinesRequest { machine, environment: environment() }))
}

#[derive(Args)]
pub struct StudyOptions {
    /// A folder with a study.toml, or a folder of such folders
    folder: PathBuf,
    /// Write nothing, and fail if a page is stale
    #[arg(long)]
    check: bool,
    /// Also run on each Matrix Market file in this folder
    #[arg(long, value_name = "FOLDER")]
    matrices: Option<PathBuf>,
    /// Whose those matrices are, for the page
    #[arg(long, value_name = "TEXT", requires = "matrices")]
    credit: Option<String>,
    /// Write the pages here, and not beside the experiment files
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
}

pub fn study(options: StudyOptions, mut printer: Printer) -> ExitCode {
    let StudyOptions { folder, check, matrices, credit, out, jobs } = options;
    let request = StudyRequest { folder, check, matrices, credit, out, environment: environment_with_workers(jobs) };
    let reply = workbench::study(&request, &Bar::default(), |study| {
        printer.text(study);
        printer.flush();
    });
    printer.reply(&reply)
}

#[derive(Args)]
pub struct ExamplesOptions {
    /// The examples to write, such as spmv or nested/quicksort
    #[arg(value_name = "NAME", group = "chosen")]
    examples: Vec<String>,
    /// Write every example
    #[arg(long, group = "chosen")]
    all: bool,
    /// The folder to write them in
    #[arg(long, value_name = "FOLDER", default_value = "examples", requires = "chosen")]
    out: PathBuf,
    /// Replace files that differ from the built-in ones
    #[arg(long, requires = "chosen")]
    force: bool,
}

pub fn examples(ExamplesOptions { examples, all, out, force }: ExamplesOptions, printer: Printer) -> ExitCode {
    printer.reply(&heddle::examples::examples(&ExamplesRequest { names: examples, all, out, force }))
}
