//! Where cells live: the launch's buffers, which all workers see, and each worker's shared and local memory.

use std::collections::HashSet;
use std::hash::Hasher;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use zerocopy::{FromBytes, IntoBytes};

use crate::ir::{self, Kernel, Mode, Space};
use crate::launch::{Given, Memory};

/// Workers write one buffer at once, so its cells are atomics. Relaxed loads and stores are plain ones.
pub enum Cells<'m> {
    ReadOnly(&'m [u64]),
    Bytes(&'m [AtomicU8]),
    Narrow(&'m [AtomicU32]),
    Wide(&'m [AtomicU64]),
    /// In the worker's [`Scratch`].
    Scratch,
}

/// A buffer, as a launch sees it.
pub struct Region<'m> {
    pub cells: Cells<'m>,
    pub extents: [u32; 3],
    /// For the counters only.
    pub address: u64,
    pub is_checked: bool,
}

impl Region<'_> {
    pub fn indices(&self, rank: u8, offset: u32) -> Vec<u32> {
        let stride = |axis: usize| self.extents[axis + 1..].iter().product::<u32>();
        (0..rank.into()).map(|axis| offset / stride(axis) % self.extents[axis]).collect()
    }
}

/// The cells of a buffer in one block: for local memory, those of all its lanes, interleaved by warp.
pub fn cells_in_block(buffer: &ir::Buffer, lanes_in_block: u32) -> u64 {
    buffer.own_cells() * if buffer.space == Space::Local { lanes_in_block.into() } else { 1 }
}

/// Lays the buffers out one after another, each on a 256-byte boundary.
pub fn regions<'m>(kernel: &Kernel, given: Vec<Given<'m>>, lanes_in_block: u32) -> Vec<Region<'m>> {
    let mut given = given.into_iter();
    let (mut next_address, mut placed) = (0, Vec::new());
    let each = kernel.buffers.iter().map(|buffer| {
        let (bytes, mut address) = (buffer.element.bytes(), next_address);
        let (cells, extents, count) = match buffer.extents {
            Some(extents) => (Cells::Scratch, extents, cells_in_block(buffer, lanes_in_block)),
            None => {
                let Given { identity, extents, memory } = given.next().expect("the launch was checked");
                address = placed.iter().find(|&&(it, _)| it == identity).map_or(address, |&(_, address)| address);
                placed.push((identity, address));
                (Cells::new(memory, bytes), extents, ir::cells(extents))
            }
        };
        next_address += (count * u64::from(bytes)).next_multiple_of(256);
        Region { cells, extents, address, is_checked: buffer.mode == Mode::Checked && buffer.space != Space::Local }
    });
    each.collect()
}

impl<'m> Cells<'m> {
    pub fn hash_if_writable(&self, hasher: &mut impl Hasher) {
        match self {
            Self::Bytes(cells) => cells.iter().for_each(|cell| hasher.write_u8(cell.load(Relaxed))),
            Self::Narrow(cells) => cells.iter().for_each(|cell| hasher.write_u32(cell.load(Relaxed))),
            Self::Wide(cells) => cells.iter().for_each(|cell| hasher.write_u64(cell.load(Relaxed))),
            Self::ReadOnly(_) | Self::Scratch => {}
        }
    }

    fn new(memory: Memory<'m>, bytes: u32) -> Self {
        const ALIGNED: &str = "words are aligned for every atomic";
        match (memory, bytes) {
            (Memory::ReadOnly(words), _) => Self::ReadOnly(words),
            (Memory::Writable(words), 1) => Self::Bytes(<[_]>::mut_from_bytes(words.as_mut_bytes()).expect(ALIGNED)),
            (Memory::Writable(words), 4) => Self::Narrow(<[_]>::mut_from_bytes(words.as_mut_bytes()).expect(ALIGNED)),
            (Memory::Writable(words), _) => Self::Wide(<[_]>::mut_from_bytes(words.as_mut_bytes()).expect(ALIGNED)),
        }
    }
}

/// What a scratch cell holds until it is written. Reads compare with it, which costs far less than a flag for
/// each cell would. No byte of it is a truth value.
pub const POISON: u64 = 0xffb3_c5a7_ffb3_c5a7;

/// A cell's bits.
pub trait Word: bytemuck::Pod + Default + PartialEq + Into<u64> {
    type Atomic;
    fn from_low_bits(bits: u64) -> Self;
    fn atomics<'m>(cells: &Cells<'m>) -> &'m [Self::Atomic];
    fn load(cell: &Self::Atomic) -> Self;
    fn store(self, cell: &Self::Atomic);
    /// Gives the old value.
    fn update(cell: &Self::Atomic, change: impl Fn(u64) -> u64) -> u64;
    fn is_poison(self) -> bool;
}

macro_rules! words {
    ($($ty:ident $atomic:ident $variant:ident |$word:ident| $is_poison:expr;)*) => {$(
        impl Word for $ty {
            type Atomic = $atomic;

            #[inline(always)]
            fn from_low_bits(bits: u64) -> Self {
                bits as Self
            }

            #[inline(always)]
            fn atomics<'m>(cells: &Cells<'m>) -> &'m [$atomic] {
                if let Cells::$variant(cells) = cells { cells } else { &[] }
            }

            #[inline(always)]
            fn load(cell: &$atomic) -> Self {
                cell.load(Relaxed)
            }

            #[inline(always)]
            fn store(self, cell: &$atomic) {
                cell.store(self, Relaxed);
            }

            #[inline(always)]
            fn update(cell: &$atomic, change: impl Fn(u64) -> u64) -> u64 {
                cell.update(Relaxed, Relaxed, |old| change(old.into()) as Self).into()
            }

            #[inline(always)]
            fn is_poison(self) -> bool {
                let $word = self;
                $is_poison
            }
        }
    )*};
}

words! {
    u8 AtomicU8 Bytes |word| word > 1;
    u32 AtomicU32 Narrow |word| word == POISON as u32;
    u64 AtomicU64 Wide |word| word == POISON;
}

/// The shared and local memory of the block that a worker is running.
pub struct Scratch {
    /// By buffer. Those that a launch gives are empty here.
    buffers: Vec<Vec<u64>>,
    /// The cells to which the program itself wrote the poison.
    poisoned: HashSet<(usize, u32)>,
}

impl Scratch {
    pub fn new(kernel: &Kernel, lanes_in_block: u32) -> Self {
        let words = |it: &ir::Buffer| (cells_in_block(it, lanes_in_block) * u64::from(it.element.bytes())).div_ceil(8);
        Self {
            buffers: kernel.buffers.iter().map(|it| vec![0; words(it) as usize]).collect(),
            poisoned: HashSet::new(),
        }
    }

    pub fn forget(&mut self) {
        self.buffers.iter_mut().for_each(|words| words.fill(POISON));
        self.poisoned.clear();
    }

    pub fn all(&self) -> &[Vec<u64>] {
        &self.buffers
    }

    #[inline(always)]
    pub fn cells<T: Word>(&mut self, buffer: usize) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.buffers[buffer])
    }

    /// `None` if the cell has not been written.
    #[inline]
    pub fn read<T: Word>(&mut self, buffer: usize, offset: u32) -> Option<T> {
        let word = self.cells::<T>(buffer)[offset as usize];
        (!word.is_poison() || self.poisoned.contains(&(buffer, offset))).then_some(word)
    }

    #[inline]
    pub fn write<T: Word>(&mut self, buffer: usize, offset: u32, word: T) {
        self.cells(buffer)[offset as usize] = word;
        if word.is_poison() {
            self.poisoned.insert((buffer, offset));
        }
    }
}
