//! Builds `stand-in/` into the library that `heddle exec` gives a program in place of NVIDIA's.
//!
//! rustc only compiles it, because a library that rustc links cannot name the versions of its symbols. Where it cannot
//! be built, the file is empty, and all but `exec` works.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

#[allow(dead_code)]
#[path = "stand-in/wire.rs"]
mod wire;

/// A program asks for symbols of one of these versions. Once the version exists, a symbol with none will do.
const VERSIONS: &str = "libcudart.so.12 {};\nlibcudart.so.13 {};\n";

fn main() {
    println!("cargo::rerun-if-changed=stand-in");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("cargo names a folder"));
    let library = folder.join("stand-in.so");
    let is_wanted = env::var("TARGET").is_ok_and(|target| target == wire::TARGET);
    let built = is_wanted && build(&folder, &library).inspect_err(|cause| warn(cause)).is_ok();
    if !built {
        fs::write(library, []).expect("cargo's folder can be written");
    }
}

fn warn(cause: &str) {
    println!("cargo::warning=`heddle exec` will not work: {}", cause.replace('\n', " "));
}

fn build(folder: &Path, library: &Path) -> Result<(), String> {
    let versions = folder.join("versions.map");
    let object = folder.join("stand-in.o");
    fs::write(&versions, VERSIONS).map_err(|error| error.to_string())?;
    fs::write(folder.join("entries.s"), entries()).map_err(|error| error.to_string())?;

    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args(["stand-in/library.rs", "--edition=2024", "--crate-type=lib", "--emit=obj", "--target", wire::TARGET]);
    run(rustc.args(["-Copt-level=2", "-Cpanic=abort", "-Ccodegen-units=1", "-o"]).arg(&object))?;

    let mut linker = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()));
    linker.args(["-shared", "-s", "-pthread", "-Wl,-z,defs", "-Wl,-Bsymbolic", "-Xlinker", "--version-script"]);
    run(linker.arg("-Xlinker").arg(versions).arg(object).arg("-o").arg(library))
}

/// For each function, an entry that notes its number and goes on to the code that they all share.
fn entries() -> String {
    let mut text = String::new();
    for (position, name) in wire::FUNCTIONS.split_whitespace().enumerate() {
        for (is_per_thread, suffixes) in [(false, &[""][..]), (true, &wire::PER_THREAD_SUFFIXES)] {
            text += &format!(".balign {}\n", wire::ENTRY_BYTES);
            for suffix in suffixes {
                text += &format!(".globl {name}{suffix}\n.type {name}{suffix}, @function\n{name}{suffix}:\n");
            }
            text += &format!("mov eax, {}\njmp .Lenter\n", wire::number(position, is_per_thread));
        }
    }
    text
}

fn run(command: &mut Command) -> Result<(), String> {
    let done = command.output().map_err(|error| format!("{}: {error}", command.get_program().display()))?;
    if done.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&done.stderr).into_owned()) }
}
