//! Reads a program from its file, and from those that it uses.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use heddle_calculus::{Diagnostic, Loaded, Program, Settings, Sources};

use crate::data::DataError;

/// The most bytes of a program's file or of a machine file.
pub const LONGEST_TEXT: u64 = heddle_calculus::limits::SOURCE_BYTES as u64;

/// Why [`load`] gave no program.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum LoadError {
    /// Its own file cannot be read.
    #[error(transparent)]
    File(#[from] DataError),
    /// Its text is wrong, or a file that it uses is. The span is within the `sources` that were given.
    #[error(transparent)]
    Program(#[from] Diagnostic),
}

/// Reads the program at `path` with the files that it uses, and adds their texts to `sources`.
pub fn load(path: impl AsRef<Path>, sources: &mut Sources, settings: &Settings) -> Result<Program, LoadError> {
    let path = path.as_ref();
    let root = sources.add(path.display().to_string(), &read_text(path, LONGEST_TEXT)?);
    let mut seen = HashSet::from([identity(path)]);
    Ok(Program::parse(sources, root, settings, &mut |from, written| used(from, written, &mut seen))?)
}

/// Reads a file as it is.
pub fn read_bytes(path: &Path, most_bytes: u64) -> Result<Vec<u8>, DataError> {
    let error = |cause| DataError::new(path, None, cause);
    let too_long = || error(format!("it is longer than the {} MiB allowed", most_bytes >> 20));
    if path.metadata().is_ok_and(|it| it.is_file() && it.len() > most_bytes) {
        return Err(too_long());
    }
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(most_bytes + 1).read_to_end(&mut bytes));
    if read.map_err(|cause| error(cause.to_string()))? as u64 > most_bytes {
        return Err(too_long());
    }
    Ok(bytes)
}

/// Reads UTF-8, or UTF-16 that has a byte-order mark.
pub fn read_text(path: &Path, most_bytes: u64) -> Result<String, DataError> {
    let bytes = read_bytes(path, most_bytes)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER)).map(|index| index + 1);
        return Err(DataError::new(path, line, "this is not UTF-8 text; save the file as UTF-8".to_owned()));
    }
    Ok(text.into_owned())
}

/// The same for another compiler's file, whose comments may be in any encoding. What is not UTF-8 becomes U+FFFD.
pub fn read_lossily(path: &Path, most_bytes: u64) -> Result<String, DataError> {
    Ok(encoding_rs::UTF_8.decode(&read_bytes(path, most_bytes)?).0.into_owned())
}

/// The same for every path to one file.
pub fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The file that a `use` names: its path is relative to the file that has the `use`, and may leave out `.hed`.
pub fn used(from: &str, written: &str, seen: &mut HashSet<PathBuf>) -> Result<Option<Loaded>, String> {
    let folder = Path::new(from).parent().unwrap_or(Path::new(""));
    let (exact, extended) = (folder.join(written), folder.join(format!("{written}.hed")));
    let path = if written.to_ascii_lowercase().ends_with(".hed") || exact.is_file() && !extended.exists() {
        exact
    } else {
        extended
    };
    if !seen.insert(identity(&path)) {
        return Ok(None);
    }
    let text = read_text(&path, LONGEST_TEXT).map_err(|error| error.to_string())?;
    Ok(Some(Loaded { name: path.display().to_string(), text }))
}
