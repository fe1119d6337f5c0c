//! `:debug`, and the commands that move through a run.

use std::collections::HashMap;

use heddle_calculus::{Printer, Scalar, Sources, Span, Value};
use heddle_interpreter::{AccessKind, Activity, Actor, Limits, Rule, State};

use super::cells::{Cells, named, with_names};
use super::commands::misuse;
use super::evaluate::STRIDE;
use super::reply::{Caller, Role};
use super::stepper::{MOST_STEPS, Run, Stepper};
use super::stops::Stops;
use super::{Done, Session, Stepped, usage};
use crate::failure::Failure;
use crate::text::{ELEMENTS_SHOWN, counted};

/// Of many steps, this many of the last are shown.
pub const STEPS_SHOWN: usize = 20;
const STEPS_TRACED: usize = 500;

/// A run, with what is needed to show it.
pub struct View<'v, 's, 'c> {
    pub run: &'v mut Run<'s>,
    pub sources: &'v Sources,
    pub caller: &'v mut Caller<'c>,
    pub stops: &'v Stops,
}

pub fn place(span: Span, sources: &Sources) -> String {
    format!("{}:{}", sources.name(span.file), sources.line(span))
}

/// A cell that has not been written is `_`.
fn contents(cell: Option<Scalar>) -> String {
    cell.map_or("_".to_owned(), |scalar| scalar.to_string())
}

/// The first line of a span, with the span marked.
pub fn mark(span: Span, sources: &Sources, caller: &mut Caller<'_>) {
    const WIDTH: usize = 100;
    let position = sources.position(span);
    let column = position.column - 1;
    let line: Vec<_> = sources.line_text(span.file, position.line).chars().collect();
    let indent = line.iter().take_while(|c| c.is_whitespace()).count();
    let hidden = column.saturating_sub(WIDTH / 2).min(line.len().saturating_sub(WIDTH)).max(indent.min(column));
    let place = place(span, sources);
    caller.say(format!("  {place} | {}", String::from_iter(line.iter().skip(hidden).take(WIDTH))));

    let before = column - hidden;
    let marked = sources.text(span.file)[span.range()].lines().next().unwrap_or_default();
    let length = marked.chars().count().clamp(1, WIDTH.saturating_sub(before).max(1));
    let margin = format!("  {} | {}", " ".repeat(place.chars().count()), " ".repeat(before));
    caller.styled(&[(Role::Plain, &margin), (Role::Rule, &"^".repeat(length))]);
}

/// `b0.t3`, or `t3` for a thread of the first block in progress.
pub fn actor_named(state: &State<'_>, name: &str) -> Result<Actor, Failure> {
    let in_block =
        |block| format!("{}.{name}", Actor::Block(block)).parse::<Actor>().ok().filter(|_| name.starts_with('t'));
    match (in_block(0), state.threads().next()) {
        (Some(first), Some(Actor::Thread(id))) => Ok(in_block(id.block).unwrap_or(first)),
        (Some(_), _) => Err(usage("no block is in progress")),
        (None, _) => name.parse().map_err(usage),
    }
}

fn count(text: &str, command: &str) -> Result<usize, Failure> {
    let count = if text.is_empty() { 1 } else { crate::values::count(text).map_err(|_| misuse(command))? };
    Ok(count as usize)
}

impl View<'_, '_, '_> {
    pub fn redex(&self, actor: Actor) -> String {
        let state = &self.run.state;
        let text = state.describe(actor).unwrap_or_default();
        if state.next_rule(actor) == Some(Rule::Let) { text } else { with_names(state, actor.plain(), text) }
    }

    /// What the host or a queue waits for.
    pub fn awaited(&self, actor: Actor) -> String {
        let event = self.run.state.awaited(actor).filter(|_| self.run.start.program().is_concurrent);
        event.map_or("the device".to_owned(), |event| event.to_string())
    }

    fn line(&mut self, number: &str, actor: Actor, rule: Rule, redex: &str, change: &str) {
        self.caller.styled(&[
            (Role::Plain, &format!("{number:>6}  {:<7} ", actor.to_string())),
            (Role::Rule, &format!("{:<12}", rule.name())),
            (Role::Plain, &format!(" {redex}")),
            (Role::Change, change),
        ]);
    }

    /// Takes a step and shows its rule, its redex and what it changed.
    fn show_step(&mut self, actor: Actor) -> Span {
        let before = self.run.state.clone();
        let redex = self.redex(actor);
        let (step, effects) = self.run.step(actor);
        let reduct = effects.reduct.filter(|value| *value != Value::Unit).map(|value| match value {
            Value::Closure(_) | Value::Function(_) => Printer::new(self.run.start.program(), &[], &[]).value(&value),
            _ => format!("{value:.8}"),
        });
        let mut change = reduct.filter(|text| *text != redex).map_or(String::new(), |text| format!(" ⟶ {text}"));
        let is_written = |kind| kind != AccessKind::Read && step.rule != Rule::StrongLoad && actor == actor.plain();
        for touch in effects.touches.iter().filter(|touch| is_written(touch.kind)) {
            let element = touch.buffer.element;
            let old = named(&before, actor.plain(), touch)
                .and_then(|(buffer, offset)| before.cell(&buffer, offset * element.leaves() + touch.leaf));
            let what = if element.scalar().is_some() { "the cell" } else { element.path_at(touch.leaf) };
            change += &format!("    {what}: {} ⟶ {}", contents(old), touch.value);
        }
        self.line(&self.run.position().to_string(), actor, step.rule, &redex, &change);
        step.span
    }

    /// Shows the step that would come next.
    pub fn show_next(&mut self) -> Done {
        let Some(actor) = self.run.upcoming() else { return Ok(()) };
        let step = self.run.state.clone().step(actor, &mut ()).expect("the actor is enabled");
        self.line("next", actor, step.rule, &self.redex(actor), "");
        mark(step.span, self.sources, self.caller);
        Ok(())
    }

    fn why_not(&self, actor: Actor) -> Failure {
        let reason = match (self.run.state.activity(actor), actor) {
            _ if actor != actor.plain() && self.run.state.is_enabled(actor.plain()) => {
                "its step has no such way; `:threads` lists them"
            }
            (Some((Activity::AtBarrier(_), span)), _) => {
                &format!("it waits at the barrier at {}", place(span, self.sources))
            }
            _ if self.run.state.awaited(actor).is_some() => &format!("it waits for {}", self.awaited(actor)),
            (Some((Activity::Ended, _)), _) => "it has ended",
            (Some(_), _) => "it waits for the lanes behind it",
            (None, Actor::Thread(_)) => {
                let queue = Actor::queue(actor.stream().unwrap_or_default());
                &format!("there is no such thread now; `:step {queue}` starts the next block")
            }
            (None, Actor::Queue | Actor::QueueOf(_)) => "it has nothing to begin, start or end",
            (None, _) => "it is not there, or some of its threads can still go on",
        };
        usage(format!("`{actor}` cannot step: {reason}"))
    }

    fn refuse_at_end(&self) -> Done {
        match self.run.state.outcome() {
            Some(_) => Err(usage("the run has ended; `:back` goes back, and `:debug` starts again")),
            None => Ok(()),
        }
    }

    /// A chosen actor stops early if it comes to wait.
    fn step(&mut self, chosen: Option<Actor>, count: usize) -> Done {
        self.refuse_at_end()?;
        if let Some(actor) = chosen.filter(|&actor| !self.run.state.is_enabled(actor)) {
            return Err(self.why_not(actor));
        }
        let from = self.run.position();
        for taken in 0..count {
            let next = chosen.or_else(|| self.run.upcoming());
            let Some(actor) = next.filter(|&actor| self.run.state.is_enabled(actor)) else { break };
            if (taken as u64).is_multiple_of(STRIDE) && self.caller.has_interrupted() {
                return self.stop("interrupted");
            }
            self.run.step(actor);
        }
        self.show_since(from, STEPS_SHOWN)
    }

    fn stop(&mut self, why: &str) -> Done {
        self.caller.say(format!("{why} after step {}", self.run.position()));
        self.show_next()
    }

    /// Takes the last steps again, to show them.
    fn show_since(&mut self, from: usize, most: usize) -> Done {
        let to = self.run.position();
        self.run.go_to(to.saturating_sub(most).max(from));
        if self.run.position() > from {
            self.caller.say(format!("   ...  {}", counted((self.run.position() - from) as u64, "step")));
        }
        let mut last = None;
        while let Some(actor) = self.run.upcoming().filter(|_| self.run.position() < to) {
            last = Some(self.show_step(actor));
        }
        if self.run.state.outcome().is_some() {
            self.caller.quote(self.run.state.printed());
        }
        match (self.run.state.outcome(), last) {
            (None, None) => {}
            (None, Some(span)) => mark(span, self.sources, self.caller),
            (Some(Ok(value)), _) => {
                let steps = counted(self.run.state.steps(), "step");
                self.caller.say(format!("ends after {steps} with {value:.ELEMENTS_SHOWN$}"));
            }
            // Stepping into a failure is what the user asked for, so it is shown and does not fail the script.
            (Some(Err(failure)), _) => self.caller.say(Failure::of(failure, self.sources)),
        }
        Ok(())
    }

    /// An actor stops at a line when it comes there from another, so a line's later steps do not stop it again.
    fn resume(&mut self) -> Done {
        self.refuse_at_end()?;
        let from = self.run.position();
        let line_of = |span: Span| (span.file, self.sources.line(span));
        let recent = self.run.spans[..from].iter().zip(self.run.past()).skip(from.saturating_sub(STRIDE as usize));
        let mut last_lines: HashMap<_, _> = recent.map(|(&span, &actor)| (actor, line_of(span))).collect();
        while let Some(actor) = self.run.upcoming() {
            // A barrier's threads have no step of their own at its line.
            let member = match actor {
                Actor::Block(block) | Actor::Warp { block, .. } => {
                    self.run.state.threads().find(|thread| matches!(thread, Actor::Thread(id) if id.block == block))
                }
                _ => Some(actor),
            };
            let watched = member.filter(|_| !self.stops.breakpoints.is_empty());
            let has_come = watched.and_then(|member| self.run.state.activity(member)).is_some_and(|(_, span)| {
                let is_new = last_lines.insert(actor, line_of(span)) != Some(line_of(span)) || member != Some(actor);
                is_new && self.stops.has_line(span, self.sources)
            });
            if self.run.position() > from && (has_come || self.caller.has_interrupted()) {
                return self.stop(if has_come { "at a breakpoint" } else { "interrupted" });
            }
            let (step, effects) = self.run.step(actor);
            if step.rule == Rule::Begin {
                last_lines.retain(|other, _| other.stream() != actor.stream());
            }
            let state = &self.run.state;
            let is_touched = |cells: &Cells| match effects.touches.first() {
                Some(touch) => cells.holds(state, actor.plain(), touch),
                None => cells.copied_by(state, step).is_some(),
            };
            if self.stops.watched.iter().any(is_touched) {
                break;
            }
        }
        self.show_since(from, 1)
    }
}

impl Session {
    pub(super) fn stepping_limits(&self) -> Limits {
        self.settings.limits.with_steps(self.settings.limits.steps.min(MOST_STEPS))
    }

    pub(super) fn view(&mut self, caller: &mut Caller<'_>, act: impl FnOnce(&mut View<'_, '_, '_>) -> Done) -> Done {
        match &mut self.stepped {
            Some(Stepped::Threads(stepper)) => stepper.with_dependent_mut(|_, run| {
                act(&mut View { run, sources: &self.sources, caller, stops: &self.stops })
            }),
            Some(Stepped::Warp(_)) => {
                Err(usage("a warp of the simulator has no terms and no history; `:debug` steps the interpreter"))
            }
            None => Err(usage("no expression is being stepped; start with `:debug EXPR`")),
        }
    }

    pub(super) fn debug(&mut self, text: &str, caller: &mut Caller<'_>) -> Done {
        let start = self.subject(text, self.stepping_limits())?;
        self.note_rejection(&start, caller);
        self.stepped = Some(Stepped::Threads(Stepper::at_start(start, self.settings.schedule()?, Vec::new())));
        self.view(caller, |view| view.show_next())
    }

    pub(super) fn trace(&mut self, text: &str, caller: &mut Caller<'_>) -> Done {
        let start = self.subject(text, self.stepping_limits())?;
        self.note_rejection(&start, caller);
        self.stepped = Some(Stepped::Threads(Stepper::at_start(start, self.settings.schedule()?, Vec::new())));
        self.view(caller, |view| {
            while let Some(actor) = view.run.upcoming().filter(|_| view.run.position() < STEPS_TRACED) {
                view.run.step(actor);
            }
            view.show_since(0, STEPS_TRACED)?;
            if view.run.state.outcome().is_none() {
                view.caller.say(format!("those are the first {STEPS_TRACED} steps; `:step` and `:continue` go on"));
            }
            Ok(())
        })
    }

    pub(super) fn state(&mut self, _: &str, caller: &mut Caller<'_>) -> Done {
        self.view(caller, |view| {
            view.caller.quote(&view.run.state);
            Ok(())
        })
    }

    pub(super) fn step(&mut self, argument: &str, caller: &mut Caller<'_>) -> Done {
        if let Some(Stepped::Warp(warp)) = &mut self.stepped {
            return warp.step(count(argument, "step")?, &self.sources, caller);
        }
        let (names, numbers): (Vec<_>, Vec<_>) =
            argument.split_whitespace().partition(|word| word.starts_with(char::is_alphabetic));
        if names.len() > 1 || numbers.len() > 1 {
            return Err(misuse("step"));
        }
        let count = count(numbers.first().unwrap_or(&""), "step")?;
        self.view(caller, |view| {
            let chosen = names.first().map(|name| actor_named(&view.run.state, name)).transpose()?;
            view.step(chosen, count)
        })
    }

    pub(super) fn back(&mut self, argument: &str, caller: &mut Caller<'_>) -> Done {
        let count = count(argument, "back")?;
        if let Some(Stepped::Warp(warp)) = &mut self.stepped {
            return warp.back(count, &self.sources, caller);
        }
        self.view(caller, |view| {
            view.run.go_to(view.run.position().saturating_sub(count));
            match view.run.position() {
                0 => view.caller.say("at the start"),
                position => view.caller.say(format!("after step {position}")),
            }
            view.show_next()
        })
    }

    pub(super) fn resume(&mut self, _: &str, caller: &mut Caller<'_>) -> Done {
        if let Some(Stepped::Warp(warp)) = &mut self.stepped {
            return warp.resume(&self.stops, &self.sources, caller);
        }
        self.view(caller, |view| view.resume())
    }
}
