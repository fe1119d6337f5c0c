//! Modelled time, as JSON and for people.

use std::collections::BTreeMap;

use heddle_compiler::{LaunchRecord, Simulation};
use heddle_gpu_sim::{Bottleneck, Estimate, Machine, MwpCwp, Timing, WorkFlowGraph};
use serde::Serialize;
use serde_json::json;

use crate::costs::table;
use crate::load::Unit;
use crate::options::Model;
use crate::output::{Output, grouped};

/// How many of a kernel's bounds the text names.
const BOUNDS_SHOWN: usize = 3;

impl Model {
    pub fn chosen(self) -> Option<&'static dyn heddle_gpu_sim::Model> {
        match self {
            Self::Timing => Some(&Timing),
            Self::MwpCwp => Some(&MwpCwp),
            Self::WorkFlowGraph => Some(&WorkFlowGraph),
            Self::None => None,
        }
    }
}

pub fn whole(cycles: f64) -> u64 {
    cycles.round() as u64
}

/// Three significant digits, in a unit that suits them.
pub fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 0.9995 * size).unwrap_or(units[3]);
    let number = seconds / size;
    let decimals = usize::from(number < 99.95) + usize::from(number < 9.995);
    if seconds > 0.0 { format!("{number:.decimals$} {unit}") } else { "0 s".to_owned() }
}

/// A launch's fields, which are null without a model.
#[derive(Serialize)]
pub struct LaunchTime {
    cycles: Option<u64>,
    bottleneck: Option<Bottleneck>,
    bounds: Option<BTreeMap<Bottleneck, u64>>,
}

impl LaunchTime {
    pub fn of(estimate: Option<&Estimate>) -> Self {
        Self {
            cycles: estimate.map(|it| whole(it.cycles)),
            bottleneck: estimate.map(|it| it.bottleneck),
            bounds: estimate.map(|it| it.bounds.iter().map(|&(name, cycles)| (name, whole(cycles))).collect()),
        }
    }
}

/// The seconds of kernels, launches and transfers.
fn parts(simulation: &Simulation<'_>) -> Option<[f64; 3]> {
    simulation.modelled_seconds().map(|it| [it.kernels, it.launches, it.transfers])
}

pub fn fields(simulation: &Simulation<'_>, output: &mut Output) {
    model_fields(simulation.model().map_or("none", |it| it.name()), parts(simulation), output);
}

pub fn model_fields(model: &str, parts: Option<[f64; 3]>, output: &mut Output) {
    output.field("model", model);
    output.field("modelled_seconds", parts.map(named));
}

/// The parts of a time and their total, as JSON.
pub fn named([kernels, launches, transfers]: [f64; 3]) -> serde_json::Value {
    json!({ "kernels": kernels, "launches": launches, "transfers": transfers, "total": kernels + launches + transfers })
}

/// The launches' cycles and bounds, added up. `None` without a model or a launch.
pub fn summed<'a>(launches: impl IntoIterator<Item = &'a LaunchRecord>) -> Option<Estimate> {
    let (mut cycles, mut bounds) = (None, BTreeMap::new());
    for estimate in launches.into_iter().flat_map(|it| &it.estimate) {
        *cycles.get_or_insert(0.0) += estimate.cycles;
        estimate.bounds.iter().for_each(|&(name, cycles)| *bounds.entry(name).or_insert(0.0) += cycles);
    }
    Some(Estimate::new(cycles?, bounds))
}

/// By position in the program, each kernel that has a time.
pub fn by_kernel(simulation: &Simulation<'_>) -> BTreeMap<usize, Estimate> {
    let mut launches = BTreeMap::<_, Vec<_>>::new();
    simulation.launches().iter().for_each(|it| launches.entry(it.kernel).or_default().push(it));
    launches.into_iter().filter_map(|(kernel, launches)| Some((kernel, summed(launches)?))).collect()
}

/// The tightest bounds, each as a share of the time.
pub fn limits(estimate: &Estimate) -> String {
    let shares = estimate.bounds.iter().map(|(name, cycles)| (name, 100.0 * cycles / estimate.cycles));
    let shown = shares.take(BOUNDS_SHOWN).enumerate().filter(|&(rank, (_, share))| rank == 0 || share >= 0.5);
    shown.map(|(_, (name, share))| format!("{name} {share:.0}%")).collect::<Vec<_>>().join(", ")
}

/// The whole program's time and its parts.
pub fn sentence(simulation: &Simulation<'_>, machine: &Machine) -> Option<String> {
    Some(summary(machine, simulation.model()?.name(), parts(simulation)?))
}

pub fn summary(machine: &Machine, model: &str, parts: [f64; 3]) -> String {
    let ([kernels, launches, transfers], total) = (parts.map(duration), duration(parts.iter().sum()));
    format!(
        "modelled time ({machine}, {model}): {total} = kernels {kernels} + launches {launches} + transfers {transfers}"
    )
}

pub fn lines(simulation: &Simulation<'_>, unit: &Unit, output: &mut Output) {
    let Some(sentence) = sentence(simulation, &unit.machine) else { return };
    let kernels = by_kernel(simulation).into_iter().map(|(kernel, it)| (unit.program.kernels[kernel].name.clone(), it));
    kernel_lines(kernels, &unit.machine, &sentence, output);
}

pub fn kernel_lines(
    kernels: impl IntoIterator<Item = (String, Estimate)>,
    machine: &Machine,
    sentence: &str,
    output: &mut Output,
) {
    let titles = [["", "modelled", "modelled", ""], ["kernel", "cycles", "time", "bottleneck, and what comes next"]];
    let (mut rows, speeds) = (Vec::from(titles.map(|it| it.map(str::to_owned).to_vec())), machine.speeds());
    for (name, estimate) in kernels {
        let time = duration(speeds.seconds(estimate.cycles));
        rows.push(vec![name, grouped(whole(estimate.cycles)), time, limits(&estimate)]);
    }
    table(&rows, output);
    output.line("");
    output.line(sentence);
}
