//! Scopes, and what a name stands for.

use rustc_hash::FxHashMap;

use super::callable::Callable;
use super::mentions::Namespace;
use super::{Elaborated, Elaborator};
use crate::syntax::ast::{self, Name};
use crate::term::{Form, Id, Local, Pattern, Slot, Term};
use crate::{Code, Diagnostic, Item, Scalar, ScalarType, Span, Value, f16};

/// What may be done at a point in a function's body.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub in_loop: bool,
    pub may_return: bool,
    /// In a kernel's body, and outside every branch and loop.
    pub kernel_top: bool,
}

/// The variables of one function, closure or constant expression.
#[derive(Default)]
pub struct FunctionScope {
    pub locals: Vec<Local>,
    pub captures: Vec<(Slot, Slot)>,
    /// For each captured slot of the enclosing function, its slot here.
    captured: FxHashMap<usize, Slot>,
    pub position: Position,
    /// For each name, the slots that it has in the enclosing blocks, innermost last.
    visible: FxHashMap<String, Vec<Slot>>,
    /// The slots in `visible`, in the order of their declarations.
    declared: Vec<Slot>,
    is_constant: bool,
}

impl FunctionScope {
    pub fn function() -> Self {
        Self { position: Position { may_return: true, ..Position::default() }, ..Self::default() }
    }

    pub fn kernel() -> Self {
        Self { position: Position { may_return: true, kernel_top: true, in_loop: false }, ..Self::default() }
    }

    pub fn constant() -> Self {
        Self { is_constant: true, ..Self::default() }
    }

    fn add(&mut self, name: &str, span: Span, mutable: bool) -> Slot {
        self.locals.push(Local::new(name, span, mutable));
        Slot(self.locals.len() - 1)
    }

    pub fn find(&self, name: &str) -> Option<Slot> {
        self.visible.get(name)?.last().copied()
    }
}

pub fn distinct<'n>(names: impl IntoIterator<Item = &'n Name>) -> Elaborated<()> {
    let mut seen = FxHashMap::default();
    for name in names {
        if let Some(first) = seen.insert(&name.text, name.span) {
            let error = Diagnostic::new(Code::DefinedOnce, format!("`{}` is given twice", name.text));
            return Err(error.at(name.span).label(first, "first here"));
        }
    }
    Ok(())
}

/// Fails if two items of one namespace have one name.
pub fn distinct_items<'i>(items: impl Iterator<Item = &'i ast::Item> + Clone) -> Elaborated<()> {
    let within = |namespace| items.clone().filter(move |item| Namespace::of(item) == namespace);
    Namespace::ALL.into_iter().try_for_each(|namespace| distinct(within(namespace).map(|item| &item.name)))
}

/// Adds the candidate that `name` most likely misspells, if there is one.
pub fn suggest<'c>(error: Diagnostic, name: &str, candidates: impl Iterator<Item = &'c str>) -> Diagnostic {
    let lower = name.to_lowercase();
    let scored = candidates.map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate));
    match scored.min() {
        Some((distance, nearest)) if distance <= name.len() / 3 => error.advise(format!("did you mean `{nearest}`?")),
        _ => error,
    }
}

impl Elaborator<'_> {
    pub(super) fn scope(&mut self) -> &mut FunctionScope {
        self.context.functions.last_mut().expect("a term is inside some body")
    }

    pub(super) fn leave_function(&mut self) -> FunctionScope {
        self.context.functions.pop().expect("each body leaves the scope that it entered")
    }

    /// Runs `inside` at `position`, and then forgets the variables that it declared.
    pub(super) fn block<T>(
        &mut self,
        position: Position,
        inside: impl FnOnce(&mut Self) -> Elaborated<T>,
    ) -> Elaborated<T> {
        let outer = std::mem::replace(&mut self.scope().position, position);
        let mark = self.scope().declared.len();
        let result = inside(self)?;
        let scope = self.scope();
        for slot in scope.declared.drain(mark..) {
            scope.visible.get_mut(&scope.locals[slot.0].name).and_then(Vec::pop);
        }
        scope.position = outer;
        Ok(result)
    }

    pub(super) fn declare(&mut self, name: &Name, mutable: bool) -> Slot {
        let scope = self.scope();
        let slot = scope.add(&name.text, name.span, mutable);
        scope.visible.entry(name.text.clone()).or_default().push(slot);
        scope.declared.push(slot);
        slot
    }

    /// A variable that sugar needs, and that no source text can name.
    pub(super) fn temporary(&mut self, hint: &str, span: Span) -> Slot {
        self.scope().add(hint, span, false)
    }

    pub(super) fn pattern(&mut self, pattern: &ast::Pattern, mutable: bool) -> Elaborated<Pattern> {
        let (mut names, mut pending) = (Vec::new(), vec![pattern]);
        while let Some(pattern) = pending.pop() {
            match pattern {
                ast::Pattern::Name(name) => names.push(name),
                ast::Pattern::Wildcard => {}
                ast::Pattern::Tuple(parts) => pending.extend(parts.iter().rev()),
            }
        }
        distinct(names)?;
        Ok(self.declare_all(pattern, mutable))
    }

    fn declare_all(&mut self, pattern: &ast::Pattern, mutable: bool) -> Pattern {
        match pattern {
            ast::Pattern::Name(name) => Pattern::Bind(self.declare(name, mutable)),
            ast::Pattern::Wildcard => Pattern::Ignore,
            ast::Pattern::Tuple(parts) => {
                Pattern::Tuple(parts.iter().map(|part| self.declare_all(part, mutable)).collect())
            }
        }
    }

    /// The variable with this name, captured by each closure between here and its declaration.
    pub(super) fn variable(&mut self, name: &Name) -> Elaborated<Option<Slot>> {
        let functions = &mut self.context.functions;
        let found =
            functions.iter().enumerate().rev().find_map(|(depth, scope)| Some((depth, scope.find(&name.text)?)));
        let Some((depth, mut slot)) = found else { return Ok(None) };
        let declared = functions[depth].locals[slot.0].span;
        for scope in &mut functions[depth + 1..] {
            if scope.is_constant {
                let error = Diagnostic::new(
                    Code::Constant,
                    format!("`{}` is a variable, but a constant is needed here", name.text),
                );
                return Err(error.at(name.span).label(declared, "declared here").advise("make it a `const` item"));
            }
            let captured = scope.captured.get(&slot.0).copied();
            let inner = captured.unwrap_or_else(|| scope.add(&name.text, declared, false));
            scope.captures.extend(captured.is_none().then_some((slot, inner)));
            scope.captured.insert(slot.0, inner);
            slot = inner;
        }
        Ok(Some(slot))
    }

    /// Whether the program gives this name a meaning, which hides any built-in one.
    pub(super) fn defines(&self, name: &str) -> bool {
        self.plain_term(name).is_some()
            || self.own_generic(name, Namespace::Terms).is_some()
            || self.context.functions.iter().any(|scope| scope.find(name).is_some())
    }

    pub(super) fn name(&mut self, name: &Name) -> Elaborated<Term> {
        let text = name.text.as_str();
        let of_machine = self.constants.iter().take_while(|it| it.body.is_none()).position(|it| it.name == text);
        let form = match (self.variable(name)?, self.plain_term(text), of_machine) {
            (Some(slot), ..) => Form::Var(slot),
            (_, Some(Item::Constant(index)), _) => Form::Const(self.constant(index)?),
            (_, Some(Item::Function(index)), _) => {
                self.signature(index).map(|_| Form::Value(Value::Function(index)))?
            }
            (_, Some(Item::Kernel(_)), _) => return Err(kernel_as_value(name)),
            _ if let Some(item) = self.generic(name, &[], Namespace::Terms) => {
                return self.generic_function(item, name, &[]);
            }
            (_, _, Some(index)) => Form::Const(index),
            _ if matches!(text, "lane" | "warp") => {
                self.note_built_in(text);
                Form::Id(if text == "lane" { Id::Lane } else { Id::Warp })
            }
            _ if let Some(builtin) = Callable::named(text) => return self.builtin_as_closure(builtin, name),
            _ => {
                let path = self.spelt_instance(name, Namespace::Terms).ok_or_else(|| self.undefined(name))?;
                return Ok(Term { span: name.span, ..self.path(name.span, &path)? });
            }
        };
        if matches!(form, Form::Const(_) | Form::Value(_)) {
            self.mentions.note(name, Namespace::Terms);
        }
        Ok(Term::new(name.span, form, Vec::new()))
    }

    pub(super) fn undefined(&self, name: &Name) -> Diagnostic {
        let text = name.text.as_str();
        let error = Diagnostic::new(Code::Defined, format!("nothing here is named `{text}`")).at(name.span);
        if let Some(advice) = crate::syntax::cuda::advice(text).or_else(|| super::strength::advice(text)) {
            return error.advise(advice);
        }
        let error = super::library::advice(text).into_iter().fold(error, Diagnostic::advise);
        let error = self.or_variant(error, name);
        if id_named(text).is_some() {
            return error.advise(format!("name an axis: `{text}.x`, `{text}.y` or `{text}.z`"));
        }
        let variables = self
            .context
            .functions
            .iter()
            .flat_map(|scope| scope.declared.iter().map(|slot| &*scope.locals[slot.0].name));
        let builtins = Callable::all().map(|(name, _)| -> &str { name });
        suggest(
            error,
            text,
            variables
                .chain(self.term_names.keys().copied())
                .chain(self.generics.keys().map(|&(_, name)| name))
                .chain(builtins)
                .chain(super::library::PRELUDE_NAMES)
                .chain(["WARP"]),
        )
    }

    /// `thread.x` and its like, unless the program has its own `thread`.
    pub(super) fn id(&mut self, of: &Name, axis: &Name) -> Option<Form> {
        let make = id_named(&of.text).filter(|_| !self.defines(&of.text))?;
        let axis = ["x", "y", "z"].iter().position(|name| *name == axis.text)?;
        self.note_built_in(&of.text);
        let in_constant = self.context.functions.iter().any(|scope| scope.is_constant);
        Some(match (make(axis as u8), self.context.threads) {
            (Id::Threads(_), Some(threads)) if in_constant => Form::Value((threads[axis] as i32).into()),
            (id, _) => Form::Id(id),
        })
    }
}

pub fn kernel_as_value(Name { text, span }: &Name) -> Diagnostic {
    let error = Diagnostic::new(Code::TypeMatch, format!("`{text}` is a kernel, not a function or a value"));
    error.at(*span).advise(format!("start it with `launch {text}(...) blocks(n);`"))
}

/// Whether a name has a meaning where nothing defines it, as `sum` and `thread` have.
pub fn is_built_in(name: &str) -> bool {
    matches!(name, "lane" | "warp") || id_named(name).is_some() || Callable::named(name).is_some()
}

fn id_named(name: &str) -> Option<fn(u8) -> Id> {
    match name {
        "thread" => Some(Id::Thread),
        "block" => Some(Id::Block),
        "threads" => Some(Id::Threads),
        "blocks" => Some(Id::Blocks),
        _ => None,
    }
}

/// `i32::MAX` and its like.
pub fn associated(ty: ScalarType, name: &Name) -> Elaborated<Scalar> {
    if let Some(fact) = super::facts::fact(ty, &name.text) {
        return Ok(fact);
    }
    macro_rules! among {
        ($variant:ident, $ty:ident: $($constant:ident)*) => {
            vec![$((stringify!($constant), Scalar::$variant($ty::$constant))),*]
        };
    }
    let known = match ty {
        ScalarType::Bool => Vec::new(),
        ScalarType::I8 => among!(I8, i8: MIN MAX),
        ScalarType::U8 => among!(U8, u8: MIN MAX),
        ScalarType::I16 => among!(I16, i16: MIN MAX),
        ScalarType::U16 => among!(U16, u16: MIN MAX),
        ScalarType::I32 => among!(I32, i32: MIN MAX),
        ScalarType::U32 => among!(U32, u32: MIN MAX),
        ScalarType::I64 => among!(I64, i64: MIN MAX),
        ScalarType::U64 => among!(U64, u64: MIN MAX),
        ScalarType::F16 => among!(F16, f16: MIN MAX INFINITY NEG_INFINITY NAN EPSILON MIN_POSITIVE),
        ScalarType::F32 => among!(F32, f32: MIN MAX INFINITY NEG_INFINITY NAN EPSILON MIN_POSITIVE),
        ScalarType::F64 => among!(F64, f64: MIN MAX INFINITY NEG_INFINITY NAN EPSILON MIN_POSITIVE),
    };
    known.iter().find(|(known, _)| *known == name.text).map(|&(_, value)| value).ok_or_else(|| {
        let error = Diagnostic::new(Code::Defined, format!("`{ty}` has no constant `{}`", name.text)).at(name.span);
        suggest(error, &name.text, known.iter().map(|(name, _)| *name))
    })
}
