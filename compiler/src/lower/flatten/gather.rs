//! Reading an element of an array. It takes no code: the table's element is rewritten to speak of the chosen position.

use super::emit::Effect;
use super::value::{Array, Atom, Cells, Node, ROOT, Reads, SpaceId, Table, Val};
use super::{Flattened, Flattener, Stop};
use crate::lower::build::Expr;
use crate::lower::kind::Origin;

/// A formula with more nodes is worked out at once, or formulas of formulas would grow without bound.
const LARGEST_FORMULA: usize = 40;

impl Flattener<'_> {
    /// The index in `above` of the owner of each instance of `space`, in terms of the spaces between them.
    pub(super) fn owner(&self, mut space: SpaceId, above: SpaceId) -> Atom {
        loop {
            match self.spaces[space].parent.as_ref().expect("an atom is used only below its own space") {
                (parent, link) if *parent == above => return link.clone(),
                (parent, _) => space = *parent,
            }
        }
    }

    /// What `atom` is for the instance of `space` at `position`.
    fn substitute(&mut self, atom: &Atom, space: SpaceId, position: &Atom) -> Flattened<Atom> {
        heddle_calculus::deeper(|| match &*atom.node {
            Node::Host(_) | Node::Deferred(..) => Ok(atom.clone()),
            Node::Index(own) if *own == space => Ok(position.clone()),
            Node::Index(above) => self.substitute(&self.owner(space, *above), space, position),
            Node::Register(register) => {
                let column = self.spill(atom, register);
                self.substitute(&column, space, position)
            }
            Node::Formula { template, operands, reads } => {
                if let Reads::Column(buffer, _) = reads {
                    self.wait_for(buffer)?;
                }
                let operands = operands.iter().map(|operand| self.substitute(operand, space, position));
                Ok(Atom::of_template(template.clone(), operands.collect::<Flattened<_>>()?, reads.clone()))
            }
        })
    }

    /// Closes the open kernel if it fills `buffer`.
    fn wait_for(&mut self, buffer: &Expr) -> Flattened<()> {
        let fills = |kernel: usize| self.build.kernels[kernel].spills.iter().any(|spill| spill.buffer == *buffer);
        if self.open.as_ref().is_some_and(|open| fills(open.kernel)) {
            self.close().or(Err(Stop::Stale))
        } else {
            Ok(())
        }
    }

    pub(super) fn gather(&mut self, table: &Table, position: &Atom) -> Flattened {
        let atoms = table.element.atoms();
        let atoms =
            atoms.iter().map(|atom| self.substitute(atom, table.space, position)).collect::<Flattened<Vec<_>>>()?;
        let atoms =
            atoms.into_iter().map(|atom| if atom.size() > LARGEST_FORMULA { self.anchored(&atom) } else { Ok(atom) });
        Ok(table.element.with_atoms(atoms.collect::<Flattened<Vec<_>>>()?))
    }

    /// A copy that is made here, so that nothing which uses it is moved out of the test that made it safe.
    pub(super) fn anchored(&mut self, atom: &Atom) -> Flattened<Atom> {
        self.define([atom], |[value]| value)
    }

    /// The cell at an offset that is known to be in bounds.
    pub(super) fn cell(&mut self, cells: &Cells, offset: &Atom) -> Flattened {
        match cells {
            Cells::Window { table, start } => self.gather(table, &start.plus(offset).named("at")),
            Cells::Zip(parts) => {
                Ok(Val::tuple(parts.iter().map(|part| self.cell(part, offset)).collect::<Flattened<_>>()?))
            }
            Cells::Listed(kind, items) => Ok(match (offset.known(), &items[..]) {
                (_, []) => kind.filler(),
                (Some(position), _) => items[usize::min(position.max(0) as usize, items.len() - 1)].clone(),
                (None, _) => selected(items, offset),
            }),
        }
    }

    /// `array[indices]`, which traps outside each dimension. The prelude keeps in bounds by itself.
    pub(super) fn index(&mut self, array: &Array, indices: &[Val]) -> Flattened {
        if let Some(buffer) = self.whole_column(array).filter(|_| self.space != ROOT) {
            self.wait_for(&buffer)?;
            let index = self.expr(indices[0].atom())?;
            return Ok(self.compute(buffer.at(index), Effect::MayTrap)?.into());
        }
        let mut offset = None::<Atom>;
        for (index, extent) in indices.iter().map(Val::atom).zip(array.extents()) {
            let is_inside =
                index.known().zip(extent.known()).is_some_and(|(index, extent)| (0..extent).contains(&index));
            if self.frame().origin == Origin::Source && !is_inside {
                self.assert_inside(index, extent)?;
            }
            offset = Some(match offset {
                None => index.clone(),
                // It could overflow if it were worked out before the indices are tested.
                Some(row) => self.define([&row, extent, index], |[row, extent, index]| row * extent + index)?,
            });
        }
        let offset = offset.expect("an array has a dimension");
        let is_guarded = self.confined.is_some() && !matches!(array.cells, Cells::Listed(..));
        let offset = if is_guarded { self.anchored(&offset)? } else { offset };
        self.cell(&array.cells, &offset)
    }

    /// The buffer that is just this array, so that the load's own check is the right one.
    fn whole_column(&self, array: &Array) -> Option<Expr> {
        let Cells::Window { table, start } = &array.cells else { return None };
        let Val::Atom(atom) = &table.element else { return None };
        let has_all = array.len.on_host() == Some(&self.spaces[table.space].count);
        atom.buffer_over(table.space).filter(|_| start.known() == Some(0) && has_all && array.shape.is_empty()).cloned()
    }
}

/// The item at `offset`, by a search that each thread makes among its own values.
fn selected(items: &[Val], offset: &Atom) -> Val {
    /// The first operand is the offset, and the items follow it.
    fn search(operands: &[Atom], from: usize, to: usize) -> Expr {
        let middle = from.midpoint(to);
        if middle == from {
            return operands[from + 1].hole(from + 1);
        }
        operands[0].hole(0).below(middle as i32).choose(search(operands, from, middle), search(operands, middle, to))
    }
    let rows: Vec<_> = items.iter().map(Val::atoms).collect();
    items[0].with_atoms(rows[0].iter().enumerate().map(|(position, first)| {
        if rows.iter().all(|row| row[position] == *first) {
            return first.clone();
        }
        let operands: Vec<_> = [offset].into_iter().chain(rows.iter().map(|row| &row[position])).cloned().collect();
        Atom::of_template(search(&operands, 0, items.len()), operands, Reads::Nothing)
    }))
}
