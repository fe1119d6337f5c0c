//! Runs a grid: workers take runs of blocks in order, and the outcome is that of one worker taking them all.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::block::{Work, Worker, lanes_in_block};
use super::decode::Code;
use super::{memory, tally};
use crate::ir::{Kernel, Position, Space};
use crate::timing::{Clock, Course, Inbox};
use crate::{AtomicLog, Cause, Counters, Fault, Launch, Machine, Report};

/// Workers are fewer if their shared and local memory would together pass this.
const SCRATCH_BUDGET: u64 = 1 << 30;

/// How a run of consecutive blocks ended.
struct Run {
    first_block: u64,
    /// The instructions of its blocks that ended.
    issued: u64,
    fault: Option<Fault>,
}

/// What the workers share as they go.
struct Queue<'a> {
    blocks: u64,
    run_length: u64,
    next_block: AtomicU64,
    issued: AtomicU64,
    progress: Option<&'a (dyn Fn(u64) + Sync)>,
}

/// How the timing model follows a launch.
pub type Following<'l, 'd> = (Course<'l>, &'l Inbox<'d>);

/// It gives `instructions` the counters of each that was issued.
pub fn run<const W: usize>(
    machine: &Machine,
    kernel: &Kernel,
    code: &Code<W>,
    launch: Launch<'_>,
    following: Option<Following<'_, '_>>,
    mut instructions: impl FnMut(Position, &Counters),
) -> Result<Report, Fault> {
    let (blocks, lanes) = (launch.block_count(), lanes_in_block(machine, kernel));
    let is_ordered = code.needs_order || launch.log.is_some() || launch.watcher.is_some();
    let jobs = if is_ordered { 1 } else { launch.jobs.get() as u64 };
    let jobs = jobs.min(affordable_workers(kernel, lanes)).min(blocks);
    let regions = memory::regions(kernel, launch.buffers, lanes);
    let never = false.into();
    let work = Work {
        machine,
        kernel,
        code,
        regions: &regions,
        blocks: launch.blocks,
        scalars: &launch.scalars,
        max_instructions: launch.max_instructions,
        room: launch.room,
        watcher: launch.watcher,
        printer: launch.printer,
        stop: launch.stop.unwrap_or(&never),
        last_wanted: AtomicU64::new(u64::MAX),
    };
    let run_length = (blocks / (32 * jobs.max(1))).clamp(1, 4096);
    let queue = Queue { blocks, run_length, next_block: 0.into(), issued: 0.into(), progress: launch.progress };
    let finished: Vec<_> = match jobs {
        1 => vec![take_runs(&work, &queue, launch.log, following)],
        _ => (0..jobs as usize)
            .into_par_iter()
            .with_max_len(1)
            .map(|_| take_runs(&work, &queue, None, following))
            .collect(),
    };
    let (workers, runs): (Vec<_>, Vec<_>) = finished.into_iter().unzip();
    first_fault(runs.into_iter().flatten().collect(), work.max_instructions)?;
    let mut sites = BTreeMap::<_, Counters>::new();
    tally::each(
        kernel,
        &workers.iter().map(|worker| &worker.context).collect::<Vec<_>>(),
        |position, site, counters| {
            *sites.entry(site).or_default() += counters;
            instructions(position, counters);
        },
    );
    Ok(Report { totals: sites.values().sum(), sites: sites.into_iter().collect(), estimate: None })
}

pub(super) fn affordable_workers(kernel: &Kernel, lanes_in_block: u32) -> u64 {
    let scratch = kernel.own_bytes(Space::Shared) + kernel.own_bytes(Space::Local) * u64::from(lanes_in_block);
    (SCRATCH_BUDGET / scratch.max(1)).max(1)
}

fn take_runs<'l, const W: usize>(
    work: &'l Work<'l, W>,
    queue: &Queue<'_>,
    log: Option<&'l mut AtomicLog>,
    following: Option<Following<'_, '_>>,
) -> (Worker<'l, W>, Vec<Run>) {
    let (mut worker, mut runs) = (Worker::new(work, log), Vec::new());
    let mut clock = following.map(|(course, inbox)| Clock::new(work.machine, work.kernel, course, inbox));
    while queue.issued.load(Relaxed) <= work.max_instructions {
        let first_block = queue.next_block.fetch_add(queue.run_length, Relaxed);
        if first_block >= queue.blocks || first_block > work.last_wanted.load(Relaxed) {
            break;
        }
        let (mut run, count) =
            (Run { first_block, issued: 0, fault: None }, queue.run_length.min(queue.blocks - first_block));
        clock.iter_mut().for_each(|clock| clock.begin_run(first_block));
        for block in first_block..first_block + count {
            match worker.run(block, clock.as_mut()) {
                Ok(issued) => run.issued += issued,
                Err(fault) => run.fault = Some(fault),
            }
            if run.fault.is_some() || run.issued > work.max_instructions {
                work.last_wanted.fetch_min(block, Relaxed);
            }
            if work.last_wanted.load(Relaxed) <= block {
                break;
            }
        }
        clock.iter_mut().for_each(|clock| clock.end_run(first_block + count));
        queue.issued.fetch_add(run.issued, Relaxed);
        queue.progress.inspect(|progress| progress(count));
        runs.push(run);
    }
    (worker, runs)
}

/// A block's own fault counts only if the blocks before it kept within the limit, however they were divided.
fn first_fault(mut runs: Vec<Run>, max_instructions: u64) -> Result<(), Fault> {
    runs.sort_by_key(|run| run.first_block);
    let mut issued = 0;
    for run in runs {
        issued += run.issued;
        if issued > max_instructions {
            return Err(Cause::OutOfInstructions.into());
        }
        run.fault.map_or(Ok(()), Err)?;
    }
    Ok(())
}
