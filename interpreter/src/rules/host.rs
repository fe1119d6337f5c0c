//! The rules by which the host makes buffers, moves data and queues launches.

use std::sync::Arc;

use heddle_calculus::term::{Form, Term};
use heddle_calculus::{
    Array, BufferRef, Code, Diagnostic, Kernel, Packed, Permission, ScalarType, Shape, Space, Target, Type, Value, ops,
};

use super::memory::{buffer, writable};
use super::{Machine, Reduced, form};
use crate::conform::conform;
use crate::grid::Launch;
use crate::store::Cells;

/// A negative extent traps.
///
/// ```text
/// the host steps   s ∈ {host, global, constant}   b is fresh in s
/// ─────────────────────────────────────────────────────────────── E-Alloc
/// σ; alloc s [T; n] ⟶ σ[b ↦ zeros]; b
/// ```
pub fn alloc(m: &mut Machine<'_, '_>, term: &Term) -> Reduced {
    form!(term, Form::Alloc { permission, space, element });
    if space.is_kernel_owned() {
        return Err(Diagnostic::new(Code::StuckSpace, format!("a `{space}` buffer cannot be allocated here")));
    }
    m.host("allocate the host's buffers")?;
    m.impure()?;
    let shape = ops::extents(m.thread.operands(term))?;
    m.reserve(128 + shape.cells() * element.bytes())?;
    let buffer = m.stores.allocate(*space, *permission, shape, Arc::new(Packed::zeros(*element, shape.cells())));
    m.give(term, Value::Buffer(buffer))
}

/// The new buffer is no launch's yet, so nothing is waited for.
///
/// ```text
/// the host steps   a is an array of scalars   b is fresh in global, and mut
/// ───────────────────────────────────────────────────────────────────────── E-Upload
/// σ; upload(a) ⟶ σ[b ↦ a]; b
/// ```
pub fn upload(m: &mut Machine<'_, '_>, term: &Term) -> Reduced {
    form!(term, Form::Upload(element));
    let (shape, cells) = from_array(m, &m.thread.operands(term)[0].clone(), *element, Space::Global)?;
    let buffer = m.stores.allocate(Space::Global, Permission::Mut, shape, cells);
    m.give(term, Value::Buffer(buffer))
}

/// It waits for every launch.
///
/// ```text
/// the host steps   Q is empty   no launch is in progress
/// ────────────────────────────────────────────────────── E-Download
/// σ; download(b) ⟶ σ; the array σ(b)
/// ```
pub fn download(m: &mut Machine<'_, '_>, term: &Term) -> Reduced {
    let from = buffer(&m.thread.operands(term)[0])?;
    let cells = from_buffer(m, &from, Space::Host)?;
    waited(m);
    m.give(term, Array::from_packed(from.shape, cells).into())
}

/// It waits for every launch. The source may also be an array. Unequal shapes trap.
///
/// ```text
/// the host steps   Q is empty   no launch is in progress   b is mut or checked   b and b′ have one shape
/// ────────────────────────────────────────────────────────────────────────────────────────────────────── E-Copy
/// σ; copy(b, b′) ⟶ σ[b ↦ σ(b′)]; ()
/// ```
pub fn copy(m: &mut Machine<'_, '_>, term: &Term) -> Reduced {
    let (to, source) = (buffer(&m.thread.operands(term)[0])?, m.thread.operands(term)[1].clone());
    let (shape, cells) = match &source {
        Value::Buffer(from) => (from.shape, from_buffer(m, from, to.space)?),
        _ => from_array(m, &source, to.element, to.space)?,
    };
    writable(&to)?;
    if cells.element() != to.element || shape.extents().len() != to.shape.extents().len() {
        return Err(ops::mismatch(&format!("a source for {}", Value::Buffer(to).describe()), &source));
    }
    if shape != to.shape {
        return Err(Diagnostic::new(Code::Shape, format!("the source has shape {shape}, and the target {}", to.shape)));
    }
    *m.stores.cells_mut(&to) = Cells::new(cells);
    waited(m);
    m.give(term, Value::Unit)
}

/// Every launch so far now comes before whatever the host does next.
fn waited(m: &mut Machine<'_, '_>) {
    m.overlap.iter_mut().for_each(|overlap| overlap.0.clear());
}

/// The premises of every transfer. It counts the bytes if they cross between host and device.
fn transfer(m: &mut Machine<'_, '_>, from: Space, to: Space, bytes: usize) -> Reduced {
    m.impure()?;
    let transfers = &mut *m.host("transfer data")?.transfers;
    match (from == Space::Host, to == Space::Host) {
        (true, false) => transfers.to_device += bytes as u64,
        (false, true) => transfers.to_host += bytes as u64,
        _ => {}
    }
    Ok(())
}

fn from_array(
    m: &mut Machine<'_, '_>,
    source: &Value,
    element: ScalarType,
    to: Space,
) -> Result<(Shape, Arc<Packed>), Diagnostic> {
    let wrong = || ops::mismatch(&format!("an array of `{element}`"), source);
    let Value::Array(array) = source else { return Err(wrong()) };
    let bytes = array.shape().cells() * element.bytes();
    transfer(m, Space::Host, to, bytes)?;
    m.reserve(128 + bytes)?;
    Ok((*array.shape(), array.packed(element).ok_or_else(wrong)?))
}

fn from_buffer(m: &mut Machine<'_, '_>, from: &BufferRef, to: Space) -> Result<Arc<Packed>, Diagnostic> {
    transfer(m, from.space, to, from.shape.cells() * from.element.bytes())?;
    // Both sides share the cells, which are copied and counted when one is written.
    m.reserve(128)?;
    Ok(m.stores.cells_mut(from).flat().clone())
}

/// The host goes on at once. Here `mut` and `checked` convert into each other.
///
/// ```text
/// the host steps   vᵢ′ is vᵢ at k's parameter type   the grid and k's block fit the machine
/// no buffer that k may write is given twice
/// ───────────────────────────────────────────────────────────────────────────────────────── E-Launch
/// Q; launch k(v₁, …, vₙ) blocks(n) ⟶ Q · ⟨k, v′, n⟩; ()
/// ```
pub fn launch<'p>(m: &mut Machine<'_, 'p>, term: &'p Term) -> Reduced {
    form!(term, Form::Launch(index));
    m.host("launch a kernel")?;
    m.impure()?;
    m.reserve(size_of::<Launch<'_>>() + size_of::<Value>() * term.operands.len())?;
    let kernel = &m.program.kernels[*index];
    let (arguments, extents) = m.thread.operands(term).split_at(kernel.body.params.len());
    let arguments = arguments.iter().zip(&kernel.body.params).map(|(value, param)| argument(value.clone(), &param.ty));
    let arguments = arguments.collect::<Result<Vec<_>, _>>()?;
    let mut blocks = [1; 3];
    for ((blocks, extent), threads) in blocks.iter_mut().zip(extents).zip(kernel.threads) {
        *blocks = grid_extent(ops::integer(extent)?, threads)?;
    }
    fits(kernel, &arguments, &m.program.target)?;
    shape_fits(kernel, blocks, &m.program.target)?;
    unaliased(&arguments, term)?;
    m.host("launch a kernel")?.queue.push_back(Arc::new(Launch {
        index: *index,
        kernel,
        arguments,
        blocks,
        span: term.span,
    }));
    m.give(term, Value::Unit)
}

fn argument(mut value: Value, ty: &Type) -> Result<Value, Diagnostic> {
    if let (Value::Buffer(buffer), Type::Buffer(wanted)) = (&mut value, ty)
        && buffer.permission.writes()
    {
        buffer.permission = wanted.permission;
    }
    let code = match &value {
        Value::Scalar(_) | Value::Buffer(BufferRef { space: Space::Global | Space::Constant, .. }) => {
            return conform(&mut value, ty).map(|()| value);
        }
        Value::Buffer(_) | Value::Array(_) => Code::StuckSpace,
        _ => Code::StuckType,
    };
    Err(Diagnostic::new(code, format!("a kernel cannot be given {}", value.describe())))
}

/// What is wrong with a grid, and the advice.
const TOO_MANY_THREADS: [&str; 2] =
    ["has more threads than an `i32` can number", "launch fewer blocks, and have each thread loop"];

fn bad_grid(blocks: impl std::fmt::Display, threads: u64, [problem, advice]: [&str; 2]) -> Diagnostic {
    Diagnostic::new(Code::Launch, format!("a grid of {blocks} blocks of {threads} threads {problem}")).advise(advice)
}

fn grid_extent(blocks: i32, threads: u32) -> Result<u32, Diagnostic> {
    let problem = match blocks.checked_mul(threads as i32) {
        _ if blocks < 0 => ["is negative", "check the sizes that reach `blocks(...)`"],
        None => TOO_MANY_THREADS,
        Some(_) => return Ok(blocks as u32),
    };
    Err(bad_grid(blocks, threads.into(), problem))
}

fn buffers(arguments: &[Value]) -> impl Iterator<Item = (usize, &BufferRef)> {
    arguments
        .iter()
        .enumerate()
        .filter_map(|(position, it)| if let Value::Buffer(buffer) = it { Some((position, buffer)) } else { None })
}

fn fits(kernel: &Kernel, arguments: &[Value], target: &Target) -> Reduced {
    let is_first_use = |position, id| buffers(&arguments[..position]).all(|(_, it)| it.id != id);
    let constant =
        buffers(arguments).filter(|&(position, it)| it.space == Space::Constant && is_first_use(position, it.id));
    let constant_bytes = constant.map(|(_, it)| (it.shape.cells() * it.element.bytes()) as u64).sum();
    let [shared_bytes, local_bytes] = [Space::Shared, Space::Local].map(|space| kernel.scratch_bytes(space));
    let needs = [
        (kernel.block_size(), target.max_threads, "threads in a block", "use more blocks of fewer `threads`"),
        (shared_bytes, target.shared_bytes, "bytes of shared memory", "make its `shared` buffers smaller"),
        (local_bytes, target.local_bytes, "bytes of local memory in a thread", "make its `local` buffers smaller"),
        (constant_bytes, target.constant_bytes, "bytes of constant memory", "pass the larger buffers as `global`"),
    ];
    let Some((needed, most, what, advice)) = needs.into_iter().find(|&(needed, most, ..)| needed > most.into()) else {
        return Ok(());
    };
    let message = format!("`{}` needs {needed} {what}, and the machine has {most}", kernel.name);
    Err(Diagnostic::new(Code::Launch, message).advise(format!("{advice}, or choose another `--machine`")))
}

/// A grid with no block starts nothing, so its other axes may be of any length.
fn shape_fits(kernel: &Kernel, blocks: [u32; 3], target: &Target) -> Reduced {
    let blocks = if blocks.contains(&0) { [0; 3] } else { blocks };
    let shapes = [
        ("a block", "threads", kernel.threads, target.max_block_extents),
        ("the grid", "blocks", blocks, target.max_grid_extents),
    ];
    for (whole, parts, extents, limits) in shapes {
        let Some(axis) = (0..3).find(|&axis| extents[axis] > limits[axis]) else { continue };
        let message = format!(
            "{whole} of `{}` has {} {parts} along {}, and the machine allows {}",
            kernel.name,
            extents[axis],
            ["x", "y", "z"][axis],
            limits[axis]
        );
        let advice =
            format!("spread the {parts} over other axes, have each thread loop, or choose another `--machine`");
        return Err(Diagnostic::new(Code::Launch, message).advise(advice));
    }
    let block_count = blocks.iter().fold(1, |count: u64, &extent| count.saturating_mul(extent.into()));
    if block_count.saturating_mul(kernel.block_size()) > i32::MAX as u64 {
        return Err(bad_grid(block_count, kernel.block_size(), TOO_MANY_THREADS));
    }
    Ok(())
}

fn unaliased(arguments: &[Value], term: &Term) -> Reduced {
    for (written, buffer) in buffers(arguments).filter(|(_, it)| it.permission.writes()) {
        if let Some((other, _)) = buffers(arguments).find(|&(other, it)| other != written && it.id == buffer.id) {
            let failure = Diagnostic::new(Code::Alias, "this launch is given one buffer twice, and may write it");
            return Err(failure
                .label(term.operands[written].span, "it may write this")
                .label(term.operands[other].span, "and this is the same buffer"));
        }
    }
    Ok(())
}
