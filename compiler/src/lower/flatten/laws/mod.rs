//! What can be proved of a fold's operator, for all operands.
//!
//! A fold in any bracketing is the fold in order if the operator is associative and never traps. Nothing here relies on
//! a neutral unit or on commuting, except for the accumulations, which have both. The proof runs the two bracketings of
//! three unknowns along [every path](symbolic), and compares their [normal forms](algebra). It is sound and far from
//! complete: what it cannot prove is [checked as it runs](super::checked).

mod algebra;
mod symbolic;

use heddle_calculus::{Prim, Program, ScalarType};

use super::value::Val;
use crate::lower::kind::Head;
use symbolic::{Evaluator, Symbolic};

/// The operator of a fold.
#[derive(Clone)]
pub struct Operator {
    pub function: Val,
    /// The accumulation for each scalar of an operand, if the operator does just that. A signed `+` among them may trap.
    pub accumulations: Option<Vec<Prim>>,
    /// Whether it is proved associative, if its integers wrap and its floats are exact.
    pub is_associative: bool,
    /// Whether it may trap, or never end.
    pub may_trap: bool,
    /// Whether it adds or multiplies floats.
    pub rounds: bool,
}

impl Operator {
    /// The `+` of `sum`, which wraps.
    pub fn sum(ty: ScalarType) -> Self {
        Self {
            function: Val::Group(Head::Accumulation(Prim::Add), Vec::new()),
            accumulations: Some(vec![Prim::Add]),
            is_associative: true,
            may_trap: false,
            rounds: ty.is_float(),
        }
    }

    /// Examines `function`, whose operands have the structure of `unit`.
    pub fn of(program: &Program, function: &Val, unit: &Val) -> Self {
        let mut evaluator = Evaluator::new(program);
        let mut accumulations = None;
        let is_understood = evaluator.on_every_path(|evaluator| {
            let [function, a, b] = [function, unit, unit].map(|value| evaluator.unknown_like(value));
            let result = evaluator.call(&function, &[a.clone(), b.clone()])?;
            accumulations = as_accumulations(evaluator, [&a, &b], &result);
            Some(true)
        });
        let may_trap = !is_understood || !evaluator.risks.is_empty();
        let rounds = evaluator.has_rounded;
        // Rounding may change a float, but must not decide a fold that has none.
        let may_be_proved = is_understood && (!rounds || unit.kind().holds_float());
        let is_associative = may_be_proved
            && evaluator.on_every_path(|evaluator| {
                let [function, a, b, c] = [function, unit, unit, unit].map(|value| evaluator.unknown_like(value));
                let first_two = evaluator.call(&function, &[a.clone(), b.clone()])?;
                let last_two = evaluator.call(&function, &[b, c.clone()])?;
                Some(evaluator.call(&function, &[first_two, c])? == evaluator.call(&function, &[a, last_two])?)
            });
        Self { function: function.clone(), accumulations, is_associative, may_trap, rounds }
    }

    /// Whether its folds may be bracketed in any way, with no check. A product of floats may not: it can overflow in
    /// one bracketing and vanish in another.
    pub fn may_be_regrouped(&self) -> bool {
        self.is_associative && !self.may_trap && (!self.rounds || self.accumulations.is_some())
    }

    /// The one accumulation that it is, if it is on scalars and never traps. A minimum or a maximum of floats does not
    /// count, since a GPU takes a loop for it, and the totals of a fold are crowded.
    pub fn accumulation(&self, unit: &Val) -> Option<Prim> {
        match (self.accumulations.as_deref(), unit) {
            (Some([Prim::Min | Prim::Max]), Val::Atom(unit)) if unit.ty.is_float() => None,
            (Some(&[op]), Val::Atom(_)) if !self.may_trap => Some(op),
            _ => None,
        }
    }
}

/// The accumulations that make each scalar of `result` from the same scalar of the operands, if no more was done.
fn as_accumulations(evaluator: &mut Evaluator<'_>, operands: [&Symbolic; 2], result: &Symbolic) -> Option<Vec<Prim>> {
    let results = result.scalars()?;
    let risks_no_more = evaluator.risks.iter().all(|risk| risk.is_some_and(|risk| results.contains(&risk)));
    if !evaluator.has_assumed_nothing() || !risks_no_more {
        return None;
    }
    let pairs = operands[0].scalars()?.into_iter().zip(operands[1].scalars()?);
    let algebra = &mut evaluator.algebra;
    let accumulation = |((a, b), result)| {
        let on_integers = [Prim::Add, Prim::Min, Prim::Max, Prim::And, Prim::Or, Prim::Xor];
        let candidates = if algebra.type_of(a).is_integer() { &on_integers[..] } else { &on_integers[..3] };
        candidates.iter().copied().find(|&op| algebra.apply(op, &[a, b]) == Some(result))
    };
    pairs.zip(results).map(accumulation).collect()
}
