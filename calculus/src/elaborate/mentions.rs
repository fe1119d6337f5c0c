//! Where a text names items, as elaborating it finds out.

use std::collections::HashSet;

use crate::Span;
use crate::syntax::ast::{Item, ItemKind, Name};

/// A type and a term may have the same name, and so may a [generic item of the library](super::lookup) and any other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Namespace {
    Terms,
    Types,
    LibraryTerms,
    LibraryTypes,
}

impl Namespace {
    pub const ALL: [Self; 4] = [Self::Types, Self::Terms, Self::LibraryTypes, Self::LibraryTerms];

    pub fn of(item: &Item) -> Self {
        let is_type = matches!(item.kind, ItemKind::Alias(_) | ItemKind::Struct(_) | ItemKind::Enum(_));
        let own = if is_type { Self::Types } else { Self::Terms };
        if item.is_library && !item.parameters.is_empty() { own.of_library() } else { own }
    }

    pub fn has_types(self) -> bool {
        matches!(self, Self::Types | Self::LibraryTypes)
    }

    pub fn of_library(self) -> Self {
        if self.has_types() { Self::LibraryTypes } else { Self::LibraryTerms }
    }
}

/// Every place where a name stood for an item, or for a constant of the machine.
#[derive(Debug, Default)]
pub struct Mentions {
    pub names: Vec<(Span, Namespace)>,
    /// A text may be elaborated several times.
    noted: HashSet<Span>,
    /// The fields of struct literals that are written with no value, as in `Point { x }`.
    pub shorthands: HashSet<Span>,
    /// The names that spelt an instance, as `scan_f32` does.
    pub spelt: HashSet<String>,
}

impl Mentions {
    pub fn note(&mut self, name: &Name, namespace: Namespace) {
        if self.noted.insert(name.span) {
            self.names.push((name.span, namespace));
        }
    }
}
