//! All that a page shows, gathered for its template.

use heddle_calculus::{Derivation, Sources};
use serde::Serialize;

use super::accesses::{self, AccessView, MOST_ACCESSES};
use super::advice::Diagnosis;
use super::code::Code;
use super::overview::Overview;
use super::profile::{KernelProfile, Profile};
use super::reductions::Reductions;
use super::timeline::Timeline;
use crate::costs::Tally;
use crate::failure::{Failure, Status};
use crate::text::{clipped, counted, grouped, launches, percent};

pub const MOST_ADVICE: usize = 12;
pub const MOST_FACTS: usize = 24;
pub const FACT_WIDTH: usize = 120;
pub const RESULT_WIDTH: usize = 400;
const ERROR_WIDTH: usize = 4000;
const MOST_PRINTED: usize = 200;
const MOST_KERNELS: usize = 40;
const CONCLUSION_WIDTH: usize = 120;

#[derive(Serialize)]
pub struct Page {
    pub file: String,
    #[serde(flatten)]
    pub ending: Ending,
    /// The first of what was printed.
    pub printed: String,
    /// The machine, the arguments and the settings.
    pub facts: Vec<String>,
    pub verdict: String,
    pub costs: CostsView,
    pub code: Code,
    pub overview: Option<Overview>,
    pub timelines: Vec<Timeline>,
    pub reductions: Option<Reductions>,
    pub derivations: Vec<Vec<Inference>>,
    /// What was left out, as sentences.
    pub omitted: Vec<String>,
}

#[derive(Serialize)]
pub struct Ending {
    status: Status,
    result: Option<String>,
    error: Option<String>,
}

pub fn ending(result: Result<String, &Failure>) -> Ending {
    match result {
        Ok(result) => Ending { status: Status::Ok, result: Some(result), error: None },
        Err(failure) => {
            Ending { status: failure.status, result: None, error: Some(clipped(&failure.to_string(), ERROR_WIDTH)) }
        }
    }
}

/// The first of the printed `text`. A run has left out so many `more` lines itself.
pub fn printed(text: &str, more: u64, omitted: &mut Vec<String>) -> String {
    let shown = Vec::from_iter(text.lines().take(MOST_PRINTED).map(|line| clipped(line, RESULT_WIDTH)));
    let left_out = text.lines().skip(MOST_PRINTED).count() as u64 + more;
    if left_out > 0 {
        omitted.push(format!("The last {}.", counted(left_out, "printed line")));
    }
    shown.join("\n")
}

#[derive(Serialize)]
pub struct CostsView {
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
    let each = derivation.walk().map(|(depth, inference)| Inference {
        depth: depth.min(40),
        rule: inference.rule,
        conclusion: clipped(&inference.conclusion, CONCLUSION_WIDTH),
    });
    each.collect()
}

impl CostsView {
    pub fn new(profile: &Profile, advice: &[Diagnosis], sources: &Sources, omitted: &mut Vec<String>) -> Self {
        let lists = [
            (advice.len(), MOST_ADVICE, "pieces of advice"),
            (profile.accesses.len(), MOST_ACCESSES, "accesses"),
            (profile.kernels.len(), MOST_KERNELS, "kernels"),
        ];
        let cut = lists.into_iter().filter(|(all, most, _)| all > most);
        omitted.extend(cut.map(|(all, most, what)| format!("{} of the {all} {what}: the least costly.", all - most)));
        if profile.accesses.iter().any(|access| access.seen.requests < access.requests) {
            let note = "Some requests were not watched. The counters are exact, but worst requests, fewest passes and \
                        advice come from a sample of the launches and their blocks.";
            omitted.push(note.to_owned());
        }
        let advice = advice.iter().take(MOST_ADVICE).map(|piece| AdviceView {
            place: piece.line.name(sources),
            line: piece.line.key(),
            texts: [&piece.finding, &piece.remedy, &piece.evidence]
                .map(|text| text.split('`').map(str::to_owned).collect()),
            access: piece.access.filter(|&access| access < MOST_ACCESSES),
        });
        let totals = profile.totals();
        let drawn = profile.accesses.iter().take(MOST_ACCESSES);
        let launches = profile.kernels.iter().map(|kernel| kernel.launches).sum();
        Self {
            tiles: if launches > 0 { tiles(&totals, launches) } else { Vec::new() },
            advice: advice.collect(),
            accesses: drawn.map(|access| accesses::view(access, profile, sources)).collect(),
            kernels: profile.kernels.iter().take(MOST_KERNELS).filter_map(kernel_row).collect(),
            counters: totals.counters.iter().map(|(name, count)| (name, grouped(count))).collect(),
        }
    }
}

fn active_lanes(share: Option<f64>) -> String {
    percent(share.unwrap_or(1.0), 1.0)
}

fn tiles(tally: &Tally, launched: u64) -> Vec<Tile> {
    let totals = &tally.counters;
    let tile = |title, value, detail| Tile { title, value, detail };
    let split = format!("{} of {} branches split", grouped(totals.divergent_branches), grouped(totals.branches));
    let requests = counted(totals.global_requests(), "request");
    let wavefronts = counted(totals.shared_wavefronts(), "shared wavefront");
    vec![
        tile("Warp instructions", grouped(totals.warp_instructions), format!("in {}", launches(launched))),
        tile("Active lanes", active_lanes(tally.active_lanes()), split),
        tile("Global transactions", grouped(totals.global_transactions()), format!("for {requests}")),
        tile("Bank conflicts", grouped(totals.bank_conflicts), format!("among {wavefronts}")),
    ]
}

/// `None` if no launch of it ended.
fn kernel_row(kernel: &KernelProfile) -> Option<[String; 9]> {
    let totals = &kernel.totals;
    let occupancy = kernel.occupancy?;
    let limit = serde_json::json!(occupancy.limited_by).as_str()?.replace('-', " ");
    Some([
        kernel.title(),
        grouped(kernel.launches),
        grouped(kernel.blocks),
        grouped(kernel.ir.threads.iter().product::<u32>().into()),
        grouped(totals.warp_instructions),
        active_lanes(totals.active_lanes(kernel.machine.warp)),
        grouped(totals.global_transactions()),
        grouped(totals.bank_conflicts),
        format!("{} ({limit})", percent(occupancy.fraction, 1.0)),
    ])
}
