//! The constructs that become several core terms: compound assignment, `for` over an array, and a statement
//! with no `;`.

use super::{Elaborated, Elaborator};
use crate::syntax::ast::{self, Expr, ExprKind};
use crate::term::{Field, Form, Pattern, Slot, Term};
use crate::{Code, Diagnostic, Prim, Span, Type, Value};

pub fn var(span: Span, slot: Slot) -> Term {
    Term::new(span, Form::Var(slot), Vec::new())
}

pub fn bind(pattern: Pattern, value: Term) -> Term {
    Term::new(value.span, Form::Let { mutable: false, pattern, ty: None }, vec![value])
}

/// `last`, after the statements `before` if there are any. A block gets them as its own first statements.
pub fn after(mut before: Vec<Term>, last: Term) -> Term {
    if before.is_empty() {
        return last;
    }
    let span = last.span;
    match last.form {
        Form::Seq => before.extend(last.operands),
        _ => before.push(last),
    }
    Term::new(span, Form::Seq, before)
}

/// The expression that this one takes fields from, and those fields in the order of the text.
pub fn without_fields(mut expr: &Expr) -> (&Expr, Vec<Field>) {
    let mut path = Vec::new();
    while let ExprKind::Field(of, name) = &expr.kind {
        path.insert(0, Field::written(&name.text));
        expr = of;
    }
    (expr, path)
}

fn is_atom(term: &Term) -> bool {
    matches!(term.form, Form::Number(_) | Form::Value(_) | Form::Var(_) | Form::Const(_) | Form::Id(_))
}

/// Whether the term's form shows that it gives `()` or nothing.
fn plainly_gives_unit(term: &Term) -> bool {
    let is_unit = |term: &Term| matches!(term.form, Form::Value(Value::Unit));
    crate::deeper(|| match &term.form {
        Form::Seq => term.operands.last().is_none_or(plainly_gives_unit),
        Form::If(branches) => is_unit(&branches[1]) || branches.iter().all(plainly_gives_unit),
        Form::While(_) | Form::For { .. } | Form::Break | Form::Continue | Form::Return => true,
        Form::Assign { .. } | Form::Store(_) => true,
        _ => is_unit(term),
    })
}

/// A statement `e` with no `;` is `let _: () = e;`, so that `if c { 1 } else { 2 } - 1` cannot quietly mean `-1`.
pub fn bare(statement: Term) -> Term {
    if plainly_gives_unit(&statement) {
        return statement;
    }
    let form = Form::Let { mutable: false, pattern: Pattern::Ignore, ty: Some(Type::unit()) };
    Term::new(statement.span, form, vec![statement])
}

impl Elaborator<'_> {
    /// A term that gives `term`'s present value however often it is evaluated, with the `let` that needs.
    fn once(&mut self, term: Term, hint: &str, lets: &mut Vec<Term>) -> Term {
        let changes = matches!(term.form, Form::Var(slot) if self.scope().locals[slot.0].mutable);
        if is_atom(&term) && !changes {
            return term;
        }
        self.bound(term, None, hint, lets)
    }

    /// A new variable that has a term's value, at a type if one is given.
    pub(super) fn bound(&mut self, term: Term, ty: Option<Type>, hint: &str, lets: &mut Vec<Term>) -> Term {
        let (span, slot) = (term.span, self.temporary(hint, term.span));
        lets.push(Term::new(span, Form::Let { mutable: false, pattern: Pattern::Bind(slot), ty }, vec![term]));
        var(span, slot)
    }

    /// `shuffle(e, n)` of a struct is `{ var v = e; v.a = shuffle(v.a, n); v.b = shuffle(v.b, n); v }`. The argument at
    /// `position` is that value.
    pub(super) fn shuffle_by_parts(
        &mut self,
        span: Span,
        shuffle: &Form,
        arguments: &[Expr],
        position: usize,
        paths: impl Iterator<Item = Vec<Field>>,
    ) -> Elaborated<Term> {
        let mut statements = Vec::new();
        let operands = self.exprs(arguments)?.into_iter();
        let mut operands = Vec::from_iter(operands.map(|operand| self.once(operand, "operand", &mut statements)));
        let slot = self.temporary("shuffled", span);
        self.scope().locals[slot.0].mutable = true;
        let declaration = Form::Let { mutable: true, pattern: Pattern::Bind(slot), ty: None };
        statements.push(Term::new(span, declaration, vec![operands[position].clone()]));
        for path in paths {
            operands[position] = super::structs::part_at(&var(span, slot), &path);
            let part = Term::new(span, shuffle.clone(), operands.clone());
            statements.push(Term::new(span, Form::Assign { slot, path }, vec![part]));
        }
        Ok(after(statements, var(span, slot)))
    }

    pub(super) fn assign(&mut self, span: Span, op: Option<Prim>, target: &Expr, value: &Expr) -> Elaborated<Term> {
        let combine = |old: Term, new: Term| match op {
            Some(op) => Term::new(span, Form::Prim(op), vec![old, new]),
            None => new,
        };
        let (root, path) = without_fields(target);
        let ExprKind::Index(buffer, indices) = &root.kind else {
            let (old, form) = (self.expr(target)?, self.assigned(target)?);
            return Ok(Term::new(span, form, vec![combine(old, self.expr(value)?)]));
        };
        let mut lets = Vec::new();
        let mut cell = self.exprs([&**buffer].into_iter().chain(indices))?;
        if op.is_some() && !cell.iter().all(is_atom) {
            cell = cell.into_iter().map(|term| self.once(term, "at", &mut lets)).collect();
        }
        let old = Term::new(target.span, Form::Index, if op.is_some() { cell.clone() } else { Vec::new() });
        let old = path.iter().fold(old, |of, field| Term::new(target.span, Form::Field(field.clone()), vec![of]));
        cell.push(combine(old, self.expr(value)?));
        Ok(after(lets, Term::new(span, Form::Store(path), cell)))
    }

    /// The form that assigns to a variable or to a field inside one.
    fn assigned(&mut self, target: &Expr) -> Elaborated<Form> {
        let (root, path) = without_fields(target);
        match if let ExprKind::Name(name) = &root.kind { self.variable(name)? } else { None } {
            Some(slot) => Ok(Form::Assign { slot, path }),
            None => {
                let error =
                    Diagnostic::new(Code::Assignable, "this cannot be assigned").at(target.span).in_rule("T-Assign");
                Err(error.advise("assign to a `var`, to a field of one, or to a cell of a buffer"))
            }
        }
    }

    /// `for x in a { body }` is `for i in 0..len(a) { let x = a[i]; body }`.
    pub(super) fn for_loop(
        &mut self,
        span: Span,
        pattern: &ast::Pattern,
        source: &Expr,
        step: Option<&Expr>,
        unroll: bool,
        body: &Expr,
    ) -> Elaborated<Term> {
        let (at, mut lets) = (source.span, Vec::new());
        let (array, mut operands) = match &source.kind {
            ExprKind::Range(bounds) => (None, self.exprs(&**bounds)?),
            _ => {
                let array = self.expr(source)?;
                let array = self.once(array, "each", &mut lets);
                let length = Term::new(at, Form::Dim, vec![array.clone(), Term::value(at, 0)]);
                (Some(array), vec![Term::value(at, 0), length])
            }
        };
        operands.push(step.map_or(Ok(Term::value(at, 1)), |step| self.expr(step))?);
        let inside = self.guarded(Some(true));
        let form = self.block(inside, |this| {
            let (counter, element) = match (this.pattern(pattern, false)?, array) {
                (Pattern::Bind(counter), None) => (counter, None),
                (Pattern::Ignore, None) => (this.temporary("i", at), None),
                (pattern, array) => {
                    let counter = this.temporary("i", at);
                    let element = array
                        .map_or(var(at, counter), |array| Term::new(at, Form::Index, vec![array, var(at, counter)]));
                    (counter, Some(bind(pattern, element)))
                }
            };
            Ok(Form::For { counter, unroll, body: Box::new(after(Vec::from_iter(element), this.body(body)?)) })
        })?;
        Ok(after(lets, Term::new(span, form, operands)))
    }
}
