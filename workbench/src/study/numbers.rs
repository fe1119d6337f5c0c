//! How a page writes values, and its filters on numbers.

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, Value};

use crate::text::{duration, grouped, printable};

pub fn error(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, cause.into())
}

pub fn number(value: &Value) -> Option<f64> {
    f64::try_from(value.clone()).ok().filter(|_| value.is_number())
}

/// Three significant digits, but all of those before the point.
fn significant(real: f64) -> String {
    let rounded = format!("{:.2e}", real.abs());
    let exponent = rounded.split_once('e').and_then(|(_, exponent)| exponent.parse::<i32>().ok());
    let sign = if real < 0.0 { "-" } else { "" };
    match exponent {
        _ if real == 0.0 => "0".to_owned(),
        Some(exponent @ -3..2) => format!("{real:.0$}", (2 - exponent) as usize),
        Some(2..15) => format!("{sign}{}", grouped(real.abs().round() as u64)),
        _ => format!("{sign}{rounded}"),
    }
}

/// A value as plain text.
pub fn plain(value: &Value) -> String {
    match value.kind() {
        ValueKind::None => "–".to_owned(),
        ValueKind::Bool => if value.is_true() { "yes" } else { "no" }.to_owned(),
        ValueKind::Number if value.is_integer() => {
            u64::try_from(value.clone()).map_or_else(|_| value.to_string(), grouped)
        }
        ValueKind::Number => significant(number(value).unwrap_or(f64::NAN)),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter().into_iter().flatten().map(|element| plain(&element)).collect::<Vec<_>>().join(", ")
        }
        _ => value.to_string(),
    }
}

/// A value as Markdown, in which its text stays text.
pub fn markdown(value: &Value) -> String {
    if value.is_safe() {
        return value.to_string();
    }
    let text: Vec<char> = printable(&plain(value)).replace('\n', " ").chars().collect();
    let is_in_word = |at: usize| {
        at > 0 && [at - 1, at + 1].iter().all(|&beside| text.get(beside).is_some_and(|c| c.is_alphanumeric()))
    };
    let escaped = text.iter().enumerate().flat_map(|(at, &c)| {
        let is_markup = "\\`*[]<>|&~$#".contains(c) || c == '_' && !is_in_word(at);
        is_markup.then_some('\\').into_iter().chain([c])
    });
    escaped.collect()
}

fn percent(share: f64) -> String {
    let percent = 100.0 * share;
    let has_decimal = percent != 0.0 && percent.abs() < 9.95 || (99.5..99.95).contains(&percent);
    format!("{percent:.0$} %", usize::from(has_decimal))
}

fn some(values: Vec<f64>) -> Result<Vec<f64>, Error> {
    if values.is_empty() { Err(error("the list is empty")) } else { Ok(values) }
}

fn mean(values: Vec<f64>) -> Result<f64, Error> {
    some(values).map(|values| values.iter().sum::<f64>() / values.len() as f64)
}

fn geomean(values: Vec<f64>) -> Result<f64, Error> {
    if values.iter().any(|&value| value < 0.0) {
        return Err(error("a list with a negative number has no geometric mean"));
    }
    mean(values.into_iter().map(f64::ln).collect()).map(f64::exp)
}

fn median(values: Vec<f64>) -> Result<f64, Error> {
    let mut sorted = some(values)?;
    sorted.sort_by(f64::total_cmp);
    Ok(sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2]))
}

/// Each value's rank, less the mean rank. Equal values share theirs.
fn centred_ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = |value| sorted.partition_point(|other| other < value) + sorted.partition_point(|other| other <= value);
    values.iter().map(|value| (rank(value) as f64 - values.len() as f64) / 2.0).collect()
}

fn correlation(first: Vec<f64>, second: Vec<f64>) -> Result<f64, Error> {
    if first.len() != second.len() {
        return Err(error(format!("the lists have {} and {} numbers", first.len(), second.len())));
    }
    let first = centred_ranks(&first);
    let second = centred_ranks(&second);
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let correlation = dot(&first, &second) / (dot(&first, &first) * dot(&second, &second)).sqrt();
    if correlation.is_nan() { Err(error("a list that does not vary has no correlation")) } else { Ok(correlation) }
}

fn expect(condition: Value) -> Result<&'static str, Error> {
    if condition.kind() == ValueKind::String {
        return Err(error("`expect` takes a condition, and not a string; leave out the quotes"));
    }
    if condition.is_true() { Ok("") } else { Err(error("what the page expects here is not so")) }
}

pub fn register(environment: &mut Environment<'_>) {
    environment.set_formatter(|out, _, value| Ok(out.write_str(&markdown(value))?));
    environment.add_filter("percent", percent);
    environment.add_filter("duration", duration);
    environment.add_filter("fixed", |real: f64, decimals: u8| format!("{real:.0$}", usize::from(decimals)));
    environment.add_filter("mean", mean);
    environment.add_filter("geomean", geomean);
    environment.add_filter("median", median);
    environment.add_filter("correlation", correlation);
    environment.add_filter("log2", f64::log2);
    environment.add_filter("ceil", |real: f64| real.ceil() as i64);
    environment.add_function("expect", expect);
}
