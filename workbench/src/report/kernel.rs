//! The report of one launch of a kernel in PTX or CUDA.

use std::path::PathBuf;

use heddle_compiler::WarpId;
use heddle_gpu_sim::{Cause, Fault};

use super::advice::diagnose;
use super::code;
use super::history::Follower;
use super::page::{self, CostsView, FACT_WIDTH, MOST_FACTS, Page, RESULT_WIDTH};
use super::profile::{Line, Profile, Spent, block_count};
use super::result::{Report, ReportResult, page_path};
use super::sampler::Sampler;
use super::timeline::{self, Timeline};
use crate::failure::Failure;
use crate::progress::Progress;
use crate::reply::Reply;
use crate::sim::{KernelFile, Launching, Ready, Sanitizing, SimResult};
use crate::text::{clipped, counted};

/// What [`report_kernel`] takes.
#[derive(Clone, Debug, Default)]
pub struct KernelReportRequest {
    /// The kernel, its grid and its arguments.
    pub launching: Launching,
    /// Where to save the page, as `.html`.
    pub out: Option<PathBuf>,
    /// A warp whose lanes are to be drawn over time too.
    pub warp: Option<WarpId>,
}

/// Makes the page of one launch of a kernel in PTX or CUDA, as `heddle report` does. One that fails has a page too.
pub fn report_kernel(request: &KernelReportRequest, progress: &dyn Progress) -> Reply<ReportResult<SimResult>> {
    Reply::gather(|found| {
        let launching = &request.launching;
        let out = page_path(request.out.as_deref(), &launching.environment)?;
        progress.stage("reading the kernel");
        let file = KernelFile::read(launching)?;
        let machine = &file.machine;
        let mut ready = file.load()?;
        let mut ledger = ready.ledger()?;
        out.iter().try_for_each(|path| ledger.writes(path))?;
        let sampler = Sampler::default();
        // A watcher is told of the device's allocations as if they were further buffers of the kernel.
        let mut ir = ready.prepared.simulator().kernel().clone();
        ir.buffers = ready.scene().buffers;
        sampler.start((0, 0), (0, machine), &ir, &ready.located.spans, block_count(launching.blocks));
        let ended = ready.launch(Some(&sampler), progress);

        let sources = &ready.located.sources;
        let spent = |_| Spent {
            costs: ended.result.iter().flat_map(|report| ready.site_costs(report)).collect(),
            launches: ended.result.iter().map(|_| (launching.blocks, ready.prepared.simulator().occupancy())).collect(),
        };
        let mut profile = Profile::of(spent, &sampler, sources);
        // A compiler says only which statement an access is in.
        for access in &mut profile.accesses {
            access.text = access.seen.span.range();
        }
        let diagnoses = diagnose(&profile, sources);
        let fault = ended.result.as_ref().err();
        let failure = ended.failure.clone();
        let marks = ended.culprit.iter().flat_map(|culprit| ready.scene().marks(culprit));
        let blamed: Vec<_> = marks.map(|(span, _)| Line::of(span, sources)).collect();
        let missing = ready.located.missing.iter();
        let mut omitted: Vec<_> =
            missing.map(|name| format!("The text of {name}, which is not beside the PTX.")).collect();
        if fault.is_some() {
            omitted.push("The counters of the launch, which failed, but not its pictures.".to_owned());
        }
        let previews = ready.previews().collect::<Vec<_>>().join("; ");
        let page = Page {
            file: clipped(&launching.file.display().to_string(), FACT_WIDTH),
            ending: page::ending(failure.as_ref().map_or(Ok(clipped(&previews, RESULT_WIDTH)), Err)),
            printed: page::printed(&ended.printed, 0, &mut omitted),
            facts: facts(launching),
            verdict: format!(
                "ran on the simulator{}",
                if launching.sanitize == Sanitizing::Off { "" } else { ", with the sanitizer" }
            ),
            costs: CostsView::new(&profile, &diagnoses, sources, &mut omitted),
            code: code::view(&profile, sources, &blamed, &mut omitted),
            overview: None,
            timelines: timelines(&ready, &profile, ended.culprit.as_ref(), request.warp, progress)?,
            reductions: None,
            derivations: Vec::new(),
            omitted,
        };
        progress.done();
        let report = Report::new(&page, diagnoses, sources, out)?;
        *found = Some(ReportResult { report, run: SimResult::of(ready, ended) });
        failure.map_or(Ok(()), Err)
    })
}

fn facts(launching: &Launching) -> Vec<String> {
    let shape = |name: &str, [x, y, z]: [u32; 3]| format!("{name} {x}, {y}, {z}");
    let facts = [launching.machine.clone(), shape("blocks", launching.blocks), shape("threads", launching.threads)];
    facts.iter().chain(&launching.arguments).take(MOST_FACTS).map(|fact| clipped(fact, FACT_WIDTH)).collect()
}

fn timelines(
    ready: &Ready<'_>,
    profile: &Profile,
    fault: Option<&Fault>,
    chosen: Option<WarpId>,
    progress: &dyn Progress,
) -> Result<Vec<Timeline>, Failure> {
    let kernel = &profile.kernels[0];
    let warp_size = ready.file.machine.warp;
    let view = |history: &_, why| timeline::view(kernel, history, why, &ready.located.sources);
    let follow = |warp, keeps_end, why| {
        let follower = Follower::of_only_launch(warp, keeps_end);
        ready.file.load()?.launch(Some(&follower), progress);
        Ok::<_, Failure>(follower.take().map(|(_, history)| view(&history, why)))
    };
    let mut timelines = Vec::new();
    // To reach the limit again while watching would take far longer than the run did.
    let failed = fault.filter(|fault| fault.cause != Cause::OutOfInstructions).and_then(|fault| fault.place);
    let failed = failed.map(|(_, who)| WarpId { launch: 0, block: who.block, warp: who.thread / warp_size });
    if let Some(warp) = failed {
        timelines.extend(follow(warp, true, "The warp that failed")?);
    }
    if let Some(id @ WarpId { launch, block, warp }) = chosen {
        timelines.push(follow(id, false, "The chosen warp")?.filter(|_| launch == 0).ok_or_else(|| {
            let warps = counted(kernel.ir.threads.iter().product::<u32>().div_ceil(warp_size).into(), "warp");
            let message =
                format!("--warp {launch}:b{block}.w{warp}: no such warp ran; the launch is 0, and a block has {warps}");
            Failure::bad_input("usage", message)
        })?);
    }
    let watched = kernel.history.iter().filter(|history| ![failed, chosen].contains(&Some(history.warp)));
    timelines.extend(watched.map(|history| view(history, history.why_watched())));
    Ok(timelines)
}
