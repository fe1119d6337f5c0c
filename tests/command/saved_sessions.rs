//! `:save`: the program gives what the session showed, and no file loses anything.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::repl::{answers, piped};
use crate::support::Folder;

const WARP_SUM: &str = "
kernel k(out: mut global [i32]) threads(32) { out[32 * block.x + thread.x] = lane; }
fn lanes() -> i32 { let out = alloc global [i32; 32]; launch k(out) blocks(1); sum(download(out)) }";

/// The session's last value and the saved program's result must both be `expected`.
#[track_caller]
fn gives(script: &str, options: &str, expected: &str) {
    let folder = Folder::with("const K = 3; fn triple(x: i32) -> i32 { K * x } fn main(n: i32) -> i32 { triple(n) }");
    folder.write("xs.csv", "1\n2\n3\n");
    let shown = answers(&folder, &format!("{script}\n:save saved.hed"));
    assert!(shown.lines().rev().nth(1).unwrap().starts_with(&format!("{expected} : ")), "{shown}");
    let reply = folder.run(&format!("run saved.hed {options}"));
    let saved = String::from_utf8(folder.read("saved.hed")).unwrap();
    assert_eq!(reply.stdout.lines().next(), Some(&*format!("result: {expected}")), "{saved}{}", reply.stderr);
}

#[test]
fn a_statement_keeps_the_definitions_that_it_used() {
    let even = "fn even(n: i32) -> bool { n == 0 || odd(n - 1) } fn odd(n: i32) -> bool { n != 0 && even(n - 1) }";
    let cases = [
        ("fn f() -> i32 { 1 } fn g() -> i32 { 10 * f() }\nlet a = g()\nfn f() -> i32 { 2 }\n(a, g())", "(10, 20)"),
        ("const N = 2;\nlet a = N\n:set N=5\nlet b = N\n:unset N\n(a, b, N)", "(2, 5, 2)"),
        ("const X = 1.5f64;\n:set X=3\nX / 2.0", "1.5"),
        ("const X = 1u32;\n:set X=0 // none\nX - 1", "4294967295"),
        ("type T = i32; fn half(x: T) -> T { x / 2 as T }\nlet a = half(3)\n:set T=f32\n(a, half(3.0))", "(1, 1.5)"),
        (
            "const x = 1; struct P { x: i32 }\nlet p = P { x }\nconst x = 2; struct P {x:i32,}\n(p, P { x }.x)",
            "(P { x: 1 }, 2)",
        ),
        ("struct P { x: i32 }\nlet x = P { x: 1 }.x\nstruct P { y: bool }\n(x, P { y: true })", "(1, P { y: true })"),
        (&format!("{even}\nlet a = even(3)\nfn odd(n: i32) -> bool {{ true }}\n(a, even(3))"), "(false, true)"),
        ("let a = sum([1, 2])\nfn sum(xs: [i32]) -> i32 { 0 }\n(a, sum([1, 2]))", "(3, 0)"),
        ("let f = 1\nlet a = f\nfn f() -> i32 { 2 }\n(a, f())", "(1, 2)"),
        ("fn f() -> i32 { 1 } fn g() -> i32 { f() }\nlet f_1 = g()\nfn f() -> bool { true }\n(f_1, f())", "(1, true)"),
        ("struct P { x: i32 }\nlet p = P { x: 1 }\nstruct P { y: i32 }\nlet p = P { y: 2 }\np", "P { y: 2 }"),
        (":load main.hed\nlet a = main(2)\n:set K=4\n(a, main(2))", "(6, 8)"),
        ("let a = (WARP, SMS)\n:set WARP=2\n:set machine g80\n(a, WARP, SMS)", "((32, 132), 2, 16)"),
        (
            "kernel k(a: mut global [i32]) threads(1) { a[block.x] += 1; }\nlet a = upload([1])\nlaunch k(a) blocks(1)
             kernel k(a: mut global [i32]) threads(1) { a[block.x] *= 10; }\nlaunch k(a) blocks(1)\ndownload(a)",
            "[20]",
        ),
        (
            "use \"std/sort\";\nconst N = 1;\nlet f = |x: i32| x + N\nlet a = f(1)\n:set N=2\nlet f = |x: i32| x + N\n(a, f(1))",
            "(2, 3)",
        ),
    ];
    for (script, expected) in cases {
        gives(script, "", expected);
    }
    gives("let xs = [9]\nlet a = sum(xs)\n:read xs: [i32] = xs.csv\n(a, sum(xs))", "--arg xs_=@xs.csv", "(9, 6)");
}

#[test]
fn generic_items_of_the_library_keep_their_meaning_among_a_program_s_own() {
    let cases = [
        (
            "use \"std/reduce/i32\";\n(sum_i32(upload([1, 2])), sum([3, 4]), download(scan::<i32>(upload([5, 6]))))",
            "(3, 7, [0, 5])",
        ),
        (
            "type Key = f32;\nuse \"std/radix/Key\";\nfn gathered() -> i32 { 1 } fn min() -> i32 { 2 }
             (download(sorted_Key(upload([2.0, 1.0]))), gathered(), min())",
            "([1.0, 2.0], 1, 2)",
        ),
        (
            "use \"std/accumulate\";\nlet a = upload([9])\naccumulate_direct_min_i32(a, upload([0]), upload([4]), 0)\ndownload(a)",
            "[4]",
        ),
        (
            "use \"std/slice\";\nlet a = slice_i32([1, 2], 1, 2)\nfn slice_i32() -> i32 { 0 }\n(a, slice_i32())",
            "([2], 0)",
        ),
        ("let f = |xs: [i32]| sort(xs)\nlet a = f([2, 1])\nfn sort() -> i32 { 0 }\n(a, sort())", "([1, 2], 0)"),
    ];
    for (script, expected) in cases {
        gives(script, "", expected);
    }
}

#[test]
fn a_function_value_must_be_bound_again_once_its_code_means_something_else() {
    let changes = ["fn f() -> i32 { 2 }", ":set N=2", ":set SMS=2", "fn max(a: i32, b: i32) -> i32 { 0 }"];
    for (value, change) in ["f", "|| f()"].into_iter().flat_map(|value| changes.map(|change| (value, change))) {
        let start =
            format!("const N = 1; fn f() -> i32 {{ max(N, SMS) }}\nlet g = {value}\nconst M = 1;\n:set WARP=2\ng()");
        let reply = piped(&Folder::with(""), "", format!("{start}\n{change}\ng()"));
        assert!(reply.stdout.contains("132 : i32") && reply.stderr.contains("bind it again"), "{value}, {change}");
    }
}

#[test]
fn a_program_that_needs_another_size_of_warp_says_so_and_traps_without_it() {
    // Sixteen warps of two lanes, after eight of four.
    let script = format!("{WARP_SUM}\n:set WARP=4\nlanes()\n:set WARP=2\nlanes()");
    gives(&script, "--set WARP=2", "16");
    let folder = Folder::with("");
    assert!(answers(&folder, &format!("{script}\n:save a.hed")).ends_with("run it with `--set WARP=2`\n"));
    assert_eq!(folder.json("run a.hed", 3)["error"]["kind"], "assert");

    let reply = piped(&folder, "", format!("{WARP_SUM}\nlet a = lanes()\n:set WARP=2\na + lanes()\n:save b.hed"));
    assert!(reply.code == 2 && reply.stderr.contains("warps of 2 and 32 lanes"), "{}", reply.stderr);
    folder.json("run b.hed", 3);
    folder.json("run b.hed --set WARP=2", 3);
}

#[test]
fn variants_add_up_and_are_among_the_options_to_run_with() {
    let folder = Folder::with(include_str!("../corpus/variants/combined.hed"));
    let script = ":set untyped\n:set variant unified-memory\n:load main.hed\nmain()\n:save a.hed
                  :unset variant unified-memory\n:set";
    let shown = piped(&folder, "repl --variant exited-threads-arrive --variant warp-synchronous", script).stdout;
    let options = "--on interp --untyped --variant warp-synchronous+exited-threads-arrive+unified-memory";
    assert!(shown.contains(&format!("7 : i32\nsaved in a.hed; run it with `{options}`\n")), "{shown}");
    assert!(shown.contains("\nvariant warp-synchronous+exited-threads-arrive\n"), "{shown}");
    assert_eq!(folder.json(&format!("run a.hed {options}"), 0)["result"], 7);
}

#[test]
fn a_file_that_changes_during_the_session_is_left_as_it_is() {
    let folder = Folder::with("");
    let mut command = folder.command("");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    writeln!(input, "1\n:save a.hed\n2\n:save a.hed").unwrap();
    assert_eq!(output.nth(3).unwrap().unwrap(), "saved in a.hed");
    let edited = [folder.read("a.hed"), b"fn mine() {}\n".to_vec()].concat();
    folder.write("a.hed", &edited);
    writeln!(input, "3\n:save ./a.hed").unwrap();
    drop(input);
    let errors = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    assert!(errors.contains("it has changed since"), "{errors}");
    assert_eq!(folder.read("a.hed"), edited);
}

#[test]
fn a_later_session_replaces_a_file_only_once_it_has_loaded_it_and_then_keeps_its_comments() {
    let folder = Folder::with("");
    answers(&folder, "fn f() {}\n:save a.hed");
    answers(&folder, "fn f() {}\n:save a.hed");
    let edited = [folder.read("a.hed"), b"// My note.\nfn mine() {}\n".to_vec()].concat();
    folder.write("a.hed", &edited);
    assert!(piped(&folder, "", "fn g() {}\n:save a.hed").stderr.contains("neither saved nor loaded"));
    assert_eq!(folder.read("a.hed"), edited);
    answers(&folder, ":load a.hed\nfn g() {}\n:save a.hed\nfn h() {}\n:save a.hed");
    let saved = String::from_utf8(folder.read("a.hed")).unwrap();
    assert!(["// My note.", "fn mine", "fn f", "fn h"].iter().all(|part| saved.matches(part).count() == 1), "{saved}");
}

#[test]
fn a_file_is_not_replaced_once_another_has_taken_its_place_in_the_session() {
    let folder = Folder::with("fn other() {}");
    answers(&folder, "fn mine() {}\n:save a.hed");
    let before = folder.read("a.hed");
    let errors = piped(&folder, "", ":load a.hed\n:load main.hed\n:save a.hed").stderr;
    assert!(errors.contains("a later `:load` has replaced its definitions"), "{errors}");
    assert_eq!(folder.read("a.hed"), before);
    answers(&folder, ":load main.hed\n:load a.hed\n:reload\nfn more() {}\n:save a.hed");
    let saved = String::from_utf8(folder.read("a.hed")).unwrap();
    assert!(saved.contains("fn mine") && saved.contains("fn more"), "{saved}");
}
