//! Floating-point arithmetic. An approximate instruction gives the nearest result, which is within its bound.

use heddle_gpu_sim::ir::foreign::{Effort, Scalar};
use heddle_gpu_sim::ir::{Alu, Type};

use super::super::rounding::{Format, Round};
use super::super::types::{Modifiers, Ty};
use super::{Meaning, simple};

/// What an instruction does to its operands first and to its result last.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Finish {
    pub flushes: bool,
    pub saturates: bool,
    pub rectifies: bool,
}

impl Finish {
    pub fn take(modifiers: &mut Modifiers<'_>) -> Self {
        Self { flushes: modifiers.has("ftz"), saturates: modifiers.has("sat"), rectifies: modifiers.has("relu") }
    }

    pub fn operand(self, format: Format, bits: u64) -> f64 {
        format.widen(if self.flushes { format.flushed(bits) } else { bits })
    }

    /// Finishes a rounded result. `doubled` rounds twice the exact one.
    ///
    /// The hardware flushes a result that is below the normal numbers once it is rounded to full precision. The grid of
    /// subnormal numbers is coarser and takes more up to the least normal one, but twice such a result is off that grid.
    pub fn rounded(self, format: Format, bits: u64, doubled: impl FnOnce() -> u64) -> u64 {
        let magnitude = |bits: u64| bits & !format.sign();
        let least = format.least_normal();
        let is_tiny = self.flushes && magnitude(bits) == least && magnitude(doubled()) == 2 * least - 1;
        self.result(format, if is_tiny { bits & format.sign() } else { bits })
    }

    pub fn result(self, format: Format, bits: u64) -> u64 {
        let bits = if self.flushes { format.flushed(bits) } else { bits };
        if !self.saturates && !self.rectifies {
            return bits;
        }
        match format.widen(bits) {
            value if self.saturates && value > 1.0 => format.narrow(1.0, Round::Nearest),
            value if value > 0.0 || value.is_nan() && !self.saturates => bits,
            _ => 0,
        }
    }
}

/// Applies a function to each number of a type that may hold two.
fn each(ty: Ty, format: Format, bits: [u64; 4], function: impl Fn([u64; 4]) -> u64) -> u64 {
    if ty.bits == format.bits() {
        return function(bits);
    }
    function(bits.map(|pair| pair & 0xffff)) & 0xffff | function(bits.map(|pair| pair >> 16)) << 16
}

pub fn of(name: &str, ty: Ty, modifiers: &mut Modifiers<'_>) -> Option<Meaning> {
    let format = ty.format()?;
    let finish = Finish::take(modifiers);
    let round = modifiers.round().unwrap_or(Round::Nearest);
    let is_rough = modifiers.has("approx");
    let like = |op| Effort::Like(op, if format == Format::Double { Type::F64 } else { Type::F32 });
    let special = Effort::Special(true);
    let count = operand_count(name);
    let or_special = |op| if is_rough { special } else { like(op) };
    let is_full = name == "div" && modifiers.has("full");
    let (keeps_nan, takes_magnitude) = match name {
        "min" | "max" => (modifiers.has("NaN"), modifiers.has("xorsign") && modifiers.has("abs")),
        _ => (false, false),
    };
    let is_plain = format.bits() >= 32 && finish == Finish::default() && round == Round::Nearest;
    let has_own_rule = keeps_nan || takes_magnitude || (is_rough && name == "div");
    if let Some(op) = plain(name).filter(|_| is_plain && !has_own_rule) {
        let effort = if is_rough || is_full { special } else { like(op) };
        return Some(Meaning { effort, ..Meaning::alu(op, ty, &vec![ty; count]) });
    }
    let near = move |value| format.narrow(value, Round::Nearest);
    // These two work on the upper half of a double alone.
    let coarse = if format == Format::Double && is_rough && finish.flushes { !0xffff_ffff } else { u64::MAX };
    let cut = move |value: f64| f64::from_bits(value.to_bits() & coarse);
    let (effort, function): (_, Box<dyn Fn([f64; 3]) -> u64 + Send + Sync>) = match name {
        "add" => (like(Alu::Add), Box::new(move |[a, b, _]| format.fused([a, 1.0, b], round))),
        "sub" => (like(Alu::Sub), Box::new(move |[a, b, _]| format.fused([a, 1.0, -b], round))),
        "mul" => (like(Alu::Mul), Box::new(move |[a, b, _]| format.product(a, b, round))),
        "fma" | "mad" => (like(Alu::Fma), Box::new(move |operands| format.fused(operands, round))),
        // The reciprocal of so large a divisor is flushed.
        "div" if is_rough => (
            special,
            Box::new(move |[a, b, _]| near(if b.abs() > 2f64.powi(126) { a * 0f64.copysign(b) } else { a / b })),
        ),
        "div" => {
            (if is_full { special } else { like(Alu::Div) }, Box::new(move |[a, b, _]| format.quotient(a, b, round)))
        }
        "rcp" => (or_special(Alu::Div), Box::new(move |[a, ..]| format.quotient(1.0, cut(a), round) & coarse)),
        "sqrt" => (or_special(Alu::Sqrt), Box::new(move |[a, ..]| format.root(a, round))),
        "rsqrt" => (special, Box::new(move |[a, ..]| near(1.0 / cut(a).sqrt()) & coarse)),
        "sin" => (special, Box::new(move |[a, ..]| near(libm::sin(a)))),
        "cos" => (special, Box::new(move |[a, ..]| near(libm::cos(a)))),
        "lg2" => (special, Box::new(move |[a, ..]| near(libm::log2(a)))),
        "ex2" => (special, Box::new(move |[a, ..]| near(libm::exp2(a)))),
        "tanh" => (special, Box::new(move |[a, ..]| near(libm::tanh(a)))),
        "neg" => (like(Alu::Neg), Box::new(move |[a, ..]| near(-a))),
        "abs" => (like(Alu::Abs), Box::new(move |[a, ..]| near(a.abs()))),
        "min" | "max" => {
            let is_min = name == "min";
            (like(Alu::Min), Box::new(move |[a, b, _]| near(extreme(a, b, is_min, keeps_nan, takes_magnitude))))
        }
        _ => return on_bits(name, ty, format, modifiers),
    };
    // What each operand is multiplied by to double the result. Other instructions cannot round up to a normal number.
    let doubling = match name {
        "mul" | "div" | "fma" | "mad" => [2.0, 1.0, 2.0],
        "rcp" => [0.5, 1.0, 1.0],
        _ => [1.0; 3],
    };
    Some(Meaning::scalar(ty, &vec![ty; count], effort, move |bits| {
        each(ty, format, bits, |bits| {
            let operands = [0, 1, 2].map(|n| finish.operand(format, bits[n]));
            finish.rounded(format, function(operands), || function([0, 1, 2].map(|n| operands[n] * doubling[n])))
        })
    }))
}

fn operand_count(name: &str) -> usize {
    match name {
        "fma" | "mad" => 3,
        "add" | "sub" | "mul" | "div" | "min" | "max" => 2,
        _ => 1,
    }
}

/// The IR's operation, for an instruction that rounds to nearest and has no other modifier.
fn plain(name: &str) -> Option<Alu> {
    use Alu::*;
    let names = ["add", "sub", "mul", "div", "fma", "mad", "sqrt", "neg", "abs", "min", "max"];
    Some([Add, Sub, Mul, Div, Fma, Fma, Sqrt, Neg, Abs, Min, Max][names.iter().position(|&known| known == name)?])
}

fn extreme(a: f64, b: f64, is_min: bool, keeps_nan: bool, takes_magnitude: bool) -> f64 {
    let [x, y] = [a, b].map(|value| if takes_magnitude { value.abs() } else { value });
    let chosen = match (x.is_nan(), y.is_nan()) {
        (false, false) if x.total_cmp(&y).is_lt() == is_min => x,
        _ if keeps_nan && (x.is_nan() || y.is_nan()) => f64::NAN,
        (_, true) => x,
        _ => y,
    };
    if takes_magnitude && a.is_sign_negative() != b.is_sign_negative() { -chosen } else { chosen }
}

fn on_bits(name: &str, ty: Ty, format: Format, modifiers: &mut Modifiers<'_>) -> Option<Meaning> {
    let sign = format.sign();
    let easy = simple(ty);
    match name {
        "copysign" => Some(Meaning::scalar(ty, &[ty, ty], easy, move |[a, b, ..]| a & sign | b & !sign)),
        "testp" => {
            let test = modifiers.choice::<fn(f64, bool) -> bool>(&[
                ("finite", |value, _| value.is_finite()),
                ("infinite", |value, _| value.is_infinite()),
                ("number", |value, _| !value.is_nan()),
                ("notanumber", |value, _| value.is_nan()),
                // PTX counts the zeros as normal.
                ("normal", |value, is_subnormal| value.is_finite() && !is_subnormal),
                ("subnormal", |_, is_subnormal| is_subnormal),
            ])?;
            Some(Meaning::scalar(Ty::PRED, &[ty], easy, move |[a, ..]| {
                test(format.widen(a), format.flushed(a) != a).into()
            }))
        }
        _ => None,
    }
}

/// The function of `atom.add`. In global memory, single precision flushes subnormal numbers.
pub fn sum_in_memory(ty: Ty, format: Format) -> Scalar {
    Scalar::new(move |bits| {
        let finish = Finish { flushes: format == Format::Single && bits[3] == 1, ..Finish::default() };
        each(ty, format, bits, |[a, b, ..]| {
            finish.result(format, format.narrow(finish.operand(format, a) + finish.operand(format, b), Round::Nearest))
        })
    })
}
