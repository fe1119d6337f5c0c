//! From one kernel of a module to the warp IR.
//!
//! Calls are inlined. An instruction becomes one that is counted, with any further parts that it needs, which are not.
//! A guard is such a part too: a branch round its instruction.

mod async_copy;
mod calls;
mod compute;
mod fusion;
mod memory;
mod names;
mod parameters;
mod variables;
mod warp;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use calls::{Calls, Instance};
use fusion::Role;
use heddle_gpu_sim::Machine;
use heddle_gpu_sim::ir::foreign::{Action, Foreign, PtxDetails};
use heddle_gpu_sim::ir::{Alu, Instruction, Kernel, Op, Operand, Register, Site, Type};
use variables::Variables;

use super::layout::{self, Exit, Node};
use super::meaning::Meaning;
use super::syntax::{self, Statement, Syntax};
use super::types::{Modifiers, Ty};
use super::{Bytes, Call, Error, ErrorKind, Place, symbols};

/// The most instructions once calls are inlined.
const MOST_INSTRUCTIONS: usize = 1 << 20;

type Lowering<T = ()> = Result<T, Error>;

pub struct Lowered {
    pub kernel: Kernel,
    pub places: Vec<Place>,
    pub memories: Vec<Bytes>,
    pub given: usize,
}

struct Lowerer<'m> {
    syntax: &'m Syntax,
    machine: &'m Machine,
    kernel: Kernel,
    variables: Variables<'m>,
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

pub fn lower(syntax: &Syntax, entry: usize, machine: &Machine, call: Call) -> Lowering<Lowered> {
    let function = &syntax.functions[entry];
    let mut kernel = Kernel::new(symbols::plain(&function.name), call.threads);
    let carry = kernel.register(Type::U32);
    let depth = kernel.register(Type::U32);
    let mut lowerer = Lowerer {
        syntax,
        machine,
        kernel,
        variables: Variables::new(call.shared_bytes),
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
    lowerer.check_threads(function)?;
    if syntax.folds_warp_size {
        lowerer.needs_whole_warps("WARP_SZ")?;
    }
    let arguments = lowerer.bind_arguments(function, call.arguments)?;
    let given = lowerer.kernel.buffers.len();
    lowerer.inline_kernel(entry, arguments)?;
    lowerer.initialise_variables(call.variables)?;
    lowerer.check_memory()?;
    lowerer.fuse();
    lowerer.find_unused_loads();
    let Lowerer { mut kernel, variables, nodes, places, .. } = lowerer;
    variables.spaces.get_or_init(|| kernel.buffers.iter().map(|buffer| buffer.space).collect());
    let (blocks, ends) = layout::lay_out(nodes);
    kernel.blocks = blocks;
    kernel.ptx = Some(PtxDetails { bytes: variables.sizes, ends, sanitizes: call.sanitize });
    Ok(Lowered { kernel, places, memories: variables.memories, given })
}

fn constant(ty: Ty, bits: u64) -> Operand {
    Operand::Immediate(ty.ir_bits(), bits)
}

fn foreign_of(instruction: &mut Instruction) -> Option<&mut Foreign> {
    if let Op::Foreign(foreign) = &mut instruction.op { Some(foreign) } else { None }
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
        let node = &mut self.nodes[self.open];
        node.exit = exit;
        node.site = self.site;
        node.text = counts.then(|| self.text.clone());
        self.open = next;
        self.opened += 1;
        self.nodes[next].rank = self.opened;
    }

    /// The same, with a new node to follow.
    fn end_and_go_on(&mut self, exit: impl FnOnce(usize) -> Exit, counts: bool) {
        let next = self.new_node();
        self.end(exit(next), counts, next);
    }

    fn emit(&mut self, action: Action, targets: Vec<Register>, operands: Vec<Operand>, counts: bool) {
        let foreign = Foreign { action, targets, operands, text: counts.then(|| self.text.clone()) };
        self.nodes[self.open].instructions.push(Instruction { site: self.site, op: Op::Foreign(Box::new(foreign)) });
    }

    fn emit_meaning(&mut self, meaning: Meaning, to: Register, operands: Vec<Operand>, counts: bool) {
        self.emit(Action::Compute(meaning.function, meaning.effort), vec![to], operands, counts);
    }

    /// A value that a part of an instruction computes.
    fn part(&mut self, meaning: Meaning, operands: Vec<Operand>) -> Operand {
        let to = self.kernel.register(meaning.result.ir_bits());
        self.emit_meaning(meaning, to, operands, false);
        Operand::Register(to)
    }

    /// What `body` emits runs only in the lanes where a predicate holds.
    fn only_if(&mut self, condition: Operand, body: impl FnOnce(&mut Self) -> Lowering) -> Lowering {
        let after = self.new_node();
        self.end_and_go_on(|next| Exit::Branch(condition, [next, after]), false);
        body(self)?;
        self.end(Exit::Jump(after), false, after);
        Ok(())
    }

    fn is_equal(&mut self, ty: Ty, value: Operand, bits: u64) -> Operand {
        self.part(Meaning::alu(Alu::Eq, Ty::PRED, &[ty, ty]), vec![value, constant(ty, bits)])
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
        modifiers: &mut Modifiers<'_>,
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
        self.emit(Action::Trap, Vec::new(), assertion.into_iter().collect(), counts);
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
            let is_chosen = self.is_equal(Ty::U32, index, number);
            let to = self.label(label)?;
            self.end_and_go_on(|next| Exit::Branch(is_chosen, [to, next]), number == 0);
        }
        self.trap(None, false);
        Ok(())
    }

    /// An atomic whose result nothing reads is a mere reduction, and an element that nothing reads may be uninitialised.
    fn find_unused_loads(&mut self) {
        let conditions =
            self.nodes.iter().filter_map(|node| if let Exit::Branch(on, _) = node.exit { Some(on) } else { None });
        let operands =
            self.nodes.iter().flat_map(|node| &node.instructions).flat_map(|instruction| instruction.op.operands());
        let read: HashSet<_> = operands.chain(conditions).collect();
        for node in &mut self.nodes {
            for foreign in node.instructions.iter_mut().filter_map(foreign_of) {
                if let Action::Access(access) = &mut foreign.action {
                    let each = foreign.targets.iter().rev().map(|&target| read.contains(&Operand::Register(target)));
                    access.used = each.fold(0, |used, is_read| used << 1 | u8::from(is_read));
                    node.polls |= access.polls();
                }
            }
        }
    }
}
