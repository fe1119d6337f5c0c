//! The graphs of the DIMACS challenges: `p KIND vertices edges`, and then a line for each edge, with ids from 1.

use heddle_calculus::{Type, Value};

use super::listing::{Listing, parts};
use super::matrix::MatrixType;
use super::text::{Text, is_remark, words};
use crate::data::error::{Result, quote, refuse};

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('c') || is_remark(line)
}

/// The kind, and the numbers of vertices and edges.
fn parse_problem(line: &str) -> Option<(&str, usize, usize)> {
    let ["p", kind, vertices, edges] = parts(line, 4..=4, "").ok()? else { return None };
    Some((kind, vertices.parse().ok()?, edges.parse().ok()?))
}

pub fn is_start(text: &str) -> bool {
    text.lines().find(|line| !is_comment(line)).and_then(parse_problem).is_some()
}

pub fn read(mut text: Text, ty: &Type) -> Result<Value> {
    let line = text.find_line("line `p`", is_comment)?;
    let Some((kind @ ("sp" | "max" | "edge" | "edges" | "col"), vertices, edges)) = parse_problem(&line) else {
        refuse!(at text.lines, "found {}, expected `p`, `sp`, `max`, `edge` or `col`, and two counts", quote(&line))
    };
    let mut listing = Listing::new(&text, MatrixType::expect(ty, "a DIMACS graph")?, [vertices; 2], edges)?;
    // The capacities of parallel arcs add up, but their lengths do not.
    listing.entries.keeps_least = kind != "max";
    let is_directed = matches!(kind, "sp" | "max");
    text.for_each_line(|line, _| {
        let [_, source, target, weight] = match words(line).next() {
            Some("a") if is_directed => parts(line, 4..=4, "`a source target weight`")?,
            Some("e") if !is_directed => parts(line, 3..=4, "`e source target`, and perhaps a weight")?,
            // A line on a node gives its weight, or names the source or the sink.
            first if first == Some("n") || is_comment(line) => return Ok(()),
            _ => refuse!("found {}, which is no line of a graph of the kind `{kind}`", quote(line)),
        };
        listing.push(listing.index(source, 0)?, target, weight)
    })?;
    // Some undirected graphs count each edge in both directions.
    if is_directed || listing.seen * 2 != listing.promised {
        listing.check_count(text.lines)?;
    }
    if !is_directed {
        listing.entries.mirror(false)?;
    }
    listing.bind()
}
