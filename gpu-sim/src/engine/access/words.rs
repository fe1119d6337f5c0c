//! The quick ways to load or store one whole register for each lane, which are inlined into the loop of steps. One is for
//! a request that is `known`, one for its instruction's habit, and one for a load by a few lanes, which is how a ragged
//! loop spends most of its passes. Any other request goes the general way before it has had an effect.

use super::known::remember_habit;
use super::{Part, Port, Share, observe, serve, serve_known, transfer::has_poison};
use crate::cost::Pattern;
use crate::engine::context::Context;
use crate::engine::prepare::Step;
use crate::engine::registers::{Registers, put};
use crate::engine::{Stepped, races};
use crate::lanes::{Bits, Isa, each_lane};
use crate::paths::{Path, took};

/// Up to this many active lanes, scalar code beats vectors.
const FEW: usize = 4;

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn load<S: Isa, const W: usize, T: Bits>(
    simd: S,
    registers: &mut Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    step: &Step,
) -> Stepped {
    if step.b != 0 && serve_known::<S, W, T>(simd, registers, context, step, true).is_some() {
        return Ok(());
    }
    let access = step.index as usize;
    let active = registers.active;
    let port = &mut context.ports[access];
    if port.takes_few && active.count_ones() as usize <= FEW {
        if load_few::<S, W, T>(simd, registers, context, step).is_some() {
            took(Path::FewLanes);
            return Ok(());
        }
    } else if let Some(first) = port.habit.recognise(simd, registers, context.warp)
        && let Some(values) = context.cells[port.region].read_again::<W, T>(&port.habit, first, active)
        && !(port.traps_unwritten && (port.has_fragments || has_poison(simd, &values, active)))
    {
        let kept = registers.kept(step.merges);
        put(simd, registers.vector_mut(step.to), kept, values);
        if step.b != 0 {
            remember_habit(context, step, first, active);
        }
        return repeat(simd, context, access, first, active);
    }
    serve::<S, W, T, true>(simd, &mut registers.lend(), context, step)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn store<S: Isa, const W: usize, T: Bits>(
    simd: S,
    registers: &mut Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    step: &Step,
) -> Stepped {
    if step.b != 0 && serve_known::<S, W, T>(simd, registers, context, step, false).is_some() {
        return Ok(());
    }
    let access = step.index as usize;
    let active = registers.active;
    let port = &mut context.ports[access];
    let values = registers.vector::<T>(step.to);
    if let Some(first) = port.habit.recognise(simd, registers, context.warp)
        && !(port.traps_unwritten && (port.has_fragments || has_poison(simd, values, active)))
    {
        races::foresee(registers, context, access);
        repeat(simd, context, access, first, active)?;
        let port = &context.ports[access];
        context.cells[port.region].write_again(simd, &port.habit, first, active, values);
        if step.b != 0 {
            remember_habit(context, step, first, active);
        }
        return Ok(());
    }
    serve::<S, W, T, false>(simd, &mut registers.lend(), context, step)
}

/// Counts a request that is its instruction's habit.
#[inline(always)]
pub fn repeat<S: Isa, const W: usize>(
    simd: S,
    context: &mut Context<'_, '_, W>,
    access: usize,
    first: u32,
    active: u64,
) -> Stepped {
    let port = &mut context.ports[access];
    port.habit.repeats += 1;
    match &port.habit.cost {
        Some(_) if !port.is_observed => {}
        Some(cost)
            if !port.is_watched
                && let Some(clock) = &mut context.clock =>
        {
            clock.time_banks(access, *cost)
        }
        None if port.takes_runs && port.habit.pattern != Pattern::Rows => {
            let cells = if port.habit.pattern == Pattern::Run { active.count_ones() } else { 1 };
            count_run(simd, context, access, first, cells);
        }
        None if port.takes_runs && !port.is_observed => {
            for part in 0..W / 16 {
                let (first, cells) = port.habit.rows.span(first, part);
                port.meter.add_run(&mut context.block.l1, first, cells);
            }
        }
        _ => return observe_again(simd, context, access, first, active),
    }
    Ok(())
}

/// Counts a request for consecutive cells, to a port that takes such.
#[inline(always)]
fn count_run<S: Isa, const W: usize>(simd: S, context: &mut Context<'_, '_, W>, access: usize, first: u32, cells: u32) {
    let port = &mut context.ports[access];
    if port.is_observed {
        time_run(simd, context, access, first, cells);
    } else {
        port.meter.add_run(&mut context.block.l1, first, cells);
    }
}

#[inline(never)]
fn time_run<S: Isa, const W: usize>(simd: S, context: &mut Context<'_, '_, W>, access: usize, first: u32, cells: u32) {
    simd.vectorize(
        #[inline(always)]
        move || {
            let Port { meter, source, .. } = &mut context.ports[access];
            let clock = context.clock.as_mut().expect("nothing else observes it");
            meter.count_run(first, cells);
            meter.add_hits(clock.time_run(&mut context.block.l1, source, context.warp, first, cells));
        },
    )
}

#[inline(never)]
fn observe_again<S: Isa, const W: usize>(
    simd: S,
    context: &mut Context<'_, '_, W>,
    access: usize,
    first: u32,
    active: u64,
) -> Stepped {
    simd.vectorize(
        #[inline(always)]
        move || {
            let habit = &context.ports[access].habit;
            let share = habit.cost.map_or(Share::Whole, Share::Counted);
            let mut room = [0; W];
            let at = habit.footprint(first, active, &mut room);
            observe(simd, context, &Part { access, cells: at.offsets, at }, share).map(|_| ())
        },
    )
}

#[inline(always)]
fn load_few<S: Isa, const W: usize, T: Bits>(
    simd: S,
    registers: &mut Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    step: &Step,
) -> Option<()> {
    let port = &mut context.ports[step.index as usize];
    let cells = context.cells[port.region].plain::<T>().ok()?;
    let map = &port.map;
    let cell = |lane| Some(map.first + map.steps(registers, 0, lane)? * map.axes[0].stride);
    let active = registers.active;
    if active & (active - 1) == 0 {
        let cell = cell(active.trailing_zeros() as usize)?;
        let kept = registers.kept(step.merges);
        put(simd, registers.vector_mut(step.to), kept, [cells[cell as usize]; W]);
        count_run(simd, context, step.index as usize, cell, 1);
        return Some(());
    } else if port.is_observed {
        return None;
    }
    let mut found = [0; FEW];
    for (found, lane) in found.iter_mut().zip(each_lane(active)) {
        *found = cell(lane)?;
    }
    let to = registers.vector_mut::<T>(step.to);
    let mut pieces = [u32::MAX; FEW];
    for (number, lane) in each_lane(active).take(FEW).enumerate() {
        to[lane % W] = cells[found[number] as usize];
        let piece = port.meter.piece_of(found[number]);
        if !pieces[..number].contains(&piece) {
            port.meter.add_run(&mut context.block.l1, found[number], 1);
        }
        pieces[number] = piece;
    }
    Some(())
}
