//! The axes of a sweep, and the row that each combination of their values makes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use heddle_interpreter::combined;
use serde::{Deserialize, Serialize};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::lists;
use super::options::{Common, Lists};
use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::output::grouped;
use crate::request::{Backend, Caps, Reading, Running, Starting};
use crate::values::{reduction, strategy};
use heddle_compiler::LowerOptions as Lowering;

pub const MOST_ROWS: usize = 100_000;

/// The option that an axis varies. A new one needs a list in [`Plan::new`] and an arm in [`Plan::running`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Varies {
    Machine,
    Set,
    Arg,
    Strategy,
    Reduction,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub option: Varies,
    pub name: String,
    pub values: Vec<String>,
}

impl Axis {
    /// A name that no other axis and no field has.
    pub fn key(&self) -> String {
        match self.option {
            Varies::Machine | Varies::Strategy | Varies::Reduction => self.name.clone(),
            Varies::Set => format!("set.{}", self.name),
            Varies::Arg => format!("arg.{}", self.name),
        }
    }

    /// A value as people see it: a file has no `@`.
    pub fn label(&self, position: usize) -> &str {
        let value = &self.values[position];
        value.strip_prefix('@').unwrap_or(value)
    }
}

/// All that decides the rows. Shards merge only if theirs are equal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub file: String,
    /// Empty in a plan that was read from a shard, which runs nothing.
    #[serde(skip)]
    path: PathBuf,
    /// Of the program's text and of the options that all rows share.
    pub fingerprint: String,
    /// The last varies fastest.
    pub axes: Vec<Axis>,
}

impl Plan {
    pub fn new(file: &Path, lists: &Lists, common: &Common) -> Result<Self, Failure> {
        let (path, fingerprint) = (file.to_owned(), fingerprint(file, common)?);
        let mut plan = Self { file: file.display().to_string(), path, fingerprint, axes: vec![] };
        let bad = |option: String| move |cause| Failure::bad_input("usage", format!("{option}: {cause}"));
        for list in lists.machines.iter().map(String::as_str).chain(lists.machines.is_empty().then_some("h100")) {
            plan.add(Varies::Machine, "machine", lists::machines(list).map_err(bad("--machine".to_owned()))?);
        }
        for (option, flag, given) in [(Varies::Set, "--set", &lists.settings), (Varies::Arg, "--arg", &lists.arguments)]
        {
            for (name, list) in given {
                plan.add(option, name, lists::values(list).map_err(bad(format!("{flag} {name}")))?);
            }
        }
        lists.strategies.iter().for_each(|it| plan.add(Varies::Strategy, "strategy", vec![it.to_string()]));
        lists.reductions.iter().for_each(|it| plan.add(Varies::Reduction, "reduction", vec![it.to_string()]));
        if plan.rows() > MOST_ROWS {
            let sizes = plan.varying().map(|(_, axis)| format!("{} of `{}`", axis.values.len(), axis.name));
            let (sizes, most) = (sizes.collect::<Vec<_>>().join(" by "), grouped(MOST_ROWS as u64));
            let message = format!("a sweep has at most {most} rows, and this one has the values {sizes}");
            return Err(Failure::bad_input("usage", message));
        }
        Ok(plan)
    }

    /// A value that an axis has already is not added again.
    fn add(&mut self, option: Varies, name: &str, values: Vec<String>) {
        let position = self.axes.iter().position(|it| it.option == option && it.name == name).unwrap_or_else(|| {
            self.axes.push(Axis { option, name: name.to_owned(), values: Vec::new() });
            self.axes.len() - 1
        });
        let (all, mut seen) = (&mut self.axes[position].values, HashSet::new());
        all.extend(values);
        all.retain(|value| seen.insert(value.clone()));
    }

    pub fn rows(&self) -> usize {
        self.axes.iter().fold(1, |rows, axis| rows.saturating_mul(axis.values.len()))
    }

    /// Enters all that its rows read. A glob may find what an earlier sweep saved.
    pub fn enter_inputs(&self, ledger: &mut Ledger) -> Result<(), Failure> {
        ledger.reads_program(&self.path)?;
        ledger.reads([&self.file])?;
        self.axes.iter().try_for_each(|axis| {
            let values = axis.values.iter().map(String::as_str);
            match axis.option {
                Varies::Machine => ledger.reads(values.filter_map(|it| crate::workers::environment().machine_file(it))),
                Varies::Arg => ledger.reads(values.filter_map(|it| crate::workers::environment().data_file(it))),
                Varies::Set | Varies::Strategy | Varies::Reduction => Ok(()),
            }
        })
    }

    /// The axes with more than one value, each with its position.
    pub fn varying(&self) -> impl Iterator<Item = (usize, &Axis)> {
        self.axes.iter().enumerate().filter(|(_, axis)| axis.values.len() > 1)
    }

    /// The position of the axis that `option` names.
    pub fn axis(&self, option: &str, name: &str) -> Result<usize, Failure> {
        let find = |is_it: &dyn Fn(&Axis) -> bool| self.axes.iter().position(is_it);
        find(&|axis| axis.key() == name).or_else(|| find(&|axis| axis.name == name)).ok_or_else(|| {
            let names = self.axes.iter().map(|it| it.name.as_str()).collect::<Vec<_>>().join(", ");
            Failure::bad_input("usage", format!("{option} {name}: the sweep has no such list; it has {names}"))
        })
    }

    /// Which of an axis's values a row has. Rows count from 1.
    pub fn choice(&self, row: usize, axis: usize) -> usize {
        let faster: usize = self.axes[axis + 1..].iter().map(|it| it.values.len()).product();
        (row - 1) / faster % self.axes[axis].values.len()
    }

    /// Each axis with its value in a row.
    pub fn values(&self, row: usize) -> impl Iterator<Item = (&Axis, &String)> {
        self.axes.iter().enumerate().map(move |(position, axis)| (axis, &axis.values[self.choice(row, position)]))
    }

    /// As in `machine=g80 PAD=1`.
    pub fn describe(&self, row: usize, axes: impl IntoIterator<Item = usize>) -> String {
        let each = |it: usize| format!("{}={}", self.axes[it].name, self.axes[it].label(self.choice(row, it)));
        axes.into_iter().map(each).collect::<Vec<_>>().join(" ")
    }

    /// As in `row 2 (machine=g80 PAD=1)`.
    pub fn name(&self, row: usize) -> String {
        let values = self.describe(row, self.varying().map(|(axis, _)| axis));
        if values.is_empty() { format!("row {row}") } else { format!("row {row} ({values})") }
    }

    /// The options with which `heddle run` would give a row.
    pub fn running(&self, row: usize, common: &Common) -> (Running, Lowering) {
        let mut reading = Reading { settings: Vec::new(), machine: String::new(), without: common.without.clone() };
        let (mut arguments, mut lowering) = (Vec::new(), Lowering::default());
        for (axis, value) in self.values(row) {
            match axis.option {
                Varies::Machine => reading.machine.clone_from(value),
                Varies::Set => reading.settings.push((axis.name.clone(), value.clone())),
                Varies::Arg => arguments.push((axis.name.clone(), value.clone())),
                Varies::Strategy => lowering.strategy = strategy(value).unwrap_or_default(),
                Varies::Reduction => lowering.reduction = reduction(value).unwrap_or_default(),
            }
        }
        let Common { untyped, caps, seed, .. } = *common;
        let variant = combined(&common.variants);
        let start = Starting {
            file: self.path.clone(),
            arguments,
            reading,
            untyped,
            variant,
            caps: caps.request(),
            environment: crate::workers::environment(),
        };
        (Running { start, schedule: common.schedule.clone(), seed, record: None }, lowering)
    }
}

/// Saved shards hold it, so every build must give the same: it hashes names and numbers as JSON, in a fixed order.
fn fingerprint(file: &Path, common: &Common) -> Result<String, Failure> {
    if file.exists() && !file.is_file() {
        return Err(Failure::in_file("file", file, None, "each row reads the program, so it must be a regular file"));
    }
    let text = crate::workers::environment().read_text(file, heddle_calculus::limits::SOURCE_BYTES as u64);
    let text = text.map_err(|error| Failure::of_data("file", error))?;
    let Common { on, model, untyped, without, variants, schedule, seed, caps } = common;
    let Caps { max_steps, max_depth, max_memory } = caps.request();
    let (lines, without): (Vec<_>, Vec<_>) = (text.lines().collect(), without.iter().map(|it| it.name()).collect());
    let (on, model, variant) = (on.map(Backend::name), model.name(), combined(variants).name());
    let all = json!([lines, on, model, untyped, without, variant, schedule, seed, max_steps, max_depth, max_memory]);
    Ok(format!("{:016x}", xxh3_64(all.to_string().as_bytes())))
}
