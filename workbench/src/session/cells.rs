//! Cells and buffers by their names in the source.

use std::cmp::Reverse;
use std::fmt;

use heddle_calculus::{BufferRef, Value};
use heddle_interpreter::{Actor, NamedBuffer, State};

use super::stepper::Touch;

/// As in `out`, `out[3]`, `b1.tile[0, 2]` or `b0.t3.own[1]`. With no owner it is any block's or thread's.
#[derive(Clone, PartialEq)]
pub struct Cells {
    owner: Option<Actor>,
    pub name: String,
    indices: Option<Vec<usize>>,
}

impl fmt::Display for Cells {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.owner.iter().try_for_each(|owner| write!(f, "{owner}."))?;
        f.write_str(&self.name)?;
        self.indices.iter().try_for_each(|indices| write!(f, "{indices:?}"))
    }
}

impl Cells {
    pub fn parse(text: &str) -> Option<Self> {
        let (path, indices) = match text.split_once('[') {
            Some((path, rest)) => {
                let indices = rest.strip_suffix(']')?.split(',').map(|index| index.trim().parse().ok());
                (path.trim(), Some(indices.collect::<Option<_>>()?))
            }
            None => (text.trim(), None),
        };
        let (owner, name) = match path.rsplit_once('.') {
            Some((owner, name)) => (Some(owner.parse().ok()?), name),
            None => (None, path),
        };
        let is_name = !name.is_empty() && !name.contains(char::is_whitespace);
        is_name.then(|| Self { owner, name: name.to_owned(), indices })
    }

    pub fn names(&self, buffer: &NamedBuffer) -> bool {
        let is_owned = !buffer.reference.space.is_kernel_owned() || self.owner.is_none_or(|own| own == buffer.owner);
        is_owned && (buffer.name == self.name || raw_name(buffer.reference) == self.name)
    }

    pub fn are_named_in(&self, state: &State<'_>) -> bool {
        state.buffers().iter().any(|buffer| self.names(buffer))
    }

    pub fn has(&self, buffer: &BufferRef, offset: usize) -> bool {
        self.indices.as_ref().is_none_or(|indices| *indices == buffer.shape.indices(offset))
    }

    pub fn is_whole(&self) -> bool {
        self.indices.is_none()
    }

    /// Whether the access that `actor` has just made is to one of these.
    pub fn holds(&self, state: &State<'_>, actor: Actor, touch: &Touch) -> bool {
        self.has(&touch.buffer, touch.offset)
            && state.buffers().iter().any(|buffer| self.names(buffer) && is_same(buffer, actor, &touch.buffer))
    }
}

/// As in `global#0`.
pub fn raw_name(reference: BufferRef) -> String {
    Value::Buffer(reference).to_string()
}

/// Whether it is the buffer that `actor` means by this reference.
fn is_same(buffer: &NamedBuffer, actor: Actor, reference: &BufferRef) -> bool {
    let is_own = match (buffer.owner, actor) {
        (Actor::Block(block), Actor::Thread(id)) => block == id.block,
        (Actor::Thread(_), _) => buffer.owner == actor,
        _ => true,
    };
    is_own && (buffer.reference.space, buffer.reference.id) == (reference.space, reference.id)
}

/// Whether the name is the host's and the actor is on the device, or the other way round.
fn is_foreign(buffer: &NamedBuffer, actor: Actor) -> bool {
    (buffer.owner == Actor::Host) != (actor == Actor::Host)
}

/// The buffer that `actor` means by a reference, under the name that it would use.
pub fn named(state: &State<'_>, actor: Actor, reference: &BufferRef) -> Option<NamedBuffer> {
    let same = state.buffers().into_iter().filter(|buffer| is_same(buffer, actor, reference));
    same.min_by_key(|buffer| is_foreign(buffer, actor))
}

/// As in `tile[1, 0]`.
pub fn cell_name(state: &State<'_>, actor: Actor, touch: &Touch) -> String {
    let name = named(state, actor, &touch.buffer).map_or_else(|| raw_name(touch.buffer), |buffer| buffer.name);
    format!("{name}{:?}", touch.buffer.shape.indices(touch.offset))
}

/// A term's text, with each `global#0` and its like replaced by the name that `actor` has for it.
pub fn with_names(state: &State<'_>, actor: Actor, mut text: String) -> String {
    let mut buffers = if text.contains('#') { state.buffers() } else { Vec::new() };
    buffers.sort_by_key(|buffer| (Reverse(buffer.reference.id), buffer.reference.space, is_foreign(buffer, actor)));
    buffers.dedup_by_key(|buffer| (buffer.reference.id, buffer.reference.space));
    for buffer in &buffers {
        let raw = raw_name(buffer.reference);
        let mut parts = text.split(&raw);
        let first = parts.next().unwrap_or_default().to_owned();
        text = parts.fold(first, |so_far, rest| {
            let is_other_number = rest.starts_with(|c: char| c.is_ascii_digit());
            so_far + if is_other_number { &raw } else { &buffer.name } + rest
        });
    }
    text
}
