//! What strong accesses hand from thread to thread.
//!
//! A strong read always takes the last write, so each cell needs one [`Message`]. A *run* is a strong write and the
//! updates that follow it, each morally strong with the one before. A read that is morally strong with the last of them
//! observes them all, and can acquire all that they released. A store, or any other break, starts afresh.

use super::clocks::{Clock, Point};
use super::locks::Lapse;
use super::needs::Role;
use super::order::{Relation, Released};
use crate::ir::AccessKind;

/// A place in memory, by the first of its bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Cell {
    pub region: u32,
    pub offset: u32,
    pub is_shared: bool,
}

/// The last run of writes to a cell.
#[derive(Clone, Copy)]
pub struct Message {
    run: u64,
    /// The block of its last write, and whether that one's scope was wider.
    block: u64,
    is_wide: bool,
    /// The [wide](Released::wide) part of what it has released.
    released: Clock,
    /// The loads that had [finished](super::finished) before it.
    pub finished: Clock,
    /// That of its last write, in a chain of the run's own. Only a marked buffer has them.
    pub point: Point,
    /// There if its last write freed a lock that was held without a fence.
    pub lapse: Lapse,
}

impl Relation<'_> {
    /// The run that an access would read from.
    pub fn message(&self, cell: Cell, role: Role) -> Option<Message> {
        let message = if cell.is_shared { &self.block.messages } else { &self.grid.messages }.get(&cell)?;
        let is_morally_strong = message.block == self.epochs.block || message.is_wide && role.is_wide();
        (is_morally_strong && role.effect != AccessKind::Write).then_some(*message)
    }

    fn released_by(&self, cell: Cell, message: Option<Message>) -> Released {
        let Some(message) = message else { return Released::default() };
        let near = self.block.near.get(&cell).filter(|&&(run, _)| run == message.run);
        Released { wide: message.released, near: near.map_or(Clock::default(), |&(_, near)| near) }
    }

    /// A strong read starts an acquire pattern. That ends at the read itself, at a later one of the cell, or at a fence.
    pub fn receive(&mut self, thread: usize, cell: Cell, role: Role, message: Option<Message>) {
        let needs = self.grid.needs;
        self.hear_of_loads(message);
        let mut released = self.released_by(cell, message);
        let is_left = !(role.acquires && role.is_wide() || released.wide.is_empty() && released.near.is_empty());
        if needs.has_acquiring_fence && is_left {
            self.block.threads[thread].pending.join(&mut self.grid.clocks, released);
        }
        if needs.mixes_reads && is_left {
            self.block.read.entry((thread, cell)).or_default().join(&mut self.grid.clocks, released);
        }
        if role.glimpses && is_left {
            self.wake(thread);
            let glimpsed = &mut self.block.threads[thread].glimpsed;
            self.grid.clocks.join(glimpsed, released.near);
            if role.is_wide() {
                self.grid.clocks.join(glimpsed, released.wide);
            }
        }
        if role.acquires {
            if let Some(&earlier) = self.block.read.get(&(thread, cell)) {
                released.join(&mut self.grid.clocks, earlier);
            }
            self.acquire(thread, released, role.strength.scope);
        }
    }

    /// The writes of a run come before whatever follows a read that has observed them.
    pub fn observe(&mut self, thread: usize, message: Message) {
        self.wake(thread);
        self.grid.clocks.add(&mut self.block.threads[thread].known, message.point);
    }

    /// A strong write ends the release patterns that began at a fence, at a release to the cell, or at the write itself.
    /// It continues the `earlier` run, if there is one. If it `is_marked` it gets a point, for readers to observe.
    pub fn send(&mut self, thread: usize, cell: Cell, role: Role, earlier: Option<Message>, is_marked: bool) -> Point {
        let needs = self.grid.needs;
        let mut released = self.released_by(cell, earlier);
        if needs.releases {
            let carried = self.carried(thread, cell, role);
            released.join(&mut self.grid.clocks, carried);
        }
        let lapse = if role.locks { None } else { self.free_lock(thread, cell) };
        if role.locks && needs.releases {
            self.take_lock(thread, cell);
        }
        let point = match earlier {
            _ if !(is_marked && needs.observes) => Point::default(),
            Some(earlier) if !earlier.point.is_last() => earlier.point.next(),
            _ => self.grid.clocks.reserve(),
        };
        let finished = if cell.is_shared { Clock::default() } else { self.tell_of_loads(thread, earlier) };
        if point == Point::default() && [released.wide, released.near, finished].iter().all(|clock| clock.is_empty()) {
            self.forget(cell);
            return point;
        }
        self.grid.runs += 1;
        let run = earlier.map_or(self.grid.runs, |earlier| earlier.run);
        if !released.near.is_empty() {
            self.block.near.insert(cell, (run, released.near));
        }
        let message = Message {
            run,
            block: self.epochs.block,
            is_wide: role.is_wide(),
            released: released.wide,
            finished,
            point,
            lapse,
        };
        if cell.is_shared { &mut self.block.messages } else { &mut self.grid.messages }.insert(cell, message);
        point
    }

    /// What a write releases itself.
    fn carried(&mut self, thread: usize, cell: Cell, role: Role) -> Released {
        self.wake(thread);
        let own = self.block.threads[thread];
        let mut carried = if role.releases { self.release(thread, role.strength.scope) } else { own.fenced };
        let clocks = &mut self.grid.clocks;
        if role.releases && role.is_wide() {
            if self.grid.needs.mixes_writes {
                self.block.written.insert((thread, cell), carried);
            }
            return carried;
        }
        if role.releases {
            carried.wide = own.fenced.wide;
        }
        if let Some(&earlier) = self.block.written.get(&(thread, cell)) {
            carried.join(clocks, earlier);
        }
        if role.releases && self.grid.needs.mixes_writes {
            self.block.written.insert((thread, cell), carried);
        }
        if role.strength.is_legacy {
            clocks.join(&mut carried.wide, own.fenced_by_others);
        }
        carried
    }

    /// A write that hands nothing on has come to the cell.
    pub fn forget(&mut self, cell: Cell) {
        let messages = if cell.is_shared { &mut self.block.messages } else { &mut self.grid.messages };
        if !messages.is_empty() {
            messages.remove(&cell);
        }
    }
}
