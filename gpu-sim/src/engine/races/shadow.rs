//! The accesses to each cell of a marked buffer that a later one may yet race with.
//!
//! A plain write that does not race comes after all of them, so one mark will do for those. Of each other kind a cell has
//! room for two. While whole barriers are the only order, that is enough: of three accesses that none of them orders, the
//! two in the widest group stay, since a barrier that orders both of them orders the third. Under any other order, the
//! second place holds the number of a [`Crowd`] once two will not do.

use super::Touch;
use super::clocks::Point;
use super::crowd::{Crowd, Member};
use super::epochs::{Epochs, History, Mark};
use super::order::Relation;
use crate::engine::access::Part;
use crate::engine::layout::Region;
use crate::ir::Space;
use crate::lanes::each_lane;

/// A number below this is no mark, since time starts at 1. Unless it is 0, it is one more than that of a crowd.
const FIRST_MARK: u64 = 1 << 28;

/// Each table is made when it is first needed, and its pages when they are first written.
pub struct Shadow {
    /// A cell has `1 << grain` bytes, as the smallest access so far did.
    grain: u32,
    /// By [`Touch`]: two marks for each cell, but only one of a write.
    marks: [Vec<u64>; Touch::ALL.len()],
    crowds: Vec<Crowd>,
    /// Those of the request in hand, in order.
    pub races: Vec<Race>,
}

impl Default for Shadow {
    fn default() -> Self {
        Self { grain: u32::MAX, marks: Default::default(), crowds: Vec::new(), races: Vec::new() }
    }
}

pub struct Request<'a, const W: usize> {
    pub region: &'a Region,
    pub part: &'a Part<'a, W>,
    pub touch: Touch,
    pub bytes: u32,
    pub first_thread: u32,
    /// The lanes that store what their cells hold already, where that is known.
    pub unchanged: u64,
}

/// One lane's access.
#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub region: &'a Region,
    pub offset: usize,
    pub bytes: u32,
    pub touch: Touch,
    pub mark: Mark,
}

/// The access in hand, the offset of its byte that races, and then the earlier access.
pub struct Race {
    pub current: (Touch, Mark),
    pub offset: usize,
    pub earlier: (Touch, Mark),
}

fn width(touch: Touch) -> usize {
    if touch == Touch::Write { 1 } else { 2 }
}

fn places(touch: Touch, cell: usize) -> std::ops::Range<usize> {
    width(touch) * cell..width(touch) * (cell + 1)
}

fn crowd_in(place: u64) -> Option<usize> {
    (1..FIRST_MARK).contains(&place).then(|| place as usize - 1)
}

/// No mark from before this races with anything now. In shared memory that is most of them.
#[inline(always)]
fn floor(region: &Region, epochs: &Epochs) -> u64 {
    Mark::new(if region.space == Space::Shared { epochs.synced } else { 1 }, 0, 0).0
}

/// Gives its place's content, or 0 if there is no room for it.
fn keep_crowd(crowds: &mut Vec<Crowd>, history: &mut History, crowd: Crowd) -> u64 {
    let has_number = (crowds.len() as u64) < FIRST_MARK - 1;
    if !history.take_room(if has_number { size_of::<Crowd>() + crowd.bytes() } else { usize::MAX }) {
        return 0;
    }
    crowds.push(crowd);
    crowds.len() as u64
}

impl Shadow {
    /// The size of the smallest access so far.
    pub fn smallest(&self) -> usize {
        1 << self.grain
    }

    /// Makes sure that there is a table for such an access, and says whether there was room.
    #[inline(always)]
    pub fn is_ready(&mut self, history: &mut History, region: &Region, bytes: u32, touch: Touch) -> bool {
        let grain = bytes.ilog2();
        grain >= self.grain && !self.marks[touch as usize].is_empty() || self.make_ready(history, region, grain, touch)
    }

    /// Makes cells of at most this grain, each with the marks of the cell that it was in.
    #[cold]
    fn make_ready(&mut self, history: &mut History, region: &Region, grain: u32, touch: Touch) -> bool {
        for other in Touch::ALL {
            let table = &mut self.marks[other as usize];
            if grain < self.grain && !table.is_empty() {
                let parts = 1 << (self.grain - grain);
                if !history.take_room((parts - 1) * size_of_val(&table[..])) {
                    return false;
                }
                *table = table
                    .chunks(width(other))
                    .flat_map(|marks| std::iter::repeat_n(marks, parts))
                    .flatten()
                    .copied()
                    .collect();
                for place in table.chunks_mut(parts * width(other)).flat_map(|cell| &mut cell[width(other)..]) {
                    if let Some(number) = crowd_in(*place) {
                        let copy = self.crowds[number].clone();
                        *place = keep_crowd(&mut self.crowds, history, copy);
                    }
                }
            }
        }
        self.grain = self.grain.min(grain);
        let length = width(touch) * region.bytes.div_ceil(1 << self.grain) as usize;
        let table = &mut self.marks[touch as usize];
        if table.is_empty() && history.take_room(length * size_of::<Mark>()) {
            *table = vec![0; length];
        }
        !history.is_full()
    }

    /// Whether no write that may yet race has changed these bytes. It must be [ready](Self::is_ready) for a write.
    pub fn is_at_rest(&self, region: &Region, epochs: &Epochs, offset: usize, bytes: u32) -> bool {
        let writes = &self.marks[Touch::Write as usize][offset >> self.grain..(offset + bytes as usize) >> self.grain];
        writes.iter().all(|&mark| mark < floor(region, epochs) || Mark(mark).is_idle())
    }

    /// Where whole barriers are the only order: checks and records each lane's access in turn.
    #[inline(never)]
    pub fn mark<const W: usize>(&mut self, history: &mut History, epochs: &Epochs, request: &Request<'_, W>) {
        match request.touch {
            Touch::Read => self.mark_as::<W, { Touch::Read as usize }>(history, epochs, request),
            Touch::Write => self.mark_as::<W, { Touch::Write as usize }>(history, epochs, request),
            Touch::Update => self.mark_as::<W, { Touch::Update as usize }>(history, epochs, request),
            Touch::StrongRead => self.mark_as::<W, { Touch::StrongRead as usize }>(history, epochs, request),
            Touch::NarrowUpdate | Touch::NarrowRead | Touch::Volatile => {
                unreachable!("a kernel with those follows all order")
            }
        }
    }

    #[inline(always)]
    fn mark_as<const W: usize, const TOUCH: usize>(
        &mut self,
        history: &mut History,
        epochs: &Epochs,
        &Request { region, part, bytes, first_thread, unchanged, .. }: &Request<'_, W>,
    ) {
        let touch = Touch::ALL[TOUCH];
        if !self.is_ready(history, region, bytes, touch) {
            return;
        }
        if region.space != Space::Shared {
            epochs.note_turn(history);
        }
        let history = &*history;
        let floor = floor(region, epochs);
        let spread = bytes.ilog2() - self.grain;
        for lane in each_lane(part.at.active) {
            let is_idle = touch == Touch::Write
                && unchanged >> lane & 1 == 1
                && self.is_at_rest(region, epochs, part.cells[lane % W] as usize * bytes as usize, bytes);
            let current = Mark::new(history.now, first_thread + lane as u32, part.access).idle_if(is_idle);
            let is_unordered = |mark: u64| mark >= floor && epochs.is_apart(history, Mark(mark), current);
            let first = (part.cells[lane % W] as usize) << spread;
            for cell in first..first + (1 << spread) {
                for &other in touch.wide_conflicts().iter().filter(|&&other| other != Touch::Volatile) {
                    for &mark in self.marks[other as usize].get(places(other, cell)).unwrap_or_default() {
                        if is_unordered(mark) {
                            let offset = cell << self.grain;
                            self.races.push(Race { current: (touch, current), offset, earlier: (other, Mark(mark)) });
                        }
                    }
                }
                match &mut self.marks[TOUCH][places(touch, cell)] {
                    [first, second] if is_unordered(*first) => {
                        let group = |other| epochs.group(history, Mark(*first), other);
                        if !is_unordered(*second) || group(current) > group(Mark(*second)) {
                            *second = current.0;
                        }
                    }
                    marks => marks[0] = current.0,
                }
            }
        }
    }

    fn cells(&self, visit: Visit<'_>) -> std::ops::Range<usize> {
        visit.offset >> self.grain..(visit.offset + visit.bytes as usize) >> self.grain
    }

    /// Under any order: looks for earlier accesses that this one races with. It must be [ready](Self::is_ready).
    pub fn check(&mut self, relation: &mut Relation<'_>, visit: Visit<'_>) {
        let Visit { touch, mark: current, .. } = visit;
        let floor = floor(visit.region, relation.epochs);
        for cell in self.cells(visit) {
            for &other in touch.wide_conflicts().iter().chain(touch.narrow_conflicts()) {
                let spares_block = [touch, other].iter().all(|&each| each.is_strong() && each != Touch::Volatile);
                for &place in self.marks[other as usize].get(places(other, cell)).unwrap_or_default() {
                    let found = match crowd_in(place) {
                        Some(number) => {
                            self.crowds[number].expire(floor);
                            self.crowds[number].unordered(relation, current, spares_block)
                        }
                        None if place < floor => None,
                        None if spares_block && relation.epochs.is_own(relation.history, Mark(place).time()) => None,
                        None => Some(Mark(place)).filter(|&earlier| !relation.is_before(earlier, current)),
                    };
                    if let Some(earlier) = found {
                        self.races.push(Race {
                            current: (touch, current),
                            offset: cell << self.grain,
                            earlier: (other, earlier),
                        });
                    }
                }
            }
        }
    }

    /// Records an access that has been [checked](Self::check). A strong write that a read may observe has a `point`.
    pub fn record(&mut self, relation: &mut Relation<'_>, visit: Visit<'_>, point: Point) {
        let Visit { touch, mark: current, .. } = visit;
        let floor = floor(visit.region, relation.epochs);
        for cell in self.cells(visit) {
            if touch == Touch::Write {
                self.clear(cell);
                self.marks[touch as usize][cell] = current.0;
                continue;
            }
            let Relation { history, epochs, .. } = relation;
            let is_unordered = |mark: u64| mark >= floor && epochs.is_apart(history, Mark(mark), current);
            let [first, second] = &mut self.marks[touch as usize][places(touch, cell)] else {
                unreachable!("it has two")
            };
            if crowd_in(*second).is_none() {
                let group = |other| epochs.group(history, Mark(*first), other);
                let is_plain = point == Point::default();
                if is_plain && !is_unordered(*first) {
                    *first = current.0;
                    continue;
                } else if is_plain && !is_unordered(*second) {
                    *second = current.0;
                    continue;
                } else if is_plain && relation.grid.is_nested {
                    *second = if group(current) > group(Mark(*second)) { current.0 } else { *second };
                    continue;
                }
                let mut marks = [std::mem::take(first), *second];
                marks.sort_unstable();
                let earlier = marks.into_iter().filter(|&mark| mark >= floor).map(Mark);
                *second = keep_crowd(&mut self.crowds, history, Crowd::of(earlier));
            }
            let Some(number) = crowd_in(*second) else { return };
            let crowd = &mut self.crowds[number];
            crowd.expire(floor);
            crowd.add(relation, Member { mark: current, point }, touch.is_strong() && relation.grid.needs.has_narrow);
        }
    }

    fn clear(&mut self, cell: usize) {
        for other in Touch::ALL {
            for place in self.marks[other as usize].get_mut(places(other, cell)).unwrap_or_default() {
                match crowd_in(*place) {
                    Some(number) => self.crowds[number].clear(),
                    None if *place == 0 => {}
                    None => *place = 0,
                }
            }
        }
    }
}
