#![doc = include_str!("../docs/extending.md")]
// This file is the list of what is stable. `.ci/api` fails if it changes unnoticed.

#[doc(inline)]
pub use heddle_compiler::{
    Ended, LaunchRecord, ModelledSeconds, Run, RunError, Runner, Simulation, SimulationOptions, settings,
    settings_with_devices,
};
#[doc(inline)]
pub use heddle_workbench::api as workbench;
#[doc(inline)]
pub use heddle_workbench::{LoadError, load};

pub mod examples;

/// Programs, the type checker, values and errors.
pub mod calculus {
    #[doc(inline)]
    pub use heddle_calculus::{
        Array, BufferRef, CellType, CheckOptions, Checked, Code, Derivation, Details, Determinism, Diagnostic, Ending,
        FileId, Position, Program, Scalar, ScalarType, Settings, Sources, Space, Span, Stream, StructValue, Type,
        Value, term::Scope,
    };

    #[doc(no_inline)]
    pub use heddle_calculus::f16;
}

/// Data files: reading one at a parameter's type, and writing a result. `docs/data.md` is their manual.
pub mod data {
    #[doc(inline)]
    pub use heddle_workbench::data::{DataError, Json, RawArray, read, write};
    // For the command, the tests and the fuzzer.
    #[doc(hidden)]
    pub use heddle_workbench::data::{
        Temporary, check_writable, read_raw, read_within, split_name, write_atomically, write_raw,
    };
}

/// The small-step semantics: states, schedules, observers, variants, and the search of every schedule.
pub mod interpreter {
    #[doc(inline)]
    pub use heddle_interpreter::{
        Absence, Access, AccessKind, Actor, Exploration, Explorer, Fairness, Limits, Lockstep, MemoryModel, NotEnabled,
        Observer, Outcome, Printed, Progress, Random, Reached, Recorded, Rule, Schedule, Sequential, Standard, State,
        Step, ThreadId, Transfers, VARIANTS, Variant, combined,
    };
}

/// Turning `on device` into kernels.
pub mod lowering {
    #[doc(inline)]
    pub use heddle_compiler::{LowerOptions, Lowered, Reduction, Strategy, lower};
}

/// Machines, what the simulator counts on them, and the models of time.
pub mod simulator {
    #[doc(inline)]
    pub use heddle_gpu_sim::{
        Bottleneck, Counters, Estimate, Machine, MachineError, Model, MwpCwp, Occupancy, Profile, Resource, Speeds,
        Timing, WorkFlowGraph,
    };
}

/// Litmus tests and memory models as data, and what the axioms allow. `docs/litmus.md` is their manual.
pub mod litmus {
    #[doc(inline)]
    pub use heddle_lab::litmus::{
        Address, Behaviour, Breach, Cell, Clause, Comparison, Condition, Cut, Decision, Edge, Error, Event, Execution,
        Flag, Hang, Instruction, Mode, Model, Operand, Operator, Options, Order, Proxy, Quantifier, Quantity,
        Refutation, Scope, Test, Thread, Variable, behaviour, decide,
    };
}

/// Properties, and the search of random programs for one that breaks them.
pub mod lab {
    #[doc(inline)]
    pub use heddle_lab::{Campaign, Counterexample, PROPERTIES, Property, Report, Subject, Tally, Verdict, Violation};
}
