//! What `heddle sim` tells the user: faults at their lines of CUDA, `printf`, and a compiler's errors.

use serde_json::Value;

use crate::support::*;

fn sim(command: &str, kernel: &str, more: &[&str]) -> Value {
    let file = source("faults.cu");
    let first =
        [command, file.to_str().unwrap(), "--kernel", kernel, "--blocks=1", "--threads=64", "--arg=iota:i32:128"];
    heddle(first.iter().chain(more))
}

kernels! {
    fn each_fault_is_at_its_line_of_cuda() {
        let text = std::fs::read_to_string(source("faults.cu")).unwrap();
        let kinds = ["race", "uninitialised", "bounds", "divergent-sync", "assert", "misaligned"];
        for (kernel, kind) in ["shifted", "unwritten", "beyond", "guarded", "doubted", "askew"].into_iter().zip(kinds) {
            let line = 1 + text.lines().position(|it| it.ends_with(&format!("// {kind}"))).unwrap();
            for flag in ["--cuda-flag=-lineinfo", "--cuda-flag=-G"] {
                let reply = sim("sim", kernel, &["--sanitize", flag]);
                assert_eq!((&reply["status"], &reply["error"]["kind"]), (&"trap".into(), &kind.into()), "{reply}");
                assert_eq!(reply["error"]["line"], line, "{flag}: {reply}");
            }
            let is_sanitizers = matches!(kind, "race" | "uninitialised" | "divergent-sync");
            assert_eq!(sim("sim", kernel, &["--no-sanitize"])["status"], if is_sanitizers { "ok" } else { "trap" });
            // The threads that the barrier lacks have exited, which does no harm.
            assert_eq!(sim("sim", kernel, &[])["status"], if kind == "divergent-sync" { "ok" } else { "trap" });
        }
    }

    fn the_sanitizer_goes_on_and_lists_each_finding_once() {
        let reply = sim("sim", "twice", &[]);
        let findings = reply["findings"].as_array().unwrap();
        assert_eq!(Vec::from_iter(findings.iter().map(|finding| &finding["harmful"])), [false, true], "{reply}");
        assert_eq!((&reply["status"], &reply["error"]["line"]), (&"trap".into(), &findings[1]["line"]));
        assert!(findings[1]["help"].is_string() && findings[1]["labels"][1]["line"].is_u64());
        assert_eq!(reply["totals"], sim("sim", "twice", &["--no-sanitize"])["totals"]);
    }

    fn a_buffer_must_have_the_type_that_the_name_gives() {
        let file = source("faults.cu");
        for (ty, status) in [("u32", "ok"), ("u8", "ok"), ("f32", "bad-input"), ("i64", "bad-input")] {
            let buffer = format!("--arg=zeros:{ty}:4");
            let reply = heddle(["sim", file.to_str().unwrap(), "--kernel=doubted", "--blocks=1", "--threads=1", &buffer]);
            assert_eq!(reply["status"], status, "{reply}");
        }
    }

    fn printf_prints_as_c_does() {
        assert_eq!(sim("sim", "greet", &[])["printed"], "-1:  0.00 hello 0x10000000000 z%\n0:  1.50 hello 0x10000000000 z%\n");
    }

    fn the_constants_of_the_c_library_are_there() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("constants.cu");
        let includes = ["cfloat", "float.h", "climits", "math.h", "stddef.h", "stdint.h"].map(|it| format!("#include <{it}>\n"));
        let printing = r#"printf("%g %g %g %.15f %d %u", -INFINITY, FLT_MAX, DBL_EPSILON, M_PI, INT_MIN, UINT32_MAX);"#;
        std::fs::write(&file, format!("{}#include <stdio.h>\n__global__ void k() {{ {printing} }}", includes.concat())).unwrap();
        let reply = heddle(["sim", file.to_str().unwrap(), "--blocks=1", "--threads=1"]);
        assert_eq!(reply["printed"], "-inf 3.40282e+38 2.22045e-16 3.141592653589793 -2147483648 4294967295", "{reply}");
    }

    fn a_compilers_error_has_its_line() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("wrong.cu");
        std::fs::write(&file, "__global__ void k() {\n  missing = 1;\n}\n").unwrap();
        let reply = heddle(["sim", file.to_str().unwrap(), "--blocks=1", "--threads=1"]);
        assert_eq!((&reply["status"], &reply["error"]["line"]), (&"rejected".into(), &2.into()), "{reply}");
        assert!(reply["error"]["message"].as_str().unwrap().contains("missing"));
    }

    fn the_report_of_the_example_blames_the_column_of_the_tile() {
        let (folder, example) = (tempfile::tempdir().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/examples/cuda/transpose.cu"));
        let page = folder.path().join("page.html");
        let launch = "--kernel plain --blocks 2,2 --threads 32,8 --arg iota:f32:4096 --arg zeros:f32:4096 --arg i32:64";
        let reply = heddle(["report", example, "--out", page.to_str().unwrap()].into_iter().chain(launch.split(' ')));
        assert_eq!((&reply["advice"][0]["line"], &reply["advice"][0]["finding"]), (&9.into(), &"32-way bank conflict on `tile`".into()));
        assert!(std::fs::read_to_string(page).unwrap().contains("ld.shared.f32"));
    }
}
