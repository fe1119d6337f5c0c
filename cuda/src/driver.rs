//! The few calls of NVIDIA's driver that a launch needs. The driver is loaded when it is wanted.

#![allow(unsafe_code, reason = "it calls a C library")]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::ptr::{null, null_mut};

use heddle_calculus::{Code, Diagnostic, Value};
use heddle_compiler::{Run, RunError, Runner};

use crate::library::{Library, status_of};
use crate::program::Ptx;
use crate::ptx::{Argument, Bytes, Call};

type Handle = *mut c_void;
type Address = u64;

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
/// `CUDA_ERROR_ILLEGAL_INSTRUCTION` and `CUDA_ERROR_LAUNCH_FAILED`, one of which a `trap` gives.
const TRAPS: [c_int; 2] = [715, 719];

/// Why the driver cannot be loaded, or one of its calls fails.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct DriverError {
    message: String,
    is_trap: bool,
}

impl DriverError {
    fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_trap: false }
    }
}

/// Calls a function of the driver, whose parameters have these types in `cuda.h`.
macro_rules! call {
    ($gpu:expr, $name:ident($($argument:expr => $ty:ty),*)) => {
        $gpu.checked(stringify!($name), status_of!($gpu.library, stringify!($name), $($argument => $ty),*))
    };
}

/// The first device, with its primary context current on this thread until the process ends.
pub struct Gpu {
    library: Library,
    /// As the driver gives it.
    pub name: String,
}

struct Module<'g> {
    gpu: &'g Gpu,
    handle: Handle,
}

struct Allocation<'g> {
    gpu: &'g Gpu,
    address: Address,
}

impl Gpu {
    /// Loads the driver and starts it.
    pub fn open() -> Result<Self, DriverError> {
        if cfg!(target_family = "wasm") {
            return Err(DriverError::new("NVIDIA's driver cannot be called from WebAssembly"));
        }
        let library = Library::open(Path::new(LIBRARY)).ok_or_else(|| {
            DriverError::new(format!("there is no NVIDIA driver here, since {LIBRARY} cannot be loaded"))
        })?;
        let gpu = Self { library, name: String::new() };
        let mut device = 0;
        let mut context = null_mut();
        let mut name = [0u8; 256];
        // SAFETY: each pointer is to a local of the type that is written there, and the name's length is given with it.
        unsafe {
            call!(gpu, cuInit(0 => c_uint))?;
            call!(gpu, cuDeviceGet(&mut device => *mut c_int, 0 => c_int))?;
            call!(gpu, cuDeviceGetName(name.as_mut_ptr() => *mut u8, name.len() as c_int - 1 => c_int, device => c_int))?;
            call!(gpu, cuDevicePrimaryCtxRetain(&mut context => *mut Handle, device => c_int))?;
            call!(gpu, cuCtxSetCurrent(context => Handle))?;
        }
        Ok(Self { name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(), ..gpu })
    }

    /// Runs a program on the interpreter, and then again with its launches here. A trap on the GPU ends that run as
    /// the program's own failure, and any other error of the driver is returned.
    pub fn compare<'a>(
        &self,
        runner: Runner<'a>,
        ptx: &Ptx,
        arguments: &[Value],
    ) -> Result<Result<Run<'a>, RunError>, DriverError> {
        let module = self.load(ptx.text())?;
        let mut breakdown = None;
        let launch = |call, blocks| {
            module.launch(call, blocks).map_err(|error| {
                let trap = Diagnostic::new(Code::Assert, format!("a check fails on the GPU: {error}"));
                breakdown = if error.is_trap { None } else { Some(error) };
                trap
            })
        };
        let run = runner.compare_on(&mut ptx.device(launch), arguments);
        breakdown.map_or(Ok(run), Err)
    }

    fn checked(&self, function: &str, status: Result<c_int, String>) -> Result<(), DriverError> {
        let code = status.map_err(|_| DriverError::new(format!("the driver has no {function}")))?;
        if code == 0 {
            return Ok(());
        }
        let mut text = null();
        // SAFETY: the driver writes a pointer to a static string that ends in a zero, or leaves it null.
        let cause = unsafe {
            _ = status_of!(self.library, "cuGetErrorString", code => c_int, &mut text => *mut *const c_char);
            if text.is_null() { "unknown".into() } else { CStr::from_ptr(text).to_string_lossy() }
        };
        Err(DriverError {
            message: format!("{function} fails with error {code}: {cause}"),
            is_trap: TRAPS.contains(&code),
        })
    }

    /// The driver assembles the text for its device.
    fn load(&self, ptx: &str) -> Result<Module<'_>, DriverError> {
        let text = CString::new(ptx).unwrap_or_default();
        let mut handle = null_mut();
        // SAFETY: the text ends in a zero.
        unsafe { call!(self, cuModuleLoadData(&mut handle => *mut Handle, text.as_ptr() => *const c_char)) }?;
        Ok(Module { gpu: self, handle })
    }

    fn upload(&self, bytes: &[u8]) -> Result<Allocation<'_>, DriverError> {
        let mut address = 0;
        // SAFETY: the copy reads the slice, and fits the allocation, which cannot be empty.
        unsafe {
            call!(self, cuMemAlloc_v2(&mut address => *mut Address, bytes.len().max(1) => usize))?;
            let allocation = Allocation { gpu: self, address };
            call!(self, cuMemcpyHtoD_v2(address => Address, bytes.as_ptr() => *const u8, bytes.len() => usize))?;
            Ok(allocation)
        }
    }
}

impl Module<'_> {
    /// Copies the call's buffers to the device, runs it to its end, and gives them back.
    fn launch(&self, call: Call, [x, y, z]: [u32; 3]) -> Result<Vec<Bytes>, DriverError> {
        let gpu = self.gpu;
        let mut values = Vec::new();
        let mut buffers = Vec::new();
        for argument in call.arguments {
            match argument {
                Argument::Integer { bits, .. } | Argument::Float { bits, .. } => values.push(bits),
                Argument::Buffer(bytes) => {
                    let allocation = gpu.upload(&bytes)?;
                    values.push(allocation.address);
                    buffers.push((allocation, bytes));
                }
                Argument::Address(_) => return Err(DriverError::new("an address of the simulator's cannot be passed")),
                Argument::Fields(_) | Argument::Texture(..) => {
                    return Err(DriverError::new("a structure or a texture cannot be passed"));
                }
            }
        }
        let mut pointers: Vec<*mut u64> = values.iter_mut().map(std::ptr::from_mut).collect();
        let name = CString::new(call.kernel.unwrap_or_default()).unwrap_or_default();
        let mut function = null_mut();
        let Call { threads: [width, height, depth], shared_bytes: shared, .. } = call;
        // SAFETY: the entry was written for these arguments. Each pointer is to eight little-endian bytes, of which
        // the driver reads as many as the parameter has. Each copy back is as long as its slice and its allocation.
        unsafe {
            call!(gpu, cuModuleGetFunction(&mut function => *mut Handle, self.handle => Handle, name.as_ptr() => *const c_char))?;
            if shared > 0 {
                call!(gpu, cuFuncSetAttribute(function => Handle, MAX_DYNAMIC_SHARED_SIZE_BYTES => c_int, shared as c_int => c_int))?;
            }
            call!(gpu, cuLaunchKernel(
                function => Handle, x => c_uint, y => c_uint, z => c_uint, width => c_uint, height => c_uint, depth => c_uint,
                shared => c_uint, null_mut() => Handle, pointers.as_mut_ptr() => *mut *mut u64, null_mut() => *mut Handle
            ))?;
            call!(gpu, cuCtxSynchronize())?;
            for (allocation, bytes) in &mut buffers {
                call!(gpu, cuMemcpyDtoH_v2(bytes.as_mut_ptr() => *mut u8, allocation.address => Address, bytes.len() => usize))?;
            }
        }
        Ok(buffers.into_iter().map(|(_, bytes)| bytes).collect())
    }
}

impl Drop for Allocation<'_> {
    fn drop(&mut self) {
        // SAFETY: the address is this allocation's own. After a trap the call fails, and the context frees it instead.
        _ = unsafe { call!(self.gpu, cuMemFree_v2(self.address => Address)) };
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is this module's own, and none of its launches is running.
        _ = unsafe { call!(self.gpu, cuModuleUnload(self.handle => Handle)) };
    }
}
