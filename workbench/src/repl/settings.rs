//! `:set` and `:unset`.

use heddle_calculus::Code;
use heddle_compiler::{Reduction, Strategy};
use heddle_gpu_sim::Machine;
use heddle_interpreter::{Limits, Schedule, Standard, VARIANTS, Variant, combined};

use super::commands::misuse;
use super::{Done, Repl, ReplOptions, usage};
use crate::failure::Failure;
use crate::request::Reading;
use crate::{schedule, values};
use heddle_compiler::LowerOptions as Lowering;

pub const FORMS: &str = "
  :set NAME=VALUE         a `const` or a `type`; WARP=2 changes the warp size
  :set machine NAME|FILE  as in g80, or h100,sms=8
  :set schedule NAME      lockstep, sequential or random
  :set seed N             of the random schedule
  :set without PREMISE    `heddle falsify --list` names them
  :set untyped            skip the type checker
  :set variant NAME       adds warp-synchronous, exited-threads-arrive or unified-memory; standard drops them
  :set on interp|sim      where launches run; the simulator is far quicker
  :set strategy NAME      of `on device`: auto, thread, warp or flat
  :set reduction METHOD   of its `reduce_by_index`: auto, direct, private, partition or sort
  :set max-steps N        of one input";

#[derive(Clone)]
pub struct Settings {
    pub reading: Reading,
    /// What `reading` stands for.
    pub machine: Machine,
    pub of_program: heddle_calculus::Settings,
    pub is_untyped: bool,
    pub variant: &'static dyn Variant,
    pub is_on_simulator: bool,
    pub lowering: Lowering,
    pub limits: Limits,
    schedule: String,
    seed: u64,
}

/// What may follow `:set`, or else the name of a setting.
pub fn words(setting: Option<&str>) -> Vec<String> {
    let words = match setting {
        None => vec![
            "machine ",
            "schedule ",
            "seed ",
            "without ",
            "untyped",
            "variant ",
            "on ",
            "strategy ",
            "reduction ",
            "max-steps ",
            "WARP=",
        ],
        Some("machine") => Machine::names().collect(),
        Some("schedule") => vec!["lockstep", "sequential", "random"],
        Some("without") => values::droppable().into_iter().map(Code::name).collect(),
        Some("variant") => VARIANTS.iter().map(|it| it.name()).collect(),
        Some("on") => vec!["interp", "sim"],
        Some("strategy") => Strategy::ALL.iter().map(|it| it.name()).collect(),
        Some("reduction") => Reduction::ALL.iter().map(|it| it.name()).collect(),
        Some(_) => Vec::new(),
    };
    words.into_iter().map(str::to_owned).collect()
}

impl Settings {
    pub fn new(options: &ReplOptions) -> Result<Self, Failure> {
        let (reading, (machine, of_program)) = (
            options.reading.clone().request(),
            options.reading.clone().request().resolve(&crate::workers::environment())?,
        );
        let (variant, limits, schedule) =
            (combined(&options.variants), crate::workers::environment().default_limits(), "lockstep".to_owned());
        Ok(Self {
            reading,
            machine,
            of_program,
            is_untyped: false,
            variant,
            is_on_simulator: false,
            lowering: Lowering::default(),
            limits,
            schedule,
            seed: 0,
        })
    }

    pub fn schedule(&self) -> Result<Box<dyn Schedule>, Failure> {
        schedule::named(&self.schedule, self.seed, &crate::workers::environment())
    }

    /// The options that give `heddle run` this machine.
    pub fn options_of_machine(&self) -> Vec<String> {
        let machine = &self.reading.machine;
        let quoted = shlex::try_quote(machine).ok().filter(|_| machine.contains(' ')).unwrap_or(machine.into());
        let of_machine = self.reading.settings.iter().filter(|binding| !self.of_program.overrides.contains(binding));
        let constants = of_machine.map(|(name, value)| format!("--set {name}={value}"));
        (machine != "h100").then(|| format!("--machine {quoted}")).into_iter().chain(constants).collect()
    }

    /// Those that give it this order of threads.
    pub fn options_of_order(&self) -> Vec<String> {
        if self.is_on_simulator {
            let Lowering { strategy, reduction, .. } = self.lowering;
            let strategy = (strategy != Strategy::default()).then(|| format!("--strategy {strategy}"));
            let reduction = (reduction != Reduction::default()).then(|| format!("--reduction {reduction}"));
            return ["--on sim".to_owned()].into_iter().chain(strategy).chain(reduction).collect();
        }
        let schedule = (self.schedule != "lockstep").then(|| format!("--schedule {}", self.schedule));
        let seed = (self.schedule == "random").then(|| format!("--seed {}", self.seed));
        ["--on interp".to_owned()].into_iter().chain(schedule).chain(seed).collect()
    }

    fn change(&mut self, setting: &str) -> Done {
        let (name, value) =
            setting.split_once(char::is_whitespace).map_or((setting, ""), |(name, value)| (name, value.trim()));
        let bad = |cause: String| usage(format!("`:set {setting}`: {cause}"));
        match (name, value) {
            ("untyped", "") => self.is_untyped = true,
            ("machine", _) if !value.is_empty() => self.reading.machine = value.to_owned(),
            ("schedule", _) => self.schedule = value.to_owned(),
            ("seed", _) => self.seed = value.parse().map_err(|_| bad("expected a whole number".to_owned()))?,
            ("without", _) => {
                let premise = values::premise(value).map_err(bad)?;
                self.reading.without.retain(|it| *it != premise);
                self.reading.without.push(premise);
            }
            ("variant", "standard") => self.variant = &Standard,
            ("variant", _) => self.variant = combined(&[self.variant, values::variant(value).map_err(bad)?]),
            ("on", "interp" | "sim") => self.is_on_simulator = value == "sim",
            ("strategy", _) => self.lowering.strategy = values::strategy(value).map_err(bad)?,
            ("reduction", _) => self.lowering.reduction = values::reduction(value).map_err(bad)?,
            ("max-steps", _) => self.limits.steps = values::count(value).map_err(bad)?,
            _ => {
                let binding = values::binding(setting)
                    .map_err(|_| usage(format!("there is no setting `{setting}`; these are:{FORMS}")))?;
                self.reading.settings.retain(|(name, _)| *name != binding.0);
                self.reading.settings.push(binding);
            }
        }
        self.schedule()?;
        self.resolve()
    }

    pub fn resolve(&mut self) -> Done {
        (self.machine, self.of_program) = self.reading.resolve(&crate::workers::environment())?;
        Ok(())
    }

    fn lines(&self) -> Vec<String> {
        let mut lines = vec![
            format!("machine {}", self.reading.machine),
            format!("schedule {}", self.schedule),
            format!("seed {}", self.seed),
            format!("variant {}", self.variant.name()),
            format!("on {}", if self.is_on_simulator { "sim" } else { "interp" }),
            format!("strategy {}", self.lowering.strategy),
            format!("reduction {}", self.lowering.reduction),
            format!("max-steps {}", self.limits.steps),
        ];
        lines.extend(self.reading.settings.iter().map(|(name, value)| format!("{name}={value}")));
        lines.extend(self.reading.without.iter().map(|it| format!("without {}", it.name())));
        lines.extend(self.is_untyped.then(|| "untyped".to_owned()));
        lines
    }
}

impl Repl<'_> {
    pub(super) fn set(&mut self, setting: &str) -> Done {
        if setting.is_empty() {
            self.settings.lines().iter().for_each(|line| self.output.line(line));
            return Ok(());
        }
        let mut changed = self.settings.clone();
        changed.change(setting)?;
        for binding in changed.of_program.overrides.iter().filter(|it| !self.settings.of_program.overrides.contains(it))
        {
            if self.session.definitions().all(|(name, _)| name != binding.0) {
                return Err(usage(format!("there is no `const` or `type` named `{}`", binding.0)));
            }
            let program =
                self.session.program(&mut self.sources, &changed.of_program, std::slice::from_ref(&binding.0));
            let options = heddle_calculus::CheckOptions::without(&changed.reading.without);
            program.and_then(|it| it.check(&options)).map_err(|it| self.failure(&it))?;
        }
        (self.settings, self.explored) = (changed, None);
        Ok(())
    }

    pub(super) fn unset(&mut self, setting: &str) -> Done {
        let name = setting.trim_start_matches("without ").trim_start_matches("variant ").trim().trim_end_matches('=');
        let defaults = Settings::new(&ReplOptions::default())?.lines();
        if let Some(default) = defaults.iter().find(|line| line.split(' ').next() == Some(name)) {
            return self.set(default);
        }
        let mut changed = self.settings.clone();
        changed.reading.settings.retain(|(it, _)| it != name);
        changed.reading.without.retain(|it| it.name() != name);
        let is_kept = |part: &&dyn Variant| part.name() != name && self.settings.variant.name().contains(part.name());
        changed.variant = combined(&VARIANTS.iter().copied().filter(is_kept).collect::<Vec<_>>());
        changed.is_untyped &= name != "untyped";
        if changed.lines() == self.settings.lines() {
            return Err(if name.contains(' ') {
                misuse("unset")
            } else {
                usage(format!("`{name}` is not set; `:set` shows what is"))
            });
        }
        changed.resolve().map(|()| (self.settings, self.explored) = (changed, None))
    }
}
