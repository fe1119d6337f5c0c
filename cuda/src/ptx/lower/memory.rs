//! Loads, stores, atomics, fences and the operations on addresses.

use heddle_gpu_sim::ir::foreign::{Access, Action, Effort, Scalar, Scope, Verb, addresses};
use heddle_gpu_sim::ir::{Alu, Operand, Register, Space};

use super::super::meaning::{self, Meaning};
use super::super::syntax::{self, Instruction, VECTORS, Variable};
use super::super::types::{Modifiers, Ty};
use super::names::Symbol;
use super::{Lowerer, Lowering};

const CACHE_OPERATORS: [&str; 7] = ["ca", "cg", "cs", "lu", "cv", "wb", "wt"];

/// The most bytes that a lane moves in one request.
const WIDEST_ACCESS: u32 = 16;

#[derive(Clone, Copy)]
pub struct Pointer {
    pub base: Operand,
    pub offset: i64,
}

/// What an instruction's modifiers say of its order among others.
struct Order {
    is_strong: bool,
    /// The scope of the fence that it starts with.
    release: Option<Scope>,
}

fn scope(modifiers: &mut Modifiers<'_>) -> Scope {
    let wide = ["gpu", "gl", "sys"].map(|word| (word, Scope::Device));
    modifiers.choice(&wide).or_else(|| modifiers.choice(&[("cta", Scope::Block)])).unwrap_or(Scope::Device)
}

fn order(modifiers: &mut Modifiers<'_>) -> Order {
    let named = modifiers.one_of(&["weak", "volatile", "relaxed", "acquire", "release", "acq_rel"]);
    let scope = scope(modifiers);
    Order {
        is_strong: named.is_some_and(|word| word != "weak"),
        release: matches!(named, Some("release" | "acq_rel")).then_some(scope),
    }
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

    pub(super) fn access(&mut self, access: Access, pointer: Pointer, targets: Vec<Register>, values: Vec<Operand>) {
        let operands = [pointer.base].into_iter().chain(values).collect();
        self.emit(Action::Access(Access { offset: pointer.offset, ..access }), targets, operands, true);
    }

    /// A vector of 32 bytes is moved as two of 16.
    fn access_in_halves(&mut self, access: Access, pointer: Pointer, targets: &[Register], values: &[Operand]) {
        // The first half may load into the pointer's register.
        let base = self.temporary_copies([pointer.base])[0];
        let count = access.count as usize / 2;
        for half in 0..2 {
            let offset = pointer.offset.wrapping_add(half as i64 * i64::from(WIDEST_ACCESS));
            let targets = targets.chunks(count).nth(half).unwrap_or_default().to_vec();
            let values = values.chunks(count).nth(half).unwrap_or_default().to_vec();
            self.access(Access { count: count as u32, ..access.clone() }, Pointer { base, offset }, targets, values);
        }
    }

    fn release(&mut self, order: &Order) {
        if let Some(scope) = order.release {
            self.emit(Action::Fence(scope), Vec::new(), Vec::new(), false);
        }
    }

    pub(super) fn load_or_store(
        &mut self,
        is_store: bool,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'_>,
    ) -> Lowering {
        let order = order(modifiers);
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
        let access = Access::plain(if is_store { Verb::Store } else { Verb::Load }, space, ty.bits / 8, count);
        self.release(&order);
        let access = Access { sign_fill, is_strong: order.is_strong, is_invariant, ..access };
        let pointer = self.pointer(address)?;
        if access.bytes() > WIDEST_ACCESS {
            self.access_in_halves(access, pointer, &targets, &values);
        } else {
            self.access(access, pointer, targets, values);
        }
        Ok(())
    }

    /// Copies a function's parameter to local memory, where its name will find it from now on.
    pub(super) fn spill_parameter(&mut self, parameter: &'m Variable) -> Lowering {
        let Some(Symbol::Parameter(cells, size)) = self.symbol(&parameter.name) else { return Ok(()) };
        self.define(&parameter.name, Symbol::Memory(parameter));
        let piece = 1 << size.trailing_zeros().min(3);
        for offset in (0..size).step_by(piece as usize) {
            let field = meaning::field(Ty::U64, 8 * (offset as u32 % 8), Ty::unsigned(8 * piece), Ty::U64);
            let value = self.part(field, vec![Operand::Register(cells[offset as usize / 8])]);
            let base = self.source(&syntax::Operand::Name(parameter.name.clone(), offset as i64), Ty::U64)?;
            let access = Access::plain(Verb::Store, Some(Space::Local), piece, 1);
            self.access(access, Pointer { base, offset: 0 }, Vec::new(), vec![value]);
        }
        Ok(())
    }

    pub(super) fn atomic(
        &mut self,
        gives_old: bool,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'_>,
    ) -> Lowering {
        let order = order(modifiers);
        let space = modifiers.space();
        modifiers.has("noftz");
        let name = modifiers.one_of(&["add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"]);
        let (name, ty) =
            name.zip(modifiers.ty().filter(|ty| ty.bits >= 16)).ok_or_else(|| self.unknown(instruction))?;
        let function = update(name, ty).ok_or_else(|| self.unknown(instruction))?;
        self.understood(instruction, modifiers)?;
        let first = usize::from(gives_old);
        let count = 1 + usize::from(name == "cas");
        if instruction.operands.len() != first + 1 + count {
            return Err(self.miscounted(instruction, first + 1 + count));
        }
        let values = instruction.operands[first + 1..]
            .iter()
            .map(|operand| self.source(operand, ty))
            .collect::<Lowering<_>>()?;
        let targets =
            instruction.operands[..first].iter().map(|operand| self.target(operand, ty)).collect::<Lowering<_>>()?;
        let commutes = ty.bits == 32 && ty.format().is_none() && !matches!(name, "inc" | "dec" | "exch" | "cas");
        let commutes = commutes.then(|| format!("{name} {}", name.starts_with('m') && ty.is_signed()));
        let verb =
            Verb::Update { function, commutes, flops: ty.format().map_or(0, |format| (ty.bits / format.bits()) as u8) };
        self.release(&order);
        let pointer = self.pointer(&instruction.operands[first])?;
        self.access(Access { is_strong: true, ..Access::plain(verb, space, ty.bits / 8, 1) }, pointer, targets, values);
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
        let meaning = if name == "cvta" {
            Meaning::copy(ty)
        } else {
            let spaces = self.variables.spaces.clone();
            Meaning::scalar(Ty::PRED, &[ty], Effort::Like(Alu::Lt, ty.ir()), move |[address, ..]| {
                let near = spaces
                    .get()
                    .and_then(|spaces| spaces.get(addresses::buffer(address)))
                    .filter(|_| address >> 32 == 0);
                (near.copied().unwrap_or(Space::Global) == space).into()
            })
        };
        let to = self.target(to, meaning.result)?;
        self.emit_meaning(meaning, to, vec![from], true);
        Ok(())
    }

    /// Memory here is always in order, so fences matter only to the sanitizer, and an asynchronous copy is done at once.
    pub(super) fn hint(&mut self, name: &str, instruction: &'m Instruction, modifiers: &mut Modifiers<'_>) -> Lowering {
        let action = match name {
            "membar" | "fence" => {
                let is_acquire = modifiers.one_of(&["sc", "acq_rel", "release", "acquire"]) == Some("acquire");
                Some(scope(modifiers)).filter(|_| !is_acquire).map_or(Action::Nothing, Action::Fence)
            }
            "cp" if !modifiers.has("async") => return Err(self.unknown(instruction)),
            "cp" if modifiers.one_of(&["commit_group", "wait_group", "wait_all"]).is_none() => {
                return self.copy_to_shared(instruction, modifiers);
            }
            _ => {
                _ = (modifiers.space(), modifiers.ty(), modifiers.take(|word| word.starts_with('L').then_some(())));
                Action::Nothing
            }
        };
        self.emit(action, Vec::new(), Vec::new(), true);
        Ok(())
    }
}

/// A cell's new value, from its old one and the operands.
fn update(name: &str, ty: Ty) -> Option<Scalar> {
    Some(match (name, ty.format()) {
        ("add", Some(format)) => meaning::sum_in_memory(ty, format),
        (_, Some(_)) => return None,
        ("add", _) => Scalar::new(|[old, b, ..]| old.wrapping_add(b)),
        ("min", _) => Scalar::new(move |[old, b, ..]| ty.value(old).min(ty.value(b)) as u64),
        ("max", _) => Scalar::new(move |[old, b, ..]| ty.value(old).max(ty.value(b)) as u64),
        ("and", _) => Scalar::new(|[old, b, ..]| old & b),
        ("or", _) => Scalar::new(|[old, b, ..]| old | b),
        ("xor", _) => Scalar::new(|[old, b, ..]| old ^ b),
        ("inc", _) => Scalar::new(|[old, b, ..]| if old >= b { 0 } else { old + 1 }),
        ("dec", _) => Scalar::new(|[old, b, ..]| if old == 0 || old > b { b } else { old - 1 }),
        ("exch", _) => Scalar::new(|[_, b, ..]| b),
        _ => Scalar::new(|[old, b, c, _]| if old == b { c } else { old }),
    })
}
