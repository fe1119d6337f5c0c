//! The ways to name a part of a value: variables, patterns and fields. Terms and operations on values share them.

use std::fmt;

use crate::{StructType, Type};

/// A variable: its position among the locals of its function. No two binders share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(pub usize);

/// What a `let`, a parameter or a generator binds.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Pattern {
    Bind(Slot),
    Ignore,
    Tuple(Vec<Pattern>),
}

/// A part of a struct or of a tuple.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Field {
    Named(String),
    Position(usize),
}

impl Field {
    /// The field that is written so after a dot.
    pub(crate) fn written(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Named(text.to_owned()), Self::Position)
    }

    /// Where this field is among `count` parts, which are the fields of `of` or else a tuple's.
    pub(crate) fn position(&self, of: Option<&StructType>, count: usize) -> Option<usize> {
        match (self, of) {
            (Self::Named(name), Some(ty)) => ty.position(name),
            (Self::Position(n), None) => (*n < count).then_some(*n),
            _ => None,
        }
    }

    /// The type of this field of a `ty`.
    pub(crate) fn of_type<'t>(&self, ty: &'t Type) -> Option<&'t Type> {
        match ty {
            Type::Struct(definition) => self.position(Some(definition), 0).map(|n| &definition.fields[n].1),
            Type::Tuple(parts) => self.position(None, parts.len()).map(|n| &parts[n]),
            _ => None,
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::Position(n) => write!(f, "{n}"),
        }
    }
}
