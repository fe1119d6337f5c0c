//! Builds the programs, and runs the command among them.

use std::path::Path;
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::Value;

pub const HEDDLE: &str = env!("CARGO_BIN_EXE_heddle");
const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/exec/programs");

/// `mistakes.cu`, as a user would build it, with compressed PTX.
pub static MISTAKES: LazyLock<String> = LazyLock::new(|| {
    built("mistakes.cu", "mistakes", &["-cudart", "shared", "-arch=sm_80", "-lineinfo", "-Xfatbin", "-compress-all"])
});

pub fn built(source: &str, name: &str, flags: &[&str]) -> String {
    let out = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
    let done = Command::new("nvcc").args(flags).arg(Path::new(PROGRAMS).join(source)).args(["-o", &out]).output();
    let done = done.expect("nvcc is on the path");
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    out
}

pub fn output(words: &[&str]) -> Output {
    Command::new(HEDDLE).current_dir(PROGRAMS).args(words).output().unwrap()
}

pub fn reply(words: &[&str]) -> Value {
    let done = output(&[&["--json"], words].concat());
    serde_json::from_slice(&done.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&done.stderr)))
}

/// What `mistakes.cu` gives for one of its tasks.
pub fn mistake(task: &str, options: &[&str]) -> Value {
    reply(&[&["exec", &MISTAKES], options, &["--", task]].concat())
}

#[track_caller]
pub fn assert_fails(reply: &Value, status: &str, kind: &str, words: &str) {
    let error = &reply["error"];
    let has_words = error["message"].as_str().is_some_and(|message| message.contains(words));
    assert!(reply["status"] == status && error["kind"] == kind && has_words, "{}: {error}", reply["status"]);
}

#[track_caller]
pub fn assert_prints(reply: &Value, printed: &str) {
    assert!(reply["status"] == "ok" && reply["exit_code"] == 0, "{} {}", reply["error"], reply["printed"]);
    assert_eq!(reply["printed"], printed);
}

/// One field of each element of a list.
pub fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|element| element[field].clone()).collect()
}
