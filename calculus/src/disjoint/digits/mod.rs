//! Refutation by digits, for indices that take a number apart by run-time divisors and put it together again.
//!
//! The search alone is lost among the products of such a question. This method leads it there by small lemmas.
//!
//! 1. [`divisions`] names the quotient `q` and the remainder `r` of each division of `a` by `d`, and writes `q * d + r`
//!    for `a`. The index becomes a polynomial in *digits*, each of which has its bounds.
//! 2. [`radices`] takes the equation between the two indices apart. If it is `n * high + low = 0`, and `low` is smaller
//!    than `n`, then both parts are zero. So the two threads' digits are equal, one by one.
//! 3. Equal digits make equal dividends. That is another equation, which is taken apart in the same way, until the
//!    threads' ids are equal.
//!
//! Which lemmas to try is a guess, and a bad guess only wastes steps. A lemma is used once the search has refuted its
//! negation, by linear arithmetic and by instances of "a product of natural numbers is natural". The other steps put
//! equals for equals, give a name to a value, or split on a sign. So each solution of the question gives a solution of
//! one of the final cases, and those are refuted.

mod divisions;
mod radices;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;

use super::formulas::Shape;
use super::search::{self, Effort, Search};
use super::terms::Monomial;
use super::{
    Answer, Atom, Budget, Formula, Function, GLANCE, Node, Proof, Question, Range, Substitution, Term, Terms, enumerate,
};

/// A constant bound on a factor is worth multiplying out up to this size.
const SMALL_BOUND: i128 = 1 << 16;

/// A known equation `zero = 0`, as a way to get rid of `lead`, which is one part of `zero`.
#[derive(Clone, Copy)]
struct Definition {
    lead: Term,
    zero: Term,
}

/// The question as it has been rewritten, under one choice of signs.
#[derive(Clone, Default)]
struct Case {
    facts: Vec<Formula>,
    /// Each is zero.
    equations: Vec<Term>,
    /// In the order in which they apply.
    definitions: Vec<Definition>,
    /// What has been split into digits.
    dividends: Vec<Term>,
    /// Digits, each with a term that it is less than.
    bounds: Vec<(Atom, Term)>,
    /// The divisions that nothing could be done with.
    left_alone: Vec<Atom>,
}

impl Case {
    fn replace(&mut self, terms: &mut Terms, atom: Atom, value: Term) {
        let old = terms.of_atom(atom);
        let mut substitution = Substitution::of(terms, old, value);
        for fact in &mut self.facts {
            *fact = substitution.formula(terms, *fact);
        }
        let defining = self.definitions.iter_mut().flat_map(|definition| [&mut definition.lead, &mut definition.zero]);
        let bounds = self.bounds.iter_mut().map(|(_, bound)| bound);
        for term in self.equations.iter_mut().chain(&mut self.dividends).chain(defining).chain(bounds) {
            *term = substitution.term(terms, *term);
        }
    }
}

struct Digits<'a> {
    terms: &'a mut Terms,
    budget: &'a mut Budget,
    /// The symbols that belong to one thread. All others are *shared*.
    own: FxHashSet<Atom>,
    lemmas: Vec<(Question, Proof)>,
}

pub fn refutation(terms: &mut Terms, question: &Question, budget: &mut Budget) -> Option<Proof> {
    let atoms = terms.atoms_of(question);
    let owners = search::owners(terms, &atoms);
    let is_own_symbol = |atom: &Atom| matches!(terms.node(*atom), Node::Symbol { .. }) && owners[atom] != 0;
    let own = atoms.iter().copied().filter(is_own_symbol).collect();
    let equations: Vec<_> = question.equal.iter().map(|&(a, b)| terms.sub(a, b)).collect();
    let is_division = |atom: &Atom| {
        matches!(terms.node(*atom), Node::Apply(Function::Floor | Function::Quotient | Function::Modulo, _))
    };
    if !atoms.iter().any(is_division) {
        return None;
    }
    let mut case = Case { facts: terms.conjuncts(&question.facts), equations, ..Case::default() };
    let mut digits = Digits { terms, budget, own, lemmas: Vec::new() };
    digits.expand_named_products(&mut case);
    digits.narrow_ranges(&mut case);
    digits.refutes(case).then_some(Proof::Lemmas(digits.lemmas))
}

impl Terms {
    /// Gives `high` and `low` such that `term = by * high + low`. Only if `by` has one part is `high` not zero.
    fn divided(&mut self, term: Term, by: Term) -> (Term, Term) {
        let [(divisor, size)] = self.parts(by)[..] else { return (Term::ZERO, term) };
        let parts = self.parts(term).clone();
        let multiples = parts.iter().filter(|(_, coefficient)| coefficient % size == 0);
        let quotients = multiples
            .filter_map(|&(monomial, coefficient)| Some((self.without(monomial, divisor)?, coefficient / size)));
        let quotients = quotients.collect();
        let high = self.polynomial(quotients).unwrap_or(Term::ZERO);
        let taken = self.expand(high, by);
        (high, self.sub(term, taken))
    }

    fn of_part(&mut self, monomial: Monomial, coefficient: i128) -> Term {
        let term = self.of_monomial(monomial);
        self.scale(term, coefficient)
    }
}

impl Digits<'_> {
    fn refutes(&mut self, mut case: Case) -> bool {
        while let Some(atom) = self.next_division(&case) {
            if self.budget.spend(case.facts.len() + self.terms.take_steps()).is_err() {
                return false;
            }
            if let Some(factor) = self.factor_without_sign(atom) {
                return self.refutes_each_sign(&case, factor);
            }
            match self.value_in_digits(&mut case, atom) {
                Some(value) => case.replace(self.terms, atom, value),
                None => case.left_alone.push(atom),
            }
        }
        self.equate_digits(&mut case);
        [Effort::Linear, Effort::Equations].into_iter().any(|effort| self.is_refuted(case.facts.clone(), &[], effort))
    }

    /// A factor becomes a positive symbol, zero, or minus a positive symbol, so that ranges tell the signs of products.
    fn refutes_each_sign(&mut self, case: &Case, factor: Atom) -> bool {
        let old = self.terms.of_atom(factor);
        [1, 0, -1].into_iter().all(|sign| {
            let signed = self.terms.scale(old, sign);
            let has_sign = if sign == 0 { self.terms.zero(old) } else { self.terms.positive(signed) };
            let mut case = case.clone();
            if self.is_refuted([&case.facts[..], &[has_sign]].concat(), &[], Effort::Linear) {
                return true;
            }
            let size = self.terms.symbol(self.terms.text(signed), Range { low: Some(1), ..self.terms.range(signed) });
            let value = self.terms.scale(size, sign);
            case.replace(self.terms, factor, value);
            case.facts.push(self.terms.equal(old, value));
            crate::deeper(|| self.refutes(case))
        })
    }

    /// Where a fact says `size = rows * cols`, puts the product for the symbol.
    fn expand_named_products(&mut self, case: &mut Case) {
        for position in 0..case.facts.len() {
            let &Shape::Zero(term) = self.terms.shape(case.facts[position]) else { continue };
            let as_name = |&(monomial, sign): &(Monomial, i128)| match self.terms.factors(monomial)[..] {
                [atom] if sign.abs() == 1 && matches!(self.terms.node(atom), Node::Symbol { .. }) => Some((atom, sign)),
                _ => None,
            };
            let Some((symbol, sign)) = self.terms.parts(term).iter().find_map(as_name) else { continue };
            if self.terms.has_product(term) && !self.is_own(term) {
                let old = self.terms.of_atom(symbol);
                let excess = self.terms.scale(term, sign);
                let value = self.terms.sub(old, excess);
                case.replace(self.terms, symbol, value);
                case.facts.push(self.terms.equal(old, value));
            }
        }
    }

    /// Renames each shared symbol that the facts bound to one with that range. The ranges of products follow.
    fn narrow_ranges(&mut self, case: &mut Case) {
        for symbol in self.terms.atoms_in(case.equations.iter().copied(), &case.facts) {
            let Some((low, high)) = enumerate::narrowed(self.terms, &case.facts, symbol) else { continue };
            let range = Range::new(low, high);
            if low <= high && range != self.terms.atoms[symbol.0 as usize] && !self.own.contains(&symbol) {
                let old = self.terms.of_atom(symbol);
                let narrow = self.terms.symbol(self.terms.text(old), range);
                case.replace(self.terms, symbol, narrow);
            }
        }
    }

    fn is_own(&self, term: Term) -> bool {
        self.terms.atoms_in([term], &[]).iter().any(|atom| self.own.contains(atom))
    }

    /// Records `zero = 0`, and uses it from now on to get rid of its simplest part among those of `candidates`.
    fn define(&mut self, case: &mut Case, zero: Term, candidates: Term) {
        case.facts.push(self.terms.zero(zero));
        let mut parts = self.terms.parts(candidates).to_vec();
        parts.sort_by_key(|&(monomial, coefficient)| {
            (self.terms.factors(monomial).len(), coefficient.abs(), std::cmp::Reverse(monomial))
        });
        for (monomial, coefficient) in parts {
            let lead = self.terms.of_part(monomial, coefficient);
            if self.is_own(lead) {
                return case.definitions.push(Definition { lead, zero });
            }
        }
    }

    /// An equal term, in the latest digits. It differs from `term` by multiples of what is zero.
    fn reduced(&mut self, case: &Case, term: Term) -> Term {
        let mut reduced = term;
        let mut facts = Vec::new();
        let mut signs = Vec::new();
        for &Definition { lead, zero } in &case.definitions {
            let (times, _) = self.terms.divided(reduced, lead);
            if times != Term::ZERO {
                let nothing = self.terms.expand(times, zero);
                reduced = self.terms.sub(reduced, nothing);
                facts.push(self.terms.zero(zero));
                signs.push((times, zero));
            }
        }
        if reduced != term {
            facts.push(self.terms.unequal(term, reduced));
            self.lemmas.push((Question { equal: Vec::new(), facts }, Proof::Search { signs }));
        }
        reduced
    }

    /// Pairs of natural factors whose products bound the parts of a term: `x < n` gives `(n - 1 - x) * m` for `x * m`.
    fn bounding_products(&mut self, case: &Case, term: Term) -> Vec<(Term, Term)> {
        let mut products = Vec::new();
        for &(monomial, _) in self.terms.parts(term).clone().iter() {
            let factors = self.terms.factors(monomial).clone();
            let Some(&digit) = factors.iter().find(|atom| factors.len() > 1 && self.own.contains(atom)) else {
                continue;
            };
            let value = self.terms.of_atom(digit);
            let whole = self.terms.of_monomial(monomial);
            let (weight, _) = self.terms.divided(whole, value);
            let mut bounds: Vec<_> = case.bounds.iter().filter(|bound| bound.0 == digit).map(|bound| bound.1).collect();
            let constant = self.terms.range(value).high.filter(|high| high.abs() < SMALL_BOUND);
            bounds.extend(constant.map(|high| self.terms.constant(high + 1)));
            for bound in bounds {
                let gap = self.terms.sub(bound, value);
                products.push((self.terms.offset(gap, -1), weight));
            }
        }
        products
    }

    /// Whether the case's equations and inequalities imply the lemma, given that each of these products of two factors
    /// is natural if both factors are.
    fn proves(&mut self, case: &Case, lemma: Formula, products: &[(Term, Term)]) -> bool {
        if matches!(lemma, Formula::TRUE | Formula::FALSE) {
            return lemma == Formula::TRUE;
        }
        let mut facts = self.terms.conjuncts(&case.facts);
        facts.retain(|&fact| !matches!(self.terms.shape(fact), Shape::Any(_)));
        facts.push(self.terms.not(lemma));
        self.is_refuted(facts, products, Effort::Linear)
    }

    fn is_refuted(&mut self, facts: Vec<Formula>, products: &[(Term, Term)], effort: Effort) -> bool {
        let mut question = Question { equal: Vec::new(), facts };
        let given = question.facts.len();
        for &(a, b) in products {
            let product = self.terms.expand(a, b);
            let [a, b, product] = [a, b, product].map(|term| self.terms.non_negative(term));
            let open: Vec<_> = [a, b].into_iter().filter(|sign| !question.facts[..given].contains(sign)).collect();
            let both = self.terms.all(open);
            question.facts.push(self.terms.implies(both, product));
        }
        let answer = self.budget.lend(GLANCE, |budget| Search::run(self.terms, &question, effort, budget));
        let Answer::Never(Proof::Search { mut signs }) = answer else { return false };
        question.facts.truncate(given);
        signs.extend(products);
        self.lemmas.push((question, Proof::Search { signs }));
        true
    }
}
