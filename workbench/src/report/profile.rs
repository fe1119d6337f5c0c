//! The plain data that advice and pictures are made from: exact counters, joined to what a [`Sampler`] saw.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use heddle_calculus::{FileId, Sources, Span};
use heddle_compiler::Simulation;
use heddle_gpu_sim::ir::{self, Space};
use heddle_gpu_sim::{Counters, Occupancy};

use super::accesses::extent;
use super::history::History;
use super::markup::clipped;
use super::request::{Kind, Verb};
use super::sampler::{Sample, Sampler, Seen};

pub const NAME_WIDTH: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    pub file: FileId,
    /// From 1.
    pub number: usize,
}

impl Line {
    pub fn of(span: Span, sources: &Sources) -> Self {
        Self { file: span.file, number: sources.line(span) }
    }

    /// As in `line 14`, or `lib.hed:14` for a file that the program uses.
    pub fn name(self, sources: &Sources) -> String {
        if self.file == FileId::default() {
            format!("line {}", self.number)
        } else {
            format!("{}:{}", clipped(sources.name(self.file), 2 * NAME_WIDTH), self.number)
        }
    }

    /// What stands for it in a page's attributes.
    pub fn key(self) -> String {
        format!("{:?}-{}", self.file, self.number).replace(|c: char| !c.is_ascii_digit() && c != '-', "")
    }
}

/// One kernel, over all its launches that ended.
pub struct KernelProfile {
    /// Its position in the program.
    pub number: usize,
    pub ir: ir::Kernel,
    pub spans: Vec<Span>,
    pub launches: u64,
    /// Of its largest launch.
    pub blocks: u64,
    pub occupancy: Option<Occupancy>,
    pub totals: Counters,
    pub lines: BTreeMap<Line, Counters>,
    pub sites: HashMap<Span, Counters>,
    pub history: Option<History>,
}

/// One load, store or atomic of the source, in one kernel.
pub struct Access {
    /// A position in [`Profile::kernels`].
    pub kernel: usize,
    pub line: Line,
    /// The bytes of its own text.
    pub text: Range<usize>,
    pub seen: Seen,
    /// From the counters, or from what was seen if that is more, as after a launch that failed.
    pub requests: u64,
    pub passes: u64,
}

impl Access {
    /// The passes beyond the fewest. It is an estimate unless every request was seen.
    pub fn excess(&self) -> u64 {
        let Seen { passes, fewest, .. } = self.seen;
        (u128::from(self.passes) * u128::from(passes.saturating_sub(fewest)) / u128::from(passes.max(1))) as u64
    }

    /// The position in its kernel of the buffer that its worst request names.
    pub fn buffer(&self) -> usize {
        self.seen.worst.1.iter().flatten().next().map_or(0, |cell| cell.buffer)
    }
}

#[derive(Default)]
pub struct Profile {
    /// Those that were launched, with the most instructions first.
    pub kernels: Vec<KernelProfile>,
    /// With the most excess first.
    pub accesses: Vec<Access>,
}

/// The requests of one kind, and their passes. The counters have no passes for atomics.
fn counted(it: &Counters, kind: Kind) -> (u64, Option<u64>) {
    let (requests, passes) = match (kind.space, kind.verb) {
        (_, Verb::Atomic) => return (it.atomic_requests, None),
        (Space::Global, Verb::Load) => (it.global_load_requests, it.global_load_transactions),
        (Space::Global, Verb::Store) => (it.global_store_requests, it.global_store_transactions),
        (Space::Shared, Verb::Load) => (it.shared_load_requests, it.shared_load_wavefronts),
        (Space::Shared, Verb::Store) => (it.shared_store_requests, it.shared_store_wavefronts),
        (Space::Local, Verb::Load) => (it.local_load_requests, it.local_load_transactions),
        (Space::Local, Verb::Store) => (it.local_store_requests, it.local_store_transactions),
        (Space::Constant, _) => (it.constant_load_requests, it.constant_load_wavefronts),
    };
    (requests, Some(passes))
}

/// What one kernel's launches that ended have cost, and the grid and the occupancy of each.
pub struct Spent<'a> {
    pub costs: Vec<(Span, &'a Counters)>,
    pub launches: Vec<([u32; 3], Occupancy)>,
}

impl Profile {
    /// Joins a simulation to the sampler that was its probe.
    pub fn new(simulation: &Simulation<'_>, sampler: &Sampler<'_>, sources: &Sources) -> Self {
        let spent = |kernel| {
            let launches = simulation.launches().iter().filter(|it| it.kernel == kernel);
            Spent {
                costs: simulation.costs_in(kernel).collect(),
                launches: launches.map(|it| (it.blocks, it.occupancy)).collect(),
            }
        };
        Self::of(spent, sampler, sources)
    }

    pub fn of<'a>(spent: impl Fn(usize) -> Spent<'a>, sampler: &Sampler<'_>, sources: &Sources) -> Self {
        let mut samples: Vec<_> = sampler.take().into_iter().collect();
        let issued = |kernel| spent(kernel).costs.iter().map(|(_, it)| it.warp_instructions).sum::<u64>();
        samples.sort_by_cached_key(|&(kernel, _)| Reverse(issued(kernel)));
        let mut profile = Self::default();
        for (number, Sample { ir, spans, accesses, history, .. }) in samples {
            let (Spent { costs, launches }, mut sites) = (spent(number), HashMap::<_, Counters>::new());
            costs.into_iter().for_each(|(span, it)| *sites.entry(span).or_default() += it);
            let mut lines = BTreeMap::<_, Counters>::new();
            sites.iter().for_each(|(&span, it)| *lines.entry(Line::of(span, sources)).or_default() += it);
            for seen in accesses {
                let exact = sites.get(&seen.span).map(|it| counted(it, seen.kind));
                let (requests, passes) = exact.filter(|it| it.0 >= seen.requests).unwrap_or((seen.requests, None));
                let scaled = u128::from(seen.passes) * u128::from(requests) / u128::from(seen.requests);
                let (kernel, line) = (profile.kernels.len(), Line::of(seen.span, sources));
                let (text, passes) = (extent(seen.span, sources), passes.unwrap_or(scaled as u64));
                profile.accesses.push(Access { kernel, line, text, seen, requests, passes });
            }
            let blocks = launches.iter().map(|it| it.0.iter().fold(1u64, |all, &n| all.saturating_mul(n.into()))).max();
            profile.kernels.push(KernelProfile {
                number,
                ir,
                spans,
                launches: launches.len() as u64,
                blocks: blocks.unwrap_or(0),
                occupancy: launches.first().map(|it| it.1),
                totals: lines.values().sum(),
                lines,
                sites,
                history,
            });
        }
        profile.accesses.sort_by_key(|it| Reverse((it.excess(), it.passes)));
        profile
    }

    pub fn totals(&self) -> Counters {
        self.kernels.iter().map(|it| &it.totals).sum()
    }
}
