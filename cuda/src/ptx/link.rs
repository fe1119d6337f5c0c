//! Makes one module of several, as the linker of relocatable device code does.
//!
//! A definition takes the place of the declarations of its name. What is private to one module is renamed if another
//! has that name too, as every module has a `$str`.

use std::collections::HashMap;

use super::parse::parse;
use super::syntax::{Function, Initial, Linkage, Operand, Statement, Syntax, Variable};
use super::{Error, ErrorKind, Place};

/// The text has the modules one after another, and places count its lines.
pub fn link(text: &str) -> Result<Syntax, Error> {
    let versions = text.match_indices("\n.version").map(|(at, _)| at + 1);
    let mut bounds: Vec<_> = versions.skip(usize::from(!text.starts_with(".version"))).collect();
    bounds.insert(0, 0);
    bounds.push(text.len());
    let piece = |ends: &[usize]| parse(&("\n".repeat(text[..ends[0]].matches('\n').count()) + &text[ends[0]..ends[1]]));
    let modules = bounds.windows(2).map(piece).collect::<Result<Vec<_>, _>>()?;

    let mut uses = HashMap::<String, u32>::new();
    for (name, _) in modules.iter().flat_map(symbols) {
        *uses.entry(name.clone()).or_default() += 1;
    }
    let mut whole = Syntax::default();
    for (number, module) in modules.into_iter().enumerate() {
        let clashing = symbols(&module).filter(|&(name, linkage)| linkage == Linkage::Private && uses[name] > 1);
        let renaming = Renaming(clashing.map(|(name, _)| (name.clone(), format!("{name}${number}"))).collect());
        add(&mut whole, module, &renaming)?;
    }
    Ok(whole)
}

fn symbols(module: &Syntax) -> impl Iterator<Item = (&String, Linkage)> {
    let functions = module.functions.iter().map(|function| (&function.name, function.linkage));
    functions.chain(module.variables.values().map(|variable| (&variable.name, variable.linkage())))
}

fn add(whole: &mut Syntax, module: Syntax, renaming: &Renaming) -> Result<(), Error> {
    whole.architecture = whole.architecture.max(module.architecture);
    whole.is_for_debugging |= module.is_for_debugging;
    whole.folds_warp_size |= module.folds_warp_size;
    for mut function in module.functions {
        renaming.function(&mut function);
        match whole.function_named.get(&function.name) {
            Some(&known) => {
                if prevails(function.linkage, whole.functions[known].linkage, &function.name, &function.place)? {
                    whole.functions[known] = function;
                }
            }
            None => {
                whole.function_named.insert(function.name.clone(), whole.functions.len());
                whole.functions.push(function);
            }
        }
    }
    for mut variable in module.variables.into_values() {
        renaming.variable(&mut variable);
        let known = whole.variables.get(&variable.name).map(Variable::linkage);
        if known.map_or(Ok(true), |known| prevails(variable.linkage(), known, &variable.name, &variable.place))? {
            whole.variables.insert(variable.name.clone(), variable);
        }
    }
    Ok(())
}

fn prevails(new: Linkage, known: Linkage, name: &str, place: &Place) -> Result<bool, Error> {
    if (new, known) == (Linkage::Visible, Linkage::Visible) {
        return Err(Error::at(ErrorKind::Syntax, place, format!("`{name}` is defined in two modules")));
    }
    Ok(new > known)
}

/// It renames a local that hides such a name too, so that it still does.
struct Renaming(HashMap<String, String>);

impl Renaming {
    fn name(&self, name: &mut String) {
        if let Some(new) = self.0.get(name) {
            name.clone_from(new);
        }
    }

    fn function(&self, function: &mut Function) {
        self.name(&mut function.name);
        function.results.iter_mut().chain(&mut function.parameters).for_each(|formal| self.variable(formal));
        for statement in &mut function.body {
            match statement {
                Statement::Open | Statement::Close | Statement::Label(_) => {}
                Statement::Targets(_, names) => names.iter_mut().for_each(|name| self.name(name)),
                Statement::Variable(variable) => self.variable(variable),
                Statement::Instruction(instruction) => {
                    instruction.operands.iter_mut().chain(&mut instruction.guard).for_each(|part| self.operand(part));
                }
            }
        }
    }

    fn variable(&self, variable: &mut Variable) {
        self.name(&mut variable.name);
        for initial in &mut variable.initialiser {
            if let Initial::Pointer { name, .. } = initial {
                self.name(name);
            }
        }
    }

    fn operand(&self, operand: &mut Operand) {
        match operand {
            Operand::Number(_) => {}
            Operand::Name(name, _) | Operand::Negated(name) => self.name(name),
            Operand::Memory(inner) => self.operand(inner),
            Operand::Indexed(name, index) => {
                self.name(name);
                self.operand(index);
            }
            Operand::Located(parts) | Operand::Vector(parts) | Operand::List(parts) => {
                parts.iter_mut().for_each(|part| self.operand(part));
            }
            Operand::Pair(parts) => parts.iter_mut().for_each(|part| self.operand(part)),
        }
    }
}
