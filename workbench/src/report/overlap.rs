//! Advice on the critical path: copies that could overlap kernels, and managed pages that migrate.
//!
//! It looks at copies and kernels that have their device to themselves. A copy could move along the path, either way,
//! until it meets a task that it conflicts with, and so could overlap any kernel that it passes, or any copy on another
//! engine. If it meets a kernel at once, the two can still overlap in chunks. What the host computes between them is not
//! known, so the advice says so.

use std::collections::{BTreeMap, HashMap};

use heddle_compiler::TaskNote;
use heddle_gpu_sim::timetable::{Activity, Slot, Unit};

use super::advice::Diagnosis;
use super::profile::{Line, NAME_WIDTH};
use crate::text::{clipped, counted, duration, percent};
use crate::timeline::Rows;

/// What the copies could gain from one line, or the migrations there cost, must be this share of the run's time.
const NOTABLE_SHARE: f64 = 0.05;
/// The most tasks that a copy is moved past.
const REACH: usize = 8;
const CHUNKS: f64 = 4.0;
/// A kernel that wants less of its device than this would not end much sooner with less to do.
const FULL: f64 = 0.9;

/// What one task has on the critical path, in seconds of work that had its device to itself.
#[derive(Clone, Copy, Default)]
struct Stop {
    task: usize,
    /// On an engine.
    copy: f64,
    /// That engine's device and number.
    engine: (usize, u8),
    /// With its launch.
    kernel: f64,
    /// The part of either that each chunk would pay again.
    fixed: f64,
    fills_device: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Remedy {
    Move,
    Split,
    Keep,
}

struct Finding {
    remedy: Remedy,
    task: usize,
    /// The task that it could overlap, or else the task itself.
    other: usize,
    seconds: f64,
}

/// With the most time first. What the library's own lines do is left out, since a user cannot change them.
pub fn diagnose(rows: &Rows<'_>, tasks: &[TaskNote]) -> Vec<Diagnosis> {
    let timetable = rows.timetable;
    let migrations = rows.critical_path.iter().map(|&slot| &timetable.slots()[slot].work);
    let migrations = migrations.filter(|work| matches!(work.activity, Activity::Migration(_)));
    let migrations = migrations.map(|work| Finding {
        remedy: Remedy::Keep,
        task: work.task,
        other: work.task,
        seconds: work.seconds,
    });
    let line = |task: usize| Line::of(tasks[task].span, rows.sources);
    let mut groups = BTreeMap::new();
    let mut by_other = BTreeMap::<_, f64>::new();
    for finding in overlaps(&stops(rows), tasks).into_iter().chain(migrations) {
        let key = (finding.remedy, line(finding.task), line(finding.other), rows.kernel_name(finding.other));
        let (count, seconds) = groups.entry(key).or_insert((0, 0.0));
        *count += 1;
        *seconds += finding.seconds;
        *by_other.entry((finding.remedy, line(finding.other))).or_default() += finding.seconds;
    }
    let mut groups = Vec::from_iter(groups);
    groups.retain(|&((remedy, line, other, _), _)| {
        by_other[&(remedy, other)] >= NOTABLE_SHARE * timetable.seconds()
            && !rows.sources.name(line.file).starts_with("std/")
    });
    groups.sort_by(|(_, (_, a)), (_, (_, b))| b.total_cmp(a));
    let each = groups.into_iter().map(|((remedy, line, other, kernel), (count, seconds))| {
        let what =
            if kernel.is_empty() { "copy".to_owned() } else { format!("kernel `{}`", clipped(kernel, NAME_WIDTH)) };
        let named = format!("the {what} of {}", other.name(rows.sources));
        let time = format!("a modelled {}, {} of the run", duration(seconds), percent(seconds, timetable.seconds()));
        let (kind, finding, remedy, evidence) = match remedy {
            Remedy::Move => (
                "overlap",
                format!("this copy could overlap {named}"),
                "enqueue it in another stream with `copy_async`, and wait for its event only where its data are needed",
                format!(
                    "Neither writes what the other uses, yet they take turns. Unless the host needs the result of one \
                     to start the other, that would save up to {time}."
                ),
            ),
            Remedy::Split => (
                "pipeline",
                format!("this copy could overlap {named} in chunks"),
                "split both by views, and give each chunk a stream of its own",
                format!(
                    "One waits for all of the other. If each part of the kernel needs only its part of the data, \
                     {CHUNKS} chunks would save about {time}."
                ),
            ),
            Remedy::Keep => (
                "migration",
                "managed pages migrate here".to_owned(),
                "keep each page on one side for longer, or use `global` memory and `copy_async`",
                format!("The critical path has {} here, for {time}.", counted(count, "migration")),
            ),
        };
        Diagnosis::of_time(kind, line, [finding, remedy.to_owned(), evidence], kernel)
    });
    each.collect()
}

/// Whether each slot had its device to itself. They are in order of their ends.
fn are_alone(slots: &[Slot]) -> Vec<bool> {
    let mut last_ends = HashMap::new();
    let follows = |slot: &Slot| last_ends.insert(slot.work.device, slot.end).is_none_or(|end| end <= slot.start);
    let mut are_alone: Vec<_> = slots.iter().map(follows).collect();
    let mut first_starts = HashMap::new();
    for (slot, is_alone) in slots.iter().zip(&mut are_alone).rev() {
        let start = first_starts.entry(slot.work.device).or_insert(f64::INFINITY);
        *is_alone &= slot.end <= *start;
        *start = slot.start.min(*start);
    }
    are_alone
}

fn stops(rows: &Rows<'_>) -> Vec<Stop> {
    let timetable = rows.timetable;
    let slots = timetable.slots();
    let are_alone = are_alone(slots);
    let of_task = |positions: &[usize]| {
        let mut stop = Stop { task: slots[positions[0]].work.task, ..Stop::default() };
        for work in positions.iter().filter(|&&slot| are_alone[slot]).map(|&slot| &slots[slot].work) {
            match (work.activity, work.unit) {
                (Activity::Copy(_), Unit::Engine(engine)) => {
                    stop.engine = (work.device, engine);
                    stop.copy += work.seconds;
                    stop.fixed += timetable.devices()[work.device].transfer_seconds(0);
                }
                (Activity::Launch, _) => stop.fixed += work.seconds,
                (Activity::Kernel, _) => {
                    stop.kernel = stop.fixed + work.seconds;
                    stop.fills_device = work.share >= FULL;
                }
                _ => {}
            }
        }
        stop
    };
    rows.critical_path.chunk_by(|&a, &b| slots[a].work.task == slots[b].work.task).map(of_task).collect()
}

/// Each copy gets the best kernel, whose time it uses up, and the best later copy on another engine, likewise.
fn overlaps(stops: &[Stop], tasks: &[TaskNote]) -> Vec<Finding> {
    let mut left = stops.to_vec();
    let mut findings = Vec::new();
    for (position, &copy) in stops.iter().enumerate().filter(|(_, stop)| stop.copy > 0.0) {
        let is_free = |other: &usize| !tasks[copy.task].conflicts_with(&tasks[stops[*other].task]);
        let earlier = (0..position).rev().take(REACH).take_while(is_free);
        let later = (position + 1..stops.len()).take(REACH).take_while(is_free);
        let found =
            |remedy, other: usize, seconds| Finding { remedy, task: copy.task, other: stops[other].task, seconds };

        let moves = earlier.chain(later.clone()).map(|other| (other, copy.copy.min(left[other].kernel)));
        let neighbours = position.checked_sub(1).into_iter().chain((position + 1..stops.len()).next());
        let splits = neighbours.filter(|other| !is_free(other) && stops[*other].fills_device);
        let splits = splits.map(|other| (other, saved_by_chunks(copy, left[other])));
        let moved = best(moves).map(|best| (Remedy::Move, best));
        if let Some((remedy, (other, seconds))) = moved.or_else(|| Some((Remedy::Split, best(splits)?))) {
            left[other].kernel -= seconds;
            findings.push(found(remedy, other, seconds));
        }

        let opposites = later.filter(|&other| stops[other].engine != copy.engine);
        if let Some((other, seconds)) = best(opposites.map(|other| (other, copy.copy.min(left[other].copy)))) {
            left[other].copy -= seconds;
            findings.push(found(Remedy::Move, other, seconds));
        }
    }
    findings
}

/// The first of the stops that save the most, if any saves time.
fn best(savings: impl Iterator<Item = (usize, f64)>) -> Option<(usize, f64)> {
    savings.filter(|&(_, seconds)| seconds > 0.0).min_by(|a, b| b.1.total_cmp(&a.1))
}

/// A pipeline of two stages takes all of the slower, and one chunk of the other.
fn saved_by_chunks(copy: Stop, launch: Stop) -> f64 {
    let copies = copy.copy + (CHUNKS - 1.0) * copy.fixed;
    let kernels = launch.kernel + (CHUNKS - 1.0) * launch.fixed;
    copy.copy + launch.kernel - copies.max(kernels) - copies.min(kernels) / CHUNKS
}
