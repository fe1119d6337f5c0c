//! Reads programs and machines from files.

use std::path::Path;

use crate::source_files::LoadError;
pub use crate::source_files::{LONGEST_TEXT, identity, read_bytes, read_lossily, read_text, used};
use heddle_calculus::{CheckOptions, Checked, Code, Diagnostic, Program, Settings, Sources};
use heddle_gpu_sim::Machine;

use crate::failure::{Failure, Status};
use crate::options::Reading;

/// A fault in a JSON file. `format` says what the file should be, if it is not JSON at all.
pub fn json_failure(kind: &'static str, path: &Path, error: &serde_json::Error, format: &str) -> Failure {
    let whole = error.to_string();
    let cause = whole.rsplit_once(" at line ").map_or(&whole[..], |(cause, _)| cause);
    let message = if error.is_eof() {
        format!("it is empty or cut short, so whatever wrote it may not have finished; {format}")
    } else if error.is_data() && !cause.starts_with("missing field") {
        cause.to_owned()
    } else {
        format!("{cause}; {format}")
    };
    Failure::in_file(kind, path, Some(error.line()), message)
}

/// The name or the path that the description of a machine starts with. A file's own name may hold a comma.
fn machine_name(description: &str) -> &str {
    let ends = description.match_indices(',').map(|(at, _)| at).chain([description.len()]);
    let end = ends.clone().rfind(|&end| Path::new(&description[..end]).is_file()).or(ends.min()).unwrap_or(0);
    &description[..end]
}

/// The file that [`machine`] would read.
pub fn machine_file(description: &str) -> Option<&Path> {
    let name = machine_name(description);
    Machine::built_in(name).is_none().then(|| Path::new(name))
}

/// The machine that `NAME`, `FILE` or either with `,field=value` after it stands for.
pub fn machine(description: &str) -> Result<Machine, Failure> {
    let bad = |cause: String| Failure::bad_input("machine", format!("machine `{description}`: {cause}"));
    let name = machine_name(description);
    let path = Path::new(name);
    let mut machine = match Machine::built_in(name) {
        Some(machine) => machine,
        None if path.exists() || name.contains(['.', '/']) => {
            let text = read_text(path, LONGEST_TEXT).map_err(|error| Failure::of_data("machine", error))?;
            Machine::from_toml(&text).map_err(|error| Failure::in_file("machine", path, error.line, error))?
        }
        None => {
            let names = Machine::names().collect::<Vec<_>>().join(", ");
            return Err(bad(format!("`{name}` is neither a file nor one of {names}")));
        }
    };
    for change in description[name.len()..].split(',').skip(1) {
        let (field, value) =
            change.split_once('=').ok_or_else(|| bad(format!("expected FIELD=VALUE, found `{change}`")))?;
        machine.set(field.trim(), value.trim()).map_err(|error| bad(error.to_string()))?;
    }
    Ok(machine)
}

/// A program, with what it was read from and for.
pub struct Unit {
    pub sources: Sources,
    pub program: Program,
    pub machine: Machine,
}

impl Reading {
    /// The machine, and what a program is read under.
    pub fn resolve(&self) -> Result<(Machine, Settings), Failure> {
        let (mut machine, mut overrides) = (machine(&self.machine)?, Vec::new());
        for (name, value) in &self.settings {
            let bad = |error| Failure::bad_input("setting", format!("--set {name}={value}: {error}"));
            match name.as_str() {
                "WARP" | "SMS" | "MAX_THREADS" => machine.set(name, value).map_err(bad)?,
                "SHARED_BYTES" => machine.set_block_shared_bytes(value).map_err(bad)?,
                _ => overrides.push((name.clone(), value.clone())),
            }
        }
        let mut settings = heddle_compiler::settings(&machine);
        settings.overrides = overrides;
        Ok((machine, settings))
    }
}

pub fn read_source(path: &Path) -> Result<String, Failure> {
    read_text(path, LONGEST_TEXT).map_err(|error| Failure::of_data("file", error))
}

impl Unit {
    pub fn load(path: &Path, reading: &Reading) -> Result<Self, Failure> {
        let ((machine, settings), mut sources) = (reading.resolve()?, Sources::default());
        match crate::source_files::load(path, &mut sources, &settings) {
            Ok(program) => Ok(Self { sources, program, machine }),
            Err(LoadError::File(error)) => Err(Failure::of_data("file", error)),
            Err(LoadError::Program(_))
                if path
                    .extension()
                    .is_some_and(|it| it.eq_ignore_ascii_case("cu") || it.eq_ignore_ascii_case("ptx")) =>
            {
                let message = format!("{} is not Heddle; for CUDA or PTX, use `heddle sim`", path.display());
                Err(Failure::new(Status::Rejected, "syntax", message))
            }
            Err(LoadError::Program(diagnostic)) => Err(Failure::of(&diagnostic, &sources)),
        }
    }

    pub fn check(&self, without: &[Code], derive: bool) -> Result<Checked, Failure> {
        self.program.check(&CheckOptions::without(without).deriving(derive)).map_err(|it| self.failure(&it))
    }

    /// Checks it for the compiler, which has no code for a term that these three premises rule out.
    pub fn compilable(&self, without: &[Code]) -> Result<Checked, Failure> {
        let is_needed = |premise: &Code| matches!(premise, Code::Assignable | Code::Place | Code::KernelAlloc);
        self.check(&without.iter().copied().filter(|it| !is_needed(it)).collect::<Vec<_>>(), false)
    }

    pub fn failure(&self, diagnostic: &Diagnostic) -> Failure {
        Failure::of(diagnostic, &self.sources)
    }
}
