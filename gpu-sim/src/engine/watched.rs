//! Shows a warp's next instruction to a [`Watcher`].

use super::decode::Step;
use super::registers::File;
use super::{Context, Warp, foreign, lane_access};
use crate::ir::{Kernel, Position, Space};
use crate::lanes::each_lane;
use crate::{Issue, Touched, Watcher};

/// `index` counts the steps of the basic block that the warp is at, and then its end.
#[inline(never)]
pub fn show<const W: usize>(
    watcher: &dyn Watcher,
    kernel: &Kernel,
    warp: &Warp<W>,
    context: &Context<'_, W>,
    index: usize,
) {
    let (basic_block, mut cells) = (warp.at as usize, Vec::new());
    let site = match kernel.blocks[basic_block].instructions.get(index) {
        Some(instruction) if instruction.op.is_issued() => {
            let step = &context.code.blocks[basic_block].steps[index];
            if step.foreign.is_some() {
                cells = foreign::touched(warp, context, step);
            } else if instruction.op.address().is_some() {
                cells.resize(context.machine.warp as usize, None);
                each_lane(warp.active).for_each(|lane| cells[lane] = touched(warp, context, step, lane));
            }
            instruction.site
        }
        None if kernel.end_is_issued(basic_block) => kernel.blocks[basic_block].end_site,
        _ => return,
    };
    watcher.issue(&Issue {
        block: context.block,
        warp: warp.first_thread / context.machine.warp,
        position: Position { basic_block, index },
        site,
        active: warp.active,
        cells: &cells,
        stack: &warp.waiting,
    });
}

pub fn touched<const W: usize>(
    warp: &Warp<W>,
    context: &Context<'_, W>,
    step: &Step<W>,
    lane: usize,
) -> Option<Touched> {
    let buffer = lane_access::buffer_of(warp, step, lane).ok()?;
    let (region, mut indices, mut offset) = (&context.regions[buffer], [0; 3], Some(0u64));
    for (axis, &extent) in region.extents[..step.rank.into()].iter().enumerate() {
        let index = warp.get(File::Narrow, step.indices[axis], lane) as u32;
        indices[axis] = index as i32;
        offset = offset.filter(|_| index < extent).map(|it| it * u64::from(extent) + u64::from(index));
    }
    if step.space == Space::Local {
        let start = u64::from(warp.first_thread) * crate::ir::cells(region.extents) + lane as u64;
        offset = offset.map(|it| start + it * u64::from(context.machine.warp));
    }
    let address = offset.map(|it| region.address + it * u64::from(step.element.bytes()));
    Some(Touched { buffer, indices, address })
}
