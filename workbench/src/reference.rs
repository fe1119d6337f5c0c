//! The rules of the calculus, and the machines.

use std::fmt;

use clap::{ArgAction, Args};
use heddle_calculus::{RuleText, typing_rules};
use heddle_gpu_sim::Machine;
use heddle_interpreter::{Variant, amended, reduction_rules};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::environment::Environment;
use crate::failure::Failure;
use crate::reply::Reply;
use crate::values::variants;

/// The title of each judgement, by the letter that its rules start with, and how to read it.
const JUDGEMENTS: [(char, &str, &str); 4] = [
    ('T', "Types, places and permissions", include_str!("legends/types.txt")),
    ('U', "Uniformity", include_str!("legends/uniformity.txt")),
    ('R', "Race freedom", include_str!("legends/races.txt")),
    ('E', "Reduction", include_str!("legends/reduction.txt")),
];

/// What [`rules`] takes. With no name, it asks for all.
#[derive(Clone, Debug, Default, Args)]
pub struct RulesRequest {
    /// One rule, such as T-Launch or E-Sync; `sync` finds the rules of that name in each judgement.
    pub name: Option<String>,
    /// Print LaTeX for the mathpartir package.
    #[arg(long)]
    pub latex: bool,
    /// Show the reduction rules as this variant of the semantics has them.
    #[arg(long, value_name = "NAME", default_value = "standard", value_parser = variants())]
    #[arg(action = ArgAction::Append, overrides_with = "variant")]
    pub variant: &'static dyn Variant,
}

/// The rules that [`rules`] found.
pub struct RulesResult {
    rules: Vec<RuleText>,
    request: RulesRequest,
}

/// Gives typing and reduction rules, as `heddle rules` does.
pub fn rules(request: &RulesRequest) -> Reply<RulesResult> {
    let reductions = reduction_rules().into_iter().map(|rule| amended(rule, request.variant));
    let mut rules: Vec<_> = typing_rules().into_iter().chain(reductions).collect();
    if let Some(name) = &request.name {
        let names = rules.iter().map(|rule| rule.name).collect::<Vec<_>>().join(", ");
        rules.retain(|rule| [rule.name, &rule.name[2..]].iter().any(|own| own.eq_ignore_ascii_case(name)));
        if rules.is_empty() {
            return Err(Failure::bad_input("usage", format!("there is no rule `{name}`; the rules are {names}")))
                .into();
        }
    }
    Ok(RulesResult { rules, request: request.clone() }).into()
}

impl Serialize for RulesResult {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let described = self.rules.iter().map(|rule @ RuleText { name, summary, premises, conclusion, .. }| {
            let latex = rule.latex();
            json!({ "name": name, "summary": summary, "premises": premises, "conclusion": conclusion, "latex": latex })
        });
        out.collect_map([("rules", described.collect::<Vec<_>>())])
    }
}

impl fmt::Display for RulesResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (letter, title, legend) in JUDGEMENTS {
            let rules: Vec<_> = self.rules.iter().filter(|rule| rule.name.starts_with(letter)).collect();
            if self.request.latex && !rules.is_empty() {
                let body = rules.iter().map(|rule| rule.latex()).collect::<Vec<_>>().join("\n\\and\n");
                writeln!(f, "% {title}\n\\begin{{mathpar}}\n{body}\n\\end{{mathpar}}")?;
                continue;
            }
            if self.request.name.is_none() {
                writeln!(f, "{title}\n{}\n\n{legend}", "=".repeat(title.len()))?;
            }
            rules.iter().try_for_each(|rule| writeln!(f, "{}: {}\n\n{rule}", rule.name, rule.summary))?;
        }
        Ok(())
    }
}

/// What [`machines`] takes. With no machine, it asks for all that are built in.
#[derive(Clone, Debug, Default, Args)]
pub struct MachinesRequest {
    /// A machine, as for --machine.
    #[arg(value_name = "NAME|FILE")]
    pub machine: Option<String>,
    /// Where its file is.
    #[arg(skip)]
    pub environment: Environment,
}

/// What [`machines`] found. One that was asked for by name displays as a machine file.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MachinesResult {
    /// The machines.
    pub machines: Vec<Machine>,
    #[serde(skip)]
    is_named: bool,
}

/// Gives the built-in machines or a named one, as `heddle machines` does.
pub fn machines(request: &MachinesRequest) -> Reply<MachinesResult> {
    let machines = match &request.machine {
        Some(description) => request.environment.machine(description).map(|machine| vec![machine]),
        None => Ok(Machine::names().filter_map(Machine::built_in).collect()),
    };
    machines.map(|machines| MachinesResult { machines, is_named: request.machine.is_some() }).into()
}

impl fmt::Display for MachinesResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for machine in &self.machines {
            if self.is_named {
                writeln!(f, "{}", machine.to_toml().trim_end())?;
            } else {
                writeln!(f, "{:10}{}", machine.name, machine.description)?;
            }
            if let Some(lender) = machine.borrows_from() {
                writeln!(f, "# The figures that [time] lacks are those of `{lender}`.")?;
            }
        }
        Ok(())
    }
}
