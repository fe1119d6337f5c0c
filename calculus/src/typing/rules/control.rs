//! The rules for statements and control.

use super::form;
use super::values::{code_of, field_type};
use crate::format::{Digits, Style};
use crate::term::{Form, Pattern, Term};
use crate::typing::judge::{Judge, Judged, expected, result_span};
use crate::typing::places::Requirement;
use crate::{Code, Diagnostic, ScalarType, Type};

fn condition(judge: &Judge<'_>, term: &Term) -> Judged {
    let verdict = judge.all_pass(&term.operands, [&Type::BOOL]);
    verdict.map_err(|failure| failure.advise("a condition is a `bool`: compare, as in `x != 0`"))
}

/// An assertion is checked when it runs.
///
/// ```text
/// Γ; p ⊢ e : bool
/// ───────────────────── T-Assert
/// Γ; p ⊢ assert(e) : ()
/// ```
pub fn assert(judge: &mut Judge<'_>, term: &Term) -> Judged {
    condition(judge, term)
}

/// Data has no buffer, function, stream or event in it, and in a kernel no array. Printing is not pure.
///
/// ```text
/// Γ; p ⊢ eᵢ : τᵢ   each τᵢ is data, and suits the style of its holes
/// ────────────────────────────────────────────────────────────────── T-Print
/// Γ; p ⊢ print("…", e₁, …, eₙ) : ()
/// ```
pub fn print(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Print(format));
    judge.needs(Requirement::Impure, Code::Pure, term.span, || "use `print`".to_owned());
    for Term { ty, span, .. } in &term.operands {
        if ty.contains(&|part| matches!(part, Type::Buffer(_) | Type::Function(_) | Type::Stream | Type::Event)) {
            let advice =
                "print scalars, and tuples, structs, enums or arrays of them; of a buffer, a cell or its `download`";
            return Err(expected("data to print", ty, *span).advise(advice));
        }
        if ty.contains(&|part| matches!(part, Type::Array(..))) {
            judge.uses_arrays(*span);
        }
    }
    for (position, style) in format.holes().filter(|(_, style)| *style != Style::default()) {
        let Term { ty, span, .. } = &term.operands[position];
        let (wanted, suits): (_, fn(ScalarType) -> bool) = match style.digits {
            Digits::Usual => ("a scalar", |_| true),
            Digits::Decimals(_) => ("a float", ScalarType::is_float),
            Digits::Hex { .. } => ("an integer", ScalarType::is_integer),
        };
        if !ty.scalar().is_some_and(suits) {
            return Err(expected(&format!("{wanted} for `{{{style}}}`"), ty, *span).advise("`{}` prints any data"));
        }
    }
    Ok(())
}

/// A block gives its last term's value. Each `let` in it extends `Γ` for the terms after it. A statement that
/// ends in `}` with no `;` is `let _: () = e`.
///
/// ```text
/// Γᵢ; p ⊢ eᵢ : τᵢ
/// ─────────────────────────── T-Seq
/// Γ₁; p ⊢ { e₁; …; eₙ } : τₙ
/// ```
pub fn seq(_: &mut Judge<'_>, _: &Term) -> Judged {
    Ok(())
}

/// Without a declared type, a `var` has the join of all that it is given.
///
/// ```text
/// Γ; p ⊢ e : τ′   τ′ ≤ τ   the pattern x matches τ
/// ──────────────────────────────────────────────── T-Let
/// Γ; p ⊢ let x: τ = e : () ⊣ Γ, x: τ
/// ```
pub fn bind(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Let { mutable, pattern, ty: declared });
    let value = &term.operands[0];
    judge.all_pass(&term.operands, declared).map_err(|failure| {
        match term.span == value.span && matches!(pattern, Pattern::Ignore) {
            // Nobody wrote this `let`: it stands for a statement with no `;`.
            true => failure.advise(
                "a statement that starts with `if`, `{` or `on device` ends at its `}`: put it in parentheses to use \
             its value, or put `;` after it to drop that",
            ),
            false => failure,
        }
    })?;
    judge.bind(pattern, declared.as_ref().unwrap_or(&value.ty), *mutable && declared.is_none(), value.span)?;
    if let (Pattern::Bind(slot), false) = (pattern, mutable) {
        judge.bindings[slot.0].code = code_of(judge, value);
    }
    Ok(())
}

/// Only a `var` is assigned, and not from inside a closure or an `on device` that it is outside of.
///
/// ```text
/// var x ∈ Γ   Γ; p ⊢ x.f : τ   Γ; p ⊢ e : τ′   τ′ ≤ τ
/// ─────────────────────────────────────────────────── T-Assign
/// Γ; p ⊢ x.f = e : ()
/// ```
pub fn assign(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Assign { slot, path });
    let local = &judge.environment.locals[slot.0];
    let refuse = |why: &str, advice: &str| {
        let failure = Diagnostic::new(Code::Assignable, format!("`{}` {why}", local.name));
        judge.options.enforce(failure.label(local.span, "declared here").advise(advice))
    };
    if !local.mutable && judge.bindings[slot.0].is_captured {
        refuse("is captured by value", "have the closure give the new value, and assign it outside")?;
    } else if !local.mutable {
        refuse("is not a `var`", &format!("declare it with `var`, or copy it: `var {0} = {0};`", local.name))?;
    }
    if judge.is_outside(*slot) {
        refuse("is outside this `on device`", "have the block give the new value, and assign it outside")?;
    }
    if local.ty == Type::Never {
        return Ok(());
    }
    local.ty.within_limit(term.span)?;
    let target = path.iter().try_fold(&local.ty, field_type)?;
    judge.chooses(target, term.span);
    judge.all_pass(&term.operands, [target])
}

/// An `if` without `else` has `()` there.
///
/// ```text
/// Γ; p ⊢ e : bool   Γ; p ⊢ e₁ : τ₁   Γ; p ⊢ e₂ : τ₂
/// ───────────────────────────────────────────────── T-If
/// Γ; p ⊢ if e { e₁ } else { e₂ } : τ₁ ⊔ τ₂
/// ```
pub fn branch(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::If(branches));
    let [then, otherwise] = &**branches;
    condition(judge, term)?;
    judge.term(then)?;
    judge.term(otherwise)?;
    judge.chooses(&term.ty, term.span);
    let verdict = if otherwise.span == term.span {
        let advice = "an `if` without `else` gives `()`: add an `else`, or a `;` here";
        judge.join(&otherwise.ty, &then.ty, result_span(then)).map_err(|failure| failure.advise(advice))
    } else {
        let verdict = judge.join(&then.ty, &otherwise.ty, result_span(otherwise));
        verdict.map_err(|failure| failure.label(result_span(then), format!("the first branch gives `{}`", then.ty)))
    };
    verdict.map(drop)
}

/// `||` is alike. The right side runs only if the left does not decide.
///
/// ```text
/// Γ; p ⊢ e₁ : bool   Γ; p ⊢ e₂ : bool
/// ─────────────────────────────────── T-Logic
/// Γ; p ⊢ e₁ && e₂ : bool
/// ```
pub fn logic(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Logic { right, .. });
    condition(judge, term)?;
    judge.term(right)?;
    judge.passes(&right.ty, &Type::BOOL, right.span)
}

/// `while true` with no `break` gives no value, so its type is `!`.
///
/// ```text
/// Γ; p ⊢ e : bool   Γ; p ⊢ body : τ
/// ───────────────────────────────── T-While
/// Γ; p ⊢ while e { body } : ()
/// ```
pub fn while_loop(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::While(body));
    condition(judge, term)?;
    judge.term(body)
}

/// Bounds, step and counter are `i32`.
///
/// ```text
/// Γ; p ⊢ eᵢ : i32   Γ, x: i32; p ⊢ body : τ
/// ──────────────────────────────────────────── T-For
/// Γ; p ⊢ for x in e₁..e₂ step e₃ { body } : ()
/// ```
pub fn for_loop(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::For { counter, body, .. });
    judge.all_i32(&term.operands)?;
    judge.bind(&Pattern::Bind(*counter), &Type::I32, false, term.span)?;
    judge.term(body)
}

/// `continue` is alike. `!` passes as every type.
///
/// ```text
/// inside a loop
/// ──────────────── T-Exit
/// Γ; p ⊢ break : !
/// ```
pub fn exit(_: &mut Judge<'_>, _: &Term) -> Judged {
    Ok(())
}

/// `return` leaves the nearest function or closure.
///
/// ```text
/// Γ; p ⊢ e : τ′   τ′ ≤ the function's result type
/// ─────────────────────────────────────────────── T-Return
/// Γ; p ⊢ return e : !
/// ```
pub fn leave(judge: &mut Judge<'_>, term: &Term) -> Judged {
    let value = &term.operands[0];
    judge.chooses(&value.ty, term.span);
    judge.returns(&value.ty, value.span)
}
