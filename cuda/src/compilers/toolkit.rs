//! Where NVIDIA's installers, conda and pip put NVRTC and the headers that go with it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Within a toolkit, or within the folder of Python's `nvidia` packages.
const LIBRARY_FOLDERS: [&str; 8] =
    ["lib64", "lib", "bin", "bin/x64", "cuda_nvrtc/lib", "cuda_nvrtc/bin", "cu13/lib", "cu13/bin/x86_64"];

/// The same for headers, as patterns. From CUDA 13 on, those of the C++ libraries are in a `cccl` within.
const HEADER_FOLDERS: [&str; 6] =
    ["include", "targets/*/include", "cuda_runtime/include", "cuda_cccl/include", "cuda_nvcc/include", "cu13/include"];

/// Every toolkit with headers has this one.
const RUNTIME_HEADER: &str = "cuda_fp16.h";

/// And the C++ libraries have this one.
pub const CCCL_HEADER: &str = "nv/target";

/// A folder of NVIDIA's headers has one of these.
const KNOWN_HEADERS: [&str; 3] = [RUNTIME_HEADER, CCCL_HEADER, "crt/host_defines.h"];

/// A library is at most so many folders deep in its toolkit.
const DEEPEST_LIBRARY: usize = 2;

fn from_environment<'a>(variables: &'a [&str]) -> impl Iterator<Item = PathBuf> + 'a {
    variables.iter().filter_map(std::env::var_os).filter(|root| !root.is_empty()).map(PathBuf::from)
}

/// The folders of NVIDIA's wheels, as Python would find them.
fn wheels() -> Vec<PathBuf> {
    // Without the current folder, whose own `nvidia` would be run.
    let script = "import sys; sys.path[:] = filter(None, sys.path); import nvidia; print(*nvidia.__path__, sep='\\n')";
    let ask = |python| Command::new(python).args(["-c", script]).stdin(Stdio::null()).output().ok();
    let answer = ["python3", "python"].into_iter().filter_map(ask).find(|answer| answer.status.success());
    String::from_utf8_lossy(&answer.map(|answer| answer.stdout).unwrap_or_default())
        .lines()
        .map(PathBuf::from)
        .collect()
}

/// The toolkits that come before the system's libraries.
pub fn named() -> impl Iterator<Item = PathBuf> {
    from_environment(&["CUDA_HOME", "CUDA_PATH"])
}

/// Those that come after. Python is asked only when they are needed.
pub fn others() -> impl Iterator<Item = PathBuf> {
    std::iter::once_with(wheels).flatten().chain(["/usr/local/cuda".into()]).chain(from_environment(&["CONDA_PREFIX"]))
}

pub fn library_folders(toolkit: PathBuf) -> [PathBuf; LIBRARY_FOLDERS.len()] {
    LIBRARY_FOLDERS.map(|folder| toolkit.join(folder))
}

fn header_folders_in(toolkit: &Path) -> Vec<PathBuf> {
    let root = glob::Pattern::escape(&toolkit.to_string_lossy());
    let patterns = HEADER_FOLDERS.iter().filter_map(|folder| glob::glob(&format!("{root}/{folder}")).ok());
    let folders = patterns.flatten().flatten().flat_map(|folder| [folder.join("cccl"), folder]);
    folders.filter(|folder| KNOWN_HEADERS.iter().any(|header| folder.join(header).is_file())).collect()
}

/// The headers round the library's own file, or round the file that it links to. Other toolkits are searched only
/// while the runtime's or the C++ library's are missing, as when wheels are spread over two folders of packages.
pub fn header_folders(library: Option<&Path>) -> Vec<PathBuf> {
    let files = library.into_iter().flat_map(|file| [file.canonicalize(), std::path::absolute(file)]).flatten();
    let own =
        files.flat_map(|file| file.ancestors().skip(2).take(DEEPEST_LIBRARY).map(Path::to_owned).collect::<Vec<_>>());
    let mut toolkits = own.chain(named()).chain(others());
    let mut folders: Vec<PathBuf> = Vec::new();
    let mut missing = vec![RUNTIME_HEADER, CCCL_HEADER];
    while !missing.is_empty()
        && let Some(toolkit) = toolkits.next()
    {
        let found = header_folders_in(&toolkit);
        let supplied = missing.extract_if(.., |header| found.iter().any(|folder| folder.join(&header).is_file()));
        if supplied.count() > 0 {
            folders.extend(found);
        }
    }
    folders
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_layout_gives_its_headers() {
        // Where the library is, where the runtime's headers are, and where CCCL's are.
        let layouts = [
            ["lib64", "include", "include"],
            ["cu13/lib", "cu13/include", "cu13/include/cccl"],
            ["cuda_nvrtc/lib", "cuda_runtime/include", "cuda_cccl/include"],
            ["lib", "targets/x86_64-linux/include", "targets/x86_64-linux/include/cccl"],
            ["lib/x86_64-linux-gnu", "include", "include"],
        ];
        for [library, runtime, cccl] in layouts {
            let scratch = tempfile::tempdir().unwrap();
            let root = scratch.path().canonicalize().unwrap();
            let files = [(library, "libnvrtc.so"), (runtime, RUNTIME_HEADER), (cccl, CCCL_HEADER)];
            let files = files.map(|(folder, name)| root.join(folder).join(name));
            for file in &files {
                std::fs::create_dir_all(file.parent().unwrap()).unwrap();
                std::fs::write(file, "").unwrap();
            }
            let found = header_folders(Some(&files[0]));
            assert!(found.contains(&root.join(runtime)) && found.contains(&root.join(cccl)), "{found:?}");
        }
    }
}
