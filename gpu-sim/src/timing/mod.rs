//! The timing model.
//!
//! Each worker has a `clock`, which follows the warps of a block as the engine runs them: when each register is
//! ready by the `plan`, what `l1` serves, and how long each unit is busy. None of that depends on another block. What
//! does goes in a `trace`, and the `inbox` hands traces to the `device` in the order of their blocks, whichever worker
//! made them. There `l2` serves the lines, and the `schedule` gives each block a multiprocessor and a time.

mod clock;
mod device;
mod footprint;
mod inbox;
mod l1;
mod l2;
mod plan;
mod schedule;
mod sequences;
mod trace;
mod units;

pub(crate) use clock::{Clock, Course};
pub(crate) use device::Device;
pub(crate) use footprint::Lines;
pub(crate) use inbox::Inbox;
pub use l2::L2Cache;
pub(crate) use l2::Name;
pub(crate) use plan::{Plan, PlannedRequest, Route};
