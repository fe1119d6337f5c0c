//! `heddle sim`, and `heddle report` of a kernel. The doc comments on options are the text of `--help`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use heddle::workbench::values::{binding, count, jobs, size, warp_id};
use heddle::workbench::{self, KernelReportRequest, Launching, Sanitizing, SimRequest, TimeModel, WarpId};

use crate::bar::Bar;
use crate::printer::Printer;
use crate::system::environment_with_workers;

pub const EXAMPLE: &str = "Example:\n  heddle sim examples/cuda/transpose.cu --kernel plain --blocks 2,2 --threads 32,8 \\
    --arg iota:f32:4096 --arg zeros:f32:4096 --arg i32:64";

pub const REPORT_EXAMPLE: &str = "\
Example:
  heddle report examples/cuda/transpose.cu --kernel plain --blocks 2,2 --threads 32,8 \\
    --arg iota:f32:4096 --arg zeros:f32:4096 --arg i32:64 --out plain.html";

/// One launch of a kernel that another compiler made.
#[derive(Args)]
struct LaunchingOptions {
    /// PTX, or CUDA (.cu) to compile with nvcc or NVRTC
    file: PathBuf,
    /// The kernel's plain or mangled name, with any template arguments [default: the only one]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The blocks of the grid
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extents)]
    blocks: [u32; 3],
    /// The threads of a block
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = extents)]
    threads: [u32; 3],
    /// The dynamic shared memory of a block, in bytes or as 48K
    #[arg(long, value_name = "BYTES", default_value = "0", value_parser = shared)]
    shared: u32,
    /// The next argument: a scalar such as i32:5 or f32:2.5, or a buffer: @x.npy, zeros:f32:1024 or iota:f32:1024.
    /// With texture: before it, a buffer is a texture object. Commas join the fields of a structure
    #[arg(long = "arg", value_name = "VALUE")]
    arguments: Vec<String>,
    /// Fill a __constant__ or __device__ variable with a scalar or a buffer, written as for --arg
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = binding)]
    settings: Vec<(String, String)>,
    #[command(flatten)]
    sanitizer: SanitizerOptions,
    /// An option for the CUDA compiler, such as -DTILE=16 or -G
    #[arg(long = "cuda-flag", value_name = "FLAG", allow_hyphen_values = true)]
    cuda_flags: Vec<String>,
    /// A name from `heddle machines`, such as g80 or a100, or a machine file; `h100,sms=8` overrides a field
    #[arg(long, value_name = "NAME|FILE", default_value = "h100")]
    machine: String,
    /// The model of time
    #[arg(long, value_name = "NAME", default_value = "timing")]
    model: TimeModel,
    /// The simulator's worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
    /// The most warp instructions [default: 5e9]
    #[arg(long, value_name = "N", value_parser = count)]
    max_steps: Option<u64>,
    /// The most memory for the buffers and for what the sanitizer records, in bytes or as 512M or 16G [default: 8G]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_memory: Option<u64>,
}

#[derive(Args)]
pub struct SanitizerOptions {
    /// Make every finding of the sanitizer a trap, even one that cannot change the result
    #[arg(long, overrides_with = "no_sanitize")]
    sanitize: bool,
    /// Do not look for races, undefined values or divergent barriers
    #[arg(long, overrides_with = "sanitize")]
    no_sanitize: bool,
}

impl SanitizerOptions {
    pub fn chosen(&self) -> Sanitizing {
        match (self.sanitize, self.no_sanitize) {
            (true, _) => Sanitizing::Strict,
            (_, true) => Sanitizing::Off,
            _ => Sanitizing::Harmful,
        }
    }
}

#[derive(Args)]
pub struct SimOptions {
    #[command(flatten)]
    launching: LaunchingOptions,
    /// Save the buffer at each position N, from 0, in this folder as argN.npy
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
}

impl LaunchingOptions {
    fn request(self) -> Launching {
        Launching {
            file: self.file,
            kernel: self.kernel,
            blocks: self.blocks,
            threads: self.threads,
            shared: self.shared,
            arguments: self.arguments,
            settings: self.settings,
            sanitize: self.sanitizer.chosen(),
            cuda_flags: self.cuda_flags,
            machine: self.machine,
            model: self.model,
            max_steps: self.max_steps,
            max_memory: self.max_memory,
            environment: environment_with_workers(self.jobs),
        }
    }
}

pub fn sim(options: SimOptions, printer: Printer) -> ExitCode {
    let reply =
        workbench::sim(&SimRequest { launching: options.launching.request(), out: options.out }, &Bar::default());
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

fn extents(text: &str) -> Result<[u32; 3], String> {
    let extent = |word: &str| count(word.trim()).ok().filter(|&extent| extent <= i32::MAX as u64);
    let given = text.split([',', 'x']).map(extent).collect::<Option<Vec<_>>>().filter(|given| given.len() <= 3);
    let given = given.ok_or("expected up to three whole numbers from 1 to 2147483647, such as 256 or 32,8")?;
    Ok(std::array::from_fn(|axis| given.get(axis).map_or(1, |&extent| extent as u32)))
}

fn shared(text: &str) -> Result<u32, String> {
    let bytes = if text == "0" { Some(0) } else { size(text).ok().and_then(|bytes| u32::try_from(bytes).ok()) };
    bytes.ok_or_else(|| "expected a size under 4G, such as 1024 or 48K".to_owned())
}
