//! What a program's file tells before it runs.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use object::read::elf::ElfFile64;
use object::{Endianness, Object};

use super::Stop;

/// What the stand-in says that it is, to a program of CUDA 12 and of 13.
const VERSION_12: u32 = 12090;
pub const VERSION_13: u32 = 13000;

/// Whether a file is a program of Linux's.
pub fn is_executable(path: &Path) -> bool {
    let mut start = [0; 4];
    path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"\x7fELF"
}

/// The version of CUDA that a program was linked for. A script, or a program that loads CUDA later, gets version 12.
pub fn examine(path: &Path) -> Result<u32, Stop> {
    if !cfg!(target_os = "linux") {
        return Err(Stop::NoStandIn);
    } else if !is_executable(path) {
        return Ok(VERSION_12);
    }
    let bytes = std::fs::read(path)?;
    let Ok(file) = ElfFile64::<Endianness>::parse(&*bytes) else { return Ok(VERSION_12) };
    let imports = file.imports().unwrap_or_default();
    match imports.iter().find_map(|import| import.library().strip_prefix(b"libcudart.so.")) {
        Some(b"12") => Ok(VERSION_12),
        Some(b"13") => Ok(VERSION_13),
        Some(other) => Err(Stop::Unsupported(format!("the runtime of CUDA {}", String::from_utf8_lossy(other)))),
        None if file.section_by_name(".nvFatBinSegment").is_some() => Err(Stop::StaticRuntime),
        None => Ok(VERSION_12),
    }
}
