//! Which of a warp's lanes run next.
//!
//! Those at the earliest step always do, and the others wait on a stack. Lanes at a barrier or an exchange are *held*
//! aside, so that the rest can come to them. On a machine with independent threads, lanes that go round a loop in vain
//! *yield* until the warp's next turn, so that the rest can do what they wait for.

use super::prepare::Step;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum State {
    #[default]
    Ready,
    /// It has come whole to a plain barrier, and its lanes are still active there.
    Gathered,
    /// Its lanes are held at a barrier, at which it is counted.
    Arrived,
    Ended,
}

/// Lanes at a step that is a barrier or an exchange.
#[derive(Clone, Copy, Hash)]
pub struct Held {
    pub at: u32,
    pub lanes: u64,
    /// The barrier's number, and its count of threads.
    pub barrier: Option<(usize, u32)>,
}

/// The last pass through a loop that polls.
#[derive(Clone, Copy)]
pub struct Pass {
    pub at: u32,
    /// The sum of all that the warp had polled by its end, and how much of that was its own.
    sum: u64,
    pub growth: u64,
    /// A hash of the registers that steer the loop.
    pub steering: u64,
    /// How many passes in a row have polled the same.
    alike: u32,
}

#[derive(Default)]
pub struct Warp {
    /// The step that the active lanes are at. There may be none.
    pub at: u32,
    pub active: u64,
    /// The lanes that have a thread, and those whose thread has not exited.
    pub present: u64,
    pub living: u64,
    pub state: State,
    /// The reconvergence stack: the later steps at which other lanes wait, the earliest on top.
    pub waiting: Vec<(u32, u64)>,
    pub held: Vec<Held>,
    pub yielded: Vec<(u32, u64)>,
    /// Whether any have. If so, lanes at a later step may be iterations behind.
    pub has_yielded: bool,
    pub passes: Vec<Pass>,
    /// For how many slices in a row lanes have waited on the stack.
    pub slices: u32,
}

impl Warp {
    pub fn begin(&mut self, at: u32) {
        self.at = at;
        self.active = self.present;
        self.living = self.present;
        self.state = State::Ready;
        self.has_yielded = false;
        self.passes.clear();
        self.slices = 0;
    }

    /// The step at which the active lanes will first meet or overtake others.
    #[inline(always)]
    pub fn next_wait(&self) -> u32 {
        self.waiting.last().map_or(u32::MAX, |&(at, _)| at)
    }

    /// Leaves lanes to wait at a step, with any that wait there already.
    #[inline(always)]
    pub fn park(&mut self, at: u32, lanes: u64) {
        match self.waiting.last_mut() {
            Some(top) if top.0 == at => top.1 |= lanes,
            Some(top) if top.0 < at => self.park_below(at, lanes),
            _ => self.waiting.push((at, lanes)),
        }
    }

    #[inline(never)]
    fn park_below(&mut self, at: u32, lanes: u64) {
        match self.waiting.iter().rposition(|&(other, _)| other >= at) {
            Some(place) if self.waiting[place].0 == at => self.waiting[place].1 |= lanes,
            later => self.waiting.insert(later.map_or(0, |place| place + 1), (at, lanes)),
        }
    }

    /// Moves the active lanes to a step. If others wait there they join, and if others wait earlier they go first.
    #[inline(always)]
    pub fn go_to(&mut self, to: u32) {
        self.at = to;
        if let Some((at, lanes)) = self.waiting.pop_if(|top| top.0 <= to) {
            if at == to {
                self.active |= lanes;
            } else {
                self.park(to, self.active);
                self.at = at;
                self.active = lanes;
            }
        }
    }

    /// Makes the earliest lanes on the stack the active ones, if there are any.
    #[inline(always)]
    pub fn take_next(&mut self) {
        (self.at, self.active) = self.waiting.pop().unwrap_or((self.at, 0));
    }

    pub fn yield_lanes(&mut self) {
        self.yielded.push((self.at, self.active));
        self.has_yielded = true;
        self.slices = 0;
        self.take_next();
    }

    /// Lanes go on at a step, in their turn.
    pub fn resume(&mut self, at: u32, lanes: u64) {
        if self.active != 0 {
            self.park(self.at, self.active);
        }
        self.park(at, lanes);
        self.take_next();
    }

    /// Those of some lanes that are held go on after their barriers or exchanges.
    pub fn release(&mut self, lanes: u64) {
        let mut held = std::mem::take(&mut self.held);
        for group in held.iter_mut().filter(|group| group.lanes & lanes != 0) {
            self.resume(group.at + 1, group.lanes & lanes);
            group.lanes &= !lanes;
        }
        held.retain(|group| group.lanes != 0);
        self.held = held;
    }

    /// The active lanes go round the loop that ends at a step again. What others have polled meanwhile is no news to them.
    /// The loops inside it start afresh, unless lanes may still wait in one.
    #[inline(never)]
    pub fn begin_pass(&mut self, at: u32, sum: u64, steps: &[Step]) {
        let head = |end: u32| steps[end as usize + 1].to;
        if self.yielded.is_empty() {
            self.passes.retain(|pass| pass.at >= at || head(pass.at) <= head(at));
        }
        self.passes.iter_mut().filter(|pass| pass.at == at).for_each(|pass| pass.sum = sum);
    }

    /// Whether this pass through the loop that ends here was in vain, given the sum of all that has been polled so far.
    /// It is if it polled just what the last did and left the loop steered as before. A loop that counts its passes may
    /// end by itself, so it is given many. One that `is_timed`, by a clock that it reads, is given none.
    pub fn is_in_vain(&mut self, sum: u64, steering: u64, is_timed: bool) -> bool {
        const MOST_ALIKE: u32 = 1024;
        let Some(last) = self.passes.iter_mut().find(|pass| pass.at == self.at) else {
            self.passes.push(Pass { at: self.at, sum, growth: 0, steering, alike: 0 });
            return false;
        };
        let growth = sum.wrapping_sub(last.sum);
        let alike = if growth == last.growth { last.alike.saturating_add(1) } else { 0 };
        let is_in_vain = alike > 0 && (steering == last.steering || is_timed || alike >= MOST_ALIKE);
        *last = Pass { at: self.at, sum, growth, steering, alike };
        is_in_vain
    }
}
