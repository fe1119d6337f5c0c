//! How a value of the current space is handed from one piece of host code to another, by its kind alone.
//!
//! A scalar is a scalar in the root space, and otherwise a buffer. An array is its start, its length and its extents,
//! and then the size and the element of its table, which is handed over as it is.

use std::rc::Rc;

use heddle_calculus::{ScalarType, Type};

use super::value::{Array, Atom, Cells, ROOT, Table, Val};
use super::{Flattened, Flattener};
use crate::lower::build::Expr;
use crate::lower::build::forms::buffer_type;
use crate::lower::kind::{Kind, extents_of};

/// Whether all of a table's data is in buffers already.
fn is_stored(element: &Val, table: &Table) -> bool {
    match element {
        Val::Atom(atom) => atom.buffer_over(table.space).is_some(),
        Val::Group(_, parts) => parts.iter().all(|part| is_stored(part, table)),
        Val::Array(array) => matches!(&array.cells, Cells::Window { table, .. } if is_stored(&table.element, table)),
    }
}

impl Flattener<'_> {
    /// The open kernel may have yet to fill the buffers.
    pub(super) fn export(&mut self, value: &Val) -> Flattened<Vec<Expr>> {
        let mut exported = Vec::new();
        self.export_into(value, &mut exported).map(|()| exported)
    }

    fn export_into(&mut self, value: &Val, exported: &mut Vec<Expr>) -> Flattened<()> {
        match value {
            Val::Atom(atom) if self.space == ROOT => exported.push(self.expr(atom)?),
            Val::Atom(atom) => exported.push(self.column(atom)?),
            Val::Group(_, parts) => parts.iter().try_for_each(|part| self.export_into(part, exported))?,
            Val::Array(array) => {
                let (table, start) = match &array.cells {
                    Cells::Window { table, start } if is_stored(&table.element, table) => {
                        (table.clone(), start.clone())
                    }
                    _ => self.trim(array)?,
                };
                // The table goes first, since its kernel is likely to be the open one.
                let cells = self.within(table.space, |this| this.export(&table.element))?;
                for atom in [start.named("starts"), array.len.named("lengths")].into_iter().chain(array.shape.clone()) {
                    self.export_into(&atom.into(), exported)?;
                }
                exported.push(self.spaces[table.space].count.clone());
                exported.extend(cells);
            }
        }
        Ok(())
    }

    /// New variables in the order of [`Self::export`], and the value that they will hold.
    pub(super) fn import(&mut self, kind: &Kind, name: &str) -> (Vec<Expr>, Val) {
        let mut variables = Vec::new();
        let value = self.import_into(kind, name, &mut variables);
        (variables, value)
    }

    /// One more of the `variables`.
    pub(super) fn import_variable(&mut self, name: &str, ty: Type, variables: &mut Vec<Expr>) -> Expr {
        let variable = self.build.variable(name, ty);
        variables.push(variable.clone());
        variable
    }

    /// A new variable for a scalar of each instance.
    pub(super) fn import_atom(&mut self, ty: ScalarType, name: &str, variables: &mut Vec<Expr>) -> Atom {
        match self.space {
            ROOT => Atom::host(self.import_variable(name, Type::Scalar(ty), variables)),
            space => Atom::column(&self.import_variable(name, buffer_type(ty), variables), space),
        }
    }

    fn import_into(&mut self, kind: &Kind, name: &str, variables: &mut Vec<Expr>) -> Val {
        match kind {
            Kind::Scalar(ty) => self.import_atom(*ty, name, variables).into(),
            Kind::Group(head, parts) => {
                Val::Group(head.clone(), parts.iter().map(|part| self.import_into(part, name, variables)).collect())
            }
            Kind::Array(element, rank) => {
                let [start, len] = ["start", "length"].map(|name| self.import_atom(ScalarType::I32, name, variables));
                let shape =
                    (0..extents_of(*rank)).map(|_| self.import_atom(ScalarType::I32, "extent", variables)).collect();
                let count = self.import_variable("count", Type::I32, variables);
                let space = self.new_space(count, None);
                let outer = std::mem::replace(&mut self.space, space);
                let element = self.import_into(element, "cells", variables);
                self.space = outer;
                Array { shape, ..Array::window(Rc::new(Table { space, element }), start, len) }.into()
            }
        }
    }
}
