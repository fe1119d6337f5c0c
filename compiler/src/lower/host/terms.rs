//! Copies a term so that it gives its value in the form that is asked for, and moves as little as it can.

use heddle_calculus::term::{Comprehension, Field, Form, Pattern, Slot, Term};
use heddle_calculus::{Code, Diagnostic, Item, Scalar, Type, Value};

use super::homes::{Home, bind, part};
use super::never::for_ever;
use super::{Block, Fact, Host, Rewritten, Scope, Side, after};
use crate::lower::flatten::free;
use crate::lower::kind::{Head, Kind};

/// The variable at the start of `x.f.g`.
pub fn root(mut term: &Term) -> Option<Slot> {
    while let Form::Field(_) = term.form {
        term = &term.operands[0];
    }
    if let Form::Var(slot) = term.form { Some(slot) } else { None }
}

impl<'p> Host<'_, 'p> {
    /// Its type, if its form shows that.
    fn type_of(&self, term: &'p Term) -> Option<&'p Type> {
        heddle_calculus::deeper(|| match &term.form {
            Form::Var(slot) => Some(self.type_of_variable(*slot)),
            Form::Field(field) => field.within(self.type_of(&term.operands[0])?).map(|(_, ty)| ty),
            Form::OnDevice(_) => Some(&term.ty),
            Form::Call => self.copied_callee(term).map(|callee| &self.program.functions[callee].signature.result),
            _ => None,
        })
    }

    /// Whether it may give an array that the device made.
    pub(super) fn is_resident(&self, term: &'p Term) -> bool {
        heddle_calculus::deeper(|| match &term.form {
            _ if self.type_of(term).is_some_and(|ty| !self.can_reside(ty)) => false,
            Form::OnDevice(_) => true,
            Form::Var(slot) => self.facts.contains(&Fact::MadeOnDevice(self.variable(*slot))),
            Form::Call => self.copied_callee(term).is_some_and(|callee| self.facts.contains(&Fact::Gives(callee))),
            Form::Field(_) => self.type_of(term).is_some() && self.is_resident(&term.operands[0]),
            Form::Seq => term.operands.last().is_some_and(|last| self.is_resident(last)),
            Form::Tuple | Form::Struct { .. } => term.operands.iter().any(|part| self.is_resident(part)),
            Form::If(ways) => ways.iter().any(|way| self.is_resident(way)),
            _ => false,
        })
    }

    pub(super) fn on(&mut self, side: Side, term: &'p Term, ty: &Type) -> Rewritten {
        heddle_calculus::deeper(|| if side == Side::Host { self.on_host(term) } else { self.on_device(term, ty) })
    }

    pub(super) fn on_host(&mut self, term: &'p Term) -> Rewritten {
        let span = term.span;
        if let Some(known) = self.known_without_download(term)? {
            return Ok(known);
        }
        let form = match &term.form {
            Form::Var(slot) => return Ok(self.read(*slot, Side::Host, span)),
            Form::OnDevice(_) => return self.block(term).map(|(call, ty)| self.moved_to(Side::Host, call, ty)),
            Form::Call if self.copied_callee(term).is_some() => return self.call_copy(term, Side::Host),
            Form::Lambda(lambda) => return self.lambda(span, lambda),
            Form::Seq => return self.sequence(term, Side::Host, &Type::Never),
            Form::Let { .. } => return Ok(after(self.statement(term)?, Term::value(span, Value::Unit))),
            Form::Assign { slot, path } => return self.assignment(*slot, path, &term.operands[0], term),
            Form::Return => return Ok(Term::new(span, Form::Return, vec![self.result(&term.operands[0])?])),
            Form::Value(Value::Function(index)) => Form::Value(Value::Function(self.version_of(*index, true))),
            Form::Const(index) if self.hides_block(*index) => {
                let failure =
                    Diagnostic::new(Code::Lowerable, "this constant holds a function that may use `on device`");
                return Err(failure.at(span).in_rule("T-OnDevice").advise("make it a `fn`, or bind it with `let`"));
            }
            Form::If(ways) => Form::If(Box::new([self.inner(&ways[0])?, self.inner(&ways[1])?])),
            Form::Logic { conjunction, right } => {
                Form::Logic { conjunction: *conjunction, right: self.inner(right)?.into() }
            }
            Form::On(body) => Form::On(self.inner(body)?.into()),
            Form::While(body) => Form::While(self.inner(body)?.into()),
            &Form::For { counter, unroll, ref body } => Form::For { counter, unroll, body: self.inner(body)?.into() },
            Form::Comprehension(parts) => {
                self.scope_mut().of_comprehensions.extend(parts.pattern.slots());
                let filter = parts.filter.as_ref().map(|filter| self.inner(filter)).transpose()?;
                let element = self.inner(&parts.element)?;
                Form::Comprehension(Box::new(Comprehension { pattern: parts.pattern.clone(), filter, element }))
            }
            Form::Number(_)
            | Form::Value(_)
            | Form::Const(_)
            | Form::Id(_)
            | Form::Prim(_)
            | Form::Assert
            | Form::Print(_)
            | Form::Tuple
            | Form::Struct { .. }
            | Form::Field(_)
            | Form::Array(_)
            | Form::Builtin(_)
            | Form::Dim
            | Form::Index
            | Form::Store(_)
            | Form::Rmw(..)
            | Form::Fence(_)
            | Form::Alloc { .. }
            | Form::Scratch(_)
            | Form::Upload(_)
            | Form::Download
            | Form::CopyAsync
            | Form::View
            | Form::Stream(_)
            | Form::Copy
            | Form::Launch(_)
            | Form::Sync(_)
            | Form::Exchange(..)
            | Form::Call
            | Form::Break
            | Form::Continue
            | Form::Frame(_)
            | Form::Resume { .. } => term.form.clone(),
        };
        Ok(Term::new(span, form, term.operands.iter().map(|operand| self.inner(operand)).collect::<Rewritten<_>>()?))
    }

    fn inner(&mut self, term: &'p Term) -> Rewritten {
        heddle_calculus::deeper(|| self.on_host(term))
    }

    /// A constant is worked out before the run, so the functions in it are the source's.
    fn hides_block(&self, constant: usize) -> bool {
        self.reaching_blocks.contains(&Item::Constant(constant)) && self.program.constants[constant].ty.holds_function()
    }

    /// The host has the extents and the scalar fields of a resident value.
    fn known_without_download(&mut self, term: &'p Term) -> Rewritten<Option<Term>> {
        let (path, position) = match (&term.form, &term.operands[..]) {
            (Form::Field(_), _) if matches!(self.type_of(term), Some(Type::Scalar(_))) => (term, None),
            (Form::Dim, [array, axis]) => match (self.type_of(array), axis.literal()) {
                (Some(Type::Array(_, extents)), Some(Scalar::I32(axis))) if (axis as usize) < extents.rank() => {
                    (array, Some(axis as usize + usize::from(extents.rank() > 1)))
                }
                _ => return Ok(None),
            },
            _ => return Ok(None),
        };
        let (Some(slot), Some(ty)) = (root(path), self.type_of(path)) else { return Ok(None) };
        if self.facts.contains(&Fact::MadeOnDevice(self.variable(slot))) {
            self.note_use(slot, Side::Device);
        }
        Ok(match (self.home(slot), &path.form, position) {
            (Home::Either, Form::Var(_), Some(0)) => Some(self.either_length(slot, term.span)),
            (Home::Device { .. }, ..) => Some(position.into_iter().fold(self.on_device(path, ty)?, part)),
            _ => None,
        })
    }

    fn on_device(&mut self, term: &'p Term, ty: &Type) -> Rewritten {
        let span = term.span;
        let own = self.type_of(term);
        let is_alike = own.is_none_or(|own| Kind::of(own) == Kind::of(ty));
        let by_parts = is_alike && (root(term).is_some() && own.is_some() || self.is_resident(term));
        match &term.form {
            Form::Var(slot) if by_parts => return Ok(self.read(*slot, Side::Device, span)),
            // A function is resident as what it captured.
            Form::Lambda(lambda) => {
                let captured = lambda.captures.iter().map(|&(outer, _)| self.read(outer, Side::Device, span));
                return Ok(Term::new(span, Form::Tuple, captured.collect()));
            }
            Form::Value(Value::Function(_)) | Form::Const(_) if ty.holds_function() => {
                return Ok(Term::value(span, Value::Unit));
            }
            _ if !by_parts => {}
            Form::OnDevice(_) => return self.block(term).map(|(call, _)| call),
            Form::Call => return self.call_copy(term, Side::Device),
            Form::Seq => return self.sequence(term, Side::Device, ty),
            Form::If(ways) => {
                let ways = [self.on(Side::Device, &ways[0], ty)?, self.on(Side::Device, &ways[1], ty)?];
                return Ok(Term::new(span, Form::If(Box::new(ways)), vec![self.inner(&term.operands[0])?]));
            }
            Form::Field(field) => {
                let whole = self.type_of(&term.operands[0]).filter(|whole| self.can_reside(whole));
                if let Some((whole, (position, _))) = whole.and_then(|whole| Some((whole, field.within(whole)?))) {
                    return Ok(part(self.on(Side::Device, &term.operands[0], whole)?, position));
                }
            }
            _ => {
                if let Some(types) = part_types(term, ty) {
                    let parts = term.operands.iter().zip(types).map(|(part, ty)| self.on(Side::Device, part, ty));
                    return Ok(Term::new(span, Form::Tuple, parts.collect::<Rewritten<_>>()?));
                }
            }
        }
        self.on_host(term).map(|value| self.moved_to(Side::Device, value, ty))
    }

    /// The call that a block becomes, and the type of the value that it gives in resident form.
    fn block(&mut self, term: &'p Term) -> Rewritten<(Term, &'p Type)> {
        let ty = &term.ty;
        let slots = free(term);
        let function = match self.blocks.get(&std::ptr::from_ref(term)) {
            Some(block) => block.function,
            None => {
                let inputs = slots.iter().map(|&slot| Some((slot, self.kind_of_variable(slot)?)));
                let unknown = || crate::lower::fault(term.span, "it uses a function that is not known");
                let inputs = inputs.collect::<Option<Vec<_>>>().ok_or_else(unknown)?;
                let Scope { version, lambda, source, .. } = *self.scope();
                let function = self.flattener.block(term, &source.locals, &inputs)?;
                self.blocks
                    .insert(term, Block { function, within: (version.function, lambda), span: term.span, inputs });
                function
            }
        };
        let arguments = slots.iter().map(|&slot| self.input(slot, term.span)).collect();
        let call = self.call_built(term.span, function, arguments);
        if *ty != Type::Never {
            return Ok((call, ty));
        }
        Ok((after(vec![call], for_ever(term.span)), ty))
    }

    fn sequence(&mut self, term: &'p Term, side: Side, ty: &Type) -> Rewritten {
        let (last, before) = term.operands.split_last().expect("a block has an operand");
        let mut statements =
            before.iter().map(|statement| self.statement(statement)).collect::<Rewritten<Vec<_>>>()?.concat();
        statements.push(self.on(side, last, ty)?);
        Ok(Term::new(term.span, Form::Seq, statements))
    }

    fn statement(&mut self, term: &'p Term) -> Rewritten<Vec<Term>> {
        let Form::Let { mutable, pattern, ty } = &term.form else { return Ok(vec![self.inner(term)?]) };
        let value = &term.operands[0];
        let slots = pattern.slots();
        let is_resident = self.is_resident(value);
        self.facts.extend(Vec::from_iter(
            slots.iter().filter(|_| is_resident).map(|&slot| Fact::MadeOnDevice(self.variable(slot))),
        ));
        if let &Pattern::Bind(slot) = pattern {
            let code = self.code_of(value).filter(|_| !mutable);
            let is_alias = code.is_some() || root(value).is_some();
            self.scope_mut().kinds.extend(code.map(|kind| (slot, kind)));
            if let (Home::Device { also_on_host }, true) = (self.home(slot), is_alias) {
                let resident = self.on(Side::Device, value, self.type_of_variable(slot))?;
                let usual = also_on_host
                    .then(|| self.inner(value))
                    .transpose()?
                    .map(|usual| bind(false, slot, ty.clone(), usual));
                return Ok(usual
                    .into_iter()
                    .chain([bind(*mutable, self.holder(slot, Side::Device), None, resident)])
                    .collect());
            }
        }
        let whole = self.type_of_pattern(pattern).or_else(|| self.type_of(value).cloned());
        let whole = whole.filter(|whole| {
            is_resident && self.can_reside(whole) && slots.iter().any(|&slot| self.home(slot) != Home::Host)
        });
        let (side, ty) = if whole.is_some() { (Side::Device, None) } else { (Side::Host, ty.clone()) };
        let value = self.on(side, value, &whole.unwrap_or(Type::Never))?;
        let mut settling = Vec::new();
        let form = Form::Let { mutable: *mutable, pattern: self.receive(pattern, side, &mut settling), ty };
        Ok([vec![Term::new(term.span, form, vec![value])], settling].concat())
    }

    /// The pattern for a value in the form of `side`. The statements that must follow it go to `settling`.
    pub(super) fn receive(&mut self, pattern: &Pattern, side: Side, settling: &mut Vec<Term>) -> Pattern {
        match pattern {
            &Pattern::Bind(slot) => {
                let receiver = self.receiver(slot, side);
                settling.extend(self.settle(slot, side, receiver));
                Pattern::Bind(receiver)
            }
            Pattern::Ignore => Pattern::Ignore,
            Pattern::Tuple(parts) => {
                Pattern::Tuple(parts.iter().map(|part| self.receive(part, side, settling)).collect())
            }
        }
    }

    fn type_of_pattern(&self, pattern: &Pattern) -> Option<Type> {
        match pattern {
            Pattern::Bind(slot) => Some(self.type_of_variable(*slot).clone()),
            Pattern::Ignore => None,
            Pattern::Tuple(parts) => {
                parts.iter().map(|part| self.type_of_pattern(part)).collect::<Option<_>>().map(Type::Tuple)
            }
        }
    }

    /// The kind of a function that the text alone shows.
    fn code_of(&self, term: &Term) -> Option<Kind> {
        Some(match &term.form {
            Form::Var(slot) => self.scope().kinds.get(slot)?.clone(),
            Form::Value(Value::Function(index)) => Kind::function(*index),
            Form::Const(index) if self.program.constants[*index].ty.holds_function() => {
                Kind::Group(Head::Constant(*index), Vec::new())
            }
            Form::Lambda(lambda) => {
                let captured = lambda.captures.iter().map(|&(outer, _)| self.kind_of_variable(outer));
                Kind::Group(Head::Lambda(lambda.index), captured.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    fn assignment(&mut self, slot: Slot, path: &[Field], value: &'p Term, term: &Term) -> Rewritten {
        let mut ty = self.type_of_variable(slot);
        let mut positions = Vec::new();
        for field in path {
            let (position, inner) = field.within(ty).unwrap_or((0, &Type::Never));
            positions.push(Field::Position(position));
            ty = inner;
        }
        let variable = self.variable(slot);
        let is_resident = self.is_resident(value);
        if self.can_reside(ty) {
            self.facts.insert(if is_resident { Fact::MadeOnDevice(variable) } else { Fact::AssignedOnHost(variable) });
        }
        let (side, path) = match self.home(slot) {
            Home::Host => return Ok(Term::new(term.span, term.form.clone(), vec![self.inner(value)?])),
            Home::Either if !is_resident => (Side::Host, path.to_vec()),
            _ => (Side::Device, positions),
        };
        self.on(side, value, ty).map(|value| self.write(slot, path, side, value))
    }
}

/// The types of the operands of a tuple, or of a struct whose fields are written in order.
fn part_types<'t>(term: &Term, ty: &'t Type) -> Option<Vec<&'t Type>> {
    match (&term.form, ty) {
        (Form::Tuple, Type::Tuple(parts)) if parts.len() == term.operands.len() => Some(parts.iter().collect()),
        (Form::Struct { order, .. }, Type::Struct(structure)) if order.is_sorted() => {
            Some(structure.fields.iter().map(|(_, ty)| ty).collect())
        }
        _ => None,
    }
}
