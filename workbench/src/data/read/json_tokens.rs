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

/// A cursor over the tokens of a text. It starts before the first.
pub struct Tokens<'a> {
    text: Text<'a>,
    pub token: Token,
    /// The token as it is written.
    pub written: String,
    /// The line and the column where it starts.
    place: (usize, usize),
}

fn is_mark(byte: u8) -> bool {
    matches!(byte, b'[' | b']' | b'{' | b'}' | b',' | b':')
}

impl<'a> Tokens<'a> {
    pub fn new(text: Text<'a>) -> Self {
        Self { text, token: Token::End, written: String::new(), place: (1, 1) }
    }

    pub fn advance(&mut self) -> Result<Token> {
        let is_special = |byte| is_mark(byte) || matches!(byte, b'"' | b'#' | b'/');
        self.token = loop {
            while self.text.next_if(|byte| byte.is_ascii_whitespace())?.is_some() {}
            self.written.clear();
            if self.text.ahead()?.is_empty() {
                break Token::End;
            }
            self.place = (self.text.lines + 1, self.text.column + 1);
            match self.text.next_if(is_special)? {
                None => {
                    self.text.take_until(&mut self.written, |byte| is_special(byte) || byte.is_ascii_whitespace())?;
                    break Token::Word;
                }
                Some(b'"') => break self.read_string()?,
                Some(b'/') if self.text.next_if(|byte| byte == b'*')?.is_some() => self.pass_block_comment()?,
                Some(b'/') if !self.text.ahead()?.starts_with('/') => refuse!("found a `/` that starts no comment"),
                Some(b'/' | b'#') => _ = self.text.next_line(&mut self.written)?,
                Some(mark) => {
                    self.written.push(mark.into());
                    break Token::Mark(mark);
                }
            }
        };
        Ok(self.token)
    }

    fn read_string(&mut self) -> Result<Token> {
        self.written.push('"');
        loop {
            self.text.take_until(&mut self.written, |byte| matches!(byte, b'"' | b'\\' | b'\n'))?;
            let Some(byte) = self.text.next_if(|byte| byte != b'\n')? else {
                refuse!("found a `\"` that is never closed")
            };
            self.written.push(byte.into());
            if byte == b'"' {
                return Ok(Token::String);
            }
            self.written.extend(self.text.next_if(|byte| byte != b'\n')?.map(char::from));
        }
    }

    fn pass_block_comment(&mut self) -> Result<()> {
        while let Some(byte) = self.text.take_until(&mut self.written, |byte| matches!(byte, b'*' | b'\n'))? {
            self.text.next_if(|_| true)?;
            if byte == b'*' && self.text.next_if(|byte| byte == b'/')?.is_some() {
                return Ok(());
            }
        }
        refuse!("the file ends inside the comment that starts here")
    }

    pub fn unexpected(&self, expected: &str) -> Fault {
        Fault::new(match self.token {
            Token::End => format!("the file ends before its JSON is complete, expected {expected}"),
            _ => format!("found {}, expected {expected}", quote(&self.written)),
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
        bare.extend([&tokens.written, " "]);
        line = tokens.place.0;
    }
    Ok(bare)
}
