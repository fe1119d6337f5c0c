//! Compiles CUDA to PTX, with nvcc if it is on the path and otherwise with NVRTC.

mod headers;
mod log;
mod nvcc;
mod nvrtc;
mod toolkit;

use std::io;
use std::path::{Path, PathBuf};

pub use log::Rejection;
use nvrtc::Nvrtc;

/// A variable that is added to the source, and points to the kernel that was asked for.
const CHOSEN: &str = "__heddle_kernel";

/// What the compiler calls the file of that addition.
const ADDITION: &str = "--kernel";

/// A file of CUDA, and how to compile it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// nvcc reads it from here, and both compilers look beside it for its headers.
    pub path: &'a Path,
    /// What the file holds.
    pub text: &'a [u8],
    /// The compiler's options.
    pub flags: &'a [String],
    /// The kernel that is wanted. If that is an instance of a template, the compiler is made to write it.
    pub kernel: Option<&'a str>,
}

/// What a compiler made of a [`Source`].
pub struct Compiled {
    /// The whole module.
    pub ptx: String,
    /// For a kernel that was named as an instance of a template, its mangled name, or the error within that instance.
    pub instance: Option<Result<String, Rejection>>,
}

/// Why there is no PTX.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CompileError {
    /// No compiler can be had, for this reason.
    #[error("{0}")]
    NoCompiler(&'static str),
    /// The compiler refuses the file.
    #[error(transparent)]
    Rejected(#[from] Rejection),
}

/// `scratch` makes a folder for nvcc's files, which is to be removed when it is dropped.
///
/// A template's instance is left to the compiler to find, since only it knows what `k<2 * TILE>` is. If it cannot, the
/// name may still be a short one, without its namespace, for an instance that the file makes itself.
pub fn compile<Folder: AsRef<Path>>(
    source: Source<'_>,
    scratch: impl Fn() -> io::Result<Folder>,
) -> Result<Compiled, CompileError> {
    if cfg!(target_family = "wasm") {
        return Err(CompileError::NoCompiler("compiling CUDA needs nvcc or NVRTC, and neither runs in WebAssembly"));
    }
    let mut instance = None;
    if let Some(name) = source.kernel.filter(|name| name.contains('<')) {
        match compile_with(source, &instantiation(name), &scratch) {
            Ok(ptx) => return Ok(Compiled { instance: chosen_in(&ptx).map(Ok), ptx }),
            // The name itself is at fault, and the list of the file's kernels says more than the log does.
            Err(CompileError::Rejected(Rejection { place: Some((file, _)), .. })) if file.ends_with(ADDITION) => {}
            Err(CompileError::Rejected(rejection)) => instance = Some(Err(rejection)),
            Err(no_compiler) => return Err(no_compiler),
        }
    }
    Ok(Compiled { ptx: compile_with(source, "", &scratch)?, instance })
}

/// Compiles and links a whole program for the [runtime](crate::runtime), and gives its place in `scratch`.
pub fn build(files: &[PathBuf], flags: &[String], scratch: &Path) -> Result<PathBuf, CompileError> {
    let log = match nvcc::build(files, &all_flags(flags), scratch) {
        Ok(Ok(program)) => return Ok(program),
        Ok(Err(log)) => log,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return Err(CompileError::NoCompiler(
                "compiling a whole program needs nvcc on the path; conda-forge's `cuda-nvcc` has one, which needs no GPU",
            ));
        }
        Err(error) => format!("cannot run nvcc: {error}"),
    };
    Err(Rejection::new("nvcc", &files[0], &log).into())
}

/// The PTX of the source with `addition` after it.
fn compile_with<Folder: AsRef<Path>>(
    Source { path, text, flags, .. }: Source<'_>,
    addition: &str,
    scratch: impl Fn() -> io::Result<Folder>,
) -> Result<String, CompileError> {
    let flags = all_flags(flags);
    let (compiler, compiled) = match scratch().and_then(|folder| nvcc::compile(path, addition, &flags, folder.as_ref()))
    {
        Ok(compiled) => ("nvcc", compiled),
        Err(error) if error.kind() != io::ErrorKind::NotFound => ("nvcc", Err(format!("cannot run nvcc: {error}"))),
        Err(_) => {
            let nvrtc = Nvrtc::find().ok_or(CompileError::NoCompiler(
                "compiling CUDA needs nvcc on the path or NVRTC, and neither is installed; \
                 `pip install nvidia-cuda-nvrtc-cu12` gives NVRTC, which needs no GPU",
            ))?;
            ("NVRTC", nvrtc.compile(path, &[&without_mark(text)[..], addition.as_bytes()].concat(), &flags))
        }
    };
    Ok(compiled.map_err(|log| Rejection::new(compiler, path, &log))?)
}

/// The user's flags, with line information and an architecture unless they say otherwise.
fn all_flags(flags: &[String]) -> Vec<String> {
    let has = |starts: &[&str]| flags.iter().any(|flag| starts.iter().any(|start| flag.starts_with(start)));
    let defaults = [
        (!has(&["-arch", "--gpu-architecture", "-gencode", "--generate-code"])).then_some("-arch=compute_80"),
        (!has(&["-G", "--device-debug", "-lineinfo", "--generate-line-info"])).then_some("-lineinfo"),
    ];
    defaults.into_iter().flatten().map(str::to_owned).chain(flags.iter().cloned()).collect()
}

/// C++ that takes the address of a template's instance, and so has the compiler make it and say its name.
/// The types of the parameters may follow, as in `sum<256>(float *, int)`.
fn instantiation(kernel: &str) -> String {
    let mut splits = kernel.match_indices('>').rev().map(|(at, _)| kernel.split_at(at + 1));
    let declaration = match splits.find(|(_, rest)| rest.trim_start().starts_with('(')) {
        Some((name, parameters)) => format!("void (*{CHOSEN}){parameters} = &{name}"),
        None => format!("auto {CHOSEN} = &{kernel}"),
    };
    format!("\n\n#line 1 \"{ADDITION}\"\n__device__ {declaration};\n")
}

fn chosen_in(ptx: &str) -> Option<String> {
    let (_, rest) = ptx.split_once(&format!("{CHOSEN} = "))?;
    Some(rest.split_once(';')?.0.to_owned())
}

/// NVRTC takes any bytes, but refuses a byte-order mark, and so the UTF-16 that has one.
fn without_mark(source: &[u8]) -> Vec<u8> {
    match encoding_rs::Encoding::for_bom(source) {
        None => source.to_vec(),
        Some((encoding, length)) if encoding == encoding_rs::UTF_8 => source[length..].to_vec(),
        Some((encoding, _)) => encoding.decode(source).0.into_owned().into_bytes(),
    }
}
