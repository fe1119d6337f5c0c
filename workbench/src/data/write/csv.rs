//! CSV with commas and decimal points. Numbers and field names never need quotes.

use std::fmt::Display;
use std::io::{self, Write};

use heddle_calculus::{Array, Type, Value};

use crate::data::layout::RecordsType;

pub fn write(out: &mut dyn Write, value: &Value, ty: &Type) -> io::Result<()> {
    let Value::Array(array) = value else { return writeln!(out, "{value}") };
    if let Some(definition) = RecordsType::of(ty).and_then(|records| records.named) {
        write_row(out, definition.fields.iter().map(|(name, _)| name))?;
    } else if array.shape().extents()[0] == 0 {
        // A file with nothing in it reads as a failed export.
        return writeln!(out, "# no rows");
    }
    // A first row of `0,1,2` reads as the numbers that pandas gives to columns, so its zero gets a sign.
    if array.shape().extents()[0] > 1 && is_numbered(array) {
        write!(out, "+")?;
    }
    if let &[height, width] = array.shape().extents() {
        let (height, width) = (height as usize, width as usize);
        return (0..height)
            .try_for_each(|row| write_row(out, (0..width).map(|column| array.get(row * width + column))));
    }
    array.iter().try_for_each(|row| match row {
        Value::Array(row) => write_row(out, row.iter()),
        Value::Tuple(parts) => write_row(out, parts.iter()),
        Value::Struct(record) => write_row(out, record.fields.iter()),
        scalar => writeln!(out, "{scalar}"),
    })
}

/// Whether the first row is the integers from 0, with no header above it.
fn is_numbered(array: &Array) -> bool {
    let first_row = match (array.shape().extents(), array.iter().next()) {
        (&[_, width], _) => array.iter().take(width as usize).collect(),
        (_, Some(Value::Array(row))) => row.iter().collect(),
        (_, Some(Value::Tuple(parts))) => parts.to_vec(),
        (_, first) => Vec::from_iter(first),
    };
    !first_row.is_empty() && first_row.iter().zip(0..).all(|(cell, column)| cell.to_string() == column.to_string())
}

fn write_row(out: &mut dyn Write, mut fields: impl Iterator<Item = impl Display>) -> io::Result<()> {
    // Readers skip a blank line, so an empty row is one empty field.
    let Some(first) = fields.next() else { return writeln!(out, "\"\"") };
    write!(out, "{first}")?;
    fields.try_for_each(|field| write!(out, ",{field}"))?;
    writeln!(out)
}
