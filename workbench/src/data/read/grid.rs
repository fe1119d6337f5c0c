//! Gives packed scalars the shape that a type asks for, and checks its constant extents.

use std::ops::Range;

use heddle_calculus::{Array, ArrayBuilder, Extents, Packed, Scalar, ScalarType, Shape, Value};

use super::limits::{self, COMPOUND_BYTES, Room};
use crate::data::error::{Result, count, refuse};
use crate::data::layout::{GridType, RecordsType};

/// The value of type `ty` with these row-major cells.
pub fn bind(cells: Packed, extents: &[usize], ty: &GridType, room: &Room) -> Result<Value> {
    let extents = fit_rank(extents, ty)?;
    let outer = &extents[..extents.len() - ty.levels.last().map_or(0, |innermost| innermost.rank())];
    room.take(outer.iter().fold(COMPOUND_BYTES, |bytes, &extent| bytes.saturating_mul(extent)))?;
    match ty.levels[..] {
        [only] => Ok(Array::from_packed(checked_shape(&extents, only)?, cells).into()),
        _ => nest(&cells, 0, &extents, &ty.levels),
    }
}

/// The extents at the type's rank. One row or one column is a vector, and one cell is a scalar.
pub fn fit_rank(extents: &[usize], ty: &GridType) -> Result<Vec<usize>> {
    match (extents, ty.rank()) {
        (_, rank) if rank == extents.len() => Ok(extents.to_vec()),
        (&[1, length] | &[length, 1], 1) => Ok(vec![length]),
        ([1] | [1, 1], 0) => Ok(Vec::new()),
        (_, 0) => refuse!("found data of shape {extents:?}, expected one `{}`; take an array type", ty.element),
        (_, rank) => refuse!("found data of shape {extents:?}, but the type has {}", count(rank, "dimension")),
    }
}

/// Builds the `index`th of the arrays at this depth.
fn nest(cells: &Packed, index: usize, extents: &[usize], levels: &[&Extents]) -> Result<Value> {
    let Some((level, inner_levels)) = levels.split_first() else { return Ok(cells.get(index).into()) };
    let (own, inner) = extents.split_at(level.rank());
    let shape = checked_shape(own, level)?;
    let span = index * shape.cells()..(index + 1) * shape.cells();
    if inner_levels.is_empty() {
        return Ok(Array::from_packed(shape, slice(cells, span)).into());
    }
    finish(span.map(|index| nest(cells, index, inner, inner_levels)).collect::<Result<_>>()?, own, level)
}

/// The array of tuples or structs with these columns, which are equally long.
pub fn bind_records(columns: Vec<Packed>, ty: &RecordsType) -> Result<Value> {
    let columns = columns.into_iter().map(|column| vector(column, ty.extents)).collect::<Result<Vec<_>>>()?;
    let Some(definition) = ty.named else {
        return Ok(Array::zip(&columns.iter().collect::<Vec<_>>()).expect("the columns are equally long").into());
    };
    let record = |row| Value::structure(definition.clone(), columns.iter().map(|column| column.get(row)).collect());
    let rows = columns[0].shape().cells();
    finish((0..rows).map(record).collect(), &[rows], ty.extents)
}

/// The one-dimensional array of these scalars.
pub fn vector(cells: Packed, wanted: &Extents) -> Result<Array> {
    Ok(Array::from_packed(checked_shape(&[cells.len()], wanted)?, cells))
}

/// The array of these elements, which are as many as the `extents` have cells.
pub fn finish(elements: ArrayBuilder, extents: &[usize], wanted: &Extents) -> Result<Value> {
    let shape = checked_shape(extents, wanted)?;
    Ok(elements.finish().and_then(|array| array.reshaped(shape)).expect("the shape fits the elements").into())
}

/// The number of cells in a file that gives these extents.
pub fn count_cells(extents: &[usize]) -> Result<usize> {
    let product = |extents: &[usize]| extents.iter().fold(1, |product: usize, &extent| product.saturating_mul(extent));
    if extents.iter().any(|&extent| extent > Shape::MAX_LEN) || product(extents) > Shape::MAX_LEN {
        refuse!("found the shape {extents:?}, but an array has at most {} elements", Shape::MAX_LEN);
    }
    // Empty rows take no room in the file.
    if let Some(empty) = extents.iter().position(|&extent| extent == 0) {
        limits::check(product(&extents[..empty]), "row", limits::NESTED_ROWS, 0)?;
    }
    Ok(product(extents))
}

fn checked_shape(extents: &[usize], wanted: &Extents) -> Result<Shape> {
    let Some(shape) = Shape::new(extents) else {
        refuse!("found the shape {extents:?}, which is too large for an array")
    };
    match (extents, &wanted.0[..]) {
        _ if wanted.admits(shape.extents()) => Ok(shape),
        (&[found], [Some(length)]) => refuse!("found {}, but the type has {length}", count(found, "element")),
        _ => refuse!("found the shape {shape}, but the type is `[_{wanted}]`"),
    }
}

pub fn pack(element: ScalarType, scalars: impl ExactSizeIterator<Item = Scalar>) -> Packed {
    let mut packed = Packed::zeros(element, scalars.len());
    scalars.enumerate().for_each(|(offset, scalar)| packed.set(offset, scalar));
    packed
}

pub fn slice(cells: &Packed, span: Range<usize>) -> Packed {
    pack(cells.element(), span.map(|offset| cells.get(offset)))
}

/// Reorders cells whose first index varies fastest.
pub fn from_column_major(cells: Packed, extents: &[usize]) -> Packed {
    if extents.iter().filter(|&&extent| extent > 1).count() < 2 {
        return cells;
    }
    let reversed: Vec<_> = extents.iter().copied().rev().collect();
    pack(cells.element(), (0..cells.len()).map(|offset| cells.get(row_major_offset(offset, &reversed))))
}

/// Where the cell at a column-major offset lies in row-major order.
pub fn row_major_offset(mut column_major: usize, extents: &[usize]) -> usize {
    let mut offset = 0;
    for &extent in extents {
        offset = offset * extent + column_major % extent;
        column_major /= extent;
    }
    offset
}
