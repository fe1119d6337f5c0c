//! Conversions. Their registers may be wider than their types.

use heddle_gpu_sim::formula::{ByteFormat, Finish, Format, Formula, Round};
use heddle_gpu_sim::ir::{Alu, Effort};

use super::super::term::Term;
use super::super::types::{Class, Modifiers, Ty};
use super::float::{canonical, number, unary, with_sign_of};
use super::{Meaning, simple};

const EFFORT: Effort = Effort::Special(false);

/// The integer of type `ty` that starts `shift` bits into a register, extended to fill another.
pub fn field(register: Ty, shift: u32, ty: Ty, target: Ty) -> Meaning {
    let is_aligned = shift == 0 && (ty.bits == register.bits || ty.bits == target.bits && ty.bits == 32);
    let is_free = is_aligned && (ty.bits >= 32 || !ty.is_signed() || ty.bits == target.bits);
    let effort = if is_free { Effort::Copy } else { simple(Ty::U32) };
    Meaning::new(target, &[register], effort, move |[a, ..]| a.field(register, shift, ty, target))
}

/// `target` and `source` are the types of the registers, if they are that.
pub fn conversion(modifiers: &mut Modifiers<'_>, target: Option<Ty>, source: Option<Ty>) -> Option<Meaning> {
    let ends_in_bytes = modifiers.last().is_some_and(|ty| ty.starts_with('e'));
    if let Some(byte) = modifiers.choice(&[("e4m3x2", ByteFormat::E4M3), ("e5m2x2", ByteFormat::E5M2)]) {
        return of_bytes(byte, ends_in_bytes, modifiers);
    }
    if modifiers.has("tf32") {
        // It has the top 19 bits of a float, and ties go away from zero.
        let rounded = |[a, ..]: [Term; 4]| {
            let is_nan = (a.clone() & 0x7fff_ffff).compared(Alu::Gt, 0x7f80_0000);
            is_nan.select(a.like(0x7fff_ffff), a + 0x1000) & 0xffff_e000
        };
        return (modifiers.has("rna") && modifiers.has("f32"))
            .then(|| Meaning::new(Ty::U32, &[Ty::F32], EFFORT, rounded));
    }
    let to = modifiers.ty().filter(|&ty| ty != Ty::PRED)?;
    let from = modifiers.ty().filter(|&ty| ty != Ty::PRED)?;
    let [target, source] = [(target, to), (source, from)]
        .map(|(register, ty)| register.filter(|register| register.bits > ty.bits).unwrap_or(ty));
    let integral =
        modifiers.choice(&[("rni", Round::Nearest), ("rzi", Round::Zero), ("rmi", Round::Down), ("rpi", Round::Up)]);
    let round = modifiers.round().unwrap_or(Round::Nearest);
    let finish = modifiers.finish();
    // Only single precision is flushed. The hardware's conversion to `f16` ignores `.ftz`, whatever the PTX ISA says.
    let flushes = |ty: Ty| finish.flushes && to.format() != Some(Format::Half) && ty == Ty::F32;
    let finish = Finish { flushes: flushes(to), ..finish };
    let floats = OfFloat { flushes: flushes(from), integral, round, finish };
    let value = move |bits: Term| bits.field(source, 0, from, from.whole());
    Some(match (to.format(), from.format()) {
        (None, None) if finish.saturates => Meaning::new(target, &[source], simple(to), move |[a, ..]| {
            let wide = Ty { bits: from.bits.max(to.bits), ..from }.whole();
            a.field(source, 0, from, wide).saturated(wide, to).field(wide, 0, to, target)
        }),
        (None, None) if to.bits == target.bits && to.bits >= from.bits => field(source, 0, from, target),
        (None, None) if to.bits < from.bits => field(source, 0, to, target),
        (None, None) => {
            Meaning::new(target, &[source], simple(to), move |[a, ..]| a.field(source, 0, from, to).cast(to, target))
        }
        (_, Some(format)) if format.bits() != from.bits => return None,
        (Some(format), Some(Format::Single)) if format.bits() != to.bits => {
            let one = move |bits| OfFloat { integral: None, ..floats }.to_float(bits, Format::Single, format);
            Meaning::new(target, &[from, from], EFFORT, move |[high, low, ..]| {
                (one(high) << 16 | one(low)).resized(target)
            })
        }
        (Some(format), _) if format.bits() != to.bits => return None,
        (Some(_), None) if to.bits >= 32 && round == Round::Nearest && !finish.saturates && !finish.rectifies => {
            Meaning::new(target, &[source], EFFORT, move |[a, ..]| {
                Term::alu(Alu::Cvt, from.whole().ir(), to.ir(), [value(a)]).resized(target)
            })
        }
        (Some(format), None) => Meaning::new(target, &[source], EFFORT, move |[a, ..]| {
            let formula = Formula::OfInteger { is_signed: from.is_signed(), to: format, round, finish };
            Term::formula(formula, to, [a.field(source, 0, from, Ty::U64)]).resized(target)
        }),
        (Some(format), Some(old)) => Meaning::new(target, &[source], EFFORT, move |[a, ..]| {
            floats.to_float(a.resized(from), old, format).resized(target)
        }),
        (None, Some(_)) if integral.is_none() => return None,
        (None, Some(old)) => Meaning::new(target, &[source], EFFORT, move |[a, ..]| {
            floats.to_integer(a.resized(from), old, to).field(to.whole(), 0, to, target)
        }),
    })
}

/// A subnormal number becomes a zero of its sign.
pub fn flushed(bits: Term, format: Format) -> Term {
    match bits.known() {
        Some(known) => bits.like(format.flushed(known)),
        None => (bits.clone() & format.infinity()).compared(Alu::Eq, 0).select(bits.clone() & format.sign(), bits),
    }
}

/// The same number in a format that the IR computes in, and that format's type.
pub fn in_register_format(bits: Term, from: Format) -> (Term, Ty) {
    if from.bits() >= 32 {
        return (bits, Ty::of(from));
    }
    let to = Format::Single;
    let exactly = Formula::Convert { from, flushes: false, to, round: Round::Nearest, finish: Finish::default() };
    (Term::formula(exactly, Ty::F32, [bits]), Ty::F32)
}

/// A float of a type that the IR computes in, rounded to a whole number.
fn to_whole_number(value: Term, ty: Ty, round: Round) -> Term {
    let magnitude = || unary(Alu::Abs, ty, value.clone());
    match round {
        Round::Down => unary(Alu::Floor, ty, value),
        Round::Up => unary(Alu::Neg, ty, unary(Alu::Floor, ty, unary(Alu::Neg, ty, value))),
        Round::Zero => with_sign_of(value.clone(), unary(Alu::Floor, ty, magnitude()), 1 << (ty.bits - 1)),
        Round::Nearest => {
            // From this number on there are no fractions, so a sum with it is rounded as wanted.
            let large = number(ty, 2f64.powi(if ty.bits == 64 { 52 } else { 23 }));
            let magnitude = magnitude();
            let rounded = magnitude.clone().with(Alu::Add, ty, large.clone()).with(Alu::Sub, ty, large.clone());
            let rounded = large.is(Alu::Le, ty, magnitude.clone()).select(magnitude, rounded);
            with_sign_of(value, rounded, 1 << (ty.bits - 1))
        }
    }
}

/// The modifiers of a conversion whose operand is a float.
#[derive(Clone, Copy)]
struct OfFloat {
    /// Whether the operand is flushed.
    flushes: bool,
    /// How it is rounded to a whole number.
    integral: Option<Round>,
    round: Round,
    finish: Finish,
}

impl OfFloat {
    fn prepared(self, bits: Term, from: Format) -> (Term, Ty) {
        let (value, ty) = in_register_format(if self.flushes { flushed(bits, from) } else { bits }, from);
        match self.integral {
            Some(round) => (to_whole_number(value, ty, round), ty),
            None => (value, ty),
        }
    }

    fn to_float(self, bits: Term, from: Format, to: Format) -> Term {
        let Self { flushes, integral, round, finish } = self;
        let by_formula =
            |bits, from| Term::formula(Formula::Convert { from, flushes, to, round, finish }, Ty::of(to), [bits]);
        let has_registers = from.bits().min(to.bits()) >= 32;
        if has_registers && !flushes && integral.is_none() && round == Round::Nearest && finish == Finish::default() {
            return Term::alu(Alu::Cvt, Ty::of(from).ir(), Ty::of(to).ir(), [bits]);
        } else if integral.is_none() && !(has_registers && from == to) {
            return by_formula(bits, from);
        }
        match self.prepared(bits, from) {
            (value, ty) if ty != Ty::of(to) || finish.rectifies => by_formula(value, ty.format().unwrap_or(from)),
            (value, ty) if finish.saturates => {
                value.with(Alu::Max, ty, number(ty, 0.0)).with(Alu::Min, ty, number(ty, 1.0))
            }
            (value, ty) => canonical(value, ty),
        }
    }

    /// It fills a register. The IR's conversion goes towards zero by itself, and gives 0 for a NaN.
    fn to_integer(self, bits: Term, from: Format, to: Ty) -> Term {
        let integral = self.integral.filter(|&round| round != Round::Zero);
        let (value, ty) = Self { integral, flushes: self.flushes && integral.is_some(), ..self }.prepared(bits, from);
        let whole = to.whole();
        let integer = Term::alu(Alu::Cvt, ty.ir(), whole.ir(), [value.clone()]).saturated(whole, to);
        if from != Format::Double && to.bits < 64 {
            return integer;
        }
        value.clone().is(Alu::Ne, ty, value).select(Term::constant(whole, 1 << (to.bits - 1)), integer)
    }
}

/// To or from a pair of 8-bit floats.
fn of_bytes(byte: ByteFormat, widens: bool, modifiers: &mut Modifiers<'_>) -> Option<Meaning> {
    modifiers.one_of(&["rn"])?;
    let other = modifiers.ty()?;
    let finish = Finish { rectifies: modifiers.has("relu"), ..Finish::default() };
    let has_halves = other.format() == Some(Format::Half) && other.bits == 32;
    let pair = Ty::unsigned(16);
    if widens {
        let half = move |bits| Term::formula(Formula::OfByte(byte, finish), pair, [bits]);
        let both = move |[a, ..]: [Term; 4]| half(a.clone() >> 8) << 16 | half(a);
        return has_halves.then(|| Meaning::new(other, &[pair], EFFORT, both));
    }
    modifiers.one_of(&["satfinite"])?;
    let from = other.format()?;
    let narrow = move |bits| Term::formula(Formula::ToByte(from, byte, finish), pair, [bits]);
    if has_halves {
        return Some(Meaning::new(pair, &[other], EFFORT, move |[a, ..]| narrow(a.clone() >> 16) << 8 | narrow(a)));
    }
    (other == Ty::F32).then(|| Meaning::new(pair, &[other; 2], EFFORT, move |[a, b, ..]| narrow(a) << 8 | narrow(b)))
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
    let packed = move |bits: Term| bits.saturated(Ty::S32, field) & field.mask();
    Some(Meaning::new(Ty::U32, operands, simple(Ty::U32), move |[a, b, rest, _]| {
        (rest << field.bits | packed(a)) << field.bits | packed(b)
    }))
}
