//! `--on gpu`: the host on the interpreter, and each launch as PTX on an NVIDIA GPU.

use heddle_calculus::{Checked, Code, Determinism, Diagnostic, Value};
use heddle_compiler::{Run, RunError, Runner};
pub use heddle_cuda::Gpu;
use heddle_cuda::Ptx;

use crate::failure::Failure;
use crate::load::Unit;

fn failure(cause: impl std::fmt::Display) -> Failure {
    Failure::bad_input("gpu", format!("`--on gpu`: {cause}"))
}

pub fn open() -> Result<Gpu, Failure> {
    Gpu::open().map_err(|cause| failure(format!("{cause}; without a GPU, `--on sim` simulates one")))
}

/// The program's PTX. A machine that PTX cannot describe is a fault of the options.
pub fn ptx(unit: &Unit, checked: &Checked, checks: bool) -> Result<Ptx, Failure> {
    Ptx::new(&unit.program, checked, Some(&unit.sources), checks).map_err(|error| refusal(unit, &error))
}

fn refusal(unit: &Unit, error: &Diagnostic) -> Failure {
    match error.code {
        Code::Launch => Failure::bad_input("machine", format!("{}; {}", error.message, error.help())),
        _ => unit.failure(error),
    }
}

/// Runs it on the interpreter and then on the GPU. The GPU's order of atomics cannot be replayed, so if the program
/// may depend on that and the results differ, only the GPU's is kept.
pub fn compare<'a>(
    gpu: &Gpu,
    runner: Runner<'a>,
    (unit, checked): (&Unit, &Checked),
    arguments: &[Value],
) -> Result<Result<Run<'a>, RunError>, Failure> {
    let ptx = Ptx::silent(&unit.program, checked, Some(&unit.sources)).map_err(|error| refusal(unit, &error))?;
    let mut run = gpu.compare(runner, &ptx, arguments).map_err(failure)?;
    if let Ok(run) = &mut run
        && run.agrees() == Some(false)
        && checked.determinism != Determinism::Deterministic
    {
        run.interpreted = None;
    }
    Ok(run)
}
