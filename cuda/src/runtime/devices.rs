//! Devices: their attributes, which come from the machine file, and their settings.

use std::collections::{HashMap, HashSet};

use heddle_gpu_sim::Machine;

use super::{Code, Done, Runtime};

/// The shared memory that a block may have without opting in to more.
pub const USUAL_SHARED_BYTES: u32 = 48 << 10;
/// A machine file has only a bandwidth, so the memory's clock is that of a bus of this width.
const BUS_BITS: u32 = 4096;

/// What a program has set. It is remembered, and has no other effect.
#[derive(Default)]
pub struct Settings {
    /// By device.
    values: HashMap<(usize, Setting), u64>,
    /// Each device with one whose memory it has been allowed to use.
    peers: HashSet<(usize, usize)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Setting {
    Flags,
    CacheConfiguration,
    /// By its number in `cudaLimit`.
    Limit(u32),
}

/// One of `cudaDeviceAttr`, by its number. Whatever is not listed is a feature that the simulator lacks.
fn attribute(machine: &Machine, device: usize, number: u32) -> u32 {
    let speeds = machine.speeds();
    match number {
        1 => machine.max_threads,
        2..=4 => machine.max_block_extents()[number as usize - 2],
        5..=7 => machine.max_grid_extents()[number as usize - 5],
        8 => machine.block_shared_bytes().min(USUAL_SHARED_BYTES),
        9 => machine.constant_bytes,
        10 => machine.warp,
        // The largest pitch.
        11 => i32::MAX as u32,
        // The registers of a block, and of a multiprocessor.
        12 | 82 => machine.registers,
        13 => (speeds.clock_ghz * 1e6) as u32,
        // The extents of textures and surfaces, which here only memory limits. A program must be told something.
        21..=29 | 42 | 43 | 45..=49 | 52..=68 | 70 | 71 | 73 | 74 | 77 => 1 << 16,
        69 | 72 => 1 << 28,
        // The alignments of textures, surfaces and pitches.
        14 | 30 => 512,
        51 => 32,
        // Whether copies overlap kernels.
        15 => (speeds.copy_engines > 0).into(),
        16 => machine.sms,
        // Whether it is integrated.
        18 => (speeds.transfer_gbps == 0.0).into(),
        31 => (speeds.concurrent_kernels > 1).into(),
        // Its bus.
        33 => device as u32 + 1,
        // The memory's clock in kHz, with two transfers in a cycle.
        36 => (speeds.dram_gbps * 1e6 / f64::from(BUS_BITS / 4)) as u32,
        37 => BUS_BITS,
        38 => speeds.l2_bytes,
        39 => machine.resident_threads,
        40 => speeds.copy_engines,
        75 => machine.compute_capability() / 10,
        76 => machine.compute_capability() % 10,
        // Whether L1 holds global and local memory.
        79 | 80 => (machine.l1_bytes > 0).into(),
        81 => machine.shared_bytes,
        87 => (speeds.f32_lanes / speeds.f64_lanes) as u32,
        97 => machine.block_shared_bytes(),
        106 => machine.resident_blocks,
        // The part of L2 that a program may ask to persist, and its window. Asking changes nothing.
        108 | 109 if machine.compute_capability() >= 80 => speeds.l2_bytes / 2,
        111 => machine.reserved_shared_bytes,
        // Mapped memory, unified addresses, priorities, managed memory that the host may use at any time, cooperative
        // launches, registered memory and pools.
        19 | 41 | 78 | 83 | 89 | 95 | 99 | 115 => 1,
        _ => 0,
    }
}

/// The attributes in a `cudaDeviceProp`, in order from the size of memory on.
const PROPERTIES: [u32; 111] = [
    8, 12, 10, 11, 1, 2, 3, 4, 5, 6, 7, 13, 9, 75, 76, 14, 51, 15, 16, 17, 18, 19, 20, 21, 77, 69, 22, 23, 73, 74, 70,
    71, 72, 45, 46, 24, 25, 26, 47, 48, 49, 52, 42, 43, 27, 28, 29, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64, 65,
    66, 67, 68, 30, 31, 32, 33, 34, 50, 35, 40, 41, 36, 37, 38, 108, 39, 78, 79, 80, 81, 82, 83, 84, 85, 86, 87, 88,
    89, 90, 91, 95, 96, 97, 100, 101, 106, 109, 111, 99, 112, 113, 114, 115, 116, 117, 118, 119, 121, 125, 120,
];
/// Those that are a `size_t`, and those that CUDA 13 has dropped.
const SIZES: [u32; 9] = [8, 11, 9, 14, 51, 30, 81, 97, 111];
const DROPPED: [u32; 8] = [13, 15, 17, 20, 69, 36, 87, 96];
/// The bytes that follow them.
const RESERVED_BYTES: usize = 256;

impl<'a> Runtime<'a> {
    /// That of the current device.
    pub fn machine(&mut self) -> &'a Machine {
        &self.setup.machines[self.device()]
    }

    /// The device that an `int` names.
    pub fn device_numbered(&self, number: u64) -> Done<usize> {
        let count = self.setup.machines.len();
        let missing = || format!("there is no device {}; `--device` adds to the {count} that there are", number as i32);
        Some(number as u32 as usize)
            .filter(|&device| device < count)
            .ok_or_else(|| Code::InvalidDevice.because(missing()))
    }

    pub fn device_attribute(&mut self, result: u64, number: u32, device: u64) -> Done {
        let device = self.device_numbered(device)?;
        self.link.set(result, attribute(&self.setup.machines[device], device, number))
    }

    /// With a zero at its end, in so many bytes.
    pub fn device_name(&self, device: usize, bytes: usize) -> Vec<u8> {
        let mut name = format!("Heddle {}", self.setup.machines[device]).into_bytes();
        name.truncate(bytes.saturating_sub(1));
        name.resize(bytes, 0);
        name
    }

    pub fn device_uuid(device: usize) -> [u8; 16] {
        let mut uuid = *b"heddle device \0\0";
        uuid[15] = device as u8;
        uuid
    }

    pub fn device_properties(&mut self, result: u64, device: u64, has_dropped: bool) -> Done {
        let device = self.device_numbered(device)?;
        let mut bytes = self.device_name(device, 256);
        bytes.extend(Self::device_uuid(device));
        // Two identifiers that only Windows has.
        bytes.extend([0; 16]);
        bytes.extend(self.setup.memory_bytes.to_le_bytes());
        for number in PROPERTIES.into_iter().filter(|number| !has_dropped || !DROPPED.contains(number)) {
            let size = if SIZES.contains(&number) { 8 } else { 4 };
            bytes.resize(bytes.len().next_multiple_of(size), 0);
            bytes.extend(&u64::from(attribute(&self.setup.machines[device], device, number)).to_le_bytes()[..size]);
        }
        bytes.extend([0; RESERVED_BYTES]);
        self.link.write(result, &bytes)
    }

    pub fn setting(&mut self, setting: Setting) -> Done<u64> {
        let device = self.device();
        // The stack, the buffer of `printf`, the heap, two limits on nested launches, and two on L2.
        const LIMITS: [u64; 7] = [1024, 1 << 20, 8 << 20, 2, 2048, 64, 0];
        let usual = match setting {
            Setting::Flags | Setting::CacheConfiguration => 0,
            Setting::Limit(limit) => {
                *LIMITS.get(limit as usize).ok_or_else(|| Code::UnsupportedLimit.because("there is no such limit"))?
            }
        };
        Ok(self.settings.values.get(&(device, setting)).copied().unwrap_or(usual))
    }

    pub fn get_setting(&mut self, result: u64, setting: Setting) -> Done {
        let value = self.setting(setting)?;
        if let Setting::Limit(_) = setting { self.link.set(result, value) } else { self.link.set(result, value as u32) }
    }

    pub fn set_setting(&mut self, setting: Setting, value: u64) -> Done {
        self.setting(setting)?;
        let device = self.device();
        self.settings.values.insert((device, setting), value);
        Ok(())
    }

    /// Any device can reach any other.
    pub fn can_access_peer(&mut self, result: u64, device: u64, peer: u64) -> Done {
        let are_peers = self.device_numbered(device)? != self.device_numbered(peer)?;
        self.link.set(result, u32::from(are_peers))
    }

    /// By its number in `cudaDeviceP2PAttr`: the link's rank, and whether it allows accesses, atomics and arrays.
    pub fn peer_attribute(&mut self, result: u64, attribute: u32, device: u64, peer: u64) -> Done {
        if self.device_numbered(device)? == self.device_numbered(peer)? {
            return Err(Code::InvalidDevice.because("a device is not its own peer"));
        }
        self.link.set(result, u32::from(matches!(attribute, 2..=4)))
    }

    /// Its domain, bus, slot and function as text, in at most so many bytes.
    pub fn bus_name(&mut self, result: u64, bytes: u64, device: u64) -> Done {
        let mut name = format!("0000:{:02X}:00.0", self.device_numbered(device)? + 1).into_bytes();
        name.truncate((bytes as u32 as usize).saturating_sub(1));
        name.push(0);
        self.link.write(result, &name)
    }

    pub fn set_peer_access(&mut self, peer: usize, is_enabled: bool) -> Done {
        let pair = (self.device(), peer);
        match is_enabled {
            _ if pair.0 == peer => Err(Code::InvalidDevice.because("a device is not its own peer")),
            true if !self.settings.peers.insert(pair) => Err(Code::PeerAccessAlreadyEnabled.quietly()),
            false if !self.settings.peers.remove(&pair) => Err(Code::PeerAccessNotEnabled.quietly()),
            _ => Ok(()),
        }
    }

    pub fn memory_information(&mut self, free: u64, total: u64) -> Done {
        self.link.offer(free, self.free_bytes())?;
        self.link.offer(total, self.setup.memory_bytes)
    }
}
