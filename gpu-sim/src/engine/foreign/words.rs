//! The quick way for most accesses through pointers: a word for each lane, in one buffer of a space that the
//! instruction names. Any other request goes to `access` before it has had an effect.

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::super::access::{Aligned, FEW};
use super::super::memory::{Cells, Word};
use super::super::registers::{File, InPlace, Lane};
use super::super::{Context, Handler, Step, Stepped, Warp, vectorised};
use super::access::{load_word, store_word};
use super::pointers::Part;
use super::sanitizer;
use crate::cost::{Cost, Footprint, Pattern};
use crate::ir::Space;
use crate::ir::foreign::{Access, Verb, addresses};
use crate::lanes::{Isa, distances, each_lane, from_fn, mask_of, part_of};
use crate::paths::{Path, took};

/// An access that suits the quick way, with all that the way needs side by side.
#[derive(Clone, Copy, Default)]
pub struct WordAccess {
    pointer: u32,
    is_wide: bool,
    offset: u64,
}

impl WordAccess {
    /// `None` unless it is a plain load or store of one 32-bit register in global or shared memory.
    pub fn new<S: Isa, const W: usize>(
        access: &Access,
        (file, pointer): (File, u32),
        data: File,
    ) -> Option<(Self, Handler<W>)> {
        if (access.element, access.count, data) != (4, 1, File::Narrow) || access.is_strong {
            return None;
        }
        let handler: Handler<W> = match (&access.verb, access.space?, file) {
            (Verb::Load, Space::Global, File::Wide) => {
                vectorised!(|simd, warp, context, step| load::<S, W, false>(simd, warp, context, step))
            }
            (Verb::Load, Space::Shared, _) => {
                vectorised!(|simd, warp, context, step| load::<S, W, true>(simd, warp, context, step))
            }
            (Verb::Store, Space::Global, File::Wide) => {
                vectorised!(|simd, warp, context, step| store::<S, W, false>(simd, warp, context, step))
            }
            (Verb::Store, Space::Shared, _) => {
                vectorised!(|simd, warp, context, step| store::<S, W, true>(simd, warp, context, step))
            }
            _ => return None,
        };
        Some((Self { pointer, is_wide: file == File::Wide, offset: access.offset as u64 }, handler))
    }
}

const fn space(is_shared: bool) -> Space {
    if is_shared { Space::Shared } else { Space::Global }
}

/// The buffer that the first active lane points near.
struct Near {
    buffer: usize,
    /// The pointer that would reach its first word.
    origin: u64,
    words: u32,
}

impl Near {
    #[inline(always)]
    fn new<const W: usize, const SHARED: bool>(
        warp: &Warp<W>,
        context: &Context<'_, W>,
        it: WordAccess,
    ) -> Option<Self> {
        let lane = warp.active.trailing_zeros() as usize % W;
        let address = if !SHARED || it.is_wide {
            u64::register(warp, it.pointer).lanes[lane].wrapping_add(it.offset)
        } else {
            u32::register(warp, it.pointer).lanes[lane].wrapping_add(it.offset as u32).into()
        };
        let buffer = addresses::buffer(address);
        let &(found, bytes) = context.foreign.buffers.get(buffer)?;
        let origin = addresses::start(buffer, space(SHARED)).wrapping_sub(it.offset);
        (found == space(SHARED)).then_some(Self { buffer, origin, words: bytes / 4 })
    }

    /// The rotation puts a misaligned pointer out of range, so one comparison finds every fault.
    #[inline(always)]
    fn cell(&self, pointer: u64) -> u32 {
        pointer.wrapping_sub(self.origin).rotate_right(2).min(u32::MAX.into()) as u32
    }

    /// Each lane's cell, if every active lane is at one.
    #[inline(always)]
    fn cells<'a, S: Simd, const W: usize, const SHARED: bool>(
        &self,
        simd: S,
        warp: &Warp<W>,
        it: WordAccess,
        room: &'a mut [u32; W],
    ) -> Option<Footprint<'a, W>> {
        let is_uniform = if !SHARED || it.is_wide {
            let pointers = u64::register(warp, it.pointer);
            for part in 0..W / 16 {
                let (bytes, high) = distances(simd, &pointers.lanes, self.origin, part);
                let cells = high.simd_eq(0).select(bytes >> 2 | bytes << 30, u32x16::splat(simd, u32::MAX));
                cells.store_slice(&mut room[16 * part..][..16]);
            }
            pointers.uniform
        } else {
            let pointers = u32::register(warp, it.pointer);
            for part in 0..W / 16 {
                let bytes = part_of(simd, &pointers.lanes, part) - self.origin as u32;
                (bytes >> 2 | bytes << 30).store_slice(&mut room[16 * part..][..16]);
            }
            pointers.uniform
        };
        let inside = mask_of!(W, |part| part_of(simd, room, part).simd_lt(self.words));
        if warp.active & !inside == 0 { Some(Footprint::new(simd, room, warp.active, is_uniform)) } else { None }
    }
}

#[inline(always)]
fn load<S: Simd, const W: usize, const SHARED: bool>(
    simd: S,
    warp: &mut Warp<W>,
    context: &mut Context<'_, W>,
    step: &Step<W>,
) -> Stepped {
    let Some(near) = Near::new::<W, SHARED>(warp, context, step.word) else {
        return (step.decoded().general)(warp, context, step);
    };
    if !SHARED && warp.active.count_ones() as usize <= FEW && load_few(warp, context, step, &near).is_some() {
        took(Path::FewLanes);
        return Ok(());
    }
    let (mut room, mut values) = (Aligned([0; W]), Aligned([0; W]));
    let Some(at) = near.cells::<S, W, SHARED>(simd, warp, step.word, &mut room.0) else {
        return (step.decoded().general)(warp, context, step);
    };
    account::<S, W, SHARED>(simd, warp, context, step, near.buffer, at)?;
    load_word(simd, context, near.buffer, at, &mut values.0);
    u32::write(simd, warp, step.to, values.0, at.pattern == Pattern::Uniform);
    Ok(())
}

/// A few lanes reading global memory, which is how a ragged loop spends most of its iterations.
#[inline(always)]
fn load_few<const W: usize>(
    warp: &mut Warp<W>,
    context: &mut Context<'_, W>,
    step: &Step<W>,
    near: &Near,
) -> Option<()> {
    let (region, meter) = (&context.regions[near.buffer], &mut context.meters[step.access as usize]);
    if !meter.counts_pieces() || context.foreign.sanitizer.is_some() {
        return None;
    }
    let (pointers, active) = (&u64::register(warp, step.word.pointer).lanes, warp.active);
    let (mut cells, mut count) = ([0; FEW], 0);
    for lane in each_lane(active) {
        cells[count % FEW] = Some(near.cell(pointers[lane % W])).filter(|&it| it < near.words)?;
        count += 1;
    }
    let register = u32::register_mut(warp, step.to.slot);
    register.uniform = false;
    for (lane, cell) in each_lane(active).zip(cells) {
        register.lanes[lane % W] = match &region.cells {
            Cells::ReadOnly(words) => bytemuck::cast_slice(words)[cell as usize],
            all => u32::load(&u32::atomics(all)[cell as usize]),
        };
    }
    let before = meter.spent.cost;
    meter.spent.requests += 1;
    meter.spent.lanes += count as u64;
    meter.add_few(&mut context.cache, region.address, &cells[..count]);
    if context.foreign.is_timed {
        let pattern = if count == 1 { Pattern::Uniform } else { Pattern::Scattered };
        let cost = meter.spent.cost.since(before);
        let kept = keep::<W, false>(context, near.buffer, active, pattern, cost);
        each_lane(active).zip(cells).for_each(|(lane, cell)| kept[lane % W] = cell);
    }
    Some(())
}

#[inline(always)]
fn store<S: Simd, const W: usize, const SHARED: bool>(
    simd: S,
    warp: &mut Warp<W>,
    context: &mut Context<'_, W>,
    step: &Step<W>,
) -> Stepped {
    let mut room = Aligned([0; W]);
    if let Some(near) = Near::new::<W, SHARED>(warp, context, step.word)
        && let Some(at) = near.cells::<S, W, SHARED>(simd, warp, step.word, &mut room.0)
    {
        account::<S, W, SHARED>(simd, warp, context, step, near.buffer, at)?;
        store_word(context, near.buffer, at, &u32::register(warp, step.operands[1]).lanes);
        return Ok(());
    }
    (step.decoded().general)(warp, context, step)
}

/// Shows the request to the sanitizer, counts it, and keeps it for the timing model.
#[inline(always)]
fn account<S: Simd, const W: usize, const SHARED: bool>(
    simd: S,
    warp: &Warp<W>,
    context: &mut Context<'_, W>,
    step: &Step<W>,
    buffer: usize,
    at: Footprint<'_, W>,
) -> Stepped {
    if context.foreign.sanitizer.is_some()
        && let Some(access) = step.pointer_access()
    {
        let (offsets, is_uniform) = (from_fn(|lane| at.offsets[lane] << 2), at.pattern == Pattern::Uniform);
        let part = Part { buffer, space: space(SHARED), lanes: at.active, offsets, is_uniform };
        sanitizer::check(warp, context, access, step.access, &part, (at.offsets, 1))?;
    }
    let meter = &mut context.meters[step.access as usize];
    let before = meter.spent.cost;
    meter.spent.requests += 1;
    meter.spent.lanes += u64::from(at.active.count_ones());
    if SHARED {
        meter.add_shared(simd, context.machine, at);
    } else {
        meter.add(simd, context.machine, &mut context.cache, context.regions[buffer].address, at);
    }
    if context.foreign.is_timed {
        let cost = meter.spent.cost.since(before);
        *keep::<W, SHARED>(context, buffer, at.active, at.pattern, cost) = *at.offsets;
    }
    Ok(())
}

/// Describes the request to the timing model, and gives the place for its cells.
#[inline(always)]
fn keep<'c, const W: usize, const SHARED: bool>(
    context: &'c mut Context<'_, W>,
    buffer: usize,
    lanes: u64,
    pattern: Pattern,
    cost: Cost,
) -> &'c mut [u32; W] {
    let it = &mut context.foreign.served;
    (it.buffer, it.space, it.lanes, it.bytes, it.pattern, it.cost) = (buffer, space(SHARED), lanes, 4, pattern, cost);
    &mut it.cells
}
