//! Whom each schedule picks.

use std::collections::BTreeSet;

use heddle_interpreter::{
    Actor, Lockstep, NotEnabled, Random, Recorded, Replay, Schedule, Sequential, State, ThreadId,
};

use crate::support::{actors, each_state, program, schedules, start, summary};

fn picks(mut state: State<'_>, schedule: &mut dyn Schedule) -> Vec<Actor> {
    let step = || state.outcome().is_none().then(|| state.step(schedule.pick(&state), &mut ()).unwrap().actor);
    std::iter::from_fn(step).collect()
}

/// The picks from the start of the first block to the end of the launch. A thread's last step leaves the kernel.
#[track_caller]
fn assert_picks(body: &str, blocks: u32, schedule: &mut dyn Schedule, expected: &str) {
    let program = program(&format!("kernel k() threads(4) {{ {body} }} fn main() {{ launch k() blocks({blocks}); }}"));
    assert_eq!(picks(start(&program), schedule), actors(&format!("host queue queue {expected} queue host host")));
}

#[test]
fn lockstep_takes_rounds_with_the_barriers_between_them() {
    let round = "b0.t0 b0.t1 b0.t2 b0.t3";
    let check = |body, blocks, expected: String| assert_picks(body, blocks, &mut Lockstep::default(), &expected);
    check("lane;", 1, format!("{round} {round} b0"));
    check("lane; sync;", 1, format!("{round} b0 {round} b0"));
    check("lane; sync warp;", 1, format!("{round} b0.w0 b0.w1 {round} b0"));
    check("", 2, format!("{round} b0 queue b1.t0 b1.t1 b1.t2 b1.t3 b1"));
}

#[test]
fn sequential_runs_the_lowest_thread_until_it_blocks() {
    assert_picks("lane;", 1, &mut Sequential, "b0.t0 b0.t0 b0.t1 b0.t1 b0.t2 b0.t2 b0.t3 b0.t3 b0");
    let expected = "b0.t0 b0.t1 b0.t2 b0.t3 b0.w0 b0.t0 b0.t1 b0.w1 b0.t2 b0.t3 b0";
    assert_picks("lane; sync warp;", 1, &mut Sequential, expected);
}

#[test]
fn a_recording_goes_on_in_lockstep_and_stops_at_an_actor_that_cannot_step() {
    let mut recorded = Recorded::new(actors("host queue queue b0.t2").into_iter());
    assert_picks("", 1, &mut recorded, "b0.t2 b0.t0 b0.t1 b0.t3 b0");
    let program = program("fn main() -> i32 { 1 + 2 + 3 }");
    let mut state = start(&program);
    let stopped = state.run(&mut Recorded::new(actors("host queue").into_iter()), &mut (), 10);
    assert_eq!((stopped, state.steps()), (Err(NotEnabled(Actor::Queue)), 1));
}

#[test]
fn random_can_pick_any_enabled_actor() {
    let program =
        program("kernel k() threads(4) { lane; sync warp; sync; } fn main() { launch k() blocks(3); 1 + 1; }");
    let cases = [
        ("host", "host queue"),
        ("host queue queue", "host queue b0.t0 b0.t1 b0.t2 b0.t3"),
        ("host queue queue b0.t2 b0.t3", "host queue b0.w1 b0.t0 b0.t1"),
        (
            "host queue queue queue queue b0.t0 b0.t1 b0.t2 b0.t3 b1.t0 b1.t1 b1.t2 b2.t0 b2.t1 b2.t2 b2.t3 b2.w0 b2.w1 host host",
            "b0.w0 b0.w1 b1.w0 b1.t3 b2",
        ),
    ];
    for (before, enabled) in cases {
        let (mut state, mut random) = (start(&program), Random::new(7));
        for actor in actors(before) {
            state.step(actor, &mut ()).unwrap();
        }
        assert_eq!(BTreeSet::from_iter((0..400).map(|_| random.pick(&state))), BTreeSet::from_iter(actors(enabled)));
    }
}

#[test]
fn random_repeats_for_a_seed_and_keeps_few_blocks_in_progress() {
    let program = program("kernel k() threads(2) { for _ in 0..12 {} } fn main() { launch k() blocks(30); }");
    let [first, again, other] = [1, 1, 2].map(|seed| picks(start(&program), &mut Random::new(seed)));
    assert!(first == again && first != other);
    let mut most = 0;
    each_state(start(&program), &mut Random::new(1), |state| {
        let has_block = |&block: &u64| state.term(Actor::Thread(ThreadId { block, thread: 0 })).is_some();
        most = most.max((0..30).filter(has_block).count());
    });
    assert_eq!(most, 8);
}

/// In each of two launches, the threads of two blocks take a ticket, and write their numbers in that order.
fn tickets(before: &str, after: &str) -> String {
    format!(
        "kernel k(next: mut global [i32], out: checked global [i32]) threads(4) {{
           {before} out[atomic_add(next[0], 1)] = 4 * block.x + thread.x; {after}
         }}
         fn main() -> [i32] {{
           let (next, out) = (alloc global [i32; 1], alloc global [i32; 16]);
           for _ in 0..2 {{ launch k(next, out) blocks(2); }}
           download(out)
         }}"
    )
}

fn replayed(text: &str, base: &mut dyn Schedule, orders: [&[u32]; 2]) -> String {
    let orders = orders.map(|order| Vec::from_iter(order.iter().map(|&thread| thread..thread + 1)));
    let mut replay = Replay::new(base, orders.iter().map(Vec::as_slice).collect());
    summary(each_state(start(&program(text)), &mut replay, |_| {}).outcome().unwrap())
}

#[test]
fn a_replay_holds_any_schedule_to_the_order_of_the_atomics() {
    let orders: [&[u32]; 2] = [&[6, 3, 0, 7, 4, 1, 2, 5], &[2, 7, 6, 5, 4, 3, 1, 0]];
    for (before, after) in [("", ""), ("sync;", "sync;"), ("sync warp;", ""), ("lane; sync; lane; sync warp;", "")] {
        for mut base in schedules() {
            assert_eq!(replayed(&tickets(before, after), &mut *base, orders), format!("{:?}", orders.concat()));
        }
    }
}

/// The second warp's atomics come before the first's, which is at its own already.
#[test]
fn a_replay_brings_a_warp_to_its_barrier_without_the_others() {
    let orders: [&[u32]; 2] = [&[3, 2, 1, 0, 7, 6, 5, 4], &[2, 0, 3, 1, 4, 5, 6, 7]];
    let text = tickets("if warp == 1 { for _ in 0..5 - 5 * lane {} } if warp == 1 { sync warp; }", "");
    for mut base in schedules() {
        assert_eq!(replayed(&text, &mut *base, orders), format!("{:?}", orders.concat()));
    }
}

#[test]
fn an_impossible_order_leaves_the_rest_of_its_launch_to_the_other_schedule() {
    let second = [7, 6, 5, 4, 3, 2, 1, 0];
    // A thread takes no second ticket, there is no third block, and an order may be too short.
    for first in [&[2, 2, 3][..], &[2, 8, 3], &[2]] {
        let expected = [[2, 0, 1, 3, 4, 5, 6, 7], second].concat();
        assert_eq!(replayed(&tickets("", "sync;"), &mut Sequential, [first, &second]), format!("{expected:?}"));
    }
}
