//! The generators, as a library's user has them.

use std::collections::BTreeSet;

use heddle_calculus::CheckOptions;
use heddle_lab::{Case, near_misses, well_typed};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestError, TestRunner};

fn is_accepted(case: &Case) -> bool {
    case.parse().unwrap().check(&CheckOptions::default()).is_ok()
}

#[test]
fn the_programs_have_every_construct_at_each_warp_size() {
    let cases: Vec<_> = (0..3000).map(|seed| well_typed().draw(seed).case().clone()).collect();
    let words = "shared local constant host checked atomic_cas accum_xor shuffle_up ballot return; break; continue; while \
                 twice( k_again _too f64 bool step copy( sum( Pair atomic_store fence; acq_rel release acquire relaxed \
                 system) block) mail[0] mail[3] slots[0] slots[3] wants atomic_xor shuffle_sync all_sync print( Sign";
    for warp in [2, 4, 32] {
        for word in words.split(' ').chain(["sync warp", "on device"]) {
            assert!(cases.iter().any(|it| it.machine.warp == warp && it.source.contains(word)), "`{word}` at {warp}");
        }
    }
    assert!(cases.iter().map(|it| &it.source).collect::<BTreeSet<_>>().len() > 2700);
}

#[test]
fn near_misses_fall_on_both_sides_of_the_checker_and_fail_every_kind_of_premise() {
    let verdict = |seed| near_misses().draw(seed).case().parse().unwrap().check(&CheckOptions::default());
    let kinds: Vec<_> = (0..600).map(|seed| verdict(seed).map_or_else(|it| it.code.kind(), |_| "accepted")).collect();
    for kind in ["accepted", "divergent-sync", "race", "space", "permission"] {
        assert!(kinds.iter().filter(|it| **it == kind).count() >= 3, "{kind}");
    }
}

#[test]
fn proptest_shrinks_to_a_few_lines_through_well_typed_programs_only() {
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 10_000,
        ..Default::default()
    };
    let rejected = std::cell::Cell::new(0);
    let result = TestRunner::new(config).run(&well_typed(), |case| {
        rejected.set(rejected.get() + u32::from(!is_accepted(&case)));
        prop_assert!(!(case.source.contains("atomic_") && case.source.contains("sync;")));
        Ok(())
    });
    let Err(TestError::Fail(_, case)) = result else { panic!("{result:?}") };
    assert_eq!(rejected.get(), 0);
    assert!(case.source.contains("atomic_") && case.source.contains("sync;"));
    assert!(case.source.lines().count() <= 12 && case.flags().is_empty(), "{case:?}");
}

#[test]
fn a_recipe_can_fix_the_warp_size_and_keep_the_host_first_order() {
    for (seed, warp) in (0..300).zip([1, 5, 64].into_iter().cycle()) {
        let drawn = well_typed().with_warp(warp).with_first_order_host().draw(seed);
        let main = drawn.case().source.rsplit("fn main").next().unwrap();
        assert!(["on device", "sum(", "reduce", "|x", "Pair", "twice"].iter().all(|it| !main.contains(it)), "{main}");
        assert!(drawn.case().machine.warp == warp && is_accepted(drawn.case()), "{:?}", drawn.case());
    }
}
