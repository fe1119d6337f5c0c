//! Runs one warp through its steps. This loop is where the simulator spends its time, so all that a common step needs is
//! inlined into it, and it is compiled for each instruction set.

use super::alu::{self, Opcode, Outcome};
use super::context::Context;
use super::prepare::Step;
use super::registers::Registers;
use super::warp::Warp;
use super::{Halt, Stepped, access, others, stop, undefined};
use crate::ir::Op;
use crate::lanes::{Isa, first_lanes};

/// A warp that has issued this many instructions pauses at its next jump back, so that one which spins lets others go on.
pub const SLICE: u64 = 1 << 14;

/// Why the active lanes have stopped. They are still at the step that says so.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Sliced,
    /// They have their first undefined value, and go on at once.
    Retraces,
    /// At a barrier that needs only to be counted, or at any other barrier or exchange.
    Gathers,
    Meets,
    /// At the end of a pass through a loop that polls.
    Polls,
    /// At an instruction that needs the whole warp, without the rest of it.
    Apart,
    /// At one that has a mask.
    Masked,
    /// They have exited, and no others wait on the stack.
    Exited,
}

/// After a fault, the warp is at the step that it was in.
#[inline(always)]
pub fn run<S: Isa, const W: usize>(
    simd: S,
    warp: &mut Warp,
    words: &mut [u64],
    context: &mut Context<'_, '_, W>,
    issued: &mut u64,
) -> Stepped<Pause> {
    let code = context.work.code;
    context.is_tracing = context.work.sanitizes && (context.is_watching || context.block.undefined.is_in(context.warp));
    let steps = if context.is_tracing { code.traced_steps() } else { &code.steps[..] };
    let mut registers = Registers::<W> { words, active: warp.active, idle: warp.living ^ warp.active };
    let mut at = warp.at as usize;
    let mut next_wait = warp.next_wait();
    // The instructions that are left of the slice.
    let mut left = SLICE as i64;
    let ended = 'steps: loop {
        let mut step = &steps[at];
        macro_rules! go_on_after {
            ($stepped:expr) => {{
                if let Err(halt) = $stepped {
                    break 'steps Err(halt);
                }
                at += 1;
                continue 'steps;
            }};
        }
        macro_rules! follow_warp {
            () => {
                at = warp.at as usize;
                next_wait = warp.next_wait();
                registers.active = warp.active;
                registers.idle = warp.living ^ warp.active;
            };
        }
        // Each jump has a copy, so that where it goes is predicted and does not wait for its test.
        macro_rules! jump {
            ($to:expr) => {{
                if $to < next_wait && left > 0 {
                    at = $to as usize;
                    continue 'steps;
                }
                $to
            }};
        }
        let here = at;
        let to = 'moves: loop {
            let taken = match step.code {
                Opcode::Trace => match undefined::trace(simd, registers.lend(), context, at) {
                    Ok(false) => {
                        step = &context.work.code.steps[at];
                        continue 'moves;
                    }
                    done => go_on_after!(done),
                },
                Opcode::Clock => {
                    let now = *issued + (SLICE as i64 - left) as u64;
                    go_on_after!(others::tell_time(simd, registers.lend(), context, step, now))
                }
                Opcode::Load32 => go_on_after!(access::load::<S, W, u32>(simd, &mut registers, context, step)),
                Opcode::Load64 => go_on_after!(access::load::<S, W, u64>(simd, &mut registers, context, step)),
                Opcode::Store32 => go_on_after!(access::store::<S, W, u32>(simd, &mut registers, context, step)),
                Opcode::Store64 => go_on_after!(access::store::<S, W, u64>(simd, &mut registers, context, step)),
                Opcode::Access => {
                    go_on_after!(access::serve_any(simd, &mut registers.lend(), context, step.index as usize))
                }
                Opcode::Other if step.b != 0 => return paused(warp, at, (issued, left), Pause::Masked),
                Opcode::Other if step.a != 0 && registers.active != first_lanes(context.work.machine.warp) => {
                    return paused(warp, at, (issued, left), Pause::Apart);
                }
                Opcode::Other => go_on_after!(others::run(simd, registers.lend(), context, at)),
                Opcode::Show => {
                    go_on_after!(others::show(simd, registers.lend(), context, warp, at).map(|done| at += done))
                }
                Opcode::Poll => return paused(warp, at, (issued, left), Pause::Polls),
                Opcode::Hop => {
                    warp.begin_pass(at as u32 - 1, context.block.polled[context.warp].sum, &context.work.code.steps);
                    break 'moves step.to;
                }
                Opcode::Meet => {
                    left -= count(context, step, registers.active);
                    return paused(warp, at, (issued, left), if step.b != 0 { Pause::Gathers } else { Pause::Meets });
                }
                Opcode::Exit => {
                    left -= count(context, step, registers.active);
                    warp.living ^= registers.active;
                    warp.take_next();
                    if warp.active == 0 {
                        return paused(warp, at, (issued, left), Pause::Exited);
                    }
                    follow_warp!();
                    continue 'steps;
                }
                Opcode::Jump => {
                    left -= count(context, step, registers.active);
                    break 'moves jump!(step.to);
                }
                Opcode::Either => {
                    left -= count(context, step, registers.active);
                    break 'moves if left > step.a.into() { jump!(step.to) } else { step.c };
                }
                Opcode::Branch => registers.flags(step.a),
                _ => match alu::run(simd, &mut registers, step) {
                    Outcome::Written => go_on_after!(Stepped::Ok(())),
                    Outcome::Tested(mask) if step.branches => mask,
                    Outcome::Tested(mask) => {
                        registers.write_flags(step.to, registers.kept(step.merges), mask);
                        go_on_after!(Stepped::Ok(()))
                    }
                    Outcome::Faults(lanes) => {
                        go_on_after!(Stepped::<()>::Err(fault(registers.lend(), context, at, lanes)))
                    }
                },
            };
            left -= count(context, step, registers.active);
            let taken = taken & registers.active;
            if taken == registers.active {
                break 'moves jump!(step.to);
            } else if taken == 0 {
                break 'moves jump!(step.c);
            }
            context.visits[step.index as usize].events += 1;
            warp.active = if step.to <= step.c { taken } else { registers.active ^ taken };
            warp.park(step.to.max(step.c), registers.active ^ warp.active);
            break step.to.min(step.c);
        };
        warp.go_to(to);
        follow_warp!();
        if left <= 0 && at <= here {
            break Ok(Pause::Sliced);
        }
    };
    if ended.as_ref().is_err_and(|halt| matches!(**halt, Halt::Undefined)) {
        return paused(warp, at + 1, (issued, left), Pause::Retraces);
    }
    paused(warp, at, (issued, left), Pause::Sliced).and(ended)
}

#[inline(always)]
fn paused(warp: &mut Warp, at: usize, (issued, left): (&mut u64, i64), pause: Pause) -> Stepped<Pause> {
    warp.at = at as u32;
    *issued += (SLICE as i64 - left) as u64;
    Ok(pause)
}

/// The active lanes have run the stretch that this step ends. It gives the instructions that they issued.
#[inline(always)]
fn count<const W: usize>(context: &mut Context<'_, '_, W>, step: &Step, active: u64) -> i64 {
    let visits = &mut context.visits[step.index as usize];
    visits.warps += 1;
    visits.lanes += u64::from(active.count_ones());
    if let Some(clock) = &mut context.clock {
        clock.pass(context.warp, step.index as usize);
    }
    step.issues.into()
}

/// The fault of an operation that each lane does alone.
#[cold]
fn fault<const W: usize>(
    registers: Registers<'_, W>,
    context: &Context<'_, '_, W>,
    at: usize,
    lanes: u64,
) -> Box<Halt> {
    let code = context.work.code;
    let position = code.origins[at];
    let instruction = &context.work.kernel.blocks[position.basic_block].instructions[position.index];
    let Op::Compute { op, ty, .. } = instruction.op else { unreachable!("the step was made from one") };
    let last = super::registers::Place { file: ty.into(), slot: code.steps[at].b, merges: false };
    stop(lanes, alu::cause(op, registers.get(last, lanes.trailing_zeros() as usize)))
}
