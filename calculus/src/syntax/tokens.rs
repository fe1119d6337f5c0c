//! Rough tokens, for explaining text that does not parse.

pub fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn first_token(text: &str) -> &str {
    let word = text.chars().take(40).take_while(|&c| is_word(c)).map(char::len_utf8).sum::<usize>();
    &text[..word.max(text.chars().next().map_or(0, char::len_utf8))]
}
