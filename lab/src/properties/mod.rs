//! What should hold of every program: the promises of the language, and a few of the implementation.

mod bounds;
mod causality;
mod cost;
mod exploration;
mod invariants;
mod loans;
mod locality;
mod lowering;
mod memory;
mod preservation;
mod promises;
mod ptx;
mod tools;

use heddle_interpreter::Outcome;

use crate::Subject;

/// What a property says of one program.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Verdict {
    /// It holds.
    Holds,
    /// It holds, and showing that applied these typing rules, which the checker itself does not.
    #[doc(hidden)]
    HoldsBy(Vec<&'static str>),
    /// It says nothing of this program, which does not count as a test of it.
    Skipped,
    /// It fails.
    Fails(Violation),
}

/// How a property failed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Violation {
    /// What happened.
    pub message: String,
    /// The `heddle` command that shows it, without the file and the experiment's options.
    pub(crate) call: String,
    /// The status of that call, if the failure is a run's ending.
    pub(crate) status: Option<&'static str>,
}

impl Verdict {
    /// A failure that `heddle run` is the way to look into.
    pub fn fails(message: impl Into<String>) -> Self {
        Self::shown_by("run", message)
    }

    pub(crate) fn shown_by(call: &str, message: impl Into<String>) -> Self {
        Self::Fails(Violation { message: message.into(), call: call.to_owned(), status: None })
    }
}

/// A claim about programs, which a [`Campaign`](crate::Campaign) tries to refute.
pub trait Property: Sync {
    /// Its name, as for `--property`.
    fn name(&self) -> &str;

    /// The claim, in one line.
    fn statement(&self) -> &str {
        ""
    }

    /// Tests it. A panic counts as a failure.
    fn test(&self, subject: &Subject<'_>) -> Verdict;

    /// Whether it is only about programs that the checker accepts.
    fn needs_types(&self) -> bool {
        true
    }

    /// Whether it has a meaning when a premise is dropped or the semantics is a variant.
    fn suits_experiments(&self) -> bool {
        true
    }

    /// When no property is asked for by name, a costly one is tested on one program in this many.
    fn period(&self) -> u64 {
        1
    }
}

struct BuiltIn {
    name: &'static str,
    statement: &'static str,
    test: fn(&Subject<'_>) -> Verdict,
    needs_types: bool,
    suits_experiments: bool,
    period: u64,
}

impl Property for BuiltIn {
    fn name(&self) -> &str {
        self.name
    }

    fn statement(&self) -> &str {
        self.statement
    }

    fn test(&self, subject: &Subject<'_>) -> Verdict {
        (self.test)(subject)
    }

    fn needs_types(&self) -> bool {
        self.needs_types
    }

    fn suits_experiments(&self) -> bool {
        self.suits_experiments
    }

    fn period(&self) -> u64 {
        self.period
    }
}

const fn of_any_semantics(
    name: &'static str,
    period: u64,
    test: fn(&Subject<'_>) -> Verdict,
    statement: &'static str,
) -> BuiltIn {
    BuiltIn { name, statement, test, needs_types: true, suits_experiments: true, period }
}

const fn of_heddle(
    name: &'static str,
    period: u64,
    test: fn(&Subject<'_>) -> Verdict,
    statement: &'static str,
) -> BuiltIn {
    BuiltIn { suits_experiments: false, ..of_any_semantics(name, period, test, statement) }
}

const fn even_if_rejected(property: BuiltIn) -> BuiltIn {
    BuiltIn { needs_types: false, ..property }
}

/// The property that nested programs are made for.
pub(crate) const LOWERING: &str = "lowering";

/// The property that concurrent programs are made for.
pub(crate) const LOANS: &str = "loans";

/// Those that programs shaped like litmus tests are made for.
pub(crate) const OF_MEMORY: [&str; 3] = ["axioms", "sc", "ptx-order"];

/// The built-in properties, in the order in which they are tested.
pub const PROPERTIES: &[&dyn Property] = &[
    &of_any_semantics("safety", 1, promises::safety, "promise 1: no run gets stuck"),
    &of_any_semantics("preservation", 256, preservation::test, "promise 1: after each step, the state has its type"),
    &even_if_rejected(of_heddle(
        "invariants",
        4,
        invariants::test,
        "promise 2: no trace has a race or a foreign access",
    )),
    &of_any_semantics("determinism", 2, promises::determinism, "promise 3: a deterministic program has one value"),
    &of_heddle("agreement", 1, promises::agreement, "promise 4: the simulator gives the interpreter's value"),
    &of_heddle("cost", 1, cost::test, "promise 5: the simulator's counters follow from the interpreter's accesses"),
    &of_heddle(LOWERING, 64, lowering::test, "promise 6: under every strategy, lowering keeps the type and the value"),
    &of_heddle("ptx", 8, ptx::round_trip, "emitted PTX, loaded again, gives the interpreter's value"),
    &of_heddle("jobs", 16, tools::jobs, "results and counters do not depend on the number of workers"),
    &even_if_rejected(of_heddle("printing", 16, tools::printing, "a printed program reads back as itself")),
    &even_if_rejected(of_any_semantics(
        "reduction",
        256,
        exploration::test,
        "partial-order reduction loses no outcome",
    )),
    &of_heddle(OF_MEMORY[0], 1, memory::axioms, "the rules and the axioms of PTX allow the same outcomes"),
    &of_heddle(
        OF_MEMORY[1],
        1,
        memory::sequential_consistency,
        "with only `sc` atomics, outcomes are sequentially consistent",
    ),
    &of_heddle(OF_MEMORY[2], 1, memory::compiled, "emitted PTX allows no outcome that its source forbids"),
    &even_if_rejected(of_heddle("generator", 1, tools::generator, "the checker accepts what is made to be well-typed")),
    &of_heddle(LOANS, 1, loans::test, "whether a loan is broken does not depend on the schedule"),
    &of_any_semantics("locality", 1, locality::test, "promise 2: a thread touches no other device's memory"),
    &of_heddle("bounds", 32, bounds::test, "no request costs more than `heddle cost` says"),
];

fn describe(outcome: &Outcome) -> String {
    outcome.as_ref().map_or_else(|failure| format!("fails with {failure}"), |value| format!("gives {value:.8}"))
}
