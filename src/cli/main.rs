//! The `heddle` command. `docs/command.md` is its manual.
//!
//! Each command writes either text for people or the fields of one JSON object, and returns its first
//! failure, which is reported here.

mod commands;
mod completions;
mod examples;

use std::process::ExitCode;

use commands::Command;
use heddle_workbench::failure::{Failure, Status};
use heddle_workbench::output::Output;
use heddle_workbench::{
    check, compile, explore, falsify, memory, nested, reference, repl, report, run, signals, sim, study, sweep, trace,
    values,
};

/// It takes large buffers in huge pages, where the system's allocator pays a fault for every 4 KiB.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = match commands::parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "--json") => {
            return Output::new(true).finish(Err(Failure::bad_input("usage", values::gist(&error))));
        }
        Err(error) => {
            _ = error.print();
            return if error.use_stderr() { Status::BadInput.exit_code() } else { ExitCode::SUCCESS };
        }
    };
    signals::watch();
    memory::exit_when_refused();
    let mut output = Output::new(cli.json);
    let result = match &cli.command.unwrap_or_else(|| Command::Repl(Default::default())) {
        Command::Repl(options) => repl::repl(options, &mut output),
        Command::Check(options) => check::check(options, &mut output),
        Command::Run(options) => run::run(options, &mut output),
        Command::Trace(options) => trace::trace(options, &mut output),
        Command::Explore(options) => explore::explore(options, &mut output),
        Command::Falsify(options) => falsify::falsify(options, &mut output),
        Command::Sweep(options) => sweep::sweep(options, &mut output),
        Command::Study(options) => study::study(options, &mut output),
        Command::Report(options) => report::report(options, &mut output),
        Command::Lower(options) => nested::lower(options, &mut output),
        Command::KernelReport(options) => report::kernel::report(options, &mut output),
        Command::Sim(options) => sim::sim(options, &mut output),
        Command::Compile(options) => compile::compile(options, &mut output),
        Command::Rules(options) => reference::rules(options, &mut output),
        Command::Machines(options) => reference::machines(options, &mut output),
        Command::Examples(options) => examples::examples(options, &mut output),
        Command::Completions(options) => completions::completions(options, &mut output),
    };
    output.finish(result)
}
