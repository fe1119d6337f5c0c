//! Making values alike, so that they can meet in one place: arrays that point at different tables get a common one.

use std::rc::Rc;

use super::value::{Array, Atom, Cells, NATURALS, ROOT, Table, Val};
use super::{Arrival, Flattened, Flattener};

impl Flattener<'_> {
    /// The same values, each still in its own space, with one skeleton.
    pub(super) fn pool(&mut self, values: &[Arrival]) -> Flattened<Vec<Val>> {
        let kind = values.iter().fold(Val::never().kind(), |kind, (_, value)| kind.widened(&value.kind()));
        let values: &[Arrival] = &Vec::from_iter(values.iter().map(|(space, value)| (*space, value.widened(&kind))));
        let parts_of =
            |at: usize| values.iter().map(|(space, it)| (*space, it.parts()[at].clone())).collect::<Vec<_>>();
        let is_alike = |(_, it): &Arrival| match (it, &values[0].1) {
            (Val::Atom(a), Val::Atom(b)) => a.ty == b.ty,
            (Val::Group(a, these), Val::Group(b, those)) => a == b && these.len() == those.len(),
            (a, b) => matches!((a, b), (Val::Array(_), Val::Array(_))),
        };
        match &values[0].1 {
            _ if !values.iter().all(is_alike) => Err(self.mismatch()),
            Val::Atom(_) => Ok(values.iter().map(|it| it.1.clone()).collect()),
            Val::Group(head, parts) => {
                let columns = (0..parts.len()).map(|at| self.pool(&parts_of(at))).collect::<Flattened<Vec<_>>>()?;
                Ok((0..values.len())
                    .map(|at| Val::Group(head.clone(), columns.iter().map(|it| it[at].clone()).collect()))
                    .collect())
            }
            Val::Array(_) => self.pool_arrays(values),
        }
    }

    fn pool_arrays(&mut self, values: &[Arrival]) -> Flattened<Vec<Val>> {
        let mut filled: Vec<_> = values.iter().filter(|it| !it.1.array().is_plainly_empty()).cloned().collect();
        if filled.iter().any(|it| it.1.skeleton() != filled[0].1.skeleton()) {
            let trimmed = filled.iter().map(|(space, it)| self.within(*space, |this| this.trim(it.array())));
            let (tables, starts): (Vec<_>, Vec<_>) = trimmed.collect::<Flattened<_>>()?;
            let (table, bases) = self.append(&tables)?;
            for (((_, value), start), base) in filled.iter_mut().zip(starts).zip(bases) {
                let cells = Cells::Window { table: table.clone(), start: base.plus(&start) };
                *value = Array { cells, tiles: None, ..Array::clone(value.array()) }.into();
            }
        }
        let (empty, mut filled) = (filled.first().unwrap_or(&values[0]).1.skeleton(), filled.into_iter());
        let each = values.iter().map(|(_, it)| match it.array() {
            it if it.is_plainly_empty() => Array { shape: it.shape.clone(), ..Array::clone(empty.array()) }.into(),
            _ => filled.next().map_or(Val::unit(), |it| it.1),
        });
        Ok(each.collect())
    }

    /// A table with the elements of the current instances' arrays, and where each starts in it. It has a copy of each
    /// array unless that takes more room than the table that they share, so no array is ever copied for each element.
    pub(super) fn trim(&mut self, array: &Rc<Array>) -> Flattened<(Rc<Table>, Atom)> {
        let is_shared = self.space != ROOT && array.tiles != Some(self.space);
        let (table, start) = match &array.cells {
            Cells::Window { table, start } if is_shared && table.space != NATURALS => (table, start),
            _ => {
                let level = self.enter(array)?;
                return Ok((Rc::new(Table { space: level.space, element: level.element }), level.start));
            }
        };
        let ([offsets, total], all) = (self.offsets_of(&array.len)?, self.spaces[table.space].count.clone());
        let [keeps_all] = self.host_let([("keeps_all", "bool")], &format!("{total} > {all}"));
        let count = self.host_count("count", &format!("min({total}, {all})"));
        let level = self.segmented(&offsets, &count);
        self.spaces[level.space].offsets = None;
        let position = format!("if {keeps_all} {{ $0 }} else {{ $1 + $2 }}");
        let position = Atom::arithmetic(&position, &[&Atom::index(level.space), start, &level.rank()]);
        let element = self.within(level.space, |this| this.gather(table, &position))?;
        let start = Atom::arithmetic(&format!("if {keeps_all} {{ $0 }} else {{ $1 }}"), &[start, &level.start]);
        Ok((Rc::new(Table { space: level.space, element }), start))
    }

    /// One table with the elements of several, and where those of each start.
    fn append(&mut self, tables: &[Rc<Table>]) -> Flattened<(Rc<Table>, Vec<Atom>)> {
        let elements = self.pool(&tables.iter().map(|it| (it.space, it.element.clone())).collect::<Vec<_>>())?;
        let (mut bases, mut count) = (Vec::new(), Atom::count(0));
        for table in tables {
            let sum = count.plus(&Atom::count(&self.spaces[table.space].count));
            let sum = self.host_count("count", sum.on_host().expect("the host knows each count"));
            bases.push(std::mem::replace(&mut count, Atom::count(sum)));
        }
        let parts =
            tables.iter().zip(elements).map(|(it, element)| Table { space: it.space, element }).zip(bases.clone());
        let (parts, space) = (parts.collect::<Vec<_>>(), self.new_space(count.on_host().expect("it is a sum"), None));
        let element =
            self.within(space, |this| this.among(&parts).and_then(|it| this.name_kernel("append").map(|_| it)))?;
        Ok((Rc::new(Table { space, element }), bases))
    }

    /// The element that each instance stands for, among tables that each start at a base.
    fn among(&mut self, parts: &[(Table, Atom)]) -> Flattened {
        let index = Atom::index(self.space);
        if let [(table, base)] = parts {
            let position = self.anchored(&index.minus(base))?;
            return self.gather(table, &position);
        }
        let (first, second) = parts.split_at(parts.len() / 2);
        let is_first = Atom::formula(heddle_calculus::ScalarType::Bool, "$0 < $1", &[&index, &second[0].1]);
        self.branch(&is_first, &[], [&|this| this.among(first), &|this| this.among(second)])
    }
}
