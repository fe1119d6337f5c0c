//! What goes wrong with a file, and where.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// A file that cannot be read or written. It prints as `path:line: cause`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct DataError {
    /// The file, as the caller named it.
    pub path: PathBuf,
    /// The line, from 1, if the fault has one.
    pub line: Option<usize>,
    /// What was found, what was wanted and, where there is one, the fix.
    pub cause: String,
    /// Whether all that is wrong is that the data needs more memory than was allowed.
    #[doc(hidden)]
    pub exceeds_memory: bool,
}

impl DataError {
    #[doc(hidden)]
    pub fn new(path: &Path, line: Option<usize>, cause: String) -> Self {
        Self { path: path.to_owned(), line, cause, exceeds_memory: false }
    }
}

impl fmt::Display for DataError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.path.display(), self.cause),
            None => write!(f, "{}: {}", self.path.display(), self.cause),
        }
    }
}

/// A [`DataError`] that has yet to learn its file.
#[derive(Debug)]
pub(super) struct Fault {
    pub line: Option<usize>,
    cause: String,
    exceeds_memory: bool,
}

pub(super) type Result<T, E = Fault> = std::result::Result<T, E>;

impl Fault {
    pub fn new(cause: impl Into<String>) -> Self {
        Self { line: None, cause: cause.into(), exceeds_memory: false }
    }

    pub fn of_memory(cause: String) -> Self {
        Self { exceeds_memory: true, ..Self::new(cause) }
    }

    /// Places the fault on a line, unless it has one.
    pub fn at(self, line: usize) -> Self {
        Self { line: self.line.or(Some(line)), ..self }
    }

    /// Says what was being done, before the cause.
    pub fn within(self, context: impl fmt::Display) -> Self {
        Self { cause: format!("{context}: {}", self.cause), ..self }
    }

    /// Names the word to put before the path if the file is as `condition` says. No word gives more memory.
    pub fn state(self, word: &str, condition: &str) -> Self {
        if self.exceeds_memory {
            return self;
        }
        Self { cause: format!("{}; if {condition}, put `{word}` before the path", self.cause), ..self }
    }

    pub fn in_file(self, path: &Path) -> DataError {
        DataError { path: path.to_owned(), line: self.line, cause: self.cause, exceeds_memory: self.exceeds_memory }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::new(error.to_string())
    }
}

/// Returns a [`Fault`] with a formatted cause, which `at LINE,` may precede.
macro_rules! refuse {
    (at $line:expr, $($cause:tt)*) => {
        return Err($crate::data::error::Fault::new(format!($($cause)*)).at($line))
    };
    ($($cause:tt)*) => {
        return Err($crate::data::error::Fault::new(format!($($cause)*)))
    };
}
pub(super) use refuse;

/// Text from a file, in backticks, made short and safe to print.
pub(super) fn quote(text: &str) -> String {
    const LONGEST: usize = 60;
    let shown: String = text.chars().take(LONGEST).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("`{shown}{}`", if text.chars().nth(LONGEST).is_some() { "..." } else { "" })
}

/// A number with its noun: "1 row", "2 rows".
pub(super) fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        (_, None) => format!("{number} {noun}s"),
    }
}
