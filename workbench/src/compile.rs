//! `heddle compile`.

use heddle_calculus::kernel::Kernel;
use heddle_compiler::Compiled;

use crate::failure::Failure;
use crate::load::Unit;
use crate::options::{CompileOptions, Stage};
use crate::output::Output;

pub fn compile(options: &CompileOptions, output: &mut Output) -> Result<(), Failure> {
    if options.unchecked && !matches!(options.emit, Stage::Ptx) {
        return Err(Failure::bad_input("usage", "`--unchecked` is for `--emit ptx`"));
    }
    let mut unit = Unit::load(&options.file, &options.reading)?;
    let without = &options.reading.without;
    let mut checked =
        if matches!(options.emit, Stage::Core) { unit.check(without, false) } else { unit.compilable(without) }?;
    if without.is_empty()
        && !matches!(options.emit, Stage::Core)
        && let Some(lowered) = unit.lower(options.lowering)?
    {
        (unit.program, checked) = (lowered.program, lowered.checked);
    }
    let text = match options.emit {
        Stage::Core => unit.program.to_string(),
        Stage::Kernels => checked.kernels.iter().map(Kernel::to_string).collect::<Vec<_>>().join("\n"),
        Stage::Ir => {
            checked.to_compile.iter().map(|kernel| listing(&unit, kernel)).collect::<Result<Vec<_>, _>>()?.join("\n")
        }
        Stage::Ptx => crate::gpu::ptx(&unit, &checked, !options.unchecked)?.text().to_owned(),
    };
    output.line(text.trim_end());
    output.field("program", text);
    Ok(())
}

/// The IR, with the line that each part comes from.
pub fn listing(unit: &Unit, kernel: &Kernel) -> Result<String, Failure> {
    let Compiled { ir, spans, .. } = heddle_compiler::compile(kernel).map_err(|it| unit.failure(&it))?;
    Ok(ir.listing(|site| {
        let span = spans[site.0];
        let line = unit.sources.line(span);
        if span.file == kernel.span.file {
            format!("line {line}")
        } else {
            format!("{}:{line}", unit.sources.name(span.file))
        }
    }))
}
