//! Lines in, and a session's replies out.

use std::cell::RefCell;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use heddle::workbench::{Draft, Failure, Line, Role, Session};

use crate::bar::Bar;
use crate::printer::Printer;

pub const PROMPT: &str = "heddle> ";
pub const CONTINUATION: &str = "   ...> ";

pub struct Dialogue<'d> {
    /// The line editor holds it too, for its completions.
    pub session: &'d RefCell<Session>,
    pub printer: &'d mut Printer,
    pub draft: Draft,
    pub is_coloured: bool,
    pub is_echoing: bool,
    pub first_failure: Option<Failure>,
}

pub fn painted(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

fn write_coloured(out: &mut impl Write, line: &Line) -> io::Result<()> {
    for (role, text) in &line.pieces {
        let style = match role {
            Role::Rule => AnsiColor::Cyan.on_default().bold(),
            Role::Change => AnsiColor::Green.on_default(),
            _ => Style::new(),
        };
        out.write_all(painted(style, text).as_bytes())?;
    }
    writeln!(out)
}

impl Dialogue<'_> {
    pub fn has_quit(&self) -> bool {
        self.session.borrow().has_quit()
    }

    pub fn prompt(&self) -> &'static str {
        if self.draft.text().is_empty() { PROMPT } else { CONTINUATION }
    }

    /// Takes one line, and acts once an input is complete.
    pub fn feed(&mut self, line: &str) {
        for input in self.draft.push(line) {
            self.answer(&input);
        }
    }

    pub fn finish_draft(&mut self) {
        if let Some(input) = self.draft.finish() {
            self.answer(&input);
        }
    }

    fn answer(&mut self, input: &str) {
        self.ask(|session, sink| session.stream(input, sink, &Bar::default()));
    }

    /// Asks the session something, and shows its lines as they come, and then any failure.
    pub fn ask(&mut self, question: impl FnOnce(&mut Session, &mut dyn FnMut(Line)) -> Result<(), Failure>) {
        let mut show = |line: Line| {
            self.printer
                .write(|out| if self.is_coloured { write_coloured(out, &line) } else { writeln!(out, "{line}") });
        };
        if let Err(failure) = question(&mut self.session.borrow_mut(), &mut show) {
            if self.is_echoing {
                self.printer.line(&failure);
            } else {
                self.printer.show(&failure);
            }
            self.first_failure.get_or_insert(failure);
        }
        self.printer.flush();
    }
}
