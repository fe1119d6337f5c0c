//! The `heddle` command, driven as a user drives it, and what must hold of the corpus as a whole.
//!
//! `cargo insta review` blesses a changed snapshot. Read it first: each shows its program beside the output.

mod blame;
mod bounds;
mod browser;
mod diagnostics;
mod habits;
mod install;
#[cfg(target_os = "linux")]
mod interrupts;
mod laboratory;
#[cfg(target_os = "linux")]
mod limits;
mod lines;
mod listings;
mod litmus;
mod machines;
mod outputs;
mod overlap;
mod own_programs;
mod printing;
mod ptx;
mod races;
mod repl;
mod report;
mod rules;
mod saved_sessions;
mod saving;
mod schedules;
mod sources;
mod streams;
mod study;
mod support;
mod sweep;
mod usage;
mod variant_files;
