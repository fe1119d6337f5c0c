//! A C library that is loaded at run time. In WebAssembly there is none, so no call of one is compiled.
//!
//! `cudarc` would not do here. It leaves the search to the system's loader, which does not look in Python's wheels, in
//! conda or in `CUDA_HOME`, and it panics where a library lacks a function.

#![allow(unsafe_code, reason = "it loads a C library")]

use std::path::{Path, PathBuf};

#[cfg(not(target_family = "wasm"))]
pub struct Library(libloading::Library);

#[cfg(not(target_family = "wasm"))]
impl Library {
    /// One of NVIDIA's libraries. A name without a folder is left to the system's loader to find.
    pub fn open(name: &Path) -> Option<Self> {
        // SAFETY: loading runs the library's initialisers, and NVIDIA's need nothing of this program.
        unsafe { libloading::Library::new(name) }.ok().map(Self)
    }

    /// # Safety
    /// `T` is the type of a pointer to the symbol, and is not used once the library is dropped.
    pub unsafe fn symbol<T: Copy>(&self, name: &str) -> Result<T, String> {
        // SAFETY: the caller promises it.
        unsafe { self.0.get::<T>(name) }.map(|symbol| *symbol).map_err(|error| error.to_string())
    }
}

#[cfg(target_family = "wasm")]
pub enum Library {}

#[cfg(target_family = "wasm")]
impl Library {
    pub fn open(_name: &Path) -> Option<Self> {
        None
    }

    pub unsafe fn symbol<T>(&self, _name: &str) -> Result<T, String> {
        match *self {}
    }
}

impl Library {
    /// The file that was loaded, given the name that it was opened by and one of its symbols.
    #[cfg(unix)]
    pub fn file(&self, _name: &Path, symbol: &str) -> Option<PathBuf> {
        use std::ffi::{CStr, OsStr, c_void};
        use std::os::unix::ffi::OsStrExt;
        // SAFETY: the symbol is not read or called. `Dl_info` has only pointers, which may be null. `dladdr` fills it
        // with those of the loader's own strings, which last while the library is loaded.
        unsafe {
            let address = self.symbol::<*const c_void>(symbol).ok()?;
            let mut found: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(address, &mut found) == 0 || found.dli_fname.is_null() {
                return None;
            }
            Some(OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes()).into())
        }
    }

    #[cfg(not(unix))]
    pub fn file(&self, name: &Path, _symbol: &str) -> Option<PathBuf> {
        let folders = std::env::var_os("PATH")?;
        std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|file| file.is_file())
    }
}

/// Calls a function whose parameters have these types in its header. Gives its status, or why it was not found.
macro_rules! status_of {
    ($library:expr, $name:expr, $($argument:expr => $ty:ty),*) => {
        $library.symbol::<unsafe extern "C" fn($($ty),*) -> std::ffi::c_int>($name).map(|function| function($($argument),*))
    };
}
pub(crate) use status_of;
