//! nvcc, NVIDIA's compiler as a program on the path.

use std::io;
use std::path::Path;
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
