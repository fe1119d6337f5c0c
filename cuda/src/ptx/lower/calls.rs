//! Calls. Each inlines its function, unless that is being inlined already. Then it saves the registers on the thread's
//! own stack and jumps back to the function's start, with a number that tells `ret` where to go.

use std::collections::{HashMap, HashSet};

use heddle_gpu_sim::ir::{Effort, Op, Operand, Register, Type};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::super::SourceLine;
use super::super::globals::address_of_function;
use super::super::layout::Exit;
use super::super::meaning::Meaning;
use super::super::syntax::{self, Function, Initial, Syntax, Variable};
use super::super::types::{Modifiers, Ty};
use super::names::{Scope, Symbol};
use super::{Lowerer, Lowering, constant, uncounted};

const MOST_NESTED: usize = 100;
const DEEPEST_RECURSION: u64 = 1024;

/// What the whole module says of each function.
pub struct Calls {
    pub is_recursive: Vec<bool>,
    /// The functions whose address is taken.
    pointed_to: Vec<usize>,
}

/// One inlined copy of a function.
#[derive(Default)]
pub struct Instance<'m> {
    pub function: usize,
    pub scopes: Vec<Scope<'m>>,
    pub labels: HashMap<&'m (usize, String), usize>,
    /// The node that `ret` goes to, unless it is the kernel.
    pub exit: Option<usize>,
    pub called_from: Option<SourceLine>,
    entry: usize,
    parameters: Vec<Register>,
    results: Vec<Register>,
    /// 0, or the position from 1 of the recursive call to return to.
    resume: Option<Register>,
    /// For each recursive call, the node that starts it and the node that it returns to.
    reentries: Vec<[usize; 2]>,
}

fn callee(instruction: &syntax::Instruction) -> Option<&syntax::Operand> {
    let is_call = instruction.opcode.split('.').next() == Some("call");
    instruction.operands.iter().find(|operand| is_call && !matches!(operand, syntax::Operand::List(_)))
}

/// The names that instructions other than calls take as values.
fn mentioned(function: &Function) -> impl Iterator<Item = &String> {
    let operands = function
        .instructions()
        .filter(|instruction| callee(instruction).is_none())
        .flat_map(|instruction| &instruction.operands);
    operands.filter_map(|operand| match operand {
        syntax::Operand::Name(name, _) | syntax::Operand::Indexed(name, _) => Some(name),
        _ => None,
    })
}

impl Calls {
    pub fn new(syntax: &Syntax) -> Self {
        let initials = syntax.variables.values().flat_map(|variable| &variable.initialiser);
        let in_tables =
            initials.filter_map(|initial| if let Initial::Pointer { name, .. } = initial { Some(name) } else { None });
        let names = syntax.functions.iter().flat_map(mentioned).chain(in_tables);
        let mut pointed_to: Vec<_> = names.filter_map(|name| syntax.function_named.get(name).copied()).collect();
        pointed_to.sort_unstable();
        pointed_to.dedup();
        // One more node stands for every call through a pointer.
        let mut graph = DiGraph::<(), ()>::new();
        let any = syntax.functions.len();
        (0..=any).for_each(|_| _ = graph.add_node(()));
        let mut edge = |from, to| _ = graph.add_edge(NodeIndex::new(from), NodeIndex::new(to), ());
        pointed_to.iter().for_each(|&to| edge(any, to));
        for (from, function) in syntax.functions.iter().enumerate() {
            for callee in function.instructions().filter_map(callee) {
                let named =
                    if let syntax::Operand::Name(name, _) = callee { syntax.function_named.get(name) } else { None };
                edge(from, named.copied().unwrap_or(any));
            }
        }
        let mut is_recursive = vec![false; any + 1];
        for cycle in kosaraju_scc(&graph)
            .into_iter()
            .filter(|component| component.len() > 1 || graph.contains_edge(component[0], component[0]))
        {
            cycle.into_iter().for_each(|index| is_recursive[index.index()] = true);
        }
        Self { is_recursive, pointed_to }
    }
}

/// How many registers some parameters take.
fn cells_of(variables: &[Variable]) -> u64 {
    let cells = |variable: &Variable| match variable.layout() {
        Ok(_) if variable.is("reg") => variable.lanes().unwrap_or(1),
        layout => layout.map_or(0, |(_, size)| size.div_ceil(8)),
    };
    variables.iter().map(cells).fold(0, u64::saturating_add)
}

impl<'m> Lowerer<'m> {
    pub(super) fn instance(&mut self) -> &mut Instance<'m> {
        self.instances.last_mut().expect("statements are in a function")
    }

    /// A part that copies between registers of any widths.
    pub(super) fn copy(&mut self, to: Register, from: Operand) {
        let target = self.term(Operand::Register(to)).register_type();
        if self.term(from).register_type() == target {
            self.emit_meaning(&Meaning::copy(target), to, &[from], false);
        } else {
            self.assign(to, &self.term(from).resized(target), None);
        }
    }

    pub(super) fn temporary_copies(&mut self, values: impl IntoIterator<Item = Operand>) -> Vec<Operand> {
        let each = values.into_iter().map(|value| {
            let to = self.kernel.register(self.kernel.type_of(value));
            self.copy(to, value);
            Operand::Register(to)
        });
        each.collect()
    }

    fn copy_all(&mut self, to: &[Register], from: impl IntoIterator<Item = Operand>) {
        to.iter().zip(from).for_each(|(&to, from)| self.copy(to, from));
    }

    fn body(&mut self, function: usize) -> Lowering {
        super::unsupported::refuse(&self.syntax.functions[function])?;
        let statements = &self.syntax.functions[function].body;
        let site = self.site;
        let text = self.text.clone();
        statements.iter().enumerate().try_for_each(|(position, statement)| self.statement(position, statement))?;
        self.site = site;
        self.text = text;
        Ok(())
    }

    pub(super) fn inline_kernel(&mut self, function: usize) -> Lowering {
        self.instances.push(Instance { function, scopes: vec![Scope::default()], ..Instance::default() });
        for (position, parameter) in self.syntax.functions[function].parameters.iter().enumerate() {
            self.define(&parameter.name, Symbol::Argument(parameter, position));
        }
        self.body(function)?;
        self.instances.pop();
        Ok(())
    }

    /// The registers of a call's arguments or results. An argument may be a literal too.
    fn cells(&mut self, operands: &[syntax::Operand]) -> Lowering<Vec<Operand>> {
        let mut cells = Vec::new();
        for operand in operands {
            match (self.symbol_of(operand), operand) {
                (Some(Symbol::Parameter(own, _) | Symbol::Vector(own, _)), _) => {
                    cells.extend(own.iter().copied().map(Operand::Register))
                }
                (Some(Symbol::Register(register, _)), _) => cells.push(Operand::Register(register)),
                (_, syntax::Operand::Number(syntax::Number::Single(_))) => cells.push(self.source(operand, Ty::F32)?),
                _ => cells.push(self.source(operand, Ty::named("b64").unwrap_or(Ty::U64))?),
            }
        }
        Ok(cells)
    }

    pub(super) fn call(&mut self, instruction: &'m syntax::Instruction, modifiers: &mut Modifiers<'_>) -> Lowering {
        use syntax::Operand::List;
        modifiers.has("uni");
        let (results, callee, rest) = match &instruction.operands[..] {
            [List(results), callee, rest @ ..] => (&results[..], callee, rest),
            [callee, rest @ ..] => (&[][..], callee, rest),
            [] => return Err(self.invalid("a call names no function")),
        };
        let arguments = if let [List(arguments), ..] = rest { self.cells(arguments)? } else { Vec::new() };
        let results = self
            .cells(results)?
            .into_iter()
            .map(|cell| if let Operand::Register(register) = cell { Some(register) } else { None });
        let results =
            results.collect::<Option<Vec<_>>>().ok_or_else(|| self.invalid("a result must go to a register"))?;
        let fits = |function: &Function| {
            (cells_of(&function.parameters), cells_of(&function.results))
                == (arguments.len() as u64, results.len() as u64)
        };
        if let Some(Symbol::Function(function)) = self.symbol_of(callee) {
            let declared = &self.syntax.functions[function];
            if !fits(declared) || declared.is_entry {
                return Err(self.invalid(format!("the call does not fit the declaration of `{}`", declared.name)));
            }
            return self.call_function(function, &arguments, &results);
        }
        let pointer = self.source(callee, Ty::U64)?;
        let after = self.new_node();
        let syntax = self.syntax;
        for function in self.calls.pointed_to.clone() {
            let declared = &syntax.functions[function];
            if fits(declared) && !declared.is_entry && !declared.body.is_empty() {
                let is_chosen = self.is_equal(pointer, address_of_function(function));
                let otherwise = self.new_node();
                self.end_and_go_on(|next| Exit::Branch(is_chosen, [next, otherwise]), false);
                self.call_function(function, &arguments, &results)?;
                self.end(Exit::Jump(after), false, otherwise);
            }
        }
        self.trap(None, true);
        self.end(Exit::End, false, after);
        Ok(())
    }

    fn call_function(&mut self, function: usize, arguments: &[Operand], results: &[Register]) -> Lowering {
        let declared = &self.syntax.functions[function];
        match (declared.name.as_str(), self.instances.iter().position(|open| open.function == function)) {
            (_, Some(instance)) => self.reenter(instance, arguments, results),
            _ if self.instances.len() > MOST_NESTED => {
                return Err(self.unsupported(format!("a chain of over {MOST_NESTED} calls")));
            }
            _ if !declared.body.is_empty() => self.inline(function, arguments, results)?,
            ("vprintf", _) if (arguments.len(), results.len()) == (2, 1) => {
                self.emit(
                    Op::Print { to: results[0], format: arguments[0], arguments: arguments[1] },
                    Some(Effort::Issue),
                );
            }
            ("__assertfail", _) => self.trap(arguments.first().copied(), true),
            (name, _) => {
                return Err(self.unsupported(format!("a call of `{name}`, which this module does not define,")));
            }
        }
        Ok(())
    }

    fn formals(&mut self, variables: &'m [Variable]) -> Lowering<Vec<Register>> {
        let mut cells = Vec::new();
        for variable in variables {
            self.declare(variable)?;
            match self.symbol(&variable.name) {
                Some(Symbol::Parameter(own, _) | Symbol::Vector(own, _)) => cells.extend(own.iter()),
                Some(Symbol::Register(register, _)) => cells.push(register),
                _ => return Err(variable.unsupported("a parameter outside `.param` and `.reg`")),
            }
        }
        Ok(cells)
    }

    fn inline(&mut self, function: usize, arguments: &[Operand], results: &[Register]) -> Lowering {
        let declared = &self.syntax.functions[function];
        let first_register = self.kernel.registers.len();
        let entry = self.new_node();
        let exit = self.new_node();
        let called_from = self.places[self.site.0].source.clone();
        let resume = self.calls.is_recursive[function].then(|| self.kernel.register(Type::U32));
        let scopes = vec![Scope::default()];
        self.instances.push(Instance {
            function,
            scopes,
            exit: Some(exit),
            called_from,
            entry,
            resume,
            ..Instance::default()
        });
        let parameters = self.formals(&declared.parameters)?;
        let own_results = self.formals(&declared.results)?;
        self.copy_all(&parameters, arguments.iter().copied());
        self.copy_all(resume.as_slice(), [constant(Ty::U32, 0)]);
        self.instance().parameters = parameters;
        self.instance().results = own_results.clone();
        self.end(Exit::Jump(entry), true, entry);
        for parameter in declared
            .parameters
            .iter()
            .filter(|parameter| parameter.is("param") && mentioned(declared).any(|name| *name == parameter.name))
        {
            self.spill_parameter(parameter)?;
        }
        self.body(function)?;
        self.end(Exit::Jump(exit), false, exit);
        let reentries = self.instances.pop().map(|instance| instance.reentries).unwrap_or_default();
        for (number, [_, back]) in (1..).zip(&reentries) {
            let is_chosen = self.is_equal(Operand::Register(resume.unwrap_or(self.depth)), number);
            self.end_and_go_on(|next| Exit::Branch(is_chosen, [*back, next]), false);
        }
        self.save_across(&reentries, entry, first_register);
        self.copy_all(results, own_results.into_iter().map(Operand::Register));
        Ok(())
    }

    /// The node that starts the call is empty but for the saves that are put in later. The node that it returns to
    /// takes the results, and the restores go after that.
    fn reenter(&mut self, instance: usize, arguments: &[Operand], results: &[Register]) {
        let start = self.new_node();
        let back = self.new_node();
        let too_deep = self.new_node();
        let callee = &mut self.instances[instance];
        callee.reentries.push([start, back]);
        let entry = callee.entry;
        let resume = callee.resume;
        let number = callee.reentries.len() as u64;
        let parameters = callee.parameters.clone();
        let own_results = callee.results.clone();
        let depth = self.depth;
        let is_full = self.is_equal(Operand::Register(depth), DEEPEST_RECURSION);
        self.end(Exit::Branch(is_full, [too_deep, start]), false, too_deep);
        self.emit(Op::TooDeep, None);
        self.end(Exit::End, false, start);
        let open_calls = self.term(Operand::Register(depth));
        let values = self.temporary_copies(arguments.iter().copied());
        self.copy_all(&parameters, values);
        self.copy_all(resume.as_slice(), [constant(Ty::U32, number)]);
        self.assign(depth, &(open_calls.clone() + 1), None);
        self.end(Exit::Jump(entry), true, back);
        self.assign(depth, &(open_calls - 1), None);
        let values = self.temporary_copies(own_results.into_iter().map(Operand::Register));
        self.emit(Op::Nothing, None);
        self.copy_all(results, values);
        self.end_and_go_on(Exit::Jump, false);
    }

    /// Saves each register of an instance that carries a value from one node to another. A call ends its node, so a
    /// register that is live across it is read in some node before that writes it, and saving all such is enough.
    fn save_across(&mut self, reentries: &[[usize; 2]], first_node: usize, first_register: usize) {
        let mut saved = Vec::new();
        for node in self.nodes[first_node..].iter().filter(|_| !reentries.is_empty()) {
            let mut written = HashSet::new();
            for (operands, targets) in node
                .instructions
                .iter()
                .map(|instruction| (instruction.op.operands(), instruction.op.targets()))
                .chain([(node.exit.operands(), &[][..])])
            {
                let read = operands.into_iter().filter_map(|operand| {
                    if let Operand::Register(register) = operand { Some(register) } else { None }
                });
                saved.extend(read.filter(|register| register.0 >= first_register && !written.contains(register)));
                written.extend(targets.iter().copied());
            }
        }
        saved.sort_unstable_by_key(|register| register.0);
        saved.dedup();
        let site = self.site;
        for &[start, back] in reentries {
            let pushes = saved.iter().map(|&register| uncounted(site, Op::Push(Operand::Register(register))));
            self.nodes[start].instructions.splice(..0, pushes);
            let returned = &mut self.nodes[back].instructions;
            let mark = returned.iter().position(|step| step.op == Op::Nothing).unwrap_or(0);
            returned.splice(mark..=mark, saved.iter().rev().map(|&register| uncounted(site, Op::Pop(register))));
        }
    }
}
