//! Notices a block that cannot go on by itself, and says what it waits for.
//!
//! A block is *stuck* once it has come back to an earlier state. If its rounds do nothing but poll the same values, that
//! is looked for at once, after 1, 2, 4 and so on of them. Any other long-running block is sampled now and then. Each
//! sample follows from the one before, so those of an endless block repeat. Following Brent, each is compared with one
//! that is kept, and that one is replaced whenever the number of samples has doubled. Registers are compared first, and
//! memory is hashed only where they are the same.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::Xxh3Default;

use super::block::Block;
use super::cells::Cells;
use super::context::Context;
use super::registers::{Place, Registers};
use super::steps::SLICE;
use super::warp::State;
use crate::ir::{AccessKind, Space};
use crate::{Awaited, Cause, Fault, Waiter};

/// A block that is never stuck, since it counts its passes, gives way after this many rounds that spin with no news,
const VAIN_ROUNDS: u32 = 256;
/// and in any case after this many instructions.
const LONGEST_TURN: u64 = 1 << 23;

/// Why a block's turn is over before it has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stall {
    /// It may still be getting somewhere.
    Slow,
    /// It has learnt something in this turn, and is stuck now.
    Stuck,
    /// It is stuck as it was before this turn.
    StillStuck,
}

/// Watches one block.
#[derive(Default)]
pub struct Vigil {
    turn_began: u64,
    has_news: bool,
    vain_rounds: u32,
    idle_rounds: u64,
    /// With the plain loads and the other writes that the worker had made in global memory.
    idle_state: Option<(u64, [u64; 2])>,
    /// The block's instructions at the last sample.
    sampled: u64,
    samples: u64,
    kept_registers: u64,
    /// Of the first sample since then that had the same registers.
    kept_memory: Option<u64>,
    /// Of the sample that repeated last.
    stuck_memory: Option<u64>,
}

impl Vigil {
    pub fn begin_turn(&mut self, block: &Block) {
        self.turn_began = block.issued;
        self.has_news = false;
        self.vain_rounds = 0;
        self.idle_rounds = 0;
    }

    #[inline(always)]
    pub fn after_round<const W: usize>(&mut self, block: &mut Block, context: &Context<'_, '_, W>) -> Option<Stall> {
        let is_due = block.issued - self.sampled >= SLICE * block.warps.len() as u64;
        if block.round.has_moved && !is_due && !context.work.code.can_wait {
            None
        } else {
            self.look(block, context, is_due)
        }
    }

    #[inline(never)]
    fn look<const W: usize>(&mut self, block: &mut Block, context: &Context<'_, '_, W>, is_due: bool) -> Option<Stall> {
        let round = block.round;
        let mut is_doubtful = false;
        self.has_news |= round.has_news;
        self.vain_rounds = if round.has_news { 0 } else { self.vain_rounds + u32::from(round.has_spun) };
        self.idle_rounds = if round.has_moved || round.has_news { 0 } else { self.idle_rounds + 1 };
        if self.idle_rounds == 0 {
            self.idle_state = None;
        } else if self.idle_rounds.is_power_of_two() {
            let now = (registers(block, context, &[]) ^ memory(context, false), traffic(context));
            match self.idle_state.replace(now).filter(|before| before.0 == now.0) {
                // Global memory is not in the hash, and a block that reads what it writes there may be counting.
                Some((_, [loads, writes])) if loads != now.1[0] && writes != now.1[1] => {
                    is_doubtful = self.idle_rounds > 2
                }
                Some(_) => return Some(if self.has_news { Stall::Stuck } else { Stall::StillStuck }),
                None => {}
            }
        }
        if is_due && self.recurs(block, context) {
            // Lanes that never stop need not keep the rest of their warp waiting, which may yet end their loop.
            let can_yield = context.work.machine.independent_threads() && block.patience > 0;
            if !(can_yield && block.warps.iter().any(|warp| !warp.waiting.is_empty())) {
                let is_as_before = std::mem::replace(&mut self.stuck_memory, self.kept_memory) == self.kept_memory;
                return Some(if is_as_before { Stall::StillStuck } else { Stall::Stuck });
            }
            block.patience = 0;
            self.kept_memory = None;
        }
        let is_slow = is_doubtful || self.vain_rounds >= VAIN_ROUNDS || block.issued - self.turn_began >= LONGEST_TURN;
        (is_slow && context.work.code.can_wait).then_some(Stall::Slow)
    }

    /// Takes a sample, and says whether it has been seen.
    #[cold]
    fn recurs<const W: usize>(&mut self, block: &mut Block, context: &Context<'_, '_, W>) -> bool {
        self.sampled = block.issued;
        self.samples += 1;
        let registers = registers(block, context, &context.work.code.lasting);
        if registers == self.kept_registers {
            let memory = memory(context, true);
            if self.kept_memory == Some(memory) {
                return true;
            }
            self.kept_memory.get_or_insert(memory);
        }
        if self.samples.is_power_of_two() && self.samples > 1 {
            self.kept_registers = registers;
            self.kept_memory = None;
        }
        false
    }
}

/// A hash of who runs next, of the last pass through each loop that polls, and of these registers.
fn registers<const W: usize>(block: &mut Block, context: &Context<'_, '_, W>, places: &[Place]) -> u64 {
    let mut hasher = Xxh3Default::new();
    (&block.barriers, &context.block.stacks).hash(&mut hasher);
    // A block that reads the clock is never in the same state twice.
    context.work.code.reads_clock.then_some(block.issued).hash(&mut hasher);
    for number in 0..block.warps.len() {
        let warp = &block.warps[number];
        (warp.at, warp.active, warp.living, warp.state, &warp.waiting, &warp.held, &warp.yielded).hash(&mut hasher);
        warp.passes.iter().for_each(|pass| (pass.at, pass.growth, pass.steering).hash(&mut hasher));
        let active = warp.living;
        hasher.write_u64(Registers { active, ..block.registers::<W>(number) }.hash(places, &[0; W]));
    }
    hasher.finish()
}

/// How often the accesses that do not poll, and may be to global memory, have loaded and have written.
fn traffic<const W: usize>(context: &Context<'_, '_, W>) -> [u64; 2] {
    let work = context.work;
    let mut counts = [0; 2];
    for route in work.code.routes.iter().filter(|route| !route.polls) {
        if work.kernel.space_of(&route.access).is_none_or(|space| space == Space::Global) {
            counts[usize::from(route.access.effect() != AccessKind::Read)] += context.visits[route.stretch].warps;
        }
    }
    counts
}

fn memory<const W: usize>(context: &Context<'_, '_, W>, with_global: bool) -> u64 {
    let mut hasher = Xxh3Default::new();
    for cells in &context.cells {
        match cells {
            Cells::Scratch(words) => hasher.write(bytemuck::cast_slice(words)),
            Cells::Own(words) if with_global => hasher.write(bytemuck::cast_slice(words)),
            Cells::Common(_) if with_global => (0..cells.words()).for_each(|word| hasher.write_u32(cells.get(word))),
            Cells::Own(_) | Cells::Common(_) | Cells::ReadOnly(_) => {}
        }
    }
    hasher.finish()
}

/// What each warp of the block in hand waits for.
pub fn waiters<const W: usize>(block: &Block, context: &Context<'_, '_, W>) -> Vec<Waiter> {
    let work = context.work;
    let mut waiters = Vec::new();
    for (number, warp) in block.warps.iter().enumerate() {
        let mut add = |position, lanes, awaited| {
            waiters.push(Waiter { thread: context.thread(number, lanes), site: work.site(position), awaited });
        };
        let origin = |step: u32| work.code.origins[step as usize];
        let last_poll = context.block.polled.get(number).and_then(|polled| polled.last);
        if let Some((access, lane, buffer, cell)) = last_poll.filter(|_| warp.living != 0 && !warp.passes.is_empty()) {
            let route = &work.code.routes[access];
            let bytes = route.access.bytes();
            let bits = context.cells[buffer].bits(cell, bytes);
            if work.layout.regions[buffer].space != Space::Local {
                add(route.position, 1 << lane, Awaited::Cell { buffer, offset: cell.wrapping_mul(bytes), bytes, bits });
            }
        }
        if let Some(&(at, lanes)) = warp.waiting.last() {
            add(origin(at), lanes, Awaited::OwnWarp);
        }
        match warp.held.first() {
            Some(held) => add(origin(held.at), held.lanes, Awaited::Threads),
            None if warp.state == State::Gathered => add(origin(warp.at), warp.active, Awaited::Threads),
            None => {}
        }
    }
    waiters
}

/// The fault of a block in which every living lane is held. A warp's own exchange is the likelier cause, since it keeps
/// the warp from a barrier.
#[cold]
pub fn all_held<const W: usize>(block: &mut Block, context: &Context<'_, '_, W>) -> Fault {
    block.list_gathered();
    let groups =
        block.warps.iter().enumerate().flat_map(|(number, warp)| warp.held.iter().map(move |held| (number, held)));
    let (number, held) = groups.min_by_key(|(_, held)| held.barrier.is_some()).expect("a lane that cannot run is held");
    context.fault(held.at, number, held.lanes, Cause::DivergentBarrier)
}

/// The fault of a block that never ends. It blames the outermost loop that a warp is in, since inner ones may end.
#[cold]
pub fn endless<const W: usize>(block: &Block, context: &Context<'_, '_, W>) -> Fault {
    let kernel = context.work.kernel;
    let looping = block.warps.iter().enumerate().filter(|(_, warp)| warp.living != 0).map(|(number, warp)| {
        let held = warp.held.first().map(|held| (held.at, held.lanes));
        let running = warp.yielded.first().copied().or((warp.active != 0).then_some((warp.at, warp.active)));
        (warp.state != State::Ready, number, running.or(held).expect("a living lane is somewhere"))
    });
    let (_, number, (at, lanes)) = looping.min().expect("the block has not ended");
    let here = context.work.code.origins[at as usize].basic_block;
    let head = (here..kernel.blocks.len()).flat_map(|later| kernel.successors(later)).fold(here, usize::min);
    Fault { cause: Cause::Endless, place: Some((kernel.blocks[head].end_site, context.thread(number, lanes))) }
}
