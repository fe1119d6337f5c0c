//! Decides whether two threads can give equal indices. It knows integers and nothing of kernels.
//!
//! A [`Question`] is refuted by a search over cases, on top of linear integer arithmetic, with products split by
//! the signs of their factors; by enumeration, where the indices depend only on a few small numbers; or digit by
//! digit, where they divide. Every step is an equivalence or a weakening, so a refutation is sound. Work is counted in
//! steps, never in time.

mod choices;
mod digits;
mod enumerate;
mod formulas;
mod functions;
mod laws;
mod linear;
mod print;
mod products;
mod range;
mod rewrite;
mod samples;
mod search;
mod shapes;
mod smt;
mod terms;
#[cfg(test)]
mod tests;
mod wide;

pub use formulas::Formula;
pub use functions::Function;
pub use range::Range;
pub use rewrite::{Substitution, Valuation};
pub use shapes::Pivots;
pub use smt::SMT_PRELUDE;
pub use terms::{Atom, Node, Term, Terms};

use search::{Effort, Search};

/// Can all the facts hold while each pair is equal?
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Question {
    pub equal: Vec<(Term, Term)>,
    pub facts: Vec<Formula>,
}

#[derive(Clone, Debug)]
pub enum Answer {
    /// No.
    Never(Proof),
    /// Yes, at these values of the symbols and the unknowns.
    At(Valuation),
    /// The steps ran out, or a number grew too large.
    Undecided,
}

/// How a question was refuted.
#[derive(Clone, Debug)]
pub enum Proof {
    /// With the pairs of factors whose signs it went by.
    Search {
        signs: Vec<(Term, Term)>,
    },
    Enumeration,
    /// By [`digits`]: the smaller questions that were refuted on the way.
    Lemmas(Vec<(Question, Proof)>),
}

/// The steps that are left.
#[derive(Clone, Copy, Debug)]
pub struct Budget(pub u64);

/// The steps have run out, or a number has grown too large.
#[derive(Clone, Copy, Debug)]
struct GaveUp;

impl Budget {
    fn spend(&mut self, steps: usize) -> Result<(), GaveUp> {
        self.0 = self.0.saturating_sub(steps as u64);
        if self.0 > 0 { Ok(()) } else { Err(GaveUp) }
    }

    /// Lends at most `most` steps to one attempt.
    pub fn lend<T>(&mut self, most: u64, attempt: impl FnOnce(&mut Self) -> T) -> T {
        let lent = self.0.min(most);
        let mut share = Self(lent);
        let result = attempt(&mut share);
        self.0 -= lent - share.0;
        result
    }
}

/// The steps of a first try, which settles nearly every question, and of each later one.
const GLANCE: u64 = 20_000;
const THOROUGH: u64 = 500_000;

fn search(terms: &mut Terms, question: &Question, attempts: [(Effort, u64); 2], budget: &mut Budget) -> Answer {
    let mut answers =
        attempts.into_iter().map(|(effort, most)| budget.lend(most, |it| Search::run(terms, question, effort, it)));
    answers.find(|answer| !matches!(answer, Answer::Undecided)).unwrap_or(Answer::Undecided)
}

/// Tries only what is quick.
pub fn glance(terms: &mut Terms, question: &Question, budget: &mut Budget) -> Answer {
    search(terms, question, [(Effort::Equations, GLANCE), (Effort::Values, GLANCE)], budget)
}

/// Tries each means in turn, until one gives an answer.
pub fn decide(terms: &mut Terms, question: &Question, budget: &mut Budget) -> Answer {
    match glance(terms, question, budget) {
        Answer::Undecided if budget.lend(20 * THOROUGH, |it| enumerate::refutes(terms, question, it)) => {
            Answer::Never(Proof::Enumeration)
        }
        Answer::Undecided
            if let Some(proof) = budget.lend(8 * THOROUGH, |share| digits::refutation(terms, question, share)) =>
        {
            Answer::Never(proof)
        }
        Answer::Undecided if let found @ Answer::At(_) = samples::solution(terms, question, budget) => found,
        Answer::Undecided => {
            let attempts = [(Effort::AllProducts, THOROUGH), (Effort::Values, THOROUGH / 2)];
            match search(terms, question, attempts, budget) {
                Answer::Undecided if let Some(opened) = choices::opened(terms, question) => {
                    let attempts = [(Effort::Equations, GLANCE), (Effort::AllProducts, THOROUGH)];
                    // A model of the opened question has no values for the choices that are gone.
                    Some(search(terms, &opened, attempts, budget))
                        .filter(|it| matches!(it, Answer::Never(_)))
                        .unwrap_or(Answer::Undecided)
                }
                answer => answer,
            }
        }
        answer => answer,
    }
}
