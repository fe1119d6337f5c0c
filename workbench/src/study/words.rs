//! Reads the words that an experiment file gives a sweep or an exploration, which are spelt as the command's options.

use std::path::PathBuf;

use heddle_interpreter::combined;

use crate::explore::ExploreRequest;
use crate::request::{Backend, Reading, Starting, TimeModel};
use crate::sweep::{SweepRequest, SweepShared};
use crate::values::{binding, count, jobs, premise, reduction, size, strategy, variant};

/// The program, the lists and the shared options of a sweep.
pub fn sweep(words: &[String]) -> Result<SweepRequest, String> {
    let mut request = SweepRequest::default();
    let SweepRequest { lists, shared, .. } = &mut request;
    request.file = read(words, |option| {
        match option.name {
            "--arg" => lists.arguments.push(option.value("NAME=LIST", binding)?),
            "--set" => lists.settings.push(option.value("NAME=LIST", binding)?),
            "--machine" => lists.machines.push(option.text("LIST")?.to_owned()),
            "--strategy" => lists.strategies.extend(option.list(strategy)?),
            "--reduction" => lists.reductions.extend(option.list(reduction)?),
            "--on" => {
                shared.on =
                    Some(option.one_of("WHERE", &[Backend::Interp, Backend::Sim, Backend::Both], Backend::name)?)
            }
            "--model" => shared.model = option.one_of("NAME", TimeModel::ALL, TimeModel::name)?,
            "--schedule" => {
                shared.schedule = option.one_of("NAME", &["lockstep", "sequential", "random"], |name| name)?.to_owned()
            }
            "--seed" => {
                shared.seed = option.value("N", |text| text.parse::<u64>().map_err(|error| error.to_string()))?
            }
            _ => option.of_any_run(shared)?,
        }
        Ok(())
    })?;
    Ok(request)
}

pub fn exploration(words: &[String]) -> Result<ExploreRequest, String> {
    let mut request = ExploreRequest::default();
    let mut shared = SweepShared::default();
    let mut arguments = Vec::new();
    let mut reading = Reading::default();
    let file = read(words, |option| {
        match option.name {
            "--arg" => arguments.push(option.value("NAME=VALUE", binding)?),
            "--set" => reading.settings.push(option.value("NAME=VALUE", binding)?),
            "--machine" => reading.machine = option.text("NAME|FILE")?.to_owned(),
            "--no-reduction" => request.no_reduction = option.flag()?,
            "--max-states" => request.max_states = Some(option.value("N", count)?),
            "--jobs" => _ = option.value("N", jobs)?,
            "--schedules" | "--dot" => return Err("a study's exploration writes no files".to_owned()),
            _ => option.of_any_run(&mut shared)?,
        }
        Ok(())
    })?;
    let SweepShared { untyped, without, variant, caps, .. } = shared;
    reading.without = without;
    request.start = Starting { file, arguments, reading, untyped, variant, caps, ..request.start };
    Ok(request)
}

/// Gives each option to `take`, and returns the one word that is none: the program.
fn read(words: &[String], mut take: impl FnMut(&mut Given<'_>) -> Result<(), String>) -> Result<PathBuf, String> {
    let mut file = None;
    let mut rest = words;
    let mut takes_options = true;
    while let [word, later @ ..] = rest {
        rest = later;
        if takes_options && word == "--" {
            takes_options = false;
        } else if takes_options && is_option(word) {
            let (name, attached) = word.split_once('=').map_or((&word[..], None), |(name, value)| (name, Some(value)));
            let mut option = Given { name, attached, rest };
            take(&mut option)?;
            rest = option.rest;
        } else if file.replace(word.into()).is_some() {
            return Err(format!("unexpected argument '{word}' found"));
        }
    }
    file.ok_or_else(|| "the following required arguments were not provided: <FILE>".to_owned())
}

fn is_option(word: &str) -> bool {
    word.starts_with('-') && word != "-"
}

/// An option whose value, if it takes one, follows its `=` or is the first of the `rest` of the words.
/// Each reader of a value is told what `--help` calls it.
struct Given<'w> {
    name: &'w str,
    attached: Option<&'w str>,
    rest: &'w [String],
}

impl<'w> Given<'w> {
    fn of_any_run(&mut self, shared: &mut SweepShared) -> Result<(), String> {
        match self.name {
            "--untyped" => shared.untyped = self.flag()?,
            "--without" => shared.without.push(self.value("PREMISE", premise)?),
            "--variant" => shared.variant = combined(&[shared.variant, self.value("NAME", variant)?]),
            "--max-steps" => shared.caps.max_steps = Some(self.value("N", count)?),
            "--max-depth" => shared.caps.max_depth = Some(self.value("N", count)?),
            "--max-memory" => shared.caps.max_memory = Some(self.value("SIZE", size)?),
            name => return Err(format!("unexpected argument '{name}' found")),
        }
        Ok(())
    }

    fn flag(&self) -> Result<bool, String> {
        let Some(value) = self.attached else { return Ok(true) };
        Err(format!("unexpected value '{value}' for '{}' found; no more were expected", self.name))
    }

    fn text(&mut self, called: &str) -> Result<&'w str, String> {
        match (self.attached, self.rest) {
            (Some(text), _) => Ok(text),
            (None, [text, later @ ..]) if !is_option(text) => {
                self.rest = later;
                Ok(text)
            }
            (None, _) => Err(format!("a value is required for '{} <{called}>' but none was supplied", self.name)),
        }
    }

    fn invalid(&self, text: &str, called: &str) -> String {
        format!("invalid value '{text}' for '{} <{called}>'", self.name)
    }

    fn value<T>(&mut self, called: &str, parse: fn(&str) -> Result<T, String>) -> Result<T, String> {
        let text = self.text(called)?;
        parse(text).map_err(|cause| format!("{}: {cause}", self.invalid(text, called)))
    }

    fn list<T>(&mut self, parse: fn(&str) -> Result<T, String>) -> Result<Vec<T>, String> {
        let items = self.text("LIST")?.split(',');
        items.map(|item| parse(item).map_err(|cause| format!("{}: {cause}", self.invalid(item, "LIST")))).collect()
    }

    fn one_of<T: Copy>(&mut self, called: &str, choices: &[T], name: fn(T) -> &'static str) -> Result<T, String> {
        let names: Vec<_> = choices.iter().copied().map(name).collect();
        let chosen = self.text(called).and_then(|text| {
            choices.iter().copied().find(|&choice| name(choice) == text).ok_or_else(|| self.invalid(text, called))
        });
        chosen.map_err(|fault| format!("{fault} [possible values: {}]", names.join(", ")))
    }
}
