//! A variant of the semantics as a TOML file. Each key is a premise of some rules, and one that is left out is standard.

use std::path::Path;

use heddle_calculus::term::Scope;
use heddle_calculus::{Scalar, ScalarType, Space};
use heddle_interpreter::{Absence, AccessKind, Actor, Rule, Standard, Variant};
use serde::Deserialize;

use crate::environment::Environment;
use crate::failure::Failure;

const VERSION: u32 = 1;
const MOST_BYTES: u64 = 64 << 10;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct VariantFile {
    #[serde(skip)]
    path: String,
    version: Option<u32>,
    lockstep: bool,
    loans: Option<bool>,
    peers: bool,
    zeroed: Vec<Scratch>,
    host_may_touch_global: bool,
    sync: Barrier,
    sync_warp: Barrier,
    exchange: Exchange,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Scratch {
    Shared,
    Local,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Barrier {
    excuses: Vec<Excuse>,
    orders: Option<bool>,
}

#[derive(Debug, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Excuse {
    Ended,
    Elsewhere,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Exchange {
    orders: bool,
}

impl Variant for VariantFile {
    fn name(&self) -> &str {
        &self.path
    }

    fn may_access(&self, actor: Actor, kind: AccessKind, space: Space) -> bool {
        self.host_may_touch_global && space == Space::Global || Standard.may_access(actor, kind, space)
    }

    fn checks_loans(&self) -> bool {
        self.loans != Some(false)
    }

    fn reaches_peers(&self) -> bool {
        self.peers
    }

    fn excuses(&self, scope: Scope, absence: Absence) -> bool {
        let barrier = if scope == Scope::Warp { &self.sync_warp } else { &self.sync };
        barrier.excuses.contains(if absence == Absence::Ended { &Excuse::Ended } else { &Excuse::Elsewhere })
    }

    fn orders(&self, rule: Rule) -> bool {
        match rule {
            Rule::Sync => self.sync.orders != Some(false),
            Rule::SyncWarp => self.sync_warp.orders != Some(false),
            Rule::Exchange => self.exchange.orders,
            _ => Standard.orders(rule),
        }
    }

    fn runs_in_lockstep(&self) -> bool {
        self.lockstep
    }

    fn initial_value(&self, space: Space, element: ScalarType) -> Option<Scalar> {
        self.zeroed
            .contains(if space == Space::Shared { &Scratch::Shared } else { &Scratch::Local })
            .then(|| element.zero())
    }
}

/// Whether a variant's name is that of a file.
pub fn is_file(name: &str) -> bool {
    crate::load::has_extension(name, "toml")
}

/// The variant is named by its path, so that a command which names it can be repeated. It lasts as long as the process.
pub fn read(path: &str, environment: &Environment) -> Result<&'static dyn Variant, Failure> {
    let text =
        environment.read_text(Path::new(path), MOST_BYTES).map_err(|error| Failure::of_data("variant", error))?;
    let file: VariantFile = toml::from_str(&text).map_err(|error| {
        let line = error.span().map(|bytes| 1 + text[..bytes.start].matches('\n').count());
        Failure::in_file("variant", Path::new(path), line, error.message())
    })?;
    if let Some(version) = file.version.filter(|&version| version != VERSION) {
        let cause = format!("it has version {version}, and this release reads version {VERSION}");
        return Err(Failure::in_file("variant", Path::new(path), None, cause));
    }
    Ok(Box::leak(Box::new(VariantFile { path: path.to_owned(), ..file })))
}
