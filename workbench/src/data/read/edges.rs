//! Edge lists: a row for each edge, with two ids and perhaps a weight.

use heddle_calculus::{Shape, Type, Value};

use super::limits::Room;
use super::matrix::MatrixType;
use super::number;
use super::rows::{BLANKS, Row, Rows, check_width};
use super::sparse::Entries;
use super::text::loose;
use crate::data::error::{Fault, Result, quote, refuse};

const SOURCE: [&str; 6] = ["source", "src", "from", "row", "fromnodeid", "srcnid"];
const TARGET: [&str; 9] = ["target", "dst", "dest", "destination", "to", "col", "column", "tonodeid", "dstnid"];
const WEIGHT: [&str; 5] = ["weight", "weights", "w", "value", "val"];
/// What else a weight is called, where no column has one of those names.
const MEASURE: [&str; 10] =
    ["wt", "cost", "length", "distance", "dist", "capacity", "count", "rating", "score", "data"];

/// Whether these rows are edges rather than a table.
pub fn is_edge_list(rows: &Rows, ty: &Type) -> Result<bool> {
    if let Some(format) = rows.stated.format {
        return Ok(format == "edges");
    }
    let is_id = |field: &str| field.bytes().all(|byte| byte.is_ascii_digit());
    let edge = rows.ahead.front().filter(|row| matches!(row.width(), 2 | 3) && row.fields().take(2).all(is_id));
    match (MatrixType::of(ty)?, edge) {
        (None, _) => Ok(false),
        (Some(MatrixType::Dense(grid)), _) if grid.rank() == 1 => Ok(false),
        (Some(MatrixType::Csr(_) | MatrixType::Rows { value: Some(_), .. }), _) => Ok(true),
        _ if is_named_as_edges(rows) => Ok(true),
        (Some(MatrixType::Rows { .. }), _) => {
            Ok(!rows.is_named_as_table() || rows.header.as_ref().is_some_and(names_ends))
        }
        (_, Some(edge)) if !rows.is_named_as_table() => match rows.header.as_ref().or(rows.comment.as_ref()) {
            Some(header) if names_ends(header) => Ok(true),
            _ => Err(edges_or_table().at(edge.line)),
        },
        _ => Ok(false),
    }
}

fn is_named_as_edges(rows: &Rows) -> bool {
    rows.stated.format == Some("edges") || matches!(rows.extension, "edges" | "el")
}

fn edges_or_table() -> Fault {
    Fault::new("these rows are ambiguous").state("edges:", "they are edges").state("table:", "they are a matrix's rows")
}

fn suggest_others(fault: Fault) -> Fault {
    fault.state("table:", "these are a matrix's rows").state("metis:", "this is a METIS graph")
}

pub fn read(mut rows: Rows, ty: &Type, room: &Room) -> Result<Value> {
    let matrix = MatrixType::expect(ty, "an edge list")?;
    rows.require_data("edges between numbered nodes")?;
    let mut entries = Entries::new(matrix.value_type(), room);
    let Some(first) = rows.ahead.front_mut() else { return matrix.bind(entries, [0, 0]) };
    allow_any_blanks(first);
    let first = &rows.ahead[0];
    let first_line = first.line;
    let comment = rows.comment.as_ref().filter(|comment| names_ends(comment) && comment.width() == first.width());
    let header = rows.header.as_ref().or(comment);
    let is_stated = rows.stated.has_header.is_some();
    let named = header.map_or(Ok(None), |header| Columns::named(header, is_stated, matrix.value_type().is_some()))?;
    let columns = named.map_or_else(|| Columns::in_order(first), Ok)?;
    // Two edges are commoner than a sparse matrix of two rows, except in a file that is named as a table.
    let may_be_square =
        !is_named_as_edges(&rows) && named.is_none() && (columns.width == 3 || rows.is_named_as_table());
    let reads_first_column = columns.ends.contains(&0) || columns.weight == Some(0);

    let one = number::parse("1", entries.value_type)?;
    // The number of nodes, and the line with the largest id.
    let mut largest = (0, first_line);
    rows.for_each(reads_first_column, |row, decimals| {
        allow_any_blanks(row);
        let mut ends = [0; 2];
        let mut weight = one;
        let mut width = 0;
        for field in row.fields() {
            match width {
                column if column == columns.ends[0] => ends[0] = parse_id(field)?,
                column if column == columns.ends[1] => ends[1] = parse_id(field)?,
                column if Some(column) == columns.weight => weight = decimals.parse(field, one.ty(), row.line)?,
                _ => {}
            }
            width += 1;
        }
        check_width(width, columns.width, columns.line).map_err(suggest_others)?;
        let id = ends[0].max(ends[1]) as usize;
        if id >= largest.0 {
            largest = (id + 1, row.line);
        }
        entries.push(ends[0], ends[1], weight)
    })?;

    if may_be_square && entries.positions.len() == columns.width {
        return Err(edges_or_table().at(first_line));
    }
    let (nodes, nodes_line) = largest;
    matrix.check_size([nodes; 2], entries.positions.len()).map_err(|fault| fault.at(nodes_line))?;
    matrix.bind(entries, [nodes; 2])
}

/// Tabs and spaces may mix, since no field of an edge is empty.
fn allow_any_blanks(row: &mut Row) {
    if row.separator == b'\t' && !row.has_label {
        row.separator = BLANKS;
    }
}

fn parse_id(field: &str) -> Result<u32> {
    const LARGEST: i128 = Shape::MAX_LEN as i128 - 1;
    // `1.0` is an id from a column of floats, but `1.000` could be a thousand.
    let is_grouped = field.len() > 4 && field.as_bytes()[field.len() - 4] == b'.';
    match number::parse_whole(field) {
        Some(id @ 0..=LARGEST) if !is_grouped => Ok(id as u32),
        _ => {
            let fault = Fault::new(format!("found {}, expected a node id from 0 to {LARGEST}", quote(field)));
            Err(number::suggest_commas(suggest_others(fault), field.contains(' ')))
        }
    }
}

/// The only column with one of the `known` names, or else the only one that has such a word, as `source_id` has.
fn find(header: &Row, known: &[&str]) -> Option<usize> {
    let only = |matches: &dyn Fn(&str) -> bool| {
        let mut columns = header.fields().enumerate().filter(|(_, name)| matches(&loose(name)));
        columns.next().filter(|_| columns.next().is_none()).map(|(column, _)| column)
    };
    only(&|name| known.contains(&name)).or_else(|| only(&|name| name.split('_').any(|word| known.contains(&word))))
}

pub fn names_ends(header: &Row) -> bool {
    find(header, &SOURCE).and(find(header, &TARGET)).is_some()
}

/// Where a row keeps each part of its edge.
#[derive(Clone, Copy)]
struct Columns {
    ends: [usize; 2],
    weight: Option<usize>,
    width: usize,
    /// The line that these come from.
    line: usize,
}

impl Columns {
    /// The columns in the order that a header gives, or `None` if it leaves them in the usual order.
    fn named(header: &Row, is_stated: bool, needs_weight: bool) -> Result<Option<Self>> {
        let width = header.width();
        let found = [find(header, &SOURCE), find(header, &TARGET)];
        let may_be_in_order = matches!(found, [None | Some(0), None | Some(1)]);
        let weight = find(header, &WEIGHT).or_else(|| find(header, &MEASURE));
        let ends = match found {
            [Some(source), Some(target)] if source != target => Some([source, target]),
            _ => (may_be_in_order && weight == Some(2)).then_some([0, 1]),
        };
        let weight = weight.filter(|weight| ends.is_none_or(|ends| !ends.contains(weight)));
        let (what, fix) = match ends {
            Some(ends) if weight.is_some() || width < 3 || !needs_weight => {
                return Ok(Some(Self { ends, weight, width, line: header.line }));
            }
            _ if may_be_in_order && weight.is_none() && (is_stated || width < 3) => return Ok(None),
            Some(_) => ("weight", "name a column `weight`, or keep only the ends"),
            None => ("ends", "name them `source` and `target`"),
        };
        let fault = Fault::new(format!("cannot tell the {what} of an edge in {}; {fix}", header.quoted()));
        let fault = if may_be_in_order { fault.state("header:", "they are source, target and weight") } else { fault };
        Err(fault.state("table:", "these are a matrix's rows").at(header.line))
    }

    fn in_order(row: &Row) -> Result<Self> {
        if row.text.contains('{') {
            refuse!(at row.line, "found a `{{`; in NetworkX, use `write_weighted_edgelist` or `data=False`");
        }
        let width = row.width();
        if !matches!(width, 2 | 3) {
            let fault = Fault::new(format!("found {}, expected an edge: two ids and perhaps a weight", row.quoted()));
            return Err(suggest_others(fault).at(row.line));
        }
        Ok(Self { ends: [0, 1], weight: (width == 3).then_some(2), width, line: row.line })
    }
}
