//! Going down a level: the space of all the elements of all the instances' arrays.

use std::rc::Rc;

use heddle_calculus::term::Comprehension;
use heddle_calculus::{ScalarType, Type};

use super::value::{Array, Atom, Cells, Level, ROOT, SpaceId, Val};
use super::{Flattened, Flattener, reached};
use crate::lower::build::Expr;
use crate::lower::build::forms::buffer_type;

impl Flattener<'_> {
    /// A level with `len` instances for each of the current ones.
    pub(super) fn expand(&mut self, len: &Atom) -> Flattened<Level> {
        self.unconfined()?;
        let outer = self.space;
        if outer == ROOT {
            let count = self.expr(len)?;
            let count = self.host_count("count", count);
            let space = self.new_space(count, None);
            return Ok(self.whole_level(space));
        }
        let Some(each) = len.on_host() else {
            let [offsets, count] = self.offsets_of(len)?;
            return Ok(self.segmented(&offsets, &count));
        };
        let count = self.host_count("count", self.count() * each);
        let owner = Atom::formula([&Atom::index(self.spaces.len()), len], |[index, len]| index / len);
        let start = Atom::formula([&Atom::index(outer), len], |[index, len]| index * len);
        let space = self.new_space(count, Some((outer, owner)));
        Ok(Level { outer, space, start, len: len.clone(), element: Val::unit() })
    }

    /// The exclusive sums of `len` over the current space, and the total.
    pub(super) fn offsets_of(&mut self, len: &Atom) -> Flattened<[Expr; 2]> {
        let lengths = self.column(&len.named("lengths"))?;
        self.close()?;
        let results = [("offsets", buffer_type(ScalarType::I32)), ("count", Type::I32)];
        Ok(self.host_call(results, ("segments", "offsets_of"), &[&lengths]))
    }

    /// A buffer of `i32` that this function of `std/segments` makes, if a kernel comes to need it.
    pub(super) fn deferred_call(&mut self, function: &'static str, arguments: &[&Expr]) -> Atom {
        Atom::deferred(function, self.build.call_library("segments", function, buffer_type(ScalarType::I32), arguments))
    }

    /// The level of the first `count` elements of the segments that `offsets` gives the current instances.
    pub(super) fn segmented(&mut self, offsets: &Expr, count: &Expr) -> Level {
        let outer = self.space;
        let chunks = self.deferred_call("chunk_owners", &[offsets, count]);
        let owner = Atom::load([&chunks, &Atom::index(self.spaces.len())], |[chunks, index]| {
            self.build.call_library("segments", "owner_of", Type::I32, &[offsets, &chunks, &index])
        });
        let space = self.new_space(count, Some((outer, owner)));
        self.spaces[space].offsets = Some(offsets.clone());
        let (start, len) = between(offsets, &Atom::index(outer), &Atom::host(1));
        Level { outer, space, start, len, element: Val::unit() }
    }

    /// The level of an array's elements. If the array was made at a level, it is that one, and what follows fuses.
    pub(super) fn enter(&mut self, array: &Rc<Array>) -> Flattened<Level> {
        self.unconfined()?;
        let outer = self.space;
        if let (Cells::Window { table, start }, true) = (&array.cells, array.tiles == Some(outer)) {
            let element = table.element.clone();
            return Ok(Level { outer, space: table.space, start: start.clone(), len: array.len.clone(), element });
        }
        let mut entered = self.host.iter().flat_map(|scope| &scope.levels);
        if let Some((_, level)) = entered.find(|(known, level)| level.outer == outer && known == array) {
            return Ok(level.clone());
        }
        let mut level = self.expand(&array.len)?;
        level.element = self.within(level.space, |this| this.cell(&array.cells, &level.rank()))?;
        self.host_scope().levels.push((array.clone(), level.clone()));
        Ok(level)
    }

    /// A buffer with where each group of a level starts, and where the last ends.
    pub(super) fn boundaries(&mut self, level: &Level) -> Flattened<Expr> {
        let space = &self.spaces[level.space];
        match (&space.offsets, &space.parent) {
            (Some(offsets), Some((parent, _))) if *parent == level.outer => Ok(offsets.clone()),
            _ => self.offsets_of(&level.len).map(|[offsets, _]| offsets),
        }
    }

    /// The level of `space`, where each instance of `level` has the instances that `offsets` gives it.
    fn regrouped(&self, level: &Level, offsets: &Expr, space: SpaceId) -> Level {
        if level.outer == ROOT {
            return self.whole_level(space);
        }
        let (start, len) = between(offsets, &level.start, &level.len);
        Level { outer: level.outer, space, start, len, element: Val::unit() }
    }

    pub(super) fn comprehension(&mut self, parts: &Comprehension, source: &Rc<Array>) -> Flattened {
        let mut level = self.enter(source)?;
        self.bind(&parts.pattern, &level.element);
        if let Some(filter) = &parts.filter {
            let keeps = reached(self.within(level.space, |this| this.term(filter)))?;
            let keeps = keeps.map_or(Atom::host(false), |keeps| keeps.atom().clone());
            let (offsets, [kept, _]) = self.within(level.space, |this| this.split(&keeps))?;
            level = self.regrouped(&level, &offsets, kept);
        }
        // If no element ever ends, the run goes on only where there are none.
        let element = reached(self.within(level.space, |this| this.term(&parts.element)))?;
        Ok(level.array(element.unwrap_or_else(Val::never)).into())
    }

    /// `flatten`, of an array of arrays.
    pub(super) fn flatten(&mut self, rows: &Rc<Array>) -> Flattened {
        let level = self.enter(rows)?;
        let inner = self.within(level.space, |this| this.enter(level.element.array()))?;
        if level.outer == ROOT {
            return Ok(self.whole(inner.space, inner.element));
        }
        let offsets = self.within(level.space, |this| this.boundaries(&inner))?;
        Ok(self.regrouped(&level, &offsets, inner.space).array(inner.element).into())
    }

    /// All the instances of `space`, as a level below the root.
    pub(super) fn whole_level(&self, space: SpaceId) -> Level {
        let len = Atom::host(&self.spaces[space].count);
        Level { outer: ROOT, space, start: Atom::host(0), len, element: Val::unit() }
    }

    /// What the instances of `space` have, as one array of the root space.
    pub(super) fn whole(&self, space: SpaceId, element: Val) -> Val {
        self.whole_level(space).array(element).into()
    }
}

/// Where the segments `first..first + count` start, and how many elements they have.
pub fn between(offsets: &Expr, first: &Atom, count: &Atom) -> (Atom, Atom) {
    let [start, end] =
        [first, &first.plus(count)].map(|segment| Atom::load([segment], |[segment]| offsets.at(segment)));
    let start = start.named("start");
    let len = end.minus(&start).named("length");
    (start, len)
}
