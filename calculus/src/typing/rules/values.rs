//! The rules for variables, functions, scalars, tuples and structs.

use std::sync::Arc;

use super::form;
use crate::infer::forms;
use crate::term::{Field, Form, Term};
use crate::typing::judge::{Judge, Judged, annotated, expected};
use crate::typing::places::Requirement;
use crate::{Code, Diagnostic, Item, Prim, ScalarType, Type, Value, commas, counted};

/// A literal has the type that its context gave it, and fits it. In a state, any value has its most exact type.
///
/// ```text
/// v is a value of type τ
/// ────────────────────── T-Value
/// Γ; p ⊢ v : τ
/// ```
pub fn value(judge: &mut Judge<'_>, term: &Term) -> Judged {
    match &term.form {
        Form::Value(value) => judge.value(value, term.span),
        _ => Err(Diagnostic::new(Code::TypeMatch, "this number has not been given a type")),
    }
}

/// Naming a function or a constant judges it at this place too.
///
/// ```text
/// item f has type τ   p ⊢ f
/// ───────────────────────── T-Item
/// Γ; p ⊢ f : τ
/// ```
pub fn item(judge: &mut Judge<'_>, term: &Term) -> Judged {
    if matches!(term.form, Form::Const(_)) && term.ty.contains(&|ty| matches!(ty, Type::Array(..))) {
        judge.uses_arrays(term.span);
    }
    judge.reaches(code_of(judge, term).unwrap_or_default(), term.span);
    Ok(())
}

/// The regions that calling the value of `term` can run, if the text alone shows them.
pub fn code_of(judge: &Judge<'_>, term: &Term) -> Option<Vec<usize>> {
    let regions = &judge.findings.regions;
    match &term.form {
        Form::Value(Value::Function(index)) => Some(vec![regions.of_item(Item::Function(*index))]),
        Form::Const(index) if term.ty.holds_function() => Some(vec![regions.of_item(Item::Constant(*index))]),
        Form::Value(Value::Closure(closure)) => Some(vec![regions.of_lambda(closure.lambda)]),
        Form::Var(slot) => judge.bindings[slot.0].code.clone(),
        Form::Lambda(lambda) => {
            let mut code = vec![regions.of_lambda(lambda.index)];
            for (outer, _) in lambda.captures.iter().filter(|(outer, _)| judge.variable(*outer).holds_function()) {
                code.extend(judge.bindings[outer.0].code.as_ref()?);
            }
            code.sort_unstable();
            code.dedup();
            Some(code)
        }
        _ => None,
    }
}

/// Inside `on device`, a function from outside must be known statically.
///
/// ```text
/// x: τ ∈ Γ
/// ──────────── T-Var
/// Γ; p ⊢ x : τ
/// ```
pub fn var(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Var(slot));
    let ty = judge.variable(*slot);
    if matches!(ty, Type::Buffer(_)) {
        judge.needs(Requirement::Impure, Code::Pure, term.span, || "use a buffer".to_owned());
    }
    if matches!(ty, Type::Stream | Type::Event) {
        judge.needs(Requirement::Impure, Code::Pure, term.span, || "use a stream or an event".to_owned());
    }
    if judge.is_outside(*slot) && ty.holds_function() {
        let Some(code) = code_of(judge, term) else {
            let failure = Diagnostic::new(Code::StaticCallee, "`on device` cannot tell which function this is");
            return Err(failure.advise("name a `fn` here, or a closure that `let` binds directly"));
        };
        judge.reaches(code, term.span);
    }
    Ok(())
}

/// A closure captures by value, so what it captures is not assignable inside it.
///
/// ```text
/// captured(Γ), x₁: τ₁, …, xₙ: τₙ; p ⊢ e : τ
/// ───────────────────────────────────────────────── T-Lambda
/// Γ; p ⊢ |x₁, …, xₙ| e : fn(τ₁, …, τₙ) → τ
/// ```
pub fn lambda(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Lambda(lambda));
    // Calls run the program's copy of the code, so that is the one to judge. A state's own has more exact types.
    let code = if judge.is_running { lambda } else { &judge.environment.program.lambdas[lambda.index] };
    let captured = lambda
        .captures
        .iter()
        .zip(&code.captures)
        .map(|(&(outer, _), &(_, inner))| (inner, judge.variable(outer).clone(), judge.bindings[outer.0].clone()));
    let captured = captured.collect();
    let region = judge.findings.regions.of_lambda(lambda.index);
    judge.reaches([region], term.span);
    let outer = std::mem::replace(&mut judge.region, region);
    judge.body(&code.body, captured)?;
    judge.region = outer;
    if Arc::ptr_eq(code, lambda) { Ok(()) } else { annotated(&term.ty, &forms::function_type(&code.body)) }
}

/// Each argument passes as its parameter, which sets its permission inside.
///
/// ```text
/// Γ; p ⊢ f : fn(τ₁, …, τₙ) → τ   Γ; p ⊢ eᵢ : τᵢ′   τᵢ′ ≤ τᵢ
/// ───────────────────────────────────────────────────────── T-Call
/// Γ; p ⊢ f(e₁, …, eₙ) : τ
/// ```
pub fn call(judge: &mut Judge<'_>, term: &Term) -> Judged {
    let callee = &term.operands[0];
    let arguments = &term.operands[1..];
    let Type::Function(signature) = &callee.ty else {
        let failure = expected("a function", &callee.ty, callee.span);
        return Err(failure.advise("a variable hides any function of the same name; to index, use `[ ]`"));
    };
    if signature.params.len() != arguments.len() {
        let wanted = counted(signature.params.len(), "argument", "arguments");
        let message = format!("this function takes {wanted}, but is given {}", arguments.len());
        return Err(Diagnostic::new(Code::Arity, message));
    }
    judge.all_pass(arguments, &signature.params)
}

/// Operands are scalars of one type, but for a shift's count. Nothing converts implicitly.
///
/// ```text
/// Γ; p ⊢ eᵢ : Tᵢ   ⊕ : (T₁, …, Tₙ) → T
/// ──────────────────────────────────── T-Prim
/// Γ; p ⊢ ⊕(e₁, …, eₙ) : T
/// ```
pub fn prim(_: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Prim(op));
    if forms::prim_type(*op, &term.operands).is_some() {
        return Ok(());
    }
    let types = || term.operands.iter().map(|operand| &operand.ty);
    let message = format!("`{op}` is not defined on {}", commas(types().map(|ty| format!("`{ty}`"))));
    let failure = Diagnostic::new(Code::OperandType, message);
    let has_whole_literal = term.operands.iter().filter_map(Term::literal).any(|literal| literal.ty().is_integer());
    Err(match types().map(Type::scalar).collect::<Option<Vec<_>>>() {
        None if matches!(op, Prim::Lt | Prim::Le | Prim::Gt | Prim::Ge) => {
            failure.advise("it works on scalars; `precedes(a, b)` orders tuples, structs and enums")
        }
        None if matches!(op, Prim::Cast(_)) && types().any(is_enum) => {
            failure.advise("give each variant its number in a `match`")
        }
        None => failure.advise("it works on scalars: take the value apart, or use a comprehension"),
        Some(_) if *op == Prim::Cast(ScalarType::Bool) => failure.advise("compare with zero instead"),
        Some(scalars) if has_whole_literal && scalars.iter().any(|ty| ty.is_float()) => {
            failure.advise("a float literal has a point, as in `2.0`")
        }
        Some(_) => failure,
    })
}

/// A tuple's type lists its parts' types.
///
/// ```text
/// Γ; p ⊢ eᵢ : τᵢ
/// ───────────────────────────────── T-Tuple
/// Γ; p ⊢ (e₁, …, eₙ) : (τ₁, …, τₙ)
/// ```
pub fn tuple(_: &mut Judge<'_>, _: &Term) -> Judged {
    Ok(())
}

/// A struct literal gives every field once, in any order.
///
/// ```text
/// struct S { fᵢ: τᵢ }   Γ; p ⊢ eᵢ : τᵢ′   τᵢ′ ≤ τᵢ
/// ──────────────────────────────────────────────── T-Struct
/// Γ; p ⊢ S { fᵢ: eᵢ } : S
/// ```
pub fn structure(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Struct { ty, order });
    judge.all_pass(&term.operands, order.iter().map(|&position| &ty.fields[position].1))
}

/// A field has the type that its struct or tuple gives it.
///
/// ```text
/// Γ; p ⊢ e : τ   τ has a field f: τ′
/// ────────────────────────────────── T-Field
/// Γ; p ⊢ e.f : τ′
/// ```
pub fn field(_: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Field(field));
    field_type(&term.operands[0].ty, field).map(drop)
}

fn is_enum(ty: &Type) -> bool {
    matches!(ty, Type::Struct(definition) if !definition.variants.is_empty())
}

pub fn field_type<'t>(of: &'t Type, field: &Field) -> Judged<&'t Type> {
    field.within(of).map(|(_, ty)| ty).ok_or_else(|| {
        let failure = Diagnostic::new(Code::FieldExists, format!("`{of}` has no field `{field}`"));
        match of {
            _ if is_enum(of) => failure.advise("take an enum apart with `match`, `if let` or `let`"),
            Type::Struct(definition) => {
                let names = definition.fields.iter().map(|(name, _)| format!("`{name}`"));
                failure.advise(format!("its fields are {}", commas(names)))
            }
            Type::Tuple(_) => failure,
            _ => failure.advise("there are no methods: write `len(a)`, not `a.len()`"),
        }
    })
}
