//! One self-contained page of a run. `docs/report.md` is its manual.
//!
//! A [`Sampler`] watches the run. With the counters that makes a [`Profile`], from which come the advice and
//! each picture. Every part has a limit on its size, and notes what it leaves out.

mod accesses;
mod advice;
mod code;
mod drawing;
mod executed;
mod history;
mod kernel;
mod layers;
mod markup;
mod overlap;
mod overview;
mod padding;
mod page;
mod profile;
mod program;
mod reductions;
mod result;
mod sampler;
mod steps;
mod timeline;
mod tokens;
mod transactions;

pub use advice::{Advice, diagnose, fit_to_source};
pub use drawing::Drawing;
pub use executed::{ExecReportRequest, report_exec};
pub use kernel::{KernelReportRequest, report_kernel};
pub use markup::render;
pub use profile::Profile;
pub use program::{ReportRequest, report};
pub use result::{Report, ReportResult};
pub use sampler::Sampler;
