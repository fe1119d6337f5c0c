//! Every schedule of a program: its distinct outcomes, each with a schedule that gives it.

mod contention;
mod fingerprint;
mod followers;
mod graph;
mod iterations;
mod search;

use std::cmp::Ordering;
use std::sync::atomic::AtomicBool;

use heddle_calculus::{Code, Diagnostic, Ending, Scalar, Value};

pub(crate) use fingerprint::Fingerprints;
pub use graph::Transition;

use crate::{Actor, Outcome, State};
use graph::Graph;
use search::Search;

/// Searches the states that a run can reach. Change its fields first for anything but the defaults.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Explorer<'a> {
    /// Whether to leave out orders of steps that cannot change an outcome.
    pub reduces: bool,
    /// The most states.
    pub max_states: u64,
    /// The most steps over all schedules, in place of the state's own limit. Copying and hashing a state count as
    /// steps in proportion to its size.
    pub max_steps: u64,
    /// Called now and then with the states found so far.
    #[doc(hidden)]
    pub on_states: Option<&'a dyn Fn(u64)>,
    /// Setting this ends the search soon, as if its steps had run out.
    #[doc(hidden)]
    pub stop: Option<&'a AtomicBool>,
}

impl Default for Explorer<'_> {
    fn default() -> Self {
        Self { reduces: true, max_states: 1_000_000, max_steps: 100_000_000, on_states: None, stop: None }
    }
}

/// An outcome that some schedule gives. Failures of one status and kind count as one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reached {
    /// For a state that no schedule can end from, this is the limit of steps.
    pub outcome: Outcome,
    /// Each actor in turn, with the number of its steps.
    pub schedule: Vec<(Actor, usize)>,
    /// Its node in the graph, unless a limit stopped the search before it came there again.
    #[doc(hidden)]
    pub node: Option<usize>,
}

/// What an [`Explorer`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exploration {
    /// In the order `limit`, `ok`, `stuck`, `trap`, and then by value or kind.
    pub outcomes: Vec<Reached>,
    /// The limit that stopped the search, or else that ended one of the runs.
    pub limit: Option<Diagnostic>,
    graph: Graph,
}

impl Exploration {
    /// Whether every schedule gives one of the outcomes, or is unfair and never ends.
    pub fn is_complete(&self) -> bool {
        self.limit.is_none()
    }

    /// The nodes of the reduction graph, with one for each outcome.
    pub fn states(&self) -> usize {
        self.graph.len()
    }

    /// Its edges.
    #[doc(hidden)]
    pub fn transitions(&self) -> impl ExactSizeIterator<Item = Transition> {
        self.graph.transitions()
    }
}

impl Explorer<'_> {
    /// Explores every schedule from `start` on.
    pub fn explore(&self, start: &State<'_>) -> Exploration {
        if let Some(outcome) = start.outcome.clone() {
            let outcomes = vec![Reached { outcome, schedule: Vec::new(), node: None }];
            return Exploration { outcomes, limit: None, graph: Graph::default() };
        }
        let mut start = start.clone();
        start.limits.steps = u64::MAX;
        let mut search = Search::new(self, &start);
        let stopped = loop {
            match search.pass(&start) {
                Ok(()) if search.contention.has_grown => {}
                result => break result.err(),
            }
        };
        let (mut outcomes, graph) = search.finish();
        let failures = outcomes.iter().filter_map(|it| it.outcome.as_ref().err());
        let limit =
            stopped.clone().or_else(|| failures.into_iter().find(|it| it.code.ending() == Ending::Limit).cloned());
        if let Some(node) = stopped.is_none().then(|| graph.endless()).flatten() {
            let endless = Diagnostic::new(Code::Steps, "the run can come to a state from which no schedule ends it")
                .advise("look for a loop without end, or for threads that wait for each other");
            outcomes.push(Reached {
                outcome: Err(endless),
                schedule: graph.schedule_to(node),
                node: Some(node.index()),
            });
            outcomes.sort_by(|a, b| compare(&a.outcome, &b.outcome));
        }
        Exploration { outcomes, limit, graph }
    }
}

fn compare(a: &Outcome, b: &Outcome) -> Ordering {
    let class = |outcome: &Outcome| match outcome.as_ref().map_err(|it| (it.code.ending(), it.code.kind())) {
        Err((Ending::Limit, kind)) => (0, kind),
        Ok(_) => (1, ""),
        Err((Ending::Trap, kind)) => (3, kind),
        Err((_, kind)) => (2, kind),
    };
    if let (Ok(a), Ok(b)) = (a, b) { compare_values(a, b) } else { class(a).cmp(&class(b)) }
}

/// Numbers by size and lists as in a dictionary. A NaN comes last, and equals any other.
fn compare_values(a: &Value, b: &Value) -> Ordering {
    fn lists(a: impl ExactSizeIterator<Item = Value>, b: impl ExactSizeIterator<Item = Value>) -> Ordering {
        let by_length = a.len().cmp(&b.len());
        a.zip(b)
            .map(|(a, b)| heddle_calculus::deeper(|| compare_values(&a, &b)))
            .find(|it| it.is_ne())
            .unwrap_or(by_length)
    }
    let real = |x: f64| if x.is_nan() { f64::NAN.abs() } else { x };
    match (a, b) {
        (Value::Scalar(Scalar::F32(a)), Value::Scalar(Scalar::F32(b))) => {
            real((*a).into()).total_cmp(&real((*b).into()))
        }
        (Value::Scalar(Scalar::F64(a)), Value::Scalar(Scalar::F64(b))) => real(*a).total_cmp(&real(*b)),
        (Value::Scalar(a), Value::Scalar(b)) => (a.integer(), a.bits()).cmp(&(b.integer(), b.bits())),
        (Value::Tuple(a), Value::Tuple(b)) => lists(a.iter().cloned(), b.iter().cloned()),
        (Value::Struct(a), Value::Struct(b)) => lists(a.fields.iter().cloned(), b.fields.iter().cloned()),
        (Value::Array(a), Value::Array(b)) => {
            lists(a.iter(), b.iter()).then(a.shape().extents().cmp(b.shape().extents()))
        }
        _ => a.to_string().cmp(&b.to_string()),
    }
}
