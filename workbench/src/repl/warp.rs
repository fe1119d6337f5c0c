//! `:warp`: stepping through what one warp does on the simulator.

use heddle_calculus::Sources;
use heddle_compiler::{WarpId, WarpStep, WarpTrace, WarpTracer};
use heddle_interpreter::Actor;

use super::stepping::{STEPS_SHOWN, Stops, mark};
use super::{Done, Repl, Stepped, usage};
use crate::output::{CHANGE, Output, PLAIN, counted};
use crate::values::warp_id;

const MOST_INSTRUCTIONS: usize = 500_000;

pub struct WarpStepper {
    trace: WarpTrace,
    lanes: u32,
    /// How many instructions have been issued.
    position: usize,
}

/// `b1.w0` or `2:b1.w0` at the start of the text, and the rest.
fn split(argument: &str) -> (WarpId, &str) {
    let (word, rest) = argument.split_once(char::is_whitespace).unwrap_or((argument, ""));
    warp_id(word).map_or((WarpId::default(), argument), |warp| (warp, rest.trim()))
}

impl WarpStepper {
    /// Lane 0 is on the left.
    fn mask(&self, lanes: u64) -> String {
        (0..self.lanes).map(|lane| if lanes >> lane & 1 == 1 { '#' } else { '.' }).collect()
    }

    fn line(&self, number: &str, step: &WarpStep, output: &mut Output) {
        let (number, code) = (format!("{number:>6}  "), format!("  B{:<3} {}", step.position.basic_block, step.text));
        output.styled(&[(PLAIN, &number), (CHANGE, &self.mask(step.active)), (PLAIN, &code)]);
    }

    /// The next instruction, with its mask and the lanes that wait.
    pub fn show(&self, sources: &Sources, output: &mut Output) -> Done {
        let Some(next) = self.trace.steps.get(self.position) else {
            let instructions = counted(self.position as u64, "instruction");
            output.line(if self.trace.is_cut {
                format!("only the first {instructions} were kept")
            } else {
                format!("the warp ends after {instructions}")
            });
            return Ok(());
        };
        self.line("next", next, output);
        next.waiting
            .iter()
            .for_each(|it| output.line(format!("{:>6}  {}  B{}", "waits", self.mask(it.lanes), it.basic_block)));
        mark(next.span, sources, output);
        Ok(())
    }

    pub fn step(&mut self, count: usize, sources: &Sources, output: &mut Output) -> Done {
        let (from, to) = (self.position, self.position.saturating_add(count).min(self.trace.steps.len()));
        let first = to.saturating_sub(STEPS_SHOWN).max(from);
        if first > from {
            output.line(format!("   ...  {}", counted((first - from) as u64, "instruction")));
        }
        (first..to).for_each(|position| self.line(&(position + 1).to_string(), &self.trace.steps[position], output));
        self.position = to;
        self.show(sources, output)
    }

    pub fn back(&mut self, count: usize, sources: &Sources, output: &mut Output) -> Done {
        self.position = self.position.saturating_sub(count);
        self.show(sources, output)
    }

    pub fn resume(&mut self, stops: &Stops, sources: &Sources, output: &mut Output) -> Done {
        let steps = &self.trace.steps;
        let arrives = |&it: &usize| {
            sources.line(steps[it - 1].span) != sources.line(steps[it].span) && stops.has_line(steps[it].span, sources)
        };
        self.position = (self.position + 1..steps.len()).find(arrives).unwrap_or(steps.len());
        if self.position < steps.len() {
            output.line(format!("at a breakpoint after instruction {}", self.position));
        }
        self.show(sources, output)
    }
}

impl Repl<'_> {
    pub(super) fn warp(&mut self, argument: &str) -> Done {
        let (id, text) = split(argument);
        let (start, tracer) = (self.subject(text, self.settings.limits)?, WarpTracer::new(id, MOST_INSTRUCTIONS));
        let start = self.lowered(&start)?;
        let (state, simulation) = self.simulate(&start, Some(&tracer))?;
        let failure = state.outcome().and_then(|it| it.as_ref().err());
        let trace = match (tracer.take(), failure) {
            (Some(trace), _) if !trace.steps.is_empty() => trace,
            (_, Some(failure)) => return Err(self.failure(failure)),
            (None, _) => {
                return Err(usage(format!(
                    "there is no launch {}: the run has {}, counted from 0",
                    id.launch,
                    simulation.launches().len()
                )));
            }
            (Some(trace), _) => {
                let warps =
                    start.program().kernels[trace.kernel].block_size().div_ceil(self.settings.machine.warp.into());
                return Err(usage(format!(
                    "there is no such warp: the launch has {} of {}",
                    counted(trace.blocks, "block"),
                    counted(warps, "warp")
                )));
            }
        };
        let (name, instructions) =
            (Actor::Warp { block: id.block, warp: id.warp }, counted(trace.steps.len() as u64, "instruction"));
        let ending = failure.map_or(String::new(), |it| format!("; the run fails with {it}"));
        self.output.line(format!(
            "{name} of `{}` issues {}{instructions}{ending}",
            trace.ir.name,
            if trace.is_cut { "over " } else { "" }
        ));
        let stepper = WarpStepper { trace, lanes: self.settings.machine.warp, position: 0 };
        stepper.show(&self.sources, self.output)?;
        self.stepped = Some(Stepped::Warp(Box::new(stepper)));
        Ok(())
    }
}
