//! Locks from before the memory model: a compare-and-swap takes one, and a fence must follow it.
//!
//! A holder that lacks its fence races with whoever held the lock before it. In the run at hand there may be nobody, since
//! it came first. But its next holder could as well have come before it, so the two are taken to race: a lock that was held
//! without the fence hands nothing on to the next that takes it.

use super::messages::{Cell, Message};
use super::order::Relation;
use crate::ir::Scope;
use crate::lanes::each_lane;

/// The last lock that a thread has taken.
#[derive(Clone, Copy)]
pub struct Hold {
    cell: Cell,
    /// The scope of its widest fence since, and what that was at its last access to a marked buffer.
    fenced: Option<Scope>,
    entered: Option<Scope>,
}

/// The block of a lock's last holder, and the scope of the fence that it took the lock with, where that is too narrow.
pub type Lapse = Option<(u64, Option<Scope>)>;

impl Relation<'_> {
    pub fn take_lock(&mut self, thread: usize, cell: Cell) {
        self.block.holds.insert(thread, Hold { cell, fenced: None, entered: Some(Scope::System) });
    }

    pub fn fence_lock(&mut self, thread: usize, scope: Scope) {
        self.block.holds.entry(thread).and_modify(|hold| hold.fenced = hold.fenced.max(Some(scope)));
    }

    /// Some lanes, from this thread on, touch data.
    pub fn work_under_lock(&mut self, first_thread: usize, lanes: u64) {
        if !self.block.holds.is_empty() {
            for lane in each_lane(lanes) {
                self.block.holds.entry(first_thread + lane).and_modify(|hold| hold.entered = hold.fenced);
            }
        }
    }

    pub fn holds_lock(&self, thread: usize, cell: Cell) -> bool {
        self.block.holds.get(&thread).is_some_and(|hold| hold.cell == cell)
    }

    /// A thread writes a cell, which frees the lock if it holds that one.
    pub fn free_lock(&mut self, thread: usize, cell: Cell) -> Lapse {
        let hold = if self.holds_lock(thread, cell) { self.block.holds.remove(&thread) } else { None };
        hold.filter(|hold| hold.entered <= Some(Scope::Block)).map(|hold| (self.epochs.block, hold.entered))
    }

    /// Whether a thread of the block in hand could have held a lock safely before the holder that left this message.
    pub fn was_held_safely(&self, message: Message) -> bool {
        message.lapse.is_none_or(|(block, scope)| scope.is_some() && block == self.epochs.block)
    }
}
