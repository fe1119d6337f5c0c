//! What a simulation cost, by launch, by kernel and by source line.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

use heddle_calculus::{FileId, Sources, Span};
use heddle_compiler::{LaunchRecord, ModelledSeconds, Simulation};
use heddle_gpu_sim::{Counters, Estimate, Machine};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::load::Unit;
use crate::reply::Streamed;
use crate::text::{clipped, counted, duration, grouped, percent, table};
use crate::time::{self, LaunchTime};

/// The most characters of a source line that a table shows.
const SOURCE_WIDTH: usize = 72;
/// Likewise of a kernel's name, which with templates can fill a screen.
const NAME_WIDTH: usize = 72;

/// What the launches of a simulation cost. It displays as tables by kernel and by line, and with a precision
/// as only so many of the costliest lines.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Costs {
    /// Device 0.
    pub machine: Machine,
    /// Device 1, 2 and so on.
    pub devices: Vec<Machine>,
    /// Each kernel's name and the threads of its block, at the position that [`LaunchRecord::kernel`] gives.
    pub kernels: Vec<(String, [u32; 3])>,
    /// Those that ended, in order.
    pub launches: Vec<LaunchRecord>,
    /// Each line of source that cost anything.
    pub lines: Vec<LineCosts>,
    /// The name of the model of time, or `none`.
    pub model: String,
    /// `None` without a model.
    pub modelled_seconds: Option<ModelledSeconds>,
}

/// What one line of source cost, over all launches.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LineCosts {
    /// The file, as it was named.
    pub file: String,
    /// From 1.
    pub line: usize,
    /// What it did.
    pub counters: Counters,
    #[serde(skip)]
    lanes: u64,
    #[serde(skip)]
    is_in_main_file: bool,
    #[serde(skip)]
    source: String,
}

/// Counters that are added up over devices, whose warps may differ in width.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub counters: Counters,
    /// Active or not, over all warp instructions.
    lanes: u64,
}

impl Tally {
    pub fn add(&mut self, counters: &Counters, warp: u32) {
        self.counters += counters;
        self.lanes += counters.warp_instructions * u64::from(warp);
    }

    /// As a share of all.
    pub fn active_lanes(&self) -> Option<f64> {
        (self.lanes > 0).then(|| self.counters.thread_instructions as f64 / self.lanes as f64)
    }

    pub fn idle_lanes(&self) -> u64 {
        self.lanes.saturating_sub(self.counters.thread_instructions)
    }
}

/// Adds up what pieces of source cost, each with the lanes in a warp.
pub fn by_line<'a>(costs: impl Iterator<Item = (Span, &'a Counters, u32)>, sources: &Sources) -> Vec<LineCosts> {
    let mut lines = BTreeMap::<_, Tally>::new();
    for (span, counters, warp) in costs {
        lines.entry((span.file, sources.line(span))).or_default().add(counters, warp);
    }
    let line_costs = |((file, line), Tally { counters, lanes })| LineCosts {
        file: sources.name(file).to_owned(),
        line,
        counters,
        lanes,
        is_in_main_file: file == FileId::default(),
        source: clipped(sources.line_text(file, line).trim(), SOURCE_WIDTH),
    };
    lines.into_iter().map(line_costs).collect()
}

/// Has a table name the file of every line, unless all are in one.
pub fn in_named_files(mut lines: Vec<LineCosts>) -> Vec<LineCosts> {
    let is_one_file = lines.iter().all(|line| line.file == lines[0].file);
    lines.iter_mut().for_each(|line| line.is_in_main_file = is_one_file);
    lines
}

impl Costs {
    /// It takes the simulation, since there may be too many launches to copy.
    pub(crate) fn of(mut simulation: Simulation<'_>, unit: &Unit) -> Self {
        simulation.finish();
        Self {
            machine: unit.machine.clone(),
            devices: unit.devices.clone(),
            kernels: unit.program.all_kernels().map(|(_, kernel)| (kernel.name.clone(), kernel.threads)).collect(),
            lines: by_line(simulation.costs_with_warps(), &unit.sources),
            model: simulation.model().map_or("none", |model| model.name()).to_owned(),
            modelled_seconds: simulation.modelled_seconds(),
            launches: simulation.into_launches(),
        }
    }

    /// The counters of all launches, summed.
    pub fn totals(&self) -> Counters {
        self.tally(&self.launches).counters
    }

    pub(crate) fn machines(&self) -> impl Iterator<Item = &Machine> {
        std::iter::once(&self.machine).chain(&self.devices)
    }

    fn machine_of(&self, launch: &LaunchRecord) -> &Machine {
        usize::from(launch.stream.device).checked_sub(1).map_or(&self.machine, |peer| &self.devices[peer])
    }

    pub(crate) fn tally<'a>(&self, launches: impl IntoIterator<Item = &'a LaunchRecord>) -> Tally {
        let mut tally = Tally::default();
        launches.into_iter().for_each(|launch| tally.add(&launch.counters, self.machine_of(launch).warp));
        tally
    }

    /// The lines with the most instructions, in their own order.
    fn costliest_lines(&self, most: usize) -> Vec<&LineCosts> {
        let mut positions = Vec::from_iter(0..self.lines.len());
        positions.sort_by_key(|&position| Reverse(self.lines[position].counters.warp_instructions));
        positions.truncate(most);
        positions.sort_unstable();
        positions.into_iter().map(|position| &self.lines[position]).collect()
    }

    /// The name and the launches of each kernel that was launched, in the program's order for each device in turn.
    pub fn by_kernel(&self) -> Vec<(&str, Vec<&LaunchRecord>)> {
        let mut by_position = BTreeMap::<_, Vec<_>>::new();
        for launch in &self.launches {
            by_position.entry(launch.kernel).or_default().push(launch);
        }
        by_position.into_iter().map(|(kernel, launches)| (self.kernels[kernel].0.as_str(), launches)).collect()
    }
}

/// Adds the device to a text, unless it is the first.
pub fn on_device(text: &str, device: u8) -> String {
    if device == 0 { text.to_owned() } else { format!("{text} on device {device}") }
}

impl Serialize for Costs {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Launch<'a> {
            kernel: &'a str,
            device: u8,
            stream: u32,
            blocks: [u32; 3],
            threads: [u32; 3],
            counters: &'a Counters,
            occupancy: heddle_gpu_sim::Occupancy,
            #[serde(flatten)]
            time: LaunchTime,
            seconds: f64,
        }
        let launches = || {
            self.launches.iter().map(|launch| Launch {
                kernel: &self.kernels[launch.kernel].0,
                device: launch.stream.device,
                stream: launch.stream.number,
                blocks: launch.blocks,
                threads: self.kernels[launch.kernel].1,
                counters: &launch.counters,
                occupancy: launch.occupancy,
                time: LaunchTime::of(launch.estimate.as_ref()),
                seconds: launch.elapsed.as_secs_f64(),
            })
        };
        let mut fields = out.serialize_map(None)?;
        fields.serialize_entry("machine", &self.machine.to_string())?;
        if !self.devices.is_empty() {
            fields.serialize_entry("devices", &Vec::from_iter(self.machines().map(ToString::to_string)))?;
        }
        fields.serialize_entry("launches", &Streamed(launches))?;
        fields.serialize_entry("totals", &self.totals())?;
        fields.serialize_entry("lines", &self.lines)?;
        fields.serialize_entry("model", &self.model)?;
        fields.serialize_entry("modelled_seconds", &self.modelled_seconds.map(time::json))?;
        fields.end()
    }
}

/// A column of both tables of counters. Its cell is `None` where the row has nothing of the kind.
struct Column {
    title: [&'static str; 2],
    /// Whether it is there even if it is empty.
    is_fixed: bool,
    cell: fn(&Tally) -> Option<String>,
}

/// A number, if there are any `occasions` for it.
fn among(number: u64, occasions: u64) -> Option<String> {
    if occasions > 0 { Some(grouped(number)) } else { None }
}

fn count(number: u64) -> Option<String> {
    among(number, number)
}

const fn column(title: [&'static str; 2], is_fixed: bool, cell: fn(&Tally) -> Option<String>) -> Column {
    Column { title, is_fixed, cell }
}

const COLUMNS: [Column; 11] = [
    column(["warp", "instr."], true, |Tally { counters, .. }| Some(grouped(counters.warp_instructions))),
    column(["active", "lanes"], true, |tally| Some(percent(tally.active_lanes()?, 1.0))),
    column(["divergent", "branches"], true, |Tally { counters, .. }| {
        Some(format!("{} of {}", grouped(counters.divergent_branches), count(counters.branches)?))
    }),
    column(["global", "requests"], true, |Tally { counters, .. }| count(counters.global_requests())),
    column(["transactions", "per request"], true, |Tally { counters, .. }| {
        Some(format!("{:.1}", counters.transactions_per_request()?))
    }),
    column(["shared", "requests"], false, |Tally { counters, .. }| count(counters.shared_requests())),
    column(["bank", "conflicts"], true, |Tally { counters, .. }| {
        among(counters.bank_conflicts, counters.shared_requests())
    }),
    column(["constant", "passes"], false, |Tally { counters, .. }| count(counters.constant_load_wavefronts)),
    column(["local", "requests"], false, |Tally { counters, .. }| count(counters.local_requests())),
    column(["atomic", "requests"], false, |Tally { counters, .. }| count(counters.atomic_requests)),
    column(["colliding", "lanes"], false, |Tally { counters, .. }| {
        among(counters.atomic_collisions, counters.atomic_requests)
    }),
];

impl fmt::Display for Costs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.launches.is_empty() {
            return writeln!(f, "no kernel was launched");
        }
        let totals = self.tally(&self.launches);
        let is_shown = |column: &&Column| column.is_fixed || (column.cell)(&totals).is_some();
        let columns: Vec<_> = COLUMNS.iter().filter(is_shown).collect();
        let header = |first: &[&str], last: &str| {
            let titles = |line: usize| columns.iter().map(move |column| column.title[line]);
            let upper = first.iter().map(|_| "").chain(titles(0)).chain([""]);
            let lower = first.iter().copied().chain(titles(1)).chain([last]);
            vec![upper.map(str::to_owned).collect(), lower.map(str::to_owned).collect()]
        };
        let row = |first: &[&str], tally: &Tally, last: &str| {
            let cells = columns.iter().map(|column| (column.cell)(tally).unwrap_or_else(|| "-".to_owned()));
            first.iter().map(|&cell| cell.to_owned()).chain(cells).chain([last.to_owned()]).collect::<Vec<_>>()
        };

        let mut kernels = Vec::new();
        for (name, launches) in self.by_kernel() {
            let threads = self.kernels[launches[0].kernel].1;
            let mut title = clipped(name, NAME_WIDTH);
            if self.kernels.iter().any(|other| other.0 == name && other.1 != threads) {
                title += &format!(" ({} threads)", threads.iter().product::<u32>());
            }
            kernels.push((on_device(&title, launches[0].stream.device), launches));
        }
        let mut rows = header(&["kernel", "launches"], "occupancy");
        for (name, launches) in &kernels {
            let tally = self.tally(launches.iter().copied());
            let occupancy = percent(launches[0].occupancy.fraction, 1.0);
            rows.push(row(&[name, &grouped(launches.len() as u64)], &tally, &occupancy));
        }
        if kernels.len() > 1 {
            rows.push(row(&["total", &grouped(self.launches.len() as u64)], &totals, ""));
        }
        f.write_str(&table(&rows))?;

        let mut rows = header(&["line"], "source");
        let shown = self.costliest_lines(f.precision().unwrap_or(usize::MAX));
        for LineCosts { file, line, counters, lanes, is_in_main_file, source } in shown.iter().copied() {
            let file = if file.starts_with('/') { file.rsplit('/').next().unwrap_or(file) } else { file };
            let place = if *is_in_main_file { line.to_string() } else { format!("{file}:{line}") };
            rows.push(row(&[&place], &Tally { counters: *counters, lanes: *lanes }, source));
        }
        if !self.lines.is_empty() {
            f.write_str(&table(&rows))?;
        }
        if shown.len() < self.lines.len() {
            writeln!(
                f,
                "… and {} with fewer instructions, which `--json` has",
                counted((self.lines.len() - shown.len()) as u64, "line")
            )?;
        }

        let Some(seconds) = self.modelled_seconds else { return Ok(()) };
        let estimates = kernels
            .into_iter()
            .filter_map(|(name, launches)| Some((name, self.machine_of(launches[0]), time::summed(launches)?)));
        writeln!(f, "{}", time_table(estimates))?;
        writeln!(f, "{}", time::sentence(self.machines(), &self.model, seconds))
    }
}

fn time_table<'a>(kernels: impl Iterator<Item = (String, &'a Machine, Estimate)>) -> String {
    let titles = [["", "modelled", "modelled", ""], ["kernel", "cycles", "time", "bottleneck, and what comes next"]];
    let mut rows = Vec::from(titles.map(|line| line.map(str::to_owned).to_vec()));
    for (name, machine, estimate) in kernels {
        let time = duration(machine.speeds().seconds(estimate.cycles));
        rows.push(vec![name, grouped(time::whole(estimate.cycles)), time, time::limits(&estimate)]);
    }
    table(&rows)
}
