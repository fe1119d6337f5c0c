//! Checks that a kernel core is well formed, so that a fault in the pass that made it shows there.

use super::{Atom, Expr, Kernel, Label, Op, Stmt};
use crate::ScalarType;

impl Kernel {
    /// Checks the types of every statement, and that each exit is inside its label. Gives the first faulty statement.
    pub fn validate(&self) -> Result<(), String> {
        self.validate_all(self.body.iter(), &mut Vec::new())
    }

    fn validate_all<'k>(
        &self,
        statements: impl Iterator<Item = &'k Stmt>,
        labels: &mut Vec<Label>,
    ) -> Result<(), String> {
        for Stmt { op, .. } in statements {
            if !self.is_well_typed(op) || matches!(op, Op::Exit(label) if !labels.contains(label)) {
                return Err(self.head_text(op));
            }
            let outer = labels.len();
            if let Op::Labelled(label, _) = op {
                labels.push(*label);
            }
            crate::deeper(|| self.validate_all(op.inner(), labels))?;
            labels.truncate(outer);
        }
        Ok(())
    }

    fn is_well_typed(&self, op: &Op) -> bool {
        let is_buffer = |atom: &Atom| !self.buffers_of(atom).is_empty();
        let all = |atoms: &[Atom], ty| atoms.iter().all(|atom| !is_buffer(atom) && self.scalar_type(*atom) == ty);
        let gives = |ty| op.target().is_none_or(|to| all(&[Atom::Var(to)], ty));
        let element = op.cell().filter(|cell| is_buffer(&cell.buffer)).map(|cell| self.type_at(cell));
        let cell_fits = op.cell().is_none_or(|cell| {
            let ranks_fit = self.buffers_of(&cell.buffer).iter().all(|&it| self.buffers[it].rank == cell.indices.len());
            is_buffer(&cell.buffer) && ranks_fit && all(&cell.indices, ScalarType::I32)
        });
        cell_fits
            && match op {
                Op::Assign { to, value: Expr::Atom(from) } if is_buffer(from) => {
                    self.buffers_of(from).iter().all(|buffer| self.buffers_of(&Atom::Var(*to)).contains(buffer))
                }
                Op::Assign { value: Expr::Atom(from), .. } => gives(self.scalar_type(*from)),
                Op::Assign { value: Expr::Prim(op, operands), .. } => {
                    let types: Vec<_> = operands.iter().map(|&atom| self.scalar_type(atom)).collect();
                    !operands.iter().any(is_buffer) && op.result_type(&types).is_some_and(gives)
                }
                Op::Assign { value: Expr::Dim([buffer, axis]), .. } => {
                    is_buffer(buffer) && all(&[*axis], ScalarType::I32) && gives(ScalarType::I32)
                }
                Op::Assign { value: Expr::Advance(operands), .. } => {
                    all(operands, ScalarType::I32) && gives(ScalarType::I32)
                }
                Op::Load { .. } => element.is_some_and(gives),
                Op::Store { value, .. } => element.is_some_and(|ty| all(&[*value], ty)),
                Op::Rmw { op, to, operands, .. } => {
                    let counts_fit = op.gives_old() == to.is_some() && op.operands() == operands.len();
                    counts_fit && element.is_some_and(|ty| op.accepts(ty) && all(operands, ty) && gives(ty))
                }
                Op::Assert(condition) | Op::If { condition, .. } => all(&[*condition], ScalarType::Bool),
                Op::Print { operands, .. } => !operands.iter().any(is_buffer),
                Op::CheckStep(step) => all(&[*step], ScalarType::I32),
                Op::Exchange { op, lanes, operands, .. } => {
                    let (mask, values) = lanes.split(operands);
                    let values_fit = match op.vote_type() {
                        Some(ty) => gives(ty) && all(values, ScalarType::Bool),
                        None => gives(self.scalar_type(values[0])) && all(&values[1..], ScalarType::I32),
                    };
                    all(mask, ScalarType::U64) && values_fit
                }
                Op::Loop(_) | Op::Labelled(..) | Op::Exit(_) | Op::Barrier(_) | Op::Fence(_) => true,
            }
    }
}
