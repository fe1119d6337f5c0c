//! Comparisons.

use std::cmp::Ordering;

use heddle_gpu_sim::ir::Alu;
use heddle_gpu_sim::ir::foreign::Effort;

use super::super::rounding::Format;
use super::super::types::{Class, Modifiers, Ty};
use super::{Meaning, simple};

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

/// A comparison's position here is the set of outcomes for which it holds.
const NAMES: [&str; 15] =
    ["", "lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"];

/// A test, whether its operands must be swapped, and whether its result must be negated.
pub struct Comparison {
    pub test: Meaning,
    pub swaps: bool,
    pub negates: bool,
}

/// Of two numbers in a register, `half` says which to compare.
pub fn comparison(name: &str, ty: Ty, flushes: bool, half: u32) -> Option<Comparison> {
    let unsigned =
        [("lo", "lt"), ("ls", "le"), ("hi", "gt"), ("hs", "ge")].into_iter().find(|&(alias, _)| alias == name);
    let ty = if unsigned.is_some() && ty.format().is_none() { Ty::unsigned(ty.bits) } else { ty };
    let holds =
        NAMES.iter().position(|&known| known == unsigned.map_or(name, |(_, plain)| plain)).filter(|&holds| holds > 0)?
            as u8;
    if ty == Ty::PRED || ty.format().is_none() && holds >= LESS | EQUAL | GREATER {
        return None;
    }
    let is_plain = match ty.class {
        Class::Float(format) => format.bits() >= 32 && !flushes,
        class => ty.bits >= 32 || class != Class::Signed,
    };
    // The IR's `Ne` holds of unordered operands, and its other tests do not.
    let quick = match holds {
        _ if !is_plain => None,
        5 if ty.format().is_none() => Some((Alu::Ne, false, false)),
        13 => Some((Alu::Ne, false, false)),
        _ => {
            let (negates, ordered) = if holds & UNORDERED == 0 { (false, holds) } else { (true, !holds & 7) };
            let tests =
                [(1, Alu::Lt, false), (2, Alu::Eq, false), (3, Alu::Le, false), (4, Alu::Lt, true), (6, Alu::Le, true)];
            tests.into_iter().find(|&(outcomes, ..)| outcomes == ordered).map(|(_, op, swaps)| (op, swaps, negates))
        }
    };
    if let Some((op, swaps, negates)) = quick {
        return Some(Comparison { test: Meaning::alu(op, Ty::PRED, &[ty, ty]), swaps, negates });
    }
    let test = Meaning::scalar(Ty::PRED, &[ty, ty], Effort::Like(Alu::Lt, ty.ir()), move |[a, b, ..]| {
        let number = |format: Format, bits: u64| format.widen(if flushes { format.flushed(bits) } else { bits });
        let order = match ty.format() {
            Some(format) => number(format, a >> (16 * half)).partial_cmp(&number(format, b >> (16 * half))),
            None => Some(ty.value(a).cmp(&ty.value(b))),
        };
        let outcome = order.map_or(UNORDERED, |order| match order {
            Ordering::Less => LESS,
            Ordering::Equal => EQUAL,
            Ordering::Greater => GREATER,
        });
        (holds & outcome != 0).into()
    });
    Some(Comparison { test, swaps: false, negates: false })
}

/// How a comparison's result is combined with a further predicate.
pub fn logic(modifiers: &mut Modifiers<'_>) -> Option<Alu> {
    modifiers.choice(&[("and", Alu::And), ("or", Alu::Or), ("xor", Alu::Xor)])
}

/// `slct`.
pub fn by_sign(ty: Ty, modifiers: &mut Modifiers<'_>) -> Option<Meaning> {
    let tested = modifiers.ty().filter(|&ty| ty == Ty::S32 || ty == Ty::F32)?;
    let flushes = modifiers.has("ftz");
    Some(Meaning::scalar(ty, &[ty, ty, tested], simple(ty), move |[a, b, c, _]| {
        let is_first = match tested.format() {
            Some(format) => format.widen(if flushes { format.flushed(c) } else { c }) >= 0.0,
            None => c as i32 >= 0,
        };
        if is_first { a } else { b }
    }))
}
