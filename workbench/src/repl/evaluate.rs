//! Definitions, statements and expressions.

use std::collections::HashSet;
use std::rc::Rc;

use heddle_calculus::{CheckOptions, Checked, Diagnostic, Input, Prepared, Program, Session, Type, Value, Variable};
use heddle_compiler::Lowered;
use heddle_interpreter::{Heap, Limits, State, Variant};

use super::{Done, Repl, go_on, usage};
use crate::bar::Bar;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::source_files::used;
use crate::text::ELEMENTS_SHOWN;

/// The steps between two looks at Ctrl-C.
pub const STRIDE: u64 = 1 << 16;

/// All that a run of some statements starts from.
#[derive(Clone)]
pub struct Start {
    pub prepared: Prepared,
    /// What runs in place of the statements, on the simulator.
    pub lowered: Option<Rc<Lowered>>,
    heap: Heap,
    limits: Limits,
    variant: &'static dyn Variant,
}

impl Start {
    pub fn program(&self) -> &Program {
        self.lowered.as_ref().map_or(self.prepared.program(), |it| &it.program)
    }

    pub fn state(&self) -> State<'_> {
        let state = State::resume(self.program(), &self.prepared.arguments, self.limits, &self.heap);
        state.expect("the start was tried when it was made").under(self.variant)
    }
}

impl Repl<'_> {
    pub(super) fn read(&mut self, text: &str) -> Result<Input, Failure> {
        let file = self.sources.add(format!("<{}>", self.inputs), text);
        Input::parse(&self.sources, file).map_err(|it| self.failure(&it))
    }

    pub(super) fn options(&self, derive: bool) -> CheckOptions {
        CheckOptions::without(&self.settings.reading.without).deriving(derive)
    }

    /// `None` if nothing is being checked.
    pub(super) fn check(&self, program: &Program) -> Result<Option<Checked>, Failure> {
        (!self.settings.is_untyped)
            .then(|| program.check(&self.options(false)))
            .transpose()
            .map_err(|it| self.failure(&it))
    }

    pub(super) fn program_of(&mut self, session: &Session, names: &[String]) -> Result<Program, Failure> {
        session.program(&mut self.sources, &self.settings.of_program, names).map_err(|it| self.failure(&it))
    }

    /// A copy of the session with the input's definitions, and their names.
    pub(super) fn with_definitions(&mut self, input: &mut Input) -> Result<(Session, Vec<String>), Failure> {
        let (mut session, mut seen) = (self.session.clone(), HashSet::new());
        let names = session.define(&mut self.sources, input, &mut |from, written| {
            used(std::path::Path::new(""), from, written, &mut seen)
        });
        Ok((session, names.map_err(|it| self.failure(&it))?))
    }

    fn start_of(
        &self,
        prepared: Result<Option<Prepared>, Diagnostic>,
        limits: Limits,
    ) -> Result<Option<Start>, Failure> {
        let Some(prepared) = prepared.map_err(|it| self.failure(&it))? else { return Ok(None) };
        State::resume(prepared.program(), &prepared.arguments, limits, &self.heap).map_err(|it| self.failure(&it))?;
        Ok(Some(Start { prepared, lowered: None, heap: self.heap.clone(), limits, variant: self.settings.variant }))
    }

    /// The start of a command's expression, whose run will change nothing in the session.
    pub(super) fn start(&mut self, text: &str, limits: Limits) -> Result<Start, Failure> {
        let mut input = self.read(text)?;
        let (session, _) = self.with_definitions(&mut input)?;
        let prepared = session.prepare_value(&mut self.sources, &self.settings.of_program, &input);
        self.start_of(prepared, limits)?.ok_or_else(|| usage("expected an expression or statements"))
    }

    /// Likewise, of the last expression if there is none, which this one then becomes.
    pub(super) fn subject(&mut self, text: &str, limits: Limits) -> Result<Rc<Start>, Failure> {
        if text.is_empty() && self.subject == "main()" {
            self.expect_plain_main()?;
        }
        let text = if text.is_empty() { self.subject.clone() } else { text.to_owned() };
        let start = self.start(&text, limits)?;
        self.subject = text;
        Ok(Rc::new(start))
    }

    fn expect_plain_main(&mut self) -> Done {
        if self.session.definitions().all(|(name, _)| name != "main") {
            return Err(usage("give an expression, since there is no `main` to run"));
        }
        let program = self.program_of(&self.session.clone(), &["main".to_owned()])?;
        if program.main.is_some_and(|main| program.functions[main].params().next().is_some()) {
            return Err(usage(format!("give a call with arguments for `{}`", self.heading(&program, "main"))));
        }
        Ok(())
    }

    /// The interpreter tests every premise itself, so it can show what goes wrong in a program that the checker refuses.
    pub(super) fn note_rejection(&mut self, start: &Start) {
        if let Some(refusal) =
            start.prepared.program().check(&self.options(false)).err().filter(|_| !self.settings.is_untyped)
        {
            self.output.line(format!(
                "the checker refuses this with {} (`{}`), so it runs unchecked",
                refusal.code.id(),
                refusal.code.name()
            ));
        }
    }

    pub(super) fn evaluate(&mut self, text: &str) -> Done {
        self.refuse_slip(text.trim())?;
        let mut input = self.read(text)?;
        let (mut session, names) = self.with_definitions(&mut input)?;
        let defined = self.program_of(&session, &names)?;
        self.check(&defined)?;
        let (mut set, prepared) = (Vec::new(), session.prepare(&mut self.sources, &self.settings.of_program, &input));
        if let Some(start) = self.start_of(prepared, self.settings.limits)? {
            let checked = self.check(start.program())?;
            let class = checked.as_ref().map(|checked| checked.determinism);
            let checked = checked.and_then(|checked| checked.result);
            let is_lowered = self.settings.is_on_simulator && !checked.as_ref().is_some_and(Type::holds_function);
            let start = if is_lowered { self.lowered(&start)? } else { start };
            let program = start.prepared.program();
            let state =
                if self.settings.is_on_simulator { self.simulate(&start, None)?.0 } else { self.interpret(&start)? };
            let value = state.outcome().expect("the run has ended").as_ref().map_err(|it| self.failure(it))?;
            let ty =
                checked.or_else(|| Some(program.functions.last()?.signature.result.clone())).unwrap_or(Type::Never);
            set = session.commit(&start.prepared, &ty, value);
            self.heap = state.heap(session.variables().iter().map(|it| it.value.clone()).collect());
            self.saving.history.note_statements(&self.sources, &input, &start.prepared, &set);
            self.saving.note_settings(&self.settings, program, class);
        }
        self.session = session;
        self.explored.take_if(|_| !names.is_empty());
        for name in &names {
            let overridden = self.settings.of_program.overrides.iter().find(|(it, _)| it == name);
            let remark = overridden.map_or(String::new(), |_| format!(", by `:set`; `:unset {name}` undoes that"));
            self.output.line(format!("{}{remark}", self.heading(&defined, name)));
        }
        let gives_value = input.statements().1;
        for variable in &set {
            let line = self.binding(variable);
            self.output.line(if gives_value && variable.name == "it" {
                format!("{} : {}", self.shown(&variable.value), variable.ty)
            } else {
                line
            });
        }
        Ok(())
    }

    /// The errors of the language would not say what to type instead.
    fn refuse_slip(&self, text: &str) -> Done {
        let is_defined = || self.names().any(|name| name == text);
        match text {
            "help" | "quit" | "exit" if !is_defined() => {
                Err(usage("commands start with a colon: `:help` lists them, and `:quit` leaves"))
            }
            _ if text.split([' ', '{', '\n']).next() == Some("else") => {
                Err(usage("an input ends as soon as it is whole, so put `else` on the line of its `}`"))
            }
            _ => Ok(()),
        }
    }

    /// Of the definitions and the variables.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.session.definitions().map(|(name, _)| name).chain(self.session.variables().iter().map(|it| &it.name[..]))
    }

    fn interpret<'s>(&self, start: &'s Start) -> Result<State<'s>, Failure> {
        let (mut state, mut schedule, bar) = (start.state(), self.settings.schedule()?, Bar::new("interpreting"));
        while state.outcome().is_none() {
            go_on()?;
            state.run(&mut *schedule, &mut (), STRIDE).map_err(|it| usage(it.to_string()))?;
            bar.steps(state.steps());
        }
        Ok(state)
    }

    /// A buffer is shown by its cells.
    fn shown(&self, value: &Value) -> String {
        match value {
            Value::Buffer(buffer) => format!("{:.ELEMENTS_SHOWN$}", Value::from(self.heap.contents(buffer))),
            Value::Function(_) | Value::Closure(_) => "<function>".to_owned(),
            _ => format!("{value:.ELEMENTS_SHOWN$}"),
        }
    }

    pub(super) fn binding(&self, Variable { name, ty, value, .. }: &Variable) -> String {
        format!("{name}: {ty} = {}", self.shown(value))
    }
}
