//! An array whose elements have type `!` is empty, and lowers wherever another array would.

use heddle_calculus::{Program, Sources};
use heddle_compiler::{LowerOptions, Runner, Strategy, lower, settings};

use crate::support::machine;

const NONE: &str = "[{ while true {} 1 } for i in 0..n]";

const PROGRAM: &str = "
    struct P { x: i32 }
    struct Q { xs: [i32] }
    fn f(a: [i32]) -> i32 { sum(a) }
    fn g(n: i32) -> [i32] { if n > 0 { return [1]; } NONE }
    fn h(x: i32) -> i32 { while true {} }
    fn main(n: i32) -> TYPE {
      let xs = [1, 2, 3];
      let outer = NONE;
      let pairs = [{ while true {} (1, 2) } for i in 0..n];
      on device { BLOCK }
    }";

const BLOCKS: &[(&str, &str)] = &[
    ("[i32]", "NONE"),
    ("i32", "sum(NONE)"),
    ("i32", "len(NONE)"),
    ("[i32]", "[x + 1 for x in NONE]"),
    ("[i32]", "{ let e = NONE; concat(e, [1,2]) }"),
    ("[i32]", "concat(xs, NONE)"),
    ("[[i32]]", "[NONE for _ in xs]"),
    ("[[i32]]", "[if x > 1 { NONE } else { xs } for x in xs]"),
    ("[i32]", "if n == 0 { xs } else { NONE }"),
    ("([i32], i32)", "(NONE, 3)"),
    ("i32", "reduce(|a: i32, b: i32| a - b, 4, NONE)"),
    ("[i32]", "scan(|a: i32, b: i32| a - b, 4, NONE)"),
    ("[i32]", "scan(max, 4, NONE)"),
    ("[i32]", "reduce_by_index(|a: i32, b: i32| a + b, 4, 2, NONE, NONE)"),
    ("[i32]", "scatter(xs, NONE, NONE)"),
    ("[[i32]]", "partition(NONE, NONE)"),
    ("[i32]", "flatten(NONE)"),
    ("[i32]", "flatten([NONE, xs])"),
    ("[(i32,i32)]", "zip(NONE, NONE)"),
    ("i32", "{ let e = NONE; if n > 0 { e[0] + 1 } else { 2 } }"),
    ("[i32]", "{ var e = NONE; for i in 0..2 { e = concat(e, xs); } e }"),
    ("i32", "f(NONE)"),
    ("[i32]", "g(n)"),
    ("i32", "sum(outer)"),
    ("[i32]", "[a + b for (a, b) in pairs]"),
    ("[i32]", "outer"),
    ("[(i32,i32)]", "[]"),
    ("([[i32]], i32)", "([[]], 1)"),
    ("[[(i32,f32)]]", "[[], []]"),
    ("[[(i32,i32)]]", "[[] for x in xs]"),
    ("[i32]", "[sum(NONE) + x for x in xs]"),
    ("[i32]", "[reduce(|a: i32, b: i32| a * b, x, NONE) for x in xs]"),
    ("i32", "reduce(|a: i32, b: i32| { while true {} 1 }, 4, 0..n)"),
    ("[i32]", "scan(|a: i32, b: i32| { while true {} 1 }, 4, 0..n + 1)"),
    ("[i32]", "[x for x in 0..n if { while true {} true }]"),
    ("[i32; _, _]", "tabulate2(n, 3, |i: i32, j: i32| { while true {} 1 })"),
    ("[i32]", "[if x > 9 { while true {} 1 } else { x } for x in xs]"),
    ("[i32]", "reduce(|a: [i32], b: [i32]| concat(a, b), NONE, [xs, xs])"),
    ("[i32]", "[h(x) for x in 0..n]"),
    ("[f32]", "[{ while true {} 1.0 } for i in 0..n]"),
    ("[i32]", "[{ var t = 0; for y in NONE { t += y; } t } for x in xs]"),
    ("[[i32]]", "[NONE, NONE]"),
    ("[i32]", "{ var t = 0; [{ t += 1; while true {} t } for i in 0..n] }"),
    ("[P]", "[{ while true {} P { x: 1 } } for i in 0..n]"),
    ("Q", "Q { xs: NONE }"),
    ("[Q]", "[Q { xs: NONE } for _ in xs]"),
    ("[[i32]; _, _]", "tabulate2(2, 1, |i: i32, j: i32| NONE)"),
];

#[test]
fn an_array_of_nothing_lowers_in_every_place() {
    for (ty, block) in BLOCKS {
        let text = PROGRAM.replace("TYPE", ty).replace("BLOCK", block).replace("NONE", NONE);
        let mut sources = Sources::default();
        let program = Program::from_text(&mut sources, &text, &settings(&machine())).unwrap();
        let source = Runner::new(&program).interpret(&[0.into()]).unwrap();
        for strategy in [Strategy::Auto, Strategy::Flat] {
            let mut options = LowerOptions::default();
            options.strategy = strategy;
            let lowered =
                lower(&program, &mut sources, &options).unwrap_or_else(|failure| panic!("{block}: {failure}"));
            let run = Runner::new(&lowered.program).simulate(&lowered.checked, &machine(), &[0.into()]).unwrap();
            assert_eq!(run.outcome().as_ref().ok(), Some(source.outcome().as_ref().unwrap()), "{block}");
        }
    }
}
