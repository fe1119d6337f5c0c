//! `exp`, `log`, `sin`, `cos` and the remainder of floats, as functions in PTX.
//!
//! A GPU must give the interpreter's bits, so these round just where the `libm` crate does. Its polynomials and its
//! steps of reduction are those of Sun's fdlibm, as FreeBSD and musl have them. Here they choose with `selp`.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::{Add, Div, Mul, Sub};

use heddle_gpu_sim::ir::Type;

use super::{Code, literal, register, suffix, untyped};

/// The digits of 2 / π in base 2^24, after two zeros.
const TWO_OVER_PI: [u32; 51] = [
    0x000000, 0x000000, 0xa2f983, 0x6e4e44, 0x1529fc, 0x2757d1, 0xf534dd, 0xc0db62, 0x95993c, 0x439041, 0xfe5163,
    0xabdebb, 0xc561b7, 0x246e3a, 0x424dd2, 0xe00649, 0x2eea09, 0xd1921c, 0xfe1deb, 0x1cb129, 0xa73ee8, 0x8235f5,
    0x2ebb44, 0x84e99c, 0x7026b4, 0x5f7e41, 0x3991d6, 0x398353, 0x39f49c, 0x845f8b, 0xbdf928, 0x3b1ff8, 0x97ffde,
    0x05980f, 0xef2f11, 0x8b5a0a, 0x6d1f6d, 0x367ecf, 0x27cb09, 0xb74f46, 0x3f669e, 0x5fea2d, 0x7527ba, 0xc7ebe5,
    0xf17b3d, 0x0739f7, 0x8a5292, 0xea6bfb, 0x5fb11f, 0x8d5d08, 0x560330,
];
const RADIX: f64 = (1 << 24) as f64;
/// π / 2, in parts of 24 bits.
const HALF_PI: [f64; 5] = [
    1.570_796_251_296_997,
    7.549_789_415_861_596e-8,
    5.390_302_529_957_765e-15,
    3.282_003_415_807_913e-22,
    1.270_655_753_080_676e-29,
];

/// It prints as its name in PTX.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Function {
    name: String,
    is_double: bool,
}

impl Function {
    pub fn new(name: String, ty: Type) -> Self {
        Self { name, is_double: ty == Type::F64 }
    }
}

impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}$f{}", self.name, if self.is_double { 64 } else { 32 })
    }
}

/// The definitions of these functions.
pub fn library(functions: &BTreeSet<Function>) -> String {
    let mut text = String::new();
    if functions.iter().any(|function| matches!(&*function.name, "sin" | "cos")) {
        text +=
            &format!(".const .u32 two_over_pi$[] = {{{}}};\n", TWO_OVER_PI.map(|word| format!("{word:#x}")).join(", "));
    }
    for function in functions {
        let ty = if function.is_double { Type::F64 } else { Type::F32 };
        let code = RefCell::new(Code::default());
        let bits = untyped(ty);
        let start = Value { code: &code, ty, number: 0 };
        let x = start.op(format!("mov.{bits}"), ty, &[&"%x"]);
        let result = match &*function.name {
            "exp" => exp(x),
            "log" => log(x),
            "rem" => remainder(x, start.op(format!("mov.{bits}"), ty, &[&"%y"])),
            name => sine(x, name == "cos"),
        };
        x.line(format!("mov.{bits} %result, {result}"));
        x.line("ret");
        let second = if function.name == "rem" { format!(", .reg .{bits} %y") } else { String::new() };
        text +=
            &format!("\n.func (.reg .{bits} %result) {function}(.reg .{bits} %x{second})\n{}", code.borrow().body());
    }
    text
}

/// A register. Arithmetic on these writes the instructions.
#[derive(Clone, Copy)]
struct Value<'c> {
    code: &'c RefCell<Code>,
    ty: Type,
    number: usize,
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&register(self.ty, self.number))
    }
}

macro_rules! arithmetic {
    ($($trait:ident $name:ident)*) => {$(
        impl $trait for Value<'_> {
            type Output = Self;

            fn $name(self, other: Self) -> Self {
                let rounding = if self.ty.is_float() { ".rn" } else { "" };
                self.with(&format!("{}{rounding}", stringify!($name)), other)
            }
        }

        impl $trait<f64> for Value<'_> {
            type Output = Self;

            fn $name(self, other: f64) -> Self {
                self.$name(self.constant(other))
            }
        }
    )*};
}

arithmetic!(Add add Sub sub Mul mul Div div);

impl Value<'_> {
    fn line(self, text: impl fmt::Display) {
        self.code.borrow_mut().line(text);
    }

    fn label(self, name: &str) {
        self.code.borrow_mut().label(name);
    }

    fn op(self, opcode: impl fmt::Display, ty: Type, operands: &[&dyn fmt::Display]) -> Self {
        let mut code = self.code.borrow_mut();
        let operands = Vec::from_iter(operands.iter().map(ToString::to_string));
        code.op(opcode, ty, &Vec::from_iter(operands.iter().map(String::as_str)));
        Self { ty, number: code.registers - 1, ..self }
    }

    fn with(self, name: &str, other: impl fmt::Display) -> Self {
        let is_bitwise = matches!(name, "and" | "or" | "xor" | "shl");
        self.op(
            format!("{name}.{}", if is_bitwise { untyped(self.ty) } else { suffix(self.ty) }),
            self.ty,
            &[&self, &other],
        )
    }

    fn unary(self, name: &str) -> Self {
        self.op(format!("{name}.{}", suffix(self.ty)), self.ty, &[&self])
    }

    fn convert(self, rounding: &str, ty: Type) -> Self {
        self.op(format!("cvt{rounding}.{}.{}", suffix(ty), suffix(self.ty)), ty, &[&self])
    }

    /// The same bits.
    fn viewed_as(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    fn pick<T>(self, single: T, double: T) -> T {
        if self.ty.bytes() == 4 { single } else { double }
    }

    fn of_bits(self, bits: u64) -> Self {
        self.op(format!("mov.{}", suffix(self.ty)), self.ty, &[&literal(self.ty, bits)])
    }

    fn constant(self, value: f64) -> Self {
        self.of_bits(if self.ty.is_float() {
            self.pick((value as f32).to_bits().into(), value.to_bits())
        } else {
            value as i64 as u64
        })
    }

    fn is(self, test: &str, other: impl fmt::Display) -> Self {
        self.op(format!("setp.{test}.{}", suffix(self.ty)), Type::Pred, &[&self, &other])
    }

    fn exceeds(self, bits: u64) -> Self {
        self.is("gt", literal(self.ty, bits))
    }

    /// Of a predicate.
    fn choose(self, then: Self, otherwise: Self) -> Self {
        self.op(format!("selp.{}", untyped(then.ty)), then.ty, &[&then, &otherwise, &self])
    }

    fn set(self, value: Self) {
        self.line(format!("mov.{} {self}, {value}", untyped(self.ty)));
    }

    /// By Horner's rule, from the constant term on.
    fn polynomial(self, coefficients: &[f64]) -> Self {
        let (&last, rest) = coefficients.split_last().unwrap_or((&0.0, &[]));
        rest.iter().rev().fold(self.constant(last), |sum, &coefficient| self * sum + coefficient)
    }

    /// The integer type of its size, the bits of its fraction, and its exponent's bias.
    fn format(self) -> (Type, u32, u64) {
        self.pick((Type::S32, 23, 127), (Type::S64, 52, 1023))
    }
}

fn exp(x: Value<'_>) -> Value<'_> {
    let single = [f32::from_bits(0x3f31_7200).into(), 1.428_606_765_3e-6, 1.666_662_544e-1, -2.766_733_290_6e-3];
    let double = [
        0.693_147_180_369_123_8,
        1.908_214_929_270_587_7e-10,
        0.166_666_666_666_666_02,
        -2.777_777_777_701_559_3e-3,
        6.613_756_321_437_934e-5,
        -1.653_390_220_546_525_2e-6,
        4.138_136_797_057_238_5e-8,
    ];
    let ([ln2_high, ln2_low], terms) =
        x.pick(&single[..], &double).split_first_chunk().map_or(([0.0; 2], &[][..]), |(ln2, terms)| (*ln2, terms));
    let [tiny, half_ln2, three_halves_ln2, overflow, underflow] = x.pick(
        [0x3900_0000, 0x3eb1_7218, 0x3f85_1592, 0x42b1_7217, 0x42cf_f1b4],
        [
            0x3e30_0000_ffff_ffff,
            0x3fd6_2e42_ffff_ffff,
            0x3ff0_a2b1_ffff_ffff,
            0x4086_2e42_fefa_39ef,
            0x4087_4910_d52d_3051,
        ],
    );
    let size = x.unary("abs");
    let one = x.with("copysign", x.constant(1.0));
    let rounded = (x * std::f64::consts::LOG2_E + one * 0.5).convert(".rzi", x.ty);
    let k = size.exceeds(three_halves_ln2).choose(rounded, size.exceeds(half_ln2).choose(one, x.constant(0.0)));
    let high = x - k * ln2_high;
    let low = k * ln2_low;
    let r = high - low;
    let c = r - r * r * (r * r).polynomial(terms);
    let y = r * c / (x.constant(2.0) - c) - low + high + 1.0;
    // In two steps, since the whole power of two may be out of range.
    let (integer, fraction, bias) = x.format();
    let k = k.convert(".rzi", integer);
    let half = k.with("shr", 1);
    let power = |exponent: Value<'_>| exponent.with("add", bias).with("shl", fraction).number;
    let scaled = y * Value { number: power(half), ..x } * Value { number: power(k - half), ..x };
    let inside = size.exceeds(tiny).choose(scaled, x + 1.0);
    x.exceeds(overflow)
        .choose(x.constant(f64::INFINITY), x.unary("neg").exceeds(underflow).choose(x.constant(0.0), inside))
}

fn log(x: Value<'_>) -> Value<'_> {
    let (integer, fraction, bias) = x.format();
    let (root_half, boost) = x.pick((0x3f35_04f3u64, 25), (0x3fe6_a09e << 32, 54));
    let (ln2_high, ln2_low) =
        x.pick((6.931_381_225_6e-1, 9.058_000_614_5e-6), (0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10));
    let odd: &[f64] = x.pick(
        &[0.666_666_626_93, 0.284_987_866_88],
        &[0.666_666_666_666_673_5, 0.285_714_287_436_623_9, 0.181_835_721_616_180_5, 0.147_981_986_051_165_86],
    );
    let even: &[f64] = x.pick(
        &[0.400_009_721_52, 0.242_790_788_41],
        &[0.399_999_999_994_094_2, 0.222_221_984_321_497_84, 0.153_138_376_992_093_73],
    );
    let is_subnormal = x.is("lt", x.of_bits(1 << fraction));
    let bits =
        is_subnormal.choose(x * 2f64.powi(boost), x).viewed_as(integer).with("add", (bias << fraction) - root_half);
    let k = bits.with("shr", fraction).with("sub", bias).convert(".rn", x.ty);
    let k = is_subnormal.choose(k - f64::from(boost), k);
    let f = bits.with("and", (1u64 << fraction) - 1).with("add", root_half).viewed_as(x.ty) - 1.0;
    let s = f / (f + 2.0);
    let half_square = f * 0.5 * f;
    let z = s * s;
    let w = (s * s) * (s * s);
    let r = z * w.polynomial(odd) + w * w.polynomial(even);
    let inside = s * (half_square + r) + k * ln2_low - half_square + f + k * ln2_high;
    let [zero, infinity] = [0.0, f64::INFINITY].map(|value| x.constant(value));
    let outside = x.is("eq", zero).choose(infinity.unary("neg"), x.constant(f64::NAN));
    x.is("gt", zero).choose(x.is("lt", infinity).choose(inside, x), outside)
}

/// Each difference is exact, since what is taken away is at least half of what is left.
fn remainder<'c>(x: Value<'c>, y: Value<'c>) -> Value<'c> {
    let divisor = y.unary("abs");
    let left = x.unary("abs");
    let is_defined = left.is("lt", x.constant(f64::INFINITY)).with("and", divisor.is("gt", x.constant(0.0)));
    left.set(is_defined.choose(left, x.constant(f64::NAN)));
    let part = divisor.unary("mov");
    x.label("$grow");
    x.line(format!("@!{} bra $shrink", (part + part).is("le", left)));
    part.set(part + part);
    x.line("bra $grow");
    x.label("$shrink");
    x.line(format!("@!{} bra $done", left.is("ge", divisor)));
    left.set(left.is("ge", part).choose(left - part, left));
    part.set(part * 0.5);
    x.line("bra $shrink");
    x.label("$done");
    x.with("copysign", left)
}

/// A number of quarter turns, and what is left as the sum of two doubles.
type Reduced<'c> = [Value<'c>; 3];

fn sine(x: Value<'_>, is_cosine: bool) -> Value<'_> {
    let size = x.unary("abs");
    let wide = if x.ty == Type::F32 { size.convert("", Type::F64) } else { size };
    let reduced @ [turns, y, tail] = if x.ty == Type::F32 { reduce_single(size, wide) } else { reduce_double(wide) };
    x.line(format!("@!{} bra $reduced", size.exceeds(x.pick(0x4dc9_0fda, 0x4139_21fa_ffff_ffff))));
    reduced.into_iter().zip(reduce_huge(wide, x.pick(3, 4))).for_each(|(old, new)| old.set(new));
    x.label("$reduced");
    let z = y * y;
    let w = (y * y) * (y * y);
    let (sin, cos) = if x.ty == Type::F32 {
        let sin = y
            + z * y * z.polynomial(&[-0.166_666_666_416_265_24, 0.008_333_329_385_889_463])
            + z * y * w * z.polynomial(&[-0.000_198_393_348_360_966_32, 2.718_311_493_989_822e-6]);
        let cos = z.polynomial(&[1.0, -0.499_999_997_251_031])
            + w * 0.041_666_623_323_739_06
            + w * z * z.polynomial(&[-0.001_388_676_377_460_993, 2.439_044_879_627_741e-5]);
        (sin.convert(".rn", x.ty), cos.convert(".rn", x.ty))
    } else {
        let first = -0.166_666_666_666_666_32;
        let v = z * y;
        let r = z.polynomial(&[0.008_333_333_333_322_49, -0.000_198_412_698_298_579_5, 2.755_731_370_707_006_8e-6])
            + z * w * z.polynomial(&[-2.505_076_025_340_686_3e-8, 1.589_690_995_211_55e-10]);
        let sin = size
            .exceeds(0x3fe9_21fb_ffff_ffff)
            .choose(y - (z * (tail * 0.5 - v * r) - tail - v * first), y + v * (z * r + first));
        let r = z * z.polynomial(&[0.041_666_666_666_666_6, -0.001_388_888_888_887_411, 2.480_158_728_947_673e-5])
            + w * w
                * z.polynomial(&[-2.755_731_435_139_066_3e-7, 2.087_572_321_298_175e-9, -1.135_964_755_778_819_5e-11]);
        let one = x.constant(1.0);
        let half = z * 0.5;
        (sin, one - half + (one - (one - half) - half + (z * r - y * tail)))
    };
    let turns = turns.convert(".rzi", Type::S32).with("add", u8::from(is_cosine));
    let value = turns.with("and", 1).is("ne", 0).choose(cos, sin);
    let value = turns.with("and", 2).is("ne", 0).choose(value.unary("neg"), value);
    let sign = if is_cosine { x.constant(1.0) } else { x.with("copysign", x.constant(1.0)) };
    #[expect(clippy::eq_op, reason = "the difference is zero, but for a NaN or an infinity")]
    let poison = x - x;
    value * (sign + poison)
}

/// How many of the limits a number exceeds, and whether it exceeds the last.
fn count_beyond<'c>(size: Value<'c>, like: Value<'c>, limits: [u64; 5]) -> (Value<'c>, Value<'c>) {
    let counted =
        limits[..4].iter().fold(like.constant(0.0), |count, &limit| size.exceeds(limit).choose(count + 1.0, count));
    let is_far = size.exceeds(limits[4]);
    let nearest = (like * std::f64::consts::FRAC_2_PI).convert(".rni", like.ty);
    (is_far.choose(nearest, counted), is_far)
}

fn reduce_single<'c>(size: Value<'c>, x: Value<'c>) -> Reduced<'c> {
    let (turns, is_far) = count_beyond(size, x, [0x3f49_0fda, 0x4016_cbe3, 0x407b_53d1, 0x40af_eddf, 0x40e2_31d5]);
    let far = x - turns * 1.570_796_310_901_641_8 - turns * 1.589_325_477_352_819_6e-8;
    [turns, is_far.choose(far, x - turns * std::f64::consts::FRAC_PI_2), x.constant(0.0)]
}

/// Takes away π / 2 in up to three parts, while the difference has lost too many bits.
fn reduce_double(x: Value<'_>) -> Reduced<'_> {
    let limits = [0x3fe9_21fb, 0x4002_d97c, 0x400f_6a7a, 0x4015_fdbc, 0x401c_463b].map(|high| high << 32 | 0xffff_ffff);
    let (turns, is_far) = count_beyond(x, x, limits);
    let high = x.viewed_as(Type::S64).with("shr", 32);
    let is_close = high.with("and", 0xf_ffff).is("eq", 0x9_21fb).with("or", high.is("eq", 0x4012_d97c));
    let mut rest = x - turns * 1.570_796_326_734_125_6;
    let mut error = turns * 6.077_100_506_506_192e-11;
    let mut refines = is_far.with("or", is_close);
    let parts = [
        (16, 6.077_100_506_303_966e-11, 2.022_266_248_795_950_6e-21),
        (49, 2.022_266_248_711_166_5e-21, 8.478_427_660_368_9e-32),
    ];
    for (lost, part, after) in parts {
        let exponent = (rest - error).viewed_as(Type::S64).with("shr", 52).with("and", 0x7ff);
        refines = refines.with("and", (high.with("shr", 20) - exponent).is("gt", lost));
        let less = rest - turns * part;
        error = refines.choose(turns * after - (rest - less - turns * part), error);
        rest = refines.choose(less, rest);
    }
    [turns, rest - error, rest - (rest - error) - error]
}

/// 2 to the power of an `S64`.
fn power_of_two(exponent: Value<'_>) -> Value<'_> {
    exponent.with("add", 1023).with("shl", 52).viewed_as(Type::F64)
}

/// Payne and Hanek's reduction: a long product with those digits of 2 / π that the exponent picks, modulo 8. It takes
/// `terms` after the first, and more if the fraction starts with zeros.
fn reduce_huge(x: Value<'_>, terms: usize) -> Reduced<'_> {
    let exponent = x.viewed_as(Type::S64).with("shr", 52).with("min", 2046).with("sub", 1046);
    let skipped = exponent.with("sub", 3).with("div", 24).with("max", 0);
    let unit = power_of_two(exponent - skipped.with("add", 1).with("mul.lo", 24));
    let mut left = x * power_of_two(exponent.unary("neg"));
    let own = [(); 3].map(|()| {
        let digit = left.convert(".rzi", x.ty);
        left = (left - digit) * RADIX;
        digit
    });
    let at = skipped.with("shl", 2) + x.op("mov.u64", Type::U64, &[&"two_over_pi$"]);
    let table = Vec::from_iter(
        (0..terms + 6)
            .map(|word| x.op("ld.const.u32", Type::U32, &[&format!("[{at}+{}]", 4 * word)]).convert(".rn", x.ty)),
    );
    let mut sums =
        Vec::from_iter(table.windows(3).map(|window| own[0] * window[2] + own[1] * window[1] + own[2] * window[0]));

    let zero = x.constant(0.0);
    let rough = fraction(&sums[..=terms], unit).digits;
    let mut wanted = vec![(rough[0] + rough[1]).is("eq", zero)];
    (2..4).for_each(|position| wanted.push(wanted[position - 2].with("and", rough[position].is("eq", zero))));
    sums[terms + 1..].iter_mut().zip(&wanted).for_each(|(sum, is_wanted)| *sum = is_wanted.choose(*sum, zero));
    let Fraction { turns, sign, digits } = fraction(&sums, unit);

    let column = |last: usize| {
        digits[..=last].iter().rev().zip(&HALF_PI[..=terms]).fold(zero, |sum, (&digit, &part)| sum + digit * part)
    };
    let mut columns = Vec::from_iter((0..digits.len()).map(column));
    columns[terms + 2..]
        .iter_mut()
        .zip(&wanted)
        .for_each(|(column, is_wanted)| *column = is_wanted.choose(*column, zero));
    let high = columns.iter().rev().fold(zero, |sum, &column| sum + column);
    [turns, high * sign, columns.iter().fold(high.unary("neg"), |sum, &column| sum + column) * sign]
}

/// The nearest whole number, and the distance from that as digits, each times its own unit.
struct Fraction<'c> {
    turns: Value<'c>,
    sign: Value<'c>,
    digits: Vec<Value<'c>>,
}

/// Carries through the columns of a long product, whose first counts in `unit`s.
fn fraction<'c>(sums: &[Value<'c>], unit: Value<'c>) -> Fraction<'c> {
    let floor = |value: Value<'c>| value.convert(".rmi", value.ty);
    let zero = unit.constant(0.0);
    let one = unit.constant(1.0);
    let radix_of = |place: usize| unit * RADIX.powi(1 - place as i32);
    let mut carry = zero;
    let mut digits = Vec::new();
    for (place, &sum) in sums.iter().enumerate().skip(1).rev() {
        let total = sum + carry;
        carry = floor(total / RADIX);
        digits.push((total - carry * RADIX) * radix_of(place + 1));
    }
    let whole = (sums[0] + carry) * unit;
    let last = digits.len() - 1;
    let whole = whole - floor(whole / 8.0) * 8.0;
    let spilt = floor(digits[last]);
    let mut top = whole - floor(whole);
    let mut borrow = zero;
    digits[last] = digits[last] - spilt;
    let rounds_up = (top + digits[last]).is("ge", unit.constant(0.5));
    for (place, digit) in (1..sums.len()).rev().zip(&mut digits) {
        let negated = zero - *digit - borrow;
        borrow = negated.is("lt", zero).choose(radix_of(place).with("min", one), zero);
        *digit = rounds_up.choose(negated + borrow, *digit);
    }
    top = rounds_up.choose(one - top - borrow, top);
    let upper = floor(top / radix_of(0)) * radix_of(0);
    digits.extend([top - upper, upper]);
    digits.reverse();
    let turns = floor(whole) + spilt + rounds_up.choose(one, zero);
    Fraction { turns, sign: rounds_up.choose(one.unary("neg"), one), digits }
}
