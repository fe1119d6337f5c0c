//! `heddle sim`: one launch of a kernel in PTX or CUDA. `docs/ptx.md` is its manual.

mod arguments;
mod cuda;
mod explain;
mod options;
mod places;

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::data;
use heddle_calculus::Span;
use heddle_compiler::{LaunchRecord, ModelledSeconds};
use heddle_cuda::ptx::{Call, Loaded, Module};
use heddle_gpu_sim::{Counters, Fault, Launch, Machine, Report, Watcher};
use heddle_interpreter::Limits;

pub use options::{EXAMPLE, KernelReportOptions, Launching, SimOptions, has_extension};

use crate::bar::Bar;
use crate::costs::{self, Costs};
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::output::{Output, counted};
use crate::progress::Progress;
use crate::workers;
use arguments::{Layout, Reader};
use explain::Scene;
use places::{Located, Ptx};

/// The most bytes of a file of PTX, and of what a kernel prints.
const LONGEST_PTX: u64 = 256 << 20;
const LONGEST_PRINT: usize = 16 << 20;

/// A kernel that has been read and can be launched afresh any number of times.
pub struct Prepared<'o> {
    pub options: &'o Launching,
    pub machine: Machine,
    ptx: Ptx,
    module: Module,
    kernel: Option<String>,
    jobs: std::num::NonZeroUsize,
}

/// A kernel with its memory, and where its instructions come from.
pub struct Ready {
    pub loaded: Loaded,
    pub located: Located,
    layouts: Vec<Layout>,
    data_files: Vec<PathBuf>,
    /// The bytes of `--max-memory` that the buffers leave.
    room: u64,
}

/// How a launch ended.
pub struct Ended {
    pub result: Result<Report, Fault>,
    elapsed: Duration,
    printed: String,
}

impl<'o> Prepared<'o> {
    pub fn new(options: &'o Launching) -> Result<Self, Failure> {
        let (machine, path) = (crate::workers::environment().machine(&options.machine)?, options.file.clone());
        let usage = |message: &str| Err(Failure::bad_input("usage", message));
        let mut instance = None;
        let (name, text) = if options::has_extension(&path, "cu") {
            let compiled = cuda::compile(&path, &options.cuda_flags, options.kernel.as_deref())?;
            instance = compiled.instance;
            (format!("the PTX of {}", path.display()), compiled.ptx)
        } else if options::has_extension(&path, "hed") {
            return usage("`sim` takes PTX or CUDA; `heddle run` simulates a Heddle program");
        } else if !options.cuda_flags.is_empty() {
            return usage("`--cuda-flag` is for a `.cu` file, and this one is compiled already");
        } else {
            let text = crate::source_files::read_lossily(&path, LONGEST_PTX)
                .map_err(|error| Failure::of_data("file", error))?;
            // A compiler's interface gives the text with a zero at its end, and that often gets saved too.
            (path.display().to_string(), text.trim_end_matches(['\0', '\u{1a}', '\n']).to_owned() + "\n")
        };
        let ptx = Ptx { path, name, text };
        let module = Module::parse(&ptx.text).map_err(|error| explain::refusal(error, &ptx))?;
        let kernel = match instance {
            Some(Ok(mangled)) => Some(mangled),
            Some(Err(failure)) if !options.kernel.as_ref().is_some_and(|name| module.has_kernel(name)) => {
                return Err(failure);
            }
            _ => options.kernel.clone(),
        };
        Ok(Self { options, machine, ptx, module, kernel, jobs: workers::start(options.jobs) })
    }

    pub fn load(&self) -> Result<Ready, Failure> {
        let options = self.options;
        let room = options.max_memory.unwrap_or(crate::workers::environment().default_limits().memory as u64);
        let (mut reader, mut call) =
            (Reader { room, layouts: Vec::new(), files: Vec::new() }, Call::new("", options.threads));
        (call.kernel, call.shared_bytes, call.sanitize) = (self.kernel.clone(), options.shared, options.sanitize);
        for (position, text) in options.arguments.iter().enumerate() {
            call.arguments.push(reader.argument(position, text)?);
        }
        for (name, text) in &options.settings {
            call.variables.push((name.clone(), reader.setting(name, text)?));
        }
        let loaded = self.module.load(&self.machine, call).map_err(|error| explain::refusal(error, &self.ptx))?;
        if let Some(cause) = self.machine.overlong_axis(options.threads, options.blocks) {
            return Err(Failure::bad_input("launch", cause));
        }
        let located = self.ptx.locate(&loaded.places().map(|(_, place)| place).collect::<Vec<_>>());
        Ok(Ready { loaded, located, layouts: reader.layouts, data_files: reader.files, room: reader.room })
    }

    /// A ledger with all that the launch reads.
    pub fn ledger(&self, ready: &Ready) -> Result<Ledger, Failure> {
        let mut ledger = Ledger::new("launch", &crate::workers::environment());
        ledger.reads([&self.options.file])?;
        ledger.reads(crate::workers::environment().machine_file(&self.options.machine))?;
        ledger.reads(&ready.data_files)?;
        ledger.reads(ready.located.sources.names().filter_map(|name| self.ptx.source_file(name)))?;
        Ok(ledger)
    }

    fn max_instructions(&self) -> u64 {
        self.options.max_steps.unwrap_or(Limits::default().steps)
    }

    pub fn launch(&self, ready: &mut Ready, watcher: Option<&dyn Watcher>, bar: &Bar) -> Ended {
        let printed = Mutex::new(String::new());
        let print = |text: &str| {
            let mut all = printed.lock().unwrap_or_else(PoisonError::into_inner);
            (all.len() < LONGEST_PRINT).then(|| all.push_str(text));
        };
        let (advance, mut launch) = (|blocks| bar.blocks(blocks), Launch::new(self.options.blocks));
        (launch.jobs, launch.max_instructions) = (self.jobs, self.max_instructions());
        (launch.model, launch.watcher) = (self.options.model.chosen(), watcher);
        launch.room = usize::try_from(ready.room).unwrap_or(usize::MAX);
        launch.printer = Some(&print);
        launch.progress = Some(&advance);
        bar.launch(&ready.loaded.simulator().kernel().name, launch.block_count());
        let began = Instant::now();
        let result = ready.loaded.run(launch);
        Ended {
            result,
            elapsed: began.elapsed(),
            printed: printed.into_inner().unwrap_or_else(PoisonError::into_inner),
        }
    }

    fn scene<'a>(&self, ready: &'a Ready) -> Scene<'a> {
        let (kernel, blocks) = (ready.loaded.simulator().kernel(), self.options.blocks);
        Scene { kernel, located: &ready.located, blocks, max_instructions: self.max_instructions() }
    }

    /// With the places that it blames.
    pub fn failure(&self, ready: &Ready, fault: &Fault) -> (Failure, Vec<Span>) {
        let scene = self.scene(ready);
        (scene.explain(fault), scene.marks(fault).into_iter().map(|(span, _)| span).collect())
    }

    fn costs(&self, ready: &Ready, ended: &Ended) -> Option<Costs> {
        let report = ended.result.as_ref().ok()?;
        let simulator = ready.loaded.simulator();
        let launch = LaunchRecord::of(0, self.options.blocks, simulator, report, ended.elapsed);
        // No transfer is part of a launch.
        let seconds = ModelledSeconds::of([&launch], &self.machine.speeds(), 0.0);
        Some(Costs {
            machine: self.machine.clone(),
            kernels: vec![(simulator.kernel().name.clone(), self.options.threads)],
            launches: vec![launch],
            lines: costs::by_line(ready.costs(report), &ready.located.sources),
            model: self.options.model.name().to_owned(),
            modelled_seconds: report.estimate.as_ref().map(|_| seconds),
        })
    }

    pub fn fields(&self, ready: &Ready, ended: &Ended, output: &mut Output) {
        output.field("printed", &ended.printed);
        output.fields(self.costs(ready, ended));
    }
}

impl Ready {
    pub fn costs<'a>(&'a self, report: &'a Report) -> impl Iterator<Item = (Span, &'a Counters)> {
        report.sites.iter().map(|(site, counters)| (self.located.spans[site.0], counters))
    }

    pub fn previews(&self) -> impl Iterator<Item = String> {
        self.layouts.iter().zip(self.loaded.buffers()).map(|(layout, bytes)| layout.preview(bytes))
    }

    fn file_names(&self) -> Vec<String> {
        self.layouts.iter().map(|layout| format!("{}.npy", layout.name)).collect()
    }

    /// The buffers of an earlier launch go, where this one has none in their place.
    fn save(&self, folder: &Path, ledger: &Ledger) -> Result<(), Failure> {
        let names = self.file_names();
        for ((name, layout), bytes) in names.iter().zip(&self.layouts).zip(self.loaded.buffers()) {
            data::write_raw(&folder.join(name), &layout.array(bytes))
                .map_err(|error| Failure::of_data("output", error))?;
        }
        ledger.remove_stale(folder, |name| {
            let position = name.strip_prefix("arg").and_then(|rest| rest.strip_suffix(".npy"));
            position.is_some_and(|position| position.split('.').all(|number| number.parse::<usize>().is_ok()))
                && names.iter().all(|own| own != name)
                && data::is_written_raw(&folder.join(name))
        })
    }
}

pub fn sim(SimOptions { launching, out }: &SimOptions, output: &mut Output) -> Result<(), Failure> {
    let bar = Bar::new("reading the kernel");
    let prepared = Prepared::new(launching)?;
    let mut ready = prepared.load()?;
    let mut ledger = prepared.ledger(&ready)?;
    out.iter().try_for_each(|folder| ledger.writes_in(folder, &ready.file_names()))?;
    let ended = prepared.launch(&mut ready, None, &bar);
    bar.done();
    ended.printed.lines().for_each(|line| output.line(line));
    prepared.fields(&ready, &ended, output);
    ended.result.as_ref().map_err(|fault| prepared.failure(&ready, fault).0)?;
    match out {
        Some(folder) => {
            ready.save(folder, &ledger)?;
            output.line(format!("{} saved in {}", counted(ready.layouts.len() as u64, "buffer"), folder.display()));
        }
        None => ready.previews().for_each(|line| output.line(line)),
    }
    let checks = if launching.sanitize { "; the sanitizer found nothing" } else { "" };
    output.line(format!("ran on the simulator ({}){checks}", prepared.machine));
    ready
        .located
        .missing
        .iter()
        .for_each(|it| output.line(format!("{it} is not beside the PTX, so its lines are blank")));
    prepared.costs(&ready, &ended).iter().for_each(|costs| output.text(costs));
    Ok(())
}
