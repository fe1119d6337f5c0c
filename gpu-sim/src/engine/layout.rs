//! The buffers that a launch can reach: the kernel's, and then the allocations of device memory.

use std::ops::Range;
use std::sync::Arc;

use crate::cost::LINE;
use crate::ir::addresses::{self, Owner};
use crate::ir::{self, Kernel, Mode, Record, Space, Verb};
use crate::launch::Given;
use crate::memory::Genuine;
use crate::timing::Name;
use crate::{AccessKind, Cause, DeviceMemory, L2Cache, Memory, View};

/// A buffer, as a launch sees it.
pub struct Region {
    pub space: Space,
    pub extents: [u32; 3],
    /// The size of a cell, and its fields if it is a struct.
    pub cell_bytes: u32,
    pub record: Option<Arc<Record>>,
    /// For a view, the bytes before its first cell. They count among its bytes, so that those start on a boundary.
    pub lead: u32,
    view: Option<View>,
    /// The bytes that an access may touch, and those with any padding. In local memory they are one thread's.
    pub bytes: u64,
    pub padded: u64,
    /// The pointer to its start, if it has one.
    pub start: Option<u64>,
    /// Its address to the counters and L1, which see the buffers side by side, and its first line to L2.
    pub address: u64,
    pub l2_line: u32,
    pub is_checked: bool,
    pub traps_unwritten: bool,
    /// There if it does so in global memory.
    pub genuine: Option<Genuine>,
    /// Whether a store may write a part of one of its words.
    pub has_fragments: bool,
    name: Name,
}

impl Region {
    pub fn is_scratch(&self) -> bool {
        matches!(self.space, Space::Shared | Space::Local)
    }

    /// The indices of the cell that has a byte, and then the position of its field if it is a struct.
    pub fn indices(&self, rank: usize, byte: usize) -> Vec<u32> {
        let offset = byte - self.lead as usize;
        let cell = (offset / self.cell_bytes as usize) as u32;
        let stride = |axis: usize| self.extents[axis + 1..].iter().product::<u32>();
        let field = self.record.as_ref().map(|record| record.field_at(offset as u32 % self.cell_bytes) as u32);
        (0..rank).map(|axis| cell / stride(axis) % self.extents[axis]).chain(field).collect()
    }

    /// Which bytes of which buffer it is.
    fn extent(&self) -> (Name, u64, u64) {
        (self.name, self.view.map_or(0, |view| view.start), self.padded)
    }

    /// All that a block has of it, given the lanes of its warps.
    fn bytes_in_block(&self, lanes: u32) -> u64 {
        self.padded * if self.space == Space::Local { lanes.into() } else { 1 }
    }

    /// The 64-bit words that a block keeps it in. Local memory has whole 32-bit words for each lane.
    pub fn scratch_words(&self, lanes: u32) -> usize {
        match self.space {
            Space::Shared => self.padded.div_ceil(8) as usize,
            Space::Local => (self.padded.div_ceil(4) * u64::from(lanes)).div_ceil(2) as usize,
            Space::Global | Space::Constant => 0,
        }
    }
}

pub struct Layout {
    pub regions: Vec<Region>,
    /// The number of each allocation, in the order of their regions.
    allocations: Vec<u64>,
    /// The start and the region of each that has an address of the host's, in order.
    relocated: Vec<(u64, usize)>,
    /// The numbers of all that there have ever been.
    allocated: Range<u64>,
    /// The size of all the regions.
    pub lines: u64,
    /// The lanes of a block, with the idle ones of a last, partial warp.
    pub lanes: u32,
}

/// By region, the memory that the launch was given.
pub type Lent<'m> = Vec<Option<Memory<'m>>>;

impl Layout {
    /// Each buffer starts on a 256-byte boundary, with the allocations first.
    pub fn new<'m>(
        kernel: &Kernel,
        lanes: u32,
        given: Vec<Given<'m>>,
        memory: Option<&'m mut DeviceMemory>,
        sanitizes: bool,
    ) -> (Self, Lent<'m>) {
        let allocated = memory.as_ref().map_or(0..0, |memory| memory.allocated.clone());
        let mut layout =
            Self { regions: Vec::new(), allocations: Vec::new(), relocated: Vec::new(), allocated, lines: 0, lanes };
        let relocated = memory.as_ref().map(|memory| memory.relocated.clone()).unwrap_or_default();
        let mut lent = Vec::new();
        let accesses = kernel.ops().filter_map(ir::Op::access);
        let is_narrow = |access: &ir::Access| access.bytes() < 4 || access.piece.is_some() && access.element < 4;
        let fragments: Vec<_> = accesses.filter(|access| access.verb != Verb::Load && is_narrow(access)).collect();
        let has_fragments = |position, space| {
            fragments.iter().any(|access| match access.base() {
                Some(base) => base.buffers().contains(&position),
                None => kernel.space_of(access).is_none_or(|named| named == space),
            })
        };
        let region = |position, space, name, extents, padded| Region {
            space,
            extents,
            cell_bytes: 1,
            record: None,
            lead: 0,
            view: None,
            bytes: padded,
            padded,
            start: None,
            address: 0,
            l2_line: 0,
            is_checked: sanitizes && matches!(space, Space::Global | Space::Shared),
            traps_unwritten: sanitizes && matches!(space, Space::Shared | Space::Local),
            genuine: None,
            has_fragments: has_fragments(position, space),
            name,
        };
        let mut given = given.into_iter();
        for (position, buffer) in kernel.buffers.iter().enumerate() {
            let (name, extents, memory, view) = match buffer.extents {
                Some(extents) => (Name::Own(position), extents, None, None),
                None => {
                    let Given { identity, extents, memory, view } = given.next().expect("the launch was checked");
                    (Name::Given(identity), extents, Some(memory), view)
                }
            };
            let lead = view.map_or(0, View::lead);
            let bytes = lead + ir::cells(extents) * u64::from(buffer.cell_bytes());
            let mut region = region(position, buffer.space, name, extents, bytes);
            region.cell_bytes = buffer.cell_bytes();
            region.record = buffer.record.clone();
            region.lead = lead as u32;
            region.view = view;
            region.bytes = bytes.saturating_sub(buffer.padding.into());
            region.start = region.is_scratch().then(|| addresses::of_buffer(position));
            region.is_checked &= !buffer.is_reserved;
            region.traps_unwritten &= !buffer.is_reserved;
            region.is_checked |= buffer.mode == Mode::Checked && buffer.space != Space::Local;
            region.traps_unwritten |= buffer.traps_unwritten && region.is_scratch();
            layout.regions.push(region);
            lent.push(memory);
        }
        for (&number, allocation) in memory.into_iter().flat_map(|memory| &mut memory.allocations) {
            let start = addresses::of_allocation(number, allocation.space);
            let bytes = allocation.contents.len() as u32;
            let region = region(lent.len(), allocation.space, Name::Allocated(start), [bytes, 1, 1], bytes.into());
            let genuine = allocation.genuine.as_ref().filter(|_| sanitizes).map(Genuine::share);
            layout.regions.push(Region { start: Some(start), traps_unwritten: genuine.is_some(), genuine, ..region });
            layout.allocations.push(number);
            let words = &mut allocation.contents.words;
            lent.push(Some(if allocation.space == Space::Global {
                Memory::Writable(words)
            } else {
                Memory::ReadOnly(words)
            }));
        }
        relocated.into_iter().for_each(|(start, number)| layout.relocate(number, start));
        layout.give_addresses();
        (layout, lent)
    }

    fn region_of(&self, allocation: u64) -> Option<usize> {
        Some(self.regions.len() - self.allocations.len() + self.allocations.binary_search(&allocation).ok()?)
    }

    fn relocate(&mut self, allocation: u64, start: u64) {
        let position = self.region_of(allocation).expect("an allocation that is freed is forgotten");
        self.regions[position].start = Some(start);
        self.relocated.push((start, position));
    }

    /// The host's allocations lie close together, so only an address within a page of one is blamed on it.
    fn find_relocated(&self, address: u64) -> Option<(usize, i64)> {
        const NEAR: u64 = 2048;
        let after = self.relocated.partition_point(|&(start, _)| start <= address);
        let is_near = |&&(start, region): &&(u64, usize)| {
            (start - NEAR..start + self.regions[region].bytes + NEAR).contains(&address)
        };
        let &(start, region) = self.relocated[after.saturating_sub(1)..].iter().take(2).find(is_near)?;
        Some((region, address.wrapping_sub(start) as i64))
    }

    fn in_order_of_address(&self) -> impl Iterator<Item = usize> + use<> {
        let own = self.regions.len() - self.allocations.len();
        (own..self.regions.len()).chain(0..own)
    }

    /// A buffer that is given twice has one address.
    fn give_addresses(&mut self) {
        for position in self.in_order_of_address() {
            let (earlier, [region, ..]) = self.regions.split_at_mut(position) else { continue };
            let twin = || earlier.iter().find(|other| other.extent() == region.extent());
            let twin = if matches!(region.name, Name::Given(_)) { twin() } else { None };
            region.address = twin.map_or(self.lines * LINE, |twin| twin.address);
            self.lines += region.bytes_in_block(self.lanes).next_multiple_of(256) / LINE;
        }
    }

    pub fn place_in(&mut self, l2: &mut L2Cache) {
        for position in self.in_order_of_address() {
            let region = &mut self.regions[position];
            if region.space != Space::Shared {
                let view = region.view.unwrap_or(View { start: 0, buffer_bytes: region.bytes_in_block(self.lanes) });
                let lines_before = (view.start - view.lead()) / LINE;
                region.l2_line = l2.place(region.name, view.buffer_bytes).wrapping_add(lines_before as u32);
            }
        }
    }

    /// The region whose range of addresses has this one, and how far past its start that is.
    pub fn find(&self, address: u64) -> Option<(usize, i64)> {
        if !self.relocated.is_empty() && addresses::OF_HOST.contains(&address) {
            return self.find_relocated(address);
        }
        let position = match addresses::owner(address) {
            Owner::Buffer(position) => position,
            Owner::Allocation(number) => self.region_of(number)?,
        };
        let start = self.regions.get(position)?.start?;
        addresses::are_neighbours(start, address).then(|| (position, address.wrapping_sub(start) as i64))
    }

    /// The fault of an access that leads to no region.
    pub fn stray(&self, address: u64, kind: AccessKind) -> Cause {
        if self.is_freed(address) { Cause::Freed { address, kind } } else { Cause::WildPointer { address, kind } }
    }

    /// Whether an address is in the range of an allocation that is no more.
    fn is_freed(&self, address: u64) -> bool {
        let Owner::Allocation(number) = addresses::owner(address) else { return false };
        self.allocated.contains(&number) && self.allocations.binary_search(&number).is_err()
    }

    /// The bytes of a block's shared and local memory.
    pub fn scratch_bytes(&self) -> u64 {
        self.regions.iter().map(|region| 8 * region.scratch_words(self.lanes) as u64).sum()
    }
}
