//! What passes between the stand-in and Heddle, as 64-bit words over a socket.
//!
//! The stand-in sends a [`Header`] and then a part of the caller's stack, which starts with the call's *frame*. Heddle
//! sends [`Request`]s, of which the last is the [`ANSWER`].
//!
//! A round trip takes several times as long as a GPU's launch. So a launch that Heddle has [foreseen](FORESEE) is only
//! *posted*: it gets no requests and no answer, and the program goes on at once.

/// The one whose convention for calls the frame follows.
pub const TARGET: &str = "x86_64-unknown-linux-gnu";

/// The variable of the environment that has the socket's descriptor.
pub const SOCKET: &core::ffi::CStr = c"HEDDLE_EXEC_SOCKET";

/// Every function that the stand-in exports, be it covered or not.
pub const FUNCTIONS: &str = include_str!("functions.txt");

/// A function has these too, for a program in which each thread has a default stream of its own.
pub const PER_THREAD_SUFFIXES: [&str; 2] = ["_ptsz", "_ptds"];

/// The entries lie this far apart, in the order of their numbers.
pub const ENTRY_BYTES: u64 = 16;

/// The number of an entry, given its function's position.
pub const fn number(position: usize, is_per_thread: bool) -> u64 {
    2 * position as u64 + is_per_thread as u64
}

/// A frame has the entry's number, six arguments from registers, the return address, and ten words from the stack.
pub const FRAME_WORDS: usize = 18;

/// The most bytes of stack that come with a call. A kernel's arguments are mostly among them, which saves asking.
pub const MOST_STACK_BYTES: usize = 1024;

/// The process, the thread, the address of entry 0, the address and the length of the stack that follows, and whether
/// the call is posted.
pub type Header = [u64; 6];

/// One of the kinds below, and its operands.
pub type Request = [u64; 5];

/// The call returns this value.
pub const ANSWER: u64 = 0;
/// Send the bytes at this address, of this length.
pub const READ: u64 = 1;
/// Bytes follow for this address, of this length.
pub const WRITE: u64 = 2;
/// Send the address of so many new bytes, or 0.
pub const ALLOCATE: u64 = 3;
/// Give up the bytes at this address, of this length, and keep the address from being used again.
pub const RELEASE: u64 = 4;
/// Call the function at this address with three arguments, and send what it returns.
pub const INVOKE: u64 = 5;
/// So many bytes follow for standard output.
pub const PRINT: u64 = 6;
/// End the program, with what it has printed written out.
pub const EXIT: u64 = 7;
/// This `cudaLaunchKernel` will succeed again, whatever its arguments are. It has so many, of at most so many bytes each.
pub const FORESEE: u64 = 8;
/// What has been foreseen no longer holds.
pub const FORGET: u64 = 9;
