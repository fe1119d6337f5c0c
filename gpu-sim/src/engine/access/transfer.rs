//! Moves the data of a request that has been resolved and counted.

use super::{Part, fields, unwritten};
use crate::cost::{Footprint, Pattern};
use crate::engine::cells::POISON;
use crate::engine::context::Context;
use crate::engine::layout::Region;
use crate::engine::prepare::Route;
use crate::engine::registers::{Place, Registers};
use crate::engine::speculation::Setback;
use crate::engine::{Stepped, races, undefined};
use crate::formula::{Format, Round};
use crate::ir::{AccessKind, Space, Type, Update, Verb};
use crate::lanes::{Isa, Word, each_lane, from_fn, pack};

/// What a warp's strong reads have given.
#[derive(Clone, Copy, Default)]
pub struct Polled {
    /// The sum of a hash of each request's lanes, cells and values.
    pub sum: u64,
    /// The last one's access, its first lane, and that lane's region and cell.
    pub last: Option<(usize, usize, usize, u32)>,
}

/// Where a byte of a region is kept. Local memory interleaves the words of a warp's lanes.
#[inline(always)]
pub fn stored_at<const W: usize>(context: &Context<'_, '_, W>, region: usize, lane: usize, offset: usize) -> usize {
    let region = &context.work.layout.regions[region];
    if region.space != Space::Local {
        return offset;
    }
    let start = context.first_thread() as usize * region.padded.div_ceil(4) as usize;
    4 * (start + offset / 4 * context.work.machine.warp as usize + lane) + offset % 4
}

/// How many of a lane's bytes come before one element of its vector, and the size of that.
#[inline(always)]
pub fn place_of_element(region: &Region, route: &Route, element: usize) -> (usize, usize) {
    match region.record.as_ref().zip(route.access.piece.as_ref()) {
        Some((record, piece)) => {
            let field = &record.fields[piece.fields.start + element];
            ((field.offset - piece.bytes.start) as usize, field.ty.bytes() as usize)
        }
        None => (element * route.access.element as usize, route.access.element as usize),
    }
}

/// If the request `is_split`, the lanes of its other parts count as idle, and every write must keep them.
#[inline(always)]
pub fn transfer<S: Isa, const W: usize>(
    simd: S,
    registers: &mut Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    part: Part<'_, W>,
    is_split: bool,
) -> Stepped {
    let route = &context.work.code.routes[part.access];
    let is_strong = route.access.strength.is_some();
    if is_strong {
        context.log_lanes(part.at.active)?;
    }
    let writers = match route.access.element {
        _ if route.access.piece.is_some() && route.access.count() > 1 => {
            return fields::transfer(simd, registers, context, part, is_split);
        }
        1 => transfer_as::<S, W, u8>(simd, registers, context, part, is_split),
        2 => transfer_as::<S, W, u16>(simd, registers, context, part, is_split),
        4 => transfer_as::<S, W, u32>(simd, registers, context, part, is_split),
        _ => transfer_as::<S, W, u64>(simd, registers, context, part, is_split),
    }?;
    if is_strong && context.races.follows_order {
        races::synchronise(context, &part, writers)?;
    }
    if route.access.is_asynchronous && context.work.sanitizes {
        undefined::begin_copy(context, part);
    }
    if route.polls {
        poll(registers, context, route, part);
    }
    Ok(())
}

/// Gives the lanes that have written. It is exact only where the search for races follows order.
#[cfg_attr(not(debug_assertions), inline(always))]
fn transfer_as<S: Isa, const W: usize, T: Word>(
    simd: S,
    registers: &mut Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    part: Part<'_, W>,
    is_split: bool,
) -> Stepped<u64> {
    let route = &context.work.code.routes[part.access];
    let port = &context.ports[part.access];
    let region = port.region;
    let traps_unwritten = port.traps_unwritten;
    let is_apart = port.space == Space::Local && (size_of::<T>(), route.access.count()) != (4, 1);
    let mut is_doubtful = port.has_fragments || size_of::<T>() < 4;
    let mut room = [0; W];
    match &route.access.verb {
        Verb::Load => {
            for (element, &target) in route.targets.iter().enumerate() {
                let values: [T; W] = if is_apart {
                    read_local(context, region, part, route, element)
                } else {
                    context.cells[region].gather(of_element(part, route, element, &mut room))
                };
                is_doubtful |= traps_unwritten && has_poison(simd, &values, part.at.active);
                give(simd, registers, route, (target, is_split), &values);
            }
        }
        Verb::Store => {
            for (element, &value) in route.values.iter().enumerate() {
                let values = registers.bits::<T>(value);
                is_doubtful |= traps_unwritten && has_poison(simd, &values, part.at.active);
                if is_apart {
                    write_local(context, region, part, route, element, &values);
                } else {
                    context.cells[region].scatter(of_element(part, route, element, &mut room), &values);
                }
            }
            if traps_unwritten && is_doubtful {
                unwritten::note(context, part.access, part.cells, part.at.active);
            }
            return Ok(part.at.active);
        }
        verb => {
            let mut operands = [[T::default(); W]; 2];
            for (operand, &value) in operands.iter_mut().zip(&route.values) {
                *operand = registers.bits(value);
            }
            let mut olds = [T::default(); W];
            update(simd, context, part, verb, &operands, &mut olds)?;
            if let Some(&target) = route.targets.first() {
                give(simd, registers, route, (target, is_split), &olds);
            }
            let mut writers = if route.access.effect() == AccessKind::Read { 0 } else { part.at.active };
            if context.races.follows_order && route.access.is_compare_and_swap() {
                writers &= pack::<S, W>(simd, |lane| swaps(verb, olds[lane].into(), operands[0][lane].into()));
            }
            return Ok(writers);
        }
    }
    if traps_unwritten && is_doubtful {
        unwritten::check(context, part.access, part.cells, part.at.active)?;
    }
    Ok(0)
}

/// Widens what has been read into its register.
#[inline(always)]
pub fn give<S: Isa, const W: usize, T: Word>(
    simd: S,
    registers: &mut Registers<'_, W>,
    route: &Route,
    (target, is_split): (Place, bool),
    values: &[T; W],
) {
    let target = Place { merges: target.merges | is_split, ..target };
    let spare = 64 - 8 * size_of::<T>();
    match route.access.sign_fill {
        0 => registers.set(
            simd,
            target,
            #[inline(always)]
            |lane| values[lane].into(),
        ),
        fill => registers.set(
            simd,
            target,
            #[inline(always)]
            |lane| {
                let bits: u64 = values[lane].into();
                bits | ((bits << spare) as i64 >> 63) as u64 & fill
            },
        ),
    }
}

#[inline(always)]
pub fn has_poison<S: Isa, const W: usize, T: Word>(simd: S, values: &[T; W], lanes: u64) -> bool {
    let is_poison = |bits: u64| (bits as u32 == POISON) | ((bits >> 32) as u32 == POISON);
    pack::<S, W>(simd, |lane| is_poison(values[lane].into())) & lanes != 0
}

/// The cells of one element of each lane's vector.
#[inline(always)]
fn of_element<'a, const W: usize>(
    part: Part<'a, W>,
    route: &Route,
    element: usize,
    room: &'a mut [u32; W],
) -> Footprint<'a, W> {
    let count = route.access.count();
    if count == 1 {
        return part.at;
    }
    *room = from_fn(|lane| part.cells[lane].wrapping_mul(count).wrapping_add(element as u32));
    let pattern = if part.at.pattern == Pattern::Uniform { Pattern::Uniform } else { Pattern::Scattered };
    Footprint { offsets: room, active: part.at.active, first: part.at.first * count + element as u32, pattern }
}

/// For each active lane, where its element starts in local memory. A second word is a warp's words further on.
#[inline(always)]
fn in_local<const W: usize>(
    context: &Context<'_, '_, W>,
    region: usize,
    part: Part<'_, W>,
    route: &Route,
    element: usize,
) -> [usize; W] {
    let (before, _) = place_of_element(&context.work.layout.regions[region], route, element);
    let offset = |lane: usize| part.cells[lane] as usize * route.access.bytes() as usize + before;
    from_fn(|lane| stored_at(context, region, lane, offset(lane)))
}

#[inline(never)]
pub fn read_local<const W: usize, T: Word>(
    context: &Context<'_, '_, W>,
    region: usize,
    part: Part<'_, W>,
    route: &Route,
    element: usize,
) -> [T; W] {
    let cells = &context.cells[region];
    let starts = in_local(context, region, part, route, element);
    let mut values = [T::default(); W];
    for lane in each_lane(part.at.active) {
        let word = |further: u32| u64::from(cells.get::<u32>(starts[lane % W] / 4 + further as usize));
        values[lane % W] = match size_of::<T>() {
            8 => T::from_low_bits(word(context.work.machine.warp) << 32 | word(0)),
            size => cells.get(starts[lane % W] / size),
        };
    }
    values
}

#[inline(never)]
pub fn write_local<const W: usize, T: Word>(
    context: &mut Context<'_, '_, W>,
    region: usize,
    part: Part<'_, W>,
    route: &Route,
    element: usize,
    values: &[T; W],
) {
    let starts = in_local(context, region, part, route, element);
    let cells = &mut context.cells[region];
    for lane in each_lane(part.at.active) {
        let start = starts[lane % W];
        let bits: u64 = values[lane % W].into();
        if size_of::<T>() == 8 {
            cells.set(start / 4, bits as u32);
            cells.set(start / 4 + context.work.machine.warp as usize, (bits >> 32) as u32);
        } else {
            cells.set(start / size_of::<T>(), values[lane % W]);
        }
    }
}

/// Does an atomic, and gives the old values.
#[inline(always)]
fn update<S: Isa, const W: usize, T: Word>(
    simd: S,
    context: &mut Context<'_, '_, W>,
    part: Part<'_, W>,
    verb: &Verb,
    [first, second]: &[[T; W]; 2],
    olds: &mut [T; W],
) -> Stepped {
    let route = &context.work.code.routes[part.access];
    let lanes = part.at.active;
    let &super::Port { region, space, traps_unwritten, has_fragments, .. } = &context.ports[part.access];
    if let Some(claims) = &mut context.claims
        && space == Space::Global
        && context.work.guess.defers(route)
    {
        // Whether the cell has been written may depend on updates that are only logged so far.
        if traps_unwritten && has_poison(simd, &context.cells[region].gather::<W, T>(part.at), lanes) {
            return Err(Setback::Conflict.into());
        }
        return claims.defer(region, part, first);
    }
    let is_doubtful = traps_unwritten && (has_fragments || space == Space::Local);
    let reads = traps_unwritten && route.access.effect() != AccessKind::Write;
    if reads && (is_doubtful || has_poison(simd, &context.cells[region].gather::<W, T>(part.at), lanes)) {
        unwritten::check(context, part.access, part.cells, lanes)?;
    }
    let is_global = space == Space::Global;
    let mut news = [T::default(); W];
    if space == Space::Local {
        *olds = read_local(context, region, part, route, 0);
        news = from_fn(|lane| updated(verb, is_global, olds[lane], [first[lane], second[lane]]));
        write_local::<W, T>(context, region, part, route, 0, &news);
    } else {
        // With a loop of its own for the commonest, the choice of operation folds away.
        macro_rules! each_lane {
            ($verb:expr) => {
                context.cells[region].update(
                    part.at,
                    #[inline(always)]
                    |lane, old| {
                        olds[lane] = old;
                        news[lane] = updated($verb, is_global, old, [first[lane], second[lane]]);
                        news[lane]
                    },
                )
            };
        }
        match *verb {
            Verb::Update(Update::Add, ty) if ty.is_integer() => each_lane!(&Verb::Update(Update::Add, Type::U64)),
            _ => each_lane!(verb),
        }
    }
    if is_doubtful || traps_unwritten && has_poison(simd, &news, lanes) {
        unwritten::note(context, part.access, part.cells, lanes);
    }
    Ok(())
}

/// A cell's new value.
#[inline(always)]
pub fn updated<T: Word>(verb: &Verb, is_global: bool, old: T, operands: [T; 2]) -> T {
    let old: u64 = old.into();
    let [value, new]: [u64; 2] = operands.map(T::into);
    let (update, ty) = match *verb {
        Verb::Update(update, ty) => (update, ty),
        Verb::Apply { ref formula, .. } => return T::from_low_bits(formula.evaluate([old, value, new, 0])),
        Verb::Load | Verb::Store => unreachable!("it is an update"),
    };
    // Flipping the sign bit makes the unsigned order the signed one. A negative float has its other bits flipped too.
    let sign = u64::from(ty.is_signed() || ty.is_float()) << (8 * size_of::<T>() - 1);
    let rank = |&bits: &u64| if ty.is_float() && bits & sign != 0 { !bits & (sign - 1) } else { bits ^ sign };
    let single = |bits: u64| f32::from_bits(bits as u32);
    let flushed = |number: f32| if is_global && number.is_subnormal() { 0f32.copysign(number) } else { number };
    T::from_low_bits(match (update, ty) {
        (Update::AddFlushing, _) => match flushed(flushed(single(old)) + flushed(single(value))) {
            sum if sum.is_nan() => 0x7fff_ffff,
            sum => sum.to_bits().into(),
        },
        (Update::Add, Type::F16) => {
            Format::Half.narrow(Format::Half.widen(old) + Format::Half.widen(value), Round::Nearest)
        }
        (Update::Add, Type::F32) => (single(old) + single(value)).to_bits().into(),
        (Update::Add, Type::F64) => (f64::from_bits(old) + f64::from_bits(value)).to_bits(),
        (Update::Add, _) => old.wrapping_add(value),
        (Update::Min | Update::Max, _) if is_nan(ty, old) => value,
        (Update::Min | Update::Max, _) if is_nan(ty, value) => old,
        (Update::Min, _) => std::cmp::min_by_key(old, value, rank),
        (Update::Max, _) => std::cmp::max_by_key(old, value, rank),
        (Update::And, _) => old & value,
        (Update::Or, _) => old | value,
        (Update::Xor, _) => old ^ value,
        (Update::Inc, _) if old >= value => 0,
        (Update::Inc, _) => old + 1,
        (Update::Dec, _) if old == 0 || old > value => value,
        (Update::Dec, _) => old - 1,
        (Update::Exch | Update::Store, _) => value,
        (Update::Cas, _) if swaps(verb, old, value) => new,
        (Update::Cas | Update::Load, _) => old,
    })
}

/// Whether a compare-and-swap finds what it expects.
#[inline(always)]
fn swaps(verb: &Verb, old: u64, expected: u64) -> bool {
    old == expected || matches!(*verb, Verb::Update(_, ty) if is_nan(ty, old) && is_nan(ty, expected))
}

#[inline(always)]
fn is_nan(ty: Type, bits: u64) -> bool {
    match ty {
        Type::F16 => bits & !Format::Half.sign() > Format::Half.infinity(),
        Type::F32 => f32::from_bits(bits as u32).is_nan(),
        Type::F64 => f64::from_bits(bits).is_nan(),
        _ => false,
    }
}

/// Notes what a strong read has given.
#[inline(always)]
fn poll<const W: usize>(
    registers: &Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    route: &Route,
    part: Part<'_, W>,
) {
    let lanes = part.at.active;
    let region = context.ports[part.access].region;
    let Some(polled) = context.block.polled.get_mut(context.warp) else { return };
    polled.sum = polled.sum.wrapping_add(registers.hash(&route.targets, part.cells));
    let lane = lanes.trailing_zeros() as usize % W;
    polled.last = Some((part.access, lane, region, part.cells[lane]));
}
