//! Heddle's own PTX, before NVIDIA's assembler.

use std::path::{Path, PathBuf};
use std::process::Command;

use rayon::prelude::*;

use crate::support::{heddle, in_wheel};

fn programs() -> Vec<PathBuf> {
    let walk = |folder| walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder));
    let paths = ["tests/corpus", "examples", "benches"].into_iter().flat_map(walk).map(|it| it.unwrap().into_path());
    paths.filter(|it| it.extension().is_some_and(|it| it == "hed")).collect()
}

kernels! {
    fn ptxas_assembles_every_program_that_checks() {
        let (ptxas, scratch) = (in_wheel("cuda_nvcc/bin/ptxas"), tempfile::tempdir().unwrap());
        let assembled = programs().into_par_iter().enumerate().filter(|(number, path)| {
            let (program, file) = (path.to_str().unwrap(), scratch.path().join(format!("{number}.ptx")));
            let mut has_kernel = false;
            for flags in [&[][..], &["--unchecked"]] {
                let reply = heddle(["compile", program, "--emit", "ptx"].iter().chain(flags));
                let Some(text) = reply["program"].as_str() else {
                    assert_ne!(heddle(["compile", program, "--emit", "ir"])["status"], "ok", "{program}: {reply}");
                    return false;
                };
                has_kernel = text.contains(".entry");
                std::fs::write(&file, text).unwrap();
                let done = Command::new(&ptxas).args(["-arch=sm_90", "-O0", "-o"]).args([&file.with_extension("o"), &file]).output().unwrap();
                assert!(done.status.success(), "{program}: {}", String::from_utf8_lossy(&done.stderr));
            }
            has_kernel
        });
        let count = assembled.count();
        println!("{count} programs with kernels");
        assert!(count >= 100, "only {count} programs have kernels");
    }
}
