//! The walk over an item that applies the typing rules, and what the rules share.

use std::collections::HashMap;

use super::derivation::Recorder;
use super::places::{Need, Place, Region, Regions, Requirement};
use super::variables::Kept;
use super::{CheckOptions, rules};
use crate::term::{Body, Form, Local, Pattern, Scratch, Slot, Term};
use crate::{BufferType, Code, Diagnostic, Printer, Program, Span, Type};

pub type Judged<T = Type> = Result<T, Diagnostic>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Item {
    Constant(usize),
    Function(usize),
    Kernel(usize),
}

impl Item {
    /// The items that have a body, in the order of the source.
    pub fn all(program: &Program) -> impl Iterator<Item = Self> {
        let constants = program
            .constants
            .iter()
            .enumerate()
            .filter_map(|(n, it)| Some((it.body.as_ref()?.term.span, Self::Constant(n))));
        let functions = program.functions.iter().enumerate().map(|(n, it)| (it.span, Self::Function(n)));
        let kernels = program.kernels.iter().enumerate().map(|(n, it)| (it.span, Self::Kernel(n)));
        let mut items: Vec<_> = constants.chain(functions).chain(kernels).collect();
        items.sort_by_key(|(span, _)| *span);
        items.into_iter().map(|(_, item)| item)
    }
}

/// What is known of a variable.
#[derive(Clone)]
pub struct Binding {
    pub ty: Type,
    /// Whether an assignment may widen the type, as it may for a `var` that declares none.
    pub widens: bool,
    /// For a function bound by `let`, the regions whose code calling it can run.
    pub code: Option<Vec<usize>>,
    /// The innermost `on device` around the declaration.
    pub on_device: Option<usize>,
}

/// The function or closure whose body is being judged.
pub struct Scope<'p> {
    pub locals: &'p [Local],
    /// Its declared result type.
    pub result: Option<&'p Type>,
    /// Its region, which also identifies it.
    pub id: usize,
    pub bindings: Vec<Binding>,
    /// The join of what it has returned so far.
    pub returned: Type,
    pub loop_breaks: bool,
}

pub struct Judge<'p> {
    pub program: &'p Program,
    pub options: &'p CheckOptions,
    pub regions: Regions,
    /// The region that the current term belongs to.
    pub region: usize,
    pub on_device: Option<usize>,
    pub scratch: &'p [Scratch],
    /// The type of what `main` gives, once it has been judged.
    pub result: Option<Type>,
    /// In a state, how many calls in progress have been met. `None` in a program.
    pub frames: Option<usize>,
    pub kept: Option<Kept>,
    scopes: Vec<Scope<'p>>,
    /// The types that assignments have given to `var`s, by scope and slot.
    widened: HashMap<(usize, Slot), Type>,
    has_widened: bool,
    rule: &'static str,
    place: Place,
    recorder: Recorder,
}

impl<'p> Judge<'p> {
    pub fn new(program: &'p Program, options: &'p CheckOptions) -> Self {
        Self {
            program,
            options,
            regions: Regions::new(program),
            region: 0,
            on_device: None,
            scratch: &[],
            result: None,
            frames: None,
            kept: None,
            scopes: Vec::new(),
            widened: HashMap::new(),
            has_widened: false,
            rule: "",
            place: Place::Either,
            recorder: Recorder::new(false),
        }
    }

    /// Judges an item. The record has its derivation if it is told the place to derive it at.
    pub fn item(&mut self, item: Item, derive_at: Option<Place>) -> Judged<Recorder> {
        self.place = derive_at.unwrap_or(Place::Either);
        self.region = self.regions.of_item(item);
        let (rule, apply, index) = rules::for_item(item);
        let ((), recorder) = self.until_stable(derive_at.is_some(), |judge| {
            judge.rule = rule;
            let subject = apply(judge, index).map_err(|failure| failure.in_rule(rule))?;
            judge.recorder.conclude(0, rule, || format!("{} ⊢ {subject}", judge.place));
            Ok(())
        })?;
        Ok(recorder)
    }

    /// Widening a `var` changes what its earlier uses saw, so `walk` is repeated until no type grows.
    pub fn until_stable<T>(&mut self, derives: bool, walk: impl Fn(&mut Self) -> Judged<T>) -> Judged<(T, Recorder)> {
        loop {
            (self.recorder, self.has_widened) = (Recorder::new(derives), false);
            let result = walk(self)?;
            if !self.has_widened {
                return Ok((result, std::mem::replace(&mut self.recorder, Recorder::new(false))));
            }
        }
    }

    pub fn scope(&mut self) -> &mut Scope<'p> {
        self.scopes.last_mut().expect("a term is inside some body")
    }

    /// Whether a variable was declared outside the innermost `on device`. A state no longer shows where that was.
    pub fn is_outside(&self, binding: &Binding) -> bool {
        binding.on_device != self.on_device && self.frames.is_none()
    }

    /// The result type of a body whose captured variables are as given.
    pub fn body(&mut self, body: &'p Body, captured: Vec<(Slot, Binding)>) -> Judged {
        self.enter(self.region, &body.locals, body.result.as_ref());
        captured.into_iter().for_each(|(slot, binding)| self.scope().bindings[slot.0] = binding);
        for param in &body.params {
            self.bind(&param.pattern, &param.ty, false, param.span)?;
        }
        self.leave(&body.term)
    }

    /// Opens a scope in which no variable is bound yet.
    pub fn enter(&mut self, id: usize, locals: &'p [Local], result: Option<&'p Type>) {
        let bindings = vec![Binding { ty: Type::Never, widens: false, code: None, on_device: None }; locals.len()];
        self.scopes.push(Scope { locals, result, id, bindings, returned: Type::Never, loop_breaks: false });
    }

    /// Closes the scope after judging its body, and gives its result type.
    pub fn leave(&mut self, body: &'p Term) -> Judged {
        let value = self.term(body)?;
        self.returns(value, result_span(body))?;
        let Some(scope) = self.scopes.pop() else { return Ok(Type::Never) };
        if let Some(kept) = &mut self.kept {
            kept.by_region.insert(scope.id, scope.bindings.into_iter().map(|it| it.ty).collect());
        }
        Ok(scope.result.cloned().unwrap_or(scope.returned))
    }

    /// Records that the current function may give a value of type `ty`.
    pub fn returns(&mut self, ty: Type, span: Span) -> Judged<()> {
        let so_far = self.scope().returned.clone();
        match self.scope().result {
            Some(declared) if ty.is_unit() && !declared.is_unit() => self
                .passes(&ty, declared, span)
                .map_err(|failure| failure.advise("end the body with its result, and put no `;` after it")),
            Some(declared) => self.passes(&ty, declared, span),
            None => self.join(&so_far, &ty, span).map(|joined| self.scope().returned = joined),
        }
    }

    pub fn term(&mut self, term: &'p Term) -> Judged {
        let (rule, apply) = rules::for_form(&term.form);
        let (mark, outer) = (self.recorder.mark(), self.rule);
        let ty = crate::deeper(|| {
            let operands = term.operands.iter().map(|operand| self.term(operand)).collect::<Judged<Vec<_>>>()?;
            // A term with an operand that gives no value is never reduced, so it can do no harm.
            let is_unreachable = operands.contains(&Type::Never) && !matches!(term.form, Form::Resume { .. });
            self.rule = if is_unreachable { rules::UNREACHABLE } else { rule };
            let apply = if is_unreachable { rules::unreachable } else { apply };
            apply(self, term, &operands).map_err(|failure| failure.at(term.span).in_rule(rule))
        })?;
        let (program, locals, scratch, place) = (self.program, self.scope().locals, self.scratch, self.place);
        self.recorder.conclude(mark, self.rule, || {
            format!("{place} ⊢ {} : {ty}", Printer::new(program, locals, scratch).brief(term))
        });
        self.rule = outer;
        if let Some(kept) = &mut self.kept {
            kept.by_address.insert(std::ptr::from_ref(term), ty.clone());
        }
        Ok(ty)
    }

    pub fn bind(&mut self, pattern: &Pattern, ty: &Type, widens: bool, span: Span) -> Judged<()> {
        match (pattern, ty) {
            (Pattern::Ignore, _) | (Pattern::Tuple(_), Type::Never) => {}
            (Pattern::Bind(slot), _) => {
                let key = (self.scope().id, *slot);
                let ty = self.widened.get(&key).and_then(|wider| wider.join(ty)).unwrap_or_else(|| ty.clone());
                self.scope().bindings[slot.0] = Binding { ty, widens, code: None, on_device: self.on_device };
            }
            (Pattern::Tuple(patterns), Type::Tuple(parts)) if patterns.len() == parts.len() => {
                patterns
                    .iter()
                    .zip(parts.iter())
                    .try_for_each(|(pattern, part)| self.bind(pattern, part, widens, span))?;
            }
            (Pattern::Tuple(patterns), _) => return Err(expected(&format!("a tuple of {}", patterns.len()), ty, span)),
        }
        Ok(())
    }

    pub fn widen(&mut self, slot: Slot, ty: Type) {
        let key = (self.scope().id, slot);
        self.scope().bindings[slot.0].ty = ty.clone();
        self.widened.insert(key, ty);
        self.has_widened = true;
    }

    /// The premise `got ≤ wanted`.
    pub fn passes(&self, got: &Type, wanted: &Type, span: Span) -> Judged<()> {
        if got.passes_as(wanted) {
            return Ok(());
        }
        let failure = |code| Diagnostic::new(code, format!("expected `{wanted}`, found `{got}`")).at(span);
        match blame(got, wanted).as_slice() {
            [] => Err(match advice_on_extents(got, wanted) {
                Some(advice) => failure(Code::TypeMatch).advise(advice),
                None => failure(Code::TypeMatch),
            }),
            codes => codes.iter().try_for_each(|&code| self.options.enforce(failure(code))),
        }
    }

    /// The premise that each of `terms` passes as its `wanted` type.
    pub fn all_pass<'t>(&self, terms: &[Term], got: &[Type], wanted: impl IntoIterator<Item = &'t Type>) -> Judged<()> {
        terms.iter().zip(got).zip(wanted).try_for_each(|((term, got), wanted)| self.passes(got, wanted, term.span))
    }

    pub fn all_i32(&self, terms: &[Term], got: &[Type]) -> Judged<()> {
        self.all_pass(terms, got, std::iter::repeat(&Type::I32))
    }

    /// `first ⊔ second`, blaming the term at `span`, whose type is `second`.
    pub fn join(&self, first: &Type, second: &Type, span: Span) -> Judged {
        first.join(second).map_or_else(|| self.passes(second, first, span).map(|()| first.clone()), Ok)
    }

    pub fn region(&mut self) -> &mut Region {
        &mut self.regions.all[self.region]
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
    pub fn operation(&mut self, side: Requirement, span: Span, name: &str) {
        self.needs(side, Code::Place, span, || format!("use `{name}`"));
        self.needs(Requirement::Impure, Code::Pure, span, || format!("use `{name}`"));
    }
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

/// The premises about buffers that keep `got` from passing as `wanted`, or none if more than those is wrong.
fn blame(got: &Type, wanted: &Type) -> Vec<Code> {
    match (got, wanted) {
        (Type::Buffer(a), Type::Buffer(b)) => {
            let alike =
                Type::Buffer(BufferType { space: b.space, permission: b.permission, ..a.clone() }).passes_as(wanted);
            let faults = [
                (a.space != b.space, Code::ArgumentSpace),
                (!a.permission.passes_as(b.permission), Code::ArgumentPermission),
            ];
            faults.into_iter().filter(|(fault, _)| *fault && alike).map(|(_, code)| code).collect()
        }
        _ if std::mem::discriminant(got) == std::mem::discriminant(wanted) && !matches!(got, Type::Struct(_)) => {
            let (mut got_parts, mut wanted_parts) = (got.parts(), wanted.parts());
            if let (Type::Function(a), Type::Function(b)) = (got, wanted) {
                got_parts = b.params.iter().chain([&a.result]).collect();
                wanted_parts = a.params.iter().chain([&b.result]).collect();
            }
            let failing = got_parts.iter().zip(&wanted_parts).filter(|(a, b)| !a.passes_as(b));
            let codes: Vec<_> = failing.map(|(a, b)| blame(a, b)).collect();
            if got_parts.len() != wanted_parts.len() || codes.iter().any(Vec::is_empty) {
                Vec::new()
            } else {
                codes.concat()
            }
        }
        _ => Vec::new(),
    }
}
