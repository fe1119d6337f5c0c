//! Specialises the terms that do not direct control.

use super::parts::{Head, Parts};
use super::{Specialised, Specialiser};
use crate::kernel::{Atom, Expr, Op, Sort};
use crate::ops::in_order_of_type;
use crate::term::{Form, Id, Term};
use crate::{Prim, Scalar, ScalarType, Span, Type};

pub fn atoms(values: &[Parts]) -> Vec<Atom> {
    values.iter().map(Parts::atom).collect()
}

pub fn integer(n: u32) -> Atom {
    Atom::Literal(Scalar::I32(n as i32))
}

impl<'p> Specialiser<'p> {
    pub(super) fn term(&mut self, term: &'p Term) -> Specialised {
        self.visit()?;
        crate::deeper(|| match &term.form {
            Form::Seq => term.operands.iter().try_fold(Parts::unit(), |_, statement| self.term(statement)),
            Form::While(body) => self.while_loop(&term.operands[0], body),
            Form::Field(_) => self.fields(term),
            _ => {
                let operands = self.operands(&term.operands)?;
                self.form(term, operands)
            }
        })
    }

    /// `e.f.g`. If `e` is a cell of a buffer, only that field is loaded.
    fn fields(&mut self, term: &'p Term) -> Specialised {
        let (root, path) = term.without_fields();
        if matches!(root.form, Form::Index) && matches!(root.operands[0].ty, Type::Buffer(_)) {
            let place = self.operands(&root.operands)?;
            return Ok(self.load(root.span, &place, path));
        }
        let whole = self.term(root)?;
        Ok(path.into_iter().fold(&whole, Parts::field).clone())
    }

    /// An operand is frozen if a later one might assign to a variable that it reads.
    fn operands(&mut self, terms: &'p [Term]) -> Specialised<Vec<Parts>> {
        let assigns = |term: &Term| term.descendants().any(|inner| matches!(inner.form, Form::Assign { .. }));
        let last_assigning = terms.iter().skip(1).rposition(assigns).map_or(0, |position| position + 1);
        let each = terms.iter().enumerate().map(|(position, term)| {
            let value = self.term(term)?;
            Ok(if position < last_assigning { self.frozen(&value, term.span)? } else { value })
        });
        each.collect()
    }

    /// Emits a statement that gives a scalar in a new variable.
    pub(super) fn define(&mut self, span: Span, ty: ScalarType, op: impl FnOnce(crate::kernel::Var) -> Op) -> Atom {
        let to = self.fresh(Sort::Scalar(ty), false);
        self.emit(span, op(to));
        Atom::Var(to)
    }

    fn form(&mut self, term: &'p Term, operands: Vec<Parts>) -> Specialised {
        let span = term.span;
        let ty = || term.ty.scalar().expect("the checker has found that this gives a scalar");
        let statement = |this: &mut Self, op| {
            this.emit(span, op);
            Ok(Parts::unit())
        };
        Ok(Parts::Atom(match &term.form {
            Form::Value(value) => return Ok(Parts::of_constant(value)),
            Form::Const(index) => return Ok(Parts::of_constant(&self.program.constants[*index].value)),
            Form::Var(slot) => return Ok(self.activation().slots[slot.0].clone()),
            Form::Lambda(lambda) => {
                let captured =
                    lambda.captures.iter().map(|(outer, _)| self.activation().slots[outer.0].clone()).collect();
                return Ok(self.frozen(&Parts::Group(Head::Lambda(lambda.index), captured), span)?);
            }
            Form::Tuple => return Ok(Parts::Group(Head::Tuple, operands.into())),
            Form::Struct { ty, order } => {
                return Ok(Parts::Group(Head::Struct(ty.clone()), in_order_of_type(order, operands).into()));
            }
            Form::Id(id) => {
                if span.file == self.source.span.file && !self.kernel.written_ids.contains(id) {
                    self.kernel.written_ids.push(*id);
                }
                self.id(*id)
            }
            Form::Prim(op) => self.prim(span, ty(), *op, atoms(&operands)),
            Form::Scratch(index) => Atom::Buffer(*index),
            Form::Dim | Form::Index if matches!(operands[0], Parts::Group(..)) => return self.stuck(span),
            Form::Dim => self.dim(span, operands[0].atom(), operands[1].atom()),
            Form::Index => return Ok(self.load(span, &operands, [])),
            Form::Store(path) => {
                let (value, place) = operands.split_last().expect("a store has a value");
                return Ok(self.store(span, place, path, value));
            }
            &Form::Rmw(op, strength, ref path) => {
                let (place, values) = operands.split_at(operands.len() - op.operands());
                let cell = self.cells(place, path).1.swap_remove(0);
                let rmw = |to| Op::Rmw { op, strength, to, cell, operands: atoms(values) };
                if !op.gives_old() {
                    return statement(self, rmw(None));
                }
                self.define(span, ty(), |to| rmw(Some(to)))
            }
            Form::Fence(strength) => return statement(self, Op::Fence(*strength)),
            Form::Assert => return statement(self, Op::Assert(operands[0].atom())),
            Form::Print(format) => {
                let types = Vec::from_iter(term.operands.iter().map(|operand| operand.ty.clone()));
                if types.iter().any(|ty| ty.contains(&|part| matches!(part, Type::Array(..)))) {
                    return self.stuck(span);
                }
                let operands = operands.iter().flat_map(Parts::leaves).collect();
                return statement(self, Op::Print { format: format.clone(), types, operands });
            }
            Form::Sync(scope) => return statement(self, Op::Barrier(*scope)),
            &Form::Exchange(op, lanes) => {
                self.define(span, ty(), |to| Op::Exchange { op, lanes, to, operands: atoms(&operands) })
            }
            Form::Let { .. }
            | Form::Assign { .. }
            | Form::If(_)
            | Form::Logic { .. }
            | Form::For { .. }
            | Form::Break
            | Form::Continue
            | Form::Return
            | Form::Call => return self.control(term, operands),
            Form::Array(_)
            | Form::Builtin(_)
            | Form::Comprehension(_)
            | Form::OnDevice(_)
            | Form::Alloc { .. }
            | Form::Upload(_)
            | Form::Download
            | Form::Copy
            | Form::CopyAsync
            | Form::View
            | Form::Stream(_)
            | Form::On(_)
            | Form::Launch(_) => return self.stuck(span),
            Form::Seq | Form::While(_) | Form::Field(_) => unreachable!("`term` takes these"),
            Form::Number(_) | Form::Frame(_) | Form::Resume { .. } => unreachable!("a program has no such form"),
        }))
    }

    /// An id that has only one value is that value.
    fn id(&self, id: Id) -> Atom {
        let threads = self.source.threads;
        let warp = self.program.target.warp;
        match id {
            Id::Threads(axis) => integer(threads[usize::from(axis)]),
            Id::Thread(axis) if threads[usize::from(axis)] == 1 => integer(0),
            Id::Block(axis) if usize::from(axis) >= self.source.rank => integer(0),
            Id::Blocks(axis) if usize::from(axis) >= self.source.rank => integer(1),
            Id::Warp if self.source.block_size() <= warp.into() => integer(0),
            _ => Atom::Id(id),
        }
    }

    /// An operation on literals that traps is kept, so that it traps only if it is reached.
    pub(super) fn prim(&mut self, span: Span, ty: ScalarType, op: Prim, operands: Vec<Atom>) -> Atom {
        let literals = operands.iter().map(|atom| if let Atom::Literal(scalar) = atom { Some(*scalar) } else { None });
        if let Some(folded) = literals.collect::<Option<Vec<_>>>().and_then(|scalars| op.apply(&scalars).ok()) {
            return Atom::Literal(folded);
        }
        self.define(span, ty, |to| Op::Assign { to, value: Expr::Prim(op, operands) })
    }

    fn dim(&mut self, span: Span, buffer: Atom, axis: Atom) -> Atom {
        let known = match (buffer, axis) {
            (Atom::Buffer(buffer), Atom::Literal(Scalar::I32(axis))) => {
                self.kernel.buffers[buffer].shape.and_then(|shape| shape.extents().get(axis as usize).copied())
            }
            _ => None,
        };
        known.map_or_else(
            || self.define(span, ScalarType::I32, |to| Op::Assign { to, value: Expr::Dim([buffer, axis]) }),
            integer,
        )
    }
}
