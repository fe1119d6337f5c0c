//! Completes each command's request with what the process grants it, and prints the reply.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::CommandFactory;
use heddle::workbench::{self, Backend, Catalogue, TraceStep};

use crate::bar::Bar;
use crate::commands::{CheckOptions, Cli, Command};
use crate::printer::Printer;
use crate::system::{environment, environment_with_workers};
use crate::{completions, exec, repl, sim};

pub fn answer(command: Command, jobs: Option<NonZeroUsize>, mut printer: Printer) -> ExitCode {
    let with_workers = || environment_with_workers(jobs);
    match command {
        Command::Repl(options) => repl::repl(options, printer),
        Command::Sim(options) => sim::sim(options, printer),
        Command::KernelReport(options) => sim::report_kernel(options, printer),
        Command::Exec(options) => exec::exec(options, jobs, printer),
        Command::ExecReport(options) => exec::report(options, jobs, printer),
        Command::Completions(options) => completions::completions(options, Cli::command(), printer),
        Command::Rules(request) => printer.reply(&workbench::rules(&request)),
        Command::Examples(request) => printer.reply(&heddle::examples::examples(&request)),
        Command::Falsify { list: true, .. } => printer.reply(&Ok(Catalogue).into()),
        Command::Falsify { mut request, .. } => {
            request.environment = with_workers();
            if request.own.file.is_some() {
                let reply = workbench::falsify_file(&request, &Bar::default());
                return printer.reply(&reply);
            }
            let reply = workbench::falsify(&request, &Bar::default());
            printer.reply(&reply)
        }
        Command::Check(CheckOptions { derivation, emit, mut request }) => {
            request.evidence = derivation.or(emit);
            request.environment = environment();
            let reply = workbench::check(&request);
            // Each file's failure is shown in its turn.
            for file in reply.found.iter().flat_map(|result| &result.files) {
                printer.tell(&file.verdict);
            }
            printer.end(&reply)
        }
        Command::Run(mut request) => {
            let simulates = request.on != Some(Backend::Interp);
            request.running.start.environment = if simulates { with_workers() } else { environment() };
            let reply = workbench::run(&request, &Bar::default());
            printer.reply(&reply)
        }
        Command::Trace(mut request) => {
            request.running.start.environment = environment();
            let reply = workbench::trace(&request, |steps| {
                printer.line(TraceStep::HEADER);
                printer.list("trace", steps);
            });
            printer.reply(&reply)
        }
        Command::Explore(mut request) => {
            request.start.environment = with_workers();
            let reply = workbench::explore(&request, &Bar::default());
            printer.reply(&reply)
        }
        Command::Litmus(mut request) => {
            request.environment = with_workers();
            let reply = workbench::litmus(&request);
            let files = reply.found.iter().flat_map(|result| &result.files);
            let failures: Vec<_> = files.filter_map(|file| file.decided.as_ref().err()).collect();
            // The reply's own failure is that of the first file that has one.
            printer.tell(&reply);
            failures.into_iter().skip(1).for_each(|failure| printer.show(failure));
            printer.end(&reply)
        }
        Command::Sweep(mut request) => {
            request.environment = with_workers();
            let reply = workbench::sweep(&request, &Bar::default());
            printer.reply(&reply)
        }
        Command::Study(mut request) => {
            request.environment = with_workers();
            let reply = workbench::study(&request, &Bar::default(), |study| {
                printer.text(study);
                printer.flush();
            });
            printer.reply(&reply)
        }
        Command::Report(mut request) => {
            request.running.start.environment = with_workers();
            let reply = workbench::report(&request, &Bar::default());
            printer.reply(&reply)
        }
        Command::Lower(mut request) => {
            request.environment = environment();
            printer.reply(&workbench::lower(&request))
        }
        Command::Cost(mut request) => {
            request.environment = environment();
            printer.reply(&workbench::cost(&request))
        }
        Command::Compile(mut request) => {
            request.source.environment = environment();
            printer.reply(&workbench::compile(&request))
        }
        Command::Machines(mut request) => {
            request.environment = environment();
            printer.reply(&workbench::machines(&request))
        }
    }
}
