//! The compiler from Heddle's kernel core to the warp IR, and the glue that runs a program on the simulator.
//!
//! Compiled code keeps the cost of its source: lanes rejoin at the end of each source construct, each access
//! is one memory instruction, each `if` on a value unknown at compile time is a branch, and checks are free.
//!
//! This is a part of Heddle. Only what the crate `heddle` of the package `heddle-lang` re-exports is stable.

mod arguments;
mod bounds;
mod codegen;
mod deadlock;
mod explain;
mod lower;
mod probe;
mod residency;
mod run;
mod simulation;
mod template;
mod timeline;

use heddle_calculus::{Settings, Target};
use heddle_gpu_sim::Machine;

pub use bounds::bounds;
pub use codegen::{Compiled, compile};
pub use deadlock::Deadlock;
pub use lower::{Alternative, LowerOptions, Lowered, Reduction, Strategy, lower, reduction, strategy};
pub use probe::{Launching, Probe, WarpId, WarpStep, WarpTrace, WarpTracer};
pub use residency::residency;
pub use run::{Ended, Fidelity, Run, RunError, Runner};
pub use simulation::{LaunchRecord, ModelledSeconds, Progress, Simulation, SimulationOptions};
pub use timeline::{TaskNote, Timeline};

/// What to read a program under, if it is to run on this machine. Its `WARP`, `SMS` and limits come from there.
pub fn settings(machine: &Machine) -> Settings {
    Settings::for_target(target(machine))
}

/// Likewise, if the machine is device 0 and these are the others. [`Runner::devices`] must then be the same.
pub fn settings_with_devices(machine: &Machine, devices: &[Machine]) -> Settings {
    let mut settings = settings(machine);
    settings.peers = devices.iter().map(target).collect();
    settings
}

fn target(machine: &Machine) -> Target {
    Target {
        warp: machine.warp,
        sms: machine.sms,
        shared_bytes: machine.block_shared_bytes(),
        max_threads: machine.max_threads,
        max_block_extents: machine.max_block_extents(),
        max_grid_extents: machine.max_grid_extents(),
        constant_bytes: machine.constant_bytes,
        local_bytes: machine.local_bytes,
    }
}
