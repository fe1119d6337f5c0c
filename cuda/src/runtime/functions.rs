//! The functions of the runtime: what each one's words are, and what is done with them.

use super::codes;
use super::copies::{ANY_DIRECTION, Mode, Side};
use super::devices::Setting;
use super::executable::VERSION_13;
use super::launches::{Arguments, Configuration};
use super::memory::Kind;
use super::{Done, Runtime, Stop};

/// A `dim3`, from its two words.
fn extents(first: u64, second: u64) -> [u32; 3] {
    [first as u32, (first >> 32) as u32, second as u32]
}

/// The device in a `cudaMemLocation`, or -1 for the host.
pub fn location(word: u64) -> i32 {
    if word as u32 == 1 { (word >> 32) as i32 } else { -1 }
}

impl Runtime<'_> {
    /// Does the call in hand, and gives what it returns.
    pub(super) fn dispatch(&mut self) -> Done<u64> {
        let [a, b, c, d, e, f, ..] = self.call.words;
        let (name, version) = self.call.stem();
        let groups: &[fn(&mut Self, &str) -> Done<bool>] = if self.call.is_of_driver() {
            &Self::DRIVER
        } else {
            &[Self::of_kernels, Self::of_copies, Self::of_streams, Self::of_memory, Self::of_devices, Self::of_modules]
        };
        match name {
            "cudaGetLastError" => {
                let last = self.thread().last_error.take();
                Ok(last.map_or(0, |code| code as u64))
            }
            "cudaPeekAtLastError" => Ok(self.thread().last_error.map_or(0, |code| code as u64)),
            "cudaGetErrorName" => self.string(codes::name_of(a, false)),
            "cudaGetErrorString" => self.string(codes::meaning_of(a)),
            // It returns a structure, for which the caller gives room.
            "cudaCreateChannelDesc" => self.link.set(a, [b, c, d, e, f].map(|word| word as u32)).map(|()| a),
            // A copy that has a second version took addresses of 32 bits in its first.
            _ if name.starts_with("cuMemcpy")
                && version == 1
                && self.link.address_of(&format!("{name}_v2"), false).is_some() =>
            {
                Err(Stop::Uncovered(name).into())
            }
            "__cudaRegisterFatBinary" => Ok(self.register_module(a)),
            "__cudaInitModule" => {
                let device = self.device();
                self.load(self.modules.position(a)?, device).map(|()| 1)
            }
            _ => {
                for group in groups.iter().chain(&[Self::of_textures as _]) {
                    if group(self, name)? {
                        return Ok(0);
                    }
                }
                Err(Stop::Uncovered(name).into())
            }
        }
    }

    /// This and the other groups say whether the function is one of theirs.
    fn of_modules(&mut self, name: &str) -> Done<bool> {
        let [a, b, _, d, ..] = self.call.words;
        match name {
            "__cudaRegisterFatBinaryEnd" | "__cudaRegisterHostVar" | "__cudaRegisterUnifiedTable" => {}
            "__cudaUnregisterFatBinary" => self.unregister_module(a)?,
            "__cudaRegisterFunction" => self.register_kernel(a, b, d)?,
            "__cudaRegisterVar" => self.register_variable(a, b, d)?,
            "__cudaRegisterManagedVar" => self.register_managed(a, b, d)?,
            "cudaGetSymbolAddress" => self.symbol(b).and_then(|(address, _)| self.link.set(a, address))?,
            "cudaGetSymbolSize" => self.symbol(b).and_then(|(_, bytes)| self.link.set(a, bytes))?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn of_kernels(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, d, e, f, g, h, ..] = self.call.words;
        match name {
            "cudaLaunchKernel" | "__cudaLaunchKernel" | "cudaLaunchCooperativeKernel" => {
                let configuration = Configuration {
                    kernel: a,
                    blocks: extents(b, c),
                    threads: extents(d, e),
                    shared_bytes: g,
                    stream: h,
                    is_cooperative: name == "cudaLaunchCooperativeKernel",
                };
                self.launch(configuration, Arguments::Apart(f))?;
            }
            "cudaLaunchKernelExC" => {
                let [x_and_y, z_and_x, y_and_z, shared_bytes, stream, attributes, count] =
                    self.link.get::<[u64; 7]>(a)?;
                let configuration = Configuration {
                    kernel: b,
                    blocks: extents(x_and_y, z_and_x),
                    threads: [(z_and_x >> 32) as u32, y_and_z as u32, (y_and_z >> 32) as u32],
                    shared_bytes,
                    stream,
                    is_cooperative: self.asks_to_cooperate(attributes, count as u32)?,
                };
                self.launch(configuration, Arguments::Apart(c))?;
            }
            // A kernel has one handle, under all these names.
            "__cudaGetKernel" | "cudaGetKernel" | "cudaGetFuncBySymbol" => {
                self.modules.kernel(b)?;
                self.link.set(a, b)?;
            }
            "cudaFuncGetAttributes" => self.get_kernel_attributes(a, b)?,
            "cudaFuncSetAttribute" => self.set_kernel_attribute(a, b as u32, c as u32)?,
            "cudaFuncSetCacheConfig" | "cudaFuncSetSharedMemConfig" => _ = self.modules.kernel(a)?,
            "cudaOccupancyMaxActiveBlocksPerMultiprocessor"
            | "cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" => {
                self.resident_blocks(b, c as u32, d).and_then(|blocks| self.link.set(a, blocks))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Reads the attributes of a launch. All but two are hints.
    pub fn asks_to_cooperate(&mut self, attributes: u64, count: u32) -> Done<bool> {
        const COOPERATIVE: u32 = 2;
        const CLUSTER: u32 = 4;
        const ATTRIBUTE_BYTES: u64 = 72;
        let mut is_cooperative = false;
        for position in 0..count.into() {
            match self.link.get::<[u32; 5]>(attributes + position * ATTRIBUTE_BYTES)? {
                [COOPERATIVE, _, value, ..] => is_cooperative = value != 0,
                [CLUSTER, _, x, y, z] if x.max(y).max(z) > 1 => {
                    return Err(Stop::Unsupported("a cluster of blocks".to_owned()).into());
                }
                _ => {}
            }
        }
        Ok(is_cooperative)
    }

    /// A `cudaFuncAttributes`.
    fn get_kernel_attributes(&mut self, result: u64, kernel: u64) -> Done {
        let found = self.kernel_attributes(kernel)?;
        let capability = self.machine().compute_capability();
        let mut numbers = [0u32; 29];
        let no_carveout = u32::MAX;
        let known = [
            found.most_threads,
            found.registers,
            found.architecture,
            capability,
            0,
            found.most_dynamic_bytes,
            no_carveout,
        ];
        numbers[..known.len()].copy_from_slice(&known);
        self.link.set(result, [found.shared_bytes, 0, found.local_bytes])?;
        self.link.set(result + 24, numbers)
    }

    fn of_memory(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, d, e, _, width, height, depth, ..] = self.call.words;
        match name {
            "cudaMalloc" => self.allocate_to(a, Kind::Device, b, 0)?,
            "cudaMallocAsync" => self.stream(c).and_then(|_| self.allocate_to(a, Kind::Device, b, 0))?,
            "cudaMallocFromPoolAsync" => self.stream(d).and_then(|_| self.allocate_to(a, Kind::Device, b, 0))?,
            "cudaMallocManaged" => self.allocate_to(a, Kind::Managed, b, c as u32)?,
            "cudaMallocHost" => self.allocate_to(a, Kind::Pinned, b, 0)?,
            "cudaHostAlloc" => self.allocate_to(a, Kind::Pinned, b, c as u32)?,
            "cudaMallocPitch" => {
                let [address, pitch] = self.allocate_rows(c, d)?;
                self.link.set(a, address)?;
                self.link.set(b, pitch)?;
            }
            "cudaMalloc3D" => {
                let [address, pitch] = self.allocate_rows(width, height.saturating_mul(depth))?;
                self.link.set(a, [address, pitch, width, height])?;
            }
            "cudaHostRegister" => self.register_memory(a, b, c as u32)?,
            "cudaFree" => self.free(a, &[Kind::Device, Kind::Managed], true)?,
            "cudaFreeAsync" => self.free_in_stream(a, b)?,
            "cudaFreeHost" => self.free(a, &[Kind::Pinned], true)?,
            "cudaHostUnregister" => self.free(a, &[Kind::Registered], true)?,
            "cudaHostGetDevicePointer" => self.get_device_pointer(a, b)?,
            "cudaHostGetFlags" => self.link.set(a, self.hosted(b)?.flags)?,
            "cudaPointerGetAttributes" => self.pointer_attributes(a, b)?,
            "cudaMemGetInfo" => self.memory_information(a, b)?,
            "cudaMemPrefetchAsync" if self.version < VERSION_13 && self.call.stem().1 == 1 => {
                self.prefetch(a, b, c as i32, d)?;
            }
            "cudaMemPrefetchAsync" => self.prefetch(a, b, location(c), e)?,
            // All pools are one, which keeps nothing, and advice changes nothing.
            "cudaMemPoolCreate" => self.link.set(a, super::FIRST_HANDLE)?,
            "cudaMemPoolDestroy" | "cudaDeviceSetMemPool" => {}
            "cudaDeviceGetDefaultMemPool" | "cudaDeviceGetMemPool" => self.link.set(a, super::FIRST_HANDLE)?,
            "cudaMemAdvise" | "cudaStreamAttachMemAsync" | "cudaMemPoolSetAttribute" | "cudaMemPoolTrimTo" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn get_device_pointer(&mut self, result: u64, address: u64) -> Done {
        self.hosted(address)?;
        let address = self.expose(address)?;
        self.link.set(result, address)
    }

    fn of_copies(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, d, e, f, g, h, _, j, k, l, m, ..] = self.call.words;
        let (stem, is_async) = name.strip_suffix("Async").map_or((name, false), |stem| (stem, true));
        let mode = |stream| if is_async { Mode::Async(stream) } else { Mode::Blocking };
        match stem {
            "cudaMemcpy" => self.copy_bytes(a, b, c, d, mode(e))?,
            "cudaMemcpyPeer" => self.copy_bytes(a, c, e, ANY_DIRECTION, mode(f))?,
            "cudaMemcpyToSymbol" => self.within_symbol(a, d, c).and_then(|to| self.copy_bytes(to, b, c, e, mode(f)))?,
            "cudaMemcpyFromSymbol" => {
                self.within_symbol(b, d, c).and_then(|from| self.copy_bytes(a, from, c, e, mode(f)))?;
            }
            "cudaMemcpy2D" => self.copy(Side::pitched(a, b), Side::pitched(c, d), [e, f, 1], g, mode(h))?,
            "cudaMemset" => self.fill_box(Side::flat(a), &[b as u8], [c, 1, 1], mode(d))?,
            "cudaMemset2D" => self.fill_box(Side::pitched(a, b), &[c as u8], [d, e, 1], mode(f))?,
            "cudaMemset3D" => {
                self.fill_box(Side { address: g, pitch: h, height: j }, &[a as u8], [k, l, m], mode(b))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn of_streams(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, ..] = self.call.words;
        match name {
            "cudaStreamCreate" => self.create_stream(a, 0, 0)?,
            "cudaStreamCreateWithFlags" => self.create_stream(a, b as u32, 0)?,
            "cudaStreamCreateWithPriority" => self.create_stream(a, b as u32, c as i32)?,
            "cudaStreamDestroy" => self.destroy_stream(a)?,
            // Modelled time moves only while the host waits, so to ask is to wait.
            "cudaStreamSynchronize" | "cudaStreamQuery" => self.synchronise_handle(a)?,
            "cudaEventSynchronize" | "cudaEventQuery" => self.synchronise_event(a)?,
            "cudaStreamWaitEvent" => self.wait_in_stream(a, b)?,
            "cudaStreamGetFlags" => self.stream_flags(a, b)?,
            "cudaStreamGetPriority" => self.stream_priority(a, b)?,
            "cudaStreamGetId" => self.stream(a).and_then(|stream| self.link.set(b, stream as u64))?,
            "cudaStreamIsCapturing" => self.stream(a).and_then(|_| self.link.set(b, 0u32))?,
            "cudaStreamSetAttribute" => _ = self.stream(a)?,
            "cudaStreamAddCallback" => self.call_back(a, b, [a, 0, c])?,
            "cudaLaunchHostFunc" => self.call_back(a, b, [c, 0, 0])?,
            "cudaDeviceGetStreamPriorityRange" => self.priority_range(a, b)?,
            "cudaEventCreate" => self.create_event(a, 0)?,
            "cudaEventCreateWithFlags" => self.create_event(a, b as u32)?,
            "cudaEventDestroy" => self.destroy_event(a)?,
            "cudaEventRecord" | "cudaEventRecordWithFlags" => self.record_event(a, b)?,
            "cudaEventElapsedTime" => self.elapsed_time(a, b, c)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn of_devices(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, d, ..] = self.call.words;
        let device = self.device();
        match name {
            "cudaDeviceSynchronize" | "cudaThreadSynchronize" => self.synchronise_device(device)?,
            "cudaDeviceReset" | "cudaThreadExit" => self.reset(device)?,
            "cudaGetDeviceCount" => self.link.set(a, self.setup.machines.len() as u32)?,
            "cudaGetDevice" => self.link.set(a, device as u32)?,
            "cudaSetDevice" => self.thread().device = self.device_numbered(a)?,
            "cudaInitDevice" => _ = self.device_numbered(a)?,
            "cudaChooseDevice" => self.link.set(a, 0u32)?,
            "cudaGetDeviceProperties" => {
                let has_dropped = self.version >= VERSION_13 && self.call.stem().1 == 1;
                self.device_properties(a, b, has_dropped)?;
            }
            "cudaDeviceGetAttribute" => self.device_attribute(a, b as u32, c)?,
            "cudaRuntimeGetVersion" | "cudaDriverGetVersion" => self.link.set(a, self.version)?,
            "cudaSetDeviceFlags" => self.set_setting(Setting::Flags, a)?,
            "cudaGetDeviceFlags" => self.get_setting(a, Setting::Flags)?,
            "cudaDeviceSetLimit" | "cudaThreadSetLimit" => self.set_setting(Setting::Limit(a as u32), b)?,
            "cudaDeviceGetLimit" | "cudaThreadGetLimit" => self.get_setting(a, Setting::Limit(b as u32))?,
            "cudaDeviceSetCacheConfig" | "cudaThreadSetCacheConfig" => {
                self.set_setting(Setting::CacheConfiguration, a)?
            }
            "cudaDeviceGetCacheConfig" | "cudaThreadGetCacheConfig" => {
                self.get_setting(a, Setting::CacheConfiguration)?
            }
            "cudaDeviceGetPCIBusId" => self.bus_name(a, b, c)?,
            "cudaDeviceGetP2PAttribute" => self.peer_attribute(a, b as u32, c, d)?,
            "cudaDeviceCanAccessPeer" => self.can_access_peer(a, b, c)?,
            "cudaDeviceEnablePeerAccess" => self.set_peer_access(self.device_numbered(a)?, true)?,
            "cudaDeviceDisablePeerAccess" => self.set_peer_access(self.device_numbered(a)?, false)?,
            "cudaDeviceSetSharedMemConfig"
            | "cudaCtxResetPersistingL2Cache"
            | "cudaProfilerStart"
            | "cudaProfilerStop" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }
}
