//! Which item a name stands for, where there are generic ones.
//!
//! The library's generic items have namespaces of their own, so they clash with nothing. Such an item is the last thing
//! that a bare name means, and a name with type arguments passes over whatever is not generic. The library's own code sees
//! none of the program's items where it has a meaning for the name itself.
//!
//! A name such as `scan_f32` that nothing defines is an instance, here `scan::<f32>`. That is also how listings name it.

use super::mentions::Namespace;
use super::{Elaborator, names, operations};
use crate::syntax::ast::{self, Name, Path, TypeExpr, TypeKind};
use crate::{Item, ScalarType, Span};

impl<'a> Elaborator<'a> {
    fn generic_in(&self, namespace: Namespace, name: &str) -> Option<&'a ast::Item> {
        self.generics.get(&(namespace, name)).copied()
    }

    /// The constant, function or kernel of this name that is not generic.
    pub(super) fn plain_term(&self, name: &str) -> Option<Item> {
        let found = *self.term_names.get(name)?;
        let item = match found {
            Item::Constant(index) => self.constant_items.items[index],
            Item::Function(index) => self.bodies.items[index],
            Item::Kernel(index) => self.kernels.items[index],
        };
        let is_meant_otherwise =
            || names::is_built_in(name) || self.generic_in(Namespace::LibraryTerms, name).is_some();
        (!self.context.is_library || item.is_library || !is_meant_otherwise()).then_some(found)
    }

    /// Notes a use of a built-in. An item that has its name must take another, or a listing would mean something else.
    pub(super) fn note_built_in(&mut self, name: &str) {
        self.passed_over.extend(self.term_names.get_key_value(name).map(|(&name, _)| name));
    }

    /// The program's own generic item of this name.
    pub(super) fn own_generic(&self, name: &str, namespace: Namespace) -> Option<&'a ast::Item> {
        self.generic_in(namespace, name).filter(|_| !self.context.is_library)
    }

    fn generic_named(&self, name: &str, namespace: Namespace, has_arguments: bool) -> Option<&'a ast::Item> {
        let is_hidden = || match namespace {
            Namespace::Terms => self.plain_term(name).is_some() || names::is_built_in(name),
            _ => !self.context.is_library && self.type_names.contains_key(name),
        };
        let of_library = || self.generic_in(namespace.of_library(), name).filter(|_| has_arguments || !is_hidden());
        self.own_generic(name, namespace).or_else(of_library)
    }

    /// The generic item that a name stands for, with these type arguments after it.
    pub(super) fn generic(&mut self, name: &Name, written: &[TypeExpr], namespace: Namespace) -> Option<&'a ast::Item> {
        let item = self.generic_named(&name.text, namespace, !written.is_empty())?;
        self.mentions.note(name, Namespace::of(item));
        Some(item)
    }

    pub(super) fn is_type_name(&self, name: &str) -> bool {
        self.context.type_arguments.contains_key(name)
            || self.type_names.contains_key(name)
            || ScalarType::from_name(name).is_some()
            || operations::named(name).is_some()
    }

    /// The instance that a name spells: a generic item, and a type's name after an underscore for each of its parameters.
    pub(super) fn spelt_instance(&mut self, name: &Name, namespace: Namespace) -> Option<Path> {
        let part = |part: &str, from: usize| {
            let start = name.span.range().start + from;
            Name { text: part.to_owned(), span: Span::new(name.span.file, start, start + part.len()) }
        };
        let path = name.text.rmatch_indices('_').find_map(|(end, _)| {
            let wanted = self.generic_named(&name.text[..end], namespace, true)?.parameters.len();
            let mut arguments = Vec::new();
            let mut from = end + 1;
            for word in name.text[from..].splitn(wanted, '_').take_while(|word| self.is_type_name(word)) {
                let name = part(word, from);
                arguments.push(TypeExpr { span: name.span, kind: TypeKind::Named(name, Vec::new()) });
                from += word.len() + 1;
            }
            (arguments.len() == wanted).then(|| Path { name: part(&name.text[..end], 0), arguments, member: None })
        })?;
        self.mentions.spelt.insert(name.text.clone());
        Some(path)
    }

    /// What the instances of a struct or an enum are called. Types are told apart by name, so one of the library's that the
    /// program hides takes another.
    pub(super) fn name_of_type(&self, item: &ast::Item) -> String {
        let is_taken =
            |name: &str| self.type_names.contains_key(name) || self.generic_in(Namespace::Types, name).is_some();
        let mut name = item.name.text.clone();
        while Namespace::of(item) == Namespace::LibraryTypes && is_taken(&name) {
            name.push('_');
        }
        name
    }

    /// The generic type whose instances are [called](Self::name_of_type) so.
    pub(super) fn generic_type_called(&self, base: &str) -> &'a ast::Item {
        let of_library = || self.generic_in(Namespace::LibraryTypes, base.trim_end_matches('_'));
        self.generic_in(Namespace::Types, base).or_else(of_library).expect("a template is made from an item")
    }
}
