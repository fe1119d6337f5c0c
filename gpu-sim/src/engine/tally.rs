//! From what the workers kept to counters. A run keeps only how often each basic block ran and what each
//! access cost, and the rest follows from the code.

use super::Context;
use crate::cost::Spent;
use crate::ir::foreign::{Access, Action, Effort, Verb};
use crate::ir::{Alu, End, Kernel, Op, Position, Site, Space, Update};
use crate::{AccessKind, Counters};

/// The passes through one basic block.
#[derive(Clone, Copy, Default)]
pub struct Visits {
    pub warps: u64,
    pub lanes: u64,
    /// How often its branch split a warp, or its barrier released.
    pub events: u64,
}

/// Gives the counters of each instruction that was issued, in order.
pub fn each<const W: usize>(
    kernel: &Kernel,
    workers: &[&Context<'_, W>],
    mut take: impl FnMut(Position, Site, &Counters),
) {
    for (number, block) in kernel.blocks.iter().enumerate() {
        let sum = |part: fn(&Visits) -> u64| workers.iter().map(|worker| part(&worker.visits[number])).sum();
        let visits = Visits { warps: sum(|it| it.warps), lanes: sum(|it| it.lanes), events: sum(|it| it.events) };
        let mut issue = |index, site, mut counters: Counters| {
            (counters.warp_instructions, counters.thread_instructions) = (visits.warps, visits.lanes);
            if visits.warps > 0 {
                take(Position { basic_block: number, index }, site, &counters);
            }
        };
        for (index, instruction) in block.instructions.iter().enumerate().filter(|it| it.1.op.is_issued()) {
            let spent = |meter: usize| {
                let mut spent = Spent::default();
                for worker in workers {
                    spent += worker.meters[worker.code.blocks[number].steps[index].access as usize + meter].spent;
                }
                spent
            };
            let op = &instruction.op;
            let mut counters = Counters { flops: flops_per_lane(kernel, op) * visits.lanes, ..Counters::default() };
            let access = kernel.access_at(Position { basic_block: number, index });
            if let (Some(access), Some(address)) = (access, op.address()) {
                let spent = Spent { requests: visits.warps, lanes: visits.lanes, ..spent(0) };
                counters += &of_access(access, kernel.buffer(&address.base).space, spent);
            } else if let (Some(access), Some(through)) = (access, op.pointer_access()) {
                for (meter, &space) in through.spaces().iter().enumerate() {
                    counters += &of_access(access, space, spent(meter));
                }
            }
            issue(index, instruction.site, counters);
        }
        let mut counters = Counters::default();
        match block.end {
            End::Branch { .. } => (counters.branches, counters.divergent_branches) = (visits.warps, visits.events),
            End::Barrier => counters.barriers = visits.events,
            End::Jump(_) | End::Exit => {}
        }
        if kernel.end_is_issued(number) {
            issue(block.instructions.len(), block.end_site, counters);
        }
    }
}

fn flops_per_lane(kernel: &Kernel, op: &Op) -> u64 {
    use Alu::*;
    let of_floats = |op| match op {
        Fma => 2,
        Add | Sub | Mul | Div | Rem | Sqrt | Exp | Log | Sin | Cos => 1,
        _ => 0,
    };
    match op {
        Op::Foreign(foreign) => match foreign.action {
            Action::Compute(_, Effort::Like(op, ty)) if ty.is_float() => of_floats(op),
            Action::Compute(_, Effort::Special(counts)) => counts.into(),
            Action::Access(Access { verb: Verb::Update { flops, .. }, .. }) => flops.into(),
            _ => 0,
        },
        _ if !op.values().first().is_some_and(|&it| kernel.type_of(it).is_float()) => 0,
        Op::Compute { op, .. } => of_floats(*op),
        Op::Atomic { op: Update::Add, .. } => 1,
        _ => 0,
    }
}

fn of_access((kind, size): (AccessKind, u32), space: Space, spent: Spent) -> Counters {
    let (mut it, Spent { cost, hits, collisions, requests, lanes }) = (Counters::default(), spent);
    let (taken, bytes) = ((requests, cost.passes), (cost.bytes, lanes * u64::from(size)));
    (it.cache_hits, it.bank_conflicts, it.atomic_collisions) = (hits, cost.conflicts, collisions);
    match (kind, space) {
        (AccessKind::Update, _) => it.atomic_requests = requests,
        (AccessKind::Read, Space::Global) => {
            (it.global_load_requests, it.global_load_transactions) = taken;
            (it.global_load_bytes, it.global_load_requested_bytes) = bytes;
        }
        (_, Space::Global) => {
            (it.global_store_requests, it.global_store_transactions) = taken;
            (it.global_store_bytes, it.global_store_requested_bytes) = bytes;
        }
        (AccessKind::Read, Space::Shared) => (it.shared_load_requests, it.shared_load_wavefronts) = taken,
        (_, Space::Shared) => (it.shared_store_requests, it.shared_store_wavefronts) = taken,
        (AccessKind::Read, Space::Local) => (it.local_load_requests, it.local_load_transactions) = taken,
        (_, Space::Local) => (it.local_store_requests, it.local_store_transactions) = taken,
        (_, Space::Constant) => (it.constant_load_requests, it.constant_load_wavefronts) = taken,
    }
    it
}
