//! A run's modelled time as rows of bars: the host, each stream and each copy engine. A report draws them, and
//! `--timeline` saves them in the JSON of Chrome's trace events, which Perfetto opens.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use heddle_calculus::{Sources, Span, Stream};
use heddle_compiler::Timeline;
use heddle_gpu_sim::Machine;
use heddle_gpu_sim::timetable::{self, Activity, Route, Timetable, Work};
use serde_json::{Value, json};

use crate::data;
use crate::failure::Failure;
use crate::load::Unit;
use crate::text::grouped;

/// Saves the time line of a run that was asked to keep it, and has none only if it was too long.
pub fn save(rows: Option<Rows<'_>>, path: &Path) -> Result<(), Failure> {
    let Some(rows) = rows else {
        let most = grouped(Timeline::MOST_TASKS as u64);
        return Err(Failure::in_output(path, format!("the run has over {most} tasks, which is too many to save")));
    };
    data::write_atomically(path, |out| rows.write_trace(out)).map_err(|cause| Failure::in_output(path, cause))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Track {
    Stream(u32),
    Engine(u8),
}

/// They order as they are shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Row {
    Host,
    Device(usize, Track),
}

impl Row {
    pub fn device(self) -> Option<usize> {
        if let Self::Device(device, _) = self { Some(device) } else { None }
    }

    pub fn name(self) -> String {
        match self {
            Self::Host => "host".to_owned(),
            Self::Device(_, Track::Stream(number)) => format!("stream {number}"),
            Self::Device(_, Track::Engine(number)) => format!("copy engine {number}"),
        }
    }
}

pub struct Bar<'a> {
    pub row: Row,
    pub seconds: Range<f64>,
    /// `None` where the host waits.
    pub work: Option<&'a Work>,
    /// `None` for the wait at the end of `main`, and for the host's code of a CUDA program.
    pub span: Option<Span>,
    pub is_critical: bool,
}

impl Bar<'_> {
    pub fn category(&self) -> &'static str {
        match self.work.map(|work| work.activity) {
            None => "wait",
            Some(Activity::Launch) => "launch",
            Some(Activity::Kernel) => "kernel",
            Some(Activity::Copy(_)) => "copy",
            Some(Activity::Migration(_)) => "migration",
        }
    }
}

pub struct Rows<'a> {
    pub timetable: &'a Timetable,
    pub sources: &'a Sources,
    /// Positions among the slots, in order.
    pub critical_path: Vec<usize>,
    streams: &'a [Stream],
    /// The place of each, if it is known, and the name of its kernel if it is a launch.
    tasks: Vec<(Option<Span>, &'a str)>,
    machines: Vec<String>,
}

impl<'a> Rows<'a> {
    pub fn new(
        timetable: &'a Timetable,
        streams: &'a [Stream],
        tasks: Vec<(Option<Span>, &'a str)>,
        machines: impl Iterator<Item = &'a Machine>,
        sources: &'a Sources,
    ) -> Self {
        let machines = machines.map(ToString::to_string).collect();
        Self { timetable, sources, critical_path: timetable.critical_path(), streams, tasks, machines }
    }

    /// Those of a Heddle program.
    pub fn of(timeline: &'a Timeline, unit: &'a Unit) -> Self {
        let kernels: Vec<_> = unit.program.kernel_names().collect();
        let tasks =
            timeline.tasks.iter().map(|task| (Some(task.span), task.kernel.map_or("", |kernel| kernels[kernel])));
        Self::new(&timeline.timetable, &timeline.streams, tasks.collect(), unit.machines(), &unit.sources)
    }

    /// The bar of a slot, in its stream.
    pub fn bar(&self, position: usize) -> Bar<'a> {
        let slot = &self.timetable.slots()[position];
        let stream = slot.stream.map(|stream| self.streams[stream]);
        Bar {
            row: stream
                .map_or(Row::Host, |Stream { device, number }| Row::Device(device.into(), Track::Stream(number))),
            seconds: slot.start..slot.end,
            work: Some(&slot.work),
            span: self.tasks[slot.work.task].0,
            is_critical: self.critical_path.binary_search(&position).is_ok(),
        }
    }

    /// Those of one row come in order. A copy has one in its stream and one at its engine.
    pub fn bars(&self) -> impl Iterator<Item = Bar<'a>> {
        let Self { timetable, tasks, .. } = self;
        let waits = timetable.waits().iter().map(|wait| Bar {
            row: Row::Host,
            seconds: wait.seconds.clone(),
            work: None,
            span: wait.task.and_then(|task| tasks[task].0),
            is_critical: false,
        });
        let slots = timetable.slots().iter().enumerate().flat_map(move |(position, slot)| {
            let in_stream = slot.stream.map(|_| self.bar(position));
            let timetable::Unit::Engine(engine) = slot.work.unit else { return [in_stream, None] };
            [in_stream, Some(Bar { row: Row::Device(slot.work.device, Track::Engine(engine)), ..self.bar(position) })]
        });
        waits.chain(slots.flatten())
    }

    /// The seconds for which each row has a bar. The host always has a row.
    pub fn busy_seconds(&self) -> BTreeMap<Row, f64> {
        let mut rows = BTreeMap::from([(Row::Host, 0.0)]);
        self.bars().for_each(|bar| *rows.entry(bar.row).or_default() += bar.seconds.end - bar.seconds.start);
        rows
    }

    pub fn kernel_name(&self, task: usize) -> &'a str {
        self.tasks[task].1
    }

    pub fn device_name(&self, device: usize) -> String {
        format!("device {device} ({})", self.machines[device])
    }

    pub fn name(&self, bar: &Bar<'_>) -> String {
        let Some(work) = bar.work else { return "wait".to_owned() };
        let way = match work.activity {
            Activity::Launch => return format!("launch of {}", self.kernel_name(work.task)),
            Activity::Kernel => return self.kernel_name(work.task).to_owned(),
            Activity::Copy(route) | Activity::Migration(route) => match route {
                Route::FromHost => "from the host",
                Route::ToHost => "to the host",
                Route::ToPeer => "to another device",
                Route::Within => "within the device",
            },
        };
        format!("{} {way}", bar.category())
    }

    /// The host and each device are processes, and each row is a thread.
    fn write_trace(&self, out: &mut dyn Write) -> io::Result<()> {
        let threads: BTreeMap<_, _> = self.busy_seconds().into_keys().zip(1u64..).collect();
        let process = |row: Row| row.device().map_or(1, |device| device + 2);
        let processes: BTreeMap<_, _> = threads.keys().map(|&row| (process(row), row.device())).collect();
        let process_names = processes.into_iter().map(|(pid, device)| {
            let name = device.map_or("host".to_owned(), |device| self.device_name(device));
            json!({ "ph": "M", "name": "process_name", "pid": pid, "tid": 0, "ts": 0, "args": { "name": name } })
        });
        let thread_names = threads.iter().map(|(&row, tid)| {
            let args = json!({ "name": row.name() });
            json!({ "ph": "M", "name": "thread_name", "pid": process(row), "tid": tid, "ts": 0, "args": args })
        });
        let slices = self.bars().map(|bar| {
            // A viewer counts whole nanoseconds, and drops a slice that its rounding makes overlap the next.
            let [start, end] = [bar.seconds.start, bar.seconds.end].map(|seconds| (seconds * 1e9).round());
            json!({
                "ph": "X", "name": self.name(&bar), "cat": bar.category(), "pid": process(bar.row),
                "tid": threads[&bar.row], "ts": start / 1e3, "dur": (end - start) / 1e3, "args": self.arguments(&bar),
            })
        });
        write!(out, r#"{{"displayTimeUnit": "ns", "otherData": {{"time": "modelled"}}, "traceEvents": ["#)?;
        for (position, event) in process_names.chain(thread_names).chain(slices).enumerate() {
            write!(out, "{}\n{event}", if position == 0 { "" } else { "," })?;
        }
        writeln!(out, "\n]}}")
    }

    fn arguments(&self, bar: &Bar<'_>) -> Value {
        let mut arguments = json!({ "critical": bar.is_critical });
        if let Some(span) = bar.span {
            arguments["file"] = self.sources.name(span.file).into();
            arguments["line"] = self.sources.line(span).into();
        }
        if let Some(work) = bar.work.filter(|work| work.bytes > 0) {
            arguments["bytes"] = work.bytes.into();
        }
        arguments
    }
}
