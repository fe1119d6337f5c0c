//! Runs a basic block's steps, and tells the timing model's clock what each did.

use fearless_simd::Simd;

use super::decode::{Source, Step};
use super::{Context, Stop, Warp, access, watched};
use crate::cost::{Footprint, Pattern};
use crate::ir::{Site, Space};
use crate::lanes::{Isa, each_lane};
use crate::timing::{Clock, Lines, PlannedRequest, Route};

/// Times a request by its lines, given the warp's number in its block.
pub type Survey<const W: usize> = fn(&Warp<W>, &Context<'_, W>, &Step<W>, &mut Clock<'_, '_>, usize, PlannedRequest);

pub fn surveyor<S: Isa, const W: usize>() -> Survey<W> {
    |warp, context, step, clock, number, request| {
        let simd = S::of(context.level);
        simd.vectorize(
            #[inline(always)]
            move || {
                survey(simd, warp, context, step, clock, request.route);
                clock.time_by_lines(number, request);
            },
        );
    }
}

#[inline(always)]
fn survey<S: Simd, const W: usize>(
    simd: S,
    warp: &Warp<W>,
    context: &Context<'_, W>,
    step: &Step<W>,
    clock: &mut Clock<'_, '_>,
    route: Route,
) {
    let (mut room, addresses, lines) = ([0; W], clock.course.addresses, &mut clock.lines);
    let is_atomic = matches!(route, Route::Atomic | Route::SharedAtomic);
    let (buffer, at, bytes) = if step.foreign.is_some() {
        let it = &context.foreign.served;
        let first = it.cells[it.lanes.trailing_zeros() as usize % W];
        (it.buffer, Footprint { offsets: &it.cells, active: it.lanes, first, pattern: it.pattern }, it.bytes)
    } else if let Some((buffer, at)) = access::locate::<S, W, false>(simd, warp, context, step, &mut room) {
        (buffer, at, step.element.bytes())
    } else {
        return survey_lanes(warp, context, step, addresses, is_atomic, lines);
    };
    let base = addresses[buffer];
    let address = move |offset: u32| base + u64::from(offset) * u64::from(bytes);
    match at.pattern {
        _ if is_atomic => lines.set_each::<true>(each_lane(at.active).map(|lane| address(at.offsets[lane % W])), bytes),
        Pattern::Uniform => lines.set_run(address(at.first), bytes),
        Pattern::Run => lines.set_run(address(at.first), bytes * at.active.count_ones()),
        Pattern::Scattered => lines.set_scattered(simd, base, at, bytes),
    }
}

/// Its lanes choose several buffers, or it is about to fault.
#[inline(never)]
fn survey_lanes<const W: usize>(
    warp: &Warp<W>,
    context: &Context<'_, W>,
    step: &Step<W>,
    addresses: &[u64],
    is_atomic: bool,
    lines: &mut Lines,
) {
    let cells = each_lane(warp.active).filter_map(|lane| watched::touched(warp, context, step, lane));
    let each = cells.filter_map(|it| Some(it.address? - context.regions[it.buffer].address + addresses[it.buffer]));
    let bytes = step.element.bytes();
    if is_atomic { lines.set_each::<true>(each, bytes) } else { lines.set_each::<false>(each, bytes) }
}

/// The address of a load by one lane alone, which is what the long rows of irregular work come to.
#[inline(always)]
fn lone_cell<const W: usize>(
    warp: &Warp<W>,
    context: &Context<'_, W>,
    step: &Step<W>,
    addresses: &[u64],
) -> Option<u64> {
    let (true, &Source::Fixed(buffer), 1, Space::Global) =
        (warp.active.is_power_of_two(), &step.source, step.rank, step.space)
    else {
        return None;
    };
    let offset = warp.narrow[step.indices[0] as usize].lanes[warp.active.trailing_zeros() as usize % W];
    (offset < context.regions[buffer].extents[0])
        .then(|| addresses[buffer] + u64::from(offset) * u64::from(step.element.bytes()))
}

/// `before` is called with the index of each step. `number` is the warp's in its block.
#[inline(always)]
pub fn run_steps<const W: usize>(
    warp: &mut Warp<W>,
    context: &mut Context<'_, W>,
    (clock, number): (&mut Clock<'_, '_>, usize),
    before: impl Fn(&Warp<W>, &Context<'_, W>, usize),
) -> Result<(), (Site, Stop)> {
    let (code, stretch) = (context.code, &clock.course.plan.stretches[warp.at as usize]);
    for (index, (step, request)) in code.blocks[warp.at as usize].steps.iter().zip(&stretch.requests).enumerate() {
        before(warp, context, index);
        let run = |warp: &mut Warp<W>, context: &mut Context<'_, W>| {
            (step.run)(warp, context, step).map_err(|stop| (step.site, stop))
        };
        let Some(request) = *request else {
            run(warp, context)?;
            continue;
        };
        if let Some(access) = step.pointer_access() {
            // Only once it has been served is it known where its pointers led.
            run(warp, context)?;
            let (route, cost) = (Route::of(access.kind(), context.foreign.served.space), context.foreign.served.cost);
            if clock.needs_lines(route) {
                (code.survey)(warp, context, step, clock, number, PlannedRequest { route, ..request });
            } else {
                clock.time_by_cost(PlannedRequest { route, ..request }, cost);
            }
        } else if clock.needs_lines(request.route) {
            // A load may overwrite its own index, so its lines are found first.
            if request.route == Route::Load
                && let Some(address) = lone_cell(warp, context, step, clock.course.addresses)
            {
                clock.lines.set_cell(address);
                clock.time_by_lines(number, PlannedRequest { route: Route::Load, ..request });
            } else {
                (code.survey)(warp, context, step, clock, number, request);
            }
            run(warp, context)?;
        } else {
            let old = context.meters[step.access as usize].spent.cost;
            run(warp, context)?;
            clock.time_by_cost(request, context.meters[step.access as usize].spent.cost.since(old));
        }
    }
    clock.pass(number, stretch);
    Ok(())
}
