//! What the sanitizer calls a race or a read of unwritten memory, and what it lets pass.

use heddle_gpu_sim::{Cause, Harm, Use};

use crate::support::{Setup, WARP};

const CHECKED: Setup = Setup { blocks: 2, threads: 64, sanitize: true, ..WARP };

/// Whether it is a race for one thread of the grid to do `first` to a cell and another `second`, with `between` run by
/// all threads. The cell is `[%d0]`, and the answer must not depend on which of the two threads the engine runs first.
fn races(space: &str, threads: [u32; 2], [first, between, second]: [&str; 3]) -> bool {
    let [one, other] = [threads, [threads[1], threads[0]]].map(|[a, b]| {
        let body = format!(
            ".{space} .align 8 .b8 cell[8]; --- mov.u64 %d0, cell; setp.eq.u32 %p0, %r1, {a}; setp.eq.u32 %p1, %r1, {b};
             setp.eq.u32 %p2, %t, 0; isspacep.shared %p3, %d0; and.pred %p2, %p2, %p3; @%p2 st.u64 [%d0], 0; bar.sync 0;
             @%p0 {first}; {between} @%p1 {second};"
        );
        CHECKED.run(&body).inspect_err(|cause| assert!(matches!(cause, Cause::Race { .. }), "{cause:?}")).is_err()
    });
    assert_eq!(one, other, "{space} {threads:?} {first} {between} {second}");
    one
}

const READ: &str = "ld.u32 %r0, [%d0]";
const WRITE: &str = "st.u32 [%d0], 1";

#[test]
fn a_write_races_with_all_and_a_plain_read_with_updates() {
    let accesses = [READ, WRITE, "red.add.u32 [%d0], 1", "ld.volatile.u32 %r0, [%d0]"];
    let expected = [[0, 1, 1, 0], [1, 1, 1, 1], [1, 1, 0, 0], [0, 1, 0, 0]];
    for (space, threads) in [("shared", [1, 2]), ("shared", [1, 40]), ("global", [1, 2]), ("global", [1, 65])] {
        assert_eq!(
            accesses.map(|first| accesses.map(|second| u8::from(races(space, threads, [first, "", second])))),
            expected
        );
    }
}

#[test]
fn a_barrier_orders_only_its_own_threads() {
    let halves = "and.b32 %r2, %t, 16; shl.b32 %r2, 0xffff, %r2; bar.warp.sync %r2;";
    let own_warp = "shr.u32 %r2, %t, 5; add.u32 %r2, %r2, 1; bar.sync %r2, 32;";
    let expected = [
        ("bar.sync 0;", 3),
        ("bar.sync 1, 64;", 3),
        ("bar.warp.sync -1;", 2),
        (own_warp, 2),
        (halves, 1),
        ("membar.gl;", 0),
    ];
    for (barrier, ordered) in expected {
        for (distance, other) in [2, 20, 40, 70].into_iter().enumerate() {
            for [first, second] in [[WRITE, READ], [READ, WRITE]] {
                assert_eq!(
                    races("global", [1, other], [first, barrier, second]),
                    distance >= ordered,
                    "{barrier} {other}"
                );
            }
        }
    }
    assert!(!races("shared", [1, 65], [WRITE, "", WRITE]));
}

#[test]
fn accesses_race_only_where_their_bytes_meet() {
    let byte = |offset: u32| format!("st.u8 [%d0+{offset}], 1");
    assert!(!races("shared", [1, 2], [&byte(0), "", &byte(1)]));
    assert!(!races("global", [1, 2], [READ, "", &byte(4)]));
    assert!(races("global", [1, 2], [READ, "", &byte(3)]));
    assert!(races("shared", [1, 2], ["ld.u64 %d1, [%d0]", "", &byte(7)]));
}

#[test]
fn a_flag_publishes_only_what_a_fence_has_released() {
    let message = |fence: &str| {
        format!(
            "setp.eq.u32 %p0, %r1, 3; setp.eq.u32 %p1, %r1, 70; @%p0 st.u32 [%out+600], 5; @%p0 {fence}; @%p0 st.volatile.u32 [%out+604], 1;
             @!%p1 bra E; L: ld.volatile.u32 %r2, [%out+604]; setp.eq.u32 %p2, %r2, 0; @%p2 bra L; membar.gl; ld.u32 %r0, [%out+600]; E:"
        )
    };
    CHECKED.gives(&message("membar.gl"), |thread| if thread == 70 { 5 } else { 0 });
    for fence in ["membar.cta", "mov.u32 %r3, 0"] {
        assert!(
            matches!(CHECKED.fault(&message(fence)), Cause::Race { ref indices, .. } if indices == &[600]),
            "{fence}"
        );
    }
}

/// Whether it is a race for one block's thread to write a word and do `signal`, and another's to do `wait` and read it.
/// The flag is `[%d0]`, and `[%d0+4]` is another. Every thread of the first block runs `between`.
fn handover_races(between: &str, signal: &str, wait: &str) -> bool {
    let body = format!(
        "add.u64 %d0, %out, 608; setp.eq.u32 %p0, %r1, 3; setp.eq.u32 %p1, %r1, 40; setp.eq.u32 %p2, %r1, 70;
         @%p0 st.u32 [%out+600], 5; {between} @!%p0 bra W; {signal} W: @!%p2 bra E; {wait} ld.u32 %r0, [%out+600]; E:"
    );
    CHECKED.run(&body).inspect_err(|cause| assert!(matches!(cause, Cause::Race { .. }), "{cause:?}")).is_err()
}

#[test]
fn what_names_its_order_means_just_what_the_model_says() {
    let release = "st.release.gpu.u32 [%d0], 1;";
    let relaxed = "ld.relaxed.gpu.u32 %r2, [%d0];";
    let acquire = "ld.acquire.gpu.u32 %r2, [%d0];";
    let cases = [
        (release, acquire, false),
        (release, relaxed, true),
        (release, &format!("{relaxed} fence.acq_rel.gpu;"), false),
        (release, &format!("{relaxed} fence.acq_rel.cta;"), true),
        (release, &format!("fence.acq_rel.gpu; {relaxed}"), true),
        (release, "ld.acquire.gpu.u32 %r2, [%d0+4];", true),
        (release, "atom.acquire.sys.or.b32 %r2, [%d0], 0;", false),
        (release, "red.relaxed.gpu.or.b32 [%d0], 0; fence.acq_rel.gpu;", true),
        ("st.relaxed.gpu.u32 [%d0], 1;", acquire, true),
        ("red.release.gpu.add.u32 [%d0], 1;", acquire, false),
        ("fence.sc.gpu; st.relaxed.gpu.u32 [%d0], 1;", acquire, false),
        ("fence.gpu; st.relaxed.gpu.u32 [%d0], 1;", acquire, false),
        ("fence.acquire.gpu; st.relaxed.gpu.u32 [%d0], 1;", acquire, true),
        ("fence.sc.gpu;", "fence.sc.gpu;", false),
        ("fence.sc.cta;", "fence.sc.gpu;", true),
    ];
    for (signal, wait, expected) in cases {
        assert_eq!(handover_races("", signal, wait), expected, "{signal} {wait}");
    }
}

#[test]
fn what_names_no_order_goes_by_the_older_customs() {
    let signal = "membar.gl; atom.exch.b32 _, [%d0], 1;";
    let spin = |read: &str| format!("L: {read}; setp.eq.u32 %p3, %r2, 0; @%p3 bra L;");
    let swap = spin("atom.cas.b32 %r2, [%d0], 1, 2");
    assert!(!handover_races("", signal, &format!("{swap} membar.gl;")));
    assert!(handover_races("", signal, &swap));
    let poll = spin("ld.volatile.u32 %r2, [%d0]");
    assert!(handover_races("", signal, &poll));
    assert!(!handover_races("", signal, &format!("{poll} membar.gl;")));
    assert!(!handover_races("", signal, &format!("{poll} bar.warp.sync 0x40;")));
    let swap = format!("{swap} membar.gl;");
    assert!(handover_races("", signal, &spin("ld.relaxed.gpu.u32 %r2, [%d0]")));
    assert!(handover_races("", signal, "atom.add.u32 %r2, [%d0], 0;"));
    assert!(handover_races("", "atom.exch.b32 _, [%d0], 1;", &swap));
    assert!(handover_races("", "membar.gl;", "membar.gl;"));
    // The writer fences, and after a barrier another thread signals.
    assert!(!handover_races("@%p0 membar.gl; bar.sync 0; @%p1 red.add.u32 [%d0], 1;", "", &swap));
    assert!(handover_races("@%p0 membar.gl; bar.sync 0; @%p1 red.relaxed.gpu.add.u32 [%d0], 1;", "", &swap));
    assert!(handover_races("@%p0 membar.gl; @%p1 red.add.u32 [%d0], 1;", "", &swap));
}

#[test]
fn atomics_of_block_scope_race_between_blocks() {
    for (space, other, expected) in [("global", 40, false), ("global", 65, true), ("shared", 40, false)] {
        for second in ["red.add.u32 [%d0], 1", "atom.cta.add.u32 %r0, [%d0], 1", "ld.volatile.u32 %r0, [%d0]"] {
            assert_eq!(races(space, [1, other], ["red.cta.add.u32 [%d0], 1", "", second]), expected, "{second}");
        }
    }
}

#[test]
fn a_barrier_that_a_warp_only_arrives_at_orders_nothing_after_that() {
    let body = |order: [&str; 2]| {
        format!(
            "setp.eq.u32 %p0, %t, 0; setp.lt.u32 %p1, %t, 32; @!%p1 bra W; {}; {}; bra E;
             W: bar.sync 1, 64; ld.u32 %r0, [%out+400]; E:",
            order[0], order[1]
        )
    };
    let [write, arrive] = ["@%p0 st.u32 [%out+400], 5", "bar.arrive 1, 64"];
    let block = Setup { blocks: 1, ..CHECKED };
    block.gives(&body([write, arrive]), |thread| if thread < 32 { 0 } else { 5 });
    assert!(matches!(block.fault(&body([arrive, write])), Cause::Race { .. }));
}

#[test]
fn shared_and_local_memory_start_unwritten_in_each_block() {
    let unwritten = |offset| Cause::Uninitialised { buffer: 0, indices: vec![offset] };
    let first_only =
        ".shared .u32 s; setp.eq.u32 %p0, %r1, 0; @%p0 st.shared.u32 [s], 1; bar.sync 0; ld.shared.u32 %r0, [s];";
    assert_eq!(CHECKED.fault(first_only), unwritten(0));
    let half = ".local .align 8 .u32 l[2]; st.local.u32 [l], 7; ld.local.v2.u32";
    CHECKED.gives(&format!("{half} {{%r0, %r2}}, [l];"), |_| 7);
    assert_eq!(CHECKED.fault(&format!("{half} {{%r2, %r0}}, [l];")), unwritten(4));
    assert_eq!(CHECKED.fault(".shared .u32 s; red.shared.add.u32 [s], 1;"), unwritten(0));
}

fn harms(setup: Setup, body: &str) -> Vec<Harm> {
    setup.findings(body).iter().map(|finding| finding.harm).collect()
}

/// How the only harmful finding's undefined value is used, if there is one.
fn use_of(body: &str) -> Option<Use> {
    let harmful: Vec<_> = harms(ONE_WARP, body).into_iter().filter(|harm| harm.is_harmful()).collect();
    match harmful[..] {
        [] => None,
        [Harm::Used(how, ..)] => Some(how),
        _ => panic!("{harmful:?}: {body}"),
    }
}

const ONE_WARP: Setup = Setup { sanitize: true, ..WARP };

#[test]
fn a_race_is_harmless_only_if_no_order_changes_a_value() {
    let cases = [
        ("st.u32 [%out+600], 7;", vec![Harm::SameValue]),
        ("st.volatile.u32 [%out+600], 7;", vec![Harm::SameValue]),
        ("st.v2.u32 [%out+600], {7, 8};", vec![Harm::SameValue]),
        ("st.v2.u32 [%out+600], {7, %t};", vec![Harm::Direct]),
        ("shr.u32 %r2, %r1, 6; st.u8 [%out+600], %r2;", vec![Harm::SameValue, Harm::Direct]),
        ("setp.eq.u32 %p0, %r1, 40; @%p0 st.u32 [%out+600], 0; ld.u32 %r0, [%out+600];", vec![Harm::SameValue; 2]),
        ("setp.eq.u32 %p0, %r1, 40; @%p0 st.u32 [%out+600], 1; ld.u32 %r0, [%out+600];", vec![Harm::Direct; 2]),
        ("setp.eq.u32 %p0, %r1, 40; @%p0 st.u32 [%out+600], 1; ld.u32 %r2, [%out+600];", vec![Harm::Unused; 2]),
    ];
    for (body, expected) in cases {
        assert_eq!(harms(CHECKED, body), expected, "{body}");
    }
    let sum =
        "ld.u32 %r2, [%out+600]; L: mov.u32 %r3, %r2; add.u32 %r4, %r3, 1; atom.cas.b32 %r2, [%out+600], %r3, %r4;
               setp.ne.u32 %p0, %r2, %r3; @%p0 bra L;";
    assert_eq!(harms(CHECKED, sum), [Harm::Guess; 2]);
}

#[test]
fn volatile_excuses_a_flag_and_no_data() {
    let store = "st.volatile.u32 [%d0], 1";
    let tested = "ld.volatile.u32 %r2, [%d0]; setp.eq.u32 %p3, %r2, 9; @%p3 trap";
    let cases = [
        ("ld.volatile.u32 %r2, [%d0]; @%p1 st.global.u32 [%out+600], %r2", true),
        ("st.volatile.u32 [%d0], 2", true),
        ("red.add.u32 [%d0], 1", true),
        (tested, false),
        ("ld.relaxed.gpu.u32 %r0, [%d0]", false),
    ];
    for (other, expected) in cases {
        for (space, threads) in [("shared", [1, 40]), ("global", [1, 65])] {
            assert_eq!(races(space, threads, [store, "", other]), expected, "{other}");
        }
    }
}

#[test]
fn a_lock_needs_its_fence_even_in_the_first_holder() {
    let locked = |first: &str, second: &str| {
        let body = format!(
            "setp.ne.u32 %p0, %t, 0; setp.eq.u32 %p1, %r1, 0; @%p0 bra E;
             L: atom.cas.b32 %r2, [%out+604], 0, 1; setp.ne.u32 %p2, %r2, 0; @%p2 bra L; @%p1 {first}; @!%p1 {second};
             st.volatile.u32 [%out+600], %r1; membar.gl; atom.exch.b32 _, [%out+604], 0; E:"
        );
        harms(CHECKED, &body)
    };
    assert_eq!(locked("membar.gl", "membar.gl"), []);
    for lesser in ["membar.cta", "mov.u32 %r3, 0"] {
        assert_eq!(locked(lesser, "membar.gl"), [Harm::Direct]);
        assert_eq!(locked("membar.gl", lesser), [Harm::Direct]);
    }
}

#[test]
fn an_undefined_value_is_harmful_where_it_is_used() {
    let cases = [
        ("add.u32 %r0, %r2, 1;", Some(Use::Store)),
        ("setp.lt.u32 %p0, %r2, 5; @%p0 mov.u32 %r0, 1;", Some(Use::Branch)),
        ("and.b32 %r3, %r2, 4; mad.wide.u32 %d0, %r3, 32, %out; ld.u32 %r3, [%d0+128];", Some(Use::Address)),
        ("red.add.u32 [%out+200], %r2;", Some(Use::Atomic)),
        ("st.local.u32 [l], %r2; ld.local.u32 %r0, [l];", Some(Use::Store)),
        ("st.local.u32 [l], %r2; st.local.u32 [l], 1; ld.local.u32 %r0, [l];", None),
        ("setp.eq.u32 %p0, %t, 99; selp.u32 %r0, %r2, 1, %p0;", None),
        ("setp.ne.u32 %p0, %t, 9; selp.u32 %r0, 1, %r2, %p0;", Some(Use::Store)),
        ("setp.eq.u32 %p0, %t, 99; setp.lt.and.u32 %p1, %r2, 5, %p0; @%p1 trap;", None),
        ("setp.lt.u32 %p0, %r2, 5; @%p0 bra A; mov.u32 %r3, 1; bra E; A: st.local.u32 [l], 2; E:", None),
        ("setp.lt.u32 %p0, %r2, 5; @%p0 bra A; mov.u32 %r0, 1; bra E; A: mov.u32 %r0, 2; E:", Some(Use::Store)),
        (
            "setp.lt.u32 %p0, %r2, 5; @%p0 bra A; st.local.u32 [l], 1; bra E; A: st.local.u32 [l], 2; E: ld.local.u32 %r0, [l];",
            Some(Use::Store),
        ),
        ("setp.lt.u32 %p0, %r2, 5; @%p0 bra A; st.u32 [%own], 1; bra E; A: st.u32 [l], 2; E:", Some(Use::Branch)),
        ("setp.lt.u32 %p0, %r2, 5; @%p0 bra A; mov.u32 %r3, 2; bra E; A: st.u32 [%own], 1; E:", Some(Use::Branch)),
        ("setp.lt.u32 %p0, %r2, 5; @%p0 bra A; bra E; A: mov.u32 %r0, 2; E:", Some(Use::Branch)),
        ("st.v2.u32 [%out+200], {1, %r2}; exit;", None),
        ("xor.b32 %r3, %r2, 1; mad.wide.u32 %d0, %t, 8, %out; st.v2.u32 [%d0+128], {1, %r3};", Some(Use::Store)),
        ("mul.lo.u32 %r3, %r2, 3; sub.u32 %r0, %r3, %r2;", Some(Use::Store)),
        ("ld.local.u32 %r3, [l]; sub.u32 %r0, %r3, %r2;", Some(Use::Store)),
        ("mov.b64 %d0, {%t, %r2}; mov.b64 {%r0, %r3}, %d0;", None),
        ("mov.b64 %d0, {%t, %r2}; mov.b64 {%r3, %r0}, %d0;", Some(Use::Store)),
        ("setp.eq.u32 %p0, %t, 3; selp.u32 %r3, %r2, 1, %p0; shfl.sync.idx.b32 %r0, %r3, 4, 31, -1;", None),
        ("setp.eq.u32 %p0, %t, 3; selp.u32 %r3, %r2, 1, %p0; shfl.sync.idx.b32 %r0, %r3, 3, 31, -1;", Some(Use::Store)),
    ];
    for (body, expected) in cases {
        assert_eq!(
            use_of(&format!(".shared .u32 s; .local .u32 l; ld.shared.u32 %r2, [s]; {body}")),
            expected,
            "{body}"
        );
    }
}

#[test]
fn an_undefined_value_that_is_added_and_taken_away_leaves_the_sum_as_it_was() {
    // With a store of one byte, the variable's bytes are told apart.
    for other_store in ["", "st.local.u8 [l+8], 0;"] {
        for (ty, undefined, sum, back) in [("u32", "%r2", "%r3", "%r4"), ("u64", "%d1", "%d2", "%d3")] {
            let body = format!(
                ".local .align 8 .b8 s[8], l[12]; {other_store} ld.local.{ty} {undefined}, [s]; cvt.{ty}.u32 {sum}, %t;
                 add.{ty} {sum}, {sum}, {undefined}; st.local.{ty} [l], {sum}; ld.local.{ty} {back}, [l];
                 ld.local.{ty} {undefined}, [s]; sub.{ty} {back}, {back}, {undefined}; cvt.u32.{ty} %r0, {back};"
            );
            ONE_WARP.gives(&body, |thread| thread);
        }
    }
}

#[test]
fn a_read_has_finished_once_its_barrier_is_heard_of() {
    let overwritten = |after_read: &str, before_write: &str| {
        let body = format!(
            "mov.u32 %r3, %ctaid.x; setp.eq.u32 %p0, %r3, 0; setp.eq.u32 %p1, %t, 0; mad.wide.u32 %d0, %r3, 4, %out;
             setp.eq.u32 %p2, %r1, 33; @%p2 ld.u32 %r0, [%out+900]; {after_read} @!%p1 bra W; @%p0 bra S;
             L: ld.relaxed.gpu.u32 %r2, [%d0+796]; setp.eq.u32 %p2, %r2, 0; @%p2 bra L; S: st.relaxed.gpu.u32 [%d0+800], 1;
             W: {before_write} setp.eq.u32 %p2, %r1, 170; @%p2 st.u32 [%out+900], 5;"
        );
        harms(Setup { blocks: 3, threads: 64, ..ONE_WARP }, &body)
    };
    assert_eq!(overwritten("bar.sync 0;", "bar.sync 0;"), [Harm::Finished]);
    assert_eq!(overwritten("", "bar.sync 0;"), [Harm::Direct]);
    assert_eq!(overwritten("bar.sync 0;", ""), [Harm::Direct]);
}

#[test]
fn a_shuffle_from_an_absent_lane_matters_only_if_it_is_used() {
    let shifted = |kept: u32| {
        format!(
            "setp.ge.u32 %p0, %t, 4; @%p0 bra E; shfl.sync.down.b32 %r2, %t, 2, 31, 0xf;
             setp.lt.u32 %p1, %t, {kept}; selp.u32 %r0, %r2, 0, %p1; E:"
        )
    };
    ONE_WARP.gives(&shifted(2), |thread| if thread < 2 { thread + 2 } else { 0 });
    assert_eq!(ONE_WARP.fault(&shifted(3)), Cause::AbsentLane(4));
}

#[test]
fn a_copy_has_landed_only_once_its_group_is_waited_for() {
    let copied = |wait: &str| {
        format!(
            ".shared .align 4 .b8 s[256]; st.global.u32 [%own], %t; mad.lo.u32 %r2, %t, 4, s; cp.async.ca.shared.global [%r2], [%own], 4;
             cp.async.commit_group; cp.async.commit_group; {wait} xor.b32 %r3, %t, 1; mad.lo.u32 %r3, %r3, 4, s; ld.shared.u32 %r0, [%r3];"
        )
    };
    for wait in ["cp.async.wait_group 1; bar.sync 0;", "cp.async.wait_all; bar.warp.sync -1;"] {
        ONE_WARP.gives(&copied(wait), |thread| thread ^ 1);
    }
    assert!(matches!(ONE_WARP.fault(&copied("cp.async.wait_group 2; bar.sync 0;")), Cause::Unawaited { .. }));
    assert!(matches!(ONE_WARP.fault(&copied("bar.sync 0; cp.async.wait_all;")), Cause::Race { .. }));
}
