//! Runs a grid: workers take runs of blocks in order, and the outcome is that of one worker taking them all.
//!
//! A launch is a row of *attempts*, each of which runs some blocks on one [guess](super::speculation). As a rule there is
//! one. An attempt that fails is taken back. One whose backup has grown large stops where it is, and the next starts
//! there with none. Within an attempt the workers go in waves, each several times as long as the last, and their claims
//! are compared after each. So blocks that conflict are found soon, and others are seldom held up.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use fearless_simd::Level;
use rayon::prelude::*;

use super::cells::Cells;
use super::context::Work;
use super::findings::Findings;
use super::layout::{Layout, Lent};
use super::prepare::Code;
use super::speculation::{Backup, Guess, Log, Setback};
use super::tally::Tally;
use super::worker::{Ended, Worker};
use super::{Halt, Stepped};
use crate::cost::LINE;
use crate::ir::{Kernel, Op, Position, Space};
use crate::timing::{Clock, Course, Inbox};
use crate::{Cause, Counters, Fault, Launch, Machine, Report};

/// Workers are fewer if their shared and local memory would together pass this.
const SCRATCH_BUDGET: u64 = 1 << 30;
/// A launch of no more instructions than this is over before other workers could help.
const PROBE: u64 = 1 << 13;
/// A launch of fewer blocks gains too little from a guess to risk being run twice.
const FEWEST_TO_GUESS: u64 = 2;
/// After its blocks have conflicted, a kernel keeps to one worker for this many launches.
const SHY_LAUNCHES: u32 = 7;
/// A wave ends once its workers have logged this many updates.
const UPDATES_IN_A_WAVE: usize = 1 << 19;

/// A kernel, as the engine runs it.
#[derive(Clone, Copy)]
pub struct Job<'k> {
    pub level: Level,
    pub machine: &'k Machine,
    pub kernel: &'k Kernel,
    pub code: &'k Code,
    /// The most blocks that the machine holds at once.
    pub resident: u64,
    /// For how many more launches it keeps to one worker.
    pub shyness: &'k AtomicU32,
}

/// How far a launch has come for good.
struct Done {
    next_block: u64,
    issued: u64,
    tally: Tally,
    findings: Findings,
}

/// How a run of consecutive blocks ended.
struct Run {
    first_block: u64,
    ended: Ended,
    log: Log,
}

/// What the workers share as they go.
struct Queue<'a> {
    next_block: AtomicU64,
    wave_end: u64,
    run_length: u64,
    issued: AtomicU64,
    logged: AtomicUsize,
    /// The most bytes of backup, beyond which no further run starts.
    budget: usize,
    progress: &'a Progress<'a>,
}

/// Tells of each block that ends only once, however often it is run.
struct Progress<'a> {
    tell: Option<&'a (dyn Fn(u64) + Sync)>,
    ended: AtomicU64,
    told: AtomicU64,
}

impl Progress<'_> {
    fn advance(&self, blocks: u64) {
        let ended = self.ended.fetch_add(blocks, Relaxed) + blocks;
        let new = ended.saturating_sub(self.told.fetch_max(ended, Relaxed));
        self.tell.filter(|_| new > 0).inspect(|tell| tell(new));
    }
}

/// With `timing`, the device is left as the launch leaves it. `instructions` gets the counters of each that was issued.
pub fn run<'d, const W: usize>(
    job: Job<'_>,
    mut launch: Launch<'_>,
    mut timing: Option<(Course<'_>, &mut Inbox<'d>)>,
    instructions: &mut dyn FnMut(Position, &Counters),
) -> Result<Report, Fault> {
    let Job { machine, kernel, code, .. } = job;
    let blocks = launch.block_count();
    let lanes = (crate::ir::cells(kernel.threads) as u32).next_multiple_of(machine.warp);
    let sanitizes = launch.findings.is_some();
    let given = std::mem::take(&mut launch.buffers);
    let (mut layout, mut lent) = Layout::new(kernel, lanes, given, launch.memory.take(), sanitizes);
    timing.iter_mut().for_each(|(_, inbox)| layout.place_in(&mut inbox.device().l2));

    // What a watcher, a log or a reader of printed text has seen cannot be taken back.
    let is_seen = launch.log.is_some()
        || launch.watcher.is_some()
        || kernel.ops().any(|op| matches!(op, Op::Print { .. } | Op::Line { .. }));
    let may_fail = !is_seen && blocks >= FEWEST_TO_GUESS && layout.lines * LINE <= launch.room as u64;
    let is_shy = job.shyness.try_update(Relaxed, Relaxed, |launches| launches.checked_sub(1)).is_ok();
    let jobs = if is_seen || is_shy { 1 } else { launch.jobs.get() as u64 };
    let jobs = jobs.min(affordable_workers(layout.scratch_bytes())).min(blocks).max(1);
    let mut guess = Guess::new(kernel, code, &layout, &lent, jobs as usize, may_fail);

    let progress = Progress { tell: launch.progress, ended: 0.into(), told: 0.into() };
    let mut done = Done { next_block: 0, issued: 0, tally: Tally::new(kernel), findings: Findings::default() };
    while done.next_block < blocks {
        let backup = guess.can_fail(&layout).then(|| Backup::new(&layout));
        let left = launch.max_instructions - done.issued;
        let work = Work {
            level: job.level,
            machine,
            kernel,
            code,
            layout: &layout,
            guess: &guess,
            backup: backup.as_ref(),
            blocks: launch.blocks,
            scalars: &launch.scalars,
            sanitizes,
            notes_reach: launch.reaches.is_some(),
            max_instructions: if guess.is_probe { left.min(PROBE) } else { left },
            room: launch.room / guess.workers(),
            resident: job.resident,
            watcher: launch.watcher,
            printer: launch.printer,
            reader: launch.reader,
            stop: launch.stop,
            shown: Default::default(),
            last_wanted: u64::MAX.into(),
        };
        progress.ended.store(done.next_block, Relaxed);
        timing.iter_mut().for_each(|(_, inbox)| inbox.begin(done.next_block, backup.is_some()));
        let shared = timing.as_ref().map(|(course, inbox)| (*course, &**inbox));
        let setback = match attempt::<W>(&work, &mut lent, shared, launch.log.as_deref_mut(), &progress, &mut done)
            .map_err(|halt| *halt)
        {
            Ok(()) => {
                timing.iter_mut().for_each(|(_, inbox)| inbox.keep());
                continue;
            }
            Err(Halt::Fault(fault)) if fault.cause == Cause::OutOfInstructions && work.max_instructions < left => {
                Setback::Long
            }
            Err(Halt::Fault(fault)) => {
                launch.findings.into_iter().for_each(|findings| findings.extend(done.findings.listed()));
                return Err(fault);
            }
            Err(Halt::Setback(setback)) => setback,
            Err(Halt::InLane(..) | Halt::Undefined) => unreachable!("a block deals with these"),
        };
        let backup = backup.expect("only a guess has setbacks");
        backup.restore(&mut lent);
        timing.iter_mut().for_each(|(_, inbox)| inbox.take_back());
        guess.learn(&setback, &backup);
        if matches!(setback, Setback::Conflict) {
            job.shyness.store(SHY_LAUNCHES, Relaxed);
        }
    }
    launch.findings.into_iter().for_each(|findings| findings.extend(done.findings.listed()));
    launch.reaches.into_iter().for_each(|reaches| reaches.extend(done.findings.reaches(&layout)));
    Ok(done.tally.report(kernel, instructions))
}

pub(super) fn affordable_workers(scratch_bytes: u64) -> u64 {
    (SCRATCH_BUDGET / scratch_bytes.max(1)).max(1)
}

/// Runs blocks from the first that is not `done`, and adds them to that.
fn attempt<const W: usize>(
    work: &Work<'_>,
    lent: &mut Lent<'_>,
    timing: Option<(Course<'_>, &Inbox<'_>)>,
    log: Option<&mut crate::AtomicLog>,
    progress: &Progress<'_>,
    done: &mut Done,
) -> Stepped {
    let blocks = crate::ir::cells(work.blocks);
    let count = work.guess.workers();
    let may_write = |region| work.guess.may_write(region);
    let mut cells = Cells::of(lent, if count > 1 { Some(&may_write) } else { None });
    let clock =
        || timing.map(|(course, inbox)| Clock::new(work.machine, work.kernel, course, inbox, work.code.can_wait));
    let mut workers: Vec<Worker<W>> = match count {
        1 => vec![Worker::new(work, std::mem::take(&mut cells), clock(), log)],
        _ => (0..count).map(|_| Worker::new(work, cells.iter().map(Cells::share).collect(), clock(), None)).collect(),
    };
    // A search for races in global memory spans the launch, so it must be one attempt.
    let is_one_attempt = work.layout.regions.iter().any(|region| region.is_checked && region.space == Space::Global);
    let budget = if is_one_attempt { usize::MAX } else { ((work.layout.lines * LINE / 4) as usize).max(8 << 20) };
    let (wave_end, run_length, issued, logged) = Default::default();
    let mut queue =
        Queue { next_block: done.next_block.into(), wave_end, run_length, issued, logged, budget, progress };
    let mut wave = if work.guess.needs_claims() { count as u64 } else { blocks };
    let mut issued = 0;
    loop {
        let start = *queue.next_block.get_mut();
        queue.wave_end = blocks.min(start.saturating_add(wave));
        queue.logged = 0.into();
        // Blocks that may wait for each other must be in one run.
        let longest = if work.guess.needs_claims() { 256 } else { 4096 };
        let even = ((queue.wave_end - start) / (16 * count as u64)).clamp(1, longest);
        queue.run_length = if count == 1 && work.code.can_wait { blocks } else { 1 << even.ilog2() };
        let mut runs: Vec<_> = match &mut workers[..] {
            [only] => take_runs(only, &queue),
            all => all.par_iter_mut().with_max_len(1).flat_map_iter(|worker| take_runs(worker, &queue)).collect(),
        };
        let end = queue.wave_end.min(*queue.next_block.get_mut());
        queue.next_block = end.into();

        let claims: Vec<_> = workers.iter().filter_map(|worker| worker.context.claims.as_ref()).collect();
        // A setback comes first. A block's own fault counts only if the blocks before it kept within the limit.
        runs.sort_by_key(|run| {
            (!matches!(run.ended.result.as_ref().map_err(|halt| &**halt), Err(Halt::Setback(_))), run.first_block)
        });
        for Run { first_block, ended, log } in runs {
            issued += ended.issued;
            let result = if issued > work.max_instructions {
                Err(Fault::from(Cause::OutOfInstructions).into())
            } else {
                ended.result
            };
            if let Err(halt) = result {
                // A probe that runs out of instructions is taken back, and other workers may have gone past the fault.
                if let Halt::Fault(fault) = &*halt
                    && !(work.guess.is_probe && fault.cause == Cause::OutOfInstructions)
                {
                    let own_block = fault.place.map_or(first_block, |(_, thread)| thread.block);
                    keep_findings(&mut workers, done, if count == 1 { u64::MAX } else { own_block });
                }
                return Err(halt);
            }
            log.play(work.code, &mut cells);
        }
        let kept = work.backup.map_or(0, Backup::bytes) + claims.iter().map(|claims| claims.bytes()).sum::<usize>();
        if end == blocks || kept > budget {
            workers.iter().for_each(|worker| done.tally.add(&worker.context));
            keep_findings(&mut workers, done, u64::MAX);
            done.next_block = end;
            done.issued += issued;
            return Ok(());
        }
        wave = wave.saturating_mul(8);
    }
}

fn keep_findings<const W: usize>(workers: &mut [Worker<'_, '_, W>], done: &mut Done, last_block: u64) {
    for worker in workers {
        done.findings.merge(std::mem::take(&mut worker.context.findings), last_block);
    }
}

fn take_runs<const W: usize>(worker: &mut Worker<'_, '_, W>, queue: &Queue<'_>) -> Vec<Run> {
    /// Blocks are told of so many at a time.
    const BATCH: u64 = 256;
    let work = worker.context.work;
    let mut runs = Vec::new();
    while queue.issued.load(Relaxed) <= work.max_instructions
        && queue.logged.load(Relaxed) < UPDATES_IN_A_WAVE
        && work.backup.is_none_or(|backup| backup.bytes() <= queue.budget)
        && work.last_wanted.load(Relaxed) == u64::MAX
    {
        let first_block = queue.next_block.fetch_add(queue.run_length, Relaxed);
        let end = queue.wave_end.min(first_block.saturating_add(queue.run_length));
        if first_block >= end {
            break;
        }
        worker.context.clock.iter_mut().for_each(|clock| clock.begin_run(first_block));
        let mut untold = 0;
        let ended = worker.run(first_block..end, &mut || {
            untold += 1;
            if untold == BATCH {
                queue.progress.advance(std::mem::take(&mut untold));
            }
        });
        match ended.result.as_ref().map_err(|halt| &**halt) {
            Err(Halt::Setback(_)) => _ = work.last_wanted.fetch_min(0, Relaxed),
            Ok(()) if ended.issued <= work.max_instructions => {}
            _ => _ = work.last_wanted.fetch_min(first_block, Relaxed),
        }
        worker.context.clock.iter_mut().for_each(|clock| clock.end_run(end));
        queue.progress.advance(untold);
        queue.issued.fetch_add(ended.issued, Relaxed);
        let log = worker.context.claims.as_mut().map_or_else(Log::default, |claims| std::mem::take(&mut claims.log));
        queue.logged.fetch_add(log.updates(), Relaxed);
        runs.push(Run { first_block, ended, log });
    }
    // The last worker to come here compares them all.
    if worker.context.claims_conflict() {
        work.last_wanted.fetch_min(0, Relaxed);
        runs.push(Run {
            first_block: 0,
            ended: Ended { issued: 0, result: Err(Setback::Conflict.into()) },
            log: Log::default(),
        });
    }
    runs
}
