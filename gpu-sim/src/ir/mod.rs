//! The warp IR: a row of basic blocks over typed registers, shaped after PTX.
//!
//! The order of the blocks says where lanes rejoin. Of a warp's lanes, those at the earliest block always
//! run first, so lanes that split meet again at the first block that both sides reach. A front end puts
//! each join after the code that leads to it, and a loop's jump back at the end of the loop.

mod alu;
pub mod foreign;
mod op;
mod print;
mod validate;

pub use alu::{Alu, Shuffle, Update};
pub use foreign::Foreign;
pub use op::Op;
pub use validate::Invalid;

use foreign::{Action, Meeting};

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
}

impl Type {
    /// The size of a memory cell.
    pub fn bytes(self) -> u32 {
        match self {
            Self::Pred => 1,
            Self::S32 | Self::U32 | Self::F32 => 4,
            Self::S64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Whether it is `F32` or `F64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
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

/// How a cell is touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AccessKind {
    Read,
    Write,
    Update,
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
    pub element: Type,
    /// From 1 to 3.
    pub rank: usize,
    /// There exactly in `Shared` and `Local`, with 1 where unused.
    pub extents: Option<[u32; 3]>,
}

impl Buffer {
    /// The cells that the kernel allocates, for a block or for a thread.
    pub fn own_cells(&self) -> u64 {
        self.extents.map_or(0, cells)
    }
}

/// How many there are in a buffer, a block or a grid of these extents.
pub fn cells(extents: [u32; 3]) -> u64 {
    extents.iter().fold(1, |cells, &n| cells.saturating_mul(n.into()))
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

/// A cell. An index outside its dimension is a fault.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Address {
    pub base: Base,
    pub indices: Vec<Operand>,
}

/// An operation, with where it came from.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Instruction {
    pub site: Site,
    pub op: Op,
}

/// How a block ends. Blocks are named by position.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum End {
    /// A jump to the next block is no instruction.
    Jump(usize),
    Branch {
        condition: Operand,
        then: usize,
        otherwise: usize,
    },
    /// Waits for every thread of the thread block, and goes on at the next block.
    Barrier,
    Exit,
}

/// Straight-line code.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Block {
    pub instructions: Vec<Instruction>,
    pub end: End,
    pub end_site: Site,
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
    pub ptx: Option<foreign::PtxDetails>,
}

impl Kernel {
    /// A kernel with nothing in it yet.
    pub fn new(name: impl Into<String>, threads: [u32; 3]) -> Self {
        let (params, buffers, registers, blocks) = Default::default();
        Self { name: name.into(), threads, params, buffers, registers, blocks, ptx: None }
    }

    /// How the instruction at a position touches memory, if it does, and how many bytes each lane moves.
    pub fn access_at(&self, Position { basic_block, index }: Position) -> Option<(AccessKind, u32)> {
        let op = &self.blocks.get(basic_block)?.instructions.get(index)?.op;
        let bytes = op.base().map(|base| self.buffer(base).element.bytes());
        op.access_kind().zip(bytes.or(op.pointer_access().map(foreign::Access::bytes)))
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
            End::Barrier => [Some(block + 1), None],
            End::Exit => [None, None],
        };
        targets.into_iter().flatten()
    }

    pub(crate) fn end_is_issued(&self, block: usize) -> bool {
        self.ptx.as_ref().map_or(self.blocks[block].end != End::Jump(block + 1), |it| it.ends[block].is_some())
    }

    /// Those of all its blocks, in order.
    pub fn ops(&self) -> impl Iterator<Item = &Op> {
        self.blocks.iter().flat_map(|block| &block.instructions).map(|instruction| &instruction.op)
    }

    /// The named barriers that a block takes, as `ptxas` counts them: up to the highest number that it names, or all
    /// sixteen if a register holds a number. Every block has barrier 0.
    pub(crate) fn named_barriers(&self) -> u32 {
        const ALL: u64 = 16;
        let counts = self.ops().filter_map(|op| match op {
            Op::Foreign(foreign) if matches!(foreign.action, Action::Post(Meeting::Block { .. })) => {
                Some(if let Operand::Immediate(_, number) = foreign.operands[0] {
                    number.min(ALL - 1) + 1
                } else {
                    ALL
                })
            }
            _ => None,
        });
        counts.max().unwrap_or(1) as u32
    }

    /// The bytes that it allocates in a space: for a block if `Shared`, for a thread if `Local`.
    pub fn own_bytes(&self, space: Space) -> u64 {
        let buffers = self.buffers.iter().filter(|buffer| buffer.space == space);
        buffers.map(|it| it.own_cells().saturating_mul(it.element.bytes().into())).fold(0, u64::saturating_add)
    }
}
