//! The premises of barriers, and the errors that trace a failure back to its cause.

use super::{Level, Levels, Origin, Varying};
use crate::kernel::Stmt;
use crate::term::Id;
use crate::{Code, Diagnostic};

impl Levels<'_> {
    pub(super) fn require_uniform(
        &mut self,
        stmt: &Stmt,
        rule: &'static str,
        name: &str,
        code: Code,
        control: Varying,
    ) {
        let (widest, group) = if code == Code::SyncUniform { (Level::Block, "block") } else { (Level::Warp, "warp") };
        let threads = self.kernel.threads.iter().fold(1u64, |size, &n| size.saturating_mul(n.into()));
        if code == Code::WarpUniform && threads % u64::from(self.warp) != 0 {
            let message = format!("`{name}` needs whole warps of {}, but a block has {threads} threads", self.warp);
            self.fail(stmt, rule, Diagnostic::new(Code::WholeWarps, message).label(self.kernel.span, "the kernel"));
        }
        if control.level <= widest {
            return;
        }
        let mut failure = Diagnostic::new(code, format!("only some threads of a {group} may reach this `{name}`"));
        let who = if control.level == Level::Warp { "the warps of a block" } else { "the lanes of a warp" };
        let cause = self.cause(control.origin);
        if let Some(condition) = control.condition {
            failure = failure.label(condition, format!("{who} may disagree on this, since it depends on {cause}"));
        }
        if let Some(exit) = control.exit.filter(|&exit| Some(exit) != control.condition) {
            failure = failure.label(exit, "and the threads that leave here do not arrive");
            failure = failure
                .advise(format!("keep every thread until after the `{name}`, and guard the work with `if` instead"));
        }
        if code == Code::WarpUniform && matches!(control.origin, Origin::Id(Id::Thread(0))) {
            let advice = format!(
                "to choose whole warps, compare the thread's number with a multiple of {}, by `<` or `>=`, or divide it by one; or {}",
                self.warp,
                failure.help()
            );
            failure = failure.advise(advice);
        }
        if let Origin::Acquire(acquire) = control.origin {
            let barrier = if code == Code::SyncUniform { "sync" } else { "sync warp" };
            failure =
                failure.label(acquire, "after this, each thread may have been handed another write").advise(format!(
                    "put a `{barrier}` between that and the load; or, if no data is handed over, make the atomics \
                 `relaxed` and keep them in a `mut` buffer"
                ));
        }
        self.fail(stmt, rule, failure);
    }

    /// It has a name only if the kernel's own file does, and not just a function of the library.
    fn cause(&self, origin: Origin) -> String {
        match origin {
            Origin::Id(id) if self.kernel.written_ids.contains(&id) => format!("`{id}`"),
            Origin::Result(name, span) if span.file == self.kernel.span.file => format!("the result of `{name}`"),
            Origin::Id(_) | Origin::Result(..) => {
                "a value that a function in another file makes different for them".to_owned()
            }
            Origin::Buffer(space) => format!("a `{space}` buffer"),
            Origin::Acquire(_) => "a `checked` buffer that may change between their loads".to_owned(),
            Origin::Nothing => "the thread".to_owned(),
        }
    }

    /// Keeps the first failure of this walk. Only that of the last walk counts.
    fn fail(&mut self, stmt: &Stmt, rule: &'static str, failure: Diagnostic) {
        if self.failure.is_none() {
            let calls = self.kernel.call_path(stmt).take(4);
            let failure =
                calls.fold(failure.at(stmt.span).in_rule(rule), |failure, call| failure.label(call, "in this call"));
            self.failure = self.options.enforce(failure).err();
            self.failure.iter().for_each(|failure| self.recorder.fail(failure));
        }
    }
}
