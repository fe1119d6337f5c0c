//! Asynchronous copies to shared memory, as the sanitizer sees them.
//!
//! A copy may land at any time until its thread has waited for it. So its cells are unwritten meanwhile, and the search
//! for races sees a write at each end of that time.

use super::Stain;
use crate::cost::Footprint;
use crate::engine::access::{Part, unwritten};
use crate::engine::context::Context;
use crate::engine::{Stepped, races};
use crate::lanes::{Isa, each_lane};

/// One request that is under way.
pub struct Copy<const W: usize> {
    access: usize,
    region: usize,
    lanes: u64,
    cells: [u32; W],
    /// By lane, what it brings, and how many groups the lane has committed since.
    words: [[u32; 4]; W],
    ages: [u32; W],
}

/// Takes back a store that has just been done, until it is waited for.
#[inline(never)]
pub fn begin_copy<const W: usize>(context: &mut Context<'_, '_, W>, part: Part<'_, W>) {
    let route = &context.work.code.routes[part.access];
    let count = route.access.count() as usize;
    let region = context.ports[part.access].region;
    let stain = Stain::Copying(context.work.site(route.position));
    let lanes = part.at.active;
    let mut copy = Copy { access: part.access, region, lanes, cells: *part.cells, words: [[0; 4]; W], ages: [0; W] };
    let words = || each_lane(lanes).flat_map(|lane| (0..count).map(move |word| (lane, word)));
    let place = |lane: usize, word: usize| part.cells[lane] as usize * count + word;
    words().for_each(|(lane, word)| copy.words[lane][word] = context.cells[region].get(place(lane, word)));
    words().for_each(|(lane, word)| unwritten::unwrite(context, (region, lane, 4 * place(lane, word)), stain));
    let copies = context.block.undefined.copies.entry(context.warp).or_default();
    // A loop that never waits must not pile its copies up.
    copies.retain(|earlier| {
        (earlier.region, earlier.access, earlier.lanes) != (region, part.access, lanes) || earlier.cells != copy.cells
    });
    copies.push(copy);
}

pub fn commit_copies<const W: usize>(context: &mut Context<'_, '_, W>, lanes: u64) {
    for copy in context.block.undefined.copies.get_mut(&context.warp).into_iter().flatten() {
        each_lane(lanes).for_each(|lane| copy.ages[lane] = copy.ages[lane].saturating_add(1));
    }
}

/// Lands the copies that these lanes have committed, but for those of their last so many `groups`.
#[inline(never)]
pub fn await_copies<S: Isa, const W: usize>(
    simd: S,
    context: &mut Context<'_, '_, W>,
    lanes: u64,
    groups: u32,
) -> Stepped {
    let Some(mut copies) = context.block.undefined.copies.remove(&context.warp) else { return Ok(()) };
    for copy in &mut copies {
        let is_due = |&lane: &usize| copy.ages[lane] > groups;
        let due = each_lane(copy.lanes & lanes).filter(is_due).fold(0, |due, lane| due | 1 << lane);
        if due == 0 {
            continue;
        }
        copy.lanes ^= due;
        let count = context.work.code.routes[copy.access].access.count() as usize;
        for lane in each_lane(due) {
            let words = &copy.words[lane][..count];
            context.stored[lane] = words.iter().rev().fold(0, |all, &word| all << 32 | u128::from(word));
        }
        let part = Part { access: copy.access, cells: &copy.cells, at: Footprint::new(simd, &copy.cells, due) };
        races::touch(context, copy.region, &part)?;
        for lane in each_lane(due) {
            for (word, &bits) in (copy.cells[lane] as usize * count..).zip(&copy.words[lane][..count]) {
                context.cells[copy.region].set(word, bits);
            }
        }
        unwritten::note_in(context, copy.region, copy.access, &copy.cells, due);
    }
    copies.retain(|copy| copy.lanes != 0);
    context.block.undefined.copies.insert(context.warp, copies);
    Ok(())
}
