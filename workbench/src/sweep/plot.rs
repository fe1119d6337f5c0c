//! The rows as a chart, with a panel for each field.

use super::fields::Field;
use super::plan::Plan;
use super::row::Row;
use super::sheet::Sheet;
use super::{SweepResult, table};
use crate::chart::{Along, Chart, MOST_SERIES, Mark, Panel};
use crate::failure::Failure;
use crate::text::clipped;

/// Which axis a plot runs along. Each combination of the others' values is a series.
pub struct Layout {
    axis: usize,
    along: Along,
    others: Vec<usize>,
    series: usize,
}

impl Layout {
    /// It needs only the plan, so a plot that would be too full is refused before any row runs.
    pub fn new(plan: &Plan, along: Option<&str>) -> Result<Self, Failure> {
        let longest = || (0..plan.axes.len()).max_by_key(|&axis| plan.axes[axis].values.len()).unwrap_or(0);
        let axis = along.map_or_else(|| Ok(longest()), |name| plan.axis("--along", name))?;
        let list = &plan.axes[axis];
        let labels = (0..list.values.len()).map(|position| table::shortened(list.label(position))).collect();
        let along =
            Along::new(list.name.clone(), labels, list.values.iter().map(|value| value.replace('_', "").parse().ok()));
        let series = plan.rows() / list.values.len();
        let most = along.most_marks();
        if series > MOST_SERIES || plan.rows() > most {
            let message = format!(
                "a plot along `{}` holds at most {MOST_SERIES} series and {most} rows, and this one would have {series} \
                 and {}; shorten a list, change `--along`, or save as .csv",
                list.name,
                plan.rows()
            );
            return Err(Failure::bad_input("usage", message));
        }
        let others = plan.varying().map(|(other, _)| other).filter(|&other| other != axis).collect();
        Ok(Self { axis, along, others, series })
    }

    fn series_of(&self, plan: &Plan, row: &Row) -> usize {
        self.others.iter().fold(0, |series, &axis| series * plan.axes[axis].values.len() + plan.choice(row.row, axis))
    }
}

pub fn svg(shown: &SweepResult, layout: &Layout) -> String {
    let Sheet { plan, rows } = &shown.sheet;
    let mut fields = shown.fields(if shown.view.best.is_some() { &[] } else { &Field::USUAL });
    // A flat panel that nobody asked for says no more than a line of text.
    let varies = |field: Field| {
        let mut values = rows.iter().filter_map(|row| row.get(field)?.as_f64());
        values.next().is_some_and(|first| values.any(|value| value != first))
    };
    let may_drop = shown.view.fields.is_empty() && fields.iter().any(|&field| varies(field));
    let flat: Vec<_> = fields.extract_if(.., |field| may_drop && !varies(*field)).collect();
    let mut series = vec![String::new(); layout.series];
    for row in rows {
        series[layout.series_of(plan, row)] = plan.describe(row.row, layout.others.iter().copied());
    }
    let panels = fields.into_iter().map(|field| panel(shown, layout, field)).collect();
    let chart =
        Chart { title: plan.file.clone(), notes: notes(shown, layout, &flat), along: &layout.along, series, panels };
    chart.svg(&format!("{PLOT_TITLE}{}", plan.file))
}

/// What is fixed, the winner, and the fields that are `flat`.
fn notes(shown: &SweepResult, layout: &Layout, flat: &[Field]) -> Vec<String> {
    let plan = &shown.sheet.plan;
    let mut notes = table::summary(shown);
    if notes.len() > 4 {
        notes.splice(1.., ["the best rows are outlined".to_owned()]);
    }
    if layout.along.numbers.is_some() && shown.sheet.failed() > 0 {
        notes[0] += ", marked ×";
    }
    notes.insert(0, plan.describe(1, (0..plan.axes.len()).filter(|&axis| plan.axes[axis].values.len() == 1)));
    notes.extend(flat.iter().filter_map(|&field| {
        let value = shown.sheet.rows.iter().find_map(|row| row.get(field))?;
        Some(format!("{} is {} throughout", field.0, table::number(&value)))
    }));
    notes
}

fn panel(shown: &SweepResult, layout: &Layout, field: Field) -> Panel {
    let plan = &shown.sheet.plan;
    let mark = |row: &Row| {
        let value = row.get(field);
        let lack = if row.is_ok() { "none" } else { &row.status };
        let text = value.as_ref().map(table::number);
        let said = text.as_ref().map(|text| format!("{} = {text}", field.0)).or_else(|| row.cause());
        Mark {
            position: plan.choice(row.row, layout.axis),
            series: layout.series_of(plan, row),
            value: value.and_then(|number| number.as_f64()),
            text: text.unwrap_or_else(|| lack.to_owned()),
            tip: clipped(&format!("{}: {}", plan.name(row.row), said.unwrap_or_default()), 300),
            has_failed: !row.is_ok(),
            is_best: shown.view.best.is_some_and(|goal| goal.field == field) && shown.is_winner(row),
        }
    };
    let along = &layout.along;
    let title = if along.numbers.is_some() { field.0.to_owned() } else { format!("{} by {}", field.0, along.name) };
    Panel { title, marks: shown.sheet.rows.iter().map(mark).collect() }
}

/// How the title of a plot starts.
pub const PLOT_TITLE: &str = "A sweep of ";
