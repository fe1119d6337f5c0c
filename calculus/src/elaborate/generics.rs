//! Generic items. Each is elaborated once for each choice of its type arguments, so the core has no generics.
//!
//! The arguments follow from types, which are known only once a whole body has been elaborated. So a body that uses a generic
//! item is elaborated twice. The *draft* has a placeholder at each use, whose type still has the item's parameters in it.
//! Giving literals their types then also *chooses* the arguments at each such place, and the second time they are used. `==`
//! learns in the same way that it compares more than scalars.

use std::sync::Arc;

use super::mentions::{Mentions, Namespace};
use super::{Elaborated, Elaborator, calls, load, operations};
use crate::syntax::ast::{self, ItemKind, Name, TypeExpr};
use crate::term::{Body, Form, Term};
use crate::types::Open;
use crate::{CheckOptions, Code, Diagnostic, Extents, FileId, Item, ScalarType, Span, Target, Type, Value, commas};

/// The most instances of all generic items of one kind. Only a recursion whose types grow comes near.
const MOST_INSTANCES: usize = 1 << 14;
/// The longest text of an instance's arguments, likewise.
const LONGEST_ARGUMENTS: usize = 1 << 10;
/// The most parameters of an item that is tried without a use.
const MOST_PARAMETERS: usize = 4;

/// An item's parameters, as its arguments.
pub fn parameters(item: &ast::Item) -> Vec<Type> {
    item.parameters.iter().map(|name| Type::Open(Arc::new(Open { name: name.text.clone(), buffer: None }))).collect()
}

pub fn is_open(arguments: &[Type]) -> bool {
    arguments.iter().any(Type::is_open)
}

/// A term of the draft that has this type, for some choice of the open `arguments` in it.
pub fn placeholder(span: Span, arguments: Vec<Type>, ty: Type) -> Term {
    Term { ty: Type::Tuple([Type::Tuple(arguments.into()), ty].into()), ..Term::value(span, Value::Unit) }
}

/// Likewise, one that takes some operands.
pub fn open_call(span: Span, arguments: Vec<Type>, operands: Vec<(Term, Type)>, result: Type) -> Term {
    let (operands, params): (Vec<_>, _) = operands.into_iter().unzip();
    let callee = placeholder(span, arguments, Type::function(params, result));
    Term::new(span, Form::Call, [callee].into_iter().chain(operands).collect())
}

/// A type argument has no constant extent of an array, so that `[1, 2]` and `[1, 2, 3]` ask for one instance.
fn without_extents(ty: &Type) -> Type {
    crate::deeper(|| match ty {
        Type::Array(element, extents) => {
            Type::Array(Arc::new(without_extents(element)), Extents::unknown(extents.rank()))
        }
        Type::Tuple(parts) => Type::Tuple(parts.iter().map(without_extents).collect()),
        other => other.clone(),
    })
}

/// As in `scan_i32`.
pub fn name_of_instance(base: &str, arguments: &[Type]) -> String {
    let text = commas(arguments).replace('[', " array ");
    let words =
        text.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    [base].into_iter().chain(words).collect::<Vec<_>>().join("_")
}

impl<'a> Elaborator<'a> {
    pub(super) fn written_arguments(
        &mut self,
        item: &ast::Item,
        span: Span,
        written: &[TypeExpr],
    ) -> Elaborated<Vec<Type>> {
        if written.len() != item.parameters.len() {
            let error =
                calls::arity(&format!("`{}`", item.name.text), item.parameters.len(), "type argument", written.len());
            return Err(error.at(span).label(item.name.span, "declared here"));
        }
        written.iter().map(|ty| self.ty(ty)).collect()
    }

    /// Those of a use: as they are written or were chosen, and in a draft the item's own parameters.
    pub(super) fn arguments(&mut self, item: &ast::Item, span: Span, written: &[TypeExpr]) -> Elaborated<Vec<Type>> {
        match self.context.choices.get(&span) {
            _ if !written.is_empty() => self.written_arguments(item, span, written),
            Some(Type::Tuple(chosen)) => Ok(chosen.to_vec()),
            _ => Ok(parameters(item)),
        }
    }

    /// The position of an instance in the table of its kind. It is elaborated when it is needed.
    pub(super) fn instance(&mut self, item: &'a ast::Item, arguments: &[Type], span: Span) -> Elaborated<usize> {
        let arguments = Vec::from_iter(arguments.iter().map(without_extents));
        // The parameters of two items may have one name.
        let key = (item.name.span, commas(&arguments));
        if let Some(&position) = self.instances.get(&key) {
            return Ok(position);
        }
        if self.instances.len() >= MOST_INSTANCES || key.1.len() > LONGEST_ARGUMENTS {
            let error = Diagnostic::new(Code::Size, format!("`{}` is needed at ever larger types", item.name.text));
            return Err(error.at(span).advise("have a recursive use keep its type arguments"));
        }
        let span =
            if self.context.is_library && !self.context.type_arguments.is_empty() { self.context.asked } else { span };
        let position = match item.kind {
            ItemKind::Function { .. } => {
                self.signatures.add(item, &arguments, span);
                self.bodies.add(item, &arguments, span)
            }
            ItemKind::Kernel { .. } => self.kernels.add(item, &arguments, span),
            _ => self.types.add(item, &arguments, span),
        };
        self.instances.insert(key, position);
        Ok(position)
    }

    /// Does `work` with nothing in scope but the items, and an item's parameters standing for these types.
    pub(super) fn with_arguments<T>(
        &mut self,
        item: &ast::Item,
        (arguments, asked): (Vec<Type>, Span),
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        self.apart(|this| {
            this.context.type_arguments = item.parameters.iter().map(|name| name.text.clone()).zip(arguments).collect();
            (this.context.is_library, this.context.asked) = (item.is_library, asked);
            work(this)
        })
    }

    /// A generic function as a value.
    pub(super) fn generic_function(
        &mut self,
        item: &'a ast::Item,
        name: &Name,
        written: &[TypeExpr],
    ) -> Elaborated<Term> {
        if !matches!(item.kind, ItemKind::Function { .. }) {
            return Err(super::names::kernel_as_value(name));
        }
        let arguments = self.arguments(item, name.span, written)?;
        if is_open(&arguments) {
            let signature =
                self.with_arguments(item, (arguments.clone(), name.span), |this| this.signature_of(item))?;
            return Ok(placeholder(name.span, arguments, Type::Function(signature)));
        }
        let position = self.instance(item, &arguments, name.span)?;
        self.signature(position).map(|_| Term::value(name.span, Value::Function(position)))
    }

    /// Elaborates a whole body and types its literals, twice if the first time is a draft. Gives its type too.
    pub(super) fn finished(&mut self, make: impl Fn(&mut Self) -> Elaborated<Body>) -> Elaborated<(Body, Type)> {
        let scratch = self.context.scratch.len();
        let mut body = make(self)?;
        let mut found = self.give_types(&mut body)?;
        if !found.choices.is_empty() {
            let lambdas =
                body.terms().filter_map(|term| if let Form::Lambda(it) = &term.form { Some(it.index) } else { None });
            self.spare_lambdas.extend(lambdas);
            self.context.scratch.truncate(scratch);
            let outer = std::mem::replace(&mut self.context.choices, found.choices);
            body = make(self)?;
            self.context.choices = outer;
            found = self.give_types(&mut body)?;
        }
        self.misfits.extend(found.misfits);
        self.undecided.extend(found.undecided);
        for term in body.terms() {
            if let Form::Lambda(lambda) = &term.form {
                self.lambdas[lambda.index] = Some(lambda.clone());
            }
        }
        Ok((body, found.ty))
    }

    /// Adds to an error which instance it is in.
    pub(super) fn in_instance(
        error: Diagnostic,
        item: &ast::Item,
        (arguments, asked): &(Vec<Type>, Span),
    ) -> Diagnostic {
        let is_placed = !error.labels.is_empty() || error.span == Some(*asked);
        if arguments.is_empty() || is_open(arguments) || *asked == item.name.span || is_placed {
            return error;
        }
        error.label(*asked, format!("in `{}<{}>`, which is asked for here", item.name.text, commas(arguments)))
    }
}

/// Each choice of simple types for an item's parameters. The first is `i32` for them all.
fn stand_ins(item: &ast::Item) -> impl Iterator<Item = Vec<Type>> {
    let scalars = [ScalarType::I32, ScalarType::F32, ScalarType::Bool].map(Type::Scalar);
    let types = Vec::from_iter(scalars.into_iter().chain(operations::named("add")));
    let (base, digits) = (types.len(), item.parameters.len() as u32);
    let choice = move |number: usize| (0..digits).map(|digit| types[number / base.pow(digit) % base].clone()).collect();
    (0..base.pow(digits)).map(choice)
}

/// Whether it is a generic function or kernel that is tried at [`stand_ins`] if nothing uses it.
fn may_be_tried(item: &ast::Item) -> bool {
    (1..=MOST_PARAMETERS).contains(&item.parameters.len()) && !Namespace::of(item).has_types()
}

impl<'a> Elaborator<'a> {
    /// Finds where the generic `items` name others, whichever of them have instances. A session needs that to rename them.
    pub(super) fn mentions_in_generics(
        items: &[&'a ast::Item],
        (overrides, target): (&'a load::Overrides, Target),
        mut mentions: Mentions,
    ) -> Elaborated<Mentions> {
        for &item in items.iter().filter(|item| may_be_tried(item)) {
            for arguments in stand_ins(item) {
                let mut this = Self { mentions, ..Self::new(items, overrides, target)? };
                let position = this.instance(item, &arguments, item.name.span)?;
                let is_whole = match item.kind {
                    ItemKind::Kernel { .. } => this.kernel(position, item.span.file).is_ok(),
                    _ => this.function_body(position).is_ok(),
                };
                mentions = this.mentions;
                if is_whole {
                    break;
                }
            }
        }
        Ok(mentions)
    }
}

/// The checker sees only instances. So a generic function or kernel that has none is tried at simple types, and this gives its
/// error if it is ill-typed at them all.
pub fn error_in_unused(
    (items, overrides, target, root): (&[&ast::Item], &load::Overrides, Target, FileId),
    is_used: impl Fn(&ast::Item) -> bool,
) -> Option<Diagnostic> {
    let tried = |unused: &[&ast::Item], choice: usize| -> Elaborated<()> {
        let mut elaborator = Elaborator::new(items, overrides, target)?;
        for item in unused {
            elaborator.instance(item, &stand_ins(item).nth(choice).unwrap_or_default(), item.name.span)?;
        }
        let (mut program, _) = elaborator.program(root)?;
        program.infer_types();
        program.check_types(&CheckOptions::without(&Vec::from_iter(Code::ALL.iter().copied())))
    };
    let is_unused = |item: &&ast::Item| may_be_tried(item) && item.span.file == root && !is_used(item);
    let unused = Vec::from_iter(items.iter().copied().filter(is_unused));
    if unused.is_empty() || tried(&unused, 0).is_ok() {
        return None;
    }
    unused.into_iter().find_map(|item| {
        let error = tried(&[item], 0).err()?;
        let choices = stand_ins(item).count();
        let is_inside =
            error.span.is_some_and(|span| span.file == root && item.span.range().contains(&span.range().start));
        let why = "nothing uses this, so it was tried with `i32` for each type, and then with `f32` and `bool`";
        (is_inside && (1..choices).all(|choice| tried(&[item], choice).is_err()))
            .then(|| error.label(item.name.span, why))
    })
}

/// Where each instance of a function or a kernel was first asked for, for the checker's errors.
pub fn origins(of: &Elaborator<'_>) -> Vec<(Item, String, Span)> {
    let functions = of.bodies.items.iter().zip(&of.bodies.arguments).zip((0..).map(Item::Function));
    let kernels = of.kernels.items.iter().zip(&of.kernels.arguments).zip((0..).map(Item::Kernel));
    let instances = functions
        .chain(kernels)
        .filter(|((item, (arguments, asked)), _)| !arguments.is_empty() && *asked != item.name.span);
    instances
        .map(|((item, (arguments, asked)), own)| (own, format!("{}<{}>", item.name.text, commas(arguments)), *asked))
        .collect()
}
