//! All that a step can touch besides its warp's registers: what the launch, the worker and the block each have.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use fearless_simd::Level;

use super::access::{Known, Polled, Port};
use super::cells::Cells;
use super::exchange::Mailbox;
use super::findings::Findings;
use super::layout::Layout;
use super::masks::Iteration;
use super::prepare::Code;
use super::races::{BlockRaces, Races};
use super::speculation::{Backup, Claims, Guess};
use super::tally::Visits;
use super::undefined::Undefined;
use super::{Stepped, stop};
use crate::ir::{self, Kernel, Position, Site};
use crate::l1::L1;
use crate::lanes::each_lane;
use crate::timing::Clock;
use crate::{AtomicLog, Cause, Fault, Harm, Machine, Reader, Thread, Watcher};

/// What every worker of a launch is given.
pub struct Work<'l> {
    pub level: Level,
    pub machine: &'l Machine,
    pub kernel: &'l Kernel,
    pub code: &'l Code,
    pub layout: &'l Layout,
    pub guess: &'l Guess,
    /// There if the guess may turn out wrong.
    pub backup: Option<&'l Backup>,
    pub blocks: [u32; 3],
    pub scalars: &'l [u64],
    pub sanitizes: bool,
    /// Whether to note which bytes of global memory are touched.
    pub notes_reach: bool,
    pub max_instructions: u64,
    /// The most bytes that a worker may keep to find races, and in blocks that wait.
    pub room: usize,
    /// The most blocks that the machine holds at once.
    pub resident: u64,
    pub watcher: Option<&'l dyn Watcher>,
    pub printer: Option<&'l (dyn Fn(&str) + Sync)>,
    pub reader: Option<&'l Reader<'l>>,
    pub stop: Option<&'l AtomicBool>,
    /// By worker, its claims as it last showed them.
    pub shown: Mutex<BTreeMap<usize, Claims>>,
    /// No block after this one matters any more.
    pub last_wanted: AtomicU64,
}

/// What a block has, besides its warps and its scratch memory.
pub struct Belongings<const W: usize> {
    pub number: u64,
    pub l1: L1,
    pub races: BlockRaces,
    /// By region and word, a bit for each byte that is known to have been written. `access::unwritten` says which.
    pub written: Vec<Vec<u8>>,
    pub undefined: Undefined<W>,
    /// By warp, or by thread. Each is empty unless the kernel needs it.
    pub mailboxes: Vec<Mailbox<W>>,
    pub polled: Vec<Polled>,
    pub stacks: Vec<Vec<u64>>,
    pub iterations: Vec<Vec<Iteration>>,
}

pub struct Context<'l, 'd, const W: usize> {
    pub work: &'l Work<'l>,
    /// By access.
    pub ports: Vec<Port<W>>,
    /// By warp and [fixed](super::prepare::Code::fixed) access, and where those of the running warp start.
    pub known: Vec<Known>,
    pub first_known: usize,
    /// By region.
    pub cells: Vec<Cells<'l>>,
    /// By stretch, and one for the prologue.
    pub visits: Vec<Visits>,
    pub clock: Option<Clock<'l, 'd>>,
    pub races: Races,
    pub findings: Findings,
    /// Each lane's bytes in the store in hand, if its port compares them.
    pub stored: [u128; W],
    /// There if other workers might touch the same cells.
    pub claims: Option<Claims>,
    pub log: Option<&'l mut AtomicLog>,
    /// The block and the warp that are running.
    pub block: Belongings<W>,
    pub warp: usize,
    /// Whether the watcher wants to see this turn.
    pub is_watching: bool,
    /// Whether the steps of the running warp are traced for undefined values.
    pub is_tracing: bool,
}

impl Work<'_> {
    pub fn site(&self, Position { basic_block, index }: Position) -> Site {
        let block = &self.kernel.blocks[basic_block];
        block.instructions.get(index).map_or(block.end_site, |instruction| instruction.site)
    }

    pub fn warps(&self) -> usize {
        (self.layout.lanes / self.machine.warp) as usize
    }

    pub fn threads(&self) -> u32 {
        ir::cells(self.kernel.threads) as u32
    }

    /// Whether a block may stop because an earlier one has failed. It fails if the launch has been told to stop.
    #[inline(always)]
    pub fn is_unwanted(&self, block: u64) -> Result<bool, Fault> {
        let is_unwanted = self.last_wanted.load(Ordering::Relaxed) < block;
        if !is_unwanted && self.stop.is_some_and(|stop| stop.load(Ordering::Relaxed)) {
            Err(Cause::OutOfInstructions.into())
        } else {
            Ok(is_unwanted)
        }
    }
}

impl<const W: usize> Context<'_, '_, W> {
    #[inline(always)]
    pub fn first_thread(&self) -> u32 {
        self.warp as u32 * self.work.machine.warp
    }

    /// Logs a strong access or a fence of these lanes, if there is a log.
    #[inline(always)]
    pub fn log_lanes(&mut self, lanes: u64) -> Stepped {
        let first_in_block = self.first_thread();
        let Some(log) = &mut self.log else { return Ok(()) };
        let first_thread = self.block.number as u32 * self.work.threads() + first_in_block;
        each_lane(lanes).for_each(|lane| log.push(first_thread + lane as u32));
        if log.threads.len() > log.room { Err(stop(lanes, Cause::LogFull)) } else { Ok(()) }
    }

    /// Shows its claims to the other workers, and says whether those that have been shown conflict.
    #[cold]
    pub fn claims_conflict(&self) -> bool {
        let Some(claims) = &self.claims else { return false };
        let mut shown = self.work.shown.lock().expect("no worker panics");
        shown.insert(std::ptr::from_ref(self).addr(), claims.without_log());
        Claims::conflict(&Vec::from_iter(shown.values()))
    }

    /// The first of some lanes of a warp of the block in hand.
    pub fn thread(&self, warp: usize, lanes: u64) -> Thread {
        Thread { block: self.block.number, thread: warp as u32 * self.work.machine.warp + lanes.trailing_zeros() }
    }

    /// Keeps a finding of the first of some lanes, at a step.
    #[cold]
    pub fn find(&mut self, step: u32, warp: usize, lanes: u64, harm: Harm, cause: Cause) {
        let place = (self.work.site(self.work.code.origins[step as usize]), self.thread(warp, lanes));
        self.findings.add(place, None, harm, || cause);
    }

    /// A fault of the first of some lanes, at a step.
    #[cold]
    pub fn fault(&self, step: u32, warp: usize, lanes: u64, cause: Cause) -> Fault {
        let site = self.work.site(self.work.code.origins[step as usize]);
        Fault { cause, place: Some((site, self.thread(warp, lanes))) }
    }
}
