//! Running launches on something other than the interpreter's own threads.

use std::sync::Arc;

use heddle_calculus::{BufferRef, Diagnostic, Packed, Scalar, Span, Value};

use crate::recurrence::FIRST_WATCHED_STEP;
use crate::store::{Cells, Stores, out_of_memory};
use crate::thread::Layer;
use crate::{Actor, Rule, State};

/// Calls in the standard library nest less deeply than this.
const CALLERS_KEPT: usize = 32;

/// A buffer's cells, side by side in native byte order and padded to whole words.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Memory<'a> {
    ReadOnly(&'a [u64]),
    Writable(&'a mut [u64]),
}

/// An argument of a launch.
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
    /// The kernel's position in the program.
    pub kernel: usize,
    pub blocks: [u32; 3],
    pub arguments: Vec<Argument<'a>>,
    pub span: Span,
    /// The sites of the innermost calls that the host is in, from the inside out.
    pub callers: Vec<Span>,
    /// The bytes of the limit on memory that the host's data leave.
    pub room: usize,
}

/// Something that runs whole launches, such as a simulator or a GPU.
pub trait Device {
    /// Runs one launch to its end, or to its failure.
    fn run(&mut self, launch: DeviceLaunch<'_>) -> Result<(), Diagnostic>;

    /// Hears of each copy of this many bytes, at least one, between the host and the device.
    fn transferred(&mut self, _bytes: u64) {}
}

impl State<'_> {
    /// Runs the host until the run ends or has taken `most` steps, giving each launch to `device` as it is queued.
    ///
    /// # Panics
    /// If the interpreter's own threads are in the middle of a launch.
    #[doc(hidden)]
    pub fn run_on(&mut self, device: &mut dyn Device, most: u64) {
        assert!(self.grid.is_none(), "a launch cannot move to a device once it has begun");
        for _ in 0..most {
            while self.outcome.is_none() && !self.queue.is_empty() {
                self.outcome = self.launch_on(device).err().map(Err);
            }
            let before = self.transfers;
            let Ok(step) = self.step(Actor::Host, &mut ()) else { break };
            if step.rule == Rule::While && self.steps + self.delegated >= FIRST_WATCHED_STEP {
                self.watch_for_cycle(step, Some(0));
            }
            if self.transfers != before {
                device
                    .transferred(self.transfers.to_device - before.to_device + self.transfers.to_host - before.to_host);
            }
        }
    }

    /// The bytes that are left once the next launch has its own copy of each shared buffer that it may write.
    fn room_for_launch(&mut self) -> Result<usize, Diagnostic> {
        let Some(launch) = self.queue.front().cloned() else { return Ok(0) };
        let copies = |stores: &Stores| -> usize {
            let written = launch.arguments.iter().filter_map(|argument| match argument {
                Value::Buffer(buffer) if buffer.permission.writes() => Some(stores.cells(buffer).layers().0),
                _ => None,
            });
            written.filter(|flat| Arc::strong_count(flat) > 1).map(|flat| size_of_val(flat.words())).sum()
        };
        let limit = self.limits.memory;
        if self.stores.most_alive().saturating_add(copies(&self.stores)) > limit / 2 {
            self.collect();
        }
        self.stores.note(copies(&self.stores));
        let needed = self.stores.most_alive();
        limit.checked_sub(needed).ok_or_else(|| out_of_memory(needed, limit).at(launch.span))
    }

    /// The memory is taken out of the stores for the launch, so that writing it copies nothing unless it is shared.
    fn launch_on(&mut self, device: &mut dyn Device) -> Result<(), Diagnostic> {
        let room = self.room_for_launch()?;
        let Some(launch) = self.queue.pop_front() else { return Ok(()) };
        self.delegated = self.delegated.saturating_add(launch.block_count() * launch.kernel.block_size());
        let buffers = || {
            launch.arguments.iter().filter_map(|it| if let Value::Buffer(buffer) = it { Some(buffer) } else { None })
        };
        let take = |buffer: &BufferRef| match self.stores.cells_mut(buffer).flat() {
            flat if buffer.permission.writes() => std::mem::replace(flat, Arc::new(Packed::zeros(buffer.element, 0))),
            flat => flat.clone(),
        };
        let mut taken: Vec<_> = buffers().map(take).collect();
        let mut memories = taken.iter_mut();
        let arguments = launch.arguments.iter().filter_map(|argument| match *argument {
            Value::Scalar(scalar) => Some(Argument::Scalar(scalar)),
            Value::Buffer(it) if it.permission.writes() => {
                Some(Argument::Buffer(it, Memory::Writable(Arc::make_mut(memories.next()?).words_mut())))
            }
            Value::Buffer(it) => Some(Argument::Buffer(it, Memory::ReadOnly(memories.next()?.words()))),
            _ => None,
        });
        let calls = self.host.context.iter().rev().filter_map(|layer| match layer {
            Layer::Call { site, .. } => Some(site.span),
            _ => None,
        });
        let result = device.run(DeviceLaunch {
            kernel: launch.index,
            blocks: launch.blocks,
            arguments: arguments.collect(),
            span: launch.span,
            room,
            callers: calls.take(CALLERS_KEPT).collect(),
        });
        buffers().zip(taken).for_each(|(buffer, flat)| *self.stores.cells_mut(buffer) = Cells::new(flat));
        self.launches_ended += 1;
        result.map_err(|failure| failure.at(launch.span))
    }
}
