//! Reading an element of an array. It takes no code: the table's element is rewritten to speak of the chosen position.

use heddle_calculus::ScalarType;

use super::emit::Effect;
use super::value::{Array, Atom, Cells, Node, Origin, ROOT, Reads, SpaceId, Table, Val};
use super::{Flattened, Flattener, Stop};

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
            Node::Host(_) | Node::Deferred(_) => Ok(atom.clone()),
            Node::Index(it) if *it == space => Ok(position.clone()),
            Node::Index(above) => self.substitute(&self.owner(space, *above), space, position),
            Node::Register { kernel, name, .. } => {
                let column = self.spill(atom, *kernel, name);
                self.substitute(&column, space, position)
            }
            Node::Formula { text, operands, reads } => {
                if let Reads::Column(buffer, _) = reads {
                    self.wait_for(buffer)?;
                }
                let operands = operands.iter().map(|it| self.substitute(it, space, position));
                let operands = operands.collect::<Flattened<Vec<_>>>()?;
                Ok(match reads {
                    Reads::Nothing => Atom::formula(atom.ty, text, &operands.iter().collect::<Vec<_>>()),
                    _ => Atom::new(atom.ty, Node::Formula { text: text.clone(), operands, reads: reads.clone() }),
                })
            }
        })
    }

    /// Closes the open kernel if it fills `buffer`.
    fn wait_for(&mut self, buffer: &str) -> Flattened<()> {
        let fills = |kernel: usize| self.text.kernels[kernel].spills.iter().any(|it| it.buffer == buffer);
        match self.open.as_ref().is_some_and(|open| fills(open.kernel)) {
            true => self.close().or(Err(Stop::Stale)),
            false => Ok(()),
        }
    }

    pub(super) fn gather(&mut self, table: &Table, position: &Atom) -> Flattened {
        let atoms = table.element.atoms();
        let atoms = atoms.iter().map(|it| self.substitute(it, table.space, position)).collect::<Flattened<Vec<_>>>()?;
        let atoms = atoms.into_iter().map(|it| if it.size() > LARGEST_FORMULA { self.anchored(&it) } else { Ok(it) });
        Ok(table.element.with_atoms(atoms.collect::<Flattened<Vec<_>>>()?))
    }

    /// A copy that is made here, so that nothing which uses it is moved out of the test that made it safe.
    pub(super) fn anchored(&mut self, atom: &Atom) -> Flattened<Atom> {
        self.define(atom.ty, "$0", &[atom], Effect::None)
    }

    /// The cell at an offset that is known to be in bounds.
    pub(super) fn cell(&mut self, cells: &Cells, offset: &Atom) -> Flattened {
        match cells {
            Cells::Window { table, start } => self.gather(table, &start.plus(offset).named("at")),
            Cells::Zip(parts) => {
                Ok(Val::tuple(parts.iter().map(|it| self.cell(it, offset)).collect::<Flattened<_>>()?))
            }
            Cells::Listed(kind, items) => Ok(match (offset.on_host().and_then(|it| it.parse().ok()), &items[..]) {
                (_, []) => kind.filler(),
                (Some(at), _) => items[usize::min(at, items.len() - 1)].clone(),
                (None, _) => selected(items, offset),
            }),
        }
    }

    /// `array[indices]`, which traps outside each dimension. The prelude keeps in bounds by itself.
    pub(super) fn index(&mut self, array: &Array, indices: &[Val]) -> Flattened {
        if let Some((buffer, ty)) = self.whole_column(array).filter(|_| self.space != ROOT) {
            self.wait_for(&buffer)?;
            return Ok(self.define(ty, &format!("{buffer}[$0]"), &[indices[0].atom()], Effect::MayTrap)?.into());
        }
        let mut offset = None::<Atom>;
        for (index, extent) in indices.iter().map(Val::atom).zip(array.extents()) {
            let known = |atom: &Atom| atom.on_host().and_then(|it| it.parse::<u32>().ok());
            let is_inside = known(index).zip(known(extent)).is_some_and(|(index, extent)| index < extent);
            if self.frame().origin == Origin::Source && !is_inside {
                self.statement("assert(0 <= $0 && $0 < $1);", &[index, extent])?;
            }
            offset = Some(match offset {
                None => index.clone(),
                // It could overflow if it were worked out before the indices are tested.
                Some(row) => self.define(ScalarType::I32, "$0 * $1 + $2", &[&row, extent, index], Effect::None)?,
            });
        }
        let offset = offset.expect("an array has a dimension");
        let is_guarded = self.confined.is_some() && !matches!(array.cells, Cells::Listed(..));
        let offset = if is_guarded { self.anchored(&offset)? } else { offset };
        self.cell(&array.cells, &offset)
    }

    /// The buffer that is just this array, so that the load's own check is the right one.
    fn whole_column(&self, array: &Array) -> Option<(String, ScalarType)> {
        let Cells::Window { table, start } = &array.cells else { return None };
        let Val::Atom(atom) = &table.element else { return None };
        let is_whole = start.is("0") && array.len.is(&self.spaces[table.space].count) && array.shape.is_empty();
        Some((atom.buffer_over(table.space).filter(|_| is_whole)?.to_owned(), atom.ty))
    }
}

/// The item at `offset`, by a search that each thread makes among its own values.
fn selected(items: &[Val], offset: &Atom) -> Val {
    fn search(from: usize, to: usize) -> String {
        let middle = from.midpoint(to);
        if middle == from {
            return format!("${}", from + 1);
        }
        format!("if $0 < {middle} {{ {} }} else {{ {} }}", search(from, middle), search(middle, to))
    }
    let (text, columns) = (search(0, items.len()), items.iter().map(Val::atoms).collect::<Vec<_>>());
    items[0].with_atoms(columns[0].iter().enumerate().map(|(at, first)| {
        let operands: Vec<_> = [offset].into_iter().chain(columns.iter().map(|it| &it[at])).collect();
        if operands[1..].iter().all(|it| *it == first) {
            first.clone()
        } else {
            Atom::formula(first.ty, &text, &operands)
        }
    }))
}
