//! Integer arithmetic.

use heddle_gpu_sim::ir::Alu;
use heddle_gpu_sim::ir::foreign::{Effort, VectorOp};

use super::super::types::{Class, Modifiers, Ty};
use super::{Meaning, simple};

/// A function of the operands' values.
fn exact(
    result: Ty,
    operands: &[Ty],
    effort: Effort,
    function: impl Fn([i128; 3]) -> i128 + Send + Sync + 'static,
) -> Meaning {
    let types: [Ty; 3] = std::array::from_fn(|position| operands.get(position).copied().unwrap_or(result));
    Meaning::scalar(result, operands, effort, move |bits| {
        function([0, 1, 2].map(|position| types[position].value(bits[position]))) as u64
    })
}

fn clamped(value: i128) -> i128 {
    value.clamp(i32::MIN.into(), i32::MAX.into())
}

pub fn of(name: &str, ty: Ty, modifiers: &mut Modifiers<'_>) -> Option<Meaning> {
    if !ty.is_integer() {
        return None;
    }
    let is_whole = ty.bits >= 32;
    let easy = simple(ty);
    let division = Effort::Like(Alu::Div, ty.ir());
    let binary = |effort, function: fn([i128; 3]) -> i128| exact(ty, &[ty, ty], effort, function);
    Some(match name {
        "add" if ty == Ty::S32 && modifiers.has("sat") => Meaning::alu(Alu::AddSat, ty, &[ty, ty]),
        "sub" if ty == Ty::S32 && modifiers.has("sat") => binary(easy, |[a, b, _]| clamped(a - b)),
        "min" if ty == Ty::S32 && modifiers.has("relu") => binary(easy, |[a, b, _]| a.min(b).max(0)),
        "max" if ty == Ty::S32 && modifiers.has("relu") => binary(easy, |[a, b, _]| a.max(b).max(0)),
        "add" if is_whole => Meaning::wrapping(Alu::Add, ty, 2),
        "sub" if is_whole => Meaning::wrapping(Alu::Sub, ty, 2),
        "neg" if is_whole => Meaning::wrapping(Alu::Neg, ty, 1),
        "min" if is_whole => Meaning::alu(Alu::Min, ty, &[ty, ty]),
        "max" if is_whole => Meaning::alu(Alu::Max, ty, &[ty, ty]),
        "div" if ty.bits == 32 => Meaning::vector(VectorOp::Divide, Alu::Div, ty, &[ty, ty]),
        "rem" if ty.bits == 32 => Meaning::vector(VectorOp::Remainder, Alu::Rem, ty, &[ty, ty]),
        "add" => binary(easy, |[a, b, _]| a + b),
        "sub" => binary(easy, |[a, b, _]| a - b),
        "min" => binary(easy, |[a, b, _]| a.min(b)),
        "max" => binary(easy, |[a, b, _]| a.max(b)),
        "div" => binary(division, |[a, b, _]| a.checked_div(b).unwrap_or(-1)),
        "rem" => binary(division, |[a, b, _]| a.checked_rem(b).unwrap_or(-1)),
        "neg" => exact(ty, &[ty], easy, |[a, ..]| -a),
        "abs" => exact(ty, &[ty], easy, |[a, ..]| a.abs()),
        "sad" => exact(ty, &[ty; 3], easy, |[a, b, c]| (a - b).abs() + c),
        "mul" | "mad" => product(ty, name == "mad", modifiers)?,
        "mul24" | "mad24" if ty.bits == 32 => {
            let shift = modifiers.choice(&[("lo", 0), ("hi", 16)])?;
            let field = Ty { bits: 24, ..ty };
            let adds = name == "mad24";
            let saturates = shift > 0 && ty.is_signed() && modifiers.has("sat");
            exact(ty, &vec![ty; 2 + usize::from(adds)], Effort::Like(Alu::Mul, ty.ir()), move |[a, b, c]| {
                let sum = ((field.value(a as u64) * field.value(b as u64)) >> shift) + c;
                if saturates { clamped(sum) } else { sum }
            })
        }
        "dp4a" | "dp2a" if ty.bits == 32 => dot_product(name == "dp4a", ty, modifiers)?,
        "vshr" if ty.bits == 32 => video_shift(ty, modifiers)?,
        _ => return None,
    })
}

/// Of whole words, and perhaps with a sum after it.
fn video_shift(result: Ty, modifiers: &mut Modifiers<'_>) -> Option<Meaning> {
    let shifted = modifiers.ty().filter(|ty| ty.is_integer() && ty.bits == 32)?;
    let counts = modifiers.ty().filter(|&ty| ty == Ty::U32)?;
    let clamps = modifiers.choice(&[("clamp", true), ("wrap", false)])?;
    let saturates = modifiers.has("sat");
    let operands = &[shifted, counts, result][..2 + usize::from(modifiers.has("add"))];
    Some(exact(result, operands, simple(result), move |[a, count, c]| {
        let value = a >> if clamps { count.min(32) } else { count & 31 };
        c + if saturates { result.saturated(value).into() } else { value }
    }))
}

/// The product of two `u64` overflows `i128`, but its low 128 bits are right.
fn product(ty: Ty, adds: bool, modifiers: &mut Modifiers<'_>) -> Option<Meaning> {
    let part = modifiers.one_of(&["lo", "hi", "wide"]).filter(|&part| part != "wide" || ty.bits < 64)?;
    let result = if part == "wide" { Ty { bits: 2 * ty.bits, ..ty } } else { ty };
    let operands = &[ty, ty, result][..2 + usize::from(adds)];
    let shift = if part == "hi" { ty.bits } else { 0 };
    let saturates = part == "hi" && ty == Ty::S32 && modifiers.has("sat");
    Some(match (part, adds, ty.bits) {
        ("lo", false, 32..) => Meaning::wrapping(Alu::Mul, ty, 2),
        ("lo", true, 32..) => Meaning::vector(VectorOp::MultiplyAdd, Alu::Mul, ty, operands),
        ("hi", false, 32) => Meaning::vector(VectorOp::MultiplyHigh, Alu::Mul, ty, operands),
        ("wide", false, 32) => Meaning::vector(VectorOp::MultiplyWide, Alu::Mul, result, operands),
        _ => exact(result, operands, Effort::Like(Alu::Mul, ty.ir()), move |[a, b, c]| {
            let sum = (a.wrapping_mul(b) >> shift).wrapping_add(c);
            if saturates { clamped(sum) } else { sum }
        }),
    })
}

fn dot_product(has_four: bool, first: Ty, modifiers: &mut Modifiers<'_>) -> Option<Meaning> {
    let second = modifiers.ty().filter(|ty| ty.is_integer() && ty.bits == 32)?;
    let (count, skipped) = if has_four { (4, 0) } else { (2, modifiers.choice(&[("lo", 0), ("hi", 2)])?) };
    let left = Ty { bits: 32 / count, ..first };
    let right = Ty { bits: 8, ..second };
    Some(Meaning::scalar(Ty::U32, &[Ty::U32; 3], Effort::Like(Alu::Mul, first.ir()), move |[a, b, c, _]| {
        let each = (0..count)
            .map(|element| left.value(a >> (element * left.bits)) * right.value(b >> (8 * (element + skipped))));
        c.wrapping_add(each.sum::<i128>() as u64)
    }))
}

/// An instruction of extended precision: its result, and its carry. The last operand of both is the carry in.
///
/// The hardware subtracts by adding the complement, so there a carry of 1 means that nothing is borrowed. The PTX ISA says
/// the opposite, which shows only where sums and differences share the flag.
pub fn carrying(name: &str, modifiers: &mut Modifiers<'_>) -> Option<[Meaning; 2]> {
    let ty = modifiers.ty().filter(|ty| ty.is_integer() && ty.bits >= 32)?;
    let subtracts = name.starts_with("sub");
    let multiplies = name.starts_with("mad");
    let shift = if multiplies { modifiers.choice(&[("lo", 0), ("hi", ty.bits)])? } else { 0 };
    let total = move |[a, b, c, d]: [u64; 4]| match (subtracts, multiplies) {
        (true, _) => i128::from(a) + i128::from(!b & ty.mask()) + i128::from(c),
        (_, true) => {
            i128::from((ty.value(a).wrapping_mul(ty.value(b)) >> shift) as u64 & ty.mask())
                + i128::from(c)
                + i128::from(d)
        }
        _ => i128::from(a) + i128::from(b) + i128::from(c),
    };
    let bits = Ty { class: Class::Bits, ..ty };
    let operands = [&vec![bits; 2 + usize::from(multiplies)][..], &[Ty::U32]].concat();
    let effort = Effort::Like(if multiplies { Alu::Mul } else { Alu::Add }, ty.ir());
    Some([
        Meaning::scalar(ty, &operands, effort, move |bits| total(bits) as u64),
        Meaning::scalar(Ty::U32, &operands, Effort::Copy, move |bits| (total(bits) >> ty.bits != 0).into()),
    ])
}
