//! A configuration, and the step from one to the next.

use std::sync::Arc;

use heddle_calculus::term::Form;
use heddle_calculus::{Code, Diagnostic, Ending, Program, Space, Value};

use crate::audit::STEPS_BETWEEN_AUDITS;
use crate::conform::conform;
use crate::grid::{Grid, Launch};
use crate::lockstep::TermOrder;
use crate::overlap::Overlap;
use crate::persistent::Queue;
use crate::recurrence::{FIRST_WATCHED_STEP, Mark};
use crate::rules::{self, DeviceSide, HostSide, Machine, Side};
use crate::store::Stores;
use crate::thread::{Focus, Thread};
use crate::{AccessKind, Actor, Heap, Limits, NotEnabled, Observer, Rule, Schedule, Standard, Step, ThreadId, Variant};

/// How a run ended. A failure's [`Code::ending`] says whether it is a trap, a stuck state or a limit.
pub type Outcome = Result<Value, Diagnostic>;

/// The bytes that have crossed between the host and the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfers {
    /// By uploads and copies.
    pub to_device: u64,
    /// By downloads and copies.
    pub to_host: u64,
}

/// A configuration of the whole machine. A clone shares all that neither copy goes on to change.
#[derive(Clone, Debug)]
pub struct State<'p> {
    pub(crate) program: &'p Program,
    pub(crate) limits: Limits,
    pub(crate) variant: &'p dyn Variant,
    /// These two are there only if the variant needs them.
    pub(crate) lockstep: Option<Arc<TermOrder>>,
    pub(crate) overlap: Option<Overlap>,
    pub(crate) host: Arc<Thread<'p>>,
    /// A trap on the host waits for the queue, since an earlier launch's failure wins.
    pub(crate) host_trap: Option<Diagnostic>,
    pub(crate) queue: Queue<Arc<Launch<'p>>>,
    pub(crate) grid: Option<Grid<'p>>,
    pub(crate) stores: Stores,
    pub(crate) transfers: Transfers,
    pub(crate) launches_ended: usize,
    pub(crate) steps: u64,
    /// The work that launches on another device have done, in steps.
    pub(crate) delegated: u64,
    pub(crate) next_audit: u64,
    /// Only [`Self::run`] and [`Self::run_on`] look for cycles.
    pub(crate) mark: Option<Box<Mark>>,
    pub(crate) outcome: Option<Outcome>,
}

impl<'p> State<'p> {
    /// The state that is about to run `main` on these arguments.
    pub fn new(program: &'p Program, arguments: &[Value], limits: Limits) -> Result<Self, Diagnostic> {
        Self::start(program, arguments, limits, None)
    }

    /// Likewise, among the buffers that an earlier run left. The arguments may refer to them.
    #[doc(hidden)]
    pub fn resume(program: &'p Program, arguments: &[Value], limits: Limits, heap: &Heap) -> Result<Self, Diagnostic> {
        Self::start(program, arguments, limits, Some(heap))
    }

    fn start(
        program: &'p Program,
        arguments: &[Value],
        limits: Limits,
        heap: Option<&Heap>,
    ) -> Result<Self, Diagnostic> {
        let missing = || {
            Diagnostic::new(Code::Defined, "the program has no `fn main`")
                .advise("a run starts at `fn main(...) { ... }`")
        };
        let main = &program.functions[program.main.ok_or_else(missing)?];
        let mut arguments = arguments.to_vec();
        let params = &main.body.params;
        if arguments.len() != params.len() || heap.is_none() && params.iter().any(|param| param.ty.holds_buffer()) {
            let code = if arguments.len() == params.len() { Code::BoundarySpace } else { Code::Arity };
            return Err(
                Diagnostic::new(code, format!("`main` cannot take these {} arguments", arguments.len())).at(main.span)
            );
        }
        arguments
            .iter_mut()
            .zip(params)
            .try_for_each(|(value, param)| conform(value, &param.ty).map_err(|it| it.at(param.span)))?;
        let host = Thread::start(program, &main.name, &main.body, heap.map_or(&[], |it| &it.held), &arguments);
        Ok(Self {
            stores: heap.map(|it| it.stores.clone()).unwrap_or_default(),
            ..Self::of_host(program, host, limits)
        })
    }

    pub(crate) fn of_host(program: &'p Program, host: Thread<'p>, limits: Limits) -> Self {
        Self {
            program,
            limits,
            variant: &Standard,
            lockstep: None,
            overlap: None,
            host: Arc::new(host),
            host_trap: None,
            queue: Queue::new(),
            grid: None,
            stores: Stores::default(),
            transfers: Transfers::default(),
            launches_ended: 0,
            steps: 0,
            delegated: 0,
            next_audit: limits.steps.min(STEPS_BETWEEN_AUDITS),
            mark: None,
            outcome: None,
        }
    }

    /// The same start, under a variant of the semantics.
    ///
    /// # Panics
    /// If a step has been taken.
    #[must_use]
    pub fn under(self, variant: &'p dyn Variant) -> Self {
        assert_eq!(self.steps, 0, "a run has one semantics from its start");
        let host_may =
            |space| [AccessKind::Read, AccessKind::Write].map(|kind| variant.may_access(Actor::Host, kind, space));
        let overlap =
            [Space::Global, Space::Constant].map(host_may).as_flattened().contains(&true).then(Overlap::default);
        let lockstep = variant.runs_in_lockstep().then(|| Arc::new(TermOrder::of(self.program)));
        Self { variant, lockstep, overlap, ..self }
    }

    /// The position among the program's kernels of the one that is running.
    #[doc(hidden)]
    pub fn kernel(&self) -> Option<usize> {
        self.grid.as_ref().map(|grid| grid.launch.index)
    }

    /// How the run ended, once it has.
    pub fn outcome(&self) -> Option<&Outcome> {
        self.outcome.as_ref()
    }

    /// The steps taken so far.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The bytes transferred so far.
    pub fn transfers(&self) -> Transfers {
        self.transfers
    }

    /// Whether no launch is waiting or in progress.
    #[inline]
    pub(crate) fn device_is_idle(&self) -> bool {
        self.grid.is_none() && self.queue.is_empty()
    }

    /// Whether `actor` can take a step, be it one that fails.
    #[inline]
    pub fn is_enabled(&self, actor: Actor) -> bool {
        let block = |number| self.grid.as_ref().and_then(|grid| grid.block(number));
        self.outcome.is_none()
            && match actor {
                Actor::Host => self.device_is_idle() || !self.host_waits(),
                Actor::Queue => match &self.grid {
                    Some(grid) => grid.blocks.is_empty() || grid.blocks_started < grid.launch.block_count(),
                    None => !self.queue.is_empty(),
                },
                Actor::Block(number) => block(number).is_some_and(|it| it.is_enabled()),
                Actor::Warp { block: number, warp } => block(number).is_some_and(|it| it.warp_is_enabled(warp)),
                Actor::Thread(id) => block(id.block).is_some_and(|it| it.is_ready(id.thread)),
            }
    }

    pub(crate) fn host_waits(&self) -> bool {
        self.host_trap.is_some()
            || match self.host.focus {
                Focus::Redex(term) => matches!(term.form, Form::Download | Form::Copy),
                Focus::Value => false,
                Focus::Done => true,
            }
    }

    /// Every actor that can take a step. There is one until the run has ended.
    pub fn enabled(&self) -> Vec<Actor> {
        let blocks = self.grid.iter().filter(|_| self.outcome.is_none()).flat_map(|grid| &grid.blocks);
        let others = [Actor::Host, Actor::Queue].into_iter().filter(|&actor| self.is_enabled(actor));
        others.chain(blocks.flat_map(|block| block.ready().chain(block.releases()))).collect()
    }

    /// Has `actor` take one step.
    #[inline]
    pub fn step(&mut self, actor: Actor, observer: &mut dyn Observer) -> Result<Step, NotEnabled> {
        if !self.is_enabled(actor) {
            return Err(NotEnabled(actor));
        }
        let (rule, span, result) = match actor {
            Actor::Host if self.host_trap.is_some() || matches!(self.host.focus, Focus::Done) => rules::finish(self),
            Actor::Host => self.host_step(observer),
            Actor::Thread(id) => self.thread_step(id, observer),
            Actor::Queue => rules::advance_queue(self),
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
        match (actor, &self.grid) {
            (Actor::Host, _) if failure.code.ending() == Ending::Trap && !self.device_is_idle() => {
                self.host_trap = Some(failure)
            }
            (Actor::Thread(id), Some(grid)) if failure.code.kind() != "race" => {
                self.outcome = Some(Err(failure.and(format!(", in {}", grid.launch.name_of(id)))));
            }
            _ => self.outcome = Some(Err(failure)),
        }
    }

    #[inline]
    fn host_step(&mut self, observer: &mut dyn Observer) -> rules::Applied {
        let in_progress = self.grid.as_ref().map(|grid| &*grid.launch);
        let side = Side::Host(HostSide { queue: &mut self.queue, in_progress, transfers: &mut self.transfers });
        let (program, limits, launch) = (self.program, &self.limits, self.launches_ended);
        Machine {
            program,
            limits,
            variant: self.variant,
            overlap: &mut self.overlap,
            thread: Arc::make_mut(&mut self.host),
            stores: &mut self.stores,
            side,
            launch,
            observer,
        }
        .step()
    }

    #[inline]
    fn thread_step(&mut self, id: ThreadId, observer: &mut dyn Observer) -> rules::Applied {
        let grid = self.grid.as_mut().expect("an enabled thread is in a grid");
        let position = grid.position(id.block).expect("an enabled thread is in a block");
        let block = Arc::make_mut(&mut grid.blocks[position]);
        let thread = Arc::make_mut(&mut block.threads[id.thread as usize]);
        let side = Side::Device(DeviceSide {
            id,
            launch: &grid.launch,
            histories: &mut grid.histories,
            shared: &mut block.shared,
            local: &mut thread.local,
            warps: &block.warps,
            time: block.time,
            synced: block.synced,
        });
        let (program, limits, launch) = (self.program, &self.limits, self.launches_ended);
        let applied = Machine {
            program,
            limits,
            variant: self.variant,
            overlap: &mut self.overlap,
            thread: &mut thread.term,
            stores: &mut self.stores,
            side,
            launch,
            observer,
        }
        .step();
        block.note_position(id.thread);
        block.issue(id.thread..id.thread + 1);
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
            let step = self.step(schedule.pick(self), observer)?;
            if step.rule == Rule::While && self.steps >= FIRST_WATCHED_STEP {
                self.watch_for_cycle(step, schedule.memory());
            }
        }
        Ok(())
    }

    /// The host's or a thread's term.
    pub(crate) fn thread(&self, actor: Actor) -> Option<&Thread<'p>> {
        match actor {
            Actor::Host => Some(&self.host),
            Actor::Thread(id) => Some(&self.grid.as_ref()?.block(id.block)?.threads.get(id.thread as usize)?.term),
            _ => None,
        }
    }

    /// The rule that the host or a thread would try next.
    pub fn next_rule(&self, actor: Actor) -> Option<Rule> {
        self.thread(actor).and_then(rules::next_rule)
    }
}
