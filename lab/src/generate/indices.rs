//! Cells, chosen so that no two threads race on one.
//!
//! A thread writes only its own cell, under some permutation of the threads. Two accesses that conflict use one
//! permutation, or have a barrier between them.

use heddle_calculus::term::Scope;
use heddle_calculus::{Permission, ScalarType, Space};
use heddle_interpreter::AccessKind;

use super::buffers::{A, B, BINS, Buffer, CS, LOOSE, OUT, OWN, POOL, Size, TILE, WIDE, XS, YS};
use super::setting::{Fence, Level, Role};
use super::text::{Expr, atom, choice};
use super::{Generator, Slip};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Permutation {
    #[default]
    Identity,
    /// Neighbours change places, which keeps each in its warp.
    Pairs,
    Reverse,
    Rotate,
    /// A rotation by the counter of the loop at this depth, with the loop's place among the kernel's accesses.
    Counter(usize),
}

/// Which cell an access picks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pattern {
    Any,
    /// In a `global` buffer, within the tile of the thread's block or of the block opposite.
    Own {
        permutation: Permutation,
        is_mirrored: bool,
    },
}

/// The widest barrier that has certainly come since an access.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ordered {
    No,
    InWarp,
    InBlock,
}

#[derive(Clone, Copy)]
pub struct Use {
    buffer: Buffer,
    kind: AccessKind,
    pattern: Pattern,
    pub ordered: Ordered,
}

impl Use {
    fn may_race_with(&self, buffer: Buffer, kind: AccessKind, pattern: Pattern) -> bool {
        let in_warp = |it| matches!(it, Permutation::Identity | Permutation::Pairs);
        match (self.pattern, pattern) {
            _ if self.buffer != buffer || buffer.space == Space::Local || !buffer.permission.writes() => false,
            _ if self.kind == kind && kind != AccessKind::Write => false,
            _ if self.ordered == Ordered::InBlock && buffer.space == Space::Shared => false,
            (Pattern::Own { permutation: a, is_mirrored: m }, Pattern::Own { permutation: b, is_mirrored: n })
                if m == n =>
            {
                !(a == b
                    || self.ordered == Ordered::InBlock
                    || self.ordered == Ordered::InWarp && in_warp(a) && in_warp(b))
            }
            _ => true,
        }
    }
}

/// A cell, and its type.
pub struct Cell {
    pub text: Expr,
    pub ty: ScalarType,
    pub buffer: Buffer,
}

impl Generator<'_> {
    /// A barrier has come. Inside a loop with no fence it proves nothing, since an iteration's tail meets the next one's head.
    pub fn order(&mut self, scope: Scope) {
        self.has_meeting = true;
        let is_fenced =
            self.scopes.iter().filter(|it| it.is_device).flat_map(|it| &it.loops).all(|it| it.fence != Fence::None);
        let ordered =
            if scope == Scope::Block || self.slips(Slip::Credit) { Ordered::InBlock } else { Ordered::InWarp };
        self.uses.iter_mut().filter(|_| is_fenced).for_each(|it| it.ordered = it.ordered.max(ordered));
    }

    pub fn orderings(&self) -> Vec<Ordered> {
        self.uses.iter().map(|it| it.ordered).collect()
    }

    /// Control may also come here from a point with these orderings, or from one where later accesses had just been made.
    pub fn weaken(&mut self, orderings: &[Ordered], later: Ordered) {
        let bounds = orderings.iter().copied().chain(std::iter::repeat(later));
        self.uses.iter_mut().zip(bounds).for_each(|(it, bound)| it.ordered = it.ordered.min(bound));
    }

    /// A loop has ended, so its counter no longer names one permutation.
    pub fn forget_counter(&mut self, depth: usize) {
        for it in &mut self.uses {
            if let Pattern::Own { permutation: Permutation::Counter(own), .. } = &mut it.pattern
                && *own == depth
            {
                *own = usize::MAX;
            }
        }
    }

    /// Each pattern with its weight, which is 0 unless the access may have it.
    fn patterns(&mut self, buffer: Buffer, kind: AccessKind, level: Level, minds_others: bool) -> [(u32, Pattern); 7] {
        let (size, is_even) = (self.geometry.size(), self.geometry.warp.is_multiple_of(2));
        let has_owners = level == Level::Lane && !matches!(buffer.size, Size::Small(_));
        let in_procedure = self.scope().role == Role::Procedure;
        let loops = &self.scope().loops;
        let (depth, is_fenced) = (loops.len().wrapping_sub(1), loops.last().is_some_and(|it| it.fence != Fence::None));
        let own = |weight: u32, permutation, is_mirrored| {
            (weight * u32::from(has_owners), Pattern::Own { permutation, is_mirrored })
        };
        let mut patterns = [
            own(6, Permutation::Identity, false),
            own(3, Permutation::Reverse, false),
            own(2 * u32::from(is_even && size.is_multiple_of(2)), Permutation::Pairs, false),
            own(1, Permutation::Rotate, false),
            own(6 * u32::from(is_fenced && !in_procedure), Permutation::Counter(depth), false),
            own(4 * u32::from(buffer.space == Space::Global), Permutation::Identity, true),
            (4 * u32::from(kind != AccessKind::Write || matches!(buffer.size, Size::Small(_))), Pattern::Any),
        ];
        let cursor = Pattern::Own { permutation: self.scope().cursor, is_mirrored: false };
        for (weight, pattern) in &mut patterns {
            let races = |it: &Use| it.may_race_with(buffer, kind, *pattern);
            // An access that only a barrier makes safe is the one that tests something.
            let is_telling = *weight > 0 && self.uses.iter().any(|it| races(&Use { ordered: Ordered::No, ..*it }));
            let boldness = if is_telling && self.uses.iter().any(races) { 8 * u32::from(!minds_others) } else { 1 };
            *weight *= boldness * if is_telling { 4 + 12 * u32::from(*pattern == cursor) } else { 1 };
        }
        patterns
    }

    /// A cell that this thread may access. Threads that agree at `level` get one cell. `wanted` is used if it can be.
    pub fn cell(&mut self, kind: AccessKind, level: Level, depth: usize, wanted: Option<Buffer>) -> Cell {
        self.part("cell", |this| {
            let is_careless = !this.uses.is_empty() && level == Level::Lane && this.slips(Slip::Order);
            let trespasses = kind != AccessKind::Read && this.slips(Slip::Access);
            // A race on a `checked` buffer is a trap, which a well-typed program may come to.
            let gambles = this.choices.chance(4);
            let minds = |buffer: Buffer| !(is_careless || gambles && buffer.permission == Permission::Checked);
            let menu = [
                (8, A),
                (8, OUT),
                (4, XS),
                (2, B),
                (1, YS),
                (2, CS),
                (3, BINS),
                (2, OWN),
                (2, LOOSE),
                (1, POOL),
                (2, WIDE),
                (2, TILE),
            ];
            let mut options = menu.map(|(weight, buffer)| {
                let is_allowed = match (kind, buffer) {
                    (AccessKind::Read, BINS) | (AccessKind::Write, BINS) => false,
                    (AccessKind::Update, _) if this.element(buffer).bytes() == 1 => false,
                    (AccessKind::Read, LOOSE | POOL) => level == Level::Lane || !this.synchronises,
                    (AccessKind::Read, _) => buffer != OWN || level == Level::Lane,
                    _ => buffer.permission.writes() != trespasses,
                };
                let has_room =
                    is_allowed && this.patterns(buffer, kind, level, minds(buffer)).iter().any(|it| it.0 > 0);
                let is_familiar = this.uses.iter().any(|it| it.buffer == buffer);
                (weight * u32::from(has_room) * if is_familiar { 4 } else { 1 }, buffer)
            });
            if options.iter().any(|&(weight, it)| weight > 0 && Some(it) == wanted) {
                options.iter_mut().for_each(|(weight, it)| *weight *= u32::from(Some(*it) == wanted));
            }
            let buffer = this.choices.among("buffer", options);
            this.cell_of(buffer, kind, level, depth, minds(buffer))
        })
    }

    pub fn cell_of(
        &mut self,
        buffer: Buffer,
        kind: AccessKind,
        level: Level,
        depth: usize,
        minds_others: bool,
    ) -> Cell {
        let patterns = self.patterns(buffer, kind, level, minds_others);
        let pattern = patterns[self.choices.weighted(&patterns.map(|(weight, _)| weight))].1;
        self.has_conflict |=
            self.uses.iter().any(|it| Use { ordered: Ordered::No, ..*it }.may_race_with(buffer, kind, pattern));
        // The operands are evaluated first, but the access is claimed now, so that none of them can take its room.
        self.uses.push(Use { buffer, kind, pattern, ordered: Ordered::No });
        let (is_read, is_written) = (kind != AccessKind::Write, kind != AccessKind::Read);
        let mut handle = self.handle(buffer, is_read, is_written);
        let twin = [(XS, YS), (A, B)].into_iter().find(|(it, _)| *it == buffer).map(|(_, twin)| twin);
        let twin = twin.filter(|&twin| !self.uses.iter().any(|it| it.may_race_with(twin, kind, pattern)));
        if let (Some(twin), Some(depth)) = (twin, depth.checked_sub(1))
            && self.choices.chance(if buffer == XS { 40 } else { 10 })
        {
            self.uses.push(Use { buffer: twin, kind, pattern, ordered: Ordered::No });
            handle = choice(&self.condition(level, depth), &handle, &self.handle(twin, is_read, is_written));
        }
        let index = self.part("index", |this| match pattern {
            Pattern::Any => this.any_index(this.rows(buffer), level, depth),
            Pattern::Own { permutation, is_mirrored } => this.own_index(buffer, kind, permutation, is_mirrored),
        });
        let column = match (buffer.size, buffer.space) {
            (Size::Wide, Space::Global) => format!(", {}", self.choices.pick(&[0, self.wide.1 - 1])),
            (Size::Wide, _) => ", 0".to_owned(),
            _ => String::new(),
        };
        Cell { text: handle.postfix(&format!("[{index}{column}]")), ty: self.element(buffer), buffer }
    }

    /// An index below `extent`, but for a rare one that may trap.
    pub fn any_index(&mut self, extent: u32, level: Level, depth: usize) -> Expr {
        let is_lane = u32::from(level == Level::Lane && self.scope().is_device);
        let value = |this: &mut Self| this.scalar(ScalarType::I32, level, depth.saturating_sub(1));
        match self.choices.weighted(&[60, 20, 50, 30 * is_lane, 10, 1]) {
            0 => atom(0),
            1 => atom(extent - 1),
            2 => value(self).with("&", (1 << extent.ilog2()) - 1),
            3 => self.thread().with("*", self.choices.pick(&[2, 3, 8, 33])).with("%", extent),
            4 => value(self)
                .cast(ScalarType::I32, ScalarType::U32)
                .with("%", extent)
                .cast(ScalarType::U32, ScalarType::I32),
            _ => value(self),
        }
    }

    pub fn permuted(&mut self, thread: Expr, permutation: Permutation) -> Expr {
        let size = self.geometry.size();
        match permutation {
            Permutation::Identity => thread,
            Permutation::Pairs => thread.with("^", 1),
            Permutation::Reverse => atom(size - 1).infix("-", &thread),
            Permutation::Rotate => thread.with("+", 1).with("%", size),
            Permutation::Counter(depth) => thread.with("+", &self.scope().loops[depth].counter).with("%", size),
        }
    }

    fn own_index(&mut self, buffer: Buffer, kind: AccessKind, permutation: Permutation, is_mirrored: bool) -> Expr {
        let through_unsigned = |thread: Expr, ty: ScalarType, factor: u32| {
            thread.cast(ScalarType::I32, ty).with("*", factor).with("/", factor).cast(ty, ScalarType::I32)
        };
        // A program keeps to one of these, each of which holds twice the number of any thread.
        let unsigned = match self.wide.1 {
            2 if self.may_leave_model() => ScalarType::U8,
            8 if self.may_leave_model() => ScalarType::U16,
            _ => ScalarType::U32,
        };
        let (mut has_tile, depth) = (buffer.space == Space::Global, self.scope().loops.len().checked_sub(1));
        let is_at_cursor = self.scope().role == Role::Kernel && (self.scope().cursor == permutation);
        let within = if kind == AccessKind::Write && self.slips(Slip::Index) {
            match self.choices.weighted(&[
                1,
                1,
                2 * u32::from(self.geometry.height.is_some()),
                1,
                1,
                u32::from(has_tile),
                8 * u32::from(depth.is_some()),
            ]) {
                0 => atom(0),
                1 => self.thread().with("/", 2),
                2 => atom("thread.x"),
                3 => atom(self.choices.pick(&["lane", "warp"])),
                4 => through_unsigned(self.thread(), unsigned, 1 << (8 * unsigned.bytes() - 1)),
                5 => {
                    has_tile = false;
                    self.thread()
                }
                _ => {
                    let thread = self.thread();
                    self.permuted(thread, Permutation::Counter(depth.unwrap_or(0)))
                }
            }
        } else {
            let has_cursor = self.scope().declarations.iter().any(|it| it.starts_with("var at "));
            let thread = self.thread();
            match self.choices.weighted(&[12, 1, u32::from(is_at_cursor) * if has_cursor { 60 } else { 2 }]) {
                0 => self.permuted(thread, permutation),
                1 => {
                    let factor = if unsigned == ScalarType::U8 { 2 } else { 4 };
                    self.permuted(through_unsigned(thread, unsigned, factor), permutation)
                }
                _ => self.cursor(),
            }
        };
        if has_tile { self.block(is_mirrored).with("*", self.geometry.size()).infix("+", &within) } else { within }
    }

    /// The variable that holds the thread's own index under some permutation.
    pub fn cursor(&mut self) -> Expr {
        let thread = self.thread();
        self.declare(format!("var at = {thread};"));
        atom("at")
    }
}
