//! All that a page shows, gathered for its template.

use heddle_calculus::{Derivation, Sources};
use heddle_gpu_sim::{Counters, Machine};
use serde::Serialize;

use super::accesses::{self, AccessView, MOST_ACCESSES};
use super::advice::Advice;
use super::code::Code;
use super::markup::{clipped, percent};
use super::profile::{KernelProfile, NAME_WIDTH, Profile};
use super::reductions::Reductions;
use super::timeline::Timeline;
use crate::output::{counted, grouped};

pub const MOST_ADVICE: usize = 12;
const MOST_KERNELS: usize = 40;
const CONCLUSION_WIDTH: usize = 120;

#[derive(Serialize)]
pub struct Page {
    pub file: String,
    pub status: String,
    /// The machine, the arguments and the settings.
    pub facts: Vec<String>,
    pub verdict: String,
    pub result: Option<String>,
    pub error: Option<String>,
    pub costs: Costs,
    pub code: Code,
    pub timelines: Vec<Timeline>,
    pub reductions: Option<Reductions>,
    pub derivations: Vec<Vec<Inference>>,
    /// What was left out, as sentences.
    pub omitted: Vec<String>,
}

#[derive(Serialize)]
pub struct Costs {
    tiles: Vec<Tile>,
    advice: Vec<AdviceView>,
    accesses: Vec<AccessView>,
    kernels: Vec<[String; 9]>,
    counters: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
struct Tile {
    title: &'static str,
    value: String,
    detail: String,
}

#[derive(Serialize)]
struct AdviceView {
    place: String,
    line: String,
    /// Each text is split at its backticks, so that every second piece is code.
    texts: [Vec<String>; 3],
    access: Option<usize>,
}

/// One rule of a typing derivation.
#[derive(Serialize)]
pub struct Inference {
    depth: usize,
    rule: &'static str,
    conclusion: String,
}

pub fn inferences(derivation: &Derivation) -> Vec<Inference> {
    let each = derivation.walk().map(|(depth, it)| Inference {
        depth: depth.min(40),
        rule: it.rule,
        conclusion: clipped(&it.conclusion, CONCLUSION_WIDTH),
    });
    each.collect()
}

impl Costs {
    pub fn new(
        profile: &Profile,
        advice: &[Advice],
        machine: &Machine,
        sources: &Sources,
        omitted: &mut Vec<String>,
    ) -> Self {
        let lists = [
            (advice.len(), MOST_ADVICE, "pieces of advice"),
            (profile.accesses.len(), MOST_ACCESSES, "accesses"),
            (profile.kernels.len(), MOST_KERNELS, "kernels"),
        ];
        let cut = lists.into_iter().filter(|(all, most, _)| all > most);
        omitted.extend(cut.map(|(all, most, what)| format!("{} of the {all} {what}: the least costly.", all - most)));
        if profile.accesses.iter().any(|it| it.seen.requests < it.requests) {
            let note = "Some requests were not watched. The counters are exact, but worst requests, fewest passes and \
                        advice come from a sample of the launches and their blocks.";
            omitted.push(note.to_owned());
        }
        let advice = advice.iter().take(MOST_ADVICE).map(|it| AdviceView {
            place: it.line.name(sources),
            line: it.line.key(),
            texts: [&it.finding, &it.remedy, &it.evidence].map(|text| text.split('`').map(str::to_owned).collect()),
            access: it.access.filter(|&access| access < MOST_ACCESSES),
        });
        let (totals, drawn) = (profile.totals(), profile.accesses.iter().take(MOST_ACCESSES));
        let launches = profile.kernels.iter().map(|it| it.launches).sum();
        Self {
            tiles: if launches > 0 { tiles(&totals, launches, machine.warp) } else { Vec::new() },
            advice: advice.collect(),
            accesses: drawn.map(|it| accesses::view(it, profile, machine, sources)).collect(),
            kernels: profile.kernels.iter().take(MOST_KERNELS).filter_map(|it| kernel_row(it, machine.warp)).collect(),
            counters: totals.iter().map(|(name, count)| (name, grouped(count))).collect(),
        }
    }
}

fn active_lanes(it: &Counters, warp: u32) -> String {
    percent(it.thread_instructions as f64, it.warp_instructions as f64 * f64::from(warp))
}

fn transactions(it: &Counters) -> u64 {
    it.global_load_transactions + it.global_store_transactions
}

pub fn launches(count: u64) -> String {
    format!("{} launch{}", grouped(count), if count == 1 { "" } else { "es" })
}

fn tiles(it: &Counters, launched: u64, warp: u32) -> Vec<Tile> {
    let tile = |title, value, detail| Tile { title, value, detail };
    let split = format!("{} of {} branches split", grouped(it.divergent_branches), grouped(it.branches));
    let requests = counted(it.global_load_requests + it.global_store_requests, "request");
    let wavefronts = counted(it.shared_load_wavefronts + it.shared_store_wavefronts, "shared wavefront");
    vec![
        tile("Warp instructions", grouped(it.warp_instructions), format!("in {}", launches(launched))),
        tile("Active lanes", active_lanes(it, warp), split),
        tile("Global transactions", grouped(transactions(it)), format!("for {requests}")),
        tile("Bank conflicts", grouped(it.bank_conflicts), format!("among {wavefronts}")),
    ]
}

/// `None` if no launch of it ended.
fn kernel_row(kernel: &KernelProfile, warp: u32) -> Option<[String; 9]> {
    let (totals, occupancy) = (&kernel.totals, kernel.occupancy?);
    let limit = serde_json::json!(occupancy.limited_by).as_str()?.replace('-', " ");
    Some([
        clipped(&kernel.ir.name, NAME_WIDTH),
        grouped(kernel.launches),
        grouped(kernel.blocks),
        grouped(kernel.ir.threads.iter().product::<u32>().into()),
        grouped(totals.warp_instructions),
        active_lanes(totals, warp),
        grouped(transactions(totals)),
        grouped(totals.bank_conflicts),
        format!("{} ({limit})", percent(occupancy.fraction, 1.0)),
    ])
}
