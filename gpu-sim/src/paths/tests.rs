//! The common cases take the quick ways, which is what the simulator's speed rests on.

#[allow(dead_code)]
#[path = "../../tests/kernels/support.rs"]
mod support;

use std::cell::RefCell;

use super::Path::{self, *};
use crate::Machine;
use crate::ir::foreign::{Access, Action, PtxDetails, Verb, addresses};
use crate::ir::*;
use support::{Builder, THREAD, cell, int, with_warp};

thread_local! {
    static TAKEN: RefCell<Vec<Path>> = const { RefCell::new(Vec::new()) };
}

pub fn took(path: Path) {
    TAKEN.with_borrow_mut(|taken| taken.push(path));
}

/// The paths of the instruction that `prepare` gives, in a block of one warp of which `active` lanes run it.
fn paths(machine: &Machine, threads: u32, active: u64, prepare: impl Fn(&mut Builder) -> Op) -> Vec<Path> {
    let [before, all] = [false, true].map(|runs_it| {
        let mut builder = Builder::new(threads);
        let (op, takes_part) = (prepare(&mut builder), builder.per_thread(Type::Pred, |lane| active >> lane));
        builder.when(takes_part, |builder| runs_it.then(|| builder.emit(op)));
        TAKEN.take();
        builder.run(machine, 1).unwrap();
        TAKEN.take()
    });
    all[before.len()..].to_vec()
}

const ALL: u64 = u64::MAX;

fn load(builder: &mut Builder, address: Address) -> Op {
    Op::Load { to: builder.kernel.register(builder.kernel.buffers[address.base.buffers()[0]].element), address }
}

#[test]
fn a_load_goes_by_its_pattern() {
    type Index = fn(usize) -> u64;
    let cases: [(u64, Index, &[Path]); 13] = [
        (ALL, |lane| 3 + lane as u64, &[Window]),
        (0xfff0, |lane| 3 + lane as u64, &[Window]),
        (ALL, |lane| 3 * lane as u64, &[]),
        (0xfff0, |lane| 3 * lane as u64, &[]),
        (ALL, |lane| lane as u64 / 2, &[]),
        (ALL, |lane| 5 + 7 * (lane as u64 / 16), &[OneCell, OneCell]),
        (ALL, |lane| 5 + lane as u64 % 16 + 40 * (lane as u64 / 16), &[Window, Window]),
        (ALL, |lane| 99 - lane as u64, &[AllPairs]),
        (0xff0f, |lane| 3 * lane as u64, &[AllPairs]),
        // What idle lanes hold makes no difference.
        (0xfff0, |lane| if (4..16).contains(&lane) { 3 * lane as u64 } else { 1000 - lane as u64 }, &[]),
        (0x1, |lane| 3 * lane as u64, &[FewLanes]),
        (0xf0f0, |lane| 3 * lane as u64, &[FewLanes]),
        (0x1ff, |lane| 3 * lane as u64, &[]),
    ];
    for ((active, index, expected), ty) in cases.into_iter().flat_map(|it| [(it, Type::F32), (it, Type::U64)]) {
        let taken = paths(&Machine::default(), 32, active, |builder| {
            let (data, index) =
                (builder.buffer(Space::Global, Mode::Read, ty, &[100]), builder.per_thread(Type::S32, index));
            load(builder, cell(data, &[index]))
        });
        assert_eq!(taken, expected, "{active:x} {:?}", [0, 1, 2, 17].map(index));
    }
}

#[test]
fn an_access_inside_one_buffer_never_goes_lane_by_lane() {
    for (space, ty) in
        [Space::Global, Space::Shared, Space::Local].map(|it| [(it, Type::S32), (it, Type::F64)]).concat()
    {
        for (rank, kind, is_chosen) in (0..18).map(|n| (1 + n % 3, n / 3 % 3, n >= 9)) {
            let taken = paths(&with_warp(64), 64, ALL << 4 >> 2, |builder| {
                let among = vec![0, builder.buffer(space, Mode::Write, ty, &[4, 4, 4][..rank]) + 1];
                builder.buffer(space, Mode::Write, ty, &[4, 4, 4][..rank]);
                let value = Operand::Immediate(ty, 0);
                (0..4).for_each(|n| _ = builder.emit(Op::Store { address: cell(1, &[int(n); 3][..rank]), value }));
                // The idle lanes name other buffers, and cells outside.
                let is_idle = |lane| !(2..62).contains(&lane);
                let index = builder.per_thread(Type::S32, |lane| if is_idle(lane) { 9 } else { lane as u64 % 4 });
                let base = match builder.per_thread(Type::U32, |lane| (!is_idle(lane)).into()) {
                    Operand::Register(register) if is_chosen => Base::Chosen { register, among },
                    _ => Base::Buffer(1),
                };
                let address = Address { base, indices: vec![index; rank] };
                match kind {
                    0 => load(builder, address),
                    1 => Op::Store { address, value },
                    _ => Op::Atomic { op: Update::Add, to: None, address, operands: vec![value] },
                }
            });
            assert!(!taken.contains(&LaneByLane), "{space:?} {ty:?}, rank {rank}, kind {kind}, {is_chosen}");
        }
    }
}

#[test]
fn what_all_lanes_share_is_computed_once() {
    type Make = fn(&mut Builder) -> Operand;
    fn shuffled(builder: &mut Builder, mode: Shuffle, value: Operand, lane: Operand) -> Operand {
        builder.define(Type::S32, |to| Op::Shuffle { mode, to, value, lane })
    }
    fn loaded(builder: &mut Builder, indices: &[Operand]) -> Operand {
        let data = builder.buffer(Space::Global, Mode::Read, Type::S32, &[64; 3][..indices.len()]);
        builder.load(cell(data, indices))
    }
    fn converted(builder: &mut Builder, truth: fn(usize) -> u64) -> Operand {
        let truth = builder.per_thread(Type::Pred, truth);
        builder.compute(Alu::Cvt, Type::S32, &[truth])
    }
    let cases: [(Make, bool); 13] = [
        (|_| THREAD, false),
        (|_| Operand::Special(Special::Thread(1)), true),
        (|_| Operand::Special(Special::Block(0)), true),
        (|builder| builder.compute(Alu::Add, Type::S32, &[int(1), int(2)]), true),
        (|builder| loaded(builder, &[int(1)]), true),
        (|builder| loaded(builder, &[int(1), int(2), int(3)]), true),
        (|builder| loaded(builder, &[int(1), THREAD]), false),
        (|builder| shuffled(builder, Shuffle::Index, THREAD, int(2)), true),
        (|builder| shuffled(builder, Shuffle::Xor, int(2), THREAD), true),
        (|builder| shuffled(builder, Shuffle::Up, THREAD, int(2)), false),
        (|builder| converted(builder, |_| 0), true),
        (|builder| converted(builder, |_| 1), true),
        (|builder| converted(builder, |lane| lane as u64), false),
    ];
    for (number, (make, is_shared)) in cases.into_iter().enumerate() {
        for warp in [32, 64] {
            let taken = paths(&with_warp(warp), warp, ALL, |builder| {
                let operands = vec![make(builder)];
                Op::Compute { op: Alu::Neg, to: builder.kernel.register(Type::S32), operands }
            });
            assert_eq!(taken, Vec::from_iter(is_shared.then_some(ComputedOnce)), "case {number}, {warp} lanes");
        }
    }
    let compute = |op, ty, operand| {
        move |builder: &mut Builder| Op::Compute { op, to: builder.kernel.register(ty), operands: vec![operand] }
    };
    let sine = compute(Alu::Sin, Type::F32, Operand::Immediate(Type::F32, 0));
    assert_eq!(paths(&with_warp(32), 32, ALL, sine), [ComputedOnce]);
    // Eight threads wide, a block's last warp is one row, and its absent lanes must not seem to be in the next.
    let mut builder = Builder::new(8);
    builder.kernel.threads[1] = 5;
    builder.compute(Alu::Neg, Type::S32, &[Operand::Special(Special::Thread(1))]);
    builder.run(&with_warp(32), 1).unwrap();
    assert_eq!(TAKEN.take(), [ComputedOnce]);
}

#[test]
fn only_a_register_that_waiting_lanes_will_read_is_merged() {
    for (lanes, is_read_afterwards, merges) in [(5, true, 1), (5, false, 0), (32, true, 0)] {
        let (mut builder, zero) = (Builder::new(32), int(0));
        let to = builder.kernel.register(Type::S32);
        let takes_part = builder.compute(Alu::Lt, Type::Pred, &[THREAD, int(lanes)]);
        builder.when(takes_part, |builder| builder.emit(Op::Compute { op: Alu::Neg, to, operands: vec![THREAD] }));
        builder.output(Type::S32, if is_read_afterwards { Operand::Register(to) } else { zero });
        builder.run(&Machine::default(), 1).unwrap();
        assert_eq!(TAKEN.take(), vec![Merge; merges]);
    }
}

/// Each of four blocks writes `stride` words apart, and `moved` words further on than the last.
#[test]
fn a_cost_is_worked_out_again_only_if_it_could_have_changed() {
    let cases = [
        ("h100", Space::Shared, 1, 1, 0),
        ("h100", Space::Shared, 2, 1, 1),
        ("g80", Space::Shared, 2, 1, 1),
        ("g80", Space::Global, 2, 64, 1),
        ("g80", Space::Global, 2, 1, 4),
        ("h100", Space::Global, 2, 1, 0),
    ];
    for ((name, space, stride, moved, times), lanes) in cases.into_iter().flat_map(|it| [(it, 32), (it, 20)]) {
        let mut builder = Builder::new(32);
        let data = builder.buffer(space, Mode::Write, Type::S32, &[300]);
        let start = builder.compute(Alu::Mul, Type::S32, &[Operand::Special(Special::Block(0)), int(moved)]);
        let along = builder.compute(Alu::Mul, Type::S32, &[THREAD, int(stride)]);
        let index = builder.compute(Alu::Add, Type::S32, &[start, along]);
        let takes_part = builder.compute(Alu::Lt, Type::Pred, &[THREAD, int(lanes)]);
        builder.when(takes_part, |builder| builder.emit(Op::Store { address: cell(data, &[index]), value: THREAD }));
        builder.run(&Machine::built_in(name).unwrap(), 4).unwrap();
        assert_eq!(
            TAKEN.take().iter().filter(|&&it| it == NewPattern).count(),
            times,
            "{name} {space:?} {stride} {moved}"
        );
    }
}

fn through_pointer(verb: Verb, space: Option<Space>, element: u32, pointer: Operand, register: Register) -> Op {
    let (targets, operands) = match verb {
        Verb::Load => (vec![register], vec![pointer]),
        _ => (Vec::new(), vec![pointer, Operand::Register(register)]),
    };
    let action = Action::Access(Access::plain(verb, space, element, 1));
    Op::Foreign(Box::new(Foreign { action, targets, operands, text: Some("access".into()) }))
}

/// In global memory each lane has its own word, and in shared memory they all have the same.
#[test]
fn a_word_through_a_pointer_goes_the_quick_way_if_its_space_is_named() {
    /// What is done and where, the bytes and the lanes, and the paths.
    type Case = (&'static [Verb], Option<Space>, u32, i32, &'static [Path]);
    let cases: [Case; 6] = [
        (&[Verb::Load], Some(Space::Global), 4, 32, &[Window]),
        (&[Verb::Store], Some(Space::Global), 4, 32, &[]),
        (&[Verb::Store, Verb::Load], Some(Space::Shared), 4, 32, &[OneCell]),
        (&[Verb::Load], Some(Space::Global), 4, 8, &[FewLanes]),
        (&[Verb::Load], None, 4, 32, &[AnyPointers, Window]),
        (&[Verb::Load], Some(Space::Global), 1, 32, &[AnyPointers]),
    ];
    for (verbs, space, bytes, lanes, expected) in cases {
        let mut builder = Builder::new(32);
        let home = space.unwrap_or(Space::Global);
        let buffer = builder.buffer(home, Mode::Write, Type::U32, &[32]);
        let mut pointer = Operand::Immediate(Type::U64, addresses::start(buffer, home));
        if home == Space::Global {
            let thread = builder.compute(Alu::Cvt, Type::U64, &[THREAD]);
            let offset = builder.compute(Alu::Mul, Type::U64, &[thread, Operand::Immediate(Type::U64, 4)]);
            pointer = builder.compute(Alu::Add, Type::U64, &[pointer, offset]);
        }
        let register = builder.kernel.register(Type::U32);
        let takes_part = builder.compute(Alu::Lt, Type::Pred, &[THREAD, int(lanes)]);
        builder.when(takes_part, |builder| {
            for verb in verbs {
                builder.emit(through_pointer(verb.clone(), space, bytes, pointer, register));
            }
        });
        let ends = vec![None; builder.kernel.blocks.len() + 1];
        builder.kernel.ptx = Some(PtxDetails { bytes: vec![128], ends, sanitizes: false });
        TAKEN.take();
        builder.run(&Machine::built_in("h100").unwrap(), 1).unwrap();
        let taken: Vec<_> = TAKEN.take().into_iter().filter(|path| !matches!(path, ComputedOnce | Merge)).collect();
        assert_eq!(taken, expected, "{verbs:?} in {space:?}, {bytes} bytes, {lanes} lanes");
    }
}
