//! Streams of work that queues for the units of devices, played forward in time.
//!
//! Only the first step of a stream is ever active. If it is work, it joins the queue of its unit, and if it is an
//! event, it is noted with the stream that will reach that event. A unit serves its queue in order of arrival. Each piece
//! of work wants a share of the unit and gets what those before it leave, so at most one runs slower than it would
//! alone, and none is slowed by a later one. That is how a GPU places the blocks of several kernels.
//!
//! The host's own work takes no time, so the clock moves only while the host waits, from one end of a piece of work to
//! the next. What has ended is forgotten, unless slots are kept. Whatever starts does so because of the latest end, and
//! following those causes back from the last end gives a critical path.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

/// The host waits while the streams hold more steps than this, as it does for a driver whose queues are full.
const MOST_QUEUED: usize = 1 << 20;
/// A unit with less than this share to spare is full.
const ROUNDING: f64 = 1e-9;

/// A part of a device that work queues for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    /// It sets up one launch at a time.
    Launcher,
    /// They run kernels, side by side if there is room.
    Multiprocessors,
    /// A copy engine, from 0.
    Engine(u8),
}

/// What a piece of work does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Activity {
    /// The fixed cost of a launch.
    Launch,
    /// Its blocks.
    Kernel,
    /// A copy.
    Copy(Route),
    /// Managed pages move.
    Migration(Route),
}

/// Where bytes go, as the device that moves them sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Route {
    FromHost,
    ToHost,
    ToPeer,
    Within,
}

/// A launch or a copy is one or more of these in turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work {
    /// The caller's number for the task that it is part of.
    pub task: usize,
    /// What it does.
    pub activity: Activity,
    /// Whose unit it takes.
    pub device: usize,
    /// Which one.
    pub unit: Unit,
    /// How long it would take alone.
    pub seconds: f64,
    /// How much of the unit it wants, up to 1.
    pub share: f64,
    /// What it moves.
    pub bytes: u64,
}

impl Work {
    /// A copy to or from a device with no engine has that device to itself.
    fn runs_alone(&self) -> bool {
        match self.activity {
            Activity::Copy(route) | Activity::Migration(route) => route != Route::Within,
            Activity::Launch | Activity::Kernel => false,
        }
    }
}

/// When a piece of work ran, in seconds from the start of the program.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    /// What ran.
    pub work: Work,
    /// Its stream, or `None` for pages that the host touched.
    pub stream: Option<usize>,
    /// When it got its unit.
    pub start: f64,
    /// When it was done.
    pub end: f64,
    /// The position of the slot whose end let it start.
    pub(super) cause: Option<usize>,
}

/// All that a stream held at some moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Event {
    queue: usize,
    steps: u64,
}

/// A point of a stream whose time is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(pub(super) usize);

#[derive(Clone, Copy)]
pub(super) enum Step {
    Work(Work),
    After(Event),
    Stamp(Stamp),
}

#[derive(Clone, Default)]
struct Queue {
    steps: VecDeque<Step>,
    done: u64,
    /// The queues that wait for it, each after the number of its steps that must be done.
    waiters: BinaryHeap<Reverse<(u64, usize)>>,
}

#[derive(Clone)]
struct Running {
    slot: Slot,
    /// The seconds that the rest would take alone.
    left: f64,
    /// Its speed, as a share of its speed alone.
    rate: f64,
}

#[derive(Clone, Default)]
struct Server {
    /// Each with its stream.
    waiting: VecDeque<(Option<usize>, Work)>,
    /// In the order in which they started.
    running: Vec<Running>,
}

#[derive(Clone, Default)]
pub(super) struct Queues {
    /// The host's, and then each stream's.
    queues: Vec<Queue>,
    queued: usize,
    servers: BTreeMap<(usize, Unit), Server>,
    /// By device.
    concurrent_kernels: Vec<usize>,
    pub now: f64,
    /// How much longer all that has run would have taken, one piece at a time.
    pub overlapped: f64,
    /// In order of their ends.
    pub slots: Option<Vec<Slot>>,
    /// The time of each stamp that its stream has come to.
    pub stamps: Vec<Option<f64>>,
}

fn queue_of(stream: Option<usize>) -> usize {
    stream.map_or(0, |stream| stream + 1)
}

impl Queues {
    pub fn new(concurrent_kernels: Vec<usize>, keeps_slots: bool) -> Self {
        Self { concurrent_kernels, slots: keeps_slots.then(Vec::new), ..Self::default() }
    }

    pub fn held_bytes(&self) -> usize {
        let slots = self.slots.as_deref().map_or(0, size_of_val);
        slots + size_of_val(&self.queues[..]) + self.queued * size_of::<Step>()
    }

    pub fn record(&self, stream: Option<usize>) -> Event {
        let queue = queue_of(stream);
        let steps = self.queues.get(queue).map_or(0, |queue| queue.done + queue.steps.len() as u64);
        Event { queue, steps }
    }

    pub fn has_reached(&self, event: Event) -> bool {
        self.queues.get(event.queue).is_none_or(|queue| queue.done >= event.steps)
    }

    /// A step that would hold nothing up is dropped.
    pub fn push(&mut self, stream: Option<usize>, step: Step) {
        let queue = queue_of(stream);
        let matters = match step {
            Step::Work(work) => work.seconds > 0.0,
            Step::After(event) => event.queue != queue && !self.has_reached(event),
            Step::Stamp(_) if !self.has_reached(self.record(stream)) => true,
            Step::Stamp(Stamp(stamp)) => return self.stamps[stamp] = Some(self.now),
        };
        if !matters {
            return;
        }
        if self.queues.len() <= queue {
            self.queues.resize_with(queue + 1, Queue::default);
        }
        self.queues[queue].steps.push_back(step);
        self.queued += 1;
        if self.queues[queue].steps.len() == 1 {
            self.activate(queue);
        }
        while self.queued > MOST_QUEUED && self.end_next() {}
    }

    /// Has a queue's first step wait for its unit or its event. It is true if the step is already over.
    fn activate(&mut self, queue: usize) -> bool {
        match self.queues[queue].steps.front().copied() {
            Some(Step::After(event)) if self.has_reached(event) => return true,
            Some(Step::After(event)) => self.queues[event.queue].waiters.push(Reverse((event.steps, queue))),
            Some(Step::Stamp(Stamp(stamp))) => {
                self.stamps[stamp] = Some(self.now);
                return true;
            }
            Some(Step::Work(work)) => {
                let place = (work.device, work.unit);
                self.servers.entry(place).or_default().waiting.push_back((queue.checked_sub(1), work));
                self.serve(place);
            }
            None => {}
        }
        false
    }

    /// Shares out a unit, and starts what then has room.
    fn serve(&mut self, (device, unit): (usize, Unit)) {
        let server = self.servers.entry((device, unit)).or_default();
        let mut spare = 1.0;
        let take = |spare: &mut f64, share: f64| {
            let rate = if share > *spare + ROUNDING { *spare / share } else { 1.0 };
            *spare = (*spare - share).max(0.0);
            rate
        };
        for running in &mut server.running {
            running.rate = take(&mut spare, running.slot.work.share);
        }
        let cause = self.slots.as_ref().and_then(|slots| slots.len().checked_sub(1));
        while let Some(&(stream, work)) = server.waiting.front() {
            let most = if work.runs_alone() { 1 } else { self.concurrent_kernels[device] };
            if spare < ROUNDING || server.running.len() >= most {
                break;
            }
            server.waiting.pop_front();
            let slot = Slot { work, stream, start: self.now, end: self.now, cause };
            server.running.push(Running { slot, left: work.seconds, rate: take(&mut spare, work.share) });
        }
    }

    /// Moves the clock to the next end of a piece of work. It is false if nothing is running.
    pub fn end_next(&mut self) -> bool {
        let ends = self.servers.iter().flat_map(|(&place, server)| {
            let running = server.running.iter().enumerate();
            running.map(move |(position, running)| (running.left / running.rate, place, position))
        });
        let Some((seconds, place, position)) = ends.min_by(|a, b| a.0.total_cmp(&b.0)) else { return false };
        let mut rates = 0.0;
        for running in self.servers.values_mut().flat_map(|server| &mut server.running) {
            running.left = (running.left - seconds * running.rate).max(0.0);
            rates += running.rate;
        }
        self.now += seconds;
        if rates > 1.0 {
            self.overlapped += seconds * (rates - 1.0);
        }
        let ended = self.servers.entry(place).or_default().running.remove(position).slot;
        if let Some(slots) = &mut self.slots {
            slots.push(Slot { end: self.now, ..ended });
        }
        self.serve(place);
        self.go_on(queue_of(ended.stream));
        true
    }

    /// Takes off the first step of a queue, which is over, and then of each queue that this frees.
    fn go_on(&mut self, first: usize) {
        let mut over = VecDeque::from([first]);
        while let Some(number) = over.pop_front() {
            let queue = &mut self.queues[number];
            queue.steps.pop_front();
            queue.done += 1;
            self.queued -= 1;
            if queue.steps.is_empty() {
                queue.steps.shrink_to_fit();
            }
            while let Some(&Reverse((steps, waiter))) = queue.waiters.peek()
                && steps <= queue.done
            {
                queue.waiters.pop();
                over.push_back(waiter);
            }
            if self.activate(number) {
                over.push_back(number);
            }
        }
    }
}
