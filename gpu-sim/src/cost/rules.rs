//! The memory rules of each generation, written plainly. They define what the fast paths must give.

use std::ops::AddAssign;

use crate::ir::Space;
use crate::{Banking, Coalescing, Machine};

/// One load or store by a warp.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Local memory follows the rule for global memory.
    pub space: Space,
    /// Whether it is a store.
    pub writes: bool,
    /// The size of each lane's word: 1, 2, 4, 8 or 16.
    pub bytes: u32,
    /// For each of at most 64 lanes, its address, a multiple of `bytes`, if it is active.
    pub addresses: &'a [Option<u64>],
}

/// What a [`Request`] takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cost {
    /// Transactions in global and local memory; wavefronts in shared and constant memory.
    pub passes: u64,
    /// In shared memory, the wavefronts beyond the fewest.
    pub conflicts: u64,
    /// In global and local memory, the bytes moved.
    pub bytes: u64,
}

impl Cost {
    pub(crate) fn transactions(count: u64, bytes_each: u64) -> Self {
        Self { passes: count, conflicts: 0, bytes: count * bytes_each }
    }

    pub(crate) fn times(self, count: u64) -> Self {
        Self { passes: count * self.passes, conflicts: count * self.conflicts, bytes: count * self.bytes }
    }

    /// The cost of a group of lanes that could at best be served at once.
    pub(crate) fn wavefronts(count: u64) -> Self {
        Self { passes: count, conflicts: count.saturating_sub(1), bytes: 0 }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.passes += other.passes;
        self.conflicts += other.conflicts;
        self.bytes += other.bytes;
    }
}

type Lanes<'a> = &'a [Option<u64>];

pub const HALF_WARP: usize = 16;
pub const SECTOR: u64 = 32;
pub const LINE: u64 = 128;
pub const WORD: u64 = 4;

fn total(costs: impl Iterator<Item = Cost>) -> Cost {
    let mut sum = Cost::default();
    costs.for_each(|cost| sum += cost);
    sum
}

/// The aligned pieces of `size` bytes that the lanes touch, by number, in the order of their first lanes.
pub fn pieces(lanes: Lanes<'_>, size: u64) -> Vec<u64> {
    let mut pieces = Vec::with_capacity(lanes.len());
    for piece in lanes.iter().flatten().map(|address| address / size) {
        if !pieces.contains(&piece) {
            pieces.push(piece);
        }
    }
    pieces
}

fn whole_pieces(lanes: Lanes<'_>, size: u64) -> Cost {
    Cost::transactions(pieces(lanes, size).len() as u64, size)
}

impl Machine {
    /// The cost of one request.
    #[doc(hidden)]
    pub fn cost(&self, request: &Request<'_>) -> Cost {
        let (lanes, size, banks) = (request.addresses, u64::from(request.bytes), u64::from(self.banks));
        let in_groups = |group: usize, rule: &dyn Fn(Lanes<'_>) -> Cost| total(lanes.chunks(group.max(1)).map(rule));
        match (request.space, self.coalescing, self.banking) {
            (Space::Constant, ..) => in_groups(self.constant_lanes as usize, &|group| Cost {
                passes: pieces(group, 1).len() as u64,
                ..Cost::default()
            }),
            (Space::Shared, _, Banking::OneBroadcast) => in_groups(banks as usize, &|group| {
                total((0..size.div_ceil(WORD)).map(|part| one_broadcast(group, part, banks)))
            }),
            (Space::Shared, _, banking) => {
                let is_paired = banking == Banking::Paired && size > WORD && !request.writes && pairs_agree(lanes);
                let group = (banks / size.div_ceil(WORD)).max(1) << u8::from(is_paired);
                in_groups(group as usize, &|group| multicast(group, size, banks))
            }
            (_, Coalescing::Strict, _) => in_groups(HALF_WARP, &|group| strict(group, size)),
            (_, Coalescing::Segments, _) => in_groups(HALF_WARP, &|group| segments(group, size)),
            (_, Coalescing::Lines, _) => {
                let piece = if request.writes { SECTOR } else { LINE };
                in_groups((LINE / size.max(WORD)) as usize, &|group| whole_pieces(group, piece))
            }
            (_, Coalescing::Sectors, _) => whole_pieces(lanes, SECTOR),
        }
    }
}

/// Lane k must be at word k of an aligned run of 16 words of at least 4 bytes.
fn strict(lanes: Lanes<'_>, size: u64) -> Cost {
    let run = HALF_WARP as u64 * size;
    let in_place = (0..).zip(lanes).all(|(k, address)| address.is_none_or(|it| it % run == k * size));
    if size >= WORD && in_place && pieces(lanes, run).len() == 1 {
        Cost::transactions(run.div_ceil(LINE), run.min(LINE))
    } else {
        Cost::transactions(lanes.iter().flatten().count() as u64, SECTOR)
    }
}

/// A segment's transaction is halved while one half is untouched.
fn segments(lanes: Lanes<'_>, size: u64) -> Cost {
    let whole = (SECTOR * size).min(LINE);
    total(pieces(lanes, whole).into_iter().map(|segment| {
        let inside = || lanes.iter().flatten().filter(|&&address| address / whole == segment);
        let (low, high) = (inside().min().unwrap_or(&0), inside().max().unwrap_or(&0));
        let least = [SECTOR, 2 * SECTOR].into_iter().find(|part| low / part == high / part);
        Cost::transactions(1, least.unwrap_or(whole))
    }))
}

/// The hardware does not say which word a pass broadcasts. Here it is that of the lowest lane still waiting.
fn one_broadcast(lanes: Lanes<'_>, part: u64, banks: u64) -> Cost {
    let mut waiting: Vec<_> = lanes.iter().flatten().map(|address| address / WORD + part).collect();
    let mut passes = 0;
    while let Some(&broadcast) = waiting.first() {
        let mut busy = [false; 64];
        waiting.retain(|&word| std::mem::replace(&mut busy[(word % banks) as usize], true) && word != broadcast);
        passes += 1;
    }
    Cost::wavefronts(passes)
}

/// The most distinct words in one bank.
fn multicast(lanes: Lanes<'_>, size: u64, banks: u64) -> Cost {
    let mut words_in = [0; 64];
    for first in pieces(lanes, WORD) {
        (first..first + size.div_ceil(WORD)).for_each(|word| words_in[(word % banks) as usize] += 1);
    }
    Cost::wavefronts(words_in.into_iter().max().unwrap_or(0))
}

/// For m = 1 or for m = 2, each active lane i has lane `i xor m` idle or at the same address.
fn pairs_agree(lanes: Lanes<'_>) -> bool {
    let agrees = |lane: usize, m: usize| match (lanes[lane], lanes.get(lane ^ m)) {
        (Some(own), Some(&Some(other))) => own == other,
        _ => true,
    };
    [1, 2].into_iter().any(|m| (0..lanes.len()).all(|lane| agrees(lane, m)))
}
