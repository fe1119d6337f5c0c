//! From the files of a request to one executable.

use std::path::{Path, PathBuf};

use heddle_cuda::{compilers, runtime};

use super::Executing;
use crate::failure::Failure;
use crate::load::has_extension;
use crate::progress::Progress;
use crate::sim::not_compiled;

/// What nvcc compiles or links.
const SOURCES: [&str; 7] = ["cu", "c", "cc", "cpp", "cxx", "o", "a"];

/// Whether `exec` takes a file, by its name or as an executable.
pub fn is_cuda_program(path: &Path) -> bool {
    is_source(path) || runtime::is_executable(path)
}

fn is_source(path: &Path) -> bool {
    SOURCES.iter().any(|extension| has_extension(path, extension))
}

/// Compiles the files into `scratch`, unless they are one executable.
pub fn prepare(executing: &Executing, scratch: &Path, progress: &dyn Progress) -> Result<PathBuf, Failure> {
    let Executing { files, cuda_flags, environment, .. } = executing;
    let usage = |message: &str| Err(Failure::bad_input("usage", message));
    let located: Vec<_> = files.iter().map(|file| environment.locate(file)).collect();
    match &files[..] {
        [] => usage("`exec` needs a program"),
        [first, ..] if has_extension(first, "hed") => usage("`exec` takes CUDA; `heddle run` runs a Heddle program"),
        [first, ..] if has_extension(first, "ptx") => {
            usage("PTX has no `main`; `heddle sim` launches one of its kernels")
        }
        _ if files.iter().all(|file| is_source(file)) => {
            for path in &located {
                path.metadata().map_err(|cause| Failure::in_file("file", path, None, cause))?;
            }
            progress.stage("compiling");
            compilers::build(&located, cuda_flags, scratch).map_err(|error| not_compiled(error, &located[0]))
        }
        [_] if !cuda_flags.is_empty() => {
            usage("`--cuda-flag` is for source files, and this program is compiled already")
        }
        [name] if !located[0].is_file() && name.components().count() == 1 => on_path(name)
            .ok_or_else(|| Failure::in_file("file", name, None, "there is no such file, here or on the path")),
        [_] => Ok(located[0].clone()),
        _ => usage("`exec` takes source files or one executable; put `--` before the program's own arguments"),
    }
}

fn on_path(name: &Path) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
}
