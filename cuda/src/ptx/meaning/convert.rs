//! Conversions. Their registers may be wider than their types.

use heddle_gpu_sim::ir::Alu;
use heddle_gpu_sim::ir::foreign::{Effort, Function};
use rustc_apfloat::ieee::{Double, Float8E4M3FN, Float8E5M2};
use rustc_apfloat::{Float, FloatConvert};

use super::super::rounding::{Format, Round};
use super::super::types::{Class, Modifiers, Ty};
use super::Meaning;
use super::float::Finish;

/// The integer of type `ty` that starts `shift` bits into a register, extended to fill another.
pub fn field(register: Ty, shift: u32, ty: Ty, target: Ty) -> Meaning {
    let from = if ty.bits == register.bits && ty.is_signed() { ty.ir() } else { register.ir_bits() };
    let is_plain = shift == 0 && (ty.bits == register.bits || ty.bits == target.bits && ty.bits == 32);
    if is_plain && (ty.bits >= 32 || !ty.is_signed() || ty.bits == target.bits) {
        let function = Function::Alu(Alu::Cvt, from, target.ir_bits());
        Meaning { result: target, operands: vec![register], function, effort: Effort::Copy }
    } else {
        Meaning::scalar(target, &[register], super::simple(Ty::U32), move |[a, ..]| ty.value(a >> shift) as u64)
    }
}

/// `target` and `source` are the types of the registers, if they are that.
pub fn conversion(modifiers: &mut Modifiers<'_>, target: Option<Ty>, source: Option<Ty>) -> Option<Meaning> {
    let ends_in_bytes = modifiers.last().is_some_and(|ty| ty.starts_with('e'));
    match modifiers.one_of(&["e4m3x2", "e5m2x2"]) {
        Some("e4m3x2") => return of_bytes::<Float8E4M3FN>(ends_in_bytes, modifiers),
        Some(_) => return of_bytes::<Float8E5M2>(ends_in_bytes, modifiers),
        None => {}
    }
    let to = modifiers.ty().filter(|&ty| ty != Ty::PRED)?;
    let from = modifiers.ty().filter(|&ty| ty != Ty::PRED)?;
    let [target, source] = [(target, to), (source, from)]
        .map(|(register, ty)| register.filter(|register| register.bits > ty.bits).unwrap_or(ty));
    let integral =
        modifiers.choice(&[("rni", Round::Nearest), ("rzi", Round::Zero), ("rmi", Round::Down), ("rpi", Round::Up)]);
    let round = modifiers.round().unwrap_or(Round::Nearest);
    let finish = Finish::take(modifiers);
    // Only single precision is flushed. The hardware's conversion to `f16` ignores `.ftz`, whatever the PTX ISA says.
    let flushes = finish.flushes && to.format() != Some(Format::Half);
    let of = move |format| Finish { flushes: flushes && format == Format::Single, ..finish };
    let is_plain = (target, source) == (to, from) && to.bits.min(from.bits) >= 32 && finish == Finish::default();
    let effort = Effort::Special(false);
    let plain = || Meaning { effort, ..Meaning::alu(Alu::Cvt, to, &[from]) };
    Some(match (to.format(), from.format()) {
        (None, None) if finish.saturates => {
            Meaning::scalar(target, &[source], super::simple(to), move |[a, ..]| to.saturated(from.value(a)))
        }
        (None, None) if to.bits == target.bits && to.bits >= from.bits => field(source, 0, from, target),
        (None, None) if to.bits < from.bits => field(source, 0, to, target),
        (None, None) => {
            Meaning::scalar(target, &[source], super::simple(to), move |[a, ..]| to.value(from.value(a) as u64) as u64)
        }
        (_, Some(format)) if format.bits() != from.bits => return None,
        (Some(format), Some(Format::Single)) if format.bits() != to.bits => {
            let one = move |bits| narrowed(format, of(Format::Single).operand(Format::Single, bits), round, of(format));
            Meaning::scalar(target, &[from, from], effort, move |[high, low, ..]| one(high) << 16 | one(low))
        }
        (Some(format), _) if format.bits() != to.bits => return None,
        (Some(_), _) if is_plain && round == Round::Nearest && integral.is_none() => plain(),
        (None, _) if is_plain && from == Ty::F32 && to.bits == 32 && integral == Some(Round::Zero) => plain(),
        (Some(format), None) => Meaning::scalar(target, &[source], effort, move |[a, ..]| {
            of(format).result(format, format.of_integer(from.value(a), round))
        }),
        (Some(format), Some(old)) => Meaning::scalar(target, &[source], effort, move |[a, ..]| {
            let value = of(old).operand(old, a);
            narrowed(format, integral.map_or(value, |rounding| rounding.to_integer(value)), round, of(format))
        }),
        (None, Some(old)) => {
            let integral = integral?;
            let of_nan = if old == Format::Double || to.bits == 64 { to.value(1 << (to.bits - 1)) as u64 } else { 0 };
            Meaning::scalar(target, &[source], effort, move |[a, ..]| match of(old).operand(old, a) {
                value if value.is_nan() => of_nan,
                value => to.saturated(integral.to_integer(value) as i128),
            })
        }
    })
}

fn narrowed(format: Format, value: f64, round: Round, finish: Finish) -> u64 {
    finish.rounded(format, format.narrow(value, round), || format.narrow(2.0 * value, round))
}

/// To or from a pair of 8-bit floats.
fn of_bytes<Byte>(widens: bool, modifiers: &mut Modifiers<'_>) -> Option<Meaning>
where
    Byte: FloatConvert<Double>,
    Double: FloatConvert<Byte>,
{
    modifiers.one_of(&["rn"])?;
    let other = modifiers.ty()?;
    let finish = Finish { rectifies: modifiers.has("relu"), ..Finish::default() };
    let has_halves = other.format() == Some(Format::Half) && other.bits == 32;
    let pair = Ty::unsigned(16);
    let effort = Effort::Special(false);
    if widens {
        let half = move |byte: u64| {
            let wide: Double = Byte::from_bits((byte & 0xff).into()).convert(&mut false).value;
            narrowed(Format::Half, f64::from_bits(wide.to_bits() as u64), Round::Nearest, finish)
        };
        return has_halves
            .then(|| Meaning::scalar(other, &[pair], effort, move |[a, ..]| half(a >> 8) << 16 | half(a)));
    }
    modifiers.one_of(&["satfinite"])?;
    let byte = move |format: Format, bits: u64| {
        let value = Double::from_bits(format.widen(finish.result(format, bits)).to_bits().into());
        let most: Double = Byte::largest().convert(&mut false).value;
        let narrow: Byte = value.max(-most).min(most).convert(&mut false).value;
        if value.is_nan() { 0x7f } else { narrow.to_bits() as u64 }
    };
    if has_halves {
        let both = move |[a, ..]: [u64; 4]| byte(Format::Half, a >> 16) << 8 | byte(Format::Half, a & 0xffff);
        return Some(Meaning::scalar(pair, &[other], effort, both));
    }
    let both = move |[a, b, ..]: [u64; 4]| byte(Format::Single, a) << 8 | byte(Format::Single, b);
    (other == Ty::F32).then(|| Meaning::scalar(pair, &[other; 2], effort, both))
}

/// `cvt.pack`: two integers, each saturated, below the low bits of a third operand if they leave room.
pub fn packing(modifiers: &mut Modifiers<'_>) -> Option<Meaning> {
    modifiers.one_of(&["sat"])?;
    modifiers.one_of(&["s32"])?;
    let field = modifiers.take(|name| {
        let class = if name.starts_with('s') { Class::Signed } else { Class::Unsigned };
        let bits = name.strip_prefix(['s', 'u'])?.parse().ok()?;
        [2, 4, 8, 16].contains(&bits).then_some(Ty { class, bits })
    })?;
    let has_rest = field.bits < 16 && modifiers.has("b32");
    let operands = &[Ty::S32, Ty::S32, Ty::U32][..2 + usize::from(has_rest)];
    let packed = move |bits: u64| field.saturated(Ty::S32.value(bits)) & field.mask();
    Some(Meaning::scalar(Ty::U32, operands, super::simple(Ty::U32), move |[a, b, rest, _]| {
        (rest << field.bits | packed(a)) << field.bits | packed(b)
    }))
}
