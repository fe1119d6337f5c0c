//! The mistakes that only a whole program can make.

use serde_json::json;

use crate::support::*;

/// The sum of 0 to 31.
const RIGHT: &str = "cudaSuccess\n496\n";

fn line(mark: &str) -> usize {
    1 + include_str!("programs/mistakes.cu").lines().position(|line| line.ends_with(mark)).unwrap()
}

with_nvcc! {
    fn tasks_that_are_ordered_or_apart_do_not_race() {
        for task in ["waits", "event", "default-stream", "apart"] {
            assert_prints(&mistake(task, &["--sanitize"]), RIGHT);
        }
        assert_prints(&mistake("atomics", &["--sanitize"]), "cudaSuccess\n992\n");
    }

    fn a_race_between_streams_has_both_lines_and_the_program_goes_on() {
        for task in ["race", "early-event", "non-blocking"] {
            let reply = mistake(task, &[]);
            assert_fails(&reply, "trap", "race", "`add` in stream 2 race on byte 0 of `cudaMalloc #1`");
            assert_eq!(each(&reply["error"]["labels"], "line"), json!([line("// reads"), line("// writes")]));
            assert_eq!(reply["printed"], RIGHT);
            assert_prints(&mistake(task, &["--no-sanitize"]), RIGHT);
        }
        assert_fails(&mistake("copy", &[]), "trap", "race", "`cudaMemcpyAsync` in stream 2 race on byte 64");
    }

    fn unwritten_memory_is_found_where_it_is_read() {
        let reply = mistake("unwritten", &[]);
        assert_fails(&reply, "trap", "uninitialised", "in launch 2, of `add`, thread 31 of block 0 reads byte 124");
        assert_eq!(reply["error"]["line"], line("// reads"));
    }

    fn the_program_hears_of_a_fault_as_it_would_from_a_gpu() {
        for (task, words) in [("freed", "has been freed"), ("hosts", "is in no buffer"), ("outside", "at offset 256 of `cudaMalloc #1`")] {
            let reply = mistake(task, &[]);
            assert_fails(&reply, "trap", "bounds", words);
            assert_eq!(reply["printed"], "cudaErrorIllegalAddress\n0\n");
        }
    }

    fn a_leak_is_a_trap_only_if_that_is_asked_for() {
        let reply = mistake("leak", &[]);
        assert_prints(&reply, RIGHT);
        assert_eq!(each(&reply["findings"], "harmful"), json!([false]));
        assert_fails(&mistake("leak", &["--sanitize"]), "trap", "leak", "`cudaMalloc #1` is never freed, with 256 bytes");
    }

    fn the_host_cannot_follow_a_pointer_of_the_devices() {
        assert_fails(&mistake("crash", &[]), "trap", "signal", "signal 11");
    }
}
