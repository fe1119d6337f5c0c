//! `:threads`, `:term`, `:mem` and `:history`.

use std::collections::{HashSet, VecDeque};

use heddle_calculus::term::Scope;
use heddle_calculus::{Printer, Scalar, Value};
use heddle_interpreter::{Activity, Actor, NamedBuffer, Rule, State};

use super::cells::{Cells, cell_name};
use super::commands::misuse;
use super::stepper::Effects;
use super::stepping::{View, actor, place};
use super::{Done, Repl, Stepped, go_on, usage};
use crate::output::{Output, counted};

/// The most rows of a listing, and the most cells of a buffer unless it is asked for by name.
const ROWS_SHOWN: usize = 40;
const CELLS_SHOWN: [usize; 2] = [32, 4096];

fn show_rows(rows: &[Vec<String>], output: &mut Output) {
    let shown = &rows[..rows.len().min(ROWS_SHOWN)];
    let width =
        |column: usize| shown.iter().filter_map(|row| row.get(column)).map(|it| it.chars().count()).max().unwrap_or(0);
    for row in shown {
        let cells: Vec<_> = row.iter().enumerate().map(|(column, cell)| format!("{cell:<0$}", width(column))).collect();
        output.line(cells.join("  ").trim_end());
    }
    if rows.len() > ROWS_SHOWN {
        output.line(format!("and {} more", rows.len() - ROWS_SHOWN));
    }
}

/// As in `b0.t0-3,t5`, for threads of one block in order.
fn ranges(threads: &[Actor]) -> String {
    let numbers: Vec<_> =
        threads.iter().filter_map(|it| if let Actor::Thread(id) = it { Some(id.thread) } else { None }).collect();
    let runs: Vec<_> = numbers.chunk_by(|a, b| a + 1 == *b).collect();
    let mut parts: Vec<_> = runs
        .iter()
        .take(6)
        .map(|run| if let [first, .., last] = run { format!("t{first}-{last}") } else { format!("t{}", run[0]) })
        .collect();
    parts.extend((runs.len() > 6).then(|| format!("... ({} in all)", numbers.len())));
    if let Some(Actor::Thread(id)) = threads.first() {
        format!("b{}.{}", id.block, parts.join(","))
    } else {
        "host".to_owned()
    }
}

fn cells(buffer: &NamedBuffer, most: usize, cell: impl Fn(usize) -> Option<Scalar>) -> String {
    let (shape, text) = (buffer.reference.shape, |offset| cell(offset).map_or("_".to_owned(), |it| it.to_string()));
    let (width, count) = (shape.extents()[shape.extents().len() - 1].max(1) as usize, shape.cells());
    let shown: Vec<_> = (0..count.min(most)).map(text).collect();
    let rows: Vec<_> = shown.chunks(width).map(|row| row.join(", ")).collect();
    let more = if count > most { format!(", ... {} more", count - most) } else { String::new() };
    format!("[{}{more}]", rows.join(if most == CELLS_SHOWN[0] { "; " } else { ";\n  " }))
}

/// The buffers of a space, of a name, or all.
fn show_memory(
    buffers: Vec<NamedBuffer>,
    wanted: &str,
    output: &mut Output,
    cell: impl Fn(&NamedBuffer, usize) -> Option<Scalar>,
) -> Done {
    let is_space = wanted.is_empty() || ["host", "global", "constant", "shared", "local"].contains(&wanted);
    let by_name = (!is_space).then(|| wanted.parse::<Cells>().map_err(|()| misuse("mem"))).transpose()?;
    let is_wanted = |it: &NamedBuffer| {
        by_name.as_ref().map_or(wanted.is_empty() || it.reference.space.name() == wanted, |cells| cells.names(it))
    };
    let mut seen = HashSet::new();
    let is_new = |it: &NamedBuffer| {
        seen.insert((it.reference.space, it.reference.id, it.reference.space.is_kernel_owned().then_some(it.owner)))
    };
    let mut rows = Vec::new();
    for buffer in buffers.into_iter().filter(is_wanted).filter(is_new) {
        let owner = if buffer.reference.space.is_kernel_owned() { format!("{}.", buffer.owner) } else { String::new() };
        let (name, contents) = match by_name.as_ref().filter(|it| !it.is_whole()) {
            None => (
                buffer.name.clone(),
                cells(&buffer, CELLS_SHOWN[usize::from(!is_space)], |offset| cell(&buffer, offset)),
            ),
            Some(one) => {
                let offset = (0..buffer.reference.shape.cells()).find(|&it| one.has(&buffer.reference, it));
                let offset = offset.ok_or_else(|| {
                    usage(format!("`{}` has shape {}, so it has no such cell", buffer.name, buffer.reference.shape))
                })?;
                (
                    format!("{}{:?}", buffer.name, buffer.reference.shape.indices(offset)),
                    cell(&buffer, offset).map_or("_".to_owned(), |it| it.to_string()),
                )
            }
        };
        rows.push(vec![Value::Buffer(buffer.reference).to_string(), format!("{owner}{name}"), format!("= {contents}")]);
    }
    match wanted {
        _ if !rows.is_empty() => show_rows(&rows, output),
        _ if is_space => output.line(format!("there is no {wanted}{}buffer", if wanted.is_empty() { "" } else { " " })),
        _ => return Err(usage(format!("no buffer is named `{wanted}` at this point"))),
    }
    Ok(())
}

impl View<'_, '_> {
    fn doing(&self, state: &State<'_>, actor: Actor, activity: Activity) -> String {
        match activity {
            Activity::AtBarrier(Scope::Block) => "waits for its block at `sync`".to_owned(),
            Activity::AtBarrier(_) => format!("waits for its warp at `{}`", self.redex(actor)),
            Activity::AwaitingDevice => "waits for the device".to_owned(),
            Activity::Ahead => "waits for the lanes behind it".to_owned(),
            Activity::Ended => "has ended".to_owned(),
            _ => format!("can do {}", state.next_rule(actor).map_or("", Rule::name)),
        }
    }

    fn threads(&mut self) -> Done {
        let state = &self.run.state;
        let mut groups: Vec<(_, Vec<Actor>)> = Vec::new();
        for actor in [Actor::Host].into_iter().chain(state.threads()) {
            let block = if let Actor::Thread(id) = actor { Some(id.block) } else { None };
            let Some(key) =
                state.activity(actor).map(|(activity, span)| (block, activity, span, state.next_rule(actor)))
            else {
                continue;
            };
            match groups
                .iter_mut()
                .rev()
                .take_while(|(it, _): &&mut ((Option<u64>, _, _, _), _)| it.0 == block)
                .find(|(it, _)| *it == key)
            {
                Some((_, members)) => members.push(actor),
                None => groups.push((key, vec![actor])),
            }
        }
        let row = |((_, activity, span, _), members): &((_, Activity, _, _), Vec<Actor>)| {
            let redex = Some(members[0]).filter(|_| members.len() == 1 && *activity == Activity::Ready);
            let redex = redex.map(|it| format!(": {}", self.redex(it)));
            vec![
                ranges(members),
                place(*span, self.sources),
                self.doing(state, members[0], *activity) + &redex.unwrap_or_default(),
            ]
        };
        let mut rows: Vec<_> = groups.iter().map(row).collect();
        for actor in state.enabled().into_iter().filter(|it| !matches!(it, Actor::Host | Actor::Thread(_))) {
            let rule = state.clone().step(actor, &mut ()).map_or("", |step| step.rule.name());
            rows.push(vec![
                actor.to_string(),
                String::new(),
                format!("can do {rule}: {}", state.describe(actor).unwrap_or_default()),
            ]);
        }
        show_rows(&rows, self.output);
        Ok(())
    }

    fn term(&mut self, name: &str) -> Done {
        let (state, program) = (&self.run.state, self.run.start.prepared.program());
        let latest = self.run.past().iter().rev().copied().find(|&it| state.activity(it).is_some());
        let actor = if name.is_empty() { latest.unwrap_or(Actor::Host) } else { actor(state, name)? };
        let term =
            state.term(actor).ok_or_else(|| usage(format!("`{actor}` has no term now; `:threads` shows who has")))?;
        let scratch =
            state.kernel().filter(|_| actor != Actor::Host).map_or(&[][..], |it| &program.kernels[it].scratch);
        self.output.line(format!("{actor}: {}", Printer::new(program, &[], scratch).term(&term)));
        Ok(())
    }

    /// Runs again from the start, to see who touched the cells.
    fn history(&mut self, cells: &Cells) -> Done {
        let (mut state, mut rows, mut blocks) = (self.run.start.state(), VecDeque::new(), HashSet::new());
        let (mut accesses, mut is_named) = (0, false);
        for &actor in self.run.past() {
            go_on()?;
            let mut effects = Effects::default();
            let step = state.step(actor, &mut effects).expect("it was enabled the first time");
            is_named = is_named
                || matches!(step.rule, Rule::Start | Rule::Let) && state.buffers().iter().any(|it| cells.names(it));
            let event = match (effects.touch.filter(|it| cells.holds(&state, actor, it)), actor) {
                (Some(touch), _) => {
                    accesses += 1;
                    blocks.extend(if let Actor::Thread(id) = actor { Some(id.block) } else { None });
                    let (verb, relation) =
                        [("reads", "as"), ("writes", "with"), ("updates", "to")][touch.kind as usize];
                    format!("{verb} {} {relation} {}", cell_name(&state, actor, &touch), touch.value)
                }
                (_, Actor::Block(block) | Actor::Warp { block, .. })
                    if blocks.contains(&block) && matches!(step.rule, Rule::Sync | Rule::SyncWarp) =>
                {
                    "passes its barrier".to_owned()
                }
                (_, Actor::Queue) if step.rule == Rule::End && !std::mem::take(&mut blocks).is_empty() => {
                    "ends the launch".to_owned()
                }
                _ => continue,
            };
            rows.push_back(vec![
                format!("{:>6}", state.steps()),
                actor.to_string(),
                place(step.span, self.sources),
                event,
            ]);
            rows.drain(..rows.len().saturating_sub(ROWS_SHOWN));
        }
        if accesses == 0 && !is_named && !state.buffers().iter().any(|it| cells.names(it)) {
            return Err(usage(format!("no buffer has been named `{}` so far", cells.name)));
        }
        let (latest, accesses) =
            (if rows.len() == ROWS_SHOWN { ", of which these are the latest" } else { "" }, counted(accesses, "time"));
        self.output.line(format!("`{cells}` has been touched {accesses}{latest}"));
        show_rows(rows.make_contiguous(), self.output);
        Ok(())
    }
}

impl Repl<'_> {
    pub(super) fn threads(&mut self, _: &str) -> Done {
        if let Some(Stepped::Warp(warp)) = &self.stepped {
            return warp.show(&self.sources, self.output);
        }
        self.view(|view| view.threads())
    }

    pub(super) fn term(&mut self, name: &str) -> Done {
        self.view(|view| view.term(name))
    }

    pub(super) fn history(&mut self, argument: &str) -> Done {
        let cells = argument.parse().map_err(|()| misuse("history"))?;
        self.view(|view| view.history(&cells))
    }

    /// Of the run that is being stepped, and otherwise of the session.
    pub(super) fn memory(&mut self, wanted: &str) -> Done {
        let is_running = |stepper: &super::stepper::Stepper| {
            stepper.with_dependent(|_, run| !matches!(run.state.outcome(), Some(Ok(_))))
        };
        if matches!(&self.stepped, Some(Stepped::Threads(stepper)) if is_running(stepper)) {
            return self.view(|view| {
                show_memory(view.run.state.buffers(), wanted, view.output, |it, offset| view.run.state.cell(it, offset))
            });
        }
        if self.stepped.is_some() {
            self.output.line("in the session, which the stepped run did not change:");
        }
        let names: Vec<_> = self
            .session
            .variables()
            .iter()
            .filter(|it| matches!(it.value, Value::Buffer(_)))
            .map(|it| &it.name[..])
            .collect();
        let start = self.start(&format!("({});", names.join(", ")), self.settings.limits)?;
        let state = start.state();
        show_memory(state.buffers().into_iter().rev().collect(), wanted, self.output, |it, offset| {
            state.cell(it, offset)
        })
    }
}
