//! Resolving a request one lane at a time. This handles every case, and is where faults of addresses come from.

use super::{Share, observe_apart, part, transfer};
use crate::engine::context::Context;
use crate::engine::layout::Region;
use crate::engine::prepare::Route;
use crate::engine::registers::{File, Registers};
use crate::engine::{Stepped, races, stop};
use crate::ir::{AccessKind, Address, Base, Space};
use crate::lanes::{Isa, each_lane, from_fn};
use crate::paths::{Path, took};
use crate::{Cause, Touched};

/// Where one lane's address leads.
#[derive(Clone)]
pub struct Resolved {
    pub lane: usize,
    /// What a watcher sees. `None` if there is no such buffer.
    pub touched: Option<Touched>,
    /// Its region, and its cell in units of the access's size.
    pub place: Result<(usize, u32), Cause>,
}

/// For each active lane.
#[inline(never)]
pub fn resolve<const W: usize>(
    registers: &Registers<'_, W>,
    context: &Context<'_, '_, W>,
    access: usize,
) -> Vec<Resolved> {
    each_lane(registers.active).map(|lane| resolve_lane(registers, context, access, lane)).collect()
}

/// A sum in a 32-bit register wraps there.
fn pointer<const W: usize>(registers: &Registers<'_, W>, route: &Route, offset: i64, lane: usize) -> u64 {
    let bits = registers.get(route.address[0], lane);
    let (sum, file) = match route.scaled {
        Some(scaled) => {
            let index = if scaled.is_signed { bits as i32 as u64 } else { bits };
            (registers.get(scaled.base, lane).wrapping_add(index.wrapping_mul(scaled.scale)), scaled.base.file)
        }
        None => (bits, route.address[0].file),
    };
    sum.wrapping_add_signed(offset) & if file == File::Narrow { 0xffff_ffff } else { u64::MAX }
}

fn resolve_lane<const W: usize>(
    registers: &Registers<'_, W>,
    context: &Context<'_, '_, W>,
    access: usize,
    lane: usize,
) -> Resolved {
    let layout = context.work.layout;
    let route = &context.work.code.routes[access];
    let bytes = route.access.bytes();
    let kind = route.access.kind();
    let lost = |cause| Resolved { lane, touched: None, place: Err(cause) };
    let (buffer, indices, cell) = match route.access.address {
        Address::Cell { ref base, ref indices } => {
            let value = |position: usize| registers.get(route.address[position], lane) as u32;
            let buffer = match base {
                Base::Buffer(buffer) => *buffer,
                Base::Chosen { among, .. } if among.contains(&(value(indices.len()) as usize)) => {
                    value(indices.len()) as usize
                }
                Base::Chosen { .. } => return lost(Cause::NoSuchBuffer(value(indices.len()))),
            };
            let extents = &layout.regions[buffer].extents[..indices.len()];
            // Only an empty buffer's offset can wrap, and a later index is then outside it.
            let cell = extents.iter().enumerate().try_fold(0u32, |cell, (axis, &extent)| match value(axis) {
                index if index < extent => Ok(cell.wrapping_mul(extent).wrapping_add(index)),
                index => Err(Cause::Bounds { buffer, axis, index: index as i32, extent }),
            });
            let Region { lead, cell_bytes, .. } = layout.regions[buffer];
            let cell = cell.map(|cell| (lead + route.access.offset_in_cell()) / bytes + cell * (cell_bytes / bytes));
            (buffer, from_fn(|axis| if axis < indices.len() { value(axis) as i32 } else { 0 }), cell)
        }
        Address::Pointer { offset, space, .. } => {
            let address = pointer(registers, route, offset, lane);
            let Some((buffer, offset)) = layout.find(address) else { return lost(layout.stray(address, kind)) };
            let region = &layout.regions[buffer];
            let is_allowed = match kind {
                AccessKind::Read => true,
                AccessKind::Write => region.space != Space::Constant,
                AccessKind::Update => matches!(region.space, Space::Global | Space::Shared),
            };
            let cell = if !is_allowed || space.is_some_and(|named| named != region.space) {
                Err(Cause::WrongSpace { buffer, kind })
            } else if offset < 0 || offset + i64::from(bytes) > region.bytes as i64 {
                Err(Cause::Outside { buffer, offset, bytes, size: region.bytes as u32, kind })
            } else if !(offset as u32).is_multiple_of(bytes) {
                Err(Cause::Misaligned { buffer, offset: offset as u32, bytes })
            } else {
                Ok(offset as u32 / bytes)
            };
            (buffer, [(offset / i64::from(bytes)) as i32, 0, 0], cell)
        }
    };
    let region = &layout.regions[buffer];
    let address = cell.as_ref().ok().map(|&cell| {
        let offset = u64::from(cell) * u64::from(bytes);
        if region.space != Space::Local {
            return region.address + offset;
        }
        let size = u64::from(super::port::metered_bytes(route, Space::Local));
        let interleaved = offset / size * u64::from(context.work.machine.warp) + lane as u64;
        region.address + u64::from(context.first_thread()) * region.padded + interleaved * size
    });
    Resolved { lane, touched: Some(Touched { buffer, indices, address }), place: cell.map(|cell| (buffer, cell)) }
}

fn bind<const W: usize>(registers: &Registers<'_, W>, context: &mut Context<'_, '_, W>, access: usize, region: usize) {
    if context.ports[access].region != region {
        let route = &context.work.code.routes[access];
        let base = route.scaled.map_or(0, |scaled| registers.get(scaled.base, 0));
        context.ports[access].bind(context.work, route, region, base, context.clock.is_some());
    }
}

/// Binds the port to the region of the first active lane, unless that lane faults.
#[inline(never)]
pub fn aim<const W: usize>(registers: &Registers<'_, W>, context: &mut Context<'_, '_, W>, access: usize) -> bool {
    let first = resolve_lane(registers, context, access, registers.active.trailing_zeros() as usize);
    first.place.map(|(region, _)| bind(registers, context, access, region)).is_ok()
}

/// Lanes in several buffers make one request for each space, which the plain rules price.
#[inline(never)]
pub fn serve_resolved<S: Isa, const W: usize>(
    simd: S,
    registers: Registers<'_, W>,
    context: &mut Context<'_, '_, W>,
    access: usize,
    resolved: &[Resolved],
) -> Stepped {
    took(Path::LaneByLane);
    let work = context.work;
    let mut regions = [0; W];
    let mut cells = [0; W];
    for Resolved { lane, place, .. } in resolved {
        (regions[*lane], cells[*lane]) = place.clone().map_err(|cause| stop(1 << lane, cause))?;
    }
    let Registers { words, active, idle } = registers;
    let lanes_where = |holds: &dyn Fn(usize) -> bool| {
        each_lane(active).filter(|&lane| holds(regions[lane])).fold(0, |lanes, lane| lanes | 1 << lane)
    };
    let mut left = active;
    while left != 0 {
        let region = regions[left.trailing_zeros() as usize];
        let lanes = lanes_where(&|other| other == region);
        let in_space = lanes_where(&|other| work.layout.regions[other].space == work.layout.regions[region].space);
        let mut registers = Registers { words, active: lanes, idle: idle | active ^ lanes };
        bind(&registers, context, access, region);
        let share = if lanes == in_space {
            Share::Whole
        } else if in_space & !left != 0 {
            Share::Later
        } else if work.code.routes[access].access.kind() == AccessKind::Update {
            Share::Counted(Default::default())
        } else {
            let mut addresses = [None; W];
            for Resolved { lane, touched, .. } in resolved.iter().filter(|resolved| in_space >> resolved.lane & 1 == 1)
            {
                addresses[*lane] = touched.and_then(|touched| touched.address);
            }
            Share::Counted(context.ports[access].meter.add_split(work.machine, &addresses))
        };
        let mut room = [0; W];
        let part = part(simd, context, (access, lanes), &cells, &mut room);
        races::foresee(&registers, context, access);
        observe_apart(simd, context, &part, &share)?;
        simd.vectorize(
            #[inline(always)]
            || transfer::transfer(simd, &mut registers, context, part, lanes != active),
        )?;
        left &= !lanes;
    }
    Ok(())
}

/// One byte, as a lane of the running warp sees it. No counter does.
pub fn byte_at<const W: usize>(context: &Context<'_, '_, W>, lane: usize, address: u64) -> Option<u8> {
    let (region, offset) = context.work.layout.find(address)?;
    let offset = u64::try_from(offset).ok().filter(|&offset| offset < context.work.layout.regions[region].bytes)?;
    Some(context.cells[region].get(transfer::stored_at(context, region, lane, offset as usize)))
}
