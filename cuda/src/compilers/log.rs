//! What a compiler says when it refuses a file.

use std::path::Path;

const MOST_LINES: usize = 40;

/// A compiler's refusal.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Rejection {
    /// It names the compiler and the file, and has the most telling lines of the log.
    pub message: String,
    /// The file and the line of the first error that has them.
    pub place: Option<(String, usize)>,
}

impl Rejection {
    /// The errors go first, since warnings may fill all the lines that are shown.
    pub(super) fn new(compiler: &str, path: &Path, log: &str) -> Self {
        let mut errors = Vec::new();
        let mut warnings = Vec::new();
        let mut is_error = true;
        for line in log.trim().lines() {
            // A line that has no place, such as the count of errors, may be one too.
            let is_other_error = !line.starts_with(' ') && (line.contains("error") || line.contains("fatal"));
            is_error = Heading::of(line).map_or(is_error || is_other_error, |heading| heading.is_error);
            if is_error { &mut errors } else { &mut warnings }.push(line);
        }
        let shown: Vec<_> = errors.into_iter().chain(warnings).take(MOST_LINES).collect();
        let message = format!("{compiler} cannot compile {}:\n{}", path.display(), shown.join("\n").trim_end());
        let first_error = log.lines().filter_map(Heading::of).find(|heading| heading.is_error);
        Self { message, place: first_error.map(|heading| (heading.file.to_owned(), heading.line)) }
    }
}

/// The first line of a diagnostic.
struct Heading<'l> {
    file: &'l str,
    line: usize,
    is_error: bool,
}

impl<'l> Heading<'l> {
    /// As in `scan.cu(12): error: ...`, or from the host's preprocessor `scan.cu:12:3: fatal error: ...`.
    fn of(text: &'l str) -> Option<Self> {
        let (place, rest) = text.split_once(": ").filter(|_| !text.starts_with(' '))?;
        let severity = rest.split(':').next()?;
        let is_error = severity.contains("error");
        if !is_error && !severity.contains("warning") && !severity.contains("remark") {
            return None;
        }
        let without_number = |place: &'l str| place.rsplit_once(':').filter(|split| split.1.parse::<usize>().is_ok());
        let (file, line) = match place.strip_suffix(')') {
            Some(place) => place.rsplit_once('(')?,
            None => without_number(place).map(|split| without_number(split.0).unwrap_or(split))?,
        };
        Some(Self { file, line: line.parse().ok()?, is_error })
    }
}
