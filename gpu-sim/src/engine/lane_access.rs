//! Memory instructions, one lane at a time. This handles every case, and is where memory faults come from.

use super::decode::Source;
use super::memory::{Cells, Word};
use super::registers::File;
use super::{Context, Step, Stepped, Stop, Warp, stop};
use crate::ir::{Space, Type, Update};
use crate::lanes::each_lane;
use crate::paths::{Path, took};
use crate::{AccessKind, Cause};

/// For each active lane, its buffer and its offset in that buffer's memory.
type Located<const W: usize> = [(usize, u32); W];

pub fn buffer_of<const W: usize>(warp: &Warp<W>, step: &Step<W>, lane: usize) -> Result<usize, Stop> {
    match &step.source {
        Source::Fixed(buffer) => Ok(*buffer),
        Source::Chosen { slot, among } => {
            let chosen = warp.get(File::Narrow, *slot, lane) as usize;
            if among.contains(&chosen) { Ok(chosen) } else { Err(stop(1 << lane, Cause::NoSuchBuffer(chosen as u32))) }
        }
    }
}

pub fn extent<const W: usize>(warp: &mut Warp<W>, context: &mut Context<'_, W>, step: &Step<W>) -> Stepped {
    let mut extents = [0; W];
    for lane in each_lane(warp.active) {
        let axis = warp.get(File::Narrow, step.operands[0], lane);
        let all = &context.regions[buffer_of(warp, step, lane)?].extents[..step.rank.into()];
        extents[lane] =
            (*all.get(axis as usize).ok_or_else(|| stop(1 << lane, Cause::NoSuchAxis(axis as i32)))?).into();
    }
    warp.set(File::Narrow, step.to.slot, &extents);
    Ok(())
}

/// Checks the indices, looks for a race, and counts the request.
#[inline(never)]
pub fn claim<const W: usize>(
    warp: &Warp<W>,
    context: &mut Context<'_, W>,
    step: &Step<W>,
    kind: AccessKind,
) -> Result<Located<W>, Stop> {
    took(Path::LaneByLane);
    let (mut located, mut addresses) = ([(0, 0); W], [None; W]);
    let bytes = step.element.bytes();
    for lane in each_lane(warp.active) {
        let buffer = buffer_of(warp, step, lane)?;
        let region = &context.regions[buffer];
        let mut offset = 0;
        for (axis, &extent) in region.extents[..step.rank.into()].iter().enumerate() {
            let index = warp.get(File::Narrow, step.indices[axis], lane) as u32;
            if index >= extent {
                return Err(stop(1 << lane, Cause::Bounds { buffer, axis, index: index as i32, extent }));
            }
            // Only an empty buffer's offset can wrap, and a later index is then outside it.
            offset = u32::wrapping_mul(offset, extent).wrapping_add(index);
        }
        if step.space == Space::Local {
            offset = warp.first_thread * region.extents.iter().product::<u32>()
                + offset * context.machine.warp
                + lane as u32;
        }
        if region.is_checked {
            record(warp, context, step, kind, lane, (buffer, offset))?;
        }
        located[lane] = (buffer, offset);
        addresses[lane] = Some(region.address + u64::from(offset) * u64::from(bytes));
    }
    let meter = &mut context.meters[step.access as usize];
    if kind == AccessKind::Update {
        let repeats = each_lane(warp.active).filter(|&lane| addresses[..lane].contains(&addresses[lane]));
        meter.spent.collisions += repeats.count() as u64;
    } else {
        meter.add_plainly(context.machine, &mut context.cache, &addresses);
    }
    Ok(located)
}

#[inline]
fn record<const W: usize>(
    warp: &Warp<W>,
    context: &mut Context<'_, W>,
    step: &Step<W>,
    kind: AccessKind,
    lane: usize,
    (buffer, offset): (usize, u32),
) -> Stepped {
    context.races.record(buffer, offset, kind, warp.first_thread + lane as u32, step.access).map_err(|first| {
        let indices = context.regions[buffer].indices(step.rank, offset);
        let first_site = first.access.map(|access| context.code.accesses[access].0);
        stop(1 << lane, Cause::Race { buffer, indices, kinds: [first.kind, kind], first: first.thread, first_site })
    })
}

#[inline(never)]
pub fn record_all<const W: usize>(
    warp: &Warp<W>,
    context: &mut Context<'_, W>,
    step: &Step<W>,
    kind: AccessKind,
    buffer: usize,
    offsets: &[u32; W],
) -> Stepped {
    each_lane(warp.active).try_for_each(|lane| record(warp, context, step, kind, lane, (buffer, offsets[lane])))
}

fn read_scratch<const W: usize, T: Word>(
    context: &mut Context<'_, W>,
    step: &Step<W>,
    lane: usize,
    (buffer, offset): (usize, u32),
) -> Result<T, Stop> {
    context.scratch.read(buffer, offset).ok_or_else(|| {
        // `indices` drops the warp's part of a local offset, which lies above the outermost extent.
        let own = if step.space == Space::Local { offset / context.machine.warp } else { offset };
        stop(1 << lane, Cause::Uninitialised { buffer, indices: context.regions[buffer].indices(step.rank, own) })
    })
}

#[inline(never)]
pub fn load<const W: usize, T: Word>(warp: &mut Warp<W>, context: &mut Context<'_, W>, step: &Step<W>) -> Stepped {
    let located = claim(warp, context, step, AccessKind::Read)?;
    let mut values = [0; W];
    for lane in each_lane(warp.active) {
        let (buffer, offset) = located[lane];
        let word: T = match &context.regions[buffer].cells {
            Cells::ReadOnly(words) => bytemuck::cast_slice(words)[offset as usize],
            Cells::Scratch => read_scratch(context, step, lane, located[lane])?,
            cells => T::load(&T::atomics(cells)[offset as usize]),
        };
        values[lane] = word.into();
    }
    warp.set(step.element.into(), step.to.slot, &values);
    Ok(())
}

#[inline(never)]
pub fn store<const W: usize, T: Word>(warp: &mut Warp<W>, context: &mut Context<'_, W>, step: &Step<W>) -> Stepped {
    let located = claim(warp, context, step, AccessKind::Write)?;
    for lane in each_lane(warp.active) {
        let (buffer, offset) = located[lane];
        let word = T::from_low_bits(warp.get(step.element.into(), step.operands[0], lane));
        match &context.regions[buffer].cells {
            Cells::Scratch => context.scratch.write(buffer, offset, word),
            cells => word.store(&T::atomics(cells)[offset as usize]),
        }
    }
    Ok(())
}

/// Does an atomic whose cells have been claimed, and logs it.
#[inline(never)]
pub fn update_all<const W: usize, T: Word>(
    warp: &mut Warp<W>,
    context: &mut Context<'_, W>,
    step: &Step<W>,
    located: &Located<W>,
) -> Stepped {
    let ((update, gives_old), file) = (step.update, File::from(step.element));
    if let Some(log) = &mut context.log {
        let first = context.block as u32 * context.block_size + warp.first_thread;
        each_lane(warp.active).for_each(|lane| log.push(first + lane as u32));
        if log.threads.len() > log.room {
            return Err(stop(warp.active, Cause::LogFull));
        }
    }
    let mut olds = [0; W];
    for lane in each_lane(warp.active) {
        let (buffer, offset) = located[lane];
        let change = |old| updated(update, step.element, old, |n: usize| warp.get(file, step.operands[n], lane));
        olds[lane] = match &context.regions[buffer].cells {
            Cells::Scratch => {
                let old = read_scratch::<W, T>(context, step, lane, located[lane])?.into();
                context.scratch.write(buffer, offset, T::from_low_bits(change(old)));
                old
            }
            cells => T::update(&T::atomics(cells)[offset as usize], change),
        };
    }
    if gives_old {
        warp.set(file, step.to.slot, &olds);
    }
    Ok(())
}

/// A cell's new bits. Those above its width are dropped afterwards.
#[inline(always)]
fn updated(update: Update, ty: Type, old: u64, operand: impl Fn(usize) -> u64) -> u64 {
    // Flipping the sign bit makes the unsigned order the signed one.
    let sign = if matches!(ty, Type::S32 | Type::S64) { 1 << (8 * ty.bytes() - 1) } else { 0 };
    match (update, ty) {
        (Update::Add, Type::F32) => (f32::from_bits(old as u32) + f32::from_bits(operand(0) as u32)).to_bits().into(),
        (Update::Add, Type::F64) => (f64::from_bits(old) + f64::from_bits(operand(0))).to_bits(),
        (Update::Add, _) => old.wrapping_add(operand(0)),
        (Update::Min, _) => (old ^ sign).min(operand(0) ^ sign) ^ sign,
        (Update::Max, _) => (old ^ sign).max(operand(0) ^ sign) ^ sign,
        (Update::And, _) => old & operand(0),
        (Update::Or, _) => old | operand(0),
        (Update::Xor, _) => old ^ operand(0),
        (Update::Exch, _) => operand(0),
        (Update::Cas, _) if old == operand(0) => operand(1),
        (Update::Cas | Update::Load, _) => old,
    }
}
