//! What a request for a report gives.

use std::fmt;
use std::path::{Path, PathBuf};

use heddle_calculus::{Determinism, Sources};
use heddle_interpreter::Printed;
use serde::{Serialize, Serializer};

use super::advice::{Advice, Diagnosis};
use super::markup;
use super::page::{MOST_ADVICE, Page};
use crate::costs::Costs;
use crate::data;
use crate::environment::Environment;
use crate::exec::ExecResult;
use crate::failure::Failure;
use crate::load::has_extension;
use crate::nested::Nested;
use crate::reply::{as_text, displayed, printed_fields, sorted};
use crate::run::RunResult;
use crate::sim::SimResult;

/// A report, with the result of the run that it is about.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReportResult<T> {
    /// The page and its advice.
    pub report: Report,
    /// A Heddle program's [`RunResult`], a kernel's [`SimResult`], or a CUDA program's [`ExecResult`].
    pub run: T,
}

/// The page of a run, and its advice.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The page, which needs no other file.
    #[serde(skip)]
    pub html: String,
    /// The file that now has it.
    #[serde(rename = "page", serialize_with = "displayed")]
    pub saved_in: Option<PathBuf>,
    /// With the most waste first. The page has only the first few.
    #[serde(serialize_with = "sorted")]
    pub advice: Vec<Advice>,
}

/// Where a page is to be saved, if anywhere.
pub fn page_path(out: Option<&Path>, environment: &Environment) -> Result<Option<PathBuf>, Failure> {
    let Some(path) = out else { return Ok(None) };
    if !has_extension(path, "html") && !has_extension(path, "htm") {
        return Err(Failure::in_output(path, "a report is saved as .html"));
    }
    Ok(Some(environment.locate(path)))
}

impl Report {
    /// Renders a page, and saves it if there is a path.
    pub(super) fn new(
        page: &Page,
        diagnoses: Vec<Diagnosis>,
        sources: &Sources,
        out: Option<PathBuf>,
    ) -> Result<Self, Failure> {
        let html = markup::render("page.html", page);
        if let Some(path) = &out {
            let saved = data::write_atomically(path, |file| file.write_all(html.as_bytes()));
            saved.map_err(|cause| Failure::in_output(path, cause))?;
        }
        let advice = diagnoses.into_iter().map(|diagnosis| diagnosis.into_advice(sources)).collect();
        Ok(Self { html, saved_in: out, advice })
    }

    /// The advice, what `more` there is to say, and where the page is.
    fn show(&self, more: &dyn fmt::Display, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.advice.iter().take(MOST_ADVICE).try_for_each(|advice| writeln!(f, "{advice}"))?;
        more.fmt(f)?;
        self.saved_in.iter().try_for_each(|path| writeln!(f, "report: saved in {}", path.display()))
    }
}

impl fmt::Display for ReportResult<RunResult> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.show(&self.run.nested, f)
    }
}

impl fmt::Display for ReportResult<SimResult> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.show(&"", f)
    }
}

impl fmt::Display for ReportResult<ExecResult> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.show(&format_args!("{}{}\n", self.run.findings, self.run.summary), f)
    }
}

/// Of the run's own fields, it leaves out the result and the transfers.
impl Serialize for ReportResult<RunResult> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a> {
            #[serde(flatten)]
            nested: &'a Nested,
            #[serde(flatten)]
            report: &'a Report,
            #[serde(serialize_with = "as_text")]
            determinism: Option<Determinism>,
            #[serde(flatten, serialize_with = "printed_fields")]
            printed: Printed,
            agree: Option<bool>,
            steps: Option<u64>,
            #[serde(flatten)]
            costs: &'a Option<Costs>,
        }
        let RunResult { determinism, nested, sides, costs, .. } = &self.run;
        let printed = self.run.printed.clone();
        let agree = sides.and_then(|sides| sides.agree);
        let steps = sides.and_then(|sides| sides.steps);
        Fields { nested, report: &self.report, determinism: *determinism, printed, agree, steps, costs }.serialize(out)
    }
}

impl Serialize for ReportResult<SimResult> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.side_by_side(out)
    }
}

impl Serialize for ReportResult<ExecResult> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        self.side_by_side(out)
    }
}

impl<T: Serialize> ReportResult<T> {
    /// The run's fields, and then the report's.
    fn side_by_side<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Fields<'a, T> {
            #[serde(flatten)]
            run: &'a T,
            #[serde(flatten)]
            report: &'a Report,
        }
        Fields { run: &self.run, report: &self.report }.serialize(out)
    }
}
