//! Branches on undefined values that only choose between two results.
//!
//! Code for debugging has a branch for each `?:`, where other code has a select. A scan applies its operator to garbage in
//! its first lane, and throws the result away. So a branch with two sides and no loop is not yet a use. Instead, all that a
//! lane writes to registers and to local memory before the sides meet is undefined from there on. Any other write is a use.

use std::collections::BTreeSet;

use super::flow::all_bits;
use super::{Doubt, Origin, garbage, report_use};
use crate::Use;
use crate::engine::access::{self, unwritten};
use crate::engine::context::Context;
use crate::engine::registers::{Place, Registers};
use crate::ir::{AccessKind, Block, End, Kernel, Op, Site, Space};

/// The most basic blocks in the two sides.
const LONGEST: usize = 256;

/// One lane's way through a side.
pub struct Choice {
    pub warp: usize,
    lane: usize,
    origin: Origin,
    site: Site,
    /// The basic block of the branch, and the one at which the sides meet.
    ends: [usize; 2],
    registers: Vec<Place>,
    /// The region, the offset and the size of each element that it has stored.
    cells: Vec<(usize, usize, usize)>,
}

/// Whether it may leave no trace outside its thread. Where a generic store goes is seen only if it is done.
fn is_private(kernel: &Kernel, op: &Op) -> bool {
    match op {
        Op::Access(access) => match access.kind() {
            AccessKind::Read => true,
            AccessKind::Write => kernel.may_be_local(access),
            AccessKind::Update => false,
        },
        _ => matches!(op, Op::Compute { .. } | Op::Evaluate { .. } | Op::Nothing),
    }
}

/// Where the sides of a basic block's branch meet, if it has two that are private.
fn meeting(kernel: &Kernel, block: usize) -> Option<usize> {
    let past_jumps = |mut side: usize| {
        while let Block { instructions, end: End::Jump(to), .. } = &kernel.blocks[side]
            && instructions.is_empty()
            && *to > side
        {
            side = *to;
        }
        side
    };
    let sides: Vec<_> = kernel.successors(block).map(past_jumps).collect();
    let mut ahead = BTreeSet::from_iter(sides.iter().copied());
    let mut last = block;
    loop {
        let next = ahead.pop_first().filter(|&next| next > last && next - block <= LONGEST)?;
        if ahead.is_empty() {
            return Some(next).filter(|next| !sides.contains(next));
        }
        let body = &kernel.blocks[next];
        if !matches!(body.end, End::Jump(_) | End::Branch { .. })
            || !body.instructions.iter().all(|instruction| is_private(kernel, &instruction.op))
        {
            return None;
        }
        ahead.extend(kernel.successors(next));
        last = next;
    }
}

/// Some lanes branch on undefined values, at the end of this basic block.
pub fn branch<const W: usize>(
    context: &mut Context<'_, '_, W>,
    (block, site): (usize, Site),
    mut doubts: Vec<(usize, Doubt)>,
) {
    let warp = context.warp;
    let choices = &mut context.block.undefined.choices;
    doubts.retain(|&(lane, _)| !choices.iter().any(|choice| (choice.warp, choice.lane) == (warp, lane)));
    let Some(&(lane, first)) = doubts.first() else { return };
    let Some(end) = meeting(context.work.kernel, block) else {
        return report_use(context, first.origin, Use::Branch, site, lane);
    };
    choices.extend(doubts.into_iter().map(|(lane, Doubt { origin, .. })| Choice {
        warp,
        lane,
        origin,
        site,
        ends: [block, end],
        registers: Vec::new(),
        cells: Vec::new(),
    }));
}

/// Comes before a step of this basic block, which writes these registers and may make a request.
pub fn follow<const W: usize>(
    registers: &Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    block: usize,
    (targets, request): (&[Place], Option<usize>),
) {
    let mut choices = std::mem::take(&mut context.block.undefined.choices);
    choices.retain_mut(|choice| {
        if choice.warp != context.warp || registers.active >> choice.lane & 1 == 0 {
            return true;
        } else if block <= choice.ends[0] || block >= choice.ends[1] {
            end(context, choice);
            return false;
        }
        choice.registers.extend(targets);
        request.into_iter().for_each(|access| note_request(registers, context, choice, access));
        true
    });
    context.block.undefined.choices = choices;
}

fn note_request<const W: usize>(
    registers: &Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    choice: &mut Choice,
    number: usize,
) {
    let access = &context.work.code.routes[number].access;
    if access.kind() == AccessKind::Read {
        return;
    }
    let own = access::resolve(registers, context, number).into_iter().find(|resolved| resolved.lane == choice.lane);
    match own.and_then(|resolved| resolved.place.ok()) {
        Some((region, cell)) if context.work.layout.regions[region].space == Space::Local => {
            let [bytes, size] = [access.bytes(), access.element].map(|bytes| bytes as usize);
            choice.cells.extend((0..bytes).step_by(size).map(|before| (region, cell as usize * bytes + before, size)));
        }
        _ => report_use(context, choice.origin, Use::Branch, choice.site, choice.lane),
    }
}

fn end<const W: usize>(context: &mut Context<'_, '_, W>, choice: &Choice) {
    let &Choice { warp, lane, origin, .. } = choice;
    for place in &choice.registers {
        let bits = all_bits(place.file);
        context.block.undefined.set(warp, place.slot, lane, Doubt::new(bits, garbage((place.slot, lane)), origin));
    }
    for &(region, offset, size) in &choice.cells {
        let doubt = Doubt::new(u64::MAX, garbage((offset, lane)), origin);
        // An unwritten word has its value in its stain already.
        if unwritten::bytes(context, (region, lane, offset), size) == 0 {
            unwritten::keep_doubt(context, (region, lane, offset), size, doubt);
        }
    }
}
