//! The report of a Heddle program's run.

use std::path::PathBuf;

use clap::Args;
use heddle_calculus::{CheckOptions, Ending, Value};
use heddle_compiler::{LowerOptions, Run, Runner, Simulation, WarpId};
use heddle_interpreter::{Standard, State, Variant};

use super::advice::{Diagnosis, diagnose, fit_to_source};
use super::history::Follower;
use super::overview::{self, Overview};
use super::page::{self, CostsView, FACT_WIDTH, Inference, MOST_FACTS, Page, RESULT_WIDTH};
use super::profile::{Line, Profile, block_count};
use super::reductions::{self, Reductions};
use super::result::{Report, ReportResult, page_path};
use super::sampler::Sampler;
use super::timeline::{self, MOST_TIMELINES, Timeline};
use super::{code, overlap};
use crate::failure::Failure;
use crate::prepared::Prepared;
use crate::progress::Progress;
use crate::reply::Reply;
use crate::request::{Backend, Running, TimeModel};
use crate::run::{RunResult, Watch, execute};
use crate::text::{ELEMENTS_SHOWN, clipped, counted, grouped};
use crate::timeline::Rows;
use crate::values::warp_id;

/// The most rules of a typing derivation, and the most steps of a run whose schedules are explored.
const MOST_INFERENCES: usize = 1500;
const MOST_STEPS_TO_EXPLORE: u64 = 20_000;

/// What [`report`] takes. Without `out`, the page is only in the reply.
#[derive(Clone, Default, Args)]
pub struct ReportRequest {
    /// The program, its arguments, its limits and its schedule.
    #[command(flatten)]
    pub running: Running,
    /// The page to write.
    #[arg(long, value_name = "PAGE.html", required = true)]
    pub out: Option<PathBuf>,
    /// Where to run [default: both, but interp with --untyped, --without, --variant or a recorded schedule]
    #[arg(long, value_name = "WHERE", value_parser = Backend::with_costs())]
    pub on: Option<Backend>,
    /// How `on device` is turned into kernels.
    #[command(flatten)]
    pub lowering: LowerOptions,
    /// Draw this warp's lanes over time too, as in b12.w3, or 2:b12.w3 in the third launch.
    #[arg(long, value_name = "[LAUNCH:]WARP", value_parser = warp_id)]
    pub warp: Option<WarpId>,
    /// The model of time.
    #[arg(long, value_name = "NAME", default_value = "timing")]
    pub model: TimeModel,
}

/// Runs a program and makes its page, as `heddle report` does. A run that fails has a page too.
pub fn report(request: &ReportRequest, progress: &dyn Progress) -> Reply<ReportResult<RunResult>> {
    Reply::gather(|found| {
        let running = &request.running;
        let out = page_path(request.out.as_deref(), &running.start.environment)?;
        let prepared = Prepared::new(running, request.on, request.lowering)?;
        if request.warp.is_some() && prepared.compilable.is_none() {
            return Err(Failure::bad_input("usage", "`--warp` needs the simulator: use `--on sim` or `--on both`"));
        }
        let sources = &prepared.unit.sources;
        running.check_outputs(&prepared.unit, &[&request.out])?;
        let sampler = Sampler::default();
        let mut report = None;
        let draw = |run: &Run<'_>, arguments: &[Value]| {
            progress.stage("drawing");
            let profile = run.simulation.as_ref().map(|simulation| Profile::new(simulation, &sampler, sources));
            let profile = &profile.unwrap_or_default();
            let mut diagnoses = diagnose(profile, sources);
            let timeline = run.simulation.as_ref().and_then(Simulation::timeline);
            let rows = timeline.map(|timeline| Rows::of(timeline, &prepared.unit));
            diagnoses.extend(
                rows.iter().zip(timeline).flat_map(|(rows, timeline)| overlap::diagnose(rows, &timeline.tasks)),
            );
            if let Some((source, lowered)) = &prepared.nested {
                fit_to_source(&mut diagnoses, source, lowered);
            }
            let page = Subject { prepared: &prepared, arguments, run, profile, rows }.page(&diagnoses, request.warp)?;
            report = Some(Report::new(&page, diagnoses, sources, out)?);
            Ok(())
        };
        let mut run = RunResult::before(&prepared);
        let watch = Watch { model: request.model, probe: Some(&sampler), keeps_timeline: true };
        let ended = execute(&prepared, watch, progress, draw, &mut run);
        *found = report.map(|report| ReportResult { report, run });
        ended
    })
}

/// A run that has ended, with what it takes to run it again.
struct Subject<'a, 'r> {
    prepared: &'a Prepared<'a>,
    arguments: &'a [Value],
    run: &'a Run<'r>,
    profile: &'a Profile,
    rows: Option<Rows<'a>>,
}

impl Subject<'_, '_> {
    fn page(&self, diagnoses: &[Diagnosis], warp: Option<WarpId>) -> Result<Page, Failure> {
        let sources = &self.prepared.unit.sources;
        let mut blamed = Vec::new();
        if let Err(error) = self.run.outcome() {
            let spans = error.span.into_iter().chain(error.labels.iter().map(|&(span, _)| span));
            blamed.extend(spans.map(|span| Line::of(span, sources)));
        }
        let mut omitted = Vec::new();
        match &self.run.simulation {
            None => omitted.push("All costs, since the simulator did not run. `--on sim` runs it alone.".to_owned()),
            Some(simulation) if simulation.failed_warp().is_some() => {
                omitted.push("The counters of the launch that failed, but not its pictures.".to_owned());
            }
            Some(_) => {}
        }
        let value = self.prepared.value(self.run);
        Ok(Page {
            file: clipped(sources.name(Default::default()), FACT_WIDTH),
            ending: page::ending(
                value.as_ref().map(|value| clipped(&format!("{value:.ELEMENTS_SHOWN$}"), RESULT_WIDTH)),
            ),
            printed: page::printed(&self.run.printed().text, self.run.printed().omitted, &mut omitted),
            facts: self.facts(&mut omitted),
            verdict: self.verdict(),
            costs: CostsView::new(self.profile, diagnoses, sources, &mut omitted),
            code: code::view(self.profile, sources, &blamed, &mut omitted),
            overview: self.overview(&mut omitted),
            timelines: self.timelines(warp, &mut omitted)?,
            reductions: self.reductions(&mut omitted),
            derivations: self.derivations(&mut omitted),
            omitted,
        })
    }

    fn overview(&self, omitted: &mut Vec<String>) -> Option<Overview> {
        if self.rows.is_none() && self.run.simulation.as_ref()?.model().is_some() {
            let most = grouped(heddle_compiler::Timeline::MOST_TASKS as u64);
            omitted.push(format!("The time line, and advice on it, since the run has over {most} tasks."));
        }
        overview::view(self.rows.as_ref()?, omitted)
    }

    fn facts(&self, omitted: &mut Vec<String>) -> Vec<String> {
        let Running { start, schedule, seed, .. } = self.prepared.running;
        let mut facts = vec![start.reading.machine.clone()];
        facts.extend(start.reading.devices.iter().map(|device| format!("--device {device}")));
        let mut bindings = start.arguments.iter().chain(&start.reading.settings);
        facts.extend(bindings.by_ref().take(MOST_FACTS).map(|(name, value)| format!("{name}={value}")));
        if bindings.next().is_some() {
            omitted.push("Some of the arguments and settings.".to_owned());
        }
        if start.variant.name() != Standard.name() {
            facts.push(format!("--variant {}", start.variant.name()));
        }
        if schedule != "lockstep" {
            facts.push(format!("--schedule {schedule}"));
        }
        if schedule == "random" {
            facts.push(format!("--seed {seed}"));
        }
        facts.iter().map(|fact| clipped(fact, FACT_WIDTH)).collect()
    }

    fn verdict(&self) -> String {
        let place = match (self.run.agrees(), &self.run.interpreted, &self.run.simulated) {
            (Some(true), ..) => "the interpreter and the simulator agree",
            (_, Some(_), Some(_)) => "ran on the interpreter and the simulator",
            (_, Some(_), None) => "ran on the interpreter",
            (_, None, _) => "ran on the simulator",
        };
        format!("{}; {place}", self.prepared.verdict)
    }

    /// Simulates the program again, to watch one warp.
    fn follow(&self, warp: WarpId, keeps_end: bool, why: &str) -> Option<Timeline> {
        let unit = &self.prepared.unit;
        let follower = Follower::new(warp, keeps_end);
        let mut runner = Runner::new(&unit.program);
        runner.limits = self.prepared.running.start.limits(runner.limits.steps);
        runner.simulation.jobs = self.prepared.running.start.jobs(self.prepared.class);
        runner.devices = &unit.devices;
        runner.simulation.probe = Some(&follower);
        runner.simulate(self.prepared.compilable.as_ref()?, &unit.machine, self.arguments).ok()?;
        let (number, history) = follower.take()?;
        let kernel = self.profile.kernels.iter().find(|kernel| kernel.number == number)?;
        Some(timeline::view(kernel, &history, why, &unit.sources))
    }

    /// To reach a limit again while watching would take far longer than the run did, so none is blamed for that.
    fn failed_warp(&self) -> Option<WarpId> {
        let error = self.run.simulated.as_ref()?.outcome.as_ref().err()?;
        self.run.simulation.as_ref()?.failed_warp().filter(|_| error.code.ending() != Ending::Limit)
    }

    fn timelines(&self, chosen: Option<WarpId>, omitted: &mut Vec<String>) -> Result<Vec<Timeline>, Failure> {
        let unit = &self.prepared.unit;
        let failed = self.failed_warp();
        let mut timelines = Vec::from_iter(failed.and_then(|warp| self.follow(warp, true, "The warp that failed")));
        if let Some(warp) = chosen {
            timelines.push(self.follow(warp, false, "The chosen warp").ok_or_else(|| self.no_such_warp(warp))?);
        }
        let watched = self.profile.kernels.iter().filter_map(|kernel| Some((kernel, kernel.history.as_ref()?)));
        for (kernel, history) in watched.filter(|(_, history)| ![failed, chosen].contains(&Some(history.warp))) {
            if timelines.len() == MOST_TIMELINES {
                omitted.push("The lanes over time of the least costly kernels. `--warp` draws any warp.".to_owned());
                break;
            }
            timelines.push(timeline::view(kernel, history, history.why_watched(), &unit.sources));
        }
        Ok(timelines)
    }

    fn no_such_warp(&self, WarpId { launch, block, warp }: WarpId) -> Failure {
        let unit = &self.prepared.unit;
        let launches = self.run.simulation.as_ref().map_or(&[][..], |simulation| simulation.launches());
        let cause = match launches.get(launch) {
            Some(record) => {
                let version = unit.program.version(record.stream.device);
                let kernel = &version.kernels[record.kernel - unit.program.first_kernel(record.stream.device)];
                let warps = kernel.block_size().div_ceil(version.target.warp.into());
                format!(
                    "that launch has {} of {}",
                    counted(block_count(record.blocks), "block"),
                    counted(warps, "warp")
                )
            }
            None => format!("the simulator finished {}", crate::text::launches(launches.len() as u64)),
        };
        let message = format!("--warp {launch}:b{block}.w{warp}: no such warp ran; {cause}, counted from 0");
        Failure::bad_input("usage", message)
    }

    fn reductions(&self, omitted: &mut Vec<String>) -> Option<Reductions> {
        let start = &self.prepared.running.start;
        let unit = &self.prepared.unit;
        let steps = self.run.interpreted.iter().chain(&self.run.simulated).map(|ended| ended.steps).max().unwrap_or(0);
        if steps.max(self.profile.totals().counters.thread_instructions) <= MOST_STEPS_TO_EXPLORE
            && let Ok(state) = State::new(&unit.program, self.arguments, start.limits(u64::MAX))
            && let Some(graph) = reductions::view(&state.under(start.variant), &unit.sources, omitted)
        {
            return Some(graph);
        }
        omitted.push(format!(
            "The reduction graph, which is drawn for a short run with at most {} states. `heddle explore --dot` saves \
             a larger one.",
            reductions::MOST_STATES
        ));
        None
    }

    fn derivations(&self, omitted: &mut Vec<String>) -> Vec<Vec<Inference>> {
        let start = &self.prepared.running.start;
        if start.untyped {
            omitted.push("The typing derivation, since the program was not checked.".to_owned());
            return Vec::new();
        }
        if self.prepared.rules <= MOST_INFERENCES
            && let Ok(checked) =
                self.prepared.source().check(&CheckOptions::without(&start.reading.without).deriving(true))
        {
            let trees: Vec<_> = checked.derivations.iter().map(page::inferences).collect();
            if !trees.is_empty() && trees.iter().map(Vec::len).sum::<usize>() <= MOST_INFERENCES {
                return trees;
            }
        }
        omitted.push(format!(
            "The typing derivation, which has over {MOST_INFERENCES} rules. `heddle check --derivation` prints it."
        ));
        Vec::new()
    }
}
