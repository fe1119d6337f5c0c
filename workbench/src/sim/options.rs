//! The options of `heddle sim`, and of `heddle report` on a kernel. The doc comments here are the text of `--help`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use heddle_compiler::WarpId;

use crate::values::{binding, count, jobs, size, warp_id};

pub const EXAMPLE: &str = "Example:\n  heddle sim examples/cuda/transpose.cu --kernel plain --blocks 2,2 --threads 32,8 \\
    --arg iota:f32:4096 --arg zeros:f32:4096 --arg i32:64";

/// One launch of a kernel that another compiler made.
#[derive(Args)]
pub struct Launching {
    /// PTX, or CUDA (.cu) to compile with nvcc or NVRTC
    pub file: PathBuf,
    /// The kernel's plain or mangled name, with any template arguments [default: the only one]
    #[arg(long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// The blocks of the grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extents)]
    pub blocks: [u32; 3],
    /// The threads of a block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extents)]
    pub threads: [u32; 3],
    /// The dynamic shared memory of a block, in bytes or as 48K
    #[arg(long, value_name = "BYTES", default_value = "0", value_parser = shared)]
    pub shared: u32,
    /// The next argument: a scalar such as i32:5 or f32:2.5, or a buffer: @x.npy, zeros:f32:1024 or iota:f32:1024.
    /// Commas join the fields of a structure
    #[arg(long = "arg", value_name = "VALUE")]
    pub arguments: Vec<String>,
    /// Fill a __constant__ or __device__ variable with a scalar or a buffer, written as for --arg
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = binding)]
    pub settings: Vec<(String, String)>,
    /// Also stop at a race, a read of uninitialised memory or a divergent barrier
    #[arg(long)]
    pub sanitize: bool,
    /// An option for the CUDA compiler, such as -DTILE=16 or -G
    #[arg(long = "cuda-flag", value_name = "FLAG", allow_hyphen_values = true)]
    pub cuda_flags: Vec<String>,
    /// A name from `heddle machines`, such as g80 or a100, or a machine file; `h100,sms=8` overrides a field
    #[arg(long, value_name = "NAME|FILE", default_value = "h100")]
    pub machine: String,
    /// The model of time
    #[arg(long, value_name = "NAME", default_value = "timing", value_parser = crate::options::model())]
    pub model: crate::request::TimeModel,
    /// The simulator's worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    pub jobs: Option<NonZeroUsize>,
    /// The most warp instructions [default: 5e9]
    #[arg(long, value_name = "N", value_parser = count)]
    pub max_steps: Option<u64>,
    /// The most memory for the buffers and for what --sanitize records, in bytes or as 512M or 16G [default: 8G]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_memory: Option<u64>,
}

#[derive(Args)]
pub struct SimOptions {
    #[command(flatten)]
    pub launching: Launching,
    /// Save the buffer at each position N, from 0, in this folder as argN.npy
    #[arg(long, value_name = "FOLDER")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct KernelReportOptions {
    #[command(flatten)]
    pub launching: Launching,
    /// The page to write
    #[arg(long, value_name = "PAGE.html")]
    pub out: PathBuf,
    /// Draw this warp's lanes over time too, as in b12.w3
    #[arg(long, value_name = "[LAUNCH:]WARP", value_parser = warp_id)]
    pub warp: Option<WarpId>,
}

pub fn has_extension(path: impl AsRef<Path>, extension: &str) -> bool {
    path.as_ref().extension().is_some_and(|it| it.eq_ignore_ascii_case(extension))
}

fn extents(text: &str) -> Result<[u32; 3], String> {
    let each = text.split([',', 'x']).map(|it| count(it.trim()).ok().and_then(|it| i32::try_from(it).ok()));
    let given = each.collect::<Option<Vec<_>>>().filter(|it| it.len() <= 3);
    let given = given.ok_or("expected up to three whole numbers from 1 to 2147483647, such as 256 or 32,8")?;
    Ok(std::array::from_fn(|axis| given.get(axis).map_or(1, |&it| it as u32)))
}

fn shared(text: &str) -> Result<u32, String> {
    let bytes = if text == "0" { Some(0) } else { size(text).ok() };
    bytes
        .and_then(|it| u32::try_from(it).ok())
        .ok_or_else(|| "expected a size under 4G, such as 1024 or 48K".to_owned())
}
