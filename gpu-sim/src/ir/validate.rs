//! What makes a kernel well formed. The engine relies on all of it.

use super::{
    Access, Address, Alu, Base, Block, Buffer, End, Exchange, Kernel, Mode, Op, Operand, Order, Piece, Site, Space,
    Special, Type, Update, Verb, Vote,
};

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

/// Whether values of these types fit registers of those.
fn fit(values: &[Type], wanted: &[Type]) -> bool {
    let size = |ty: &Type| (ty.bytes(), ty.is_small());
    values.iter().map(size).eq(wanted.iter().map(size))
}

impl Alu {
    fn accepts(self, ty: Type, result: Type, operands: &[Type]) -> bool {
        use Alu::*;
        let is_number = ty != Type::Pred;
        let (wanted, is_defined, gives): (&[_], _, _) = match self {
            DivTotal | RemTotal | MulHigh | MulAdd | ShlClamped | ShrClamped | Select if ty.is_small() => return false,
            Mov => (&[ty], true, ty),
            Cvt => (&[ty], (result == Type::Pred) == (ty == Type::Pred) || result.is_integer(), result),
            Add | Sub | Mul | Div | Rem | Min | Max => (&[ty; 2], is_number, ty),
            AddSat => (&[ty; 2], ty == Type::S32, ty),
            DivUp | DivTotal | RemTotal | MulHigh => (&[ty; 2], ty.is_integer(), ty),
            MulWide => (&[ty; 2], matches!(ty, Type::S32 | Type::U32), Type::U64),
            MulAdd => (&[ty; 3], ty.is_integer(), ty),
            Neg | Abs => (&[ty], is_number, ty),
            And | Or | Xor => (&[ty; 2], !ty.is_float(), ty),
            Not => (&[ty], !ty.is_float(), ty),
            Shl | Shr | ShlClamped | ShrClamped => (&[ty, Type::U32], ty.is_integer(), ty),
            Popc | Clz => (&[ty], ty.is_integer(), Type::S32),
            Eq | Ne | Lt | Le | Gt | Ge => (&[ty; 2], true, Type::Pred),
            Select => (&[ty, ty, Type::Pred], is_number, ty),
            Fma => (&[ty; 3], ty.is_float(), ty),
            Sqrt | Floor | Exp | Log | Sin | Cos | Bits => (&[ty], ty.is_float(), ty),
        };
        let is_alike =
            fit(&[result], &[gives]) && (self == Mov || result.is_float() == (gives.is_float() && self != Bits));
        is_defined && is_alike && fit(operands, wanted)
    }
}

impl Buffer {
    fn validate(&self) -> Valid {
        require((1..=3).contains(&self.rank), "a buffer has from one to three dimensions")?;
        let is_own = matches!(self.space, Space::Shared | Space::Local);
        require(is_own == self.extents.is_some(), "exactly the shared and local buffers declare their extents")?;
        require(self.extents.iter().flat_map(|it| &it[self.rank..]).all(|&n| n == 1), "an unused extent is not 1")?;
        require(
            self.record.as_ref().is_none_or(|record| record.is_valid()),
            "a cell's fields overlap, or are not aligned",
        )?;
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

    fn checked_types(&self, operands: impl IntoIterator<Item = Operand>) -> Valid<Vec<Type>> {
        operands.into_iter().map(|operand| self.checked_type(operand)).collect()
    }

    fn validate_end(&self, number: usize, block: &Block) -> Valid {
        let operands = self.checked_types(block.end.operands())?;
        let word = Type::U32;
        let (wanted, cause): (&[_], _) = match block.end {
            End::Barrier(_) => {
                (&[word, word, Type::Pred][..operands.len()], "a barrier's operands have the wrong types")
            }
            End::Exchange(exchange, _) => (
                match exchange {
                    Exchange::Barrier => &[word],
                    Exchange::Shuffle(_) => &[word; 4],
                    Exchange::Vote(_) => &[word, Type::Pred],
                    Exchange::MatchAny | Exchange::MatchAll if fit(&operands, &[word, Type::U64]) => &operands,
                    Exchange::MatchAny | Exchange::MatchAll | Exchange::Reduce(..) => &[word; 2],
                },
                "an exchange's operands have the wrong types",
            ),
            _ => (&[Type::Pred][..operands.len()], "a branch tests something other than a predicate"),
        };
        require(fit(&operands, wanted), cause)?;
        require(self.successors(number).all(|to| to < self.blocks.len()), "control goes past the last block")
    }

    fn validate_base(&self, base: &Base) -> Valid {
        if let Base::Chosen { register, .. } = *base {
            require(self.checked_type(Operand::Register(register))? == Type::U32, "a buffer's number is not a u32")?;
        }
        let kind = |&buffer: &usize| self.buffers.get(buffer).map(|it| (it.space, it.element, &it.record, it.rank));
        let first = base.buffers().first().and_then(kind).ok_or("a buffer is not declared")?;
        require(base.buffers().iter().all(|it| kind(it) == Some(first)), "a choice is between unlike buffers")
    }

    fn validate_address(&self, access: &Access) -> Valid {
        let (base, indices) = match &access.address {
            Address::Cell { base, indices } => (base, indices),
            Address::Pointer { pointer, .. } => {
                return require(self.checked_type(*pointer)?.bytes() >= 4, "a pointer is a predicate, or is small");
            }
        };
        require(indices.len() == self.buffer(base).rank, "the indices are not as many as the dimensions")?;
        require(self.checked_types(indices.iter().copied())?.iter().all(|&ty| ty == Type::S32), "an index is no s32")?;
        let is_writable = |&buffer: &usize| self.buffers[buffer].mode != Mode::Read;
        require(access.verb == Verb::Load || base.buffers().iter().all(is_writable), "a read-only buffer is written")
    }

    fn is_typed(&self, access: &Access, targets: &[Type], values: &[Type]) -> bool {
        let mut data = targets.iter().chain(values);
        let data_fits = match access.base().map(|base| self.buffer(base)) {
            Some(buffer @ Buffer { record: Some(record), .. }) => {
                let is_single = |piece: &Piece| piece.fields.len() == 1 && access.count() == 1;
                access.piece.as_ref().is_some_and(|piece| {
                    record.admits(piece, &[targets, values].concat())
                        && (is_single(piece) || piece.fields.len() > 1 && access.strength.is_none())
                        && buffer.fields_of(access).iter().map(|field| field.ty.bytes()).min() == Some(access.element)
                })
            }
            _ if access.piece.is_some() => false,
            Some(&Buffer { element, .. }) => access.bytes() == element.bytes() && data.all(|&ty| ty == element),
            None => data.all(|&ty| ty.bytes() >= access.element.max(4)),
        };
        let counts_fit = match access.verb {
            Verb::Load => values.is_empty(),
            Verb::Store => targets.is_empty(),
            Verb::Update(op, ty) => {
                let count = usize::from(op != Update::Load) + usize::from(op == Update::Cas);
                let is_defined = match op {
                    Update::AddFlushing => ty == Type::F32,
                    Update::And | Update::Or | Update::Xor | Update::Inc | Update::Dec => ty.is_integer(),
                    _ => ty != Type::Pred,
                };
                is_defined
                    && ty.bytes() == access.element
                    && values.len() == count
                    && targets.len() <= usize::from(op != Update::Store)
            }
            Verb::Apply { .. } => values.len() <= 2 && targets.len() <= 1,
        };
        let is_copy = access.verb == Verb::Store && access.element == 4 && self.space_of(access) == Some(Space::Shared);
        data_fits
            && counts_fit
            && (is_copy || !access.is_asynchronous)
            && access.element <= 8
            && access.bytes().is_power_of_two()
            && access.bytes() <= 16
    }

    fn validate_op(&self, op: &Op) -> Valid {
        op.base().map_or(Ok(()), |base| self.validate_base(base))?;
        op.access().map_or(Ok(()), |access| self.validate_address(access))?;
        let targets = self.checked_types(op.targets().iter().copied().map(Operand::Register))?;
        let values = self.checked_types(op.values())?;
        let is_typed = match op {
            &Op::Compute { op, ty, result, .. } => op.accepts(ty, result, &values) && fit(&targets, &[result]),
            Op::Evaluate { .. } => values.len() <= 4,
            Op::Extent { .. } => targets == [Type::S32] && values == [Type::S32],
            Op::Access(access) => self.is_typed(access, &targets, &values),
            Op::Shuffle { width, .. } => {
                let mask_fits = values[2..].iter().all(|&mask| mask == Type::U64);
                targets == [values[0]] && values[1] == Type::S32 && mask_fits && width.is_none_or(u8::is_power_of_two)
            }
            Op::Vote { vote: Vote::Ballot, .. } => targets == [Type::U64] && values == [Type::Pred, Type::U64],
            Op::Vote { vote: Vote::Any | Vote::All, .. } => {
                targets == [Type::Pred] && values == [Type::Pred, Type::U64]
            }
            Op::Vote { .. } => false,
            Op::Ballot { .. } => targets == [Type::U64] && values == [Type::Pred],
            Op::Line { template, .. } => template.fits(values.len()),
            Op::Assert(_) => values == [Type::Pred],
            Op::AssertPositive(_) => values == [Type::S32],
            // These move as many bits as their registers hold.
            Op::InSpace { .. } | Op::Collect(_) | Op::ActiveMask(_) | Op::Push(_) | Op::Pop(_) | Op::Print { .. } => {
                true
            }
            Op::Peek { .. } => values == [Type::U64] && targets.iter().all(|&ty| ty == Type::U32),
            Op::Clock(_) => targets == [Type::U64],
            Op::CommitCopies | Op::AwaitCopies(_) => true,
            Op::Fence(_) | Op::WarpBarrier | Op::Iterate { .. } | Op::Trap(_) | Op::TooDeep | Op::Nothing => true,
        };
        require(is_typed, "an instruction is not defined on these types")?;
        let is_idle = matches!(op, Op::Fence(strength) if strength.order == Order::Relaxed);
        require(!is_idle && op.access().is_none_or(Access::has_fitting_order), "an instruction cannot have this order")
    }
}
