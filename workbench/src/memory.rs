//! The memory that the system grants, when `ulimit -v` or `ulimit -d` caps it.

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

/// Rust reports an allocation that fails and then aborts. Under a cap that is a limit and no crash, so it exits as one.
pub fn exit_when_refused() {
    #[cfg(unix)]
    if cap().is_some() {
        let (code, always) =
            (crate::failure::Status::Limit.exit_code().into(), std::sync::atomic::AtomicBool::new(true));
        _ = signal_hook::flag::register_conditional_shutdown(
            signal_hook::consts::SIGABRT,
            code,
            std::sync::Arc::new(always),
        );
    }
}
