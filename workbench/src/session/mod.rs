//! The session behind the REPL, which knows no terminal. `docs/repl.md` is its manual.
//!
//! An input that fails, or is interrupted, changes nothing: it runs on copies of the context and of the buffers, which
//! are cheap, and they replace the originals only once it has ended well.

mod cells;
mod commands;
mod completion;
mod costs;
mod draft;
mod evaluate;
mod explain;
mod files;
mod open;
mod outcomes;
mod parts;
mod reply;
mod save;
mod settings;
mod stepper;
mod stepping;
mod stops;
mod types;
mod views;
mod warp;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use heddle_calculus::{Diagnostic, Input, Session as Context, Sources};
use heddle_interpreter::{Heap, Standard, Variant};

pub use completion::Completions;
pub use draft::Draft;
pub use reply::{Line, Lines, Role};

use crate::environment::Environment;
use crate::failure::Failure;
use crate::progress::Progress;
use crate::reply::Reply;
use crate::request::Reading;
use reply::Caller;
use settings::Settings;

/// What a command takes until one is given an expression.
const MAIN: &str = "main()";

type Done = Result<(), Failure>;

/// What `:step`, `:back` and `:continue` move.
enum Stepped {
    Threads(stepper::Stepper),
    Warp(Box<warp::WarpStepper>),
}

/// The REPL without its terminal. An input is a command such as `:step`, or definitions, statements and an expression.
pub struct Session {
    sources: Sources,
    /// The definitions and the variables, and the buffers that those hold.
    context: Context,
    heap: Heap,
    settings: Settings,
    files: files::Files,
    saving: save::Saving,
    /// How many inputs there have been. Each is named by its number.
    inputs: usize,
    /// The last expression that was stepped, explored or costed.
    subject: String,
    stepped: Option<Stepped>,
    stops: stops::Stops,
    explored: Option<outcomes::Explored>,
    interrupt: Arc<AtomicBool>,
    has_quit: bool,
}

fn usage(message: impl Into<String>) -> Failure {
    Failure::bad_input("usage", message)
}

impl Default for Session {
    fn default() -> Self {
        Self::new(Reading::default(), &Standard, Environment::default()).expect("the default machine is built in")
    }
}

impl Session {
    /// An empty session. `:set` can change its `reading` and its `variant` later.
    pub fn new(reading: Reading, variant: &'static dyn Variant, environment: Environment) -> Result<Self, Failure> {
        let mut sources = Sources::default();
        // The tables of costs name every file but the first.
        sources.add("", "");
        Ok(Self {
            sources,
            context: Context::default(),
            heap: Heap::default(),
            settings: Settings::new(reading, variant, environment)?,
            files: files::Files::default(),
            saving: save::Saving::default(),
            inputs: 0,
            subject: MAIN.to_owned(),
            stepped: None,
            stops: stops::Stops::default(),
            explored: None,
            interrupt: Arc::default(),
            has_quit: false,
        })
    }

    /// False if the text is no input yet, but more text could make it one. A [`Draft`] asks that line by line.
    pub fn is_complete(input: &str) -> bool {
        input.trim_start().starts_with(':') || !Input::is_unfinished(input)
    }

    /// Takes one input, and gives all that it has to say. It finds its lines even if it fails.
    pub fn answer(&mut self, input: &str) -> Reply<Lines> {
        Reply::gather(|found| {
            let lines = &mut found.insert(Lines::default()).0;
            self.stream(input, &mut |line| lines.push(line), &())
        })
    }

    /// Likewise, but it gives each line to `sink` as soon as it is known.
    pub fn stream(&mut self, input: &str, sink: &mut dyn FnMut(Line), progress: &dyn Progress) -> Result<(), Failure> {
        self.attempt(sink, progress, |session, caller| match input.trim_start().strip_prefix(':') {
            Some(command) => session.obey(command, caller),
            None => session.evaluate(input, caller),
        })
    }

    /// Takes in a program's definitions as `:load` does, but from any path.
    pub fn load(&mut self, path: &Path, sink: &mut dyn FnMut(Line)) -> Result<(), Failure> {
        self.attempt(sink, &(), |session, caller| session.take_in(path, caller))
    }

    /// Another thread may set this flag, to have the present input end soon. Each input clears it as it begins.
    pub fn interrupt(&self) -> Arc<AtomicBool> {
        self.interrupt.clone()
    }

    /// Whether it has been given `:quit`.
    pub fn has_quit(&self) -> bool {
        self.has_quit
    }

    fn attempt(
        &mut self,
        sink: &mut dyn FnMut(Line),
        progress: &dyn Progress,
        action: impl FnOnce(&mut Self, &mut Caller<'_>) -> Done,
    ) -> Done {
        self.inputs += 1;
        let interrupt = self.interrupt();
        interrupt.store(false, Relaxed);
        let ended = action(self, &mut Caller { sink, progress, interrupt: &interrupt });
        progress.done();
        ended
    }

    fn failure(&self, diagnostic: &Diagnostic) -> Failure {
        Failure::of(diagnostic, &self.sources)
    }
}
