//! Looks for a solution with small sizes. Once the factors that the threads share have values, little is not linear.

use super::search::{self, Effort, Search};
use super::{Answer, Budget, GLANCE, Node, Question, Terms};

/// The values that the shared symbols take in turn, in each attempt. Unequal sizes show a mix-up of two.
const SAMPLES: [[i128; 2]; 3] = [[2, 3], [3, 2], [2, 2]];

/// `Undecided` unless it finds one.
pub fn solution(terms: &mut Terms, question: &Question, budget: &mut Budget) -> Answer {
    let atoms = terms.atoms_of(question);
    let owners = search::owners(terms, &atoms);
    let is_factor = |atom: &_| terms.monomials.keys().any(|factors| factors.len() > 1 && factors.contains(atom));
    let is_size = |atom: &_| owners[atom] == 0 && matches!(terms.node(*atom), Node::Symbol { .. }) && is_factor(atom);
    let sizes: Vec<_> = atoms.iter().copied().filter(is_size).collect();
    _ = budget.spend(atoms.len() * terms.monomials.len() / 8);
    let mut answers = SAMPLES.into_iter().map(|values| {
        let mut sample = question.clone();
        for (&size, value) in sizes.iter().zip(values.into_iter().cycle()) {
            let symbol = terms.of_atom(size);
            let value = terms.constant(value);
            sample.facts.push(terms.equal(symbol, value));
        }
        budget.lend(GLANCE, |share| Search::run(terms, &sample, Effort::Values, share))
    });
    answers.find(|answer| matches!(answer, Answer::At(_))).unwrap_or(Answer::Undecided)
}
