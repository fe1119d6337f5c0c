//! The built-in functions, by name.

use crate::term::{Exchange, Form, Lanes, Term};
use crate::{Builtin, Prim, Rmw, ScalarType, Span, StreamOp, Strength};

/// A built-in function.
pub struct Callable {
    pub form: Form,
    pub arguments: usize,
}

impl Callable {
    pub fn all() -> impl Iterator<Item = (&'static str, Self)> {
        let prims = Prim::functions().map(|(op, name, n)| (name, Form::Prim(op), n));
        let arrays = Builtin::FUNCTIONS.map(|(op, n)| (op.name(), Form::Builtin(op), n));
        let strength = |op: Rmw| if op.is_atomic() { Strength::DEFAULT } else { Strength::RELAXED };
        let rmws = Rmw::ALL.map(|(op, name)| (name, Form::Rmw(op, strength(op), Vec::new()), 1 + op.operands()));
        let whole = Exchange::ALL.into_iter().filter(|op| !matches!(op, Exchange::Any | Exchange::All));
        let masked = Exchange::ALL.map(|op| (op, Lanes { is_masked: true, width: None }));
        let exchanges = whole.map(|op| (op, Lanes::WHOLE)).chain(masked).map(|(op, lanes)| {
            let values = if op.vote_type().is_some() { 1 } else { 2 };
            (op.name(lanes), Form::Exchange(op, lanes), usize::from(lanes.is_masked) + values)
        });
        let others = [
            ("len", Form::Dim, 1),
            ("dim", Form::Dim, 2),
            ("assert", Form::Assert, 1),
            ("print", Form::Print(Default::default()), 1),
            ("fence", Form::Fence(Strength::DEFAULT), 0),
            ("upload", Form::Upload(ScalarType::I32.into()), 1),
            ("download", Form::Download, 1),
            ("copy", Form::Copy, 2),
            ("copy_async", Form::CopyAsync, 2),
        ];
        let streams = StreamOp::ALL.map(|op| (op.name(), Form::Stream(op), op.operand().iter().len()));
        let all = prims.chain(arrays).chain(rmws).chain(exchanges).chain(others).chain(streams);
        all.map(|(name, form, arguments)| (name, Self { form, arguments }))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|(known, _)| *known == name).map(|(_, callable)| callable)
    }

    pub fn applied(self, span: Span, mut operands: Vec<Term>) -> Term {
        if matches!((&self.form, self.arguments), (Form::Dim, 1)) {
            operands.push(Term::value(span, 0));
        }
        Term::new(span, self.form, operands)
    }
}
