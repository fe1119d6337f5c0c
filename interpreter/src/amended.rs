//! The text of a reduction rule under a variant. It follows from the variant's answers, so a user's own variant has one too.

use heddle_calculus::term::Scope;
use heddle_calculus::{RuleText, ScalarType, Space, Stream, commas};

use crate::{Absence, AccessKind, Actor, Rule, Standard, ThreadId, Variant};

const SPACES: [Space; 6] = [Space::Host, Space::Global, Space::Constant, Space::Managed, Space::Shared, Space::Local];

/// What it allows of one kind of access that the standard semantics does not, and the reverse.
fn changed_accesses(variant: &dyn Variant, kind: AccessKind, verb: &str) -> Vec<String> {
    let mut changes = Vec::new();
    for (actor, who) in
        [(Actor::Host, "the host"), (Actor::Thread(ThreadId::numbered(Stream::FIRST, 0, 1)), "a thread")]
    {
        for (may, how) in [(true, "also"), (false, "not")] {
            let is_changed = |&space: &Space| {
                variant.may_access(actor, kind, space) == may && Standard.may_access(actor, kind, space) != may
            };
            let spaces = commas(SPACES.into_iter().filter(is_changed).map(|space| format!("`{space}`")));
            changes.extend((!spaces.is_empty()).then(|| format!("{who} may {how} {verb} {spaces} memory")));
        }
    }
    changes
}

/// The rule as a variant has it. Its summary ends with what has changed.
pub fn amended(standard: RuleText, variant: &dyn Variant) -> RuleText {
    let Some(&rule) = Rule::ALL.iter().find(|rule| rule.name() == standard.name) else { return standard };
    let mut premises = Vec::from_iter(standard.premises.iter().flat_map(|line| line.split("   ")));
    let (mut conclusion, mut changes) = (standard.conclusion.clone(), Vec::new());
    let access = match rule {
        Rule::Load | Rule::StrongLoad => Some((AccessKind::Read, "read")),
        Rule::Store | Rule::StrongStore => Some((AccessKind::Write, "write")),
        Rule::Rmw => Some((AccessKind::Update, "update")),
        _ => None,
    };
    if let Some((kind, verb)) = access {
        changes.extend(changed_accesses(variant, kind, verb));
        if variant.runs_in_lockstep() {
            premises.push("no lane of the warp is further behind");
            changes
                .push("a warp runs one instruction at a time, and H orders the accesses of different ones".to_owned());
        }
    }
    if (access.is_some() || matches!(rule, Rule::Launch | Rule::CopyAsync)) && !variant.checks_loans() {
        premises.retain(|premise| !premise.contains("may borrow"));
        changes.push("nothing needs to be borrowed".to_owned());
    }
    if rule == Rule::Launch && variant.reaches_peers() {
        premises.retain(|premise| !premise.ends_with("is on d"));
        changes.push("a buffer may be on any device".to_owned());
    }
    if let Rule::Sync | Rule::SyncWarp = rule {
        let scope = if rule == Rule::Sync { Scope::Block } else { Scope::Warp };
        let arrival = match [Absence::Ended, Absence::Elsewhere].map(|absence| variant.excuses(scope, absence)) {
            [false, false] => None,
            [true, false] => {
                Some("every thread t of the group has ended, or is at this barrier by the same calls and iterations")
            }
            [false, true] => Some("every thread t of the group is at some barrier of this scope"),
            [true, true] => Some("every thread t of the group has ended, or is at some barrier of this scope"),
        };
        if let Some(arrival) = arrival {
            premises
                .iter_mut()
                .filter(|premise| premise.starts_with("every thread"))
                .for_each(|premise| *premise = arrival);
            changes.push("not every thread need arrive".to_owned());
        }
        if !variant.orders(rule) {
            conclusion = vec![if rule == Rule::Sync {
                "∀t. Kₜ[sync] ⟶ ∀t. Kₜ[()]"
            } else {
                "∀t. Kₜ[sync warp] ⟶ ∀t. Kₜ[()]"
            }];
            changes.push("it orders no access".to_owned());
        }
    }
    if rule == Rule::Exchange && variant.orders(rule) {
        conclusion = vec!["H; ∀t. Kₜ[shuffle(vₜ, nₜ)] ⟶ H · barrier(warp); ∀t. Kₜ[the v of lane nₜ mod WARP]"];
        changes.push("it orders the warp's accesses".to_owned());
    }
    for space in [Space::Shared, Space::Local].into_iter().filter(|_| matches!(rule, Rule::Scratch | Rule::Load)) {
        let first = variant.initial_value(space, ScalarType::I32);
        changes.extend(
            first.map(|value| format!("a `{space}` cell has a value from the start, which for an `i32` is {value}")),
        );
    }
    let mut amended = standard;
    if !changes.is_empty() {
        amended.summary += &format!(" But under `{}`, {}.", variant.name(), changes.join("; "));
        (amended.premises, amended.conclusion) = (premises, conclusion);
    }
    amended
}
