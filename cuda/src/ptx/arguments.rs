//! What a kernel from PTX is called with.

use std::ops::{Deref, DerefMut};

/// A buffer's contents, in little-endian order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes {
    pub(super) words: Vec<u64>,
    length: usize,
}

impl Bytes {
    /// So many zeros.
    pub fn zeroed(length: usize) -> Self {
        const WORDS_IN_A_PAGE: usize = 512;
        let mut words = vec![0; length.div_ceil(8)];
        // The system gives pages only as they are written, which would count towards the launch's time.
        words.iter_mut().step_by(WORDS_IN_A_PAGE).for_each(|word| *word = std::hint::black_box(0));
        Self { words, length }
    }
}

impl From<&[u8]> for Bytes {
    fn from(bytes: &[u8]) -> Self {
        let mut own = Self::zeroed(bytes.len());
        own.copy_from_slice(bytes);
        own
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[..self.length]
    }
}

impl DerefMut for Bytes {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.words)[..self.length]
    }
}

/// The value of one parameter. A scalar is the low `bytes` of its `bits`, of which there are 1, 2, 4 or 8.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Argument {
    Integer {
        bits: u64,
        bytes: usize,
    },
    Float {
        bits: u64,
        bytes: usize,
    },
    /// A pointer to the start of a buffer in global memory.
    Buffer(Bytes),
    /// A structure. Each field is aligned to its size, and none is a structure itself.
    Fields(Vec<Argument>),
}

/// All of a launch that its code depends on.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The kernel's plain or mangled name. It may be `None` if the module has only one.
    pub kernel: Option<String>,
    /// The block's extents.
    pub threads: [u32; 3],
    /// The bytes of dynamic shared memory.
    pub shared_bytes: u32,
    /// In the kernel's order.
    pub arguments: Vec<Argument>,
    /// By name, the first bytes of `__device__` and `__constant__` variables, in place of their initialisers'.
    pub variables: Vec<(String, Bytes)>,
    /// Whether races, uninitialised reads and divergent barriers are faults.
    pub sanitize: bool,
}

impl Call {
    /// A call with no arguments yet.
    pub fn new(kernel: impl Into<String>, threads: [u32; 3]) -> Self {
        Self {
            kernel: Some(kernel.into()),
            threads,
            shared_bytes: 0,
            arguments: Vec::new(),
            variables: Vec::new(),
            sanitize: false,
        }
    }
}
