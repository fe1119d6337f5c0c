//! NVRTC, NVIDIA's compiler as a library, loaded when it is needed.

#![allow(unsafe_code, reason = "it calls a C library")]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::{Path, PathBuf};

use super::{headers, toolkit};
use crate::library::{Library, status_of};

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

/// Calls a function of NVRTC, whose parameters have these types in `nvrtc.h`, and says whether it succeeds.
macro_rules! succeeds {
    ($($call:tt)*) => {
        status_of!($($call)*).map(|status| status == 0).map_err(|error| format!("this NVRTC is incomplete: {error}"))
    };
}

fn c_string(bytes: impl AsRef<[u8]>) -> Result<CString, String> {
    CString::new(bytes.as_ref()).map_err(|_| "the text has a zero byte in it".to_owned())
}

impl Nvrtc {
    /// In the toolkit that the environment names, among the system's libraries, or in any other toolkit.
    pub fn find() -> Option<Self> {
        let of_the_system = PathBuf::new();
        let folders = (toolkit::named().flat_map(toolkit::library_folders))
            .chain([of_the_system])
            .chain(toolkit::others().flat_map(toolkit::library_folders));
        folders.flat_map(|folder| NAMES.map(|name| folder.join(name))).find_map(|name| {
            let library = Library::open(&name)?;
            let header_folders = toolkit::header_folders(library.file(&name, "nvrtcCreateProgram").as_deref());
            Some(Self { library, header_folders })
        })
    }

    /// It fails with the compiler's log.
    pub fn compile(&self, path: &Path, source: &[u8], flags: &[String]) -> Result<String, String> {
        let include = |folder: &PathBuf| c_string([b"-I", folder.as_os_str().as_encoded_bytes()].concat());
        let source_folder = Path::new(".").join(path).with_file_name("");
        let named = flags.iter().filter_map(|flag| flag.strip_prefix("-I").or(flag.strip_prefix("--include-path=")));
        let other_folders: Vec<_> = named.map(PathBuf::from).chain(self.header_folders.clone()).collect();
        let headers = headers::all(&source_folder, &other_folders);
        let flags = [include(&source_folder), c_string(format!("--pre-include={}", headers::PRELUDE))]
            .into_iter()
            .chain(flags.iter().map(c_string))
            .chain(self.header_folders.iter().map(include))
            .collect::<Result<Vec<_>, _>>()?;
        let names = headers.iter().map(|(name, _)| c_string(name)).collect::<Result<Vec<_>, _>>()?;
        let bodies = headers.iter().map(|(_, body)| c_string(body)).collect::<Result<Vec<_>, _>>()?;
        self.run(&c_string(source)?, &c_string(path.as_os_str().as_encoded_bytes())?, [&bodies, &names, &flags])
    }

    fn run(&self, source: &CStr, name: &CStr, lists: [&[CString]; 3]) -> Result<String, String> {
        let [bodies, names, flags] = lists.map(|list| list.iter().map(|text| text.as_ptr()).collect::<Vec<_>>());
        let library = &self.library;
        let mut program = std::ptr::null_mut();
        // SAFETY: each string ends in a zero and outlives the program, each list has the length that is given with it,
        // and the text goes to a buffer of the size that NVRTC asks for.
        unsafe {
            let has_started = succeeds!(
                library, "nvrtcCreateProgram",
                &mut program => *mut Program, source.as_ptr() => *const c_char, name.as_ptr() => *const c_char,
                names.len() as c_int => c_int, bodies.as_ptr() => Strings, names.as_ptr() => Strings
            )?;
            if !has_started {
                return Err("NVRTC cannot start".to_owned());
            }
            let has_compiled = succeeds!(
                library, "nvrtcCompileProgram", program => Program, flags.len() as c_int => c_int, flags.as_ptr() => Strings
            )?;
            let getter = if has_compiled { "nvrtcGetPTX" } else { "nvrtcGetProgramLog" };
            let mut size = 0;
            succeeds!(library, &format!("{getter}Size"), program => Program, &mut size => *mut usize)?;
            let mut bytes = vec![0u8; size + 1];
            succeeds!(library, getter, program => Program, bytes.as_mut_ptr() => *mut u8)?;
            succeeds!(library, "nvrtcDestroyProgram", &mut program => *mut Program)?;
            let text = String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned();
            if has_compiled { Ok(text) } else { Err(text) }
        }
    }
}
