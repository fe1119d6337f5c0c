//! Each limit of `docs/limits.md`, passed under a cap on memory and time.

use serde_json::{Value, json};

use crate::support::{Folder, Reply};

const CAPS: &str = "ulimit -v 600000; ulimit -c 0";
const LENGTH: &str = "fn main(a: TYPE) -> i32 { len(a) }";
const GRID: &str = "
kernel k(out: mut global [i32]) threads(1024) { if block.x == 0 && thread.x == 0 { out[0] = 1; } }
fn main(n: i32) -> i32 { let out = alloc global [i32; 1]; launch k(out) blocks(n); download(out)[0] }";

/// Runs the command with what the shell's `feed` prints as its input.
fn capped(folder: &Folder, feed: &str, line: &str) -> Reply {
    Reply::of(folder.script(&format!("{CAPS}; ({feed}) 2>/dev/null | timeout 100 \"$0\" {line}")))
}

#[track_caller]
fn stops(folder: &Folder, feed: &str, line: &str, exit_code: i32, words: &str) -> Value {
    let Reply { code, stdout, stderr } = capped(folder, feed, &format!("{line} --json"));
    assert_eq!((code, &*stderr), (exit_code, ""), "{line}: {stdout}");
    let error = serde_json::from_str::<Value>(&stdout).unwrap()["error"].take();
    assert!(error["message"].as_str().unwrap().contains(words), "{line}: {error}");
    error
}

#[track_caller]
fn ends(program: &str, line: &str, exit_code: i32, words: &str) {
    stops(&Folder::with(program), "true", line, exit_code, words);
}

#[test]
fn an_endless_file_is_refused_by_every_reader() {
    let folder = Folder::with(&LENGTH.replace("TYPE", "[f32]"));
    for (line, words) in [
        ("check /dev/zero", "16 MiB"),
        ("machines /dev/zero", "16 MiB"),
        ("falsify --merge /dev/zero", "16 MiB"),
        ("run main.hed --arg a=@/dev/zero", "zero byte"),
    ] {
        assert_eq!(stops(&folder, "true", line, 2, words)["file"], "/dev/zero");
    }
}

#[test]
fn a_file_that_is_too_long_is_refused_unread() {
    let folder = Folder::with("fn main() {}");
    std::fs::File::create(folder.path("long")).unwrap().set_len(2 << 30).unwrap();
    for (line, words) in [
        ("check long", "16 MiB"),
        ("sim long --blocks 1 --threads 1", "256 MiB"),
        ("run main.hed --schedule @long", "1024 MiB"),
        ("sweep --merge long", "1024 MiB"),
    ] {
        stops(&folder, "true", line, 2, words);
    }
}

#[test]
fn endless_data_stops_at_the_memory_allowed() {
    let banner = "echo '%%MatrixMarket matrix coordinate real general'; echo 9 9 2000000000";
    for (ty, feed, words) in [
        ("[f64]", "yes 1", "needs more"),
        ("[[f64]]", "yes 1,2", "needs more"),
        ("[(i32, f64)]", "yes 1,2", "needs more"),
        ("[[(i32, f64)]]", "yes 0 1", "needs more"),
        ("[[(i32, f64)]]", &format!("{banner}; yes 1 1 1"), "needs more"),
        ("[[i32]]", "echo [; yes [],", "needs more"),
        ("[f64]", "yes '# a comment that is said again'", "no data"),
        ("[f64]", "yes 1 | tr -d '\\n'", "a line"),
        ("[f64]", "printf '[\"'; yes a | tr -d '\\n'", "a line"),
    ] {
        let folder = Folder::with(&LENGTH.replace("TYPE", ty));
        let error = stops(&folder, feed, "run main.hed --arg a=@/dev/stdin --max-memory 100K", 5, words);
        assert!(error["kind"] == "memory" && error["line"].is_u64(), "{error}");
    }
}

#[test]
fn a_header_that_claims_a_billion_rows_is_refused() {
    let folder = Folder::with("struct Csr { ptr: [i32] } type A = Csr; fn main(a: A) {}");
    let matrix = |size| format!("%%MatrixMarket matrix coordinate real general\n{size}\n1 1 1\n");
    let header = "{'descr': '<f8', 'fortran_order': False, 'shape': (1000000000,), }";
    folder.write("rows.mtx", matrix("1000000000 1000000000 1"));
    folder.write("entries.mtx", matrix("1000000000 1000000000 1000000000"));
    folder.write("dense.mtx", matrix("8000 8000 1"));
    folder.write("id.edges", "0 1000000000\n");
    folder.write("rows.npy", [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes()].concat());
    for (feed, line, exit_code, words) in [
        ("true", "rows.mtx", 2, "asks for 1000000000 rows"),
        ("true", "entries.mtx", 2, "ends after 1 of the 1000000000"),
        ("true", "id.edges", 2, "asks for 1000000001 rows"),
        ("true", "dense.mtx --set 'A=[f64; _, _]'", 5, "needs more"),
        ("true", "rows.npy --set A=[f64]", 2, "cut short"),
        ("cat rows.npy /dev/zero", "/dev/stdin --set A=[f64]", 5, "needs more"),
    ] {
        stops(&folder, feed, &format!("run main.hed --arg a=@{line}"), exit_code, words);
    }
}

#[test]
fn deep_nesting_is_refused() {
    let nested = |open: &str, close: &str| format!("{}1{}", open.repeat(3000), close.repeat(3000));
    for term in [nested("(", ")"), nested("{", "}"), nested("-", ""), nested("1 + ", ""), nested("(", "").repeat(100)] {
        let folder = Folder::with(&format!("fn main() -> i32 {{ {term} }}"));
        assert_eq!(stops(&folder, "true", "check main.hed", 1, "")["premise"], "nesting");
    }
}

#[test]
fn what_doubles_forty_times_is_refused() {
    let doubled = |item: fn(usize, usize) -> String| (0..40).map(|n| item(n + 1, n)).collect::<String>();
    let types = doubled(|new, old| format!("type T{new} = (T{old}, T{old});\n"));
    ends(&format!("type T0 = i32;\n{types}"), "check main.hed", 1, "2000");
    let calls = doubled(|new, old| format!("fn f{new}() {{ f{old}(); f{old}(); }}\n"));
    ends(&format!("fn f0() {{}}\n{calls} kernel k() threads(1) {{ f40(); }}"), "check main.hed", 1, "inlin");
}

#[test]
fn a_cycle_of_uses_reads_each_file_once() {
    let folder = Folder::with("use \"main\"; use \"a\"; const M = 1; fn main() -> i32 { A }");
    folder.write("a.hed", "use \"./main.hed\"; use \"again/a\"; const A = M + 1;");
    std::os::unix::fs::symlink(".", folder.path("again")).unwrap();
    assert!(capped(&folder, "true", "run main.hed").stdout.starts_with("result: 2\n"));
}

#[test]
fn a_run_stops_at_its_steps_and_its_depth() {
    ends("fn main() { while true {} }", "run main.hed --max-steps 1e4", 5, "steps");
    ends("fn main() { var n = 0; while true { n += 1; } }", "run main.hed --max-steps 1e4", 5, "after 10000 steps");
    ends("fn f() -> i32 { 1 + f() } fn main() -> i32 { f() }", "run main.hed --max-depth 1e4", 5, "10000 deep");
}

#[test]
fn a_huge_grid_takes_no_memory_before_it_runs() {
    ends(GRID, "run main.hed --arg n=2000000000", 3, "more threads than");
    for on in ["interp", "interp --schedule random", "sim"] {
        let error = stops(
            &Folder::with(GRID),
            "true",
            &format!("run main.hed --arg n=2000000 --max-steps 1e4 --on {on}"),
            5,
            "",
        );
        assert_eq!(error["kind"], "steps");
    }
}

#[test]
fn a_run_meets_its_own_limit_before_the_cap() {
    let program = "fn main() -> i32 { len(alloc global [f64; 100000000]) }";
    // A third of 600,000 KiB.
    ends(program, "run main.hed", 5, "204800000 are allowed");
    ends("fn f() -> i32 { 1 + f() } fn main() -> i32 { f() }", "run main.hed", 5, "deep");
    let reply = capped(&Folder::with(program), "true", "run main.hed --max-memory 8G");
    assert!(reply.code == 5 && reply.stderr.contains("allocation of 800000000 bytes failed"), "{}", reply.stderr);
}

#[test]
fn watching_a_loop_that_chains_closures_keeps_to_the_limit() {
    let program = "fn main() { var f = |x: i32| x; while true { let g = f; f = |x: i32| g(x) + 1; } }";
    ends(program, "run main.hed --max-memory 250M", 5, "262144000 are allowed");
}

#[test]
fn workers_are_bounded_and_fit_the_cap() {
    ends(GRID, "run main.hed --arg n=1 --jobs 100000", 2, "from 1 to 1024");
    for line in ["run main.hed --arg n=8 --on sim", "sweep main.hed --arg n=1,2 --on sim", "falsify --tests 4"] {
        let reply = capped(&Folder::with(GRID), "true", &format!("{line} --jobs 1024 --json"));
        assert_eq!(serde_json::from_str::<Value>(&reply.stdout).unwrap()["status"], json!("ok"), "{}", reply.stderr);
    }
}

#[test]
fn the_repl_refuses_an_input_that_never_ends() {
    let filler = "x".repeat(200);
    for feed in ["cat /dev/zero".to_owned(), format!("echo [; yes {filler},"), format!("yes {filler} +")] {
        let reply = capped(&Folder::with(""), &feed, "repl");
        assert!(reply.code == 2 && reply.stderr.contains("16 MiB"), "{feed}: {}", reply.stderr);
    }
}
