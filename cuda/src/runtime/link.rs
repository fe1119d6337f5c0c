//! Heddle's end of the socket: the program's calls, and its memory while it waits for an answer.

use std::io::{self, BufReader, BufWriter, Read, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::LazyLock;

use bytemuck::Pod;

use super::{Code, Done, Stop, wire};

const PAGE_BYTES: u64 = 4096;

/// The name of each function of the stand-in, in order.
static FUNCTIONS: LazyLock<Vec<&str>> = LazyLock::new(|| wire::FUNCTIONS.split_whitespace().collect());

/// A call of one of the stand-in's functions.
#[derive(Clone, Copy, Default)]
pub struct Call {
    pub name: &'static str,
    /// Whether stream 0 stands for the thread's own default stream.
    pub is_per_thread: bool,
    pub thread: u64,
    /// Whether the program has gone on without an answer. Nothing may then be sent to it.
    pub is_posted: bool,
    /// Six words from registers, and then those on the stack. A `dim3` takes two. A structure of over 16 bytes lies on
    /// the stack, whatever its place among the parameters. The upper half of an `int` is arbitrary.
    pub words: [u64; 16],
}

impl Call {
    pub fn is_of_driver(&self) -> bool {
        !self.name.starts_with("cuda") && !self.name.starts_with('_')
    }

    pub fn can_be_foreseen(&self) -> bool {
        matches!(self.name, "cudaLaunchKernel" | "__cudaLaunchKernel")
    }

    /// Whether it is sure not to make a launch fail that has succeeded before.
    pub fn keeps_foresight(&self) -> bool {
        self.can_be_foreseen() || matches!(self.name, "cudaGetLastError" | "cudaPeekAtLastError")
    }

    /// Its name without a suffix such as `_v2`, and the number in that, or 1.
    pub fn stem(&self) -> (&'static str, u8) {
        match self.name.as_bytes() {
            [stem @ .., b'_', b'v', digit] => (&self.name[..stem.len()], digit - b'0'),
            _ => (self.name, 1),
        }
    }
}

/// Only a request that has a reply is sent at once, so writes cost no round trip.
pub struct Link {
    from: BufReader<Box<dyn Read>>,
    to: BufWriter<Box<dyn Write>>,
    process: Option<u64>,
    entries: u64,
    has_foreseen: bool,
    /// The part of the stack that came with the call, and its address.
    stack: Vec<u8>,
    stack_address: u64,
}

impl Link {
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub fn new(from: Box<dyn Read>, to: Box<dyn Write>) -> Self {
        let (from, to) = (BufReader::new(from), BufWriter::new(to));
        Self { from, to, process: None, entries: 0, has_foreseen: false, stack: Vec::new(), stack_address: 0 }
    }

    pub fn next_call(&mut self) -> Result<Call, Stop> {
        let [process, thread, entries, address, length, is_posted]: wire::Header = self.receive()?;
        let garbled = || Stop::Unsupported("writing to the socket of the CUDA runtime's stand-in".to_owned());
        if !(8 * wire::FRAME_WORDS..=wire::MOST_STACK_BYTES).contains(&(length as usize)) {
            return Err(garbled());
        }
        self.stack.resize(length as usize, 0);
        self.from.read_exact(&mut self.stack)?;
        if *self.process.get_or_insert(process) != process {
            return Err(Stop::Unsupported("a second process that uses CUDA".to_owned()));
        }
        self.entries = entries;
        self.stack_address = address;
        let frame: [u64; wire::FRAME_WORDS] = bytemuck::pod_read_unaligned(&self.stack[..8 * wire::FRAME_WORDS]);
        Ok(Call {
            name: FUNCTIONS.get(frame[0] as usize / 2).ok_or_else(garbled)?,
            is_per_thread: frame[0] % 2 == 1,
            thread,
            is_posted: is_posted != 0,
            words: std::array::from_fn(|word| frame[if word < 6 { word + 1 } else { word + 2 }]),
        })
    }

    /// Where the program finds a function of the stand-in.
    pub fn address_of(&self, function: &str, is_per_thread: bool) -> Option<u64> {
        let position = FUNCTIONS.binary_search(&function).ok()?;
        Some(self.entries + wire::ENTRY_BYTES * wire::number(position, is_per_thread))
    }

    fn send(&mut self, kind: u64, operands: &[u64]) -> io::Result<()> {
        let mut request: wire::Request = [kind, 0, 0, 0, 0];
        request[1..=operands.len()].copy_from_slice(operands);
        self.to.write_all(bytemuck::bytes_of(&request))
    }

    fn receive<T: Pod>(&mut self) -> io::Result<T> {
        let mut value = T::zeroed();
        self.to.flush()?;
        self.from.read_exact(bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    pub fn answer(&mut self, value: u64) -> io::Result<()> {
        self.send(wire::ANSWER, &[value])?;
        self.to.flush()
    }

    /// Lets the program post launches like the one in hand, whose parameters have these bytes.
    pub fn foresee(&mut self, parameters: &[Range<u64>]) -> io::Result<()> {
        let largest = parameters.iter().map(|bytes| bytes.end - bytes.start).max().unwrap_or(0);
        self.has_foreseen = true;
        self.send(wire::FORESEE, &[parameters.len() as u64, largest])
    }

    pub fn forget(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.has_foreseen) { self.send(wire::FORGET, &[]) } else { Ok(()) }
    }

    pub fn end_program(&mut self) -> io::Result<()> {
        self.send(wire::EXIT, &[])?;
        self.to.flush()
    }

    pub fn read_into(&mut self, address: u64, bytes: &mut [u8]) -> Done {
        let start = address.wrapping_sub(self.stack_address) as usize;
        if let Some(known) = self.stack.get(start..).and_then(|rest| rest.get(..bytes.len())) {
            bytes.copy_from_slice(known);
        } else if !bytes.is_empty() {
            self.send(wire::READ, &[not_null(address)?, bytes.len() as u64])?;
            self.to.flush()?;
            self.from.read_exact(bytes)?;
        }
        Ok(())
    }

    /// Room is taken only as the bytes come, so a wild length ends the program and not Heddle.
    pub fn read(&mut self, address: u64, length: u64) -> Done<Vec<u8>> {
        const PIECE_BYTES: u64 = 16 << 20;
        let mut bytes = Vec::new();
        for start in (0..length).step_by(PIECE_BYTES as usize) {
            bytes.resize((start + PIECE_BYTES).min(length) as usize, 0);
            self.read_into(address.wrapping_add(start), &mut bytes[start as usize..])?;
        }
        Ok(bytes)
    }

    pub fn get<T: Pod>(&mut self, address: u64) -> Done<T> {
        let mut value = T::zeroed();
        self.read_into(address, bytemuck::bytes_of_mut(&mut value))?;
        Ok(value)
    }

    /// A text that ends in a zero. Nothing is read of the page after that.
    pub fn text(&mut self, mut address: u64) -> Done<String> {
        let mut text = Vec::new();
        loop {
            let piece = self.read(address, PAGE_BYTES - address % PAGE_BYTES)?;
            let end = piece.iter().position(|&byte| byte == 0);
            text.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                return Ok(String::from_utf8_lossy(&text).into_owned());
            }
            address += piece.len() as u64;
        }
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Done {
        self.stack.clear();
        self.send(wire::WRITE, &[not_null(address)?, bytes.len() as u64])?;
        Ok(self.to.write_all(bytes)?)
    }

    pub fn set<T: Pod>(&mut self, address: u64, value: T) -> Done {
        self.write(address, bytemuck::bytes_of(&value))
    }

    /// Likewise, for a result that the program need not want.
    pub fn offer<T: Pod>(&mut self, address: u64, value: T) -> Done {
        if address == 0 { Ok(()) } else { self.set(address, value) }
    }

    /// So many zeros in the program's memory, on pages of their own.
    pub fn allocate(&mut self, bytes: u64) -> Done<u64> {
        self.send(wire::ALLOCATE, &[bytes])?;
        match self.receive()? {
            0 => Err(Code::MemoryAllocation.because(format!("the system refuses {bytes} bytes"))),
            address => Ok(address),
        }
    }

    pub fn release(&mut self, address: u64, bytes: u64) -> Done {
        Ok(self.send(wire::RELEASE, &[address, bytes])?)
    }

    /// Calls one of the program's functions, in the thread that waits.
    pub fn invoke(&mut self, function: u64, [first, second, third]: [u64; 3]) -> Done<u64> {
        self.stack.clear();
        self.send(wire::INVOKE, &[not_null(function)?, first, second, third])?;
        Ok(self.receive()?)
    }

    /// The folder that the program is in now.
    pub fn folder(&self) -> PathBuf {
        format!("/proc/{}/cwd", self.process.unwrap_or(0)).into()
    }

    pub fn print(&mut self, text: &str) -> io::Result<()> {
        self.send(wire::PRINT, &[text.len() as u64])?;
        self.to.write_all(text.as_bytes())
    }
}

fn not_null(address: u64) -> Done<u64> {
    if address < PAGE_BYTES { Err(Code::InvalidValue.because("a pointer is null")) } else { Ok(address) }
}
