//! Conjunctions of linear constraints over the integers, by Pugh's Omega test. Each monomial is one variable.
//!
//! Variables are eliminated one at a time. An equation removes one exactly, once Euclid's algorithm has brought one of its
//! coefficients to 1. With no equation left, each lower bound on a variable is combined with each upper bound. That gives
//! the *real shadow*, which every solution satisfies, so a conflict there is a conflict. If a solution of the shadow
//! leaves no integer between the bounds, the *dark shadow* asks for enough room for one. Any solution outside the dark
//! shadow lies close to one of the lower bounds, and those few cases are tried as equations. On the way back from a
//! solution, each eliminated variable gets a value between its bounds.

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::terms::{Monomial, content};
use super::wide::{floor, product};
use super::{Budget, GaveUp};

/// The cases of the search that a constraint rests on, one bit for each depth.
pub type Reasons = u128;

/// `constant + Σ coefficient · variable` is zero, or else at least zero.
#[derive(Clone, Debug)]
pub struct Row {
    pub parts: Vec<(Monomial, i128)>,
    pub constant: i128,
    pub is_equation: bool,
    pub reasons: Reasons,
}

/// A variable that is not there is zero.
pub type Model = FxHashMap<Monomial, i128>;

pub enum NoModel {
    Conflict(Reasons),
    GaveUp,
}

impl From<GaveUp> for NoModel {
    fn from(_: GaveUp) -> Self {
        Self::GaveUp
    }
}

type Solved = Result<Model, NoModel>;

pub fn value(model: &Model, constant: i128, parts: &[(Monomial, i128)]) -> Result<i128, GaveUp> {
    let each = |sum: i128, (variable, it): &(Monomial, i128)| {
        model.get(variable).map_or(Some(sum), |&value| sum.checked_add(product(*it, value)?))
    };
    parts.iter().try_fold(constant, each).ok_or(GaveUp)
}

fn is_small(number: i128) -> bool {
    number.unsigned_abs() < 1 << 120
}

impl Row {
    fn coefficient(&self, variable: Monomial) -> i128 {
        self.parts.iter().find(|(it, _)| *it == variable).map_or(0, |&(_, coefficient)| coefficient)
    }

    /// `a · self + b · other`, of the same kind as `self`.
    fn combined(&self, a: i128, other: &Self, b: i128) -> Result<Self, GaveUp> {
        let mut parts = Vec::with_capacity(self.parts.len() + other.parts.len());
        for &(variable, coefficient) in &self.parts {
            parts.push((variable, product(a, coefficient).ok_or(GaveUp)?));
        }
        let mut row = Self { parts, constant: product(a, self.constant).ok_or(GaveUp)?, ..*self };
        row.add(other, b)?;
        row.parts.iter().all(|&(_, it)| is_small(it)).then_some(row).ok_or(GaveUp)
    }

    /// Adds `factor · other`, where the factor is not zero.
    fn add(&mut self, other: &Self, factor: i128) -> Result<(), GaveUp> {
        let sum = |own: i128, others| {
            product(factor, others).and_then(|it| own.checked_add(it)).filter(|&it| is_small(it)).ok_or(GaveUp)
        };
        self.parts.reserve(other.parts.len());
        let mut position = 0;
        for &(variable, coefficient) in &other.parts {
            position += self.parts[position..].iter().take_while(|&&(it, _)| it < variable).count();
            match self.parts.get_mut(position) {
                Some((it, own)) if *it == variable => match sum(*own, coefficient)? {
                    0 => _ = self.parts.remove(position),
                    total => *own = total,
                },
                Some(_) => self.parts.insert(position, (variable, sum(0, coefficient)?)),
                None => self.parts.push((variable, sum(0, coefficient)?)),
            }
        }
        self.constant = sum(self.constant, other.constant)?;
        self.reasons |= other.reasons;
        Ok(())
    }

    /// The last variable whose coefficient is 1 or -1.
    fn unit(&self) -> Option<Monomial> {
        self.parts.iter().rfind(|(_, it)| matches!(it, 1 | -1)).map(|&(variable, _)| variable)
    }

    /// Divides by the common factor, which tightens an inequality.
    fn normalise(&mut self) -> Result<(), NoModel> {
        match content(&self.parts) {
            1 => {}
            0 if self.constant == 0 || self.constant > 0 && !self.is_equation => {}
            divisor if divisor == 0 || self.is_equation && self.constant % divisor != 0 => {
                return Err(NoModel::Conflict(self.reasons));
            }
            divisor => {
                self.parts.iter_mut().for_each(|(_, it)| *it = floor(*it, divisor));
                self.constant = floor(self.constant, divisor);
            }
        }
        Ok(())
    }
}

/// Gives a model whose values are near zero, or the reasons why there is none.
pub fn solve(mut rows: Vec<Row>, budget: &mut Budget) -> Solved {
    budget.spend(4 + rows.len())?;
    let mut has_empty = false;
    for row in rows.iter_mut().filter(|row| row.unit().is_none()) {
        row.normalise()?;
        has_empty |= row.parts.is_empty();
    }
    if has_empty {
        rows.retain(|row| !row.parts.is_empty());
    }
    crate::deeper(|| {
        let mut narrowest = None;
        if rows.iter().all(|row| !row.is_equation) {
            (rows, narrowest) = merged(rows)?;
        }
        let equations = rows.iter().enumerate().filter(|(_, row)| row.is_equation);
        // The least coefficient is chosen, and none is less than one.
        if let Some((position, variable)) = equations.clone().find_map(|(position, row)| Some((position, row.unit()?)))
        {
            return eliminate_by_equation(rows, position, variable, budget);
        }
        let choices = equations.flat_map(|(position, row)| {
            row.parts.iter().map(move |&(it, n)| (n.abs(), position, std::cmp::Reverse(it)))
        });
        match choices.min() {
            Some((_, position, variable)) => eliminate_by_equation(rows, position, variable.0, budget),
            None => project(rows, narrowest, budget),
        }
    })
}

/// A row that is never above `width`.
struct Slab {
    row: Row,
    width: i128,
}

/// Keeps the tightest of parallel inequalities, and turns a pair that leaves no room into an equation.
fn merged(mut rows: Vec<Row>) -> Result<(Vec<Row>, Option<Slab>), NoModel> {
    // The first variables settle most comparisons.
    rows.sort_unstable_by(|a, b| {
        let in_full = || (&a.parts, a.constant, a.reasons).cmp(&(&b.parts, b.constant, b.reasons));
        a.parts[0].0.cmp(&b.parts[0].0).then_with(in_full)
    });
    rows.dedup_by(|looser, kept| looser.parts == kept.parts);
    let mut narrowest = None::<(usize, i128, Reasons)>;
    // Where the rows that start with the present variable begin. A row's opposite is among them.
    let mut start = 0;
    for (position, row) in rows.iter().enumerate() {
        if row.parts[0].0 != rows[start].parts[0].0 {
            start = position;
        }
        if row.parts[0].1 < 0 {
            continue;
        }
        let negated = row.parts.iter().map(|&(variable, it)| (variable, -it));
        let earlier = &rows[start..position];
        let Ok(opposite) = earlier.binary_search_by(|it| it.parts.iter().copied().cmp(negated.clone())) else {
            continue;
        };
        let (width, reasons) = (row.constant + earlier[opposite].constant, row.reasons | earlier[opposite].reasons);
        if width < 0 {
            return Err(NoModel::Conflict(reasons));
        }
        if narrowest.is_none_or(|(_, least, _)| width < least) {
            narrowest = Some((position, width, reasons));
        }
    }
    let slab = narrowest.map(|(position, width, reasons)| Slab {
        row: Row { reasons, is_equation: true, ..rows[position].clone() },
        width,
    });
    rows.extend(slab.iter().filter(|slab| slab.width == 0).map(|slab| slab.row.clone()));
    Ok((rows, slab))
}

/// With a coefficient of one, substitutes for the variable. Otherwise changes it for another that makes the
/// equation's other coefficients smaller, as a step of Euclid's algorithm does.
fn eliminate_by_equation(mut rows: Vec<Row>, position: usize, variable: Monomial, budget: &mut Budget) -> Solved {
    let (mut change, coefficient) = (rows[position].clone(), rows[position].coefficient(variable));
    let nearest = |it: i128| floor(it + coefficient.abs() / 2, coefficient.abs()) * coefficient.signum();
    change.parts.iter_mut().for_each(|(_, it)| *it = nearest(*it));
    change.constant = nearest(change.constant);
    if coefficient.abs() != 1 {
        change.parts.retain(|&(other, it)| other != variable && it != 0);
        change.reasons = 0;
    }
    for row in &mut rows {
        let factor = row.coefficient(variable);
        if factor != 0 {
            row.add(&change, -factor)?;
        }
    }
    let mut model = solve(rows, budget)?;
    let old = model.get(&variable).unwrap_or(&0).checked_sub(value(&model, change.constant, &change.parts)?);
    model.insert(variable, old.ok_or(GaveUp)?);
    Ok(model)
}

#[derive(Default)]
struct Bounds {
    /// For the lower and the upper ones: how many there are, and how many have a coefficient other than one.
    count: [usize; 2],
    steep: [usize; 2],
    /// Whether any has another variable in it.
    is_linked: bool,
}

impl Bounds {
    /// Those of each variable, in order.
    fn of(rows: &[Row]) -> Vec<(Monomial, Self)> {
        let mut all = Vec::<(Monomial, Self)>::with_capacity(rows.len());
        for row in rows {
            for &(variable, coefficient) in &row.parts {
                let position = all.binary_search_by_key(&variable, |&(it, _)| it).unwrap_or_else(|position| {
                    all.insert(position, (variable, Self::default()));
                    position
                });
                let (it, side) = (&mut all[position].1, usize::from(coefficient < 0));
                it.is_linked |= row.parts.len() > 1;
                it.count[side] += 1;
                it.steep[side] += usize::from(coefficient.abs() != 1);
            }
        }
        all
    }

    fn is_free(&self) -> bool {
        !self.is_linked || self.count.contains(&0)
    }
}

/// Fourier and Motzkin's elimination of one variable. Where that is not exact on integers, Pugh's dark shadow
/// finds most models, and the cases that it leaves are each an equation.
fn project(mut rows: Vec<Row>, narrowest: Option<Slab>, budget: &mut Budget) -> Solved {
    let mut bounds = Bounds::of(&rows);
    // Most variables have nothing but a range, or are bounded on one side only. All of those go at once.
    if bounds.iter().filter(|(_, it)| it.is_free()).count() > 1 {
        bounds.retain(|(_, it)| it.is_free());
        return project_free(rows, &bounds, budget);
    }
    let cost = |it: &Bounds| (it.steep[0] * it.steep[1] > 0, it.count[0] * it.count[1]);
    let Some(&(variable, ref cheapest)) = bounds.iter().rev().min_by_key(|(_, it)| cost(it)) else {
        return Ok(Model::with_capacity_and_hasher(14, FxBuildHasher));
    };
    let is_inexact = cost(cheapest).0;
    let whole = if is_inexact { rows.clone() } else { Vec::new() };
    let mut own = Vec::with_capacity(cheapest.count.iter().sum());
    own.extend(rows.extract_if(.., |row| row.coefficient(variable) != 0));
    let spare = if is_inexact { rows.clone() } else { Vec::new() };
    let real = shadow(&own, rows, variable, false, budget)?;
    if let Some(model) = extended(solve(real, budget)?, &own, variable)? {
        return Ok(model);
    }
    assert!(is_inexact, "an exact projection always extends");
    let steepest = own.iter().map(|row| -row.coefficient(variable)).max().unwrap_or(1);
    let splinter = |row: &Row| {
        let a = row.coefficient(variable);
        let width = a.checked_mul(steepest).map_or(i128::MAX, |product| (product - a - steepest).div_euclid(steepest));
        (a > 1).then(|| Slab { row: Row { is_equation: true, ..row.clone() }, width })
    };
    let mut slabs: Vec<_> = own.iter().filter_map(splinter).collect();
    let mut reasons = 0;
    match narrowest
        .filter(|it| it.width < slabs.iter().fold(0i128, |sum, slab| sum.saturating_add(slab.width).saturating_add(1)))
    {
        Some(slab) => slabs = vec![slab],
        None => match solve(shadow(&own, spare, variable, true, budget)?, budget) {
            Err(NoModel::Conflict(why)) => reasons = own.iter().fold(why, |why, row| why | row.reasons),
            solved => return extended(solved?, &own, variable)?.ok_or(NoModel::GaveUp),
        },
    }
    for (slab, gap) in slabs.iter().flat_map(|slab| (0..=slab.width).map(move |gap| (slab, gap))) {
        let equation = Row { constant: slab.row.constant - gap, ..slab.row.clone() };
        match solve(whole.iter().cloned().chain([equation]).collect(), budget) {
            Err(NoModel::Conflict(why)) => reasons |= why | slab.row.reasons,
            solved => return solved,
        }
    }
    Err(NoModel::Conflict(reasons))
}

/// Eliminates variables that no model of the other rows can leave without a value. They are in order.
fn project_free(rows: Vec<Row>, free: &[(Monomial, Bounds)], budget: &mut Budget) -> Solved {
    let is_free = |variable: &Monomial| free.binary_search_by_key(variable, |&(it, _)| it).is_ok();
    let last_free = |row: &Row| row.parts.iter().map(|&(it, _)| it).rfind(is_free);
    let (mut own, mut rest) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
    for row in rows {
        match last_free(&row) {
            Some(variable) => own.push((variable, row)),
            None => rest.push(row),
        }
    }
    own.sort_unstable_by_key(|&(variable, _)| variable);
    own.chunk_by(|a, b| a.0 == b.0).try_fold(solve(rest, budget)?, |model, own| {
        let extended = extended(model, own.iter().map(|(_, row)| row), own[0].0)?;
        Ok(extended.expect("a range that `merged` has passed holds an integer"))
    })
}

/// Adds what each pair of a lower and an upper bound implies; if `is_dark`, with room for an integer between them.
fn shadow(
    own: &[Row],
    mut rest: Vec<Row>,
    variable: Monomial,
    is_dark: bool,
    budget: &mut Budget,
) -> Result<Vec<Row>, GaveUp> {
    let side =
        |sign: i128| own.iter().map(move |row| (row, sign * row.coefficient(variable))).filter(|(_, it)| *it > 0);
    for ((lower, a), (upper, b)) in side(1).flat_map(|lower| side(-1).map(move |upper| (lower, upper))) {
        budget.spend(1)?;
        let mut row = lower.combined(b, upper, a)?;
        if is_dark {
            row.constant = (a - 1).checked_mul(b - 1).and_then(|room| row.constant.checked_sub(room)).ok_or(GaveUp)?;
        }
        rest.push(row);
    }
    Ok(rest)
}

/// The model with the variable as near zero as its bounds allow, if they allow an integer.
fn extended<'r>(
    mut model: Model,
    own: impl IntoIterator<Item = &'r Row>,
    variable: Monomial,
) -> Result<Option<Model>, GaveUp> {
    let (mut low, mut high) = (i128::MIN, i128::MAX);
    for row in own {
        match (row.coefficient(variable), value(&model, row.constant, &row.parts)?) {
            (a @ 1.., rest) => low = low.max(floor(rest, a).saturating_neg()),
            (a, rest) => high = high.min(floor(rest, -a)),
        }
    }
    Ok((low <= high).then(|| {
        if !(low..=high).contains(&0) {
            model.insert(variable, 0.clamp(low, high));
        }
        model
    }))
}
