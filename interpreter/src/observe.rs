//! What a run shows to whoever watches it.

use heddle_calculus::layout::{Part, Piece};
use heddle_calculus::term::Term;
use heddle_calculus::{BufferRef, Scalar, Span, Value};

use crate::thread::{PathEntry, Thread};
use crate::{Actor, News, Rule};

/// A step that was taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// Who took it.
    pub actor: Actor,
    /// The rule that was applied, or whose premise failed.
    pub rule: Rule,
    /// The term that it was taken at.
    pub span: Span,
}

/// How a cell is touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    /// A load.
    Read,
    /// A store.
    Write,
    /// An accumulation or an atomic.
    Update,
}

/// An access to a cell that took effect. One to several scalars of a compound cell is an access to each, in one step.
#[non_exhaustive]
pub struct Access<'a> {
    /// Who made it.
    pub actor: Actor,
    /// How many launches were enqueued before its thread's. For the host, how many had ended.
    pub launch: usize,
    /// How the cell was touched.
    pub kind: AccessKind,
    /// The cell's buffer.
    pub buffer: BufferRef,
    /// The cell's row-major offset in the whole buffer, even through a view.
    pub offset: usize,
    /// Which of a compound cell's scalars it is, in the order of the type's text, and otherwise 0.
    pub leaf: usize,
    /// That scalar's value afterwards.
    pub value: Scalar,
    pub(crate) part: Option<&'static Part>,
    pub(crate) term: &'a Term,
    pub(crate) thread: &'a Thread<'a>,
}

impl Access<'_> {
    /// Where it is in the source.
    pub fn span(&self) -> heddle_calculus::Span {
        self.term.span
    }

    /// What of the cell one instruction moves with it on a GPU.
    #[doc(hidden)]
    pub fn piece(&self) -> Piece {
        let layout = self.buffer.element.layout();
        let mut pieces = layout.pieces(self.part.unwrap_or(&layout.whole)).into_iter();
        pieces.find(|piece| piece.leaves.contains(&self.leaf)).expect("each leaf is in a piece")
    }

    /// The calls and iterations around the access, outermost first, and then the access itself. The
    /// accesses of one warp that have the same path are one request on a GPU.
    #[doc(hidden)]
    pub fn path(&self) -> Vec<PathEntry> {
        self.thread.path().chain([PathEntry::new(self.term, 0)]).collect()
    }
}

/// Watches a run. `()` watches nothing.
pub trait Observer {
    /// Called for each access, during its step.
    fn access(&mut self, _access: &Access<'_>) {}

    /// Called during a step that replaces the host's or a thread's redex with a value.
    fn reduct(&mut self, _value: &Value) {}

    /// Called during a step of the host's that has to do with a stream.
    #[doc(hidden)]
    fn news(&mut self, _news: &News<'_>) {}

    /// Called after each step.
    fn step(&mut self, _step: Step) {}
}

impl Observer for () {}
