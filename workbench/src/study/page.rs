//! Works out a study's columns, figures and verdicts from its runs, and fills in its templates.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::value::{Kwargs, Serde, merge_maps};
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value, context};
use serde::Serialize;
use serde_json::json;

use super::experiment::{Claim, Experiment, Sweep, Text};
use super::plots::Plots;
use super::record::{self, Record};
use super::runs::Results;
use super::{numbers, rows, tables};
use crate::failure::Failure;

/// The most instructions of one expression or template.
const FUEL: u64 = 10_000_000;

/// Whether a claim holds in one setting.
#[derive(Serialize)]
pub struct ClaimVerdict {
    /// The setting, which is usually a machine.
    pub on: String,
    /// Whether it holds there.
    pub holds: bool,
    figure: Value,
    /// The reason, as Markdown.
    pub evidence: String,
}

impl ClaimVerdict {
    pub(crate) fn word(&self) -> &'static str {
        if self.holds { "holds" } else { "fails" }
    }
}

/// A claim of a study, with its verdicts.
#[derive(Serialize)]
#[non_exhaustive]
pub struct Judged {
    /// What is claimed.
    pub text: String,
    /// One for each setting.
    pub verdicts: Vec<ClaimVerdict>,
}

/// What one study found. It also serialises its figures and the rows of its sweeps.
#[derive(Serialize)]
pub struct Findings {
    /// The heading of its page.
    pub title: String,
    /// Whose claims it tests.
    pub source: String,
    /// In the order of its file.
    pub claims: Vec<Judged>,
    figures: BTreeMap<String, Value>,
    sweeps: BTreeMap<String, Vec<Record>>,
}

pub struct Page {
    pub findings: Findings,
    pub body: String,
    /// The part on the user's matrices, if there were any.
    pub matrices: Option<String>,
    /// The plots and pictures.
    pub files: Vec<(String, Vec<u8>)>,
}

struct Writer<'a> {
    experiment: &'a Experiment,
    environment: Environment<'a>,
    plots: Plots,
}

impl Page {
    /// Finds the faults that need no run.
    pub fn proofread(experiment: &Experiment) -> Result<(), Failure> {
        let writer = Writer::new(experiment);
        let claims = &experiment.claims;
        if let Some(claim) = claims.iter().find(|claim| claim.on.is_empty()) {
            return Err(experiment.failure(&claim.figure, "this claim's `on` is empty"));
        }
        let columns =
            experiment.sweeps.0.iter().map(|(_, sweep)| experiment.columns(sweep)).collect::<Result<Vec<_>, _>>()?;
        let named = columns.into_iter().flatten().chain(&experiment.figures.0).map(|(_, expression)| expression);
        for text in
            named.chain(claims.iter().flat_map(|claim| claim.values.iter().chain([&claim.figure, &claim.holds])))
        {
            writer.environment.compile_expression(text.get_ref()).map_err(|error| writer.failure(text, &error))?;
        }
        for text in claims.iter().map(|claim| &claim.evidence).chain([&experiment.page]).chain(&experiment.matrices) {
            writer.environment.template_from_str(text.get_ref()).map_err(|error| writer.failure(text, &error))?;
        }
        Ok(())
    }

    /// `credit` is there if the user gave matrices.
    pub fn new(experiment: &Experiment, results: Results, credit: Option<&str>) -> Result<Self, Failure> {
        let mut writer = Writer::new(experiment);
        for ((name, _), reply) in experiment.explorations.0.iter().zip(&results.explorations) {
            writer.define(name, Serde(reply).into())?;
        }
        let ran = experiment.sweeps.0.iter().zip(results.sweeps).filter_map(|(sweep, records)| Some((sweep, records?)));
        let (of_matrices, own): (Vec<_>, _) = ran.partition(|((_, sweep), _)| sweep.needs_matrices());
        let mut sweeps = BTreeMap::new();
        let mut figures = BTreeMap::new();
        for ((name, sweep), records) in own {
            sweeps.insert(name.get_ref().clone(), writer.sweep(name, sweep, records)?);
        }
        for (name, expression) in &experiment.figures.0 {
            let value = writer.evaluate(expression, &context! {})?;
            figures.insert(name.get_ref().clone(), value.clone());
            writer.define(name, value)?;
        }
        let claims = experiment.claims.iter().map(|claim| writer.judge(claim)).collect::<Result<Vec<_>, _>>()?;
        let body =
            writer.render(&experiment.page, context! { verdicts => Value::from_safe_string(verdicts(&claims)) })?;
        for ((name, sweep), records) in of_matrices {
            sweeps.insert(name.get_ref().clone(), writer.sweep(name, sweep, records)?);
        }
        let matrices = experiment
            .matrices
            .as_ref()
            .zip(credit)
            .map(|(template, credit)| writer.render(template, context! { credit }));
        let matrices = matrices.transpose()?;
        let findings =
            Findings { title: experiment.title.clone(), source: experiment.source.clone(), claims, figures, sweeps };
        Ok(Self { findings, body, matrices, files: writer.plots.files().into_iter().chain(results.pictures).collect() })
    }
}

fn verdicts(claims: &[Judged]) -> String {
    let mut places = Vec::new();
    for verdict in claims.iter().flat_map(|claim| &claim.verdicts) {
        if !places.contains(&&verdict.on) {
            places.push(&verdict.on);
        }
    }
    let titles =
        ["claim".to_owned()].into_iter().chain(places.iter().map(|place| tables::cell(&format!("on {place}"))));
    let line = |claim: &Judged| {
        let found = places.iter().map(|&place| claim.verdicts.iter().find(|verdict| verdict.on == *place));
        let cells = found.map(|verdict| {
            verdict.map_or("–".to_owned(), |verdict| format!("**{}**: {}", verdict.word(), verdict.evidence))
        });
        [claim.text.clone()].into_iter().chain(cells).map(|text| tables::cell(&text)).collect()
    };
    tables::render(&[titles.collect()].into_iter().chain(claims.iter().map(line)).collect::<Vec<_>>())
}

impl<'a> Writer<'a> {
    fn new(experiment: &'a Experiment) -> Self {
        let mut environment = Environment::new();
        let plots = Plots::default();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_auto_escape_callback(|_| AutoEscape::None);
        environment.set_debug(true);
        environment.set_fuel(Some(FUEL));
        numbers::register(&mut environment);
        rows::register(&mut environment);
        tables::register(&mut environment);
        plots.register(&mut environment);
        Self { experiment, environment, plots }
    }

    fn failure(&self, text: &Text, error: &Error) -> Failure {
        let culprit = error
            .range()
            .and_then(|range| text.get_ref().get(range))
            .filter(|_| error.kind() == ErrorKind::UndefinedError);
        let cause =
            culprit.map_or_else(|| rows::cause(error), |culprit| format!("something in `{culprit}` is not defined"));
        self.experiment.failure_in_line(text, error.line().unwrap_or(1), cause)
    }

    fn define(&mut self, name: &'a Text, value: Value) -> Result<(), Failure> {
        if self.environment.globals().any(|(taken, _)| taken == name.get_ref()) {
            return Err(self.experiment.failure(name, format!("the name `{name}` is taken")));
        }
        self.environment.add_global(name.get_ref().as_str(), value);
        Ok(())
    }

    fn evaluate(&self, text: &'a Text, scope: &Value) -> Result<Value, Failure> {
        let expression = self.environment.compile_expression(text.get_ref());
        expression
            .and_then(|expression| rows::evaluate(&self.environment, &expression, scope))
            .map_err(|error| self.failure(text, &error))
    }

    fn render(&self, template: &Text, scope: Value) -> Result<String, Failure> {
        let text =
            self.environment.render_str(template.get_ref(), scope).map_err(|error| self.failure(template, &error))?;
        // A line that held only tags leaves no gap.
        let mut lines: Vec<_> = text.trim().lines().map(str::trim_end).collect();
        lines.dedup_by(|line, above| line.is_empty() && above.is_empty());
        Ok(lines.join("\n"))
    }

    /// Gives the rows their columns, and the sweep its name.
    fn sweep(&mut self, name: &'a Text, sweep: &'a Sweep, mut records: Vec<Record>) -> Result<Vec<Record>, Failure> {
        let values = |records: &[Record]| records.iter().map(|record| Value::from(Serde(record))).collect::<Vec<_>>();
        for (column, expression) in self.experiment.columns(sweep)? {
            if records.iter().any(|record| record.fields.contains_key(column.get_ref())) {
                return Err(self.experiment.failure(column, format!("a row has a field `{column}` already")));
            }
            let all = Arc::new(values(&records));
            for (record, row) in records.iter_mut().zip(all.iter()).filter(|(record, _)| record.is_ok()) {
                let own = record
                    .labels
                    .iter()
                    .map(|label| (label.clone(), row.get_attr(label).unwrap_or_default()))
                    .collect();
                let value =
                    self.evaluate(expression, &merge_maps([context! { peer => peer(&all, own) }, row.clone()]))?;
                record.fields.insert(column.get_ref().clone(), json!(value));
            }
        }
        self.define(name, values(&records).into())?;
        Ok(records)
    }

    fn judge(&self, claim: &'a Claim) -> Result<Judged, Failure> {
        let verdict = |on: &String| {
            let place = Value::from(Serde(record::label(on)));
            let values = claim.values.as_ref().map(|values| self.evaluate(values, &context! { on => place.clone() }));
            let known = context! { on => place, values => values.transpose()?.unwrap_or_default() };
            let figure = self.evaluate(&claim.figure, &known)?;
            // MiniJinja would compare a list or a row with a number, and give a verdict.
            if !figure.is_number() && !figure.is_none() {
                let cause = format!("a claim's `figure` is a number or `none`, and this is a {}", figure.kind());
                return Err(self.experiment.failure(&claim.figure, cause));
            }
            let scope = merge_maps([known, context! { figure => figure.clone() }]);
            let holds = self.evaluate(&claim.holds, &scope)?;
            if holds.kind() != minijinja::value::ValueKind::Bool {
                return Err(self
                    .experiment
                    .failure(&claim.holds, format!("`holds` is true or false, and not {holds}")));
            }
            Ok(ClaimVerdict {
                on: on.clone(),
                holds: holds.is_true(),
                figure,
                evidence: self.render(&claim.evidence, scope)?,
            })
        };
        Ok(Judged { text: claim.text.clone(), verdicts: claim.on.iter().map(verdict).collect::<Result<_, _>>()? })
    }
}

/// The function that finds the row whose labels are `own`, but for those that its arguments change.
fn peer(all: &Arc<Vec<Value>>, own: Vec<(String, Value)>) -> Value {
    let all = Arc::clone(all);
    Value::from_function(move |changes: Kwargs| {
        let kept = own.iter().filter(|(name, _)| !changes.has(name)).cloned();
        rows::only(&all, &rows::wanted(&changes)?.into_iter().chain(kept).collect::<Vec<_>>())
    })
}
