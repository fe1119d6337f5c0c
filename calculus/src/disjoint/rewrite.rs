//! Walks over terms and formulas: what they mention, substitution, and evaluation.

use rustc_hash::{FxHashMap, FxHashSet};

use super::formulas::Shape;
use super::terms::Monomial;
use super::{Atom, Formula, Function, Node, Question, Term, Terms};
use crate::deeper;

impl Terms {
    /// Every atom in these, at any depth, each after those inside it.
    pub fn atoms_in(&self, terms: impl IntoIterator<Item = Term>, formulas: &[Formula]) -> Vec<Atom> {
        let (mut terms, mut formulas): (Vec<_>, _) = (terms.into_iter().collect(), formulas.to_vec());
        let (mut atoms, mut seen) = (FxHashSet::default(), FxHashSet::default());
        loop {
            while let Some(formula) = formulas.pop() {
                match self.shape(formula) {
                    _ if !seen.insert(formula) => {}
                    Shape::NonNegative(term) | Shape::Zero(term) => terms.push(*term),
                    Shape::All(parts) | Shape::Any(parts) => formulas.extend(parts.iter()),
                }
            }
            let Some(term) = terms.pop() else { break };
            for &atom in self.parts(term).iter().flat_map(|(monomial, _)| self.factors(*monomial).iter()) {
                match self.node(atom) {
                    _ if !atoms.insert(atom) => {}
                    Node::Symbol { .. } => {}
                    Node::Apply(_, arguments) => terms.extend(arguments.iter()),
                    &Node::Choice(condition, then, otherwise) => {
                        formulas.push(condition);
                        terms.extend([then, otherwise]);
                    }
                }
            }
        }
        self.count_work(2 * (atoms.len() + seen.len()));
        let mut atoms: Vec<_> = atoms.into_iter().collect();
        atoms.sort_unstable();
        atoms
    }

    /// The unknown functions in these, by the numbers that they were declared under, outermost first.
    pub fn unknowns(&self, terms: impl IntoIterator<Item = Term>, formulas: &[Formula]) -> Vec<usize> {
        let declared =
            |atom| if let Node::Apply(Function::Unknown(it), _) = self.node(atom) { Some(*it) } else { None };
        self.atoms_in(terms, formulas).into_iter().rev().filter_map(declared).collect()
    }

    pub fn atoms_of(&self, question: &Question) -> Vec<Atom> {
        self.atoms_in(question.equal.iter().flat_map(|&(a, b)| [a, b]), &question.facts)
    }
}

/// Replaces atoms with terms, all at once, and simplifies as it goes.
#[derive(Clone, Default)]
pub struct Substitution {
    given: FxHashMap<Atom, Term>,
    atoms: FxHashMap<Atom, Term>,
    terms: FxHashMap<Term, Term>,
    formulas: FxHashMap<Formula, Formula>,
}

impl Substitution {
    pub fn of(terms: &Terms, symbol: Term, value: Term) -> Self {
        let mut substitution = Self::default();
        substitution.set(terms, symbol, value);
        substitution
    }

    /// Does nothing if `symbol` has only one value, and so is a constant.
    pub fn set(&mut self, terms: &Terms, symbol: Term, value: Term) {
        let mut given = std::mem::take(&mut self.given);
        given.extend(terms.as_atom(symbol).map(|atom| (atom, value)));
        *self = Self { given, ..Self::default() };
    }

    /// Likewise, for an atom that nothing so far has held.
    pub(super) fn add(&mut self, atom: Atom, value: Term) {
        self.given.insert(atom, value);
    }

    fn atom(&mut self, terms: &mut Terms, atom: Atom) -> Term {
        if let Some(&known) = self.given.get(&atom).or(self.atoms.get(&atom)) {
            return known;
        }
        let result = deeper(|| match terms.node(atom).clone() {
            Node::Symbol { .. } => terms.of_atom(atom),
            Node::Apply(function, arguments) => match (function, &self.each(terms, &arguments)[..]) {
                (Function::Sum, &[a, b]) => terms.add(a, b),
                (Function::Product, &[a, b]) => terms.expand(a, b),
                (_, arguments) => terms.apply(function, arguments),
            },
            Node::Choice(condition, then, otherwise) => {
                let (condition, then, otherwise) =
                    (self.formula(terms, condition), self.term(terms, then), self.term(terms, otherwise));
                terms.choice(condition, then, otherwise)
            }
        });
        self.atoms.insert(atom, result);
        result
    }

    pub fn term(&mut self, terms: &mut Terms, term: Term) -> Term {
        if let Some(&known) = self.terms.get(&term) {
            return known;
        }
        let mut sum = Term::ZERO;
        for &(monomial, coefficient) in terms.parts(term).clone().iter() {
            let mut product = terms.constant(coefficient);
            for &atom in terms.factors(monomial).clone().iter() {
                let factor = self.atom(terms, atom);
                product = terms.expand(product, factor);
            }
            sum = terms.add(sum, product);
        }
        self.terms.insert(term, sum);
        sum
    }

    pub fn each(&mut self, terms: &mut Terms, each: &[Term]) -> Vec<Term> {
        each.iter().map(|&term| self.term(terms, term)).collect()
    }

    pub fn formula(&mut self, terms: &mut Terms, formula: Formula) -> Formula {
        if let Some(&known) = self.formulas.get(&formula) {
            return known;
        }
        let shape = terms.shape(formula).clone();
        let result = deeper(|| match &shape {
            Shape::NonNegative(term) | Shape::Zero(term) => {
                let term = self.term(terms, *term);
                if matches!(shape, Shape::Zero(_)) { terms.zero(term) } else { terms.non_negative(term) }
            }
            Shape::All(parts) | Shape::Any(parts) => {
                let parts: Vec<_> = parts.iter().map(|&part| self.formula(terms, part)).collect();
                if matches!(shape, Shape::All(_)) { terms.all(parts) } else { terms.any(parts) }
            }
        });
        self.formulas.insert(formula, result);
        result
    }
}

/// Values for some atoms. What depends on any other symbol or unknown has no value.
#[derive(Clone, Debug, Default)]
pub struct Valuation {
    given: FxHashMap<Atom, i128>,
    atoms: FxHashMap<Atom, Option<i128>>,
    formulas: FxHashMap<Formula, Option<bool>>,
    /// How many parts it has evaluated.
    pub(super) work: usize,
}

impl Valuation {
    /// Values for the symbols and the unknowns among these atoms, of which each is after those inside it. `draw` takes
    /// one, the number that it was declared under, and the values of its arguments.
    pub fn drawn(terms: &Terms, atoms: &[Atom], mut draw: impl FnMut(Atom, usize, &[i128]) -> i128) -> Self {
        let mut valuation = Self::default();
        for &atom in atoms {
            let (declared, arguments) = match terms.node(atom) {
                Node::Symbol { declared, .. } => (*declared, &[][..]),
                Node::Apply(Function::Unknown(declared), arguments) => (*declared, &arguments[..]),
                _ => continue,
            };
            let values = Vec::from_iter(arguments.iter().map(|&it| valuation.term(terms, it).unwrap_or(0)));
            valuation.given.insert(atom, draw(atom, declared, &values));
        }
        valuation
    }

    pub(super) fn set(&mut self, atom: Atom, value: Option<i128>) {
        _ = match value {
            Some(value) => self.given.insert(atom, value),
            None => self.given.remove(&atom),
        };
        self.atoms.clear();
        self.formulas.clear();
    }

    pub(super) fn given(&self, atom: Atom) -> Option<i128> {
        self.given.get(&atom).copied()
    }

    fn atom(&mut self, terms: &Terms, atom: Atom) -> Option<i128> {
        if let Some(&value) = self.given.get(&atom) {
            return Some(value);
        }
        if let Some(&known) = self.atoms.get(&atom) {
            return known;
        }
        let value = deeper(|| match *terms.node(atom) {
            Node::Symbol { .. } | Node::Apply(Function::Unknown(_), _) => None,
            Node::Apply(function, ref arguments) => {
                let both = [self.term(terms, arguments[0])?, self.term(terms, arguments[arguments.len() - 1])?];
                function.on(&both[..arguments.len()])
            }
            Node::Choice(condition, then, otherwise) => {
                let chosen = if self.formula(terms, condition)? { then } else { otherwise };
                self.term(terms, chosen)
            }
        });
        self.atoms.insert(atom, value);
        value
    }

    pub(super) fn parts(&mut self, terms: &Terms, parts: &[(Monomial, i128)]) -> Option<i128> {
        self.work += 1 + parts.len();
        parts.iter().try_fold(0i128, |sum, &(monomial, coefficient)| {
            let mut factors = terms.factors(monomial).iter();
            sum.checked_add(
                factors.try_fold(coefficient, |product, &atom| product.checked_mul(self.atom(terms, atom)?))?,
            )
        })
    }

    pub fn term(&mut self, terms: &Terms, term: Term) -> Option<i128> {
        self.parts(terms, terms.parts(term))
    }

    pub fn formula(&mut self, terms: &Terms, formula: Formula) -> Option<bool> {
        let (parts, deciding) = match terms.shape(formula) {
            Shape::NonNegative(term) => return self.term(terms, *term).map(|it| it >= 0),
            Shape::Zero(term) => return self.term(terms, *term).map(|it| it == 0),
            Shape::All(parts) => (parts, false),
            Shape::Any(parts) => (parts, true),
        };
        if let Some(&known) = self.formulas.get(&formula) {
            return known;
        }
        let mut truth = Some(!deciding);
        for &part in parts.iter() {
            match deeper(|| self.formula(terms, part)) {
                Some(value) if value == deciding => {
                    truth = Some(deciding);
                    break;
                }
                value => truth = truth.and(value),
            }
        }
        self.formulas.insert(formula, truth);
        truth
    }
}
