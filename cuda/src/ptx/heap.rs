//! `malloc` and `free` in a kernel, which the driver would link in. `heap.ptx` has them.

use super::parse::parse;
use super::syntax::{Function, Statement, Syntax};

/// Defines those of the two that a module only declares. Their instructions count at the lines that call them.
pub fn supply(syntax: &mut Syntax) {
    let lacking = |syntax: &Syntax, name: &str| {
        syntax.function_named.get(name).copied().filter(|&position| syntax.functions[position].body.is_empty())
    };
    if lacking(syntax, "malloc").or(lacking(syntax, "free")).is_none() {
        return;
    }
    let heap = parse(include_str!("heap.ptx")).expect("it is valid");
    syntax.variables.extend(heap.variables);
    for mut function in heap.functions {
        let Some(position) = lacking(syntax, &function.name) else { continue };
        let place = syntax.functions[position].place.clone();
        for statement in &mut function.body {
            if let Statement::Instruction(instruction) = statement {
                instruction.place = place.clone();
                instruction.is_in_header = true;
            }
        }
        syntax.functions[position] = Function { place, ..function };
    }
}
