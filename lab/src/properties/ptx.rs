//! The round trip through PTX, which tests the writer and the reader against each other and against the interpreter.

use heddle_calculus::{Code, Determinism, Diagnostic};
use heddle_cuda::Ptx;
use heddle_cuda::ptx::{Call, Module};
use heddle_gpu_sim::{DeviceMemory, Launch};

use super::{Verdict, describe};
use crate::Subject;

/// Checks make several instructions of each one of the source.
const MOST_INSTRUCTIONS: u64 = 100_000_000;

/// It runs under the sanitizer, which must find nothing in a program that the interpreter finishes.
pub fn round_trip(subject: &Subject<'_>) -> Verdict {
    let (Ok(checked), machine) = (&subject.checked, &subject.case.machine) else { return Verdict::Skipped };
    if checked.determinism != Determinism::Deterministic || subject.program.versions().any(|it| it.target.warp != 32) {
        return Verdict::Skipped;
    }
    let fails = |problem: String| Verdict::shown_by("compile --emit ptx", problem);
    let ptx = match Ptx::new(&subject.program, checked, None, true) {
        Ok(ptx) => ptx,
        Err(error) => return fails(format!("it cannot be compiled: {error}")),
    };
    let module = match Module::parse(ptx.text()) {
        Ok(module) => module,
        Err(error) => return fails(format!("its PTX cannot be read: {error}")),
    };
    let mut loaded = module.load(machine);
    let mut memory = DeviceMemory::default();
    // A limit is no trap, so a kernel that cannot be loaded never passes for one that traps.
    let mut device = ptx.device(|call: Call, blocks| {
        let mut findings = Vec::new();
        let mut launch = Launch::new(blocks);
        launch.findings = subject.outcome().is_ok().then_some(&mut findings);
        launch.max_instructions = MOST_INSTRUCTIONS;
        let prepared =
            loaded.prepare(&mut memory, call).map_err(|error| Diagnostic::new(Code::Steps, error.to_string()))?;
        prepared.run(&mut memory, launch).map_err(|fault| Diagnostic::new(Code::Assert, format!("{fault:?}")))?;
        if let Some(finding) = findings.first() {
            return Err(Diagnostic::new(Code::Assert, format!("{finding:?}")));
        }
        Ok(prepared.into_buffers(&mut memory))
    });
    match subject
        .runner(&subject.program)
        .compare_on(&mut device, subject.arguments())
        .map(|run| run.interpreted.zip(run.simulated))
    {
        Err(error) => fails(format!("it cannot be run: {error}")),
        Ok(None) => Verdict::Skipped,
        Ok(Some((interpreted, loaded))) => match (&interpreted.outcome, &loaded.outcome) {
            (Ok(expected), Ok(got)) if expected == got => Verdict::Holds,
            (Err(_), Err(trap)) if trap.code != Code::Steps => Verdict::Holds,
            (expected, got) => fails(format!("the interpreter {}, but its PTX {}", describe(expected), describe(got))),
        },
    }
}
