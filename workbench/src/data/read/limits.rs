//! How much a reader makes: in all, and on the word of a header or of one large index.
//!
//! A sparse file rightly describes more than it lists, so each bound has a fixed part and a part
//! that grows with the entries that were really read.

use std::cell::Cell;

use crate::data::error::{Fault, Result, count, refuse};

/// The rows of a CSR matrix.
pub const CSR_ROWS: usize = 1 << 24;
/// Rows that each become an array of their own.
pub const NESTED_ROWS: usize = 1 << 22;
/// The cells of a dense matrix.
pub const DENSE_CELLS: usize = 1 << 26;
/// What each entry of the file adds to those bounds.
const PER_ENTRY: usize = 16;

/// Refuses `wanted` things, each a `noun`, unless `limit` and the file's `entries` allow them.
pub fn check(wanted: usize, noun: &str, limit: usize, entries: usize) -> Result<()> {
    if wanted > limit.saturating_add(entries.saturating_mul(PER_ENTRY)) {
        refuse!(
            "the file asks for {} but holds {}, and the limit is {limit} plus {PER_ENTRY} for each entry; \
             correct the size, number the ids densely, or take a sparser type",
            count(wanted, noun),
            count(entries, "entry"),
        );
    }
    Ok(())
}

/// About what an array, a tuple or a struct takes beside its elements.
pub const COMPOUND_BYTES: usize = 128;

/// The memory that one file's data may take. It is what ends a stream that has no end.
pub struct Room {
    allowed: usize,
    taken: Cell<usize>,
    /// The bytes of text since the last that gave data.
    stretch: Cell<usize>,
}

impl Room {
    pub fn new(allowed: usize) -> Self {
        Self { allowed, taken: Cell::new(0), stretch: Cell::new(0) }
    }

    /// Counts `bytes` of data.
    #[inline]
    pub fn take(&self, bytes: usize) -> Result<()> {
        self.stretch.set(0);
        self.taken.set(self.taken.get().saturating_add(bytes));
        if self.taken.get() > self.allowed {
            return Err(Fault::of_memory(format!("the data needs more than the {} bytes allowed", self.allowed)));
        }
        Ok(())
    }

    /// Counts `bytes` of text, which a reader may have to hold until it finds data in them.
    pub fn pass(&self, bytes: usize) -> Result<()> {
        let longest = (self.allowed / 8).max(1 << 20);
        self.stretch.set(self.stretch.get().saturating_add(bytes));
        if self.stretch.get() > longest {
            return Err(Fault::of_memory(format!("found a line, or a stretch with no data, of over {longest} bytes")));
        }
        Ok(())
    }
}
