//! Cells and buffers by their names in the source.

use std::fmt;
use std::str::FromStr;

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

impl FromStr for Cells {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (path, indices) = text.split_once('[').map_or((text, None), |(path, rest)| (path, Some(rest)));
        let each =
            |rest: &str| rest.strip_suffix(']')?.split(',').map(|it| it.trim().parse().ok()).collect::<Option<_>>();
        let (owner, name) =
            path.trim().rsplit_once('.').map_or((None, path.trim()), |(owner, name)| (Some(owner), name));
        let (owner, indices) =
            (owner.map(str::parse).transpose().map_err(drop)?, indices.map(|it| each(it).ok_or(())).transpose()?);
        let is_name = !name.is_empty() && !name.contains(char::is_whitespace);
        is_name.then(|| Self { owner, name: name.to_owned(), indices }).ok_or(())
    }
}

impl fmt::Display for Cells {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.owner.iter().try_for_each(|owner| write!(f, "{owner}."))?;
        f.write_str(&self.name)?;
        self.indices.iter().try_for_each(|indices| write!(f, "{indices:?}"))
    }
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

impl Cells {
    pub fn names(&self, buffer: &NamedBuffer) -> bool {
        let is_owned = !buffer.reference.space.is_kernel_owned() || self.owner.is_none_or(|it| it == buffer.owner);
        is_owned && (buffer.name == self.name || Value::Buffer(buffer.reference).to_string() == self.name)
    }

    pub fn has(&self, buffer: &BufferRef, offset: usize) -> bool {
        self.indices.as_ref().is_none_or(|it| *it == buffer.shape.indices(offset))
    }

    pub fn is_whole(&self) -> bool {
        self.indices.is_none()
    }

    /// Whether the access that `actor` has just made is to one of these.
    pub fn holds(&self, state: &State<'_>, actor: Actor, touch: &Touch) -> bool {
        self.has(&touch.buffer, touch.offset)
            && state.buffers().iter().any(|it| self.names(it) && is_same(it, actor, &touch.buffer))
    }
}

/// The buffer that `actor` means by a reference, under the name that it would use.
pub fn named(state: &State<'_>, actor: Actor, reference: &BufferRef) -> Option<NamedBuffer> {
    let same = state.buffers().into_iter().filter(|it| is_same(it, actor, reference));
    same.min_by_key(|it| (it.owner == Actor::Host) != (actor == Actor::Host))
}

/// As in `tile[1, 0]`.
pub fn cell_name(state: &State<'_>, actor: Actor, touch: &Touch) -> String {
    let name = named(state, actor, &touch.buffer).map_or_else(|| Value::Buffer(touch.buffer).to_string(), |it| it.name);
    format!("{name}{:?}", touch.buffer.shape.indices(touch.offset))
}

/// A term's text, with each `global#0` and its like replaced by the name that `actor` has for it.
pub fn with_names(state: &State<'_>, actor: Actor, text: &str) -> String {
    let mut buffers = if text.contains('#') { state.buffers() } else { Vec::new() };
    buffers.sort_by_key(|it| {
        (std::cmp::Reverse(it.reference.id), it.reference.space, (it.owner == Actor::Host) != (actor == Actor::Host))
    });
    buffers.dedup_by_key(|it| (it.reference.id, it.reference.space));
    buffers.iter().fold(text.to_owned(), |text, buffer| {
        let raw = Value::Buffer(buffer.reference).to_string();
        let mut parts = text.split(&raw);
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, rest| {
            text + if rest.starts_with(|c: char| c.is_ascii_digit()) { &raw } else { &buffer.name } + rest
        })
    })
}
