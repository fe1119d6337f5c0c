//! What generic code can learn of its types: constants such as `T::BITS`, the `if`s that those decide, and their order.

use super::structs::{chain, part_at, scalar_pairs, scalar_paths};
use super::{Elaborated, Elaborator};
use crate::syntax::ast::{Expr, ExprKind, Path};
use crate::term::{Form, Term};
use crate::{Code, Diagnostic, Prim, Scalar, ScalarType, Span, Type, Value};

/// `f32::BITS` and its like, which every scalar type has.
pub fn fact(ty: ScalarType, name: &str) -> Option<Scalar> {
    match name {
        "BITS" => Some(Scalar::I32(8 * ty.bytes() as i32)),
        "IS_FLOAT" => Some(ty.is_float().into()),
        "IS_SIGNED" => Some((ty.is_float() || ty.is_signed()).into()),
        _ => None,
    }
}

/// The tests that one scalar precedes another, and that neither does. Among floats, -0 precedes +0 and NaN is last.
fn order_of_scalars(span: Span, ty: ScalarType, [a, b]: [Term; 2]) -> [Term; 2] {
    let test = |op, left: &Term, right: &Term| Term::new(span, Form::Prim(op), vec![left.clone(), right.clone()]);
    if !ty.is_float() {
        return [test(Prim::Lt, &a, &b), test(Prim::Eq, &a, &b)];
    }
    let [a_bits, b_bits] = [&a, &b].map(|side| Term::new(span, Form::Prim(Prim::ToBits), vec![side.clone()]));
    let by_sign = chain(true, [test(Prim::Eq, &a, &b), test(Prim::Gt, &a_bits, &b_bits)]);
    let before_nan = chain(true, [test(Prim::Eq, &a, &a), test(Prim::Ne, &b, &b)]);
    let precedes = chain(false, [test(Prim::Lt, &a, &b)].into_iter().chain(by_sign).chain(before_nan));
    [precedes.expect("there are three ways"), test(Prim::Eq, &a_bits, &b_bits)]
}

impl Elaborator<'_> {
    /// How many constants of type parameters an expression has, unless it has more than those, literals and operators.
    fn constants_of_parameters(&self, expr: &Expr) -> Option<usize> {
        let among = |parts: &[Expr]| crate::deeper(|| parts.iter().map(|it| self.constants_of_parameters(it)).sum());
        match &expr.kind {
            ExprKind::Number(_) | ExprKind::Bool(_) => Some(0),
            ExprKind::Path(path) => self.context.type_arguments.contains_key(&path.name.text).then_some(1),
            ExprKind::Prim(_, operands) => among(operands),
            ExprKind::And(sides) | ExprKind::Or(sides) => among(&**sides),
            _ => None,
        }
    }

    /// The value of a condition such as `T::BITS == 64`, which this instance's types decide. One that has none is left to
    /// the checker, or to the run.
    pub(super) fn decided(&mut self, condition: &Expr) -> Option<bool> {
        if self.context.type_arguments.is_empty() || self.constants_of_parameters(condition)? == 0 {
            return None;
        }
        let (body, _) = self.closed(condition, None).ok()?;
        match self.evaluate(&body) {
            Ok(Value::Scalar(Scalar::Bool(truth))) => Some(truth),
            _ => None,
        }
    }

    /// Whether no item hides an operation that is there for the library. A saved session can have copies of its users.
    fn is_intrinsic(&self, path: &Path) -> bool {
        self.context.is_library || !self.defines(&path.name.text)
    }

    /// The library's `has_a_bit_set::<T>(value)` of a variable: whether it differs from a new cell.
    pub(super) fn any_bit(&mut self, span: Span, path: &Path, arguments: &[Expr]) -> Elaborated<Option<Term>> {
        let (true, "has_a_bit_set", [ty], [value]) =
            (self.is_intrinsic(path), &*path.name.text, &path.arguments[..], arguments)
        else {
            return Ok(None);
        };
        let (ty, value) = (self.ty(ty)?, self.expr(value)?);
        let apply = |op, operands| Term::new(span, Form::Prim(op), operands);
        let tests = scalar_paths(&ty).unwrap_or_default().into_iter().map(|(_, path)| {
            let bits = apply(Prim::ToBits, vec![apply(Prim::Cast(ScalarType::F64), vec![part_at(&value, &path)])]);
            apply(Prim::Ne, vec![bits, Term::value(span, Scalar::U64(0))])
        });
        Ok(Some(chain(false, tests).unwrap_or_else(|| Term::value(span, false))))
    }

    /// The prelude's `by_first_difference::<T>(a, b)` of two variables, which no program could write for every `T`.
    pub(super) fn first_difference(&mut self, span: Span, path: &Path, sides: &[Expr]) -> Elaborated<Option<Term>> {
        let (true, "by_first_difference", [ty], [a, b]) =
            (self.is_intrinsic(path), &*path.name.text, &path.arguments[..], sides)
        else {
            return Ok(None);
        };
        let (ty, a, b) = (self.ty(ty)?, self.expr(a)?, self.expr(b)?);
        let pairs = scalar_pairs(&ty, [a, b]).map_err(|part: Type| {
            let error = Diagnostic::new(Code::OperandType, format!("what holds a `{part}` has no order of its own"));
            error.at(self.context.asked).advise("use `sort_by`, with a function that compares two elements")
        })?;
        let tests = pairs.into_iter().map(|(ty, sides)| order_of_scalars(span, ty, sides));
        let decided = tests.rev().fold(None, |later: Option<Term>, [precedes, is_tie]| {
            chain(false, [precedes].into_iter().chain(later.and_then(|later| chain(true, [is_tie, later]))))
        });
        Ok(Some(decided.unwrap_or_else(|| Term::value(span, false))))
    }
}
