//! The template of a line that a kernel prints.

use std::sync::Arc;

/// A line, or a part of one. It names the values of its [instruction](super::Op::Line) by position. Parts may be shared.
#[derive(Clone, Debug, PartialEq)]
pub enum Template {
    /// Printed as it is.
    Text(Arc<str>),
    /// A value. A float has the fewest digits that tell it apart, and a predicate is `true` or `false`.
    Value(usize, Style),
    /// One after another.
    Row(Arc<[Self]>),
    /// The case at the position that the value at `tag` gives. `stray` is for a value that gives none, which is a misuse.
    #[allow(missing_docs)]
    Choice { tag: usize, cases: Arc<[Self]>, stray: Arc<Self> },
}

/// How a value is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    /// The fewest characters.
    pub width: u8,
    /// What fills them.
    pub padding: Padding,
    /// For a float, the digits after the point.
    pub decimals: Option<u8>,
    /// For an integer that is written as its bits in hexadecimal, what stands before them.
    pub hex_prefix: Option<&'static str>,
}

/// What fills the width of a value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Padding {
    #[default]
    SpacesBefore,
    SpacesAfter,
    /// After any sign or prefix.
    Zeros,
}

impl Template {
    /// Whether it names only so many values, and each choice has a case.
    pub(super) fn fits(&self, values: usize) -> bool {
        let mut pending = vec![self];
        let mut seen = std::collections::HashSet::new();
        while let Some(part) = pending.pop() {
            match part {
                Self::Value(position, _) | Self::Choice { tag: position, .. } if *position >= values => return false,
                Self::Choice { cases, .. } if cases.is_empty() => return false,
                Self::Choice { cases, stray, .. } if seen.insert(Arc::as_ptr(stray)) => {
                    pending.extend(cases.iter().chain([&**stray]));
                }
                Self::Row(parts) if seen.insert(parts.as_ptr()) => pending.extend(parts.iter()),
                _ => {}
            }
        }
        true
    }
}
