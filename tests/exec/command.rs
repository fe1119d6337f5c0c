//! The options and the outputs of `exec`, and what it refuses.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn what_is_no_program_is_refused() {
    assert_fails(&reply(&["exec", "missing.cu"]), "bad-input", "file", "missing.cu");
    assert_fails(&reply(&["exec", "missing"]), "bad-input", "file", "here or on the path");
    assert_fails(&reply(&["exec", "numba_program.py"]), "bad-input", "file", "cannot run it");
    assert_fails(&reply(&["exec", "a.ptx"]), "bad-input", "usage", "`heddle sim`");
    assert_fails(&reply(&["exec", "sh", "argument"]), "bad-input", "usage", "put `--` before");
    assert_fails(&reply(&["exec", "sh", "--cuda-flag=-G"]), "bad-input", "usage", "compiled already");
    assert_fails(&reply(&["exec", "linked.cu", "--timeline", "linked.cu"]), "bad-input", "output", "reads this file");
}

#[test]
fn a_program_has_its_own_arguments_and_exit_code() {
    let script = ["--", "-c", "echo $0; exit 7", "--json"];
    let ended = reply(&[&["exec", "sh"], &script[..]].concat());
    assert_eq!(
        [&ended["status"], &ended["printed"], &ended["exit_code"]],
        [&json!("ok"), &json!("--json\n"), &json!(7)]
    );
    assert_fails(&reply(&[&["exec", "sh", "--check-exit"], &script[..]].concat()), "trap", "exit", "code 7");
}

#[test]
fn a_program_that_launches_nothing_has_a_report() {
    let page = tempfile::Builder::new().suffix(".html").tempfile().unwrap();
    assert_prints(
        &reply(&["report", "/bin/sh", "--out", page.path().to_str().unwrap(), "--", "-c", "echo idle"]),
        "idle\n",
    );
    assert!(std::fs::read_to_string(page.path()).unwrap().contains("after 0 launches"));
}

with_nvcc! {
    fn an_executable_that_cannot_run_is_told_its_flag() {
        let with_runtime = built("library.cu", "static", &["-arch=sm_80", "-rdc=true", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/exec/programs/linked.cu")]);
        assert_fails(&reply(&["exec", &with_runtime]), "bad-input", "executable", "`-cudart shared`");
        let without_ptx = built("mistakes.cu", "machine-code", &["-cudart", "shared", "-gencode", "arch=compute_80,code=sm_80"]);
        assert_fails(&reply(&["exec", &without_ptx, "--", "waits"]), "bad-input", "executable", "`-arch=compute_80`");
    }

    fn an_error_of_the_compilers_has_its_line() {
        let reply = reply(&["exec", "linked.cu", "--cuda-flag=-Dscaled=3"]);
        assert_fails(&reply, "rejected", "cuda", "nvcc cannot compile");
        assert_eq!(reply["error"]["line"], 5);
    }

    fn a_function_that_is_not_covered_is_named() {
        let reply = mistake("uncovered", &[]);
        assert_fails(&reply, "rejected", "unsupported", "`cudaGraphCreate`");
        assert_eq!(reply["printed"], "cudaSuccess\n496\n");
    }

    fn only_the_chosen_kernels_are_timed() {
        let reply = mistake("waits", &["--kernel", "add"]);
        assert!(reply["launches"][0]["cycles"].is_null() && reply["launches"][1]["cycles"].is_u64(), "{reply}");
        assert_eq!(each(&reply["lines"], "line"), json!([6]));
        assert_fails(&mistake("waits", &["--kernel", "sum"]), "bad-input", "usage", "but `add`, `fill`");
    }

    fn a_program_stops_after_some_launches_or_at_a_limit() {
        let reply = mistake("prints", &["--stop-after", "2"]);
        assert_eq!([&reply["status"], &reply["exit_code"]], [&json!("ok"), &Value::Null]);
        assert_eq!(reply["printed"], "host 0\nkernel 0\nhost 1\nkernel 1\n");
        assert_eq!(each(&reply["launches"], "kernel"), json!(["greet", "greet"]));
        assert_fails(&mistake("waits", &["--max-steps", "3"]), "limit", "steps", "in launch 1, of `fill`");
    }

    fn the_time_line_and_the_report_show_the_streams() {
        let scratch = tempfile::tempdir().unwrap();
        let [timeline, page] = ["tasks.json", "page.html"].map(|name| scratch.path().join(name).display().to_string());
        let timed = mistake("apart", &["--timeline", &timeline]);
        let saved: Value = serde_json::from_slice(&std::fs::read(timeline).unwrap()).unwrap();
        let events = saved["traceEvents"].as_array().unwrap();
        let kernels: Value = events.iter().filter(|event| event["cat"] == "kernel").cloned().collect();
        assert_eq!(each(&kernels, "name"), json!(["fill", "fill", "add"]));
        assert_ne!(kernels[0]["tid"], kernels[1]["tid"]);
        let ends = events.iter().filter_map(|event| Some(event["ts"].as_f64()? + event["dur"].as_f64()?));
        assert!((ends.fold(0.0, f64::max) - 1e6 * timed["modelled_seconds"]["total"].as_f64().unwrap()).abs() < 0.01);

        let reported = reply(&["report", &MISTAKES, "--out", &page, "--", "race"]);
        assert_fails(&reported, "trap", "race", "race on byte 0");
        let html = std::fs::read_to_string(page).unwrap();
        for words in ["stream 2", "race on byte 0", "atomicAdd", "cudaSuccess"] {
            assert!(html.contains(words), "the page lacks {words}");
        }
    }
}
