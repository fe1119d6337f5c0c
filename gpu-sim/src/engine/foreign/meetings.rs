//! Where a warp's lanes meet: shuffles, votes and `bar.warp.sync`.
//!
//! Lanes may come to a meeting at different instructions and times. Each posts its operands in the warp's mailbox,
//! and collects its result from there once all members have posted.

use super::super::registers::File;
use super::super::{Context, Step, Stepped, Warp, stop};
use crate::Cause;
use crate::ir::foreign::{Action, Exchange, Meeting, Vote};
use crate::ir::{Shuffle, Update};
use crate::lanes::{each_lane, first_lanes};

pub struct Mailbox<const W: usize> {
    /// What the active lanes have just come to.
    pub meeting: Meeting,
    /// For a block's barrier, its number and its count of threads.
    pub barrier: (usize, u32),
    /// By operand and by lane. A 64-bit value has its high half in the place of a shuffle's first selector.
    posted: [[u32; W]; 4],
    /// The predicates that lanes have posted.
    pub votes: u64,
    results: [u32; W],
    /// The second results.
    flags: u64,
    /// The sum of a hash of all that volatile loads and atomics have given.
    pub polled: u64,
}

impl<const W: usize> Default for Mailbox<W> {
    fn default() -> Self {
        let (meeting, posted, results) = (Meeting::Poll, [[0; W]; 4], [0; W]);
        Self { meeting, barrier: (0, 0), posted, votes: 0, results, flags: 0, polled: 0 }
    }
}

fn blend<const W: usize>(lanes: u64, from: &[u32; W], to: &mut [u32; W]) {
    if lanes == first_lanes(W as u32) { *to = *from } else { each_lane(lanes).for_each(|it| to[it] = from[it]) }
}

pub fn post<const W: usize>(warp: &mut Warp<W>, context: &mut Context<'_, W>, step: &Step<W>) -> Stepped {
    let (decoded, mailbox) = (step.decoded(), &mut context.foreign.mailboxes[context.foreign.warp]);
    let Action::Post(meeting) = decoded.action else { return Ok(()) };
    mailbox.meeting = meeting;
    for (number, &(file, slot)) in decoded.operands.iter().enumerate() {
        match (file, meeting) {
            (File::Flags, _) => mailbox.votes = mailbox.votes & !warp.active | warp.flags[slot as usize] & warp.active,
            (_, Meeting::Block { .. }) => {}
            (File::Narrow, _) => blend(warp.active, &warp.narrow[slot as usize].lanes, &mut mailbox.posted[number]),
            (File::Wide, _) => {
                let lanes = &warp.wide[slot as usize].lanes;
                blend(warp.active, &lanes.map(|it| it as u32), &mut mailbox.posted[number]);
                blend(warp.active, &lanes.map(|it| (it >> 32) as u32), &mut mailbox.posted[number + 1]);
            }
        }
    }
    match meeting {
        Meeting::Block { .. } => {
            let first = warp.active.trailing_zeros() as usize;
            let operand = |number: usize| warp.narrow[step.operands[number] as usize].lanes[first];
            mailbox.barrier = (operand(0) as usize % 16, operand(1));
        }
        Meeting::Warp(_) if context.foreign.sanitizer.is_some() => {
            if let Some(lane) = each_lane(warp.active).find(|&lane| mailbox.members(lane) >> lane & 1 == 0) {
                return Err(stop(1 << lane, Cause::NotInMask(mailbox.posted[0][lane])));
            }
        }
        _ => {}
    }
    Ok(())
}

pub fn collect<const W: usize>(warp: &mut Warp<W>, context: &mut Context<'_, W>, step: &Step<W>) -> Stepped {
    let mailbox = &context.foreign.mailboxes[context.foreign.warp];
    for &(file, to) in &step.decoded().targets {
        if file == File::Flags {
            warp.write_flags(to, mailbox.flags);
        } else {
            let register = &mut warp.narrow[to.slot as usize];
            blend(warp.active, &mailbox.results, &mut register.lanes);
            register.uniform = false;
        }
    }
    Ok(())
}

impl<const W: usize> Mailbox<W> {
    fn members(&self, lane: usize) -> u64 {
        self.posted[0][lane].into()
    }

    /// Notes what these lanes read, and where.
    pub fn saw(&mut self, lanes: u64, cells: &[u32; W], values: &[u32; W]) {
        let each = each_lane(lanes).map(|lane| u64::from(cells[lane]) << 32 | u64::from(values[lane]));
        let hash = each.fold(lanes, |hash, it| (hash.rotate_left(23) ^ it).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        self.polled = self.polled.wrapping_add(hash);
    }

    /// Of the lanes that have come to one kind of exchange, each set with one mask whose living members are all there.
    pub fn complete(&self, mut arrived: u64, living: u64) -> impl Iterator<Item = u64> + use<W> {
        let masks = self.posted[0];
        std::iter::from_fn(move || {
            while arrived != 0 {
                let mask = masks[arrived.trailing_zeros() as usize];
                let alike = if masks == [mask; W] { arrived } else { mask_where(arrived, |lane| masks[lane] == mask) };
                arrived &= !alike;
                if u64::from(mask) & living & !alike == 0 {
                    return Some(alike);
                }
            }
            None
        })
    }

    pub fn give(&mut self, lanes: u64, (result, flag): (u32, bool)) {
        blend(lanes, &[result; W], &mut self.results);
        self.flags = self.flags & !lanes | if flag { lanes } else { 0 };
    }

    /// Works out the results of a complete set.
    pub fn exchange(&mut self, exchange: Exchange, lanes: u64) {
        let [_, values, high, _] = &self.posted;
        let alike = |lane: usize| mask_where(lanes, |other| (values[other], high[other]) == (values[lane], high[lane]));
        let result = match exchange {
            Exchange::Barrier => return,
            Exchange::Shuffle(mode) => return self.shuffle(mode, lanes),
            Exchange::MatchAny => return each_lane(lanes).for_each(|lane| self.results[lane] = alike(lane) as u32),
            Exchange::MatchAll if alike(lanes.trailing_zeros() as usize) == lanes => (lanes as u32, true),
            Exchange::MatchAll => (0, false),
            Exchange::Vote(Vote::Ballot) => ((self.votes & lanes) as u32, false),
            Exchange::Vote(vote) => vote.outcome((self.votes & lanes).count_ones(), lanes.count_ones()),
            Exchange::Reduce(op, is_signed) => {
                let sign = u32::from(is_signed) << 31;
                let reduced = each_lane(lanes).map(|lane| values[lane]).reduce(|a, b| match op {
                    Update::Min => (a ^ sign).min(b ^ sign) ^ sign,
                    Update::Max => (a ^ sign).max(b ^ sign) ^ sign,
                    Update::And => a & b,
                    Update::Or => a | b,
                    Update::Xor => a ^ b,
                    _ => a.wrapping_add(b),
                });
                (reduced.unwrap_or(0), false)
            }
        };
        self.give(lanes, result);
    }

    /// PTX does not say what a lane gets from one that is no member. Here it gets 0.
    fn shuffle(&mut self, mode: Shuffle, lanes: u64) {
        let ([_, values, selectors, limits], mut in_range) = (&self.posted, 0);
        for lane in each_lane(lanes) {
            let (own, by, limit) = (lane as i32, selectors[lane % W] as i32 & 31, limits[lane % W] as i32);
            let segment = limit >> 8 & 31;
            let bound = own & segment | limit & 31 & !segment;
            let source = match mode {
                Shuffle::Up => own - by,
                Shuffle::Down => own + by,
                Shuffle::Xor => own ^ by,
                Shuffle::Index => own & segment | by & !segment,
            };
            let is_inside = if mode == Shuffle::Up { source >= bound } else { source <= bound };
            let source = if is_inside { source as usize } else { lane } % W;
            self.results[lane % W] = if lanes >> source & 1 == 1 { values[source] } else { 0 };
            in_range |= u64::from(is_inside) << lane;
        }
        self.flags = self.flags & !lanes | in_range;
    }
}

fn mask_where(lanes: u64, holds: impl Fn(usize) -> bool) -> u64 {
    each_lane(lanes).fold(0, |mask, lane| mask | u64::from(holds(lane)) << lane)
}

impl Vote {
    /// The number of ayes, and the predicate.
    pub(super) fn outcome(self, ayes: u32, voters: u32) -> (u32, bool) {
        (
            ayes,
            ayes == voters && self != Self::Any || self == Self::Any && ayes > 0 || self == Self::Uniform && ayes == 0,
        )
    }
}
