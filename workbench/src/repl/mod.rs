//! The REPL. `docs/repl.md` is its manual.
//!
//! An input that fails, or is interrupted, changes nothing: it runs on copies of the session and of the buffers, which
//! are cheap, and they replace the originals only once it has ended well.

mod cells;
mod commands;
mod costs;
mod evaluate;
mod explain;
mod files;
mod outcomes;
mod save;
mod settings;
mod stepper;
mod stepping;
mod terminal;
mod types;
mod views;
mod warp;

use std::io::{BufRead, BufReader, IsTerminal};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clap::Args;
use encoding_rs_io::DecodeReaderBytesBuilder;
use heddle_calculus::{Diagnostic, Input, Session, Sources};
use heddle_interpreter::{Heap, Variant};

use crate::failure::{Failure, Status};
use crate::options::ReadingOptions;
use crate::output::Output;
use crate::values::variant;
use settings::Settings;

const PROMPT: &str = "heddle> ";
const CONTINUATION: &str = "   ...> ";
/// Past this many bytes an unfinished input is parsed again only after a line that may end it.
const SHORT_INPUT: usize = 4096;

/// Set by Ctrl-C, and looked at by whatever takes long.
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(Args)]
pub struct ReplOptions {
    /// A program to load
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub reading: ReadingOptions,
    /// The dynamic semantics: standard, warp-synchronous, exited-threads-arrive or unified-memory; several combine
    #[arg(long = "variant", value_name = "NAME", default_value = "standard", value_parser = variant)]
    pub variants: Vec<&'static dyn Variant>,
    /// Print piped input after a prompt, and errors on standard output, so that the output is a transcript
    #[arg(long)]
    pub echo: bool,
}

impl Default for ReplOptions {
    fn default() -> Self {
        let reading = ReadingOptions { settings: Vec::new(), machine: "h100".to_owned(), without: Vec::new() };
        Self { file: None, reading, variants: Vec::new(), echo: false }
    }
}

type Done = Result<(), Failure>;

/// What `:step`, `:back` and `:continue` move.
enum Stepped {
    Threads(stepper::Stepper),
    Warp(Box<warp::WarpStepper>),
}

pub struct Repl<'o> {
    output: &'o mut Output,
    sources: Sources,
    session: Session,
    heap: Heap,
    settings: Settings,
    files: files::Files,
    saving: save::Saving,
    /// How many inputs and commands there have been. Each is named by its number.
    inputs: usize,
    /// The lines of an input that is not yet whole, and how many of its brackets and comments are open.
    pending: (String, isize),
    /// The last expression that was stepped, explored or costed.
    subject: String,
    stepped: Option<Stepped>,
    stops: stepping::Stops,
    explored: Option<outcomes::Explored>,
    first_failure: Option<Failure>,
    is_echoing: bool,
    has_quit: bool,
}

pub fn repl(options: &ReplOptions, output: &mut Output) -> Done {
    if output.is_json {
        return Err(Failure::bad_input("usage", "the REPL has no `--json`; the other commands do"));
    }
    let (settings, mut sources) = (Settings::new(options)?, Sources::default());
    // The tables of costs name every file but the first.
    sources.add("", "");
    let (session, heap, files, inputs, pending, stepped, stops, explored, first_failure, has_quit) = Default::default();
    let (subject, is_echoing) = ("main()".to_owned(), options.echo);
    let mut repl = Repl {
        output,
        sources,
        session,
        heap,
        settings,
        files,
        saving: save::Saving::default(),
        inputs,
        pending,
        subject,
        stepped,
        stops,
        explored,
        first_failure,
        is_echoing,
        has_quit,
    };
    let is_interactive = std::io::stdin().is_terminal();
    if is_interactive {
        repl.output
            .line(format!("Heddle {}. `:help` lists the commands, and Ctrl-D leaves.", env!("CARGO_PKG_VERSION")));
    }
    if let Some(path) = &options.file {
        repl.attempt(|repl| repl.load(path.clone()));
    }
    if is_interactive { terminal::converse(&mut repl) } else { repl.follow_script() }
}

fn usage(message: impl Into<String>) -> Failure {
    Failure::bad_input("usage", message)
}

/// Fails if Ctrl-C has been pressed.
fn go_on() -> Done {
    if INTERRUPTED.load(Relaxed) {
        Err(Failure::new(Status::Limit, "interrupted", "interrupted; nothing is lost"))
    } else {
        Ok(())
    }
}

impl Repl<'_> {
    /// Goes on after a failure, and ends as the first did.
    fn follow_script(&mut self) -> Done {
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(std::io::stdin());
        let mut input = BufReader::new(decoded);
        let mut line = String::new();
        let unreadable = |error| Failure::bad_input("file", format!("cannot read standard input: {error}"));
        let most = heddle_calculus::limits::SOURCE_BYTES as u64;
        while !self.has_quit
            && !self.output.is_broken()
            && std::io::Read::take(&mut input, most).read_line(&mut line).map_err(unreadable)? > 0
        {
            if line.len() as u64 == most {
                return Err(Failure::bad_input(
                    "file",
                    format!("a line of standard input is longer than {} MiB", most >> 20),
                ));
            }
            for text in line.trim_end_matches(['\n', '\r']).split('\r') {
                if self.has_quit {
                    break;
                }
                if self.is_echoing {
                    self.output.line(format!("{}{text}", self.prompt()).trim_end());
                }
                if (self.pending.0.len() + text.len()) as u64 >= most {
                    let cause = format!("an input on standard input has not ended after {} MiB", most >> 20);
                    return Err(Failure::bad_input("file", cause));
                }
                self.feed(text);
            }
            line.clear();
        }
        self.finish_pending();
        self.first_failure.take().map_or(Ok(()), |failure| Err(Failure::new(failure.status, "", "")))
    }

    fn prompt(&self) -> &'static str {
        if self.pending.0.is_empty() { PROMPT } else { CONTINUATION }
    }

    /// Takes one line, and acts once a command or an input is whole.
    fn feed(&mut self, line: &str) {
        let command = line.trim_start().strip_prefix(':');
        if let Some(command) = command.filter(|it| self.pending.0.is_empty() || it.starts_with(char::is_alphabetic)) {
            self.finish_pending();
            return self.attempt(|repl| commands::run(repl, command));
        }
        let (text, open) = &mut self.pending;
        text.extend((!text.is_empty()).then_some("\n").into_iter().chain([line]));
        let code = line.split_once("//").map_or(line, |(code, _comment)| code).trim_end();
        let count = |marks: [&str; 3]| marks.iter().map(|it| code.matches(it).count() as isize).sum::<isize>();
        *open += count(["{", "(", "["]) - count(["}", ")", "]"]);
        *open += code.matches("/*").count() as isize - line.matches("*/").count() as isize;
        let goes_on = *open > 0 || code.is_empty() || code.ends_with(['+', '-', '*', '&', '|', '^', '%', '=', ',']);
        let is_long = text.len() > SHORT_INPUT && text.len() <= heddle_calculus::limits::SOURCE_BYTES;
        if !(is_long && goes_on || Input::is_unfinished(text)) {
            self.finish_pending();
        }
    }

    fn finish_pending(&mut self) {
        let (text, _) = std::mem::take(&mut self.pending);
        if !text.trim().is_empty() {
            self.attempt(|repl| repl.evaluate(&text));
        }
    }

    fn attempt(&mut self, action: impl FnOnce(&mut Self) -> Done) {
        self.inputs += 1;
        INTERRUPTED.store(false, Relaxed);
        if let Err(failure) = action(self) {
            self.show(&failure);
            self.first_failure.get_or_insert(failure);
        }
        self.output.flush();
    }

    fn show(&mut self, failure: &Failure) {
        if self.is_echoing {
            self.output.line(failure);
        } else {
            self.output.show(failure);
        }
    }

    fn failure(&self, diagnostic: &Diagnostic) -> Failure {
        Failure::of(diagnostic, &self.sources)
    }
}
