//! `heddle rules` and `heddle machines`.

use heddle_calculus::{RuleText, typing_rules};
use heddle_gpu_sim::Machine;
use heddle_interpreter::reduction_rules;
use serde_json::json;

use crate::failure::Failure;
use crate::load;
use crate::options::{MachinesOptions, RulesOptions};
use crate::output::Output;

/// The title of each judgement, by the letter that its rules start with, and how to read it.
const JUDGEMENTS: [(char, &str, &str); 4] = [
    ('T', "Types, places and permissions", include_str!("legends/types.txt")),
    ('U', "Uniformity", include_str!("legends/uniformity.txt")),
    ('R', "Race freedom", include_str!("legends/races.txt")),
    ('E', "Reduction", include_str!("legends/reduction.txt")),
];

pub fn rules(options: &RulesOptions, output: &mut Output) -> Result<(), Failure> {
    let all: Vec<_> = typing_rules().into_iter().chain(reduction_rules()).collect();
    let is_named = |rule: &&RuleText| {
        options
            .name
            .as_ref()
            .is_none_or(|name| [rule.name, &rule.name[2..]].iter().any(|it| it.eq_ignore_ascii_case(name)))
    };
    let chosen: Vec<_> = all.iter().filter(is_named).collect();
    if let (Some(name), []) = (&options.name, &chosen[..]) {
        let names = all.iter().map(|rule| rule.name).collect::<Vec<_>>().join(", ");
        return Err(Failure::bad_input("usage", format!("there is no rule `{name}`; the rules are {names}")));
    }
    for (letter, title, legend) in JUDGEMENTS {
        let rules: Vec<_> = chosen.iter().filter(|rule| rule.name.starts_with(letter)).collect();
        if options.latex && !rules.is_empty() {
            let body = rules.iter().map(|rule| rule.latex()).collect::<Vec<_>>().join("\n\\and\n");
            output.line(format!("% {title}\n\\begin{{mathpar}}\n{body}\n\\end{{mathpar}}"));
            continue;
        }
        if options.name.is_none() {
            output.line(format!("{title}\n{}\n\n{legend}", "=".repeat(title.len())));
        }
        rules.iter().for_each(|rule| output.line(format!("{}: {}\n\n{rule}", rule.name, rule.summary)));
    }
    let described = chosen.iter().map(|rule| {
        let RuleText { name, summary, premises, conclusion, .. } = rule;
        json!({ "name": name, "summary": summary, "premises": premises, "conclusion": conclusion, "latex": rule.latex() })
    });
    output.field("rules", described.collect::<Vec<_>>());
    Ok(())
}

pub fn machines(options: &MachinesOptions, output: &mut Output) -> Result<(), Failure> {
    let machines: Vec<_> = match &options.machine {
        Some(description) => vec![load::machine(description)?],
        None => Machine::names().filter_map(Machine::built_in).collect(),
    };
    for machine in &machines {
        match options.machine {
            Some(_) => output.line(machine.to_toml().trim_end()),
            None => output.line(format!("{:10}{}", machine.name, machine.description)),
        }
        if let Some(lender) = machine.borrows_from() {
            output.line(format!("# The figures that [time] lacks are those of `{lender}`."));
        }
    }
    output.field("machines", machines);
    Ok(())
}
