//! The premises that the rules test as they run, on programs that no checker has seen.

use heddle_calculus::{Code, Program, Settings, Sources, Target, Value};
use heddle_interpreter::State;

use crate::support::{ending, limits, outcome, program, start, summary};

const ITEMS: &str = "struct A { n: i32 } struct B { n: i32 } struct Holder { cells: host [i32] } fn f() {}";

fn on_host(body: &str) -> String {
    summary(&outcome(&format!("{ITEMS} fn main() {{ {body} }}"), limits()))
}

fn in_kernel(params: &str, body: &str, arguments: &str) -> String {
    let text = format!("kernel k({params}) threads(1) {{ {body} }} fn main() {{ launch k({arguments}) blocks(1); }}");
    summary(&outcome(&text, limits()))
}

#[test]
fn a_value_passes_only_as_its_own_type() {
    // In each row the value has the type, and it has the type of no other row.
    let rows = [
        ("1i32", "i32"),
        ("1i64", "i64"),
        ("()", "()"),
        ("f", "fn()"),
        ("A { n: 1 }", "A"),
        ("B { n: 1 }", "B"),
        ("(1i32, true)", "(i32, bool)"),
        ("(1i32, 1i32)", "(i32, i32)"),
        ("(1i32, true, true)", "(i32, bool, bool)"),
        ("[true, true]", "[bool; 2]"),
        ("[true]", "[bool; 1]"),
        ("[1i32]", "[i32]"),
        ("tabulate2(1, 1, max)", "[i32; _, _]"),
        ("alloc host [i32; 2]", "host [i32; 2]"),
        ("alloc host [i32; 3]", "host [i32; 3]"),
        ("alloc host [u32; 2]", "host [u32]"),
    ];
    for (value, own) in rows {
        for (_, ty) in rows {
            let expected = if ty == own { "()" } else { "type" };
            assert_eq!(on_host(&format!("let v = {value}; let _: {ty} = v;")), expected, "{value} as {ty}");
        }
    }
}

#[test]
fn a_reference_takes_the_permission_of_its_declared_type_wherever_it_is_held() {
    let cases = [
        ("let r: mut host [i32] = b; r[0] = 1;", "()"),
        ("let r: host [i32] = b; r[0]; b[0] = 1;", "()"),
        ("let r: host [i32] = b; r[0] = 1;", "permission"),
        ("let r: host [i32] = b; copy(r, [1]);", "permission"),
        ("let r: host [i32] = b; let _: mut host [i32] = r;", "permission"),
        ("let _: checked host [i32] = b;", "permission"),
        ("let _: global [i32] = b;", "space"),
        ("let r: (i32, host [i32]) = (1, b); r.1[0] = 1;", "permission"),
        ("let r: [host [i32]] = [b, b]; r[1][0] = 1;", "permission"),
        ("let r: [mut host [i32]] = [b, b]; r[1][0] = 1;", "()"),
        ("let r = Holder { cells: b }; r.cells[0] = 1;", "permission"),
        ("(|r: host [i32]| { r[0] = 1; })(b);", "permission"),
        ("let r = (|| -> host [i32] { b })(); r[0] = 1;", "permission"),
    ];
    for (body, expected) in cases {
        assert_eq!(on_host(&format!("let b = alloc host [i32; 1]; {body}")), expected, "{body}");
    }
}

#[test]
fn the_hosts_rules_refuse_what_they_do_not_define() {
    let cases = [
        ("let x = 1; x = 2;", "type"),
        ("var x = 1i32; x = 2i64;", "type"),
        ("var x = 1i32; x = ();", "type"),
        ("var x = (1i32, true); x.1 = false; x.0 = 2;", "()"),
        ("f(1);", "type"),
        ("assert(false);", "assert"),
        ("let b = alloc host [i32; 1]; b[0] = true;", "type"),
        ("let b = alloc host [i32; 1]; accum_add(b[0], 1);", "space"),
        ("let b = alloc global [i32; 1]; b[0];", "space"),
        ("let b = alloc host [i32; 1]; on device { b[0] };", "space"),
        ("let b = alloc host [i32; 1]; on device { on device { 1 } }; b[0];", "()"),
        ("on device { on device { 1 }; alloc host [i32; 1] };", "space"),
        ("on device { upload([1]) };", "space"),
        ("copy(alloc host [i32; 2], [1]);", "shape"),
        ("copy(alloc host [i32; 1], alloc host [u32; 1]);", "type"),
        ("copy(alloc host [i32; 1], alloc host [i32; 1, 1]);", "type"),
        ("thread.x;", "space"),
    ];
    for (body, expected) in cases {
        assert_eq!(on_host(body), expected, "{body}");
    }
}

#[test]
fn a_kernel_takes_and_touches_only_what_it_may() {
    let (global, constant) = ("alloc global [i32; 1]", "alloc constant [i32; 1]");
    let cases = [
        ("b: checked global [i32]", "b[0] = 1;", global, "()"),
        ("b: mut global [i32]", "b[0] = 1;", "alloc checked global [i32; 1]", "()"),
        ("b: global [i32]", "b[0] = 1;", global, "permission"),
        ("b: global [i32]", "accum_add(b[0], 1);", global, "permission"),
        ("b: mut global [i32]", "", "{ let r: global [i32] = upload([1]); r }", "permission"),
        ("b: constant [i32]", "b[0];", constant, "()"),
        ("b: constant [i32]", "b[0] = 1;", constant, "space"),
        ("b: global [i32]", "", constant, "space"),
        ("b: host [i32]", "", "alloc host [i32; 1]", "space"),
        ("a: [i32]", "", "[1]", "space"),
        ("a: (i32, i32)", "", "(1, 2)", "()"),
        ("a: (i32, i32)", "", "(1, true)", "type"),
        ("a: (i32, [i32])", "", "(1, [2])", "type"),
        ("n: i32", "", "true", "type"),
        ("", "[1];", "", "space"),
        ("", "0..1;", "", "space"),
    ];
    for (params, body, arguments, expected) in cases {
        assert_eq!(in_kernel(params, body, arguments), expected, "k({params}) {{ {body} }} on {arguments}");
    }
}

#[test]
fn a_launch_must_fit_the_machine_to_the_byte() {
    let target = Target { max_threads: 6, shared_bytes: 24, local_bytes: 16, constant_bytes: 40, ..Target::default() };
    let ending = |[threads, shared, local, constant]: [u32; 4], arguments: &str, blocks: &str| {
        let text = format!(
            "kernel k(a: constant [f64], b: constant [f64], c: constant [f64], d: mut global [i32], e: global [i32])
                 threads({threads}, 2) {{
               let (tile, own) = (alloc shared [f64; {shared}], alloc local [i32; {local}]);
             }}
             fn main() {{
               let (x, y) = (alloc constant [f64; 3], alloc constant [f64; {constant}]);
               let (g, h) = (alloc global [i32; 100], alloc global [i32; 100]);
               launch k({arguments}) blocks({blocks});
             }}"
        );
        let settings = Settings::for_target(target);
        ending(&start(&Program::from_text(&mut Sources::default(), &text, &settings).unwrap()))
    };
    let (fitting, arguments) = ([3, 3, 4, 2], "x, y, x, g, h");
    assert_eq!(ending(fitting, arguments, "1, 1"), "()");
    for too_large in [[4, 3, 4, 2], [3, 4, 4, 2], [3, 3, 5, 2], [3, 3, 4, 3]] {
        assert_eq!(ending(too_large, arguments, "1, 1"), "launch", "{too_large:?}");
    }
    assert_eq!(ending(fitting, "x, y, x, g, g", "1, 1"), "alias");
    for (blocks, expected) in [("0, 1073741823", "()"), ("0, 1073741824", "launch"), ("1, -1", "launch")] {
        assert_eq!(ending(fitting, arguments, blocks), expected, "{blocks}");
    }
}

#[test]
fn main_takes_data_of_its_parameters_types() {
    let refusal = |text, arguments: &[Value]| State::new(&program(text), arguments, limits()).err().map(|it| it.code);
    assert_eq!(refusal("fn main(n: i32) {}", &[1.into()]), None);
    assert_eq!(refusal("fn main(n: i32) {}", &[]), Some(Code::Arity));
    assert_eq!(refusal("fn main(n: bool) {}", &[1.into()]), Some(Code::StuckType));
    assert_eq!(refusal("fn main(b: host [i32]) {}", &[1.into()]), Some(Code::BoundarySpace));
    assert_eq!(refusal("fn other() {}", &[]), Some(Code::Defined));
}

#[test]
fn a_failure_in_a_kernel_names_its_threads_and_its_buffer() {
    let culprit = "thread.x == 2 && thread.y == 1 && block.x == 0 && block.y == 2";
    let cases = [
        (format!("if {culprit} {{ b[9]; }}"), "of `b`, in thread (2, 1) of block (0, 2)"),
        (format!("if {culprit} {{ tile[1, 0]; }}"), "cell [1, 0] of `tile` is read before it is written"),
        (
            "if thread.y == 0 { sync; }".into(),
            "(0, 0) of block (0, 0) waits here, but thread (0, 1) of block (0, 0) has",
        ),
        ("if thread.x != 0 { sync warp; }".into(), "thread (1, 0) of block (0, 0) waits here, but thread (0, 0) of"),
        (
            "if warp == 1 && lane == 1 { sync warp; } else if warp == 1 { sync; }".into(),
            "thread (0, 1) of block (0, 0) waits here, but thread (2, 0)",
        ),
        ("if lane == 0 { sync; } else { sync; }".into(), "waits at another barrier"),
        ("for i in 0..2 { if i == lane { sync; } }".into(), "is in another iteration"),
        ("var i = 0; while i < 2 { if i == lane { sync; } i += 1; }".into(), "is in another iteration"),
        ("let wait = || { sync; }; if lane == 0 { wait(); } else { wait(); }".into(), "came by other calls"),
    ];
    for (body, words) in cases {
        let text = format!(
            "kernel k(a: global [i32], b: global [i32]) threads(3, 2) {{
               let (own, tile) = (alloc local [i32; 1], alloc shared [i32; 2, 2]);
               {body}
             }}
             fn main() {{ launch k(upload([1]), upload([1])) blocks(2, 3); }}"
        );
        let failure = outcome(&text, limits()).unwrap_err();
        assert!(failure.message.contains(words), "{body}: {failure}");
    }
}
