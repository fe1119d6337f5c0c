//! Loads, stores and atomics.
//!
//! A request is resolved once: by its `port`'s `map` for the whole warp, or else by `lanes`, which is also where faults
//! of addresses come from. Either gives a [`Part`] for each buffer that the lanes are in, and as a rule there is one. The
//! counters, the clock, the search for races and the backup all read that, and then `transfer` moves the data. A request
//! that repeats its instruction's `habit` is resolved from one lane, and `words` serves the commonest ones in the loop of
//! steps itself.

mod fields;
mod habit;
mod known;
mod lanes;
mod map;
mod port;
mod transfer;
pub mod unwritten;
mod words;

pub use habit::Habit;
pub use known::{Known, serve_known};
pub use lanes::{Resolved, byte_at, resolve, serve_resolved};
pub use port::Port;
pub use transfer::{Polled, updated};
pub use words::{load, store};

use super::context::Context;
use super::prepare::{Route, Step};
use super::registers::Registers;
use super::{Stepped, findings, races, undefined};
use crate::cost::{Cost, Footprint, Meter, Pieces};
use crate::ir::{AccessKind, Base, Space};
use crate::lanes::{Aligned, Bits, Isa};
use crate::timing::Timed;

/// The lanes of a request that are in the region of its port.
#[derive(Clone, Copy)]
pub struct Part<'a, const W: usize> {
    /// The number of its access.
    pub access: usize,
    /// Each lane's cell in the buffer, or in its own copy of a local one, in units of the access's size.
    pub cells: &'a [u32; W],
    /// The cells as the meter counts them, which differ only in local memory.
    pub at: Footprint<'a, W>,
}

/// How a part stands in its request to one space.
#[derive(Clone, Copy)]
enum Share {
    Whole,
    /// It is the whole or the first of several, and the meter has the request's cost already.
    Counted(Cost),
    Later,
}

#[inline(always)]
fn part<'a, S: Isa, const W: usize>(
    simd: S,
    context: &Context<'_, '_, W>,
    (access, lanes): (usize, u64),
    cells: &'a [u32; W],
    room: &'a mut [u32; W],
) -> Part<'a, W> {
    let metered = context.ports[access].metered(simd, cells, (context.warp, context.work.machine.warp), room);
    Part { access, cells, at: Footprint::new(simd, metered, lanes) }
}

/// Serves a request for one whole register that is not its instruction's habit.
#[inline(never)]
pub fn serve<S: Isa, const W: usize, T: Bits, const IS_LOAD: bool>(
    simd: S,
    registers: &mut Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    step: &Step,
) -> Stepped {
    simd.vectorize(
        #[inline(always)]
        move || {
            let access = step.index as usize;
            let [Aligned(cells), Aligned(room)] = &mut [Aligned([0; W]); 2];
            let port = &context.ports[access];
            if !port.map.locate(simd, registers, cells) || size_of::<T>() == 8 && port.space == Space::Local {
                return serve_any(simd, registers, context, access);
            }
            let part = part(simd, context, (access, registers.active), cells, room);
            let cost = account(simd, registers, context, part)?;
            if step.b != 0 {
                known::remember(context, step, part.at, cost);
            }
            let port = &context.ports[access];
            let kept = registers.kept(step.merges);
            let values = registers.vector_mut::<T>(step.to);
            if IS_LOAD {
                context.cells[port.region].gather_keeping(simd, part.at, values, kept);
            } else {
                context.cells[port.region].scatter(part.at, values);
            }
            match port.traps_unwritten && (port.has_fragments || transfer::has_poison(simd, values, part.at.active)) {
                true if IS_LOAD => {
                    unwritten::check(context, access, part.cells, part.at.active)?;
                    return undefined::go_on(context);
                }
                true => unwritten::note(context, access, part.cells, part.at.active),
                false => {}
            }
            Ok(())
        },
    )
}

/// Serves any request.
#[inline(never)]
pub fn serve_any<S: Isa, const W: usize>(
    simd: S,
    registers: &mut Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    access: usize,
) -> Stepped {
    simd.vectorize(
        #[inline(always)]
        move || {
            let route = &context.work.code.routes[access];
            let active = registers.active;
            let [Aligned(cells), Aligned(room)] = &mut [Aligned([0; W]); 2];
            let port = &mut context.ports[access];
            let is_bound = is_chosen(simd, registers, route, port.region);
            let part = if is_bound
                && port.space != Space::Local
                && let Some(first) = port.habit.recognise(simd, registers, context.warp)
            {
                let at = port.habit.footprint(first, active, cells);
                races::foresee(registers, context, access);
                words::repeat(simd, context, access, first, active)?;
                Part { access, cells: at.offsets, at }
            } else {
                let mut is_aimed = false;
                while !(is_chosen(simd, registers, route, context.ports[access].region)
                    && context.ports[access].map.locate(simd, registers, cells))
                {
                    if std::mem::replace(&mut is_aimed, true) || !lanes::aim(registers, context, access) {
                        let resolved = resolve(registers, context, access);
                        serve_resolved(simd, registers.lend(), context, access, &resolved)?;
                        return undefined::go_on(context);
                    }
                }
                let part = part(simd, context, (access, active), cells, room);
                match route.access.kind() {
                    AccessKind::Update => _ = observe_apart(simd, context, &part, &Share::Whole)?,
                    AccessKind::Read | AccessKind::Write => _ = account(simd, registers, context, part)?,
                }
                part
            };
            transfer::transfer(simd, registers, context, part, false)?;
            undefined::go_on(context)
        },
    )
}

/// Whether all lanes choose this region, if the instruction has a choice.
#[inline(always)]
fn is_chosen<S: Isa, const W: usize>(simd: S, registers: &Registers<'_, W>, route: &Route, region: usize) -> bool {
    let (Some(Base::Chosen { .. }), [.., choice]) = (route.access.base(), &route.address[..]) else { return true };
    registers.active & !(region as u32).find(simd, registers.vector(choice.slot)) == 0
}

/// Counts a load or a store, and shows it to all else that must see it.
#[inline(always)]
fn account<S: Isa, const W: usize>(
    simd: S,
    registers: &Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    part: Part<'_, W>,
) -> Stepped<Cost> {
    let Part { access, cells, at } = part;
    let port = &mut context.ports[access];
    let cost = if port.is_observed {
        races::foresee(registers, context, access);
        observe_apart(simd, context, &Part { access, cells, at }, &Share::Whole)?
    } else {
        let l1 = &mut context.block.l1;
        port.meter.add(
            simd,
            context.work.machine,
            at,
            #[inline(always)]
            |meter, pieces| meter.load(simd, l1, at, pieces),
        )
    };
    context.ports[access].consider(registers, at, (context.warp, context.work.machine.warp), cost);
    Ok(cost)
}

#[inline(never)]
fn observe_apart<S: Isa, const W: usize>(
    simd: S,
    context: &mut Context<'_, '_, W>,
    part: &Part<'_, W>,
    share: &Share,
) -> Stepped<Cost> {
    simd.vectorize(
        #[inline(always)]
        move || observe(simd, context, part, *share),
    )
}

/// Shows a part to the search for races, the backup, the meter and the clock, and gives its cost.
#[inline(always)]
fn observe<S: Isa, const W: usize>(
    simd: S,
    context: &mut Context<'_, '_, W>,
    part: &Part<'_, W>,
    share: Share,
) -> Stepped<Cost> {
    let &Part { access, at, .. } = part;
    let work = context.work;
    let kind = context.ports[access].kind;
    let is_continued = matches!(share, Share::Later);
    if context.ports[access].is_watched {
        let position = context.ports[access].region;
        let region = &work.layout.regions[position];
        if region.is_checked && races::touch(context, position, part)? {
            let is_timed = context.clock.is_some();
            context.ports[access].watch(work, &work.code.routes[access], false, is_timed);
        }
        if work.notes_reach && region.space == Space::Global {
            findings::reach(context, position, part);
        }
        if let Some(backup) = work.backup
            && region.space == Space::Global
            && work.guess.guards(position, kind)
        {
            backup.guard(context, position, part)?;
        }
        context.ports[access].meter.count_request(!is_continued, at.active);
    }

    let Context { ports, clock, block, warp, .. } = context;
    let Port { meter, source, .. } = &mut ports[access];
    let mut leaders = None;
    let mut load = |meter: &mut Meter, pieces| match pieces {
        _ if clock.is_none() => meter.load(simd, &mut block.l1, at, pieces),
        Pieces::Led(lanes) => leaders = Some(lanes),
        Pieces::Run { .. } => {}
    };
    let cost = match share {
        _ if kind == AccessKind::Update => {
            leaders = Some(meter.add_atomic(simd, at));
            Cost::default()
        }
        Share::Whole => meter.add(simd, work.machine, at, load),
        Share::Counted(_) | Share::Later => {
            if meter.is_cached {
                let pieces = meter.pieces(simd, at);
                load(meter, pieces);
            }
            if let Share::Counted(cost) = share { cost } else { Cost::default() }
        }
    };
    if let Some(clock) = clock {
        let leaders = leaders.filter(|_| source.kind == kind);
        let request = Timed { warp: *warp, source, at, cost, leaders, is_continued };
        let hits = clock.time(simd, &mut block.l1, &request);
        meter.add_hits(hits);
    }
    Ok(cost)
}
