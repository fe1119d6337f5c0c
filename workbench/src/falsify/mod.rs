//! Searches random programs for a counterexample to the promises. [`own`] tests one program on random inputs.

mod draw;
mod own;
mod shrink;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{ArgAction, Args};
use heddle_calculus::Code;
use heddle_interpreter::{VARIANTS, Variant};
use heddle_lab::{Campaign, PROPERTIES, Property, Report, Shard, Tally};
use serde::{Serialize, Serializer};

use crate::environment::Environment;
use crate::failure::{Failure, Status};
use crate::progress::Progress;
use crate::reply::{Reply, sorted};
use crate::stored::Stored;
use crate::text::{counted, grouped};
use crate::values::{binding, count, droppable, duration, premise, property, variants, warp};
pub use own::{FailingInput, FalsifyFileResult, OwnProgram, falsify_file};

const COLUMNS: usize = 3;

const REPORT: Stored = Stored {
    kind: "report",
    plural: "reports",
    version: Report::VERSION,
    most_bytes: 16 << 20,
    expected: "what `heddle falsify --json` printed",
    format: "a report is what `heddle falsify --json` prints",
};

/// What [`falsify`] takes. If there is anything to `merge`, nothing runs.
#[derive(Clone, Args, Default)]
pub struct FalsifyRequest {
    /// How many programs to run [default: 1e4, but 1e5 with --without, 1e3 inputs with FILE, and no limit with --seconds]
    #[arg(long, value_name = "N", value_parser = count)]
    pub tests: Option<u64>,
    /// When to stop.
    #[arg(long = "seconds", value_name = "N", value_parser = duration)]
    pub time: Option<Duration>,
    /// The seed of the campaign.
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// Test this property, on every program [default: all, with the costly ones on a sample]
    #[arg(long = "property", value_name = "NAME", value_parser = property)]
    pub properties: Vec<&'static dyn Property>,
    /// Check without one static premise, such as sync-uniform.
    #[arg(long, value_name = "PREMISE", value_parser = premise)]
    pub without: Vec<Code>,
    /// A variant of the dynamic semantics, such as warp-synchronous; --list names them, and several combine.
    #[arg(long, value_name = "NAME", default_value = "standard", value_parser = variants())]
    #[arg(action = ArgAction::Append, overrides_with = "variant")]
    pub variant: &'static dyn Variant,
    /// WARP=N uses one size of warp, and not a mix. With FILE, it overrides any `const` or `type`.
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = binding)]
    pub settings: Vec<(String, String)>,
    /// Run one of N equal parts of the tests; I counts from 0 or from 1.
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Merge the replies that shards gave with --json.
    #[arg(long, value_name = "FILE", num_args = 1..)]
    #[arg(conflicts_with_all = ["tests", "time", "seed", "properties", "without", "variant", "settings", "shard"])]
    pub merge: Vec<PathBuf>,
    /// A program to test instead, which is for [`falsify_file`].
    #[command(flatten)]
    pub own: OwnProgram,
    /// Where those are. A campaign uses all of rayon's current pool.
    #[arg(skip)]
    pub environment: Environment,
}

/// What [`falsify`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FalsifyResult {
    /// What was tested, and any counterexample.
    pub report: Report,
    /// Whether it shows anything: it has every shard, and is not vacuous.
    is_conclusive: bool,
}

/// Runs a campaign, as `heddle falsify` does. A counterexample is a failure, and so is a campaign that shows nothing.
pub fn falsify(request: &FalsifyRequest, progress: &dyn Progress) -> Reply<FalsifyResult> {
    Reply::gather(|found| {
        if request.own.file.is_some() {
            return Err(Failure::bad_input("usage", "a request that names a program is for `falsify_file`"));
        }
        let report = match request.merge.split_first() {
            Some((first, others)) => merged(first, others, &request.environment)?,
            None => search(request, progress)?,
        };
        let verdict = verdict(&report, !request.merge.is_empty());
        *found = Some(FalsifyResult { report, is_conclusive: verdict.is_ok() });
        verdict
    })
}

fn verdict(report: &Report, is_merged: bool) -> Result<(), Failure> {
    if let Some(counterexample) = &report.counterexample {
        let tested = counted(report.tally.tested, "program");
        let message = format!("`{}` fails, after {tested}: {}", counterexample.property, counterexample.message);
        return Err(Failure::new(Status::Counterexample, "counterexample", message));
    }
    if is_merged && let Some(shard) = report.missing_shards().next() {
        return Err(Failure::bad_input("report", format!("no file has shard {shard}")));
    }
    let Some(cause) = report.vacuity() else { return Ok(()) };
    let has_idle_variant = report.experiment.variant.split('+').any(|name| report.tally.needed.get(name) == Some(&0));
    let other_way =
        if has_idle_variant { ", or drop a premise that keeps programs from using the variant" } else { "" };
    Err(Failure::new(Status::Limit, "vacuous", format!("this shows nothing, since {cause}; run more tests{other_way}")))
}

fn search(request: &FalsifyRequest, progress: &dyn Progress) -> Result<Report, Failure> {
    let on_tests = |tested| progress.tests(tested);
    let is_wanted = |property: &&dyn Property| request.properties.iter().any(|own| own.name() == property.name());
    let mut campaign = Campaign::default();
    campaign.tests = match request.tests {
        Some(tests) => tests,
        None if request.time.is_some() => u64::MAX,
        None => campaign.tests * if request.without.is_empty() { 1 } else { 10 },
    };
    campaign.seed = request.seed;
    campaign.time = request.time;
    for (name, value) in &request.settings {
        let bad = |cause| Failure::bad_input("usage", format!("--set {name}={value}: {cause}"));
        campaign.warp = Some(warp(&format!("{name}={value}")).map_err(bad)?);
    }
    campaign.without = request.without.clone();
    campaign.variant = request.variant;
    campaign.shard = request.shard.unwrap_or(Shard::WHOLE);
    campaign.properties = PROPERTIES.iter().copied().filter(is_wanted).collect();
    campaign.on_tests = Some(&on_tests);
    if campaign.is_experiment()
        && let Some(property) = campaign.properties.iter().find(|property| !property.suits_experiments())
    {
        let message = format!(
            "`{}` is about the whole type system and the standard semantics; leave out `--without` and `--variant`",
            property.name()
        );
        return Err(Failure::bad_input("usage", message));
    }
    progress.stage("testing");
    let report = campaign.run();
    progress.done();
    Ok(report)
}

fn merged(first: &Path, others: &[PathBuf], environment: &Environment) -> Result<Report, Failure> {
    let read = |path: &Path| match REPORT.read::<Report>(path, environment)? {
        report if report.shards.is_empty() => Err(REPORT.failure(path, "it names no shard")),
        report => Ok(report),
    };
    let mut whole = read(first)?;
    for path in others {
        whole.merge(read(path)?).map_err(|cause| REPORT.failure(path, cause))?;
    }
    Ok(whole)
}

fn shares(tally: &Tally) -> [(&'static str, f64); 4] {
    let ending = |status| tally.endings.get(status).copied().unwrap_or(0);
    let counts = [
        ("ran_kernel_ok", tally.ran_kernel_ok),
        ("trap", ending("trap")),
        ("limit", ending("limit")),
        ("never_launched", tally.never_launched),
    ];
    counts.map(|(name, count)| (name, count as f64 / tally.tested.max(1) as f64))
}

impl Serialize for FalsifyResult {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            #[serde(flatten, serialize_with = "sorted")]
            report: &'a Report,
            shares: BTreeMap<&'a str, f64>,
            program: Option<&'a str>,
        }
        let report = &self.report;
        let program = report.counterexample.as_ref().map(|counterexample| &*counterexample.program);
        Fields { report, shares: shares(&report.tally).into(), program }.serialize(out)
    }
}

impl fmt::Display for FalsifyResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { tally, experiment, counterexample, .. } = &self.report;
        if !self.is_conclusive {
            return counterexample.iter().try_for_each(|found| writeln!(f, "{}", found.corpus_file.trim_end()));
        }
        writeln!(f, "no counterexample in {}", counted(tally.tested, "program"))?;
        let [ok, trap, limit, idle] = shares(tally).map(|(_, share)| format!("{:.1} %", 100.0 * share));
        writeln!(f, "  {ok} ran a kernel and ended ok; {trap} trapped, {limit} hit a limit, {idle} never launched")?;
        writeln!(f, "  the checker refused {} more", grouped(tally.rejected))?;
        if !experiment.without.is_empty() {
            writeln!(f, "  the full checker would refuse {} of those that ran", grouped(tally.admitted))?;
        }
        for (name, &count) in tally.needed.iter().filter(|(name, _)| !experiment.without.contains(name)) {
            writeln!(f, "  {} of those that ran would run otherwise without `{name}`", grouped(count))?;
        }
        let tables = [
            ("programs by property", &tally.properties),
            ("typing rules", &tally.typing_rules),
            ("reduction rules", &tally.reduction_rules),
        ];
        for (title, counts) in tables {
            writeln!(f, "\n{title}")?;
            let cells: Vec<_> =
                counts.iter().map(|(name, &count)| format!("{name:<15} {:>11}", grouped(count))).collect();
            cells.chunks(COLUMNS).try_for_each(|row| writeln!(f, "  {}", row.join("    ")))?;
        }
        match tally.unfired().collect::<Vec<_>>() {
            unfired if unfired.is_empty() => writeln!(f, "\nevery rule fired"),
            unfired => writeln!(f, "\nnever fired: {}", unfired.join(", ")),
        }
    }
}

/// The premises, properties and variants that a [`FalsifyRequest`] may name, as `heddle falsify --list` shows them.
#[derive(Clone, Copy, Debug)]
pub struct Catalogue;

fn variant_names() -> Vec<&'static str> {
    VARIANTS.iter().map(|variant| variant.name()).collect()
}

impl Serialize for Catalogue {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map([
            ("premises", droppable().into_iter().map(Code::name).collect()),
            ("properties", PROPERTIES.iter().map(|property| property.name()).collect()),
            ("variants", variant_names()),
        ])
    }
}

impl fmt::Display for Catalogue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "premises, for --without:")?;
        droppable().iter().try_for_each(|code| writeln!(f, "  {:<20} {}", code.name(), code.premise()))?;
        writeln!(f, "\nproperties, for --property:")?;
        PROPERTIES.iter().try_for_each(|property| writeln!(f, "  {:<20} {}", property.name(), property.statement()))?;
        writeln!(f, "\nvariants, for --variant:\n  {}", variant_names().join(", "))
    }
}
