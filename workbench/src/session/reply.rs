//! What a session says: lines of text, whose pieces have roles for a front end to style.

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::failure::{Failure, Status};
use crate::progress::Progress;
use crate::text::printable;

/// What a piece of a line is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// Anything else.
    Plain,
    /// The name of a rule, or the mark under the source that it applies to.
    Rule,
    /// What a step changed, or the lanes that an instruction is for.
    Change,
}

/// One line of a reply. It has no control characters, and prints with `{}` as plain text.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// From left to right.
    pub pieces: Vec<(Role, String)>,
}

impl Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.pieces.iter().try_for_each(|(_, text)| f.write_str(text))
    }
}

/// All that a session said to one input. It prints with `{}` as plain text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lines(pub Vec<Line>);

impl Display for Lines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// Whoever gave the input that is being answered. They take its lines, hear of its progress and may interrupt it.
pub struct Caller<'c> {
    pub sink: &'c mut dyn FnMut(Line),
    pub progress: &'c dyn Progress,
    pub interrupt: &'c AtomicBool,
}

impl Caller<'_> {
    /// Gives a text of one or more lines.
    pub fn say(&mut self, text: impl Display) {
        for line in text.to_string().split('\n') {
            self.styled(&[(Role::Plain, line)]);
        }
    }

    /// Gives a text each of whose lines has its end, as the result of a request has.
    pub fn quote(&mut self, text: impl Display) {
        for line in text.to_string().split_terminator('\n') {
            self.styled(&[(Role::Plain, line)]);
        }
    }

    /// Gives one line. Any long work is then over, so that a front end draws no progress across it.
    pub fn styled(&mut self, pieces: &[(Role, &str)]) {
        self.progress.done();
        (self.sink)(Line { pieces: pieces.iter().map(|&(role, text)| (role, printable(text))).collect() });
    }

    pub fn has_interrupted(&self) -> bool {
        self.interrupt.load(Relaxed)
    }

    /// Fails if the caller has interrupted.
    pub fn go_on(&self) -> Result<(), Failure> {
        if self.has_interrupted() {
            return Err(Failure::new(Status::Limit, "interrupted", "interrupted; nothing is lost"));
        }
        Ok(())
    }
}
