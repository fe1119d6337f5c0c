//! `match`, as a chain of `if`s.
//!
//! An enum has the fields of all its variants, so taking a value apart cannot fail. Each arm therefore binds its variables
//! first, and then tests the tags and the literals, and then its guard. The arms are exhaustive, so the last needs no test.

use super::coverage::{self, Cover, Head};
use super::structs::{Constructor, chain};
use super::sugar::{after, bind, var};
use super::{Elaborated, Elaborator, generics, names};
use crate::nominal::{Payload, TAG};
use crate::syntax::ast::{Arm, Case, CaseKind, Expr, ExprKind, Name};
use crate::term::{Field, Form, Pattern, Term};
use crate::{Code, Diagnostic, Item, Prim, Span, Type};

/// What a pattern makes of a value.
#[derive(Default)]
struct Taken {
    /// With none it always matches.
    tests: Vec<Term>,
    bindings: Vec<(Name, Term)>,
}

fn compared(span: Span, op: Prim, left: Term, right: Term) -> Term {
    Term::new(span, Form::Prim(op), vec![left, right])
}

fn chosen(span: Span, test: Term, then: Term, otherwise: Term) -> Term {
    Term::new(span, Form::If(Box::new([then, otherwise])), vec![test])
}

fn all(span: Span, tests: Vec<Term>) -> Term {
    chain(true, tests).unwrap_or_else(|| Term::value(span, true))
}

impl Elaborator<'_> {
    pub(super) fn match_of(&mut self, span: Span, subject: &Expr, arms: &[Arm]) -> Elaborated<Term> {
        let mut first = Vec::new();
        let value = self.expr(subject)?;
        let value = self.bound(value, None, "subject", &mut first);
        let mut covers = Vec::new();
        let mut elaborated = Vec::new();
        for Arm { case, guard, body } in arms {
            let inside = self.guarded(None);
            elaborated.push(self.block(inside, |this| {
                let mut lets = Vec::new();
                let mut taken = Taken::default();
                let cover = this.take(case, value.clone(), &mut lets, &mut taken)?;
                covers.extend(guard.is_none().then_some(cover));
                names::distinct(taken.bindings.iter().map(|(name, _)| name))?;
                for (name, part) in taken.bindings {
                    lets.push(bind(Pattern::Bind(this.declare(&name, false)), part));
                }
                let guard = guard.as_ref().map(|guard| this.expr(guard)).transpose()?;
                let has_guard = guard.is_some();
                Ok((lets, all(case.span, taken.tests.into_iter().chain(guard).collect()), has_guard, this.body(body)?))
            })?);
        }
        if let Some(missing) = coverage::missing(&covers).map_err(|error| error.at(subject.span))? {
            // Only in a `let` does a pattern come before its subject.
            if let Some(Arm { case, .. }) = arms.first().filter(|arm| arm.case.span < subject.span) {
                let error = Diagnostic::new(Code::Exhaustive, format!("this pattern does not fit `{missing}`"));
                return Err(error
                    .at(case.span)
                    .advise("end the `let` with `else { return; }` or its like, or use `match`"));
            }
            let error = Diagnostic::new(Code::Exhaustive, format!("this `match` has no arm for `{missing}`"));
            let has_guards = covers.len() < arms.len();
            let advice = format!(
                "add `{missing} => ...`{}",
                if has_guards { "; an arm with a guard covers nothing" } else { "" }
            );
            return Err(error.at(subject.span).advise(advice));
        }
        let (mut lets, test, has_guard, body) = elaborated.pop().expect("a `match` with no arm misses some value");
        // Such an arm is never reached, but its guard must still have a type.
        lets.extend(has_guard.then(|| bind(Pattern::Ignore, test)));
        let mut term = after(lets, body);
        for (lets, test, _, body) in elaborated.into_iter().rev() {
            term = after(lets, chosen(span, test, body, term));
        }
        Ok(Term { span, ..after(first, term) })
    }

    /// Takes apart a value, which is a variable or a field of one.
    fn take(&mut self, case: &Case, value: Term, lets: &mut Vec<Term>, taken: &mut Taken) -> Elaborated<Cover> {
        let span = case.span;
        let value = Term { span, ..value };
        crate::deeper(|| match &case.kind {
            CaseKind::Wildcard => Ok(Cover::Any),
            CaseKind::Rest => {
                Err(Diagnostic::new(Code::Grammar, "`..` stands only among the fields of a variant or a struct")
                    .at(span)
                    .advise("write `_` for each part that does not matter"))
            }
            CaseKind::Value(Expr { kind: ExprKind::Name(name), .. }) if !self.is_constant(name) => {
                self.hides_nothing(name)?;
                taken.bindings.push((name.clone(), value));
                Ok(Cover::Any)
            }
            CaseKind::Value(Expr { kind: ExprKind::Path(path), .. }) if self.is_variant(path)? => {
                let constructor = self.constructor(path)?;
                constructor.expect(Payload::None)?;
                self.take_fields(constructor, value, Vec::new(), lets, taken)
            }
            CaseKind::Value(expected) => {
                let operands = vec![value, self.expr(expected)?];
                taken.tests.push(self.equality(span, Prim::Eq, operands)?);
                Ok(if let ExprKind::Bool(truth) = expected.kind {
                    Cover::Made(Head::Bool(truth), Vec::new())
                } else {
                    Cover::Some
                })
            }
            CaseKind::Range { from, to, includes_end } => {
                let below = if *includes_end { Prim::Le } else { Prim::Lt };
                for (end, op) in [(from, Prim::Ge), (to, below)] {
                    let end = end.as_ref().map(|end| self.constant_end(end)).transpose()?;
                    taken.tests.extend(end.map(|end| compared(span, op, value.clone(), end)));
                }
                Ok(Cover::Some)
            }
            CaseKind::Tuple(parts) => {
                let slots = Vec::from_iter(parts.iter().map(|part| self.temporary("part", part.span)));
                lets.push(match parts.len() {
                    0 => Term::new(
                        span,
                        Form::Let { mutable: false, pattern: Pattern::Ignore, ty: Some(Type::unit()) },
                        vec![value],
                    ),
                    _ => bind(Pattern::Tuple(slots.iter().map(|&slot| Pattern::Bind(slot)).collect()), value),
                });
                let covers =
                    parts.iter().zip(slots).map(|(part, slot)| self.take(part, var(part.span, slot), lets, taken));
                Ok(Cover::Made(Head::Tuple(parts.len()), covers.collect::<Elaborated<_>>()?))
            }
            CaseKind::Positional(path, parts) => {
                let constructor = self.constructor(path)?;
                let rest = parts.iter().position(|part| matches!(part.kind, CaseKind::Rest));
                let left_out = rest.map_or(0, |_| (constructor.fields().len() + 1).saturating_sub(parts.len()));
                let mut order = constructor.in_order(parts.len() - rest.iter().len() + left_out, span)?;
                rest.inspect(|&rest| _ = order.drain(rest..rest + left_out));
                let parts =
                    parts.iter().enumerate().filter(|&(position, _)| Some(position) != rest).map(|(_, part)| part);
                self.take_fields(constructor, value, order.into_iter().zip(parts).collect(), lets, taken)
            }
            CaseKind::Named { path, fields, has_rest } => {
                let constructor = self.constructor(path)?;
                let order = constructor.order(fields.iter().map(|(name, _)| name), span, !has_rest);
                let order = order.map_err(|error| {
                    if error.code == Code::Arity && constructor.payload() == Payload::Record {
                        error.advise("name it too, or end with `..`")
                    } else {
                        error
                    }
                })?;
                self.take_fields(
                    constructor,
                    value,
                    order.into_iter().zip(fields.iter().map(|(_, part)| part)).collect(),
                    lets,
                    taken,
                )
            }
            CaseKind::Or(alternatives) => self.take_any(alternatives, &value, lets, taken),
        })
    }

    /// `parts` has patterns for the fields at some positions.
    fn take_fields(
        &mut self,
        constructor: Constructor,
        value: Term,
        parts: Vec<(usize, &Case)>,
        lets: &mut Vec<Term>,
        taken: &mut Taken,
    ) -> Elaborated<Cover> {
        let span = value.span;
        let ty = Type::Struct(constructor.ty.clone());
        let whole = if constructor.open.is_empty() {
            self.bound(value, Some(ty), "case", lets)
        } else {
            let open = generics::open_call(constructor.span, constructor.open.clone(), vec![(value, ty.clone())], ty);
            self.bound(open, None, "case", lets)
        };
        let field = |name: &str| Term::new(span, Form::Field(Field::Named(name.to_owned())), vec![whole.clone()]);
        taken
            .tests
            .extend(constructor.variant.map(|own| compared(span, Prim::Eq, field(TAG), Term::value(span, own as i32))));
        let mut covers = Vec::new();
        for (_, position) in constructor.fields() {
            covers.push(match parts.iter().find(|&&(own, _)| own == position) {
                Some((_, part)) => self.take(part, field(&constructor.ty.fields[position].0), lets, taken)?,
                None => Cover::Any,
            });
        }
        Ok(Cover::Made(Head::Struct(constructor.ty, constructor.variant), covers))
    }

    /// Each variable has its value from the first alternative that matches.
    fn take_any(
        &mut self,
        alternatives: &[Case],
        value: &Term,
        lets: &mut Vec<Term>,
        taken: &mut Taken,
    ) -> Elaborated<Cover> {
        let mut covers = Vec::new();
        let mut each = Vec::new();
        for alternative in alternatives {
            let mut own = Taken::default();
            covers.push(self.take(alternative, value.clone(), lets, &mut own)?);
            names::distinct(own.bindings.iter().map(|(name, _)| name))?;
            let matches = self.bound(all(alternative.span, own.tests), None, "matches", lets);
            each.push((matches, own.bindings, alternative.span));
        }
        let part = |(_, bindings, span): &(Term, Vec<(Name, Term)>, Span), name: &Name| {
            let found = bindings.iter().find(|(own, _)| own.text == name.text).map(|(_, part)| part.clone());
            found.ok_or_else(|| {
                let error = Diagnostic::new(Code::Defined, format!("this alternative does not bind `{}`", name.text));
                error
                    .at(*span)
                    .label(name.span, "another does")
                    .advise("have all bind the same names, or give each its own arm")
            })
        };
        let (last, earlier) = each.split_last().expect("the grammar requires alternatives");
        for (name, _) in each.iter().flat_map(|(_, bindings, _)| bindings) {
            part(&each[0], name)?;
        }
        for (name, _) in &each[0].1 {
            let mut term = part(last, name)?;
            for alternative in earlier.iter().rev() {
                term = chosen(alternative.2, alternative.0.clone(), part(alternative, name)?, term);
            }
            taken.bindings.push((name.clone(), term));
        }
        taken.tests.extend(chain(false, each.into_iter().map(|(matches, ..)| matches)));
        Ok(Cover::Or(covers))
    }

    fn is_constant(&self, name: &Name) -> bool {
        let of_machine = self.constants.iter().any(|constant| constant.body.is_none() && constant.name == name.text);
        let is_variable = self.context.functions.iter().any(|scope| scope.find(&name.text).is_some());
        !is_variable && (of_machine || matches!(self.plain_term(&name.text), Some(Item::Constant(_))))
    }

    fn constant_end(&mut self, end: &Expr) -> Elaborated<Term> {
        let term = self.expr(end)?;
        if let Form::Var(_) | Form::Id(_) = term.form {
            let error = Diagnostic::new(Code::Constant, "the end of a range in a pattern is a constant");
            return Err(error.at(end.span).advise("test it in a guard, as in `n if n < limit => ...`"));
        }
        Ok(term)
    }

    /// A variant without its enum, or a misspelt constant, would be a variable, and match everything.
    fn hides_nothing(&self, name: &Name) -> Elaborated<()> {
        if !name.text.starts_with(char::is_uppercase) {
            return Ok(());
        }
        let message = format!("`{}` here would be a variable, which matches anything", name.text);
        let error = Diagnostic::new(Code::Defined, message)
            .at(name.span)
            .advise("no `const` has this name; write a variable in lower case");
        Err(self.or_variant(names::suggest(error, &name.text, self.term_names.keys().copied()), name))
    }
}
