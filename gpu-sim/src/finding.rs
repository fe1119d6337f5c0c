//! What the sanitizer reports of a launch.

use std::ops::Range;

use crate::ir::{AccessKind, Site};
use crate::{Cause, Fault, Thread};

/// A mistake that a launch went on after. Of those at the same instructions, it is the first in the earliest block.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// What happened.
    pub cause: Cause,
    /// Where, and in which thread.
    pub place: (Site, Thread),
    /// What became of it.
    pub harm: Harm,
}

/// Whether a finding can change the result, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Harm {
    /// It can, in itself.
    Direct,
    /// It can, since it gave an undefined value that this instruction and thread then used.
    Used(Use, Site, Thread),
    /// The write of a race stores what the cell holds anyway.
    SameValue,
    /// The value that was read changes nothing.
    Unused,
    /// The read of a race is only a guess, which a compare-and-swap then tests.
    Guess,
    /// The read of a race came before a barrier of its block, and the writer has since seen a flag from that block.
    Finished,
    /// The threads that a barrier lacks have exited, and hardware does not wait for those.
    Exited,
}

impl Harm {
    /// Whether the finding can change the result.
    pub fn is_harmful(self) -> bool {
        matches!(self, Self::Direct | Self::Used(..))
    }
}

/// How an undefined value comes to matter. It displays as what a thread does with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Use {
    #[error("branches on it")]
    Branch,
    #[error("makes an address of it")]
    Address,
    #[error("stores it in global memory")]
    Store,
    #[error("gives it to an atomic")]
    Atomic,
    #[error("prints it")]
    Print,
}

/// The bytes of one allocation that a launch touched in one way.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reach {
    /// The address at which the allocation starts.
    pub allocation: u64,
    /// An atomic, or a load or a store that names its order, is an update.
    pub kind: AccessKind,
    /// The first of the kernel's instructions that did so.
    pub site: Site,
    /// Their addresses, in order, with gaps between.
    pub ranges: Vec<Range<u64>>,
}

/// What it would be if the launch had stopped at it.
impl From<&Finding> for Fault {
    fn from(finding: &Finding) -> Self {
        Self { cause: finding.cause.clone(), place: Some(finding.place) }
    }
}
