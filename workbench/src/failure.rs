//! Why a request failed, as data, and as text that shows the source.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::renderer::DecorStyle;
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use derive_more::Display;
use heddle_calculus::{Diagnostic, Ending, Sources, Span};
use serde::Serialize;

use crate::data::DataError;
use crate::text::printable;

/// How a request ended. It displays as in JSON, such as `bad-input`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[display(rename_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// All went well.
    Ok,
    /// The program does not parse, or the checker refuses it.
    Rejected,
    /// The request or one of its files is at fault.
    BadInput,
    /// The program trapped.
    Trap,
    /// The program got stuck.
    Stuck,
    /// Two runs that must agree do not.
    Disagree,
    /// A property fails on some program.
    Counterexample,
    /// The work reached a limit.
    Limit,
}

impl Status {
    /// What the command exits with.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Ok => 0,
            Self::Rejected => 1,
            Self::BadInput => 2,
            Self::Trap => 3,
            Self::Stuck | Self::Disagree | Self::Counterexample => 4,
            Self::Limit => 5,
        }
    }
}

/// A place in a file, as far as it is known.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Place {
    /// The file, as it was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// From 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// From 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
}

impl Place {
    pub(crate) fn of(span: Span, sources: &Sources) -> Self {
        let position = sources.position(span);
        Self {
            file: Some(sources.name(span.file).to_owned()),
            line: Some(position.line),
            column: Some(position.column),
        }
    }
}

/// What an error says of one place.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Label {
    /// What it says.
    pub message: String,
    /// Of where.
    #[serde(flatten)]
    pub place: Place,
}

/// The `error` field of a reply.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ErrorDetails {
    /// A word for scripts, such as `race` or `usage`.
    pub kind: &'static str,
    /// The cause, for people.
    pub message: String,
    /// Where the fault is.
    #[serde(flatten)]
    pub place: Place,
    /// The code of the premise that fails, if one does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<&'static str>,
    /// The rule that has that premise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<&'static str>,
    /// The premise's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub premise: Option<&'static str>,
    /// How to mend it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The places that explain it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Label>,
    /// What the text starts with, if that is not `error`.
    #[serde(skip)]
    heading: Option<&'static str>,
    /// What the premise demands.
    #[serde(skip)]
    note: Option<String>,
    #[serde(skip)]
    excerpts: Vec<Excerpt>,
}

/// The lines of one file around the places that an error marks there.
#[derive(Clone, Debug)]
struct Excerpt {
    file: String,
    first_line: usize,
    text: String,
    marks: Vec<(AnnotationKind, Range<usize>, Option<String>)>,
}

/// A piece of source, with what an error says of it.
pub type Mark = (Span, Option<String>);

/// Why a request failed. It displays as the command shows it, with the lines of source that are to blame.
#[derive(Clone, Debug)]
pub struct Failure {
    /// Never [`Status::Ok`].
    pub status: Status,
    /// Its cause and its place.
    pub details: Box<ErrorDetails>,
}

impl Failure {
    /// A failure that has no place.
    pub fn new(status: Status, kind: &'static str, message: impl Into<String>) -> Self {
        Self { status, details: Box::new(ErrorDetails { kind, message: message.into(), ..ErrorDetails::default() }) }
    }

    /// Likewise, where the request is at fault.
    pub fn bad_input(kind: &'static str, message: impl Into<String>) -> Self {
        Self::new(Status::BadInput, kind, message)
    }

    /// A fault in a file, or in reading or writing it.
    pub fn in_file(kind: &'static str, path: &Path, line: Option<usize>, cause: impl ToString) -> Self {
        let error = DataError::new(path, line, cause.to_string());
        let mut failure = Self::bad_input(kind, error.to_string());
        failure.set_place(Place { file: Some(path.display().to_string()), line, column: None });
        failure
    }

    /// Likewise, in some bytes of a file's text, of which the first line is shown.
    pub(crate) fn in_text(kind: &'static str, path: &Path, text: &str, bytes: Range<usize>, cause: String) -> Self {
        let start = text[..bytes.start].rfind('\n').map_or(0, |at| at + 1);
        let shown = text[start..].lines().next().unwrap_or_default();
        let line = text[..start].lines().count() + 1;
        let column = text[start..bytes.start].chars().count() + 1;
        let file = path.display().to_string();
        let marks = vec![(AnnotationKind::Primary, bytes.start - start..shown.len().min(bytes.end - start), None)];
        let mut failure = Self::bad_input(kind, cause);
        failure.details.excerpts.push(Excerpt { file: printable(&file), first_line: line, text: shown.into(), marks });
        failure.set_place(Place { file: Some(file), line: Some(line), column: Some(column) });
        failure
    }

    /// Likewise, in a file that was to be written.
    pub(crate) fn in_output(path: &Path, cause: impl ToString) -> Self {
        Self::in_file("output", path, None, cause)
    }

    /// What is wrong with some options, in one line.
    #[doc(hidden)]
    pub fn of_options(error: clap::Error) -> Self {
        let text = error.to_string();
        let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        Self::bad_input("usage", message.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    pub(crate) fn of_data(kind: &'static str, error: DataError) -> Self {
        if error.exceeds_memory {
            let cause = format!("{}; raise `--max-memory`", error.cause);
            return Self { status: Status::Limit, ..Self::in_file("memory", &error.path, error.line, cause) };
        }
        Self::in_file(kind, &error.path, error.line, error.cause)
    }

    /// The cause, without the source.
    pub fn message(&self) -> &str {
        &self.details.message
    }

    pub(crate) fn set_place(&mut self, place: Place) {
        self.details.place = place;
    }

    pub(crate) fn set_heading(&mut self, heading: &'static str) {
        self.details.heading = Some(heading);
    }

    /// A failure that no premise of Heddle's explains. The first mark is its own place.
    pub(crate) fn marked(
        status: Status,
        kind: &'static str,
        message: String,
        marks: &[Mark],
        help: Option<&str>,
        sources: &Sources,
    ) -> Self {
        let mut failure = Self::new(status, kind, message);
        failure.mark(marks.first().map(|(span, _)| *span), marks, sources);
        failure.details.help = help.map(str::to_owned);
        failure.details.heading = match status {
            Status::Trap => Some("trap"),
            Status::Limit => Some("limit"),
            _ => None,
        };
        failure
    }

    /// A fault in the text of `--set` is bad input, and not the program's.
    pub(crate) fn of(diagnostic: &Diagnostic, sources: &Sources) -> Self {
        let code = diagnostic.code;
        let is_setting = diagnostic.span.is_some_and(|span| sources.is_setting(span.file));
        let (status, heading) = match code.ending() {
            _ if is_setting => (Status::BadInput, None),
            Ending::Rejected => (Status::Rejected, None),
            Ending::Trap => (Status::Trap, Some("trap")),
            Ending::Stuck => (Status::Stuck, Some("stuck")),
            Ending::Limit => (Status::Limit, Some("limit")),
        };
        let of_rule = diagnostic.rule.map(|rule| format!(" of rule {rule}")).unwrap_or_default();
        let details = ErrorDetails {
            kind: if is_setting { "setting" } else { code.kind() },
            message: diagnostic.message.clone(),
            code: Some(code.id()),
            rule: diagnostic.rule,
            premise: Some(code.name()),
            help: Some(diagnostic.help().to_owned()),
            heading,
            note: Some(format!("premise `{}`{of_rule}: {}", code.name(), code.premise())),
            ..ErrorDetails::default()
        };
        let is_labelled = |span: &Span| diagnostic.labels.iter().any(|(other, _)| other == span);
        let bare = diagnostic.span.filter(|span| !is_labelled(span)).map(|span| (span, None));
        let labelled = diagnostic.labels.iter().map(|(span, text)| (*span, Some(text.clone())));
        let mut failure = Self { status, details: Box::new(details) };
        failure.mark(diagnostic.span, &bare.into_iter().chain(labelled).collect::<Vec<_>>(), sources);
        failure
    }

    /// Gives it its `own` place, whose file is shown first, and its labels.
    fn mark(&mut self, own: Option<Span>, marks: &[Mark], sources: &Sources) {
        let mut by_file = BTreeMap::<_, Vec<_>>::new();
        for mark @ (span, text) in marks {
            let is_elsewhere = own.is_some_and(|own| own.file != span.file);
            by_file.entry((is_elsewhere, span.file)).or_default().push(mark);
            self.details.labels.extend(text.clone().map(|message| Label { message, place: Place::of(*span, sources) }));
        }
        self.details.place = own.map(|span| Place::of(span, sources)).unwrap_or_default();
        self.details.excerpts = by_file.values().map(|marks| Excerpt::around(marks, own, sources)).collect();
    }

    /// What it displays as, with ANSI colours.
    pub fn coloured(&self) -> String {
        self.render(Renderer::styled())
    }

    fn render(&self, renderer: Renderer) -> String {
        let ErrorDetails { message, code, help, heading, note, excerpts, .. } = &*self.details;
        let mut title = Level::ERROR.with_name(heading.unwrap_or("error")).primary_title(printable(message));
        if let Some(code) = code {
            title = title.id(*code);
        }
        let report = Group::with_title(title)
            .elements(excerpts.iter().map(|Excerpt { file, first_line, text, marks }| {
                let marks = marks.iter().map(|(kind, range, label)| kind.span(range.clone()).label(label.as_deref()));
                Snippet::source(text).line_start(*first_line).path(file).annotations(marks)
            }))
            .elements(note.iter().map(|note| Level::NOTE.message(note)))
            .elements(help.iter().map(|help| Level::HELP.message(printable(help))));
        renderer.decor_style(DecorStyle::Ascii).render(&[report])
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(Renderer::plain()))
    }
}

impl std::error::Error for Failure {}

impl Excerpt {
    /// The renderer takes memory for every line that it is given, so it gets just one on each side of the marks.
    fn around(marks: &[&Mark], own: Option<Span>, sources: &Sources) -> Self {
        let first = marks.iter().map(|(span, _)| *span).min().unwrap_or_default();
        let last = marks.iter().map(|(span, _)| span.range().end).max().unwrap_or(0);
        let text = sources.text(first.file);
        let line_ends = text.bytes().enumerate().skip(last).filter(|&(_, byte)| byte == b'\n');
        let end = line_ends.map(|(at, _)| at + 1).nth(1).unwrap_or(text.len());
        let earlier = text[..first.range().start].rmatch_indices('\n').nth(1);
        let (start, first_line) = earlier.map_or((0, 1), |(at, _)| (at + 1, sources.line(first) - 1));
        let marks = marks.iter().map(|(span, label)| {
            let kind = if Some(*span) == own { AnnotationKind::Primary } else { AnnotationKind::Context };
            (kind, span.range().start - start..span.range().end - start, label.as_deref().map(printable))
        });
        let file = printable(sources.name(first.file));
        Self { file, first_line, text: text[start..end].to_owned(), marks: marks.collect() }
    }
}
