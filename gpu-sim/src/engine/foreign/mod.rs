//! The engine's part for kernels from PTX.
//!
//! They share the registers, the steps and the meters with other kernels. `compute`, `access` and `words` have
//! their instructions, `threads` is their loop over a block's warps, and `sanitizer` has the checks of `--sanitize`.

mod access;
mod calls;
mod compute;
mod meetings;
mod pointers;
mod sanitizer;
mod threads;
mod words;

use std::collections::HashSet;

pub use pointers::{Served, touched};
pub use words::WordAccess;

use super::registers::{File, Target};
use super::{Context, Handler, Step, Warp, stop};
use crate::Cause;
use crate::ir::foreign::{Access, Action, Verb};
use crate::ir::{Kernel, Op, Space};
use crate::lanes::Isa;
use meetings::Mailbox;
use sanitizer::Sanitizer;

/// A foreign instruction with its registers' slots.
pub struct Decoded<const W: usize> {
    /// Handles every case, for a step whose own function handles only the common ones.
    pub general: Handler<W>,
    pub action: Action,
    pub operands: Box<[(File, u32)]>,
    pub targets: Box<[(File, Target)]>,
}

impl<const W: usize> Decoded<W> {
    pub fn word_access<S: Isa>(&self) -> Option<(WordAccess, Handler<W>)> {
        let Action::Access(access) = &self.action else { return None };
        let data = self.targets.first().map(|it| it.0).or(self.operands.get(1).map(|it| it.0))?;
        WordAccess::new::<S, W>(access, self.operands[0], data)
    }
}

impl<const W: usize> Step<W> {
    #[inline(always)]
    fn decoded(&self) -> &Decoded<W> {
        self.foreign.as_deref().expect("a foreign handler has a foreign step")
    }

    #[inline(always)]
    pub fn pointer_access(&self) -> Option<&Access> {
        if let Action::Access(access) = &self.foreign.as_deref()?.action { Some(access) } else { None }
    }
}

impl<const W: usize> Warp<W> {
    /// Every lane's bits.
    #[inline(always)]
    fn bits(&self, (file, slot): (File, u32)) -> [u64; W] {
        match file {
            File::Flags => crate::lanes::from_fn(|lane| self.flags[slot as usize] >> lane & 1),
            File::Narrow => self.narrow[slot as usize].lanes.map(u64::from),
            File::Wide => self.wide[slot as usize].lanes,
        }
    }
}

/// What a worker keeps for a kernel from PTX. For any other it is empty.
pub struct State<'l, const W: usize> {
    /// By buffer, its space and its size in bytes.
    buffers: Vec<(Space, u32)>,
    /// By warp.
    mailboxes: Vec<Mailbox<W>>,
    /// The warp that is running.
    warp: usize,
    /// By thread.
    stacks: Vec<Vec<u64>>,
    sanitizer: Option<Sanitizer>,
    printer: Option<&'l (dyn Fn(&str) + Sync)>,
    is_timed: bool,
    /// The last request, for the timing model.
    pub served: Served<W>,
}

impl<'l, const W: usize> State<'l, W> {
    pub fn new(kernel: &Kernel, warps: usize, warp_size: u32, printer: Option<&'l (dyn Fn(&str) + Sync)>) -> Self {
        let (ptx, warps) = (kernel.ptx.as_ref(), if kernel.ptx.is_some() { warps } else { 0 });
        let sizes = ptx.into_iter().flat_map(|it| it.bytes.iter().copied());
        Self {
            buffers: kernel.buffers.iter().map(|it| it.space).zip(sizes).collect(),
            mailboxes: (0..warps).map(|_| Mailbox::default()).collect(),
            warp: 0,
            stacks: vec![Vec::new(); warps * warp_size as usize],
            sanitizer: ptx.filter(|it| it.sanitizes).map(|_| Sanitizer::new(kernel, warps as u32 * warp_size)),
            printer,
            is_timed: false,
            served: Served::default(),
        }
    }
}

pub fn handler<S: Isa, const W: usize>(action: &Action) -> Handler<W> {
    match action {
        Action::Compute(function, _) => compute::handler::<S, W>(function),
        Action::Access(access) => access::handler::<S, W>(access),
        Action::Post(_) => meetings::post,
        Action::Collect(_) => meetings::collect,
        Action::ActiveMask => |warp, _, step| {
            warp.set(File::Narrow, step.to.slot, &[warp.active; W]);
            Ok(())
        },
        Action::Fence(_) => |warp, context: &mut Context<'_, W>, step| {
            if let (Some(_), &Action::Fence(scope)) = (&context.foreign.sanitizer, &step.decoded().action) {
                context.races.release(warp.first_thread, warp.active, scope);
            }
            Ok(())
        },
        Action::Push => calls::push,
        Action::Pop => calls::pop,
        Action::Print => calls::print,
        Action::Trap => calls::trap,
        Action::TooDeep => |warp, _, _| Err(stop(warp.active, Cause::TooDeep)),
        Action::Nothing => |_, _, _| Ok(()),
    }
}

/// Blocks may run at once if all that they may share is one kind of update, whose order does not matter.
pub fn needs_order(kernel: &Kernel) -> bool {
    let mut updates = HashSet::new();
    kernel.ptx.as_ref().is_some_and(|it| it.sanitizes)
        || kernel.ops().any(|op| match op {
            Op::Foreign(foreign) => match &foreign.action {
                Action::Access(it) if it.is_strong && it.spaces().contains(&Space::Global) => match &it.verb {
                    Verb::Update { commutes: Some(name), .. } if it.used == 0 => {
                        updates.insert(name);
                        updates.len() > 1
                    }
                    _ => true,
                },
                action => *action == Action::Print,
            },
            _ => false,
        })
}
