//! What a run has printed, in an order that no schedule can change.
//!
//! The lines of a launch stand where the host enqueued it, sorted by block and then by thread. So lines do not come in order, and
//! the bound on their amount must not favour those that come early. Each new line takes its place, and while there are too many
//! the last gives way, along with any that would later stand after it. What stays is the longest beginning of the whole output that
//! fits. No rule reads it, so it is no part of a state's fingerprint.

use std::fmt::{self, Display, Write};
use std::sync::Arc;

use crate::ThreadId;
use crate::persistent::Map;

/// What a run printed. It displays as those lines, and then a note if some are left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Printed {
    /// The first lines, each with its end.
    pub text: String,
    /// How many more there were.
    pub omitted: u64,
}

impl Printed {
    const MOST_LINES: usize = 100_000;
    const MOST_BYTES: usize = 16 << 20;
}

impl Display for Printed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)?;
        if self.omitted == 0 {
            return Ok(());
        }
        let (lines, mebibytes) = (Self::MOST_LINES, Self::MOST_BYTES >> 20);
        let rest = if self.omitted == 1 { "1 more is".to_owned() } else { format!("{} more are", self.omitted) };
        writeln!(f, "note: a run keeps its first {lines} printed lines, up to {mebibytes} MiB, so {rest} left out")
    }
}

/// A line's place. The host has the even turns, and each launch an odd one. The last field counts all calls so far.
type Place = (usize, ThreadId, u64);

/// The lines of a run in progress.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    lines: Map<Place, Arc<str>>,
    bytes: usize,
    calls: u64,
    /// The earliest place of a line that is left out.
    cut: Option<Place>,
}

/// Text that refuses to outgrow all that is kept.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > Printed::MOST_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

impl Transcript {
    /// One that keeps no line.
    pub(crate) fn deaf() -> Self {
        Self { cut: Some((0, ThreadId { block: 0, thread: 0 }, 0)), ..Self::default() }
    }

    /// Adds a line of the host's, when it has enqueued so many launches.
    pub(crate) fn of_host(&mut self, launches: usize, line: &dyn Display) {
        self.add(2 * launches, ThreadId::HOST, line);
    }

    /// Adds a line of a thread of the launch that so many were enqueued before.
    pub fn of_thread(&mut self, launch: usize, thread: ThreadId, line: &dyn Display) {
        self.add(2 * launch + 1, thread, line);
    }

    fn add(&mut self, turn: usize, party: ThreadId, line: &dyn Display) {
        self.calls += 1;
        let place = (turn, party, self.calls);
        if self.cut.is_some_and(|cut| place > cut) {
            return;
        }
        let mut text = Bounded(String::new());
        // A line that is cut short is too long to stay.
        _ = writeln!(text, "{line}");
        self.bytes += text.0.len();
        self.lines.insert(place, text.0.into());
        while self.lines.len() > Printed::MOST_LINES || self.bytes > Printed::MOST_BYTES {
            self.cut = self.lines.get_max().map(|(last, _)| *last);
            self.bytes -= self.cut.and_then(|last| self.lines.remove(&last)).map_or(0, |text| text.len());
        }
    }

    pub(crate) fn printed(&self) -> Printed {
        let text = self.lines.values().map(|line| &**line).collect();
        Printed { text, omitted: self.calls - self.lines.len() as u64 }
    }
}
