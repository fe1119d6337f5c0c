//! The `heddle` command. `docs/command.md` is its manual.
//!
//! Each command reads its options as a request to [`heddle::workbench`], and prints the reply.

mod bar;
mod commands;
mod completions;
mod exec;
mod fronts;
mod printer;
mod repl;
mod signals;
mod sim;
mod system;

use std::process::ExitCode;

use commands::Command;
use heddle::workbench::{Failure, Status};
use printer::Printer;

/// It takes large buffers in huge pages, where the system's allocator pays a fault for every 4 KiB.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let cli = match commands::parse() {
        Ok(cli) => cli,
        Err(error) if error.use_stderr() && commands::own_words().any(|word| word == "--json") => {
            return Printer::new(true).fail(Failure::of_options(error));
        }
        Err(error) => {
            _ = error.print();
            return if error.use_stderr() { Status::BadInput.exit_code().into() } else { ExitCode::SUCCESS };
        }
    };
    signals::watch();
    system::exit_when_refused();
    let command = cli.command.unwrap_or_else(|| Command::Repl(Default::default()));
    fronts::answer(command, cli.jobs, Printer::new(cli.json))
}
