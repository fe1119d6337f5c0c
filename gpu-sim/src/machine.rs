//! Machines. Each is a TOML file, and a new one whose rules are known needs no code.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::speeds::{Speeds, Stated};

/// The version of the machine files that this release writes and reads.
const VERSION: u32 = 1;

const BUILT_IN: [(&str, &str); 11] = [
    ("g80", include_str!("../machines/g80.toml")),
    ("gt200", include_str!("../machines/gt200.toml")),
    ("fermi", include_str!("../machines/fermi.toml")),
    ("v100", include_str!("../machines/v100.toml")),
    ("a100", include_str!("../machines/a100.toml")),
    ("h100", include_str!("../machines/h100.toml")),
    ("mi210", include_str!("../machines/mi210.toml")),
    ("orin", include_str!("../machines/orin.toml")),
    ("cpu", include_str!("../machines/cpu.toml")),
    ("larrabee", include_str!("../machines/larrabee.toml")),
    ("rigel", include_str!("../machines/rigel.toml")),
];

/// The fields that a machine may lack. It then has no such limit.
const OPTIONAL_LIMITS: [&str; 8] = [
    "max_threads_x",
    "max_threads_y",
    "max_threads_z",
    "max_blocks_x",
    "max_blocks_y",
    "max_blocks_z",
    "resident_barriers",
    "block_shared_bytes",
];

/// The fields that are true or false.
const SWITCHES: [&str; 1] = ["independent_threads"];

/// How a request to global memory becomes transactions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Coalescing {
    /// Compute capability 1.0 and 1.1: a half-warp in order and aligned, or else one for each lane.
    Strict,
    /// 1.2 and 1.3: one for each segment that a half-warp touches.
    Segments,
    /// 2.x: 128-byte lines for loads, and 32-byte pieces for stores.
    Lines,
    /// 7.0 on: one for each 32-byte sector.
    Sectors,
}

/// How a request to shared memory passes through the banks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Banking {
    /// 1.x: a pass broadcasts one word, and serves one lane from every other bank.
    OneBroadcast,
    /// 2.x on: a pass serves one word from each bank, to any number of lanes.
    Multicast,
    /// 7.0 on: as `Multicast`, and a wide load whose neighbouring lanes agree serves twice the lanes at once.
    Paired,
}

/// Who is given registers in whole units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum RegisterAllocation {
    /// 1.x.
    Block,
    /// 2.x on.
    #[default]
    Warp,
}

/// The changes that [`Machine::set`] has made, each as `,field=value`. They say how a machine came to be, so two
/// machines with the same fields are equal whatever theirs are.
#[derive(Clone, Debug, Default)]
struct Overrides(String);

impl PartialEq for Overrides {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

fn one() -> u32 {
    1
}

/// A GPU, as far as the simulator needs to know it. Sizes are for one multiprocessor unless they say otherwise.
///
/// It displays as its name with the changes that [`Machine::set`] has made, as in `h100,sms=8`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Machine {
    version: u32,
    /// A short name, for reports.
    pub name: String,
    /// What it models.
    #[serde(default)]
    pub description: String,
    /// The lanes in a warp.
    pub warp: u32,
    /// The number of multiprocessors.
    pub sms: u32,
    /// The most threads in a block.
    pub max_threads: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_threads_x: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_threads_y: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_threads_z: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_blocks_x: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_blocks_y: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_blocks_z: Option<u32>,
    /// The most threads at once.
    pub resident_threads: u32,
    /// The most blocks at once.
    pub resident_blocks: u32,
    /// The most named barriers at once, over all blocks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) resident_barriers: Option<u32>,
    /// The number of 32-bit registers.
    pub registers: u32,
    #[serde(default)]
    pub(crate) register_allocation: RegisterAllocation,
    /// Registers are given out in multiples of this,
    #[serde(default = "one")]
    pub(crate) register_unit: u32,
    /// and to multiples of this many warps.
    #[serde(default = "one")]
    pub(crate) warp_unit: u32,
    /// The size of shared memory. [`Machine::block_shared_bytes`] is what one block may use of it.
    pub shared_bytes: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    block_shared_bytes: Option<u32>,
    /// What the system takes of shared memory for each block.
    #[serde(default)]
    #[doc(hidden)]
    pub reserved_shared_bytes: u32,
    /// Shared memory is given out in multiples of this.
    #[serde(default = "one")]
    pub(crate) shared_unit: u32,
    /// The most constant memory of a launch.
    pub constant_bytes: u32,
    /// The most local memory of a thread.
    pub local_bytes: u32,
    /// The size of the cache for global loads, or 0.
    pub l1_bytes: u32,
    /// The rule for global and local memory.
    #[doc(hidden)]
    pub coalescing: Coalescing,
    /// The number of 4-byte banks in shared memory.
    pub banks: u32,
    /// The rule for shared memory.
    #[doc(hidden)]
    pub banking: Banking,
    /// How many lanes can share one pass through constant memory.
    #[doc(hidden)]
    pub constant_lanes: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    independent_threads: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compute_capability: Option<u32>,
    #[serde(default, skip_serializing_if = "Stated::is_empty")]
    time: Stated,
    #[serde(skip)]
    overrides: Overrides,
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.overrides.0)
    }
}

/// Why a machine file or a changed field was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
#[non_exhaustive]
pub struct MachineError {
    /// The line of the file, from 1.
    pub line: Option<usize>,
    /// What is wrong.
    pub cause: String,
}

impl MachineError {
    fn new(cause: impl Into<String>) -> Self {
        Self { line: None, cause: cause.into() }
    }
}

/// A value in lower case, with `e` for the `D` of Fortran's exponents. Free text stays as it is.
fn respelled_value(field: &str, value: &str) -> String {
    if matches!(field, "name" | "description") {
        return value.to_owned();
    }
    let lower = value.to_ascii_lowercase();
    let with_e = lower.replacen('d', "e", 1);
    let is_number = with_e.split('#').next().is_some_and(|it| it.trim().parse::<f64>().is_ok());
    if is_number { with_e } else { lower }
}

/// A machine file as TOML wants it, line for line: with plain line ends, and its fields in lower case.
fn respelled(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut is_in_long_string = false;
    let respell = |line: &str| {
        let was_in_long_string = is_in_long_string;
        let quotes = line.matches("\"\"\"").count() + line.matches("'''").count();
        is_in_long_string ^= quotes % 2 == 1 && (was_in_long_string || !line.trim_start().starts_with('#'));
        match line.split_once('=').map(|(field, value)| (field.to_ascii_lowercase(), value)) {
            _ if was_in_long_string => line.to_owned(),
            Some((field, value)) => {
                format!("{field}={}", respelled_value(field.trim_matches([' ', '\t', '"', '\'']), value))
            }
            None => line.to_ascii_lowercase(),
        }
    };
    text.split_inclusive('\n').map(respell).collect()
}

impl Default for Machine {
    /// An H100.
    fn default() -> Self {
        Self::built_in("h100").expect("there is a file for the default machine")
    }
}

impl Machine {
    /// The names of the built-in machines: NVIDIA's discrete GPUs, oldest first, and then other designs.
    pub fn names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|(name, _)| *name)
    }

    /// A built-in machine.
    pub fn built_in(name: &str) -> Option<Self> {
        Self::parsed(name).cloned()
    }

    fn parsed(name: &str) -> Option<&'static Self> {
        static PARSED: [OnceLock<Machine>; BUILT_IN.len()] = [const { OnceLock::new() }; BUILT_IN.len()];
        let ((_, text), parsed) = BUILT_IN.iter().zip(&PARSED).find(|(it, _)| it.0.eq_ignore_ascii_case(name))?;
        Some(parsed.get_or_init(|| Self::from_toml(text).expect("the built-in files are valid")))
    }

    /// The most shared memory that one block may use, which a program sees as `SHARED_BYTES`.
    pub fn block_shared_bytes(&self) -> u32 {
        let unreserved = self.shared_bytes.saturating_sub(self.reserved_shared_bytes);
        self.block_shared_bytes.unwrap_or(unreserved).min(self.shared_bytes)
    }

    /// Whether lanes that wait in a loop give way to the rest of their warp. A file that does not say gets what NVIDIA's
    /// generation with its `banking` does.
    pub fn independent_threads(&self) -> bool {
        self.independent_threads.unwrap_or(self.banking == Banking::Paired)
    }

    /// What it tells a CUDA program that it is, as in 86 for 8.6. A file that does not say gets 80.
    #[doc(hidden)]
    pub fn compute_capability(&self) -> u32 {
        self.compute_capability.unwrap_or(80)
    }

    /// The most threads along each axis of a block.
    pub fn max_block_extents(&self) -> [u32; 3] {
        [self.max_threads_x, self.max_threads_y, self.max_threads_z].map(|most| most.unwrap_or(self.max_threads))
    }

    /// The most blocks along each axis of a grid.
    pub fn max_grid_extents(&self) -> [u32; 3] {
        [self.max_blocks_x, self.max_blocks_y, self.max_blocks_z].map(|most| most.unwrap_or(i32::MAX as u32))
    }

    /// Which axis of a launch is too long for it, if any is. A grid with no block starts nothing, so any such fits.
    #[doc(hidden)]
    pub fn overlong_axis(&self, threads: [u32; 3], blocks: [u32; 3]) -> Option<String> {
        let blocks = if blocks.contains(&0) { [0; 3] } else { blocks };
        let shapes = [
            ("a block", "threads", threads, self.max_block_extents()),
            ("the grid", "blocks", blocks, self.max_grid_extents()),
        ];
        shapes.into_iter().find_map(|(whole, parts, extents, limits)| {
            let axis = (0..3).find(|&axis| extents[axis] > limits[axis])?;
            let name = ["x", "y", "z"][axis];
            Some(format!("{whole} has {} {parts} along {name}, and `{self}` allows {}", extents[axis], limits[axis]))
        })
    }

    /// The figures of its `[time]` table. One that the table lacks is that of the built-in machine of its name, or
    /// else of the newest NVIDIA GPU with its `coalescing`.
    pub fn speeds(&self) -> Speeds {
        self.time.or(&self.lender().time).expect("the built-in files state every figure")
    }

    /// The name of the built-in machine that gives the figures that its `[time]` table lacks, if it lacks any.
    #[doc(hidden)]
    pub fn borrows_from(&self) -> Option<&'static str> {
        self.time.or(&self.time).is_none().then(|| &*self.lender().name)
    }

    fn lender(&self) -> &'static Self {
        let generation = match self.coalescing {
            Coalescing::Strict => "g80",
            Coalescing::Segments => "gt200",
            Coalescing::Lines => "fermi",
            Coalescing::Sectors => "h100",
        };
        Self::parsed(&self.name).or_else(|| Self::parsed(generation)).expect("each generation is built in")
    }

    /// Reads a machine file.
    pub fn from_toml(text: &str) -> Result<Self, MachineError> {
        let text = &respelled(text);
        let located = |error: toml::de::Error| {
            let start = error.span().filter(|it| it.end > 0).map(|it| it.start);
            let line = start.map(|start| 1 + text[..start].matches('\n').count());
            let value = line.and_then(|line| text.lines().nth(line - 1)?.split('#').next()?.split_once('='));
            let message = error.message();
            let cause = match value.map(|(field, value)| (field.trim(), value.trim())) {
                Some((field, _)) if message.starts_with("unknown field") && Stated::FIELDS.contains(&field) => {
                    format!("`{field}` belongs under the line `[time]`")
                }
                Some((_, value)) if value.contains(',') && value.replace([',', '.'], "").parse::<f64>().is_ok() => {
                    format!("found `{value}`; write a number with a decimal point, and with no thousands marks")
                }
                Some((field, _))
                    if !message.starts_with("unknown field") && error.span().is_some_and(|it| it.start > 0) =>
                {
                    let message = message.replace("u32", "a whole number in digits").replace("f64", "a number");
                    format!("`{field}`: {message}")
                }
                _ => message.to_owned(),
            };
            MachineError { line, cause }
        };
        let line_of = |field: &str| {
            text.lines().position(|line| line.split('=').next().map(str::trim) == Some(field)).map(|n| n + 1)
        };
        // A later version may have other fields, so its number is the more useful complaint.
        let table: toml::Table = toml::from_str(text).map_err(located)?;
        if let Some(version) = table.get("version").filter(|it| it.as_integer() != Some(VERSION.into())) {
            let cause = format!("this release reads machine files of version {VERSION}, and this one says {version}");
            return Err(MachineError { line: line_of("version"), cause });
        }
        let machine: Self = toml::from_str(text).map_err(located)?;
        machine.out_of_range().map_or(Ok(machine), |(field, cause)| Err(MachineError { line: line_of(field), cause }))
    }

    /// The text of its machine file.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a machine is a table")
    }

    /// Changes one field, given by its name in a machine file. A word needs no quotes.
    ///
    /// `slice` is no field: it keeps that many multiprocessors, with their share of all that the device has one of.
    /// After a change of `shared_bytes` a block may use all of it, unless `block_shared_bytes` held blocks to less.
    pub fn set(&mut self, field: &str, value: &str) -> Result<(), MachineError> {
        let field = &*field.to_ascii_lowercase();
        let value = &*respelled_value(field, value);
        let mut changed = if field == "slice" { self.sliced(value)? } else { self.with(field, value)? };
        if field == "shared_bytes" && self.block_shared_bytes() + self.reserved_shared_bytes >= self.shared_bytes {
            changed.block_shared_bytes = Some(changed.shared_bytes);
        }
        changed.overrides = std::mem::take(&mut self.overrides);
        if !matches!(field, "name" | "description") {
            changed.overrides.0 += &format!(",{field}={value}");
        }
        *self = changed;
        Ok(())
    }

    /// Gives it just so much shared memory that one block may use `bytes`.
    #[doc(hidden)]
    pub fn set_block_shared_bytes(&mut self, bytes: &str) -> Result<(), MachineError> {
        let usable = self.with("block_shared_bytes", bytes)?.block_shared_bytes.unwrap_or_default();
        self.set("shared_bytes", &(usable + self.reserved_shared_bytes).to_string())?;
        if self.block_shared_bytes() == usable { Ok(()) } else { self.set("block_shared_bytes", bytes) }
    }

    fn with(&self, field: &str, value: &str) -> Result<Self, MachineError> {
        if let Some(field) = Stated::FIELDS.iter().find(|&&it| it == field.trim_start_matches("time.")) {
            let mut changed = self.clone();
            let misfit = |wanted| MachineError::new(format!("`{field}` takes {wanted}, and `{value}` is not one"));
            changed.time.set(field, value).map_err(misfit)?;
            return changed.validate().map(|()| changed);
        }
        let mut table = toml::Table::try_from(self).expect("a machine is a table");
        let stated = table.keys().map(String::as_str).filter(|field| !["version", "time"].contains(field));
        let own: BTreeSet<_> = stated.chain(OPTIONAL_LIMITS).chain(SWITCHES).chain(["compute_capability"]).collect();
        if !own.contains(field) {
            let fields: Vec<_> = own.into_iter().chain(Stated::FIELDS.iter().copied()).collect();
            return Err(MachineError::new(format!("a machine has no field `{field}`; it has {}", fields.join(", "))));
        }
        let misfit = |wanted| MachineError::new(format!("`{field}` takes {wanted}, and `{value}` is not one"));
        let new = if SWITCHES.contains(&field) {
            value.parse::<bool>().map_err(|_| misfit("`true` or `false`"))?.into()
        } else if table.get(field).is_some_and(toml::Value::is_str) {
            value.into()
        } else {
            value.parse::<u32>().map_err(|_| misfit("a whole number"))?.into()
        };
        table.insert(field.to_owned(), new);
        let changed: Self = table.try_into().map_err(|error| MachineError::new(error.message()))?;
        changed.validate().map(|()| changed)
    }

    fn sliced(&self, sms: &str) -> Result<Self, MachineError> {
        let Some(sms) = sms.parse().ok().filter(|it| (1..=self.sms).contains(it)) else {
            return Err(MachineError::new(format!(
                "`slice` takes from 1 to {} multiprocessors, and not `{sms}`",
                self.sms
            )));
        };
        let (share, speeds) = (f64::from(sms) / f64::from(self.sms), self.speeds());
        let slice = Self { sms, ..self.clone() };
        let figures = [
            ("l2_bytes", (share * f64::from(speeds.l2_bytes)).round()),
            ("l2_gbps", share * speeds.l2_gbps),
            ("dram_gbps", share * speeds.dram_gbps),
            ("transfer_gbps", share * speeds.transfer_gbps),
            ("link_gbps", share * speeds.link_gbps),
            ("block_interval", speeds.block_interval / share),
        ];
        figures.into_iter().try_fold(slice, |slice, (field, value)| slice.with(field, &value.to_string()))
    }

    pub(crate) fn validate(&self) -> Result<(), MachineError> {
        self.out_of_range().map_or(Ok(()), |(_, cause)| Err(MachineError::new(cause)))
    }

    fn out_of_range(&self) -> Option<(&'static str, String)> {
        const LARGE: u32 = 1 << 30;
        let block = self.max_block_extents();
        let grid = self.max_grid_extents();
        let ranges: [(_, _, RangeInclusive<u32>); _] = [
            ("warp", self.warp, 1..=64),
            ("sms", self.sms, 1..=LARGE),
            ("max_threads", self.max_threads, 1..=crate::MOST_THREADS),
            ("max_threads_x", block[0], 1..=crate::MOST_THREADS),
            ("max_threads_y", block[1], 1..=crate::MOST_THREADS),
            ("max_threads_z", block[2], 1..=crate::MOST_THREADS),
            ("max_blocks_x", grid[0], 1..=i32::MAX as u32),
            ("max_blocks_y", grid[1], 1..=i32::MAX as u32),
            ("max_blocks_z", grid[2], 1..=i32::MAX as u32),
            ("resident_threads", self.resident_threads, 1..=LARGE),
            ("resident_blocks", self.resident_blocks, 1..=LARGE),
            ("resident_barriers", self.resident_barriers.unwrap_or(LARGE), 1..=LARGE),
            ("registers", self.registers, 1..=LARGE),
            ("register_unit", self.register_unit, 1..=LARGE),
            ("warp_unit", self.warp_unit, 1..=LARGE),
            ("shared_bytes", self.shared_bytes, 0..=LARGE),
            ("block_shared_bytes", self.block_shared_bytes.unwrap_or(0), 0..=LARGE),
            ("reserved_shared_bytes", self.reserved_shared_bytes, 0..=LARGE),
            ("shared_unit", self.shared_unit, 1..=LARGE),
            ("constant_bytes", self.constant_bytes, 0..=LARGE),
            ("local_bytes", self.local_bytes, 0..=512 << 10),
            ("l1_bytes", self.l1_bytes, 0..=8 << 20),
            ("banks", self.banks, 1..=64),
            ("constant_lanes", self.constant_lanes, 1..=64),
        ];
        let counts =
            ranges.map(|(field, value, range)| (field, value.into(), ((*range.start()).into(), (*range.end()).into())));
        let mut all = counts.into_iter().chain(self.time.ranges());
        let (field, value, (least, most)) = all.find(|&(_, value, (least, most))| !(least..=most).contains(&value))?;
        Some((field, format!("`{field}` is {value}, and must be from {least} to {most}")))
    }
}
