//! The `heddle` command. `docs/command.md` is its manual.
//!
//! Each command turns its options into a request to [`heddle::workbench`], and prints the reply.

mod bar;
mod commands;
mod completions;
mod fronts;
mod options;
mod printer;
mod repl;
mod report;
mod signals;
mod sim;
mod sweep;
mod system;

use std::process::ExitCode;

use clap::CommandFactory;
use commands::{Cli, Command};
use heddle::workbench::{Failure, Status};
use printer::Printer;

/// It takes large buffers in huge pages, where the system's allocator pays a fault for every 4 KiB.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = match commands::parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "--json") => {
            return Printer::new(true).fail(Failure::bad_input("usage", options::gist(&error)));
        }
        Err(error) => {
            _ = error.print();
            return if error.use_stderr() { Status::BadInput.exit_code().into() } else { ExitCode::SUCCESS };
        }
    };
    signals::watch();
    system::exit_when_refused();
    let printer = Printer::new(cli.json);
    match cli.command.unwrap_or_else(|| Command::Repl(Default::default())) {
        Command::Repl(options) => repl::repl(options, printer),
        Command::Report(options) => report::report(options, printer),
        Command::KernelReport(options) => report::report_kernel(options, printer),
        Command::Sim(options) => sim::sim(options, printer),
        Command::Check(options) => fronts::check(options, printer),
        Command::Run(options) => fronts::run(options, printer),
        Command::Trace(options) => fronts::trace(options, printer),
        Command::Explore(options) => fronts::explore(options, printer),
        Command::Falsify(options) => fronts::falsify(options, printer),
        Command::Sweep(options) => sweep::sweep(options, printer),
        Command::Study(options) => fronts::study(options, printer),
        Command::Lower(options) => fronts::lower(options, printer),
        Command::Compile(options) => fronts::compile(options, printer),
        Command::Rules(options) => fronts::rules(options, printer),
        Command::Machines(options) => fronts::machines(options, printer),
        Command::Examples(options) => fronts::examples(options, printer),
        Command::Completions(options) => completions::completions(options, Cli::command(), printer),
    }
}
