//! The report of a whole CUDA program.

use std::path::PathBuf;

use clap::Args;

use super::advice::diagnose;
use super::page::{self, CostsView, FACT_WIDTH, MOST_FACTS, Page};
use super::profile::{Line, Profile, Spent};
use super::result::{Report, ReportResult, page_path};
use super::sampler::Sampler;
use super::timeline::{self, MOST_TIMELINES};
use super::{code, overview};
use crate::exec::{ExecResult, Executed, Executing};
use crate::progress::Progress;
use crate::reply::Reply;
use crate::text::clipped;

/// What [`report_exec`] takes. Without `out`, the page is only in the reply.
#[derive(Clone, Debug, Default, Args)]
pub struct ExecReportRequest {
    /// The program, its arguments and its devices.
    #[command(flatten)]
    pub executing: Executing,
    /// The page to write.
    #[arg(long, value_name = "PAGE.html", required = true)]
    pub out: Option<PathBuf>,
}

/// Runs a CUDA program and makes its page, as `heddle report` does. One that fails has a page too.
pub fn report_exec(request: &ExecReportRequest, progress: &dyn Progress) -> Reply<ReportResult<ExecResult>> {
    Reply::gather(|found| {
        let executing = &request.executing;
        let out = page_path(request.out.as_deref(), &executing.environment)?;
        let sampler = Sampler::default();
        let mut executed = executing.run(request.out.as_ref(), Some(&sampler), progress)?;
        let file = executing.files[0].display().to_string();
        // A page needs a main file, and only a launch names one.
        if executed.launches.kernels.is_empty() {
            executed.launches.locator.sources.add(&file, "");
        }
        let Executed { result, failure, launches, .. } = &executed;

        let sources = &launches.locator.sources;
        let spent = |kernel: usize| {
            let records = result.costs.launches.iter().filter(|launch| launch.kernel == kernel);
            Spent {
                costs: launches.kernels[kernel].costs().collect(),
                launches: records.map(|launch| (launch.blocks, launch.occupancy)).collect(),
            }
        };
        let mut profile = Profile::of(spent, &sampler, sources);
        // A compiler says only which statement an access is in.
        for access in &mut profile.accesses {
            access.text = access.seen.span.range();
        }
        let diagnoses = diagnose(&profile, sources);
        let blamed: Vec<_> = launches.blamed.iter().map(|(span, _)| Line::of(*span, sources)).collect();
        let missing = result.missing_sources.iter();
        let mut omitted: Vec<_> =
            missing.map(|name| format!("The text of {name}, which is not to be found.")).collect();
        if profile.kernels.len() > MOST_TIMELINES {
            omitted.push("The lanes over time of the least costly kernels. `--kernel` picks any.".to_owned());
        }
        let watched = profile.kernels.iter().filter_map(|kernel| Some((kernel, kernel.history.as_ref()?)));
        let timelines =
            watched.map(|(kernel, history)| timeline::view(kernel, history, history.why_watched(), sources));
        let ending = result.exit_code.map_or("stopped".to_owned(), |code| format!("exit code {code}"));
        let rows = executed.rows().filter(|_| result.costs.modelled_seconds.is_some());
        let page = Page {
            file: clipped(&file, FACT_WIDTH),
            ending: page::ending(failure.as_ref().map_or(Ok(ending), Err)),
            printed: page::printed(&result.printed, 0, &mut omitted),
            facts: facts(executing),
            verdict: result.summary.clone(),
            costs: CostsView::new(&profile, &diagnoses, sources, &mut omitted),
            code: code::view(&profile, sources, &blamed, &mut omitted),
            overview: rows.and_then(|rows| overview::view(&rows, &mut omitted)),
            timelines: timelines.take(MOST_TIMELINES).collect(),
            reductions: None,
            derivations: Vec::new(),
            omitted,
        };
        let report = Report::new(&page, diagnoses, sources, out)?;
        *found = Some(ReportResult { report, run: executed.result });
        executed.failure.map_or(Ok(()), Err)
    })
}

fn facts(executing: &Executing) -> Vec<String> {
    let mut facts = vec![executing.machine.clone()];
    facts.extend(executing.devices.iter().map(|device| format!("--device {device}")));
    facts.extend(executing.cuda_flags.iter().cloned());
    facts.extend(executing.arguments.iter().map(|argument| argument.display().to_string()));
    facts.iter().take(MOST_FACTS).map(|fact| clipped(fact, FACT_WIDTH)).collect()
}
