//! `:debug`, and the commands that move through a run or say where to stop.

use std::collections::HashMap;

use heddle_calculus::{Sources, Span, Value};
use heddle_interpreter::{AccessKind, Activity, Actor, Limits, Rule, State, ThreadId};

use super::cells::{Cells, named, with_names};
use super::commands::misuse;
use super::evaluate::STRIDE;
use super::stepper::{MOST_STEPS, Run, Stepper};
use super::{Done, Repl, Stepped, go_on, usage};
use crate::failure::Failure;
use crate::output::{CHANGE, Output, PLAIN, RULE, counted};
use crate::text::ELEMENTS_SHOWN;

/// Of many steps, this many of the last are shown.
pub const STEPS_SHOWN: usize = 20;

#[derive(Default)]
pub struct Stops {
    /// A line, and the name of its file unless any will do.
    lines: Vec<(Option<String>, usize)>,
    cells: Vec<Cells>,
}

impl Stops {
    pub fn has_line(&self, span: Span, sources: &Sources) -> bool {
        let is_in = |file: &Option<String>| file.as_ref().is_none_or(|it| sources.name(span.file).ends_with(it));
        self.lines.iter().any(|(file, line)| *line == sources.line(span) && is_in(file))
    }
}

/// A run, with what is needed to show it.
pub struct View<'v, 's> {
    pub run: &'v mut Run<'s>,
    pub sources: &'v Sources,
    pub output: &'v mut Output,
    pub stops: &'v Stops,
}

pub fn place(span: Span, sources: &Sources) -> String {
    format!("{}:{}", sources.name(span.file), sources.line(span))
}

/// The first line of a span, with the span marked.
pub fn mark(span: Span, sources: &Sources, output: &mut Output) {
    const WIDTH: usize = 100;
    let (position, place) = (sources.position(span), place(span, sources));
    let line: Vec<_> = sources.line_text(span.file, position.line).chars().collect();
    let indent = line.iter().take_while(|it| it.is_whitespace()).count();
    let hidden = (position.column - 1).saturating_sub(WIDTH / 2).min(line.len().saturating_sub(WIDTH));
    let from = hidden.max(indent.min(position.column - 1));
    let shown: String = line.iter().skip(from).take(WIDTH).collect();
    let (before, text) = (position.column - 1 - from, &sources.text(span.file)[span.range()]);
    let length = text.lines().next().unwrap_or_default().chars().count().clamp(1, WIDTH.saturating_sub(before).max(1));
    output.line(format!("  {place} | {shown}"));
    output.styled(&[
        (PLAIN, &format!("  {:1$} | {2:before$}", "", place.chars().count(), "")),
        (RULE, &"^".repeat(length)),
    ]);
}

/// `b0.t3`, or `t3` for a thread of the first block in progress.
pub fn actor(state: &State<'_>, text: &str) -> Result<Actor, Failure> {
    let short = text.strip_prefix('t').and_then(|it| it.parse().ok());
    match (short, state.threads().next()) {
        (Some(thread), Some(Actor::Thread(first))) => Ok(Actor::Thread(ThreadId { thread, ..first })),
        (Some(_), _) => Err(usage("no block is in progress")),
        (None, _) => text.parse().map_err(usage),
    }
}

pub fn count(text: &str, command: &str) -> Result<usize, Failure> {
    if text.is_empty() { Ok(1) } else { crate::values::count(text).map(|it| it as usize).map_err(|_| misuse(command)) }
}

impl View<'_, '_> {
    pub fn redex(&self, actor: Actor) -> String {
        let (state, text) = (&self.run.state, self.run.state.describe(actor).unwrap_or_default());
        if state.next_rule(actor) == Some(Rule::Let) { text } else { with_names(state, actor, &text) }
    }

    fn line(&mut self, number: &str, actor: Actor, rule: Rule, redex: &str, change: &str) {
        let (head, rule) = (format!("{number:>6}  {:<8}", actor.to_string()), format!("{:<12}", rule.name()));
        self.output.styled(&[(PLAIN, &head), (RULE, &rule), (PLAIN, &format!(" {redex}")), (CHANGE, change)]);
    }

    /// Takes a step and shows its rule, its redex and what it changed.
    fn show_step(&mut self, actor: Actor) -> Span {
        let (before, redex) = (self.run.state.clone(), self.redex(actor));
        let (step, effects) = self.run.step(actor);
        let reduct = effects.reduct.filter(|it| *it != Value::Unit).map(|it| format!("{it:.8}"));
        let mut change = reduct.filter(|it| *it != redex).map_or(String::new(), |it| format!(" ⟶ {it}"));
        if let Some(touch) = effects.touch.filter(|it| it.kind != AccessKind::Read) {
            let old = named(&before, actor, &touch.buffer).and_then(|it| before.cell(&it, touch.offset));
            change += &format!("    the cell: {} ⟶ {}", old.map_or("_".to_owned(), |it| it.to_string()), touch.value);
        }
        self.line(&self.run.position().to_string(), actor, step.rule, &redex, &change);
        step.span
    }

    /// Shows the step that would come next.
    pub fn show_next(&mut self) {
        let Some(actor) = self.run.upcoming() else { return };
        let step = self.run.state.clone().step(actor, &mut ()).expect("the actor is enabled");
        self.line("next", actor, step.rule, &self.redex(actor), "");
        mark(step.span, self.sources, self.output);
    }

    fn show_end(&mut self) -> Done {
        match self.run.state.outcome() {
            None => {}
            Some(Ok(value)) => {
                let steps = counted(self.run.state.steps(), "step");
                self.output.line(format!("ends after {steps} with {value:.ELEMENTS_SHOWN$}"));
            }
            // Stepping into a failure is what the user asked for, so it is shown and does not fail the script.
            Some(Err(failure)) => self.output.line(Failure::of(failure, self.sources)),
        }
        Ok(())
    }

    fn why_not(&self, actor: Actor) -> Failure {
        let reason = match (self.run.state.activity(actor), actor) {
            (Some((Activity::AtBarrier(_), span)), _) => {
                format!("it waits at the barrier at {}", place(span, self.sources))
            }
            (Some((Activity::AwaitingDevice, _)), _) => "it waits for the device".to_owned(),
            (Some((Activity::Ended, _)), _) => "it has ended".to_owned(),
            (Some(_), _) => "it waits for the lanes behind it".to_owned(),
            (None, Actor::Thread(_)) => "there is no such thread now; `:step queue` starts the next block".to_owned(),
            (None, Actor::Queue) => "it has nothing to begin, start or end".to_owned(),
            (None, _) => "it is not there, or some of its threads can still go on".to_owned(),
        };
        usage(format!("`{actor}` cannot step: {reason}"))
    }

    fn refuse_at_end(&self) -> Done {
        self.run
            .state
            .outcome()
            .map_or(Ok(()), |_| Err(usage("the run has ended; `:back` goes back, and `:debug` starts again")))
    }

    /// A chosen actor stops early if it comes to wait.
    fn step(&mut self, chosen: Option<Actor>, count: usize) -> Done {
        self.refuse_at_end()?;
        if let Some(actor) = chosen.filter(|&it| !self.run.state.is_enabled(it)) {
            return Err(self.why_not(actor));
        }
        let from = self.run.position();
        for taken in 0..count {
            let Some(actor) = chosen.or_else(|| self.run.upcoming()).filter(|&it| self.run.state.is_enabled(it)) else {
                break;
            };
            if (taken as u64).is_multiple_of(STRIDE) && go_on().is_err() {
                return self.stop("interrupted");
            }
            self.run.step(actor);
        }
        self.show_since(from, STEPS_SHOWN)
    }

    fn stop(&mut self, why: &str) -> Done {
        self.output.line(format!("{why} after step {}", self.run.position()));
        self.show_next();
        Ok(())
    }

    /// Takes the last steps again, to show them.
    fn show_since(&mut self, from: usize, most: usize) -> Done {
        let (to, mut last) = (self.run.position(), None);
        self.run.go_to(to.saturating_sub(most).max(from));
        if self.run.position() > from {
            self.output.line(format!("   ...  {}", counted((self.run.position() - from) as u64, "step")));
        }
        while let Some(actor) = self.run.upcoming().filter(|_| self.run.position() < to) {
            last = Some(self.show_step(actor));
        }
        last.filter(|_| self.run.state.outcome().is_none()).inspect(|&span| mark(span, self.sources, self.output));
        self.show_end()
    }

    /// An actor stops at a line when it comes there from another, so a line's later steps do not stop it again.
    fn resume(&mut self) -> Done {
        self.refuse_at_end()?;
        let (from, sources) = (self.run.position(), self.sources);
        let line_of = |span: Span| (span.file, sources.line(span));
        let recent = self.run.spans[..from].iter().zip(self.run.past()).skip(from.saturating_sub(STRIDE as usize));
        let mut lines: HashMap<_, _> = recent.map(|(&span, &actor)| (actor, line_of(span))).collect();
        while let Some(actor) = self.run.upcoming() {
            // A barrier's threads have no step of their own at its line.
            let member = match actor {
                Actor::Block(block) | Actor::Warp { block, .. } => {
                    self.run.state.threads().find(|it| matches!(it, Actor::Thread(id) if id.block == block))
                }
                _ => Some(actor),
            };
            let here = member.filter(|_| !self.stops.lines.is_empty()).and_then(|it| self.run.state.activity(it));
            let has_come = here.is_some_and(|(_, span)| {
                let is_new = lines.insert(actor, line_of(span)) != Some(line_of(span)) || member != Some(actor);
                is_new && self.stops.has_line(span, sources)
            });
            if self.run.position() > from && (has_come || go_on().is_err()) {
                return self.stop(if has_come { "at a breakpoint" } else { "interrupted" });
            }
            let (step, effects) = self.run.step(actor);
            if step.rule == Rule::Begin {
                lines.retain(|it, _| *it == Actor::Host);
            }
            if effects
                .touch
                .is_some_and(|touch| self.stops.cells.iter().any(|it| it.holds(&self.run.state, actor, &touch)))
            {
                break;
            }
        }
        self.show_since(from, 1)
    }
}

impl Repl<'_> {
    pub(super) fn stepping_limits(&self) -> Limits {
        self.settings.limits.with_steps(self.settings.limits.steps.min(MOST_STEPS))
    }

    pub(super) fn view(&mut self, act: impl FnOnce(&mut View<'_, '_>) -> Done) -> Done {
        let Some(Stepped::Threads(stepper)) = &mut self.stepped else {
            return Err(usage(match self.stepped {
                None => "no expression is being stepped; start with `:debug EXPR`",
                Some(_) => "a warp of the simulator has no terms and no history; `:debug` steps the interpreter",
            }));
        };
        stepper.with_dependent_mut(|_, run| {
            act(&mut View { run, sources: &self.sources, output: self.output, stops: &self.stops })
        })
    }

    pub(super) fn debug(&mut self, text: &str) -> Done {
        let start = self.subject(text, self.stepping_limits())?;
        self.note_rejection(&start);
        self.stepped = Some(Stepped::Threads(Stepper::at_start(start, self.settings.schedule()?, Vec::new())));
        self.view(|view| {
            view.show_next();
            Ok(())
        })
    }

    pub(super) fn step(&mut self, argument: &str) -> Done {
        if let Some(Stepped::Warp(warp)) = &mut self.stepped {
            return warp.step(count(argument, "step")?, &self.sources, self.output);
        }
        let (numbers, names): (Vec<_>, Vec<_>) =
            argument.split_whitespace().partition(|it| !it.starts_with(char::is_alphabetic));
        let (([] | [_], [] | [_]), count) =
            ((&numbers[..], &names[..]), count(numbers.first().unwrap_or(&""), "step")?)
        else {
            return Err(misuse("step"));
        };
        self.view(|view| view.step(names.first().map(|it| actor(&view.run.state, it)).transpose()?, count))
    }

    pub(super) fn back(&mut self, argument: &str) -> Done {
        let count = count(argument, "back")?;
        if let Some(Stepped::Warp(warp)) = &mut self.stepped {
            return warp.back(count, &self.sources, self.output);
        }
        self.view(|view| {
            view.run.go_to(view.run.position().saturating_sub(count));
            view.output.line(match view.run.position() {
                0 => "at the start".to_owned(),
                position => format!("after step {position}"),
            });
            view.show_next();
            Ok(())
        })
    }

    pub(super) fn resume(&mut self, _: &str) -> Done {
        if let Some(Stepped::Warp(warp)) = &mut self.stepped {
            return warp.resume(&self.stops, &self.sources, self.output);
        }
        self.view(|view| view.resume())
    }

    pub(super) fn set_break(&mut self, argument: &str) -> Done {
        if !argument.is_empty() {
            let (file, line) =
                argument.rsplit_once(':').map_or((None, argument), |(file, line)| (Some(file.to_owned()), line));
            let line = line.trim().parse().map_err(|_| misuse("break"))?;
            let has_line = |span: Span| {
                let is_named = file.as_ref().is_none_or(|it| self.sources.name(span.file).ends_with(it));
                is_named && (self.sources.line(span)..=self.sources.line(span.last_byte())).contains(&line)
            };
            if !self.session.definitions().any(|(_, span)| has_line(span)) {
                return Err(usage(format!("no definition has a line {argument}")));
            }
            self.stops.lines.retain(|it| *it != (file.clone(), line));
            self.stops.lines.push((file, line));
        }
        self.list_stops()
    }

    pub(super) fn watch(&mut self, argument: &str) -> Done {
        let cells: Cells = argument.parse().map_err(|()| misuse("watch"))?;
        let texts = self.session.definitions().map(|(_, span)| &self.sources.text(span.file)[span.range()]);
        let names = self.session.variables().iter().map(|it| &it.name[..]);
        let has_name = |text: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|it| it == cells.name);
        let is_known = texts.chain(names).chain([&self.subject[..]]).any(has_name);
        if !is_known && !cells.name.contains('#') {
            return Err(usage(format!("nothing is named `{}`", cells.name)));
        }
        self.stops.cells.retain(|it| *it != cells);
        self.stops.cells.push(cells);
        self.list_stops()
    }

    pub(super) fn delete_stops(&mut self, _: &str) -> Done {
        self.stops = Stops::default();
        self.list_stops()
    }

    fn list_stops(&mut self) -> Done {
        let lines = self
            .stops
            .lines
            .iter()
            .map(|(file, line)| file.as_ref().map_or(format!("line {line}"), |it| format!("{it}:{line}")));
        let stops: Vec<_> = lines.chain(self.stops.cells.iter().map(Cells::to_string)).collect();
        self.output.line(format!(
            "`:continue` stops at {}",
            if stops.is_empty() { "the end".to_owned() } else { stops.join(", and at ") }
        ));
        Ok(())
    }
}
