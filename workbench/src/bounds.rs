//! Bounds the costs of a program's kernels for all inputs, with no run.

use std::fmt;

use heddle_calculus::costs::{AccessBound, CostWitness, KernelBounds};
use heddle_calculus::{FileId, Item, Program, Sources, Space, Span, reachable};
use serde::{Serialize, Serializer};

use crate::compile::LowerRequest;
use crate::failure::{Failure, Place};
use crate::load::Unit;
use crate::nested::shown_place;
use crate::reply::Reply;
use crate::text::{aligned, clipped, printable};

/// How many characters of a term a table shows, and how many of a witness's cells.
const TERM_WIDTH: usize = 36;
const CELLS_SHOWN: usize = 4;

/// What [`cost`] found. Each list is in the order of the source, kernel by kernel.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CostResult {
    /// The machine's name.
    pub machine: String,
    /// Each access to memory that is not `local`.
    pub accesses: Vec<CostOfAccess>,
    /// Each condition of a branch or a loop.
    pub branches: Vec<CostOfBranch>,
    /// What one warp of each kernel spends in all.
    pub kernels: Vec<CostOfKernel>,
}

/// A term of a kernel.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InKernel {
    /// The kernel's name.
    pub kernel: String,
    /// Where the term is.
    #[serde(flatten)]
    pub place: Place,
    /// Its text, on one line and cut short.
    pub term: String,
    #[serde(skip)]
    shown_place: String,
}

/// The bound on one access.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CostOfAccess {
    /// Which it is.
    #[serde(flatten)]
    pub at: InKernel,
    /// `reads`, `writes` or `updates`.
    pub does: &'static str,
    /// `global`, `shared` or `constant`.
    pub space: String,
    /// The most transactions or wavefronts that one request can take.
    pub most: u64,
    /// A request that takes that many, if one was found.
    pub witness: Option<CostlyRequest>,
}

/// A request that costs as much as its bound.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CostlyRequest {
    /// The warp's number in its block.
    pub warp: usize,
    /// The ids, parameters and extents that its cells depend on.
    #[serde(serialize_with = "as_map")]
    pub values: Vec<(String, String)>,
    /// Each lane's cell, by its row-major position, unless it is idle.
    pub cells: Vec<Option<u64>>,
}

/// What is known of one condition.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CostOfBranch {
    /// Which it is.
    #[serde(flatten)]
    pub at: InKernel,
    /// If not, the active lanes of a warp always agree on it.
    pub may_diverge: bool,
}

/// The most that one warp of a kernel spends, as formulas in its parameters. There is none if a loop has no known end.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CostOfKernel {
    /// The kernel's name.
    pub name: String,
    /// In global memory.
    pub transactions: Option<String>,
    /// In shared and constant memory.
    pub wavefronts: Option<String>,
    /// For each of those, an access that keeps it from having a formula.
    #[serde(skip)]
    obstacles: [Option<String>; 2],
}

fn as_map<S: Serializer>(pairs: &[(String, String)], out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(pairs.iter().map(|(name, value)| (name, value)))
}

/// Bounds what each kernel costs, as `heddle cost` does.
pub fn cost(request: &LowerRequest) -> Reply<CostResult> {
    bounded(request).into()
}

fn bounded(request: &LowerRequest) -> Result<CostResult, Failure> {
    if !request.reading.without.is_empty() || !request.reading.devices.is_empty() {
        let message = "bounds are for a well-typed program on one machine: leave out `--without` and `--device`";
        return Err(Failure::bad_input("usage", message));
    }
    let mut unit = Unit::load(&request.file, &request.reading, &request.environment)?;
    let mut checked = unit.check(&[], false)?;
    if let Some(lowered) = unit.lower(request.lowering)? {
        (unit.program, checked) = (lowered.program, lowered.checked);
    }
    let mut result = CostResult { machine: unit.machine.name.clone(), ..CostResult::default() };
    for kernel in kernels_in_use(&unit.program) {
        let bounds = heddle_compiler::bounds(&unit.program, &checked, kernel, &unit.machine);
        result.add(&unit.program.kernels[kernel].name, bounds.map_err(|error| unit.failure(&error))?, &unit.sources);
    }
    Ok(result)
}

/// The program's own kernels, and those of other files that it can launch.
fn kernels_in_use(program: &Program) -> Vec<usize> {
    let is_own = |item: &Item| item.body(program).is_some_and(|body| body.term.span.file == FileId::default());
    let used = reachable(Item::all(program).filter(is_own), |item| item.mentions(program));
    let mut kernels = Vec::from_iter((0..program.kernels.len()).filter(|&it| used.contains(&Item::Kernel(it))));
    kernels.sort_by_key(|&kernel| program.kernels[kernel].span);
    kernels
}

impl CostResult {
    fn add(&mut self, kernel: &str, bounds: KernelBounds, sources: &Sources) {
        let shown = |span: Span| shown_place(span, FileId::default(), sources);
        let at = |span: Span| {
            let words = Vec::from_iter(sources.text(span.file)[span.range()].split_whitespace());
            let term = printable(&clipped(&words.join(" "), TERM_WIDTH));
            InKernel { kernel: kernel.to_owned(), place: Place::of(span, sources), term, shown_place: shown(span) }
        };
        for AccessBound { span, verb, transfer, most, witness, .. } in bounds.accesses {
            let witness = witness.map(|CostWitness { warp, values, cells }| CostlyRequest { warp, values, cells });
            self.accesses.push(CostOfAccess {
                at: at(span),
                does: verb,
                space: transfer.space.to_string(),
                most,
                witness,
            });
        }
        self.branches
            .extend(bounds.branches.into_iter().map(|(span, may_diverge)| CostOfBranch { at: at(span), may_diverge }));
        let obstacles = bounds.totals.each_ref().map(|total| total.as_ref().err().map(|&span| shown(span)));
        let [transactions, wavefronts] = bounds.totals.map(Result::ok);
        self.kernels.push(CostOfKernel { name: kernel.to_owned(), transactions, wavefronts, obstacles });
    }
}

impl fmt::Display for CostlyRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "warp {}", self.warp)?;
        self.values.iter().try_for_each(|(name, value)| write!(f, ", {name} = {value}"))?;
        let mut cells = self.cells.iter().flatten().map(u64::to_string);
        let first = Vec::from_iter(cells.by_ref().take(CELLS_SHOWN));
        write!(f, ": cells {}{}", first.join(", "), if cells.next().is_some() { ", …" } else { "" })
    }
}

impl CostOfAccess {
    fn row(&self) -> Vec<String> {
        let unit = if self.space == Space::Global.to_string() { "transactions" } else { "wavefronts" };
        let witness = match &self.witness {
            Some(witness) => witness.to_string(),
            None if self.most == 0 => "no thread comes here".to_owned(),
            None => "none found: the bound may be too high".to_owned(),
        };
        let InKernel { shown_place, term, .. } = self.at.clone();
        vec![
            shown_place,
            term,
            format!("{} {}", self.does, self.space),
            self.most.to_string(),
            unit.to_owned(),
            witness,
        ]
    }
}

impl fmt::Display for CostResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.kernels.is_empty() {
            return writeln!(f, "the program has no kernel");
        }
        writeln!(f, "bounds on {}, for every launch and all data", printable(&self.machine))?;
        for CostOfKernel { name, transactions, wavefronts, obstacles } in &self.kernels {
            writeln!(f, "\nkernel {name}")?;
            let header = ["", "access", "", "most", "", "reached by"].map(str::to_owned).to_vec();
            let own = self.accesses.iter().filter(|access| access.at.kernel == *name).map(CostOfAccess::row);
            let rows = Vec::from_iter([header].into_iter().chain(own));
            aligned(&rows, |column| column != 3)
                .filter(|_| rows.len() > 1)
                .try_for_each(|line| writeln!(f, "  {line}"))?;
            let own = self.branches.iter().filter(|branch| branch.at.kernel == *name);
            for CostOfBranch { at, may_diverge } in own {
                writeln!(
                    f,
                    "  {}: `{}` {} diverge",
                    at.shown_place,
                    at.term,
                    if *may_diverge { "may" } else { "cannot" }
                )?;
            }
            for ((unit, total), obstacle) in
                [("transactions", transactions), ("wavefronts", wavefronts)].into_iter().zip(obstacles)
            {
                match (total, obstacle) {
                    (Some(total), _) if total != "0" => writeln!(f, "  a warp's {unit}: at most {total}")?,
                    (_, Some(place)) => {
                        writeln!(f, "  a warp's {unit}: no formula, since a loop around {place} has no known end")?
                    }
                    _ => {}
                }
            }
        }
        Ok(())
    }
}
