//! PTX in and out. A [`Module`] loads a kernel that another compiler made for the simulator, and [`emit()`] writes
//! kernels of the warp IR for a GPU. `docs/ptx.md` says what is supported.
//!
//! ```
//! use heddle_cuda::ptx::{Argument, Bytes, Call, Module};
//! use heddle_gpu_sim::{Launch, Machine};
//!
//! let text = ".version 8.0 .target sm_80 .address_size 64
//!     .entry iota(.param .u64 out) {
//!         .reg .b32 %r; .reg .b64 %rd;
//!         ld.param.u64 %rd, [out];
//!         mov.u32 %r, %tid.x;
//!         mad.wide.u32 %rd, %r, 1, %rd;
//!         st.global.u8 [%rd], %r;
//!     }";
//! let mut call = Call::new("iota", [4, 1, 1]);
//! call.arguments.push(Argument::Buffer(Bytes::zeroed(4)));
//! let mut loaded = Module::parse(text)?.load(&Machine::default(), call)?;
//! let report = loaded.run(Launch::new([1, 1, 1]))?;
//! assert_eq!(loaded.buffers().next(), Some(&[0, 1, 2, 3][..]));
//! assert_eq!(report.totals.global_store_transactions, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod arguments;
mod constant;
mod emit;
mod layout;
mod lower;
mod meaning;
mod parse;
mod rounding;
mod symbols;
mod syntax;
mod types;

use std::sync::Arc;

pub use arguments::{Argument, Bytes, Call};
pub use emit::{Emitted, Room, emit};
use heddle_gpu_sim::ir::{Site, Space};
use heddle_gpu_sim::{Fault, Launch, Machine, Memory, Report, Simulator};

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

    fn at(kind: ErrorKind, place: &Place, message: impl Into<String>) -> Self {
        Self { place: Some(place.clone()), ..Self::new(kind, message) }
    }
}

/// A file of PTX.
#[derive(Debug)]
pub struct Module(syntax::Syntax);

impl Module {
    /// Reads the text. Instructions are checked only by [`Self::load`], and only those that the kernel can reach.
    pub fn parse(text: &str) -> Result<Self, Error> {
        parse::parse(text).map(Self)
    }

    /// Whether a name, as a [`Call`] would give it, is that of any of its kernels.
    pub fn has_kernel(&self, name: &str) -> bool {
        !symbols::kernels_named(&self.0, Some(name)).is_empty()
    }

    /// Makes one kernel ready to run, with its arguments and with the module's variables as they start.
    pub fn load(&self, machine: &Machine, call: Call) -> Result<Loaded, Error> {
        let entry = symbols::find_kernel(&self.0, call.kernel.as_deref())?;
        let lower::Lowered { kernel, places, memories, given } = lower::lower(&self.0, entry, machine, call)?;
        let simulator =
            Simulator::new(machine, kernel).map_err(|invalid| Error::new(ErrorKind::Call, invalid.to_string()))?;
        Ok(Loaded { simulator, places, memories, given })
    }
}

/// A kernel with its memory.
pub struct Loaded {
    simulator: Simulator,
    /// By site.
    places: Vec<Place>,
    /// By buffer. Those in shared and local memory are empty.
    memories: Vec<Bytes>,
    /// How many of the buffers are arguments. They come first.
    given: usize,
}

impl Loaded {
    /// It has the kernel in the warp IR, whose buffers a [`Fault`] names, and its occupancy.
    pub fn simulator(&self) -> &Simulator {
        &self.simulator
    }

    /// The place of each [`Site`], in order.
    pub fn places(&self) -> impl Iterator<Item = (Site, &Place)> {
        self.places.iter().enumerate().map(|(site, place)| (Site(site), place))
    }

    /// What the buffers among the arguments hold now, in order.
    pub fn buffers(&self) -> impl Iterator<Item = &[u8]> {
        self.memories[..self.given].iter().map(|bytes| &bytes[..])
    }

    /// Likewise, without a copy.
    pub fn into_buffers(self) -> impl Iterator<Item = Bytes> {
        self.memories.into_iter().take(self.given)
    }

    /// Runs a launch that has been given no scalars or buffers. Memory stays as it leaves it, for the next.
    pub fn run<'a>(&'a mut self, mut launch: Launch<'a>) -> Result<Report, Fault> {
        for ((identity, buffer), bytes) in (0..).zip(&self.simulator.kernel().buffers).zip(&mut self.memories) {
            let extents = [bytes.len().div_ceil(4) as u32, 1, 1];
            match buffer.space {
                Space::Global => launch.buffer(identity, extents, Memory::Writable(&mut bytes.words)),
                Space::Constant => launch.buffer(identity, extents, Memory::ReadOnly(&bytes.words)),
                Space::Shared | Space::Local => {}
            }
        }
        self.simulator.run(launch)
    }
}
