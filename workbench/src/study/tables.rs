//! Rows as Markdown tables.

use minijinja::value::{Kwargs, Rest, ValueOrKwargs, from_args};
use minijinja::{Environment, Error, State, Value};

use super::numbers::{error, markdown, number};
use super::rows::{Classes, Field, NO_ROWS};

const MOST_CELLS: usize = 1 << 20;

/// Markdown of the study's own, made fit for a cell.
pub fn cell(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace("\\|", "|").replace('|', "\\|")
}

/// The first line has the titles. A column of numbers is set to the right.
pub fn render(lines: &[Vec<String>]) -> String {
    let Some((titles, body)) = lines.split_first() else { return String::new() };
    let is_number = |cell: &str| {
        let cell = cell.trim_start_matches(['*', '-']);
        cell.is_empty() || cell == "–" || cell.starts_with(|c: char| c.is_ascii_digit()) && cell.split(' ').count() <= 2
    };
    let rules =
        (0..titles.len()).map(|column| if body.iter().all(|line| is_number(&line[column])) { "--:" } else { "---" });
    let line = |cells: &Vec<String>| format!("| {} |", cells.join(" | "));
    let head = [line(titles), format!("|{}|", rules.collect::<Vec<_>>().join("|"))];
    head.into_iter().chain(body.iter().map(line)).collect::<Vec<_>>().join("\n")
}

fn table(state: &State<'_, '_>, rows: Vec<Value>, fields: Rest<String>) -> Result<Value, Error> {
    let fields = fields.iter().map(|text| Field::new(state, text)).collect::<Result<Vec<_>, _>>()?;
    if fields.is_empty() || rows.is_empty() {
        return Err(error(if rows.is_empty() { NO_ROWS } else { "a table needs a field" }));
    }
    let mut lines = vec![fields.iter().map(|field| cell(&field.title)).collect()];
    for row in &rows {
        lines.push(fields.iter().map(|field| field.of(row).map(|value| markdown(&value))).collect::<Result<_, _>>()?);
    }
    Ok(Value::from_safe_string(render(&lines)))
}

fn pivot(state: &mut State<'_, '_>, rows: Vec<Value>, rest: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let rest: Vec<_> = rest.0.into_iter().map(Value::from).collect();
    let (down, across, field, options): (Value, Value, &str, Kwargs) = from_args(&rest)?;
    let down_fields = Field::list(state, &down)?;
    let field = Field::new(state, field)?;
    let down = Classes::new(&rows, &down_fields)?;
    let across = Classes::new(&rows, &Field::list(state, &across)?)?;
    let show: Option<&str> = options.get("show")?;
    let best: Option<fn(f64, f64) -> f64> = match options.get::<Option<&str>>("best")? {
        None => None,
        Some("max") => Some(f64::max),
        Some("min") => Some(f64::min),
        Some(other) => return Err(error(format!("`best` is \"max\" or \"min\", and not \"{other}\""))),
    };
    options.assert_all_used()?;
    if rows.is_empty() {
        return Err(error(NO_ROWS));
    } else if down.keys.len() * across.keys.len() > MOST_CELLS {
        return Err(error(format!("a table has at most {MOST_CELLS} cells")));
    }
    let mut values = vec![vec![None; across.keys.len()]; down.keys.len()];
    for (row, (&line, &column)) in rows.iter().zip(down.of_row.iter().zip(&across.of_row)) {
        let value = field.of(row)?;
        if values[line][column].replace(value.clone()).is_some_and(|earlier| earlier != value) {
            let line = &down.names()[line];
            let column = &across.names()[column];
            return Err(error(format!("several rows fall in the cell of `{line}` and `{column}`; pick with `where`")));
        }
    }
    let titles = down_fields.iter().map(|field| cell(&field.title));
    let mut lines = vec![titles.chain(across.names().into_iter().map(|name| markdown(&name.into()))).collect()];
    for (key, values) in down.keys.iter().zip(values) {
        let best = best.and_then(|better| values.iter().flatten().filter_map(number).reduce(better));
        let mut cells: Vec<_> = key.iter().map(markdown).collect();
        for value in values {
            let score = value.as_ref().and_then(number);
            let value = value.unwrap_or_else(|| Value::from(()));
            let shown =
                show.filter(|_| score.is_some()).map(|filter| state.apply_filter(filter, std::slice::from_ref(&value)));
            let text = markdown(&shown.transpose()?.unwrap_or(value));
            cells.push(if best.is_some() && score == best { format!("**{text}**") } else { text });
        }
        lines.push(cells);
    }
    Ok(Value::from_safe_string(render(&lines)))
}

pub fn register(environment: &mut Environment<'_>) {
    environment.add_filter("table", table);
    environment.add_filter("pivot", pivot);
}
