//! How long work tells its caller how far it has come.

/// Hears how far a request has come. Any worker may call it. `()` ignores everything.
#[allow(unused_variables)]
pub trait Progress: Sync {
    /// A stage of the work begins, such as `reading the arguments`.
    fn stage(&self, name: &str) {}
    /// The interpreter has taken this many steps.
    fn steps(&self, steps: u64) {}
    /// The simulator begins a launch of this many blocks.
    fn launch(&self, kernel: &str, blocks: u64) {}
    /// This many more of the launch's blocks have ended.
    fn blocks(&self, blocks: u64) {}
    /// An exploration has found this many states.
    fn states(&self, states: u64) {}
    /// A campaign has tested this many programs.
    fn tests(&self, programs: u64) {}
    /// Of `all` the rows of a sweep, this many have `ended`, and this many of those `failed`. Only a study has a `title`.
    fn rows(&self, title: &str, ended: usize, failed: usize, all: usize) {}
    /// The long work is over, until another stage begins.
    fn done(&self) {}
}

impl Progress for () {}

/// Passes on what the simulator says.
pub struct OfLaunches<'p>(pub &'p dyn Progress);

impl heddle_compiler::Progress for OfLaunches<'_> {
    fn begin(&self, kernel: &str, blocks: u64) {
        self.0.launch(kernel, blocks);
    }

    fn advance(&self, blocks: u64) {
        self.0.blocks(blocks);
    }
}
