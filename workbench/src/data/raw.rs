//! `.npy` arrays as bytes, for buffers that have no Heddle type.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use super::error::{DataError, Fault};
use super::{NPY_MAGIC, write};

/// An array of any of NumPy's plain types, in row-major and little-endian order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RawArray {
    /// NumPy's letter: `b` for bool, `i`, `u` or `f`.
    pub kind: char,
    /// The bytes of an element.
    pub size: usize,
    /// The shape.
    pub extents: Vec<usize>,
    /// The elements.
    pub bytes: Vec<u8>,
}

/// Writes a `.npy` file, whole or not at all.
pub fn write_raw(path: &Path, RawArray { kind, size, extents, bytes }: &RawArray) -> Result<(), DataError> {
    let descr = format!("{}{kind}{size}", if *size == 1 { '|' } else { '<' });
    write::write_atomically(path, |out| {
        write::npy_header(out, &descr, extents, "}").and_then(|()| out.write_all(bytes))
    })
    .map_err(|error| Fault::from(error).in_file(path))
}

/// Whether [`write_raw`] wrote this file. Its header has no comma after the shape, where NumPy's has one.
pub fn is_written_raw(path: &Path) -> bool {
    const LONGEST_HEADER: u64 = 1 << 16;
    let mut header = Vec::new();
    let read =
        File::open(path).and_then(|file| BufReader::new(file.take(LONGEST_HEADER)).read_until(b'\n', &mut header));
    read.is_ok() && header.starts_with(NPY_MAGIC) && header.trim_ascii_end().ends_with(b")}")
}
