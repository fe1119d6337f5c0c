//! What a bound on costs reads off terms: their constant parts, the cases of their choices, and the ends of loops.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::formulas::Shape;
use super::terms::{Monomial, content};
use super::{Atom, Formula, Function, Node, Range, Substitution, Term, Terms};
use crate::deeper;

/// A part of a loop's end that varies counts as its largest value, if that is at most this.
const MOST_SLACK: i128 = 1 << 16;

/// For some sums with no constant part, which conditions compare with constants: a value, or the values worth trying.
pub type Pivots<V> = IndexMap<Term, V, FxBuildHasher>;

impl Terms {
    /// A term less its constant part, and the largest number that is known to divide that. It is 0 for a constant.
    pub fn varying_part(&mut self, term: Term) -> (Term, i128) {
        let (constant, rest) = self.split(term);
        let divisor = content(rest);
        (self.offset(term, -constant), divisor)
    }

    /// `floor((d * q + r) / d)` as `q + floor(r / d)`, and likewise what is left over, unless `q` is 0.
    pub(super) fn with_multiples_out(&mut self, function: Function, dividend: Term, divisor: Term) -> Option<Term> {
        let by = self.as_constant(divisor).filter(|&by| by > 0)?;
        let whole = |&(monomial, n): &(Monomial, i128)| {
            (monomial, if monomial == Monomial::ONE || n % by == 0 { n.div_euclid(by) } else { 0 })
        };
        let quotient =
            self.polynomial(self.parts(dividend).iter().map(whole).collect()).filter(|&it| it != Term::ZERO)?;
        let multiple = self.scale(quotient, by);
        let rest = self.sub(dividend, multiple);
        let of_rest = self.apply(function, &[rest, divisor]);
        Some(if function == Function::Floor { self.add(quotient, of_rest) } else { of_rest })
    }

    /// A compared term as `sign * pivot + constant`.
    fn about_pivot(&mut self, term: Term) -> (i128, Term, i128) {
        let (constant, rest) = self.split(term);
        let sign = rest.first().map_or(1, |(_, leading)| leading.signum());
        let varying = self.offset(term, -constant);
        (sign, self.scale(varying, sign), constant)
    }

    fn choices_in(&self, terms: &[Term]) -> Vec<(Atom, Formula, [Term; 2])> {
        let choice = |atom| match *self.node(atom) {
            Node::Choice(condition, then, otherwise) => Some((atom, condition, [then, otherwise])),
            _ => None,
        };
        self.atoms_in(terms.iter().copied(), &[]).into_iter().filter_map(choice).collect()
    }

    /// Each pivot in these formulas, with the values at and beside each of its thresholds.
    fn thresholds(&mut self, mut pending: Vec<Formula>) -> Pivots<Vec<i128>> {
        let (mut pivots, mut seen) = (Pivots::<Vec<_>>::default(), rustc_hash::FxHashSet::default());
        while let Some(formula) = pending.pop() {
            match self.shape(formula).clone() {
                _ if !seen.insert(formula) => {}
                Shape::All(parts) | Shape::Any(parts) => pending.extend(parts.iter()),
                Shape::NonNegative(term) | Shape::Zero(term) => {
                    let (sign, pivot, constant) = self.about_pivot(term);
                    pivots.entry(pivot).or_default().extend([-1, 0, 1].map(|near| near - sign * constant));
                }
            }
        }
        pivots
    }

    /// The pivots of the choices in these terms. Any value of a pivot decides those choices, and the `others`, just as one
    /// of the values listed does.
    pub fn pivots(&mut self, terms: &[Term], others: Vec<Formula>) -> Pivots<Vec<i128>> {
        let mut pivots =
            self.thresholds(self.choices_in(terms).into_iter().map(|(_, condition, _)| condition).collect());
        let mut of_others = if pivots.is_empty() { Pivots::default() } else { self.thresholds(others) };
        for (pivot, values) in &mut pivots {
            let Range { low, high } = self.range(*pivot);
            values.extend(of_others.swap_remove(pivot).unwrap_or_default());
            values
                .iter_mut()
                .for_each(|value| *value = (*value).clamp(low.unwrap_or(i128::MIN), high.unwrap_or(i128::MAX)));
            values.sort_unstable();
            values.dedup();
        }
        pivots
    }

    /// A formula's truth, if these values of pivots decide it.
    pub fn truth_at(&mut self, formula: Formula, values: &Pivots<i128>) -> Option<bool> {
        let value_of = |this: &mut Self, term| {
            let (sign, pivot, constant) = this.about_pivot(term);
            Some(sign * values.get(&pivot)? + constant)
        };
        let (parts, deciding) = match self.shape(formula).clone() {
            Shape::NonNegative(term) => return value_of(self, term).map(|value| value >= 0),
            Shape::Zero(term) => return value_of(self, term).map(|value| value == 0),
            Shape::All(parts) => (parts, false),
            Shape::Any(parts) => (parts, true),
        };
        let truths = Vec::from_iter(parts.iter().map(|&part| deeper(|| self.truth_at(part, values))));
        if truths.contains(&Some(deciding)) { Some(deciding) } else { (!truths.contains(&None)).then_some(!deciding) }
    }

    /// The terms, with each choice made that these values of pivots decide.
    pub fn chosen_at(&mut self, terms: &[Term], values: &Pivots<i128>) -> Vec<Term> {
        let mut substitution = Substitution::default();
        for (atom, condition, sides) in self.choices_in(terms) {
            if let Some(holds) = self.truth_at(condition, values) {
                let side = substitution.term(self, sides[usize::from(!holds)]);
                substitution.add(atom, side);
            }
        }
        substitution.each(self, terms)
    }

    /// An end and a positive step such that the facts give `counter * step < end`. Both have only the `fixed` symbols.
    pub fn end_of(&mut self, counter: Term, facts: &[Formula], fixed: &[Term]) -> Option<[Term; 2]> {
        let fixed = Vec::from_iter(fixed.iter().filter_map(|&symbol| self.as_atom(symbol)));
        self.conjuncts(facts).into_iter().find_map(|fact| {
            let &Shape::NonNegative(room) = self.shape(fact) else { return None };
            let [at_first, at_second] =
                [Term::ZERO, Term::ONE].map(|it| Substitution::of(self, counter, it).term(self, room));
            let step = self.sub(at_first, at_second);
            let taken = self.expand(counter, step);
            let is_linear = self.sub(at_first, taken) == room;
            if !is_linear || !self.range(step).at_least(1) || !self.has_only(step, &fixed) {
                return None;
            }
            let mut end = Term::ONE;
            for &(monomial, coefficient) in self.parts(at_first).clone().iter() {
                let unit = self.of_monomial(monomial);
                let mut part = self.scale(unit, coefficient);
                if !self.has_only(part, &fixed) {
                    part = self.constant(self.range(part).high.filter(|&most| most.abs() <= MOST_SLACK)?);
                }
                end = self.add(end, part);
            }
            Some([end, step])
        })
    }

    /// One of these symbols, and a term without it that the facts equate it with.
    pub fn equated(&mut self, facts: &[Formula], symbols: &[Term]) -> Option<[Term; 2]> {
        let equations = self.conjuncts(facts).into_iter().filter_map(|fact| match *self.shape(fact) {
            Shape::Zero(term) => Some(term),
            _ => None,
        });
        let pairs = Vec::from_iter(equations.flat_map(|zero| symbols.iter().map(move |&symbol| (zero, symbol))));
        pairs.into_iter().find_map(|(zero, symbol)| {
            let (atom, values) = (self.as_atom(symbol)?, [self.add(symbol, zero), self.sub(symbol, zero)]);
            values.into_iter().find(|&value| !self.atoms_in([value], &[]).contains(&atom)).map(|value| [symbol, value])
        })
    }

    fn has_only(&self, term: Term, symbols: &[Atom]) -> bool {
        self.atoms_in([term], &[]).into_iter().all(|atom| match self.node(atom) {
            Node::Symbol { .. } => symbols.contains(&atom),
            Node::Apply(function, _) => !matches!(function, Function::Unknown(_)),
            Node::Choice(..) => true,
        })
    }
}
