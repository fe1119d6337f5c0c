//! Runs the interpreter, and keeps the steps that the model can see.

use heddle_calculus::{BufferRef, Code, Diagnostic, Ending, Packed, Program, Scalar, Shape, Value};
use heddle_interpreter::{
    Access, Actor, Argument, Device, DeviceLaunch, Memory, NamedBuffer, Observer, Outcome, Rule, Schedule, State,
    ThreadId,
};

use crate::text::bits;

/// The model keeps its threads in a list, so a step costs it about as much as the launch has threads, and this many more.
const STEP_COST: u64 = 50;
/// Runs that would take it more than about a second are left out.
const MOST_COST: u64 = 20_000_000;
const MOST_CELLS: usize = 1 << 14;

/// A launch as it begins.
pub struct Launch {
    pub kernel: usize,
    pub blocks: [u32; 3],
    pub arguments: Vec<Given>,
}

pub enum Given {
    Scalar(Scalar),
    Buffer(BufferRef, Vec<Scalar>),
}

#[derive(Default)]
pub struct Trace {
    pub launches: Vec<Launch>,
    /// Accesses by their threads, releases, and the steps of the queue.
    pub schedule: Vec<String>,
    /// Each access of a thread with what it left in its cell, and each launch's buffers at its end.
    pub memory: Vec<String>,
    pub accesses: usize,
    pub cells: usize,
    /// The rule of each barrier and exchange.
    pub meetings: Vec<Rule>,
    /// Whether the host took the last step.
    pub ends_on_host: bool,
    /// Those that could be named when the launch in progress began.
    buffers: Vec<NamedBuffer>,
    block_size: u64,
    threads: u64,
}

impl Trace {
    /// `None` if the run is too large, or ends at a bound of the machine's, which the model does not have.
    pub fn of(program: &Program, mut state: State<'_>, schedule: &mut dyn Schedule) -> Option<(Self, Outcome)> {
        let (mut trace, mut cost) = (Self::default(), 0);
        while state.outcome().is_none() && cost < MOST_COST {
            let actor = schedule.pick(&state);
            if actor == Actor::Queue && state.kernel().is_none() {
                trace.begin(program, &state)?;
            }
            let rule = state.step(actor, &mut trace).expect("a schedule picks an enabled actor").rule;
            match rule {
                Rule::Begin => trace.buffers = state.buffers(),
                Rule::End => trace.end(&state),
                Rule::Sync | Rule::SyncWarp | Rule::Exchange => trace.meetings.push(rule),
                _ => {}
            }
            cost += STEP_COST + trace.threads;
            trace.ends_on_host = actor == Actor::Host;
            trace.schedule.extend(trace.visible(actor, rule, state.outcome().is_some()));
        }
        let is_beyond = |it: &Diagnostic| {
            it.code.ending() == Ending::Limit || it.code == Code::Launch && it.message.contains(", and the machine ")
        };
        state.outcome().filter(|it| !it.as_ref().is_err_and(is_beyond)).map(|outcome| (trace, outcome.clone()))
    }

    /// A copy of the state shows the next launch to a device, which takes it down and ends that copy's run.
    fn begin(&mut self, program: &Program, state: &State<'_>) -> Option<()> {
        let count = self.launches.len();
        state.clone().run_on(self, 1);
        let launch = self.launches.get(count)?;
        self.block_size = program.kernels[launch.kernel].block_size();
        self.threads = launch.blocks.iter().try_fold(self.block_size, |size, &n| size.checked_mul(n.into()))?;
        (self.threads < MOST_COST.isqrt()).then_some(())
    }

    fn end(&mut self, state: &State<'_>) {
        for buffer in self.buffers.iter().filter(|it| it.owner == Actor::Queue) {
            let shape = buffer.reference.shape;
            let cell = |offset| canonical(state.cell(buffer, offset).expect("an argument starts as zeros"));
            self.memory.extend(extents(shape).chain((0..shape.cells()).map(cell)));
            self.cells += shape.cells();
        }
    }

    fn number(&self, id: ThreadId) -> u64 {
        id.block * self.block_size + u64::from(id.thread)
    }

    fn visible(&self, actor: Actor, rule: Rule, is_last: bool) -> Option<String> {
        Some(match (actor, rule) {
            (Actor::Host, _) if is_last => "Finish".to_owned(),
            (Actor::Queue, Rule::Begin | Rule::End) => format!("{rule:?}"),
            (Actor::Block(block), Rule::Sync) => format!("({block})"),
            (Actor::Warp { block, warp }, _) => format!("({block} {warp})"),
            (Actor::Thread(id), _) if is_last || matches!(rule, Rule::Load | Rule::Store | Rule::Rmw) => {
                self.number(id).to_string()
            }
            _ => return None,
        })
    }
}

impl Observer for Trace {
    fn access(&mut self, access: &Access<'_>) {
        if let Actor::Thread(id) = access.actor {
            let (thread, value) = (self.number(id), canonical(access.value));
            self.memory.push(format!("{thread}:{:?}[{}]={value}", access.kind, access.offset));
            self.accesses += 1;
        }
    }
}

impl Device for Trace {
    fn run(&mut self, launch: DeviceLaunch<'_>) -> Result<(), Diagnostic> {
        let given = |argument: &Argument<'_>| {
            let (buffer, words) = match argument {
                Argument::Scalar(scalar) => return Some(Given::Scalar(*scalar)),
                Argument::Buffer(buffer, Memory::ReadOnly(words)) => (buffer, *words),
                Argument::Buffer(buffer, Memory::Writable(words)) => (buffer, &**words),
            };
            let mut cells = Packed::zeros(buffer.element, Some(buffer.shape.cells()).filter(|&n| n <= MOST_CELLS)?);
            cells.words_mut().copy_from_slice(words);
            Some(Given::Buffer(*buffer, (0..cells.len()).map(|offset| cells.get(offset)).collect()))
        };
        let arguments = launch.arguments.iter().map(given).collect::<Option<_>>();
        self.launches.extend(arguments.map(|arguments| Launch {
            kernel: launch.kernel,
            blocks: launch.blocks,
            arguments,
        }));
        Err(Diagnostic::new(Code::Steps, "the launch is only looked at"))
    }
}

/// Any NaN equals any NaN.
fn canonical(scalar: Scalar) -> String {
    bits(match scalar {
        Scalar::F32(x) if x.is_nan() => Scalar::from_bits(scalar.ty(), 0x7fc0 << 16),
        Scalar::F64(x) if x.is_nan() => Scalar::from_bits(scalar.ty(), 0x7ff8 << 48),
        _ => scalar,
    })
}

fn extents(shape: Shape) -> impl Iterator<Item = String> {
    shape.extents().to_vec().into_iter().map(|extent| format!("#{extent}"))
}

/// A result in the model's words: its scalars, and each array's extents and cells.
pub fn words(value: &Value) -> Vec<String> {
    match value {
        Value::Scalar(scalar) => vec![canonical(*scalar)],
        Value::Tuple(parts) => parts.iter().flat_map(words).collect(),
        Value::Array(array) => extents(*array.shape()).chain(array.iter().flat_map(|cell| words(&cell))).collect(),
        _ => Vec::new(),
    }
}
