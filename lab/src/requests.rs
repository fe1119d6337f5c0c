//! The counters that follow from the interpreter's accesses alone.
//!
//! The lanes of a warp that come to an access by the same calls and iterations make it together on a GPU, whatever
//! order the interpreter took them in. So each such group is one request, which the machine's plain rules price.

use heddle_calculus::{Scalar, Space, Span};
use heddle_gpu_sim::{Cost, Counters, Machine, Request, ir};
use heddle_interpreter::{Access, AccessKind, Actor, PathEntry, ThreadId};
use rustc_hash::FxHashMap;

use crate::Case;

/// A launch, a block, a warp, the calls and iterations that lead to the access, and the first leaf that it moves.
type Key = (usize, u64, u32, Vec<PathEntry>, usize);

struct Group<'m> {
    machine: &'m Machine,
    span: Span,
    space: Space,
    kind: AccessKind,
    bytes: u32,
    addresses: Vec<Option<u64>>,
}

impl Group<'_> {
    /// An update is priced as a store.
    fn cost(&self) -> Cost {
        let space = match self.space {
            Space::Shared => ir::Space::Shared,
            Space::Constant => ir::Space::Constant,
            _ => ir::Space::Global,
        };
        self.machine.cost(&Request {
            space,
            writes: self.kind != AccessKind::Read,
            bytes: self.bytes,
            addresses: &self.addresses,
        })
    }
}

pub struct Requests<'m> {
    /// By device.
    machines: Vec<&'m Machine>,
    groups: FxHashMap<Key, Group<'m>>,
    /// Each thread's last access: its launch, its place in the source, its address and its value.
    last: FxHashMap<ThreadId, (usize, Option<PathEntry>, u64, Scalar)>,
    /// Whether a lane has polled in vain where it can then give way to the rest of its warp.
    pub may_have_split: bool,
}

impl<'m> Requests<'m> {
    pub fn new(case: &'m Case) -> Self {
        let machines = [&case.machine].into_iter().chain(&case.devices).collect();
        Self { machines, groups: FxHashMap::default(), last: FxHashMap::default(), may_have_split: false }
    }

    pub fn note(&mut self, access: &Access<'_>) {
        let (Actor::Thread(id), Some(stream)) = (access.actor, access.actor.stream()) else { return };
        let machine = self.machines[usize::from(stream.device)];
        let space = if access.buffer.space == Space::Managed { Space::Global } else { access.buffer.space };
        let piece = access.piece();
        if access.leaf != piece.leaves.start {
            return;
        }
        let (warp, kind, bytes) = (machine.warp, access.kind, piece.bytes.len() as u32);
        let group = || Group { machine, span: access.span(), space, kind, bytes, addresses: vec![None; warp as usize] };
        let offset = access.offset * access.buffer.element.bytes() + piece.bytes.start;
        let address = (u64::from(access.buffer.id) << 32) + offset as u64;
        let path = access.path();
        let seen = (access.launch, path.last().copied(), address, access.value);
        let is_repeat = self.last.insert(id, seen) == Some(seen);
        self.may_have_split |= is_repeat && kind == AccessKind::Update && machine.independent_threads();
        let group =
            self.groups.entry((access.launch, id.block, id.thread / warp, path, access.leaf)).or_insert_with(group);
        assert_eq!(
            group.addresses[(id.thread % warp) as usize].replace(address),
            None,
            "one lane, one path, two accesses"
        );
    }

    /// The place and the passes of each request outside `local` memory.
    pub fn passes(&self) -> impl Iterator<Item = (Span, u64)> {
        self.groups.values().filter(|group| group.space != Space::Local).map(|group| (group.span, group.cost().passes))
    }

    pub fn counters(&self) -> Counters {
        let mut counters = Counters::default();
        for group @ Group { space, kind, addresses, .. } in self.groups.values() {
            let (requests, passes) = match (space, kind) {
                (Space::Local, AccessKind::Update) => {
                    counters.atomic_requests += 1;
                    continue;
                }
                (_, AccessKind::Update) => {
                    counters.atomic_requests += 1;
                    let repeats =
                        |&lane: &usize| addresses[lane].is_some() && addresses[..lane].contains(&addresses[lane]);
                    counters.atomic_collisions += (0..addresses.len()).filter(repeats).count() as u64;
                    continue;
                }
                (Space::Global, AccessKind::Read) => {
                    (&mut counters.global_load_requests, &mut counters.global_load_transactions)
                }
                (Space::Global, _) => (&mut counters.global_store_requests, &mut counters.global_store_transactions),
                (Space::Shared, AccessKind::Read) => {
                    (&mut counters.shared_load_requests, &mut counters.shared_load_wavefronts)
                }
                (Space::Shared, _) => (&mut counters.shared_store_requests, &mut counters.shared_store_wavefronts),
                (Space::Constant, _) => (&mut counters.constant_load_requests, &mut counters.constant_load_wavefronts),
                _ => continue,
            };
            let cost = group.cost();
            *requests += 1;
            *passes += cost.passes;
            counters.bank_conflicts += cost.conflicts;
        }
        counters
    }
}
