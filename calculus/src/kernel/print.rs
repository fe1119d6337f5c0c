//! The kernel core as text, for people.

use std::fmt;

use super::{Atom, Cell, Expr, Kernel, Op, Stmt};
use crate::commas;

impl Kernel {
    /// An atom as text. A variable's number tells it from others of its name.
    pub(crate) fn atom_text(&self, atom: Atom) -> String {
        match atom {
            Atom::Var(var) => format!("{}%{}", self.vars[var.0].name.as_deref().unwrap_or(""), var.0),
            Atom::Literal(scalar) => crate::print::literal(scalar, false).1,
            Atom::Id(id) => id.to_string(),
            Atom::Buffer(buffer) => self.buffers[buffer].name.clone().unwrap_or_else(|| format!("buffer{buffer}")),
        }
    }

    fn atoms_text(&self, atoms: &[Atom]) -> Vec<String> {
        atoms.iter().map(|&atom| self.atom_text(atom)).collect()
    }

    fn cell_text(&self, cell: &Cell) -> String {
        format!("{}[{}]{}", self.atom_text(cell.buffer), commas(self.atoms_text(&cell.indices)), self.path_at(cell))
    }

    /// A statement as one line, without the statements inside it.
    pub(crate) fn head_text(&self, op: &Op) -> String {
        let call = |name: &str, operands: &[Atom]| format!("{name}({})", commas(self.atoms_text(operands)));
        let text = match op {
            Op::Assign { value: Expr::Atom(atom), .. } => self.atom_text(*atom),
            Op::Assign { value: Expr::Prim(op, operands), .. } => op.applied_to(&self.atoms_text(operands)),
            Op::Assign { value: Expr::Dim(operands), .. } => call("dim", operands),
            Op::Assign { value: Expr::Advance(operands), .. } => call("advance", operands),
            Op::Load { cell, .. } => self.cell_text(cell),
            Op::Store { cell, value } => format!("{} = {}", self.cell_text(cell), self.atom_text(*value)),
            Op::Rmw { op, strength, cell, operands, .. } => {
                op.applied_to([vec![self.cell_text(cell)], self.atoms_text(operands)].concat(), *strength)
            }
            Op::Fence(strength) => strength.fence_text(),
            Op::Assert(condition) => call("assert", &[*condition]),
            Op::Print { format, operands, .. } => {
                format!("print({})", commas([format.to_string()].into_iter().chain(self.atoms_text(operands))))
            }
            Op::CheckStep(step) => call("check_step", &[*step]),
            Op::If { condition, .. } => format!("if {}", self.atom_text(*condition)),
            Op::Loop(_) => "loop".to_owned(),
            Op::Labelled(label, _) => format!("L{}:", label.0),
            Op::Exit(label) => format!("exit L{}", label.0),
            Op::Barrier(scope) => scope.keyword().to_owned(),
            Op::Exchange { op, lanes, operands, .. } => op.applied_to(&commas(self.atoms_text(operands)), *lanes),
        };
        op.target().map_or_else(|| text.clone(), |to| format!("{} = {text}", self.atom_text(Atom::Var(to))))
    }

    fn block(&self, f: &mut fmt::Formatter<'_>, statements: &[Stmt], depth: usize) -> fmt::Result {
        let margin = "  ".repeat(depth.min(40));
        f.write_str(" {\n")?;
        for Stmt { op, .. } in statements {
            write!(f, "{margin}  {}", self.head_text(op))?;
            crate::deeper(|| match op {
                Op::If { then, otherwise, .. } if !otherwise.is_empty() => {
                    self.block(f, then, depth + 1)?;
                    f.write_str(" else")?;
                    self.block(f, otherwise, depth + 1)
                }
                Op::If { then: body, .. } | Op::Loop(body) | Op::Labelled(_, body) => self.block(f, body, depth + 1),
                _ => Ok(()),
            })?;
            f.write_str("\n")?;
        }
        write!(f, "{margin}}}")
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "kernel {}({}) threads({})", self.name, commas(self.atoms_text(&self.params)), commas(self.threads))?;
        self.block(f, &self.body, 0)?;
        f.write_str("\n")
    }
}
