//! One memory request of a warp, and the transactions or passes that the machine's rule takes it apart into.
//!
//! [`Machine::cost`] is the definition. The tests here hold each account to it.

use std::collections::BTreeMap;

use heddle_gpu_sim::ir::Space;
use heddle_gpu_sim::{Banking, Coalescing, Cost, Machine, Request, Touched};

pub const WORD: u64 = 4;
const HALF_WARP: usize = 16;
const SECTOR: u64 = 32;
const LINE: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    Load,
    Store,
    Atomic,
}

/// What all requests of one instruction share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub space: Space,
    pub verb: Verb,
    /// The size of a cell.
    pub bytes: u32,
}

/// For each lane, its address if it is active.
pub type Lanes = [Option<u64>];

pub fn addresses(cells: &[Option<Touched>]) -> Vec<Option<u64>> {
    cells.iter().map(|cell| cell.and_then(|cell| cell.address)).collect()
}

fn active(lanes: &Lanes) -> impl Iterator<Item = (usize, u64)> + Clone {
    lanes.iter().enumerate().filter_map(|(lane, address)| Some((lane, (*address)?)))
}

fn only(lanes: &Lanes, is_kept: impl Fn(usize) -> bool) -> Vec<Option<u64>> {
    lanes.iter().enumerate().map(|(lane, address)| address.filter(|_| is_kept(lane))).collect()
}

/// The masks of the lanes that have one key, in order of key.
fn gathered<K: Ord>(lanes: &Lanes, key: impl Fn(usize, u64) -> K) -> BTreeMap<K, u64> {
    let mut masks = BTreeMap::new();
    active(lanes).for_each(|(lane, address)| *masks.entry(key(lane, address)).or_default() |= 1 << lane);
    masks
}

/// Aligned bytes that are served together, and the lanes that want some of them.
pub struct Transaction {
    pub start: u64,
    pub bytes: u64,
    pub lanes: u64,
}

/// One pass through the banks: each word that it serves, with the lanes that get it.
pub type Pass = BTreeMap<u64, u64>;

impl Kind {
    pub fn cost(self, machine: &Machine, addresses: &Lanes) -> Cost {
        machine.cost(&Request { space: self.space, writes: self.verb != Verb::Load, bytes: self.bytes, addresses })
    }

    /// What the request takes, and the least that its lanes could. For an atomic, it is the most lanes at one cell.
    pub fn passes(self, machine: &Machine, lanes: &Lanes) -> (u64, u64) {
        if self.verb == Verb::Atomic {
            let crowds = gathered(lanes, |_, address| address).into_values().map(u64::count_ones);
            return (crowds.max().unwrap_or(0).into(), 1);
        }
        let cost = self.cost(machine, lanes);
        let size = u64::from(self.bytes);
        let moved = |to: &dyn Fn(usize, u64) -> u64| {
            let lanes: Vec<_> =
                lanes.iter().enumerate().map(|(lane, address)| address.map(|old| to(lane, old))).collect();
            self.cost(machine, &lanes).passes
        };
        let fewest = match self.space {
            Space::Shared => cost.passes - cost.conflicts,
            Space::Constant => moved(&|_, _| 0),
            _ if cost.passes <= 1 => cost.passes,
            Space::Local => moved(&|lane, _| lane as u64 * size),
            Space::Global => {
                let cells: Vec<_> = gathered(lanes, |_, address| address).into_keys().collect();
                let packed = moved(&|_, old| cells.partition_point(|&cell| cell < old) as u64 * size);
                packed.min(moved(&|lane, _| lane as u64 * size))
            }
        };
        (cost.passes, fewest.min(cost.passes))
    }

    /// The name of what [`Self::passes`] counts.
    pub fn unit(self) -> &'static str {
        match self.space {
            _ if self.verb == Verb::Atomic => "turn",
            Space::Global | Space::Local => "transaction",
            Space::Shared | Space::Constant => "wavefront",
        }
    }

    /// Those of a request to global or local memory.
    pub fn transactions(self, machine: &Machine, lanes: &Lanes) -> Vec<Transaction> {
        let size = u64::from(self.bytes);
        // Which lanes are served together, and in pieces of what size.
        let rule = |lane: usize| match machine.coalescing {
            Coalescing::Strict => {
                let cost = self.cost(machine, &only(lanes, |other| other / HALF_WARP == lane / HALF_WARP));
                if cost.bytes > cost.passes * SECTOR { (HALF_WARP, cost.bytes) } else { (1, SECTOR) }
            }
            Coalescing::Segments => (HALF_WARP, (SECTOR * size).min(LINE)),
            Coalescing::Lines => {
                ((LINE / size.max(WORD)) as usize, if self.verb == Verb::Load { LINE } else { SECTOR })
            }
            _ => (lanes.len(), SECTOR),
        };
        let pieces = gathered(lanes, |lane, address| {
            let (group, piece) = rule(lane);
            (lane - lane % group, address / piece, piece)
        });
        let each = pieces.into_iter().map(|((_, _, piece), mask)| {
            let own = only(lanes, |lane| mask >> lane & 1 == 1);
            let bytes = if machine.coalescing == Coalescing::Segments { self.cost(machine, &own).bytes } else { piece };
            let first = own.iter().flatten().next().copied().unwrap_or(0);
            Transaction { start: first - first % bytes, bytes, lanes: mask }
        });
        each.collect()
    }

    /// Those of a request to shared memory.
    pub fn wavefronts(self, machine: &Machine, lanes: &Lanes) -> Vec<Pass> {
        let banks = machine.banks as usize;
        let words = u64::from(self.bytes).div_ceil(WORD);
        let in_groups = |size: usize| {
            let groups = (0..lanes.len().div_ceil(size)).map(|group| only(lanes, |lane| lane / size == group));
            let each = groups.flat_map(|group| match machine.banking {
                Banking::OneBroadcast => (0..words).flat_map(|part| one_broadcast(&group, part, banks)).collect(),
                _ => multicast(&group, words, banks),
            });
            each.collect::<Vec<_>>()
        };
        let size = if machine.banking == Banking::OneBroadcast { banks } else { (banks / words as usize).max(1) };
        let passes = in_groups(size);
        // They differ only where neighbouring lanes agree, and the machine serves groups twice as large.
        if passes.len() as u64 == self.cost(machine, lanes).passes { passes } else { in_groups(2 * size) }
    }

    /// The lanes that an atomic or a constant load serves at each address. The latter has each group alone.
    pub fn crowds(self, machine: &Machine, lanes: &Lanes) -> Vec<u64> {
        let group = if self.verb == Verb::Atomic { lanes.len() } else { machine.constant_lanes as usize };
        gathered(lanes, |lane, address| (lane / group, address)).into_values().collect()
    }
}

fn multicast(lanes: &Lanes, words: u64, banks: usize) -> Vec<Pass> {
    let mut passes = Vec::new();
    let mut depths = vec![0; banks];
    for (first, mask) in gathered(lanes, |_, address| address / WORD) {
        for word in first..first + words {
            let depth = &mut depths[word as usize % banks];
            passes.resize(passes.len().max(*depth + 1), Pass::new());
            passes[*depth].insert(word, mask);
            *depth += 1;
        }
    }
    passes
}

fn one_broadcast(lanes: &Lanes, part: u64, banks: usize) -> Vec<Pass> {
    let mut waiting: Vec<_> = active(lanes).map(|(lane, address)| (lane, address / WORD + part)).collect();
    let mut passes = Vec::new();
    while let Some(&(_, broadcast)) = waiting.first() {
        let mut pass = Pass::new();
        waiting.retain(|&(lane, word)| {
            let is_served = word == broadcast || pass.keys().all(|served| served % banks as u64 != word % banks as u64);
            if is_served {
                *pass.entry(word).or_default() |= 1 << lane;
            }
            !is_served
        });
        passes.push(pass);
    }
    passes
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn cases() -> impl Strategy<Value = (Machine, Verb, u32, Vec<Option<u64>>)> {
        let machine = prop::sample::select(Machine::names().filter_map(Machine::built_in).collect::<Vec<_>>());
        let verb = prop::sample::select(&[Verb::Load, Verb::Store][..]);
        let bytes = prop::sample::select(&[1, 4, 8][..]);
        let pattern =
            (0..3u64, 0..34u64, 1..4u64, prop_oneof![Just(1), 1..200u64], prop_oneof![Just(!0), any::<u32>()]);
        (machine, verb, bytes, pattern).prop_map(|(machine, verb, bytes, (start, stride, repeats, noise, mask))| {
            let cell = |lane: u64| start + lane / repeats * stride + lane * lane * 7 % noise;
            let lanes = (0..32).map(|lane| (mask >> lane & 1 == 1).then(|| cell(lane) * u64::from(bytes)));
            (machine, verb, bytes, lanes.collect())
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn what_is_drawn_is_what_the_machine_charges((machine, verb, bytes, lanes) in cases()) {
            let kind = |space| Kind { space, verb, bytes };
            let cost = |space| kind(space).cost(&machine, &lanes);
            let transactions = kind(Space::Global).transactions(&machine, &lanes);
            prop_assert_eq!(transactions.len() as u64, cost(Space::Global).passes);
            prop_assert_eq!(transactions.iter().map(|transaction| transaction.bytes).sum::<u64>(), cost(Space::Global).bytes);
            let passes = kind(Space::Shared).wavefronts(&machine, &lanes);
            prop_assert_eq!(passes.len() as u64, cost(Space::Shared).passes);
            prop_assert_eq!(kind(Space::Constant).crowds(&machine, &lanes).len() as u64, cost(Space::Constant).passes);
            for (lane, address) in active(&lanes) {
                let has = |mask: u64| mask >> lane & 1 == 1;
                prop_assert!(transactions.iter().any(|piece| has(piece.lanes) && (piece.start..piece.start + piece.bytes).contains(&address)));
                prop_assert!(passes.iter().any(|pass| pass.get(&(address / WORD)).is_some_and(|&mask| has(mask))));
            }
        }
    }
}
