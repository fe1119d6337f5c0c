//! Launches a kernel through `heddle sim`, as each compiler builds it, and compares what it leaves.

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::process::Command;

use bytemuck::Pod;
use heddle::data::{RawArray, read_raw, write_raw};
use serde_json::Value;

pub fn source(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cuda/kernels").join(file)
}

pub fn heddle(words: impl IntoIterator<Item = impl AsRef<std::ffi::OsStr>>) -> Value {
    let done = Command::new(env!("CARGO_BIN_EXE_heddle")).args(words).arg("--json").output().unwrap();
    serde_json::from_slice(&done.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&done.stderr)))
}

/// A file of NVIDIA's wheels, as Python finds them.
pub fn in_wheel(path: &str) -> PathBuf {
    let found = Command::new("python3").args(["-c", "import nvidia; print(nvidia.__path__[0])"]).output().unwrap();
    let path = Path::new(String::from_utf8(found.stdout).unwrap().trim()).join(path);
    assert!(path.exists(), "there is no {}; install benches/requirements.txt", path.display());
    path
}

/// SplitMix64.
pub fn noise(count: usize) -> impl Iterator<Item = u64> {
    (1..=count as u64).map(|it| {
        let z = it.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ z >> 31
    })
}

/// From 0 to 999.
pub fn integers(count: usize) -> Vec<i32> {
    noise(count).map(|it| (it % 1000) as i32).collect()
}

/// Small and whole, so that sums are exact in any order.
pub fn floats(count: usize) -> Vec<f32> {
    noise(count).map(|it| (it % 32) as f32 - 16.0).collect()
}

pub fn each<T>(count: usize, value: impl FnMut(usize) -> T) -> Vec<T> {
    (0..count).map(value).collect()
}

pub struct Launch {
    file: &'static str,
    words: Vec<String>,
    scratch: tempfile::TempDir,
}

/// What each build left in its buffers.
pub struct Results(Vec<(String, PathBuf)>, #[allow(dead_code, reason = "it holds the files")] tempfile::TempDir);

pub fn launch(file: &'static str, kernel: &str, blocks: &str, threads: &str) -> Launch {
    let words = ["--kernel", kernel, "--blocks", blocks, "--threads", threads].map(str::to_owned).to_vec();
    Launch { file, words, scratch: tempfile::tempdir().unwrap() }
}

impl Launch {
    pub fn option(mut self, name: &str, value: &str) -> Self {
        self.words.extend([name.to_owned(), value.to_owned()]);
        self
    }

    pub fn arg(self, value: &str) -> Self {
        self.option("--arg", value)
    }

    /// Only the bytes matter to a kernel.
    pub fn buffer<T: Pod>(self, values: &[T]) -> Self {
        let (path, bytes) =
            (self.scratch.path().join(format!("{}.npy", self.words.len())), bytemuck::cast_slice(values).to_vec());
        write_raw(&path, &RawArray { kind: 'u', size: 1, extents: vec![size_of_val(values)], bytes }).unwrap();
        self.arg(&format!("@{}", path.display()))
    }

    fn by_clang(&self, level: &str) -> PathBuf {
        let ptx = self.scratch.path().join(format!("clang{level}.ptx"));
        let mut clang = Command::new("clang");
        clang.args([
            "-x",
            "cuda",
            "--cuda-device-only",
            "--cuda-gpu-arch=sm_70",
            "-nocudainc",
            "-nocudalib",
            "-S",
            "-w",
        ]);
        clang.args(["-Xclang", "-target-feature", "-Xclang", "+ptx64", "-gline-tables-only", level]);
        assert!(clang.arg(source(self.file)).arg("-o").arg(&ptx).status().expect("clang is installed").success());
        ptx
    }

    /// Every build must pass the sanitizer, and the optimised one also runs without it.
    pub fn run(self) -> Results {
        self.run_finding(None)
    }

    /// Likewise, but the sanitizer must find a mistake of this kind, if there is one.
    pub fn run_finding(self, kind: Option<&str>) -> Results {
        let cuda = source(self.file);
        let mut builds = vec![
            (cuda.clone(), "--jobs=2 --no-sanitize"),
            (cuda.clone(), "--sanitize"),
            (cuda, "--sanitize --cuda-flag=-G"),
        ];
        if !["numbers.cu", "groups.cu"].contains(&self.file) {
            builds.extend(["-O0", "-O2"].map(|level| (self.by_clang(level), "--sanitize")));
        }
        let each = builds.into_iter().enumerate().map(|(number, (file, options))| {
            let (build, out) = (format!("{} {options}", file.display()), self.scratch.path().join(number.to_string()));
            let first = ["sim", file.to_str().unwrap(), "--out", out.to_str().unwrap(), "--max-steps=1e7"];
            let reply =
                heddle(first.into_iter().chain(options.split(' ')).chain(self.words.iter().map(String::as_str)));
            let kind = kind.filter(|_| !options.contains("--no-sanitize"));
            assert_eq!(reply["status"], if kind.is_some() { "trap" } else { "ok" }, "{build}: {}", reply["error"]);
            assert_eq!(reply["error"]["kind"].as_str(), kind, "{build}");
            (build, out)
        });
        Results(each.collect(), self.scratch)
    }
}

impl Results {
    fn check<T: Pod>(self, position: usize, check: impl Fn(&str, Vec<T>)) -> Self {
        for (build, folder) in &self.0 {
            let bytes = read_raw(&folder.join(format!("arg{position}.npy")), usize::MAX).unwrap().bytes;
            check(build, bytes.chunks(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect());
        }
        self
    }

    pub fn gives<T: Pod + PartialEq + Debug>(self, position: usize, expected: &[T]) -> Self {
        self.check(position, |build, got: Vec<T>| assert_eq!(got, expected, "{build}"))
    }

    /// Within a relative error.
    pub fn nears<T: Pod + Into<f64>>(self, position: usize, expected: &[f64], error: f64) -> Self {
        self.check(position, |build, got: Vec<T>| {
            assert_eq!(got.len(), expected.len());
            for (at, (got, expected)) in got.into_iter().map(T::into).zip(expected).enumerate() {
                assert!((got - expected).abs() <= error * expected.abs(), "{build}: [{at}] is {got}, not {expected}");
            }
        })
    }
}
