//! When each launch and copy of a program runs, given how long each would take alone.
//!
//! A [`Timetable`] is told of the host's steps in order. It turns each task into pieces of [`Work`] for the units of
//! devices, and `queues` plays those forward.

mod pages;
mod queues;

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use pages::{Home, Pages};
pub use queues::{Activity, Event, Route, Slot, Stamp, Unit, Work};
use queues::{Queues, Step};

use crate::Speeds;

/// Whose memory something is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Place {
    Host,
    Device(usize),
}

/// Some bytes of a buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// `None` for an array of the host's, which no task can name again.
    pub buffer: Option<u32>,
    /// From the start of the buffer.
    pub bytes: Range<u64>,
    /// `None` if it is managed.
    pub place: Option<Place>,
}

/// Who enqueues what.
#[derive(Clone, Copy, Debug)]
pub struct Task {
    /// Any number, which its [`Work`] will have.
    pub number: usize,
    /// Streams are numbered from 0, with few gaps.
    pub stream: usize,
    /// That stream's device.
    pub device: usize,
}

/// A time for which the host did nothing but wait.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    /// The caller's number for it, or `None` at the end of the program.
    pub task: Option<usize>,
    /// From the start of the program.
    pub seconds: Range<f64>,
}

/// Events by name. Those that have been reached hold nothing up, so they are forgotten whenever the table is full.
#[derive(Clone)]
pub struct Events<Name>(HashMap<Name, Event>);

impl<Name> Default for Events<Name> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<Name: Eq + Hash> Events<Name> {
    /// Names an event.
    pub fn set(&mut self, name: Name, event: Event, has_reached: impl Fn(Event) -> bool) {
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, event| !has_reached(*event));
            self.0.reserve(self.0.len());
        }
        self.0.insert(name, event);
    }

    /// The event of this name, or one that has been reached.
    pub fn get(&self, name: &Name) -> Event {
        self.0.get(name).copied().unwrap_or_default()
    }
}

/// A stream, or the host, with the number of the task that it is given work for.
#[derive(Clone, Copy)]
struct Client {
    stream: Option<usize>,
    task: usize,
}

impl From<Task> for Client {
    fn from(task: Task) -> Self {
        Self { stream: Some(task.stream), task: task.number }
    }
}

/// The modelled times of a program's tasks. A device that it is told of must be one that it was made with.
#[derive(Clone)]
pub struct Timetable {
    devices: Vec<Speeds>,
    queues: Queues,
    pages: Pages,
    /// The largest of any device that pages migrate to.
    page_bytes: u64,
    /// The buffers that may still be on their way, by [`Self::upload`].
    uploads: Events<u32>,
    waits: Vec<Wait>,
    transfer_seconds: f64,
}

impl Timetable {
    /// Unless it `keeps_slots`, it forgets each task that has ended.
    pub fn new(devices: Vec<Speeds>, keeps_slots: bool) -> Self {
        let discrete = devices.iter().filter(|speeds| !speeds.is_integrated());
        let concurrent_kernels = devices.iter().map(|speeds| speeds.concurrent_kernels as usize).collect();
        Self {
            page_bytes: discrete.map(|speeds| speeds.page_bytes.into()).max().unwrap_or(u64::MAX),
            devices,
            queues: Queues::new(concurrent_kernels, keeps_slots),
            pages: Pages::default(),
            uploads: Events::default(),
            waits: Vec::new(),
            transfer_seconds: 0.0,
        }
    }

    /// A kernel that would take `cycles` alone, and wants this [share](crate::Estimate::share) of its device. All the
    /// managed pages that it is given come to that device first.
    pub fn launch(&mut self, task: Task, cycles: f64, share: f64, regions: &[Region]) {
        let Task { number, stream, device } = task;
        regions.iter().for_each(|region| self.prepare(task.into(), region, Place::Device(device)));
        let speeds = &self.devices[device];
        let pieces = [
            (Activity::Launch, Unit::Launcher, speeds.launch_us * 1e-6, 1.0),
            (Activity::Kernel, Unit::Multiprocessors, speeds.seconds(cycles), share),
        ];
        for (activity, unit, seconds, share) in pieces {
            let work = Work { task: number, activity, device, unit, seconds, share, bytes: 0 };
            self.queues.push(Some(stream), Step::Work(work));
        }
    }

    /// A copy. A managed side first moves to the other side's memory, or to the stream's device if both are managed.
    pub fn copy(&mut self, task: Task, to: &Region, from: &Region) {
        let meeting = to.place.or(from.place).unwrap_or(Place::Device(task.device));
        self.prepare(task.into(), from, meeting);
        self.prepare(task.into(), to, meeting);
        let bytes = to.bytes.end - to.bytes.start;
        self.carry(task.into(), from.place.unwrap_or(meeting), to.place.unwrap_or(meeting), bytes, Activity::Copy);
    }

    /// A copy from the host to a new buffer, which any later task that uses the buffer waits for.
    pub fn upload(&mut self, task: Task, to: &Region) {
        self.copy(task, to, &Region { buffer: None, bytes: to.bytes.clone(), place: Some(Place::Host) });
        if let Some(buffer) = to.buffer {
            self.uploads.set(buffer, self.record(task.stream), |event| self.queues.has_reached(event));
        }
    }

    /// The end of all that a stream holds so far.
    pub fn record(&self, stream: usize) -> Event {
        self.queues.record(Some(stream))
    }

    /// Asks for the time at which a stream ends all that it holds so far.
    pub fn stamp(&mut self, stream: usize) -> Stamp {
        let stamp = Stamp(self.queues.stamps.len());
        self.queues.stamps.push(None);
        self.queues.push(Some(stream), Step::Stamp(stamp));
        stamp
    }

    /// That time, once the host's has come to it.
    pub fn seconds_at(&self, stamp: Stamp) -> Option<f64> {
        self.queues.stamps[stamp.0]
    }

    /// The pages of a managed region move to a place.
    pub fn prefetch(&mut self, task: Task, region: &Region, place: Place) {
        self.prepare(task.into(), region, place);
    }

    /// Whether the host's time has come to an event.
    pub fn has_reached(&self, event: Event) -> bool {
        self.queues.has_reached(event)
    }

    /// The stream goes on only after the event.
    pub fn after(&mut self, stream: usize, event: Event) {
        self.queues.push(Some(stream), Step::After(event));
    }

    /// The host waits for an event. `task` is any number, which the [`Wait`] will have.
    pub fn wait(&mut self, task: usize, event: Event) {
        self.idle(Some(task), |queues| queues.has_reached(event));
    }

    /// The host reads or writes some bytes, and waits for their pages if they are managed and elsewhere.
    pub fn touch(&mut self, task: usize, region: &Region) {
        self.prepare(Client { stream: None, task }, region, Place::Host);
        self.wait(task, self.queues.record(None));
    }

    /// The host waits for everything.
    pub fn finish(&mut self) {
        self.idle(None, |_| false);
    }

    fn idle(&mut self, task: Option<usize>, is_over: impl Fn(&Queues) -> bool) {
        let start = self.queues.now;
        while !is_over(&self.queues) && self.queues.end_next() {}
        if self.keeps_slots() && self.queues.now > start {
            self.waits.push(Wait { task, seconds: start..self.queues.now });
        }
    }

    /// Holds a client back until a region has been uploaded or, if it is managed, until its pages are at `place`.
    fn prepare(&mut self, client: Client, region: &Region, place: Place) {
        let Some(buffer) = region.buffer else { return };
        self.queues.push(client.stream, Step::After(self.uploads.get(&buffer)));
        if region.place.is_none() && !region.bytes.is_empty() {
            let pages = region.bytes.start / self.page_bytes..region.bytes.end.div_ceil(self.page_bytes);
            self.migrate(client, buffer, pages, place);
        }
    }

    /// Pages that nobody has used yet are made where they are wanted, at no cost.
    fn migrate(&mut self, client: Client, buffer: u32, pages: Range<u64>, place: Place) {
        let place = match place {
            Place::Device(device) if self.devices[device].is_integrated() => Place::Host,
            _ => place,
        };
        let mut homes = self.pages.homes(buffer, &pages);
        for (_, home) in &homes {
            self.queues.push(client.stream, Step::After(home.arrival));
        }
        homes.sort_by_key(|(_, home)| home.place);
        for group in homes.chunk_by(|a, b| a.1.place == b.1.place).filter(|group| group[0].1.place != place) {
            let count: u64 = group.iter().map(|(run, _)| run.end - run.start).sum();
            self.carry(client, group[0].1.place, place, count * self.page_bytes, Activity::Migration);
        }
        let has_moved = homes.iter().any(|(_, home)| home.place != place);
        let mut pending = homes.iter().map(|(_, home)| home.arrival).filter(|&event| !self.queues.has_reached(event));
        let first = pending.next().unwrap_or_default();
        let arrival =
            if has_moved || pending.any(|other| other != first) { self.queues.record(client.stream) } else { first };
        self.pages.settle(buffer, pages, Home { place, arrival });
    }

    /// Moves bytes. Two devices without a link pass them through the host.
    fn carry(&mut self, client: Client, from: Place, to: Place, bytes: u64, activity: fn(Route) -> Activity) {
        let link = |device: usize| match &self.devices[device] {
            speeds if speeds.is_integrated() => 0.0,
            speeds => speeds.link_gbps,
        };
        let (device, route, gbps) = match (from, to) {
            _ if bytes == 0 => return,
            (Place::Host, Place::Host) => return,
            (Place::Host, Place::Device(to)) => (to, Route::FromHost, self.devices[to].transfer_gbps),
            (Place::Device(from), Place::Host) => (from, Route::ToHost, self.devices[from].transfer_gbps),
            // Each byte is read and then written.
            (Place::Device(from), Place::Device(to)) if from == to => {
                (from, Route::Within, self.devices[from].dram_gbps / 2.0)
            }
            (Place::Device(from), Place::Device(to)) if link(from).min(link(to)) > 0.0 => {
                (from, Route::ToPeer, link(from).min(link(to)))
            }
            (Place::Device(_), Place::Device(_)) => {
                self.carry(client, from, Place::Host, bytes, activity);
                return self.carry(client, Place::Host, to, bytes, activity);
            }
        };
        let speeds = &self.devices[device];
        let activity = activity(route);
        let (fixed_us, gbps) = match activity {
            Activity::Migration(_) => (speeds.fault_us, gbps * speeds.migration_efficiency),
            Activity::Copy(Route::Within) => (speeds.launch_us, gbps),
            _ => (speeds.transfer_us, gbps),
        };
        let moving = if gbps > 0.0 { bytes as f64 / (gbps * 1e9) } else { 0.0 };
        let seconds = fixed_us * 1e-6 + moving;
        let share = if route == Route::Within { moving / seconds } else { 1.0 };
        let unit = unit_for(route, speeds.copy_engines);
        self.transfer_seconds += seconds;
        let work = Work { task: client.task, activity, device, unit, seconds, share, bytes };
        self.queues.push(client.stream, Step::Work(work));
    }

    /// The figures of each device.
    pub fn devices(&self) -> &[Speeds] {
        &self.devices
    }

    /// What all copies and migrations so far would take, one at a time.
    pub fn transfer_seconds(&self) -> f64 {
        self.transfer_seconds
    }

    /// The time that the host has reached.
    pub fn seconds(&self) -> f64 {
        self.queues.now
    }

    /// How much longer the work up to that time would take, one piece at a time. Without overlap it is exactly 0.
    pub fn overlapped_seconds(&self) -> f64 {
        self.queues.overlapped
    }

    /// The size of the pages that migrate.
    pub fn page_bytes(&self) -> u64 {
        self.page_bytes
    }

    /// Whether it has every slot and every wait.
    pub fn keeps_slots(&self) -> bool {
        self.queues.slots.is_some()
    }

    /// It drops those, and keeps no more.
    pub fn forget_slots(&mut self) {
        self.queues.slots = None;
        self.waits = Vec::new();
    }

    /// The work that has ended, in that order, if slots are kept.
    pub fn slots(&self) -> &[Slot] {
        self.queues.slots.as_deref().unwrap_or_default()
    }

    /// The host's waits, in order, if slots are kept.
    pub fn waits(&self) -> &[Wait] {
        &self.waits
    }

    /// The positions of slots that lead from time 0 to the last end, each starting as the one before it ends.
    pub fn critical_path(&self) -> Vec<usize> {
        let slots = self.slots();
        let mut path: Vec<_> = std::iter::successors(slots.len().checked_sub(1), |&last| slots[last].cause).collect();
        path.reverse();
        path
    }

    /// About the bytes that it holds.
    pub fn held_bytes(&self) -> usize {
        self.queues.held_bytes() + size_of_val(&self.waits[..])
    }
}

/// Copies that go the same way share a path, so a further engine would gain them nothing. The first engine takes those
/// from the host, the second those to it, and the third those to other devices. The last that there is takes the rest.
fn unit_for(route: Route, engines: u32) -> Unit {
    let wanted = match route {
        Route::Within => return Unit::Multiprocessors,
        Route::FromHost => 0,
        Route::ToHost => 1,
        Route::ToPeer => 2,
    };
    engines.checked_sub(1).map_or(Unit::Multiprocessors, |last| Unit::Engine(last.min(wanted) as u8))
}
