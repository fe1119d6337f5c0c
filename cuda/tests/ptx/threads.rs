//! How threads split, rejoin, meet at barriers and wait for each other.

use heddle_gpu_sim::{Awaited, Cause};

use crate::support::{Setup, WARP};

const BLOCK: Setup = Setup { threads: 80, ..WARP };
const ODD: &str = "and.b32 %r7, %t, 1; setp.eq.u32 %p0, %r7, 1;";

#[test]
fn each_instruction_is_counted_once() {
    let totals = WARP
        .gives(&format!("{ODD} @%p0 bra A; setp.ltu.f32 %p1, 1.0, 2.0; bra.uni B; A: mov.u32 %r0, 1; B:"), |t| t % 2)
        .totals;
    // Five come before the body, and one after it.
    assert_eq!((totals.warp_instructions, totals.thread_instructions), (6 + 6, 32 * 9 + 16 * 3));
    assert_eq!((totals.branches, totals.divergent_branches), (1, 1));
}

#[test]
fn lanes_rejoin_though_the_join_is_written_first() {
    let body = "bra S; J: activemask.b32 %r0; bra E; S: @%p0 bra A; add.u32 %r1, %r1, 1; bra J; A: bra J; E:";
    WARP.gives(&format!("{ODD} {body}"), |_| u32::MAX);
    let body = "L: activemask.b32 %r0; add.u32 %r2, %r2, 1; setp.eq.u32 %p1, %r2, 3; @%p1 bra E; @%p0 bra L; add.u32 %r3, %r3, 1; bra L; E:";
    WARP.gives(&format!("{ODD} {body}"), |_| u32::MAX);
}

#[test]
fn a_barrier_does_not_wait_for_threads_that_exit() {
    let body = format!("{ODD} @%p0 bra E; bar.red.popc.u32 %r0, 0, !%p0; E:");
    assert_eq!(BLOCK.gives(&body, |t| 40 * (1 - t % 2)).totals.barriers, 1);
    assert_eq!(Setup { sanitize: true, ..BLOCK }.fault(&body), Cause::DivergentBarrier);
}

#[test]
fn only_an_unaligned_barrier_may_be_two_instructions() {
    let both = |barrier: &str| format!("{ODD} @%p0 bra A; {barrier} 0; bra E; A: {barrier} 0; E:");
    Setup { sanitize: true, ..BLOCK }.gives(&both("barrier.sync"), |_| 0);
    assert_eq!(Setup { sanitize: true, ..BLOCK }.fault(&both("bar.sync")), Cause::DivergentBarrier);
}

#[test]
fn threads_that_wait_for_each_other_in_two_places_are_a_fault() {
    assert_eq!(BLOCK.fault(&format!("{ODD} @%p0 bar.warp.sync -1; bar.sync 0;")), Cause::DivergentBarrier);
    assert_eq!(BLOCK.fault("setp.lt.u32 %p0, %t, 32; @%p0 bar.sync 1; @!%p0 bar.sync 2;"), Cause::DivergentBarrier);
}

#[test]
fn a_warp_that_waits_on_its_own_lanes_goes_on_from_volta() {
    let lock = "L: atom.exch.b32 %r1, [%out+400], 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra L; membar.gl;
                ld.u32 %r0, [%out+404]; add.u32 %r1, %r0, 1; st.u32 [%out+404], %r1; membar.gl; atom.exch.b32 _, [%out+400], 0;";
    let (mut turns, _) = Setup { machine: "v100", sanitize: true, ..BLOCK }.run(lock).unwrap();
    turns.sort_unstable();
    assert_eq!(turns, Vec::from_iter(0..80));
    let cause = Setup { machine: "fermi", ..BLOCK }.fault(lock);
    let Cause::Deadlock { waiters, .. } = cause else { panic!("{cause:?}") };
    assert_eq!(waiters[0].awaited, Awaited::Cell { buffer: 0, offset: 400, bytes: 4, bits: 1 });
    assert!(waiters.iter().any(|waiter| waiter.awaited == Awaited::OwnWarp), "{waiters:?}");
}

#[test]
fn a_wait_for_a_later_block_ends_and_one_in_vain_is_found_out() {
    let body = "red.add.u32 [%out+400], 1; L: ld.volatile.u32 %r1, [%out+400]; setp.lt.u32 %p0, %r1, 64; @%p0 bra L;";
    Setup { blocks: 2, ..WARP }.gives(&format!("{body} mov.u32 %r0, %r1;"), |_| 64);
    let cause = Setup { threads: 63, ..WARP }.fault(body);
    let Cause::Deadlock { waiters, unstarted: 0, .. } = cause else { panic!("{cause:?}") };
    assert_eq!(waiters[0].awaited, Awaited::Cell { buffer: 0, offset: 400, bytes: 4, bits: 63 });
    assert_eq!(WARP.fault("L: bra L;"), Cause::Endless);
    assert_eq!(WARP.fault("L: add.u32 %r0, %r0, 1; st.u32 [%own], %r0; bra L;"), Cause::OutOfInstructions);
    // It polls the same value each time, but it counts too.
    WARP.gives("L: ld.volatile.u32 %r1, [%out+200]; add.u32 %r0, %r0, 1; add.u32 %r0, %r0, %r1; setp.lt.u32 %p0, %r0, 999; @%p0 bra L;", |_| 999);
}

#[test]
fn exchanges_keep_to_their_segments_and_masks() {
    WARP.gives("shfl.sync.down.b32 %r0|%p0, %t, 3, 0x181f, -1; @!%p0 mov.u32 %r0, 99;", |t| {
        if t % 8 < 5 { t + 3 } else { 99 }
    });
    WARP.gives("shfl.sync.up.b32 %r0, %t, 2, 0x1000, -1;", |t| if t % 16 < 2 { t } else { t - 2 });
    let halves = format!("{ODD} selp.b32 %r1, 0xaaaaaaaa, 0x55555555, %p0;");
    WARP.gives(&format!("{halves} redux.sync.add.u32 %r0, %t, %r1;"), |t| 240 + 16 * (t % 2));
    WARP.gives(&format!("{halves} vote.sync.uni.pred %p1, %p0, %r1; selp.u32 %r0, 1, 0, %p1;"), |_| 1);
    WARP.gives(&format!("{halves} mov.b64 %d0, {{5, %r7}}; match.any.sync.b64 %r0, %d0, -1;"), |t| {
        0x5555_5555 << (t % 2)
    });
    WARP.gives("match.all.sync.b32 %r0|%p0, %t, -1;", |_| 0);
    Setup { threads: 20, ..WARP }.gives("vote.sync.ballot.b32 %r0, !%p0, -1;", |_| 0xf_ffff);
    assert_eq!(Setup { sanitize: true, ..WARP }.fault("bar.warp.sync 0xffff;"), Cause::NotInMask(0xffff));
}

#[test]
fn an_mbarrier_orders_each_of_its_phases() {
    let wait = |test: &str| format!("{{ mbarrier.arrive.shared.b64 %d0, [b]; L: {test}; @!%p1 bra L; }}");
    let body = |second: &str| {
        format!(
            ".shared .u64 b; .shared .u32 s[64]; setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [b], 64; bar.sync 0;
             sub.u32 %r2, 63, %t; st.shared.u32 s[%t], %t; {} ld.shared.u32 %r0, s[%r2]; {second} st.shared.u32 s[%t], 0;",
            wait("mbarrier.test_wait.shared.b64 %p1, [b], %d0")
        )
    };
    let checked = Setup { threads: 64, sanitize: true, ..WARP };
    checked.gives(&body(&wait("mbarrier.try_wait.parity.shared.b64 %p1, [b], 1")), |thread| 63 - thread);
    assert!(matches!(checked.fault(&body("")), Cause::Race { .. }));
}

#[test]
fn a_wait_for_the_clock_ends() {
    let body = "mov.u64 %d0, %clock64; L: mov.u64 %d1, %clock64; sub.u64 %d1, %d1, %d0; setp.lt.u64 %p0, %d1, 200000; @%p0 bra L;
                setp.lt.u64 %p0, %d1, 200010; selp.u32 %r0, 1, 0, %p0;";
    assert!(WARP.gives(body, |_| 1).totals.warp_instructions >= 200_000);
}

#[test]
fn each_element_of_a_vector_atomic_is_summed() {
    let sum = "mov.f32 %r2, 1.0; mov.f32 %r3, 2.0; atom.global.add.v2.f32 {%r3, %r2}, [%out+200], {%r2, %r3};
               add.f32 %r2, %r2, %r2; add.f32 %r2, %r2, %r3; cvt.rzi.u32.f32 %r0, %r2;";
    WARP.gives(sum, |thread| 5 * thread);
}

#[test]
fn the_heap_gives_each_thread_its_own_bytes_and_takes_them_back() {
    let with_heap = |body: &str| {
        format!(".extern .func (.param .b64 r) malloc(.param .b64 n); .extern .func free(.param .b64 p); --- {body}")
    };
    // All blocks together ask for several times the heap.
    let used = "call (%d0), malloc, (60000); st.u32 [%d0], %r1; st.u32 [%d0+59996], %r1; bar.sync 0; ld.u32 %r0, [%d0];
                ld.u32 %r2, [%d0+59996]; add.u32 %r0, %r0, %r2; call free, (%d0);";
    Setup { blocks: 12, threads: 64, sanitize: true, ..WARP }.gives(&with_heap(used), |thread| 2 * thread);
    let greedy = "call (%d0), malloc, (4000000); setp.ne.u64 %p0, %d0, 0; selp.u32 %r0, 1, 0, %p0;";
    WARP.gives(&with_heap(greedy), |thread| (thread < 3).into());
    let twice = "call (%d0), malloc, (8); call free, (%d0); call free, (%d0);";
    assert_eq!(WARP.fault(&with_heap(twice)), Cause::Trap { assertion: None });
}

#[test]
fn a_wait_that_reads_the_clock_gives_way_at_once() {
    let wait = "setp.eq.u32 %p0, %t, 32; @%p0 st.volatile.u32 [%out+300], 1;
                L: ld.volatile.u32 %r0, [%out+300]; mov.u64 %d0, %globaltimer; setp.lt.u64 %p1, %d0, 999999;
                setp.eq.and.u32 %p1, %r0, 0, %p1; @%p1 bra L;";
    let report = Setup { threads: 64, ..WARP }.gives(wait, |_| 1);
    assert!(report.totals.warp_instructions < 100, "{}", report.totals.warp_instructions);
}
