//! What can be checked of code that is not run: that its files, commands, options and test targets exist.

use libtest_mimic::Failed;

use crate::help::Help;
use crate::page::{Page, Snippet};
use crate::root;
use crate::shell::calls;
use crate::snippets::is_shell;

/// The code in a page's prose, and the snippets that only `--ignored` runs.
pub fn of_page(page: &Page, help: &Help) -> Result<(), Failed> {
    let spans = page.spans.iter().map(|(line, code)| (line, of_code(code, help)));
    let ignored = page.snippets.iter().filter(|it| it.tag("needs").is_some());
    let results = spans.chain(ignored.map(|it| (&it.line, of_snippet(it, help))));
    let faults = results.filter_map(|(line, it)| Some(format!("line {line}: {}", it.err()?.message()?)));
    let faults: Vec<_> = faults.collect();
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n").into()) }
}

pub fn of_snippet(snippet: &Snippet, help: &Help) -> Result<(), Failed> {
    let calls = if is_shell(snippet) { calls(&snippet.text) } else { Vec::new() };
    calls.iter().try_for_each(|call| of_code(&call.line, help))
}

pub fn of_code(code: &str, help: &Help) -> Result<(), Failed> {
    let words: Vec<_> = code.split_whitespace().take_while(|it| *it != "#").collect();
    let mut paths = words.iter().map(|word| word.rsplit('@').next().unwrap_or(word));
    if let Some(path) = paths.find(|it| is_missing_file(it)) {
        return Err(format!("there is no {path}").into());
    }
    match words[..] {
        ["heddle", command, ref rest @ ..] if !command.starts_with('-') => of_command(command, rest, help),
        ["cargo", "test", "--test", target, ..] if !is_test_target(target) => {
            Err(format!("there is no test target `{target}`").into())
        }
        _ => Ok(()),
    }
}

/// A word is taken for a path if it starts with a folder of the repository. What a build writes need not exist.
fn is_missing_file(word: &str) -> bool {
    let is_plain = word.chars().all(|it| it.is_ascii_alphanumeric() || "/._-".contains(it));
    let is_built = word.split('/').any(|part| ["target", "build"].contains(&part));
    let folder = word.split_once('/').map(|(folder, _)| folder).filter(|it| !["", ".", ".."].contains(it));
    is_plain && !is_built && folder.is_some_and(|it| root().join(it).is_dir()) && !root().join(word).exists()
}

fn is_test_target(name: &str) -> bool {
    [format!("{name}.rs"), format!("{name}/main.rs")].iter().any(|it| root().join("tests").join(it).exists())
}

fn of_command(command: &str, words: &[&str], help: &Help) -> Result<(), Failed> {
    let is_placeholder = command.chars().all(|it| it.is_ascii_uppercase());
    if is_placeholder {
        return Ok(());
    }
    if !help.commands().any(|it| it == command) {
        return Err(format!("there is no command `{command}`").into());
    }
    let mut options = words.iter().take_while(|it| !["|", "--"].contains(it)).filter(|it| it.starts_with("--"));
    let stray = options.find(|option| !help.options(command).any(|it| it == **option));
    stray.map_or(Ok(()), |option| Err(format!("`heddle {command}` has no option {option}").into()))
}
