//! The first-order kernel core: what a kernel is once its calls are inlined and its tuples taken apart.
//!
//! The passes after types read this form, and so does the compiler. Control is structured, with one
//! kind of early exit. Each access, fence, barrier and exchange of the source is here once for each call path,
//! in its source order.

mod copies;
mod print;
mod registers;
mod specialise;
mod validate;

pub(crate) use specialise::{Purpose, specialise};

use crate::format::Format;
use crate::layout::Piece;
use crate::term::{Exchange, Id, Lanes, Scope};
use crate::{CellType, Permission, Prim, Rmw, Scalar, ScalarType, Shape, Space, Span, Strength, Type};

/// A kernel in first-order form.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Kernel {
    pub name: String,
    pub span: Span,
    pub threads: [u32; 3],
    /// For each parameter, its buffer, or else a variable for each of its scalars.
    pub params: Vec<Atom>,
    pub vars: Vec<VarInfo>,
    pub buffers: Vec<Buffer>,
    /// The calls that were inlined.
    pub calls: Vec<Call>,
    pub body: Vec<Stmt>,
    /// The ids that its own file mentions.
    pub(crate) written_ids: Vec<Id>,
    /// Whether the host or another launch may hold its `checked` parameters meanwhile.
    pub(crate) has_company: bool,
}

/// A thread's variable, by position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub usize);

/// The declaration of a [`Var`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VarInfo {
    /// Its name in the source, if it has one.
    pub name: Option<String>,
    /// What it holds.
    pub sort: Sort,
    /// Whether it is a `var` of the source, and so can change between a use and the next.
    pub mutable: bool,
}

/// What a variable holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sort {
    /// A scalar.
    Scalar(ScalarType),
    /// One of these buffers, by position, which all have one element type and rank.
    Buffer(Vec<usize>),
}

/// A buffer that the kernel takes or allocates.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Buffer {
    /// The first that the kernel's own file gives it.
    pub name: Option<String>,
    pub space: Space,
    pub permission: Permission,
    pub element: CellType,
    pub rank: usize,
    /// The shape, if the kernel allocates it.
    pub shape: Option<Shape>,
}

/// An inlined call.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Call {
    pub span: Span,
    /// The call that this one is inside.
    pub caller: Option<usize>,
}

/// An operand: evaluating one does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Atom {
    Var(Var),
    Literal(Scalar),
    Id(Id),
    Buffer(usize),
}

/// What an assignment computes.
#[derive(Clone, Debug)]
pub enum Expr {
    /// A copy.
    Atom(Atom),
    /// An operation on scalars, which may trap.
    Prim(Prim, Vec<Atom>),
    /// A buffer's extent along an axis.
    Dim([Atom; 2]),
    /// A loop counter plus its step, stopping at `i32::MAX`.
    Advance([Atom; 2]),
}

/// A cell of a buffer, or one scalar of a compound cell.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Cell {
    pub buffer: Atom,
    pub indices: Vec<Atom>,
    /// Which of the cell's scalars it is.
    pub leaf: usize,
    /// Those that one instruction moves with it. Their statements follow each other.
    pub piece: Piece,
}

/// A target for [`Op::Exit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub usize);

/// An operation, with where it came from.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Stmt {
    /// For an `If`, the condition.
    pub span: Span,
    /// The innermost inlined call that it is inside.
    pub call: Option<usize>,
    pub op: Op,
}

/// What a statement does.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Op {
    Assign {
        to: Var,
        value: Expr,
    },
    Load {
        to: Var,
        cell: Cell,
    },
    Store {
        cell: Cell,
        value: Atom,
    },
    /// `to` is there exactly if `op` gives the old value.
    Rmw {
        op: Rmw,
        strength: Strength,
        to: Option<Var>,
        cell: Cell,
        operands: Vec<Atom>,
    },
    Fence(Strength),
    /// Traps unless the condition holds.
    Assert(Atom),
    /// `operands` has the scalars of values of these `types` in turn, with all the fields of each struct and enum.
    Print {
        format: Format,
        types: Vec<Type>,
        operands: Vec<Atom>,
    },
    /// Traps unless a loop's step is at least 1.
    CheckStep(Atom),
    If {
        condition: Atom,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    /// Repeats its body until an exit leaves it.
    Loop(Vec<Stmt>),
    /// Runs its body. Threads that exit to the label go on after it.
    Labelled(Label, Vec<Stmt>),
    Exit(Label),
    Barrier(Scope),
    Exchange {
        op: Exchange,
        lanes: Lanes,
        to: Var,
        operands: Vec<Atom>,
    },
}

impl Atom {
    /// The variable, if it is one.
    pub fn var(self) -> Option<Var> {
        if let Self::Var(var) = self { Some(var) } else { None }
    }
}

impl Expr {
    /// The atoms that it reads.
    pub fn operands(&self) -> &[Atom] {
        match self {
            Self::Atom(atom) => std::slice::from_ref(atom),
            Self::Prim(_, operands) => operands,
            Self::Dim(operands) | Self::Advance(operands) => operands,
        }
    }
}

impl Op {
    /// The cell that it touches.
    pub fn cell(&self) -> Option<&Cell> {
        match self {
            Self::Load { cell, .. } | Self::Store { cell, .. } | Self::Rmw { cell, .. } => Some(cell),
            _ => None,
        }
    }

    /// Whether it may change the cell that it touches.
    pub(crate) fn writes(&self) -> bool {
        match self {
            Self::Rmw { op, .. } => *op != Rmw::AtomicLoad,
            _ => matches!(self, Self::Store { .. }),
        }
    }

    /// The variable that it writes.
    pub fn target(&self) -> Option<Var> {
        match *self {
            Self::Assign { to, .. } | Self::Load { to, .. } | Self::Exchange { to, .. } => Some(to),
            Self::Rmw { to, .. } => to,
            _ => None,
        }
    }

    fn target_mut(&mut self) -> Option<&mut Var> {
        match self {
            Self::Assign { to, .. } | Self::Load { to, .. } | Self::Exchange { to, .. } => Some(to),
            Self::Rmw { to, .. } => to.as_mut(),
            _ => None,
        }
    }

    /// The atoms that it reads itself, leaving out those of the statements inside it.
    pub fn operands(&self) -> impl Iterator<Item = Atom> {
        let own = match self {
            Self::Assign { value, .. } => value.operands(),
            Self::Rmw { operands, .. } | Self::Exchange { operands, .. } | Self::Print { operands, .. } => operands,
            Self::Store { value: atom, .. }
            | Self::Assert(atom)
            | Self::CheckStep(atom)
            | Self::If { condition: atom, .. } => std::slice::from_ref(atom),
            _ => &[],
        };
        self.cell().into_iter().flat_map(|cell| [&cell.buffer].into_iter().chain(&cell.indices)).chain(own).copied()
    }

    fn operands_mut(&mut self) -> impl Iterator<Item = &mut Atom> {
        use std::slice::from_mut;
        let (cell, own): (_, &mut [Atom]) = match self {
            Self::Assign { value: Expr::Prim(_, operands), .. }
            | Self::Exchange { operands, .. }
            | Self::Print { operands, .. } => (None, operands),
            Self::Assign { value: Expr::Dim(operands) | Expr::Advance(operands), .. } => (None, operands),
            Self::Assign { value: Expr::Atom(atom), .. }
            | Self::Assert(atom)
            | Self::CheckStep(atom)
            | Self::If { condition: atom, .. } => (None, from_mut(atom)),
            Self::Load { cell, .. } => (Some(cell), &mut []),
            Self::Store { cell, value } => (Some(cell), from_mut(value)),
            Self::Rmw { cell, operands, .. } => (Some(cell), operands),
            Self::Loop(_) | Self::Labelled(..) | Self::Exit(_) | Self::Barrier(_) | Self::Fence(_) => (None, &mut []),
        };
        cell.into_iter().flat_map(|cell| [&mut cell.buffer].into_iter().chain(&mut cell.indices)).chain(own)
    }

    /// The lists of statements directly inside it, with an empty one for each that it lacks.
    fn bodies(&self) -> [&[Stmt]; 2] {
        match self {
            Self::If { then, otherwise, .. } => [then, otherwise],
            Self::Loop(body) | Self::Labelled(_, body) => [body, &[]],
            _ => [&[], &[]],
        }
    }

    fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Vec<Stmt>> {
        let bodies = match self {
            Self::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
            Self::Loop(body) | Self::Labelled(_, body) => [Some(body), None],
            _ => [None, None],
        };
        bodies.into_iter().flatten()
    }

    /// The statements directly inside it.
    pub fn inner(&self) -> impl DoubleEndedIterator<Item = &Stmt> {
        let [first, second] = self.bodies();
        first.iter().chain(second)
    }
}

impl Drop for Stmt {
    /// Inlining can nest statements more deeply than the native stack allows.
    fn drop(&mut self) {
        if self.op.inner().next().is_some() {
            crate::deeper(|| self.op = Op::Loop(Vec::new()));
        }
    }
}

impl Kernel {
    /// Every statement, in the order of the text.
    pub fn statements(&self) -> impl Iterator<Item = &Stmt> {
        let mut pending: Vec<_> = self.body.iter().rev().collect();
        std::iter::from_fn(move || pending.pop().inspect(|stmt| pending.extend(stmt.op.inner().rev())))
    }

    /// The buffers that an atom may be: none if it is a scalar.
    pub fn buffers_of<'k>(&'k self, atom: &'k Atom) -> &'k [usize] {
        match atom {
            Atom::Buffer(buffer) => std::slice::from_ref(buffer),
            Atom::Var(var) => {
                if let Sort::Buffer(buffers) = &self.vars[var.0].sort {
                    buffers
                } else {
                    &[]
                }
            }
            Atom::Literal(_) | Atom::Id(_) => &[],
        }
    }

    /// By buffer: whether any statement may change it, or another party can with no race. That takes an atomic.
    pub(crate) fn changed_buffers(&self) -> Vec<bool> {
        let can_hear = self.has_company
            && self
                .statements()
                .any(|stmt| matches!(stmt.op, Op::Rmw { op, .. } if op.is_atomic()) || matches!(stmt.op, Op::Fence(_)));
        let is_shared = |buffer: &Buffer| buffer.space == Space::Global && buffer.permission == Permission::Checked;
        let mut is_changed = Vec::from_iter(self.buffers.iter().map(|buffer| can_hear && is_shared(buffer)));
        for cell in self.statements().filter(|stmt| stmt.op.writes()).filter_map(|stmt| stmt.op.cell()) {
            self.buffers_of(&cell.buffer).iter().for_each(|&buffer| is_changed[buffer] = true);
        }
        is_changed
    }

    /// The type of a scalar.
    pub fn scalar_type(&self, atom: Atom) -> ScalarType {
        match atom {
            Atom::Literal(scalar) => scalar.ty(),
            Atom::Id(_) => ScalarType::I32,
            Atom::Var(var) if let Sort::Scalar(ty) = self.vars[var.0].sort => ty,
            Atom::Var(_) | Atom::Buffer(_) => unreachable!("a buffer is no scalar"),
        }
    }

    /// The type of a buffer's cells.
    pub fn cell_type(&self, buffer: Atom) -> CellType {
        self.buffers[self.buffers_of(&buffer)[0]].element
    }

    /// The type of the scalar that an access touches.
    pub fn type_at(&self, cell: &Cell) -> ScalarType {
        self.cell_type(cell.buffer).scalar_at(cell.leaf)
    }

    /// Its path in its cell, as in `.x`.
    pub fn path_at(&self, cell: &Cell) -> &'static str {
        self.cell_type(cell.buffer).path_at(cell.leaf)
    }

    /// The calls that lead to a statement, innermost first.
    pub(crate) fn call_path(&self, stmt: &Stmt) -> impl Iterator<Item = Span> {
        std::iter::successors(stmt.call, |&call| self.calls[call].caller).map(|call| self.calls[call].span)
    }
}
