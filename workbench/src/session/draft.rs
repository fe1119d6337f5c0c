//! From lines to inputs.

use heddle_calculus::Input;
use heddle_calculus::limits::SOURCE_BYTES;

/// Past this many bytes an unfinished input is parsed again only after a line that may end it.
const SHORT_INPUT: usize = 4096;

/// Gathers lines into the inputs of a [`Session`](super::Session), in time that grows only with their length.
#[derive(Debug, Default)]
pub struct Draft {
    text: String,
    /// How many brackets and comments are open.
    open: isize,
}

impl Draft {
    /// The most bytes of an input.
    pub const MOST_BYTES: usize = SOURCE_BYTES;

    /// The lines of the input that is not yet complete.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Takes a line, and gives the inputs that are complete with it. A command also ends any input before it.
    pub fn push(&mut self, line: &str) -> Vec<String> {
        let command = line.trim_start().strip_prefix(':');
        if command.is_some_and(|command| self.text.is_empty() || command.starts_with(char::is_alphabetic)) {
            return self.finish().into_iter().chain([line.to_owned()]).collect();
        }
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text.push_str(line);

        let code = line.split_once("//").map_or(line, |(code, _comment)| code).trim_end();
        self.open += code.matches(['{', '(', '[']).count() as isize - code.matches(['}', ')', ']']).count() as isize;
        self.open += code.matches("/*").count() as isize - line.matches("*/").count() as isize;
        let goes_on = self.open > 0 || code.is_empty() || code.ends_with(['+', '-', '*', '&', '|', '^', '%', '=', ',']);
        let is_long = (SHORT_INPUT + 1..=SOURCE_BYTES).contains(&self.text.len());
        if is_long && goes_on || Input::is_unfinished(&self.text) {
            return Vec::new();
        }
        Vec::from_iter(self.finish())
    }

    /// Gives what there is as an input, complete or not, unless it is blank.
    pub fn finish(&mut self) -> Option<String> {
        Some(std::mem::take(self).text).filter(|text| !text.trim().is_empty())
    }
}
