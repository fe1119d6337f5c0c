//! Parameters. A kernel's are constants, since it is lowered for one call, and a function's are registers.

use std::rc::Rc;

use heddle_gpu_sim::ir::foreign::Effort;
use heddle_gpu_sim::ir::{self, Operand, Space, Type};

use super::super::meaning::{self, Meaning};
use super::super::syntax::{self, Function, Variable};
use super::super::types::{Class, Ty};
use super::super::{Argument, Error, ErrorKind};
use super::names::Symbol;
use super::{Lowerer, Lowering, constant};

const MOST_BYTES: u64 = 32 << 10;

fn refused(message: String) -> Error {
    Error::new(ErrorKind::Call, message)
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

impl<'m> Lowerer<'m> {
    pub(super) fn check_threads(&self, function: &Function) -> Lowering {
        let threads = ir::cells(self.kernel.threads);
        let name = &self.kernel.name;
        if !(1..=self.machine.max_threads.into()).contains(&threads) {
            let machine = self.machine;
            let most = self.machine.max_threads;
            return Err(refused(format!(
                "a block has {threads} threads, and on `{machine}` must have from 1 to {most}"
            )));
        }
        for (directive, numbers) in &function.tuning {
            let most = numbers.iter().fold(1u64, |all, &extent| all.saturating_mul(extent));
            let given = self.kernel.threads.map(u64::from);
            match directive.as_str() {
                ".maxntid" if threads > most => {
                    return Err(refused(format!("a block has {threads} threads, and `{name}` allows at most {most}")));
                }
                ".reqntid" if !numbers.iter().chain(&[1; 3]).take(3).eq(&given) => {
                    return Err(refused(format!("`{name}` requires blocks of {numbers:?} threads")));
                }
                ".reqnctapercluster" | ".explicitcluster" => return Err(self.unsupported("a cluster of blocks")),
                _ => {}
            }
        }
        Ok(())
    }

    /// The bytes of each of a kernel's parameters.
    pub(super) fn bind_arguments(&mut self, function: &Function, arguments: Vec<Argument>) -> Lowering<Vec<Rc<[u8]>>> {
        let wanted = function.parameters.len();
        let given = arguments.len();
        if wanted != given {
            let each: Vec<_> = function.parameters.iter().map(described).collect();
            let plural = if wanted == 1 { "" } else { "s" };
            let list = if wanted == 0 { String::new() } else { format!(": {}", each.join("; ")) };
            return Err(refused(format!(
                "`{}` is given {given}, and takes {wanted} argument{plural}{list}",
                self.kernel.name
            )));
        }
        let each = function.parameters.iter().zip(arguments).enumerate();
        each.map(|(position, (parameter, argument))| self.bind(position, parameter, argument)).collect()
    }

    fn bind(&mut self, position: usize, parameter: &Variable, argument: Argument) -> Lowering<Rc<[u8]>> {
        let (ty, size) = parameter.layout()?;
        let mut bytes = Vec::new();
        let is_float = matches!(argument, Argument::Float { .. });
        let given = match &argument {
            Argument::Integer { bytes, .. } => format!("an integer of {} bits", 8 * bytes),
            Argument::Float { bytes, .. } => format!("a float of {} bits", 8 * bytes),
            Argument::Buffer(_) => "a buffer".to_owned(),
            Argument::Fields(_) => "several fields".to_owned(),
        };
        let (fields, is_structure) = match argument {
            Argument::Fields(fields) => (fields, true),
            only => (vec![only], false),
        };
        for (number, field) in fields.into_iter().enumerate() {
            let (bits, length) = match field {
                Argument::Integer { bits, bytes: bytes @ (1 | 2 | 4 | 8) }
                | Argument::Float { bits, bytes: bytes @ (2 | 4 | 8) } => (bits, bytes),
                Argument::Buffer(contents) => {
                    let name = if is_structure { format!("arg{position}.{number}") } else { format!("arg{position}") };
                    let buffer = self.add_buffer(name, Space::Global, contents.len() as u64, false, Some(contents))?;
                    (self.start_of(buffer), 8)
                }
                _ => return Err(refused(format!("argument {position} has a field that is no scalar or buffer"))),
            };
            bytes.resize(bytes.len().next_multiple_of(length), 0);
            bytes.extend(&bits.to_le_bytes()[..length]);
        }
        let fits = if parameter.extents.is_empty() {
            !is_structure
                && bytes.len() as u64 == size
                && (ty.class == Class::Bits || ty.format().is_some() == is_float)
        } else {
            size <= MOST_BYTES
                && (bytes.len() as u64).checked_next_multiple_of(parameter.alignment.unwrap_or(1)) == Some(size)
        };
        if !fits {
            let name = &self.kernel.name;
            let wanted = described(parameter);
            let filled = if is_structure { format!(", which fill {} bytes", bytes.len()) } else { String::new() };
            return Err(refused(format!(
                "argument {position} of `{name}`, counting from 0, is {wanted}, and is given {given}{filled}"
            )));
        }
        bytes.resize(size as usize, 0);
        Ok(bytes.into())
    }

    /// Its registers start at zero, so that a store to a part of one does not keep it alive from the kernel's start.
    pub(super) fn new_parameter(&mut self, variable: &Variable) -> Lowering<Symbol<'m>> {
        let (_, size) = variable.layout()?;
        if size > MOST_BYTES {
            return Err(variable.unsupported("a parameter of over 32 KiB"));
        }
        let cells: Rc<[_]> = (0..size.div_ceil(8)).map(|_| self.kernel.register(Type::U64)).collect();
        cells.iter().for_each(|&cell| self.copy(cell, constant(Ty::U64, 0)));
        Ok(Symbol::Parameter(cells, size))
    }

    /// Loads or stores elements from an offset on. It gives `false`, and does nothing, unless `symbol` is a parameter.
    pub(super) fn access_parameter(
        &mut self,
        (symbol, offset): (Symbol<'m>, i64),
        is_store: bool,
        ty: Ty,
        elements: &[syntax::Operand],
    ) -> Lowering<bool> {
        let (step, size) = match &symbol {
            Symbol::Parameter(_, size) => (ty.bits as usize / 8, *size as usize),
            Symbol::Argument(_, bytes) if !is_store => (ty.bits as usize / 8, bytes.len()),
            _ => return Ok(false),
        };
        let start =
            usize::try_from(offset).ok().filter(|start| start % step == 0 && start + step * elements.len() <= size);
        let start = start.ok_or_else(|| {
            self.invalid(format!("offset {offset} is misaligned, or outside a parameter of {size} bytes"))
        })?;
        for (at, element) in (start..).step_by(step).zip(elements) {
            let register = self.at_least(element, ty);
            let shift = 8 * (at as u32 % 8);
            let counts = at == start;
            let (meaning, to, operands) = match &symbol {
                Symbol::Parameter(cells, _) if is_store => {
                    let value = self.source(element, register)?;
                    let cell = cells[at / 8];
                    let mask = ty.mask() << shift;
                    if step == 8 || step == size {
                        (meaning::field(register, 0, Ty::unsigned(ty.bits), Ty::U64), cell, vec![value])
                    } else {
                        let insert = move |[new, old, ..]: [u64; 4]| old & !mask | new << shift & mask;
                        (
                            Meaning::scalar(Ty::U64, &[register, Ty::U64], Effort::Copy, insert),
                            cell,
                            vec![value, Operand::Register(cell)],
                        )
                    }
                }
                Symbol::Parameter(cells, _) => (
                    meaning::field(Ty::U64, shift, ty, register),
                    self.target(element, register)?,
                    vec![Operand::Register(cells[at / 8])],
                ),
                Symbol::Argument(_, bytes) => {
                    let bits = bytes[at..at + step].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                    let value = constant(register, ty.value(bits) as u64 & register.mask());
                    (Meaning::copy(register), self.target(element, register)?, vec![value])
                }
                _ => return Ok(false),
            };
            self.emit_meaning(meaning, to, operands, counts);
        }
        Ok(true)
    }
}
