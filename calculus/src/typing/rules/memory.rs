//! The rules for buffers, launches and a kernel's own operations.

use std::sync::Arc;

use super::form;
use super::values::field_type;
use crate::term::{Field, Form, Term};
use crate::typing::judge::{Judge, Judged, expected};
use crate::typing::places::Requirement;
use crate::{
    BufferType, CellType, Code, Diagnostic, Extents, MemoryOrder, Permission, ScalarType, Space, Span, Type, counted,
};

fn buffer(term: &Term) -> Judged<&BufferType> {
    match &term.ty {
        Type::Buffer(buffer) => Ok(buffer),
        ty @ Type::Array(..) => Err(expected("a buffer", ty, term.span)
            .advise("an array never changes: make a new one, or use a buffer from `alloc` or `upload`")),
        ty => Err(expected("a buffer", ty, term.span)),
    }
}

/// The premises on the indices, which are the operands between the first and the last `values`.
fn indices(judge: &Judge<'_>, term: &Term, extents: &Extents, values: usize) -> Judged {
    let indexed = &term.operands[0].ty;
    let indices = &term.operands[1..term.operands.len() - values];
    // Nobody wrote this index: it is the counter of `for x in a`.
    if indices.len() != extents.rank() && term.operands[1].span == term.span {
        let message = format!("`for` goes over one dimension, but a `{indexed}` has {}", extents.rank());
        return Err(Diagnostic::new(Code::Arity, message)
            .advise("loop over the indices, as in `for i in 0..dim(a, 0)`, or over `flatten(a)` for an array"));
    }
    if indices.len() != extents.rank() {
        let wanted = counted(extents.rank(), "index", "indices");
        let message = format!("a `{indexed}` takes {wanted}, but is given {}", indices.len());
        return Err(Diagnostic::new(Code::Arity, message)
            .advise("index two dimensions as `a[i, j]`, and an array of arrays as `a[i][j]`"));
    }
    let advice = match indices.iter().map(|index| &index.ty).find(|ty| **ty != Type::I32) {
        Some(Type::Array(..)) => "only `b[from..to]` of a buffer is a view; otherwise write `[a[i] for i in from..to]`",
        Some(Type::Scalar(_)) => "an index is an `i32`; convert with `as i32`",
        _ => "give one `i32` for each dimension, as in `a[i, j]`",
    };
    judge.all_i32(indices).map_err(|failure| failure.advise(advice))
}

/// The premise that the place may touch the buffer's space.
fn touches(judge: &mut Judge<'_>, space: Space, verb: &str, span: Span) {
    let side = if space == Space::Host { Requirement::Host } else { Requirement::Device };
    if space != Space::Managed {
        judge.needs(side, Code::SpaceAccess, span, || format!("{verb} `{space}` memory"));
    }
    judge.needs(Requirement::Impure, Code::Pure, span, || "use a buffer".to_owned());
}

fn writable(judge: &Judge<'_>, buffer: &BufferType, span: Span) -> Judged {
    if buffer.permission.writes() {
        return Ok(());
    }
    let message = format!("this `{}` is read-only", Type::Buffer(buffer.clone()));
    judge.options.enforce(Diagnostic::new(Code::WritePermission, message).at(span))
}

/// The premises of writing the last `values` operands to the field of a cell at `path`. Gives the type of that.
fn writes(judge: &mut Judge<'_>, term: &Term, path: &[Field], values: usize) -> Judged<Type> {
    let target = buffer(&term.operands[0])?;
    if target.space == Space::Constant {
        let failure = Diagnostic::new(Code::SpaceAccess, "only `copy` writes `constant` memory");
        judge.options.enforce(failure.advise("fill it from the host with `copy`, or use a `global` buffer"))?;
    }
    touches(judge, target.space, "write", term.span);
    writable(judge, target, term.operands[0].span)?;
    indices(judge, term, &target.extents, values)?;
    let values = &term.operands[term.operands.len() - values..];
    let written = path.iter().try_fold(&target.element.layout().whole.ty, field_type)?;
    judge.all_pass(values, std::iter::repeat(written))?;
    Ok(written.clone())
}

/// Either side may ask for any buffer's extents. `len(e)` is `dim(e, 0)`.
///
/// ```text
/// Γ; p ⊢ e : an array or a buffer   Γ; p ⊢ k : i32
/// ──────────────────────────────────────────────── T-Dim
/// Γ; p ⊢ dim(e, k) : i32
/// ```
pub fn dim(judge: &mut Judge<'_>, term: &Term) -> Judged {
    let measured = &term.operands[0];
    match &measured.ty {
        Type::Array(..) => judge.uses_arrays(term.span),
        Type::Buffer(_) => {}
        // Nobody wrote this `len`: it is the bound of `for x in a`.
        other if term.span == measured.span => {
            let failure = expected("a range, an array or a buffer", other, term.span);
            return Err(failure.advise("to count, write `for i in 0..n`"));
        }
        other => return Err(expected("an array or a buffer", other, measured.span)),
    }
    judge.all_i32(&term.operands[1..])
}

/// The host reads arrays and `host` buffers, and the device reads the other spaces. Both read `managed` memory.
///
/// ```text
/// Γ; p ⊢ e : π s [T; n]   p may read s   Γ; p ⊢ iᵢ : i32, one for each dimension
/// ────────────────────────────────────────────────────────────────────────────── T-Index
/// Γ; p ⊢ e[i₁, …, iₙ] : T
/// ```
pub fn index(judge: &mut Judge<'_>, term: &Term) -> Judged {
    let extents = match &term.operands[0].ty {
        Type::Array(_, extents) => {
            judge.uses_arrays(term.span);
            extents
        }
        Type::Buffer(buffer) => {
            touches(judge, buffer.space, "read", term.span);
            &buffer.extents
        }
        other => return Err(expected("an array or a buffer", other, term.operands[0].span)),
    };
    indices(judge, term, extents, 0)
}

/// The host writes `host` buffers, and the device writes `global`, `shared` and `local` ones. Both write `managed` memory.
/// The path `f` has any number of fields.
///
/// ```text
/// Γ; p ⊢ e : π s [T; n]   p may write s   π ∈ {mut, checked}
/// Γ; p ⊢ iᵢ : i32   Γ; p ⊢ e′ : T.f
/// ────────────────────────────────────────────────────────── T-Store
/// Γ; p ⊢ e[i₁, …, iₙ].f = e′ : ()
/// ```
pub fn store(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Store(path));
    writes(judge, term, path, 1).map(drop)
}

/// An atomic gives the old value, but `atomic_store` and an accumulation give `()`. The bitwise ones take no floats.
/// A load is not `release` or `acq_rel`, and a store is not `acquire` or `acq_rel`.
///
/// ```text
/// Γ; p ⊢ e : π s [T; n]   p may write s   p = device or s = managed   π ∈ {mut, checked}
/// Γ; p ⊢ iᵢ : i32   Γ; p ⊢ e′ : T.f   op is defined on T.f   o fits op
/// ────────────────────────────────────────────────────────────────────────────────────── T-Rmw
/// Γ; p ⊢ op(e[i₁, …, iₙ].f, e′, o, scope) : T.f
/// ```
pub fn rmw(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Rmw(op, strength, path));
    if !matches!(&term.operands[0].ty, Type::Buffer(target) if target.space == Space::Managed) {
        judge.operation(Requirement::Device, term.span, op.name());
    }
    let element = match writes(judge, term, path, op.operands())? {
        Type::Scalar(element) => element,
        other => {
            let failure = Diagnostic::new(Code::OperandType, format!("`{}` is not defined on `{other}`", op.name()));
            return Err(failure.advise("name one scalar field of the cell, as in `b[i].x`"));
        }
    };
    if !op.accepts(element) {
        let failure = Diagnostic::new(Code::OperandType, format!("`{}` is not defined on `{element}`", op.name()));
        return Err(failure.advise(match element {
            ScalarType::I8 | ScalarType::U8 => {
                "use cells of 16 bits or more; a byte has only `atomic_load` and `atomic_store`"
            }
            _ => "use an integer buffer; all but the bitwise operations take floats too",
        }));
    }
    order_fits(judge, op.name(), strength.order, |order| op.admits(order))
}

/// A fence may stand under any control, since no thread waits at it. The host has fences too.
///
/// ```text
/// o ≠ relaxed
/// ─────────────────────────── T-Fence
/// Γ; p ⊢ fence(o, scope) : ()
/// ```
pub fn fence(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Fence(strength));
    judge.needs(Requirement::Impure, Code::Pure, term.span, || "use `fence`".to_owned());
    order_fits(judge, "fence", strength.order, MemoryOrder::fits_fence)
}

fn order_fits(judge: &Judge<'_>, name: &str, order: MemoryOrder, fits: impl Fn(MemoryOrder) -> bool) -> Judged {
    if fits(order) {
        return Ok(());
    }
    let fitting = MemoryOrder::ALL.into_iter().filter(|&order| fits(order)).map(|order| format!("`{}`", order.name()));
    let failure = Diagnostic::new(Code::OrderFits, format!("`{name}` cannot be `{}`", order.name()));
    judge.options.enforce(failure.advise(format!("its order is one of {}", crate::commas(fitting))))
}

/// The host allocates in its four spaces, with extents that may vary.
///
/// ```text
/// s is not shared or local   Γ; host ⊢ eᵢ : i32
/// ────────────────────────────────────────────────── T-Alloc
/// Γ; host ⊢ alloc π s [T; e₁, …, eₙ] : π s [T; _, …]
/// ```
pub fn alloc(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Alloc { space, .. });
    if space.is_kernel_owned() {
        let failure = Diagnostic::new(Code::KernelAlloc, format!("a `{space}` buffer cannot be allocated here"));
        judge.options.enforce(failure.in_rule("T-Scratch"))?;
    } else {
        judge.operation(Requirement::Host, term.span, format_args!("alloc {space}"));
    }
    judge.all_i32(&term.operands)
}

/// A kernel's own buffers have constant shapes.
///
/// ```text
/// s ∈ {shared, local}   at the top level of a kernel   n is constant
/// ────────────────────────────────────────────────────────────────── T-Scratch
/// Γ; device ⊢ alloc π s [T; n] : π s [T; n]
/// ```
pub fn scratch(_: &mut Judge<'_>, _: &Term) -> Judged {
    Ok(())
}

/// An array becomes a new `global` buffer. Its elements are scalars, or tuples or structs of scalars.
///
/// ```text
/// Γ; host ⊢ e : [T; n]
/// ─────────────────────────────────────── T-Upload
/// Γ; host ⊢ upload(e) : mut global [T; n]
/// ```
pub fn upload(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Upload(element));
    judge.operation(Requirement::Host, term.span, "upload");
    match &term.operands[0].ty {
        Type::Array(cell, _) if cell.passes_as(&element.ty()) => Ok(()),
        Type::Array(cell, _) if let Err(failure) = CellType::of(cell) => Err(failure
            .at(term.operands[0].span)
            .advise("upload each part as an array of its own; `flatten` joins rows")),
        other => Err(expected("an array", other, term.operands[0].span).advise("`copy` copies a buffer")),
    }
}

/// A buffer that the host may transfer from or to.
pub fn transferred<'t>(judge: &Judge<'_>, term: &'t Term) -> Judged<&'t BufferType> {
    let buffer = buffer(term)?;
    if buffer.space.is_kernel_owned() {
        let failure = Diagnostic::new(Code::Place, format!("a `{}` buffer cannot leave its kernel", buffer.space));
        let advice = "have the kernel copy it to a `global` buffer, cell by cell";
        judge.options.enforce(failure.at(term.span).advise(advice))?;
    }
    Ok(buffer)
}

/// A buffer's contents become an array.
///
/// ```text
/// Γ; host ⊢ e : π s [T; n]   s is not shared or local
/// ─────────────────────────────────────────────────────── T-Download
/// Γ; host ⊢ download(e) : [T; n]
/// ```
pub fn download(judge: &mut Judge<'_>, term: &Term) -> Judged {
    judge.operation(Requirement::Host, term.span, "download");
    transferred(judge, &term.operands[0]).map(drop)
}

/// The source may also be an array. The extents are compared when it runs. `copy_async` has the same rule.
///
/// ```text
/// Γ; host ⊢ e₁ : π s [T; n]   π ∈ {mut, checked}   Γ; host ⊢ e₂ : π′ s′ [T; n′]
/// neither s nor s′ is shared or local   n and n′ have one rank
/// ───────────────────────────────────────────────────────────────────────────── T-Copy
/// Γ; host ⊢ copy(e₁, e₂) : ()
/// ```
pub fn copy(judge: &mut Judge<'_>, term: &Term) -> Judged {
    judge.operation(Requirement::Host, term.span, if let Form::Copy = term.form { "copy" } else { "copy_async" });
    let target = transferred(judge, &term.operands[0])?;
    writable(judge, target, term.operands[0].span)?;
    let source = &term.operands[1];
    let extents = Extents::unknown(target.extents.rank());
    let wanted = match source.ty {
        Type::Buffer(_) => {
            let space = transferred(judge, source)?.space;
            Type::Buffer(BufferType { permission: Permission::Read, space, element: target.element, extents })
        }
        _ => Type::Array(Arc::new(target.element.ty()), extents),
    };
    judge.passes(&source.ty, &wanted, source.span)
}

/// Here, and nowhere else, `mut` and `checked` convert into each other.
///
/// ```text
/// kernel k(x₁: τ₁, …, xₙ: τₙ)   Γ; host ⊢ eᵢ : τᵢ′   τᵢ′ ≤ τᵢ up to mut and checked
/// Γ; host ⊢ bᵢ : i32, one for each dimension of k's block
/// ───────────────────────────────────────────────────────────────────────────────── T-Launch
/// Γ; host ⊢ launch k(e₁, …, eₙ) blocks(b) : ()
/// ```
pub fn launch(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Launch(index));
    judge.operation(Requirement::Host, term.span, "launch");
    judge.region().launches.push(*index);
    let params = &judge.environment.program.kernels[*index].body.params;
    for (argument, param) in term.operands.iter().zip(params) {
        let converted = match (&argument.ty, &param.ty) {
            (Type::Buffer(got), Type::Buffer(wanted)) if got.permission.writes() && wanted.permission.writes() => {
                &Type::Buffer(BufferType { permission: wanted.permission, ..got.clone() })
            }
            (got @ Type::Array(..), wanted @ Type::Buffer(_)) => {
                let message = format!("expected `{wanted}`, found the array `{got}`");
                let failure = Diagnostic::new(Code::BoundarySpace, message).at(argument.span);
                return Err(failure.advise("an array stays on the host: pass `upload(...)` of it"));
            }
            (got, _) => got,
        };
        let verdict = judge.passes(converted, &param.ty, argument.span);
        verdict.map_err(|failure| failure.label(param.span, "the parameter"))?;
    }
    judge.all_i32(&term.operands[params.len()..])
}

/// Only a thread has ids.
///
/// ```text
/// ───────────────────────── T-Id
/// Γ; device ⊢ thread.x : i32
/// ```
pub fn id(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Id(id));
    judge.operation(Requirement::Device, term.span, id);
    Ok(())
}

/// `sync warp` is alike. `U-Sync` and `U-SyncWarp` say where each may stand.
///
/// ```text
/// ───────────────────── T-Sync
/// Γ; device ⊢ sync : ()
/// ```
pub fn sync(judge: &mut Judge<'_>, term: &Term) -> Judged {
    form!(term, Form::Sync(scope));
    judge.operation(Requirement::Device, term.span, scope.keyword());
    Ok(())
}

/// The other shuffles are alike. One under a mask takes a `u64` first.
///
/// ```text
/// Γ; device ⊢ e : T   Γ; device ⊢ e′ : i32
/// ──────────────────────────────────────── T-Shuffle
/// Γ; device ⊢ shuffle(e, e′) : T
/// ```
pub fn shuffle(judge: &mut Judge<'_>, term: &Term) -> Judged {
    let operands = after_mask(judge, term)?;
    let value = &operands[0];
    if value.ty.scalar().is_none() {
        return Err(expected("a scalar", &value.ty, value.span)
            .advise("a shuffle moves scalars, and tuples, structs and enums of them"));
    }
    judge.all_i32(&operands[1..])
}

/// Bit `n` of the result is lane `n`'s condition. `ballot_sync` takes a `u64` first, and so do `any_sync` and `all_sync`,
/// which give a `bool`.
///
/// ```text
/// Γ; device ⊢ e : bool
/// ─────────────────────────── T-Ballot
/// Γ; device ⊢ ballot(e) : u64
/// ```
pub fn ballot(judge: &mut Judge<'_>, term: &Term) -> Judged {
    let operands = after_mask(judge, term)?;
    judge.all_pass(operands, [&Type::BOOL])
}

/// The premises that all exchanges have. Gives the operands other than the mask.
fn after_mask<'t>(judge: &mut Judge<'_>, term: &'t Term) -> Judged<&'t [Term]> {
    form!(term, Form::Exchange(op, lanes));
    judge.operation(Requirement::Device, term.span, op.name(*lanes));
    let (mask, others) = lanes.split(&term.operands);
    judge.all_pass(mask, [&Type::Scalar(crate::ScalarType::U64)])?;
    Ok(others)
}
