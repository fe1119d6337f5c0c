//! A program's mistakes with the runtime, and why it failed, in words.

use heddle_cuda::ptx;
use heddle_cuda::runtime::{Doer, Ending, Mistake, Stop, Touch};

use super::Launches;
use crate::costs::on_device;
use crate::failure::{Failure, Status};
use crate::sim::{Finding, refusal, verb};
use crate::text::{clipped, counted};

const NAME_WIDTH: usize = 60;
const MOST_NAMES: usize = 40;
const SIGSEGV: i32 = 11;

impl Launches<'_> {
    pub fn add_mistake(&mut self, mistake: &Mistake) {
        let trap = |kind, message, marks: &[_], help| {
            Failure::marked(Status::Trap, kind, message, marks, Some(help), &self.locator.sources)
        };
        let finding = match mistake {
            // Whether it matters is up to the program, which has been told.
            Mistake::Failed { function, code, cause } => {
                let message = format!("`{function}` fails with `{code}`: {cause}");
                let mut finding =
                    Finding::new(false, trap("api", message, &[], "see that the program handles this error"));
                finding.failure.set_heading("warning");
                finding
            }
            Mistake::Leak { allocations, bytes, first } => {
                let bytes = counted(*bytes, "byte");
                let message = match allocations - 1 {
                    0 => format!("`{first}` is never freed, with {bytes}"),
                    more => {
                        format!("`{first}` and {} are never freed, with {bytes}", counted(more, "later allocation"))
                    }
                };
                Finding::new(false, trap("leak", message, &[], "free each allocation before the program ends"))
            }
            Mistake::Race { byte, sides: [first, second] } => {
                let byte = byte.as_ref().map_or("a variable".to_owned(), |(name, at)| format!("byte {at} of `{name}`"));
                let message = format!("{} and {} race on {byte}", self.task(first), self.task(second));
                let mark = |touch: &Touch, when| {
                    let Doer::Kernel(kernel, site) = touch.doer else { return None };
                    let text = format!("{when} {} {} it here", self.task(touch), verb(touch.kind));
                    Some((self.kernels[kernel].spans[site.0], Some(text)))
                };
                let marks: Vec<_> =
                    mark(second, "with nothing between,").into_iter().chain(mark(first, "first,")).collect();
                let help = "record an event after the first, and have the other stream wait with `cudaStreamWaitEvent`";
                let failure = trap("race", message, &marks, help);
                if self.blamed.is_empty() {
                    self.blamed = marks;
                }
                Finding::new(true, failure)
            }
        };
        self.findings.add(finding);
    }

    fn task(&self, touch: &Touch) -> String {
        let name = match touch.doer {
            Doer::Kernel(kernel, _) => &self.kernels[kernel].name,
            Doer::Function(function) => function,
        };
        on_device(&format!("`{}` in stream {}", clipped(name, NAME_WIDTH), touch.stream.number), touch.stream.device)
    }

    /// Why a program could not start or go on.
    pub fn stopped(&self, stop: &Stop) -> Failure {
        let path = self.executing.environment.locate(&self.executing.files[0]);
        match stop {
            Stop::Refused(error, text) => refusal(error.clone(), &self.ptx(text)),
            Stop::Uncovered(_) | Stop::Unsupported(_) => {
                Failure::new(Status::Rejected, "unsupported", stop.to_string())
            }
            Stop::System(cause) => Failure::in_file("file", &path, None, format!("cannot run it: {cause}")),
            _ => Failure::in_file("executable", &path, None, stop),
        }
    }

    /// The first cause goes first: a kernel's fault, what stopped the program, a finding, and then the program's own end.
    pub fn failure(&mut self, ending: &Ending) -> Option<Failure> {
        let trap = |kind, message, help| Failure::marked(Status::Trap, kind, message, &[], help, &Default::default());
        let stopped = match ending {
            Ending::Stopped(Stop::Asked) | Ending::Exited(_) | Ending::Killed(_) => None,
            Ending::Stopped(stop) => Some(self.stopped(stop)),
        };
        let own = match *ending {
            Ending::Killed(signal) => {
                let help = "a pointer from `cudaMalloc` is no address of the host's; otherwise, debug the host's code";
                Some(trap(
                    "signal",
                    format!("the program is ended by signal {signal}"),
                    (signal == SIGSEGV).then_some(help),
                ))
            }
            Ending::Exited(code) if code != 0 && self.executing.check_exit => {
                Some(trap("exit", format!("the program exits with code {code}"), None))
            }
            Ending::Exited(_) => self.unknown_kernel(),
            Ending::Stopped(_) => None,
        };
        self.fault.clone().or(stopped).or_else(|| self.findings.blame(self.executing.sanitize)).or(own)
    }

    fn unknown_kernel(&self) -> Option<Failure> {
        let is_launched = |wanted: &&String| self.kernels.iter().any(|kernel| ptx::is_named(&kernel.mangled, wanted));
        let wanted = self.executing.kernels.iter().find(|wanted| !is_launched(wanted))?;
        let mut names: Vec<_> =
            self.kernels.iter().map(|kernel| format!("`{}`", clipped(&kernel.name, NAME_WIDTH))).collect();
        names.sort();
        names.dedup();
        names.truncate(MOST_NAMES);
        let others = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        Some(Failure::bad_input(
            "usage",
            format!("--kernel {wanted}: the program launches no such kernel, but {others}"),
        ))
    }
}
