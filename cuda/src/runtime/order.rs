//! What is ordered before what, among the host and the tasks of streams, and when each task would run.
//!
//! A stream counts its steps, and has a vector clock: for each stream, the last step that is before its own next one.
//! The host has one too, which all its threads share. Whatever the host has waited for is before all later work, so a
//! stream's clock leaves that out, and stays as short as the list of streams that are busy.

use std::collections::BTreeSet;

use heddle_calculus::Stream;
use heddle_gpu_sim::Machine;
use heddle_gpu_sim::timetable::{Event, Region, Task, Timetable};

/// With more tasks than this, only the totals are kept.
const MOST_TASKS: usize = heddle_compiler::Timeline::MOST_TASKS;

/// A program's tasks in modelled time.
pub struct Schedule {
    /// Its tasks are positions in `kernels`, and its streams in `streams`.
    pub timetable: Timetable,
    /// For each launch, its kernel's [number](super::Requested::kernel). Empty unless the timetable keeps its slots.
    pub kernels: Vec<Option<usize>>,
    /// In the order in which they were made.
    pub streams: Vec<Stream>,
}

/// All that a stream held at some time.
#[derive(Clone, Default)]
pub struct Moment {
    event: Event,
    /// Streams, each with a step.
    clock: Vec<(usize, u64)>,
}

struct Queue {
    name: Stream,
    /// Whether it takes turns with its device's default stream.
    is_blocking: bool,
    steps: u64,
    /// The last that the host has waited for.
    awaited: u64,
    clock: Vec<(usize, u64)>,
}

/// The default stream of each device has that device's number.
pub struct Order {
    pub timetable: Timetable,
    kernels: Vec<Option<usize>>,
    queues: Vec<Queue>,
    /// How many streams each device has had.
    counts: Vec<u32>,
    has_non_blocking: bool,
    /// Those with a step that the host has not waited for.
    busy: BTreeSet<usize>,
    /// By device, those that have had a step since it was last [drained](Self::drain).
    unfinished: Vec<BTreeSet<usize>>,
}

impl Order {
    pub fn new(machines: &[Machine], keeps_tasks: bool) -> Self {
        let mut order = Self {
            timetable: Timetable::new(machines.iter().map(Machine::speeds).collect(), keeps_tasks),
            kernels: Vec::new(),
            queues: Vec::new(),
            counts: vec![0; machines.len()],
            has_non_blocking: false,
            busy: BTreeSet::new(),
            unfinished: vec![BTreeSet::new(); machines.len()],
        };
        (0..machines.len()).for_each(|device| _ = order.add_stream(device, true));
        order
    }

    pub fn add_stream(&mut self, device: usize, is_blocking: bool) -> usize {
        let name = Stream { device: device as u8, number: self.counts[device] };
        self.counts[device] += 1;
        self.has_non_blocking |= !is_blocking;
        self.queues.push(Queue { name, is_blocking, steps: 0, awaited: 0, clock: Vec::new() });
        self.queues.len() - 1
    }

    pub fn name(&self, stream: usize) -> Stream {
        self.queues[stream].name
    }

    pub fn is_blocking(&self, stream: usize) -> bool {
        self.queues[stream].is_blocking
    }

    /// Whether some stream's tasks may go without any order to this one's.
    pub fn has_rivals(&self, stream: usize) -> bool {
        stream > 0 || self.counts.len() > 1 || self.has_non_blocking
    }

    /// The last step of a stream that the host has waited for.
    pub fn awaited(&self, stream: usize) -> u64 {
        self.queues[stream].awaited
    }

    /// The last step of `other` that is the latest of `stream`, or before it.
    pub fn known(&self, stream: usize, other: usize) -> u64 {
        let heard = self.queues[stream].clock.iter().find(|&&(own, _)| own == other);
        heard.map_or(0, |&(_, step)| step).max(self.awaited(other))
    }

    /// The streams of a device that the host has not seen the end of.
    fn busy_on(&self, device: usize) -> Vec<usize> {
        self.busy.iter().copied().filter(|&stream| usize::from(self.name(stream).device) == device).collect()
    }

    fn moment(&self, stream: usize) -> Moment {
        Moment { event: self.timetable.record(stream), clock: self.queues[stream].clock.clone() }
    }

    fn join(&mut self, stream: usize, moment: &Moment) {
        self.timetable.after(stream, moment.event);
        let mut clock = std::mem::take(&mut self.queues[stream].clock);
        clock.extend(&moment.clock);
        clock.retain(|&(other, step)| step > self.queues[other].awaited);
        clock.sort_unstable_by(|a, b| b.cmp(a));
        clock.dedup_by_key(|&mut (other, _)| other);
        self.queues[stream].clock = clock;
    }

    /// A default stream waits for the blocking streams of its device, and they for it.
    fn step(&mut self, stream: usize) {
        let default = usize::from(self.name(stream).device);
        if stream == default {
            for other in self.busy_on(default) {
                if other != stream && self.is_blocking(other) {
                    self.join(stream, &self.moment(other));
                }
            }
        } else if self.is_blocking(stream) && self.busy.contains(&default) {
            self.join(stream, &self.moment(default));
        }
        let queue = &mut self.queues[stream];
        queue.steps += 1;
        queue.clock.retain(|&(other, _)| other != stream);
        queue.clock.push((stream, queue.steps));
        self.busy.insert(stream);
        self.unfinished[default].insert(stream);
    }

    fn next_number(&mut self, kernel: Option<usize>) -> usize {
        if self.kernels.len() == MOST_TASKS {
            self.timetable.forget_slots();
            self.kernels = Vec::new();
        } else if self.timetable.keeps_slots() {
            self.kernels.push(kernel);
        }
        self.kernels.len().saturating_sub(1)
    }

    /// Adds a task to a stream. The caller tells the timetable what it does.
    pub fn enqueue(&mut self, stream: usize, kernel: Option<usize>) -> Task {
        self.step(stream);
        Task { number: self.next_number(kernel), stream, device: self.name(stream).device.into() }
    }

    pub fn record(&mut self, stream: usize) -> Moment {
        self.step(stream);
        self.moment(stream)
    }

    /// The stream goes on only after that moment.
    pub fn after(&mut self, stream: usize, moment: &Moment) {
        self.step(stream);
        self.join(stream, moment);
    }

    /// The host waits for it.
    pub fn wait(&mut self, moment: &Moment) {
        if !self.timetable.has_reached(moment.event) {
            let number = self.next_number(None);
            self.timetable.wait(number, moment.event);
        }
        self.learn(moment);
    }

    /// It is before all that the host does from now on.
    pub fn learn(&mut self, moment: &Moment) {
        for &(stream, step) in &moment.clock {
            let queue = &mut self.queues[stream];
            queue.awaited = queue.awaited.max(step);
            if queue.awaited == queue.steps {
                self.busy.remove(&stream);
            }
        }
    }

    /// The host waits for all the work of a device.
    pub fn drain(&mut self, device: usize) {
        for stream in std::mem::take(&mut self.unfinished[device]) {
            self.wait(&self.moment(stream));
        }
    }

    /// The host uses managed memory. That takes time, and orders nothing.
    pub fn touch(&mut self, region: &Region) {
        let number = self.next_number(None);
        self.timetable.touch(number, region);
    }

    pub fn finish(mut self) -> Schedule {
        self.timetable.finish();
        let streams = self.queues.iter().map(|queue| queue.name).collect();
        Schedule { timetable: self.timetable, kernels: self.kernels, streams }
    }
}
