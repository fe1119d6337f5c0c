//! `:set` and `:unset`.

use heddle_calculus::{CheckOptions, Code, Event, Value, commas};
use heddle_compiler::{LowerOptions, Reduction, Strategy};
use heddle_gpu_sim::Machine;
use heddle_interpreter::{Fairness, Limits, MemoryModel, Progress, Schedule, Standard, VARIANTS, Variant, combined};

use super::commands::misuse;
use super::parts::path_to;
use super::reply::Caller;
use super::{Done, Session, usage};
use crate::environment::Environment;
use crate::failure::Failure;
use crate::request::{DEFAULT_MACHINE, Reading};
use crate::{schedule, values};

pub const FORMS: &str = "
  :set NAME=VALUE         a `const` or a `type`; WARP=2 changes the warp size
  :set machine NAME|FILE  as in g80, or h100,sms=8
  :set device NAME|FILE   adds a device, which `stream(1)` and so on name; `:unset device` drops them
  :set schedule NAME      lockstep, sequential or random
  :set seed N             of the random schedule
  :set without PREMISE    `heddle falsify --list` names them
  :set untyped            skip the type checker
  :set variant NAME       adds warp-synchronous, exited-threads-arrive, unified-memory, unchecked-loans or
                          peer-access; standard drops them
  :set on interp|sim      where launches run; the simulator is far quicker
  :set strategy NAME      of `on device`: auto, thread, warp or flat
  :set reduction METHOD   of its `reduce_by_index`: auto, direct, private, partition or sort
  :set memory NAME        of `:explore`: ptx or sc
  :set progress NAME      of `:explore`: machine, unfair, hsa, obe, hsa+obe, lobe or fair
  :set fairness KIND      of `:explore`: weak or strong
  :set max-steps N        of one input";

#[derive(Clone)]
pub struct Settings {
    pub reading: Reading,
    /// What `reading` stands for.
    pub machine: Machine,
    pub devices: Vec<Machine>,
    pub of_program: heddle_calculus::Settings,
    pub is_untyped: bool,
    pub variant: &'static dyn Variant,
    pub is_on_simulator: bool,
    pub lowering: LowerOptions,
    pub memory: MemoryModel,
    pub progress: Progress,
    pub fairness: Fairness,
    pub limits: Limits,
    schedule: String,
    seed: u64,
    pub environment: Environment,
}

/// What may follow `:set`, or else the name of a setting.
pub fn words(setting: Option<&str>) -> Vec<&'static str> {
    match setting {
        None => "machine ,device ,schedule ,seed ,without ,untyped,variant ,on ,strategy ,reduction ,memory ,progress ,fairness ,max-steps ,WARP="
            .split(',')
            .collect(),
        Some("machine" | "device") => Machine::names().collect(),
        Some("schedule") => vec!["lockstep", "sequential", "random"],
        Some("without") => values::droppable().into_iter().map(Code::name).collect(),
        Some("variant") => VARIANTS.iter().map(|variant| variant.name()).collect(),
        Some("on") => vec!["interp", "sim"],
        Some("strategy") => Strategy::ALL.iter().map(|strategy| strategy.name()).collect(),
        Some("reduction") => Reduction::ALL.iter().map(|reduction| reduction.name()).collect(),
        Some(_) => Vec::new(),
    }
}

impl Settings {
    pub fn new(reading: Reading, variant: &'static dyn Variant, environment: Environment) -> Result<Self, Failure> {
        let (machine, devices, of_program) = reading.resolve(&environment)?;
        Ok(Self {
            reading,
            machine,
            devices,
            of_program,
            is_untyped: false,
            variant,
            is_on_simulator: false,
            lowering: LowerOptions::default(),
            memory: MemoryModel::default(),
            progress: Progress::Machine,
            fairness: Fairness::default(),
            limits: environment.default_limits(),
            schedule: "lockstep".to_owned(),
            seed: 0,
            environment,
        })
    }

    pub fn schedule(&self) -> Result<Box<dyn Schedule>, Failure> {
        schedule::named(&self.schedule, self.seed, &self.environment)
    }

    /// The options that give `heddle run` this machine and these devices.
    pub fn options_of_machine(&self) -> Vec<String> {
        let machine = &self.reading.machine;
        let option = |option: &str, name: &str| {
            let quoted = shlex::try_quote(name).ok().filter(|_| name.contains(' ')).unwrap_or(name.into());
            format!("{option} {quoted}")
        };
        let devices = self.reading.devices.iter().map(|device| option("--device", device));
        let of_machine = self.reading.settings.iter().filter(|binding| !self.of_program.overrides.contains(binding));
        let constants = of_machine.map(|(name, value)| format!("--set {name}={value}"));
        let machine = (machine != DEFAULT_MACHINE).then(|| option("--machine", machine));
        machine.into_iter().chain(devices).chain(constants).collect()
    }

    /// Those that give it this order of threads.
    pub fn options_of_order(&self) -> Vec<String> {
        if self.is_on_simulator {
            let LowerOptions { strategy, reduction, .. } = self.lowering;
            let strategy = (strategy != Strategy::default()).then(|| format!("--strategy {strategy}"));
            let reduction = (reduction != Reduction::default()).then(|| format!("--reduction {reduction}"));
            return ["--on sim".to_owned()].into_iter().chain(strategy).chain(reduction).collect();
        }
        let schedule = (self.schedule != "lockstep").then(|| format!("--schedule {}", self.schedule));
        let seed = (self.schedule == "random").then(|| format!("--seed {}", self.seed));
        ["--on interp".to_owned()].into_iter().chain(schedule).chain(seed).collect()
    }

    fn change(&mut self, setting: &str) -> Done {
        let (name, value) = setting.split_once(char::is_whitespace).unwrap_or((setting, ""));
        let value = value.trim();
        let bad = |cause: String| usage(format!("`:set {setting}`: {cause}"));
        match (name, value) {
            ("untyped", "") => self.is_untyped = true,
            ("machine", _) if !value.is_empty() => self.reading.machine = value.to_owned(),
            ("device", _) if !value.is_empty() => self.reading.devices.push(value.to_owned()),
            ("schedule", _) => self.schedule = value.to_owned(),
            ("seed", _) => self.seed = value.parse().map_err(|_| bad("expected a whole number".to_owned()))?,
            ("without", _) => {
                let premise = values::premise(value).map_err(bad)?;
                self.reading.without.retain(|other| *other != premise);
                self.reading.without.push(premise);
            }
            ("variant", "standard") => self.variant = &Standard,
            ("variant", _) => {
                let added = values::variant_in(value, &self.environment).map_err(bad)?;
                self.variant = values::all_variants(&[self.variant, added]).map_err(bad)?;
            }
            ("on", "interp" | "sim") => self.is_on_simulator = value == "sim",
            ("strategy", _) => self.lowering.strategy = values::strategy(value).map_err(bad)?,
            ("reduction", _) => self.lowering.reduction = values::reduction(value).map_err(bad)?,
            ("memory", _) => self.memory = values::one_of(&MemoryModel::ALL)(value).map_err(bad)?,
            ("progress", _) => self.progress = values::one_of(&Progress::ALL)(value).map_err(bad)?,
            ("fairness", _) => self.fairness = values::one_of(&Fairness::ALL)(value).map_err(bad)?,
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
        (self.machine, self.devices, self.of_program) = self.reading.resolve(&self.environment)?;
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
            format!("memory {}", self.memory),
            format!("progress {}", self.progress),
            format!("fairness {}", self.fairness),
            format!("max-steps {}", self.limits.steps),
        ];
        lines.splice(1..1, self.reading.devices.iter().map(|device| format!("device {device}")));
        lines.extend(self.reading.settings.iter().map(|(name, value)| format!("{name}={value}")));
        lines.extend(self.reading.without.iter().map(|premise| format!("without {}", premise.name())));
        if self.is_untyped {
            lines.push("untyped".to_owned());
        }
        lines
    }
}

impl Session {
    pub(super) fn set(&mut self, setting: &str, caller: &mut Caller<'_>) -> Done {
        if setting.is_empty() {
            caller.say(self.settings.lines().join("\n"));
            return Ok(());
        }
        let mut changed = self.settings.clone();
        changed.change(setting)?;
        let is_new = |binding: &&(String, String)| !self.settings.of_program.overrides.contains(binding);
        for (name, _) in changed.of_program.overrides.iter().filter(is_new) {
            if !self.is_defined(name) {
                return Err(usage(format!("there is no `const` or `type` named `{name}`")));
            }
            let program = self.context.program(&mut self.sources, &changed.of_program, std::slice::from_ref(name));
            let options = CheckOptions::without(&changed.reading.without);
            program.and_then(|program| program.check(&options)).map_err(|error| self.failure(&error))?;
        }
        self.settings = changed;
        self.explored = None;
        Ok(())
    }

    /// A device must outlive its streams, events and buffers.
    fn refuse_values_of_devices(&self) -> Done {
        fn is_of_device(value: &Value) -> bool {
            match value {
                Value::Stream(stream) | Value::Event(Event { stream, .. }) => stream.device > 0,
                Value::Buffer(buffer) => buffer.device() > 0,
                Value::Closure(closure) => closure.captured.iter().any(|it| path_to(it, &is_of_device).is_some()),
                _ => false,
            }
        }
        let holders = self.context.variables().iter().filter(|it| path_to(&it.value, &is_of_device).is_some());
        let names = commas(holders.map(|variable| format!("`{}`", variable.name)));
        if names.is_empty() {
            return Ok(());
        }
        Err(usage(format!("a further device is still in use by {names}; bind each to something else first")))
    }

    pub(super) fn unset(&mut self, setting: &str, caller: &mut Caller<'_>) -> Done {
        let name = setting.trim_start_matches("without ").trim_start_matches("variant ").trim().trim_end_matches('=');
        let defaults = Settings::new(Reading::default(), &Standard, self.settings.environment.clone())?.lines();
        if let Some(default) = defaults.iter().find(|line| line.split(' ').next() == Some(name)) {
            return self.set(default, caller);
        }
        let mut changed = self.settings.clone();
        changed.reading.settings.retain(|(constant, _)| constant != name);
        changed.reading.without.retain(|premise| premise.name() != name);
        let is_kept = |part: &&dyn Variant| part.name() != name && self.settings.variant.name().contains(part.name());
        if !crate::variant_file::is_file(changed.variant.name()) {
            changed.variant = combined(&VARIANTS.iter().copied().filter(is_kept).collect::<Vec<_>>());
        } else if changed.variant.name() == name {
            changed.variant = &Standard;
        }
        if name == "device" {
            self.refuse_values_of_devices()?;
            changed.reading.devices.clear();
        }
        changed.is_untyped &= name != "untyped";
        if changed.lines() == self.settings.lines() {
            let is_one_word = !name.contains(' ');
            return Err(if is_one_word {
                usage(format!("`{name}` is not set; `:set` shows what is"))
            } else {
                misuse("unset")
            });
        }
        changed.resolve()?;
        self.settings = changed;
        self.explored = None;
        Ok(())
    }
}
