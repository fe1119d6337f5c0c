//! The syntax of a list of values.

use std::path::Path;

use crate::environment::Environment;

pub const MOST_ROWS: usize = 100_000;

/// The values of `--arg` or `--set`.
pub fn values(list: &str, environment: &Environment) -> Result<Vec<String>, String> {
    let mut values = Vec::new();
    // A file's own name may hold a comma.
    let is_one_file =
        list.strip_prefix('@').is_some_and(|name| environment.locate(environment.split_name(name).1).exists());
    for item in if is_one_file { vec![list] } else { items(list)? } {
        match item.strip_prefix('@').map(|name| environment.split_name(name)) {
            Some((words, pattern)) => {
                values.extend(files(pattern, environment)?.into_iter().map(|path| format!("@{words}{path}")))
            }
            None => values.extend(range(item)?.unwrap_or_else(|| vec![item.to_owned()])),
        }
        if values.len() > MOST_ROWS {
            return Err(too_long());
        }
    }
    Ok(values)
}

/// The values of `--machine`. `FIELD=VALUE` changes the machine before it, or each that a glob found.
pub fn machines(list: &str, environment: &Environment) -> Result<Vec<String>, String> {
    let exists = |path: &str| environment.locate(path).exists();
    let mut machines = Vec::new();
    let mut latest = 0;
    for item in if exists(list) { vec![list] } else { items(list)? } {
        if !item.contains('=') || exists(item) {
            latest = machines.len();
            machines.extend(files(item, environment)?);
        } else if machines.is_empty() {
            return Err(format!("`{item}` needs a machine before it, as in `h100,{item}`"));
        } else {
            machines[latest..].iter_mut().for_each(|machine| *machine += &format!(",{item}"));
        }
    }
    Ok(machines)
}

fn too_long() -> String {
    format!("the list has over {MOST_ROWS} values, which is the most rows of a sweep")
}

/// Splits at the commas outside all brackets, where no literal has one.
fn items(list: &str) -> Result<Vec<&str>, String> {
    let mut depth = 0usize;
    let items = list.split(|c| {
        match c {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    });
    let items: Vec<_> = items.map(str::trim).collect();
    match items.iter().position(|item| item.is_empty()) {
        Some(position) => Err(format!("value {} of the list is empty", position + 1)),
        None => Ok(items),
    }
}

/// `None` unless it starts with an integer and `..`.
fn range(item: &str) -> Result<Option<Vec<String>>, String> {
    let integer = |text: &str| text.trim().replace('_', "").parse::<i64>().ok();
    let Some((start, rest)) = item.split_once("..").and_then(|(start, rest)| Some((integer(start)?, rest))) else {
        return Ok(None);
    };
    let (end, step) = rest.split_once("step").unwrap_or((rest, "1"));
    let (Some(end), Some(step @ 1..)) = (integer(end), integer(step)) else {
        return Err(format!("`{item}` is not a range such as `0..4` or `32..129 step 32`"));
    };
    match (start..end).step_by(step as usize).take(MOST_ROWS + 1).map(|value| value.to_string()).collect::<Vec<_>>() {
        values if values.is_empty() => Err(format!("`{item}` has no values, since a range stops before its end")),
        values => Ok(Some(values)),
    }
}

/// The files that a glob matches, in order of name. Anything else stands for itself.
fn files(pattern: &str, environment: &Environment) -> Result<Vec<String>, String> {
    if environment.locate(pattern).exists() || !pattern.contains(['*', '?', '[']) {
        return Ok(vec![pattern.to_owned()]);
    }
    let as_a_shell = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let matcher = glob::Pattern::new(pattern).map_err(|error| format!("`{pattern}` is no glob: {}", error.msg))?;
    let mut found = Vec::new();
    // It starts from the root, since `glob` would drop a `./` and its finds would not start with the folder.
    let folder = std::path::absolute(&environment.folder).ok().filter(|_| Path::new(pattern).is_relative());
    let folder = folder.unwrap_or_default();
    let whole = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    for located in glob::glob(&whole.to_string_lossy()).map_err(|error| error.to_string())? {
        let located = located.map_err(|error| error.to_string())?;
        let path = located.strip_prefix(&folder).unwrap_or(&located);
        let is_hidden = || path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if located.is_file() && (!is_hidden() || matcher.matches_path_with(path, as_a_shell)) {
            found.push(path.display().to_string());
        }
        if found.len() > MOST_ROWS {
            return Err(too_long());
        }
    }
    if found.is_empty() { Err(format!("no file matches `{pattern}`")) } else { Ok(found) }
}
