//! A program's kernels as PTX, and a device that hands their launches to whatever can run that.

use heddle_calculus::{Checked, Code, Diagnostic, Program, Scalar, Sources};
use heddle_compiler::compile;
use heddle_gpu_sim::ir;
use heddle_interpreter::{self as interpreter, Device, DeviceLaunch, Memory};

use crate::ptx::{self, Argument, Bytes, Call, Emitted, SourceLine};

/// One module with an entry for each of a program's kernels, on each of its devices.
pub struct Ptx {
    emitted: Emitted,
    kernels: Vec<ir::Kernel>,
}

impl Ptx {
    /// With `sources` it has line information. If `checks`, each trap but a race is checked.
    pub fn new(
        program: &Program,
        checked: &Checked,
        sources: Option<&Sources>,
        checks: bool,
    ) -> Result<Self, Diagnostic> {
        Self::keeping(program, checked, sources, checks, |_| true)
    }

    /// Likewise with all checks, and without `print`, whose lines a driver would write to the standard output itself.
    pub fn silent(program: &Program, checked: &Checked, sources: Option<&Sources>) -> Result<Self, Diagnostic> {
        Self::keeping(program, checked, sources, true, |op| !matches!(op, ir::Op::Line { .. }))
    }

    fn keeping(
        program: &Program,
        checked: &Checked,
        sources: Option<&Sources>,
        checks: bool,
        keeps: fn(&ir::Op) -> bool,
    ) -> Result<Self, Diagnostic> {
        let targets = || program.versions().map(|version| version.target);
        if let Some((device, target)) = targets().enumerate().find(|(_, target)| target.warp != 32) {
            let whose = if device == 0 { "the program was read for" } else { &format!("device {device} has") };
            let message = format!("PTX has warps of 32 lanes, and {whose} {}", target.warp);
            return Err(Diagnostic::new(Code::Launch, message)
                .advise("choose one of NVIDIA's machines, and leave `WARP` alone"));
        }
        let compiled = checked.to_compile.iter().map(compile).collect::<Result<Vec<_>, _>>()?;
        let (mut kernels, spans): (Vec<_>, Vec<_>) =
            compiled.into_iter().map(|kernel| (kernel.ir, kernel.spans)).unzip();
        for (kernel, spans) in kernels.iter_mut().zip(&spans) {
            kernel.blocks.iter_mut().for_each(|block| block.instructions.retain(|instruction| keeps(&instruction.op)));
            ptx::fit_printf(kernel).map_err(|invalid| {
                let failure = Diagnostic::new(Code::Size, invalid.cause).advise("print it in several lines");
                invalid.site.into_iter().fold(failure, |failure, site| failure.at(spans[site.0]))
            })?;
        }
        let locate = |kernel: usize, site: ir::Site| {
            let sources = sources?;
            let span = spans[kernel][site.0];
            let position = sources.position(span);
            Some(SourceLine { file: sources.name(span.file).into(), line: position.line, column: position.column })
        };
        let room = targets().fold(ptx::Room { shared_bytes: 0, local_bytes: 0 }, |most, target| ptx::Room {
            shared_bytes: most.shared_bytes.max(target.shared_bytes),
            local_bytes: most.local_bytes.max(target.local_bytes),
        });
        let emitted = ptx::emit(&kernels, checks, room, locate)
            .map_err(|invalid| Diagnostic::new(Code::Launch, invalid.to_string()))?;
        Ok(Self { emitted, kernels })
    }

    /// The module.
    pub fn text(&self) -> &str {
        &self.emitted.text
    }

    /// A device for [`Runner::compare_on`](heddle_compiler::Runner::compare_on). `launch` gets a call of an entry, and a grid
    /// that is not empty. It gives back what the call's buffers then hold, in order.
    pub fn device(&self, launch: impl FnMut(Call, [u32; 3]) -> Result<Vec<Bytes>, Diagnostic>) -> impl Device {
        Launcher { ptx: self, launch }
    }
}

struct Launcher<'p, F> {
    ptx: &'p Ptx,
    launch: F,
}

fn scalar(value: Scalar) -> Argument {
    let bits = value.bits();
    let bytes = value.ty().bytes();
    // An entry takes an `f16` as its bits.
    if value.ty().is_float() && bytes > 2 { Argument::Float { bits, bytes } } else { Argument::Integer { bits, bytes } }
}

impl<F: FnMut(Call, [u32; 3]) -> Result<Vec<Bytes>, Diagnostic>> Device for Launcher<'_, F> {
    fn run(&mut self, DeviceLaunch { kernel, blocks, arguments, .. }: DeviceLaunch<'_>) -> Result<(), Diagnostic> {
        if blocks.contains(&0) {
            return Ok(());
        }
        let (name, shared_bytes) = &self.ptx.emitted.entries[kernel];
        let mut call = Call::new(name, self.ptx.kernels[kernel].threads);
        let mut scalars = Vec::new();
        let mut memories = Vec::new();
        call.shared_bytes = *shared_bytes;
        for argument in arguments {
            match argument {
                interpreter::Argument::Scalar(value) => scalars.push(scalar(value)),
                interpreter::Argument::Buffer(buffer, memory) => {
                    let words: &[u64] = match &memory {
                        Memory::ReadOnly(words) => words,
                        Memory::Writable(words) => words,
                    };
                    let bytes = &bytemuck::cast_slice(words)[..buffer.shape.cells() * buffer.element.bytes()];
                    call.arguments.push(Argument::Buffer(bytes.into()));
                    call.arguments.extend(buffer.shape.extents().iter().map(|&extent| scalar(Scalar::U32(extent))));
                    memories.push(memory);
                }
            }
        }
        call.arguments.extend(scalars);
        for (memory, bytes) in memories.into_iter().zip((self.launch)(call, blocks)?) {
            if let Memory::Writable(words) = memory {
                bytemuck::cast_slice_mut(words)
                    .iter_mut()
                    .zip(&*bytes)
                    .for_each(|(old, new): (&mut u8, _)| *old = *new);
            }
        }
        Ok(())
    }
}
