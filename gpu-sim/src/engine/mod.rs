//! The SIMT engine.
//!
//! | module | does |
//! |---|---|
//! | `prepare` | turns a kernel into steps, once |
//! | `steps` | runs one warp through them, with `alu`, `access`, `exchange` and `others` for what they do |
//! | `races`, `undefined`, `findings` | are the sanitizer, of which the first serves checked buffers too |
//! | `warp`, `block` | decide which lanes and which warp of a block run next |
//! | `worker` | runs blocks on one thread of the host, and lets those that wait take turns |
//! | `grid` | hands blocks to workers, and by `speculation` keeps the outcome that of one worker |
//!
//! `W` is the width of the vectors, 32 or 64; a narrower warp leaves the upper lanes idle.

mod access;
mod alu;
mod bitmap;
mod block;
mod cells;
mod context;
mod exchange;
mod findings;
mod grid;
mod layout;
mod line;
mod masks;
mod others;
mod prepare;
mod races;
mod registers;
mod small;
mod speculation;
mod stall;
mod steps;
mod tally;
#[cfg(test)]
mod tests;
mod undefined;
mod warp;
mod worker;

pub(crate) use cells::POISON;
pub(crate) use grid::{Job, run};
pub(crate) use prepare::{Code, Fit};

use crate::{Cause, Fault};

/// Why a worker cannot go on.
enum Halt {
    /// A fault in one lane of the step in hand.
    InLane(usize, Cause),
    Fault(Fault),
    /// The launch was run on a guess that has turned out wrong.
    Setback(speculation::Setback),
    /// The step in hand is done, and has given its warp a first undefined value. The loop of steps must start again to trace it.
    Undefined,
}

type Stepped<T = ()> = Result<T, Box<Halt>>;

/// A fault in the first lane of a mask.
#[cold]
fn stop(lanes: u64, cause: Cause) -> Box<Halt> {
    Box::new(Halt::InLane(lanes.trailing_zeros() as usize, cause))
}

impl From<Fault> for Box<Halt> {
    #[cold]
    fn from(fault: Fault) -> Self {
        Self::new(Halt::Fault(fault))
    }
}

impl From<speculation::Setback> for Box<Halt> {
    #[cold]
    fn from(setback: speculation::Setback) -> Self {
        Self::new(Halt::Setback(setback))
    }
}
