//! Text as people save it: any byte-order mark, any line ends, and comments.

use std::io::Read;

use encoding_rs::{Decoder, UTF_8};

use super::limits::Room;
use crate::data::error::{Result, refuse};

const CHUNK_BYTES: usize = 1 << 16;

/// A cursor over a stream of text, whose lines all end in `\n`.
pub struct Text<'a> {
    input: &'a mut dyn Read,
    /// `None` once the input has ended.
    decoder: Option<Decoder>,
    chunk: String,
    position: usize,
    /// Whether the chunk ended in a CR, whose LF may start the next.
    ends_in_cr: bool,
    /// How many lines have been read whole.
    pub lines: usize,
    /// How many bytes of the next line have been read.
    pub column: usize,
    room: &'a Room,
}

impl<'a> Text<'a> {
    /// Refuses a file with nothing in it, which is most likely a failed export.
    pub fn new(input: &'a mut dyn Read, room: &'a Room) -> Result<Self> {
        let decoder = Some(UTF_8.new_decoder());
        let mut text =
            Self { input, decoder, chunk: String::new(), position: 0, ends_in_cr: false, lines: 0, column: 0, room };
        if text.ahead()?.trim().is_empty() && text.decoder.is_none() {
            refuse!("the file is empty, expected data");
        }
        Ok(text)
    }

    /// The start of what is left, which is empty only at the end.
    #[inline]
    pub fn ahead(&mut self) -> Result<&str> {
        while self.position == self.chunk.len() && self.decoder.is_some() {
            self.decode_chunk()?;
        }
        Ok(&self.chunk[self.position..])
    }

    fn decode_chunk(&mut self) -> Result<()> {
        let mut bytes = Vec::with_capacity(CHUNK_BYTES);
        let is_last = self.input.take(CHUNK_BYTES as u64).read_to_end(&mut bytes)? < CHUNK_BYTES;
        self.room.pass(bytes.len()).map_err(|fault| fault.at(self.lines + 1))?;
        let mut decoder = self.decoder.take().expect("the input has not ended");
        self.chunk.clear();
        self.chunk.reserve(decoder.max_utf8_buffer_length(bytes.len()).expect("a chunk is small"));
        // With that room it decodes every byte. One that is no UTF-8 becomes U+FFFD, which is in no number.
        _ = decoder.decode_to_string(&bytes, &mut self.chunk, is_last);
        self.decoder = Some(decoder).filter(|_| !is_last);

        self.position = usize::from(self.ends_in_cr && self.chunk.starts_with('\n'));
        self.ends_in_cr = self.chunk.ends_with('\r');
        if self.chunk.contains('\r') {
            self.chunk = self.chunk.replace("\r\n", "\n").replace('\r', "\n");
        }
        if let Some((before, _)) = self.chunk[self.position..].split_once('\0') {
            let line = self.lines + before.split('\n').count();
            refuse!(at line, "found a zero byte, expected text; save the file as UTF-8");
        }
        Ok(())
    }

    /// Moves the text before the next byte that `is_end` to `taken`, and gives that byte. Every `\n` must be an end.
    #[inline]
    pub fn take_until(&mut self, taken: &mut String, is_end: impl Fn(u8) -> bool) -> Result<Option<u8>> {
        loop {
            let ahead = self.ahead()?;
            let length = ahead.bytes().position(&is_end).unwrap_or(ahead.len());
            let end = ahead.as_bytes().get(length).copied();
            taken.push_str(&ahead[..length]);
            self.position += length;
            self.column += length;
            if end.is_some() || length == 0 {
                return Ok(end);
            }
        }
    }

    /// Passes the next byte and gives it, if it is ASCII and `is_wanted`.
    #[inline]
    pub fn next_if(&mut self, is_wanted: impl Fn(u8) -> bool) -> Result<Option<u8>> {
        let byte = self.ahead()?.bytes().next().filter(|&byte| byte.is_ascii() && is_wanted(byte));
        if let Some(byte) = byte {
            self.position += 1;
            self.lines += usize::from(byte == b'\n');
            self.column = if byte == b'\n' { 0 } else { self.column + 1 };
        }
        Ok(byte)
    }

    /// Puts the next line in `line`, without its end, and says whether there was one.
    pub fn next_line(&mut self, line: &mut String) -> Result<bool> {
        line.clear();
        let has_end = self.take_until(line, |byte| byte == b'\n')?.is_some();
        let is_line = has_end || !line.is_empty();
        self.position += usize::from(has_end);
        self.lines += usize::from(is_line);
        self.column = 0;
        Ok(is_line)
    }

    /// The next line that is not `is_skipped`. The file must have one, which is its `what`.
    pub fn find_line(&mut self, what: &str, mut is_skipped: impl FnMut(&str) -> bool) -> Result<String> {
        let mut line = String::new();
        while self.next_line(&mut line)? {
            if !is_skipped(&line) {
                return Ok(line);
            }
        }
        refuse!("the file ends before its {what}")
    }

    /// Visits each remaining line with its number, and places any fault there.
    pub fn for_each_line(&mut self, mut visit: impl FnMut(&str, usize) -> Result<()>) -> Result<()> {
        let mut line = String::new();
        while self.next_line(&mut line)? {
            visit(&line, self.lines).map_err(|fault| fault.at(self.lines))?;
        }
        Ok(())
    }
}

/// Whether a line is blank or a comment.
pub fn is_remark(line: &str) -> bool {
    let line = line.trim_start();
    match line.as_bytes().first() {
        // DOS ends a file with a Ctrl-Z.
        None | Some(b'%' | 0x1a) => true,
        Some(b'/') => line.starts_with("//"),
        Some(b'#') => !starts_with_error_cell(line),
        Some(_) => false,
    }
}

/// A spreadsheet's error in the first column must not hide its row: `#N/A`, `#WERT!`, or `####` where it did not fit.
fn starts_with_error_cell(line: &str) -> bool {
    const NOT_AVAILABLE: [&str; 9] = ["N/A", "NV", "N/D", "N/B", "N/V", "I/T", "YOK", "Н/Д", "SAKNAS"];
    let word = line[1..].split([',', ';', '\t', ' ']).next().unwrap_or_default();
    let is_shouted = word.contains(char::is_uppercase) && !word.contains(char::is_lowercase);
    NOT_AVAILABLE.contains(&word)
        || is_shouted && word.ends_with(['!', '?'])
        || line.starts_with("###") && line.trim_start_matches('#').starts_with([',', ';'])
}

/// The words of a line, up to any comment.
pub fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split_ascii_whitespace().take_while(|word| !word.starts_with(['%', '#']))
}

/// A name in the form in which a file's and a field's are compared: in lower case, with `_` for a space or a dash.
pub fn loose(name: &str) -> String {
    name.to_lowercase().replace([' ', '-'], "_")
}
