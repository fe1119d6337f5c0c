//! Heddle's small-step semantics. This crate is the language's definition.
//!
//! A [`State`] is a host term, streams of tasks, the threads of the launches in progress and one store for
//! each memory space. Any enabled [`Actor`] may take the next step, and a [`Schedule`] says which does.
//! Every rule tests its premises as it runs, so a program need not be well-typed to be run. An [`Explorer`] tries
//! every schedule, and a [`Variant`] changes the rules.
//!
//! This is a part of Heddle. Only what the crate `heddle` of the package `heddle-lang` re-exports is stable.
//!
//! ```
//! use heddle_calculus::{Program, Settings, Sources};
//! use heddle_interpreter::{Limits, Lockstep, State};
//!
//! let text = "kernel k(out: mut global [i32]) threads(4) { out[thread.x] = thread.x * thread.x; }
//!             fn main() -> [i32] { let out = alloc global [i32; 4]; launch k(out) blocks(1); download(out) }";
//! let program = Program::from_text(&mut Sources::default(), text, &Settings::default())?;
//! let mut state = State::new(&program, &[], Limits::default())?;
//! let start = state.clone();
//! state.run(&mut Lockstep::default(), &mut (), u64::MAX).expect("lockstep picks only enabled actors");
//! assert_eq!(state.outcome().unwrap().as_ref().unwrap().to_string(), "[0, 1, 4, 9]");
//! assert_eq!(start.steps(), 0);
//! # Ok::<(), heddle_calculus::Diagnostic>(())
//! ```

mod actor;
mod amended;
mod audit;
mod conform;
mod device;
mod explore;
mod fingerprint;
mod grid;
mod heap;
mod history;
mod inspect;
mod limits;
mod loans;
mod lockstep;
mod mark;
mod masks;
mod news;
mod observe;
mod order;
mod persistent;
mod printed;
mod progress;
mod read_back;
mod recurrence;
mod rule_names;
mod rules;
mod schedule;
mod state;
mod step;
mod store;
mod streams;
mod survey;
mod thread;
mod variant;
mod ways;

pub use actor::{Actor, NotEnabled, ThreadId};
#[doc(hidden)]
pub use amended::amended;
pub use device::{Argument, Device, DeviceLaunch, Memory};
pub use explore::{Exploration, Explorer, MemoryModel, Reached, Transition};
pub use heap::Heap;
pub use inspect::{Activity, NamedBuffer, TaskInFlight};
pub use limits::Limits;
pub use news::{CopyKind, News};
pub use observe::{Access, AccessKind, Observer, Step};
pub use order::synchronises;
pub use printed::{Printed, Transcript};
pub use progress::{Fairness, Lasso, Progress, Standing, Vertex};
pub use rule_names::Rule;
pub use rules::reduction_rules;
pub use schedule::{Lockstep, Order, Random, Recorded, Replay, Schedule, Sequential};
pub use state::{Outcome, State, Transfers};
pub use survey::{Nudge, Survey};
pub use thread::PathEntry;
pub use variant::{Absence, Standard, VARIANTS, Variant, combined};
