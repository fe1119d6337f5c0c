//! One depth-first search of the states, with or without partial-order reduction.
//!
//! A step that fails ends the run, but must not hide what the others would have done first. So it gives an outcome and
//! is then taken back, and the search goes on as if its actor were slow.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use heddle_calculus::{Code, Diagnostic};
use petgraph::graph::NodeIndex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::contention::{Contention, Touch};
use super::graph::{Graph, Mark, Turn, extend};
use super::order::InOrder;
use super::{Explorer, Reached};
use crate::fingerprint::Fingerprints;
use crate::{Actor, Outcome, Rule, State, Step};

/// Steps that are no choice make one edge, which ends after this many `while` tests for each thread, to find cycles.
const TESTS_IN_AN_EDGE: usize = 16;
/// Hashing this many words of a state takes about as long as a step.
const WORDS_IN_A_STEP: usize = 12;
/// About what the step to a state copies: the state itself, a block, a thread and a page of cells.
const BYTES_OF_A_STATE: usize = 1024;
/// About what a small value or a failure takes, with its place in the map.
const BYTES_OF_AN_OUTCOME: usize = 384;
/// A smaller limit on memory is meant for the runs, and not for the search.
const LEAST_MEMORY: usize = 32 << 20;
const STEPS_BETWEEN_REPORTS: u64 = 1 << 18;

/// `Err` is a limit of the whole exploration.
type Searched<T = ()> = Result<T, Diagnostic>;

pub struct Search<'a, 'p> {
    options: &'a Explorer<'a>,
    fingerprints: Fingerprints<'p>,
    pub contention: Contention,
    /// For each, its schedule and its node in this pass.
    outcomes: BTreeMap<InOrder, (Vec<Turn>, Option<usize>)>,
    graph: Graph,
    nodes: FxHashMap<u128, NodeIndex>,
    /// The states that wait to be expanded, and with `None`, the ends of expansions.
    pending: Vec<(NodeIndex, Option<Waiting<'p>>)>,
    /// What the waiting states and the outcomes hold.
    held_bytes: usize,
    steps: u64,
    next_report: u64,
}

/// A state, and the bytes that it is taken to hold beside what it shares with others.
type Waiting<'p> = (Box<State<'p>>, usize);

/// An edge that is being followed.
struct Trail {
    from: NodeIndex,
    first: Step,
    turns: Vec<Turn>,
}

/// The enabled actors. Blocks in progress come first, so that few are in progress at once.
fn enabled<'s>(state: &'s State<'_>) -> impl Iterator<Item = Actor> + 's {
    let blocks = state.grid.iter().flat_map(|grid| &grid.blocks).flat_map(|it| it.ready().chain(it.releases()));
    blocks.chain([Actor::Queue, Actor::Host].into_iter().filter(|&actor| state.is_enabled(actor)))
}

/// Whether an actor keeps its turn. The queue gives way to the block that it has started, which keeps states small.
fn goes_on(state: &State<'_>, actor: Actor) -> bool {
    actor != Actor::Queue || state.grid.as_ref().is_none_or(|grid| grid.blocks.is_empty())
}

fn threads(state: &State<'_>) -> usize {
    1 + state.grid.iter().flat_map(|grid| &grid.blocks).map(|block| block.threads.len()).sum::<usize>()
}

impl<'a, 'p> Search<'a, 'p> {
    pub fn new(options: &'a Explorer<'a>, start: &State<'p>) -> Self {
        Self {
            options,
            fingerprints: Fingerprints::new(start.program),
            contention: Contention::default(),
            outcomes: BTreeMap::new(),
            graph: Graph::default(),
            nodes: FxHashMap::default(),
            pending: Vec::new(),
            held_bytes: 0,
            steps: 0,
            next_report: STEPS_BETWEEN_REPORTS,
        }
    }

    /// The outcomes in order, and the graph of the last pass.
    pub fn finish(self) -> (Vec<Reached>, Graph) {
        let reached = |(InOrder(outcome), (schedule, node))| Reached { outcome, schedule, node };
        (self.outcomes.into_iter().map(reached).collect(), self.graph)
    }

    /// Builds the graph afresh. The outcomes and the contention that earlier passes found are kept.
    pub fn pass(&mut self, start: &State<'p>) -> Searched {
        (self.graph, self.nodes, self.contention.has_grown) = (Graph::default(), FxHashMap::default(), false);
        self.outcomes.values_mut().for_each(|(_, node)| *node = None);
        self.visit(Box::new(start.clone()))?;
        while let Some((node, state)) = self.pending.pop() {
            self.held_bytes -= state.as_ref().map_or(0, |&(_, bytes)| bytes);
            match state {
                None => *self.graph.mark(node) = Mark::Done,
                Some((state, _)) if *self.graph.mark(node) == Mark::Found => {
                    *self.graph.mark(node) = Mark::OnStack;
                    self.pending.push((node, None));
                    let siblings = self.pending.len();
                    self.expand(node, state)?;
                    self.pending[siblings..].reverse();
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    /// Follows one persistent set after another, until a step leads neither to an outcome nor back up the stack.
    ///
    /// The actors take turns at going first, so that a thread which spins through ever new states cannot use up the limits
    /// before any outcome is found.
    fn expand(&mut self, node: NodeIndex, state: Box<State<'p>>) -> Searched {
        let mut actors = Vec::new();
        enabled(&state).for_each(|actor| actors.push(actor));
        let after_last = actors.iter().position(|&it| Some(it) == self.graph.last_actor(node)).map_or(0, |it| it + 1);
        actors.rotate_left(after_last);
        if !self.options.reduces {
            // The last edge takes the state itself, and so changes in place whatever no other state shares.
            let Some((&last, others)) = actors.split_last() else { return Ok(()) };
            others.iter().try_for_each(|&actor| self.follow(node, state.clone(), actor).map(drop))?;
            return self.follow(node, state, last).map(drop);
        }
        let (visible, free): (Vec<_>, Vec<_>) = actors.iter().partition(|&&actor| self.is_visible(&state, actor));
        let mut followed = FxHashSet::default();
        for actor in free {
            if followed.insert(actor) && self.follow(node, state.clone(), actor)? {
                return Ok(());
            }
        }
        for set in self.contention.persistent_sets(&state, &actors, &visible) {
            let mut has_left = false;
            for actor in set {
                has_left |= followed.insert(actor) && self.follow(node, state.clone(), actor)?;
            }
            if has_left {
                break;
            }
        }
        Ok(())
    }

    fn is_visible(&self, state: &State<'_>, actor: Actor) -> bool {
        Touch::next(state, actor).is_some_and(|touch| self.contention.is_visible(&touch))
    }

    /// Adds the edge that begins with a step of `actor`, and says whether it leads to a state that is not on the stack.
    fn follow(&mut self, from: NodeIndex, mut state: Box<State<'p>>, actor: Actor) -> Searched<bool> {
        self.spend_on_copy(&state)?;
        let mut trail = Trail { from, first: self.step(&mut state, actor)?, turns: vec![(actor, 1)] };
        if self.options.reduces && state.outcome.is_none() {
            self.run_on(&mut state, &mut trail, actor)?;
        }
        if let Some(outcome) = state.outcome {
            self.conclude(&trail, outcome);
            return Ok(false);
        }
        let to = self.visit(state)?;
        self.graph.join(from, to, trail.first, &trail.turns);
        Ok(*self.graph.mark(to) != Mark::OnStack)
    }

    /// Takes steps that commute with all others, for as long as there are any.
    fn run_on(&mut self, state: &mut State<'p>, trail: &mut Trail, mut actor: Actor) -> Searched {
        let (mut failing, mut tests) = (FxHashSet::default(), 0);
        loop {
            let is_free =
                |this: &Self, state: &State<'_>, actor| state.is_enabled(actor) && !this.is_visible(state, actor);
            let most_tests = TESTS_IN_AN_EDGE * threads(state);
            let same = goes_on(state, actor).then_some(actor);
            let mut candidates = same.into_iter().chain(enabled(state)).filter(|it| !failing.contains(it));
            let Some(next) = candidates.find(|&it| tests < most_tests && is_free(self, state, it)) else {
                return Ok(());
            };
            drop(candidates);
            self.spend_on_copy(state)?;
            let (before, mut count) = (state.clone(), 0);
            actor = next;
            while count == 0 || tests < most_tests && goes_on(state, actor) && is_free(self, state, actor) {
                tests += usize::from(self.step(state, actor)?.rule == Rule::While);
                count += 1;
            }
            extend(&mut trail.turns, (actor, count));
            match state.outcome {
                None => continue,
                Some(_) if actor == Actor::Host && state.device_is_idle() => return Ok(()),
                Some(_) => {}
            }
            // The last step has failed. Its outcome is kept, and the turn is played again without it.
            if let Some(outcome) = std::mem::replace(state, before).outcome {
                self.conclude(trail, outcome);
            }
            (1..count).try_for_each(|_| self.step(state, actor).map(drop))?;
            if let Some((_, count)) = trail.turns.last_mut() {
                *count -= 1;
            }
            trail.turns.pop_if(|(_, count)| *count == 0);
            failing.insert(actor);
        }
    }

    fn spend_on_copy(&mut self, state: &State<'p>) -> Searched {
        self.spend(threads(state) / WORDS_IN_A_STEP)
    }

    fn step(&mut self, state: &mut State<'p>, actor: Actor) -> Searched<Step> {
        self.spend(1)?;
        let touch = if self.options.reduces { Touch::next(state, actor) } else { None };
        let step = state.step(actor, &mut ()).expect("only an enabled actor is chosen");
        let has_raced = matches!(&state.outcome, Some(Err(failure)) if failure.code.kind() == "race");
        if let Some(touch) = touch {
            self.contention.note(touch, has_raced);
        }
        Ok(step)
    }

    fn spend(&mut self, steps: usize) -> Searched {
        self.steps += steps as u64;
        if self.steps >= self.next_report {
            self.next_report = self.steps + STEPS_BETWEEN_REPORTS;
            self.options.on_states.inspect(|report| report(self.graph.len() as u64));
            if self.options.stop.is_some_and(|stop| stop.load(Relaxed)) {
                return Err(Diagnostic::new(Code::Steps, "the search was stopped"));
            }
        }
        match self.options.max_steps {
            most if self.steps <= most => Ok(()),
            most => Err(Diagnostic::new(Code::Steps, format!("the search stopped at {most} steps"))
                .advise("use fewer threads or smaller data, or raise `--max-steps`")),
        }
    }

    /// The state's node. Unless it has been expanded, it is the next to be.
    fn visit(&mut self, state: Box<State<'p>>) -> Searched<NodeIndex> {
        let (fingerprint, words) = self.fingerprints.of(&state);
        self.spend(words / WORDS_IN_A_STEP)?;
        let node = match self.nodes.get(&fingerprint) {
            Some(&node) => node,
            None if self.graph.len() as u64 >= self.options.max_states.min(u64::from(u32::MAX >> 8)) => {
                let message = format!("the search stopped at {} states", self.graph.len());
                return Err(Diagnostic::new(Code::States, message));
            }
            None => *self.nodes.entry(fingerprint).or_insert(self.graph.add(Mark::Found)),
        };
        if *self.graph.mark(node) == Mark::Found {
            let limit = state.limits.memory.max(LEAST_MEMORY);
            let bytes = BYTES_OF_A_STATE + size_of::<u64>() * words;
            self.held_bytes += bytes;
            self.pending.push((node, Some((state, bytes))));
            let tables = self.graph.bytes() + self.nodes.capacity() * size_of::<(u128, NodeIndex)>();
            // A table is held twice while it grows.
            if self.held_bytes + 2 * tables > limit {
                let message =
                    format!("the search stopped at {} states, which take over {limit} bytes", self.graph.len());
                return Err(Diagnostic::new(Code::Memory, message));
            }
        }
        Ok(node)
    }

    fn conclude(&mut self, trail: &Trail, outcome: Outcome) {
        let (_, node) = self.outcomes.entry(InOrder(outcome)).or_insert_with(|| {
            let mut schedule = self.graph.schedule_to(trail.from);
            trail.turns.iter().for_each(|&turn| extend(&mut schedule, turn));
            schedule.shrink_to_fit();
            self.held_bytes += BYTES_OF_AN_OUTCOME + size_of_val(&schedule[..]);
            (schedule, None)
        });
        let node = *node.get_or_insert_with(|| self.graph.add(Mark::Outcome).index());
        if !self.options.reduces || !self.graph.is_joined(trail.from, NodeIndex::new(node)) {
            self.graph.join(trail.from, NodeIndex::new(node), trail.first, &trail.turns);
        }
    }
}
