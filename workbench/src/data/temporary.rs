//! Temporary files and folders, which a process that is told to end can still remove.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

static EXISTING: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn existing() -> MutexGuard<'static, Vec<PathBuf>> {
    EXISTING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remove(path: &Path) {
    _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
}

/// A file or a folder that is removed when this is dropped, or by [`Temporary::remove_all_and_end`].
#[derive(Debug)]
pub struct Temporary(PathBuf);

impl Temporary {
    /// A new folder among the system's temporary files.
    pub fn folder() -> io::Result<Self> {
        let mut existing = existing();
        let path = tempfile::tempdir()?.keep();
        existing.push(path.clone());
        Ok(Self(path))
    }

    /// A new file in `folder`.
    pub(super) fn file_in(folder: &Path) -> io::Result<(Self, fs::File)> {
        let mut existing = existing();
        // Opened as any new file is, it gets the usual permissions instead of a temporary file's private ones.
        let (file, path) = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?.keep()?;
        existing.push(path.clone());
        Ok((Self(path), file))
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Removes them all, and calls `end` to end the process. Meanwhile a thread that makes or drops one waits.
    pub fn remove_all_and_end(end: impl FnOnce()) {
        let existing = existing();
        existing.iter().for_each(|path| remove(path));
        end();
    }
}

impl AsRef<Path> for Temporary {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut existing = existing();
        remove(&self.0);
        existing.retain(|path| *path != self.0);
    }
}
