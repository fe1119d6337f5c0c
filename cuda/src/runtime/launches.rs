//! Launches, and what a program may ask about a kernel.

use std::sync::Arc;

use heddle_calculus::Stream;
use heddle_gpu_sim::ir::{self, Space};
use heddle_gpu_sim::{Cause, DeviceMemory, Reach};

use super::devices::USUAL_SHARED_BYTES;
use super::{Code, Doer, Done, Fault, Runtime, Stop};
use crate::ptx::{ErrorKind, Prepared, Signature};

/// The most bytes that kernels may print between two waits of the host's.
const MOST_UNPRINTED: usize = 16 << 20;

/// Runs the launches that a program makes, and keeps what it wants of them.
pub trait Launcher {
    /// Runs one.
    fn launch(&mut self, requested: Requested<'_>) -> Launched;
}

/// A launch that fits its device.
#[non_exhaustive]
pub struct Requested<'a> {
    /// Kernels are numbered as they are first launched, apart for each device and each shape of block.
    pub kernel: usize,
    /// The kernel's mangled name.
    pub name: &'a str,
    /// Its module.
    pub ptx: Arc<str>,
    /// The kernel with its arguments.
    pub prepared: &'a Prepared,
    /// That of all devices.
    pub memory: &'a mut DeviceMemory,
    /// The grid's extents.
    pub blocks: [u32; 3],
    /// Its stream, and so its device.
    pub stream: Stream,
    /// The bytes of the devices' memory that are free.
    pub room: u64,
    /// Where to say which bytes it touches, if it could race with another task.
    pub reaches: Option<&'a mut Vec<Reach>>,
}

/// A module, a kernel's position there, a device and the extents of a block.
pub type Instance = (usize, usize, usize, [u32; 3]);

/// What became of a launch.
#[derive(Default)]
pub struct Launched {
    /// How long it would take alone.
    pub cycles: f64,
    /// How much of its device it would want.
    pub share: f64,
    /// What its threads printed.
    pub printed: String,
    /// Why it failed, if it did.
    pub fault: Option<Cause>,
    /// Whether the program is to end here.
    pub stops: bool,
}

/// What a program says of a launch.
#[derive(Clone, Copy)]
pub struct Configuration {
    pub kernel: u64,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u64,
    pub stream: u64,
    pub is_cooperative: bool,
}

/// Where the program has a launch's arguments.
#[derive(Clone, Copy)]
pub enum Arguments {
    /// An array at this address points to each.
    Apart(u64),
    /// They lie side by side from this address on, each aligned.
    Packed(u64),
}

/// What `cudaFuncGetAttributes` tells.
pub struct KernelAttributes {
    pub shared_bytes: u64,
    pub local_bytes: u64,
    pub most_threads: u32,
    pub registers: u32,
    pub architecture: u32,
    pub most_dynamic_bytes: u32,
    barriers: u32,
}

impl Runtime<'_> {
    pub fn launch(&mut self, configuration: Configuration, arguments: Arguments) -> Done {
        self.check_fault()?;
        let stream = self.stream(configuration.stream)?;
        let name = self.order.name(stream);
        let device = name.device.into();
        let (module, signature) = self.signature(configuration.kernel, device)?;
        let values = self.arguments(&signature, arguments)?;
        let named = self.expose_arguments(&values)?;
        let prepared = self.prepare(configuration, device, values)?;

        let before = self.bring_in()?;
        let next = self.launched.len();
        let kernel = *self.launched.entry((module, signature.position, device, configuration.threads)).or_insert(next);
        let room = self.free_bytes();
        let mut reaches = self.seeks_races(stream).then(Vec::new);
        let launched = self.launcher.launch(Requested {
            kernel,
            name: &signature.name,
            room,
            reaches: reaches.as_mut(),
            ptx: self.modules.text(module),
            prepared: &prepared,
            memory: &mut self.memory,
            blocks: configuration.blocks,
            stream: name,
        });
        self.bring_out(before)?;

        if self.unprinted.len() < MOST_UNPRINTED {
            self.unprinted += &launched.printed;
        }
        if let Some(cause) = &launched.fault {
            self.fault = Some(Fault { code: Code::of_fault(cause), later_calls: 0 });
        } else {
            let task = self.order.enqueue(stream, Some(kernel));
            self.order.timetable.launch(task, launched.cycles, launched.share, &named);
            for reach in reaches.into_iter().flatten() {
                self.note_touch(stream, Doer::Kernel(kernel, reach.site), reach.kind, &reach.ranges);
            }
        }
        // A kernel that may use the program's own memory needs the program to wait.
        let is_apart = self.allocations.mirrors.is_empty() && self.allocations.unmirrored == 0;
        if self.setup.runs_ahead && is_apart && self.call.can_be_foreseen() && !self.call.is_posted {
            self.link.foresee(&signature.parameters)?;
        }
        if launched.stops { Err(Stop::Asked.into()) } else { Ok(()) }
    }

    /// The bytes of each.
    fn arguments(&mut self, signature: &Signature, arguments: Arguments) -> Done<Vec<Vec<u8>>> {
        let addresses = match arguments {
            Arguments::Packed(start) => signature.parameters.iter().map(|bytes| start + bytes.start).collect(),
            Arguments::Apart(array) => {
                let mut addresses = vec![0u64; signature.parameters.len()];
                self.link.read_into(array, bytemuck::cast_slice_mut(&mut addresses))?;
                addresses
            }
        };
        let each = addresses.into_iter().zip(&signature.parameters);
        each.map(|(address, bytes)| self.link.read(address, bytes.end - bytes.start)).collect()
    }

    /// Checks that a launch fits its kernel and its device.
    fn prepare(&mut self, configuration: Configuration, device: usize, values: Vec<Vec<u8>>) -> Done<Prepared> {
        let Configuration { kernel, blocks, threads, shared_bytes, .. } = configuration;
        let machine = &self.setup.machines[device];
        // The driver, and the runtime of CUDA 13, have no code of their own for this.
        let is_plain = self.call.is_of_driver() || self.version >= super::executable::VERSION_13;
        let misfit = if is_plain { Code::InvalidValue } else { Code::InvalidConfiguration };
        if blocks.contains(&0) {
            return Err(misfit.because("the grid has no block"));
        } else if let Some(cause) = machine.overlong_axis(threads, blocks) {
            return Err(misfit.because(cause));
        } else if shared_bytes > machine.block_shared_bytes().into() {
            let most = machine.block_shared_bytes();
            let cause = format!("a block needs {shared_bytes} bytes of shared memory, and `{machine}` allows {most}");
            return Err(Code::InvalidValue.because(cause));
        }
        let (module, signature) = self.signature(kernel, device)?;
        let loaded = self.modules.loaded(module, device);
        let prepared = match loaded.prepare_bytes(&mut self.memory, &signature, threads, shared_bytes as u32, values) {
            Err(error) if error.kind == ErrorKind::Call => return Err(misfit.because(error.message)),
            prepared => prepared.map_err(|error| self.modules.refusal(module, error))?,
        };

        let simulator = prepared.simulator();
        let opted = self.modules.kernel(kernel)?.most_shared_bytes.unwrap_or(0);
        if simulator.kernel().own_bytes(Space::Shared) > USUAL_SHARED_BYTES.into() && shared_bytes > opted.into() {
            let cause =
                "a block needs over 48 KiB of shared memory, and `cudaFuncSetAttribute` has not allowed it that";
            return Err(Code::InvalidValue.because(cause));
        }
        let resident = u64::from(machine.sms) * u64::from(simulator.occupancy().blocks_per_sm);
        if configuration.is_cooperative && ir::cells(blocks) > resident {
            let cause = format!("the grid has {} blocks, and `{machine}` holds {resident} at once", ir::cells(blocks));
            return Err(Code::CooperativeLaunchTooLarge.because(cause));
        }
        Ok(prepared)
    }

    /// They are those of its largest block, with no dynamic shared memory.
    pub fn kernel_attributes(&mut self, kernel: u64) -> Done<KernelAttributes> {
        let device = self.device();
        let machine = self.machine();
        let (module, signature) = self.signature(kernel, device)?;
        let threads = signature.largest_block(machine);
        let values = signature.parameters.iter().map(|bytes| vec![0; (bytes.end - bytes.start) as usize]).collect();
        let prepared =
            self.modules.loaded(module, device).prepare_bytes(&mut self.memory, &signature, threads, 0, values);
        let prepared = prepared.map_err(|error| self.modules.refusal(module, error))?;
        let simulator = prepared.simulator();
        let shared_bytes = simulator.kernel().own_bytes(Space::Shared);
        let usual = USUAL_SHARED_BYTES.min(machine.block_shared_bytes()).saturating_sub(shared_bytes as u32);
        Ok(KernelAttributes {
            shared_bytes,
            local_bytes: simulator.kernel().own_bytes(Space::Local),
            most_threads: ir::cells(threads) as u32,
            registers: simulator.occupancy().registers_per_thread,
            architecture: signature.architecture,
            most_dynamic_bytes: self.modules.kernel(kernel)?.most_shared_bytes.unwrap_or(usual),
            barriers: simulator.kernel().named_barriers(),
        })
    }

    /// Only the opt-in to more shared memory has an effect.
    pub fn set_kernel_attribute(&mut self, kernel: u64, attribute: u32, value: u32) -> Done {
        const MOST_DYNAMIC_SHARED_BYTES: u32 = 8;
        let machine = self.machine();
        let kernel = self.modules.kernel(kernel)?;
        if attribute == MOST_DYNAMIC_SHARED_BYTES {
            let most = machine.block_shared_bytes();
            if value > most {
                return Err(Code::InvalidValue.because(format!("`{machine}` allows a block {most} bytes, not {value}")));
            }
            kernel.most_shared_bytes = Some(value);
        }
        Ok(())
    }

    /// How many blocks of a kernel one multiprocessor holds.
    pub fn resident_blocks(&mut self, kernel: u64, threads: u32, dynamic_bytes: u64) -> Done<u32> {
        let attributes = self.kernel_attributes(kernel)?;
        if threads as i32 <= 0 {
            return Err(Code::InvalidValue.because("a block has no thread"));
        } else if threads > attributes.most_threads || dynamic_bytes > attributes.most_dynamic_bytes.into() {
            return Ok(0);
        }
        let shared_bytes = attributes.shared_bytes + dynamic_bytes;
        Ok(self.machine().occupancy(threads, attributes.registers, shared_bytes, attributes.barriers).blocks_per_sm)
    }
}
