//! All that the command can do, as functions from plain requests to plain results.

pub use heddle_compiler::WarpId;
pub use heddle_lab::Shard;

pub use crate::bounds::{CostOfAccess, CostOfBranch, CostOfKernel, CostResult, CostlyRequest, InKernel, cost};
pub use crate::check::{Accepted, CheckRequest, CheckResult, Evidence, FileVerdict, check};
pub use crate::compile::{CompileRequest, Listing, LowerRequest, Stage, compile, lower};
pub use crate::costs::{Costs, LineCosts};
pub use crate::environment::Environment;
pub use crate::exec::{ExecRequest, ExecResult, Executing, exec, is_cuda_program};
pub use crate::explore::{ExploreRequest, ExploreResult, Outcomes, explore};
pub use crate::failure::{ErrorDetails, Failure, Label, Place, Status};
pub use crate::falsify::{
    Catalogue, FailingInput, FalsifyFileResult, FalsifyRequest, FalsifyResult, OwnProgram, falsify, falsify_file,
};
pub use crate::litmus::{Decided, LitmusFile, LitmusRequest, LitmusResult, litmus};
pub use crate::load::is_kernel_file;
pub use crate::nested::{Choice, Nested, Survey, Warning};
pub use crate::progress::Progress;
pub use crate::reference::{MachinesRequest, MachinesResult, RulesRequest, RulesResult, machines, rules};
pub use crate::reply::Reply;
pub use crate::report::{
    Advice, ExecReportRequest, KernelReportRequest, Report, ReportRequest, ReportResult, report, report_exec,
    report_kernel,
};
pub use crate::request::{Backend, Caps, Reading, Running, Starting, TimeModel};
pub use crate::run::{Answer, RunRequest, RunResult, Sides, run};
pub use crate::session::{Completions, Draft, Line, Lines, Role, Session};
pub use crate::sim::{Buffer, Finding, FindingList, Launching, Sanitizing, SimRequest, SimResult, sim};
pub use crate::study::{ClaimVerdict, Findings, Judged, Study, StudyRequest, StudyResult, study};
pub use crate::sweep::{Field, Goal, Row, SweepLists, SweepRequest, SweepResult, SweepShared, SweepView, sweep};
pub use crate::trace::{TraceRequest, TraceResult, TraceStep, trace};

/// Numbers and names as plain text.
pub mod text {
    pub use crate::text::{counted, grouped, is_keyword, printable};
}

/// Readers of the values that options take. An error says what was expected.
pub mod values {
    pub use crate::values::{
        all_variants, binding, count, droppable, duration, jobs, premise, property, reduction, size, strategy, variant,
        warp, warp_id,
    };
}
