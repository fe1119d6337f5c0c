//! Campaigns: shards, workers, vacuity and failures of every sort.

use heddle_calculus::Code;
use heddle_interpreter::combined;
use heddle_lab::{Property, Report, Subject, Verdict};

use crate::support::{campaign, property, survives, variant};

fn merged(seed: u64, tests: u64, without: &[Code], shards: &[&str]) -> Report {
    let reports = shards.iter().map(|shard| {
        let mut campaign = campaign(seed, tests);
        (campaign.shard, campaign.without) = (shard.parse().unwrap(), without.to_vec());
        campaign.properties = vec![property("safety")];
        campaign.run()
    });
    reports.reduce(|mut whole, part| whole.merge(part).map(|()| whole).unwrap()).unwrap()
}

#[test]
fn shards_add_up_to_the_whole_campaign() {
    let (whole, parts) = (merged(4, 100, &[], &["1/1"]), merged(4, 100, &[], &["2/3", "0/3", "1/3"]));
    assert_eq!((parts.tally.tested, &parts.tally, parts.missing_shards().count()), (100, &whole.tally, 0));
    assert_eq!(
        merged(4, 9, &[], &["3/3", "1/3"]).missing_shards().map(|it| it.to_string()).collect::<Vec<_>>(),
        ["2/3"]
    );
    let [whole, parts] =
        [&["1/1"][..], &["2/2", "1/2"]].map(|it| merged(4, 1000, &[Code::RaceFree], it).counterexample);
    assert!(whole.is_some() && whole == parts);
}

#[test]
fn reports_of_other_campaigns_and_repeated_shards_do_not_merge() {
    let first = merged(1, 2, &[], &["1/2"]);
    let others = [
        (merged(2, 2, &[], &["2/2"]), "seed"),
        (merged(1, 2, &[Code::Pure], &["2/2"]), "premises"),
        (merged(1, 2, &[], &["2/3"]), "number of shards"),
        (first.clone(), "shard 1/2 is there already"),
    ];
    for (other, words) in others {
        assert!(first.clone().merge(other).unwrap_err().contains(words), "{words}");
    }
}

#[test]
fn a_report_does_not_depend_on_the_workers() {
    for without in [vec![], vec![Code::AllAxes]] {
        let mut campaign = campaign(5, 150);
        campaign.without = without;
        let [one, three] = [1, 3]
            .map(|it| rayon::ThreadPoolBuilder::new().num_threads(it).build().unwrap().install(|| campaign.run()));
        assert_eq!(one, three);
    }
}

struct Custom(fn(&Subject<'_>) -> Verdict);

impl Property for Custom {
    fn name(&self) -> &str {
        "custom"
    }

    fn test(&self, subject: &Subject<'_>) -> Verdict {
        self.0(subject)
    }
}

#[test]
fn a_campaign_that_tests_nothing_says_so() {
    let mut campaign = campaign(1, 3);
    campaign.properties = vec![&Custom(|_| Verdict::Skipped)];
    assert_eq!(campaign.run().vacuity().unwrap(), "`custom` applied to none of the programs");
    campaign.shard = "4/5".parse().unwrap();
    assert_eq!(campaign.run().vacuity().unwrap(), "no program was tested");
    assert!(merged(1, 1, &[Code::LoopLevels], &["1/1"]).vacuity().unwrap().contains("the full checker accepts"));
}

#[test]
fn each_part_of_an_experiment_must_be_needed() {
    let mut campaign = campaign(0, 150);
    campaign.properties = vec![property("safety")];
    campaign.variant = combined(&[variant("unified-memory"), variant("warp-synchronous")]);
    campaign.without = vec![Code::LaneOrder];
    let report = campaign.run();
    assert!(report.vacuity().unwrap().contains("the same without `unified-memory`"), "{report:?}");
    assert!(report.tally.needed["warp-synchronous"] >= report.tally.admitted, "{report:?}");

    campaign.variant = variant("warp-synchronous");
    survives(&campaign);
    // A warp of one lane is always in lockstep.
    campaign.warp = Some(1);
    campaign.without = vec![];
    assert!(campaign.run().vacuity().unwrap().contains("the same without `warp-synchronous`"));
}

#[test]
fn a_nested_program_has_launched_if_what_it_is_lowered_to_has() {
    let mut campaign = campaign(0, 20);
    campaign.properties = vec![property("lowering")];
    let tally = survives(&campaign).tally;
    assert!(tally.ran_kernel_ok >= 15 && tally.ran_kernel_ok + tally.never_launched <= 20, "{tally:?}");
    assert_eq!(tally.reduction_rules["E-Launch"], 0, "the sources have no kernels of their own");
}

#[test]
fn a_panic_is_a_counterexample_and_is_shrunk() {
    let mut campaign = campaign(1, 500);
    campaign.properties = vec![&Custom(|subject| {
        assert!(!subject.case.source.contains("ballot"), "no votes");
        Verdict::Holds
    })];
    let found = campaign.run().counterexample.unwrap();
    assert_eq!(found.message, "there is a panic: no votes");
    assert!(found.program.contains("ballot") && found.program.len() < 200, "{}", found.program);
}
