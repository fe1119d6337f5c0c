//! A module on a device: loaded once, and launched any number of times.

use std::collections::HashMap;
use std::sync::Arc;

use heddle_gpu_sim::ir::Site;
use heddle_gpu_sim::{Bytes, Cause, DeviceMemory, Fault, Launch, Machine, Report, Simulator};

use super::arguments::{self, Bound};
use super::globals::{self, Addresses, Placer};
use super::lower::{self, Entry, Shape};
use super::syntax::Syntax;
use super::{Call, Error, Place, Signature, symbols};

/// A module with variables of its own, which all its kernels share and which keep their values between launches.
///
/// A variable is allocated and initialised when a kernel that names it is first prepared, or when the host asks for it.
/// So each method must be given the same [`DeviceMemory`] every time. One that fails leaves no allocation behind.
pub struct Loaded {
    syntax: Arc<Syntax>,
    machine: Machine,
    addresses: Addresses,
    entries: HashMap<Shape, Arc<Entry>>,
}

impl Loaded {
    pub(super) fn new(syntax: Arc<Syntax>, machine: &Machine) -> Self {
        Self { syntax, machine: machine.clone(), addresses: Addresses::new(), entries: HashMap::new() }
    }

    /// Checks a call, and allocates the buffers among its arguments. A kernel is lowered only once for each shape of
    /// block and size of dynamic shared memory.
    pub fn prepare(&mut self, memory: &mut DeviceMemory, call: Call) -> Result<Prepared, Error> {
        let position = symbols::find_kernel(&self.syntax, call.kernel.as_deref())?;
        let function = &self.syntax.functions[position];
        let shape = Shape { function: position, threads: call.threads, shared_bytes: call.shared_bytes };
        arguments::check_threads(function, &self.machine, call.threads)?;
        let mut placer = Placer::new(&self.syntax, memory, &mut self.addresses);
        let arguments = arguments::bind(function, call.arguments, &mut placer)?;
        let entry = match self.entries.get(&shape) {
            Some(entry) => placer.finish().map(|()| entry.clone())?,
            None => Arc::new(lower::lower(&self.syntax, &self.machine, shape, placer)?),
        };
        self.entries.insert(shape, entry.clone());
        Ok(Prepared { entry, arguments })
    }

    /// Likewise for a kernel of this module, given the bytes of each argument.
    ///
    /// # Panics
    ///
    /// If the values are not of the sizes that the signature has.
    pub fn prepare_bytes(
        &mut self,
        memory: &mut DeviceMemory,
        signature: &Signature,
        threads: [u32; 3],
        shared_bytes: u32,
        values: Vec<Vec<u8>>,
    ) -> Result<Prepared, Error> {
        let sizes = signature.parameters.iter().map(|bytes| bytes.end - bytes.start);
        assert!(sizes.eq(values.iter().map(|value| value.len() as u64)), "the values do not fit the signature");
        let shape = Shape { function: signature.position, threads, shared_bytes };
        let entry = match self.entries.get(&shape) {
            Some(entry) => entry.clone(),
            None => {
                arguments::check_threads(&self.syntax.functions[shape.function], &self.machine, threads)?;
                let placer = Placer::new(&self.syntax, memory, &mut self.addresses);
                let entry = Arc::new(lower::lower(&self.syntax, &self.machine, shape, placer)?);
                self.entries.entry(shape).or_insert(entry).clone()
            }
        };
        Ok(Prepared { entry, arguments: Bound { values, ..Bound::default() } })
    }

    /// Frees a [variable](Self::variable), and has the kernels that are prepared from now on find it at an address.
    pub fn relocate(&mut self, memory: &mut DeviceMemory, name: &str, address: u64) -> Result<(), Error> {
        let key = std::ptr::from_ref(globals::named(&self.syntax, name)?).addr();
        self.addresses.insert(key, address).map(|old| memory.free(old)).transpose()?;
        Ok(())
    }

    /// The address and the size of a `__device__` or `__constant__` variable, by its plain or mangled name.
    pub fn variable(&mut self, memory: &mut DeviceMemory, name: &str) -> Result<(u64, usize), Error> {
        let variable = globals::named(&self.syntax, name)?;
        let mut placer = Placer::new(&self.syntax, memory, &mut self.addresses);
        let address = placer.address_of(variable)?;
        placer.finish()?;
        Ok((address, variable.layout()?.1 as usize))
    }

    /// What a [variable](Self::variable) holds.
    pub fn get<'m>(&mut self, memory: &'m mut DeviceMemory, name: &str) -> Result<&'m [u8], Error> {
        let (address, size) = self.variable(memory, name)?;
        Ok(memory.read(address, size)?)
    }

    /// Sets the first bytes of a [variable](Self::variable).
    pub fn set(&mut self, memory: &mut DeviceMemory, name: &str, bytes: &[u8]) -> Result<(), Error> {
        let (address, size) = self.variable(memory, name)?;
        if size < bytes.len() {
            return Err(Error::of_call(format!("`{name}` has {size} bytes, and is given {}", bytes.len())));
        }
        Ok(memory.write(address, bytes)?)
    }
}

/// A kernel with its arguments.
pub struct Prepared {
    entry: Arc<Entry>,
    arguments: Bound,
}

impl Prepared {
    /// It has the kernel in the warp IR, and its occupancy.
    pub fn simulator(&self) -> &Simulator {
        &self.entry.simulator
    }

    /// The place of each [`Site`], in order.
    pub fn places(&self) -> impl Iterator<Item = (Site, &Place)> {
        self.entry.places.iter().enumerate().map(|(site, place)| (Site(site), place))
    }

    /// What the buffers among the arguments hold now, in order. One that has been freed is empty.
    pub fn buffers<'m>(&self, memory: &'m DeviceMemory) -> impl Iterator<Item = &'m [u8]> {
        self.arguments.buffers.iter().map(|&(address, size)| memory.read(address, size).unwrap_or_default())
    }

    /// Likewise, but it frees them and makes no copy.
    pub fn into_buffers(self, memory: &mut DeviceMemory) -> Vec<Bytes> {
        self.arguments.buffers.iter().map(|&(address, _)| memory.free(address).unwrap_or_default()).collect()
    }

    /// Runs a launch that has been given no scalars, buffers or memory.
    pub fn run<'a>(&self, memory: &'a mut DeviceMemory, mut launch: Launch<'a>) -> Result<Report, Fault> {
        let values = &self.arguments.values;
        for &(position, address) in &self.entry.addressed {
            memory.write(address, &values[position]).map_err(|error| Cause::BadLaunch(error.to_string()))?;
        }
        launch.scalars = self.entry.fields.iter().map(|field| field.bits(values)).collect();
        launch.memory = Some(memory);
        self.entry.simulator.run(launch)
    }
}
