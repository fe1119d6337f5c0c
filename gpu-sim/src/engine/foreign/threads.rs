//! Runs a block of a kernel from PTX, whose threads are independent.
//!
//! As in any kernel, a warp's earliest lanes run first. But lanes that wait at a barrier, for their members or in a
//! loop are held aside, so that the others can come to them. Between turns, no lane is active.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::super::block::{Pause, SLICE, Work, Worker, fault, run_warp};
use super::super::recurrence::Recurrence;
use super::super::{Context, Warp};
use crate::ir::foreign::{Exchange, Meeting};
use crate::lanes::each_lane;
use crate::timing::Clock;
use crate::{Banking, Cause, Fault};

/// Lanes that have run for this many slices let the others of their warp go ahead, whatever they are doing.
const PATIENCE: u32 = 256;

/// Lanes that are held at the end of a basic block.
#[derive(Clone, Copy, Hash)]
struct Held {
    at: u32,
    lanes: u64,
    meeting: Meeting,
    barrier: (usize, u32),
}

/// A warp's lanes that are out of the running.
#[derive(Default, Hash)]
struct Aside {
    held: Vec<Held>,
    /// Those that have given way until the next turn, and where they go on.
    yielded: Vec<(u32, u64)>,
    /// Whether it is counted at a barrier of the block.
    has_arrived: bool,
    has_ended: bool,
    /// For each loop that polls: its end, and at the last pass the sum of what was polled and its growth.
    polls: Vec<(u32, u64, u64)>,
    slices: u32,
}

struct Block<'b, 'l, const W: usize> {
    work: &'l Work<'l, W>,
    warps: &'b mut [(Warp<W>, Pause)],
    context: &'b mut Context<'l, W>,
    asides: Vec<Aside>,
    /// By barrier, the warps that have arrived, and the count of threads that it waits for.
    barriers: [(Vec<usize>, u32); 16],
    living_warps: usize,
    issued: u64,
    /// Whether this round has done anything but go round a loop that saw nothing new.
    has_moved: bool,
}

impl<const W: usize> Warp<W> {
    fn living(&self) -> u64 {
        self.waiting.iter().fold(self.active | self.held, |all, group| all | group.1)
    }

    fn resume(&mut self, at: u32, lanes: u64) {
        self.held &= !lanes;
        self.park(at, lanes);
    }
}

impl<const W: usize> Worker<'_, W> {
    #[inline(always)]
    pub fn run_threads<const WATCHED: bool>(&mut self, mut clock: Option<&mut Clock<'_, '_>>) -> Result<u64, Fault> {
        let (work, count) = (self.work, self.warps.len());
        for (warp, _) in &mut self.warps {
            (warp.active, warp.held) = (0, 0);
            warp.park(0, warp.present);
        }
        self.context.foreign.is_timed = clock.is_some();
        self.context.foreign.stacks.iter_mut().for_each(Vec::clear);
        self.context.foreign.sanitizer.iter_mut().for_each(|it| it.begin_block(&mut self.context.races));
        let (warps, context) = (&mut self.warps[..], &mut self.context);
        let (asides, barriers) = ((0..count).map(|_| Aside::default()).collect(), Default::default());
        let mut block =
            Block { work, warps, context, asides, barriers, living_warps: count, issued: 0, has_moved: true };
        let (mut idle_rounds, mut fingerprint) = (0u64, None);
        let mut recurrence = Recurrence::new();
        while block.living_warps > 0 && !work.is_unwanted(block.context.block)? {
            let before = block.issued;
            block.has_moved = false;
            for number in 0..count {
                if !block.asides[number].has_ended && !block.asides[number].has_arrived {
                    block.turn::<WATCHED>(number, clock.as_deref_mut())?;
                    block.settle(number, clock.as_deref_mut())?;
                }
            }
            idle_rounds = if block.has_moved { 0 } else { idle_rounds + 1 };
            if idle_rounds > 0 && block.issued == before {
                return Err(block.stalled());
            }
            if idle_rounds >= 64 && idle_rounds.is_power_of_two() {
                let now = Some(block.fingerprint());
                if std::mem::replace(&mut fingerprint, now) == now {
                    return Err(block.spinning(Cause::Spins));
                }
            }
            if recurrence.is_due(block.issued) {
                let scheduling = (&block.asides, &block.barriers, &block.context.foreign.stacks);
                if recurrence.repeats(block.issued, block.warps, block.context, scheduling) {
                    return Err(block.spinning(Cause::Endless));
                }
            }
        }
        Ok(block.issued)
    }
}

impl<const W: usize> Block<'_, '_, W> {
    fn fault_at(&self, number: usize, at: u32, lanes: u64, cause: Cause) -> Fault {
        let site = self.work.kernel.blocks[at as usize].end_site;
        fault(site, self.context.block, &self.warps[number].0, lanes.trailing_zeros() as usize, cause)
    }

    /// Runs a warp until its lanes have ended or are held, or for a slice.
    #[inline(always)]
    fn turn<const WATCHED: bool>(&mut self, number: usize, mut clock: Option<&mut Clock<'_, '_>>) -> Result<(), Fault> {
        let (work, block, began) = (self.work, self.context.block, self.issued);
        let (warp, aside, context) = (&mut self.warps[number].0, &mut self.asides[number], &mut *self.context);
        let is_independent = work.machine.banking == Banking::Paired;
        context.foreign.warp = number;
        aside.yielded.drain(..).for_each(|(at, lanes)| warp.resume(at, lanes));
        loop {
            if warp.active == 0 {
                let may_meet = || aside.held.iter().any(|it| matches!(it.meeting, Meeting::Warp(_)));
                let next =
                    if warp.waiting.is_empty() && may_meet() { aside.meet(warp, context) } else { warp.waiting.pop() };
                let Some(next) = next else { return Ok(()) };
                (warp.at, warp.active) = next;
            }
            let timed = clock.as_deref_mut().map(|clock| (clock, number));
            let paused = if WATCHED
                && let Some(watcher) = work.watcher
                && watcher.watches(block, number as u32)
            {
                run_warp(warp, context, &mut self.issued, Some((watcher, work.kernel)), timed)
            } else {
                run_warp(warp, context, &mut self.issued, None, timed)
            };
            let pause = paused.map_err(|(site, stop)| fault(site, block, warp, stop.0, stop.1))?;
            if self.issued > work.max_instructions {
                return Err(work.fault_at_end(block, warp, Cause::OutOfInstructions));
            }
            let mailbox = &context.foreign.mailboxes[number];
            let (meeting, barrier) = (mailbox.meeting, mailbox.barrier);
            let is_spinning =
                pause == Pause::AtBarrier && meeting == Meeting::Poll && aside.repeats(warp.at, mailbox.polled);
            match (pause, meeting) {
                (Pause::Ended, _) => warp.active = 0,
                (Pause::Sliced, _) => {}
                (_, Meeting::Poll) if is_spinning => warp.at += 1,
                (_, Meeting::Poll) => warp.go_to(warp.at + 1),
                _ => {
                    aside.held.push(Held { at: warp.at, lanes: warp.active, meeting, barrier });
                    warp.held |= std::mem::take(&mut warp.active);
                    if matches!(meeting, Meeting::Warp(_)) {
                        aside.meet(warp, context).into_iter().for_each(|(at, lanes)| warp.park(at, lanes));
                    }
                }
            }
            let is_sliced = self.issued - began >= SLICE;
            self.has_moved |= is_sliced && !is_spinning;
            aside.slices = if warp.waiting.is_empty() { 0 } else { aside.slices + u32::from(is_sliced) };
            if warp.active != 0 && is_independent && (is_spinning || aside.slices > PATIENCE) {
                aside.slices = 0;
                aside.yielded.push((warp.at, warp.active));
                warp.held |= std::mem::take(&mut warp.active);
            } else if is_sliced || is_spinning {
                let lanes = std::mem::take(&mut warp.active);
                (lanes != 0).then(|| warp.park(warp.at, lanes));
                return Ok(());
            }
        }
    }

    /// After a turn: counts the warp out or at its barrier, and opens the barriers that wait for nobody else.
    #[inline(always)]
    fn settle(&mut self, number: usize, mut clock: Option<&mut Clock<'_, '_>>) -> Result<(), Fault> {
        let (warp, aside) = (&mut self.warps[number].0, &mut self.asides[number]);
        let (living, first) = (warp.living(), aside.held.first().copied());
        let is_there =
            |it: &&Held| matches!(it.meeting, Meeting::Block { .. }) && Some(it.barrier) == first.map(|it| it.barrier);
        let candidates = match first {
            _ if living == 0 => {
                aside.has_ended = true;
                self.living_warps -= 1;
                0..self.barriers.len()
            }
            Some(Held { barrier: (id, count), meeting, .. })
                if aside.held.iter().filter(is_there).fold(0, |all, it| all | it.lanes) == living =>
            {
                self.barriers[id].0.push(number);
                self.barriers[id].1 = count;
                aside.has_arrived = matches!(meeting, Meeting::Block { waits: true, .. });
                if !aside.has_arrived {
                    aside.held.drain(..).for_each(|it| warp.resume(it.at + 1, it.lanes));
                }
                id..id + 1
            }
            _ => return Ok(()),
        };
        self.has_moved = true;
        for id in candidates {
            let (arrived, count) = &self.barriers[id];
            let is_full = *count > 0 && arrived.len() as u32 * self.work.machine.warp >= *count;
            let waiters = || arrived.iter().filter(|&&it| self.asides[it].waits_at(id)).count();
            if is_full
                || self.living_warps > 0
                    && arrived.len() >= self.living_warps
                    && (*count == 0 || waiters() == self.living_warps)
            {
                self.open(id, is_full, clock.as_deref_mut())?;
            }
        }
        Ok(())
    }

    fn open(&mut self, id: usize, is_full: bool, clock: Option<&mut Clock<'_, '_>>) -> Result<(), Fault> {
        let mut arrived = std::mem::take(&mut self.barriers[id].0);
        let waiters = || arrived.iter().copied().filter(|&it| self.asides[it].waits_at(id));
        let groups = || waiters().flat_map(|number| self.asides[number].held.iter().map(move |it| (number, it)));
        let Some((number, &first)) = groups().next() else { return Ok(()) };
        let voters = || groups().map(|it| it.1.lanes.count_ones()).sum::<u32>();
        if self.context.foreign.sanitizer.is_some() {
            let threads = crate::ir::cells(self.work.kernel.threads) as u32;
            let is_apart =
                |it: &Held| it.at != first.at && matches!(it.meeting, Meeting::Block { is_aligned: true, .. });
            if !is_full && (threads != voters() || groups().any(|it| is_apart(it.1))) {
                return Err(self.fault_at(number, first.at, first.lanes, Cause::DivergentBarrier));
            }
            let waiters: Vec<_> = waiters().collect();
            super::sanitizer::barrier(self.context, &arrived, &waiters);
        }
        let mailboxes = &mut self.context.foreign.mailboxes;
        if let Meeting::Block { reduction: Some(vote), .. } = first.meeting {
            let ayes = groups().map(|(number, it)| (mailboxes[number].votes & it.lanes).count_ones()).sum();
            let outcome = vote.outcome(ayes, voters());
            groups().for_each(|(number, it)| mailboxes[number].give(it.lanes, outcome));
        }
        self.context.visits[first.at as usize].events += 1;
        clock.into_iter().filter(|_| waiters().count() == self.living_warps).for_each(Clock::barrier);
        for number in arrived.drain(..) {
            let (warp, aside) = (&mut self.warps[number].0, &mut self.asides[number]);
            if aside.waits_at(id) {
                aside.has_arrived = false;
                aside.held.drain(..).for_each(|it| warp.resume(it.at + 1, it.lanes));
            }
        }
        self.barriers[id].0 = arrived;
        Ok(())
    }

    /// Every living lane is held. A warp's own meeting is the likelier cause, since it keeps the warp from a barrier.
    #[cold]
    fn stalled(&self) -> Fault {
        let held = self.asides.iter().enumerate().flat_map(|(number, it)| it.held.iter().map(move |it| (number, it)));
        match held.min_by_key(|it| matches!(it.1.meeting, Meeting::Block { .. })) {
            Some((number, it)) => self.fault_at(number, it.at, it.lanes, Cause::DivergentBarrier),
            None => self.spinning(Cause::Spins),
        }
    }

    #[cold]
    fn spinning(&self, cause: Cause) -> Fault {
        let mut loops = self.asides.iter().zip(&*self.warps).enumerate().filter_map(|(number, (aside, (warp, _)))| {
            aside.yielded.first().or(warp.waiting.last()).map(|&(at, lanes)| (number, at, lanes))
        });
        match loops.next() {
            Some((number, at, lanes)) => self.fault_at(number, at, lanes, cause),
            None => cause.into(),
        }
    }

    /// If this repeats while loops see nothing new, they never will.
    #[cold]
    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for (warp, _) in &*self.warps {
            (&warp.flags, &warp.waiting, warp.held).hash(&mut hasher);
            warp.narrow.iter().for_each(|it| it.lanes.hash(&mut hasher));
            warp.wide.iter().for_each(|it| it.lanes.hash(&mut hasher));
        }
        self.context.scratch.all().hash(&mut hasher);
        hasher.finish()
    }
}

impl Aside {
    fn waits_at(&self, barrier: usize) -> bool {
        self.has_arrived && self.held.first().is_some_and(|it| it.barrier.0 == barrier)
    }

    /// Whether this pass through a loop polled just what the last did.
    fn repeats(&mut self, at: u32, polled: u64) -> bool {
        let Some((_, sum, growth)) = self.polls.iter_mut().find(|it| it.0 == at) else {
            self.polls.push((at, polled, 0));
            return false;
        };
        let new = polled.wrapping_sub(std::mem::replace(sum, polled));
        std::mem::replace(growth, new) == new
    }

    /// Lets go the lanes whose members have all come, and takes the earliest lanes that can then run.
    fn meet<const W: usize>(&mut self, warp: &mut Warp<W>, context: &mut Context<'_, W>) -> Option<(u32, u64)> {
        let living = warp.living();
        for position in 0..self.held.len() {
            let meeting @ Meeting::Warp(exchange) = self.held[position].meeting else { continue };
            let arrived = self.held.iter().filter(|it| it.meeting == meeting).fold(0, |all, it| all | it.lanes);
            let mailbox = &mut context.foreign.mailboxes[context.foreign.warp];
            for lanes in mailbox.complete(arrived, living) {
                mailbox.exchange(exchange, lanes);
                if exchange == Exchange::Barrier && context.foreign.sanitizer.is_some() {
                    context.races.lanes_barrier(warp.first_thread, each_lane(lanes), lanes == warp.present);
                }
                for held in self.held.iter_mut().filter(|it| it.lanes & lanes != 0) {
                    warp.resume(held.at + 1, held.lanes & lanes);
                    held.lanes &= !lanes;
                }
            }
        }
        self.held.retain(|it| it.lanes != 0);
        warp.waiting.pop()
    }
}
