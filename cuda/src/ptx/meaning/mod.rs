//! What each instruction that only computes means, after the chapter "Instruction Set" of NVIDIA's PTX ISA.
//!
//! The frequent forms are the engine's vector operations. Every other is a function of one lane's bits.

mod bits;
mod compare;
mod convert;
mod float;
mod integer;

pub use compare::{Comparison, comparison, logic};
pub use convert::{conversion, field, packing};
pub use float::sum_in_memory;
use heddle_gpu_sim::ir::Alu;
use heddle_gpu_sim::ir::foreign::{Effort, Function, Scalar, VectorOp};
pub use integer::carrying;

use super::types::{Modifiers, Ty};

pub struct Meaning {
    pub result: Ty,
    pub operands: Vec<Ty>,
    pub function: Function,
    pub effort: Effort,
}

impl Meaning {
    /// The result is cut to its type.
    pub fn scalar(
        result: Ty,
        operands: &[Ty],
        effort: Effort,
        function: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static,
    ) -> Self {
        let function = Function::Scalar(Scalar::new(move |bits| function(bits) & result.mask()));
        Self { result, operands: operands.to_vec(), function, effort }
    }

    /// An operation of the IR on the first operand's type.
    pub fn alu(op: Alu, result: Ty, operands: &[Ty]) -> Self {
        let function = Function::Alu(op, operands[0].ir(), result.ir());
        let effort = Effort::Like(op, operands[0].ir());
        Self { result, operands: operands.to_vec(), function, effort }
    }

    /// The same without a sign, so that it wraps.
    pub fn wrapping(op: Alu, ty: Ty, count: usize) -> Self {
        let function = Function::Alu(op, ty.ir_bits(), ty.ir_bits());
        let effort = Effort::Like(op, ty.ir_bits());
        Self { result: ty, operands: vec![ty; count], function, effort }
    }

    pub fn vector(op: VectorOp, like: Alu, result: Ty, operands: &[Ty]) -> Self {
        let function = Function::Vector(op, operands[0].ir());
        let effort = Effort::Like(like, operands[0].ir());
        Self { result, operands: operands.to_vec(), function, effort }
    }

    pub fn copy(ty: Ty) -> Self {
        Self { effort: Effort::Copy, ..Self::wrapping(Alu::Mov, ty, 1) }
    }
}

/// As much work as a sum.
fn simple(ty: Ty) -> Effort {
    Effort::Like(Alu::Add, ty.ir_bits())
}

/// `None` if there is no such instruction on these types.
pub fn of(name: &str, modifiers: &mut Modifiers<'_>) -> Option<Meaning> {
    let ty = modifiers.ty()?;
    match name {
        "selp" if ty != Ty::PRED => {
            Some(Meaning { effort: simple(ty), ..Meaning::vector(VectorOp::Select, Alu::Add, ty, &[ty, ty, Ty::PRED]) })
        }
        "slct" => compare::by_sign(ty, modifiers),
        _ if ty.format().is_some() => float::of(name, ty, modifiers),
        _ if ty.bits == 8 => None,
        _ => integer::of(name, ty, modifiers).or_else(|| bits::of(name, ty, modifiers)),
    }
}
