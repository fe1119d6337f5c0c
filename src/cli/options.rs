//! The options that commands share.

pub use heddle_workbench::options::*;
