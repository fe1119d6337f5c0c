//! Follows the warps of one block at a time.
//!
//! A warp enters a basic block once it has issued all of the last. Inside, an instruction waits only for its own
//! operands, as if the assembler had found the best order. A result may still be on its way when the warp leaves.

use super::footprint::{Lines, count};
use super::inbox::Inbox;
use super::l1::L1;
use super::plan::{Plan, PlannedRequest, Route, Stretch, Update};
use super::trace::{Demand, Event, Kind, Trace};
use super::units::{Cycles, Load, Unit, later};
use crate::cost::{Cost, SECTOR};
use crate::ir::Kernel;
use crate::model::Spread;
use crate::{Machine, Speeds};

/// A trace is handed in once it has this many events, so that a long block needs no more memory than a short one.
const EVENTS: usize = 1 << 14;

/// What the clocks of a launch share.
#[derive(Clone, Copy)]
pub struct Course<'l> {
    pub plan: &'l Plan,
    pub speeds: &'l Speeds,
    pub spread: Spread,
    /// By buffer, the address that the caches know it by.
    pub addresses: &'l [u64],
    /// The size of all the buffers.
    pub lines: u64,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    /// When it can issue again.
    now: Cycles,
    /// The lines that it has looked up in L1.
    lookups: u64,
}

pub struct Clock<'l, 'd> {
    pub course: Course<'l>,
    inbox: &'l Inbox<'d>,
    /// Those of the request in hand.
    pub lines: Lines,
    l1: Option<L1>,
    warps: Vec<Progress>,
    /// A scoreboard for each warp: when each place's value is ready.
    ready: Vec<Cycles>,
    /// The plan's, with the latency that each request last had.
    updates: Vec<Update>,
    /// Since the last barrier, which let the warps go at `released`.
    phase: Load,
    released: Cycles,
    demand: Demand,
    first_of_run: u64,
    trace: Trace,
}

/// The time of `warps` warps that each take `chain` alone, and together need `busy` cycles of one unit. This is mean
/// value analysis of a closed queue, in Schweitzer's approximation, which here has a closed form.
fn queued(chain: f64, busy: f64, warps: f64) -> f64 {
    let each = busy / warps;
    let away = later(chain - each, 0.0);
    away + (busy - away + ((busy - away) * (busy - away) + 4.0 * each * away).sqrt()) / 2.0
}

impl<'l, 'd> Clock<'l, 'd> {
    pub fn new(machine: &Machine, kernel: &Kernel, course: Course<'l>, inbox: &'l Inbox<'d>) -> Self {
        let warps = course.spread.warps_per_block as usize;
        let (phase, released, demand, first_of_run, trace) = Default::default();
        Self {
            course,
            inbox,
            lines: Lines::new(machine),
            l1: L1::new(machine, kernel, course.spread, course.lines),
            warps: vec![Progress::default(); warps],
            ready: vec![Cycles::default(); warps * course.plan.scoreboard],
            updates: course.plan.updates.clone(),
            phase,
            released,
            demand,
            first_of_run,
            trace,
        }
    }

    pub fn begin_run(&mut self, first_block: u64) {
        self.first_of_run = first_block;
    }

    pub fn end_run(&mut self, next_block: u64) {
        self.inbox.take(self.first_of_run, &mut self.trace, Some(next_block));
    }

    pub fn begin_block(&mut self) {
        (self.phase, self.released, self.demand) = Default::default();
        self.ready.fill(Cycles::default());
        let lookups = self.align_warps() + 1;
        self.warps.iter_mut().for_each(|warp| warp.lookups = lookups);
        self.l1.iter_mut().for_each(|l1| l1.begin_block(lookups));
    }

    pub fn end_block(&mut self) {
        self.end_phase(0.0);
        self.trace.blocks.push((self.trace.events.len(), self.demand));
    }

    pub fn barrier(&mut self) {
        self.end_phase(self.course.speeds.barrier_latency);
        self.align_warps();
    }

    fn align_warps(&mut self) -> u64 {
        let lookups = self.warps.iter().map(|it| it.lookups).max().unwrap_or(0);
        self.warps.fill(Progress { now: self.released, lookups });
        lookups
    }

    /// Between two barriers a block's warps overlap each other, but none overlaps what comes after.
    fn end_phase(&mut self, pause: f64) {
        let (load, threads) = (std::mem::take(&mut self.phase), self.course.spread.warps as f64);
        let (busy, demand) = (load.busiest(), &mut self.demand);
        for case in 0..2 {
            let lives = self.warps.iter().map(|warp| warp.now.0[case] - self.released.0[case]);
            let (longest, all) = lives.fold((0.0, 0.0), |(longest, all), life| (later(longest, life), all + life));
            // Warps that outnumber the hardware's threads take turns at them.
            let chain = later(longest, all / threads);
            demand.alone.0[case] += pause + if chain > 0.0 { queued(chain, busy, all / chain) } else { busy };
            demand.chain.0[case] += pause + chain;
            demand.lives.0[case] += all;
            self.released.0[case] += pause + longest;
        }
        demand.load += &load;
    }

    /// A warp has run a basic block, whose requests have been timed.
    #[inline(always)]
    pub fn pass(&mut self, warp: usize, stretch: &Stretch) {
        let (places, now) = (self.course.plan.scoreboard, &mut self.warps[warp].now);
        let (ready, entered) = (&mut self.ready[warp * places..], *now);
        let mut issued = entered + Cycles::both(stretch.least);
        for update in &self.updates[stretch.updates.clone()] {
            let read = |it: usize| ready[update.reads[it] as usize];
            let start = (entered + update.place).max(read(2)).max(read(1).max(read(0)));
            ready[update.writes as usize] = start + update.latency;
            issued = issued.max(start + update.issue);
        }
        *now = issued;
        self.phase += &stretch.load;
    }

    /// The warp goes on somewhere other than at the next basic block.
    #[inline(always)]
    pub fn jump(&mut self, warp: usize) {
        let now = &mut self.warps[warp].now;
        *now = *now + Cycles::both(self.course.speeds.branch_latency);
    }

    /// A plain request to shared or constant memory.
    #[inline(always)]
    fn through_banks(&mut self, Cost { passes, conflicts, .. }: Cost) -> Cycles {
        let speeds = self.course.speeds;
        let cycles = f64::from(passes as u32) * speeds.pass_cycles;
        self.phase[Unit::Shared] += cycles;
        self.phase[Unit::Issue] += f64::from(conflicts as u32) * speeds.replay_cycles;
        Cycles::both(speeds.shared_latency + cycles - speeds.pass_cycles)
    }

    /// Whether a request's time follows from its lines. Otherwise it does from what the counters say of it.
    #[inline(always)]
    pub fn needs_lines(&self, route: Route) -> bool {
        let has_cache = self.l1.is_some() || self.course.speeds.l2_bytes > 0;
        route != Route::Banks && (has_cache || matches!(route, Route::Atomic | Route::SharedAtomic))
    }

    /// Times a request that does not need its lines.
    #[inline(always)]
    pub fn time_by_cost(&mut self, PlannedRequest { route, update }: PlannedRequest, cost: Cost) {
        let latency = if route == Route::Banks { self.through_banks(cost) } else { self.uncached(cost) };
        self.updates[update as usize].latency = latency;
    }

    /// Times a warp's request for `self.lines`.
    #[inline(always)]
    pub fn time_by_lines(&mut self, warp: usize, PlannedRequest { route, update }: PlannedRequest) {
        self.updates[update as usize].latency = self.through_caches(warp, route);
    }

    #[inline(always)]
    fn through_caches(&mut self, warp: usize, route: Route) -> Cycles {
        let speeds = self.course.speeds;
        if route == Route::SharedAtomic {
            let cycles = f64::from(self.lines.passes) * speeds.shared_atomic_cycles;
            self.phase[Unit::SharedAtomic] += cycles;
            return Cycles::both(speeds.shared_latency + cycles);
        }
        let looked_up = self.lines.each().len() as u32;
        // Every lane is about to fault.
        if looked_up == 0 {
            return Cycles::default();
        }
        let mut passes = self.lines.passes;
        if looked_up > passes * speeds.lines_per_pass {
            passes = looked_up.div_ceil(speeds.lines_per_pass);
        }
        let in_l1 = f64::from(passes) * speeds.pass_cycles;
        self.phase[Unit::L1] += in_l1;
        self.phase[Unit::Issue] += f64::from(looked_up - 1) * speeds.replay_cycles;

        let (lines, sectors, repeats) = self.pass_on(warp, route);
        if lines == 0 {
            return Cycles::both(speeds.l1_latency + in_l1 - speeds.pass_cycles);
        }
        let at_port = later(f64::from(sectors) * SECTOR as f64 / speeds.port_bytes, f64::from(lines));
        self.phase[Unit::Port] += at_port;
        let turns = if route == Route::Atomic { f64::from(repeats) * speeds.atomic_cycles } else { 0.0 };
        Cycles([speeds.l2_latency, speeds.dram_latency]) + Cycles::both(later(in_l1, at_port) - 1.0 + turns)
    }

    /// Each transaction goes to DRAM as it is.
    fn uncached(&mut self, cost: Cost) -> Cycles {
        let speeds = self.course.speeds;
        let bytes = cost.bytes.max(cost.passes * SECTOR * u64::from(speeds.burst_sectors));
        let at_port = bytes as f64 / speeds.port_bytes;
        self.demand.uncached_bytes += bytes;
        self.phase[Unit::Port] += at_port;
        Cycles::both(speeds.dram_latency + at_port)
    }

    /// Traces what L1 does not serve, and gives its lines, its sectors and the most lanes at one cell.
    #[inline(always)]
    fn pass_on(&mut self, warp: usize, route: Route) -> (u32, u32, u8) {
        let (kind, l1) = match route {
            Route::Load => (Kind::Load, self.l1.as_mut()),
            Route::LocalStore => (Kind::Store, self.l1.as_mut()),
            Route::Atomic => (Kind::Atomic, None),
            _ => (Kind::Store, None),
        };
        let all = self.lines.each();
        let passed = match l1 {
            Some(l1) => l1.look_up(warp as u16, &mut self.warps[warp].lookups, all, kind == Kind::Load),
            None => all,
        };
        let (mut lines, mut sectors, mut repeats) = (0, 0, 0);
        for &line in passed {
            self.trace.events.push(Event { line, kind, opens: lines == 0 });
            (lines, sectors, repeats) = (lines + 1, sectors + count(line.sectors), line.repeats.max(repeats));
        }
        if self.trace.events.len() >= EVENTS {
            self.inbox.take(self.first_of_run, &mut self.trace, None);
        }
        (lines, sectors, repeats)
    }
}

impl Drop for Clock<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.inbox.abandon();
        }
    }
}
