//! A set of the bytes or words of a buffer, in pages that are made as they are needed.

use std::ops::Range;

use crate::cost::{Footprint, Pattern};
use crate::lanes::each_lane;

const WORDS: usize = 64;
pub type Page = [u64; WORDS];

#[derive(Clone, Default)]
pub struct Bitmap {
    pub pages: Vec<Option<Box<Page>>>,
    /// How many of them have been made.
    made: usize,
}

impl Bitmap {
    /// Adds the cells of a request, with a bit for each `1 << grain` bytes. It says whether a bit came twice or was there.
    #[inline(always)]
    pub fn add<const W: usize>(&mut self, at: Footprint<'_, W>, bytes: u32, grain: u32) -> bool {
        let size = bytes.trailing_zeros();
        let lanes = at.active.count_ones();
        if matches!(at.pattern, Pattern::Uniform | Pattern::Run) {
            let cells = if at.pattern == Pattern::Run { lanes } else { 1 };
            let mut start = (u64::from(at.first) << size) >> grain;
            let end = (u64::from(at.first + cells) << size).div_ceil(1 << grain);
            let mut is_repeated = cells < lanes;
            while start < end {
                let count = (end - start).min(64 - start % 64);
                is_repeated |= self.set(start, u64::MAX >> (64 - count));
                start += count;
            }
            return is_repeated;
        }
        let bits = u64::MAX >> (64 - (bytes >> grain).max(1));
        let mut is_repeated = false;
        for lane in each_lane(at.active) {
            is_repeated |= self.set((u64::from(at.offsets[lane % W]) << size) >> grain, bits);
        }
        is_repeated
    }

    /// The bits must lie in one word.
    #[inline(always)]
    fn set(&mut self, start: u64, bits: u64) -> bool {
        let word = (start / 64) as usize;
        let page = match self.pages.get_mut(word / WORDS) {
            Some(Some(page)) => page,
            _ => self.make(word / WORDS),
        };
        let old = page[word % WORDS];
        page[word % WORDS] = old | bits << (start % 64);
        old & bits << (start % 64) != 0
    }

    #[cold]
    fn make(&mut self, page: usize) -> &mut Box<Page> {
        self.pages.resize(self.pages.len().max(page + 1), None);
        self.made += 1;
        self.pages[page].insert(Box::new([0; WORDS]))
    }

    pub fn page(&self, page: usize) -> Option<&Page> {
        self.pages.get(page)?.as_deref()
    }

    pub fn include(&mut self, other: &Self) {
        for (word, bits) in other.words() {
            self.set(64 * word, bits);
        }
    }

    /// Those that have a bit, with their numbers.
    fn words(&self) -> impl Iterator<Item = (u64, u64)> {
        let pages = (0..).step_by(WORDS).zip(&self.pages).filter_map(|(first, page)| Some((first, page.as_deref()?)));
        pages.flat_map(|(first, page)| (first..).zip(page.iter().copied())).filter(|&(_, bits)| bits != 0)
    }

    /// Its runs of bits, in order.
    pub fn ranges(&self) -> Vec<Range<u64>> {
        let mut ranges = Vec::<Range<u64>>::new();
        for (word, mut bits) in self.words() {
            while bits != 0 {
                let skipped = bits.trailing_zeros();
                let end = skipped + (bits >> skipped).trailing_ones();
                bits &= u64::MAX.unbounded_shl(end);
                let run = 64 * word + u64::from(skipped)..64 * word + u64::from(end);
                match ranges.last_mut() {
                    Some(last) if last.end == run.start => last.end = run.end,
                    _ => ranges.push(run),
                }
            }
        }
        ranges
    }

    pub fn clear(&mut self) {
        self.pages.iter_mut().flatten().for_each(|page| page.fill(0));
    }

    pub fn bytes(&self) -> usize {
        self.made * size_of::<Page>()
    }
}
