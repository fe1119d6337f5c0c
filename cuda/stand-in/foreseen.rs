//! The launches that Heddle has said will succeed, and that can so be posted.

use crate::wire::{FRAME_WORDS, MOST_STACK_BYTES};

const MOST_LAUNCHES: usize = 16;
/// After so many the program waits for an answer, which may be that it is to end.
const MOST_POSTED: u32 = 1024;
/// The word of a frame that points to a launch's array of arguments.
const ARGUMENTS: usize = 6;

/// The thread, the function, the kernel, the grid, the block, the dynamic shared memory and the stream.
#[derive(Clone, Copy, PartialEq)]
pub struct Key([u64; 9]);

impl Key {
    pub unsafe fn of(frame: *const [u64; FRAME_WORDS], thread: u64) -> Self {
        let [entry, kernel, grid, grid_z, block, block_z, _, _, shared_bytes, stream, ..] = *frame;
        Self([thread, entry, kernel, grid, grid_z as u32 as u64, block, block_z as u32 as u64, shared_bytes, stream])
    }
}

#[derive(Clone, Copy)]
struct Launch {
    key: Key,
    arguments: u64,
    largest_bytes: u64,
}

pub struct Foreseen {
    launches: [Option<Launch>; MOST_LAUNCHES],
    added: usize,
    posted: u32,
}

impl Foreseen {
    pub const NOTHING: Self = Self { launches: [None; MOST_LAUNCHES], added: 0, posted: 0 };

    /// It takes the place of the oldest.
    pub fn add(&mut self, key: Key, arguments: u64, largest_bytes: u64) {
        if self.find(&key).is_none() {
            self.launches[self.added % MOST_LAUNCHES] = Some(Launch { key, arguments, largest_bytes });
            self.added += 1;
        }
    }

    fn find(&self, key: &Key) -> Option<Launch> {
        self.launches.iter().flatten().find(|launch| launch.key == *key).copied()
    }

    /// How much of the stack holds all that a call needs, if it can be posted. nvcc puts the arguments next to the frame.
    pub unsafe fn bytes_to_post(&mut self, key: &Key, frame: *const [u64; FRAME_WORDS]) -> Option<usize> {
        let Launch { arguments, largest_bytes, .. } = self.find(key)?;
        let end_of = |address: u64, bytes: u64| {
            address.checked_sub(frame as u64)?.checked_add(bytes).filter(|&end| end <= MOST_STACK_BYTES as u64)
        };
        let array = (*frame)[ARGUMENTS];
        let mut end = if arguments == 0 { 0 } else { end_of(array, 8 * arguments)? };
        for position in 0..arguments {
            end = end.max(end_of(*((array + 8 * position) as *const u64), largest_bytes)?);
        }
        self.posted = (self.posted + 1) % MOST_POSTED;
        if self.posted == 0 { None } else { Some(end as usize) }
    }
}
