//! A progress bar on standard error. It appears only on a terminal, and only once a stage has proved long.

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{PoisonError, RwLock};
use std::thread::JoinHandle;
use std::time::Duration;

use heddle::workbench::Progress;
use heddle::workbench::text::{counted, grouped, printable};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

const QUIET_FOR: Duration = Duration::from_millis(500);
const REDRAW_EVERY: Duration = Duration::from_millis(100);
const WIDTH: usize = 30;

/// It starts with a stage, and leaves the screen when the work is done or when it is dropped.
#[derive(Default)]
pub struct Bar(RwLock<Option<Drawing>>);

struct Drawing {
    bar: ProgressBar,
    /// The thread that draws, and the channel whose closing stops it.
    ticker: JoinHandle<()>,
    alive: Sender<()>,
}

fn gauge(filled: usize) -> String {
    format!("[{:-<WIDTH$}]", "#".repeat(filled))
}

impl Drawing {
    fn start() -> Self {
        let blocks = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            if let Some(blocks) = state.len() {
                let gauge = gauge((state.fraction() * WIDTH as f32) as usize);
                _ = write!(out, "{gauge} {} of {} blocks", grouped(state.pos()), grouped(blocks));
            }
        };
        let style = ProgressStyle::with_template("{spinner} {elapsed} {msg} {blocks}").expect("the template is valid");
        let bar = ProgressBar::hidden().with_style(style.with_key("blocks", blocks));
        let (alive, stopped) = mpsc::channel();
        let drawn = bar.clone();
        let ticker = std::thread::spawn(move || {
            if stopped.recv_timeout(QUIET_FOR) == Err(RecvTimeoutError::Timeout) {
                drawn.set_draw_target(ProgressDrawTarget::stderr());
                while stopped.recv_timeout(REDRAW_EVERY) == Err(RecvTimeoutError::Timeout) {
                    drawn.tick();
                }
            }
        });
        Self { bar, ticker, alive }
    }
}

impl Bar {
    fn change(&self, change: impl FnOnce(&ProgressBar)) {
        if let Some(drawing) = &*self.0.read().unwrap_or_else(PoisonError::into_inner) {
            change(&drawing.bar);
        }
    }

    fn say(&self, message: String) {
        self.change(|bar| {
            bar.unset_length();
            bar.set_message(message);
        });
    }
}

impl Progress for Bar {
    fn stage(&self, name: &str) {
        if std::io::stderr().is_terminal() {
            self.0.write().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(Drawing::start);
            self.say(name.to_owned());
        }
    }

    fn steps(&self, steps: u64) {
        self.say(format!("interpreting: {} steps", grouped(steps)));
    }

    fn launch(&self, kernel: &str, blocks: u64) {
        self.change(|bar| {
            bar.set_message(format!("simulating {}", printable(kernel)));
            bar.set_length(blocks);
            bar.set_position(0);
        });
    }

    fn blocks(&self, blocks: u64) {
        self.change(|bar| bar.inc(blocks));
    }

    fn states(&self, states: u64) {
        self.say(format!("exploring: {}", counted(states, "state")));
    }

    fn tests(&self, programs: u64) {
        self.say(format!("testing: {}", counted(programs, "program")));
    }

    fn rows(&self, title: &str, ended: usize, failed: usize, all: usize) {
        let gauge = gauge(WIDTH * ended / all.max(1));
        let rows = format!("{} of {} rows, {failed} failed", grouped(ended as u64), grouped(all as u64));
        self.say(format!("{} {gauge} {rows}", printable(title)).trim_start().to_owned());
    }

    fn done(&self) {
        if let Some(Drawing { bar, ticker, alive }) = self.0.write().unwrap_or_else(PoisonError::into_inner).take() {
            drop(alive);
            _ = ticker.join();
            bar.finish_and_clear();
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.done();
    }
}
