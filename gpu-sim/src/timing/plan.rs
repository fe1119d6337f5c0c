//! What the model knows of a kernel before it runs: what each instruction waits for, and what it occupies.

use std::ops::Range;

use super::sequences;
use super::units::{Cycles, Load, Unit, later};
use crate::ir::foreign::{Action, Effort, Foreign};
use crate::ir::{self, End, Kernel, Mode, Op, Operand, Space};
use crate::{AccessKind, Machine, Speeds};

const SPACES: usize = 4;

/// Where a request goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// A plain access to shared or constant memory.
    Banks,
    SharedAtomic,
    Load,
    Store,
    /// A store that L1 keeps.
    LocalStore,
    Atomic,
}

impl Route {
    #[inline(always)]
    pub fn of(kind: AccessKind, space: Space) -> Self {
        match (kind, space) {
            (AccessKind::Update, Space::Shared) => Self::SharedAtomic,
            (_, Space::Shared | Space::Constant) => Self::Banks,
            (AccessKind::Update, Space::Global) => Self::Atomic,
            (AccessKind::Write, Space::Global) => Self::Store,
            (AccessKind::Write, Space::Local) => Self::LocalStore,
            _ => Self::Load,
        }
    }
}

/// One instruction. It names places on a scoreboard, which has one for each register, one for each buffer, one for
/// each space that pointers reach, and the three of [`Spare`].
struct Planned {
    reads: Vec<usize>,
    /// Where its results go.
    writes: Vec<usize>,
    /// The buffer whose later loads must follow it.
    orders: Option<usize>,
    /// The cycles into its basic block at which it issues if it waits for nothing.
    place: f64,
    /// The cycles for which it holds its scheduler.
    issue: f64,
    /// That of a request depends on its addresses.
    latency: f64,
    route: Option<Route>,
}

/// The places of a scoreboard that stand for nothing in the kernel, from its end.
#[derive(Clone, Copy)]
enum Spare {
    NeverWritten = 1,
    NeverRead,
    Between,
}

/// An update of the scoreboard. Most instructions are one, and all have the same shape, so that a loop over them has no
/// branch to predict.
#[derive(Clone, Copy)]
pub struct Update {
    /// How long after the basic block is entered it starts, if what it reads is ready.
    pub place: Cycles,
    /// From its start until the warp can issue again, and until what it writes is ready.
    pub issue: Cycles,
    pub latency: Cycles,
    pub reads: [u32; 3],
    pub writes: u32,
}

/// An instruction that goes to memory.
#[derive(Clone, Copy)]
pub struct PlannedRequest {
    pub route: Route,
    /// The update whose latency it decides.
    pub update: u32,
}

/// One basic block.
pub struct Stretch {
    /// One for each instruction of the IR, checks included.
    pub requests: Box<[Option<PlannedRequest>]>,
    /// Its part of [`Plan::updates`].
    pub updates: Range<usize>,
    /// What one pass occupies, but for its requests.
    pub load: Load,
    /// The cycles of a pass that waits for nothing.
    pub least: f64,
}

pub struct Plan {
    pub stretches: Vec<Stretch>,
    /// The first belongs to no stretch, and takes the latencies that nothing waits for.
    pub updates: Vec<Update>,
    pub scoreboard: usize,
}

struct Planner<'a> {
    kernel: &'a Kernel,
    speeds: &'a Speeds,
    lanes: f64,
    scoreboard: usize,
    updates: Vec<Update>,
    /// Of the basic block so far.
    load: Load,
}

impl Plan {
    pub fn new(machine: &Machine, speeds: &Speeds, kernel: &Kernel) -> Self {
        let scoreboard = kernel.registers.len() + kernel.buffers.len() + SPACES + Spare::Between as usize;
        let (lanes, load, updates) = (machine.warp.into(), Load::default(), Vec::new());
        let mut planner = Planner { kernel, speeds, lanes, scoreboard, updates, load };
        planner.update(&[], planner.spare(Spare::NeverRead), [0.0; 3]);
        let stretches =
            kernel.blocks.iter().enumerate().map(|(number, block)| planner.stretch(number, block)).collect();
        Self { stretches, updates: planner.updates, scoreboard }
    }
}

impl Planner<'_> {
    fn stretch(&mut self, number: usize, block: &ir::Block) -> Stretch {
        let first = self.updates.len();
        let requests = block.instructions.iter().map(|it| {
            let planned = self.op(&it.op);
            let update = self.add(&planned);
            planned.route.map(|route| PlannedRequest { route, update })
        });
        let requests = requests.collect();
        let condition = if let End::Branch { condition, .. } = block.end { Some(condition) } else { None };
        let end = self.issue(self.kernel.end_is_issued(number).into(), condition.as_slice());
        self.add(&end);
        let load = std::mem::take(&mut self.load);
        // One scheduler has only its share of the units.
        let pipes = [Unit::Integer, Unit::Float, Unit::Double, Unit::Special].map(|unit| load[unit]);
        let least =
            later(pipes.into_iter().fold(0.0, later) * f64::from(self.speeds.schedulers), end.place + end.issue);
        Stretch { requests, updates: first..self.updates.len(), load, least }
    }

    fn spare(&self, spare: Spare) -> usize {
        self.scoreboard - spare as usize
    }

    /// Gives its position. It has at most three `reads`.
    fn update(&mut self, reads: &[usize], writes: usize, times: [f64; 3]) -> u32 {
        let reads = std::array::from_fn(|it| reads.get(it).copied().unwrap_or(self.spare(Spare::NeverWritten)) as u32);
        let [place, issue, latency] = times.map(Cycles::both);
        self.updates.push(Update { place, issue, latency, reads, writes: writes as u32 });
        self.updates.len() as u32 - 1
    }

    /// Adds an instruction's updates, and gives the position of the one that has its latency.
    fn add(&mut self, planned: &Planned) -> u32 {
        let &Planned { ref writes, orders, place, issue, latency, .. } = planned;
        let (mut reads, between) = (planned.reads.clone(), self.spare(Spare::Between));
        let Some((&result, others)) = writes.split_first() else {
            if orders.is_some() || !reads.is_empty() {
                self.gather(&mut reads);
                self.update(&reads, orders.unwrap_or(self.spare(Spare::NeverRead)), [place, issue, issue]);
            }
            return 0;
        };
        self.gather(&mut reads);
        if let Some(orders) = orders {
            self.update(&reads, between, [0.0; 3]);
            reads = vec![between];
            self.update(&reads, orders, [place, issue, issue]);
        }
        let update = self.update(&reads, result, [place, issue, latency]);
        // A vector's other registers are ready when its first is, and the warp does not wait for that.
        others.iter().for_each(|&other| _ = self.update(&[result], other, [0.0, f64::NEG_INFINITY, 0.0]));
        update
    }

    /// Waits for some of the places beforehand, until no more than three are left.
    fn gather(&mut self, reads: &mut Vec<usize>) {
        while reads.len() > 3 {
            let (last, between) = (reads.split_off(reads.len() - 3), self.spare(Spare::Between));
            self.update(&last, between, [0.0; 3]);
            reads.push(between);
        }
    }

    /// Issues this many machine instructions, which give nothing.
    fn issue(&mut self, count: u32, operands: &[Operand]) -> Planned {
        let reads = operands.iter().filter_map(|it| if let Operand::Register(it) = it { Some(it.0) } else { None });
        let place = self.load[Unit::Issue] * f64::from(self.speeds.schedulers);
        self.load[Unit::Issue] += f64::from(count) * self.speeds.issue_interval();
        let issue = f64::from(count) * self.speeds.issue_cycles;
        Planned { reads: reads.collect(), writes: Vec::new(), orders: None, place, issue, latency: issue, route: None }
    }

    fn op(&mut self, op: &Op) -> Planned {
        if let Op::Foreign(foreign) = op {
            return self.foreign(foreign);
        } else if !op.is_issued() {
            return self.issue(0, &[]);
        }
        let (kernel, speeds) = (self.kernel, self.speeds);
        let (count, latency) = match op {
            Op::Compute { op, to, operands } => {
                self.compute(sequences::of(speeds, *op, kernel.type_of(operands[0]), kernel.registers[to.0], operands))
            }
            Op::Shuffle { to, .. } => {
                let words = kernel.registers[to.0].bytes().div_ceil(4);
                self.load[Unit::Shared] += f64::from(words) * speeds.pass_cycles;
                (words, speeds.shared_latency)
            }
            _ => (1, speeds.alu_latency),
        };
        let mut planned = self.issue(count, &op.operands());
        planned.latency = later(planned.latency, latency);
        planned.writes.extend(op.target().map(|to| to.0));
        if let Some(address) = op.address() {
            self.request(op, &address.base, &mut planned);
        }
        planned
    }

    /// A part that is not counted takes no time, but its result still waits for its operands.
    fn foreign(&mut self, foreign: &Foreign) -> Planned {
        let speeds = self.speeds;
        let (count, latency) = match foreign.action {
            _ if foreign.text.is_none() => (0, 0.0),
            Action::Compute(_, effort) | Action::Collect(effort) => match effort {
                Effort::Copy => (0, 0.0),
                Effort::Like(op, ty) => self.compute(sequences::of(speeds, op, ty, ty, &foreign.operands)),
                Effort::Special(_) => self.compute(sequences::Sequence { unit: Unit::Integer, length: 0, special: 1 }),
                Effort::Exchange => {
                    self.load[Unit::Shared] += speeds.pass_cycles;
                    (1, speeds.shared_latency)
                }
            },
            _ => (1, speeds.alu_latency),
        };
        let mut planned = self.issue(count, &foreign.operands);
        planned.latency = later(planned.latency, latency);
        planned.writes.extend(foreign.targets.iter().map(|it| it.0));
        if let Action::Access(access) = &foreign.action {
            let space = access.space.unwrap_or(Space::Global);
            planned.follow(
                Route::of(access.kind(), space),
                self.kernel.registers.len() + self.kernel.buffers.len() + space as usize,
                !access.is_invariant,
                access.kind(),
            );
        }
        planned
    }

    /// The number of its instructions, and their latency.
    fn compute(&mut self, sequences::Sequence { unit, length, special }: sequences::Sequence) -> (u32, f64) {
        let speeds = self.speeds;
        let (lanes, latency) = match unit {
            Unit::Float => (speeds.f32_lanes, speeds.alu_latency),
            Unit::Double => (speeds.f64_lanes, 2.0 * speeds.alu_latency),
            _ => (speeds.integer_lanes, speeds.alu_latency),
        };
        let special_cycles = self.lanes / speeds.special_lanes;
        self.load[unit] += f64::from(length) * self.lanes / lanes;
        self.load[Unit::Special] += f64::from(special) * special_cycles;
        let special_latency = speeds.alu_latency + special_cycles * f64::from(speeds.schedulers);
        (length + special, f64::from(length) * latency + f64::from(special) * special_latency)
    }

    fn request(&self, op: &Op, base: &ir::Base, planned: &mut Planned) {
        let (buffer, place) = (self.kernel.buffer(base), self.kernel.registers.len() + base.buffers()[0]);
        let kind = op.access_kind().unwrap_or(AccessKind::Read);
        planned.follow(Route::of(kind, buffer.space), place, buffer.mode != Mode::Read, kind);
    }
}

impl Planned {
    /// Makes it a request, which keeps its order with the stores that `place` stands for.
    fn follow(&mut self, route: Route, place: usize, may_change: bool, kind: AccessKind) {
        self.route = Some(route);
        self.reads.extend(may_change.then_some(place));
        self.orders = (kind != AccessKind::Read).then_some(place);
    }
}
