//! Which statements can matter to a race. The rest, which is most arithmetic on data, is never looked at.

use rustc_hash::{FxHashMap, FxHashSet};

use super::kind::Kind;
use super::state::{ORDERS_BLOCK, ORDERS_WARP};
use super::symbols::range_of;
use crate::kernel::{Atom, Expr, Kernel, Op, Stmt, Var};
use crate::term::Scope;
use crate::typing::CheckOptions;
use crate::{Code, MemoryScope, Permission, Prim, Space};

/// What a loop does, in itself and in the loops inside it.
#[derive(Default)]
pub struct LoopFacts {
    /// Its place among the kernel's loops.
    pub number: usize,
    /// Whether it is a `for`.
    pub is_counted: bool,
    pub assigned: Vec<Var>,
    /// Whether it has a barrier that orders a block, and one that orders a warp.
    pub has_barrier: [bool; 2],
}

pub struct Relevance<'k> {
    /// The `mut` buffers that several threads see, and that have two kinds of access that conflict.
    pub watched: Vec<usize>,
    /// Whether every access and branch matters, and is noted for its [costs](super::costs).
    pub is_for_costs: bool,
    /// By buffer: whether the kernel may change it.
    pub is_changed: Vec<bool>,
    pub has_warp_barrier: bool,
    /// Whether a cast that matters may wrap.
    pub may_wrap: bool,
    options: &'k CheckOptions,
    /// By variable: its place among those whose value depends on the path taken.
    pub slots: Vec<Option<usize>>,
    pub slot_count: usize,
    statements: Vec<&'k Stmt>,
    positions: FxHashMap<*const Stmt, usize>,
    is_relevant: Vec<bool>,
    loops: FxHashMap<usize, LoopFacts>,
}

fn watched(kernel: &Kernel) -> Vec<usize> {
    let mut kinds = vec![FxHashSet::default(); kernel.buffers.len()];
    for (op, cell) in kernel.statements().filter_map(|stmt| Some((&stmt.op, stmt.op.cell()?))) {
        kernel.buffers_of(&cell.buffer).iter().for_each(|&buffer| _ = kinds[buffer].insert(Kind::of(op)));
    }
    let is_watched = |&number: &usize| {
        let buffer = &kernel.buffers[number];
        let around = if buffer.space == Space::Shared { MemoryScope::Block } else { MemoryScope::Device };
        let conflicts = |kind: &Kind| kinds[number].iter().any(|&other| kind.conflicts_with(other, around));
        buffer.permission == Permission::Mut && buffer.space != Space::Local && kinds[number].iter().any(conflicts)
    };
    (0..kernel.buffers.len()).filter(is_watched).collect()
}

impl<'k> Relevance<'k> {
    pub fn new(kernel: &'k Kernel, options: &'k CheckOptions) -> Self {
        Self::watching(kernel, options, watched(kernel), false)
    }

    pub fn for_costs(kernel: &'k Kernel, options: &'k CheckOptions) -> Self {
        let buffers = (0..kernel.buffers.len()).filter(|&buffer| kernel.buffers[buffer].space != Space::Local);
        Self::watching(kernel, options, buffers.collect(), true)
    }

    fn watching(kernel: &'k Kernel, options: &'k CheckOptions, watched: Vec<usize>, is_for_costs: bool) -> Self {
        let statements: Vec<_> = kernel.statements().collect();
        let mut relevance = Self {
            watched,
            is_for_costs,
            is_changed: kernel.changed_buffers(),
            has_warp_barrier: false,
            may_wrap: false,
            options,
            slots: vec![None; kernel.vars.len()],
            slot_count: 0,
            positions: statements
                .iter()
                .enumerate()
                .map(|(position, &stmt)| (std::ptr::from_ref(stmt), position))
                .collect(),
            is_relevant: vec![false; statements.len()],
            statements,
            loops: FxHashMap::default(),
        };
        relevance.has_warp_barrier =
            relevance.statements.iter().any(|it| relevance.orders(&it.op) == Some(Scope::Warp));
        let parents = relevance.parents();
        relevance.mark(kernel, &parents);
        relevance.survey(&parents);
        relevance.may_wrap = relevance.statements.iter().any(|stmt| match &stmt.op {
            Op::Assign { value: Expr::Prim(Prim::Cast(to), operands), .. } if relevance.matters(stmt) => {
                let from = kernel.scalar_type(operands[0]);
                from.is_integer() && !range_of(from).is_within(range_of(*to))
            }
            _ => false,
        });
        relevance
    }

    /// The threads whose accesses an operation orders.
    pub fn orders(&self, op: &Op) -> Option<Scope> {
        match op {
            Op::Barrier(scope) => Some(*scope),
            Op::Exchange { lanes, .. } if !lanes.is_masked && !self.options.keeps(Code::ExchangeOrder) => {
                Some(Scope::Warp)
            }
            Op::Fence(_) if !self.options.keeps(Code::FenceOrder) => Some(Scope::Block),
            _ => None,
        }
    }

    fn position(&self, stmt: &Stmt) -> usize {
        self.positions[&std::ptr::from_ref(stmt)]
    }

    pub fn matters(&self, stmt: &Stmt) -> bool {
        self.is_relevant[self.position(stmt)]
    }

    pub fn of_loop(&self, stmt: &Stmt) -> &LoopFacts {
        &self.loops[&self.position(stmt)]
    }

    /// Whether one statement comes before another in the text, with calls inlined.
    pub fn precedes(&self, first: &Stmt, second: &Stmt) -> bool {
        self.position(first) < self.position(second)
    }

    fn parents(&self) -> Vec<Option<usize>> {
        let mut parents = vec![None; self.statements.len()];
        for (position, stmt) in self.statements.iter().enumerate() {
            stmt.op.inner().for_each(|inner| parents[self.position(inner)] = Some(position));
        }
        parents
    }

    /// A statement that matters needs what encloses it, the exits that can skip it, and what defines its operands.
    fn mark(&mut self, kernel: &Kernel, parents: &[Option<usize>]) {
        let (mut definitions, mut exits) = (vec![Vec::new(); kernel.vars.len()], FxHashMap::<_, Vec<_>>::default());
        let mut pending = Vec::new();
        for (position, Stmt { op, .. }) in self.statements.iter().enumerate() {
            op.target().into_iter().for_each(|to| definitions[to.0].push(position));
            let is_watched = |buffer| kernel.buffers_of(buffer).iter().any(|it| self.watched.binary_search(it).is_ok());
            match op {
                Op::Exit(label) => exits.entry(*label).or_default().push(position),
                Op::Assert(_) | Op::CheckStep(_) => pending.push(position),
                Op::If { .. } if self.is_for_costs => pending.push(position),
                _ if self.orders(op).is_some() => pending.push(position),
                _ => pending.extend(op.cell().filter(|cell| is_watched(&cell.buffer)).map(|_| position)),
            }
        }
        while let Some(position) = pending.pop() {
            if std::mem::replace(&mut self.is_relevant[position], true) {
                continue;
            }
            let op = &self.statements[position].op;
            let needed = match (op, op.cell()) {
                (Op::Exchange { .. }, _) => 0,
                (_, Some(cell)) => 1 + cell.indices.len(),
                _ => usize::MAX,
            };
            op.operands().take(needed).filter_map(Atom::var).for_each(|var| pending.append(&mut definitions[var.0]));
            pending.extend(parents[position]);
            if let Op::Labelled(label, _) = op {
                pending.extend(exits.remove(label).unwrap_or_default());
            }
        }
    }

    /// A variable needs a slot if it is assigned twice, or read after the loop that assigns it.
    fn survey(&mut self, parents: &[Option<usize>]) {
        let (mut enclosing, mut ends) = (vec![None; parents.len()], (0..parents.len()).collect::<Vec<_>>());
        for (position, &parent) in parents.iter().enumerate().rev() {
            parent.inspect(|&parent| ends[parent] = ends[parent].max(ends[position]));
        }
        let (mut readable_until, mut noted) = (vec![None; self.slots.len()], FxHashSet::default());
        let mut needs_slot = vec![false; self.slots.len()];
        for (position, Stmt { op, .. }) in self.statements.iter().enumerate() {
            enclosing[position] =
                parents[position].and_then(|it| if self.loops.contains_key(&it) { Some(it) } else { enclosing[it] });
            if let Op::Loop(body) = op {
                let is_counted =
                    matches!(body.last(), Some(Stmt { op: Op::Assign { value: Expr::Advance(_), .. }, .. }));
                self.loops.insert(position, LoopFacts { number: self.loops.len(), is_counted, ..LoopFacts::default() });
            }
            if self.is_relevant[position] {
                for var in op.operands().filter_map(Atom::var) {
                    needs_slot[var.0] |= readable_until[var.0].is_some_and(|end| end < position);
                }
                let until = enclosing[position].map_or(usize::MAX, |it| ends[it]);
                op.target()
                    .into_iter()
                    .for_each(|to| needs_slot[to.0] |= readable_until[to.0].replace(until).is_some());
            }
        }
        let mut slots = 0..;
        self.slots = needs_slot.iter().map(|&needs| needs.then(|| slots.next()).flatten()).collect();
        self.slot_count = slots.start;
        for (position, Stmt { op, .. }) in self.statements.iter().enumerate().filter(|(it, _)| self.is_relevant[*it]) {
            let assigned = op.target().filter(|to| self.slots[to.0].is_some());
            let ordered = self.orders(op);
            let start = enclosing[position].filter(|_| assigned.is_some() || ordered.is_some());
            for outer in std::iter::successors(start, |&it| enclosing[it]) {
                let facts = self.loops.get_mut(&outer).expect("an enclosing loop has been seen");
                facts.assigned.extend(assigned.filter(|&var| noted.insert((outer, var))));
                facts.has_barrier[ORDERS_BLOCK] |= ordered == Some(Scope::Block);
                facts.has_barrier[ORDERS_WARP] |= ordered.is_some();
            }
        }
    }
}
