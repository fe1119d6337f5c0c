//! Moves the floats that a fold is given by as much as another bracketing of it could matter.
//!
//! A sum of `n` floats in any order is the exact sum of floats that each lie within `n` roundings of the given ones, and
//! likewise for products. So a run whose folds get such floats shows how far another order can move the program's result.

use heddle_calculus::term::Form;
use heddle_calculus::{Prim, Value};

use crate::thread::{Focus, Thread};

/// If the host's next step is an operation on floats: on which side it is of the point where a small change can matter
/// without bound. That is where two floats are equal, where a sum is zero, and otherwise where the last operand is.
pub(super) fn next_sign(host: &Thread<'_>) -> Option<u8> {
    let Focus::Redex(term) = host.focus else { return None };
    let Form::Prim(op) = term.form else { return None };
    let operands = host.operands(term);
    let first = operands.first()?.float()?.value;
    let last = operands.last()?.float()?.value;
    let pivot = match op {
        Prim::Add => -first,
        Prim::Sub | Prim::Eq | Prim::Ne | Prim::Lt | Prim::Le | Prim::Gt | Prim::Ge => first,
        _ => 0.0,
    };
    Some(last.partial_cmp(&pivot).map_or(0, |order| (order as i8 + 2) as u8))
}

/// One way of moving the floats of every fold in a run.
#[derive(Clone, Copy, Debug)]
pub struct Nudge {
    number: u64,
    folds: u64,
}

impl Nudge {
    /// The first four move every fold up, down, away from zero and towards it. The rest choose among those for each fold.
    pub fn numbered(number: u64) -> Self {
        Self { number, folds: 0 }
    }

    /// Moves the operands of one fold of this many elements.
    pub(super) fn apply(&mut self, operands: &mut [Value], elements: usize) {
        self.folds += 1;
        let way = match self.number {
            0..4 => self.number,
            _ => xxhash_rust::xxh3::xxh3_64_with_seed(&self.folds.to_le_bytes(), self.number),
        };
        let sign = if way & 1 == 0 { 1.0 } else { -1.0 };
        let mut share_of_largest = 0.0;
        for operand in operands {
            *operand = operand.map_floats(&mut |float| {
                if !float.value.is_finite() {
                    return float.value;
                }
                share_of_largest += float.value.abs() / float.largest;
                // Some order overflows, and then no bound holds.
                if share_of_largest > 1.0 && self.number == 1 {
                    return f64::NAN;
                }
                let direction = if way & 2 == 0 { float.value.abs() } else { float.value };
                float.value + sign * direction * float.epsilon * (elements + 1) as f64
            });
        }
    }
}
