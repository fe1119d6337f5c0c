//! The variables that a summarised loop changes: each as a term in the iteration `k`, or else as an unknown of which an
//! invariant may say something.

use super::Summary;
use crate::disjoint::{Formula, Question, Range, Substitution, Term};
use crate::kernel::{Atom, Kernel, Sort, Var};
use crate::typing::races::Topic;
use crate::typing::races::effects::Run;
use crate::typing::races::relevance::LoopFacts;
use crate::typing::races::state::Way;
use crate::typing::races::symbols::{Blamed, Unknown, range_of};

/// The most buffer variables of one loop that are guessed to stay apart.
const MOST_ROTATED: usize = 6;

/// A variable that a summarised loop changes.
#[derive(Clone, Copy)]
pub(super) struct Carried {
    var: Var,
    first: Term,
    /// A symbol for its value at the start of iteration `k`, and its value at the start of the next.
    now: Term,
    next: Term,
}

impl Run<'_, '_> {
    /// Gives each variable that the loop changes a symbol for its value.
    pub(super) fn carry(&mut self, facts: &LoopFacts) -> Vec<Carried> {
        let (relevance, kernel) = (self.prover.relevance, self.prover.subject.kernel);
        let Some(state) = &mut self.state else { return Vec::new() };
        let mut carried = Vec::new();
        for &var in &facts.assigned {
            let Some(value) = relevance.slots[var.0].and_then(|slot| state.values[slot].as_mut()) else { continue };
            let now = self.prover.terms.symbol(kernel.atom_text(Atom::Var(var)), range_of_var(kernel, var));
            carried.push(Carried { var, first: std::mem::replace(value, now), now, next: now });
        }
        carried
    }

    /// At the end of the body, fills in the summary's solution. Gives the way back to the top in terms of `k`, if there
    /// is one, and what holds at the top of every iteration.
    pub(super) fn close(&mut self, summary: &mut Summary<'_>, mut carried: Vec<Carried>) -> (Option<Way>, Formula) {
        carried.iter_mut().for_each(|it| it.next = self.get(it.var));
        let Some(mut back) = self.state.take().map(|state| state.way) else {
            carried.iter().for_each(|it| summary.solution.set(&self.prover.terms, it.now, it.first));
            return (None, summary.is_first);
        };
        let unsolved = self.solve(summary, carried.clone());
        back.substitute(&mut self.prover.terms, &mut summary.solution);
        let invariant = self.invariant(summary, &back, &carried, &unsolved);
        (Some(back), invariant)
    }

    /// Gives every variable a term in `k`, and returns those that became unknowns.
    fn solve(&mut self, summary: &mut Summary<'_>, mut pending: Vec<Carried>) -> Vec<Carried> {
        let mut unsolved = Vec::new();
        while !pending.is_empty() && self.prover.spend(16 * pending.len()).is_some() {
            let mut solved: Vec<_> =
                pending.iter().filter_map(|it| Some((it.now, self.closed_form(summary, it, &pending)?))).collect();
            if solved.is_empty() {
                solved = self.alternating(summary, pending.clone());
            }
            if solved.is_empty() {
                // One that depends on itself may be all that keeps the others from being solved.
                let own = *pending.iter().find(|it| self.mentions(it.next, &[it.now])).unwrap_or(&pending[0]);
                let (kernel, uniformity) = (self.prover.subject.kernel, &self.prover.subject.uniformity);
                let (name, level) =
                    (kernel.vars[own.var.0].name.as_deref(), uniformity.at_head(summary.facts.number, own.var));
                let is_named = name.is_some() && kernel.vars[own.var.0].mutable;
                let is_in_sight = is_named && summary.stmt.span.file == kernel.span.file;
                let unknown = Unknown {
                    span: summary.stmt.span,
                    reason: "changes in this loop in a way that the checker cannot follow",
                    blamed: if is_in_sight {
                        Blamed::Variable(own.var)
                    } else {
                        Blamed::Other("a value that a loop changes")
                    },
                };
                solved.push((
                    own.now,
                    self.unknown(name.unwrap_or("value"), range_of_var(kernel, own.var), level, unknown, &[]),
                ));
                unsolved.push(own);
            }
            solved.iter().for_each(|&(now, value)| summary.solution.set(&self.prover.terms, now, value));
            pending.retain(|it| solved.iter().all(|(now, _)| *now != it.now));
            pending.iter_mut().for_each(|it| it.next = summary.solution.term(&mut self.prover.terms, it.next));
        }
        unsolved
    }

    fn mentions(&mut self, term: Term, symbols: &[Term]) -> bool {
        let atoms = self.prover.terms.atoms_in([term], &[]);
        _ = self.prover.spend(atoms.len() + symbols.len() / 8);
        symbols.iter().filter_map(|&it| self.prover.terms.as_atom(it)).any(|atom| atoms.binary_search(&atom).is_ok())
    }

    /// For a variable that grows by the same step each time, or whose old value plays no part.
    fn closed_form(&mut self, summary: &mut Summary<'_>, it: &Carried, pending: &[Carried]) -> Option<Term> {
        let mut changing: Vec<_> = pending.iter().map(|it| it.now).collect();
        if !self.mentions(it.next, &changing) {
            let left = summary.previous.term(&mut self.prover.terms, it.next);
            return Some(self.prover.terms.choice(summary.is_first, it.first, left));
        }
        changing.push(summary.k);
        let step = self.prover.terms.sub(it.next, it.now);
        (!self.mentions(step, &changing)).then(|| {
            let steps = self.prover.terms.mul(summary.k, step);
            self.prover.terms.add(it.first, steps)
        })
    }

    /// The largest set of variables that depend only on each other, and are back where they began after two iterations.
    fn alternating(&mut self, summary: &Summary<'_>, mut set: Vec<Carried>) -> Vec<(Term, Term)> {
        let mut others = vec![summary.k];
        loop {
            let terms = &mut self.prover.terms;
            let mut after = |values: &[Term]| {
                let mut substitution = Substitution::default();
                set.iter().zip(values).for_each(|(it, &value)| substitution.set(terms, it.now, value));
                set.iter().map(|it| substitution.term(terms, it.next)).collect::<Vec<_>>()
            };
            let once = after(&set.iter().map(|it| it.first).collect::<Vec<_>>());
            let twice = after(&once);
            let stays: Vec<_> = set
                .iter()
                .zip(twice)
                .map(|(it, twice)| twice == it.first && !self.mentions(it.next, &others))
                .collect();
            if !stays.contains(&false) {
                let terms = &mut self.prover.terms;
                let parity = terms.wrap(summary.k, 0, 2);
                let is_even = terms.zero(parity);
                return set
                    .iter()
                    .zip(once)
                    .map(|(it, once)| (it.now, terms.choice(is_even, it.first, once)))
                    .collect();
            }
            others.extend(set.iter().zip(&stays).filter(|(_, stays)| !**stays).map(|(it, _)| it.now));
            set.retain(|it| !others.contains(&it.now));
        }
    }

    /// Of the guesses that each unknown variable never falls, never rises or never turns negative, and that buffers
    /// which start apart stay so, the largest set that an iteration keeps true.
    fn invariant(&mut self, summary: &mut Summary<'_>, back: &Way, all: &[Carried], unsolved: &[Carried]) -> Formula {
        let (kernel, terms) = (self.prover.subject.kernel, &mut self.prover.terms);
        let (mut guesses, mut facts) = (Vec::new(), Vec::new());
        for it in unsolved {
            let [now, next] = [it.now, it.next].map(|term| summary.solution.term(terms, term));
            let starts = terms.equal(now, it.first);
            facts.push(terms.implies(summary.is_first, starts));
            if matches!(kernel.vars[it.var.0].sort, Sort::Scalar(ty) if ty.is_integer()) {
                let began_negative = terms.less(it.first, Term::ZERO);
                let [before, after] = [now, next].map(|value| {
                    let natural = terms.non_negative(value);
                    [
                        terms.at_most(it.first, value),
                        terms.at_most(value, it.first),
                        terms.any([began_negative, natural]),
                    ]
                });
                guesses.extend(before.into_iter().zip(after).filter(|&(before, _)| before != Formula::TRUE));
            }
        }
        let is_buffer = |it: &&Carried| matches!(kernel.vars[it.var.0].sort, Sort::Buffer(_));
        let buffers: Vec<_> = all
            .iter()
            .filter(is_buffer)
            .filter(|_| unsolved.iter().any(|it| is_buffer(&it)))
            .take(MOST_ROTATED)
            .collect();
        for (a, b) in
            buffers.iter().enumerate().flat_map(|(position, a)| buffers[..position].iter().map(move |b| (a, b)))
        {
            let began_equal = terms.equal(a.first, b.first);
            let [before, after] = [[a.now, b.now], [a.next, b.next]].map(|pair| {
                let [a, b] = pair.map(|it| summary.solution.term(terms, it));
                let differ = terms.unequal(a, b);
                terms.any([began_equal, differ])
            });
            guesses.push((before, after));
        }
        loop {
            let assumed: Vec<_> = back.path.iter().copied().chain(guesses.iter().map(|&(before, _)| before)).collect();
            let count = guesses.len();
            guesses.retain(|&(_, after)| {
                let question =
                    Question { equal: Vec::new(), facts: [&assumed[..], &[self.prover.terms.not(after)]].concat() };
                self.prover.refutes(&question, Topic::Invariant)
            });
            if guesses.len() == count {
                return self.prover.terms.all(facts.into_iter().chain(guesses.into_iter().map(|(before, _)| before)));
            }
        }
    }
}

fn range_of_var(kernel: &Kernel, var: Var) -> Range {
    match kernel.vars[var.0].sort {
        Sort::Scalar(ty) => range_of(ty),
        Sort::Buffer(_) => Range::new(0, kernel.buffers.len() as i128),
    }
}
