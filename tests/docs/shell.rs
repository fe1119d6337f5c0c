//! Runs commands as a reader would: in a shell, in a folder of their own, with `heddle` on the path.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use libtest_mimic::Failed;

const REJECTED: i32 = 1;
/// The exit code of a stuck run and of a counterexample.
const WENT_WRONG: i32 = 4;

/// One command, and what the page shows of its output.
pub struct Call {
    pub line: String,
    shown: Option<Vec<String>>,
}

/// The commands of a script, or those after `$ ` in a transcript. A line that ends in `\` goes on.
pub fn calls(text: &str) -> Vec<Call> {
    let is_transcript = text.starts_with("$ ");
    let mut calls: Vec<Call> = Vec::new();
    for line in text.lines() {
        match (calls.last_mut(), line.strip_prefix("$ ")) {
            (Some(last), _) if last.line.ends_with('\\') => last.line += &format!("\n{line}"),
            (_, Some(line)) => calls.push(Call { line: line.to_owned(), shown: Some(Vec::new()) }),
            (Some(Call { shown: Some(shown), .. }), None) if is_transcript => shown.push(line.to_owned()),
            _ if line.trim().is_empty() || line.starts_with('#') => {}
            _ => calls.push(Call { line: line.to_owned(), shown: None }),
        }
    }
    calls
}

/// A line `...` stands for any number of lines.
fn matches(shown: &[String], printed: &[&str]) -> bool {
    match shown.split_first() {
        None => printed.is_empty(),
        Some((first, rest)) if first == "..." => (0..=printed.len()).any(|skip| matches(rest, &printed[skip..])),
        Some((first, rest)) => printed.first() == Some(&first.as_str()) && matches(rest, &printed[1..]),
    }
}

fn is_error(line: &str) -> bool {
    line.split_once([':', '[']).is_some_and(|(word, _)| ["error", "trap", "stuck", "limit"].contains(&word))
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn empty() -> Result<Self, Failed> {
        Ok(Self(tempfile::tempdir()?))
    }

    pub fn with_examples() -> Result<Self, Failed> {
        let folder = Self::empty()?;
        folder.output("heddle examples --all")?;
        Ok(folder)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<PathBuf, Failed> {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().ok_or("a file needs a name")?)?;
        std::fs::write(&path, text)?;
        Ok(path)
    }

    /// The exit code, and standard output and standard error together.
    pub fn run(&self, line: &str) -> Result<(i32, String), Failed> {
        let built = Path::new(env!("CARGO_BIN_EXE_heddle")).parent().map(Path::to_owned);
        let others = std::env::var_os("PATH").unwrap_or_default();
        let mut shell = Command::new("sh");
        shell.args(["-ec", &format!("exec 2>&1\n{line}")]).current_dir(self.0.path()).stdin(Stdio::null());
        shell.env("PATH", std::env::join_paths(built.into_iter().chain(std::env::split_paths(&others)))?);
        let done = shell.env_remove("CLICOLOR_FORCE").output()?;
        Ok((done.status.code().ok_or("a signal ended the shell")?, String::from_utf8(done.stdout)?))
    }

    /// What a command that must succeed prints.
    pub fn output(&self, line: &str) -> Result<String, Failed> {
        match self.run(line)? {
            (0, printed) => Ok(printed),
            (code, printed) => Err(format!("`{line}` exits with {code}:\n{printed}").into()),
        }
    }

    /// A call must succeed, unless the page shows its error. One that waives the checker and shows nothing is there to
    /// go wrong, and must.
    pub fn hold(&self, Call { line, shown }: &Call) -> Result<(), Failed> {
        // So that a forgotten tag never has a test install a package or start a build.
        if !line.starts_with("cat ") && !line.split_whitespace().any(|word| word == "heddle") {
            return Err(format!("`{line}` does not call `heddle`, so its block needs the tag `untested`").into());
        }
        let (code, printed) = self.run(line)?;
        if shown.as_ref().is_some_and(|it| !matches(it, &printed.lines().map(str::trim_end).collect::<Vec<_>>())) {
            return Err(format!("`{line}` does not print what the page shows, but:\n{printed}").into());
        }
        let ends_as_expected = match shown {
            Some(shown) => (code != 0) == shown.iter().any(|it| is_error(it)),
            // The REPL keeps a program that the checker refuses, but its exit code is then the checker's.
            None if line.starts_with("heddle repl ") => printed.starts_with("loaded ") && code <= REJECTED,
            None if line.contains("--untyped") || line.contains("--without") => code == WENT_WRONG,
            None => code == 0,
        };
        if !ends_as_expected {
            return Err(format!("`{line}` exits with {code}:\n{printed}").into());
        }
        if printed.starts_with("a counterexample") {
            for replay in printed.lines().filter(|line| line.starts_with("heddle run")) {
                let (code, replayed) = self.run(replay)?;
                if code != 0 && !replayed.contains("trap[") {
                    return Err(format!("`{replay}` exits with {code}:\n{replayed}").into());
                }
            }
        } else if line.starts_with("heddle falsify") && code == WENT_WRONG {
            let (counterexample, _) = printed.split_once("\nerror: ").ok_or("no counterexample was printed")?;
            crate::expectations::run_case(&self.write("counterexample.hed", counterexample)?)?;
        }
        Ok(())
    }
}
