//! `heddle sweep`. The doc comments on its options are the text of `--help`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use heddle::calculus::Code;
use heddle::interpreter::{Variant, combined};
use heddle::lowering::{Reduction, Strategy};
use heddle::workbench::values::{binding, jobs, premise, reduction, strategy, variant};
use heddle::workbench::{
    self, Backend, Field, Goal, Shard, SweepLists, SweepRequest, SweepShared, SweepView, TimeModel,
};

use crate::bar::Bar;
use crate::options::{CapsOptions, backend_with_costs, model};
use crate::printer::Printer;
use crate::system::environment_with_workers;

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
    file: Option<PathBuf>,
    #[command(flatten)]
    lists: Lists,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    view: View,
    /// Run one of N equal parts of the rows; I counts from 0 or from 1
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Run nothing, and join the JSON that shards wrote
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["file", "Lists", "Common", "CapsOptions", "shard"])]
    merge: Vec<PathBuf>,
    /// Fail if any row fails [default: only if all do, or if the interpreter and the simulator disagree]
    #[arg(long)]
    strict: bool,
    /// Worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
}

/// What varies from row to row.
#[derive(Args)]
struct Lists {
    /// Values for a parameter of `main`: literals, ranges, @FILE or @GLOB
    #[arg(long = "arg", value_name = "NAME=LIST", value_parser = binding)]
    arguments: Vec<(String, String)>,
    /// Values for a `const` or a `type`
    #[arg(long = "set", value_name = "NAME=LIST", value_parser = binding)]
    settings: Vec<(String, String)>,
    /// Machines, as names, files or globs [default: h100]
    #[arg(long = "machine", value_name = "LIST")]
    machines: Vec<String>,
    /// How `on device` maps an inner level: some of auto, thread, warp and flat [default: auto]
    #[arg(long = "strategy", value_name = "LIST", value_delimiter = ',', value_parser = strategy)]
    strategies: Vec<Strategy>,
    /// How it does `reduce_by_index`: some of auto, direct, private, partition and sort [default: auto]
    #[arg(long = "reduction", value_name = "LIST", value_delimiter = ',', value_parser = reduction)]
    reductions: Vec<Reduction>,
}

/// What all rows share.
#[derive(Args)]
struct Common {
    /// Where to run [default: both, but interp with --untyped, --without or --variant]
    #[arg(long, value_name = "WHERE", value_parser = backend_with_costs())]
    on: Option<Backend>,
    /// The model of time
    #[arg(long, value_name = "NAME", default_value = "timing", value_parser = model())]
    model: TimeModel,
    /// Skip the type checker. Every run-time check stays
    #[arg(long)]
    untyped: bool,
    /// Check without one static premise, such as sync-uniform
    #[arg(long, value_name = "PREMISE", value_parser = premise)]
    without: Vec<Code>,
    /// The dynamic semantics, as for `run`
    #[arg(long = "variant", value_name = "NAME", default_value = "standard", value_parser = variant)]
    variants: Vec<&'static dyn Variant>,
    /// The interpreter's schedule
    #[arg(long, value_name = "NAME", default_value = "lockstep", value_parser = ["lockstep", "sequential", "random"])]
    schedule: String,
    /// The seed of the random schedule
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    caps: CapsOptions,
}

/// How the rows are shown.
#[derive(Args)]
struct View {
    /// Save the rows as .csv, .json or .txt, or plot them as .svg
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Pick the row with the lowest FIELD, such as bank_conflicts; `max:FIELD` picks the highest
    #[arg(long, value_name = "FIELD")]
    best: Option<Goal>,
    /// Pick a best row for each value of this parameter, this constant, `machine`, `strategy` or `reduction`
    #[arg(long, value_name = "NAME", requires = "best", value_delimiter = ',')]
    per: Vec<String>,
    /// The columns of the table or the CSV, or the panels of the plot
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    fields: Vec<Field>,
    /// What the plot runs along [default: the longest list]
    #[arg(long, value_name = "NAME", requires = "out")]
    along: Option<String>,
}

pub fn sweep(options: SweepOptions, printer: Printer) -> ExitCode {
    let Lists { arguments, settings, machines, strategies, reductions } = options.lists;
    let Common { on, model, untyped, without, variants, schedule, seed, caps } = options.common;
    let View { out, best, per, fields, along } = options.view;
    let variant = combined(&variants);
    let request = SweepRequest {
        file: options.file.unwrap_or_default(),
        lists: SweepLists { arguments, settings, machines, strategies, reductions },
        shared: SweepShared { on, model, untyped, without, variant, schedule, seed, caps: caps.request() },
        view: SweepView { out, best, per, fields, along },
        shard: options.shard,
        merge: options.merge,
        strict: options.strict,
        environment: environment_with_workers(options.jobs),
    };
    let reply = workbench::sweep(&request, &Bar::default());
    printer.reply(&reply)
}
