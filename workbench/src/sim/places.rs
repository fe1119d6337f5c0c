//! From places in PTX to spans of the files that a person wrote.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use heddle_calculus::{FileId, Sources, Span};
use heddle_cuda::ptx::{Place, SourceLine};

use crate::source_files::{LONGEST_TEXT, read_lossily};

/// Line information beyond this line is not believed.
const LAST_LINE: usize = 1 << 22;

/// The text that the simulator reads.
pub struct Ptx {
    pub path: PathBuf,
    /// That of the file, or of what it was compiled to.
    pub name: String,
    pub text: String,
}

pub struct Located {
    /// The first is the kernel's own file.
    pub sources: Sources,
    /// By place.
    pub spans: Vec<Span>,
    /// The files that line information names, and that are not to be found.
    pub missing: Vec<String>,
}

impl Ptx {
    /// Beside the PTX, or else where it was compiled.
    pub fn source_file(&self, name: &str) -> Option<PathBuf> {
        let folder = self.path.parent().unwrap_or(Path::new(""));
        let last = name.rsplit(['/', '\\']).next()?;
        let places = [folder.join(name), PathBuf::from(name), folder.join(last)];
        places.into_iter().find(|place| place.is_file())
    }

    /// A place without line information borrows that of the next that has some. With none at all, the PTX is the source.
    pub fn locate(&self, places: &[&Place]) -> Located {
        let own = |place: &&'_ Place| place.source.clone().filter(|source| source.line <= LAST_LINE);
        let mut lines: Vec<Option<SourceLine>> = places.iter().map(own).collect();
        let mut later = places.iter().rev().find_map(own);
        for line in lines.iter_mut().rev() {
            later = line.take().or(later);
            line.clone_from(&later);
        }
        let mut sources = Sources::default();
        let mut missing = Vec::new();
        let mut files = HashMap::<_, FileId>::new();
        for SourceLine { file, .. } in lines.iter().flatten() {
            files.entry(file).or_insert_with(|| {
                let text = self
                    .source_file(file)
                    .and_then(|path| read_lossily(&path, LONGEST_TEXT).ok())
                    .unwrap_or_else(|| {
                        missing.push(file.to_string());
                        String::new()
                    });
                // A file that is missing, or has been cut since, still has its lines.
                let last =
                    lines.iter().flatten().filter(|line| line.file == *file).map(|line| line.line).max().unwrap_or(0);
                let blanks = "\n".repeat(last.saturating_sub(text.matches('\n').count()));
                sources.add(&**file, &(text + &blanks))
            });
        }
        if files.is_empty() {
            sources.add(&self.name, &self.text);
        }
        let spans = lines.iter().zip(places).map(|(line, place)| match line {
            Some(source) => sources.rest_of_line(files[&source.file], source.line, source.column),
            None => sources.rest_of_line(FileId::default(), place.line, 0),
        });
        Located { spans: spans.collect(), sources, missing }
    }
}
