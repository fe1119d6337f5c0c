//! What a request would otherwise take from its process: a folder, workers and memory. Its inputs are read here.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use heddle_calculus::{Type, Value};
use heddle_gpu_sim::Machine;
use heddle_interpreter::Limits;

use crate::data::{self, DataError};
use crate::failure::Failure;
use crate::source_files::{LONGEST_TEXT, read_text_in};

/// An array that grows is held twice while it moves, so live data gets one part in this many of what is granted.
const PARTS_OF_A_GRANT: u64 = 3;
/// About what one nested call takes.
const CALL_BYTES: usize = 400;

/// Where a request's files are, and what the system grants it.
#[derive(Clone, Debug)]
pub struct Environment {
    /// What the request's paths are relative to. Empty for the current folder.
    pub folder: PathBuf,
    /// The most workers, from rayon's current pool. By default, one for each core.
    pub jobs: NonZeroUsize,
    /// The bytes that the process may have, if the system caps them. The default limits then stay below that.
    pub granted_memory: Option<u64>,
    /// Where the caller will write the reply, which no output may then replace.
    pub reply_file: Option<PathBuf>,
}

impl Default for Environment {
    fn default() -> Self {
        let jobs = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Self { folder: PathBuf::new(), jobs, granted_memory: None, reply_file: None }
    }
}

impl Environment {
    /// The limits where a request gives none. Under a cap, a run meets its own limit before the system refuses it.
    pub(crate) fn default_limits(&self) -> Limits {
        let usual = Limits::default();
        let share = self.granted_memory.and_then(|bytes| usize::try_from(bytes / PARTS_OF_A_GRANT).ok());
        let memory = share.map_or(usual.memory, |share| share.min(usual.memory));
        usual.with_memory(memory).with_depth(usual.depth.min(memory / CALL_BYTES))
    }

    /// Where the system finds one of the request's paths.
    pub(crate) fn locate(&self, path: impl AsRef<Path>) -> PathBuf {
        self.folder.join(path)
    }

    /// Likewise, after the words that state how to read it.
    pub(crate) fn locate_after(&self, words: &str, path: impl AsRef<Path>) -> PathBuf {
        let mut name = std::ffi::OsString::from(words);
        name.push(self.locate(path));
        name.into()
    }

    /// Parts a data file's name into the words that state how to read it, and its path.
    pub(crate) fn split_name<'n>(&self, name: &'n str) -> (&'n str, &'n str) {
        if self.locate(name).exists() { ("", name) } else { data::split_name(name) }
    }

    /// Reads the data file that `@name` stands for. An error names it as the request does.
    pub(crate) fn read_data(&self, name: &str, ty: &Type, memory: usize) -> Result<Value, DataError> {
        let (words, path) = self.split_name(name);
        let read = data::read_within(&self.locate_after(words, path), ty, memory);
        read.map_err(|error| DataError { path: path.into(), ..error })
    }

    /// The data file that the value of an argument names, if it names one.
    pub(crate) fn data_file<'v>(&self, value: &'v str) -> Option<&'v Path> {
        value.strip_prefix('@').map(|name| Path::new(self.split_name(name).1))
    }

    pub(crate) fn read_text(&self, path: &Path, most_bytes: u64) -> Result<String, DataError> {
        read_text_in(&self.folder, path, most_bytes)
    }

    pub(crate) fn read_source(&self, path: &Path) -> Result<String, Failure> {
        self.read_text(path, LONGEST_TEXT).map_err(|error| Failure::of_data("file", error))
    }

    /// The name or the path that the description of a machine starts with. A file's own name may hold a comma.
    fn machine_name<'d>(&self, description: &'d str) -> &'d str {
        let ends = description.match_indices(',').map(|(at, _)| at).chain([description.len()]);
        let end = ends.clone().rfind(|&end| self.locate(&description[..end]).is_file()).or(ends.min()).unwrap_or(0);
        &description[..end]
    }

    /// The file that [`Self::machine`] would read.
    pub(crate) fn machine_file<'d>(&self, description: &'d str) -> Option<&'d Path> {
        let name = self.machine_name(description);
        if Machine::built_in(name).is_some() { None } else { Some(Path::new(name)) }
    }

    /// The machine that `NAME`, `FILE` or either with `,field=value` after it stands for.
    pub(crate) fn machine(&self, description: &str) -> Result<Machine, Failure> {
        let bad = |cause: String| Failure::bad_input("machine", format!("machine `{description}`: {cause}"));
        let name = self.machine_name(description);
        let path = Path::new(name);
        let mut machine = match Machine::built_in(name) {
            Some(machine) => machine,
            None if self.locate(path).exists() || name.contains(['.', '/']) => {
                let text = self.read_text(path, LONGEST_TEXT).map_err(|error| Failure::of_data("machine", error))?;
                Machine::from_toml(&text).map_err(|error| Failure::in_file("machine", path, error.line, error))?
            }
            None => {
                let names = Machine::names().collect::<Vec<_>>().join(", ");
                return Err(bad(format!("`{name}` is neither a file nor one of {names}")));
            }
        };
        for change in description[name.len()..].split(',').skip(1) {
            let (field, value) =
                change.split_once('=').ok_or_else(|| bad(format!("expected FIELD=VALUE, found `{change}`")))?;
            machine.set(field.trim(), value.trim()).map_err(|error| bad(error.to_string()))?;
        }
        Ok(machine)
    }
}
