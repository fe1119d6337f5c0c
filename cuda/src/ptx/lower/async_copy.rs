//! `cp.async`, which is done at once: a load from global memory, and a store to shared memory. Only the sanitizer
//! minds when it is waited for.

use heddle_gpu_sim::ir::{Access, Alu, Operand, Register, Space, Type};

use super::super::syntax::{self, Instruction, Number};
use super::super::types::{Modifiers, Ty};
use super::memory::Pointer;
use super::{Lowerer, Lowering, constant};

impl<'m> Lowerer<'m> {
    pub(super) fn copy_to_shared(&mut self, instruction: &'m Instruction, modifiers: &mut Modifiers<'_>) -> Lowering {
        let form = (modifiers.one_of(&["ca", "cg"]).is_some(), modifiers.space(), modifiers.space());
        modifiers.one_of(&["L2::64B", "L2::128B", "L2::256B"]);
        let without_policy = instruction.operands.len().saturating_sub(modifiers.has("L2::cache_hint").into());
        let ((true, Some(Space::Shared), Some(Space::Global)), [to, from, size, rest @ ..]) =
            (form, &instruction.operands[..without_policy])
        else {
            return Err(self.unknown(instruction));
        };
        let &syntax::Operand::Number(Number::Integer(bytes @ (4 | 8 | 16))) = size else {
            return Err(self.invalid(format!("`{}` copies 4, 8 or 16 bytes", instruction.opcode)));
        };
        let to = self.pointer(to)?;
        let from = self.pointer(from)?;
        let words: Vec<_> = (0..bytes / 4).map(|_| self.kernel.register(Type::U32)).collect();
        match rest {
            [] => self.load_whole(from, &words),
            [given] if given == size => self.load_whole(from, &words),
            [syntax::Operand::Number(Number::Integer(given))] if *given > bytes => {
                return Err(self.invalid(format!("a copy of {bytes} bytes cannot read {}", *given as i64)));
            }
            [given] => self.load_with_zeros(from, given, &words)?,
            _ => return Err(self.miscounted(instruction, 4)),
        }
        let values = words.iter().copied().map(Operand::Register).collect();
        self.access(Access { is_asynchronous: true, ..to.store(Some(Space::Shared), 4, values) });
        Ok(())
    }

    fn load_whole(&mut self, from: Pointer, words: &[Register]) {
        self.access(from.load(Some(Space::Global), 4, words.to_vec()));
    }

    /// `given` is how many bytes to read, or a predicate that says to read none. The others are zeros and must not be
    /// touched, since they may lie past the buffer's end.
    fn load_with_zeros(&mut self, from: Pointer, given: &syntax::Operand, words: &[Register]) -> Lowering {
        let size = 4 * words.len() as u64;
        words.iter().for_each(|&word| self.copy(word, constant(Ty::U32, 0)));
        let is_flag = matches!(given, syntax::Operand::Negated(_)) || self.register_type(given) == Some(Ty::PRED);
        let given = self.source(given, if is_flag { Ty::PRED } else { Ty::U32 })?;
        let is_partial = if is_flag { self.term(given) } else { self.term(given).compared(Alu::Lt, size) };
        let is_whole = self.part(!is_partial.clone());
        self.only_if(is_whole, |lowerer| {
            lowerer.load_whole(from, words);
            Ok(())
        })?;
        for piece in [8, 4, 2, 1].into_iter().filter(|&piece| piece < size && !is_flag) {
            let has_piece = self.part(is_partial.clone() & (self.term(given) & piece).compared(Alu::Ne, 0));
            self.only_if(has_piece, |lowerer| {
                lowerer.load_piece(from, given, piece, words);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// A part of a copy is read as one piece for each bit of its length, the longest first. So each piece is aligned.
    fn load_piece(&mut self, from: Pointer, length: Operand, piece: u64, words: &[Register]) {
        let start = self.term(length) & (16 - 2 * piece);
        let base = self.part(self.term(from.base).resized(Ty::U64) + start.clone().resized(Ty::U64));
        let loaded = self.kernel.register(Type::U64);
        self.access(Pointer { base, ..from }.load(Some(Space::Global), piece as u32, vec![loaded]));
        let loaded = self.term(Operand::Register(loaded));
        for (number, &word) in (0..).zip(words) {
            // Of the two shifts, one that is negative gives 0.
            let distance = (start.clone() << 3) - 32 * number;
            let moved = loaded.clone() << distance.clone() | loaded.clone() >> (distance.like(0) - distance);
            self.assign(word, &(self.term(Operand::Register(word)) | moved.resized(Ty::U32)), None);
        }
    }
}
