//! `print`, whose format is Rust's. Each hole comes to name an operand by its position.

use std::ops::Range;

use super::{Elaborated, Elaborator, names};
use crate::format::{Digits, Format, Piece, Style};
use crate::syntax::ast::{Expr, ExprKind, Name};
use crate::term::{Form, Term};
use crate::{Code, Diagnostic, Span, counted};

const HOLES: &str =
    "a hole is `{}`, `{0}` or `{name}`, perhaps with a style as in `{:8.3}` or `{:#x}`; `{{` and `}}` print a brace";

/// What a hole names.
enum Argument {
    Position(usize),
    Name(Name),
}

/// A part of a format as it is written.
enum Written {
    Character(char),
    Hole(Argument, Style),
}

/// Reads a format from left to right.
struct Reader<'f> {
    format: &'f Name,
    at: usize,
    /// How many holes have named nothing.
    unnamed: usize,
}

/// The error of a string that is not the format of a `print`.
pub fn stray_format(span: Span) -> Diagnostic {
    let error = Diagnostic::new(Code::Grammar, "a string is not a value").at(span);
    error.advise("the only string is the format of the built-in `print`, as in `print(\"x = {}\", x)`")
}

/// `[<>] [#] [0] [width] [.decimals] [x?]`
fn style(mut text: &str) -> Option<Style> {
    let skips = |text: &mut &str, sign: char| text.strip_prefix(sign).map(|rest| *text = rest).is_some();
    let is_left = ['<', '>'].into_iter().find(|&sign| skips(&mut text, sign)).map(|sign| sign == '<');
    let has_prefix = skips(&mut text, '#');
    let has_zeros = skips(&mut text, '0');
    let text = text.strip_suffix('?').unwrap_or(text);
    let number = |digits: &str| digits.parse().ok().filter(|_| !digits.starts_with('+'));
    let (width, digits) = match (text.strip_suffix('x'), text.split_once('.')) {
        (Some(width), _) => (width, Digits::Hex { has_prefix }),
        _ if has_prefix => return None,
        (_, Some((width, count))) => (width, Digits::Decimals(number(count)?)),
        (_, None) => (text, Digits::Usual),
    };
    Some(Style { is_left, has_zeros, width: if width.is_empty() { 0 } else { number(width)? }, digits })
}

/// The character that the text after a `\` stands for, and how many bytes that takes.
fn escape(rest: &str) -> Option<(char, usize)> {
    if let Some((digits, _)) = rest.strip_prefix("u{").and_then(|rest| rest.split_once('}')) {
        return Some((char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, "u{}".len() + digits.len()));
    }
    let known = [('n', '\n'), ('r', '\r'), ('t', '\t'), ('0', '\0'), ('\\', '\\'), ('"', '"'), ('\'', '\'')];
    known.into_iter().find(|(letter, _)| rest.starts_with(*letter)).map(|(_, character)| (character, 1))
}

impl Reader<'_> {
    fn span(&self, bytes: Range<usize>) -> Span {
        let after_quote = self.format.span.range().start + 1;
        Span::new(self.format.span.file, after_quote + bytes.start, after_quote + bytes.end)
    }

    fn error(&self, bytes: Range<usize>, message: &str, advice: &str) -> Diagnostic {
        Diagnostic::new(Code::Grammar, message).at(self.span(bytes)).advise(advice)
    }

    fn next(&mut self) -> Elaborated<Option<Written>> {
        let start = self.at;
        let rest = &self.format.text[start..];
        let Some(first) = rest.chars().next() else { return Ok(None) };
        let here = start..start + 1;
        let (written, length) = match first {
            '{' | '}' if rest[1..].starts_with(first) => (Written::Character(first), 2),
            '}' => return Err(self.error(here, "this `}` closes no hole", HOLES)),
            '{' => {
                let end = rest.find('}').ok_or_else(|| self.error(here, "this hole is never closed", HOLES))?;
                (self.hole(start + 1..start + end)?, end + 1)
            }
            '\\' => {
                let advice = r#"the escapes are `\n`, `\r`, `\t`, `\0`, `\\`, `\"`, `\'` and `\u{...}`"#;
                let (character, length) =
                    escape(&rest[1..]).ok_or_else(|| self.error(here, "this is no escape", advice))?;
                (Written::Character(character), 1 + length)
            }
            _ => (Written::Character(first), first.len_utf8()),
        };
        self.at += length;
        Ok(Some(written))
    }

    fn hole(&mut self, inside: Range<usize>) -> Elaborated<Written> {
        let text = &self.format.text[inside.clone()];
        let (name, written_style) = text.split_once(':').unwrap_or((text, ""));
        let whole = inside.start - 1..inside.end + 1;
        let argument = if name.is_empty() {
            self.unnamed += 1;
            Argument::Position(self.unnamed - 1)
        } else if let Ok(position) = name.parse() {
            Argument::Position(position)
        } else if name.chars().all(|character| character.is_alphanumeric() || character == '_') {
            Argument::Name(Name { text: name.to_owned(), span: self.span(inside.start..inside.start + name.len()) })
        } else {
            let advice = format!("write `{{}}`, and give `{name}` after the format");
            return Err(self.error(whole, "a hole holds only a name or a position", &advice));
        };
        let advice = "a style is `<` or `>`, `0`, a width up to 255, and then `.3` or the like for a float, or `x` for an integer, \
                      as in `{:<8}`, `{:08.3}` and `{:#06x}`";
        Ok(Written::Hole(argument, style(written_style).ok_or_else(|| self.error(whole, "this is no style", advice))?))
    }
}

/// The name and the value of an argument `name = value`.
fn named(argument: &Expr) -> Option<(&Name, &Expr)> {
    let ExprKind::Assign { op: None, target, value } = &argument.kind else { return None };
    if let ExprKind::Name(name) = &target.kind { Some((name, value)) } else { None }
}

impl Elaborator<'_> {
    /// The operands are the arguments, and then the variables that only holes name.
    pub(super) fn print(&mut self, span: Span, arguments: &[Expr]) -> Elaborated<Term> {
        let Some((Expr { kind: ExprKind::Format(format), .. }, given)) = arguments.split_first() else {
            let error = Diagnostic::new(Code::Grammar, "`print` takes a format first, in double quotes");
            return Err(error
                .at(arguments.first().map_or(span, |first| first.span))
                .advise("write `print(\"{}\", x)`"));
        };
        names::distinct(given.iter().filter_map(named).map(|(name, _)| name))?;
        let mut operands =
            self.exprs(given.iter().map(|argument| named(argument).map_or(argument, |(_, value)| value)))?;
        let mut reader = Reader { format, at: 0, unnamed: 0 };
        let mut pieces = Vec::new();
        let mut is_used = vec![false; given.len()];
        let mut wanted = 0;
        while let Some(written) = reader.next()? {
            let (argument, style) = match (written, pieces.last_mut()) {
                (Written::Hole(argument, style), _) => (argument, style),
                (Written::Character(character), Some(Piece::Text(text))) => {
                    text.push(character);
                    continue;
                }
                (Written::Character(character), _) => {
                    pieces.push(Piece::Text(character.into()));
                    continue;
                }
            };
            let position = match argument {
                Argument::Position(position) => {
                    wanted = wanted.max(position.saturating_add(1));
                    position
                }
                Argument::Name(name) => {
                    match given
                        .iter()
                        .position(|argument| named(argument).is_some_and(|(own, _)| own.text == name.text))
                    {
                        Some(position) => position,
                        None => {
                            operands.push(self.name(&name)?);
                            operands.len() - 1
                        }
                    }
                }
            };
            is_used.get_mut(position).into_iter().for_each(|is_used| *is_used = true);
            pieces.push(Piece::Hole(position, style));
        }
        if wanted > given.len() {
            let message =
                format!("this format takes {}, but is given {}", counted(wanted, "value", "values"), given.len());
            return Err(Diagnostic::new(Code::Arity, message).at(format.span).advise("give one value for each `{}`"));
        }
        if let Some(unused) = is_used.iter().position(|is_used| !is_used) {
            let error = Diagnostic::new(Code::Arity, "the format has no hole for this value").at(given[unused].span);
            return Err(error.advise("add a `{}` to the format, or leave the value out"));
        }
        Ok(Term::new(span, Form::Print(Format(pieces.into())), operands))
    }
}
