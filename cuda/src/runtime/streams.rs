//! Streams and events, by their handles, and the host's waits.

use std::collections::HashMap;

use heddle_gpu_sim::timetable::Stamp;

use super::order::Moment;
use super::{Code, Done, Runtime};

/// The handles of a device's default stream, and of a thread's.
const LEGACY: u64 = 1;
const PER_THREAD: u64 = 2;

/// Flags of a stream, and of an event.
const NON_BLOCKING: u32 = 1;
const DISABLE_TIMING: u32 = 2;

const GREATEST_PRIORITY: i32 = -5;

#[derive(Default)]
pub struct Streams {
    /// By handle, each one's number and its priority.
    streams: HashMap<u64, (usize, i32)>,
    /// By thread and device.
    defaults: HashMap<(u64, usize), usize>,
    events: HashMap<u64, Event>,
}

struct Event {
    is_timed: bool,
    moment: Moment,
    /// `None` until it is recorded, and unless it is timed.
    stamp: Option<Stamp>,
}

impl Runtime<'_> {
    /// The number of the stream that has a handle.
    pub fn stream(&mut self, handle: u64) -> Done<usize> {
        let device = self.device();
        match handle {
            0 if self.call.is_per_thread => self.stream(PER_THREAD),
            0 | LEGACY => Ok(device),
            PER_THREAD => {
                let default = self.streams.defaults.entry((self.call.thread, device));
                Ok(*default.or_insert_with(|| self.order.add_stream(device, true)))
            }
            _ => self.streams.streams.get(&handle).map(|&(stream, _)| stream).ok_or_else(|| unknown("stream")),
        }
    }

    /// A priority is remembered, and changes no time.
    pub fn create_stream(&mut self, result: u64, flags: u32, priority: i32) -> Done {
        let device = self.device();
        let handle = self.new_handle();
        let stream = self.order.add_stream(device, flags & NON_BLOCKING == 0);
        self.streams.streams.insert(handle, (stream, priority.clamp(GREATEST_PRIORITY, 0)));
        self.link.set(result, handle)
    }

    pub fn destroy_stream(&mut self, handle: u64) -> Done {
        self.streams.streams.remove(&handle).map(drop).ok_or_else(|| unknown("stream"))
    }

    pub fn stream_flags(&mut self, handle: u64, result: u64) -> Done {
        let stream = self.stream(handle)?;
        self.link.set(result, if self.order.is_blocking(stream) { 0 } else { NON_BLOCKING })
    }

    pub fn stream_priority(&mut self, handle: u64, result: u64) -> Done {
        self.stream(handle)?;
        self.link.set(result, self.streams.streams.get(&handle).map_or(0, |&(_, priority)| priority))
    }

    pub fn priority_range(&mut self, least: u64, greatest: u64) -> Done {
        self.link.offer(least, 0i32)?;
        self.link.offer(greatest, GREATEST_PRIORITY)
    }

    fn wait(&mut self, moment: &Moment) -> Done {
        self.order.wait(moment);
        self.flush_printed()?;
        self.check_fault()
    }

    pub fn synchronise_stream(&mut self, stream: usize) -> Done {
        let end = self.order.record(stream);
        self.wait(&end)
    }

    pub fn synchronise_device(&mut self, device: usize) -> Done {
        self.order.drain(device);
        self.wait(&Moment::default())
    }

    pub fn synchronise_handle(&mut self, stream: u64) -> Done {
        let stream = self.stream(stream)?;
        self.synchronise_stream(stream)
    }

    /// Calls one of the program's functions in a stream's turn, which is now.
    pub fn call_back(&mut self, stream: u64, function: u64, arguments: [u64; 3]) -> Done {
        self.check_fault()?;
        let stream = self.stream(stream)?;
        let turn = self.order.record(stream);
        // The function may tell any thread of the host's that its turn has come.
        self.order.learn(&turn);
        self.flush_printed()?;
        self.link.invoke(function, arguments).map(drop)
    }

    pub fn create_event(&mut self, result: u64, flags: u32) -> Done {
        let handle = self.new_handle();
        let event = Event { is_timed: flags & DISABLE_TIMING == 0, moment: Moment::default(), stamp: None };
        self.streams.events.insert(handle, event);
        self.link.set(result, handle)
    }

    pub fn destroy_event(&mut self, handle: u64) -> Done {
        self.streams.events.remove(&handle).map(drop).ok_or_else(|| unknown("event"))
    }

    fn event(&self, handle: u64) -> Done<&Event> {
        self.streams.events.get(&handle).ok_or_else(|| unknown("event"))
    }

    pub fn record_event(&mut self, handle: u64, stream: u64) -> Done {
        let stream = self.stream(stream)?;
        let is_timed = self.event(handle)?.is_timed;
        let moment = self.order.record(stream);
        let stamp = is_timed.then(|| self.order.timetable.stamp(stream));
        self.streams.events.insert(handle, Event { is_timed, moment, stamp });
        Ok(())
    }

    pub fn wait_in_stream(&mut self, stream: u64, event: u64) -> Done {
        let stream = self.stream(stream)?;
        let moment = self.event(event)?.moment.clone();
        self.order.after(stream, &moment);
        Ok(())
    }

    pub fn synchronise_event(&mut self, event: u64) -> Done {
        let moment = self.event(event)?.moment.clone();
        self.wait(&moment)
    }

    /// In modelled milliseconds. The host's own work takes no time here, so it waits for an event that a real host's
    /// work might have outlasted.
    pub fn elapsed_time(&mut self, result: u64, start: u64, end: u64) -> Done {
        let mut seconds = [0.0; 2];
        for (seconds, handle) in seconds.iter_mut().zip([start, end]) {
            let untimed = || Code::InvalidResourceHandle.because("an event has not been recorded, or keeps no time");
            let stamp = self.event(handle)?.stamp.ok_or_else(untimed)?;
            self.synchronise_event(handle)?;
            *seconds = self.order.timetable.seconds_at(stamp).expect("the host has waited for it");
        }
        self.link.set(result, (1e3 * (seconds[1] - seconds[0])) as f32)
    }
}

fn unknown(what: &str) -> super::Failed {
    Code::InvalidResourceHandle.because(format!("the {what} does not exist, or has been destroyed"))
}
