//! A bounded stretch of one warp's instructions, and the probe that records it for a chosen warp.

use std::collections::{HashSet, VecDeque};
use std::sync::{Mutex, MutexGuard, PoisonError};

use heddle_compiler::{Launching, Probe, WarpId};
use heddle_gpu_sim::ir::{Position, Site};
use heddle_gpu_sim::{Issue, Waiting, Watcher};

pub const MOST_STEPS: usize = 480;

#[derive(Clone, Debug)]
pub struct Moment {
    pub position: Position,
    pub site: Site,
    pub active: u64,
    pub waiting: Vec<Waiting>,
    /// The active lanes that name a cell outside its buffer.
    pub outside: u64,
}

#[derive(Clone, Debug)]
pub struct History {
    pub warp: WarpId,
    pub moments: VecDeque<Moment>,
    /// Whether it went on after the last moment.
    pub is_cut: bool,
    /// The instructions before the first moment.
    pub skipped: u64,
}

impl Moment {
    fn of(issue: &Issue<'_>) -> Self {
        let strays = issue.cells.iter().enumerate().filter(|(_, cell)| cell.is_some_and(|cell| cell.address.is_none()));
        let outside = strays.fold(0, |mask, (lane, _)| mask | 1 << lane);
        let Issue { position, site, active, .. } = *issue;
        Self { position, site, active, waiting: issue.waiting().collect(), outside }
    }

    pub fn parked(&self) -> u64 {
        self.waiting.iter().fold(0, |mask, group| mask | group.lanes)
    }
}

impl History {
    pub fn new(warp: WarpId) -> Self {
        Self { warp, moments: VecDeque::new(), is_cut: false, skipped: 0 }
    }

    pub fn keep_first(&mut self, issue: &Issue<'_>) {
        self.is_cut = self.moments.len() == MOST_STEPS;
        if !self.is_cut {
            self.moments.push_back(Moment::of(issue));
        }
    }

    fn keep_last(&mut self, issue: &Issue<'_>) {
        if self.moments.len() == MOST_STEPS {
            self.moments.pop_front();
            self.skipped += 1;
        }
        self.moments.push_back(Moment::of(issue));
    }

    /// How many masks it has, and then how idle it is. By idleness alone, one lane on its own would always win.
    pub fn divergence(&self) -> (usize, u32) {
        (self.moments.iter().map(|moment| moment.active).collect::<HashSet<_>>().len(), self.idle())
    }

    /// Why the sampler kept it.
    pub fn why_watched(&self) -> &'static str {
        if self.idle() > 0 { "The most divergent warp that was watched" } else { "The first warp" }
    }

    /// The lanes that wait, summed over the moments.
    pub fn idle(&self) -> u32 {
        self.moments.iter().map(|moment| moment.parked().count_ones()).sum()
    }
}

/// Records the start of one warp, or its end.
pub struct Follower {
    warp: WarpId,
    keeps_end: bool,
    /// With the kernel's position in the program.
    found: Mutex<Option<(usize, History)>>,
}

impl Follower {
    pub fn new(warp: WarpId, keeps_end: bool) -> Self {
        Self { warp, keeps_end, found: Mutex::new(None) }
    }

    /// For a launch that is no part of a program, and so is never announced.
    pub fn of_only_launch(warp: WarpId, keeps_end: bool) -> Self {
        Self { warp, keeps_end, found: Mutex::new(Some((0, History::new(warp)))) }
    }

    /// `None` if the warp never ran.
    pub fn take(&self) -> Option<(usize, History)> {
        self.lock().take().filter(|(_, history)| !history.moments.is_empty())
    }

    fn lock(&self) -> MutexGuard<'_, Option<(usize, History)>> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Probe for Follower {
    fn begin(&self, launch: &Launching<'_>) -> bool {
        if launch.number == self.warp.launch {
            *self.lock() = Some((launch.kernel, History::new(self.warp)));
        }
        launch.number == self.warp.launch
    }
}

impl Watcher for Follower {
    fn watches(&self, block: u64, warp: u32) -> bool {
        (block, warp) == (self.warp.block, self.warp.warp)
            && self.lock().as_ref().is_some_and(|(_, history)| !history.is_cut)
    }

    fn issue(&self, issue: &Issue<'_>) {
        match &mut *self.lock() {
            Some((_, history)) if self.keeps_end => history.keep_last(issue),
            Some((_, history)) => history.keep_first(issue),
            None => {}
        }
    }
}
