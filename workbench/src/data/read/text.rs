//! Text as people save it: any byte-order mark, any line ends, and comments.

use std::io::Read;
use std::ops::Range;

use encoding_rs::{Decoder, UTF_8};

use super::limits::Room;
use crate::data::error::{Result, refuse};

const CHUNK_BYTES: usize = 1 << 16;

/// A stream of text, which is taken piece by piece. Its lines all end in `\n`.
pub struct Text<'a> {
    input: &'a mut dyn Read,
    /// `None` once the input has ended.
    decoder: Option<Decoder>,
    /// The piece that was taken last, and what has been read beyond it.
    buffer: String,
    piece: Range<usize>,
    /// Whether the last read ended in a CR, whose LF may start the next.
    ends_in_cr: bool,
    /// How many lines have been passed.
    pub lines: usize,
    pub room: &'a Room,
}

impl<'a> Text<'a> {
    /// Refuses a file with nothing in it, which is most likely a failed export.
    pub fn new(input: &'a mut dyn Read, room: &'a Room) -> Result<Self> {
        let decoder = Some(UTF_8.new_decoder());
        let mut text = Self { input, decoder, buffer: String::new(), piece: 0..0, ends_in_cr: false, lines: 0, room };
        text.read_more()?;
        if text.ahead().trim().is_empty() && text.decoder.is_none() {
            refuse!("the file is empty, expected data");
        }
        Ok(text)
    }

    /// The start of what is left.
    pub fn ahead(&self) -> &str {
        &self.buffer[self.piece.end..]
    }

    pub fn piece(&self) -> &str {
        &self.buffer[self.piece.clone()]
    }

    /// Adds to what is ahead, and says whether the input had yet to end.
    fn read_more(&mut self) -> Result<bool> {
        let Some(mut decoder) = self.decoder.take() else { return Ok(false) };
        self.buffer.drain(..std::mem::take(&mut self.piece).end);
        // A long piece is measured anew after each read, so the reads grow with it.
        let wanted = CHUNK_BYTES.max(self.buffer.len() / 8);
        let mut bytes = Vec::with_capacity(wanted);
        let is_last = self.input.take(wanted as u64).read_to_end(&mut bytes)? < wanted;
        self.room.pass(bytes.len()).map_err(|fault| fault.at(self.lines + 1))?;
        let mut chunk = String::with_capacity(decoder.max_utf8_buffer_length(wanted).expect("it is in memory"));
        // With that room it decodes every byte. One that is no UTF-8 becomes U+FFFD, which is in no number.
        _ = decoder.decode_to_string(&bytes, &mut chunk, is_last);
        self.decoder = Some(decoder).filter(|_| !is_last);

        let start = usize::from(self.ends_in_cr && chunk.starts_with('\n'));
        self.ends_in_cr = chunk.ends_with('\r');
        if chunk.contains('\r') {
            chunk = chunk.replace("\r\n", "\n").replace('\r', "\n");
        }
        self.buffer.push_str(&chunk[start..]);
        if let Some((before, _)) = self.buffer.split_once('\0') {
            let line = self.lines + before.split('\n').count();
            refuse!(at line, "found a zero byte, expected text; save the file as UTF-8");
        }
        Ok(true)
    }

    /// Reads on until `measure` can tell the length of the next piece, and takes that. If it never can, this takes all
    /// that is left and gives `false`.
    #[inline]
    pub fn take(&mut self, measure: impl Fn(&str) -> Option<usize>) -> Result<bool> {
        loop {
            let length = measure(self.ahead());
            if length.is_some() || !self.read_more()? {
                self.piece = self.piece.end..length.map_or(self.buffer.len(), |length| self.piece.end + length);
                return Ok(length.is_some());
            }
        }
    }

    /// The next line without its end, and its number.
    #[inline]
    pub fn next_line(&mut self) -> Result<Option<(&str, usize)>> {
        self.take(|ahead| Some(ahead.find('\n')? + 1))?;
        self.lines += usize::from(!self.piece.is_empty());
        Ok(Some((self.piece().trim_end_matches('\n'), self.lines)).filter(|_| !self.piece.is_empty()))
    }

    /// The next line that is not `is_skipped`. The file must have one, which is its `what`.
    pub fn find_line(&mut self, what: &str, mut is_skipped: impl FnMut(&str) -> bool) -> Result<String> {
        while let Some((line, _)) = self.next_line()? {
            if !is_skipped(line) {
                return Ok(line.to_owned());
            }
        }
        refuse!("the file ends before its {what}")
    }

    /// Visits each remaining line with its number, and places any fault there.
    pub fn for_each_line(&mut self, mut visit: impl FnMut(&str, usize) -> Result<()>) -> Result<()> {
        while let Some((line, number)) = self.next_line()? {
            visit(line, number).map_err(|fault| fault.at(number))?;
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
