//! Lays out a small directed graph in layers, after Sugiyama. Nodes get the even layers, and labels the odd ones.
//!
//! A node's layer comes from the longest path to it, so every edge goes down unless it closes a cycle. An edge gets an
//! item in each layer that it crosses, so links join only neighbouring layers. Sweeps down and up then move each item
//! towards the mean of its neighbours, which undoes most crossings, and [`spread`] keeps the items of a layer apart.

use super::drawing::Point;

const GAP: i32 = 10;
const SWEEPS: usize = 8;

/// A point is a distance from the left and a layer.
pub struct Laid {
    pub nodes: Vec<Point>,
    /// For each edge: its source, its label, and where it crosses each layer above its target.
    pub routes: Vec<Vec<Point>>,
    pub width: i32,
    pub layers: i32,
}

/// The longest path to each node from node 0, over the edges that close no cycle.
fn ranks(nodes: usize, edges: &[(usize, usize, i32)]) -> Vec<usize> {
    fn visit(node: usize, edges: &[(usize, usize, i32)], seen: &mut [bool], finished: &mut Vec<usize>) {
        if !std::mem::replace(&mut seen[node], true) {
            for &(_, to, _) in edges.iter().filter(|&&(from, ..)| from == node) {
                visit(to, edges, seen, finished);
            }
            finished.push(node);
        }
    }
    let mut finished = Vec::new();
    let mut ranks = vec![0; nodes];
    visit(0, edges, &mut vec![false; nodes], &mut finished);
    while let Some(node) = finished.pop() {
        for &(_, to, _) in edges.iter().filter(|(from, to, _)| *from == node && finished.contains(to)) {
            ranks[to] = ranks[to].max(ranks[node] + 1);
        }
    }
    ranks
}

/// `nodes` has each node's width, and an edge has its source, its target and its label's width.
pub fn lay_out(nodes: &[i32], edges: &[(usize, usize, i32)]) -> Laid {
    // An item is a node, a label or a crossing, with its layer and its width.
    let mut items: Vec<_> = ranks(nodes.len(), edges).iter().map(|rank| 2 * rank).zip(nodes.iter().copied()).collect();
    let mut routes = Vec::new();
    let mut links = Vec::new();
    for &(from, to, label) in edges {
        let mut route = vec![from];
        let first = items[from].0 + 1;
        let end = items[to].0;
        for layer in first..end.max(first + 1) {
            route.push(items.len());
            items.push((layer, if layer == first { label } else { 0 }));
        }
        links.extend(route.windows(2).map(|pair| (pair[0], pair[1])));
        if end > first {
            links.push((items.len() - 1, to));
        }
        routes.push(route);
    }
    let mut layers = vec![Vec::new(); items.iter().map(|(layer, _)| layer + 1).max().unwrap_or(0)];
    items.iter().enumerate().for_each(|(item, &(layer, _))| layers[layer].push(item));
    let mut above = vec![Vec::new(); items.len()];
    let mut below = vec![Vec::new(); items.len()];
    for (upper, lower) in links {
        above[lower].push(upper);
        below[upper].push(lower);
    }
    // Each item moves to the mean of its neighbours in the layer before, going down and up in turn.
    let mut xs = vec![0; items.len()];
    for sweep in 0..=SWEEPS {
        let neighbours = if sweep % 2 == 0 { &above } else { &below };
        for layer in &mut layers {
            let wish = |item: usize| {
                let sum: i32 = neighbours[item].iter().map(|&neighbour| xs[neighbour]).sum();
                sum.checked_div(neighbours[item].len() as i32).unwrap_or(xs[item])
            };
            layer.sort_by_key(|&item| wish(item));
            let placed = spread(layer.iter().map(|&item| (wish(item), items[item].1 + GAP)));
            layer.iter().zip(placed).for_each(|(&item, x)| xs[item] = x);
        }
        layers.reverse();
    }
    let sides = || xs.iter().zip(&items).flat_map(|(x, (_, width))| [x - width / 2, x + width / 2]);
    let left = sides().min().unwrap_or(0);
    let right = sides().max().unwrap_or(0);
    let point = |item: usize| (xs[item] - left, items[item].0 as i32);
    Laid {
        nodes: (0..nodes.len()).map(point).collect(),
        routes: routes.into_iter().map(|route| route.into_iter().map(point).collect()).collect(),
        width: right - left,
        layers: layers.len() as i32,
    }
}

/// The centres of boxes in a row, each given as its wish and its width: in order, apart, and near their wishes.
fn spread(boxes: impl Iterator<Item = (i32, i32)>) -> Vec<i32> {
    // Boxes that touch move as one pack, which has the sum of their wished shifts and their number.
    let mut offsets = Vec::new();
    let mut packs = Vec::<(i32, i32)>::new();
    let mut edge = 0;
    for (wish, width) in boxes {
        offsets.push(edge + width / 2);
        let mut pack = (wish - edge - width / 2, 1);
        while let Some((sum, count)) = packs.pop_if(|(sum, count)| *sum / *count > pack.0 / pack.1) {
            pack = (pack.0 + sum, pack.1 + count);
        }
        packs.push(pack);
        edge += width;
    }
    let shifts = packs.into_iter().flat_map(|(sum, count)| std::iter::repeat_n(sum / count, count as usize));
    offsets.into_iter().zip(shifts).map(|(offset, shift)| offset + shift).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_go_down_unless_they_close_a_cycle_and_nothing_overlaps() {
        let edges = [(0, 1), (0, 2), (0, 3), (1, 2), (2, 2), (2, 1), (2, 3), (1, 4)].map(|(from, to)| (from, to, 80));
        let laid = lay_out(&[40; 5], &edges);
        assert_eq!(laid.nodes.iter().map(|&(_, layer)| layer).collect::<Vec<_>>(), [0, 2, 4, 6, 4]);
        let labels = laid.routes.iter().map(|route| (route[1], 80));
        let boxes: Vec<_> = laid.nodes.iter().map(|&node| (node, 40)).chain(labels).collect();
        for (position, &((x, layer), width)) in boxes.iter().enumerate() {
            assert!(x >= width / 2 && x + width / 2 <= laid.width);
            assert!(boxes[..position].iter().all(|&(other, _)| other.1 != layer || (other.0 - x).abs() >= width));
        }
    }
}
