//! Fields, and the filters that pick rows by them.

use std::cell::Cell;

use minijinja::value::{Kwargs, ValueKind, merge_maps};
use minijinja::{Environment, Error, ErrorKind, Expression, State, Value};

use super::numbers::{error, number, plain};

/// How deep one field's expression may lead to another's.
const DEEPEST: usize = 16;

pub const NO_ROWS: &str = "there are no rows to show; has `where` left none?";

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// An error's cause, without its place.
pub fn cause(error: &Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::InvalidOperation, Some(detail)) => detail.to_owned(),
        (ErrorKind::OutOfFuel, _) => "this takes too many steps".to_owned(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}

/// Evaluates an expression, and names what it lacks if that is why it fails.
pub fn evaluate(environment: &Environment<'_>, expression: &Expression<'_, '_>, scope: &Value) -> Result<Value, Error> {
    let value = expression.eval(scope.clone());
    if value.as_ref().is_ok_and(|value| !value.is_undefined()) {
        return value;
    }
    let is_defined = |path: &String| {
        let mut names = path.split('.');
        let root = names.next().unwrap_or_default();
        let own = scope.get_attr(root).ok().filter(|value| !value.is_undefined());
        let start = own.or_else(|| environment.globals().find(|(name, _)| *name == root).map(|(_, value)| value));
        start
            .and_then(|start| names.try_fold(start, |outer, name| outer.get_attr(name).ok()))
            .is_some_and(|value| !value.is_undefined())
    };
    match expression.undeclared_variables(true).into_iter().filter(|path| !is_defined(path)).min() {
        Some(name) => Err(error(format!("`{name}` is not defined"))),
        None => value.and_then(|_| Err(error("its value is not defined"))),
    }
}

pub fn has_failed(row: &Value) -> bool {
    row.get_attr("status").is_ok_and(|status| status.as_str().is_some_and(|word| word != "ok"))
}

/// An expression over a row, with a title.
pub struct Field<'env> {
    pub title: String,
    source: String,
    environment: &'env Environment<'env>,
    expression: Expression<'env, 'env>,
    /// The template's own variables that it names.
    outer: Value,
}

impl<'env> Field<'env> {
    pub fn new(state: &State<'_, 'env>, text: &str) -> Result<Self, Error> {
        let environment = state.env();
        let compiled = |source: &str| environment.compile_expression_owned(source.to_owned());
        let (title, source) = text.split_once(": ").filter(|_| compiled(text).is_err()).unwrap_or((text, text));
        let expression = compiled(source).map_err(|fault| error(format!("in `{source}`: {}", cause(&fault))))?;
        let names = expression.undeclared_variables(false).into_iter();
        let outer = Value::from_pairs(names.filter_map(|name| state.lookup(&name).map(|value| (name, value))));
        Ok(Self { title: title.to_owned(), source: source.to_owned(), environment, expression, outer })
    }

    /// One field, or a list of them.
    pub fn list(state: &State<'_, 'env>, texts: &Value) -> Result<Vec<Self>, Error> {
        let texts = if matches!(texts.kind(), ValueKind::Seq | ValueKind::Iterable) {
            texts.try_iter()?.collect()
        } else {
            vec![texts.clone()]
        };
        let text = |value: &Value| {
            value.as_str().map(str::to_owned).ok_or_else(|| error(format!("a field is a string, and {value} is not")))
        };
        texts.iter().map(|value| Self::new(state, &text(value)?)).collect()
    }

    /// It is `none` where a row that failed lacks it.
    pub fn of(&self, row: &Value) -> Result<Value, Error> {
        if DEPTH.get() == DEEPEST {
            return Err(error(format!("fields nest more than {DEEPEST} deep")));
        }
        DEPTH.set(DEPTH.get() + 1);
        let value = evaluate(self.environment, &self.expression, &merge_maps([self.outer.clone(), row.clone()]));
        DEPTH.set(DEPTH.get() - 1);
        match value {
            Err(_) if has_failed(row) => Ok(Value::from(())),
            Err(inner) if DEPTH.get() == 0 => Err(error(format!("in `{}`: {}", self.source, cause(&inner)))),
            value => value,
        }
    }
}

/// The distinct values of some fields, in the order that rows first have them.
pub struct Classes {
    pub keys: Vec<Vec<Value>>,
    /// For each row, which of them it has.
    pub of_row: Vec<usize>,
}

impl Classes {
    pub fn new(rows: &[Value], fields: &[Field<'_>]) -> Result<Self, Error> {
        let mut classes = Self { keys: Vec::new(), of_row: Vec::new() };
        let mut seen = std::collections::BTreeMap::new();
        for row in rows {
            let key = fields.iter().map(|field| field.of(row)).collect::<Result<Vec<_>, _>>()?;
            let position = *seen.entry(key.clone()).or_insert_with(|| {
                classes.keys.push(key);
                classes.keys.len() - 1
            });
            classes.of_row.push(position);
        }
        Ok(classes)
    }

    /// Each key as plain text.
    pub fn names(&self) -> Vec<String> {
        self.keys.iter().map(|key| key.iter().map(plain).collect::<Vec<_>>().join(", ")).collect()
    }
}

/// The values that named arguments ask for.
pub fn wanted(arguments: &Kwargs) -> Result<Vec<(String, Value)>, Error> {
    arguments.args().map(|name| Ok((name.to_owned(), arguments.get(name)?))).collect()
}

pub fn matching(rows: &[Value], wanted: &[(String, Value)]) -> Result<Vec<Value>, Error> {
    let field = |row: &Value, name: &str| row.get_attr(name).unwrap_or_default();
    let is_unknown = |name: &str| !rows.is_empty() && rows.iter().all(|row| field(row, name).is_undefined());
    if let Some((name, _)) = wanted.iter().find(|(name, _)| is_unknown(name)) {
        return Err(error(format!("no row has a field `{name}`")));
    }
    let is_misfit = |(name, value): &&(String, Value)| {
        value.kind() == ValueKind::String
            && !rows.is_empty()
            && rows.iter().all(|row| matches!(field(row, name).kind(), ValueKind::Number | ValueKind::Bool))
    };
    if let Some((name, value)) = wanted.iter().find(is_misfit) {
        return Err(error(format!(
            "`{name}` is no string in any row, so {value:?} cannot match; leave out the quotes"
        )));
    }
    let has = |row: &Value, (name, value): &(String, Value)| match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter().into_iter().flatten().any(|choice| choice == field(row, name))
        }
        _ => *value == field(row, name),
    };
    Ok(rows.iter().filter(|row| wanted.iter().all(|condition| has(row, condition))).cloned().collect())
}

pub fn only(rows: &[Value], wanted: &[(String, Value)]) -> Result<Value, Error> {
    <[Value; 1]>::try_from(matching(rows, wanted)?).map(|[row]| row).map_err(|found| {
        let wanted: Vec<_> = wanted.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
        error(format!("one row is needed, and {} match `{}`", found.len(), wanted.join(", ")))
    })
}

fn picked(
    state: &State<'_, '_>,
    rows: Vec<Value>,
    field: Option<&str>,
    arguments: Kwargs,
) -> Result<Vec<Value>, Error> {
    let rows = matching(&rows, &wanted(&arguments)?)?;
    let Some(field) = field.map(|text| Field::new(state, text)).transpose()? else { return Ok(rows) };
    rows.into_iter().filter_map(|row| field.of(&row).map(|value| value.is_true().then_some(row)).transpose()).collect()
}

fn each(state: &State<'_, '_>, rows: Vec<Value>, field: &str) -> Result<Vec<Value>, Error> {
    let field = Field::new(state, field)?;
    rows.iter().filter(|row| !has_failed(row)).map(|row| field.of(row)).collect()
}

/// The first row where `sign` times the field is highest.
fn extreme(state: &State<'_, '_>, rows: Vec<Value>, field: &str, sign: f64) -> Result<Value, Error> {
    let compiled = Field::new(state, field)?;
    let mut best = None;
    for row in rows {
        let score = number(&compiled.of(&row)?).map(|score| sign * score);
        if let Some(score) = score.filter(|&score| best.as_ref().is_none_or(|&(held, _)| score > held)) {
            best = Some((score, row));
        }
    }
    best.map(|(_, row)| row).ok_or_else(|| error(format!("no row has a number for `{field}`")))
}

fn groups(state: &State<'_, '_>, rows: Vec<Value>, fields: Value) -> Result<Vec<Value>, Error> {
    let classes = Classes::new(&rows, &Field::list(state, &fields)?)?;
    let mut groups = vec![Vec::new(); classes.keys.len()];
    rows.into_iter().zip(classes.of_row).for_each(|(row, class)| groups[class].push(row));
    Ok(groups.into_iter().map(Value::from).collect())
}

pub fn register(environment: &mut Environment<'_>) {
    environment.add_filter("where", picked);
    environment.add_filter("one", |rows: Vec<Value>, arguments: Kwargs| only(&rows, &wanted(&arguments)?));
    environment.add_filter("each", each);
    environment
        .add_filter("most", |state: &State<'_, '_>, rows: Vec<Value>, field: &str| extreme(state, rows, field, 1.0));
    environment
        .add_filter("least", |state: &State<'_, '_>, rows: Vec<Value>, field: &str| extreme(state, rows, field, -1.0));
    environment.add_filter("groups", groups);
}
