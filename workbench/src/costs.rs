//! What a simulation cost, by launch, by kernel and by source line.

use std::collections::BTreeMap;

use heddle_calculus::{FileId, Sources, Span};
use heddle_compiler::{LaunchRecord, Simulation};
use heddle_gpu_sim::{Counters, Occupancy};
use serde::Serialize;

use crate::load::Unit;
use crate::output::{Output, grouped};
use crate::report::{clipped, percent};
use crate::time::{self, LaunchTime};

/// The most characters of a source line that a table shows.
const SOURCE_WIDTH: usize = 72;

#[derive(Serialize)]
pub struct LaunchCosts<'a> {
    pub kernel: &'a str,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub counters: &'a Counters,
    pub occupancy: Occupancy,
    #[serde(flatten)]
    pub time: LaunchTime,
    pub seconds: f64,
}

/// One kernel, over all its launches.
pub struct KernelCosts {
    pub name: String,
    pub launches: u64,
    pub counters: Counters,
    pub occupancy: Occupancy,
}

#[derive(Serialize)]
struct LineCosts<'a> {
    file: &'a str,
    line: usize,
    counters: Counters,
}

type Lines = BTreeMap<(FileId, usize), Counters>;

pub fn by_line<'a>(costs: impl Iterator<Item = (Span, &'a Counters)>, sources: &Sources) -> Lines {
    let mut lines = Lines::new();
    costs.for_each(|(span, it)| *lines.entry((span.file, sources.line(span))).or_default() += it);
    lines
}

pub fn line_fields(lines: Lines, sources: &Sources, output: &mut Output) {
    let lines =
        lines.into_iter().map(|((file, line), counters)| LineCosts { file: sources.name(file), line, counters });
    output.field("lines", lines.collect::<Vec<_>>());
}

pub fn fields(simulation: &Simulation<'_>, unit: &Unit, output: &mut Output) {
    output.field("machine", unit.machine.to_string());
    output.list("launches", |output| {
        for LaunchRecord { kernel, blocks, counters, occupancy, elapsed, estimate, .. } in simulation.launches() {
            let (kernel, seconds) = (&unit.program.kernels[*kernel], elapsed.as_secs_f64());
            let (threads, blocks, occupancy) = (kernel.threads, *blocks, *occupancy);
            output.element(LaunchCosts {
                kernel: &kernel.name,
                blocks,
                threads,
                counters,
                occupancy,
                time: LaunchTime::of(estimate.as_ref()),
                seconds,
            });
        }
    });
    output.field("totals", simulation.totals());
    line_fields(by_line(simulation.costs(), &unit.sources), &unit.sources, output);
    time::fields(simulation, output);
}

/// A column of both tables. Its cell is `None` where the row has nothing of the kind.
struct Column {
    title: [&'static str; 2],
    /// Whether it is there even if it is empty.
    is_fixed: bool,
    cell: fn(&Counters, u32) -> Option<String>,
}

fn count(number: u64) -> Option<String> {
    (number > 0).then(|| grouped(number))
}

fn each(passes: u64, requests: u64) -> Option<String> {
    (requests > 0).then(|| format!("{:.1}", passes as f64 / requests as f64))
}

fn global_requests(it: &Counters) -> u64 {
    it.global_load_requests + it.global_store_requests
}

fn shared_requests(it: &Counters) -> u64 {
    it.shared_load_requests + it.shared_store_requests
}

const fn column(title: [&'static str; 2], is_fixed: bool, cell: fn(&Counters, u32) -> Option<String>) -> Column {
    Column { title, is_fixed, cell }
}

const COLUMNS: [Column; 11] = [
    column(["warp", "instr."], true, |it, _| Some(grouped(it.warp_instructions))),
    column(["active", "lanes"], true, |it, warp| {
        let lanes = it.warp_instructions as f64 * f64::from(warp);
        (lanes > 0.0).then(|| percent(it.thread_instructions as f64 / lanes, 1.0))
    }),
    column(["divergent", "branches"], true, |it, _| {
        (it.branches > 0).then(|| format!("{} of {}", grouped(it.divergent_branches), grouped(it.branches)))
    }),
    column(["global", "requests"], true, |it, _| count(global_requests(it))),
    column(["transactions", "per request"], true, |it, _| {
        each(it.global_load_transactions + it.global_store_transactions, global_requests(it))
    }),
    column(["shared", "requests"], false, |it, _| count(shared_requests(it))),
    column(["bank", "conflicts"], true, |it, _| (shared_requests(it) > 0).then(|| grouped(it.bank_conflicts))),
    column(["constant", "passes"], false, |it, _| count(it.constant_load_wavefronts)),
    column(["local", "requests"], false, |it, _| count(it.local_load_requests + it.local_store_requests)),
    column(["atomic", "requests"], false, |it, _| count(it.atomic_requests)),
    column(["colliding", "lanes"], false, |it, _| (it.atomic_requests > 0).then(|| grouped(it.atomic_collisions))),
];

/// The first and the last column are set to the left, and the others to the right.
pub fn table(rows: &[Vec<String>], output: &mut Output) {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows[0].len()).map(width).collect();
    output.line("");
    for row in rows {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| match column {
            _ if column == 0 || column == row.len() - 1 => format!("{cell:<width$}"),
            _ => format!("{cell:>width$}"),
        });
        output.line(cells.collect::<Vec<_>>().join("  ").trim_end());
    }
}

pub fn tables(simulation: &Simulation<'_>, unit: &Unit, output: &mut Output) {
    if simulation.launches().is_empty() {
        return output.line("no kernel was launched");
    }
    let mut kernels = BTreeMap::new();
    for &LaunchRecord { kernel, ref counters, occupancy, .. } in simulation.launches() {
        let name = || unit.program.kernels[kernel].name.clone();
        let new = || KernelCosts { name: name(), launches: 0, counters: Counters::default(), occupancy };
        let costs = kernels.entry(kernel).or_insert_with(new);
        costs.launches += 1;
        costs.counters += counters;
    }
    let (kernels, lines) = (Vec::from_iter(kernels.into_values()), by_line(simulation.costs(), &unit.sources));
    counter_tables(&kernels, lines, &unit.sources, unit.machine.warp, output);
    time::lines(simulation, unit, output);
}

pub fn counter_tables(kernels: &[KernelCosts], lines: Lines, sources: &Sources, warp: u32, output: &mut Output) {
    let totals: Counters = kernels.iter().map(|it| &it.counters).sum();
    let columns: Vec<_> = COLUMNS.iter().filter(|it| it.is_fixed || (it.cell)(&totals, warp).is_some()).collect();
    let header = |first: &[&str], last: &str| {
        let titles = |line: usize| columns.iter().map(move |it| it.title[line]);
        let upper = first.iter().map(|_| "").chain(titles(0)).chain([""]);
        let lower = first.iter().copied().chain(titles(1)).chain([last]);
        vec![upper.map(str::to_owned).collect(), lower.map(str::to_owned).collect()]
    };
    let row = |first: &[String], counters: &Counters, last: String| {
        let cells = columns.iter().map(|it| (it.cell)(counters, warp).unwrap_or_else(|| "-".to_owned()));
        first.iter().cloned().chain(cells).chain([last]).collect::<Vec<_>>()
    };

    let mut rows = header(&["kernel", "launches"], "occupancy");
    for KernelCosts { name, launches, counters, occupancy } in kernels {
        let first = [name.clone(), grouped(*launches)];
        rows.push(row(&first, counters, percent(occupancy.fraction, 1.0)));
    }
    if kernels.len() > 1 {
        rows.push(row(
            &["total".to_owned(), grouped(kernels.iter().map(|it| it.launches).sum())],
            &totals,
            String::new(),
        ));
    }
    table(&rows, output);

    let mut rows = header(&["line"], "source");
    for ((file, line), counters) in lines {
        let place = if file == FileId::default() { line.to_string() } else { format!("{}:{line}", sources.name(file)) };
        rows.push(row(&[place], &counters, clipped(sources.line_text(file, line).trim(), SOURCE_WIDTH)));
    }
    if rows.len() > 2 {
        table(&rows, output);
    }
}
