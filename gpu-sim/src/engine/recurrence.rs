//! Notices a block that has come back to an earlier state, and so never ends.
//!
//! A long-running block is sampled between rounds of its warps' turns. Each sample follows from the one before, so those
//! of an endless block repeat. Following Brent, each is compared with one that is kept, and that one is replaced whenever
//! the number of samples has doubled. Registers are compared first, and memory is hashed only where they are the same.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::block::{Context, Pause, SLICE};
use super::registers::Warp;

pub struct Recurrence<const W: usize> {
    /// The block's instructions at which the next sample is due.
    due: u64,
    samples: u64,
    kept: Vec<(Warp<W>, Pause)>,
    /// Of the first sample since then that had the same registers.
    digest: Option<u64>,
}

impl<const W: usize> Recurrence<W> {
    pub fn new() -> Self {
        Self { due: SLICE, samples: 0, kept: Vec::new(), digest: None }
    }

    #[inline(always)]
    pub fn is_due(&self, issued: u64) -> bool {
        issued >= self.due
    }

    /// Takes a sample, and says whether it has been seen. `scheduling` is whatever else decides who runs next.
    #[cold]
    pub fn repeats(
        &mut self,
        issued: u64,
        warps: &[(Warp<W>, Pause)],
        context: &Context<'_, W>,
        scheduling: impl Hash,
    ) -> bool {
        self.due = issued + SLICE * warps.len() as u64;
        self.samples += 1;
        if self.kept == warps {
            let mut hasher = DefaultHasher::new();
            (scheduling, context.scratch.all()).hash(&mut hasher);
            context.regions.iter().for_each(|region| region.cells.hash_if_writable(&mut hasher));
            let digest = hasher.finish();
            if self.digest == Some(digest) {
                return true;
            }
            self.digest.get_or_insert(digest);
        }
        if self.samples.is_power_of_two() && self.samples > 1 {
            self.kept = warps.to_vec();
            self.digest = None;
        }
        false
    }
}
