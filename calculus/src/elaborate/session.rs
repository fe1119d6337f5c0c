//! Definitions and variables that change from one input to the next, as a REPL has them.
//!
//! Each input is made a program of its own, from just the definitions that it reaches. So only those are checked again,
//! and a definition that a later one has broken gets in the way only when it is used.

use std::collections::HashSet;
use std::sync::Arc;

use super::carry::{carried, is_current};
use super::input::{Phrase, VALUE};
use super::mentions::Namespace;
use super::reach::Reach;
use super::words::{text, words};
use super::{Elaborated, Elaborator, Input, Loader, Settings, library, load, names};
use crate::syntax::ast::{Expr, Item, ItemKind};
use crate::term::Slot;
use crate::{BufferType, Code, Diagnostic, Extents, FileId, Program, Sources, Span, Type, Value};

/// A variable of a session.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub is_mutable: bool,
    pub value: Value,
    /// If the value has functions in it, the code that they are part of.
    made_by: Option<Arc<Compiled>>,
}

impl Variable {
    /// Its value as a term, if that has functions in it.
    pub fn code(&self) -> Option<String> {
        self.made_by.as_ref().map(|maker| crate::Printer::new(&maker.program, &[], &[]).value(&self.value))
    }
}

#[derive(Debug)]
struct Compiled {
    program: Program,
    reach: Reach,
    /// The inputs that are functions of the program. The last is its `main`.
    phrases: Vec<Arc<Phrase>>,
}

/// An input's statements, ready to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prepared {
    /// The arguments of the program's `main`.
    pub arguments: Vec<Value>,
    compiled: Arc<Compiled>,
    set: Vec<Slot>,
}

impl Prepared {
    /// Its `main` is the statements.
    pub fn program(&self) -> &Program {
        &self.compiled.program
    }

    pub(super) fn reach(&self) -> &Reach {
        &self.compiled.reach
    }

    /// The session's variables that the statements name.
    pub(super) fn given(&self) -> impl Iterator<Item = (&str, &Type)> {
        let own = self.compiled.phrases.last().into_iter();
        own.flat_map(|phrase| &phrase.given).map(|(name, ty, _)| (name.as_str(), ty))
    }
}

/// What has been defined and bound so far. A clone is cheap, so a failed input can be undone.
#[derive(Clone, Debug, Default)]
pub struct Session {
    items: Vec<Arc<Item>>,
    variables: Vec<Variable>,
}

/// What a later definition replaces an item by.
fn key(item: &Item) -> (&str, Namespace) {
    (&item.name.text, Namespace::of(item))
}

/// A `var` may be given a longer array by a later input.
fn loosened(ty: Type) -> Type {
    match ty {
        Type::Array(element, extents) => Type::Array(element, Extents::unknown(extents.rank())),
        Type::Buffer(it) => Type::Buffer(BufferType { extents: Extents::unknown(it.extents.rank()), ..it }),
        other => other,
    }
}

impl Session {
    /// The name and the text of each definition, oldest first.
    pub fn definitions(&self) -> impl Iterator<Item = (&str, Span)> {
        self.items.iter().map(|item| (&item.name.text[..], item.span))
    }

    pub(super) fn items(&self) -> &[Arc<Item>] {
        &self.items
    }

    /// The variables, oldest first.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Drops the definitions of which `is_unwanted` holds.
    pub fn forget(&mut self, is_unwanted: impl Fn(&str, Span) -> bool) {
        self.items.retain(|item| !is_unwanted(&item.name.text, item.span));
    }

    /// Takes in an input's items, and gives their names. Each replaces whatever had its name. Nothing is checked yet.
    pub fn define(
        &mut self,
        sources: &mut Sources,
        input: &mut Input,
        loader: &mut Loader<'_>,
    ) -> Elaborated<Vec<String>> {
        let earlier = self.items.iter().map(|item| &**item).collect();
        self.add(load::with_used(sources, input.file, std::mem::take(&mut input.items), earlier, loader)?)
    }

    /// Likewise for the items of a program's file.
    pub fn load(&mut self, sources: &mut Sources, root: FileId, loader: &mut Loader<'_>) -> Elaborated<Vec<String>> {
        self.add(load::items(sources, root, loader)?)
    }

    fn add(&mut self, items: Vec<Item>) -> Elaborated<Vec<String>> {
        names::distinct_items(items.iter())?;
        let added: rustc_hash::FxHashSet<_> = items.iter().map(key).collect();
        self.items.retain(|it| !added.contains(&key(it)));
        self.variables.retain(|it| !added.contains(&(&it.name, Namespace::Terms)));
        let names = items.iter().map(|it| it.name.text.clone()).collect();
        self.items.extend(items.into_iter().map(Arc::new));
        Ok(names)
    }

    /// Binds a value that holds no buffer and no function.
    pub fn bind(&mut self, name: &str, ty: Type, value: Value) {
        self.set(Variable { name: name.to_owned(), ty, is_mutable: false, value, made_by: None });
    }

    fn set(&mut self, variable: Variable) {
        self.variables.retain(|it| it.name != variable.name);
        self.variables.push(variable);
    }

    /// The items that these words may name, and those that they may in turn.
    fn reached<'s>(&self, sources: &'s Sources, mut pending: Vec<(&'s str, bool)>) -> Vec<Arc<Item>> {
        let (mut is_reached, mut seen) = (vec![false; self.items.len()], HashSet::new());
        let keys = self.items.iter().map(|it| key(it));
        let positions: rustc_hash::FxHashMap<_, _> = keys.zip(0..self.items.len()).collect();
        while let Some((word, is_launched)) = pending.pop() {
            if !seen.insert((word, is_launched)) {
                continue;
            }
            let named = |name| Namespace::ALL.map(|namespace| positions.get(&(name, namespace)).copied());
            // The word may spell an instance, as `scan_Real` does.
            for (end, _) in word.match_indices('_') {
                let (base, types) = (&word[..end], &word[end + 1..]);
                if named(base).into_iter().flatten().any(|position| !self.items[position].parameters.is_empty()) {
                    pending.extend([base, types].into_iter().chain(types.split('_')).map(|part| (part, is_launched)));
                }
            }
            for position in named(word).into_iter().flatten() {
                let item = &self.items[position];
                if is_launched || !matches!(item.kind, ItemKind::Kernel { .. }) {
                    is_reached[position] = true;
                    pending.extend(words(text(sources, item.span)));
                }
            }
        }
        self.items.iter().zip(is_reached).filter(|(_, is_reached)| *is_reached).map(|(item, _)| item.clone()).collect()
    }

    /// The program of these definitions and of all that they reach. An override of another name plays no part.
    pub fn program(&self, sources: &mut Sources, settings: &Settings, names: &[String]) -> Elaborated<Program> {
        self.reach(sources, settings, names).map(|(program, _)| program)
    }

    pub(super) fn reach(
        &self,
        sources: &mut Sources,
        settings: &Settings,
        names: &[String],
    ) -> Elaborated<(Program, Reach)> {
        let roots = names.iter().map(|name| (name.clone(), true)).collect();
        self.elaborate(sources, settings, roots, &[]).map(|(program, reach, _)| (program, reach))
    }

    fn elaborate(
        &self,
        sources: &mut Sources,
        settings: &Settings,
        roots: Vec<(String, bool)>,
        phrases: &[Arc<Phrase>],
    ) -> Elaborated<(Program, Reach, Vec<Slot>)> {
        let reached =
            self.reached(sources, roots.iter().map(|(word, is_launched)| (&word[..], *is_launched)).collect());
        let own = || phrases.iter().map(|phrase| phrase.block.span);
        let prelude = library::prelude(sources, own().chain(reached.iter().map(|item| item.span)))?;
        let items: Vec<_> = reached.iter().map(|item| &**item).chain(&prelude).collect();
        let mut settings = settings.clone();
        settings.overrides.retain(|(name, _)| items.iter().any(|it| it.name.text == *name));
        let overrides = load::overrides(sources, &items, &settings)?;
        let read = |target| -> Elaborated<_> {
            let mut elaborator = Elaborator::new(&items, &overrides, target)?;
            let (functions, set): (Vec<_>, Vec<_>) =
                phrases.iter().map(|it| elaborator.phrase(it)).collect::<Elaborated<_>>()?;
            let (mut program, mentions) = elaborator.program(FileId::default())?;
            program.kernels.iter_mut().for_each(|kernel| kernel.imported = false);
            if !functions.is_empty() {
                program.functions.extend(functions);
                (program.main, program.is_open) = (Some(program.functions.len() - 1), true);
            }
            program.infer_types();
            Ok((program, mentions, set))
        };
        let (first, mentions, mut set) = read(settings.target)?;
        let program = settings.with_peers(first, sources, |target| read(target).map(|(program, ..)| program))?;
        let mentions = Elaborator::mentions_in_generics(&items, (&overrides, settings.target), mentions)?;
        let reach = Reach::new(sources, reached, own(), (mentions, &overrides), settings.target);
        Ok((program, reach, set.pop().unwrap_or_default()))
    }

    /// Makes a program of the input's statements, unless it has none. If it `gives_variables`, its `main` gives a tuple of
    /// those that the statements set, for [`Self::commit`]. Otherwise it gives their value, and they leave no trace.
    pub fn prepare(
        &self,
        sources: &mut Sources,
        settings: &Settings,
        input: &Input,
        gives_variables: bool,
    ) -> Elaborated<Option<Prepared>> {
        let Some(block) = &input.statements else { return Ok(None) };
        let own: HashSet<_> = words(text(sources, block.span)).map(|(word, _)| word).collect();
        let given: Vec<_> = self.variables.iter().filter(|it| own.contains(&it.name[..])).collect();
        self.compile_given(sources, settings, (block, gives_variables), given).map(Some)
    }

    /// `given` has every variable that the statements may use.
    fn compile_given(
        &self,
        sources: &mut Sources,
        settings: &Settings,
        (block, gives_variables): (&Arc<Expr>, bool),
        given: Vec<&Variable>,
    ) -> Elaborated<Prepared> {
        let mut phrases: Vec<_> = given.iter().flat_map(|it| &it.made_by).flat_map(|it| &it.phrases).cloned().collect();
        phrases.sort_by_key(|it| it.block.span);
        phrases.dedup_by_key(|it| it.block.span);
        let declared = given.iter().map(|it| (it.name.clone(), it.ty.clone(), it.is_mutable)).collect();
        phrases.push(Arc::new(Phrase { block: block.clone(), given: declared, gives_variables }));
        let types = phrases.iter().flat_map(|it| &it.given).map(|(_, ty, _)| ty.to_string());
        let texts: Vec<_> = phrases.iter().map(|it| text(sources, it.block.span).to_owned()).chain(types).collect();
        let roots =
            texts.iter().flat_map(|it| words(it)).map(|(word, is_launched)| (word.to_owned(), is_launched)).collect();
        let (program, reach, set) =
            self.elaborate(sources, settings, roots, &phrases).map_err(|it| self.with_suggestion(it, sources))?;
        // A variable that is only bound again must not bring its old code or its old type along.
        let statements = &program.functions[program.functions.len() - 1].body.term;
        let used: HashSet<_> = statements.descendants().flat_map(|term| term.form.mentioned()).collect();
        let is_wanted = |&(variable, slot): &(&Variable, usize)| {
            used.contains(&Slot(slot)) || variable.made_by.is_none() && is_current(&variable.ty, &program)
        };
        let wanted: Vec<_> = given.iter().copied().zip(0..).filter(is_wanted).map(|(variable, _)| variable).collect();
        if wanted.len() < given.len() {
            return self.compile_given(sources, settings, (block, gives_variables), wanted);
        }
        let arguments = given.iter().map(|variable| {
            let value = match &variable.made_by {
                None => Some(variable.value.clone()),
                Some(maker) if maker.reach.holds_in(&reach, sources) => {
                    carried(&variable.value, &maker.program, &program)
                }
                Some(_) => None,
            };
            value.filter(|_| is_current(&variable.ty, &program)).ok_or_else(|| {
                let message = format!("`{}` was made from a definition that has since changed", variable.name);
                Diagnostic::new(Code::Defined, message).at(block.span).advise("bind it again")
            })
        });
        let arguments = arguments.collect::<Elaborated<_>>()?;
        Ok(Prepared { arguments, compiled: Arc::new(Compiled { program, reach, phrases }), set })
    }

    /// An input's program has only what it names, so a misspelt name is matched against the rest here.
    fn with_suggestion(&self, error: Diagnostic, sources: &Sources) -> Diagnostic {
        let Some(name) = error.span.filter(|_| error.code == Code::Defined).map(|span| text(sources, span)) else {
            return error;
        };
        if self.items.iter().any(|it| it.name.text == name && matches!(it.kind, ItemKind::Kernel { .. })) {
            let error = Diagnostic::new(Code::TypeMatch, format!("`{name}` is a kernel, not a function or a value"))
                .at(error.span.unwrap_or_default());
            return error.advise(format!("start it with `launch {name}(...) blocks(n);`"));
        }
        names::suggest(
            error,
            name,
            self.definitions().map(|it| it.0).chain(self.variables.iter().map(|it| &it.name[..])),
        )
    }

    /// Takes in what a prepared input gave, at this type. Gives the variables that are new or have changed, with `it` last.
    pub fn commit(&mut self, prepared: &Prepared, ty: &Type, value: &Value) -> Vec<Variable> {
        let (Type::Tuple(types), Value::Tuple(values)) = (ty, value) else { return Vec::new() };
        let body = &prepared.program().functions[prepared.program().functions.len() - 1].body;
        let mut changed = Vec::new();
        for ((slot, ty), value) in prepared.set.iter().zip(types.iter()).zip(values.iter()) {
            let local = &body.locals[slot.0];
            if prepared.arguments.get(slot.0) == Some(value) || local.name == VALUE && ty.is_unit() {
                continue;
            }
            let ty = if local.mutable { loosened(ty.clone()) } else { ty.clone() };
            let made_by = ty.holds_function().then(|| prepared.compiled.clone());
            changed.push(Variable {
                name: local.name.clone(),
                ty,
                is_mutable: local.mutable,
                value: value.clone(),
                made_by,
            });
        }
        changed.iter().for_each(|variable| self.set(variable.clone()));
        changed
    }
}
