//! Scopes, and what an operand stands for.

use std::borrow::Cow;
use std::collections::HashMap;
use std::rc::Rc;

use heddle_gpu_sim::ir::{Alu, Kernel, Op, Operand, Register, Special, Type};

use super::super::globals::address_of_function;
use super::super::syntax::{self, Variable};
use super::super::term::Term;
use super::super::types::Ty;
use super::{Lowerer, Lowering, constant};

#[derive(Clone)]
pub enum Symbol<'m> {
    Register(Register, Ty),
    /// A vector register, with the type of its elements.
    Vector(Rc<[Register]>, Ty),
    /// A parameter of a function or of a call, in registers of eight bytes each, and its size.
    Parameter(Rc<[Register]>, u64),
    /// A kernel's parameter, and its position.
    Argument(&'m Variable, usize),
    /// It gets an address when it is first used.
    Memory(&'m Variable),
    Targets(&'m [String]),
    Function(usize),
}

#[derive(Default)]
pub struct Scope<'m> {
    /// The position of its opening brace in the function's body.
    brace: usize,
    symbols: HashMap<String, Symbol<'m>>,
    /// Registers that were declared as `%r<count>`. Each is made when it is first used.
    families: HashMap<&'m str, (Ty, &'m Variable)>,
}

/// The position that a name such as `%v.y` selects in a vector. Digits are for those that have no letter.
fn position_of(selector: &str) -> Option<usize> {
    let letters = ["xyzw", "rgba", "01234567"];
    letters.iter().find_map(|letters| letters.find(selector)).filter(|_| selector.len() == 1)
}

fn new_register<'m>(kernel: &mut Kernel, ty: Ty, variable: &Variable) -> Symbol<'m> {
    match variable.lanes() {
        Some(lanes) => Symbol::Vector((0..lanes).map(|_| kernel.register(ty.ir_bits())).collect(), ty),
        None => Symbol::Register(kernel.register(ty.ir_bits()), ty),
    }
}

impl<'m> Lowerer<'m> {
    fn scopes(&mut self) -> &mut Vec<Scope<'m>> {
        &mut self.instance().scopes
    }

    pub(super) fn open_scope(&mut self, brace: usize) {
        self.scopes().push(Scope { brace, ..Scope::default() });
    }

    pub(super) fn close_scope(&mut self) {
        self.scopes().pop();
    }

    pub(super) fn define(&mut self, name: &str, symbol: Symbol<'m>) {
        if let Some(scope) = self.scopes().last_mut() {
            scope.symbols.insert(name.to_owned(), symbol);
        }
    }

    pub(super) fn declare(&mut self, variable: &'m Variable) -> Lowering {
        let symbol = if variable.is("reg") {
            let (ty, _) = variable.layout()?;
            if !variable.extents.is_empty() {
                return Err(variable.invalid("is an array, which a register cannot be"));
            }
            if let (Some(_), Some(scope)) = (variable.count, self.scopes().last_mut()) {
                scope.families.insert(&variable.name, (ty, variable));
                return Ok(());
            }
            new_register(&mut self.kernel, ty, variable)
        } else if variable.is("param") {
            self.new_parameter(variable)?
        } else {
            Symbol::Memory(variable)
        };
        self.define(&variable.name, symbol);
        Ok(())
    }

    /// The node of a label in the nearest scope that has it.
    pub(super) fn label(&mut self, name: &str) -> Lowering<usize> {
        let instance = self.instances.last().expect("statements are in a function");
        let labels = &self.syntax.functions[instance.function].labels;
        let key = instance.scopes.iter().rev().find_map(|scope| labels.get(&(scope.brace, name.to_owned())));
        let key = key.ok_or_else(|| self.invalid(format!("there is no label `{name}`")))?;
        let node = instance.labels.get(key).copied().unwrap_or_else(|| self.new_node());
        self.instance().labels.insert(key, node);
        Ok(node)
    }

    pub(super) fn symbol(&mut self, name: &str) -> Option<Symbol<'m>> {
        if let Some((whole, selector)) = name.split_once('.') {
            let Symbol::Vector(elements, ty) = self.symbol(whole)? else { return None };
            return Some(Symbol::Register(*elements.get(position_of(selector)?)?, ty));
        }
        let digits = name.trim_end_matches(|character: char| character.is_ascii_digit()).len()..name.len();
        for scope in self.instances.last_mut().into_iter().flat_map(|instance| instance.scopes.iter_mut().rev()) {
            if let Some(symbol) = scope.symbols.get(name) {
                return Some(symbol.clone());
            }
            let member = |(prefix, number): (&str, &str)| {
                let &(ty, variable) = scope.families.get(prefix)?;
                (number.parse::<u64>().ok()? < variable.count?).then_some((ty, variable))
            };
            if let Some((ty, variable)) = digits.clone().map(|at| name.split_at(at)).find_map(member) {
                let symbol = new_register(&mut self.kernel, ty, variable);
                scope.symbols.insert(name.to_owned(), symbol.clone());
                return Some(symbol);
            }
        }
        let function = || self.syntax.function_named.get(name).copied().map(Symbol::Function);
        self.syntax.variables.get(name).map(Symbol::Memory).or_else(function)
    }

    pub(super) fn symbol_of(&mut self, operand: &syntax::Operand) -> Option<Symbol<'m>> {
        if let syntax::Operand::Name(name, _) = operand { self.symbol(name) } else { None }
    }

    /// The elements of a vector in braces or in a register. `None` if it is no vector.
    pub(super) fn elements<'o>(&mut self, operand: &'o syntax::Operand) -> Option<Cow<'o, [syntax::Operand]>> {
        let (name, length) = match (operand, self.symbol_of(operand)) {
            (syntax::Operand::Vector(elements), _) => return Some(elements.into()),
            (syntax::Operand::Name(name, 0), Some(Symbol::Vector(elements, _))) => (name, elements.len()),
            (syntax::Operand::Name(name, 0), None) if SPECIAL_VECTORS.contains(&name.as_str()) => (name, 4),
            _ => return None,
        };
        Some((0..length).map(|position| syntax::Operand::Name(format!("{name}.{position}"), 0)).collect())
    }

    /// The same, for an instruction that moves so many. A scalar is its own only element.
    pub(super) fn exact_elements<'o>(
        &mut self,
        operand: &'o syntax::Operand,
        count: u32,
    ) -> Lowering<Cow<'o, [syntax::Operand]>> {
        let elements = self.elements(operand).unwrap_or(std::slice::from_ref(operand).into());
        if elements.len() != count as usize {
            return Err(self.invalid(format!("the instruction moves {count} elements, and has {}", elements.len())));
        }
        Ok(elements)
    }

    /// The type that a register was declared with.
    pub(super) fn register_type(&mut self, operand: &syntax::Operand) -> Option<Ty> {
        if let Symbol::Register(_, ty) = self.symbol_of(operand)? { Some(ty) } else { None }
    }

    /// For a load or a store, whose register may be wider than its type.
    pub(super) fn at_least(&mut self, operand: &syntax::Operand, ty: Ty) -> Ty {
        self.register_type(operand).filter(|declared| declared.bits > ty.bits).unwrap_or(ty)
    }

    fn of_width(&self, name: &str, (register, declared): (Register, Ty), ty: Ty) -> Lowering<Register> {
        let said = |ty: Ty| if ty == Ty::PRED { "a predicate".to_owned() } else { format!("of {} bits", ty.bits) };
        if declared.bits == ty.bits {
            return Ok(register);
        }
        Err(self.invalid(format!("`{name}` is {}, and the operand must be {}", said(declared), said(ty))))
    }

    pub(super) fn target(&mut self, operand: &syntax::Operand, ty: Ty) -> Lowering<Register> {
        match (operand, self.symbol_of(operand)) {
            (syntax::Operand::Name(name, 0), Some(Symbol::Register(register, own))) => {
                self.of_width(name, (register, own), ty)
            }
            (syntax::Operand::Name(name, 0), None) if name == "_" => Ok(self.kernel.register(ty.ir_bits())),
            (syntax::Operand::Name(name, _), None) => Err(self.invalid(format!("`{name}` is not declared"))),
            _ => Err(self.invalid("a result must go to a register")),
        }
    }

    pub(super) fn source(&mut self, operand: &syntax::Operand, ty: Ty) -> Lowering<Operand> {
        let (name, offset) = match operand {
            syntax::Operand::Name(name, offset) => (name, *offset),
            syntax::Operand::Number(number) => {
                let bits = ty.literal(*number).ok_or_else(|| self.invalid("a literal has the wrong type"))?;
                return Ok(constant(ty, bits));
            }
            syntax::Operand::Negated(name) if ty == Ty::PRED => {
                let plain = self.source(&syntax::Operand::Name(name.clone(), 0), ty)?;
                return Ok(self.part(!self.term(plain)));
            }
            syntax::Operand::Indexed(name, index) => return self.address_of_element(name, index, ty),
            _ => return Err(self.invalid("expected a register, a literal or a variable")),
        };
        let (address, stride) = match self.symbol(name) {
            Some(Symbol::Register(register, own)) if offset == 0 => {
                return self.of_width(name, (register, own), ty).map(Operand::Register);
            }
            Some(Symbol::Register(register, own))
                if own.format().is_none() && ty.format().is_none() && ty != Ty::PRED =>
            {
                let register = Operand::Register(self.of_width(name, (register, own), ty)?);
                return Ok(self.part((self.term(register) + offset.cast_unsigned()) & ty.mask()));
            }
            None if offset == 0 => return self.special(name, ty),
            Some(Symbol::Memory(variable)) => self.address_of(variable)?,
            Some(Symbol::Argument(variable, position)) => (self.variables.address_of_argument(variable, position)?, 0),
            Some(Symbol::Function(function)) => (address_of_function(function), 0),
            Some(Symbol::Parameter(..)) => {
                return Err(self.unsupported(format!("the address of the parameter `{name}`")));
            }
            _ => return Err(self.invalid(format!("`{name}` has no value here"))),
        };
        if ty.bits < 32 || address > ty.mask() {
            return Err(self.invalid(format!("the address of `{name}` does not fit {} bits", ty.bits)));
        }
        let start = constant(ty, address.wrapping_add_signed(offset) & ty.mask());
        if stride == 0 {
            return Ok(start);
        }
        let depth = self.term(Operand::Register(self.depth)).resized(ty);
        Ok(self.part(depth * stride + self.term(start)))
    }

    fn address_of_element(&mut self, name: &str, index: &syntax::Operand, ty: Ty) -> Lowering<Operand> {
        let start = self.source(&syntax::Operand::Name(name.to_owned(), 0), ty)?;
        let Some(Symbol::Memory(array) | Symbol::Argument(array, _)) = self.symbol(name) else {
            return Err(self.invalid(format!("`{name}` is no array")));
        };
        let size = u64::from(array.layout()?.0.bits / 8) * array.lanes().unwrap_or(1);
        let index_type = self.register_type(index).unwrap_or(Ty::U64);
        let index = self.source(index, index_type)?;
        Ok(self.part(self.term(start) + self.term(index).cast(index_type, ty) * size))
    }

    fn special(&mut self, name: &str, ty: Ty) -> Lowering<Operand> {
        let (stem, axis) = name.split_once('.').map_or((name, None), |(stem, axis)| (stem, position_of(axis)));
        let word = |bits: u32| constant(Ty::U32, bits.into());
        let lane = Operand::Special(Special::Lane);
        let operand = match (stem, axis.map(|axis| axis as u8)) {
            (_, Some(3)) if SPECIAL_VECTORS.contains(&stem) => word(0),
            (_, Some(4..)) => return Err(self.invalid(format!("`{name}` is not declared"))),
            ("%tid", Some(axis)) => Operand::Special(Special::Thread(axis)),
            ("%ntid", Some(axis)) => word(self.kernel.threads[usize::from(axis)]),
            ("%ctaid", Some(axis)) => Operand::Special(Special::Block(axis)),
            ("%nctaid", Some(axis)) => Operand::Special(Special::Blocks(axis)),
            ("%laneid", None) => lane,
            ("%warpid", None) => Operand::Special(Special::Warp),
            ("WARP_SZ", None) => return Ok(constant(ty, self.machine.warp.into())),
            ("%dynamic_smem_size", None) => word(self.variables.dynamic_bytes),
            ("%lanemask_eq" | "%lanemask_lt" | "%lanemask_le" | "%lanemask_ge" | "%lanemask_gt", None) => {
                self.needs_whole_warps(name)?;
                let first = match &stem[stem.len() - 2..] {
                    "eq" => 1,
                    "lt" | "ge" => !0,
                    _ => !1,
                };
                let mask = Term::constant(Ty::U32, first) << self.term(lane);
                self.part(if stem.contains("_l") { !mask } else { mask })
            }
            ("%clock" | "%clock_hi" | "%clock64" | "%globaltimer" | "%globaltimer_lo" | "%globaltimer_hi", None) => {
                let now = self.kernel.register(Type::U64);
                self.emit(Op::Clock(now), None);
                let now = self.term(Operand::Register(now)) >> if stem.ends_with("_hi") { 32 } else { 0 };
                return Ok(self.part(now.resized(ty.untyped())));
            }
            ("%nsmid", None) => word(self.machine.sms),
            ("%smid", None) => {
                let of = |special| self.term(Operand::Special(special));
                let inwards = |outer: Term, axis| outer * of(Special::Blocks(axis)) + of(Special::Block(axis));
                let block = [1, 0].into_iter().fold(of(Special::Block(2)), inwards);
                self.part(block.with(Alu::RemTotal, Ty::U32, Term::constant(Ty::U32, self.machine.sms.into())))
            }
            ("%nwarpid", None) => word(self.machine.max_threads / self.machine.warp),
            ("%envreg1", None) => word((self.variables.grid_workspace()? >> 32) as u32),
            ("%envreg2", None) => word(self.variables.grid_workspace()? as u32),
            ("%reserved_smem_offset_1", None) => word(self.reserved_shared()? as u32),
            (_, None) if stem != name && self.symbol(stem).is_some() => {
                return Err(self.unsupported(format!("the selector in `{name}`")));
            }
            _ if UNSUPPORTED.iter().any(|start| name.starts_with(start)) => {
                return Err(self.unsupported(format!("the register `{name}`")));
            }
            _ => return Err(self.invalid(format!("`{name}` is not declared"))),
        };
        match ty.bits {
            32 => Ok(operand),
            16 => Ok(self.part(self.term(operand) & 0xffff)),
            _ => Err(self.invalid(format!("`{name}` is of 32 bits"))),
        }
    }
}

const SPECIAL_VECTORS: [&str; 4] = ["%tid", "%ntid", "%ctaid", "%nctaid"];

/// How the other special registers' names start. They depend on the profiler, on clusters or on the driver.
const UNSUPPORTED: [&str; 10] = [
    "%pm",
    "%gridid",
    "%envreg",
    "%cluster",
    "%ncluster",
    "%is_explicit",
    "%total_smem",
    "%aggr_smem",
    "%reserved_smem",
    "%current_graph",
];
