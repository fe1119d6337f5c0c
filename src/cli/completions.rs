//! `heddle completions`.

use clap::builder::PossibleValuesParser;
use clap::{Arg, Args, CommandFactory};
use clap_complete::Shell;
use heddle_compiler::{Reduction, Strategy};
use heddle_interpreter::VARIANTS;
use heddle_lab::PROPERTIES;

use crate::commands::Cli;
use crate::examples;
use heddle_workbench::failure::Failure;
use heddle_workbench::output::Output;
use heddle_workbench::values;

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

pub fn completions(options: &CompletionsOptions, output: &mut Output) -> Result<(), Failure> {
    let (mut command, mut script) = (Cli::command().mut_subcommands(|it| it.mut_args(with_names)), Vec::new());
    clap_complete::generate(options.shell, &mut command, "heddle", &mut script);
    let script = String::from_utf8_lossy(&script);
    output.line(script.trim_end());
    output.field("script", script);
    Ok(())
}

/// Tells clap the names that an option takes, where its own parser hides them.
fn with_names(option: Arg) -> Arg {
    let names: Vec<&'static str> = match option.get_long().unwrap_or(option.get_id().as_str()) {
        "without" => values::droppable().iter().map(|it| it.name()).collect(),
        "variant" => VARIANTS.iter().map(|it| it.name()).collect(),
        "property" => PROPERTIES.iter().map(|it| it.name()).collect(),
        "strategy" => Strategy::ALL.iter().map(|it| it.name()).collect(),
        "reduction" => Reduction::ALL.iter().map(|it| it.name()).collect(),
        "examples" => examples::names().collect(),
        _ => return option,
    };
    option.value_parser(PossibleValuesParser::new(names))
}
