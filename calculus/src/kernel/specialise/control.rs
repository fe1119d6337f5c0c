//! Specialises bindings, branches, loops and calls.

use super::parts::{Head, Parts};
use super::{Activation, Merge, Purpose, Specialised, Specialiser, Stop};
use crate::kernel::{Atom, Call, Expr, Label, Op, Stmt};
use crate::term::{Body, Form, Pattern, Slot, Term};
use crate::{Prim, Scalar, ScalarType, Span};

/// The values of a `for`, if its bounds and step are known.
fn known_range(operands: &[Parts]) -> Option<impl Iterator<Item = i32> + use<>> {
    let known = |operand: &Parts| if let Atom::Literal(Scalar::I32(n)) = operand.atom() { Some(n) } else { None };
    let step = known(&operands[2]).filter(|&step| step >= 1)?;
    Some((known(&operands[0])?..known(&operands[1])?).step_by(step as usize))
}

impl<'p> Specialiser<'p> {
    pub(super) fn control(&mut self, term: &'p Term, operands: Vec<Parts>) -> Specialised {
        let span = term.span;
        match &term.form {
            // Sugar declares its own variable at the value, and that is no name for a buffer.
            &Form::Let { pattern: Pattern::Bind(slot), .. }
                if matches!(operands[0], Parts::Atom(Atom::Buffer(_)))
                    && self.activation().body.locals[slot.0].span == span
                    && !self.activation().body.locals[slot.0].mutable =>
            {
                self.activation().slots[slot.0] = operands[0].clone();
            }
            Form::Let { mutable, pattern, .. } => {
                let value =
                    if *mutable { self.copied(&operands[0], true, span) } else { self.frozen(&operands[0], span) }?;
                self.bind(pattern, &value);
            }
            Form::Assign { slot, .. } if !self.activation().body.locals[slot.0].mutable => return self.stuck(span),
            Form::Assign { slot, path } => {
                let to = path.iter().fold(&self.activation().slots[slot.0], Parts::field).clone();
                // The leaves are assigned one by one, so none may be read after it is written.
                let value =
                    if matches!(to, Parts::Group(..)) { self.frozen(&operands[0], span)? } else { operands[0].clone() };
                self.assign(&to, &value, span)?;
            }
            Form::If(branches) => {
                return self.branch(term, operands[0].atom(), |this, taken| this.term(&branches[usize::from(!taken)]));
            }
            Form::Logic { conjunction, right } => return self.logic(term, operands[0].atom(), *conjunction, right),
            &Form::For { counter, unroll, ref body } => {
                self.unrolls |= unroll;
                return match known_range(&operands).filter(|_| unroll && self.purpose == Purpose::Compiling) {
                    Some(range) => self.unrolled(span, counter, range, body),
                    None => self.for_loop(term, counter, &operands, body),
                };
            }
            Form::Break | Form::Continue => {
                let labels = self.activation().loops.last().expect("an exit is inside a loop");
                let label = labels[usize::from(matches!(term.form, Form::Continue))];
                return self.exit(span, label);
            }
            Form::Return => {
                self.give_result(&operands[0], span)?;
                let label = self.activation().exit;
                return self.exit(span, label);
            }
            Form::Call => return self.call(span, operands),
            _ => unreachable!("`form` takes every other term"),
        }
        Ok(Parts::unit())
    }

    /// A term that no rule reduces in a kernel, which only a dropped premise lets through. No thread gets past it.
    pub(super) fn stuck(&mut self, span: Span) -> Specialised {
        self.emit(span, Op::Assert(Atom::Literal(Scalar::Bool(false))));
        self.exit(span, self.activations[0].exit)
    }

    fn label(&mut self) -> Label {
        self.label_used.push(false);
        Label(self.label_used.len() - 1)
    }

    fn exit(&mut self, span: Span, label: Label) -> Specialised {
        self.label_used[label.0] = true;
        self.emit(span, Op::Exit(label));
        Err(Stop::Exited)
    }

    /// Emits what `inside` does, under `label` if anything exits to it.
    fn labelled(&mut self, span: Span, label: Label, inside: impl FnOnce(&mut Self) -> Specialised) -> Specialised {
        let start = self.kernel.body.len();
        let result = inside(self);
        if !self.label_used[label.0] || matches!(result, Err(Stop::Rejected(_))) {
            return result;
        }
        let body = self.kernel.body.split_off(start);
        self.emit(span, Op::Labelled(label, body));
        Ok(Parts::unit())
    }

    /// `side` specialises one side, given whether it is the one for a true condition.
    fn branch(
        &mut self,
        term: &Term,
        condition: Atom,
        mut side: impl FnMut(&mut Self, bool) -> Specialised,
    ) -> Specialised {
        if let Atom::Literal(Scalar::Bool(taken)) = condition {
            return side(self, taken);
        }
        let mut merge = Merge::default();
        let mut statements = |this: &mut Self, taken| {
            let arrive =
                |this: &mut Self| side(this, taken).and_then(|value| Ok(this.arrive(&mut merge, &value, term.span)?));
            this.nested(arrive).map(|(statements, _)| statements)
        };
        let then = statements(self, true)?;
        let otherwise = statements(self, false)?;
        self.emit(term.operands[0].span, Op::If { condition, then, otherwise });
        merge.value.ok_or(Stop::Exited)
    }

    /// A right side that has no effect and cannot trap needs no branch.
    fn logic(&mut self, term: &Term, left: Atom, conjunction: bool, right: &'p Term) -> Specialised {
        let decided = Parts::Atom(Atom::Literal(Scalar::Bool(!conjunction)));
        if matches!(left, Atom::Literal(_)) {
            return self.branch(
                term,
                left,
                |this, taken| if taken == conjunction { this.term(right) } else { Ok(decided.clone()) },
            );
        }
        let (mut statements, value) = self.nested(|this| this.term(right))?;
        if let Some(value) = value.as_ref().filter(|_| statements.iter().all(|stmt| self.is_harmless(stmt))) {
            self.kernel.body.append(&mut statements);
            let op = if conjunction { Prim::And } else { Prim::Or };
            return Ok(Parts::Atom(self.prim(term.span, ScalarType::Bool, op, vec![left, value.atom()])));
        }
        self.branch(term, left, |this, taken| {
            if taken != conjunction {
                return Ok(decided.clone());
            }
            this.kernel.body.append(&mut statements);
            value.clone().ok_or(Stop::Exited)
        })
    }

    fn is_harmless(&self, stmt: &Stmt) -> bool {
        let Op::Assign { to, value } = &stmt.op else { return false };
        let may_trap = match value {
            Expr::Prim(op, operands) => op.may_trap(self.kernel.scalar_type(operands[0])),
            Expr::Dim([buffer, axis]) => {
                let rank = self.kernel.buffers[self.kernel.buffers_of(buffer)[0]].rank;
                !matches!(*axis, Atom::Literal(Scalar::I32(axis)) if (axis as usize) < rank)
            }
            Expr::Atom(_) | Expr::Advance(_) => false,
        };
        !may_trap && !self.kernel.vars[to.0].mutable
    }

    /// `exit: loop { if !test { exit }; next: { body }; advance }`
    fn repeat(
        &mut self,
        span: Span,
        test: impl FnOnce(&mut Self) -> Specialised,
        body: &'p Term,
        advance: Option<Op>,
    ) -> Specialised {
        let exit = self.label();
        self.labelled(span, exit, |this| {
            let (statements, _) = this.nested(|this| {
                match test(this)?.atom() {
                    Atom::Literal(Scalar::Bool(true)) => {}
                    Atom::Literal(_) => return this.exit(span, exit),
                    condition => {
                        let (otherwise, _) = this.nested(|this| this.exit(span, exit))?;
                        this.emit(span, Op::If { condition, then: Vec::new(), otherwise });
                    }
                }
                this.iteration(span, exit, body)
                    .inspect(|_| advance.into_iter().for_each(|advance| this.emit(span, advance)))
            })?;
            this.emit(span, Op::Loop(statements));
            Err(Stop::Exited)
        })
    }

    pub(super) fn while_loop(&mut self, condition: &'p Term, body: &'p Term) -> Specialised {
        self.repeat(condition.span, |this| this.term(condition), body, None)
    }

    fn for_loop(&mut self, term: &Term, counter: Slot, operands: &[Parts], body: &'p Term) -> Specialised {
        let span = term.operands[0].span.to(term.operands[1].span);
        let end = self.frozen(&operands[1], span)?.atom();
        let step = self.frozen(&operands[2], span)?.atom();
        if !matches!(step, Atom::Literal(Scalar::I32(1..))) {
            self.emit(term.span, Op::CheckStep(step));
        }
        // The counter changes only between iterations, so the body need not freeze it.
        let value = self.copied(&operands[0], false, span)?;
        self.bind(&Pattern::Bind(counter), &value);
        let counter @ Atom::Var(to) = value.atom() else { unreachable!("a copy is a variable") };
        let test = |this: &mut Self| Ok(Parts::Atom(this.prim(span, ScalarType::Bool, Prim::Lt, vec![counter, end])));
        self.repeat(span, test, body, Some(Op::Assign { to, value: Expr::Advance([counter, step]) }))
    }

    /// `exit: { next: { body }; next: { body }; ... }`
    fn unrolled(
        &mut self,
        span: Span,
        counter: Slot,
        mut range: impl Iterator<Item = i32>,
        body: &'p Term,
    ) -> Specialised {
        let exit = self.label();
        self.labelled(span, exit, |this| {
            range.try_fold(Parts::unit(), |_, value| {
                this.bind(&Pattern::Bind(counter), &Parts::Atom(Atom::Literal(Scalar::I32(value))));
                this.iteration(span, exit, body)
            })
        })
    }

    /// A loop's body, once. `break` goes to `exit`.
    fn iteration(&mut self, span: Span, exit: Label, body: &'p Term) -> Specialised {
        let next = self.label();
        self.activation().loops.push([exit, next]);
        let ended = self.labelled(span, next, |this| this.term(body));
        self.activation().loops.pop();
        ended
    }

    fn call(&mut self, span: Span, mut operands: Vec<Parts>) -> Specialised {
        let program = self.program;
        let (body, captured) = match operands.remove(0) {
            Parts::Group(Head::Function(index), _) => (&program.functions[index].body, Vec::new()),
            callee @ Parts::Group(Head::Lambda(index), _) => {
                let Parts::Group(_, captured) = self.frozen(&callee, span)? else {
                    unreachable!("freezing keeps the structure")
                };
                let lambda = &program.lambdas[index];
                (&lambda.body, lambda.captures.iter().map(|&(_, inner)| inner).zip(captured.iter().cloned()).collect())
            }
            _ => unreachable!("a well-typed callee is a function"),
        };
        let mut arguments: Vec<_> =
            operands.iter().map(|argument| self.frozen(argument, span)).collect::<Result<_, _>>()?;
        if self.purpose == Purpose::CheckingWithoutAliases {
            self.split_aliases(&mut arguments);
        }
        self.kernel.calls.push(Call { span, caller: self.call });
        let caller = self.call.replace(self.kernel.calls.len() - 1);
        let result = self.inline(body, captured, arguments);
        self.call = caller;
        result
    }

    fn split_aliases(&mut self, arguments: &mut [Parts]) {
        let mut seen = std::collections::HashSet::new();
        for argument in arguments {
            if let Parts::Atom(Atom::Buffer(buffer)) = argument
                && !seen.insert(*buffer)
            {
                self.kernel.buffers.push(self.kernel.buffers[*buffer].clone());
                *buffer = self.kernel.buffers.len() - 1;
            }
        }
    }

    pub(super) fn inline(
        &mut self,
        body: &'p Body,
        captured: Vec<(Slot, Parts)>,
        arguments: Vec<Parts>,
    ) -> Specialised {
        let exit = self.label();
        let span = body.term.span;
        let mut slots = vec![Parts::unit(); body.locals.len()];
        captured.into_iter().for_each(|(slot, value)| slots[slot.0] = value);
        self.activations.push(Activation { body, slots, exit, result: Merge::default(), loops: Vec::new() });
        body.params.iter().zip(&arguments).for_each(|(param, argument)| self.bind(&param.pattern, argument));
        let ended = self.labelled(span, exit, |this| {
            let value = this.term(&body.term)?;
            if this.label_used[exit.0] {
                this.give_result(&value, span.last_byte())?;
            }
            Ok(value)
        });
        let merged = self.activations.pop().and_then(|activation| activation.result.value);
        ended.map(|value| merged.unwrap_or(value))
    }

    fn give_result(&mut self, value: &Parts, span: Span) -> Specialised<()> {
        let mut result = std::mem::take(&mut self.activation().result);
        self.arrive(&mut result, value, span)?;
        self.activation().result = result;
        Ok(())
    }
}
