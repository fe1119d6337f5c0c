//! Finds races on checked buffers: two accesses to a cell, one of them writing, that are neither morally strong nor in
//! causal order.
//!
//! Most buffers are only read, or only updated, or have each cell written once, and then there can be no race. So a
//! buffer starts *quiet*, with just enough record to tell that this still holds. If it stops holding, the launch is run
//! again with that buffer *marked*. Nothing follows order until one is.
//!
//! | module | has |
//! |---|---|
//! | `shadow`, `crowd` | the earlier accesses to each cell of a marked buffer |
//! | `epochs` | their times, and the order of whole barriers, which is all that most kernels have |
//! | `order`, `messages`, `clocks` | the rest of happens-before, for a kernel that `needs` it |
//! | `locks` | what is asked of locks from before the memory model |
//! | `finished` | the loads that hardware has finished, though the model does not order them |
//! | `follow` | what one access does to all those |
//! | `verdict` | what is made of a race |

mod clocks;
mod crowd;
mod epochs;
mod finished;
mod follow;
mod locks;
mod messages;
mod needs;
mod order;
mod shadow;
#[cfg(test)]
mod tests;
mod verdict;

use epochs::{Epochs, History};
use follow::Follower;
pub use needs::Needs;
use needs::Role;
use order::{BlockOrder, Brought, GridOrder, Relation};
use shadow::Shadow;
pub use verdict::foresee;

use super::Stepped;
use super::access::Part;
use super::bitmap::Bitmap;
use super::context::{Context, Work};
use super::speculation::Setback;
use crate::ir::{AccessKind, Space, Strength};
use crate::lanes::each_lane;

/// How an access takes part in a race. An update is any strong write. A narrow access is a strong one to global memory
/// whose scope is its block. A volatile store is strong, and yet races with the strong accesses that take it for data.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Touch {
    Read,
    Write,
    Update,
    StrongRead,
    NarrowUpdate,
    NarrowRead,
    Volatile,
}

impl Touch {
    const ALL: [Self; 7] =
        [Self::Read, Self::Write, Self::Update, Self::StrongRead, Self::NarrowUpdate, Self::NarrowRead, Self::Volatile];

    fn strong(role: Role, space: Space, writes: bool) -> Self {
        match (role.is_wide() || space != Space::Global, writes) {
            _ if role.is_volatile => Self::Volatile,
            (true, true) => Self::Update,
            (true, false) => Self::StrongRead,
            (false, true) => Self::NarrowUpdate,
            (false, false) => Self::NarrowRead,
        }
    }

    fn is_strong(self) -> bool {
        !matches!(self, Self::Read | Self::Write)
    }

    fn writes(self) -> bool {
        matches!(self, Self::Write | Self::Update | Self::NarrowUpdate | Self::Volatile)
    }

    fn is_narrow(self) -> bool {
        matches!(self, Self::NarrowUpdate | Self::NarrowRead)
    }

    /// Whether two such race if they are to one cell, and not otherwise.
    fn is_store(self) -> bool {
        matches!(self, Self::Write | Self::Volatile)
    }

    /// Those that it may race with, of the ones that are not narrow. Two strong ones race only between blocks.
    #[inline(always)]
    fn wide_conflicts(self) -> &'static [Self] {
        match self {
            Self::Read | Self::NarrowRead => &[Self::Write, Self::Update, Self::Volatile],
            Self::Write | Self::NarrowUpdate | Self::Volatile => {
                &[Self::Write, Self::Read, Self::Update, Self::StrongRead, Self::Volatile]
            }
            Self::Update => &[Self::Write, Self::Read, Self::Volatile],
            Self::StrongRead => &[Self::Write, Self::Volatile],
        }
    }

    fn narrow_conflicts(self) -> &'static [Self] {
        if self.writes() { &[Self::NarrowUpdate, Self::NarrowRead] } else { &[Self::NarrowUpdate] }
    }
}

/// The record of one buffer.
enum Record {
    /// By [`Touch`], whether there has been one, and the cells that were written. For shared memory, since the last barrier.
    Quiet {
        touched: [bool; Touch::ALL.len()],
        written: Bitmap,
    },
    Marked(Box<Shadow>),
}

/// What a worker keeps.
pub struct Races {
    history: History,
    order: GridOrder,
    /// By region. Only those in global memory are used.
    records: Vec<Record>,
    /// Whether any buffer is checked, and whether any is marked.
    is_on: bool,
    is_marking: bool,
    /// Whether it follows more order than that of whole barriers.
    pub follows_order: bool,
    /// Whether a barrier has been for a part of a warp or a block, against the guess that none would be.
    pub is_tangled: bool,
    /// The lanes of the request in hand that store what their cells held before it.
    unchanged: u64,
}

/// What a block keeps.
pub struct BlockRaces {
    epochs: Epochs,
    order: BlockOrder,
    /// By region, up to the last in shared memory.
    records: Vec<Record>,
}

fn records(work: &Work<'_>, count: usize) -> Vec<Record> {
    let record = |region| match work.guess.is_marked(region) {
        true => Record::Marked(Box::default()),
        false => Record::Quiet { touched: Default::default(), written: Bitmap::default() },
    };
    (0..count).map(record).collect()
}

impl BlockRaces {
    pub fn new(work: &Work<'_>) -> Self {
        let regions = &work.layout.regions;
        let last = regions.iter().rposition(|region| region.is_checked && region.space == Space::Shared);
        Self {
            epochs: Epochs::new(work.machine.warp, work.warps()),
            order: BlockOrder::default(),
            records: records(work, last.map_or(0, |last| last + 1)),
        }
    }
}

impl Races {
    pub fn new(work: &Work<'_>) -> Self {
        let regions = &work.layout.regions;
        let is_on = regions.iter().any(|region| region.is_checked);
        let is_marking = work.guess.marks_any();
        let marks_global =
            (0..regions.len()).any(|region| regions[region].space == Space::Global && work.guess.is_marked(region));
        let mut order = GridOrder::new(work.code.needs, marks_global, work.guess.is_nested);
        order.follows_loads = work.sanitizes && marks_global && work.code.needs.hands_over;
        Self {
            history: History::new(work.room),
            order,
            records: records(work, if is_on { regions.len() } else { 0 }),
            is_on,
            is_marking,
            follows_order: is_marking && (work.code.needs.synchronises() || !work.guess.is_nested),
            is_tangled: false,
            unchanged: 0,
        }
    }

    /// Whether it has lacked the room to record something.
    pub fn is_full(&self) -> bool {
        self.history.is_full()
    }

    /// Does something to happens-before, if that is followed.
    #[inline(never)]
    fn relate(&mut self, block: &mut BlockRaces, change: impl FnOnce(&mut Relation<'_>)) {
        if self.follows_order && !self.is_full() {
            let BlockRaces { epochs, order, .. } = block;
            let mut relation = Relation { history: &mut self.history, epochs, grid: &mut self.order, block: order };
            change(&mut relation);
            relation.charge();
        }
    }

    pub fn begin_block(&mut self, block: &mut BlockRaces, number: u64) {
        if self.is_on {
            self.relate(block, |relation| relation.end_block());
            self.begin_phase(block);
            block.epochs.begin(&mut self.history, number);
            self.relate(block, |relation| relation.begin_block());
        }
    }

    /// A block gives way. Its marks so far must be traced to it later.
    pub fn suspend(&mut self, block: &BlockRaces) {
        if self.is_marking {
            block.epochs.note_turn(&mut self.history);
        }
    }

    /// A block that had given way goes on.
    pub fn resume(&mut self, block: &mut BlockRaces) {
        block.epochs.resume(&mut self.history);
    }

    #[inline(always)]
    pub fn block_barrier(&mut self, block: &mut BlockRaces) {
        if self.is_on {
            self.begin_phase(block);
            if self.follows_order {
                self.relate(block, |relation| relation.block_barrier());
            }
        }
    }

    /// Nothing in shared memory can race with what has been done there so far.
    #[inline(always)]
    fn begin_phase(&mut self, block: &mut BlockRaces) {
        block.epochs.block_barrier(&mut self.history);
        for record in &mut block.records {
            if let Record::Quiet { touched, written } = record
                && let touched = std::mem::take(touched)
                && (touched[Touch::Write as usize] || touched[Touch::Volatile as usize])
            {
                written.clear();
            }
        }
    }

    /// Some lanes of a warp meet, or if `is_whole` all that it has.
    pub fn lanes_barrier(&mut self, block: &mut BlockRaces, warp: usize, lanes: u64, is_whole: bool) {
        if self.is_marking {
            self.is_tangled |= !is_whole && self.order.is_nested;
            if is_whole {
                block.epochs.warp_barrier(&mut self.history, warp);
            }
            self.relate(block, |relation| relation.meet(Brought::default(), &[warp], (!is_whole).then_some(lanes)));
        }
    }

    /// A warp comes to a named barrier, and goes on at once.
    pub fn arrive(&mut self, block: &mut BlockRaces, barrier: usize, warp: usize) {
        self.is_tangled |= self.is_marking && self.order.is_nested;
        self.relate(block, |relation| relation.arrive(barrier, warp));
    }

    /// A named barrier opens, and nobody needs what was left there.
    pub fn drop_arrivals(&mut self, block: &mut BlockRaces, barrier: usize) {
        self.relate(block, |relation| _ = relation.take_arrivals(barrier));
    }

    /// A named barrier opens for the warps that wait there. If it has no count, those that have exited count as there.
    pub fn warps_barrier(&mut self, block: &mut BlockRaces, barrier: usize, waiters: &[usize]) {
        if waiters.len() == block.epochs.warps() || !self.order.needs.has_partial_barrier {
            self.drop_arrivals(block, barrier);
            return self.block_barrier(block);
        }
        self.is_tangled |= self.is_marking && self.order.is_nested;
        self.relate(block, |relation| {
            let arrivals = relation.take_arrivals(barrier);
            relation.meet(arrivals, waiters, None);
        });
    }

    /// The lanes go in order.
    pub fn fence(&mut self, block: &mut BlockRaces, first_thread: u32, lanes: u64, strength: Strength) {
        let threads = each_lane(lanes).map(|lane| first_thread as usize + lane);
        self.relate(block, |relation| threads.for_each(|thread| relation.fence(thread, strength)));
    }
}

fn follower<'a, const W: usize>(context: &'a mut Context<'_, '_, W>, position: usize) -> Follower<'a> {
    let region = &context.work.layout.regions[position];
    let Races { history, order: grid, records, .. } = &mut context.races;
    let BlockRaces { epochs, order: block, records: own } = &mut context.block.races;
    let shadow = match if region.space == Space::Shared { own } else { records }.get_mut(position) {
        Some(Record::Marked(shadow)) => Some(&mut **shadow),
        Some(Record::Quiet { .. }) | None => None,
    };
    Follower { relation: Relation { history, epochs, grid, block }, region, position, shadow }
}

/// Records a request to a checked buffer, and deals with its races. It says whether the instruction's later requests to
/// that buffer can change nothing. Where order is followed, a strong request is left to [`synchronise`].
#[inline(always)]
pub fn touch<const W: usize>(context: &mut Context<'_, '_, W>, buffer: usize, part: &Part<'_, W>) -> Stepped<bool> {
    let work = context.work;
    let first_thread = context.first_thread();
    let region = &work.layout.regions[buffer];
    let route = &work.code.routes[part.access];
    let access = &route.access;
    let touch = match Role::of(route) {
        Some(role) => Touch::strong(role, region.space, role.effect != AccessKind::Read),
        None if access.kind() == AccessKind::Read => Touch::Read,
        None => Touch::Write,
    };
    let is_compared = context.ports[part.access].is_compared;
    let unchanged = if is_compared { verdict::compare(context, buffer, part) } else { 0 };
    context.races.unchanged = unchanged;
    let Races { history, records, follows_order, .. } = &mut context.races;
    let BlockRaces { epochs, records: own, .. } = &mut context.block.races;
    let shadow = match &mut if region.space == Space::Shared { own } else { records }[buffer] {
        Record::Marked(shadow) => shadow,
        Record::Quiet { touched, written } => {
            let is_new = !std::mem::replace(&mut touched[touch as usize], true);
            let is_mixed = is_new && !stays_quiet(touch, touched);
            let grain = if region.has_fragments { 0 } else { 2 };
            let is_rewritten = touch.is_store() && written.add(part.at, access.bytes(), grain);
            return if is_mixed || is_rewritten {
                Err(Setback::Unmarked(buffer).into())
            } else {
                Ok(!touch.is_store() && region.space == Space::Global)
            };
        }
    };
    let request = shadow::Request { region, part, touch, bytes: access.bytes(), first_thread, unchanged };
    match follows_order {
        false => shadow.mark(history, epochs, &request),
        true if touch.is_strong() => {}
        true => follow_plain(context, buffer, &request),
    }
    judge(context, buffer, part).map(|()| false)
}

#[inline(always)]
fn judge<const W: usize>(context: &mut Context<'_, '_, W>, buffer: usize, part: &Part<'_, W>) -> Stepped {
    let shadow = follower(context, buffer).shadow.filter(|shadow| !shadow.races.is_empty());
    match shadow.map(|shadow| std::mem::take(&mut shadow.races)) {
        Some(races) => verdict::judge(context, buffer, part, &races),
        None => Ok(()),
    }
}

/// Whether a buffer that has had these touches cannot have a race, as long as no cell is written twice.
#[cold]
fn stays_quiet(touch: Touch, touched: &[bool]) -> bool {
    let mut conflicts = touch.wide_conflicts().iter().chain(touch.narrow_conflicts());
    conflicts.all(|&other| !touched[other as usize] || touch.is_store() && other.is_store())
}

#[inline(never)]
fn follow_plain<const W: usize>(context: &mut Context<'_, '_, W>, buffer: usize, request: &shadow::Request<'_, W>) {
    let warp = context.warp;
    let mut follower = follower(context, buffer);
    follower.plain(request, warp);
    follower.relation.charge();
}

/// Follows a strong request that has been done, to any buffer. Only the `writers` among its lanes have written.
#[inline(never)]
pub fn synchronise<const W: usize>(context: &mut Context<'_, '_, W>, part: &Part<'_, W>, writers: u64) -> Stepped {
    let route = &context.work.code.routes[part.access];
    let role = Role::of(route).expect("the request is strong");
    let buffer = context.ports[part.access].region;
    let first_thread = context.first_thread() as usize;
    let element = route.access.element;
    let bytes = route.access.bytes() as usize;
    let mut follower = follower(context, buffer);
    for lane in each_lane(part.at.active) {
        let start = part.cells[lane % W] as usize * bytes;
        for offset in (start..start + bytes).step_by(element as usize) {
            follower.strong(role, (first_thread + lane, part.access), (offset, element), writers >> lane & 1 == 1);
        }
    }
    follower.relation.charge();
    judge(context, buffer, part)
}
