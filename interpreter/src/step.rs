//! The step from one configuration to the next, which hands each actor to its rules, and runs of steps.

use std::sync::Arc;

use heddle_calculus::{Diagnostic, Ending, Stream};

use crate::recurrence::FIRST_WATCHED_STEP;
use crate::rules::{self, DeviceSide, HostSide, Machine, Party, Side};
use crate::thread::Focus;
use crate::{Actor, NotEnabled, Observer, Rule, Schedule, State, Step, ThreadId};

impl State<'_> {
    /// Has `actor` take one step.
    #[inline]
    pub fn step(&mut self, actor: Actor, observer: &mut dyn Observer) -> Result<Step, NotEnabled> {
        if !self.is_enabled(actor) {
            return Err(NotEnabled(actor));
        }
        let (rule, span, result) = match actor {
            Actor::Host if self.host_trap.is_some() || matches!(self.host.focus, Focus::Done) => rules::finish(self),
            Actor::Host => self.host_step(Some(0), observer),
            Actor::Earlier { thread: ThreadId::HOST, back } => self.host_step(Some(back), observer),
            Actor::Thread(thread) => self.thread_step(thread, Some(0), observer),
            Actor::Earlier { thread, back } => self.thread_step(thread, Some(back), observer),
            Actor::Fence(party) => {
                let is_host = party == ThreadId::HOST;
                let (_, span, result) =
                    if is_host { self.host_step(None, observer) } else { self.thread_step(party, None, observer) };
                (Rule::Fence, span, result)
            }
            Actor::Promise { thread, which } => rules::promise(self, thread, which),
            Actor::Start(block) => rules::start(self, block),
            Actor::Queue => rules::advance_queue(self, Stream::FIRST),
            Actor::QueueOf(stream) => rules::advance_queue(self, stream),
            Actor::Block(block) => rules::release_block(self, block),
            Actor::Warp { block, warp } => rules::release_warp(self, block, warp),
        };
        self.steps += 1;
        if let Err(failure) = result {
            self.fail(actor, failure.at(span).in_rule(rule.name()));
        } else if self.steps >= self.next_audit
            && self.outcome.is_none()
            && let Err(limit) = self.audit()
        {
            self.fail(Actor::Queue, limit.at(span));
        }
        let step = Step { actor, rule, span };
        observer.step(step);
        Ok(step)
    }

    #[cold]
    pub(crate) fn fail(&mut self, actor: Actor, failure: Diagnostic) {
        let has_to_wait = !self.device_is_idle() && !self.streams.may_wait;
        match (actor.plain(), actor.block().and_then(|block| self.grids.of(block))) {
            _ if self.commons.promises > 0 && failure.code.ending() != Ending::Limit => {
                let void = rules::void(&format!("before it is kept, {}", failure.message));
                self.outcome = Some(Err(failure.span.into_iter().fold(void, Diagnostic::at)));
            }
            (Actor::Host, _) if failure.code.ending() == Ending::Trap && has_to_wait => self.host_trap = Some(failure),
            (Actor::Thread(id), Some(grid)) if failure.code.kind() != "race" => {
                self.outcome = Some(Err(failure.and(format!(", in {}", grid.launch.name_of(id)))));
            }
            _ => self.outcome = Some(Err(failure)),
        }
    }

    #[inline]
    fn host_step(&mut self, back: Option<u32>, observer: &mut dyn Observer) -> rules::Applied {
        let side = Side::Host(HostSide {
            program: self.program,
            streams: &mut self.streams,
            transfers: &mut self.transfers,
            sharing: self.sharing,
            commons: &mut self.commons,
            order: &mut self.host_order,
            back,
            orders_fences: self.orders_fences,
        });
        Machine {
            limits: &self.limits,
            variant: self.variant,
            thread: Arc::make_mut(&mut self.host),
            stores: &mut self.stores,
            side,
            launch: self.launches_ended,
            transcript: &mut self.transcript,
            observer,
        }
        .step()
    }

    #[inline]
    fn thread_step(&mut self, id: ThreadId, back: Option<u32>, observer: &mut dyn Observer) -> rules::Applied {
        let grid = self.grids.of_mut(id.block);
        let position = grid.position(id.block).expect("an enabled thread is in a block");
        let block = Arc::make_mut(&mut grid.blocks[position]);
        let sizes = block.sizes();
        if block.warps[(id.thread / sizes.warp) as usize].masked >> (id.thread % sizes.warp) & 1 == 1 {
            return rules::masked(&grid.launch, block, id.thread);
        }
        let thread = Arc::make_mut(&mut block.threads[id.thread as usize]);
        let party = Party {
            id,
            launch: Some(&grid.launch),
            histories: &mut grid.histories,
            shared: &mut block.shared,
            commons: &mut self.commons,
            sizes,
            time: &mut block.time,
            synced: [block.synced, block.warps[(id.thread / sizes.warp) as usize].synced],
            view: &mut thread.view,
            back,
            orders_fences: self.orders_fences,
            widest: self.sharing.widest(),
            block_fences: &mut block.fences,
            waited: &mut block.waited,
        };
        let mut applied = Machine {
            limits: &self.limits,
            variant: self.variant,
            thread: &mut thread.term,
            stores: &mut self.stores,
            side: Side::Device(DeviceSide { party, launch: &grid.launch, local: &mut thread.local }),
            launch: grid.launch.number,
            transcript: &mut self.transcript,
            observer,
        }
        .step();
        if self.commons.promises > 0
            && matches!(thread.term.focus, Focus::Done)
            && thread.view.as_ref().is_some_and(|view| view.promises > 0)
        {
            applied.2 = Err(rules::void("its thread ends without the write"));
        }
        block.note_position(id.thread);
        block.issue(&grid.launch, id.thread..id.thread + 1);
        applied
    }

    /// Takes the steps that `schedule` picks, until the run ends or `most` have been taken. The observer `()`
    /// watches nothing. A run that is seen to come back to an earlier state has reached its limit on steps.
    pub fn run(
        &mut self,
        schedule: &mut dyn Schedule,
        observer: &mut dyn Observer,
        most: u64,
    ) -> Result<(), NotEnabled> {
        for _ in 0..most {
            if self.outcome.is_some() {
                break;
            }
            // The step is read where it lies, since a copy would wait for the stores that have just written it.
            match &self.step(schedule.pick(self), observer) {
                Ok(step) if step.rule == Rule::While && self.steps >= FIRST_WATCHED_STEP => {
                    self.watch_for_cycle(*step, schedule.memory());
                }
                Ok(_) => {}
                Err(not_enabled) => return Err(*not_enabled),
            }
        }
        Ok(())
    }

    /// The rule that the host or a thread would try next.
    pub fn next_rule(&self, actor: Actor) -> Option<Rule> {
        match actor {
            Actor::Promise { .. } => Some(Rule::Promise),
            Actor::Fence(_) => Some(Rule::Fence),
            _ => self.thread(actor).and_then(rules::next_rule),
        }
    }
}
