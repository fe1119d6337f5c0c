//! Literals from outside the program, read at a given type.

use std::sync::Arc;

use super::structs::{Constructor, variant_of};
use super::{Elaborated, names};
use crate::syntax::ast::{Expr, ExprKind, Path};
use crate::term::Number;
use crate::{Code, Diagnostic, FileId, Payload, Prim, Scalar, ScalarType, Shape, StructType, Type, Value, syntax};

impl Value {
    /// Reads a literal of type `ty`: a number, `true`, a tuple, a struct, a variant, or a list, with lists inside
    /// for further dimensions. A whole number may stand for a float, and so may `inf` and `NaN`.
    pub fn parse(text: &str, ty: &Type) -> Elaborated<Self> {
        literal(&syntax::expr(FileId::default(), text)?, ty)
    }
}

/// The number that `expr` is, with any sign.
pub fn number(expr: &Expr) -> Option<Number> {
    match &expr.kind {
        ExprKind::Number(number) => Some(*number),
        ExprKind::Prim(Prim::Neg, operands) => number(&operands[0]).map(Number::negated),
        _ => None,
    }
}

fn not_a(ty: &Type, expr: &Expr) -> Diagnostic {
    Diagnostic::new(Code::TypeMatch, format!("expected a literal of type `{ty}`")).at(expr.span)
}

fn literal(expr: &Expr, ty: &Type) -> Elaborated<Value> {
    crate::deeper(|| match (&expr.kind, ty) {
        (_, Type::Scalar(wanted)) => scalar(expr, *wanted).map(Value::from).ok_or_else(|| not_a(ty, expr)),
        (ExprKind::Tuple(parts), Type::Tuple(types)) if parts.len() == types.len() => parts
            .iter()
            .zip(types.iter())
            .map(|(part, ty)| literal(part, ty))
            .collect::<Elaborated<Vec<_>>>()
            .map(Value::tuple),
        (_, Type::Struct(wanted)) => structure(expr, wanted)?.ok_or_else(|| not_a(ty, expr)),
        (_, Type::Array(element, extents)) => {
            let (mut level, mut sizes) = (vec![expr], Vec::new());
            for stated in &extents.0 {
                let rows = level
                    .iter()
                    .map(|&row| if let ExprKind::Array(row) = &row.kind { Ok(row) } else { Err(not_a(ty, row)) });
                let rows = rows.collect::<Elaborated<Vec<_>>>()?;
                if rows.iter().any(|row| row.len() != rows[0].len()) {
                    return Err(not_a(ty, expr).and(", whose rows are all of one length"));
                }
                // Inside an empty list, only the type can tell an extent.
                sizes.push(rows.first().map_or(stated.unwrap_or(0) as usize, |row| row.len()));
                level = rows.into_iter().flatten().collect();
            }
            let elements: crate::ArrayBuilder =
                level.into_iter().map(|it| literal(it, element)).collect::<Elaborated<_>>()?;
            let shape = Shape::new(&sizes).filter(|shape| extents.admits(shape.extents()));
            let array = elements.finish().zip(shape).and_then(|(elements, shape)| elements.reshaped(shape));
            array.map(Value::from).ok_or_else(|| not_a(ty, expr).and(format!(", but this has shape {sizes:?}")))
        }
        _ => Err(not_a(ty, expr)),
    })
}

fn structure(expr: &Expr, ty: &Arc<StructType>) -> Elaborated<Option<Value>> {
    let callee = if let ExprKind::Call(callee, _) = &expr.kind { callee } else { expr };
    let path: &Path = match &callee.kind {
        ExprKind::Path(path) | ExprKind::Struct(path, _) => path,
        _ => return Ok(None),
    };
    // `Csr_f32` spells an instance of `Csr`.
    let after_base = path.name.text.strip_prefix(ty.base().trim_end_matches('_'));
    let is_spelt = ty.template.is_some() && after_base.is_some_and(|rest| rest.starts_with('_'));
    if path.name.text != ty.base() && !is_spelt || path.member.is_none() != ty.variants.is_empty() {
        return Ok(None);
    }
    let variant = path.member.as_ref().map(|member| variant_of(ty, member)).transpose()?;
    let constructor = Constructor { ty: ty.clone(), open: Vec::new(), variant, span: expr.span };
    let (order, given): (_, Vec<_>) = match &expr.kind {
        ExprKind::Struct(_, fields) => (
            constructor.order(fields.iter().map(|(name, _)| name), expr.span, true)?,
            fields.iter().map(|(_, value)| value).collect(),
        ),
        ExprKind::Call(_, parts) => (constructor.in_order(parts.len(), expr.span)?, parts.iter().collect()),
        _ => constructor.expect(Payload::None).map(|()| Default::default())?,
    };
    let mut fields = Vec::from_iter(order.into_iter().zip(given));
    fields.sort_by_key(|&(position, _)| position);
    let values = fields
        .into_iter()
        .map(|(position, value)| literal(value, &ty.fields[position].1))
        .collect::<Elaborated<_>>()?;
    Ok(Some(match variant {
        Some(variant) => Value::of_variant(ty, variant, values),
        None => Value::structure(ty.clone(), values),
    }))
}

fn scalar(expr: &Expr, ty: ScalarType) -> Option<Scalar> {
    if let Some(number) = number(expr) {
        return if ty.is_float() { number.as_float() } else { number }.at(ty);
    }
    let special = |x| Prim::Cast(ty).apply(&[Scalar::F64(x)]).ok().filter(|_| ty.is_float());
    match &expr.kind {
        ExprKind::Bool(truth) if ty == ScalarType::Bool => Some(Scalar::Bool(*truth)),
        ExprKind::Path(path) if path.name.text == ty.name() => names::associated(ty, path.member.as_ref()?).ok(),
        ExprKind::Name(name) if name.text.eq_ignore_ascii_case("inf") => special(f64::INFINITY),
        ExprKind::Name(name) if name.text.eq_ignore_ascii_case("nan") => special(f64::NAN),
        ExprKind::Prim(Prim::Neg, operands) if ty.is_float() => Prim::Neg.apply(&[scalar(&operands[0], ty)?]).ok(),
        _ => None,
    }
}
