//! The warp IR: a row of basic blocks over typed registers, shaped after PTX.
//!
//! The order of the blocks says where lanes rejoin. Of a warp's lanes, those at the earliest block always
//! run first, so lanes that split meet again at the first block that both sides reach. A front end puts
//! each join after the code that leads to it, and a loop's jump back at the end of the loop.

mod access;
pub mod addresses;
mod alu;
mod line;
mod meeting;
mod op;
mod print;
mod record;
mod strength;
mod validate;

use std::sync::Arc;

pub use access::{Access, AccessKind, Address, Base, Update, Verb};
pub use alu::{Alu, Shuffle};
pub use line::{Padding, Style, Template};
pub use meeting::{Attendance, Barrier, Exchange, Vote};
pub use op::Op;
pub use record::{Field, Piece, Record};
pub use strength::{Order, Scope, Strength};
pub use validate::Invalid;

pub use crate::formula::Formula;

/// The type of a register or of a memory cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Type {
    /// A truth value. In memory it takes one byte.
    Pred,
    S32,
    U32,
    S64,
    U64,
    F32,
    F64,
    /// These five are [small](Self::is_small).
    S8,
    U8,
    S16,
    U16,
    F16,
}

impl Type {
    /// The size of a memory cell.
    pub fn bytes(self) -> u32 {
        match self {
            Self::Pred | Self::S8 | Self::U8 => 1,
            Self::S16 | Self::U16 | Self::F16 => 2,
            Self::S32 | Self::U32 | Self::F32 => 4,
            Self::S64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Whether it is `F16`, `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether it is a signed integer.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64)
    }

    /// Whether it is a number of 8 or 16 bits. Its register has 32, of which the rest are zeros.
    pub fn is_small(self) -> bool {
        self.bytes() < 4 && self != Self::Pred
    }

    /// A predicate is no integer.
    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Pred
    }
}

/// A register of each thread, by position. It starts at zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub usize);

/// Where an instruction came from. Faults and counters carry it, and only the front end knows what it means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(pub usize);

/// An `S32` that the hardware gives each thread. An axis is 0, 1 or 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Special {
    Thread(u8),
    Block(u8),
    Blocks(u8),
    Lane,
    Warp,
}

/// What an instruction reads. Reading one costs nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Operand {
    Register(Register),
    /// A value's bits, extended with zeros.
    Immediate(Type, u64),
    Special(Special),
    /// A scalar parameter, by position.
    Param(usize),
    Extent {
        buffer: usize,
        axis: u8,
    },
}

/// A memory space of the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Space {
    Global,
    Constant,
    Shared,
    Local,
}

impl Space {
    pub(crate) const ALL: [Self; 4] = [Self::Global, Self::Constant, Self::Shared, Self::Local];
}

/// What a kernel may do with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Mode {
    Read,
    Write,
    /// It may write, and a race is a fault.
    Checked,
}

/// A row-major buffer. A launch gives those in `Global` and `Constant`; the others start uninitialised.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Buffer {
    pub name: String,
    pub space: Space,
    pub mode: Mode,
    /// The type of its cells, or of the first field of its `record`.
    pub element: Type,
    /// There if its cells are structs.
    pub record: Option<Arc<Record>>,
    /// From 1 to 3.
    pub rank: usize,
    /// There exactly in `Shared` and `Local`, with 1 where unused.
    pub extents: Option<[u32; 3]>,
    /// The bytes at the end of those cells that no pointer may reach.
    pub padding: u32,
    /// Whether reading a cell that has not been written is a fault even without the sanitizer.
    pub traps_unwritten: bool,
    /// Whether it is the shared memory that the system keeps for itself. That takes none of the kernel's, and the sanitizer
    /// leaves it alone.
    pub is_reserved: bool,
}

impl Buffer {
    /// One that has no padding, and traps.
    pub fn new(name: &str, space: Space, mode: Mode, element: Type, rank: usize, extents: Option<[u32; 3]>) -> Self {
        Self {
            name: name.to_owned(),
            space,
            mode,
            element,
            record: None,
            rank,
            extents,
            padding: 0,
            traps_unwritten: true,
            is_reserved: false,
        }
    }

    /// The size of a cell.
    pub fn cell_bytes(&self) -> u32 {
        self.record.as_ref().map_or(self.element.bytes(), |record| record.bytes)
    }

    /// Each cell starts at a multiple of this.
    pub fn alignment(&self) -> u32 {
        self.record.as_ref().map_or(self.element.bytes(), |record| record.alignment)
    }

    /// The fields that an access to it moves: none, unless its cells are structs.
    pub fn fields_of(&self, access: &Access) -> &[Field] {
        self.record
            .as_ref()
            .zip(access.piece.as_ref())
            .map_or(&[], |(record, piece)| &record.fields[piece.fields.clone()])
    }

    /// The type of the first scalar that an access to it moves.
    pub fn type_of(&self, access: &Access) -> Type {
        self.fields_of(access).first().map_or(self.element, |field| field.ty)
    }

    /// The cells that the kernel allocates, for a block or for a thread.
    pub fn own_cells(&self) -> u64 {
        self.extents.map_or(0, cells)
    }
}

/// How many there are in a buffer, a block or a grid of these extents.
pub fn cells(extents: [u32; 3]) -> u64 {
    extents.iter().fold(1, |cells, &n| cells.saturating_mul(n.into()))
}

/// How an operation, or the end of a basic block, stands among the machine's instructions.
#[derive(Clone, Debug, PartialEq)]
pub enum Counted {
    /// It is one, unless it is a check or a jump to the next block.
    Itself,
    /// It stands for an instruction with this text.
    As(Arc<str>, Effort),
    /// It is a further part of such an instruction, and takes no time.
    Not,
}

/// What an instruction asks of the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// To be issued, and no unit's time but that of its request.
    Issue,
    /// Nothing: it is a copy, which an assembler would remove.
    Copy,
    /// As much as this operation on this type.
    Like(Alu, Type),
    /// One instruction of the special-function unit, and whether it counts as a floating-point operation.
    Special(bool),
    /// A pass through the banks.
    Exchange,
}

/// An operation, with where it came from.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Instruction {
    pub site: Site,
    pub op: Op,
    pub counted: Counted,
}

impl Instruction {
    /// One that is [counted as itself](Counted::Itself).
    pub fn new(site: Site, op: Op) -> Self {
        Self { site, op, counted: Counted::Itself }
    }

    pub(crate) fn is_issued(&self) -> bool {
        self.counted != Counted::Not && !matches!(self.op, Op::Assert(_) | Op::AssertPositive(_))
    }
}

/// How a block ends. Blocks are named by position, and after a barrier or an exchange comes the next.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum End {
    Jump(usize),
    Branch {
        condition: Operand,
        then: usize,
        otherwise: usize,
    },
    Barrier(Barrier),
    /// The operands are the 32-bit mask of the members, and then what the exchange takes.
    Exchange(Exchange, Vec<Operand>),
    Exit,
}

impl End {
    /// All that it reads.
    pub fn operands(&self) -> Vec<Operand> {
        match self {
            Self::Branch { condition, .. } => vec![*condition],
            Self::Barrier(Barrier { number, threads, vote, .. }) => {
                [*number, *threads].into_iter().chain(vote.map(|(_, predicate)| predicate)).collect()
            }
            Self::Exchange(_, operands) => operands.clone(),
            Self::Jump(_) | Self::Exit => Vec::new(),
        }
    }
}

/// Straight-line code.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Block {
    pub instructions: Vec<Instruction>,
    pub end: End,
    pub end_site: Site,
    pub end_counted: Counted,
}

impl Block {
    /// One whose end is [counted as itself](Counted::Itself).
    pub fn new(instructions: Vec<Instruction>, end: End, end_site: Site) -> Self {
        Self { instructions, end, end_site, end_counted: Counted::Itself }
    }
}

/// An instruction's place in a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    /// The `n` of `Bn` in a listing.
    pub basic_block: usize,
    /// Among that block's instructions. One past the last is the block's end.
    pub index: usize,
}

/// A kernel. It starts at its first block.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Kernel {
    pub name: String,
    pub threads: [u32; 3],
    /// The name and type of each scalar parameter.
    pub params: Vec<(String, Type)>,
    pub buffers: Vec<Buffer>,
    pub registers: Vec<Type>,
    pub blocks: Vec<Block>,
}

impl Kernel {
    /// A kernel with nothing in it yet.
    pub fn new(name: impl Into<String>, threads: [u32; 3]) -> Self {
        let (params, buffers, registers, blocks) = Default::default();
        Self { name: name.into(), threads, params, buffers, registers, blocks }
    }

    /// How the instruction at a position touches memory, if it does, and how many bytes each lane moves.
    pub fn access_at(&self, Position { basic_block, index }: Position) -> Option<(AccessKind, u32)> {
        let access = self.blocks.get(basic_block)?.instructions.get(index)?.op.access()?;
        Some((access.kind(), access.bytes()))
    }

    /// The space that an access is to, unless its pointer is generic.
    pub fn space_of(&self, access: &Access) -> Option<Space> {
        match &access.address {
            Address::Cell { base, .. } => Some(self.buffer(base).space),
            Address::Pointer { space, .. } => *space,
        }
    }

    /// Whether an access is to local memory, or is generic and plain in a kernel that has some.
    pub(crate) fn may_be_local(&self, access: &Access) -> bool {
        let has_local = || access.strength.is_none() && self.buffers.iter().any(|buffer| buffer.space == Space::Local);
        self.space_of(access).map_or_else(has_local, |space| space == Space::Local)
    }

    /// An operation on the types that its registers were declared with.
    pub fn compute(&self, op: Alu, to: Register, operands: Vec<Operand>) -> Op {
        Op::Compute { op, ty: self.type_of(operands[0]), result: self.registers[to.0], to, operands }
    }

    /// Adds a register.
    pub fn register(&mut self, ty: Type) -> Register {
        self.registers.push(ty);
        Register(self.registers.len() - 1)
    }

    /// The type of one of a valid kernel's operands.
    pub fn type_of(&self, operand: Operand) -> Type {
        match operand {
            Operand::Register(register) => self.registers[register.0],
            Operand::Immediate(ty, _) => ty,
            Operand::Param(param) => self.params[param].1,
            Operand::Special(_) | Operand::Extent { .. } => Type::S32,
        }
    }

    /// A buffer that stands for all that `base` may be.
    pub fn buffer(&self, base: &Base) -> &Buffer {
        &self.buffers[base.buffers()[0]]
    }

    /// The blocks that control may go to from this one.
    pub fn successors(&self, block: usize) -> impl Iterator<Item = usize> + use<> {
        let targets = match self.blocks[block].end {
            End::Jump(to) => [Some(to), None],
            End::Branch { then, otherwise, .. } => [Some(then), Some(otherwise)],
            End::Barrier(_) | End::Exchange(..) => [Some(block + 1), None],
            End::Exit => [None, None],
        };
        targets.into_iter().flatten()
    }

    pub(crate) fn end_is_issued(&self, block: usize) -> bool {
        match self.blocks[block].end_counted {
            Counted::Itself => self.blocks[block].end != End::Jump(block + 1),
            Counted::As(..) => true,
            Counted::Not => false,
        }
    }

    /// Those of all its blocks, in order.
    pub fn ops(&self) -> impl Iterator<Item = &Op> {
        self.blocks.iter().flat_map(|block| &block.instructions).map(|instruction| &instruction.op)
    }

    /// The named barriers that a block takes, as `ptxas` counts them: up to the highest number that it names, or all
    /// sixteen if a register holds a number. Every block has barrier 0.
    pub fn named_barriers(&self) -> u32 {
        const ALL: u64 = 16;
        let counts = self.blocks.iter().filter_map(|block| match block.end {
            End::Barrier(Barrier { number: Operand::Immediate(_, number), .. }) => Some(number.min(ALL - 1) + 1),
            End::Barrier(_) => Some(ALL),
            _ => None,
        });
        counts.max().unwrap_or(1) as u32
    }

    /// The bytes that it allocates in a space: for a block if `Shared`, for a thread if `Local`.
    pub fn own_bytes(&self, space: Space) -> u64 {
        let buffers = self.buffers.iter().filter(|buffer| buffer.space == space && !buffer.is_reserved);
        buffers.map(|it| it.own_cells().saturating_mul(it.cell_bytes().into())).fold(0, u64::saturating_add)
    }
}
