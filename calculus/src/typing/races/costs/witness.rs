//! Seeks a request that costs as much as its bound, by trying seeded values for the arguments, the iterations and the data.
//!
//! The values satisfy all that the run on symbols knows. So a witness is real unless it needs data that the kernel itself
//! cannot have made, or something of a loop that the checker cannot follow.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::lanes::{Lane, Warp};
use super::{AccessBound, Costed};
use crate::ScalarType;
use crate::disjoint::{Atom, Node, Range, Term, Terms, Valuation};
use crate::typing::races::Prover;
use crate::typing::races::state::Access;

const TRIALS: u64 = 400;
/// The most of the accesses and warps with one bound that are tried.
const MOST_TIED: usize = 4;
const MOST_COMPARED: usize = 8;

/// A request that costs as much as its bound.
#[derive(Clone, Debug)]
pub struct CostWitness {
    /// The warp's number in its block.
    pub warp: usize,
    /// The name and value of each id, parameter and extent that its cells depend on.
    pub values: Vec<(String, String)>,
    /// Each active lane's cell, by its row-major position.
    pub cells: Vec<Option<u64>>,
}

/// What a symbol or an unknown stands for.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A block or an iteration.
    Counter,
    /// A parameter, an extent or the size of the grid.
    Size,
    Data,
}

fn dice(seed: u64, words: &[i128]) -> u64 {
    xxh3_64_with_seed(&Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())), seed)
}

/// A value in one trial. All applications of one function have the same `of_function`.
fn draw(role: Role, is_length: bool, trial: u64, of_function: u64, arguments: &[i128]) -> i128 {
    let own = dice(of_function, arguments);
    let among = |values: &[u64]| values[(own % values.len() as u64) as usize];
    let value = match role {
        Role::Counter if trial == 0 => 0,
        Role::Counter => among(&[0, 0, 1, 1, 2, 3, 5, 31]),
        Role::Size if is_length && (trial.is_multiple_of(2) || own.is_multiple_of(3)) => 1 << 30,
        Role::Size if trial < 3 => [1, 1024, 1025][trial as usize],
        Role::Size => among(&[0, 1, 2, 3, 32, 33, 64, 100, 257, 1024, 1025, 4096, 4099, 10_000]),
        Role::Data if trial < 3 || of_function % 7 < 2 => of_function % 7 % 2 * u64::from(trial > 0),
        // Offsets rise with their index.
        Role::Data if of_function % 7 < 4 => {
            return arguments.first().map_or(0, |index| index % (1 << 20) * [8, 33][(of_function % 2) as usize]);
        }
        Role::Data => {
            [1, 1, 32, 32, 8][(of_function % 5) as usize] * (own % [2, 8, 256, 1 << 16][(of_function / 5 % 4) as usize])
        }
    };
    value.into()
}

fn within(value: i128, range: Range) -> i128 {
    match range.ends() {
        Some((low, high)) if value < low => low.min(high),
        Some((low, high)) if value > high => low.max(0) + value % (high - low.max(0) + 1),
        _ => value,
    }
}

/// The position and the address of each active lane's cell. `None` if one of them traps.
fn request(
    terms: &Terms,
    values: &mut Valuation,
    lanes: &[Option<Lane>],
    [size, start]: [u64; 2],
) -> Option<Vec<Option<[u64; 2]>>> {
    let mut of_lane = |lane: &Option<Lane>| {
        let Some(lane) = lane else { return Some(None) };
        if !values.formula(terms, lane.is_active)? {
            return Some(None);
        }
        values.formula(terms, lane.is_inside).filter(|&is_inside| is_inside)?;
        let position = i32::try_from(values.term(terms, lane.indices[0])?).ok()? as u64;
        let buffer = values.term(terms, lane.indices[1])? as u64;
        Some(Some([position, (buffer << 48) + position * size + start]))
    };
    lanes.iter().map(&mut of_lane).collect()
}

pub fn find(
    prover: &mut Prover<'_>,
    of: &Costed<'_>,
    bound: &AccessBound,
    tied: &[(usize, &Access<'_>)],
) -> Option<CostWitness> {
    let mut spaced = tied.iter().step_by(tied.len().div_ceil(MOST_TIED).max(1));
    spaced.find_map(|&(warp, access)| of_access(prover, of, bound, warp, access))
}

/// The access, without what its path says of when earlier loops ended. No value that is drawn would meet that.
fn past_earlier_loops<'k>(terms: &Terms, access: &Access<'k>) -> Access<'k> {
    let needed = terms.unknowns(access.indices.iter().copied(), &[]);
    let is_idle_count = |unknown: &usize| terms.name(*unknown) == "?trips" && !needed.contains(unknown);
    let mut access = access.clone();
    access.way.path = terms.conjuncts(&access.way.path);
    access.way.path.retain(|&fact| !terms.unknowns([], &[fact]).iter().any(is_idle_count));
    access
}

fn of_access(
    prover: &mut Prover<'_>,
    of: &Costed<'_>,
    bound: &AccessBound,
    warp: usize,
    access: &Access<'_>,
) -> Option<CostWitness> {
    let access = &past_earlier_loops(&prover.terms, access);
    let lanes = Warp::new(prover, warp).lanes(&mut prover.terms, access);
    let (terms, launch, cell) = (&prover.terms, &prover.symbols.launch, access.stmt.op.cell()?);
    let indices = || lanes.iter().flatten().flat_map(|lane| lane.indices.iter().copied());
    let facts = Vec::from_iter(lanes.iter().flatten().flat_map(|lane| [lane.is_active, lane.is_inside]));
    let atoms = terms.atoms_in(indices(), &facts);
    let is_among = |atom: Atom, symbols: &[Term]| symbols.iter().any(|&symbol| terms.as_atom(symbol) == Some(atom));
    let lengths = Vec::from_iter(launch.extents.iter().filter(|extents| extents.len() == 1).flatten().copied());
    let role = |atom: Atom| match terms.node(atom) {
        _ if is_among(atom, &launch.block) || is_among(atom, &access.iterations) => Role::Counter,
        Node::Symbol { .. } => Role::Size,
        _ => Role::Data,
    };
    let size = of.kernel.cell_type(cell.buffer).bytes() as u64;
    let mut found = (0..TRIALS).filter_map(|trial| {
        let mut values = Valuation::drawn(terms, &atoms, |atom, declared, arguments| {
            let of_function = dice(trial, &[declared as i128]);
            let value = draw(role(atom), is_among(atom, &lengths), trial, of_function, arguments);
            within(value, terms.range_of_atom(atom))
        });
        let mut value = |symbol: Term| values.term(terms, symbol);
        let is_in_grid = (0..3)
            .all(|axis| value(launch.block[axis]).zip(value(launch.blocks[axis])).is_none_or(|(own, all)| own < all));
        // A view may start at any cell.
        let shift = if of.has_views && bound.transfer.space != crate::Space::Shared { trial % 2 * size } else { 0 };
        let cells = request(terms, &mut values, &lanes, [size, shift + cell.piece.bytes.start as u64])
            .filter(|_| is_in_grid)?;
        let part = |part: usize| Vec::from_iter(cells.iter().map(|cell| cell.map(|both| both[part])));
        if of.prices.exactly(bound.transfer, &part(1)) != bound.most {
            return None;
        }
        let used = terms.atoms_in(indices(), &[]);
        let is_bool = |var| of.kernel.scalar_type(crate::kernel::Atom::Var(var)) == ScalarType::Bool;
        let params = launch.params.iter().map(|&(var, symbol)| (symbol, is_bool(var)));
        let others = launch.block.iter().chain(&launch.blocks).chain(launch.extents.iter().flatten());
        let named = params.chain(others.map(|&symbol| (symbol, false))).filter_map(|(symbol, is_bool)| {
            used.binary_search(&terms.as_atom(symbol)?).ok()?;
            let value = values.term(terms, symbol)?;
            Some((terms.text(symbol), if is_bool { (value != 0).to_string() } else { value.to_string() }))
        });
        let view = (shift > 0).then(|| (format!("start of {}", bound.buffer), "1".to_owned()));
        Some(CostWitness { warp, values: named.chain(view).collect(), cells: part(0) })
    });
    // Of the first few, the one with the most lanes is the least strange.
    let active = |witness: &CostWitness| witness.cells.iter().flatten().count();
    let first = found.next()?;
    let others = if active(&first) < lanes.iter().flatten().count() { MOST_COMPARED } else { 0 };
    Some(found.take(others).fold(first, |best, other| if active(&other) > active(&best) { other } else { best }))
}
