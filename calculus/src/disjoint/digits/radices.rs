//! Takes an equation between two numbers in mixed radix apart, into one for each digit.

use super::{Case, Digits};
use crate::disjoint::Term;

impl Digits<'_> {
    /// Adds to the facts all that it can draw from the equations.
    pub(super) fn equate_digits(&mut self, case: &mut Case) {
        for equation in std::mem::take(&mut case.equations) {
            let equation = self.reduced(case, equation);
            self.take_apart(case, equation);
        }
        // A later dividend is made of the digits of earlier ones, so it is found to be equal first.
        let dividends = case.dividends.clone();
        for (position, &later) in dividends.iter().enumerate().rev() {
            for &earlier in &dividends[..position] {
                let difference = self.terms.sub(later, earlier);
                let lemmas = self.lemmas.len();
                if self.reduced(case, difference) == Term::ZERO {
                    self.take_apart(case, difference);
                } else {
                    self.lemmas.truncate(lemmas);
                }
            }
        }
    }

    /// The equation is known to hold.
    fn take_apart(&mut self, case: &mut Case, equation: Term) {
        case.facts.push(self.terms.zero(equation));
        for radix in self.likely_radices(equation) {
            let (high, low) = self.terms.divided(equation, radix);
            let mut products = self.bounding_products(case, low);
            // If `high` is not zero, `radix * high` is at least as large as the radix, whatever their signs.
            for (high_sign, radix_sign) in [(1, 1), (-1, 1), (1, -1), (-1, -1)] {
                let size = self.terms.scale(high, high_sign);
                products.push((self.terms.offset(size, -1), self.terms.scale(radix, radix_sign)));
            }
            let vanishes = self.terms.zero(high);
            if self.is_own(high) && self.proves(case, vanishes, &products) {
                crate::deeper(|| [high, low].into_iter().for_each(|part| self.take_apart(case, part)));
                return;
            }
        }
        self.define(case, equation, equation);
    }

    /// What the threads' own numbers are multiplied by, and the factors of that, simplest first.
    fn likely_radices(&mut self, equation: Term) -> Vec<Term> {
        let mut radices = Vec::new();
        for (monomial, coefficient) in self.terms.split(equation).1.to_vec() {
            let mut radix = self.terms.constant(coefficient.abs());
            let mut degree = 0;
            for &atom in self.terms.factors(monomial).clone().iter() {
                let factor = self.terms.of_atom(atom);
                if !self.is_own(factor) {
                    radices.push((1, 1, factor));
                    radix = self.terms.expand(radix, factor);
                    degree += 1;
                }
            }
            radices.push((degree, coefficient.abs(), radix));
        }
        radices.sort_unstable();
        radices.dedup();
        radices.into_iter().map(|(.., radix)| radix).filter(|&radix| radix != Term::ONE).collect()
    }
}
