//! What each step does with undefined bits.
//!
//! Copies, shifts, choices and bitwise operations are followed bit by bit, since compilers pack unrelated fields into one
//! register and guard a doubtful test with a sound one. A sum or a product is undefined from its lowest undefined bit up,
//! and any other result is undefined as a whole.

use super::{Doubt, Origin, Source, Stain, choices, garbage, report_use};
use crate::Use;
use crate::engine::access::{self, unwritten};
use crate::engine::alu::{Opcode, Operation};
use crate::engine::cells::POISON;
use crate::engine::context::Context;
use crate::engine::prepare::{Code, Operands};
use crate::engine::registers::{File, Place, Registers, Slot};
use crate::engine::{Stepped, stop};
use crate::ir::{Alu, End, Exchange, Formula, Op, Site, Space, Type, Verb, Vote};
use crate::lanes::{Isa, each_lane};

/// Stand-ins for slots: what lanes have brought to an exchange, and its two results.
const POSTED: Slot = Slot::MAX;
const RESULT: Slot = Slot::MAX - 1;
const FLAG: Slot = Slot::MAX - 2;

pub fn all_bits(file: File) -> u64 {
    match file {
        File::Flags => 1,
        File::Narrow => u32::MAX.into(),
        File::Wide => u64::MAX,
    }
}

/// The undefined bits of a result, from the operands' `values` and theirs. Bits beyond its width may be anything.
fn through(operation: Operation, ty: Type, result: Type, values: [u64; 4], [a, b, c, _]: [u64; 4]) -> u64 {
    let Operation::Ir(op) = operation else { return u64::MAX };
    let [first, second, third, _] = values;
    let width = 8 * ty.bytes();
    let extended = if ty == Type::S32 { a as i32 as u64 } else { a };
    let count = if matches!(op, Alu::Shl | Alu::Shr) { second as u32 % width } else { second as u32 };
    match op {
        Alu::Mov | Alu::Not => a,
        Alu::Cvt if ty.is_integer() && result.is_integer() => extended,
        Alu::And => a & b | a & second | b & first,
        Alu::Or => a & b | a & !second | b & !first,
        Alu::Xor => a | b,
        Alu::Shl | Alu::ShlClamped if b == 0 => a.unbounded_shl(count),
        Alu::Shr | Alu::ShrClamped if b == 0 && ty.is_signed() => (extended as i64).unbounded_shr(count) as u64,
        Alu::Shr | Alu::ShrClamped if b == 0 => a.unbounded_shr(count),
        Alu::Select if c != 0 => a | b | first ^ second,
        Alu::Select if third != 0 => a,
        Alu::Select => b,
        Alu::Eq | Alu::Ne if !ty.is_float() && (first ^ second) & !(a | b) != 0 => 0,
        Alu::Mul | Alu::MulWide if ty.is_integer() && (first | a == 0 || second | b == 0) => 0,
        Alu::Add | Alu::Sub | Alu::Mul | Alu::MulAdd if ty.is_integer() => (a | b | c) | (a | b | c).wrapping_neg(),
        _ => u64::MAX,
    }
}

/// The flips of a result, from the operands' `values` and theirs. `None` if they cancel.
fn flips_through(operation: Operation, ty: Type, result: Type, values: [u64; 4], flips: [u64; 4]) -> Option<u64> {
    /// Operands with fewer flips could cancel by chance.
    const FEWEST_FLIPS: u32 = 6;
    use Alu::*;
    match operation {
        Operation::Ir(op @ (Add | Sub)) if ty.is_integer() => {
            let sum =
                |first: u64, second| if op == Add { first.wrapping_add(second) } else { first.wrapping_sub(second) };
            let other = sum(values[0] ^ flips[0], values[1] ^ flips[1]);
            let changed = (sum(values[0], values[1]) ^ other) & all_bits(result.into());
            Some(changed).filter(|_| changed != 0 || flips[0].count_ones().min(flips[1].count_ones()) < FEWEST_FLIPS)
        }
        Operation::Ir(Mov | Not | Cvt | And | Or | Xor | Shl | Shr | ShlClamped | ShrClamped | Select) => {
            Some(through(operation, ty, result, values, flips))
                .map(|moved| if moved == u64::MAX { garbage(flips) } else { moved })
        }
        _ => Some(garbage(flips)),
    }
}

/// For each active lane whose result is not defined. The rule takes the operands' values, undefined bits and flips, and
/// gives the last two of the result.
fn results<const W: usize>(
    registers: &Registers<'_, W>,
    context: &Context<'_, '_, W>,
    reads: &[Place],
    rule: impl Fn([u64; 4], [u64; 4], [u64; 4]) -> (u64, u64),
) -> Vec<(usize, Doubt)> {
    let undefined = &context.block.undefined;
    let lanes = reads.iter().fold(0, |lanes, place| lanes | undefined.lanes(context.warp, place.slot));
    let result = |lane: usize| {
        let mut values = [0; 4];
        let mut doubts = [None; 4];
        for (position, &place) in reads.iter().enumerate().take(4) {
            values[position] = registers.get(place, lane);
            doubts[position] = undefined.get(context.warp, place.slot, lane);
        }
        let bits = doubts.map(|doubt| doubt.map_or(0, |doubt| doubt.bits));
        let flips = doubts.map(|doubt| doubt.map_or(0, |doubt| doubt.flips));
        let (bits, flips) = rule(values, bits, flips);
        let origin = doubts.iter().flatten().next()?.origin;
        (bits != 0).then_some((lane, Doubt::new(bits, flips, origin)))
    };
    each_lane(lanes & registers.active).filter_map(result).collect()
}

/// Reports the first of some lanes whose value in a register is undefined.
fn require<const W: usize>(context: &mut Context<'_, '_, W>, slot: Slot, lanes: u64, how: Use, site: Site) {
    if let Some(&(lane, doubt)) = context.block.undefined.each(context.warp, slot, lanes).first() {
        report_use(context, doubt.origin, how, site, lane);
    }
}

/// The registers that a step writes, and its access if it has one.
fn effects(code: &Code, at: usize) -> (Vec<Place>, Option<usize>) {
    let step = &code.steps[at];
    let index = step.index as usize;
    match (code.operations[at], step.code) {
        (Some(_), _) if step.branches => (Vec::new(), None),
        (Some((.., result)), _) => (vec![Place { file: result.into(), slot: step.to, merges: false }], None),
        (_, Opcode::Load32 | Opcode::Load64 | Opcode::Store32 | Opcode::Store64 | Opcode::Access) => {
            (code.routes[index].targets.to_vec(), Some(index))
        }
        (_, Opcode::Other) => (code.operands[index].writes.to_vec(), None),
        _ => (Vec::new(), None),
    }
}

/// Comes before each step of a traced warp. It says whether it has done the step too.
#[inline(never)]
pub fn trace<S: Isa, const W: usize>(
    simd: S,
    mut registers: Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    at: usize,
) -> Stepped<bool> {
    let work = context.work;
    let step = &work.code.steps[at];
    let position = work.code.origins[at];
    let active = registers.active;
    for (_, place, lane, hidden) in context.block.undefined.hidden.extract_if(.., |load| load.0 == context.warp) {
        match place.file {
            File::Wide => registers.vector_mut::<u64>(place.slot)[lane] ^= hidden,
            File::Narrow | File::Flags => registers.vector_mut::<u32>(place.slot)[lane] ^= hidden as u32,
        }
    }
    if !context.block.undefined.choices.is_empty() {
        let (targets, request) = effects(work.code, at);
        choices::follow(&registers, context, position.basic_block, (&targets, request));
    }
    if let Some((operation, ty, result)) = work.code.operations[at] {
        let place = |slot, file| Place { file, slot, merges: false };
        let is_shift = matches!(operation, Operation::Ir(Alu::Shl | Alu::Shr | Alu::ShlClamped | Alu::ShrClamped));
        let reads = [
            place(step.a, ty.into()),
            place(step.b, if is_shift || operation == Operation::DivByShift { File::Narrow } else { ty.into() }),
            place(step.c, if operation == Operation::Ir(Alu::Select) { File::Flags } else { ty.into() }),
        ];
        // The other operands repeat the last, and a branch keeps where it goes in their place.
        let count = match operation {
            Operation::Ir(Alu::Select | Alu::Fma | Alu::MulAdd) | Operation::ProductSum => 3,
            _ => 2,
        };
        let rule = |values, bits, flips| match flips_through(operation, ty, result, values, flips) {
            Some(flips) => (through(operation, ty, result, values, bits) & all_bits(result.into()), flips),
            None => (0, 0),
        };
        let doubts = results(&registers, context, &reads[..count], rule);
        if !step.branches {
            context.block.undefined.replace(context.warp, step.to, active, doubts);
        } else {
            choices::branch(context, (position.basic_block, work.site(position)), doubts);
        }
        return Ok(false);
    }
    match step.code {
        Opcode::Load32 | Opcode::Load64 | Opcode::Store32 | Opcode::Store64 | Opcode::Access => {
            return request(simd, &mut registers, context, step.index as usize);
        }
        Opcode::Other | Opcode::Clock => {
            let op = &work.kernel.blocks[position.basic_block].instructions[position.index].op;
            other(&registers, context, op, &work.code.operands[step.index as usize]);
        }
        Opcode::Meet => {
            match (work.code.end_at(work.kernel, at as u32), &work.code.operands[step.a as usize].reads[..]) {
                (End::Exchange(..), [_, value, ..]) => {
                    let doubts = context.block.undefined.each(context.warp, value.slot, active);
                    context.block.undefined.replace(context.warp, POSTED, active, doubts);
                }
                (End::Barrier(_), [_, _, vote]) => {
                    require(context, vote.slot, active, Use::Branch, work.site(position))
                }
                _ => {}
            }
        }
        _ => {}
    }
    Ok(false)
}

fn other<const W: usize>(
    registers: &Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    op: &Op,
    Operands { reads, writes }: &Operands,
) {
    let warp = context.warp;
    for target in writes {
        let doubts = match op {
            Op::Collect(_) => {
                let slot = if target.file == File::Flags { FLAG } else { RESULT };
                context.block.undefined.each(warp, slot, registers.active)
            }
            Op::Evaluate { formula, .. } => results(registers, context, reads, |values, bits, flips| {
                let bits = match formula {
                    Formula::Permute if bits[2] == 0 => formula.evaluate([bits[0], bits[1], values[2], 0]),
                    Formula::Reverse(_) => formula.evaluate(bits),
                    Formula::TruthTable => bits[0] | bits[1] | bits[2],
                    _ => all_bits(target.file),
                };
                (bits, garbage(flips))
            }),
            Op::Compute { .. } => {
                results(registers, context, reads, |_, _, flips| (all_bits(target.file), garbage(flips)))
            }
            _ => Vec::new(),
        };
        context.block.undefined.replace(warp, target.slot, registers.active, doubts);
    }
    if let Op::Collect(_) = op {
        context.block.undefined.replace(warp, RESULT, registers.active, []);
        context.block.undefined.replace(warp, FLAG, registers.active, []);
    }
}

/// It does a store of undefined values itself, and says so. What a load gives is found as it is done.
fn request<S: Isa, const W: usize>(
    simd: S,
    registers: &mut Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    access: usize,
) -> Stepped<bool> {
    let work = context.work;
    let route = &work.code.routes[access];
    let site = work.site(route.position);
    let active = registers.active;
    let warp = context.warp;
    route.address.iter().for_each(|place| require(context, place.slot, active, Use::Address, site));
    let is_store = route.access.verb == Verb::Store;
    if !is_store {
        route.values.iter().for_each(|place| require(context, place.slot, active, Use::Atomic, site));
        route.targets.iter().for_each(|place| context.block.undefined.replace(warp, place.slot, active, []));
    }
    if !is_store || route.values.iter().all(|place| context.block.undefined.lanes(warp, place.slot) & active == 0) {
        return Ok(false);
    }
    let resolved = access::resolve(registers, context, access);
    access::serve_any(simd, registers, context, access)?;
    let size = route.access.element as usize;
    for access::Resolved { lane, place, .. } in resolved {
        let (region, cell) = place.map_err(|cause| stop(1 << lane, cause))?;
        for (element, value) in route.values.iter().enumerate() {
            let Some(doubt @ Doubt { bits, origin, .. }) = context.block.undefined.get(warp, value.slot, lane) else {
                continue;
            };
            // Padding follows a field, and a structure with no fields is one byte that is copied out of local memory.
            let is_empty = size == 1
                && matches!(origin.source, Source::Unwritten(from, _) if work.layout.regions[from].space == Space::Local);
            let may_be_padding = is_empty || element > 0 && (size < 4 || registers.get(*value, lane) as u32 == POISON);
            if work.layout.regions[region].space == Space::Global && bits as u8 != 0 && !may_be_padding {
                report_use(context, origin, Use::Store, site, lane);
                break;
            }
            let offset = cell as usize * route.access.bytes() as usize + element * size;
            unwritten::keep_doubt(context, (region, lane, offset), size, doubt);
        }
    }
    Ok(true)
}

/// Some lanes have completed an exchange. For a shuffle, `sources` has the lane that each has read.
#[inline(never)]
pub fn exchanged<const W: usize>(
    context: &mut Context<'_, '_, W>,
    (exchange, site): (Exchange, Site),
    lanes: u64,
    sources: &[u32; W],
) {
    let warp = context.warp;
    let first_thread = context.first_thread();
    let undefined = &mut context.block.undefined;
    let posted = undefined.lanes(warp, POSTED) & lanes;
    let first = each_lane(posted).find_map(|lane| undefined.get(warp, POSTED, lane));
    for lane in each_lane(lanes) {
        let from = sources[lane];
        let doubt = match exchange {
            Exchange::Shuffle(_) if lanes >> from & 1 == 0 => {
                let origin = Origin { site, thread: first_thread + lane as u32, source: Source::Absent(from) };
                Some(Doubt::new(u32::MAX.into(), garbage((site.0, lane)), origin))
            }
            Exchange::Shuffle(_) => undefined.get(warp, POSTED, from as usize),
            Exchange::Vote(Vote::Ballot) => first.map(|doubt| Doubt::new(posted, garbage(doubt.flips), doubt.origin)),
            _ => first.map(|doubt| Doubt::new(u32::MAX.into(), garbage(doubt.flips), doubt.origin)),
        };
        let Some(doubt) = doubt else { continue };
        undefined.set(warp, RESULT, lane, doubt);
        if !matches!(exchange, Exchange::Shuffle(_)) {
            undefined.set(warp, FLAG, lane, Doubt::new(1, 1, doubt.origin));
        }
    }
    undefined.replace(warp, POSTED, lanes, []);
}

/// A lane has printed what these addresses hold.
pub fn printed<const W: usize>(context: &mut Context<'_, '_, W>, site: Site, lane: usize, addresses: &[u64]) {
    let origin = addresses.iter().find_map(|&address| {
        let (region, offset) = context.work.layout.find(address)?;
        let byte = (region, lane, offset as usize);
        match unwritten::stain(context, byte)? {
            Stain::Stored { origin, .. } if unwritten::bytes(context, byte, 1) != 0 => Some(origin),
            _ => None,
        }
    });
    origin.into_iter().for_each(|origin| report_use(context, origin, Use::Print, site, lane));
}
