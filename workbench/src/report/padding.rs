//! Finds a layout of a shared buffer with fewer bank conflicts, by costing the watched requests again under each.

use heddle_gpu_sim::ir::{Buffer, Space};
use heddle_gpu_sim::{Machine, Touched};

use super::profile::{Access, Profile};
use super::transactions::WORD;
use crate::text::{counted, grouped, percent};

#[derive(Clone, Copy)]
enum Layout {
    /// So many more cells in the last dimension.
    Padded(u64),
    /// In one dimension, a gap after every so many cells.
    Skewed(u64),
}

impl Layout {
    fn offset(self, buffer: &Buffer, indices: [i32; 3]) -> u64 {
        let extents = buffer.extents.unwrap_or([1; 3]);
        let with = |padding: u64| {
            (0..buffer.rank).fold(0, |offset, axis| {
                offset * (u64::from(extents[axis]) + if axis + 1 == buffer.rank { padding } else { 0 })
                    + indices[axis] as u64
            })
        };
        match self {
            Self::Padded(cells) => with(cells),
            Self::Skewed(period) => with(0) + with(0) / period,
        }
    }

    fn cells(self, buffer: &Buffer) -> u64 {
        let last = buffer.extents.unwrap_or([1; 3]).map(|extent| extent as i32 - 1);
        let rest = if let Self::Padded(cells) = self { cells } else { 0 };
        self.offset(buffer, last).wrapping_add(1 + rest)
    }
}

const AS_IT_IS: Layout = Layout::Padded(0);

/// The remedy for an access's bank conflicts, and a sentence on its effect.
///
/// Every access to the buffer is costed, since a layout that helps one may hurt another.
pub fn remedy(profile: &Profile, access: &Access, machine: &Machine) -> (String, String) {
    let buffers = &profile.kernels[access.kernel].ir.buffers;
    let position = access.buffer();
    let buffer = &buffers[position];
    let size = u64::from(access.seen.kind.bytes);
    let stride = buffer.record.as_ref().map_or(size, |record| record.bytes.into());
    let conflicts_of = |other: &Access, layout: Layout| {
        let patterns = other.seen.patterns.iter();
        let own = patterns.clone().filter(|(cells, _)| cells.iter().flatten().all(|cell| cell.buffer == position));
        let address = |cell: &Option<Touched>| cell.map(|cell| layout.offset(buffer, cell.indices) * stride);
        let each = own.map(|(cells, count)| {
            count * other.seen.kind.cost(machine, &cells.iter().map(address).collect::<Vec<_>>()).conflicts
        });
        each.sum::<u64>() as f64 * other.requests as f64 / patterns.map(|(_, count)| count).sum::<u64>().max(1) as f64
    };
    let siblings = || profile.accesses.iter().filter(|other| other.kernel == access.kernel);
    let conflicts = |layout| siblings().map(|other| conflicts_of(other, layout)).sum::<f64>();

    let bytes = |buffer: &Buffer, layout: Layout| layout.cells(buffer).saturating_mul(buffer.cell_bytes().into());
    let used: u64 =
        buffers.iter().filter(|other| other.space == Space::Shared).map(|other| bytes(other, AS_IT_IS)).sum();
    let fits = |&layout: &Layout| {
        used + bytes(buffer, layout) - bytes(buffer, AS_IT_IS) <= machine.block_shared_bytes().into()
    };
    let across = (u64::from(machine.banks) * WORD / size).max(1);
    let layouts: Vec<_> = match buffer.rank {
        1 => [1, 2, 4, 8].map(|rounds| Layout::Skewed(rounds * across)).into(),
        _ => (1..=across).map(Layout::Padded).collect(),
    };
    let mut best = (conflicts(AS_IT_IS), AS_IT_IS);
    let before = best.0;
    for layout in layouts.into_iter().filter(fits) {
        if best.0 > 0.0 {
            best = std::cmp::min_by(best, (conflicts(layout), layout), |a, b| a.0.total_cmp(&b.0));
        }
    }
    let (after, layout) = best;
    // Through a pointer, an access need not be of one cell, and then no index says where to pad.
    let is_of_cells = stride == u64::from(buffer.cell_bytes());
    if !is_of_cells
        || 2.0 * after >= before + f64::EPSILON
        || 2.0 * conflicts_of(access, layout) > conflicts_of(access, AS_IT_IS)
    {
        let remedy = if stride > size {
            "use a buffer for each field, and give neighbouring lanes neighbouring cells"
        } else {
            "give neighbouring lanes neighbouring cells, which lie in different banks"
        };
        return (remedy.to_owned(), " No padding that fits halves the conflicts on this buffer.".to_owned());
    }
    let remedy = match layout {
        Layout::Padded(cells) => {
            let length = cells + u64::from(buffer.extents.unwrap_or([1; 3])[buffer.rank - 1]);
            format!("pad its rows by {}, to {length}", counted(cells, "element"))
        }
        Layout::Skewed(period) => {
            format!("give it {} cells, and use `i + i / {period}` for each index `i`", layout.cells(buffer))
        }
    };
    let share = if after == 0.0 { "all".to_owned() } else { percent(before - after, before) };
    let growth = grouped(bytes(buffer, layout) - bytes(buffer, AS_IT_IS));
    (remedy, format!(" For {growth} more bytes, the watched requests to this buffer lose {share} of their conflicts."))
}
