//! NVRTC, NVIDIA's compiler as a library, loaded when it is needed.

#![allow(unsafe_code, reason = "it calls a C library")]

use std::ffi::{CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};

use libloading::Library;

use super::{headers, toolkit};

type Program = *mut c_void;
type Strings = *const *const c_char;

const NAMES: [&str; 7] = [
    "libnvrtc.so",
    "libnvrtc.so.13",
    "libnvrtc.so.12",
    "libnvrtc.so.11.2",
    "nvrtc64_130_0.dll",
    "nvrtc64_120_0.dll",
    "nvrtc64_112_0.dll",
];

pub struct Nvrtc {
    library: Library,
    header_folders: Vec<PathBuf>,
}

/// The file that the system's loader found.
#[cfg(unix)]
fn file_of(library: &Library, _name: &Path) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;
    // SAFETY: the function is not called. `Dl_info` has only pointers, which may be null. `dladdr` fills it with those
    // of the loader's own strings, which last while the library is loaded.
    unsafe {
        let function = *library.get::<*const c_void>("nvrtcCreateProgram").ok()?;
        let mut found: libc::Dl_info = std::mem::zeroed();
        let has_file = libc::dladdr(function, &mut found) != 0 && !found.dli_fname.is_null();
        has_file.then(|| std::ffi::OsStr::from_bytes(std::ffi::CStr::from_ptr(found.dli_fname).to_bytes()).into())
    }
}

#[cfg(not(unix))]
fn file_of(_library: &Library, name: &Path) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|file| file.is_file())
}

impl Nvrtc {
    /// In the toolkit that the environment names, among the system's libraries, or in any other toolkit.
    pub fn find() -> Option<Self> {
        let of_the_system = PathBuf::new();
        let folders = (toolkit::named().flat_map(toolkit::library_folders))
            .chain([of_the_system])
            .chain(toolkit::others().flat_map(toolkit::library_folders));
        folders.flat_map(|folder| NAMES.map(|name| folder.join(name))).find_map(|name| {
            // SAFETY: loading runs NVRTC's initialisers, which need nothing of this program.
            let library = unsafe { Library::new(&name) }.ok()?;
            let header_folders = toolkit::header_folders(file_of(&library, &name).as_deref());
            Some(Self { library, header_folders })
        })
    }

    /// It fails with the compiler's log.
    pub fn compile(&self, path: &Path, source: &[u8], flags: &[String]) -> Result<String, String> {
        let text = |bytes: &[u8]| CString::new(bytes).map_err(|_| "the text has a zero byte in it".to_owned());
        let include = |folder: &PathBuf| text(&[b"-I", folder.as_os_str().as_encoded_bytes()].concat());
        let source_folder = Path::new(".").join(path).with_file_name("");
        let named = flags.iter().filter_map(|flag| flag.strip_prefix("-I").or(flag.strip_prefix("--include-path=")));
        let other_folders: Vec<_> = named.map(PathBuf::from).chain(self.header_folders.clone()).collect();
        let headers = headers::all(&source_folder, &other_folders);
        let flags = [include(&source_folder), text(format!("--pre-include={}", headers::PRELUDE).as_bytes())]
            .into_iter()
            .chain(flags.iter().map(|flag| text(flag.as_bytes())))
            .chain(self.header_folders.iter().map(include))
            .collect::<Result<Vec<_>, _>>()?;
        let names = headers.iter().map(|header| text(header.0.as_bytes())).collect::<Result<Vec<_>, _>>()?;
        let bodies = headers.iter().map(|header| text(header.1.as_bytes())).collect::<Result<Vec<_>, _>>()?;
        let source = text(source)?;
        let name = text(path.as_os_str().as_encoded_bytes())?;
        self.run(&source, &name, [&bodies, &names, &flags])
            .unwrap_or_else(|error| Err(format!("this NVRTC is incomplete: {error}")))
    }

    fn run(
        &self,
        source: &CString,
        name: &CString,
        lists: [&[CString]; 3],
    ) -> Result<Result<String, String>, libloading::Error> {
        let [bodies, names, flags] = lists.map(|it| it.iter().map(|it| it.as_ptr()).collect::<Vec<_>>());
        type Create =
            unsafe extern "C" fn(*mut Program, *const c_char, *const c_char, c_int, Strings, Strings) -> c_int;
        // SAFETY: the signatures are those of `nvrtc.h`. Each string ends in a zero and outlives the program, each list
        // has the length that is given with it, and the text goes to a buffer of the size that NVRTC asks for.
        unsafe {
            let create = self.library.get::<Create>("nvrtcCreateProgram")?;
            let compile =
                self.library.get::<unsafe extern "C" fn(Program, c_int, Strings) -> c_int>("nvrtcCompileProgram")?;
            let destroy = self.library.get::<unsafe extern "C" fn(*mut Program) -> c_int>("nvrtcDestroyProgram")?;
            let mut program = std::ptr::null_mut();
            if create(
                &mut program,
                source.as_ptr(),
                name.as_ptr(),
                names.len() as c_int,
                bodies.as_ptr(),
                names.as_ptr(),
            ) != 0
            {
                return Ok(Err("NVRTC cannot start".to_owned()));
            }
            let has_compiled = compile(program, flags.len() as c_int, flags.as_ptr()) == 0;
            let getter = if has_compiled { "nvrtcGetPTX" } else { "nvrtcGetProgramLog" };
            let mut size = 0;
            self.library.get::<unsafe extern "C" fn(Program, *mut usize) -> c_int>(format!("{getter}Size"))?(
                program, &mut size,
            );
            let mut bytes = vec![0u8; size + 1];
            self.library.get::<unsafe extern "C" fn(Program, *mut u8) -> c_int>(getter)?(program, bytes.as_mut_ptr());
            destroy(&mut program);
            let text = String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned();
            Ok(if has_compiled { Ok(text) } else { Err(text) })
        }
    }
}
