//! One run of a sweep, and what is kept of it.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use crate::data::Json;
use heddle_calculus::Value;
use heddle_compiler::Simulation;
use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::fields::Measured;
use super::options::Common;
use super::plan::Plan;
use crate::failure::{Failure, Status};
use crate::load::Unit;
use crate::prepared::Prepared;
use crate::request::Running;
use crate::schedule;
use crate::text::clipped;
use heddle_compiler::LowerOptions as Lowering;

/// The most bytes of a result's JSON that a row keeps, so that a sweep's memory does not grow with its results.
const RESULT_BYTES: usize = 4096;
const PREVIEW_ELEMENTS: usize = 8;
const PREVIEW_WIDTH: usize = 120;

/// It holds no measured time, so that a sweep's output repeats.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// From 1.
    pub row: usize,
    pub machine: String,
    pub set: BTreeMap<String, String>,
    pub arg: BTreeMap<String, String>,
    pub strategy: String,
    pub reduction: String,
    pub status: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<serde_json::Value>,
    pub determinism: Option<String>,
    /// `None` if the row failed, or if it is too long.
    pub result: Option<serde_json::Value>,
    /// The start of the result, as text.
    pub preview: Option<String>,
    pub agree: Option<bool>,
    pub steps: Option<u64>,
    pub totals: BTreeMap<String, u64>,
    pub measures: BTreeMap<String, Number>,
}

fn status_name(status: Status) -> String {
    serde_json::json!(status).as_str().unwrap_or_default().to_owned()
}

impl Row {
    /// If the run gives a value, `inspect` may take more from it than a row keeps.
    pub fn run(
        plan: &Plan,
        number: usize,
        common: &Common,
        jobs: NonZeroUsize,
        inspect: impl FnOnce(&Unit, &Value, Option<&Simulation<'_>>) -> Result<(), Failure>,
    ) -> Self {
        let (running, lowering) = plan.running(number, common);
        let start = &running.start;
        let (set, arg) = (start.reading.settings.iter().cloned().collect(), start.arguments.iter().cloned().collect());
        let mut row = Self { row: number, machine: start.reading.machine.clone(), set, arg, ..Self::default() };
        (row.strategy, row.reduction) = (lowering.strategy.to_string(), lowering.reduction.to_string());
        let failure = row.fill(&running, lowering, common, jobs, inspect).err();
        row.status = status_name(failure.as_ref().map_or(Status::Ok, |it| it.status));
        row.error = failure.map(|it| serde_json::json!(it.details));
        row
    }

    fn fill(
        &mut self,
        running: &Running,
        lowering: Lowering,
        common: &Common,
        jobs: NonZeroUsize,
        inspect: impl FnOnce(&Unit, &Value, Option<&Simulation<'_>>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let prepared = Prepared::new(running, common.on, lowering)?;
        self.determinism = prepared.class.map(|it| it.to_string());
        let (arguments, mut schedule) = (running.start.arguments(&prepared.unit)?, schedule::chosen(running)?);
        let mut runner = prepared.runner(&mut *schedule);
        (runner.simulation.jobs, runner.simulation.model) = (jobs, common.model.chosen());
        let run = prepared.run(runner, &arguments)?;
        self.agree = run.agrees();
        let value = prepared.value(&run)?;
        self.keep(value);
        self.steps = run.interpreted.as_ref().map(|it| it.steps);
        run.simulation.iter().for_each(|simulation| self.count(simulation, prepared.unit.machine.warp));
        inspect(&prepared.unit, value, run.simulation.as_ref())
    }

    fn keep(&mut self, value: &Value) {
        let mut room = std::io::Cursor::new([0; RESULT_BYTES]);
        if serde_json::to_writer(&mut room, &Json(value)).is_ok() {
            self.result = serde_json::from_slice(&room.get_ref()[..room.position() as usize]).ok();
        }
        self.preview = Some(clipped(&format!("{value:.PREVIEW_ELEMENTS$}"), PREVIEW_WIDTH));
    }

    fn count(&mut self, simulation: &Simulation<'_>, warp: u32) {
        let measured = Measured::new(simulation.launches().iter().collect(), warp, simulation.modelled_seconds());
        self.totals = measured.totals.iter().map(|(name, count)| (name.to_owned(), count)).collect();
        self.measures = measured.measures().map(|(name, number)| (name.to_owned(), number)).collect();
    }

    pub fn status(&self) -> Status {
        let statuses = [Status::Ok, Status::Rejected, Status::Trap, Status::Stuck, Status::Disagree, Status::Limit];
        statuses.into_iter().find(|&it| status_name(it) == self.status).unwrap_or(Status::BadInput)
    }

    pub fn is_ok(&self) -> bool {
        self.error.is_none()
    }

    pub fn has_launched(&self) -> bool {
        self.measures.get("launches").is_some_and(|it| it.as_u64() != Some(0))
    }

    /// Why it failed, in one line.
    pub fn cause(&self) -> Option<String> {
        let error = self.error.as_ref()?;
        let (file, message) = (error["file"].as_str().unwrap_or_default(), error["message"].as_str()?);
        let place = match error["line"].as_u64() {
            Some(_) if error["kind"] == "setting" => format!("{file}: "),
            // The message of a fault in a data file has its place already.
            Some(line) if !message.starts_with(&format!("{file}:")) => format!("{file}:{line}: "),
            _ => String::new(),
        };
        Some(format!("{place}{}", message.replace('\n', " ")))
    }
}
