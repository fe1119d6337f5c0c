//! The most that one warp spends in all, as a formula.
//!
//! A warp makes an access at most once in each iteration of the loops around it. A loop's test is on the path to the
//! access, and bounds its iterations if it is linear in them. Both sides of a branch count.

use indexmap::IndexMap;

use crate::disjoint::{Term, Terms};
use crate::typing::races::Prover;
use crate::typing::races::state::Access;
use crate::{Space, Span};

/// How often an access can be made: a number times some formulas.
type Times = (u64, Vec<String>);

/// The coefficient of each product of formulas.
type Sum = IndexMap<Vec<String>, u64>;

pub struct Totals {
    /// For each access, or else its place.
    times: Vec<Result<Times, Span>>,
    /// Each pair is of transactions and of wavefronts.
    of_warp: [Sum; 2],
    most: [Result<Sum, Span>; 2],
}

/// `ceil_div(end, step)`, and no less than 0. `None` if it is too long to write.
fn trips_text(terms: &Terms, [end, step]: [Term; 2]) -> Option<String> {
    let quotient = if step == Term::ONE {
        terms.text(end)
    } else {
        format!("ceil_div({}, {})", terms.text(end), terms.text(step))
    };
    let is_a_factor = step != Term::ONE || terms.as_atom(end).is_some();
    let text = match (terms.range(end).at_least(0), is_a_factor) {
        (true, true) => quotient,
        (true, false) => format!("({quotient})"),
        (false, _) => format!("max({quotient}, 0)"),
    };
    (!text.contains('…')).then_some(text)
}

fn times(terms: &mut Terms, access: &Access<'_>, fixed: &[Term]) -> Option<Times> {
    let (mut number, mut factors) = (1u64, Vec::new());
    for &counter in &access.iterations {
        let ends = terms.end_of(counter, &access.way.path, fixed)?;
        match ends.map(|it| terms.as_constant(it)) {
            [Some(end), Some(step)] => {
                number = number.checked_mul(((end.max(0) + step - 1) / step).try_into().ok()?)?
            }
            _ => factors.push(trips_text(terms, ends)?),
        }
    }
    Some((number, factors))
}

impl Totals {
    pub fn new(prover: &mut Prover<'_>, accesses: &[Access<'_>]) -> Self {
        let fixed = super::sizes(prover);
        let each = accesses.iter().map(|access| times(&mut prover.terms, access, &fixed).ok_or(access.stmt.span));
        Self { times: each.collect(), of_warp: Default::default(), most: [Ok(Sum::new()), Ok(Sum::new())] }
    }

    /// Counts the access at this position, of which one request by the present warp takes at most `most`.
    pub fn add(&mut self, position: usize, space: Space, most: u64) {
        let unit = usize::from(space != Space::Global);
        match &self.times[position] {
            _ if most == 0 || self.most[unit].is_err() => {}
            Ok((number, factors)) => {
                let coefficient = self.of_warp[unit].entry(factors.clone()).or_default();
                *coefficient = coefficient.saturating_add(number.saturating_mul(most));
            }
            Err(place) => self.most[unit] = Err(*place),
        }
    }

    pub fn end_warp(&mut self) {
        for (own, most) in std::mem::take(&mut self.of_warp).into_iter().zip(&mut self.most) {
            let Ok(most) = most else { continue };
            for (factors, coefficient) in own {
                let largest = most.entry(factors).or_default();
                *largest = coefficient.max(*largest);
            }
        }
    }

    pub fn formulas(self) -> [Result<String, Span>; 2] {
        let text = |mut sum: Sum| {
            sum.sort_by_key(|factors, _| std::cmp::Reverse(factors.len()));
            let products = sum.into_iter().map(|(factors, coefficient)| {
                let number = (coefficient != 1 || factors.is_empty()).then(|| coefficient.to_string());
                Vec::from_iter(number.into_iter().chain(factors)).join(" * ")
            });
            products.reduce(|all, product| format!("{all} + {product}")).unwrap_or("0".to_owned())
        };
        self.most.map(|sum| sum.map(text))
    }
}
