//! Structs and enums: their definitions, the terms that make them, and `==` on them.

use std::collections::HashSet;
use std::sync::Arc;

use super::mentions::Namespace;
use super::names::{self, FunctionScope};
use super::sugar::{after, var};
use super::{Elaborated, Elaborator, calls, generics};
use crate::nominal::{Payload, TAG, Variant};
use crate::syntax::ast::{self, Expr, ItemKind, Name, Path};
use crate::term::{Field, Form, Param, Pattern, Term};
use crate::{Code, Diagnostic, Prim, ScalarType, Span, StructType, Type, Value};

/// A struct, or a variant of an enum, as a path names it.
pub struct Constructor {
    pub ty: Arc<StructType>,
    /// In a draft, the open type arguments in that. Otherwise none.
    pub open: Vec<Type>,
    pub variant: Option<usize>,
    pub span: Span,
}

impl Constructor {
    pub fn name(&self) -> String {
        self.variant.map_or_else(
            || self.ty.base().to_owned(),
            |own| format!("{}::{}", self.ty.base(), self.ty.variants[own].name),
        )
    }

    pub fn payload(&self) -> Payload {
        self.variant.map_or(Payload::Record, |own| self.ty.variants[own].payload)
    }

    /// The label and the position of each of its fields.
    pub fn fields(&self) -> Vec<(&str, usize)> {
        match self.variant.map(|own| &self.ty.variants[own]) {
            Some(variant) => variant.labels.iter().map(String::as_str).zip(variant.fields.clone()).collect(),
            None => self.ty.fields.iter().map(|(name, _)| name.as_str()).zip(0..).collect(),
        }
    }

    /// Fails unless its fields are written in this way.
    pub fn expect(&self, payload: Payload) -> Elaborated<()> {
        if self.payload() == payload {
            return Ok(());
        }
        let (what, after) = match self.payload() {
            Payload::None => ("has no fields", ""),
            Payload::Tuple => ("has fields by position", "(...)"),
            Payload::Record => ("has named fields", " { ... }"),
        };
        let error = Diagnostic::new(Code::Arity, format!("`{}` {what}", self.name()));
        Err(error.at(self.span).advise(format!("write `{}{after}`", self.name())))
    }

    /// For each of these names, the position of its field. If the list `is_whole`, it must have them all.
    pub fn order<'n>(
        &self,
        given: impl Iterator<Item = &'n Name> + Clone,
        span: Span,
        is_whole: bool,
    ) -> Elaborated<Vec<usize>> {
        self.expect(Payload::Record)?;
        names::distinct(given.clone())?;
        let fields = self.fields();
        let position = |name: &Name| {
            let found = fields.iter().find(|(label, _)| *label == name.text);
            found.map(|&(_, position)| position).ok_or_else(|| {
                let error =
                    Diagnostic::new(Code::FieldExists, format!("`{}` has no field `{}`", self.name(), name.text));
                names::suggest(
                    error.at(name.span).in_rule("T-Struct"),
                    &name.text,
                    fields.iter().map(|&(label, _)| label),
                )
            })
        };
        let order = given.map(position).collect::<Elaborated<Vec<_>>>()?;
        match fields.iter().find(|(_, position)| is_whole && !order.contains(position)) {
            Some((missing, _)) => {
                let message = format!("this `{}` lacks its field `{missing}`", self.name());
                Err(Diagnostic::new(Code::Arity, message).at(span).in_rule("T-Struct"))
            }
            None => Ok(order),
        }
    }

    /// The positions of its fields, if so many are given by position.
    pub fn in_order(&self, given: usize, span: Span) -> Elaborated<Vec<usize>> {
        self.expect(Payload::Tuple)?;
        let order = Vec::from_iter(self.fields().into_iter().map(|(_, position)| position));
        if order.len() == given {
            Ok(order)
        } else {
            Err(calls::arity(&format!("`{}`", self.name()), order.len(), "field", given).at(span))
        }
    }

    /// The term that makes it from these operands, which are for the fields at these positions.
    pub fn applied(self, span: Span, mut order: Vec<usize>, mut operands: Vec<Term>) -> Elaborated<Term> {
        let Self { ty, open, variant, span: site } = self;
        if !open.is_empty() {
            let typed = operands.into_iter().zip(order.iter().map(|&position| ty.fields[position].1.clone())).collect();
            return Ok(Term { span, ..generics::open_call(site, open, typed, Type::Struct(ty)) });
        }
        if let Some(variant) = variant {
            holds_only_data(&ty, site)?;
            let Value::Struct(padded) = Value::of_variant(&ty, variant, vec![Value::Unit; order.len()]) else {
                unreachable!("an enum is a struct")
            };
            // Padding does nothing, so the variant's own operands are still evaluated as they are written.
            let own = &ty.variants[variant].fields;
            let padding = |positions: std::ops::Range<usize>| {
                positions.map(|position| (position, term_of(span, &padded.fields[position])))
            };
            let given = order.into_iter().zip(operands);
            (order, operands) = padding(0..own.start).chain(given).chain(padding(own.end..ty.fields.len())).unzip();
        }
        Ok(Term::new(span, Form::Struct { ty, order }, operands))
    }
}

/// A term whose value is this blank one.
fn term_of(span: Span, value: &Value) -> Term {
    let all = |values: &[Value]| crate::deeper(|| values.iter().map(|value| term_of(span, value)).collect());
    match value {
        Value::Tuple(parts) => Term::new(span, Form::Tuple, all(parts)),
        Value::Struct(it) => {
            Term::new(span, Form::Struct { ty: it.ty.clone(), order: (0..it.fields.len()).collect() }, all(&it.fields))
        }
        Value::Array(array) => Term::new(span, Form::Array(Type::I32), all(&Vec::from_iter(array.iter()))),
        _ => Term::value(span, value.clone()),
    }
}

pub fn holds_only_data(ty: &StructType, span: Span) -> Elaborated<()> {
    let Some((_, field)) = ty.fields.iter().find(|(_, field)| !ty.variants.is_empty() && Value::blank(field).is_none())
    else {
        return Ok(());
    };
    let error = Diagnostic::new(Code::TypeMatch, format!("the enum `{}` cannot hold a `{field}`", ty.name));
    Err(error.at(span).advise(
        "an enum holds scalars, tuples, structs, enums and arrays of one dimension; put anything else in such an array",
    ))
}

/// Whether every value of the type would hold another. An array of unknown length can be empty, and a function holds none.
fn holds_itself(whole: &Arc<StructType>) -> bool {
    let mut pending = Vec::from_iter(whole.fields.iter().map(|(_, ty)| ty));
    let mut seen = HashSet::new();
    while let Some(ty) = pending.pop() {
        match ty {
            Type::Struct(part) if Arc::ptr_eq(part, whole) => return true,
            Type::Struct(part) if seen.insert(&part.name) => pending.extend(part.fields.iter().map(|(_, ty)| ty)),
            Type::Tuple(parts) => pending.extend(parts.iter()),
            Type::Array(element, extents) if extents.0.iter().all(|extent| extent.is_some_and(|n| n > 0)) => {
                pending.push(element)
            }
            _ => {}
        }
    }
    false
}

fn variants(written: &[ast::Variant]) -> Elaborated<Vec<Variant>> {
    names::distinct(written.iter().map(|variant| &variant.name))?;
    let mut next = 1;
    let each = written.iter().map(|ast::Variant { name, payload, fields }| {
        names::distinct(fields.iter().map(|(label, _)| label))?;
        next += fields.len();
        let labels = fields.iter().map(|(label, _)| label.text.clone()).collect();
        Ok(Variant { name: name.text.clone(), payload: *payload, labels, fields: next - fields.len()..next })
    });
    each.collect()
}

/// `a && b && ...`, or `a || b || ...`. There is at least one.
pub fn chain(conjunction: bool, tests: impl IntoIterator<Item = Term>) -> Option<Term> {
    tests
        .into_iter()
        .reduce(|left, right| Term::new(left.span, Form::Logic { conjunction, right: Box::new(right) }, vec![left]))
}

/// The path to each scalar of a type, in order, or else the type of a part that is not made of scalars alone.
pub fn scalar_paths(ty: &Type) -> Result<Vec<(ScalarType, Vec<Field>)>, Type> {
    let parts: Vec<_> = match ty {
        Type::Tuple(parts) => parts.iter().enumerate().map(|(position, ty)| (Field::Position(position), ty)).collect(),
        Type::Struct(of) => of.fields.iter().map(|(name, ty)| (Field::Named(name.clone()), ty)).collect(),
        &Type::Scalar(scalar) => return Ok(vec![(scalar, Vec::new())]),
        _ => return Err(ty.clone()),
    };
    let mut paths = Vec::new();
    for (part, ty) in parts {
        let inner = crate::deeper(|| scalar_paths(ty))?;
        paths.extend(inner.into_iter().map(|(scalar, path)| (scalar, [vec![part.clone()], path].concat())));
    }
    Ok(paths)
}

/// Each scalar of two values of a type. An enum's blank fields are alike in two values of one variant.
pub fn scalar_pairs(ty: &Type, sides: [Term; 2]) -> Result<Vec<(ScalarType, [Term; 2])>, Type> {
    let paths = scalar_paths(ty)?.into_iter();
    Ok(paths.map(|(scalar, path)| (scalar, sides.each_ref().map(|side| part_at(side, &path)))).collect())
}

pub fn part_at(whole: &Term, path: &[Field]) -> Term {
    path.iter().fold(whole.clone(), |of, field| Term::new(of.span, Form::Field(field.clone()), vec![of]))
}

impl<'a> Elaborator<'a> {
    /// The type that a `struct` or an `enum` item defines, at the type arguments in scope.
    pub(super) fn definition(&mut self, position: usize, item: &'a ast::Item) -> Elaborated<Type> {
        let (variants, written): (_, Vec<_>) = match &item.kind {
            ItemKind::Struct(fields) => {
                names::distinct(fields.iter().map(|(name, _)| name))?;
                (Vec::new(), fields.iter().map(|(name, ty)| (name.text.clone(), ty)).collect())
            }
            ItemKind::Enum(written) => {
                let fields = written.iter().flat_map(|variant| {
                    variant.fields.iter().map(|(label, ty)| (format!("_{}_{}", variant.name.text, label.text), ty))
                });
                (variants(written)?, fields.collect())
            }
            _ => unreachable!("only a struct or an enum is a definition"),
        };
        let arguments = self.types.arguments[position].0.clone();
        let parameters = generics::parameters(item);
        let template = match (arguments != parameters)
            .then(|| self.type_instance(item, &parameters, item.name.span))
            .transpose()?
        {
            Some(Type::Struct(template)) => Some(template),
            _ => None,
        };
        let made = StructType::unfinished(&self.name_of_type(item), arguments, template, variants);
        let made = Arc::new(made.aligned(item.alignment));
        self.unfinished.push((position, made.clone()));
        let mut fields = Vec::from_iter((!made.variants.is_empty()).then(|| (TAG.to_owned(), Type::I32)));
        for (mut name, ty) in written {
            // `A { b_c }` and `A_b { c }` would have one name.
            while !made.variants.is_empty() && fields.iter().any(|(taken, _)| *taken == name) {
                name.push('_');
            }
            fields.push((name, self.ty(ty)?));
        }
        self.unfinished.pop();
        made.finish(fields);
        if made.is_recursive() && holds_itself(&made) {
            let error =
                Diagnostic::new(Code::Acyclic, format!("`{}` is needed for its own definition", item.name.text));
            let advice = format!(
                "a type holds itself only through an array with no length in its type, as in `[{}]`",
                made.name
            );
            return Err(error.at(item.name.span).advise(advice));
        }
        self.structs.push((made.clone(), self.types.arguments[position].1));
        let ty = Type::Struct(made);
        ty.within_limit(item.name.span).map(|()| ty)
    }

    /// Advises so if a name that is not defined is some enum's variant.
    pub(super) fn or_variant(&self, error: Diagnostic, name: &Name) -> Diagnostic {
        let is_it = |variant: &ast::Variant| variant.name.text == name.text;
        let has_it = |item: &&&ast::Item| matches!(&item.kind, ItemKind::Enum(variants) if variants.iter().any(is_it));
        match self.types.items.iter().chain(self.generics.values()).filter(has_it).min_by_key(|item| item.span) {
            Some(item) => error.advise(format!("for the variant, write `{}::{}`", item.name.text, name.text)),
            None => error,
        }
    }

    /// The type that a path starts with, and in a draft its open arguments.
    fn type_of_path(&mut self, path: &Path) -> Elaborated<(Type, Vec<Type>)> {
        let is_parameter = self.context.type_arguments.contains_key(&path.name.text);
        let Some(item) = (!is_parameter).then(|| self.generic(&path.name, &path.arguments, Namespace::Types)).flatten()
        else {
            return Ok((self.named_type(&path.name, &path.arguments)?, Vec::new()));
        };
        let arguments = self.arguments(item, path.name.span, &path.arguments)?;
        let ty = self.type_instance(item, &arguments, path.name.span)?;
        Ok((ty, if generics::is_open(&arguments) { arguments } else { Vec::new() }))
    }

    pub(super) fn constructor(&mut self, path: &Path) -> Elaborated<Constructor> {
        let span = path.name.span;
        let (Type::Struct(ty), open) = self.type_of_path(path)? else {
            let what = if path.member.is_some() { "an enum" } else { "a struct" };
            return Err(Diagnostic::new(Code::TypeMatch, format!("`{}` is not {what}", path.name.text)).at(span));
        };
        let variant = path.member.as_ref().map(|member| variant_of(&ty, member)).transpose()?;
        Ok(Constructor { ty, open, variant, span })
    }

    /// Whether a path with a member names a variant, and not a constant such as `i32::MAX`.
    pub(super) fn is_variant(&mut self, path: &Path) -> Elaborated<bool> {
        Ok(path.member.is_some() && matches!(self.type_of_path(path)?.0, Type::Struct(_)))
    }

    /// A path that is neither called nor followed by fields. `Maybe::Just` alone means `|x| Maybe::Just(x)`.
    pub(super) fn path(&mut self, span: Span, path: &Path) -> Elaborated<Term> {
        let Some(member) = &path.member else {
            return match self.generic(&path.name, &path.arguments, Namespace::Terms) {
                Some(item) => self.generic_function(item, &path.name, &path.arguments),
                None => self.name(&path.name).and_then(|_| Err(super::types::takes_no_arguments(&path.name))),
            };
        };
        if !self.is_variant(path)? {
            return Ok(Term::value(span, names::associated(self.scalar_named(&path.name)?, member)?));
        }
        let constructor = self.constructor(path)?;
        if constructor.payload() != Payload::Tuple {
            constructor.expect(Payload::None)?;
            return constructor.applied(span, Vec::new(), Vec::new());
        }
        self.context.functions.push(FunctionScope::function());
        let order = constructor.in_order(constructor.fields().len(), span)?;
        let slots = Vec::from_iter(order.iter().map(|_| self.temporary("x", span)));
        let params =
            slots.iter().map(|&slot| Param { span, pattern: Pattern::Bind(slot), ty: Type::I32, declared: false });
        let term = constructor.applied(span, order, slots.iter().map(|&slot| var(span, slot)).collect())?;
        Ok(self.lambda(span, params.collect(), None, term))
    }

    pub(super) fn tuple_variant(&mut self, span: Span, path: &Path, arguments: &[Expr]) -> Elaborated<Term> {
        let constructor = self.constructor(path)?;
        let order = constructor.in_order(arguments.len(), span)?;
        constructor.applied(span, order, self.exprs(arguments)?)
    }

    pub(super) fn structure(&mut self, span: Span, path: &Path, fields: &[(Name, Expr)]) -> Elaborated<Term> {
        let constructor = self.constructor(path)?;
        let order = constructor.order(fields.iter().map(|(name, _)| name), span, true)?;
        let shorthands = fields.iter().filter(|(field, value)| field.span == value.span);
        self.mentions.shorthands.extend(shorthands.map(|(field, _)| field.span));
        constructor.applied(span, order, self.exprs(fields.iter().map(|(_, value)| value))?)
    }

    /// `a == b` or `a != b`. Of tuples, structs and enums it compares each scalar.
    pub(super) fn equality(&mut self, span: Span, op: Prim, operands: Vec<Term>) -> Elaborated<Term> {
        let Some(ty) = self.context.choices.get(&span).cloned() else {
            return Ok(Term::new(span, Form::Prim(op), operands));
        };
        ty.within_limit(span)?;
        let mut lets = Vec::new();
        let sides =
            Vec::from_iter(operands.into_iter().map(|side| self.bound(side, Some(ty.clone()), "side", &mut lets)));
        let pairs = scalar_pairs(&ty, [sides[0].clone(), sides[1].clone()]).map_err(|part| {
            let error = Diagnostic::new(Code::OperandType, format!("`==` is not defined on what holds a `{part}`"));
            error.at(span).in_rule("T-Prim").advise("compare the parts one by one, or tell variants apart with `match`")
        })?;
        let tests = pairs.into_iter().map(|(_, sides)| Term::new(span, Form::Prim(Prim::Eq), sides.into()));
        let equal = chain(true, tests).unwrap_or_else(|| Term::value(span, true));
        Ok(after(lets, if op == Prim::Eq { equal } else { Term::new(span, Form::Prim(Prim::Not), vec![equal]) }))
    }
}

pub fn variant_of(ty: &StructType, member: &Name) -> Elaborated<usize> {
    ty.variant(&member.text).ok_or_else(|| {
        let error =
            Diagnostic::new(Code::Defined, format!("`{}` has no variant `{}`", ty.base(), member.text)).at(member.span);
        let names = || ty.variants.iter().map(|variant| variant.name.as_str());
        let listed = if ty.variants.is_empty() {
            "it is a struct".to_owned()
        } else {
            format!("its variants are {}", crate::commas(names().map(|name| format!("`{name}`"))))
        };
        names::suggest(error.advise(listed), &member.text, names())
    })
}
