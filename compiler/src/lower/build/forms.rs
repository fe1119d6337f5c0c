//! The forms that are no operations on scalars: statements, blocks, tuples, buffers and closures.

use std::sync::Arc;

use heddle_calculus::term::{Body, Comprehension, Form, Lambda, Param, Pattern, Slot, Term};
use heddle_calculus::{
    BufferType, CellType, Extents, Permission, Prim, Rmw, ScalarType, Space, Span, StreamOp, Strength, Type,
};

use super::Expr;

/// `global [element]`
pub fn buffer_type(element: impl Into<CellType>) -> Type {
    Type::Buffer(BufferType {
        permission: Permission::Read,
        space: Space::Global,
        element: element.into(),
        extents: Extents::unknown(1),
    })
}

/// `mut space [element]`
pub fn writable_type(space: Space, element: ScalarType) -> Type {
    Type::Buffer(BufferType {
        permission: Permission::Mut,
        space,
        element: element.into(),
        extents: Extents::unknown(1),
    })
}

/// `alloc space [element; count]`
pub fn alloc_in(space: Space, element: ScalarType, count: &Expr) -> Expr {
    let form = Form::Alloc { permission: Permission::Mut, space, element: element.into() };
    Expr::new(writable_type(space, element), form, [count.clone()])
}

/// `alloc global [element; count]`, as a buffer that is only read.
pub fn alloc(element: impl Into<CellType>, count: &Expr) -> Expr {
    let element = element.into();
    let form = Form::Alloc { permission: Permission::Mut, space: Space::Global, element };
    Expr::new(buffer_type(element), form, [count.clone()])
}

/// An empty buffer, or a count of 0.
pub fn nothing(ty: &Type) -> Expr {
    if let Type::Buffer(buffer) = ty { alloc(buffer.element, &0.into()) } else { 0.into() }
}

pub fn upload(element: ScalarType, array: Expr) -> Expr {
    Expr::new(buffer_type(element), Form::Upload(element.into()), [array])
}

/// `download(buffer)[0]`
pub fn first_cell(buffer: &Expr) -> Expr {
    Expr::new(buffer.at(0).ty().clone(), Form::Index, [buffer.download(), 0.into()])
}

pub fn list(element: Type, items: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::of(Form::Array(element), items)
}

pub fn tuple(parts: Vec<Expr>) -> Expr {
    if parts.is_empty() {
        return Expr::unit();
    }
    Expr::new(Type::Tuple(parts.iter().map(|part| part.ty().clone()).collect()), Form::Tuple, parts)
}

/// One value as itself, and any other number as a tuple.
pub fn several(mut parts: Vec<Expr>) -> Expr {
    if parts.len() == 1 { parts.remove(0) } else { tuple(parts) }
}

fn slot(variable: &Expr) -> Slot {
    variable.slot().expect("it is a variable")
}

/// The pattern that has the form of a variable, or of tuples of them.
fn pattern(variables: &Term) -> Pattern {
    match variables.form {
        Form::Var(slot) => Pattern::Bind(slot),
        Form::Tuple => Pattern::Tuple(variables.operands.iter().map(pattern).collect()),
        _ => Pattern::Ignore,
    }
}

/// `let variables = value`, for a variable or for tuples of them. With `()` it is just `value`.
pub fn bind(variables: &Expr, value: Expr) -> Expr {
    match pattern(variables.term()) {
        Pattern::Ignore => value,
        pattern => Expr::of(Form::Let { mutable: false, pattern, ty: None }, [value]),
    }
}

/// `var variable = value`. A buffer's type is written, since it may be assigned one that is read-only.
pub fn declare(variable: &Expr, value: Expr) -> Expr {
    let ty = Some(variable.ty().clone()).filter(Type::holds_buffer);
    Expr::of(Form::Let { mutable: true, pattern: Pattern::Bind(slot(variable)), ty }, [value])
}

pub fn assign(variable: &Expr, value: Expr) -> Expr {
    Expr::of(Form::Assign { slot: slot(variable), path: Vec::new() }, [value])
}

/// `buffer[index] = value`
pub fn store(buffer: &Expr, index: &Expr, value: &Expr) -> Expr {
    Expr::of(Form::Store(Vec::new()), [buffer, index, value].map(Expr::clone))
}

/// The accumulation that combines by `op`.
pub fn accumulation(op: Prim) -> Rmw {
    Rmw::accumulating(op).unwrap_or(Rmw::AccumAdd)
}

/// `accum_add(buffer[index], value)` and its like.
pub fn accumulate(op: Prim, buffer: &Expr, index: &Expr, value: &Expr) -> Expr {
    Expr::of(Form::Rmw(accumulation(op), Strength::RELAXED, Vec::new()), [buffer, index, value].map(Expr::clone))
}

/// `wait(record())`: the host waits for all that the current stream holds.
pub fn wait_for_stream() -> Expr {
    Expr::of(Form::Stream(StreamOp::Wait), [Expr::of(Form::Stream(StreamOp::Record), [])])
}

pub fn assert(condition: Expr) -> Expr {
    Expr::of(Form::Assert, [condition])
}

/// `{ statements; value }`
pub fn block(statements: Vec<Expr>, value: Expr) -> Expr {
    Expr::of(Form::Seq, statements.into_iter().chain([value]))
}

/// `{ statements; }`
pub fn statements(statements: Vec<Expr>) -> Expr {
    block(statements, Expr::unit())
}

/// `if condition { statement; }`
pub fn when(condition: Expr, statement: Expr) -> Expr {
    condition.choose(statements(vec![statement]), Expr::unit())
}

pub fn break_out() -> Expr {
    Expr::of(Form::Break, [])
}

pub fn give_back(value: Expr) -> Expr {
    Expr::of(Form::Return, [value])
}

/// `while true { body }`
pub fn repeat(body: Vec<Expr>) -> Expr {
    Expr::of(Form::While(statements(body).into_term().into()), [true.into()])
}

/// `for counter in from..to step by { body }`
pub fn count(counter: &Expr, bounds: [Expr; 3], body: Vec<Expr>) -> Expr {
    Expr::of(Form::For { counter: slot(counter), unroll: false, body: statements(body).into_term().into() }, bounds)
}

/// `[element for variable in source]`
pub fn each(variable: &Expr, source: Expr, element: Expr) -> Expr {
    let parts = Comprehension { pattern: Pattern::Bind(slot(variable)), filter: None, element: element.into_term() };
    Expr::of(Form::Comprehension(parts.into()), [source])
}

pub fn parameter(variable: &Expr, declared: bool) -> Param {
    Param { span: Span::default(), pattern: Pattern::Bind(slot(variable)), ty: variable.ty().clone(), declared }
}

/// `|params| body`. What it captures is found when the function around it is finished.
pub fn closure(params: &[Expr], body: Expr) -> Expr {
    let params = params.iter().map(|param| parameter(param, false)).collect();
    let body = Body { locals: Vec::new(), params, result: None, term: body.into_term() };
    Expr::of(Form::Lambda(Arc::new(Lambda { index: 0, captures: Vec::new(), body })), [])
}
