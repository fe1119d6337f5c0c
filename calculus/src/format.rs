//! The format of a `print`: its text, and the holes that values fill.

use std::fmt::{self, Write};
use std::sync::Arc;

use crate::{Scalar, Value};

/// The format of a `print`. It displays as source text, with its quotes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Format(pub Arc<[Piece]>);

/// A part of a [`Format`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    /// Printed as it is.
    Text(String),
    /// The operand at this position.
    Hole(usize, Style),
}

/// What follows the `:` in a hole. Only a scalar takes any but the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Style {
    /// Whether `<` or `>` is written, and then whether it is `<`.
    pub is_left: Option<bool>,
    /// Whether a number is padded with zeros, after its sign.
    pub has_zeros: bool,
    /// The fewest characters.
    pub width: u8,
    /// How a number's digits are written.
    pub digits: Digits,
}

/// How a number's digits are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Digits {
    /// As in a result.
    #[default]
    Usual,
    /// A float, with this many after the point.
    Decimals(u8),
    /// An integer's bits.
    #[allow(missing_docs)]
    Hex { has_prefix: bool },
}

impl Style {
    fn write(self, scalar: Scalar, out: &mut impl Write) -> fmt::Result {
        let text = match (self.digits, scalar.float()) {
            (Digits::Decimals(count), Some(number)) => format!("{number:.*}", usize::from(count)),
            (Digits::Hex { has_prefix: true }, _) => format!("{:#x}", scalar.bits()),
            (Digits::Hex { has_prefix: false }, _) => format!("{:x}", scalar.bits()),
            _ => scalar.to_string(),
        };
        let is_number = !matches!(scalar, Scalar::Bool(_));
        let width = usize::from(self.width);
        if self.has_zeros && is_number {
            let digits = text.strip_prefix('-').or(text.strip_prefix("0x")).unwrap_or(&text);
            let lead = &text[..text.len() - digits.len()];
            write!(out, "{lead}{digits:0>0$}", width.saturating_sub(lead.len()))
        } else if self.is_left.unwrap_or(!is_number) {
            write!(out, "{text:<width$}")
        } else {
            write!(out, "{text:>width$}")
        }
    }
}

impl Format {
    /// Each hole's operand, and its style.
    pub fn holes(&self) -> impl Iterator<Item = (usize, Style)> {
        self.0.iter().filter_map(|piece| if let &Piece::Hole(at, style) = piece { Some((at, style)) } else { None })
    }

    /// The line that it gives for these operands, without its end.
    pub fn filled(&self, operands: &[Value]) -> impl fmt::Display {
        fmt::from_fn(move |f| {
            self.0.iter().try_for_each(|piece| match *piece {
                Piece::Text(ref text) => f.write_str(text),
                Piece::Hole(at, style) if let Value::Scalar(scalar) = operands[at] => style.write(scalar, f),
                Piece::Hole(at, _) => write!(f, "{}", operands[at]),
            })
        })
    }
}

impl fmt::Display for Style {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let align = self.is_left.map_or("", |is_left| if is_left { "<" } else { ">" });
        let prefix = if self.digits == (Digits::Hex { has_prefix: true }) { "#" } else { "" };
        let zeros = if self.has_zeros { "0" } else { "" };
        let width = if self.width > 0 { self.width.to_string() } else { String::new() };
        write!(f, ":{align}{prefix}{zeros}{width}")?;
        match self.digits {
            Digits::Usual => Ok(()),
            Digits::Decimals(count) => write!(f, ".{count}"),
            Digits::Hex { .. } => f.write_str("x"),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_in_order = self.holes().enumerate().all(|(position, (at, _))| position == at);
        f.write_char('"')?;
        for piece in self.0.iter() {
            match piece {
                Piece::Text(text) => text.chars().try_for_each(|character| match character {
                    '{' | '}' => write!(f, "{character}{character}"),
                    '\'' => f.write_char(character),
                    _ => write!(f, "{}", character.escape_debug()),
                })?,
                Piece::Hole(at, style) => {
                    let position = if is_in_order { String::new() } else { at.to_string() };
                    let style = if *style == Style::default() { String::new() } else { style.to_string() };
                    write!(f, "{{{position}{style}}}")?;
                }
            }
        }
        f.write_char('"')
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_style_gives_what_rust_does() {
        let styled = |is_left, has_zeros, width, digits, value: Value| {
            let format = Format([Piece::Hole(0, Style { is_left, has_zeros, width, digits })].into());
            format.filled(&[value]).to_string()
        };
        let hex = |has_prefix| Digits::Hex { has_prefix };
        assert_eq!(styled(None, true, 5, Digits::Usual, (-7).into()), format!("{:05}", -7));
        assert_eq!(styled(Some(true), false, 5, Digits::Usual, 7.into()), format!("{:<5}", 7));
        assert_eq!(styled(None, true, 6, Digits::Usual, true.into()), format!("{:06}", true));
        assert_eq!(styled(None, true, 6, hex(true), 255.into()), format!("{:#06x}", 255));
        assert_eq!(styled(None, false, 10, hex(false), (-2).into()), format!("{:10x}", -2));
        assert_eq!(styled(None, true, 8, Digits::Decimals(2), (-0.125f32).into()), format!("{:08.2}", -0.125f32));
    }
}
