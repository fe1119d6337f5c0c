//! What the system grants the command: worker threads, and memory when `ulimit -v` or `ulimit -d` caps it.

use std::num::NonZeroUsize;
use std::sync::mpsc::{self, Sender};

use heddle::workbench::Environment;
use rayon::{ThreadBuilder, ThreadPoolBuilder};

/// The address space that a worker reserves for its stack and its heaps.
const WORKER_BYTES: u64 = 128 << 20;

/// A thread that waits to be made a worker, if the system grants one.
fn recruit() -> Option<Sender<ThreadBuilder>> {
    let (sender, receiver) = mpsc::channel::<ThreadBuilder>();
    std::thread::Builder::new().spawn(move || receiver.recv().map(ThreadBuilder::run).ok()).ok().map(|_| sender)
}

/// Starts rayon's pool with as many of the workers as the system grants, and gives their number.
fn start(wanted: Option<NonZeroUsize>) -> NonZeroUsize {
    let wanted = wanted.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let affordable = memory_cap().map_or(wanted, |cap| (cap / 2 / WORKER_BYTES).min(wanted as u64) as usize);
    // A pool that fails to start cannot be tried again, so its threads come first.
    let threads: Vec<_> = (0..affordable).map_while(|_| if affordable > 1 { recruit() } else { None }).collect();
    let pool = ThreadPoolBuilder::new().num_threads(threads.len().max(1));
    let started = if threads.len() > 1 {
        let enlist = |worker: ThreadBuilder| {
            threads[worker.index()].send(worker).map_err(|_| std::io::ErrorKind::BrokenPipe.into())
        };
        pool.spawn_handler(enlist).build_global()
    } else {
        pool.use_current_thread().build_global()
    };
    started.ok().and(NonZeroUsize::new(threads.len())).unwrap_or(NonZeroUsize::MIN)
}

/// This process, as a request sees it, with one worker.
pub fn environment() -> Environment {
    let reply_file = Some("/dev/stdout".into());
    Environment { folder: Default::default(), jobs: NonZeroUsize::MIN, granted_memory: memory_cap(), reply_file }
}

/// Likewise, once its workers have been started.
pub fn environment_with_workers(wanted: Option<NonZeroUsize>) -> Environment {
    Environment { jobs: start(wanted), ..environment() }
}

/// The bytes of the cap on memory, if there is one.
#[cfg(unix)]
fn memory_cap() -> Option<u64> {
    let caps =
        [rlimit::Resource::AS, rlimit::Resource::DATA].into_iter().filter_map(|resource| resource.get_soft().ok());
    caps.min().filter(|&cap| cap != rlimit::INFINITY)
}

#[cfg(not(unix))]
fn memory_cap() -> Option<u64> {
    None
}

/// Rust reports an allocation that fails and then aborts. Under a cap that is a limit and no crash, so it exits as one.
pub fn exit_when_refused() {
    #[cfg(unix)]
    if memory_cap().is_some() {
        let code = heddle::workbench::Status::Limit.exit_code().into();
        let always = std::sync::Arc::new(true.into());
        _ = signal_hook::flag::register_conditional_shutdown(signal_hook::consts::SIGABRT, code, always);
    }
}
