//! The surface tree: what was written, with names unresolved and sugar intact.

use crate::nominal::Payload;
use crate::term::{Number, Scope};
use crate::{Permission, Prim, Space, Span};

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub struct Item {
    pub span: Span,
    /// For a `use`, the path.
    pub name: Name,
    /// Its type parameters.
    pub parameters: Vec<Name>,
    /// What its `#[repr(align(n))]` asks for.
    pub alignment: Option<usize>,
    pub kind: ItemKind,
    /// Whether it is of the standard library.
    pub is_library: bool,
}

#[derive(Debug)]
pub enum ItemKind {
    Const { ty: Option<TypeExpr>, value: Expr },
    Alias(TypeExpr),
    Struct(Vec<(Name, TypeExpr)>),
    Enum(Vec<Variant>),
    Function { params: Vec<(Name, TypeExpr)>, result: Option<TypeExpr>, body: Expr },
    Kernel { params: Vec<(Name, TypeExpr)>, threads: Vec<Expr>, body: Expr },
    Use,
}

#[derive(Debug)]
pub struct Variant {
    pub name: Name,
    pub payload: Payload,
    /// Those of a tuple are named by their positions.
    pub fields: Vec<(Name, TypeExpr)>,
}

/// `i32::MAX`, `Shape::Circle`, `Maybe::<i32>::Nothing` or `reversed::<f32>`.
#[derive(Debug)]
pub struct Path {
    pub name: Name,
    pub arguments: Vec<TypeExpr>,
    pub member: Option<Name>,
}

impl Path {
    pub fn of(name: Name) -> Self {
        Self { name, arguments: Vec::new(), member: None }
    }
}

#[derive(Debug)]
pub struct Arm {
    pub case: Case,
    pub guard: Option<Expr>,
    pub body: Expr,
}

/// A pattern that may fail to match.
#[derive(Debug)]
pub struct Case {
    pub span: Span,
    pub kind: CaseKind,
}

#[derive(Debug)]
pub enum CaseKind {
    Wildcard,
    /// `..`
    Rest,
    /// A literal, a path, a constant, or else a name to bind.
    Value(Expr),
    Range {
        from: Option<Expr>,
        to: Option<Expr>,
        includes_end: bool,
    },
    Tuple(Vec<Case>),
    Positional(Path, Vec<Case>),
    Named {
        path: Path,
        fields: Vec<(Name, Case)>,
        has_rest: bool,
    },
    Or(Vec<Case>),
}

#[derive(Debug)]
pub struct TypeExpr {
    pub span: Span,
    pub kind: TypeKind,
}

#[derive(Debug)]
pub enum TypeKind {
    Named(Name, Vec<TypeExpr>),
    Tuple(Vec<TypeExpr>),
    Function(Vec<TypeExpr>, Option<Box<TypeExpr>>),
    Array(Box<TypeExpr>, Vec<Option<Expr>>),
    Buffer(Permission, Space, Box<TypeExpr>, Vec<Option<Expr>>),
}

#[derive(Debug)]
pub enum Pattern {
    Name(Name),
    Wildcard,
    Tuple(Vec<Pattern>),
}

#[derive(Debug)]
pub struct Expr {
    pub span: Span,
    pub kind: ExprKind,
}

#[derive(Debug)]
pub enum ExprKind {
    Number(Number),
    Bool(bool),
    /// What stands between double quotes, as it is written, with its place.
    Format(Name),
    Name(Name),
    Path(Box<Path>),
    Prim(Prim, Vec<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    Range(Box<[Expr; 2]>),
    Cast(Box<Expr>, Name),
    Assign {
        op: Option<Prim>,
        target: Box<Expr>,
        value: Box<Expr>,
    },
    Call(Box<Expr>, Vec<Expr>),
    Index(Box<Expr>, Vec<Expr>),
    Field(Box<Expr>, Name),
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Struct(Box<Path>, Vec<(Name, Expr)>),
    Comprehension {
        element: Box<Expr>,
        pattern: Pattern,
        source: Box<Expr>,
        filter: Option<Box<Expr>>,
    },
    Closure {
        params: Vec<(Pattern, Option<TypeExpr>)>,
        result: Option<Box<TypeExpr>>,
        body: Box<Expr>,
    },
    Block {
        statements: Vec<Expr>,
        has_value: bool,
    },
    /// A statement that ends in `}` with no `;` after it, and is not the last of its block.
    Bare(Box<Expr>),
    Let {
        mutable: bool,
        pattern: Pattern,
        ty: Option<Box<TypeExpr>>,
        value: Box<Expr>,
    },
    If {
        condition: Box<Expr>,
        then: Box<Expr>,
        otherwise: Option<Box<Expr>>,
    },
    Match {
        subject: Box<Expr>,
        arms: Vec<Arm>,
    },
    While {
        condition: Box<Expr>,
        body: Box<Expr>,
    },
    For {
        pattern: Pattern,
        source: Box<Expr>,
        step: Option<Box<Expr>>,
        unroll: bool,
        body: Box<Expr>,
    },
    Break,
    Continue,
    Return(Option<Box<Expr>>),
    Alloc {
        permission: Permission,
        space: Space,
        element: Box<TypeExpr>,
        extents: Vec<Expr>,
    },
    Launch {
        kernel: Box<Path>,
        arguments: Vec<Expr>,
        blocks: Vec<Expr>,
    },
    Sync(Scope),
    OnDevice(Box<Expr>),
    On {
        stream: Box<Expr>,
        body: Box<Expr>,
    },
}
