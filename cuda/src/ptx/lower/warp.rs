//! The instructions at which threads meet.

use heddle_gpu_sim::ir::foreign::{Action, Effort, Exchange, Meeting, Vote};
use heddle_gpu_sim::ir::{Alu, Operand, Shuffle, Type, Update};

use super::super::layout::Exit;
use super::super::syntax::{self, Instruction};
use super::super::types::{Modifiers, Ty};
use super::{Lowerer, Lowering, constant};

/// The kind of an exchange, the types of its results, and those of its operands but for the mask.
type Form = (Exchange, &'static [Ty], Vec<Ty>);

fn form(name: &str, modifiers: &mut Modifiers<'_>) -> Option<Form> {
    const WORD_AND_FLAG: &[Ty] = &[Ty::U32, Ty::PRED];
    if name == "bar" {
        return Some((Exchange::Barrier, &[], Vec::new()));
    }
    let ty = modifiers.ty()?;
    Some(match (name, ty.bits) {
        ("shfl", 32) => {
            let modes = [("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Xor), ("idx", Shuffle::Index)];
            (Exchange::Shuffle(modifiers.choice(&modes)?), WORD_AND_FLAG, vec![ty; 3])
        }
        ("vote", 32) if modifiers.has("ballot") => (Exchange::Vote(Vote::Ballot), &[Ty::U32], vec![Ty::PRED]),
        ("vote", 1) => {
            let vote = modifiers.choice(&[("all", Vote::All), ("any", Vote::Any), ("uni", Vote::Uniform)])?;
            (Exchange::Vote(vote), &[Ty::PRED], vec![Ty::PRED])
        }
        ("match", 32..) => {
            (modifiers.choice(&[("any", Exchange::MatchAny), ("all", Exchange::MatchAll)])?, WORD_AND_FLAG, vec![ty])
        }
        ("redux", 32) if ty.format().is_none() => {
            use Update::*;
            let op = modifiers.choice(&[
                ("add", Add),
                ("min", Min),
                ("max", Max),
                ("and", And),
                ("or", Or),
                ("xor", Xor),
            ])?;
            (Exchange::Reduce(op, ty.is_signed()), &[Ty::U32], vec![ty])
        }
        _ => return None,
    })
}

impl<'m> Lowerer<'m> {
    pub(super) fn needs_whole_warps(&self, what: &str) -> Lowering {
        match self.machine.warp {
            32 => Ok(()),
            lanes => {
                Err(self.unsupported(format!("`{what}` on a machine whose warps have {lanes} lanes, and not 32,")))
            }
        }
    }

    pub(super) fn exchange(
        &mut self,
        name: &str,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'_>,
    ) -> Lowering {
        self.needs_whole_warps(&instruction.opcode)?;
        if name == "activemask" {
            modifiers.has("b32");
            let to = self.target(&self.operands::<1>(instruction, modifiers)?[0], Ty::U32)?;
            self.emit(Action::ActiveMask, vec![to], Vec::new(), true);
            return Ok(());
        }
        let has_mask = modifiers.has("sync");
        let (exchange, results, types) = form(name, modifiers).ok_or_else(|| self.unknown(instruction))?;
        self.understood(instruction, modifiers)?;
        let first = usize::from(!results.is_empty());
        if instruction.operands.len() != first + types.len() + usize::from(has_mask) {
            return Err(self.miscounted(instruction, first + types.len() + usize::from(has_mask)));
        }
        let mask = match instruction.operands.last().filter(|_| has_mask) {
            Some(mask) => self.source(mask, Ty::U32)?,
            None => {
                let mask = self.kernel.register(Type::U32);
                self.emit(Action::ActiveMask, vec![mask], Vec::new(), false);
                Operand::Register(mask)
            }
        };
        let values = instruction.operands[first..].iter().zip(&types).map(|(operand, &ty)| self.source(operand, ty));
        let mut operands = [Ok(mask)].into_iter().chain(values).collect::<Lowering<Vec<_>>>()?;
        // A narrow value is matched with a high half of zero.
        operands.extend((name == "match" && types[0].bits == 32).then_some(constant(Ty::U32, 0)));
        let named = match instruction.operands.first() {
            Some(syntax::Operand::Pair(both)) => &both[..],
            _ => &instruction.operands[..first],
        };
        let targets =
            named.iter().zip(results).map(|(operand, &ty)| self.target(operand, ty)).collect::<Lowering<_>>()?;
        self.emit(Action::Post(Meeting::Warp(exchange)), Vec::new(), operands, false);
        self.end_and_go_on(Exit::Meet, false);
        let effort = if matches!(name, "bar" | "vote") { Effort::Like(Alu::Add, Type::U32) } else { Effort::Exchange };
        self.emit(Action::Collect(effort), targets, Vec::new(), true);
        Ok(())
    }

    pub(super) fn barrier(
        &mut self,
        is_bar: bool,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'_>,
    ) -> Lowering {
        let is_aligned = modifiers.has("aligned") || is_bar;
        modifiers.has("cta");
        let kind = modifiers.one_of(&["sync", "arrive", "red"]).ok_or_else(|| self.unknown(instruction))?;
        let votes = [("popc", Vote::Count), ("and", Vote::All), ("or", Vote::Any)];
        let reduction = (kind == "red").then(|| modifiers.choice(&votes).filter(|_| modifiers.ty().is_some()));
        let reduction = reduction.map(|vote| vote.ok_or_else(|| self.unknown(instruction))).transpose()?;
        self.understood(instruction, modifiers)?;
        let (to, numbers, vote) = match (&instruction.operands[..], reduction) {
            ([to, numbers @ .., vote], Some(_)) => (Some(to), numbers, Some(self.source(vote, Ty::PRED)?)),
            (numbers, _) => (None, numbers, None),
        };
        if !(1..=2).contains(&numbers.len()) || reduction.is_some() != to.is_some() {
            return Err(self.invalid("a barrier has a number, and perhaps a count of threads"));
        }
        let mut operands = numbers.iter().map(|number| self.source(number, Ty::U32)).collect::<Lowering<Vec<_>>>()?;
        operands.resize(2, constant(Ty::U32, 0));
        operands.extend(vote);
        self.emit(
            Action::Post(Meeting::Block { waits: kind != "arrive", is_aligned, reduction }),
            Vec::new(),
            operands,
            false,
        );
        self.end_and_go_on(Exit::Meet, true);
        if let Some(to) = to {
            let to = self.target(to, if reduction == Some(Vote::Count) { Ty::U32 } else { Ty::PRED })?;
            self.emit(Action::Collect(Effort::Copy), vec![to], Vec::new(), false);
        }
        Ok(())
    }
}
