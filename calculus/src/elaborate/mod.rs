//! From the surface to the core: names are resolved, sugar is removed, constants are evaluated and
//! types are inferred.
//!
//! Items may come in any order, and a type's extent may call a function, so each item is elaborated
//! when it is first needed.

mod argument;
mod callable;
mod calls;
mod carry;
mod coverage;
mod evaluate;
mod exprs;
mod facts;
mod generics;
mod history;
mod input;
mod items;
mod library;
mod load;
mod lookup;
mod matches;
mod mentions;
mod names;
mod operations;
mod print;
mod reach;
mod session;
mod strength;
mod structs;
mod sugar;
mod types;
mod versions;
mod words;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

pub use history::{History, Script};
pub use input::Input;
pub use load::{Loaded, Loader, Settings};
pub use names::is_built_in;
pub use session::{Prepared, Session, Variable};

use mentions::Namespace;
use rustc_hash::FxHashMap;

use crate::syntax::ast::{self, ItemKind};
use crate::term::{Body, Lambda, Scratch};
use crate::{Code, Constant, Diagnostic, FileId, Item, Program, Signature, Sources, Span, StructType, Target, Type};

type Elaborated<T> = Result<T, Diagnostic>;

impl Program {
    /// Reads the program in `root`, with the files that it uses, which `loader` fetches.
    #[doc(hidden)]
    pub fn parse(
        sources: &mut Sources,
        root: FileId,
        settings: &Settings,
        loader: &mut Loader<'_>,
    ) -> Elaborated<Self> {
        let mut items = load::items(sources, root, loader)?;
        let own = Vec::from_iter(items.iter().filter(|item| !item.is_library).map(|item| item.span));
        items.extend(library::prelude(sources, own)?);
        let items: Vec<_> = items.iter().collect();
        let overrides = load::overrides(sources, &items, settings)?;
        let read = |target| Self::of_items(&items, &overrides, target, root);
        settings.with_peers(read(settings.target)?, sources, read)
    }

    /// The items of these modules of the standard library, as in `std/sort`, with those that they use. It has the instances
    /// that some of the `functions` spell, as `filled_f32` does.
    #[doc(hidden)]
    pub fn of_library(
        sources: &mut Sources,
        modules: &BTreeSet<String>,
        functions: &[&str],
        target: Target,
    ) -> Elaborated<Self> {
        let root = sources.add("<library>", "");
        let span = Span::new(root, 0, 0);
        let used = |path: &String| ast::Item {
            span,
            name: ast::Name { text: path.clone(), span },
            parameters: Vec::new(),
            alignment: None,
            kind: ItemKind::Use,
            is_library: false,
        };
        let items = load::with_used(sources, root, modules.iter().map(used).collect(), Vec::new(), &mut |_, _| {
            Err(String::new())
        })?;
        let items: Vec<_> = items.iter().collect();
        let overrides = load::Overrides::default();
        let mut elaborator = Elaborator::new(&items, &overrides, target)?;
        for &function in functions {
            elaborator.name(&ast::Name { text: function.to_owned(), span })?;
        }
        let (mut program, _) = elaborator.program(root)?;
        program.infer_types();
        Ok(program)
    }

    fn of_items(items: &[&ast::Item], overrides: &load::Overrides, target: Target, root: FileId) -> Elaborated<Self> {
        let (mut program, _) = Elaborator::new(items, overrides, target)?.program(root)?;
        program.infer_types();
        let is_used = |item: &ast::Item| {
            let mut names = program.functions.iter().map(|it| it.span).chain(program.kernels.iter().map(|it| it.span));
            names.any(|name| name == item.name.span)
        };
        let error = generics::error_in_unused((items, overrides, target, root), is_used);
        program.misfits.extend(error);
        Ok(program)
    }

    /// Reads a program that is one text and uses no file.
    pub fn from_text(sources: &mut Sources, text: &str, settings: &Settings) -> Elaborated<Self> {
        let root = sources.add("<text>", text);
        Self::parse(sources, root, settings, &mut |_, _| Err("a program given as text cannot use files".to_owned()))
    }
}

/// The result of elaborating one item.
#[derive(Clone, Default)]
enum Lazy<T> {
    #[default]
    Waiting,
    Busy,
    Done(T),
}

impl<T> Lazy<T> {
    fn done(&self) -> &T {
        match self {
            Self::Done(result) => result,
            _ => unreachable!("an item is elaborated before the terms that name it"),
        }
    }
}

/// The items of one kind that are not generic, and then the instances of those that are, and what is known of each so far.
struct Table<'a, T> {
    items: Vec<&'a ast::Item>,
    /// The type arguments of each, and where it was first asked for.
    arguments: Vec<(Vec<Type>, Span)>,
    results: Vec<Lazy<T>>,
}

impl<'a, T: Clone> Table<'a, T> {
    fn of(items: &[&'a ast::Item], belongs: fn(&ItemKind) -> bool) -> Self {
        let items: Vec<_> =
            items.iter().copied().filter(|item| belongs(&item.kind) && item.parameters.is_empty()).collect();
        let arguments = items.iter().map(|item| (Vec::new(), item.name.span)).collect();
        Self { results: vec![Lazy::Waiting; items.len()], arguments, items }
    }

    /// Gives its position.
    fn add(&mut self, item: &'a ast::Item, arguments: &[Type], asked: Span) -> usize {
        self.items.push(item);
        self.arguments.push((arguments.to_vec(), asked));
        self.results.push(Lazy::Waiting);
        self.items.len() - 1
    }

    fn names(&self) -> impl Iterator<Item = (usize, &'a ast::Name)> + '_ {
        self.items.iter().map(|item| &item.name).enumerate()
    }
}

#[derive(Clone)]
struct KernelHead {
    params: Vec<Type>,
    threads: [u32; 3],
    rank: usize,
}

/// What is in scope inside the item being elaborated.
#[derive(Default)]
struct Context {
    /// The item's own scope, and then one for each closure or constant expression being elaborated.
    functions: Vec<names::FunctionScope>,
    /// The block's extents, in a kernel.
    threads: Option<[u32; 3]>,
    scratch: Vec<Scratch>,
    type_arguments: HashMap<String, Type>,
    is_library: bool,
    /// Where the item was first asked for. For an instance of the library's, that is outside its other instances.
    asked: Span,
    /// What the body's [draft](generics) has found.
    choices: FxHashMap<Span, Type>,
}

struct Elaborator<'a> {
    target: Target,
    overrides: &'a load::Overrides,
    type_names: HashMap<&'a str, usize>,
    /// Each with its position in the table of its kind.
    term_names: HashMap<&'a str, Item>,
    /// Those of them that the library has used as built-ins.
    passed_over: HashSet<&'a str>,
    types: Table<'a, Type>,
    /// Each result is a position in `constants`.
    constant_items: Table<'a, usize>,
    signatures: Table<'a, Arc<Signature>>,
    bodies: Table<'a, Arc<Body>>,
    kernels: Table<'a, KernelHead>,
    generics: FxHashMap<(Namespace, &'a str), &'a ast::Item>,
    /// By the name of a generic item and the text of some arguments, a position in the table of its kind.
    instances: HashMap<(Span, String), usize>,
    /// Each with where it was first asked for.
    structs: Vec<(Arc<StructType>, Span)>,
    /// Those whose fields are being elaborated, with their positions among the types.
    unfinished: Vec<(usize, Arc<StructType>)>,
    /// The aliases that are being expanded inside the last of those.
    open_aliases: Vec<usize>,
    /// The first error in an instance that giving literals their types has asked for.
    failure: Option<Diagnostic>,
    /// The positions that the closures of drafts had.
    spare_lambdas: Vec<usize>,
    constants: Vec<Constant>,
    lambdas: Vec<Option<Arc<Lambda>>>,
    misfits: Vec<Diagnostic>,
    undecided: Vec<(Span, String)>,
    mentions: mentions::Mentions,
    context: Context,
}

impl<'a> Elaborator<'a> {
    fn new(items: &[&'a ast::Item], overrides: &'a load::Overrides, target: Target) -> Elaborated<Self> {
        let is_function = |kind: &ItemKind| matches!(kind, ItemKind::Function { .. });
        let mut this = Self {
            target,
            overrides,
            type_names: HashMap::new(),
            term_names: HashMap::new(),
            passed_over: HashSet::new(),
            types: Table::of(items, |kind| {
                matches!(kind, ItemKind::Alias(_) | ItemKind::Struct(_) | ItemKind::Enum(_))
            }),
            constant_items: Table::of(items, |kind| matches!(kind, ItemKind::Const { .. })),
            signatures: Table::of(items, is_function),
            bodies: Table::of(items, is_function),
            kernels: Table::of(items, |kind| matches!(kind, ItemKind::Kernel { .. })),
            generics: FxHashMap::default(),
            instances: HashMap::new(),
            structs: Vec::new(),
            unfinished: Vec::new(),
            open_aliases: Vec::new(),
            failure: None,
            spare_lambdas: Vec::new(),
            constants: target.constants(),
            lambdas: Vec::new(),
            misfits: Vec::new(),
            undecided: Vec::new(),
            mentions: mentions::Mentions::default(),
            context: Context::default(),
        };
        names::distinct_items(items.iter().copied())?;
        let mut terms = items.iter().filter(|item| Namespace::of(item) == Namespace::Terms);
        terms.try_for_each(|item| items::leaves_visible(&this.constants, &item.name))?;
        for &item in items.iter().filter(|item| !item.parameters.is_empty()) {
            names::distinct(&item.parameters)?;
            if item.name.text == "main" && Namespace::of(item) == Namespace::Terms {
                return Err(Diagnostic::new(Code::Boundary, "`main` cannot be generic")
                    .at(item.name.span)
                    .advise("name a `type`, which `--set` can change"));
            }
            this.generics.insert((Namespace::of(item), &item.name.text), item);
        }
        this.type_names.extend(this.types.names().map(|(n, name)| (name.text.as_str(), n)));
        this.term_names.extend(this.constant_items.names().map(|(n, name)| (name.text.as_str(), Item::Constant(n))));
        this.term_names.extend(this.bodies.names().map(|(n, name)| (name.text.as_str(), Item::Function(n))));
        this.term_names.extend(this.kernels.names().map(|(n, name)| (name.text.as_str(), Item::Kernel(n))));
        Ok(this)
    }

    /// The result for item `index` of a table, worked out now if this is its first use.
    fn force<T: Clone>(
        &mut self,
        table: for<'t> fn(&'t mut Self) -> &'t mut Table<'a, T>,
        index: usize,
        work: impl FnOnce(&mut Self, &'a ast::Item) -> Elaborated<T>,
    ) -> Elaborated<T> {
        let item = table(self).items[index];
        match &table(self).results[index] {
            Lazy::Done(result) => return Ok(result.clone()),
            Lazy::Busy => {
                let message = format!("`{}` is needed for its own definition", item.name.text);
                return Err(Diagnostic::new(Code::Acyclic, message).at(item.name.span));
            }
            Lazy::Waiting => table(self).results[index] = Lazy::Busy,
        }
        let instance = table(self).arguments[index].clone();
        let result = self.with_arguments(item, instance.clone(), |this| work(this, item));
        let result = result.map_err(|error| Self::in_instance(error, item, &instance))?;
        table(self).results[index] = Lazy::Done(result.clone());
        Ok(result)
    }

    /// Does `work` with nothing in scope but the items.
    fn apart<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.context);
        let result = crate::deeper(|| work(self));
        self.context = outer;
        result
    }
}
