//! What a user asks of Heddle.
#![allow(missing_docs)]

pub mod chart;
pub mod check;
pub mod compile;
pub mod costs;
pub mod data;
pub mod explore;
pub mod failure;
pub mod falsify;
pub mod gpu;
pub mod graph;
pub mod inputs;
pub mod ledger;
pub mod load;
pub mod memory;
pub mod nested;
pub mod options;
pub mod output;
pub mod prepared;
pub mod progress;
pub mod reference;
pub mod repl;
pub mod report;
pub mod run;
pub mod schedule;
pub mod signals;
pub mod sim;
pub mod source_files;
pub mod study;
pub mod sweep;
pub mod time;
pub mod trace;
pub mod values;
pub mod workers;
