//! The worker threads.

use std::num::NonZeroUsize;
use std::sync::mpsc::{self, Sender};

use rayon::{ThreadBuilder, ThreadPoolBuilder};

use crate::api::Environment;
use crate::memory;

/// The address space that a worker reserves for its stack and its heaps.
const WORKER_BYTES: u64 = 128 << 20;

/// A thread that waits to be made a worker, if the system grants one.
fn recruit() -> Option<Sender<ThreadBuilder>> {
    let (sender, receiver) = mpsc::channel::<ThreadBuilder>();
    std::thread::Builder::new().spawn(move || receiver.recv().map(ThreadBuilder::run).ok()).ok().map(|_| sender)
}

/// Starts rayon's pool with as many of the workers as the system grants, and gives their number.
pub fn start(wanted: Option<NonZeroUsize>) -> NonZeroUsize {
    let wanted = wanted.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let affordable = memory::cap().map_or(wanted, |cap| (cap / 2 / WORKER_BYTES).min(wanted as u64) as usize);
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
    Environment { folder: Default::default(), jobs: NonZeroUsize::MIN, granted_memory: memory::cap(), reply_file }
}

/// Likewise, once its workers have been started.
pub fn environment_with_workers(wanted: Option<NonZeroUsize>) -> Environment {
    Environment { jobs: start(wanted), ..environment() }
}
