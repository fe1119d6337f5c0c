//! Variables in memory, as a kernel sees them. Those in shared and local memory are its own buffers.

use std::collections::HashMap;

use heddle_gpu_sim::ir::{Buffer, Mode, Space, Type, addresses};
use heddle_gpu_sim::{Bytes, MemoryError};

use super::super::globals::{self, Placer};
use super::super::syntax::Variable;
use super::super::{Error, symbols};
use super::{Lowerer, Lowering};

/// A local variable of a recursive function has about this many bytes of frames, and at least so many frames.
const STACK_BYTES: u64 = 16 << 10;
const FEWEST_FRAMES: u64 = 8;

pub struct Variables<'m> {
    pub placer: Placer<'m>,
    pub dynamic_bytes: u32,
    /// The position and the address of each of the kernel's parameters whose address is taken.
    pub addressed: Vec<(usize, u64)>,
    /// The address of dynamic shared memory, once it has one.
    dynamic: Option<u64>,
    /// Likewise of what cooperative groups keep in global and in shared memory.
    workspace: Option<u64>,
    reserved: Option<u64>,
    /// Of the constants that the kernel names.
    constant_bytes: u64,
    /// By declaration, its address and the bytes from one frame to the next.
    placed: HashMap<*const Variable, (u64, u64)>,
}

impl<'m> Variables<'m> {
    pub fn new(placer: Placer<'m>, dynamic_bytes: u32) -> Self {
        Self {
            placer,
            dynamic_bytes,
            addressed: Vec::new(),
            dynamic: None,
            workspace: None,
            reserved: None,
            constant_bytes: 0,
            placed: HashMap::new(),
        }
    }

    /// A size, and then the counter of the grid's barrier, which each use leaves ready for the next.
    pub fn grid_workspace(&mut self) -> Lowering<u64> {
        let allocate = || self.placer.allocate("the grid's barrier".to_owned(), Space::Global, Bytes::zeroed(8));
        let address = self.workspace.map_or_else(allocate, Ok)?;
        Ok(*self.workspace.insert(address))
    }

    fn place_on_device(&mut self, variable: &'m Variable) -> Lowering<u64> {
        if variable.space() != Some(Space::Global) {
            self.constant_bytes = self.constant_bytes.saturating_add(variable.layout()?.1);
        }
        self.placer.address_of(variable)
    }

    /// A kernel's parameters are in constant memory, though only one whose address is taken needs to be.
    pub fn address_of_argument(&mut self, variable: &'m Variable, position: usize) -> Lowering<u64> {
        if let Some(&(_, address)) = self.addressed.iter().find(|&&(known, _)| known == position) {
            return Ok(address);
        }
        let address = self.place_on_device(variable)?;
        self.addressed.push((position, address));
        Ok(address)
    }
}

impl<'m> Lowerer<'m> {
    /// Gives its address. `is_wide` is a guess at the cells' size, for reports.
    fn add_buffer(&mut self, name: String, space: Space, size: u64, is_wide: bool) -> Lowering<u64> {
        let position = self.kernel.buffers.len();
        if size > addresses::MOST_BYTES {
            return Err(MemoryError::TooLarge { name, bytes: size, most: addresses::MOST_BYTES }.into());
        } else if position >= addresses::MOST_BUFFERS {
            return Err(self.unsupported(format!("a kernel with over {position} variables")));
        }
        let size = size as u32;
        let element = if is_wide && space == Space::Shared { Type::U64 } else { Type::U32 };
        let padded = size.next_multiple_of(if space == Space::Local { 16 } else { element.bytes() });
        let buffer = Buffer::new(&name, space, Mode::Write, element, 1, Some([padded / element.bytes(), 1, 1]));
        self.kernel.buffers.push(Buffer { padding: padded - size, traps_unwritten: false, ..buffer });
        Ok(addresses::of_buffer(position))
    }

    /// Where tiles of several warps meet.
    pub(super) fn reserved_shared(&mut self) -> Lowering<u64> {
        const RESERVED_BYTES: u64 = 1024;
        if let Some(address) = self.variables.reserved {
            return Ok(address);
        }
        let address = self.add_buffer("reserved shared memory".to_owned(), Space::Shared, RESERVED_BYTES, false)?;
        self.kernel.buffers.last_mut().into_iter().for_each(|buffer| buffer.is_reserved = true);
        Ok(*self.variables.reserved.insert(address))
    }

    /// With the bytes that each open recursive call adds to it.
    pub(super) fn address_of(&mut self, variable: &'m Variable) -> Lowering<(u64, u64)> {
        let placed = match self.variables.placed.get(&std::ptr::from_ref(variable)) {
            Some(&placed) => placed,
            None if globals::is_of_module(variable) => (self.variables.place_on_device(variable)?, 0),
            None => self.place(variable)?,
        };
        self.variables.placed.insert(variable, placed);
        Ok(placed)
    }

    /// A function's parameter is in local memory once its address is taken.
    fn place(&mut self, variable: &'m Variable) -> Lowering<(u64, u64)> {
        let (ty, size) = variable.layout()?;
        let name = symbols::bare(&variable.name);
        let space = variable.space().or(variable.is("param").then_some(Space::Local));
        let space = space.ok_or_else(|| variable.unsupported("in no space that the simulator has"))?;
        let is_wide = ty.bits == 64 || variable.alignment == Some(8);
        if variable.is("extern") && space == Space::Shared {
            let known = self.variables.dynamic;
            let size = self.variables.dynamic_bytes.into();
            let address = known.map_or_else(|| self.add_buffer(name, space, size, is_wide), Ok)?;
            return Ok((*self.variables.dynamic.insert(address), 0));
        } else if variable.is("extern") {
            return Err(variable.unsupported("defined in another module"));
        }
        let is_recursive = self.instances.last().is_some_and(|instance| self.calls.is_recursive[instance.function]);
        let stride =
            if space == Space::Local && is_recursive { size.clamp(1, 1 << 32).next_multiple_of(16) } else { 0 };
        let size = STACK_BYTES.checked_div(stride).map_or(size, |frames| stride * frames.max(FEWEST_FRAMES));
        if !variable.initialiser.is_empty() {
            return Err(variable.invalid("has an initialiser, which only a global or a constant can"));
        }
        Ok((self.add_buffer(name, space, size, is_wide)?, stride))
    }

    pub(super) fn check_memory(&mut self) -> Lowering {
        if self.variables.dynamic.is_none() && self.variables.dynamic_bytes > 0 {
            // It takes room, and so lowers occupancy, even if nothing uses it.
            self.add_buffer(
                "dynamic shared memory".to_owned(),
                Space::Shared,
                self.variables.dynamic_bytes.into(),
                false,
            )?;
        }
        let machine = self.machine;
        let limits = [
            (Space::Shared, machine.block_shared_bytes(), "a block needs", "shared"),
            (Space::Local, machine.local_bytes, "a thread needs", "local"),
            (Space::Constant, machine.constant_bytes, "the kernel needs", "constant"),
        ];
        for (space, most, who, name) in limits {
            let bytes =
                if space == Space::Constant { self.variables.constant_bytes } else { self.kernel.own_bytes(space) };
            if bytes > most.into() {
                let message = format!("{who} {bytes} bytes of {name} memory, and `{machine}` allows {most}");
                return Err(Error::of_call(message));
            }
        }
        Ok(())
    }
}
