//! Rows as charts.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::value::Kwargs;
use minijinja::{Environment, Error, State, Value};

use super::experiment::check_file_name;
use super::numbers::{error, markdown, number, plain};
use super::rows::{Classes, Field, NO_ROWS, has_failed};
use crate::chart::{Along, Chart, MOST_SERIES, Mark, Panel};

const MOST_PANELS: usize = 24;

/// The SVG of each plot that a page has shown, by its file's name.
#[derive(Clone, Default)]
pub struct Plots(Arc<Mutex<BTreeMap<String, String>>>);

impl Plots {
    pub fn register(&self, environment: &mut Environment<'_>) {
        let plots = self.clone();
        environment.add_filter("plot", move |state: &State<'_, '_>, rows: Vec<Value>, file: &str, options: Kwargs| {
            check_file_name(file, ".svg").map_err(error)?;
            let (name, svg) = plot(state, &rows, &options)?;
            match plots.0.lock().unwrap_or_else(PoisonError::into_inner).insert(file.to_owned(), svg) {
                Some(_) => Err(error(format!("two plots have the name `{file}`"))),
                None => Ok(Value::from_safe_string(format!("![{}]({file})", markdown(&name.into())))),
            }
        });
    }

    pub fn files(&self) -> Vec<(String, Vec<u8>)> {
        let plots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        plots.iter().map(|(name, svg)| (name.clone(), format!("{svg}\n").into_bytes())).collect()
    }
}

fn titles(fields: &[Field<'_>]) -> String {
    fields.iter().map(|field| field.title.as_str()).collect::<Vec<_>>().join(", ")
}

/// What it shows, in words, and its SVG.
fn plot(state: &State<'_, '_>, rows: &[Value], options: &Kwargs) -> Result<(String, String), Error> {
    let fields = |name| options.get::<Option<Value>>(name)?.map_or(Ok(Vec::new()), |texts| Field::list(state, &texts));
    let x = fields("x")?;
    let y = fields("y")?;
    let series_fields = fields("series")?;
    let panel_fields = fields("panels")?;
    options.assert_all_used()?;
    if x.is_empty() || y.is_empty() || rows.is_empty() {
        return Err(error(if rows.is_empty() { NO_ROWS } else { "a plot needs an `x` and a `y`" }));
    }
    let positions = Classes::new(rows, &x)?;
    let series = Classes::new(rows, &series_fields)?;
    let groups = Classes::new(rows, &panel_fields)?;
    let numbers = positions.keys.iter().map(|key| if let [only] = &key[..] { number(only) } else { None });
    let along = Along::new(titles(&x), positions.names(), numbers);
    let most = along.most_marks();
    if series.keys.len() > MOST_SERIES
        || groups.keys.len() * y.len() > MOST_PANELS
        || series.keys.len() * along.labels.len() > most
    {
        return Err(error(format!(
            "a plot holds at most {MOST_SERIES} series, {MOST_PANELS} panels and {most} marks in each"
        )));
    }
    // A number alone would not say what it counts.
    let named = |classes: &Classes, fields: &[Field<'_>]| -> Vec<String> {
        let part = |(value, field): (&Value, &Field<'_>)| {
            if value.is_number() { format!("{} {}", field.title, plain(value)) } else { plain(value) }
        };
        classes.keys.iter().map(|key| key.iter().zip(fields).map(part).collect::<Vec<_>>().join(", ")).collect()
    };
    let series_names = named(&series, &series_fields);
    let mut panels = Vec::new();
    for (field, (group, group_name)) in
        y.iter().flat_map(|field| std::iter::repeat(field).zip(named(&groups, &panel_fields).into_iter().enumerate()))
    {
        let mut marks = Vec::new();
        let mut taken = HashSet::new();
        for (at, row) in rows.iter().enumerate().filter(|&(at, _)| groups.of_row[at] == group) {
            let position = positions.of_row[at];
            let series = series.of_row[at];
            let value = field.of(row)?;
            let place = format!("{} {}", series_names[series], along.labels[position]).trim().to_owned();
            if !taken.insert((position, series)) {
                return Err(error(format!("several rows fall on the mark of `{place}`; pick with `where`")));
            }
            if !value.is_number() && !value.is_none() {
                return Err(error(format!("a plot's `y` is a number, and `{}` gives {value:?}", field.title)));
            }
            let text = plain(&value);
            let value = number(&value).filter(|real| real.is_finite());
            let tip = format!("{place}: {text}");
            marks.push(Mark { position, series, value, text, tip, has_failed: has_failed(row), is_best: false });
        }
        let title = if group_name.is_empty() { field.title.clone() } else { format!("{group_name}: {}", field.title) };
        panels.push(Panel { title, marks });
    }
    let name = format!("{} by {}", titles(&y), along.name);
    let svg = Chart { title: String::new(), notes: Vec::new(), along: &along, series: series_names, panels }.svg(&name);
    Ok((name, svg))
}
