//! A warp-level GPU simulator. It runs kernels in [the warp IR](ir) and counts what the hardware would:
//! divergence, transactions and bank conflicts, by the rules of a [`Machine`]. A [`Model`] turns that into time.
//!
//! This is a part of Heddle. Only what the crate `heddle` of the package `heddle-lang` re-exports is stable.
//!
//! ```
//! use heddle_gpu_sim::ir::*;
//! use heddle_gpu_sim::{Launch, Machine, Memory, Simulator};
//!
//! // out[thread.x] = thread.x
//! let mut kernel = Kernel::new("iota", [32, 1, 1]);
//! kernel.buffers.push(Buffer::new("out", Space::Global, Mode::Write, Type::S32, 1, None));
//! let id = Operand::Special(Special::Thread(0));
//! let address = Address::Cell { base: Base::Buffer(0), indices: vec![id] };
//! let store = Op::Access(Box::new(Access::new(Verb::Store, address, 4, Vec::new(), vec![id])));
//! kernel.blocks.push(Block::new(vec![Instruction::new(Site(0), store)], End::Exit, Site(0)));
//!
//! let mut out = [0u64; 16];
//! let mut launch = Launch::new([1, 1, 1]);
//! launch.buffer(0, [32, 1, 1], Memory::Writable(&mut out));
//! let report = Simulator::new(&Machine::default(), kernel)?.run(launch)?;
//! assert_eq!(report.totals.global_store_transactions, 4);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cost;
mod counters;
mod engine;
mod fault;
mod finding;
pub mod formula;
pub mod ir;
mod l1;
mod lanes;
mod launch;
mod machine;
mod memory;
mod model;
mod occupancy;
mod paths;
mod printf;
mod simulator;
mod speeds;
pub mod timetable;
mod timing;
mod watch;

pub use cost::{Cost, Request, Requests};
pub use counters::Counters;
pub use fault::{Awaited, Cause, Fault, Flaw, Gap, Thread, Waiter};
pub use finding::{Finding, Harm, Reach, Use};
pub use ir::AccessKind;
pub use launch::{AtomicLog, Launch, Memory, Reader, Report, View};
pub use machine::{Banking, Coalescing, Machine, MachineError};
pub use memory::{Bytes, DeviceMemory, MemoryError};
pub use model::{Bottleneck, Estimate, MODELS, Model, MwpCwp, Profile, Timing, WorkFlowGraph};
pub use occupancy::{Occupancy, Resource};
pub use simulator::Simulator;
pub use speeds::Speeds;
pub use timing::L2Cache;
pub use watch::{Issue, Touched, Waiting, Watcher};

// The unit tests share their builder of kernels with the tests of the public interface.
#[cfg(test)]
extern crate self as heddle_gpu_sim;
#[cfg(test)]
#[allow(dead_code)]
#[path = "../tests/kernels/support.rs"]
mod support;

/// The most threads in a block of any machine.
const MOST_THREADS: u32 = 4096;
