//! Tests a user's own program on random arguments, schedules and sizes of warp.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::Args;
use heddle_calculus::{Code, Diagnostic, Difference, Ending, Function, Type, Value};
use heddle_compiler::Runner;
use heddle_interpreter::{Limits, Standard, Variant};
use rayon::prelude::*;
use serde::{Serialize, Serializer};

use super::FalsifyRequest;
use super::draw::{Dice, Drawn, MOST_WEIGHT, weight};
use crate::data::Json;
use crate::failure::{Failure, Status};
use crate::load::Unit;
use crate::progress::Progress;
use crate::reply::Reply;
use crate::request::{DEFAULT_MACHINE, Reading, Starting};
use crate::text::{ELEMENTS_SHOWN, counted, grouped, printable};
use crate::values::{binding, count};

const DEFAULT_TESTS: u64 = 1_000;
const DEFAULT_STEPS: u64 = 2_000_000;
const MOST_BYTES: usize = 64 << 20;
/// So many tests run in parallel. The first of them that fails counts, so the workers do not change the answer.
const BATCH: u64 = 32;
const OTHER_WARPS: [u32; 6] = [2, 4, 8, 16, 32, 64];
/// A campaign shows nothing if fewer than one test in this many runs to its end.
const LEAST_SHARE: u64 = 20;
/// Shrinking stops after this many runs, or this many times the steps that one run may take.
const MOST_SHRINKING: [u64; 2] = [20_000, 100];

/// What [`falsify_file`] takes besides the options of any campaign.
#[derive(Clone, Args, Default)]
pub struct OwnProgram {
    /// Test this program of your own instead, on random arguments for its `main`. Any trap is a counterexample.
    #[arg(conflicts_with_all = ["properties", "shard", "merge"])]
    pub file: Option<PathBuf>,
    /// Require that FILE gives what this program gives.
    #[arg(long, value_name = "OTHER", requires = "file")]
    pub against: Option<PathBuf>,
    /// Let their floats differ by this share of the larger, or of 1 if that is more. Without it, floats are drawn whole.
    #[arg(long, value_name = "X", requires = "against", value_parser = tolerance)]
    pub tolerance: Option<f64>,
    /// Fix a parameter of FILE's `main`, as for `heddle run`.
    #[arg(long = "arg", value_name = "NAME=VALUE", value_parser = binding, requires = "file")]
    pub arguments: Vec<(String, String)>,
    /// The machine that FILE is read for [default: h100]
    #[arg(long, value_name = "NAME|FILE", requires = "file")]
    pub machine: Option<String>,
    /// One more device for FILE.
    #[arg(long = "device", value_name = "NAME|FILE", requires = "file")]
    pub devices: Vec<String>,
    /// The most steps of one run of FILE [default: 2e6]
    #[arg(long, value_name = "N", value_parser = count, requires = "file")]
    pub max_steps: Option<u64>,
}

fn tolerance(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("expected a number from 0 to 1, such as 1e-5".to_owned())
}

/// What [`falsify_file`] found.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct FalsifyFileResult {
    /// How many inputs were drawn.
    pub tests: u64,
    /// Those on which an `assume` failed.
    pub discarded: u64,
    /// Those on which a run reached a limit.
    pub reached_limit: u64,
    /// The sizes of warp that were drawn from. The first is the machine's.
    pub warps: Vec<u32>,
    /// The smallest input that was found to fail.
    pub counterexample: Option<FailingInput>,
    #[serde(skip)]
    is_vacuous: bool,
}

/// An input on which a program traps, or on which two differ.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FailingInput {
    /// Those of `main`, in its order.
    #[serde(serialize_with = "by_name")]
    pub arguments: Vec<(String, Value)>,
    /// A command that replays the run that failed.
    pub command: String,
    /// If two programs differ, the command for the other.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_command: Option<String>,
}

fn by_name<S: Serializer>(arguments: &[(String, Value)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(arguments.iter().map(|(name, value)| (name, Json(value))))
}

/// A program, as it is read for one size of warp.
struct Subject {
    start: Starting,
    unit: Unit,
}

#[derive(Clone)]
struct Test {
    /// Which of the campaign's subjects it is for.
    warp: usize,
    schedule: (&'static str, u64),
    /// A tuple.
    arguments: Drawn,
}

enum Verdict {
    Passes,
    Discarded,
    ReachedLimit,
    /// With which of the programs it was.
    Traps(usize, Diagnostic),
    Differs([Value; 2]),
}

impl Verdict {
    /// Whether it fails in the same way.
    fn is_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Traps(own, trap), Self::Traps(others, other)) => {
                (own, trap.code, trap.span) == (others, other.code, other.span)
            }
            _ => matches!((self, other), (Self::Differs(_), Self::Differs(_))),
        }
    }
}

impl Subject {
    fn read(start: Starting) -> Result<Self, Failure> {
        let unit = start.load()?;
        unit.main()?;
        start.check(&unit)?;
        Ok(Self { start, unit })
    }

    fn with_warp(&self, warp: u32) -> Option<Self> {
        let mut start = self.start.clone();
        start.reading.settings.push(("WARP".to_owned(), warp.to_string()));
        Self::read(start).ok()
    }

    fn params(&self) -> Vec<(&str, &Type)> {
        self.unit.main().into_iter().flat_map(|main| main.params()).collect()
    }

    fn is_assumption(&self, trap: &Diagnostic) -> bool {
        let is_assume = |function: &&Function| {
            self.unit.sources.name(function.span.file) == "std/prelude" && function.name.starts_with("assume")
        };
        let mut bodies = self.unit.program.functions.iter().filter(is_assume).map(|function| function.body.term.span);
        trap.code == Code::Assert
            && trap
                .span
                .is_some_and(|at| bodies.any(|body| body.file == at.file && body.range().contains(&at.range().start)))
    }

    fn command(&self, test: &Test, arguments: &[(String, Value)]) -> String {
        let Starting { file, reading, variant, arguments: given, .. } = &self.start;
        let mut words = ["heddle", "run", &file.display().to_string(), "--on", "interp"].map(str::to_owned).to_vec();
        let mut option = |name: &str, value: String| words.extend([format!("--{name}"), value]);
        for (name, value) in arguments {
            let written =
                given.iter().find(|(own, _)| own == name).map_or_else(|| value.to_string(), |(_, text)| text.clone());
            option("arg", format!("{name}={written}"));
        }
        reading.settings.iter().for_each(|(name, value)| option("set", format!("{name}={value}")));
        (reading.machine != DEFAULT_MACHINE).then(|| option("machine", reading.machine.clone()));
        reading.devices.iter().for_each(|device| option("device", device.clone()));
        reading.without.iter().for_each(|premise| option("without", premise.name().to_owned()));
        (variant.name() != Standard.name()).then(|| option("variant", variant.name().to_owned()));
        (test.schedule.0 != "lockstep").then(|| option("schedule", test.schedule.0.to_owned()));
        (test.schedule.0 == "random").then(|| option("seed", test.schedule.1.to_string()));
        // Most words are plain but for an `=`, which needs no quotes here.
        let is_plain = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "=-_./@".contains(c));
        let quoted =
            |word: &String| shlex::try_quote(word).ok().filter(|_| !is_plain(word)).map_or(word.clone(), Into::into);
        Vec::from_iter(words.iter().map(quoted)).join(" ")
    }
}

struct Campaign<'r> {
    request: &'r FalsifyRequest,
    /// For each size of warp: the program, and then the one that it is held to.
    subjects: Vec<Vec<Subject>>,
    /// For each parameter, its value if the request fixes it.
    given: Vec<Option<Value>>,
    limits: Limits,
}

impl<'r> Campaign<'r> {
    fn new(request: &'r FalsifyRequest, file: &Path) -> Result<Self, Failure> {
        let own = &request.own;
        let start = |file: &Path, settings| Starting {
            file: file.to_owned(),
            arguments: own.arguments.clone(),
            reading: Reading {
                settings,
                machine: own.machine.clone().unwrap_or(DEFAULT_MACHINE.to_owned()),
                devices: own.devices.clone(),
                without: request.without.clone(),
            },
            variant: request.variant,
            environment: request.environment.clone(),
            ..Starting::default()
        };
        let mut first = vec![Subject::read(start(file, request.settings.clone()))?];
        if let Some(other) = &own.against {
            let has = |setting: &&(String, String)| start(other, vec![(*setting).clone()]).load().is_ok();
            first.push(Subject::read(start(other, request.settings.iter().filter(has).cloned().collect()))?);
            same_signatures(&first[0], &first[1])?;
        }
        let given = first[0].start.given_arguments(&first[0].unit)?;
        let drawn = first[0].params().into_iter().zip(&given).filter(|(_, given)| given.is_none());
        if let Some((name, ty)) = drawn.map(|(param, _)| param).find(|(_, ty)| weight(ty) > MOST_WEIGHT) {
            let message = format!(
                "`{name}: {ty}` is too large to draw; make it smaller with `--set`, or give `--arg {name}=@FILE`"
            );
            return Err(Failure::bad_input("argument", message));
        }
        let is_fixed = request.settings.iter().any(|(name, _)| name == "WARP");
        let warps = OTHER_WARPS.into_iter().filter(|&warp| !is_fixed && warp != first[0].unit.machine.warp);
        let with_warp =
            |warp| first.iter().map(|own| own.with_warp(warp).filter(|it| signature(it) == signature(own))).collect();
        let others: Vec<Vec<Subject>> = warps.filter_map(with_warp).collect();
        let limits = Limits::default().with_steps(own.max_steps.unwrap_or(DEFAULT_STEPS)).with_memory(MOST_BYTES);
        Ok(Self { request, subjects: [first].into_iter().chain(others).collect(), given, limits })
    }

    fn draw(&self, number: u64) -> Test {
        let own = &self.request.own;
        let mut dice = Dice::new(self.request.seed, number, own.against.is_some() && own.tolerance.is_none());
        let warp = if dice.chance(50) { 0 } else { dice.below(self.subjects.len()) };
        let schedule = (["lockstep", "lockstep", "sequential", "random"][dice.below(4)], dice.below(1000) as u64);
        let params = self.subjects[0][0].params().into_iter().zip(&self.given);
        let arguments = params.map(|((_, ty), given)| given.clone().map_or_else(|| dice.draw(ty, 0), Drawn::Given));
        Test { warp, schedule, arguments: Drawn::Tuple(arguments.collect()) }
    }

    fn arguments(&self, test: &Test) -> Vec<(String, Value)> {
        let Drawn::Tuple(drawn) = &test.arguments else { unreachable!("no tuple shrinks to anything else") };
        let names = self.subjects[0][0].params().into_iter().map(|(name, _)| name.to_owned());
        names.zip(drawn.iter().map(Drawn::value)).collect()
    }

    /// With the steps that it took.
    fn judge(&self, test: &Test) -> (Verdict, u64) {
        let (subjects, mut steps) = (&self.subjects[test.warp], 0);
        let arguments = Vec::from_iter(self.arguments(test).into_iter().map(|(_, value)| value));
        let outcomes = subjects.iter().map(|Subject { start, unit }| {
            let mut schedule =
                crate::schedule::named(test.schedule.0, test.schedule.1, &start.environment).expect("it is built in");
            let mut runner = Runner::new(&unit.program);
            runner.limits = self.limits;
            runner.variant = start.variant;
            runner.machine = Some(&unit.machine);
            runner.devices = &unit.devices;
            runner.schedule = Some(&mut *schedule);
            let run = runner.interpret(&arguments).expect("the arguments have their types");
            steps += run.interpreted.as_ref().map_or(0, |ended| ended.steps);
            run.outcome().clone()
        });
        let outcomes = Vec::from_iter(outcomes);
        let failures =
            || outcomes.iter().enumerate().filter_map(|(side, outcome)| Some((side, outcome.as_ref().err()?)));
        let verdict = match &outcomes[..] {
            _ if failures().any(|(side, trap)| subjects[side].is_assumption(trap)) => Verdict::Discarded,
            _ if let Some((side, trap)) = failures().find(|(_, it)| it.code.ending() != Ending::Limit) => {
                Verdict::Traps(side, trap.clone())
            }
            _ if failures().next().is_some() => Verdict::ReachedLimit,
            [Ok(own), Ok(other)] if first_difference(own, other, self.request.own.tolerance).is_some() => {
                Verdict::Differs([own.clone(), other.clone()])
            }
            _ => Verdict::Passes,
        };
        (verdict, steps)
    }

    /// The first test that fails.
    fn search(&self, result: &mut FalsifyFileResult, progress: &dyn Progress) -> Option<(Test, Verdict)> {
        let request = self.request;
        let tests = request.tests.unwrap_or(if request.time.is_some() { u64::MAX } else { DEFAULT_TESTS });
        let began = request.time.map(|time| (Instant::now(), time));
        while result.tests < tests && began.is_none_or(|(began, time)| began.elapsed() < time) {
            let numbers = result.tests..tests.min(result.tests + BATCH);
            let verdicts: Vec<_> = numbers.into_par_iter().map(|number| self.judge(&self.draw(number)).0).collect();
            for verdict in verdicts {
                result.tests += 1;
                match verdict {
                    Verdict::Passes => {}
                    Verdict::Discarded => result.discarded += 1,
                    Verdict::ReachedLimit => result.reached_limit += 1,
                    _ => return Some((self.draw(result.tests - 1), verdict)),
                }
            }
            progress.tests(result.tests);
        }
        None
    }

    /// The plainest schedule and warp that keep the failure.
    fn plainest(&self, mut test: Test, verdict: &Verdict) -> Test {
        let fails = |test: &Test| self.judge(test).0.is_like(verdict);
        let mut schedules =
            ["lockstep", "sequential"].into_iter().map(|name| Test { schedule: (name, 0), ..test.clone() });
        test = schedules.find(fails).unwrap_or(test);
        Some(Test { warp: 0, ..test.clone() }).filter(fails).unwrap_or(test)
    }

    fn shrunk(&self, test: Test, verdict: &Verdict) -> Test {
        let Test { warp, schedule, mut arguments } = self.plainest(test, verdict);
        let [mut runs_left, mut steps_left] = [MOST_SHRINKING[0], MOST_SHRINKING[1].saturating_mul(self.limits.steps)];
        arguments.shrink(&mut |smaller| {
            let (own, steps) = self.judge(&Test { warp, schedule, arguments: smaller.clone() });
            runs_left = runs_left.checked_sub(1)?;
            steps_left = steps_left.checked_sub(steps)?;
            Some(own.is_like(verdict))
        });
        self.plainest(Test { warp, schedule, arguments }, verdict)
    }

    fn explain(&self, test: &Test, result: &mut FalsifyFileResult) -> Failure {
        let (subjects, arguments) = (&self.subjects[test.warp], self.arguments(test));
        let command = |side: usize| subjects[side].command(test, &arguments);
        let (mut failure, command, other_command) = match self.judge(test).0 {
            Verdict::Traps(side, trap) => (subjects[side].unit.failure(&trap), command(side), None),
            Verdict::Differs([own, other]) => {
                let [file, others] = [0, 1].map(|side| subjects[side].start.file.display());
                let shown = [&own, &other].map(|value| format!("{value:.ELEMENTS_SHOWN$}"));
                let mut message = format!("{file} gives {}, but {others} gives {}", shown[0], shown[1]);
                let hidden =
                    first_difference(&own, &other, self.request.own.tolerance).filter(|_| shown[0] == shown[1]);
                if let Some([own, other]) = hidden {
                    message += &format!("; further on, one has {own:.ELEMENTS_SHOWN$} for {other:.ELEMENTS_SHOWN$}");
                }
                (Failure::new(Status::Disagree, "disagree", message), command(0), Some(command(1)))
            }
            _ => unreachable!("a test repeats exactly"),
        };
        result.counterexample = Some(FailingInput { arguments, command, other_command });
        failure.status = Status::Counterexample;
        failure
    }
}

/// The types that `main` takes and gives, and the names of its parameters.
fn signature(subject: &Subject) -> String {
    let params = Vec::from_iter(subject.params().into_iter().map(|(name, ty)| format!("{name}: {ty}")));
    let result = subject.unit.main().map(|main| main.signature.result.to_string()).unwrap_or_default();
    format!("fn main({}) -> {result}", params.join(", "))
}

fn same_signatures(own: &Subject, other: &Subject) -> Result<(), Failure> {
    let [file, others] = [own, other].map(|subject| subject.start.file.display());
    let message = if signature(own) != signature(other) {
        format!("{file} has `{}`, but {others} has `{}`", signature(own), signature(other))
    } else if own.unit.main()?.signature.result.is_unit() {
        format!("the `main` of {file} gives nothing, so there is nothing to compare")
    } else if definitions(own)? != definitions(other)? {
        format!("{file} and {others} define the types of `main` differently")
    } else {
        return Ok(());
    };
    Err(Failure::bad_input("usage", message))
}

/// The text of each struct and enum that `main` takes or gives.
fn definitions(subject: &Subject) -> Result<Vec<String>, Failure> {
    let (signature, found) = (&subject.unit.main()?.signature, std::cell::RefCell::new(Vec::new()));
    for ty in signature.params.iter().chain([&signature.result]) {
        ty.contains(&|part| {
            if let Type::Struct(of) = part {
                found.borrow_mut().push(of.definition());
            }
            false
        });
    }
    Ok(found.into_inner())
}

/// The first parts of two values that differ. Zeros of either sign agree, and so do two NaNs.
fn first_difference(own: &Value, other: &Value, tolerance: Option<f64>) -> Option<[Value; 2]> {
    let mut first = None;
    own.each_difference(other, None, &mut |Difference { sides, .. }| {
        let are_near = sides[0].float().zip(sides[1].float()).is_some_and(|(own, other)| {
            let [own, other] = [own.value, other.value];
            let room = tolerance.unwrap_or(0.0) * own.abs().max(other.abs()).max(1.0);
            own.is_nan() && other.is_nan() || room.is_finite() && (own - other).abs() <= room
        });
        if !are_near && first.is_none() {
            first = Some(sides);
        }
    });
    first
}

/// Tests the request's own program, as `heddle falsify FILE` does. A counterexample is a failure, and so is a campaign
/// that shows nothing.
pub fn falsify_file(request: &FalsifyRequest, progress: &dyn Progress) -> Reply<FalsifyFileResult> {
    Reply::gather(|found| {
        let file = request.own.file.as_ref().ok_or_else(|| Failure::bad_input("usage", "name a program to test"))?;
        let campaign = Campaign::new(request, file)?;
        let warps = campaign.subjects.iter().map(|subjects| subjects[0].unit.machine.warp).collect();
        let result = found.insert(FalsifyFileResult { warps, ..FalsifyFileResult::default() });
        progress.stage("testing");
        let failing = campaign.search(result, progress).map(|(test, verdict)| {
            progress.stage("shrinking");
            campaign.shrunk(test, &verdict)
        });
        progress.done();
        if let Some(test) = failing {
            return Err(campaign.explain(&test, result));
        }
        let FalsifyFileResult { tests, discarded, reached_limit, .. } = *result;
        result.is_vacuous = (tests - discarded - reached_limit) * LEAST_SHARE < tests.max(1);
        if !result.is_vacuous {
            return Ok(());
        }
        let cause = if discarded >= reached_limit {
            format!("`assume` discarded {}; assume less, or fix an argument with `--arg`", grouped(discarded))
        } else {
            format!("{} reached a limit; raise `--max-steps`, or fix an argument with `--arg`", grouped(reached_limit))
        };
        Err(Failure::new(
            Status::Limit,
            "vacuous",
            format!("this shows nothing, since of {}, {cause}", counted(tests, "input")),
        ))
    })
}

impl fmt::Display for FalsifyFileResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(FailingInput { arguments, command, other_command }) = &self.counterexample else {
            if self.is_vacuous {
                return Ok(());
            }
            writeln!(f, "no counterexample in {}", counted(self.tests, "input"))?;
            writeln!(
                f,
                "  `assume` discarded {}, and {} reached a limit",
                grouped(self.discarded),
                grouped(self.reached_limit)
            )?;
            return writeln!(
                f,
                "  sizes of warp: {}",
                Vec::from_iter(self.warps.iter().map(u32::to_string)).join(", ")
            );
        };
        writeln!(f, "a counterexample, after {}", counted(self.tests, "input"))?;
        arguments.iter().try_for_each(|(name, value)| writeln!(f, "  {name} = {value:.ELEMENTS_SHOWN$}"))?;
        [command].into_iter().chain(other_command).try_for_each(|command| writeln!(f, "{}", printable(command)))
    }
}
