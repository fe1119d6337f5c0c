//! Managed and pinned memory, which is the program's own, as kernels see it.
//!
//! Kernels use a *mirror*: an allocation of the device that answers to the program's addresses. Mirrors are filled
//! before each launch, and what has changed is written back after it. Most pinned memory only ever feeds copies, so an
//! allocation gets a mirror only once it is *exposed*: a word that points into it has been an argument, has been copied
//! to the device, or lies in another mirror. A kernel has no other way to learn its address.

use std::ops::Range;

use heddle_gpu_sim::timetable::Region;
use heddle_gpu_sim::{Bytes, DeviceMemory};

use super::memory::Allocation;
use super::{Code, Done, Runtime};

/// Changes are written back in pieces of this size, so that another thread's writes elsewhere are not undone.
const PIECE_BYTES: usize = 64;

/// What each mirror held before a launch, by the program's address.
pub struct Before(Vec<(u64, Vec<u8>)>);

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

/// The runs of pieces in which two contents differ.
fn changes(old: &[u8], new: &[u8]) -> Vec<Range<usize>> {
    let mut runs = Vec::<Range<usize>>::new();
    if old == new {
        return runs;
    }
    for (position, (old, new)) in old.chunks(PIECE_BYTES).zip(new.chunks(PIECE_BYTES)).enumerate() {
        let start = position * PIECE_BYTES;
        match runs.last_mut() {
            _ if old == new => {}
            Some(last) if last.end == start => last.end += new.len(),
            _ => runs.push(start..start + new.len()),
        }
    }
    runs
}

impl Runtime<'_> {
    /// Gives a mirror to the allocation at an address, if that is in the program's memory, and gives the address that
    /// kernels have for it. That is another only if the program's is one that the simulator uses itself.
    pub fn expose(&mut self, address: u64) -> Done<u64> {
        let Some(allocation) = self.allocations.near(address).filter(|found| found.kind.is_hosted()) else {
            return Ok(address);
        };
        let start = allocation.start;
        if !self.allocations.mirrors.contains_key(&start) {
            if allocation.bytes > u32::MAX.into() {
                return Err(Code::MemoryAllocation.because("memory that a kernel uses must come in under 4 GiB"));
            }
            let mirror = self.memory.allocate(&allocation.name, Bytes::zeroed(allocation.bytes as usize));
            let mirror = mirror.map_err(|error| Code::MemoryAllocation.because(error))?;
            if DeviceMemory::is_host_address(start) {
                self.memory.relocate(mirror, start);
            }
            self.allocations.mirrors.insert(start, mirror);
            self.allocations.unmirrored -= 1;
        }
        Ok(if DeviceMemory::is_host_address(start) {
            address
        } else {
            self.allocations.mirrors[&start] + (address - start)
        })
    }

    /// Exposes what the words of some bytes point to.
    pub fn expose_within(&mut self, bytes: &[u8]) -> Done {
        if self.allocations.unmirrored == 0 {
            return Ok(());
        }
        words(bytes)
            .filter(|&word| DeviceMemory::is_host_address(word))
            .try_for_each(|word| self.expose(word).map(drop))
    }

    /// Likewise for a launch's arguments. It gives the managed memory that they point to, which migrates.
    pub fn expose_arguments(&mut self, values: &[Vec<u8>]) -> Done<Vec<Region>> {
        values.iter().try_for_each(|value| self.expose_within(value))?;
        let named = values.iter().flat_map(|value| words(value)).filter_map(|word| self.allocations.at(word));
        let managed = named.filter(|allocation| allocation.kind.is_managed());
        Ok(managed.map(|allocation| allocation.region(allocation.start, allocation.bytes)).collect())
    }

    /// Fills every mirror, with those that this exposes.
    pub fn bring_in(&mut self) -> Done<Before> {
        let mut before = Vec::new();
        let mut filled = std::collections::HashSet::new();
        while filled.len() < self.allocations.mirrors.len() {
            let unfilled: Vec<_> =
                self.allocations.mirrors.keys().filter(|&&start| filled.insert(start)).copied().collect();
            for start in unfilled {
                let contents = self.fill(start)?;
                self.expose_within(&contents)?;
                before.push((start, contents));
            }
        }
        Ok(Before(before))
    }

    /// Writes back what a launch has changed.
    pub fn bring_out(&mut self, Before(before): Before) -> Done {
        for (start, old) in before {
            let new = self.memory.read(self.allocations.mirrors[&start], old.len()).expect("a mirror is as large");
            for run in changes(&old, new) {
                self.link.write(start + run.start as u64, &new[run])?;
            }
        }
        Ok(())
    }

    /// Tells the timetable of the host's writes to the managed memory at an address.
    pub fn notice_writes(&mut self, address: u64) -> Done {
        self.expose(address)?;
        let start = self.hosted(address)?.start;
        let contents = self.fill(start)?;
        self.expose_within(&contents)
    }

    /// Fills one mirror, and gives its contents. Managed pages that the host has changed are taken to be at the host.
    fn fill(&mut self, start: u64) -> Done<Vec<u8>> {
        let allocation: Allocation = self.hosted(start)?.clone();
        let mirror = self.allocations.mirrors[&start];
        let contents = self.link.read(start, allocation.bytes)?;
        let changed = changes(self.memory.read(mirror, contents.len()).expect("a mirror is as large"), &contents);
        if let (Some(first), Some(last)) = (changed.first(), changed.last()) {
            self.memory.write(mirror, &contents).expect("a mirror is as large");
            if allocation.kind.is_managed() {
                self.order.touch(&allocation.region(start + first.start as u64, (last.end - first.start) as u64));
            }
        }
        Ok(contents)
    }

    /// A copy has written to the program's memory, which is no change of the host's.
    pub fn keep_mirror(&mut self, address: u64, bytes: &[u8]) {
        let start = self.allocations.at(address).map(|allocation| allocation.start);
        if let Some((start, mirror)) = start.and_then(|start| self.allocations.mirrors.get_key_value(&start)) {
            _ = self.memory.write(mirror + (address - start), bytes);
        }
    }
}
