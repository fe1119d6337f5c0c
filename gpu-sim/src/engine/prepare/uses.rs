//! What a kernel does with the values that it reads, as far as its text shows. The sanitizer tells a flag from data by that.

use crate::ir::{End, Exchange, Kernel, Op, Operand, Verb};

/// By register. Both are empty if the kernel has no strong access from before the memory model.
#[derive(Default)]
pub struct Uses {
    /// Whether a branch may depend on it.
    pub decides: Vec<bool>,
    /// Whether it may become what a compare-and-swap expects.
    pub is_expected: Vec<bool>,
}

impl Uses {
    pub fn of(kernel: &Kernel) -> Self {
        let mut strengths = kernel.ops().filter_map(|op| op.access()?.strength);
        if !strengths.any(|strength| strength.is_legacy) {
            return Self::default();
        }
        let mut sources = vec![Vec::new(); kernel.registers.len()];
        let mut deciding = Vec::new();
        let mut expected = Vec::new();
        let mut shuffled = Vec::new();
        for block in &kernel.blocks {
            for op in block.instructions.iter().map(|instruction| &instruction.op) {
                match op {
                    Op::Access(access) if access.is_compare_and_swap() => expected.push(access.values[0]),
                    // Code for debugging keeps its variables in local memory, and there the trail is lost.
                    Op::Access(access) if access.verb == Verb::Store => {
                        if kernel.may_be_local(access) {
                            deciding.extend(&access.values);
                        }
                    }
                    Op::Access(_) => {}
                    Op::Collect(targets) => targets.iter().for_each(|target| sources[target.0].extend(&shuffled)),
                    _ => op.targets().iter().for_each(|target| sources[target.0].extend(op.operands())),
                }
            }
            shuffled.clear();
            match &block.end {
                End::Exchange(Exchange::Shuffle(_), operands) => shuffled.extend(operands),
                end => deciding.extend(end.operands()),
            }
        }
        Self { decides: leading_to(deciding, &sources), is_expected: leading_to(expected, &sources) }
    }
}

/// By register, whether any of these operands is computed from it.
fn leading_to(mut operands: Vec<Operand>, sources: &[Vec<Operand>]) -> Vec<bool> {
    let mut leads = vec![false; sources.len()];
    while let Some(operand) = operands.pop() {
        if let Operand::Register(register) = operand
            && !std::mem::replace(&mut leads[register.0], true)
        {
            operands.extend(&sources[register.0]);
        }
    }
    leads
}
