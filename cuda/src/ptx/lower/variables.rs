//! Variables in memory: their buffers, their addresses and what they start with.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use heddle_gpu_sim::ir::foreign::addresses;
use heddle_gpu_sim::ir::{Buffer, Mode, Space, Type};

use super::super::syntax::{Initial, Variable};
use super::super::types::{Ty, space_named};
use super::super::{Bytes, Error, ErrorKind, parse, symbols};
use super::names::{Symbol, address_of_function};
use super::{Lowerer, Lowering};

/// A local variable of a recursive function has about this many bytes of frames, and at least so many frames.
const STACK_BYTES: u64 = 16 << 10;
const FEWEST_FRAMES: u64 = 8;

#[derive(Default)]
pub struct Variables<'m> {
    /// By buffer.
    pub sizes: Vec<u32>,
    pub memories: Vec<Bytes>,
    pub dynamic_bytes: u32,
    /// By buffer, for `isspacep`. It is set once all are known.
    pub spaces: Arc<OnceLock<Vec<Space>>>,
    dynamic: Option<usize>,
    /// By declaration, its buffer and the bytes from one frame to the next.
    placed: HashMap<*const Variable, (usize, u64)>,
    uninitialised: Vec<(&'m Variable, usize)>,
}

impl Variables<'_> {
    pub fn new(dynamic_bytes: u32) -> Self {
        Self { dynamic_bytes, ..Self::default() }
    }
}

impl Variable {
    pub(super) fn unsupported(&self, what: &str) -> Error {
        Error::at(ErrorKind::Unsupported, &self.place, format!("`{}` is {what}, which is not supported", self.name))
    }

    pub(super) fn invalid(&self, what: &str) -> Error {
        Error::at(ErrorKind::Syntax, &self.place, format!("`{}` {what}", self.name))
    }

    /// The number of elements inside each level of braces, from the outermost. An open extent counts as 1.
    fn spans(&self) -> Vec<u64> {
        let mut spans: Vec<_> =
            self.extents.iter().map(|extent| extent.unwrap_or(1)).chain(self.lanes()).chain([1]).collect();
        (1..spans.len()).rev().for_each(|level| spans[level - 1] = spans[level - 1].saturating_mul(spans[level]));
        spans
    }

    /// Each value of its initialiser, with its position among the elements. What a list leaves out is zero.
    fn initial_values(&self) -> Vec<(u64, &Initial)> {
        let spans = self.spans();
        let mut starts = Vec::new();
        let mut next = 0u64;
        let mut values = Vec::new();
        for initial in &self.initialiser {
            match initial {
                Initial::Open => starts.push(next),
                Initial::Close => {
                    let start = starts.pop().unwrap_or(0);
                    next = next.max(start.saturating_add(spans.get(starts.len()).copied().unwrap_or(1)));
                }
                value => {
                    values.push((next, value));
                    next = next.saturating_add(1);
                }
            }
        }
        values
    }

    /// The type of an element, and the size in bytes.
    pub(super) fn layout(&self) -> Lowering<(Ty, u64)> {
        let ty = self.qualifiers.iter().find_map(|qualifier| Ty::named(qualifier));
        let ty = ty.ok_or_else(|| self.unsupported(&format!("`.{}`", self.qualifiers.join(" ."))))?;
        let mut elements = self.spans()[0];
        if self.extents.first() == Some(&None) {
            let given = self.initial_values().last().map_or(0, |(position, _)| position.saturating_add(1));
            elements = given.checked_next_multiple_of(elements).unwrap_or(0);
        }
        Ok((ty, elements.saturating_mul(ty.bits.div_ceil(8).into())))
    }
}

impl<'m> Lowerer<'m> {
    /// Only global and constant buffers have `contents`. `is_wide` is a guess at the cells' size, for reports.
    pub(super) fn add_buffer(
        &mut self,
        name: String,
        space: Space,
        size: u64,
        is_wide: bool,
        contents: Option<Bytes>,
    ) -> Lowering<usize> {
        let position = self.kernel.buffers.len();
        let is_own = matches!(space, Space::Shared | Space::Local);
        let most = if space == Space::Global { u32::MAX.into() } else { addresses::MOST_BYTES };
        if size > most {
            return Err(Error::new(ErrorKind::Call, format!("`{name}` has {size} bytes, and can have at most {most}")));
        } else if space != Space::Global && position >= addresses::MOST_BUFFERS {
            return Err(self.unsupported(format!("a kernel with over {position} variables")));
        }
        let element = if is_wide && space == Space::Shared { Type::U64 } else { Type::U32 };
        let padded = if space == Space::Local { size.next_multiple_of(16) } else { size };
        let extents = is_own.then_some([padded.div_ceil(element.bytes().into()) as u32, 1, 1]);
        let mode = if space == Space::Constant { Mode::Read } else { Mode::Write };
        self.kernel.buffers.push(Buffer { name, space, mode, element, rank: 1, extents });
        self.variables.sizes.push(size as u32);
        self.variables.memories.push(contents.unwrap_or_else(|| Bytes::zeroed(if is_own { 0 } else { size as usize })));
        Ok(position)
    }

    pub(super) fn start_of(&self, buffer: usize) -> u64 {
        addresses::start(buffer, self.kernel.buffers[buffer].space)
    }

    /// With the bytes that each open recursive call adds to it.
    pub(super) fn address_of(&mut self, variable: &'m Variable) -> Lowering<(u64, u64)> {
        let (buffer, stride) = match self.variables.placed.get(&std::ptr::from_ref(variable)) {
            Some(&placed) => placed,
            None => self.place(variable)?,
        };
        self.variables.placed.insert(variable, (buffer, stride));
        Ok((self.start_of(buffer), stride))
    }

    /// A kernel's parameters are in constant memory, though only one whose address is taken needs to be.
    pub(super) fn address_of_argument(&mut self, variable: &'m Variable, bytes: &[u8]) -> Lowering<u64> {
        if !self.variables.placed.contains_key(&std::ptr::from_ref(variable)) {
            let buffer =
                self.add_buffer(variable.name.clone(), Space::Constant, bytes.len() as u64, false, Some(bytes.into()))?;
            self.variables.placed.insert(variable, (buffer, 0));
        }
        Ok(self.address_of(variable)?.0)
    }

    /// A function's parameter is in local memory once its address is taken.
    fn place(&mut self, variable: &'m Variable) -> Lowering<(usize, u64)> {
        let (ty, size) = variable.layout()?;
        let name = symbols::bare(&variable.name);
        let space = variable
            .qualifiers
            .iter()
            .find_map(|qualifier| space_named(qualifier))
            .or(variable.is("param").then_some(Space::Local));
        let space = space.ok_or_else(|| variable.unsupported("in no space that the simulator has"))?;
        let is_wide = ty.bits == 64 || variable.alignment == Some(8);
        if variable.is("extern") && space == Space::Shared {
            let known = self.variables.dynamic;
            let size = self.variables.dynamic_bytes.into();
            let buffer = known.map_or_else(|| self.add_buffer(name, space, size, is_wide, None), Ok)?;
            return Ok((*self.variables.dynamic.insert(buffer), 0));
        } else if variable.is("extern") {
            return Err(variable.unsupported("defined in another module"));
        }
        let is_recursive = self.instances.last().is_some_and(|instance| self.calls.is_recursive[instance.function]);
        let stride =
            if space == Space::Local && is_recursive { size.clamp(1, 1 << 32).next_multiple_of(16) } else { 0 };
        let size = STACK_BYTES.checked_div(stride).map_or(size, |frames| stride * frames.max(FEWEST_FRAMES));
        let buffer = self.add_buffer(name, space, size, is_wide, None)?;
        match space {
            Space::Global | Space::Constant => self.variables.uninitialised.push((variable, buffer)),
            _ if variable.initialiser.is_empty() => {}
            _ => return Err(variable.invalid("has an initialiser, which only a global or a constant can")),
        }
        Ok((buffer, stride))
    }

    /// An initialiser may point to a variable that the code does not name.
    pub(super) fn initialise_variables(&mut self, settings: Vec<(String, Bytes)>) -> Lowering {
        let settings = settings.into_iter().map(|(name, bytes)| Ok((self.settable(&name, bytes.len())?, bytes)));
        let settings = settings.collect::<Lowering<Vec<_>>>()?;
        while let Some((variable, buffer)) = self.variables.uninitialised.pop() {
            let (ty, _) = variable.layout()?;
            let size = ty.bits.div_ceil(8) as usize;
            for (position, initial) in variable.initial_values() {
                let bits = self.initial_bits(variable, ty, initial)?;
                let cell = self.variables.memories[buffer].chunks_mut(size).nth(position as usize);
                cell.ok_or_else(|| variable.invalid("has too many initial values"))?
                    .copy_from_slice(&bits.to_le_bytes()[..size]);
            }
        }
        settings
            .into_iter()
            .for_each(|(buffer, bytes)| self.variables.memories[buffer][..bytes.len()].copy_from_slice(&bytes));
        Ok(())
    }

    fn initial_bits(&mut self, variable: &Variable, ty: Ty, initial: &Initial) -> Lowering<u64> {
        let (name, offset, mask) = match initial {
            Initial::Pointer { name, offset, mask } => (name, *offset, mask.unwrap_or(u64::MAX)),
            Initial::Number(number) => {
                return ty.literal(*number).ok_or_else(|| variable.invalid("has a value of another type"));
            }
            Initial::Open | Initial::Close => return Ok(0),
        };
        let address = match self.symbol(name) {
            Some(Symbol::Memory(other)) => self.address_of(other)?.0,
            Some(Symbol::Function(function)) => address_of_function(function),
            _ => return Err(variable.invalid(&format!("points to `{name}`, which is not declared"))),
        };
        Ok(parse::masked(address.wrapping_add_signed(offset), mask))
    }

    /// The buffer of a variable that the host may set.
    fn settable(&mut self, name: &str, length: usize) -> Lowering<usize> {
        let is_settable = |variable: &&Variable| {
            (variable.is("global") || variable.is("const")) && !variable.name.starts_with(['$', '.'])
        };
        let mut all: Vec<_> = self.syntax.variables.values().filter(is_settable).collect();
        all.sort_by_key(|variable| &variable.name);
        let refused = |message: String| Error::new(ErrorKind::Call, message);
        let Some(&variable) = all.iter().find(|variable| {
            [variable.name.clone(), symbols::plain(&variable.name), symbols::bare(&variable.name)]
                .iter()
                .any(|spelling| spelling == name)
        }) else {
            let names: Vec<_> =
                all.iter().take(40).map(|variable| format!("`{}`", symbols::plain(&variable.name))).collect();
            let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            return Err(refused(format!("there is no variable `{name}`; the module has {known}")));
        };
        let buffer = addresses::buffer(self.address_of(variable)?.0);
        match self.variables.sizes[buffer] as usize {
            size if size < length => Err(refused(format!("`{name}` has {size} bytes, and is given {length}"))),
            _ => Ok(buffer),
        }
    }

    pub(super) fn check_memory(&mut self) -> Lowering {
        if self.variables.dynamic.is_none() && self.variables.dynamic_bytes > 0 {
            // It takes room, and so lowers occupancy, even if nothing uses it.
            self.add_buffer(
                "dynamic shared memory".to_owned(),
                Space::Shared,
                self.variables.dynamic_bytes.into(),
                false,
                None,
            )?;
        }
        let machine = self.machine;
        let limits = [
            (Space::Shared, machine.block_shared_bytes(), "a block needs", "shared"),
            (Space::Local, machine.local_bytes, "a thread needs", "local"),
            (Space::Constant, machine.constant_bytes, "the kernel needs", "constant"),
        ];
        for (space, most, who, name) in limits {
            let sizes =
                self.kernel.buffers.iter().zip(&self.variables.sizes).filter(|(buffer, _)| buffer.space == space);
            let bytes = sizes.map(|(_, &size)| u64::from(size)).sum::<u64>().max(self.kernel.own_bytes(space));
            if bytes > most.into() {
                let message = format!("{who} {bytes} bytes of {name} memory, and `{machine}` allows {most}");
                return Err(Error::new(ErrorKind::Call, message));
            }
        }
        Ok(())
    }
}
