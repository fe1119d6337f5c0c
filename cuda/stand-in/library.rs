//! The library that a program loads in place of NVIDIA's runtime and driver. It knows nothing of what their functions
//! mean: it sends each call to Heddle, and does what it is asked until the answer comes. `wire.rs` has the messages.
//!
//! It runs inside the user's program, and needs only the C library. All of it is `unsafe`, since the program and Heddle
//! say which addresses to use. The system reads and writes those, so a bad one ends the program as it would with a GPU.

#![no_std]
#![allow(non_snake_case, unsafe_op_in_unsafe_fn)]

mod foreseen;
#[allow(dead_code)]
mod wire;

use core::ffi::{c_char, c_int, c_uint, c_void};
use core::ptr::null_mut;

use foreseen::{Foreseen, Key};

unsafe extern "C" {
    static stdout: *mut c_void;
    fn __errno_location() -> *mut c_int;
    fn _exit(code: c_int) -> !;
    fn atoi(text: *const c_char) -> c_int;
    fn calloc(count: usize, bytes: usize) -> *mut c_void;
    fn fcntl(descriptor: c_int, command: c_int, ...) -> c_int;
    fn fflush(file: *mut c_void) -> c_int;
    fn free(memory: *mut c_void);
    fn fwrite(bytes: *const u8, size: usize, count: usize, file: *mut c_void) -> usize;
    fn getenv(name: *const c_char) -> *const c_char;
    fn getpid() -> c_int;
    fn mmap(address: u64, bytes: u64, protection: c_int, flags: c_int, descriptor: c_int, offset: i64) -> i64;
    fn pthread_getspecific(key: c_uint) -> *mut c_void;
    fn pthread_key_create(key: *mut c_uint, destructor: usize) -> c_int;
    fn pthread_mutex_lock(mutex: *mut Mutex) -> c_int;
    fn pthread_mutex_unlock(mutex: *mut Mutex) -> c_int;
    fn pthread_once(once: *mut c_int, start: unsafe extern "C" fn()) -> c_int;
    fn pthread_setspecific(key: c_uint, value: *mut c_void) -> c_int;
    fn raise(signal: c_int) -> c_int;
    fn read(descriptor: c_int, bytes: u64, length: u64) -> i64;
    fn write(descriptor: c_int, bytes: u64, length: u64) -> i64;
}

const EINTR: c_int = 4;
const EFAULT: c_int = 14;
const SIGSEGV: c_int = 11;
const F_SETFD: c_int = 2;
const FD_CLOEXEC: c_int = 1;
const PROT_NONE: c_int = 0;
const PROT_READ_WRITE: c_int = 3;
const MAP_PRIVATE_ANONYMOUS: c_int = 0x22;
const MAP_FIXED: c_int = 0x10;
const PAGE_BYTES: usize = 4096;

/// CUDA's codes for a call after `fork`, from a callback, and with no launch configured.
const INITIALIZATION_ERROR: u64 = 3;
const NOT_PERMITTED: u64 = 800;
const MISSING_CONFIGURATION: c_int = 52;

type Mutex = [u64; 8];
type Extents = [c_uint; 3];

static mut ONCE: c_int = 0;
static mut PROCESS: c_int = 0;
static mut SOCKET: c_int = -1;
static mut THREAD_KEY: c_uint = 0;
/// Held from a call to its answer.
static mut TURN: Mutex = [0; 8];
/// It belongs to the thread that has the turn.
static mut FORESEEN: Foreseen = Foreseen::NOTHING;

/// It is never freed, so its address names one thread for good.
struct Thread {
    is_calling: bool,
    configuration: *mut Configuration,
}

/// What stands between `<<<` and `>>>`. A kernel's arguments may make launches themselves, so these form a stack.
struct Configuration {
    blocks: Dim3,
    threads: Dim3,
    shared_bytes: usize,
    stream: usize,
    outer: *mut Configuration,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dim3(Extents);

// The entries, and then their shared code, which completes the frame below the return address.
core::arch::global_asm!(
    ".pushsection .text",
    ".balign 16",
    ".Lentries:",
    include_str!(concat!(env!("OUT_DIR"), "/entries.s")),
    ".Lenter:",
    ".cfi_startproc",
    "push r9; push r8; push rcx; push rdx; push rsi; push rdi; push rax",
    ".cfi_adjust_cfa_offset 56",
    "mov rdi, rsp",
    "lea rsi, [rip + .Lentries]",
    "call {call}",
    "add rsp, 56",
    ".cfi_adjust_cfa_offset -56",
    "ret",
    ".cfi_endproc",
    ".popsection",
    call = sym call,
);

unsafe extern "C" fn start() {
    let socket = getenv(wire::SOCKET.as_ptr());
    if !socket.is_null() {
        SOCKET = atoi(socket);
        PROCESS = getpid();
        fcntl(SOCKET, F_SETFD, FD_CLOEXEC);
    }
    pthread_key_create(&raw mut THREAD_KEY, 0);
}

unsafe fn new<T>() -> *mut T {
    let memory = calloc(1, size_of::<T>());
    if memory.is_null() {
        exit();
    }
    memory.cast()
}

unsafe fn thread() -> *mut Thread {
    pthread_once(&raw mut ONCE, start);
    if pthread_getspecific(THREAD_KEY).is_null() {
        pthread_setspecific(THREAD_KEY, new::<Thread>().cast());
    }
    pthread_getspecific(THREAD_KEY).cast()
}

unsafe fn exit() -> ! {
    fflush(null_mut());
    _exit(1)
}

/// Reads or writes all of some bytes. If Heddle has gone, so does the program.
unsafe fn transfer(step: unsafe extern "C" fn(c_int, u64, u64) -> i64, address: u64, length: u64) {
    let mut done = 0;
    while done < length {
        match (step(SOCKET, address + done, length - done), *__errno_location()) {
            (bytes @ 1.., _) => done += bytes as u64,
            (-1, EINTR) => {}
            (-1, EFAULT) => {
                fflush(null_mut());
                raise(SIGSEGV);
                exit();
            }
            _ => exit(),
        }
    }
}

unsafe fn send_word(word: u64) {
    transfer(write, &raw const word as u64, 8);
}

unsafe extern "C" fn call(frame: *const u8, entries: u64) -> u64 {
    let thread = thread();
    if getpid() != PROCESS {
        return INITIALIZATION_ERROR;
    } else if (*thread).is_calling {
        return NOT_PERMITTED;
    }
    (*thread).is_calling = true;
    pthread_mutex_lock(&raw mut TURN);
    let foreseen = &raw mut FORESEEN;
    let key = Key::of(frame.cast(), thread as u64);
    let posted = (*foreseen).bytes_to_post(&key, frame.cast());
    // Only the frame's own page is sure to exist.
    let rest_of_page = PAGE_BYTES - frame.addr() % PAGE_BYTES;
    let length = posted.unwrap_or(rest_of_page).min(wire::MOST_STACK_BYTES).max(8 * wire::FRAME_WORDS);
    #[repr(C)]
    struct Message(wire::Header, [u8; wire::MOST_STACK_BYTES]);
    let header = [PROCESS as u64, thread as u64, entries, frame as u64, length as u64, posted.is_some() as u64];
    let mut message = Message(header, [0; wire::MOST_STACK_BYTES]);
    frame.copy_to_nonoverlapping(message.1.as_mut_ptr(), length);

    transfer(write, &raw const message as u64, (size_of::<wire::Header>() + length) as u64);
    let answer = if posted.is_some() { 0 } else { serve(key, &mut *foreseen) };
    pthread_mutex_unlock(&raw mut TURN);
    (*thread).is_calling = false;
    answer
}

unsafe fn serve(key: Key, foreseen: &mut Foreseen) -> u64 {
    loop {
        let mut request: wire::Request = [0; 5];
        transfer(read, &raw mut request as u64, size_of::<wire::Request>() as u64);
        match request {
            [wire::ANSWER, value, ..] => return value,
            [wire::READ, address, length, ..] => transfer(write, address, length),
            [wire::WRITE, address, length, ..] => transfer(read, address, length),
            [wire::ALLOCATE, length, ..] => {
                send_word(mmap(0, length, PROT_READ_WRITE, MAP_PRIVATE_ANONYMOUS, -1, 0).max(0) as u64);
            }
            [wire::RELEASE, address, length, ..] => {
                mmap(address, length, PROT_NONE, MAP_PRIVATE_ANONYMOUS | MAP_FIXED, -1, 0);
            }
            [wire::INVOKE, function, first, second, third] => {
                let function = core::mem::transmute::<u64, unsafe extern "C" fn(u64, u64, u64) -> u64>(function);
                send_word(function(first, second, third));
            }
            [wire::PRINT, length, ..] => print(length),
            [wire::FORESEE, arguments, largest, ..] => foreseen.add(key, arguments, largest),
            [wire::FORGET, ..] => *foreseen = Foreseen::NOTHING,
            _ => exit(),
        }
    }
}

/// Through the program's own buffer, so that it comes in order with what the host prints.
unsafe fn print(mut length: u64) {
    let mut piece = [0u8; PAGE_BYTES];
    while length > 0 {
        let bytes = length.min(PAGE_BYTES as u64);
        transfer(read, piece.as_mut_ptr() as u64, bytes);
        fwrite(piece.as_ptr(), 1, bytes as usize, stdout);
        length -= bytes;
    }
}

/// This and the next only hand a configuration from the program to itself, so Heddle need not hear of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __cudaPushCallConfiguration(
    blocks: Dim3,
    threads: Dim3,
    shared_bytes: usize,
    stream: usize,
) -> c_uint {
    let thread = thread();
    let configuration = new::<Configuration>();
    configuration.write(Configuration { blocks, threads, shared_bytes, stream, outer: (*thread).configuration });
    (*thread).configuration = configuration;
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn __cudaPopCallConfiguration(
    blocks: *mut Dim3,
    threads: *mut Dim3,
    shared_bytes: *mut usize,
    stream: *mut usize,
) -> c_int {
    let thread = thread();
    let configuration = (*thread).configuration;
    if configuration.is_null() {
        return MISSING_CONFIGURATION;
    }
    *blocks = (*configuration).blocks;
    *threads = (*configuration).threads;
    *shared_bytes = (*configuration).shared_bytes;
    *stream = (*configuration).stream;
    (*thread).configuration = (*configuration).outer;
    free(configuration.cast());
    0
}
