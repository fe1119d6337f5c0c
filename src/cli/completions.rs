//! `heddle completions`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use clap::builder::PossibleValuesParser;
use clap::{Arg, Args, Command};
use clap_complete::Shell;
use heddle::examples;
use heddle::interpreter::VARIANTS;
use heddle::lab::PROPERTIES;
use heddle::lowering::{Reduction, Strategy};
use heddle::workbench::values;

use crate::printer::Printer;

pub const EXAMPLE: &str = "\
Example:
  heddle completions bash > heddle.bash

Source that file from ~/.bashrc. For zsh, save it as _heddle in a folder of $fpath, and for fish as
~/.config/fish/completions/heddle.fish.";

#[derive(Args)]
pub struct CompletionsOptions {
    /// The shell
    shell: Shell,
}

pub fn completions(options: CompletionsOptions, command: Command, mut printer: Printer) -> ExitCode {
    let mut command = command.mut_subcommands(|subcommand| subcommand.mut_args(with_names));
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut command, "heddle", &mut script);
    let script = String::from_utf8_lossy(&script);
    printer.line(script.trim_end());
    printer.end(&Ok(BTreeMap::from([("script", script)])).into())
}

/// Tells clap the names that an option takes, where its own parser hides them.
fn with_names(option: Arg) -> Arg {
    let names: Vec<&'static str> = match option.get_long().unwrap_or(option.get_id().as_str()) {
        "without" => values::droppable().iter().map(|premise| premise.name()).collect(),
        "variant" => VARIANTS.iter().map(|variant| variant.name()).collect(),
        "property" => PROPERTIES.iter().map(|property| property.name()).collect(),
        "strategy" => Strategy::ALL.iter().map(|strategy| strategy.name()).collect(),
        "reduction" => Reduction::ALL.iter().map(|method| method.name()).collect(),
        "examples" => examples::names().collect(),
        _ => return option,
    };
    option.value_parser(PossibleValuesParser::new(names))
}
