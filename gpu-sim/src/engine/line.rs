//! Fills in the template of a line.

use std::fmt;

use super::small::{convert, integer};
use crate::ir::{Padding, Style, Template, Type};

/// A line of one lane, whose values have these types and bits. It is written only if somebody wants it.
pub struct Line<'a> {
    pub template: &'a Template,
    pub value: &'a dyn Fn(usize) -> (Type, u64),
}

impl fmt::Display for Line<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pending = vec![self.template];
        while let Some(part) = pending.pop() {
            match part {
                Template::Text(text) => f.write_str(text)?,
                &Template::Value(position, style) => f.write_str(&styled((self.value)(position), style))?,
                Template::Row(parts) => pending.extend(parts.iter().rev()),
                Template::Choice { tag, cases, stray } => {
                    pending.push(cases.get((self.value)(*tag).1 as usize).unwrap_or(stray));
                }
            }
        }
        Ok(())
    }
}

fn styled((ty, bits): (Type, u64), style: Style) -> String {
    let text = match (ty, style.hex_prefix, style.decimals) {
        (Type::Pred, ..) => (bits != 0).to_string(),
        (_, Some(prefix), _) => format!("{prefix}{bits:x}"),
        _ if ty.is_integer() => integer(ty, bits).to_string(),
        (.., Some(decimals)) => format!("{:.*}", usize::from(decimals), widened(ty, bits)),
        (Type::F16, ..) => format!("{:?}", shortest_half(bits)),
        (Type::F32, ..) => format!("{:?}", f32::from_bits(bits as u32)),
        _ => format!("{:?}", f64::from_bits(bits)),
    };
    let (filler, at) = match style.padding {
        Padding::SpacesBefore => (" ", 0),
        Padding::SpacesAfter => (" ", text.len()),
        Padding::Zeros => ("0", style.hex_prefix.map_or(text.starts_with('-').into(), str::len)),
    };
    [&text[..at], &filler.repeat(usize::from(style.width).saturating_sub(text.len())), &text[at..]].concat()
}

fn widened(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F16 => f64::from_bits(convert(ty, Type::F64, bits)),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The number of the fewest digits that rounds to these bits. Five are always enough.
fn shortest_half(bits: u64) -> f64 {
    let exact = widened(Type::F16, bits);
    let mut rounded = (0..5).filter_map(|decimals| format!("{exact:.decimals$e}").parse::<f64>().ok());
    rounded.find(|short| convert(Type::F64, Type::F16, short.to_bits()) == bits).unwrap_or(exact)
}
