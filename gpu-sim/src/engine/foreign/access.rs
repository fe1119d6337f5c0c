//! Loads, stores and atomics through pointers. Memory is kept as 32-bit words, and a lane moves up to four.

use fearless_simd::Simd;

use super::super::access::gather;
use super::super::memory::{Cells, Word};
use super::super::registers::{File, Lane};
use super::super::{Context, Handler, Step, Stepped, Warp, vectorised};
use super::pointers::{Part, Served};
use super::sanitizer;
use crate::cost::{Cost, Footprint, Pattern};
use crate::ir::Space;
use crate::ir::foreign::{Access, Verb};
use crate::lanes::{Isa, each_lane, first_lanes, from_fn};
use crate::paths::{Path, took};

/// What each lane moves: its first words, then its second, and so on. Less than a word is in the low bits.
type Words<const W: usize, const N: usize> = [[u32; W]; N];

/// The commonest size has a copy of its own, in which the rest folds away.
pub fn handler<S: Isa, const W: usize>(access: &Access) -> Handler<W> {
    if access.element == 4 && access.count == 1 && !matches!(access.verb, Verb::Update { .. }) {
        vectorised!(|simd, warp, context, step| serve::<S, W, 1>(simd, warp, context, step))
    } else {
        vectorised!(|simd, warp, context, step| serve::<S, W, 4>(simd, warp, context, step))
    }
}

#[inline(always)]
fn serve<S: Simd, const W: usize, const N: usize>(
    simd: S,
    warp: &mut Warp<W>,
    context: &mut Context<'_, W>,
    step: &Step<W>,
) -> Stepped {
    took(Path::AnyPointers);
    let Some(access) = step.pointer_access() else { return Ok(()) };
    let bytes = if N == 1 { 4 } else { access.bytes() };
    let (mut words, mut left, mut is_uniform) = ([[0; W]; N], warp.active, false);
    let mut split = Vec::new();
    if matches!(access.verb, Verb::Store) {
        pack(warp, step, access, &mut words);
    }
    while left != 0 {
        let part = context.part(simd, warp, step, access, left)?;
        left &= !part.lanes;
        let ((cells, size), meter) = (context.cells_of(warp, &part, access), meter_of(step, access, part.space));
        let at = Footprint::new(simd, &cells, part.lanes, part.is_uniform && part.space != Space::Local);
        let (places, stride) = context.words_of(warp, &part);
        if context.foreign.sanitizer.is_some() {
            sanitizer::check(warp, context, access, meter as u32, &part, (&places, stride))?;
        }
        let mut cost = Cost::default();
        if part.lanes == warp.active {
            cost = count(simd, context, access, meter, &part, at);
            is_uniform = at.pattern == Pattern::Uniform && matches!(access.verb, Verb::Load);
        } else {
            let start = context.regions[part.buffer].address;
            split.extend(each_lane(part.lanes).map(|it| (meter, it, start + u64::from(cells[it]) * u64::from(size))));
        }
        let Part { buffer, space, lanes, .. } = part;
        context.foreign.served = Served { buffer, space, lanes, cells, bytes: size, pattern: at.pattern, cost };
        match &access.verb {
            Verb::Load if bytes == 4 && part.lanes == warp.active => {
                load_word(simd, context, buffer, at, &mut words[0])
            }
            Verb::Store if bytes == 4 => store_word(context, buffer, at, &words[0]),
            _ => move_each(warp, context, step, &part, (&places, stride), &mut words),
        }
    }
    if !split.is_empty() {
        count_split(context, access, &split);
    }
    if access.polls() {
        context.foreign.mailboxes[context.foreign.warp].saw(warp.active, &context.foreign.served.cells, &words[0]);
    }
    match step.decoded().targets[..] {
        [(File::Narrow, to)] if bytes == 4 => u32::write(simd, warp, to, words[0], is_uniform),
        _ => unpack(simd, warp, step, access, &words, is_uniform),
    }
    Ok(())
}

#[inline(always)]
fn meter_of<const W: usize>(step: &Step<W>, access: &Access, space: Space) -> usize {
    step.access as usize + if access.space.is_some() { 0 } else { space as usize }
}

/// Counts a request to one buffer, and gives its cost.
#[inline(always)]
fn count<S: Simd, const W: usize>(
    simd: S,
    context: &mut Context<'_, W>,
    access: &Access,
    meter: usize,
    part: &Part<W>,
    at: Footprint<'_, W>,
) -> Cost {
    let meter = &mut context.meters[meter];
    let before = meter.spent.cost;
    meter.spent.requests += 1;
    meter.spent.lanes += u64::from(part.lanes.count_ones());
    if matches!(access.verb, Verb::Update { .. }) {
        meter.spent.collisions += u64::from((part.lanes ^ at.leaders(simd, 0)).count_ones());
    } else if part.space == Space::Shared {
        meter.add_shared(simd, context.machine, at);
    } else {
        meter.add(simd, context.machine, &mut context.cache, context.regions[part.buffer].address, at);
    }
    meter.spent.cost.since(before)
}

/// Counts a request whose lanes are in several buffers, given each one's meter and address. It is one for each space.
#[cold]
fn count_split<const W: usize>(context: &mut Context<'_, W>, access: &Access, split: &[(usize, usize, u64)]) {
    let mut meters: Vec<_> = split.iter().map(|it| it.0).collect();
    meters.sort_unstable();
    meters.dedup();
    for number in meters {
        let (meter, mut addresses) = (&mut context.meters[number], [None; W]);
        let before = meter.spent.cost;
        for &(_, lane, address) in split.iter().filter(|it| it.0 == number) {
            let collides = matches!(access.verb, Verb::Update { .. }) && addresses.contains(&Some(address));
            meter.spent.collisions += u64::from(collides);
            meter.spent.lanes += 1;
            addresses[lane] = Some(address);
        }
        meter.spent.requests += 1;
        if !matches!(access.verb, Verb::Update { .. }) {
            meter.add_plainly(context.machine, &mut context.cache, &addresses);
        }
        context.foreign.served.cost += meter.spent.cost.since(before);
    }
}

#[inline(always)]
pub fn load_word<S: Simd, const W: usize>(
    simd: S,
    context: &mut Context<'_, W>,
    buffer: usize,
    at: Footprint<'_, W>,
    values: &mut [u32; W],
) {
    let plain: &[u32] = match &context.regions[buffer].cells {
        Cells::ReadOnly(words) => bytemuck::cast_slice(words),
        Cells::Scratch => context.scratch.cells(buffer),
        cells => return gather(simd, u32::atomics(cells), at, u32::load, values),
    };
    gather(simd, plain, at, |&word| word, values);
}

#[inline(always)]
pub fn store_word<const W: usize>(
    context: &mut Context<'_, W>,
    buffer: usize,
    at: Footprint<'_, W>,
    values: &[u32; W],
) {
    let is_whole = at.pattern == Pattern::Run && at.active == first_lanes(W as u32);
    let each = each_lane(at.active).map(|lane| (at.offsets[lane % W] as usize, values[lane % W]));
    match (&context.regions[buffer].cells, is_whole) {
        (Cells::Scratch, true) => context.scratch.cells(buffer)[at.first as usize..][..W].copy_from_slice(values),
        (Cells::Scratch, false) => {
            let cells = context.scratch.cells(buffer);
            each.for_each(|(place, value)| cells[place] = value);
        }
        (cells, true) => {
            u32::atomics(cells)[at.first as usize..][..W].iter().zip(values).for_each(|(to, it)| it.store(to))
        }
        (cells, false) => {
            let cells = u32::atomics(cells);
            each.for_each(|(place, value)| value.store(&cells[place]));
        }
    }
}

/// The words of one buffer.
trait Store {
    fn get(&self, place: usize) -> u32;
    fn set(&mut self, place: usize, word: u32);
    /// Gives the old word.
    fn change(&mut self, place: usize, change: impl Fn(u32) -> u32) -> u32 {
        let old = self.get(place);
        self.set(place, change(old));
        old
    }
}

impl Store for &[u32] {
    fn get(&self, place: usize) -> u32 {
        self[place]
    }

    fn set(&mut self, _: usize, _: u32) {
        unreachable!("a store to constant memory has faulted");
    }
}

impl Store for &mut [u32] {
    fn get(&self, place: usize) -> u32 {
        self[place]
    }

    fn set(&mut self, place: usize, word: u32) {
        self[place] = word;
    }
}

impl Store for &[<u32 as Word>::Atomic] {
    fn get(&self, place: usize) -> u32 {
        u32::load(&self[place])
    }

    fn set(&mut self, place: usize, word: u32) {
        word.store(&self[place]);
    }

    /// Another worker may be writing other bytes of the word.
    fn change(&mut self, place: usize, change: impl Fn(u32) -> u32) -> u32 {
        u32::update(&self[place], |old| change(old as u32).into()) as u32
    }
}

#[inline(never)]
fn move_each<const W: usize>(
    warp: &Warp<W>,
    context: &mut Context<'_, W>,
    step: &Step<W>,
    part: &Part<W>,
    places: (&[u32; W], u32),
    words: &mut [[u32; W]],
) {
    match &context.regions[part.buffer].cells {
        Cells::ReadOnly(all) => move_in(bytemuck::cast_slice::<_, u32>(all), warp, step, part, places, words),
        Cells::Scratch => move_in(context.scratch.cells::<u32>(part.buffer), warp, step, part, places, words),
        cells => move_in(u32::atomics(cells), warp, step, part, places, words),
    }
}

fn move_in<const W: usize>(
    mut store: impl Store,
    warp: &Warp<W>,
    step: &Step<W>,
    part: &Part<W>,
    (places, stride): (&[u32; W], u32),
    words: &mut [[u32; W]],
) {
    let Some(access) = step.pointer_access() else { return };
    let (bytes, operands) = (access.bytes(), &step.decoded().operands[1..]);
    let (mask, stride) = (u32::MAX >> (32 - 8 * bytes.min(4)), stride as usize);
    let each = || each_lane(part.lanes).map(|it| (it % W, places[it % W] as usize, 8 * (part.offsets[it % W] % 4)));
    for (number, words) in words.iter_mut().enumerate().take(bytes.div_ceil(4) as usize) {
        let skip = number * stride;
        match access.verb {
            Verb::Load => each().for_each(|(lane, at, shift)| words[lane] = store.get(at + skip) >> shift & mask),
            Verb::Store if bytes >= 4 => each().for_each(|(lane, at, _)| store.set(at + skip, words[lane])),
            Verb::Store => each().for_each(|(lane, at, shift)| {
                store.change(at, |old| old & !(mask << shift) | (words[lane] & mask) << shift);
            }),
            Verb::Update { .. } => {}
        }
    }
    let Verb::Update { function, .. } = &access.verb else { return };
    for (lane, at, shift) in each() {
        let operand = |number: usize| operands.get(number).map_or(0, |&(file, slot)| warp.get(file, slot, lane));
        let updated = |old| function.0([old, operand(0), operand(1), (part.space == Space::Global).into()]);
        if bytes == 8 {
            // Blocks with such an update run one at a time, so its halves can be apart.
            (words[0][lane], words[1][lane]) = (store.get(at), store.get(at + 1));
            let new = updated(u64::from(words[1][lane]) << 32 | u64::from(words[0][lane]));
            store.set(at, new as u32);
            store.set(at + 1, (new >> 32) as u32);
        } else {
            let change =
                |old: u32| old & !(mask << shift) | (updated((old >> shift & mask).into()) as u32 & mask) << shift;
            words[0][lane] = store.change(at, change) >> shift & mask;
        }
    }
}

/// Puts a store's elements side by side.
#[inline(always)]
fn pack<const W: usize, const N: usize>(warp: &Warp<W>, step: &Step<W>, access: &Access, words: &mut Words<W, N>) {
    for (number, &(file, slot)) in step.decoded().operands[1..].iter().enumerate() {
        let start = number * access.element as usize;
        if file == File::Narrow && access.element == 4 {
            words[start / 4 % N] = u32::register(warp, slot).lanes;
            continue;
        }
        let (bits, mask) = (warp.bits((file, slot)), u32::MAX >> (32 - 8 * access.element.min(4)));
        words[start / 4 % N] =
            from_fn(|lane| words[start / 4 % N][lane] | (bits[lane] as u32 & mask) << (8 * (start % 4)));
        if access.element == 8 {
            words[(start / 4 + 1) % N] = from_fn(|lane| (bits[lane] >> 32) as u32);
        }
    }
}

/// Gives each target its element.
#[inline(always)]
fn unpack<S: Simd, const W: usize, const N: usize>(
    simd: S,
    warp: &mut Warp<W>,
    step: &Step<W>,
    access: &Access,
    words: &Words<W, N>,
    is_uniform: bool,
) {
    let width = 8 * access.element;
    for (number, &(file, to)) in step.decoded().targets.iter().enumerate() {
        let start = number * access.element as usize;
        let (low, high) = (&words[start / 4 % N], &words[(start / 4 + 1) % N]);
        let bits: [u64; W] = from_fn(|lane| {
            let element = (u64::from(high[lane]) << 32 | u64::from(low[lane])) >> (8 * (start % 4)) << (64 - width);
            element >> (64 - width) | (element as i64 >> 63) as u64 & access.sign_fill
        });
        match file {
            File::Wide => u64::write(simd, warp, to, bits, is_uniform),
            _ => u32::write(simd, warp, to, from_fn(|lane| bits[lane] as u32), is_uniform),
        }
    }
}
