//! The operations that each lane does alone, in one table.
//!
//! A row gives an operation's meaning once, as a scalar function that never fails, for each of some types `T`, and
//! perhaps the operands on which it faults. Both run on all lanes, idle ones too, so that they compile to vector
//! instructions; only an active lane's fault counts. Each row and type has an [`Opcode`] of its own. Those before
//! the semicolon are inlined into the loop of steps. They must stay fewer than 64, or the compiler gives them a jump table
//! apart from the loop's own, and every step takes two jumps.

use fearless_simd::Simd;

use super::prepare::Step;
use super::registers::{Lane, Registers};
use crate::Cause;
use crate::ir::{Alu, Type};
use crate::lanes::{Bits, each_lane, from_fn, pack};
use crate::paths::{Path, took};

/// An operation of the IR, or one that `prepare` makes of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Ir(Alu),
    /// A product of floats, rounded, and then a sum.
    ProductSum,
    /// A quotient by two to the power of the second operand, which is below 31.
    DivByShift,
}

/// What an operation came to.
pub enum Outcome {
    Written,
    /// A predicate, which has not been written yet.
    Tested(u64),
    /// The first of these lanes faults.
    Faults(u64),
}

type Operand<'r, T, const W: usize> = &'r [<T as Lane>::Bits; W];

#[inline(always)]
fn lane<T: Lane, const W: usize>(operand: Operand<'_, T, W>, lane: usize) -> T {
    T::from_lane(operand[lane])
}

#[inline(always)]
fn written<S: Simd, const W: usize, B: Bits>(
    simd: S,
    registers: &mut Registers<'_, W>,
    step: &Step,
    values: [B; W],
) -> Outcome {
    registers.write(simd, step.to, registers.kept(step.merges), values);
    Outcome::Written
}

// Without optimisation each inlined function would have stack room of its own in the loop over the steps.
#[cfg_attr(not(debug_assertions), inline(always))]
fn unary<S: Simd, const W: usize, A: Lane, R: Lane>(
    simd: S,
    registers: &mut Registers<'_, W>,
    step: &Step,
    value: impl Fn(A) -> R,
    faults: impl Fn(A) -> bool,
) -> Outcome {
    let a = registers.vector(step.a);
    let faulting = registers.active & pack::<S, W>(simd, |n| faults(lane(a, n)));
    if faulting != 0 {
        return Outcome::Faults(faulting);
    }
    written(simd, registers, step, from_fn(|n| value(lane(a, n)).to_lane()))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn binary<S: Simd, const W: usize, A: Lane, B: Lane, R: Lane>(
    simd: S,
    registers: &mut Registers<'_, W>,
    step: &Step,
    value: impl Fn(A, B) -> R,
    faults: impl Fn(A, B) -> bool,
) -> Outcome {
    let a = registers.vector(step.a);
    let b = registers.vector(step.b);
    let faulting = registers.active
        & pack::<S, W>(
            simd,
            #[inline(always)]
            |n| faults(lane(a, n), lane(b, n)),
        );
    if faulting != 0 {
        return Outcome::Faults(faulting);
    }
    let values = from_fn(
        #[inline(always)]
        |n| value(lane(a, n), lane(b, n)).to_lane(),
    );
    written(simd, registers, step, values)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn ternary<S: Simd, const W: usize, A: Lane, C: Lane>(
    simd: S,
    registers: &mut Registers<'_, W>,
    step: &Step,
    value: impl Fn(A, A, C) -> C,
    _: impl Fn(A, A, C) -> bool,
) -> Outcome {
    let a = registers.vector(step.a);
    let b = registers.vector(step.b);
    let c = registers.vector(step.c);
    let values = from_fn(
        #[inline(always)]
        |n| value(lane(a, n), lane(b, n), lane(c, n)).to_lane(),
    );
    written(simd, registers, step, values)
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn test<S: Simd, const W: usize, A: Lane>(
    simd: S,
    registers: &mut Registers<'_, W>,
    step: &Step,
    holds: impl Fn(A, A) -> bool,
    _: impl Fn(A, A) -> bool,
) -> Outcome {
    let a = registers.vector(step.a);
    let b = registers.vector(step.b);
    Outcome::Tested(pack::<S, W>(simd, |n| holds(lane(a, n), lane(b, n))))
}

/// Does all lanes of a predicate at once.
#[inline(always)]
fn masks<S: Simd, const W: usize>(
    _: S,
    registers: &mut Registers<'_, W>,
    step: &Step,
    value: impl Fn(u64, u64) -> u64,
    _: impl Fn(u64, u64) -> bool,
) -> Outcome {
    Outcome::Tested(value(registers.flags(step.a), registers.flags(step.b)))
}

/// For a function with no vector form. Only the active lanes call it, and neighbours with equal operands share a call.
#[inline(always)]
fn by_lane<S: Simd, const W: usize, A: Lane>(
    _: S,
    registers: &mut Registers<'_, W>,
    step: &Step,
    value: fn(A, A) -> A,
    faults: fn(A, A) -> bool,
) -> Outcome {
    #[inline(never)]
    fn call<const W: usize, A: Lane>(
        mut registers: Registers<'_, W>,
        step: &Step,
        value: fn(A, A) -> A,
        faults: fn(A, A) -> bool,
    ) -> u64 {
        let mut last = None;
        for n in each_lane(registers.active) {
            let operands: [A::Bits; 2] = [registers.vector(step.a)[n % W], registers.vector(step.b)[n % W]];
            let [a, b] = operands.map(A::from_lane);
            let result = match last {
                Some((known, result)) if known == operands => {
                    took(Path::ComputedOnce);
                    result
                }
                _ if faults(a, b) => return 1 << n,
                _ => value(a, b).to_lane(),
            };
            registers.vector_mut(step.to)[n % W] = result;
            last = Some((operands, result));
        }
        0
    }
    match call(registers.lend(), step, value, faults) {
        0 => Outcome::Written,
        faulting => Outcome::Faults(faulting),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn select<S: Simd, const W: usize, T: Bits>(simd: S, registers: &mut Registers<'_, W>, step: &Step) -> Outcome {
    let mut values = *registers.vector::<T>(step.b);
    T::merge(simd, registers.flags(step.c), registers.vector(step.a), &mut values);
    written(simd, registers, step, values)
}

/// Integer arithmetic that panics on no operands. For 32 bits it has vector instructions.
trait Integer: Copy {
    /// Truncated, and wrapped. A zero divisor gives anything.
    fn quotient(self, divisor: Self) -> Self;
    fn overflows(self, factor: Self) -> bool;
    fn high_product(self, factor: Self) -> Self;
    fn cannot_divide(self, divisor: Self) -> bool;
    fn remainder(self, divisor: Self) -> Self;
    fn quotient_up(self, divisor: Self) -> Self;
}

/// A quotient of 32-bit integers is exact in `f64`. Adding 1.5 * 2^52 leaves an integer in the low bits.
#[inline(always)]
fn narrow_quotient(dividend: f64, divisor: f64) -> u32 {
    ((dividend / divisor).trunc() + 6_755_399_441_055_744.0).to_bits() as u32
}

macro_rules! integers {
    ($($ty:ident $twice:ident |$a:ident, $b:ident| $quotient:expr, $overflows:expr;)*) => {$(
        #[allow(unused_comparisons, unused_variables, reason = "the unsigned types share the text of the signed")]
        impl Integer for $ty {
            #[inline(always)]
            fn quotient(self, $b: Self) -> Self {
                let $a = self;
                $quotient
            }

            #[inline(always)]
            fn overflows(self, $b: Self) -> bool {
                let $a = self;
                $overflows
            }

            #[inline(always)]
            fn high_product(self, factor: Self) -> Self {
                (($twice::from(self) * $twice::from(factor)) >> Self::BITS) as Self
            }

            #[inline(always)]
            fn cannot_divide(self, divisor: Self) -> bool {
                (divisor == 0) | ((Self::MIN != 0) & (self == Self::MIN) & (divisor == !0))
            }

            #[inline(always)]
            fn remainder(self, divisor: Self) -> Self {
                self.wrapping_sub(self.quotient(divisor).wrapping_mul(divisor))
            }

            #[inline(always)]
            fn quotient_up(self, divisor: Self) -> Self {
                let is_cut_down = (self.remainder(divisor) != 0) & ((self ^ divisor).leading_zeros() > 0 || Self::MIN == 0);
                self.quotient(divisor).wrapping_add(is_cut_down.into())
            }
        }
    )*};
}

// A product that wraps is off by 2^32 or more, which single precision cannot hide.
integers! {
    i32 i64 |a, b| narrow_quotient(a.into(), b.into()) as i32, (a as f32 * b as f32 - a.wrapping_mul(b) as f32).abs() > 2e9;
    u32 u64 |a, b| narrow_quotient(a.into(), b.into()), false;
    i64 i128 |a, b| if b == 0 { 0 } else { a.wrapping_div(b) }, a.checked_mul(b).is_none();
    u64 u128 |a, b| a.checked_div(b).unwrap_or(0), false;
}

macro_rules! operations {
    (
        $(#[$meta:meta])* others { $($(#[$other_meta:meta])* $other:ident,)* }
        $($key:pat => $kind:ident [$($name:ident $ty:ident),*; $($rare:ident $rare_ty:ident),*] $function:tt;)*
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Opcode { $($(#[$other_meta])* $other,)* $($($name,)*)* $($($rare,)*)* }

        /// The row for an operation and its result's type, and in it the first operand's type.
        fn look_up(op: Operation, ty: Type, result: Type) -> Option<Opcode> {
            use {Alu::*, Operation::*, Type::*};
            $(if matches!((op, result), $key) {
                $(if ty == operations!(@type $ty) { return Some(Opcode::$name); })*
                $(if ty == operations!(@type $rare_ty) { return Some(Opcode::$rare); })*
            })*
            None
        }

        /// Does a step whose opcode is in the table.
        #[inline(always)]
        #[allow(unused_variables, dead_code, clippy::unnecessary_cast, reason = "rows are written for several types")]
        pub fn run<S: Simd, const W: usize>(simd: S, registers: &mut Registers<'_, W>, step: &Step) -> Outcome {
            match step.code {
                $($(Opcode::$name => {
                    type T = $ty;
                    operations!(@call $kind simd registers step $function)
                })*)*
                _ => run_rare(simd, registers.lend(), step),
            }
        }

        #[inline(never)]
        #[allow(unused_variables, dead_code, clippy::unnecessary_cast, reason = "rows are written for several types")]
        fn run_rare<S: Simd, const W: usize>(simd: S, mut registers: Registers<'_, W>, step: &Step) -> Outcome {
            let registers = &mut registers;
            simd.vectorize(#[inline(always)] move || match step.code {
                $($(Opcode::$rare => {
                    type T = $rare_ty;
                    operations!(@call $kind simd registers step $function)
                })*)*
                _ => unreachable!("the loop does the other steps itself"),
            })
        }
    };
    (@type bool) => { Type::Pred };
    (@type $ty:ident) => { <$ty as Lane>::TYPE };
    (@call select $simd:ident $registers:ident $step:ident {}) => { select::<S, W, T>($simd, $registers, $step) };
    (@call $kind:ident $simd:ident $registers:ident $step:ident
        { |$($operand:ident: $ty:ty),*| $value:expr $(, unless $faults:expr)? }) => {
        $kind(
            $simd,
            $registers,
            $step,
            #[inline(always)] |$($operand: $ty),*| $value,
            #[inline(always)] |$($operand: $ty),*| false $(|| $faults)?,
        )
    };
}

operations! {
    /// What a step does.
    others {
        /// These five end a stretch. `Either` goes to `to` if more than `a` instructions of the slice are left.
        Jump,
        Either,
        Branch,
        Meet,
        Exit,
        /// The jump back of a loop that polls goes by these two, which are no instructions.
        Poll,
        Hop,
        /// Of one whole register for each lane.
        Load32,
        Load64,
        Store32,
        Store64,
        Access,
        /// An instruction that is run from the IR.
        Other,
        /// Shows an instruction to the watcher.
        Show,
        /// Follows undefined values through the step at the same place, and then does that.
        Trace,
        /// Reads the clock.
        Clock,
    }
    (Ir(Mov), _) => unary [Mov32 u32, Mov64 u64;] { |a: T| a };
    (Ir(And), _) => binary [And32 u32, And64 u64;] { |a: T, b: T| a & b };
    (Ir(Or), _) => binary [Or32 u32; Or64 u64] { |a: T, b: T| a | b };
    (Ir(Xor), _) => binary [Xor32 u32; Xor64 u64] { |a: T, b: T| a ^ b };
    (Ir(Not), _) => unary [; Not32 u32, Not64 u64] { |a: T| !a };
    (Ir(Popc), _) => unary [; Popc32 u32, Popc64 u64] { |a: T| a.count_ones() };
    (Ir(Clz), _) => unary [; Clz32 u32, Clz64 u64] { |a: T| a.leading_zeros() };
    (Ir(Shl), _) => binary [Shl32 u32, Shl64 u64;] { |a: T, count: u32| a.wrapping_shl(count) };
    (Ir(Shr), _) => binary [ShrS32 i32, ShrU32 u32, ShrU64 u64; ShrS64 i64] { |a: T, count: u32| a.wrapping_shr(count) };
    (Ir(ShlClamped), _) => binary [; ShlClamped32 u32, ShlClamped64 u64] { |a: T, count: u32| a.unbounded_shl(count) };
    (Ir(ShrClamped), _) => binary [; ShrClampedU32 u32, ShrClampedU64 u64] { |a: T, count: u32| a.unbounded_shr(count) };
    (Ir(ShrClamped), _) => binary [; ShrClampedS32 i32, ShrClampedS64 i64] { |a: T, count: u32| a >> count.min(T::BITS - 1) };

    (Ir(Add), _) => binary [AddU32 u32, AddU64 u64;] { |a: T, b: T| a.wrapping_add(b) };
    (Ir(Add), _) => binary [AddS32 i32; AddS64 i64]
        { |a: T, b: T| a.wrapping_add(b), unless (a ^ a.wrapping_add(b)) & (b ^ a.wrapping_add(b)) < 0 };
    (Ir(AddSat), _) => binary [AddSat i32;] { |a: T, b: T| a.saturating_add(b) };
    (Ir(Sub), _) => binary [SubU32 u32; SubU64 u64] { |a: T, b: T| a.wrapping_sub(b) };
    (Ir(Sub), _) => binary [SubS32 i32; SubS64 i64]
        { |a: T, b: T| a.wrapping_sub(b), unless (a ^ b) & (a ^ a.wrapping_sub(b)) < 0 };
    (Ir(Neg), _) => unary [; NegU32 u32, NegU64 u64] { |a: T| a.wrapping_neg() };
    (Ir(Neg), _) => unary [; NegS32 i32, NegS64 i64] { |a: T| a.wrapping_neg(), unless a == T::MIN };
    (Ir(Abs), _) => unary [; AbsS32 i32, AbsS64 i64] { |a: T| a.wrapping_abs(), unless a == T::MIN };
    (Ir(Min), _) => binary [MinS32 i32; MinU32 u32, MinS64 i64, MinU64 u64] { |a: T, b: T| a.min(b) };
    (Ir(Max), _) => binary [MaxS32 i32; MaxU32 u32, MaxS64 i64, MaxU64 u64] { |a: T, b: T| a.max(b) };
    (Ir(Mul), _) => binary [MulS32 i32, MulU32 u32, MulU64 u64;] { |a: T, b: T| a.wrapping_mul(b), unless a.overflows(b) };
    (Ir(Mul), _) => by_lane [; MulS64 i64] { |a: T, b: T| a.wrapping_mul(b), unless a.overflows(b) };
    (Ir(MulAdd), _) => ternary [MulAdd32 u32; MulAdd64 u64] { |a: T, b: T, c: T| a.wrapping_mul(b).wrapping_add(c) };
    (Ir(MulHigh), _) => binary [; MulHighS32 i32, MulHighU32 u32] { |a: T, b: T| a.high_product(b) };
    (Ir(MulHigh), _) => by_lane [; MulHighS64 i64, MulHighU64 u64] { |a: T, b: T| a.high_product(b) };
    (Ir(MulWide), _) => binary [MulWideS32 i32, MulWideU32 u32;] { |a: T, b: T| (a as i64).wrapping_mul(b as i64) };
    (Ir(Div), _) => binary [; DivS32 i32, DivU32 u32] { |a: T, b: T| a.quotient(b), unless a.cannot_divide(b) };
    (Ir(Div), _) => by_lane [; DivS64 i64, DivU64 u64] { |a: T, b: T| a.quotient(b), unless a.cannot_divide(b) };
    (Ir(Rem), _) => binary [; RemS32 i32, RemU32 u32] { |a: T, b: T| a.remainder(b), unless a.cannot_divide(b) };
    (Ir(Rem), _) => by_lane [; RemS64 i64, RemU64 u64] { |a: T, b: T| a.remainder(b), unless a.cannot_divide(b) };
    (DivByShift, _) => binary [DivByShift i32;] { |a: T, count: u32| a.wrapping_add(a >> 31 & !(-1i32).wrapping_shl(count)).wrapping_shr(count) };
    (Ir(DivUp), _) => binary [; DivUpS32 i32, DivUpU32 u32] { |a: T, b: T| a.quotient_up(b), unless a.cannot_divide(b) };
    (Ir(DivUp), _) => by_lane [; DivUpS64 i64, DivUpU64 u64] { |a: T, b: T| a.quotient_up(b), unless a.cannot_divide(b) };
    (Ir(DivTotal), _) => binary [; DivTotalS32 i32, DivTotalU32 u32] { |a: T, b: T| if b == 0 { !0 } else { a.quotient(b) } };
    (Ir(DivTotal), _) => by_lane [; DivTotalS64 i64, DivTotalU64 u64] { |a: T, b: T| if b == 0 { !0 } else { a.quotient(b) } };
    (Ir(RemTotal), _) => binary [; RemTotalS32 i32, RemTotalU32 u32] { |a: T, b: T| if b == 0 { !0 } else { a.remainder(b) } };
    (Ir(RemTotal), _) => by_lane [; RemTotalS64 i64, RemTotalU64 u64] { |a: T, b: T| if b == 0 { !0 } else { a.remainder(b) } };

    (Ir(Add), _) => binary [AddF32 f32, AddF64 f64;] { |a: T, b: T| a + b };
    (Ir(Sub), _) => binary [SubF32 f32; SubF64 f64] { |a: T, b: T| a - b };
    (Ir(Mul), _) => binary [MulF32 f32, MulF64 f64;] { |a: T, b: T| a * b };
    (Ir(Div), _) => binary [; DivF32 f32, DivF64 f64] { |a: T, b: T| a / b };
    (ProductSum, _) => ternary [ProductSumF32 f32, ProductSumF64 f64;] { |a: T, b: T, c: T| a * b + c };
    (Ir(Fma), _) => ternary [FmaF32 f32, FmaF64 f64;] { |a: T, b: T, c: T| a.mul_add(b, c) };
    (Ir(Neg), _) => unary [; NegF32 f32, NegF64 f64] { |a: T| -a };
    (Ir(Abs), _) => unary [; AbsF32 f32, AbsF64 f64] { |a: T| a.abs() };
    (Ir(Sqrt), _) => unary [; SqrtF32 f32, SqrtF64 f64] { |a: T| a.sqrt() };
    (Ir(Floor), _) => unary [; FloorF32 f32, FloorF64 f64] { |a: T| a.floor() };
    // Equal floats differ only if they are zeros of both signs, and then the sign bit says which is less.
    (Ir(Min), _) => binary [; MinF32 f32, MinF64 f64]
        { |a: T, b: T| if a == b { T::from_bits(a.to_bits() | b.to_bits()) } else if (a < b) | b.is_nan() { a } else { b } };
    (Ir(Max), _) => binary [; MaxF32 f32, MaxF64 f64]
        { |a: T, b: T| if a == b { T::from_bits(a.to_bits() & b.to_bits()) } else if (a > b) | b.is_nan() { a } else { b } };
    (Ir(Bits), _) => unary [; BitsF32 f32] { |a: T| if a.is_nan() { 0x7fc0_0000 } else { a.to_bits() } };
    (Ir(Bits), _) => unary [; BitsF64 f64] { |a: T| if a.is_nan() { 0x7ff8_0000_0000_0000 } else { a.to_bits() } };
    (Ir(Rem), _) => by_lane [; RemF32 f32, RemF64 f64] { |a: T, b: T| libm::Libm::<T>::fmod(a, b) };
    (Ir(Exp), _) => by_lane [; ExpF32 f32, ExpF64 f64] { |a: T, b: T| libm::Libm::<T>::exp(a) };
    (Ir(Log), _) => by_lane [; LogF32 f32, LogF64 f64] { |a: T, b: T| libm::Libm::<T>::log(a) };
    (Ir(Sin), _) => by_lane [; SinF32 f32, SinF64 f64] { |a: T, b: T| libm::Libm::<T>::sin(a) };
    (Ir(Cos), _) => by_lane [; CosF32 f32, CosF64 f64] { |a: T, b: T| libm::Libm::<T>::cos(a) };

    (Ir(Eq), _) => test [Eq32 u32, Eq64 u64; EqF32 f32, EqF64 f64] { |a: T, b: T| a == b };
    (Ir(Ne), _) => test [Ne32 u32, Ne64 u64; NeF32 f32, NeF64 f64] { |a: T, b: T| a != b };
    (Ir(Lt), _) => test [LtS32 i32, LtU32 u32, LtF32 f32; LtS64 i64, LtU64 u64, LtF64 f64] { |a: T, b: T| a < b };
    (Ir(Le), _) => test [LeS32 i32, LeU32 u32, LeF32 f32; LeS64 i64, LeU64 u64, LeF64 f64] { |a: T, b: T| a <= b };

    (Ir(Select), _) => select [Select32 u32, Select64 u64;] {};
    (Ir(Mov), _) => masks [; MovMask bool] { |a: u64, b: u64| a };
    (Ir(Not), _) => masks [NotMask bool;] { |a: u64, b: u64| !a };
    (Ir(And), _) => masks [AndMask bool;] { |a: u64, b: u64| a & b };
    (Ir(Or), _) => masks [OrMask bool;] { |a: u64, b: u64| a | b };
    (Ir(Xor | Ne), _) => masks [XorMask bool;] { |a: u64, b: u64| a ^ b };
    (Ir(Eq), _) => masks [; EqMask bool] { |a: u64, b: u64| !(a ^ b) };
    (Ir(Lt), _) => masks [; LtMask bool] { |a: u64, b: u64| !a & b };
    (Ir(Le), _) => masks [; LeMask bool] { |a: u64, b: u64| !a | b };

    (Ir(Cvt), S32 | U32) => unary [LowOfU64 u64; LowOfS64 i64] { |a: T| a as u32 };
    (Ir(Cvt), S64 | U64) => unary [WidenS32 i32, WidenU32 u32;] { |a: T| a as i64 };
    (Ir(Cvt), S32) => unary [; F32ToS32 f32, F64ToS32 f64] { |a: T| a as i32 };
    (Ir(Cvt), U32) => unary [; F32ToU32 f32, F64ToU32 f64] { |a: T| a as u32 };
    (Ir(Cvt), S64) => unary [; F32ToS64 f32, F64ToS64 f64] { |a: T| a as i64 };
    (Ir(Cvt), U64) => unary [; F32ToU64 f32, F64ToU64 f64] { |a: T| a as u64 };
    (Ir(Cvt), F32) => unary [; S32ToF32 i32, U32ToF32 u32, S64ToF32 i64, U64ToF32 u64, F64ToF32 f64] { |a: T| a as f32 };
    (Ir(Cvt), F64) => unary [; S32ToF64 i32, U32ToF64 u32, S64ToF64 i64, U64ToF64 u64, F32ToF64 f32] { |a: T| a as f64 };
}

/// The opcode of a valid operation, once [`simplify`](super::prepare) has turned `Gt`, `Ge` and conversions that copy or
/// select into others. An operation that sees only bits has rows for the unsigned types alone.
pub fn opcode(op: Operation, ty: Type, result: Type) -> Opcode {
    let unsigned = if ty.bytes() == 4 { Type::U32 } else { Type::U64 };
    look_up(op, ty, result).or_else(|| look_up(op, unsigned, result)).expect("the operation is valid")
}

pub fn can_fault(op: Operation, ty: Type) -> bool {
    match op {
        Operation::Ir(Alu::Add | Alu::Sub | Alu::Mul | Alu::Neg | Alu::Abs) => matches!(ty, Type::S32 | Type::S64),
        Operation::Ir(Alu::Div | Alu::Rem | Alu::DivUp) => ty.is_integer(),
        _ => false,
    }
}

/// Why a lane faults, given the bits of its last operand.
pub fn cause(op: Alu, last: u64) -> Cause {
    if matches!(op, Alu::Div | Alu::Rem | Alu::DivUp) && last == 0 { Cause::Divide } else { Cause::Overflow }
}
