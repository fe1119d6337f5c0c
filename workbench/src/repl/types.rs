//! `:type`, `:derive` and `:rule`.

use std::collections::{BTreeMap, BTreeSet};

use heddle_calculus::kernel::{Kernel, Op};
use heddle_calculus::term::Body;
use heddle_calculus::{Checked, Code, Derivation, Program, Space, Type};

use super::{Done, Repl, usage};
use crate::failure::Failure;
use crate::reference::RulesRequest;
use crate::text::ELEMENTS_SHOWN;

/// The kernel that a thread's expression is judged in, and the variable that it is bound to there.
const WRAPPER: &str = "a_thread";
const VALUE: &str = "its_value";

enum Judged {
    Definition(String),
    Host,
    Thread,
}

fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|it| it.to_string()).collect::<Vec<_>>().join(", ")
}

fn params(body: &Body) -> String {
    listed(body.params.iter().map(|it| format!("{}: {}", body.name_of(&it.pattern), it.ty)))
}

fn or_none(effects: Vec<String>) -> String {
    if effects.is_empty() { "none".to_owned() } else { effects.join("; ") }
}

fn effect_of_kernel(kernel: &Kernel) -> String {
    let mut effects = BTreeMap::<_, BTreeSet<&str>>::new();
    for op in kernel.statements().map(|it| &it.op) {
        let (verb, word) = match op {
            Op::Load { .. } => ((0, "reads"), None),
            Op::Store { .. } => ((1, "writes"), None),
            Op::Rmw { .. } => ((2, "updates"), None),
            Op::Barrier(scope) => ((3, "waits at"), Some(scope.keyword())),
            Op::Exchange { op, .. } => ((3, "waits at"), Some(op.name())),
            _ => continue,
        };
        let buffers = op.cell().into_iter().flat_map(|cell| kernel.buffers_of(&cell.buffer));
        let names = buffers.map(|&it| kernel.buffers[it].name.as_deref().unwrap_or("a buffer"));
        effects.entry(verb).or_default().extend(names.chain(word));
    }
    or_none(effects.into_iter().map(|((_, verb), names)| format!("{verb} {}", listed(names))).collect())
}

/// By the rules that its items needed.
fn effect_of_code(program: &Program, checked: &Checked) -> String {
    let uses = |rules: &[&str]| rules.iter().any(|rule| checked.rules.contains(rule));
    let on_its_own = program.kernels.is_empty();
    let effects = [
        (uses(&["T-Alloc", "T-Upload"]), "allocates".to_owned()),
        (on_its_own && uses(&["T-Store", "T-Rmw"]), "writes a buffer".to_owned()),
        (on_its_own && uses(&["T-Sync", "T-Shuffle", "T-Ballot"]), "waits for other threads".to_owned()),
        (
            !on_its_own,
            format!("launches {} ({})", listed(program.kernels.iter().map(|it| &it.name)), checked.determinism),
        ),
        (uses(&["T-Download", "T-Copy"]), "waits for the device".to_owned()),
    ];
    or_none(effects.into_iter().filter(|(holds, _)| *holds).map(|(_, effect)| effect).collect())
}

impl Repl<'_> {
    /// A definition in one line.
    pub(super) fn heading(&self, program: &Program, name: &str) -> String {
        if let Some(it) = program.kernels.iter().find(|it| it.name == name) {
            format!("kernel {name}({}) threads({})", params(&it.body), listed(&it.threads[..it.rank]))
        } else if let Some(it) = program.functions.iter().find(|it| it.name == name) {
            let result = &it.signature.result;
            format!(
                "fn {name}({}){}",
                params(&it.body),
                if result.is_unit() { String::new() } else { format!(" -> {result}") }
            )
        } else if let Some(it) = program.constants.iter().find(|it| it.name == name) {
            format!("const {name}: {} = {:.ELEMENTS_SHOWN$}", it.ty, it.value)
        } else if let Some(it) = program.structs.iter().find(|it| it.name == name) {
            format!("struct {name} {{ {} }}", listed(it.fields.iter().map(|(name, ty)| format!("{name}: {ty}"))))
        } else {
            let span = self.session.definitions().find(|(it, _)| *it == name).map(|(_, span)| span);
            span.map_or(format!("type {name}"), |span| {
                self.sources.text(span.file)[span.range()].trim_end_matches(';').to_owned()
            })
        }
    }

    /// An expression that only a thread can evaluate is judged in a kernel of two warps, which is given the variables.
    fn judge(&mut self, text: &str) -> Result<(Judged, Program, Checked), Failure> {
        let is_variable = self.session.variables().iter().any(|it| it.name == text);
        let (judged, program) = if !is_variable && self.session.definitions().any(|(name, _)| name == text) {
            (Judged::Definition(text.to_owned()), self.program_of(&self.session.clone(), &[text.to_owned()])?)
        } else {
            (Judged::Host, self.start(text, self.settings.limits)?.prepared.program().clone())
        };
        let mut options = self.options(true);
        let refusal = match (program.check(&options), &judged) {
            (Ok(checked), _) => return Ok((judged, program, checked)),
            (Err(it), Judged::Host)
                if matches!(it.code, Code::Place | Code::SpaceAccess) && it.message.starts_with("the host") =>
            {
                it
            }
            (Err(it), _) => return Err(self.failure(&it)),
        };
        let enters =
            |ty: &Type| matches!(ty, Type::Scalar(_)) || matches!(ty, Type::Buffer(it) if it.space != Space::Host);
        let given = program.functions.last().into_iter().flat_map(|it| it.params()).filter(|(_, ty)| enters(ty));
        let given = listed(given.map(|(name, ty)| format!("{name}: {ty}")));
        let mut input =
            self.read(&format!("kernel {WRAPPER}({given}) threads(2 * WARP) {{ var {VALUE} = {{\n{text}\n}}; }}"))?;
        let (session, names) = self.with_definitions(&mut input)?;
        let program = self.program_of(&session, &names).map_err(|_| self.failure(&refusal))?;
        options.without.push(Code::RaceFree);
        program.check(&options).map(|checked| (Judged::Thread, program, checked)).map_err(|it| self.failure(&it))
    }

    pub(super) fn type_of(&mut self, text: &str) -> Done {
        let (judged, program, checked) = self.judge(text)?;
        let kernel = |name: &str| {
            program.kernels.iter().position(|it| it.name == name).map(|it| (&checked.kernels[it], &checked.levels[it]))
        };
        let typing = derivations(&judged, &checked).into_iter().rfind(|it| it.rule.starts_with("T-"));
        let subject = typing.map(|it| &it.conclusion[..]).unwrap_or_default();
        let (place, ty) =
            (subject.split(' ').next().unwrap_or_default(), subject.rsplit(" : ").next().unwrap_or_default());
        let mut rows = Vec::new();
        match &judged {
            Judged::Definition(name) => self.output.line(self.heading(&program, name)),
            _ => self.output.line(format!("{text} : {ty}")),
        }
        match (&judged, kernel(if let Judged::Definition(name) = &judged { name } else { WRAPPER })) {
            (Judged::Host, _) => rows.push(("effect", effect_of_code(&program, &checked))),
            (Judged::Definition(_), None) if subject.contains("⊢ fn ") => {
                rows.extend([("place", place.to_owned()), ("effect", effect_of_code(&program, &checked))]);
            }
            (_, None) => {}
            (_, Some((kernel, levels))) => {
                let named =
                    kernel.vars.iter().zip(levels).filter_map(|(var, level)| Some((var.name.as_deref()?, *level)));
                if let Judged::Thread = judged {
                    rows.push(("place", "device".to_owned()));
                    rows.extend(named.filter(|(name, _)| *name == VALUE).map(|(_, level)| ("level", level.to_owned())));
                } else {
                    for level in ["grid", "block", "warp", "lane"] {
                        let names: BTreeSet<_> = named.clone().filter(|it| it.1 == level).map(|it| it.0).collect();
                        rows.extend((!names.is_empty()).then(|| (level, listed(names))));
                    }
                }
                rows.push(("effect", effect_of_kernel(kernel)));
            }
        }
        rows.iter().for_each(|(title, text)| self.output.line(format!("  {title:<7} {text}")));
        Ok(())
    }

    pub(super) fn derive(&mut self, argument: &str) -> Done {
        let text = argument.strip_prefix("--latex").unwrap_or(argument).trim();
        let (judged, _, checked) = self.judge(text)?;
        let derivations = derivations(&judged, &checked);
        if derivations.is_empty() {
            return Err(usage(format!("`{text}` names a type, which has no derivation")));
        }
        for derivation in derivations {
            self.output.line(if text == argument { derivation.to_string() } else { derivation.latex() }.trim_end());
        }
        Ok(())
    }

    pub(super) fn rule(&mut self, name: &str) -> Done {
        crate::reference::rules(&RulesRequest { name: Some(name.to_owned()), latex: false })
            .into_result()
            .map(|rules| self.output.text(rules))
    }
}

/// The item that a whole derivation concludes about.
fn subject_of(derivation: &Derivation) -> Option<&str> {
    derivation.conclusion.split_once("⊢ ")?.1.split([' ', ':']).nth(1)
}

/// The derivations of what was asked about, without the function or the kernel that was put around an expression.
fn derivations<'c>(judged: &Judged, checked: &'c Checked) -> Vec<&'c Derivation> {
    let about = |name: &str| checked.derivations.iter().filter(|it| subject_of(it) == Some(name)).collect::<Vec<_>>();
    let statements =
        |item: Option<&'c Derivation>| item.into_iter().flat_map(|it| &it.premises).flat_map(|it| &it.premises);
    match judged {
        Judged::Definition(name) => about(name),
        Judged::Host => statements(about("input").pop()).collect(),
        Judged::Thread => {
            let all = about(WRAPPER);
            let block = statements(all.first().copied()).flat_map(|binding| &binding.premises).take(1);
            block
                .map(|it| if let [only] = &it.premises[..] { only } else { it })
                .chain(all.into_iter().skip(1))
                .collect()
        }
    }
}
