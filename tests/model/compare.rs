//! Gives one program to both sides, and compares verdicts, levels, accesses, stores, outcomes and results.

use std::collections::BTreeMap;

use heddle_calculus::term::{Form, Lanes, Term};
use heddle_calculus::{CheckOptions, Checked, Code, Diagnostic, Ending, Program, Rmw, Span, Type, Value};
use heddle_interpreter::{Limits, Lockstep, Random, Schedule, Sequential, Standard, State, Variant};

use crate::host::Main;
use crate::kernels;
use crate::model::Model;
use crate::text::list;
use crate::trace::{Trace, words};

/// The premises that the model has too. Without them, a program that fails one still has a kernel core.
const MODELLED: [Code; 9] = [
    Code::OrderFits,
    Code::SpaceAccess,
    Code::ArgumentSpace,
    Code::WritePermission,
    Code::ArgumentPermission,
    Code::SyncUniform,
    Code::WarpUniform,
    Code::WholeWarps,
    Code::RaceFree,
];

/// The premises that allow for other parties on a `checked` buffer, which the model leaves out.
pub const ABOUT_SHARING: [Code; 2] = [Code::OutsideWrites, Code::StreamAccumulations];

pub type Disagreement = String;

pub struct Comparison {
    pub model: Model,
    /// A bug to plant in the checker, and one in the interpreter.
    pub without: Option<Code>,
    pub variant: &'static dyn Variant,
    pub counts: BTreeMap<String, usize>,
}

impl Comparison {
    pub fn new() -> Self {
        Self { model: Model::start(), without: None, variant: &Standard, counts: BTreeMap::new() }
    }

    pub fn count(&mut self, what: impl Into<String>, how_many: usize) {
        *self.counts.entry(what.into()).or_default() += how_many;
    }

    /// Runs the program once for each seed: in lockstep for 0, sequentially for 1, and otherwise at random.
    pub fn program(
        &mut self,
        program: &Program,
        arguments: Option<&[Value]>,
        seeds: &[u64],
    ) -> Result<(), Disagreement> {
        if terms(program).any(|it| matches!(it.form, Form::OnDevice(_))) {
            self.count("left out: on device", 1);
            return Ok(());
        }
        if has_compound_cells(program) {
            self.count("left out: a compound cell or parameter", 1);
            return Ok(());
        }
        if terms(program).any(is_unmodelled_update) {
            self.count("left out: an update outside the model", 1);
            return Ok(());
        }
        if has_small_type(program) {
            self.count("left out: a type of 8 or 16 bits", 1);
            return Ok(());
        }
        if terms(program).any(|term| matches!(term.form, Form::Print(_))) {
            self.count("left out: print", 1);
            return Ok(());
        }
        if terms(program).any(|term| matches!(term.form, Form::Exchange(_, lanes) if lanes != Lanes::WHOLE)) {
            self.count("left out: a width or a mask", 1);
            return Ok(());
        }
        let Ok(core) = program.check(&CheckOptions::without(&[&MODELLED[..], &ABOUT_SHARING].concat())) else {
            self.count("left out: no kernel core", 1);
            return Ok(());
        };
        let devices = list(program.versions().zip(0..).map(|(version, device)| {
            let kernels = version.kernels.iter().zip(&core.kernels[program.first_kernel(device)..]);
            format!("({} {})", version.target.warp, list(kernels.map(|(source, it)| kernels::export(it, source))))
        }));
        let main = arguments.and_then(|it| Main::of(program, it));
        if main.is_none() && program.kernels.is_empty() {
            self.count("left out: no kernel, and a host outside the core", 1);
            return Ok(());
        }
        let without: Vec<_> = [Code::RaceFree].into_iter().chain(ABOUT_SHARING).chain(self.without).collect();
        let verdict = program.check(&CheckOptions::without(&without));
        if verdict.as_ref().is_err_and(|it| !is_in_core(it, program, &core, main.is_some())) {
            self.count("left out: ill-typed outside the core", 1);
            return Ok(());
        }
        let code = main.as_ref().map_or("() ()", |it| &it.code);
        self.verdicts(&format!("Check ({devices} {code})"), program, &core, &verdict)?;
        self.count(if main.is_some() { "programs, whole" } else { "programs, by their launches" }, 1);
        if main.is_none() && program.is_concurrent {
            self.count("left out: the runs of streams under a host outside the core", 1);
            return Ok(());
        }
        let Some(state) = arguments.and_then(|it| State::new(program, it, Limits::default()).ok()) else {
            return Ok(());
        };
        for &seed in seeds {
            let schedule: &mut dyn Schedule = match seed {
                0 => &mut Lockstep::default(),
                1 => &mut Sequential,
                _ => &mut Random::new(seed),
            };
            self.run(program, &core, &devices, main.as_ref(), state.clone().under(self.variant), schedule)?;
        }
        Ok(())
    }

    fn run(
        &mut self,
        program: &Program,
        core: &Checked,
        devices: &str,
        main: Option<&Main>,
        state: State<'_>,
        schedule: &mut dyn Schedule,
    ) -> Result<(), Disagreement> {
        let Some((trace, outcome)) = Trace::of(program, core, state, schedule) else {
            self.count("runs left out: too large", 1);
            return Ok(());
        };
        let (ending, results) = match &outcome {
            _ if main.is_none() && trace.ends_on_host => ("ok".to_owned(), Vec::new()),
            Ok(value) => ("ok".to_owned(), words(value)),
            Err(it) if it.code.ending() == Ending::Trap => (format!("trap:{}", it.code.kind()), Vec::new()),
            Err(it) => (format!("stuck:{}", it.code.kind()), Vec::new()),
        };
        let Main { code, results: wanted } =
            if let Some(main) = main { main } else { &Main::making(program, &trace.launches) };
        let answer = self.model.ask(&format!("Run ({devices} {code}) {wanted} {}", list(&trace.schedule)));
        if answer.last().is_some_and(|it| it == "inexact") {
            self.count("runs left out: inexact floats", 1);
            return Ok(());
        }
        if answer.last().is_some_and(|it| it == "sharing")
            || ending.starts_with("trap") && trace.host_may_cut_short(core)
        {
            self.count("runs left out: sharing of checked cells", 1);
            return Ok(());
        }
        self.count(format!("outcome {ending}"), 1);
        self.count("broken loans", usize::from(outcome.as_ref().is_err_and(|it| it.code == Code::Loan)));
        self.count("accesses beside another launch", trace.beside);
        self.count(if main.is_some() { "runs, whole" } else { "runs, by their launches" }, 1);
        self.count("accesses", trace.accesses);
        self.count("accesses with a choice of writes", trace.choices);
        self.count("accesses to an earlier write", trace.earlier);
        trace.rules.iter().for_each(|rule| self.count(rule.name(), 1));
        self.count("cells after a launch", trace.cells);
        let races = ending == "stuck:race";
        let expected = [trace.memory, vec![ending], results].concat();
        if let Some(at) = (0..expected.len().max(answer.len())).find(|&at| expected.get(at) != answer.get(at)) {
            let (expected, answer) = (expected.get(at), answer.get(at));
            return Err(format!("at word {at}, the interpreter has {expected:?} and the model {answer:?}"));
        }
        if races { self.race(program) } else { Ok(()) }
    }
}

fn terms(program: &Program) -> impl Iterator<Item = &Term> {
    let bodies = program.functions.iter().map(|it| &it.body).chain(program.lambdas.iter().map(|it| &it.body));
    bodies.chain(program.kernels.iter().map(|it| &it.body)).flat_map(|body| body.term.descendants())
}

/// The model's cells and parameters are scalars, and no access has a field.
fn has_compound_cells(program: &Program) -> bool {
    let parameters = || program.kernels.iter().flat_map(|kernel| &kernel.body.params).map(|param| &param.ty);
    let is_compound = |ty: &Type| matches!(ty, Type::Buffer(buffer) if buffer.element.scalar().is_none());
    let has_path = |term: &Term| matches!(&term.form, Form::Store(path) | Form::Rmw(.., path) if !path.is_empty());
    parameters().any(|ty| matches!(ty, Type::Tuple(_) | Type::Struct(_)))
        || terms(program).any(has_path)
        || terms(program).map(|term| &term.ty).chain(parameters()).any(|ty| ty.contains(&is_compound))
}

/// The model's numbers have 32 or 64 bits.
fn has_small_type(program: &Program) -> bool {
    let is_small = |ty: &Type| match ty {
        Type::Buffer(buffer) => buffer.element.scalar_at(0).is_small(),
        _ => ty.scalar().is_some_and(|scalar| scalar.is_small()),
    };
    let parameters = program.kernels.iter().flat_map(|kernel| &kernel.body.params).map(|param| &param.ty);
    terms(program).map(|term| &term.ty).chain(parameters).any(|ty| ty.contains(&is_small))
}

/// The model has no bitwise atomics, and on floats only `accum_add`.
fn is_unmodelled_update(term: &Term) -> bool {
    let Form::Rmw(op, ..) = term.form else { return false };
    let is_on_floats = matches!(&term.operands[0].ty, Type::Buffer(buffer) if buffer.element.scalar_at(0).is_float());
    matches!(op, Rmw::AtomicAnd | Rmw::AtomicOr | Rmw::AtomicXor) || is_on_floats && op != Rmw::AccumAdd
}

/// Whether the model is given what a rejection is about. Specialisation drops dead code, and inlining erases the space
/// and the permission that a function asks of its parameters.
fn is_in_core(rejection: &Diagnostic, program: &Program, core: &Checked, has_main: bool) -> bool {
    let is_about_order = rejection.code == Code::OrderFits;
    let is_local = is_about_order || matches!(rejection.code.kind(), "space" | "permission");
    let Some(at) = rejection.span.filter(|_| is_local) else { return true };
    let covers = |it: Span| it.file == at.file && it.range().contains(&at.range().start);
    let mut statements = core.kernels.iter().flat_map(|kernel| kernel.statements());
    if is_about_order {
        return statements.any(|it| it.span == at);
    }
    statements.any(|it| it.op.cell().is_some() && it.call.is_none() && covers(it.span))
        || has_main && program.main.is_some_and(|main| covers(program.functions[main].body.term.span))
}
