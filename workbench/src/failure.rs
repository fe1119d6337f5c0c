//! Why a command failed, as JSON and as text that shows the source.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;

use crate::data::DataError;
use annotate_snippets::renderer::DecorStyle;
use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use heddle_calculus::{Diagnostic, Ending, Sources, Span};
use serde::Serialize;

use crate::output::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Ok,
    Rejected,
    BadInput,
    Trap,
    Stuck,
    Disagree,
    Counterexample,
    Limit,
}

impl Status {
    pub fn exit_code(self) -> ExitCode {
        self.number().into()
    }

    pub fn number(self) -> u8 {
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

#[derive(Clone, Debug, Default, Serialize)]
pub struct Place {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub column: Option<usize>,
}

impl Place {
    pub fn of(span: Span, sources: &Sources) -> Self {
        let position = sources.position(span);
        Self {
            file: Some(sources.name(span.file).to_owned()),
            line: Some(position.line),
            column: Some(position.column),
        }
    }
}

#[derive(Clone, Debug, Serialize)]
struct Label {
    message: String,
    #[serde(flatten)]
    place: Place,
}

/// The `error` field of a reply.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Details {
    kind: &'static str,
    message: String,
    #[serde(flatten)]
    place: Place,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    rule: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    premise: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    help: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    labels: Vec<Label>,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub status: Status,
    pub details: Box<Details>,
    /// With colours, which the output drops unless it is a terminal.
    pub text: String,
}

fn render(report: Group<'_>) -> String {
    Renderer::styled().decor_style(DecorStyle::Ascii).render(&[report])
}

impl Failure {
    pub fn new(status: Status, kind: &'static str, message: impl Into<String>) -> Self {
        let message = message.into();
        let text = render(Group::with_title(Level::ERROR.primary_title(printable(&message))));
        Self { status, details: Box::new(Details { kind, message, ..Details::default() }), text }
    }

    pub fn bad_input(kind: &'static str, message: impl Into<String>) -> Self {
        Self::new(Status::BadInput, kind, message)
    }

    pub fn in_file(kind: &'static str, path: &Path, line: Option<usize>, cause: impl ToString) -> Self {
        let error = DataError::new(path, line, cause.to_string());
        let mut failure = Self::bad_input(kind, error.to_string());
        failure.details.place = Place { file: Some(path.display().to_string()), line, column: None };
        failure
    }

    pub fn of_data(kind: &'static str, error: DataError) -> Self {
        if error.exceeds_memory {
            let cause = format!("{}; raise `--max-memory`", error.cause);
            return Self { status: Status::Limit, ..Self::in_file("memory", &error.path, error.line, cause) };
        }
        Self::in_file(kind, &error.path, error.line, error.cause)
    }

    pub fn message(&self) -> &str {
        &self.details.message
    }

    pub fn set_place(&mut self, place: Place) {
        self.details.place = place;
    }

    /// A failure that no premise of Heddle's explains. The first mark is its own place.
    pub fn marked(
        status: Status,
        kind: &'static str,
        message: String,
        marks: &[(Span, Option<String>)],
        help: Option<&str>,
        sources: &Sources,
    ) -> Self {
        let own = marks.first().map(|(span, _)| *span);
        let word = [(Status::Trap, "trap"), (Status::Limit, "limit")].into_iter().find(|it| it.0 == status);
        let title = Level::ERROR.with_name(word.map_or("error", |it| it.1)).primary_title(printable(&message));
        let report = Group::with_title(title).elements(snippets(own, marks.iter().cloned(), sources));
        let text = render(report.elements(help.map(|it| Level::HELP.message(it))));
        let label =
            |(span, text): &(_, Option<_>)| Some(Label { message: text.clone()?, place: Place::of(*span, sources) });
        let (place, labels) =
            (own.map(|it| Place::of(it, sources)).unwrap_or_default(), marks.iter().filter_map(label).collect());
        let details = Details { kind, message, place, help: help.map(str::to_owned), labels, ..Details::default() };
        Self { status, details: Box::new(details), text }
    }

    /// A fault in the text of `--set` is bad input, and not the program's.
    pub fn of(diagnostic: &Diagnostic, sources: &Sources) -> Self {
        let (code, is_setting) = (diagnostic.code, diagnostic.span.is_some_and(|span| sources.is_setting(span.file)));
        let (status, word) = match code.ending() {
            _ if is_setting => (Status::BadInput, "error"),
            Ending::Rejected => (Status::Rejected, "error"),
            Ending::Trap => (Status::Trap, "trap"),
            Ending::Stuck => (Status::Stuck, "stuck"),
            Ending::Limit => (Status::Limit, "limit"),
        };
        let label =
            |(span, message): &(Span, String)| Label { message: message.clone(), place: Place::of(*span, sources) };
        let details = Details {
            kind: if is_setting { "setting" } else { code.kind() },
            message: diagnostic.message.clone(),
            place: diagnostic.span.map(|span| Place::of(span, sources)).unwrap_or_default(),
            code: Some(code.id()),
            rule: diagnostic.rule,
            premise: Some(code.name()),
            help: Some(diagnostic.help().to_owned()),
            labels: diagnostic.labels.iter().map(label).collect(),
        };
        Self { status, details: Box::new(details), text: annotated(diagnostic, sources, word) }
    }
}

/// The file of the error's `own` place comes first.
fn snippets(
    own: Option<Span>,
    marks: impl Iterator<Item = (Span, Option<String>)>,
    sources: &Sources,
) -> Vec<Snippet<'_, Annotation<'_>>> {
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for (span, text) in marks {
        let kind = if Some(span) == own { AnnotationKind::Primary } else { AnnotationKind::Context };
        let (is_elsewhere, text) = (own.is_some_and(|own| own.file != span.file), text.as_deref().map(printable));
        by_file.entry((is_elsewhere, span.file)).or_default().push((span, kind, text));
    }
    let each = by_file.into_iter().map(|((_, file), marks)| {
        // The renderer takes memory for every line that it is given, so it gets only those around the marks.
        let (text, last) = (sources.text(file), marks.iter().map(|(span, ..)| span.range().end).max().unwrap_or(0));
        let line_ends = text.bytes().enumerate().skip(last).filter(|&(_, byte)| byte == b'\n');
        let end = line_ends.map(|(at, _)| at + 1).nth(1).unwrap_or(text.len());
        let first = marks.iter().map(|&(span, ..)| span).min().unwrap_or_default();
        let earlier = text[..first.range().start].rmatch_indices('\n').nth(1);
        let (start, line) = earlier.map_or((0, 1), |(at, _)| (at + 1, sources.line(first) - 1));
        let within = move |span: Span| span.range().start - start..span.range().end - start;
        let marks = marks.into_iter().map(move |(span, kind, label)| kind.span(within(span)).label(label));
        Snippet::source(&text[start..end]).line_start(line).path(printable(sources.name(file))).annotations(marks)
    });
    each.collect()
}

fn annotated(diagnostic: &Diagnostic, sources: &Sources, word: &str) -> String {
    let code = diagnostic.code;
    let is_labelled = |span: &Span| diagnostic.labels.iter().any(|(other, _)| other == span);
    let bare = diagnostic.span.filter(|span| !is_labelled(span)).map(|span| (span, None));
    let marks = bare.into_iter().chain(diagnostic.labels.iter().map(|(span, text)| (*span, Some(text.clone()))));
    let snippets = snippets(diagnostic.span, marks, sources);
    let of_rule = diagnostic.rule.map(|rule| format!(" of rule {rule}")).unwrap_or_default();
    let note = format!("premise `{}`{of_rule}: {}", code.name(), code.premise());
    let title = Level::ERROR.with_name(word).primary_title(printable(&diagnostic.message)).id(code.id());
    let report = Group::with_title(title).elements(snippets).element(Level::NOTE.message(note));
    render(report.element(Level::HELP.message(printable(diagnostic.help()))))
}
