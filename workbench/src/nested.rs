//! `heddle lower`, and what a run says about its `on device` blocks.

use std::collections::BTreeMap;

use heddle_calculus::{Sources, Span};
use heddle_compiler::Run;
use heddle_compiler::{Fidelity, LowerOptions, Lowered, Simulation};
use serde_json::json;

use crate::failure::{Failure, Place};
use crate::load::Unit;
use crate::options::{LowerCommand, Lowering};
use crate::output::{Output, counted, grouped};

impl Lowering {
    pub fn options(self) -> LowerOptions {
        let mut options = LowerOptions::default();
        (options.strategy, options.reduction) = (self.strategy, self.reduction);
        options
    }
}

impl Unit {
    /// `None` if it has no `on device`. It must be well-typed.
    pub fn lower(&mut self, lowering: Lowering) -> Result<Option<Lowered>, Failure> {
        let needed = Lowered::is_needed(&self.program);
        let lowered = needed.then(|| heddle_compiler::lower(&self.program, &mut self.sources, &lowering.options()));
        lowered.transpose().map_err(|it| self.failure(&it))
    }
}

pub fn lower(options: &LowerCommand, output: &mut Output) -> Result<(), Failure> {
    if !options.reading.without.is_empty() {
        return Err(Failure::bad_input("usage", "only a well-typed program is lowered: leave out `--without`"));
    }
    let mut unit = Unit::load(&options.file, &options.reading)?;
    unit.check(&[], false)?;
    let text = unit.lower(options.lowering)?.map_or_else(|| unit.program.to_string(), |it| it.to_string());
    output.line(text.trim_end());
    output.field("program", text);
    Ok(())
}

fn place(span: Span, sources: &Sources) -> String {
    match sources.line(span) {
        line if span.file == Default::default() => format!("line {line}"),
        line => format!("{}:{line}", sources.name(span.file)),
    }
}

/// The source's work and depth, how near the lowered program came to its value, and its unlawful operators.
pub fn survey(run: &Run<'_>, sources: &Sources, output: &mut Output) {
    let Some(survey) = run.survey() else { return };
    let (nearness, difference) = match run.fidelity() {
        Some(Fidelity::Same) => ("; lowering kept the value exactly".to_owned(), Some(0.0)),
        Some(Fidelity::FloatsDiffer(by)) => (format!("; lowering changed the floats by at most {by:.1e}"), Some(by)),
        Some(Fidelity::RoundingDecides) => {
            ("; rounding decides more than floats here, and the lowered program ends otherwise".to_owned(), None)
        }
        Some(Fidelity::ScheduleDecides) => {
            ("; the lowered program ends otherwise, as its class allows".to_owned(), None)
        }
        _ => (String::new(), None),
    };
    if run.outcome().is_ok() {
        output.line(format!("on device: work {}, depth {}{nearness}", grouped(survey.work), grouped(survey.depth)));
    }
    output.field("work", survey.work);
    output.field("depth", survey.depth);
    output.field("largest_difference", difference);
    output.list("warnings", |output| {
        for (span, message) in &survey.unlawful {
            output.line(format!("warning: {}: {message}", place(*span, sources)));
            let Place { file, line, column } = Place::of(*span, sources);
            output.element(
                json!({ "kind": "unlawful", "message": message, "file": file, "line": line, "column": column }),
            );
        }
    });
}

/// What `auto` chose for each reduction, and how often.
pub fn choices(lowered: &Lowered, simulation: &Simulation<'_>, sources: &Sources, output: &mut Output) {
    let mut chosen = BTreeMap::<_, u64>::new();
    for launch in simulation.launches() {
        let alternatives = lowered.alternatives.iter().filter(|it| it.kernel == launch.kernel);
        alternatives.for_each(|it| *chosen.entry((it.span, it.strategy)).or_default() += 1);
    }
    output.list("choices", |output| {
        for ((span, strategy), times) in chosen {
            let often = if times == 1 { String::new() } else { format!(", {}", counted(times, "time")) };
            output.line(format!("{}: `auto` chose `{strategy}`{often}", place(span, sources)));
            let Place { file, line, column } = Place::of(span, sources);
            output.element(
                json!({ "strategy": strategy.name(), "times": times, "file": file, "line": line, "column": column }),
            );
        }
    });
}
