//! The operations of PTX that each lane does alone. None faults.

use super::super::alu::{self, Integer, lanewise};
use super::super::registers::{File, Lane};
use super::super::{Context, Handler, Step, Stepped, Warp, vectorised};
use crate::ir::Type;
use crate::ir::foreign::{Action, Function, VectorOp};
use crate::lanes::{Isa, each_lane};

macro_rules! op {
    (|$a:ident: $A:ty, $b:ident: $B:ty| $value:expr) => {
        op!(|$a: $A, $b: $B, _c: ()| $value)
    };
    (|$a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty| $value:expr) => {
        vectorised!(|simd, warp, context, step| lanewise(
            simd,
            warp,
            step,
            #[inline(always)]
            |$a: $A, $b: $B, $c: $C| $value,
            |_, _| false,
            |_| false,
        ))
    };
}

/// A quotient or a remainder by zero has every bit set, as in the code that `ptxas` makes. PTX leaves both open.
macro_rules! narrow {
    ($op:ident, $T:ident, $Twice:ident) => {
        match $op {
            VectorOp::MultiplyHigh => op!(|a: $T, b: $T| (($Twice::from(a) * $Twice::from(b)) >> 32) as $T),
            VectorOp::MultiplyWide => op!(|a: $T, b: $T| $Twice::from(a) * $Twice::from(b)),
            VectorOp::Divide => op!(|a: $T, b: $T| if b == 0 { !0 } else { a.quotient(b) }),
            _ => op!(|a: $T, b: $T| if b == 0 { !0 } else { a.wrapping_sub(a.quotient(b).wrapping_mul(b)) }),
        }
    };
}

macro_rules! bitwise {
    ($op:ident, $T:ident) => {
        match $op {
            VectorOp::MultiplyAdd => op!(|a: $T, b: $T, c: $T| a.wrapping_mul(b).wrapping_add(c)),
            VectorOp::ShiftLeft => op!(|a: $T, count: u32| a.unbounded_shl(count)),
            VectorOp::ShiftRight => op!(|a: $T, count: u32| a.unbounded_shr(count)),
            _ => op!(|a: $T, b: $T, first: bool| if first { a } else { b }),
        }
    };
}

pub fn handler<S: Isa, const W: usize>(function: &Function) -> Handler<W> {
    use VectorOp::*;
    match *function {
        Function::Alu(op, ty, to) => alu::handler::<S, W>(op, ty, to),
        Function::Scalar(_) => by_lane,
        Function::Vector(ShiftRight, Type::S32) => op!(|a: i32, count: u32| a >> count.min(31)),
        Function::Vector(ShiftRight, Type::S64) => op!(|a: i64, count: u32| a >> count.min(63)),
        Function::Vector(op @ (MultiplyHigh | MultiplyWide | Divide | Remainder), Type::S32) => narrow!(op, i32, i64),
        Function::Vector(op @ (MultiplyHigh | MultiplyWide | Divide | Remainder), _) => narrow!(op, u32, u64),
        Function::Vector(op, ty) if ty.bytes() == 4 => bitwise!(op, u32),
        Function::Vector(op, _) => bitwise!(op, u64),
    }
}

fn by_lane<const W: usize>(warp: &mut Warp<W>, _: &mut Context<'_, W>, step: &Step<W>) -> Stepped {
    let decoded = step.decoded();
    let Action::Compute(Function::Scalar(function), _) = &decoded.action else { return Ok(()) };
    let (mut operands, mut results, mut is_uniform) = ([[0; W]; 4], [0; W], true);
    for (bits, &(file, slot)) in operands.iter_mut().zip(&decoded.operands) {
        *bits = warp.bits((file, slot));
        is_uniform &= match file {
            File::Flags => bool::is_uniform::<W>(bool::register(warp, slot)),
            File::Narrow => u32::register(warp, slot).uniform,
            File::Wide => u64::register(warp, slot).uniform,
        };
    }
    let (result, (file, to)) = (|lane: usize| function.0(operands.each_ref().map(|it| it[lane])), decoded.targets[0]);
    if is_uniform && !warp.must_merge(to) {
        warp.fill(file, to.slot, result(0));
    } else {
        each_lane(warp.active).for_each(|lane| results[lane] = result(lane));
        warp.set(file, to.slot, &results);
    }
    Ok(())
}
