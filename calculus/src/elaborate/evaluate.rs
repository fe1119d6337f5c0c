//! Evaluates a constant. This is the pure part of the language in big steps, on the interpreter's primitives.

use std::sync::Arc;

use derive_more::From;

use super::{Elaborated, Elaborator};
use crate::ops::{self, Fold};
use crate::term::{Body, Comprehension, Form, Slot, Term};
use crate::{ArrayBuilder, Builtin, Closure, Code, Diagnostic, Ending, Value, limits};

/// Why evaluation left a term without a value.
#[derive(From)]
enum Exit {
    Break,
    Continue,
    Return(Value),
    #[from]
    Failure(Diagnostic),
}

struct Evaluator<'e, 'a> {
    program: &'e Elaborator<'a>,
    steps: u64,
    elements: usize,
    depth: usize,
}

pub fn constant(program: &Elaborator<'_>, body: &Body) -> Elaborated<Value> {
    let mut evaluator = Evaluator { program, steps: 0, elements: 0, depth: 0 };
    evaluator.enter(body, &[], &[]).map_err(|failure| {
        if failure.code.ending() == Ending::Rejected {
            return failure.at(body.term.span);
        }
        let error = Diagnostic::new(Code::Constant, format!("this constant has no value: {}", failure.message));
        let error =
            error.at(body.term.span).in_rule("T-Const").advise("change its definition, or compute it in `main`");
        match failure.span {
            Some(span) if span != body.term.span => error.label(span, "it stopped here"),
            _ => error,
        }
    })
}

fn within(used: usize, most: usize, what: &str) -> Elaborated<()> {
    if used <= most { Ok(()) } else { Err(Diagnostic::new(Code::Steps, format!("it takes over {most} {what}"))) }
}

impl Evaluator<'_, '_> {
    fn enter(&mut self, body: &Body, captures: &[(Slot, Value)], arguments: &[Value]) -> Elaborated<Value> {
        if arguments.len() != body.params.len() {
            return Err(super::calls::arity("this function", body.params.len(), "argument", arguments.len()));
        }
        let mut frame = vec![Value::Unit; body.locals.len()];
        captures.iter().for_each(|(slot, value)| frame[slot.0] = value.clone());
        body.params
            .iter()
            .zip(arguments)
            .try_for_each(|(param, value)| ops::bind(&param.pattern, value.clone(), &mut frame))?;
        self.depth += 1;
        within(self.depth, limits::CONSTANT_DEPTH, "nested calls")?;
        let result = self.term(&body.term, &mut frame);
        self.depth -= 1;
        match result {
            Ok(value) | Err(Exit::Return(value)) => Ok(value),
            Err(Exit::Failure(failure)) => Err(failure),
            Err(Exit::Break | Exit::Continue) => unreachable!("a loop's exit stays inside its function"),
        }
    }

    fn call(&mut self, callee: &Value, arguments: &[Value]) -> Elaborated<Value> {
        let program = self.program;
        match callee {
            Value::Function(index) => self.enter(program.bodies.results[*index].done(), &[], arguments),
            Value::Closure(closure) => {
                let lambda =
                    program.lambdas[closure.lambda].as_ref().expect("a closure's body is finished before it runs");
                let captures: Vec<_> =
                    lambda.captures.iter().map(|&(_, inner)| inner).zip(closure.captured.iter().cloned()).collect();
                self.enter(&lambda.body, &captures, arguments)
            }
            _ => Err(ops::mismatch("a function", callee)),
        }
    }

    fn term(&mut self, term: &Term, frame: &mut [Value]) -> Result<Value, Exit> {
        self.steps += 1;
        let result = crate::deeper(|| {
            within(self.steps as usize, limits::CONSTANT_STEPS as usize, "steps")?;
            let operands = term.operands.iter().map(|operand| self.term(operand, frame));
            let operands = operands.collect::<Result<Vec<_>, _>>()?;
            self.reduce(term, operands, frame)
        });
        result.map_err(|exit| if let Exit::Failure(failure) = exit { failure.at(term.span).into() } else { exit })
    }

    fn reduce(&mut self, term: &Term, mut operands: Vec<Value>, frame: &mut [Value]) -> Result<Value, Exit> {
        Ok(match &term.form {
            Form::Value(value) => value.clone(),
            Form::Var(slot) => frame[slot.0].clone(),
            Form::Const(index) => self.program.constants[*index].value.clone(),
            Form::Lambda(lambda) => {
                let captured = lambda.captures.iter().map(|(outer, _)| frame[outer.0].clone()).collect();
                Value::Closure(Arc::new(Closure { lambda: lambda.index, captured }))
            }
            Form::Prim(op) => op.apply(&operands.iter().map(ops::scalar).collect::<Elaborated<Vec<_>>>()?)?.into(),
            Form::Assert => ops::assert(&operands[0])?,
            Form::Tuple => Value::tuple(operands),
            Form::Struct { ty, order } => ops::structure(ty, order, &operands),
            Form::Field(field) => ops::field(&operands[0], field)?,
            Form::Array(_) => ops::array(operands.into_iter().collect())?,
            Form::Builtin(builtin) => self.builtin(*builtin, &operands)?,
            Form::Dim => ops::dim(&operands[0], &operands[1])?,
            Form::Index => ops::index(&operands[0], &operands[1..])?,
            Form::Call => self.call(&operands[0], &operands[1..])?,
            Form::Seq => operands.pop().unwrap_or(Value::Unit),
            Form::Let { pattern, .. } => ops::bind(pattern, operands.remove(0), frame).map(|()| Value::Unit)?,
            Form::Assign { slot, path } => {
                *ops::field_mut(&mut frame[slot.0], path)? = operands.remove(0);
                Value::Unit
            }
            Form::If(branches) => self.term(&branches[usize::from(!ops::boolean(&operands[0])?)], frame)?,
            Form::Logic { conjunction, right } if ops::boolean(&operands[0])? == *conjunction => {
                self.term(right, frame)?
            }
            Form::Logic { .. } => operands.remove(0),
            Form::While(body) => {
                while ops::boolean(&operands[0])? && self.iterate(body, frame)? {
                    operands[0] = self.term(&term.operands[0], frame)?;
                }
                Value::Unit
            }
            Form::For { counter, body, .. } => {
                for i in (ops::integer(&operands[0])?..ops::integer(&operands[1])?)
                    .step_by(ops::step(&operands[2])? as usize)
                {
                    frame[counter.0] = i.into();
                    if !self.iterate(body, frame)? {
                        break;
                    }
                }
                Value::Unit
            }
            Form::Break => return Err(Exit::Break),
            Form::Continue => return Err(Exit::Continue),
            Form::Return => return Err(Exit::Return(operands.remove(0))),
            Form::Comprehension(parts) => self.comprehension(parts, &operands[0], frame)?,
            Form::OnDevice(body) => self.term(body, frame)?,
            Form::Number(_) | Form::Frame(_) | Form::Resume { .. } => unreachable!("a finished body has no such form"),
            Form::Print(_) => {
                let error = Diagnostic::new(Code::Pure, "a constant cannot use `print`").in_rule("T-Const");
                return Err(error.advise("print its value in `main`").into());
            }
            Form::Id(_)
            | Form::Store(_)
            | Form::Rmw(..)
            | Form::Fence(_)
            | Form::Alloc { .. }
            | Form::Scratch(_)
            | Form::Upload(_)
            | Form::Download
            | Form::Copy
            | Form::CopyAsync
            | Form::View
            | Form::Stream(_)
            | Form::On(_)
            | Form::Launch(_)
            | Form::Sync(_)
            | Form::Exchange(..) => {
                let error =
                    Diagnostic::new(Code::Pure, "a constant cannot use buffers, streams, thread ids or launches");
                return Err(error
                    .in_rule("T-Const")
                    .advise("compute it in `main` or in the kernel, with `let`")
                    .into());
            }
        })
    }

    /// Runs a loop's body, and says whether the loop goes on.
    fn iterate(&mut self, body: &Term, frame: &mut [Value]) -> Result<bool, Exit> {
        match self.term(body, frame) {
            Ok(_) | Err(Exit::Continue) => Ok(true),
            Err(Exit::Break) => Ok(false),
            Err(exit) => Err(exit),
        }
    }

    fn comprehension(&mut self, parts: &Comprehension, source: &Value, frame: &mut [Value]) -> Result<Value, Exit> {
        let mut elements = ArrayBuilder::default();
        for value in ops::vector(source)?.iter() {
            ops::bind(&parts.pattern, value, frame)?;
            if parts
                .filter
                .as_ref()
                .map_or(Ok(true), |filter| Ok::<_, Exit>(ops::boolean(&self.term(filter, frame)?)?))?
            {
                elements.push(self.term(&parts.element, frame)?);
            }
        }
        Ok(ops::array(elements)?)
    }

    fn builtin(&mut self, builtin: Builtin, operands: &[Value]) -> Elaborated<Value> {
        self.elements += builtin.elements_touched(operands);
        within(self.elements, limits::CONSTANT_ELEMENTS, "array elements")?;
        if !builtin.folds() {
            return builtin.apply(operands);
        }
        let mut fold = Fold::start(builtin, operands)?;
        while let Some([function, arguments @ ..]) = fold.next_call()? {
            fold.accept(self.call(&function, &arguments)?);
        }
        fold.finish()
    }
}
