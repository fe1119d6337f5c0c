//! NumPy's `.npy` format, streamed into its final place. Its header is a Python dictionary.

use std::io::Read;

use heddle_calculus::{Packed, ScalarType, Shape, Type, Value};

use super::limits::Room;
use super::number::Number;
use super::{Input, grid};
use crate::data::error::{Fault, Result, count, quote, refuse};
use crate::data::layout::{GridType, RecordsType};
use crate::data::{NPY_MAGIC, RawArray};

/// The longest header. NumPy writes about a hundred bytes.
const LONGEST_HEADER: usize = 1 << 16;
/// How many elements are converted for each read.
const CHUNK: usize = 1 << 13;
const DTYPES: [&str; 12] = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"];

struct Header {
    /// NumPy's letter: `b` for bool, `i`, `u` or `f`.
    kind: char,
    /// The bytes of an element.
    size: usize,
    is_big_endian: bool,
    is_fortran: bool,
    extents: Vec<usize>,
    cells: usize,
}

pub fn read(mut input: Input, ty: &Type, room: &Room) -> Result<Value> {
    let header = Header::read(&mut input)?;
    // Only the real length can vouch for the header, and a pipe has none until it ends.
    let held = if input.length.is_none() { header.read_bytes(&mut input, room)? } else { Vec::new() };
    let data = &mut held.as_slice().chain(input.bytes);
    match (GridType::of(ty), RecordsType::of(ty)) {
        (Some(ty), _) => header.read_grid(data, &ty, room),
        (_, Some(ty)) if ty.named.is_none() => header.read_tuples(data, &ty, room),
        _ => refuse!("a `.npy` file cannot be read as `{ty}`: it binds to arrays of scalars or of tuples; use JSON"),
    }
}

/// Reads a whole file, without converting the elements.
pub fn read_raw(mut input: Input, room: &Room) -> Result<RawArray> {
    let header = Header::read(&mut input)?;
    let mut bytes = header.read_bytes(&mut input, room)?;
    let Header { kind, size, is_big_endian, is_fortran, extents, .. } = header;
    if is_big_endian {
        bytes.chunks_mut(size).for_each(<[u8]>::reverse);
    }
    if is_fortran {
        for (stored, cell) in bytes.clone().chunks(size).enumerate() {
            bytes[grid::row_major_offset(stored, &extents) * size..][..size].copy_from_slice(cell);
        }
    }
    Ok(RawArray { kind, size, extents, bytes })
}

/// The dtype, the order and the shape, from a dictionary that has no spaces and only single quotes.
fn parse_dictionary(text: &str) -> Option<(&str, bool, Vec<usize>)> {
    let text = text.strip_prefix('{').filter(|text| text.ends_with('}'))?;
    let between = |open: &str, close: &[char]| Some(text.split_once(open)?.1.split_once(close)?.0);
    let order = between("'fortran_order':", &[',', '}']).filter(|order| matches!(*order, "True" | "False"))?;
    // Python 2 wrote `3L`. NumPy allows 64 dimensions.
    let extents = between("'shape':(", &[')'])?.split_terminator(',').map(|n| n.trim_end_matches('L').parse().ok());
    let extents = extents.collect::<Option<Vec<_>>>().filter(|extents| extents.len() <= 64)?;
    Some((between("'descr':'", &['\''])?, order == "True", extents))
}

impl Header {
    /// Refuses a header that the file's length belies.
    fn read(input: &mut Input) -> Result<Self> {
        let (start, text_length) = match *input.head.strip_prefix(NPY_MAGIC).unwrap_or(b"\0") {
            [1, _, low, high, ..] => (10, u16::from_le_bytes([low, high]).into()),
            [2 | 3, _, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
            [] | [1..=3, ..] => refuse!("the file ends inside its header"),
            _ => refuse!("the file does not start with `\\x93NUMPY` and a version from 1 to 3; use `numpy.save`"),
        };
        if text_length > LONGEST_HEADER {
            refuse!("found a header of {text_length} bytes, expected at most {LONGEST_HEADER}");
        }
        let mut bytes = vec![0; start + text_length];
        input.bytes.read_exact(&mut bytes).map_err(|_| Fault::new("the file ends inside its header"))?;
        let text = String::from_utf8_lossy(&bytes[start..]);
        let compact: String = text.replace('"', "'").split_whitespace().collect();
        let (descr, is_fortran, extents) = match parse_dictionary(&compact) {
            Some(entries) => entries,
            None if compact.contains("'descr':[") => refuse!("found a structured array; save each field on its own"),
            None => refuse!("found the header {}, expected `descr`, `fortran_order` and `shape`", quote(text.trim())),
        };
        let code = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
        if !DTYPES.contains(&code) {
            refuse!("found the dtype {}, expected one of `{}`; use `astype`", quote(descr), DTYPES.join("`, `"));
        }
        let kind = code.as_bytes()[0].into();
        let size = usize::from(code.as_bytes()[1] - b'0');
        let is_big_endian = descr.starts_with('>') || (cfg!(target_endian = "big") && !descr.starts_with('<'));
        let header = Self { kind, size, is_big_endian, is_fortran, cells: grid::count_cells(&extents)?, extents };
        input.length.iter().try_for_each(|length| header.check_length(length.saturating_sub(bytes.len() as u64)))?;
        Ok(header)
    }

    fn check_length(&self, found: u64) -> Result<()> {
        let needed = self.cells as u64 * self.size as u64;
        if found != needed {
            let state = if found < needed { "is cut short" } else { "holds more than one array" };
            refuse!("found {found} bytes of data, but the shape {:?} needs {needed}; the file {state}", self.extents);
        }
        Ok(())
    }

    /// The bytes after the header. It reads no further than shows that there are too many.
    fn read_bytes(&self, input: &mut Input, room: &Room) -> Result<Vec<u8>> {
        let needed = self.cells.saturating_mul(self.size);
        room.take(needed)?;
        let mut bytes = Vec::new();
        let found = input.bytes.by_ref().take(needed as u64 + 1).read_to_end(&mut bytes)?;
        self.check_length(found as u64).map(|()| bytes)
    }

    fn read_grid(&self, data: &mut dyn Read, ty: &GridType, room: &Room) -> Result<Value> {
        let extents = grid::fit_rank(&self.extents, ty)?;
        room.take(self.cells.saturating_mul(ty.element.bytes()))?;
        let mut cells = Packed::zeros(ty.element, self.cells);
        if self.is_native(ty.element) && !(self.is_fortran && extents.len() > 1) {
            data.read_exact(&mut bytemuck::cast_slice_mut(cells.words_mut())[..self.cells * self.size])?;
        } else {
            self.for_each_cell(data, |offset, number| number.convert(ty.element).map(|cell| cells.set(offset, cell)))?;
        }
        grid::bind(cells, &extents, ty, room)
    }

    fn read_tuples(&self, data: &mut dyn Read, ty: &RecordsType, room: &Room) -> Result<Value> {
        let width = ty.columns.len();
        let rows = match self.extents[..] {
            [rows, columns] if columns == width => rows,
            _ => refuse!("found the shape {:?}, expected {} for the tuple", self.extents, count(width, "column")),
        };
        ty.columns.iter().try_for_each(|element| room.take(rows.saturating_mul(element.bytes())))?;
        let mut columns: Vec<_> = ty.columns.iter().map(|&element| Packed::zeros(element, rows)).collect();
        self.for_each_cell(data, |offset, number| {
            number.convert(ty.columns[offset % width]).map(|cell| columns[offset % width].set(offset / width, cell))
        })?;
        grid::bind_records(columns, ty)
    }

    /// Visits each element with its row-major offset.
    fn for_each_cell(&self, data: &mut dyn Read, mut visit: impl FnMut(usize, Number) -> Result<()>) -> Result<()> {
        let mut buffer = vec![0; CHUNK * self.size];
        for start in (0..self.cells).step_by(CHUNK) {
            let chunk = &mut buffer[..CHUNK.min(self.cells - start) * self.size];
            data.read_exact(chunk)?;
            for (stored, bytes) in (start..).zip(chunk.chunks_exact(self.size)) {
                let offset = if self.is_fortran { grid::row_major_offset(stored, &self.extents) } else { stored };
                visit(offset, self.decode(bytes)).map_err(|fault| {
                    let indices = Shape::new(&self.extents).map_or(vec![offset], |shape| shape.indices(offset));
                    fault.within(format_args!("element {indices:?}"))
                })?;
            }
        }
        Ok(())
    }

    /// Whether the stored bytes are already those of `ty` in memory. A stored bool may be any byte, so it never is.
    fn is_native(&self, ty: ScalarType) -> bool {
        let is_same_kind = self.kind != 'b' && ty.name().starts_with(self.kind);
        is_same_kind && self.size == ty.bytes() && self.is_big_endian == cfg!(target_endian = "big")
    }

    /// The number in one element's bytes.
    #[inline]
    fn decode(&self, bytes: &[u8]) -> Number {
        let append = |bits: u64, &byte: &u8| bits << 8 | u64::from(byte);
        let bits = if self.is_big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) };
        let spare = 64 - 8 * self.size;
        match (self.kind, self.size) {
            ('b', _) => Number::Integer((bits != 0).into()),
            ('i', _) => Number::Integer(((bits << spare) as i64 >> spare).into()),
            ('u', _) => Number::Integer(bits.into()),
            (_, 2) => Number::Float(half::f16::from_bits(bits as u16).into()),
            (_, 4) => Number::Float(f32::from_bits(bits as u32).into()),
            _ => Number::Float(f64::from_bits(bits)),
        }
    }
}
