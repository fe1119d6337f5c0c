//! What a kernel takes, for a caller that has its arguments as bytes.

use std::ops::Range;

use heddle_gpu_sim::{Machine, ir};

use super::Error;
use super::arguments::MOST_PARAMETER_BYTES;
use super::syntax::Syntax;

/// A kernel of a module, and its parameters.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Signature {
    /// Its mangled name.
    pub name: String,
    /// Its place among the module's functions.
    pub position: usize,
    /// The bytes of each parameter, if they lie side by side and each is aligned.
    pub parameters: Vec<Range<u64>>,
    /// What the module was compiled for, as in 80 for `sm_80`.
    pub architecture: u32,
    /// The block that it requires, or the largest that it allows.
    bound: Option<[u32; 3]>,
}

impl Signature {
    pub(super) fn of(syntax: &Syntax, name: &str) -> Result<Option<Self>, Error> {
        let found = syntax.function_named.get(name).filter(|&&position| syntax.functions[position].is_entry);
        let Some(&position) = found else { return Ok(None) };
        let function = &syntax.functions[position];
        let mut parameters = Vec::<Range<u64>>::new();
        for parameter in &function.parameters {
            let (ty, size) = parameter.layout()?;
            if size > MOST_PARAMETER_BYTES {
                return Err(parameter.unsupported("a parameter of over 32 KiB"));
            }
            // The alignment of a scalar that is marked as a pointer is that of what it points to.
            let stated = parameter.alignment.filter(|_| !parameter.extents.is_empty());
            let alignment = stated.unwrap_or((ty.bits / 8).into()).clamp(1, MOST_PARAMETER_BYTES);
            let start = parameters.last().map_or(0, |last| last.end).next_multiple_of(alignment);
            parameters.push(start..start + size);
        }
        let bound = function.tuning.iter().find(|(directive, _)| directive == ".maxntid" || directive == ".reqntid");
        let extent = |numbers: &[u64], axis: usize| numbers.get(axis).map_or(1, |&extent| extent as u32);
        let bound = bound.map(|(_, numbers)| std::array::from_fn(|axis| extent(numbers, axis)));
        Ok(Some(Self { name: name.to_owned(), position, parameters, architecture: syntax.architecture, bound }))
    }

    /// A block with as many threads as it can have on a machine.
    pub fn largest_block(&self, machine: &Machine) -> [u32; 3] {
        let bound = self.bound.filter(|&bound| ir::cells(bound) <= machine.max_threads.into());
        bound.unwrap_or([machine.max_threads, 1, 1])
    }
}
