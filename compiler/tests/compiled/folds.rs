//! A lowered fold ends as its source does, whatever its operator, and an associative one runs in parallel.

use heddle_calculus::{Ending, Program, Sources, Value};
use heddle_compiler::{LowerOptions, Reduction, Runner, Strategy, lower, settings};
use heddle_interpreter::Outcome;

use crate::support::machine;

/// The type of the elements, the operator's body, its unit, and element `i`.
type Case = [&'static str; 4];

const ITEMS: &str = "
    const STATES = [[0, 1, 2], [1, 2, 0], [2, 0, 1]];
    fn gcd(a: i32, b: i32) -> i32 {
      var x = a;
      var y = b;
      while y != 0 { let rest = x % y; x = y; y = rest; }
      x
    }
    fn power(a: i32, b: i32) -> i32 { if b <= 0 { a } else { power(a * 3 % 101, b - 1) } }
    fn none() -> [i32] { [] }";

const ASSOCIATIVE: [Case; 15] = [
    ["i32", "a + b", "7", "i % 9 - 4"],
    ["i64", "a + b", "0", "if i % 2 == 0 { i64::MAX - 99 } else { 99 - i64::MAX }"],
    ["i32", "a * b", "1", "if i == 0 { 0 } else { 1000 }"],
    ["i32", "if b != 0 { b } else { a }", "5", "i % 7 / 6 * i"],
    ["i32", "gcd(a, b)", "0", "(i % 5 + 1) * 84"],
    ["i32", "{ if a == 0 { return b; } gcd(a, b) }", "0", "(i % 5 + 1) * 84"],
    ["i32", "a * b % 10007", "1", "i + 2"],
    ["i32", "STATES[a][b]", "0", "i * i % 3"],
    ["u32", "a * b", "3", "2 * i as u32 + 1"],
    ["bool", "a != b", "true", "i % 3 == 0"],
    ["f32", "a + b", "-0.0", "if i > 40 { 0.0 } else { -0.0 }"],
    ["(f32, i32)", "if b.0 < a.0 { b } else { a }", "(f32::INFINITY, -1)", "((i * 37 % 23) as f32, i)"],
    ["(f64, f64)", "(a.0 * b.0, a.1 * b.0 + b.1)", "(1.0, 2.0)", "((i % 3 - 1) as f64, i as f64)"],
    ["(bool, f32)", "(a.0 || b.0, if b.0 { b.1 } else { a.1 + b.1 })", "(false, 0.0)", "(i % 11 == 0, i as f32)"],
    ["[i32]", "concat(b, a)", "[9]", "[i for _ in 0..i % 3]"],
];

const NOT_ASSOCIATIVE: [Case; 12] = [
    ["i32", "if b > 0 { a + 1 } else { a }", "0", "if i % 30 == 27 { 3 } else { 0 }"],
    ["f64", "a + b * b", "0.0", "if i % 30 == 27 { 3.0 } else { 0.0 }"],
    ["i32", "if b == 9 { a } else { a + b }", "0", "i % 2 * 3 + 3"],
    ["i32", "a + 840 / b", "0", "i % 8 + 1"],
    ["i32", "{ assert(b < 4); a + b }", "0", "i % 4"],
    ["i32", "{ var x = a; while x % 5 != b { x += 1; } x + 1 }", "0", "i % 5"],
    ["i32", "power(a, b)", "1", "i % 3"],
    ["f32", "a * b", "1.0", "if i == 0 { 0.0 } else { 1e30 }"],
    ["f64", "a * b", "1.0", "from_bits(((1023 + [1000, -600, -600, 200][i % 4] * (i < 4) as i32) as u64) << 52)"],
    ["f32", "a + b + 12582912.0 - 12582912.0", "0.0", "0.4"],
    ["(f32, i32)", "if b.0 < a.0 { b } else { a }", "(99.0, -1)", "(if i % 2 == 0 { f32::NAN } else { -i as f32 }, i)"],
    ["[i32]", "concat([len(a)], b)", "none()", "[i]"],
];

const TRAPPING: [Case; 5] = [
    ["i32", "a + b", "0", "if i == 30 { i32::MAX } else if i == 33 { 1 } else if i == 36 { -5 } else { 0 }"],
    ["i64", "a + b", "i64::MIN + 3", "-1"],
    ["(u32, i32)", "(a.0 + b.0, a.1 + b.1)", "(0, 0)", "(1, 1 << 28)"],
    ["i32", "a / b", "1", "i - 33"],
    ["i32", "STATES[a][b]", "0", "i / 33 * 3"],
];

/// Each of the three folds, in no comprehension and on ragged rows, and with a filter.
const FOLDS: [(&str, &str); 7] = [
    ("T", "reduce(op, unit, xs)"),
    ("[T]", "scan(op, unit, xs)"),
    ("[T]", "reduce_by_index(op, unit, 4, [i % 3 for i in 0..len(xs)], xs)"),
    ("[T]", "[reduce(op, unit, row) for row in rows]"),
    ("[T]", "[reduce(op, unit, [row[i] for i in 0..len(row) if i % 13 != 1]) for row in rows]"),
    ("[[T]]", "[scan(op, unit, row) for row in rows]"),
    ("[[T]]", "[reduce_by_index(op, unit, 3, [i % 3 for i in 0..len(row)], row) for row in rows]"),
];

fn ending(outcome: &Outcome) -> Result<&Value, Ending> {
    outcome.as_ref().map_err(|failure| failure.code.ending())
}

/// Runs every fold of a case in every way. For each it gives whether the source traps, and whether it was folded in order.
fn folded([ty, operator, unit, element]: Case) -> Vec<(bool, bool)> {
    let mut found = Vec::new();
    for (result, fold) in FOLDS {
        let text = format!(
            "type T = {ty}; {ITEMS}
             fn op(a: T, b: T) -> T {{ {operator} }}
             fn element(i: i32) -> T {{ {element} }}
             fn main() -> {result} {{
               let unit: T = {unit};
               let xs = [element(i) for i in 0..70];
               let rows = [[xs[i] for i in 0..count] for count in [0, 1, 70, 2, 0, 9]];
               on device {{ {fold} }}
             }}"
        );
        let mut sources = Sources::default();
        let program = Program::from_text(&mut sources, &text, &settings(&machine())).unwrap();
        let source = Runner::new(&program).interpret(&[]).unwrap();
        let ways = match (fold.contains("by_index"), fold.starts_with("[reduce(")) {
            (true, _) => &[Reduction::Direct, Reduction::Private, Reduction::Sort].map(|way| (Strategy::Flat, way))[..],
            (_, true) => &[Strategy::Thread, Strategy::Warp, Strategy::Flat].map(|way| (way, Reduction::Auto)),
            _ => &[(Strategy::Auto, Reduction::Auto)],
        };
        for &(strategy, reduction) in ways {
            let mut options = LowerOptions::default();
            (options.strategy, options.reduction) = (strategy, reduction);
            let context = format!("{operator} in {fold}, by {strategy} and {reduction}");
            let lowered =
                lower(&program, &mut sources, &options).unwrap_or_else(|failure| panic!("{context}: {failure}"));
            let mut runner = Runner::new(&lowered.program);
            runner.simulation.model = None;
            let run = runner.simulate(&lowered.checked, &machine(), &[]).unwrap();
            assert_eq!(ending(run.outcome()), ending(source.outcome()), "{context}");
            let launches = run.simulation.as_ref().unwrap().launches().iter();
            let in_order = launches.map(|launch| &lowered.program.kernels[launch.kernel].name);
            found.push((source.outcome().is_err(), in_order.into_iter().any(|name| name.contains("in_order"))));
        }
    }
    found
}

#[test]
fn an_associative_operator_is_never_folded_in_order() {
    // The sum of the second overflows when every third element is taken, and the product when the 0 is not.
    let may_trap = |case: &Case| case[3].contains("i64::MAX") || case[3].contains("1000");
    for case in ASSOCIATIVE {
        for (traps, is_in_order) in folded(case) {
            assert!(!is_in_order && (!traps || may_trap(&case)), "{case:?}");
        }
    }
}

#[test]
fn any_other_operator_gives_the_fold_in_order() {
    for case in NOT_ASSOCIATIVE {
        assert!(folded(case).iter().all(|(traps, _)| !traps), "{case:?}");
    }
}

#[test]
fn a_fold_traps_just_where_its_source_does() {
    for case in TRAPPING {
        assert!(folded(case).iter().any(|(traps, _)| *traps), "{case:?}");
    }
}
