//! Flat folds and scans, with a thread for each element of each array.
//!
//! The kernel that makes the elements also scans them within each warp. An accumulation then adds each warp's part to
//! its segment's cell. Any other operator has its parts carried from warp to warp by the prelude's `carries`.

use std::rc::Rc;

use heddle_calculus::term::{Exchange, Form, Id, Lanes};
use heddle_calculus::{Permission, Prim, Type};

use super::emit::Effect;
use super::folds::Fold;
use super::laws::Operator;
use super::value::{Array, Atom, Level, ROOT, SpaceId, Table, Val};
use super::{Flattened, Flattener, Reductions, Scope, reached};
use crate::lower::build::Expr;
use crate::lower::build::forms::{self, buffer_type};
use crate::lower::kind::Head;

impl Flattener<'_> {
    /// Exchanges each scalar of a value by one of the shuffles.
    pub(super) fn shuffled(&mut self, shuffle: Exchange, value: &Val, lane: &Atom) -> Flattened {
        let mut theirs = Vec::new();
        for atom in value.atoms() {
            let operands = self.exprs([&atom, lane])?;
            theirs.push(self.compute(
                Expr::new(Type::Scalar(atom.ty), Form::Exchange(shuffle, Lanes::WHOLE), operands),
                Effect::MayTrap,
            )?);
        }
        Ok(value.with_atoms(theirs))
    }

    /// Combines each lane's value with those of the `reach` lanes before it, over distances that double.
    pub(super) fn scan_lanes(&mut self, op: &Val, value: &Val, reach: &Atom) -> Flattened {
        let total = self.pin("total", value)?;
        let distance = self.pin("distance", &Atom::host(1).into())?;
        self.repeating(|this| {
            let by = this.read(&distance)?.atom().clone();
            let own = this.read(&total)?;
            let goes_on = |by: Expr| by.below(Expr::warp_size());
            this.statement([&by], |[by]| forms::when(!&goes_on(by), forms::break_out()))?;
            let before = this.shuffled(Exchange::Up, &own, &by)?;
            let combine = |this: &mut Self| {
                let combined = this.call(op, &[before.clone(), own.clone()])?;
                this.write(&total, &combined).map(|()| Val::unit())
            };
            let is_in_reach = Atom::formula([&by, reach], |[by, reach]| by.at_most(reach));
            this.branch(&is_in_reach, &[], [&combine, &|_| Ok(Val::unit())])?;
            this.write(&distance, &Atom::formula([&by], |[by]| by * 2).into()).map(|()| Val::unit())
        })?;
        self.read(&total)
    }

    /// Ends the open kernel's body, and carries `value` into the code that idle lanes run too. For them it is zeros.
    fn leave_body(&mut self, value: &Val) -> Flattened {
        let mut carried = Vec::new();
        for atom in value.atoms() {
            let (variable, register) = self.fresh(atom.hint.as_deref().unwrap_or("own"), atom.ty)?;
            let declaration = forms::declare(&variable, atom.ty.zero().into()).placed(self.span);
            self.kernel()?.before.push(declaration);
            self.statement([&atom], |[value]| forms::assign(&variable, value))?;
            carried.push(register);
        }
        let open = self.opened()?;
        open.is_after = true;
        let body = std::mem::replace(&mut open.scopes, vec![Scope::default()]).swap_remove(0);
        self.kernel()?.body = body.statements;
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
        let reach = self.define([rank], |[rank]| Expr::id(Id::Lane).lesser(rank))?.named("reach");
        let carried = self.leave_body(&Val::tuple(vec![value.clone(), reach.into(), Val::tuple(others)]))?;
        let [value, reach, others] = carried.parts() else { unreachable!("three parts went in") };
        self.confined = Some(Reductions::Loop);
        let total = self.scan_lanes(op, value, reach.atom());
        self.confined = None;
        Ok((total?, reach.atom().clone(), others.parts().to_vec()))
    }

    /// Likewise, into a table. It closes the kernel.
    fn scan_in_warps(&mut self, op: &Val, value: &Val, rank: &Atom) -> Flattened {
        let space = self.space;
        let count = self.count();
        let (total, ..) = self.scan_runs_in_warp(op, value, rank, Vec::new())?;
        let mut columns = Vec::new();
        for atom in total.atoms() {
            let buffer = self.allocate("partial", atom.ty, space);
            self.may_write(&buffer, Permission::Mut)?;
            self.statement([&Atom::index(space), &atom], |[index, value]| {
                forms::when(index.below(&count), forms::store(&buffer, &index, &value))
            })?;
            columns.push(Atom::column(&buffer, space));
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
    pub(super) fn accumulators(&mut self, neutral: &Atom, space: SpaceId) -> Flattened<Expr> {
        let ty = neutral.ty;
        if *neutral == Atom::host(ty.zero()) {
            return Ok(self.allocate("totals", ty, space));
        }
        let arguments = [&self.spaces[space].count.clone(), &self.expr(neutral)?];
        let fill = ("buffer", &*format!("filled_{ty}"));
        let [buffer] = self.host_call([("totals", buffer_type(ty))], fill, &arguments);
        Ok(buffer)
    }

    /// With the number of the kernel that does the most of it.
    pub(super) fn fold_flat(&mut self, fold: &Fold<'_>) -> Flattened<(Val, Option<usize>)> {
        // A GPU accumulates slowly, or not at all, into cells of under 32 bits.
        let accumulation = fold.accumulation().filter(|(_, neutral)| !neutral.atom().ty.is_small());
        let Some((op, neutral)) = accumulation else { return self.reduce_flat(fold) };
        let level = self.enter(&fold.source)?;
        let fed =
            self.within(level.space, |this| this.feed(fold, 0, level.element.clone(), &|_, kept| Ok(kept), &neutral));
        let value = reached(fed)?.unwrap_or_else(|| neutral.clone());
        let name = self.within(level.space, |this| this.name_kernel(&format!("{}_flat", fold.stem())))?;
        let mut total = self.accumulate_segments(op, neutral.atom(), &level, &value)?;
        if fold.unit != neutral {
            total = self.call(&fold.operator.function, &[fold.unit.clone(), total])?;
        }
        Ok((total, Some(name)))
    }

    /// For an operator that is no accumulation. Nothing can stand in for an element, so a filter removes those it drops.
    fn reduce_flat(&mut self, fold: &Fold<'_>) -> Flattened<(Val, Option<usize>)> {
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
        let space = if level.outer == ROOT { self.single_space() } else { level.outer };
        let totals = self.accumulators(neutral, space)?;
        let owner = if level.outer == ROOT { Atom::host(0) } else { Atom::index(level.outer) };
        self.within(level.space, |this| {
            let others = vec![Atom::host(true).named("has_element").into(), owner.named("segment").into()];
            let (total, reach, others) = this.scan_runs_in_warp(operator, value, &level.rank(), others)?;
            let next = this.shuffled(Exchange::Down, &reach.into(), &Atom::host(1))?.atom().named("next_reach");
            this.may_write(&totals, Permission::Mut)?;
            let operands = [others[0].atom(), &next, others[1].atom(), total.atom()];
            this.statement(operands, |[has_element, next_reach, segment, total]| {
                // A run ends where the next lane starts another, or is idle.
                let ends_run = Expr::id(Id::Lane).equals(Expr::warp_size() - 1).or(next_reach.equals(0));
                forms::when(has_element.and(ends_run), forms::accumulate(op, &totals, &segment, &total))
            })?;
            this.close()
        })?;
        let element = Atom::column(&totals, space).into();
        if level.outer == ROOT { self.gather(&Table { space, element }, &owner) } else { Ok(element) }
    }
}
