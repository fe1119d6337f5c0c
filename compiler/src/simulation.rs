//! The simulator as the interpreter's device: the host runs on the interpreter, and each launch runs here.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use heddle_calculus::{Checked, Code, Diagnostic, FileId, Program, Span, Stream};
use heddle_gpu_sim::ir::Site;
use heddle_gpu_sim::{
    AtomicLog, Counters, Estimate, L2Cache, Launch, Machine, Model, Occupancy, Report, Simulator, Speeds, Thread,
    Timing,
};
use heddle_interpreter::{Device, DeviceLaunch, News, Order, ThreadId};

use crate::arguments::{Lent, sort_arguments};
use crate::codegen::{Compiled, compile};
use crate::explain::Scene;
use crate::{Launching, Probe, Timeline, WarpId};

/// What is kept of each launch, with its estimate's bounds and its places in the other lists.
const BYTES_OF_A_RECORD: usize = size_of::<LaunchRecord>() + 256;

/// No step of the interpreter compiles to more warp instructions.
const INSTRUCTIONS_IN_A_STEP: u64 = 256;

/// Hears how far the simulator has come.
pub trait Progress: Sync {
    /// A launch of this many blocks begins.
    fn begin(&self, kernel: &str, blocks: u64);
    /// This many more of its blocks have ended. Any worker may call it.
    fn advance(&self, blocks: u64);
}

/// How to simulate.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct SimulationOptions<'a> {
    /// The most workers, from rayon's current pool.
    pub jobs: NonZeroUsize,
    /// The most warp instructions, over all launches.
    #[doc(hidden)]
    pub max_instructions: u64,
    /// Whether to keep [`Simulation::orders`].
    #[doc(hidden)]
    pub logs: bool,
    /// Who to tell.
    #[doc(hidden)]
    pub progress: Option<&'a dyn Progress>,
    /// Who looks inside the launches, such as a [`WarpTracer`](crate::WarpTracer).
    #[doc(hidden)]
    pub probe: Option<&'a dyn Probe>,
    /// Setting this ends a launch soon, as if its instructions had run out.
    #[doc(hidden)]
    pub stop: Option<&'a AtomicBool>,
    /// The model of time: [`Timing`] to begin with, or `None` for counters alone, which is quicker.
    pub model: Option<&'a dyn Model>,
    /// What the code in these files costs is put down to the code that called it.
    #[doc(hidden)]
    pub library: &'a [FileId],
    /// Whether to keep [`Simulation::timeline`].
    #[doc(hidden)]
    pub keeps_timeline: bool,
}

impl Default for SimulationOptions<'_> {
    fn default() -> Self {
        Self {
            jobs: NonZeroUsize::MIN,
            max_instructions: u64::MAX,
            logs: false,
            progress: None,
            probe: None,
            stop: None,
            model: Some(&Timing),
            library: &[],
            keeps_timeline: false,
        }
    }
}

/// A launch that ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LaunchRecord {
    /// The kernel's position among [`Program::kernel_names`].
    pub kernel: usize,
    /// Its stream, and so its device.
    pub stream: Stream,
    /// How many launches were enqueued before it.
    pub number: usize,
    /// The grid's extents, with 1 where unused.
    pub blocks: [u32; 3],
    /// What it did.
    pub counters: Counters,
    /// How full it kept a multiprocessor.
    pub occupancy: Occupancy,
    /// The simulator's own time.
    pub elapsed: Duration,
    /// Its modelled cycles and bottleneck, if there is a model.
    pub estimate: Option<Estimate>,
}

impl LaunchRecord {
    /// The record of what a simulator reported.
    #[doc(hidden)]
    pub fn of(kernel: usize, blocks: [u32; 3], simulator: &Simulator, report: &Report, elapsed: Duration) -> Self {
        let estimate = report.estimate.clone();
        let occupancy = simulator.occupancy();
        Self { kernel, stream: Stream::FIRST, number: 0, blocks, counters: report.totals, occupancy, elapsed, estimate }
    }
}

/// How long a program would keep its devices, by a model. The host's own work takes no time.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ModelledSeconds {
    /// The cycles of all launches, each at its device's clock.
    pub kernels: f64,
    /// The fixed cost of each launch.
    pub launches: f64,
    /// Copies, and migrations of managed pages.
    pub transfers: f64,
    /// From its start to the end of its last task: the sum of those three, less what overlaps.
    pub total: f64,
}

impl ModelledSeconds {
    /// The time of some launches at these speeds, one after another, with these seconds of transfers.
    pub fn of<'a>(records: impl IntoIterator<Item = &'a LaunchRecord>, speeds: &Speeds, transfers: f64) -> Self {
        let mut cycles = 0.0;
        let mut count = 0.0;
        for record in records {
            cycles += record.estimate.as_ref().map_or(0.0, |estimate| estimate.cycles);
            count += 1.0;
        }
        let kernels = speeds.seconds(cycles);
        let launches = count * speeds.launch_us * 1e-6;
        Self { kernels, launches, transfers, total: kernels + launches + transfers }
    }

    /// Likewise, each at the speeds of its own device.
    #[doc(hidden)]
    pub fn on_devices<'a>(
        records: impl Iterator<Item = &'a LaunchRecord> + Clone,
        devices: &[Speeds],
        transfers: f64,
    ) -> Self {
        let mut kernels = 0.0;
        let mut launches = 0.0;
        for (speeds, device) in devices.iter().zip(0..) {
            let own = Self::of(records.clone().filter(|record| record.stream.device == device), speeds, 0.0);
            kernels += own.kernels;
            launches += own.launches;
        }
        Self { kernels, launches, transfers, total: kernels + launches + transfers }
    }

    /// With so many seconds of overlap taken off the total.
    #[doc(hidden)]
    pub fn less(self, overlapped: f64) -> Self {
        Self { total: self.total - overlapped, ..self }
    }

    /// What the total is less than the sum of its parts.
    pub fn overlapped(&self) -> f64 {
        self.kernels + self.launches + self.transfers - self.total
    }
}

/// A kernel that is compiled for the machine.
struct ReadyKernel {
    simulator: Simulator,
    /// By site.
    spans: Vec<Span>,
    /// How many dimensions the source gives the grid.
    rank: usize,
    span: Span,
    /// By site and by the piece of source that is charged, over all launches.
    counters: BTreeMap<(usize, Span), Counters>,
}

impl ReadyKernel {
    /// Adds a launch's counters. What the library's code costs goes to the first of `callers` that is outside it.
    fn charge(&mut self, sites: &[(Site, Counters)], callers: impl IntoIterator<Item = Span>, library: &[FileId]) {
        let is_own = |span: &Span| !library.contains(&span.file);
        let caller = [self.span].into_iter().chain(callers).find(is_own);
        for (site, counters) in sites {
            let own = self.spans[site.0];
            let charged = caller.filter(|_| !is_own(&own)).unwrap_or(own);
            *self.counters.entry((site.0, charged)).or_default() += counters;
        }
    }
}

/// A program's kernels, compiled for one machine, and what their launches have cost so far.
pub struct Simulation<'a> {
    options: SimulationOptions<'a>,
    kernels: Vec<ReadyKernel>,
    launches: Vec<LaunchRecord>,
    orders: Vec<(usize, Box<Order>)>,
    /// What `launches`, `orders` and `resident` take.
    held_bytes: usize,
    issued: u64,
    failed_warp: Option<WarpId>,
    /// The buffers that a launch has been given to write.
    resident: HashSet<u32>,
    /// By device.
    l2: Vec<L2Cache>,
    /// There if there is a model.
    timeline: Option<Timeline>,
}

impl<'a> Simulation<'a> {
    /// Compiles every kernel of a program that was read for [`settings(machine)`](crate::settings).
    #[doc(hidden)]
    pub fn new(
        program: &Program,
        checked: &Checked,
        machine: &Machine,
        options: SimulationOptions<'a>,
    ) -> Result<Self, Diagnostic> {
        Self::with_devices(program, checked, machine, &[], options)
    }

    /// Likewise, with the machines of device 1, 2 and so on.
    #[doc(hidden)]
    pub fn with_devices(
        program: &Program,
        checked: &Checked,
        machine: &Machine,
        devices: &[Machine],
        options: SimulationOptions<'a>,
    ) -> Result<Self, Diagnostic> {
        let machines = Vec::from_iter(std::iter::once(machine).chain(devices));
        if !program.versions().map(|version| version.target).eq(machines.iter().map(|machine| crate::target(machine))) {
            return Err(Diagnostic::new(
                Code::Launch,
                format!("the program was not read under the `settings` of `{machine}`"),
            ));
        }
        let kernels = checked.to_compile.iter().zip(program.all_kernels()).map(|(kernel, (device, source))| {
            let machine = machines[usize::from(device)];
            let Compiled { ir, spans } = compile(kernel)?;
            let simulator =
                Simulator::new(machine, ir).map_err(|invalid| Diagnostic::new(Code::Launch, invalid.to_string()))?;
            Ok(ReadyKernel { simulator, spans, rank: source.rank, span: source.span, counters: BTreeMap::new() })
        });
        let kernels = kernels.collect::<Result<_, Diagnostic>>()?;
        let speeds = machines.iter().map(|machine| machine.speeds()).collect();
        Ok(Self {
            options,
            kernels,
            launches: Vec::new(),
            orders: Vec::new(),
            held_bytes: 0,
            issued: 0,
            failed_warp: None,
            resident: HashSet::new(),
            l2: machines.iter().map(|_| L2Cache::default()).collect(),
            timeline: options.model.map(|_| Timeline::new(speeds, options.keeps_timeline)),
        })
    }

    /// The launches that have ended, in order.
    pub fn launches(&self) -> &[LaunchRecord] {
        &self.launches
    }

    /// Likewise, with no copy.
    pub fn into_launches(self) -> Vec<LaunchRecord> {
        self.launches
    }

    /// The counters of those launches, summed.
    pub fn totals(&self) -> Counters {
        self.launches.iter().map(|launch| &launch.counters).sum()
    }

    /// The model of time, if there is one.
    #[doc(hidden)]
    pub fn model(&self) -> Option<&'a dyn Model> {
        self.options.model
    }

    /// Lets modelled time run on to the end of the last task, once the run is over.
    #[doc(hidden)]
    pub fn finish(&mut self) {
        self.timeline.iter_mut().for_each(Timeline::finish);
    }

    /// The time of the launches that ended and of the transfers, if there is a model.
    pub fn modelled_seconds(&self) -> Option<ModelledSeconds> {
        let timetable = &self.timeline.as_ref()?.timetable;
        let in_turn =
            ModelledSeconds::on_devices(self.launches.iter(), timetable.devices(), timetable.transfer_seconds());
        Some(in_turn.less(timetable.overlapped_seconds()))
    }

    /// When each task ran, if that was asked for, there is a model, and the tasks were not too many.
    #[doc(hidden)]
    pub fn timeline(&self) -> Option<&Timeline> {
        self.timeline.as_ref().filter(|timeline| timeline.timetable.keeps_slots())
    }

    /// What each piece of source has cost. A piece comes once for each kernel that it is inlined into.
    pub fn costs(&self) -> impl Iterator<Item = (Span, &Counters)> {
        (0..self.kernels.len()).flat_map(|kernel| self.costs_in(kernel))
    }

    /// What each piece of source has cost in one kernel, given by its position in the program.
    #[doc(hidden)]
    pub fn costs_in(&self, kernel: usize) -> impl Iterator<Item = (Span, &Counters)> {
        let ready = self.kernels.get(kernel).into_iter();
        ready.flat_map(|kernel| kernel.counters.iter().map(|(&(_, span), counters)| (span, counters)))
    }

    /// Likewise for all kernels, with the lanes in a warp of each one's device.
    #[doc(hidden)]
    pub fn costs_with_warps(&self) -> impl Iterator<Item = (Span, &Counters, u32)> {
        self.kernels.iter().enumerate().flat_map(|(kernel, ready)| {
            self.costs_in(kernel).map(|(span, counters)| (span, counters, ready.simulator.machine().warp))
        })
    }

    /// The warp in which a launch failed, if one did.
    #[doc(hidden)]
    pub fn failed_warp(&self) -> Option<WarpId> {
        self.failed_warp
    }

    /// For each launch as they were enqueued, its kernel and the thread of each accumulation, atomic and fence in turn, if that was asked for.
    #[doc(hidden)]
    pub fn orders(&self) -> &[(usize, Box<Order>)] {
        &self.orders
    }

    /// The bytes of what it keeps about the launches.
    #[doc(hidden)]
    pub fn held_bytes(&self) -> usize {
        self.held_bytes + self.timeline.as_ref().map_or(0, Timeline::held_bytes)
    }
}

impl Simulation<'_> {
    /// Runs a launch within so many warp instructions.
    fn launch(&mut self, given: DeviceLaunch<'_>, most_instructions: u64) -> Result<(), Diagnostic> {
        let DeviceLaunch {
            kernel,
            stream,
            number,
            blocks,
            arguments,
            whole_cells,
            span,
            callers,
            room,
            transcript,
            ..
        } = given;
        self.held_bytes += BYTES_OF_A_RECORD;
        let room = room.checked_sub(self.held_bytes()).ok_or_else(|| {
            let message = format!("the records of {} launches have outgrown the memory allowed", self.launches.len());
            Diagnostic::new(Code::Memory, message)
        })?;
        let ready = &mut self.kernels[kernel];
        let options = &mut self.options;
        let progress = options.progress;
        let advance = |blocks| progress.into_iter().for_each(|progress| progress.advance(blocks));
        let transcript = transcript.map(Mutex::new);
        let read = |Thread { block, thread }, line: &dyn Display| {
            let Some(transcript) = &transcript else { return };
            transcript.lock().expect("no worker panics").of_thread(number, ThreadId { block, thread }, line);
        };
        let (scalars, mut buffers) = sort_arguments(arguments, whole_cells);
        let given = &Vec::from_iter(buffers.iter().map(Lent::extents));
        // The log gets a quarter of the room, since it doubles as it grows.
        let for_log = if options.logs { room / 4 } else { 0 };
        let mut log = options.logs.then(|| AtomicLog { threads: Vec::new(), room: for_log / size_of::<Range<u32>>() });
        let mut launch = Launch::new(blocks);
        launch.room = room - for_log;
        launch.jobs = options.jobs;
        launch.stop = options.stop;
        launch.model = options.model;
        launch.l2 = Some(&mut self.l2[usize::from(stream.device)]);
        launch.log = log.as_mut();
        launch.progress = Some(&advance);
        launch.reader = Some(&read);
        launch.max_instructions = most_instructions.min(options.max_instructions - self.issued);
        launch.scalars = scalars;
        buffers.iter_mut().for_each(|buffer| buffer.pass(&mut launch, &mut self.resident));
        let machine = ready.simulator.machine();
        let ir = ready.simulator.kernel();
        progress.inspect(|progress| progress.begin(&ir.name, launch.block_count()));
        let position = self.launches.len();
        let launching = Launching {
            number: position,
            kernel,
            device: stream.device,
            machine,
            ir,
            spans: &ready.spans,
            blocks: launch.block_count(),
        };
        launch.watcher = options.probe.filter(|probe| probe.begin(&launching)).map(|probe| probe as _);
        let began = Instant::now();
        let ended = ready.simulator.run(launch);
        let elapsed = began.elapsed();
        buffers.into_iter().for_each(Lent::give_back);
        if let Some(AtomicLog { threads, .. }) = log {
            self.held_bytes += size_of_val(&threads[..]);
            self.orders[number].1 = threads.into();
        }
        if let Some((_, thread)) = ended.as_ref().err().and_then(|fault| fault.place) {
            self.failed_warp =
                Some(WarpId { launch: position, block: thread.block, warp: thread.thread / machine.warp });
        }
        let max_instructions = options.max_instructions;
        let scene = Scene { kernel: ir, spans: &ready.spans, rank: ready.rank, blocks, given, max_instructions };
        let report = ended.map_err(|fault| scene.explain(fault))?;
        self.issued += report.totals.warp_instructions;
        ready.charge(&report.sites, [span].into_iter().chain(callers), options.library);
        let record = LaunchRecord::of(kernel, blocks, &ready.simulator, &report, elapsed);
        self.keep(LaunchRecord { stream, number, ..record });
        Ok(())
    }

    fn keep(&mut self, record: LaunchRecord) {
        if let Some(timeline) = &mut self.timeline {
            let machine = self.kernels[record.kernel].simulator.machine();
            let blocks = record.blocks.iter().fold(1, |all: u64, &extent| all.saturating_mul(extent.into()));
            let alone = |estimate: &Estimate| (estimate.cycles, estimate.share(machine, record.occupancy, blocks));
            let (cycles, share) = record.estimate.as_ref().map(alone).unwrap_or_default();
            timeline.time(record.number, cycles, share);
        }
        self.launches.push(record);
    }
}

impl Device for Simulation<'_> {
    fn run(&mut self, launch: DeviceLaunch<'_>) -> Result<(), Diagnostic> {
        self.launch(launch, u64::MAX)
    }

    fn heard(&mut self, news: &News<'_>) {
        if let (&News::Launch { kernel, .. }, true) = (news, self.options.logs) {
            self.orders.push((kernel, Box::default()));
        }
        self.timeline.iter_mut().for_each(|timeline| timeline.hear(news));
    }

    /// Its costs are those of running alone: on its memory as it found it, or else, if it then waits in vain, as it left it.
    /// If it cannot end alone either way, it has none.
    fn missed(&mut self, both: [DeviceLaunch<'_>; 2], steps: u64) {
        let DeviceLaunch { kernel, stream, number, blocks, .. } = both[0];
        let logs = std::mem::take(&mut self.options.logs);
        let most_instructions = INSTRUCTIONS_IN_A_STEP.saturating_mul(steps);
        if !both.into_iter().any(|launch| self.launch(launch, most_instructions).is_ok()) {
            let occupancy = self.kernels[kernel].simulator.occupancy();
            let (counters, elapsed, estimate) = Default::default();
            self.keep(LaunchRecord { kernel, stream, number, blocks, counters, occupancy, elapsed, estimate });
        }
        self.options.logs = logs;
        self.failed_warp = None;
    }
}
