//! States as terms: plugging the redex back into its context.

use std::collections::BTreeSet;
use std::fmt;

use heddle_calculus::term::{Body, Form, Frame, Slot, Term};
use heddle_calculus::{Array, ArrayBuilder, CellType, Printer, Scalar, Space, Stream, Value, ops};

use crate::actor::number_of;
use crate::rules::name_of_cell;
use crate::streams::{Task, Work};
use crate::thread::{Activation, Focus, Layer, Thread};
use crate::{Actor, State};

/// How many cells of a buffer a state shows.
const CELLS_SHOWN: usize = 16;

impl State<'_> {
    /// The whole term of the host or of a thread: a [`Form::Frame`] for each call in progress, or its final value.
    #[doc(hidden)]
    pub fn term(&self, actor: Actor) -> Option<Term> {
        self.thread(actor).map(plugged)
    }

    /// What `actor` would do next, in one line: the redex with its operands' values, or what is released or started.
    pub fn describe(&self, actor: Actor) -> Option<String> {
        let grid = actor.stream().and_then(|stream| self.grids.get(stream));
        let first_thread = |block, warp| self.grids.block(block).map(|block| block.actor(warp * block.warp_size));
        let (thread, group) = match actor {
            Actor::Host | Actor::Thread(_) | Actor::Earlier { .. } => (self.thread(actor)?, false),
            Actor::Promise { thread, which } => {
                let promise = *self.promises(thread).get(which as usize)?;
                return Some(format!(
                    "promise {} to {}",
                    promise.value,
                    name_of_cell(grid.map(|grid| &*grid.launch), &promise.buffer, promise.offset)
                ));
            }
            Actor::Fence(party) => return Some(self.leading_fence(party)?.fence_text()),
            Actor::Start(block) => return Some(format!("start block {}", number_of(block))),
            Actor::Block(block) => (self.thread(first_thread(block, 0)?)?, true),
            Actor::Warp { block, warp } => (self.thread(first_thread(block, warp)?)?, true),
            Actor::Queue | Actor::QueueOf(_) => {
                return Some(match grid {
                    None => match self.streams.head(actor.stream()?)? {
                        task if let Work::Launch(launch) = &task.work => format!("begin {}", launch.kernel.name),
                        task => task.to_string(),
                    },
                    Some(it) if let Some(first) = it.first_unstarted() => {
                        format!("start block {}", number_of(first))
                    }
                    Some(it) => format!("end {}", it.launch.kernel.name),
                });
            }
        };
        let mut printer = self.printer(actor, &thread.running);
        let top = || thread.values.last().map(|value| Term::value(thread.current().span, value.clone()));
        Some(match (thread.focus, thread.context.last()) {
            (Focus::Redex(term), _) => printer.brief(&redex(thread, term)),
            (Focus::Done, _) if group => "all threads have ended".to_owned(),
            (Focus::Done, _) => printer.brief(&top()?),
            (_, Some(Layer::Call { .. })) => format!("{} gives {}", thread.running.name, printer.brief(&top()?)),
            (_, Some(layer @ Layer::Loop { .. })) => printer.brief(&remainder(layer)?.1),
            (_, layer) => format!("{} in {}", printer.brief(&top()?), printer.brief(&remainder(layer?)?.1)),
        })
    }

    fn printer<'s>(&'s self, actor: Actor, running: &'s Activation<'_>) -> Printer<'s> {
        let grid = actor.stream().and_then(|stream| self.grids.get(stream));
        Printer::new(running.program, &running.body.locals, grid.map_or(&[], |grid| &grid.launch.kernel.scratch))
    }

    fn show_term(&self, f: &mut fmt::Formatter<'_>, actor: Actor) -> fmt::Result {
        let Some(thread) = self.thread(actor) else { return Ok(()) };
        writeln!(f, "{actor}: {}", self.printer(actor, &thread.running).term(&plugged(thread)))
    }
}

/// The whole configuration: the host's term, the tasks, each thread's term, and the stores.
impl fmt::Display for State<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.show_term(f, Actor::Host)?;
        for task in self.tasks() {
            let stream = if task.stream == Stream::FIRST { String::new() } else { format!(" in {}", task.stream) };
            writeln!(f, "{}{stream}: {}", task.status, task.text)?;
        }
        for (grid, block) in self.grids.iter().flat_map(|grid| grid.blocks.iter().map(move |block| (grid, block))) {
            let scratch =
                |space| grid.launch.kernel.scratch.iter().enumerate().filter(move |(_, it)| it.space == space);
            for (id, buffer) in scratch(Space::Shared) {
                let name = format!("{} shared#{id}", Actor::Block(block.number));
                show_cells(f, &name, (buffer.element, buffer.shape.cells()), |offset| block.shared[id].0.get(offset))?;
            }
            for (actor, thread) in (0..).map(|thread| block.actor(thread)).zip(&block.threads) {
                self.show_term(f, actor)?;
                for (id, buffer) in scratch(Space::Local).filter(|(id, _)| *id < thread.local.len()) {
                    show_cells(f, &format!("{actor} local#{id}"), (buffer.element, buffer.shape.cells()), |offset| {
                        thread.local[id].get(offset)
                    })?;
                }
            }
        }
        for space in [Space::Host, Space::Global, Space::Constant, Space::Managed] {
            for (id, cells) in self.stores.buffers(space) {
                show_cells(f, &format!("{space}#{id}"), (cells.cell_type(), cells.cells()), |offset| {
                    Some(cells.get(offset))
                })?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Task<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.work {
            Work::Launch(launch) => {
                let blocks = launch.blocks[..launch.kernel.rank].iter().map(u32::to_string);
                let arguments = launch.arguments.iter().map(Value::to_string);
                let [arguments, blocks] =
                    [Vec::from_iter(arguments), Vec::from_iter(blocks)].map(|list| list.join(", "));
                write!(f, "launch {}({arguments}) blocks({blocks})", launch.kernel.name)
            }
            &Work::Copy { to, from } => write!(f, "copy_async({}, {})", Value::Buffer(to), Value::Buffer(from)),
            &Work::After(event) => write!(f, "after({})", Value::Event(event)),
        }
    }
}

fn show_cells(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    (element, len): (CellType, usize),
    get: impl Fn(usize) -> Option<Scalar>,
) -> fmt::Result {
    let cells: Vec<_> = (0..len.min(CELLS_SHOWN)).map(|cell| element.text(cell, &get)).collect();
    let more = if len > CELLS_SHOWN { format!(", ... {} more", len - CELLS_SHOWN) } else { String::new() };
    writeln!(f, "{name} = [{}{more}]", cells.join(", "))
}

/// A thread's redex with its operands' values, and with the fields that a load takes in.
fn redex(thread: &Thread<'_>, term: &Term) -> Term {
    let layers = match (&term.form, thread.operands(term)) {
        (Form::Index, [Value::Buffer(buffer), ..]) => thread.part_of_cell(term, buffer).map_or(0, |(_, layers)| layers),
        _ => 0,
    };
    let own = with_values(term, thread.operands(term), Vec::new());
    thread.context.iter().rev().take(layers).fold(own, |inner, layer| match layer {
        Layer::Operands { term: outer, .. } => with_values(outer, &[], vec![inner]),
        _ => inner,
    })
}

/// `term` with `values` and then `rest` as its operands.
fn with_values(term: &Term, values: &[Value], rest: Vec<Term>) -> Term {
    let values = values.iter().map(|value| Term::value(term.span, value.clone()));
    Term::new(term.span, term.form.clone(), values.chain(rest).collect())
}

/// For a layer that repeats: what the finished iterations made, and the term that makes the later ones.
fn remainder(layer: &Layer<'_>) -> Option<(Option<Value>, Term)> {
    let after = |source: &Array, skipped| ops::array(source.iter().skip(skipped).collect::<ArrayBuilder>());
    Some(match layer {
        Layer::Loop { term, .. } if matches!(term.form, Form::While(_)) => (None, (*term).clone()),
        Layer::Loop { term, counter, .. } => (None, with_values(term, &counter.map(Value::from), Vec::new())),
        Layer::Comprehension { term, state } => (
            ops::array(state.elements.clone()).ok(),
            with_values(term, &[after(&state.source, state.next).ok()?], Vec::new()),
        ),
        Layer::Fold { term, state } => {
            (state.clone().finish().ok(), with_values(term, &state.remaining_operands(), Vec::new()))
        }
        _ => return None,
    })
}

fn plugged(thread: &Thread<'_>) -> Term {
    let mut values = &thread.values[..];
    let mut take = |count: usize| values.split_off(values.len() - count..).unwrap_or_default();
    let mut term = match thread.focus {
        Focus::Redex(redex) => with_values(redex, take(redex.operands.len()), Vec::new()),
        Focus::Value | Focus::Done => Term::value(thread.current().span, take(1)[0].clone()),
    };
    // While a `while` tests its condition, the term so far is the whole loop already.
    let mut innermost = if let Focus::Redex(redex) = thread.focus { Some(redex) } else { None };
    let mut running = thread.running;
    for layer in thread.context.iter().rev() {
        let span = term.span;
        term = match layer {
            Layer::Operands { term: outer, next } => {
                let evaluated = if matches!(outer.form, Form::Seq) { 0 } else { next - 1 };
                with_values(
                    outer,
                    take(evaluated),
                    [term].into_iter().chain(outer.operands[*next..].iter().cloned()).collect(),
                )
            }
            Layer::Call { site, caller } => {
                let activation = std::mem::replace(&mut running, *caller);
                Term::new(
                    site.span,
                    Form::Frame(Box::new(frame(&activation, take(activation.body.locals.len()), term))),
                    Vec::new(),
                )
            }
            &Layer::On { term: outer, stream, .. } => {
                Term::new(outer.span, Form::On(Box::new(term)), vec![Term::value(outer.span, Value::Stream(stream))])
            }
            Layer::OnDevice { term: outer, .. } => Term::new(outer.span, Form::OnDevice(Box::new(term)), Vec::new()),
            Layer::Loop { term: outer, .. } if innermost.is_some_and(|it| std::ptr::eq(it, *outer)) => term,
            _ => match (remainder(layer), layer) {
                (
                    Some((done, rest)),
                    Layer::Comprehension { term: Term { form: Form::Comprehension(parts), .. }, state },
                ) if state.filtering => {
                    let branches = Box::new([parts.element.clone(), Term::new(span, Form::Continue, Vec::new())]);
                    Term::new(
                        span,
                        Form::Resume { done, rest: Box::new(rest) },
                        vec![Term::new(span, Form::If(branches), vec![term])],
                    )
                }
                (Some((done, rest)), _) => Term::new(span, Form::Resume { done, rest: Box::new(rest) }, vec![term]),
                (None, _) => term,
            },
        };
        innermost = if let Layer::Operands { term, .. } = layer { Some(*term) } else { None };
    }
    term
}

/// The call of `activation` that has `body` left to run, with the variables that are free in that.
fn frame(activation: &Activation<'_>, slots: &[Value], body: Term) -> Frame {
    let mut free = BTreeSet::new();
    free_variables(&body, &mut Vec::new(), &mut free);
    let bindings = free.into_iter().map(|slot| (slot, slots[slot.0].clone())).collect();
    let Body { locals, result, .. } = activation.body;
    Frame { name: activation.name.to_owned(), locals: locals.clone(), bindings, result: result.clone(), body }
}

fn free_variables(term: &Term, bound: &mut Vec<Slot>, free: &mut BTreeSet<Slot>) {
    let outer = bound.len();
    free.extend(term.form.mentioned().into_iter().filter(|slot| !bound.contains(slot)));
    // A `let` binds for the terms after it, and any other form for those inside it.
    let (inside, after) = match term.form {
        Form::Let { .. } => (Vec::new(), term.form.bound()),
        _ => (term.form.bound(), Vec::new()),
    };
    bound.extend(inside);
    heddle_calculus::deeper(|| term.children().for_each(|child| free_variables(child, bound, free)));
    bound.truncate(outer);
    bound.extend(after);
}
