//! Runs the warps of one block, a round at a time.
//!
//! In a round each warp that can move has a turn, which lasts until it has ended or come to a barrier, or for a slice of
//! instructions, or until its lanes go round a loop in vain. A warp is counted at a barrier once all its living lanes
//! are there. As a rule every warp comes whole to the same plain barrier, and then it is enough to count them; anything
//! else goes the long way, by lists of who waits where.

use super::context::Context;
use super::registers::Registers;
use super::steps::{self, Pause, SLICE};
use super::warp::{Held, State, Warp};
use super::{Halt, Stepped, exchange, masks};
use crate::ir::{Attendance, Barrier, End};
use crate::lanes::{Isa, first_lanes};
use crate::{Cause, Harm};

/// In a kernel that polls, lanes that have run for this many slices yield to the rest of their warp, whatever they do.
const PATIENCE: u32 = 256;

/// The warps of a block, with their registers.
pub struct Block {
    pub warps: Vec<Warp>,
    /// Each warp's words follow the last's, from `start` on, which is at a line of the host's cache.
    words: Box<[u64]>,
    start: usize,
    stride: usize,
    pub living: usize,
    /// How many warps are gathered, the first of them, and the step of their barrier.
    gathered: usize,
    first_gathered: usize,
    gathered_at: u32,
    /// By barrier, the warps that have arrived the long way, and the count of threads that it waits for.
    pub barriers: Vec<(Vec<usize>, u32)>,
    arrived: usize,
    pub issued: u64,
    pub patience: u32,
    pub round: Round,
}

/// What happened in a round.
#[derive(Clone, Copy, Default)]
pub struct Round {
    /// Something other than a pass through a loop that saw nothing new.
    pub has_moved: bool,
    /// Such a pass.
    pub has_spun: bool,
    /// A pass that saw something new, or the end of a warp.
    pub has_news: bool,
}

/// Why the warps' turns can no longer simply follow each other.
enum Stop {
    RoundOver,
    AllGathered,
    OutOfInstructions,
    Paused(Pause),
}

impl Block {
    pub fn new(threads: u32, warp_size: u32, words: usize) -> Self {
        let warp = |first| Warp { present: first_lanes(warp_size.min(threads - first)), ..Warp::default() };
        let warps: Vec<_> = (0..threads).step_by(warp_size as usize).map(warp).collect();
        let all: Box<[u64]> = vec![0; warps.len() * words + 8].into();
        let start = all.as_ptr().align_offset(64) % 8;
        let (living, gathered, first_gathered, gathered_at, barriers, arrived, issued, patience, round) =
            Default::default();
        Self {
            warps,
            words: all,
            start,
            stride: words,
            living,
            gathered,
            first_gathered,
            gathered_at,
            barriers,
            arrived,
            issued,
            patience,
            round,
        }
    }

    /// Puts every warp at a step.
    pub fn begin(&mut self, at: u32, can_wait: bool) {
        self.warps.iter_mut().for_each(|warp| warp.begin(at));
        self.living = self.warps.len();
        self.barriers.clear();
        self.arrived = 0;
        self.issued = 0;
        self.patience = if can_wait { PATIENCE } else { u32::MAX };
    }

    #[inline(always)]
    pub fn registers<const W: usize>(&mut self, number: usize) -> Registers<'_, W> {
        let Warp { active, living, .. } = self.warps[number];
        Registers {
            words: &mut self.words[self.start + number * self.stride..][..self.stride],
            active,
            idle: living ^ active,
        }
    }

    #[inline(always)]
    pub fn run_round<S: Isa, const W: usize>(&mut self, simd: S, context: &mut Context<'_, '_, W>) -> Stepped {
        self.round = Round::default();
        let mut first = 0;
        // When the turn of the first warp began, if it is under way.
        let mut began = None;
        loop {
            let stop = self.run_simply(simd, first, &mut began, context);
            let number = context.warp;
            let stop = stop.map_err(|halt| placed(halt, &self.warps[number], context))?;
            let goes_on = match stop {
                Stop::RoundOver => return Ok(()),
                Stop::OutOfInstructions => return Err(out_of_instructions(&self.warps[number], context)),
                Stop::AllGathered if self.release_gathered(context) => return Ok(()),
                Stop::AllGathered => false,
                Stop::Paused(pause) => {
                    let goes_on = self.goes_on(simd, pause, began.unwrap_or(0), context)?;
                    if !goes_on {
                        self.settle(number, context)?;
                    }
                    goes_on
                }
            };
            began = began.filter(|_| goes_on);
            first = number + usize::from(!goes_on);
        }
    }

    /// Gives the warps from `first` on their turns, for as long as each ends whole or comes whole to one plain barrier.
    #[inline(always)]
    fn run_simply<S: Isa, const W: usize>(
        &mut self,
        simd: S,
        first: usize,
        began: &mut Option<u64>,
        context: &mut Context<'_, '_, W>,
    ) -> Stepped<Stop> {
        let work = context.work;
        let count = self.warps.len();
        let fixed = work.code.fixed.len();
        let is_careful = work.watcher.is_some() || work.code.can_wait;
        let mut rest = &mut self.words[self.start + first * self.stride..];
        for (number, warp) in (first..).zip(&mut self.warps[first..]) {
            let words;
            (words, rest) = rest.split_at_mut(self.stride);
            if warp.state != State::Ready {
                continue;
            }
            context.warp = number;
            context.first_known = number * fixed;
            if is_careful && (began.is_none() || number > first) {
                begin_turn(warp, context);
            }
            if warp.active == 0 {
                continue;
            }
            let before = self.issued;
            let pause = steps::run(simd, warp, words, context, &mut self.issued)?;
            if self.issued > work.max_instructions {
                return Ok(Stop::OutOfInstructions);
            }
            match pause {
                Pause::Exited if self.arrived + self.gathered == 0 && warp.living == 0 => {
                    warp.state = State::Ended;
                    self.living -= 1;
                    self.round.has_news = true;
                }
                Pause::Gathers if warp.active == warp.present && self.gathered > 0 && warp.at == self.gathered_at => {
                    warp.state = State::Gathered;
                    self.gathered += 1;
                }
                Pause::Gathers
                    if warp.active == warp.present && self.arrived + self.gathered == 0 && self.living == count =>
                {
                    warp.state = State::Gathered;
                    self.gathered = 1;
                    self.first_gathered = number;
                    self.gathered_at = warp.at;
                }
                _ => {
                    *began = began.filter(|_| number == first).or(Some(before));
                    return Ok(Stop::Paused(pause));
                }
            }
            self.round.has_moved = true;
            if self.gathered == count {
                return Ok(Stop::AllGathered);
            }
        }
        Ok(Stop::RoundOver)
    }

    /// Opens the plain barrier at which all warps are, and says whether that ends the round.
    #[inline(always)]
    fn release_gathered<const W: usize>(&mut self, context: &mut Context<'_, '_, W>) -> bool {
        self.gathered = 0;
        for warp in &mut self.warps {
            warp.state = State::Ready;
            warp.at += 1;
        }
        context.visits[context.work.code.steps[self.gathered_at as usize].index as usize].events += 1;
        context.races.block_barrier(&mut context.block.races);
        context.clock.iter_mut().for_each(|clock| clock.barrier());
        // After a barrier of the whole block the first warp goes first, and after any other the next does.
        context.warp + 1 == self.warps.len() || barrier_at(context, self.gathered_at).attendance == Attendance::Whole
    }

    /// Deals with a pause of the running warp, and says whether its turn goes on.
    #[inline(never)]
    fn goes_on<S: Isa, const W: usize>(
        &mut self,
        simd: S,
        pause: Pause,
        began: u64,
        context: &mut Context<'_, '_, W>,
    ) -> Stepped<bool> {
        let number = context.warp;
        let mut is_spinning = false;
        match pause {
            Pause::Retraces => return Ok(true),
            Pause::Sliced | Pause::Exited => {}
            Pause::Polls => {
                let code = context.work.code;
                let step = &code.steps[self.warps[number].at as usize];
                let steering = &code.operands[step.index as usize].reads;
                let registers = self.registers::<W>(number);
                let steering = simd.vectorize(
                    #[inline(always)]
                    || registers.hash(steering, &[0; W]),
                );
                let warp = &mut self.warps[number];
                is_spinning = warp.is_in_vain(context.block.polled[number].sum, steering, step.b != 0);
                self.round.has_spun |= is_spinning;
                self.round.has_news |= !is_spinning;
                if is_spinning { warp.at += 1 } else { warp.go_to(warp.at + 1) }
            }
            Pause::Apart => {
                let warp = &mut self.warps[number];
                if warp.next_wait() == warp.at {
                    warp.go_to(warp.at);
                } else if warp.yielded.is_empty() && (warp.waiting.is_empty() || !warp.has_yielded) {
                    return Err(context.fault(warp.at, number, warp.active, Cause::DivergentBarrier).into());
                } else {
                    warp.yield_lanes();
                }
            }
            Pause::Masked => {
                let warp = &mut self.warps[number];
                let words = &mut self.words[self.start + number * self.stride..][..self.stride];
                masks::meet(simd, warp, words, context).map_err(|halt| placed(halt, warp, context))?;
            }
            Pause::Gathers | Pause::Meets => {
                let warp = &mut self.warps[number];
                let words = &mut self.words[self.start + number * self.stride..][..self.stride];
                let registers = Registers { words, active: warp.active, idle: warp.living ^ warp.active };
                exchange::post(simd, warp, &registers, context).map_err(|halt| placed(halt, warp, context))?;
            }
        }
        let warp = &mut self.warps[number];
        if warp.active == 0 && !warp.held.is_empty() {
            exchange::meet(simd, warp, context);
        }
        let is_sliced = self.issued - began >= SLICE;
        self.round.has_moved |= is_sliced && !is_spinning;
        warp.slices = if warp.waiting.is_empty() { 0 } else { warp.slices.saturating_add(is_sliced.into()) };
        if warp.active != 0
            && context.work.machine.independent_threads()
            && (is_spinning || warp.slices > self.patience)
        {
            warp.yield_lanes();
            if warp.active == 0 && !warp.held.is_empty() {
                exchange::meet(simd, warp, context);
            }
            return Ok(warp.active != 0);
        }
        Ok(warp.active != 0 && !is_sliced && !is_spinning)
    }

    /// After a turn: counts the warp out or at its barrier, and opens the barriers that wait for nobody else.
    #[inline(never)]
    fn settle<const W: usize>(&mut self, number: usize, context: &mut Context<'_, '_, W>) -> Stepped {
        let warp = &mut self.warps[number];
        let barrier = warp.held.first().and_then(|held| held.barrier);
        let there = warp.held.iter().filter(|held| held.barrier == barrier).fold(0, |all, held| all | held.lanes);
        let candidates = match barrier {
            _ if warp.living == 0 => {
                warp.state = State::Ended;
                self.living -= 1;
                self.round.has_news = true;
                self.list_gathered();
                0..self.barriers.len()
            }
            Some((id, threads)) if there == warp.living => {
                if barrier_at(context, warp.held[0].at).waits {
                    warp.state = State::Arrived;
                } else {
                    warp.release(there);
                    context.races.arrive(&mut context.block.races, id, number);
                }
                self.list_gathered();
                self.list(number, id, threads);
                id..id + 1
            }
            _ => return Ok(()),
        };
        self.round.has_moved = true;
        for id in candidates {
            let (arrived, threads) = &self.barriers[id];
            let is_full = *threads > 0 && arrived.len() as u32 * context.work.machine.warp >= *threads;
            let has_all = self.living > 0 && arrived.len() >= self.living;
            if is_full || has_all && (*threads == 0 || self.waiters(id).count() == self.living) {
                self.open(id, is_full, context)?;
            }
        }
        Ok(())
    }

    fn list(&mut self, number: usize, id: usize, threads: u32) {
        self.barriers.resize(self.barriers.len().max(id + 1), (Vec::new(), 0));
        self.barriers[id].0.push(number);
        self.barriers[id].1 = threads;
        self.arrived += 1;
    }

    /// Their barrier turns out not to be so simple.
    pub fn list_gathered(&mut self) {
        if std::mem::take(&mut self.gathered) == 0 {
            return;
        }
        for number in [self.first_gathered].into_iter().chain(0..self.warps.len()) {
            let warp = &mut self.warps[number];
            if warp.state == State::Gathered {
                warp.state = State::Arrived;
                warp.held.push(Held { at: warp.at, lanes: std::mem::take(&mut warp.active), barrier: Some((0, 0)) });
                self.list(number, 0, 0);
            }
        }
    }

    /// The warps that are still at a barrier.
    fn waiters(&self, id: usize) -> impl Iterator<Item = usize> + Clone {
        let is_there =
            move |warp: &Warp| warp.state == State::Arrived && warp.held[0].barrier.is_some_and(|(own, _)| own == id);
        self.barriers[id].0.iter().copied().filter(move |&number| is_there(&self.warps[number]))
    }

    /// `is_full` says that its count of threads has come.
    fn open<const W: usize>(&mut self, id: usize, is_full: bool, context: &mut Context<'_, '_, W>) -> Stepped {
        let waiters: Vec<_> = self.waiters(id).collect();
        self.arrived -= std::mem::take(&mut self.barriers[id].0).len();
        let groups =
            || waiters.iter().flat_map(|&number| self.warps[number].held.iter().map(move |held| (number, held)));
        let Some((number, &first)) = groups().next() else {
            context.races.drop_arrivals(&mut context.block.races, id);
            return Ok(());
        };
        let barrier = barrier_at(context, first.at);
        let voters = groups().map(|(_, held)| held.lanes.count_ones()).sum();
        let is_apart = |held: &Held| {
            !std::ptr::eq(barrier_at(context, held.at), barrier)
                && barrier_at(context, held.at).attendance != Attendance::Loose
        };
        let is_strict = context.work.sanitizes || barrier.attendance == Attendance::Whole;
        let is_split = is_strict && !is_full && groups().any(|(_, held)| is_apart(held));
        if is_split || is_strict && !is_full && voters != context.work.threads() {
            if barrier.attendance == Attendance::Whole {
                return Err(context.fault(first.at, number, first.lanes, Cause::DivergentBarrier).into());
            }
            let harm = if is_split { Harm::Direct } else { Harm::Exited };
            context.find(first.at, number, first.lanes, harm, Cause::DivergentBarrier);
        }
        context.races.warps_barrier(&mut context.block.races, id, &waiters);
        if let Some((vote, _)) = barrier.vote {
            let mailboxes = &mut context.block.mailboxes;
            let ayes = groups().map(|(number, held)| (mailboxes[number].votes & held.lanes).count_ones()).sum();
            groups().for_each(|(number, held)| mailboxes[number].give(held.lanes, vote.outcome(ayes, voters)));
        }
        context.visits[context.work.code.steps[first.at as usize].index as usize].events += 1;
        context.clock.iter_mut().filter(|_| waiters.len() == self.living).for_each(|clock| clock.barrier());
        for number in waiters {
            self.warps[number].state = State::Ready;
            self.warps[number].release(u64::MAX);
        }
        Ok(())
    }
}

#[inline(never)]
fn begin_turn<const W: usize>(warp: &mut Warp, context: &mut Context<'_, '_, W>) {
    let block = context.block.number;
    context.is_watching =
        context.work.watcher.is_some_and(|watcher| block != u64::MAX && watcher.watches(block, context.warp as u32));
    while let Some((at, lanes)) = warp.yielded.pop() {
        warp.resume(at, lanes);
    }
}

fn barrier_at<'l, const W: usize>(context: &Context<'l, '_, W>, step: u32) -> &'l Barrier {
    match context.work.code.end_at(context.work.kernel, step) {
        End::Barrier(barrier) => barrier,
        _ => unreachable!("lanes with a barrier's number are at one"),
    }
}

/// Says in which step and thread a lane's fault is.
#[cold]
fn placed<const W: usize>(halt: Box<Halt>, warp: &Warp, context: &Context<'_, '_, W>) -> Box<Halt> {
    match *halt {
        Halt::InLane(lane, cause) => context.fault(warp.at, context.warp, 1 << lane, cause).into(),
        _ => halt,
    }
}

#[cold]
fn out_of_instructions<const W: usize>(warp: &Warp, context: &Context<'_, '_, W>) -> Box<Halt> {
    let basic_block = context.work.code.origins[warp.at as usize].basic_block;
    let thread = context.thread(context.warp, if warp.active == 0 { warp.present } else { warp.active });
    let place = Some((context.work.kernel.blocks[basic_block].end_site, thread));
    crate::Fault { cause: Cause::OutOfInstructions, place }.into()
}
