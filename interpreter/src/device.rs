//! Running launches on something other than the interpreter's own threads.
//!
//! A [`Device`] runs one launch at a time, to its end. That is right for a launch that has its cells to itself, since then no
//! other party can tell when it ran. One that holds a buffer as `checked` may yet meet another party there, so it is put off
//! until the host waits for it. If it has met nobody by then, it is the device's too. Otherwise it needs the others' steps
//! between its own, and their accesses in its history, so it runs on the interpreter's threads.

use std::sync::Arc;

use heddle_calculus::{BufferRef, Diagnostic, Packed, Scalar, Span, Stream, Value};

use crate::grid::{Launch, buffers};
use crate::order::Clock;
use crate::recurrence::FIRST_WATCHED_STEP;
use crate::store::{Stores, out_of_memory};
use crate::streams::Work;
use crate::{Actor, Lockstep, News, Observer, Rule, Schedule, State, Transcript};

/// A buffer's cells, side by side in native byte order and padded to whole words.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Memory<'a> {
    ReadOnly(&'a [u64]),
    Writable(&'a mut [u64]),
}

/// An argument of a launch. A view's memory has just its own cells. A tuple or a struct is one for each of its scalars.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Argument<'a> {
    Scalar(Scalar),
    Buffer(BufferRef, Memory<'a>),
}

/// A launch that has passed the host's checks.
#[derive(Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct DeviceLaunch<'a> {
    /// The kernel's position in the program, among those of all devices.
    pub kernel: usize,
    pub stream: Stream,
    /// How many launches were enqueued before it. Those of different streams may run in another order.
    pub number: usize,
    pub blocks: [u32; 3],
    pub arguments: Vec<Argument<'a>>,
    /// For each buffer among those, the cells of the whole that it is a view of.
    pub whole_cells: Vec<usize>,
    pub span: Span,
    /// The sites of the innermost calls that the host is in, from the inside out.
    pub callers: Vec<Span>,
    /// The bytes of the limit on memory that the host's data leave.
    pub room: usize,
    /// Where its lines go, unless it has printed them already.
    #[doc(hidden)]
    pub transcript: Option<&'a mut Transcript>,
}

/// Something that runs whole launches, such as a simulator or a GPU.
pub trait Device {
    /// Runs one launch to its end, or to its failure.
    fn run(&mut self, launch: DeviceLaunch<'_>) -> Result<(), Diagnostic>;

    /// Hears of what the host does with streams, in the host's order.
    #[doc(hidden)]
    fn heard(&mut self, _news: &News<'_>) {}

    /// Hears of a launch that has met another party, and so ran on the interpreter, within so many steps. It is given twice,
    /// with copies of its memory as it found it and as it left it.
    #[doc(hidden)]
    fn missed(&mut self, _launch: [DeviceLaunch<'_>; 2], _steps: u64) {}
}

struct Listener<'d>(&'d mut dyn Device);

impl Observer for Listener<'_> {
    fn news(&mut self, news: &News<'_>) {
        self.0.heard(news);
    }
}

/// What [`State::run_on`] remembers of the launches that run on the interpreter's threads.
#[derive(Clone, Debug, Default)]
pub struct Meeting {
    schedule: Lockstep,
    /// For those in progress, the stores and the steps when they began.
    began: Vec<(Stream, Stores, u64)>,
}

fn describe<'a>(
    launch: &Launch<'_>,
    memories: &'a mut [Arc<Packed>],
    whole_cells: Vec<usize>,
    room: usize,
) -> DeviceLaunch<'a> {
    let mut memories = memories.iter_mut();
    let mut arguments = Vec::new();
    let mut pending = Vec::from_iter(launch.arguments.iter().rev());
    while let Some(argument) = pending.pop() {
        match argument {
            &Value::Scalar(scalar) => arguments.push(Argument::Scalar(scalar)),
            Value::Tuple(parts) => pending.extend(parts.iter().rev()),
            Value::Struct(structure) => pending.extend(structure.fields.iter().rev()),
            &Value::Buffer(buffer) => {
                let cells = memories.next().expect("each buffer has its memory");
                let memory = if buffer.permission().writes() {
                    Memory::Writable(Arc::make_mut(cells).words_mut())
                } else {
                    Memory::ReadOnly(cells.words())
                };
                arguments.push(Argument::Buffer(buffer, memory));
            }
            _ => {}
        }
    }
    let Launch { index, stream, number, blocks, span, .. } = *launch;
    let callers = launch.callers.clone();
    DeviceLaunch {
        kernel: index,
        stream,
        number,
        blocks,
        arguments,
        whole_cells,
        span,
        callers,
        room,
        transcript: None,
    }
}

fn memories_of(launch: &Launch<'_>, stores: &mut Stores) -> Vec<Arc<Packed>> {
    buffers(&launch.arguments).map(|(_, buffer)| stores.contents(buffer)).collect()
}

fn whole_cells(launch: &Launch<'_>, stores: &Stores) -> Vec<usize> {
    buffers(&launch.arguments).map(|(_, buffer)| stores.cells(buffer).layers().0.cells()).collect()
}

impl<'p> State<'p> {
    /// Runs the host until the run ends or has taken `most` steps, giving the launches to `device`.
    ///
    /// # Panics
    /// If a launch has begun in any other way.
    #[doc(hidden)]
    pub fn run_on(&mut self, device: &mut dyn Device, most: u64) {
        assert!(
            self.grids.iter().len() == 0 || self.meeting.is_some(),
            "a launch cannot move to a device once it has begun"
        );
        for _ in 0..most {
            if self.outcome.is_some() {
                break;
            }
            let (actor, memory) = self.next_beside_device();
            match actor.stream().filter(|_| actor.is_queue()) {
                Some(stream) => self.advance_beside(device, stream),
                None => self.step_beside(device, actor, memory),
            }
        }
    }

    /// Whether [`Self::run_on`] has run some launch on the interpreter's threads.
    #[doc(hidden)]
    pub fn has_kept_launches(&self) -> bool {
        self.meeting.is_some()
    }

    /// Who steps next, and what decides those after.
    #[inline]
    fn next_beside_device(&mut self) -> (Actor, Option<u64>) {
        if self.device_is_idle() {
            return (Actor::Host, Some(0));
        }
        if self.streams.has_shared {
            let mut meeting = self.meeting.take().unwrap_or_default();
            let next = (meeting.schedule.pick(self), meeting.schedule.memory());
            self.meeting = Some(meeting);
            return next;
        }
        let mut stream = self.host.stream;
        if self.is_enabled(Actor::Host) {
            let is_put_off = matches!(self.streams.head(stream).map(|task| &task.work), Some(Work::Launch(launch)) if launch.shares());
            let goes_first = self.is_enabled(Actor::queue(stream)) && !is_put_off;
            return (if goes_first { Actor::queue(stream) } else { Actor::Host }, Some(0));
        }
        stream = self.awaited_by_host().expect("the host waits").stream;
        while let Some(event) = self.streams.awaited_by(stream) {
            stream = event.stream;
        }
        (Actor::queue(stream), Some(0))
    }

    #[inline]
    fn step_beside(&mut self, device: &mut dyn Device, actor: Actor, memory: Option<u64>) {
        let step = self.step(actor, &mut Listener(device)).expect("only an enabled actor is chosen");
        if step.rule == Rule::While && self.steps + self.delegated >= FIRST_WATCHED_STEP {
            self.watch_for_cycle(step, memory);
        }
    }

    fn advance_beside(&mut self, device: &mut dyn Device, stream: Stream) {
        let Some(Work::Launch(launch)) = self.streams.head(stream).map(|task| task.work.clone()) else {
            return self.step_beside(device, Actor::queue(stream), None);
        };
        if !(self.streams.has_shared && (launch.shares() || launch.synchronises)) {
            self.outcome = self.launch_on(device, &launch).err().map(|failure| Err(failure.at(launch.span)));
            return;
        }
        let before = self.grids.get(stream).is_none().then(|| (stream, self.stores.clone(), self.steps));
        self.step_beside(device, Actor::queue(stream), None);
        let began = &mut self.meeting.get_or_insert_default().began;
        began.extend(before);
        let has_ended = self.grids.get(stream).is_none();
        if let Some((_, mut found, steps)) = began.extract_if(.., |(own, ..)| has_ended && *own == stream).next() {
            let mut memories = [&mut found, &mut self.stores].map(|stores| memories_of(&launch, stores));
            let cells = whole_cells(&launch, &self.stores);
            let both =
                memories.each_mut().map(|memories| describe(&launch, memories, cells.clone(), self.limits.memory));
            device.missed(both, self.steps - steps);
        }
    }

    /// The bytes that are left once a launch has its own copy of each view, and of each shared buffer that it may write.
    fn room_for_launch(&mut self, launch: &Launch<'_>) -> Result<usize, Diagnostic> {
        let copies = |stores: &Stores| -> usize {
            let is_copied = |buffer: &&BufferRef| {
                let is_shared = Arc::strong_count(stores.cells(buffer).layers().0) > 1;
                !stores.is_whole(buffer) || buffer.permission().writes() && is_shared
            };
            let copied = buffers(&launch.arguments).map(|(_, buffer)| buffer).filter(is_copied);
            copied.map(|buffer| (buffer.shape.cells() * buffer.element.bytes()).next_multiple_of(8)).sum()
        };
        let limit = self.limits.memory;
        if self.stores.most_alive().saturating_add(copies(&self.stores)) > limit / 2 {
            self.collect();
        }
        self.stores.note(copies(&self.stores));
        let needed = self.stores.most_alive();
        limit.checked_sub(needed).ok_or_else(|| out_of_memory(needed, limit))
    }

    /// The memory is taken out of the stores for the launch, so that writing it copies nothing unless it is shared.
    fn launch_on(&mut self, device: &mut dyn Device, launch: &Launch<'p>) -> Result<(), Diagnostic> {
        let room = self.room_for_launch(launch)?;
        self.delegated = self.delegated.saturating_add(launch.block_count() * launch.kernel.block_size());
        let mut memories = memories_of(launch, &mut self.stores);
        let cells = whole_cells(launch, &self.stores);
        let given = buffers(&launch.arguments).map(|(_, buffer)| (buffer, self.stores.is_whole(buffer)));
        let written = Vec::from_iter(given.enumerate().filter(|(_, (buffer, _))| buffer.permission().writes()));
        for (_, (buffer, _)) in written.iter().filter(|(_, (_, is_whole))| *is_whole) {
            *self.stores.cells_mut(buffer).flat() = Arc::new(Packed::zeros(buffer.element, 0));
        }
        let transcript = Some(&mut self.transcript);
        let result = device.run(DeviceLaunch { transcript, ..describe(launch, &mut memories, cells, room) });
        for (position, (buffer, is_whole)) in written {
            let memory = memories[position].clone();
            if is_whole { *self.stores.cells_mut(buffer).flat() = memory } else { self.stores.fill(buffer, memory) }
        }
        self.take_for_itself(launch);
        self.end_task(launch.stream, Clock::default());
        self.launches_ended += 1;
        result
    }
}
