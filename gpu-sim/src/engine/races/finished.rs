//! Loads that hardware has finished, though the memory model does not order them.
//!
//! A compaction in place has each block load its tile, pass a barrier and set a flag, with no fence. A later block waits for
//! the flag, and then overwrites the tile. That is a race, but a load has its value once its block is past a barrier. So
//! a strong write tells of all the loads before its block's last barrier, and of all that the block has heard of. A write
//! after the next barrier of a block that has heard of a load cannot change what that gave.

use super::clocks::Clock;
use super::epochs::Mark;
use super::messages::Message;
use super::order::Relation;

/// What a block has heard of other blocks' loads.
#[derive(Clone, Copy, Default)]
pub struct Finished {
    heard: Clock,
    /// As that was at its last barrier.
    known: Clock,
}

impl Finished {
    pub fn pass_barrier(&mut self) {
        self.known = self.heard;
    }
}

impl Relation<'_> {
    /// What a strong write tells, which continues the `earlier` run if there is one.
    pub fn tell_of_loads(&mut self, thread: usize, earlier: Option<Message>) -> Clock {
        let mut told = earlier.map_or(Clock::default(), |earlier| earlier.finished);
        if self.grid.follows_loads {
            self.wake(thread);
            self.grid.clocks.join(&mut told, self.block.finished.heard);
            self.grid.clocks.join(&mut told, self.block.base);
        }
        told
    }

    pub fn hear_of_loads(&mut self, message: Option<Message>) {
        if let Some(message) = message.filter(|message| !message.finished.is_empty()) {
            self.grid.clocks.join(&mut self.block.finished.heard, message.finished);
        }
    }

    /// Whether every thread of the block in hand comes after a load.
    pub fn has_finished(&self, load: Mark) -> bool {
        self.witness(self.block.finished.known, self.block_of(load), load).is_some()
    }
}
