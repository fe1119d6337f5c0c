//! The words of some code, from which a session tells what that code may name.

use crate::{Sources, Span};

/// The words of some code, each with whether it follows `launch`.
pub fn words(text: &str) -> impl Iterator<Item = (&str, bool)> {
    // After a quote, `//` may be part of a format.
    let code = text.lines().map(|line| line.split("//").next().filter(|code| !code.contains('"')).unwrap_or(line));
    let words = code.flat_map(|line| {
        line.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_' || c.is_whitespace())
    });
    words
        .filter(|word| !word.is_empty())
        .scan(false, |follows, word| Some((word, std::mem::replace(follows, word == "launch"))))
}

pub fn text(sources: &Sources, span: Span) -> &str {
    &sources.text(span.file)[span.range()]
}
