//! `mbarrier`, which is what `cuda::barrier` is in shared memory.
//!
//! Its 64 bits are opaque. Here the top ones hold how many arrivals make a phase, and the rest count all arrivals so far. So
//! an arrival is one atomic sum that releases, the phase is a quotient, and a test is a load that acquires.

use heddle_gpu_sim::ir::{Access, Alu, Effort, Op, Operand, Order, Scope, Strength, Type, Update, Verb};

use super::super::syntax::Instruction;
use super::super::term::Term;
use super::super::types::{Modifiers, Ty};
use super::memory::Pointer;
use super::{Lowerer, Lowering, constant};

const ARRIVAL_BITS: u32 = 44;

fn phase(state: Term) -> Term {
    (state.clone() & ((1 << ARRIVAL_BITS) - 1)).with(Alu::DivTotal, Ty::U64, state >> ARRIVAL_BITS)
}

impl<'m> Lowerer<'m> {
    pub(super) fn phased_barrier(&mut self, instruction: &'m Instruction, modifiers: &mut Modifiers<'_>) -> Lowering {
        let space = modifiers.space();
        let verb = modifiers.one_of(&["init", "inval", "arrive", "test_wait", "try_wait"]);
        let by_parity = modifiers.has("parity");
        for word in ["b64", "noComplete", "release", "acquire", "cta"] {
            modifiers.has(word);
        }
        self.understood(instruction, modifiers)?;
        match (verb, &instruction.operands[..]) {
            (Some("init"), [address, count]) => {
                let count = self.source(count, Ty::U32)?;
                let state = self.part(self.term(count).resized(Ty::U64) << ARRIVAL_BITS);
                let pointer = self.pointer(address)?;
                self.access(pointer.store(space, 8, vec![state]));
            }
            (Some("inval"), [_]) => self.emit(Op::Nothing, Some(Effort::Issue)),
            (Some("arrive"), [token, address, count @ ..]) if count.len() <= 1 => {
                let count = count.first().map_or(Ok(constant(Ty::U32, 1)), |count| self.source(count, Ty::U32))?;
                let pointer = self.pointer(address)?;
                let state = self.arrive(pointer, count);
                let token = self.target(token, Ty::U64)?;
                self.copy(token, state);
            }
            (Some("test_wait" | "try_wait"), [done, address, awaited, patience @ ..]) if patience.len() <= 1 => {
                let awaited = self.source(awaited, if by_parity { Ty::U32 } else { Ty::U64 })?;
                let state = self.kernel.register(Type::U64);
                let load = self.pointer(address)?.load(space, 8, vec![state]);
                self.access(Access { strength: Some(Strength::new(Order::Acquire, Scope::Block)), ..load });
                let now = phase(self.term(Operand::Register(state)));
                let awaited = self.term(awaited);
                let change = if by_parity { (now ^ awaited.resized(Ty::U64)) & 1 } else { now ^ phase(awaited) };
                let done = self.target(done, Ty::PRED)?;
                self.assign(done, &change.compared(Alu::Ne, 0), None);
            }
            _ => return Err(self.unknown(instruction)),
        }
        Ok(())
    }

    /// Gives the state before.
    fn arrive(&mut self, pointer: Pointer, count: Operand) -> Operand {
        let count = self.part(self.term(count).resized(Ty::U64));
        let state = self.kernel.register(Type::U64);
        let sum =
            Access::new(Verb::Update(Update::Add, Type::U64), pointer.in_space(None), 8, vec![state], vec![count]);
        self.access(Access { strength: Some(Strength::new(Order::Release, Scope::Block)), ..sum });
        Operand::Register(state)
    }

    /// `cp.async.mbarrier.arrive`. The thread's copies land at once, so the barrier has nothing more to wait for.
    pub(super) fn arrive_after_copies(
        &mut self,
        instruction: &'m Instruction,
        modifiers: &mut Modifiers<'_>,
    ) -> Lowering {
        let is_counted = modifiers.has("noinc");
        _ = (modifiers.has("arrive"), modifiers.space(), modifiers.has("b64"));
        let [address] = self.operands(instruction, modifiers)?;
        self.emit(Op::CommitCopies, None);
        self.emit(Op::AwaitCopies(0), (!is_counted).then_some(Effort::Issue));
        if is_counted {
            let pointer = self.pointer(address)?;
            self.arrive(pointer, constant(Ty::U32, 1));
        }
        Ok(())
    }
}
