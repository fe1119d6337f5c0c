//! Happens-before, for kernels in which whole barriers are not all of it.
//!
//! Each thread has a [clock](super::clocks) of the points that it comes after. Where order can leave a thread, at a release
//! or a barrier, the accesses that it has made since the last such place are *published*: they get a point, which joins
//! its clock. An access then happens before whoever knows the first point at which its thread, its warp or its block
//! published after it. A thread that has touched no marked buffer has nothing to publish, and only hands its clock on.
//!
//! Two events are *morally strong* if they are in one block, or if the scopes of both are wider than that. So whatever is
//! released is kept twice, as a [`Released`]. This file has barriers and fences, and `messages` has strong accesses.

use std::collections::{BTreeMap, HashMap};

use super::clocks::{Clock, Clocks, Point};
use super::epochs::{Epochs, History, Mark};
use super::finished::Finished;
use super::locks::Hold;
use super::messages::{Cell, Message};
use super::needs::Needs;
use crate::ir::{Order, Scope, Strength};
use crate::lanes::{each_lane, first_lanes};

/// What some releases have published.
#[derive(Clone, Copy, Default)]
pub struct Released {
    /// By those whose scope is wider than a block.
    pub wide: Clock,
    /// By those of the block in hand, whatever their scope. It is kept only if some scope of the kernel is a block.
    pub near: Clock,
}

impl Released {
    pub fn join(&mut self, clocks: &mut Clocks, other: Self) {
        clocks.join(&mut self.wide, other.wide);
        clocks.join(&mut self.near, other.near);
    }
}

#[derive(Clone, Copy, Default)]
pub struct Knowledge {
    /// All that it comes after, unless the block has had a barrier since `synced`.
    pub known: Clock,
    synced: u64,
    /// What its fences have released, for its later strong writes to carry.
    pub fenced: Released,
    /// What its strong reads have come across, for its later fences to acquire.
    pub pending: Released,
    /// What the threads that it has met at barriers had fenced, which a legacy write carries too.
    pub fenced_by_others: Clock,
    /// What its legacy reads have come across, which its legacy accesses come after, and which its next barrier acquires.
    pub glimpsed: Clock,
}

/// What threads bring to a barrier.
#[derive(Clone, Copy, Default)]
pub struct Brought {
    known: Clock,
    fenced: Clock,
}

/// Whose accesses a point publishes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Thread(u16),
    Warp(u16),
    Block,
}

/// What a worker knows of the order between all its blocks.
#[derive(Default)]
pub struct GridOrder {
    pub needs: Needs,
    /// Whether a buffer in global memory is marked. If none is, what a block has published matters only to its next barrier.
    marks_global: bool,
    /// Whether plain accesses are ordered only by barriers of whole warps and blocks.
    pub is_nested: bool,
    /// Whether [finished](super::finished) loads are followed.
    pub follows_loads: bool,
    pub clocks: Clocks,
    /// By block, owner and time.
    published: BTreeMap<(u64, Owner, u64), Point>,
    /// Those of global memory.
    pub messages: HashMap<Cell, Message>,
    /// How many runs of writes there have been.
    pub runs: u64,
    /// That of the last `sc` fence whose scope is wide.
    last_sc: Clock,
    /// The room that has been taken for all this.
    charged: usize,
}

/// The order within one block.
#[derive(Default)]
pub struct BlockOrder {
    pub threads: Vec<Knowledge>,
    /// What they all had at the last barrier, and whether the accesses before that still lack a point.
    pub base: Clock,
    fenced: Clock,
    is_unpublished: bool,
    /// The threads that may have learnt something since.
    awake: Vec<usize>,
    /// By warp, the lanes that have something to publish.
    unpublished: Vec<u64>,
    last_sc: Clock,
    /// By named barrier, from the warps that have not waited there.
    arrivals: BTreeMap<usize, Brought>,
    /// Those of shared memory, since the last barrier.
    pub messages: HashMap<Cell, Message>,
    /// The [near](Released::near) part of a cell's message, with the run that it belongs to.
    pub near: HashMap<Cell, (u64, Clock)>,
    /// By thread and cell: what its writes have released there, and what its reads have come across.
    pub written: HashMap<(usize, Cell), Released>,
    pub read: HashMap<(usize, Cell), Released>,
    /// By thread.
    pub holds: BTreeMap<usize, Hold>,
    pub finished: Finished,
    charged: usize,
}

/// Happens-before, as the block in hand sees it.
pub struct Relation<'a> {
    pub history: &'a mut History,
    pub epochs: &'a Epochs,
    pub grid: &'a mut GridOrder,
    pub block: &'a mut BlockOrder,
}

impl GridOrder {
    pub fn new(needs: Needs, marks_global: bool, is_nested: bool) -> Self {
        Self { needs, marks_global, is_nested, ..Self::default() }
    }
}

fn map_bytes<K, V>(map: &HashMap<K, V>) -> usize {
    map.capacity() * (size_of::<(K, V)>() + 1) / 7 * 8
}

/// Clearing takes as long as a map is large, even if it is empty.
fn clear<K, V>(map: &mut HashMap<K, V>) {
    if !map.is_empty() {
        map.clear();
    }
}

impl Relation<'_> {
    /// Takes room for whatever has grown.
    pub fn charge(&mut self) {
        // The nodes of a B-tree may be half empty.
        const BYTES_OF_A_PUBLICATION: usize = 2 * size_of::<((u64, Owner, u64), Point)>();
        let Self { history, grid, block, .. } = self;
        let maps = grid.published.len() * BYTES_OF_A_PUBLICATION + map_bytes(&grid.messages);
        let of_grid = grid.clocks.bytes().saturating_add(maps);
        let of_cells = map_bytes(&block.messages) + map_bytes(&block.near);
        let of_threads = size_of_val(&block.threads[..]) + map_bytes(&block.written) + map_bytes(&block.read);
        for (charged, bytes) in [(&mut grid.charged, of_grid), (&mut block.charged, of_cells + of_threads)] {
            if bytes > *charged {
                history.take_room(bytes - std::mem::replace(charged, bytes));
            }
        }
    }

    /// It is called before the first block too.
    pub fn end_block(&mut self) {
        self.block.awake.clear();
        self.forget_phase();
    }

    pub fn begin_block(&mut self) {
        let block = &mut *self.block;
        block.threads.clear();
        block.threads.resize(self.epochs.threads(), Knowledge::default());
        block.unpublished.clear();
        block.unpublished.resize(self.epochs.warps(), 0);
        block.base = Clock::default();
        block.fenced = Clock::default();
        block.last_sc = Clock::default();
        block.is_unpublished = false;
        block.arrivals.clear();
        block.holds.clear();
        block.finished = Finished::default();
        clear(&mut block.written);
        clear(&mut block.read);
    }

    /// Each thread takes the result only when it next needs its clock, so a barrier costs little where few synchronise.
    pub fn block_barrier(&mut self) {
        let Self { grid, block, .. } = self;
        for thread in block.awake.drain(..) {
            let own = &block.threads[thread];
            grid.clocks.join(&mut block.base, own.known);
            grid.clocks.join(&mut block.base, own.glimpsed);
            grid.clocks.join(&mut block.fenced, own.fenced.wide);
        }
        block.is_unpublished |= block.unpublished.iter().any(|&lanes| lanes != 0);
        block.unpublished.fill(0);
        block.finished.pass_barrier();
        self.forget_phase();
    }

    /// Drops what cannot matter after a barrier of the block.
    fn forget_phase(&mut self) {
        let Self { grid, block, epochs, .. } = self;
        clear(&mut block.messages);
        clear(&mut block.near);
        if !grid.marks_global {
            let own = (epochs.block, Owner::Thread(0), 0)..=(epochs.block, Owner::Block, u64::MAX);
            grid.published.extract_if(own, |_, _| true).for_each(drop);
            block.base = Clock::default();
            block.is_unpublished = false;
        }
    }

    /// Brings a thread's knowledge up to the last barrier of its block, and gives its clock.
    pub fn wake(&mut self, thread: usize) -> Clock {
        let Self { grid, block, epochs, .. } = self;
        if std::mem::take(&mut block.is_unpublished) {
            let point = grid.clocks.extend(&mut block.base);
            grid.published.insert((epochs.block, Owner::Block, epochs.synced), point);
        }
        let own = &mut block.threads[thread];
        if own.synced != epochs.synced {
            own.synced = epochs.synced;
            own.known = block.base;
            own.fenced_by_others = block.fenced;
            block.awake.push(thread);
        }
        own.known
    }

    /// Some lanes have touched a marked buffer.
    #[inline(always)]
    pub fn touched(&mut self, warp: usize, lanes: u64) {
        self.block.unpublished[warp] |= lanes;
    }

    /// Gives a thread's clock, with all its accesses so far.
    pub fn publish(&mut self, thread: usize) -> Clock {
        let mut known = self.wake(thread);
        let size = self.epochs.warp_size();
        let lane = 1 << (thread % size);
        if self.block.unpublished[thread / size] & lane != 0 {
            self.block.unpublished[thread / size] ^= lane;
            let point = self.grid.clocks.extend(&mut known);
            self.grid.published.insert((self.epochs.block, Owner::Thread(thread as u16), self.history.tick()), point);
            self.block.threads[thread].known = known;
        }
        known
    }

    /// Adds what a thread brings to a barrier, but for its unpublished accesses.
    fn bring(&mut self, thread: usize, brought: &mut Brought) {
        self.wake(thread);
        let own = &self.block.threads[thread];
        self.grid.clocks.join(&mut brought.known, own.known);
        self.grid.clocks.join(&mut brought.known, own.glimpsed);
        self.grid.clocks.join(&mut brought.fenced, own.fenced.wide);
        self.grid.clocks.join(&mut brought.fenced, own.fenced_by_others);
    }

    /// A warp has come to a named barrier, and does not wait there.
    pub fn arrive(&mut self, barrier: usize, warp: usize) {
        let size = self.epochs.warp_size();
        let mut brought = self.block.arrivals.remove(&barrier).unwrap_or_default();
        for thread in warp * size..(warp + 1) * size {
            self.publish(thread);
            self.bring(thread, &mut brought);
        }
        self.block.arrivals.insert(barrier, brought);
    }

    /// What those who did not wait have left at a named barrier.
    pub fn take_arrivals(&mut self, barrier: usize) -> Brought {
        self.block.arrivals.remove(&barrier).unwrap_or_default()
    }

    /// These lanes of these warps leave a barrier together. With no lanes named, the warps are whole.
    pub fn meet(&mut self, mut brought: Brought, warps: &[usize], lanes: Option<u64>) {
        let size = self.epochs.warp_size();
        let mask = lanes.unwrap_or(first_lanes(size as u32));
        let threads = || warps.iter().flat_map(|warp| each_lane(mask).map(move |lane| warp * size + lane));
        threads().for_each(|thread| self.bring(thread, &mut brought));
        let Self { history, epochs, grid, block } = self;
        if warps.iter().any(|&warp| block.unpublished[warp] & mask != 0) {
            let point = grid.clocks.extend(&mut brought.known);
            let now = history.tick();
            let mut publish = |owner| _ = grid.published.insert((epochs.block, owner, now), point);
            for &warp in warps {
                let fresh = block.unpublished[warp] & mask;
                block.unpublished[warp] ^= fresh;
                if lanes.is_some() {
                    each_lane(fresh).for_each(|lane| publish(Owner::Thread((warp * size + lane) as u16)));
                } else if fresh != 0 {
                    publish(Owner::Warp(warp as u16));
                }
            }
        }
        for thread in threads() {
            block.threads[thread].known = brought.known;
            block.threads[thread].fenced_by_others = brought.fenced;
        }
    }

    /// A thread comes after what was released to a scope.
    pub fn acquire(&mut self, thread: usize, released: Released, scope: Scope) {
        self.wake(thread);
        let known = &mut self.block.threads[thread].known;
        self.grid.clocks.join(known, released.near);
        if scope > Scope::Block {
            self.grid.clocks.join(known, released.wide);
        }
    }

    /// What a release of this scope publishes.
    pub fn release(&mut self, thread: usize, scope: Scope) -> Released {
        let known = self.publish(thread);
        let only_if = |holds: bool| if holds { known } else { Clock::default() };
        Released { wide: only_if(scope > Scope::Block), near: only_if(self.grid.needs.has_narrow) }
    }

    /// An `sc` fence comes after all the earlier ones that it is morally strong with, as if it acquired them.
    pub fn fence(&mut self, thread: usize, Strength { order, scope, is_legacy }: Strength) {
        let is_sc = order == Order::Sc && !is_legacy;
        if order.acquires() {
            self.acquire(thread, self.block.threads[thread].pending, scope);
            self.fence_lock(thread, scope);
        }
        if is_sc {
            self.acquire(thread, Released { wide: self.grid.last_sc, near: self.block.last_sc }, scope);
        }
        if order.releases() {
            let released = self.release(thread, scope);
            let fenced = &mut self.block.threads[thread].fenced;
            fenced.near = released.near;
            if scope > Scope::Block {
                fenced.wide = released.wide;
            }
            if is_sc {
                self.block.last_sc = released.near;
                self.grid.last_sc = if scope > Scope::Block { released.wide } else { self.grid.last_sc };
            }
        }
    }

    /// A point of `clock` that an access of this block happens before, if there is one.
    pub fn witness(&self, clock: Clock, block: u64, earlier: Mark) -> Option<Point> {
        if clock.is_empty() {
            return None;
        }
        let thread = earlier.thread() as u16;
        let owners = [Owner::Thread(thread), Owner::Block, Owner::Warp(thread / self.epochs.warp_size() as u16)];
        owners.into_iter().find_map(|owner| {
            let (&(its_block, its_owner, _), &point) =
                self.grid.published.range((block, owner, earlier.time() + 1)..).next()?;
            (its_block == block && its_owner == owner && self.grid.clocks.knows(clock, point)).then_some(point)
        })
    }

    pub fn block_of(&self, mark: Mark) -> u64 {
        self.epochs.block_at(self.history, mark.time())
    }

    /// Whether an access happens before the `current` one.
    pub fn is_before(&mut self, earlier: Mark, current: Mark) -> bool {
        if !self.epochs.is_apart(self.history, earlier, current) {
            return true;
        }
        let clock = self.wake(current.thread() as usize);
        self.witness(clock, self.block_of(earlier), earlier).is_some()
    }
}
