//! Core terms as source text. What is printed for a program parses back to the same program.

use std::collections::HashSet;
use std::fmt;

use crate::term::{Body, Field, Form, Frame, Lambda, Local, Pattern, Scratch, Slot, Term};
use crate::{Builtin, CellType, Permission, Precedence, Prim, Program, Scalar, ScalarType, Space, Value, commas};

/// How many elements of an array value a state shows.
const ELEMENTS_SHOWN: usize = 8;
/// A longer head of an item has its parameters on lines of their own.
const WIDTH: usize = 118;

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text_of(|_| Some(String::new())))
    }
}

impl Program {
    /// The source text of the structs, and of each other item for whose name there is something to put `before` it.
    #[doc(hidden)]
    pub fn text_of(&self, before: impl Fn(&str) -> Option<String>) -> String {
        let names = self.constants.iter().map(|it| &*it.name).chain(self.functions.iter().map(|it| &*it.name));
        // Sugar puts `len` where the source had none, so no variable may hide it.
        let reserved: HashSet<_> = names.chain(["len"]).collect();
        let exact = |scratch| Printer { reserved: Some(&reserved), ..Printer::new(self, &[], scratch) };
        let mut items = Vec::new();
        let mut types: Vec<_> = self.structs.iter().filter(|ty| ty.template.is_none()).collect();
        // Types that mention each other have no order of their own, which a second reading would keep.
        if types.iter().any(|ty| ty.is_recursive()) {
            types.sort_by_key(|ty| &ty.name);
        }
        // Nor have generic ones, which an alias may have asked for first.
        types.sort_by_key(|ty| (!ty.arguments.is_empty()).then_some(&ty.name));
        items.extend(types.iter().map(|ty| ty.definition()));
        for constant in &self.constants {
            let (Some(before), Some(body)) = (before(&constant.name), &constant.body) else { continue };
            let value = exact(&[]).inside(body, &[], |printer| printer.term(&body.term));
            items.push(format!("{before}const {}: {} = {value};", constant.name, constant.ty));
        }
        for kernel in &self.kernels {
            let Some(before) = before(&kernel.name) else { continue };
            let threads = format!(" threads({})", commas(&kernel.threads[..kernel.rank]));
            items.push(before + &exact(&kernel.scratch).item("kernel", &kernel.name, &kernel.body, &threads));
        }
        for function in &self.functions {
            let (Some(before), result) = (before(&function.name), &function.signature.result) else { continue };
            let result = if result.is_unit() { String::new() } else { format!(" -> {result}") };
            items.push(before + &exact(&[]).item("fn", &function.name, &function.body, &result));
        }
        items.join("\n\n") + "\n"
    }
}

/// The most closures that the text of one value shows.
const MOST_CLOSURES: usize = 16;

/// Prints the terms of one function.
#[derive(Clone)]
pub struct Printer<'p> {
    program: &'p Program,
    scratch: &'p [Scratch],
    locals: &'p [Local],
    /// The name of each slot, if not that of its local.
    names: Vec<String>,
    /// When the text has to parse back, the items' names, which a variable must avoid.
    reserved: Option<&'p HashSet<&'p str>>,
    /// Likewise, the names of the variables so far.
    taken: HashSet<String>,
    indent: usize,
    /// How many more levels to print, on one line, before writing `…`.
    levels: Option<usize>,
}

impl<'p> Printer<'p> {
    /// A printer for terms that use these variables and, in a kernel, these buffers.
    pub fn new(program: &'p Program, locals: &'p [Local], scratch: &'p [Scratch]) -> Self {
        let (names, taken) = Default::default();
        Self { program, scratch, locals, names, reserved: None, taken, indent: 0, levels: None }
    }

    fn name(&self, slot: Slot) -> String {
        self.names.get(slot.0).unwrap_or_else(|| &self.locals[slot.0].name).clone()
    }

    /// The term on one line, with what is nested deeply, or stands in a block, left out.
    pub fn brief(&mut self, term: &Term) -> String {
        self.levels = Some(4);
        let text = self.term(term);
        self.levels = None;
        text
    }

    /// The whole term.
    pub fn term(&mut self, term: &Term) -> String {
        self.at(term, Precedence::Assign)
    }

    /// A value, with a function by its name and a closure as `⟨code; environment⟩`.
    pub fn value(&self, value: &Value) -> String {
        self.value_within(value, &mut { MOST_CLOSURES }).unwrap_or_else(|| format!("{value:.ELEMENTS_SHOWN$}"))
    }

    /// `None` if the parts that would be shown have no function. Only so many more closures are written out.
    fn value_within(&self, value: &Value, closures_left: &mut usize) -> Option<String> {
        let mut each = |parts: &[Value]| {
            let texts =
                Vec::from_iter(parts.iter().map(|part| crate::deeper(|| self.value_within(part, closures_left))));
            let has_function = texts.iter().any(Option::is_some);
            let or_plain =
                |(text, part): (Option<String>, &Value)| text.unwrap_or_else(|| format!("{part:.ELEMENTS_SHOWN$}"));
            has_function.then(|| Vec::from_iter(texts.into_iter().zip(parts).map(or_plain)))
        };
        match value {
            Value::Function(index) => Some(self.program.functions[*index].name.clone()),
            Value::Tuple(parts) => {
                each(parts).map(|texts| format!("({}{})", commas(texts), if parts.len() == 1 { "," } else { "" }))
            }
            Value::Struct(of) if of.ty.variants.is_empty() => each(&of.fields).map(|texts| {
                let fields = of.ty.fields.iter().zip(texts).map(|((name, _), text)| format!("{name}: {text}"));
                format!("{} {{ {} }}", of.ty.base(), commas(fields))
            }),
            Value::Struct(of) => {
                of.case().and_then(|(variant, payload)| Some(variant.text(of.ty.base(), each(payload)?)))
            }
            Value::Array(array) if array.extents().len() == 1 => {
                let more = if array.iter().len() > ELEMENTS_SHOWN { ", …" } else { "" };
                each(&Vec::from_iter(array.iter().take(ELEMENTS_SHOWN)))
                    .map(|texts| format!("[{}{more}]", commas(texts)))
            }
            Value::Closure(_) if *closures_left == 0 => Some("⟨…⟩".to_owned()),
            Value::Closure(closure) => {
                *closures_left -= 1;
                let lambda = &self.program.lambdas[closure.lambda];
                let names = Vec::from_iter(
                    lambda.captures.iter().map(|(_, inner)| (inner.0, lambda.body.locals[inner.0].name.clone())),
                );
                let code = Printer { levels: self.levels, ..Printer::new(self.program, &[], self.scratch) }
                    .code(lambda, &names);
                let bound = names.iter().zip(&closure.captured).map(|((_, name), value)| {
                    let text = self.value_within(value, closures_left);
                    format!("{name} = {}", text.unwrap_or_else(|| format!("{value:.ELEMENTS_SHOWN$}")))
                });
                Some(format!("⟨{code}{}{}⟩", if names.is_empty() { "" } else { "; " }, commas(bound)))
            }
            _ => None,
        }
    }

    fn item(&mut self, keyword: &str, name: &str, body: &Body, after: &str) -> String {
        self.inside(body, &[], |this| {
            let params = this.params(body);
            let mut head = format!("{keyword} {name}({}){after}", params.join(", "));
            if head.len() > WIDTH && params.len() > 1 {
                head = format!(
                    "{keyword} {name}(\n  {},\n){after}",
                    params.chunks(3).map(commas).collect::<Vec<_>>().join(",\n  ")
                );
            }
            format!("{head} {}", this.block(&body.term))
        })
    }

    /// Runs `print` among the variables of `body`, of which `captured` keep their names from outside.
    fn inside(&mut self, body: &Body, captured: &[(usize, String)], print: impl FnOnce(&mut Self) -> String) -> String {
        let mut names = Vec::new();
        let mut taken = self.taken.clone();
        let mut uses = std::collections::HashMap::<&str, usize>::new();
        for (slot, Local { name, .. }) in body.locals.iter().enumerate() {
            let mut candidate = name.clone();
            match (captured.iter().find(|(inner, _)| *inner == slot), self.reserved) {
                (Some((_, outer)), _) => candidate = outer.clone(),
                (None, Some(reserved)) => {
                    while reserved.contains(&*candidate) || !taken.insert(candidate.clone()) {
                        let count = uses.entry(name).and_modify(|count| *count += 1).or_insert(2);
                        candidate = format!("{name}_{count}");
                    }
                }
                (None, None) => {}
            }
            names.push(candidate);
        }
        print(&mut Self { names, taken, ..*self })
    }

    fn params(&self, body: &Body) -> Vec<String> {
        let each = body.params.iter().map(|param| match self.pattern(&param.pattern) {
            pattern if param.declared => format!("{pattern}: {}", param.ty),
            pattern => pattern,
        });
        each.collect()
    }

    fn pattern(&self, pattern: &Pattern) -> String {
        match pattern {
            Pattern::Bind(slot) => self.name(*slot),
            Pattern::Ignore => "_".to_owned(),
            Pattern::Tuple(parts) => tuple(parts.iter().map(|part| self.pattern(part)).collect()),
        }
    }

    fn list(&mut self, terms: &[Term]) -> String {
        let shown = if self.levels.is_some() { terms.len().min(ELEMENTS_SHOWN) } else { terms.len() };
        commas(terms[..shown].iter().map(|term| self.term(term))) + if shown < terms.len() { ", …" } else { "" }
    }

    /// A term before a block, where a struct literal needs parentheses.
    fn head(&mut self, term: &Term, least: Precedence) -> String {
        let may_hold_struct = |term: &Term| matches!(term.form, Form::Struct { .. } | Form::Lambda(_) | Form::Return);
        if term.descendants().any(may_hold_struct) { format!("({})", self.term(term)) } else { self.at(term, least) }
    }

    fn lines(&mut self, lines: impl FnOnce(&mut Self) -> Vec<String>) -> String {
        if self.levels.is_some() {
            return "{ … }".to_owned();
        }
        self.indent += 1;
        let lines = lines(self);
        self.indent -= 1;
        let margin = "  ".repeat(self.indent.min(40));
        match &lines[..] {
            [] => "{}".to_owned(),
            [line] if line.len() < 60 && !line.contains('\n') => format!("{{ {line} }}"),
            _ => format!("{{\n{margin}  {}\n{margin}}}", lines.join(&format!("\n{margin}  "))),
        }
    }

    fn block(&mut self, term: &Term) -> String {
        self.lines(|this| this.statements(term))
    }

    fn statements(&mut self, term: &Term) -> Vec<String> {
        let terms = if matches!(term.form, Form::Seq) { &term.operands } else { std::slice::from_ref(term) };
        let Some((last, before)) = terms.split_last() else { return Vec::new() };
        let mut lines: Vec<_> =
            before.iter().map(|term| self.term(term) + if gives_unit_block(term) { "" } else { ";" }).collect();
        lines.extend((!is_unit(last)).then(|| self.term(last)));
        lines
    }

    /// The term, in parentheses unless it binds at least as tightly as `least`.
    fn at(&mut self, term: &Term, least: Precedence) -> String {
        if self.levels == Some(0) && !term.operands.is_empty() {
            return "…".to_owned();
        }
        let outer = self.levels;
        self.levels = outer.map(|levels| levels.saturating_sub(1));
        let (precedence, text) = crate::deeper(|| self.form(term));
        self.levels = outer;
        if precedence < least { format!("({text})") } else { text }
    }

    fn form(&mut self, term: &Term) -> (Precedence, String) {
        let operands = &term.operands[..];
        let text = match &term.form {
            Form::Value(Value::Scalar(scalar)) => return literal(*scalar, false),
            Form::Value(value) => self.value(value),
            Form::Var(slot) => self.name(*slot),
            Form::Const(index) => self.program.constants[*index].name.clone(),
            Form::Id(id) => id.to_string(),
            Form::Prim(op) => return (op.precedence(), self.prim(*op, operands)),
            Form::Logic { conjunction, right } => {
                let (precedence, symbol) = if *conjunction { (Precedence::And, "&&") } else { (Precedence::Or, "||") };
                let left = self.at(&operands[0], precedence);
                return (precedence, format!("{left} {symbol} {}", self.at(right, precedence.of_right_operand())));
            }
            Form::Builtin(Builtin::Range) => {
                return (
                    Precedence::Range,
                    format!("{}..{}", self.at(&operands[0], Precedence::Or), self.at(&operands[1], Precedence::Or)),
                );
            }
            Form::Builtin(builtin) => format!("{}({})", builtin.name(), self.list(operands)),
            Form::Assert => format!("assert({})", self.list(operands)),
            Form::Print(format) if operands.is_empty() => format!("print({format})"),
            Form::Print(format) => format!("print({format}, {})", self.list(operands)),
            Form::Tuple => tuple(operands.iter().map(|part| self.term(part)).collect()),
            Form::Struct { ty, order } => {
                let fields =
                    order.iter().zip(operands).map(|(&n, value)| format!("{}: {}", ty.fields[n].0, self.term(value)));
                format!("{} {{ {} }}", ty.name.replacen('<', "::<", 1), commas(fields))
            }
            Form::Field(field) => format!("{}.{field}", self.at(&operands[0], Precedence::Postfix)),
            Form::Array(_) => format!("[{}]", self.list(operands)),
            Form::Dim if operands[1].literal() == Some(Scalar::I32(0)) => format!("len({})", self.term(&operands[0])),
            Form::Dim => format!("dim({})", self.list(operands)),
            Form::Index => self.cell(operands),
            Form::Rmw(op, strength, path) => {
                let (cell, values) = operands.split_at(operands.len() - op.operands());
                let mut arguments = vec![self.cell(cell) + &Field::path_text(path)];
                arguments.extend(values.iter().map(|value| self.term(value)));
                op.applied_to(arguments, *strength)
            }
            Form::Fence(strength) => strength.fence_text(),
            &Form::Alloc { permission, space, element } => alloc(permission, space, element, &self.list(operands)),
            Form::Scratch(index) => {
                let Scratch { permission, space, element, shape, .. } = self.scratch[*index];
                alloc(permission, space, element, &commas(shape.extents()))
            }
            Form::Upload(_) => format!("upload({})", self.list(operands)),
            Form::Download => format!("download({})", self.list(operands)),
            Form::Copy => format!("copy({})", self.list(operands)),
            Form::CopyAsync => format!("copy_async({})", self.list(operands)),
            Form::Stream(op) => format!("{}({})", op.name(), self.list(operands)),
            Form::View => {
                let [from, to] = [1, 2].map(|bound| self.at(&operands[bound], Precedence::Or));
                format!("{}[{from}..{to}]", self.at(&operands[0], Precedence::Postfix))
            }
            Form::Exchange(op, lanes) => op.applied_to(&self.list(operands), *lanes),
            Form::Call => format!("{}({})", self.at(&operands[0], Precedence::Postfix), self.list(&operands[1..])),
            Form::Comprehension(it) => {
                let (element, source) = (self.term(&it.element), self.at(&operands[0], Precedence::Range));
                let filter = it.filter.as_ref().map_or(String::new(), |filter| format!(" if {}", self.term(filter)));
                format!("[{element} for {} in {source}{filter}]", self.pattern(&it.pattern))
            }
            Form::Number(_) => unreachable!("no number is left untyped"),
            Form::Lambda(_)
            | Form::Store(_)
            | Form::Launch(_)
            | Form::Sync(_)
            | Form::Seq
            | Form::Let { .. }
            | Form::Assign { .. }
            | Form::If(_)
            | Form::While(_)
            | Form::For { .. }
            | Form::Break
            | Form::Continue
            | Form::Return
            | Form::OnDevice(_)
            | Form::On(_)
            | Form::Frame(_)
            | Form::Resume { .. } => return (Precedence::Assign, self.statement(term)),
        };
        (Precedence::Postfix, text)
    }

    fn cell(&mut self, operands: &[Term]) -> String {
        format!("{}[{}]", self.at(&operands[0], Precedence::Postfix), self.list(&operands[1..]))
    }

    fn prim(&mut self, op: Prim, operands: &[Term]) -> String {
        let precedence = op.precedence();
        let texts = operands.iter().enumerate().map(|(position, operand)| match (precedence, operand.literal()) {
            // A bare literal would take its type from the cast.
            (Precedence::Cast, Some(scalar)) => literal(scalar, true).1,
            // The sign would become part of the digits, and the two together would not fit the type.
            (_, Some(scalar)) if op == Prim::Neg && is_end_of_range(scalar) => {
                format!("{}::{}", scalar.ty(), if scalar.integer() > Some(0) { "MAX" } else { "MIN" })
            }
            (Precedence::Postfix, _) => self.term(operand),
            _ if position == 0 && precedence != Precedence::Compare => self.at(operand, precedence),
            _ => self.at(operand, precedence.of_right_operand()),
        });
        op.applied_to(&texts.collect::<Vec<_>>())
    }

    fn statement(&mut self, term: &Term) -> String {
        let operands = &term.operands[..];
        match &term.form {
            Form::Lambda(lambda) => self.lambda(lambda),
            Form::Store(path) => {
                let (value, cell) = operands.split_last().expect("a store has a value");
                format!("{}{} = {}", self.cell(cell), Field::path_text(path), self.term(value))
            }
            Form::Launch(index) => {
                let kernel = &self.program.kernels[*index];
                let (arguments, blocks) = operands.split_at(kernel.body.params.len());
                format!("launch {}({}) blocks({})", kernel.name, self.list(arguments), self.list(blocks))
            }
            Form::Sync(scope) => scope.keyword().to_owned(),
            Form::Seq => self.block(term),
            Form::Let { pattern, ty, mutable } => {
                let ty = ty.as_ref().map_or(String::new(), |ty| format!(": {ty}"));
                format!("{} {}{ty} = {}", binder(*mutable), self.pattern(pattern), self.term(&operands[0]))
            }
            Form::Assign { slot, path } => {
                format!("{}{} = {}", self.name(*slot), Field::path_text(path), self.term(&operands[0]))
            }
            Form::If(branches) => {
                let start = format!("if {} {}", self.head(&operands[0], Precedence::Range), self.block(&branches[0]));
                match &branches[1] {
                    otherwise if is_unit(otherwise) => start,
                    otherwise if matches!(otherwise.form, Form::If(_)) => {
                        format!("{start} else {}", self.term(otherwise))
                    }
                    otherwise => format!("{start} else {}", self.block(otherwise)),
                }
            }
            Form::While(body) => format!("while {} {}", self.head(&operands[0], Precedence::Range), self.block(body)),
            Form::For { counter, unroll, body } => {
                let [start, end, step] = [0, 1, 2].map(|n| self.head(&operands[n], Precedence::Or));
                let step =
                    if operands[2].literal() == Some(Scalar::I32(1)) { String::new() } else { format!(" step {step}") };
                let unroll = if *unroll { " unroll" } else { "" };
                format!("for {} in {start}..{end}{step}{unroll} {}", self.name(*counter), self.block(body))
            }
            Form::Break => "break".to_owned(),
            Form::Continue => "continue".to_owned(),
            Form::Return if is_unit(&operands[0]) => "return".to_owned(),
            Form::Return => format!("return {}", self.term(&operands[0])),
            Form::OnDevice(body) => format!("on device {}", self.block(body)),
            Form::On(body) => format!("on {} {}", self.head(&operands[0], Precedence::Range), self.block(body)),
            Form::Frame(frame) => self.frame(frame),
            Form::Resume { done, rest } => {
                let done = done.as_ref().map_or(String::new(), |done| format!("after {done:.ELEMENTS_SHOWN$} "));
                format!("{done}finish {} then {}", self.block(&operands[0]), self.term(rest))
            }
            _ => unreachable!("`form` prints every other term"),
        }
    }

    fn lambda(&mut self, lambda: &Lambda) -> String {
        let captured: Vec<_> = lambda.captures.iter().map(|(outer, inner)| (inner.0, self.name(*outer))).collect();
        self.code(lambda, &captured)
    }

    /// `captured` has the slot and the name of each variable that it captures.
    fn code(&mut self, lambda: &Lambda, captured: &[(usize, String)]) -> String {
        let body = &lambda.body;
        self.inside(body, captured, |this| match &body.result {
            Some(result) => format!("|{}| -> {result} {}", commas(this.params(body)), this.block(&body.term)),
            None => format!("|{}| {}", commas(this.params(body)), this.term(&body.term)),
        })
    }

    fn frame(&mut self, frame: &Frame) -> String {
        let mut inner = Printer {
            indent: self.indent,
            levels: self.levels,
            ..Printer::new(self.program, &frame.locals, self.scratch)
        };
        let body = inner.lines(|this| {
            let bindings = frame.bindings.iter().map(|(slot, value)| {
                let Local { name, span, mutable, .. } = &frame.locals[slot.0];
                format!("{} {name} = {};", binder(*mutable), this.term(&Term::value(*span, value.clone())))
            });
            [bindings.collect(), this.statements(&frame.body)].concat()
        });
        format!("in {} {body}", frame.name)
    }
}

fn is_end_of_range(scalar: Scalar) -> bool {
    let fits = |number| Scalar::from_integer(scalar.ty(), number).is_some();
    scalar.integer().is_some_and(|it| !fits(it - 1) || !fits(it + 1))
}

fn binder(mutable: bool) -> &'static str {
    if mutable { "var" } else { "let" }
}

fn is_unit(term: &Term) -> bool {
    matches!(term.form, Form::Value(Value::Unit))
}

/// Whether the term ends in a brace and plainly gives `()`, so that it needs no semicolon.
fn gives_unit_block(term: &Term) -> bool {
    let ends_in_unit =
        |term: &Term| is_unit(term.operands.last().filter(|_| matches!(term.form, Form::Seq)).unwrap_or(term));
    match &term.form {
        Form::While(_) | Form::For { .. } => true,
        Form::If(branches) => is_unit(&branches[1]) || branches.iter().all(ends_in_unit),
        _ => false,
    }
}

fn tuple(parts: Vec<String>) -> String {
    format!("({}{})", parts.join(", "), if parts.len() == 1 { "," } else { "" })
}

fn alloc(permission: Permission, space: Space, element: CellType, extents: &str) -> String {
    let checked = if permission == Permission::Checked { "checked " } else { "" };
    format!("alloc {checked}{space} [{element}; {extents}]")
}

/// A literal, with a suffix unless its type is a default one and `suffixed` is not asked for.
pub(crate) fn literal(scalar: Scalar, suffixed: bool) -> (Precedence, String) {
    let (ty, digits) = (scalar.ty(), scalar.to_string());
    let text = match digits.as_str() {
        "NaN" => format!("{ty}::NAN"),
        "inf" => format!("{ty}::INFINITY"),
        "-inf" => format!("{ty}::NEG_INFINITY"),
        _ if ty == ScalarType::Bool || !suffixed && matches!(ty, ScalarType::I32 | ScalarType::F32) => digits,
        _ => format!("{digits}{ty}"),
    };
    (if ty == ScalarType::Bool { Precedence::Postfix } else { Precedence::Prefix }, text)
}
