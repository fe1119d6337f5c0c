//! Loops. One whose test is constant is run iteration by iteration. Any other is summarised: its body is run once,
//! for an iteration `k`, and each variable that it changes is then solved for as a term in `k`.
//!
//! A summary is made in four steps.
//!
//! 1. Each variable that the loop changes gets a symbol for its value at the top of iteration `k`, and a stand-in takes the
//!    place of the last barrier before it. The body is run on those, so what it records holds of any iteration.
//! 2. That gives each variable's next value in terms of the symbols. [`carried`] solves these recurrences, or else makes
//!    the variable an unknown function of `k`. It keeps those guesses about the unknowns that hold at the start and that
//!    an iteration preserves, so that by induction they hold always.
//! 3. [`barriers`] lists the barriers that can be the last before iteration `k`. These and the solutions replace the
//!    stand-in and the symbols, in every access and exit of the body.
//! 4. A thread that leaves does so in some unknown iteration, which is the first or follows one that went on.
//!
//! A real thread in iteration `k` satisfies all that is recorded, with its own values for the unknowns. The converse fails,
//! since nothing says that all the earlier iterations went on. So a summary may allow a race that cannot happen, which is
//! why a witness is confirmed, but it hides none.

mod barriers;
mod carried;

use super::effects::Run;
use super::relevance::LoopFacts;
use super::state::{ORDERS_BLOCK, ORDERS_WARP, State};
use super::symbols::{Blamed, Unknown};
use crate::Code;
use crate::disjoint::{Formula, Range, Substitution, Term, Terms};
use crate::kernel::{Op, Stmt};
use crate::term::Scope;
use barriers::Head;

/// Nothing more is unrolled once this many statements have been run.
const MOST_UNROLLED: usize = 100_000;
/// More iterations than any run can make.
const ITERATIONS: Range = Range { low: Some(0), high: Some(1 << 62) };

/// What a summary is made from.
struct Summary<'k> {
    stmt: &'k Stmt,
    facts: &'k LoopFacts,
    k: Term,
    /// From `k` to `k - 1`.
    previous: Substitution,
    is_first: Formula,
    /// What holds if iteration `k` reaches the end of the body, and the same of `k - 1`.
    goes_on: Formula,
    went_on: Formula,
    /// From each `now` to a term in `k`.
    solution: Substitution,
}

impl<'k> Summary<'k> {
    fn new(terms: &mut Terms, stmt: &'k Stmt, facts: &'k LoopFacts, k: Term) -> Self {
        let (before, is_first) = (terms.offset(k, -1), terms.zero(k));
        let (previous, solution) = (Substitution::of(terms, k, before), Substitution::default());
        Self { stmt, facts, k, previous, is_first, goes_on: Formula::TRUE, went_on: Formula::TRUE, solution }
    }
}

/// How many accesses and exits there were before a loop. Those that follow are its own.
#[derive(Clone, Copy)]
struct Mark {
    accesses: usize,
    exits: usize,
}

/// Whether it is `if c {} else { exit }`, as the test of a `while` or a `for` is.
fn is_test(stmt: &Stmt) -> bool {
    let Op::If { then, otherwise, .. } = &stmt.op else { return false };
    then.is_empty() && matches!(otherwise[..], [Stmt { op: Op::Exit(_), .. }])
}

impl<'k> Run<'_, 'k> {
    pub fn repeat(&mut self, stmt: &'k Stmt, body: &'k [Stmt]) {
        let (facts, before) = (self.prover.relevance.of_loop(stmt), self.state.clone());
        let (mark, barriers) = (self.mark(), self.barriers);
        if self.summarised.contains(&facts.number) || !self.unroll(facts, body) {
            self.summarised.insert(facts.number);
            self.effects.accesses.truncate(mark.accesses);
            self.exits.truncate(mark.exits);
            (self.state, self.barriers) = (before, barriers);
            self.summarise(stmt, facts, body);
        }
    }

    fn mark(&self) -> Mark {
        Mark { accesses: self.effects.accesses.len(), exits: self.exits.len() }
    }

    /// Says whether the loop came to its end. Without a test at its top, every way out must be constant.
    fn unroll(&mut self, facts: &LoopFacts, body: &'k [Stmt]) -> bool {
        let (test, rest) = body.split_at(body.iter().position(is_test).map_or(body.len(), |test| test + 1));
        for _ in 0..=if facts.is_counted { self.unrolling.counted } else { self.unrolling.other } {
            let exits = self.exits.len();
            self.sequence(test);
            if self.state.is_none() || self.exits.len() > exits || self.statements_run > MOST_UNROLLED {
                return self.state.is_none();
            }
            if facts.is_counted && self.unrolling.counted == 0 {
                break;
            }
            self.sequence(rest);
            self.end_iteration(facts);
        }
        self.effects.could_unroll_more = true;
        false
    }

    fn end_iteration(&mut self, facts: &LoopFacts) {
        if facts.has_barrier[ORDERS_BLOCK] && !self.prover.keeps(Code::BackEdge) {
            self.barrier(Scope::Block);
        }
    }

    fn summarise(&mut self, stmt: &'k Stmt, facts: &'k LoopFacts, body: &'k [Stmt]) {
        let Some(entry) = self.state.as_ref().map(|it| it.way.clone()) else { return };
        let k = self.prover.terms.symbol(format!("k{}", facts.number), ITERATIONS);
        let (carried, mark) = (self.carry(facts), self.mark());
        let stand_ins = [ORDERS_BLOCK, ORDERS_WARP].map(|it| facts.has_barrier[it].then(|| self.stand_in(it)));
        self.iterations.push(k);
        self.sequence(body);
        self.end_iteration(facts);
        if self.prover.spend(0).is_none() {
            return;
        }

        let mut summary = Summary::new(&mut self.prover.terms, stmt, facts, k);
        let (back, invariant) = self.close(&mut summary, carried);
        summary.goes_on = back.as_ref().map_or(Formula::FALSE, |way| {
            self.prover.terms.all(way.path.iter().skip(entry.path.len()).copied().chain([invariant]))
        });
        summary.went_on = summary.previous.formula(&mut self.prover.terms, summary.goes_on);
        let heads = [ORDERS_BLOCK, ORDERS_WARP].map(|ordered| {
            let (stand_in, back) = (stand_ins[ordered]?, back.as_ref().map(|way| &way.origins[ordered][..]));
            let origins = self.origins_at_head(&mut summary, stand_in, &entry.origins[ordered], back);
            Some(Head { stand_in, origins })
        });
        self.iterations.pop();

        // Uniting origins is quadratic, so it is paid for before it is done.
        let pairs: usize = heads.iter().flatten().map(|it| it.origins.len().pow(2)).sum();
        let ways = self.effects.accesses.len() - mark.accesses + self.exits.len() - mark.exits;
        if self.prover.spend((8 + pairs) * ways).is_some() {
            self.rewrite_since(mark, &mut summary.solution, invariant, &heads);
            self.leave(&summary, mark.exits);
        }
    }

    /// Puts what is now known of iteration `k` into the body's accesses and exits.
    fn rewrite_since(
        &mut self,
        mark: Mark,
        solution: &mut Substitution,
        invariant: Formula,
        heads: &[Option<Head>; 2],
    ) {
        let terms = &mut self.prover.terms;
        let (accesses, exits) = (&mut self.effects.accesses[mark.accesses..], &mut self.exits[mark.exits..]);
        for access in &mut *accesses {
            access.indices = solution.each(terms, &access.indices);
            access.is_inside = solution.formula(terms, access.is_inside);
            access.way.substitute(terms, solution);
        }
        exits.iter_mut().for_each(|(_, state)| state.substitute(terms, solution));
        let inside = accesses.iter_mut().map(|access| &mut access.way);
        for way in inside.chain(exits.iter_mut().map(|(_, state)| &mut state.way)) {
            way.path.extend(Some(invariant).filter(|&it| it != Formula::TRUE));
            for (origins, head) in way.origins.iter_mut().zip(heads) {
                if let Some(head) = head {
                    *origins = head.resolve(terms, origins);
                }
            }
        }
    }

    /// The iteration in which a thread leaves is unknown, but the one before it went on.
    fn leave(&mut self, summary: &Summary<'_>, exits: usize) {
        let level = self.prover.subject.uniformity.of_trip_count(summary.facts.number);
        let blamed = Blamed::Other("how often a loop runs");
        let unknown = Unknown { span: summary.stmt.span, reason: "decides when a loop ends", blamed };
        let last = if summary.went_on != Formula::FALSE {
            self.unknown("trips", ITERATIONS, level, unknown, &[])
        } else {
            Term::ZERO
        };
        let may_be_empty = self.prover.keeps(Code::EmptyLoop) || !summary.facts.has_barrier[ORDERS_BLOCK];
        let terms = &mut self.prover.terms;
        let is_reached =
            if may_be_empty { terms.any([summary.is_first, summary.went_on]) } else { terms.positive(summary.k) };
        let mut at_last = Substitution::of(terms, summary.k, last);
        for (_, State { values, way }) in &mut self.exits[exits..] {
            way.path.push(is_reached);
            way.substitute(terms, &mut at_last);
            values.iter_mut().flatten().for_each(|it| *it = at_last.term(terms, *it));
        }
    }
}
