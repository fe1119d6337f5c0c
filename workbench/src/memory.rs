//! The memory that the system grants, when `ulimit -v` or `ulimit -d` caps it.

use heddle_interpreter::Limits;

/// An array that grows is held twice while it moves, so live data gets one part in this many of a cap.
const PARTS_OF_A_CAP: u64 = 3;
/// About what one nested call takes.
const CALL_BYTES: usize = 200;

/// The bytes of the cap, if there is one.
#[cfg(unix)]
pub fn cap() -> Option<u64> {
    let caps = [rlimit::Resource::AS, rlimit::Resource::DATA].into_iter().filter_map(|it| it.get_soft().ok());
    caps.min().filter(|&cap| cap != rlimit::INFINITY)
}

#[cfg(not(unix))]
pub fn cap() -> Option<u64> {
    None
}

/// The limits where no option gives them. Under a cap, a run meets its own limit before the system refuses it.
pub fn default_limits() -> Limits {
    let (usual, share) = (Limits::default(), cap().and_then(|cap| usize::try_from(cap / PARTS_OF_A_CAP).ok()));
    let memory = share.map_or(usual.memory, |share| share.min(usual.memory));
    usual.with_memory(memory).with_depth(usual.depth.min(memory / CALL_BYTES))
}

/// Rust reports an allocation that fails and then aborts. Under a cap that is a limit and no crash, so it exits as one.
pub fn exit_when_refused() {
    #[cfg(unix)]
    if cap().is_some() {
        let (code, always) = (crate::failure::Status::Limit.number().into(), std::sync::atomic::AtomicBool::new(true));
        _ = signal_hook::flag::register_conditional_shutdown(
            signal_hook::consts::SIGABRT,
            code,
            std::sync::Arc::new(always),
        );
    }
}
