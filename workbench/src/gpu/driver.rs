//! The few calls of NVIDIA's driver that a launch needs. The driver is loaded when it is wanted.

#![allow(unsafe_code, reason = "it calls a C library")]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};

use heddle_gpu_sim::ptx::{Argument, Bytes, Call};
use libloading::Library;

type Handle = *mut c_void;
type Address = u64;

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
/// `CUDA_ERROR_ILLEGAL_INSTRUCTION` and `CUDA_ERROR_LAUNCH_FAILED`, one of which a `trap` gives.
const TRAPS: [c_int; 2] = [715, 719];

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    code: c_int,
    message: String,
}

impl Error {
    fn new(message: String) -> Self {
        Self { code: 0, message }
    }

    pub fn is_trap(&self) -> bool {
        TRAPS.contains(&self.code)
    }
}

/// Calls a function of the driver, whose parameters have these types in `cuda.h`.
macro_rules! call {
    ($gpu:expr, $name:ident($($argument:expr => $ty:ty),*)) => {
        match $gpu.library.get::<unsafe extern "C" fn($($ty),*) -> c_int>(stringify!($name)) {
            Ok(function) => $gpu.checked(stringify!($name), function($($argument),*)),
            Err(_) => Err(Error::new(format!("the driver has no {}", stringify!($name)))),
        }
    };
}

/// The first device, with its primary context current on this thread until the process ends.
pub struct Gpu {
    library: Library,
    pub name: String,
}

pub struct Module<'g> {
    gpu: &'g Gpu,
    handle: Handle,
}

struct Allocation<'g> {
    gpu: &'g Gpu,
    address: Address,
}

impl Gpu {
    pub fn open() -> Result<Self, Error> {
        // SAFETY: loading runs the driver's initialisers, which need nothing of this program.
        let library = unsafe { Library::new(LIBRARY) };
        let library = library
            .map_err(|_| Error::new(format!("there is no NVIDIA driver here, since {LIBRARY} cannot be loaded")))?;
        let (gpu, mut device, mut context, mut name) =
            (Self { library, name: String::new() }, 0, null_mut(), [0u8; 256]);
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

    fn checked(&self, function: &str, code: c_int) -> Result<(), Error> {
        if code == 0 {
            return Ok(());
        }
        let mut text = null();
        // SAFETY: the driver writes a pointer to a static string that ends in a zero, or leaves it null.
        let cause = unsafe {
            let describe =
                self.library.get::<unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int>("cuGetErrorString");
            describe
                .map(|it| it(code, &mut text))
                .ok()
                .filter(|_| !text.is_null())
                .map(|_| CStr::from_ptr(text).to_string_lossy())
        };
        Err(Error {
            code,
            message: format!("{function} fails with error {code}: {}", cause.unwrap_or("unknown".into())),
        })
    }

    /// The driver assembles the text for its device.
    pub fn load(&self, ptx: &str) -> Result<Module<'_>, Error> {
        let (text, mut handle) = (CString::new(ptx).unwrap_or_default(), null_mut());
        // SAFETY: the text ends in a zero.
        unsafe { call!(self, cuModuleLoadData(&mut handle => *mut Handle, text.as_ptr() => *const c_char)) }?;
        Ok(Module { gpu: self, handle })
    }

    fn upload(&self, bytes: &[u8]) -> Result<Allocation<'_>, Error> {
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
    pub fn launch(&self, call: Call, [x, y, z]: [u32; 3]) -> Result<Vec<Bytes>, Error> {
        let (gpu, mut values, mut buffers) = (self.gpu, Vec::new(), Vec::new());
        for argument in call.arguments {
            values.push(match argument {
                Argument::Integer { bits, .. } | Argument::Float { bits, .. } => bits,
                Argument::Buffer(bytes) => {
                    buffers.push((gpu.upload(&bytes)?, bytes));
                    buffers[buffers.len() - 1].0.address
                }
                _ => return Err(Error::new("a structure cannot be passed".to_owned())),
            });
        }
        let mut pointers: Vec<*mut u64> = values.iter_mut().map(std::ptr::from_mut).collect();
        let (name, mut function) = (CString::new(call.kernel.unwrap_or_default()).unwrap_or_default(), null_mut());
        let ([width, height, depth], shared) = (call.threads, call.shared_bytes);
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
