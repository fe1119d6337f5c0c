//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::data::Temporary;

/// The longest chain of symbolic links, as in Linux.
const MOST_LINKS: usize = 40;

/// Gives `fill` a buffered temporary file beside `path`, and renames it to `path` if `fill` succeeds.
///
/// An old file keeps its permissions, and a symbolic link keeps pointing to the result. A device, a
/// pipe or an open descriptor such as `/dev/stdout` is written directly and never replaced.
pub fn write_atomically(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let Some(target) = replaceable_target(path)? else {
        return fill_buffered(&File::options().append(true).open(path)?, fill);
    };
    let (temporary, file) = temporary_for(&target)?;
    fill_buffered(&file, fill)?;
    file.sync_data()?;
    fs::rename(temporary.path(), target)
}

/// Fails where [`write_atomically`] would fail to start. It opens no pipe, since that may block.
pub fn probe(path: &Path) -> io::Result<()> {
    replaceable_target(path)?.map_or(Ok(()), |target| temporary_for(&target).map(drop))
}

/// The regular file that [`write_atomically`] would make or replace. `None` if it would write in place, or fail.
pub fn destination(path: &Path) -> Option<PathBuf> {
    replaceable_target(path).ok().flatten()
}

fn fill_buffered(file: &File, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, file);
    fill(&mut out)?;
    out.flush()
}

/// The regular file that `path` leads to, which need not exist. `None` if it must be written in place.
fn replaceable_target(path: &Path) -> io::Result<Option<PathBuf>> {
    match fs::metadata(path) {
        Ok(found) if found.is_dir() => return Err(io::Error::new(ErrorKind::IsADirectory, "it is a folder")),
        Ok(found) if !found.is_file() => return Ok(None),
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let mut target = path.to_owned();
    for _ in 0..MOST_LINKS {
        // `/dev/stdout` leads to a regular file when the shell redirects it, and the shell holds that file open.
        if folder(&target).canonicalize().is_ok_and(|real| real.starts_with("/proc") || real == Path::new("/dev/fd")) {
            return Ok(None);
        }
        match fs::read_link(&target) {
            Ok(link) => target = folder(&target).join(link),
            Err(_) => return Ok(Some(target)),
        }
    }
    Err(io::Error::other("too many levels of symbolic links"))
}

fn temporary_for(target: &Path) -> io::Result<(Temporary, File)> {
    let folder = folder(target);
    if !folder.is_dir() {
        let cause = format!("the folder `{}` does not exist; create it first", folder.display());
        return Err(io::Error::new(ErrorKind::NotFound, cause));
    }
    let old_permissions = fs::metadata(target).ok().map(|old| old.permissions());
    if old_permissions.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(io::Error::new(ErrorKind::PermissionDenied, "it is read-only"));
    }
    let (temporary, file) = Temporary::file_in(folder)?;
    if let Some(permissions) = old_permissions {
        file.set_permissions(permissions)?;
    }
    Ok((temporary, file))
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
