//! `--on gpu`: the host on the interpreter, and each launch as PTX on an NVIDIA GPU.

mod driver;

use heddle_calculus::{Checked, Code, Determinism, Diagnostic, Value};
use heddle_compiler::Ptx;
use heddle_compiler::{Run, RunError, Runner};

pub use driver::Gpu;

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
    Ptx::new(&unit.program, checked, Some(&unit.sources), checks).map_err(|error| match error.code {
        Code::Launch => Failure::bad_input("machine", format!("{}; {}", error.message, error.help())),
        _ => unit.failure(&error),
    })
}

/// Runs it on the interpreter and then on the GPU. The GPU's order of atomics cannot be replayed, so if the program
/// may depend on that and the results differ, only the GPU's is kept.
pub fn compare<'a>(
    gpu: &Gpu,
    runner: Runner<'a>,
    (unit, checked): (&Unit, &Checked),
    arguments: &[Value],
) -> Result<Result<Run<'a>, RunError>, Failure> {
    let (ptx, mut broken) = (ptx(unit, checked, true)?, None);
    let module = gpu.load(ptx.text()).map_err(failure)?;
    let mut device = ptx.device(|call, blocks| {
        module.launch(call, blocks).map_err(|error| {
            let trap = Diagnostic::new(Code::Assert, format!("a check fails on the GPU: {error}"));
            broken = Some(error).filter(|it| !it.is_trap());
            trap
        })
    });
    let mut run = runner.compare_on(&mut device, arguments);
    drop(device);
    for run in
        run.iter_mut().filter(|it| it.agrees() == Some(false) && checked.determinism != Determinism::Deterministic)
    {
        run.interpreted = None;
    }
    broken.map_or(Ok(run), |error| Err(failure(error)))
}
