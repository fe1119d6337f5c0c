//! CSV and other delimited tables.

use heddle_calculus::{ArrayBuilder, Packed, ScalarType, Type, Value};

use super::limits::{COMPOUND_BYTES, Room};
use super::number::{self, Decimals};
use super::rows::{BLANKS, Row, Rows, check_width};
use super::text::loose;
use super::{grid, matrix};
use crate::data::error::{Fault, Result, count, refuse};
use crate::data::layout::{GridType, RecordsType};

pub fn read(rows: Rows, ty: &Type, room: &Room) -> Result<Value> {
    let records = RecordsType::of(ty);
    if records.as_ref().is_none_or(|records| records.named.is_none()) {
        rows.require_data("numbers")?;
    }
    match (GridType::of(ty), records, matrix::cell_type(ty)?) {
        (Some(grid), _, _) if grid.rank() == 2 && grid.levels.len() == 2 => read_ragged(rows, &grid, room),
        (_, Some(records), _) => read_records(rows, &records, room),
        (grid, _, Some(element)) if grid.as_ref().is_none_or(|grid| grid.rank() <= 2) => {
            let axes = grid.map_or(vec![None; 2], |grid| grid.axes());
            let (cells, extents) = read_rectangle(rows, element, &axes, room)?;
            matrix::bind_cells(cells, &extents, ty, room)
        }
        _ => refuse!(
            "a table cannot be read as `{ty}`: it binds to a scalar, `[T]`, `[[T]]`, a matrix, \
             or an array of tuples or structs of scalars; use JSON for other types"
        ),
    }
}

/// The cells and their extents, for a type with these `axes`.
fn read_rectangle(rows: Rows, element: ScalarType, axes: &[Option<u32>], room: &Room) -> Result<(Packed, Vec<usize>)> {
    let mut cells = Packed::zeros(element, 0);
    // The width that every row must have, and the line that set it. Spaces in a header may be inside a name.
    let header = rows.header.as_ref().filter(|header| header.separator != BLANKS && rows.stated.has_header.is_none());
    let mut first = header.map(|header| (header.width(), header.line));
    let mut height = 0;
    rows.for_each(true, |row, decimals| {
        let width = push_row(row, decimals, &mut cells, room)?;
        let (expected, first_line) = *first.get_or_insert((width, row.line));
        height += 1;
        let fits = match axes.len() {
            ..2 if width == 0 => number::parse("", element).map(drop),
            ..2 if height > 1 && width > 1 && width == expected => Err(Fault::new(format!(
                "found rows of {width} fields, expected one row or one column; take `[{element}; _, _]`"
            ))),
            _ => check_width(width, expected, first_line),
        };
        fits.map_err(|fault| number::suggest_commas(fault, row.separator == b',' && width.max(expected) == 2))
    })?;
    let extents = match (first, axes) {
        (Some((width, _)), _) => vec![height, width],
        (None, [_, width]) => vec![0, width.unwrap_or(0) as usize],
        (None, _) => vec![0],
    };
    Ok((cells, extents))
}

fn read_ragged(rows: Rows, ty: &GridType, room: &Room) -> Result<Value> {
    let mut outer = ArrayBuilder::default();
    rows.for_each(true, |row, decimals| {
        let mut cells = Packed::zeros(ty.element, 0);
        push_row(row, decimals, &mut cells, room)?;
        outer.push(grid::vector(cells, ty.levels[1])?.into());
        room.take(COMPOUND_BYTES)
    })?;
    let height = outer.count();
    grid::finish(outer, &[height], ty.levels[0])
}

/// Appends the row's fields, and gives their number.
fn push_row(row: &Row, decimals: &mut Decimals, cells: &mut Packed, room: &Room) -> Result<usize> {
    let before = cells.len();
    for (column, field) in row.fields().enumerate() {
        cells.push(decimals.parse(field, cells.element(), row.line).map_err(|fault| in_column(fault, column))?);
    }
    let width = cells.len() - before;
    room.take((width * cells.element().bytes()).max(1)).map(|()| width)
}

fn in_column(fault: Fault, column: usize) -> Fault {
    fault.within(format_args!("column {}", column + 1))
}

fn read_records(rows: Rows, ty: &RecordsType, room: &Room) -> Result<Value> {
    // For each column of the file, the part of the record that it fills.
    let parts = match ty.named.zip(rows.header.as_ref()) {
        Some((named, header)) => match_columns(header, &named.fields).map_err(|fault| fault.at(header.line))?,
        None => (0..ty.columns.len()).map(Some).collect(),
    };
    let mut columns: Vec<_> = ty.columns.iter().map(|&element| Packed::zeros(element, 0)).collect();
    let row_bytes =
        ty.columns.iter().map(|element| element.bytes()).sum::<usize>() + ty.named.map_or(0, |_| COMPOUND_BYTES);
    rows.for_each(parts[0].is_some(), |row, decimals| {
        let width = row.width();
        if !(width..=width + row.padding).contains(&parts.len()) {
            refuse!("found {}, expected {}", count(width, "field"), parts.len());
        }
        for (column, (field, part)) in row.fields().chain(std::iter::repeat("")).zip(&parts).enumerate() {
            if let &Some(part) = part {
                let scalar = decimals.parse(field, ty.columns[part], row.line);
                columns[part].push(scalar.map_err(|fault| in_column(fault, column))?);
            }
        }
        room.take(row_bytes)
    })?;
    grid::bind_records(columns, ty)
}

/// Finds each field's column: by its exact name, or else whatever the letter case and with spaces for `_`.
fn match_columns(header: &Row, fields: &[(String, Type)]) -> Result<Vec<Option<usize>>> {
    let names: Vec<_> = header.fields().collect();
    let mut parts = vec![None; names.len()];
    for (part, (field, _)) in fields.iter().enumerate() {
        let is_exact = names.contains(&field.as_str());
        let matches = |name: &str| if is_exact { name == field } else { loose(name) == loose(field) };
        let mut columns = (0..names.len()).filter(|&column| matches(names[column]));
        match (columns.next(), columns.next()) {
            (Some(column), None) if parts[column].is_none() => parts[column] = Some(part),
            (Some(_), Some(_)) => refuse!("found two columns named `{field}`, expected one"),
            _ => {
                let fault = Fault::new(format!("found {}, expected a header with a column `{field}`", header.quoted()));
                return Err(fault.state("no-header:", "this row has the fields' values in order"));
            }
        }
    }
    Ok(parts)
}
