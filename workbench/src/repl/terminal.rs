//! Line editing, history, completion and colour.

use std::borrow::Cow;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use anstyle::{AnsiColor, Style};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{Cmd, ColorMode, CompletionType, Config, Context, Editor, Helper, KeyCode, KeyEvent, Modifiers};

use super::commands::{self, Completes};
use super::{CONTINUATION, Done, INTERRUPTED, PROMPT, Repl, go_on, settings};
use crate::failure::Failure;
use crate::report::KEYWORDS;

const BUILT_IN: &str = "abs accum_add accum_and accum_max accum_min accum_or accum_xor assert atomic_add atomic_cas \
                        atomic_exch atomic_load atomic_max atomic_min ballot block bool ceil_div concat copy cos dim download \
                        exp f32 f64 flatten floor fma from_bits i32 i64 lane leading_zeros len log max min partition popcount \
                        reduce reduce_by_index scan scatter shuffle shuffle_down shuffle_up shuffle_xor sin sqrt sum tabulate2 \
                        thread to_bits u32 u64 upload warp zip WARP";
const MOST_REMEMBERED: usize = 5000;

/// What the editor knows of the session: the names that are defined.
#[derive(Default)]
struct Assistant {
    names: Vec<String>,
    files: FilenameCompleter,
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Where the word before the cursor starts, and the words that it may be the start of. `None` for a file's name.
fn candidates(before: &str, names: &[String]) -> Option<(usize, Vec<String>)> {
    let completes = match before.trim_start().strip_prefix(':').map(|it| it.split_once(' ')) {
        None => Completes::Names,
        Some(None) => Completes::Commands,
        Some(Some((name, _))) => commands::find(name).map_or(Completes::Nothing, |it| it.completes),
    };
    let start = before.trim_end_matches(|c| is_word(c) || c == '-' && completes != Completes::Names).len();
    let mut words = match completes {
        Completes::Files => return None,
        Completes::Settings => settings::words(before[..start].split_whitespace().nth(1)),
        Completes::Names => {
            KEYWORDS.split(' ').chain(BUILT_IN.split(' ')).map(str::to_owned).chain(names.iter().cloned()).collect()
        }
        other => other.words(),
    };
    words.retain(|it| it.starts_with(&before[start..]));
    words.sort();
    words.dedup();
    Some((start, words))
}

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, context: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let pair = |word: String| Pair { display: word.clone(), replacement: word };
        match candidates(&line[..cursor], &self.names) {
            // A tab at the start of a line indents.
            Some(_) if line[..cursor].trim().is_empty() => Ok((cursor, vec![pair("  ".to_owned())])),
            Some((start, words)) => Ok((start, words.into_iter().map(pair).collect())),
            None => self.files.complete(line, cursor, context),
        }
    }
}

fn painted(style: Style, text: &str) -> String {
    format!("{style}{text}{style:#}")
}

impl Highlighter for Assistant {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        let (code, comment) = line.split_at(line.find("//").filter(|_| !line.contains('\n')).unwrap_or(line.len()));
        let characters: Vec<_> = code.chars().collect();
        let tokens = characters.chunk_by(|&a, &b| is_word(a) == is_word(b)).map(String::from_iter).enumerate();
        let tokens = tokens.map(|(position, token)| match token.chars().next() {
            _ if position < 2 && code.starts_with(':') => painted(Style::new().bold(), &token),
            _ if KEYWORDS.split(' ').any(|it| it == token) => painted(AnsiColor::Magenta.on_default(), &token),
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

impl Hinter for Assistant {
    type Hint = String;
}

impl Validator for Assistant {}

impl Helper for Assistant {}

fn history_file() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    let folder = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("heddle");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("history"))
}

/// A history that cannot be read or written is no reason to stop.
pub fn converse(repl: &mut Repl<'_>) -> Done {
    let broken = |error: ReadlineError| Failure::bad_input("file", format!("cannot use the terminal: {error}"));
    let colour = if repl.output.is_coloured { ColorMode::Enabled } else { ColorMode::Disabled };
    let config =
        Config::builder().completion_type(CompletionType::List).color_mode(colour).max_history_size(MOST_REMEMBERED);
    let mut editor = Editor::<Assistant, FileHistory>::with_config(config.map_err(broken)?.build()).map_err(broken)?;
    let history = history_file();
    _ = history.as_ref().map(|path| editor.load_history(path));
    editor.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
    crate::signals::on_ctrl_c(|| {
        // What comes next then covers the terminal's own `^C`.
        _ = write!(std::io::stderr(), "\r");
        INTERRUPTED.store(true, Relaxed);
    });
    let mut entry = Vec::new();
    while !repl.has_quit {
        repl.output.flush();
        editor.set_helper(Some(Assistant { names: repl.names().map(str::to_owned).collect(), ..Assistant::default() }));
        match editor.readline(repl.prompt()) {
            Ok(text) => {
                INTERRUPTED.store(false, Relaxed);
                // A paste has several lines, with their prompts if it is from a transcript.
                for line in text.split('\n') {
                    if repl.has_quit || go_on().is_err() {
                        break;
                    }
                    let line = [PROMPT, CONTINUATION].iter().find_map(|it| line.strip_prefix(it)).unwrap_or(line);
                    repl.feed(line);
                    entry.push(line.to_owned());
                }
            }
            Err(ReadlineError::Interrupted) => repl.pending = Default::default(),
            Err(ReadlineError::Eof) if !entry.is_empty() => repl.finish_pending(),
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(broken(error)),
        }
        if repl.pending.0.is_empty() && !entry.is_empty() {
            _ = editor.add_history_entry(std::mem::take(&mut entry).join("\n"));
            _ = history.as_ref().map(|path| editor.append_history(path));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::candidates;

    #[test]
    fn a_word_is_completed_from_what_its_place_allows() {
        let names = ["total".to_owned()];
        let completed = |before| candidates(before, &names).map(|(start, words)| (start, words.join(",")));
        assert_eq!(completed(":w"), Some((1, "warp ,watch ,witness ".to_owned())));
        assert_eq!(completed(":rel"), Some((1, "reload".to_owned())));
        assert_eq!(completed(":set s"), Some((5, "schedule ,seed ,strategy ".to_owned())));
        assert_eq!(completed(":set schedule s"), Some((14, "sequential".to_owned())));
        assert_eq!(completed("1 -to"), Some((3, "to_bits,total".to_owned())));
        assert_eq!(completed(":t tot"), Some((3, "total".to_owned())));
        assert_eq!(completed(":set without race-"), Some((13, "race-free".to_owned())));
        assert_eq!(completed(":rule E-Sy"), Some((6, "E-Sync,E-SyncWarp".to_owned())));
        assert_eq!(completed(":explain E070"), Some((9, "E0701".to_owned())));
        assert_eq!(completed(":load exa"), None);
    }
}
