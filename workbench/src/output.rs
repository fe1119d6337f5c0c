//! Standard output: text for people, or one JSON object whose fields are written as they become known.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Stdout, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::failure::{Failure, Status};

pub const PLAIN: Style = Style::new();
pub const RULE: Style = AnsiColor::Cyan.on_default().bold();
pub const CHANGE: Style = AnsiColor::Green.on_default();

pub struct Output {
    out: BufWriter<Stdout>,
    pub is_json: bool,
    pub is_coloured: bool,
    /// What goes before the next field or element.
    separator: &'static str,
    /// The first write that failed. Nothing is written after it.
    broken: Option<io::Error>,
}

pub use crate::text::{counted, grouped, printable};

impl Output {
    pub fn new(is_json: bool) -> Self {
        let is_coloured = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
        Self {
            is_coloured,
            out: BufWriter::with_capacity(1 << 16, io::stdout()),
            is_json,
            separator: "{",
            broken: None,
        }
    }

    pub fn text(&mut self, text: impl Display) {
        text.to_string().lines().for_each(|line| self.line(line));
    }

    pub fn fields(&mut self, value: impl Serialize) {
        serde_json::json!(value).as_object().into_iter().flatten().for_each(|(name, value)| self.field(name, value));
    }

    fn write(&mut self, content: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>) {
        if self.broken.is_none() {
            self.broken = content(&mut self.out).err();
        }
    }

    /// Whether there is no use in writing more, as when a pipe has closed.
    pub fn is_broken(&self) -> bool {
        self.broken.is_some()
    }

    /// Writes a line, unless the output is JSON.
    pub fn line(&mut self, text: impl Display) {
        if !self.is_json {
            self.write(|out| writeln!(out, "{}", printable(&text.to_string())));
        }
    }

    /// Writes a line whose parts have colours, if those are wanted.
    pub fn styled(&mut self, parts: &[(Style, &str)]) {
        let painted = |&(style, text): &(Style, &str)| {
            let style = if self.is_coloured { style } else { PLAIN };
            format!("{style}{}{style:#}", printable(text))
        };
        let line: String = parts.iter().map(painted).collect();
        self.write(|out| writeln!(out, "{line}"));
    }

    pub fn flush(&mut self) {
        self.write(Write::flush);
    }

    fn json(&mut self, then: &'static str, content: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>) {
        if self.is_json {
            let separator = std::mem::replace(&mut self.separator, then);
            self.write(|out| out.write_all(separator.as_bytes()).and_then(|()| content(out)));
        }
    }

    /// Writes a field, if the output is JSON.
    pub fn field(&mut self, name: &str, value: impl Serialize) {
        self.json(",", |out| write!(out, "\"{name}\":").and_then(|()| Ok(serde_json::to_writer(out, &value)?)));
    }

    /// Writes a field that is a list, whose elements `fill` gives one at a time with [`Self::element`].
    pub fn list<T>(&mut self, name: &str, fill: impl FnOnce(&mut Self) -> T) -> T {
        self.json("", |out| write!(out, "\"{name}\":["));
        let result = fill(self);
        self.separator = "";
        self.json(",", |out| out.write_all(b"]"));
        result
    }

    pub fn element(&mut self, value: impl Serialize) {
        self.json(",", |out| Ok(serde_json::to_writer(out, &value)?));
    }

    /// Shows a failure on standard error, after what has been written so far, unless the output is JSON.
    pub fn show(&mut self, failure: &Failure) {
        if !self.is_json {
            self.write(Write::flush);
            _ = writeln!(anstream::stderr(), "{}", failure.coloured());
        }
    }

    fn end(&mut self, result: &Result<(), Failure>) -> Status {
        let status = result.as_ref().map_or_else(|failure| failure.status, |()| Status::Ok);
        self.field("status", status);
        if let Err(failure) = result {
            self.field("error", &failure.details);
            if !failure.message().is_empty() {
                self.show(failure);
            }
        }
        self.separator = "";
        self.json("", |out| out.write_all(b"}\n"));
        self.write(Write::flush);
        status
    }

    /// Ends the reply, and gives the exit code. A closed pipe is no error, but a full disk is.
    pub fn finish(mut self, result: Result<(), Failure>) -> ExitCode {
        let status = self.end(&result);
        match self.broken.filter(|error| error.kind() != ErrorKind::BrokenPipe) {
            Some(error) => {
                _ = writeln!(io::stderr(), "error: cannot write to standard output: {error}");
                Status::BadInput.exit_code().into()
            }
            None => status.exit_code().into(),
        }
    }
}
