//! The standard library, which is written in Heddle and built in.

use super::Elaborated;
use super::words::{text, words};
use crate::syntax::{self, ast::Item};
use crate::{ScalarType, Sources, Span};

macro_rules! modules {
    ($($name:literal)*) => { &[$((concat!("std/", $name), include_str!(concat!("../../std/", $name, ".hed")))),*] };
}

const MODULES: &[(&str, &str)] = modules! {
    "accumulate" "block" "buffer" "graph" "grid" "lock" "lookback" "partition" "queue" "radix" "random" "reduce" "scalar"
    "scan" "segmented" "segments" "slice" "sort" "sparse" "strategy" "warp"
};

/// The module that needs no `use`, and the names that it is there for.
const PRELUDE: (&str, &str) = ("std/prelude", include_str!("../../std/prelude.hed"));
pub const PRELUDE_NAMES: [&str; 4] = ["assume", "sort", "sort_by", "precedes"];

/// Whether a `use` of this path may mean the standard library.
pub fn may_hold(path: &str) -> bool {
    path.starts_with("std/")
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.strip_suffix(".hed").unwrap_or(path).split('/')
}

/// The name and the text of the module that a path starts with.
pub fn module(path: &str) -> Result<(&'static str, &'static str), String> {
    MODULES.iter().copied().find(|(name, _)| parts(name).eq(parts(path).take(2))).ok_or_else(|| {
        let names = crate::commas(MODULES.iter().map(|(name, _)| format!("`{name}`")));
        format!("there is no such file, and the standard library has {names}")
    })
}

/// Which module to use for a name that nothing defines, if one has it. `scan_f32` counts as `scan`.
pub fn advice(name: &str) -> Option<String> {
    let base =
        name.rsplit_once('_').filter(|(_, ty)| ScalarType::from_name(ty).is_some()).map_or(name, |(base, _)| base);
    let defines = |line: &str| {
        let item = ["fn ", "kernel ", "struct "].iter().find_map(|word| line.strip_prefix(word));
        item.and_then(|item| item.split(['(', '<', ' ']).next()).is_some_and(|own| own == name || own == base)
    };
    let (module, _) = MODULES.iter().find(|(_, text)| text.lines().any(defines))?;
    Some(format!("the library has it: add `use \"{module}\";`"))
}

/// What follows the module in a path such as `std/scan/f32`.
pub fn type_names(path: &str) -> impl Iterator<Item = &str> {
    parts(path).skip(2)
}

/// The items of the prelude if some of this `code` may name them, and otherwise none, since parsing takes time.
pub fn prelude(sources: &mut Sources, code: impl IntoIterator<Item = Span>) -> Elaborated<Vec<Item>> {
    let mut all_words = code.into_iter().flat_map(|span| words(text(sources, span)));
    if !all_words.any(|(word, _)| PRELUDE_NAMES.contains(&word)) {
        return Ok(Vec::new());
    }
    drop(all_words);
    // A session asks many times, and knows a closure by where its text is.
    let file = sources.find(PRELUDE.0).unwrap_or_else(|| sources.add(PRELUDE.0, PRELUDE.1));
    let items = syntax::items(file, sources.text(file))?;
    Ok(items.into_iter().map(|item| Item { is_library: true, ..item }).collect())
}
