//! The most that a request can cost when only some distances between its lanes are known.
//!
//! The lanes come in classes, and each class may start anywhere that its alignment allows. The bound is the sum of each
//! class's dearest start. That is right if dropping a lane never raises a cost, and two sets of lanes never cost more
//! together than apart. The rules that lack one of those laws are first replaced by a dearer rule that has both.

use super::Request;
use super::rules::{HALF_WARP, SECTOR, WORD, pieces};
use crate::ir::Space;
use crate::{Banking, Coalescing, Machine};

/// No rule tells apart two starts that differ by a multiple of this.
const PERIOD: u64 = 256;

/// A set of requests.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Requests<'a> {
    /// Their addresses are distances from the start of each lane's class. Any of those lanes may be idle.
    pub relative: Request<'a>,
    /// By lane.
    pub classes: &'a [Option<usize>],
    /// By class, a power of two that divides its start.
    pub alignments: &'a [u64],
    /// All the addresses lie among this many cells of this many bytes, in a row.
    pub reach: Option<[u64; 2]>,
}

impl Machine {
    /// No request of the set takes more passes.
    #[doc(hidden)]
    pub fn most_passes(&self, requests: &Requests<'_>) -> u64 {
        let Requests { relative, classes, alignments, .. } = *requests;
        let group = match (relative.space, self.banking) {
            (Space::Shared, Banking::OneBroadcast) => self.banks as usize,
            (Space::Shared, _) => classes.len().max(1),
            _ => HALF_WARP,
        };
        let of_class = |(class, &alignment): (usize, &u64)| {
            let is_mixed =
                |lanes: &[Option<usize>]| lanes.contains(&Some(class)) && lanes.iter().flatten().any(|&it| it != class);
            let is_alone = !classes.chunks(group).any(is_mixed);
            let at = |start: u64| {
                let lanes = relative.addresses.iter().zip(classes);
                let own = Vec::from_iter(
                    lanes.map(|(distance, &it)| distance.filter(|_| it == Some(class)).map(|it| start + it)),
                );
                self.lawful_passes(&Request { addresses: &own, ..relative }, is_alone)
            };
            (0..PERIOD).step_by(alignment as usize).map(at).max().unwrap_or(0)
        };
        let sum: u64 = alignments.iter().enumerate().map(of_class).sum();
        [self.passes_in_reach(requests), self.passes_by_bank(requests)].into_iter().flatten().fold(sum, u64::min)
    }

    /// At least what these lanes or any part of them cost. Unless they are alone in their groups, it is also at least what
    /// they add to the cost of others.
    fn lawful_passes(&self, request: &Request<'_>, is_alone: bool) -> u64 {
        let (lanes, banks) = (request.addresses, u64::from(self.banks));
        match (request.space, self.coalescing, self.banking) {
            // A pass serves a lane of each bank, and all the lanes of one word.
            (Space::Shared, _, Banking::OneBroadcast) => {
                let of_group = |group: &[Option<u64>]| {
                    let in_bank =
                        |bank| group.iter().flatten().filter(|&&address| address / WORD % banks == bank).count();
                    let most_lanes = (0..banks).map(in_bank).max().unwrap_or(0);
                    if is_alone { most_lanes.min(pieces(group, WORD).len()) } else { most_lanes }
                };
                lanes.chunks(banks as usize).map(of_group).sum::<usize>() as u64
                    * u64::from(request.bytes).div_ceil(WORD)
            }
            // Stores never pair.
            (Space::Shared, ..) => self.cost(&Request { writes: request.writes || !is_alone, ..*request }).passes,
            (Space::Global, Coalescing::Strict, _) if !is_alone => lanes.iter().flatten().count() as u64,
            _ => self.cost(request).passes,
        }
    }

    /// Classes that start at multiples of all the banks keep to their own banks, as in `bins[key * 32 + lane]`.
    fn passes_by_bank(&self, requests: &Requests<'_>) -> Option<u64> {
        let (Requests { relative, classes, alignments, .. }, banks) = (*requests, u64::from(self.banks));
        let words_each = u64::from(relative.bytes).div_ceil(WORD);
        let of_group = |(distances, classes): (&[Option<u64>], &[Option<usize>])| {
            let in_bank = |bank: u64| {
                let may_hit = |&(&distance, &class): &(&u64, &usize)| {
                    let hits =
                        |start: u64| (0..words_each).any(|part| ((start + distance) / WORD + part) % banks == bank);
                    (0..PERIOD).step_by(alignments[class] as usize).any(hits)
                };
                distances.iter().flatten().zip(classes.iter().flatten()).filter(may_hit).count() as u64
            };
            (0..banks).map(in_bank).max().unwrap_or(0)
        };
        let is_multicast = relative.space == Space::Shared && self.banking != Banking::OneBroadcast;
        let group = (banks / words_each).max(1) as usize;
        let applies = is_multicast && alignments.len() > 1 && PERIOD.is_multiple_of(banks * WORD);
        applies.then(|| relative.addresses.chunks(group).zip(classes.chunks(group)).map(of_group).sum())
    }

    /// A small table has only so many words in a bank, and so many sectors.
    fn passes_in_reach(&self, Requests { relative, reach, .. }: &Requests<'_>) -> Option<u64> {
        let ([cells, size], banks) = ((*reach)?, u64::from(self.banks));
        let groups = |lanes: u64| {
            let groups = relative.addresses.chunks(lanes.max(1) as usize);
            groups.filter(|group| group.iter().any(Option::is_some)).count() as u64
        };
        // Only a row of whole words is sure to start on one.
        let words = (cells * size).div_ceil(WORD) + u64::from(size % WORD != 0);
        match (relative.space, self.coalescing, self.banking) {
            (Space::Constant, ..) => Some(groups(self.constant_lanes.into()) * cells),
            (Space::Shared, _, Banking::OneBroadcast) => None,
            (Space::Shared, ..) => {
                Some(groups(banks / u64::from(relative.bytes).div_ceil(WORD)) * words.div_ceil(banks))
            }
            (_, Coalescing::Sectors, _) => Some((cells * size).div_ceil(SECTOR) + 1),
            _ => None,
        }
    }
}
