//! The options of `heddle sweep`. The doc comments here are the text of `--help`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use heddle_calculus::Code;
use heddle_compiler::{Reduction, Strategy};
use heddle_interpreter::Variant;
use heddle_lab::Shard;

use super::fields::{Field, Goal};
use crate::options::CapsOptions;
use crate::request::Backend;
use crate::values::{binding, jobs, premise, reduction, strategy, variant};

pub const EXAMPLES: &str = "\
A list has commas between its values, and repeating an option adds to its list. A comma inside brackets \
belongs to its literal, and FIELD=VALUE to the machine before it. `0..4` and `32..129 step 32` count as a `for` does.

Examples:
  heddle sweep examples/transpose.hed --arg h=64 --arg w=64 --set PAD=0..3 \\
    --machine g80,h100 --best bank_conflicts
  heddle sweep examples/spmv.hed --arg 'a=@examples/data/*.mtx' \\
    --machine g80,h100,sms=8 --out spmv.svg";

#[derive(Args)]
pub struct SweepOptions {
    /// The program
    #[arg(required_unless_present = "merge")]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub lists: Lists,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub view: View,
    /// Run one of N equal parts of the rows; I counts from 0 or from 1
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Run nothing, and join the JSON that shards wrote
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["file", "Lists", "Common", "CapsOptions", "shard"])]
    pub merge: Vec<PathBuf>,
    /// Fail if any row fails [default: only if all do, or if the interpreter and the simulator disagree]
    #[arg(long)]
    pub strict: bool,
    /// Worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    pub jobs: Option<NonZeroUsize>,
}

/// What varies from row to row.
#[derive(Args)]
pub struct Lists {
    /// Values for a parameter of `main`: literals, ranges, @FILE or @GLOB
    #[arg(long = "arg", value_name = "NAME=LIST", value_parser = binding)]
    pub arguments: Vec<(String, String)>,
    /// Values for a `const` or a `type`
    #[arg(long = "set", value_name = "NAME=LIST", value_parser = binding)]
    pub settings: Vec<(String, String)>,
    /// Machines, as names, files or globs [default: h100]
    #[arg(long = "machine", value_name = "LIST")]
    pub machines: Vec<String>,
    /// How `on device` maps an inner level: some of auto, thread, warp and flat [default: auto]
    #[arg(long = "strategy", value_name = "LIST", value_delimiter = ',', value_parser = strategy)]
    pub strategies: Vec<Strategy>,
    /// How it does `reduce_by_index`: some of auto, direct, private, partition and sort [default: auto]
    #[arg(long = "reduction", value_name = "LIST", value_delimiter = ',', value_parser = reduction)]
    pub reductions: Vec<Reduction>,
}

/// What all rows share.
#[derive(Args)]
pub struct Common {
    /// Where to run [default: both, but interp with --untyped, --without or --variant]
    #[arg(long, value_name = "WHERE", value_parser = crate::options::backend_with_costs())]
    pub on: Option<Backend>,
    /// The model of time
    #[arg(long, value_name = "NAME", default_value = "timing", value_parser = crate::options::model())]
    pub model: crate::request::TimeModel,
    /// Skip the type checker. Every run-time check stays
    #[arg(long)]
    pub untyped: bool,
    /// Check without one static premise, such as sync-uniform
    #[arg(long, value_name = "PREMISE", value_parser = premise)]
    pub without: Vec<Code>,
    /// The dynamic semantics, as for `run`
    #[arg(long = "variant", value_name = "NAME", default_value = "standard", value_parser = variant)]
    pub variants: Vec<&'static dyn Variant>,
    /// The interpreter's schedule
    #[arg(long, value_name = "NAME", default_value = "lockstep", value_parser = ["lockstep", "sequential", "random"])]
    pub schedule: String,
    /// The seed of the random schedule
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    #[command(flatten)]
    pub caps: CapsOptions,
}

/// How the rows are shown.
#[derive(Args)]
pub struct View {
    /// Save the rows as .csv, .json or .txt, or plot them as .svg
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// Pick the row with the lowest FIELD, such as bank_conflicts; `max:FIELD` picks the highest
    #[arg(long, value_name = "FIELD")]
    pub best: Option<Goal>,
    /// Pick a best row for each value of this parameter, this constant, `machine`, `strategy` or `reduction`
    #[arg(long, value_name = "NAME", requires = "best", value_delimiter = ',')]
    pub per: Vec<String>,
    /// The columns of the table or the CSV, or the panels of the plot
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    pub fields: Vec<Field>,
    /// What the plot runs along [default: the longest list]
    #[arg(long, value_name = "NAME", requires = "out")]
    pub along: Option<String>,
}
