//! The rules for types, places and permissions: one function for each, with the rule in its doc comment.
//!
//! `Γ; p ⊢ e : τ` says that `e` has type `τ` at place `p`, the host or the device. `τ ≤ τ′` is subtyping,
//! and `⊔` its join. `π s [T; n]` is a buffer with permission `π` in space `s`. The term's
//! operands are judged before its rule is applied, and the type in the conclusion is that of [`forms`]. So a rule's
//! function tests only the other premises.

mod arrays;
mod control;
mod items;
mod memory;
mod streams;
mod values;

use super::judge::{Judge, Judged};
use super::running;
use crate::infer::forms;
use crate::term::{Form, Term};
use crate::{Builtin, Item, Value};

pub const SOURCES: [&str; 7] = [
    include_str!("items.rs"),
    include_str!("values.rs"),
    include_str!("control.rs"),
    include_str!("arrays.rs"),
    include_str!("memory.rs"),
    include_str!("streams.rs"),
    include_str!("mod.rs"),
];

type TermRule = fn(&mut Judge<'_>, &Term) -> Judged;
/// Gives the item as its conclusion shows it.
type ItemRule = fn(&mut Judge<'_>, usize) -> Judged<String>;

/// A term with an operand that never gives a value is itself never reduced.
///
/// ```text
/// Γ; p ⊢ eᵢ : τᵢ   some τᵢ = !
/// ─────────────────────────── T-Never
/// Γ; p ⊢ form(e₁, …, eₙ) : !
/// ```
fn unreachable(_: &mut Judge<'_>, _: &Term) -> Judged {
    Ok(())
}

pub fn for_item(item: Item) -> (&'static str, ItemRule, usize) {
    match item {
        Item::Constant(index) => ("T-Const", items::constant, index),
        Item::Function(index) => ("T-Fn", items::function, index),
        Item::Kernel(index) => ("T-Kernel", items::kernel, index),
    }
}

pub fn for_term(term: &Term) -> (&'static str, TermRule) {
    if forms::is_unreachable(term) {
        return ("T-Never", unreachable);
    }
    match term.form {
        Form::Value(Value::Function(_)) | Form::Const(_) => ("T-Item", values::item),
        Form::Number(_) | Form::Value(_) => ("T-Value", values::value),
        Form::Frame(_) => ("T-Frame", running::frame),
        Form::Resume { .. } => ("T-Resume", running::resume),
        Form::Var(_) => ("T-Var", values::var),
        Form::Lambda(_) => ("T-Lambda", values::lambda),
        Form::Call => ("T-Call", values::call),
        Form::Prim(_) => ("T-Prim", values::prim),
        Form::Tuple => ("T-Tuple", values::tuple),
        Form::Struct { .. } => ("T-Struct", values::structure),
        Form::Field(_) => ("T-Field", values::field),
        Form::Assert => ("T-Assert", control::assert),
        Form::Print(_) => ("T-Print", control::print),
        Form::Seq => ("T-Seq", control::seq),
        Form::Let { .. } => ("T-Let", control::bind),
        Form::Assign { .. } => ("T-Assign", control::assign),
        Form::If(_) => ("T-If", control::branch),
        Form::Logic { .. } => ("T-Logic", control::logic),
        Form::While(_) => ("T-While", control::while_loop),
        Form::For { .. } => ("T-For", control::for_loop),
        Form::Break | Form::Continue => ("T-Exit", control::exit),
        Form::Return => ("T-Return", control::leave),
        Form::Array(_) => ("T-Array", arrays::array),
        Form::Comprehension(_) => ("T-Comprehension", arrays::comprehension),
        Form::Builtin(Builtin::Reduce | Builtin::Scan | Builtin::ReduceByIndex) => ("T-Fold", arrays::fold),
        Form::Builtin(_) => ("T-Builtin", arrays::builtin),
        Form::OnDevice(_) => ("T-OnDevice", arrays::on_device),
        Form::Dim => ("T-Dim", memory::dim),
        Form::Index => ("T-Index", memory::index),
        Form::Store(_) => ("T-Store", memory::store),
        Form::Rmw(..) => ("T-Rmw", memory::rmw),
        Form::Fence(_) => ("T-Fence", memory::fence),
        Form::Alloc { .. } => ("T-Alloc", memory::alloc),
        Form::Scratch(_) => ("T-Scratch", memory::scratch),
        Form::Upload(_) => ("T-Upload", memory::upload),
        Form::Download => ("T-Download", memory::download),
        Form::Copy | Form::CopyAsync => ("T-Copy", memory::copy),
        Form::View => ("T-View", streams::view),
        Form::Stream(_) => ("T-Stream", streams::operation),
        Form::On(_) => ("T-On", streams::on),
        Form::Launch(_) => ("T-Launch", memory::launch),
        Form::Id(_) => ("T-Id", memory::id),
        Form::Sync(_) => ("T-Sync", memory::sync),
        Form::Exchange(op, _) if op.vote_type().is_some() => ("T-Ballot", memory::ballot),
        Form::Exchange(..) => ("T-Shuffle", memory::shuffle),
    }
}

/// Takes apart the form that [`for_term`] chose a rule for.
macro_rules! form {
    ($term:ident, $pattern:pat) => {
        let $pattern = &$term.form else { unreachable!("a rule is given only its own form") };
    };
}
use form;
