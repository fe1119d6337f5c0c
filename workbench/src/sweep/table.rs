//! The rows as a table for people, and as CSV.

use std::io::{self, Write};

use serde_json::Number;

use super::SweepResult;
use super::fields::Field;
use super::row::Row;
use super::sheet::Sheet;
use crate::text::{aligned, clipped, counted, grouped, printable};

const VALUE_WIDTH: usize = 48;
const LAST_WIDTH: usize = 100;
const FAILURES_SHOWN: usize = 10;

/// A count with its thousands apart, or a fraction to three places, with an exponent if it is tiny or huge.
pub fn number(number: &Number) -> String {
    match (number.as_u64(), number.as_f64()) {
        (Some(count), _) => grouped(count),
        (_, Some(real)) if number.is_f64() && (0.01..1e6).contains(&real.abs()) => format!("{real:.3}"),
        (_, Some(real)) if number.is_f64() && real != 0.0 => format!("{real:.3e}"),
        _ => number.to_string(),
    }
}

pub fn lines(shown: &SweepResult) -> Vec<String> {
    let plan = &shown.sheet.plan;
    let mut fields = shown.fields(&Field::USUAL);
    // The last column has it already.
    fields.retain(|&field| field != Field::RESULT);
    let titles = plan.varying().map(|(_, axis)| axis.name.as_str()).chain(["status"]);
    let titles = ["", "row"].into_iter().chain(titles).chain(fields.iter().map(|field| field.0)).chain(["result"]);
    let mut table = vec![titles.map(str::to_owned).collect::<Vec<_>>()];
    for row in &shown.sheet.rows {
        let mut cells = vec![if shown.is_winner(row) { "*" } else { "" }.to_owned(), row.row.to_string()];
        cells.extend(plan.varying().map(|(position, axis)| shortened(axis.label(plan.choice(row.row, position)))));
        cells.push(row.status.clone());
        cells.extend(fields.iter().map(|&field| row.get(field).map_or("-".to_owned(), |value| number(&value))));
        cells.push(row.cause().unwrap_or_else(|| clipped(row.preview.as_deref().unwrap_or_default(), LAST_WIDTH)));
        table.push(cells);
    }
    // The first column marks the winners, and is left out if there are none.
    let skipped = usize::from(shown.winners.is_empty());
    let numbers = table[0].len() - 1 - fields.len()..table[0].len() - 1;
    table.iter_mut().for_each(|cells| _ = cells.drain(..skipped));
    let is_left = |column: usize| column + skipped != 1 && !numbers.contains(&(column + skipped));
    let line = |line: String| printable(&line).replace('\n', " ");
    aligned(&table, is_left).map(line).chain([String::new()]).chain(summary(shown)).collect()
}

/// Long values lose their middle, since paths differ at the end and literals at the start.
pub fn shortened(value: &str) -> String {
    let all: Vec<char> = value.chars().collect();
    match all.len().checked_sub(VALUE_WIDTH + 1) {
        Some(extra) => all[..VALUE_WIDTH / 3].iter().chain(&['…']).chain(&all[VALUE_WIDTH / 3 + extra + 2..]).collect(),
        None => value.to_owned(),
    }
}

/// The first rows that failed, for when the table is not shown.
pub fn failures(Sheet { plan, rows }: &Sheet) -> Vec<String> {
    let each = rows.iter().filter_map(|row| Some(format!("{}: {}: {}", plan.name(row.row), row.status, row.cause()?)));
    each.take(FAILURES_SHOWN).collect()
}

/// How many rows there are and how many failed, and then the winners.
pub fn summary(shown: &SweepResult) -> Vec<String> {
    let sheet = &shown.sheet;
    let plan = &sheet.plan;
    let all = counted(plan.rows() as u64, "row");
    let failed = sheet.failed() as u64;
    let part = if sheet.rows.len() < plan.rows() {
        format!("{} of ", grouped(sheet.rows.len() as u64))
    } else {
        String::new()
    };
    let failed = if failed == 0 { "none".to_owned() } else { grouped(failed) };
    let winners = shown.view.best.into_iter().flat_map(|goal| {
        shown.winners().into_iter().map(move |row| {
            let score = row.get(goal.field).map(|value| number(&value)).unwrap_or_default();
            format!("{} {}: {score}, in {}", goal.word(), goal.field.0, plan.name(row.row))
        })
    });
    [format!("{part}{all}; {failed} failed")].into_iter().chain(winners).collect()
}

/// A spreadsheet would run a cell that starts like a formula, so such a cell gets an apostrophe first.
fn inert(text: &str) -> String {
    let text = printable(text).replace('\n', " ");
    let is_number = text.parse::<f64>().is_ok_and(f64::is_finite);
    if text.trim_start().starts_with(['=', '+', '-', '@']) && !is_number { format!("'{text}") } else { text }
}

pub fn csv(shown: &SweepResult, out: &mut dyn Write) -> io::Result<()> {
    let plan = &shown.sheet.plan;
    let mut out = csv::Writer::from_writer(out);
    let chosen = if shown.view.fields.is_empty() { Field::all().collect() } else { shown.fields(&[]) };
    let fields: Vec<_> = chosen.into_iter().filter(|&field| field != Field::RESULT).collect();
    let best = shown.view.best.map(|_| "best");
    let titles =
        ["status"].into_iter().chain(best).chain(fields.iter().map(|field| field.0)).chain(["result", "error"]);
    let keys = plan.axes.iter().map(|axis| axis.key());
    out.write_record(["row".to_owned()].into_iter().chain(keys).chain(titles.map(str::to_owned)))?;
    for row in &shown.sheet.rows {
        let mut cells = vec![row.row.to_string()];
        cells.extend(plan.values(row.row).map(|(_, value)| value.strip_prefix('@').unwrap_or(value).to_owned()));
        cells.push(row.status.clone());
        cells.extend(best.map(|_| shown.is_winner(row).to_string()));
        cells.extend(fields.iter().map(|&field| row.get(field).map(|value| value.to_string()).unwrap_or_default()));
        cells.extend([result(row), row.cause().unwrap_or_default()]);
        out.write_record(cells.iter().map(|cell| inert(cell)))?;
    }
    out.flush()
}

fn result(row: &Row) -> String {
    match &row.result {
        Some(serde_json::Value::String(not_finite)) => not_finite.clone(),
        Some(whole) => whole.to_string(),
        None => row.preview.clone().unwrap_or_default(),
    }
}
