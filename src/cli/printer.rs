//! Standard output, which gets text for people or one JSON object, and standard error, which gets failures.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Stdout, Write};
use std::process::ExitCode;

use heddle::workbench::text::printable;
use heddle::workbench::{Failure, Reply, Status};
use serde::Serialize;

pub struct Printer {
    out: BufWriter<Stdout>,
    pub is_json: bool,
    /// Whether the JSON object has been opened, and has a field.
    has_begun: bool,
    /// The first write that failed. Nothing is written after it.
    broken: Option<io::Error>,
}

impl Printer {
    pub fn new(is_json: bool) -> Self {
        Self { out: BufWriter::with_capacity(1 << 16, io::stdout()), is_json, has_begun: false, broken: None }
    }

    /// Writes bytes as they are.
    pub fn write(&mut self, content: impl FnOnce(&mut BufWriter<Stdout>) -> io::Result<()>) {
        if self.broken.is_none() {
            self.broken = content(&mut self.out).err();
        }
    }

    /// Whether there is no use in writing more, as when a pipe has closed.
    pub fn is_broken(&self) -> bool {
        self.broken.is_some()
    }

    pub fn flush(&mut self) {
        self.write(Write::flush);
    }

    /// Writes text, made safe for a terminal, unless the output is JSON.
    pub fn text(&mut self, text: impl Display) {
        if !self.is_json {
            self.write(|out| out.write_all(printable(&text.to_string()).as_bytes()));
        }
    }

    pub fn line(&mut self, line: impl Display) {
        self.text(format_args!("{line}\n"));
    }

    /// Writes elements as they come, as lines or as the object's first field, for as long as anyone reads them.
    pub fn list(&mut self, name: &str, elements: impl Iterator<Item = impl Display + Serialize>) {
        self.json_text(&format!("{{\"{name}\":["));
        self.has_begun = true;
        for (position, element) in elements.enumerate() {
            self.line(&element);
            if self.is_json {
                self.json_text(if position == 0 { "" } else { "," });
                self.write(|out| Ok(serde_json::to_writer(out, &element)?));
            }
            if self.is_broken() {
                break;
            }
        }
        self.json_text("]");
    }

    fn json_text(&mut self, text: &str) {
        if self.is_json {
            self.write(|out| out.write_all(text.as_bytes()));
        }
    }

    /// Shows a failure on standard error, after what has been written so far, unless the output is JSON.
    pub fn show(&mut self, failure: &Failure) {
        if !self.is_json {
            self.flush();
            _ = writeln!(anstream::stderr(), "{}", failure.coloured());
        }
    }

    /// Writes a reply's text, and shows its failure.
    pub fn tell(&mut self, reply: &Reply<impl Display>) {
        self.text(reply);
        reply.failure.iter().for_each(|failure| self.show(failure));
    }

    /// Writes a whole reply, as text or as JSON, and gives the exit code.
    pub fn reply(mut self, reply: &Reply<impl Display + Serialize>) -> ExitCode {
        self.tell(reply);
        self.end(reply)
    }

    /// Likewise for one that found nothing.
    pub fn fail(mut self, failure: Failure) -> ExitCode {
        self.show(&failure);
        self.end(&Reply::<()>::from(Err(failure)))
    }

    /// Likewise for one whose text and failure have been shown already. A closed pipe is no error, but a full disk is.
    pub fn end(mut self, reply: &Reply<impl Serialize>) -> ExitCode {
        if self.is_json {
            let formatter = Continuing(self.has_begun);
            self.write(|out| Ok(reply.serialize(&mut serde_json::Serializer::with_formatter(out, formatter))?));
        }
        self.json_text("\n");
        self.flush();
        match self.broken.filter(|error| error.kind() != ErrorKind::BrokenPipe) {
            Some(error) => {
                _ = writeln!(io::stderr(), "error: cannot write to standard output: {error}");
                Status::BadInput.exit_code().into()
            }
            None => reply.status().exit_code().into(),
        }
    }
}

/// Compact JSON, whose outermost object, if this says so, continues one that is open.
struct Continuing(bool);

impl serde_json::ser::Formatter for Continuing {
    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(if std::mem::take(&mut self.0) { b"," } else { b"{" })
    }
}
