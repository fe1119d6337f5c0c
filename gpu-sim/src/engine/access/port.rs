//! What a worker keeps for one access: the region that it is *bound* to, its habit, and what it has cost.
//!
//! An access through a pointer is bound to the region that it last led to.

use fearless_simd::prelude::*;

use super::habit::Habit;
use super::map::Map;
use crate::cost::{Cost, Footprint, LINE, Meter, Request, Spent};
use crate::engine::context::Work;
use crate::engine::prepare::Route;
use crate::engine::registers::Registers;
use crate::ir::{AccessKind, Base, Scope, Space};
use crate::l1;
use crate::lanes::{numbers, part_of};
use crate::timing::Source;

#[repr(C)]
pub struct Port<const W: usize> {
    pub region: usize,
    pub space: Space,
    pub kind: AccessKind,
    pub traps_unwritten: bool,
    pub has_fragments: bool,
    /// Whether the sanitizer compares what it stores with what was there.
    pub is_compared: bool,
    /// Whether the search for races or the backup must see its requests, or it must count them itself.
    pub is_watched: bool,
    /// Whether more than the meter must see them: those, or the clock.
    pub is_observed: bool,
    /// Whether a few lanes can be served one by one: it loads from global memory by one register, and counts pieces.
    pub takes_few: bool,
    /// Whether a request for consecutive cells goes straight to the meter, and to the clock if there is one.
    pub takes_runs: bool,
    pub meter: Meter,
    pub source: Source,
    pub map: Map,
    pub habit: Habit<W>,
    /// In local memory: from a cell to one of the meter's, and how many of those a thread has.
    local_shift: u32,
    local_cells: u32,
    /// By space, what it has cost in the others.
    spent: [Spent; 4],
}

/// The size of the meter's cells. Through a pointer, a lane of local memory has at least a word to itself.
pub fn metered_bytes(route: &Route, space: Space) -> u32 {
    route.access.bytes().max(if space == Space::Local && route.access.base().is_none() { 4 } else { 1 })
}

/// L1 knows nothing of what other multiprocessors write, so it cannot serve a read that must see that.
fn skips_l1(route: &Route) -> bool {
    route.access.kind() == AccessKind::Update
        || route.access.strength.is_some_and(|strength| strength.scope > Scope::Block)
}

fn meter<const W: usize>(work: &Work<'_>, route: &Route, space: Space) -> Meter {
    let writes = route.access.kind() != AccessKind::Read;
    let mut meter =
        Meter::new::<W>(work.machine, Request { space, writes, bytes: metered_bytes(route, space), addresses: &[] });
    meter.is_cached &= !skips_l1(route);
    meter
}

fn habit<const W: usize>(work: &Work<'_>, route: &Route) -> Habit<W> {
    Habit::new(route.is_steady && work.warps() <= 64)
}

impl<const W: usize> Port<W> {
    /// Unless its buffer is fixed, every lane is outside its range.
    pub fn new(work: &Work<'_>, access: usize, is_timed: bool) -> Self {
        let route = &work.code.routes[access];
        let space = work.kernel.space_of(&route.access).unwrap_or(Space::Global);
        let mut port = Self {
            region: usize::MAX,
            space,
            kind: route.access.kind(),
            traps_unwritten: false,
            has_fragments: false,
            is_compared: false,
            is_watched: false,
            is_observed: is_timed,
            takes_few: false,
            takes_runs: false,
            source: Source {
                access,
                kind: route.access.kind(),
                space,
                is_atomic: false,
                skips_l1: false,
                lines: [0; 2],
                bytes: 0,
            },
            meter: meter::<W>(work, route, space),
            map: Map::default(),
            habit: habit(work, route),
            local_shift: 0,
            local_cells: 0,
            spent: Default::default(),
        };
        if let Some(&Base::Buffer(region)) = route.access.base() {
            port.bind(work, route, region, 0, is_timed);
        }
        port
    }

    /// `base` is the value of that of a scaled pointer.
    #[inline(never)]
    pub fn bind(&mut self, work: &Work<'_>, route: &Route, position: usize, base: u64, is_timed: bool) {
        let region = &work.layout.regions[position];
        let access = &route.access;
        self.habit.forget();
        if region.space != self.space {
            self.spent = self.spent();
            self.space = region.space;
            self.meter = meter::<W>(work, route, region.space);
            self.habit = habit(work, route);
        }
        self.region = position;
        self.map = Map::new(route, region, base);
        self.meter.aim(region.address);
        // No other thread can reach local memory, so there an atomic takes the time of a load.
        let is_own = (self.kind, self.space) == (AccessKind::Update, Space::Local);
        let kind = if is_own { AccessKind::Read } else { access.effect() };
        let is_atomic = self.kind == AccessKind::Update && !is_own;
        let lines = [(region.address / LINE) as u32, region.l2_line];
        self.source = Source {
            kind,
            space: self.space,
            is_atomic,
            skips_l1: skips_l1(route),
            lines,
            bytes: self.meter.bytes(),
            ..self.source
        };
        self.traps_unwritten = region.traps_unwritten;
        self.has_fragments = region.has_fragments && region.is_scratch();
        self.is_compared = work.sanitizes && self.kind == AccessKind::Write && work.guess.is_marked(position);
        self.local_shift = (self.meter.bytes() / access.bytes()).ilog2();
        self.local_cells = (region.padded / u64::from(self.meter.bytes())) as u32;
        self.watch(work, route, region.is_checked, is_timed);
    }

    /// Says whether the search for races must see its requests from now on.
    pub fn watch(&mut self, work: &Work<'_>, route: &Route, is_checked: bool, is_timed: bool) {
        let is_guarded =
            self.space == Space::Global && work.backup.is_some() && work.guess.guards(self.region, self.kind);
        let is_noted = self.space == Space::Global && work.notes_reach;
        self.is_watched = is_checked || is_guarded || is_noted || work.kernel.space_of(&route.access).is_none();
        self.is_observed = self.is_watched || is_timed;
        self.takes_runs = !self.is_watched && self.meter.counts_pieces() && (!is_timed || l1::exists(work.machine));
        self.takes_few = self.takes_runs && self.meter.is_cached && self.map.inner == 0 && !self.traps_unwritten;
    }

    /// By space.
    pub fn spent(&self) -> [Spent; 4] {
        let mut spent = self.spent;
        spent[self.space as usize] += self.meter.spent();
        spent[self.space as usize].cost += self.habit.cost.unwrap_or_default().times(self.habit.repeats);
        spent
    }

    /// Makes a request that has just been counted the habit, if that is likely to pay.
    #[inline(always)]
    pub fn consider(
        &mut self,
        registers: &Registers<'_, W>,
        at: Footprint<'_, W>,
        (warp, size): (usize, u32),
        cost: Cost,
    ) {
        let is_simple =
            self.map.inner < 2 && (self.space != Space::Local || self.meter.bytes() == 4 && self.local_shift == 0);
        if self.meter.suits_habit(at) && is_simple && self.habit.wants_change() {
            self.meter.add_cost(self.habit.cost.unwrap_or_default().times(self.habit.repeats));
            let spread = if self.space == Space::Local { (size, size * self.local_cells, warp) } else { (1, 0, 0) };
            self.habit.learn(registers, &self.map, at, spread, self.meter.is_steady().then_some(cost));
        }
    }

    /// The cells as the meter counts them. Local memory interleaves those of a warp's lanes, and then they go in `room`.
    #[inline(always)]
    pub fn metered<'a, S: Simd>(
        &self,
        simd: S,
        cells: &'a [u32; W],
        (warp, size): (usize, u32),
        room: &'a mut [u32; W],
    ) -> &'a [u32; W] {
        if self.space != Space::Local {
            return cells;
        }
        let start = warp as u32 * size * self.local_cells;
        for part in 0..W / 16 {
            let own = part_of(simd, cells, part) >> self.local_shift;
            (own * size + numbers(simd, part) + start).store_slice(&mut room[16 * part..][..16]);
        }
        room
    }
}
