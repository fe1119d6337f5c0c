//! How many blocks of a kernel fit on one multiprocessor at once.
//!
//! These are the rules of NVIDIA's `cuda_occupancy.h` and, for compute capability 1.x and 2.x, of its Occupancy
//! Calculator. Each figure in them is a field of the machine. `tests/cuda/occupancy.rs` compares them with the header.

use serde::Serialize;

use crate::Machine;
use crate::machine::RegisterAllocation;

/// The resource that runs out first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Resource {
    /// The threads that a multiprocessor holds.
    Threads,
    /// The blocks that it holds.
    Blocks,
    /// Its registers.
    Registers,
    /// Its shared memory.
    SharedMemory,
    /// Its named barriers, of which only a kernel in PTX can use several.
    Barriers,
}

/// Theoretical occupancy: what the machine's limits allow, however few blocks a launch has.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Occupancy {
    /// The most 32-bit values that the IR holds at once. An assembler's own count will differ.
    pub registers_per_thread: u32,
    /// At least 1, since an assembler would spill registers to make a block fit.
    pub blocks_per_sm: u32,
    /// The warps of those blocks.
    pub warps_per_sm: u32,
    /// Those warps, as a share of the most that a multiprocessor holds.
    pub fraction: f64,
    /// What keeps out another block.
    pub limited_by: Resource,
}

impl Machine {
    /// The occupancy of blocks of this size, with this much shared memory and this many named barriers.
    #[doc(hidden)]
    pub fn occupancy(&self, threads: u32, registers_per_thread: u32, shared_bytes: u64, barriers: u32) -> Occupancy {
        let warps = threads.div_ceil(self.warp).max(1);
        let resident_warps = self.resident_threads / self.warp;
        let limits = [
            (Resource::Threads, Some(resident_warps / warps)),
            (Resource::Blocks, Some(self.resident_blocks)),
            (Resource::Registers, self.blocks_by_registers(warps, registers_per_thread)),
            (Resource::SharedMemory, self.blocks_by_shared_memory(shared_bytes)),
            (Resource::Barriers, self.resident_barriers.and_then(|resident| resident.checked_div(barriers))),
        ];
        let limits = limits.into_iter().filter_map(|(resource, blocks)| Some((resource, blocks?)));
        let (limited_by, blocks) = limits.min_by_key(|&(_, blocks)| blocks).expect("a block takes a block's place");
        let blocks_per_sm = blocks.max(1);
        let warps_per_sm = blocks_per_sm * warps;
        let fraction = (f64::from(warps_per_sm) / f64::from(resident_warps)).min(1.0);
        Occupancy { registers_per_thread, blocks_per_sm, warps_per_sm, fraction, limited_by }
    }

    /// `None` if a block takes none.
    fn blocks_by_registers(&self, warps: u32, registers_per_thread: u32) -> Option<u32> {
        let in_units = |registers: u64| registers.next_multiple_of(self.register_unit.into());
        let of_warp = u64::from(registers_per_thread) * u64::from(self.warp);
        match self.register_allocation {
            RegisterAllocation::Block => {
                let paid_warps = warps.next_multiple_of(self.warp_unit);
                let of_block = in_units(of_warp.saturating_mul(paid_warps.into()).min(u32::MAX.into()));
                how_many(self.registers, of_block)
            }
            // The register file is in `warp_unit` equal parts, and all of a warp's registers lie in one.
            RegisterAllocation::Warp => {
                let warps_in_part = how_many(self.registers / self.warp_unit, in_units(of_warp))?;
                Some(warps_in_part * self.warp_unit / warps)
            }
        }
    }

    /// `None` if a block takes none.
    fn blocks_by_shared_memory(&self, bytes: u64) -> Option<u32> {
        let taken = bytes.min(u32::MAX.into()) + u64::from(self.reserved_shared_bytes);
        how_many(self.shared_bytes, taken.next_multiple_of(self.shared_unit.into()))
    }
}

fn how_many(available: u32, each: u64) -> Option<u32> {
    u64::from(available).checked_div(each).map(|count| count as u32)
}
