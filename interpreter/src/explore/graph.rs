//! The reduction graph that a search builds, and the schedules that lead through it.

use std::ops::Range;

use petgraph::graph::{DiGraph, EdgeIndex, NodeIndex};
use petgraph::visit::{Dfs, EdgeRef, Reversed, VisitMap};

use crate::{Actor, Step};

/// Steps of one actor in a row.
pub type Turn = (Actor, usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    Found,
    /// The search is below it.
    OnStack,
    Done,
    Outcome,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub mark: Mark,
    found_by: Option<EdgeIndex>,
}

#[derive(Clone, Debug)]
struct Edge {
    first: Step,
    turns: Range<usize>,
}

/// An edge of the reduction graph. Nodes are numbered from 0, which is the start.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Transition {
    pub from: usize,
    pub to: usize,
    /// The step that was chosen.
    pub first: Step,
    /// That step and those after it that were no choice.
    pub steps: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    graph: DiGraph<Node, Edge>,
    turns: Vec<Turn>,
}

pub fn extend(turns: &mut Vec<Turn>, (actor, count): Turn) {
    match turns.last_mut() {
        Some((last, so_far)) if *last == actor => *so_far += count,
        _ => turns.push((actor, count)),
    }
}

impl Graph {
    pub fn bytes(&self) -> usize {
        let nodes = size_of_val(self.graph.raw_nodes());
        nodes + size_of_val(self.graph.raw_edges()) + size_of_val(&self.turns[..])
    }

    pub fn len(&self) -> usize {
        self.graph.node_count()
    }

    pub fn add(&mut self, mark: Mark) -> NodeIndex {
        self.graph.add_node(Node { mark, found_by: None })
    }

    pub fn mark(&mut self, node: NodeIndex) -> &mut Mark {
        &mut self.graph[node].mark
    }

    pub fn join(&mut self, from: NodeIndex, to: NodeIndex, first: Step, turns: &[Turn]) {
        let start = self.turns.len();
        self.turns.extend(turns);
        let edge = self.graph.add_edge(from, to, Edge { first, turns: start..self.turns.len() });
        if to.index() != 0 {
            self.graph[to].found_by.get_or_insert(edge);
        }
    }

    pub fn is_joined(&self, from: NodeIndex, to: NodeIndex) -> bool {
        self.graph.contains_edge(from, to)
    }

    /// Who took the last step of the edge by which a node was found.
    pub fn last_actor(&self, node: NodeIndex) -> Option<Actor> {
        self.graph[node].found_by.map(|edge| self.turns[self.graph[edge].turns.end - 1].0)
    }

    /// The schedule by which a node was found.
    pub fn schedule_to(&self, node: NodeIndex) -> Vec<Turn> {
        let before = |edge: &EdgeIndex| self.graph[self.graph.edge_endpoints(*edge)?.0].found_by;
        let edges: Vec<_> = std::iter::successors(self.graph[node].found_by, before).collect();
        let mut schedule = Vec::new();
        let turns = edges.into_iter().rev().flat_map(|edge| &self.turns[self.graph[edge].turns.clone()]);
        turns.for_each(|&turn| extend(&mut schedule, turn));
        schedule
    }

    /// The first node from which no outcome can be reached.
    pub fn endless(&self) -> Option<NodeIndex> {
        let backwards = Reversed(&self.graph);
        let mut search = Dfs::empty(backwards);
        search.stack.extend(self.graph.node_indices().filter(|&it| self.graph[it].mark == Mark::Outcome));
        while search.next(backwards).is_some() {}
        self.graph.node_indices().find(|node| !search.discovered.is_visited(node))
    }

    pub fn transitions(&self) -> impl ExactSizeIterator<Item = Transition> {
        self.graph.edge_references().map(|edge| Transition {
            from: edge.source().index(),
            to: edge.target().index(),
            first: edge.weight().first,
            steps: self.turns[edge.weight().turns.clone()].iter().map(|(_, count)| count).sum(),
        })
    }
}
