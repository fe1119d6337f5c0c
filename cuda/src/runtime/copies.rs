//! Copies and fills. Each is of a box: slices of rows of bytes.

use heddle_gpu_sim::AccessKind;
use heddle_gpu_sim::timetable::{Place, Region};

use super::{Code, Doer, Done, Runtime};

/// The bytes of a row, the rows of a slice, and the slices.
pub type Extent = [u64; 3];

/// Where a box lies.
#[derive(Clone, Copy)]
pub struct Side {
    pub address: u64,
    /// The bytes from one row to the next, and the rows from one slice to the next.
    pub pitch: u64,
    pub height: u64,
}

impl Side {
    /// That of a box with one row.
    pub fn flat(address: u64) -> Self {
        Self::pitched(address, u64::MAX)
    }

    /// With one slice.
    pub fn pitched(address: u64, pitch: u64) -> Self {
        Self { address, pitch, height: 0 }
    }

    /// From so many bytes, rows and slices further on.
    pub fn moved(self, by: Extent) -> Self {
        Self { address: self.address.saturating_add(self.offset(by)), ..self }
    }

    fn offset(self, [x, y, z]: Extent) -> u64 {
        z.saturating_mul(self.height).saturating_add(y).saturating_mul(self.pitch).saturating_add(x)
    }

    /// The address of each row.
    pub fn rows(self, [_, rows, slices]: Extent) -> impl Iterator<Item = u64> {
        (0..slices).flat_map(move |z| (0..rows).map(move |y| self.address + self.offset([0, y, z])))
    }
}

/// The stream of a copy, and whether the function is one that returns at once if it can.
#[derive(Clone, Copy)]
pub enum Mode {
    Blocking,
    Async(u64),
}

impl Mode {
    fn stream(self) -> u64 {
        if let Self::Async(stream) = self { stream } else { 0 }
    }
}

/// A `cudaMemcpyKind` that leaves the direction to the addresses.
pub const ANY_DIRECTION: u64 = 4;

fn is_on_device(region: &Region) -> bool {
    matches!(region.place, Some(Place::Device(_)))
}

/// A region that starts there and is this long, which is how long the timetable takes a copy to be.
fn cut(region: &Region, bytes: u64) -> Region {
    Region { bytes: region.bytes.start..region.bytes.start + bytes, ..region.clone() }
}

impl Runtime<'_> {
    /// From a box's first byte to its last.
    fn span(&self, side: Side, [bytes, rows, slices]: Extent) -> Done<Region> {
        if side.pitch < bytes {
            return Err(
                Code::InvalidPitchValue.because(format!("rows of {bytes} bytes have a pitch of {}", side.pitch))
            );
        } else if slices > 1 && side.height < rows {
            return Err(Code::InvalidValue.because(format!("slices of {rows} rows lie {} rows apart", side.height)));
        }
        self.region(side.address, side.offset([bytes, rows - 1, slices - 1]))
    }

    pub fn copy_bytes(&mut self, to: u64, from: u64, bytes: u64, direction: u64, mode: Mode) -> Done {
        self.copy(Side::flat(to), Side::flat(from), [bytes, 1, 1], direction, mode)
    }

    pub fn copy(&mut self, to: Side, from: Side, extent: Extent, direction: u64, mode: Mode) -> Done {
        self.check_fault()?;
        let stream = self.stream(mode.stream())?;
        let direction = direction as u32;
        if u64::from(direction) > ANY_DIRECTION {
            return Err(Code::InvalidMemcpyDirection.because(format!("{direction} is no direction")));
        } else if extent.contains(&0) {
            return Ok(());
        }
        let target = self.span(to, extent)?;
        let source = self.span(from, extent)?;
        // Its low bit says that the target is the device's, and the next that the source is.
        for (bit, region, side) in [(1, &target, "target"), (2, &source, "source")] {
            if direction & bit != 0 && region.buffer.is_none() {
                return Err(Code::InvalidValue.because(format!("the {side} is said to be on the device, and is not")));
            }
        }
        for (to, from) in to.rows(extent).zip(from.rows(extent)) {
            self.copy_row((to, is_on_device(&target)), (from, is_on_device(&source)), extent[0])?;
        }

        let bytes = extent.iter().product();
        let task = self.order.enqueue(stream, None);
        self.order.timetable.copy(task, &cut(&target, bytes), &cut(&source, bytes));
        self.note_box(stream, AccessKind::Read, from, extent);
        self.note_box(stream, AccessKind::Write, to, extent);
        let waits = match mode {
            Mode::Blocking => !is_on_device(&target) || !is_on_device(&source),
            // Pageable memory has its bytes when the function returns.
            Mode::Async(_) => target.buffer.is_none(),
        };
        if waits { self.synchronise_stream(stream) } else { Ok(()) }
    }

    /// Has the search for races see what the last task of a stream does to a box. Pageable memory is copied at once.
    pub fn note_box(&mut self, stream: usize, kind: AccessKind, side: Side, extent: Extent) {
        if self.seeks_races(stream) && self.allocations.at(side.address).is_some() {
            let rows: Vec<_> = side.rows(extent).map(|start| start..start + extent[0]).collect();
            self.note_touch(stream, Doer::Function(self.call.stem().0), kind, &rows);
        }
    }

    /// Each address comes with whether it is on a device, where it has been checked.
    fn copy_row(&mut self, (to, is_to_device): (u64, bool), (from, is_from_device): (u64, bool), bytes: u64) -> Done {
        if is_to_device && is_from_device {
            self.memory.copy(to, from, bytes as usize).expect("both sides were checked");
            return Ok(());
        }
        let row = if is_from_device {
            self.memory.read(from, bytes as usize).expect("the source was checked").to_vec()
        } else {
            self.link.read(from, bytes)?
        };
        if is_to_device {
            self.expose_within(&row)?;
        }
        self.write_row(to, is_to_device, &row)
    }

    fn write_row(&mut self, address: u64, is_on_device: bool, row: &[u8]) -> Done {
        if is_on_device {
            self.memory.write(address, row).expect("the target was checked");
            return Ok(());
        }
        self.keep_mirror(address, row);
        self.link.write(address, row)
    }

    /// Fills a box with a pattern of bytes.
    pub fn fill_box(&mut self, to: Side, pattern: &[u8], extent: Extent, mode: Mode) -> Done {
        self.check_fault()?;
        let stream = self.stream(mode.stream())?;
        if extent.contains(&0) {
            return Ok(());
        }
        let target = self.span(to, extent)?;
        if target.buffer.is_none() {
            return Err(Code::InvalidValue.because("the pointer is to no memory of the device's"));
        }
        let row = pattern.repeat(extent[0] as usize / pattern.len());
        to.rows(extent).try_for_each(|address| self.write_row(address, is_on_device(&target), &row))?;

        // It reads nothing, so it takes as long as a copy of half its size.
        let half = cut(&target, extent.iter().product::<u64>().div_ceil(2));
        let task = self.order.enqueue(stream, None);
        self.order.timetable.copy(task, &half, &half);
        self.note_box(stream, AccessKind::Write, to, extent);
        let waits = matches!(mode, Mode::Blocking) && !is_on_device(&target);
        if waits { self.synchronise_stream(stream) } else { Ok(()) }
    }
}
