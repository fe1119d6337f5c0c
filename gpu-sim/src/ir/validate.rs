//! What makes a kernel well formed. The engine relies on all of it.

use super::foreign::PtxDetails;
use super::{Address, Alu, Base, Block, Buffer, End, Kernel, Mode, Op, Operand, Site, Space, Special, Type, Update};

/// Why a kernel is ill formed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct Invalid {
    /// The instruction, unless the fault is in a declaration.
    pub site: Option<Site>,
    /// What is wrong.
    pub cause: &'static str,
}

type Valid<T = ()> = Result<T, &'static str>;

fn require(holds: bool, cause: &'static str) -> Valid {
    if holds { Ok(()) } else { Err(cause) }
}

impl Alu {
    fn accepts(self, to: Type, operands: &[Type]) -> bool {
        use Alu::*;
        let Some(&ty) = operands.first() else { return false };
        let (count, defined, result) = match self {
            Mov => (1, ty.bytes() == to.bytes(), to),
            Cvt => (1, to != Type::Pred && (ty != Type::Pred || to.is_integer()), to),
            Add | Sub | Mul | Div | Rem | Min | Max => (2, ty != Type::Pred, ty),
            AddSat => (2, ty == Type::S32, ty),
            DivUp => (2, ty.is_integer(), ty),
            Neg | Abs => (1, ty != Type::Pred, ty),
            And | Or | Xor => (2, !ty.is_float(), ty),
            Not => (1, !ty.is_float(), ty),
            Shl | Shr => return ty.is_integer() && to == ty && matches!(operands, [_, Type::S32 | Type::U32]),
            Popc | Clz => (1, ty.is_integer(), Type::S32),
            Eq | Ne | Lt | Le | Gt | Ge => (2, true, Type::Pred),
            Fma => (3, ty.is_float(), ty),
            Sqrt | Floor | Exp | Log | Sin | Cos => (1, ty.is_float(), ty),
            Bits => (1, ty.is_float(), if ty == Type::F32 { Type::U32 } else { Type::U64 }),
        };
        defined && to == result && operands.len() == count && operands.iter().all(|&other| other == ty)
    }
}

impl Buffer {
    fn validate(&self) -> Valid {
        require((1..=3).contains(&self.rank), "a buffer has from one to three dimensions")?;
        let is_own = matches!(self.space, Space::Shared | Space::Local);
        require(is_own == self.extents.is_some(), "exactly the shared and local buffers declare their extents")?;
        require(self.extents.iter().flat_map(|it| &it[self.rank..]).all(|&n| n == 1), "an unused extent is not 1")?;
        require(self.space != Space::Constant || self.mode == Mode::Read, "constant memory is declared writable")
    }
}

impl Kernel {
    /// Gives the first thing that is ill formed.
    pub fn validate(&self) -> Result<(), Invalid> {
        let at = |site, result: Valid| result.map_err(|cause| Invalid { site, cause });
        at(None, require(!self.blocks.is_empty(), "the kernel has no code"))?;
        at(None, require(!self.threads.contains(&0), "a block has no threads"))?;
        at(None, self.buffers.iter().try_for_each(Buffer::validate))?;
        let is_intact = |it: &PtxDetails| (it.ends.len(), it.bytes.len()) == (self.blocks.len(), self.buffers.len());
        at(None, require(self.ptx.as_ref().is_none_or(is_intact), "a kernel from PTX has been changed"))?;
        for (number, block) in self.blocks.iter().enumerate() {
            block.instructions.iter().try_for_each(|it| at(Some(it.site), self.validate_op(&it.op)))?;
            at(Some(block.end_site), self.validate_end(number, block))?;
        }
        Ok(())
    }

    fn checked_type(&self, operand: Operand) -> Valid<Type> {
        let exists = match operand {
            Operand::Register(register) => register.0 < self.registers.len(),
            Operand::Param(param) => param < self.params.len(),
            Operand::Extent { buffer, axis } => self.buffers.get(buffer).is_some_and(|it| usize::from(axis) < it.rank),
            Operand::Special(Special::Thread(axis) | Special::Block(axis) | Special::Blocks(axis)) => axis < 3,
            Operand::Special(_) | Operand::Immediate(..) => true,
        };
        require(exists, "an operand is not declared").map(|()| self.type_of(operand))
    }

    fn validate_end(&self, number: usize, block: &Block) -> Valid {
        if let End::Branch { condition, .. } = block.end {
            require(self.checked_type(condition)? == Type::Pred, "a branch tests something other than a predicate")?;
        }
        require(self.successors(number).all(|to| to < self.blocks.len()), "control goes past the last block")
    }

    fn validate_base(&self, base: &Base) -> Valid {
        if let Base::Chosen { register, .. } = *base {
            require(self.checked_type(Operand::Register(register))? == Type::U32, "a buffer's number is not a u32")?;
        }
        let kind = |&buffer: &usize| self.buffers.get(buffer).map(|it| (it.space, it.element, it.rank));
        let first = base.buffers().first().and_then(kind).ok_or("a buffer is not declared")?;
        require(base.buffers().iter().all(|it| kind(it) == Some(first)), "a choice is between unlike buffers")
    }

    /// Gives the type of the cell.
    fn validate_address(&self, address: &Address, writes: bool) -> Valid<Type> {
        let buffer = self.buffer(&address.base);
        require(address.indices.len() == buffer.rank, "the indices are not as many as the dimensions")?;
        address
            .indices
            .iter()
            .try_for_each(|&it| require(self.checked_type(it)? == Type::S32, "an index is no s32"))?;
        let is_writable = |&it: &usize| self.buffers[it].mode != Mode::Read;
        require(!writes || address.base.buffers().iter().all(is_writable), "a read-only buffer is written")?;
        Ok(buffer.element)
    }

    fn validate_op(&self, op: &Op) -> Valid {
        op.base().map_or(Ok(()), |base| self.validate_base(base))?;
        let to = op.target().map(|to| self.checked_type(Operand::Register(to))).transpose()?;
        let values = op.values().into_iter().map(|it| self.checked_type(it)).collect::<Valid<Vec<_>>>()?;
        let is_typed = match op {
            Op::Compute { op, .. } => to.is_some_and(|to| op.accepts(to, &values)),
            Op::Extent { .. } => to == Some(Type::S32) && values == [Type::S32],
            Op::Load { address, .. } => to == Some(self.validate_address(address, false)?),
            Op::Store { address, .. } => values == [self.validate_address(address, true)?],
            Op::Atomic { op, address, .. } => {
                let ty = self.validate_address(address, true)?;
                let count = usize::from(*op != Update::Load) + usize::from(*op == Update::Cas);
                let is_defined = ty.is_integer() || ty.is_float() && *op == Update::Add;
                is_defined && values.len() == count && values.iter().chain(&to).all(|&it| it == ty)
            }
            Op::Shuffle { .. } => to == Some(values[0]) && values[1] == Type::S32,
            Op::Ballot { .. } => to == Some(Type::U64) && values == [Type::Pred],
            Op::WarpBarrier => true,
            Op::Foreign(it) => self.ptx.is_some() && it.targets.iter().all(|to| to.0 < self.registers.len()),
            Op::Assert(_) => values == [Type::Pred],
            Op::AssertPositive(_) => values == [Type::S32],
        };
        require(is_typed, "an instruction is not defined on these types")
    }
}
