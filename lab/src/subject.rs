//! One program under test, with the runs that several properties share.

use std::cell::{Cell, OnceCell};
use std::hash::{Hash, Hasher};

use heddle_calculus::{CheckOptions, Checked, Diagnostic, Program, Value};
use heddle_compiler::{RunError, Runner, Simulation};
use heddle_gpu_sim::Counters;
use heddle_interpreter::{
    Access, Limits, Lockstep, Observer, Outcome, Printed, Random, Rule, Schedule, State, Step, Variant,
};
use rustc_hash::FxHasher;

use crate::Case;
use crate::requests::Requests;

/// A generated program ends well within this many steps.
const MOST_STEPS: u64 = 2_000_000;
/// One step may copy all of it, and a loop that doubles an array soon has that much.
const MOST_BYTES: usize = 1 << 20;

/// What a [`Property`](crate::Property) is tested on.
#[non_exhaustive]
pub struct Subject<'a> {
    #[doc(hidden)]
    pub case: &'a Case,
    /// The generated program. It prints as source.
    pub program: Program,
    /// The checker's verdict, without the premises that the campaign drops.
    pub checked: Result<Checked, Diagnostic>,
    pub(crate) options: &'a CheckOptions,
    pub(crate) variant: &'a dyn Variant,
    /// For a property's own random choices.
    pub seed: u64,
    /// Whether the generator meant it to be well-typed.
    pub(crate) is_meant_well: bool,
    /// Whether a program that it was lowered to has started a block. Its own run of `on device` starts none.
    pub(crate) has_launched_lowered: Cell<bool>,
    interpreted: OnceCell<Interpreted>,
    compared: OnceCell<Result<Compared, RunError>>,
}

/// A run of the interpreter.
pub(crate) struct Interpreted {
    pub outcome: Outcome,
    pub printed: Printed,
    /// By [`Rule`].
    pub fired: Vec<u64>,
}

/// A run on both sides.
pub(crate) struct Compared {
    pub interpreted: Interpreted,
    pub simulated: Option<Outcome>,
    pub prints_alike: bool,
    /// The simulator's counters, and those that follow from the interpreter's accesses.
    pub counters: [Counters; 2],
    /// Whether lanes that waited may have left their warp to go on without them.
    pub may_have_split: bool,
    /// Whether launches met beside the simulator, and so had a schedule of their own.
    pub has_met: bool,
}

struct Watcher<'m> {
    fired: Vec<u64>,
    requests: Option<Requests<'m>>,
}

impl Observer for Watcher<'_> {
    fn access(&mut self, access: &Access<'_>) {
        self.requests.iter_mut().for_each(|requests| requests.note(access));
    }

    fn step(&mut self, step: Step) {
        self.fired[step.rule as usize] += 1;
    }
}

#[derive(Default)]
struct Order(FxHasher);

impl Observer for Order {
    fn step(&mut self, step: Step) {
        step.actor.hash(&mut self.0);
    }
}

fn finish(mut state: State<'_>, schedule: &mut dyn Schedule, observer: &mut dyn Observer) -> (Outcome, Printed) {
    state.run(schedule, observer, u64::MAX).expect("a schedule picks only enabled actors");
    (state.outcome().expect("the steps are limited").clone(), state.printed())
}

impl<'a> Subject<'a> {
    /// Reads and checks a program.
    #[doc(hidden)]
    pub fn new(
        case: &'a Case,
        options: &'a CheckOptions,
        variant: &'a dyn Variant,
        seed: u64,
    ) -> Result<Self, Diagnostic> {
        let program = case.parse()?;
        State::new(&program, case.input.as_slice(), Limits::default())?;
        Ok(Self {
            case,
            checked: program.check(options),
            program,
            options,
            variant,
            seed,
            is_meant_well: false,
            has_launched_lowered: Cell::new(false),
            interpreted: OnceCell::new(),
            compared: OnceCell::new(),
        })
    }

    pub(crate) fn arguments(&self) -> &[Value] {
        self.case.input.as_slice()
    }

    pub(crate) fn limits() -> Limits {
        Limits::default().with_steps(MOST_STEPS).with_memory(MOST_BYTES)
    }

    /// One for its program, or for another that has been read for its machines.
    pub(crate) fn runner<'r>(&'r self, program: &'r Program) -> Runner<'r> {
        let mut runner = Runner::new(program);
        runner.limits = Self::limits();
        runner.devices = &self.case.devices;
        runner
    }

    /// The state that a run starts from, under the variant.
    pub fn start(&self) -> State<'_> {
        self.start_under(self.variant)
    }

    fn start_under<'s>(&'s self, variant: &'s dyn Variant) -> State<'s> {
        State::new(&self.program, self.arguments(), Self::limits()).expect("it has started once").under(variant)
    }

    /// How a run under a schedule ends.
    ///
    /// # Panics
    /// If the schedule picks an actor that cannot step.
    pub fn run(&self, schedule: &mut dyn Schedule, observer: &mut dyn Observer) -> Outcome {
        finish(self.start(), schedule, observer).0
    }

    /// Likewise, with what it prints.
    pub(crate) fn run_printing(&self, schedule: &mut dyn Schedule) -> (Outcome, Printed) {
        finish(self.start(), schedule, &mut ())
    }

    /// How a run under a semantics and the subject's random schedule ends, and a hash of who took each step.
    pub(crate) fn course_under(&self, variant: &dyn Variant) -> (Outcome, u64) {
        let mut order = Order::default();
        let (outcome, _) = finish(self.start_under(variant), &mut Random::new(self.seed), &mut order);
        (outcome, order.0.finish())
    }

    /// How the run in lockstep ends.
    pub fn outcome(&self) -> &Outcome {
        &self.in_lockstep().outcome
    }

    pub(crate) fn in_lockstep(&self) -> &Interpreted {
        self.interpreted.get_or_init(|| {
            let mut watcher = Watcher { fired: vec![0; Rule::ALL.len()], requests: None };
            let (outcome, printed) = finish(self.start(), &mut Lockstep::default(), &mut watcher);
            Interpreted { outcome, printed, fired: watcher.fired }
        })
    }

    /// A run of the interpreter, which is made only if no property has made one.
    pub(crate) fn any_run(&self) -> &Interpreted {
        self.compared.get().and_then(|it| it.as_ref().ok()).map_or_else(|| self.in_lockstep(), |it| &it.interpreted)
    }

    pub(crate) fn compared(&self, checked: &Checked) -> &Result<Compared, RunError> {
        self.compared.get_or_init(|| {
            let mut watcher = Watcher { fired: vec![0; Rule::ALL.len()], requests: Some(Requests::new(self.case)) };
            let mut runner = self.runner(&self.program);
            runner.observer = Some(&mut watcher);
            let run = runner.compare(checked, &self.case.machine, self.arguments())?;
            let (outcome, totals) =
                (run.outcome().clone(), run.simulation.as_ref().map(Simulation::totals).unwrap_or_default());
            let has_met = run.simulated.as_ref().is_some_and(|it| it.has_kept_launches);
            let printed = run.printed().clone();
            let prints_alike = run.simulated.as_ref().is_some_and(|simulated| simulated.printed == printed);
            let simulated = run.simulated.map(|it| it.outcome);
            let may_have_split = watcher.requests.as_ref().is_some_and(|requests| requests.may_have_split);
            let promised = watcher.requests.map(|it| it.counters()).unwrap_or_default();
            Ok(Compared {
                interpreted: Interpreted { outcome, printed, fired: watcher.fired },
                simulated,
                prints_alike,
                counters: [totals, promised],
                may_have_split,
                has_met,
            })
        })
    }
}
