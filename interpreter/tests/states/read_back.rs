//! Every state reads back as a term.

use std::collections::BTreeSet;

use heddle_calculus::{CheckOptions, Printer};
use heddle_interpreter::{Actor, Lockstep, Rule, State};

use crate::support::{EVERY_CONSTRUCT, ITS_RESULT, each_state, ending, program, schedules, start};

fn assert_reads_back(state: &State<'_>) {
    assert!(state.to_string().starts_with("host: "));
    assert!(state.term(Actor::Host).is_some() && state.describe(Actor::Host).is_some());
    for actor in state.enabled() {
        assert_eq!(state.term(actor).is_some(), matches!(actor, Actor::Host | Actor::Thread(_)));
        assert!(state.describe(actor).is_some_and(|line| !line.is_empty() && !line.contains('\n')), "{actor}\n{state}");
    }
}

#[test]
fn through_every_rule() {
    let program = program(EVERY_CONSTRUCT);
    program.check(&CheckOptions::default()).unwrap();
    for mut schedule in schedules() {
        let mut fired = BTreeSet::new();
        let last = each_state(start(&program), &mut *schedule, |state| {
            assert_reads_back(state);
            let ways = state.enabled().into_iter().flat_map(|actor| state.ways(actor).into_iter().chain([actor]));
            fired.extend(ways.map(|way| state.clone().step(way, &mut ()).unwrap().rule));
        });
        assert_eq!(ending(&last), ITS_RESULT);
        assert_eq!(Vec::from_iter(fired), Rule::ALL);
    }
}

#[test]
fn after_a_failure() {
    let cases = [
        ("", "[1][2];", "bounds"),
        ("", "reduce(|a, b| a / b, 1, [0, 0]);", "divide"),
        ("", "for _ in 0..2 step 0 {}", "shape"),
        ("", "[x for x in [1] if 1];", "type"),
        ("", "let (a, b) = 1;", "type"),
        ("", "(|x| x)(1, 2);", "type"),
        ("", "sync;", "space"),
        ("let own = alloc local [i32; 1]; own[0];", "", "uninitialised"),
        ("let tile = alloc shared [i32; 1]; tile[0] = 1;", "", "race"),
        ("if lane == 0 { sync; }", "", "divergent-sync"),
        ("shuffle(|x: i32| x, 0);", "", "type"),
    ];
    for (device, host, kind) in cases {
        let program =
            program(&format!("kernel k() threads(2) {{ {device} }} fn main() {{ launch k() blocks(1); {host} }}"));
        for mut schedule in schedules() {
            assert_eq!(ending(&each_state(start(&program), &mut *schedule, assert_reads_back)), kind, "{device}{host}");
        }
    }
}

#[test]
fn each_step_rewrites_the_redex_in_its_context() {
    let program = program("fn double(x: i32) -> i32 { x * 2 } fn main() -> i32 { 1 + double(2 + 3) }");
    let mut terms = Vec::new();
    each_state(start(&program), &mut Lockstep::default(), |state| {
        terms.push(Printer::new(&program, &[], &[]).term(&state.term(Actor::Host).unwrap()));
    });
    let expected = [
        "in main { 1 + double(2 + 3) }",
        "in main { 1 + double(5) }",
        "in main { 1 + (in double { 5 * 2 }) }",
        "in main { 1 + (in double { 10 }) }",
        "in main { 1 + 10 }",
        "in main { 11 }",
        "11",
        "11",
    ];
    assert_eq!(terms, expected);
}
