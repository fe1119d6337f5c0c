//! From the format of a kernel's `print` to the warp IR's template, which spells out tuples, structs and enums.

use heddle_calculus::format::{Digits, Format, Piece, Style};
use heddle_calculus::{Payload, ScalarType, StructType, Type, deeper};
use heddle_gpu_sim::ir::{self, Padding, Template};

/// The template for operands of these types, whose scalars are numbered from left to right.
pub fn template(format: &Format, types: &[Type]) -> Template {
    let mut scalars = 0;
    let operands = Vec::from_iter(types.iter().map(|ty| of_type(ty, &mut scalars)));
    let each = format.0.iter().map(|piece| match *piece {
        Piece::Text(ref written) => text(written),
        Piece::Hole(at, style) if let Template::Value(position, _) = operands[at] => {
            Template::Value(position, ir_style(style, types[at].scalar() != Some(ScalarType::Bool)))
        }
        Piece::Hole(at, _) => operands[at].clone(),
    });
    Template::Row(each.collect())
}

fn ir_style(style: Style, is_number: bool) -> ir::Style {
    let padding = match style.is_left.unwrap_or(!is_number) {
        _ if style.has_zeros && is_number => Padding::Zeros,
        true => Padding::SpacesAfter,
        false => Padding::SpacesBefore,
    };
    let plain = ir::Style { width: style.width, padding, ..ir::Style::default() };
    match style.digits {
        Digits::Usual => plain,
        Digits::Decimals(count) => ir::Style { decimals: Some(count), ..plain },
        Digits::Hex { has_prefix } => ir::Style { hex_prefix: Some(if has_prefix { "0x" } else { "" }), ..plain },
    }
}

fn text(text: &str) -> Template {
    Template::Text(text.into())
}

fn list(open: &str, parts: impl IntoIterator<Item = Template>, close: &str) -> Template {
    let parted = parts.into_iter().flat_map(|part| [text(", "), part]).skip(1);
    Template::Row([text(open)].into_iter().chain(parted).chain([text(close)]).collect())
}

fn record<'n>(name: &str, labels: impl IntoIterator<Item = &'n String>, fields: &[Template]) -> Template {
    let labelled = |(label, field): (_, &Template)| Template::Row([text(&format!("{label}: ")), field.clone()].into());
    list(&format!("{name} {{ "), labels.into_iter().zip(fields).map(labelled), " }")
}

/// `scalars` counts those that come before it, and is moved past its own.
fn of_type(ty: &Type, scalars: &mut usize) -> Template {
    deeper(|| match ty {
        Type::Tuple(parts) => {
            list("(", parts.iter().map(|part| of_type(part, scalars)), if parts.len() == 1 { ",)" } else { ")" })
        }
        Type::Struct(definition) => of_struct(definition, scalars),
        _ => {
            *scalars += 1;
            Template::Value(*scalars - 1, ir::Style::default())
        }
    })
}

/// An enum's first scalar is its tag. With one that is no variant's, it shows as the struct that it is.
fn of_struct(definition: &StructType, scalars: &mut usize) -> Template {
    let tag = *scalars;
    let fields = Vec::from_iter(definition.fields.iter().map(|(_, ty)| of_type(ty, scalars)));
    let as_struct = record(definition.base(), definition.fields.iter().map(|(name, _)| name), &fields);
    if definition.variants.is_empty() {
        return as_struct;
    }
    let variants = definition.variants.iter().map(|variant| {
        let name = format!("{}::{}", definition.base(), variant.name);
        let own = &fields[variant.fields.clone()];
        match variant.payload {
            Payload::None => text(&name),
            Payload::Tuple => list(&format!("{name}("), own.iter().cloned(), ")"),
            Payload::Record => record(&name, &variant.labels, own),
        }
    });
    Template::Choice { tag, cases: variants.collect(), stray: as_struct.into() }
}
