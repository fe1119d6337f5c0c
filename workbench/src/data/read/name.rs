//! A data file's name: its path, after any words that state how to read it, as in `table:no-header:a.csv`.

use std::path::Path;

use crate::data::error::{Result, refuse};

/// Each group of words answers one question.
const FORMATS: [&str; 8] = ["table", "edges", "mtx", "metis", "dimacs", "octave", "json", "npy"];
const HEADERS: [&str; 2] = ["header", "no-header"];
const LABELS: [&str; 1] = ["labels"];
const MARKS: [&str; 2] = ["decimal-point", "decimal-comma"];
const WORDS: [&[&str]; 4] = [&FORMATS, &HEADERS, &LABELS, &MARKS];

/// What the words say. All else is told from the file.
#[derive(Clone, Copy)]
pub struct Stated {
    pub format: Option<&'static str>,
    pub has_header: Option<bool>,
    pub has_labels: bool,
    pub decimal_mark: Option<u8>,
}

/// Parts a name into its words and its path. A file's own name may start as a word does.
pub fn split_name(name: &str) -> (&str, &str) {
    let mut path = name;
    while let Some((word, rest)) = path.split_once(':')
        && WORDS.concat().contains(&word)
        && !Path::new(path).exists()
    {
        path = rest;
    }
    name.split_at(name.len() - path.len())
}

impl Stated {
    /// Reads the `words` that [`split_name`] found before `path`.
    pub fn new(words: &str, path: &Path) -> Result<Self> {
        if let Some((word, rest)) = path.to_str().and_then(|path| path.split_once(':'))
            && Path::new(split_name(rest).1).exists()
            && !path.exists()
        {
            refuse!("found `{word}:` before the path, expected any of `{}:`", WORDS.concat().join(":`, `"));
        }
        let choice = |group: &[&'static str]| {
            let mut given = group.iter().copied().filter(|word| words.split(':').any(|given| given == *word));
            match (given.next(), given.next()) {
                (Some(first), Some(second)) => refuse!("found both `{first}:` and `{second}:`, expected one"),
                (only, _) => Ok(only),
            }
        };
        Ok(Self {
            format: choice(&FORMATS)?,
            has_header: choice(&HEADERS)?.map(|word| word == "header"),
            has_labels: choice(&LABELS)?.is_some(),
            decimal_mark: choice(&MARKS)?.map(|word| if word == "decimal-point" { b'.' } else { b',' }),
        })
    }
}
