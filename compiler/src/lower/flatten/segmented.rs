//! Flat folds and scans, with a thread for each element of each array.
//!
//! The kernel that makes the elements also scans them within each warp. An accumulation then adds each warp's part to
//! its segment's cell. Any other operator has its parts carried from warp to warp by the prelude's `carries`.

use std::rc::Rc;

use heddle_calculus::{Permission, Prim, ScalarType};

use super::emit::Effect;
use super::folds::Fold;
use super::laws::Operator;
use super::levels::Level;
use super::value::{Array, Atom, Head, ROOT, SpaceId, Table, Val};
use super::{Flattened, Flattener, Reductions, Scope, reached};
use crate::lower::text::buffer_type;

/// The name of an accumulation, as in `accum_add`.
pub fn accumulation_name(op: Prim) -> &'static str {
    match op {
        Prim::Min => "min",
        Prim::Max => "max",
        Prim::And => "and",
        Prim::Or => "or",
        Prim::Xor => "xor",
        _ => "add",
    }
}

impl Flattener<'_> {
    /// Exchanges each scalar of a value by the shuffle of this name.
    pub(super) fn shuffled(&mut self, shuffle: &str, value: &Val, lane: &Atom) -> Flattened {
        let atoms = value.atoms();
        let text = format!("{shuffle}($0, $1)");
        let theirs = atoms.iter().map(|atom| self.define(atom.ty, &text, &[atom, lane], Effect::MayTrap));
        Ok(value.with_atoms(theirs.collect::<Flattened<Vec<_>>>()?))
    }

    /// Combines each lane's value with those of the `reach` lanes before it.
    pub(super) fn scan_lanes(&mut self, op: &Val, value: &Val, reach: &Atom) -> Flattened {
        let (total, distance) = (self.pin("total", value)?, self.pin("distance", &Atom::count(1).into())?);
        self.repeating(|this| {
            let (by, own) = (this.read(&distance)?.atom().clone(), this.read(&total)?);
            this.statement("if !($0 < WARP) { break; }", &[&by])?;
            let before = this.shuffled("shuffle_up", &own, &by)?;
            let combine = |this: &mut Self| {
                let combined = this.call(op, &[before.clone(), own.clone()])?;
                this.write(&total, &combined).map(|()| Val::unit())
            };
            this.branch(
                &Atom::formula(ScalarType::Bool, "$0 <= $1", &[&by, reach]),
                &[],
                [&combine, &|_| Ok(Val::unit())],
            )?;
            this.write(&distance, &Atom::arithmetic("$0 * 2", &[&by]).into()).map(|()| Val::unit())
        })?;
        self.read(&total)
    }

    /// Ends the open kernel's body, and carries `value` into the code that idle lanes run too. For them it is zeros.
    fn leave_body(&mut self, value: &Val) -> Flattened {
        let mut carried = Vec::new();
        for atom in value.atoms() {
            let (name, register) = self.fresh(atom.hint.as_deref().unwrap_or("own"), atom.ty)?;
            let zero = self.text_of(&Atom::literal(atom.ty.zero()))?;
            let declaration = self.line(format!("var {name} = {zero};"), &[]);
            self.kernel()?.before.push(declaration);
            self.statement(&format!("{name} = $0;"), &[&atom])?;
            carried.push(register);
        }
        let open = self.opened()?;
        open.is_after = true;
        self.kernel()?.body =
            std::mem::replace(&mut self.opened()?.scopes, vec![Scope::default()]).swap_remove(0).lines;
        Ok(value.with_atoms(carried))
    }

    /// Scans the current instances' values within their runs and their warps, and carries `others` along.
    /// With the total it gives how many lanes of the run come before each.
    fn scan_runs_in_warp(
        &mut self,
        op: &Val,
        value: &Val,
        rank: &Atom,
        others: Vec<Val>,
    ) -> Flattened<(Val, Atom, Vec<Val>)> {
        let reach = self.define(ScalarType::I32, "min(lane, $0)", &[rank], Effect::None)?.named("reach");
        let carried = self.leave_body(&Val::tuple(vec![value.clone(), reach.into(), Val::tuple(others)]))?;
        let [value, reach, others] = carried.parts() else { unreachable!("three parts went in") };
        self.confined = Some(Reductions::Loop);
        let total = self.scan_lanes(op, value, reach.atom());
        self.confined = None;
        Ok((total?, reach.atom().clone(), others.parts().to_vec()))
    }

    /// Likewise, into a table. It closes the kernel.
    fn scan_in_warps(&mut self, op: &Val, value: &Val, rank: &Atom) -> Flattened {
        let (space, (total, ..)) = (self.space, self.scan_runs_in_warp(op, value, rank, Vec::new())?);
        let mut columns = Vec::new();
        for atom in total.atoms() {
            let buffer = self.allocate("partial", atom.ty, space);
            self.kernel()?.writes.push((buffer.clone(), Permission::Mut));
            self.statement(
                &format!("if $0 < {} {{ {buffer}[$0] = $1; }}", self.count()),
                &[&Atom::index(space), &atom],
            )?;
            columns.push(Atom::column(atom.ty, &buffer, space));
        }
        self.close()?;
        Ok(self.whole(space, total.with_atoms(columns)))
    }

    /// The prelude's `scan_in_warps(op, runs)`.
    pub(super) fn scan_array_in_warps(&mut self, arguments: &[Val]) -> Flattened {
        let level = self.enter(arguments[1].array())?;
        self.within(level.space, |this| {
            this.name_kernel("scan_carries")?;
            this.scan_in_warps(&arguments[0], &level.element.parts()[1], level.element.parts()[0].atom())
        })
    }

    /// Whether one thread can apply `op` to elements of the level, which hold no arrays.
    pub(super) fn applies_in_thread(&mut self, op: &Val, level: &Level) -> Flattened<bool> {
        let applies = |this: &mut Self| this.call(op, &[level.element.clone(), level.element.clone()]);
        Ok(!level.element.kind().holds_array() && self.within(level.space, |this| this.fits(&applies))?)
    }

    /// Whether the lanes of a warp can apply `op` to each other's elements. Warps of one lane would carry for ever.
    fn scans_in_warps(&mut self, op: &Val, level: &Level) -> Flattened<bool> {
        let is_uniform = op.atoms().iter().all(Atom::is_uniform);
        Ok(is_uniform && self.program.target.warp > 1 && self.applies_in_thread(op, level)?)
    }

    /// The two arrays from which the prelude's `run_total` gets the fold of any start of a segment.
    fn runs(&mut self, op: &Val, level: &Level) -> Flattened<[Val; 2]> {
        let partial = self.within(level.space, |this| this.scan_in_warps(op, &level.element, &level.rank()))?;
        let arguments = [op.clone(), self.whole(level.space, level.rank().into()), partial.clone()];
        Ok([partial, self.within(ROOT, |this| this.call_prelude("carries", &arguments))?])
    }

    pub(super) fn scan(&mut self, operator: &Operator, unit: &Val, elements: &Rc<Array>) -> Flattened {
        let elements = &elements.holding(&unit.kind());
        if !operator.may_be_regrouped() {
            return self.checked_scan(operator, unit, elements);
        }
        let level = self.enter(elements)?;
        Ok(level.array(self.regrouped_prefix(&operator.function, unit, &level)?).into())
    }

    /// For each element of the level, the fold of those before it in its segment, in some bracketing.
    pub(super) fn regrouped_prefix(&mut self, op: &Val, unit: &Val, level: &Level) -> Flattened {
        if !self.scans_in_warps(op, level)? {
            let elements = level.array(level.element.clone()).into();
            let prefixes = self.call_prelude("scanned", &[op.clone(), unit.clone(), elements])?;
            return self.within(level.space, |this| this.cell(&prefixes.array().cells, &level.rank()));
        }
        self.within(level.space, |this| this.name_kernel("scan"))?;
        let [partial, earlier] = self.runs(op, level)?;
        let arguments = [op.clone(), unit.clone(), partial, earlier, level.start.clone().into(), level.rank().into()];
        self.within(level.space, |this| this.call_prelude("run_total", &arguments))
    }

    /// A buffer with `neutral` for each instance of `space`, for the open kernel to accumulate into.
    pub(super) fn accumulators(&mut self, neutral: &Atom, space: SpaceId) -> Flattened<String> {
        let ty = neutral.ty;
        if *neutral == Atom::literal(ty.zero()) {
            return Ok(self.allocate("totals", ty, space));
        }
        self.text.uses(format!("buffer/{ty}"));
        let neutral = self.text_of(neutral)?;
        let value = format!("filled_{ty}({}, {neutral})", self.spaces[space].count);
        let [buffer] = self.host_let([("totals", &buffer_type(ty))], &value);
        Ok(buffer)
    }

    /// With the name of the kernel that does the most of it.
    pub(super) fn fold_flat(&mut self, fold: &Fold<'_>) -> Flattened<(Val, Option<String>)> {
        let Some((op, neutral)) = fold.accumulation() else { return self.reduce_flat(fold) };
        let level = self.enter(&fold.source)?;
        let fed = self.within(level.space, |this| this.feed(fold, 0, level.element.clone(), &|_, it| Ok(it), &neutral));
        let value = reached(fed)?.unwrap_or_else(|| neutral.clone());
        let name = self.within(level.space, |this| this.name_kernel(&format!("{}_flat", fold.stem())))?;
        let mut total = self.accumulate_segments(op, neutral.atom(), &level, &value)?;
        if fold.unit != neutral {
            total = self.call(&fold.operator.function, &[fold.unit.clone(), total])?;
        }
        Ok((total, Some(name)))
    }

    /// For an operator that is no accumulation. Nothing can stand in for an element, so a filter removes those it drops.
    fn reduce_flat(&mut self, fold: &Fold<'_>) -> Flattened<(Val, Option<String>)> {
        let mut elements = fold.source.clone();
        for stage in &fold.stages {
            elements = self.comprehension(stage, &elements)?.array().clone();
        }
        let elements = elements.holding(&fold.unit.kind());
        if !fold.operator.may_be_regrouped() {
            return self.checked_reduce(&fold.operator, &fold.unit, &elements);
        }
        let op = &fold.operator.function;
        let level = self.enter(&elements)?;
        if !self.scans_in_warps(op, &level)? {
            let elements = level.array(level.element.clone()).into();
            return Ok((self.call_prelude("reduced", &[op.clone(), fold.unit.clone(), elements])?, None));
        }
        let name = self.within(level.space, |this| this.name_kernel("reduce_flat"))?;
        let [partial, earlier] = self.runs(op, &level)?;
        let arguments = [op.clone(), fold.unit.clone(), partial, earlier, level.start.into(), level.len.into()];
        Ok((self.call_prelude("run_total", &arguments)?, Some(name)))
    }

    fn accumulate_segments(&mut self, op: Prim, neutral: &Atom, level: &Level, value: &Val) -> Flattened {
        let operator = &Val::Group(Head::Accumulation(op), Vec::new());
        let space = if level.outer == ROOT { self.new_space("1", None) } else { level.outer };
        let totals = self.accumulators(neutral, space)?;
        let owner = if level.outer == ROOT { Atom::count(0) } else { Atom::index(level.outer) };
        self.within(level.space, |this| {
            let others = vec![Atom::truth(true).named("has_element").into(), owner.named("segment").into()];
            let (total, reach, others) = this.scan_runs_in_warp(operator, value, &level.rank(), others)?;
            // A run ends where the next lane starts another, or is idle.
            let next =
                this.define(ScalarType::I32, "shuffle_down($0, 1)", &[&reach], Effect::None)?.named("next_reach");
            this.kernel()?.writes.push((totals.clone(), Permission::Mut));
            let update = format!("accum_{}({totals}[$2], $3);", accumulation_name(op));
            let statement = format!("if $0 && (lane == WARP - 1 || $1 == 0) {{ {update} }}");
            this.statement(&statement, &[others[0].atom(), &next, others[1].atom(), total.atom()])?;
            this.close()
        })?;
        let element = Atom::column(neutral.ty, &totals, space).into();
        if level.outer == ROOT { self.gather(&Table { space, element }, &owner) } else { Ok(element) }
    }
}
