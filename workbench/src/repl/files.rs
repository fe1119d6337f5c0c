//! `:load`, `:reload`, `:read` and `:browse`.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::data;
use heddle_calculus::FileId;

use super::commands::misuse;
use super::{Done, Repl, usage};
use crate::failure::Failure;
use crate::output::counted;
use crate::source_files::{identity, used};

#[derive(Default)]
pub struct Files {
    /// The file that `:reload` reads, and the texts that its definitions came from.
    path: Option<PathBuf>,
    texts: HashSet<FileId>,
    /// The data files that have been read.
    pub inputs: Vec<PathBuf>,
}

/// A path, which may be in quotes or start with `~/`.
pub fn path_of(text: &str) -> PathBuf {
    let text = text.trim().trim_start_matches('@').trim_matches('"');
    text.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| text.into(), |(rest, home)| home.join(rest))
}

impl Repl<'_> {
    pub(super) fn load_file(&mut self, path: &str) -> Done {
        self.load(path_of(path))
    }

    pub(super) fn reload(&mut self, _: &str) -> Done {
        self.load(self.files.path.clone().ok_or_else(|| usage("no file has been loaded"))?)
    }

    /// The file's definitions replace those of the last. They are kept if the checker refuses them, to be looked into.
    pub(super) fn load(&mut self, path: PathBuf) -> Done {
        let text = crate::workers::environment().read_source(&path)?;
        let root = self.sources.add(path.display().to_string(), &text);
        let (mut session, mut seen) = (self.session.clone(), HashSet::from([identity(&path)]));
        self.files.path = Some(path.clone());
        session.forget(|_, span| self.files.texts.contains(&span.file));
        let names = session.load(&mut self.sources, root, &mut |from, written| {
            used(std::path::Path::new(""), from, written, &mut seen)
        });
        let names = names.map_err(|it| self.failure(&it))?;
        let program = self.program_of(&session, &names)?;
        self.files.texts = session.definitions().map(|(_, span)| span.file).filter(|&file| file >= root).collect();
        self.saving.note_loaded(&path, text, (&self.sources, root), &session);
        self.session = session;
        (self.subject, self.explored) = ("main()".to_owned(), None);
        let loaded = format!("loaded {} from {}", counted(names.len() as u64, "definition"), path.display());
        let verdict = self.check(&program);
        self.output.line(match &verdict {
            Ok(None) => format!("{loaded}; not type-checked"),
            Ok(Some(checked)) => format!("{loaded}; {}", self.settings.reading.verdict(checked).0),
            Err(_) => format!("{loaded}; the checker refuses them, but `:debug` and `:explore` can run them"),
        });
        for (name, value) in self.settings.of_program.overrides.iter().filter(|(name, _)| names.contains(name)) {
            self.output.line(format!("`{name}` is {value}, by `:set`; `:unset {name}` undoes that"));
        }
        verdict.map(drop)
    }

    pub(super) fn read_data(&mut self, argument: &str) -> Done {
        let (param, path) =
            argument.split_once('=').filter(|(param, _)| param.contains(':')).ok_or_else(|| misuse("read"))?;
        let mut input = self.read(&format!("fn main({}) {{}}", param.trim()))?;
        let (session, names) = self.with_definitions(&mut input)?;
        let program = self.program_of(&session, &names)?;
        program.check(&self.options(false)).map_err(|it| self.failure(&it))?;
        let params: Vec<_> = program.main.iter().flat_map(|&main| program.functions[main].params()).collect();
        let [(name, ty)] = params[..] else { return Err(misuse("read")) };
        let (words, path) = data::split_name(path.trim().trim_start_matches(['@', '"']));
        let mut file = std::ffi::OsString::from(words);
        file.push(path_of(path));
        let value = data::read_within(file.as_ref(), ty, self.settings.limits.memory);
        let value = value.map_err(|error| Failure::of_data("data", error))?;
        let noted =
            self.saving.history.note_parameter(&mut self.sources, (&self.session, &self.settings.of_program), name, ty);
        noted.map_err(|error| self.failure(&error))?;
        self.session.bind(name, ty.clone(), value);
        self.files.inputs.push(path_of(path));
        self.session.variables().last().map(|it| self.binding(it)).inspect(|line| self.output.line(line));
        Ok(())
    }

    pub(super) fn browse(&mut self, _: &str) -> Done {
        let session = self.session.clone();
        for (name, _) in session.definitions() {
            let line = self.program_of(&session, &[name.to_owned()]).map(|program| self.heading(&program, name));
            self.output.line(line.unwrap_or_else(|_| format!("{name}, which a later definition has broken")));
        }
        for variable in session.variables() {
            self.output.line(format!("{} {}", if variable.is_mutable { "var" } else { "let" }, self.binding(variable)));
        }
        Ok(())
    }
}
