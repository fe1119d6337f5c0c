//! How much a run may use.

/// The resources of one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most steps.
    pub steps: u64,
    /// The most nested calls. The threads of a block share it.
    pub depth: usize,
    /// The most bytes of live arrays and buffers, and of all that a launch keeps. It is tested as they grow, and may be passed by an eighth.
    pub memory: usize,
}

impl Limits {
    /// The same, with this many steps.
    #[must_use]
    pub fn with_steps(self, steps: u64) -> Self {
        Self { steps, ..self }
    }

    /// The same, with this many nested calls.
    #[must_use]
    pub fn with_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// The same, with this many bytes.
    #[must_use]
    pub fn with_memory(self, memory: usize) -> Self {
        Self { memory, ..self }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self { steps: 5_000_000_000, depth: 4_000_000, memory: 8 << 30 }
    }
}
