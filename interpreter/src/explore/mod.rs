//! Every schedule of a program: its distinct outcomes, each with a schedule that gives it.
//!
//! # The method
//!
//! `search` goes depth first through the states, and knows those that it has seen by their fingerprints. To try every
//! enabled actor in every state would be hopeless, so `expand` follows only a *persistent set* of them, after Godefroid:
//! actors whose next steps commute with all that the others can do before one of the set moves. A step that touches no
//! contended cell is such a set by itself, and a run of those becomes one edge. For a step that does touch one,
//! `persistent` gathers the actors that can bring a rival to that cell, by what `contention` and `futures` know.
//!
//! It assumes no more of the memory model than it has seen a need for. While all contended atomics are `sc`, each takes the
//! last write, since such programs are sequentially consistent. Until then, and until there is a race, `sc` fences order
//! nothing, and so commute. Promises are made only where `buffering` finds a cycle that they could close.
//!
//! Where loads may take earlier writes, a write need never wait for a load, which saves most orders. So a search that grows
//! large tries a [looser](Search::loosened) model than it was asked for, and is done if that adds nothing.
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
//! - The sets round a cycle of states may all leave out one actor, which is then put off for ever. So `cycles` finds such
//!   cycles afterwards, and one state of each is expanded in full.
//! - Which cells are contended is not known beforehand. So the search is made in passes, of which the first takes all
//!   steps to commute. Where two accesses do not, any order that has both shows it, as a race or as updates whose order
//!   matters. A pass that learns nothing new has therefore used the true relation, and is the last.
//!
//! No outcome is invented, since each comes from real steps of the interpreter. The argument is not proved in Coq. The
//! laboratory tests it on random programs, against the search without reduction.
//!
//! # Termination
//!
//! The same argument moves the steps of an endless run, and `cycles` finds those that are fair. At first all blocks are
//! sure of steps, so it does not matter when they start. If that graph has no cycle, no model of progress has one. Only
//! otherwise is the search made again, with each start a choice and only some blocks sure.

mod buffering;
mod contention;
mod cycles;
mod expand;
mod futures;
mod graph;
mod order;
mod persistent;
mod search;

use std::num::NonZeroUsize;
use std::sync::atomic::AtomicBool;

use heddle_calculus::{Code, Diagnostic, Ending};

pub use graph::Transition;

use crate::order::MOST_MESSAGES;
use crate::{Actor, Fairness, Outcome, Progress, State};
use expand::Searched;
use graph::Graph;
use order::compare;
use search::Search;

/// A search that finds more states than this tries a looser one.
const FEW_STATES: u64 = 10_000;

/// Which writes a strong access may take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, derive_more::Display)]
#[display(rename_all = "lowercase")]
#[non_exhaustive]
pub enum MemoryModel {
    /// Any that NVIDIA's PTX allows.
    #[default]
    Ptx,
    /// Only the last, as under sequential consistency. Races are judged as before.
    Sc,
}

impl MemoryModel {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Ptx, Self::Sc];
}

/// Searches the states that a run can reach. Change its fields first for anything but the defaults.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Explorer<'a> {
    /// Whether to leave out orders of steps that cannot change an outcome.
    pub reduces: bool,
    /// The model of memory.
    pub memory: MemoryModel,
    /// Who is sure of steps, and what that is worth. They decide whether the program ends.
    pub progress: Progress,
    #[allow(missing_docs)]
    pub fairness: Fairness,
    /// Whether to rely on the theorem that programs whose atomics are all `sc` are sequentially consistent.
    #[doc(hidden)]
    pub assumes_sc: bool,
    /// The workers. No result depends on them.
    pub jobs: NonZeroUsize,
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
        Self {
            reduces: true,
            memory: MemoryModel::Ptx,
            progress: Progress::Machine,
            fairness: Fairness::Weak,
            assumes_sc: true,
            jobs: NonZeroUsize::MIN,
            max_states: 1_000_000,
            max_steps: 100_000_000,
            on_states: None,
            stop: None,
        }
    }
}

/// An outcome that some schedule gives. Failures of one status and kind count as one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reached {
    /// For a fair run with no end, this is the limit of steps.
    pub outcome: Outcome,
    /// Each actor in turn, with the number of its steps.
    pub schedule: Vec<(Actor, usize)>,
    /// For a run with no end, the steps that it then repeats for ever. Otherwise it is empty.
    pub cycle: Vec<(Actor, usize)>,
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

    /// Whether every fair run ends. `None` if the search was cut short before it found one that does not.
    pub fn terminates(&self) -> Option<bool> {
        let is_endless = self.outcomes.iter().any(|reached| !reached.cycle.is_empty());
        (is_endless || self.is_complete()).then_some(!is_endless)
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
            let outcomes = vec![Reached { outcome, schedule: Vec::new(), cycle: Vec::new(), node: None }];
            return Exploration { outcomes, limit: None, graph: Graph::default() };
        }
        let mut start = start.clone();
        start.limits.steps = u64::MAX;
        start.transcript = crate::Transcript::deaf();
        let mut search = Search::new(self, start);
        let stopped = self.search_exactly_or_loosely(&mut search).err();
        let endless = search.verdict().endless.map(|(node, cycle)| {
            let schedule = search.graph.schedule_to(node);
            let outcome = Err(self.endless(&search.replay(&[&schedule[..], &cycle, &cycle].concat()), &cycle));
            Reached { outcome, schedule, cycle, node: Some(node.index()) }
        });
        let (mut outcomes, graph) = search.finish();
        let mut failures = outcomes.iter().filter_map(|it| it.outcome.as_ref().err());
        let limit = stopped.or_else(|| failures.find(|it| it.code.ending() == Ending::Limit).cloned());
        outcomes.extend(endless);
        outcomes.sort_by(|a, b| compare(&a.outcome, &b.outcome));
        Exploration { outcomes, limit, graph }
    }

    fn search_exactly_or_loosely(&self, search: &mut Search<'_, '_>) -> Searched {
        if self.reduces && self.max_states > FEW_STATES {
            search.max_states = FEW_STATES;
            let stopped = self.search(search);
            search.max_states = self.max_states;
            if search.graph.len() < FEW_STATES as usize {
                return stopped;
            }
            let mut loose = search.loosened();
            if self.search(&mut loose).is_ok() && loose.verdict().endless.is_none() {
                *search = loose;
                return Ok(());
            }
        }
        self.search(search)
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Searched {
        search.run(None)?;
        match self.progress {
            Progress::Fair => {}
            // Then some of those runs had more blocks in progress than the machine can hold.
            Progress::Machine if search.known.overflows && search.known.contention.has_any() => {
                search.forget_outcomes();
                search.run(Some(self.progress))?;
            }
            Progress::Machine => {}
            _ if search.verdict().endless.is_some() || !search.graph.has_cycle() => {}
            _ => search.run(Some(self.progress))?,
        }
        if search.known.has_forgotten {
            let message = format!("a cell has had over {MOST_MESSAGES} writes that some thread could still take");
            return Err(Diagnostic::new(Code::States, message).advise("make fewer writes, or try `--memory sc`"));
        }
        Ok(())
    }

    /// Why a run that has come to this state never ends.
    fn endless(&self, state: &State<'_>, cycle: &[(Actor, usize)]) -> Diagnostic {
        state.deadlock(|actor| cycle.iter().any(|&(other, _)| other == actor)).map_or_else(
            || {
                Diagnostic::new(Code::Steps, "the run can go round a cycle of states for ever")
                    .advise("look for a loop without end, or for threads that wait for each other")
            },
            |deadlock| match self.progress {
                Progress::Machine | Progress::Fair => deadlock,
                progress => deadlock.advise(format!("under `--progress {progress}`, not every block is sure of steps")),
            },
        )
    }
}
