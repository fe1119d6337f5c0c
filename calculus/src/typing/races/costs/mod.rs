//! Bounds on what a kernel's requests and branches cost, for every launch. `docs/cost.md` is the manual.
//!
//! The run on symbols that finds races is made once more, to note every access and branch. Putting each lane's ids into
//! one of those gives the lanes' cells as terms, which share the block, the arguments and the iterations. Lanes whose
//! terms differ by constants form a *class*: their cells lie at known distances, and only the start is open. That
//! [`Spread`] is all that a machine needs for a bound. Where a term has a choice, as `min(i, n - 1)` has, each way in which
//! the lanes can choose gives a spread of its own.
#![allow(missing_docs)]

mod lanes;
mod totals;
mod witness;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::effects::{Effects, Unrolling};
use super::relevance::Relevance;
use super::state::Access;
use super::{Prover, Subject};
use crate::disjoint::{Substitution, Term, Terms};
use crate::kernel::{Kernel, Op, Stmt};
use crate::typing::{CheckOptions, levels};
use crate::{Code, Diagnostic, Space, Span, limits};
use lanes::Warp;
use totals::Totals;
pub use witness::CostWitness;

/// Loops are unrolled as far as will leave at most so many accesses, over all the threads of a block.
const MOST_ACCESSES: usize = 300_000;
const ATTEMPTS: [Unrolling; 3] =
    [Unrolling { counted: 32, other: 64 }, Unrolling { counted: 0, other: 64 }, Unrolling { counted: 0, other: 0 }];

/// The part of a request that does not depend on its lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Transfer {
    pub space: Space,
    pub writes: bool,
    /// Of each lane.
    pub bytes: u32,
}

/// What is known of where the lanes of a request go.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spread {
    pub transfer: Transfer,
    /// For each lane that may be active: its class, and its distance in bytes from that class's start.
    pub lanes: Vec<Option<(usize, u64)>>,
    /// For each class, a power of two that divides its start.
    pub alignments: Vec<u64>,
    /// All the addresses lie among this many cells of this many bytes, in a row.
    pub reach: Option<[u64; 2]>,
}

/// A machine's rules for memory.
pub trait Prices {
    /// No request of this spread takes more transactions or wavefronts.
    fn most(&self, spread: &Spread) -> u64;
    /// Those that a request takes, by each active lane's address.
    fn exactly(&self, transfer: Transfer, addresses: &[Option<u64>]) -> u64;
}

/// The bounds of one kernel.
#[derive(Clone, Debug)]
pub struct KernelBounds {
    /// In the order of the text, with one for each place and piece, however it is called.
    pub accesses: Vec<AccessBound>,
    /// Each condition, and whether the lanes of a warp may split there.
    pub branches: Vec<(Span, bool)>,
    /// The most transactions of one warp, and its most wavefronts, as formulas. Or else an access whose loop has none.
    pub totals: [Result<String, Span>; 2],
}

/// The bound of one access.
#[derive(Clone, Debug)]
pub struct AccessBound {
    pub span: Span,
    /// `reads`, `writes` or `updates`.
    pub verb: &'static str,
    pub buffer: String,
    pub transfer: Transfer,
    /// The most transactions or wavefronts of one request.
    pub most: u64,
    /// A request that takes just that, if one was found.
    pub witness: Option<CostWitness>,
}

/// An access's place, whether it writes, and the first leaf that it moves.
type Site = (Span, bool, usize);

fn site(stmt: &Stmt) -> Option<Site> {
    let cell = stmt.op.cell().filter(|cell| cell.leaf == cell.piece.leaves.start)?;
    Some((stmt.span, !matches!(stmt.op, Op::Load { .. }), cell.leaf))
}

fn transfer(kernel: &Kernel, stmt: &Stmt) -> Option<Transfer> {
    let ((_, writes, _), cell) = site(stmt).zip(stmt.op.cell())?;
    let space = match kernel.buffers[kernel.buffers_of(&cell.buffer)[0]].space {
        Space::Local => return None,
        Space::Managed | Space::Host => Space::Global,
        space => space,
    };
    Some(Transfer { space, writes, bytes: cell.piece.bytes.len() as u32 })
}

/// The symbols that are the same for a whole launch.
fn sizes(prover: &Prover<'_>) -> Vec<Term> {
    let launch = &prover.symbols.launch;
    let params = launch.params.iter().map(|(_, symbol)| symbol);
    params.chain(launch.extents.iter().flatten()).chain(&launch.blocks).copied().collect()
}

/// Puts into an access what its path says that sizes are, as after `assert(width == 32 * blocks.x)`.
fn with_equations<'k>(terms: &mut Terms, sizes: &[Term], mut access: Access<'k>) -> Access<'k> {
    for _ in sizes {
        let Some([size, value]) = terms.equated(&access.way.path, sizes) else { break };
        let mut substitution = Substitution::of(terms, size, value);
        access.indices = substitution.each(terms, &access.indices);
        access.is_inside = substitution.formula(terms, access.is_inside);
        access.way.substitute(terms, &mut substitution);
    }
    access
}

/// A kernel of a well-typed program, with what it is run on.
pub struct Costed<'k> {
    pub kernel: &'k Kernel,
    /// How many dimensions its grid has.
    pub rank: usize,
    pub warp: u32,
    /// Whether a parameter may start in the middle of a buffer.
    pub has_views: bool,
    pub prices: &'k dyn Prices,
}

impl Costed<'_> {
    /// Fails only if the kernel is too large to follow.
    pub fn bounds(&self) -> Result<KernelBounds, Diagnostic> {
        let (kernel, options) = (self.kernel, CheckOptions::default());
        let uniformity = levels::check(kernel, self.warp, &options)?.0;
        let subject = Subject { kernel, rank: self.rank, warp: self.warp, uniformity, options: &options };
        let relevance = Relevance::for_costs(kernel, &options);
        let threads: usize = kernel.threads.iter().map(|&extent| extent as usize).product();
        for unrolling in ATTEMPTS {
            let mut prover = Prover::new(&subject, &relevance);
            let is_small = |it: &Effects<'_>| unrolling.other == 0 || it.accesses.len() * threads <= MOST_ACCESSES;
            if let Some(effects) = Effects::of(&mut prover, unrolling).filter(is_small) {
                prover.terms.takes_multiples_out = true;
                return Ok(self.of_effects(&mut prover, &effects.accesses, threads));
            }
        }
        let message = format!("could not bound the costs of `{}` in {} steps", kernel.name, limits::RACE_STEPS);
        Err(Diagnostic::new(Code::Size, message).at(kernel.span).advise("split the kernel"))
    }

    /// Each access and branch, as if no thread came there.
    fn unreached(&self) -> (IndexMap<Site, AccessBound>, IndexMap<Span, bool>) {
        let kernel = self.kernel;
        let mut accesses = IndexMap::new();
        for stmt in kernel.statements() {
            let Some(((site, transfer), cell)) = site(stmt).zip(transfer(kernel, stmt)).zip(stmt.op.cell()) else {
                continue;
            };
            let buffer = kernel.atom_text(cell.buffer);
            let verb = super::kind::Kind::of(&stmt.op).verb;
            accesses.entry(site).or_insert(AccessBound {
                span: stmt.span,
                verb,
                buffer,
                transfer,
                most: 0,
                witness: None,
            });
        }
        let conditions = kernel.statements().filter(|stmt| matches!(stmt.op, Op::If { .. }));
        (accesses, conditions.map(|stmt| (stmt.span, false)).collect())
    }

    fn of_effects(&self, prover: &mut Prover<'_>, noted: &[Access<'_>], threads: usize) -> KernelBounds {
        let (mut accesses, mut branches) = self.unreached();
        let mut totals = Totals::new(prover, noted);
        let sizes = sizes(prover);
        let noted = Vec::from_iter(noted.iter().map(|it| with_equations(&mut prover.terms, &sizes, it.clone())));
        let mut priced = FxHashMap::default();
        // For each site, the warps and the accesses that have its bound so far.
        let mut dearest = FxHashMap::<Site, Vec<(usize, &Access<'_>)>>::default();
        for number in 0..threads.div_ceil(self.warp as usize) {
            let mut warp = Warp::new(prover, number);
            for (position, access) in noted.iter().enumerate() {
                let Some((site, transfer)) = site(access.stmt).zip(transfer(self.kernel, access.stmt)) else {
                    let may_diverge = &mut branches[&access.stmt.span];
                    *may_diverge = *may_diverge || warp.may_diverge(&mut prover.terms, access);
                    continue;
                };
                let spreads = warp.spreads(&mut prover.terms, self, access, transfer).into_iter();
                let each = spreads.map(|spread| *priced.entry(spread).or_insert_with_key(|it| self.prices.most(it)));
                let most = each.max().unwrap_or(0);
                totals.add(position, transfer.space, most);
                let (bound, tied) = (&mut accesses[&site], dearest.entry(site).or_default());
                if most > bound.most {
                    bound.most = most;
                    tied.clear();
                }
                tied.extend((most == bound.most && most > 0).then_some((number, access)));
            }
            totals.end_warp();
        }
        for (site, bound) in &mut accesses {
            bound.witness = dearest.get(site).and_then(|tied| witness::find(prover, self, bound, tied));
        }
        accesses.sort_by_key(|&(span, _, leaf), _| (span.file, span.range().start, leaf));
        branches.sort_keys();
        KernelBounds {
            accesses: accesses.into_values().collect(),
            branches: branches.into_iter().collect(),
            totals: totals.formulas(),
        }
    }
}
