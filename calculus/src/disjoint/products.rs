//! What is not linear. When a linear model gets a product or a function wrong, this gives a tautology that the
//! model does not satisfy, for the search to split on.
//!
//! The main one goes by signs: if `n >= 1` and `q >= 1`, then `(n - 1) * (q - 1) >= 0`. Applied to
//! `q * n + r = 0`, it shows that `q` and `r` are both zero when `r` is smaller than `n`.

use super::search::{Effort, Reading, Search};
use super::terms::Monomial;
use super::{Atom, Formula, GaveUp, Node, Term, Terms};

impl Terms {
    /// True of all integers: one factor is zero, or each has a sign and the product is bounded accordingly.
    pub(super) fn by_signs(&mut self, n: Term, q: Term) -> Formula {
        let product = self.expand(n, q);
        let vanishes = self.zero(product);
        let mut cases = Vec::new();
        for factor in [q, n] {
            let is_zero = self.zero(factor);
            cases.push(self.all([is_zero, vanishes]));
        }
        for signs in [[1, 1], [1, -1], [-1, 1], [-1, -1]] {
            let [a, b] = [(n, signs[0]), (q, signs[1])].map(|(factor, sign)| {
                let size = self.scale(factor, sign);
                self.offset(size, -1)
            });
            let product = self.expand(a, b);
            let each = [a, b, product].map(|it| self.non_negative(it));
            cases.push(self.all(each));
        }
        self.any(cases)
    }

    pub(super) fn without(&mut self, monomial: Monomial, divisor: Monomial) -> Option<Monomial> {
        let mut factors = self.factors(monomial).to_vec();
        for atom in self.factors(divisor).iter() {
            factors.remove(factors.iter().position(|it| it == atom)?);
        }
        Some(self.monomial(&mut factors))
    }

    /// Roughly how many times `n` goes into a term. Any answer is sound, so this only has to be a good guess.
    fn cofactor(&mut self, term: Term, n: Term) -> Option<Term> {
        let &(leading, coefficient) = self.parts(n).iter().max_by_key(|(it, _)| (self.factors(*it).len(), *it))?;
        let (mut left, mut quotient) = (self.scale(term, coefficient.abs()), Term::ZERO);
        for _ in 0..3 {
            let parts = self.parts(left).clone();
            let divided = parts
                .iter()
                .filter_map(|&(it, times)| Some((self.without(it, leading)?, times / coefficient)))
                .collect();
            let step = self.polynomial(divided)?;
            let taken = self.expand(step, n);
            (left, quotient) = (self.sub(left, taken), self.add(quotient, step));
        }
        self.as_constant(quotient).is_none().then_some(quotient)
    }
}

impl Search<'_> {
    pub(super) fn refinement(&mut self, reading: &mut Reading<'_>) -> Result<Option<Formula>, GaveUp> {
        let products = self.products();
        self.budget.spend(self.literals.len() + 4 * products.len())?;
        let mut wrong = Vec::new();
        for &product in &products {
            let factors = self.terms.factors(product).clone();
            let truth = factors.iter().try_fold(1i128, |it, &atom| it.checked_mul(self.of_atom(reading.model, atom)));
            if truth != Some(*reading.model.get(&product).unwrap_or(&0)) {
                wrong.push(product);
            }
        }
        if wrong.is_empty() {
            return self.by_arguments(reading);
        }
        let mut factors: Vec<Atom> = wrong.iter().flat_map(|&it| self.terms.factors(it).to_vec()).collect();
        // A width or a stride is a factor that the threads share, and usually one of many products.
        let absences = |atom: &Atom| products.iter().filter(|&&it| !self.terms.factors(it).contains(atom)).count();
        factors.sort_by_key(|atom| (self.owners.get(atom).is_some_and(|&it| it != 0), absences(atom), *atom));
        factors.dedup();
        if self.effort != Effort::Values
            && let Some(tautology) = self.signs_to_split(&factors, &products, reading)?
        {
            return Ok(Some(tautology));
        }
        for &factor in &factors {
            let tautology = self.by_value(factor, &products, reading)?;
            if !reading.holds(self.terms, tautology)? {
                return Ok(Some(tautology));
            }
        }
        // This one brings in a smaller product, which the next model must get right.
        self.by_value(factors[0], &products, reading).map(Some)
    }

    /// Which threads' own symbols a term depends on: bit 0 for the first and bit 1 for the second.
    fn owners_of(&self, term: Term) -> u8 {
        let atoms = self.terms.parts(term).iter().flat_map(|(it, _)| self.terms.factors(*it).iter());
        atoms.fold(0, |owners, atom| owners | self.owners.get(atom).unwrap_or(&0))
    }

    /// The shared factors among these, or all of them if there is none, and the sums that the program multiplied by.
    fn multipliers(&mut self, factors: &[Atom]) -> Result<Vec<Term>, GaveUp> {
        let is_present = |&sum: &Term| {
            let mut own = self.terms.parts(sum).iter().flat_map(|(it, _)| self.terms.factors(*it).iter());
            own.clone().all(|atom| self.owners.contains_key(atom)) && own.any(|atom| factors.contains(atom))
        };
        self.budget.spend(self.terms.multipliers.len())?;
        let sums: Vec<_> = self.terms.multipliers.keys().copied().filter(is_present).collect();
        let mut all: Vec<_> = factors.iter().map(|&atom| self.terms.of_atom(atom)).chain(sums).collect();
        if self.owners_of(all[0]) == 0 {
            all.retain(|&it| self.owners_of(it) == 0);
        }
        Ok(all)
    }

    /// Candidates for `q` are what multiplies `n` in one literal, or in the sum of two. Those come first that
    /// compare the two threads in an equation, and the rest only at the greater effort, simplest first.
    fn signs_to_split(
        &mut self,
        factors: &[Atom],
        products: &[Monomial],
        reading: &mut Reading<'_>,
    ) -> Result<Option<Formula>, GaveUp> {
        // An inequality that came from a tautology would only lead to the next one along, for ever.
        let is_source = |reasons| self.effort == Effort::AllProducts && reasons & self.tautologies == 0;
        let literals = self.literals.iter().map(|&(literal, reasons)| (self.term_of(literal), reasons));
        let literals = literals.filter(|&((term, is_equation), reasons)| {
            self.terms.has_product(term) && (is_equation || is_source(reasons))
        });
        let (literals, mut candidates) = (literals.collect::<Vec<_>>(), Vec::new());
        for n in self.multipliers(factors)? {
            self.budget.spend(literals.len() * (8 + literals.len()))?;
            let mut earlier = Vec::new();
            for &((term, is_equation), reasons) in &literals {
                let Some(q) = self.terms.cofactor(term, n) else { continue };
                let mut sums = vec![(q, is_equation && (reasons == 0 || self.owners_of(q) == 3))];
                for &(other, is_also_equation) in &earlier {
                    for sign in [1, -1].into_iter().filter(|&sign| sign == 1 || is_equation || is_also_equation) {
                        let other = self.terms.scale(other, sign);
                        let sum = self.terms.add(q, other);
                        let cancels = self.terms.split(sum).1.iter().any(|it| it.1 < 0)
                            && self.terms.split(sum).1.iter().any(|it| it.1 > 0);
                        sums.push((
                            sum,
                            is_equation
                                && is_also_equation
                                && cancels
                                && self.owners_of(q) ^ self.owners_of(other) == 3,
                        ));
                    }
                }
                earlier.push((q, is_equation));
                for (q, is_promising) in
                    sums.into_iter().filter(|&(_, is_promising)| is_promising || self.effort == Effort::AllProducts)
                {
                    let size = |it: Term| {
                        self.terms.split(it).1.iter().map(|(it, _)| self.terms.factors(*it).len().pow(2)).sum::<usize>()
                    };
                    candidates.push((if is_promising { 0 } else { size(n) + size(q) }, [n, q]));
                }
            }
        }
        candidates.sort_by_key(|&(rank, _)| rank);
        candidates
            .into_iter()
            .find_map(|(rank, pair)| self.if_violated(pair, rank == 0, products, reading).transpose())
            .transpose()
    }

    fn if_violated(
        &mut self,
        [n, q]: [Term; 2],
        is_promising: bool,
        products: &[Monomial],
        reading: &mut Reading<'_>,
    ) -> Result<Option<Formula>, GaveUp> {
        self.budget.spend(24)?;
        let (n, q) = (self.terms.primitive(n), self.terms.primitive(q));
        let product = self.terms.expand(n, q);
        // A product that the case does not mention is free to take any value, so a split on it teaches nothing.
        let is_known =
            |(it, _): &(Monomial, i128)| self.terms.factors(*it).len() < 2 || products.binary_search(it).is_ok();
        if self.terms.as_constant(q).is_some() || !self.terms.parts(product).iter().all(is_known) {
            return Ok(None);
        }
        let tautology = self.terms.by_signs(n, q);
        // Where `q` has products of its own, the case that makes it zero is needed to go on with those.
        let is_nested = self.terms.has_product(q);
        if self.cited.contains(&tautology) || !(is_nested && is_promising) && reading.holds(self.terms, tautology)? {
            return Ok(None);
        }
        if !self.signs_used.contains(&(n, q)) {
            self.signs_used.push((n, q));
        }
        Ok(Some(tautology))
    }

    /// A factor has the value that the model gives it, which makes its products linear, or it has another.
    fn by_value(&mut self, factor: Atom, products: &[Monomial], reading: &Reading<'_>) -> Result<Formula, GaveUp> {
        let (own, value) = (self.terms.of_atom(factor), self.of_atom(reading.model, factor));
        let (divisor, value) = (self.terms.monomial(&mut [factor]), self.small(value)?);
        let mut linear = vec![self.terms.equal(own, value)];
        for &product in products {
            let Some(rest) = self.terms.without(product, divisor) else { continue };
            let (whole, rest) = (self.terms.of_monomial(product), self.terms.of_monomial(rest));
            let scaled = self.terms.expand(rest, value);
            linear.push(self.terms.equal(whole, scaled));
        }
        let cases = [self.terms.all(linear), self.terms.less(value, own), self.terms.less(own, value)];
        Ok(self.terms.any(cases))
    }

    /// A function's arguments have the values that the model gives them, which gives its own, or they have others.
    fn by_arguments(&mut self, reading: &Reading<'_>) -> Result<Option<Formula>, GaveUp> {
        for atom in self.atoms.clone() {
            let Node::Apply(function, arguments) = self.terms.node(atom).clone() else { continue };
            let values = arguments.iter().map(|&it| reading.value(self.terms, it)).collect::<Result<Vec<_>, _>>()?;
            let Some(truth) = function.on(&values).filter(|&it| it != self.of_atom(reading.model, atom)) else {
                continue;
            };
            let mut given = Vec::new();
            for (&argument, value) in arguments.iter().zip(values) {
                let value = self.small(value)?;
                given.push(self.terms.equal(argument, value));
            }
            let (own, truth) = (self.terms.of_atom(atom), self.small(truth)?);
            let mut cases: Vec<_> = given.iter().map(|&it| self.terms.not(it)).collect();
            given.push(self.terms.equal(own, truth));
            cases.insert(0, self.terms.all(given));
            return Ok(Some(self.terms.any(cases)));
        }
        Ok(None)
    }

    fn small(&mut self, value: i128) -> Result<Term, GaveUp> {
        self.terms.polynomial(vec![(Monomial::ONE, value)]).ok_or(GaveUp)
    }
}
