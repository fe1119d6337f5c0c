//! Advice that follows from a [`Profile`]. It knows nothing of pages, so a terminal can print it too.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::fmt;

use heddle_calculus::{Program, Sources};
use heddle_compiler::Lowered;
use heddle_gpu_sim::ir::{self, End, Space, Update};
use heddle_gpu_sim::{Coalescing, Machine, Resource, Touched};
use serde::Serialize;

use super::markup::mean;
use super::padding;
use super::profile::{Access, KernelProfile, Line, NAME_WIDTH, Profile};
use super::transactions::{Verb, addresses};
use crate::costs::on_device;
use crate::text::{clipped, counted, grouped, percent};

/// An access draws advice once this share of its passes is excess, which one sector too many in five is.
const NOTABLE_EXCESS: f64 = 0.19;
/// And once that excess is this share of all passes in its space.
const NOTABLE_SHARE: f64 = 0.01;
/// A kernel draws advice on its branches when less than this share of its lanes is active.
const NOTABLE_ACTIVITY: f64 = 0.8;
const NOTABLE_OCCUPANCY: f64 = 0.5;
const MOST_ACCESSES: usize = 50;
const MOST_OTHER_LINES: usize = 8;

/// Something that makes a kernel slow, and what to do about it. It displays in one line, as in
/// "line 14: 32-way bank conflict on `tile`; pad its rows by 1 element".
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Advice {
    /// `bank-conflict`, `uncoalesced`, `constant`, `collision`, `divergence`, `partial-warp`, `occupancy`, `overlap`,
    /// `pipeline` or `migration`.
    pub kind: &'static str,
    /// The file, as it was named.
    pub file: String,
    /// From 1.
    pub line: usize,
    /// What is wrong.
    pub finding: String,
    /// What to do, as a clause.
    pub remedy: String,
    /// The numbers behind it, as sentences.
    pub evidence: String,
    #[serde(skip)]
    shown_place: String,
}

impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; {}", self.shown_place, self.finding, self.remedy)
    }
}

/// A piece of [`Advice`], while it still points into a profile and its sources.
pub struct Diagnosis {
    kind: &'static str,
    pub line: Line,
    pub finding: String,
    pub remedy: String,
    pub evidence: String,
    /// A position in [`Profile::accesses`].
    pub access: Option<usize>,
    kernel: String,
    /// Wasted transactions, wavefronts or instructions, which order the advice.
    waste: u64,
}

impl Diagnosis {
    /// Advice on the order of tasks, from its finding, its remedy and its evidence. `kernel` is empty if it is about none.
    pub(super) fn of_time(kind: &'static str, line: Line, texts: [String; 3], kernel: &str) -> Self {
        let [finding, remedy, evidence] = texts;
        Self { kind, line, finding, remedy, evidence, access: None, kernel: kernel.to_owned(), waste: 0 }
    }

    fn on(self, device: u8) -> Self {
        Self { finding: on_device(&self.finding, device), ..self }
    }

    pub fn into_advice(self, sources: &Sources) -> Advice {
        let Self { kind, line, finding, remedy, evidence, .. } = self;
        let file = sources.name(line.file).to_owned();
        Advice { kind, file, line: line.number, finding, remedy, evidence, shown_place: line.name(sources) }
    }
}

/// All the advice, with the most waste first.
pub fn diagnose(profile: &Profile, sources: &Sources) -> Vec<Diagnosis> {
    let mut advice = on_accesses(profile, sources);
    for kernel in &profile.kernels {
        let exit = kernel.ir.blocks.last().map(|block| Line::of(kernel.spans[block.end_site.0], sources));
        let machine = &kernel.machine;
        let pieces = [
            on_branches(kernel, machine, sources),
            exit.and_then(|line| on_block_size(kernel, line, machine)),
            exit.and_then(|line| on_occupancy(kernel, line, machine)),
        ];
        advice.extend(pieces.into_iter().flatten().map(|piece| piece.on(kernel.device)));
    }
    advice.sort_by_key(|piece| Reverse(piece.waste));
    advice
}

/// A kernel that lowering made cannot be edited. Of its advice, this keeps what other options or other data may answer.
pub fn fit_to_source(advice: &mut Vec<Diagnosis>, source: &Program, lowered: &Lowered) {
    let mut said = BTreeSet::new();
    advice.retain_mut(|piece| {
        if piece.kernel.is_empty() || source.kernels.iter().any(|written| written.name == piece.kernel) {
            return true;
        }
        piece.remedy = match piece.kind {
            "divergence" | "uncoalesced" => {
                "try another strategy, or order the data so that neighbours are alike and near"
            }
            "collision" => "try another strategy or method of reduction",
            _ => return false,
        }
        .to_owned();
        !lowered.library.contains(&piece.line.file) && said.insert((piece.line, piece.finding.clone()))
    });
}

/// Accesses to one buffer that have one remedy make one piece of advice, at the most wasteful of them.
fn on_accesses(profile: &Profile, sources: &Sources) -> Vec<Diagnosis> {
    let sort = |access: &Access| (access.seen.kind.space, access.seen.kind.verb == Verb::Atomic);
    let mut passes = HashMap::<_, f64>::new();
    for access in &profile.accesses {
        *passes.entry(sort(access)).or_default() += access.passes as f64;
    }
    let notable = profile.accesses.iter().enumerate().filter(|(_, access)| {
        access.excess() as f64 >= (NOTABLE_EXCESS * access.passes as f64).max(NOTABLE_SHARE * passes[&sort(access)])
    });
    let mut groups = Vec::<(_, Diagnosis, BTreeSet<Line>)>::new();
    for (position, access) in notable.take(MOST_ACCESSES) {
        let buffer = (access.kernel, access.buffer());
        let advice = on_access(profile, position).on(profile.kernels[access.kernel].device);
        match groups.iter_mut().find(|(other, first, _)| *other == buffer && first.remedy == advice.remedy) {
            Some((_, first, lines)) => {
                first.waste += advice.waste;
                if advice.line != first.line {
                    lines.insert(advice.line);
                }
            }
            None => groups.push((buffer, advice, BTreeSet::new())),
        }
    }
    let each = groups.into_iter().map(|(_, mut advice, lines)| {
        if !lines.is_empty() {
            let names: Vec<_> = lines.iter().take(MOST_OTHER_LINES).map(|line| line.name(sources)).collect();
            let more = if lines.len() > names.len() { " and others" } else { "" };
            advice.evidence += &format!(" The same goes for {}{more}.", names.join(", "));
        }
        advice
    });
    each.collect()
}

fn on_access(profile: &Profile, position: usize) -> Diagnosis {
    let access = &profile.accesses[position];
    let seen = &access.seen;
    let kernel = &profile.kernels[access.kernel];
    let machine = &kernel.machine;
    let name = clipped(&kernel.ir.buffers[access.buffer()].name, NAME_WIDTH);
    let (passes, fewest) = seen.kind.passes(machine, &addresses(&seen.worst.1));
    let mut evidence = format!(
        "A request takes {} {}s on average, where {} would do, over {}.",
        mean(access.passes, access.requests),
        seen.kind.unit(),
        mean(access.passes - access.excess(), access.requests),
        counted(access.requests, "request"),
    );
    let (kind, finding, remedy) = match seen.kind.space {
        _ if seen.kind.verb == Verb::Atomic => {
            let op = &kernel.ir.blocks[seen.position.basic_block].instructions[seen.position.index].op;
            let remedy = match op.access().map(|access| &access.verb) {
                Some(ir::Verb::Update(Update::Exch | Update::Cas | Update::Load, _)) => {
                    "let one lane act for those that share the cell"
                }
                _ => "combine their values within the warp first, as with `shuffle_down`, and let one lane update it",
            };
            ("collision", format!("up to {passes} lanes take turns at one cell of `{name}`"), remedy.to_owned())
        }
        Space::Shared => {
            let (remedy, effect) = padding::remedy(profile, access, machine);
            evidence += &effect;
            ("bank-conflict", format!("{}-way bank conflict on `{name}`", passes.div_ceil(fewest.max(1))), remedy)
        }
        Space::Constant => (
            "constant",
            format!("lanes read different cells of the constant `{name}`, in up to {passes} passes"),
            "constant memory serves one address at a time, so keep this buffer in global or shared memory".to_owned(),
        ),
        Space::Local => (
            "uncoalesced",
            format!("lanes use different indices into the local `{name}`, in up to {passes} transactions"),
            "use one index in all lanes, or keep the array in shared memory".to_owned(),
        ),
        Space::Global => {
            if let Some(counters) = kernel.sites.get(&seen.span)
                && seen.kind.verb == Verb::Load
                && counters.cache_hits > 0
            {
                let share = percent(counters.cache_hits as f64, counters.global_load_transactions as f64);
                evidence += &format!(" The modelled L1 cache serves {share} of them.");
            }
            let (cause, remedy) = uncoalesced(access, &kernel.ir.buffers[access.buffer()], machine);
            let verb = if seen.kind.verb == Verb::Load { "load from" } else { "store to" };
            ("uncoalesced", format!("uncoalesced {verb} `{name}`, {cause}"), remedy.to_owned())
        }
    };
    let kernel = kernel.ir.name.clone();
    Diagnosis {
        kind,
        line: access.line,
        finding,
        remedy,
        evidence,
        access: Some(position),
        kernel,
        waste: access.excess(),
    }
}

/// The cause and the remedy, from how most neighbouring lanes of the worst request differ.
fn uncoalesced(access: &Access, buffer: &ir::Buffer, machine: &Machine) -> (String, &'static str) {
    let lanes: Vec<(i64, &Touched)> =
        (0..).zip(&access.seen.worst.1).filter_map(|(lane, cell)| Some((lane, cell.as_ref()?))).collect();
    let size = i64::from(buffer.record.as_ref().map_or(access.seen.kind.bytes, |record| record.bytes));
    let cell = |touched: &Touched| touched.address.unwrap_or(0) as i64 / size;
    let strides: Vec<_> =
        lanes.windows(2).map(|pair| (cell(pair[1].1) - cell(pair[0].1), pair[1].0 - pair[0].0)).collect();
    let is_at = |stride: i64| strides.iter().filter(|&&(cells, lanes)| cells == stride * lanes).count();
    let usual =
        strides.iter().map(|(cells, lanes)| cells / lanes).find(|&stride| 4 * is_at(stride) >= 3 * strides.len());
    let usual = if 2 * is_at(1) >= strides.len() { usual.or(Some(1)) } else { usual };
    // Only a step in an outer index moves a lane further in memory than in its indices.
    let walks_column = lanes.windows(2).take(1).any(|pair| {
        let from = pair[0].1;
        let to = pair[1].1;
        let step: i64 = from.indices.iter().zip(to.indices).map(|(&from, to)| i64::from(to.abs_diff(from))).sum();
        step < (cell(to) - cell(from)).abs()
    });
    match usual {
        Some(stride) if walks_column && stride.abs() > 1 => (
            format!("whose lanes walk down a column, {} cells apart", grouped(stride.unsigned_abs())),
            "let `thread.x` choose the last index, or pass the data through a tile in shared memory",
        ),
        Some(-1 | 1) if size > access.seen.kind.bytes.into() => (
            format!("whose lanes each take {} bytes of a struct of {size}", access.seen.kind.bytes),
            "use a buffer for each field, or move whole structs that have `#[repr(align(16))]` or `align(8)`",
        ),
        Some(0) if machine.coalescing == Coalescing::Strict => (
            "whose lanes share a cell, which this machine fetches once for each".to_owned(),
            "read it from constant or shared memory, which broadcast",
        ),
        Some(-1) if machine.coalescing == Coalescing::Strict => (
            "whose lanes run backwards, which this machine serves one by one".to_owned(),
            "go through the cells forwards, and reverse them in shared memory",
        ),
        Some(stride @ (-1 | 1)) if is_at(stride) == strides.len() => (
            "whose lanes are in order but start off a boundary".to_owned(),
            "shift the indices or pad the rows, so that a warp's cells start at a multiple of the warp size",
        ),
        Some(-1..=1) => (
            "whose lanes fall into separate short runs".to_owned(),
            "make the runs as long as a warp, as with a block that is wider in `x`, and align them",
        ),
        Some(stride) => (
            format!("whose lanes are {} cells apart", grouped(stride.unsigned_abs())),
            "give neighbouring lanes neighbouring cells, as with an array for each field or a transposed layout",
        ),
        None => (
            "whose lanes are scattered".to_owned(),
            "reorder the data or the work so that a warp touches neighbouring cells, as when its lanes share one row",
        ),
    }
}

fn threads(kernel: &KernelProfile) -> u32 {
    kernel.ir.threads.iter().product()
}

/// Blames the branch that splits warps most often, if lanes that have a thread are often idle.
fn on_branches(kernel: &KernelProfile, machine: &Machine, sources: &Sources) -> Option<Diagnosis> {
    let totals = &kernel.totals;
    let blocks = &kernel.ir.blocks;
    let present = f64::from(threads(kernel)) / f64::from(threads(kernel).div_ceil(machine.warp));
    let used = totals.thread_instructions as f64;
    let offered = totals.warp_instructions as f64 * present;
    if used >= NOTABLE_ACTIVITY * offered {
        return None;
    }
    let branches = blocks.iter().enumerate().filter(|(_, block)| matches!(block.end, End::Branch { .. }));
    let branches = branches.filter_map(|(number, block)| {
        let span = kernel.spans[block.end_site.0];
        Some((number, span, kernel.sites.get(&span).filter(|site| site.divergent_branches > 0)?))
    });
    let (number, span, counters) = branches.min_by_key(|(.., site)| Reverse(site.divergent_branches))?;
    // A loop's test leads to just after the loop's jump back, and that jump goes to the test or before it. In PTX, the
    // test is often the jump back itself.
    let is_loop = matches!(blocks[number].end, End::Branch { then, otherwise, .. }
        if then <= number || matches!(blocks[then.max(otherwise).saturating_sub(1)].end, End::Jump(back) if back <= number));
    let (finding, remedy) = if is_loop {
        (
            "lanes leave this loop at different times",
            "give a warp items of like length, as by sorting them, or let its lanes share the iterations of one item",
        )
    } else {
        (
            "this branch splits warps",
            "number the work so that neighbouring threads decide alike, and whole warps go one way",
        )
    };
    let evidence = format!(
        "It splits the warp in {} of {}, and only {} of the threads of `{}` are active at an average instruction.",
        grouped(counters.divergent_branches),
        counted(counters.branches, "test"),
        percent(used, offered),
        clipped(&kernel.ir.name, NAME_WIDTH),
    );
    Some(Diagnosis {
        kind: "divergence",
        line: Line::of(span, sources),
        finding: finding.to_owned(),
        remedy: remedy.to_owned(),
        evidence,
        access: None,
        kernel: kernel.ir.name.clone(),
        waste: ((offered - used) / present) as u64,
    })
}

fn on_block_size(kernel: &KernelProfile, line: Line, machine: &Machine) -> Option<Diagnosis> {
    let threads = threads(kernel);
    let lanes = threads.next_multiple_of(machine.warp);
    let idle = u64::from(lanes - threads);
    if kernel.launches == 0 || f64::from(threads) >= NOTABLE_ACTIVITY * f64::from(lanes) {
        return None;
    }
    Some(Diagnosis {
        kind: "partial-warp",
        line,
        finding: format!("a block of {} leaves {} idle", counted(threads.into(), "thread"), counted(idle, "lane")),
        remedy: format!("use a multiple of {} threads", machine.warp),
        evidence: format!("A block takes whole warps, so it holds {lanes} lanes."),
        access: None,
        kernel: kernel.ir.name.clone(),
        waste: kernel.totals.warp_instructions * idle / u64::from(lanes),
    })
}

/// Occupancy matters only if a launch has more blocks than the machine holds at once.
fn on_occupancy(kernel: &KernelProfile, line: Line, machine: &Machine) -> Option<Diagnosis> {
    let occupancy = kernel.occupancy.filter(|occupancy| occupancy.fraction < NOTABLE_OCCUPANCY)?;
    let (limit, remedy) = match occupancy.limited_by {
        Resource::SharedMemory => ("shared memory", "use less of it for each thread"),
        Resource::Blocks => ("the number of blocks", "use more threads in a block"),
        Resource::Registers => ("registers, by an estimate", "keep fewer values alive at once"),
        Resource::Barriers => ("named barriers", "use fewer of them, with the lowest numbers"),
        _ => return None,
    };
    let resident = u64::from(occupancy.blocks_per_sm);
    if kernel.blocks <= resident * u64::from(machine.sms) {
        return None;
    }
    Some(Diagnosis {
        kind: "occupancy",
        line,
        finding: format!("occupancy is {}, limited by {limit}", percent(occupancy.fraction, 1.0)),
        remedy: remedy.to_owned(),
        evidence: format!(
            "A multiprocessor holds {} with {}, which leaves it few to hide latency with.",
            counted(resident, "block"),
            counted(occupancy.warps_per_sm.into(), "warp")
        ),
        access: None,
        kernel: kernel.ir.name.clone(),
        waste: 0,
    })
}
