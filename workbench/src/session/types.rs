//! `:type`, `:derive` and `:rule`.

use std::collections::{BTreeMap, BTreeSet};

use heddle_calculus::kernel::{Kernel, Op};
use heddle_calculus::term::{Body, Form};
use heddle_calculus::{Checked, Code, Derivation, Diagnostic, Item, Program, Rmw, StreamOp, commas};

use super::open::{Question, VALUE, WRAPPER};
use super::reply::Caller;
use super::{Done, Session, usage};
use crate::failure::Failure;
use crate::reference::{RulesRequest, rules};
use crate::text::ELEMENTS_SHOWN;

/// What was asked about.
#[derive(Clone, Copy)]
enum Judged<'t> {
    Definition(&'t str),
    Host,
    /// Under assumptions, in a function.
    Open,
    Thread,
}

fn params(body: &Body) -> String {
    commas(body.params.iter().map(|param| format!("{}: {}", body.name_of(&param.pattern), param.ty)))
}

fn or_none(effects: Vec<String>) -> String {
    if effects.is_empty() { "none".to_owned() } else { effects.join("; ") }
}

fn effect_of_kernel(kernel: &Kernel) -> String {
    let mut effects = BTreeMap::<_, BTreeSet<&str>>::new();
    for op in kernel.statements().map(|statement| &statement.op) {
        let (verb, word) = match op {
            Op::Load { .. } | Op::Rmw { op: Rmw::AtomicLoad, .. } => ((0, "reads"), None),
            Op::Store { .. } | Op::Rmw { op: Rmw::AtomicStore, .. } => ((1, "writes"), None),
            Op::Rmw { .. } => ((2, "updates"), None),
            Op::Barrier(scope) => ((3, "waits at"), Some(scope.keyword())),
            Op::Exchange { op, lanes, .. } => ((3, "waits at"), Some(op.name(*lanes))),
            Op::Print { .. } => ((5, "uses"), Some("print")),
            Op::Fence(_) => ((4, "orders memory by"), Some("fence")),
            _ => continue,
        };
        let buffers = op.cell().into_iter().flat_map(|cell| kernel.buffers_of(&cell.buffer));
        let names = buffers.map(|&buffer| kernel.buffers[buffer].name.as_deref().unwrap_or("a buffer"));
        effects.entry(verb).or_default().extend(names.chain(word));
    }
    or_none(effects.into_iter().map(|((_, verb), names)| format!("{verb} {}", commas(names))).collect())
}

/// By the rules that its items needed.
fn effect_of_code(program: &Program, checked: &Checked) -> String {
    let uses = |rules: &[&str]| rules.iter().any(|rule| checked.rules.contains(rule));
    let terms = || Item::all(program).filter_map(|item| item.body(program)).flat_map(Body::terms);
    let has = |is_it: fn(&Form) -> bool| terms().any(|term| is_it(&term.form));
    let on_its_own = program.kernels.is_empty();
    let kernels = commas(program.kernels.iter().map(|kernel| &kernel.name));
    let effects = [
        (uses(&["T-Alloc", "T-Upload"]), "allocates"),
        (on_its_own && uses(&["T-Store", "T-Rmw"]), "writes a buffer"),
        (on_its_own && uses(&["T-Sync", "T-Shuffle", "T-Ballot"]), "waits for other threads"),
        (on_its_own && uses(&["T-Fence"]), "orders memory"),
        (uses(&["T-Print"]), "prints"),
        (!on_its_own, &format!("launches {kernels} ({})", checked.determinism)),
        (has(|form| matches!(form, Form::CopyAsync)), "enqueues a copy"),
        (has(|form| matches!(form, Form::Stream(StreamOp::New))), "makes a stream"),
        (has(|form| matches!(form, Form::Stream(StreamOp::After))), "makes its stream wait"),
        (
            has(|form| matches!(form, Form::Download | Form::Copy | Form::Stream(StreamOp::Wait))),
            "waits for the device",
        ),
    ];
    or_none(effects.into_iter().filter(|(holds, _)| *holds).map(|(_, effect)| effect.to_owned()).collect())
}

/// Whether the checker refused an expression only because it is not for the host.
fn needs_a_thread(refusal: &Diagnostic) -> bool {
    matches!(refusal.code, Code::Place | Code::SpaceAccess) && refusal.message.starts_with("the host")
}

impl Session {
    /// A definition in one line.
    pub(super) fn heading(&self, program: &Program, name: &str) -> String {
        if let Some(kernel) = program.kernels.iter().find(|kernel| kernel.name == name) {
            format!("kernel {name}({}) threads({})", params(&kernel.body), commas(&kernel.threads[..kernel.rank]))
        } else if let Some(function) = program.functions.iter().find(|function| function.name == name) {
            let result = &function.signature.result;
            let arrow = if result.is_unit() { String::new() } else { format!(" -> {result}") };
            format!("fn {name}({}){arrow}", params(&function.body))
        } else if let Some(constant) = program.constants.iter().find(|constant| constant.name == name) {
            format!("const {name}: {} = {:.ELEMENTS_SHOWN$}", constant.ty, constant.value)
        } else if let Some(structure) = program.structs.iter().find(|structure| structure.name == name) {
            structure.definition()
        } else if let Some((_, span)) = self.context.definitions().find(|(defined, _)| *defined == name) {
            let text = self.sources.text(span.file)[span.range()].trim_end_matches(';');
            let is_code = matches!(text.split_whitespace().next(), Some("fn" | "kernel"));
            let head = text.split_once('{').filter(|_| is_code).map(|(head, _)| head);
            head.map_or(text.to_owned(), |head| Vec::from_iter(head.split_whitespace()).join(" "))
        } else {
            format!("type {name}")
        }
    }

    /// The program that a question is about, and the checker's verdict. A term that only a thread can evaluate is judged in
    /// a kernel of two warps.
    fn judge<'t>(
        &mut self,
        question: Question<'t>,
    ) -> Result<(Judged<'t>, Program, Result<Checked, Diagnostic>), Failure> {
        let text = question.term;
        let is_variable = self.context.variables().iter().any(|variable| variable.name == text);
        let mut options = self.check_options().deriving(true);
        if question.place != Some("device") {
            let (judged, program) = if question.assumptions.is_some() {
                (Judged::Open, self.program_around(&self.function_around(question))?)
            } else if !is_variable && self.is_defined(text) {
                (Judged::Definition(text), self.definition(text)?)
            } else {
                (Judged::Host, self.start(text, self.settings.limits)?.prepared.program().clone())
            };
            let verdict = program.check(&options);
            let is_a_threads = match (&verdict, judged) {
                (Ok(checked), Judged::Open) => {
                    derivations(judged, &checked.derivations)[0].conclusion.starts_with("device")
                }
                (Err(refusal), Judged::Host) => needs_a_thread(refusal),
                _ => false,
            };
            if !is_a_threads {
                return Ok((judged, program, verdict));
            } else if question.place.is_some() {
                return Err(usage("only a thread can evaluate this term: ask with `device`"));
            }
        }
        let program = self.program_around(&self.kernel_around(question, "2 * WARP", ["", ""]))?;
        options.without.push(Code::RaceFree);
        let verdict = program.check(&options);
        Ok((Judged::Thread, program, verdict))
    }

    pub(super) fn type_of(&mut self, text: &str, caller: &mut Caller<'_>) -> Done {
        let question = Question::parse(text);
        let (judged, program, verdict) = self.judge(question)?;
        let (text, checked) = (question.term, verdict.map_err(|error| self.failure(&error))?);
        self.note_defaults(&program, caller);
        let typing =
            derivations(judged, &checked.derivations).into_iter().rfind(|derivation| derivation.rule.starts_with("T-"));
        let conclusion = typing.map(|derivation| &derivation.conclusion[..]).unwrap_or_default();
        let (name, heading) = match judged {
            Judged::Definition(name) => (name, self.heading(&program, name)),
            _ => (WRAPPER, format!("{text} : {}", conclusion.rsplit(" : ").next().unwrap_or_default())),
        };
        caller.say(heading);
        let mut row = |title: &str, text: &str| caller.say(format!("  {title:<7} {text}"));
        match (judged, program.kernels.iter().position(|kernel| kernel.name == name)) {
            (Judged::Host, _) => row("effect", &effect_of_code(&program, &checked)),
            (Judged::Definition(_) | Judged::Open, None)
                if conclusion.contains("⊢ fn ") || matches!(judged, Judged::Open) =>
            {
                row("place", conclusion.split(' ').next().unwrap_or_default());
                row("effect", &effect_of_code(&program, &checked));
            }
            (_, None) => {}
            (_, Some(position)) => {
                let kernel = &checked.kernels[position];
                let levels = kernel.vars.iter().zip(&checked.levels[position]);
                let levels = levels.filter_map(|(var, &level)| Some((var.name.as_deref()?, level)));
                if let Judged::Thread = judged {
                    row("place", "device");
                    levels.filter(|&(name, _)| name == VALUE).for_each(|(_, level)| row("level", level));
                } else {
                    for level in ["grid", "block", "warp", "lane"] {
                        let at_level = levels.clone().filter(|&(_, own)| own == level);
                        let names: BTreeSet<_> = at_level.map(|(name, _)| name).collect();
                        if !names.is_empty() {
                            row(level, &commas(names));
                        }
                    }
                }
                row("effect", &effect_of_kernel(kernel));
            }
        }
        Ok(())
    }

    pub(super) fn derive(&mut self, argument: &str, caller: &mut Caller<'_>) -> Done {
        let text = argument.strip_prefix("--latex").unwrap_or(argument).trim();
        let (judged, program, verdict) = self.judge(Question::parse(text))?;
        let mut show = |all: &[&Derivation]| {
            all.iter().for_each(|it| caller.say(if text == argument { it.to_string() } else { it.latex() }.trim_end()));
        };
        let refusal = match verdict {
            Ok(checked) => {
                let own = derivations(judged, &checked.derivations);
                show(&own);
                return if own.is_empty() {
                    Err(usage(format!("`{text}` names a type, which has no derivation")))
                } else {
                    Ok(())
                };
            }
            Err(refusal) => refusal,
        };
        let mut options = self.check_options().deriving(true);
        if let Some(failed) = program.failed_derivation(&options) {
            let has_failure = |own: &&Derivation| own.walk().any(|(_, it)| it.rule == "FAILS");
            let own = derivations(judged, std::slice::from_ref(&failed));
            show(&if own.iter().any(has_failure) { own } else { vec![&failed] });
        } else {
            // Places and races are judged of whole items, once the rest has been derived.
            options.without.extend([refusal.code, Code::RaceFree]);
            program.check(&options).iter().for_each(|checked| show(&derivations(judged, &checked.derivations)));
            show(&[&Derivation::of_failure(&refusal)]);
        }
        Err(self.failure(&refusal))
    }

    pub(super) fn rule(&mut self, name: &str, caller: &mut Caller<'_>) -> Done {
        caller.quote(
            rules(&RulesRequest { name: Some(name.to_owned()), latex: false, variant: self.settings.variant })
                .into_result()?,
        );
        Ok(())
    }
}

/// The item that a whole derivation concludes about.
fn subject_of(derivation: &Derivation) -> Option<&str> {
    derivation.conclusion.split_once("⊢ ")?.1.split([' ', ':']).nth(1)
}

/// The derivations of the statements in an item's body.
fn statements(item: Option<&Derivation>) -> impl Iterator<Item = &Derivation> {
    item.into_iter().flat_map(|item| &item.premises).flat_map(|body| &body.premises)
}

/// The derivations of what was asked about, without the function or the kernel that was put around an expression.
fn derivations<'c>(judged: Judged<'_>, all: &'c [Derivation]) -> Vec<&'c Derivation> {
    let about = |name| all.iter().filter(move |derivation| subject_of(derivation) == Some(name));
    match judged {
        Judged::Definition(name) => about(name).collect(),
        Judged::Host => statements(about("input").next_back()).collect(),
        Judged::Open | Judged::Thread => {
            let (types, others): (Vec<_>, Vec<_>) = about(WRAPPER).partition(|it| it.rule.starts_with("T-"));
            let binding = statements(types.first().copied()).filter(|it| it.conclusion.contains(VALUE)).last();
            let block = binding.and_then(|binding| binding.premises.first());
            let value = block.map(|block| if let [only] = &block.premises[..] { only } else { block });
            value.into_iter().chain(others).collect()
        }
    }
}
