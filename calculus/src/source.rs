//! Source texts, and places in them.

use std::ops::Range;

/// One text among the [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);

/// A stretch of one text, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    /// The text.
    pub file: FileId,
    start: u32,
    end: u32,
}

impl Span {
    pub(crate) fn new(file: FileId, start: usize, end: usize) -> Self {
        Self { file, start: start as u32, end: end as u32 }
    }

    /// From the start of this span to the end of `last`.
    pub(crate) fn to(self, last: Self) -> Self {
        Self { end: last.end, ..self }
    }

    /// The closing bracket of a bracketed span.
    #[doc(hidden)]
    pub fn last_byte(self) -> Self {
        Self { start: self.end.saturating_sub(1), ..self }
    }

    /// The bytes that it covers.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Where a span starts. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Clone, Debug)]
struct File {
    name: String,
    text: String,
    line_starts: Vec<usize>,
    is_setting: bool,
}

/// Every text of one program: its files, and the values that override its constants.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<File>,
}

impl Sources {
    /// The name that the text was added under.
    pub fn name(&self, file: FileId) -> &str {
        &self.file(file).name
    }

    /// The whole text.
    pub fn text(&self, file: FileId) -> &str {
        &self.file(file).text
    }

    /// Where `span` starts.
    pub fn position(&self, span: Span) -> Position {
        let (file, line) = (self.file(span.file), self.line(span));
        Position { line, column: file.text[file.line_starts[line - 1]..span.start as usize].chars().count() + 1 }
    }

    /// The text of a line, counted from 1.
    pub fn line_text(&self, file: FileId, line: usize) -> &str {
        let file = self.file(file);
        file.text[file.line_starts[line - 1]..].lines().next().unwrap_or("")
    }
}

#[doc(hidden)]
impl Sources {
    /// Adds a file. A byte-order mark is dropped, and every line comes to end in a line feed.
    pub fn add(&mut self, name: impl Into<String>, text: &str) -> FileId {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        self.files.push(File { name: name.into(), text, line_starts, is_setting: false });
        FileId(self.files.len() as u32 - 1)
    }

    pub(crate) fn add_setting(&mut self, name: &str, value: &str) -> FileId {
        let file = self.add(format!("--set {name}"), value);
        self.files[file.0 as usize].is_setting = true;
        file
    }

    /// The first text with this name.
    pub(crate) fn find(&self, name: &str) -> Option<FileId> {
        self.names().position(|known| known == name).map(|position| FileId(position as u32))
    }

    fn file(&self, file: FileId) -> &File {
        &self.files[file.0 as usize]
    }

    /// The name of each text.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.iter().map(|file| file.name.as_str())
    }

    /// Whether the text overrides a constant or a type, and so is no part of the program's files.
    pub fn is_setting(&self, file: FileId) -> bool {
        self.file(file).is_setting
    }

    /// The line on which `span` starts, from 1.
    pub fn line(&self, span: Span) -> usize {
        self.file(span.file).line_starts.partition_point(|&start| start <= span.start as usize)
    }

    /// A line without its indentation, from a column on if it has one. Both count from 1, and are kept within the text.
    pub fn rest_of_line(&self, file: FileId, line: usize, column: usize) -> Span {
        let starts = &self.file(file).line_starts;
        let line = line.clamp(1, starts.len());
        let (start, text) = (starts[line - 1], self.line_text(file, line).trim_end());
        let rest = text.char_indices().nth(column.saturating_sub(1)).map_or(text, |(at, _)| &text[at..]).trim_start();
        Span::new(file, start + text.len() - rest.len(), start + text.len())
    }
}
