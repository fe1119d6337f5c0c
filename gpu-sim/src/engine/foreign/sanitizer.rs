//! The checks of `--sanitize` on each access: for races, and for shared or local memory that has not been written.
//!
//! A read can race only with a write, and most buffers are not written while they are read. So reads go in a log,
//! and reach the race detector only if a write to their buffer comes before a barrier has made them harmless.

use super::super::races::{Earlier, Races, Touch};
use super::super::{Context, Stepped, Stop, Warp, stop};
use super::pointers::Part;
use crate::Cause;
use crate::ir::foreign::{Access, Verb};
use crate::ir::{Kernel, Space};
use crate::lanes::{each_lane, first_lanes};

/// A log is replayed once it has this many numbers in it.
const LONGEST_LOG: usize = 1 << 23;

/// A request that is in a log. Its lanes' offsets follow those of the last, but only the first if they are a run.
struct Read {
    time: u64,
    lanes: u64,
    first_thread: u32,
    access: u32,
    bytes: u8,
    touch: Touch,
    is_run: bool,
}

#[derive(Default)]
struct Watched {
    is_shared: bool,
    /// In shared memory, since the last barrier.
    is_written: bool,
    reads: Vec<Read>,
    offsets: Vec<u32>,
    /// For each word of shared or local memory, a bit for each byte that has been written.
    defined: Vec<u8>,
}

pub struct Sanitizer {
    /// By buffer.
    buffers: Vec<Watched>,
}

impl Sanitizer {
    pub fn new(kernel: &Kernel, lanes_in_block: u32) -> Self {
        let each = kernel.buffers.iter().map(|it| {
            let words = super::super::memory::cells_in_block(it, lanes_in_block) * u64::from(it.element.bytes() / 4);
            Watched { is_shared: it.space == Space::Shared, defined: vec![0; words as usize], ..Watched::default() }
        });
        Self { buffers: each.collect() }
    }

    pub fn begin_block(&mut self, races: &mut Races) {
        races.note_block();
        self.buffers.iter_mut().for_each(|it| it.defined.fill(0));
        self.forget_shared();
    }

    fn forget_shared(&mut self) {
        for buffer in self.buffers.iter_mut().filter(|it| it.is_shared) {
            buffer.is_written = false;
            buffer.reads.clear();
            buffer.offsets.clear();
        }
    }
}

/// A barrier opens, at which the `arrived` warps have been. The `waiters` among them are still there.
pub fn barrier<const W: usize>(context: &mut Context<'_, W>, arrived: &[usize], waiters: &[usize]) {
    if waiters.len() == context.foreign.mailboxes.len() {
        context.foreign.sanitizer.iter_mut().for_each(Sanitizer::forget_shared);
        context.races.block_barrier();
    } else {
        context.races.warps_barrier(arrived, waiters);
    }
}

/// `words` has where each lane's first word is kept, and how far its next is from that.
#[inline(never)]
pub fn check<const W: usize>(
    warp: &Warp<W>,
    context: &mut Context<'_, W>,
    access: &Access,
    number: u32,
    part: &Part<W>,
    words: (&[u32; W], u32),
) -> Stepped {
    let Some(sanitizer) = &mut context.foreign.sanitizer else { return Ok(()) };
    let (watched, races, buffer) = (&mut sanitizer.buffers[part.buffer], &mut context.races, part.buffer);
    if matches!(part.space, Space::Global | Space::Shared) {
        let touch = match access.verb {
            Verb::Load if access.is_strong => Touch::StrongRead,
            Verb::Load => Touch::Read,
            _ if access.is_strong => Touch::Update,
            _ => Touch::Write,
        };
        watched.touch(races, warp, part, (touch, access.bytes(), number)).map_err(|(lane, offset, first)| {
            let first_site = first.access.map(|it| context.code.accesses[it].0);
            let kinds = [first.kind, access.kind()];
            stop(1 << lane, Cause::Race { buffer, indices: vec![offset], kinds, first: first.thread, first_site })
        })?;
        if access.polls() {
            races.acquire(warp.first_thread, part.lanes);
        }
    }
    if matches!(part.space, Space::Shared | Space::Local) { watched.define(access, part, words) } else { Ok(()) }
}

impl Watched {
    /// It fails with a lane, the offset of its byte, and the access that it races with.
    fn touch<const W: usize>(
        &mut self,
        races: &mut Races,
        warp: &Warp<W>,
        part: &Part<W>,
        (touch, bytes, access): (Touch, u32, u32),
    ) -> Result<(), (usize, u32, Earlier)> {
        let (time, lanes, first_thread) = (races.now(), part.lanes, warp.first_thread);
        if matches!(touch, Touch::Read | Touch::StrongRead) && !self.is_written {
            let (offsets, is_whole) = (&part.offsets, lanes == first_lanes(W as u32));
            let is_run = is_whole && (0..W).fold(true, |all, it| all & (offsets[it] == offsets[0] + it as u32 * bytes));
            match (is_run, is_whole) {
                (true, _) => self.offsets.push(offsets[0]),
                (_, true) => self.offsets.extend_from_slice(offsets),
                _ => self.offsets.extend(each_lane(lanes).map(|lane| offsets[lane])),
            }
            self.reads.push(Read { time, lanes, first_thread, access, bytes: bytes as u8, touch, is_run });
            if self.offsets.len() + 8 * self.reads.len() > LONGEST_LOG {
                self.replay(races, part.buffer);
            }
            return Ok(());
        }
        self.replay(races, part.buffer);
        self.is_written = true;
        each_lane(lanes).try_for_each(|lane| {
            let mark = (time, first_thread + lane as u32, access);
            races.record_bytes(part.buffer, part.offsets[lane], bytes, touch, mark).map_err(|it| (lane, it.0, it.1))
        })
    }

    fn replay(&mut self, races: &mut Races, buffer: usize) {
        let mut offsets = self.offsets.drain(..);
        for Read { time, lanes, first_thread, access, bytes, touch, is_run } in self.reads.drain(..) {
            let start = if is_run { offsets.next() } else { None };
            for lane in each_lane(lanes).map(|it| it as u32) {
                let offset = start.map(|it| it + lane * u32::from(bytes)).or_else(|| offsets.next()).unwrap_or(0);
                // When it was logged, there was no write for it to race with.
                _ = races.record_bytes(buffer, offset, bytes.into(), touch, (time, first_thread + lane, access));
            }
        }
    }

    /// Compilers copy the padding of local structures, so there an element counts as written if any of it is.
    fn define<const W: usize>(
        &mut self,
        access: &Access,
        part: &Part<W>,
        (words, stride): (&[u32; W], u32),
    ) -> Result<(), Stop> {
        let (mask, is_store) = ((1u32 << access.bytes()) - 1, access.verb == Verb::Store);
        let (count, element) = (access.bytes().div_ceil(4), (1u32 << access.element) - 1);
        for lane in each_lane(part.lanes) {
            let (shift, mut defined) = (part.offsets[lane % W] % 4, 0);
            for word in 0..count {
                let bits = &mut self.defined[(words[lane % W] + word * stride) as usize];
                *bits |= if is_store { (mask << shift) as u8 & 0xf } else { 0 };
                defined |= u32::from(*bits) << (4 * word);
            }
            let missing = mask & !(defined >> shift);
            if missing == 0 {
                continue;
            }
            let is_bad = |number: &u32| {
                let missing = missing >> (number * access.element) & element;
                let is_wanted = access.verb != Verb::Load || access.used >> number & 1 == 1;
                is_wanted && if part.space == Space::Local { missing == element } else { missing != 0 }
            };
            if let Some(number) = (0..access.count).find(is_bad) {
                let indices = vec![part.offsets[lane] + number * access.element];
                return Err(stop(1 << lane, Cause::Uninitialised { buffer: part.buffer, indices }));
            }
        }
        Ok(())
    }
}
