//! METIS graphs: `vertices edges [fmt [ncon]]`, and then a line for each vertex with its neighbours, from 1.

use heddle_calculus::{ScalarType, Type, Value};

use super::limits::Room;
use super::listing::Listing;
use super::matrix::MatrixType;
use super::number;
use super::text::{Text, is_remark, words};
use crate::data::error::{Fault, Result, quote, refuse};

struct Header {
    vertices: usize,
    /// Each edge is listed at both of its ends.
    entries: usize,
    /// How many numbers start each line: the vertex's size and its weights.
    vertex_numbers: usize,
    has_edge_weights: bool,
}

impl Header {
    fn parse<'a>(words: impl Iterator<Item = &'a str>) -> Option<Self> {
        let counts = number::parse_counts(words)?;
        let &[vertices, edges, ref options @ ..] = &counts[..] else { return None };
        // The digits of `fmt` say whether there are sizes of vertices, weights of vertices and weights of edges.
        let format = options.first().copied().unwrap_or(0);
        let weights = options.get(1).map_or(1, |&weights| weights.max(1));
        let vertex_numbers = matches!(format, 0 | 1 | 10 | 11 | 100 | 101 | 110 | 111)
            .then(|| format / 100 + format / 10 % 10 * weights)?;
        Some(Self { vertices, entries: edges * 2, vertex_numbers, has_edge_weights: format % 10 == 1 })
    }
}

pub fn read(mut text: Text, ty: &Type, room: &Room) -> Result<Value> {
    let matrix = MatrixType::expect(ty, "a METIS graph")?;
    let listing = read_listing(&mut text, matrix, room)
        .map_err(|fault| fault.at(text.lines).within("as a METIS graph").state("edges:", "the file is an edge list"))?;
    listing.bind()
}

fn read_listing<'a>(text: &mut Text, matrix: MatrixType<'a>, room: &'a Room) -> Result<Listing<'a>> {
    let line = text.find_line("header", is_remark)?;
    let header_line = text.lines;
    let Some(Header { vertices, entries, vertex_numbers, has_edge_weights }) = Header::parse(words(&line)) else {
        refuse!("found {}, expected `vertices edges`, and perhaps `fmt` and `ncon`", quote(&line))
    };
    let mut listing = Listing::new(matrix, [vertices; 2], entries, header_line, room)?;
    let mut vertex = 0;
    text.for_each_line(|line, _| {
        // A blank line is a vertex with no neighbours.
        let is_blank = line.trim().is_empty();
        if is_remark(line) && (!is_blank || vertex == vertices) {
            return Ok(());
        } else if vertex == vertices {
            refuse!("found a line after the {vertices} vertices that line {header_line} promises");
        }
        let mut words = words(line);
        for _ in 0..vertex_numbers {
            let word = words.next().ok_or_else(|| Fault::new("the line ends before the vertex's weights"))?;
            number::parse(word, ScalarType::F64)?;
        }
        while let Some(neighbour) = words.next() {
            let weight = if has_edge_weights { words.next() } else { Some("1") };
            let Some(weight) = weight else { refuse!("found no weight after the neighbour {}", quote(neighbour)) };
            listing.count_one()?;
            listing.entries.push(vertex as u32, listing.index(neighbour, 1)?, listing.entries.parse(weight)?)?;
        }
        vertex += 1;
        room.take(1)
    })?;
    // Editors drop the blank lines at a file's end, so it is the edges that must be all there.
    listing.check_count(text.lines)?;
    if let Some((from, to)) = listing.entries.find_by_mirror(false) {
        let cause = format!("vertex {from} lists {to}, but each edge must be listed at both of its ends");
        return Err(Fault::new(cause).at(header_line));
    }
    Ok(listing)
}

/// How many numbers follow these words, if they start a graph that has edges.
pub fn numbers_after<'a>(words: impl Iterator<Item = &'a str>) -> Option<usize> {
    let header = Header::parse(words).filter(|header| header.entries > 0 && header.vertices > 1)?;
    let of_edges = header.entries.checked_mul(1 + usize::from(header.has_edge_weights))?;
    header.vertices.checked_mul(header.vertex_numbers)?.checked_add(of_edges)
}
