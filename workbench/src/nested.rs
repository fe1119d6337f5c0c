//! What a run says about its `on device` blocks.

use std::collections::BTreeMap;
use std::fmt;

use heddle_calculus::{FileId, Sources, Span};
use heddle_compiler::{Fidelity, Lowered, Run, Simulation};
use serde::Serialize;

use crate::failure::Place;
use crate::reply::sorted;
use crate::text::{counted, grouped};

/// What a run says about its `on device` blocks. Without any, it displays and serialises as nothing.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Nested {
    /// `None` unless the interpreter ran their source.
    #[serde(flatten)]
    pub survey: Option<Survey>,
    /// `None` unless the simulator ran their kernels.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "sorted")]
    pub choices: Option<Vec<Choice>>,
}

/// What the interpreter saw of the source of `on device` blocks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Survey {
    /// Their steps.
    pub work: u64,
    /// Their longest chain of steps that depend on each other.
    pub depth: u64,
    /// By how much lowering changed the floats, if it changed nothing else.
    pub largest_difference: Option<f64>,
    /// The operators that broke a law which the lowering relies on.
    #[serde(serialize_with = "sorted")]
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    fidelity: Option<Fidelity>,
    #[serde(skip)]
    has_value: bool,
}

/// Something that a run noticed, and that did not stop it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Warning {
    /// A word for scripts, such as `unlawful`.
    pub kind: &'static str,
    /// What it noticed.
    pub message: String,
    /// Where.
    #[serde(flatten)]
    pub place: Place,
    #[serde(skip)]
    shown_place: String,
}

/// What the strategy `auto` chose for one reduction.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// The name of what it chose.
    pub strategy: &'static str,
    /// How often.
    pub times: u64,
    /// Where the reduction is.
    #[serde(flatten)]
    pub place: Place,
    #[serde(skip)]
    shown_place: String,
}

/// As in `line 3`, or `other.hed:3` outside the file `own`.
pub fn shown_place(span: Span, own: FileId, sources: &Sources) -> String {
    let line = sources.line(span);
    if span.file == own { format!("line {line}") } else { format!("{}:{line}", sources.name(span.file)) }
}

impl Survey {
    pub(crate) fn of(run: &Run<'_>, sources: &Sources) -> Option<Self> {
        let survey = run.survey()?;
        let warnings = survey.unlawful.iter().map(|(span, message)| Warning {
            kind: "unlawful",
            message: message.to_string(),
            place: Place::of(*span, sources),
            shown_place: shown_place(*span, FileId::default(), sources),
        });
        Some(Self {
            work: survey.work,
            depth: survey.depth,
            largest_difference: match run.fidelity() {
                Some(Fidelity::Same) => Some(0.0),
                Some(Fidelity::FloatsDiffer(by)) => Some(by),
                _ => None,
            },
            warnings: warnings.collect(),
            fidelity: run.fidelity(),
            has_value: run.outcome().is_ok(),
        })
    }
}

pub fn choices(lowered: &Lowered, simulation: &Simulation<'_>, sources: &Sources) -> Vec<Choice> {
    let mut chosen = BTreeMap::<_, u64>::new();
    for launch in simulation.launches() {
        for alternative in lowered.alternatives.iter().filter(|alternative| alternative.kernel == launch.kernel) {
            *chosen.entry((alternative.span, alternative.strategy)).or_default() += 1;
        }
    }
    let choices = chosen.into_iter().map(|((span, strategy), times)| Choice {
        strategy: strategy.name(),
        times,
        place: Place::of(span, sources),
        shown_place: shown_place(span, FileId::default(), sources),
    });
    choices.collect()
}

impl fmt::Display for Survey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nearness = match self.fidelity {
            Some(Fidelity::Same) => "; lowering kept the value exactly",
            Some(Fidelity::PrintsDiffer) => "; the lowered program prints other lines, as its class allows",
            Some(Fidelity::FloatsDiffer(by)) => &format!("; lowering changed the floats by at most {by:.1e}"),
            Some(Fidelity::RoundingDecides) => {
                "; rounding decides more than floats here, and the lowered program ends otherwise"
            }
            Some(Fidelity::ScheduleDecides) => "; the lowered program ends otherwise, as its class allows",
            _ => "",
        };
        if self.has_value {
            writeln!(f, "on device: work {}, depth {}{nearness}", grouped(self.work), grouped(self.depth))?;
        }
        self.warnings
            .iter()
            .try_for_each(|warning| writeln!(f, "warning: {}: {}", warning.shown_place, warning.message))
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let often = if self.times == 1 { String::new() } else { format!(", {}", counted(self.times, "time")) };
        write!(f, "{}: `auto` chose `{}`{often}", self.shown_place, self.strategy)
    }
}

impl fmt::Display for Nested {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.survey.iter().try_for_each(|survey| survey.fmt(f))?;
        self.choices.iter().flatten().try_for_each(|choice| writeln!(f, "{choice}"))
    }
}
