//! A matrix's entries in the order of a file, and their compression into rows.

use std::ops::Range;

use heddle_calculus::{Packed, Scalar, ScalarType, Shape};

use super::limits::Room;
use super::number::{self, Number};
use crate::data::error::{Fault, Result, refuse};

/// Entries in any order, perhaps with repeats.
pub struct Entries<'a> {
    /// The row and column of each, from 0.
    positions: Vec<(u32, u32)>,
    /// `None` if only the pattern is wanted.
    values: Option<Packed>,
    /// Whether the entries at one position come to the least of them, and not to their sum.
    pub keeps_least: bool,
    pub room: &'a Room,
}

/// Compressed sparse rows, with each row's columns ascending and distinct.
pub struct Csr {
    pub ptr: Vec<u32>,
    pub idx: Vec<u32>,
    pub val: Option<Packed>,
}

impl Csr {
    /// The offsets of each row's entries.
    pub fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        self.ptr.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
    }
}

impl<'a> Entries<'a> {
    pub fn new(value_type: Option<ScalarType>, room: &'a Room) -> Self {
        Self { positions: Vec::new(), values: value_type.map(|ty| Packed::zeros(ty, 0)), keeps_least: false, room }
    }

    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// The type at which values are read, even if they are not kept.
    pub fn value_type(&self) -> ScalarType {
        self.values.as_ref().map_or(ScalarType::F64, Packed::element)
    }

    pub fn parse(&self, value: &str) -> Result<Scalar> {
        number::parse(value, self.value_type())
    }

    pub fn push(&mut self, row: u32, column: u32, value: Scalar) -> Result<()> {
        self.positions.push((row, column));
        self.values.iter_mut().for_each(|values| values.push(value));
        self.room.take(size_of::<(u32, u32)>() + self.values.as_ref().map_or(0, |values| values.element().bytes()))
    }

    /// The first position off the diagonal, from 1, whose mirror image is an entry if `is_mirrored`, and is none if not.
    pub fn find_by_mirror(&self, is_mirrored: bool) -> Option<(u32, u32)> {
        let off_diagonal = || self.positions.iter().copied().filter(|(row, column)| row != column);
        let is_triangle = |is_lower| off_diagonal().all(|(row, column)| (row > column) == is_lower);
        if is_mirrored && (is_triangle(true) || is_triangle(false)) {
            return None;
        }
        let mut images: Vec<_> = off_diagonal().map(|(row, column)| (column, row)).collect();
        images.sort_unstable();
        let found = off_diagonal().find(|position| images.binary_search(position).is_ok() == is_mirrored);
        found.map(|(row, column)| (row + 1, column + 1))
    }

    /// Adds the mirror image of each entry off the diagonal.
    pub fn mirror(&mut self, negated: bool) -> Result<()> {
        for index in 0..self.len() {
            let (row, column) = self.positions[index];
            if row != column {
                let value = self.values.as_ref().map_or(Scalar::Bool(true), |values| values.get(index));
                self.push(column, row, if negated { negate(value)? } else { value })?;
            }
        }
        Ok(())
    }

    /// The cells in row-major order. The entries must have values.
    pub fn into_dense(self, [rows, columns]: [usize; 2]) -> Result<Packed> {
        let values = self.values.expect("a dense type has a value type");
        let mut cells = Packed::zeros(values.element(), rows * columns);
        let offset = |(row, column): (u32, u32)| row as usize * columns + column as usize;
        // An untouched cell's zero is no value to compare with, and adding to it would lose the sign of -0.0.
        for (index, &position) in self.positions.iter().enumerate().take_while(|_| self.keeps_least) {
            cells.set(offset(position), values.get(index));
        }
        for (index, &position) in self.positions.iter().enumerate() {
            let (old, new) = (cells.get(offset(position)), values.get(index));
            let is_first = !self.keeps_least && old.bits() == 0;
            cells.set(offset(position), if is_first { new } else { merge(old, new, self.keeps_least, position)? });
        }
        Ok(cells)
    }

    pub fn into_csr(self, rows: usize) -> Result<Csr> {
        if self.len() > Shape::MAX_LEN {
            refuse!("found {} entries, but an array has at most {}", self.len(), Shape::MAX_LEN);
        }
        let keeps_least = self.keeps_least;
        let grouped = self.group_by_row(rows);
        let is_sorted = grouped.rows().all(|span| grouped.idx[span].is_sorted_by(|a, b| a < b));
        if is_sorted { Ok(grouped) } else { sort_and_merge(&grouped, keeps_least) }
    }

    /// A counting sort, which keeps the file's order within each row.
    fn group_by_row(self, rows: usize) -> Csr {
        let mut ptr = vec![0u32; rows + 1];
        for &(row, _) in &self.positions {
            ptr[row as usize] += 1;
        }
        for row in 1..=rows {
            ptr[row] += ptr[row - 1];
        }
        // Each `ptr[row]` is now the row's end. Filling backwards leaves it at the row's start.
        let mut idx = vec![0; self.len()];
        let mut val = self.values.as_ref().map(|values| Packed::zeros(values.element(), values.len()));
        for (index, &(row, column)) in self.positions.iter().enumerate().rev() {
            ptr[row as usize] -= 1;
            let slot = ptr[row as usize] as usize;
            idx[slot] = column;
            if let (Some(val), Some(values)) = (&mut val, &self.values) {
                val.set(slot, values.get(index));
            }
        }
        Csr { ptr, idx, val }
    }
}

/// Sorts each row by column, and merges repeats in the file's order.
fn sort_and_merge(grouped: &Csr, keeps_least: bool) -> Result<Csr> {
    let val = grouped.val.as_ref().map(|val| Packed::zeros(val.element(), 0));
    let mut csr = Csr { ptr: vec![0], idx: Vec::with_capacity(grouped.idx.len()), val };
    let mut order: Vec<(u32, u32)> = Vec::new();
    for (row, span) in grouped.rows().enumerate() {
        order.clear();
        order.extend(span.map(|slot| (grouped.idx[slot], slot as u32)));
        order.sort_unstable();
        for repeats in order.chunk_by(|a, b| a.0 == b.0) {
            let (column, first) = repeats[0];
            csr.idx.push(column);
            if let (Some(val), Some(values)) = (&mut csr.val, &grouped.val) {
                let mut rest = repeats[1..].iter().map(|&(_, slot)| values.get(slot as usize));
                let merge = |merged, value| merge(merged, value, keeps_least, (row as u32, column));
                val.push(rest.try_fold(values.get(first as usize), merge)?);
            }
        }
        csr.ptr.push(csr.idx.len() as u32);
    }
    Ok(csr)
}

fn merge(a: Scalar, b: Scalar, keeps_least: bool, position: (u32, u32)) -> Result<Scalar> {
    let merge_floats = |x: f64, y: f64| {
        let merged = if keeps_least { x.min(y) } else { x + y };
        let overflows = merged.is_infinite() && x.is_finite() && y.is_finite();
        Number::Float(merged).convert(a.ty()).ok().filter(|_| !overflows)
    };
    let merge_integers =
        |(x, y): (i128, i128)| Scalar::from_integer(a.ty(), if keeps_least { x.min(y) } else { x + y });
    let merged = match (a, b) {
        (Scalar::Bool(a), Scalar::Bool(b)) => Some(Scalar::Bool(a | b)),
        (Scalar::F32(a), Scalar::F32(b)) => merge_floats(a.into(), b.into()),
        (Scalar::F64(a), Scalar::F64(b)) => merge_floats(a, b),
        _ => a.integer().zip(b.integer()).and_then(merge_integers),
    };
    let overflow = || format!("the entries at {position:?}, counting from 0, sum to more than `{}` holds", a.ty());
    merged.ok_or_else(|| Fault::new(overflow()))
}

/// The entry opposite `value` in a skew-symmetric matrix.
pub fn negate(value: Scalar) -> Result<Scalar> {
    match (value, value.integer()) {
        (Scalar::F32(x), _) => Ok(Scalar::F32(-x)),
        (Scalar::F64(x), _) => Ok(Scalar::F64(-x)),
        (Scalar::Bool(_), _) | (_, None) => Ok(value),
        (_, Some(n)) => Number::Integer(-n).convert(value.ty()).map_err(|fault| fault.within("its negative")),
    }
}
