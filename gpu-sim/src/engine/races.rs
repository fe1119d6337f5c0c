//! Finds races on checked buffers, whichever order the warps happened to run in.
//!
//! A worker runs its blocks one after another, so one clock, which ticks at each barrier and each new block,
//! tells which block an access was in and which barriers came after it.

use crate::ir::foreign::Scope;
use crate::ir::{self, Kernel, Space};
use crate::{AccessKind, Thread};

use super::memory::Region;
use super::orders::{Orders, Release};

/// An access in 64 bits: 36 of time, 12 of thread and 16 of instruction. Zero is no access.
#[derive(Clone, Copy)]
struct Mark(u64);

impl Mark {
    const UNKNOWN_ACCESS: u32 = 0xffff;

    fn new(time: u64, thread: u32, access: u32) -> Self {
        Self(time << 28 | u64::from(thread) << 16 | u64::from(access.min(Self::UNKNOWN_ACCESS)))
    }

    fn time(self) -> u64 {
        self.0 >> 28
    }

    fn thread(self) -> u32 {
        (self.0 >> 16) as u32 % crate::MOST_THREADS
    }
}

/// How an access takes part in a race. A strong one is atomic or volatile, and an update is any strong write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    Read,
    Write,
    Update,
    StrongRead,
}

impl Touch {
    fn conflicts(self) -> &'static [Self] {
        match self {
            Self::Read => &[Self::Write, Self::Update],
            Self::Write => &[Self::Write, Self::Read, Self::Update, Self::StrongRead],
            Self::Update => &[Self::Write, Self::Read],
            Self::StrongRead => &[Self::Write],
        }
    }
}

/// The smallest group that holds two threads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Thread,
    Warp,
    Block,
    Grid,
}

/// The marks of one buffer. Each table is made when it is first needed, and its pages when they are first written.
#[derive(Default)]
struct Shadow {
    cells: usize,
    /// Marks of earlier blocks mean nothing in shared memory.
    is_shared: bool,
    /// For a buffer that pointers reach, whether its cells are bytes. They are words until an access is smaller.
    is_fine: bool,
    /// By [`Touch`]: two marks for each cell, but only one of a write.
    marks: [Vec<u64>; 4],
}

impl Shadow {
    /// Gives each byte of a word the word's marks.
    #[cold]
    fn refine(&mut self) {
        for table in self.marks.iter_mut().filter(|it| !it.is_empty()) {
            *table = table.chunks(table.len() / self.cells).flat_map(|marks| [marks; 4]).flatten().copied().collect();
        }
        (self.cells, self.is_fine) = (4 * self.cells, true);
    }
}

/// The first access of a race.
pub struct Earlier {
    pub kind: AccessKind,
    pub thread: Thread,
    pub access: Option<usize>,
}

struct Epochs {
    warp_size: u32,
    now: u64,
    block_began: u64,
    block_synced: u64,
    warp_synced: Vec<u64>,
    /// For a kernel from PTX.
    orders: Option<Orders>,
}

impl Epochs {
    fn group(&self, earlier: Mark, later: Mark) -> Group {
        let (a, b) = (earlier.thread(), later.thread());
        match () {
            () if earlier.time().min(later.time()) < self.block_began => Group::Grid,
            () if a == b => Group::Thread,
            () if a / self.warp_size == b / self.warp_size => Group::Warp,
            () => Group::Block,
        }
    }

    /// Whether `earlier` is an access that nothing orders before `current`.
    #[inline]
    fn is_unordered(&self, (earlier, touch): (Mark, Touch), current: Mark, is_shared: bool) -> bool {
        let warp_synced = || self.warp_synced[(current.thread() / self.warp_size) as usize];
        // Most marks in shared memory are from before a barrier, and this spares them the rest.
        earlier.time() >= if is_shared { self.block_synced } else { 1 }
            && match self.group(earlier, current) {
                Group::Thread => false,
                Group::Warp => earlier.time() >= self.block_synced.max(warp_synced()),
                Group::Block => earlier.time() >= self.block_synced,
                Group::Grid => !is_shared,
            }
            && !self.orders.as_ref().is_some_and(|it| {
                let (event, is_same_block) =
                    ((earlier.thread() as usize, earlier.time()), earlier.time() >= self.block_began);
                it.orders(event, touch == Touch::Update, is_same_block, current.thread() as usize)
            })
    }
}

pub struct Races {
    epochs: Epochs,
    shadows: Vec<Shadow>,
    /// When each block that touched a checked global buffer began, and its number.
    blocks: Vec<(u64, u64)>,
    block: u64,
    room: Room,
}

/// The bytes that are left, or `None` once they have run out.
struct Room(Option<usize>);

impl Room {
    fn take(&mut self, bytes: usize) -> bool {
        self.0 = self.0.and_then(|left| left.checked_sub(bytes));
        self.0.is_some()
    }
}

impl Races {
    pub fn new(kernel: &Kernel, regions: &[Region<'_>], warp_size: u32, warps: usize, room: usize) -> Self {
        let shadow = |(buffer, region): (&ir::Buffer, &Region<'_>)| Shadow {
            cells: ir::cells(region.extents) as usize
                * if kernel.ptx.is_some() { buffer.element.bytes() as usize / 4 } else { 1 },
            is_shared: buffer.space == Space::Shared,
            ..Shadow::default()
        };
        let orders = kernel.ptx.as_ref().filter(|it| it.sanitizes).map(|_| Orders::new(warp_size, warps));
        let epochs = Epochs { warp_size, now: 0, block_began: 0, block_synced: 0, warp_synced: vec![0; warps], orders };
        let shadows = kernel.buffers.iter().zip(regions).map(shadow).collect();
        Self { epochs, shadows, blocks: Vec::new(), block: 0, room: Room(Some(room)) }
    }

    /// Whether it has lacked the room to record something.
    pub fn is_full(&self) -> bool {
        self.room.0.is_none()
    }

    pub fn begin_block(&mut self, block: u64) {
        self.epochs.orders.iter_mut().for_each(Orders::begin_block);
        self.block_barrier();
        (self.epochs.block_began, self.block) = (self.epochs.now, block);
    }

    pub fn block_barrier(&mut self) {
        self.epochs.now += 1;
        self.epochs.block_synced = self.epochs.now;
        let threads = self.epochs.warp_synced.len() * self.epochs.warp_size as usize;
        self.epochs.orders.iter_mut().for_each(|it| it.share(0..threads));
    }

    pub fn warp_barrier(&mut self, first_thread: u32) {
        self.epochs.now += 1;
        self.epochs.warp_synced[(first_thread / self.epochs.warp_size) as usize] = self.epochs.now;
    }

    pub fn now(&self) -> u64 {
        self.epochs.now
    }

    /// Moves the clock on, and tells the finer orders of the new time.
    fn tick(&mut self, tell: impl FnOnce(&mut Orders, u64)) {
        self.epochs.now += 1;
        if let Some(orders) = &mut self.epochs.orders {
            tell(orders, self.epochs.now);
        }
    }

    /// Some lanes of a warp meet, or if `is_whole` all that it has.
    pub fn lanes_barrier(&mut self, first_thread: u32, lanes: impl Iterator<Item = usize>, is_whole: bool) {
        let (lanes, warp) = (Vec::from_iter(lanes), (first_thread / self.epochs.warp_size) as usize);
        self.tick(|orders, now| {
            orders.share(lanes.iter().map(|lane| first_thread as usize + lane));
            (!is_whole).then(|| orders.lanes_barrier(warp, &lanes, now));
        });
        is_whole.then(|| self.warp_barrier(first_thread));
    }

    pub fn warps_barrier(&mut self, arrived: &[usize], waiters: &[usize]) {
        self.tick(|orders, now| orders.warps_barrier(arrived, waiters, now));
    }

    pub fn release(&mut self, first_thread: u32, lanes: u64, scope: Scope) {
        let (epochs, warp) = (&self.epochs, (first_thread / self.epochs.warp_size) as usize);
        let synced = [epochs.warp_synced[warp], epochs.block_synced, epochs.block_began];
        if self.room.take(size_of::<Release>()) {
            self.tick(|orders, now| orders.release(warp, lanes, scope, now, synced));
        }
    }

    pub fn acquire(&mut self, first_thread: u32, lanes: u64) {
        self.tick(|orders, now| orders.acquire(first_thread as usize, lanes, now));
    }

    /// Remembers when this block began, so that a mark can be traced to it.
    #[inline]
    pub fn note_block(&mut self) {
        if self.blocks.last() != Some(&(self.epochs.block_began, self.block)) && self.room.take(size_of::<(u64, u64)>())
        {
            self.blocks.push((self.epochs.block_began, self.block));
        }
    }

    /// Records an access to some bytes with its time, thread and instruction, or gives the byte on which it races.
    #[inline]
    pub fn record_bytes(
        &mut self,
        buffer: usize,
        offset: u32,
        bytes: u32,
        touch: Touch,
        (time, thread, access): (u64, u32, u32),
    ) -> Result<(), (u32, Earlier)> {
        let (shadow, mark) = (&mut self.shadows[buffer], Mark::new(time, thread, access));
        if bytes < 4 && !shadow.is_fine {
            if !self.room.take(3 * shadow.marks.iter().map(|table| size_of_val(&table[..])).sum::<usize>()) {
                return Ok(());
            }
            shadow.refine();
        }
        let shift = if shadow.is_fine { 0 } else { 2 };
        let mut cells = offset >> shift..(offset + bytes) >> shift;
        cells.try_for_each(|cell| self.mark(buffer, cell, touch, mark).map_err(|earlier| (cell << shift, earlier)))
    }

    /// Records an access, or gives the earlier one that it races with.
    #[inline]
    pub fn record(
        &mut self,
        buffer: usize,
        offset: u32,
        kind: AccessKind,
        thread: u32,
        access: u32,
    ) -> Result<(), Earlier> {
        if !self.shadows[buffer].is_shared {
            self.note_block();
        }
        let touch = [Touch::Read, Touch::Write, Touch::Update][kind as usize];
        self.mark(buffer, offset, touch, Mark::new(self.epochs.now, thread, access))
    }

    #[inline(always)]
    fn mark(&mut self, buffer: usize, offset: u32, kind: Touch, current: Mark) -> Result<(), Earlier> {
        let (epochs, shadow) = (&self.epochs, &mut self.shadows[buffer]);
        let is_shared = shadow.is_shared;
        let width = |kind| if kind == Touch::Write { 1 } else { 2 };
        let range = |kind| width(kind) * offset as usize..width(kind) * (offset as usize + 1);
        for &other in kind.conflicts() {
            let marks = shadow.marks[other as usize].get(range(other)).unwrap_or_default();
            if let Some(&mark) = marks.iter().find(|&&it| epochs.is_unordered((Mark(it), other), current, is_shared)) {
                return Err(self.earlier(other, Mark(mark)));
            }
        }
        let table = &mut shadow.marks[kind as usize];
        if table.is_empty() {
            if !self.room.take(width(kind) * shadow.cells * size_of::<Mark>()) {
                return Ok(());
            }
            *table = vec![0; width(kind) * shadow.cells];
        }
        let is_unordered = |mark: &u64| epochs.is_unordered((Mark(*mark), kind), current, is_shared);
        // What the new access follows can go. Of three unordered ones, the two in the widest group stay, since
        // a barrier that orders both of them orders the third.
        match &mut table[range(kind)] {
            [first, second] if is_unordered(first) => {
                let is_wider = || epochs.group(Mark(*first), current) > epochs.group(Mark(*first), Mark(*second));
                if !is_unordered(second) || is_wider() {
                    *second = current.0;
                }
            }
            marks => marks[0] = current.0,
        }
        Ok(())
    }

    #[cold]
    fn earlier(&self, touch: Touch, mark: Mark) -> Earlier {
        let kind = [AccessKind::Read, AccessKind::Write, AccessKind::Update, AccessKind::Read][touch as usize];
        let blocks = self.blocks.iter().copied().chain([(self.epochs.block_began, self.block)]);
        let block = blocks.rev().find(|&(began, _)| began <= mark.time()).map_or(self.block, |(_, block)| block);
        let access = Some(mark.0 as u32 & 0xffff).filter(|&access| access != Mark::UNKNOWN_ACCESS);
        Earlier { kind, thread: Thread { block, thread: mark.thread() }, access: access.map(|it| it as usize) }
    }
}
