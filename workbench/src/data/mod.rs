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
pub use raw::{RawArray, is_written_raw, write_raw};
pub use read::{read, read_raw, read_within, split_name, without_comments};
pub use temporary::Temporary;
pub use write::{Json, check_writable, destination, json_tree, probe, write, write_atomically};

/// The first bytes of every `.npy` file.
const NPY_MAGIC: &[u8] = b"\x93NUMPY";

/// The path's extension in lower case, or the empty string.
fn extension(path: &std::path::Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}
