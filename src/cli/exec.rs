//! `heddle exec`, and `heddle report` of a CUDA program.

use std::num::NonZeroUsize;
use std::process::ExitCode;

use clap::Args;
use heddle::workbench::{self, ExecReportRequest, ExecRequest};

use crate::bar::Bar;
use crate::printer::Printer;
use crate::sim::SanitizerOptions;
use crate::system::environment_with_workers;

pub const EXAMPLE: &str = "Example:\n  heddle exec examples/cuda/streams.cu --timeline streams.json -- 2";

pub const REPORT_EXAMPLE: &str = "Example:\n  heddle report examples/cuda/streams.cu --out streams.html";

/// A request, and the options that say how it is sanitized.
#[derive(Args)]
pub struct Sanitized<Request: Args> {
    #[command(flatten)]
    request: Request,
    #[command(flatten)]
    sanitizer: SanitizerOptions,
}

pub fn exec(options: Sanitized<ExecRequest>, jobs: Option<NonZeroUsize>, printer: Printer) -> ExitCode {
    let mut request = options.request;
    request.executing.sanitize = options.sanitizer.chosen();
    request.executing.shares_output = !printer.is_json;
    request.executing.environment = environment_with_workers(jobs);
    let reply = workbench::exec(&request, &Bar::default());
    printer.reply(&reply)
}

pub fn report(options: Sanitized<ExecReportRequest>, jobs: Option<NonZeroUsize>, printer: Printer) -> ExitCode {
    let mut request = options.request;
    request.executing.sanitize = options.sanitizer.chosen();
    request.executing.environment = environment_with_workers(jobs);
    let reply = workbench::report_exec(&request, &Bar::default());
    printer.reply(&reply)
}
