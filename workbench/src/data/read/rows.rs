//! Splits delimited text into rows of fields, for tables and edge lists.

use std::collections::VecDeque;

use super::header;
use super::name::Stated;
use super::number::{self, Decimals};
use super::text::{Text, is_remark};
use crate::data::error::{Fault, Result, count, quote, refuse};

/// The separator that stands for any run of spaces and tabs.
pub const BLANKS: u8 = b' ';

pub struct Rows<'a> {
    text: Text<'a>,
    pub stated: Stated,
    pub extension: &'a str,
    /// [`BLANKS`] until a row shows another.
    separator: u8,
    /// The first rows, which are read ahead to find the header.
    pub ahead: VecDeque<Row>,
    pub header: Option<Row>,
    /// The last comment before the first row, which is where NumPy and SNAP put the names.
    pub comment: Option<Row>,
    /// The first comment that has separators and a number, as a row does.
    doubtful_line: Option<usize>,
}

impl<'a> Rows<'a> {
    pub fn open(mut text: Text<'a>, stated: Stated, extension: &'a str) -> Result<Self> {
        let first_line = text.ahead().lines().next().unwrap_or_default().trim_matches('"').to_ascii_lowercase();
        let separator = match first_line.strip_prefix("sep=").map(str::as_bytes) {
            Some(&[named]) => text.next_line().map(|_| named)?,
            _ => BLANKS,
        };
        let ahead = VecDeque::new();
        let mut rows =
            Self { text, stated, extension, separator, ahead, header: None, comment: None, doubtful_line: None };
        let mut row = Row::default();
        while rows.ahead.len() < 3 && rows.read(&mut row)? {
            rows.ahead.push_back(std::mem::take(&mut row));
        }
        // The spaces in a lone name part no fields.
        if rows.separator != b'\t' {
            rows.ahead.iter_mut().for_each(|row| row.separator = rows.separator);
        }
        Ok(rows)
    }

    pub fn is_named_as_table(&self) -> bool {
        matches!(self.extension, "csv" | "tsv")
    }

    /// Whether the user has said what the first row is, or it has shown itself to be a header.
    pub fn is_first_row_known(&self) -> bool {
        self.header.is_some() || self.stated.has_header.is_some()
    }

    /// Puts the text's next row in `row`, and says whether there was one.
    fn read(&mut self, row: &mut Row) -> Result<bool> {
        while let Some((line, number)) = self.text.next_line()? {
            line.clone_into(&mut row.text);
            row.line = number;
            row.separator = self.separator;
            if !is_remark(&row.text) && row.complete(&mut self.text, self.stated.decimal_mark)? {
                self.separator = row.separator;
                return Ok(true);
            }
            let remark = row.text.trim().trim_start_matches(['#', '%', '/']);
            if self.separator != BLANKS && split(remark, self.separator).skip(1).map(unquote).any(number::is_scalar) {
                self.doubtful_line.get_or_insert(row.line);
            } else if self.ahead.is_empty() && !remark.is_empty() {
                self.comment = Some(Row { text: remark.to_owned(), separator: find_separator(remark), ..*row });
            }
        }
        Ok(false)
    }

    /// Visits each row of data, and places any fault there. A first column that is not read may start as a comment does.
    pub fn for_each(
        mut self,
        reads_first_column: bool,
        mut visit: impl FnMut(&mut Row, &mut Decimals) -> Result<()>,
    ) -> Result<()> {
        let Some(mut row) = self.ahead.pop_front() else { return Ok(()) };
        let first_line = row.line;
        let may_be_size = !self.is_first_row_known() && self.stated.format.is_none() && row.separator != b',';
        let mut promised = if may_be_size { header::promised_fields(&row) } else { [None; 2] };
        let mut decimals = Decimals::new(self.stated.decimal_mark);
        loop {
            let may_be_header = row.line == first_line && !self.is_first_row_known();
            visit(&mut row, &mut decimals).map_err(|fault| {
                if may_be_header { fault.state("header:", "this row is a header") } else { fault }.at(row.line)
            })?;
            match self.ahead.pop_front() {
                Some(next) => row = next,
                None if self.read(&mut row)? => {}
                None => break,
            }
            promised = promised.map(|left| left?.checked_sub(row.width()));
        }
        if promised.contains(&Some(0)) {
            let fault = Fault::new("this row is ambiguous, since it could give the size of what follows");
            let fault = fault.state("metis:", "this is a METIS graph").state("header:", "the row is to be skipped");
            return Err(fault.state("no-header:", "it is data").at(first_line));
        }
        if let Some(line) = self.doubtful_line.filter(|_| row.has_label || !reads_first_column) {
            refuse!(at line, "this could be a comment or a row; quote its first field, or delete it");
        }
        decimals.finish(if self.separator == b';' { b',' } else { b'.' })
    }

    /// With nothing under it, a line of words is more likely a wrong file than a header.
    pub fn require_data(&self, expected: &str) -> Result<()> {
        let Some(header) = self.header.as_ref().filter(|_| self.ahead.is_empty()) else { return Ok(()) };
        Err(Fault::new(format!("found only {}, expected {expected}", header.quoted())).at(header.line))
    }
}

/// Refuses a row that is not as wide as the one on `first_line`.
pub fn check_width(width: usize, expected: usize, first_line: usize) -> Result<()> {
    if width != expected {
        refuse!("found {}, but line {first_line} has {expected}", count(width, "field"));
    }
    Ok(())
}

#[derive(Default)]
pub struct Row {
    pub text: String,
    pub separator: u8,
    /// The line on which it starts.
    pub line: usize,
    /// How many empty fields were dropped from its end, where spreadsheets leave them.
    pub padding: usize,
    /// Whether its first field is a label, and so none of its [`Self::fields`].
    pub has_label: bool,
}

impl Row {
    /// The fields as they are written, with the label and with quotes.
    pub fn written(&self) -> impl Iterator<Item = &str> {
        split(&self.text, self.separator)
    }

    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.written().skip(self.has_label.into()).map(unquote)
    }

    pub fn width(&self) -> usize {
        self.fields().count()
    }

    pub fn quoted(&self) -> String {
        quote(self.text.trim())
    }

    /// Makes a row of the line that it holds, with the lines over which a quoted field runs on.
    /// Says whether it has more than separators.
    fn complete(&mut self, rest: &mut Text, decimal_mark: Option<u8>) -> Result<bool> {
        self.text.truncate(before_comment(&self.text).len());
        let has_quotes = self.text.contains('"');
        if self.separator == BLANKS {
            let is_mark =
                |separator| Some(separator) == decimal_mark && !self.text.contains("\",") && !self.text.contains(",\"");
            self.separator = Some(find_separator(&self.text)).filter(|&found| !is_mark(found)).unwrap_or(BLANKS);
        }
        let opens = |field: &str| field.starts_with('"') && field.matches('"').count() % 2 == 1;
        let ends_open = |text: &str| split(text, self.separator).last().is_some_and(opens);
        let mut is_open = has_quotes && ends_open(&self.text);
        while is_open {
            let Some((line, _)) = rest.next_line()? else { refuse!(at self.line, "found a `\"` that is never closed") };
            is_open = ends_open(&format!("\"{line}"));
            self.text.extend(["\n", line]);
        }

        let separator = char::from(self.separator);
        let is_margin = |c: char| c.is_whitespace() && (c != separator || self.separator == BLANKS);
        let mut kept = self.text.trim_end_matches(is_margin);
        self.padding = 0;
        while let Some(before) = kept.strip_suffix("\"\"").unwrap_or(kept).strip_suffix(separator) {
            kept = before.trim_end_matches(is_margin);
            self.padding += 1;
        }
        // A lone `""` is how CSV writes a row with nothing in it.
        let length = if kept.trim_start() == "\"\"" { 0 } else { kept.len() };
        self.text.truncate(length);
        Ok(length > 0 || has_quotes && self.padding == 0)
    }
}

/// The trimmed fields. A separator is part of a field while the quote that starts it is open.
fn split(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let is_separator = move |byte| byte == separator || separator == BLANKS && byte == b'\t';
    let mut rest = Some(text).filter(|text| !text.is_empty());
    std::iter::from_fn(move || {
        let text = if separator == b'\t' { rest?.trim_start_matches(' ') } else { rest?.trim_ascii_start() };
        let has_quotes = text.starts_with('"');
        let mut is_open = false;
        let end = text.bytes().position(|byte| {
            is_open ^= has_quotes && byte == b'"';
            is_separator(byte) && !is_open
        });
        rest = end.map(|end| &text[end + 1..]);
        Some(text[..end.unwrap_or(text.len())].trim())
    })
}

fn unquote(field: &str) -> &str {
    field.strip_prefix('"').and_then(|field| field.strip_suffix('"')).map_or(field, str::trim)
}

/// A comma is the separator of last resort, since beside another one it is a decimal mark.
fn find_separator(line: &str) -> u8 {
    if !line.bytes().any(|byte| matches!(byte, b';' | b'\t' | b',')) {
        return BLANKS;
    }
    let shows = |pattern| line.trim().split('"').step_by(2).any(|outside_quotes| outside_quotes.contains(pattern));
    let separators = [(b';', shows(";")), (b'\t', shows("\t") && !shows(",\t")), (b',', shows(","))];
    separators.into_iter().find(|&(_, is_shown)| is_shown).map_or(BLANKS, |(separator, _)| separator)
}

/// The line without a comment at its end, which follows a number and a blank, and has words.
fn before_comment(line: &str) -> &str {
    let Some(mark) = line.bytes().position(|byte| matches!(byte, b'#' | b'%' | b'/')) else { return line };
    let (before, comment) = line.split_at(mark);
    let words = comment.trim_start_matches(['#', '%', '/']);
    let is_comment = before.ends_with([' ', '\t'])
        && !before.contains('"')
        && before.split([' ', '\t', ',', ';']).rfind(|word| !word.is_empty()).is_some_and(number::is_scalar)
        && is_remark(comment)
        // `5 %` is a quantity, and `####` is a cell that was too narrow.
        && words.trim_start_matches(' ').starts_with(|c| !matches!(c, ',' | ';' | '\t'));
    if is_comment { before } else { line }
}
