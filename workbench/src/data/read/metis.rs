//! METIS graphs: `vertices edges [fmt [ncon]]`, and then a line for each vertex with its neighbours, from 1.

use heddle_calculus::{ScalarType, Type, Value};

use super::listing::Listing;
use super::matrix::MatrixType;
use super::number;
use super::text::{Text, is_remark, words};
use crate::data::error::{Result, quote, refuse};

pub struct Header {
    pub vertices: usize,
    /// Each edge is listed at both of its ends.
    pub entries: usize,
    /// How many numbers start each line: the vertex's size and its weights.
    pub per_vertex: usize,
    /// One number for the neighbour, and perhaps one for the weight.
    pub per_entry: usize,
}

impl Header {
    pub fn of(counts: &[usize]) -> Option<Self> {
        let &[vertices, edges, ref options @ ..] = counts else { return None };
        // The digits of `fmt` say whether there are sizes of vertices, weights of vertices and weights of edges.
        let format =
            Some(options.first().copied().unwrap_or(0)).filter(|n| [0, 1, 10, 11, 100, 101, 110, 111].contains(n))?;
        let per_vertex = format / 100 + format / 10 % 10 * options.get(1).map_or(1, |&weights| weights.max(1));
        Some(Self { vertices, entries: edges * 2, per_vertex, per_entry: 1 + format % 10 })
    }
}

pub fn read(mut text: Text, ty: &Type) -> Result<Value> {
    let line = text.find_line("header", is_remark)?;
    let header_line = text.lines;
    let Some(Header { vertices, entries, per_vertex, per_entry }) = Header::of(&number::parse_counts(words(&line)))
    else {
        refuse!(at header_line, "found {}, expected `vertices edges`, and perhaps `fmt` and `ncon`", quote(&line))
    };
    let mut listing = Listing::new(&text, MatrixType::expect(ty, "a METIS graph")?, [vertices; 2], entries)?;
    let mut vertex = 0;
    text.for_each_line(|line, _| {
        // A blank line is a vertex with no neighbours.
        if is_remark(line) && (!line.trim().is_empty() || vertex == vertices) {
            return Ok(());
        } else if vertex == vertices {
            refuse!("found a line after the {vertices} vertices that line {header_line} promises");
        }
        let mut words = words(line);
        (0..per_vertex).try_for_each(|_| number::parse(words.next().unwrap_or_default(), ScalarType::F64).map(drop))?;
        while let Some(neighbour) = words.next() {
            let weight = if per_entry == 2 { words.next() } else { Some("1") };
            let Some(weight) = weight else { refuse!("found no weight after the neighbour {}", quote(neighbour)) };
            listing.push(vertex as u32, neighbour, weight)?;
        }
        vertex += 1;
        listing.entries.room.take(1)
    })?;
    // Editors drop the blank lines at a file's end, so it is the edges that must be all there.
    listing.check_count(text.lines)?;
    if let Some((from, to)) = listing.entries.find_by_mirror(false) {
        refuse!(at header_line, "vertex {from} lists {to}, but each edge must be listed at both of its ends");
    }
    listing.bind()
}
