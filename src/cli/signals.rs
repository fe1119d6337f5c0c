//! Signals. One that ends the command first removes its temporary files, so nothing is left half written.

pub use platform::{on_ctrl_c, watch};

#[cfg(unix)]
mod platform {
    use std::ffi::c_int;
    use std::sync::OnceLock;

    use heddle::data::Temporary;
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    use signal_hook::iterator::Signals;
    use signal_hook::low_level::emulate_default_handler;

    static ON_CTRL_C: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();

    /// Has Ctrl-C call `action`, and no longer end the command.
    pub fn on_ctrl_c(action: impl Fn() + Send + Sync + 'static) {
        _ = ON_CTRL_C.set(Box::new(action));
    }

    /// Whether the caller asked for the signal to be ignored, as `nohup` does. Only Linux tells.
    fn is_ignored(signal: c_int, status: &str) -> bool {
        let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
        mask.map_or(signal == SIGHUP, |mask| mask >> (signal - 1) & 1 == 1)
    }

    fn react(signal: c_int) {
        match (signal, ON_CTRL_C.get()) {
            (SIGINT, Some(action)) => action(),
            // The write that passed `ulimit -f` fails, and is reported like any other.
            (SIGXFSZ, _) => {}
            // Dying of the signal itself is what stops a shell's loop.
            _ => Temporary::remove_all_and_end(|| _ = emulate_default_handler(signal)),
        }
    }

    /// Where the system refuses a thread, signals keep their usual meaning.
    pub fn watch() {
        let Ok(mut signals) = Signals::new([0; 0]) else { return };
        let handle = signals.handle();
        let thread = std::thread::Builder::new().stack_size(256 << 10);
        if thread.spawn(move || signals.forever().for_each(react)).is_ok() {
            let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
            for signal in [SIGINT, SIGTERM, SIGHUP, SIGXFSZ].into_iter().filter(|&signal| !is_ignored(signal, &status))
            {
                _ = handle.add_signal(signal);
            }
        }
    }
}

#[cfg(not(unix))]
mod platform {
    pub fn on_ctrl_c(action: impl Fn() + Send + Sync + 'static) {
        _ = ctrlc::set_handler(action);
    }

    pub fn watch() {}
}
