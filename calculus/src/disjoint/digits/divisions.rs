//! Replaces each division by a polynomial in digits, from the inside out.

use super::{Case, Digits};
use crate::disjoint::formulas::Shape;
use crate::disjoint::{Atom, Function, Node, Range, Term};

/// A constant divisor of this size is where arithmetic wraps around, and no radix.
const WRAP: i128 = 1 << 31;

impl Digits<'_> {
    /// The arguments of an atom that is still to be replaced. A shared sum stays whole, since it may be a radix.
    fn pending(&self, case: &Case, atom: Atom) -> Option<&[Term]> {
        match self.terms.node(atom) {
            _ if case.left_alone.contains(&atom) => None,
            Node::Apply(Function::Floor | Function::Quotient | Function::Modulo, arguments) => Some(arguments),
            Node::Apply(Function::Whole, arguments) if self.is_own(arguments[0]) => Some(arguments),
            _ => None,
        }
    }

    /// One with no other inside it. Of those that make digits, that with the largest divisor goes first, since a smaller
    /// divisor of the same number then only splits the remainder.
    pub(super) fn next_division(&self, case: &Case) -> Option<Atom> {
        let atoms = self.terms.atoms_in(case.equations.iter().copied(), &case.facts);
        let ranked = atoms.into_iter().filter_map(|atom| {
            let arguments = self.pending(case, atom)?;
            let inside = self.terms.atoms_in(arguments.iter().copied(), &[]);
            if inside.into_iter().any(|inner| self.pending(case, inner).is_some()) {
                return None;
            }
            let size = match *arguments {
                [dividend, divisor] if self.is_own(dividend) && !self.is_wrap(divisor) => self.size(divisor),
                _ => Some((usize::MAX, 0)),
            };
            Some((size, atom))
        });
        ranked.max().map(|(_, atom)| atom)
    }

    /// The degree and the coefficient of its largest part.
    fn size(&self, term: Term) -> Option<(usize, i128)> {
        let parts = self.terms.parts(term).iter();
        parts.map(|&(monomial, coefficient)| (self.terms.factors(monomial).len(), coefficient.abs())).max()
    }

    fn is_wrap(&self, divisor: Term) -> bool {
        self.terms.as_constant(divisor).is_some_and(|size| size >= WRAP)
    }

    /// A factor of the divisor that is not known to be positive, if a thread's own number is divided by a shared one.
    pub(super) fn factor_without_sign(&self, division: Atom) -> Option<Atom> {
        let Node::Apply(_, arguments) = self.terms.node(division) else { return None };
        let [dividend, divisor] = arguments[..] else { return None };
        let [(monomial, _)] = self.terms.parts(divisor)[..] else { return None };
        let mut factors = self.terms.factors(monomial).iter().copied();
        let factor = factors.find(|factor| !self.terms.atoms[factor.0 as usize].at_least(1));
        factor.filter(|_| self.is_own(dividend) && !self.is_own(divisor))
    }

    /// What a pending atom equals.
    pub(super) fn value_in_digits(&mut self, case: &mut Case, atom: Atom) -> Option<Term> {
        let Node::Apply(function, arguments) = self.terms.node(atom).clone() else { return None };
        let [dividend, divisor] = arguments[..] else { return Some(self.reduced(case, arguments[0])) };
        if function == Function::Quotient {
            // A quotient that is rounded towards zero is that of the sizes, with the product of the signs.
            let (dividend, dividend_sign) = self.size_and_sign(case, dividend, 0)?;
            let (divisor, divisor_sign) = self.size_and_sign(case, divisor, 1)?;
            let size = self.floor(case, dividend, divisor)?;
            return Some(self.terms.scale(size, dividend_sign * divisor_sign));
        }
        let is_positive = self.terms.positive(divisor);
        if !self.proves(case, is_positive, &[]) {
            return None;
        }
        let quotient = self.floor(case, dividend, divisor)?;
        if function == Function::Floor {
            return Some(quotient);
        }
        let multiple = self.terms.expand(quotient, divisor);
        let remainder = self.terms.sub(dividend, multiple);
        Some(self.reduced(case, remainder))
    }

    /// If the term or its negation is known to be at least `least`.
    fn size_and_sign(&mut self, case: &Case, term: Term, least: i128) -> Option<(Term, i128)> {
        let term = self.reduced(case, term);
        let least = self.terms.constant(least);
        [1, -1].into_iter().find_map(|sign| {
            let size = self.terms.scale(term, sign);
            let is_size = self.terms.at_most(least, size);
            self.proves(case, is_size, &[]).then_some((size, sign))
        })
    }

    /// The quotient by a positive divisor, rounded down. It is made of the digits that there are, as far as it can be.
    fn floor(&mut self, case: &mut Case, dividend: Term, divisor: Term) -> Option<Term> {
        let dividend = self.reduced(case, dividend);
        let (whole, rest) = self.terms.divided(dividend, divisor);
        if self.is_below(case, rest, divisor) {
            return Some(whole);
        } else if !self.is_own(rest) || self.is_own(divisor) {
            return None;
        }
        let part = if self.is_wrap(divisor) {
            self.turns(case, rest, divisor)
        } else if let Some((high, smaller)) = self.cancelled(case, rest, divisor) {
            self.floor(case, high, smaller)?
        } else {
            self.new_digits(case, rest, divisor)
        };
        Some(self.terms.add(whole, part))
    }

    fn is_below(&mut self, case: &Case, term: Term, end: Term) -> bool {
        let is_below = self.terms.below(term, end);
        let mut products = self.bounding_products(case, term);
        if self.is_wrap(end) {
            // A shared product that bounds the term is no larger than a multiple of it, which the facts may bound in turn.
            let bounding: Vec<_> = products.iter().map(|&(gap, weight)| self.terms.expand(gap, weight)).collect();
            let parts: Vec<_> =
                bounding.iter().chain([&term]).flat_map(|&sum| self.terms.split(sum).1.to_vec()).collect();
            for (monomial, _) in parts {
                let product = self.terms.of_monomial(monomial);
                if self.terms.has_product(product) && !self.is_own(product) {
                    for factor in self.likely_bounds(case, product) {
                        products.push((self.terms.offset(factor, -1), product));
                    }
                }
            }
        }
        self.proves(case, is_below, &products)
    }

    /// `(f * high + low) / (f * d)` is `high / d` if `0 <= low < f`.
    fn cancelled(&mut self, case: &Case, dividend: Term, divisor: Term) -> Option<(Term, Term)> {
        let [(monomial, coefficient)] = self.terms.parts(divisor)[..] else { return None };
        let atoms = self.terms.factors(monomial).clone();
        let mut factors: Vec<_> = atoms.iter().map(|&atom| self.terms.of_atom(atom)).collect();
        factors.push(self.terms.constant(coefficient));
        factors.retain(|&factor| factor != Term::ONE && factor != divisor);
        factors.into_iter().find_map(|factor| {
            let (high, low) = self.terms.divided(dividend, factor);
            let (smaller, _) = self.terms.divided(divisor, factor);
            (self.is_own(high) && self.is_below(case, low, factor)).then_some((high, smaller))
        })
    }

    fn own_symbol(&mut self, name: &str, range: Range) -> Term {
        let symbol = self.terms.symbol(format!("{name}{}", self.own.len()), range);
        self.own.extend(self.terms.as_atom(symbol));
        symbol
    }

    /// How often a value has wrapped around. What is left gets no name, so the value's own digits stay in sight.
    fn turns(&mut self, case: &mut Case, value: Term, modulus: Term) -> Term {
        let turns = self.own_symbol("turns", Range::ALL);
        let excess = self.terms.expand(turns, modulus);
        let left = self.terms.sub(value, excess);
        case.facts.push(self.terms.below(left, modulus));
        turns
    }

    /// Names a quotient and a remainder, and gives the quotient.
    fn new_digits(&mut self, case: &mut Case, dividend: Term, divisor: Term) -> Term {
        let is_natural = self.terms.non_negative(dividend);
        let least = self.proves(case, is_natural, &[]).then_some(0);
        let most = |range: Range| range.high.filter(|high| (0..=2 * WRAP).contains(high));
        let quotients = self.terms.range(dividend).floored(self.terms.range(divisor));
        let quotient = self.own_symbol("quotient", Range { low: least, high: most(quotients) });
        let largest = self.terms.offset(divisor, -1);
        let remainder = self.own_symbol("remainder", Range { low: Some(0), high: most(self.terms.range(largest)) });
        let bounds = self.likely_bounds(case, divisor);
        let multiple = self.terms.expand(quotient, divisor);
        let recombined = self.terms.add(multiple, remainder);
        let zero = self.terms.sub(dividend, recombined);
        self.define(case, zero, dividend);
        case.dividends.push(dividend);
        self.note_bound(case, remainder, divisor);
        let mut proved = Vec::new();
        for bound in bounds {
            // A multiple of a bound would only slow later lemmas down.
            if proved.iter().any(|&lesser| self.terms.divided(bound, lesser).1 == Term::ZERO) {
                continue;
            }
            let is_less = self.terms.less(quotient, bound);
            let excess = self.terms.sub(quotient, bound);
            if self.proves(case, is_less, &[(excess, divisor)]) {
                self.note_bound(case, quotient, bound);
                proved.push(bound);
            }
        }
        quotient
    }

    fn note_bound(&mut self, case: &mut Case, digit: Term, bound: Term) {
        case.facts.push(self.terms.less(digit, bound));
        case.bounds.extend(self.terms.as_atom(digit).map(|digit| (digit, bound)));
    }

    /// Each `n` such that a fact has the shared product `n * divisor`. That may well bound what is divided. The
    /// simplest come first.
    fn likely_bounds(&mut self, case: &Case, divisor: Term) -> Vec<Term> {
        let mut bounds = Vec::new();
        for fact in self.terms.conjuncts(&case.facts) {
            let signs = match *self.terms.shape(fact) {
                Shape::NonNegative(term) => vec![term],
                Shape::Zero(term) => vec![term, self.terms.scale(term, -1)],
                _ => continue,
            };
            let parts: Vec<_> = signs.into_iter().flat_map(|term| self.terms.split(term).1.to_vec()).collect();
            for (monomial, coefficient) in parts {
                let part = self.terms.of_part(monomial, coefficient);
                let (times, _) = self.terms.divided(part, divisor);
                let bound = if self.terms.range(times).at_most(0) { self.terms.scale(times, -1) } else { times };
                if bound != Term::ZERO && !self.is_own(bound) && !bounds.contains(&bound) {
                    bounds.push(bound);
                }
            }
        }
        bounds.sort_by_key(|&bound| self.size(bound));
        bounds
    }
}
