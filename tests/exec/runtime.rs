//! What the runtime does for programs that are right.

use serde_json::json;

use crate::support::*;

with_nvcc! {
    fn the_runtime_does_what_its_manual_says() {
        let reply = reply(&["exec", "runtime.cu", "--device", "v100"]);
        assert_prints(&reply, "84 checks\n");
        assert_eq!(each(&reply["findings"], "kind"), json!(["api", "api", "api", "api", "api", "api"]), "{}", reply["findings"]);
        assert_eq!(each(&reply["launches"], "device"), json!([0, 0, 0, 0, 0, 0, 0, 1]));
    }

    fn launches_that_the_program_does_not_wait_for_run_in_order_and_can_fail() {
        let program = built("repeats.cu", "repeats", &["-cudart", "shared", "-arch=compute_80"]);
        let run = |task| reply(&["exec", &program, "--max-steps=1000", "--model=none", "--", task]);
        assert_prints(&run("right"), "right\n");
        let outside = run("outside");
        assert_fails(&outside, "trap", "bounds", "in launch 1401, of `add`");
        assert_eq!(outside["printed"], "cudaErrorIllegalAddress\n");
        assert_fails(&run("endless"), "limit", "steps", "in launch 12, of `twice`");
    }

    fn relocatable_device_code_is_linked() {
        assert_prints(&reply(&["exec", "linked.cu", "library.cu", "--cuda-flag=-rdc=true"]), "library\n130\n");
    }

    fn kernels_print_in_order_with_the_host() {
        let printed = "host 0\nkernel 0\nhost 1\nkernel 1\nhost 2\nkernel 2\ncudaSuccess\n496\n";
        assert_prints(&mistake("prints", &[]), printed);
        let text = String::from_utf8(output(&["exec", &MISTAKES, "--", "prints"]).stdout).unwrap();
        let summary = "the program exited with code 0 after 5 launches on the simulator (h100); the sanitizer found nothing";
        assert!(text.starts_with(&format!("{printed}\n{summary}\n")), "{text}");
    }
}
