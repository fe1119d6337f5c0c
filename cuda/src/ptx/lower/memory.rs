//! Loads, stores, atomics, fences and the operations on addresses.

use heddle_gpu_sim::formula::{Arithmetic, Finish, Format, Formula, Operation, Round};
use heddle_gpu_sim::ir::{
    Access, Address, Alu, Effort, Op, Operand, Order, Register, Scope, Space, Strength, Update, Verb,
};

use super::super::meaning::Meaning;
use super::super::syntax::{self, Instruction, Number, VECTORS, Variable};
use super::super::types::{Modifiers, Ty};
use super::names::Symbol;
use super::{Lowerer, Lowering};

const CACHE_OPERATORS: [&str; 7] = ["ca", "cg", "cs", "lu", "cv", "wb", "wt"];

const UPDATES: [(&str, Update); 10] = [
    ("add", Update::Add),
    ("min", Update::Min),
    ("max", Update::Max),
    ("and", Update::And),
    ("or", Update::Or),
    ("xor", Update::Xor),
    ("inc", Update::Inc),
    ("dec", Update::Dec),
    ("exch", Update::Exch),
    ("cas", Update::Cas),
];

/// The most bytes that a lane moves in one request.
const WIDEST_ACCESS: u32 = 16;

#[derive(Clone, Copy)]
pub struct Pointer {
    pub base: Operand,
    pub offset: i64,
}

impl Pointer {
    pub fn in_space(self, space: Option<Space>) -> Address {
        Address::Pointer { pointer: self.base, offset: self.offset, space }
    }

    pub fn load(self, space: Option<Space>, element: u32, targets: Vec<Register>) -> Access {
        Access::new(Verb::Load, self.in_space(space), element, targets, Vec::new())
    }

    pub fn store(self, space: Option<Space>, element: u32, values: Vec<Operand>) -> Access {
        Access::new(Verb::Store, self.in_space(space), element, Vec::new(), values)
    }
}

const ORDERS: [(&str, Order); 4] =
    [("relaxed", Order::Relaxed), ("acquire", Order::Acquire), ("release", Order::Release), ("acq_rel", Order::AcqRel)];

const SCOPES: [(&str, Scope); 3] = [("cta", Scope::Block), ("gpu", Scope::Device), ("sys", Scope::System)];

/// `volatile`, `membar` and an atomic that names no order are older than the memory model. Much code that uses them
/// is right on all hardware and yet not by the model, and some is the other way round.
fn legacy(order: Order, scope: Scope) -> Strength {
    Strength { order, scope, is_legacy: true }
}

/// That of a load or a store, unless it is weak.
fn strength(modifiers: &mut Modifiers<'_>) -> Option<Strength> {
    // A load with `cv` fetches its line again, which is how older code polls.
    if modifiers.has("volatile") || modifiers.has("cv") {
        return Some(legacy(Order::Relaxed, Scope::System));
    }
    let order = if modifiers.has("weak") { None } else { modifiers.choice(&ORDERS) };
    order.map(|order| Strength::new(order, modifiers.choice(&SCOPES).unwrap_or(Scope::Device)))
}

fn strength_of_atomic(modifiers: &mut Modifiers<'_>) -> Strength {
    let order = modifiers.choice(&ORDERS);
    let scope = modifiers.choice(&SCOPES).unwrap_or(Scope::Device);
    order.map_or(legacy(Order::Relaxed, scope), |order| Strength::new(order, scope))
}

fn strength_of_fence(is_membar: bool, modifiers: &mut Modifiers<'_>) -> Strength {
    let order = if modifiers.has("sc") { Some(Order::Sc) } else { modifiers.choice(&ORDERS[1..]) };
    let scope = if modifiers.has("gl") { None } else { modifiers.choice(&SCOPES) }.unwrap_or(Scope::Device);
    if is_membar { legacy(Order::Sc, scope) } else { Strength::new(order.unwrap_or(Order::AcqRel), scope) }
}

impl<'m> Lowerer<'m> {
    /// What is inside the brackets, and its offset.
    fn base<'o>(&self, operand: &'o syntax::Operand) -> Lowering<(&'o syntax::Operand, i64)> {
        match operand {
            syntax::Operand::Memory(inner) => {
                Ok((inner, if let syntax::Operand::Name(_, offset) = **inner { offset } else { 0 }))
            }
            syntax::Operand::Indexed(..) => Ok((operand, 0)),
            _ => Err(self.invalid("expected an address in square brackets")),
        }
    }

    pub(super) fn pointer(&mut self, address: &syntax::Operand) -> Lowering<Pointer> {
        let (base, offset) = self.base(address)?;
        Ok(match self.symbol_of(base) {
            Some(Symbol::Register(register, ty)) if ty.bits >= 32 => {
                Pointer { base: Operand::Register(register), offset }
            }
            _ => Pointer { base: self.source(base, Ty::U64)?, offset: 0 },
        })
    }

    pub(super) fn access(&mut self, access: Access) {
        self.emit(Op::Access(Box::new(access)), Some(Effort::Issue));
    }

    /// A vector of 32 bytes is moved as two of 16.
    fn access_in_halves(&mut self, access: &Access, pointer: Pointer, space: Option<Space>) {
        // The first half may load into the pointer's register.
        let base = self.temporary_copies([pointer.base])[0];
        let count = access.count() as usize / 2;
        for half in 0..2 {
            let offset = pointer.offset.wrapping_add(half as i64 * i64::from(WIDEST_ACCESS));
            let targets = access.targets.chunks(count).nth(half).unwrap_or_default().to_vec();
            let values = access.values.chunks(count).nth(half).unwrap_or_default().to_vec();
            self.access(Access {
                address: Pointer { base, offset }.in_space(space),
                targets,
                values,
                ..access.clone()
            });
        }
    }

    fn require_fitting_order(&self, access: &Access, instruction: &Instruction) -> Lowering {
        if access.has_fitting_order() {
            Ok(())
        } else {
            Err(self.invalid(format!("`{}` has an order that its kind of access cannot have", instruction.opcode)))
        }
    }

    pub(super) fn load_or_store(
        &mut self,
        is_store: bool,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'_>,
    ) -> Lowering {
        let strength = strength(modifiers);
        let space = modifiers.space();
        let is_invariant = !is_store && modifiers.has("nc");
        let is_parameter = modifiers.one_of(&["param", "param::entry", "param::func"]).is_some();
        modifiers.one_of(&CACHE_OPERATORS);
        while modifiers
            .take(|word| {
                ((word.starts_with("L1::") || word.starts_with("L2::")) && !word.ends_with("hint")).then_some(())
            })
            .is_some()
        {}
        let count = modifiers.choice(&VECTORS).unwrap_or(1);
        let ty = modifiers
            .ty()
            .filter(|ty| ty.bits >= 8 && ty.bits / 8 * count <= 2 * WIDEST_ACCESS)
            .ok_or_else(|| self.unknown(instruction))?;
        let [first, second] = self.operands(instruction, modifiers)?;
        let (address, data) = if is_store { (first, second) } else { (second, first) };
        let elements = &*self.exact_elements(data, count)?;
        let (base, offset) = self.base(address)?;
        if let Some(symbol) = self.symbol_of(base).filter(|_| is_parameter)
            && self.access_parameter((symbol, offset), is_store, ty, elements)?
        {
            return Ok(());
        }
        let mut targets = Vec::new();
        let mut values = Vec::new();
        let widest = elements
            .iter()
            .map(|element| self.at_least(element, ty))
            .max_by_key(|register| register.bits)
            .unwrap_or(ty);
        for element in elements {
            if is_store {
                let register = self.at_least(element, ty);
                values.push(self.source(element, register)?);
            } else {
                targets.push(self.target(element, widest)?);
            }
        }
        let sign_fill = if ty.is_signed() { widest.mask() & !ty.mask() } else { 0 };
        let pointer = self.pointer(address)?;
        let size = ty.bits / 8;
        let plain = if is_store { pointer.store(space, size, values) } else { pointer.load(space, size, targets) };
        let access = Access { sign_fill, strength, is_invariant, ..plain };
        self.require_fitting_order(&access, instruction)?;
        if access.bytes() > WIDEST_ACCESS {
            self.access_in_halves(&access, pointer, space);
        } else {
            self.access(access);
        }
        Ok(())
    }

    /// Copies a function's parameter to local memory, where its name will find it from now on.
    pub(super) fn spill_parameter(&mut self, parameter: &'m Variable) -> Lowering {
        let Some(Symbol::Parameter(cells, size)) = self.symbol(&parameter.name) else { return Ok(()) };
        self.define(&parameter.name, Symbol::Memory(parameter));
        let piece = 1 << size.trailing_zeros().min(3);
        for offset in (0..size).step_by(piece as usize) {
            let cell = self.term(Operand::Register(cells[offset as usize / 8]));
            let value = self.part(cell >> (8 * (offset as u32 % 8)));
            let base = self.source(&syntax::Operand::Name(parameter.name.clone(), offset as i64), Ty::U64)?;
            self.access(Pointer { base, offset: 0 }.store(Some(Space::Local), piece, vec![value]));
        }
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        gives_old: bool,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'_>,
    ) -> Lowering {
        let strength = Some(strength_of_atomic(modifiers));
        let space = modifiers.space();
        modifiers.has("noftz");
        let update = modifiers.choice(&UPDATES);
        let elements = modifiers.choice(&VECTORS);
        let (update, ty) = update.zip(modifiers.ty()).ok_or_else(|| self.unknown(instruction))?;
        let verb = verb_of(update, ty).ok_or_else(|| self.unknown(instruction))?;
        self.understood(instruction, modifiers)?;
        let first = usize::from(gives_old);
        let count = 1 + usize::from(update == Update::Cas);
        if instruction.operands.len() != first + 1 + count {
            return Err(self.miscounted(instruction, first + 1 + count));
        }
        if let Some(elements) = elements {
            let each = Access::new(
                verb,
                self.pointer(&instruction.operands[first])?.in_space(space),
                ty.bits / 8,
                vec![],
                vec![],
            );
            return self.vector_atomic(
                instruction,
                Access { strength, is_reduction: !gives_old, ..each },
                ty,
                elements,
            );
        }
        let values = instruction.operands[first + 1..]
            .iter()
            .map(|operand| self.source(operand, ty))
            .collect::<Lowering<_>>()?;
        let targets =
            instruction.operands[..first].iter().map(|operand| self.target(operand, ty)).collect::<Lowering<_>>()?;
        let address = self.pointer(&instruction.operands[first])?.in_space(space);
        let access =
            Access { strength, is_reduction: !gives_old, ..Access::new(verb, address, ty.bits / 8, targets, values) };
        self.require_fitting_order(&access, instruction)?;
        self.access(access);
        Ok(())
    }

    /// Each element is atomic by itself, and is a request like `each`.
    fn vector_atomic(&mut self, instruction: &'m Instruction, each: Access, ty: Ty, count: u32) -> Lowering {
        let (Address::Pointer { pointer, offset, space }, [olds @ .., _, values], Some(_)) =
            (&each.address, &instruction.operands[..], ty.format())
        else {
            return Err(self.unknown(instruction));
        };
        let values = self.exact_elements(values, count)?;
        let values = values.iter().map(|value| self.source(value, ty)).collect::<Lowering<Vec<_>>>()?;
        // An earlier element's old value may go to the register of a later one.
        let values = self.temporary_copies(values);
        let olds = olds.first().map(|olds| self.exact_elements(olds, count)).transpose()?.unwrap_or_default();
        for (number, value) in values.into_iter().enumerate() {
            let offset = offset.wrapping_add(number as i64 * i64::from(each.element));
            let targets = olds.get(number).map(|old| self.target(old, ty)).into_iter().collect::<Lowering<_>>()?;
            let address = Pointer { base: *pointer, offset }.in_space(*space);
            let access = Access { address, targets, values: vec![value], ..each.clone() };
            self.require_fitting_order(&access, instruction)?;
            self.access(access);
        }
        Ok(())
    }

    /// An address in any space is a generic one already, so `cvta` only copies it.
    pub(super) fn address_operation(
        &mut self,
        name: &str,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'_>,
    ) -> Lowering {
        let space = modifiers.space().or_else(|| modifiers.has("param").then_some(Space::Constant));
        let space = space.ok_or_else(|| self.unknown(instruction))?;
        modifiers.has("to");
        let ty = if name == "cvta" { modifiers.ty().filter(|ty| ty.bits >= 32) } else { Some(Ty::U64) };
        let ty = ty.ok_or_else(|| self.unknown(instruction))?;
        let [to, from] = self.operands(instruction, modifiers)?;
        let from = self.source(from, ty)?;
        if name == "cvta" {
            let to = self.target(to, ty)?;
            self.emit_meaning(&Meaning::copy(ty), to, &[from], true);
            return Ok(());
        }
        let to = self.target(to, Ty::PRED)?;
        self.emit(Op::InSpace { to, pointer: from, space }, Some(Effort::Like(Alu::Lt, ty.ir())));
        Ok(())
    }

    /// Memory here is always in order, so fences matter only to the sanitizer and to time, and an asynchronous copy is done at once.
    pub(super) fn hint(&mut self, name: &str, instruction: &'m Instruction, modifiers: &mut Modifiers<'_>) -> Lowering {
        let op = match name {
            "membar" | "fence" => Op::Fence(strength_of_fence(name == "membar", modifiers)),
            "cp" if !modifiers.has("async") => return Err(self.unknown(instruction)),
            "cp" if modifiers.has("mbarrier") => return self.arrive_after_copies(instruction, modifiers),
            "cp" if modifiers.has("commit_group") => Op::CommitCopies,
            "cp" if modifiers.has("wait_group") => match self.operands(instruction, modifiers)? {
                &[syntax::Operand::Number(Number::Integer(groups))] => Op::AwaitCopies(groups as u32),
                _ => return Err(self.invalid("`cp.async.wait_group` takes a number of groups")),
            },
            "cp" if modifiers.has("wait_all") => {
                self.emit(Op::CommitCopies, None);
                Op::AwaitCopies(0)
            }
            "cp" => return self.copy_to_shared(instruction, modifiers),
            _ => {
                _ = (modifiers.space(), modifiers.ty(), modifiers.take(|word| word.starts_with('L').then_some(())));
                Op::Nothing
            }
        };
        self.emit(op, Some(Effort::Issue));
        Ok(())
    }
}

/// `None` if PTX has no such atomic.
fn verb_of(update: Update, ty: Ty) -> Option<Verb> {
    Some(match (update, ty.format()) {
        (Update::Add, Some(Format::Single)) => Verb::Update(Update::AddFlushing, ty.ir()),
        (Update::Add, Some(Format::Double)) => Verb::Update(update, ty.ir()),
        (Update::Add, Some(format)) => {
            let is_paired = ty.is_paired();
            let sum = Arithmetic {
                operation: Operation::Add,
                format,
                is_paired,
                round: Round::Nearest,
                finish: Finish::default(),
            };
            Verb::Apply { formula: Formula::Arithmetic(sum), flops: 1 + u8::from(is_paired) }
        }
        (Update::Cas, None) if ty.bits == 16 => Verb::Apply { formula: Formula::CompareAndSwap, flops: 0 },
        (Update::Min | Update::Max, None) if ty.bits >= 32 => Verb::Update(update, ty.ir()),
        (_, None) if ty.bits >= 32 => Verb::Update(update, ty.ir_bits()),
        _ => return None,
    })
}
