//! What kernels use beyond plain memory, and NVIDIA's own algorithms.

use serde_json::json;

use crate::support::*;

with_nvcc! {
    fn arrays_textures_and_surfaces_work_and_are_sanitized() {
        let program = built("textures.cu", "textures", &["-cudart", "shared", "-arch=compute_80", "-ldl"]);
        assert_prints(&reply(&["exec", &program]), "29 checks\n");
        assert_fails(&reply(&["exec", &program, "--", "unfilled"]), "trap", "uninitialised", "`cudaMallocArray #1`");
    }

    fn a_compaction_in_place_is_a_harmless_race() {
        let reply = reply(&["exec", "algorithms.cu"]);
        // The sum of the first 31 odd numbers.
        assert_prints(&reply, "2500 961\n");
        assert_eq!(each(&reply["findings"], "kind"), json!(["race", "leak"]));
    }

    fn scans_for_debugging_may_compute_with_garbage() {
        assert_prints(&reply(&["exec", "algorithms.cu", "--cuda-flag=-G"]), "0 465\n");
    }
}
