//! A fault of the simulator, as a diagnostic about the source.

use heddle_calculus::{Code, Diagnostic, Span};
use heddle_gpu_sim::{AccessKind, Cause, Fault, Gap, Thread, ir};

use crate::Deadlock;
use crate::codegen::scalar_of;

/// What a fault's numbers refer to.
pub struct Scene<'a> {
    pub kernel: &'a ir::Kernel,
    pub spans: &'a [Span],
    /// How many dimensions the source gives the grid.
    pub rank: usize,
    pub blocks: [u32; 3],
    /// The extents of each buffer that the launch gave.
    pub given: &'a [[u32; 3]],
    pub max_instructions: u64,
}

fn verb(kind: AccessKind) -> &'static str {
    ["reads", "writes", "updates"][kind as usize]
}

impl Scene<'_> {
    fn coordinates(&self, mut number: u64, extents: [u32; 3]) -> String {
        let each = extents[..self.rank].iter().map(|&extent| {
            let coordinate = number % u64::from(extent);
            number /= u64::from(extent);
            coordinate.to_string()
        });
        let text = each.collect::<Vec<_>>().join(", ");
        if self.rank == 1 { text } else { format!("({text})") }
    }

    fn name(&self, Thread { block, thread }: Thread) -> String {
        let thread = self.coordinates(thread.into(), self.kernel.threads);
        format!("thread {thread} of block {}", self.coordinates(block, self.blocks))
    }

    /// Those of a struct end in the position of a field.
    fn cell(&self, buffer: usize, indices: &[u32]) -> String {
        let ir::Buffer { name, record, .. } = &self.kernel.buffers[buffer];
        match (record, indices) {
            (Some(record), [indices @ .., field]) => {
                format!("`{name}{indices:?}{}`", record.fields[*field as usize].path)
            }
            _ => format!("cell {indices:?} of `{name}`"),
        }
    }

    /// The name and the value of the cell that starts so many bytes into a buffer.
    fn polled(&self, position: usize, offset: u32, bits: u64) -> [String; 2] {
        let buffers = &self.kernel.buffers;
        let buffer = &buffers[position];
        let given_before = buffers[..position].iter().filter(|other| other.extents.is_none()).count();
        let [_, rows, columns] = buffer.extents.unwrap_or_else(|| self.given[given_before]);
        let number = offset / buffer.cell_bytes();
        let indices = [number / columns / rows, number / columns % rows, number % columns];
        let mut indices = indices[..buffer.rank].to_vec();
        let mut ty = buffer.element;
        if let Some(record) = &buffer.record {
            let field = record.field_at(offset % record.bytes);
            indices.push(field as u32);
            ty = record.fields[field].ty;
        }
        [self.cell(position, &indices), scalar_of(ty, bits).to_string()]
    }

    pub fn explain(&self, Fault { cause, place, .. }: Fault) -> Diagnostic {
        let polled = |buffer, offset, _, bits| self.polled(buffer, offset, bits);
        if let Some(Deadlock { message, labels, help }) = Deadlock::of(&cause, |thread| self.name(thread), polled) {
            let failure = Diagnostic::new(Code::Steps, message).at(self.spans[labels[0].0.0]).advise(help);
            return labels.into_iter().fold(failure, |failure, (site, text)| failure.label(self.spans[site.0], text));
        }
        if let Cause::Race { buffer, indices, kinds, first, first_site, gap } = &cause {
            let (site, second) = place.expect("a race has a second access");
            let first = self.name(*first);
            let second = self.name(second);
            let span = self.spans[site.0];
            let message = format!("{first} and {second} race on {}", self.cell(*buffer, indices));
            let mut failure = Diagnostic::new(Code::CheckedRace, message);
            if let Some(site) = first_site {
                failure = failure.label(self.spans[site.0], format!("first, {first} {} it here", verb(kinds[0])));
            }
            let label = format!("then {second} {} it here, {gap}", verb(kinds[1]));
            let failure = failure.at(span).label(span, label);
            return match gap {
                Gap::Barrier => failure,
                Gap::Order | Gap::Volatile => failure.advise(
                    "to hand a cell over, one thread must release after its access and the other acquire that write \
                     before its own, at a scope that holds both",
                ),
                Gap::Scope => {
                    failure.advise("atomics of `block` scope race with those of other blocks: give both `device` scope")
                }
            };
        }
        let failure = self.unplaced(&cause);
        match place {
            Some((site, thread)) => failure.at(self.spans[site.0]).and(format!(", in {}", self.name(thread))),
            None => failure,
        }
    }

    /// What went wrong in one thread, without where or in which.
    fn unplaced(&self, cause: &Cause) -> Diagnostic {
        let (code, message) = match cause {
            Cause::Bounds { buffer, axis, index, extent } => {
                let name = &self.kernel.buffers[*buffer].name;
                (
                    Code::Bounds,
                    format!("index {index} is outside dimension {axis} of `{name}`, whose extent is {extent}"),
                )
            }
            Cause::Uninitialised { buffer, indices } => {
                (Code::Uninitialised, format!("{} is read before it is written", self.cell(*buffer, indices)))
            }
            Cause::NotPositive(step) => (Code::Shape, format!("a loop's step is {step}, and must be at least 1")),
            Cause::OutOfInstructions => {
                (Code::Steps, format!("the run has not ended after {} warp instructions", self.max_instructions))
            }
            Cause::NoSuchAxis(_) => (Code::Bounds, cause.to_string()),
            Cause::Overflow => (Code::Overflow, cause.to_string()),
            Cause::Divide => (Code::Divide, cause.to_string()),
            Cause::Assert => (Code::Assert, cause.to_string()),
            Cause::WrongMask { .. } => (Code::Mask, cause.to_string()),
            Cause::DivergentBarrier => (Code::StuckSync, cause.to_string()),
            Cause::Endless | Cause::Deadlock { .. } => (Code::Steps, cause.to_string()),
            Cause::LogFull | Cause::NoRoomForRaces | Cause::NoRoomForBlocks(_) => (Code::Memory, cause.to_string()),
            _ => (Code::Launch, cause.to_string()),
        };
        let failure = Diagnostic::new(code, message);
        match cause {
            Cause::LogFull => failure.advise(
                "look for a loop that waits without end; or use `--on sim`, which keeps no log; or raise `--max-memory`",
            ),
            Cause::NoRoomForRaces => failure.advise(
                "raise `--max-memory`: each cell of a `checked` buffer takes 8 bytes if it is written and 16 if read, and each release 100 or more",
            ),
            Cause::NoRoomForBlocks(_) => failure.advise("raise `--max-memory`, or launch fewer blocks"),
            Cause::Endless => failure.advise("make the loop change something that its condition reads"),
            Cause::OutOfInstructions => failure.advise("look for a loop without end, or raise `--max-steps`"),
            _ => failure,
        }
    }
}
