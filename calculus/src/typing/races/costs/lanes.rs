//! An access or a branch as the lanes of one warp make it.

use indexmap::IndexMap;

use super::{Costed, Spread, Transfer};
use crate::Space;
use crate::disjoint::{Formula, Pivots, Range, Substitution, Term, Terms};
use crate::kernel::{Atom, Cell, Stmt};
use crate::typing::races::Prover;
use crate::typing::races::effects::Run;
use crate::typing::races::kind::Kind;
use crate::typing::races::state::Access;

/// Every buffer starts at a multiple of this many bytes.
const ALIGNMENT: i128 = 256;
/// The most ways of choosing that one request is taken apart into. A choice that is left makes classes of its own.
const MOST_CASES: usize = 256;
/// Cells further apart than this are in different classes, which keeps distances small.
const FAR: i128 = 1 << 32;

impl<'k> Run<'_, 'k> {
    /// Notes an access whose two indices are the cell's row-major position and its buffer.
    pub(in crate::typing::races) fn note_request(&mut self, stmt: &'k Stmt, cell: &Cell) {
        let kernel = self.prover.subject.kernel;
        if super::transfer(kernel, stmt).is_none() {
            return;
        }
        let (chosen, indices) = (self.operand(cell.buffer), self.operands(&cell.indices));
        let (terms, buffers) = (&mut self.prover.terms, kernel.buffers_of(&cell.buffer));
        let (mut position, mut within) = (Term::ZERO, Vec::new());
        for (axis, index) in indices.into_iter().enumerate() {
            let mut extent = self.launch.extents[buffers[0]][axis];
            for &other in &buffers[1..] {
                let number = terms.constant(other as i128);
                let is_it = terms.equal(chosen, number);
                extent = terms.choice(is_it, self.launch.extents[other][axis], extent);
            }
            within.push(terms.below(index, extent));
            position = terms.mul(position, extent);
            position = terms.add(position, index);
        }
        let is_inside = terms.all(within);
        self.note(stmt, vec![position, chosen], is_inside);
    }

    /// Notes a branch as an access whose one index is its condition.
    pub(in crate::typing::races) fn note_branch(&mut self, stmt: &'k Stmt, condition: Atom) {
        let condition = self.operand(condition);
        if self.prover.terms.as_constant(condition).is_none() {
            self.note(stmt, vec![condition], Formula::TRUE);
        }
    }

    fn note(&mut self, stmt: &'k Stmt, indices: Vec<Term>, is_inside: Formula) {
        let Some(state) = &self.state else { return };
        let (way, iterations, kind) = (state.way.clone(), self.iterations.clone(), Kind::of(&stmt.op));
        self.spend(8 + way.path.len());
        self.effects.accesses.push(Access { stmt, buffer: 0, kind, indices, leaf: 0, way, is_inside, iterations });
    }
}

/// For each lane that has a thread, what puts in its ids.
pub struct Warp(Vec<Substitution>);

/// One lane's part in an access.
pub struct Lane {
    pub is_active: Formula,
    pub is_inside: Formula,
    pub indices: Vec<Term>,
}

impl Warp {
    pub fn new(prover: &mut Prover<'_>, number: usize) -> Self {
        let (size, [x, y, z]) = (prover.subject.warp as usize, prover.subject.kernel.threads.map(|it| it as usize));
        let lanes = (number * size..(x * y * z).min((number + 1) * size)).map(|thread| {
            let mut substitution = Substitution::default();
            for (symbol, id) in
                prover.symbols.launch.thread.into_iter().zip([thread % x, thread / x % y, thread / x / y])
            {
                let id = prover.terms.constant(id as i128);
                substitution.set(&prover.terms, symbol, id);
            }
            substitution
        });
        Self(lanes.collect())
    }

    /// `None` for a lane that never makes the access, or that always traps there.
    pub fn lanes(&mut self, terms: &mut Terms, access: &Access<'_>) -> Vec<Option<Lane>> {
        let path = terms.all(access.way.path.iter().copied());
        let lanes = self.0.iter_mut().map(|ids| {
            let [is_active, is_inside] = [path, access.is_inside].map(|formula| ids.formula(terms, formula));
            let may_be = is_active != Formula::FALSE && is_inside != Formula::FALSE;
            may_be.then(|| Lane { is_active, is_inside, indices: ids.each(terms, &access.indices) })
        });
        lanes.collect()
    }

    pub fn may_diverge(&mut self, terms: &mut Terms, branch: &Access<'_>) -> bool {
        let lanes = self.lanes(terms, branch).into_iter().flatten();
        let conditions = Vec::from_iter(lanes.map(|lane| terms.positive(lane.indices[0])));
        conditions.iter().any(|&condition| condition != conditions[0])
    }

    /// Every request that this warp makes of the access has one of these spreads.
    pub fn spreads(
        &mut self,
        terms: &mut Terms,
        of: &Costed<'_>,
        access: &Access<'_>,
        transfer: Transfer,
    ) -> Vec<Spread> {
        let lanes = self.lanes(terms, access);
        let indices = Vec::from_iter(lanes.iter().flatten().flat_map(|lane| lane.indices.clone()));
        let mut cases = vec![Pivots::default()];
        for (pivot, values) in terms.pivots(&indices, lanes.iter().flatten().map(|lane| lane.is_active).collect()) {
            if cases.len() * values.len() <= MOST_CASES {
                let with = |case: &Pivots<i128>, value| case.clone().into_iter().chain([(pivot, value)]).collect();
                cases = cases.iter().flat_map(|case| values.iter().map(|&value| with(case, value))).collect();
            }
        }
        let cell = access.stmt.op.cell().expect("it is no branch");
        let spreads = cases.iter().map(|case| {
            let mut chosen =
                if case.is_empty() { indices.clone() } else { terms.chosen_at(&indices, case) }.into_iter();
            let places = lanes.iter().map(|lane| {
                let lane = lane.as_ref()?;
                let place = [chosen.next()?, chosen.next()?];
                (case.is_empty() || terms.truth_at(lane.is_active, case) != Some(false)).then_some(place)
            });
            let places = Vec::from_iter(places);
            spread(terms, of, cell, transfer, &places)
        });
        spreads.collect()
    }
}

/// `places` has the position and the buffer of each lane that may be active.
fn spread(terms: &mut Terms, of: &Costed<'_>, cell: &Cell, transfer: Transfer, places: &[Option<[Term; 2]>]) -> Spread {
    let size = of.kernel.cell_type(cell.buffer).bytes() as i128;
    let may_be_view = of.has_views && transfer.space != Space::Shared;
    // By the varying part and the buffer: the alignment of the class, and the least of its constants.
    let mut classes = IndexMap::new();
    let mut members = Vec::new();
    for place in places {
        members.push(place.map(|[position, buffer]| {
            let (constant, (varying, divisor)) = (terms.constant_part(position), terms.varying_part(position));
            let twos = (if may_be_view { 1 } else { divisor } | ALIGNMENT).trailing_zeros() + size.trailing_zeros();
            let class = classes.entry((varying, buffer, (constant + FAR / 2).div_euclid(FAR)));
            let number = class.index();
            let (_, least) = class.or_insert((ALIGNMENT.min(1 << twos) as u64, constant));
            *least = constant.min(*least);
            (number, constant)
        }));
    }
    let distance = |(class, constant): (usize, i128)| {
        let least = classes[class].1;
        let first = least.rem_euclid(ALIGNMENT) * size % ALIGNMENT + cell.piece.bytes.start as i128;
        (class, (first + (constant - least) * size) as u64)
    };
    Spread {
        transfer,
        lanes: members.into_iter().map(|member| member.map(distance)).collect(),
        alignments: classes.values().map(|&(alignment, _)| alignment).collect(),
        reach: cells_in_reach(terms, of, cell, places).map(|cells| [cells, size as u64]),
    }
}

/// The length of a row of cells that holds every lane's, if all go to one buffer.
fn cells_in_reach(terms: &Terms, of: &Costed<'_>, cell: &Cell, places: &[Option<[Term; 2]>]) -> Option<u64> {
    let [_, first] = *places.iter().flatten().next()?;
    let ranges = places.iter().flatten().map(|&[position, buffer]| (buffer == first).then(|| terms.range(position)));
    let all = ranges.collect::<Option<Vec<_>>>()?.into_iter().reduce(Range::hull)?;
    let shapes = of.kernel.buffers_of(&cell.buffer).iter().map(|&buffer| of.kernel.buffers[buffer].shape);
    let most_cells = shapes.map(|shape| shape.map_or(i32::MAX.into(), |shape| shape.cells() as i128)).max()?;
    let end = all.high.map_or(most_cells, |high| most_cells.min(high + 1));
    u64::try_from(end - all.low.unwrap_or(0).max(0)).ok()
}
