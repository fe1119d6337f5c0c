//! The ways in which a launch can fail.

use crate::ir::{AccessKind, Site};

/// A thread of a launch. Blocks and threads are numbered with `x` fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Thread {
    pub block: u64,
    pub thread: u32,
}

/// A warp that waits in vain, by its first waiting thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Waiter {
    pub thread: Thread,
    pub site: Site,
    pub awaited: Awaited,
}

/// What a thread waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    /// A change to a cell that it keeps reading.
    #[allow(missing_docs)]
    Cell { buffer: usize, offset: u32, bytes: u32, bits: u64 },
    /// Other threads, at a barrier or an exchange.
    Threads,
    /// Its turn, which the looping lanes of its warp never give up on a machine without independent threads.
    OwnWarp,
}

/// What two accesses that race are without. It displays as a phrase about the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Gap {
    /// The kernel has no other way to order them.
    #[error("with no barrier between")]
    Barrier,
    /// It has fences or atomics that could.
    #[error("and nothing orders the two")]
    Order,
    /// Both are strong, but the scope of one is only its own block.
    #[error("and a scope does not hold both blocks")]
    Scope,
    /// One is a volatile store, and the other is no poll.
    #[error("and `volatile` orders nothing")]
    Volatile,
}

/// What is wrong with an instruction's [mask](crate::ir::Op::mask). It displays as a phrase about that mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Flaw {
    #[error("leaves out lane {0}, which gives it")]
    LacksOwn(u32),
    #[error("leaves out lane {from}, which lane {lane} reads")]
    LacksSource { lane: u32, from: u32 },
    #[error("names lane {0}, which does not exist")]
    NoSuchLane(u32),
    #[error("names lane {0}, which does not come here")]
    Absent(u32),
    #[error("names lane {lane}, which comes with the mask {mask:#x}")]
    Differs { lane: u32, mask: u64 },
}

/// Why a launch failed, or what the sanitizer found. A buffer is given by its position among the kernel's, which those of the launch's
/// [memory](crate::DeviceMemory::buffers) follow. Where a pointer reached it, its one index counts bytes. If
/// its cells are structs, the position of a field follows the indices.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Cause {
    #[error("index {index} is outside dimension {axis}, whose extent is {extent}")]
    Bounds { buffer: usize, axis: usize, index: i32, extent: u32 },
    #[error("there is no dimension {0}")]
    NoSuchAxis(i32),
    #[error("buffer {0} is not among those that the instruction names")]
    NoSuchBuffer(u32),
    #[error("signed arithmetic overflows")]
    Overflow,
    #[error("an integer is divided by zero")]
    Divide,
    #[error("a cell is read before it is written")]
    Uninitialised { buffer: usize, indices: Vec<u32> },
    #[error("an assertion fails")]
    Assert,
    #[error("{0} is not positive")]
    NotPositive(i32),
    /// The faulting access is the second. The first one's site is unknown in a kernel of over 65,535 accesses.
    #[error("two threads race on a checked buffer")]
    Race { buffer: usize, indices: Vec<u32>, kinds: [AccessKind; 2], first: Thread, first_site: Option<Site>, gap: Gap },
    #[error("not every thread that this waits for comes here")]
    DivergentBarrier,
    #[error("the launch has not ended within the instructions allowed")]
    OutOfInstructions,
    #[error("this loop never ends: its block has come back to an earlier state")]
    Endless,
    #[error("the record of accesses that finds races has outgrown the memory allowed")]
    NoRoomForRaces,
    #[error("the {0} blocks that wait for others have outgrown the memory allowed")]
    NoRoomForBlocks(u64),
    #[error("the log of atomics has outgrown the memory allowed")]
    LogFull,
    #[error("address {address:#x} is in no buffer")]
    WildPointer { address: u64, kind: AccessKind },
    #[error("address {address:#x} is in an allocation that has been freed")]
    Freed { address: u64, kind: AccessKind },
    #[error("a cell is read while a copy to it is under way")]
    Unawaited { buffer: usize, offset: u32, copy: Site },
    #[error("a shuffle reads lane {0}, which takes no part in it")]
    AbsentLane(u32),
    #[error("{bytes} bytes at offset {offset} are outside a buffer of {size}")]
    Outside { buffer: usize, offset: i64, bytes: u32, size: u32, kind: AccessKind },
    #[error("offset {offset} is not a multiple of {bytes}")]
    Misaligned { buffer: usize, offset: u32, bytes: u32 },
    #[error("the instruction cannot reach the space that its pointer is in")]
    WrongSpace { buffer: usize, kind: AccessKind },
    #[error("the lane is not in its own mask, {0:#010x}")]
    NotInMask(u32),
    #[error("the mask {mask:#x} {flaw}")]
    WrongMask { mask: u64, flaw: Flaw },
    /// With the text of the assertion that failed, if one did.
    #[error("the kernel traps")]
    Trap { assertion: Option<String> },
    #[error("recursive calls nest too deeply")]
    TooDeep,
    /// It lists the first few waiters, with those that read a cell first, and counts the blocks: those that the machine
    /// holds, and those that have no place on it until one of them ends.
    #[error("this loop waits for something that no thread able to run will do")]
    Deadlock { waiters: Vec<Waiter>, resident: u64, unstarted: u64 },
    /// The launch does not fit the kernel or the machine, and nothing ran.
    #[error("{0}")]
    BadLaunch(String),
}

/// The failure of the earliest block that fails.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct Fault {
    /// What happened.
    pub cause: Cause,
    /// Where, and in which thread, unless it is a fault of the launch as a whole.
    pub place: Option<(Site, Thread)>,
}

impl From<Cause> for Fault {
    fn from(cause: Cause) -> Self {
        Self { cause, place: None }
    }
}
