//! A whole program in the core.

use std::sync::Arc;

use crate::term::{Body, Form, Lambda, Pattern, Scratch, Slot, Term};
use crate::{Diagnostic, FileId, Item, Signature, Space, Span, StructType, Type, Value};

/// What a program can see of the machine that it runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Target {
    /// `WARP`: the lanes in a warp, from 1 to 64.
    pub warp: u32,
    /// `SMS`: the number of multiprocessors.
    pub sms: u32,
    /// `SHARED_BYTES`: the most shared memory of one block.
    pub shared_bytes: u32,
    /// `MAX_THREADS`: the most threads of one block.
    pub max_threads: u32,
    /// The most threads along each axis of a block.
    pub max_block_extents: [u32; 3],
    /// The most blocks along each axis of a grid.
    pub max_grid_extents: [u32; 3],
    /// The most constant memory of one launch.
    pub constant_bytes: u32,
    /// The most local memory of one thread.
    pub local_bytes: u32,
}

impl Target {
    /// The constants that every program has.
    pub(crate) fn constants(self) -> Vec<Constant> {
        let Self { warp, sms, shared_bytes, max_threads, .. } = self;
        let named = [("WARP", warp), ("SMS", sms), ("SHARED_BYTES", shared_bytes), ("MAX_THREADS", max_threads)];
        named
            .map(|(name, n)| Constant { name: name.to_owned(), ty: Type::I32, value: (n as i32).into(), body: None })
            .into()
    }
}

impl Default for Target {
    /// An H100.
    fn default() -> Self {
        Self {
            warp: 32,
            sms: 132,
            shared_bytes: 227 << 10,
            max_threads: 1024,
            max_block_extents: [1024, 1024, 64],
            max_grid_extents: [i32::MAX as u32, 65_535, 65_535],
            constant_bytes: 64 << 10,
            local_bytes: 512 << 10,
        }
    }
}

/// A program with its names resolved, its sugar removed and its types inferred. It may still be ill-typed.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Program {
    #[doc(hidden)]
    pub target: Target,
    #[doc(hidden)]
    pub structs: Vec<Arc<StructType>>,
    #[doc(hidden)]
    pub constants: Vec<Constant>,
    #[doc(hidden)]
    pub functions: Vec<Function>,
    #[doc(hidden)]
    pub kernels: Vec<Kernel>,
    /// Every closure's code, by [`Lambda::index`].
    #[doc(hidden)]
    pub lambdas: Vec<Arc<Lambda>>,
    /// The position of `main` among the functions.
    #[doc(hidden)]
    pub main: Option<usize>,
    /// Each instance of a generic function or kernel, as it is written, with where it was first asked for.
    pub(crate) instances: Vec<(Item, String, Span)>,
    /// The files of the standard library that it has items of.
    #[doc(hidden)]
    pub library_files: Vec<FileId>,
    /// Literals that did not fit their types. Typing literals never fails, so the checker reports these, and any
    /// error in a generic item that has no instance.
    pub(crate) misfits: Vec<Diagnostic>,
    /// The place and the name of each closure's parameter whose type nothing decides.
    #[doc(hidden)]
    pub undecided: Vec<(Span, String)>,
    /// Whether `main` is an input of a session, which takes and gives buffers and functions too.
    pub(crate) is_open: bool,
    /// Whether it has streams, events or `managed` memory. If not, all its tasks and its host's accesses are in one order.
    #[doc(hidden)]
    pub is_concurrent: bool,
    /// The same text as it reads with the constants of device 1, 2 and so on.
    #[doc(hidden)]
    pub peers: Vec<Self>,
}

impl Program {
    /// The name and type of each parameter of `main`, in the order in which a run takes its arguments.
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &Type)> {
        self.main.into_iter().flat_map(|main| self.functions[main].params())
    }

    /// The names of its kernels in order, for each device in turn.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.all_kernels().map(|(_, kernel)| &*kernel.name)
    }

    /// Its version for each device. The first is itself.
    #[doc(hidden)]
    pub fn versions(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(&self.peers)
    }

    /// Its version for one of its devices.
    #[doc(hidden)]
    pub fn version(&self, device: u8) -> &Self {
        usize::from(device).checked_sub(1).map_or(self, |peer| &self.peers[peer])
    }

    /// The kernels of [`Self::kernel_names`], each with its device.
    #[doc(hidden)]
    pub fn all_kernels(&self) -> impl Iterator<Item = (u8, &Kernel)> {
        (0..)
            .zip(self.versions())
            .flat_map(|(device, version)| version.kernels.iter().map(move |kernel| (device, kernel)))
    }

    /// The position among those of a device's first.
    #[doc(hidden)]
    pub fn first_kernel(&self, device: u8) -> usize {
        self.versions().take(device.into()).map(|version| version.kernels.len()).sum()
    }

    #[doc(hidden)]
    pub fn has(&self, item: Item) -> bool {
        match item {
            Item::Constant(index) => index < self.constants.len(),
            Item::Function(index) => index < self.functions.len(),
            Item::Kernel(index) => index < self.kernels.len(),
        }
    }

    /// Adds its version for each further device. The library sizes its launches by the machine's constants, so those of
    /// its functions that launch [follow the device](Function::follows_device).
    pub(crate) fn with_peers(mut self, peers: Vec<Self>, is_library: impl Fn(FileId) -> bool) -> Self {
        self.peers = peers;
        for index in (0..self.functions.len()).filter(|_| !self.peers.is_empty()).collect::<Vec<_>>() {
            let reached = || crate::reachable([Item::Function(index)], |item| item.mentions(&self));
            let launches = || reached().into_iter().any(|item| matches!(item, Item::Kernel(_)));
            self.functions[index].follows_device = is_library(self.functions[index].span.file) && launches();
        }
        self
    }
}

/// A `const` item, or a constant of the machine.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Constant {
    pub name: String,
    pub ty: Type,
    pub value: Value,
    /// Its definition, unless it is the machine's.
    pub body: Option<Body>,
}

/// A `fn` item.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Function {
    pub name: String,
    pub span: Span,
    pub signature: Arc<Signature>,
    pub body: Body,
    /// Whether the host calls its version for the current stream's device, which has the same position.
    pub follows_device: bool,
}

impl Function {
    /// One whose signature is that of its body, which declares its result.
    pub fn new(name: String, body: Body) -> Self {
        let params = body.params.iter().map(|param| param.ty.clone()).collect();
        let signature = Arc::new(Signature { params, result: body.result.clone().unwrap_or_else(Type::unit) });
        Self { name, span: body.term.span, signature, body, follows_device: false }
    }

    /// The name and type of each parameter.
    pub fn params(&self) -> impl Iterator<Item = (&str, &Type)> {
        self.body.params.iter().map(|param| (self.body.name_of(&param.pattern), &param.ty))
    }
}

/// A `kernel` item.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Kernel {
    pub name: String,
    pub span: Span,
    /// The block's extents, with 1 where unused.
    pub threads: [u32; 3],
    /// How many of those were written, which is how many a launch gives.
    pub rank: usize,
    pub scratch: Vec<Scratch>,
    pub body: Body,
    /// Whether it came from another file, through `use`.
    pub(crate) imported: bool,
}

impl Kernel {
    /// One with blocks of one dimension, that allocates nothing.
    pub fn new(name: String, span: Span, threads: u32, body: Body) -> Self {
        Self { name, span, threads: [threads, 1, 1], rank: 1, scratch: Vec::new(), body, imported: false }
    }

    /// The number of threads in a block.
    pub fn block_size(&self) -> u64 {
        self.threads.iter().fold(1, |size, &n| size.saturating_mul(n.into()))
    }

    /// The bytes that it allocates in `space`: for a block if `shared`, for a thread if `local`.
    pub fn scratch_bytes(&self, space: Space) -> u64 {
        let buffers = self.scratch.iter().filter(|buffer| buffer.space == space);
        buffers.map(|buffer| (buffer.shape.cells() * buffer.element.bytes()) as u64).sum()
    }

    /// The name that a `let` gives the buffer at this position of [`Self::scratch`] as it is allocated.
    pub fn scratch_name(&self, index: usize) -> Option<&str> {
        let slot = self.body.term.descendants().find_map(|term| match &term.form {
            Form::Let { pattern, .. } => binder_of_scratch(pattern, &term.operands[0], index),
            _ => None,
        });
        slot.map(|slot| &*self.body.locals[slot.0].name)
    }
}

fn binder_of_scratch(pattern: &Pattern, value: &Term, index: usize) -> Option<Slot> {
    crate::deeper(|| match (pattern, &value.form) {
        (Pattern::Bind(slot), Form::Scratch(own)) if *own == index => Some(*slot),
        (Pattern::Tuple(parts), Form::Tuple) => {
            parts.iter().zip(&value.operands).find_map(|(part, value)| binder_of_scratch(part, value, index))
        }
        _ => None,
    })
}
