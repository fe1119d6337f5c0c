//! What a sweep is asked to do.

use std::path::PathBuf;

use heddle_calculus::Code;
use heddle_compiler::{Reduction, Strategy};
use heddle_interpreter::{Standard, Variant};
use heddle_lab::Shard;

use super::fields::{Field, Goal};
use crate::environment::Environment;
use crate::request::{Backend, Caps, TimeModel};

/// What [`sweep`](super::sweep) takes.
#[derive(Clone, Default)]
pub struct SweepRequest {
    /// The program.
    pub file: PathBuf,
    /// What varies from row to row.
    pub lists: SweepLists,
    /// What all rows share.
    pub shared: SweepShared,
    /// How the rows are shown.
    pub view: SweepView,
    /// The part of the rows to run.
    pub shard: Option<Shard>,
    /// If there are any, nothing runs, and the JSON that shards left in these files is joined.
    pub merge: Vec<PathBuf>,
    /// Whether to fail if any row fails, and not only if all do or if the interpreter and the simulator disagree.
    pub strict: bool,
    /// Where the files are, and what the system grants.
    pub environment: Environment,
}

/// What varies from row to row. A list is written as for `heddle sweep`, such as `1,2,8` or `32..129 step 32`.
#[derive(Clone, Debug, Default)]
pub struct SweepLists {
    /// Parameters of `main`, each with a list of literals, ranges, `@FILE` or `@GLOB`.
    pub arguments: Vec<(String, String)>,
    /// Likewise, each `const` or `type` to override.
    pub settings: Vec<(String, String)>,
    /// Lists of machines, as names, files or globs. By default `h100`.
    pub machines: Vec<String>,
    /// How `on device` maps an inner level.
    pub strategies: Vec<Strategy>,
    /// How it does `reduce_by_index`.
    pub reductions: Vec<Reduction>,
}

/// What all rows share, each as for a single run.
#[derive(Clone)]
pub struct SweepShared {
    /// Where to run.
    pub on: Option<Backend>,
    /// The model of time.
    pub model: TimeModel,
    /// Whether to skip the type checker.
    pub untyped: bool,
    /// The static premises to check without.
    pub without: Vec<Code>,
    /// The dynamic semantics.
    pub variant: &'static dyn Variant,
    /// `lockstep`, `sequential` or `random`.
    pub schedule: String,
    /// The seed of the random schedule.
    pub seed: u64,
    /// What each row may use.
    pub caps: Caps,
}

impl Default for SweepShared {
    fn default() -> Self {
        Self {
            on: None,
            model: TimeModel::default(),
            untyped: false,
            without: Vec::new(),
            variant: &Standard,
            schedule: "lockstep".to_owned(),
            seed: 0,
            caps: Caps::default(),
        }
    }
}

/// How the rows are shown.
#[derive(Clone, Debug, Default)]
pub struct SweepView {
    /// Where to save them as `.csv`, `.json` or `.txt`, or to plot them as `.svg`.
    pub out: Option<PathBuf>,
    /// What makes a row the best.
    pub best: Option<Goal>,
    /// The lists for each of whose values a best row is picked.
    pub per: Vec<String>,
    /// The columns of the table or the CSV, or the panels of the plot.
    pub fields: Vec<Field>,
    /// The list that the plot runs along. By default the longest.
    pub along: Option<String>,
}
