//! `heddle falsify`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use heddle_interpreter::{VARIANTS, combined};
use heddle_lab::{Campaign, PROPERTIES, Report, Shard, Tally};
use serde::Deserialize;

use crate::failure::{Failure, Status};
use crate::load::{json_failure, read_text};
use crate::options::FalsifyOptions;
use crate::output::{Output, counted, grouped};
use crate::progress::Bar;
use crate::values::droppable;
use crate::workers;

const LONGEST_REPORT: u64 = 16 << 20;
const COLUMNS: usize = 3;

pub fn falsify(options: &FalsifyOptions, output: &mut Output) -> Result<(), Failure> {
    if options.list {
        list(output);
        return Ok(());
    }
    let report = if options.merge.is_empty() { search(options)? } else { merged(&options.merge)? };
    fields(&report, output);
    if let Some(counterexample) = &report.counterexample {
        output.line(counterexample.corpus_file.trim_end());
        let (property, tested) = (&counterexample.property, counted(report.tally.tested, "program"));
        return Err(Failure::new(
            Status::Counterexample,
            "counterexample",
            format!("`{property}` fails, after {tested}: {}", counterexample.message),
        ));
    }
    if let Some(shard) = report.missing_shards().next().filter(|_| !options.merge.is_empty()) {
        return Err(Failure::bad_input("report", format!("no file has shard {shard}")));
    }
    if let Some(cause) = report.vacuity() {
        let has_idle_variant =
            report.experiment.variant.split('+').any(|name| report.tally.needed.get(name) == Some(&0));
        let other_way =
            if has_idle_variant { ", or drop a premise that keeps programs from using the variant" } else { "" };
        let message = format!("this shows nothing, since {cause}; run more tests{other_way}");
        return Err(Failure::new(Status::Limit, "vacuous", message));
    }
    summary(&report, output);
    Ok(())
}

fn list(output: &mut Output) {
    output.line("premises, for --without:");
    droppable().iter().for_each(|it| output.line(format!("  {:<20} {}", it.name(), it.premise())));
    output.line("\nproperties, for --property:");
    PROPERTIES.iter().for_each(|it| output.line(format!("  {:<20} {}", it.name(), it.statement())));
    let variants: Vec<_> = VARIANTS.iter().map(|it| it.name()).collect();
    output.line(format!("\nvariants, for --variant:\n  {}", variants.join(", ")));
    output.field("premises", droppable().iter().map(|it| it.name()).collect::<Vec<_>>());
    output.field("properties", PROPERTIES.iter().map(|it| it.name()).collect::<Vec<_>>());
    output.field("variants", variants);
}

fn search(options: &FalsifyOptions) -> Result<Report, Failure> {
    let bar = Bar::new("testing");
    let (mut campaign, on_tests) =
        (Campaign::default(), |tested| bar.say(format!("testing: {}", counted(tested, "program"))));
    campaign.tests = match options.tests {
        Some(tests) => tests,
        None if options.seconds.is_some() => u64::MAX,
        None => campaign.tests * if options.without.is_empty() { 1 } else { 10 },
    };
    (campaign.seed, campaign.time, campaign.warp) = (options.seed, options.seconds, options.warp);
    (campaign.without, campaign.variant) = (options.without.clone(), combined(&options.variants));
    campaign.shard = options.shard.unwrap_or(Shard::WHOLE);
    campaign.properties =
        PROPERTIES.iter().copied().filter(|it| options.properties.iter().any(|own| own.name() == it.name())).collect();
    campaign.on_tests = Some(&on_tests);
    if let Some(property) = campaign.properties.iter().find(|it| campaign.is_experiment() && !it.suits_experiments()) {
        let message = format!(
            "`{}` is about the whole type system and the standard semantics; leave out `--without` and `--variant`",
            property.name()
        );
        return Err(Failure::bad_input("usage", message));
    }
    workers::start(options.jobs);
    Ok(campaign.run())
}

fn read(path: &Path) -> Result<Report, Failure> {
    #[derive(Deserialize)]
    #[serde(expecting = "what `heddle falsify --json` printed")]
    struct Header {
        version: u32,
    }
    let text = read_text(path, LONGEST_REPORT).map_err(|error| Failure::of_data("report", error))?;
    let malformed = |error| json_failure("report", path, &error, "a report is what `heddle falsify --json` prints");
    let Header { version } = serde_json::from_str(&text).map_err(malformed)?;
    if version != Report::VERSION {
        let cause = format!("this release reads reports of version {}, and this one says {version}", Report::VERSION);
        return Err(Failure::in_file("report", path, None, cause));
    }
    let report: Report = serde_json::from_str(&text).map_err(malformed)?;
    if report.shards.is_empty() { Err(Failure::in_file("report", path, None, "it names no shard")) } else { Ok(report) }
}

fn merged(paths: &[PathBuf]) -> Result<Report, Failure> {
    paths[1..].iter().try_fold(read(&paths[0])?, |mut whole, path| {
        whole.merge(read(path)?).map(|()| whole).map_err(|cause| Failure::in_file("report", path, None, cause))
    })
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

fn fields(report: &Report, output: &mut Output) {
    if let Ok(serde_json::Value::Object(fields)) = serde_json::to_value(report) {
        fields.iter().for_each(|(name, value)| output.field(name, value));
    }
    output.field("shares", BTreeMap::from(shares(&report.tally)));
    output.field("program", report.counterexample.as_ref().map(|it| &it.program));
}

fn summary(Report { tally, experiment, .. }: &Report, output: &mut Output) {
    output.line(format!("no counterexample in {}", counted(tally.tested, "program")));
    let [ok, trap, limit, idle] = shares(tally).map(|(_, share)| format!("{:.1} %", 100.0 * share));
    output
        .line(format!("  {ok} ran a kernel and ended ok; {trap} trapped, {limit} hit a limit, {idle} never launched"));
    output.line(format!("  the checker refused {} more", grouped(tally.rejected)));
    if !experiment.without.is_empty() {
        output.line(format!("  the full checker would refuse {} of those that ran", grouped(tally.admitted)));
    }
    for (name, &count) in tally.needed.iter().filter(|(name, _)| !experiment.without.contains(name)) {
        output.line(format!("  {} of those that ran would run otherwise without `{name}`", grouped(count)));
    }
    let tables = [
        ("programs by property", &tally.properties),
        ("typing rules", &tally.typing_rules),
        ("reduction rules", &tally.reduction_rules),
    ];
    for (title, counts) in tables {
        output.line(format!("\n{title}"));
        let cells: Vec<_> = counts.iter().map(|(name, &count)| format!("{name:<15} {:>11}", grouped(count))).collect();
        cells.chunks(COLUMNS).for_each(|row| output.line(format!("  {}", row.join("    "))));
    }
    match tally.unfired().collect::<Vec<_>>() {
        unfired if unfired.is_empty() => output.line("\nevery rule fired"),
        unfired => output.line(format!("\nnever fired: {}", unfired.join(", "))),
    }
}
