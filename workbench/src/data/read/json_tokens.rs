//! The tokens of JSON, between which there may be comments.

use std::path::Path;

use super::limits::Room;
use super::text::Text;
use crate::data::error::{DataError, Fault, Result, quote, refuse};

#[derive(Clone, Copy, PartialEq)]
pub enum Token {
    /// A bracket, a brace, a comma or a colon.
    Mark(u8),
    /// A number, or a word such as `true` or `NaN`.
    Word,
    String,
    End,
}

/// A cursor over the tokens of a text, each of which is the text's piece. It starts before the first.
pub struct Tokens<'a> {
    pub text: Text<'a>,
    pub token: Token,
    /// The line and the column where it starts.
    place: (usize, usize),
    /// How many bytes of the line have been taken.
    column: usize,
    /// How many lists and objects are open.
    pub depth: usize,
    /// The most that have been.
    pub deepest: usize,
}

fn is_mark(byte: u8) -> bool {
    matches!(byte, b'[' | b']' | b'{' | b'}' | b',' | b':')
}

/// The length of the token, the comment or the blanks that start `text`, if it is long enough to tell.
#[inline]
fn measure(text: &str) -> Option<usize> {
    let ends_word = |&byte: &u8| is_mark(byte) || matches!(byte, b'"' | b'#' | b'/') || byte.is_ascii_whitespace();
    let mut is_escaped = false;
    let ends_string = |&byte: &u8| {
        let was_escaped = is_escaped;
        is_escaped = byte == b'\\' && !was_escaped;
        byte == b'\n' || byte == b'"' && !was_escaped
    };
    match text.as_bytes() {
        [] => None,
        [first, ..] if is_mark(*first) => Some(1),
        [first, ..] if first.is_ascii_whitespace() => Some(text.len() - text.trim_ascii_start().len()),
        [b'#', ..] | [b'/', b'/', ..] => text.find('\n'),
        [b'/', b'*', ..] => Some(text[2..].find("*/")? + 4),
        [b'"', rest @ ..] => Some(rest.iter().position(ends_string)? + 2),
        [_, rest @ ..] => Some(rest.iter().position(ends_word)? + 1),
    }
}

impl<'a> Tokens<'a> {
    pub fn new(text: Text<'a>) -> Self {
        Self { text, token: Token::End, place: (1, 1), column: 0, depth: 0, deepest: 0 }
    }

    pub fn advance(&mut self) -> Result<Token> {
        self.token = loop {
            let is_whole = self.text.take(measure)?;
            let piece = self.text.piece();
            if piece.starts_with(|first: char| !first.is_ascii_whitespace()) {
                self.place = (self.text.lines + 1, self.column + 1);
            }
            self.column += piece.len();
            match *piece.as_bytes() {
                [] => break Token::End,
                [mark] if is_mark(mark) => break Token::Mark(mark),
                [b'"', .., b'"'] if is_whole => break Token::String,
                [b'"', ..] => refuse!("found a `\"` that is never closed"),
                [b'/', b'*', ..] if !is_whole => refuse!("the file ends inside the comment that starts here"),
                [b'/', b'*' | b'/', ..] | [b'#', ..] => {}
                [b'/', ..] => refuse!("found a `/` that starts no comment"),
                [first, ..] if !first.is_ascii_whitespace() => break Token::Word,
                _ => {}
            }
            if let Some(last_end) = piece.bytes().rposition(|byte| byte == b'\n') {
                self.column = piece.len() - last_end - 1;
                self.text.lines += piece.bytes().filter(|&byte| byte == b'\n').count();
            }
        };
        Ok(self.token)
    }

    pub fn unexpected(&self, expected: &str) -> Fault {
        Fault::new(match self.token {
            Token::End => format!("the file ends before its JSON is complete, expected {expected}"),
            _ => format!("found {}, expected {expected}", quote(self.text.piece())),
        })
    }

    /// Places a fault at the token.
    pub fn place(&self, fault: Fault) -> Fault {
        let (line, column) = self.place;
        if fault.line.is_some() { fault } else { fault.within(format_args!("column {column}")).at(line) }
    }
}

/// The JSON `text` of the file at `path` without its comments, and with every token on its own line still.
pub fn without_comments(path: &Path, text: &str) -> Result<String, DataError> {
    let room = Room::new(usize::MAX);
    let mut bytes = text.as_bytes();
    let Ok(text) = Text::new(&mut bytes, &room) else { return Ok(text.to_owned()) };
    let mut tokens = Tokens::new(text);
    let mut bare = String::new();
    let mut line = 1;
    while tokens.advance().map_err(|fault| tokens.place(fault).in_file(path))? != Token::End {
        bare.extend(std::iter::repeat_n('\n', tokens.place.0 - line));
        bare.extend([tokens.text.piece(), " "]);
        line = tokens.place.0;
    }
    Ok(bare)
}
