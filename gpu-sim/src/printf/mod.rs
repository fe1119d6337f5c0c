//! A kernel's `printf`. The driver hands each conversion to the host's C library, so this prints what glibc does.
//!
//! The arguments lie in the thread's memory, each aligned to its size. Only the format says what they are.

mod floats;
mod specification;
#[cfg(all(test, target_os = "linux", target_env = "gnu", target_pointer_width = "64"))]
mod tests;

use std::collections::BTreeMap;

use specification::{Count, Piece, Specification};

/// Longer strings are cut, as are wider fields. It is the size of the buffer that a GPU prints into.
const LONGEST_FIELD: usize = 1 << 20;

/// Gives the byte at an address, if there is one.
type Memory<'a> = dyn FnMut(u64) -> Option<u8> + 'a;

/// It fails with the address that could not be read.
type Read<T> = Result<T, u64>;

/// A converted value, before it is padded to its width.
#[derive(Default)]
struct Field {
    /// The sign and the mark of the base, which go before any zeros of padding.
    prefix: String,
    body: Vec<u8>,
    may_pad_with_zeros: bool,
}

impl Field {
    fn text(body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }
}

/// The text, and what `printf` returns on a GPU: how many arguments it took, or -1 without a format.
pub fn format(memory: &mut Memory<'_>, format: u64, arguments: u64) -> Read<(Vec<u8>, i32)> {
    if format == 0 {
        return Ok((Vec::new(), -1));
    }
    let format = string(memory, format, false, LONGEST_FIELD)?;
    let pieces = specification::parse(&format);
    let values = read_arguments(memory, arguments, &pieces)?;
    let mut text = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Text(bytes) => text.extend(bytes),
            Piece::Conversion(specification) => convert(memory, specification, &values, &mut text)?,
        }
    }
    Ok((text, values.len() as i32))
}

/// The string at an address, or none if it cannot be read.
pub fn string_at(memory: &mut Memory<'_>, address: u64) -> String {
    String::from_utf8_lossy(&string(memory, address, false, LONGEST_FIELD).unwrap_or_default()).into_owned()
}

fn integer_at(memory: &mut Memory<'_>, address: u64, size: u64) -> Read<u64> {
    (0..size).try_fold(0, |bits, position| {
        let at = address.wrapping_add(position);
        Ok(bits | u64::from(memory(at).ok_or(at)?) << (8 * position))
    })
}

/// A wide character is written as UTF-8.
fn character(bits: u64, is_wide: bool) -> Vec<u8> {
    if is_wide {
        char::from_u32(bits as u32).unwrap_or(char::REPLACEMENT_CHARACTER).to_string().into()
    } else {
        vec![bits as u8]
    }
}

/// It reads no further than `most` bytes need, so a string that is that long need not end.
fn string(memory: &mut Memory<'_>, mut address: u64, is_wide: bool, most: usize) -> Read<Vec<u8>> {
    let size = if is_wide { 4 } else { 1 };
    let mut bytes = Vec::new();
    while bytes.len() < most {
        let next = character(integer_at(memory, address, size)?, is_wide);
        if next == [0] || bytes.len() + next.len() > most {
            break;
        }
        bytes.extend(next);
        address = address.wrapping_add(size);
    }
    Ok(bytes)
}

/// The arguments by position. One that a format with numbered arguments skips is taken for an `int`.
fn read_arguments(memory: &mut Memory<'_>, mut address: u64, pieces: &[Piece<'_>]) -> Read<Vec<u64>> {
    let mut sizes = BTreeMap::new();
    for piece in pieces {
        if let Piece::Conversion(specification) = piece {
            sizes.extend(specification.arguments());
        }
    }
    let mut values = Vec::new();
    for position in 0..sizes.last_key_value().map_or(0, |(last, _)| last + 1) {
        let size = sizes.get(&position).copied().unwrap_or(4);
        address = address.checked_next_multiple_of(size).ok_or(address)?;
        values.push(integer_at(memory, address, size)?);
        address = address.wrapping_add(size);
    }
    Ok(values)
}

fn convert(memory: &mut Memory<'_>, specification: Specification<'_>, values: &[u64], text: &mut Vec<u8>) -> Read<()> {
    let value_of = |count| match count {
        Count::Written(number) => number as i64,
        Count::Argument(position) => (values[position] as i32).into(),
    };
    // A negative width aligns to the left, and a negative precision is none.
    let width = value_of(specification.width);
    let is_left = specification.has(b'-') || width < 0;
    let precision = specification.precision.and_then(|count| usize::try_from(value_of(count)).ok());
    let precision = precision.map(|precision| precision.min(LONGEST_FIELD));
    let bits = values[specification.argument];
    let is_wide = specification.bytes == 8 || specification.letter.is_ascii_uppercase();
    let field = match specification.letter.to_ascii_lowercase() {
        b'n' => return Ok(()),
        b'c' => Field::text(character(bits, is_wide)),
        b's' if bits == 0 => Field::text(if precision.is_none_or(|most| most >= 6) { "(null)" } else { "" }),
        b's' => Field::text(string(memory, bits, is_wide, precision.unwrap_or(LONGEST_FIELD))?),
        b'p' if bits == 0 => Field::text("(nil)"),
        b'a' | b'e' | b'f' | b'g' => floats::field(specification, f64::from_bits(bits), precision),
        _ => integer(specification, bits, precision),
    };
    let width = (width.unsigned_abs() as usize).min(LONGEST_FIELD);
    let padding = width.saturating_sub(field.prefix.len() + field.body.len());
    let [before, zeros, after] = match specification.has(b'0') && field.may_pad_with_zeros {
        _ if is_left => [0, 0, padding],
        true => [0, padding, 0],
        false => [padding, 0, 0],
    };
    text.extend(b" ".repeat(before));
    text.extend(field.prefix.bytes());
    text.extend(b"0".repeat(zeros));
    text.extend(field.body);
    text.extend(b" ".repeat(after));
    Ok(())
}

fn integer(specification: Specification<'_>, bits: u64, precision: Option<usize>) -> Field {
    let letter = specification.letter;
    let spare = if letter == b'p' { 0 } else { 64 - 8 * specification.bytes };
    let signed = (bits << spare) as i64 >> spare;
    let (magnitude, mut prefix) = match letter {
        b'd' | b'i' => (signed.unsigned_abs(), specification.sign(signed < 0)),
        b'p' => (bits, specification.sign(false) + "0x"),
        _ => (bits << spare >> spare, String::new()),
    };
    let digits = match letter {
        _ if magnitude == 0 => String::new(),
        b'x' | b'p' => format!("{magnitude:x}"),
        b'X' => format!("{magnitude:X}"),
        b'o' => format!("{magnitude:o}"),
        b'b' | b'B' => format!("{magnitude:b}"),
        _ => magnitude.to_string(),
    };
    let mut zeros = precision.unwrap_or(1).saturating_sub(digits.len());
    match letter {
        b'o' if specification.has(b'#') => zeros = zeros.max(1),
        b'x' | b'X' | b'b' | b'B' if specification.has(b'#') && magnitude != 0 => prefix.extend(['0', letter.into()]),
        _ => {}
    }
    Field { prefix, body: ("0".repeat(zeros) + &digits).into(), may_pad_with_zeros: precision.is_none() }
}
