//! The instructions that are too rare or too long for the loop of steps, and showing instructions to a watcher.

use super::alu::Opcode;
use super::context::Context;
use super::line::Line;
use super::prepare::{Operands, Step};
use super::registers::{File, Registers};
use super::warp::Warp;
use super::{Stepped, access, masks, small, stop, undefined};
use crate::ir::{AccessKind, Base, Formula, Op, Shuffle, Site, Space, Vote};
use crate::lanes::{Isa, each_lane, from_fn, pack};
use crate::paths::{Path, took};
use crate::{Cause, Issue, Waiting, printf};

/// Does the instruction that a step came from.
#[inline(never)]
pub fn run<S: Isa, const W: usize>(
    simd: S,
    mut registers: Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    at: usize,
) -> Stepped {
    let work = context.work;
    let position = work.code.origins[at];
    let op = &work.kernel.blocks[position.basic_block].instructions[position.index].op;
    let operands = &work.code.operands[work.code.steps[at].index as usize];
    simd.vectorize(
        #[inline(always)]
        move || {
            let Operands { reads, writes } = operands;
            let active = registers.active;
            let results = match *op {
                Op::Evaluate { ref formula, .. } => evaluate(&registers, formula, operands),
                Op::Shuffle { mode, width, .. } => {
                    let sources = sources(mode, registers.vector(reads[1].slot), width, work.machine.warp);
                    let values = registers.bits::<u64>(reads[0]);
                    from_fn(|lane| values[sources[lane] as usize % W])
                }
                Op::Ballot { .. } => [registers.flags(reads[0].slot) & active; W],
                Op::Vote { vote, .. } => {
                    let ayes = registers.flags(reads[0].slot);
                    registers.bits::<u64>(reads[1]).map(|mask| match vote {
                        Vote::Ballot => ayes & mask,
                        _ => vote.outcome((ayes & mask).count_ones(), mask.count_ones()).1.into(),
                    })
                }
                Op::Iterate { end } => {
                    masks::iterate(context, active, position.basic_block..end);
                    return Ok(());
                }
                Op::ActiveMask(_) => [active; W],
                Op::Collect(_) => {
                    for &target in writes {
                        let mailbox = &context.block.mailboxes[context.warp];
                        match target.file {
                            File::Flags => registers.write_flags(target.slot, !active, mailbox.flags),
                            File::Narrow | File::Wide => {
                                registers.set(simd, target, |lane| mailbox.results[lane].into())
                            }
                        }
                    }
                    return Ok(());
                }
                Op::Peek { .. } => return peek(simd, &mut registers, context, operands),
                Op::Assert(_) => {
                    let failing = active & !registers.flags(reads[0].slot);
                    return if failing == 0 { Ok(()) } else { Err(stop(failing, Cause::Assert)) };
                }
                Op::AssertPositive(_) => {
                    let values = registers.vector::<u32>(reads[0].slot);
                    let failing = active & pack::<S, W>(simd, |lane| (values[lane] as i32) < 1);
                    let first = values[failing.trailing_zeros() as usize % W] as i32;
                    return if failing == 0 { Ok(()) } else { Err(stop(failing, Cause::NotPositive(first))) };
                }
                Op::WarpBarrier => {
                    context.races.lanes_barrier(&mut context.block.races, context.warp, active, true);
                    return Ok(());
                }
                Op::Fence(strength) => {
                    let first_thread = context.first_thread();
                    context.races.fence(&mut context.block.races, first_thread, active, strength);
                    return context.log_lanes(active);
                }
                Op::CommitCopies => {
                    undefined::commit_copies(context, active);
                    return Ok(());
                }
                Op::AwaitCopies(groups) => return undefined::await_copies(simd, context, active, groups),
                _ => by_lane(&registers, context, (op, work.site(position)), operands)?,
            };
            if let Some(&target) = writes.first() {
                registers.set(simd, target, |lane| results[lane]);
            }
            Ok(())
        },
    )
}

/// Reads the clock, which stands at this count.
#[inline(never)]
pub fn tell_time<S: Isa, const W: usize>(
    simd: S,
    mut registers: Registers<'_, W>,
    context: &Context<'_, '_, W>,
    step: &Step,
    count: u64,
) -> Stepped {
    registers.set(simd, context.work.code.operands[step.index as usize].writes[0], |_| count);
    Ok(())
}

/// Lanes that have one pointer are served together.
#[inline(always)]
fn peek<S: Isa, const W: usize>(
    simd: S,
    registers: &mut Registers<'_, W>,
    context: &Context<'_, '_, W>,
    Operands { reads, writes }: &Operands,
) -> Stepped {
    let layout = &context.work.layout;
    let pointers = registers.bits::<u64>(reads[0]);
    let mut left = registers.active;
    while left != 0 {
        let address = pointers[left.trailing_zeros() as usize % W];
        let lanes = left & pack::<S, W>(simd, |lane| pointers[lane] == address);
        let has_words = |&(region, offset): &(usize, i64)| {
            let region = &layout.regions[region];
            let fits = offset >= 0 && offset as u64 + 4 * writes.len() as u64 <= region.bytes;
            fits && offset % 4 == 0 && region.space == Space::Global
        };
        let found = layout.find(address).filter(has_words);
        let (region, offset) = found.ok_or_else(|| stop(lanes, layout.stray(address, AccessKind::Read)))?;
        for (word, target) in (offset as usize / 4..).zip(writes) {
            registers.write(simd, target.slot, !lanes, [context.cells[region].get::<u32>(word); W]);
        }
        left &= !lanes;
    }
    Ok(())
}

/// Neighbouring lanes with equal operands share an evaluation.
#[inline(always)]
fn evaluate<const W: usize>(registers: &Registers<'_, W>, formula: &Formula, operands: &Operands) -> [u64; W] {
    let mut vectors = [[0; W]; 4];
    for (vector, &place) in vectors.iter_mut().zip(&operands.reads) {
        *vector = registers.bits(place);
    }
    let mut results = [0; W];
    let mut last = None;
    for lane in each_lane(registers.active) {
        let bits = from_fn(|position| vectors[position][lane % W]);
        results[lane % W] = match last {
            Some((known, result)) if known == bits => {
                took(Path::ComputedOnce);
                result
            }
            _ => last.insert((bits, formula.evaluate(bits))).1,
        };
    }
    results
}

/// The lane that each lane of a shuffle reads, in a warp of this size.
#[inline(always)]
pub fn sources<const W: usize>(mode: Shuffle, by: &[u32; W], width: Option<u8>, size: u32) -> [u32; W] {
    // A sum that wraps is out of range either way, since lanes are few.
    let or_own = |lane: usize, source: u32| if source < size { source } else { lane as u32 };
    let in_warp = match mode {
        Shuffle::Index if size.is_power_of_two() => from_fn(|lane| by[lane] & (size - 1)),
        Shuffle::Index => from_fn(|lane| (by[lane] as i32).rem_euclid(size as i32) as u32),
        Shuffle::Down => from_fn(|lane| or_own(lane, by[lane].wrapping_add(lane as u32))),
        Shuffle::Up => from_fn(|lane| or_own(lane, (lane as u32).wrapping_sub(by[lane]))),
        Shuffle::Xor => from_fn(|lane| or_own(lane, by[lane] ^ lane as u32)),
    };
    let Some(width) = width else { return in_warp };
    let low_bits = u32::from(width) - 1;
    from_fn(|lane| {
        let own = lane as u32;
        match mode {
            Shuffle::Index => own & !low_bits | by[lane] & low_bits,
            Shuffle::Xor if in_warp[lane] <= own | low_bits => in_warp[lane],
            _ if (in_warp[lane] ^ own) <= low_bits => in_warp[lane],
            _ => own,
        }
    })
}

/// Gives each active lane's result, if the instruction has one.
#[inline(never)]
fn by_lane<const W: usize>(
    registers: &Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    (op, site): (&Op, Site),
    operands: &Operands,
) -> Stepped<[u64; W]> {
    let work = context.work;
    let mut results = [0; W];
    for lane in each_lane(registers.active) {
        let operand = |position: usize| registers.get(operands.reads[position], lane);
        let thread = context.first_thread() as usize + lane;
        let result = match op {
            &Op::Compute { op, ty, result, .. } => {
                small::evaluate(op, ty, result, from_fn(|position| operand(position.min(operands.reads.len() - 1))))
            }
            Op::Extent { base, .. } => {
                let buffer = if let Base::Buffer(buffer) = *base { buffer } else { operand(1) as usize };
                if base.buffers().contains(&buffer) {
                    let extents = &work.layout.regions[buffer].extents[..work.kernel.buffers[buffer].rank];
                    extents
                        .get(operand(0) as usize)
                        .map(|&extent| extent.into())
                        .ok_or(Cause::NoSuchAxis(operand(0) as i32))
                } else {
                    Err(Cause::NoSuchBuffer(buffer as u32))
                }
            }
            Op::InSpace { space, .. } => {
                let found = work.layout.find(operand(0)).map(|(region, _)| work.layout.regions[region].space);
                Ok((found.unwrap_or(Space::Global) == *space).into())
            }
            Op::Push(_) => {
                context.block.stacks[thread].push(operand(0));
                Ok(0)
            }
            Op::Pop(_) => Ok(context.block.stacks[thread].pop().unwrap_or(0)),
            Op::Print { .. } => {
                let mut addresses = Vec::new();
                let mut byte_at = |address| {
                    addresses.extend(work.sanitizes.then_some(address));
                    access::byte_at(context, lane, address)
                };
                match printf::format(&mut byte_at, operand(0), operand(1)) {
                    Ok((text, count)) => {
                        undefined::printed(context, site, lane, &addresses);
                        work.printer.inspect(|print| print(&String::from_utf8_lossy(&text)));
                        Ok(count.cast_unsigned().into())
                    }
                    Err(address) => Err(Cause::WildPointer { address, kind: AccessKind::Read }),
                }
            }
            Op::Line { template, values } => {
                let value = &|position: usize| (work.kernel.type_of(values[position]), operand(position));
                work.reader.inspect(|read| read(context.thread(context.warp, 1 << lane), &Line { template, value }));
                Ok(0)
            }
            Op::Trap(text) => {
                let assertion =
                    text.map(|_| printf::string_at(&mut |at| access::byte_at(context, lane, at), operand(0)));
                Err(Cause::Trap { assertion })
            }
            Op::TooDeep => Err(Cause::TooDeep),
            _ => unreachable!("{op:?} is done for the whole warp at once"),
        };
        results[lane] = result.map_err(|cause| stop(1 << lane, cause))?;
    }
    Ok(results)
}

/// Shows the watcher the instruction that a step stands for. If that is an access, it is served from what was shown, and
/// this gives 1 for its step.
#[inline(never)]
pub fn show<S: Isa, const W: usize>(
    simd: S,
    mut registers: Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    warp: &Warp,
    at: usize,
) -> Stepped<usize> {
    if !context.is_watching {
        return Ok(0);
    }
    let work = context.work;
    let position = work.code.origins[at];
    let next = &work.code.steps[at + 1];
    let is_access =
        matches!(next.code, Opcode::Load32 | Opcode::Load64 | Opcode::Store32 | Opcode::Store64 | Opcode::Access);
    let access = (is_access && work.code.origins[at + 1] == position).then_some(next.index as usize);
    let resolved = access.map_or(Vec::new(), |access| access::resolve(&registers, context, access));
    let mut cells = vec![None; if access.is_some() { work.machine.warp as usize } else { 0 }];
    resolved.iter().for_each(|resolved| cells[resolved.lane] = resolved.touched);
    let waiting =
        |&(at, lanes): &(u32, u64)| Waiting { basic_block: work.code.origins[at as usize].basic_block, lanes };
    let stack: Vec<_> = warp.waiting.iter().rev().map(waiting).collect();
    work.watcher.expect("only a launch with a watcher watches").issue(&Issue {
        block: context.block.number,
        warp: context.warp as u32,
        position,
        site: work.site(position),
        active: registers.active,
        cells: &cells,
        stack: &stack,
    });
    if access.is_some() && context.is_tracing && undefined::trace(simd, registers.lend(), context, at + 1)? {
        return Ok(1);
    }
    access.map_or(Ok(0), |access| access::serve_resolved(simd, registers, context, access, &resolved).map(|()| 1))
}
