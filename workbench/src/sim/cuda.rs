//! Compiles CUDA to PTX, with nvcc if it is on the path and otherwise with NVRTC.

use std::io::ErrorKind;
use std::path::Path;
use std::process::{Command, Stdio};

use super::nvrtc::Nvrtc;
use crate::failure::{Failure, Place, Status};
use crate::load::{LONGEST_TEXT, read_bytes};

const MOST_LOG_LINES: usize = 40;

/// A variable that is added to the source, and points to the kernel that was asked for.
const CHOSEN: &str = "__heddle_kernel";

/// What the compiler calls the file of that addition.
const ADDITION: &str = "--kernel";

pub struct Compiled {
    pub ptx: String,
    /// For a kernel that was named as an instance of a template, its mangled name, or the error within that instance.
    pub instance: Option<Result<String, Failure>>,
}

/// The user's flags, with line information and an architecture unless they say otherwise.
fn all_flags(flags: &[String]) -> Vec<String> {
    let has = |starts: &[&str]| flags.iter().any(|flag| starts.iter().any(|it| flag.starts_with(it)));
    let defaults = [
        (!has(&["-arch", "--gpu-architecture"])).then_some("-arch=compute_80"),
        (!has(&["-G", "--device-debug", "-lineinfo", "--generate-line-info"])).then_some("-lineinfo"),
    ];
    defaults.into_iter().flatten().map(str::to_owned).chain(flags.iter().cloned()).collect()
}

/// `None` if there is no nvcc. It fails with the compiler's log.
fn by_nvcc(path: &Path, addition: &str, flags: &[String]) -> Option<Result<String, String>> {
    let compiled = || {
        let folder = crate::data::Temporary::folder()?;
        let out = folder.path().join("out.ptx");
        let mut nvcc = Command::new("nvcc");
        // Without that flag, it refuses `std::min` and `sqrt(2)` in a kernel.
        nvcc.args(flags).args(["--expt-relaxed-constexpr", "-x", "cu", "-ptx", "-o"]).arg(&out);
        if addition.is_empty() {
            // A name that starts with a dash would be read as an option.
            nvcc.arg(Path::new(".").join(path));
        } else {
            let whole = folder.path().join("instance.cu");
            let included = std::path::absolute(path)?.into_os_string().into_encoded_bytes();
            std::fs::write(&whole, [b"#include \"", &included[..], b"\"", addition.as_bytes()].concat())?;
            nvcc.arg(whole);
        }
        let done = nvcc.stdin(Stdio::null()).output()?;
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        let ptx = std::fs::read(out).ok().filter(|_| done.status.success()).map(text);
        Ok::<_, std::io::Error>(ptx.ok_or_else(|| text([done.stdout, done.stderr].concat())))
    };
    match compiled() {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        done => Some(done.unwrap_or_else(|error| Err(format!("cannot run nvcc: {error}")))),
    }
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
fn without_mark(source: Vec<u8>) -> Vec<u8> {
    match encoding_rs::Encoding::for_bom(&source) {
        None => source,
        Some((encoding, length)) if encoding == encoding_rs::UTF_8 => source[length..].to_vec(),
        Some((encoding, _)) => encoding.decode(&source).0.into_owned().into_bytes(),
    }
}

/// A template's instance is left to the compiler to find, since only it knows what `k<2 * TILE>` is. If it cannot, the
/// name may still be a short one, without its namespace, for an instance that the file makes itself.
pub fn compile(path: &Path, flags: &[String], kernel: Option<&str>) -> Result<Compiled, Failure> {
    let source = read_bytes(path, LONGEST_TEXT).map_err(|error| Failure::of_data("file", error))?;
    let source = without_mark(source);
    let flags = all_flags(flags);
    let with = |addition: &str| {
        let by_nvrtc = || Some(Nvrtc::find()?.compile(path, &[&source, addition.as_bytes()].concat(), &flags));
        let compiled = by_nvcc(path, addition, &flags).map(|done| ("nvcc", done));
        let Some((compiler, compiled)) = compiled.or_else(|| Some(("NVRTC", by_nvrtc()?))) else {
            let cause = "compiling CUDA needs nvcc on the path or NVRTC, and neither is installed; \
                         `pip install nvidia-cuda-nvrtc-cu12` gives NVRTC, which needs no GPU";
            return Err(Failure::in_file("compiler", path, None, cause));
        };
        Ok(compiled.map_err(|log| (rejection(compiler, path, &log), log)))
    };
    let mut instance = None;
    if let Some(name) = kernel.filter(|name| name.contains('<')) {
        match with(&instantiation(name))? {
            Ok(ptx) => return Ok(Compiled { instance: chosen_in(&ptx).map(Ok), ptx }),
            // The name itself is at fault, and the list of the file's kernels says more than the log does.
            Err((_, log)) if first_error(&log).is_some_and(|first| first.file.ends_with(ADDITION)) => {}
            Err((failure, _)) => instance = Some(Err(failure)),
        }
    }
    Ok(Compiled { ptx: with("")?.map_err(|(failure, _)| failure)?, instance })
}

fn first_error(log: &str) -> Option<Heading<'_>> {
    log.lines().filter_map(Heading::of).find(|heading| heading.is_error)
}

/// The first line of a diagnostic.
struct Heading<'l> {
    file: &'l str,
    line: usize,
    is_error: bool,
}

impl<'l> Heading<'l> {
    /// As in `scan.cu(12): error: ...`, or from the host's preprocessor `scan.cu:12:3: fatal error: ...`.
    fn of(text: &'l str) -> Option<Self> {
        let (place, rest) = text.split_once(": ").filter(|_| !text.starts_with(' '))?;
        let severity = rest.split(':').next()?;
        let is_error = severity.contains("error");
        if !is_error && !severity.contains("warning") && !severity.contains("remark") {
            return None;
        }
        let without_number = |place: &'l str| place.rsplit_once(':').filter(|split| split.1.parse::<usize>().is_ok());
        let (file, line) = match place.strip_suffix(')') {
            Some(place) => place.rsplit_once('(')?,
            None => without_number(place).map(|split| without_number(split.0).unwrap_or(split))?,
        };
        Some(Self { file, line: line.parse().ok()?, is_error })
    }
}

/// The errors go first, since warnings may fill all the lines that are shown.
fn rejection(compiler: &str, path: &Path, log: &str) -> Failure {
    let mut errors = Vec::new();
    let mut warnings = Vec::new();
    let mut is_error = true;
    for line in log.trim().lines() {
        // A line that has no place, such as the count of errors, may be one too.
        let is_other_error = !line.starts_with(' ') && (line.contains("error") || line.contains("fatal"));
        is_error = Heading::of(line).map_or(is_error || is_other_error, |heading| heading.is_error);
        if is_error { &mut errors } else { &mut warnings }.push(line);
    }
    let shown: Vec<_> = errors.into_iter().chain(warnings).take(MOST_LOG_LINES).collect();
    let message = format!("{compiler} cannot compile {}:\n{}", path.display(), shown.join("\n").trim_end());
    let mut failure = Failure::new(Status::Rejected, "cuda", message);
    let place =
        first_error(log).map(|first| Place { file: Some(first.file.to_owned()), line: Some(first.line), column: None });
    failure.set_place(place.unwrap_or_default());
    failure
}
