//! The documented functions of the driver. A context is only another name for its device.

use std::collections::HashMap;

use super::codes::{self, Code};
use super::copies::{ANY_DIRECTION, Mode, Side};
use super::devices::Setting;
use super::functions::location;
use super::launches::{Arguments, Configuration};
use super::memory::Kind;
use super::{Done, Runtime, Stop, fatbin};

/// The context of device 0 that the runtime shares. Those of the others follow it.
const FIRST_PRIMARY_CONTEXT: u64 = 1 << 61;

#[derive(Default)]
pub struct Driver {
    /// The device of each that the program has made.
    contexts: HashMap<u64, usize>,
    /// The PTX that each link has been given.
    links: HashMap<u64, Vec<String>>,
}

fn primary_context(device: usize) -> u64 {
    FIRST_PRIMARY_CONTEXT + 16 * device as u64
}

impl Runtime<'_> {
    pub(super) const DRIVER: [fn(&mut Self, &str) -> Done<bool>; 7] = [
        Self::of_driver_kernels,
        Self::of_driver_copies,
        Self::of_driver_streams,
        Self::of_driver_memory,
        Self::of_contexts,
        Self::of_driver_devices,
        Self::of_driver_modules,
    ];

    fn of_driver_devices(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, d, e, ..] = self.call.words;
        match name {
            "cuInit" | "cuProfilerStart" | "cuProfilerStop" => {}
            "cuDriverGetVersion" => self.link.set(a, self.version)?,
            "cuGetErrorName" => self.string(codes::name_of(a, true)).and_then(|text| self.link.set(b, text))?,
            "cuGetErrorString" => self.string(codes::meaning_of(a)).and_then(|text| self.link.set(b, text))?,
            "cuGetProcAddress" => self.find_function(a, b, c as u32, d, if self.call.stem().1 == 1 { 0 } else { e })?,
            // NVIDIA's runtime starts with this, and no other caller is documented.
            "cuGetExportTable" => return Err(Stop::StaticRuntime.into()),
            "cuDeviceGet" => self.link.set(a, self.device_numbered(b)? as u32)?,
            "cuDeviceGetCount" => self.link.set(a, self.setup.machines.len() as u32)?,
            "cuDeviceGetName" => {
                let name = self.device_name(self.device_numbered(c)?, (b as u32).min(256) as usize);
                self.link.write(a, &name)?;
            }
            "cuDeviceGetUuid" => self.link.set(a, Self::device_uuid(self.device_numbered(b)?))?,
            "cuDeviceTotalMem" => self.link.set(a, self.setup.memory_bytes)?,
            "cuDeviceGetAttribute" => self.device_attribute(a, b as u32, c)?,
            "cuDeviceComputeCapability" => {
                let capability = self.setup.machines[self.device_numbered(c)?].compute_capability();
                self.link.set(a, capability / 10)?;
                self.link.set(b, capability % 10)?;
            }
            "cuDeviceGetPCIBusId" => self.bus_name(a, b, c)?,
            "cuDeviceGetP2PAttribute" => self.peer_attribute(a, b as u32, c, d)?,
            "cuDeviceCanAccessPeer" => self.can_access_peer(a, b, c)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Finds the function that a name meant in a version of CUDA.
    fn find_function(&mut self, name: u64, result: u64, version: u32, flags: u64, status: u64) -> Done {
        const PER_THREAD: u64 = 2;
        let name = self.link.text(name)?;
        let suffix = match (&*name, version) {
            ("cuCtxCreate", 12050..) => "_v4",
            ("cuCtxCreate", 11040..) => "_v3",
            ("cuGetProcAddress", ..12000) | ("cuMemPrefetchAsync", ..12020) => "",
            ("cuCtxGetDevice" | "cuCtxSynchronize", ..13000) => "",
            _ => "_v2",
        };
        let find = |name: &str| self.link.address_of(name, flags & PER_THREAD != 0);
        let address = find(&format!("{name}{suffix}")).or_else(|| find(&name));
        self.link.set(result, address.unwrap_or(0))?;
        self.link.offer(status, u32::from(address.is_none()))?;
        if address.is_none() && self.call.stem().1 == 1 { Err(Code::SymbolNotFound.quietly()) } else { Ok(()) }
    }

    fn device_of(&self, context: u64) -> Done<usize> {
        let primary = (0..self.setup.machines.len()).find(|&device| primary_context(device) == context);
        let device = primary.or(self.driver.contexts.get(&context).copied());
        device.ok_or_else(|| Code::DeviceUninitialized.because("there is no such context"))
    }

    /// Takes the top context off the thread's stack if it `pops`, and then puts one on, unless that is null.
    fn switch_context(&mut self, pops: bool, context: u64) -> Done {
        if pops {
            self.thread().contexts.pop();
        }
        if context != 0 {
            self.device_of(context)?;
            self.thread().contexts.push(context);
        }
        let current = self.current_context();
        self.thread().device = self.device_of(current).unwrap_or(0);
        Ok(())
    }

    fn current_context(&mut self) -> u64 {
        self.thread().contexts.last().copied().unwrap_or(0)
    }

    fn of_contexts(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, d, e, ..] = self.call.words;
        let (_, version) = self.call.stem();
        let device = self.device();
        let current = self.current_context();
        match name {
            "cuDevicePrimaryCtxRetain" => self.link.set(a, primary_context(self.device_numbered(b)?))?,
            "cuDevicePrimaryCtxRelease" | "cuDevicePrimaryCtxSetFlags" => _ = self.device_numbered(a)?,
            "cuDevicePrimaryCtxReset" => self.reset(self.device_numbered(a)?)?,
            "cuDevicePrimaryCtxGetState" => {
                self.link.offer(b, 0u32)?;
                self.link.offer(c, 1u32)?;
            }
            "cuCtxCreate" => {
                let device = self.device_numbered(if version == 4 {
                    d
                } else if version == 3 {
                    e
                } else {
                    c
                })?;
                let context = self.new_handle();
                self.driver.contexts.insert(context, device);
                self.switch_context(false, context)?;
                self.link.set(a, context)?;
            }
            "cuCtxDestroy" => {
                self.synchronise_device(self.device_of(a)?)?;
                self.driver.contexts.remove(&a);
                self.switch_context(current == a, 0)?;
            }
            "cuCtxPushCurrent" => self.switch_context(false, a)?,
            "cuCtxPopCurrent" => self.switch_context(true, 0).and_then(|()| self.link.offer(a, current))?,
            "cuCtxSetCurrent" => self.switch_context(true, a)?,
            "cuCtxGetCurrent" => self.link.set(a, current)?,
            "cuCtxGetDevice" if version == 2 && b != 0 => self.link.set(a, self.device_of(b)? as u32)?,
            "cuCtxGetDevice" => self.link.set(a, device as u32)?,
            "cuCtxSynchronize" if version == 2 && a != 0 => self.synchronise_device(self.device_of(a)?)?,
            "cuCtxSynchronize" => self.synchronise_device(device)?,
            "cuCtxGetApiVersion" => self.link.set(b, 3020u32)?,
            "cuCtxGetFlags" => self.get_setting(a, Setting::Flags)?,
            "cuCtxSetLimit" => self.set_setting(Setting::Limit(a as u32), b)?,
            "cuCtxGetLimit" => self.get_setting(a, Setting::Limit(b as u32))?,
            "cuCtxSetCacheConfig" => self.set_setting(Setting::CacheConfiguration, a)?,
            "cuCtxGetCacheConfig" => self.get_setting(a, Setting::CacheConfiguration)?,
            "cuCtxGetStreamPriorityRange" => self.priority_range(a, b)?,
            "cuCtxEnablePeerAccess" => self.set_peer_access(self.device_of(a)?, true)?,
            "cuCtxDisablePeerAccess" => self.set_peer_access(self.device_of(a)?, false)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// A library is a module, and its kernels are functions.
    fn of_driver_modules(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, d, ..] = self.call.words;
        match name {
            "cuModuleLoad" | "cuLibraryLoadFromFile" => self.read_file(b).and_then(|text| self.load_to(a, text))?,
            "cuModuleLoadData" | "cuModuleLoadDataEx" | "cuModuleLoadFatBinary" | "cuLibraryLoadData" => {
                self.read_image(b).and_then(|text| self.load_to(a, text))?;
            }
            "cuModuleUnload" | "cuLibraryUnload" => self.unregister_module(a)?,
            "cuLibraryGetModule" | "cuKernelGetFunction" => self.link.set(a, b)?,
            "cuModuleGetFunction" | "cuLibraryGetKernel" => {
                let handle = self.new_handle();
                let device = self.device();
                self.register_kernel(b, handle, c)?;
                self.signature(handle, device)?;
                self.link.set(a, handle)?;
            }
            "cuModuleGetGlobal" | "cuLibraryGetGlobal" => {
                let name = self.link.text(d)?;
                let (address, bytes) = self.variable(self.modules.position(c)?, &name)?;
                self.link.offer(a, address)?;
                self.link.offer(b, bytes)?;
            }
            // What a link gives as machine code is the PTX that it was given.
            "cuLinkCreate" => {
                let handle = self.new_handle();
                self.driver.links.insert(handle, Vec::new());
                self.link.set(d, handle)?;
            }
            "cuLinkAddData" => {
                let bytes = self.link.read(c, d)?;
                let text = self.ptx_in(&bytes)?;
                self.linked(a)?.push(text);
            }
            // A kernel that calls the device's runtime is refused by that function's name.
            "cuLinkAddFile" if self.link.text(c)?.ends_with("cudadevrt.a") => {}
            "cuLinkAddFile" => {
                let text = self.read_file(c)?;
                self.linked(a)?.push(text);
            }
            "cuLinkComplete" => {
                let text = self.linked(a)?.join(
                    "
",
                );
                self.string(&text).and_then(|address| self.link.set(b, address))?;
                self.link.offer(c, text.len() as u64 + 1)?;
            }
            "cuLinkDestroy" => _ = self.driver.links.remove(&a),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn load_to(&mut self, result: u64, text: String) -> Done {
        let handle = self.add_module(text)?;
        self.link.set(result, handle)
    }

    fn linked(&mut self, link: u64) -> Done<&mut Vec<String>> {
        self.driver.links.get_mut(&link).ok_or_else(|| Code::InvalidResourceHandle.because("there is no such link"))
    }

    /// The PTX of the file whose name is at an address.
    fn read_file(&mut self, name: u64) -> Done<String> {
        let name = self.link.text(name)?;
        let bytes = std::fs::read(self.link.folder().join(&name));
        self.ptx_in(&bytes.map_err(|error| Code::FileNotFound.because(format!("{name}: {error}")))?)
    }

    fn ptx_in(&mut self, image: &[u8]) -> Done<String> {
        if image.starts_with(&fatbin::MAGIC.to_le_bytes()) {
            Ok(fatbin::ptx(image, self.machine().compute_capability())?)
        } else if image.starts_with(b"\x7fELF") || image.starts_with(b"!<arch>") {
            Err(Stop::NoPtx.into())
        } else {
            Ok(String::from_utf8_lossy(image).trim_end_matches('\0').to_owned())
        }
    }

    fn of_driver_kernels(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, d, e, f, g, h, i, j, k, ..] = self.call.words;
        match name {
            "cuLaunchKernel" | "cuLaunchCooperativeKernel" => {
                let is_cooperative = name == "cuLaunchCooperativeKernel";
                let blocks = [b, c, d].map(|extent| extent as u32);
                let threads = [e, f, g].map(|extent| extent as u32);
                let shared_bytes = (h as u32).into();
                let arguments = self.find_arguments(j, if is_cooperative { 0 } else { k })?;
                self.launch(
                    Configuration { kernel: a, blocks, threads, shared_bytes, stream: i, is_cooperative },
                    arguments,
                )?;
            }
            "cuLaunchKernelEx" => {
                let [blocks, threads] = self.link.get(a)?;
                let [shared_bytes, stream, attributes, count] = self.link.get::<[u64; 4]>(a + 24)?;
                let shared_bytes = (shared_bytes as u32).into();
                let is_cooperative = self.asks_to_cooperate(attributes, count as u32)?;
                let arguments = self.find_arguments(c, d)?;
                self.launch(
                    Configuration { kernel: b, blocks, threads, shared_bytes, stream, is_cooperative },
                    arguments,
                )?;
            }
            "cuFuncGetAttribute" | "cuKernelGetAttribute" => self.get_kernel_attribute(a, b as u32, c)?,
            "cuFuncSetAttribute" => self.set_kernel_attribute(a, b as u32, c as u32)?,
            "cuKernelSetAttribute" => self.set_kernel_attribute(c, a as u32, b as u32)?,
            "cuFuncSetCacheConfig" | "cuFuncSetSharedMemConfig" => _ = self.modules.kernel(a)?,
            "cuOccupancyMaxActiveBlocksPerMultiprocessor" | "cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags" => {
                self.resident_blocks(b, c as u32, d).and_then(|blocks| self.link.set(a, blocks))?;
            }
            "cuOccupancyMaxPotentialBlockSize" | "cuOccupancyMaxPotentialBlockSizeWithFlags" => {
                let (blocks, threads) = self.best_block(c, d, e, f as u32)?;
                self.link.set(a, blocks)?;
                self.link.set(b, threads)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// `extra` is a list of keys and values, of which one may point to all the arguments.
    fn find_arguments(&mut self, apart: u64, mut extra: u64) -> Done<Arguments> {
        const END: u64 = 0;
        const BUFFER: u64 = 1;
        while extra != 0 {
            match self.link.get(extra)? {
                END => break,
                BUFFER => return self.link.get(extra + 8).map(Arguments::Packed),
                _ => extra += 16,
            }
        }
        Ok(Arguments::Apart(apart))
    }

    fn get_kernel_attribute(&mut self, result: u64, attribute: u32, kernel: u64) -> Done {
        let found = self.kernel_attributes(kernel)?;
        let value = match attribute {
            0 => found.most_threads,
            1 => found.shared_bytes as u32,
            3 => found.local_bytes as u32,
            4 => found.registers,
            5 => found.architecture,
            6 => self.machine().compute_capability(),
            8 => found.most_dynamic_bytes,
            _ => 0,
        };
        self.link.set(result, value)
    }

    /// The largest block that keeps the most threads resident, and how many such blocks fill the device.
    fn best_block(&mut self, kernel: u64, bytes_of_block: u64, dynamic_bytes: u64, limit: u32) -> Done<(u32, u32)> {
        let machine = self.machine();
        let most = self.kernel_attributes(kernel)?.most_threads.min(if limit == 0 { u32::MAX } else { limit });
        let mut best = (0, 0);
        for warps in (1..=most.div_ceil(machine.warp)).rev() {
            let threads = most.min(warps * machine.warp);
            let bytes = if bytes_of_block == 0 {
                dynamic_bytes
            } else {
                self.link.invoke(bytes_of_block, [threads.into(), 0, 0])?
            };
            let blocks = self.resident_blocks(kernel, threads, bytes)?;
            if blocks * threads > best.0 * best.1 {
                best = (blocks, threads);
            }
        }
        Ok((best.0 * machine.sms, best.1))
    }

    fn of_driver_memory(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, d, e, ..] = self.call.words;
        match name {
            "cuMemAlloc" => self.allocate_to(a, Kind::Device, b, 0)?,
            "cuMemAllocAsync" => self.stream(c).and_then(|_| self.allocate_to(a, Kind::Device, b, 0))?,
            "cuMemAllocManaged" => self.allocate_to(a, Kind::Managed, b, c as u32)?,
            "cuMemAllocHost" => self.allocate_to(a, Kind::Pinned, b, 0)?,
            "cuMemHostAlloc" => self.allocate_to(a, Kind::Pinned, b, c as u32)?,
            "cuMemAllocPitch" => {
                let [address, pitch] = self.allocate_rows(c, d)?;
                self.link.set(a, address)?;
                self.link.set(b, pitch)?;
            }
            "cuMemHostRegister" => self.register_memory(a, b, c as u32)?,
            "cuMemFree" => self.free(a, &[Kind::Device, Kind::Managed], true)?,
            "cuMemFreeAsync" => self.free_in_stream(a, b)?,
            "cuMemFreeHost" => self.free(a, &[Kind::Pinned], true)?,
            "cuMemHostUnregister" => self.free(a, &[Kind::Registered], true)?,
            "cuMemHostGetDevicePointer" => self.get_device_pointer(a, b)?,
            "cuMemHostGetFlags" => self.link.set(a, self.hosted(b)?.flags)?,
            "cuMemGetInfo" => self.memory_information(a, b)?,
            "cuMemGetAddressRange" => {
                let allocation = self.allocations.at(c).ok_or_else(|| Code::SymbolNotFound.quietly())?;
                self.link.offer(a, allocation.start)?;
                self.link.offer(b, allocation.bytes)?;
            }
            "cuPointerGetAttribute" => self.get_pointer_attribute(a, b as u32, c)?,
            "cuMemPrefetchAsync" if self.call.stem().1 == 1 => self.prefetch(a, b, c as i32, d)?,
            "cuMemPrefetchAsync" => self.prefetch(a, b, location(c), e)?,
            "cuMemAdvise" | "cuStreamAttachMemAsync" => {}
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// By its number in `CUpointer_attribute`.
    fn get_pointer_attribute(&mut self, result: u64, attribute: u32, address: u64) -> Done {
        let allocation = self.allocations.at(address).ok_or_else(|| Code::InvalidValue.quietly())?;
        let is_pinned = allocation.kind.is_hosted() && !allocation.kind.is_managed();
        match attribute {
            1 => self.link.set(result, primary_context(allocation.device)),
            2 => self.link.set(result, if is_pinned { 1u32 } else { 2 }),
            3 => self.expose(address).and_then(|address| self.link.set(result, address)),
            4 if allocation.kind.is_hosted() => self.link.set(result, address),
            4 => Err(Code::InvalidValue.quietly()),
            8 => self.link.set(result, u32::from(allocation.kind.is_managed())),
            9 => self.link.set(result, allocation.device as u32),
            11 => self.link.set(result, allocation.start),
            12 => self.link.set(result, allocation.bytes),
            _ => Err(Stop::Unsupported(format!("attribute {attribute} of `cuPointerGetAttribute`")).into()),
        }
    }

    fn of_driver_copies(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, d, e, f, ..] = self.call.words;
        let (stem, is_async) = name.strip_suffix("Async").map_or((name, false), |stem| (stem, true));
        let mode = |stream| if is_async { Mode::Async(stream) } else { Mode::Blocking };
        let size = if stem.ends_with("32") {
            4
        } else if stem.ends_with("16") {
            2
        } else {
            1
        };
        match stem {
            "cuMemcpy" => self.copy_bytes(a, b, c, ANY_DIRECTION, mode(d))?,
            "cuMemcpyHtoD" => self.copy_bytes(a, b, c, 1, mode(d))?,
            "cuMemcpyDtoH" => self.copy_bytes(a, b, c, 2, mode(d))?,
            "cuMemcpyDtoD" => self.copy_bytes(a, b, c, 3, mode(d))?,
            "cuMemcpyPeer" => self.copy_bytes(a, c, e, 3, mode(f))?,
            "cuMemsetD8" | "cuMemsetD16" | "cuMemsetD32" => {
                self.fill_box(Side::flat(a), &b.to_le_bytes()[..size], [c.saturating_mul(size as u64), 1, 1], mode(d))?;
            }
            "cuMemsetD2D8" | "cuMemsetD2D16" | "cuMemsetD2D32" => {
                let extent = [d.saturating_mul(size as u64), e, 1];
                self.fill_box(Side::pitched(a, b), &c.to_le_bytes()[..size], extent, mode(f))?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn of_driver_streams(&mut self, name: &str) -> Done<bool> {
        let [a, b, c, ..] = self.call.words;
        match name {
            "cuStreamCreate" => self.create_stream(a, b as u32, 0)?,
            "cuStreamCreateWithPriority" => self.create_stream(a, b as u32, c as i32)?,
            "cuStreamDestroy" => self.destroy_stream(a)?,
            "cuStreamSynchronize" | "cuStreamQuery" => self.synchronise_handle(a)?,
            "cuEventSynchronize" | "cuEventQuery" => self.synchronise_event(a)?,
            "cuStreamWaitEvent" => self.wait_in_stream(a, b)?,
            "cuStreamGetFlags" => self.stream_flags(a, b)?,
            "cuStreamGetPriority" => self.stream_priority(a, b)?,
            "cuStreamIsCapturing" => self.stream(a).and_then(|_| self.link.set(b, 0u32))?,
            "cuStreamAddCallback" => self.call_back(a, b, [a, 0, c])?,
            "cuLaunchHostFunc" => self.call_back(a, b, [c, 0, 0])?,
            "cuEventCreate" => self.create_event(a, b as u32)?,
            "cuEventDestroy" => self.destroy_event(a)?,
            "cuEventRecord" | "cuEventRecordWithFlags" => self.record_event(a, b)?,
            "cuEventElapsedTime" => self.elapsed_time(a, b, c)?,
            _ => return Ok(false),
        }
        Ok(true)
    }
}
