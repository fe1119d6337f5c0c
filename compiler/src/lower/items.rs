//! Walks over bodies, closures included, and which items and variables they name.

use std::collections::BTreeSet;
use std::sync::Arc;

use heddle_calculus::term::{Body, Form, Pattern, Slot, Term};
use heddle_calculus::{Program, Value};

/// An item, by its position among those of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Constant(usize),
    Function(usize),
    Kernel(usize),
}

impl Item {
    pub fn all(program: &Program) -> impl Iterator<Item = Self> + use<> {
        let constants = 0..program.constants.len();
        let functions = 0..program.functions.len();
        let kernels = (0..program.kernels.len()).map(Self::Kernel);
        constants.map(Self::Constant).chain(functions.map(Self::Function)).chain(kernels)
    }

    pub fn named_by(term: &Term) -> Option<Self> {
        match term.form {
            Form::Const(index) => Some(Self::Constant(index)),
            Form::Value(Value::Function(index)) => Some(Self::Function(index)),
            Form::Launch(index) => Some(Self::Kernel(index)),
            _ => None,
        }
    }

    /// Makes a term that names an item of this kind name this one.
    pub fn put_in(self, term: &mut Term) {
        term.form = match self {
            Self::Constant(index) => Form::Const(index),
            Self::Function(index) => Form::Value(Value::Function(index)),
            Self::Kernel(index) => Form::Launch(index),
        };
    }

    /// The machine's constants have none.
    pub fn body(self, program: &Program) -> Option<&Body> {
        match self {
            Self::Constant(index) => program.constants[index].body.as_ref(),
            Self::Function(index) => Some(&program.functions[index].body),
            Self::Kernel(index) => Some(&program.kernels[index].body),
        }
    }

    pub fn name_mut(self, program: &mut Program) -> &mut String {
        match self {
            Self::Constant(index) => &mut program.constants[index].name,
            Self::Function(index) => &mut program.functions[index].name,
            Self::Kernel(index) => &mut program.kernels[index].name,
        }
    }

    pub fn name(self, program: &Program) -> &str {
        match self {
            Self::Constant(index) => &program.constants[index].name,
            Self::Function(index) => &program.functions[index].name,
            Self::Kernel(index) => &program.kernels[index].name,
        }
    }

    pub fn mentions(self, program: &Program) -> impl Iterator<Item = Self> {
        self.body(program).into_iter().flat_map(mentions)
    }

    pub fn has_block(self, program: &Program) -> bool {
        self.body(program).into_iter().flat_map(terms).any(|term| matches!(term.form, Form::OnDevice(_)))
    }
}

/// Those of a body and of the closures in it.
fn terms(body: &Body) -> impl Iterator<Item = &Term> {
    let mut pending = vec![&body.term];
    std::iter::from_fn(move || {
        let term = pending.pop()?;
        pending.extend(term.children());
        if let Form::Lambda(lambda) = &term.form {
            pending.push(&lambda.body.term);
        }
        Some(term)
    })
}

pub fn mentions(body: &Body) -> impl Iterator<Item = Item> {
    terms(body).filter_map(Item::named_by)
}

/// The roots, and all that `next` leads to from them.
pub fn closure<T: Copy + Ord, I: IntoIterator<Item = T>>(
    roots: impl IntoIterator<Item = T>,
    mut next: impl FnMut(T) -> I,
) -> BTreeSet<T> {
    let mut reached = BTreeSet::new();
    let mut pending = Vec::from_iter(roots);
    while let Some(item) = pending.pop() {
        if reached.insert(item) {
            pending.extend(next(item));
        }
    }
    reached
}

pub fn bound(pattern: &Pattern) -> Vec<Slot> {
    match pattern {
        Pattern::Bind(slot) => vec![*slot],
        Pattern::Ignore => Vec::new(),
        Pattern::Tuple(parts) => parts.iter().flat_map(bound).collect(),
    }
}

/// The variables that a form declares.
pub fn bound_by(form: &Form) -> Vec<Slot> {
    match form {
        Form::Let { pattern, .. } => bound(pattern),
        Form::Comprehension(parts) => bound(&parts.pattern),
        Form::For { counter, .. } => vec![*counter],
        _ => Vec::new(),
    }
}

/// Changes each term of a body but those inside its closures, from the leaves up.
pub fn upwards(term: &mut Term, change: &mut impl FnMut(&mut Term)) {
    heddle_calculus::deeper(|| term.children_mut().for_each(|child| upwards(child, change)));
    change(term);
}

/// Changes a body and the body of each closure in it, the innermost first.
pub fn each_body(body: &mut Body, change: &mut dyn FnMut(&mut Body)) {
    upwards(&mut body.term, &mut |term| {
        if let Form::Lambda(lambda) = &mut term.form {
            each_body(&mut Arc::make_mut(lambda).body, change);
        }
    });
    change(body);
}
