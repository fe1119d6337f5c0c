//! Writes the kernel core for the model, statement for statement.

use heddle_calculus::kernel::{self, Atom, Expr, Kernel, Op, Stmt};
use heddle_calculus::term::{Id, Scope};
use heddle_calculus::{Permission, Strength, Type, deeper};

use crate::text::{DISCARD, Sort, declarations, list, literal, operation, primitive, variable};

pub fn export(kernel: &Kernel, source: &heddle_calculus::Kernel) -> String {
    let scratch = kernel.buffers.iter().filter_map(|it| {
        Some(format!("({:?} {:?} {:?} {})", it.space, it.permission, it.element.scalar()?, list(it.shape?.extents())))
    });
    list([
        source.rank.to_string(),
        list(kernel.threads),
        list(kernel.params.iter().zip(&source.body.params).map(|(&atom, param)| parameter(kernel, atom, &param.ty))),
        list(scratch),
        declarations((0..kernel.vars.len()).map(|var| sort(kernel, Atom::Var(kernel::Var(var))))),
        statements(kernel, &kernel.body),
    ])
}

/// The core has `global` for `managed`. The model's variables keep the two apart, so where one may hold a buffer, that stays.
fn parameter(kernel: &Kernel, atom: Atom, declared: &Type) -> Sort {
    let mut sort = sort(kernel, atom);
    let chooses = (0..kernel.vars.len()).any(|var| !kernel.buffers_of(&Atom::Var(kernel::Var(var))).is_empty());
    if let (Sort::Buffer { space, .. }, Type::Buffer(declared), false) = (&mut sort, declared, chooses) {
        *space = declared.space;
    }
    sort
}

/// A variable that may be buffers with different permissions is read-only.
fn sort(kernel: &Kernel, atom: Atom) -> Sort {
    let mut buffers = kernel.buffers_of(&atom).iter().map(|&buffer| &kernel.buffers[buffer]);
    let Some(first) = buffers.next() else { return Sort::Scalar(kernel.scalar_type(atom)) };
    let permission =
        if buffers.all(|it| it.permission == first.permission) { first.permission } else { Permission::Read };
    Sort::Buffer { space: first.space, permission, element: first.element.scalar_at(0), rank: first.rank }
}

fn atom(kernel: &Kernel, atom: Atom) -> String {
    if let Some(position) = kernel.params.iter().position(|&param| param == atom) {
        return format!("(Argument {position})");
    }
    match atom {
        Atom::Var(var) => variable(var.0).to_string(),
        Atom::Literal(scalar) => literal(scalar),
        Atom::Buffer(buffer) => format!("(Scratch {buffer})"),
        Atom::Id(Id::Thread(axis)) => format!("(Thread {axis})"),
        Atom::Id(Id::Block(axis)) => format!("(Block {axis})"),
        Atom::Id(Id::Threads(axis)) => format!("(Threads {axis})"),
        Atom::Id(Id::Blocks(axis)) => format!("(Blocks {axis})"),
        Atom::Id(id @ (Id::Lane | Id::Warp)) => format!("{id:?}"),
    }
}

fn statements(kernel: &Kernel, body: &[Stmt]) -> String {
    deeper(|| list(body.iter().map(|stmt| statement(kernel, &stmt.op))))
}

fn statement(kernel: &Kernel, op: &Op) -> String {
    let name = match op {
        Op::If { condition, then, otherwise } => {
            let [then, otherwise] = [then, otherwise].map(|side| statements(kernel, side));
            return format!("(If {} {then} {otherwise})", atom(kernel, *condition));
        }
        Op::Loop(body) => return format!("(Loop {})", statements(kernel, body)),
        Op::Labelled(label, body) => return format!("(Labelled {} {})", label.0 + 1, statements(kernel, body)),
        Op::Exit(label) => return format!("(Exit {})", label.0 + 1),
        Op::Assign { value: Expr::Atom(_), .. } => "Assign",
        Op::Assign { value: Expr::Prim(op, _), .. } => &primitive(*op),
        Op::Assign { value: Expr::Dim(_), .. } => "Dim",
        Op::Assign { value: Expr::Advance(_), .. } => "Advance",
        Op::Load { .. } => "Load",
        Op::Store { .. } => "Store",
        Op::Rmw { op, strength: Strength { order, scope }, cell, .. } => {
            &format!("(Rmw {op:?} {order:?} {scope:?} {:?})", kernel.type_at(cell))
        }
        Op::Fence(Strength { order, scope }) => &format!("(Fence {order:?} {scope:?})"),
        Op::Assert(_) => "Assert",
        Op::Print { .. } => unreachable!("a program that prints is left out"),
        Op::CheckStep(_) => "CheckStep",
        Op::Barrier(Scope::Block) => "Sync",
        Op::Barrier(Scope::Warp) => "SyncWarp",
        Op::Exchange { op, operands, .. } => &format!("(Exchange {op:?} {:?})", kernel.scalar_type(operands[0])),
    };
    let mut operands: Vec<_> = op.operands().map(|it| atom(kernel, it)).collect();
    // The model has an access's indices last.
    if let Some(cell) = op.cell() {
        operands[1..].rotate_left(cell.indices.len());
    }
    operation(op.target().map_or(DISCARD, |to| variable(to.0)), name, operands)
}
