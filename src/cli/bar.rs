//! The progress bar.

pub use heddle_workbench::bar::Bar;
