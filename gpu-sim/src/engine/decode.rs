//! From the IR to steps: registers get slots, constants get registers, and each instruction gets its function.

use std::collections::HashMap;

use fearless_simd::Level;

use super::allocate::Allocation;
use super::block::{self, RunBlock};
use super::registers::{File, Target};
use super::timed::{self, Survey};
use super::{Handler, access, alu, exchange, foreign};
use crate::ir::foreign::{Action, Foreign};
use crate::ir::{Alu, Base, End, Instruction, Kernel, Mode, Op, Operand, Shuffle, Site, Space, Type, Update};
use crate::lanes::{Isa, WithIsa, at_level};
use crate::{AccessKind, Request};

/// The buffer of a step.
pub enum Source {
    Fixed(usize),
    Chosen { slot: u32, among: Box<[usize]> },
}

/// An instruction, ready to run. Operands are slots, and those that it lacks are 0.
pub struct Step<const W: usize> {
    pub run: Handler<W>,
    pub to: Target,
    pub operands: [u32; 3],
    pub indices: [u32; 3],
    pub rank: u8,
    pub space: Space,
    pub element: Type,
    /// For an atomic: what it does, and whether it gives the old value.
    pub update: (Update, bool),
    pub shuffle: Shuffle,
    /// Its position among the kernel's accesses.
    pub access: u32,
    pub source: Source,
    pub site: Site,
    pub foreign: Option<Box<foreign::Decoded<W>>>,
    pub word: foreign::WordAccess,
}

#[derive(Clone, Copy)]
pub enum Next {
    Jump(u32),
    Branch { condition: u32, then: u32, otherwise: u32 },
    Barrier,
    Exit,
}

pub struct BasicBlock<const W: usize> {
    pub steps: Box<[Step<W>]>,
    pub next: Next,
    /// The instructions that one pass issues.
    pub issues: u32,
}

pub struct Code<const W: usize> {
    /// The instruction set that its functions are compiled for.
    pub level: Level,
    pub run_block: RunBlock<W>,
    pub survey: Survey<W>,
    pub blocks: Vec<BasicBlock<W>>,
    /// The size of each file of registers.
    pub sizes: [u32; 3],
    /// The registers that hold a value when a thread starts: its constants and ids, and zeros.
    pub preset: Vec<(Operand, File, u32)>,
    /// The registers that must be zero again for each block.
    pub cleared: Vec<(File, u32)>,
    /// The site of each access, and its request but for the addresses.
    pub accesses: Vec<(Site, Request<'static>)>,
    /// Whether the result or a fault could depend on the order of the blocks.
    pub needs_order: bool,
    pub registers_per_thread: u32,
}

/// Blocks may run at once if all that they share is integer updates that commute and give no value.
fn needs_order(kernel: &Kernel) -> bool {
    let mut updates = HashMap::new();
    let is_checked = kernel.buffers.iter().any(|it| it.space == Space::Global && it.mode == Mode::Checked);
    is_checked
        || foreign::needs_order(kernel)
        || kernel.ops().any(|op| match op {
            Op::Atomic { op, to, address, .. } if kernel.buffer(&address.base).space == Space::Global => {
                to.is_some()
                    || matches!(op, Update::Exch | Update::Cas)
                    || kernel.buffer(&address.base).element.is_float()
                    || address.base.buffers().iter().any(|&buffer| *updates.entry(buffer).or_insert(op) != op)
            }
            _ => false,
        })
}

struct Decoder<'k, const W: usize> {
    kernel: &'k Kernel,
    allocation: Allocation,
    preset_slots: HashMap<Operand, u32>,
    code: Code<W>,
}

struct Decode<'k, const W: usize>(&'k Kernel, Level);

impl<const W: usize> Code<W> {
    pub fn new(kernel: &Kernel, level: Level) -> Self {
        at_level(level, Decode(kernel, level))
    }
}

impl<const W: usize> WithIsa for Decode<'_, W> {
    type Output = Code<W>;

    fn with<S: Isa>(self) -> Code<W> {
        let Self(kernel, level) = self;
        let allocation = Allocation::new(kernel);
        let cleared = allocation.read_first.iter().map(|it| (kernel.registers[it.0].into(), allocation.slots[it.0]));
        let code = Code {
            level,
            run_block: block::block_runner::<S, W>(kernel),
            survey: timed::surveyor::<S, W>(),
            blocks: Vec::new(),
            sizes: allocation.sizes,
            preset: Vec::new(),
            cleared: cleared.collect(),
            accesses: Vec::new(),
            needs_order: needs_order(kernel),
            registers_per_thread: allocation.most_words,
        };
        let mut decoder = Decoder { kernel, allocation, preset_slots: HashMap::new(), code };
        decoder.code.blocks = (0..kernel.blocks.len()).map(|number| decoder.block::<S>(number)).collect();
        decoder.code
    }
}

impl<const W: usize> Decoder<'_, W> {
    fn slot(&mut self, operand: Operand) -> u32 {
        if let Operand::Register(register) = operand {
            return self.allocation.slots[register.0];
        }
        *self.preset_slots.entry(operand).or_insert_with(|| {
            let file = File::from(self.kernel.type_of(operand));
            let slot = self.code.sizes[file as usize];
            self.code.sizes[file as usize] += 1;
            self.code.preset.push((operand, file, slot));
            slot
        })
    }

    fn slots(&mut self, operands: &[Operand]) -> [u32; 3] {
        std::array::from_fn(|position| operands.get(position).map_or(0, |&operand| self.slot(operand)))
    }

    fn block<S: Isa>(&mut self, number: usize) -> BasicBlock<W> {
        let block = &self.kernel.blocks[number];
        let next = match block.end {
            End::Jump(to) => Next::Jump(to as u32),
            End::Branch { condition, then, otherwise } => {
                Next::Branch { condition: self.slot(condition), then: then as u32, otherwise: otherwise as u32 }
            }
            End::Barrier => Next::Barrier,
            End::Exit => Next::Exit,
        };
        let issued = block.instructions.iter().filter(|it| it.op.is_issued()).count();
        let issues = issued as u32 + u32::from(self.kernel.end_is_issued(number));
        BasicBlock { steps: block.instructions.iter().map(|it| self.step::<S>(number, it)).collect(), next, issues }
    }

    fn step<S: Isa>(&mut self, block: usize, Instruction { site, op }: &Instruction) -> Step<W> {
        let kernel = self.kernel;
        let mut values = op.values();
        let buffer = op.base().map(|base| kernel.buffer(base));
        let space = buffer.map_or(Space::Global, |buffer| buffer.space);
        let element = buffer.map_or(Type::U32, |buffer| buffer.element);
        let run = match *op {
            Op::Compute { op, to, .. } => {
                if matches!(op, Alu::Gt | Alu::Ge) {
                    values.swap(0, 1);
                }
                alu::handler::<S, W>(op, kernel.type_of(values[0]), kernel.registers[to.0])
            }
            Op::Load { .. } | Op::Store { .. } | Op::Atomic { .. } | Op::Extent { .. } => {
                access::handler::<S, W>(op, space, element)
            }
            Op::Shuffle { value, .. } => exchange::shuffler::<S, W>(kernel.type_of(value).into()),
            Op::Ballot { .. } => exchange::ballot,
            Op::WarpBarrier => exchange::barrier,
            Op::Assert(_) => alu::assert,
            Op::AssertPositive(_) => alu::assert_positive,
            Op::Foreign(ref it) => foreign::handler::<S, W>(&it.action),
        };
        let source = match op.base() {
            Some(Base::Chosen { register, among }) => {
                Source::Chosen { slot: self.allocation.slots[register.0], among: among.as_slice().into() }
            }
            base => Source::Fixed(base.map_or(0, |base| base.buffers()[0])),
        };
        let access = self.code.accesses.len() as u32;
        let writes = !matches!(op, Op::Load { .. });
        self.code
            .accesses
            .extend(op.address().map(|_| (*site, Request { space, writes, bytes: element.bytes(), addresses: &[] })));
        let foreign = if let Op::Foreign(it) = op { Some(Box::new(self.foreign(block, *site, it, run))) } else { None };
        let (word, run) = foreign.as_ref().and_then(|it| it.word_access::<S>()).unwrap_or((Default::default(), run));
        Step {
            run,
            to: op.target().map(|to| self.allocation.target(block, to)).unwrap_or_default(),
            operands: self.slots(&values),
            indices: self.slots(op.address().map_or(&[], |address| &address.indices)),
            rank: buffer.map_or(0, |buffer| buffer.rank as u8),
            space,
            element,
            update: if let Op::Atomic { op, to, .. } = op { (*op, to.is_some()) } else { (Update::Load, false) },
            shuffle: if let Op::Shuffle { mode, .. } = op { *mode } else { Shuffle::Index },
            access,
            source,
            site: *site,
            foreign,
            word,
        }
    }

    fn foreign(&mut self, block: usize, site: Site, foreign: &Foreign, general: Handler<W>) -> foreign::Decoded<W> {
        let kernel = self.kernel;
        if let Action::Access(access) = &foreign.action {
            let writes = access.kind() != AccessKind::Read;
            let request = |&space| Request { space, writes, bytes: access.metered_bytes(space), addresses: &[] };
            self.code.accesses.extend(access.spaces().iter().map(|space| (site, request(space))));
        }
        let targets =
            foreign.targets.iter().map(|&to| (kernel.registers[to.0].into(), self.allocation.target(block, to)));
        let targets = targets.collect();
        let operands = foreign.operands.iter().map(|&it| (kernel.type_of(it).into(), self.slot(it))).collect();
        foreign::Decoded { general, action: foreign.action.clone(), operands, targets }
    }
}
