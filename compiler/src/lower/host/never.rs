//! Gives a downloaded value its type again where that has `!` in it, as an empty array's may. No signature can say `!`,
//! so the value has come with `()` there.

use std::sync::Arc;

use heddle_calculus::term::{Body, Comprehension, Form, Lambda, Param, Pattern, Slot, Term};
use heddle_calculus::{Builtin, Span, Type, Value};

use super::homes::{bind, part};
use super::{Host, after, var};
use crate::lower::transfer::{written, written_out};

/// A term of type `!`.
pub fn for_ever(span: Span) -> Term {
    Term::new(span, Form::While(Term::value(span, Value::Unit).into()), vec![Term::value(span, true)])
}

fn indexed(span: Span, array: Slot, indices: impl IntoIterator<Item = Term>) -> Term {
    Term::new(span, Form::Index, [var(span, array)].into_iter().chain(indices).collect())
}

impl Host<'_, '_> {
    pub(super) fn with_never(&mut self, value: Term, ty: &Type) -> Term {
        let span = value.span;
        if written(ty) == *ty {
            return value;
        }
        let own = self.temporary("downloaded", span, false);
        let restored = match ty {
            Type::Tuple(types) => {
                let parts = types.iter().enumerate().map(|(at, ty)| self.with_never(part(var(span, own), at), ty));
                Term::new(span, Form::Tuple, parts.collect())
            }
            Type::Array(element, extents) if extents.rank() > 1 => self.table_with_never(span, own, element),
            Type::Array(element, extents) if let Some(count) = written_out(extents) => {
                let each = |at: i32| self.with_never(indexed(span, own, [Term::value(span, at)]), element);
                Term::new(span, Form::Array(written(element)), (0..count as i32).map(each).collect())
            }
            Type::Array(element, _) => {
                let each = self.temporary("element", span, false);
                let element = self.with_never(var(span, each), element);
                let parts = Comprehension { pattern: Pattern::Bind(each), filter: None, element };
                Term::new(span, Form::Comprehension(Box::new(parts)), vec![var(span, own)])
            }
            _ => for_ever(span),
        };
        after(vec![bind(false, own, None, value)], restored)
    }

    /// `tabulate2` over the array in `table`. Its closure numbers its variables as the body around it does.
    fn table_with_never(&mut self, span: Span, table: Slot, element: &Type) -> Term {
        let indices = ["row", "column"].map(|name| self.temporary(name, span, false));
        let term = self.with_never(indexed(span, table, indices.map(|index| var(span, index))), element);
        let params = indices.map(|index| Param { span, pattern: Pattern::Bind(index), ty: Type::I32, declared: true });
        let body = Body { locals: self.scope().locals.clone(), params: params.into(), result: None, term };
        let index = self.program.lambdas.len() + self.lambdas.len();
        let lambda = Arc::new(Lambda { index, captures: vec![(table, table)], body });
        self.lambdas.push(lambda.clone());
        let extent = |axis: i32| Term::new(span, Form::Dim, vec![var(span, table), Term::value(span, axis)]);
        let cell = Term::new(span, Form::Lambda(lambda), Vec::new());
        Term::new(span, Form::Builtin(Builtin::Tabulate2), vec![extent(0), extent(1), cell])
    }
}
