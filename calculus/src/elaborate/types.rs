//! Types as written, with aliases expanded and extents evaluated.

use std::sync::Arc;

use super::mentions::Namespace;
use super::{Elaborated, Elaborator, Lazy, library, names};
use crate::syntax::ast::{self, Expr, ItemKind, Name, TypeExpr, TypeKind};
use crate::types::Open;
use crate::{BufferType, CellType, Code, Diagnostic, Extents, ScalarType, Span, Type};

pub fn one_to_three(count: usize, what: &str, span: Span) -> Elaborated<()> {
    if (1..=3).contains(&count) {
        return Ok(());
    }
    let error = Diagnostic::new(Code::Arity, format!("{what} has one to three dimensions, not {count}"));
    Err(error.at(span).advise("fold further dimensions into one of the three"))
}

pub fn takes_no_arguments(name: &Name) -> Diagnostic {
    Diagnostic::new(Code::Arity, format!("`{}` takes no type arguments", name.text))
        .at(name.span)
        .advise("leave them out")
}

/// What stands in for a type of Rust's library.
fn advice_on_rust(name: &str) -> Option<String> {
    let advice = match name {
        "Box" | "Rc" => "a type holds itself through an array, as in `enum List { Nil, Cons(i32, [List]) }`",
        "Vec" => "an array of any length is `[T]`",
        "Option" => "define it, as `enum Option<T> { None, Some(T) }`",
        "usize" | "isize" => "lengths and indices are `i32`",
        _ => return None,
    };
    Some(advice.to_owned())
}

impl<'a> Elaborator<'a> {
    pub(super) fn type_item(&mut self, index: usize) -> Elaborated<Type> {
        if let Some(depth) = self.unfinished.iter().position(|&(own, _)| own == index) {
            self.unfinished[depth..].iter().for_each(|(_, on_cycle)| on_cycle.note_recursion());
            return Ok(Type::Struct(self.unfinished[depth].1.clone()));
        }
        self.force(
            |this| &mut this.types,
            index,
            |this, item| {
                let name = &item.name;
                match &item.kind {
                    _ if ScalarType::from_name(&name.text).is_some_and(|ty| !ty.is_small()) => {
                        Err(Diagnostic::new(Code::DefinedOnce, format!("`{}` is a built-in type", name.text))
                            .at(name.span))
                    }
                    ItemKind::Alias(ty) => {
                        this.open_aliases.push(index);
                        let expanded = this.ty(this.overrides.types.get(&name.text).unwrap_or(ty));
                        this.open_aliases.pop_if(|last| *last == index);
                        expanded
                    }
                    _ => {
                        // An alias may be met again inside a definition, since the definition ends the cycle.
                        this.open_aliases.drain(..).for_each(|alias| this.types.results[alias] = Lazy::Waiting);
                        this.definition(index, item)
                    }
                }
            },
        )
    }

    pub(super) fn type_instance(&mut self, item: &'a ast::Item, arguments: &[Type], span: Span) -> Elaborated<Type> {
        let parameters = super::generics::parameters(item);
        // The template comes first, since it may need this very instance.
        if arguments != parameters && !matches!(item.kind, ItemKind::Alias(_)) {
            self.type_instance(item, &parameters, item.name.span)?;
        }
        let index = self.instance(item, arguments, span)?;
        self.type_item(index)
    }

    pub(super) fn named_type(&mut self, name: &Name, arguments: &[TypeExpr]) -> Elaborated<Type> {
        let parameter = self.context.type_arguments.get(&name.text).cloned();
        if let Some(item) = parameter.is_none().then(|| self.generic(name, arguments, Namespace::Types)).flatten() {
            let arguments = self.written_arguments(item, name.span, arguments)?;
            return self.type_instance(item, &arguments, name.span);
        }
        let ty = parameter.map_or_else(|| self.plain_type(name), Ok)?;
        if arguments.is_empty() { Ok(ty) } else { Err(takes_no_arguments(name)) }
    }

    fn plain_type(&mut self, name: &Name) -> Elaborated<Type> {
        match (ScalarType::from_name(&name.text), self.type_names.get(name.text.as_str()).copied()) {
            // A program may give the name of a small type to one of its own.
            (Some(scalar), own) if own.is_none() || !scalar.is_small() => Ok(Type::Scalar(scalar)),
            (_, Some(index)) => {
                self.mentions.note(name, Namespace::Types);
                self.type_item(index)
            }
            _ if name.text == "stream" => Ok(Type::Stream),
            _ if name.text == "event" => Ok(Type::Event),
            _ if let Some(operation) = super::operations::named(&name.text) => Ok(operation),
            _ if let Some(path) = self.spelt_instance(name, Namespace::Types) => {
                self.named_type(&path.name, &path.arguments)
            }
            _ => {
                let error = Diagnostic::new(Code::Defined, format!("there is no type named `{}`", name.text));
                let scalars = "the scalar types are `bool`, `i8` to `i64`, `u8` to `u64`, `f16`, `f32` and `f64`";
                let advice = crate::syntax::cuda::advice(&name.text).map(|it| format!("{it}; {scalars}"));
                let advice = advice.or_else(|| library::advice(&name.text)).or_else(|| advice_on_rust(&name.text));
                let error = error.at(name.span).advise(advice.as_deref().unwrap_or(scalars));
                Err(self.or_variant(names::suggest(error, &name.text, self.type_names.keys().copied()), name))
            }
        }
    }

    pub(super) fn ty(&mut self, written: &TypeExpr) -> Elaborated<Type> {
        let ty = crate::deeper(|| -> Elaborated<_> {
            Ok(match &written.kind {
                TypeKind::Named(name, arguments) => self.named_type(name, arguments)?,
                TypeKind::Tuple(parts) => {
                    Type::Tuple(parts.iter().map(|part| self.ty(part)).collect::<Elaborated<_>>()?)
                }
                TypeKind::Function(params, result) => {
                    let params = params.iter().map(|param| self.ty(param)).collect::<Elaborated<_>>()?;
                    Type::function(params, result.as_ref().map_or(Ok(Type::unit()), |ty| self.ty(ty))?)
                }
                TypeKind::Array(element, extents) => {
                    Type::Array(Arc::new(self.ty(element)?), self.extents(extents, written.span)?)
                }
                &TypeKind::Buffer(permission, space, ref element, ref extents) => {
                    let extents = self.extents(extents, written.span)?;
                    match self.ty(element)? {
                        cell if cell.is_open() => {
                            let name = cell.to_string();
                            let buffer = BufferType { permission, space, element: ScalarType::I32.into(), extents };
                            Type::Open(Arc::new(Open { name, buffer: Some((buffer, cell)) }))
                        }
                        _ => Type::Buffer(BufferType { permission, space, element: self.cell_type(element)?, extents }),
                    }
                }
            })
        })?;
        ty.within_limit(written.span).map(|()| ty)
    }

    pub(super) fn cell_type(&mut self, written: &TypeExpr) -> Elaborated<CellType> {
        CellType::of(&self.ty(written)?).map_err(|error| error.at(written.span))
    }

    /// The scalar type that is the target of a cast, or stands before `::`.
    pub(super) fn scalar_named(&mut self, name: &Name) -> Elaborated<ScalarType> {
        let ty = self.named_type(name, &[])?;
        ty.scalar()
            .ok_or_else(|| Diagnostic::new(Code::OperandType, format!("`{ty}` is not a scalar type")).at(name.span))
    }

    fn extents(&mut self, written: &[Option<Expr>], span: Span) -> Elaborated<Extents> {
        if written.is_empty() {
            return Ok(Extents::unknown(1));
        }
        one_to_three(written.len(), "a shape", span)?;
        let extents =
            written.iter().map(|extent| extent.as_ref().map(|n| self.constant_size(n, "an extent", 0)).transpose());
        extents.collect::<Elaborated<_>>().map(Extents)
    }
}
