//! A signal or a closed pipe ends a command cleanly, and leaves no file half written.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::support::{Folder, Reply};

/// Its result takes no time to make, and gigabytes to write.
const LONG: &str = "fn main() -> [i32] { 0..2000000000 }";
/// No state of it comes back, or the interpreter would see that it never ends, and stop.
const ENDLESS: &str = "fn main() -> i32 { var n: u64 = 0; while true { n += 1; } }";

/// Sends a signal once `is_ready` holds, and waits for the command to die of it.
fn interrupt(folder: &Folder, line: &str, signal: i32, is_ready: impl Fn() -> bool) {
    // `timeout` passes a signal on, even one that the tests were started ignoring.
    let mut command = folder.script(&format!("ulimit -f 2000000; exec timeout -s KILL 100 \"$0\" {line}"));
    let mut child = command.env("TMPDIR", folder.path("")).stdin(Stdio::null()).spawn().unwrap();
    while !is_ready() {
        assert_eq!(child.try_wait().unwrap(), None, "{line}");
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success());
    let status = child.wait().unwrap();
    assert_eq!(status.signal().or(status.code().map(|code| code - 128)), Some(signal), "{line}");
}

fn temporaries(folder: &Folder) -> Vec<std::fs::Metadata> {
    let names = folder.names().into_iter().filter(|name| name.starts_with(".tmp"));
    names.filter_map(|name| folder.path(&name).metadata().ok()).collect()
}

#[test]
fn a_signal_during_a_write_keeps_the_old_file_and_leaves_no_other() {
    for hangup_interrupt_or_terminate in [1, 2, 15] {
        let folder = Folder::with(LONG);
        folder.write("out.json", "old");
        let is_writing = || temporaries(&folder).iter().any(|it| it.len() > 0);
        interrupt(&folder, "run main.hed --on interp --out out.json", hangup_interrupt_or_terminate, is_writing);
        assert_eq!(folder.names(), ["main.hed", "out.json"]);
        assert_eq!(folder.read("out.json"), b"old");
    }
}

#[test]
fn ctrl_c_removes_the_scratch_folder_of_a_study() {
    let folder = Folder::with(ENDLESS);
    folder.write("study.toml", "version = 1\ntitle = 'T'\nsource = 'S'\npage = ''\nsweeps.runs.run = 'main.hed'\n");
    interrupt(&folder, "study .", 2, || !temporaries(&folder).is_empty());
    assert_eq!(folder.names(), ["main.hed", "study.toml"]);
}

#[test]
fn a_signal_that_the_caller_ignores_stays_ignored() {
    let folder = Folder::with("");
    // Opening the pipe waits for the command, which by then has chosen its signals.
    let script = "mkfifo pipe; trap '' HUP; \"$0\" run pipe & exec 3>pipe; kill -HUP $!; sleep 0.1; \
                  echo 'fn main() -> i32 { 7 }' >&3; exec 3>&-; wait $!";
    let reply = Reply::of(folder.script(script));
    assert!(reply.code == 0 && reply.stdout.starts_with("result: 7\n"), "{}", reply.stderr);
}

#[test]
fn a_write_past_the_cap_on_files_fails_and_leaves_nothing() {
    let folder = Folder::with(LONG);
    let reply = Reply::of(folder.script("ulimit -f 100; \"$0\" run main.hed --on interp --out out.json"));
    assert!(reply.code == 2 && reply.stderr.contains("out.json: cannot write"), "{}", reply.stderr);
    assert_eq!(folder.names(), ["main.hed"]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::with(LONG);
    folder.write("loop.hed", ENDLESS);
    for line in ["run main.hed --on interp --json", "trace loop.hed --max-steps 1e12", "repl"] {
        let script = format!("yes 1 2>/dev/null | (timeout 100 \"$0\" {line}; echo exit $? >&2) | head -c 1");
        assert_eq!(Reply::of(folder.script(&script)).stderr, "exit 0\n", "{line}");
    }
}
