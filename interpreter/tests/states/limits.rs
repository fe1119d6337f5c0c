//! The limits on steps, depth and memory, and the freeing of buffers.

use heddle_calculus::Code;
use heddle_interpreter::{Actor, Limits, State};

use crate::support::{ending, limits, outcome, program, summary};

fn within(memory: usize, text: &str) -> String {
    summary(&outcome(text, limits().with_memory(memory)))
}

#[test]
fn a_run_may_take_exactly_its_steps() {
    // Two additions, leaving `main`, and the end of the run.
    let ending = |steps| summary(&outcome("fn main() -> i32 { 1 + 2 + 3 }", limits().with_steps(steps)));
    assert_eq!([3, 4].map(ending), ["steps", "6"]);
}

#[test]
fn calls_may_nest_exactly_as_deep_as_allowed_and_a_block_shares_the_depth() {
    let down = "fn down(n: i32) { if n > 1 { down(n - 1); } }";
    let ending = |text: &str, depth| summary(&outcome(&format!("{down} {text}"), limits().with_depth(depth)));
    assert_eq!([4, 5].map(|depth| ending("fn main() { down(5); down(5); }", depth)), ["depth", "()"]);
    // Each of three threads has four calls in progress when it makes its fifth.
    let launch = "kernel k() threads(3) { down(5); } fn main() { launch k() blocks(2); }";
    assert_eq!([12, 13].map(|depth| ending(launch, depth)), ["depth", "()"]);
}

const HOLDERS: &str = "
    struct Box { cells: mut global [i64] }
    kernel k(cells: mut global [i64]) threads(1) { cells[0] += 1; }
    fn big() -> mut global [i64] { alloc global [i64; 10000] }
    fn probe() -> i32 { len(big()) }";

/// `big()` takes 80,000 bytes. With 200,000 allowed, two can be alive, and three cannot.
#[test]
fn a_buffer_counts_once_for_as_long_as_anything_reaches_it() {
    // Each row is a way to hold the buffer `b`, and the way to get it back from `held`.
    let holders = [
        ("b", "held"),
        ("(1, (b, b))", "(held.1).0"),
        ("Box { cells: b }", "held.cells"),
        ("|| b", "held()"),
        ("[b, b]", "held[1]"),
        ("[(n, b) for n in 0..2]", "held[1].1"),
    ];
    for (hold, get) in holders {
        let text = |last| {
            format!(
                "{HOLDERS} fn main() -> i64 {{
                   let held = (|b| {hold})(big());
                   let again = held;
                   for _ in 0..5 {{ probe(); launch k({get}) blocks(1); }}
                   {last};
                   download({get})[0] * 0 + 5
                 }}"
            )
        };
        assert_eq!(within(200_000, &text("()")), "5", "{hold}");
        assert_eq!(within(200_000, &text("(big(), big())")), "memory", "{hold}");
    }
}

#[test]
fn a_loop_over_arrays_keeps_what_it_has_yet_to_visit_and_what_it_has_made() {
    let cases = [
        ("[len(download(b)) + 0 * probe() for b in [big(), big()]]", "[10000, 10000]"),
        ("[len(b) + 0 * probe() for b in [big() for _ in 0..2]]", "[10000, 10000]"),
        ("[reduce(|n, b| n + 0 * probe() + len(download(b)), 0, [big(), big()])]", "[20000]"),
    ];
    for (term, result) in cases {
        let text = format!("{HOLDERS} fn main() -> [i32] {{ {term} }}");
        assert_eq!([280_000, 200_000].map(|memory| within(memory, &text)), [result, "memory"], "{term}");
    }
}

/// The host's next step after each is to make 80,000 bytes, or to begin to.
#[test]
fn what_is_too_large_is_refused_before_it_is_made() {
    let cases = [
        ("alloc host [f64; 100, 100]", "E-Alloc"),
        ("alloc global [bool; 80000]", "E-Alloc"),
        ("upload(0..20000)", "E-Upload"),
        ("concat(0..5000, 0..5000)", "E-Builtin"),
        ("reduce_by_index(max, 0, 5000, [0], [0])", "E-Fold"),
    ];
    for (term, rule) in cases {
        let text = format!("fn main() {{ {term}; }}");
        let failure = outcome(&text, limits().with_memory(70_000)).unwrap_err();
        assert_eq!((failure.code, failure.rule), (Code::Memory, Some(rule)), "{term}");
        assert_eq!(within(200_000, &text), "()", "{term}");
    }
    assert_eq!(within(2_000, "fn main() -> i32 { sum(0..10000) }"), "49995000");
}

/// The buffer takes 80,000 bytes.
#[test]
fn a_download_shares_its_cells_until_they_are_written() {
    let text = |then| format!("fn main() {{ let b = alloc host [i32; 20000]; let a = download(b); {then} }}");
    assert_eq!([70_000, 90_000].map(|memory| within(memory, &text(""))), ["memory", "()"]);
    let written = text("for i in 0..20000 { b[i] = 1; }");
    assert_eq!([140_000, 170_000].map(|memory| within(memory, &written)), ["memory", "()"]);
}

/// The buffer takes 80,000 bytes, and its history 2 to 3 bytes for a cell, or 6 to 7 if the threads are out of line.
#[test]
fn what_a_launch_remembers_of_its_accesses_is_small_and_counts() {
    let cases = [
        ("cells[i] = 1;", [100_000, 145_000]),
        ("cells[i] += 1;", [100_000, 145_000]),
        ("cells[i * 7 % 20000] = 1;", [180_000, 225_000]),
    ];
    for (write, limits_tried) in cases {
        let text = format!(
            "kernel k(cells: checked global [i32]) threads(4) {{ let i = block.x * 4 + thread.x; {write} }}
             fn main() {{ launch k(alloc checked global [i32; 20000]) blocks(5000); }}"
        );
        let within = |memory| summary(&outcome(&text, Limits::default().with_memory(memory)));
        assert_eq!(limits_tried.map(within), ["memory", "()"], "{write}");
    }
}

#[test]
fn local_memory_counts() {
    let text = "kernel k() threads(8) { let own = alloc local [i32; 2000]; for i in 0..2000 { own[i] = i; } }
                fn main() { launch k() blocks(1); }";
    assert_eq!([50_000, 400_000].map(|memory| within(memory, text)), ["memory", "()"]);
}

/// The bytes that `text` needs at its peak lie between these, but for the eighth by which a limit may be passed.
#[track_caller]
fn assert_needs(text: &str, [least, most]: [usize; 2]) {
    assert_eq!([least * 7 / 8, most].map(|memory| within(memory, text)), ["memory", "()"], "{text}");
}

#[test]
fn arrays_count_as_they_grow() {
    assert_needs("fn main() { [1i64 for _ in 0..2000]; }", [15_000, 18_000]);
    assert_needs("fn main() { [x for x in [1i64 for _ in 0..2000]]; }", [30_000, 34_000]);
    assert_needs("fn main() { scan(max, 0i64, [1i64 for _ in 0..2000]); }", [30_000, 34_000]);
    assert_needs("fn main() { tabulate2(40, 50, |r, c| 1i64); }", [15_000, 18_000]);
    assert_needs(
        "fn main() { let a = [1i64 for _ in 0..2000]; let rows = [a, a, a]; [1 for _ in 0..500]; }",
        [16_000, 21_000],
    );
}

/// A link of each chain holds ten values, which take from 8 to 64 bytes each.
#[test]
fn chains_of_small_values_and_of_calls_count() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i"];
    let each = |pattern: &str| names.map(|name| pattern.replace('@', name)).join(" ");
    let (lets, list) = (each("let @ = 1i64;"), each("@,"));
    let links = [
        format!("({list} chain)"),
        format!("[{list} chain]"),
        format!("Link {{ {} rest: {{ let rest = chain; || {{ rest; }} }} }}", each("@: @,")),
        format!("{{ let rest = chain; || ({list} rest) }}"),
    ];
    for link in links {
        let text = format!(
            "struct Link {{ {} rest: fn() }} fn main() {{ {lets} var chain = (); for _ in 0..200 {{ chain = {link}; }} }}",
            each("@: i64,")
        );
        assert_needs(&text, [200 * 10 * 8, 200 * 10 * 64]);
    }
    let text = format!("fn down(n: i32) {{ {lets} if n > 0 {{ down(n - 1); }} }} fn main() {{ down(600); }}");
    assert_eq!([600 * 10 * 64, 600 * 10 * 128].map(|memory| within(memory, &text)), ["memory", "()"]);
}

#[test]
fn growth_is_noticed_within_an_eighth_of_the_limit() {
    let fields = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let each = |pattern: &str| fields.map(|name| pattern.replace('@', name)).join(" ");
    let growths = [
        format!("while true {{ chain = ({} chain); }}", each("@,")),
        "while true { chain = (chain,); }".to_owned(),
        format!("while true {{ let rest = chain; chain = || ({} rest); }}", each("@,")),
        format!("while true {{ let rest = chain; chain = Link {{ {} rest: || rest }}; }}", each("@: @,")),
        "while true { chain = (alloc host [i64; 40], chain); }".to_owned(),
        "while true { chain = (upload(0..200), chain); }".to_owned(),
        "[a for _ in 0..100000];".to_owned(),
        "tabulate2(1000, 1000, |row, col| a);".to_owned(),
    ];
    for growth in growths {
        let (link, lets) = (each("@: i64,"), each("let @ = 1i64;"));
        let text = format!("struct Link {{ {link} rest: fn() }} fn main() {{ {lets} var chain = (); {growth} }}");
        for memory in [20_000, 27_000, 36_000] {
            let failure = outcome(&text, limits().with_memory(memory)).unwrap_err();
            let needed = failure.message.split(' ').find_map(|word| word.parse::<usize>().ok()).unwrap();
            // The step that is refused is counted too, and so is the host's stack.
            assert!((memory..memory + memory / 8 + 1500).contains(&needed), "{growth}: {failure}");
        }
    }
}

#[test]
fn a_shared_value_counts_once() {
    let wide = "struct Wide { a: i64, b: i64, c: i64, d: i64, e: i64, f: i64, g: i64, h: i64 }
                fn main() { let it = Wide { a: 1, b: 2, c: 3, d: 4, e: 5, f: 6, g: 7, h: 8 }; [it for _ in 0..300]; }";
    assert_eq!(within(15_000, wide), "()");
    // Written out as a tree, each would have 2^40 leaves.
    for double in ["(it, it)", "[it, it]", "{ let (a, b) = (it, it); || (a, b) }"] {
        let text = format!("fn main() {{ var it = (); for _ in 0..40 {{ it = {double}; }} [0 for _ in 0..500]; }}");
        assert_eq!(within(20_000, &text), "()", "{double}");
    }
}

#[test]
fn a_launch_keeps_the_buffers_that_the_host_has_let_go() {
    let text = format!("{HOLDERS} fn main() {{ launch k(big()) blocks(1); launch k(big()) blocks(1); probe(); }}");
    let program = program(&text);
    for (memory, result) in [(200_000, "memory"), (280_000, "()")] {
        let mut state = State::new(&program, &[], limits().with_memory(memory)).unwrap();
        // The first launch begins, and the second stays in the queue while the host goes on.
        while state.step(Actor::Queue, &mut ()).is_err() {
            state.step(Actor::Host, &mut ()).unwrap();
        }
        while state.step(Actor::Host, &mut ()).is_ok() {}
        assert_eq!(ending(&state), result);
    }
}

#[test]
fn the_default_limits_are_the_documented_ones() {
    let Limits { steps, depth, memory, .. } = Limits::default();
    assert_eq!((steps, depth, memory), (5_000_000_000, 4_000_000, 8 * 1024 * 1024 * 1024));
}
