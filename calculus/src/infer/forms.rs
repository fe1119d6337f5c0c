//! The type of each form, given the types of the terms inside it: the conclusions of the typing rules.
//!
//! Inference writes these types, and the checker compares them with what is written. The premises are the checker's
//! alone, so a term may have a type here and still be rejected.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use smallvec::SmallVec;

use super::annotate;
use crate::term::{Body, Form, Local, Scratch, Term};
use crate::{
    BufferType, Builtin, CellType, Diagnostic, Extents, Permission, Prim, Program, Scalar, ScalarType, Space, Type,
    Value,
};

/// What the terms of one body can name.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub program: &'a Program,
    pub locals: &'a [Local],
    pub scratch: &'a [Scratch],
}

static UNIT: LazyLock<Type> = LazyLock::new(Type::unit);

impl<'a> Environment<'a> {
    /// The type of a term, which is [`Type::Unknown`] if it has none. Fails if the term builds one that is too large.
    pub fn type_of(self, term: &'a Term) -> Result<Cow<'a, Type>, Diagnostic> {
        if is_unreachable(term) {
            return Ok(Cow::Borrowed(&Type::Never));
        }
        let ty = self.type_of_form(term).unwrap_or(Cow::Borrowed(&Type::Unknown));
        if let Form::Tuple | Form::Lambda(_) | Form::Array(_) | Form::Comprehension(_) | Form::Builtin(_) = term.form {
            ty.within_limit(term.span)?;
        }
        Ok(ty)
    }

    /// Most forms have a type that is written somewhere already, and that is borrowed.
    fn type_of_form(self, term: &'a Term) -> Option<Cow<'a, Type>> {
        let operands = &term.operands[..];
        let first = operands.first().map(|operand| &operand.ty);
        let same = |ty: &'a Type| Some(Cow::Borrowed(ty));
        let new = |ty: Type| Some(Cow::Owned(ty));
        match (&term.form, first) {
            (Form::Value(Value::Unit), _) => same(&UNIT),
            (Form::Value(value), _) => new(type_of_value(self.program, value)),
            (Form::Var(slot), _) => same(&self.locals[slot.0].ty),
            (Form::Const(index), _) => same(&self.program.constants[*index].ty),
            (Form::Lambda(lambda), _) => new(function_type(&lambda.body)),
            (Form::Call, Some(Type::Function(signature))) => same(&signature.result),
            (Form::Prim(op), _) => new(Type::Scalar(prim_type(*op, operands)?)),
            (Form::Tuple, _) => new(Type::Tuple(operands.iter().map(|part| part.ty.clone()).collect())),
            (Form::Struct { ty, .. }, _) => new(Type::Struct(ty.clone())),
            (Form::Field(field), _) => same(field.within(first?)?.1),

            (Form::Seq, _) => same(operands.last().map_or(&UNIT, |last| &last.ty)),
            (Form::If(branches), _) => new(joined(&branches[0].ty, &branches[1].ty)?),
            (Form::Logic { .. }, _) => same(&Type::BOOL),
            (Form::While(body), _) if is_endless(&operands[0], body) => same(&Type::Never),
            (Form::Break | Form::Continue | Form::Return, _) => same(&Type::Never),
            (Form::Assert | Form::Print(_) | Form::Let { .. } | Form::Assign { .. }, _) => same(&UNIT),
            (Form::While(_) | Form::For { .. }, _) => same(&UNIT),

            (Form::Array(from_context), _) => new(array_type(from_context, operands)?),
            (Form::Comprehension(parts), _) => new(Type::array(parts.element.ty.clone())),
            (Form::Builtin(builtin), _) => new(builtin_type(*builtin, operands)?),
            (Form::OnDevice(body) | Form::On(body), _) => same(&body.ty),

            (Form::Dim | Form::Id(_), _) => same(&Type::I32),
            (Form::Index, Some(Type::Array(element, _))) => same(element),
            (Form::Index, Some(Type::Buffer(buffer))) => new(buffer.element.ty()),
            (Form::Rmw(op, _, path), Some(Type::Buffer(buffer))) if op.gives_old() => {
                same(&buffer.element.layout().whole.at(path)?.ty)
            }
            (&Form::Alloc { permission, space, element }, _) => {
                new(Type::Buffer(BufferType { permission, space, element, extents: Extents::unknown(operands.len()) }))
            }
            (Form::Scratch(index), _) => new(Type::Buffer(self.scratch[*index].ty())),
            (Form::Upload(element), Some(Type::Array(_, extents))) => {
                new(Type::Buffer(uploaded(*element, extents.clone())))
            }
            (Form::Download, Some(Type::Buffer(buffer))) => new(downloaded(buffer)),
            (Form::View, Some(Type::Buffer(buffer))) => new(viewed(buffer)),
            (Form::Stream(op), _) => new(op.result()),
            (Form::Exchange(op, lanes), _) => {
                new(Type::Scalar(op.vote_type().or_else(|| lanes.split(&term.operands).1[0].ty.scalar())?))
            }
            (
                Form::Store(_)
                | Form::Rmw(..)
                | Form::Fence(_)
                | Form::Copy
                | Form::CopyAsync
                | Form::Launch(_)
                | Form::Sync(_),
                _,
            ) => same(&UNIT),

            (Form::Frame(frame), _) => new(result_type(frame.result.as_ref(), &frame.body)),
            (Form::Resume { done, rest }, _) => new(self.resumed(done.as_ref(), first?, rest)?),
            (Form::Number(_) | Form::Call | Form::Index | Form::Upload(_) | Form::Download | Form::View, _) => None,
        }
    }

    /// The type of a repetition in progress, whose present iteration has type `present`.
    fn resumed(self, done: Option<&Value>, present: &Type, rest: &Term) -> Option<Type> {
        match (&rest.form, &rest.ty) {
            (Form::While(_) | Form::For { .. }, later) => Some(later.clone()),
            (Form::Builtin(Builtin::Reduce), later) => joined(later, present),
            (_, Type::Array(later, extents)) => {
                let Type::Array(earlier, _) = type_of_value(self.program, done?) else { return None };
                let element = joined(&joined(later, &earlier)?, present)?;
                Some(Type::Array(Arc::new(element), Extents::unknown(extents.rank())))
            }
            _ => None,
        }
    }
}

/// A value's most exact type. An empty array holds `!`.
pub fn type_of_value(program: &Program, value: &Value) -> Type {
    match value {
        Value::Unit => Type::unit(),
        Value::Scalar(scalar) => Type::Scalar(scalar.ty()),
        Value::Buffer(buffer) => Type::Buffer(buffer.ty()),
        Value::Stream(_) => Type::Stream,
        Value::Event(_) => Type::Event,
        Value::Tuple(parts) => Type::Tuple(parts.iter().map(|part| type_of_value(program, part)).collect()),
        Value::Struct(structure) => Type::Struct(structure.ty.clone()),
        Value::Array(array) => {
            let mut types = array.iter().map(|element| type_of_value(program, &element));
            let element = types.try_fold(Type::Never, |so_far, ty| joined(&so_far, &ty));
            Type::Array(Arc::new(element.unwrap_or(Type::Unknown)), (*array.shape()).into())
        }
        Value::Function(index) => Type::Function(program.functions[*index].signature.clone()),
        Value::Closure(closure) => crate::deeper(|| function_type(&annotate::closure(program, closure))),
    }
}

/// Whether an operand gives no value, so that the term is never reduced, and the terms inside its form never run.
pub fn is_unreachable(term: &Term) -> bool {
    // An iteration that gives no value may still go on to the next.
    term.operands.iter().any(|operand| matches!(operand.ty, Type::Never)) && !matches!(term.form, Form::Resume { .. })
}

/// `first ⊔ second`. Types that clash only over a buffer's space or permission give `first`: the checker rejects that,
/// unless it goes without those premises.
pub fn joined(first: &Type, second: &Type) -> Option<Type> {
    match first.join(second) {
        None if !second.buffer_faults(first).is_empty() => Some(first.clone()),
        join => join,
    }
}

fn is_endless(condition: &Term, body: &Term) -> bool {
    condition.literal() == Some(Scalar::Bool(true)) && !breaks(body)
}

/// Whether a loop's body has a `break` of that loop.
fn breaks(term: &Term) -> bool {
    crate::deeper(|| match term.form {
        Form::Break => true,
        Form::While(_) | Form::For { .. } => term.operands.iter().any(breaks),
        _ if is_unreachable(term) => term.operands.iter().any(breaks),
        _ => term.children().any(breaks),
    })
}

/// The declared result type of a body, or else the join of all that it may give.
pub fn result_type(declared: Option<&Type>, body: &Term) -> Type {
    if let Some(declared) = declared {
        return declared.clone();
    }
    let mut result = Type::Never;
    join_returned(body, &mut result);
    joined(&result, &body.ty).unwrap_or(result)
}

/// A `return` that clashes with those before it is passed over, so that it is the one which the checker blames.
fn join_returned(term: &Term, result: &mut Type) {
    crate::deeper(|| term.children().for_each(|child| join_returned(child, result)));
    if let Form::Return = term.form
        && let Some(join) = joined(result, &term.operands[0].ty)
    {
        *result = join;
    }
}

/// The type of the closure with this body.
pub fn function_type(body: &Body) -> Type {
    let params = body.params.iter().map(|param| param.ty.clone());
    Type::function(params.collect(), result_type(body.result.as_ref(), &body.term))
}

pub fn prim_type(op: Prim, operands: &[Term]) -> Option<ScalarType> {
    let scalars: Option<SmallVec<[_; 3]>> = operands.iter().map(|operand| operand.ty.scalar()).collect();
    op.result_type(&scalars?)
}

pub fn uploaded(element: CellType, extents: Extents) -> BufferType {
    BufferType { permission: Permission::Mut, space: Space::Global, element, extents }
}

pub fn downloaded(buffer: &BufferType) -> Type {
    Type::Array(Arc::new(buffer.element.ty()), buffer.extents.clone())
}

pub fn viewed(buffer: &BufferType) -> Type {
    let mut view = buffer.clone();
    view.extents.0[0] = None;
    Type::Buffer(view)
}

fn array_type(from_context: &Type, elements: &[Term]) -> Option<Type> {
    // An empty array of other than scalars holds `!`, since it has nothing that could be of the wrong shape.
    let start = if elements.is_empty() && from_context.scalar().is_some() { from_context.clone() } else { Type::Never };
    let element = elements.iter().try_fold(start, |so_far, element| joined(&so_far, &element.ty))?;
    Some(Type::Array(Arc::new(element), Extents(vec![Some(elements.len() as u32)])))
}

fn builtin_type(builtin: Builtin, operands: &[Term]) -> Option<Type> {
    let element = |position: usize| operands[position].ty.element();
    Some(match builtin {
        Builtin::Range => Type::array(Type::I32),
        Builtin::Sum(ty) => Type::Scalar(ty),
        Builtin::Zip => {
            let parts = operands.iter().map(|array| array.ty.element().cloned());
            Type::array(Type::Tuple(parts.collect::<Option<_>>()?))
        }
        Builtin::Concat => Type::array(joined(element(0)?, element(1)?)?),
        Builtin::Flatten => Type::array(flattened(&operands[0].ty)?.clone()),
        Builtin::Partition => Type::array(Type::array(element(0)?.clone())),
        Builtin::Scatter => Type::array(joined(element(0)?, element(2)?)?),
        Builtin::Reduce => folded(operands)?,
        Builtin::Scan | Builtin::ReduceByIndex => Type::array(folded(operands)?),
        Builtin::Tabulate2 => {
            let Type::Function(cell) = &operands[2].ty else { return None };
            Type::Array(Arc::new(cell.result.clone()), Extents::unknown(2))
        }
    })
}

/// The element type of `flatten` of a `ty`.
pub fn flattened(ty: &Type) -> Option<&Type> {
    match ty {
        Type::Array(cell, extents) if extents.rank() > 1 || **cell == Type::Never => Some(cell),
        _ => ty.element()?.element(),
    }
}

/// The type that a fold's operator works on: the join of the elements, the unit and what the operator gives.
pub fn folded(operands: &[Term]) -> Option<Type> {
    let given = joined(operands.last()?.ty.element()?, &operands[1].ty)?;
    match &operands[0].ty {
        Type::Function(op) => given.join(&op.result).or(Some(given)),
        _ => Some(given),
    }
}
