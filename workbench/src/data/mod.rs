//! Data files: reading one at a parameter's type, and writing a result. `docs/data.md` is the manual.
//!
//! The type drives every reader, so numbers go straight from the file into packed arrays. A reader
//! allocates in proportion to what it has read, and beyond that only within `read::limits`.

mod error;
mod layout;
mod raw;
mod read;
mod temporary;
mod write;

pub use error::DataError;
pub use raw::RawArray;
pub use read::read;
pub use write::{Json, write};
pub(crate) use {
    read::without_comments,
    write::{destination, json_tree, probe},
};
// For the command and the tests alone.
#[doc(hidden)]
pub use {
    raw::{is_written_raw, write_raw},
    read::{read_raw, read_within, split_name},
    temporary::Temporary,
    write::{check_writable, write_atomically},
};

/// The first bytes of every `.npy` file.
const NPY_MAGIC: &[u8] = b"\x93NUMPY";

/// The path's extension in lower case, or the empty string.
fn extension(path: &std::path::Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}
