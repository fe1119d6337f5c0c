//! Device memory: allocations that outlive launches, each at an address that never changes and is never used again.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Deref, DerefMut, Range};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::engine::POISON;
use crate::ir::addresses::{self, Owner};
use crate::ir::{Buffer, Mode, Space, Type};

/// A buffer's contents, in little-endian order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes {
    pub(crate) words: Vec<u64>,
    length: usize,
}

impl Bytes {
    /// So many zeros.
    pub fn zeroed(length: usize) -> Self {
        const WORDS_IN_A_PAGE: usize = 512;
        let mut words = vec![0; length.div_ceil(8)];
        // The system gives pages only as they are written, which would count towards a launch's time.
        words.iter_mut().step_by(WORDS_IN_A_PAGE).for_each(|word| *word = std::hint::black_box(0));
        Self { words, length }
    }
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Self {
        let mut own = Self::zeroed(bytes.len());
        own.copy_from_slice(bytes);
        own
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.length]
    }
}

impl DerefMut for Bytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.length]
    }
}

/// Why the host cannot have what it asks of a [`DeviceMemory`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum MemoryError {
    #[error("`{name}` has {bytes} bytes, and can have at most {most}")]
    TooLarge { name: String, bytes: u64, most: u64 },
    #[error("the device has given out all its addresses")]
    OutOfAddresses,
    #[error("{bytes} bytes at address {address:#x} are not all in one allocation")]
    Outside { address: u64, bytes: usize },
    #[error("no allocation starts at address {0:#x}")]
    NotAllocated(u64),
}

#[derive(Clone, Debug)]
pub(crate) struct Allocation {
    name: String,
    pub space: Space,
    pub contents: Bytes,
    /// There while it may have unwritten words.
    pub genuine: Option<Genuine>,
}

/// A word that holds [`POISON`] is unwritten, unless it is among these, to which that very value was written.
#[derive(Debug, Default)]
pub(crate) struct Genuine(Arc<Mutex<BTreeSet<usize>>>);

impl Genuine {
    fn words(&self) -> MutexGuard<'_, BTreeSet<usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The same set, for a launch to change.
    pub fn share(&self) -> Self {
        Self(self.0.clone())
    }

    pub fn has(&self, word: usize) -> bool {
        self.words().contains(&word)
    }

    pub fn set(&self, word: usize, is_genuine: bool) {
        _ = if is_genuine { self.words().insert(word) } else { self.words().remove(&word) };
    }
}

impl Clone for Genuine {
    fn clone(&self) -> Self {
        Self(Arc::new(self.words().clone().into()))
    }
}

impl Allocation {
    /// The words that hold the poison, of those that have any of these bytes.
    fn poisoned(&self, bytes: &Range<usize>) -> impl Iterator<Item = usize> {
        let words: &[u32] = bytemuck::cast_slice(&self.contents.words);
        (bytes.start / 4..bytes.end.div_ceil(4)).filter(|&word| words[word] == POISON)
    }

    fn write(&mut self, range: Range<usize>, bytes: &[u8]) {
        self.contents[range.clone()].copy_from_slice(bytes);
        if range.len() == self.contents.len() {
            self.genuine = None;
        } else if let Some(genuine) = self.genuine.as_ref().filter(|_| !range.is_empty()) {
            genuine.words().extend(self.poisoned(&range));
        }
    }
}

/// The global and constant memory of a device. A [launch](crate::Launch::memory) may reach all of it through pointers,
/// which may be stored in it, point into the middle of an allocation, and alias.
#[derive(Clone, Debug, Default)]
pub struct DeviceMemory {
    /// By number.
    pub(crate) allocations: BTreeMap<u64, Allocation>,
    /// The numbers that have been given out.
    pub(crate) allocated: Range<u64>,
    /// By the host's address that kernels have for it, the number of each allocation that has been relocated.
    pub(crate) relocated: BTreeMap<u64, u64>,
}

impl DeviceMemory {
    /// One that gives out no address that a process of the host's can have, but for those of constants.
    pub fn beside_a_host() -> Self {
        Self { allocated: addresses::FIRST_BEYOND_HOST..addresses::FIRST_BEYOND_HOST, ..Self::default() }
    }

    /// Whether an address is one that such a memory leaves to the host.
    pub fn is_host_address(address: u64) -> bool {
        addresses::OF_HOST.contains(&address)
    }

    /// Whether it is one that such a memory gives out, and the host cannot have.
    pub fn is_device_address(address: u64) -> bool {
        address >= addresses::OF_HOST.end
    }

    /// From now on kernels reach an allocation at an address of the host's. All else still goes by its own.
    pub fn relocate(&mut self, address: u64, to: u64) {
        self.relocated.extend(self.find(address, 0).map(|(number, _)| (to, number)));
    }

    /// Puts these bytes in global memory, and gives their address. The name is for messages.
    pub fn allocate(&mut self, name: impl Into<String>, contents: Bytes) -> Result<u64, MemoryError> {
        self.add(Allocation { name: name.into(), space: Space::Global, contents, genuine: None }, u32::MAX.into())
    }

    /// Likewise so many bytes that nothing has written yet, as `cudaMalloc` gives. The sanitizer finds reads of those, and
    /// they hold a pattern that is a NaN as a float.
    pub fn allocate_unwritten(&mut self, name: impl Into<String>, bytes: u32) -> Result<u64, MemoryError> {
        let length = bytes as usize;
        let contents = Bytes { words: vec![u64::from(POISON) << 32 | u64::from(POISON); length.div_ceil(8)], length };
        let genuine = Some(Genuine::default());
        self.add(Allocation { name: name.into(), space: Space::Global, contents, genuine }, u32::MAX.into())
    }

    /// Likewise, in constant memory.
    pub fn allocate_constant(&mut self, name: impl Into<String>, contents: Bytes) -> Result<u64, MemoryError> {
        self.add(
            Allocation { name: name.into(), space: Space::Constant, contents, genuine: None },
            addresses::MOST_BYTES,
        )
    }

    fn add(&mut self, allocation: Allocation, most: u64) -> Result<u64, MemoryError> {
        let bytes = allocation.contents.len() as u64;
        if bytes > most {
            return Err(MemoryError::TooLarge { name: allocation.name, bytes, most });
        } else if self.allocated.end == addresses::MOST_ALLOCATIONS {
            return Err(MemoryError::OutOfAddresses);
        }
        let address = addresses::of_allocation(self.allocated.end, allocation.space);
        self.allocations.insert(self.allocated.end, allocation);
        self.allocated.end += 1;
        Ok(address)
    }

    /// Takes out the allocation that starts at an address. From then on, a pointer into it is a fault.
    pub fn free(&mut self, address: u64) -> Result<Bytes, MemoryError> {
        let found = self.find(address, 0).ok().filter(|(_, range)| range.start == 0);
        self.relocated.retain(|_, number| found.as_ref().is_none_or(|(freed, _)| freed != number));
        let removed = found.and_then(|(number, _)| self.allocations.remove(&number));
        removed.map(|allocation| allocation.contents).ok_or(MemoryError::NotAllocated(address))
    }

    /// So many bytes from an address on.
    pub fn read(&self, address: u64, bytes: usize) -> Result<&[u8], MemoryError> {
        let (number, range) = self.find(address, bytes)?;
        Ok(&self.allocations[&number].contents[range])
    }

    /// Copies these bytes to an address.
    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), MemoryError> {
        let (number, range) = self.find(address, bytes.len())?;
        self.allocations.entry(number).and_modify(|allocation| allocation.write(range, bytes));
        Ok(())
    }

    /// Copies bytes within the device. Words that were unwritten are so in the copy, if they lie on words there too.
    pub fn copy(&mut self, to: u64, from: u64, bytes: usize) -> Result<(), MemoryError> {
        let (number, range) = self.find(from, bytes)?;
        let source = &self.allocations[&number];
        let mut unwritten = Vec::new();
        if let Some(genuine) = source.genuine.as_ref().filter(|_| to % 4 == from % 4) {
            unwritten.extend(source.poisoned(&range).filter(|&word| !genuine.has(word)));
        }
        let contents = source.contents[range.clone()].to_vec();
        let (number, target) = self.find(to, bytes)?;
        self.allocations.entry(number).and_modify(|allocation| {
            allocation.write(target.clone(), &contents);
            if !unwritten.is_empty() && allocation.space == Space::Global && allocation.genuine.is_none() {
                let poisoned = allocation.poisoned(&(0..allocation.contents.len())).collect();
                allocation.genuine = Some(Genuine(Arc::new(Mutex::new(poisoned))));
            }
            if let Some(genuine) = &allocation.genuine {
                unwritten.iter().for_each(|word| genuine.set(word - range.start / 4 + target.start / 4, false));
            }
        });
        Ok(())
    }

    /// The number of the allocation that holds these bytes, and where it does.
    fn find(&self, address: u64, bytes: usize) -> Result<(u64, Range<usize>), MemoryError> {
        let found = || {
            let Owner::Allocation(number) = addresses::owner(address) else { return None };
            let allocation = self.allocations.get(&number)?;
            let start = address.checked_sub(addresses::of_allocation(number, allocation.space))?;
            let end = start.checked_add(bytes as u64).filter(|&end| end <= allocation.contents.len() as u64)?;
            Some((number, start as usize..end as usize))
        };
        found().ok_or(MemoryError::Outside { address, bytes })
    }

    /// Each allocation as a buffer of words, from the oldest on. Faults and watchers number them so, after the
    /// kernel's own buffers.
    pub fn buffers(&self) -> impl Iterator<Item = Buffer> {
        self.allocations.values().map(|allocation| {
            let mode = if allocation.space == Space::Constant { Mode::Read } else { Mode::Write };
            Buffer::new(&allocation.name, allocation.space, mode, Type::U32, 1, None)
        })
    }
}
