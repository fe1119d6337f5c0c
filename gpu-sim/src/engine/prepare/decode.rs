//! Lays the tasks out as one row of steps. Their order is that of the basic blocks, so it still says where lanes rejoin.

use super::allocate::Slots;
use super::lives::Life;
use super::simplify::{Scaled, Spread, registers_read};
use super::uses::Uses;
use super::{Code, Next, Operands, Program, Route, Step, Stretch, Task, Work};
use crate::engine::alu::{self, Opcode, Operation};
use crate::engine::races::Needs;
use crate::engine::registers::{File, Place};
use crate::ir::{Access, Address, Alu, Barrier, Base, End, Kernel, Op, Operand, Position, Space, Type, Verb};

struct Decoder<'a> {
    kernel: &'a Kernel,
    program: &'a Program<'a>,
    /// As they were before the program was simplified.
    lives: &'a [Life],
    slots: Slots,
    steps: Vec<Step>,
    origins: Vec<Position>,
    operations: Vec<Option<(Operation, Type, Type)>>,
    uses: Uses,
    routes: Vec<Route>,
    fixed: Vec<usize>,
    operands: Vec<Operands>,
    /// The stretch in hand, and the last so far that polls.
    stretch: usize,
    last_polling: Option<usize>,
    can_wait: bool,
    /// The steps that jump, and the stretches that their `to` and `c` stand for.
    jumps: Vec<(usize, [Option<usize>; 2])>,
}

const BLANK: Step =
    Step { code: Opcode::Exit, merges: false, branches: false, to: 0, a: 0, b: 0, c: 0, index: 0, issues: 0 };

pub(super) fn decode(kernel: &Kernel, program: &Program<'_>, lives: &[Life], slots: Slots, watched: bool) -> Code {
    let (steps, origins, routes, operands, stretch, last_polling, can_wait, jumps) = Default::default();
    let mut decoder = Decoder {
        kernel,
        program,
        lives,
        slots,
        steps,
        origins,
        operations: Vec::new(),
        uses: Uses::of(kernel),
        routes,
        fixed: Vec::new(),
        operands,
        stretch,
        last_polling,
        can_wait,
        jumps,
    };
    let mut starts = Vec::new();
    for (position, Stretch { tasks, .. }) in program.stretches.iter().enumerate() {
        decoder.stretch = position;
        starts.push(decoder.steps.len() as u32);
        let mut shown = 0;
        for task in tasks {
            if watched {
                decoder.show(task.position, shown);
                shown = task.position.index + 1;
            }
            decoder.task(task);
        }
    }
    let prologue = decoder.steps.len() as u32;
    program.prologue.iter().for_each(|task| decoder.task(task));
    let end = Step { code: Opcode::Exit, index: program.stretches.len() as u32, ..BLANK };
    decoder.push(end, Position { basic_block: 0, index: 0 });
    let Decoder { slots, mut steps, origins, operations, routes, fixed, operands, can_wait, jumps, .. } = decoder;
    for (step, [then, otherwise]) in jumps {
        let step = &mut steps[step];
        step.to = then.map_or(step.to, |block| starts[block]);
        step.c = otherwise.map_or(step.c, |block| starts[block]);
    }
    let Slots { preset, cleared, lasting, words, .. } = slots;
    let stretches = program.stretches.iter().map(|stretch| stretch.blocks.clone()).collect();
    let words = words.max(8) as usize;
    Code {
        needs: Needs::of(kernel, &routes),
        steps,
        prologue,
        origins,
        operations,
        traced: Default::default(),
        reads_clock: kernel.ops().any(|op| matches!(op, Op::Clock(_))),
        stretches,
        routes,
        fixed,
        operands,
        words,
        preset,
        cleared,
        lasting,
        can_wait,
        registers_per_thread: 0,
    }
}

/// The registers that a loop writes and that bear on where it goes or on what it accesses. A count of its passes that is
/// only read afterwards is not among them.
fn steering(stretches: &[Stretch<'_>], registers: usize) -> Vec<Operand> {
    let tasks = || stretches.iter().flat_map(|stretch| &stretch.tasks);
    let mut steers = vec![false; registers];
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for task in tasks().rev() {
            let only_computes = matches!(
                task.work,
                Work::Alu(..) | Work::Other(Op::Compute { .. } | Op::Evaluate { .. } | Op::Nothing)
            );
            if !only_computes || task.writes.iter().any(|register| steers[register.0]) {
                registers_read(task).for_each(|register| has_grown |= !std::mem::replace(&mut steers[register], true));
            }
        }
    }
    let written = tasks().flat_map(|task| &task.writes);
    written
        .filter(|register| std::mem::take(&mut steers[register.0]))
        .map(|&register| Operand::Register(register))
        .collect()
}

impl Decoder<'_> {
    fn push(&mut self, step: Step, position: Position) {
        self.steps.push(step);
        self.origins.push(position);
        self.operations.push(None);
    }

    /// Shows the issued instructions from `first` up to a position, whether or not they have steps.
    fn show(&mut self, Position { basic_block, index: last }: Position, first: usize) {
        for index in first..=last {
            let instruction = self.kernel.blocks[basic_block].instructions.get(index);
            if instruction.map_or(self.kernel.end_is_issued(basic_block), |instruction| instruction.is_issued()) {
                self.push(Step { code: Opcode::Show, ..BLANK }, Position { basic_block, index });
            }
        }
    }

    fn place(&mut self, operand: Operand) -> Place {
        self.slots.of(self.kernel, operand)
    }

    fn places(&mut self, task: &Task<'_>) -> Operands {
        let reads = task.reads.iter().map(|&operand| self.place(operand)).collect();
        let writes = task.writes.iter().map(|&register| self.place(Operand::Register(register))).collect();
        Operands { reads, writes }
    }

    /// A step with the task's first registers. Operands that it lacks repeat its last.
    fn with_registers(&mut self, code: Opcode, task: &Task<'_>) -> Step {
        let mut slot = 0;
        let [a, b, c] = [0, 1, 2].map(|position| {
            slot = task.reads.get(position).map_or(slot, |&operand| self.place(operand).slot);
            slot
        });
        let to = task.writes.first().map(|&register| self.place(Operand::Register(register)));
        Step { code, merges: to.is_some_and(|to| to.merges), to: to.map_or(0, |to| to.slot), a, b, c, ..BLANK }
    }

    fn keep_operands(&mut self, task: &Task<'_>) -> u32 {
        let operands = self.places(task);
        self.operands.push(operands);
        self.operands.len() as u32 - 1
    }

    fn task(&mut self, task: &Task<'_>) {
        let step = match task.work {
            Work::Alu(op, ty, result) => self.with_registers(alu::opcode(op, ty, result), task),
            Work::Access(access, scaled) => self.access(task, access, scaled),
            Work::Other(op) => {
                let index = self.keep_operands(task);
                Step {
                    code: if matches!(op, Op::Clock(_)) { Opcode::Clock } else { Opcode::Other },
                    index,
                    a: task.meets_lanes().into(),
                    b: op.mask().is_some().into(),
                    ..BLANK
                }
            }
            Work::End(test) => return self.end(task, test),
        };
        self.push(step, task.position);
        if let Work::Alu(operation, ty, result) = task.work {
            self.operations[self.steps.len() - 1] = Some((operation, ty, result));
        }
    }

    fn access(&mut self, task: &Task<'_>, access: &Access, scaled: Option<Scaled<Operand>>) -> Step {
        let Operands { reads: mut values, writes: targets } = self.places(task);
        let address = values.split_off(access.values.len());
        let each_used = task.writes.iter().rev().map(|target| self.lives[target.0].reads > 0);
        let used = each_used.fold(0, |used, is_used| used << 1 | u32::from(is_used));
        let polls = access.strength.is_some() && used != 0;
        if polls {
            self.last_polling = Some(self.stretch);
        }
        let data = targets.first().or(values.first()).copied();
        let is_chosen = matches!(access.address, Address::Cell { base: Base::Chosen { .. }, .. });
        let is_whole =
            |file, bytes| access.bytes() == bytes && access.count() == 1 && data.is_some_and(|data| data.file == file);
        let code = match access.verb {
            _ if access.strength.is_some() || access.is_asynchronous || is_chosen => Opcode::Access,
            Verb::Load if is_whole(File::Narrow, 4) => Opcode::Load32,
            Verb::Load if is_whole(File::Wide, 8) => Opcode::Load64,
            Verb::Store if is_whole(File::Narrow, 4) => Opcode::Store32,
            Verb::Store if is_whole(File::Wide, 8) => Opcode::Store64,
            _ => Opcode::Access,
        };
        let to = data.map_or(0, |data| data.slot);
        let merges = data.is_some_and(|data| data.merges);
        let scaled =
            scaled.map(|Scaled { base, scale, is_signed }| Scaled { base: self.place(base), scale, is_signed });
        let position = task.position;
        let indices = &task.reads[access.values.len()..];
        let is_steady = indices.iter().all(|&operand| Spread::of(operand, &self.program.spreads) != Spread::Unknown);
        let is_fixed = code != Opcode::Access
            && self.kernel.space_of(access) == Some(Space::Shared)
            && indices.iter().all(|&operand| self.slots.is_fixed(operand));
        let index = self.routes.len() as u32;
        let step = Step { code, merges, to, a: self.fixed.len() as u32, b: is_fixed.into(), index, ..BLANK };
        self.fixed.extend(is_fixed.then_some(self.routes.len()));
        let is_among = |registers: &[bool]| access.targets.iter().any(|target| registers.get(target.0) == Some(&true));
        self.routes.push(Route {
            access: access.clone(),
            position,
            stretch: self.stretch,
            values,
            targets,
            address,
            scaled,
            is_steady,
            used,
            polls,
            decides: is_among(&self.uses.decides),
            is_guess: is_among(&self.uses.is_expected),
        });
        step
    }

    /// The instructions that one pass through a stretch issues.
    fn issues(&self, stretch: &Stretch<'_>) -> u32 {
        let of_block = |&number: &usize| {
            let instructions = self.kernel.blocks[number].instructions.iter();
            instructions.filter(|instruction| instruction.is_issued()).count() as u32
                + u32::from(self.kernel.end_is_issued(number))
        };
        stretch.blocks.iter().map(of_block).sum()
    }

    fn end(&mut self, task: &Task<'_>, test: Option<(Alu, Type)>) {
        let number = self.stretch;
        let stretches = &self.program.stretches;
        let mut next = stretches[number].next;
        let code = match (next, test) {
            (Next::Branch(_), Some((op, ty))) => alu::opcode(Operation::Ir(op), ty, Type::Pred),
            (Next::Branch(_), None) => Opcode::Branch,
            (Next::Jump(_), _) => Opcode::Jump,
            (Next::Either(_), _) => Opcode::Either,
            (Next::Meet, _) => Opcode::Meet,
            (Next::Exit, _) => Opcode::Exit,
        };
        let issues = self.issues(&stretches[number]);
        let mut step = Step { branches: true, index: number as u32, issues, ..self.with_registers(code, task) };
        if let Next::Either([copies, rolled]) = next {
            step.a = stretches[copies..rolled].iter().map(|copy| self.issues(copy)).sum();
        } else if code == Opcode::Meet {
            let block = &self.kernel.blocks[task.position.basic_block];
            let is_zero = |operand| matches!(operand, Operand::Immediate(_, 0));
            let is_plain = matches!(block.end, End::Barrier(Barrier { number, threads, waits: true, vote: None, .. })
                if is_zero(number) && is_zero(threads));
            step.a = self.keep_operands(task);
            step.b = is_plain.into();
        }
        let here = self.steps.len();
        self.push(step, task.position);
        if let Next::Branch(_) = next {
            let (op, ty) = test.unwrap_or((Alu::Mov, Type::Pred));
            self.operations[here] = Some((Operation::Ir(op), ty, Type::Pred));
        }
        let mut direct = [None; 2];
        for (side, &target) in next.targets_mut().iter().enumerate() {
            if target > number || self.last_polling < Some(target) {
                direct[side] = Some(target);
                continue;
            }
            self.can_wait = true;
            let poll = self.steps.len() as u32;
            *(if side == 0 { &mut self.steps[here].to } else { &mut self.steps[here].c }) = poll;
            let steering = steering(&stretches[target..=number], self.lives.len());
            let reads =
                steering.into_iter().map(|register| self.place(register)).filter(|place| place.merges).collect();
            self.operands.push(Operands { reads, writes: Vec::new() });
            let mut tasks = stretches[target..=number].iter().flat_map(|stretch| &stretch.tasks);
            let is_timed = tasks.any(|task| matches!(task.work, Work::Other(Op::Clock(_))));
            let index = self.operands.len() as u32 - 1;
            self.push(Step { code: Opcode::Poll, index, b: is_timed.into(), ..BLANK }, task.position);
            self.jumps.push((self.steps.len(), [Some(target), None]));
            self.push(Step { code: Opcode::Hop, ..BLANK }, task.position);
        }
        self.jumps.push((here, direct));
    }
}
