//! What `heddle sim` takes as CUDA source. Each test holds with NVRTC, and with nvcc if that is on the path.

use serde_json::Value;

use crate::support::*;

/// Runs one thread of the first of some files, on a buffer of one `i32`.
fn sim(files: &[(&str, &[u8])], more: &[&str]) -> Value {
    let scratch = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(scratch.path().join(name), bytes).unwrap());
    let file = scratch.path().join(files[0].0);
    heddle(["sim", file.to_str().unwrap(), "--blocks=1", "--threads=1", "--arg=zeros:u8:4"].iter().chain(more))
}

fn message(reply: &Value) -> &str {
    reply["error"]["message"].as_str().unwrap_or_else(|| panic!("{reply}"))
}

const TEMPLATES: &[u8] = br#"#include <cstdio>
    constexpr int TILE = 16;
    template <unsigned N, class T = int> __global__ void k(T *) { static_assert(N > 0, "empty"); printf("%u", N); }
    template <int N> __global__ void two(int *) { printf("int"); }
    template <int N> __global__ void two(float *) { printf("float"); }
    namespace lib { template <unsigned long N> __global__ void made(int *) { printf("%lu", N); } }
    template __global__ void lib::made<8>(int *); // The file ends in this comment."#;

kernels! {
    fn the_standard_headers_have_what_device_code_uses() {
        let scratch = tempfile::tempdir().unwrap();
        let file = source("standard.cu");
        let first = ["sim", file.to_str().unwrap(), "--out", scratch.path().to_str().unwrap()];
        let reply = heddle(first.iter().chain(&["--blocks=1", "--threads=1", "--arg=zeros:f64:5", "--arg=i32:4"]));
        assert_eq!(reply["printed"], "1099511627776 ff\n", "{reply}");
        assert!(!reply["lines"].to_string().contains("heddle/include"), "{reply}");
        let bytes = heddle::data::read_raw(&scratch.path().join("arg0.npy"), usize::MAX).unwrap().bytes;
        assert_eq!(bytes, bytemuck::cast_slice::<f64, u8>(&[2.0, 1.5, 1.0, 1.0, 6.0]));
    }

    fn bytes_that_are_not_utf8_reach_the_compiler() {
        let main = b"// caf\xe9\n#include \"math.h\"\n__global__ void k(int *p) { printf(\"%d\", OWN); p[1] = 0; }";
        let reply = sim(&[("k.cu", main), ("math.h", b"#include <cstdio>\n#define OWN 7 // \xb5s\n")], &[]);
        assert_eq!((&reply["printed"], &reply["error"]["line"]), (&"7".into(), &3.into()), "{reply}");
        let marked = b"\xef\xbb\xbf#include <cstdio>\n__global__ void k(int *) { printf(\"\xc3\xa9\"); }";
        assert_eq!(sim(&[("k.cu", marked)], &[])["printed"], "é");
    }

    fn a_template_is_instantiated_by_its_name() {
        let cases = [("k<256>", "256"), ("k<2 * TILE, int>", "32"), ("two<1> (float *)", "float"), ("made<8>", "8"), ("lib::made<9>", "9")];
        for (name, printed) in cases {
            let reply = sim(&[("k.cu", TEMPLATES)], &["--kernel", name]);
            assert_eq!(reply["printed"], printed, "{name}: {reply}");
        }
        assert!(message(&sim(&[("k.cu", TEMPLATES)], &["--kernel", "k<0>"])).contains("empty"));
        let misnamed = sim(&[("k.cu", TEMPLATES)], &["--kernel", "kk<1>"]);
        assert!(misnamed["status"] == "bad-input" && message(&misnamed).contains("`lib::made<"), "{misnamed}");
    }

    fn errors_come_before_warnings() {
        let warnings: String = (0..30).map(|number| format!("__device__ void f{number}() {{ int unused; }}\n")).collect();
        let text = format!("#include <cooperative_groups.h>\n{warnings}__global__ void k(int *p) {{ *p = oops; }}");
        let reply = sim(&[("k.cu", text.as_bytes())], &[]);
        assert!(message(&reply).lines().nth(1).unwrap().contains("oops") && message(&reply).contains("unused"), "{reply}");
        assert_eq!(reply["error"]["line"], 32);
        assert_eq!(sim(&[("k.cu", b"\n#include <absent.h>\n")], &[])["error"]["line"], 2);
    }

    fn nvrtc_from_the_loaders_path_gets_the_toolkits_headers() {
        let scratch = tempfile::tempdir().unwrap();
        let file = scratch.path().join("k.cu");
        std::fs::write(&file, "#include <cuda_fp16.h>\n__global__ void k() { printf(\"%g\", (float)(half)0.1f); }").unwrap();
        let mut heddle = std::process::Command::new(env!("CARGO_BIN_EXE_heddle"));
        heddle.env_clear().env("PATH", scratch.path()).env("LD_LIBRARY_PATH", in_wheel("cuda_nvrtc/lib"));
        let done = heddle.arg("sim").arg(file).args(["--blocks=1", "--threads=1"]).output().unwrap();
        assert!(done.stdout.starts_with(b"0.0999756\n"), "{done:?}");
    }
}
