//! What an instruction does, and what it reads and writes.

use super::{Access, Address, Alu, Base, Formula, Operand, Register, Shuffle, Space, Strength, Template, Type, Vote};

/// What an instruction does.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Op {
    /// It reads its first operand as a `ty` and gives a `result`, whatever the registers of that size were declared as.
    Compute {
        op: Alu,
        ty: Type,
        result: Type,
        to: Register,
        operands: Vec<Operand>,
    },
    /// A rarer operation, on up to four operands.
    Evaluate {
        formula: Formula,
        to: Register,
        operands: Vec<Operand>,
    },
    /// A buffer's extent along an axis that is known only at run time.
    Extent {
        to: Register,
        base: Base,
        axis: Operand,
    },
    /// Whether a pointer is in this space. One that is in no buffer counts as global.
    InSpace {
        to: Register,
        pointer: Operand,
        space: Space,
    },
    Access(Box<Access>),
    /// Reads neighbouring words of global memory that no kernel changes, as hardware reads a descriptor. It is no request.
    Peek {
        to: Vec<Register>,
        pointer: Operand,
    },
    /// Lanes go in order. Memory is always in order here, so it matters only to the search for races and to time.
    Fence(Strength),
    /// With no mask, this and the next two are a fault unless the whole warp comes to them.
    Shuffle {
        mode: Shuffle,
        to: Register,
        value: Operand,
        lane: Operand,
        /// The size of the groups that it works within, a power of two.
        width: Option<u8>,
        /// A `U64`. It is a fault unless it names the lane itself and the one that it reads, and all that it names come to this
        /// instruction with the same mask, in the same [iterations](Self::Iterate).
        mask: Option<Operand>,
    },
    Ballot {
        to: Register,
        vote: Operand,
    },
    WarpBarrier,
    /// A ballot, or whether any or all hold, among the lanes of a mask that is like a shuffle's.
    Vote {
        vote: Vote,
        to: Register,
        value: Operand,
        mask: Operand,
    },
    /// Begins an iteration of a loop that has an instruction with a mask. The loop runs from this basic block up to `end`.
    Iterate {
        end: usize,
    },
    /// Takes what the last exchange or barrier left for each lane: its predicate to a `Pred`, its result to any other.
    Collect(Vec<Register>),
    ActiveMask(Register),
    /// How many instructions the block has issued, as far as whole basic blocks go.
    Clock(Register),
    /// Closes a thread's group of [asynchronous](Access::is_asynchronous) stores.
    CommitCopies,
    /// Waits for all its groups but the last so many.
    AwaitCopies(u32),
    /// Saves a value on the thread's own stack, across a recursive call.
    Push(Operand),
    Pop(Register),
    /// C's `vprintf`.
    Print {
        to: Register,
        format: Operand,
        arguments: Operand,
    },
    /// Prints a line for each lane.
    Line {
        template: Template,
        values: Vec<Operand>,
    },
    /// A fault unless the predicate holds. Like every check, it is not counted as an instruction.
    Assert(Operand),
    /// A fault unless the `S32` is at least 1.
    AssertPositive(Operand),
    /// A fault. An operand points to the text of an assertion.
    Trap(Option<Operand>),
    /// The fault of recursion.
    TooDeep,
    Nothing,
}

impl Op {
    /// Its request to memory, if it makes one.
    pub fn access(&self) -> Option<&Access> {
        if let Self::Access(access) = self { Some(access) } else { None }
    }

    /// The buffer that it names.
    pub fn base(&self) -> Option<&Base> {
        if let Self::Extent { base, .. } = self { Some(base) } else { self.access()?.base() }
    }

    /// The lanes that meet at it, unless those are the whole warp. It is the last of its [values](Self::values).
    pub fn mask(&self) -> Option<Operand> {
        match *self {
            Self::Shuffle { mask, .. } => mask,
            Self::Vote { mask, .. } => Some(mask),
            _ => None,
        }
    }

    /// All that it writes.
    pub fn targets(&self) -> &[Register] {
        match self {
            Self::Compute { to, .. }
            | Self::Evaluate { to, .. }
            | Self::Extent { to, .. }
            | Self::InSpace { to, .. }
            | Self::Shuffle { to, .. }
            | Self::Ballot { to, .. }
            | Self::Vote { to, .. }
            | Self::Print { to, .. }
            | Self::ActiveMask(to)
            | Self::Clock(to)
            | Self::Pop(to) => std::slice::from_ref(to),
            Self::Access(access) => &access.targets,
            Self::Collect(targets) | Self::Peek { to: targets, .. } => targets,
            Self::Fence(_)
            | Self::WarpBarrier
            | Self::Iterate { .. }
            | Self::CommitCopies
            | Self::AwaitCopies(_)
            | Self::Push(_)
            | Self::Line { .. }
            | Self::Assert(_)
            | Self::AssertPositive(_)
            | Self::Trap(_)
            | Self::TooDeep
            | Self::Nothing => &[],
        }
    }

    /// The register that it writes, or the first of several.
    pub fn target(&self) -> Option<Register> {
        self.targets().first().copied()
    }

    /// What it reads, but for its address and its choice of buffer.
    pub fn values(&self) -> Vec<Operand> {
        match self {
            Self::Compute { operands, .. } | Self::Evaluate { operands, .. } => operands.clone(),
            Self::Access(access) => access.values.clone(),
            Self::Line { values, .. } => values.clone(),
            Self::Shuffle { value, lane, mask, .. } => [*value, *lane].into_iter().chain(*mask).collect(),
            Self::Vote { value, mask, .. } => vec![*value, *mask],
            Self::Print { format, arguments, .. } => vec![*format, *arguments],
            Self::Extent { axis: only, .. }
            | Self::InSpace { pointer: only, .. }
            | Self::Peek { pointer: only, .. }
            | Self::Ballot { vote: only, .. }
            | Self::Push(only)
            | Self::Assert(only)
            | Self::AssertPositive(only)
            | Self::Trap(Some(only)) => vec![*only],
            Self::Fence(_)
            | Self::WarpBarrier
            | Self::Iterate { .. }
            | Self::Collect(_)
            | Self::ActiveMask(_)
            | Self::Clock(_)
            | Self::CommitCopies
            | Self::AwaitCopies(_)
            | Self::Pop(_)
            | Self::Trap(None)
            | Self::TooDeep
            | Self::Nothing => Vec::new(),
        }
    }

    /// All that it reads.
    pub fn operands(&self) -> Vec<Operand> {
        let mut operands = self.values();
        match self.access().map(|access| &access.address) {
            Some(Address::Cell { indices, .. }) => operands.extend(indices),
            Some(Address::Pointer { pointer, .. }) => operands.push(*pointer),
            None => {}
        }
        if let Some(&Base::Chosen { register, .. }) = self.base() {
            operands.push(Operand::Register(register));
        }
        operands
    }
}
