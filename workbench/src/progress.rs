//! A progress bar on standard error. It appears only on a terminal, and only once a run has proved long.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use heddle_compiler::Progress;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

use crate::output::{grouped, printable};

const QUIET_FOR: Duration = Duration::from_millis(500);
const REDRAW_EVERY: Duration = Duration::from_millis(100);
const BAR_WIDTH: usize = 30;

pub struct Bar {
    bar: ProgressBar,
    /// The thread that draws, and the channel whose closing stops it.
    ticker: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
    is_shown: bool,
}

impl Bar {
    pub fn new(message: &'static str) -> Self {
        let blocks = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            if let Some(blocks) = state.len() {
                let done = "#".repeat((state.fraction() * BAR_WIDTH as f32) as usize);
                _ = write!(out, "[{done:-<BAR_WIDTH$}] {} of {} blocks", grouped(state.pos()), grouped(blocks));
            }
        };
        let style = ProgressStyle::with_template("{spinner} {elapsed} {msg} {blocks}").expect("the template is valid");
        let bar = ProgressBar::hidden().with_style(style.with_key("blocks", blocks)).with_message(message);
        let ticker = std::io::stderr().is_terminal().then(|| {
            let ((alive, stopped), bar) = (mpsc::channel(), bar.clone());
            let draw = move || {
                if stopped.recv_timeout(QUIET_FOR) == Err(RecvTimeoutError::Timeout) {
                    bar.set_draw_target(ProgressDrawTarget::stderr());
                    while stopped.recv_timeout(REDRAW_EVERY) == Err(RecvTimeoutError::Timeout) {
                        bar.tick();
                    }
                }
            };
            (alive, std::thread::spawn(draw))
        });
        Self { bar, is_shown: ticker.is_some(), ticker: Mutex::new(ticker) }
    }

    /// Takes it off the screen for good.
    pub fn close(&self) {
        if let Some((alive, ticker)) = self.ticker.lock().ok().and_then(|mut ticker| ticker.take()) {
            drop(alive);
            _ = ticker.join();
            self.bar.finish_and_clear();
        }
    }

    pub fn steps(&self, steps: u64) {
        self.say(format!("interpreting: {} steps", grouped(steps)));
    }

    pub fn say(&self, message: String) {
        self.bar.unset_length();
        self.bar.set_message(message);
    }
}

impl Progress for Bar {
    fn begin(&self, kernel: &str, blocks: u64) {
        if self.is_shown {
            self.bar.set_message(format!("simulating {}", printable(kernel)));
            self.bar.set_length(blocks);
            self.bar.set_position(0);
        }
    }

    fn advance(&self, blocks: u64) {
        if self.is_shown {
            self.bar.inc(blocks);
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.close();
    }
}
