//! The SIMT engine.
//!
//! A kernel is decoded once into steps, each a pointer to a function that does one instruction for a whole
//! warp. `block` runs the warps of one block through them, and `grid` hands blocks to workers. `W` is the
//! width of the vectors, 32 or 64; a narrower warp leaves the upper lanes idle.

mod access;
mod allocate;
mod alu;
mod block;
mod decode;
mod exchange;
mod foreign;
mod grid;
mod lane_access;
mod memory;
mod orders;
mod races;
mod recurrence;
mod registers;
mod tally;
#[cfg(test)]
mod tests;
mod timed;
mod watched;

pub(crate) use decode::Code;
pub(crate) use grid::{Following, run};

use crate::Cause;
use block::Context;
use decode::Step;
use registers::Warp;

impl crate::ir::Kernel {
    /// The registers that some path reads before writing, and that must therefore start at zero.
    pub fn read_first(&self) -> Vec<crate::ir::Register> {
        allocate::Allocation::new(self).read_first
    }
}

/// A fault, and the lane that it is in.
type Stop = Box<(usize, Cause)>;

type Stepped = Result<(), Stop>;

type Handler<const W: usize> = fn(&mut Warp<W>, &mut Context<'_, W>, &Step<W>) -> Stepped;

/// A [`Handler`] whose body is compiled for the instruction set `S`.
macro_rules! vectorised {
    (|$simd:ident, $warp:ident, $context:ident, $step:ident| $body:expr) => {
        |$warp, $context, $step| {
            let $simd = S::of($context.level);
            $simd.vectorize(
                #[inline(always)]
                move || $body,
            )
        }
    };
}
use vectorised;

/// A fault in the first lane of a mask.
#[cold]
fn stop(lanes: u64, cause: Cause) -> Stop {
    Box::new((lanes.trailing_zeros() as usize, cause))
}
