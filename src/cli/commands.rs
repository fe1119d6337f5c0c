//! The list of commands, and the reading of a command line. The doc comments here are the text of `--help`.

use std::ffi::OsString;

use clap::{Arg, ArgAction, Parser, Subcommand};
use heddle::workbench::is_kernel_file;

use crate::fronts::{
    CheckOptions, CompileOptions, ExamplesOptions, ExploreOptions, FalsifyOptions, LowerCommand, MachinesOptions,
    RulesOptions, RunOptions, StudyOptions, TraceOptions,
};
use crate::report::KernelReportOptions;

const FIRST_STEPS: &str = "\
Example:
  heddle examples --all
  heddle run examples/spmv.hed --arg a=@examples/data/ragged.mtx

The first writes the files that the example of each command reads.";

/// Checks, interprets, compiles and simulates GPU programs. With no command, it starts the REPL.
#[derive(Parser)]
#[command(name = "heddle", version, max_term_width = 110, after_help = FIRST_STEPS)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Print one JSON object, and nothing else, on standard output
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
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
    Run(RunOptions),
    /// Run a program on the interpreter, and print each step with its rule
    #[command(after_help = "Example:\n  heddle trace examples/race.hed --untyped")]
    Trace(TraceOptions),
    /// Run every schedule of a program, and list the distinct outcomes
    #[command(after_help = "Example:\n  heddle explore examples/tickets.hed --schedules found")]
    Explore(ExploreOptions),
    /// Search random programs for a counterexample to the promises
    #[command(after_help = "Example:\n  heddle falsify --without sync-uniform")]
    Falsify(FalsifyOptions),
    /// Run a program with every combination of some arguments, settings and machines
    #[command(after_help = crate::sweep::EXAMPLES)]
    Sweep(crate::sweep::SweepOptions),
    /// Run the sweeps of an experiment file, test its claims, and write its page
    #[command(after_help = "Example:\n  heddle study papers/matmul")]
    Study(StudyOptions),
    /// Write a page of a run: a heat map, lanes drawn to banks and sectors, divergence and advice
    #[command(after_help = crate::report::EXAMPLE)]
    Report(crate::report::ReportOptions),
    /// Print a program with `on device` turned into kernels
    #[command(after_help = "Example:\n  heddle lower examples/nested/spmv.hed --strategy warp")]
    Lower(LowerCommand),
    #[command(skip)]
    KernelReport(KernelReportOptions),
    /// Simulate one launch of a kernel in PTX or CUDA, and show its costs
    #[command(after_help = crate::sim::EXAMPLE)]
    Sim(crate::sim::SimOptions),
    /// Print a stage of compilation
    #[command(after_help = "Example:\n  heddle compile examples/spmv.hed --emit ir")]
    Compile(CompileOptions),
    /// Print the typing and reduction rules
    #[command(after_help = "Example:\n  heddle rules E-Sync --latex")]
    Rules(RulesOptions),
    /// List the built-in machines, or print one as a machine file
    #[command(after_help = "Example:\n  heddle machines h100,sms=8 > small.toml")]
    Machines(MachinesOptions),
    /// List the built-in examples, or write some out with their data
    #[command(after_help = "Example:\n  heddle examples spmv")]
    Examples(ExamplesOptions),
    /// Print a script that completes commands and options in a shell
    #[command(after_help = crate::completions::EXAMPLE)]
    Completions(crate::completions::CompletionsOptions),
}

#[derive(Parser)]
#[command(name = "heddle", max_term_width = 110)]
struct KernelCli {
    #[command(subcommand)]
    command: KernelCommand,
    /// Print one JSON object, and nothing else, on standard output
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum KernelCommand {
    /// Write a page of one launch of a kernel in PTX or CUDA
    #[command(after_help = crate::report::KERNEL_EXAMPLE)]
    Report(KernelReportOptions),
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

fn read<T: Parser>() -> Result<T, clap::Error> {
    T::from_arg_matches(&with_repeats(T::command()).try_get_matches()?)
}

/// Reads the command line. `report` takes the options of `sim` if its file is PTX or CUDA.
pub fn parse() -> Result<Cli, clap::Error> {
    let words: Vec<OsString> = std::env::args_os().skip(1).filter(|word| word != "--json").collect();
    let is_kernel = |word: &OsString| is_kernel_file(word.as_ref()) || word == "--blocks";
    if words.first().is_none_or(|word| word != "report") || !words.iter().any(is_kernel) {
        return read();
    }
    let KernelCli { command: KernelCommand::Report(options), json } = read()?;
    Ok(Cli { command: Some(Command::KernelReport(options)), json })
}
