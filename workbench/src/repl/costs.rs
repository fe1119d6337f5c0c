//! `:cost`, `:lower` and `:ir`, and runs on the simulator.

use std::rc::Rc;

use heddle_calculus::{Checked, Program};
use heddle_compiler::{Lowered, Probe, Simulation, SimulationOptions};
use heddle_interpreter::{Standard, State, Variant};

use super::evaluate::{STRIDE, Start};
use super::{Done, INTERRUPTED, Repl, go_on, usage};
use crate::bar::Bar;
use crate::failure::Failure;
use crate::load::Unit;
use crate::report::{Profile, Sampler, advise, fit_to_source};
use crate::text::ELEMENTS_SHOWN;
use crate::values::droppable;

const ADVICE_SHOWN: usize = 5;

impl Repl<'_> {
    pub(super) fn unit(&self, program: &Program) -> Unit {
        Unit { sources: self.sources.clone(), program: program.clone(), machine: self.settings.machine.clone() }
    }

    fn compilable(&self, unit: &Unit) -> Result<Checked, Failure> {
        unit.compilable(&if self.settings.is_untyped { droppable() } else { self.settings.reading.without.clone() })
    }

    /// The same start, with its `on device` blocks as kernels unless a premise is waived.
    pub(super) fn lowered(&mut self, start: &Start) -> Result<Start, Failure> {
        let (settings, program) = (&self.settings, start.program());
        let is_needed = !settings.is_untyped && settings.reading.without.is_empty() && Lowered::is_needed(program);
        let lowered = is_needed.then(|| heddle_compiler::lower(program, &mut self.sources, &settings.lowering));
        let mut start = start.clone();
        start.lowered = lowered.transpose().map_err(|it| self.failure(&it))?.map(Rc::new);
        Ok(start)
    }

    pub(super) fn lower(&mut self, text: &str) -> Done {
        let start = self.subject(text, self.settings.limits)?;
        match self.lowered(&start)?.lowered {
            Some(lowered) => self.output.line(lowered.to_string().trim_end()),
            None if Lowered::is_needed(start.program()) => {
                return Err(usage("only a well-typed program is lowered; `:unset` each premise that is waived"));
            }
            None => return Err(usage("it has no `on device` to turn into kernels")),
        }
        Ok(())
    }

    /// Runs to the end with the launches on the simulator, where a probe may watch them.
    pub(super) fn simulate<'s>(
        &self,
        start: &'s Start,
        probe: Option<&'s dyn Probe>,
    ) -> Result<(State<'s>, Simulation<'s>), Failure> {
        if self.settings.variant.name() != Standard.name() {
            return Err(usage("the simulator has only the standard semantics; `:set variant standard` first"));
        }
        let (unit, mut options) = (self.unit(start.program()), SimulationOptions::default());
        (options.max_instructions, options.stop) = (self.settings.limits.steps, Some(&INTERRUPTED));
        options.probe = probe;
        options.library = start.lowered.as_ref().map_or(&[], |it| &it.library);
        let simulation = Simulation::new(&unit.program, &self.compilable(&unit)?, &unit.machine, options);
        let (mut state, mut simulation, _bar) =
            (start.state(), simulation.map_err(|it| self.failure(&it))?, Bar::new("simulating"));
        while state.outcome().is_none() {
            state.run_on(&mut simulation, STRIDE);
            go_on()?;
        }
        Ok((state, simulation))
    }

    pub(super) fn cost(&mut self, text: &str) -> Done {
        let source = self.subject(text, self.settings.limits)?;
        let (start, machine) = (self.lowered(&source)?, self.settings.machine.clone());
        let sampler = Sampler::new(&machine);
        let (state, simulation) = self.simulate(&start, Some(&sampler))?;
        let (program, outcome) = (start.program(), state.outcome().expect("the run has ended"));
        let value = outcome.as_ref().map_err(|it| self.failure(it))?;
        self.output.line(format!("on {} it gives {value:.ELEMENTS_SHOWN$}", self.settings.machine));
        for choice in start.lowered.iter().flat_map(|it| crate::nested::choices(it, &simulation, &self.sources)) {
            self.output.line(choice);
        }
        let mut advice = advise(&Profile::new(&simulation, &sampler, &self.sources), &machine, &self.sources);
        self.output.text(crate::costs::Costs::of(simulation, &self.unit(program)));
        start.lowered.iter().for_each(|it| fit_to_source(&mut advice, source.program(), it));
        for (position, advice) in advice.iter().take(ADVICE_SHOWN).enumerate() {
            self.output.line(format!("{}{}", if position == 0 { "\n" } else { "" }, advice.headline(&self.sources)));
        }
        Ok(())
    }

    pub(super) fn ir(&mut self, name: &str) -> Done {
        let program = self.program_of(&self.session.clone(), &[name.to_owned()])?;
        let position = program.kernels.iter().position(|it| it.name == name);
        let position =
            position.ok_or_else(|| usage(format!("there is no kernel `{name}`; `:browse` lists the definitions")))?;
        let unit = self.unit(&program);
        self.output.line(crate::compile::listing(&unit, &self.compilable(&unit)?.to_compile[position])?.trim_end());
        Ok(())
    }
}
