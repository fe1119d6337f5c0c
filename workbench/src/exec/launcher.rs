//! Runs each launch that a program makes, and keeps its costs and what the sanitizer finds in it.

use std::collections::{BTreeMap, HashSet};
use std::mem::{Discriminant, discriminant};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use heddle_calculus::Span;
use heddle_compiler::{LaunchRecord, Launching, ModelledSeconds, Probe};
use heddle_cuda::ptx;
use heddle_cuda::runtime::{Launched, Launcher, Requested};
use heddle_gpu_sim::ir::{self, Site};
use heddle_gpu_sim::timetable::Timetable;
use heddle_gpu_sim::{Cause, Counters, Fault, Finding, L2Cache, Launch, Machine, Report, Watcher};
use heddle_interpreter::Limits;

use super::Executing;
use crate::costs::{self, Costs};
use crate::failure::{Failure, Mark, Status};
use crate::progress::Progress;
use crate::sim::{FindingList, LONGEST_PRINT, Locator, Ptx, Sanitizing, Scene};
use crate::text::launches;

/// What is kept of each launch, with its estimate's bounds.
const BYTES_OF_A_RECORD: u64 = size_of::<LaunchRecord>() as u64 + 256;

/// A kernel on one device, with one shape of block.
pub struct Kernel {
    pub name: String,
    pub mangled: String,
    threads: [u32; 3],
    warp: u32,
    /// By site.
    pub spans: Vec<Span>,
    counters: BTreeMap<usize, Counters>,
    is_chosen: bool,
    /// What the probe knows it as, with the device's allocations as further buffers.
    shown: Option<ir::Kernel>,
}

impl Kernel {
    /// What each piece of its source has cost, if it is among the chosen.
    pub fn costs(&self) -> impl Iterator<Item = (Span, &Counters)> {
        self.counters.iter().map(|(&site, counters)| (self.spans[site], counters))
    }
}

/// What tells a finding from those that have been put into words: its kernel, its sites, its sort and its harm.
type Seen = (usize, Site, Option<Site>, Discriminant<Cause>, bool);

/// All that a program's launches have done so far.
pub struct Launches<'a> {
    pub executing: &'a Executing,
    pub machines: Vec<Machine>,
    probe: Option<&'a dyn Probe>,
    progress: &'a dyn Progress,
    pub locator: Locator,
    /// By their numbers.
    pub kernels: Vec<Kernel>,
    /// How many there have been, with any that failed.
    pub count: u64,
    records: Vec<LaunchRecord>,
    /// By device.
    l2: Vec<L2Cache>,
    pub findings: FindingList,
    seen: HashSet<Seen>,
    /// The first that a launch has had.
    pub fault: Option<Failure>,
    /// The places of that, or else of the first harmful finding.
    pub blamed: Vec<Mark>,
}

impl<'a> Launches<'a> {
    pub fn new(
        executing: &'a Executing,
        machines: Vec<Machine>,
        probe: Option<&'a dyn Probe>,
        progress: &'a dyn Progress,
    ) -> Self {
        Self {
            executing,
            l2: machines.iter().map(|_| L2Cache::default()).collect(),
            machines,
            probe,
            progress,
            locator: Locator::default(),
            kernels: Vec::new(),
            count: 0,
            records: Vec::new(),
            findings: FindingList::default(),
            seen: HashSet::new(),
            fault: None,
            blamed: Vec::new(),
        }
    }

    /// One of the program's modules.
    pub fn ptx(&self, text: &str) -> Ptx {
        let path = self.executing.environment.locate(&self.executing.files[0]);
        Ptx { name: format!("the PTX of {}", path.display()), text: text.to_owned(), path }
    }

    /// Where a kernel starts, and its name.
    pub fn heading(&self, kernel: usize) -> (Option<Span>, &str) {
        let Kernel { name, spans, .. } = &self.kernels[kernel];
        (spans.first().copied(), name)
    }

    fn add_kernel(&mut self, requested: &Requested<'_>) {
        let simulator = requested.prepared.simulator();
        let places: Vec<_> = requested.prepared.places().map(|(_, place)| place).collect();
        let wanted = &self.executing.kernels;
        self.kernels.push(Kernel {
            name: simulator.kernel().name.clone(),
            mangled: requested.name.to_owned(),
            threads: simulator.kernel().threads,
            warp: simulator.machine().warp,
            spans: self.locator.locate(&self.ptx(&requested.ptx), &places),
            counters: BTreeMap::new(),
            is_chosen: wanted.is_empty() || wanted.iter().any(|wanted| ptx::is_named(requested.name, wanted)),
            shown: None,
        });
    }

    /// A probe numbers a kernel's buffers once, so it hears only of launches that find the allocations as the first did.
    fn watcher(&mut self, requested: &Requested<'_>) -> Option<&'a dyn Watcher> {
        let Kernel { spans, shown, is_chosen, .. } = &mut self.kernels[requested.kernel];
        let probe = self.probe.filter(|_| *is_chosen)?;
        let simulator = requested.prepared.simulator();
        let buffers = || simulator.kernel().buffers.iter().cloned().chain(requested.memory.buffers());
        let ir = shown.get_or_insert_with(|| {
            let mut ir = simulator.kernel().clone();
            ir.buffers = buffers().collect();
            ir
        });
        let launching = Launching {
            number: self.records.len(),
            kernel: requested.kernel,
            device: requested.stream.device,
            machine: simulator.machine(),
            ir,
            spans,
            blocks: ir::cells(requested.blocks),
        };
        let is_as_first = buffers().eq(ir.buffers.iter().cloned());
        if is_as_first && probe.begin(&launching) { Some(probe) } else { None }
    }

    fn max_instructions(&self) -> u64 {
        self.executing.max_steps.unwrap_or(Limits::default().steps)
    }

    /// Puts into words the fault of a launch, and those of its findings that are new.
    fn explain(&mut self, requested: &Requested<'_>, mut found: Vec<Finding>, fault: Option<&Fault>) {
        found.retain(|Finding { cause, place, harm, .. }| {
            let earlier = if let Cause::Race { first_site, .. } = *cause { first_site } else { None };
            self.seen.insert((requested.kernel, place.0, earlier, discriminant(cause), harm.is_harmful()))
        });
        if found.is_empty() && fault.is_none() {
            return;
        }
        let kernel = requested.prepared.simulator().kernel();
        let scene = Scene {
            kernel,
            buffers: kernel.buffers.iter().cloned().chain(requested.memory.buffers()).collect(),
            spans: &self.kernels[requested.kernel].spans,
            sources: &self.locator.sources,
            blocks: requested.blocks,
            max_instructions: self.max_instructions(),
            launch: Some(self.count),
        };
        for finding in &found {
            if finding.harm.is_harmful() && self.blamed.is_empty() {
                self.blamed = scene.marks(&finding.into());
            }
            self.findings.add(scene.finding(finding));
        }
        if let Some(fault) = fault.filter(|_| self.fault.is_none()) {
            self.blamed = scene.marks(fault);
            self.fault = Some(scene.explain(fault));
        }
    }

    fn keep(&mut self, record: LaunchRecord, report: &Report) {
        let kernel = &mut self.kernels[record.kernel];
        if kernel.is_chosen {
            report.sites.iter().for_each(|(site, counters)| *kernel.counters.entry(site.0).or_default() += counters);
        }
        self.records.push(record);
        if self.records.len() as u64 * BYTES_OF_A_RECORD > self.executing.memory_bytes() {
            let message = format!(
                "the records of {} have outgrown the memory allowed; raise `--max-memory`, or use `--stop-after`",
                launches(self.count)
            );
            self.fault.get_or_insert(Failure::new(Status::Limit, "memory", message));
        }
    }

    /// It takes the records, since there may be too many to copy.
    pub fn take_costs(&mut self, timetable: &Timetable) -> Costs {
        let model = self.executing.model;
        let in_turn =
            ModelledSeconds::on_devices(self.records.iter(), timetable.devices(), timetable.transfer_seconds());
        let sites = self.kernels.iter().flat_map(|kernel| kernel.costs().map(|(span, cost)| (span, cost, kernel.warp)));
        Costs {
            machine: self.machines[0].clone(),
            devices: self.machines[1..].to_vec(),
            kernels: self.kernels.iter().map(|kernel| (kernel.name.clone(), kernel.threads)).collect(),
            lines: costs::in_named_files(costs::by_line(sites, &self.locator.sources)),
            model: model.name().to_owned(),
            modelled_seconds: model.chosen().map(|_| in_turn.less(timetable.overlapped_seconds())),
            launches: std::mem::take(&mut self.records),
        }
    }
}

impl Launcher for Launches<'_> {
    fn launch(&mut self, mut requested: Requested<'_>) -> Launched {
        if requested.kernel == self.kernels.len() {
            self.add_kernel(&requested);
        }
        let watcher = self.watcher(&requested);
        let executing = self.executing;
        let progress = self.progress;
        let printed = Mutex::new(String::new());
        let print = |text: &str| {
            let mut all = printed.lock().unwrap_or_else(PoisonError::into_inner);
            if all.len() < LONGEST_PRINT {
                all.push_str(text);
            }
        };
        let advance = |blocks| progress.blocks(blocks);
        let mut found = Vec::new();
        let mut launch = Launch::new(requested.blocks);
        launch.jobs = executing.environment.jobs;
        launch.max_instructions = self.max_instructions();
        launch.model = executing.model.chosen().filter(|_| self.kernels[requested.kernel].is_chosen);
        launch.findings = (executing.sanitize != Sanitizing::Off).then_some(&mut found);
        launch.reaches = requested.reaches.as_deref_mut();
        launch.room = usize::try_from(requested.room).unwrap_or(usize::MAX);
        launch.printer = Some(&print);
        launch.progress = Some(&advance);
        launch.watcher = watcher;
        launch.l2 = Some(&mut self.l2[usize::from(requested.stream.device)]);
        let simulator = requested.prepared.simulator();
        progress.launch(&simulator.kernel().name, launch.block_count());
        let began = Instant::now();
        let result = requested.prepared.run(requested.memory, launch);
        let elapsed = began.elapsed();
        self.count += 1;
        self.explain(&requested, found, result.as_ref().err());

        let printed = printed.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut launched = Launched { printed, ..Launched::default() };
        match result {
            Ok(report) => {
                let mut record = LaunchRecord::of(requested.kernel, requested.blocks, simulator, &report, elapsed);
                record.stream = requested.stream;
                record.number = self.records.len();
                if let Some(estimate) = &report.estimate {
                    launched.cycles = estimate.cycles;
                    launched.share = estimate.share(simulator.machine(), record.occupancy, ir::cells(requested.blocks));
                }
                self.keep(record, &report);
            }
            Err(fault) => launched.fault = Some(fault.cause),
        }
        // A GPU has no error for a limit of the simulator's.
        let is_at_limit = self.fault.as_ref().is_some_and(|fault| fault.status != Status::Trap);
        launched.stops = is_at_limit || executing.stop_after == Some(self.count);
        launched
    }
}
