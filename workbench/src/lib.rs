//! What a user asks of Heddle, as functions from plain requests to plain results. [`api`] lists them.
//!
//! Nothing here prints or knows of a terminal, and it all builds for `wasm32`. A request takes its folder, its workers and
//! its memory from its `Environment`, and its `Reply` displays and serialises as the command's output.
//!
//! This is a part of Heddle. Only what the crate `heddle` of the package `heddle-lang` re-exports is stable.
#![warn(unnameable_types)]

pub mod api;
pub mod data;

mod bounds;
mod chart;
mod check;
mod compile;
mod costs;
mod environment;
mod exec;
mod explore;
mod failure;
mod falsify;
mod gpu;
mod inputs;
mod ledger;
mod litmus;
mod load;
mod nested;
mod prepared;
mod progress;
mod reference;
mod reply;
mod report;
mod request;
mod run;
mod schedule;
mod session;
mod sim;
mod source_files;
mod stored;
mod study;
mod sweep;
mod text;
mod time;
mod timeline;
mod trace;
mod values;
mod variant_file;

pub use source_files::{LoadError, load};
