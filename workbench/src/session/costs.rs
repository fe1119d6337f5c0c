//! `:cost`, `:lower` and `:ir`, and runs on the simulator.

use std::rc::Rc;

use heddle_calculus::{Checked, Program};
use heddle_compiler::{Lowered, Probe, Simulation, SimulationOptions};
use heddle_interpreter::{Standard, State, Variant};

use super::evaluate::{STRIDE, Start};
use super::reply::Caller;
use super::{Done, Session, usage};
use crate::costs::Costs;
use crate::failure::Failure;
use crate::load::Unit;
use crate::prepared::KEPT_FROM_SIMULATOR;
use crate::report::{Profile, Sampler, diagnose, fit_to_source};
use crate::text::ELEMENTS_SHOWN;
use crate::values::droppable;
use crate::{compile, nested};

const ADVICE_SHOWN: usize = 5;

impl Session {
    fn unit(&self, program: &Program) -> Unit {
        Unit {
            sources: self.sources.clone(),
            program: program.clone(),
            machine: self.settings.machine.clone(),
            devices: self.settings.devices.clone(),
        }
    }

    fn compilable(&self, unit: &Unit) -> Result<Checked, Failure> {
        unit.compilable(&if self.settings.is_untyped { droppable() } else { self.settings.reading.without.clone() })
    }

    /// The same start, with its `on device` blocks as kernels unless a premise is waived.
    pub(super) fn lowered(&mut self, start: &Start) -> Result<Start, Failure> {
        let mut start = start.clone();
        let is_waived = self.settings.is_untyped || !self.settings.reading.without.is_empty();
        if !is_waived && Lowered::is_needed(start.program()) {
            let lowered = heddle_compiler::lower(start.program(), &mut self.sources, &self.settings.lowering);
            start.lowered = Some(Rc::new(lowered.map_err(|error| self.failure(&error))?));
        }
        Ok(start)
    }

    pub(super) fn lower(&mut self, text: &str, caller: &mut Caller<'_>) -> Done {
        let start = self.subject(text, self.settings.limits)?;
        match self.lowered(&start)?.lowered {
            Some(lowered) => caller.say(lowered.to_string().trim_end()),
            None if Lowered::is_needed(start.program()) => {
                return Err(usage("only a well-typed program is lowered; `:unset` each premise that is waived"));
            }
            None => return Err(usage("it has no `on device` to turn into kernels")),
        }
        Ok(())
    }

    /// Runs to the end with the launches on the simulator, where a probe may watch them.
    pub(super) fn simulate<'s, 'c: 's>(
        &self,
        start: &'s Start,
        probe: Option<&'s dyn Probe>,
        caller: &Caller<'c>,
    ) -> Result<(State<'s>, Simulation<'s>), Failure> {
        if self.settings.variant.name() != Standard.name() {
            return Err(usage("the simulator has only the standard semantics; `:set variant standard` first"));
        }
        let unit = self.unit(start.program());
        let mut options = SimulationOptions::default();
        options.max_instructions = self.settings.limits.steps;
        options.stop = Some(caller.interrupt);
        options.probe = probe;
        options.library = start.lowered.as_ref().map_or(&[], |lowered| &lowered.library);
        let simulation =
            Simulation::with_devices(&unit.program, &self.compilable(&unit)?, &unit.machine, &unit.devices, options);
        let mut simulation = simulation.map_err(|error| self.failure(&error))?;
        let mut state = start.state();
        caller.progress.stage("simulating");
        while state.outcome().is_none() {
            state.run_on(&mut simulation, STRIDE);
            caller.go_on()?;
        }
        Ok((state, simulation))
    }

    pub(super) fn cost(&mut self, text: &str, caller: &mut Caller<'_>) -> Done {
        let source = self.subject(text, self.settings.limits)?;
        let start = self.lowered(&source)?;
        let machine = &self.settings.machine;
        let sampler = Sampler::default();
        let (state, simulation) = self.simulate(&start, Some(&sampler), caller)?;
        caller.quote(state.printed());
        let value = state.outcome().expect("the run has ended").as_ref().map_err(|error| self.failure(error))?;
        caller.say(format!("on {machine} it gives {value:.ELEMENTS_SHOWN$}"));
        let mut diagnoses = diagnose(&Profile::new(&simulation, &sampler, &self.sources), &self.sources);
        if let Some(lowered) = &start.lowered {
            fit_to_source(&mut diagnoses, source.program(), lowered);
            nested::choices(lowered, &simulation, &self.sources).iter().for_each(|choice| caller.say(choice));
        }
        if state.has_kept_launches() {
            caller.say(KEPT_FROM_SIMULATOR);
        }
        caller.quote(Costs::of(simulation, &self.unit(start.program())));
        if !diagnoses.is_empty() {
            caller.say("");
        }
        for diagnosis in diagnoses.into_iter().take(ADVICE_SHOWN) {
            caller.say(diagnosis.into_advice(&self.sources));
        }
        Ok(())
    }

    pub(super) fn ir(&mut self, name: &str, caller: &mut Caller<'_>) -> Done {
        let program = self.definition(name)?;
        let Some(position) = program.kernel_names().position(|kernel| kernel == name) else {
            return Err(usage(format!("there is no kernel `{name}`; `:browse` lists the definitions")));
        };
        let unit = self.unit(&program);
        caller.say(compile::listing(&unit, &self.compilable(&unit)?.to_compile[position])?.trim_end());
        Ok(())
    }
}
