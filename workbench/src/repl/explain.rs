//! `:explain`. The examples are in `explanations/`, and a test runs every one.

use heddle_calculus::Code;

use super::{Done, Repl, usage};

const EXPLANATIONS: [&str; 5] = [
    include_str!("explanations/errors.txt"),
    include_str!("explanations/traps.txt"),
    include_str!("explanations/stuck.txt"),
    include_str!("explanations/limits.txt"),
    include_str!("explanations/conditions.txt"),
];

impl Repl<'_> {
    pub(super) fn explain(&mut self, name: &str) -> Done {
        let code = Code::ALL.iter().find(|it| [it.id(), it.name()].iter().any(|it| it.eq_ignore_ascii_case(name)));
        let code = code.ok_or_else(|| {
            let alike = Code::ALL.iter().filter(|it| it.kind() == name && !it.is_side_condition());
            match alike.map(|it| format!("{} `{}`", it.id(), it.name())).collect::<Vec<_>>() {
                codes if codes.is_empty() => {
                    usage(format!("there is no code or premise `{name}`; Tab lists them, as E0601 or sync-uniform"))
                }
                codes => usage(format!("`{name}` is a kind of error; choose one of {}", codes.join(", "))),
            }
        })?;
        self.output.line(format!("{} `{}`: {}\n", code.id(), code.name(), code.premise()));
        let mut sections = EXPLANATIONS.iter().flat_map(|file| file.split("=== "));
        let section = sections.find_map(|it| it.strip_prefix(code.id())).unwrap_or_default();
        let mut parts = section.trim().split("\n--- ");
        self.output.line(parts.next().unwrap_or_default());
        for (head, program) in parts.filter_map(|it| it.split_once('\n')) {
            let (quality, call) = head.split_once(": ").unwrap_or((head, "check"));
            let verdict = if quality == "bad" { "fails" } else { "passes" };
            self.output.line(format!(
                "\nThis {verdict} `heddle {call}`:\n\n    {}",
                program.trim_end().replace('\n', "\n    ")
            ));
        }
        Ok(())
    }
}
