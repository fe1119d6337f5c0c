//! A configuration, and who can take a step in it.

use std::sync::Arc;

use heddle_calculus::term::Form;
use heddle_calculus::{Code, Diagnostic, Event, Program, Space, Stream, StreamOp, Value};

use crate::conform::conform;
use crate::device::Meeting;
use crate::grid::{Grid, Grids};
use crate::lockstep::TermOrder;
use crate::mark::Mark;
use crate::order::{Commons, HostOrder, Sharing};
use crate::store::Stores;
use crate::streams::Streams;
use crate::thread::{Focus, Thread};
use crate::{AccessKind, Actor, Heap, Limits, Printed, Standard, Transcript, Variant};

/// The fewest steps between two audits. A step takes at most a few hundred bytes.
pub const STEPS_BETWEEN_AUDITS: u64 = 1 << 12;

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
    /// It is there only if the variant needs it.
    pub(crate) lockstep: Option<Arc<TermOrder>>,
    pub(crate) sharing: Sharing,
    /// By kernel, the most blocks that its device holds at once. There is no limit for one that is left out.
    pub(crate) resident: Option<Arc<[u64]>>,
    /// Only the explorer clears this, while it has reason to think that the order of `sc` fences changes nothing.
    pub(crate) orders_fences: bool,
    pub(crate) host: Arc<Thread<'p>>,
    pub(crate) host_order: HostOrder,
    /// A trap on the host waits for the streams, since an earlier task's failure wins.
    pub(crate) host_trap: Option<Diagnostic>,
    pub(crate) streams: Arc<Streams<'p>>,
    pub(crate) grids: Grids<'p>,
    pub(crate) commons: Commons,
    pub(crate) stores: Stores,
    pub(crate) transfers: Transfers,
    pub(crate) transcript: Transcript,
    pub(crate) launches_ended: usize,
    pub(crate) steps: u64,
    /// The work that launches on another device have done, in steps.
    pub(crate) delegated: u64,
    pub(crate) next_audit: u64,
    /// Only [`Self::run`] and [`Self::run_on`] look for cycles.
    pub(crate) mark: Option<Box<Mark>>,
    pub(crate) meeting: Option<Box<Meeting>>,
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

    /// The buffers as they are now. Those that `held` reaches stay alive through a run that [resumes](Self::resume)
    /// from it.
    #[doc(hidden)]
    pub fn heap(&self, held: Vec<Value>) -> Heap {
        Heap { stores: self.stores.clone(), streams: self.streams.drained(), held }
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
            streams: Arc::new(heap.map(|it| it.streams.clone()).unwrap_or_default()),
            ..Self::of_host(program, host, limits)
        })
    }

    pub(crate) fn of_host(program: &'p Program, host: Thread<'p>, limits: Limits) -> Self {
        Self {
            program,
            limits,
            variant: &Standard,
            lockstep: None,
            sharing: Sharing { is_concurrent: program.is_concurrent, is_unified: false },
            resident: None,
            orders_fences: true,
            host: Arc::new(host),
            host_trap: None,
            host_order: HostOrder::default(),
            streams: Arc::default(),
            grids: Grids::default(),
            commons: Commons::default(),
            meeting: None,
            stores: Stores::default(),
            transfers: Transfers::default(),
            transcript: Transcript::default(),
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
        let is_unified = [Space::Global, Space::Constant].map(host_may).as_flattened().contains(&true);
        let sharing = Sharing { is_concurrent: self.program.is_concurrent || is_unified, is_unified };
        let lockstep = variant.runs_in_lockstep().then(|| Arc::new(TermOrder::of(self.program)));
        Self { variant, lockstep, sharing, ..self }
    }

    /// The same, on a machine that holds at most so many blocks of each kernel at once. No rule knows of that, but the
    /// default schedule and the explorer do.
    #[must_use]
    pub fn holding(self, blocks: &[u64]) -> Self {
        Self { resident: Some(blocks.into()), ..self }
    }

    /// The most blocks of a launch that can be in progress.
    pub(crate) fn capacity(&self, grid: &Grid<'_>) -> u64 {
        self.resident.as_ref().and_then(|blocks| blocks.get(grid.launch.index)).map_or(u64::MAX, |&most| most.max(1))
    }

    /// The share of its device that so many blocks of a launch take.
    pub(crate) fn share(&self, grid: &Grid<'_>, blocks: u64) -> f64 {
        blocks as f64 / self.capacity(grid) as f64
    }

    /// Those of a launch's device, itself among them.
    pub(crate) fn neighbours(&self, grid: &Grid<'_>) -> impl Iterator<Item = &Grid<'p>> {
        let device = grid.launch.stream.device;
        self.grids.iter().filter(move |other| other.launch.stream.device == device)
    }

    /// Whether some block has yet to start, and its device has room for it beside those of all streams.
    pub(crate) fn has_room(&self, grid: &Grid<'_>) -> bool {
        const ROUNDING: f64 = 1e-12;
        let taken: f64 = self.neighbours(grid).map(|other| self.share(other, other.blocks.len() as u64)).sum();
        grid.first_unstarted().is_some() && taken + self.share(grid, 1) <= 1.0 + ROUNDING
    }

    /// Whether anything but barriers and streams can order what is in progress.
    pub(crate) fn synchronises(&self) -> bool {
        !self.commons.is_empty() || self.grids.iter().any(|grid| grid.launch.synchronises)
    }

    /// The version of the program that an actor's launch runs, and its kernel's position there.
    #[doc(hidden)]
    pub fn kernel(&self, actor: Actor) -> Option<(&'p Program, usize)> {
        let launch = &self.grids.get(actor.stream()?)?.launch;
        Some((launch.program, launch.index - self.program.first_kernel(launch.stream.device)))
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

    /// What has been printed so far.
    pub fn printed(&self) -> Printed {
        self.transcript.printed()
    }

    /// Whether every task has ended.
    #[inline]
    pub(crate) fn device_is_idle(&self) -> bool {
        self.streams.busy.is_empty()
    }

    /// Whether `actor` can take a step, be it one that fails.
    #[inline]
    pub fn is_enabled(&self, actor: Actor) -> bool {
        let block = |number| self.grids.block(number);
        self.outcome.is_none()
            && match actor {
                Actor::Host => self.device_is_idle() || self.awaited_by_host().is_none(),
                Actor::Queue => self.can_advance(Stream::FIRST),
                Actor::QueueOf(stream) => stream != Stream::FIRST && self.can_advance(stream),
                Actor::Block(number) => block(number).is_some_and(|it| it.is_enabled()),
                Actor::Warp { block: number, warp } => block(number).is_some_and(|it| it.warp_is_enabled(warp)),
                Actor::Thread(id) => block(id.block).is_some_and(|it| it.is_ready(id.thread)),
                Actor::Start(number) => self.grids.of(number).is_some_and(|grid| grid.is_unstarted(number)),
                Actor::Earlier { .. } | Actor::Promise { .. } | Actor::Fence(_) => self.is_way(actor),
            }
    }

    #[cold]
    fn is_way(&self, way: Actor) -> bool {
        match way {
            Actor::Earlier { thread, .. } => self.is_enabled(way.plain()) && self.earlier_ways(thread).contains(&way),
            Actor::Fence(party) => self.is_enabled(way.plain()) && self.leading_fence(party).is_some(),
            _ => self.ways(way.plain()).contains(&way),
        }
    }

    fn can_advance(&self, stream: Stream) -> bool {
        match self.grids.get(stream) {
            Some(grid) => grid.blocks.is_empty() || grid.first_unstarted().is_some(),
            None => self.streams.busy.contains(&stream) && self.streams.awaited_by(stream).is_none(),
        }
    }

    /// An event that must come before the host's next step, and has not.
    pub(crate) fn awaited_by_host(&self) -> Option<Event> {
        let everything = || self.streams.busy.get_min().map(|&stream| self.streams.end_of(stream));
        let event = match self.host.focus {
            _ if self.host_trap.is_some() => everything()?,
            Focus::Done => everything()?,
            Focus::Value => return None,
            Focus::Redex(term) => match (&term.form, self.host.operands(term)) {
                (Form::Download | Form::Copy, _) => self.streams.end_of(self.host.stream),
                (Form::OnDevice(_), _) if self.program.is_concurrent => self.streams.end_of(self.host.stream),
                (Form::Stream(StreamOp::Wait), [Value::Event(event)]) => *event,
                _ => return None,
            },
        };
        (!self.streams.has_come(event)).then_some(event)
    }

    /// The queues that can take a step.
    pub(crate) fn enabled_queues(&self) -> impl Iterator<Item = Actor> {
        self.streams.busy.iter().map(|&stream| Actor::queue(stream)).filter(|&queue| self.is_enabled(queue))
    }

    /// Every actor that can take a step, without its other [ways](Self::ways). There is one until the run has ended.
    pub fn enabled(&self) -> Vec<Actor> {
        let host = self.is_enabled(Actor::Host).then_some(Actor::Host);
        let blocks = self.grids.blocks().filter(|_| self.outcome.is_none());
        let in_blocks = blocks.flat_map(|block| block.ready().chain(block.releases()));
        host.into_iter().chain(self.enabled_queues()).chain(in_blocks).collect()
    }

    /// The host's or a thread's term.
    pub(crate) fn thread(&self, actor: Actor) -> Option<&Thread<'p>> {
        match actor.plain() {
            Actor::Host => Some(&self.host),
            Actor::Thread(id) => Some(&self.grids.block(id.block)?.threads.get(id.thread as usize)?.term),
            _ => None,
        }
    }
}
