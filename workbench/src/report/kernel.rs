//! `heddle report` on one launch of a kernel in PTX or CUDA.

use heddle_compiler::WarpId;
use heddle_gpu_sim::{Cause, Fault};

use super::history::Follower;
use super::markup::clipped;
use super::page::{Costs, Page};
use super::profile::{Line, Profile, Spent};
use super::sampler::Sampler;
use super::timeline::{self, Timeline};
use super::{FACT_WIDTH, MOST_FACTS, RESULT_WIDTH, advise, code};
use crate::bar::Bar;
use crate::failure::Failure;
use crate::output::{Output, counted};
use crate::progress::Progress;
use crate::sim::{KernelReportOptions, Prepared, Ready};

pub fn report(options: &KernelReportOptions, output: &mut Output) -> Result<(), Failure> {
    super::check_page(&options.out)?;
    let (launching, bar) = (&options.launching, Bar::new("reading the kernel"));
    let prepared = Prepared::new(launching)?;
    let (mut ready, machine, blocks) = (prepared.load()?, &prepared.machine, launching.blocks);
    prepared.ledger(&ready)?.writes(&options.out)?;
    let sampler = Sampler::new(machine);
    let count = blocks.iter().fold(1u64, |all, &it| all.saturating_mul(it.into()));
    sampler.start((0, 0), ready.loaded.simulator().kernel(), &ready.located.spans, count);
    let ended = prepared.launch(&mut ready, Some(&sampler), &bar);

    let (report, sources) = (ended.result.as_ref().ok(), &ready.located.sources);
    let spent = |_| Spent {
        costs: report.iter().flat_map(|it| ready.costs(it)).collect(),
        launches: report.iter().map(|_| (blocks, ready.loaded.simulator().occupancy())).collect(),
    };
    let mut profile = Profile::of(spent, &sampler, sources);
    // A compiler says only which statement an access is in.
    profile.accesses.iter_mut().for_each(|it| it.text = it.seen.span.range());
    let advice = advise(&profile, machine, sources);
    let (failure, blamed) = ended.result.as_ref().err().map(|it| prepared.failure(&ready, it)).unzip();
    let blamed: Vec<_> = blamed.into_iter().flatten().map(|it| Line::of(it, sources)).collect();
    let mut omitted: Vec<_> =
        ready.located.missing.iter().map(|it| format!("The text of {it}, which is not beside the PTX.")).collect();
    omitted.extend(
        failure.is_some().then(|| "The counters of the launch, which failed, but not its pictures.".to_owned()),
    );
    let shape = |name: &str, [x, y, z]: [u32; 3]| format!("{name} {x}, {y}, {z}");
    let facts = [launching.machine.clone(), shape("blocks", blocks), shape("threads", launching.threads)];
    let page = Page {
        file: clipped(&launching.file.display().to_string(), FACT_WIDTH),
        status: super::status_name(failure.as_ref()),
        facts: facts.iter().chain(&launching.arguments).take(MOST_FACTS).map(|it| clipped(it, FACT_WIDTH)).collect(),
        verdict: format!("ran on the simulator{}", if launching.sanitize { ", with the sanitizer" } else { "" }),
        result: Some(clipped(&ready.previews().collect::<Vec<_>>().join("; "), RESULT_WIDTH))
            .filter(|_| report.is_some()),
        error: failure.as_ref().map(super::error_text),
        costs: Costs::new(&profile, &advice, machine, sources, &mut omitted),
        code: code::view(&profile, sources, machine.warp, &blamed, &mut omitted),
        timelines: timelines(&prepared, &ready, &profile, ended.result.as_ref().err(), options.warp, &bar)?,
        reductions: None,
        derivations: Vec::new(),
        omitted,
    };
    bar.done();
    super::save(&page, &options.out, &advice, sources, output, |output| prepared.fields(&ready, &ended, output))?;
    failure.map_or(Ok(()), Err)
}

fn timelines(
    prepared: &Prepared<'_>,
    ready: &Ready,
    profile: &Profile,
    fault: Option<&Fault>,
    chosen: Option<WarpId>,
    bar: &Bar,
) -> Result<Vec<Timeline>, Failure> {
    let (kernel, size, mut timelines) = (&profile.kernels[0], prepared.machine.warp, Vec::new());
    let view = |history: &_, why| timeline::view(kernel, history, why, size, &ready.located.sources);
    let follow = |warp, keeps_end, why| {
        let follower = Follower::of_only_launch(warp, keeps_end);
        prepared.launch(&mut prepared.load()?, Some(&follower), bar);
        Ok::<_, Failure>(follower.take().map(|(_, history)| view(&history, why)))
    };
    // To reach the limit again while watching would take far longer than the run did.
    let failed = fault.filter(|it| it.cause != Cause::OutOfInstructions).and_then(|it| it.place);
    let failed = failed.map(|(_, it)| WarpId { launch: 0, block: it.block, warp: it.thread / size });
    if let Some(warp) = failed {
        timelines.extend(follow(warp, true, "The warp that failed")?);
    }
    if let Some(id @ WarpId { launch, block, warp }) = chosen {
        timelines.push(follow(id, false, "The chosen warp")?.filter(|_| launch == 0).ok_or_else(|| {
            let warps = counted(kernel.ir.threads.iter().product::<u32>().div_ceil(size).into(), "warp");
            let message =
                format!("--warp {launch}:b{block}.w{warp}: no such warp ran; the launch is 0, and a block has {warps}");
            Failure::bad_input("usage", message)
        })?);
    }
    let watched = kernel.history.iter().filter(|it| Some(it.warp) != failed && Some(it.warp) != chosen);
    timelines.extend(watched.map(|it| view(it, it.why_watched())));
    Ok(timelines)
}
