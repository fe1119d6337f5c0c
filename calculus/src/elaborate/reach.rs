//! What one input of a session rested on: the definitions that it reached, and where their names are used.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::mentions::{Mentions, Namespace};
use super::words::{text, words};
use super::{is_built_in, library, load};
use crate::syntax::ast::{Item, ItemKind};
use crate::{Sources, Span, Target};

#[derive(Debug)]
pub struct Reach {
    pub items: Vec<Arc<Item>>,
    pub mentions: BTreeMap<Span, Namespace>,
    pub shorthands: HashSet<Span>,
    /// By name, the whole text that overrides a `const` or a `type`.
    pub overrides: HashMap<String, Span>,
    /// The machine's constants that were used, with their values.
    pub machine: BTreeMap<String, String>,
    /// The built-in names in its text that no definition hid, and those that spelt an instance.
    pub built_ins: HashSet<String>,
}

impl Reach {
    /// `own` is the text that is not an item's.
    pub fn new(
        sources: &Sources,
        items: Vec<Arc<Item>>,
        own: impl Iterator<Item = Span>,
        (mentions, overrides): (Mentions, &load::Overrides),
        target: Target,
    ) -> Self {
        let constants = overrides.constants.iter().map(|(name, value)| (name, value.span.file));
        let files = constants.chain(overrides.types.iter().map(|(name, ty)| (name, ty.span.file)));
        let overrides: HashMap<_, _> =
            files.map(|(name, file)| (name.clone(), Span::new(file, 0, sources.text(file).len()))).collect();

        let terms = mentions.names.iter().filter(|(_, namespace)| *namespace == Namespace::Terms);
        let mentioned: HashSet<_> = terms.map(|&(span, _)| text(sources, span)).collect();
        let used = target.constants().into_iter().filter(|constant| mentioned.contains(&*constant.name));
        let machine = used.map(|constant| (constant.name, constant.value.to_string())).collect();

        let spans = own.chain(items.iter().map(|item| item.span)).chain(overrides.values().copied());
        let all_words: HashSet<_> = spans.flat_map(|span| words(text(sources, span))).map(|(word, _)| word).collect();
        let is_given = |word: &&str| is_built_in(word) || library::PRELUDE_NAMES.contains(word);
        let mut built_ins: HashSet<_> = all_words.into_iter().filter(is_given).map(str::to_owned).collect();
        for item in items.iter().filter(|item| Namespace::of(item) == Namespace::Terms) {
            built_ins.remove(&item.name.text);
        }
        // No definition hides a built-in from the library.
        let of_library = items.iter().filter(|item| item.is_library).flat_map(|item| words(text(sources, item.span)));
        built_ins.extend(of_library.filter(|(word, _)| is_built_in(word)).map(|(word, _)| word.to_owned()));
        built_ins.extend(mentions.spelt);
        let shorthands = mentions.shorthands;
        Self { items, mentions: mentions.names.into_iter().collect(), shorthands, overrides, machine, built_ins }
    }

    /// The text that overrides an item. A function may have the name of a type that is overridden.
    pub fn override_of(&self, item: &Item) -> Option<Span> {
        let can_be_overridden = matches!(item.kind, ItemKind::Const { .. } | ItemKind::Alias(_));
        self.overrides.get(&item.name.text).copied().filter(|_| can_be_overridden)
    }

    /// Whether each name that it used means the same in a `later` reach, which includes its code.
    pub fn holds_in(&self, later: &Self, sources: &Sources) -> bool {
        let definitions = |reach: &Self| -> HashSet<_> {
            let overridden = |item: &Item| reach.override_of(item).map(|span| text(sources, span));
            reach.items.iter().map(|item| (text(sources, item.span), overridden(item))).collect()
        };
        definitions(self).is_subset(&definitions(later))
            && self.machine.iter().all(|(name, value)| later.machine.get(name).is_none_or(|now| now == value))
            && self.built_ins.is_subset(&later.built_ins)
    }
}
