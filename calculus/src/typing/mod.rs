//! The type checker, as a row of passes: types and permissions, places, specialisation of each kernel,
//! levels, race freedom, and the class of determinism.

mod derivation;
mod determinism;
mod devices;
mod judge;
mod levels;
mod places;
mod races;
mod rules;
mod running;

pub use derivation::Derivation;
pub use determinism::Determinism;
pub use races::costs;
pub use running::StateTyping;

use crate::disjoint::SMT_PRELUDE;
use crate::infer::forms;
use crate::kernel::{self, Purpose};
use crate::{Code, Diagnostic, Item, Program, RuleText, Type};
use derivation::Recorder;

/// How to check a program.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CheckOptions {
    /// Premises to go without. Only [droppable](Code::is_droppable) ones have an effect.
    pub without: Vec<Code>,
    /// Whether to keep the derivations and the obligations.
    pub derive: bool,
}

impl CheckOptions {
    /// The defaults, without these premises.
    pub fn without(premises: &[Code]) -> Self {
        Self { without: premises.to_vec(), derive: false }
    }

    /// The same, with or without the derivations.
    #[must_use]
    pub fn deriving(self, derive: bool) -> Self {
        Self { derive, ..self }
    }

    fn keeps(&self, premise: Code) -> bool {
        !(premise.is_droppable() && self.without.contains(&premise))
    }

    /// Every premise that can be dropped is enforced through here.
    fn enforce(&self, failure: Diagnostic) -> Result<(), Diagnostic> {
        if self.keeps(failure.code) { Err(failure) } else { Ok(()) }
    }
}

/// What the checker found out about an accepted program.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checked {
    /// How much its result can depend on the schedule.
    pub determinism: Determinism,
    /// Each of the program's kernels, device by device, in first-order form.
    #[doc(hidden)]
    pub kernels: Vec<kernel::Kernel>,
    /// The same, with loops unrolled where they ask for it and without needless copies.
    #[doc(hidden)]
    pub to_compile: Vec<kernel::Kernel>,
    /// If they were asked for: one for the types of each item, and then two for each kernel, its levels and its effects.
    pub derivations: Vec<Derivation>,
    /// With the derivations: an SMT-LIB script that asks for each obligation of race freedom to be proved again.
    #[doc(hidden)]
    pub obligations: String,
    /// The rule of each step of the derivations, whether or not those were kept.
    #[doc(hidden)]
    pub rules: Vec<&'static str>,
    /// The type of what `main` gives.
    pub result: Option<Type>,
    /// By kernel and by variable: the highest level that it has, which is `grid`, `block`, `warp` or `lane`.
    #[doc(hidden)]
    pub levels: Vec<Vec<&'static str>>,
}

impl Program {
    /// Accepts the program, or gives the first premise that it fails.
    pub fn check(&self, options: &CheckOptions) -> Result<Checked, Diagnostic> {
        devices::check(self, options)
    }

    /// If a premise of a rule for types or for levels fails, the derivation that ends there.
    #[doc(hidden)]
    pub fn failed_derivation(&self, options: &CheckOptions) -> Option<Derivation> {
        let options = &options.clone().deriving(true);
        let mut findings = judge::Findings { regions: places::Regions::new(self), recorder: Recorder::new(true) };
        for item in Item::in_order(self) {
            findings.recorder = Recorder::new(true);
            let place = if let Item::Kernel(_) = item { places::Place::Device } else { places::Place::Either };
            if judge::item(self, options, &mut findings, item, place).is_err() {
                return findings.recorder.finish();
            }
        }
        places::check(self, &findings.regions).ok()?;
        self.kernels.iter().find_map(|source| {
            let kernel = kernel::specialise(self, source, Purpose::Checking).ok()?;
            let (verdict, mut recorder) = levels::derive(&kernel, self.target.warp, options);
            verdict.err().and_then(|_| recorder.finish())
        })
    }

    /// Only the first pass.
    pub(crate) fn check_types(&self, options: &CheckOptions) -> Result<(), Diagnostic> {
        judge::program(self, options).map(drop)
    }

    /// Accepts the program for one device.
    fn check_version(&self, options: &CheckOptions) -> Result<Checked, Diagnostic> {
        if let Some(misfit) = self.misfits.first() {
            return Err(misfit.clone());
        }
        let mut findings = judge::program(self, options)?;
        let mut rules = std::mem::take(&mut findings.recorder.rules);
        let places = places::check(self, &findings.regions)?;
        let main = self.main.map(|main| &self.functions[main].body);
        let result = main.map(|main| forms::result_type(main.result.as_ref(), &main.term));
        let mut derivations = Vec::new();
        // A derivation names each item's place, which is known only once every item has been judged.
        for item in Item::in_order(self).filter(|_| options.derive) {
            let place = places.items[findings.regions.of_item(item)];
            findings.recorder = Recorder::new(true);
            judge::item(self, options, &mut findings, item, place)?;
            derivations.extend(findings.recorder.finish());
        }
        let mut kernels = Vec::new();
        let mut to_compile = Vec::new();
        let mut levels = Vec::new();
        let mut obligations = if options.derive { SMT_PRELUDE.to_owned() } else { String::new() };
        let has_company = self.is_concurrent && options.keeps(Code::OutsideWrites);
        for source in &self.kernels {
            let specialised =
                |purpose| kernel::specialise(self, source, purpose).map(|own| kernel::Kernel { has_company, ..own });
            let kernel = specialised(Purpose::Checking)?;
            let (mut uniformity, mut recorder) = levels::check(&kernel, self.target.warp, options)?;
            levels.push(uniformity.highest.iter().map(|level| level.name()).collect());
            rules.append(&mut recorder.rules);
            derivations.extend(recorder.finish());
            if options.keeps(Code::RaceFree) {
                let mut split = None;
                if !options.keeps(Code::AliasedParameters) {
                    let split = split.insert(specialised(Purpose::CheckingWithoutAliases)?);
                    uniformity = levels::check(split, self.target.warp, options)?.0;
                }
                let kernel = split.as_ref().unwrap_or(&kernel);
                let subject = races::Subject { kernel, rank: source.rank, warp: self.target.warp, uniformity, options };
                if let Some((derivation, script)) = races::check(&subject, &mut rules)? {
                    derivations.push(derivation);
                    obligations += &script;
                }
            }
            kernels.push(kernel);
            to_compile.push(kernel::specialise(self, source, Purpose::Compiling)?);
        }
        let determinism = determinism::classify(self, &kernels, &places, options);
        Ok(Checked { determinism, kernels, derivations, obligations, rules, result, levels, to_compile })
    }
}

/// Every typing rule: those for types, places and permissions (`T-`), for uniformity (`U-`) and for race freedom (`R-`).
pub fn typing_rules() -> Vec<RuleText> {
    let later = [
        include_str!("devices.rs"),
        include_str!("running.rs"),
        include_str!("levels/rules.rs"),
        include_str!("races/rules.rs"),
    ];
    rules::SOURCES.into_iter().chain(later).flat_map(RuleText::in_source).collect()
}
