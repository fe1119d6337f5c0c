//! Definitions, statements and expressions.

use std::collections::{BTreeSet, HashSet};
use std::rc::Rc;

use heddle_calculus::{CheckOptions, Checked, Diagnostic, Input, Prepared, Program, Span, Type, Value, Variable};
use heddle_compiler::Lowered;
use heddle_interpreter::{Heap, Limits, State, Variant};

use super::reply::Caller;
use super::{Context, Done, MAIN, Session, usage};
use crate::failure::Failure;
use crate::source_files::used;
use crate::text::ELEMENTS_SHOWN;

/// The steps between two looks at the interrupt flag.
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
    resident: Vec<u64>,
}

impl Start {
    pub fn program(&self) -> &Program {
        self.lowered.as_ref().map_or(self.prepared.program(), |lowered| &lowered.program)
    }

    pub fn state(&self) -> State<'_> {
        let state = State::resume(self.program(), &self.prepared.arguments, self.limits, &self.heap);
        state.expect("the start was tried when it was made").under(self.variant).holding(&self.resident)
    }
}

impl Session {
    pub(super) fn parse(&mut self, text: &str) -> Result<Input, Failure> {
        let file = self.sources.add(format!("<{}>", self.inputs), text);
        Input::parse(&self.sources, file).map_err(|error| self.failure(&error))
    }

    pub(super) fn check_options(&self) -> CheckOptions {
        CheckOptions::without(&self.settings.reading.without)
    }

    /// `None` if nothing is being checked.
    pub(super) fn check(&self, program: &Program) -> Result<Option<Checked>, Failure> {
        if self.settings.is_untyped {
            return Ok(None);
        }
        program.check(&self.check_options()).map(Some).map_err(|error| self.failure(&error))
    }

    /// The program of some definitions, with all that they use.
    pub(super) fn program_of(&mut self, context: &Context, names: &[String]) -> Result<Program, Failure> {
        context.program(&mut self.sources, &self.settings.of_program, names).map_err(|error| self.failure(&error))
    }

    /// Likewise, of definitions that are only tried.
    pub(super) fn program_around(&mut self, definitions: &str) -> Result<Program, Failure> {
        let mut input = self.parse(definitions)?;
        let (context, names) = self.with_definitions(&mut input)?;
        self.program_of(&context, &names)
    }

    /// Likewise, of one of the session's own.
    pub(super) fn definition(&mut self, name: &str) -> Result<Program, Failure> {
        let program = self.context.program(&mut self.sources, &self.settings.of_program, &[name.to_owned()]);
        program.map_err(|error| self.failure(&error))
    }

    pub(super) fn is_defined(&self, name: &str) -> bool {
        self.context.definitions().any(|(defined, _)| defined == name)
    }

    /// Of the definitions and the variables.
    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        let variables = self.context.variables().iter().map(|variable| &variable.name[..]);
        self.context.definitions().map(|(name, _)| name).chain(variables)
    }

    /// A copy of the context with the input's definitions, and their names.
    pub(super) fn with_definitions(&mut self, input: &mut Input) -> Result<(Context, Vec<String>), Failure> {
        let mut context = self.context.clone();
        let mut seen = HashSet::new();
        let folder = &self.settings.environment.folder;
        let names =
            context.define(&mut self.sources, input, &mut |from, written| used(folder, from, written, &mut seen));
        Ok((context, names.map_err(|error| self.failure(&error))?))
    }

    fn start_of(
        &self,
        prepared: Result<Option<Prepared>, Diagnostic>,
        limits: Limits,
    ) -> Result<Option<Start>, Failure> {
        let failure = |error| self.failure(&error);
        let Some(prepared) = prepared.map_err(failure)? else { return Ok(None) };
        State::resume(prepared.program(), &prepared.arguments, limits, &self.heap).map_err(failure)?;
        let resident = heddle_compiler::residency(prepared.program(), &self.settings.machine, &self.settings.devices);
        Ok(Some(Start {
            prepared,
            resident,
            lowered: None,
            heap: self.heap.clone(),
            limits,
            variant: self.settings.variant,
        }))
    }

    /// The start of a command's expression, whose run will change nothing in the session.
    pub(super) fn start(&mut self, text: &str, limits: Limits) -> Result<Start, Failure> {
        let mut input = self.parse(text)?;
        let (context, _) = self.with_definitions(&mut input)?;
        let prepared = context.prepare(&mut self.sources, &self.settings.of_program, &input, false);
        self.start_of(prepared, limits)?.ok_or_else(|| usage("expected an expression or statements"))
    }

    /// Likewise, of the last expression if there is none, which this one then becomes.
    pub(super) fn subject(&mut self, text: &str, limits: Limits) -> Result<Rc<Start>, Failure> {
        if text.is_empty() && self.subject == MAIN {
            self.expect_plain_main()?;
        }
        let text = if text.is_empty() { self.subject.clone() } else { text.to_owned() };
        let start = self.start(&text, limits)?;
        self.subject = text;
        Ok(Rc::new(start))
    }

    fn expect_plain_main(&mut self) -> Done {
        if !self.is_defined("main") {
            return Err(usage("give an expression, since there is no `main` to run"));
        }
        let program = self.definition("main")?;
        if program.main.is_some_and(|main| program.functions[main].params().next().is_some()) {
            return Err(usage(format!("give a call with arguments for `{}`", self.heading(&program, "main"))));
        }
        Ok(())
    }

    /// The interpreter tests every premise itself, so it can show what goes wrong in a program that the checker refuses.
    pub(super) fn note_rejection(&self, start: &Start, caller: &mut Caller<'_>) {
        if !self.settings.is_untyped
            && let Err(refusal) = start.prepared.program().check(&self.check_options())
        {
            let code = refusal.code;
            caller.say(format!(
                "the checker refuses this with {} (`{}`), so it runs unchecked",
                code.id(),
                code.name()
            ));
        }
    }

    pub(super) fn evaluate(&mut self, text: &str, caller: &mut Caller<'_>) -> Done {
        self.refuse_slip(text.trim())?;
        let mut input = self.parse(text)?;
        let (mut context, names) = self.with_definitions(&mut input)?;
        let defined = self.program_of(&context, &names)?;
        self.check(&defined)?;
        let prepared = context.prepare(&mut self.sources, &self.settings.of_program, &input, true);
        let assigned = match self.start_of(prepared, self.settings.limits)? {
            Some(start) => self.execute(start, &input, &mut context, caller)?,
            None => Vec::new(),
        };
        self.context = context;
        if !names.is_empty() {
            self.explored = None;
        }
        for name in &names {
            let is_overridden = self.settings.of_program.overrides.iter().any(|(overridden, _)| overridden == name);
            let remark = if is_overridden { &format!(", by `:set`; `:unset {name}` undoes that") } else { "" };
            caller.say(format!("{}{remark}", self.heading(&defined, name)));
        }
        let (_, gives_value) = input.statements();
        for variable in &assigned {
            caller.say(if gives_value && variable.name == "it" {
                format!("{} : {}", self.shown(variable), variable.ty)
            } else {
                self.binding(variable)
            });
        }
        Ok(())
    }

    /// Runs an input's statements. If they end well, it keeps what they did, and gives the variables that they set.
    fn execute(
        &mut self,
        mut start: Start,
        input: &Input,
        context: &mut Context,
        caller: &mut Caller<'_>,
    ) -> Result<Vec<Variable>, Failure> {
        let checked = self.check(start.program())?;
        let class = checked.as_ref().map(|checked| checked.determinism);
        let checked_type = checked.and_then(|checked| checked.result);
        let is_on_simulator = self.settings.is_on_simulator;
        if is_on_simulator && !checked_type.as_ref().is_some_and(Type::holds_function) {
            start = self.lowered(&start)?;
        }
        let state =
            if is_on_simulator { self.simulate(&start, None, caller)?.0 } else { self.interpret(&start, caller)? };
        caller.quote(state.printed());
        let value = state.outcome().expect("the run has ended").as_ref().map_err(|error| self.failure(error))?;

        let program = start.prepared.program();
        self.note_defaults(program, caller);
        let ty = checked_type.or_else(|| Some(program.functions.last()?.signature.result.clone()));
        let assigned = context.commit(&start.prepared, &ty.unwrap_or(Type::Never), value);
        self.heap = state.heap(context.variables().iter().map(|variable| variable.value.clone()).collect());
        self.saving.history.note_statements(&self.sources, input, &start.prepared, &assigned);
        self.saving.note_waits(program, &state, context.variables());
        self.saving.note_settings(&self.settings, program, class);
        Ok(assigned)
    }

    /// The errors of the language would not say what to type instead.
    fn refuse_slip(&self, text: &str) -> Done {
        if matches!(text, "help" | "quit" | "exit") && self.names().all(|name| name != text) {
            return Err(usage("commands start with a colon: `:help` lists them, and `:quit` leaves"));
        }
        if text.split([' ', '{', '\n']).next() == Some("else") {
            return Err(usage("an input ends as soon as it is whole, so put `else` on the line of its `}`"));
        }
        Ok(())
    }

    pub(super) fn interpret<'s>(&self, start: &'s Start, caller: &Caller<'_>) -> Result<State<'s>, Failure> {
        let mut state = start.state();
        let mut schedule = self.settings.schedule()?;
        caller.progress.stage("interpreting");
        while state.outcome().is_none() {
            caller.go_on()?;
            state.run(&mut *schedule, &mut (), STRIDE).map_err(|error| usage(error.to_string()))?;
            caller.progress.steps(state.steps());
        }
        Ok(state)
    }

    /// A buffer is shown by its cells.
    fn shown(&self, variable: &Variable) -> String {
        variable.code().unwrap_or_else(|| match &variable.value {
            Value::Buffer(buffer) => format!("{:.ELEMENTS_SHOWN$}", Value::from(self.heap.contents(buffer))),
            value => format!("{value:.ELEMENTS_SHOWN$}"),
        })
    }

    pub(super) fn binding(&self, variable: &Variable) -> String {
        format!("{}: {} = {}", variable.name, variable.ty, self.shown(variable))
    }

    /// Says which parameters of the input's closures are `i32` only because nothing decides their types.
    pub(super) fn note_defaults(&self, program: &Program, caller: &mut Caller<'_>) {
        let is_own = |span: &Span| self.sources.name(span.file) == format!("<{}>", self.inputs);
        let names =
            BTreeSet::from_iter(program.undecided.iter().filter(|(span, _)| is_own(span)).map(|(_, name)| name));
        for name in names {
            caller.say(format!(
                "note: nothing decides the type of `{name}`, so it is `i32`. A closure has one type; for any, write `fn f<T>({name}: T)`"
            ));
        }
    }
}
