//! Loads, stores and atomics.

use super::{Formula, Operand, Order, Piece, Register, Space, Strength, Type};

/// How a cell is touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AccessKind {
    Read,
    Write,
    Update,
}

/// The buffer that an instruction works on.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Base {
    Buffer(usize),
    /// A `U32` register holds the position of one of these, which have one space, element type and rank.
    Chosen {
        register: Register,
        among: Vec<usize>,
    },
}

impl Base {
    /// The buffers that it may be.
    pub fn buffers(&self) -> &[usize] {
        match self {
            Self::Buffer(buffer) => std::slice::from_ref(buffer),
            Self::Chosen { among, .. } => among,
        }
    }
}

/// Where each lane's bytes are.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Address {
    /// An index outside its dimension is a fault.
    Cell { base: Base, indices: Vec<Operand> },
    /// One of the [`addresses`](super::addresses). Its sum with the offset wraps at the pointer's own width. Bytes
    /// outside every buffer, in another space or out of alignment are a fault. With no space, any will do.
    Pointer { pointer: Operand, offset: i64, space: Option<Space> },
}

/// How an atomic changes its cell. Sums wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Update {
    Add,
    /// A sum of `F32` that takes subnormal operands and results for zero, in global memory only. Its NaN has
    /// every bit set but the sign.
    AddFlushing,
    /// This and the next prefer a number to a NaN, and put -0 below +0.
    Min,
    Max,
    And,
    Or,
    Xor,
    /// Counts up to its operand, and then starts at zero.
    Inc,
    /// Counts down to zero, and then starts at its operand.
    Dec,
    Exch,
    /// It takes the expected value, and then the new one. It compares bits, but any NaN matches any NaN.
    Cas,
    /// This and the next are a strong load and a strong store that count as atomics.
    Load,
    Store,
}

/// What an access does. In an update, lanes go in order, and a target gets the old value.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Verb {
    Load,
    Store,
    Update(Update, Type),
    /// An update of a type that registers lack. The formula takes the old value, and then the access's values.
    Apply {
        formula: Formula,
        flops: u8,
    },
}

/// One request of a warp to memory. Each lane moves one element for each target or value, at most 16 bytes in all.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Access {
    pub verb: Verb,
    pub address: Address,
    /// The size of an element: 1, 2, 4 or 8. Those of a `piece` may differ, and this is then the smallest.
    pub element: u32,
    /// There exactly if it is to a cell that is a struct.
    pub piece: Option<Piece>,
    /// An element that is narrower than its register is extended with zeros.
    pub targets: Vec<Register>,
    pub values: Vec<Operand>,
    /// The bits of a target that a load fills with the element's sign instead.
    pub sign_fill: u64,
    /// `None` if it is plain, which an update never is.
    pub strength: Option<Strength>,
    /// Whether it is an update whose thread learns nothing from the write that it follows, as with PTX's `red`.
    pub is_reduction: bool,
    /// Whether a pointer leads to bytes that no store of the kernel changes.
    pub is_invariant: bool,
    /// Whether it is a store of words to shared memory that is sure to have landed only after an
    /// [`Op::AwaitCopies`](super::Op::AwaitCopies). Only the sanitizer tells the difference.
    pub is_asynchronous: bool,
}

impl Access {
    /// An update is [relaxed](Strength::RELAXED), and any other is plain.
    pub fn new(verb: Verb, address: Address, element: u32, targets: Vec<Register>, values: Vec<Operand>) -> Self {
        let strength = if matches!(verb, Verb::Load | Verb::Store) { None } else { Some(Strength::RELAXED) };
        Self {
            verb,
            address,
            element,
            piece: None,
            targets,
            values,
            sign_fill: 0,
            strength,
            is_reduction: false,
            is_invariant: false,
            is_asynchronous: false,
        }
    }

    /// How many elements each lane moves.
    pub fn count(&self) -> u32 {
        match self.verb {
            Verb::Load => self.targets.len() as u32,
            Verb::Store => self.values.len() as u32,
            Verb::Update(..) | Verb::Apply { .. } => 1,
        }
    }

    /// How many bytes each lane moves.
    pub fn bytes(&self) -> u32 {
        self.piece.as_ref().map_or(self.element * self.count(), |piece| piece.bytes.end - piece.bytes.start)
    }

    /// The bytes of a cell before those.
    pub fn offset_in_cell(&self) -> u32 {
        self.piece.as_ref().map_or(0, |piece| piece.bytes.start)
    }

    /// Whether it is an update that may leave its cell alone, and is then only a read.
    pub fn is_compare_and_swap(&self) -> bool {
        matches!(self.verb, Verb::Update(Update::Cas, _) | Verb::Apply { formula: Formula::CompareAndSwap, .. })
    }

    /// Whether it has an order that it can. Only a read acquires, and not that of a reduction; only a write releases.
    pub fn has_fitting_order(&self) -> bool {
        let Some(strength) = self.strength else { return self.kind() != AccessKind::Update };
        let reads = self.effect() != AccessKind::Write && !self.is_reduction;
        let writes = self.effect() != AccessKind::Read;
        match strength.order {
            Order::Relaxed | Order::Sc => true,
            Order::Acquire => reads,
            Order::Release => writes,
            Order::AcqRel => reads && writes,
        }
    }

    /// What it does to its cells.
    pub fn effect(&self) -> AccessKind {
        match self.verb {
            Verb::Update(Update::Load, _) => AccessKind::Read,
            Verb::Update(Update::Store, _) => AccessKind::Write,
            _ => self.kind(),
        }
    }

    /// How it is counted. Unlike its [effect](Self::effect), that of every atomic is an update.
    pub fn kind(&self) -> AccessKind {
        match self.verb {
            Verb::Load => AccessKind::Read,
            Verb::Store => AccessKind::Write,
            Verb::Update(..) | Verb::Apply { .. } => AccessKind::Update,
        }
    }

    /// The buffer, unless a pointer decides it.
    pub fn base(&self) -> Option<&Base> {
        match &self.address {
            Address::Cell { base, .. } => Some(base),
            Address::Pointer { .. } => None,
        }
    }
}
