//! Why a kernel from PTX could not be loaded, or failed, and what the sanitizer found in it.

use heddle_calculus::{Sources, Span};
use heddle_compiler::Deadlock;
use heddle_cuda::ptx::{Error, ErrorKind};
use heddle_gpu_sim::ir::{Buffer, Kernel, Space};
use heddle_gpu_sim::{AccessKind, Cause, Fault, Gap, Harm, Thread};

use super::findings::Finding;
use super::places::{Located, Ptx};
use crate::failure::{Failure, Status};
use crate::load::has_extension;
use crate::text::{clipped, counted, grouped};

const NAME_WIDTH: usize = 60;

/// The line is that of the file that was given, be it PTX or CUDA.
pub fn refusal(mut error: Error, ptx: &Ptx) -> Failure {
    let (status, kind) = match error.kind {
        ErrorKind::Syntax => (Status::Rejected, "syntax"),
        ErrorKind::Unsupported => (Status::Rejected, "unsupported"),
        _ => (Status::BadInput, "launch"),
    };
    let Some(mut place) = error.place else { return Failure::new(status, kind, error.message) };
    if let Some(source) = place.source.take_if(|_| !has_extension(&ptx.path, "cu")) {
        error.message += &format!(" (compiled from {}:{})", source.file, source.line);
    }
    let Located { sources, spans, .. } = ptx.locate(&[&place]);
    Failure::marked(status, kind, error.message, &[(spans[0], None)], None, &sources)
}

/// What a fault's numbers refer to.
pub struct Scene<'a> {
    pub kernel: &'a Kernel,
    /// The kernel's own, and then the device's.
    pub buffers: Vec<Buffer>,
    /// By site.
    pub spans: &'a [Span],
    pub sources: &'a Sources,
    /// In a whole program, which launch it is, from 1.
    pub launch: Option<u64>,
    pub blocks: [u32; 3],
    pub max_instructions: u64,
}

pub fn verb(kind: AccessKind) -> &'static str {
    ["reads", "writes", "updates"][kind as usize]
}

fn coordinates(number: u64, extents: [u32; 3]) -> String {
    let [x, y, _] = extents.map(u64::from);
    match extents {
        [_, 1, 1] => number.to_string(),
        [_, _, 1] => format!("({}, {})", number % x, number / x),
        _ => format!("({}, {}, {})", number % x, number / x % y, number / x / y),
    }
}

impl Scene<'_> {
    fn thread(&self, Thread { block, thread }: Thread) -> String {
        format!(
            "thread {} of block {}",
            coordinates(thread.into(), self.kernel.threads),
            coordinates(block, self.blocks)
        )
    }

    fn buffer(&self, buffer: usize) -> String {
        let buffer = &self.buffers[buffer];
        let space = match buffer.space {
            Space::Global => "",
            Space::Constant => "the constant ",
            Space::Shared => "the shared ",
            Space::Local => "the local ",
        };
        format!("{space}`{}`", buffer.name)
    }

    fn deadlock(&self, fault: &Fault) -> Option<Deadlock> {
        let cell = |buffer, offset, bytes: u32, bits: u64| {
            let name = format!("the {} at offset {offset} of {}", counted(bytes.into(), "byte"), self.buffer(buffer));
            // Its type is not known, and a large number is more likely a pattern of bits.
            [name, if bits >> 16 == 0 { bits.to_string() } else { format!("{bits:#x}") }]
        };
        Deadlock::of(&fault.cause, |thread| self.thread(thread), cell)
    }

    /// The kind, the message and the help.
    fn words(&self, cause: &Cause, who: &str) -> (&'static str, String, Option<&'static str>) {
        match *cause {
            Cause::Outside { buffer, offset, bytes, size, kind } => {
                let bytes = counted(bytes.into(), "byte");
                let name = self.buffer(buffer);
                let size = counted(size.into(), "byte");
                let is_unsized = self.buffers[buffer].space == Space::Shared && size == "0 bytes";
                let help = if is_unsized && self.launch.is_some() {
                    "give dynamic shared memory its size, as the third value between `<<<` and `>>>`"
                } else if is_unsized {
                    "give dynamic shared memory its size with `--shared`"
                } else {
                    "guard the access, or check the sizes of the grid and the buffer"
                };
                (
                    "bounds",
                    format!("{who} {} {bytes} at offset {offset} of {name}, which has {size}", verb(kind)),
                    Some(help),
                )
            }
            Cause::WildPointer { address, kind } => (
                "bounds",
                format!("{who} {} address {address:#x}, which is in no buffer", verb(kind)),
                Some(match self.launch {
                    Some(_) => {
                        "a kernel can use device, managed and pinned memory until it is freed, and no other of the host's"
                    }
                    None => "check that each pointer is given a buffer",
                }),
            ),
            Cause::Freed { address, kind } => (
                "bounds",
                format!("{who} {} address {address:#x}, whose allocation has been freed", verb(kind)),
                Some("free it only after the last launch that uses it"),
            ),
            Cause::WrongSpace { buffer, kind } => {
                ("bounds", format!("{who} {} {}, which this instruction cannot", verb(kind), self.buffer(buffer)), None)
            }
            Cause::Misaligned { buffer, offset, bytes } => {
                let message = format!(
                    "{who} touches {bytes} bytes at offset {offset} of {}, which is no multiple of {bytes}",
                    self.buffer(buffer)
                );
                ("misaligned", message, Some("align the pointer, or use a narrower type"))
            }
            Cause::Race { buffer, ref indices, first, gap, .. } => {
                let message =
                    format!("{} and {who} race on byte {} of {}", self.thread(first), indices[0], self.buffer(buffer));
                let help = match gap {
                    Gap::Barrier => {
                        "give each thread its own cells, put a barrier between the accesses, or use atomics"
                    }
                    Gap::Order => {
                        "put a barrier between the accesses, or hand over by a flag with `__threadfence()` before its \
                         write and after its read"
                    }
                    Gap::Volatile => "put `__syncthreads()` or `__syncwarp()` between the accesses, or use atomics",
                    Gap::Scope => "use atomics whose scope is the device, such as `atomicAdd` for `atomicAdd_block`",
                };
                ("race", message, Some(help))
            }
            Cause::Uninitialised { buffer, ref indices } => {
                let message =
                    format!("{who} reads byte {} of {} before it is written", indices[0], self.buffer(buffer));
                let help = match self.buffers[buffer].space {
                    Space::Global => "fill it first, with `cudaMemset`, a copy or an earlier kernel",
                    _ => "write it first, with a barrier between if another thread reads it",
                };
                ("uninitialised", message, Some(help))
            }
            Cause::Unawaited { buffer, offset, .. } => {
                let message =
                    format!("{who} reads byte {offset} of {} before its copy has been waited for", self.buffer(buffer));
                let help = "have the thread that copies wait, as with `__pipeline_wait_prior`, before the barrier";
                ("race", message, Some(help))
            }
            Cause::AbsentLane(lane) => {
                let help =
                    "shuffle only from lanes that the mask names and that have not exited, or leave the result unused";
                ("uninitialised", format!("{who} shuffles from lane {lane}, which takes no part"), Some(help))
            }
            Cause::DivergentBarrier => {
                let help = "move the barrier out of the divergent code, and let no thread return before it";
                ("divergent-sync", format!("{who} waits here for threads that do not come"), Some(help))
            }
            Cause::NotInMask(mask) => {
                let help = "name every lane that comes here in the mask";
                ("divergent-sync", format!("{who} is not in its own mask, {mask:#010x}"), Some(help))
            }
            Cause::Trap { assertion: Some(ref text) } => {
                ("assert", format!("the assertion `{text}` fails in {who}"), None)
            }
            Cause::Trap { assertion: None } => ("assert", format!("{who} traps"), None),
            Cause::TooDeep => ("depth", format!("{cause} in {who}"), Some("look for recursion without end")),
            Cause::Endless | Cause::Deadlock { .. } => ("steps", format!("{cause}, in {who}"), None),
            Cause::NoRoomForRaces => {
                ("memory", cause.to_string(), Some("raise `--max-memory`, or launch on smaller buffers"))
            }
            Cause::NoRoomForBlocks(_) => {
                ("memory", cause.to_string(), Some("raise `--max-memory`, or launch fewer blocks"))
            }
            Cause::OutOfInstructions => {
                let message =
                    format!("the launch has not ended after {} warp instructions", grouped(self.max_instructions));
                ("steps", message, Some("look for a loop without end, or raise `--max-steps`"))
            }
            _ => ("launch", cause.to_string(), None),
        }
    }

    /// With the launch before it, if there are others.
    fn placed(&self, message: String) -> String {
        let Some(launch) = self.launch else { return message };
        format!("in launch {launch}, of `{}`, {message}", clipped(&self.kernel.name, NAME_WIDTH))
    }

    /// The places to blame, with the fault's own first.
    pub fn marks(&self, fault: &Fault) -> Vec<(Span, Option<String>)> {
        let spans = self.spans;
        if let Some(Deadlock { labels, .. }) = self.deadlock(fault) {
            return labels.into_iter().map(|(site, text)| (spans[site.0], Some(text))).collect();
        }
        let Some((site, second)) = fault.place else { return Vec::new() };
        if let Cause::Unawaited { copy, .. } = fault.cause {
            return vec![(spans[site.0], None), (spans[copy.0], Some("the copy starts here".to_owned()))];
        }
        let Cause::Race { kinds, first, first_site, gap, .. } = fault.cause else { return vec![(spans[site.0], None)] };
        let then = format!("then {} {} it here, {gap}", self.thread(second), verb(kinds[1]));
        let earlier = first_site
            .map(|site| (spans[site.0], Some(format!("first, {} {} it here", self.thread(first), verb(kinds[0])))));
        [(spans[site.0], Some(then))].into_iter().chain(earlier).collect()
    }

    pub fn finding(&self, finding: &heddle_gpu_sim::Finding) -> Finding {
        let (kind, mut message, help) = self.words(&finding.cause, &self.thread(finding.place.1));
        let mut marks = self.marks(&finding.into());
        match finding.harm {
            Harm::Direct => {}
            Harm::Used(how, site, thread) => {
                marks.push((
                    self.spans[site.0],
                    Some(format!("the value is undefined, and {} {how}", self.thread(thread))),
                ));
            }
            Harm::SameValue => message += ", but the write does not change its value",
            Harm::Unused => message += ", but nothing comes of the value",
            Harm::Guess => message += ", but a compare-and-swap tests what was read",
            Harm::Finished => {
                message += ", but a barrier and a flag with no fence lie between, and so the read has finished"
            }
            Harm::Exited => message += ", but they have exited",
        }
        let failure = Failure::marked(Status::Trap, kind, self.placed(message), &marks, help, self.sources);
        Finding::new(finding.harm.is_harmful(), failure)
    }

    pub fn explain(&self, fault: &Fault) -> Failure {
        let who = fault.place.map_or("a thread".to_owned(), |(_, thread)| self.thread(thread));
        let (kind, message, help) = self.words(&fault.cause, &who);
        let deadlock = self.deadlock(fault);
        let (message, help) =
            deadlock.as_ref().map_or((message, help), |words| (words.message.clone(), Some(&*words.help)));
        let status = match kind {
            "steps" | "depth" | "memory" => Status::Limit,
            "launch" => Status::BadInput,
            _ => Status::Trap,
        };
        Failure::marked(status, kind, self.placed(message), &self.marks(fault), help, self.sources)
    }
}
