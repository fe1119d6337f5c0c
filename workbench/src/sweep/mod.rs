//! `heddle sweep`: one program, run with every combination of some lists of values. `docs/sweep.md` is its manual.

mod fields;
mod lists;
mod options;
mod plan;
mod plot;
mod row;
mod sheet;
mod table;

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Mutex;

use crate::data;
use heddle_lab::Shard;
use rayon::prelude::*;

pub use fields::Measured;
pub use options::{Common, EXAMPLES, Lists, SweepOptions};
pub use plan::{MOST_ROWS, Plan, Varies};
pub use plot::PLOT_TITLE;
pub use row::Row;

use crate::bar::Bar;
use crate::failure::{Failure, Status};
use crate::ledger::Ledger;
use crate::output::Output;
use crate::progress::Progress;
use crate::workers;
use fields::Field;
use options::View;
use sheet::Sheet;

pub fn sweep(options: &SweepOptions, output: &mut Output) -> Result<(), Failure> {
    let (view, file) = (&options.view, options.file.as_deref().unwrap_or(Path::new("")));
    let Sheet { plan, rows } = match options.merge.split_first() {
        Some((first, others)) => Sheet::merge(first, others)?,
        None => Sheet { plan: Plan::new(file, &options.lists, &options.common)?, rows: Vec::new() },
    };
    // Whatever can be refused is refused before any row runs.
    let per = view.per.iter().map(|name| plan.axis("--per", name)).collect::<Result<Vec<_>, _>>()?;
    let saving = view.out.as_deref().map(|path| Format::of(path, &plan, view).map(|it| (path, it))).transpose()?;
    if let Some(path) = &view.out {
        let mut ledger = Ledger::new("sweep", &crate::workers::environment());
        ledger.reads(&options.merge)?;
        plan.enter_inputs(&mut ledger)?;
        ledger.writes(path)?;
    }
    let rows = if options.merge.is_empty() { run_rows(&plan, options) } else { rows };

    let sheet = Sheet { plan, rows };
    let winners = view.best.map(|goal| sheet.winners(goal, &per)).unwrap_or_default();
    let mut shown = Shown { sheet: &sheet, view, winners };
    shown.winners.sort_by_key(|it| it.row);
    let saved = saving.as_ref().map(|(path, format)| {
        let written = data::write_atomically(path, |out| format.write(&shown, out));
        written.map(|()| path.display()).map_err(|cause| Failure::in_file("output", path, None, cause))
    });
    match &saved {
        _ if output.is_json => {}
        Some(Ok(path)) => {
            table::failures(&sheet).iter().chain(&table::summary(&shown)).for_each(|line| output.line(line));
            output.line(format!("saved in {path}"));
        }
        _ => table::lines(&shown).iter().for_each(|line| output.line(line)),
    }
    sheet.heading(&shown.winners).iter().for_each(|(name, value)| output.field(name, value));
    output.field("rows", &sheet.rows);
    saved.transpose()?;
    let is_whole = options.merge.is_empty() || sheet.rows.len() == sheet.plan.rows();
    verdict(&shown, options.strict).and(if is_whole { Ok(()) } else { Err(sheet.missing()) })
}

fn run_rows(plan: &Plan, options: &SweepOptions) -> Vec<Row> {
    let shard = options.shard.unwrap_or(Shard::WHOLE);
    let numbers: Vec<_> = (1..=plan.rows()).filter(|&row| shard.has(row as u64)).collect();
    let run = |&number: &usize, jobs| Row::run(plan, number, &options.common, jobs, |_, _, _| Ok(()));
    in_parallel("", &numbers, workers::start(options.jobs), run, Row::is_ok)
}

/// Runs each row on one of the `jobs` workers, with a progress bar that starts with `title`. `run` is told how many
/// workers the row may use itself.
pub fn in_parallel<R: Sync, T: Send>(
    title: &str,
    rows: &[R],
    jobs: NonZeroUsize,
    run: impl Fn(&R, NonZeroUsize) -> T + Sync,
    is_ok: impl Fn(&T) -> bool + Sync,
) -> Vec<T> {
    // Rows fill the workers unless they are too few, and then the blocks of their launches do.
    let jobs_each = if rows.len() < jobs.get() { jobs } else { NonZeroUsize::MIN };
    let (bar, ended) = (Bar::new("sweeping"), Mutex::new((0, 0)));
    let tell = |(ended, failed)| bar.rows(title.trim_end(), ended, failed, rows.len());
    tell((0, 0));
    let run = |row| {
        let result = run(row, jobs_each);
        if let Ok(mut ended) = ended.lock() {
            *ended = (ended.0 + 1, ended.1 + usize::from(!is_ok(&result)));
            tell(*ended);
        }
        result
    };
    if jobs == NonZeroUsize::MIN {
        rows.iter().map(run).collect()
    } else {
        rows.par_iter().with_max_len(1).map(run).collect()
    }
}

/// A failing row is a finding, unless every row fails or it shows a fault in Heddle.
fn verdict(shown: &Shown<'_>, is_strict: bool) -> Result<(), Failure> {
    let Sheet { plan, rows } = shown.sheet;
    let is_hopeless = shown.sheet.failed() == plan.rows();
    let disagreement = rows.iter().find(|row| row.status() == Status::Disagree);
    if let Some(row) = disagreement.or_else(|| rows.iter().find(|row| (is_strict || is_hopeless) && !row.is_ok())) {
        let all = if is_hopeless && rows.len() > 1 { "every row failed; " } else { "" };
        return Err(Failure::new(
            row.status(),
            "row",
            format!("{all}row {}: {}", row.row, row.cause().unwrap_or_default()),
        ));
    }
    match shown.view.best.map(|goal| goal.field) {
        Some(field) if shown.winners.is_empty() && rows.iter().any(Row::is_ok) => {
            let needs = match field {
                Field::RESULT => "a `main` that gives a finite number",
                Field::STEPS => "the interpreter",
                _ if field.is_time() => "the simulator and a model of time",
                _ => "a launch on the simulator that has something of the kind",
            };
            Err(Failure::bad_input("usage", format!("--best: no row has `{}`, which needs {needs}", field.0)))
        }
        _ => Ok(()),
    }
}

/// The rows, with what the options ask to see of them.
struct Shown<'a> {
    sheet: &'a Sheet,
    view: &'a View,
    /// In order of row.
    winners: Vec<&'a Row>,
}

impl Shown<'_> {
    fn is_winner(&self, row: &Row) -> bool {
        self.winners.binary_search_by_key(&row.row, |it| it.row).is_ok()
    }

    /// Those of `--fields`, or else those of `usual` if some row simulated a launch, and that of `--best`.
    fn fields(&self, usual: &[Field]) -> Vec<Field> {
        let mut fields = self.view.fields.clone();
        if fields.is_empty() && self.sheet.rows.iter().any(Row::has_launched) {
            fields.extend(usual);
        }
        let best = self.view.best.map(|goal| goal.field).filter(|it| !fields.contains(it));
        fields.extend(best);
        if fields.is_empty() { vec![Field::STEPS] } else { fields }
    }
}

enum Format {
    Text,
    Csv,
    Json,
    Svg(plot::Layout),
}

impl Format {
    fn of(path: &Path, plan: &Plan, view: &View) -> Result<Self, Failure> {
        let format = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("txt") => Self::Text,
            Some("csv") => Self::Csv,
            Some("json") => Self::Json,
            Some("svg") => Self::Svg(plot::Layout::new(plan, view.along.as_deref())?),
            _ => return Err(Failure::in_file("output", path, None, "a sweep is saved as .csv, .json, .svg or .txt")),
        };
        Ok(format)
    }

    fn write(&self, shown: &Shown<'_>, out: &mut dyn Write) -> io::Result<()> {
        match self {
            Self::Text => table::lines(shown).iter().try_for_each(|line| writeln!(out, "{line}")),
            Self::Csv => table::csv(shown, out),
            Self::Svg(layout) => writeln!(out, "{}", plot::svg(shown, layout)),
            Self::Json => {
                write!(out, "{{")?;
                for (name, value) in shown.sheet.heading(&shown.winners) {
                    writeln!(out, "\"{name}\":{value},")?;
                }
                write!(out, "\"rows\":[")?;
                for (position, row) in shown.sheet.rows.iter().enumerate() {
                    writeln!(out, "{}", if position == 0 { "" } else { "," })?;
                    serde_json::to_writer(&mut *out, row)?;
                }
                writeln!(out, "\n]}}")
            }
        }
    }
}
