//! Calls of built-in functions, closures, launches and allocations.

use std::sync::Arc;

use super::callable::Callable;
use super::mentions::Namespace;
use super::names::FunctionScope;
use super::{Elaborated, Elaborator, generics, strength, structs, sugar};
use crate::syntax::ast::{self, Expr, ExprKind, ItemKind, Name, Path, TypeExpr};
use crate::term::{Body, Form, Lambda, Param, Pattern, Scratch, Term};
use crate::{Builtin, Code, Diagnostic, Item, Permission, Shape, Space, Span, Type};

pub fn arity(what: &str, wanted: usize, noun: &str, given: usize) -> Diagnostic {
    let wanted = crate::counted(wanted, noun, &format!("{noun}s"));
    Diagnostic::new(Code::Arity, format!("{what} takes {wanted}, but is given {given}"))
}

/// Moves into an atomic or a fence the order and the scope that follow its operands. Gives the other arguments.
fn take_strength<'e>(span: Span, name: &str, builtin: &mut Callable, arguments: &'e [Expr]) -> Elaborated<&'e [Expr]> {
    let Some((operands, words)) = arguments.split_at_checked(builtin.arguments) else { return Ok(arguments) };
    let too_many = || arity(&format!("`{name}`"), builtin.arguments, "argument", arguments.len()).at(span);
    match &mut builtin.form {
        Form::Rmw(op, ..) if !op.is_atomic() && words.iter().any(strength::is_word) => {
            Err(too_many()
                .advise("an accumulation is always `relaxed`, at `device` scope: use an atomic, or a `fence`"))
        }
        Form::Rmw(op, ..) if !op.is_atomic() => Ok(arguments),
        Form::Rmw(..) | Form::Fence(_) if words.len() > 2 => {
            Err(too_many().advise("only an order, and then a scope, may follow those"))
        }
        Form::Rmw(_, written, _) | Form::Fence(written) => {
            *written = strength::strength(words)?;
            Ok(operands)
        }
        _ => Ok(arguments),
    }
}

impl<'a> Elaborator<'a> {
    pub(super) fn call(&mut self, span: Span, callee: &Expr, arguments: &[Expr]) -> Elaborated<Term> {
        if let ExprKind::Path(path) = &callee.kind
            && self.is_variant(path)?
        {
            return self.tuple_variant(span, path, arguments);
        }
        let builtin = match &callee.kind {
            ExprKind::Path(path) if let Some(test) = self.first_difference(span, path, arguments)? => return Ok(test),
            ExprKind::Path(path) if let Some(test) = self.any_bit(span, path, arguments)? => return Ok(test),
            ExprKind::Path(path) => self.accumulation(path)?.map(|it| (&path.name.text, it)),
            ExprKind::Name(name) if !self.defines(&name.text) => Callable::named(&name.text).map(|it| (&name.text, it)),
            _ => None,
        };
        let Some((name, mut builtin)) = builtin else {
            return Ok(Term::new(span, Form::Call, self.exprs([callee].into_iter().chain(arguments))?));
        };
        self.note_built_in(name);
        if matches!(builtin.form, Form::Print(_)) {
            return self.print(span, arguments);
        }
        let arguments = take_strength(span, name, &mut builtin, arguments)?;
        let arguments = self.take_width(&mut builtin, arguments)?;
        let takes_more = matches!(builtin.form, Form::Builtin(Builtin::Zip));
        if arguments.len() < builtin.arguments || arguments.len() > builtin.arguments && !takes_more {
            let error = arity(&format!("`{name}`"), builtin.arguments, "argument", arguments.len()).at(span);
            if self.generics.contains_key(&(Namespace::LibraryTerms, name)) {
                return Err(error.advise(format!("for the library's `{name}`, give its type, as in `{name}::<f32>`")));
            }
            return Err(error);
        }
        if let Form::Exchange(_, lanes) = builtin.form
            && let Some(Ok(scalars)) =
                self.context.choices.get(&span).filter(|ty| ty.within_limit(span).is_ok()).map(structs::scalar_paths)
        {
            let paths = scalars.into_iter().map(|(_, path)| path);
            return self.shuffle_by_parts(span, &builtin.form, arguments, usize::from(lanes.is_masked), paths);
        }
        let Form::Rmw(.., path) = &mut builtin.form else { return Ok(builtin.applied(span, self.exprs(arguments)?)) };
        let (cell, fields) = sugar::without_fields(&arguments[0]);
        let ExprKind::Index(buffer, indices) = &cell.kind else {
            let error = Diagnostic::new(Code::OperandType, format!("`{name}` works on a cell of a buffer"));
            return Err(error.at(arguments[0].span).advise(format!("name the cell, as in `{name}(b[i], ...)`")));
        };
        *path = fields;
        let operands = self.exprs([&**buffer].into_iter().chain(indices).chain(&arguments[1..]))?;
        Ok(builtin.applied(span, operands))
    }

    /// Moves into a shuffle the width that follows its operands. Gives the other arguments.
    fn take_width<'e>(&mut self, builtin: &mut Callable, arguments: &'e [Expr]) -> Elaborated<&'e [Expr]> {
        let (Form::Exchange(op, lanes), Some((operands, [written]))) =
            (&mut builtin.form, arguments.split_at_checked(builtin.arguments))
        else {
            return Ok(arguments);
        };
        if op.vote_type().is_some() {
            return Ok(arguments);
        }
        let width = self.constant_size(written, "a shuffle's width", 1)?;
        let warp = self.target.warp;
        if !width.is_power_of_two() || !warp.is_multiple_of(width) {
            let message = format!("a shuffle's width must be a power of two that divides {warp}, but this is {width}");
            let error = Diagnostic::new(Code::Constant, message).at(written.span);
            return Err(error.advise("the width cuts a warp of `WARP` lanes into equal groups"));
        }
        lanes.width = Some(width as u8);
        Ok(operands)
    }

    /// `max` alone means `|a, b| max(a, b)`. `fence` alone is a fence.
    pub(super) fn builtin_as_closure(&mut self, builtin: Callable, name: &Name) -> Elaborated<Term> {
        let span = name.span;
        self.note_built_in(&name.text);
        if matches!(builtin.form, Form::Fence(_)) {
            return Ok(builtin.applied(span, Vec::new()));
        }
        if matches!(builtin.form, Form::Rmw(..) | Form::Print(_)) {
            let advice =
                if matches!(builtin.form, Form::Print(_)) { "call it with a format" } else { "call it on a cell" };
            return Err(Diagnostic::new(Code::TypeMatch, format!("`{}` is not a value", name.text))
                .at(span)
                .advise(advice));
        }
        self.context.functions.push(FunctionScope::function());
        let slots: Vec<_> = (0..builtin.arguments).map(|_| self.temporary("x", span)).collect();
        let params =
            slots.iter().map(|&slot| Param { span, pattern: Pattern::Bind(slot), ty: Type::I32, declared: false });
        let term =
            builtin.applied(span, slots.iter().map(|&slot| Term::new(span, Form::Var(slot), Vec::new())).collect());
        Ok(self.lambda(span, params.collect(), None, term))
    }

    pub(super) fn closure(
        &mut self,
        span: Span,
        params: &[(ast::Pattern, Option<TypeExpr>)],
        result: Option<&TypeExpr>,
        body: &Expr,
    ) -> Elaborated<Term> {
        self.context.functions.push(FunctionScope::function());
        let params = params.iter().map(|(pattern, written)| {
            let ty = written.as_ref().map_or(Ok(Type::I32), |ty| self.ty(ty))?;
            Ok(Param { span, pattern: self.pattern(pattern, false)?, ty, declared: written.is_some() })
        });
        let params = params.collect::<Elaborated<_>>()?;
        let result = result.map(|ty| self.ty(ty)).transpose()?;
        let term = self.body(body)?;
        Ok(self.lambda(span, params, result, term))
    }

    pub(super) fn lambda(&mut self, span: Span, params: Vec<Param>, result: Option<Type>, term: Term) -> Term {
        let FunctionScope { locals, captures, .. } = self.leave_function();
        let index = self.spare_lambdas.pop().unwrap_or(self.lambdas.len());
        self.lambdas.resize(self.lambdas.len().max(index + 1), None);
        let lambda = Lambda { index, captures, body: Body { locals, params, result, term } };
        Term::new(span, Form::Lambda(Arc::new(lambda)), Vec::new())
    }

    /// The position of the kernel that a launch names, or else, in a draft, its item and its open type arguments.
    fn kernel_named(&mut self, path: &Path) -> Elaborated<Result<usize, (&'a ast::Item, Vec<Type>)>> {
        let name = &path.name;
        let generic = self.generic(name, &path.arguments, Namespace::Terms);
        match (generic, self.plain_term(&name.text)) {
            (Some(item @ ast::Item { kind: ItemKind::Kernel { .. }, .. }), _) => {
                let arguments = self.arguments(item, name.span, &path.arguments)?;
                if generics::is_open(&arguments) {
                    Ok(Err((item, arguments)))
                } else {
                    self.instance(item, &arguments, name.span).map(Ok)
                }
            }
            (_, Some(Item::Kernel(index))) if path.arguments.is_empty() => {
                self.mentions.note(name, Namespace::Terms);
                Ok(Ok(index))
            }
            (_, Some(Item::Kernel(_))) => Err(super::types::takes_no_arguments(name)),
            (None, None) => match self.spelt_instance(name, Namespace::Terms) {
                Some(spelt) if path.arguments.is_empty() => self.kernel_named(&spelt),
                _ => Err(self.undefined(name)),
            },
            _ => {
                let error = Diagnostic::new(Code::TypeMatch, format!("`{}` is not a kernel", name.text));
                Err(error.at(name.span).advise("only a `kernel` item can be launched"))
            }
        }
    }

    pub(super) fn launch(&mut self, span: Span, path: &Path, arguments: &[Expr], blocks: &[Expr]) -> Elaborated<Term> {
        let name = &path.name;
        let index = match self.kernel_named(path)? {
            Ok(index) => index,
            Err((item, open)) => {
                let ItemKind::Kernel { params, .. } = &item.kind else { unreachable!("it is a kernel") };
                let params = self.with_arguments(item, (open.clone(), name.span), |this| this.param_types(params))?;
                let types = params.into_iter().chain(std::iter::repeat(Type::I32));
                let operands = self.exprs(arguments.iter().chain(blocks))?.into_iter().zip(types).collect();
                return Ok(generics::open_call(name.span, open, operands, Type::unit()));
            }
        };
        let head = self.kernel_head(index)?;
        let declared = self.kernels.items[index].name.span;
        let lists = [(head.params.len(), "argument", arguments), (head.rank, "grid dimension", blocks)];
        if let Some((wanted, noun, given)) = lists.into_iter().find(|(wanted, _, given)| given.len() != *wanted) {
            let mut error = arity(&format!("`{}`", name.text), wanted, noun, given.len());
            if arguments.len() == head.params.len() {
                error = error
                    .advise("`blocks` has as many dimensions as `threads`; for a grid of rows, write `threads(n, 1)`");
            }
            return Err(error.at(span).in_rule("T-Launch").label(declared, "declared here"));
        }
        Ok(Term::new(span, Form::Launch(index), self.exprs(arguments.iter().chain(blocks))?))
    }

    pub(super) fn alloc(
        &mut self,
        span: Span,
        permission: Permission,
        space: Space,
        element: &TypeExpr,
        extents: &[Expr],
    ) -> Elaborated<Term> {
        let element = self.cell_type(element)?;
        super::types::one_to_three(extents.len(), "a buffer", span)?;
        if !(space.is_kernel_owned() && self.scope().position.kernel_top) {
            return Ok(Term::new(span, Form::Alloc { permission, space, element }, self.exprs(extents)?));
        }
        let extents = extents.iter().map(|n| self.constant_size(n, "an extent", 0).map(|n| n as usize));
        let shape = Shape::new(&extents.collect::<Elaborated<Vec<_>>>()?).ok_or_else(|| {
            Diagnostic::new(Code::Constant, "this buffer has more cells than an `i32` can index")
                .at(span)
                .advise("make it smaller")
        })?;
        element
            .admit(shape.cells())
            .map_err(|error| Diagnostic::new(Code::Constant, &error.message).at(span).advise("make it smaller"))?;
        self.context.scratch.push(Scratch { span, permission, space, element, shape });
        Ok(Term::new(span, Form::Scratch(self.context.scratch.len() - 1), Vec::new()))
    }
}
