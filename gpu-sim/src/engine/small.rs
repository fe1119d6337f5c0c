//! Operations on the types of 8 and 16 bits. Such a value lies in a 32-bit register, extended with zeros.
//!
//! So copies, bitwise operations and many conversions and comparisons are those of whole words, and run as vectors. The
//! others go lane by lane. An integer is computed exactly and then cut or checked. An `F16` is computed as an `f64`, which
//! is so much finer that rounding twice does no harm.

use crate::Cause;
use crate::formula::{Format, Round};
use crate::ir::{Alu, Operand, Type};

fn mask(ty: Type) -> u64 {
    u64::MAX >> (64 - 8 * ty.bytes())
}

/// The operation on words that gives the same bits, with its types. It may add to the `operands`.
pub fn on_words(op: Alu, ty: Type, result: Type, operands: &mut Vec<Operand>) -> Option<(Alu, Type, Type)> {
    use Alu::*;
    let word = |ty: Type| if ty.is_small() { Type::U32 } else { ty };
    let is_unsigned = ty.is_integer() && !ty.is_signed();
    let op = match op {
        Mov | And | Or | Xor | Popc => op,
        Eq | Ne if ty.is_integer() => op,
        Lt | Le | Gt | Ge | Min | Max | Abs | Div | DivUp | Rem if is_unsigned => op,
        Cvt if ty == Type::Pred || is_unsigned && ty.bytes() <= result.bytes() && result != Type::F16 => op,
        Cvt if ty.is_integer() && result.is_integer() && (result.bytes()..=4).contains(&ty.bytes()) => {
            operands.push(Operand::Immediate(Type::U32, mask(result)));
            return Some((And, Type::U32, Type::U32));
        }
        _ => return None,
    };
    Some((op, word(ty), word(result)))
}

/// One lane's result, for an operation that has none [on words](on_words). Operands that it lacks repeat its last.
pub fn evaluate(op: Alu, ty: Type, result: Type, operands: [u64; 3]) -> Result<u64, Cause> {
    match op {
        Alu::Cvt => Ok(convert(ty, result, operands[0])),
        _ if ty == Type::F16 => Ok(on_halves(op, operands)),
        _ => on_integers(op, ty, operands),
    }
}

pub fn integer(ty: Type, bits: u64) -> i128 {
    let spare = 128 - 8 * ty.bytes();
    if ty.is_signed() { i128::from(bits) << spare >> spare } else { bits.into() }
}

fn format(ty: Type) -> Format {
    match ty {
        Type::F16 => Format::Half,
        Type::F32 => Format::Single,
        _ => Format::Double,
    }
}

pub fn convert(from: Type, to: Type, bits: u64) -> u64 {
    match (from.is_float(), to.is_float()) {
        (true, true) => format(to).narrow(format(from).widen(bits), Round::Nearest),
        // An integer that an `f64` rounds is far beyond every `F16`.
        (false, true) => format(to).narrow(integer(from, bits) as f64, Round::Nearest),
        (true, false) => {
            let most = i128::from(mask(to) >> u32::from(to.is_signed()));
            let least = if to.is_signed() { -most - 1 } else { 0 };
            (format(from).widen(bits) as i128).clamp(least, most) as u64 & mask(to)
        }
        (false, false) => integer(from, bits) as u64 & mask(to),
    }
}

fn compares<T: PartialOrd>(op: Alu, a: T, b: T) -> u64 {
    u64::from(match op {
        Alu::Eq => a == b,
        Alu::Ne => a != b,
        Alu::Lt => a < b,
        Alu::Le => a <= b,
        Alu::Gt => a > b,
        Alu::Ge => a >= b,
        _ => unreachable!("{op:?} is not valid on a small type"),
    })
}

fn on_integers(op: Alu, ty: Type, [first, second, _]: [u64; 3]) -> Result<u64, Cause> {
    let width = 8 * ty.bytes();
    let [a, b] = [first, second].map(|bits| integer(ty, bits & mask(ty)) as i64);
    let count = second % u64::from(width);
    let cut = |exact: i64| exact as u64 & mask(ty);
    let checked = |exact: i64| match cut(exact) {
        bits if ty.is_signed() && integer(ty, bits) != exact.into() => Err(Cause::Overflow),
        bits => Ok(bits),
    };
    match op {
        Alu::Add => checked(a + b),
        Alu::Sub => checked(a - b),
        Alu::Mul => checked(a * b),
        Alu::Neg => checked(-a),
        Alu::Abs => checked(a.abs()),
        Alu::Div | Alu::DivUp | Alu::Rem if b == 0 => Err(Cause::Divide),
        Alu::Div => checked(a / b),
        Alu::DivUp => checked(-(-a * b.signum()).div_euclid(b.abs())),
        Alu::Rem => checked(a / b).map(|_| cut(a % b)),
        Alu::Min => Ok(cut(a.min(b))),
        Alu::Max => Ok(cut(a.max(b))),
        Alu::Not => Ok(cut(!a)),
        Alu::Shl => Ok(cut(a << count)),
        Alu::Shr => Ok(cut(a >> count)),
        Alu::Clz => Ok((first.leading_zeros() + width - 64).into()),
        _ => Ok(compares(op, a, b)),
    }
}

fn on_halves(op: Alu, operands: [u64; 3]) -> u64 {
    const NAN: u64 = 0x7e00;
    let [a, b, c] = operands.map(|bits| Format::Half.widen(bits));
    let as_single = |function: fn(f32) -> f32| function(a as f32).into();
    let value = match op {
        Alu::Add => a + b,
        Alu::Sub => a - b,
        Alu::Mul => a * b,
        Alu::Div => a / b,
        Alu::Rem => libm::fmod(a, b),
        Alu::Fma => a * b + c,
        Alu::Neg => -a,
        Alu::Abs => a.abs(),
        Alu::Sqrt => a.sqrt(),
        Alu::Floor => a.floor(),
        Alu::Exp => as_single(libm::expf),
        Alu::Log => as_single(libm::logf),
        Alu::Sin => as_single(libm::sinf),
        Alu::Cos => as_single(libm::cosf),
        Alu::Min | Alu::Max if b.is_nan() || !a.is_nan() && a.total_cmp(&b).is_lt() == (op == Alu::Min) => a,
        Alu::Min | Alu::Max => b,
        Alu::Bits => return if a.is_nan() { NAN } else { operands[0] },
        _ => return compares(op, a, b),
    };
    Format::Half.narrow(value, Round::Nearest)
}
