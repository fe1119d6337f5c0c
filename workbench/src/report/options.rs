//! The options of `heddle report`. The doc comments here are the text of `--help`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use heddle_compiler::WarpId;

use crate::options::{LoweringOptions, RunningOptions};
use crate::request::Backend;
use crate::values::{jobs, warp_id};

pub const EXAMPLE: &str = "Example:\n  heddle report examples/transpose.hed --arg h=64 --arg w=64 --set PAD=0 --out transpose.html\n\n\
     A FILE of PTX or CUDA takes the options of `heddle sim` instead.";

pub const KERNEL_EXAMPLE: &str = "\
Example:
  heddle report examples/cuda/transpose.cu --kernel plain --blocks 2,2 --threads 32,8 \\
    --arg iota:f32:4096 --arg zeros:f32:4096 --arg i32:64 --out plain.html";

#[derive(Args)]
pub struct ReportOptions {
    #[command(flatten)]
    pub running: RunningOptions,
    /// The page to write
    #[arg(long, value_name = "PAGE.html")]
    pub out: PathBuf,
    /// Where to run [default: both, but interp with --untyped, --without, --variant or a recorded schedule]
    #[arg(long, value_name = "WHERE", value_parser = crate::options::backend_with_costs())]
    pub on: Option<Backend>,
    #[command(flatten)]
    pub lowering: LoweringOptions,
    /// Draw this warp's lanes over time too, as in b12.w3, or 2:b12.w3 in the third launch
    #[arg(long, value_name = "[LAUNCH:]WARP", value_parser = warp_id)]
    pub warp: Option<WarpId>,
    /// The model of time
    #[arg(long, value_name = "NAME", default_value = "timing", value_parser = crate::options::model())]
    pub model: crate::request::TimeModel,
    /// The simulator's worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    pub jobs: Option<NonZeroUsize>,
}
