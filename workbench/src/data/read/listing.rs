//! What the formats share that give a matrix's size, and then list its entries with indices from 1.

use std::ops::RangeInclusive;

use heddle_calculus::{Shape, Value};

use super::matrix::MatrixType;
use super::number;
use super::sparse::Entries;
use super::text::{Text, words};
use crate::data::error::{Result, count, quote, refuse};

/// A matrix as it is read. Nothing is allocated for its size until the entries have borne out the promise.
pub struct Listing<'a, 'ty> {
    pub ty: MatrixType<'ty>,
    size: [usize; 2],
    /// The line that gives the size and the number of entries.
    line: usize,
    pub promised: usize,
    pub seen: usize,
    pub entries: Entries<'a>,
}

impl<'a, 'ty> Listing<'a, 'ty> {
    /// The line of the `text` that was read last gives the size.
    pub fn new(text: &Text<'a>, ty: MatrixType<'ty>, size: [usize; 2], promised: usize) -> Result<Self> {
        let line = text.lines;
        if size[0].max(size[1]).max(promised) > Shape::MAX_LEN {
            refuse!(at line, "found a size of over {} elements", Shape::MAX_LEN);
        }
        ty.check_size(size, promised).map_err(|fault| fault.at(line))?;
        Ok(Self { entries: Entries::new(ty.value_type(), text.room), ty, size, line, promised, seen: 0 })
    }

    pub fn count_one(&mut self) -> Result<()> {
        self.seen += 1;
        if self.seen > self.promised {
            refuse!("found more than the {} that line {} promises", count(self.promised, "entry"), self.line);
        }
        Ok(())
    }

    pub fn check_count(&self, last_line: usize) -> Result<()> {
        if self.seen < self.promised {
            let promised = count(self.promised, "entry");
            refuse!(at last_line, "the file ends after {} of the {promised} that line {} promises", self.seen, self.line);
        }
        Ok(())
    }

    /// Reads the index of a row or a column, and gives it from 0.
    pub fn index(&self, word: &str, axis: usize) -> Result<u32> {
        let noun = ["row index", "column index"][axis];
        match number::parse_whole(word) {
            Some(index) if (1..=self.size[axis] as i128).contains(&index) => Ok(index as u32 - 1),
            _ => refuse!("found the {noun} {}, expected a whole number from 1 to {}", quote(word), self.size[axis]),
        }
    }

    /// Adds an entry to a row, with its column and its value as they are written.
    pub fn push(&mut self, row: u32, column: &str, value: &str) -> Result<()> {
        self.count_one()?;
        self.entries.push(row, self.index(column, 1)?, number::parse(value, self.entries.value_type)?)
    }

    pub fn bind(self) -> Result<Value> {
        self.ty.bind(self.entries, self.size)
    }
}

/// The words of a line, if they are as many as `widths` allows. Those of the `N` that are left out are `1`.
pub fn parts<'a, const N: usize>(line: &'a str, widths: RangeInclusive<usize>, expected: &str) -> Result<[&'a str; N]> {
    let mut words = words(line);
    let mut parts = ["1"; N];
    let found = parts.iter_mut().zip(&mut words).map(|(part, word)| *part = word).count();
    if !widths.contains(&found) || words.next().is_some() {
        refuse!("found {}, expected {expected}", quote(line.trim()));
    }
    Ok(parts)
}
