//! What calls need at run time: a stack for recursion, `printf` and `assert`.

use super::super::{Context, Step, Stepped, Warp, stop};
use crate::lanes::each_lane;
use crate::{AccessKind, Cause, printf};

pub fn push<const W: usize>(warp: &mut Warp<W>, context: &mut Context<'_, W>, step: &Step<W>) -> Stepped {
    let (bits, stacks) = (warp.bits(step.decoded().operands[0]), &mut context.foreign.stacks);
    each_lane(warp.active).for_each(|lane| stacks[warp.first_thread as usize + lane].push(bits[lane]));
    Ok(())
}

pub fn pop<const W: usize>(warp: &mut Warp<W>, context: &mut Context<'_, W>, step: &Step<W>) -> Stepped {
    let (mut bits, stacks, (file, to)) = ([0; W], &mut context.foreign.stacks, step.decoded().targets[0]);
    each_lane(warp.active).for_each(|lane| bits[lane] = stacks[warp.first_thread as usize + lane].pop().unwrap_or(0));
    warp.set(file, to.slot, &bits);
    Ok(())
}

pub fn trap<const W: usize>(warp: &mut Warp<W>, context: &mut Context<'_, W>, step: &Step<W>) -> Stepped {
    let lane = warp.active.trailing_zeros() as usize;
    let text = step.decoded().operands.first().map(|&it| warp.bits(it)[lane]);
    let assertion = text.map(|text| printf::string_at(&mut |at| context.byte_at(warp, lane, at), text));
    Err(stop(warp.active, Cause::Trap { assertion }))
}

pub fn print<const W: usize>(warp: &mut Warp<W>, context: &mut Context<'_, W>, step: &Step<W>) -> Stepped {
    let [formats, arguments] = [0, 1].map(|it| warp.bits(step.decoded().operands[it]));
    let mut counts = [0; W];
    for lane in each_lane(warp.active) {
        let (text, count) =
            printf::format(&mut |at| context.byte_at(warp, lane, at), formats[lane], arguments[lane])
                .map_err(|address| stop(1 << lane, Cause::WildPointer { address, kind: AccessKind::Read }))?;
        context.foreign.printer.inspect(|print| print(&String::from_utf8_lossy(&text)));
        counts[lane] = count.cast_unsigned().into();
    }
    let (file, to) = step.decoded().targets[0];
    warp.set(file, to.slot, &counts);
    Ok(())
}
