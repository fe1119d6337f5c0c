//! The walk over terms, and the choice between native and flattened control.

use heddle_calculus::ops::in_order_of_type;
use heddle_calculus::term::{Form, Slot, Term};
use heddle_calculus::{Code, Prim, Scalar, Value, limits};

use super::emit::Effect;
use super::guess::untrapping;
use super::value::{Array, Atom, ROOT, Val};
use super::variables::assigned;
use super::{Action, Flattened, Flattener, Loop, Reductions, Returns, Stop};
use crate::lower::build::{Builder, Expr, forms};
use crate::lower::kind::{Head, Kind, Origin};
use crate::lower::options::Strategy;
use crate::lower::transfer::{Side, resident_type};

impl<'p> Flattener<'p> {
    pub(super) fn term(&mut self, term: &Term) -> Flattened {
        let outer = self.span;
        // What the library does is charged to the line that calls it.
        if self.frame().origin == Origin::Source && !self.program.library_files.contains(&term.span.file) {
            self.span = term.span;
        }
        self.terms_visited += 1;
        if self.terms_visited > limits::INLINED_TERMS {
            let what = format!("have over {} terms, with its calls inlined", limits::INLINED_TERMS);
            return Err(self.refuse(Code::Size, &what, Code::Size.help()));
        }
        self.part_from_last_call(term)?;
        let result = heddle_calculus::deeper(|| match &term.form {
            Form::Seq => term.operands.iter().try_fold(Val::unit(), |_, statement| self.term(statement)),
            Form::While(_) => self.repeat(term, &[]),
            Form::OnDevice(body) => self.term(body),
            _ => match self.fused_fold(term)? {
                Some(value) => Ok(value),
                None => self.operands(&term.operands).and_then(|operands| self.form(term, operands)),
            },
        });
        let result = match result {
            // No instance gets here, and the generated code must show that too.
            Ok(Val::Group(Head::Never, _)) => {
                self.not_guessing()?;
                self.native_exit(forms::repeat(Vec::new()))?;
                Err(Stop::Exited)
            }
            other => other,
        };
        self.span = outer;
        result
    }

    pub(super) fn operands(&mut self, terms: &[Term]) -> Flattened<Vec<Val>> {
        terms.iter().map(|term| self.term(term)).collect()
    }

    fn form(&mut self, term: &Term, mut operands: Vec<Val>) -> Flattened {
        let unit = |()| Val::unit();
        match &term.form {
            Form::Value(value) => self.value(value),
            Form::Const(index) => self.constant(*index),
            Form::Var(slot) => self.variable(*slot),
            Form::Lambda(lambda) => {
                let captured = self.variables(&term.form.mentioned())?;
                Ok(Val::Group(Head::Lambda(lambda.index), captured.parts().to_vec()))
            }
            Form::Prim(op) => self.prim(*op, &operands),
            Form::Assert if self.is_guessing() => Ok(Val::unit()),
            Form::Assert => self.statement([operands[0].atom()], |[condition]| forms::assert(condition)).map(unit),
            Form::Tuple => Ok(Val::tuple(operands)),
            Form::Struct { ty, order } => self.structure(ty, in_order_of_type(order, operands)),
            Form::Field(field) => Ok(self.field(&operands[0], field)),
            Form::Array(element) => self.literal_array(Kind::of(element), operands),
            Form::Builtin(_) | Form::Comprehension(_) if self.is_guessing() => Err(Stop::Unfit),
            Form::Builtin(builtin) => self.builtin(*builtin, &operands),
            Form::Dim => {
                let extents = operands[0].array().extents().iter().map(|extent| extent.clone().into()).collect();
                self.element(&Array::listed(operands[1].kind(), extents), &operands[1..])
            }
            Form::Index => self.element(operands[0].array(), &operands[1..]),
            Form::Comprehension(_) if super::arrays::is_sequential(term) => self.in_order(term, &operands[0]),
            Form::Comprehension(parts) => self.comprehension(parts, operands[0].array()),
            Form::Call => self.call(&operands[0], &operands[1..]),
            Form::Let { pattern, .. } => {
                self.bind(pattern, &operands[0]);
                Ok(Val::unit())
            }
            Form::Assign { slot, path } => self.assign(*slot, path, operands.remove(0)).map(unit),
            Form::If(ways) => self.branch(
                operands[0].atom(),
                &assigned(term),
                [&|this| this.term(&ways[0]), &|this| this.term(&ways[1])],
            ),
            Form::Logic { conjunction, right } => {
                let decided = Val::Atom(Atom::host(!conjunction));
                let mut ways: [Action<'_, 'p>; 2] = [&|this| this.term(right), &|_| Ok(decided.clone())];
                ways.rotate_left(usize::from(!conjunction));
                self.branch(operands[0].atom(), &assigned(right), ways)
            }
            Form::For { .. } => self.repeat(term, &operands),
            Form::Break | Form::Continue => self.exit(matches!(term.form, Form::Break)),
            Form::Return => self.leave(&operands[0]),
            Form::Id(_)
            | Form::Print(_)
            | Form::Sync(_)
            | Form::Exchange(..)
            | Form::Scratch(_)
            | Form::Store(_)
            | Form::Rmw(..)
            | Form::Fence(_)
            | Form::Alloc { .. }
            | Form::Upload(_)
            | Form::Download
            | Form::CopyAsync
            | Form::View
            | Form::Stream(_)
            | Form::On(_)
            | Form::Copy
            | Form::Launch(_) => Err(self.refuse(Code::Pure, "use a buffer", Code::Pure.help())),
            Form::Seq | Form::While(_) | Form::OnDevice(_) => unreachable!("`term` takes those before their operands"),
            Form::Number(_) | Form::Frame(_) | Form::Resume { .. } => unreachable!("a checked program has none"),
        }
    }

    fn element(&mut self, array: &Array, indices: &[Val]) -> Flattened {
        if self.is_guessing() { self.guess_element(array, indices) } else { self.index(array, indices) }
    }

    fn value(&mut self, value: &Value) -> Flattened {
        let mut all = |values: &[Value]| values.iter().map(|value| self.value(value)).collect::<Flattened<Vec<_>>>();
        Ok(match value {
            Value::Scalar(scalar) => Atom::host(*scalar).into(),
            Value::Tuple(parts) => Val::tuple(all(parts)?),
            Value::Struct(structure) => {
                all(&structure.fields).and_then(|parts| self.structure(&structure.ty, parts))?
            }
            Value::Closure(closure) => Val::Group(Head::Lambda(closure.lambda), all(&closure.captured)?),
            Value::Function(index) => Val::Group(Head::Function(self.frame().origin, *index), Vec::new()),
            Value::Array(array) => {
                let items = all(&array.iter().collect::<Vec<_>>())?;
                let extents = array.shape().extents();
                let shape =
                    extents.iter().filter(|_| extents.len() > 1).map(|&extent| Atom::host(extent as i32)).collect();
                Array { shape, ..Array::clone(self.literal_array(None, items)?.array()) }.into()
            }
            Value::Unit | Value::Buffer(_) | Value::Stream(_) | Value::Event(_) => Val::unit(),
        })
    }

    /// A constant keeps its name, so that the lowered program still has one definition of it. The prelude has only the
    /// machine's, which every program numbers alike.
    pub(super) fn constant(&mut self, index: usize) -> Flattened {
        let constant = &self.program.constants[index];
        let Some(kind) = Kind::of(&constant.ty) else { return self.value(&constant.value) };
        let named = Expr::new(constant.ty.clone(), Form::Const(index), []);
        if constant.ty.scalar().is_some() {
            return Ok(Atom::host(named).into());
        }
        let resident = match self.transfers.to(Side::Device, &constant.ty, self.span, &mut self.build) {
            Some(upload) => Builder::call(upload, resident_type(&kind), [named]),
            None => named,
        };
        self.unpack(&kind, &constant.name, resident)
    }

    fn prim(&mut self, op: Prim, operands: &[Val]) -> Flattened {
        let known = operands.iter().map(|operand| operand.atom().known().map(Scalar::I32)).collect::<Option<Vec<_>>>();
        if let Some(folded @ Scalar::I32(_)) = known.and_then(|known| op.apply(&known).ok()) {
            return Ok(Atom::host(folded).into());
        }
        let operands = self.all_exprs(operands.iter().map(Val::atom))?;
        let result = match op.may_trap(operands[0].scalar_type()) && !self.is_guessing() {
            true => self.compute(Expr::prim(op, operands), Effect::MayTrap),
            false => self.compute(untrapping(op, &operands), Effect::None),
        };
        result.map(Val::from)
    }

    /// Does it natively on the host or inside a thread, or if that cannot be, by splitting the instances.
    pub(super) fn natively_or(
        &mut self,
        reductions: Reductions,
        native: Action<'_, 'p>,
        split: Action<'_, 'p>,
    ) -> Flattened {
        if self.space == ROOT || self.confined.is_some() {
            return native(self);
        }
        self.attempt(reductions, native)?.map_or_else(|| split(self), Ok)
    }

    /// A reduction under a branch gets its strategy like any other, so the branch is flattened.
    pub(super) fn branch_reductions(&self) -> Reductions {
        if self.options.strategy == Strategy::Thread { Reductions::Loop } else { Reductions::Refuse }
    }

    pub(super) fn branch(&mut self, condition: &Atom, changed: &[Slot], ways: [Action<'_, 'p>; 2]) -> Flattened {
        let native: Action<'_, 'p> = &|this| this.native_branch(condition, changed, ways);
        self.natively_or(self.branch_reductions(), native, &|this| this.split_branch(condition, changed, ways))
    }

    fn repeat(&mut self, term: &Term, bounds: &[Val]) -> Flattened {
        if let Some(step) = bounds.get(2).map(Val::atom).filter(|step| step.known().is_none_or(|step| step < 1)) {
            self.not_guessing()?;
            self.statement([step], |[step]| forms::assert(step.above(0)))?;
        }
        let rest = self.calls_ahead(term, bounds)?;
        let term = rest.as_ref().unwrap_or(term);
        if self.space == ROOT && self.loop_in_one_thread(term, bounds)? {
            return Ok(Val::unit());
        }
        // A flattened loop has launches in every iteration, which `auto` does not think worth it.
        let reductions =
            if self.options.strategy == Strategy::Auto { Reductions::Loop } else { self.branch_reductions() };
        self.natively_or(reductions, &|this| this.native_loop(term, bounds), &|this| this.split_loop(term, bounds))
    }

    fn exit(&mut self, is_break: bool) -> Flattened {
        let space = self.space;
        match self.frame().loops.last_mut().expect("the parser saw a loop") {
            Loop::Native { on_host, breaks } if *on_host == (space == ROOT) => {
                *breaks |= is_break;
                self.native_exit(Expr::of(if is_break { Form::Break } else { Form::Continue }, []))?;
            }
            Loop::Native { .. } => return Err(Stop::Unfit),
            Loop::Split { changed, .. } => {
                let changed = changed.clone();
                let arrival = (space, self.unconfined().and_then(|()| self.variables(&changed))?);
                if let Some(Loop::Split { breaks, continues, .. }) = self.frame().loops.last_mut() {
                    if is_break { breaks } else { continues }.push(arrival);
                }
            }
        }
        Err(Stop::Exited)
    }

    /// The value at the result type of the function that it leaves.
    pub(super) fn as_result(&mut self, value: &Val) -> Val {
        self.frame().result.as_ref().map_or(value.clone(), |kind| value.widened(kind))
    }

    pub(super) fn leave(&mut self, value: &Val) -> Flattened {
        let value = &self.as_result(value);
        let space = self.space;
        let unconfined = self.unconfined();
        match &mut self.frame().returns {
            Returns::Native { on_host, mould } if *on_host == (space == ROOT) => {
                let earlier = mould.clone();
                self.native_return(value, earlier)?;
            }
            Returns::Native { .. } => return Err(Stop::Unfit),
            Returns::Split(arrivals) => unconfined.map(|()| arrivals.push((space, value.clone())))?,
        }
        Err(Stop::Exited)
    }
}
