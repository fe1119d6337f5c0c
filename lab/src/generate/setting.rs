//! The generator's own words for where code stands: its level, its kind of function, and its loop's barrier.

/// The widest group of threads that agree. The generator has no use for a level between a block and the grid.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    #[default]
    Block,
    Warp,
    Lane,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Role {
    #[default]
    Main,
    Kernel,
    /// A function that a kernel calls for its effects.
    Procedure,
    /// A function of scalars, which touches no buffer.
    Pure,
}

/// Where a loop has the barrier that separates its iterations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fence {
    None,
    AtHead,
    AtTail,
}
