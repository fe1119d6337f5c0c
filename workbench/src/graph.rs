//! The reduction graph, for Graphviz.

use std::io::Write;
use std::path::Path;

use crate::data;
use heddle_interpreter::Exploration;

use crate::explore::headline;
use crate::failure::Failure;
use crate::load::Unit;
use crate::output::printable;

/// A string that Graphviz shows as it is.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n")
    )
}

pub fn save(path: &Path, found: &Exploration, unit: &Unit) -> Result<(), Failure> {
    let fill = |out: &mut dyn Write| {
        writeln!(
            out,
            "digraph reductions {{\n  node [shape=point, fontname=monospace];\n  edge [fontname=monospace, fontsize=10];"
        )?;
        writeln!(out, "  0 [shape=box, label=start];")?;
        for (node, reached) in found.outcomes.iter().filter_map(|it| Some((it.node?, it))) {
            let colour = if reached.outcome.is_ok() { "darkgreen" } else { "firebrick" };
            writeln!(out, "  {node} [shape=box, color={colour}, label={}];", quoted(&headline(reached)))?;
        }
        for edge in found.transitions() {
            let (step, more) = (edge.first, edge.steps - 1);
            let more = if more == 0 { String::new() } else { format!("\nand {more} more") };
            let label = format!("{} {}\nline {}{more}", step.actor, step.rule.name(), unit.sources.line(step.span));
            writeln!(out, "  {} -> {} [label={}];", edge.from, edge.to, quoted(&label))?;
        }
        writeln!(out, "}}")
    };
    data::write_atomically(path, fill).map_err(|cause| Failure::in_file("output", path, None, cause))
}
