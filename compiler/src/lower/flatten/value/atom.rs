//! One scalar of a value, and how an instance comes by it: from the host, from a register, or by a formula.

use std::rc::Rc;

use heddle_calculus::{ScalarType, Type};

use super::SpaceId;
use crate::lower::build::Expr;

/// A scalar of each instance of a space, and so of each instance below that.
#[derive(Clone)]
pub struct Atom {
    pub ty: ScalarType,
    pub node: Rc<Node>,
    /// What the source calls it.
    pub hint: Option<Rc<str>>,
}

impl PartialEq for Atom {
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty && self.node == other.node
    }
}

impl Eq for Atom {}

#[derive(PartialEq, Eq)]
pub enum Node {
    /// An expression of the host's that cannot trap.
    Host(Expr),
    /// A buffer that the host makes with this expression, and gives this name, if it is needed.
    Deferred(&'static str, Expr),
    Index(SpaceId),
    Register(Register),
    /// An expression that cannot trap, and is cheap enough to work out wherever it is needed.
    Formula {
        /// With a [hole](Expr::hole) for each operand.
        template: Expr,
        operands: Vec<Atom>,
        reads: Reads,
    },
}

/// A value in a kernel over `space`, worked out inside `depth` branches and loops.
#[derive(Clone, PartialEq, Eq)]
pub struct Register {
    pub kernel: usize,
    pub space: SpaceId,
    pub depth: usize,
    pub value: Expr,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Reads {
    Nothing,
    Memory,
    /// It is a load from this buffer, which has one cell for each instance of the space.
    Column(Expr, SpaceId),
}

impl Atom {
    pub fn new(ty: ScalarType, node: Node) -> Self {
        Self { ty, node: Rc::new(node), hint: None }
    }

    /// A literal, or something else that the host knows.
    pub fn host(value: impl Into<Expr>) -> Self {
        let value = value.into();
        Self::new(value.scalar_type(), Node::Host(value))
    }

    pub fn index(space: SpaceId) -> Self {
        Self::new(ScalarType::I32, Node::Index(space))
    }

    /// It stands for a buffer, as an operand of a [load](Self::load).
    pub fn deferred(name: &'static str, buffer: Expr) -> Self {
        Self::new(ScalarType::I32, Node::Deferred(name, buffer))
    }

    /// The cell of `buffer` that belongs to each instance of `space`.
    pub fn column(buffer: &Expr, space: SpaceId) -> Self {
        Self::of_template(
            buffer.at(Expr::hole(0, Type::I32)),
            vec![Self::index(space)],
            Reads::Column(buffer.clone(), space),
        )
    }

    /// A formula that reads the device's memory.
    pub fn load<const N: usize>(operands: [&Self; N], make: impl FnOnce([Expr; N]) -> Expr) -> Self {
        let template = make(std::array::from_fn(|position| operands[position].hole(position)));
        Self::of_template(template, operands.map(Self::clone).into(), Reads::Memory)
    }

    pub fn formula<const N: usize>(operands: [&Self; N], make: impl FnOnce([Expr; N]) -> Expr) -> Self {
        let template = make(std::array::from_fn(|position| operands[position].hole(position)));
        Self::of_template(template, operands.map(Self::clone).into(), Reads::Nothing)
    }

    pub fn of_template(template: Expr, operands: Vec<Self>, reads: Reads) -> Self {
        match operands.iter().map(|operand| operand.on_host().cloned()).collect::<Option<Vec<_>>>() {
            Some(operands) if reads == Reads::Nothing => Self::host(template.filled(&operands)),
            _ => Self::new(template.scalar_type(), Node::Formula { template, operands, reads }),
        }
    }

    /// Its place in a template, as the operand at this position.
    pub fn hole(&self, position: usize) -> Expr {
        match &*self.node {
            Node::Deferred(_, buffer) => Expr::hole(position, buffer.ty().clone()),
            _ => Expr::hole(position, Type::Scalar(self.ty)),
        }
    }

    pub fn plus(&self, other: &Self) -> Self {
        match (self.known(), other.known()) {
            (_, Some(0)) => self.clone(),
            (Some(0), _) => other.clone(),
            _ => Self::formula([self, other], |[one, other]| one + other),
        }
    }

    pub fn minus(&self, other: &Self) -> Self {
        if other.known() == Some(0) { self.clone() } else { Self::formula([self, other], |[one, other]| one - other) }
    }

    pub fn below(&self, other: &Self) -> Self {
        Self::formula([self, other], |[one, other]| one.below(other))
    }

    pub fn on_host(&self) -> Option<&Expr> {
        if let Node::Host(value) = &*self.node { Some(value) } else { None }
    }

    /// Its value, if it is a literal `i32`.
    pub fn known(&self) -> Option<i32> {
        self.on_host()?.known()
    }

    /// The buffer that holds just this, for the instances of `space`.
    pub fn buffer_over(&self, space: SpaceId) -> Option<&Expr> {
        let Node::Formula { operands, reads: Reads::Column(buffer, of), .. } = &*self.node else { return None };
        (*of == space && *operands[0].node == Node::Index(space)).then_some(buffer)
    }

    /// Whether every instance has the same value.
    pub fn is_uniform(&self) -> bool {
        match &*self.node {
            Node::Host(_) | Node::Deferred(..) => true,
            Node::Index(_) | Node::Register(_) => false,
            Node::Formula { operands, .. } => operands.iter().all(Self::is_uniform),
        }
    }

    pub fn size(&self) -> usize {
        1 + if let Node::Formula { operands, .. } = &*self.node { operands.iter().map(Self::size).sum() } else { 0 }
    }

    pub fn named(&self, hint: &str) -> Self {
        Self { hint: Some(self.hint.clone().unwrap_or_else(|| hint.into())), ..self.clone() }
    }
}
