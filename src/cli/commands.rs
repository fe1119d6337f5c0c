//! The list of commands, and the reading of a command line. The doc comments here are the text of `--help`.

use std::ffi::OsString;
use std::num::NonZeroUsize;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, Args, Parser, Subcommand};
use heddle::examples::ExamplesRequest;
use heddle::workbench::{
    CheckRequest, CompileRequest, Evidence, ExecReportRequest, ExecRequest, ExploreRequest, FalsifyRequest,
    LitmusRequest, LowerRequest, MachinesRequest, ReportRequest, RulesRequest, RunRequest, StudyRequest, SweepRequest,
    TraceRequest, is_cuda_program, is_kernel_file, values,
};

use crate::exec::Sanitized;
use crate::sim::KernelReportOptions;

const FIRST_STEPS: &str = "\
Example:
  heddle examples --all
  heddle run examples/spmv.hed --arg a=@examples/data/ragged.mtx

The first writes the files that the example of each command reads.";

const SWEEPS: &str = "\
A list has commas between its values, and repeating an option adds to its list. A comma inside brackets \
belongs to its literal, and FIELD=VALUE to the machine before it. `0..4` and `32..129 step 32` count as a `for` does.

Examples:
  heddle sweep examples/transpose.hed --arg h=64 --arg w=64 --set PAD=0..3 \\
    --machine g80,h100 --best bank_conflicts
  heddle sweep examples/spmv.hed --arg 'a=@examples/data/*.mtx' \\
    --machine g80,h100,sms=8 --out spmv.svg";

const REPORTS: &str = "Example:\n  heddle report examples/transpose.hed --arg h=64 --arg w=64 --set PAD=0 --out transpose.html\n\n\
     A CUDA program takes the options of `heddle exec` instead, and one launch those of `heddle sim`.";

const LITMUS: &str = "\
Examples:
  heddle litmus examples/litmus/message.litmus --out message.svg
  heddle litmus examples/litmus/*.litmus --against sc
  heddle litmus --print ptx > mine.cat";

const WORKERS: &str = "Worker threads [default: one for each core]";
const SIMULATOR_WORKERS: &str = "The simulator's worker threads [default: one for each core]";

/// No request has this option, since the workers are the process's.
fn jobs(help: &'static str) -> Arg {
    Arg::new("jobs").long("jobs").value_name("N").value_parser(values::jobs).help(help)
}

/// Checks, interprets, compiles and simulates GPU programs. With no command, it starts the REPL.
#[derive(Parser)]
#[command(name = "heddle", version, max_term_width = 110, after_help = FIRST_STEPS)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Print one JSON object, and nothing else, on standard output
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    /// What the command's own `--jobs` says.
    #[arg(skip)]
    pub jobs: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Try definitions and expressions, and step through runs
    #[command(after_help = "Example:\n  heddle repl examples/race.hed")]
    Repl(crate::repl::ReplOptions),
    /// Type-check programs
    #[command(after_help = "Example:\n  heddle check examples/spmv.hed --derivation text")]
    Check(CheckOptions),
    /// Check a program, run it on the interpreter and the simulator, and show its result and costs
    #[command(after_help = "Example:\n  heddle run examples/spmv.hed --arg a=@examples/data/ragged.mtx")]
    #[command(arg = jobs(SIMULATOR_WORKERS))]
    Run(RunRequest),
    /// Run a program on the interpreter, and print each step with its rule
    #[command(after_help = "Example:\n  heddle trace examples/race.hed --untyped")]
    Trace(TraceRequest),
    /// Run every schedule of a program, and list the distinct outcomes
    #[command(after_help = "Example:\n  heddle explore examples/tickets.hed --schedules found")]
    #[command(arg = jobs(WORKERS))]
    Explore(ExploreRequest),
    /// Decide litmus tests by the axioms of a memory model, and by a model of progress
    #[command(after_help = LITMUS, arg = jobs(WORKERS))]
    Litmus(LitmusRequest),
    /// Search random programs for a counterexample to the promises, or random inputs for one to your program
    #[command(after_help = "Example:\n  heddle falsify --without sync-uniform", arg = jobs(WORKERS))]
    Falsify {
        /// List the premises, variants and properties
        #[arg(long, conflicts_with = "merge")]
        list: bool,
        #[command(flatten)]
        request: FalsifyRequest,
    },
    /// Bound what each access and branch of a kernel can cost, for all inputs and with no run
    #[command(after_help = "Example:\n  heddle cost examples/transpose.hed --set PAD=0")]
    Cost(LowerRequest),
    /// Run a program with every combination of some arguments, settings and machines
    #[command(after_help = SWEEPS, arg = jobs(WORKERS))]
    Sweep(SweepRequest),
    /// Run the sweeps of an experiment file, test its claims, and write its page
    #[command(after_help = "Example:\n  heddle study papers/matmul", arg = jobs(WORKERS))]
    Study(StudyRequest),
    /// Write a page of a run: a heat map, lanes drawn to banks and sectors, divergence and advice
    #[command(after_help = REPORTS, arg = jobs(SIMULATOR_WORKERS))]
    Report(ReportRequest),
    /// Print a program with `on device` turned into kernels
    #[command(after_help = "Example:\n  heddle lower examples/nested/spmv.hed --strategy warp")]
    Lower(LowerRequest),
    #[command(skip)]
    KernelReport(KernelReportOptions),
    /// Simulate one launch of a kernel in PTX or CUDA, and show its costs
    #[command(after_help = crate::sim::EXAMPLE)]
    Sim(crate::sim::SimOptions),
    #[command(skip)]
    ExecReport(Sanitized<ExecReportRequest>),
    /// Run a whole CUDA program with its kernels on the simulator, and show its mistakes and costs
    #[command(after_help = crate::exec::EXAMPLE, arg = jobs(SIMULATOR_WORKERS))]
    Exec(Sanitized<ExecRequest>),
    /// Print a stage of compilation
    #[command(after_help = "Example:\n  heddle compile examples/spmv.hed --emit ir")]
    Compile(CompileRequest),
    /// Print the typing and reduction rules
    #[command(after_help = "Example:\n  heddle rules E-Sync --latex")]
    Rules(RulesRequest),
    /// List the built-in machines, or print one as a machine file
    #[command(after_help = "Example:\n  heddle machines h100,sms=8 > small.toml")]
    Machines(MachinesRequest),
    /// List the built-in examples, or write some out with their data
    #[command(after_help = "Example:\n  heddle examples spmv")]
    Examples(ExamplesRequest),
    /// Print a script that completes commands and options in a shell
    #[command(after_help = crate::completions::EXAMPLE)]
    Completions(crate::completions::CompletionsOptions),
}

#[derive(Args)]
pub struct CheckOptions {
    /// Print the typing derivations
    #[arg(long, value_name = "FORMAT", value_parser = notation())]
    pub derivation: Option<Evidence>,
    /// Print the obligations of race freedom, for another solver to confirm
    #[arg(long, value_name = "FORMAT", conflicts_with = "derivation", value_parser = obligations())]
    pub emit: Option<Evidence>,
    #[command(flatten)]
    pub request: CheckRequest,
}

fn notation() -> impl TypedValueParser<Value = Evidence> {
    let meaning = |name: String| if name == "text" { Evidence::Derivation } else { Evidence::LatexDerivation };
    PossibleValuesParser::new(["text", "latex"]).map(meaning)
}

fn obligations() -> impl TypedValueParser<Value = Evidence> {
    let smt = PossibleValue::new("smt").help("An SMT-LIB script, each of whose checks must answer `unsat`");
    PossibleValuesParser::new([smt]).map(|_| Evidence::Obligations)
}

#[derive(Parser)]
#[command(name = "heddle", max_term_width = 110)]
struct ReportCli<C: Subcommand> {
    #[command(subcommand)]
    command: C,
    /// Print one JSON object, and nothing else, on standard output
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum KernelCommand {
    /// Write a page of one launch of a kernel in PTX or CUDA
    #[command(after_help = crate::sim::REPORT_EXAMPLE)]
    Report(KernelReportOptions),
}

#[derive(Subcommand)]
enum ExecCommand {
    /// Write a page of a whole CUDA program
    #[command(after_help = crate::exec::REPORT_EXAMPLE, arg = jobs(SIMULATOR_WORKERS))]
    Report(Sanitized<ExecReportRequest>),
}

/// The options that name a file or a folder to write.
const OUTPUTS: [&str; 4] = ["out", "record", "dot", "schedules"];

/// An option that takes one value and is given again keeps the last, so that a script can override its own defaults.
/// Where whoever repeats it would expect both to count, it is refused: for a file to write, and in a sweep, whose other
/// options add to their lists.
fn with_repeats(command: clap::Command) -> clap::Command {
    let is_sweep = command.get_name() == "sweep";
    let allow_repeat = |option: Arg| {
        let name = option.get_id().clone();
        let may_repeat = match option.get_action() {
            ArgAction::Set => !OUTPUTS.contains(&name.as_str()) && (!is_sweep || name == "jobs"),
            action => matches!(action, ArgAction::SetTrue),
        };
        if may_repeat && !option.is_positional() { option.overrides_with(name) } else { option }
    };
    command.mut_args(allow_repeat).mut_subcommands(with_repeats)
}

/// With the value of `--jobs`.
fn read<T: Parser>() -> Result<(T, Option<NonZeroUsize>), clap::Error> {
    let matches = with_repeats(T::command()).try_get_matches()?;
    let jobs = matches.subcommand().and_then(|(_, options)| options.try_get_one("jobs").ok()?.copied());
    Ok((T::from_arg_matches(&matches)?, jobs))
}

/// The words of the command line, without those that are for a program of the user's.
pub fn own_words() -> impl Iterator<Item = OsString> {
    std::env::args_os().skip(1).take_while(|word| word != "--")
}

/// Reads the command line. `report` takes the options of `sim` for PTX or with a grid, and otherwise those of `exec` for
/// CUDA or an executable.
pub fn parse() -> Result<Cli, clap::Error> {
    let words: Vec<_> = own_words().filter(|word| word != "--json").collect();
    let is_report = words.first().is_some_and(|word| word == "report");
    let has = |test: &dyn Fn(&OsString) -> bool| is_report && words.iter().any(test);
    let is_of_launch = |word: &OsString| {
        let option = word.to_str().and_then(|word| word.split('=').next());
        matches!(option, Some("--blocks" | "--threads"))
            || is_kernel_file(word.as_ref()) && !is_cuda_program(word.as_ref())
    };
    if has(&is_of_launch) {
        let (ReportCli { command: KernelCommand::Report(options), json }, jobs) = read()?;
        Ok(Cli { command: Some(Command::KernelReport(options)), json, jobs })
    } else if has(&|word| is_cuda_program(word.as_ref())) {
        let (ReportCli { command: ExecCommand::Report(options), json }, jobs) = read()?;
        Ok(Cli { command: Some(Command::ExecReport(options)), json, jobs })
    } else {
        read().map(|(cli, jobs)| Cli { jobs, ..cli })
    }
}
