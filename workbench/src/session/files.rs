//! `:load`, `:reload`, `:read` and `:browse`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use heddle_calculus::FileId;

use super::commands::misuse;
use super::reply::Caller;
use super::{Done, MAIN, Session, usage};
use crate::data;
use crate::failure::Failure;
use crate::source_files::{identity, used};
use crate::text::counted;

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

impl Session {
    pub(super) fn load_file(&mut self, path: &str, caller: &mut Caller<'_>) -> Done {
        self.take_in(&path_of(path), caller)
    }

    pub(super) fn reload(&mut self, _: &str, caller: &mut Caller<'_>) -> Done {
        let path = self.files.path.clone().ok_or_else(|| usage("no file has been loaded"))?;
        self.take_in(&path, caller)
    }

    /// The file's definitions replace those of the last. They are kept if the checker refuses them, to be looked into.
    pub(super) fn take_in(&mut self, path: &Path, caller: &mut Caller<'_>) -> Done {
        let environment = &self.settings.environment;
        let text = environment.read_source(path)?;
        let root = self.sources.add(path.display().to_string(), &text);
        self.files.path = Some(path.to_owned());
        let mut context = self.context.clone();
        context.forget(|_, span| self.files.texts.contains(&span.file));
        let mut seen = HashSet::from([identity(&environment.locate(path))]);
        let folder = &environment.folder;
        let names = context.load(&mut self.sources, root, &mut |from, written| used(folder, from, written, &mut seen));
        let names = names.map_err(|error| self.failure(&error))?;
        let program = self.program_of(&context, &names)?;

        self.files.texts = context.definitions().map(|(_, span)| span.file).filter(|&file| file >= root).collect();
        self.saving.note_loaded(&self.settings.environment.locate(path), text, (&self.sources, root), &context);
        self.context = context;
        self.subject = MAIN.to_owned();
        self.explored = None;

        let checked = self.check(&program);
        let verdict = match &checked {
            Ok(None) => "not type-checked",
            Ok(Some(checked)) => &self.settings.reading.verdict(checked).0,
            Err(_) => "the checker refuses them, but `:debug` and `:explore` can run them",
        };
        caller.say(format!("loaded {} from {}; {verdict}", counted(names.len() as u64, "definition"), path.display()));
        for (name, value) in self.settings.of_program.overrides.iter().filter(|(name, _)| names.contains(name)) {
            caller.say(format!("`{name}` is {value}, by `:set`; `:unset {name}` undoes that"));
        }
        checked.map(drop)
    }

    pub(super) fn read_data(&mut self, argument: &str, caller: &mut Caller<'_>) -> Done {
        let binding = argument.split_once('=').filter(|(parameter, _)| parameter.contains(':'));
        let (parameter, file) = binding.ok_or_else(|| misuse("read"))?;
        let mut input = self.parse(&format!("fn main({}) {{}}", parameter.trim()))?;
        let (context, names) = self.with_definitions(&mut input)?;
        let program = self.program_of(&context, &names)?;
        program.check(&self.check_options()).map_err(|error| self.failure(&error))?;
        let [(name, ty)] = program.parameters().collect::<Vec<_>>()[..] else { return Err(misuse("read")) };

        let (words, path) = self.settings.environment.split_name(file.trim().trim_start_matches(['@', '"']));
        let path = path_of(path);
        let file = self.settings.environment.locate_after(words, &path);
        let value = data::read_within(&file, ty, self.settings.limits.memory);
        let value = value.map_err(|error| Failure::of_data("data", error))?;

        let scope = (&self.context, &self.settings.of_program);
        let noted = self.saving.history.note_parameter(&mut self.sources, scope, name, ty);
        noted.map_err(|error| self.failure(&error))?;
        self.context.bind(name, ty.clone(), value);
        self.files.inputs.push(path);
        caller.say(self.binding(self.context.variables().last().expect("it has just been bound")));
        Ok(())
    }

    pub(super) fn browse(&mut self, _: &str, caller: &mut Caller<'_>) -> Done {
        for (name, _) in self.context.clone().definitions() {
            match self.definition(name) {
                Ok(program) => caller.say(self.heading(&program, name)),
                Err(_) => caller.say(format!("{name}, which a later definition has broken")),
            }
        }
        for variable in self.context.variables() {
            caller.say(format!("{} {}", if variable.is_mutable { "var" } else { "let" }, self.binding(variable)));
        }
        Ok(())
    }
}
