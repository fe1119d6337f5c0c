//! From the IR to the steps that the engine runs. It happens once for a kernel, and must be quick for a tiny one.
//!
//! The counters follow from how often each basic block runs and from what its accesses cost, and the timing model reads
//! the IR itself. So the steps need not be the IR's instructions, as long as they make the same accesses, faults and
//! jumps. `unroll` and `simplify` make fewer of them, `allocate` gives their registers slots by the `lives` that they have, and
//! `decode` lays them out.

mod allocate;
mod decode;
mod lives;
mod ranges;
mod simplify;
mod unroll;
mod uses;

use std::sync::OnceLock;

use super::alu::{Opcode, Operation};
use super::races::Needs;
use super::registers::{Place, Slot};
use crate::ir::{self, Access, Alu, End, Kernel, Op, Operand, Position, Register, Type};
pub use simplify::Scaled;

/// One thing for a warp to do. Its fields mean what its opcode says, and most take the slots of registers.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(32))]
pub struct Step {
    pub code: Opcode,
    /// As in [`Place`].
    pub merges: bool,
    /// Whether it ends a stretch: it goes to step `to` where its predicate holds, and to step `c` elsewhere.
    pub branches: bool,
    pub to: Slot,
    pub a: Slot,
    pub b: Slot,
    pub c: Slot,
    /// The number of its access, of its [`Operands`], or of the stretch that it ends.
    pub index: u32,
    /// The instructions that one pass through that stretch issues.
    pub issues: u32,
}

/// The registers of an instruction, in the order of [`Op::operands`] and [`Op::targets`].
#[derive(Clone, Debug, Default)]
pub struct Operands {
    pub reads: Vec<Place>,
    pub writes: Vec<Place>,
}

/// An instruction that goes to memory.
#[derive(Clone, Debug)]
pub struct Route {
    pub access: Access,
    pub position: Position,
    pub stretch: usize,
    pub values: Vec<Place>,
    pub targets: Vec<Place>,
    /// Its indices and then any choice of buffer, or its pointer, or the index of `scaled`.
    pub address: Vec<Place>,
    /// The arithmetic that made its pointer, if the access does that itself.
    pub scaled: Option<Scaled<Place>>,
    /// Whether its registers differ between two threads by the same in every block and at every pass.
    pub is_steady: bool,
    /// A bit for each target that something reads.
    pub used: u32,
    /// Whether a loop round it may be waiting for another thread.
    pub polls: bool,
    /// Whether a branch may depend on what it reads, and whether a compare-and-swap may expect that. See [`uses`].
    pub decides: bool,
    pub is_guess: bool,
}

impl Route {
    /// Whether it is a strong access to which a volatile store is a signal, and no race.
    pub fn takes_flags(&self) -> bool {
        self.decides || self.access.strength.is_some_and(|strength| !strength.is_legacy)
    }
}

/// A kernel that is ready to run.
pub struct Code {
    /// Those of the basic blocks from step 0 on, and then those that run before any block does.
    pub steps: Vec<Step>,
    pub prologue: u32,
    /// By step, where in the IR it came from.
    pub origins: Vec<Position>,
    /// By step, what it computes, with the types of its first operand and of its result.
    pub operations: Vec<Option<(Operation, Type, Type)>>,
    /// As many steps, which each trace their counterpart and then do it.
    traced: OnceLock<Vec<Step>>,
    /// By stretch, the basic blocks that one pass through it counts for.
    pub stretches: Vec<Vec<usize>>,
    pub routes: Vec<Route>,
    /// The loads and stores of shared memory whose addresses depend only on the thread. Their steps have their position
    /// here in `a`, and 1 in `b`.
    pub fixed: Vec<usize>,
    pub operands: Vec<Operands>,
    /// The size of a warp's registers, a multiple of eight.
    pub words: usize,
    /// The registers that hold constants and ids.
    pub preset: Vec<(Operand, Place)>,
    /// The registers that must be zero again for each block.
    pub cleared: Vec<Place>,
    /// Those whose values last from one basic block to another.
    pub lasting: Vec<Place>,
    /// Whether it has a loop that polls.
    pub can_wait: bool,
    pub reads_clock: bool,
    pub needs: Needs,
    /// The most 32-bit values that the IR holds at once.
    pub registers_per_thread: u32,
}

/// An instruction, or the end of a basic block, on its way to being a step.
#[derive(Clone, Debug)]
struct Task<'k> {
    work: Work<'k>,
    position: Position,
    reads: Vec<Operand>,
    writes: Vec<Register>,
}

#[derive(Clone, Copy, Debug)]
enum Work<'k> {
    /// With the types of its first operand and of its result.
    Alu(Operation, Type, Type),
    Access(&'k Access, Option<Scaled<Operand>>),
    Other(&'k Op),
    /// The end of a stretch, and the comparison that it makes itself, if it branches on one.
    End(Option<(Alu, Type)>),
}

/// Tasks that always run one after another: a basic block, or several of an unrolled loop. The last is its end.
#[derive(Clone)]
struct Stretch<'k> {
    tasks: Vec<Task<'k>>,
    blocks: Vec<usize>,
    next: Next,
}

/// Where a stretch goes on, by position.
#[derive(Clone, Copy, PartialEq)]
enum Next {
    Jump(usize),
    /// To the first where its predicate holds.
    Branch([usize; 2]),
    /// To the copies of a loop, or to the loop itself.
    Either([usize; 2]),
    /// To the following one, after a barrier or an exchange.
    Meet,
    Exit,
}

struct Program<'k> {
    prologue: Vec<Task<'k>>,
    stretches: Vec<Stretch<'k>>,
    /// By register.
    types: Vec<Type>,
    spreads: Vec<simplify::Spread>,
}

impl Next {
    fn targets_mut(&mut self) -> &mut [usize] {
        match self {
            Self::Jump(to) => std::slice::from_mut(to),
            Self::Branch(both) | Self::Either(both) => both,
            Self::Meet | Self::Exit => &mut [],
        }
    }
}

impl Stretch<'_> {
    /// Given its own position.
    fn successors(&self, own: usize) -> impl Iterator<Item = usize> + use<> {
        let targets = match self.next {
            Next::Jump(to) => [Some(to), None],
            Next::Branch(both) | Next::Either(both) => both.map(Some),
            Next::Meet => [Some(own + 1), None],
            Next::Exit => [None; 2],
        };
        targets.into_iter().flatten()
    }
}

impl Task<'_> {
    /// Whether lanes may have to wait at it for others of their warp.
    fn meets_lanes(&self) -> bool {
        matches!(self.work, Work::Other(Op::Shuffle { .. } | Op::Ballot { .. } | Op::Vote { .. } | Op::WarpBarrier))
    }
}

impl<'k> Program<'k> {
    /// A stretch for each basic block, and a task for each instruction.
    fn new(kernel: &'k Kernel) -> Self {
        let stretch = |(basic_block, block): (usize, &'k ir::Block)| {
            let each = block.instructions.iter().enumerate().map(|(index, ir::Instruction { op, .. })| {
                let mut reads = op.operands();
                let work = match op {
                    &Op::Compute { op: alu, ty, result, .. } if ty.is_small() || result.is_small() => {
                        let on_words = super::small::on_words(alu, ty, result, &mut reads);
                        on_words.map_or(Work::Other(op), |(op, ty, result)| Work::Alu(Operation::Ir(op), ty, result))
                    }
                    &Op::Compute { op, ty, result, .. } => Work::Alu(Operation::Ir(op), ty, result),
                    Op::Access(access) => Work::Access(access, None),
                    _ => Work::Other(op),
                };
                Task { work, position: Position { basic_block, index }, reads, writes: op.targets().to_vec() }
            });
            let position = Position { basic_block, index: block.instructions.len() };
            let end = Task { work: Work::End(None), position, reads: block.end.operands(), writes: Vec::new() };
            let next = match block.end {
                End::Jump(to) => Next::Jump(to),
                End::Branch { then, otherwise, .. } => Next::Branch([then, otherwise]),
                End::Barrier(_) | End::Exchange(..) => Next::Meet,
                End::Exit => Next::Exit,
            };
            Stretch { tasks: each.chain([end]).collect(), blocks: vec![basic_block], next }
        };
        let stretches = kernel.blocks.iter().enumerate().map(stretch).collect();
        Self { prologue: Vec::new(), stretches, types: kernel.registers.clone(), spreads: Vec::new() }
    }

    fn tasks(&self) -> impl Iterator<Item = &Task<'k>> {
        self.stretches.iter().flat_map(|stretch| &stretch.tasks)
    }
}

impl Kernel {
    /// The registers that some path reads before writing, and that must therefore start at zero.
    pub fn read_first(&self) -> Vec<Register> {
        let lives = lives::of(&Program::new(self));
        (0..lives.len()).filter(|&register| lives[register].is_read_first).map(Register).collect()
    }
}

/// Which launches some code is for.
#[derive(Clone, Copy)]
pub enum Fit {
    /// Those with at most [`Fit::USUAL_BLOCKS`] along each axis, so that most sums of ids cannot overflow.
    Usual,
    Any,
    /// A step that shows each instruction comes before it.
    Watched,
}

impl Fit {
    pub const USUAL_BLOCKS: u32 = 1 << 20;
}

impl Code {
    /// For vectors of `width` lanes.
    pub fn new(kernel: &Kernel, width: usize, fit: Fit) -> Self {
        let watched = matches!(fit, Fit::Watched);
        let blocks = if matches!(fit, Fit::Usual) { Fit::USUAL_BLOCKS } else { u32::MAX };
        let mut program = Program::new(kernel);
        let mut lives = lives::of(&program);
        let registers_per_thread = lives::most_words(kernel, &lives);
        if unroll::unroll(&mut program, ranges::Ranges::new(kernel.threads, blocks), &lives, !watched) {
            lives = lives::of(&program);
        }
        simplify::simplify(&mut program, &lives);
        let slots = allocate::Slots::new(&program, width);
        Self { registers_per_thread, ..decode::decode(kernel, &program, &lives, slots, watched) }
    }

    #[cold]
    pub fn traced_steps(&self) -> &[Step] {
        self.traced.get_or_init(|| self.steps.iter().map(|&step| Step { code: Opcode::Trace, ..step }).collect())
    }

    /// The end of a basic block that a step came from.
    pub fn end_at<'k>(&self, kernel: &'k Kernel, step: u32) -> &'k End {
        &kernel.blocks[self.origins[step as usize].basic_block].end
    }
}
