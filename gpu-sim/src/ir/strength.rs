//! Orders and scopes, as in PTX's memory model.

use std::fmt;

/// What a strong access or a fence orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    /// Of an access: in one step, such a fence and then an access that acquires if it reads and releases if it writes.
    Sc,
}

impl Order {
    /// Whether what follows it comes after what it has read.
    pub fn acquires(self) -> bool {
        matches!(self, Self::Acquire | Self::AcqRel | Self::Sc)
    }

    /// Whether what precedes it comes before what it writes.
    pub fn releases(self) -> bool {
        matches!(self, Self::Release | Self::AcqRel | Self::Sc)
    }
}

/// The threads that a strong access or a fence is for. There is one device, so `System` differs from it only in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Scope {
    Block,
    Device,
    System,
}

/// The order and the scope of a strong access or a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub struct Strength {
    pub order: Order,
    pub scope: Scope,
    /// Whether the search for races goes by the customs of code from before the memory model. Time does not.
    ///
    /// - A read whose result is used acquires for the thread's later accesses of this kind, and at its next barrier. One
    ///   whose result is not used learns nothing.
    /// - A compare-and-swap that changes its cell takes a lock, and acquires only by a fence.
    /// - A store races with other such accesses, unless they are reads that a branch depends on.
    /// - A write also releases what other threads had fenced before they met its own at a barrier.
    /// - An `Sc` fence counts as `AcqRel`, so the order in which two happen to run hides no race.
    pub is_legacy: bool,
}

impl Strength {
    /// That of an accumulation.
    pub const RELAXED: Self = Self::new(Order::Relaxed, Scope::Device);

    /// One that means just what the memory model says.
    pub const fn new(order: Order, scope: Scope) -> Self {
        Self { order, scope, is_legacy: false }
    }
}

/// As PTX spells it, such as `acq_rel.gpu`.
impl fmt::Display for Strength {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = ["relaxed", "acquire", "release", "acq_rel", "sc"][self.order as usize];
        let scope = ["cta", "gpu", "sys"][self.scope as usize];
        write!(formatter, "{order}.{scope}")
    }
}
