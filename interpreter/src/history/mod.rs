//! Who has touched each cell of a buffer during a launch: just enough of it to find every race.
//!
//! Two accesses race if they conflict and no chain of barriers orders them. Barriers join only a warp or a block, and
//! those nest, so a count of barriers does the work of a vector clock: an access follows an earlier one of its own
//! thread, and one of its warp or block if a barrier of theirs has released since. A cell does not keep every access,
//! but a few *witnesses*, chosen so that whatever races with a forgotten access races with one of them.

mod page;

use std::sync::Arc;

use heddle_calculus::Span;

use crate::persistent::{ENTRY_BYTES, Map, Paged};
use crate::{AccessKind, ThreadId};
use page::{CELLS, Page};

/// An access, stamped with how many barriers its block had released before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub by: ThreadId,
    pub time: u64,
    pub span: Span,
}

/// A new access, and the times of the last barriers that its thread took part in.
#[derive(Clone, Copy)]
pub struct Now {
    pub stamp: Stamp,
    pub warp_size: u32,
    pub block_size: u32,
    pub block_synced: u64,
    pub warp_synced: u64,
}

impl Now {
    /// How far apart two threads are: the same, in one warp, in one block, or in different blocks.
    fn distance(&self, a: ThreadId, b: ThreadId) -> u8 {
        match (a.block == b.block, a.thread / self.warp_size == b.thread / self.warp_size) {
            (false, _) => 3,
            (true, false) => 2,
            (true, true) => u8::from(a.thread != b.thread),
        }
    }

    /// Whether program order or a chain of barriers puts `earlier` before this access.
    fn follows(&self, earlier: &Stamp) -> bool {
        match self.distance(earlier.by, self.stamp.by) {
            0 => true,
            1 => earlier.time < self.block_synced.max(self.warp_synced),
            2 => earlier.time < self.block_synced,
            _ => false,
        }
    }

    /// Two witnesses are enough. One that this access follows can go, since whatever races with it races
    /// with this one too. Of three that are unordered, whatever follows the two farthest apart follows the third.
    fn added_to(&self, witnesses: [Option<Stamp>; 2]) -> [Option<Stamp>; 2] {
        match witnesses.map(|witness| witness.filter(|it| !self.follows(it))) {
            [Some(a), Some(b)] if self.distance(a.by, b.by) >= self.distance(a.by, self.stamp.by) => [Some(a), Some(b)],
            [a, b] => [a.or(b), Some(self.stamp)],
        }
    }
}

/// A cell has a witness for its last write, two for its reads and two for its updates.
const WITNESSES: usize = 5;
/// The first cells are kept plainly. Many buffers have no more, and `explore` copies a history at every access.
const PLAIN_CELLS: usize = 32;
const KINDS: [AccessKind; 3] = [AccessKind::Write, AccessKind::Read, AccessKind::Update];

/// The witnesses of one cell, in the order of [`KINDS`]. The last write follows all earlier accesses, or the run would
/// have ended there, so it needs no second.
type Witnesses = [[Option<Stamp>; 2]; 3];

/// For each of a page's witnesses, where it is among [`Witnesses`].
const PLACES: [(usize, usize); WITNESSES] = [(0, 0), (1, 0), (1, 1), (2, 0), (2, 1)];

#[derive(Clone, Debug, Default)]
pub struct History {
    write: Paged<Option<Stamp>>,
    reads: Paged<[Option<Stamp>; 2]>,
    updates: Paged<[Option<Stamp>; 2]>,
    later: Option<Arc<LaterCells>>,
}

#[derive(Clone, Debug, Default)]
struct LaterCells {
    pages: Map<usize, Arc<Page>>,
    block_size: u32,
    /// What the pages hold beside themselves.
    bytes: usize,
}

fn witnesses_in(page: &Page, cell: usize, block_size: u32) -> Witnesses {
    let get = |witness| page.get(witness, cell, block_size);
    [[get(0), None], [get(1), get(2)], [get(3), get(4)]]
}

impl Now {
    /// The earlier access that one of this kind would race with.
    #[inline]
    fn rival(&self, kind: AccessKind, witnesses: &Witnesses) -> Result<(), (AccessKind, Stamp)> {
        for (earlier_kind, stamps) in KINDS.into_iter().zip(witnesses) {
            let conflicts = earlier_kind != kind || kind == AccessKind::Write;
            if let Some(unordered) = stamps.iter().flatten().find(|stamp| conflicts && !self.follows(stamp)) {
                return Err((earlier_kind, *unordered));
            }
        }
        Ok(())
    }
}

impl LaterCells {
    fn record(&mut self, offset: usize, kind: AccessKind, now: &Now) -> Result<(), (AccessKind, Stamp)> {
        self.block_size = now.block_size;
        let cell = offset % CELLS;
        let page = Arc::make_mut(self.pages.entry(offset / CELLS).or_default());
        let old = witnesses_in(page, cell, self.block_size);
        now.rival(kind, &old)?;
        let [write, reads, updates] = old;
        let new = match kind {
            // Whatever races with an access that this write follows races with the write too.
            AccessKind::Write => [[Some(now.stamp), None], [None; 2], [None; 2]],
            AccessKind::Read => [write, now.added_to(reads), updates],
            AccessKind::Update => [write, reads, now.added_to(updates)],
        };
        self.bytes -= page.bytes();
        for (witness, (kind, which)) in PLACES.into_iter().enumerate() {
            if new[kind][which] != old[kind][which] {
                page.set(witness, cell, new[kind][which], self.block_size);
            }
        }
        self.bytes += page.bytes();
        Ok(())
    }
}

impl History {
    /// Visits each cell and kind of access, with the witnesses that it remembers.
    pub fn for_each(&self, mut visit: impl FnMut(usize, AccessKind, &[Option<Stamp>])) {
        self.write.for_each(|offset, stamp| visit(offset, AccessKind::Write, std::slice::from_ref(stamp)));
        self.reads.for_each(|offset, stamps| visit(offset, AccessKind::Read, stamps));
        self.updates.for_each(|offset, stamps| visit(offset, AccessKind::Update, stamps));
        let Some(later) = &self.later else { return };
        for (number, page) in &later.pages {
            for cell in 0..CELLS {
                let witnesses = witnesses_in(page, cell, later.block_size);
                KINDS.into_iter().zip(&witnesses).for_each(|(kind, stamps)| visit(number * CELLS + cell, kind, stamps));
            }
        }
    }

    /// Records an access, or gives the earlier one that it races with.
    pub fn record(&mut self, offset: usize, kind: AccessKind, now: &Now) -> Result<(), (AccessKind, Stamp)> {
        if offset >= PLAIN_CELLS {
            return Arc::make_mut(self.later.get_or_insert_default()).record(offset, kind, now);
        }
        let reads = self.reads.get(offset);
        let updates = self.updates.get(offset);
        now.rival(kind, &[[self.write.get(offset), None], reads, updates])?;
        match kind {
            AccessKind::Write => self.write.set(offset, Some(now.stamp)),
            AccessKind::Read => self.reads.set(offset, now.added_to(reads)),
            AccessKind::Update => self.updates.set(offset, now.added_to(updates)),
        }
        Ok(())
    }

    /// The cells that [`Self::for_each`] looks at, but for the first few.
    pub fn cells(&self) -> usize {
        self.later.as_ref().map_or(0, |later| later.pages.len() * CELLS)
    }

    pub fn bytes(&self) -> usize {
        let later =
            self.later.as_ref().map_or(0, |later| later.bytes + later.pages.len() * (size_of::<Page>() + ENTRY_BYTES));
        self.write.bytes() + self.reads.bytes() + self.updates.bytes() + later
    }
}
