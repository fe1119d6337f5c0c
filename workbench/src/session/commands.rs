//! The table of commands, which drives their dispatch, their completion and `:help`.

use super::reply::Caller;
use super::{Done, Session, settings, usage};
use crate::failure::Failure;

/// What a command's argument is completed from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Completes {
    Nothing,
    Files,
    Names,
    Commands,
    Settings,
    Rules,
    Codes,
}

pub struct Command {
    name: &'static str,
    /// The name, a space and the arguments. An argument that is not in brackets must be given.
    form: &'static str,
    pub completes: Completes,
    action: fn(&mut Session, &str, &mut Caller<'_>) -> Done,
    summary: &'static str,
    example: &'static str,
}

macro_rules! commands {
    ($($title:literal { $($name:literal $arguments:literal $completes:ident $action:ident: $summary:literal, $example:literal;)* })*) => {
        const GROUPS: &[(&str, &[Command])] = &[$(($title, &[$(Command {
            name: $name, form: concat!($name, " ", $arguments).trim_ascii_end(), completes: Completes::$completes,
            action: Session::$action, summary: $summary, example: $example,
        }),*])),*];
    };
}

commands! {
    "Files and settings" {
        "load" "FILE" Files load_file: "take in a program's definitions", ":load examples/race.hed";
        "reload" "" Nothing reload: "read that file again", ":reload";
        "read" "NAME: TYPE = FILE" Files read_data: "bind a data file's contents", ":read a: [[i32]] = graph.mtx";
        "save" "FILE" Files save: "write the definitions and statements so far as a program", ":save mine.hed";
        "browse" "" Nothing browse: "list the definitions and variables", ":browse";
        "set" "[SETTING]" Settings set: "show the settings, or change one", ":set without race-free";
        "unset" "SETTING" Settings unset: "take one back", ":unset race-free";
        "help" "[COMMAND]" Commands help: "list the commands, or show one with an example", ":help step";
        "quit" "" Nothing quit: "leave", ":quit";
    }
    "Types and rules" {
        "type" "[Γ |-] EXPR" Names type_of: "the type, level and effect of an expression or a definition", ":type device n: i32 |- thread.x / n";
        "derive" "[--latex] [Γ |-] EXPR" Names derive: "its derivation, as far as it goes", ":derive --latex 1 + 2";
        "rule" "NAME" Rules rule: "a typing or reduction rule", ":rule E-Sync";
        "explain" "CODE" Codes explain: "an error or a premise, with a bad and a good example", ":explain E0601";
    }
    "Stepping" {
        "debug" "[EXPR]" Names debug: "start to step through an expression", ":debug main()";
        "trace" "[EXPR]" Names trace: "show every step of it", ":trace 1 + 2 * 3";
        "grid" "[threads(N)] TERM" Names grid: "run a thread's term on a small grid, which `:debug` then steps", ":grid threads(2) blocks(2) block.x + thread.x";
        "step" "[THREAD] [N]" Nothing step: "take steps, by the schedule or of one thread", ":step b0.t1 5";
        "back" "[N]" Nothing back: "take steps back", ":back 3";
        "continue" "" Nothing resume: "go on to a breakpoint, a watched cell or the end", ":continue";
        "break" "[[FILE:]LINE]" Nothing set_break: "stop when anyone comes to a line, or list the stops", ":break 14";
        "watch" "CELL" Names watch: "stop when anyone touches a cell or a buffer", ":watch b0.tile[1, 0]";
        "delete" "" Nothing delete_stops: "remove every breakpoint and watch", ":delete";
    }
    "Looking at a state" {
        "threads" "" Nothing threads: "who is where, who waits for what, and each stream's tasks", ":threads";
        "term" "[THREAD]" Nothing term: "the whole term of the host or of a thread", ":term b0.t1";
        "state" "" Nothing state: "the whole configuration: every term, task and store", ":state";
        "mem" "[SPACE | BUFFER]" Names memory: "the cells of every buffer, of a space or of one buffer", ":mem shared";
        "history" "CELL" Names history: "who has touched a cell, and the barriers between", ":history pair[0]";
    }
    "Every schedule" {
        "explore" "[EXPR]" Names explore: "list the distinct outcomes", ":explore main()";
        "witness" "[N]" Nothing witness: "step to just before outcome N happens, or the worst", ":witness 2";
    }
    "Costs" {
        "cost" "[EXPR]" Names cost: "simulate, and show the costs by line", ":cost main()";
        "lower" "[EXPR]" Names lower: "the kernels that its `on device` blocks become", ":lower on device { sum(0..99) }";
        "ir" "KERNEL" Names ir: "a kernel's compiled code", ":ir transpose";
        "warp" "[[LAUNCH:]WARP] [EXPR]" Names warp: "start to step one warp in the simulator", ":warp b0.w1 main()";
    }
}

pub fn all() -> impl Iterator<Item = &'static Command> {
    GROUPS.iter().flat_map(|(_, commands)| *commands)
}

/// The commands that a letter stands for, although others begin with it too.
const SHORT: [&str; 8] = ["load", "step", "back", "continue", "type", "reload", "help", "debug"];

/// The command that a word names, or is the start of.
pub fn find(word: &str) -> Result<&'static Command, Failure> {
    let word = if word == "?" { "help" } else { word };
    let word = SHORT.into_iter().find(|name| word.len() == 1 && name.starts_with(word)).unwrap_or(word);
    match all().filter(|command| command.name.starts_with(word) && !word.is_empty()).collect::<Vec<_>>()[..] {
        [] => Err(usage(format!("there is no command `:{word}`; `:help` lists them"))),
        [only] => Ok(only),
        ref several => {
            let names: Vec<_> = several.iter().map(|command| format!("`:{}`", command.name)).collect();
            Err(usage(format!("`:{word}` could be {}", names.join(" or "))))
        }
    }
}

/// The error for a command's argument that has the wrong form.
pub fn misuse(name: &str) -> Failure {
    match find(name) {
        Ok(command) if command.takes_argument() => {
            usage(format!("write `:{}`, as in `{}`", command.form, command.example))
        }
        Ok(command) => usage(format!("`:{}` takes nothing after it", command.name)),
        Err(failure) => failure,
    }
}

impl Command {
    fn takes_argument(&self) -> bool {
        self.form != self.name
    }

    /// Its name, and a space if an argument may follow.
    pub fn completion(&self) -> &'static str {
        &self.form[..self.name.len() + usize::from(self.takes_argument())]
    }
}

impl Session {
    /// `line` is what follows the colon.
    pub(super) fn obey(&mut self, line: &str, caller: &mut Caller<'_>) -> Done {
        let (word, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let command = find(word)?;
        let argument = argument.trim();
        let needs_argument = command.takes_argument() && command.form.ends_with(char::is_alphabetic);
        let is_misused = if argument.is_empty() { needs_argument } else { !command.takes_argument() };
        if is_misused {
            return Err(misuse(command.name));
        }
        (command.action)(self, argument, caller)
    }

    fn help(&mut self, name: &str, caller: &mut Caller<'_>) -> Done {
        if !name.is_empty() {
            let Command { form, summary, example, completes, .. } = find(name.trim_start_matches(':'))?;
            caller.say(format!(":{form}\n  {summary}\n  for example, {example}"));
            if *completes == Completes::Settings {
                caller.say(settings::FORMS);
            }
            return Ok(());
        }
        caller.say("Type a definition, a statement or an expression. The last value is `it`.");
        for (title, commands) in GROUPS {
            caller.say(format!("\n{title}"));
            for Command { form, summary, .. } in *commands {
                caller.say(format!("  :{form:<29} {summary}"));
            }
        }
        caller.say("\nA command may be shortened, as in :s, :b, :c and :t.");
        caller.say("Without EXPR, one takes the last that was given, or `main()`.");
        Ok(())
    }

    fn quit(&mut self, _: &str, _: &mut Caller<'_>) -> Done {
        self.has_quit = true;
        Ok(())
    }
}
