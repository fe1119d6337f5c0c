//! Places. Each body records what it needs of its place; here those needs travel up the call graph
//! until they meet a kernel, `main` or `on device`, whose place is fixed.

use std::collections::VecDeque;

use derive_more::Display;
use petgraph::Direction;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, EdgeRef, Walker};

use crate::{Code, Diagnostic, Item, Program, Span};

#[derive(Clone, Copy, PartialEq, Eq, Display)]
#[display(rename_all = "lowercase")]
pub enum Place {
    Host,
    Device,
    #[display("any")]
    Either,
}

/// Something that code does, and that not every place allows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Requirement {
    Host,
    Device,
    /// It uses a buffer, or anything else that `on device` may not.
    Impure,
    /// It chooses a function at run time.
    DynamicCallee,
    /// It reduces or scans floats, whose bracketing `on device` may change.
    FloatFold,
}

#[derive(Clone)]
pub struct Need {
    pub code: Code,
    pub span: Span,
    pub rule: &'static str,
    /// What the code does, after "cannot".
    pub what: String,
}

/// The body of an item, of a closure or of an `on device`.
#[derive(Clone, Default)]
pub struct Region {
    /// The first need of each [`Requirement`].
    pub needs: [Option<Need>; 5],
    /// The regions that it may run, and where it names them.
    pub reaches: Vec<(usize, Span)>,
    pub launches: Vec<usize>,
}

/// Regions are numbered: constants, functions, kernels, closures, and then each `on device` as it is met.
#[derive(Clone)]
pub struct Regions {
    pub all: Vec<Region>,
    first_function: usize,
    first_kernel: usize,
    first_lambda: usize,
    first_on_device: usize,
}

impl Regions {
    pub fn new(program: &Program) -> Self {
        let first_function = program.constants.len();
        let first_kernel = first_function + program.functions.len();
        let first_lambda = first_kernel + program.kernels.len();
        let first_on_device = first_lambda + program.lambdas.len();
        let all = vec![Region::default(); first_on_device];
        Self { all, first_function, first_kernel, first_lambda, first_on_device }
    }

    pub fn of_item(&self, item: Item) -> usize {
        match item {
            Item::Constant(index) => index,
            Item::Function(index) => self.first_function + index,
            Item::Kernel(index) => self.first_kernel + index,
        }
    }

    pub fn of_lambda(&self, index: usize) -> usize {
        self.first_lambda + index
    }

    /// The first need of this kind that `region` has or reaches.
    pub fn reached(&self, region: usize, requirement: Requirement) -> Option<&Need> {
        let mut pending = vec![region];
        let mut seen = vec![false; self.all.len()];
        let mut reached = std::iter::from_fn(|| {
            let region = &self.all[pending.pop()?];
            let callees = region.reaches.iter().map(|&(callee, _)| callee);
            pending.extend(callees.filter(|&callee| !std::mem::replace(&mut seen[callee], true)));
            Some(region)
        });
        reached.find_map(|region| region.needs[requirement as usize].as_ref())
    }

    pub fn add(&mut self) -> usize {
        self.all.push(Region::default());
        self.all.len() - 1
    }
}

/// For each region, the nearest need of one kind that it has or reaches.
struct Spread<'g> {
    graph: &'g DiGraph<(), Span>,
    found: Vec<Option<Step>>,
}

#[derive(Clone)]
enum Step {
    Here(Need),
    Through(petgraph::graph::EdgeIndex),
}

impl<'g> Spread<'g> {
    fn new(graph: &'g DiGraph<(), Span>, own: impl Iterator<Item = Option<Need>>) -> Self {
        let mut found: Vec<_> = own.map(|need| need.map(Step::Here)).collect();
        let mut pending: VecDeque<_> = (0..found.len()).filter(|&region| found[region].is_some()).collect();
        while let Some(region) = pending.pop_front() {
            for edge in graph.edges_directed(NodeIndex::new(region), Direction::Incoming) {
                found[edge.source().index()].get_or_insert_with(|| {
                    pending.push_back(edge.source().index());
                    Step::Through(edge.id())
                });
            }
        }
        Self { graph, found }
    }

    /// The need that `region` reaches, and where `region` names the code that leads to it.
    fn reached(&self, mut region: usize) -> Option<(&Need, Option<Span>)> {
        let mut first = None;
        loop {
            match self.found[region].as_ref()? {
                Step::Here(need) => return Some((need, first)),
                Step::Through(edge) => {
                    first.get_or_insert(self.graph[*edge]);
                    region = self.graph.edge_endpoints(*edge)?.1.index();
                }
            }
        }
    }

    fn forbid(&self, region: usize, who: &str) -> Result<(), Diagnostic> {
        let Some((need, through)) = self.reached(region) else { return Ok(()) };
        let failure =
            Diagnostic::new(need.code, format!("{who} cannot {}", need.what)).at(need.span).in_rule(need.rule);
        let failure = match need.rule {
            "T-Print" => {
                failure.advise("it is pure, so that its work may be done in any order: print the value that it gives")
            }
            _ => failure,
        };
        let is_outside = |span: &Span| span.file != need.span.file || !span.range().contains(&need.span.range().start);
        Err(match through.filter(is_outside) {
            Some(span) => failure.label(span, format!("{who} reaches it from here")),
            None => failure,
        })
    }
}

/// Where each item runs, and what the class of determinism needs to know.
pub struct Places {
    /// By region.
    pub items: Vec<Place>,
    /// The kernels that `main` may launch.
    pub launched: Vec<usize>,
    pub folds_floats_on_device: bool,
}

pub fn check(program: &Program, regions: &Regions) -> Result<Places, Diagnostic> {
    let mut graph = DiGraph::new();
    let nodes: Vec<_> = regions.all.iter().map(|_| graph.add_node(())).collect();
    for (region, &node) in regions.all.iter().zip(&nodes) {
        graph.extend_with_edges(region.reaches.iter().rev().map(|&(callee, span)| (node, nodes[callee], span)));
    }
    let spread = |requirement: Requirement| {
        Spread::new(&graph, regions.all.iter().map(|region| region.needs[requirement as usize].clone()))
    };
    let [host, device, impure] = [Requirement::Host, Requirement::Device, Requirement::Impure].map(spread);
    let [dynamic, float_fold] = [Requirement::DynamicCallee, Requirement::FloatFold].map(spread);
    let recursion = Spread::new(&graph, recursive_calls(&graph).into_iter());

    let on_device = regions.first_on_device..regions.all.len();
    for region in on_device.clone() {
        impure.forbid(region, "`on device`")?;
        dynamic.forbid(region, "`on device`")?;
    }
    let mut items = vec![Place::Either; regions.first_lambda];
    for item in Item::in_order(program) {
        let region = regions.of_item(item);
        let is_main = program.main.map(Item::Function) == Some(item);
        items[region] = match (item, host.reached(region)) {
            (Item::Constant(_), _) => impure.forbid(region, "a constant").map(|()| Place::Either)?,
            (Item::Kernel(_), _) => {
                host.forbid(region, "a kernel").and(recursion.forbid(region, "a kernel")).map(|()| Place::Device)?
            }
            _ if is_main => device.forbid(region, "the host").map(|()| Place::Host)?,
            (_, Some(_)) => Place::Host,
            (_, None) if device.reached(region).is_some() => Place::Device,
            (_, None) => Place::Either,
        };
    }
    for (index, function) in program.functions.iter().enumerate() {
        let region = regions.of_item(Item::Function(index));
        if let Some((need, _)) = host.reached(region) {
            let who = format!("`{}`, which must run on the host,", function.name);
            device
                .forbid(region, &who)
                .map_err(|failure| failure.label(need.span, format!("only the host can {}", need.what)))?;
        }
    }
    let main = program.main.map(|main| nodes[regions.of_item(Item::Function(main))]);
    let reached = main.into_iter().flat_map(|main| Dfs::new(&graph, main).iter(&graph));
    Ok(Places {
        items,
        launched: reached.flat_map(|node| regions.all[node.index()].launches.iter().copied()).collect(),
        folds_floats_on_device: on_device.into_iter().any(|region| float_fold.reached(region).is_some()),
    })
}

/// For each region, a call of its own that lies on a cycle.
fn recursive_calls(graph: &DiGraph<(), Span>) -> Vec<Option<Need>> {
    let mut component = vec![0; graph.node_count()];
    for (number, nodes) in petgraph::algo::kosaraju_scc(graph).iter().enumerate() {
        nodes.iter().for_each(|node| component[node.index()] = number);
    }
    let on_cycle =
        |node| graph.edges(node).find(|edge| component[edge.source().index()] == component[edge.target().index()]);
    let need =
        |span| Need { code: Code::NoRecursion, span, rule: "T-Kernel", what: "make this recursive call".to_owned() };
    graph.node_indices().map(|node| on_cycle(node).map(|edge| need(*edge.weight()))).collect()
}
