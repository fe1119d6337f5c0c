//! The flattener. It runs the body of `on device` on symbols, for all the instances of a *space* at once, and what it
//! leaves behind is host code and kernels.
//!
//! The block is the root space, of one instance. A comprehension opens a space below it, with an instance for each
//! element of each instance's array. Scalar code goes into the one kernel that is open, so it fuses for as long as the
//! space stays the same. A branch or a loop is first tried inside that kernel. If something in it needs a launch of its
//! own, the instances are split by the way that they go, and each part is a space again.

mod arrays;
mod boundary;
mod by_index;
mod calls;
mod checked;
mod emit;
mod folds;
mod gather;
mod guess;
mod laws;
mod layout;
mod levels;
mod native;
mod pool;
mod segmented;
mod split;
mod terms;
mod value;
mod variables;

use std::collections::{BTreeMap, HashMap};

use heddle_calculus::term::{Local, Slot};
use heddle_calculus::{Code, Diagnostic, Program, Span, Type, VariableTypes};

use super::text::{Line, Text};
use super::transfer::Transfers;
use super::{LowerOptions, Strategy};
use calls::Outlined;
use levels::Level;
use native::Pin;
use value::{Array, Atom, Origin, ROOT, SpaceId, Val};
pub use value::{Head, Kind, extents_of};
pub use variables::{bound, free};

/// Why evaluating a term gave no value.
enum Stop {
    /// No instance goes on from here.
    Exited,
    /// It cannot run inside one thread.
    Unfit,
    /// It reads what the open kernel is still working out, so it needs the next one.
    Stale,
    Rejected(Diagnostic),
}

type Flattened<T = Val> = Result<T, Stop>;

/// A part of the evaluation that may be run more than once, on trial.
type Action<'a, 'p> = &'a dyn Fn(&mut Flattener<'p>) -> Flattened;

struct Space {
    /// The number of instances, as the host knows it.
    count: String,
    /// The space above, and the index there of each instance's owner. The root needs none.
    parent: Option<(SpaceId, Atom)>,
    /// If the instances are grouped by owner, the buffer that says where each group starts.
    offsets: Option<String>,
    /// The size of the largest group, or -1 if the host does not know it.
    longest: Option<String>,
}

/// The lines of a block in braces, and what they have worked out.
#[derive(Clone, Default)]
struct Scope {
    lines: Vec<Line>,
    /// The name that holds each expression.
    known: HashMap<String, String>,
    /// On the host: the scalars that have been fetched, and the arrays that have been entered from a space.
    fetched: Vec<(Atom, String)>,
    levels: Vec<(std::rc::Rc<Array>, Level)>,
}

#[derive(Clone)]
struct Open {
    kernel: usize,
    scopes: Vec<Scope>,
    /// Whether the body is over, and the lines are for all the lanes of a warp.
    is_after: bool,
}

/// What a reduction does inside code that is on trial in one thread.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reductions {
    Loop,
    Refuse,
}

#[derive(Clone)]
enum Binding {
    Known(Val),
    /// It is assigned inside a branch or a loop that the generated code has too.
    Pinned(Pin),
}

/// Instances that have come to one place, with what they bring.
type Arrival = (SpaceId, Val);

/// Where `return` goes.
#[derive(Clone)]
enum Returns {
    /// To the end of a closure on the host or in a thread. It has the form of the first value that was returned.
    Native {
        on_host: bool,
        mould: Option<native::Mould>,
    },
    Split(Vec<Arrival>),
}

/// Where `break` and `continue` go.
#[derive(Clone)]
enum Loop {
    Native {
        on_host: bool,
        breaks: bool,
    },
    /// Instances bring the values of the `changed` variables.
    Split {
        changed: Vec<Slot>,
        breaks: Vec<Arrival>,
        continues: Vec<Arrival>,
    },
}

#[derive(Clone)]
struct Frame<'p> {
    origin: Origin,
    /// The function, with what it was called on.
    call: Option<(Head, Kind)>,
    locals: &'p [Local],
    /// Of the variables by slot, and of the result if it is declared. The prelude has none.
    types: &'p [Type],
    result: Option<Kind>,
    slots: BTreeMap<Slot, Binding>,
    returns: Returns,
    loops: Vec<Loop>,
}

pub struct Flattener<'p> {
    program: &'p Program,
    types: &'p VariableTypes,
    options: &'p LowerOptions,
    pub text: Text,
    pub transfers: Transfers,
    /// For each reduction that `auto` chooses for, the kernel of each strategy.
    pub alternatives: Vec<(Span, Strategy, String)>,
    /// The generated name of each of the program's constants that is used.
    pub constants: BTreeMap<usize, String>,
    spaces: Vec<Space>,
    space: SpaceId,
    host: Vec<Scope>,
    open: Option<Open>,
    /// Set while code is confined to a thread of the open kernel.
    confined: Option<Reductions>,
    /// Set while an operator is being [guessed](guess): how many more iterations its loops may take.
    fuel: Option<Pin>,
    frames: Vec<Frame<'p>>,
    outlined: Vec<Outlined>,
    /// How many outlined functions are being defined, one inside the other.
    defining: usize,
    /// The source term that the lines belong to.
    span: Span,
    terms_visited: usize,
}

impl<'p> Flattener<'p> {
    pub fn new(program: &'p Program, types: &'p VariableTypes, options: &'p LowerOptions) -> Self {
        let space = |count: &str| Space { count: count.to_owned(), parent: None, offsets: None, longest: None };
        Self {
            program,
            types,
            options,
            text: Text::for_target(&program.target),
            transfers: Transfers::default(),
            alternatives: Vec::new(),
            constants: BTreeMap::new(),
            spaces: vec![space("1"), space("i32::MAX")],
            space: ROOT,
            host: Vec::new(),
            open: None,
            confined: None,
            fuel: None,
            frames: Vec::new(),
            outlined: Vec::new(),
            defining: 0,
            span: Span::default(),
            terms_visited: 0,
        }
    }

    fn frame(&mut self) -> &mut Frame<'p> {
        self.frames.last_mut().expect("a term is inside some body")
    }

    fn new_space(&mut self, count: impl Into<String>, parent: Option<(SpaceId, Atom)>) -> SpaceId {
        self.spaces.push(Space { count: count.into(), parent, offsets: None, longest: None });
        self.spaces.len() - 1
    }

    fn count(&self) -> String {
        self.spaces[self.space].count.clone()
    }

    fn within<T>(&mut self, space: SpaceId, inside: impl FnOnce(&mut Self) -> Flattened<T>) -> Flattened<T> {
        let outer = std::mem::replace(&mut self.space, space);
        let result = inside(self);
        self.space = outer;
        result
    }

    fn refuse(&self, code: Code, what: &str, advice: &str) -> Stop {
        let failure = Diagnostic::new(code, format!("`on device` cannot {what}"));
        Stop::Rejected(failure.at(self.span).in_rule("T-OnDevice").advise(advice))
    }

    /// Only an empty array can have one type here and another there.
    fn mismatch(&self) -> Stop {
        let advice = "give the empty array a type, as in `let none: [(i32, f32)] = [];`";
        self.refuse(Code::Lowerable, "tell what an empty array that comes here would hold", advice)
    }
}

/// The value, or `None` if no instance gets that far.
fn reached<T>(result: Flattened<T>) -> Flattened<Option<T>> {
    match result {
        Err(Stop::Exited) => Ok(None),
        other => other.map(Some),
    }
}
