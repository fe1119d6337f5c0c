//! The lines, sectors and banks that one request touches.
//!
//! This runs for every request, so each pattern has its own way: one cell and consecutive cells have closed forms, and
//! scattered lanes that repeat the last request's offsets only move its lines. Otherwise one pass joins neighbouring
//! lanes that share a line. If the lines rise, none can come twice, and only if they do not are repeats looked for.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use crate::Machine;
use crate::cost::{Footprint, LINE, SECTOR};
use crate::lanes::{each_lane, mask_of, part_of};

const WORD: u64 = 4;
pub const MOST_LANES: usize = 64;
/// A hash of this many bits tells most lines of a request apart.
const SEEN_BITS: u32 = 9;

/// One line of a request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Line {
    pub number: u32,
    /// A bit for each sector.
    pub sectors: u8,
    /// For an atomic, the most lanes at one of its cells.
    pub repeats: u8,
}

/// It is filled anew for each request.
pub struct Lines {
    lines: [Line; MOST_LANES],
    count: usize,
    /// The passes that the banks need.
    pub passes: u32,
    banks: u32,
    /// By a hash of a line's number, its position if the request has it. Anything else may be stale.
    positions: [u8; 256],
    last: Scatter,
}

/// The scattered request that the lines are of. If they are of another kind, it has no active lane.
struct Scatter {
    offsets: [u32; MOST_LANES],
    active: u64,
    bytes: u32,
    /// The first line of its buffer.
    first: u32,
}

impl Lines {
    pub fn new(machine: &Machine) -> Self {
        let (lines, last) =
            ([Line::default(); MOST_LANES], Scatter { offsets: [0; MOST_LANES], active: 0, bytes: 0, first: 0 });
        Self { lines, count: 0, passes: 0, banks: machine.banks, positions: [0; 256], last }
    }

    #[inline(always)]
    pub fn each(&self) -> &[Line] {
        &self.lines[..self.count]
    }

    /// The request is for one cell.
    #[inline(always)]
    pub fn set_cell(&mut self, address: u64) {
        self.lines[0] = Line { number: (address / LINE) as u32, sectors: 1 << (address % LINE / SECTOR), repeats: 1 };
        (self.count, self.passes, self.last.active) = (1, 1, 0);
    }

    /// The request is for these consecutive bytes, of which there are at most sixteen for each lane.
    #[inline(always)]
    pub fn set_run(&mut self, address: u64, bytes: u32) {
        let (first, last) = (address / SECTOR, (address + u64::from(bytes) - 1) / SECTOR);
        let (mut number, mut sectors) = ((address / LINE) as u32, ((2u64 << (last - first)) - 1) << (first % 4));
        (self.count, self.last.active) = (0, 0);
        while sectors != 0 {
            self.lines[self.count] = Line { number, sectors: sectors as u8 & 0xf, repeats: 1 };
            (number, sectors, self.count) = (number.wrapping_add(1), sectors >> 4, self.count + 1);
        }
        let row = WORD as u32 * self.banks;
        self.passes = if bytes <= row { 1 } else { bytes.div_ceil(row) };
    }

    /// As [`Self::set_each`], for plain accesses to the buffer at `base`, the start of a line.
    #[inline(always)]
    pub fn set_scattered<S: Simd, const W: usize>(&mut self, simd: S, base: u64, at: Footprint<'_, W>, bytes: u32) {
        if !self.banks_of(bytes).is_power_of_two() {
            let each = each_lane(at.active).map(|lane| base + u64::from(at.offsets[lane % W]) * u64::from(bytes));
            return self.set_each::<false>(each, bytes);
        }
        let (first, last) = ((base / LINE) as u32, &mut self.last);
        // Buffers that share an index, as `a[i]` and `b[i]` do, differ only in where they start.
        if (last.active, last.bytes) == (at.active, bytes) {
            let offsets: &[u32; W] = last.offsets.first_chunk().expect("a warp has at most 64 lanes");
            if at.active & !mask_of!(W, |part| part_of(simd, at.offsets, part).simd_eq(part_of(simd, offsets, part)))
                == 0
            {
                let further = first.wrapping_sub(std::mem::replace(&mut last.first, first));
                return self.lines[..self.count].iter_mut().for_each(|it| it.number = it.number.wrapping_add(further));
            }
        }
        (last.active, last.bytes, last.first) = (at.active, bytes, first);
        last.offsets[..W].copy_from_slice(at.offsets);
        self.group(simd, first, at, bytes);
    }

    /// No branch depends on what one lane finds, so the host can work on several lanes at once.
    #[inline(always)]
    fn group<S: Simd, const W: usize>(&mut self, simd: S, first: u32, at: Footprint<'_, W>, bytes: u32) {
        let size = bytes.trailing_zeros();
        let (to_word, to_sector, to_line) = (2u32.saturating_sub(size), SECTOR.ilog2() - size, LINE.ilog2() - size);
        let (mut words, mut lines, mut sectors) = ([0; W], [0; W], [0; W]);
        for part in 0..W / 16 {
            let (offsets, one) = (part_of(simd, at.offsets, part), u32x16::splat(simd, 1));
            (offsets >> to_word).store_slice(&mut words[16 * part..][..16]);
            ((offsets >> to_line) + first).store_slice(&mut lines[16 * part..][..16]);
            (one << (offsets >> to_sector & 3)).store_slice(&mut sectors[16 * part..][..16]);
        }
        let bank_mask = self.banks_of(bytes) - 1;
        let (mut last_in, mut words_in, mut passes) = ([u32::MAX; MOST_LANES], [0u8; MOST_LANES], 0);
        let (mut count, mut is_rising) = (0usize, true);
        let (mut number, mut held) = (lines[at.active.trailing_zeros() as usize % W], 0);
        for lane in each_lane(at.active) {
            let (word, line) = (words[lane % W], lines[lane % W]);
            let bank = (word & bank_mask) as usize % MOST_LANES;
            words_in[bank] += u8::from(last_in[bank] != word);
            (last_in[bank], passes) = (word, words_in[bank].max(passes));
            // Neighbours in one line are joined here.
            (count, is_rising) = (count + usize::from(line != number), is_rising & (line >= number));
            (held, number) = (select_unpredictable(line == number, held, 0) | sectors[lane % W], line);
            self.lines[count % MOST_LANES] = Line { number, sectors: held as u8, repeats: 0 };
        }
        (self.count, self.passes) = (count + 1, passes.into());
        if !is_rising && self.count > 2 {
            self.join_repeats();
        }
    }

    /// Joins each line with the first of its number.
    #[inline(always)]
    fn join_repeats(&mut self) {
        let mut seen = [0u8; 1 << SEEN_BITS];
        let mut kept = 0;
        for next in 0..self.count {
            let line = self.lines[next % MOST_LANES];
            let is_suspect =
                std::mem::replace(&mut seen[(scrambled(line.number) >> (32 - SEEN_BITS)) as usize], 1) != 0;
            if is_suspect && let Some(earlier) = self.lines[..kept].iter_mut().find(|it| it.number == line.number) {
                earlier.sectors |= line.sectors;
            } else {
                self.lines[kept % MOST_LANES] = line;
                kept += 1;
            }
        }
        self.count = kept;
    }

    /// A wide cell lies in several banks, which then count as one.
    #[inline(always)]
    fn banks_of(&self, bytes: u32) -> u32 {
        ((self.banks - 1) >> bytes.trailing_zeros().saturating_sub(2)) + 1
    }

    /// The request is for a cell of this size at each address. Lanes at one cell share a pass, unless it is `ATOMIC`.
    #[inline(never)]
    pub fn set_each<const ATOMIC: bool>(&mut self, addresses: impl Iterator<Item = u64>, bytes: u32) {
        let (shift, banks) = (bytes.trailing_zeros().max(2), self.banks_of(bytes));
        let (mut last_in, mut words_in) = ([u32::MAX; MOST_LANES], [0u8; MOST_LANES]);
        let mut lanes_at = if ATOMIC { Some([[0u8; (LINE / WORD) as usize]; MOST_LANES]) } else { None };
        let (mut count, mut passes) = (0, 0);
        for address in addresses {
            let word = (address >> shift) as u32;
            let bank = if banks.is_power_of_two() { word & (banks - 1) } else { word % banks } as usize % MOST_LANES;
            // Only the bank's last word is remembered, which is enough for lanes that read in order or all alike.
            words_in[bank] += u8::from(ATOMIC || last_in[bank] != word);
            (last_in[bank], passes) = (word, words_in[bank].max(passes));
            let position = self.find((address / LINE) as u32, &mut count);
            let line = &mut self.lines[position];
            line.sectors |= 1 << (address % LINE / SECTOR);
            if let Some(lanes_at) = &mut lanes_at {
                let lanes = &mut lanes_at[position][(address % LINE / WORD) as usize];
                *lanes += 1;
                line.repeats = line.repeats.max(*lanes);
            }
        }
        (self.count, self.passes, self.last.active) = (count, passes.into(), 0);
    }

    /// Its position among the `count` lines so far. A line whose hash another has taken since is listed again, which
    /// costs the request a look-up.
    #[inline(always)]
    fn find(&mut self, number: u32, count: &mut usize) -> usize {
        let known = &mut self.positions[(scrambled(number) >> 24) as usize];
        let position = usize::from(*known) % MOST_LANES;
        if position < *count && self.lines[position].number == number {
            return position;
        }
        *known = *count as u8;
        self.lines[*count % MOST_LANES] = Line { number, sectors: 0, repeats: 0 };
        *count += 1;
        (*count - 1) % MOST_LANES
    }
}

/// Fibonacci hashing. The high bits are the good ones.
#[inline(always)]
pub fn scrambled(number: u32) -> u32 {
    number.wrapping_mul(0x9e37_79b9)
}

/// The number of sectors in a mask of a line's four.
#[inline(always)]
pub fn count(sectors: u8) -> u32 {
    (0x4332_3221_3221_2110u64 >> (4 * (sectors & 0xf))) as u32 & 0xf
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Each line once, in the order of the lanes, with its sectors.
    fn plainly(addresses: impl Iterator<Item = u64>) -> Vec<(u32, u8)> {
        let mut lines = Vec::new();
        for (number, sector) in addresses.map(|it| ((it / 128) as u32, 1 << (it % 128 / 32))) {
            match lines.iter_mut().find(|(known, _)| *known == number) {
                Some((_, sectors)) => *sectors |= sector,
                None => lines.push((number, sector)),
            }
        }
        lines
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn scattered_lanes_give_each_line_once_whatever_came_before(
            unsorted in (1..5000u32).prop_flat_map(|range| prop::array::uniform::<_, 64>(0..range)),
            lanes in prop_oneof![Just(u64::MAX), 1..u64::MAX],
            requests in prop::collection::vec((any::<[bool; 3]>(), 0..9u64, prop::sample::select(vec![1, 4, 4, 4, 16])), 12),
        ) {
            let (machine, mut sorted) = (Machine::default(), unsorted);
            sorted.sort_unstable();
            let (mut lines, mut by_lane) = (Lines::new(&machine), Lines::new(&machine));
            for ([is_sorted, is_thinned, follows_a_cell], buffer, bytes) in requests {
                let (offsets, base) = (if is_sorted { &sorted } else { &unsorted }, buffer << 20);
                let active = if is_thinned { lanes & 0xff00_00f0 | 1 } else { lanes };
                if follows_a_cell {
                    lines.set_cell(0);
                }
                dispatch!(Level::new(), simd => {
                    lines.set_scattered(simd, base, Footprint::new(simd, offsets, active, false), bytes)
                });
                let addresses = || each_lane(active).map(|lane| base + u64::from(offsets[lane] * bytes));
                by_lane.set_each::<false>(addresses(), bytes);
                let found: Vec<_> = lines.each().iter().map(|it| (it.number, it.sectors)).collect();
                prop_assert_eq!((found, lines.passes), (plainly(addresses()), by_lane.passes));
            }
        }
    }
}
