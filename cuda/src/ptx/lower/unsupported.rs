//! The names by which a CUDA programmer knows what the simulator lacks.

use super::super::syntax::{Function, Instruction, Operand};
use super::super::{Error, ErrorKind};

/// How an opcode, a register or a function's name starts, and what it is a sign of.
const FEATURES: [(&str, &str); 16] = [
    ("txq.", "a query of a texture"),
    ("suq.", "a query of a surface"),
    ("sured.", "an atomic on a surface"),
    ("wgmma.", "a warpgroup's use of the tensor cores"),
    ("tcgen05.", "tensor memory"),
    ("mma.sp", "sparse multiplication on the tensor cores"),
    ("cp.async.bulk", "the tensor memory accelerator (TMA)"),
    ("cp.reduce.async", "the tensor memory accelerator (TMA)"),
    ("barrier.cluster", "a cluster of blocks (`this_cluster`)"),
    ("mapa", "a cluster's distributed shared memory"),
    ("%cluster", "a cluster of blocks (`this_cluster`)"),
    ("%ncluster", "a cluster of blocks (`this_cluster`)"),
    ("multimem.", "multicast memory"),
    ("cudaLaunchDevice", "dynamic parallelism (a launch from a kernel)"),
    ("cudaGetParameterBuffer", "dynamic parallelism (a launch from a kernel)"),
    ("__cudaCDP", "dynamic parallelism (a launch from a kernel)"),
];

fn feature(instruction: &Instruction) -> Option<(&str, &str)> {
    let names = instruction.operands.iter().filter_map(|operand| match operand {
        Operand::Name(name, _) if name.starts_with('%') || instruction.opcode.starts_with("call") => Some(name),
        _ => None,
    });
    [&instruction.opcode].into_iter().chain(names).find_map(|word| {
        let &(_, feature) = FEATURES.iter().find(|(start, _)| word.starts_with(start))?;
        Some((feature, word.as_str()))
    })
}

/// Refuses a function for the first such feature that it has, before any lesser complaint about the code that leads to it.
pub fn refuse(function: &Function) -> Result<(), Error> {
    function.instructions().try_for_each(|instruction| match feature(instruction) {
        Some((feature, word)) => {
            let message = format!("{feature} is not supported; the PTX has `{word}`");
            Err(Error::at(ErrorKind::Unsupported, &instruction.place, message))
        }
        None => Ok(()),
    })
}
