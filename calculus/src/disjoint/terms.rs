//! Integer terms: polynomials over atoms, where an atom is a symbol or something that is not a polynomial.
//!
//! Everything is interned, so equal terms are one number, and each has a range that holds unconditionally.

use std::cell::Cell;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::formulas::Shape;
use super::wide::{gcd, product};
use super::{Formula, Function, Range};

pub(super) type Table<K, V> = IndexMap<K, V, FxBuildHasher>;

/// Past these a sum or a product becomes an atom, which is still exact but hides its parts.
const MOST_MONOMIALS: usize = 64;
const MOST_FACTORS: usize = 6;
pub(super) const LARGEST: u128 = 1 << 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Atom(pub(super) u32);

/// A product of atoms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Monomial(pub u32);

impl Monomial {
    pub const ONE: Self = Self(0);
}

/// In order of monomial, with no zero coefficient.
pub(super) type Polynomial = Rc<[(Monomial, i128)]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// A declared symbol. Each has a second copy, for the other thread.
    Symbol {
        declared: usize,
        is_second: bool,
    },
    Apply(Function, Rc<[Term]>),
    Choice(Formula, Term, Term),
}

pub struct Terms {
    /// The name and range of each symbol and unknown function.
    pub(super) declared: Vec<(String, Range)>,
    pub(super) atoms: Table<Node, Range>,
    pub(super) monomials: Table<Rc<[Atom]>, Range>,
    pub(super) polynomials: Table<Polynomial, Range>,
    /// Each with its negation, once that is known.
    pub(super) formulas: Table<Shape, Option<Formula>>,
    pub(super) inequalities: FxHashMap<Term, Formula>,
    /// The sums that have been multiplied by something other than a constant. They suggest how to factor a product.
    pub(super) multipliers: Table<Term, ()>,
    /// Whether a quotient by a constant is [taken apart](Self::with_multiples_out) as it is built.
    pub takes_multiples_out: bool,
    /// How many parts have been built or walked over since this was last taken.
    work: Cell<usize>,
    /// An empty list, kept so that building a polynomial need not allocate.
    spare: Vec<(Monomial, i128)>,
}

impl Term {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);
}

impl Terms {
    pub fn new() -> Self {
        let mut terms = Self {
            declared: Vec::new(),
            atoms: Table::default(),
            monomials: Table::default(),
            polynomials: Table::with_capacity_and_hasher(112, FxBuildHasher),
            formulas: [Shape::All(Rc::default()), Shape::Any(Rc::default())].into_iter().map(|it| (it, None)).collect(),
            inequalities: FxHashMap::default(),
            multipliers: Table::default(),
            takes_multiples_out: false,
            work: Cell::new(0),
            spare: Vec::new(),
        };
        terms.monomial(&mut []);
        terms.constant(0);
        terms.constant(1);
        terms
    }

    pub(super) fn count_work(&self, parts: usize) {
        self.work.set(self.work.get() + 1 + parts);
    }

    /// The steps that building and walking terms has cost since the last call.
    pub fn take_steps(&self) -> usize {
        const PARTS_IN_A_STEP: usize = 8;
        let work = self.work.get();
        self.work.set(work % PARTS_IN_A_STEP);
        work / PARTS_IN_A_STEP
    }

    /// Declares a symbol or an unknown function, and gives its number.
    pub fn declare(&mut self, name: impl Into<String>, range: Range) -> usize {
        self.declared.push((name.into(), range));
        self.declared.len() - 1
    }

    pub fn name(&self, declared: usize) -> &str {
        &self.declared[declared].0
    }

    pub fn symbol(&mut self, name: impl Into<String>, range: Range) -> Term {
        let declared = self.declare(name, range);
        self.atom(Node::Symbol { declared, is_second: false })
    }

    /// The other thread's copy of a symbol.
    pub fn second(&mut self, symbol: Term) -> Term {
        match self.as_atom(symbol).map(|atom| self.node(atom)) {
            Some(&Node::Symbol { declared, .. }) => self.atom(Node::Symbol { declared, is_second: true }),
            _ => symbol,
        }
    }

    pub fn node(&self, atom: Atom) -> &Node {
        self.atoms.get_index(atom.0 as usize).expect("an atom is interned").0
    }

    pub(super) fn factors(&self, monomial: Monomial) -> &Rc<[Atom]> {
        self.monomials.get_index(monomial.0 as usize).expect("a monomial is interned").0
    }

    pub(super) fn parts(&self, term: Term) -> &Polynomial {
        self.polynomials.get_index(term.0 as usize).expect("a term is interned").0
    }

    pub fn range(&self, term: Term) -> Range {
        self.polynomials[term.0 as usize]
    }

    pub fn range_of_atom(&self, atom: Atom) -> Range {
        self.atoms[atom.0 as usize]
    }

    pub fn as_constant(&self, term: Term) -> Option<i128> {
        match self.parts(term)[..] {
            [] => Some(0),
            [(Monomial::ONE, value)] => Some(value),
            _ => None,
        }
    }

    pub fn as_atom(&self, term: Term) -> Option<Atom> {
        let [(monomial, 1)] = self.parts(term)[..] else { return None };
        if let [atom] = self.factors(monomial)[..] { Some(atom) } else { None }
    }

    /// Whether it multiplies one variable by another.
    pub fn has_product(&self, term: Term) -> bool {
        self.parts(term).iter().any(|(it, _)| self.factors(*it).len() > 1)
    }

    /// The constant part of a term, and the rest.
    pub(super) fn split(&self, term: Term) -> (i128, &[(Monomial, i128)]) {
        match &self.parts(term)[..] {
            [(Monomial::ONE, constant), rest @ ..] => (*constant, rest),
            all => (0, all),
        }
    }

    pub fn constant_part(&self, term: Term) -> i128 {
        self.split(term).0
    }

    pub(super) fn monomial(&mut self, factors: &mut [Atom]) -> Monomial {
        factors.sort_unstable();
        if let Some(known) = self.monomials.get_index_of(factors) {
            return Monomial(known as u32);
        }
        let range = factors.iter().fold(Range::new(1, 1), |range, atom| range.times(self.atoms[atom.0 as usize]));
        Monomial(self.monomials.insert_full(factors[..].into(), range).0 as u32)
    }

    /// `None` if it is too large.
    pub(super) fn polynomial(&mut self, mut parts: Vec<(Monomial, i128)>) -> Option<Term> {
        self.count_work(parts.len());
        parts.sort_unstable();
        let mut is_exact = true;
        parts.dedup_by(|(monomial, coefficient), (kept, sum)| {
            if monomial == kept {
                is_exact &= sum.checked_add(*coefficient).inspect(|total| *sum = *total).is_some();
            }
            monomial == kept
        });
        parts.retain(|&(_, coefficient)| coefficient != 0);
        if !is_exact || parts.len() > MOST_MONOMIALS || parts.iter().any(|(_, it)| it.unsigned_abs() > LARGEST) {
            return None;
        }
        let term = self.interned(&parts);
        parts.clear();
        self.spare = parts;
        Some(term)
    }

    fn interned(&mut self, parts: &[(Monomial, i128)]) -> Term {
        if let Some(known) = self.polynomials.get_index_of(parts) {
            return Term(known as u32);
        }
        let each = parts.iter().map(|&(monomial, coefficient)| self.monomials[monomial.0 as usize].scaled(coefficient));
        let range = each.fold(Range::new(0, 0), Range::plus);
        Term(self.polynomials.insert_full(parts.into(), range).0 as u32)
    }

    /// `value` is at most 2^100 in size.
    pub fn constant(&mut self, value: i128) -> Term {
        assert!(value.unsigned_abs() <= LARGEST, "a constant is small enough");
        self.count_work(1);
        self.interned(Some((Monomial::ONE, value)).filter(|_| value != 0).as_slice())
    }

    pub(super) fn of_monomial(&mut self, monomial: Monomial) -> Term {
        self.count_work(1);
        self.interned(&[(monomial, 1)])
    }

    pub fn of_atom(&mut self, atom: Atom) -> Term {
        let monomial = self.monomial(&mut [atom]);
        self.of_monomial(monomial)
    }

    /// An atom with only one value is that value.
    pub(super) fn atom(&mut self, node: Node) -> Term {
        let range = self.atoms.get(&node).copied().unwrap_or_else(|| self.range_of(&node));
        match range.ends() {
            Some((low, high)) if low == high && low.unsigned_abs() <= LARGEST => self.constant(low),
            _ => {
                let atom = Atom(self.atoms.insert_full(node, range).0 as u32);
                self.of_atom(atom)
            }
        }
    }

    pub fn choice(&mut self, condition: Formula, then: Term, otherwise: Term) -> Term {
        match condition {
            _ if then == otherwise => then,
            Formula::TRUE => then,
            Formula::FALSE => otherwise,
            _ => self.atom(Node::Choice(condition, then, otherwise)),
        }
    }

    /// Counts the work of building a term again, without doing it.
    fn unchanged(&self, term: Term) -> Term {
        self.count_work(self.parts(term).len());
        term
    }

    pub fn add(&mut self, a: Term, b: Term) -> Term {
        if let (Term::ZERO, other) | (other, Term::ZERO) = (a, b) {
            return self.unchanged(other);
        }
        let mut parts = std::mem::take(&mut self.spare);
        parts.extend_from_slice(self.parts(a));
        parts.extend_from_slice(self.parts(b));
        self.polynomial(parts).unwrap_or_else(|| self.atom(Node::Apply(Function::Sum, [a, b].into())))
    }

    pub fn sub(&mut self, a: Term, b: Term) -> Term {
        let negated = self.scale(b, -1);
        self.add(a, negated)
    }

    pub fn offset(&mut self, term: Term, by: i128) -> Term {
        let by = self.constant(by);
        self.add(term, by)
    }

    pub fn scale(&mut self, term: Term, by: i128) -> Term {
        let by = self.constant(by);
        self.expand(term, by)
    }

    /// A product that the program makes. Its factors are remembered.
    pub fn mul(&mut self, a: Term, b: Term) -> Term {
        if self.as_constant(a).is_none() && self.as_constant(b).is_none() {
            let sums = [a, b].map(|it| (self.parts(it).len() > 1).then_some((it, ())));
            self.multipliers.extend(sums.into_iter().flatten());
        }
        self.expand(a, b)
    }

    pub(super) fn expand(&mut self, a: Term, b: Term) -> Term {
        self.try_expand(a, b).unwrap_or_else(|| self.atom(Node::Apply(Function::Product, [a, b].into())))
    }

    fn try_expand(&mut self, a: Term, b: Term) -> Option<Term> {
        if let (Term::ONE, other) | (other, Term::ONE) = (a, b) {
            return Some(self.unchanged(other));
        }
        let (a, b, mut parts) = (self.parts(a).clone(), self.parts(b).clone(), std::mem::take(&mut self.spare));
        for (&(m, c), &(n, d)) in a.iter().flat_map(|left| b.iter().map(move |right| (left, right))) {
            let monomial = match (m, n) {
                (Monomial::ONE, other) | (other, Monomial::ONE) => other,
                _ if self.factors(m).len() + self.factors(n).len() > MOST_FACTORS => return None,
                _ => self.monomial(&mut [&self.factors(m)[..], &self.factors(n)[..]].concat()),
            };
            parts.push((monomial, product(c, d)?));
        }
        self.polynomial(parts)
    }
}

/// The greatest common divisor of the coefficients, or 0 if there are none.
pub(super) fn content(parts: &[(Monomial, i128)]) -> i128 {
    parts.iter().fold(0, |divisor, &(_, coefficient)| gcd(divisor, coefficient))
}
