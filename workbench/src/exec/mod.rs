//! A whole CUDA program on the simulator. `docs/exec.md` is its manual.

mod explain;
mod launcher;
mod program;

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

use clap::Args;
use heddle_compiler::Probe;
use heddle_cuda::runtime::{self, Ending, Schedule, Setup};
use heddle_gpu_sim::Machine;
use serde::Serialize;

pub use launcher::Launches;
pub use program::is_cuda_program;

use crate::costs::Costs;
use crate::data::Temporary;
use crate::environment::Environment;
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::progress::Progress;
use crate::reply::{Reply, displayed};
use crate::request::{DEFAULT_MACHINE, TimeModel};
use crate::sim::{FindingList, Sanitizing};
use crate::text::launches;
use crate::time;
use crate::timeline::{self, Rows};
use crate::values::{count, size};

/// The most bytes that are kept of what a program prints.
const LONGEST_PRINT: u64 = 64 << 20;
/// The text has only the costliest lines.
const LINES_SHOWN: usize = 40;
/// A device's number is a byte.
const MOST_DEVICES: usize = 256;

/// A CUDA program, and the system that it is to find.
#[derive(Clone, Debug, Args)]
pub struct Executing {
    /// Source files to compile with nvcc, or one executable that was linked with `-cudart shared`.
    #[arg(value_name = "PROGRAM", required = true)]
    pub files: Vec<PathBuf>,
    /// The program's own arguments.
    #[arg(value_name = "ARGS", last = true)]
    pub arguments: Vec<OsString>,
    /// An option for nvcc, such as -DSIZE=64, -Iinclude or -G.
    #[arg(long = "cuda-flag", value_name = "FLAG", allow_hyphen_values = true)]
    pub cuda_flags: Vec<String>,
    /// Time only the kernels of this name, and show only their lines. It may be repeated [default: all]
    #[arg(long = "kernel", value_name = "NAME")]
    pub kernels: Vec<String>,
    /// End the program after this many launches.
    #[arg(long, value_name = "N", value_parser = count)]
    pub stop_after: Option<u64>,
    /// Make it a trap if the program's exit code is not 0.
    #[arg(long)]
    pub check_exit: bool,
    /// A name from `heddle machines`, such as v100 or a100, or a machine file; `h100,sms=8` overrides a field.
    #[arg(long, value_name = "NAME|FILE", default_value = DEFAULT_MACHINE)]
    pub machine: String,
    /// One more device, named as for --machine, which is device 0.
    #[arg(long = "device", value_name = "NAME|FILE")]
    pub devices: Vec<String>,
    /// The model of time.
    #[arg(long, value_name = "NAME", default_value = "timing")]
    pub model: TimeModel,
    /// The most warp instructions of one launch [default: 5e9]
    #[arg(long, value_name = "N", value_parser = count)]
    pub max_steps: Option<u64>,
    /// The memory of the devices, which also holds what the sanitizer records, in bytes or as 512M or 16G [default: 8G]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub max_memory: Option<u64>,
    /// Whether to look for mistakes, and which of those are traps.
    #[arg(skip)]
    pub sanitize: Sanitizing,
    /// Whether the program writes to this process's own standard output. The reply then has nothing of that.
    #[arg(skip)]
    pub shares_output: bool,
    /// Where its files are and it runs, and what the system grants it.
    #[arg(skip)]
    pub environment: Environment,
}

impl Default for Executing {
    fn default() -> Self {
        Self {
            files: Vec::new(),
            arguments: Vec::new(),
            cuda_flags: Vec::new(),
            kernels: Vec::new(),
            stop_after: None,
            check_exit: false,
            machine: DEFAULT_MACHINE.to_owned(),
            devices: Vec::new(),
            model: TimeModel::default(),
            max_steps: None,
            max_memory: None,
            sanitize: Sanitizing::default(),
            shares_output: false,
            environment: Environment::default(),
        }
    }
}

/// What [`exec`] takes.
#[derive(Clone, Debug, Default, Args)]
pub struct ExecRequest {
    /// The program, its arguments and its devices.
    #[command(flatten)]
    pub executing: Executing,
    /// Save when each task runs, in modelled time, as JSON that Perfetto opens.
    #[arg(long, value_name = "FILE")]
    pub timeline: Option<PathBuf>,
}

/// What [`exec`] found.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ExecResult {
    /// The program's standard output, with what its kernels printed.
    pub printed: String,
    /// `None` unless the program ended by itself.
    pub exit_code: Option<i32>,
    /// What the sanitizer found.
    pub findings: FindingList,
    /// Those of the launches that came to their ends.
    #[serde(flatten)]
    pub costs: Costs,
    /// The file that now has the time line.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "displayed")]
    pub timeline: Option<PathBuf>,
    /// The files that line information names, and that are not to be found.
    #[serde(skip)]
    pub missing_sources: Vec<String>,
    /// How the program ended, and where it ran.
    #[serde(skip)]
    pub(crate) summary: String,
}

/// A program that has ended.
pub struct Executed<'a> {
    pub result: ExecResult,
    pub failure: Option<Failure>,
    pub launches: Launches<'a>,
    pub schedule: Schedule,
}

/// Runs a CUDA program with its kernels on the simulator, as `heddle exec` does.
pub fn exec(ExecRequest { executing, timeline }: &ExecRequest, progress: &dyn Progress) -> Reply<ExecResult> {
    Reply::gather(|found| {
        if timeline.is_some() && executing.model == TimeModel::None {
            return Err(Failure::bad_input("usage", "`--timeline` needs a `--model` other than `none`"));
        }
        let executed = executing.run(timeline.as_ref(), None, progress)?;
        let path = timeline.as_ref().map(|path| executing.environment.locate(path));
        let saved = path.iter().try_for_each(|path| timeline::save(executed.rows(), path));
        *found = Some(ExecResult { timeline: path.filter(|_| saved.is_ok()), ..executed.result });
        executed.failure.map_or(saved, Err)
    })
}

impl Executing {
    pub(crate) fn memory_bytes(&self) -> u64 {
        self.max_memory.unwrap_or(self.environment.default_limits().memory as u64)
    }

    fn descriptions(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.machine).chain(&self.devices)
    }

    fn machines(&self) -> Result<Vec<Machine>, Failure> {
        if self.descriptions().count() > MOST_DEVICES {
            return Err(Failure::bad_input("usage", format!("there can be at most {MOST_DEVICES} devices")));
        }
        self.descriptions().map(|description| self.environment.machine(description)).collect()
    }

    /// The error says why the program could not start. With an `output` or a `probe`, the time of each task is kept.
    pub(crate) fn run<'a>(
        &'a self,
        output: Option<&PathBuf>,
        probe: Option<&'a dyn Probe>,
        progress: &'a dyn Progress,
    ) -> Result<Executed<'a>, Failure> {
        let machines = self.machines()?;
        let mut ledger = Ledger::new("run", &self.environment);
        ledger.reads(&self.files)?;
        ledger.reads(self.descriptions().filter_map(|description| self.environment.machine_file(description)))?;
        output.iter().try_for_each(|path| ledger.writes(path))?;

        let no_folder = |cause| Failure::bad_input("file", format!("cannot make a temporary folder: {cause}"));
        let scratch = Temporary::folder().map_err(no_folder)?;
        let program = program::prepare(self, scratch.path(), progress)?;
        if self.shares_output {
            progress.done();
        } else {
            progress.stage("running the program");
        }
        let setup = Setup {
            program: &program,
            arguments: &self.arguments,
            folder: &self.environment.folder,
            scratch: scratch.path(),
            machines: &machines,
            memory_bytes: self.memory_bytes(),
            captures: Some(LONGEST_PRINT).filter(|_| !self.shares_output),
            keeps_timeline: output.is_some() || probe.is_some(),
            sanitizes: self.sanitize != Sanitizing::Off,
            runs_ahead: self.stop_after.is_none(),
        };
        let mut launches = Launches::new(self, machines.clone(), probe, progress);
        let outcome = runtime::execute(setup, &mut launches);
        progress.done();
        let outcome = outcome.map_err(|stop| launches.stopped(&stop))?;

        outcome.mistakes.iter().for_each(|mistake| launches.add_mistake(mistake));
        let failure = launches.failure(&outcome.ending);
        let result = ExecResult {
            printed: outcome.printed,
            exit_code: if let Ending::Exited(code) = outcome.ending { Some(code) } else { None },
            summary: self.summary(&outcome.ending, &launches),
            findings: std::mem::take(&mut launches.findings),
            costs: launches.take_costs(&outcome.schedule.timetable),
            timeline: None,
            missing_sources: launches.locator.missing.clone(),
        };
        Ok(Executed { result, failure, launches, schedule: outcome.schedule })
    }

    fn summary(&self, ending: &Ending, made: &Launches<'_>) -> String {
        let ending = match ending {
            Ending::Exited(code) => format!("exited with code {code}"),
            Ending::Killed(signal) => format!("was ended by signal {signal}"),
            Ending::Stopped(_) => "was stopped".to_owned(),
        };
        let machines = time::names(made.machines.iter());
        let mut summary = format!("the program {ending} after {} on the simulator ({machines})", launches(made.count));
        if made.fault.is_some() {
            summary += "; a launch failed";
        } else if self.sanitize != Sanitizing::Off {
            summary += &format!("; {}", made.findings.summary());
        }
        summary
    }
}

impl Executed<'_> {
    /// `None` unless the time of each task was kept.
    pub fn rows(&self) -> Option<Rows<'_>> {
        let Schedule { timetable, kernels, streams } = &self.schedule;
        let Launches { machines, locator, .. } = &self.launches;
        let task = |kernel: &Option<usize>| kernel.map_or((None, ""), |kernel| self.launches.heading(kernel));
        let tasks = kernels.iter().map(task).collect();
        timetable.keeps_slots().then(|| Rows::new(timetable, streams, tasks, machines.iter(), &locator.sources))
    }
}

impl fmt::Display for ExecResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.printed.lines().try_for_each(|line| writeln!(f, "{line}"))?;
        writeln!(f, "\n{}{}", self.findings, self.summary)?;
        for file in &self.missing_sources {
            writeln!(f, "{file} is not to be found, so its lines are blank")?;
        }
        write!(f, "{:.LINES_SHOWN$}", self.costs)?;
        self.timeline.iter().try_for_each(|path| writeln!(f, "time line: saved in {}", path.display()))
    }
}
