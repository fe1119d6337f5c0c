//! Allocations of every kind, by the addresses that the program has for them.

use std::collections::BTreeMap;

use heddle_gpu_sim::timetable::{Place, Region};
use heddle_gpu_sim::{AccessKind, Bytes, DeviceMemory};

use super::copies::Side;
use super::{Code, Done, Mistake, Runtime};

/// Rows of pitched memory start at multiples of this.
const PITCH_BYTES: u64 = 512;
/// So much follows an allocation in the program's memory, so that an overrun does not reach the next.
const GAP_BYTES: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    /// A `__device__` or `__constant__` one.
    Variable,
    Pinned,
    /// By `cudaHostRegister`.
    Registered,
    Managed,
    /// A `__managed__` one.
    ManagedVariable,
}

impl Kind {
    /// Whether its bytes are in the program's memory.
    pub fn is_hosted(self) -> bool {
        !matches!(self, Self::Device | Self::Variable)
    }

    pub fn is_managed(self) -> bool {
        matches!(self, Self::Managed | Self::ManagedVariable)
    }

    /// Whether it counts as the device's, and is the program's to free.
    fn takes_room(self) -> bool {
        matches!(self, Self::Device | Self::Managed)
    }
}

#[derive(Clone)]
pub struct Allocation {
    pub start: u64,
    pub bytes: u64,
    pub kind: Kind,
    pub device: usize,
    pub name: String,
    /// What it was asked for with.
    pub flags: u32,
    /// How many came before it.
    number: u32,
}

impl Allocation {
    /// Some of its bytes, as the timetable knows them.
    pub fn region(&self, address: u64, bytes: u64) -> Region {
        let place = match self.kind {
            Kind::Device | Kind::Variable => Some(Place::Device(self.device)),
            Kind::Pinned | Kind::Registered => Some(Place::Host),
            Kind::Managed | Kind::ManagedVariable => None,
        };
        Region { buffer: Some(self.number), bytes: address - self.start..address - self.start + bytes, place }
    }
}

#[derive(Default)]
pub struct Allocations {
    by_start: BTreeMap<u64, Allocation>,
    /// For each in the program's memory that kernels can reach, the address of their copy.
    pub mirrors: BTreeMap<u64, u64>,
    /// How many others are in the program's memory.
    pub unmirrored: usize,
    added: u32,
    /// How many the program has asked for, and the bytes that they now take of the device's.
    asked: u64,
    taken_bytes: u64,
}

impl Allocations {
    pub fn add(&mut self, start: u64, bytes: u64, kind: Kind, device: usize, name: String) -> &mut Allocation {
        self.added = self.added.wrapping_add(1);
        self.unmirrored += usize::from(kind.is_hosted());
        self.taken_bytes += if kind.takes_room() { bytes } else { 0 };
        let allocation = Allocation { start, bytes, kind, device, name, flags: 0, number: self.added };
        self.by_start.entry(start).insert_entry(allocation).into_mut()
    }

    /// The one that has an address.
    pub fn at(&self, address: u64) -> Option<&Allocation> {
        let (_, allocation) = self.by_start.range(..=address).next_back()?;
        Some(allocation).filter(|allocation| address - allocation.start < allocation.bytes)
    }

    /// Likewise, or the one that ends there.
    pub fn near(&self, address: u64) -> Option<&Allocation> {
        self.at(address).or_else(|| self.at(address.checked_sub(1)?))
    }

    pub fn leak(&self) -> Option<Mistake> {
        let leaked = || self.by_start.values().filter(|leaked| leaked.kind.takes_room() || leaked.kind == Kind::Pinned);
        let first = leaked().min_by_key(|allocation| allocation.number)?.name.clone();
        Some(Mistake::Leak {
            allocations: leaked().count() as u64,
            bytes: leaked().map(|leaked| leaked.bytes).sum(),
            first,
        })
    }
}

impl Runtime<'_> {
    pub fn free_bytes(&self) -> u64 {
        self.setup.memory_bytes - self.allocations.taken_bytes
    }

    /// As in `cudaMalloc #3`, for the third allocation of any kind.
    fn next_name(&mut self) -> String {
        self.allocations.asked += 1;
        format!("{} #{}", self.call.stem().0, self.allocations.asked)
    }

    /// Memory of the device's, pinned or managed. No bytes are at address 0.
    pub fn allocate(&mut self, kind: Kind, bytes: u64, flags: u32) -> Done<u64> {
        self.check_fault()?;
        let name = self.next_name();
        if bytes == 0 {
            return Ok(0);
        } else if kind.takes_room() && bytes > self.free_bytes() {
            let cause = format!("{bytes} bytes are asked for, and `--max-memory` leaves {}", self.free_bytes());
            return Err(Code::MemoryAllocation.because(cause));
        } else if kind.takes_room() && bytes > u32::MAX.into() {
            return Err(Code::MemoryAllocation.because("an allocation on the simulator must be under 4 GiB"));
        }
        let address = if kind.is_hosted() {
            self.link.allocate(bytes.saturating_add(GAP_BYTES))?
        } else {
            let allocated = if self.setup.sanitizes {
                self.memory.allocate_unwritten(&name, bytes as u32)
            } else {
                self.memory.allocate(&name, Bytes::zeroed(bytes as usize))
            };
            allocated.map_err(|error| Code::MemoryAllocation.because(error))?
        };
        let device = self.device();
        self.allocations.add(address, bytes, kind, device, name).flags = flags;
        Ok(address)
    }

    /// Likewise, and puts its address at `result`.
    pub fn allocate_to(&mut self, result: u64, kind: Kind, bytes: u64, flags: u32) -> Done {
        let address = self.allocate(kind, bytes, flags)?;
        self.link.set(result, address)
    }

    /// Gives the address and the pitch.
    pub fn allocate_rows(&mut self, row_bytes: u64, rows: u64) -> Done<[u64; 2]> {
        let pitch = row_bytes.checked_next_multiple_of(PITCH_BYTES).unwrap_or(u64::MAX);
        Ok([self.allocate(Kind::Device, pitch.saturating_mul(rows), 0)?, pitch])
    }

    /// A `__managed__` variable.
    pub fn allocate_variable(&mut self, name: &str, initial: &[u8]) -> Done<u64> {
        let bytes = initial.len() as u64;
        let address = self.link.allocate(bytes + GAP_BYTES)?;
        self.link.write(address, initial)?;
        self.allocations.add(address, bytes, Kind::ManagedVariable, 0, crate::ptx::plain_name(name));
        self.expose(address)?;
        Ok(address)
    }

    pub fn register_memory(&mut self, address: u64, bytes: u64, flags: u32) -> Done {
        let end = address.saturating_add(bytes);
        if address == 0 || bytes == 0 || DeviceMemory::is_device_address(end) {
            return Err(Code::InvalidValue.because("it is given no memory of the host's"));
        } else if self.allocations.at(address).is_some()
            || self.allocations.by_start.range(address..end).next().is_some()
        {
            return Err(Code::HostMemoryAlreadyRegistered.because("some of the memory is registered already"));
        }
        let name = self.next_name();
        let device = self.device();
        self.allocations.add(address, bytes, Kind::Registered, device, name).flags = flags;
        Ok(())
    }

    /// Frees an allocation of one of these kinds. If it `waits`, all the work of its device ends first.
    pub fn free(&mut self, address: u64, kinds: &[Kind], waits: bool) -> Done {
        self.check_fault()?;
        if address == 0 {
            return Ok(());
        }
        let code = if kinds == [Kind::Registered] { Code::HostMemoryNotRegistered } else { Code::InvalidValue };
        let allocation = match self.allocations.at(address) {
            None => return Err(code.because("the pointer is to no allocation, or to one that has been freed")),
            Some(Allocation { name, start, .. }) if *start != address => {
                return Err(code.because(format!("the pointer is {} bytes into `{name}`", address - start)));
            }
            Some(Allocation { name, kind, .. }) if !kinds.contains(kind) => {
                return Err(code.because(format!("`{name}` is another kind of memory")));
            }
            Some(allocation) => allocation.clone(),
        };
        if waits {
            self.synchronise_device(allocation.device)?;
        }
        self.remove(&allocation)
    }

    /// Frees an allocation in a stream's turn, which to other streams is a write of all of it.
    pub fn free_in_stream(&mut self, address: u64, stream: u64) -> Done {
        let stream = self.stream(stream)?;
        if let Some(bytes) = self.allocations.by_start.get(&address).map(|allocation| allocation.bytes) {
            self.order.record(stream);
            self.note_box(stream, AccessKind::Write, Side::flat(address), [bytes, 1, 1]);
        }
        self.free(address, &[Kind::Device], false)
    }

    fn remove(&mut self, &Allocation { start, bytes, kind, .. }: &Allocation) -> Done {
        let allocations = &mut self.allocations;
        allocations.by_start.remove(&start);
        allocations.taken_bytes -= if kind.takes_room() { bytes } else { 0 };
        match allocations.mirrors.remove(&start) {
            Some(mirror) => _ = self.memory.free(mirror),
            None if kind.is_hosted() => allocations.unmirrored -= 1,
            None => _ = self.memory.free(start),
        }
        if matches!(kind, Kind::Pinned | Kind::Managed) { self.link.release(start, bytes + GAP_BYTES) } else { Ok(()) }
    }

    /// Frees all that a device has, and lets it work again if a kernel has failed.
    pub fn reset(&mut self, device: usize) -> Done {
        self.fault = None;
        self.synchronise_device(device)?;
        let is_own = |allocation: &&Allocation| allocation.device == device && allocation.kind != Kind::ManagedVariable;
        let own: Vec<_> = self.allocations.by_start.values().filter(is_own).cloned().collect();
        own.iter().try_for_each(|allocation| self.remove(allocation))?;
        self.modules.unload(device);
        Ok(())
    }

    /// A `cudaPointerAttributes`: the type of memory and the device, and then the two sides' addresses.
    pub fn pointer_attributes(&mut self, result: u64, address: u64) -> Done {
        let (memory, device, hosted) = match self.allocations.at(address) {
            None => return self.link.set(result, [(-2i64 << 32) as u64, 0, address]),
            Some(found) if found.kind.is_managed() => (3, found.device, address),
            Some(found) if found.kind.is_hosted() => (1, found.device, address),
            Some(found) => (2, found.device, 0),
        };
        self.link.set(result, [memory | (device as u64) << 32, address, hosted])
    }

    pub fn hosted(&self, address: u64) -> Done<&Allocation> {
        let found = self.allocations.at(address).filter(|allocation| allocation.kind.is_hosted());
        found.ok_or_else(|| Code::InvalidValue.because("the pointer is to no pinned memory"))
    }

    /// Has the pages of some managed memory move to a device, or with a negative one to the host.
    pub fn prefetch(&mut self, address: u64, bytes: u64, device: i32, stream: u64) -> Done {
        let stream = self.stream(stream)?;
        let place = if device < 0 { Place::Host } else { Place::Device(self.device_numbered(device as u64)?) };
        let region = self.region(address, bytes)?;
        if region.place.is_some() {
            return Err(Code::InvalidValue.because("the pointer is to no managed memory"));
        }
        self.notice_writes(address)?;
        let task = self.order.enqueue(stream, None);
        self.order.timetable.prefetch(task, &region, place);
        Ok(())
    }

    /// Some bytes, which must lie in one allocation or be ordinary memory of the program's.
    pub fn region(&self, address: u64, bytes: u64) -> Done<Region> {
        match self.allocations.at(address) {
            Some(allocation) if bytes <= allocation.start + allocation.bytes - address => {
                Ok(allocation.region(address, bytes))
            }
            Some(Allocation { name, start, bytes: size, .. }) => {
                let cause =
                    format!("{bytes} bytes at offset {} are outside `{name}`, which has {size}", address - start);
                Err(Code::InvalidValue.because(cause))
            }
            None if DeviceMemory::is_device_address(address) => {
                Err(Code::InvalidValue.because("the pointer is to no allocation, or to one that has been freed"))
            }
            None => Ok(Region { buffer: None, bytes: 0..bytes, place: Some(Place::Host) }),
        }
    }
}
