//! Refutation by trying every value, where the indices depend only on symbols with few values.
//!
//! Each thread's side is tabulated alone, and only the pairs that give equal indices are looked at together, so
//! the work is near the sum of the two sides and not their product. A fact that has no value is taken to hold.

use rustc_hash::FxHashMap;

use super::formulas::Shape;
use super::terms::Monomial;
use super::{Atom, Budget, Formula, Function, GaveUp, Node, Question, Range, Terms, Valuation};

/// The most values of one symbol.
const MOST_VALUES: i128 = 1 << 16;

type Domain = (Atom, i128, i128);
type Key = Vec<Vec<(Monomial, i128)>>;

/// A symbol's range, narrowed by each inequality in which it stands alone.
pub fn narrowed(terms: &Terms, facts: &[Formula], symbol: Atom) -> Option<(i128, i128)> {
    let Node::Symbol { .. } = terms.node(symbol) else { return None };
    let (mut low, mut high) = terms.atoms[symbol.0 as usize].ends()?;
    for &fact in facts {
        let (term, signs) = match *terms.shape(fact) {
            Shape::NonNegative(term) => (term, &[1][..]),
            Shape::Zero(term) => (term, &[1, -1][..]),
            _ => continue,
        };
        let (own, rest): (Vec<_>, Vec<_>) =
            terms.parts(term).iter().partition(|(it, _)| terms.factors(*it)[..] == [symbol]);
        let each =
            rest.iter().map(|&(it, coefficient): &(Monomial, i128)| terms.monomials[it.0 as usize].scaled(coefficient));
        let rest = each.fold(Range::new(0, 0), Range::plus);
        for (&(_, coefficient), sign) in own.iter().flat_map(|it| signs.iter().map(move |sign| (it, sign))) {
            match (coefficient * sign, rest.scaled(*sign).high) {
                (a @ 1.., Some(most)) => low = low.max(most.div_euclid(a).saturating_neg()),
                (a, Some(most)) => high = high.min(most.div_euclid(-a)),
                _ => {}
            }
        }
    }
    Some((low, high))
}

fn domain(terms: &Terms, facts: &[Formula], symbol: Atom) -> Option<Domain> {
    let (low, high) = narrowed(terms, facts, symbol)?;
    (high.saturating_sub(low) < MOST_VALUES).then_some((symbol, low, high))
}

struct Enumeration<'a> {
    terms: &'a Terms,
    facts: &'a [Formula],
    valuation: Valuation,
    budget: &'a mut Budget,
}

impl Enumeration<'_> {
    /// Calls `each` at every point of the domains that no fact rules out.
    fn over(
        &mut self,
        domains: &[Domain],
        each: &mut dyn FnMut(&mut Self) -> Result<(), GaveUp>,
    ) -> Result<(), GaveUp> {
        let Some((&(symbol, low, high), rest)) = domains.split_first() else {
            let is_possible = self.facts.iter().all(|&fact| self.valuation.formula(self.terms, fact) != Some(false));
            self.budget.spend(1 + std::mem::take(&mut self.valuation.work) / 8)?;
            return if is_possible { each(self) } else { Ok(()) };
        };
        for value in low..=high {
            self.valuation.set(symbol, Some(value));
            self.over(rest, each)?;
        }
        self.valuation.set(symbol, None);
        Ok(())
    }

    fn key(&mut self, key: &Key) -> Result<Vec<i128>, GaveUp> {
        key.iter().map(|parts| self.valuation.parts(self.terms, parts).ok_or(GaveUp)).collect()
    }

    /// Fails unless no point of the first side and no point of the second have equal keys and satisfy the facts.
    fn join(&mut self, [first, second]: [&[Domain]; 2], keys: &[Key; 2]) -> Result<(), GaveUp> {
        let mut table = FxHashMap::<_, Vec<Vec<Domain>>>::default();
        self.over(first, &mut |this| {
            let point = first
                .iter()
                .filter_map(|&(symbol, ..)| this.valuation.given(symbol).map(|it| (symbol, it, it)))
                .collect();
            table.entry(this.key(&keys[0])?).or_default().push(point);
            Ok(())
        })?;
        self.over(second, &mut |this| {
            let met = table.get(&this.key(&keys[1])?).map_or(&[][..], Vec::as_slice);
            met.iter().try_for_each(|point| this.over(point, &mut |_| Err(GaveUp)))
        })
    }
}

pub fn refutes(terms: &mut Terms, question: &Question, budget: &mut Budget) -> bool {
    let facts = terms.conjuncts(&question.facts);
    let domains: Vec<_> = terms.atoms_of(question).into_iter().filter_map(|atom| domain(terms, &facts, atom)).collect();
    let is_second = |terms: &Terms, atom: &Atom| matches!(terms.node(*atom), Node::Symbol { is_second: true, .. });
    let (mut keys, mut used) = ([Key::new(), Key::new()], [Vec::new(), Vec::new()]);
    for &(a, b) in &question.equal {
        let difference = terms.sub(a, b);
        let is_listed = |atom: &Atom| match terms.node(*atom) {
            Node::Symbol { .. } => domains.iter().any(|it| it.0 == *atom),
            node => !matches!(node, Node::Apply(Function::Unknown(_), _)),
        };
        if !terms.atoms_in([difference], &[]).iter().all(is_listed) {
            continue;
        }
        let mut sides = [Vec::new(), Vec::new()];
        for &(monomial, coefficient) in terms.parts(difference).clone().iter() {
            let alone = terms.of_monomial(monomial);
            let atoms = terms.atoms_in([alone], &[]);
            let side = usize::from(atoms.iter().any(|atom| is_second(terms, atom)));
            sides[side].push((monomial, if side == 0 { coefficient } else { -coefficient }));
            used[side].extend(atoms);
        }
        keys.iter_mut().zip(sides).for_each(|(key, side)| key.push(side));
    }
    // A symbol that only the facts mention is worth trying if it has a second copy, as a thread's id does.
    let is_twinned = |atom: Atom| {
        let declared = |atom| if let Node::Symbol { declared, .. } = terms.node(atom) { Some(*declared) } else { None };
        domains.iter().any(|it| it.0 != atom && declared(it.0) == declared(atom))
    };
    let [mut common, mut first, mut second] = [const { Vec::new() }; 3];
    for &domain @ (symbol, ..) in
        domains.iter().filter(|it| is_twinned(it.0) || used.iter().any(|side| side.contains(&it.0)))
    {
        match (is_second(terms, &symbol), used[1].contains(&symbol)) {
            (true, _) => second.push(domain),
            (false, true) => common.push(domain),
            (false, false) => first.push(domain),
        }
    }
    let mut enumeration = Enumeration { terms, facts: &facts, valuation: Valuation::default(), budget };
    !keys[0].is_empty() && enumeration.over(&common, &mut |this| this.join([&first, &second], &keys)).is_ok()
}
