//! Looking inside launches: the [`Probe`] that a simulation takes, and one that traces a warp.

use std::sync::{Mutex, MutexGuard, PoisonError};

use heddle_calculus::Span;
use heddle_gpu_sim::{Issue, Machine, Waiting, Watcher, ir};

/// A launch that is about to run.
#[derive(Clone, Copy, Debug)]
pub struct Launching<'a> {
    /// How many launches came before it.
    pub number: usize,
    /// The kernel's position in the program.
    pub kernel: usize,
    /// Its device.
    pub device: u8,
    /// That device's machine.
    pub machine: &'a Machine,
    /// Its code.
    pub ir: &'a ir::Kernel,
    /// The place in the source of each of its sites.
    pub spans: &'a [Span],
    /// The number of thread blocks.
    pub blocks: u64,
}

/// Watches the launches that it chooses. The others run at full speed.
pub trait Probe: Watcher {
    /// Whether to watch this launch.
    fn begin(&self, launch: &Launching<'_>) -> bool;
}

/// One warp of a run. All three numbers count from 0, and blocks are numbered with `x` fastest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct WarpId {
    pub launch: usize,
    pub block: u64,
    pub warp: u32,
}

/// An instruction that a warp issued. Bit `k` of a mask is lane `k`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WarpStep {
    /// As in the IR's listing.
    pub text: String,
    /// Its basic block, and its place there.
    pub position: ir::Position,
    /// The source that it came from.
    pub span: Span,
    /// The lanes that ran it.
    pub active: u64,
    /// The reconvergence stack, with the lanes that run next first.
    pub waiting: Vec<Waiting>,
}

/// What one warp did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WarpTrace {
    /// The kernel's position in the program.
    pub kernel: usize,
    /// Its code.
    pub ir: ir::Kernel,
    /// The number of thread blocks in the launch.
    pub blocks: u64,
    /// Empty if there is no such warp, or if the launch failed before its turn.
    pub steps: Vec<WarpStep>,
    /// Whether the warp issued more instructions than there was room for.
    pub is_cut: bool,
}

/// A [`Probe`] that records the first instructions of one warp, also in a launch that fails.
///
/// ```
/// use heddle_calculus::{CheckOptions, Program, Settings, Sources};
/// use heddle_compiler::{Runner, WarpId, WarpTracer};
///
/// let text = "kernel k(out: mut global [i32]) threads(32) { if thread.x < 8 { out[32 * block.x + thread.x] = 1; } }
///             fn main() { let out = alloc global [i32; 32]; launch k(out) blocks(1); }";
/// let program = Program::from_text(&mut Sources::default(), text, &Settings::default())?;
/// let (tracer, mut runner) = (WarpTracer::new(WarpId::default(), 1000), Runner::new(&program));
/// runner.simulation.probe = Some(&tracer);
/// runner.simulate(&program.check(&CheckOptions::default())?, &Default::default(), &[])?;
/// let steps = tracer.take().unwrap().steps;
/// let store = steps.iter().find(|step| step.text.starts_with("st.global")).unwrap();
/// assert_eq!((store.active, store.waiting[0].lanes), (0x0000_00ff, 0xffff_ff00));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct WarpTracer {
    chosen: WarpId,
    max_steps: usize,
    /// With the spans of its kernel's sites.
    trace: Mutex<Option<(WarpTrace, Vec<Span>)>>,
}

impl WarpTracer {
    /// A tracer that keeps at most `max_steps` instructions.
    pub fn new(chosen: WarpId, max_steps: usize) -> Self {
        Self { chosen, max_steps, trace: Mutex::new(None) }
    }

    /// Takes the trace out. `None` if the run never came to the chosen launch.
    pub fn take(&self) -> Option<WarpTrace> {
        self.lock().take().map(|(trace, _)| trace)
    }

    fn lock(&self) -> MutexGuard<'_, Option<(WarpTrace, Vec<Span>)>> {
        self.trace.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Probe for WarpTracer {
    fn begin(&self, &Launching { number, kernel, ir, spans, blocks, .. }: &Launching<'_>) -> bool {
        let is_chosen = number == self.chosen.launch;
        if is_chosen {
            let trace = WarpTrace { kernel, ir: ir.clone(), blocks, steps: Vec::new(), is_cut: false };
            *self.lock() = Some((trace, spans.to_vec()));
        }
        is_chosen
    }
}

impl Watcher for WarpTracer {
    fn watches(&self, block: u64, warp: u32) -> bool {
        (block, warp) == (self.chosen.block, self.chosen.warp)
            && self.lock().as_ref().is_some_and(|(trace, ..)| !trace.is_cut)
    }

    fn issue(&self, issue: &Issue<'_>) {
        let mut held = self.lock();
        let Some((trace, spans)) = held.as_mut() else { return };
        trace.is_cut = trace.steps.len() == self.max_steps;
        if !trace.is_cut {
            trace.steps.push(WarpStep {
                text: trace.ir.text_at(issue.position).unwrap_or_default(),
                position: issue.position,
                span: spans[issue.site.0],
                active: issue.active,
                waiting: issue.waiting().collect(),
            });
        }
    }
}
