//! Reading: tells a file's format and hands it to that format's reader.

mod dimacs;
mod edges;
mod grid;
mod header;
mod json;
mod json_tokens;
mod limits;
mod listing;
mod matrix;
mod matrix_market;
mod metis;
mod name;
mod npy;
mod number;
mod octave;
mod rows;
mod sparse;
mod table;
mod text;

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;
use heddle_calculus::{Type, Value};

use super::error::{DataError, Fault, Result, refuse};
use super::layout::is_data;
use super::{NPY_MAGIC, RawArray, extension};
pub use json_tokens::without_comments;
use limits::Room;
use name::Stated;
pub use name::split_name;
use rows::Rows;
use text::Text;

/// Reads a data file as a value of type `ty`.
///
/// Words before the path state how to read it, as in `table:no-header:a.csv`. Without them, the file's first lines
/// and its extension tell its format, and a file that could be read in two ways is refused.
pub fn read(path: &Path, ty: &Type) -> Result<Value, DataError> {
    read_within(path, ty, usize::MAX)
}

/// Like [`read()`], but it stops once the data takes about `memory` bytes.
pub fn read_within(name: &Path, ty: &Type, memory: usize) -> Result<Value, DataError> {
    with_file(name, |input, path, stated| read_value(input, path, stated, ty, &Room::new(memory)))
}

/// Reads a `.npy` file at its own type, if it has at most `memory` bytes of elements.
pub fn read_raw(name: &Path, memory: usize) -> Result<RawArray, DataError> {
    with_file(name, |input, _, _| npy::read_raw(input, &Room::new(memory)))
}

fn with_file<T>(name: &Path, read: impl FnOnce(Input, &Path, Stated) -> Result<T>) -> Result<T, DataError> {
    let (words, path) = name.to_str().map(split_name).map_or(("", name), |(words, path)| (words, Path::new(path)));
    Stated::new(words, path)
        .and_then(|stated| read(Input::open(path)?, path, stated))
        .map_err(|fault| fault.in_file(path))
}

/// A file's bytes, unpacked.
pub struct Input {
    bytes: Box<dyn Read>,
    /// A copy of the first of them, since a pipe cannot rewind.
    head: Vec<u8>,
    /// `None` for a pipe, a device or a packed file.
    length: Option<u64>,
}

impl Input {
    fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| Fault::from(error).within("cannot open the file"))?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            refuse!("found a folder, expected a data file");
        }
        let mut input = Self::new(file, metadata.is_file().then_some(metadata.len()))?;
        if input.head.starts_with(b"\x1f\x8b") {
            input = Self::new(Gzip(MultiGzDecoder::new(input.bytes)), None)?;
        }
        // Text may start with the letters that mark another format, but it has no such control bytes.
        match infer::get(&input.head).filter(|_| input.head.iter().any(|&byte| byte < b'\t')) {
            Some(kind) => refuse!("found a `.{}` file; unpack it, or save its data as CSV or `.npy`", kind.extension()),
            None => Ok(input),
        }
    }

    fn new(mut source: impl Read + 'static, length: Option<u64>) -> Result<Self> {
        let mut head = Vec::new();
        source.by_ref().take(512).read_to_end(&mut head)?;
        Ok(Self { bytes: Box::new(Cursor::new(head.clone()).chain(source)), head, length })
    }
}

/// A decoder whose errors name it.
struct Gzip(MultiGzDecoder<Box<dyn Read>>);

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| io::Error::other(format!("the gzip file is damaged: {error}")))
    }
}

fn read_value(mut input: Input, path: &Path, stated: Stated, ty: &Type, room: &Room) -> Result<Value> {
    if !is_data(ty) {
        refuse!("a file cannot hold a `{ty}`, which has a buffer or a function in it; take an array instead");
    }
    let extension = if extension(path) == "gz" { extension(&path.with_extension("")) } else { extension(path) };
    if stated.format.map_or(input.head.starts_with(NPY_MAGIC) || extension == "npy", |format| format == "npy") {
        return npy::read(input, ty, room);
    }
    let text = Text::new(&mut input.bytes, room)?;
    let start = text.ahead();
    let remarks: String = start.split_inclusive('\n').take_while(|line| text::is_remark(line)).collect();
    let format = match (stated.format, extension.as_str()) {
        (Some(format), _) => format,
        _ if remarks.lines().any(matrix_market::is_banner) => "mtx",
        _ if octave::is_header(&remarks) => "octave",
        _ if dimacs::is_start(start) => "dimacs",
        (_, known @ ("csv" | "tsv" | "edges" | "mtx" | "mm" | "metis" | "graph")) => known,
        _ if start[remarks.len()..].trim_start().starts_with(['[', '{', '/']) => "json",
        (_, other) => other,
    };
    match format {
        "mtx" | "mm" => matrix_market::read(text, stated.decimal_mark, ty),
        "metis" | "graph" => metis::read(text, ty).map_err(|fault| fault.state("edges:", "it is an edge list")),
        "dimacs" => dimacs::read(text, ty),
        "octave" => octave::read(text, &remarks, ty),
        "json" => json::read(text, ty),
        _ => {
            let mut rows = Rows::open(text, stated, &extension)?;
            header::find(&mut rows, ty)?;
            let are_edges = edges::is_edge_list(&rows, ty)?;
            header::refuse_numbered(&rows, are_edges)?;
            if are_edges { edges::read(rows, ty, room) } else { table::read(rows, ty, room) }
        }
    }
}
