//! One launch of a kernel in PTX or CUDA. `docs/ptx.md` is its manual.

mod arguments;
mod cuda;
mod explain;
mod findings;
mod launch;
mod places;

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

pub use arguments::Buffer;
pub use cuda::not_compiled;
pub use explain::{Scene, refusal, verb};
pub use findings::{Finding, FindingList, Sanitizing};
pub use launch::{KernelFile, LONGEST_PRINT, Launching, Ready};
pub use places::{Locator, Ptx};

use crate::costs::Costs;
use crate::data;
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::progress::Progress;
use crate::reply::Reply;
use crate::text::counted;
use launch::Ended;

/// What [`sim`] takes.
#[derive(Clone, Debug, Default)]
pub struct SimRequest {
    /// The kernel, its grid and its arguments.
    pub launching: Launching,
    /// A folder in which to save each buffer, as `NAME.npy`.
    pub out: Option<PathBuf>,
}

/// What [`sim`] found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SimResult {
    /// What the kernel printed.
    pub printed: String,
    /// What the sanitizer found.
    pub findings: FindingList,
    /// `None` if the launch did not come to its end.
    #[serde(flatten)]
    pub costs: Option<Costs>,
    /// The buffers among the arguments, as the launch left them.
    #[serde(skip)]
    pub buffers: Vec<Buffer>,
    /// The files that line information names, and that are not to be found.
    #[serde(skip)]
    pub missing_sources: Vec<String>,
    /// What became of the buffers and where the launch ran, once it has come to its end.
    #[serde(skip)]
    summary: Option<String>,
}

impl SimResult {
    pub(crate) fn of(ready: Ready<'_>, ended: Ended) -> Self {
        Self {
            costs: ended.result.ok().map(|report| ready.costs(&report, ended.elapsed)),
            printed: ended.printed,
            findings: ended.findings,
            missing_sources: ready.located.missing.clone(),
            buffers: ready.into_buffers(),
            summary: None,
        }
    }
}

/// Simulates one launch of a kernel in PTX or CUDA, as `heddle sim` does.
pub fn sim(SimRequest { launching, out }: &SimRequest, progress: &dyn Progress) -> Reply<SimResult> {
    Reply::gather(|found| {
        progress.stage("reading the kernel");
        let file = KernelFile::read(launching)?;
        let mut ready = file.load()?;
        let mut ledger = ready.ledger()?;
        let names = ready.file_names();
        let out = out.as_ref().map(|folder| launching.environment.locate(folder));
        out.iter().try_for_each(|folder| ledger.writes_in(folder, &names))?;
        let ended = ready.launch(None, progress);
        progress.done();

        let ending = ended.failure.clone().map_or(Ok(()), Err);
        let result = found.insert(SimResult::of(ready, ended));
        if result.costs.is_none() {
            return ending;
        }
        let buffers = match &out {
            Some(folder) => {
                save(&result.buffers, &names, folder, &ledger)?;
                format!("{} saved in {}\n", counted(names.len() as u64, "buffer"), folder.display())
            }
            None => result.buffers.iter().map(|buffer| format!("{buffer}\n")).collect(),
        };
        let checks = match launching.sanitize {
            Sanitizing::Off => String::new(),
            Sanitizing::Harmful | Sanitizing::Strict => format!("; {}", result.findings.summary()),
        };
        result.summary = Some(format!("{buffers}ran on the simulator ({}){checks}", file.machine));
        ending
    })
}

/// The buffers of an earlier launch go, where this one has none in their place.
fn save(buffers: &[Buffer], names: &[String], folder: &Path, ledger: &Ledger) -> Result<(), Failure> {
    for (name, buffer) in names.iter().zip(buffers) {
        data::write_raw(&folder.join(name), &buffer.array()).map_err(|error| Failure::of_data("output", error))?;
    }
    ledger.remove_stale(folder, |name| {
        let position = name.strip_prefix("arg").and_then(|rest| rest.strip_suffix(".npy"));
        position.is_some_and(|position| position.split('.').all(|number| number.parse::<usize>().is_ok()))
            && names.iter().all(|own| own != name)
            && data::is_written_raw(&folder.join(name))
    })
}

impl fmt::Display for SimResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.printed.lines().try_for_each(|line| writeln!(f, "{line}"))?;
        self.findings.fmt(f)?;
        let (Some(summary), Some(costs)) = (&self.summary, &self.costs) else { return Ok(()) };
        writeln!(f, "{summary}")?;
        for file in &self.missing_sources {
            writeln!(f, "{file} is not beside the PTX, so its lines are blank")?;
        }
        costs.fmt(f)
    }
}
