//! nvcc, NVIDIA's compiler as a program on the path.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Compiles a file with `addition` after it, and writes only in `scratch`. The inner error is the compiler's log.
pub fn compile(path: &Path, addition: &str, flags: &[String], scratch: &Path) -> io::Result<Result<String, String>> {
    let out = scratch.join("out.ptx");
    let mut nvcc = Command::new("nvcc");
    // Without that flag, it refuses `std::min` and `sqrt(2)` in a kernel.
    nvcc.args(flags).args(["--expt-relaxed-constexpr", "-x", "cu", "-ptx", "-o"]).arg(&out);
    if addition.is_empty() {
        // A name that starts with a dash would be read as an option.
        nvcc.arg(Path::new(".").join(path));
    } else {
        let whole = scratch.join("instance.cu");
        let included = std::path::absolute(path)?.into_os_string().into_encoded_bytes();
        std::fs::write(&whole, [b"#include \"", &included[..], b"\"", addition.as_bytes()].concat())?;
        nvcc.arg(whole);
    }
    let done = nvcc.stdin(Stdio::null()).output()?;
    let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
    let ptx = std::fs::read(out).ok().filter(|_| done.status.success()).map(text);
    Ok(ptx.ok_or_else(|| text([done.stdout, done.stderr].concat())))
}

/// Likewise compiles and links some files, of which there is at least one, and gives the program.
pub fn build(files: &[PathBuf], flags: &[String], scratch: &Path) -> io::Result<Result<PathBuf, String>> {
    let folder = scratch.join("built");
    std::fs::create_dir(&folder)?;
    // A program may call the driver, which only a computer with a GPU has to link against.
    crate::runtime::write_stand_in(&folder.join("libcuda.so")).map_err(io::Error::other)?;
    let out = folder.join(files[0].file_stem().unwrap_or("program".as_ref()));
    let mut nvcc = Command::new("nvcc");
    // The runtime comes before the driver's stand-in, so that the program says which version it wants.
    nvcc.args(["-cudart", "shared", "-lcudart", "--expt-relaxed-constexpr"]).args(flags);
    nvcc.args(files.iter().map(std::path::absolute).collect::<io::Result<Vec<_>>>()?);
    nvcc.arg("-L").arg(&folder).args(["-lcuda", "-o"]).arg(&out);
    let done = nvcc.stdin(Stdio::null()).output()?;
    let log = || String::from_utf8_lossy(&[&done.stdout[..], &done.stderr].concat()).into_owned();
    Ok(if done.status.success() { Ok(out) } else { Err(log()) })
}
