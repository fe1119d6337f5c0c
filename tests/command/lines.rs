//! `print`: its errors, its bound, and where its lines are shown.

use crate::support::Folder;

#[test]
fn each_misuse_has_its_error() {
    for (body, code, words) in [
        (r#"print("{} {}", 1);"#, "E0303", "takes 2 values, but is given 1"),
        (r#"print("{}", 1, 2);"#, "E0303", "no hole for this value"),
        (r#"print("{3}", 1);"#, "E0303", "takes 4 values"),
        (r#"print("{y}");"#, "E0201", "named `y`"),
        (r#"print("{a}", a = 1, a = 2);"#, "E0202", "given twice"),
        (r#"print("é{");"#, "E0101", "never closed"),
        (r#"print("}");"#, "E0101", "closes no hole"),
        (r#"print("{thread.x}");"#, "E0101", "only a name or a position"),
        (r#"print("{:999}", 1);"#, "E0101", "no style"),
        (r#"print("\é");"#, "E0101", "no escape"),
        (r#"print("open);"#, "E0101", "ends on its line"),
        ("print(1);", "E0101", "a format first"),
        ("print();", "E0101", "a format first"),
        (r#"let s = "text";"#, "E0101", "not a value"),
        ("let f = print;", "E0301", "not a value"),
        (r#"print("{:.2}", 1);"#, "E0301", "expected a float"),
        (r#"print("{:x}", 1.0);"#, "E0301", "expected an integer"),
        (r#"print("{:4}", (1, 2));"#, "E0301", "expected a scalar"),
        (r#"print("{}", (1, upload([1])));"#, "E0301", "data to print"),
        (r#"on device { print("x") };"#, "E0406", "`on device` cannot use `print`"),
        (r#"} fn f() -> i32 { print("x"); 1 } const C = f(); fn g() {"#, "E0406", "a constant cannot use `print`"),
        (r#"} const A = [1]; kernel k() threads(1) { print("{A}");"#, "E0403", "a kernel cannot use an array"),
    ] {
        let error = &Folder::with(&format!("fn main() {{ {body} }}")).json("check main.hed", 1)["error"];
        assert!(error["code"] == code && error.to_string().contains(words), "{body}: {error}");
    }
}

/// Each round of the interpreter's lockstep has a line of every thread, so the first to come are not the first in order.
#[test]
fn the_lines_that_are_kept_are_the_first_in_order() {
    let folder = Folder::with(
        r#"kernel k() threads(2) { for i in 0..60000 { print("{lane} {i}"); } }
           fn main() { launch k() blocks(1); print("end"); }"#,
    );
    let all = (0..2).flat_map(|lane| (0..60_000).map(move |i| format!("{lane} {i}\n")));
    let reply = folder.json("run main.hed", 0);
    assert!(reply["printed"] == all.take(100_000).collect::<String>());
    assert_eq!((&reply["omitted_lines"], &reply["agree"]), (&20_001.into(), &true.into()));
    assert!(folder.run("run main.hed --on sim").stdout.contains("1 39999\nnote: a run keeps its first 100000"));
}

#[test]
fn a_report_escapes_them_and_a_terminal_gets_no_control_character() {
    let folder = Folder::with(r#"fn main() { print("<script>&\u{1b}[2J"); }"#);
    assert_eq!(folder.json("report main.hed --out page.html", 0)["printed"], "<script>&\u{1b}[2J\n");
    assert!(String::from_utf8(folder.read("page.html")).unwrap().contains("&lt;script&gt;&amp;\u{fffd}[2J</pre>"));
    assert!(folder.run("run main.hed").stdout.starts_with("<script>&\u{fffd}[2J\nresult: ()\n"));
}

#[test]
fn they_add_no_state_to_an_exploration() {
    let states = |body: &str| {
        let program = format!(
            "kernel k(n: mut global [i32]) threads(3) {{ {body} }}
             fn main() {{ launch k(upload([0])) blocks(1); }}"
        );
        Folder::with(&program).json("explore main.hed", 0)["states"].clone()
    };
    assert_eq!(states(r#"print("{}", atomic_add(n[0], 1));"#), states("assert(atomic_add(n[0], 1) >= 0);"));
}

#[test]
fn emitted_ptx_prints_them_by_vprintf() {
    let folder = Folder::with(
        r#"enum Sign { Zero, Plus(i64), Minus { by: i8 } }
           kernel k() threads(3) {
             let sign = if lane == 0 { Sign::Zero } else if lane == 1 { Sign::Plus(1 << 40) } else { Sign::Minus { by: -2 } };
             print("{lane:<2}{:#06x} {:6.2} {} {sign} 5%", 255, 0.5f16, (lane == 1, 0.25));
           }
           fn main() { launch k() blocks(1); }"#,
    );
    let expected = "0 0x00ff   0.50 (false, 0.25) Sign::Zero 5%\n\
                    1 0x00ff   0.50 (true, 0.25) Sign::Plus(1099511627776) 5%\n\
                    2 0x00ff   0.50 (false, 0.25) Sign::Minus { by: -2 } 5%\n";
    assert_eq!(folder.json("run main.hed", 0)["printed"], expected);
    folder.write("k.ptx", folder.json("compile main.hed --emit ptx", 0)["program"].as_str().unwrap());
    assert_eq!(folder.json("sim k.ptx --blocks 1 --threads 3 --sanitize", 0)["printed"], expected);

    folder.write("main.hed", format!(r#"kernel k() threads(1) {{ print("{{}}", ({})); }}"#, "1, ".repeat(33)));
    assert_eq!(folder.json("compile main.hed --emit ptx", 1)["error"]["code"], "E0311");
}
