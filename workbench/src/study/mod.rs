//! `heddle study`: runs the sweeps of an experiment file, and writes its page. `docs/studies.md` is its manual.

mod experiment;
mod files;
mod numbers;
mod page;
mod plots;
mod record;
mod rows;
mod runs;
mod tables;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use crate::failure::Failure;
use crate::ledger::Ledger;
use crate::output::Output;
use crate::values::jobs;
use crate::workers;
use experiment::{Experiment, FILE_NAME, check_file_name};
use page::{Findings, Page};
use runs::Runs;

#[derive(Args)]
pub struct StudyOptions {
    /// A folder with a study.toml, or a folder of such folders
    folder: PathBuf,
    /// Write nothing, and fail if a page is stale
    #[arg(long)]
    check: bool,
    /// Also run on each Matrix Market file in this folder
    #[arg(long, value_name = "FOLDER")]
    matrices: Option<PathBuf>,
    /// Whose those matrices are, for the page
    #[arg(long, value_name = "TEXT", requires = "matrices")]
    credit: Option<String>,
    /// Write the pages here, and not beside the experiment files
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Worker threads [default: one for each core]
    #[arg(long, value_name = "N", value_parser = jobs)]
    jobs: Option<NonZeroUsize>,
}

#[derive(Serialize)]
struct Done {
    folder: String,
    #[serde(flatten)]
    findings: Findings,
    /// Those that were written, and then those that were removed.
    changed: Vec<String>,
    #[serde(skip)]
    removed: usize,
}

pub fn study(options: &StudyOptions, output: &mut Output) -> Result<(), Failure> {
    let is_file = options.folder.file_name().is_some_and(|it| it == FILE_NAME);
    let root = options.folder.parent().filter(|_| is_file).unwrap_or(&options.folder);
    let root = if root.as_os_str().is_empty() { Path::new(".") } else { root };
    let (is_one, out) = (is_file || root.join(FILE_NAME).exists(), options.out.as_deref().unwrap_or(root));
    let folders = if is_one {
        vec![root.to_owned()]
    } else {
        entries(root, &format!("{FILE_NAME}, nor a folder that has one"), |it| it.join(FILE_NAME).exists())?
    };
    let experiments = folders.iter().map(|it| Experiment::read(it)).collect::<Result<Vec<_>, _>>()?;
    experiments.iter().try_for_each(Page::proofread)?;
    let (matrices, jobs) = (matrices(options, &experiments)?, workers::start(options.jobs));

    let out_of = |folder: &Path| if is_one { out.to_owned() } else { out.join(folder.file_name().unwrap_or_default()) };
    let mut ledger = Ledger::new("study", &crate::workers::environment());
    ledger.reads(folders.iter().map(|folder| folder.join(FILE_NAME)))?;
    if !is_one {
        ledger.reserves(&out.join(files::PAGE))?;
    }
    for (folder, experiment) in folders.iter().zip(&experiments) {
        ledger.reserves(&out_of(folder).join(files::PAGE))?;
        for (name, _) in &experiment.pictures.0 {
            check_file_name(name.get_ref(), ".png").map_err(|cause| experiment.failure(name, cause))?;
            ledger.reserves(&out_of(folder).join(name.get_ref()))?;
        }
    }

    let mut all = Vec::new();
    let ended = folders.iter().zip(&experiments).try_for_each(|(folder, experiment)| {
        let done = run(folder, experiment, &out_of(folder), (&matrices, jobs), options, &mut ledger)?;
        tell(&done, options.check, output);
        all.push(done);
        Ok(())
    });
    output.field("studies", &all);
    ended?;
    let mut changed: Vec<_> = all.iter().flat_map(|it| it.changed.clone()).collect();
    if !is_one {
        let names = folders.iter().map(|it| it.file_name().unwrap_or_default().to_string_lossy().into_owned());
        let index =
            files::index(&out.join(files::PAGE), &names.zip(all.iter().map(|it| &it.findings)).collect::<Vec<_>>())?;
        let paths = files::update(out, &[(files::PAGE.to_owned(), index.into_bytes())], options.check)?;
        paths.iter().filter(|_| !options.check).for_each(|path| output.line(format!("wrote {}", path.display())));
        changed.extend(paths.iter().map(|it| it.display().to_string()));
    }
    if options.check && !changed.is_empty() {
        let message = format!("these are stale, so run it again without `--check`: {}", changed.join(", "));
        return Err(Failure::bad_input("stale", message));
    }
    Ok(())
}

/// The entries of a folder that are wanted, in order of name. There must be some, and `what` says of which kind.
fn entries(folder: &Path, what: &str, is_wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>, Failure> {
    let all = std::fs::read_dir(folder).and_then(|it| it.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    let mut found = all.map_err(|cause| Failure::in_file("file", folder, None, cause))?;
    found.retain(|it| is_wanted(it));
    found.sort();
    if found.is_empty() { Err(Failure::in_file("file", folder, None, format!("it has no {what}"))) } else { Ok(found) }
}

/// The user's matrices, by paths that hold in any folder.
fn matrices(options: &StudyOptions, experiments: &[Experiment]) -> Result<Vec<PathBuf>, Failure> {
    let Some(folder) = &options.matrices else { return Ok(Vec::new()) };
    if experiments.iter().all(|it| it.matrices.is_none()) {
        return Err(Failure::in_file(
            "usage",
            &options.folder,
            None,
            "`--matrices` needs a study that has a part on matrices",
        ));
    }
    let is_matrix = |path: &Path| {
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        path.is_file() && !is_hidden && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("mtx"))
    };
    let absolute =
        |path: PathBuf| std::path::absolute(&path).map_err(|cause| Failure::in_file("file", &path, None, cause));
    entries(folder, ".mtx file", is_matrix)?.into_iter().map(absolute).collect()
}

/// Does some work with `folder` as the current one.
fn within<T>(folder: &Path, work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    let unreachable = |cause| Failure::in_file("file", folder, None, cause);
    let home = std::env::current_dir().map_err(unreachable)?;
    std::env::set_current_dir(folder).map_err(unreachable)?;
    let result = work();
    std::env::set_current_dir(home).map_err(unreachable).and(result)
}

fn run(
    folder: &Path,
    experiment: &Experiment,
    out: &Path,
    (matrices, jobs): (&[PathBuf], NonZeroUsize),
    options: &StudyOptions,
    ledger: &mut Ledger,
) -> Result<Done, Failure> {
    let name = folder.display().to_string();
    let earlier = files::earlier_page(&out.join(files::PAGE))?;
    let results = within(folder, || Runs::all(experiment, &name, matrices, jobs, ledger))?;
    let credit = options.matrices.as_ref().map(|_| options.credit.as_deref().unwrap_or_default());
    let mut page = Page::new(experiment, results, credit)?;
    // Only the finished page knows its plots.
    let mut plots = page.files.iter().filter(|(name, _)| name.ends_with(".svg"));
    plots.try_for_each(|(name, _)| ledger.reserves(&out.join(name)))?;

    let part =
        page.matrices.take().or_else(|| files::part_on_matrices(&earlier)).filter(|_| experiment.matrices.is_some());
    let text = files::page(&page, part.as_deref());
    let mut stale = files::stale_plots(out, &earlier, &text);
    stale.retain(|name| page.files.iter().all(|(own, _)| own != name) && ledger.may_remove(&out.join(name)));
    page.files.push((files::PAGE.to_owned(), text.into_bytes()));
    let written = files::update(out, &page.files, options.check)?;
    if !options.check {
        ledger.remove_stale(out, |name| stale.iter().any(|own| own == name))?;
    }
    let changed = written.into_iter().chain(stale.iter().map(|name| out.join(name)));
    let changed = changed.map(|path| path.display().to_string()).collect();
    Ok(Done { folder: name, findings: page.findings, changed, removed: stale.len() })
}

fn tell(done: &Done, is_check: bool, output: &mut Output) {
    output.line(format!("{}: {}", done.folder, done.findings.title));
    for claim in &done.findings.claims {
        output.line(format!("  {}", claim.text));
        for verdict in &claim.verdicts {
            output.line(format!("    {} on {}: {}", verdict.word(), verdict.on, verdict.evidence.replace('\n', " ")));
        }
    }
    let (written, removed) = done.changed.split_at(done.changed.len() - done.removed);
    let lists =
        if is_check { vec![("stale:", &done.changed[..])] } else { vec![("wrote", written), ("removed", removed)] };
    for (verb, files) in lists.into_iter().filter(|(_, files)| !files.is_empty()) {
        output.line(format!("  {verb} {}", files.join(", ")));
    }
    if done.changed.is_empty() {
        output.line("  the page is up to date");
    }
    output.flush();
}
