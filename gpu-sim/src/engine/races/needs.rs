//! What a kernel's strong accesses, fences and barriers ask of the search for races, so that it pays for nothing else.

use crate::engine::prepare::Route;
use crate::ir::{Access, AccessKind, Barrier, End, Exchange, Kernel, Op, Operand, Order, Scope, Strength, Verb};

/// The part that a strong access plays in happens-before.
#[derive(Clone, Copy)]
pub struct Role {
    pub strength: Strength,
    pub effect: AccessKind,
    /// Whether its thread learns which write it has read, and whether it also acquires that.
    pub observes: bool,
    pub acquires: bool,
    pub releases: bool,
    /// By the older customs: whether it acquires for some purposes, whether it takes a [lock](super::locks) if it writes,
    /// and whether it is a volatile store.
    pub glimpses: bool,
    pub locks: bool,
    pub is_volatile: bool,
}

impl Role {
    pub fn of(route: &Route) -> Option<Self> {
        let strength = route.access.strength?;
        let effect = route.access.effect();
        let is_blind = route.access.is_reduction || strength.is_legacy && route.used == 0;
        let observes = effect != AccessKind::Write && !is_blind;
        let acquires = observes && strength.order.acquires();
        let releases = effect != AccessKind::Read && strength.order.releases();
        let changes = |access: &Access| access.is_compare_and_swap() && access.values.first() != access.values.last();
        let locks = strength.is_legacy && changes(&route.access);
        let glimpses = strength.is_legacy && observes && !locks;
        let is_volatile = strength.is_legacy && route.access.verb == Verb::Store;
        Some(Self { strength, effect, observes, acquires, releases, glimpses, locks, is_volatile })
    }

    /// Whether its scope holds other blocks.
    pub fn is_wide(self) -> bool {
        self.strength.scope > Scope::Block
    }
}

#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// Whether a release or an `sc` fence can order one thread's accesses before another's.
    pub releases: bool,
    /// Whether a strong read can learn of a write, or a compare-and-swap turn out to be only a read.
    pub observes: bool,
    /// Whether such a read may be a wait, and is not just volatile data.
    pub hands_over: bool,
    pub has_volatile: bool,
    /// Whether some scope is a block.
    pub has_narrow: bool,
    pub has_acquiring_fence: bool,
    /// Whether a release can be followed by a weaker write, and an acquire follow a weaker read.
    pub mixes_writes: bool,
    pub mixes_reads: bool,
    /// Whether a barrier may be for a part of a warp or of a block.
    pub has_partial_barrier: bool,
}

/// Whether some of these accesses have an effect, and not all with the same reach. Each is the pair of those two.
fn is_mixed(mut accesses: impl Iterator<Item = (bool, bool)> + Clone) -> bool {
    let strongest = accesses.clone().max().filter(|&(has_effect, _)| has_effect);
    strongest.is_some_and(|strongest| accesses.any(|access| access != strongest))
}

impl Needs {
    pub fn of(kernel: &Kernel, routes: &[Route]) -> Self {
        let roles = || routes.iter().filter_map(Role::of);
        let fences = || kernel.ops().filter_map(|op| if let Op::Fence(strength) = op { Some(*strength) } else { None });
        let has_sc = roles().any(|role| role.strength.order == Order::Sc);
        let may_fail = |route: &Route| route.access.is_compare_and_swap();
        let writes = roles().filter(|role| role.effect != AccessKind::Read);
        let reads = roles().filter(|role| role.observes);
        let is_partial = |end: &End| match *end {
            End::Barrier(Barrier { threads, waits, .. }) => !waits || !matches!(threads, Operand::Immediate(_, 0)),
            End::Exchange(exchange, _) => exchange == Exchange::Barrier,
            End::Jump(_) | End::Branch { .. } | End::Exit => false,
        };
        Self {
            releases: has_sc || roles().any(|role| role.releases) || fences().any(|fence| fence.order.releases()),
            observes: roles().any(|role| role.observes) || routes.iter().any(may_fail),
            hands_over: routes.iter().any(|route| {
                may_fail(route) || route.takes_flags() && Role::of(route).is_some_and(|role| role.observes)
            }),
            has_volatile: roles().any(|role| role.is_volatile),
            has_narrow: roles()
                .map(|role| role.strength)
                .chain(fences())
                .any(|strength| strength.scope == Scope::Block),
            has_acquiring_fence: has_sc || fences().any(|fence| fence.order.acquires()),
            mixes_writes: is_mixed(writes.map(|role| (role.releases, role.is_wide()))),
            mixes_reads: is_mixed(reads.map(|role| (role.acquires, role.is_wide()))),
            has_partial_barrier: kernel.blocks.iter().any(|block| is_partial(&block.end)),
        }
    }

    /// Whether strong accesses do more than keep from racing with each other.
    pub fn synchronises(self) -> bool {
        self.releases || self.observes || self.has_narrow || self.has_volatile
    }
}
