//! Going down a level: the space of all the elements of all the instances' arrays.

use std::rc::Rc;

use heddle_calculus::term::Comprehension;

use super::value::{Array, Atom, Cells, Node, ROOT, SpaceId, Table, Val};
use super::{Flattened, Flattener, reached};

/// A space whose instances are grouped by those of `outer`, where `start` and `len` give each group.
#[derive(Clone)]
pub struct Level {
    pub outer: SpaceId,
    pub space: SpaceId,
    pub start: Atom,
    pub len: Atom,
    pub element: Val,
}

impl Level {
    /// How many instances come before each in its group.
    pub fn rank(&self) -> Atom {
        Atom::index(self.space).minus(&self.start)
    }

    /// The arrays of the outer instances, if each instance here gives this element.
    pub fn array(&self, element: Val) -> Array {
        let table = Rc::new(Table { space: self.space, element });
        Array { tiles: Some(self.outer), ..Array::window(table, self.start.clone(), self.len.clone()) }
    }
}

impl Flattener<'_> {
    /// A level with `len` instances for each of the current ones.
    pub(super) fn expand(&mut self, len: &Atom) -> Flattened<Level> {
        self.unconfined()?;
        let outer = self.space;
        let (space, start, len) = match len.on_host() {
            _ if outer == ROOT => {
                let count = self.text_of(len)?;
                let count = self.host_count("count", &count);
                (self.new_space(&count, None), Atom::count(0), Atom::count(count))
            }
            Some(each) => {
                let count = self.host_count("count", &format!("{} * {each}", self.count()));
                let owner = Atom::arithmetic("$0 / $1", &[&Atom::index(self.spaces.len()), len]);
                let start = Atom::arithmetic("$0 * $1", &[&Atom::index(outer), len]);
                (self.new_space(count, Some((outer, owner))), start, len.clone())
            }
            None => {
                let [offsets, count] = self.offsets_of(len)?;
                return Ok(self.segmented(&offsets, &count));
            }
        };
        Ok(Level { outer, space, start, len, element: Val::unit() })
    }

    /// The exclusive sums of `len` over the current space, and the total.
    pub(super) fn offsets_of(&mut self, len: &Atom) -> Flattened<[String; 2]> {
        let lengths = self.column(&len.named("lengths"))?;
        self.close()?;
        Ok(self.host_let([("offsets", "global [i32]"), ("count", "i32")], &format!("offsets_of({lengths})")))
    }

    /// The level of the first `count` elements of the segments that `offsets` gives the current instances.
    pub(super) fn segmented(&mut self, offsets: &str, count: &str) -> Level {
        let (outer, index) = (self.space, Atom::index(self.spaces.len()));
        let chunks = Atom::new(index.ty, Node::Deferred(format!("chunk_owners({offsets}, {count})")));
        let owner = Atom::load(format!("owner_of({offsets}, $0, $1)"), &[&chunks, &index]);
        let space = self.new_space(count, Some((outer, owner)));
        self.spaces[space].offsets = Some(offsets.to_owned());
        let (start, len) = between(offsets, &Atom::index(outer), &Atom::count(1));
        Level { outer, space, start, len, element: Val::unit() }
    }

    /// The level of an array's elements. If the array was made at a level, it is that one, and what follows fuses.
    pub(super) fn enter(&mut self, array: &Rc<Array>) -> Flattened<Level> {
        self.unconfined()?;
        let outer = self.space;
        if let (Cells::Window { table, start }, true) = (&array.cells, array.tiles == Some(outer)) {
            let (start, len, element) = (start.clone(), array.len.clone(), table.element.clone());
            return Ok(Level { outer, space: table.space, start, len, element });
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
    pub(super) fn boundaries(&mut self, level: &Level) -> Flattened<String> {
        let space = &self.spaces[level.space];
        match (&space.offsets, &space.parent) {
            (Some(offsets), Some((parent, _))) if *parent == level.outer => Ok(offsets.clone()),
            _ => self.offsets_of(&level.len).map(|[offsets, _]| offsets),
        }
    }

    /// The level of `space`, where each instance of `level` has the instances that `offsets` gives it.
    fn regrouped(&self, level: &Level, offsets: &str, space: SpaceId) -> Level {
        let (start, len) = match level.outer {
            ROOT => (Atom::count(0), Atom::count(&self.spaces[space].count)),
            _ => between(offsets, &level.start, &level.len),
        };
        Level { outer: level.outer, space, start, len, element: Val::unit() }
    }

    pub(super) fn comprehension(&mut self, parts: &Comprehension, source: &Rc<Array>) -> Flattened {
        let mut level = self.enter(source)?;
        self.bind(&parts.pattern, &level.element);
        if let Some(filter) = &parts.filter {
            let keeps = reached(self.within(level.space, |this| this.term(filter)))?;
            let keeps = keeps.map_or(Atom::truth(false), |it| it.atom().clone());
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
        let offsets = match level.outer {
            ROOT => String::new(),
            _ => self.within(level.space, |this| this.boundaries(&inner))?,
        };
        Ok(self.regrouped(&level, &offsets, inner.space).array(inner.element).into())
    }

    /// What the instances of `space` have, as one array of the root space.
    pub(super) fn whole(&self, space: SpaceId, element: Val) -> Val {
        let len = Atom::count(&self.spaces[space].count);
        Level { outer: ROOT, space, start: Atom::count(0), len, element: Val::unit() }.array(element).into()
    }
}

/// Where the segments `first..first + count` start, and how many elements they have.
pub fn between(offsets: &str, first: &Atom, count: &Atom) -> (Atom, Atom) {
    let [start, end] = [first, &first.plus(count)].map(|at| Atom::load(format!("{offsets}[$0]"), &[at]));
    (start.named("start"), end.minus(&start.named("start")).named("length"))
}
