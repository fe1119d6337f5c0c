//! The reference pages leave nothing out.

use std::sync::Arc;

use heddle_calculus::Code;
use heddle_gpu_sim::{Counters, Machine};
use libtest_mimic::{Failed, Trial};
use serde_json::Value;

use crate::help::Help;
use crate::shell::Folder;

type Test = fn(&Help) -> Result<(), Failed>;

pub fn trials(help: &Arc<Help>) -> Vec<Trial> {
    let tests: [(&str, Test); 7] = [
        ("every page is in the README's table", pages),
        ("every command and option", options),
        ("every command and setting of the REPL", repl),
        ("every error code", codes),
        ("every premise, property and variant", laboratory),
        ("every counter", counters),
        ("every machine and field", machines),
    ];
    let each = tests.into_iter().map(|(name, test)| {
        let help = help.clone();
        Trial::test(name, move || test(&help)).with_kind("reference")
    });
    each.collect()
}

/// The page must have each of these texts.
fn has(page: &str, texts: impl IntoIterator<Item = String>) -> Result<(), Failed> {
    let whole = std::fs::read_to_string(crate::root().join(page))?;
    let texts: Vec<_> = texts.into_iter().collect();
    let missing: Vec<_> = texts.iter().filter(|it| !whole.contains(*it)).collect();
    if texts.is_empty() {
        return Err(format!("there is nothing to look for in {page}").into());
    }
    if missing.is_empty() { Ok(()) } else { Err(format!("{page} lacks {missing:#?}").into()) }
}

fn pages(_: &Help) -> Result<(), Failed> {
    has("README.md", crate::pages().iter().skip(1).map(|page| format!("]({}) |", page.name)))
}

/// An option is in the general table, or on its command's own page.
fn options(help: &Help) -> Result<(), Failed> {
    has("docs/command.md", help.commands().map(|command| format!("\n| `{command}")))?;
    let pages = crate::pages();
    let mut missing = Vec::new();
    for command in help.commands() {
        let own = match command {
            "explore" => ["lab"; 2],
            "falsify" => ["lab", "testing"],
            "sim" => ["ptx"; 2],
            "study" => ["studies"; 2],
            _ => [command; 2],
        };
        let read = pages
            .iter()
            .filter(|page| [own[0], own[1], "command"].iter().any(|it| page.name == format!("docs/{it}.md")));
        let words: Vec<_> = read.flat_map(|page| &page.spans).flat_map(|(_, code)| code.split(' ')).collect();
        missing.extend(help.options(command).filter(|it| !words.contains(it)).map(|it| format!("{command} {it}")));
    }
    if missing.is_empty() { Ok(()) } else { Err(format!("no page has {missing:#?}").into()) }
}

fn repl(_: &Help) -> Result<(), Failed> {
    let folder = Folder::empty()?;
    let (commands, settings) = (folder.output("echo :help | heddle")?, folder.output("echo :help set | heddle")?);
    let names = |text: &str, start: &str| -> Vec<String> {
        text.lines().filter_map(|it| Some(it.strip_prefix(start)?.split(' ').next()?.to_owned())).collect()
    };
    has("docs/repl.md", names(&commands, "  :").iter().map(|name| format!("`:{name}")))?;
    has("docs/repl.md", names(&settings, "  :set ").iter().map(|name| format!("`{name}")))
}

fn codes(_: &Help) -> Result<(), Failed> {
    let rows = Code::ALL.iter().map(|code| {
        let (id, name, mark) = (code.id(), code.name(), if code.is_droppable() { " †" } else { "" });
        if code.is_side_condition() {
            format!("{id} `{name}`")
        } else {
            format!("\n| {id} | `{}` | `{name}`{mark} | {}", code.kind(), code.premise())
        }
    });
    has("docs/errors.md", rows)
}

fn laboratory(_: &Help) -> Result<(), Failed> {
    let premises = Code::ALL.iter().filter(|code| code.is_droppable());
    has("docs/lab.md", premises.map(|code| format!("\n| `{}` | {} |", code.name(), code.premise())))?;
    let listed: Value = serde_json::from_str(&Folder::empty()?.output("heddle falsify --list --json")?)?;
    ["properties", "variants"].into_iter().try_for_each(|list| {
        let names = listed[list].as_array().into_iter().flatten().filter_map(Value::as_str);
        has("docs/lab.md", names.filter(|name| *name != "standard").map(|name| format!("\n| `{name}` |")))
    })
}

fn counters(_: &Help) -> Result<(), Failed> {
    has("docs/simulator.md", Counters::default().iter().map(|(name, _)| format!("`{name}`")))
}

/// The table of built-in machines has the figures of their files.
fn machines(_: &Help) -> Result<(), Failed> {
    const COLUMNS: [&str; 8] =
        ["name", "description", "warp", "sms", "resident_threads", "shared_bytes", "coalescing", "banking"];
    let machines = Machine::names().filter_map(Machine::built_in).map(serde_json::to_value);
    let machines = machines.collect::<Result<Vec<_>, _>>()?;
    let rows = machines.iter().map(|machine| {
        let cells = COLUMNS.map(|column| match &machine[column] {
            Value::String(text) if column == "description" => text.clone(),
            Value::String(word) => format!("`{word}`"),
            number => number.to_string(),
        });
        format!("\n| {} |", cells.join(" | "))
    });
    has("docs/machines.md", rows)?;
    let tables = [&machines[0], &machines[0]["time"]].into_iter().filter_map(Value::as_object);
    has("docs/machines.md", tables.flat_map(|it| it.keys()).filter(|it| *it != "time").map(|it| format!("`{it}`")))
}
