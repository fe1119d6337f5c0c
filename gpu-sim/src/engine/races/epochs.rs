//! When each access was, and which of them a barrier of a whole warp or block puts before the one in hand.
//!
//! A worker runs one block at a time. So one count of time, which ticks at each barrier, each release and each turn of a
//! block, tells which block an access was in and what came after it.

/// An access in 64 bits: 35 of time, one for an [idle](super::verdict) write, 12 of thread and 16 of instruction.
/// Zero is no access.
#[derive(Clone, Copy)]
pub struct Mark(pub u64);

impl Mark {
    const UNKNOWN_ACCESS: usize = 0xffff;

    #[inline(always)]
    pub fn new(time: u64, thread: u32, access: usize) -> Self {
        Self(time << 29 | u64::from(thread) << 16 | access.min(Self::UNKNOWN_ACCESS) as u64)
    }

    #[inline(always)]
    pub fn time(self) -> u64 {
        self.0 >> 29
    }

    #[inline(always)]
    pub fn idle_if(self, is_idle: bool) -> Self {
        Self(self.0 | u64::from(is_idle) << 28)
    }

    #[inline(always)]
    pub fn is_idle(self) -> bool {
        self.0 >> 28 & 1 == 1
    }

    #[inline(always)]
    pub fn thread(self) -> u32 {
        (self.0 >> 16) as u32 % crate::MOST_THREADS
    }

    pub fn access(self) -> Option<usize> {
        Some(self.0 as usize & 0xffff).filter(|&access| access != Self::UNKNOWN_ACCESS)
    }
}

/// The smallest group that holds two threads.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Thread,
    Warp,
    Block,
    Grid,
}

/// What a worker knows of all its blocks.
pub struct History {
    pub now: u64,
    /// When each turn that matters later began, and its block.
    turns: Vec<(u64, u64)>,
    /// The bytes that are left, or `None` once they have run out.
    room: Option<usize>,
}

impl History {
    pub fn new(room: usize) -> Self {
        Self { now: 0, turns: Vec::new(), room: Some(room) }
    }

    pub fn tick(&mut self) -> u64 {
        self.now += 1;
        self.now
    }

    pub fn take_room(&mut self, bytes: usize) -> bool {
        self.room = self.room.and_then(|left| left.checked_sub(bytes));
        self.room.is_some()
    }

    pub fn is_full(&self) -> bool {
        self.room.is_none()
    }
}

/// When things happened in one block.
pub struct Epochs {
    pub block: u64,
    began: u64,
    turn_began: u64,
    /// The last barrier of the block, and of each warp.
    pub synced: u64,
    warp_synced: Vec<u64>,
    /// By thread.
    warp_of: Vec<u16>,
    warp_size: u32,
    warps: usize,
}

impl Epochs {
    pub fn new(warp_size: u32, warps: usize) -> Self {
        let (block, began, turn_began, synced, warp_synced, warp_of) = Default::default();
        Self { block, began, turn_began, synced, warp_synced, warp_of, warp_size, warps }
    }

    pub fn warps(&self) -> usize {
        self.warps
    }

    pub fn warp_size(&self) -> usize {
        self.warp_size as usize
    }

    /// With the idle lanes of a last, partial warp.
    pub fn threads(&self) -> usize {
        self.warp_of.len()
    }

    pub fn begin(&mut self, history: &mut History, block: u64) {
        if self.warp_of.is_empty() {
            self.warp_synced = vec![0; self.warps()];
            self.warp_of =
                (0..self.warps() as u16).flat_map(|warp| std::iter::repeat_n(warp, self.warp_size as usize)).collect();
        }
        self.block = block;
        self.began = history.now;
        self.turn_began = history.now;
    }

    pub fn resume(&mut self, history: &mut History) {
        self.turn_began = history.tick();
    }

    /// Remembers when this turn began, so that a mark can be traced to its block.
    #[inline(always)]
    pub fn note_turn(&self, history: &mut History) {
        if history.turns.last() != Some(&(self.turn_began, self.block)) && history.take_room(16) {
            history.turns.push((self.turn_began, self.block));
        }
    }

    pub fn block_at(&self, history: &History, time: u64) -> u64 {
        let later = history.turns.partition_point(|&(began, _)| began <= time);
        if time >= self.turn_began || later == 0 { self.block } else { history.turns[later - 1].1 }
    }

    #[inline(always)]
    pub fn is_own(&self, history: &History, time: u64) -> bool {
        time >= self.turn_began || time >= self.began && self.block_at(history, time) == self.block
    }

    #[inline(always)]
    pub fn block_barrier(&mut self, history: &mut History) {
        self.synced = history.tick();
    }

    pub fn warp_barrier(&mut self, history: &mut History, warp: usize) {
        self.warp_synced[warp] = history.tick();
    }

    #[inline(always)]
    pub fn group(&self, history: &History, first: Mark, second: Mark) -> Group {
        let warp = |mark: Mark| self.warp_of[mark.thread() as usize];
        match () {
            () if !self.is_own(history, first.time()) || !self.is_own(history, second.time()) => Group::Grid,
            () if first.thread() == second.thread() => Group::Thread,
            () if warp(first) == warp(second) => Group::Warp,
            () => Group::Block,
        }
    }

    /// Whether an earlier access is another thread's, with no whole barrier between it and the `current` one.
    #[inline(always)]
    pub fn is_apart(&self, history: &History, earlier: Mark, current: Mark) -> bool {
        let time = earlier.time();
        match self.group(history, earlier, current) {
            Group::Thread => false,
            Group::Warp => {
                time >= self.synced.max(self.warp_synced[usize::from(self.warp_of[current.thread() as usize])])
            }
            Group::Block => time >= self.synced,
            Group::Grid => true,
        }
    }
}
