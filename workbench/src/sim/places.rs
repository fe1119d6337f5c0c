//! From places in PTX to spans of the files that a person wrote.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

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

    pub fn locate(&self, places: &[&Place]) -> Located {
        let mut locator = Locator::default();
        let spans = locator.locate(self, places);
        Located { spans, sources: locator.sources, missing: locator.missing }
    }
}

/// Gathers the sources of any number of kernels, and reads each file once.
#[derive(Default)]
pub struct Locator {
    pub sources: Sources,
    /// The files that line information names, and that are not to be found.
    pub missing: Vec<String>,
    /// By name, each with its last line.
    files: HashMap<Arc<str>, (FileId, usize)>,
    /// The texts of PTX that are their own source.
    modules: Vec<FileId>,
}

impl Locator {
    /// A place without line information borrows that of the next that has some. With none at all, the PTX is the source.
    pub fn locate(&mut self, ptx: &Ptx, places: &[&Place]) -> Vec<Span> {
        let own = |place: &&'_ Place| place.source.clone().filter(|source| source.line <= LAST_LINE);
        let mut lines: Vec<Option<SourceLine>> = places.iter().map(own).collect();
        let Some(mut later) = places.iter().rev().find_map(own) else {
            let module = self.module(ptx);
            return places.iter().map(|place| self.sources.rest_of_line(module, place.line, 0)).collect();
        };
        for line in lines.iter_mut().rev() {
            later = line.get_or_insert(later).clone();
        }
        for SourceLine { file, line, .. } in lines.iter().flatten() {
            if self.files.get(file).is_none_or(|(_, last)| last < line) {
                let in_file = lines.iter().flatten().filter(|line| line.file == *file);
                self.read(ptx, file, in_file.map(|line| line.line).max().unwrap_or(0));
            }
        }
        let span =
            |source: &SourceLine| self.sources.rest_of_line(self.files[&source.file].0, source.line, source.column);
        lines.iter().flatten().map(span).collect()
    }

    /// A file that is missing, or has been cut since, still has its lines up to the `last`.
    fn read(&mut self, ptx: &Ptx, name: &Arc<str>, last: usize) {
        let text = ptx.source_file(name).and_then(|path| read_lossily(&path, LONGEST_TEXT).ok());
        if text.is_none() && !self.files.contains_key(name) {
            self.missing.push(name.to_string());
        }
        let text = text.unwrap_or_default();
        let count = text.matches('\n').count();
        let file = self.sources.add(&**name, &(text + &"\n".repeat(last.saturating_sub(count))));
        self.files.insert(name.clone(), (file, last.max(count + 1)));
    }

    fn module(&mut self, ptx: &Ptx) -> FileId {
        if let Some(&known) = self.modules.iter().find(|&&module| self.sources.text(module) == ptx.text) {
            return known;
        }
        let number = if self.modules.is_empty() { String::new() } else { format!(" ({})", self.modules.len() + 1) };
        let module = self.sources.add(format!("{}{number}", ptx.name), &ptx.text);
        self.modules.push(module);
        module
    }
}
