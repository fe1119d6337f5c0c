//! What `run`, `trace` and `explore` start from: the program, its arguments and its limits.

use std::path::Path;

use crate::data;
use heddle_calculus::{Checked, Function, Type, Value};
use heddle_compiler::RunError;
use heddle_interpreter::{Limits, State};

use crate::failure::Failure;
use crate::load::Unit;
use crate::options::{Running, Starting};

impl Running {
    pub fn failure(&self, unit: &Unit, error: RunError) -> Failure {
        match error {
            RunError::Program(diagnostic) => unit.failure(&diagnostic),
            error => {
                let cause =
                    format!("{error}; a schedule fits only the program and the arguments that it was recorded with");
                Failure::in_file("schedule", Path::new(self.schedule.trim_start_matches('@')), None, cause)
            }
        }
    }
}

impl Starting {
    pub fn limits(&self, default_steps: u64) -> Limits {
        let (default, narrow) = (crate::memory::default_limits(), |n: u64| usize::try_from(n).unwrap_or(usize::MAX));
        default
            .with_steps(self.caps.max_steps.unwrap_or(default_steps))
            .with_depth(self.caps.max_depth.map_or(default.depth, narrow))
            .with_memory(self.caps.max_memory.map_or(default.memory, narrow))
    }

    pub fn check(&self, unit: &Unit) -> Result<Option<Checked>, Failure> {
        (!self.untyped).then(|| unit.check(&self.reading.without, false)).transpose()
    }

    /// The state that a run starts from.
    pub fn state<'u>(&self, unit: &'u Unit, default_steps: u64) -> Result<State<'u>, Failure> {
        let state = State::new(&unit.program, &self.arguments(unit)?, self.limits(default_steps));
        Ok(state.map_err(|it| unit.failure(&it))?.under(self.variant()))
    }

    /// The arguments of `main`, in its order. Every name is checked before any file is read.
    pub fn arguments(&self, unit: &Unit) -> Result<Vec<Value>, Failure> {
        let main = main(unit)?;
        let bad = |message: String| Failure::bad_input("argument", message);
        let takes = match main.params().map(|(name, ty)| format!("`{name}: {ty}`")).collect::<Vec<_>>() {
            params if params.is_empty() => "`main` takes none".to_owned(),
            params => format!("`main` takes {}", params.join(", ")),
        };
        for (position, (name, _)) in self.arguments.iter().enumerate() {
            if main.params().all(|(param, _)| param != name) {
                return Err(bad(format!("there is no parameter `{name}`; {takes}")));
            }
            if self.arguments[..position].iter().any(|(earlier, _)| earlier == name) {
                return Err(bad(format!("`--arg {name}` is given twice")));
            }
        }
        let given = main.params().map(|(name, ty)| match self.arguments.iter().find(|(it, _)| it == name) {
            Some((_, text)) => Ok((name, text, ty)),
            None => {
                Err(bad(format!("`{name}` has no value; {takes}. Give `--arg {name}=VALUE` or `--arg {name}=@FILE`")))
            }
        });
        let (given, memory) = (given.collect::<Result<Vec<_>, _>>()?, self.limits(0).memory);
        given.into_iter().map(|(name, text, ty)| argument(name, text, ty, memory)).collect()
    }
}

pub fn main(unit: &Unit) -> Result<&Function, Failure> {
    let missing = || State::new(&unit.program, &[], Limits::default()).expect_err("no run starts without `main`");
    unit.program.main.map(|main| &unit.program.functions[main]).ok_or_else(|| unit.failure(&missing()))
}

fn argument(name: &str, text: &str, ty: &Type, memory: usize) -> Result<Value, Failure> {
    const SHOWN: usize = 40;
    if let Some(path) = text.strip_prefix('@') {
        return data::read_within(Path::new(path), ty, memory).map_err(|error| Failure::of_data("data", error));
    }
    Value::parse(text, ty).map_err(|error| {
        let shown: String = text.chars().take(SHOWN).chain(text.chars().nth(SHOWN).map(|_| '…')).collect();
        let file = text.replacen(":@", ":", 1);
        let problem = match error.span.and_then(|span| text.get(..span.range().start)) {
            _ if Path::new(data::split_name(&file).1).is_file() => {
                format!("a file needs `@` before its name, as in `--arg {name}=@{file}`")
            }
            Some(before) if !before.is_empty() => {
                format!("at character {}, {}", before.chars().count() + 1, error.message)
            }
            _ => error.message.clone(),
        };
        Failure::bad_input("argument", format!("--arg {name}={shown}: {problem}"))
    })
}
