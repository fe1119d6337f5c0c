//! Runs what an experiment file names. Its paths are relative, so the current folder must be the study's.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::data;
use clap::{Args, FromArgMatches};
use heddle_calculus::{self, Type};
use serde_json::Value;

use super::experiment::{Experiment, Sweep, Text};
use super::record::{self, Record};
use crate::explore;
use crate::failure::{Failure, Status};
use crate::ledger::Ledger;
use crate::options::{ExploreOptions, gist};
use crate::output::{grouped, printable};
use crate::request::Backend;
use crate::sweep::{Common, Lists, MOST_ROWS, Plan, Row, Varies, in_parallel};

/// The word that stands for each of the user's matrices in turn.
const MATRICES: &str = "$matrices";

/// The one that stands for the figures of a row's machine.
const MACHINE: &str = "machine";

/// The part of `heddle sweep` that decides its rows.
#[derive(Args)]
struct Words {
    file: PathBuf,
    #[command(flatten)]
    lists: Lists,
    #[command(flatten)]
    common: Common,
}

/// One sweep of the command's, with the label that it has on each axis of the study's.
struct Case<'a> {
    name: &'a Text,
    /// Where its words are, or the first of them.
    place: &'a Text,
    labels: Vec<(&'a str, String)>,
    plan: Plan,
    common: Common,
}

pub struct Results {
    pub pictures: Vec<(String, Vec<u8>)>,
    pub explorations: Vec<Value>,
    /// `None` for one that needs matrices and has none.
    pub sweeps: Vec<Option<Vec<Record>>>,
}

pub struct Runs<'a> {
    experiment: &'a Experiment,
    title: String,
    jobs: NonZeroUsize,
    /// Holds the inputs and pictures.
    scratch: data::Temporary,
    /// How many cases there have been.
    cases: AtomicUsize,
    ledger: Mutex<&'a mut Ledger>,
}

impl Sweep {
    pub fn needs_matrices(&self) -> bool {
        let labelled = self.axes.0.iter().flat_map(|(_, labels)| &labels.0).map(|(_, words)| words);
        self.run.iter().chain(labelled).any(|words| words.get_ref().contains(MATRICES))
    }
}

/// Each row reads an input again, and `.npy` is far quicker than JSON. A reader knows it by its content.
fn write(path: &Path, value: &heddle_calculus::Value, ty: &Type) -> Result<(), String> {
    let is_flat = matches!(ty, Type::Array(element, _) if element.scalar().is_some());
    let written = if is_flat && path.extension().is_some_and(|it| it == "json") {
        path.with_extension("npy")
    } else {
        path.to_owned()
    };
    data::write(&written, value, ty).map_err(|it| it.cause)?;
    std::fs::rename(written, path).map_err(|it| it.to_string())
}

impl Case<'_> {
    /// As in `format=ELL machine=g80`.
    fn describe(&self, row: usize) -> String {
        let labels = self.labels.iter().map(|(axis, label)| format!("{axis}={label}"));
        let lists = self.plan.describe(row, self.plan.varying().map(|(axis, _)| axis));
        labels.chain([lists]).collect::<Vec<_>>().join(" ").trim_end().to_owned()
    }
}

impl<'a> Runs<'a> {
    /// `matrices` is empty unless the user gave some.
    pub fn all(
        experiment: &'a Experiment,
        title: &str,
        matrices: &[PathBuf],
        jobs: NonZeroUsize,
        ledger: &'a mut Ledger,
    ) -> Result<Results, Failure> {
        let scratch = data::Temporary::folder()
            .map_err(|cause| Failure::in_file("output", &std::env::temp_dir(), None, cause))?;
        let ledger = Mutex::new(ledger);
        let runs = Self {
            experiment,
            title: format!("{} ", printable(title)),
            jobs,
            scratch,
            cases: AtomicUsize::new(0),
            ledger,
        };
        // Whatever can be refused is refused before any row runs.
        let (mut sweeps, mut rows) = (Vec::new(), 0);
        for (name, sweep) in &experiment.sweeps.0 {
            sweeps.push(runs.cases(name, sweep, matrices, &mut rows)?);
        }
        for (position, (name, words)) in experiment.inputs.0.iter().enumerate() {
            runs.save(name, words, &runs.input(position))?;
        }
        let pictures = experiment.pictures.0.iter().map(|(name, words)| runs.picture(name, words));
        let explorations = experiment.explorations.0.iter().map(|(_, words)| runs.exploration(words));
        Ok(Results {
            pictures: pictures.collect::<Result<_, _>>()?,
            explorations: explorations.collect::<Result<_, _>>()?,
            sweeps: runs.sweeps(&sweeps)?,
        })
    }

    fn input(&self, position: usize) -> PathBuf {
        self.scratch.path().join(format!("{position}.json"))
    }

    /// Where the next case's machine goes.
    fn machine_file(&self) -> PathBuf {
        self.scratch.path().join(format!("machine-{}.json", self.cases.load(Ordering::Relaxed)))
    }

    fn save_machine(&self, place: &Text, plan: &Plan) -> Result<(), Failure> {
        let machines = plan.axes.iter().filter(|it| it.option == Varies::Machine).flat_map(|it| &it.values);
        let [machine] = machines.collect::<Vec<_>>()[..] else {
            return Err(self.experiment.failure(place, format!("with `${MACHINE}`, vary the machine by an axis")));
        };
        let machine = crate::workers::environment()
            .machine(machine)
            .map_err(|it| self.experiment.failure(place, it.message()))?;
        let path = self.machine_file();
        std::fs::write(&path, record::spec(&machine).to_string())
            .map_err(|it| Failure::in_file("output", &path, None, it))
    }

    /// Splits as a shell would, and puts a file for each `$NAME`.
    fn split(&self, text: &Text, matrix: Option<&Path>) -> Result<Vec<String>, Failure> {
        let bad = |cause: String| self.experiment.failure(text, cause);
        let file_of = |name: &str| match self.experiment.inputs.0.iter().position(|(it, _)| it.get_ref() == name) {
            Some(position) => Ok(self.input(position)),
            None if let Some(matrix) = matrix.filter(|_| name == &MATRICES[1..]) => Ok(matrix.to_owned()),
            None if name == MACHINE => Ok(self.machine_file()),
            None => Err(bad(format!("`${name}` is not one of the study's inputs"))),
        };
        let filled = |word: String| {
            let mut pieces = word.split('$');
            let start = pieces.next().unwrap_or_default().to_owned();
            pieces.try_fold(start, |done, piece| {
                let end = piece.find(|c: char| !c.is_alphanumeric() && !"_-".contains(c)).unwrap_or(piece.len());
                Ok(format!("{done}{}{}", file_of(&piece[..end])?.display(), &piece[end..]))
            })
        };
        let words = shlex::split(text.get_ref()).ok_or_else(|| bad("a quote is not closed".to_owned()))?;
        words.into_iter().map(filled).collect()
    }

    /// An argument with `$NAME` again in place of a file that differs from run to run.
    fn as_written(&self, value: &str) -> String {
        let (words, path) = value.strip_prefix('@').map(data::split_name).unwrap_or_default();
        let path = Path::new(path);
        if !path.starts_with(self.scratch.path()) {
            return value.to_owned();
        }
        let input = self.experiment.inputs.0.iter().enumerate().find(|&(position, _)| self.input(position) == path);
        format!("@{words}${}", input.map_or(MACHINE, |(_, (name, _))| name.get_ref()))
    }

    fn parse<T: Args + FromArgMatches>(&self, place: &Text, words: Vec<String>) -> Result<T, Failure> {
        let command = clap::Command::new("study").no_binary_name(true).disable_help_flag(true).args_override_self(true);
        let matches = T::augment_args(command).try_get_matches_from(words);
        matches.and_then(|it| T::from_arg_matches(&it)).map_err(|error| self.experiment.failure(place, gist(&error)))
    }

    fn case(
        &self,
        [name, place]: [&'a Text; 2],
        labels: Vec<(&'a str, String)>,
        words: Vec<String>,
    ) -> Result<Case<'a>, Failure> {
        let Words { file, lists, mut common } = self.parse(place, words)?;
        common.on = common.on.or(Some(Backend::Sim));
        let plan = Plan::new(&file, &lists, &common).map_err(|it| self.experiment.failure(place, it.message()))?;
        plan.enter_inputs(&mut self.ledger.lock().unwrap_or_else(PoisonError::into_inner))?;
        if lists.arguments.iter().any(|(_, list)| list.contains(&*self.machine_file().to_string_lossy())) {
            self.save_machine(place, &plan)?;
        }
        self.cases.fetch_add(1, Ordering::Relaxed);
        Ok(Case { name, place, labels, plan, common })
    }

    /// A case for each combination of labels. `rows` counts those of all sweeps.
    fn cases(
        &self,
        name: &'a Text,
        sweep: &'a Sweep,
        matrices: &[PathBuf],
        rows: &mut usize,
    ) -> Result<Vec<Case<'a>>, Failure> {
        let axes = &sweep.axes.0;
        if let Some((axis, _)) = axes.iter().find(|(_, labels)| labels.0.is_empty()) {
            return Err(self.experiment.failure(axis, format!("the axis `{axis}` has no labels")));
        }
        let combinations = axes.iter().fold(1usize, |count, (_, labels)| count.saturating_mul(labels.0.len()));
        let matrices =
            if sweep.needs_matrices() { matrices.iter().map(|it| Some(&**it)).collect() } else { vec![None] };
        let mut cases = Vec::new();
        for (matrix, combination) in matrices.into_iter().flat_map(|it| (0..combinations).map(move |n| (it, n))) {
            let stem = matrix.and_then(Path::file_stem).map(|it| (record::MATRIX, it.to_string_lossy().into_owned()));
            let (mut labels, mut faster) = (Vec::from_iter(stem), combinations);
            let mut words = sweep.run.as_ref().map_or(Ok(Vec::new()), |run| self.split(run, matrix))?;
            for (axis, choices) in axes {
                faster = (faster / choices.0.len()).max(1);
                let (label, more) = &choices.0[combination / faster % choices.0.len()];
                labels.push((axis.get_ref(), label.get_ref().clone()));
                words.extend(self.split(more, matrix)?);
            }
            let case = self.case([name, sweep.run.as_ref().unwrap_or(name)], labels, words)?;
            *rows += case.plan.rows();
            if (*rows).max(combinations) > MOST_ROWS {
                return Err(self
                    .experiment
                    .failure(name, format!("a study has at most {} rows", grouped(MOST_ROWS as u64))));
            }
            cases.push(case);
        }
        Ok(cases)
    }

    fn failure(&self, case: &Case<'_>, row: &Row) -> Failure {
        let which = Some(case.describe(row.row)).filter(|it| !it.is_empty()).map(|it| format!(" with {it}"));
        let cause = format!("`{}`{}: {}", case.name, which.unwrap_or_default(), row.cause().unwrap_or_default());
        Failure { status: row.status(), ..self.experiment.failure(case.place, cause) }
    }

    /// Runs a program once, and saves its result.
    fn save(&self, name: &'a Text, words: &'a Text, path: &Path) -> Result<(), Failure> {
        let case = self.case([name, words], Vec::new(), self.split(words, None)?)?;
        if case.plan.rows() != 1 {
            return Err(self.experiment.failure(words, format!("`{name}` is one run, so it takes no lists")));
        }
        let run = |case: &&Case<'_>, jobs| {
            Row::run(&case.plan, 1, &case.common, jobs, |unit, value, _| {
                write(path, value, &unit.main()?.signature.result).map_err(|it| Failure::bad_input("output", it))
            })
        };
        let rows =
            in_parallel(&format!("{}{} ", self.title, printable(name.get_ref())), &[&case], self.jobs, run, Row::is_ok);
        rows.iter().find(|row| !row.is_ok()).map_or(Ok(()), |row| Err(self.failure(&case, row)))
    }

    fn picture(&self, name: &'a Text, words: &'a Text) -> Result<(String, Vec<u8>), Failure> {
        let path = self.scratch.path().join(name.get_ref());
        self.save(name, words, &path)?;
        let bytes = std::fs::read(&path).map_err(|cause| Failure::in_file("output", &path, None, cause))?;
        Ok((name.get_ref().clone(), bytes))
    }

    /// How the schedules end is a finding, and no failure of the study's.
    fn exploration(&self, words: &Text) -> Result<Value, Failure> {
        let options =
            self.parse::<ExploreOptions>(words, self.split(words, None)?)?.request(crate::workers::environment());
        if options.dot.is_some() || options.schedules.is_some() {
            return Err(self.experiment.failure(words, "a study's exploration writes no files"));
        }
        let mut ledger = self.ledger.lock().unwrap_or_else(PoisonError::into_inner);
        ledger.reads_program(&options.start.file)?;
        options.start.enter_inputs(&mut ledger)?;
        let reply = explore::explore(&options, &());
        match (serde_json::json!(reply), reply.into_result()) {
            (_, Err(failure)) if matches!(failure.status, Status::Rejected | Status::BadInput) => {
                Err(Failure { status: failure.status, ..self.experiment.failure(words, failure.message()) })
            }
            (reply, _) => Ok(reply),
        }
    }

    /// The rows of all sweeps share the workers.
    fn sweeps(&self, sweeps: &[Vec<Case<'_>>]) -> Result<Vec<Option<Vec<Record>>>, Failure> {
        let cases = sweeps.iter().enumerate().flat_map(|(sweep, cases)| cases.iter().map(move |case| (sweep, case)));
        let rows: Vec<_> =
            cases.flat_map(|(sweep, case)| (1..=case.plan.rows()).map(move |row| (sweep, case, row))).collect();
        let run = |&(_, case, number): &(usize, &Case<'_>, usize), jobs| {
            let mut measures = BTreeMap::new();
            let row = Row::run(&case.plan, number, &case.common, jobs, |unit, value, simulation| {
                measures = record::measures(unit, value, simulation);
                Ok(())
            });
            (row, measures)
        };
        let ended = in_parallel(&self.title, &rows, self.jobs, run, |(row, _)| row.is_ok());
        let mut records: Vec<_> = sweeps.iter().map(|cases| (!cases.is_empty()).then(Vec::new)).collect();
        for (&(sweep, case, _), (mut row, measures)) in rows.iter().zip(ended) {
            row.arg.values_mut().for_each(|value| *value = self.as_written(value));
            let is_finding = matches!(row.status(), Status::Trap | Status::Limit);
            if !(row.is_ok() || is_finding && self.experiment.sweeps.0[sweep].1.may_fail) {
                return Err(self.failure(case, &row));
            }
            let record = Record::new(&case.plan, &row, &case.labels, measures);
            records[sweep].get_or_insert_default().push(record.map_err(|it| self.experiment.failure(case.place, it))?);
        }
        Ok(records)
    }
}
