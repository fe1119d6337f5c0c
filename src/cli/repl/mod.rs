//! `heddle repl`: a session on a terminal, or on the lines of standard input.
//! The doc comments on options are the text of `--help`.

mod dialogue;
mod terminal;

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use encoding_rs_io::DecodeReaderBytesBuilder;
use heddle::interpreter::Variant;
use heddle::workbench::values::{all_variants, variant};
use heddle::workbench::{Draft, Failure, Reading, Reply, Session};

use crate::printer::Printer;
use crate::system::environment;
use dialogue::Dialogue;

#[derive(Args, Default)]
pub struct ReplOptions {
    /// A program to load
    file: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
    /// The dynamic semantics: standard, warp-synchronous, exited-threads-arrive, unified-memory, unchecked-loans or
    /// peer-access; several combine. Or a .toml file
    #[arg(long = "variant", value_name = "NAME", default_value = "standard", value_parser = variant)]
    variants: Vec<&'static dyn Variant>,
    /// Print piped input after a prompt, and errors on standard output, so that the output is a transcript
    #[arg(long)]
    echo: bool,
}

/// A script goes on after a failure, and ends as the first did. On a terminal, failures do not count.
pub fn repl(options: ReplOptions, mut printer: Printer) -> ExitCode {
    if printer.is_json {
        return printer.fail(Failure::bad_input("usage", "the REPL has no `--json`; the other commands do"));
    }
    let variant = all_variants(&options.variants).map_err(|cause| Failure::bad_input("usage", cause));
    let session = match variant.and_then(|variant| Session::new(options.reading, variant, environment())) {
        Ok(session) => RefCell::new(session),
        Err(failure) => return printer.fail(failure),
    };
    let is_interactive = io::stdin().is_terminal();
    if is_interactive {
        printer.line(format!("Heddle {}. `:help` lists the commands, and Ctrl-D leaves.", env!("CARGO_PKG_VERSION")));
    }
    let mut dialogue = Dialogue {
        session: &session,
        printer: &mut printer,
        draft: Draft::default(),
        is_coloured: anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never,
        is_echoing: options.echo,
        first_failure: None,
    };
    if let Some(path) = &options.file {
        dialogue.ask(|session, sink| session.load(path, sink));
    }
    let ended = if is_interactive { terminal::converse(&mut dialogue) } else { follow_script(&mut dialogue) };
    let failure = dialogue.first_failure.filter(|_| !is_interactive);
    match ended {
        Ok(()) => printer.end(&Reply::from(failure.map_or(Ok(()), Err))),
        Err(failure) => printer.fail(failure),
    }
}

fn follow_script(dialogue: &mut Dialogue<'_>) -> Result<(), Failure> {
    let bad = |cause: String| Failure::bad_input("file", cause);
    let most_mib = Draft::MOST_BYTES >> 20;
    let decoded =
        DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(io::stdin());
    let mut input = BufReader::new(decoded);
    while !dialogue.has_quit() && !dialogue.printer.is_broken() {
        let mut line = String::new();
        match input.by_ref().take(Draft::MOST_BYTES as u64).read_line(&mut line) {
            Ok(0) => break,
            Ok(Draft::MOST_BYTES) => {
                return Err(bad(format!("a line of standard input is longer than {most_mib} MiB")));
            }
            Ok(_) => {}
            Err(error) => return Err(bad(format!("cannot read standard input: {error}"))),
        }
        for text in line.trim_end_matches(['\n', '\r']).split('\r') {
            if dialogue.has_quit() {
                break;
            }
            if dialogue.is_echoing {
                dialogue.printer.line(format!("{}{text}", dialogue.prompt()).trim_end());
            }
            if dialogue.draft.text().len() + text.len() >= Draft::MOST_BYTES {
                return Err(bad(format!("an input on standard input has not ended after {most_mib} MiB")));
            }
            dialogue.feed(text);
        }
    }
    dialogue.finish_draft();
    Ok(())
}
