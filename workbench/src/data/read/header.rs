//! What the first rows of a table or an edge list are: names, labels, sizes or data.
//!
//! Where the text allows two readings, it is refused with the words that choose between them.

use heddle_calculus::Type;

use super::rows::{BLANKS, Row, Rows};
use super::text::loose;
use super::{edges, metis, number};
use crate::data::error::{Fault, Result, count};
use crate::data::layout::RecordsType;

/// Takes the header from the rows, if they have one, and marks their labels.
pub fn find(rows: &mut Rows, ty: &Type) -> Result<()> {
    let Some(first) = rows.ahead.front() else { return Ok(()) };
    let stated = rows.stated;
    let label = rows.ahead.get(1).and_then(|second| second.written().next()).unwrap_or_default();
    let record = RecordsType::of(ty).and_then(|records| records.named);
    let names_record = |row: &Row| {
        let has_column = |field| row.fields().any(|name| loose(name) == loose(field));
        record.is_some_and(|record| record.fields.iter().all(|(field, _)| has_column(field)))
    };
    let is_commented = rows.comment.as_ref().is_some_and(names_record) && !names_record(first);
    // pandas and R's `write.csv` leave the name above the labels empty. R's `write.table` leaves it out.
    let has_corner = first.fields().next() == Some("");
    let lacks_name = !has_corner
        && rows.ahead.get(1).is_some_and(|row| row.width() == first.width() + 1 && row.padding >= first.padding);
    let names = || first.fields().skip((has_corner || stated.has_labels).into());
    let is_named = record.is_some() || !first.text.is_empty() && names().all(is_name);
    let is_from_pandas = has_corner && are_numbered(names()) && (label == "0" || !number::is_scalar(label));

    let mut has_labels = stated.has_labels;
    if is_commented && stated.has_header.is_none() {
        rows.header = rows.comment.take().map(|comment| Row { has_label: has_labels, ..comment });
    } else if stated.has_header.unwrap_or(is_named || is_from_pandas) {
        has_labels = has_labels || has_corner || lacks_name && starts_with_labels(rows, ty)?;
        rows.header = rows.ahead.pop_front().map(|row| Row { has_label: has_labels && !lacks_name, ..row });
    } else {
        // With no header, R's labels show as quoted numbers before bare ones.
        has_labels |=
            first.text.starts_with("\"1\"") && label == "\"2\"" && first.written().skip(1).any(number::is_scalar);
    }
    rows.ahead.iter_mut().for_each(|row| row.has_label = has_labels);
    Ok(())
}

/// Whether a field names a column, as opposed to being a value, a damaged one or a missing one.
fn is_name(field: &str) -> bool {
    const MISSING: [&str; 6] = ["na", "n/a", "null", "none", "nil", "missing"];
    field.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && !number::is_scalar(field)
        && !MISSING.iter().any(|word| field.eq_ignore_ascii_case(word))
}

fn are_numbered<'a>(fields: impl Iterator<Item = &'a str>) -> bool {
    fields.enumerate().all(|(column, field)| field == column.to_string())
}

/// Whether the rows under a header with a name too few start with labels. Bare numbers could be data under a title,
/// or the sources of edges whose weight has no name, so they are labels only if they count a table's rows before tabs.
fn starts_with_labels(rows: &Rows, ty: &Type) -> Result<bool> {
    let [header, first] = [&rows.ahead[0], &rows.ahead[1]];
    let may_be_edges = edges::names_ends(header) || edges::is_edge_list(rows, ty)?;
    let is_labelled = |(number, row): (usize, &Row)| {
        let label = row.written().next().unwrap_or_default();
        label.starts_with('"')
            || is_name(label)
            || row.separator == b'\t' && !may_be_edges && label.parse() == Ok(number)
    };
    let are_labelled = rows.ahead.iter().enumerate().skip(1).all(is_labelled);
    if are_labelled || rows.stated.has_header.is_some() {
        return Ok(are_labelled);
    }
    let found = count(first.width(), "field");
    let fault =
        Fault::new(format!("found {found}, but line {} has {}, which is ambiguous", header.line, header.width()));
    let fault = fault.state("labels:", "each row starts with a label").state("header:", "that line is a title");
    Err(number::suggest_commas(fault, header.width() == 1 && first.separator == b',').at(first.line))
}

/// Refuses a first row of `0`, `0,1` or `0,1,2`, which pandas writes above columns that have no names.
pub fn refuse_numbered(rows: &Rows, are_edges: bool) -> Result<()> {
    let (Some(first), Some(second)) = (rows.ahead.front(), rows.ahead.get(1)) else { return Ok(()) };
    let is_spreadsheet = rows.is_named_as_table() || first.separator == b',';
    let could_be_pandas = if are_edges {
        is_spreadsheet
    } else {
        let has_decimals = second.fields().any(|field| field.parse::<i128>().is_err());
        is_spreadsheet || first.separator != BLANKS || first.text.starts_with(' ') || has_decimals
    };
    if rows.is_first_row_known() || !could_be_pandas || first.text.is_empty() || !are_numbered(first.fields()) {
        return Ok(());
    }
    let header = match (second.width() + second.padding).max(1).checked_sub(first.width()) {
        Some(0) => "header:",
        Some(1) if second.fields().next() == Some("0") => "labels:header:",
        _ => return Ok(()),
    };
    let fault = Fault::new(format!("{} is ambiguous, since pandas numbers its columns so", first.quoted()));
    Err(fault.state(header, "it is a header").state("no-header:", "it is data").at(first.line))
}

/// How many fields follow the `first` row if it is a size: that of a METIS graph or of a list of edges, and that of
/// a Matrix Market file that has lost its banner.
pub fn promised_fields(first: &Row) -> [Option<usize>; 2] {
    let counts = number::parse_counts(first.fields());
    let graph = metis::Header::of(&counts).filter(|graph| graph.vertices > 1 && graph.entries > 0);
    let of_graph = |graph: metis::Header| {
        graph.vertices.checked_mul(graph.per_vertex)?.checked_add(graph.entries.checked_mul(graph.per_entry)?)
    };
    [
        graph.and_then(of_graph),
        if let [(2..), (2..), entries @ (2..)] = counts[..] { entries.checked_mul(3) } else { None },
    ]
}
