//! One variable as Octave's `save` writes it: lines such as `# rows: 3`, and then the numbers.

use heddle_calculus::{Packed, Type, Value};

use super::listing::{Listing, parts};
use super::matrix::{self, MatrixType};
use super::text::{Text, is_remark, words};
use super::{grid, number};
use crate::data::error::{Result, count, quote, refuse};

/// What the first line such as `# rows: 3` says of the `key`.
fn property<'a>(lines: &'a str, key: &str) -> Option<&'a str> {
    let value = |line: &'a str| line.strip_prefix(['#', '%'])?.trim_start().strip_prefix(key)?.strip_prefix(':');
    lines.lines().find_map(value).map(str::trim)
}

/// Whether a file's first comments name a variable and give one of Octave's types.
pub fn is_header(remarks: &str) -> bool {
    const TYPES: [&str; 7] = ["matrix", "scalar", "bool", "range", "string", "cell", "struct"];
    let kind = property(remarks, "name").and(property(remarks, "type"));
    kind.is_some_and(|kind| TYPES.iter().any(|known| kind.ends_with(known)))
}

/// The `remarks` are the text's first lines, which it has yet to pass.
pub fn read(mut text: Text, remarks: &str, ty: &Type) -> Result<Value> {
    let kind = property(remarks, "type").unwrap_or_default();
    let number = |key| property(remarks, key).and_then(|value| value.parse().ok());
    let is_plain = !["complex", "diagonal", "permutation"].iter().any(|word| kind.contains(word));
    text.find_line("line `# name:`", |line| property(line, "name").is_none())?;
    let extents = match (number("ndims"), number("rows"), number("columns")) {
        _ if is_plain && (kind.ends_with("scalar") || kind.ends_with("bool")) => Some(vec![1, 1]),
        _ if !is_plain || !kind.ends_with("matrix") => {
            refuse!("found the type {}, expected a real scalar or matrix; save `full(x)` or `x(:)`", quote(kind))
        }
        (Some(rank), ..) => {
            Some(number::parse_counts(words(&text.find_line("size", is_remark)?))).filter(|size| size.len() == rank)
        }
        (None, rows, columns) => [rows, columns].into_iter().collect(),
    };
    let Some(extents) = extents else { refuse!(at text.lines, "found no size of the matrix") };

    if let (Some(listed), &[rows, columns]) = (number("nnz"), &extents[..]) {
        let mut listing = Listing::new(&text, MatrixType::expect(ty, "a sparse matrix")?, [rows, columns], listed)?;
        for_each_line(&mut text, |line| {
            let [row, column, value] = parts(line, 3..=3, "`row column value`")?;
            listing.push(listing.index(row, 0)?, column, value)
        })?;
        return listing.check_count(text.lines).and_then(|()| listing.bind());
    }
    let Some(element) = matrix::cell_type(ty)? else {
        refuse!("Octave's text cannot be read as `{ty}`: it binds to a scalar, to arrays of scalars or to a matrix")
    };
    let room = text.room;
    let mut cells = Packed::zeros(element, 0);
    let mut push =
        |word: &str| number::parse(word, element).map(|cell| cells.push(cell)).and(room.take(element.bytes()));
    for_each_line(&mut text, |line| words(line).try_for_each(&mut push))?;
    if cells.len() != grid::count_cells(&extents)? {
        refuse!(at text.lines, "found {} for the size {extents:?}", count(cells.len(), "number"));
    }
    let cells = if number("ndims").is_some() { grid::from_column_major(cells, &extents) } else { cells };
    matrix::bind_cells(cells, &extents, ty, room)
}

fn for_each_line(text: &mut Text, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
    text.for_each_line(|line, _| match property(line, "name") {
        Some(name) => refuse!("found a second variable, {}; save each in a file of its own", quote(name)),
        None if is_remark(line) => Ok(()),
        None => visit(line),
    })
}
