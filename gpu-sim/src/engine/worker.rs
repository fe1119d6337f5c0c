//! Runs blocks on one thread of the host.
//!
//! Blocks start in order, and each runs to its end unless it stalls. One that does is set aside with all that it has,
//! and the next starts, as long as the machine could hold them all. When no more can start, or when a block has ended, one
//! that was set aside goes on: by choice one whose awaited cell has changed, and otherwise the one that has waited longest.
//! If each in turn is still stuck as it was, nobody can move.

use std::collections::VecDeque;
use std::ops::Range;

use super::Stepped;
use super::access::{Known, Polled, Port};
use super::block::Block;
use super::cells::{Cells, POISON};
use super::context::{Belongings, Context, Work};
use super::exchange::Mailbox;
use super::races::{BlockRaces, Races};
use super::registers::Place;
use super::speculation::{Claims, Setback};
use super::stall::{self, Stall, Vigil};
use super::tally::Visits;
use crate::ir::{End, Op, Operand, Space, Special};
use crate::l1::L1;
use crate::lanes::{Isa, WithIsa, at_level};
use crate::timing::{Clock, Pace};
use crate::{AtomicLog, Awaited, Cause, Fault, Waiter};

/// A deadlock names at most this many of those who wait.
const MOST_WAITERS: usize = 8;
/// Every so many turns the block that has waited longest goes on, whatever has changed.
const FAIR_TURNS: u64 = 16;

/// A block's claims are compared with the other workers' after this many instructions, and each time that they double.
const LONG_BLOCK: u64 = 1 << 18;

type RunRound<const W: usize> = fn(&mut Block, &mut Context<'_, '_, W>) -> Stepped;

struct ChooseRound<const W: usize>;

impl<const W: usize> WithIsa for ChooseRound<W> {
    type Output = RunRound<W>;

    fn with<S: Isa>(self) -> RunRound<W> {
        |block, context| {
            let simd = S::of(context.work.level);
            simd.vectorize(
                #[inline(always)]
                move || block.run_round(simd, context),
            )
        }
    }
}

/// A block that has been set aside, or the room for one.
struct Aside<const W: usize> {
    block: Block,
    vigil: Vigil,
    belongings: Belongings<W>,
    scratch: Vec<Box<[u64]>>,
    pace: Pace,
    /// When it was set aside: who waited for what, and what to blame if it never ends.
    waiters: Vec<Waiter>,
    endless: Option<Fault>,
    is_still_stuck: bool,
}

pub struct Worker<'l, 'd, const W: usize> {
    pub context: Context<'l, 'd, W>,
    block: Block,
    vigil: Vigil,
    run_round: RunRound<W>,
    /// The registers that hold the block's id along each axis.
    block_ids: Vec<(u8, Place)>,
    aside: VecDeque<Aside<W>>,
    spare: Vec<Aside<W>>,
}

/// How a run of consecutive blocks ended.
pub struct Ended {
    /// The instructions of its blocks that ended.
    pub issued: u64,
    pub result: Stepped,
}

fn coordinate(number: u64, extents: [u32; 3], axis: u8) -> u64 {
    match (axis, extents.map(u64::from)) {
        (0, [_, 1, 1]) => number,
        (0, [x, _, _]) => number % x,
        (1, [x, y, _]) => number / x % y,
        (_, [x, y, _]) => number / x / y,
    }
}

impl<const W: usize> Belongings<W> {
    fn new(work: &Work<'_>, is_timed: bool) -> Self {
        let kernel = work.kernel;
        let regions = &work.layout.regions;
        let has_local = regions.iter().any(|region| region.space == Space::Local);
        let exchanges = kernel.ops().any(|op| matches!(op, Op::Collect(_)))
            || kernel.blocks.iter().any(|block| match &block.end {
                End::Barrier(barrier) => barrier.vote.is_some(),
                end => matches!(end, End::Exchange(..)),
            });
        let recurses = kernel.ops().any(|op| matches!(op, Op::Push(_) | Op::Pop(_)));
        let iterates = kernel.ops().any(|op| matches!(op, Op::Iterate { .. }));
        let each = |is_needed: bool, count: usize| if is_needed { count } else { 0 };
        Self {
            number: u64::MAX,
            l1: L1::new(work.machine, work.layout.lines, is_timed, has_local),
            races: BlockRaces::new(work),
            written: vec![Vec::new(); kernel.buffers.len()],
            undefined: Default::default(),
            mailboxes: vec![Mailbox::EMPTY; each(exchanges, work.warps())],
            polled: vec![Polled::default(); each(work.code.can_wait, work.warps())],
            stacks: vec![Vec::new(); each(recurses, work.layout.lanes as usize)],
            iterations: vec![Vec::new(); each(iterates, work.layout.lanes as usize)],
        }
    }
}

impl<'l, 'd, const W: usize> Worker<'l, 'd, W> {
    pub fn new(
        work: &'l Work<'l>,
        mut cells: Vec<Cells<'l>>,
        clock: Option<Clock<'l, 'd>>,
        log: Option<&'l mut AtomicLog>,
    ) -> Self {
        let code = work.code;
        swap_scratch(&mut cells, &mut Cells::scratch(work.layout));
        let context = Context {
            work,
            ports: (0..code.routes.len()).map(|access| Port::new(work, access, clock.is_some())).collect(),
            known: vec![Known::default(); work.warps() * code.fixed.len()],
            first_known: 0,
            cells,
            visits: vec![Visits::default(); code.stretches.len() + 1],
            races: Races::new(work),
            findings: Default::default(),
            stored: [0; W],
            claims: work.guess.needs_claims().then(|| Claims::new(work.layout)),
            log,
            block: Belongings::new(work, clock.is_some()),
            clock,
            warp: 0,
            is_watching: false,
            is_tracing: false,
        };
        let block_ids = code.preset.iter().filter_map(|&(operand, place)| match operand {
            Operand::Special(Special::Block(axis)) => Some((axis, place)),
            _ => None,
        });
        let mut worker = Self {
            context,
            block: Block::new(work.threads(), work.machine.warp, code.words),
            vigil: Vigil::default(),
            run_round: at_level(work.level, ChooseRound),
            block_ids: block_ids.collect(),
            aside: VecDeque::new(),
            spare: Vec::new(),
        };
        worker.preset();
        worker
    }

    /// Gives new warps their constants and their threads' ids, and runs the prologue. All that is the same in every block.
    fn preset(&mut self) {
        let work = self.context.work;
        let size = work.machine.warp;
        for number in 0..self.block.warps.len() {
            let mut registers = self.block.registers::<W>(number);
            for &(operand, place) in &work.code.preset {
                let bits = match operand {
                    Operand::Immediate(_, bits) => bits,
                    Operand::Param(param) => work.scalars[param],
                    Operand::Extent { buffer, axis } => work.layout.regions[buffer].extents[usize::from(axis)].into(),
                    Operand::Special(Special::Blocks(axis)) => work.blocks[usize::from(axis)].into(),
                    Operand::Special(Special::Warp) => number as u64,
                    Operand::Special(special @ (Special::Thread(_) | Special::Lane)) => {
                        for (lane, id) in (0..).zip(&mut registers.vector_mut::<u32>(place.slot)[..size as usize]) {
                            let thread = number as u64 * u64::from(size) + lane;
                            *id = if let Special::Thread(axis) = special {
                                coordinate(thread, work.kernel.threads, axis)
                            } else {
                                lane
                            } as u32;
                        }
                        continue;
                    }
                    Operand::Special(Special::Block(_)) | Operand::Register(_) => continue,
                };
                registers.fill(place, bits);
            }
        }
        if work.code.prologue as usize + 1 < work.code.steps.len() {
            let clock = self.context.clock.take();
            self.block.begin(work.code.prologue, false);
            assert!((self.run_round)(&mut self.block, &mut self.context).is_ok(), "the prologue cannot fault");
            self.context.clock = clock;
        }
    }

    fn begin(&mut self, number: u64) {
        let Self { context, block, .. } = self;
        let code = context.work.code;
        for cells in context.cells.iter_mut().take(context.block.written.len()) {
            if let Cells::Scratch(words) = cells {
                words.fill(u64::from(POISON) << 32 | u64::from(POISON));
            }
        }
        context.block.number = number;
        context.block.l1.empty();
        context.block.written.iter_mut().for_each(Vec::clear);
        if context.work.sanitizes {
            context.block.undefined.clear();
        }
        context.block.stacks.iter_mut().for_each(Vec::clear);
        context.block.iterations.iter_mut().for_each(Vec::clear);
        context.block.polled.fill(Polled::default());
        context.races.begin_block(&mut context.block.races, number);
        context.clock.iter_mut().for_each(Clock::begin_block);
        block.begin(0, code.can_wait);
        let ids = self.block_ids.iter().map(|&(axis, place)| (place, coordinate(number, context.work.blocks, axis)));
        for (place, bits) in ids.chain(code.cleared.iter().map(|&place| (place, 0))) {
            (0..block.warps.len()).for_each(|warp| block.registers::<W>(warp).fill(place, bits));
        }
        self.vigil = Vigil::default();
    }

    /// Runs the block in hand until it ends, stalls or is no longer wanted.
    fn turn(&mut self) -> Stepped<Option<Stall>> {
        let Self { context, block, vigil, .. } = self;
        loop {
            let before = block.issued;
            let ended = (self.run_round)(block, context);
            // It may have missed a race, so nothing that it found counts.
            if context.races.is_full() {
                let is_alone = context.work.guess.workers() == 1;
                return Err(if is_alone {
                    Fault::from(Cause::NoRoomForRaces).into()
                } else {
                    Setback::Conflict.into()
                });
            }
            if context.races.is_tangled {
                return Err(Setback::Tangled.into());
            }
            ended?;
            // On a wrong guess a block may have read what makes it loop, and then its wave would never end.
            if block.issued >= LONG_BLOCK && block.issued.ilog2() > before.max(1).ilog2() && context.claims_conflict() {
                return Err(Setback::Conflict.into());
            }
            if block.living == 0 || context.work.is_unwanted(context.block.number)? {
                return Ok(None);
            } else if !(block.round.has_moved || block.round.has_spun || block.round.has_news)
                && block.issued == before
                && block.warps.iter().all(|warp| warp.yielded.is_empty())
            {
                return Err(stall::all_held(block, context).into());
            } else if let Some(stall) = vigil.after_round(block, context) {
                return Ok(Some(stall));
            }
        }
    }

    /// Runs these blocks, and tells `progress` of each that ends. It stops early once nobody wants the rest.
    pub fn run(&mut self, blocks: Range<u64>, progress: &mut dyn FnMut()) -> Ended {
        let mut issued = 0;
        let result = self.run_until_halt(blocks, progress, &mut issued);
        Ended { issued, result }
    }

    fn run_until_halt(&mut self, mut blocks: Range<u64>, progress: &mut dyn FnMut(), issued: &mut u64) -> Stepped {
        let work = self.context.work;
        // The instructions of the blocks that are set aside.
        let mut waited = 0;
        let mut has_stalled = false;
        for turn in 0.. {
            let can_start = !blocks.is_empty() && (self.aside.len() as u64) < work.resident;
            let woken = || self.aside.iter().position(|aside| self.is_woken(aside));
            let chosen = match (can_start, has_stalled) {
                (true, true) => None,
                (true, false) => woken(),
                (false, _) if self.aside.is_empty() => break,
                (false, _) => {
                    let longest = self.aside.iter().position(|aside| !aside.is_still_stuck);
                    let chosen = if turn % FAIR_TURNS == 0 { longest.or_else(woken) } else { woken().or(longest) };
                    Some(chosen.ok_or_else(|| self.deadlock(&blocks))?)
                }
            };
            match chosen.and_then(|position| self.aside.remove(position)) {
                Some(aside) => {
                    self.resume(aside);
                    waited -= self.block.issued;
                }
                None => self.begin(blocks.next().expect("a block can start")),
            }
            let stall = self.turn()?;
            has_stalled = stall.is_some();
            if !self.aside.is_empty() && stall != Some(Stall::StillStuck) {
                self.aside.iter_mut().for_each(|aside| aside.is_still_stuck = false);
            }
            match stall {
                Some(_) if !work.code.can_wait => return Err(stall::endless(&self.block, &self.context).into()),
                Some(_) if work.guess.workers() > 1 => return Err(Setback::Conflict.into()),
                Some(stall) => {
                    waited += self.block.issued;
                    self.set_aside(stall)?;
                }
                None if self.block.living > 0 => break,
                None => {
                    *issued += self.block.issued;
                    self.context.clock.iter_mut().for_each(Clock::end_block);
                    progress();
                }
            }
            if *issued + waited > work.max_instructions {
                *issued += waited;
                break;
            }
        }
        Ok(())
    }

    /// Exchanges the block in hand with one that is set aside.
    fn swap(&mut self, aside: &mut Aside<W>) {
        std::mem::swap(&mut self.block, &mut aside.block);
        std::mem::swap(&mut self.vigil, &mut aside.vigil);
        std::mem::swap(&mut self.context.block, &mut aside.belongings);
        swap_scratch(&mut self.context.cells, &mut aside.scratch);
        self.context.clock.iter_mut().for_each(|clock| clock.swap(&mut aside.pace));
    }

    #[cold]
    fn set_aside(&mut self, stall: Stall) -> Stepped {
        let work = self.context.work;
        let each = work.layout.scratch_bytes()
            + 8 * (work.code.words * work.warps()) as u64
            + u64::from(work.machine.l1_bytes) / 8;
        if (self.aside.len() as u64).saturating_mul(each) > work.room as u64 {
            return Err(Fault::from(Cause::NoRoomForBlocks(self.aside.len() as u64 + 1)).into());
        }
        let is_new = self.spare.is_empty();
        let mut aside = self.spare.pop().unwrap_or_else(|| Aside {
            block: Block::new(work.threads(), work.machine.warp, work.code.words),
            vigil: Vigil::default(),
            belongings: Belongings::new(work, self.context.clock.is_some()),
            scratch: Cells::scratch(work.layout),
            pace: Pace::default(),
            waiters: Vec::new(),
            endless: None,
            is_still_stuck: false,
        });
        aside.waiters = stall::waiters(&self.block, &self.context);
        aside.endless = Some(stall::endless(&self.block, &self.context));
        aside.is_still_stuck = stall == Stall::StillStuck;
        self.context.races.suspend(&self.context.block.races);
        self.swap(&mut aside);
        self.aside.push_back(aside);
        if is_new {
            self.preset();
        }
        Ok(())
    }

    #[cold]
    fn resume(&mut self, mut aside: Aside<W>) {
        self.swap(&mut aside);
        self.spare.push(aside);
        self.context.races.resume(&mut self.context.block.races);
        self.vigil.begin_turn(&self.block);
    }

    /// Whether a cell of global memory that it was reading has changed.
    fn is_woken(&self, aside: &Aside<W>) -> bool {
        aside.waiters.iter().any(|waiter| match waiter.awaited {
            Awaited::Cell { buffer, offset, bytes, bits } => {
                let is_global = self.context.work.layout.regions[buffer].space == Space::Global;
                is_global && self.context.cells[buffer].bits(offset / bytes, bytes) != bits
            }
            Awaited::Threads | Awaited::OwnWarp => false,
        })
    }

    /// Every block that is set aside is stuck, and none of the `unstarted` has a place.
    #[cold]
    fn deadlock(&mut self, unstarted: &Range<u64>) -> Fault {
        self.aside.make_contiguous().sort_by_key(|aside| aside.belongings.number);
        let mut waiters: Vec<_> =
            self.aside.iter().take(MOST_WAITERS).flat_map(|aside| &aside.waiters).copied().collect();
        for waiter in &mut waiters {
            if let Awaited::Cell { buffer, offset, bytes, .. } = &mut waiter.awaited {
                *offset -= self.context.work.layout.regions[*buffer].lead * *bytes;
            }
        }
        waiters.sort_by_key(|waiter| (waiter.thread.block, !matches!(waiter.awaited, Awaited::Cell { .. })));
        waiters.dedup_by_key(|waiter| (waiter.thread.block, waiter.site, waiter.awaited));
        waiters.truncate(MOST_WAITERS);
        match waiters.first() {
            Some(&Waiter { thread, site, awaited: Awaited::Cell { .. } }) => {
                let cause = Cause::Deadlock {
                    waiters,
                    resident: self.aside.len() as u64,
                    unstarted: unstarted.end - unstarted.start,
                };
                Fault { cause, place: Some((site, thread)) }
            }
            _ => self.aside[0].endless.take().expect("it was set aside"),
        }
    }
}

fn swap_scratch(cells: &mut [Cells<'_>], scratch: &mut [Box<[u64]>]) {
    for (cells, other) in cells.iter_mut().zip(scratch) {
        if let Cells::Scratch(own) = cells {
            std::mem::swap(own, other);
        }
    }
}
