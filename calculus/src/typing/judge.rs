//! The walk over a body that applies the typing rules, and what the rules share.
//!
//! It makes one pass, and trusts no annotation. At each term it judges the operands, tests the premises of the term's
//! rule on their types, and then requires the term's own type to be the rule's conclusion. A variable's type is tested
//! where it is bound and where it is assigned. So by induction, every type that a premise reads is right.

use super::derivation::Recorder;
use super::places::{Need, Place, Region, Regions, Requirement};
use super::{CheckOptions, rules};
use crate::infer::forms::{self, Environment};
use crate::term::{Body, Form, Local, Pattern, Slot, Term};
use crate::{BufferType, Code, Diagnostic, Item, Printer, Program, Span, Type};

pub type Judged<T = ()> = Result<T, Diagnostic>;

/// What is known of a variable besides its type.
#[derive(Clone, Default)]
pub struct Binding {
    /// For a function bound by `let`, the regions whose code calling it can run.
    pub code: Option<Vec<usize>>,
    /// The innermost `on device` around the declaration.
    pub on_device: Option<usize>,
    pub is_captured: bool,
}

/// What judging finds out, other than that the premises hold.
pub struct Findings {
    pub regions: Regions,
    pub recorder: Recorder,
}

/// Judges the terms of one body.
pub struct Judge<'a> {
    pub environment: Environment<'a>,
    pub options: &'a CheckOptions,
    pub findings: &'a mut Findings,
    /// The region that the current term belongs to.
    pub region: usize,
    pub on_device: Option<usize>,
    /// Whether the body is part of a running state, and not of a program.
    pub is_running: bool,
    /// By slot.
    pub bindings: Vec<Binding>,
    result: Type,
    is_result_declared: bool,
    rule: &'static str,
    place: Place,
}

/// Judges an item, whose derivation shows it at `place`.
pub fn item(program: &Program, options: &CheckOptions, findings: &mut Findings, item: Item, place: Place) -> Judged {
    let (rule, apply, index) = rules::for_item(item);
    let region = findings.regions.of_item(item);
    let environment = Environment { program, locals: &[], scratch: item.scratch(program) };
    let mut judge = Judge { rule, place, ..Judge::new(environment, options, findings, region) };
    let subject = apply(&mut judge, index).map_err(|failure| failure.in_rule(rule));
    subject.as_ref().err().inspect(|failure| findings.recorder.fail(failure));
    findings.recorder.conclude(0, rule, || match &subject {
        Ok(subject) => format!("{place} ⊢ {subject}"),
        Err(_) => format!("{place} ⊢ item {}", item.name(program)),
    });
    subject.map(drop)
}

/// Judges every item, with no derivation.
pub fn program(program: &Program, options: &CheckOptions) -> Judged<Findings> {
    let mut findings = Findings { regions: Regions::new(program), recorder: Recorder::new(false) };
    for each in Item::in_order(program) {
        item(program, options, &mut findings, each, Place::Either).map_err(|failure| {
            match program.instances.iter().find(|(own, ..)| *own == each) {
                Some((_, name, asked)) => failure.label(*asked, format!("in `{name}`, which is asked for here")),
                None => failure,
            }
        })?;
    }
    Ok(findings)
}

impl<'a> Judge<'a> {
    /// A judge that is outside every body.
    pub fn new(
        environment: Environment<'a>,
        options: &'a CheckOptions,
        findings: &'a mut Findings,
        region: usize,
    ) -> Self {
        Self {
            environment,
            options,
            findings,
            region,
            on_device: None,
            is_running: false,
            bindings: Vec::new(),
            result: Type::Never,
            is_result_declared: false,
            rule: "",
            place: Place::Either,
        }
    }

    /// A judge for a body that stands here. None of its variables is bound yet.
    pub fn inside<'b>(&'b mut self, locals: &'b [Local], declared: Option<&Type>, body: &Term) -> Judge<'b> {
        Judge {
            environment: Environment { locals, ..self.environment },
            findings: self.findings,
            bindings: vec![Binding::default(); locals.len()],
            result: forms::result_type(declared, body),
            is_result_declared: declared.is_some(),
            ..*self
        }
    }

    /// Judges a body that stands here, whose captured variables have these types.
    pub fn body(&mut self, body: &Body, captured: Vec<(Slot, Type, Binding)>) -> Judged {
        let mut judge = self.inside(&body.locals, body.result.as_ref(), &body.term);
        for (slot, ty, binding) in captured {
            judge.bind(&Pattern::Bind(slot), &ty, false, body.term.span)?;
            judge.bindings[slot.0] = Binding { is_captured: true, ..binding };
        }
        for param in &body.params {
            judge.bind(&param.pattern, &param.ty, false, param.span)?;
        }
        judge.gives(&body.term)
    }

    /// Judges the term that is this judge's whole body.
    pub fn gives(&mut self, body: &Term) -> Judged {
        self.term(body)?;
        self.returns(&body.ty, result_span(body))
    }

    /// The premise that the current function may give a value of type `ty`.
    pub fn returns(&self, ty: &Type, span: Span) -> Judged {
        let verdict = self.passes(ty, &self.result, span);
        if self.is_result_declared && ty.is_unit() {
            return verdict.map_err(|failure| failure.advise("end the body with its result, and put no `;` after it"));
        }
        verdict
    }

    pub fn term(&mut self, term: &Term) -> Judged {
        let (rule, apply) = rules::for_term(term);
        let mark = self.findings.recorder.mark();
        let outer = std::mem::replace(&mut self.rule, rule);
        let verdict = crate::deeper(|| {
            term.operands.iter().try_for_each(|operand| self.term(operand))?;
            let verdict = apply(self, term).and_then(|()| annotated(&term.ty, &*self.environment.type_of(term)?));
            verdict.map_err(|failure| failure.at(term.span).in_rule(rule))
        });
        verdict.as_ref().err().inspect(|failure| self.findings.recorder.fail(failure));
        self.rule = outer;
        let Environment { program, locals, scratch } = self.environment;
        self.findings.recorder.conclude(mark, rule, || {
            let ty = if verdict.is_ok() { term.ty.to_string() } else { "?".to_owned() };
            format!("{} ⊢ {} : {ty}", self.place, Printer::new(program, locals, scratch).brief(term))
        });
        verdict
    }

    /// The premise that the pattern matches `ty`. A variable that `widens` may have a wider type than its part.
    pub fn bind(&mut self, pattern: &Pattern, ty: &Type, widens: bool, span: Span) -> Judged {
        match (pattern, ty) {
            (Pattern::Ignore, _) | (Pattern::Tuple(_), Type::Never) => Ok(()),
            (Pattern::Bind(slot), _) => {
                self.bindings[slot.0] = Binding { on_device: self.on_device, ..Binding::default() };
                let own = self.variable(*slot);
                if widens { self.passes(ty, own, span) } else { annotated(own, ty).map_err(|failure| failure.at(span)) }
            }
            (Pattern::Tuple(patterns), Type::Tuple(parts)) if patterns.len() == parts.len() => {
                patterns.iter().zip(parts.iter()).try_for_each(|(pattern, part)| self.bind(pattern, part, widens, span))
            }
            (Pattern::Tuple(patterns), _) => Err(expected(&format!("a tuple of {}", patterns.len()), ty, span)),
        }
    }

    pub fn variable(&self, slot: Slot) -> &'a Type {
        &self.environment.locals[slot.0].ty
    }

    /// Whether a variable was declared outside the innermost `on device`. A state no longer shows where that was.
    pub fn is_outside(&self, slot: Slot) -> bool {
        self.bindings[slot.0].on_device != self.on_device && !self.is_running
    }

    /// The premise `got ≤ wanted`.
    pub fn passes(&self, got: &Type, wanted: &Type, span: Span) -> Judged {
        if got.passes_as(wanted) {
            return Ok(());
        }
        let failure = |code| Diagnostic::new(code, format!("expected `{wanted}`, found `{got}`")).at(span);
        match got.buffer_faults(wanted).as_slice() {
            [] => Err(match advice_on_extents(got, wanted) {
                Some(advice) => failure(Code::TypeMatch).advise(advice),
                None => failure(Code::TypeMatch),
            }),
            codes => codes.iter().try_for_each(|&code| self.options.enforce(failure(code))),
        }
    }

    /// The premise that each of `terms` passes as its `wanted` type.
    pub fn all_pass<'t>(&self, terms: &[Term], wanted: impl IntoIterator<Item = &'t Type>) -> Judged {
        terms.iter().zip(wanted).try_for_each(|(term, wanted)| self.passes(&term.ty, wanted, term.span))
    }

    pub fn all_i32(&self, terms: &[Term]) -> Judged {
        self.all_pass(terms, std::iter::repeat(&Type::I32))
    }

    /// The premise that there is a `first ⊔ second`. It blames the term at `span`, whose type is `second`.
    pub fn join(&self, first: &Type, second: &Type, span: Span) -> Judged<Type> {
        first.join(second).map_or_else(|| self.passes(second, first, span).map(|()| first.clone()), Ok)
    }

    pub fn region(&mut self) -> &mut Region {
        &mut self.findings.regions.all[self.region]
    }

    /// Records that the current region may run these others, which it names at `span`.
    pub fn reaches(&mut self, regions: impl IntoIterator<Item = usize>, span: Span) {
        self.region().reaches.extend(regions.into_iter().map(|region| (region, span)));
    }

    /// Records a premise about the current region, which is settled once the regions that reach it are known.
    pub fn needs(&mut self, requirement: Requirement, code: Code, span: Span, what: impl FnOnce() -> String) {
        let rule = self.rule;
        if self.options.keeps(code) {
            self.region().needs[requirement as usize].get_or_insert_with(|| Need { code, span, rule, what: what() });
        }
    }

    /// The premise `p = host` of an operation on arrays.
    pub fn uses_arrays(&mut self, span: Span) {
        self.needs(Requirement::Host, Code::Place, span, || "use an array value".to_owned());
    }

    /// The premise `p = host` or `p = device` of an operation that is not pure.
    pub fn operation(&mut self, side: Requirement, span: Span, name: impl std::fmt::Display) {
        self.needs(side, Code::Place, span, || format!("use `{name}`"));
        self.needs(Requirement::Impure, Code::Pure, span, || format!("use `{name}`"));
    }

    /// Records that a value of type `ty` is chosen here at run time, which matters if it holds a function.
    pub fn chooses(&mut self, ty: &Type, span: Span) {
        if ty.holds_function() {
            let what = || "choose a function at run time".to_owned();
            self.needs(Requirement::DynamicCallee, Code::StaticCallee, span, what);
        }
    }
}

/// The premise that an annotation is the type that the rules give. Only a pass that builds terms can fail it.
pub fn annotated(annotation: &Type, derived: &Type) -> Judged {
    if annotation == derived && !matches!(derived, Type::Unknown) {
        return Ok(());
    }
    Err(Diagnostic::new(Code::TypeMatch, format!("this is annotated as `{annotation}`, but has type `{derived}`")))
}

pub fn expected(what: &str, got: &Type, span: Span) -> Diagnostic {
    Diagnostic::new(Code::TypeMatch, format!("expected {what}, found `{got}`")).at(span)
}

/// The term that gives a block its value.
pub fn result_span(mut term: &Term) -> Span {
    while let (Form::Seq, Some(last)) = (&term.form, term.operands.last()) {
        term = last;
    }
    term.span
}

/// What to do, if `wanted` has a constant extent where `got` has an unknown one.
fn advice_on_extents(got: &Type, wanted: &Type) -> Option<String> {
    let (why, known, asked, loosened) = match (got, wanted) {
        (Type::Buffer(a), Type::Buffer(b)) => {
            let loosened = Type::Buffer(BufferType { extents: a.extents.join(&b.extents)?, ..b.clone() });
            ("outside `shared` and `local`, `alloc` forgets its extents", &a.extents, &b.extents, loosened)
        }
        (Type::Array(_, m), Type::Array(element, n)) => {
            ("an extent that is not known cannot pass as a constant", m, n, Type::Array(element.clone(), m.join(n)?))
        }
        _ => return None,
    };
    let is_forgotten = known.0.iter().zip(&asked.0).any(|(known, asked)| known.is_none() && asked.is_some());
    is_forgotten.then(|| format!("{why}: write `_` for the extent, which makes the type `{loosened}`"))
}
