//! The core calculus.
//!
//! Every term is a [`Form`] with *operands*, which are evaluated first, from left to right. What a form
//! evaluates later, or never, or many times, such as a branch or a body, is inside the form. So there is
//! one kind of evaluation context, `form(values, hole, terms)`, and a redex is a form with only values.

use std::fmt;
use std::sync::Arc;

use crate::format::Format;
pub use crate::pattern::{Field, Pattern, Slot};
use crate::{
    BufferType, Builtin, CellType, Item, Permission, Prim, Rmw, Scalar, ScalarType, Shape, Space, Span, StreamOp,
    Strength, StructType, Type, Value,
};

/// A term of the core.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Term {
    pub span: Span,
    pub form: Form,
    pub operands: Vec<Term>,
    /// Its exact type, which inference fills in and the checker verifies. The interpreter never reads it.
    pub ty: Type,
}

/// The head of a term. Each variant's comment gives the term, with its operands as `e`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Form {
    /// A number as written. Giving literals their types replaces each with a `Value`.
    Number(Number),
    /// A value: in a program a scalar, `()` or a function; in a state read back, any.
    Value(Value),
    /// `x`
    Var(Slot),
    /// A `const` item, by position.
    Const(usize),
    /// `|x| body`
    Lambda(Arc<Lambda>),
    /// `thread.x`, `lane` and their like.
    Id(Id),
    /// `e + e`, `sqrt(e)` and their like.
    Prim(Prim),
    /// `assert(e)`
    Assert,
    /// `print("format", e, e)`
    Print(Format),
    /// `(e, e)`
    Tuple,
    /// `S { f: e }`. `order` has, for each operand, the position of its field.
    Struct { ty: Arc<StructType>, order: Vec<usize> },
    /// `e.f`
    Field(Field),
    /// `[e, e]`. An empty one has the element type that its context gives it, which may say more than its own type.
    Array(Type),
    /// `sum(e)`, `e..e` and their like.
    Builtin(Builtin),
    /// `dim(e, e)`, of an array or a buffer. `len(e)` is `dim(e, 0)`.
    Dim,
    /// `e[e, e]`, of an array or a buffer. Of a buffer's cell it reads only the fields that are taken from it straight away.
    Index,
    /// `e[e, e].f.g = e`, with any number of fields.
    Store(Vec<Field>),
    /// `atomic_add(e[e, e].f.g, e)` and its like. An accumulation has [`Strength::RELAXED`].
    Rmw(Rmw, Strength, Vec<Field>),
    /// `fence(order, scope)`
    Fence(Strength),
    /// `alloc space [T; e, e]` for the host's spaces, or for a kernel's where it may not stand.
    Alloc { permission: Permission, space: Space, element: CellType },
    /// `alloc shared [T; n]` or `alloc local [T; n]`: the kernel's [`Scratch`] at this position.
    Scratch(usize),
    /// `upload(e)`, with the element type that its context gives it, which the interpreter needs for an empty array.
    Upload(CellType),
    /// `download(e)`
    Download,
    /// `copy(e, e)`
    Copy,
    /// `copy_async(e, e)`
    CopyAsync,
    /// `e[e..e]`
    View,
    /// `stream(e)`, `record()`, `wait(e)` and their like.
    Stream(StreamOp),
    /// `on e { body }`
    On(Box<Term>),
    /// `launch k(e, e) blocks(e, e)`, for the kernel at this position.
    Launch(usize),
    /// `sync` or `sync warp`
    Sync(Scope),
    /// `shuffle(e, e)`, `ballot_sync(e, e)` and their like.
    Exchange(Exchange, Lanes),
    /// `e(e, e)`
    Call,
    /// `{ e; e; e }`, with at least one operand.
    Seq,
    /// `let pattern: T = e`, or `var`
    Let { mutable: bool, pattern: Pattern, ty: Option<Type> },
    /// `x.f.g = e`
    Assign { slot: Slot, path: Vec<Field> },
    /// `if e { then } else { otherwise }`
    If(Box<[Term; 2]>),
    /// `e && right` if `conjunction`, else `e || right`
    Logic { conjunction: bool, right: Box<Term> },
    /// `while e { body }`
    While(Box<Term>),
    /// `for counter in e..e step e { body }`. Only the compiler heeds `unroll`.
    For { counter: Slot, unroll: bool, body: Box<Term> },
    /// `break`
    Break,
    /// `continue`
    Continue,
    /// `return e`
    Return,
    /// `[element for pattern in e if filter]`
    Comprehension(Box<Comprehension>),
    /// `on device { body }`
    OnDevice(Box<Term>),
    /// At run time only: a call in progress.
    Frame(Box<Frame>),
    /// At run time only: the iteration `e` is in progress, the earlier ones gave `done`, and `rest` makes the later ones.
    Resume { done: Option<Value>, rest: Box<Term> },
}

/// The terms inside a form, in the order of their evaluation, each borrowed by `$borrow`.
macro_rules! inner_terms {
    ($form:expr, $($borrow:tt)+) => {
        match $form {
            Form::If(branches) => {
                let [then, otherwise] = $($borrow)+ **branches;
                [Some(then), Some(otherwise)]
            }
            Form::Comprehension(parts) => [($($borrow)+ parts.filter).into(), Some($($borrow)+ parts.element)],
            Form::Logic { right: inner, .. }
            | Form::While(inner)
            | Form::For { body: inner, .. }
            | Form::OnDevice(inner)
            | Form::On(inner)
            | Form::Resume { rest: inner, .. } => [Some($($borrow)+ **inner), None],
            Form::Number(_) | Form::Value(_) | Form::Var(_) | Form::Const(_) | Form::Id(_) | Form::Prim(_)
            | Form::Assert | Form::Tuple | Form::Struct { .. } | Form::Field(_) | Form::Array(_) | Form::Builtin(_)
            | Form::Dim | Form::Index | Form::Store(_) | Form::Rmw(..) | Form::Alloc { .. } | Form::Scratch(_)
            | Form::Upload(_) | Form::Download | Form::Copy | Form::Launch(_) | Form::Sync(_) | Form::Exchange(..)
            | Form::Call | Form::Seq | Form::Let { .. } | Form::Assign { .. } | Form::Break | Form::Continue
            | Form::Return | Form::Lambda(_) | Form::Frame(_) | Form::Fence(_) | Form::CopyAsync | Form::View
            | Form::Stream(_) | Form::Print(_) => [None, None],
        }
    };
}

impl Form {
    fn inner(&self) -> impl Iterator<Item = &Term> {
        let [first, second] = inner_terms!(self, &);
        first.into_iter().chain(second)
    }

    pub(crate) fn inner_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        let [first, second] = inner_terms!(self, &mut);
        first.into_iter().chain(second)
    }

    /// The variables that it declares.
    pub fn bound(&self) -> Vec<Slot> {
        match self {
            Self::Let { pattern, .. } => pattern.slots(),
            Self::Comprehension(parts) => parts.pattern.slots(),
            Self::For { counter, .. } => vec![*counter],
            _ => Vec::new(),
        }
    }

    /// The same, to change.
    pub fn bound_mut(&mut self) -> Vec<&mut Slot> {
        match self {
            Self::Let { pattern, .. } => pattern.slots_mut(),
            Self::Comprehension(parts) => parts.pattern.slots_mut(),
            Self::For { counter, .. } => vec![counter],
            _ => Vec::new(),
        }
    }

    /// The variables that it reads, assigns or captures.
    pub fn mentioned(&self) -> Vec<Slot> {
        match self {
            Self::Var(slot) | Self::Assign { slot, .. } => vec![*slot],
            Self::Lambda(lambda) => lambda.captures.iter().map(|&(outer, _)| outer).collect(),
            _ => Vec::new(),
        }
    }
}

impl Term {
    /// A term from its parts, whose type is not yet known.
    pub fn new(span: Span, form: Form, operands: Vec<Self>) -> Self {
        Self { span, form, operands, ty: Type::Unknown }
    }

    /// The term that is this value.
    pub fn value(span: Span, value: impl Into<Value>) -> Self {
        Self::new(span, Form::Value(value.into()), Vec::new())
    }

    /// The operands, and then the terms inside the form. A lambda's body is another function's, and is left out.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.operands.iter().chain(self.form.inner())
    }

    /// The same terms as [`Self::children`], to change.
    pub fn children_mut(&mut self) -> impl Iterator<Item = &mut Self> {
        self.operands.iter_mut().chain(self.form.inner_mut())
    }

    /// This term and all below it, as [`Self::children`] counts them, in no set order.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || pending.pop().inspect(|term| pending.extend(term.children())))
    }

    /// Changes this term and all below it, from the leaves up.
    pub fn change_upwards(&mut self, change: &mut impl FnMut(&mut Self)) {
        crate::deeper(|| self.children_mut().for_each(|child| child.change_upwards(change)));
        change(self);
    }

    /// The term that this one takes fields from, and those fields in the order of the text.
    pub fn without_fields(&self) -> (&Self, Vec<&Field>) {
        let mut root = self;
        let mut path = Vec::new();
        while let Form::Field(field) = &root.form {
            path.push(field);
            root = &root.operands[0];
        }
        path.reverse();
        (root, path)
    }

    /// The scalar that this term is, if it is a literal.
    pub fn literal(&self) -> Option<Scalar> {
        match self.form {
            Form::Value(Value::Scalar(scalar)) => Some(scalar),
            _ => None,
        }
    }
}

/// A number literal whose type may still depend on its context.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    pub(crate) digits: Digits,
    pub(crate) suffix: Option<ScalarType>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Digits {
    Integer(i128),
    Float(half::f16, f32, f64),
}

impl Number {
    pub(crate) fn negated(self) -> Self {
        let digits = match self.digits {
            Digits::Integer(n) => Digits::Integer(-n),
            Digits::Float(half, single, double) => Digits::Float(-half, -single, -double),
        };
        Self { digits, ..self }
    }

    /// The same number as a float literal.
    pub(crate) fn as_float(self) -> Self {
        match self.digits {
            Digits::Integer(n) if self.suffix.is_none() => {
                Self { digits: Digits::Float(crate::binary16::nearest(n as f64), n as f32, n as f64), ..self }
            }
            _ => self,
        }
    }

    /// What stands for a number that does not fit `ty`, in a program that runs unchecked.
    pub(crate) fn wrapped(self, ty: ScalarType) -> Scalar {
        match self.digits {
            Digits::Integer(n) => Scalar::from_bits(ty, n as u64),
            Digits::Float(half, ..) if ty == ScalarType::F16 => Scalar::F16(half),
            Digits::Float(_, single, _) if ty == ScalarType::F32 => Scalar::F32(single),
            Digits::Float(.., double) => Scalar::F64(double),
        }
    }

    /// The number at type `ty`, if it is a literal of that type.
    pub(crate) fn at(self, ty: ScalarType) -> Option<Scalar> {
        match (self.digits, ty) {
            _ if self.suffix.is_some_and(|suffix| suffix != ty) => None,
            (Digits::Integer(n), _) => Scalar::from_integer(ty, n),
            (Digits::Float(x, ..), ScalarType::F16) if x.is_finite() => Some(Scalar::F16(x)),
            (Digits::Float(_, x, _), ScalarType::F32) if x.is_finite() => Some(Scalar::F32(x)),
            (Digits::Float(.., x), ScalarType::F64) if x.is_finite() => Some(Scalar::F64(x)),
            (Digits::Float(..), _) => None,
        }
    }
}

/// The declaration of a variable.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Local {
    pub name: String,
    pub span: Span,
    /// Whether it is a `var` of this very function.
    pub mutable: bool,
    /// Its type wherever it is in scope. For a `var` that declares none, that is the join of all that it is given.
    /// One that is never bound has `!`.
    pub ty: Type,
}

impl Local {
    /// A variable whose type is not yet known.
    pub fn new(name: &str, span: Span, mutable: bool) -> Self {
        Self { name: name.to_owned(), span, mutable, ty: Type::Unknown }
    }
}

/// A thread's place in its launch. An axis is 0, 1 or 2 for `x`, `y` or `z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Id {
    Thread(u8),
    Block(u8),
    Threads(u8),
    Blocks(u8),
    Lane,
    Warp,
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, axis) = match *self {
            Self::Lane => return f.write_str("lane"),
            Self::Warp => return f.write_str("warp"),
            Self::Thread(axis) => ("thread", axis),
            Self::Block(axis) => ("block", axis),
            Self::Threads(axis) => ("threads", axis),
            Self::Blocks(axis) => ("blocks", axis),
        };
        write!(f, "{name}.{}", ["x", "y", "z"][usize::from(axis)])
    }
}

/// The threads that meet at a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Those of a block, at `sync`.
    Block,
    /// Those of a warp, at `sync warp`.
    Warp,
}

impl Scope {
    /// The barrier in source text.
    #[doc(hidden)]
    pub fn keyword(self) -> &'static str {
        ["sync", "sync warp"][self as usize]
    }
}

/// An exchange of values within a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Exchange {
    Shuffle,
    Down,
    Up,
    Xor,
    Ballot,
    /// This and the next exist only under a mask.
    Any,
    All,
}

impl Exchange {
    pub(crate) const ALL: [Self; 7] =
        [Self::Shuffle, Self::Down, Self::Up, Self::Xor, Self::Ballot, Self::Any, Self::All];

    /// The built-in function's name.
    pub fn name(self, lanes: Lanes) -> &'static str {
        let names = [
            ["shuffle", "shuffle_sync"],
            ["shuffle_down", "shuffle_down_sync"],
            ["shuffle_up", "shuffle_up_sync"],
            ["shuffle_xor", "shuffle_xor_sync"],
            ["ballot", "ballot_sync"],
            ["any", "any_sync"],
            ["all", "all_sync"],
        ];
        names[self as usize][usize::from(lanes.is_masked)]
    }

    /// The type of a vote's result. A shuffle is no vote, and has the type of its value.
    pub fn vote_type(self) -> Option<ScalarType> {
        match self {
            Self::Ballot => Some(ScalarType::U64),
            Self::Any | Self::All => Some(ScalarType::Bool),
            Self::Shuffle | Self::Down | Self::Up | Self::Xor => None,
        }
    }

    /// The call, in source text, with these operands.
    pub(crate) fn applied_to(self, operands: &str, lanes: Lanes) -> String {
        let width = lanes.width.map_or(String::new(), |width| format!(", {width}"));
        format!("{}({operands}{width})", self.name(lanes))
    }
}

/// The lanes that take part in an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    /// Whether only those meet that the first operand names.
    pub is_masked: bool,
    /// For a shuffle within groups of consecutive lanes, their size. It is a power of two that divides the warp's.
    pub width: Option<u8>,
}

impl Lanes {
    /// The whole warp, as one group.
    pub const WHOLE: Self = Self { is_masked: false, width: None };

    /// An exchange's operands: its mask, if it has one, and the others.
    pub fn split<T>(self, operands: &[T]) -> (&[T], &[T]) {
        operands.split_at(self.is_masked.into())
    }
}

/// The parts of a comprehension other than its source.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Comprehension {
    pub pattern: Pattern,
    pub filter: Option<Term>,
    pub element: Term,
}

/// The code of a function, kernel, closure or constant.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Body {
    /// Every variable, indexed by [`Slot`].
    pub locals: Vec<Local>,
    pub params: Vec<Param>,
    /// The declared result type; a closure or a constant may have none.
    pub result: Option<Type>,
    pub term: Term,
}

impl Body {
    /// The body that is just this term, with no variable.
    pub(crate) fn of(term: Term) -> Self {
        Self { locals: Vec::new(), params: Vec::new(), result: None, term }
    }

    /// Its terms and those of the closures in it, in no set order.
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        let mut pending = vec![&self.term];
        std::iter::from_fn(move || {
            let term = pending.pop()?;
            pending.extend(term.children());
            if let Form::Lambda(lambda) = &term.form {
                pending.push(&lambda.body.term);
            }
            Some(term)
        })
    }

    /// The items that those terms name.
    pub fn mentions(&self) -> impl Iterator<Item = Item> {
        self.terms().filter_map(Item::named_by)
    }

    /// The name that a pattern binds, or `_` unless it is just a name.
    pub fn name_of(&self, pattern: &Pattern) -> &str {
        match pattern {
            Pattern::Bind(slot) => &self.locals[slot.0].name,
            _ => "_",
        }
    }
}

/// A parameter.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Param {
    pub span: Span,
    pub pattern: Pattern,
    pub ty: Type,
    /// Whether the type was written. A closure's may come from its context instead.
    pub declared: bool,
}

/// The code of a closure.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Lambda {
    /// Its position among the program's lambdas.
    pub index: usize,
    /// For each captured variable, its slot outside and its slot inside.
    pub captures: Vec<(Slot, Slot)>,
    pub body: Body,
}

/// A `shared` or `local` buffer of a kernel.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Scratch {
    pub span: Span,
    pub permission: Permission,
    pub space: Space,
    pub element: CellType,
    pub shape: Shape,
}

impl Scratch {
    /// The type of the reference that allocating it gives.
    pub fn ty(&self) -> BufferType {
        BufferType { permission: self.permission, space: self.space, element: self.element, extents: self.shape.into() }
    }
}

/// A call in progress, in a state read back as a term.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Frame {
    /// The function's name, or `closure`.
    pub name: String,
    pub locals: Vec<Local>,
    /// The values of the variables that the rest of the body uses.
    pub bindings: Vec<(Slot, Value)>,
    /// The function's declared result type.
    pub result: Option<Type>,
    pub body: Term,
}

impl Drop for Frame {
    /// Calls nest to any depth, so freeing them must not rely on the native stack.
    fn drop(&mut self) {
        crate::deeper(|| self.body = Term::value(Span::default(), Value::Unit));
    }
}
