//! Reductions, and the strategies: each instance's array is folded by a thread, by a warp, or flat with all the others.

use std::rc::Rc;

use heddle_calculus::term::{Comprehension, Exchange, Form, Id, Term};
use heddle_calculus::{Builtin, Prim, Scalar, ScalarType, Type};

use super::arrays::is_sequential;
use super::calls::body_of;
use super::guess::bounds;
use super::laws::Operator;
use super::value::{Array, Atom, Cells, ROOT, Val};
use super::{Flattened, Flattener, Reductions, Stop};
use crate::lower::build::forms::{self, several};
use crate::lower::build::{Expr, Mapping};
use crate::lower::kind::{Head, Kind, Origin};
use crate::lower::options::Strategy;

/// `auto` leaves an array of a literal length up to this to one thread.
const PLAINLY_SHORT: i32 = 8;

/// A reduction of the elements that some comprehensions make of `source`. They are never stored.
pub struct Fold<'t> {
    pub operator: Operator,
    pub unit: Val,
    pub source: Rc<Array>,
    /// Innermost first.
    pub stages: Vec<&'t Comprehension>,
    /// Whether each element counts as 1.
    pub counts: bool,
}

impl Fold<'_> {
    /// The accumulation that the operator is, with the value that changes no total.
    pub fn accumulation(&self) -> Option<(Prim, Val)> {
        let op = self.operator.accumulation(&self.unit)?;
        Some((op, neutral(op, self.unit.atom()).into()))
    }

    pub fn stem(&self) -> &'static str {
        match self.accumulation() {
            _ if self.counts => "count",
            Some((Prim::Add, _)) => "sum",
            _ => "reduce",
        }
    }
}

/// What changes no total of an accumulation that starts from `unit`. Adding 0.0 would turn a total of -0.0 into 0.0,
/// but no sum that starts from 0.0 is ever -0.0. `min` and `max` prefer any float to a NaN.
pub fn neutral(op: Prim, unit: &Atom) -> Atom {
    let ty = unit.ty;
    let zero = Atom::host(ty.zero());
    match op {
        Prim::Min | Prim::Max if ty.is_float() => Atom::host(Scalar::from_bits(ty, u64::MAX)),
        Prim::Min => Atom::host(bounds(ty)[1]),
        Prim::Max => Atom::host(bounds(ty)[0]),
        Prim::And => Atom::host(Scalar::from_bits(ty, u64::MAX)),
        _ if ty.is_float() && *unit != zero => Atom::host(Scalar::from_bits(ty, 1 << (8 * ty.bytes() - 1))),
        _ => zero,
    }
}

/// The comprehensions around a source, innermost first, and that source.
fn pipeline(mut term: &Term) -> (Vec<&Comprehension>, &Term) {
    let mut stages = Vec::new();
    while let (Form::Comprehension(parts), false) = (&term.form, is_sequential(term)) {
        stages.insert(0, &**parts);
        term = &term.operands[0];
    }
    (stages, term)
}

type Consumer<'a, 'p> = &'a dyn Fn(&mut Flattener<'p>, Val) -> Flattened;

impl<'p> Flattener<'p> {
    /// The value of a `sum`, of a `reduce` or of the `len` of a filter, with the comprehensions under it fused in.
    pub(super) fn fused_fold(&mut self, term: &Term) -> Flattened<Option<Val>> {
        let adding = |ty: ScalarType| (Operator::sum(ty), Atom::host(ty.zero()).into());
        let ((operator, unit), (stages, source)) = match (&term.form, &term.operands[..]) {
            (Form::Builtin(Builtin::Sum(ty)), [elements]) => (adding(*ty), pipeline(elements)),
            (Form::Builtin(Builtin::Reduce), [op, unit, elements]) => {
                let op = self.term(op)?;
                let unit = self.term(unit)?;
                let unit = self.as_operand(&op, &unit);
                ((self.operator(&op, &unit), unit), pipeline(elements))
            }
            (Form::Dim, [elements, axis])
                if axis.literal() == Some(Scalar::I32(0)) && !pipeline(elements).0.is_empty() =>
            {
                (adding(ScalarType::I32), pipeline(elements))
            }
            _ => return Ok(None),
        };
        self.not_guessing()?;
        let source = self.term(source)?.array().clone();
        self.fold(&Fold { operator, unit, source, stages, counts: matches!(term.form, Form::Dim) }).map(Some)
    }

    /// The unit of a fold, at the type that its operator takes.
    pub(super) fn as_operand(&self, function: &Val, unit: &Val) -> Val {
        let Val::Group(head, _) = function else { unreachable!("the checker saw a function") };
        let of_source = body_of(self.program, head).filter(|(origin, _)| *origin == Origin::Source);
        let kind = of_source.and_then(|(_, body)| Kind::of(&body.params.first()?.ty));
        kind.map_or(unit.clone(), |kind| unit.widened(&kind))
    }

    /// What is known of a fold's operator. The prelude's own sums never overflow.
    pub(super) fn operator(&mut self, function: &Val, unit: &Val) -> Operator {
        let mut operator = Operator::of(self.program, function, unit);
        operator.may_trap &= self.frame().origin == Origin::Source;
        if let Some(op) = operator.accumulation(unit) {
            operator.function = Val::Group(Head::Accumulation(op), Vec::new());
        }
        operator
    }

    /// Takes one element through `stages`, and hands it to `kept`. If it is filtered out, the value is `dropped`.
    pub(super) fn feed(
        &mut self,
        fold: &Fold<'_>,
        stage: usize,
        element: Val,
        kept: Consumer<'_, 'p>,
        dropped: &Val,
    ) -> Flattened {
        let Some(parts) = fold.stages.get(stage) else {
            return kept(self, if fold.counts { Atom::host(1).into() } else { element.widened(&fold.unit.kind()) });
        };
        self.bind(&parts.pattern, &element);
        let rest = |this: &mut Self| {
            this.term(&parts.element).and_then(|element| this.feed(fold, stage + 1, element, kept, dropped))
        };
        let Some(filter) = &parts.filter else { return rest(self) };
        let keeps = self.term(filter)?;
        self.branch(keeps.atom(), &[], [&rest, &|_| Ok(dropped.clone())])
    }

    pub(super) fn fold(&mut self, fold: &Fold<'_>) -> Flattened {
        let is_short = fold.source.len.known().is_some_and(|len| len <= PLAINLY_SHORT);
        let is_auto = self.options.strategy == Strategy::Auto;
        let by_thread = |this: &mut Self| this.fold_in_thread(fold);
        let confined = self.confined;
        let strategy = match confined {
            _ if fold.source.is_plainly_empty() => return Ok(fold.unit.clone()),
            Some(Reductions::Refuse) if !(is_short && is_auto) => return Err(Stop::Unfit),
            Some(_) => return by_thread(self),
            None if self.space == ROOT || !self.fits(&by_thread)? => Strategy::Flat,
            None if is_auto && is_short || fold.unit.kind().holds_array() => Strategy::Thread,
            // The prelude's own sums are not the user's to be told about.
            None if is_auto && self.frame().origin == Origin::Prelude => Strategy::Flat,
            None => self.options.strategy,
        };
        Ok(self.fold_by(strategy, fold)?.0)
    }

    /// With the number of the kernel that does the most of it.
    fn fold_by(&mut self, strategy: Strategy, fold: &Fold<'_>) -> Flattened<(Val, Option<usize>)> {
        let (value, name) = match strategy {
            Strategy::Flat => return self.fold_flat(fold),
            Strategy::Auto => return Ok((self.fold_as_chosen(fold)?, None)),
            Strategy::Thread => (self.attempt(Reductions::Loop, &|this| this.fold_in_thread(fold))?, "thread"),
            Strategy::Warp => {
                self.close()?;
                self.open_kernel(Mapping::Warp);
                (self.attempt(Reductions::Loop, &|this| this.fold_in_warp(fold))?, "warp")
            }
        };
        let name = self.name_kernel(&format!("{}_by_{name}", fold.stem()))?;
        if strategy == Strategy::Warp {
            self.close()?;
        }
        value.map_or_else(|| self.fold_flat(fold), |value| Ok((value, Some(name))))
    }

    /// Folds the elements at `from`, `from + step` and so on into `unit`.
    fn fold_strided(&mut self, fold: &Fold<'_>, unit: &Val, from: &Atom, step: &Atom) -> Flattened {
        let total = self.pin("total", unit)?;
        self.counting("k", [from, &fold.source.len, step], |this, offset| {
            let element = this.cell(&fold.source.cells, &offset)?;
            let add = |this: &mut Self, element| {
                let so_far = this.read(&total)?;
                let next = this.call(&fold.operator.function, &[so_far, element])?;
                this.write(&total, &next).map(|()| Val::unit())
            };
            this.feed(fold, 0, element, &add, &Val::unit()).map(drop)
        })?;
        self.read(&total)
    }

    fn fold_in_thread(&mut self, fold: &Fold<'_>) -> Flattened {
        let outer = self.confined.replace(Reductions::Loop);
        let total = self.fold_strided(fold, &fold.unit, &Atom::host(0), &Atom::host(1));
        self.confined = outer;
        total
    }

    /// Only the last lane has the result.
    fn fold_in_warp(&mut self, fold: &Fold<'_>) -> Flattened {
        let lane = self.define([], |[]| Expr::id(Id::Lane))?;
        let warp = Atom::host(Expr::warp_size());
        let op = &fold.operator.function;
        if let Some((_, neutral)) = fold.accumulation() {
            let own = self.fold_strided(fold, &neutral, &lane, &warp)?;
            let total = self.scan_lanes(op, &own, &lane)?;
            return if fold.unit == neutral { Ok(total) } else { self.call(op, &[fold.unit.clone(), total]) };
        }
        // The operator may not commute, so the warp combines each row of elements before it reads the next.
        let total = self.pin("total", &fold.unit)?;
        let add = |this: &mut Self, value: &Val| {
            let so_far = this.read(&total)?;
            let next = this.call(op, &[so_far, value.clone()])?;
            this.write(&total, &next).map(|()| Val::unit())
        };
        self.counting("first", [&Atom::host(0), &fold.source.len, &warp], |this, first| {
            let count =
                this.define([&fold.source.len, &first], |[len, first]| (len - first).lesser(Expr::warp_size()))?;
            let own = this.lane_element(fold, &first, &lane, &count)?;
            if fold.operator.may_be_regrouped() && fold.stages.iter().all(|stage| stage.filter.is_none()) {
                let scanned = this.scan_lanes(op, &own.parts()[1], &lane)?;
                let row = this.shuffled(Exchange::Shuffle, &scanned, &count.minus(&Atom::host(1)))?;
                return add(this, &row).map(drop);
            }
            // The lanes have made the elements together, and now each folds them all in order.
            this.counting("from", [&Atom::host(0), &count, &Atom::host(1)], |this, from| {
                let theirs = this.shuffled(Exchange::Shuffle, &own, &from)?;
                let [is_kept, element] = theirs.parts() else { unreachable!("a lane gives two parts") };
                this.branch(is_kept.atom(), &[], [&|this| add(this, element), &|_| Ok(Val::unit())]).map(drop)
            })
        })?;
        self.read(&total)
    }

    /// Whether this lane has one of the `count` elements from `first` on and no filter drops it, and that element.
    fn lane_element(&mut self, fold: &Fold<'_>, first: &Atom, lane: &Atom, count: &Atom) -> Flattened {
        let marked = |is_kept: bool, element: Val| Val::tuple(vec![Atom::host(is_kept).into(), element]);
        let absent = marked(false, fold.unit.clone());
        let has_one = self.define([lane, count], |[lane, count]| lane.below(count))?;
        let element = |this: &mut Self| {
            let offset = this.anchored(&first.plus(lane))?;
            let element = this.cell(&fold.source.cells, &offset)?;
            this.feed(fold, 0, element, &|_, kept| Ok(marked(true, kept)), &absent)
        };
        self.branch(&has_one, &[], [&element, &|_| Ok(absent.clone())])
    }

    /// The total and the largest of the lengths of the current instances' arrays, as the host knows or finds them.
    fn measured(&mut self, array: &Array) -> Flattened<[Expr; 2]> {
        if let Some(len) = array.len.on_host() {
            let total = self.count().cast(ScalarType::I64) * len.cast(ScalarType::I64);
            return Ok([total.lesser(Scalar::I64(i32::MAX.into())).cast(ScalarType::I32), len.clone()]);
        }
        if let (Cells::Window { table, .. }, true) = (&array.cells, array.tiles == Some(self.space))
            && let space = &self.spaces[table.space]
            && let (Some(offsets), Some(longest), Some((parent, _))) = (&space.offsets, &space.longest, &space.parent)
            && *parent == self.space
        {
            let longest = self.build.call_library("strategy", "longest_segment", Type::I32, &[offsets, longest]);
            return Ok([space.count.clone(), longest]);
        }
        let lengths = self.column(&array.len.named("lengths"))?;
        self.close()?;
        Ok(self.host_call([("total", Type::I32), ("longest", Type::I32)], ("segments", "measure_lengths"), &[&lengths]))
    }

    /// All three strategies, of which the host picks one when it knows the lengths.
    fn fold_as_chosen(&mut self, fold: &Fold<'_>) -> Flattened {
        let [total, longest] = self.measured(&fold.source)?;
        let arguments = [&self.count(), &total, &longest];
        let [choice] = self.host_call([("strategy", Type::I32)], ("strategy", "choose_strategy"), &arguments);
        let by_thread = self.alternative(Strategy::Thread, fold)?;
        let by_warp = self.alternative(Strategy::Warp, fold)?;
        let flat = self.alternative(Strategy::Flat, fold)?;
        let [is_thread, is_warp] = ["THREAD_STRATEGY", "WARP_STRATEGY"]
            .map(|name| choice.equals(self.build.library_constant("strategy", name)));
        let (variables, value) = self.import(&fold.unit.kind(), "totals");
        self.emit_on_host(forms::bind(&several(variables), is_thread.choose(by_thread, is_warp.choose(by_warp, flat))));
        Ok(value)
    }

    /// A block of the host's that gives the fold by one strategy.
    fn alternative(&mut self, strategy: Strategy, fold: &Fold<'_>) -> Flattened<Expr> {
        let (statements, totals) = self.braced(true, |this| {
            let (value, kernel) = this.fold_by(strategy, fold)?;
            this.alternatives.extend(kernel.map(|kernel| (this.span, strategy, kernel)));
            this.export(&value)
        })?;
        Ok(forms::block(statements, several(totals.ok_or(Stop::Exited)?)))
    }
}
