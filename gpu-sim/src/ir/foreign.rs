//! The instructions of a *foreign* kernel, which another compiler made and which was read from PTX. It has pointers
//! where the rest of the IR has indices, no arithmetic of its faults, and its threads may part and meet in any order.

#![allow(missing_docs)]

use std::fmt;
use std::sync::Arc;

use super::{AccessKind, Alu, Operand, Register, Shuffle, Space, Type, Update};

/// An instruction of PTX, or a part of one. The crate `heddle-cuda` makes them.
#[derive(Clone, Debug, PartialEq)]
pub struct Foreign {
    pub action: Action,
    pub targets: Vec<Register>,
    pub operands: Vec<Operand>,
    /// Of the parts of an instruction, only the one that is counted has its text.
    pub text: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Compute(Function, Effort),
    /// The first operand is the pointer, and the others are what is stored.
    Access(Access),
    /// Says what the lanes wait for at the end of this basic block, which is a barrier.
    Post(Meeting),
    /// Takes the value and the predicate that the last meeting left for each lane.
    Collect(Effort),
    ActiveMask,
    Fence(Scope),
    /// Saves its operand on the thread's own stack, across a recursive call.
    Push,
    Pop,
    /// `vprintf`.
    Print,
    /// A fault. With an operand, that points to the text of an assertion.
    Trap,
    TooDeep,
    Nothing,
}

/// What each lane computes. A value narrower than its register is extended with zeros.
#[derive(Clone, Debug, PartialEq)]
pub enum Function {
    /// With the types of its first operand and of its result, for which it cannot fault.
    Alu(Alu, Type, Type),
    Vector(VectorOp, Type),
    Scalar(Scalar),
}

/// The frequent operations that [`Alu`] lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VectorOp {
    MultiplyAdd,
    MultiplyHigh,
    MultiplyWide,
    /// A count beyond the width shifts every bit out.
    ShiftLeft,
    ShiftRight,
    Divide,
    Remainder,
    Select,
}

/// A function of up to four operands' bits, called lane by lane.
#[derive(Clone)]
pub struct Scalar(pub Arc<dyn Fn([u64; 4]) -> u64 + Send + Sync>);

impl Scalar {
    pub fn new(function: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Self {
        Self(Arc::new(function))
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scalar")
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// What an instruction asks of the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// A copy, which an assembler would remove.
    Copy,
    /// As much as this operation on this type.
    Like(Alu, Type),
    /// One instruction of the special-function unit, and whether it counts as a floating-point operation.
    Special(bool),
    /// A pass through the banks.
    Exchange,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub verb: Verb,
    /// `None` if the pointer is generic.
    pub space: Option<Space>,
    pub offset: i64,
    /// The size of each element, and their number.
    pub element: u32,
    pub count: u32,
    /// The bits that a load fills with each element's sign.
    pub sign_fill: u64,
    /// A bit for each target that some instruction reads.
    pub used: u8,
    /// Whether it is volatile or atomic, so that it races with no other that is.
    pub is_strong: bool,
    /// Whether no store of the kernel can change what it loads.
    pub is_invariant: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verb {
    Load,
    Store,
    /// The function takes the old value, two operands, and 1 in global memory.
    Update {
        function: Scalar,
        /// For an operation whose order does not matter, its name.
        commutes: Option<String>,
        flops: u8,
    },
}

impl Access {
    /// With no offset, and in no order with any other.
    pub fn plain(verb: Verb, space: Option<Space>, element: u32, count: u32) -> Self {
        Self { verb, space, offset: 0, element, count, sign_fill: 0, used: 0, is_strong: false, is_invariant: false }
    }

    pub fn bytes(&self) -> u32 {
        self.element * self.count
    }

    /// The size of a cell for the meter of one space. A lane of local memory has at least a word to itself.
    pub fn metered_bytes(&self, space: Space) -> u32 {
        if space == Space::Local { self.bytes().max(4) } else { self.bytes() }
    }

    pub fn kind(&self) -> AccessKind {
        match self.verb {
            Verb::Load => AccessKind::Read,
            Verb::Store => AccessKind::Write,
            Verb::Update { .. } => AccessKind::Update,
        }
    }

    /// Whether a loop round it may be waiting for another thread.
    pub fn polls(&self) -> bool {
        self.is_strong && self.used != 0
    }

    /// The spaces that it may reach. Each has a meter of its own, in this order.
    pub fn spaces(&self) -> &[Space] {
        self.space.as_ref().map_or(&[Space::Global, Space::Constant, Space::Shared, Space::Local], std::slice::from_ref)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Block,
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Meeting {
    /// The end of a loop that may be waiting for another thread.
    Poll,
    /// The operands are the mask of the members, a value, and for a shuffle its two selectors.
    Warp(Exchange),
    /// The operands are the barrier's number, its count of threads or 0 for all, and a vote.
    Block { waits: bool, is_aligned: bool, reduction: Option<Vote> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exchange {
    Barrier,
    Shuffle(Shuffle),
    Vote(Vote),
    MatchAny,
    MatchAll,
    /// Of 32-bit integers, and whether they are signed.
    Reduce(Update, bool),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vote {
    All,
    Any,
    Uniform,
    Ballot,
    Count,
}

/// What a kernel from PTX has besides the IR's own parts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PtxDetails {
    /// By buffer, its exact size. Its extent is rounded up to whole cells.
    pub bytes: Vec<u32>,
    /// By basic block, the text of its end, if that is an instruction.
    pub ends: Vec<Option<Arc<str>>>,
    pub sanitizes: bool,
}

/// Each buffer has addresses of its own, far from any other's, so a pointer names its buffer and a stray one names
/// none. Those outside global memory fit 32 bits, and are generic addresses as they are.
pub mod addresses {
    use super::Space;

    const NEAR: u32 = 22;
    const FAR: u32 = 40;
    /// The limits on buffers outside global memory.
    pub const MOST_BUFFERS: usize = (1 << (32 - NEAR)) - 1;
    pub const MOST_BYTES: u64 = 3 << (NEAR - 2);

    /// It leaves room before the buffer, so that a small negative index is blamed on it.
    #[inline(always)]
    pub fn start(buffer: usize, space: Space) -> u64 {
        (4 * buffer as u64 + 5) << (if space == Space::Global { FAR } else { NEAR } - 2)
    }

    /// The only buffer that can hold an address. It need not exist.
    #[inline(always)]
    pub fn buffer(address: u64) -> usize {
        ((if address >> 32 == 0 { address >> NEAR } else { address >> FAR }) as usize).wrapping_sub(1)
    }
}
