//! The instructions that only compute, with their operands.

use heddle_gpu_sim::ir::foreign::{Effort, VectorOp};
use heddle_gpu_sim::ir::{Alu, Operand};

use super::super::meaning::{self, Comparison, Meaning};
use super::super::rounding::Round;
use super::super::syntax::{self, Instruction, VECTORS};
use super::super::types::{Modifiers, Ty};
use super::{Lowerer, Lowering, constant};

impl<'m> Lowerer<'m> {
    pub(super) fn compute(
        &mut self,
        name: &str,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'_>,
    ) -> Lowering {
        let meaning = match name {
            "mov" => return self.mov(instruction, modifiers),
            "setp" | "set" => return self.compare(name == "set", instruction, modifiers),
            "addc" | "subc" | "madc" => return self.carry(name, modifiers.has("cc"), instruction, modifiers),
            "add" | "sub" | "mad" if modifiers.has("cc") => return self.carry(name, true, instruction, modifiers),
            "cvt" if modifiers.has("pack") => meaning::packing(modifiers),
            "cvt" => {
                let [target, source] =
                    [0, 1].map(|at| instruction.operands.get(at).and_then(|operand| self.register_type(operand)));
                meaning::conversion(modifiers, target, source)
            }
            _ => meaning::of(name, modifiers),
        };
        let meaning = meaning.ok_or_else(|| self.unknown(instruction))?;
        self.understood(instruction, modifiers)?;
        let operands = self.sources(instruction, &meaning.operands)?;
        let to = self.target(&instruction.operands[0], meaning.result)?;
        self.emit_meaning(meaning, to, operands, true);
        Ok(())
    }

    /// The operands after the first, if they are as many as the types.
    pub(super) fn sources(&mut self, instruction: &Instruction, types: &[Ty]) -> Lowering<Vec<Operand>> {
        if instruction.operands.len() != 1 + types.len() {
            return Err(self.miscounted(instruction, 1 + types.len()));
        }
        instruction.operands[1..].iter().zip(types).map(|(operand, &ty)| self.source(operand, ty)).collect()
    }

    fn mov(&mut self, instruction: &'m Instruction, modifiers: &mut Modifiers<'_>) -> Lowering {
        let ty = modifiers.ty().ok_or_else(|| self.unknown(instruction))?;
        let count = modifiers.choice(&VECTORS);
        let [to, from] = self.operands(instruction, modifiers)?;
        if let Some(count) = count {
            return self.move_vector(to, from, ty, count);
        }
        let sources = self.elements(from);
        let joins = sources.is_some();
        let Some(parts) = sources.or_else(|| self.elements(to)) else {
            let from = self.source(from, ty)?;
            let to = self.target(to, ty)?;
            self.emit_meaning(Meaning::copy(ty), to, vec![from], true);
            return Ok(());
        };
        if !matches!(parts.len(), 1 | 2 | 4) || ty.bits < 8 * parts.len() as u32 {
            return Err(self.invalid(format!("{} bits cannot be in {} parts", ty.bits, parts.len())));
        }
        let part = Ty { bits: ty.bits / parts.len() as u32, class: super::super::types::Class::Bits };
        if joins {
            let values = parts.iter().map(|element| self.source(element, part)).collect::<Lowering<_>>()?;
            let joined = move |bits: [u64; 4]| {
                bits.into_iter().rev().fold(0u64, |all, piece| all.unbounded_shl(part.bits) | piece)
            };
            let to = self.target(to, ty)?;
            self.emit_meaning(Meaning::scalar(ty, &[], Effort::Copy, joined), to, values, true);
        } else {
            let whole = self.source(from, ty)?;
            for (number, element) in (0..).zip(parts.iter()) {
                let to = self.target(element, part)?;
                let field = meaning::field(ty, number * part.bits, part, part);
                self.emit_meaning(Meaning { effort: Effort::Copy, ..field }, to, vec![whole], number == 0);
            }
        }
        Ok(())
    }

    /// Every element is read before any is written, since the two vectors may share registers.
    fn move_vector(&mut self, to: &syntax::Operand, from: &syntax::Operand, ty: Ty, count: u32) -> Lowering {
        let sources = self.exact_elements(from, count)?;
        let values = sources.iter().map(|element| self.source(element, ty)).collect::<Lowering<Vec<_>>>()?;
        let values = self.temporary_copies(values);
        for (number, (element, value)) in self.exact_elements(to, count)?.iter().zip(values).enumerate() {
            let target = self.target(element, ty)?;
            self.emit_meaning(Meaning::copy(ty), target, vec![value], number == 0);
        }
        Ok(())
    }

    fn carry(
        &mut self,
        name: &str,
        carries_out: bool,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'_>,
    ) -> Lowering {
        let [sum, carry] = meaning::carrying(name, modifiers).ok_or_else(|| self.unknown(instruction))?;
        let mut operands = self.sources(instruction, &sum.operands[..sum.operands.len() - 1])?;
        let first_carry = constant(Ty::U32, (name == "sub").into());
        operands.push(if name.ends_with('c') { Operand::Register(self.carry) } else { first_carry });
        let to = self.target(&instruction.operands[0], sum.result)?;
        let carried = carries_out.then(|| self.part(carry, operands.clone()));
        self.emit_meaning(sum, to, operands, true);
        if let Some(carried) = carried {
            self.copy(self.carry, carried);
        }
        Ok(())
    }

    /// `setp` gives a predicate, and perhaps its opposite. `set` gives a number. Of two halves, each has a result.
    fn compare(&mut self, gives_number: bool, instruction: &'m Instruction, modifiers: &mut Modifiers<'_>) -> Lowering {
        let logic = meaning::logic(modifiers);
        let flushes = modifiers.has("ftz");
        let result = if gives_number { modifiers.ty() } else { Some(Ty::PRED) };
        let ty = modifiers.ty();
        let ((result, ty), name) = result.zip(ty).zip(modifiers.take(Some)).ok_or_else(|| self.unknown(instruction))?;
        let tests = [0, 1].map(|half| meaning::comparison(name, ty, flushes, half));
        let [Some(low), Some(high)] = tests else { return Err(self.unknown(instruction)) };
        self.understood(instruction, modifiers)?;
        let operands = self.sources(instruction, &[ty, ty, Ty::PRED][..2 + usize::from(logic.is_some())])?;
        let is_packed = ty.format().is_some_and(|format| format.bits() < ty.bits);
        let ordered =
            |test: &Comparison| if test.swaps { vec![operands[1], operands[0]] } else { operands[..2].to_vec() };
        let to = &instruction.operands[0];
        if !gives_number && logic.is_none() && !low.negates && !matches!(to, syntax::Operand::Pair(_)) {
            let to = self.target(to, result)?;
            let operands = ordered(&low);
            self.emit_meaning(low.test, to, operands, true);
            return Ok(());
        }
        let second = if is_packed {
            high
        } else {
            Comparison { negates: !low.negates, ..meaning::comparison(name, ty, flushes, 0).unwrap_or(high) }
        };
        let wants_both = matches!(to, syntax::Operand::Pair(_)) || is_packed;
        let mut outcomes = Vec::new();
        for test in [low, second].into_iter().take(1 + usize::from(wants_both)) {
            let operands_in_order = ordered(&test);
            let negates = test.negates;
            let mut outcome = self.part(test.test, operands_in_order);
            if negates {
                outcome = self.part(Meaning::wrapping(Alu::Not, Ty::PRED, 1), vec![outcome]);
            }
            outcomes.push(
                logic.map_or(outcome, |op| self.part(Meaning::wrapping(op, Ty::PRED, 2), vec![outcome, operands[2]])),
            );
        }
        let effort = Effort::Like(Alu::Lt, ty.ir());
        let targets = if let syntax::Operand::Pair(both) = to { &both[..] } else { std::slice::from_ref(to) };
        let truth = result.format().map_or(result.mask(), |format| format.narrow(1.0, Round::Nearest));
        for (number, target) in targets.iter().enumerate() {
            let (meaning, operands) = match (gives_number, is_packed) {
                (true, true) => {
                    let both = move |[low, high, ..]: [u64; 4]| (low | high << 16) * (truth & 0xffff);
                    (Meaning::scalar(result, &[], effort, both), outcomes.clone())
                }
                (true, false) if result != Ty::PRED => {
                    let operands = vec![constant(result, truth), constant(result, 0), outcomes[number]];
                    (Meaning::vector(VectorOp::Select, Alu::Add, result, &[result]), operands)
                }
                _ => (Meaning::copy(Ty::PRED), vec![outcomes[number]]),
            };
            let to = self.target(target, result)?;
            self.emit_meaning(Meaning { effort, ..meaning }, to, operands, number == 0);
        }
        Ok(())
    }
}
