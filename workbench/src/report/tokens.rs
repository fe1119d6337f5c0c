//! One line of source in pieces, for colour and for the links to its accesses.

use std::ops::Range;

use serde::Serialize;

use crate::text::is_keyword;

#[derive(Serialize)]
pub struct Token {
    text: String,
    class: &'static str,
    access: Option<usize>,
}

/// `links` has the bytes of each access with its number. Where they nest, the innermost wins.
pub fn tokens(line: &str, links: &[(Range<usize>, usize)], is_coloured: bool) -> Vec<Token> {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let mut tokens = Vec::<Token>::new();
    let mut at = 0;
    while let Some(first) = line[at..].chars().next() {
        let rest = &line[at..];
        let word = &rest[..rest.find(|c| !is_letter(c)).unwrap_or(rest.len()).max(first.len_utf8())];
        let (text, class) = match word {
            _ if !is_coloured => (word, ""),
            _ if rest.starts_with("//") => (rest, "comment"),
            _ if first.is_ascii_digit() => (word, "number"),
            _ if is_keyword(word) && !rest[word.len()..].starts_with('.') => (word, "keyword"),
            _ => (word, ""),
        };
        let around = links.iter().filter(|(bytes, _)| bytes.contains(&at));
        let access = around.min_by_key(|(bytes, _)| bytes.len()).map(|&(_, access)| access);
        let shown = text.replace('\t', "    ");
        let class = if access.is_some() { "" } else { class };
        match tokens.last_mut() {
            Some(last) if (last.class, last.access) == (class, access) => last.text += &shown,
            _ => tokens.push(Token { text: shown, class, access }),
        }
        at += text.len();
    }
    tokens
}
