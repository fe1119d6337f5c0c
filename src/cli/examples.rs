//! `heddle examples`: the files of `examples/`, built in.
//!
//! An example describes itself. Its first sentence is its summary, and its `//$` lines, which the tests run, say how to
//! run it and which data it reads.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::Args;
use heddle::data::write_atomically;
use serde_json::json;

use heddle_workbench::failure::Failure;
use heddle_workbench::output::Output;

macro_rules! built_in {
    ($($path:literal)*) => { &[$(File { path: $path, text: include_str!(concat!("../../examples/", $path)) }),*] };
}

/// From the simplest on.
const PROGRAMS: &[File] = built_in!(
    "spmv.hed" "spmv_warp.hed" "reduce.hed" "transpose.hed" "race.hed" "tickets.hed" "bfs.hed"
    "nested/spmv.hed" "nested/primes.hed" "nested/quicksort.hed" "nested/quickhull.hed" "nested/bfs.hed"
    "nested/components.hed" "nested/pagerank.hed" "nested/triangles.hed" "nested/kmeans.hed" "nested/barnes_hut.hed"
    "cuda/transpose.cu"
);
const DATA: &[File] = built_in!("data/friends.mtx" "data/ragged.mtx");

#[derive(Args)]
pub struct ExamplesOptions {
    /// The examples to write, such as spmv or nested/quicksort
    #[arg(value_name = "NAME", group = "chosen")]
    examples: Vec<String>,
    /// Write every example
    #[arg(long, group = "chosen")]
    all: bool,
    /// The folder to write them in
    #[arg(long, value_name = "FOLDER", default_value = "examples", requires = "chosen")]
    out: PathBuf,
    /// Replace files that differ from the built-in ones
    #[arg(long, requires = "chosen")]
    force: bool,
}

#[derive(PartialEq)]
struct File {
    /// Within the folder of examples.
    path: &'static str,
    text: &'static str,
}

impl File {
    fn name(&self) -> &'static str {
        self.path.rsplit_once('.').map_or(self.path, |(name, _)| name)
    }

    fn summary(&self) -> String {
        let opening = self.text.lines().map_while(|line| line.strip_prefix("// ")).collect::<Vec<_>>().join(" ") + " ";
        opening.split(". ").next().unwrap_or_default().to_owned()
    }

    fn calls(&self) -> impl Iterator<Item = &'static str> {
        self.text.lines().filter_map(|line| line.strip_prefix("//$ "))
    }

    fn data(&self) -> impl Iterator<Item = &'static File> {
        DATA.iter().filter(|data| self.calls().any(|call| call.contains(data.path)))
    }

    /// Its first call, as typed beside `folder`.
    fn command(&self, folder: &Path) -> String {
        let within = |path: &str| {
            let path = folder.join(path.trim_start_matches("../")).display().to_string();
            shlex::try_quote(&path).map_or_else(|_| path.clone(), Into::into)
        };
        let words = self.calls().next().unwrap_or("run").split(' ').map(|word| match word.split_once('@') {
            Some((name, data)) => format!("{name}@{}", within(data)),
            None => word.to_owned(),
        });
        let mut words: Vec<_> = words.collect();
        words.insert(1, within(self.path));
        format!("heddle {}", words.join(" "))
    }

    /// Whether `path` has it already. Any other content there is someone's work.
    fn is_at(&self, path: &Path) -> Result<bool, Failure> {
        let refuse = |cause: String| Err(Failure::in_file("output", path, None, cause));
        let is_same = |there: Vec<u8>| String::from_utf8_lossy(&there).lines().eq(self.text.lines());
        match path.metadata() {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
            Err(cause) => refuse(cause.to_string()),
            Ok(it)
                if it.is_file() && it.len() <= 2 * self.text.len() as u64 && std::fs::read(path).is_ok_and(is_same) =>
            {
                Ok(true)
            }
            Ok(_) => {
                refuse("it differs from the example; `--force` replaces it, and `--out` names another folder".into())
            }
        }
    }

    fn write(&self, path: &Path) -> Result<(), Failure> {
        let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        let written = folder.and_then(|()| write_atomically(path, |out| out.write_all(self.text.as_bytes())));
        written.map_err(|cause| Failure::in_file("output", path, None, cause))
    }
}

pub fn names() -> impl Iterator<Item = &'static str> {
    PROGRAMS.iter().map(File::name)
}

/// Its path, as the manual writes it, names an example too.
fn named(name: &str) -> Result<&'static File, Failure> {
    let short = name.trim_start_matches("examples/");
    let exact = PROGRAMS.iter().find(|it| it.name() == short || it.path == short);
    exact.or_else(|| PROGRAMS.iter().find(|it| it.name().rsplit('/').next() == Some(short))).ok_or_else(|| {
        let names = names().collect::<Vec<_>>().join(", ");
        Failure::bad_input("usage", format!("there is no example `{name}`; the examples are {names}"))
    })
}

pub fn examples(options: &ExamplesOptions, output: &mut Output) -> Result<(), Failure> {
    let mut chosen = options.examples.iter().map(|name| named(name)).collect::<Result<Vec<_>, _>>()?;
    let only_lists = chosen.is_empty() && !options.all;
    if chosen.is_empty() {
        chosen.extend(PROGRAMS);
    }
    let described =
        |it: &&File| json!({ "name": it.name(), "summary": it.summary(), "command": it.command(&options.out) });
    output.field("examples", chosen.iter().map(described).collect::<Vec<_>>());
    if only_lists {
        chosen.iter().for_each(|it| output.line(format!("{:19}{}", it.name(), it.summary())));
        output.line("\n`heddle examples NAME` writes one into examples/, and `--all` writes them all.");
        return Ok(());
    }
    let is_needed = |file: &&File| chosen.iter().any(|it| it == file || it.data().any(|data| data == *file));
    let files: Vec<_> =
        PROGRAMS.iter().chain(DATA).filter(is_needed).map(|it| (it, options.out.join(it.path))).collect();
    // Every file is looked at first, so that a refusal leaves the folder as it was.
    let mut missing = Vec::new();
    for (file, path) in &files {
        if options.force || !file.is_at(path)? {
            missing.push((file, path));
        }
    }
    for (file, path) in missing {
        file.write(path)?;
        output.line(format!("wrote {}", path.display()));
    }
    output.field("paths", files.iter().map(|(_, path)| path.display().to_string()).collect::<Vec<_>>());
    output.line("to run:");
    chosen.iter().for_each(|it| output.line(format!("  {}", it.command(&options.out))));
    Ok(())
}
