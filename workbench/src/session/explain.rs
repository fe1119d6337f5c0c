//! `:explain`. The examples are in `explanations/`, and a test runs every one.

use heddle_calculus::Code;

use super::reply::Caller;
use super::{Done, Session, usage};
use crate::failure::Failure;

const EXPLANATIONS: [&str; 5] = [
    include_str!("explanations/errors.txt"),
    include_str!("explanations/traps.txt"),
    include_str!("explanations/stuck.txt"),
    include_str!("explanations/limits.txt"),
    include_str!("explanations/conditions.txt"),
];

fn code_named(name: &str) -> Result<Code, Failure> {
    let is_named = |code: &&Code| code.id().eq_ignore_ascii_case(name) || code.name().eq_ignore_ascii_case(name);
    if let Some(&code) = Code::ALL.iter().find(is_named) {
        return Ok(code);
    }
    let of_kind = Code::ALL.iter().filter(|code| code.kind() == name && !code.is_side_condition());
    let choices: Vec<_> = of_kind.map(|code| format!("{} `{}`", code.id(), code.name())).collect();
    Err(usage(if choices.is_empty() {
        format!("there is no code or premise `{name}`; Tab lists them, as E0601 or sync-uniform")
    } else {
        format!("`{name}` is a kind of error; choose one of {}", choices.join(", "))
    }))
}

impl Session {
    pub(super) fn explain(&mut self, name: &str, caller: &mut Caller<'_>) -> Done {
        let code = code_named(name)?;
        caller.say(format!("{} `{}`: {}\n", code.id(), code.name(), code.premise()));
        let mut sections = EXPLANATIONS.iter().flat_map(|file| file.split("=== "));
        let section = sections.find_map(|section| section.strip_prefix(code.id())).unwrap_or_default();
        let mut parts = section.trim().split("\n--- ");
        caller.say(parts.next().unwrap_or_default());
        for (head, program) in parts.filter_map(|example| example.split_once('\n')) {
            let (quality, call) = head.split_once(": ").unwrap_or((head, "check"));
            let verdict = if quality == "bad" { "fails" } else { "passes" };
            let program = program.trim_end().replace('\n', "\n    ");
            caller.say(format!("\nThis {verdict} `heddle {call}`:\n\n    {program}"));
        }
        Ok(())
    }
}
