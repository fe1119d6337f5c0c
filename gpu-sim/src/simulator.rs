//! The simulator's front door: a kernel made ready for a machine, which runs launches.

use std::sync::OnceLock;

use fearless_simd::Level;

use crate::cost::LINE;
use crate::engine::{self, Code, Following};
use crate::ir::{self, Invalid, Kernel, Mode, Position, Space};
use crate::launch::Given;
use crate::model::Spread;
use crate::timing::{Course, Device, Inbox, Name, Plan};
use crate::{Cause, Counters, Estimate, Fault, L2Cache, Launch, Machine, Memory, Occupancy, Profile, Report, Speeds};

/// The engine is compiled for warps of up to 32 lanes, and for those of up to 64.
enum Width {
    Narrow(Code<32>),
    Wide(Code<64>),
}

/// A kernel that is ready to run on one machine.
pub struct Simulator {
    machine: Machine,
    kernel: Kernel,
    code: Width,
    /// How many named barriers a block takes.
    barriers: u32,
    /// Made when the timing model first wants it.
    plan: OnceLock<Plan>,
}

impl Simulator {
    /// Validates the kernel, and decodes it for the vector instructions that this processor has.
    pub fn new(machine: &Machine, kernel: Kernel) -> Result<Self, Invalid> {
        Self::at_level(machine, kernel, Level::new())
    }

    pub(crate) fn at_level(machine: &Machine, kernel: Kernel, level: Level) -> Result<Self, Invalid> {
        kernel.validate()?;
        machine.validate().map_err(|_| Invalid { site: None, cause: "a field of the machine is out of range" })?;
        let code = if machine.warp <= 32 {
            Width::Narrow(Code::new(&kernel, level))
        } else {
            Width::Wide(Code::new(&kernel, level))
        };
        Ok(Self { machine: machine.clone(), barriers: kernel.named_barriers(), kernel, code, plan: OnceLock::new() })
    }

    /// The kernel that it runs.
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// How full the kernel can keep a multiprocessor.
    pub fn occupancy(&self) -> Occupancy {
        let registers = match &self.code {
            Width::Narrow(code) => code.registers_per_thread,
            Width::Wide(code) => code.registers_per_thread,
        };
        let threads = ir::cells(self.kernel.threads).min(u32::MAX.into()) as u32;
        self.machine.occupancy(threads, registers, self.kernel.own_bytes(Space::Shared), self.barriers)
    }

    /// Runs one launch. Unless the kernel races on a buffer that is not checked, the result is that of running
    /// the blocks in order. After a fault, what the buffers hold is unspecified.
    pub fn run(&self, launch: Launch<'_>) -> Result<Report, Fault> {
        let overlong_axis = || self.machine.overlong_axis(self.kernel.threads, launch.blocks);
        if let Some(misfit) = self.misfit(&launch).map(str::to_owned).or_else(overlong_axis) {
            return Err(Cause::BadLaunch(misfit).into());
        }
        let Some(model) = launch.model else { return self.execute(launch, None, &mut |_, _| {}) };
        let (machine, kernel, speeds) = (&self.machine, &self.kernel, &self.machine.speeds());
        let (blocks, occupancy, mut instructions) = (launch.block_count(), self.occupancy(), Vec::new());
        let keep = &mut |position, counters: &Counters| instructions.push((position, *counters));
        let (mut report, followed) = if model.follows_warps() {
            self.follow(launch, speeds, keep).map(|(report, followed)| (report, Some(followed)))?
        } else {
            (self.execute(launch, None, keep)?, None)
        };
        let (totals, instructions, followed) = (&report.totals, &instructions[..], followed.as_ref());
        let profile = Profile { machine, speeds, kernel, blocks, occupancy, totals, instructions, followed };
        report.estimate = Some(if blocks == 0 { Estimate::new(0.0, []) } else { model.estimate(&profile) });
        Ok(report)
    }

    fn execute(
        &self,
        launch: Launch<'_>,
        following: Option<Following<'_, '_>>,
        keep: &mut dyn FnMut(Position, &Counters),
    ) -> Result<Report, Fault> {
        match &self.code {
            Width::Narrow(code) => engine::run(&self.machine, &self.kernel, code, launch, following, keep),
            Width::Wide(code) => engine::run(&self.machine, &self.kernel, code, launch, following, keep),
        }
    }

    /// Runs a launch under the timing model.
    fn follow(
        &self,
        mut launch: Launch<'_>,
        speeds: &Speeds,
        keep: &mut dyn FnMut(Position, &Counters),
    ) -> Result<(Report, Estimate), Fault> {
        let (machine, kernel, mut cold) = (&self.machine, &self.kernel, L2Cache::default());
        let spread = Spread::new(machine, kernel, self.occupancy(), launch.block_count());
        let l2 = launch.l2.take().unwrap_or(&mut cold);
        l2.fit(speeds);
        let (mut given, mut lines) = (launch.buffers.iter(), 0);
        let addresses = kernel.buffers.iter().enumerate().map(|(position, buffer)| {
            let (name, cells) = match buffer.extents.is_none().then(|| given.next()).flatten() {
                Some(given) => (Name::Given(given.identity), ir::cells(given.extents)),
                None if buffer.space == Space::Shared => return 0,
                None => (Name::Own(position), buffer.own_cells() * spread.warps_per_block * u64::from(machine.warp)),
            };
            let bytes = cells * u64::from(buffer.element.bytes());
            lines += bytes.div_ceil(LINE);
            u64::from(l2.place(name, bytes)) * LINE
        });
        let addresses = &addresses.collect::<Vec<_>>();
        let plan = self.plan.get_or_init(|| Plan::new(machine, speeds, kernel));
        let inbox = Inbox::new(Device::new(speeds, spread, l2));
        let report = self.execute(launch, Some((Course { plan, speeds, spread, addresses, lines }, &inbox)), keep)?;
        Ok((report, inbox.estimate()))
    }

    fn misfit(&self, launch: &Launch<'_>) -> Option<&'static str> {
        let (machine, kernel) = (&self.machine, &self.kernel);
        let wanted: Vec<_> = kernel.buffers.iter().filter(|buffer| buffer.extents.is_none()).collect();
        let fits = |(wanted, given): (&&ir::Buffer, &Given<'_>)| {
            let (words, may_write) = match &given.memory {
                Memory::ReadOnly(words) => (words.len(), false),
                Memory::Writable(words) => (words.len(), true),
            };
            let cells = ir::cells(given.extents);
            (may_write || wanted.mode == Mode::Read)
                && given.extents[wanted.rank..].iter().all(|&n| n == 1)
                && given.extents.iter().map(|&n| n.into()).chain([cells]).all(|n| i32::try_from(n).is_ok())
                && cells * u64::from(wanted.element.bytes()) <= 8 * words as u64
        };
        let premises = [
            (
                ir::cells(kernel.threads) <= machine.max_threads.into(),
                "a block has more threads than the machine allows",
            ),
            (
                kernel.own_bytes(Space::Shared) <= machine.block_shared_bytes().into(),
                "a block needs too much shared memory",
            ),
            (kernel.own_bytes(Space::Local) <= machine.local_bytes.into(), "a thread needs too much local memory"),
            (
                launch.blocks.iter().all(|&n| i32::try_from(n).is_ok()),
                "the grid has more blocks than an s32 can number",
            ),
            (launch.scalars.len() == kernel.params.len(), "the scalars are not as many as the kernel takes"),
            (launch.buffers.len() == wanted.len(), "the buffers are not as many as the kernel takes"),
            (wanted.iter().zip(&launch.buffers).all(fits), "a buffer's memory does not fit its extents or its mode"),
        ];
        premises.into_iter().find(|(holds, _)| !holds).map(|(_, misfit)| misfit)
    }
}
