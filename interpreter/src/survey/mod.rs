//! What a run does inside `on device`, at the level of the source: its work, its depth, and its operators' laws.
//!
//! The run is sequential, and its depth is worked out as it goes. Each element of a comprehension or a fold starts
//! again at the depth where that began, and at its end the deepest element counts: once for a comprehension, and for a
//! fold once on each level of a balanced tree.

mod laws;
mod nudge;

use std::collections::HashMap;
use std::sync::Arc;

use heddle_calculus::term::{Form, Term};
use heddle_calculus::{Builtin, Scalar, Span, Value};

use crate::rules::next_rule;
use crate::thread::{Focus, Layer, Thread};
use crate::{Access, Actor, NotEnabled, Observer, Rule, Schedule, State, Step};
pub use nudge::Nudge;

/// How many of a fold's runs are searched for a breach of associativity.
const SPOT_CHECKS: u32 = 8;

/// The cost of all the `on device` blocks of a run, on a machine with processors to spare.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Survey {
    /// Their steps, and one more for each element that a built-in reads or makes.
    pub work: u64,
    /// Their longest chain of steps, when the elements of a comprehension run together, and a fold is a balanced tree.
    pub depth: u64,
    /// Each fold whose operator was seen not to be associative on the run's own data, and how.
    pub unlawful: Vec<(Span, String)>,
    /// A digest of how floats compared, and of their signs, at each operation of the host's.
    pub signs: u64,
    open: Vec<Fork>,
    checks: HashMap<Span, u32>,
    nudge: Option<Nudge>,
}

/// A comprehension or a fold in progress.
#[derive(Clone, Debug)]
struct Fork {
    /// Where its layer is in the host's context.
    layer: usize,
    /// The depth at which each element starts.
    start: u64,
    deepest: u64,
    /// How many elements follow each other on the longest path.
    rounds: u64,
}

fn levels(elements: usize) -> u64 {
    elements.max(2).next_power_of_two().ilog2().into()
}

fn cells(value: &Value) -> usize {
    if let Value::Array(array) = value { array.shape().cells() } else { 0 }
}

/// What the host's next step adds, if it is inside a block.
#[derive(Default)]
struct Effect {
    work: u64,
    depth: u64,
    /// It starts a fork of this many rounds.
    forks: Option<u64>,
    ends_element: bool,
}

impl Survey {
    /// A survey of a run whose folds get their floats moved, if there is a nudge.
    pub fn nudging(nudge: Option<Nudge>) -> Self {
        Self { nudge, ..Self::default() }
    }

    fn nudge_next_fold(&mut self, state: &mut State<'_>) {
        let (Some(nudge), Focus::Redex(term)) = (&mut self.nudge, state.host.focus) else { return };
        let regroups =
            |builtin| matches!(builtin, Builtin::Sum(_) | Builtin::Reduce | Builtin::Scan | Builtin::ReduceByIndex);
        if state.host.on_device > 0 && matches!(term.form, Form::Builtin(builtin) if regroups(builtin)) {
            let values = &mut Arc::make_mut(&mut state.host).values;
            let elements = values.last().map_or(0, cells);
            let first = values.len() - term.operands.len();
            nudge.apply(&mut values[first..], elements);
        }
    }

    fn effect(&mut self, state: &State<'_>) -> Option<Effect> {
        let host: &Thread<'_> = &state.host;
        let rule = next_rule(host).filter(|_| host.on_device > 0 && state.host_trap.is_none())?;
        let (term, mut effect) = (host.current(), Effect { work: 1, depth: 1, ..Effect::default() });
        match (rule, &term.form) {
            (Rule::Builtin, &Form::Builtin(builtin)) => {
                let touched = builtin.elements_touched(host.operands(term));
                effect.work += touched as u64;
                effect.depth = levels(touched);
            }
            (Rule::Fold, &Form::Builtin(builtin)) => {
                let operands = host.operands(term);
                effect.work += builtin.elements_touched(operands) as u64;
                effect.forks = Some(operands.last().map_or(1, |it| levels(cells(it))));
                self.spot_check(state, term, operands);
            }
            (Rule::Comprehension, Form::Comprehension(parts)) => {
                effect.forks = Some(1);
                effect.depth = if parts.filter.is_some() { levels(cells(&host.operands(term)[0])) } else { 1 };
            }
            (Rule::Collect | Rule::FoldNext, _) => {
                let is_filter =
                    matches!(host.context.last(), Some(Layer::Comprehension { state, .. }) if state.filtering);
                effect.ends_element = !is_filter || host.values.last() == Some(&Scalar::Bool(false).into());
            }
            _ => {}
        }
        Some(effect)
    }

    fn spot_check(&mut self, state: &State<'_>, term: &Term, operands: &[Value]) {
        let [op, _, .., Value::Array(elements)] = operands else { return };
        let checks = self.checks.entry(term.span).or_default();
        if *checks < SPOT_CHECKS && elements.shape().cells() > 1 && self.nudge.is_none() {
            let breach = laws::breach(state, op, elements);
            *checks = if breach.is_some() { SPOT_CHECKS } else { *checks + 1 };
            self.unlawful.extend(breach.map(|message| (term.span, message)));
        }
    }

    fn apply(&mut self, effect: Effect, host: &Thread<'_>) {
        self.work += effect.work;
        self.depth += effect.depth;
        let is_fork = |layer| matches!(host.context.get(layer), Some(Layer::Comprehension { .. } | Layer::Fold { .. }));
        if let Some(fork) = self.open.last_mut().filter(|_| effect.ends_element) {
            fork.deepest = fork.deepest.max(std::mem::replace(&mut self.depth, fork.start));
        }
        // A fork also ends when a `return` leaves it.
        while let Some(fork) = self.open.pop_if(|fork| !is_fork(fork.layer)) {
            self.depth = fork.start + (fork.deepest.max(self.depth) - fork.start) * fork.rounds;
        }
        if let Some(rounds) = effect.forks {
            let known = self.open.last().map_or(0, |fork| fork.layer + 1);
            let made = (known..host.context.len()).rfind(|&layer| is_fork(layer));
            self.open.extend(made.map(|layer| Fork { layer, start: self.depth, deepest: self.depth, rounds }));
        }
    }
}

/// Passes everything on, and notes whether the host stepped.
struct Relay<'a> {
    to: &'a mut dyn Observer,
    host_stepped: bool,
}

impl Observer for Relay<'_> {
    fn access(&mut self, access: &Access<'_>) {
        self.to.access(access);
    }

    fn reduct(&mut self, value: &Value) {
        self.to.reduct(value);
    }

    fn step(&mut self, step: Step) {
        self.host_stepped = step.actor == Actor::Host;
        self.to.step(step);
    }
}

impl State<'_> {
    /// Like [`Self::run`], but slower, and adds to `survey` what happens inside `on device`.
    #[doc(hidden)]
    pub fn run_surveyed(
        &mut self,
        schedule: &mut dyn Schedule,
        observer: &mut dyn Observer,
        steps: u64,
        survey: &mut Survey,
    ) -> Result<(), NotEnabled> {
        for _ in 0..steps {
            if self.outcome.is_some() {
                break;
            }
            survey.nudge_next_fold(self);
            let sign = nudge::next_sign(&self.host);
            let (effect, mut relay) = (survey.effect(self), Relay { to: &mut *observer, host_stepped: false });
            self.run(schedule, &mut relay, 1)?;
            if let Some(sign) = sign.filter(|_| relay.host_stepped) {
                survey.signs = survey.signs.wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ (sign as u64);
            }
            if let Some(effect) = effect.filter(|_| relay.host_stepped) {
                survey.apply(effect, &self.host);
            }
        }
        Ok(())
    }
}
