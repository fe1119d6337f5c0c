//! From pointers to the cells that they name.

use fearless_simd::Simd;

use super::super::memory::{Cells, Word};
use super::super::registers::{File, Lane};
use super::super::{Context, Step, Stop, Warp, stop};
use crate::cost::{Cost, Pattern};
use crate::ir::Space;
use crate::ir::foreign::{Access, Verb, addresses};
use crate::lanes::{each_lane, from_fn, pack};
use crate::{Cause, Touched};

/// The lanes of a request that are in one buffer.
// With its offsets first and aligned, a copy moves them as the vectors that wrote them, and does not stall.
#[repr(C, align(64))]
pub struct Part<const W: usize> {
    /// In bytes. Those of other lanes may be anything.
    pub offsets: [u32; W],
    pub buffer: usize,
    pub space: Space,
    pub lanes: u64,
    pub is_uniform: bool,
}

/// What the timing model needs of a request. Of one to several buffers it gets the last part's cells.
#[repr(C, align(64))]
pub struct Served<const W: usize> {
    /// As [`Context::cells_of`] gives them. `bytes` is the size of one.
    pub cells: [u32; W],
    pub buffer: usize,
    pub space: Space,
    pub lanes: u64,
    pub bytes: u32,
    pub pattern: Pattern,
    pub cost: Cost,
}

impl<const W: usize> Default for Served<W> {
    fn default() -> Self {
        let (space, pattern, cost) = (Space::Global, Pattern::Uniform, Cost::default());
        Self { buffer: 0, space, lanes: 0, cells: [0; W], bytes: 0, pattern, cost }
    }
}

/// A sum in a 32-bit register wraps there.
#[inline(always)]
fn pointer<const W: usize>(warp: &Warp<W>, step: &Step<W>, access: &Access, lane: usize) -> u64 {
    let (file, slot) = step.decoded().operands[0];
    let sum = warp.get(file, slot, lane % W).wrapping_add_signed(access.offset);
    if file == File::Narrow { sum & 0xffff_ffff } else { sum }
}

impl<const W: usize> Context<'_, W> {
    /// The buffer whose addresses these are, its space, and how far past its start the address is.
    #[inline(always)]
    fn place(&self, address: u64) -> Option<(usize, Space, i64)> {
        let buffer = addresses::buffer(address);
        let &(space, _) = self.foreign.buffers.get(buffer)?;
        ((space == Space::Global) == (address >> 32 != 0))
            .then(|| (buffer, space, address.wrapping_sub(addresses::start(buffer, space)) as i64))
    }

    /// Where an access lands, or its fault.
    #[inline(always)]
    fn checked_place(&self, access: &Access, address: u64) -> Result<(usize, Space, u32), Cause> {
        let (bytes, kind) = (access.bytes(), access.kind());
        let (buffer, space, offset) = self.place(address).ok_or(Cause::WildPointer { address, kind })?;
        let is_allowed = match access.verb {
            Verb::Load => true,
            Verb::Store => space != Space::Constant,
            Verb::Update { .. } => matches!(space, Space::Global | Space::Shared),
        };
        let size = self.foreign.buffers[buffer].1;
        if !is_allowed || access.space.is_some_and(|it| it != space) {
            Err(Cause::WrongSpace { buffer, kind })
        } else if offset < 0 || offset + i64::from(bytes) > size.into() {
            Err(Cause::Outside { buffer, offset, bytes, size, kind })
        } else if offset as u32 & (bytes - 1) != 0 {
            Err(Cause::Misaligned { buffer, offset: offset as u32, bytes })
        } else {
            Ok((buffer, space, offset as u32))
        }
    }

    /// Those of `lanes` that are in the buffer of the first, which must not fault.
    #[inline(always)]
    pub(super) fn part<S: Simd>(
        &self,
        simd: S,
        warp: &Warp<W>,
        step: &Step<W>,
        access: &Access,
        lanes: u64,
    ) -> Result<Part<W>, Stop> {
        let address = pointer(warp, step, access, lanes.trailing_zeros() as usize);
        let (buffer, space, first) = self.checked_place(access, address).map_err(|cause| stop(lanes, cause))?;
        let (last, low_bits) = (self.foreign.buffers[buffer].1 - access.bytes(), access.bytes() - 1);
        let origin = (address - u64::from(first)).wrapping_sub(access.offset as u64);
        let (offsets, is_uniform, is_near): ([u32; W], _, _) = match step.decoded().operands[0] {
            (File::Wide, slot) => {
                let register = u64::register(warp, slot);
                let relative: [u64; W] = from_fn(|lane| register.lanes[lane].wrapping_sub(origin));
                let is_near = pack::<S, W>(simd, |lane| (relative[lane] >> 32) as u32 == 0);
                (from_fn(|lane| relative[lane] as u32), register.uniform, is_near)
            }
            (_, slot) => {
                let register = u32::register(warp, slot);
                (from_fn(|lane| register.lanes[lane].wrapping_sub(origin as u32)), register.uniform, u64::MAX)
            }
        };
        let fits = pack::<S, W>(simd, |lane| (offsets[lane] <= last) & (offsets[lane] & low_bits == 0));
        Ok(Part { buffer, space, lanes: lanes & is_near & fits, offsets, is_uniform })
    }

    /// Where each lane's first word is kept, and how far its next is from that. Local memory interleaves a warp's words.
    #[inline(always)]
    pub(super) fn words_of(&self, warp: &Warp<W>, part: &Part<W>) -> ([u32; W], u32) {
        match part.space {
            Space::Local => (self.interleaved(warp, part, 2), self.machine.warp),
            _ => (from_fn(|lane| part.offsets[lane] >> 2), 1),
        }
    }

    /// Each lane's cell as the meters count it, and the size of one.
    #[inline(always)]
    pub(super) fn cells_of(&self, warp: &Warp<W>, part: &Part<W>, access: &Access) -> ([u32; W], u32) {
        let bytes = access.metered_bytes(part.space);
        match part.space {
            Space::Local => (self.interleaved(warp, part, bytes.trailing_zeros()), bytes),
            _ => (from_fn(|lane| part.offsets[lane] >> bytes.trailing_zeros()), bytes),
        }
    }

    #[inline(always)]
    fn interleaved(&self, warp: &Warp<W>, part: &Part<W>, shift: u32) -> [u32; W] {
        let start = warp.first_thread * (self.foreign.buffers[part.buffer].1.next_multiple_of(16) >> shift);
        from_fn(|lane| (part.offsets[lane] >> shift).wrapping_mul(self.machine.warp).wrapping_add(start + lane as u32))
    }

    /// One byte, as a thread sees it.
    pub(super) fn byte_at(&mut self, warp: &Warp<W>, lane: usize, address: u64) -> Option<u8> {
        let (buffer, space, offset) = self.place(address)?;
        let offset = u32::try_from(offset).ok().filter(|&it| it < self.foreign.buffers[buffer].1)?;
        let word =
            self.words_of(warp, &Part { buffer, space, lanes: 0, offsets: [offset; W], is_uniform: true }).0[lane];
        let bits = match &self.regions[buffer].cells {
            Cells::ReadOnly(words) => bytemuck::cast_slice::<_, u32>(words)[word as usize],
            Cells::Scratch => self.scratch.cells(buffer)[word as usize],
            cells => u32::load(&u32::atomics(cells)[word as usize]),
        };
        Some(bits.to_le_bytes()[offset as usize % 4])
    }
}

/// For a watcher, the cell of each active lane. Its index counts in the access's own size.
pub fn touched<const W: usize>(warp: &Warp<W>, context: &Context<'_, W>, step: &Step<W>) -> Vec<Option<Touched>> {
    let Some(access) = step.pointer_access() else { return Vec::new() };
    let mut cells = vec![None; context.machine.warp as usize];
    for lane in each_lane(warp.active) {
        let pointer = pointer(warp, step, access, lane);
        cells[lane] = context.place(pointer).map(|(buffer, _, offset)| {
            let address = context.checked_place(access, pointer).ok().map(|(buffer, space, offset)| {
                let part = Part { buffer, space, lanes: 0, offsets: [offset; W], is_uniform: true };
                let (cells, bytes) = context.cells_of(warp, &part, access);
                context.regions[buffer].address + u64::from(cells[lane]) * u64::from(bytes)
            });
            Touched { buffer, indices: [(offset / i64::from(access.bytes())) as i32, 0, 0], address }
        });
    }
    cells
}
