//! `:type`, `:derive` and `:rule`.

use std::collections::{BTreeMap, BTreeSet};

use heddle_calculus::kernel::{Kernel, Op};
use heddle_calculus::term::{Body, Form};
use heddle_calculus::{Checked, Code, Derivation, Diagnostic, Item, Program, Rmw, Space, StreamOp, Type, commas};

use super::reply::Caller;
use super::{Done, Session, usage};
use crate::failure::Failure;
use crate::reference::{RulesRequest, rules};
use crate::text::ELEMENTS_SHOWN;

/// The kernel that a thread's expression is judged in, and the variable that it is bound to there.
const WRAPPER: &str = "a_thread";
const VALUE: &str = "its_value";

/// What was asked about.
#[derive(Clone, Copy)]
enum Judged<'t> {
    Definition(&'t str),
    Host,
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

    /// An expression that only a thread can evaluate is judged in a kernel of two warps, which is given the variables.
    fn judge<'t>(&mut self, text: &'t str) -> Result<(Judged<'t>, Program, Checked), Failure> {
        let is_variable = self.context.variables().iter().any(|variable| variable.name == text);
        let (judged, program) = if !is_variable && self.is_defined(text) {
            (Judged::Definition(text), self.definition(text)?)
        } else {
            (Judged::Host, self.start(text, self.settings.limits)?.prepared.program().clone())
        };
        let mut options = self.check_options().deriving(true);
        let refusal = match (program.check(&options), judged) {
            (Ok(checked), _) => return Ok((judged, program, checked)),
            (Err(refusal), Judged::Host) if needs_a_thread(&refusal) => refusal,
            (Err(refusal), _) => return Err(self.failure(&refusal)),
        };
        let enters = |ty: &Type| match ty {
            Type::Buffer(buffer) => buffer.space != Space::Host,
            _ => matches!(ty, Type::Scalar(_)),
        };
        let variables = program.functions.last().into_iter().flat_map(|input| input.params());
        let given = commas(variables.filter(|(_, ty)| enters(ty)).map(|(name, ty)| format!("{name}: {ty}")));
        let wrapper = format!("kernel {WRAPPER}({given}) threads(2 * WARP) {{ var {VALUE} = {{\n{text}\n}}; }}");
        let mut input = self.parse(&wrapper)?;
        let (context, names) = self.with_definitions(&mut input)?;
        let program = self.program_of(&context, &names).map_err(|_| self.failure(&refusal))?;
        options.without.push(Code::RaceFree);
        let checked = program.check(&options).map_err(|error| self.failure(&error))?;
        Ok((Judged::Thread, program, checked))
    }

    pub(super) fn type_of(&mut self, text: &str, caller: &mut Caller<'_>) -> Done {
        let (judged, program, checked) = self.judge(text)?;
        let typing = derivations(judged, &checked).into_iter().rfind(|derivation| derivation.rule.starts_with("T-"));
        let conclusion = typing.map(|derivation| &derivation.conclusion[..]).unwrap_or_default();
        let (name, heading) = match judged {
            Judged::Definition(name) => (name, self.heading(&program, name)),
            _ => (WRAPPER, format!("{text} : {}", conclusion.rsplit(" : ").next().unwrap_or_default())),
        };
        caller.say(heading);
        let mut row = |title: &str, text: &str| caller.say(format!("  {title:<7} {text}"));
        match (judged, program.kernels.iter().position(|kernel| kernel.name == name)) {
            (Judged::Host, _) => row("effect", &effect_of_code(&program, &checked)),
            (Judged::Definition(_), None) if conclusion.contains("⊢ fn ") => {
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
        let (judged, _, checked) = self.judge(text)?;
        let derivations = derivations(judged, &checked);
        if derivations.is_empty() {
            return Err(usage(format!("`{text}` names a type, which has no derivation")));
        }
        for derivation in derivations {
            caller.say(if text == argument { derivation.to_string() } else { derivation.latex() }.trim_end());
        }
        Ok(())
    }

    pub(super) fn rule(&mut self, name: &str, caller: &mut Caller<'_>) -> Done {
        caller.quote(rules(&RulesRequest { name: Some(name.to_owned()), latex: false }).into_result()?);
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
fn derivations<'c>(judged: Judged<'_>, checked: &'c Checked) -> Vec<&'c Derivation> {
    let about = |name| checked.derivations.iter().filter(move |derivation| subject_of(derivation) == Some(name));
    match judged {
        Judged::Definition(name) => about(name).collect(),
        Judged::Host => statements(about("input").next_back()).collect(),
        Judged::Thread => {
            let mut of_wrapper = about(WRAPPER);
            let block = statements(of_wrapper.next()).flat_map(|binding| &binding.premises).next();
            let value = block.map(|block| if let [only] = &block.premises[..] { only } else { block });
            value.into_iter().chain(of_wrapper).collect()
        }
    }
}
