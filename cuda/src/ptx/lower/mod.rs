//! From one kernel of a module to the warp IR.
//!
//! Calls are inlined. An instruction becomes one that is counted, with any further parts that it needs, which are not.
//! A guard is such a part too: a branch round its instruction.

mod async_copy;
mod calls;
mod compute;
mod fusion;
mod matrices;
mod memory;
mod names;
mod parameters;
mod phases;
mod textures;
mod unsupported;
mod variables;
mod warp;

use std::collections::HashMap;
use std::sync::Arc;

use calls::{Calls, Instance};
use fusion::Role;
use heddle_gpu_sim::ir::{Alu, Counted, Effort, Instruction, Kernel, Op, Operand, Register, Site, Type};
use heddle_gpu_sim::{Machine, Simulator};
use parameters::Field;
use variables::Variables;

use super::globals::Placer;
use super::layout::{self, Exit, Node};
use super::meaning::Meaning;
use super::syntax::{self, Statement, Syntax};
use super::term::Term;
use super::types::{Modifiers, Ty};
use super::{Error, ErrorKind, Place, symbols};

/// The most instructions once calls are inlined.
const MOST_INSTRUCTIONS: usize = 1 << 20;

type Lowering<T = ()> = Result<T, Error>;

/// All of a call that its code depends on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Shape {
    pub function: usize,
    pub threads: [u32; 3],
    pub shared_bytes: u32,
}

/// A kernel that is ready for any arguments.
pub struct Entry {
    pub simulator: Simulator,
    /// By site.
    pub places: Vec<Place>,
    /// By scalar of a launch.
    pub fields: Vec<Field>,
    /// The position of each parameter that a launch must write to constant memory, and its address there.
    pub addressed: Vec<(usize, u64)>,
}

struct Lowerer<'m> {
    syntax: &'m Syntax,
    machine: &'m Machine,
    kernel: Kernel,
    variables: Variables<'m>,
    fields: Vec<Field>,
    calls: Calls,
    /// The functions that are being inlined, from the kernel on.
    instances: Vec<Instance<'m>>,
    nodes: Vec<Node>,
    /// The node that instructions go to, and how many have been opened.
    open: usize,
    opened: usize,
    /// By site. The last is the instruction in hand.
    places: Vec<Place>,
    site: Site,
    /// By site, for the instructions that bear on fusing.
    roles: HashMap<usize, Role<'m>>,
    /// The text of the instruction in hand.
    text: Arc<str>,
    /// The carry flag, and how many recursive calls are open.
    carry: Register,
    depth: Register,
}

pub fn lower<'m>(syntax: &'m Syntax, machine: &'m Machine, shape: Shape, placer: Placer<'m>) -> Lowering<Entry> {
    let function = &syntax.functions[shape.function];
    let mut kernel = Kernel::new(symbols::plain(&function.name), shape.threads);
    let carry = kernel.register(Type::U32);
    let depth = kernel.register(Type::U32);
    let mut lowerer = Lowerer {
        syntax,
        machine,
        kernel,
        variables: Variables::new(placer, shape.shared_bytes),
        fields: Vec::new(),
        calls: Calls::new(syntax),
        instances: Vec::new(),
        nodes: vec![Node::new(Site(0))],
        open: 0,
        opened: 0,
        places: vec![function.place.clone()],
        site: Site(0),
        roles: HashMap::new(),
        text: "".into(),
        carry,
        depth,
    };
    if syntax.folds_warp_size {
        lowerer.needs_whole_warps("WARP_SZ")?;
    }
    lowerer.inline_kernel(shape.function)?;
    lowerer.check_memory()?;
    lowerer.fuse();
    let Lowerer { mut kernel, variables, fields, nodes, places, .. } = lowerer;
    kernel.blocks = layout::lay_out(nodes);
    let simulator = Simulator::new(machine, kernel).map_err(|invalid| Error::of_call(invalid.to_string()))?;
    variables.placer.finish()?;
    Ok(Entry { simulator, places, fields, addressed: variables.addressed })
}

fn constant(ty: Ty, bits: u64) -> Operand {
    Operand::Immediate(ty.ir_bits(), bits)
}

fn uncounted(site: Site, op: Op) -> Instruction {
    Instruction { site, op, counted: Counted::Not }
}

impl<'m> Lowerer<'m> {
    fn error(&self, kind: ErrorKind, message: impl Into<String>) -> Error {
        Error::at(kind, &self.places[self.site.0], message)
    }

    fn invalid(&self, message: impl Into<String>) -> Error {
        self.error(ErrorKind::Syntax, message)
    }

    fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        self.error(ErrorKind::Unsupported, format!("{what} is not supported"))
    }

    fn new_node(&mut self) -> usize {
        self.nodes.push(Node::new(self.site));
        self.nodes.len() - 1
    }

    /// Ends the open node, by the instruction in hand if `counts`, and opens another.
    fn end(&mut self, exit: Exit, counts: bool, next: usize) {
        let counted = self.counted(counts.then_some(Effort::Issue));
        let node = &mut self.nodes[self.open];
        node.exit = exit;
        node.site = self.site;
        node.exit_counted = counted;
        self.open = next;
        self.opened += 1;
        self.nodes[next].rank = self.opened;
    }

    /// The same, with a new node to follow.
    fn end_and_go_on(&mut self, exit: impl FnOnce(usize) -> Exit, counts: bool) {
        let next = self.new_node();
        self.end(exit(next), counts, next);
    }

    /// With an effort, as the instruction in hand, and without as a part of that.
    fn counted(&self, effort: Option<Effort>) -> Counted {
        effort.map_or(Counted::Not, |effort| Counted::As(self.text.clone(), effort))
    }

    fn emit(&mut self, op: Op, effort: Option<Effort>) {
        let counted = self.counted(effort);
        self.nodes[self.open].instructions.push(Instruction { site: self.site, op, counted });
    }

    fn term(&self, operand: Operand) -> Term {
        Term::of(&self.kernel, operand)
    }

    /// With an effort, the last of its operations is the instruction in hand.
    fn assign(&mut self, to: Register, term: &Term, effort: Option<Effort>) {
        let mut parts = Vec::new();
        let last = term.assigned(to, &mut self.kernel, &mut parts);
        parts.into_iter().for_each(|part| self.emit(part, None));
        self.emit(last, effort);
    }

    fn emit_meaning(&mut self, meaning: &Meaning, to: Register, operands: &[Operand], counts: bool) {
        let term = meaning.of(operands.iter().map(|&operand| self.term(operand)));
        self.assign(to, &term, counts.then_some(meaning.effort));
    }

    /// A value that parts of an instruction compute.
    fn part(&mut self, term: Term) -> Operand {
        let mut parts = Vec::new();
        let value = term.computed(&mut self.kernel, &mut parts);
        parts.into_iter().for_each(|part| self.emit(part, None));
        value
    }

    /// What `body` emits runs only in the lanes where a predicate holds.
    fn only_if(&mut self, condition: Operand, body: impl FnOnce(&mut Self) -> Lowering) -> Lowering {
        let after = self.new_node();
        self.end_and_go_on(|next| Exit::Branch(condition, [next, after]), false);
        body(self)?;
        self.end(Exit::Jump(after), false, after);
        Ok(())
    }

    fn is_equal(&mut self, value: Operand, bits: u64) -> Operand {
        self.part(self.term(value).compared(Alu::Eq, bits))
    }

    fn statement(&mut self, position: usize, statement: &'m Statement) -> Lowering {
        match statement {
            Statement::Open => self.open_scope(position),
            Statement::Close => self.close_scope(),
            Statement::Label(name) => {
                let node = self.label(name)?;
                self.end(Exit::Jump(node), false, node);
            }
            Statement::Targets(name, labels) => self.define(name, names::Symbol::Targets(labels)),
            Statement::Variable(variable) => self.declare(variable)?,
            Statement::Instruction(instruction) => self.guarded(instruction)?,
        }
        Ok(())
    }

    fn guarded(&mut self, instruction: &'m syntax::Instruction) -> Lowering {
        let own = &instruction.place.source;
        let caller = self.instances.last().and_then(|instance| instance.called_from.clone());
        let source = if instruction.is_in_header || own.is_none() { caller.or(own.clone()) } else { own.clone() };
        self.places.push(Place { line: instruction.place.line, source });
        self.site = Site(self.places.len() - 1);
        self.text = instruction.text.as_str().into();
        if self.places.len() > MOST_INSTRUCTIONS {
            return Err(self.unsupported("a kernel of over a million instructions, with its calls inlined,"));
        }
        let guard = instruction.guard.as_ref().map(|guard| self.source(guard, Ty::PRED)).transpose()?;
        self.roles.extend(Role::of(instruction).map(|role| (self.site.0, role)));
        let (name, mut modifiers) = Modifiers::of(&instruction.opcode);
        match guard {
            _ if name == "bra" => self.branch(guard, instruction, &mut modifiers)?,
            None => self.instruction(name, instruction, &mut modifiers)?,
            Some(guard) => self.only_if(guard, |lowerer| lowerer.instruction(name, instruction, &mut modifiers))?,
        }
        self.understood(instruction, &modifiers)
    }

    fn understood(&self, instruction: &syntax::Instruction, modifiers: &Modifiers<'_>) -> Lowering {
        modifiers.left().map_or(Ok(()), |word| Err(self.unsupported(format!("`.{word}` in `{}`", instruction.opcode))))
    }

    fn unknown(&self, instruction: &syntax::Instruction) -> Error {
        self.unsupported(format!("the instruction `{}`", instruction.opcode))
    }

    /// Its operands, if it has that many and all its modifiers have been understood.
    fn operands<const N: usize>(
        &self,
        instruction: &'m syntax::Instruction,
        modifiers: &Modifiers<'_>,
    ) -> Lowering<&'m [syntax::Operand; N]> {
        self.understood(instruction, modifiers)?;
        instruction.operands[..].try_into().map_err(|_| self.miscounted(instruction, N))
    }

    fn miscounted(&self, instruction: &syntax::Instruction, wanted: usize) -> Error {
        self.invalid(format!(
            "`{}` takes {wanted} operands here, and has {}",
            instruction.opcode,
            instruction.operands.len()
        ))
    }

    fn instruction(
        &mut self,
        name: &str,
        instruction: &'m syntax::Instruction,
        modifiers: &mut Modifiers<'m>,
    ) -> Lowering {
        match name {
            "brx" if modifiers.has("idx") => self.indexed_branch(instruction, modifiers),
            "call" => self.call(instruction, modifiers),
            "ret" | "exit" => {
                modifiers.has("uni");
                let exit = self.instances.last().and_then(|instance| instance.exit).filter(|_| name == "ret");
                self.end_and_go_on(|_| exit.map_or(Exit::End, Exit::Jump), true);
                Ok(())
            }
            "trap" | "brkpt" => {
                self.trap(None, true);
                Ok(())
            }
            "ld" | "ldu" | "st" => self.load_or_store(name == "st", instruction, modifiers),
            "atom" | "red" => self.atomic(name == "atom", instruction, modifiers),
            "mma" | "wmma" | "ldmatrix" => self.matrix(name, instruction, modifiers),
            "tex" | "tld4" => self.texture(name, instruction, modifiers),
            "suld" | "sust" => self.surface(name, instruction, modifiers),
            "mbarrier" => self.phased_barrier(instruction, modifiers),
            "cvta" | "isspacep" => self.address_operation(name, instruction, modifiers),
            "membar" | "fence" | "nanosleep" | "prefetch" | "prefetchu" | "cp" => {
                self.hint(name, instruction, modifiers)
            }
            "bar" | "barrier" if !modifiers.has("warp") => self.barrier(name == "bar", instruction, modifiers),
            "bar" | "shfl" | "vote" | "match" | "redux" | "activemask" => self.exchange(name, instruction, modifiers),
            _ => self.compute(name, instruction, modifiers),
        }
    }

    fn trap(&mut self, assertion: Option<Operand>, counts: bool) {
        self.emit(Op::Trap(assertion), counts.then_some(Effort::Issue));
        self.end_and_go_on(|_| Exit::End, false);
    }

    fn branch(
        &mut self,
        guard: Option<Operand>,
        instruction: &'m syntax::Instruction,
        modifiers: &mut Modifiers<'_>,
    ) -> Lowering {
        modifiers.has("uni");
        let [syntax::Operand::Name(label, 0)] = self.operands(instruction, modifiers)? else {
            return Err(self.invalid("a branch goes to a label"));
        };
        let to = self.label(label)?;
        self.end_and_go_on(|next| guard.map_or(Exit::Jump(to), |guard| Exit::Branch(guard, [to, next])), true);
        Ok(())
    }

    fn indexed_branch(&mut self, instruction: &'m syntax::Instruction, modifiers: &mut Modifiers<'_>) -> Lowering {
        modifiers.has("uni");
        let [index, list] = self.operands(instruction, modifiers)?;
        let (index, Some(names::Symbol::Targets(labels))) = (self.source(index, Ty::U32)?, self.symbol_of(list)) else {
            return Err(self.invalid("`brx.idx` takes the name of a `.branchtargets`"));
        };
        for (number, label) in (0..).zip(labels) {
            let is_chosen = self.is_equal(index, number);
            let to = self.label(label)?;
            self.end_and_go_on(|next| Exit::Branch(is_chosen, [to, next]), number == 0);
        }
        self.trap(None, false);
        Ok(())
    }
}
