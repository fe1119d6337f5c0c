//! Uniformity: for each value and each point of control, the widest group of threads that agree on it.
//!
//! A `var` has a level at each point, and every other variable one for the whole kernel. Loops are solved
//! by walking the kernel until no level rises, which takes few walks however deeply they nest.
//!
//! An integer has more than a level: [`integers`] follows how it differs between the lanes of a warp, which shows that
//! they agree on values such as `thread.x / 32`. That knowledge flows and is lost just as levels rise.
//!
//! Two threads that load one cell at one point agree, unless a write is ordered after one load and before the other.
//! Barriers cannot do that, since both threads pass the same ones, but a flag or a lock can. [`views`] follows where.

mod explain;
mod integers;
mod patterns;
mod rules;
#[cfg(test)]
mod tests;
mod views;

use std::collections::HashMap;

use super::CheckOptions;
use super::derivation::Recorder;
use crate::kernel::{Atom, Expr, Kernel, Label, Sort, Stmt, Var};
use crate::term::Id;
use crate::{Code, Diagnostic, Space, Span};
use derive_more::Display;
use integers::{Integer, Integers};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Display)]
#[display("{}", self.name())]
pub enum Level {
    #[default]
    Grid,
    Block,
    Warp,
    Lane,
}

impl Level {
    pub fn name(self) -> &'static str {
        ["grid", "block", "warp", "lane"][self as usize]
    }
}

/// What makes a value differ between threads.
#[derive(Clone, Copy, Default)]
enum Origin {
    #[default]
    Nothing,
    Id(Id),
    Buffer(Space),
    /// The built-in function with this name, called there.
    Result(&'static str, Span),
    /// A `checked` buffer, loaded after the atomic or the fence that stands there.
    Acquire(Span),
}

/// A level, with enough of its history to explain it.
#[derive(Clone, Copy, Default)]
struct Varying {
    level: Level,
    origin: Origin,
    /// For control: the condition that split the threads. For a value: the one that it was assigned under.
    condition: Option<Span>,
    /// For control: the exit by which some of them left.
    exit: Option<Span>,
}

impl Varying {
    fn new(level: Level, origin: Origin) -> Self {
        Self { level, origin, ..Self::default() }
    }

    fn join(self, other: Self) -> Self {
        if other.level > self.level { other } else { self }
    }

    /// Joins in place, and says whether the level rose.
    fn raise(&mut self, other: Self) -> bool {
        let before = std::mem::replace(self, self.join(other));
        self.level > before.level
    }
}

/// What is known of a variable's value.
#[derive(Clone, Copy, Default)]
struct Known {
    varying: Varying,
    integer: Integer,
}

impl Known {
    /// Joins in place, and says whether anything was lost.
    fn raise(&mut self, other: &Self) -> bool {
        let rose = self.varying.raise(other.varying);
        if self.integer == other.integer {
            return rose;
        }
        let before = self.integer;
        self.integer = before.join(other.integer);
        rose || self.integer != before
    }
}

/// The source's `var`s at one point, and last the threads' view of memory.
type Vars = Vec<Known>;

fn merge(into: &mut Option<Vars>, arriving: Option<&Vars>) -> bool {
    match (into.as_mut(), arriving) {
        (_, None) => false,
        (None, Some(vars)) => into.replace(vars.clone()).is_none(),
        (Some(vars), Some(arriving)) => {
            vars.iter_mut().zip(arriving).fold(false, |rose, (var, other)| var.raise(other) | rose)
        }
    }
}

/// The exits that have been passed and whose labels have not, with the control that each is taken under.
type Exits = Vec<(Label, Varying)>;

/// What comes back round a loop.
#[derive(Default)]
struct LoopHead {
    vars: Option<Vars>,
    control: Varying,
}

struct Levels<'k> {
    kernel: &'k Kernel,
    warp: u32,
    options: &'k CheckOptions,
    /// For each `var`, its position in [`Vars`].
    positions: Vec<Option<usize>>,
    /// The other variables, once they have been assigned.
    fixed: Vec<Option<Known>>,
    integers: Option<Integers>,
    highest: Vec<Level>,
    /// By buffer: whether it is `checked` and the kernel may change it.
    may_be_handed_over: Vec<bool>,
    /// For each variable that is loaded from such a buffer, the view at that load.
    views: HashMap<Var, Level>,
    /// `None` where no thread can be.
    vars: Option<Vars>,
    at_label: HashMap<Label, Option<Vars>>,
    /// By the loops' order in the text.
    loops: Vec<LoopHead>,
    loops_seen: usize,
    rose: bool,
    failure: Option<Diagnostic>,
    recorder: Recorder,
}

/// The levels that the pass found. A loop is named by its place among the kernel's loops, in the order of the text.
pub struct Uniformity {
    /// By variable, over the whole kernel.
    pub highest: Vec<Level>,
    views: HashMap<Var, Level>,
    positions: Vec<Option<usize>>,
    fixed: Vec<Option<Known>>,
    loops: Vec<LoopHead>,
}

impl Uniformity {
    /// The level of a variable that is not a `var`.
    pub fn of(&self, var: Var) -> Level {
        self.fixed[var.0].unwrap_or_default().varying.level
    }

    /// The widest group whose threads, if they load one cell into this variable, get one value.
    pub fn of_view(&self, loaded: Var) -> Level {
        self.views.get(&loaded).copied().unwrap_or_default()
    }

    /// The level of any variable at the start of an iteration.
    pub fn at_head(&self, of_loop: usize, var: Var) -> Level {
        match (self.positions[var.0], &self.loops[of_loop].vars) {
            (Some(position), Some(vars)) => vars[position].varying.level,
            (Some(_), None) => Level::Lane,
            (None, _) => self.of(var),
        }
    }

    /// The widest group whose threads leave a loop in the same iteration.
    pub fn of_trip_count(&self, of_loop: usize) -> Level {
        self.loops[of_loop].control.level
    }
}

pub fn check(kernel: &Kernel, warp: u32, options: &CheckOptions) -> Result<(Uniformity, Recorder), Diagnostic> {
    let (verdict, recorder) = derive(kernel, warp, options);
    verdict.map(|uniformity| (uniformity, recorder))
}

/// The recorder has the derivation as far as it goes.
pub fn derive(kernel: &Kernel, warp: u32, options: &CheckOptions) -> (Result<Uniformity, Diagnostic>, Recorder) {
    let mut count = 0..;
    let positions: Vec<_> = kernel.vars.iter().map(|var| var.mutable.then(|| count.next()).flatten()).collect();
    let mut pass = Levels {
        kernel,
        warp,
        options,
        fixed: vec![None; positions.len()],
        integers: Integers::new(kernel.threads, warp),
        highest: vec![Level::Grid; positions.len()],
        positions,
        may_be_handed_over: views::may_be_handed_over(kernel),
        views: HashMap::new(),
        vars: None,
        at_label: HashMap::new(),
        loops: Vec::new(),
        loops_seen: 0,
        rose: true,
        failure: None,
        recorder: Recorder::new(false),
    };
    while std::mem::take(&mut pass.rose) {
        (pass.vars, pass.loops_seen, pass.failure) = (Some(vec![Known::default(); count.start + 1]), 0, None);
        pass.recorder = Recorder::new(options.derive);
        pass.sequence(&kernel.body, Varying::default());
    }
    pass.recorder.conclude(0, "U-Seq", || format!("grid ⊢ kernel {}", kernel.name));
    let Levels { highest, views, positions, fixed, loops, failure, recorder, .. } = pass;
    (failure.map_or(Ok(Uniformity { highest, views, positions, fixed, loops }), Err), recorder)
}

impl Levels<'_> {
    fn statement(&mut self, stmt: &Stmt, control: Varying) -> Exits {
        let mark = self.recorder.mark();
        let (rule, exits) = crate::deeper(|| self.apply(stmt, control));
        let given = stmt.op.target().map(|to| self.atom(Atom::Var(to)).level);
        let kernel = self.kernel;
        self.recorder.conclude(mark, rule, || {
            format!(
                "{} ⊢ {}{}",
                control.level,
                kernel.head_text(&stmt.op),
                given.map_or(String::new(), |level| format!(" : {level}"))
            )
        });
        exits
    }

    fn atom(&self, atom: Atom) -> Varying {
        match atom {
            Atom::Literal(_) => Varying::default(),
            Atom::Id(id) => Varying::new(self.id_level(id), Origin::Id(id)),
            Atom::Buffer(buffer) => match self.kernel.buffers[buffer].space {
                Space::Shared => Varying::new(Level::Block, Origin::Buffer(Space::Shared)),
                Space::Local if self.options.keeps(Code::LocalLevel) => {
                    Varying::new(Level::Lane, Origin::Buffer(Space::Local))
                }
                _ => Varying::default(),
            },
            Atom::Var(var) => self.known(var).map_or_else(Varying::default, |known| known.varying),
        }
    }

    fn known(&self, var: Var) -> Option<&Known> {
        match (self.positions[var.0], &self.vars) {
            (Some(position), Some(vars)) => Some(&vars[position]),
            _ => self.fixed[var.0].as_ref(),
        }
    }

    /// What is known of an operand of an integer type.
    fn integer(&self, integers: &Integers, atom: Atom) -> Integer {
        let integer = match atom {
            Atom::Literal(scalar) => scalar.integer().map(Integer::constant),
            Atom::Id(id) => Some(integers.id(id)),
            Atom::Var(var) => self.known(var).map(|known| known.integer),
            Atom::Buffer(_) => None,
        };
        integer.unwrap_or_default().completed(self.kernel.scalar_type(atom), self.atom(atom).level <= Level::Warp)
    }

    /// What is known of an expression's value, if that is an integer or compares integers.
    fn computed(&self, expression: &Expr) -> Integer {
        let Some(integers) = &self.integers else { return Integer::default() };
        let operands = expression.operands();
        if !self.kernel.buffers_of(&operands[0]).is_empty() {
            return Integer::default();
        }
        let ty = self.kernel.scalar_type(operands[0]);
        let first = || self.integer(integers, operands[0]);
        let last = || self.integer(integers, operands[operands.len() - 1]);
        match *expression {
            Expr::Dim(_) => Integer::default(),
            _ if !ty.is_integer() => Integer::default(),
            Expr::Atom(_) => first(),
            Expr::Advance(_) => first().advanced(last()),
            Expr::Prim(op, _) => integers.apply(op, ty, first(), last()),
        }
    }

    fn id_level(&self, id: Id) -> Level {
        let below = |axis: u8| self.kernel.threads[..axis.into()].iter().map(|&n| u64::from(n)).product::<u64>();
        match id {
            Id::Threads(_) | Id::Blocks(_) => Level::Grid,
            Id::Block(_) => Level::Block,
            // No warp straddles two rows of a block whose rows are whole warps.
            Id::Thread(axis @ 1..) if below(axis) % u64::from(self.warp) == 0 => Level::Warp,
            Id::Thread(1..) if !self.options.keeps(Code::RowLevel) => Level::Warp,
            Id::Warp => Level::Warp,
            Id::Thread(_) | Id::Lane => Level::Lane,
        }
    }

    fn operands(&self, stmt: &Stmt) -> Varying {
        stmt.op.operands().fold(Varying::default(), |joined, atom| joined.join(self.atom(atom)))
    }

    fn set(&mut self, to: Var, value: Varying, control: Varying) {
        self.set_integer(to, value, Integer::default(), control);
    }

    /// Control flows into whatever is assigned under it. If only some lanes assign, nothing relates their values.
    fn set_integer(&mut self, to: Var, value: Varying, integer: Integer, control: Varying) {
        let is_buffer = matches!(self.kernel.vars[to.0].sort, Sort::Buffer(_));
        let flows = self.options.keeps(if is_buffer { Code::BufferChoice } else { Code::ImplicitFlow });
        let known = Known {
            varying: if flows { value.join(control) } else { value },
            integer: if flows && control.level == Level::Lane { Integer::default() } else { integer },
        };
        self.highest[to.0] = self.highest[to.0].max(known.varying.level);
        match (self.positions[to.0], &mut self.vars, &mut self.fixed[to.0]) {
            (Some(position), Some(vars), _) => vars[position] = known,
            (_, _, Some(earlier)) => self.rose |= earlier.raise(&known),
            // Nothing has read it yet.
            (_, _, unassigned) => *unassigned = Some(known),
        }
    }
}
