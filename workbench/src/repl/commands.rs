//! The table of commands, which drives their dispatch, their completion and `:help`.

use heddle_calculus::{Code, typing_rules};
use heddle_interpreter::reduction_rules;

use super::{Done, Repl, settings, usage};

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
    pub name: &'static str,
    /// An argument that is not in brackets must be given.
    arguments: &'static str,
    pub completes: Completes,
    action: for<'r, 'o> fn(&'r mut Repl<'o>, &str) -> Done,
    summary: &'static str,
    example: &'static str,
}

macro_rules! commands {
    ($($title:literal { $($name:literal $arguments:literal $completes:ident $action:ident: $summary:literal, $example:literal;)* })*) => {
        const GROUPS: &[(&str, &[Command])] = &[$(($title, &[$(Command {
            name: $name, arguments: $arguments, completes: Completes::$completes, summary: $summary, example: $example,
            action: |repl, argument| repl.$action(argument),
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
        "type" "EXPR" Names type_of: "the type, level and effect of an expression or a definition", ":type thread.x / 32";
        "derive" "[--latex] EXPR" Names derive: "its derivation", ":derive --latex 1 + 2";
        "rule" "NAME" Rules rule: "a typing or reduction rule", ":rule E-Sync";
        "explain" "CODE" Codes explain: "an error or a premise, with a bad and a good example", ":explain E0601";
    }
    "Stepping" {
        "debug" "[EXPR]" Names debug: "start to step through an expression", ":debug main()";
        "step" "[THREAD] [N]" Nothing step: "take steps, by the schedule or of one thread", ":step b0.t1 5";
        "back" "[N]" Nothing back: "take steps back", ":back 3";
        "continue" "" Nothing resume: "go on to a breakpoint, a watched cell or the end", ":continue";
        "break" "[[FILE:]LINE]" Nothing set_break: "stop when anyone comes to a line, or list the stops", ":break 14";
        "watch" "CELL" Names watch: "stop when anyone touches a cell or a buffer", ":watch b0.tile[1, 0]";
        "delete" "" Nothing delete_stops: "remove every breakpoint and watch", ":delete";
    }
    "Looking at a state" {
        "threads" "" Nothing threads: "who is where, and who waits at which barrier", ":threads";
        "term" "[THREAD]" Nothing term: "the whole term of the host or of a thread", ":term b0.t1";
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
pub fn find(word: &str) -> Result<&'static Command, String> {
    let word = if word == "?" { "help" } else { word };
    let word = SHORT.into_iter().find(|it| word.len() == 1 && it.starts_with(word)).unwrap_or(word);
    match all().filter(|it| it.name.starts_with(word) && !word.is_empty()).collect::<Vec<_>>()[..] {
        [] => Err(format!("there is no command `:{word}`; `:help` lists them")),
        [only] => Ok(only),
        ref several => Err(format!(
            "`:{word}` could be {}",
            several.iter().map(|it| format!("`:{}`", it.name)).collect::<Vec<_>>().join(" or ")
        )),
    }
}

pub fn run(repl: &mut Repl<'_>, line: &str) -> Done {
    let (word, argument) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let (command, argument) = (find(word).map_err(usage)?, argument.trim());
    let is_needed = command.arguments.ends_with(char::is_alphabetic);
    if argument.is_empty() && is_needed || !argument.is_empty() && command.arguments.is_empty() {
        return Err(command.misuse());
    }
    (command.action)(repl, argument)
}

impl Command {
    fn synopsis(&self) -> String {
        format!(":{} {}", self.name, self.arguments).trim_end().to_owned()
    }

    fn misuse(&self) -> crate::failure::Failure {
        match self.arguments {
            "" => usage(format!("`:{}` takes nothing after it", self.name)),
            _ => usage(format!("write `{}`, as in `{}`", self.synopsis(), self.example)),
        }
    }
}

/// The error for a command's argument that has the wrong form.
pub fn misuse(name: &str) -> crate::failure::Failure {
    find(name).map_or_else(usage, Command::misuse)
}

impl Completes {
    /// The words that do not depend on the session.
    pub fn words(self) -> Vec<String> {
        match self {
            Self::Commands => {
                all().map(|it| format!("{}{}", it.name, if it.arguments.is_empty() { "" } else { " " })).collect()
            }
            Self::Rules => typing_rules().into_iter().chain(reduction_rules()).map(|it| it.name.to_owned()).collect(),
            Self::Codes => Code::ALL.iter().flat_map(|it| [it.id(), it.name()]).map(str::to_owned).collect(),
            Self::Nothing | Self::Files | Self::Names | Self::Settings => Vec::new(),
        }
    }
}

impl Repl<'_> {
    fn help(&mut self, name: &str) -> Done {
        if !name.is_empty() {
            let command = find(name.trim_start_matches(':')).map_err(usage)?;
            self.output.line(format!(
                "{}\n  {}\n  for example, {}",
                command.synopsis(),
                command.summary,
                command.example
            ));
            if command.completes == Completes::Settings {
                self.output.line(settings::FORMS);
            }
            return Ok(());
        }
        self.output.line("Type a definition, a statement or an expression. The last value is `it`.");
        for (title, commands) in GROUPS {
            self.output.line(format!("\n{title}"));
            commands.iter().for_each(|it| self.output.line(format!("  {:<30} {}", it.synopsis(), it.summary)));
        }
        self.output.line("\nA command may be shortened, as in :s, :b, :c and :t.\nWithout EXPR, one takes the last that was given, or `main()`.");
        Ok(())
    }

    fn quit(&mut self, _: &str) -> Done {
        self.has_quit = true;
        Ok(())
    }
}
