//! Values of type `!`. No instance ever has one, but an empty array may have them as its elements, and then passes as
//! any array. The flattener goes by the layout of a value, so such an array is *widened* where it meets its wider type.

use std::rc::Rc;

use super::{Array, Cells, Table, Val};
use crate::lower::kind::{Head, Kind};

impl Val {
    pub fn never() -> Self {
        Self::Group(Head::Never, Vec::new())
    }

    /// The same value, with the layout of `kind` wherever it has `!`.
    pub fn widened(&self, kind: &Kind) -> Self {
        match (self, kind) {
            (Self::Group(Head::Never, _), _) => kind.filler(),
            (Self::Group(head, parts), Kind::Group(other_head, kinds)) if head == other_head => {
                Self::Group(head.clone(), parts.iter().zip(kinds).map(|(part, kind)| part.widened(kind)).collect())
            }
            (Self::Array(array), Kind::Array(element, _)) => Self::Array(array.holding(element)),
            _ => self.clone(),
        }
    }
}

impl Array {
    /// The same array, with its elements widened.
    pub fn holding(self: &Rc<Self>, element: &Kind) -> Rc<Self> {
        let own = self.cells.kind();
        if own.widened(element) == own {
            return self.clone();
        }
        Rc::new(Self { cells: self.cells.holding(element), ..Self::clone(self) })
    }
}

impl Cells {
    fn holding(&self, element: &Kind) -> Self {
        match (self, element) {
            (Self::Window { table, start }, _) => {
                let table = Rc::new(Table { space: table.space, element: table.element.widened(element) });
                Self::Window { table, start: start.clone() }
            }
            (Self::Listed(own, items), _) => {
                Self::Listed(own.widened(element), items.iter().map(|item| item.widened(element)).collect())
            }
            (Self::Zip(parts), Kind::Group(_, kinds)) => {
                Self::Zip(parts.iter().zip(kinds).map(|(part, kind)| part.holding(kind)).collect())
            }
            (Self::Zip(_), _) => self.clone(),
        }
    }
}
