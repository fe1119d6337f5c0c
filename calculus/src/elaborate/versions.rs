//! Every version that a session's definitions have had.
//!
//! A new definition replaces the old one also for the functions that call it, so those get new versions too. A version is
//! therefore known by its text together with the versions of all that it names. Functions that call each other are
//! known together, so the definitions of an input are entered by strongly connected components, the callees first.

use std::collections::HashMap;
use std::ops::Range;

use petgraph::graph::{DiGraph, NodeIndex};

use super::mentions::Namespace;
use super::reach::Reach;
use super::words::{text, words};
use crate::syntax::ast::{Item, ItemKind};
use crate::{Program, Sources, Span, Type};

/// A name in a [`Text`] that stands for a definition.
#[derive(Clone, Debug)]
struct Hole {
    range: Range<usize>,
    namespace: Namespace,
    /// Whether it is a field's name too, which must stay.
    is_shorthand: bool,
    /// `None` until it is bound, and for a constant that is left to the machine.
    version: Option<usize>,
}

/// Source text whose definitions can be given other names.
#[derive(Clone, Debug, Default)]
pub struct Text {
    text: String,
    holes: Vec<Hole>,
}

/// The version of each definition, as one input saw them.
pub type Scope = HashMap<(String, Namespace), usize>;

impl Text {
    pub fn as_written(&self) -> &str {
        &self.text
    }

    pub fn push(&mut self, text: &str) {
        self.text += text;
    }

    fn push_name(&mut self, name: &str, namespace: Namespace, is_shorthand: bool) {
        let start = self.text.len();
        self.text += name;
        self.holes.push(Hole { range: start..self.text.len(), namespace, is_shorthand, version: None });
    }

    pub fn push_source(&mut self, span: Span, reach: &Reach, sources: &Sources) {
        let Range { start: mut done, end } = span.range();
        let whole = sources.text(span.file);
        for (&mention, &namespace) in
            reach.mentions.range(Span::new(span.file, done, done)..Span::new(span.file, end, end))
        {
            self.push(&whole[done..mention.range().start]);
            self.push_name(text(sources, mention), namespace, reach.shorthands.contains(&mention));
            done = mention.range().end;
        }
        self.push(&whole[done..end]);
    }

    /// The only items that a type names, as it prints, are structs.
    pub fn push_type(&mut self, ty: &Type) {
        let written = ty.to_string();
        let mut rest = &written[..];
        for (word, _) in words(&written) {
            let (before, after) = rest.split_once(word).expect("the words come in order");
            self.push(before);
            if ty.names(&|part| matches!(part, Type::Struct(definition) if definition.base() == word)) {
                self.push_name(word, Namespace::Types, false);
            } else {
                self.push(word);
            }
            rest = after;
        }
        self.push(rest);
    }

    fn names(&self) -> impl Iterator<Item = (String, Namespace)> {
        self.holes.iter().map(|hole| (self.text[hole.range.clone()].to_owned(), hole.namespace))
    }

    pub fn bind(&mut self, scope: &Scope) {
        let versions: Vec<_> = self.names().map(|name| scope.get(&name).copied()).collect();
        self.holes.iter_mut().zip(versions).for_each(|(hole, version)| hole.version = version);
    }

    pub fn versions(&self) -> impl Iterator<Item = usize> {
        self.holes.iter().filter_map(|hole| hole.version)
    }

    /// `names` has the name of each version that it uses.
    pub fn render(&self, names: &HashMap<usize, String>) -> String {
        let mut rendered = String::new();
        let mut done = 0;
        for hole in &self.holes {
            let old = &self.text[hole.range.clone()];
            let new = hole.version.map_or(old, |version| &names[&version]);
            rendered += &self.text[done..hole.range.start];
            if hole.is_shorthand && new != old {
                rendered += &format!("{old}: ");
            }
            rendered += new;
            done = hole.range.end;
        }
        rendered + &self.text[done..]
    }
}

#[derive(Clone, Debug)]
pub struct Version {
    pub name: String,
    pub namespace: Namespace,
    pub text: Text,
}

/// For each definition of a component: its text, and the version of each name in it that is defined elsewhere.
type Key = Vec<(String, Vec<Option<usize>>)>;

#[derive(Clone, Debug, Default)]
pub struct Versions {
    pub all: Vec<Version>,
    /// The first version of each component. The others follow it.
    known: HashMap<Key, usize>,
}

impl Versions {
    /// Enters the definitions of an input. Each of the `fixed` constants of the machine becomes a definition too.
    pub fn enter(
        &mut self,
        program: &Program,
        reach: &Reach,
        fixed: &[(&String, &String)],
        sources: &Sources,
    ) -> Scope {
        let of_items = reach.items.iter().map(|item| definition(item, program, reach, sources));
        let drafts: Vec<_> = of_items.chain(fixed.iter().map(|(name, value)| fixed_constant(name, value))).collect();
        let positions: Scope = drafts.iter().map(|draft| (draft.name.clone(), draft.namespace)).zip(0..).collect();
        let mut uses = DiGraph::<(), ()>::new();
        drafts.iter().for_each(|_| _ = uses.add_node(()));
        for (user, draft) in drafts.iter().enumerate() {
            for &used in draft.text.names().filter_map(|name| positions.get(&name)) {
                uses.add_edge(NodeIndex::new(user), NodeIndex::new(used), ());
            }
        }

        let mut scope = Scope::new();
        for component in petgraph::algo::kosaraju_scc(&uses) {
            let mut members: Vec<_> = component.iter().map(|node| drafts[node.index()].clone()).collect();
            members.sort_by(|a, b| (&a.name, a.namespace).cmp(&(&b.name, b.namespace)));
            let key = members.iter().map(|member| key(member, program, &scope)).collect();
            let first = *self.known.entry(key).or_insert(self.all.len());
            scope.extend(members.iter().map(|member| (member.name.clone(), member.namespace)).zip(first..));
            if first == self.all.len() {
                members.iter_mut().for_each(|member| member.text.bind(&scope));
                self.all.extend(members);
            }
        }
        scope
    }
}

/// A value of a struct outlives a new definition that has the same fields, so those alone tell structs apart.
fn key(member: &Version, program: &Program, scope: &Scope) -> (String, Vec<Option<usize>>) {
    let structure =
        program.structs.iter().find(|definition| definition.template.is_none() && definition.base() == member.name);
    match structure.filter(|_| member.namespace.has_types()) {
        Some(definition) => (format!("{definition:?}"), Vec::new()),
        None => (member.text.text.clone(), member.text.names().map(|name| scope.get(&name).copied()).collect()),
    }
}

fn fixed_constant(name: &str, value: &str) -> Version {
    let mut text = Text::default();
    text.push("const ");
    text.push_name(name, Namespace::Terms, false);
    text.push(&format!(" = {value};"));
    Version { name: name.to_owned(), namespace: Namespace::Terms, text }
}

/// An item's text, with any override in the place of its value.
fn definition(item: &Item, program: &Program, reach: &Reach, sources: &Sources) -> Version {
    let part = |start, end| Span::new(item.span.file, start, end);
    let namespace = Namespace::of(item);
    let mut written = Text::default();
    written.push(text(sources, part(item.span.range().start, item.name.span.range().start)));
    written.push_name(&item.name.text, namespace, false);
    match reach.override_of(item) {
        None => written.push_source(part(item.name.span.range().end, item.span.range().end), reach, sources),
        Some(value) => push_override(&mut written, item, value, program, (reach, sources)),
    }
    Version { name: item.name.text.clone(), namespace, text: written }
}

/// An override has the type of the value that it replaces, and may give a float as a whole number.
fn push_override(
    written: &mut Text,
    item: &Item,
    value: Span,
    program: &Program,
    (reach, sources): (&Reach, &Sources),
) {
    let mut float = None;
    if let ItemKind::Const { ty: declared, .. } = &item.kind
        && let Some(constant) = program.constants.iter().find(|constant| constant.name == item.name.text)
    {
        if declared.is_some() || constant.ty != Type::I32 {
            written.push(": ");
            match declared {
                Some(declared) => written.push_source(declared.span, reach, sources),
                None => written.push_type(&constant.ty),
            }
        }
        let literal = constant.body.as_ref().and_then(|body| body.term.literal());
        float = literal.filter(|scalar| scalar.ty().is_float()).and(constant.body.as_ref());
    }
    written.push(" = ");
    match float {
        Some(body) => written.push(&crate::Printer::new(program, &[], &[]).term(&body.term)),
        None => written.push_source(value, reach, sources),
    }
    written.push(if text(sources, value).contains("//") { "\n;" } else { ";" });
}
