//! The search over cases. It solves what is linear, and splits only on something that the solution gets wrong.
//!
//! A *case* is a list of equations and inequalities, with some disjunctions that are still open. The linear solver takes
//! each product as a variable of its own, which only adds solutions, so a case in which it finds none is refuted.
//! Otherwise its solution is tried on the open disjunctions, and then on the true meaning of products and functions.
//! The first that it fails gives the split: that disjunction, or a tautology from [`super::products`]. Every solution
//! of a case lies in one of its subcases, so a case is refuted when they all are. A solution that fails nothing is real.
//!
//! Each constraint carries the set of splits that it rests on, and a conflict the union of those that it used. A conflict
//! that does not rest on the latest split would arise in that split's other cases too, so they are skipped.

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::formulas::Shape;
use super::linear::{self, Model, NoModel, Reasons, Row};
use super::terms::Monomial;
use super::{
    Answer, Atom, Budget, Formula, Function, GaveUp, Node, Proof, Question, Substitution, Term, Terms, Valuation,
};

/// Bounds beyond this only slow the elimination down, unless something wraps around or is as large.
const MODEST: u128 = 1 << 24;

/// Which products to split by their signs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// None, and nothing else is done about them: the search gives up where linear arithmetic does not suffice.
    Linear,
    /// None: factors are given values one by one, which is the quickest way to a model if there is a small one.
    Values,
    Equations,
    AllProducts,
}

pub struct Search<'a> {
    pub(super) terms: &'a mut Terms,
    pub(super) budget: &'a mut Budget,
    pub(super) effort: Effort,
    /// The question's atoms, in order.
    pub(super) atoms: Vec<Atom>,
    /// For each of them, the threads whose own symbols it depends on: bit 0 for the first and bit 1 for the second.
    pub(super) owners: FxHashMap<Atom, u8>,
    /// The equations and inequalities of the current case.
    pub(super) literals: Vec<(Formula, Reasons)>,
    /// Its disjunctions.
    open: Vec<(Formula, Reasons)>,
    /// The depths at which the current case split on a tautology.
    pub(super) tautologies: Reasons,
    /// Those tautologies.
    pub(super) cited: Vec<Formula>,
    wraps: bool,
    pub(super) signs_used: Vec<(Term, Term)>,
}

/// The truth of formulas under a model that takes each monomial as a variable.
pub(super) struct Reading<'m> {
    pub model: &'m Model,
    known: FxHashMap<Formula, bool>,
}

impl Reading<'_> {
    pub fn value(&self, terms: &Terms, term: Term) -> Result<i128, GaveUp> {
        let (constant, parts) = terms.split(term);
        linear::value(self.model, constant, parts)
    }

    pub fn holds(&mut self, terms: &Terms, formula: Formula) -> Result<bool, GaveUp> {
        let (parts, deciding) = match terms.shape(formula) {
            Shape::NonNegative(term) => return Ok(self.value(terms, *term)? >= 0),
            Shape::Zero(term) => return Ok(self.value(terms, *term)? == 0),
            _ if let Some(&known) = self.known.get(&formula) => return Ok(known),
            Shape::All(parts) => (parts, false),
            Shape::Any(parts) => (parts, true),
        };
        let mut each = parts.iter().map(|&part| crate::deeper(|| self.holds(terms, part)));
        let truth = each.find(|it| !matches!(it, Ok(truth) if *truth != deciding)).unwrap_or(Ok(!deciding))?;
        self.known.insert(formula, truth);
        Ok(truth)
    }
}

/// A symbol is a thread's own if the question has its second copy. `atoms` has each after those inside it.
pub(super) fn owners(terms: &Terms, atoms: &[Atom]) -> FxHashMap<Atom, u8> {
    let is_twinned = |declared| {
        terms
            .atoms
            .get_index_of(&Node::Symbol { declared, is_second: true })
            .is_some_and(|it| atoms.binary_search(&Atom(it as u32)).is_ok())
    };
    let mut owners = FxHashMap::default();
    for &atom in atoms {
        let inside = match *terms.node(atom) {
            Node::Symbol { declared, is_second } => {
                owners.insert(atom, u8::from(is_twinned(declared)) << u8::from(is_second));
                continue;
            }
            Node::Apply(_, ref arguments) => arguments.to_vec(),
            Node::Choice(_, then, otherwise) => vec![then, otherwise],
        };
        let inside =
            inside.into_iter().flat_map(|it| terms.parts(it).iter()).flat_map(|(it, _)| terms.factors(*it).iter());
        owners.insert(atom, inside.fold(0, |all, inner| all | owners.get(inner).unwrap_or(&0)));
    }
    owners
}

/// Where a fact gives a symbol's value, puts that value in the other facts. It makes products with the symbol
/// linear, and unknowns that depend on it equal.
fn pin_constants(terms: &mut Terms, facts: &mut Vec<Formula>) {
    let (mut substitution, mut pinned) = (Substitution::default(), Vec::new());
    for fact in terms.conjuncts(facts) {
        let &Shape::Zero(term) = terms.shape(fact) else { continue };
        let value = -terms.constant_part(term);
        let (symbol, value) = (terms.offset(term, value), terms.constant(value));
        if terms.as_atom(symbol).is_some_and(|atom| matches!(terms.node(atom), Node::Symbol { .. })) {
            substitution.set(terms, symbol, value);
            pinned.push(fact);
        }
    }
    if !pinned.is_empty() {
        facts.iter_mut().for_each(|fact| *fact = substitution.formula(terms, *fact));
        facts.append(&mut pinned);
    }
}

impl<'a> Search<'a> {
    pub fn run(terms: &'a mut Terms, question: &Question, effort: Effort, budget: &'a mut Budget) -> Answer {
        let mut facts: Vec<_> = question.equal.iter().map(|&(a, b)| terms.equal(a, b)).collect();
        facts.extend(&question.facts);
        pin_constants(terms, &mut facts);
        if budget.spend(facts.len()).is_err() {
            return Answer::Undecided;
        } else if facts.contains(&Formula::FALSE) {
            return Answer::Never(Proof::Search { signs: Vec::new() });
        }
        let atoms = terms.atoms_in([], &facts);
        facts.extend(atoms.iter().map(|&atom| terms.law(atom)));
        facts.extend(terms.relations(&atoms));
        let wraps = atoms.iter().any(|&atom| {
            matches!(terms.node(atom), Node::Apply(Function::Floor | Function::Modulo, arguments) if terms.range(arguments[1]).at_least(MODEST as i128))
        });
        _ = budget.spend(8 * atoms.len());
        let mut search = Self {
            owners: owners(terms, &atoms),
            terms,
            budget,
            effort,
            atoms,
            literals: Vec::new(),
            open: Vec::new(),
            tautologies: 0,
            cited: Vec::new(),
            wraps,
            signs_used: Vec::new(),
        };
        search.assume(&facts, 0);
        let is_large = |&(literal, _): &(Formula, Reasons)| {
            search.terms.constant_part(search.term_of(literal).0).unsigned_abs() > MODEST
        };
        search.wraps |= search.literals.iter().any(is_large);
        match search.explore(0) {
            Ok(model) => Answer::At(search.valuation(&model)),
            Err(NoModel::Conflict(_)) => Answer::Never(Proof::Search { signs: search.signs_used }),
            Err(NoModel::GaveUp) => Answer::Undecided,
        }
    }

    fn assume(&mut self, formulas: &[Formula], reasons: Reasons) {
        for formula in self.terms.conjuncts(formulas) {
            let list =
                if matches!(self.terms.shape(formula), Shape::Any(_)) { &mut self.open } else { &mut self.literals };
            list.push((formula, reasons));
        }
    }

    pub(super) fn term_of(&self, literal: Formula) -> (Term, bool) {
        match *self.terms.shape(literal) {
            Shape::Zero(term) => (term, true),
            Shape::NonNegative(term) => (term, false),
            _ => unreachable!("a literal is an equation or an inequality"),
        }
    }

    /// The literals, and the range of each variable. Every atom is one, even if only a disjunction has it so far.
    fn rows(&mut self) -> Vec<Row> {
        let literal = |&(formula, reasons): &(Formula, Reasons)| {
            let (term, is_equation) = self.term_of(formula);
            let (constant, parts) = self.terms.split(term);
            Row { parts: parts.to_vec(), constant, is_equation, reasons }
        };
        let mut rows = Vec::with_capacity(self.literals.len() + 2 * self.atoms.len());
        rows.extend(self.literals.iter().map(literal));
        let mut variables = Vec::with_capacity(2 * rows.capacity());
        variables.extend(rows.iter().flat_map(|row| &row.parts).map(|&(variable, _)| variable));
        variables.extend(self.atoms.iter().map(|&atom| self.terms.monomial(&mut [atom])));
        let mut seen = FxHashSet::with_capacity_and_hasher(2 * self.atoms.len(), FxBuildHasher);
        for variable in variables.into_iter().filter(|&it| seen.insert(it)) {
            let range = self.terms.monomials[variable.0 as usize];
            let ends = [(1, range.low), (-1, range.high)].into_iter().filter_map(|(sign, end)| Some((sign, end?)));
            for (sign, end) in ends.filter(|(_, end)| end.unsigned_abs() <= if self.wraps { 1 << 100 } else { MODEST })
            {
                rows.push(Row { parts: vec![(variable, sign)], constant: -sign * end, is_equation: false, reasons: 0 });
            }
        }
        rows
    }

    /// A model, and whether it is one of all the rows. Eliminating a 64-bit modulus can overflow, and then the rows with
    /// large coefficients are left out: the rest may still conflict, here or in every case below.
    fn solve(&mut self) -> Result<(Model, bool), NoModel> {
        let rows = self.rows();
        self.budget.spend(self.open.len())?;
        match linear::solve(rows, self.budget) {
            Err(NoModel::GaveUp) if self.budget.0 > 0 => {
                let mut rows = self.rows();
                rows.retain(|row| row.parts.iter().all(|(_, it)| it.unsigned_abs() <= MODEST));
                Ok((linear::solve(rows, self.budget)?, false))
            }
            solved => Ok((solved?, true)),
        }
    }

    fn explore(&mut self, depth: u32) -> Result<Model, NoModel> {
        let (model, is_of_all_rows) = self.solve()?;
        let mut reading = Reading { model: &model, known: FxHashMap::default() };
        // A disjunction that came with a case goes before those of the question.
        let added = self.open.partition_point(|&(_, reasons)| reasons == 0);
        for position in (added..self.open.len()).rev().chain(0..added) {
            if !reading.holds(self.terms, self.open[position].0)? {
                let violated = self.open.remove(position);
                let explored = self.split(violated, depth);
                self.open.insert(position, violated);
                return explored;
            }
        }
        if !is_of_all_rows || self.effort == Effort::Linear {
            return Err(NoModel::GaveUp);
        }
        match self.refinement(&mut reading)? {
            Some(tautology) => {
                let before = self.tautologies;
                self.tautologies |= Reasons::checked_shl(1, depth).ok_or(GaveUp)?;
                self.cited.push(tautology);
                let explored = self.split((tautology, 0), depth);
                self.cited.pop();
                self.tautologies = before;
                explored
            }
            None => Ok(model),
        }
    }

    fn split(&mut self, (formula, mut all_reasons): (Formula, Reasons), depth: u32) -> Result<Model, NoModel> {
        let cases = if let Shape::Any(cases) = self.terms.shape(formula) { cases.to_vec() } else { vec![formula] };
        let (this_case, marks) =
            (Reasons::checked_shl(1, depth).ok_or(GaveUp)?, (self.literals.len(), self.open.len()));
        for case in cases {
            self.assume(&[case], this_case);
            let explored = crate::deeper(|| self.explore(depth + 1));
            self.literals.truncate(marks.0);
            self.open.truncate(marks.1);
            match explored {
                Err(NoModel::Conflict(reasons)) if reasons & this_case != 0 => all_reasons |= reasons & !this_case,
                settled => return settled,
            }
        }
        Err(NoModel::Conflict(all_reasons))
    }

    pub(super) fn of_atom(&mut self, model: &Model, atom: Atom) -> i128 {
        *model.get(&self.terms.monomial(&mut [atom])).unwrap_or(&0)
    }

    /// The products in the current case.
    pub(super) fn products(&self) -> Vec<Monomial> {
        let mut pending: Vec<_> = self.literals.iter().chain(&self.open).map(|&(formula, _)| formula).collect();
        let (mut seen, mut products) = (FxHashSet::default(), Vec::new());
        while let Some(formula) = pending.pop() {
            match self.terms.shape(formula) {
                _ if !seen.insert(formula) => {}
                Shape::All(parts) | Shape::Any(parts) => pending.extend(parts.iter()),
                Shape::Zero(term) | Shape::NonNegative(term) => {
                    products.extend(self.terms.parts(*term).iter().map(|it| it.0))
                }
            }
        }
        for &atom in &self.atoms {
            if let Node::Apply(_, arguments) = self.terms.node(atom) {
                products.extend(arguments.iter().flat_map(|&it| self.terms.parts(it).iter()).map(|it| it.0));
            }
        }
        products.retain(|&it| self.terms.factors(it).len() > 1);
        products.sort_unstable();
        products.dedup();
        products
    }

    fn valuation(&mut self, model: &Model) -> Valuation {
        let mut valuation = Valuation::default();
        for atom in self.atoms.clone() {
            valuation.set(atom, Some(self.of_atom(model, atom)));
        }
        valuation
    }
}
