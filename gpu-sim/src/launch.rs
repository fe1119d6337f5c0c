//! What a launch is given, and what comes back.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::AtomicBool;

use crate::ir::{self, Site};
use crate::{Counters, DeviceMemory, Estimate, Finding, L2Cache, Model, Reach, Thread, Watcher};

/// A buffer's cells, side by side in the host's byte order and padded to whole words.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Memory<'a> {
    ReadOnly(&'a [u64]),
    Writable(&'a mut [u64]),
}

pub(crate) struct Given<'a> {
    pub identity: u64,
    pub extents: [u32; 3],
    pub memory: Memory<'a>,
    pub view: Option<View>,
}

/// Where the cells that a launch is given lie in a larger buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    /// The bytes of the buffer before them.
    pub start: u64,
    /// The size of the whole buffer.
    pub buffer_bytes: u64,
}

impl View {
    /// The bytes between the last 256-byte boundary and its first cell.
    pub fn lead(self) -> u64 {
        self.start % 256
    }
}

/// One run of a kernel.
#[non_exhaustive]
pub struct Launch<'a> {
    /// The grid's extents.
    pub blocks: [u32; 3],
    /// The bits of each scalar parameter.
    pub scalars: Vec<u64>,
    pub(crate) buffers: Vec<Given<'a>>,
    /// What pointers can reach, besides the kernel's shared and local buffers.
    pub memory: Option<&'a mut DeviceMemory>,
    /// Turns the sanitizer on, which adds what it finds here, up to the end or to the fault.
    pub findings: Option<&'a mut Vec<Finding>>,
    /// Where to add which bytes of its `memory` the launch touches, if it ends well.
    pub reaches: Option<&'a mut Vec<Reach>>,
    /// The most workers, from rayon's current pool. One to begin with.
    pub jobs: NonZeroUsize,
    /// The most warp instructions. No limit to begin with.
    pub max_instructions: u64,
    /// The most bytes that it may keep to find races. No limit to begin with.
    pub room: usize,
    /// Where to log the strong accesses and fences, up to the end or to the fault. With a log, one worker runs the blocks.
    pub log: Option<&'a mut AtomicLog>,
    /// Called now and then, from any worker, with the number of blocks that have ended since its last call.
    pub progress: Option<&'a (dyn Fn(u64) + Sync)>,
    /// Who sees the instructions of chosen warps. With a watcher, one worker runs the blocks.
    pub watcher: Option<&'a dyn Watcher>,
    /// Setting this ends the launch soon, as if its instructions had run out.
    pub stop: Option<&'a AtomicBool>,
    /// What gives [`Report::estimate`]. None to begin with.
    pub model: Option<&'a dyn Model>,
    /// What earlier launches left in L2, for a model that follows warps. Without it, L2 starts empty.
    pub l2: Option<&'a mut L2Cache>,
    /// Gets the text of each `printf`, in the order in which one worker would come to them.
    pub printer: Option<&'a (dyn Fn(&str) + Sync)>,
    /// Gets each [line](ir::Op::Line) likewise.
    pub reader: Option<&'a Reader<'a>>,
}

/// Takes the line that a thread prints.
pub type Reader<'a> = dyn Fn(Thread, &dyn std::fmt::Display) + Sync + 'a;

impl<'a> Launch<'a> {
    /// A launch with no arguments yet.
    pub fn new(blocks: [u32; 3]) -> Self {
        Self {
            blocks,
            scalars: Vec::new(),
            buffers: Vec::new(),
            memory: None,
            findings: None,
            reaches: None,
            jobs: NonZeroUsize::MIN,
            max_instructions: u64::MAX,
            room: usize::MAX,
            log: None,
            progress: None,
            watcher: None,
            stop: None,
            model: None,
            l2: None,
            printer: None,
            reader: None,
        }
    }

    /// Gives the next `Global` or `Constant` buffer, with 1 for an unused extent. Buffers of one `identity`
    /// have one address, as a buffer that is given twice does.
    pub fn buffer(&mut self, identity: u64, extents: [u32; 3], memory: Memory<'a>) {
        self.buffers.push(Given { identity, extents, memory, view: None });
    }

    /// Likewise a part of a buffer, which has the addresses that it has there. `memory` starts with its
    /// [lead](View::lead), which is neither read nor changed.
    pub fn view(&mut self, identity: u64, view: View, extents: [u32; 3], memory: Memory<'a>) {
        self.buffers.push(Given { identity, extents, memory, view: Some(view) });
    }

    /// The number of blocks.
    pub fn block_count(&self) -> u64 {
        ir::cells(self.blocks)
    }
}

/// The order in which a launch's strong accesses and fences took effect.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AtomicLog {
    /// The thread of each in turn, as ranges of numbers that count through the grid, which has under 2^32.
    pub threads: Vec<Range<u32>>,
    /// The most ranges that it may hold. One more is a fault.
    pub room: usize,
}

impl AtomicLog {
    pub(crate) fn push(&mut self, thread: u32) {
        match self.threads.last_mut() {
            Some(last) if last.end == thread => last.end += 1,
            _ => self.threads.push(thread..thread + 1),
        }
    }
}

/// What a launch did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The sum of `sites`.
    pub totals: Counters,
    /// The counters of each site that issued an instruction, in order of site.
    pub sites: Vec<(Site, Counters)>,
    /// Its time, if it had a model.
    pub estimate: Option<Estimate>,
}
