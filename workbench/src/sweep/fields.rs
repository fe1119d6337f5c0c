//! The numbers of a row, by name.

use std::cmp::Ordering;
use std::str::FromStr;

use heddle_compiler::{LaunchRecord, ModelledSeconds};
use heddle_gpu_sim::Counters;
use serde_json::Number;

use super::row::Row;
use crate::time;

/// What the measures of a row are worked out from.
pub struct Measured<'a> {
    pub totals: Counters,
    pub launches: Vec<&'a LaunchRecord>,
    warp: u32,
    seconds: Option<ModelledSeconds>,
}

impl<'a> Measured<'a> {
    pub fn new(launches: Vec<&'a LaunchRecord>, warp: u32, seconds: Option<ModelledSeconds>) -> Self {
        Self { totals: launches.iter().map(|launch| &launch.counters).sum(), launches, warp, seconds }
    }

    /// Those that it has.
    pub fn measures(&self) -> impl Iterator<Item = (&'static str, Number)> {
        MEASURES.iter().filter_map(|(name, of)| Some((*name, of(self)?)))
    }
}

type Measure = fn(&Measured<'_>) -> Option<Number>;

fn share(part: u64, whole: u64) -> Option<Number> {
    Number::from_f64(part as f64 / whole as f64)
}

/// The fields that follow from the counters and the launches.
const MEASURES: [(&str, Measure); 12] = [
    ("launches", |it| Some(it.launches.len().into())),
    ("active_lanes", |it| share(it.totals.thread_instructions, it.totals.warp_instructions * u64::from(it.warp))),
    ("global_transactions", |it| {
        Some((it.totals.global_load_transactions + it.totals.global_store_transactions).into())
    }),
    ("global_bytes", |it| Some((it.totals.global_load_bytes + it.totals.global_store_bytes).into())),
    ("global_efficiency", |Measured { totals: it, .. }| {
        share(
            it.global_load_requested_bytes + it.global_store_requested_bytes,
            it.global_load_bytes + it.global_store_bytes,
        )
    }),
    ("shared_wavefronts", |it| Some((it.totals.shared_load_wavefronts + it.totals.shared_store_wavefronts).into())),
    ("occupancy", |it| Number::from_f64(it.launches.iter().map(|launch| launch.occupancy.fraction).reduce(f64::min)?)),
    ("cycles", |it| time::summed(it.launches.iter().copied()).map(|it| time::whole(it.cycles).into())),
    ("modelled_seconds", |it| Number::from_f64(it.seconds?.total)),
    ("modelled_seconds.kernels", |it| Number::from_f64(it.seconds?.kernels)),
    ("modelled_seconds.launches", |it| Number::from_f64(it.seconds?.launches)),
    ("modelled_seconds.transfers", |it| Number::from_f64(it.seconds?.transfers)),
];

/// The name of a number that a row may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field(pub &'static str);

impl Field {
    /// What a table or a plot shows unless it is told.
    pub const USUAL: [Self; 4] =
        [Self("warp_instructions"), Self("active_lanes"), Self("global_transactions"), Self("bank_conflicts")];
    pub const STEPS: Self = Self("steps");
    pub const RESULT: Self = Self("result");

    pub fn all() -> impl Iterator<Item = Self> {
        let counters = Counters::default().iter().map(|(name, _)| name);
        [Self::RESULT, Self::STEPS].into_iter().chain(MEASURES.iter().map(|it| it.0).chain(counters).map(Self))
    }

    pub fn is_time(self) -> bool {
        self.0 == "cycles" || self.0.starts_with("modelled_seconds")
    }

    pub fn of(self, row: &Row) -> Option<Number> {
        match self {
            Self::RESULT => row.result.as_ref()?.as_number().cloned(),
            Self::STEPS => row.steps.map(Number::from),
            Self(name) => row.totals.get(name).map(|&count| count.into()).or_else(|| row.measures.get(name).cloned()),
        }
    }
}

impl FromStr for Field {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.trim().trim_start_matches("totals.").trim_start_matches("measures.").trim_end_matches(".total");
        Self::all()
            .find(|it| it.0 == name)
            .ok_or_else(|| format!("the fields are {}", Self::all().map(|it| it.0).collect::<Vec<_>>().join(", ")))
    }
}

/// What makes a row the best.
#[derive(Clone, Copy, Debug)]
pub struct Goal {
    pub field: Field,
    pub is_highest: bool,
}

impl Goal {
    /// Whether `challenger` is strictly better. Integers compare exactly, also past 2^53.
    pub fn prefers(self, challenger: &Number, holder: &Number) -> bool {
        let order = match challenger.as_i128().zip(holder.as_i128()) {
            Some((challenger, holder)) => Some(challenger.cmp(&holder)),
            None => challenger.as_f64().partial_cmp(&holder.as_f64()),
        };
        order == Some(if self.is_highest { Ordering::Greater } else { Ordering::Less })
    }

    pub fn word(self) -> &'static str {
        if self.is_highest { "highest" } else { "lowest" }
    }
}

impl FromStr for Goal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.strip_prefix("max:").or(text.strip_prefix("min:")).unwrap_or(text);
        Ok(Self { field: name.parse()?, is_highest: text.starts_with("max:") })
    }
}
