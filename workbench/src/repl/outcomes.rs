//! `:explore` and `:witness`.

use std::rc::Rc;

use heddle_calculus::Ending;
use heddle_interpreter::{Explorer, Reached};

use super::commands::misuse;
use super::evaluate::Start;
use super::stepper::{MOST_STEPS, Stepper};
use super::{Done, INTERRUPTED, Repl, Stepped, usage};
use crate::bar::Bar;
use crate::explore::{headline, listing};
use crate::output::counted;
use crate::progress::Progress;

pub struct Explored {
    start: Rc<Start>,
    outcomes: Vec<Reached>,
}

impl Repl<'_> {
    pub(super) fn explore(&mut self, text: &str) -> Done {
        let start = self.subject(text, self.stepping_limits())?;
        self.note_rejection(&start);
        let bar = Bar::new("exploring");
        let (mut explorer, on_states) = (Explorer::default(), |states| bar.states(states));
        explorer.on_states = Some(&on_states);
        explorer.stop = Some(&INTERRUPTED);
        let found = explorer.explore(&start.state());
        bar.done();
        self.output.text(listing(&found, &self.sources, false));
        self.explored = Some(Explored { start, outcomes: found.outcomes });
        Ok(())
    }

    pub(super) fn witness(&mut self, number: &str) -> Done {
        let number =
            (!number.is_empty()).then(|| number.parse::<usize>().map_err(|_| misuse("witness"))).transpose()?;
        if self.explored.is_none() {
            self.explore("")?;
        }
        let Some(Explored { start, outcomes }) = &self.explored else { return Ok(()) };
        let ending = |it: &Reached| it.outcome.as_ref().err().map(|failure| failure.code.ending());
        let gravity = |it: &&Reached| {
            [Some(Ending::Stuck), Some(Ending::Trap), Some(Ending::Limit), None]
                .iter()
                .position(|own| *own == ending(it))
        };
        let reached = number.map_or_else(|| outcomes.iter().min_by_key(gravity), |it| outcomes.get(it.wrapping_sub(1)));
        let reached = reached
            .ok_or_else(|| usage(format!("the exploration found {}", counted(outcomes.len() as u64, "outcome"))))?;
        if reached.schedule.iter().map(|(_, count)| *count as u64).sum::<u64>() >= MOST_STEPS {
            return Err(usage(format!("its schedule is longer than the {MOST_STEPS} steps that can be stepped")));
        }
        let actors: Vec<_> =
            reached.schedule.iter().flat_map(|&(actor, count)| std::iter::repeat_n(actor, count)).collect();
        let (steps, title) = (actors.len(), headline(reached));
        self.stepped = Some(Stepped::Threads(Stepper::at_start(start.clone(), self.settings.schedule()?, actors)));
        self.view(|view| {
            view.run.go_to(steps);
            let has_ended = view.run.state.outcome().is_some();
            view.run.go_to(steps - usize::from(has_ended));
            let when = if has_ended { "the next step gives" } else { "from here every schedule gives" };
            view.output.line(format!("after step {}; {when} {title}", view.run.position()));
            view.show_next();
            Ok(())
        })
    }
}
