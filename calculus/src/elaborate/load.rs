//! Gathers a program's items: its own, those of the files that it uses, and the overrides.

use std::collections::{HashMap, HashSet};

use super::mentions::Namespace;
use super::{Elaborated, library, names, operations};
use crate::syntax::ast::{Expr, Item, ItemKind, Name, TypeExpr};
use crate::{Code, Diagnostic, FileId, Program, ScalarType, Sources, Target, syntax};

/// What a program is read under: the constants of a machine, which by default is an H100, and overrides.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// The machine's constants.
    #[doc(hidden)]
    pub target: Target,
    /// Those of device 1, 2 and so on.
    #[doc(hidden)]
    pub peers: Vec<Target>,
    /// For a `const` or a `type`, its name and the text that replaces its definition. The last for a name wins.
    pub overrides: Vec<(String, String)>,
}

impl Settings {
    /// Those of a machine, with no overrides.
    #[doc(hidden)]
    pub fn for_target(target: Target) -> Self {
        Self { target, ..Self::default() }
    }

    /// A program with a version for each device, which `read` makes from that device's constants.
    pub(super) fn with_peers(
        &self,
        first: Program,
        sources: &Sources,
        mut read: impl FnMut(Target) -> Elaborated<Program>,
    ) -> Elaborated<Program> {
        let each = self
            .peers
            .iter()
            .zip(1..)
            .map(|(&target, device)| read(target).map_err(|failure| failure.and(format!(", on device {device}"))));
        Ok(first.with_peers(each.collect::<Elaborated<_>>()?, |file| library::may_hold(sources.name(file))))
    }
}

/// A file that a [`Loader`] fetched.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Loaded {
    pub name: String,
    pub text: String,
}

/// Fetches a file, given the name of the file with the `use` and the path written there. It gives `None`
/// for a file that is already part of the program, which is what ends a cycle, and otherwise the cause of failing.
/// A path under `std/` that it cannot fetch is looked for in the standard library.
pub type Loader<'l> = dyn FnMut(&str, &str) -> Result<Option<Loaded>, String> + 'l;

#[derive(Default)]
pub struct Overrides {
    pub constants: HashMap<String, Expr>,
    pub types: HashMap<String, TypeExpr>,
}

pub fn items(sources: &mut Sources, root: FileId, loader: &mut Loader<'_>) -> Elaborated<Vec<Item>> {
    let own = syntax::items(root, sources.text(root))?;
    with_used(sources, root, own, Vec::new(), loader)
}

fn unusable(path: &Name, cause: String) -> Diagnostic {
    Diagnostic::new(Code::UsedFile, format!("cannot use \"{}\": {cause}", path.text)).at(path.span)
}

/// Fails if a path into the library goes on after its module with anything but the names of types.
fn ends_in_types(path: &Name, known: &[&str]) -> Elaborated<()> {
    let is_type = |name: &&str| {
        known.contains(name) || ScalarType::from_name(name).is_some() || operations::named(name).is_some()
    };
    let Some(name) = library::type_names(&path.text).find(|name| !is_type(name)) else { return Ok(()) };
    let error = unusable(path, format!("there is no `type {name}`")).advise("end the path at the module");
    Err(names::suggest(error, name, known.iter().copied()))
}

/// The items of `root`, with each `use` replaced by the items of its file. A session has `earlier` ones.
pub fn with_used(
    sources: &mut Sources,
    root: FileId,
    own: Vec<Item>,
    earlier: Vec<&Item>,
    loader: &mut Loader<'_>,
) -> Elaborated<Vec<Item>> {
    let (mut all, mut own, mut pending) = (Vec::new(), Some(own), vec![root]);
    let (mut built_in, mut built_in_files) = (HashSet::new(), HashSet::<FileId>::new());
    let mut library_paths = Vec::new();
    while let Some(file) = pending.pop() {
        for item in own.take().map_or_else(|| syntax::items(file, sources.text(file)), Ok)? {
            match item.kind {
                ItemKind::Use => {
                    let path = &item.name.text;
                    let unusable = |cause| unusable(&item.name, cause);
                    // A program's own file hides the library's module, but not from the library.
                    let own = (!built_in_files.contains(&file)).then(|| loader(sources.name(file), path));
                    match own {
                        Some(Ok(loaded)) => pending.extend(loaded.map(|loaded| sources.add(loaded.name, &loaded.text))),
                        Some(Err(cause)) if !library::may_hold(path) => return Err(unusable(cause)),
                        _ => {
                            let (name, text) = library::module(path).map_err(unusable)?;
                            if built_in.insert(name) {
                                pending.push(sources.add(name, text));
                                built_in_files.extend(pending.last());
                            }
                            library_paths.push(item.name);
                        }
                    }
                }
                ItemKind::Function { .. } if file != root && item.name.text == "main" => {}
                _ => all.push(Item { is_library: built_in_files.contains(&file), ..item }),
            }
        }
    }
    let types = all.iter().chain(earlier).filter(|item| Namespace::of(item) == Namespace::Types);
    let types = Vec::from_iter(types.map(|item| item.name.text.as_str()));
    library_paths.iter().try_for_each(|path| ends_in_types(path, &types))?;
    Ok(all)
}

pub fn overrides(sources: &mut Sources, items: &[&Item], settings: &Settings) -> Elaborated<Overrides> {
    let settable = || items.iter().filter(|item| matches!(item.kind, ItemKind::Const { .. } | ItemKind::Alias(_)));
    let mut overrides = Overrides::default();
    for (name, text) in &settings.overrides {
        let file = sources.add_setting(name, text);
        match settable().find(|item| item.name.text == *name).map(|item| &item.kind) {
            Some(ItemKind::Alias(_)) => _ = overrides.types.insert(name.clone(), syntax::ty(file, sources.text(file))?),
            Some(_) => _ = overrides.constants.insert(name.clone(), syntax::expr(file, sources.text(file))?),
            None => {
                let error =
                    Diagnostic::new(Code::Overridable, format!("the program has no `const` or `type` named `{name}`"));
                let candidates = settable().map(|item| item.name.text.as_str());
                return Err(names::suggest(error, name, candidates).at(crate::Span::new(file, 0, 0)));
            }
        }
    }
    Ok(overrides)
}
