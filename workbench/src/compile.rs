//! A program at some stage of lowering or of compilation, as text.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use derive_more::Display;
use heddle_calculus::Program;
use heddle_calculus::kernel::Kernel;
use heddle_compiler::{Compiled, LowerOptions};
use serde::Serialize;

use crate::environment::Environment;
use crate::failure::Failure;
use crate::load::Unit;
use crate::nested::shown_place;
use crate::reply::Reply;
use crate::request::Reading;

/// What [`lower`] and [`cost`](crate::api::cost) take.
#[derive(Clone, Debug, Default, Args)]
pub struct LowerRequest {
    /// The program.
    pub file: PathBuf,
    /// How `on device` is turned into kernels.
    #[command(flatten)]
    pub lowering: LowerOptions,
    /// How it is read and checked.
    #[command(flatten)]
    pub reading: Reading,
    /// Where the files are.
    #[arg(skip)]
    pub environment: Environment,
}

/// What [`compile`] takes.
#[derive(Clone, Debug, Default, Args)]
pub struct CompileRequest {
    /// The stage to print.
    #[arg(long, value_name = "STAGE")]
    pub emit: Stage,
    /// Leave the checks for traps out of the PTX.
    #[arg(long)]
    pub unchecked: bool,
    /// The program, and how it is lowered first.
    #[command(flatten)]
    pub source: LowerRequest,
}

/// A stage of compilation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
#[non_exhaustive]
pub enum Stage {
    /// The core calculus, as a program that can be read back.
    #[default]
    Core,
    /// Each kernel in first-order form, with its calls inlined.
    Kernels,
    /// The warp IR that the simulator runs.
    Ir,
    /// PTX for NVIDIA's GPUs, from sm_70 on.
    Ptx,
}

/// What [`lower`] and [`compile`] give.
#[derive(Clone, Debug, Serialize, Display)]
#[display("{}\n", program.trim_end())]
#[non_exhaustive]
pub struct Listing {
    /// The program's text at that stage.
    pub program: String,
}

/// Turns `on device` into kernels, as `heddle lower` does.
pub fn lower(request: &LowerRequest) -> Reply<Listing> {
    lowered_text(request).map(|program| Listing { program }).into()
}

fn lowered_text(request: &LowerRequest) -> Result<String, Failure> {
    if !request.reading.without.is_empty() {
        return Err(Failure::bad_input("usage", "only a well-typed program is lowered: leave out `--without`"));
    }
    let mut unit = Unit::load(&request.file, &request.reading, &request.environment)?;
    unit.check(&[], false)?;
    Ok(unit.lower(request.lowering)?.map_or_else(|| core(&unit.program), |lowered| lowered.to_string()))
}

fn core(program: &Program) -> String {
    by_device(program.versions().map(Program::to_string).collect())
}

/// The text of device 0, and then under a heading that of each device for which it differs.
fn by_device(texts: Vec<String>) -> String {
    let others = texts.iter().enumerate().filter(|(_, text)| **text != texts[0]);
    others.fold(texts[0].clone(), |all, (device, text)| format!("{all}\n// On device {device}.\n\n{text}"))
}

/// Likewise, from the text of each kernel of each device.
fn of_kernels(program: &Program, texts: impl IntoIterator<Item = String>) -> String {
    let mut texts = texts.into_iter();
    let of_version = |version: &Program| Vec::from_iter(texts.by_ref().take(version.kernels.len())).join("\n");
    by_device(program.versions().map(of_version).collect())
}

/// Compiles a program as far as one stage, as `heddle compile` does.
pub fn compile(request: &CompileRequest) -> Reply<Listing> {
    compiled_text(request).map(|program| Listing { program }).into()
}

fn compiled_text(CompileRequest { source, emit, unchecked }: &CompileRequest) -> Result<String, Failure> {
    if *unchecked && *emit != Stage::Ptx {
        return Err(Failure::bad_input("usage", "`--unchecked` is for `--emit ptx`"));
    }
    let mut unit = Unit::load(&source.file, &source.reading, &source.environment)?;
    let without = &source.reading.without;
    let mut checked = if *emit == Stage::Core { unit.check(without, false) } else { unit.compilable(without) }?;
    if without.is_empty()
        && *emit != Stage::Core
        && let Some(lowered) = unit.lower(source.lowering)?
    {
        unit.program = lowered.program;
        checked = lowered.checked;
    }
    Ok(match emit {
        Stage::Core => core(&unit.program),
        Stage::Kernels => of_kernels(&unit.program, checked.kernels.iter().map(Kernel::to_string)),
        Stage::Ir => {
            let listings = checked.to_compile.iter().map(|kernel| listing(&unit, kernel));
            of_kernels(&unit.program, listings.collect::<Result<Vec<_>, _>>()?)
        }
        Stage::Ptx => crate::gpu::ptx(&unit, &checked, !unchecked)?.text().to_owned(),
    })
}

/// The IR, with the line that each part comes from.
pub fn listing(unit: &Unit, kernel: &Kernel) -> Result<String, Failure> {
    let Compiled { ir, spans, .. } = heddle_compiler::compile(kernel).map_err(|error| unit.failure(&error))?;
    Ok(ir.listing(|site| shown_place(spans[site.0], kernel.span.file, &unit.sources)))
}
