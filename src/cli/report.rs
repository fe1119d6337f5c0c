//! `heddle report`, of a program or of a kernel. The doc comments on options are the text of `--help`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use heddle::workbench::values::{jobs, warp_id};
use heddle::workbench::{self, Backend, KernelReportRequest, ReportRequest, TimeModel, WarpId};

use crate::bar::Bar;
use crate::options::{LoweringOptions, RunningOptions, backend_with_costs, model};
use crate::printer::Printer;
use crate::sim::LaunchingOptions;
use crate::system::environment_with_workers;

pub const EXAMPLE: &str = "Example:\n  heddle report examples/transpose.hed --arg h=64 --arg w=64 --set PAD=0 --out transpose.html\n\n\
     A FILE of PTX or CUDA takes the options of `heddle sim` instead.";

pub const KERNEL_EXAMPLE: &str = "\
Example:
  heddle report examples/cuda/transpose.cu --kernel plain --blocks 2,2 --threads 32,8 \\
    --arg iota:f32:4096 --arg zeros:f32:4096 --arg i32:64 --out plain.html";

#[derive(Args)]
pub struct ReportOptions {
    #[command(flatten)]
    running: RunningOptions,
    /// The page to write
    #[arg(long, value_name = "PAGE.html")]
    out: PathBuf,
    /// Where to run [default: both, but interp with --untyped, --without, --variant or a recorded schedule]
    #[arg(long, value_name = "WHERE", value_parser = backend_with_costs())]
    on: Option<Backend>,
    #[command(flatten)]
    lowering: LoweringOptions,
    /// Draw this warp's lanes over time too, as in b12.w3, or 2:b12.w3 in the third launch
    #[arg(long, value_name = "[LAUNCH:]WARP", value_parser = warp_id)]
    warp: Option<WarpId>,
    /// The model of time
    #[arg(long, value_name = "NAME", default_value = "timing", value_parser = model())]
    model: TimeModel,
    /// The simulator's worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
}

pub fn report(options: ReportOptions, printer: Printer) -> ExitCode {
    let ReportOptions { running, out, on, lowering, warp, model, jobs } = options;
    let running = running.request(environment_with_workers(jobs));
    let request = ReportRequest { running, on, lowering: lowering.request(), model, out: Some(out), warp };
    let reply = workbench::report(&request, &Bar::default());
    printer.reply(&reply)
}

#[derive(Args)]
pub struct KernelReportOptions {
    #[command(flatten)]
    launching: LaunchingOptions,
    /// The page to write
    #[arg(long, value_name = "PAGE.html")]
    out: PathBuf,
    /// Draw this warp's lanes over time too, as in b12.w3
    #[arg(long, value_name = "[LAUNCH:]WARP", value_parser = warp_id)]
    warp: Option<WarpId>,
}

pub fn report_kernel(options: KernelReportOptions, printer: Printer) -> ExitCode {
    let KernelReportOptions { launching, out, warp } = options;
    let request = KernelReportRequest { launching: launching.request(), out: Some(out), warp };
    let reply = workbench::report_kernel(&request, &Bar::default());
    printer.reply(&reply)
}
