//! The REPL, fed from a pipe.

use std::io::Write;
use std::process::Stdio;

use heddle_calculus::Code;

use crate::support::{Folder, Reply};

const RACE: &str = include_str!("../../examples/race.hed");

pub fn piped(folder: &Folder, line: &str, script: impl AsRef<[u8]>) -> Reply {
    let mut child =
        folder.command(line).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut input, script) = (child.stdin.take().unwrap(), script.as_ref().to_vec());
    let writer = std::thread::spawn(move || _ = input.write_all(&script));
    let done = child.wait_with_output().unwrap();
    writer.join().unwrap();
    let [stdout, stderr] = [done.stdout, done.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Reply { code: done.status.code().unwrap(), stdout, stderr }
}

/// What a script prints, if all of it goes well.
#[track_caller]
pub fn answers(folder: &Folder, script: &str) -> String {
    let Reply { code, stdout, stderr } = piped(folder, "", script);
    assert_eq!((code, &*stderr), (0, ""), "{stdout}");
    stdout
}

/// For each row, a test that keeps the transcript of a script in `transcripts/` as a snapshot.
macro_rules! transcripts {
    ($($name:ident)*) => {$(
        #[test]
        fn $name() {
            let script = include_str!(concat!("transcripts/", stringify!($name), ".txt"));
            let transcript = piped(&Folder::with(RACE), "repl --echo", script).stdout;
            insta::with_settings!({ omit_expression => true }, { insta::assert_snapshot!(transcript) });
        }
    )*};
}

transcripts! { definitions terms types stepping barriers warps lowering misuse streams }

#[test]
fn each_explanation_has_a_program_that_fails_as_it_says_and_one_that_passes() {
    let folder = Folder::with("");
    let script: String = Code::ALL.iter().map(|code| format!(":explain {}\n", code.id())).collect();
    let printed = piped(&folder, "repl --echo", script).stdout;
    for (code, text) in Code::ALL.iter().zip(printed.split("heddle> ").skip(1)) {
        let examples: Vec<_> = text.split("\nThis ").filter_map(|it| it.split_once(" `heddle ")).collect();
        let verdicts: Vec<_> =
            examples.iter().map(|(verdict, _)| *verdict).filter(|it| ["fails", "passes"].contains(it)).collect();
        // No short program nests too deeply or quickly uses up its streams, and only a schedule can break a promise.
        assert_eq!(
            verdicts,
            if matches!(code, Code::Nesting | Code::Tasks | Code::Promise) {
                &["passes"][..]
            } else {
                &["fails", "passes"]
            },
            "{text}"
        );
        for (verdict, rest) in examples {
            let Some((call, program)) = rest.split_once("`:\n") else { continue };
            folder.write("main.hed", program);
            let reply: serde_json::Value =
                serde_json::from_str(&folder.run(&format!("{call} main.hed --json")).stdout).unwrap();
            match verdict {
                "passes" => assert_eq!(reply["status"], "ok", "{text}"),
                _ if *code == Code::StreamAccumulations => {
                    assert_eq!(reply["outcomes"].as_array().map(Vec::len), Some(2), "{text}");
                    assert_eq!(folder.json("check main.hed", 0)["determinism"], "schedule-dependent", "{text}");
                }
                _ if code.is_side_condition() => {
                    let devices = if call.contains("--device cpu") { " --device cpu" } else { "" };
                    assert!(call.contains(code.name()) && reply["status"] == "stuck", "{text}");
                    assert_eq!(
                        folder.json(&format!("check main.hed{devices}"), 1)["error"]["kind"],
                        code.kind(),
                        "{text}"
                    );
                }
                _ => assert_eq!(reply["error"]["code"], code.id(), "{text}"),
            }
        }
    }
}

#[test]
fn a_failed_input_changes_nothing_and_the_script_ends_as_it_did() {
    let script = "var n = 1; let b = upload([1, 2]); fn f() -> i32 { 1 }
                  n = 2; copy(b, [3, 4]); fn f() -> i32 { 2 } let m = 1 / (n - 2);
                  fn f() -> i32 { true }
                  (n, download(b), f())";
    let reply = piped(&Folder::with(""), "", script);
    assert_eq!((reply.code, reply.stdout.lines().last()), (3, Some("(1, [1, 2], 1) : (i32, [i32; 2], i32)")));
    assert!(reply.stderr.contains("T0301") && reply.stderr.contains("E0301"), "{}", reply.stderr);
}

#[test]
fn a_buffer_that_an_input_does_not_name_outlives_its_garbage() {
    let script = "let kept = (upload([7]), 0);\nfor i in 0..40 { alloc global [f64; 1000000]; }\ndownload(kept.0)";
    assert!(answers(&Folder::with(""), script).ends_with("[7] : [i32; 1]\n"));
}

#[test]
fn the_simulator_and_the_interpreter_work_on_the_same_buffers() {
    let script = "kernel double(a: mut global [i32]) threads(2) { a[2 * block.x + thread.x] *= 2; }
                  let a = upload([1, 2]);\n:set on sim\nlaunch double(a) blocks(1)\n:cost launch double(a) blocks(1)
                  :set on interp\nlaunch double(a) blocks(1)\na";
    assert!(answers(&Folder::with(""), script).ends_with("[4, 8] : mut global [i32; 2]\n"));
}

#[test]
fn going_back_over_many_steps_comes_to_the_same_state() {
    let start = ":debug var n = 0; for i in 0..5000 { n += i; } n\n";
    let last = |moves: &str| {
        answers(&Folder::with(""), &format!("{start}{moves}\n:term")).rsplit_once("host: ").unwrap().1.to_owned()
    };
    let direct = last(":step 9002");
    // Two steps start the loop, and each iteration takes three.
    assert!(direct.contains(&format!("var n = {};", 2999 * 3000 / 2)), "{direct}");
    assert_eq!(last(":continue\n:back 1e6\n:step 14000\n:back 4998"), direct);
}

#[test]
fn what_is_saved_runs_as_a_program_and_no_other_file_is_written_over() {
    let folder = Folder::with("fn main() {}");
    folder.write("xs.csv", "1\n2\n3\n");
    let script = "const N = 2;\n:set N=10\nfn scale(x: i32) -> i32 { N * x }\n:read xs: [i32] = xs.csv
                  var total = 0\nfor x in xs { total += scale(x); }\ntotal\nit + 1\n:save mine.hed\n:save mine.hed";
    assert!(answers(&folder, script).ends_with("61 : i32\nsaved in mine.hed\nsaved in mine.hed\n"));
    assert_eq!(folder.json("run mine.hed --arg xs=@xs.csv", 0)["result"], 61);
    assert!(piped(&folder, "", ":save main.hed").stderr.contains("left as it is"));
    assert_eq!(folder.read("main.hed"), b"fn main() {}");
}

#[test]
fn a_load_replaces_the_last_file_but_not_what_was_typed() {
    let folder = Folder::with("use \"lib\"; fn old() -> i32 { shared_part() }");
    folder.write("lib.hed", "fn shared_part() -> i32 { 1 }");
    folder.write("next.hed", "fn new() -> i32 { 2 }");
    folder.write("broken.hed", "fn new( {");
    let reply = piped(
        &folder,
        "repl main.hed",
        "fn mine() -> i32 { 3 }\nlet x = old();\n:load next.hed\n:load broken.hed\n:browse",
    );
    assert!(reply.stdout.ends_with("fn mine() -> i32\nfn new() -> i32\nlet x: i32 = 1\n"), "{}", reply.stdout);
    assert!(reply.code == 1 && reply.stderr.contains("broken.hed:1"), "{}", reply.stderr);
}

#[test]
fn a_load_says_which_constants_are_overridden_and_any_setting_can_be_taken_back() {
    let (folder, defaults) = (Folder::with("const N = 1; fn main(n: i32) {}"), answers(&Folder::with(""), ":set"));
    let script = ":set N=2\n:set machine g80\n:set max-steps 9\n:reload\n:cost
                  :unset N\n:unset machine\n:unset max-steps\n:set";
    let Reply { stdout, stderr, .. } = piped(&folder, "repl main.hed", script);
    assert!(stdout.contains("`N` is 2, by `:set`") && stdout.ends_with(&defaults), "{stdout}");
    assert_eq!(stderr, "error: give a call with arguments for `fn main(n: i32)`\n");
}

#[test]
fn the_buffers_of_the_session_do_not_pass_for_those_of_a_run_that_has_ended() {
    let script = "let b = upload([1]);\n:debug copy(b, [2]); len(b)\n:step 2\n:mem b\n:continue\n:mem b";
    let printed = answers(&Folder::with(""), script);
    let (run, session) = printed.split_once("in the session, which the stepped run did not change").unwrap();
    assert!(run.contains("b  = [2]") && session.contains("b  = [1]"), "{printed}");
}

#[test]
fn a_script_may_have_a_byte_order_mark_any_line_ends_and_stray_bytes() {
    let reply = piped(&Folder::with(""), "", b"\xef\xbb\xbf1 +\r\n\t2 // \xff\r\n\r\n/* a\n:) */ it\n:quit\n1 / 0");
    assert_eq!((reply.code, &*reply.stdout), (0, "3 : i32\n3 : i32\n"));
    let wide: Vec<_> = "\u{feff}1\r:t 2\r:q\r1 / 0".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let reply = piped(&Folder::with(""), "", wide);
    assert_eq!((reply.code, &*reply.stdout), (0, "1 : i32\n2 : i32\n  effect  none\n"));
    Folder::with("").refuses("repl", "usage", "no `--json`");
}

#[test]
fn program_text_stays_text_in_latex() {
    let printed = answers(&Folder::with(""), "let a_b = 7;\n:derive --latex a_b % 4 & 2 ^ 1");
    let latex = printed.split_once('\n').unwrap().1;
    for special in ["_b", "%", "&"] {
        assert!(latex.contains(special) && !latex.replace(&format!("\\{special}"), "").contains(special), "{latex}");
    }
    assert!(!latex.contains('^'), "{latex}");
}

#[test]
fn a_data_file_may_have_words_before_its_path() {
    let folder = Folder::with("");
    folder.write("my xs.csv", "0\n5\n");
    let reply = piped(&folder, "", ":read xs: [i32] = header:\"my xs.csv\"\n:read ys: [i32] = \"no-header:my xs.csv\"");
    assert!(reply.stdout.contains("= [5]") && reply.stdout.contains("= [0, 5]"), "{}", reply.stdout);
}

#[test]
fn a_search_takes_its_models_from_the_settings() {
    let folder = Folder::with(
        "kernel k(flag: mut global [i32]) threads(1) {
           if block.x == 1 { atomic_store(flag[0], 1); }
           while atomic_load(flag[0]) == 0 {}
         }
         fn main() { launch k(alloc global [i32; 1]) blocks(2); }",
    );
    let hangs =
        |settings: &str| piped(&folder, "repl main.hed", format!("{settings}\n:explore")).stdout.contains("limit");
    assert_eq!(
        [hangs(""), hangs(":set progress hsa"), hangs(":set progress hsa\n:unset progress")],
        [false, true, false]
    );
}

#[test]
fn printed_lines_come_before_the_value_or_the_failure() {
    let script = r#"const N = 2;
let x = 1;
{ print("a // {x} {N}"); 5 }
kernel k() threads(2) { print("lane {lane}"); }
:set on sim
launch k() blocks(1);
print("before"); assert(false);"#;
    let printed = piped(&Folder::with(""), "repl", script).stdout;
    assert!(printed.contains("a // 1 2\n5 : i32\n") && printed.contains("lane 0\nlane 1\nbefore\n"), "{printed}");
}
