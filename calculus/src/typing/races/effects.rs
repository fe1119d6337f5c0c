//! Runs one thread on symbols, and records each access to a watched buffer.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Prover;
use super::kind::Kind;
use super::state::{Access, ORDERS_BLOCK, ORDERS_WARP, Origin, State, Way};
use super::symbols::Launch;
use crate::disjoint::{Formula, Term};
use crate::kernel::{Cell, Label, Op, Stmt, Var};
use crate::term::Scope;
use crate::{Code, Span};

/// The most iterations of a loop whose test is constant that are run one by one. A longer loop is summarised.
#[derive(Clone, Copy)]
pub struct Unrolling {
    /// For a `for`.
    pub counted: usize,
    pub other: usize,
}

impl Unrolling {
    pub const FULL: Self = Self { counted: 4096, other: 4096 };
}

pub struct Effects<'k> {
    /// In the order of the run.
    pub accesses: Vec<Access<'k>>,
    /// Whether a loop with a constant test was summarised for its length alone.
    pub could_unroll_more: bool,
}

impl<'k> Effects<'k> {
    /// Those of any thread of any launch. `None` if the budget runs out.
    pub fn of(prover: &mut Prover<'k>, unrolling: Unrolling) -> Option<Self> {
        let launch = prover.symbols.launch.clone();
        Self::of_thread(prover, launch, unrolling)
    }

    pub fn of_thread(prover: &mut Prover<'k>, launch: Launch, unrolling: Unrolling) -> Option<Self> {
        let (kernel, slots) = (prover.subject.kernel, prover.relevance.slot_count);
        let mut fixed = vec![Term::ZERO; kernel.vars.len()];
        launch.params.iter().for_each(|&(var, term)| fixed[var.0] = term);
        let start: Rc<[_]> = [Origin::new(0, Vec::new())].into();
        let state = State { values: vec![None; slots], way: Way { path: Vec::new(), origins: [start.clone(), start] } };
        let mut run = Run {
            prover,
            launch,
            unrolling,
            fixed,
            state: Some(state),
            exits: Vec::new(),
            iterations: Vec::new(),
            barriers: [0; 2],
            statements_run: 0,
            loops_entered: 0,
            visits: FxHashMap::default(),
            summarised: FxHashSet::default(),
            effects: Self { accesses: Vec::new(), could_unroll_more: false },
        };
        run.sequence(&kernel.body);
        run.prover.spend(0).map(|()| run.effects)
    }
}

pub struct Run<'p, 'k> {
    pub prover: &'p mut Prover<'k>,
    pub launch: Launch,
    pub unrolling: Unrolling,
    /// The values of the variables that have no slot.
    fixed: Vec<Term>,
    /// `None` where no thread can be, and once the budget has run out.
    pub state: Option<State>,
    /// The ways out that have not yet reached their labels.
    pub exits: Vec<(Label, State)>,
    /// The symbol for the iteration of each enclosing summarised loop.
    pub iterations: Vec<Term>,
    /// How many barriers have been passed that order a block, and that order a warp.
    pub barriers: [usize; 2],
    pub statements_run: usize,
    /// How many loops enclose this point, be they unrolled or summarised.
    loops_entered: usize,
    /// How many unknowns each place has given.
    pub visits: FxHashMap<Span, usize>,
    /// The loops that would not unroll, by number.
    pub summarised: FxHashSet<usize>,
    pub effects: Effects<'k>,
}

impl<'k> Run<'_, 'k> {
    pub fn sequence(&mut self, statements: &'k [Stmt]) {
        for stmt in statements {
            if self.state.is_some() && self.prover.relevance.matters(stmt) {
                self.statements_run += 1;
                self.spend(4);
                crate::deeper(|| self.statement(stmt));
            }
        }
    }

    pub fn spend(&mut self, steps: usize) {
        if self.prover.spend(steps).is_none() {
            self.state = None;
        }
    }

    pub fn get(&self, var: Var) -> Term {
        match (self.prover.relevance.slots[var.0], &self.state) {
            (Some(slot), Some(state)) => state.values[slot].unwrap_or(Term::ZERO),
            _ => self.fixed[var.0],
        }
    }

    fn set(&mut self, var: Var, value: Term) {
        let is_followed = self.prover.keeps(Code::ChangedVariable)
            || self.loops_entered > 0
            || !self.prover.subject.kernel.vars[var.0].mutable;
        match (self.prover.relevance.slots[var.0], &mut self.state) {
            (Some(slot), Some(state)) if !is_followed => _ = state.values[slot].get_or_insert(value),
            (Some(slot), Some(state)) => state.values[slot] = Some(value),
            _ => self.fixed[var.0] = value,
        }
    }

    /// A thread that goes on has passed this check.
    pub fn assume(&mut self, fact: Formula) {
        self.state = self.state.take().and_then(|state| state.assuming(fact));
    }

    fn statement(&mut self, stmt: &'k Stmt) {
        match &stmt.op {
            Op::Assign { to, value } => {
                let value = self.expression(stmt, *to, value);
                self.set(*to, value);
            }
            Op::Load { to, cell } => {
                self.touch(stmt, cell);
                let value = self.loaded(stmt, *to, cell);
                self.set(*to, value);
            }
            Op::Store { cell, .. } => self.touch(stmt, cell),
            Op::Rmw { to, cell, .. } => {
                self.touch(stmt, cell);
                to.iter().for_each(|&to| self.give_unknown(stmt, to, "comes from an atomic"));
            }
            Op::Exchange { to, .. } => {
                self.give_unknown(stmt, *to, "comes from other lanes");
                self.prover.relevance.orders(&stmt.op).into_iter().for_each(|scope| self.barrier(scope));
            }
            Op::Assert(operand) | Op::CheckStep(operand) => {
                let holds = self.truth(*operand);
                self.assume(holds);
            }
            Op::If { condition, then, otherwise } => {
                if self.prover.relevance.is_for_costs {
                    self.note_branch(stmt, *condition);
                }
                self.branch(*condition, then, otherwise);
            }
            Op::Loop(body) => {
                self.loops_entered += 1;
                self.repeat(stmt, body);
                self.loops_entered -= 1;
            }
            Op::Labelled(label, body) => {
                let mark = self.exits.len();
                self.sequence(body);
                // The latest way out shares the longest path with the way through.
                for (_, state) in
                    self.exits.extract_if(mark.., |(to, _)| to == label).collect::<Vec<_>>().into_iter().rev()
                {
                    self.join(Some(state));
                }
            }
            Op::Exit(label) => self.exits.extend(self.state.take().map(|state| (*label, state))),
            Op::Print { .. } => {}
            Op::Barrier(scope) => self.barrier(*scope),
            Op::Fence(_) => self.prover.relevance.orders(&stmt.op).into_iter().for_each(|scope| self.barrier(scope)),
        }
    }

    fn give_unknown(&mut self, stmt: &Stmt, to: Var, reason: &'static str) {
        let value = self.unknown_result(stmt, to, reason);
        self.set(to, value);
    }

    fn branch(&mut self, condition: crate::kernel::Atom, then: &'k [Stmt], otherwise: &'k [Stmt]) {
        let holds = self.truth(condition);
        if matches!(holds, Formula::TRUE | Formula::FALSE) {
            return self.sequence(if holds == Formula::TRUE { then } else { otherwise });
        }
        let (before, fails) = (self.state.clone(), self.prover.terms.not(holds));
        self.spend(before.as_ref().map_or(0, |it| (it.values.len() + it.way.path.len()) / 4));
        let barriers = self.barriers[ORDERS_BLOCK];
        self.assume(holds);
        self.sequence(then);
        let after_then = std::mem::replace(&mut self.state, before);
        self.assume(fails);
        self.sequence(otherwise);
        self.join(after_then);
        if self.barriers[ORDERS_BLOCK] != barriers && !self.prover.keeps(Code::UntakenBranch) {
            self.barrier(Scope::Block);
        }
    }

    fn join(&mut self, other: Option<State>) {
        self.state = match (other, self.state.take()) {
            (Some(a), Some(b)) => Some(a.merged(&mut self.prover.terms, b)),
            (a, b) => a.or(b),
        };
        self.spend(self.state.as_ref().map_or(0, |it| it.way.size() / 4));
    }

    /// A `sync` orders each warp too.
    pub fn barrier(&mut self, scope: Scope) {
        let Some(state) = &mut self.state else { return };
        let widest = if scope == Scope::Warp { ORDERS_WARP } else { ORDERS_BLOCK };
        for ordered in widest..=ORDERS_WARP {
            self.barriers[ordered] += 1;
            let origin = Origin::new(self.barriers[ordered], self.iterations.clone());
            state.way.origins[ordered] = [origin].into();
        }
    }

    /// An access outside its buffer traps before it can race.
    fn touch(&mut self, stmt: &'k Stmt, cell: &Cell) {
        if self.prover.relevance.is_for_costs {
            return self.note_request(stmt, cell);
        }
        let kind = Kind::of(&stmt.op);
        let (chosen, indices) = (self.operand(cell.buffer), self.operands(&cell.indices));
        let (kernel, relevance) = (self.prover.subject.kernel, self.prover.relevance);
        for &buffer in kernel.buffers_of(&cell.buffer).iter().filter(|it| relevance.watched.binary_search(it).is_ok()) {
            let (terms, Some(state)) = (&mut self.prover.terms, &self.state) else { return };
            let (mut way, number) = (state.way.clone(), terms.constant(buffer as i128));
            way.path.push(terms.equal(chosen, number));
            way.path.retain(|&it| it != Formula::TRUE);
            let within: Vec<_> = indices
                .iter()
                .zip(&self.launch.extents[buffer])
                .map(|(&index, &extent)| terms.below(index, extent))
                .collect();
            let is_inside = terms.all(within);
            self.spend(8 + way.path.len());
            if is_inside != Formula::FALSE && !way.path.contains(&Formula::FALSE) {
                let (indices, iterations) = (indices.clone(), self.iterations.clone());
                let leaf = cell.leaf;
                self.effects.accesses.push(Access { stmt, buffer, kind, indices, leaf, way, is_inside, iterations });
            }
        }
    }
}
