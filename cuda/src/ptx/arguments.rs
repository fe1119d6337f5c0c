//! What a kernel from PTX is called with, and whether that fits it.

use heddle_gpu_sim::ir::{self, Space};
use heddle_gpu_sim::{Bytes, Machine};

use super::globals::Placer;
use super::syntax::{Function, Variable};
use super::types::{Class, Ty};
use super::{Error, ErrorKind, Texture, symbols};

pub const MOST_PARAMETER_BYTES: u64 = 32 << 10;

/// The value of one parameter. A scalar is the low `bytes` of its `bits`, of which there are 1, 2, 4 or 8.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Argument {
    Integer {
        bits: u64,
        bytes: usize,
    },
    Float {
        bits: u64,
        bytes: usize,
    },
    /// Any pointer: into an allocation of the device, or null.
    Address(u64),
    /// A pointer to a new allocation in global memory with these contents. It is named as in `arg2`, or `arg2.1`.
    Buffer(Bytes),
    /// A texture or surface object, whose texels are such a buffer.
    Texture(Bytes, Texture),
    /// A structure. Each field is aligned to its size, and none is a structure itself.
    Fields(Vec<Argument>),
}

/// A kernel, its block and its arguments.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The kernel's plain or mangled name. It may be `None` if the module has only one.
    pub kernel: Option<String>,
    /// The block's extents.
    pub threads: [u32; 3],
    /// The bytes of dynamic shared memory.
    pub shared_bytes: u32,
    /// In the kernel's order.
    pub arguments: Vec<Argument>,
}

impl Call {
    /// A call with no arguments yet.
    pub fn new(kernel: impl Into<String>, threads: [u32; 3]) -> Self {
        Self { kernel: Some(kernel.into()), threads, shared_bytes: 0, arguments: Vec::new() }
    }
}

/// The arguments of a call that fits its kernel.
#[derive(Default)]
pub struct Bound {
    /// The bytes of each parameter.
    pub values: Vec<Vec<u8>>,
    /// The address and the size of each buffer that was allocated for them.
    pub buffers: Vec<(u64, usize)>,
}

/// As in `u32`, or `24 bytes`.
fn described(variable: &Variable) -> String {
    match (variable.layout(), variable.qualifiers.iter().find(|qualifier| Ty::named(qualifier).is_some())) {
        (Ok((_, size)), _) if !variable.extents.is_empty() => format!("a structure of {size} bytes"),
        (_, Some(name)) if name == "u64" || name == "b64" => "a pointer or a 64-bit integer".to_owned(),
        (Ok((ty, _)), _) if ty.is_integer() => format!("an integer of {} bits", ty.bits),
        (_, name) => format!("of type {}", name.map_or("unknown", |name| name)),
    }
}

pub fn check_threads(function: &Function, machine: &Machine, extents: [u32; 3]) -> Result<(), Error> {
    let threads = ir::cells(extents);
    let name = || symbols::plain(&function.name);
    if !(1..=machine.max_threads.into()).contains(&threads) {
        let most = machine.max_threads;
        return Err(Error::of_call(format!(
            "a block has {threads} threads, and on `{machine}` must have from 1 to {most}"
        )));
    }
    for (directive, numbers) in &function.tuning {
        let most = numbers.iter().fold(1u64, |all, &extent| all.saturating_mul(extent));
        let given = extents.map(u64::from);
        match directive.as_str() {
            ".maxntid" if threads > most => {
                return Err(Error::of_call(format!(
                    "a block has {threads} threads, and `{}` allows at most {most}",
                    name()
                )));
            }
            ".reqntid" if !numbers.iter().chain(&[1; 3]).take(3).eq(&given) => {
                return Err(Error::of_call(format!("`{}` requires blocks of {numbers:?} threads", name())));
            }
            ".reqnctapercluster" | ".explicitcluster" => {
                return Err(Error::at(ErrorKind::Unsupported, &function.place, "a cluster of blocks is not supported"));
            }
            _ => {}
        }
    }
    Ok(())
}

pub fn bind(function: &Function, arguments: Vec<Argument>, placer: &mut Placer<'_>) -> Result<Bound, Error> {
    let wanted = function.parameters.len();
    let given = arguments.len();
    if wanted != given {
        let each: Vec<_> = function.parameters.iter().map(described).collect();
        let plural = if wanted == 1 { "" } else { "s" };
        let list = if wanted == 0 { String::new() } else { format!(": {}", each.join("; ")) };
        return Err(Error::of_call(format!(
            "`{}` is given {given}, and takes {wanted} argument{plural}{list}",
            symbols::plain(&function.name)
        )));
    }
    let mut bound = Bound::default();
    for argument in arguments {
        bound.add(function, argument, placer)?;
    }
    Ok(bound)
}

impl Bound {
    fn add_buffer(&mut self, name: String, contents: Bytes, placer: &mut Placer<'_>) -> Result<u64, Error> {
        let size = contents.len();
        let address = placer.allocate(name, Space::Global, contents)?;
        self.buffers.push((address, size));
        Ok(address)
    }

    fn add(&mut self, function: &Function, argument: Argument, placer: &mut Placer<'_>) -> Result<(), Error> {
        let position = self.values.len();
        let parameter = &function.parameters[position];
        let (ty, size) = parameter.layout()?;
        let mut bytes = Vec::new();
        let is_float = matches!(argument, Argument::Float { .. });
        let given = match &argument {
            Argument::Integer { bytes, .. } => format!("an integer of {} bits", 8 * bytes),
            Argument::Float { bytes, .. } => format!("a float of {} bits", 8 * bytes),
            Argument::Address(_) => "an address".to_owned(),
            Argument::Buffer(_) => "a buffer".to_owned(),
            Argument::Texture(..) => "a texture".to_owned(),
            Argument::Fields(_) => "several fields".to_owned(),
        };
        let (fields, is_structure) = match argument {
            Argument::Fields(fields) => (fields, true),
            only => (vec![only], false),
        };
        for (number, field) in fields.into_iter().enumerate() {
            let name = || if is_structure { format!("arg{position}.{number}") } else { format!("arg{position}") };
            let (bits, length) = match field {
                Argument::Integer { bits, bytes: bytes @ (1 | 2 | 4 | 8) }
                | Argument::Float { bits, bytes: bytes @ (2 | 4 | 8) } => (bits, bytes),
                Argument::Address(address) => (address, 8),
                Argument::Buffer(contents) => (self.add_buffer(name(), contents, placer)?, 8),
                Argument::Texture(texels, texture) => {
                    let description = texture.description(self.add_buffer(name(), texels, placer)?);
                    (placer.allocate(format!("the object of {}", name()), Space::Global, description)?, 8)
                }
                _ => {
                    return Err(Error::of_call(format!("argument {position} has a field that is no scalar or buffer")));
                }
            };
            bytes.resize(bytes.len().next_multiple_of(length), 0);
            bytes.extend(&bits.to_le_bytes()[..length]);
        }
        let fits = if parameter.extents.is_empty() {
            !is_structure
                && bytes.len() as u64 == size
                && (ty.class == Class::Bits || ty.format().is_some() == is_float)
        } else {
            size <= MOST_PARAMETER_BYTES
                && (bytes.len() as u64).checked_next_multiple_of(parameter.alignment.unwrap_or(1)) == Some(size)
        };
        if !fits {
            let name = symbols::plain(&function.name);
            let wanted = described(parameter);
            let filled = if is_structure { format!(", which fill {} bytes", bytes.len()) } else { String::new() };
            return Err(Error::of_call(format!(
                "argument {position} of `{name}`, counting from 0, is {wanted}, and is given {given}{filled}"
            )));
        }
        bytes.resize(size as usize, 0);
        self.values.push(bytes);
        Ok(())
    }
}
