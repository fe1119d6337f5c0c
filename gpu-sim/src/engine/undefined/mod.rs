//! Follows undefined values for the sanitizer, from where they arise to where they matter.
//!
//! Correct code is full of them: it copies padding, loads whole vectors, and shuffles in lanes whose results it throws away.
//! So one is harmful only once it decides a branch or an address, goes to global memory or to an atomic, or is printed.
//!
//! A warp that has an undefined value in a register is *traced*: each of its steps first comes to `flow`, which works out
//! the undefined bits of the result from those of the operands. All other warps run at full speed. An undefined value that
//! is stored in shared or local memory makes its bytes [unwritten](super::access::unwritten) again.
//!
//! Following a value never changes it, since a program may add an undefined value and take it away again, as a scan does
//! that makes an exclusive sum from an inclusive one. To see that, each doubt also has what its value would have been with
//! other garbage. A sum that would have been the same is defined.
//!
//! | module | has |
//! |---|---|
//! | `flow` | what each step does with undefined bits |
//! | `choices` | branches that only choose between two results |
//! | `copies` | asynchronous copies, whose cells are undefined until they have been waited for |

mod choices;
mod copies;
mod flow;

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

pub use copies::{await_copies, begin_copy, commit_copies};
pub use flow::{exchanged, printed, trace};

use super::context::Context;
use super::registers::{Place, Slot};
use super::{Halt, Stepped};
use crate::ir::Site;
use crate::lanes::each_lane;
use crate::{Cause, Harm, Thread, Use};

/// Why a value is undefined.
#[derive(Clone, Copy)]
pub enum Source {
    /// It was read from this byte of this region.
    Unwritten(usize, u32),
    /// Likewise, while the copy at this site was under way.
    Unawaited(usize, u32, Site),
    /// It was shuffled from this lane.
    Absent(u32),
}

/// The instruction and the thread of the block at which a value became undefined.
#[derive(Clone, Copy)]
pub struct Origin {
    pub site: Site,
    pub thread: u32,
    pub source: Source,
}

/// The undefined bits of one lane's value, of which there are some.
#[derive(Clone, Copy)]
pub struct Doubt {
    pub bits: u64,
    /// Those of them that other garbage would have changed, of which there are some too.
    pub flips: u64,
    pub origin: Origin,
}

impl Doubt {
    pub fn new(bits: u64, flips: u64, origin: Origin) -> Self {
        Self { bits, flips: if flips & bits == 0 { bits } else { flips & bits }, origin }
    }
}

/// Bits that look random, and are the same for the same seed.
pub fn garbage(seed: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(seed)
}

/// Those of one register.
#[derive(Clone)]
struct Doubts<const W: usize> {
    lanes: u64,
    each: Box<[Option<Doubt>; W]>,
}

/// Why an unwritten word is so, if it has been written.
#[derive(Clone, Copy)]
pub enum Stain {
    /// With its [flips](Doubt::flips), and the bits in which the value differs from what the word now holds.
    Stored {
        origin: Origin,
        flips: u32,
        hidden: u32,
    },
    Copying(Site),
}

/// What a block keeps.
#[derive(Default)]
pub struct Undefined<const W: usize> {
    /// By warp and slot, the registers that have undefined bits.
    registers: Vec<BTreeMap<Slot, Doubts<W>>>,
    /// By region, and by the word of that as it is kept.
    pub stains: HashMap<(usize, usize), Stain>,
    /// A warp, a register, a lane, and the [hidden](Stain::Stored) bits of what it has just loaded there.
    pub hidden: Vec<(usize, Place, usize, u64)>,
    choices: Vec<choices::Choice>,
    /// By warp.
    copies: BTreeMap<usize, Vec<copies::Copy<W>>>,
}

impl<const W: usize> Undefined<W> {
    pub fn clear(&mut self) {
        *self = Self::default();
    }

    #[inline(always)]
    pub fn is_in(&self, warp: usize) -> bool {
        self.registers.get(warp).is_some_and(|registers| !registers.is_empty())
            || self.choices.iter().any(|choice| choice.warp == warp)
    }

    /// The lanes in which a register has undefined bits.
    fn lanes(&self, warp: usize, slot: Slot) -> u64 {
        self.registers.get(warp).and_then(|registers| registers.get(&slot)).map_or(0, |doubts| doubts.lanes)
    }

    fn get(&self, warp: usize, slot: Slot, lane: usize) -> Option<Doubt> {
        self.registers.get(warp)?.get(&slot).filter(|doubts| doubts.lanes >> lane & 1 == 1)?.each[lane]
    }

    pub fn set(&mut self, warp: usize, slot: Slot, lane: usize, doubt: Doubt) {
        if self.registers.len() <= warp {
            self.registers.resize(warp + 1, BTreeMap::new());
        }
        let doubts = self.registers[warp].entry(slot).or_insert_with(|| Doubts { lanes: 0, each: Box::new([None; W]) });
        doubts.lanes |= 1 << lane;
        doubts.each[lane] = Some(doubt);
    }

    /// These lanes of a register get new values, which are defined but for these doubts.
    fn replace(&mut self, warp: usize, slot: Slot, lanes: u64, doubts: impl IntoIterator<Item = (usize, Doubt)>) {
        if let Some(registers) = self.registers.get_mut(warp)
            && let Some(old) = registers.get_mut(&slot)
        {
            old.lanes &= !lanes;
            if old.lanes == 0 {
                registers.remove(&slot);
            }
        }
        doubts.into_iter().for_each(|(lane, doubt)| self.set(warp, slot, lane, doubt));
    }

    /// Those of some lanes of a register.
    fn each(&self, warp: usize, slot: Slot, lanes: u64) -> Vec<(usize, Doubt)> {
        let doubtful = each_lane(lanes & self.lanes(warp, slot));
        doubtful.filter_map(|lane| Some((lane, self.get(warp, slot, lane)?))).collect()
    }
}

/// Ends a step that may have given its warp a first undefined value.
#[inline(always)]
pub fn go_on<const W: usize>(context: &Context<'_, '_, W>) -> Stepped {
    if !context.is_tracing && context.block.undefined.is_in(context.warp) {
        Err(Box::new(Halt::Undefined))
    } else {
        Ok(())
    }
}

pub fn report<const W: usize>(context: &mut Context<'_, '_, W>, Origin { site, thread, source }: Origin, harm: Harm) {
    let cause = || match source {
        Source::Unwritten(buffer, offset) => Cause::Uninitialised { buffer, indices: vec![offset] },
        Source::Unawaited(buffer, offset, copy) => Cause::Unawaited { buffer, offset, copy },
        Source::Absent(lane) => Cause::AbsentLane(lane),
    };
    context.findings.add((site, Thread { block: context.block.number, thread }), None, harm, cause);
}

/// A lane of the running warp uses an undefined value.
fn report_use<const W: usize>(context: &mut Context<'_, '_, W>, origin: Origin, how: Use, site: Site, lane: usize) {
    let thread = context.thread(context.warp, 1 << lane);
    report(context, origin, Harm::Used(how, site, thread));
}
