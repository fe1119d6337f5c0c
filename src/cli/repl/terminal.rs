//! Line editing, history, completion and colour.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use anstyle::{AnsiColor, Style};
use heddle::workbench::text::is_keyword;
use heddle::workbench::{Completions, Draft, Failure, Session};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{Cmd, ColorMode, CompletionType, Config, Context, Editor, Helper, KeyCode, KeyEvent, Modifiers};

use super::dialogue::{CONTINUATION, Dialogue, PROMPT, painted};
use crate::signals::on_ctrl_c;

const MOST_REMEMBERED: usize = 5000;

/// What the editor asks for completions and colours.
struct Assistant<'s> {
    session: &'s RefCell<Session>,
    files: FilenameCompleter,
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl Completer for Assistant<'_> {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, context: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let pair = |word: String| Pair { display: word.clone(), replacement: word };
        match self.session.borrow().completions(&line[..cursor]) {
            // A tab at the start of a line indents.
            _ if line[..cursor].trim().is_empty() => Ok((cursor, vec![pair("  ".to_owned())])),
            Completions::Words { start, words } => Ok((start, words.into_iter().map(pair).collect())),
            _ => self.files.complete(line, cursor, context),
        }
    }
}

impl Highlighter for Assistant<'_> {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        let (code, comment) = line.split_at(line.find("//").filter(|_| !line.contains('\n')).unwrap_or(line.len()));
        let characters: Vec<_> = code.chars().collect();
        let tokens = characters.chunk_by(|&a, &b| is_word(a) == is_word(b)).map(String::from_iter).enumerate();
        let tokens = tokens.map(|(position, token)| match token.chars().next() {
            _ if position < 2 && code.starts_with(':') => painted(Style::new().bold(), &token),
            _ if is_keyword(&token) => painted(AnsiColor::Magenta.on_default(), &token),
            Some('0'..='9') => painted(AnsiColor::Cyan.on_default(), &token),
            _ => token,
        });
        tokens.chain([painted(Style::new().dimmed(), comment)]).collect::<String>().into()
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        painted(AnsiColor::Green.on_default().bold(), prompt).into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}

impl Hinter for Assistant<'_> {
    type Hint = String;
}

impl Validator for Assistant<'_> {}

impl Helper for Assistant<'_> {}

fn history_file() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("heddle");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}

/// A history that cannot be read or written is no reason to stop.
pub fn converse(dialogue: &mut Dialogue<'_>) -> Result<(), Failure> {
    let broken = |error: ReadlineError| Failure::bad_input("file", format!("cannot use the terminal: {error}"));
    let colour = if dialogue.is_coloured { ColorMode::Enabled } else { ColorMode::Disabled };
    let config =
        Config::builder().completion_type(CompletionType::List).color_mode(colour).max_history_size(MOST_REMEMBERED);
    let mut editor = Editor::<_, FileHistory>::with_config(config.map_err(broken)?.build()).map_err(broken)?;
    editor.set_helper(Some(Assistant { session: dialogue.session, files: FilenameCompleter::default() }));
    editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
    let history = history_file();
    _ = history.as_ref().map(|path| editor.load_history(path));

    let interrupt = dialogue.session.borrow().interrupt();
    let raised = interrupt.clone();
    on_ctrl_c(move || {
        // What comes next then covers the terminal's own `^C`.
        _ = write!(std::io::stderr(), "\r");
        raised.store(true, Relaxed);
    });
    let mut entry = Vec::new();
    while !dialogue.has_quit() {
        dialogue.printer.flush();
        match editor.readline(dialogue.prompt()) {
            Ok(text) => {
                interrupt.store(false, Relaxed);
                // A paste has several lines, with their prompts if it is from a transcript.
                for line in text.split('\n') {
                    if dialogue.has_quit() || interrupt.load(Relaxed) {
                        break;
                    }
                    let line = line.strip_prefix(PROMPT).or(line.strip_prefix(CONTINUATION)).unwrap_or(line);
                    dialogue.feed(line);
                    entry.push(line.to_owned());
                }
            }
            Err(ReadlineError::Interrupted) => dialogue.draft = Draft::default(),
            Err(ReadlineError::Eof) if !entry.is_empty() => dialogue.finish_draft(),
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(broken(error)),
        }
        if dialogue.draft.text().is_empty() && !entry.is_empty() {
            _ = editor.add_history_entry(std::mem::take(&mut entry).join("\n"));
            _ = history.as_ref().map(|path| editor.append_history(path));
        }
    }
    Ok(())
}
