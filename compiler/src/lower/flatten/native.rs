//! Control that stays as it is in the source: on the host in the root space, and otherwise inside each thread.

use heddle_calculus::term::{Form, Slot, Term};
use heddle_calculus::{Scalar, ScalarType};

use super::value::{Atom, Kind, ROOT, Table, Val};
use super::variables::assigned;
use super::{Action, Binding, Flattened, Flattener, Loop, Reductions, Returns, Scope, Stop, reached};
use crate::lower::text::{Line, TEMPORARY, several};

/// How a value passes through the variables of the generated code.
#[derive(Clone, PartialEq, Eq)]
pub enum Mould {
    /// As scalars and buffers, in the layout of its kind.
    Host(Kind),
    /// As the atoms of this skeleton. A thread cannot change which tables it points at.
    Thread(Val),
}

/// A value that is held in `var`s.
#[derive(Clone)]
pub struct Pin {
    mould: Mould,
    names: Vec<String>,
}

impl<'p> Flattener<'p> {
    /// Runs `action` inside the threads of the open kernel, if it fits. If not, it leaves no trace.
    pub(super) fn attempt(&mut self, reductions: Reductions, action: Action<'_, 'p>) -> Flattened<Option<Val>> {
        self.on_trial(reductions, action, true)
    }

    pub(super) fn fits(&mut self, action: Action<'_, 'p>) -> Flattened<bool> {
        Ok(reached(self.on_trial(Reductions::Loop, action, false))?.flatten().is_some())
    }

    fn on_trial(&mut self, reductions: Reductions, action: Action<'_, 'p>, keeps: bool) -> Flattened<Option<Val>> {
        loop {
            let saved = (self.opened()?.clone(), self.frame().clone(), self.frames.len(), self.span);
            self.confined = Some(reductions);
            let result = action(self);
            self.confined = None;
            if !keeps || matches!(result, Err(Stop::Unfit | Stop::Stale)) {
                self.frames.truncate(saved.2);
                *self.frame() = saved.1;
                (self.open, self.span) = (Some(saved.0), saved.3);
            }
            match result {
                Err(Stop::Stale) => self.close()?,
                Err(Stop::Unfit) => return Ok(None),
                other => return other.map(Some),
            }
        }
    }

    /// The lines of a block in braces, and what `inside` gives unless control leaves it.
    pub(super) fn braced<T>(
        &mut self,
        on_host: bool,
        inside: impl FnOnce(&mut Self) -> Flattened<T>,
    ) -> Flattened<(Vec<Line>, Option<T>)> {
        if on_host {
            self.close()?;
            self.host.push(Scope::default());
        } else {
            self.opened()?.scopes.push(Scope::default());
        }
        let result = reached(inside(self))?;
        let scope = if on_host { self.close().map(|()| self.host.pop())? } else { self.opened()?.scopes.pop() };
        Ok((scope.map_or(Vec::new(), |it| it.lines), result))
    }

    fn emit_block(&mut self, head: String, lines: Vec<Line>) -> Flattened<()> {
        self.emit(head)?;
        self.scope().map(|scope| scope.lines.extend(lines))
    }

    fn give(&mut self, value: &Val) -> Flattened<(Mould, Vec<String>)> {
        Ok(match self.space {
            ROOT => (Mould::Host(value.kind()), self.export(value)?),
            _ => (
                Mould::Thread(value.skeleton()),
                value.atoms().iter().map(|it| self.text_of(it)).collect::<Flattened<_>>()?,
            ),
        })
    }

    /// New names for a value of this form, and the value that they will hold.
    fn receive(&mut self, mould: &Mould) -> Flattened<(Vec<String>, Val)> {
        match mould {
            Mould::Host(kind) => {
                let (names, value) = self.within(ROOT, |this| Ok(this.import(kind, TEMPORARY)))?;
                Ok((names.into_iter().map(|it| it.0).collect(), value))
            }
            Mould::Thread(skeleton) => {
                let atoms = skeleton.atoms();
                let (names, atoms): (_, Vec<_>) =
                    atoms.iter().map(|it| self.fresh(TEMPORARY, it.ty)).collect::<Flattened<_>>()?;
                Ok((names, skeleton.with_atoms(atoms)))
            }
        }
    }

    fn agree(&self, one: &Mould, other: &Mould) -> Flattened<()> {
        match one {
            _ if one == other => Ok(()),
            Mould::Host(_) => Err(self.mismatch()),
            Mould::Thread(_) => Err(Stop::Unfit),
        }
    }

    pub(super) fn pin(&mut self, stem: &str, value: &Val) -> Flattened<Pin> {
        let (mould, texts) = self.give(value)?;
        if self.space == ROOT {
            self.close()?;
        }
        let types = match &mould {
            Mould::Host(kind) => self.import(kind, TEMPORARY).0.into_iter().map(|it| format!(": {}", it.1)).collect(),
            Mould::Thread(_) => vec![String::new(); texts.len()],
        };
        let names: Vec<_> = texts.iter().map(|_| self.text.name(stem)).collect();
        for ((name, ty), text) in names.iter().zip(types).zip(texts) {
            self.emit(format!("var {name}{ty} = {text};"))?;
        }
        Ok(Pin { mould, names })
    }

    /// Takes a copy, since the variables may change before the value is used.
    pub(super) fn read(&mut self, pin: &Pin) -> Flattened {
        let (copies, value) = self.receive(&pin.mould)?;
        for (copy, name) in copies.into_iter().zip(&pin.names) {
            let line = self.line(format!("let {copy} = {name};"), &[copy]);
            if matches!(pin.mould, Mould::Host(_)) { self.host_scope() } else { self.scope()? }.lines.push(line);
        }
        Ok(value)
    }

    pub(super) fn write(&mut self, pin: &Pin, value: &Val) -> Flattened<()> {
        let (mould, texts) = self.give(value)?;
        self.agree(&mould, &pin.mould)?;
        if self.space == ROOT {
            self.close()?;
        }
        pin.names.iter().zip(texts).try_for_each(|(name, text)| self.emit(format!("{name} = {text};")))
    }

    /// Runs `inside` with these variables held in `var`s.
    fn pinning(&mut self, slots: &[Slot], inside: impl FnOnce(&mut Self) -> Flattened) -> Flattened {
        let mut pinned = Vec::new();
        for &slot in slots {
            if let Binding::Known(value) = self.frame().slots[&slot].clone() {
                let name = self.name_of(slot);
                let pin = self.pin(&name, &value)?;
                self.frame().slots.insert(slot, Binding::Pinned(pin.clone()));
                pinned.push((slot, value, pin));
            }
        }
        let result = reached(inside(self))?;
        for (slot, before, pin) in pinned {
            let value = if result.is_some() { self.read(&pin)? } else { before };
            self.set(slot, &value);
        }
        result.ok_or(Stop::Exited)
    }

    /// The lines of a block whose last is the value of `action`.
    fn valued(&mut self, action: Action<'_, 'p>) -> Flattened<(Vec<Line>, Option<Mould>)> {
        let (mut lines, given) = self.braced(self.space == ROOT, |this| action(this).and_then(|it| this.give(&it)))?;
        lines.extend(given.iter().filter(|it| !it.1.is_empty()).map(|it| self.line(several(&it.1), &[])));
        Ok((lines, given.map(|it| it.0)))
    }

    /// The start of a statement that binds what a construct gives, and that value.
    fn binding(&mut self, moulds: [Option<Mould>; 2]) -> Flattened<(String, Option<Val>)> {
        if let [Some(one), Some(other)] = &moulds {
            self.agree(one, other)?;
        }
        let Some(mould) = moulds.iter().flatten().next() else { return Ok((String::new(), None)) };
        let (names, value) = self.receive(mould)?;
        Ok((if names.is_empty() { String::new() } else { format!("let {} = ", several(&names)) }, Some(value)))
    }

    pub(super) fn native_branch(&mut self, condition: &Atom, changed: &[Slot], ways: [Action<'_, 'p>; 2]) -> Flattened {
        self.pinning(changed, |this| {
            let condition = this.text_of(condition)?;
            let mut sides = [this.valued(ways[0])?, this.valued(ways[1])?];
            if let [(_, Some(Mould::Host(one))), (_, Some(Mould::Host(other)))] = &sides
                && one != other
            {
                let kind = one.widened(other);
                for (side, way) in sides.iter_mut().zip(ways) {
                    *side = this.valued(&|this| way(this).map(|value| value.widened(&kind)))?;
                }
            }
            let [(then, one), (otherwise, other)] = sides;
            let (binding, value) = this.binding([one, other])?;
            this.emit_block(format!("{binding}if {condition} {{"), then)?;
            if !otherwise.is_empty() {
                this.emit_block("} else {".to_owned(), otherwise)?;
            }
            this.emit("};".to_owned())?;
            value.ok_or(Stop::Exited)
        })
    }

    /// The body of a function that has a `return`, as a closure that is called at once.
    pub(super) fn native_body(&mut self, body: &Term) -> Flattened {
        self.frame().returns = Returns::Native { on_host: self.space == ROOT, mould: None };
        let (lines, last) = self.valued(&|this| this.last_value(body))?;
        let Returns::Native { mould, .. } = self.frame().returns.clone() else { unreachable!("it was set just now") };
        let (binding, value) = self.binding([last, mould])?;
        self.emit_block(format!("{binding}(|| {{"), lines)?;
        self.emit("})();".to_owned())?;
        value.ok_or(Stop::Exited)
    }

    pub(super) fn native_return(&mut self, value: &Val, earlier: Option<Mould>) -> Flattened<()> {
        let (mould, texts) = self.give(value)?;
        earlier.map_or(Ok(()), |it| self.agree(&it, &mould))?;
        self.frame().returns = Returns::Native { on_host: self.space == ROOT, mould: Some(mould) };
        self.native_exit(format!("return {};", several(&texts)))
    }

    pub(super) fn native_exit(&mut self, statement: String) -> Flattened<()> {
        if self.space == ROOT {
            self.close()?;
        }
        self.emit(statement)
    }

    /// `for counter in from..to step by { body }`
    pub(super) fn counting(
        &mut self,
        stem: &str,
        bounds: [&Atom; 3],
        body: impl FnOnce(&mut Self, Atom) -> Flattened<()>,
    ) -> Flattened<()> {
        let (range, mut counter) = (self.filled("$0..$1 step $2", &bounds)?, String::new());
        let (lines, _) = self.braced(self.space == ROOT, |this| {
            let (name, atom) = this.fresh(stem, ScalarType::I32)?;
            counter = name;
            body(this, atom)
        })?;
        self.emit_block(format!("for {counter} in {range} {{"), lines)?;
        self.emit("}".to_owned())
    }

    /// `while true { body }`
    pub(super) fn repeating(&mut self, body: impl FnOnce(&mut Self) -> Flattened) -> Flattened<()> {
        let (lines, _) = self.braced(self.space == ROOT, body)?;
        self.emit_block("while true {".to_owned(), lines)?;
        self.emit("}".to_owned())
    }

    /// A `while`, or a `for` with its bounds.
    pub(super) fn native_loop(&mut self, term: &Term, bounds: &[Val]) -> Flattened {
        self.pinning(&assigned(term), |this| {
            let on_host = this.space == ROOT;
            this.frame().loops.push(Loop::Native { on_host, breaks: false });
            let mut is_tested = true;
            match &term.form {
                Form::For { counter, body, .. } => {
                    let stem = this.name_of(*counter);
                    this.counting(&stem, [0, 1, 2].map(|it| bounds[it].atom()), |this, value| {
                        this.set(*counter, &value.into());
                        this.burn_fuel()?;
                        this.term(body).map(drop)
                    })?;
                }
                Form::While(body) => {
                    is_tested = false;
                    this.repeating(|this| {
                        this.burn_fuel()?;
                        let condition = this.term(&term.operands[0])?;
                        is_tested = term.operands[0].literal() != Some(Scalar::Bool(true));
                        if is_tested {
                            let exit = this.filled("if !$0 { break; }", &[condition.atom()])?;
                            this.native_exit(exit)?;
                        }
                        this.term(body)
                    })?;
                }
                _ => unreachable!("it is a loop"),
            }
            let breaks = matches!(this.frame().loops.pop(), Some(Loop::Native { breaks: true, .. }));
            if is_tested || breaks {
                return Ok(Val::unit());
            }
            // A guess that runs out of fuel here would have no value.
            this.not_guessing().and(Err(Stop::Exited))
        })
    }

    /// A loop of the root space with no parallel work in it goes to one thread, which can read arrays without asking.
    pub(super) fn loop_in_one_thread(&mut self, term: &Term, bounds: &[Val]) -> Flattened<bool> {
        let changed = assigned(term);
        let (values, outside) = (self.variables(&changed)?, self.frame().slots.clone());
        changed.iter().zip(values.parts()).for_each(|(&slot, value)| self.set(slot, value));
        let single = self.new_space("1", None);
        let after = self.within(single, |this| {
            this.attempt(Reductions::Refuse, &|this| {
                reached(this.native_loop(term, bounds))?.ok_or(Stop::Unfit)?;
                this.variables(&changed)
            })
        })?;
        self.frame().slots = outside;
        let Some(element) = after else { return Ok(false) };
        self.within(single, |this| this.name_kernel("sequential"))?;
        let values = self.gather(&Table { space: single, element }, &Atom::count(0))?;
        self.assign_all(&changed, &values).map(|()| true)
    }
}
