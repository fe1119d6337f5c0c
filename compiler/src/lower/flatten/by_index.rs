//! `reduce_by_index`. The targets of all the instances are numbered in one run, so one method serves them all.

use heddle_calculus::{Permission, Prim, ScalarType};

use super::arrays::integers;
use super::emit::Effect;
use super::folds::{Fold, neutral};
use super::laws::Operator;
use super::levels::{Level, between};
use super::segmented::accumulation_name;
use super::value::{Atom, SpaceId, Table, Val};
use super::{Flattened, Flattener};
use crate::lower::Reduction;

/// `auto` takes private copies once there are this many pairs for each target.
const PAIRS_FOR_A_PRIVATE_CELL: u32 = 32;
/// With more targets, collisions cost less than the copies do.
const MOST_CROWDED_CELLS: u32 = 1024;
/// Signed values whose [weights](weight) sum to no more than twice this overflow in no order.
const HALF_OF_THE_ROOM: i32 = i32::MAX / 2;

/// The pairs of a `reduce_by_index`, which are the instances of `space`.
struct Pairs {
    space: SpaceId,
    /// The number of each one's target, among those of all instances.
    key: Atom,
    value: Val,
}

/// The text of an `i64` that is at least the magnitude of `$0`, in units of which its type holds `i32::MAX`.
fn weight(ty: ScalarType) -> &'static str {
    if ty == ScalarType::I32 { "abs(($0) as i64)" } else { "(max($0, !$0) >> 32) + 1" }
}

impl Flattener<'_> {
    pub(super) fn reduce_by_index(&mut self, operands: &[Val]) -> Flattened {
        let [op, unit, count, indices, values] = operands else { unreachable!("it takes five operands") };
        let unit = &self.as_operand(op, unit);
        let operator = self.operator(op, unit);
        self.unconfined()?;
        self.statement("assert($0 >= 0);", &[count.atom()])?;
        let targets = self.expand(count.atom())?;
        let zipped = self.zip(&[integers(indices), Val::Array(values.array().holding(&unit.kind()))])?;
        let level = self.enter(zipped.array())?;
        let [index, value] = level.element.parts() else { unreachable!("two arrays were zipped") };
        self.within(level.space, |this| this.statement("assert(0 <= $0 && $0 < $1);", &[index.atom(), count.atom()]))?;
        let key = targets.start.plus(index.atom()).named("keys");
        let pairs = Pairs { space: level.space, key, value: value.clone() };
        let element = match &operator.accumulations {
            Some(ops) if self.options.reduction != Reduction::Sort => {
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
                    let test = format!("{} + {excess}[$1] > {HALF_OF_THE_ROOM}", weight(unit.ty));
                    this.raise_if(&danger, &test, &[unit, &Atom::index(targets.space)])?;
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
    fn weigh(&mut self, value: &Atom, key: &Atom, excess: &str) -> Flattened<()> {
        let weight = self.define(ScalarType::I64, weight(value.ty), &[value], Effect::None)?.named("weight");
        let is_large = format!("$0 * {} as i64 > {HALF_OF_THE_ROOM}", self.count());
        self.statement(&format!("if {is_large} {{ accum_add({excess}[$1], $0); }}"), &[&weight, key])?;
        self.kernel().map(|kernel| kernel.writes.push((excess.to_owned(), Permission::Mut)))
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
            let name = accumulation_name(op);
            let ty = value.ty;
            let totals = self.accumulators(neutral, targets.space)?;
            columns.push(Atom::column(ty, &totals, targets.space));
            if self.options.reduction == Reduction::Direct {
                self.name_kernel("accumulate")?;
                self.kernel()?.writes.push((totals.clone(), Permission::Mut));
                self.statement(&format!("accum_{name}({totals}[$0], $1);"), &[key, value])?;
                continue;
            }
            let keys = self.column(key)?;
            let values = self.column(value)?;
            let neutral = self.text_of(neutral)?;
            self.text.uses(format!("accumulate/{name}/{ty}"));
            let by = |method| format!("accumulate_{method}_{name}_{ty}({totals}, {keys}, {values}, {neutral});");
            let is_crowded =
                format!("len({totals}) <= min(len({keys}) / {PAIRS_FOR_A_PRIVATE_CELL}, {MOST_CROWDED_CELLS})");
            let call = match self.options.reduction {
                Reduction::Private => by("private"),
                Reduction::Partition => by("partitioned"),
                _ => format!("if {is_crowded} {{ {} }} else {{ {} }}", by("private"), by("direct")),
            };
            calls.push(self.line(call, &[]));
        }
        self.close()?;
        self.host_scope().lines.extend(calls);
        Ok(columns)
    }

    /// The current instances' values as a level below the targets, each target's in their first order.
    fn sort_by_key(&mut self, targets: &Level, key: &Atom, value: &Val) -> Flattened<Level> {
        let (keys, pairs) = (self.column(key)?, Table { space: self.space, element: value.clone() });
        self.close()?;
        self.text.uses("sort");
        let grouped = format!("group_by_key({keys}, {})", self.spaces[targets.space].count);
        let [order, offsets] = self.host_let([("order", "global [i32]"), ("offsets", "global [i32]")], &grouped);
        let position = Atom::load(format!("{order}[$0]"), &[&Atom::index(self.spaces.len())]);
        let space =
            self.new_space(self.count(), Some((targets.space, Atom::load(format!("{keys}[$0]"), &[&position]))));
        let (start, len) = between(&offsets, &Atom::index(targets.space), &Atom::count(1));
        self.spaces[space].offsets = Some(offsets);
        let element = self.within(space, |this| this.gather(&pairs, &position))?;
        Ok(Level { outer: targets.space, space, start, len, element })
    }
}
