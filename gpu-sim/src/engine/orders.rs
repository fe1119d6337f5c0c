//! What orders accesses in PTX besides whole barriers: barriers of some lanes or some warps, and fences.
//!
//! An access is released by a fence that follows it, and a later one is acquired by an atomic or a volatile load that
//! comes before it and after that fence. Which cell the threads meet at is not followed, so an unrelated one will do.

use crate::ir::foreign::Scope;
use crate::lanes::each_lane;

/// A fence, which releases its own lanes' accesses and those of its warp and its block from before their last barriers.
pub struct Release {
    time: u64,
    lanes: u64,
    warp_synced: u64,
    block_synced: u64,
    block_began: u64,
    scope: Scope,
}

/// Vector clocks: for each member, the time before which each other's accesses are behind it.
#[derive(Default)]
struct Clocks(Vec<Vec<u64>>);

impl Clocks {
    fn meet(&mut self, size: usize, givers: &[usize], takers: &[usize], now: u64) {
        self.0.resize(size, vec![0; size]);
        let latest =
            |of| if givers.contains(&of) { now } else { givers.iter().map(|&it| self.0[it][of]).fold(0, u64::max) };
        let known: Vec<_> = (0..size).map(latest).collect();
        for &taker in takers {
            self.0[taker].iter_mut().zip(&known).for_each(|(own, &new)| *own = new.max(*own));
        }
    }

    fn orders(&self, earlier: usize, time: u64, later: usize) -> bool {
        self.0.get(later).is_some_and(|it| time < it[earlier])
    }
}

pub struct Orders {
    warp_size: usize,
    /// By warp, of its lanes.
    lanes: Vec<Clocks>,
    warps: Clocks,
    /// By warp, over all blocks.
    releases: Vec<Vec<Release>>,
    /// By thread, when it last acquired. It is empty until one has.
    acquired: Vec<u64>,
}

/// An access by a thread at a time.
pub type Event = (usize, u64);

impl Orders {
    pub fn new(warp_size: u32, warps: usize) -> Self {
        let (lanes, releases) = (0..warps).map(|_| (Clocks::default(), Vec::new())).unzip();
        Self { warp_size: warp_size as usize, lanes, warps: Clocks::default(), releases, acquired: Vec::new() }
    }

    pub fn begin_block(&mut self) {
        self.acquired.clear();
    }

    /// `synced` has the times of the last barriers of the warp and of the block, and that at which the block began.
    pub fn release(&mut self, warp: usize, lanes: u64, scope: Scope, time: u64, synced: [u64; 3]) {
        let [warp_synced, block_synced, block_began] = synced;
        self.releases[warp].push(Release { time, lanes, warp_synced, block_synced, block_began, scope });
    }

    pub fn acquire(&mut self, first_thread: usize, lanes: u64, now: u64) {
        self.acquired.resize(self.lanes.len() * self.warp_size, 0);
        each_lane(lanes).for_each(|lane| self.acquired[first_thread + lane] = now);
    }

    /// Threads that meet have all acquired what one has.
    pub fn share(&mut self, threads: impl Iterator<Item = usize> + Clone) {
        if !self.acquired.is_empty() {
            let latest = threads.clone().map(|it| self.acquired[it]).fold(0, u64::max);
            threads.for_each(|it| self.acquired[it] = latest);
        }
    }

    pub fn lanes_barrier(&mut self, warp: usize, lanes: &[usize], now: u64) {
        self.lanes[warp].meet(self.warp_size, lanes, lanes, now);
    }

    pub fn warps_barrier(&mut self, arrived: &[usize], waiters: &[usize], now: u64) {
        let size = self.warp_size;
        self.warps.meet(self.lanes.len(), arrived, waiters, now);
        self.share(waiters.iter().flat_map(|warp| warp * size..(warp + 1) * size));
    }

    /// Whether an access is before what `later` does now. A strong write needs no fence, since it is what is acquired.
    #[inline(never)]
    pub fn orders(&self, (thread, time): Event, is_strong_write: bool, is_same_block: bool, later: usize) -> bool {
        let (size, acquired) = (self.warp_size, self.acquired.get(later).copied().unwrap_or(0));
        let (warp, lane) = (thread / size, thread % size);
        let has_met = || {
            self.warps.orders(warp, time, later / size)
                || warp == later / size && self.lanes[warp].orders(lane, time, later % size)
        };
        let is_released_by = |(number, releases): (usize, &Vec<Release>)| {
            let after = &releases[releases.partition_point(|it| it.time <= time)..];
            after.iter().take_while(|it| it.block_began <= time && it.time <= acquired).any(|it| {
                let is_own = number == warp && (it.lanes >> lane & 1 == 1 || time < it.warp_synced);
                (is_own || time < it.block_synced) && (is_same_block || it.scope == Scope::Device)
            })
        };
        is_same_block && has_met()
            || time < acquired && (is_strong_write || self.releases.iter().enumerate().any(is_released_by))
    }
}
