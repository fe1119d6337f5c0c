//! The rules that compute a value and change nothing else that a step can see.

use std::sync::Arc;

use heddle_calculus::term::{Form, Term};
use heddle_calculus::{Closure, Diagnostic, Scalar, Value, ops};

use super::{Machine, Reduced, Side, form};
use crate::conform::conform;
use crate::store::BYTES_OF_A_BOX;

/// An operation on scalars. It traps on signed overflow and on division by zero.
///
/// ```text
/// δ(⊕, v₁, …, vₙ) = v
/// ─────────────────── E-Prim
/// ⊕(v₁, …, vₙ) ⟶ v
/// ```
#[inline(always)]
pub fn prim(m: &mut Machine<'_, '_>, term: &Term) -> Reduced {
    form!(term, Form::Prim(op));
    let mut scalars = [Scalar::I32(0); 3];
    for (scalar, operand) in scalars.iter_mut().zip(m.thread.operands(term)) {
        *scalar = ops::scalar(operand)?;
    }
    m.give(term, op.apply(&scalars[..term.operands.len()])?.into())
}

/// The other ids are alike.
///
/// ```text
/// a thread steps   n is its position along x
/// ────────────────────────────────────────── E-Id
/// thread.x ⟶ n
/// ```
pub fn id(m: &mut Machine<'_, '_>, term: &Term) -> Reduced {
    form!(term, Form::Id(id));
    let device = m.device("use a thread's ids")?;
    let value = device.launch.id(device.party.id, *id);
    m.give(term, value.into())
}

/// A tuple of values becomes a value.
///
/// ```text
/// ───────────────────────── E-Tuple
/// (v₁, …, vₙ) ⟶ ⟨v₁, …, vₙ⟩
/// ```
pub fn tuple(m: &mut Machine<'_, '_>, term: &Term) -> Reduced {
    m.reserve(BYTES_OF_A_BOX + size_of::<Value>() * term.operands.len())?;
    m.give(term, Value::Tuple(m.thread.operands(term).into()))
}

/// Each field takes its declared type, and a reference that type's permission.
///
/// ```text
/// struct S { fᵢ: τᵢ }   vᵢ′ is vᵢ at τᵢ
/// ───────────────────────────────────── E-Struct
/// S { fᵢ: vᵢ } ⟶ ⟨S, v₁′, …, vₙ′⟩
/// ```
pub fn structure(m: &mut Machine<'_, '_>, term: &Term) -> Reduced {
    form!(term, Form::Struct { ty, order });
    m.reserve(BYTES_OF_A_BOX + size_of::<Value>() * order.len())?;
    let mut fields = m.thread.operands(term).to_vec();
    fields.iter_mut().zip(order).try_for_each(|(value, &position)| conform(value, &ty.fields[position].1))?;
    m.give(term, ops::structure(ty, order, &fields))
}

/// A field of a struct, or of a tuple.
///
/// ```text
/// v has a field f, which is v′
/// ──────────────────────────── E-Field
/// v.f ⟶ v′
/// ```
pub fn field(m: &mut Machine<'_, '_>, term: &Term) -> Reduced {
    form!(term, Form::Field(field));
    m.give(term, ops::field(&m.thread.operands(term)[0], field)?)
}

/// An extent of an array or a buffer. It touches no cell.
///
/// ```text
/// v has shape n₀, …, nₙ   k is one of its dimensions
/// ────────────────────────────────────────────────── E-Dim
/// dim(v, k) ⟶ the extent along k
/// ```
pub fn dim(m: &mut Machine<'_, '_>, term: &Term) -> Reduced {
    if matches!(m.thread.operands(term)[0], Value::Array(_)) {
        m.host("use an array value")?;
    }
    let operands = m.thread.operands(term);
    m.give(term, ops::dim(&operands[0], &operands[1])?)
}

/// A closure captures by value.
///
/// ```text
/// ρ′ is ρ on the free variables of |x| e
/// ────────────────────────────────────── E-Lambda
/// ρ; |x| e ⟶ ρ; ⟨ρ′, |x| e⟩
/// ```
pub fn lambda(m: &mut Machine<'_, '_>, term: &Term) -> Reduced {
    form!(term, Form::Lambda(lambda));
    m.reserve(BYTES_OF_A_BOX + size_of::<Value>() * lambda.captures.len())?;
    let captured = lambda.captures.iter().map(|(outer, _)| m.thread.slots()[outer.0].clone()).collect();
    m.give(term, Value::Closure(Arc::new(Closure { lambda: lambda.index, captured })))
}

/// `assert(false)` traps.
///
/// ```text
/// ───────────────── E-Assert
/// assert(true) ⟶ ()
/// ```
pub fn assert(m: &mut Machine<'_, '_>, term: &Term) -> Reduced {
    m.give(term, ops::assert(&m.thread.operands(term)[0])?)
}

/// A launch's lines stand where it was enqueued, sorted by block and thread. No step reads them.
///
/// ```text
/// the step is outside every on device   ℓ is the format, filled with v₁, …, vₙ
/// ──────────────────────────────────────────────────────────────────────────── E-Print
/// print("…", v₁, …, vₙ) ⟶ (), and ℓ follows the lines of its host or thread
/// ```
pub fn print(m: &mut Machine<'_, '_>, term: &Term) -> Reduced {
    form!(term, Form::Print(format));
    m.impure().map_err(|failure| Diagnostic::new(failure.code, "`on device` cannot use `print`"))?;
    {
        let line = format.filled(m.thread.operands(term));
        match &m.side {
            Side::Host(host) => m.transcript.of_host(host.streams.launches, &line),
            Side::Device(device) => m.transcript.of_thread(m.launch, device.party.id, &line),
        }
    }
    m.give(term, Value::Unit)
}
