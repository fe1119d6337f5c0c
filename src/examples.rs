//! The files of `examples/`, built in.
//!
//! An example describes itself. Its first sentence is its summary, and its `//$` lines, which the tests run, say how to
//! run it and which data it reads.

use std::fmt;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use crate::data::write_atomically;
use crate::workbench::{Failure, Reply};

macro_rules! built_in {
    ($($path:literal)*) => { &[$(File { path: $path, text: include_str!(concat!("../examples/", $path)) }),*] };
}

/// From the simplest on.
const PROGRAMS: &[File] = built_in!(
    "spmv.hed" "spmv_warp.hed" "reduce.hed" "transpose.hed" "layouts.hed" "race.hed" "tickets.hed" "filter.hed" "bfs.hed"
    "nested/spmv.hed" "nested/primes.hed" "nested/quicksort.hed" "nested/quickhull.hed" "nested/bfs.hed"
    "nested/components.hed" "nested/pagerank.hed" "nested/triangles.hed" "nested/kmeans.hed" "nested/barnes_hut.hed"
    "nested/kd_tree.hed" "nested/expressions.hed"
    "devices/pipeline.hed" "devices/stencil.hed" "devices/split.hed"
    "cuda/transpose.cu" "cuda/streams.cu"
    "litmus/message.litmus" "litmus/buffering.litmus" "litmus/narrow.litmus" "litmus/lock.litmus" "litmus/meet.txt"
);
const DATA: &[File] = built_in!("data/friends.mtx" "data/ragged.mtx");

/// What [`examples`] takes. One that chooses no example only lists them.
#[derive(Clone, Debug, Args)]
pub struct ExamplesRequest {
    /// The examples to write, such as spmv or nested/quicksort.
    #[arg(id = "examples", value_name = "NAME", group = "chosen")]
    pub names: Vec<String>,
    /// Write every example.
    #[arg(long, group = "chosen")]
    pub all: bool,
    /// The folder to write them in.
    #[arg(long, value_name = "FOLDER", default_value = "examples", requires = "chosen")]
    pub out: PathBuf,
    /// Replace files that differ from the built-in ones.
    #[arg(long, requires = "chosen")]
    pub force: bool,
}

impl Default for ExamplesRequest {
    fn default() -> Self {
        Self { names: Vec::new(), all: false, out: "examples".into(), force: false }
    }
}

/// What [`examples`] found and did.
#[derive(Clone, Debug, Serialize)]
pub struct ExamplesResult {
    /// Those that were chosen, or else all.
    pub examples: Vec<Example>,
    /// Their files, with their data, once all are in place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    #[serde(skip)]
    written: Vec<PathBuf>,
    #[serde(skip)]
    only_lists: bool,
}

/// A built-in example.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Example {
    /// How to run it once it is written.
    pub command: String,
    /// Its path, without the extension.
    pub name: &'static str,
    /// What it shows.
    pub summary: String,
    /// The program.
    #[serde(skip)]
    pub text: &'static str,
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
            Ok(found)
                if found.is_file()
                    && found.len() <= 2 * self.text.len() as u64
                    && std::fs::read(path).is_ok_and(is_same) =>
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

/// The name of each example, from the simplest on.
pub fn names() -> impl Iterator<Item = &'static str> {
    PROGRAMS.iter().map(File::name)
}

/// Its path, as the manual writes it, names an example too.
fn named(name: &str) -> Result<&'static File, Failure> {
    let short = name.trim_start_matches("examples/");
    let exact = PROGRAMS.iter().find(|file| file.name() == short || file.path == short);
    exact.or_else(|| PROGRAMS.iter().find(|file| file.name().rsplit('/').next() == Some(short))).ok_or_else(|| {
        let names = names().collect::<Vec<_>>().join(", ");
        Failure::bad_input("usage", format!("there is no example `{name}`; the examples are {names}"))
    })
}

/// Lists the examples, or writes some out with their data, as `heddle examples` does.
pub fn examples(request: &ExamplesRequest) -> Reply<ExamplesResult> {
    let chosen = match request.names.iter().map(|name| named(name)).collect::<Result<Vec<_>, _>>() {
        Ok(chosen) if chosen.is_empty() => PROGRAMS.iter().collect(),
        Ok(chosen) => chosen,
        Err(failure) => return Err(failure).into(),
    };
    let described = chosen.iter().map(|file| Example {
        command: file.command(&request.out),
        name: file.name(),
        summary: file.summary(),
        text: file.text,
    });
    let only_lists = request.names.is_empty() && !request.all;
    let mut result = ExamplesResult { examples: described.collect(), paths: None, written: Vec::new(), only_lists };
    let failure = if only_lists { None } else { write(&chosen, request, &mut result).err() };
    Reply { found: Some(result), failure }
}

fn write(chosen: &[&File], request: &ExamplesRequest, result: &mut ExamplesResult) -> Result<(), Failure> {
    let is_needed =
        |file: &&File| chosen.iter().any(|example| example == file || example.data().any(|data| data == *file));
    let files: Vec<_> =
        PROGRAMS.iter().chain(DATA).filter(is_needed).map(|file| (file, request.out.join(file.path))).collect();
    // Every file is looked at first, so that a refusal leaves the folder as it was.
    let mut missing = Vec::new();
    for (file, path) in &files {
        if request.force || !file.is_at(path)? {
            missing.push((file, path));
        }
    }
    for (file, path) in missing {
        file.write(path)?;
        result.written.push(path.clone());
    }
    result.paths = Some(files.iter().map(|(_, path)| path.display().to_string()).collect());
    Ok(())
}

impl fmt::Display for ExamplesResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.only_lists {
            self.examples.iter().try_for_each(|example| writeln!(f, "{:19}{}", example.name, example.summary))?;
            return writeln!(f, "\n`heddle examples NAME` writes one into examples/, and `--all` writes them all.");
        }
        self.written.iter().try_for_each(|path| writeln!(f, "wrote {}", path.display()))?;
        if self.paths.is_some() {
            writeln!(f, "to run:")?;
            self.examples.iter().try_for_each(|example| writeln!(f, "  {}", example.command))?;
        }
        Ok(())
    }
}
