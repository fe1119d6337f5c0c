//! Where lanes meet: the exchanges among the lanes that a mask names, and the votes at barriers.
//!
//! Lanes may come to one at different instructions and times. Each posts its operands in the warp's mailbox, and
//! collects its result from there once all members have posted.

use super::context::Context;
use super::registers::{File, Registers, put};
use super::warp::{Held, Warp};
use super::{Stepped, undefined};
use crate::ir::{End, Exchange, Shuffle, Type, Update, Verb, Vote};
use crate::lanes::{Bits, Isa, each_lane, from_fn, pack};
use crate::{Cause, Harm};

#[derive(Clone)]
#[repr(C, align(64))]
pub struct Mailbox<const W: usize> {
    /// By operand and by lane. A 64-bit value has its high half in the place of a shuffle's first selector.
    posted: [[u32; W]; 4],
    pub results: [u32; W],
    /// The lane that each read in the last shuffle.
    sources: [u32; W],
    /// The second results.
    pub flags: u64,
    /// The predicates that lanes have posted.
    pub votes: u64,
}

/// The active lanes have come to a barrier or an exchange. They are held there, unless it is complete.
#[inline(always)]
pub fn post<S: Isa, const W: usize>(
    simd: S,
    warp: &mut Warp,
    registers: &Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
) -> Stepped {
    let code = context.work.code;
    let operands = &code.operands[code.steps[warp.at as usize].a as usize].reads;
    let lanes = warp.active;
    if let Some(vote) = operands.iter().find(|place| place.file == File::Flags) {
        let votes = &mut context.block.mailboxes[context.warp].votes;
        *votes = *votes & !lanes | registers.flags(vote.slot) & lanes;
    }
    let End::Exchange(exchange, _) = *context.work.code.end_at(context.work.kernel, warp.at) else {
        let [id, threads] = [0, 1].map(|position| registers.get(operands[position], lanes.trailing_zeros() as usize));
        warp.held.push(Held { at: warp.at, lanes, barrier: Some((id as usize % 16, threads as u32)) });
        warp.take_next();
        return Ok(());
    };
    simd.vectorize(
        #[inline(always)]
        || {
            let mailbox = &mut context.block.mailboxes[context.warp];
            put(simd, &mut mailbox.posted[2], !lanes, [0; W]);
            for (position, &place) in operands.iter().enumerate().filter(|(_, place)| place.file != File::Flags) {
                put(simd, &mut mailbox.posted[position], !lanes, registers.bits(place));
                if place.file == File::Wide {
                    let values = registers.vector::<u64>(place.slot);
                    put(simd, &mut mailbox.posted[2], !lanes, from_fn(|lane| (values[lane] >> 32) as u32));
                }
            }
            let masks = &mailbox.posted[0];
            let strangers = lanes & pack::<S, W>(simd, |lane| masks[lane] >> (lane % 32) & 1 == 0);
            if context.work.sanitizes && strangers != 0 {
                let cause = Cause::NotInMask(masks[strangers.trailing_zeros() as usize]);
                context.find(warp.at, context.warp, strangers, Harm::Direct, cause);
            }
            let mailbox = &context.block.mailboxes[context.warp];
            if warp.held.is_empty() && mailbox.next_set(simd, lanes, warp.living) == (lanes, true) {
                complete(simd, warp, context, exchange, lanes);
                warp.go_to(warp.at + 1);
            } else {
                warp.held.push(Held { at: warp.at, lanes, barrier: None });
                warp.take_next();
                meet(simd, warp, context);
            }
            Ok(())
        },
    )
}

/// Lets go the held lanes whose members have all come.
#[inline(never)]
pub fn meet<S: Isa, const W: usize>(simd: S, warp: &mut Warp, context: &mut Context<'_, '_, W>) {
    let exchange_of = |held: &Held| {
        if let End::Exchange(exchange, _) = *context.work.code.end_at(context.work.kernel, held.at) {
            Some(exchange)
        } else {
            None
        }
    };
    let groups: Vec<_> = warp.held.iter().filter_map(|held| Some((exchange_of(held)?, held.lanes))).collect();
    let mut left = groups.iter().fold(0, |all, group| all | group.1);
    for &(exchange, _) in &groups {
        let mut arrived = left & groups.iter().filter(|group| group.0 == exchange).fold(0, |all, group| all | group.1);
        left &= !arrived;
        while arrived != 0 {
            let (lanes, is_complete) = context.block.mailboxes[context.warp].next_set(simd, arrived, warp.living);
            arrived &= !lanes;
            if is_complete {
                complete(simd, warp, context, exchange, lanes);
                warp.release(lanes);
            }
        }
    }
}

#[inline(always)]
fn complete<S: Isa, const W: usize>(
    simd: S,
    warp: &Warp,
    context: &mut Context<'_, '_, W>,
    exchange: Exchange,
    lanes: u64,
) {
    let mailbox = &mut context.block.mailboxes[context.warp];
    mailbox.exchange(simd, exchange, lanes);
    let may_stray = matches!(exchange, Exchange::Shuffle(_)) && lanes != u32::MAX.into();
    if context.work.sanitizes && (may_stray || context.block.undefined.is_in(context.warp)) {
        let sources = mailbox.sources;
        let at = warp.held.iter().find(|held| held.lanes & lanes != 0).map_or(warp.at, |held| held.at);
        let site = context.work.site(context.work.code.origins[at as usize]);
        undefined::exchanged(context, (exchange, site), lanes, &sources);
    }
    if exchange == Exchange::Barrier {
        context.races.lanes_barrier(&mut context.block.races, context.warp, lanes, lanes == warp.present);
    }
}

impl<const W: usize> Mailbox<W> {
    pub const EMPTY: Self = Self { posted: [[0; W]; 4], results: [0; W], sources: [0; W], flags: 0, votes: 0 };

    /// Those that have `arrived` with the mask of the first of them, and whether they are all its living members.
    #[inline(always)]
    fn next_set<S: Isa>(&self, simd: S, arrived: u64, living: u64) -> (u64, bool) {
        let mask = self.posted[0][arrived.trailing_zeros() as usize % W];
        let alike = arrived & mask.find(simd, &self.posted[0]);
        (alike, u64::from(mask) & living & !alike == 0)
    }

    #[inline(always)]
    pub fn give(&mut self, lanes: u64, (result, flag): (u32, bool)) {
        self.results = from_fn(|lane| if lanes >> lane & 1 == 1 { result } else { self.results[lane] });
        self.flags = self.flags & !lanes | if flag { lanes } else { 0 };
    }

    /// Works out the results of a complete set.
    #[inline(always)]
    fn exchange<S: Isa>(&mut self, simd: S, exchange: Exchange, lanes: u64) {
        let [_, values, high, _] = &self.posted;
        let alike = |lane: usize| lanes & values[lane % W].find(simd, values) & high[lane % W].find(simd, high);
        let result = match exchange {
            Exchange::Barrier => return,
            Exchange::Shuffle(mode) => return self.shuffle(simd, mode, lanes),
            Exchange::MatchAny => return each_lane(lanes).for_each(|lane| self.results[lane] = alike(lane) as u32),
            Exchange::MatchAll if alike(lanes.trailing_zeros() as usize) == lanes => (lanes as u32, true),
            Exchange::MatchAll => (0, false),
            Exchange::Vote(Vote::Ballot) => ((self.votes & lanes) as u32, false),
            Exchange::Vote(vote) => vote.outcome((self.votes & lanes).count_ones(), lanes.count_ones()),
            Exchange::Reduce(update, ty) => (reduced(update, ty, each_lane(lanes).map(|lane| values[lane])), false),
        };
        self.give(lanes, result);
    }

    /// PTX does not say what a lane gets from one that is no member. Here it gets 0.
    #[inline(always)]
    fn shuffle<S: Isa>(&mut self, simd: S, mode: Shuffle, lanes: u64) {
        let [_, values, selectors, limits] = &self.posted;
        let segment = |lane: usize| limits[lane] as i32 >> 8 & 31;
        let bound = |lane: usize| lane as i32 & segment(lane) | limits[lane] as i32 & 31 & !segment(lane);
        let by = |lane: usize| selectors[lane] as i32 & 31;
        let sources: [i32; W] = match mode {
            Shuffle::Up => from_fn(|lane| lane as i32 - by(lane)),
            Shuffle::Down => from_fn(|lane| lane as i32 + by(lane)),
            Shuffle::Xor => from_fn(|lane| lane as i32 ^ by(lane)),
            Shuffle::Index => from_fn(|lane| lane as i32 & segment(lane) | by(lane) & !segment(lane)),
        };
        let inside = match mode {
            Shuffle::Up => pack::<S, W>(simd, |lane| sources[lane] >= bound(lane)),
            _ => pack::<S, W>(simd, |lane| sources[lane] <= bound(lane)),
        };
        let mut chosen = from_fn(|lane| lane as u32);
        u32::merge(simd, inside, &sources.map(|source| source as u32), &mut chosen);
        let mut offered = [0; W];
        u32::merge(simd, lanes, values, &mut offered);
        put(simd, &mut self.results, !lanes, from_fn(|lane| offered[chosen[lane] as usize % W]));
        self.sources = chosen;
        self.flags = self.flags & !lanes | inside & lanes;
    }
}

fn reduced(update: Update, ty: Type, values: impl Iterator<Item = u32>) -> u32 {
    let verb = Verb::Update(update, ty);
    values.reduce(|all, value| super::access::updated(&verb, false, all, [value; 2])).unwrap_or(0)
}

impl Vote {
    /// The number of ayes, and the predicate.
    pub(super) fn outcome(self, ayes: u32, voters: u32) -> (u32, bool) {
        let holds = match self {
            Self::Any => ayes > 0,
            Self::Uniform => ayes == 0 || ayes == voters,
            Self::All | Self::Ballot | Self::Count => ayes == voters,
        };
        (ayes, holds)
    }
}
