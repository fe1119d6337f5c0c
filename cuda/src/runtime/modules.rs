//! Modules, with their kernels and variables. One is read when it is first used, and loaded once for each device.

use std::collections::HashMap;
use std::sync::Arc;

use super::memory::Kind;
use super::{Code, Done, Failed, Runtime, Stop, fatbin};
use crate::ptx::{self, Loaded, Signature};

#[derive(Default)]
pub struct Modules {
    all: Vec<Module>,
    /// Their positions, by handle.
    positions: HashMap<u64, usize>,
    /// By handle, which for the runtime is the address of the host's function of that name.
    kernels: HashMap<u64, Kernel>,
    /// By the address of the host's variable, its module and its name.
    variables: HashMap<u64, (usize, String)>,
}

#[derive(Default)]
struct Module {
    /// Where the program has it, until it is read.
    address: u64,
    parsed: Option<(Arc<str>, ptx::Module)>,
    /// By device.
    loaded: HashMap<usize, Loaded>,
    /// By device and name, where each variable is that the host has asked for, and its size.
    variables: HashMap<(usize, String), (u64, u64)>,
    managed: Vec<Managed>,
}

/// A `__managed__` variable, which all devices share with the host.
struct Managed {
    name: String,
    /// The host's pointer to it.
    pointer: u64,
    /// Its address and size, once its module has been loaded.
    place: Option<(u64, u64)>,
}

pub struct Kernel {
    pub module: usize,
    name: String,
    signature: Option<Arc<Signature>>,
    /// The dynamic shared memory that it has opted in to.
    pub most_shared_bytes: Option<u32>,
}

impl Modules {
    /// The PTX of one that has been read.
    pub fn text(&self, module: usize) -> Arc<str> {
        self.all[module].parsed.as_ref().map(|(text, _)| text.clone()).unwrap_or_default()
    }

    /// One that [has been loaded](Runtime::load).
    pub fn loaded(&mut self, module: usize, device: usize) -> &mut Loaded {
        self.all[module].loaded.get_mut(&device).expect("the module was loaded")
    }

    pub fn refusal(&self, module: usize, error: ptx::Error) -> Failed {
        Stop::Refused(error, self.text(module)).into()
    }

    pub fn kernel(&mut self, handle: u64) -> Done<&mut Kernel> {
        self.kernels.get_mut(&handle).ok_or_else(|| Code::InvalidDeviceFunction.because("there is no such kernel"))
    }

    pub fn position(&self, handle: u64) -> Done<usize> {
        self.positions
            .get(&handle)
            .copied()
            .ok_or_else(|| Code::InvalidResourceHandle.because("there is no such module"))
    }

    /// The variables of a device start afresh.
    pub fn unload(&mut self, device: usize) {
        for module in &mut self.all {
            module.loaded.remove(&device);
            module.variables.retain(|(own, _), _| *own != device);
        }
    }
}

impl Runtime<'_> {
    /// Gives a handle for the module at an address, which must stay there until it is [read](Self::parsed).
    pub fn register_module(&mut self, address: u64) -> u64 {
        let handle = self.new_handle();
        self.modules.positions.insert(handle, self.modules.all.len());
        self.modules.all.push(Module { address, ..Module::default() });
        handle
    }

    /// Likewise for one that is given whole.
    pub fn add_module(&mut self, text: String) -> Done<u64> {
        let parsed = parse(text)?;
        let handle = self.register_module(0);
        let position = self.modules.position(handle)?;
        self.modules.all[position].parsed = Some(parsed);
        Ok(handle)
    }

    pub fn unregister_module(&mut self, handle: u64) -> Done {
        self.flush_printed()?;
        let position = self.modules.position(handle)?;
        self.modules.positions.remove(&handle);
        self.modules.kernels.retain(|_, kernel| kernel.module != position);
        self.modules.variables.retain(|_, (module, _)| *module != position);
        Ok(())
    }

    pub fn register_kernel(&mut self, module: u64, handle: u64, name: u64) -> Done {
        let module = self.modules.position(module)?;
        let name = self.link.text(name)?;
        self.modules.kernels.insert(handle, Kernel { module, name, signature: None, most_shared_bytes: None });
        Ok(())
    }

    pub fn register_variable(&mut self, module: u64, variable: u64, name: u64) -> Done {
        let entry = (self.modules.position(module)?, self.link.text(name)?);
        self.modules.variables.insert(variable, entry);
        Ok(())
    }

    pub fn register_managed(&mut self, module: u64, pointer: u64, name: u64) -> Done {
        let module = self.modules.position(module)?;
        let name = self.link.text(name)?;
        self.modules.all[module].managed.push(Managed { name, pointer, place: None });
        Ok(())
    }

    /// The PTX of the image at an address: a fat binary, nvcc's wrapper of one, or text.
    pub fn read_image(&mut self, address: u64) -> Done<String> {
        let [magic, version]: [u32; 2] = self.link.get(address)?;
        match magic {
            fatbin::WRAPPER_MAGIC if version == 2 => {
                let list = self.link.get(address + 16)?;
                self.read_relocatable(list)
            }
            fatbin::WRAPPER_MAGIC => {
                let wrapped = self.link.get(address + 8)?;
                self.read_fatbin(wrapped)
            }
            fatbin::MAGIC => self.read_fatbin(address),
            _ if magic.to_le_bytes() == *b"\x7fELF" => Err(Stop::NoPtx.into()),
            _ => self.link.text(address),
        }
    }

    /// Linking leaves no PTX, so this takes that of each object. A list of their fat binaries ends in a null.
    fn read_relocatable(&mut self, list: u64) -> Done<String> {
        let mut texts = Vec::new();
        while let address @ 1.. = self.link.get(list + 8 * texts.len() as u64)? {
            texts.push(self.read_fatbin(address)?);
        }
        Ok(texts.join("\n"))
    }

    fn read_fatbin(&mut self, address: u64) -> Done<String> {
        let size = fatbin::size(&self.link.read(address, fatbin::HEADER_BYTES)?)?;
        let bytes = self.link.read(address, size)?;
        Ok(fatbin::ptx(&bytes, self.machine().compute_capability())?)
    }

    fn parsed(&mut self, module: usize) -> Done<&ptx::Module> {
        let parsed = match self.modules.all[module].parsed.take() {
            Some(parsed) => parsed,
            None => parse(self.read_image(self.modules.all[module].address)?)?,
        };
        Ok(&self.modules.all[module].parsed.insert(parsed).1)
    }

    /// Loads a module on a device, unless it is there already.
    pub fn load(&mut self, module: usize, device: usize) -> Done {
        if self.modules.all[module].loaded.contains_key(&device) {
            return Ok(());
        }
        let machine = &self.setup.machines[device];
        let mut loaded = self.parsed(module)?.load(machine);
        for position in 0..self.modules.all[module].managed.len() {
            self.share(module, position, &mut loaded)?;
        }
        self.modules.all[module].loaded.insert(device, loaded);
        Ok(())
    }

    /// Has a device use the host's copy of a managed variable, which the first to come makes.
    fn share(&mut self, module: usize, position: usize, loaded: &mut Loaded) -> Done {
        let Managed { name, pointer, place } = &self.modules.all[module].managed[position];
        let (name, pointer, place) = (name.clone(), *pointer, *place);
        let initial =
            loaded.get(&mut self.memory, &name).map_err(|error| self.modules.refusal(module, error))?.to_vec();
        let address = match place {
            Some((address, _)) => address,
            None => self.allocate_variable(&name, &initial)?,
        };
        self.link.set(pointer, address)?;
        self.modules.all[module].managed[position].place = Some((address, initial.len() as u64));
        self.modules.variables.insert(address, (module, name.clone()));
        loaded.relocate(&mut self.memory, &name, address).map_err(|error| self.modules.refusal(module, error))
    }

    /// The address and the size of a variable on the current device.
    pub fn variable(&mut self, module: usize, name: &str) -> Done<(u64, u64)> {
        let device = self.device();
        self.load(module, device)?;
        let key = (device, name.to_owned());
        let Module { managed, variables, .. } = &self.modules.all[module];
        let shared = managed.iter().find(|managed| managed.name == name).and_then(|managed| managed.place);
        if let Some(place) = shared.or(variables.get(&key).copied()) {
            return Ok(place);
        }
        let found = self.modules.loaded(module, device).variable(&mut self.memory, name);
        let (address, bytes) = found.map_err(|error| Code::SymbolNotFound.because(error.message))?;
        self.allocations.add(address, bytes as u64, Kind::Variable, device, ptx::plain_name(name));
        self.modules.all[module].variables.insert(key, (address, bytes as u64));
        Ok((address, bytes as u64))
    }

    /// Likewise, by the address of the host's variable of that name.
    pub fn symbol(&mut self, symbol: u64) -> Done<(u64, u64)> {
        let unknown = || Code::InvalidSymbol.because("the symbol is no `__device__` or `__constant__` variable");
        let (module, name) = self.modules.variables.get(&symbol).cloned().ok_or_else(unknown)?;
        self.variable(module, &name)
    }

    /// The address of some bytes of such a variable.
    pub fn within_symbol(&mut self, symbol: u64, offset: u64, bytes: u64) -> Done<u64> {
        let (address, size) = self.symbol(symbol)?;
        if offset.saturating_add(bytes) > size {
            let cause = format!("{bytes} bytes at offset {offset} are outside a variable of {size}");
            return Err(Code::InvalidValue.because(cause));
        }
        Ok(address + offset)
    }

    /// A kernel's module, which this loads on the device, and what the kernel takes.
    pub fn signature(&mut self, handle: u64, device: usize) -> Done<(usize, Arc<Signature>)> {
        let module = self.modules.kernel(handle)?.module;
        self.load(module, device)?;
        let kernel = self.modules.kernel(handle)?;
        if let Some(signature) = &kernel.signature {
            return Ok((module, signature.clone()));
        }
        let name = kernel.name.clone();
        let found = self.parsed(module)?.signature(&name).map_err(|error| self.modules.refusal(module, error))?;
        let signature =
            Arc::new(found.ok_or_else(|| Code::SymbolNotFound.because(format!("there is no kernel `{name}`")))?);
        self.modules.kernel(handle)?.signature = Some(signature.clone());
        Ok((module, signature))
    }
}

fn parse(text: String) -> Result<(Arc<str>, ptx::Module), Stop> {
    let text = Arc::<str>::from(text + "\n");
    let module = ptx::Module::link(&text).map_err(|error| Stop::Refused(error, text.clone()))?;
    Ok((text, module))
}
