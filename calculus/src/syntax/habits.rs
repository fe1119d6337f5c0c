//! Heddle's spelling of what people bring from Rust, C and CUDA, by the text around a failure to parse.

use super::Rule;
use super::tokens::{first_token, is_word};

/// Words that give a habit away, at the failure or just before it.
const WORDS: [(&str, &str); 9] = [
    ("impl", "there are no methods or traits: write a function that takes the value"),
    ("trait", "there are no traits: a generic function is checked at each type that it is used at"),
    ("__align__", "write `#[repr(align(16))]` before the `struct`"),
    ("__global__", "write `kernel name(a: global [f32]) threads(256) { ... }`"),
    ("__device__", "write `fn`: a kernel may call any function that does nothing of the host's"),
    ("__shared__", "write `let tile = alloc shared [f32; 256];`"),
    ("loop", "write `while true { ... }`"),
    ("do", "write `while true { ... }`, and leave it with `break`"),
    ("switch", "there is no `switch`; use `match`"),
];

/// Words that start a declaration in C.
const C_TYPES: [&str; 11] =
    ["auto", "char", "double", "float", "int", "long", "short", "size_t", "uint32_t", "unsigned", "void"];

/// The words that start an item or a statement.
const KEYWORDS: [&str; 13] =
    ["const", "fn", "for", "if", "kernel", "launch", "let", "return", "struct", "type", "use", "var", "while"];

/// Operators that Heddle lacks. The failure may be at, inside or just after one.
const OPERATORS: [(&str, &str); 4] = [
    ("..=", "a range leaves out its end: write `a..b + 1`"),
    ("<<<", "write `launch k(arguments) blocks(n);`, and give the block's size in the kernel's `threads(...)`"),
    ("++", "write `x += 1;`"),
    ("--", "write `x -= 1;`"),
];

/// What to write instead, if parsing failed between `before` and `rest` for a reason that is known.
pub fn advice(before: &str, rest: &str, expected: &[Rule]) -> Option<&'static str> {
    let (found, previous) = (first_token(rest), before.trim_end().rsplit(|c| !is_word(c)).next().unwrap_or(""));
    let spans_failure = |operator: &str| {
        (0..=operator.len()).any(|n| before.ends_with(&operator[..n]) && rest.starts_with(&operator[n..]))
    };
    if expected.contains(&Rule::RPAREN) && is_in_head_of_c_for(before, rest) {
        return Some("write `for i in 0..n { ... }`, with `step` after the range for a stride");
    }
    let word = WORDS.iter().find(|(word, _)| [found, previous].contains(word));
    let known = word.or_else(|| OPERATORS.iter().find(|(operator, _)| spans_failure(operator)));
    let by_word = || by_word(before, found, previous, expected);
    known.map(|(_, advice)| *advice).or_else(by_word).or_else(|| by_token(before, rest, expected))
}

fn by_word(before: &str, found: &str, previous: &str, expected: &[Rule]) -> Option<&'static str> {
    // A word at the end of an earlier line is more likely a name whose `;` is missing.
    let previous = if before.trim_end_matches([' ', '\t']).ends_with('\n') { "" } else { previous };
    let is_miscased = |word: &str| KEYWORDS.iter().any(|&it| it != word && it.eq_ignore_ascii_case(word));
    let (starts_item, closed) = (expected.contains(&Rule::item), before.trim_end().strip_suffix(')'));
    let is_cast = closed.and_then(|it| it.rsplit_once('(')).is_some_and(|(_, inside)| C_TYPES.contains(&inside.trim()));
    let is_in_list = before.trim_end().ends_with(['(', ',']);
    Some(if is_miscased(previous) || starts_item && is_miscased(found) {
        "keywords are in lower case"
    } else if is_cast {
        "write a cast as `x as f32`"
    } else if starts_item && C_TYPES.contains(&found) {
        "write `fn name(x: i32) -> i32 { ... }` for a function, or `const N = 256;`"
    } else if C_TYPES.contains(&previous) && expected.contains(&Rule::COLON) || found == "const" && is_in_list {
        "a type comes after its name, as in `n: i32`, `x: global [f32]` or `out: mut global [f32]`"
    } else if C_TYPES.contains(&previous) {
        "write `let x = ...;`, or `var x = ...;` if it changes"
    } else if expected.iter().any(|it| matches!(it, Rule::block | Rule::LBRACE))
        && closed.is_some()
        && found.starts_with(is_word)
    {
        "a body needs its braces, as in `if i < n { ... }`"
    } else {
        return None;
    })
}

/// Whether the line has `for (`, and then the failure and a `;` before any `)`.
fn is_in_head_of_c_for(before: &str, rest: &str) -> bool {
    let head = before.rsplit_once("for (").or_else(|| before.rsplit_once("for("));
    let is_open = head.is_some_and(|(_, head)| !head.contains([')', '\n']));
    is_open && rest.matches([';', ')', '\n']).next() == Some(";")
}

/// The first word of the item that `before` ends in, if that has no `}` or `;` so far.
fn item_word(before: &str) -> Option<&str> {
    let item = before.rsplit(['}', ';']).next()?;
    item.lines().find_map(|line| line.split_whitespace().next().filter(|word| word.starts_with(is_word)))
}

fn by_token(before: &str, rest: &str, expected: &[Rule]) -> Option<&'static str> {
    let starts_statement = expected.contains(&Rule::statement);
    Some(match first_token(rest) {
        "+" | "*" | "/" | "%" | "&" | "^" | "<" | ">" | "=" | "." | "as"
            if starts_statement && before.trim_end().ends_with('}') =>
        {
            "a statement that starts with `if`, `{` or `on` ends at its `}`: put it in parentheses to use \
             its value"
        }
        "const" if starts_statement => {
            "a `const` stands only at the top level of a file: move it there, or write `let`"
        }
        "fn" | "kernel" | "struct" | "type" | "use" if starts_statement => {
            "an item stands only at the top level of a file: move it there, or look for a missing `}`"
        }
        ":" if expected.contains(&Rule::GREATER) => {
            "a type parameter has no bounds: each instance is checked on its own"
        }
        "const" if before.trim_end().ends_with(['<', ',']) => {
            "only types are parameters: write a `const` item, which `--set` changes"
        }
        "{" if expected.contains(&Rule::IN) || expected.contains(&Rule::BAR) && expected.contains(&Rule::COLON) => {
            "only a `let` and a `match` take a struct apart: give it a name here"
        }
        "[" if expected.contains(&Rule::case) || expected.contains(&Rule::arm) => {
            "an array has no pattern: give it a name, and test `len(a)` in a guard"
        }
        "(" if item_word(before) == Some("struct") => "a struct's fields have names, as in `struct P { x: f32 }`",
        "=" if item_word(before) == Some("enum") => "a variant has no number: write a function with a `match`",
        "." if rest.starts_with("..") && expected.contains(&Rule::RBRACE) && before.trim_end().ends_with(',') => {
            "give every field, or copy the struct into a `var` and assign to those that change"
        }
        "(" if expected == [Rule::COLON, Rule::EQUALS] || expected == [Rule::EQUALS, Rule::COLON] => {
            "write a variant with its enum, as in `Maybe::Just(x)`"
        }
        "'" => "there are no characters: write the number, as in `97u8`",
        _ if expected == [Rule::string] => {
            "a `use` names a file, as in `use \"std/scan\";`, and a variant is always written with its enum"
        }
        "mut" => "a variable that changes is declared with `var`, as in `var x = 0;`",
        "[" if before.trim_end().ends_with("mut") => "only a buffer is `mut`: name its space, as in `mut global [f32]`",
        "\0" => "this is a binary file, or UTF-16 with no byte-order mark; save the program as UTF-8",
        "\"" if !expected.contains(&Rule::string) => {
            "the only string is the format of a `print`, as in `print(\"x = {}\", x)`, and it ends on its line"
        }
        "?" => "write `if c { a } else { b }`",
        "~" => "write `!x`, which flips the bits of an integer",
        "#" if rest.starts_with("# ") => "a comment starts with `//`",
        "#" if rest.starts_with("#pragma unroll") => "write `for i in 0..n unroll { ... }`",
        "#" if rest.starts_with("#[") => "the only attribute is `#[repr(align(n))]`, before a `struct` or an `enum`",
        "#" => "there is no preprocessor: write `const N = 256;` or `use \"file\";`",
        "&" => "there are no references: pass a buffer as it is, and name a cell as in `atomic_add(b[i], v)`",
        "!" if before.ends_with(is_word) => "there are no macros: leave out the `!`, as in `assert(c)`",
        ";" if expected.contains(&Rule::RBRACKET) && rest[1..].matches(['[', ']', ';', '\n']).next() == Some("]") => {
            "write `[0 for _ in 0..n]` for an array, or `alloc local [i32; n]` and its like for a buffer"
        }
        _ => return None,
    })
}
