//! What the system grants the command.

pub use heddle_workbench::workers::{environment, environment_with_workers};
