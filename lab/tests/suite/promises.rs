//! Heddle keeps its promises.

use heddle_interpreter::VARIANTS;

use crate::support::{campaign, property, survives};

#[test]
fn every_property_holds_while_every_rule_fires_and_most_programs_run_a_kernel() {
    let tally = survives(&campaign(1, 2000)).tally;
    assert_eq!(tally.unfired().collect::<Vec<_>>(), [""; 0]);
    assert!(tally.ran_kernel_ok * 100 >= tally.tested * 70, "{tally:?}");
    assert!(tally.endings["trap"] > 0 && tally.rejected > 0, "{tally:?}");
    assert_eq!((tally.endings["limit"], tally.endings["stuck"]), (0, 0));
    for name in ["safety", "invariants", "determinism", "agreement", "cost", "jobs", "printing", "generator", "loans"] {
        assert!(tally.properties[name] >= 80, "{name}: {tally:?}");
    }
}

#[test]
fn the_costly_properties_hold_of_more_programs_than_a_mixed_campaign_gives_them() {
    for (name, tests, least) in [("preservation", 120, 120), ("reduction", 120, 15)] {
        let mut campaign = campaign(2, tests);
        (campaign.properties, campaign.warp) = (vec![property(name)], Some(2));
        let tally = survives(&campaign).tally;
        assert!(tally.properties[name] >= least, "{name}: {tally:?}");
    }
}

#[test]
fn the_type_system_is_sound_under_each_built_in_variant() {
    for &variant in &VARIANTS[1..] {
        let mut campaign = campaign(3, 200);
        campaign.variant = variant;
        // These two break other promises, which is what their premises are for.
        let drops_a_trap = ["unchecked-loans", "peer-access"].contains(&variant.name());
        if drops_a_trap {
            campaign.tests = 1500;
            campaign.properties = vec![property("safety")];
        }
        let report = campaign.run();
        assert!(report.counterexample.is_none() && report.tally.ran_kernel_ok >= 140, "{report:?}");
        // The full checker lets no thread miss a barrier, and keeps the host from device memory.
        assert_eq!(report.vacuity().is_none(), drops_a_trap || variant.name() == "warp-synchronous", "{report:?}");
    }
}

#[test]
fn emitted_ptx_gives_the_interpreters_value_when_it_is_loaded_again() {
    let mut campaign = campaign(4, 400);
    (campaign.properties, campaign.warp) = (vec![property("ptx")], Some(32));
    let tally = survives(&campaign).tally;
    assert!(tally.properties["ptx"] >= 200 && tally.endings["trap"] > 0, "{tally:?}");
}

#[test]
fn nested_programs_keep_their_value_under_every_strategy() {
    let mut campaign = campaign(5, 60);
    campaign.properties = vec![property("lowering")];
    let tally = survives(&campaign).tally;
    assert!(tally.properties["lowering"] >= 55 && tally.endings["trap"] > 0, "{tally:?}");
}
