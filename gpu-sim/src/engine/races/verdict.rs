//! What is made of a race: a fault on a checked buffer, and under the sanitizer a finding that is harmful or not.
//!
//! A race cannot change the result if its write stores what the cell would hold anyway. So a store to a marked buffer is
//! [compared](compare) with the cell before it is done. One that changes nothing, in a cell that no live write has changed
//! either, is *idle*, and its mark says so to the reads that come later.

use super::Touch;
use super::epochs::Mark;
use super::shadow::Race;
use crate::engine::access::Part;
use crate::engine::context::Context;
use crate::engine::prepare::Route;
use crate::engine::registers::Registers;
use crate::engine::{Stepped, stop};
use crate::ir::{AccessKind, Address};
use crate::lanes::each_lane;
use crate::{Cause, Gap, Harm, Thread};

/// Keeps the values of a store that is about to be done, if the sanitizer will want to compare them.
#[inline(always)]
pub fn foresee<const W: usize>(registers: &Registers<'_, W>, context: &mut Context<'_, '_, W>, access: usize) {
    #[inline(never)]
    fn keep<const W: usize>(registers: &Registers<'_, W>, context: &mut Context<'_, '_, W>, access: usize) {
        let route = &context.work.code.routes[access];
        let width = 8 * route.access.element;
        context.stored = [0; W];
        for &place in route.values.iter().rev() {
            for (all, bits) in context.stored.iter_mut().zip(registers.bits::<u64>(place)) {
                *all = *all << width | u128::from(bits & u64::MAX >> (64 - width));
            }
        }
    }
    if context.ports[access].is_compared {
        keep(registers, context, access);
    }
}

/// The lanes of a store that would leave their cells as they are.
#[inline(never)]
pub fn compare<const W: usize>(context: &Context<'_, '_, W>, buffer: usize, part: &Part<'_, W>) -> u64 {
    let cells = &context.cells[buffer];
    let bytes = context.work.code.routes[part.access].access.bytes();
    let held = |cell: usize| match bytes {
        1 => cells.get::<u8>(cell).into(),
        2 => cells.get::<u16>(cell).into(),
        4 => cells.get::<u32>(cell).into(),
        8 => cells.get::<u64>(cell).into(),
        _ => u128::from(cells.get::<u64>(2 * cell + 1)) << 64 | u128::from(cells.get::<u64>(2 * cell)),
    };
    let is_same = |lane: usize| held(part.cells[lane % W] as usize) == context.stored[lane % W];
    each_lane(part.at.active).fold(0, |same, lane| same | u64::from(is_same(lane)) << lane)
}

/// Deals with the races that a request has had.
#[cold]
pub fn judge<const W: usize>(
    context: &mut Context<'_, '_, W>,
    buffer: usize,
    part: &Part<'_, W>,
    races: &[Race],
) -> Stepped {
    let work = context.work;
    let route = |mark: Mark| mark.access().map(|access| &work.code.routes[access]);
    for race in races {
        let thread = race.current.1.thread();
        let lane = (thread - context.first_thread()) as usize;
        let earlier = race.earlier.1;
        let block = context.block.races.epochs.block_at(&context.races.history, earlier.time());
        let first = Thread { block, thread: earlier.thread() };
        let touches = [race.earlier.0, race.current.0];
        let routes = [route(earlier), Some(&work.code.routes[part.access])];
        let is_out_of_scope = block != context.block.number && touches.iter().any(|touch| touch.is_narrow());
        let are_strong = touches.iter().all(|touch| touch.is_strong());
        let is_flag = |side: usize| touches[side] != Touch::Volatile && routes[side].is_none_or(Route::takes_flags);
        if are_strong && !is_out_of_scope && (is_flag(0) || is_flag(1)) {
            continue;
        }
        let first_site = routes[0].map(|route| work.site(route.position));
        let cause = || {
            let indices = match &work.code.routes[part.access].access.address {
                Address::Cell { indices, .. } => work.layout.regions[buffer].indices(indices.len(), race.offset),
                Address::Pointer { .. } => vec![race.offset as u32],
            };
            let kinds = [0, 1].map(|side| match touches[side] {
                Touch::Write => AccessKind::Write,
                touch if touch.writes() => routes[side].map_or(AccessKind::Update, |route| route.access.effect()),
                _ => AccessKind::Read,
            });
            let needs = work.code.needs;
            let gap = match () {
                () if are_strong && is_out_of_scope => Gap::Scope,
                () if needs.releases || needs.hands_over => Gap::Order,
                () if touches.contains(&Touch::Volatile) => Gap::Volatile,
                () => Gap::Barrier,
            };
            Cause::Race { buffer, indices, kinds, first, first_site, gap }
        };
        if !work.sanitizes {
            return Err(stop(1 << lane, cause()));
        }
        let is_finished = touches[0] == Touch::Read && super::follower(context, buffer).relation.has_finished(earlier);
        let harm = if is_finished { Harm::Finished } else { harm(context, part, race, (first, lane), routes) };
        let site = work.site(work.code.routes[part.access].position);
        context.findings.add((site, Thread { block: context.block.number, thread }), first_site, harm, cause);
    }
    Ok(())
}

/// Of a race between the `first` thread and a lane of the request in hand.
fn harm<const W: usize>(
    context: &Context<'_, '_, W>,
    part: &Part<'_, W>,
    race: &Race,
    (first, lane): (Thread, usize),
    routes: [Option<&Route>; 2],
) -> Harm {
    let sides = [race.earlier, race.current];
    if let Some(reader) = sides.iter().position(|(touch, _)| !touch.writes()) {
        let writer = 1 - reader;
        let is_swap = |side: usize| routes[side].is_some_and(|route| route.access.is_compare_and_swap());
        return match routes[reader] {
            _ if sides[writer].1.is_idle() => Harm::SameValue,
            Some(route) if route.used == 0 && !is_swap(reader) => Harm::Unused,
            Some(route) if route.is_guess && is_swap(writer) => Harm::Guess,
            _ => Harm::Direct,
        };
    }
    let are_stores = sides.iter().all(|(touch, _)| touch.is_store());
    let other = first.thread.wrapping_sub(context.first_thread()) as usize;
    let is_one_request = first.block == context.block.number
        && race.earlier.1.access() == Some(part.access)
        && other < lane
        && part.at.active >> other & 1 == 1
        && part.cells[other] == part.cells[lane];
    let is_same = if is_one_request {
        context.stored[other] == context.stored[lane]
    } else {
        context.races.unchanged >> lane & 1 == 1
    };
    if are_stores && is_same { Harm::SameValue } else { Harm::Direct }
}
