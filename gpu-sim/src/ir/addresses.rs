//! What a pointer's bits mean.
//!
//! Each buffer has addresses of its own, far from any other's, so a pointer names its buffer and a stray one names
//! none. A quarter of each range lies before the buffer's start, so that a small negative index is blamed on it. Shared
//! and local buffers have addresses that fit 32 bits, as do the constants among a device's first allocations. All are
//! generic addresses as they are.

use super::Space;

/// The bits of a range below 2^32, and of one above.
const NEAR: u32 = 22;
const FAR: u32 = 40;
const NEAR_CONSTANTS: u64 = 256;
const FIRST_CONSTANT_RANGE: u64 = (1 << (32 - NEAR)) - NEAR_CONSTANTS;

/// The most buffers of a kernel that pointers can reach.
pub const MOST_BUFFERS: usize = FIRST_CONSTANT_RANGE as usize - 1;
/// The most bytes in a buffer outside global memory.
pub const MOST_BYTES: u64 = 3 << (NEAR - 2);
/// The most allocations in a device's life. No address is given out twice.
pub(crate) const MOST_ALLOCATIONS: u64 = (1 << (64 - FAR)) - 1;

/// The addresses that a host's process may have and a kernel's buffers do not, and the first allocation above them.
pub(crate) const OF_HOST: std::ops::Range<u64> = 1 << 32..1 << 47;
pub(crate) const FIRST_BEYOND_HOST: u64 = OF_HOST.end >> FAR;

/// What has a range of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    /// A shared or local buffer, by its position in the kernel.
    Buffer(usize),
    /// An allocation of the device, by its number.
    Allocation(u64),
}

fn start(range: u64, bits: u32) -> u64 {
    (4 * range + 1) << (bits - 2)
}

/// The address of a kernel's shared or local buffer, given by position.
pub fn of_buffer(buffer: usize) -> u64 {
    start(buffer as u64 + 1, NEAR)
}

pub(crate) fn of_allocation(number: u64, space: Space) -> u64 {
    if space == Space::Constant && number < NEAR_CONSTANTS {
        start(FIRST_CONSTANT_RANGE + number, NEAR)
    } else {
        start(number + 1, FAR)
    }
}

/// All that can hold an address. It need not exist, nor start in that range.
pub(crate) fn owner(address: u64) -> Owner {
    let range = address >> NEAR;
    if address >> 32 != 0 {
        Owner::Allocation((address >> FAR).wrapping_sub(1))
    } else if range >= FIRST_CONSTANT_RANGE {
        Owner::Allocation(range - FIRST_CONSTANT_RANGE)
    } else {
        Owner::Buffer((range as usize).wrapping_sub(1))
    }
}

/// Whether two addresses are in one range.
pub(crate) fn are_neighbours(first: u64, second: u64) -> bool {
    (first ^ second) >> if first >> 32 == 0 { NEAR } else { FAR } == 0
}
