//! `:break`, `:watch` and `:delete`: where `:continue` stops.

use heddle_calculus::{Sources, Span};

use super::cells::Cells;
use super::commands::misuse;
use super::reply::Caller;
use super::{Done, Session, usage};

#[derive(PartialEq)]
pub struct Breakpoint {
    /// The end of a file's name, unless any file will do.
    file: Option<String>,
    line: usize,
}

impl Breakpoint {
    fn is_in_file_of(&self, span: Span, sources: &Sources) -> bool {
        self.file.as_ref().is_none_or(|file| sources.name(span.file).ends_with(file))
    }
}

#[derive(Default)]
pub struct Stops {
    pub breakpoints: Vec<Breakpoint>,
    pub watched: Vec<Cells>,
}

impl Stops {
    pub fn has_line(&self, span: Span, sources: &Sources) -> bool {
        self.breakpoints.iter().any(|point| point.line == sources.line(span) && point.is_in_file_of(span, sources))
    }

    fn list(&self, caller: &mut Caller<'_>) -> Done {
        let lines = self.breakpoints.iter().map(|Breakpoint { file, line }| match file {
            Some(file) => format!("{file}:{line}"),
            None => format!("line {line}"),
        });
        let stops: Vec<_> = lines.chain(self.watched.iter().map(Cells::to_string)).collect();
        let places = if stops.is_empty() { "the end".to_owned() } else { stops.join(", and at ") };
        caller.say(format!("`:continue` stops at {places}"));
        Ok(())
    }
}

impl Session {
    pub(super) fn set_break(&mut self, argument: &str, caller: &mut Caller<'_>) -> Done {
        if argument.is_empty() {
            return self.stops.list(caller);
        }
        let (file, line) = argument.rsplit_once(':').map_or((None, argument), |(file, line)| (Some(file), line));
        let line = line.trim().parse().map_err(|_| misuse("break"))?;
        let breakpoint = Breakpoint { file: file.map(str::to_owned), line };
        let has_line = |span: Span| {
            let lines = self.sources.line(span)..=self.sources.line(span.last_byte());
            breakpoint.is_in_file_of(span, &self.sources) && lines.contains(&line)
        };
        if !self.context.definitions().any(|(_, span)| has_line(span)) {
            return Err(usage(format!("no definition has a line {argument}")));
        }
        self.stops.breakpoints.retain(|other| *other != breakpoint);
        self.stops.breakpoints.push(breakpoint);
        self.stops.list(caller)
    }

    pub(super) fn watch(&mut self, argument: &str, caller: &mut Caller<'_>) -> Done {
        let cells = Cells::parse(argument).ok_or_else(|| misuse("watch"))?;
        let texts = self.context.definitions().map(|(_, span)| &self.sources.text(span.file)[span.range()]);
        let names = self.context.variables().iter().map(|variable| &variable.name[..]);
        let all = texts.chain(names).chain([&self.subject[..]]);
        let mut words = all.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'));
        if !words.any(|word| word == cells.name) && !cells.name.contains('#') {
            return Err(usage(format!("nothing is named `{}`", cells.name)));
        }
        self.stops.watched.retain(|other| *other != cells);
        self.stops.watched.push(cells);
        self.stops.list(caller)
    }

    pub(super) fn delete_stops(&mut self, _: &str, caller: &mut Caller<'_>) -> Done {
        self.stops = Stops::default();
        self.stops.list(caller)
    }
}
