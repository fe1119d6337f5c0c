//! What an instruction does, and what it reads and writes.

use super::{AccessKind, Address, Alu, Base, Foreign, Operand, Register, Shuffle, Update, foreign};

/// What an instruction does.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Op {
    Compute {
        op: Alu,
        to: Register,
        operands: Vec<Operand>,
    },
    /// A buffer's extent along an axis that is known only at run time.
    Extent {
        to: Register,
        base: Base,
        axis: Operand,
    },
    Load {
        to: Register,
        address: Address,
    },
    Store {
        address: Address,
        value: Operand,
    },
    /// Lanes go in order. `to` gets the old value; without it this is PTX's `red`.
    Atomic {
        op: Update,
        to: Option<Register>,
        address: Address,
        operands: Vec<Operand>,
    },
    Shuffle {
        mode: Shuffle,
        to: Register,
        value: Operand,
        lane: Operand,
    },
    Ballot {
        to: Register,
        vote: Operand,
    },
    WarpBarrier,
    /// A fault unless the predicate holds. Like every check, it is not counted as an instruction.
    Assert(Operand),
    /// A fault unless the `S32` is at least 1.
    AssertPositive(Operand),
    Foreign(Box<Foreign>),
}

impl Op {
    /// The cell that it touches.
    pub fn address(&self) -> Option<&Address> {
        match self {
            Self::Load { address, .. } | Self::Store { address, .. } | Self::Atomic { address, .. } => Some(address),
            _ => None,
        }
    }

    /// Checks for faults are no instructions.
    pub(crate) fn is_issued(&self) -> bool {
        match self {
            Self::Foreign(foreign) => foreign.text.is_some(),
            _ => !matches!(self, Self::Assert(_) | Self::AssertPositive(_)),
        }
    }

    pub(crate) fn pointer_access(&self) -> Option<&foreign::Access> {
        let Self::Foreign(foreign) = self else { return None };
        if let foreign::Action::Access(access) = &foreign.action { Some(access) } else { None }
    }

    pub(crate) fn access_kind(&self) -> Option<AccessKind> {
        match self {
            Self::Load { .. } => Some(AccessKind::Read),
            Self::Store { .. } => Some(AccessKind::Write),
            Self::Atomic { .. } => Some(AccessKind::Update),
            _ => self.pointer_access().map(foreign::Access::kind),
        }
    }

    /// All that it writes.
    pub fn targets(&self) -> Vec<Register> {
        if let Self::Foreign(foreign) = self { foreign.targets.clone() } else { self.target().into_iter().collect() }
    }

    /// The buffer that it works on.
    pub fn base(&self) -> Option<&Base> {
        if let Self::Extent { base, .. } = self { Some(base) } else { self.address().map(|address| &address.base) }
    }

    /// The register that it writes, or the first of several.
    pub fn target(&self) -> Option<Register> {
        match *self {
            Self::Compute { to, .. }
            | Self::Extent { to, .. }
            | Self::Load { to, .. }
            | Self::Shuffle { to, .. }
            | Self::Ballot { to, .. } => Some(to),
            Self::Atomic { to, .. } => to,
            Self::Foreign(ref foreign) => foreign.targets.first().copied(),
            _ => None,
        }
    }

    /// What it reads, but for its address.
    pub fn values(&self) -> Vec<Operand> {
        match self {
            Self::Compute { operands, .. } | Self::Atomic { operands, .. } => operands.clone(),
            Self::Foreign(foreign) => foreign.operands.clone(),
            Self::Shuffle { value, lane, .. } => vec![*value, *lane],
            Self::Extent { axis: only, .. }
            | Self::Store { value: only, .. }
            | Self::Ballot { vote: only, .. }
            | Self::Assert(only)
            | Self::AssertPositive(only) => vec![*only],
            Self::Load { .. } | Self::WarpBarrier => Vec::new(),
        }
    }

    /// All that it reads.
    pub fn operands(&self) -> Vec<Operand> {
        let mut operands = self.values();
        operands.extend(self.address().iter().flat_map(|address| &address.indices));
        if let Some(&Base::Chosen { register, .. }) = self.base() {
            operands.push(Operand::Register(register));
        }
        operands
    }
}
