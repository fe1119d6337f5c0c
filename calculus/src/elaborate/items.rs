//! Constants, functions and kernels.

use std::collections::HashSet;
use std::sync::Arc;

use super::mentions::Namespace;
use super::names::{self, FunctionScope};
use super::{Elaborated, Elaborator, KernelHead, Lazy, evaluate, generics, structs};
use crate::infer::literals;
use crate::syntax::ast::{self, Expr, ItemKind, Name, TypeExpr};
use crate::term::{Body, Param, Pattern, Scratch};
use crate::{
    Code, Constant, Diagnostic, FileId, Function, Item, Kernel, Program, Scalar, Signature, StructType, Type, Value,
};

/// An item that hid one of the machine's constants would disagree with the machine, and no `--set` could reach it.
pub fn leaves_visible(of_machine: &[Constant], Name { text, span }: &Name) -> Elaborated<()> {
    let Some(Constant { value, .. }) = of_machine.iter().find(|constant| constant.name == *text) else { return Ok(()) };
    let error = Diagnostic::new(Code::DefinedOnce, format!("`{text}` is already defined by the machine, as {value}"));
    Err(error.at(*span).advise(format!("remove or rename this item; `--set {text}=N` changes the machine's")))
}

impl Elaborator<'_> {
    pub(super) fn program(mut self, root: FileId) -> Elaborated<(Program, super::mentions::Mentions)> {
        (0..self.types.items.len()).try_for_each(|n| self.type_item(n).map(drop))?;
        let mut templates =
            Vec::from_iter(self.generics.values().copied().filter(|item| Namespace::of(item).has_types()));
        templates.sort_by_key(|item| item.span);
        for item in templates {
            self.type_instance(item, &generics::parameters(item), item.name.span)?;
        }
        (0..self.constant_items.items.len()).try_for_each(|n| self.constant(n).map(drop))?;
        // Each body may ask for further instances.
        let mut kernels = Vec::new();
        let mut functions_done = 0;
        while kernels.len() < self.kernels.items.len() || functions_done < self.bodies.items.len() {
            if kernels.len() < self.kernels.items.len() {
                kernels.push(self.kernel(kernels.len(), root)?);
            } else {
                self.function_body(functions_done)?;
                functions_done += 1;
            }
        }
        let closed = self.structs.iter().filter(|(definition, _)| !generics::is_open(&definition.arguments));
        closed.into_iter().try_for_each(|(definition, asked)| structs::holds_only_data(definition, *asked))?;
        let instances = generics::origins(&self);
        let mut library_files =
            Vec::from_iter(self.bodies.items.iter().filter(|item| item.is_library).map(|item| item.span.file));
        library_files.dedup();
        let mut taken = HashSet::new();
        let mut named = |base: &str, arguments: &[Type]| {
            let mut name = generics::name_of_instance(base, arguments);
            let may_change = !arguments.is_empty() || self.passed_over.contains(base);
            let is_defined = |name: &str| self.term_names.contains_key(name) || names::is_built_in(name);
            while may_change && (is_defined(&name) || !taken.insert(name.clone())) {
                name.push('_');
            }
            name
        };
        for ((kernel, item), (arguments, _)) in kernels.iter_mut().zip(&self.kernels.items).zip(&self.kernels.arguments)
        {
            kernel.name = named(&item.name.text, arguments);
        }
        self.constants.iter_mut().for_each(|constant| constant.name = named(&constant.name, &[]));
        let parts =
            self.bodies.items.iter().zip(self.bodies.results).zip(&self.signatures.results).zip(&self.bodies.arguments);
        let functions = parts.map(|(((item, body), signature), (arguments, _))| {
            let Lazy::Done(body) = body else { unreachable!("every function was just elaborated") };
            let (name, span) = (named(&item.name.text, arguments), item.name.span);
            Function {
                name,
                span,
                signature: signature.done().clone(),
                body: Arc::unwrap_or_clone(body),
                follows_device: false,
            }
        });
        let program = Program {
            target: self.target,
            structs: self.structs.into_iter().map(|(definition, _)| definition).collect(),
            instances,
            library_files,
            constants: self.constants,
            functions: functions.collect(),
            kernels,
            lambdas: self.lambdas.into_iter().map(|lambda| lambda.expect("every closure is in some body")).collect(),
            main: match self.term_names.get("main") {
                Some(&Item::Function(main)) => Some(main),
                _ => None,
            },
            misfits: self.misfits,
            undecided: self.undecided,
            is_open: false,
            is_concurrent: false,
            peers: Vec::new(),
        };
        Ok((program, self.mentions))
    }

    /// The position among the program's constants of the `const` item at `index`.
    pub(super) fn constant(&mut self, index: usize) -> Elaborated<usize> {
        self.force(
            |this| &mut this.constant_items,
            index,
            |this, item| {
                let ItemKind::Const { ty, value } = &item.kind else { unreachable!("the table holds constants") };
                let declared = ty.as_ref().map(|ty| this.ty(ty)).transpose()?;
                let (body, ty) = match this.overrides.constants.get(&item.name.text) {
                    None => this.closed(value, declared)?,
                    Some(replacement) => {
                        let ty = declared.map_or_else(|| this.type_of_default(value), Ok)?;
                        let as_float = super::argument::number(replacement)
                            .filter(|_| ty.scalar().is_some_and(|ty| ty.is_float()))
                            .map(|number| Expr {
                                span: replacement.span,
                                kind: ast::ExprKind::Number(number.as_float()),
                            });
                        this.closed(as_float.as_ref().unwrap_or(replacement), Some(ty))?
                    }
                };
                let value = this.evaluate(&body)?;
                this.constants.push(Constant { name: item.name.text.clone(), ty, value, body: Some(body) });
                Ok(this.constants.len() - 1)
            },
        )
    }

    /// An override keeps the type of the definition that it replaces, but for an array's length.
    fn type_of_default(&mut self, value: &Expr) -> Elaborated<Type> {
        let misfits = self.misfits.len();
        let (_, ty) = self.closed(value, None)?;
        self.misfits.truncate(misfits);
        Ok(match ty {
            Type::Array(element, extents) => Type::Array(element, crate::Extents::unknown(extents.rank())),
            _ => ty,
        })
    }

    /// A term that uses no variable, with its type.
    pub(super) fn closed(&mut self, expr: &Expr, result: Option<Type>) -> Elaborated<(Body, Type)> {
        self.finished(|this| {
            this.context.functions.push(FunctionScope::constant());
            let term = this.expr(expr)?;
            Ok(Body { locals: this.leave_function().locals, params: Vec::new(), result: result.clone(), term })
        })
    }

    pub(super) fn evaluate(&mut self, body: &Body) -> Elaborated<Value> {
        let mut seen = HashSet::new();
        let mut pending = functions_named(body);
        while let Some(function) = pending.pop() {
            if seen.insert(function) {
                pending.extend(functions_named(&*self.function_body(function)?));
            }
        }
        evaluate::constant(self, body)
    }

    /// The value of an extent or a block size, which must be at least `least`.
    pub(super) fn constant_size(&mut self, expr: &Expr, what: &str, least: i32) -> Elaborated<u32> {
        let (body, _) = self.closed(expr, Some(Type::I32))?;
        match self.evaluate(&body)? {
            Value::Scalar(Scalar::I32(n)) if n >= least => Ok(n as u32),
            other => {
                let message = format!("{what} must be an `i32` of at least {least}, but this is {}", other.describe());
                Err(Diagnostic::new(Code::Constant, message)
                    .at(expr.span)
                    .advise("change the constants that it is made from"))
            }
        }
    }

    pub(super) fn give_types(&mut self, body: &mut Body) -> Elaborated<literals::Found> {
        let found = literals::give_types(self, body);
        self.failure.take().map_or(Ok(found), |error| Err(error.at(body.term.span)))
    }

    pub(super) fn param_types(&mut self, params: &[(Name, TypeExpr)]) -> Elaborated<Vec<Type>> {
        names::distinct(params.iter().map(|(name, _)| name))?;
        params.iter().map(|(_, ty)| self.ty(ty)).collect()
    }

    pub(super) fn signature(&mut self, index: usize) -> Elaborated<Arc<Signature>> {
        self.force(|this| &mut this.signatures, index, Self::signature_of)
    }

    pub(super) fn signature_of(&mut self, item: &ast::Item) -> Elaborated<Arc<Signature>> {
        let ItemKind::Function { params, result, .. } = &item.kind else { unreachable!("it is a function") };
        let params = self.param_types(params)?;
        Ok(Arc::new(Signature { params, result: result.as_ref().map_or(Ok(Type::unit()), |ty| self.ty(ty))? }))
    }

    pub(super) fn function_body(&mut self, index: usize) -> Elaborated<Arc<Body>> {
        let signature = self.signature(index)?;
        self.force(
            |this| &mut this.bodies,
            index,
            |this, item| {
                let ItemKind::Function { params, body, .. } = &item.kind else {
                    unreachable!("the table holds functions")
                };
                this.item_body(FunctionScope::function, params, &signature, body).map(Arc::new)
            },
        )
    }

    fn item_body(
        &mut self,
        scope: fn() -> FunctionScope,
        names: &[(Name, TypeExpr)],
        signature: &Signature,
        body: &Expr,
    ) -> Elaborated<Body> {
        let finished = self.finished(|this| {
            this.context.functions.push(scope());
            let params = names.iter().zip(&signature.params).map(|((name, written), ty)| Param {
                span: name.span.to(written.span),
                pattern: Pattern::Bind(this.declare(name, false)),
                ty: ty.clone(),
                declared: true,
            });
            let params = params.collect();
            let term = this.body(body)?;
            Ok(Body { locals: this.leave_function().locals, params, result: Some(signature.result.clone()), term })
        });
        finished.map(|(body, _)| body)
    }

    pub(super) fn kernel_head(&mut self, index: usize) -> Elaborated<KernelHead> {
        self.force(
            |this| &mut this.kernels,
            index,
            |this, item| {
                let ItemKind::Kernel { params, threads: sizes, .. } = &item.kind else {
                    unreachable!("the table holds kernels")
                };
                super::types::one_to_three(sizes.len(), "a block", item.name.span)?;
                let mut threads = [1; 3];
                for (extent, size) in threads.iter_mut().zip(sizes) {
                    *extent = this.constant_size(size, "a block's size", 1)?;
                }
                Ok(KernelHead { params: this.param_types(params)?, threads, rank: sizes.len() })
            },
        )
    }

    pub(super) fn kernel(&mut self, index: usize, root: FileId) -> Elaborated<Kernel> {
        let KernelHead { params: types, threads, rank } = self.kernel_head(index)?;
        let item = self.kernels.items[index];
        let ItemKind::Kernel { params, body, .. } = &item.kind else { unreachable!("the table holds kernels") };
        let instance = self.kernels.arguments[index].clone();
        let kernel = self.with_arguments(item, instance.clone(), |this| {
            this.context.threads = Some(threads);
            let signature = Signature { params: types, result: Type::unit() };
            let body = this.item_body(FunctionScope::kernel, params, &signature, body)?;
            let Name { text: name, span } = item.name.clone();
            let scratch = std::mem::take(&mut this.context.scratch);
            Ok(Kernel { name, span, threads, rank, scratch, body, imported: span.file != root })
        });
        kernel.map_err(|error| Self::in_instance(error, item, &instance))
    }
}

impl literals::Items for Elaborator<'_> {
    fn type_of_function(&self, index: usize) -> Type {
        Type::Function(self.signatures.results[index].done().clone())
    }

    fn type_of_constant(&self, index: usize) -> Type {
        self.constants[index].ty.clone()
    }

    fn params_of_kernel(&self, index: usize) -> &[Type] {
        &self.kernels.results[index].done().params
    }

    fn scratch(&self) -> &[Scratch] {
        &self.context.scratch
    }

    fn instance(&mut self, template: &StructType, arguments: Vec<Type>) -> Type {
        let item = self.generic_type_called(template.base());
        self.type_instance(item, &arguments, item.name.span).unwrap_or_else(|error| {
            self.failure.get_or_insert(error);
            Type::I32
        })
    }
}

fn functions_named(body: &Body) -> Vec<usize> {
    body.mentions().filter_map(|item| if let Item::Function(index) = item { Some(index) } else { None }).collect()
}
