//! A kernel's way from its file to the end of a launch, which `sim` and a report share.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use heddle_calculus::Span;
use heddle_compiler::{LaunchRecord, ModelledSeconds};
use heddle_cuda::ptx::{Argument, Call, Module, Prepared};
use heddle_gpu_sim::{Counters, DeviceMemory, Fault, Launch, Machine, Report, Watcher};
use heddle_interpreter::Limits;

use super::arguments::{Buffer, Layout, Reader};
use super::cuda;
use super::explain::{Scene, refusal};
use super::findings::{FindingList, Sanitizing};
use super::places::{Located, Ptx};
use crate::costs::{self, Costs};
use crate::environment::Environment;
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::load::has_extension;
use crate::progress::Progress;
use crate::request::{DEFAULT_MACHINE, TimeModel};
use crate::source_files::read_lossily;

/// The most bytes of a file of PTX, and of what a kernel prints.
const LONGEST_PTX: u64 = 256 << 20;
pub const LONGEST_PRINT: usize = 16 << 20;

/// One launch of a kernel that another compiler made.
#[derive(Clone, Debug)]
pub struct Launching {
    /// PTX, or CUDA (`.cu`) to compile with nvcc or NVRTC.
    pub file: PathBuf,
    /// The kernel's plain or mangled name, with any template arguments. `None` for the only one.
    pub kernel: Option<String>,
    /// The grid's extents, with 1 where unused.
    pub blocks: [u32; 3],
    /// Likewise, a block's.
    pub threads: [u32; 3],
    /// The bytes of a block's dynamic shared memory.
    pub shared: u32,
    /// Each is a scalar such as `i32:5`, or a buffer such as `@x.npy`, `zeros:f32:1024` or `iota:f32:1024`.
    pub arguments: Vec<String>,
    /// Each fills a `__constant__` or `__device__` variable, with a value written as an argument is.
    pub settings: Vec<(String, String)>,
    /// Whether to look for races, undefined values and divergent barriers, and which of those are traps.
    pub sanitize: Sanitizing,
    /// Options for the CUDA compiler.
    pub cuda_flags: Vec<String>,
    /// A built-in machine or a machine file, with any changes after commas, as in `h100,sms=8`.
    pub machine: String,
    /// The model of time.
    pub model: TimeModel,
    /// The most warp instructions.
    pub max_steps: Option<u64>,
    /// The most bytes for the buffers and for what the sanitizer records.
    pub max_memory: Option<u64>,
    /// Where its files are, and what the system grants it.
    pub environment: Environment,
}

impl Default for Launching {
    fn default() -> Self {
        Self {
            file: PathBuf::new(),
            kernel: None,
            blocks: [1; 3],
            threads: [1; 3],
            shared: 0,
            arguments: Vec::new(),
            settings: Vec::new(),
            sanitize: Sanitizing::default(),
            cuda_flags: Vec::new(),
            machine: DEFAULT_MACHINE.to_owned(),
            model: TimeModel::default(),
            max_steps: None,
            max_memory: None,
            environment: Environment::default(),
        }
    }
}

impl Launching {
    fn max_instructions(&self) -> u64 {
        self.max_steps.unwrap_or(Limits::default().steps)
    }
}

/// A kernel that has been read, and can be loaded afresh any number of times.
pub struct KernelFile<'r> {
    pub launching: &'r Launching,
    pub machine: Machine,
    ptx: Ptx,
    module: Module,
    /// Its name in the PTX, unless it is the only one.
    kernel: Option<String>,
}

/// A kernel with its memory, and where its instructions come from.
pub struct Ready<'f> {
    pub file: &'f KernelFile<'f>,
    pub prepared: Prepared,
    memory: DeviceMemory,
    pub located: Located,
    layouts: Vec<Layout>,
    data_files: Vec<PathBuf>,
    /// The bytes of the limit on memory that the buffers leave.
    room: u64,
}

/// How a launch ended.
pub struct Ended {
    pub result: Result<Report, Fault>,
    pub findings: FindingList,
    /// The fault, or else the finding that makes the launch a trap: in words, and as the simulator gave it.
    pub failure: Option<Failure>,
    pub culprit: Option<Fault>,
    pub elapsed: Duration,
    pub printed: String,
}

impl<'r> KernelFile<'r> {
    pub fn read(launching: &'r Launching) -> Result<Self, Failure> {
        let machine = launching.environment.machine(&launching.machine)?;
        let path = launching.environment.locate(&launching.file);
        let usage = |message: &str| Err(Failure::bad_input("usage", message));
        let mut instance = None;
        let ptx = if has_extension(&path, "cu") {
            let compiled = cuda::compile(&path, &launching.cuda_flags, launching.kernel.as_deref())?;
            instance = compiled.instance;
            Ptx { name: format!("the PTX of {}", path.display()), text: compiled.ptx, path }
        } else if has_extension(&path, "hed") {
            return usage("`sim` takes PTX or CUDA; `heddle run` simulates a Heddle program");
        } else if !launching.cuda_flags.is_empty() {
            return usage("`--cuda-flag` is for a `.cu` file, and this one is compiled already");
        } else {
            let text = read_lossily(&path, LONGEST_PTX).map_err(|error| Failure::of_data("file", error))?;
            // A compiler's interface gives the text with a zero at its end, and that often gets saved too.
            let text = text.trim_end_matches(['\0', '\u{1a}', '\n']).to_owned() + "\n";
            Ptx { name: path.display().to_string(), text, path }
        };
        let module = Module::parse(&ptx.text).map_err(|error| refusal(error, &ptx))?;
        let kernel = match instance {
            Some(Ok(mangled)) => Some(mangled),
            Some(Err(failure)) if !launching.kernel.as_ref().is_some_and(|name| module.has_kernel(name)) => {
                return Err(failure);
            }
            _ => launching.kernel.clone(),
        };
        Ok(Self { launching, machine, ptx, module, kernel })
    }

    pub fn load(&self) -> Result<Ready<'_>, Failure> {
        let launching = self.launching;
        let environment = &launching.environment;
        let room = launching.max_memory.unwrap_or(environment.default_limits().memory as u64);
        let mut reader = Reader { environment, room, layouts: Vec::new(), files: Vec::new() };
        let mut call = Call::new("", launching.threads);
        call.kernel = self.kernel.clone();
        call.shared_bytes = launching.shared;
        let types = self.module.parameter_types(self.kernel.as_deref()).unwrap_or_default();
        for (position, text) in launching.arguments.iter().enumerate() {
            let argument = reader.argument(position, text)?;
            if let (Argument::Buffer(_), Some(layout), Some(ty)) =
                (&argument, reader.layouts.last(), types.get(position))
                && types.len() == launching.arguments.len()
            {
                layout.fit(ty).map_err(|cause| Failure::bad_input("argument", format!("--arg {text}: {cause}")))?;
            }
            call.arguments.push(argument);
        }
        let settings = launching.settings.iter().map(|(name, text)| Ok((name, reader.setting(name, text)?)));
        let settings = settings.collect::<Result<Vec<_>, Failure>>()?;
        let mut memory = DeviceMemory::default();
        let mut loaded = self.module.load(&self.machine);
        let prepared = loaded.prepare(&mut memory, call).map_err(|error| refusal(error, &self.ptx))?;
        for (name, bytes) in settings {
            loaded.set(&mut memory, name, &bytes).map_err(|error| refusal(error, &self.ptx))?;
        }
        if let Some(cause) = self.machine.overlong_axis(launching.threads, launching.blocks) {
            return Err(Failure::bad_input("launch", cause));
        }
        let located = self.ptx.locate(&prepared.places().map(|(_, place)| place).collect::<Vec<_>>());
        Ok(Ready {
            file: self,
            prepared,
            memory,
            located,
            layouts: reader.layouts,
            data_files: reader.files,
            room: reader.room,
        })
    }
}

impl Ready<'_> {
    /// A ledger with all that the launch reads. It takes paths that have been located.
    pub fn ledger(&self) -> Result<Ledger, Failure> {
        let KernelFile { launching, ptx, .. } = self.file;
        let environment = &launching.environment;
        let mut ledger = Ledger::new("launch", &Environment { folder: PathBuf::new(), ..environment.clone() });
        ledger.reads([&ptx.path])?;
        ledger.reads(environment.machine_file(&launching.machine).map(|path| environment.locate(path)))?;
        ledger.reads(&self.data_files)?;
        ledger.reads(self.located.sources.names().filter_map(|name| ptx.source_file(name)))?;
        Ok(ledger)
    }

    pub fn launch(&mut self, watcher: Option<&dyn Watcher>, progress: &dyn Progress) -> Ended {
        let launching = self.file.launching;
        let printed = Mutex::new(String::new());
        let print = |text: &str| {
            let mut all = printed.lock().unwrap_or_else(PoisonError::into_inner);
            if all.len() < LONGEST_PRINT {
                all.push_str(text);
            }
        };
        let advance = |blocks| progress.blocks(blocks);
        let mut found = Vec::new();
        let mut launch = Launch::new(launching.blocks);
        launch.jobs = launching.environment.jobs;
        launch.max_instructions = launching.max_instructions();
        launch.model = launching.model.chosen();
        launch.findings = (launching.sanitize != Sanitizing::Off).then_some(&mut found);
        launch.watcher = watcher;
        launch.room = usize::try_from(self.room).unwrap_or(usize::MAX);
        launch.printer = Some(&print);
        launch.progress = Some(&advance);
        progress.launch(&self.prepared.simulator().kernel().name, launch.block_count());
        let began = Instant::now();
        let result = self.prepared.run(&mut self.memory, launch);
        let elapsed = began.elapsed();
        let scene = self.scene();
        let mut findings = FindingList::default();
        found.iter().for_each(|finding| findings.add(scene.finding(finding)));
        let fault = result.as_ref().err().map(|fault| scene.explain(fault));
        let failure = fault.or_else(|| findings.blame(launching.sanitize));
        let blamed = found.iter().find(|finding| finding.harm.is_harmful()).or(found.first());
        let culprit = result.as_ref().err().cloned().or(blamed.filter(|_| failure.is_some()).map(Fault::from));
        Ended {
            result,
            findings,
            failure,
            culprit,
            elapsed,
            printed: printed.into_inner().unwrap_or_else(PoisonError::into_inner),
        }
    }

    pub fn scene(&self) -> Scene<'_> {
        let kernel = self.prepared.simulator().kernel();
        Scene {
            kernel,
            buffers: kernel.buffers.iter().cloned().chain(self.memory.buffers()).collect(),
            spans: &self.located.spans,
            sources: &self.located.sources,
            launch: None,
            blocks: self.file.launching.blocks,
            max_instructions: self.file.launching.max_instructions(),
        }
    }

    pub fn site_costs<'a>(&'a self, report: &'a Report) -> impl Iterator<Item = (Span, &'a Counters)> {
        report.sites.iter().map(|(site, counters)| (self.located.spans[site.0], counters))
    }

    /// Those of a program that is this one launch. No transfer is part of it.
    pub fn costs(&self, report: &Report, elapsed: Duration) -> Costs {
        let KernelFile { launching, machine, .. } = self.file;
        let simulator = self.prepared.simulator();
        let launch = LaunchRecord::of(0, launching.blocks, simulator, report, elapsed);
        let costs = self.site_costs(report).map(|(span, counters)| (span, counters, machine.warp));
        Costs {
            machine: machine.clone(),
            devices: Vec::new(),
            kernels: vec![(simulator.kernel().name.clone(), launching.threads)],
            lines: costs::by_line(costs, &self.located.sources),
            model: launching.model.name().to_owned(),
            modelled_seconds: report.estimate.as_ref().map(|_| ModelledSeconds::of([&launch], &machine.speeds(), 0.0)),
            launches: vec![launch],
        }
    }

    pub fn previews(&self) -> impl Iterator<Item = String> {
        self.layouts.iter().zip(self.prepared.buffers(&self.memory)).map(|(layout, bytes)| layout.preview(bytes))
    }

    pub fn file_names(&self) -> Vec<String> {
        self.layouts.iter().map(|layout| format!("{}.npy", layout.name)).collect()
    }

    pub fn into_buffers(mut self) -> Vec<Buffer> {
        let buffers = self.layouts.into_iter().zip(self.prepared.into_buffers(&mut self.memory));
        buffers.map(|(layout, contents)| Buffer { layout, contents }).collect()
    }
}
