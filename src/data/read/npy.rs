//! NumPy's `.npy` format, streamed into its final place.

use std::io::Read;

use heddle_calculus::{Packed, Shape, Type, Value};

use super::grid;
use super::limits::{COMPOUND_BYTES, Room};
use super::npy_header::Header;
use super::number::Number;
use crate::data::RawArray;
use crate::data::error::{Result, count, refuse};
use crate::data::layout::{GridType, RecordsType};

/// How many elements are converted for each read.
const CHUNK: usize = 1 << 13;

/// `file_length` is `None` for a pipe or a packed file.
pub fn read(input: &mut dyn Read, file_length: Option<u64>, ty: &Type, room: &Room) -> Result<Value> {
    let header = Header::read(input)?;
    let cells = count_cells(&header, file_length)?;
    // Only the real length can vouch for the header, and a pipe has none until it ends.
    let held = if file_length.is_none() { read_data(input, &header, cells, room)? } else { Vec::new() };
    let input = &mut held.as_slice().chain(input);
    match (GridType::of(ty), RecordsType::of(ty)) {
        (Some(ty), _) => read_grid(input, &header, cells, &ty, room),
        (_, Some(ty)) if ty.named.is_none() => read_tuples(input, &header, &ty, room),
        _ => refuse!(
            "a `.npy` file cannot be read as `{ty}`: it binds to a scalar, to arrays of scalars, \
             or to an array of tuples; use JSON for other types"
        ),
    }
}

/// Reads a whole file, without converting the elements.
pub fn read_raw(input: &mut dyn Read, file_length: Option<u64>, room: &Room) -> Result<RawArray> {
    let header = Header::read(input)?;
    let mut bytes = read_data(input, &header, count_cells(&header, file_length)?, room)?;
    let Header { dtype, is_fortran, extents, .. } = header;
    if dtype.is_big_endian {
        bytes.chunks_mut(dtype.bytes).for_each(<[u8]>::reverse);
    }
    if is_fortran {
        for (stored, cell) in bytes.clone().chunks(dtype.bytes).enumerate() {
            bytes[grid::row_major_offset(stored, &extents) * dtype.bytes..][..dtype.bytes].copy_from_slice(cell);
        }
    }
    Ok(RawArray { kind: dtype.kind, size: dtype.bytes, extents, bytes })
}

/// The bytes after the header. It reads no further than shows that there are too many.
fn read_data(input: &mut dyn Read, header: &Header, cells: usize, room: &Room) -> Result<Vec<u8>> {
    let (needed, mut bytes) = (cells.saturating_mul(header.dtype.bytes), Vec::new());
    room.take(needed)?;
    input.take(needed as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > needed {
        refuse!("found more than the {needed} bytes of data that the shape {:?} needs", header.extents);
    }
    check_length(header, cells, bytes.len() as u64).map(|()| bytes)
}

fn check_length(header: &Header, cells: usize, found: u64) -> Result<()> {
    let (needed, extents) = (cells as u64 * header.dtype.bytes as u64, &header.extents);
    if found != needed {
        let state = if found < needed { "is cut short" } else { "holds more than one array" };
        refuse!("found {found} bytes of data, but the shape {extents:?} needs {needed}; the file {state}");
    }
    Ok(())
}

/// The number of elements, if the file's length does not belie the header.
fn count_cells(header: &Header, file_length: Option<u64>) -> Result<usize> {
    let cells = grid::count_cells(&header.extents)?;
    if let Some(length) = file_length {
        check_length(header, cells, length.saturating_sub(header.length as u64))?;
    }
    Ok(cells)
}

fn read_grid(input: &mut dyn Read, header: &Header, length: usize, ty: &GridType, room: &Room) -> Result<Value> {
    let extents = grid::fit_rank(&header.extents, ty)?;
    let outer = &extents[..extents.len() - ty.levels.last().map_or(0, |innermost| innermost.rank())];
    room.take(outer.iter().fold(COMPOUND_BYTES, |bytes, &extent| bytes.saturating_mul(extent)))?;
    room.take(length.saturating_mul(ty.element.bytes()))?;
    let mut cells = Packed::zeros(ty.element, length);
    if header.dtype.is_native(ty.element) && !(header.is_fortran && extents.len() > 1) {
        input.read_exact(&mut bytemuck::cast_slice_mut(cells.words_mut())[..length * header.dtype.bytes])?;
    } else {
        for_each_cell(input, header, length, |offset, number| {
            cells.set(offset, number.convert(ty.element)?);
            Ok(())
        })?;
    }
    grid::bind(cells, &extents, ty)
}

fn read_tuples(input: &mut dyn Read, header: &Header, ty: &RecordsType, room: &Room) -> Result<Value> {
    let width = ty.columns.len();
    let rows = match header.extents[..] {
        [rows, columns] if columns == width => rows,
        _ => refuse!("found the shape {:?}, expected {} for the tuple", header.extents, count(width, "column")),
    };
    ty.columns.iter().try_for_each(|element| room.take(rows.saturating_mul(element.bytes())))?;
    let mut columns: Vec<_> = ty.columns.iter().map(|&element| Packed::zeros(element, rows)).collect();
    for_each_cell(input, header, rows * width, |offset, number| {
        columns[offset % width].set(offset / width, number.convert(ty.columns[offset % width])?);
        Ok(())
    })?;
    grid::bind_records(columns, ty)
}

/// Visits each element with its row-major offset.
fn for_each_cell(
    input: &mut dyn Read,
    header: &Header,
    length: usize,
    mut visit: impl FnMut(usize, Number) -> Result<()>,
) -> Result<()> {
    let Header { dtype, is_fortran, extents, .. } = header;
    let mut buffer = vec![0; CHUNK * dtype.bytes];
    for start in (0..length).step_by(CHUNK) {
        let chunk = &mut buffer[..CHUNK.min(length - start) * dtype.bytes];
        input.read_exact(chunk)?;
        for (stored, bytes) in (start..).zip(chunk.chunks_exact(dtype.bytes)) {
            let offset = if *is_fortran { grid::row_major_offset(stored, extents) } else { stored };
            visit(offset, dtype.decode(bytes)).map_err(|fault| {
                let indices = Shape::new(extents).map_or(vec![offset], |shape| shape.indices(offset));
                fault.within(format_args!("element {indices:?}"))
            })?;
        }
    }
    Ok(())
}
