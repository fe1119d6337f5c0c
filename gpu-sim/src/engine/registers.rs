//! A warp's registers. Each is a vector with a value for every lane, or for a predicate a mask.

use fearless_simd::Simd;

use crate::ir::Type;
use crate::lanes::{Bits, each_lane, from_fn, pack};
use crate::paths::{Path, took};

/// The three files of registers, by the size of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    Flags,
    Narrow,
    Wide,
}

impl From<Type> for File {
    fn from(ty: Type) -> Self {
        match ty.bytes() {
            1 => Self::Flags,
            4 => Self::Narrow,
            _ => Self::Wide,
        }
    }
}

#[derive(Clone, PartialEq)]
#[repr(C, align(64))]
pub struct Vector<T, const W: usize> {
    pub lanes: [T; W],
    /// If set, all `W` lanes are equal, so one computation serves them all.
    pub uniform: bool,
}

/// The register that an instruction writes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target {
    pub slot: u32,
    /// Whether lanes that wait elsewhere may still need its old value.
    pub merges: bool,
}

#[derive(Clone, PartialEq)]
pub struct Warp<const W: usize> {
    pub flags: Vec<u64>,
    pub narrow: Vec<Vector<u32, W>>,
    pub wide: Vec<Vector<u64, W>>,
    pub active: u64,
    /// The basic block that the active lanes are at.
    pub at: u32,
    /// The reconvergence stack: the later basic blocks at which other lanes wait, the earliest on top.
    pub waiting: Vec<(u32, u64)>,
    /// The lanes of a kernel from PTX that are neither active nor on the stack, and have not ended.
    pub held: u64,
    /// The lanes that have a thread.
    pub present: u64,
    pub first_thread: u32,
}

impl<const W: usize> Warp<W> {
    pub fn new([flags, narrow, wide]: [u32; 3], first_thread: u32, present: u64) -> Self {
        Self {
            flags: vec![0; flags as usize],
            narrow: vec![Vector { lanes: [0; W], uniform: true }; narrow as usize],
            wide: vec![Vector { lanes: [0; W], uniform: true }; wide as usize],
            active: 0,
            at: 0,
            waiting: Vec::new(),
            held: 0,
            present,
            first_thread,
        }
    }

    /// Whether a write must leave the idle lanes alone.
    #[inline(always)]
    pub fn must_merge(&self, to: Target) -> bool {
        to.merges && (!self.waiting.is_empty() || self.held != 0)
    }

    /// One lane's bits.
    #[inline]
    pub fn get(&self, file: File, slot: u32, lane: usize) -> u64 {
        match file {
            File::Flags => self.flags[slot as usize] >> lane & 1,
            File::Narrow => self.narrow[slot as usize].lanes[lane].into(),
            File::Wide => self.wide[slot as usize].lanes[lane],
        }
    }

    /// Sets the bits of each active lane.
    pub fn set(&mut self, file: File, slot: u32, bits: &[u64; W]) {
        let slot = slot as usize;
        for lane in each_lane(self.active) {
            match file {
                File::Flags => self.flags[slot] = self.flags[slot] & !(1 << lane) | u64::from(bits[lane] != 0) << lane,
                File::Narrow => (self.narrow[slot].lanes[lane], self.narrow[slot].uniform) = (bits[lane] as u32, false),
                File::Wide => (self.wide[slot].lanes[lane], self.wide[slot].uniform) = (bits[lane], false),
            }
        }
    }

    /// Gives all lanes one value.
    #[inline]
    pub fn fill(&mut self, file: File, slot: u32, bits: u64) {
        match file {
            File::Flags => self.flags[slot as usize] = 0u64.wrapping_sub((bits != 0).into()),
            File::Narrow => self.narrow[slot as usize] = Vector { lanes: [bits as u32; W], uniform: true },
            File::Wide => self.wide[slot as usize] = Vector { lanes: [bits; W], uniform: true },
        }
    }

    /// Merging a mask costs less than asking whether it must.
    #[inline(always)]
    pub fn write_flags(&mut self, to: Target, mask: u64) {
        let written = if to.merges { self.active } else { u64::MAX };
        let register = &mut self.flags[to.slot as usize];
        *register = *register & !written | mask & written;
    }
}

/// A type that a lane computes with, and how the registers hold it.
pub trait Lane: Copy {
    type Register<const W: usize>;
    /// A register's contents, on their way to it.
    type Values<const W: usize>;

    fn register<const W: usize>(warp: &Warp<W>, slot: u32) -> &Self::Register<W>;
    fn is_uniform<const W: usize>(register: &Self::Register<W>) -> bool;
    fn lane<const W: usize>(register: &Self::Register<W>, lane: usize) -> Self;
    fn gather<S: Simd, const W: usize>(simd: S, each: impl Fn(usize) -> Self) -> Self::Values<W>;
    fn write<S: Simd, const W: usize>(simd: S, warp: &mut Warp<W>, to: Target, values: Self::Values<W>, uniform: bool);

    #[inline(always)]
    fn broadcast<S: Simd, const W: usize>(self, simd: S, warp: &mut Warp<W>, to: Target) {
        Self::write(simd, warp, to, Self::gather::<S, W>(simd, |_| self), true);
    }
}

macro_rules! vector_lanes {
    ($($ty:ident in $file:ident as $bits:ident),*) => {$(
        impl Lane for $ty {
            type Register<const W: usize> = Vector<$bits, W>;
            type Values<const W: usize> = [$bits; W];

            #[inline(always)]
            fn register<const W: usize>(warp: &Warp<W>, slot: u32) -> &Vector<$bits, W> {
                &warp.$file[slot as usize]
            }

            #[inline(always)]
            fn is_uniform<const W: usize>(register: &Vector<$bits, W>) -> bool {
                register.uniform
            }

            #[inline(always)]
            fn lane<const W: usize>(register: &Vector<$bits, W>, lane: usize) -> Self {
                Self::from_ne_bytes(register.lanes[lane].to_ne_bytes())
            }

            #[inline(always)]
            fn gather<S: Simd, const W: usize>(_: S, each: impl Fn(usize) -> Self) -> [$bits; W] {
                from_fn(#[inline(always)] |lane| $bits::from_ne_bytes(each(lane).to_ne_bytes()))
            }

            #[inline(always)]
            fn write<S: Simd, const W: usize>(simd: S, warp: &mut Warp<W>, to: Target, values: [$bits; W], uniform: bool) {
                let (merges, active) = (warp.must_merge(to), warp.active);
                let register = &mut warp.$file[to.slot as usize];
                register.uniform = uniform && !merges;
                if merges {
                    took(Path::Merge);
                    $bits::merge(simd, active, &values, &mut register.lanes);
                } else {
                    register.lanes = values;
                }
            }
        }
    )*};
}

vector_lanes!(
    i32 in narrow as u32, u32 in narrow as u32, f32 in narrow as u32,
    i64 in wide as u64, u64 in wide as u64, f64 in wide as u64
);

impl Lane for bool {
    type Register<const W: usize> = u64;
    type Values<const W: usize> = u64;

    #[inline(always)]
    fn register<const W: usize>(warp: &Warp<W>, slot: u32) -> &u64 {
        &warp.flags[slot as usize]
    }

    #[inline(always)]
    fn is_uniform<const W: usize>(&mask: &u64) -> bool {
        mask << (64 - W) == 0 || !mask << (64 - W) == 0
    }

    #[inline(always)]
    fn lane<const W: usize>(&mask: &u64, lane: usize) -> Self {
        mask >> lane & 1 != 0
    }

    #[inline(always)]
    fn gather<S: Simd, const W: usize>(simd: S, each: impl Fn(usize) -> Self) -> u64 {
        pack::<S, W>(simd, each)
    }

    #[inline(always)]
    fn write<S: Simd, const W: usize>(_: S, warp: &mut Warp<W>, to: Target, values: u64, _: bool) {
        warp.write_flags(to, values);
    }

    #[inline(always)]
    fn broadcast<S: Simd, const W: usize>(self, _: S, warp: &mut Warp<W>, to: Target) {
        warp.write_flags(to, 0u64.wrapping_sub(self.into()));
    }
}

/// The operand that an instruction does not have.
impl Lane for () {
    type Register<const W: usize> = ();
    type Values<const W: usize> = ();

    #[inline(always)]
    fn register<const W: usize>(_: &Warp<W>, _: u32) -> &() {
        &()
    }

    #[inline(always)]
    fn is_uniform<const W: usize>((): &()) -> bool {
        true
    }

    #[inline(always)]
    fn lane<const W: usize>((): &(), _: usize) {}

    fn gather<S: Simd, const W: usize>(_: S, _: impl Fn(usize)) {}

    fn write<S: Simd, const W: usize>(_: S, _: &mut Warp<W>, _: Target, (): (), _: bool) {}
}

/// A type whose registers can be changed lane by lane.
pub trait InPlace: Sized {
    fn register_mut<const W: usize>(warp: &mut Warp<W>, slot: u32) -> &mut Vector<Self, W>;
}

impl InPlace for u32 {
    #[inline(always)]
    fn register_mut<const W: usize>(warp: &mut Warp<W>, slot: u32) -> &mut Vector<Self, W> {
        &mut warp.narrow[slot as usize]
    }
}

impl InPlace for u64 {
    #[inline(always)]
    fn register_mut<const W: usize>(warp: &mut Warp<W>, slot: u32) -> &mut Vector<Self, W> {
        &mut warp.wide[slot as usize]
    }
}
