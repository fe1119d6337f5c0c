//! `reduce_by_index`. The targets of all the instances are numbered in one run, so one method serves them all.

use heddle_calculus::{Permission, Prim, Scalar, ScalarType, Type};

use super::arrays::integers;
use super::folds::{Fold, neutral};
use super::laws::Operator;
use super::levels::between;
use super::value::{Atom, Level, SpaceId, Table, Val};
use super::{Flattened, Flattener};
use crate::lower::build::Expr;
use crate::lower::build::forms::{self, buffer_type};
use crate::lower::options::Reduction;

/// `auto` takes private copies once there are this many pairs for each target.
const PAIRS_FOR_A_PRIVATE_CELL: i32 = 32;
/// With more targets, collisions cost less than the copies do.
const MOST_CROWDED_CELLS: i32 = 1024;
/// Signed values whose [weights](weight) sum to no more than twice this overflow in no order.
const HALF_OF_THE_ROOM: Scalar = Scalar::I64(i32::MAX as i64 / 2);

/// The pairs of a `reduce_by_index`, which are the instances of `space`.
struct Pairs {
    space: SpaceId,
    /// The number of each one's target, among those of all instances.
    key: Atom,
    value: Val,
}

/// An `i64` that is at least the magnitude of a signed value, in units of which its type holds `i32::MAX`.
fn weight(value: Expr) -> Expr {
    match value.scalar_type() {
        ScalarType::I32 => Expr::prim(Prim::Abs, [value.cast(ScalarType::I64)]),
        ty if ty.is_small() => {
            let units = i32::MAX as i64 / ty.bounds()[1] as i64 + 1;
            Expr::prim(Prim::Abs, [value.cast(ScalarType::I64)]) * Scalar::I64(units)
        }
        _ => (value.greater(!&value) >> 32) + Scalar::I64(1),
    }
}

/// A GPU accumulates slowly, or not at all, into cells of under 32 bits. So a small integer goes as an `i32`, whose low
/// bits are the same as its own would be.
fn widened(atom: &Atom) -> Atom {
    let cast = Prim::Cast(ScalarType::I32);
    match atom.on_host().and_then(|value| cast.apply(&[value.term().literal()?]).ok()) {
        _ if !atom.ty.is_small() => atom.clone(),
        Some(literal) => Atom::host(literal),
        None => Atom::formula([atom], |[small]| small.cast(ScalarType::I32)),
    }
}

impl Flattener<'_> {
    pub(super) fn reduce_by_index(&mut self, operands: &[Val]) -> Flattened {
        let [op, unit, count, indices, values] = operands else { unreachable!("it takes five operands") };
        let unit = &self.as_operand(op, unit);
        let operator = self.operator(op, unit);
        self.unconfined()?;
        self.statement([count.atom()], |[count]| forms::assert(count.at_least(0)))?;
        let targets = self.expand(count.atom())?;
        let zipped = self.zip(&[integers(indices), Val::Array(values.array().holding(&unit.kind()))])?;
        let level = self.enter(zipped.array())?;
        let [index, value] = level.element.parts() else { unreachable!("two arrays were zipped") };
        self.within(level.space, |this| this.assert_inside(index.atom(), count.atom()))?;
        let key = targets.start.plus(index.atom()).named("keys");
        let pairs = Pairs { space: level.space, key, value: value.clone() };
        // A total of `f16` that takes its values one by one soon stops growing, where a tree of sums does not.
        let has_halves = unit.atoms().iter().any(|atom| atom.ty == ScalarType::F16);
        let element = match &operator.accumulations {
            Some(ops) if self.options.reduction != Reduction::Sort && !has_halves => {
                self.reduce_by_accumulating(&operator, ops, unit, &targets, &pairs)?
            }
            _ => self.reduce_by_sorting(&operator, unit, &targets, &pairs)?,
        };
        Ok(targets.array(element).into())
    }

    /// The sort is stable, so each target's values are folded in their first order, and need not commute.
    fn reduce_by_sorting(&mut self, operator: &Operator, unit: &Val, targets: &Level, pairs: &Pairs) -> Flattened {
        let runs = self.within(pairs.space, |this| this.sort_by_key(targets, &pairs.key, &pairs.value))?;
        let source = runs.array(runs.element.clone()).into();
        let fold = Fold { operator: operator.clone(), unit: unit.clone(), source, stages: Vec::new(), counts: false };
        self.within(targets.space, |this| this.fold(&fold))
    }

    /// Accumulations wrap where a signed `+` traps, so their totals are right unless the source traps. If some target's
    /// values are large enough for that, they are also folded in order, for the trap alone.
    fn reduce_by_accumulating(
        &mut self,
        operator: &Operator,
        ops: &[Prim],
        unit: &Val,
        targets: &Level,
        pairs: &Pairs,
    ) -> Flattened {
        let units = unit.atoms();
        let values = pairs.value.atoms();
        // No array is long enough for a count from 0 to overflow.
        let may_overflow = |&at: &usize| {
            let counts = units[at].known() == Some(0) && matches!(values[at].known(), Some(-1..=1));
            operator.may_trap && ops[at].may_trap(units[at].ty) && !counts
        };
        let risky: Vec<_> = (0..ops.len()).filter(may_overflow).collect();
        let excess = self.allocate("excess", ScalarType::I64, targets.space);
        let neutrals: Vec<_> = ops.iter().zip(&units).map(|(&op, unit)| neutral(op, unit)).collect();
        let totals = self.within(pairs.space, |this| {
            risky.iter().try_for_each(|&at| this.weigh(&values[at], &pairs.key, &excess))?;
            this.accumulate_by_key(ops, &neutrals, targets, pairs)
        })?;
        if !risky.is_empty() {
            let danger = self.new_flag("danger");
            self.within(targets.space, |this| {
                for unit in risky.iter().map(|&at| &units[at]) {
                    let [unit, target] = this.exprs([unit, &Atom::index(targets.space)])?;
                    this.raise_if((weight(unit) + excess.at(target)).above(HALF_OF_THE_ROOM), &danger)?;
                }
                this.name_kernel("test_magnitudes")
            })?;
            self.if_raised(&danger, |this| this.reduce_by_sorting(operator, unit, targets, pairs).map(drop))?;
        }
        let totals = unit.with_atoms(totals);
        if units == neutrals {
            return Ok(totals);
        }
        self.within(targets.space, |this| {
            let parts = ops.iter().zip(units).zip(totals.atoms());
            let parts = parts.map(|((&op, unit), total)| this.accumulate(op, &[unit.into(), total.into()]));
            Ok(unit.with_atoms(Val::tuple(parts.collect::<Flattened<_>>()?).atoms()))
        })
    }

    /// All the values that weigh no more than their even share of half the room stay within that half together. Any other
    /// adds its weight to the `excess` of its target, which must stay within the other half.
    fn weigh(&mut self, value: &Atom, key: &Atom, excess: &Expr) -> Flattened<()> {
        let weight = self.define([value], |[value]| weight(value))?.named("weight");
        let pairs = self.count().cast(ScalarType::I64);
        self.statement([&weight, key], |[weight, key]| {
            forms::when((&weight * pairs).above(HALF_OF_THE_ROOM), forms::accumulate(Prim::Add, excess, &key, &weight))
        })?;
        self.may_write(excess, Permission::Mut)
    }

    /// Combines each scalar of the pairs' values into a column over the targets.
    fn accumulate_by_key(
        &mut self,
        ops: &[Prim],
        neutrals: &[Atom],
        targets: &Level,
        Pairs { key, value, .. }: &Pairs,
    ) -> Flattened<Vec<Atom>> {
        let mut columns = Vec::new();
        let mut calls = Vec::new();
        for ((&op, neutral), value) in ops.iter().zip(neutrals).zip(&value.atoms()) {
            let ty = value.ty;
            let [neutral, value] = &[neutral, value].map(widened);
            let totals = self.accumulators(neutral, targets.space)?;
            let column = Atom::column(&totals, targets.space);
            columns.push(if ty.is_small() { Atom::formula([&column], |[wide]| wide.cast(ty)) } else { column });
            if self.options.reduction == Reduction::Direct {
                self.name_kernel("accumulate")?;
                self.may_write(&totals, Permission::Mut)?;
                self.statement([key, value], |[key, value]| forms::accumulate(op, &totals, &key, &value))?;
            } else {
                let arguments = [totals, self.column(key)?, self.column(value)?, self.expr(neutral)?];
                calls.push(self.accumulate_by_library(op, value.ty, arguments.each_ref()));
            }
        }
        self.close()?;
        calls.into_iter().for_each(|call| self.emit_on_host(call));
        Ok(columns)
    }

    /// The host's call of `std/accumulate` on the totals, the keys, the values and the neutral element.
    fn accumulate_by_library(&mut self, op: Prim, ty: ScalarType, arguments: [&Expr; 4]) -> Expr {
        let op = forms::accumulation(op).name().trim_start_matches("accum_");
        let mut by = |method| {
            self.build.call_library("accumulate", &format!("accumulate_{method}_{op}_{ty}"), Type::unit(), &arguments)
        };
        match self.options.reduction {
            Reduction::Private => by("private"),
            Reduction::Partition => by("partitioned"),
            _ => {
                let [totals, keys, ..] = arguments;
                let is_crowded =
                    totals.length().at_most((keys.length() / PAIRS_FOR_A_PRIVATE_CELL).lesser(MOST_CROWDED_CELLS));
                let [private, direct] = ["private", "direct"].map(|method| forms::statements(vec![by(method)]));
                is_crowded.choose(private, direct)
            }
        }
    }

    /// The current instances' values as a level below the targets, each target's in their first order.
    fn sort_by_key(&mut self, targets: &Level, key: &Atom, value: &Val) -> Flattened<Level> {
        let keys = self.column(key)?;
        let pairs = Table { space: self.space, element: value.clone() };
        self.close()?;
        let results = ["order", "offsets"].map(|name| (name, buffer_type(ScalarType::I32)));
        let bound = self.spaces[targets.space].count.clone();
        let [order, offsets] = self.host_call(results, ("sort", "group_by_key"), &[&keys, &bound]);
        let position = Atom::load([&Atom::index(self.spaces.len())], |[index]| order.at(index));
        let target = Atom::load([&position], |[position]| keys.at(position));
        let space = self.new_space(self.count(), Some((targets.space, target)));
        let (start, len) = between(&offsets, &Atom::index(targets.space), &Atom::host(1));
        self.spaces[space].offsets = Some(offsets);
        let element = self.within(space, |this| this.gather(&pairs, &position))?;
        Ok(Level { outer: targets.space, space, start, len, element })
    }
}
