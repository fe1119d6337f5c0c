//! Race freedom. `docs/races.md` is the manual.
//!
//! One thread is run on symbols, which gives its accesses, each with its indices, its path condition and the
//! barrier before it. Each pair that could race then becomes a question for [`crate::disjoint`].
//!
//! Only barriers count as order here. What a flag or a lock orders depends on the values that atomics read.
//!
//! The argument is about the first two accesses of a run that conflict with no barrier between. Until then, what the
//! levels say about uniformity holds. For the same reason each buffer is proved alone.

mod advice;
pub mod costs;
mod effects;
mod explain;
mod kind;
mod loops;
mod pairs;
mod relevance;
mod rules;
mod state;
mod symbols;
mod values;
mod witness;

use std::fmt::Write;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::levels::Uniformity;
use super::{CheckOptions, Derivation};
use crate::disjoint::{self, Answer, Budget, Formula, Question, Terms};
use crate::kernel::Kernel;
use crate::{Code, Diagnostic, limits};
use effects::{Effects, Unrolling};
use relevance::Relevance;
use symbols::Symbols;

/// Each attempt unrolls more. Summaries are quick and general, and unrolling sees through constant strides.
const ATTEMPTS: [Unrolling; 3] =
    [Unrolling { counted: 0, other: 64 }, Unrolling { counted: 64, other: 64 }, Unrolling::FULL];

/// A kernel, with what earlier passes know of it.
pub struct Subject<'k> {
    pub kernel: &'k Kernel,
    /// How many dimensions its grid has.
    pub rank: usize,
    pub warp: u32,
    pub uniformity: Uniformity,
    pub options: &'k CheckOptions,
}

/// All that lasts from one attempt on a kernel to the next.
struct Prover<'k> {
    subject: &'k Subject<'k>,
    relevance: &'k Relevance<'k>,
    terms: Terms,
    symbols: Symbols,
    budget: Budget,
    unknowns_of: FxHashMap<Formula, Vec<usize>>,
    /// Each question so far, with its answer, what it was about, and whether every means has been tried.
    asked: IndexMap<Question, (Answer, Topic, bool), FxBuildHasher>,
}

#[derive(Clone, Copy)]
enum Topic {
    Buffer(usize),
    Invariant,
}

impl<'k> Prover<'k> {
    fn new(subject: &'k Subject<'k>, relevance: &'k Relevance<'k>) -> Self {
        let mut terms = Terms::new();
        let (symbols, budget) = (Symbols::new(subject, &mut terms), Budget(limits::RACE_STEPS));
        Self {
            subject,
            relevance,
            terms,
            symbols,
            budget,
            unknowns_of: FxHashMap::default(),
            asked: IndexMap::default(),
        }
    }

    fn keeps(&self, condition: Code) -> bool {
        self.subject.options.keeps(condition)
    }

    fn ask(&mut self, question: &Question, topic: Topic, is_thorough: bool) -> Answer {
        _ = self.spend(question.facts.len() / 4);
        match self.asked.get(question) {
            Some((Answer::Undecided, _, false)) if is_thorough => {}
            Some((answer, ..)) => return answer.clone(),
            None => {}
        }
        let decide = if is_thorough { disjoint::decide } else { disjoint::glance };
        let answer = decide(&mut self.terms, question, &mut self.budget);
        self.asked.insert(question.clone(), (answer.clone(), topic, is_thorough));
        answer
    }

    /// Whether a glance shows that it cannot be.
    fn refutes(&mut self, question: &Question, topic: Topic) -> bool {
        matches!(self.ask(question, topic, false), Answer::Never(_))
    }

    /// `None` once the budget has run out.
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.budget.0 = self.budget.0.saturating_sub((1 + steps + self.terms.take_steps()) as u64);
        (self.budget.0 > 0).then_some(())
    }

    /// Every question that was refuted, as SMT-LIB.
    fn script(&mut self) -> String {
        let (kernel, mut script) = (self.subject.kernel, String::new());
        for (question, (answer, topic, _)) in &self.asked {
            let Answer::Never(proof) = answer else { continue };
            let about = match *topic {
                Topic::Buffer(buffer) => {
                    format!("two accesses to {}", kernel.atom_text(crate::kernel::Atom::Buffer(buffer)))
                }
                Topic::Invariant => "a fact about a loop".to_owned(),
            };
            _ = write!(script, "; kernel {}: {about}\n{}", kernel.name, self.terms.smt(question, proof));
        }
        script
    }
}

/// Adds the rules that it applies to `applied`, and gives the derivation and the obligations if they are wanted.
pub fn check(
    subject: &Subject<'_>,
    applied: &mut Vec<&'static str>,
) -> Result<Option<(Derivation, String)>, Diagnostic> {
    let derive = subject.options.derive;
    let relevance = Relevance::new(subject.kernel, subject.options);
    let mut prover = Prover::new(subject, &relevance);
    let (mut unproved, mut proved, mut rejection) = (relevance.watched.clone(), Vec::new(), None);
    for unrolling in ATTEMPTS {
        if unproved.is_empty() {
            break;
        }
        let Some(effects) = Effects::of(&mut prover, unrolling) else { break };
        let mut failures = Vec::new();
        for buffer in std::mem::take(&mut unproved) {
            match prover.prove(&effects, buffer) {
                Ok(pairs) => {
                    applied.extend(rules::of_buffer(&effects, buffer));
                    proved.extend(derive.then(|| (buffer, rules::disjoint(&prover, &effects, buffer, pairs))));
                }
                Err(failure) if failure.is_settled => return Err(failure.diagnostic),
                Err(failure) => {
                    unproved.push(buffer);
                    failures.push(failure.diagnostic);
                }
            }
        }
        // What an attempt says once the budget has run out is less telling than what an earlier one said.
        rejection = rejection.filter(|_| prover.budget.0 == 0).or(failures.into_iter().next());
        if !effects.could_unroll_more {
            break;
        }
    }
    if !unproved.is_empty() {
        return Err(rejection.unwrap_or_else(|| explain::out_of_steps(subject.kernel)));
    }
    applied.extend(rules::of_kernel(subject.kernel.buffers.len() - relevance.watched.len()));
    Ok(derive.then(|| (rules::kernel(subject.kernel, proved), prover.script())))
}
