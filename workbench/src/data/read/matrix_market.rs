//! The Matrix Market exchange format.

use heddle_calculus::{Packed, Type, Value};

use super::listing::{Listing, parts};
use super::matrix::MatrixType;
use super::number::Decimals;
use super::text::{Text, is_remark, words};
use super::{grid, number, sparse};
use crate::data::error::{Result, quote, refuse};

/// What each word of the banner may be, after `%%MatrixMarket`.
const CHOICES: [&[&str]; 4] = [
    &["matrix"],
    &["coordinate", "array"],
    &["real", "double", "integer", "unsigned-integer", "pattern"],
    &["general", "symmetric", "skew-symmetric", "hermitian"],
];

fn banner_words(line: &str) -> impl Iterator<Item = &str> {
    line.trim_start().strip_prefix('%').unwrap_or_default().trim_start_matches('%').split_whitespace()
}

pub fn is_banner(line: &str) -> bool {
    banner_words(line).next().is_some_and(|word| word.eq_ignore_ascii_case("MatrixMarket"))
}

/// The format, the field and the symmetry.
fn parse_banner(line: &str) -> Result<[&str; 3]> {
    let words: Vec<_> = banner_words(line).skip(1).take(5).collect();
    let ["matrix", format, field, symmetry] = words[..] else {
        refuse!("found {}, expected a banner such as `%%MatrixMarket matrix coordinate real general`", quote(line))
    };
    match words.iter().zip(CHOICES).find(|(word, choices)| !choices.contains(word)) {
        Some((&"complex", _)) => refuse!("found a complex matrix; save the real and imaginary parts as two files"),
        Some((word, choices)) => refuse!("found {}, expected one of `{}`", quote(word), choices.join("`, `")),
        None if (format, field) == ("array", "pattern") => refuse!("found `array pattern`, but an array lists values"),
        None => Ok([format, field, symmetry]),
    }
}

/// The extents, and how many entries follow.
fn parse_size(line: &str, format: &str, symmetry: &str) -> Result<([usize; 2], usize)> {
    Ok(match (format, &number::parse_counts(words(line))[..], symmetry) {
        (_, &[rows, columns, ..], _) if symmetry != "general" && rows != columns => {
            refuse!("found the size {rows} by {columns}, but a symmetric matrix is square")
        }
        ("coordinate", &[rows, columns, listed], _) => ([rows, columns], listed),
        ("coordinate", ..) => refuse!("found {}, expected `rows columns entries`", quote(line)),
        (_, &[rows, columns], "general") => ([rows, columns], rows.saturating_mul(columns)),
        (_, &[side, _], "skew-symmetric") => ([side; 2], side.saturating_mul(side.saturating_sub(1)) / 2),
        (_, &[side, _], _) => ([side; 2], side.saturating_mul(side + 1) / 2),
        _ => refuse!("found {}, expected `rows columns`", quote(line)),
    })
}

pub fn read(mut text: Text, decimal_mark: Option<u8>, ty: &Type) -> Result<Value> {
    let matrix = MatrixType::expect(ty, "a Matrix Market file")?;
    let banner = text.find_line("banner", |line| is_remark(line) && !is_banner(line))?.to_ascii_lowercase();
    let banner_line = text.lines;
    let [format, field, symmetry] = parse_banner(&banner).map_err(|fault| fault.at(banner_line))?;
    let size_line = text.find_line("size line", is_remark)?;
    let (size, listed) = parse_size(&size_line, format, symmetry).map_err(|fault| fault.at(text.lines))?;
    let mut listing = Listing::new(&text, matrix, size, listed)?;
    let mut decimals = Decimals::new(decimal_mark);

    let is_array = format == "array";
    let is_general = symmetry == "general";
    let is_skew = symmetry == "skew-symmetric";
    let is_integer = field.ends_with("integer");
    let element = listing.entries.value_type;
    // A full array needs no positions, which would triple its memory.
    let is_full = is_array && is_general && matches!(listing.ty, MatrixType::Dense(_));
    let mut cells = Packed::zeros(element, 0);
    // The array format goes down each column, from the diagonal if there is a symmetry.
    let top = |column| if is_general { 0 } else { column + u32::from(is_skew) };
    let mut places = (0..size[1] as u32).flat_map(|column| (top(column)..size[0] as u32).map(move |row| (row, column)));
    let (width, expected) = if field == "pattern" { (2, "`row column`") } else { (3, "`row column value`") };

    text.for_each_line(|line, line_number| {
        if is_remark(line) {
            return Ok(());
        }
        listing.count_one()?;
        let ((row, column), written) = if is_array {
            (places.next().expect("each entry that is promised has a place"), parts::<1>(line, 1..=1, "one value")?[0])
        } else {
            let [row, column, value] = parts(line, width..=width, expected)?;
            ((listing.index(row, 0)?, listing.index(column, 1)?), value)
        };
        if is_integer && number::parse_whole(written).is_none() {
            refuse!("found {}, expected a whole number, since the banner says `integer`", quote(written));
        }
        if is_skew && row == column && number::parse_whole(&written.replace(',', ".")) != Some(0) {
            refuse!("found {} on the diagonal, where a skew-symmetric matrix is zero", quote(written));
        }
        let value = decimals.parse(written, element, line_number)?;
        if is_skew {
            // Mirroring would find this too, but without the line.
            sparse::negate(value)?;
        }
        if is_full {
            listing.entries.room.take(element.bytes()).map(|()| cells.push(value))
        } else {
            listing.entries.push(row, column, value)
        }
    })?;
    listing.check_count(text.lines)?;
    decimals.finish(b'.')?;

    if let (true, MatrixType::Dense(dense)) = (is_full, &listing.ty) {
        return grid::bind(grid::from_column_major(cells, &size), &size, dense, text.room);
    }
    if !is_general {
        if let Some((row, column)) = listing.entries.find_by_mirror(true) {
            let fix = "for a whole matrix, write `general` in the banner";
            refuse!(at banner_line, "found both ({row}, {column}) and ({column}, {row}); {fix}");
        }
        listing.entries.mirror(is_skew)?;
    }
    listing.bind()
}
