//! Finds tasks that touch the same bytes in different streams, with nothing to order them.
//!
//! For each stream and kind of access, a map has the last task that touched each byte. A stream's tasks are in order, so
//! if that one is before a new task then all earlier ones are. A map is dropped once the host has waited for its tasks.

use std::collections::BTreeMap;
use std::ops::Range;

use heddle_calculus::Stream;
use heddle_gpu_sim::AccessKind;
use heddle_gpu_sim::ir::Site;
use rangemap::RangeMap;

use super::{Mistake, Runtime};

/// What a task is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doer {
    /// An instruction of the kernel with this [number](super::Requested::kernel).
    Kernel(usize, Site),
    /// A copy, a fill or a free, by this function.
    Function(&'static str),
}

/// One side of a race.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Touch {
    pub doer: Doer,
    pub kind: AccessKind,
    pub stream: Stream,
}

/// By stream and kind of access.
#[derive(Default)]
pub struct Touches(BTreeMap<(usize, usize), History>);

#[derive(Default)]
struct History {
    last_step: u64,
    /// By address, with its step.
    touches: RangeMap<u64, (u64, Touch)>,
}

impl Runtime<'_> {
    /// Whether the next task of a stream could race with another.
    pub fn seeks_races(&self, stream: usize) -> bool {
        self.setup.sanitizes && self.order.has_rivals(stream)
    }

    /// Tests what the task that was last enqueued in a stream does to some bytes, and remembers it.
    pub fn note_touch(&mut self, stream: usize, doer: Doer, kind: AccessKind, ranges: &[Range<u64>]) {
        let second = Touch { doer, kind, stream: self.order.name(stream) };
        self.touches.0.retain(|&(own, _), history| history.last_step > self.order.awaited(own));
        let mut races = Vec::new();
        for (&(other, other_kind), history) in &self.touches.0 {
            let known = self.order.known(stream, other);
            let commutes = other_kind == kind as usize && kind != AccessKind::Write;
            if commutes || history.last_step <= known {
                continue;
            }
            races.extend(ranges.iter().find_map(|range| {
                let (met, &(_, first)) = history.touches.overlapping(range).find(|(_, (step, _))| *step > known)?;
                Some((met.start.max(range.start), first))
            }));
        }
        races.into_iter().for_each(|(address, first)| self.add_race(address, [first, second]));

        let step = self.order.known(stream, stream);
        let history = self.touches.0.entry((stream, kind as usize)).or_default();
        history.last_step = step;
        ranges.iter().for_each(|range| history.touches.insert(range.clone(), (step, second)));
    }

    fn add_race(&mut self, address: u64, sides: [Touch; 2]) {
        let doers = |sides: &[Touch; 2]| sides.map(|side| side.doer);
        let is_same =
            |known: &Mistake| matches!(known, Mistake::Race { sides: own, .. } if doers(own) == doers(&sides));
        if !self.mistakes.iter().any(is_same) {
            let byte = self.allocations.at(address).map(|found| (found.name.clone(), address - found.start));
            self.mistakes.push(Mistake::Race { byte, sides });
        }
    }
}
