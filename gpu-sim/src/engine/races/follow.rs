//! Takes each lane's access through happens-before and the shadow, in a kernel that has more order than whole barriers.

use super::Touch;
use super::clocks::Point;
use super::epochs::Mark;
use super::messages::{Cell, Message};
use super::needs::Role;
use super::order::Relation;
use super::shadow::{Request, Shadow, Visit};
use crate::engine::layout::Region;
use crate::ir::{AccessKind, Order, Space};
use crate::lanes::each_lane;

/// A request to one region.
pub struct Follower<'a> {
    pub relation: Relation<'a>,
    pub region: &'a Region,
    pub position: usize,
    /// There if the region is marked.
    pub shadow: Option<&'a mut Shadow>,
}

impl Follower<'_> {
    fn cell(&self, offset: usize) -> Cell {
        Cell { region: self.position as u32, offset: offset as u32, is_shared: self.region.space == Space::Shared }
    }

    /// It says whether there is room to record such an access.
    fn prepare(&mut self, bytes: u32, touch: Touch) -> bool {
        let Relation { history, epochs, .. } = &mut self.relation;
        let Some(shadow) = &mut self.shadow else { return !history.is_full() };
        epochs.note_turn(history);
        shadow.is_ready(history, self.region, bytes, touch) && !history.is_full()
    }

    /// The plain accesses of a request to a marked buffer.
    pub fn plain<const W: usize>(&mut self, request: &Request<'_, W>, warp: usize) {
        let &Request { region, part, touch, bytes, first_thread, unchanged } = request;
        if !self.prepare(bytes, touch) {
            return;
        }
        self.relation.work_under_lock(first_thread as usize, part.at.active);
        self.relation.touched(warp, part.at.active);
        for lane in each_lane(part.at.active) {
            let offset = part.cells[lane % W] as usize * bytes as usize;
            let mark = Mark::new(self.relation.history.now, first_thread + lane as u32, part.access);
            let shadow = self.shadow.as_mut().expect("it is marked");
            let is_idle = unchanged >> lane & 1 == 1 && shadow.is_at_rest(region, self.relation.epochs, offset, bytes);
            let visit = Visit { region, offset, bytes, touch, mark: mark.idle_if(is_idle) };
            shadow.check(&mut self.relation, visit);
            shadow.record(&mut self.relation, visit, Point::default());
            if touch == Touch::Write {
                for start in (offset..offset + bytes as usize).step_by(shadow.smallest()) {
                    self.relation.forget(self.cell(start));
                }
            }
        }
    }

    /// One thread's strong access, by this instruction to so many bytes. A compare-and-swap that fails has no `writes`.
    ///
    /// What it acquires is before the access itself. What it only observes is before what follows.
    pub fn strong(
        &mut self,
        role: Role,
        (thread, access): (usize, usize),
        (offset, bytes): (usize, u32),
        writes: bool,
    ) {
        let touch = Touch::strong(role, self.region.space, writes);
        if !self.prepare(bytes, touch) {
            return;
        }
        let cell = self.cell(offset);
        let relation = &mut self.relation;
        if role.strength.order == Order::Sc {
            relation.fence(thread, role.strength);
        }
        let carries = relation.grid.needs.releases || relation.grid.follows_loads;
        if self.region.space == Space::Local || self.shadow.is_none() && !carries {
            return;
        }
        let message = relation.message(cell, role);
        if role.observes {
            let is_handed = |&message: &Message| !(role.locks && writes) || relation.was_held_safely(message);
            relation.receive(thread, cell, role, message.filter(is_handed));
        }
        let mark = Mark::new(relation.history.now, thread as u32, access);
        let visit = Visit { region: self.region, offset, bytes, touch, mark };
        let size = relation.epochs.warp_size();
        if let Some(shadow) = &mut self.shadow {
            let known = relation.wake(thread);
            if role.strength.is_legacy {
                let own = &mut relation.block.threads[thread];
                relation.grid.clocks.join(&mut own.known, own.glimpsed);
            }
            shadow.check(relation, visit);
            relation.block.threads[thread].known = known;
            if role.is_volatile && !relation.holds_lock(thread, cell)
                || role.effect == AccessKind::Read && !role.acquires
            {
                relation.work_under_lock(thread, 1);
            }
            message.filter(|_| role.observes).into_iter().for_each(|message| relation.observe(thread, message));
            // Whoever acquires a release observes it too, so it needs no publishing, unless a weaker write can carry it.
            if relation.grid.needs.mixes_writes {
                relation.touched(thread / size, 1 << (thread % size));
            }
        }
        let is_marked = self.shadow.is_some();
        let point = match role.effect {
            AccessKind::Write | AccessKind::Update if writes => relation.send(thread, cell, role, message, is_marked),
            _ => Point::default(),
        };
        if let Some(shadow) = &mut self.shadow {
            shadow.record(relation, visit, point);
            relation.touched(thread / size, 1 << (thread % size));
        }
    }
}
