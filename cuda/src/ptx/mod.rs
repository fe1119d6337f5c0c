//! PTX in and out. A [`Module`] that another compiler made is [`Loaded`] for the simulator, and [`emit()`] writes
//! kernels of the warp IR for a GPU. `docs/ptx.md` says what is supported.
//!
//! ```
//! use heddle_cuda::ptx::{Argument, Bytes, Call, Module};
//! use heddle_gpu_sim::{DeviceMemory, Launch, Machine};
//!
//! let text = ".version 8.0 .target sm_80 .address_size 64
//!     .entry iota(.param .u64 out) {
//!         .reg .b32 %r; .reg .b64 %rd;
//!         ld.param.u64 %rd, [out];
//!         mov.u32 %r, %tid.x;
//!         mad.wide.u32 %rd, %r, 1, %rd;
//!         st.global.u8 [%rd], %r;
//!     }";
//! let mut memory = DeviceMemory::default();
//! let out = memory.allocate("out", Bytes::zeroed(6))?;
//! let mut loaded = Module::parse(text)?.load(&Machine::default());
//! let mut call = Call::new("iota", [4, 1, 1]);
//! call.arguments.push(Argument::Address(out + 2));
//! let report = loaded.prepare(&mut memory, call)?.run(&mut memory, Launch::new([1, 1, 1]))?;
//! assert_eq!(memory.read(out, 6)?, [0, 0, 0, 1, 2, 3]);
//! assert_eq!(report.totals.global_store_transactions, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arguments;
mod constant;
mod declaration;
mod emit;
mod globals;
mod heap;
mod layout;
mod link;
mod loaded;
mod lower;
mod meaning;
mod parse;
mod signature;
mod symbols;
mod syntax;
mod term;
mod texture;
mod types;

use std::sync::Arc;

pub use arguments::{Argument, Call};
pub(crate) use emit::fit_printf;
pub use emit::{Emitted, Room, emit};
pub use heddle_gpu_sim::Bytes;
use heddle_gpu_sim::{Machine, MemoryError};
pub use loaded::{Loaded, Prepared};
pub use signature::Signature;
pub use symbols::{is_named, plain as plain_name};
pub use texture::{Edge, Numbers, Texel, Texture};

/// Where an instruction or a declaration is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The line of the PTX, from 1.
    pub line: usize,
    /// What that was compiled from, if it has line information.
    pub source: Option<SourceLine>,
}

/// A place in a file that was compiled to PTX. Lines and columns count from 1, and column 0 is the whole line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct SourceLine {
    pub file: Arc<str>,
    pub line: usize,
    pub column: usize,
}

/// Why PTX cannot be read, or a kernel loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", place.as_ref().map(|place| format!("line {}: ", place.line)).unwrap_or_default())]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub place: Option<Place>,
}

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The text is not valid PTX.
    Syntax,
    /// The kernel needs something that the simulator does not have.
    Unsupported,
    /// The [`Call`] does not fit the module or the machine.
    Call,
}

impl Error {
    fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), place: None }
    }

    fn of_call(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Call, message)
    }

    fn at(kind: ErrorKind, place: &Place, message: impl Into<String>) -> Self {
        Self { place: Some(place.clone()), ..Self::new(kind, message) }
    }
}

impl From<MemoryError> for Error {
    fn from(error: MemoryError) -> Self {
        Self::of_call(error.to_string())
    }
}

/// A file of PTX.
#[derive(Debug)]
pub struct Module(Arc<syntax::Syntax>);

impl Module {
    /// Reads the text. Instructions are checked only by [`Loaded::prepare`], and only those that the kernel can reach.
    pub fn parse(text: &str) -> Result<Self, Error> {
        parse::parse(text).map(Self::of)
    }

    /// Likewise any number of modules, one after another, which may use each other's functions and variables.
    pub fn link(text: &str) -> Result<Self, Error> {
        link::link(text).map(Self::of)
    }

    fn of(mut syntax: syntax::Syntax) -> Self {
        heap::supply(&mut syntax);
        Self(Arc::new(syntax))
    }

    /// Whether a name, as a [`Call`] would give it, is that of any of its kernels.
    pub fn has_kernel(&self, name: &str) -> bool {
        !symbols::kernels_named(&self.0, Some(name)).is_empty()
    }

    /// What the kernel with exactly this name takes, if there is one.
    pub fn signature(&self, name: &str) -> Result<Option<Signature>, Error> {
        Signature::of(&self.0, name)
    }

    /// The C++ type of each parameter of a kernel, as in `float const*`, if its mangled name tells them.
    pub fn parameter_types(&self, kernel: Option<&str>) -> Option<Vec<String>> {
        let function = &self.0.functions[symbols::find_kernel(&self.0, kernel).ok()?];
        Some(symbols::parameter_types(&function.name)).filter(|types| types.len() == function.parameters.len())
    }

    /// A copy for one device, whose variables are as they start.
    pub fn load(&self, machine: &Machine) -> Loaded {
        Loaded::new(self.0.clone(), machine)
    }
}
