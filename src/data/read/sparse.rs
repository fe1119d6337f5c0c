//! A matrix's entries in the order of a file, and their compression into rows.

use std::ops::Range;

use heddle_calculus::{Packed, Scalar, ScalarType, Shape};

use super::limits::Room;
use super::number;
use crate::data::error::{Fault, Result, refuse};

/// Entries in any order, perhaps with repeats.
pub struct Entries<'a> {
    /// The row and column of each, from 0.
    positions: Vec<(u32, u32)>,
    /// `None` if only the pattern is wanted.
    values: Option<Packed>,
    pub repeats: Repeats,
    pub room: &'a Room,
}

/// What the entries at one position come to.
#[derive(Clone, Copy, PartialEq)]
pub enum Repeats {
    Sum,
    Least,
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
        Self { positions: Vec::new(), values: value_type.map(|ty| Packed::zeros(ty, 0)), repeats: Repeats::Sum, room }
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
        if self.repeats == Repeats::Least {
            // An untouched cell's zero is no value to compare with.
            self.positions
                .iter()
                .enumerate()
                .for_each(|(index, &position)| cells.set(offset(position), values.get(index)));
        }
        for (index, &position) in self.positions.iter().enumerate() {
            let (old, new) = (cells.get(offset(position)), values.get(index));
            // Adding to an untouched cell would lose the sign of -0.0.
            let is_first = self.repeats == Repeats::Sum && old.bits() == 0;
            cells.set(offset(position), if is_first { new } else { self.repeats.merge(old, new, position)? });
        }
        Ok(cells)
    }

    pub fn into_csr(self, rows: usize) -> Result<Csr> {
        if self.len() > Shape::MAX_LEN {
            refuse!("found {} entries, but an array has at most {}", self.len(), Shape::MAX_LEN);
        }
        let repeats = self.repeats;
        let grouped = self.group_by_row(rows);
        if grouped.rows().all(|span| grouped.idx[span].is_sorted_by(|a, b| a < b)) {
            Ok(grouped)
        } else {
            sort_and_merge(&grouped, repeats)
        }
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
fn sort_and_merge(grouped: &Csr, rule: Repeats) -> Result<Csr> {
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
                let merge = |merged, value| rule.merge(merged, value, (row as u32, column));
                val.push(rest.try_fold(values.get(first as usize), merge)?);
            }
        }
        csr.ptr.push(csr.idx.len() as u32);
    }
    Ok(csr)
}

impl Repeats {
    fn merge(self, a: Scalar, b: Scalar, (row, column): (u32, u32)) -> Result<Scalar> {
        let merged = match (self, a, b) {
            (_, Scalar::Bool(a), Scalar::Bool(b)) => Some(Scalar::Bool(a | b)),
            (Self::Least, Scalar::F32(a), Scalar::F32(b)) => Some(Scalar::F32(a.min(b))),
            (Self::Least, Scalar::F64(a), Scalar::F64(b)) => Some(Scalar::F64(a.min(b))),
            (Self::Least, ..) => Some(if a.integer() < b.integer() { a } else { b }),
            (_, Scalar::F32(a), Scalar::F32(b)) => {
                ((a + b).is_finite() == (a.is_finite() && b.is_finite())).then_some(Scalar::F32(a + b))
            }
            (_, Scalar::F64(a), Scalar::F64(b)) => {
                ((a + b).is_finite() == (a.is_finite() && b.is_finite())).then_some(Scalar::F64(a + b))
            }
            _ => a.integer().zip(b.integer()).and_then(|(x, y)| Scalar::from_integer(a.ty(), x + y)),
        };
        merged.ok_or_else(|| {
            let entries = format!("the repeated entries at ({row}, {column}), counting from 0");
            Fault::new(format!("{entries}, sum to more than `{}` holds; take a wider type", a.ty()))
        })
    }
}

/// The entry opposite `value` in a skew-symmetric matrix.
pub fn negate(value: Scalar) -> Result<Scalar> {
    let negated = match value {
        Scalar::Bool(_) => Some(value),
        Scalar::F32(x) => Some(Scalar::F32(-x)),
        Scalar::F64(x) => Some(Scalar::F64(-x)),
        _ => value.integer().and_then(|n| Scalar::from_integer(value.ty(), -n)),
    };
    negated.ok_or_else(|| {
        Fault::new(format!("found `{value}` in a skew-symmetric matrix, but `{}` cannot hold its negative", value.ty()))
    })
}
