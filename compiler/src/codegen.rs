//! From the kernel core to the warp IR.
//!
//! Basic blocks come out in the order of the source, with each join after the code that leads to it, and that
//! order is what makes lanes rejoin at the end of each construct. So no jump is threaded and no loop rotated.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use heddle_calculus::kernel::{Atom, Cell, Expr, Kernel, Label, Op, Sort, Stmt, Var};
use heddle_calculus::layout::Piece;
use heddle_calculus::term::{Exchange, Id, Lanes, Scope};
use heddle_calculus::{
    CellType, Code, Diagnostic, MemoryOrder, MemoryScope, Permission, Prim, Rmw, Scalar, ScalarType, Space, Span,
    Strength, deeper,
};
use heddle_gpu_sim::ir::{self, Alu, Base, End, Operand, Register, Site, Special, Type, Update, Verb};

/// A kernel in the warp IR, with the way back to its source.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Compiled {
    /// The code. Its buffers are at the positions that they have in the kernel core.
    pub ir: ir::Kernel,
    /// The place in the source of each [`Site`].
    pub spans: Vec<Span>,
}

/// Compiles a kernel, as a rule one of [`Checked::to_compile`](heddle_calculus::Checked::to_compile). It fails only on one that was accepted without a premise about spaces, permissions or orders.
pub fn compile(kernel: &Kernel) -> Result<Compiled, Diagnostic> {
    let mut emitter = Emitter::new(kernel);
    emitter.statements(&kernel.body);
    emitter.end(kernel.span, End::Exit);
    let compiled = emitter.compiled;
    compiled.ir.validate().map_err(|invalid| {
        let span = invalid.site.map_or(kernel.span, |site| compiled.spans[site.0]);
        let code = match invalid.cause {
            cause if cause.contains("read-only") => Code::WritePermission,
            cause if cause.contains("order") => Code::OrderFits,
            _ => Code::SpaceAccess,
        };
        Diagnostic::new(code, format!("this cannot be compiled: {invalid}"))
            .at(span)
            .advise("run it with `--on interp`")
    })?;
    Ok(compiled)
}

fn ir_type(ty: ScalarType) -> Type {
    use Type::*;
    [Pred, S32, U32, S64, U64, F32, F64, S8, U8, S16, U16, F16][ty as usize]
}

/// `None` for a scalar.
fn record(cell: CellType) -> Option<Arc<ir::Record>> {
    let layout = cell.scalar().is_none().then(|| cell.layout())?;
    let fields = layout.leaves.iter().map(|leaf| ir::Field {
        path: leaf.path.clone(),
        ty: ir_type(leaf.ty),
        offset: leaf.offset as u32,
    });
    let [bytes, alignment] = [layout.bytes, layout.alignment()].map(|size| size as u32);
    Some(Arc::new(ir::Record { name: cell.to_string(), bytes, alignment, fields: fields.collect() }))
}

fn ir_strength(Strength { order, scope }: Strength) -> ir::Strength {
    let order = match order {
        MemoryOrder::Relaxed => ir::Order::Relaxed,
        MemoryOrder::Acquire => ir::Order::Acquire,
        MemoryOrder::Release => ir::Order::Release,
        MemoryOrder::AcqRel => ir::Order::AcqRel,
        MemoryOrder::Sc => ir::Order::Sc,
    };
    let scope = match scope {
        MemoryScope::Block => ir::Scope::Block,
        MemoryScope::Device => ir::Scope::Device,
        MemoryScope::System => ir::Scope::System,
    };
    ir::Strength::new(order, scope)
}

/// The value with these bits.
pub(crate) fn scalar_of(ty: Type, bits: u64) -> Scalar {
    Scalar::from_bits(ScalarType::ALL[ty as usize], bits)
}

/// Up to three extents, with 1 where unused.
pub(crate) fn padded(extents: &[u32]) -> [u32; 3] {
    std::array::from_fn(|axis| extents.get(axis).copied().unwrap_or(1))
}

/// An edge whose target is not yet known: a block, and for a branch whether it is the edge for a true condition.
type Loose = (usize, bool);

struct Emitter<'k> {
    kernel: &'k Kernel,
    /// By variable: how many statements write it.
    writes: Vec<usize>,
    compiled: Compiled,
    /// By variable, once it has one.
    operands: Vec<Option<Operand>>,
    sites: HashMap<Span, Site>,
    /// The block being written.
    open: Vec<ir::Instruction>,
    exits: HashMap<Label, Vec<Loose>>,
}

impl<'k> Emitter<'k> {
    fn new(kernel: &'k Kernel) -> Self {
        let mut ir = ir::Kernel::new(&kernel.name, kernel.threads);
        let mut names = HashSet::new();
        let mut unique = |name: &Option<String>, number: usize| match name {
            Some(name) if names.insert(name.clone()) => name.clone(),
            _ => format!("{}${number}", name.as_deref().unwrap_or("_")),
        };
        for (number, buffer) in kernel.buffers.iter().enumerate() {
            ir.buffers.push(ir::Buffer {
                name: unique(&buffer.name, number),
                space: match buffer.space {
                    Space::Host | Space::Global | Space::Managed => ir::Space::Global,
                    Space::Constant => ir::Space::Constant,
                    Space::Shared => ir::Space::Shared,
                    Space::Local => ir::Space::Local,
                },
                mode: match buffer.permission {
                    _ if buffer.space == Space::Constant => ir::Mode::Read,
                    Permission::Checked => ir::Mode::Checked,
                    Permission::Mut => ir::Mode::Write,
                    _ => ir::Mode::Read,
                },
                element: ir_type(buffer.element.scalar_at(0)),
                record: record(buffer.element),
                rank: buffer.rank,
                extents: buffer.shape.map(|shape| padded(shape.extents())),
                padding: 0,
                traps_unwritten: true,
                is_reserved: false,
            });
        }
        let mut operands = vec![None; kernel.vars.len()];
        for &param in &kernel.params {
            let Atom::Var(Var(var)) = param else { continue };
            operands[var] = Some(Operand::Param(ir.params.len()));
            let name = unique(&kernel.vars[var].name, kernel.buffers.len() + var);
            ir.params.push((name, ir_type(kernel.scalar_type(param))));
        }
        let (mut writes, compiled) = (vec![0; kernel.vars.len()], Compiled { ir, spans: Vec::new() });
        kernel.statements().filter_map(|stmt| stmt.op.target()).for_each(|var| writes[var.0] += 1);
        Self { kernel, writes, compiled, operands, sites: HashMap::new(), open: Vec::new(), exits: HashMap::new() }
    }

    fn site(&mut self, span: Span) -> Site {
        *self.sites.entry(span).or_insert_with(|| {
            self.compiled.spans.push(span);
            Site(self.compiled.spans.len() - 1)
        })
    }

    fn emit(&mut self, span: Span, op: ir::Op) {
        let site = self.site(span);
        self.open.push(ir::Instruction::new(site, op));
    }

    /// Ends the open block, and gives its number.
    fn end(&mut self, span: Span, end: End) -> usize {
        let block = ir::Block::new(std::mem::take(&mut self.open), end, self.site(span));
        self.compiled.ir.blocks.push(block);
        self.next_block() - 1
    }

    /// The number of the open block.
    fn next_block(&self) -> usize {
        self.compiled.ir.blocks.len()
    }

    /// Makes this point the start of a block, and gives its number.
    fn boundary(&mut self, span: Span) -> usize {
        if !self.open.is_empty() {
            self.end(span, End::Jump(self.next_block() + 1));
        }
        self.next_block()
    }

    /// Points edges at this point.
    fn land(&mut self, span: Span, edges: impl IntoIterator<Item = Loose>) {
        for (block, is_then) in edges {
            let here = self.boundary(span);
            match &mut self.compiled.ir.blocks[block].end {
                End::Branch { then, .. } if is_then => *then = here,
                End::Branch { otherwise: to, .. } | End::Jump(to) => *to = here,
                _ => unreachable!("only a jump or a branch has a loose edge"),
            }
        }
    }

    fn register(&mut self, var: Var) -> Register {
        if let Some(Operand::Register(register)) = self.operands[var.0] {
            return register;
        }
        let ty = if let Sort::Scalar(ty) = self.kernel.vars[var.0].sort { ir_type(ty) } else { Type::U32 };
        let register = self.compiled.ir.register(ty);
        self.operands[var.0] = Some(Operand::Register(register));
        register
    }

    fn operand(&mut self, atom: Atom) -> Operand {
        match atom {
            Atom::Var(var) => self.operands[var.0].unwrap_or_else(|| Operand::Register(self.register(var))),
            Atom::Literal(scalar) => Operand::Immediate(ir_type(scalar.ty()), scalar.bits()),
            Atom::Buffer(buffer) => Operand::Immediate(Type::U32, buffer as u64),
            Atom::Id(Id::Threads(axis)) => Operand::Immediate(Type::S32, self.kernel.threads[usize::from(axis)].into()),
            Atom::Id(Id::Thread(axis)) => Operand::Special(Special::Thread(axis)),
            Atom::Id(Id::Block(axis)) => Operand::Special(Special::Block(axis)),
            Atom::Id(Id::Blocks(axis)) => Operand::Special(Special::Blocks(axis)),
            Atom::Id(Id::Lane) => Operand::Special(Special::Lane),
            Atom::Id(Id::Warp) => Operand::Special(Special::Warp),
        }
    }

    fn all(&mut self, atoms: &[Atom]) -> Vec<Operand> {
        atoms.iter().map(|&atom| self.operand(atom)).collect()
    }

    fn base(&mut self, buffer: Atom) -> Base {
        match (buffer, self.kernel.buffers_of(&buffer)) {
            (Atom::Var(var), among @ [_, _, ..]) => {
                Base::Chosen { register: self.register(var), among: among.to_vec() }
            }
            (_, only) => Base::Buffer(only[0]),
        }
    }

    fn access(
        &mut self,
        verb: impl FnOnce(Type) -> Verb,
        cell: &Cell,
        to: Option<Var>,
        values: &[Atom],
    ) -> Box<ir::Access> {
        let base = self.base(cell.buffer);
        let element = ir_type(self.kernel.type_at(cell));
        let Piece { leaves, bytes } = &cell.piece;
        let piece = ir::Piece { bytes: bytes.start as u32..bytes.end as u32, fields: leaves.clone() };
        let piece = self.compiled.ir.buffer(&base).record.is_some().then_some(piece);
        let address = ir::Address::Cell { base, indices: self.all(&cell.indices) };
        let values = self.all(values);
        let targets = to.map(|to| self.register(to)).into_iter().collect();
        Box::new(ir::Access { piece, ..ir::Access::new(verb(element), address, element.bytes(), targets, values) })
    }

    /// Adds a later field of a wide load or store to the instruction of its first, which is the last so far.
    fn widen(&mut self, cell: &Cell, op: &Op) {
        let target = op.target().map(|to| self.register(to));
        let value = if let Op::Store { value, .. } = *op { Some(self.operand(value)) } else { None };
        let Some(ir::Instruction { op: ir::Op::Access(access), .. }) = self.open.last_mut() else {
            unreachable!("the statements of a piece follow each other")
        };
        access.element = access.element.min(self.kernel.type_at(cell).bytes() as u32);
        access.targets.extend(target);
        access.values.extend(value);
    }

    fn statements(&mut self, statements: &[Stmt]) {
        deeper(|| statements.iter().for_each(|stmt| self.statement(stmt)));
    }

    fn statement(&mut self, stmt: &Stmt) {
        let span = stmt.span;
        let op = match &stmt.op {
            Op::Assign { to, value } => return self.assign(span, *to, value),
            Op::If { condition, then, otherwise } => return self.branch(span, *condition, [then, otherwise]),
            Op::Loop(body) => return self.repeat(span, body),
            Op::Labelled(label, body) => {
                self.statements(body);
                let edges = self.exits.remove(label).unwrap_or_default();
                return self.land(span, edges);
            }
            Op::Exit(label) => {
                let block = self.end(span, End::Jump(0));
                return self.exits.entry(*label).or_default().push((block, false));
            }
            Op::Barrier(Scope::Block) => {
                self.end(span, End::Barrier(ir::Barrier::WHOLE));
                return;
            }
            Op::Barrier(Scope::Warp) => ir::Op::WarpBarrier,
            Op::Load { cell, .. } | Op::Store { cell, .. } if cell.leaf > cell.piece.leaves.start => {
                return self.widen(cell, &stmt.op);
            }
            Op::Load { to, cell } => ir::Op::Access(self.access(|_| Verb::Load, cell, Some(*to), &[])),
            Op::Store { cell, value } => ir::Op::Access(self.access(|_| Verb::Store, cell, None, &[*value])),
            Op::Fence(strength) => ir::Op::Fence(ir_strength(*strength)),
            Op::Rmw { op, strength, to, cell, operands } => {
                let mut access = self.access(|ty| Verb::Update(update(*op), ty), cell, *to, operands);
                access.strength = Some(ir_strength(*strength));
                access.is_reduction = !op.is_atomic();
                ir::Op::Access(access)
            }
            Op::Assert(condition) => ir::Op::Assert(self.operand(*condition)),
            Op::Print { format, types, operands } => {
                ir::Op::Line { template: crate::template::template(format, types), values: self.all(operands) }
            }
            Op::CheckStep(step) => ir::Op::AssertPositive(self.operand(*step)),
            Op::Exchange { op, lanes, to, operands } => self.exchange(*op, *lanes, *to, operands),
        };
        self.emit(span, op);
    }

    fn exchange(&mut self, op: Exchange, lanes: Lanes, to: Var, operands: &[Atom]) -> ir::Op {
        let operands = self.all(operands);
        let (mask, values) = lanes.split(&operands);
        let mask = mask.first().copied();
        let to = self.register(to);
        let value = values[0];
        let shuffle = |mode| ir::Op::Shuffle { mode, to, value, lane: values[1], width: lanes.width, mask };
        let vote =
            |vote| mask.map_or(ir::Op::Ballot { to, vote: value }, |mask| ir::Op::Vote { vote, to, value, mask });
        match op {
            Exchange::Ballot => vote(ir::Vote::Ballot),
            Exchange::Any => vote(ir::Vote::Any),
            Exchange::All => vote(ir::Vote::All),
            Exchange::Shuffle => shuffle(ir::Shuffle::Index),
            Exchange::Down => shuffle(ir::Shuffle::Down),
            Exchange::Up => shuffle(ir::Shuffle::Up),
            Exchange::Xor => shuffle(ir::Shuffle::Xor),
        }
    }

    /// Lanes meet under a mask only in the same iteration, so a loop that has such an exchange marks where each begins.
    fn repeat(&mut self, span: Span, body: &[Stmt]) {
        let head = self.boundary(span);
        let is_marked = has_mask(body.iter());
        if is_marked {
            let site = self.site(span);
            self.open.push(ir::Instruction { site, op: ir::Op::Nothing, counted: ir::Counted::Not });
        }
        self.statements(body);
        self.jump_unless_left(span, body, head);
        if is_marked {
            self.compiled.ir.blocks[head].instructions[0].op = ir::Op::Iterate { end: self.next_block() };
        }
    }

    /// Ends the code of `body` with a jump, unless its last statement has left it.
    fn jump_unless_left(&mut self, span: Span, body: &[Stmt], to: usize) -> Option<Loose> {
        let has_left = matches!(body.last(), Some(Stmt { op: Op::Exit(_), .. }));
        (!has_left).then(|| (self.end(span, End::Jump(to)), false))
    }

    /// A side that only exits has no block of its own: the branch goes straight there.
    fn branch(&mut self, span: Span, condition: Atom, sides: [&[Stmt]; 2]) {
        let condition = self.operand(condition);
        let block = self.end(span, End::Branch { condition, then: 0, otherwise: 0 });
        let mut to_join = Vec::new();
        let mut written = None;
        for (edge, side) in [(block, true), (block, false)].into_iter().zip(sides) {
            match side {
                [] => to_join.push(edge),
                [Stmt { op: Op::Exit(label), .. }] => self.exits.entry(*label).or_default().push(edge),
                _ => {
                    to_join.extend(written.replace(side).and_then(|first| self.jump_unless_left(span, first, 0)));
                    self.land(span, [edge]);
                    self.statements(side);
                }
            }
        }
        self.land(span, to_join);
    }

    fn assign(&mut self, span: Span, to: Var, value: &Expr) {
        let (op, mut operands) = match *value {
            Expr::Atom(atom) => (Alu::Mov, vec![self.operand(atom)]),
            Expr::Prim(op, ref operands) => (alu(op, self.kernel.scalar_type(operands[0])), self.all(operands)),
            Expr::Advance(operands) => (Alu::AddSat, self.all(&operands)),
            Expr::Dim([buffer, axis]) => match (self.base(buffer), axis) {
                (Base::Buffer(buffer), Atom::Literal(Scalar::I32(axis)))
                    if (axis as usize) < self.kernel.buffers[buffer].rank =>
                {
                    (Alu::Mov, vec![Operand::Extent { buffer, axis: axis as u8 }])
                }
                (base, _) => {
                    let op = ir::Op::Extent { base, axis: self.operand(axis), to: self.register(to) };
                    return self.emit(span, op);
                }
            },
        };
        let is_scalar = matches!(self.kernel.vars[to.0].sort, Sort::Scalar(_));
        if matches!(value, Expr::Atom(_) | Expr::Dim(_))
            && is_scalar
            && self.writes[to.0] == 1
            && !matches!(operands[0], Operand::Register(_))
        {
            self.operands[to.0] = Some(operands[0]);
            return;
        }
        if matches!(op, Alu::Shl | Alu::Shr) && self.kernel.scalar_type(value.operands()[1]).bytes() != 4 {
            let count = self.compiled.ir.register(Type::U32);
            self.emit(span, self.compiled.ir.compute(Alu::Cvt, count, vec![operands[1]]));
            operands[1] = Operand::Register(count);
        }
        let to = self.register(to);
        self.emit(span, self.compiled.ir.compute(op, to, operands));
    }
}

fn has_mask<'k>(mut statements: impl Iterator<Item = &'k Stmt>) -> bool {
    statements.any(|Stmt { op, .. }| match op {
        Op::Exchange { lanes, .. } => lanes.is_masked,
        _ => deeper(|| has_mask(op.inner())),
    })
}

fn alu(op: Prim, operand: ScalarType) -> Alu {
    macro_rules! alike {
        ($($name:ident)*) => {
            match op {
                $(Prim::$name => Alu::$name,)*
                Prim::Cast(to) if to == operand => Alu::Mov,
                Prim::Cast(_) => Alu::Cvt,
                Prim::CeilDiv => Alu::DivUp,
                Prim::Popcount => Alu::Popc,
                Prim::LeadingZeros => Alu::Clz,
                Prim::ToBits => Alu::Bits,
                Prim::FromBits => Alu::Mov,
            }
        };
    }
    alike!(Add Sub Mul Div Rem And Or Xor Shl Shr Eq Ne Lt Le Gt Ge Neg Not Min Max Abs Sqrt Fma Floor Exp Log Sin Cos)
}

fn update(op: Rmw) -> Update {
    match op {
        Rmw::AccumAdd | Rmw::AtomicAdd => Update::Add,
        Rmw::AccumMin | Rmw::AtomicMin => Update::Min,
        Rmw::AccumMax | Rmw::AtomicMax => Update::Max,
        Rmw::AccumAnd | Rmw::AtomicAnd => Update::And,
        Rmw::AccumOr | Rmw::AtomicOr => Update::Or,
        Rmw::AccumXor | Rmw::AtomicXor => Update::Xor,
        Rmw::AtomicExch => Update::Exch,
        Rmw::AtomicCas => Update::Cas,
        Rmw::AtomicLoad => Update::Load,
        Rmw::AtomicStore => Update::Store,
    }
}
