//! No request costs more than `heddle cost` says. The property `cost` holds those requests to the simulator's counters.

use heddle_interpreter::{Access, Lockstep, Observer};

use super::Verdict;
use crate::Subject;
use crate::requests::Requests;

impl Observer for Requests<'_> {
    fn access(&mut self, access: &Access<'_>) {
        self.note(access);
    }
}

pub fn test(subject: &Subject<'_>) -> Verdict {
    let (Ok(checked), true) = (&subject.checked, subject.case.devices.is_empty()) else { return Verdict::Skipped };
    let mut requests = Requests::new(subject.case);
    if subject.run(&mut Lockstep::default(), &mut requests).is_err() {
        return Verdict::Skipped;
    }
    let kernels = 0..subject.program.kernels.len();
    let all = kernels.map(|kernel| heddle_compiler::bounds(&subject.program, checked, kernel, &subject.case.machine));
    let Ok(all) = all.collect::<Result<Vec<_>, _>>() else { return Verdict::Skipped };
    for (span, passes) in requests.passes() {
        // The kernel core places an access to a field at the whole path to it.
        let own = all
            .iter()
            .flat_map(|kernel| &kernel.accesses)
            .filter(|bound| bound.span.range().start == span.range().start);
        let most = own.map(|bound| bound.most).max();
        if most < Some(passes) {
            let message = format!("a request at byte {} takes {passes}, but its bound is {most:?}", span.range().start);
            return Verdict::shown_by("cost", message);
        }
    }
    Verdict::Holds
}
