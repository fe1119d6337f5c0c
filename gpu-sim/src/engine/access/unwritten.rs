//! Finds reads of memory that has not been written.
//!
//! Each word starts as [`POISON`], so one that holds anything else has been written, and a load need only compare its
//! values with that. In shared and local memory a bit for each byte settles the rest: words to which the program wrote the
//! poison itself, and all of a buffer in which stores may write parts of words. Global memory has only a list of the former,
//! so there a word counts as written once any of it is.

use super::transfer::{place_of_element, stored_at};
use crate::engine::cells::POISON;
use crate::engine::context::Context;
use crate::engine::undefined::{self, Doubt, Origin, Source, Stain};
use crate::engine::{Stepped, stop};
use crate::ir::{Address, Space, Update, Verb};
use crate::lanes::each_lane;
use crate::{Cause, Harm};

/// A region, a lane of the running warp, and an offset as that lane sees it.
type Byte = (usize, usize, usize);

/// Notes that these lanes have written their cells.
#[inline(always)]
pub fn note<const W: usize>(context: &mut Context<'_, '_, W>, access: usize, cells: &[u32; W], lanes: u64) {
    note_in(context, context.ports[access].region, access, cells, lanes);
}

#[inline(never)]
pub fn note_in<const W: usize>(
    context: &mut Context<'_, '_, W>,
    region: usize,
    access: usize,
    cells: &[u32; W],
    lanes: u64,
) {
    let bytes = context.work.code.routes[access].access.bytes() as usize;
    let offsets = |lane: usize| (cells[lane % W] as usize * bytes..).take(bytes).step_by(4);
    if let Some(genuine) = &context.work.layout.regions[region].genuine {
        let words = each_lane(lanes).flat_map(offsets).map(|offset| offset / 4);
        return words
            .filter(|&word| context.cells[region].get::<u32>(word) == POISON)
            .for_each(|word| genuine.set(word, true));
    }
    let mut written = std::mem::take(&mut context.block.written[region]);
    written.resize(context.cells[region].words(), 0);
    for lane in each_lane(lanes) {
        for offset in offsets(lane) {
            let start = stored_at(context, region, lane, offset);
            written[start / 4] |= ((1 << bytes.min(4)) - 1) << (start % 4);
        }
    }
    context.block.written[region] = written;
}

/// A bit for each unwritten byte of an aligned element of this size.
pub fn bytes<const W: usize>(context: &Context<'_, '_, W>, (buffer, lane, offset): Byte, size: usize) -> u8 {
    let region = &context.work.layout.regions[buffer];
    let in_word = |further: usize| {
        let start = stored_at(context, buffer, lane, offset + further);
        let is_poison = context.cells[buffer].get::<u32>(start / 4) == POISON;
        let written = match &region.genuine {
            _ if !(is_poison || region.has_fragments && region.is_scratch()) => 0xf,
            Some(genuine) => 0xf * u8::from(genuine.has(start / 4)),
            None => context.block.written[buffer].get(start / 4).copied().unwrap_or(0),
        };
        !written >> (start % 4) & ((1 << size.min(4)) - 1)
    };
    if size == 8 { in_word(4) << 4 | in_word(0) } else { in_word(0) }
}

pub fn stain<const W: usize>(context: &Context<'_, '_, W>, (region, lane, offset): Byte) -> Option<Stain> {
    context.block.undefined.stains.get(&(region, stored_at(context, region, lane, offset) / 4)).copied()
}

/// Makes a word of shared or local memory unwritten again.
pub fn unwrite<const W: usize>(context: &mut Context<'_, '_, W>, (buffer, lane, offset): Byte, stain: Stain) {
    if context.work.layout.regions[buffer].traps_unwritten {
        let word = stored_at(context, buffer, lane, offset) / 4;
        context.cells[buffer].set(word, POISON);
        mark(context, (buffer, word), 0xf, stain);
    }
}

fn mark<const W: usize>(context: &mut Context<'_, '_, W>, (buffer, word): (usize, usize), bytes: u8, stain: Stain) {
    context.block.written[buffer].get_mut(word).into_iter().for_each(|bits| *bits &= !bytes);
    context.block.undefined.stains.insert((buffer, word), stain);
}

/// An aligned element of this size has just been stored. Its undefined bytes become unwritten, as far as its region can
/// tell them apart and give their value back. Global memory can do so only for a word of poison.
pub fn keep_doubt<const W: usize>(
    context: &mut Context<'_, '_, W>,
    (buffer, lane, offset): Byte,
    size: usize,
    doubt: Doubt,
) {
    let region = &context.work.layout.regions[buffer];
    for further in (0..size).step_by(4).filter(|_| region.traps_unwritten) {
        let start = stored_at(context, buffer, lane, offset + further);
        let word = start / 4;
        let held = context.cells[buffer].get::<u32>(word);
        let is_undefined = |byte: usize| (doubt.bits >> (8 * (further + byte))) as u8 != 0;
        let bytes = (0..size.min(4)).fold(0, |bytes, byte| bytes | u8::from(is_undefined(byte)) << byte);
        let flips = ((doubt.flips >> (8 * further)) as u32) << (8 * (start % 4));
        let stain = |hidden| Stain::Stored { origin: doubt.origin, flips, hidden };
        match &region.genuine {
            Some(genuine) if bytes == 0xf && held == POISON => genuine.set(word, false),
            None if bytes != 0 && region.has_fragments => mark(context, (buffer, word), bytes << (start % 4), stain(0)),
            None if bytes == 0xf => unwrite(context, (buffer, lane, offset + further), stain(held ^ POISON)),
            _ => {}
        }
    }
}

/// An unwritten cell of a buffer is a fault. What a pointer reaches is the sanitizer's affair, and gives an
/// [undefined](crate::engine::undefined) value.
#[inline(never)]
pub fn check<const W: usize>(context: &mut Context<'_, '_, W>, access: usize, cells: &[u32; W], lanes: u64) -> Stepped {
    let buffer = context.ports[access].region;
    let region = &context.work.layout.regions[buffer];
    let route = &context.work.code.routes[access];
    for element in 0..route.access.count() as usize {
        let (before, size) = place_of_element(region, route, element);
        for lane in each_lane(lanes) {
            let offset = cells[lane % W] as usize * route.access.bytes() as usize + before;
            match (bytes(context, (buffer, lane, offset), size), &route.access.address) {
                (0, _) => {}
                (_, Address::Cell { indices, .. }) => {
                    let indices = region.indices(indices.len(), offset);
                    return Err(stop(1 << lane, Cause::Uninitialised { buffer, indices }));
                }
                (unwritten, Address::Pointer { .. }) => {
                    give(context, (access, element), (buffer, lane, offset), unwritten)
                }
            }
        }
    }
    Ok(())
}

/// One element of an access has read these unwritten bytes. Compilers load whole vectors, and copy the padding of structures.
/// So that is no finding yet if nothing reads the element, if any of it is written, or if it is in local memory.
fn give<const W: usize>(
    context: &mut Context<'_, '_, W>,
    (access, element): (usize, usize),
    byte: Byte,
    unwritten: u8,
) {
    let (buffer, lane, offset) = byte;
    let route = &context.work.code.routes[access];
    let first = offset + unwritten.trailing_zeros() as usize;
    let site = context.work.site(route.position);
    let own = |source| Origin { site, thread: context.first_thread() + lane as u32, source };
    let stain = stain(context, (buffer, lane, first));
    let origin = match stain {
        Some(Stain::Stored { origin, .. }) => origin,
        Some(Stain::Copying(copy)) => own(Source::Unawaited(buffer, first as u32, copy)),
        None => own(Source::Unwritten(buffer, first as u32)),
    };
    if !matches!(route.access.verb, Verb::Load | Verb::Update(Update::Exch | Update::Load, _)) {
        return undefined::report(context, origin, Harm::Direct);
    } else if route.used >> element & 1 == 0 {
        return;
    }
    let is_whole = unwritten.count_ones() == route.access.element;
    let is_local = context.work.layout.regions[buffer].space == Space::Local;
    if is_whole && !is_local && !matches!(stain, Some(Stain::Stored { .. })) {
        undefined::report(context, origin, Harm::Unused);
    }
    let bits = each_lane(unwritten.into()).fold(0, |bits, byte| bits | 0xff << (8 * byte));
    let target = route.targets[element];
    let size = route.access.element;
    let [flips, hidden] = recall(context, byte, size as usize).map(|recalled| recalled & bits);
    let undefined = &mut context.block.undefined;
    undefined.set(context.warp, target.slot, lane, Doubt::new(bits, flips, origin));
    if hidden != 0 {
        let sign = if hidden >> (8 * size - 1) == 1 { route.access.sign_fill } else { 0 };
        undefined.hidden.push((context.warp, target, lane, hidden | sign));
    }
}

/// The flips and the hidden bits of an aligned element, which mean something only in its unwritten bytes.
fn recall<const W: usize>(context: &Context<'_, '_, W>, (buffer, lane, offset): Byte, size: usize) -> [u64; 2] {
    let mut recalled = [0; 2];
    for further in (0..size).step_by(4) {
        let word = stored_at(context, buffer, lane, offset + further) / 4;
        let of_word = match context.block.undefined.stains.get(&(buffer, word)) {
            Some(&Stain::Stored { flips, hidden, .. }) => [flips, hidden],
            _ => [undefined::garbage((buffer, word)) as u32, 0],
        };
        for (all, bits) in recalled.iter_mut().zip(of_word) {
            *all |= u64::from(bits >> (8 * (offset % 4))) << (8 * further);
        }
    }
    recalled
}
