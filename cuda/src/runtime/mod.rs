//! Runs an unchanged CUDA program, and is its runtime and its driver. `docs/exec.md` is the manual.
//!
//! The program is a child process, which loads the library in `stand-in/` in place of NVIDIA's. That sends each call
//! here over a `link`, and `functions` and `driver` say what it means. Work is done as soon as it is enqueued, which
//! is one of the orders that streams allow. `order` keeps what else they allow, and when each task would run.
//!
//! | module | has |
//! |---|---|
//! | `process`, `executable`, `link` | the child, what its file tells, and its calls and memory |
//! | `fatbin`, `modules`, `launches` | PTX, kernels and variables, and launches |
//! | `memory`, `copies`, `mirrors` | allocations, copies, and the program's own memory as kernels see it |
//! | `streams`, `order`, `races` | streams and events, what they order, and tasks that nothing orders |
//! | `textures` | arrays and their copies, and texture and surface objects |
//! | `devices`, `codes` | attributes, and error codes |

mod codes;
mod copies;
mod devices;
mod driver;
mod executable;
mod fatbin;
mod functions;
mod launches;
mod link;
mod memory;
mod mirrors;
mod modules;
mod order;
mod process;
mod races;
mod streams;
mod textures;
#[allow(dead_code)]
#[path = "../../stand-in/wire.rs"]
mod wire;

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::Arc;

use codes::Code;
pub use executable::is_executable;
use heddle_gpu_sim::{DeviceMemory, Machine};
pub use launches::{Launched, Launcher, Requested};
use link::{Call, Link};
pub use order::Schedule;
pub(crate) use process::write_stand_in;
pub use races::{Doer, Touch};

use crate::ptx;

/// After a fault, a program that makes this many more calls is taken never to look at their errors.
const MOST_CALLS_AFTER_A_FAULT: u32 = 10_000;
/// Handles are far from any address of the program's.
const FIRST_HANDLE: u64 = 1 << 62;

/// A program, and the system that it is to find.
#[derive(Clone, Copy)]
pub struct Setup<'a> {
    /// An executable.
    pub program: &'a Path,
    /// What follows its name.
    pub arguments: &'a [OsString],
    /// Where it runs. Empty for the current folder.
    pub folder: &'a Path,
    /// A private folder for the stand-in.
    pub scratch: &'a Path,
    /// The devices, of which there is at least one.
    pub machines: &'a [Machine],
    /// The memory that they have between them.
    pub memory_bytes: u64,
    /// The most bytes of its standard output to keep. With `None` it has this process's own.
    pub captures: Option<u64>,
    /// Whether to keep when each task ran.
    pub keeps_timeline: bool,
    /// Whether to look for [mistakes](Mistake).
    pub sanitizes: bool,
    /// Whether the program may go on before a launch has run, which is quicker. If it is stopped, it is then so later.
    pub runs_ahead: bool,
}

/// What a program did.
pub struct Outcome {
    /// How it ended.
    pub ending: Ending,
    /// Its standard output, if that was captured.
    pub printed: String,
    /// Its tasks in modelled time.
    pub schedule: Schedule,
    /// Each distinct one once.
    pub mistakes: Vec<Mistake>,
}

/// How a program ended.
#[derive(Debug)]
pub enum Ending {
    /// By itself, with this code.
    Exited(i32),
    /// By this signal.
    Killed(i32),
    /// It was made to.
    Stopped(Stop),
}

/// Why a program cannot start or go on.
#[derive(Debug, thiserror::Error)]
pub enum Stop {
    /// The [`Launcher`] said so.
    #[error("the program was stopped")]
    Asked,
    /// It goes on calling although a kernel has failed.
    #[error("the program ignores a kernel's failure")]
    Heedless,
    /// It calls this function.
    #[error("the program calls `{0}`, which `heddle exec` does not cover")]
    Uncovered(&'static str),
    /// It needs this of a function that is covered otherwise.
    #[error("{0} is not supported")]
    Unsupported(String),
    /// Its kernels are machine code alone.
    #[error("the program has no PTX for its kernels; compile it with `-arch=compute_80`, or `-arch=sm_80`")]
    NoPtx,
    /// It has NVIDIA's runtime inside it.
    #[error("the program has the CUDA runtime linked statically; link it with `-cudart shared`")]
    StaticRuntime,
    /// Its fat binary cannot be read.
    #[error("the program's kernels are damaged: {0}")]
    Damaged(String),
    /// This PTX cannot be read or loaded.
    #[error("{0}")]
    Refused(ptx::Error, Arc<str>),
    /// This build of Heddle cannot run programs.
    #[error("`heddle exec` needs Linux on x86-64 with glibc, and a build of Heddle that could link a library for it")]
    NoStandIn,
    /// The system refuses it, or it has gone.
    #[error(transparent)]
    System(#[from] io::Error),
}

/// Something wrong in how a program uses the runtime.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Mistake {
    /// A function gave the error of this name.
    Failed { function: &'static str, code: &'static str, cause: String },
    /// So many allocations were never freed, of which this is the first.
    Leak { allocations: u64, bytes: u64, first: String },
    /// Nothing orders two tasks that touch a byte, which is at this offset in the allocation of this name if that is known.
    Race { byte: Option<(String, u64)>, sides: [Touch; 2] },
}

/// Why a call does not succeed.
enum Failed {
    /// The program is told, and goes on.
    Code(Code, String),
    Stop(Stop),
}

type Done<T = ()> = Result<T, Failed>;

impl<T: Into<Stop>> From<T> for Failed {
    fn from(stop: T) -> Self {
        Self::Stop(stop.into())
    }
}

/// What the runtime keeps for each thread of the program.
#[derive(Default)]
struct Thread {
    device: usize,
    last_error: Option<Code>,
    /// The driver's stack of contexts.
    contexts: Vec<u64>,
}

struct Runtime<'a> {
    setup: Setup<'a>,
    launcher: &'a mut dyn Launcher,
    link: Link,
    /// That of CUDA that the program was linked for, as in 12060.
    version: u32,
    /// The call in hand.
    call: Call,
    threads: HashMap<u64, Thread>,
    handles: u64,
    /// All devices share one space of addresses.
    memory: DeviceMemory,
    allocations: memory::Allocations,
    modules: modules::Modules,
    streams: streams::Streams,
    textures: textures::Textures,
    order: order::Order,
    touches: races::Touches,
    /// The number of each kernel that has been launched.
    launched: HashMap<launches::Instance, usize>,
    settings: devices::Settings,
    driver: driver::Driver,
    /// What kernels have printed since the host last waited.
    unprinted: String,
    fault: Option<Fault>,
    /// The strings that the program has been given.
    strings: HashMap<String, u64>,
    mistakes: Vec<Mistake>,
}

/// A kernel has failed. As with a GPU, all later work fails in the same way.
struct Fault {
    code: Code,
    later_calls: u32,
}

/// Runs a program to its end. The error says why it could not start.
pub fn execute(setup: Setup<'_>, launcher: &mut dyn Launcher) -> Result<Outcome, Stop> {
    let version = executable::examine(setup.program)?;
    let (child, link) = process::Child::start(setup)?;
    let mut runtime = Runtime {
        setup,
        launcher,
        link,
        version,
        call: Call::default(),
        threads: HashMap::new(),
        handles: 0,
        memory: DeviceMemory::beside_a_host(),
        allocations: Default::default(),
        modules: Default::default(),
        streams: Default::default(),
        textures: Default::default(),
        order: order::Order::new(setup.machines, setup.keeps_timeline),
        touches: Default::default(),
        launched: HashMap::new(),
        settings: Default::default(),
        driver: Default::default(),
        unprinted: String::new(),
        fault: None,
        strings: HashMap::new(),
        mistakes: Vec::new(),
    };
    let stop = runtime.serve();
    if stop.is_some() {
        _ = runtime.end_program();
    }
    let leak = runtime.allocations.leak().filter(|_| setup.sanitizes && runtime.fault.is_none());
    let Runtime { link, order, mut mistakes, .. } = runtime;
    drop(link);
    let (ending, printed) = child.wait()?;
    let ending = stop.map_or(ending, Ending::Stopped);
    mistakes.extend(leak.filter(|_| matches!(ending, Ending::Exited(0))));
    Ok(Outcome { ending, printed, schedule: order.finish(), mistakes })
}

impl Runtime<'_> {
    /// Answers calls until the program ends, or must.
    fn serve(&mut self) -> Option<Stop> {
        loop {
            match self.answer_next() {
                Ok(()) => {}
                // The link breaks only because the program has ended.
                Err(Stop::System(_)) => return None,
                Err(stop) => return Some(stop),
            }
        }
    }

    fn answer_next(&mut self) -> Result<(), Stop> {
        self.call = self.link.next_call()?;
        let value = match self.dispatch() {
            Ok(value) => value,
            Err(Failed::Code(code, cause)) => self.fail(code, cause),
            Err(Failed::Stop(stop)) => return Err(stop),
        };
        if self.call.is_posted {
            return Ok(());
        } else if self.fault.is_some() || !self.call.keeps_foresight() {
            self.link.forget()?;
        }
        Ok(self.link.answer(value)?)
    }

    /// The program hears of it at its next call that it waits for.
    fn end_program(&mut self) -> Result<(), Stop> {
        while self.call.is_posted {
            self.call = self.link.next_call()?;
        }
        self.flush_printed()?;
        Ok(self.link.end_program()?)
    }

    /// Notes that the call in hand gives an error, and gives its number.
    fn fail(&mut self, code: Code, cause: String) -> u64 {
        let function = self.call.stem().0.trim_start_matches('_');
        let name = if self.call.is_of_driver() { code.driver_name() } else { code.name() };
        if !self.call.is_of_driver() {
            self.thread().last_error = Some(code);
        }
        let is_known = self.mistakes.iter().any(
            |known| matches!(known, Mistake::Failed { function: other, code, .. } if (*other, *code) == (function, name)),
        );
        // A kernel's failure has been told already.
        if self.setup.sanitizes && !is_known && !cause.is_empty() {
            self.mistakes.push(Mistake::Failed { function, code: name, cause });
        }
        code as u64
    }

    /// Fails if a kernel has.
    fn check_fault(&mut self) -> Done {
        let Some(fault) = &mut self.fault else { return Ok(()) };
        fault.later_calls += 1;
        if fault.later_calls > MOST_CALLS_AFTER_A_FAULT {
            return Err(Stop::Heedless.into());
        }
        let code = fault.code;
        self.flush_printed()?;
        Err(code.quietly())
    }

    fn flush_printed(&mut self) -> io::Result<()> {
        if self.unprinted.is_empty() || self.call.is_posted {
            return Ok(());
        }
        self.link.print(&std::mem::take(&mut self.unprinted))
    }

    fn thread(&mut self) -> &mut Thread {
        self.threads.entry(self.call.thread).or_default()
    }

    fn device(&mut self) -> usize {
        self.thread().device
    }

    fn new_handle(&mut self) -> u64 {
        self.handles += 1;
        FIRST_HANDLE + 16 * self.handles
    }

    /// The address of a text in the program's memory, where it stays.
    fn string(&mut self, text: &str) -> Done<u64> {
        if let Some(&address) = self.strings.get(text) {
            return Ok(address);
        }
        let address = self.link.allocate(text.len() as u64 + 1)?;
        self.link.write(address, text.as_bytes())?;
        self.strings.insert(text.to_owned(), address);
        Ok(address)
    }
}
