//! What a run, a trace and an exploration start from: the program, its arguments and its limits.

use std::path::{Path, PathBuf};

use heddle_calculus::{Checked, Function, Type, Value};
use heddle_compiler::RunError;
use heddle_compiler::residency;
use heddle_interpreter::State;

use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::load::Unit;
use crate::request::{Running, Starting};
use crate::text::clipped;

/// How many characters of an argument an error repeats.
const ARGUMENT_WIDTH: usize = 40;

impl Running {
    pub(crate) fn failure(&self, unit: &Unit, error: RunError) -> Failure {
        match error {
            RunError::Program(diagnostic) => unit.failure(&diagnostic),
            error => {
                let cause =
                    format!("{error}; a schedule fits only the program and the arguments that it was recorded with");
                Failure::in_file("schedule", Path::new(self.schedule.trim_start_matches('@')), None, cause)
            }
        }
    }

    /// Refuses the recording, or this other output, if it cannot be written or would replace what the run needs.
    pub(crate) fn check_outputs(&self, unit: &Unit, others: &[&Option<PathBuf>]) -> Result<(), Failure> {
        let outputs = Vec::from_iter(others.iter().copied().chain([&self.record]).flatten());
        if outputs.is_empty() {
            return Ok(());
        }
        let mut ledger = self.start.ledger(unit)?;
        ledger.reads(self.schedule.strip_prefix('@'))?;
        outputs.into_iter().try_for_each(|path| ledger.writes(path))
    }
}

fn takes(main: &Function) -> String {
    match main.params().map(|(name, ty)| format!("`{name}: {ty}`")).collect::<Vec<_>>() {
        params if params.is_empty() => "`main` takes none".to_owned(),
        params => format!("`main` takes {}", params.join(", ")),
    }
}

impl Starting {
    pub(crate) fn load(&self) -> Result<Unit, Failure> {
        Unit::load(&self.file, &self.reading, &self.environment)
    }

    pub(crate) fn check(&self, unit: &Unit) -> Result<Option<Checked>, Failure> {
        if self.untyped { Ok(None) } else { unit.check(&self.reading.without, false).map(Some) }
    }

    /// Enters what a run reads, but for the files that its program uses.
    pub(crate) fn enter_inputs(&self, ledger: &mut Ledger) -> Result<(), Failure> {
        ledger.reads([&self.file])?;
        ledger.reads(Some(self.variant.name()).filter(|name| crate::variant_file::is_file(name)))?;
        let machines = std::iter::once(&self.reading.machine).chain(&self.reading.devices);
        ledger.reads(machines.filter_map(|machine| self.environment.machine_file(machine)))?;
        ledger.reads(self.arguments.iter().filter_map(|(_, value)| self.environment.data_file(value)))
    }

    /// A ledger with all that a run reads.
    pub(crate) fn ledger(&self, unit: &Unit) -> Result<Ledger, Failure> {
        let mut ledger = Ledger::new("run", &self.environment);
        self.enter_inputs(&mut ledger)?;
        ledger.reads(unit.sources.names())?;
        Ok(ledger)
    }

    /// The state that a run starts from.
    pub(crate) fn state<'u>(&self, unit: &'u Unit, default_steps: u64) -> Result<State<'u>, Failure> {
        let state = State::new(&unit.program, &self.arguments(unit)?, self.limits(default_steps));
        Ok(state.map_err(|error| unit.failure(&error))?.under(self.variant).holding(&residency(
            &unit.program,
            &unit.machine,
            &unit.devices,
        )))
    }

    /// The arguments of `main`, in its order. Every name is checked before any file is read.
    pub(crate) fn arguments(&self, unit: &Unit) -> Result<Vec<Value>, Failure> {
        let main = unit.main()?;
        self.check_names(main)?;
        if let Some((name, _)) = main.params().find(|(name, _)| self.text_of(name).is_none()) {
            let advice = format!("Give `--arg {name}=VALUE` or `--arg {name}=@FILE`");
            return Err(Failure::bad_input("argument", format!("`{name}` has no value; {}. {advice}", takes(main))));
        }
        Ok(self.given_arguments(unit)?.into_iter().flatten().collect())
    }

    /// Likewise, where some may be left out.
    pub(crate) fn given_arguments(&self, unit: &Unit) -> Result<Vec<Option<Value>>, Failure> {
        let main = unit.main()?;
        self.check_names(main)?;
        main.params()
            .map(|(name, ty)| self.text_of(name).map(|text| self.argument(name, text, ty)).transpose())
            .collect()
    }

    fn text_of(&self, name: &str) -> Option<&str> {
        self.arguments.iter().find(|(given, _)| given == name).map(|(_, text)| text.as_str())
    }

    fn check_names(&self, main: &Function) -> Result<(), Failure> {
        let bad = |message: String| Err(Failure::bad_input("argument", message));
        for (position, (name, _)) in self.arguments.iter().enumerate() {
            if main.params().all(|(param, _)| param != name) {
                return bad(format!("there is no parameter `{name}`; {}", takes(main)));
            }
            if self.arguments[..position].iter().any(|(earlier, _)| earlier == name) {
                return bad(format!("`--arg {name}` is given twice"));
            }
        }
        Ok(())
    }

    fn argument(&self, name: &str, text: &str, ty: &Type) -> Result<Value, Failure> {
        let environment = &self.environment;
        if let Some(file) = text.strip_prefix('@') {
            return environment
                .read_data(file, ty, self.limits(0).memory)
                .map_err(|error| Failure::of_data("data", error));
        }
        Value::parse(text, ty).map_err(|error| {
            let file = text.replacen(":@", ":", 1);
            let problem = match error.span.and_then(|span| text.get(..span.range().start)) {
                _ if environment.locate(environment.split_name(&file).1).is_file() => {
                    format!("a file needs `@` before its name, as in `--arg {name}=@{file}`")
                }
                Some(before) if !before.is_empty() => {
                    format!("at character {}, {}", before.chars().count() + 1, error.message)
                }
                _ => error.message.clone(),
            };
            Failure::bad_input("argument", format!("--arg {name}={}: {problem}", clipped(text, ARGUMENT_WIDTH)))
        })
    }
}
