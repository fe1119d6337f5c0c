//! Every schedule of a program: its distinct outcomes, each with a schedule that gives it.
//!
//! # The method
//!
//! `search` goes depth first through the states, and knows those that it has seen by their fingerprints. To try every
//! enabled actor in every state would be hopeless, so it follows only a *persistent set* of them, after Godefroid:
//! actors whose next steps commute with all that the others can do before one of the set moves. A step that touches no
//! contended cell is such a set by itself, and a run of those becomes one edge. For a step that does touch one,
//! `contention` gathers the actors that can bring a rival to that cell.
//!
//! # Why no outcome is lost
//!
//! Take a schedule that goes from some state to an outcome. Its first step by a member of the set commutes with all
//! the steps before, so it can be moved to the front, and the search has an edge that begins with it. If the schedule
//! has no such step, a member's step can be put in front of it, and changes nothing that the schedule sees. Three
//! things would spoil that argument, and each has its guard.
//!
//! - The step that is put in front may fail, and end the run too soon. So a step that fails gives its outcome and is
//!   taken back, and the search goes on with the other actors.
//! - The sets round a cycle of states may all leave out one actor, which is then put off for ever. So a state is not
//!   done with until one of its edges leads off the search's stack, or every actor has been followed.
//! - Which cells are contended is not known beforehand. So the search is made in passes, of which the first takes all
//!   steps to commute. Where two accesses do not, any order that has both shows it, as a race or as updates whose order
//!   matters. A pass that learns nothing new has therefore used the true relation, and is the last.
//!
//! No outcome is invented, since each comes from real steps of the interpreter. The argument is not proved in Coq. The
//! laboratory tests it on random programs, against the search without reduction.

mod contention;
mod graph;
mod order;
mod search;

use std::sync::atomic::AtomicBool;

use heddle_calculus::{Code, Diagnostic, Ending};

pub use graph::Transition;

use crate::{Actor, Outcome, State};
use graph::Graph;
use order::compare;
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
        let mut failures = outcomes.iter().filter_map(|it| it.outcome.as_ref().err());
        let limit = stopped.clone().or_else(|| failures.find(|it| it.code.ending() == Ending::Limit).cloned());
        if stopped.is_none()
            && let Some(node) = graph.endless()
        {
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
