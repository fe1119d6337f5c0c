//! Expressions that have a core form of their own.

use super::names::Position;
use super::{Elaborated, Elaborator, sugar};
use crate::syntax::ast::{Expr, ExprKind};
use crate::term::{Comprehension, Field, Form, Term};
use crate::{Builtin, Code, Diagnostic, Prim, Scalar, Span, Type, Value};

impl Elaborator<'_> {
    pub(super) fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Elaborated<Vec<Term>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    pub(super) fn expr(&mut self, expr: &Expr) -> Elaborated<Term> {
        crate::deeper(|| self.term(expr))
    }

    /// A block that the grammar requires, without its braces if they hold just one expression.
    pub(super) fn body(&mut self, block: &Expr) -> Elaborated<Term> {
        match &block.kind {
            ExprKind::Block { statements, has_value: true } if statements.len() == 1 => self.expr(&statements[0]),
            _ => self.expr(block),
        }
    }

    /// The position inside a branch or a loop that stands here.
    pub(super) fn guarded(&mut self, in_loop: Option<bool>) -> Position {
        let here = self.scope().position;
        Position { kernel_top: false, in_loop: in_loop.unwrap_or(here.in_loop), ..here }
    }

    fn branch(&mut self, expr: &Expr, in_loop: Option<bool>) -> Elaborated<Term> {
        let position = self.guarded(in_loop);
        self.block(position, |this| this.body(expr))
    }

    fn term(&mut self, expr: &Expr) -> Elaborated<Term> {
        let span = expr.span;
        let (form, operands) = match &expr.kind {
            ExprKind::Number(number) => (Form::Number(*number), Vec::new()),
            ExprKind::Bool(truth) => return Ok(Term::value(span, Scalar::Bool(*truth))),
            ExprKind::Format(_) => return Err(super::print::stray_format(span)),
            ExprKind::Name(name) => return self.name(name),
            ExprKind::Path(path) => return self.path(span, path),
            ExprKind::Prim(op @ (Prim::Eq | Prim::Ne), operands) => {
                return self.exprs(operands).and_then(|operands| self.equality(span, *op, operands));
            }
            ExprKind::Prim(op, operands) => return Ok(prim(span, *op, self.exprs(operands)?)),
            ExprKind::Cast(operand, ty) => (Form::Prim(Prim::Cast(self.scalar_named(ty)?)), vec![self.expr(operand)?]),
            ExprKind::And(sides) | ExprKind::Or(sides) => {
                let (left, right) = (self.expr(&sides[0])?, Box::new(self.branch(&sides[1], None)?));
                (Form::Logic { conjunction: matches!(expr.kind, ExprKind::And(_)), right }, vec![left])
            }
            ExprKind::Range(bounds) => (Form::Builtin(Builtin::Range), self.exprs(&**bounds)?),
            ExprKind::Assign { op, target, value } => return self.assign(span, *op, target, value),
            ExprKind::Call(callee, arguments) => return self.call(span, callee, arguments),
            ExprKind::Index(of, indices) if let [Expr { kind: ExprKind::Range(bounds), .. }] = &indices[..] => {
                (Form::View, self.exprs([&**of].into_iter().chain(&**bounds))?)
            }
            ExprKind::Index(of, indices) => (Form::Index, self.exprs([&**of].into_iter().chain(indices))?),
            ExprKind::Field(of, name) => match if let ExprKind::Name(of) = &of.kind { self.id(of, name) } else { None }
            {
                Some(id) => (id, Vec::new()),
                None => (Form::Field(Field::written(&name.text)), vec![self.expr(of)?]),
            },
            ExprKind::Tuple(parts) if parts.is_empty() => return Ok(Term::value(span, Value::Unit)),
            ExprKind::Tuple(parts) => (Form::Tuple, self.exprs(parts)?),
            ExprKind::Array(elements) => (Form::Array(Type::I32), self.exprs(elements)?),
            ExprKind::Struct(name, fields) => return self.structure(span, name, fields),
            ExprKind::Closure { params, result, body } => return self.closure(span, params, result.as_deref(), body),
            ExprKind::Alloc { permission, space, element, extents } => {
                return self.alloc(span, *permission, *space, element, extents);
            }
            ExprKind::Launch { kernel, arguments, blocks } => return self.launch(span, kernel, arguments, blocks),
            ExprKind::Sync(scope) => (Form::Sync(*scope), Vec::new()),
            _ => return self.control(expr),
        };
        Ok(Term::new(span, form, operands))
    }

    fn control(&mut self, expr: &Expr) -> Elaborated<Term> {
        let (span, here) = (expr.span, self.scope().position);
        let stray = |word: &str, what: &str| {
            Err(Diagnostic::new(Code::ExitScope, format!("this `{word}` has no {what} to leave")).at(span))
        };
        let (form, operands) = match &expr.kind {
            ExprKind::Block { statements, has_value } => {
                let mut terms = self.block(here, |this| this.exprs(statements))?;
                terms.extend((!has_value).then(|| Term::value(span.last_byte(), Value::Unit)));
                (Form::Seq, terms)
            }
            ExprKind::Bare(statement) => return self.expr(statement).map(sugar::bare),
            ExprKind::Let { mutable, pattern, ty, value } => {
                let (ty, value) = (ty.as_ref().map(|ty| self.ty(ty)).transpose()?, self.expr(value)?);
                (Form::Let { mutable: *mutable, pattern: self.pattern(pattern, *mutable)?, ty }, vec![value])
            }
            ExprKind::If { condition, then, otherwise } if let Some(holds) = self.decided(condition) => {
                let taken = if holds { Some(then) } else { otherwise.as_ref() };
                return taken.map_or(Ok(Term::value(span, Value::Unit)), |it| self.branch(it, None));
            }
            ExprKind::If { condition, then, otherwise } => {
                let (condition, then) = (self.expr(condition)?, self.branch(then, None)?);
                let otherwise =
                    otherwise.as_ref().map_or(Ok(Term::value(span, Value::Unit)), |it| self.branch(it, None))?;
                (Form::If(Box::new([then, otherwise])), vec![condition])
            }
            ExprKind::Match { subject, arms } => return self.match_of(span, subject, arms),
            ExprKind::While { condition, body } => {
                let condition = self.branch(condition, Some(false))?;
                (Form::While(Box::new(self.branch(body, Some(true))?)), vec![condition])
            }
            ExprKind::For { pattern, source, step, unroll, body } => {
                return self.for_loop(span, pattern, source, step.as_deref(), *unroll, body);
            }
            ExprKind::Break if !here.in_loop => return stray("break", "loop"),
            ExprKind::Continue if !here.in_loop => return stray("continue", "loop"),
            ExprKind::Return(_) if !here.may_return => return stray("return", "function"),
            ExprKind::Break => (Form::Break, Vec::new()),
            ExprKind::Continue => (Form::Continue, Vec::new()),
            ExprKind::Return(value) => {
                (Form::Return, vec![value.as_ref().map_or(Ok(Term::value(span, Value::Unit)), |it| self.expr(it))?])
            }
            ExprKind::Comprehension { element, pattern, source, filter } => {
                let (source, inside) = (self.expr(source)?, self.guarded(Some(false)));
                let parts = self.block(inside, |this| {
                    let pattern = this.pattern(pattern, false)?;
                    let filter = filter.as_ref().map(|filter| this.expr(filter)).transpose()?;
                    Ok(Comprehension { pattern, filter, element: this.expr(element)? })
                })?;
                (Form::Comprehension(Box::new(parts)), vec![source])
            }
            ExprKind::On { stream, body } => {
                let stream = self.expr(stream)?;
                (Form::On(Box::new(self.branch(body, None)?)), vec![stream])
            }
            ExprKind::OnDevice(body) => {
                (Form::OnDevice(Box::new(self.block(Position::default(), |this| this.body(body))?)), Vec::new())
            }
            _ => unreachable!("`term` takes every other expression"),
        };
        Ok(Term::new(span, form, operands))
    }
}

/// A minus sign before a literal is part of it, so that `-2147483648` is an `i32`.
fn prim(span: Span, op: Prim, operands: Vec<Term>) -> Term {
    let negated = match (op, &operands[0].form) {
        (Prim::Neg, Form::Number(number)) => Some(Form::Number(number.negated())),
        (Prim::Neg, Form::Value(Value::Scalar(scalar))) => op.apply(&[*scalar]).ok().map(|it| Form::Value(it.into())),
        _ => None,
    };
    negated.map_or_else(|| Term::new(span, Form::Prim(op), operands), |literal| Term::new(span, literal, Vec::new()))
}
