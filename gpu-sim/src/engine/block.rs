//! Runs thread blocks, one after another, on one worker.
//!
//! Warps take turns. Each runs to a barrier, to its end, or to the end of its slice of instructions, so that
//! one which spins lets the others go on.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use fearless_simd::Level;

use super::decode::{Code, Next};
use super::memory::{Region, Scratch};
use super::races::Races;
use super::recurrence::Recurrence;
use super::registers::{File, Vector, Warp};
use super::tally::Visits;
use super::{Stop, foreign, timed, watched};
use crate::cost::{Cache, Meter};
use crate::ir::{self, Kernel, Operand, Site, Special};
use crate::lanes::{Isa, first_lanes};
use crate::timing::Clock;
use crate::{AtomicLog, Cause, Fault, Machine, Thread, Watcher};

pub const SLICE: u64 = 1 << 14;

/// What every worker of a launch is given.
pub struct Work<'l, const W: usize> {
    pub machine: &'l Machine,
    pub kernel: &'l Kernel,
    pub code: &'l Code<W>,
    pub regions: &'l [Region<'l>],
    pub blocks: [u32; 3],
    pub scalars: &'l [u64],
    pub max_instructions: u64,
    /// The most bytes that a worker may keep to find races.
    pub room: usize,
    pub watcher: Option<&'l dyn Watcher>,
    pub printer: Option<&'l (dyn Fn(&str) + Sync)>,
    pub stop: &'l AtomicBool,
    /// No block after this one matters any more.
    pub last_wanted: AtomicU64,
}

/// All that a step can touch besides its warp's registers.
pub struct Context<'l, const W: usize> {
    pub level: Level,
    pub machine: &'l Machine,
    pub code: &'l Code<W>,
    pub regions: &'l [Region<'l>],
    pub block: u64,
    pub block_size: u32,
    pub scratch: Scratch,
    pub cache: Cache,
    pub races: Races,
    /// By access.
    pub meters: Vec<Meter<W>>,
    /// By basic block.
    pub visits: Vec<Visits>,
    pub log: Option<&'l mut AtomicLog>,
    pub foreign: foreign::State<'l, W>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    /// It could go on.
    Sliced,
    AtBarrier,
    Ended,
}

pub struct Worker<'l, const W: usize> {
    pub work: &'l Work<'l, W>,
    pub warps: Vec<(Warp<W>, Pause)>,
    /// The slots that hold the block's id along each axis.
    block_ids: Vec<(u8, u32)>,
    pub context: Context<'l, W>,
}

fn coordinate(number: u64, extents: [u32; 3], axis: u8) -> u32 {
    let below = extents[..axis.into()].iter().map(|&n| u64::from(n)).product::<u64>();
    (number / below % u64::from(extents[usize::from(axis)])) as u32
}

/// Counts the idle lanes of a last, partial warp too.
pub fn lanes_in_block(machine: &Machine, kernel: &Kernel) -> u32 {
    (ir::cells(kernel.threads) as u32).next_multiple_of(machine.warp)
}

impl<const W: usize> Work<'_, W> {
    /// A fault of a warp's first active lane, at the end of the basic block that it is at.
    #[cold]
    pub fn fault_at_end(&self, block: u64, warp: &Warp<W>, cause: Cause) -> Fault {
        fault(self.kernel.blocks[warp.at as usize].end_site, block, warp, warp.active.trailing_zeros() as usize, cause)
    }

    /// The fault of a warp that never ends. It blames the outermost loop that the warp is in, since inner ones may end.
    #[cold]
    fn endless(&self, block: u64, warp: &Warp<W>) -> Fault {
        let (at, blocks) = (warp.at as usize, &self.kernel.blocks);
        let targets = (at..blocks.len()).flat_map(|later| self.kernel.successors(later));
        let head = targets.fold(at, usize::min);
        fault(blocks[head].end_site, block, warp, warp.active.trailing_zeros() as usize, Cause::Endless)
    }

    /// Whether a block may stop because an earlier one has failed. It fails if the launch has been told to stop.
    #[inline(always)]
    pub fn is_unwanted(&self, block: u64) -> Result<bool, Fault> {
        let is_unwanted = self.last_wanted.load(Ordering::Relaxed) < block;
        if !is_unwanted && self.stop.load(Ordering::Relaxed) {
            Err(Cause::OutOfInstructions.into())
        } else {
            Ok(is_unwanted)
        }
    }

    /// A warp with its constants and its threads' ids in place. They are the same in every block.
    fn warp(&self, first_thread: u32) -> Warp<W> {
        let size = self.machine.warp;
        let present = size.min(ir::cells(self.kernel.threads) as u32 - first_thread);
        let mut warp = Warp::new(self.code.sizes, first_thread, first_lanes(present));
        for &(operand, file, slot) in &self.code.preset {
            let bits = match operand {
                Operand::Immediate(_, bits) => bits,
                Operand::Param(param) => self.scalars[param],
                Operand::Extent { buffer, axis } => self.regions[buffer].extents[usize::from(axis)].into(),
                Operand::Special(Special::Blocks(axis)) => self.blocks[usize::from(axis)].into(),
                Operand::Special(Special::Warp) => (first_thread / size).into(),
                Operand::Special(special @ (Special::Thread(_) | Special::Lane)) => {
                    // Absent lanes repeat the last one, so that they do not hide a uniform id.
                    let lanes = std::array::from_fn(|lane| match (special, (lane as u32).min(present - 1)) {
                        (Special::Thread(axis), lane) => {
                            coordinate((first_thread + lane).into(), self.kernel.threads, axis)
                        }
                        (_, lane) => lane,
                    });
                    warp.narrow[slot as usize] = Vector { uniform: lanes.iter().all(|&id| id == lanes[0]), lanes };
                    continue;
                }
                Operand::Special(Special::Block(_)) | Operand::Register(_) => continue,
            };
            warp.fill(file, slot, bits);
        }
        warp
    }
}

impl<'l, const W: usize> Worker<'l, W> {
    pub fn new(work: &'l Work<'l, W>, log: Option<&'l mut AtomicLog>) -> Self {
        let Work { machine, kernel, code, regions, .. } = *work;
        let lanes = lanes_in_block(machine, kernel);
        let warps: Vec<_> = (0..lanes).step_by(machine.warp as usize).map(|it| (work.warp(it), Pause::Ended)).collect();
        let block_ids = code.preset.iter().filter_map(|&(operand, _, slot)| match operand {
            Operand::Special(Special::Block(axis)) => Some((axis, slot)),
            _ => None,
        });
        let cache = Cache::new(machine);
        let context = Context {
            level: code.level,
            machine,
            code,
            regions,
            block: 0,
            block_size: ir::cells(kernel.threads) as u32,
            scratch: Scratch::new(kernel, lanes),

            races: Races::new(kernel, regions, machine.warp, warps.len(), work.room),
            meters: code.accesses.iter().map(|&(_, kind)| Meter::new(machine, &cache, kind)).collect(),
            cache,
            visits: vec![Visits::default(); code.blocks.len()],
            log,
            foreign: foreign::State::new(kernel, warps.len(), machine.warp, work.printer),
        };
        Self { work, warps, block_ids: block_ids.collect(), context }
    }

    fn begin(&mut self, block: u64) {
        self.context.block = block;
        self.context.scratch.forget();
        self.context.cache.empty();
        self.context.races.begin_block(block);
        for &(axis, slot) in &self.block_ids {
            let id = coordinate(block, self.work.blocks, axis);
            self.warps.iter_mut().for_each(|(warp, _)| warp.fill(File::Narrow, slot, id.into()));
        }
        for (warp, pause) in &mut self.warps {
            self.work.code.cleared.iter().for_each(|&(file, slot)| warp.fill(file, slot, 0));
            (warp.at, warp.active, *pause) = (0, warp.present, Pause::Sliced);
        }
    }

    /// Runs a block, and gives the instructions that it issued. It stops early once nobody wants it.
    pub fn run(&mut self, block: u64, mut clock: Option<&mut Clock<'_, '_>>) -> Result<u64, Fault> {
        self.begin(block);
        clock.iter_mut().for_each(|clock| clock.begin_block());
        let run = if self.work.watcher.is_some() { Self::run_watched } else { self.work.code.run_block };
        let issued = run(self, clock.as_deref_mut());
        // It may have missed a race, so nothing that it found counts.
        if self.context.races.is_full() {
            return Err(Cause::NoRoomForRaces.into());
        }
        let issued = issued?;
        clock.into_iter().for_each(Clock::end_block);
        Ok(issued)
    }

    /// A copy of the loop of its own, so that a launch without a watcher pays nothing for one.
    fn run_watched(worker: &mut Worker<'_, W>, clock: Option<&mut Clock<'_, '_>>) -> Result<u64, Fault> {
        match worker.work.kernel.ptx {
            Some(_) => worker.run_threads::<true>(clock),
            None => worker.run_warps::<true>(clock),
        }
    }

    #[inline(always)]
    fn run_warps<const WATCHED: bool>(&mut self, mut clock: Option<&mut Clock<'_, '_>>) -> Result<u64, Fault> {
        let (work, block, mut issued) = (self.work, self.context.block, 0);
        // The barrier that warps wait at, how many have come to it whole, and how many have stopped at all.
        let (mut barrier, mut arrived, mut stopped) = (None, 0, 0);
        let mut releases = false;
        let mut recurrence = Recurrence::new();
        loop {
            for (number, (warp, pause)) in self.warps.iter_mut().enumerate() {
                if releases {
                    warp.at += 1;
                } else if *pause != Pause::Sliced {
                    continue;
                }
                let timed = clock.as_deref_mut().map(|clock| (clock, number));
                let turn = if WATCHED
                    && let Some(watcher) = work.watcher
                    && watcher.watches(block, number as u32)
                {
                    run_warp(warp, &mut self.context, &mut issued, Some((watcher, work.kernel)), timed)
                } else {
                    run_warp(warp, &mut self.context, &mut issued, None, timed)
                };
                *pause = match turn {
                    Ok(pause) => pause,
                    Err((site, stop)) => return Err(fault(site, block, warp, stop.0, stop.1)),
                };
                if issued > work.max_instructions {
                    return Err(work.fault_at_end(block, warp, Cause::OutOfInstructions));
                }
                stopped += usize::from(*pause != Pause::Sliced);
                if *pause == Pause::AtBarrier {
                    arrived += usize::from(*barrier.get_or_insert(warp.at) == warp.at && warp.active == warp.present);
                }
            }
            if recurrence.is_due(issued)
                && recurrence.repeats(issued, &self.warps, &self.context, ())
                && let Some((warp, _)) = self.warps.iter().min_by_key(|(_, pause)| *pause as u8)
            {
                return Err(work.endless(block, warp));
            }
            releases = stopped == self.warps.len();
            match barrier {
                _ if work.is_unwanted(block)? => return Ok(issued),
                _ if !releases => {}
                None => return Ok(issued),
                Some(at) if arrived == stopped => {
                    self.context.visits[at as usize].events += 1;
                    self.context.races.block_barrier();
                    clock.iter_mut().for_each(|clock| clock.barrier());
                    (barrier, arrived, stopped) = (None, 0, 0);
                }
                Some(_) => {
                    let (first, _) = self.warps.iter().find(|it| it.1 == Pause::AtBarrier).expect("a warp waits");
                    return Err(work.fault_at_end(block, first, Cause::DivergentBarrier));
                }
            }
        }
    }
}

#[cold]
pub fn fault<const W: usize>(site: Site, block: u64, warp: &Warp<W>, lane: usize, cause: Cause) -> Fault {
    Fault { cause, place: Some((site, Thread { block, thread: warp.first_thread + lane as u32 })) }
}

impl<const W: usize> Warp<W> {
    /// Leaves lanes to wait at a basic block, with any that wait there already.
    #[inline]
    pub fn park(&mut self, at: u32, lanes: u64) {
        let later = self.waiting.iter().rposition(|&(other, _)| other >= at);
        match later {
            Some(place) if self.waiting[place].0 == at => self.waiting[place].1 |= lanes,
            _ => self.waiting.insert(later.map_or(0, |place| place + 1), (at, lanes)),
        }
    }

    /// Moves the active lanes to a basic block. If others wait there they join, and if others wait earlier they go first.
    #[inline(always)]
    pub fn go_to(&mut self, to: u32) {
        self.at = to;
        if let Some(&(at, lanes)) = self.waiting.last()
            && at <= to
        {
            self.waiting.pop();
            if at == to {
                self.active |= lanes;
            } else {
                self.park(to, self.active);
                (self.at, self.active) = (at, lanes);
            }
        }
    }
}

pub type RunBlock<const W: usize> = fn(&mut Worker<'_, W>, Option<&mut Clock<'_, '_>>) -> Result<u64, Fault>;

/// A worker's loop, compiled for `S` with a clock and again without, so that neither copy tests for one.
macro_rules! runner {
    ($run:ident) => {
        |worker, clock| match (S::of(worker.context.level), clock) {
            (simd, Some(clock)) => simd.vectorize(
                #[inline(always)]
                || worker.$run::<false>(Some(clock)),
            ),
            (simd, None) => simd.vectorize(
                #[inline(always)]
                || worker.$run::<false>(None),
            ),
        }
    };
}

pub fn block_runner<S: Isa, const W: usize>(kernel: &Kernel) -> RunBlock<W> {
    if kernel.ptx.is_some() { runner!(run_threads) } else { runner!(run_warps) }
}

/// Each call is inlined and says outright whether there is a watcher, so the tests for one fold away.
#[inline(always)]
pub fn run_warp<const W: usize>(
    warp: &mut Warp<W>,
    context: &mut Context<'_, W>,
    issued: &mut u64,
    watch: Option<(&dyn Watcher, &Kernel)>,
    mut timed: Option<(&mut Clock<'_, '_>, usize)>,
) -> Result<Pause, (Site, Stop)> {
    let (blocks, mut spent) = (&context.code.blocks[..], 0);
    let show = |warp: &Warp<W>, context: &Context<'_, W>, index| {
        if let Some((watcher, kernel)) = watch {
            watched::show(watcher, kernel, warp, context, index);
        }
    };
    let pause = loop {
        let here = warp.at;
        let block = &blocks[here as usize];
        if let Some((clock, number)) = &mut timed {
            timed::run_steps(warp, context, (clock, *number), show)?;
        } else {
            for (index, step) in block.steps.iter().enumerate() {
                show(warp, context, index);
                if let Err(stop) = (step.run)(warp, context, step) {
                    return Err((step.site, stop));
                }
            }
        }
        show(warp, context, block.steps.len());
        let visits = &mut context.visits[here as usize];
        visits.warps += 1;
        visits.lanes += u64::from(warp.active.count_ones());
        spent += u64::from(block.issues);
        match block.next {
            Next::Jump(to) => warp.go_to(to),
            Next::Branch { condition, then, otherwise } => {
                let taken = warp.flags[condition as usize] & warp.active;
                if taken == warp.active {
                    warp.go_to(then);
                } else if taken == 0 {
                    warp.go_to(otherwise);
                } else {
                    visits.events += 1;
                    let first = if then <= otherwise { taken } else { warp.active ^ taken };
                    warp.park(then.max(otherwise), warp.active ^ first);
                    warp.active = first;
                    warp.go_to(then.min(otherwise));
                }
            }
            Next::Barrier => break Pause::AtBarrier,
            Next::Exit => match warp.waiting.pop() {
                Some(waiting) => (warp.at, warp.active) = waiting,
                None => break Pause::Ended,
            },
        }
        if let Some((clock, number)) = &mut timed
            && warp.at != here + 1
        {
            clock.jump(*number);
        }
        if spent >= SLICE && warp.at <= here {
            break Pause::Sliced;
        }
    };
    *issued += spent;
    Ok(pause)
}
