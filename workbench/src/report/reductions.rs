//! The reduction graph of a small program, drawn in layers from top to bottom.

use heddle_calculus::Sources;
use heddle_interpreter::{Exploration, Explorer, State};
use serde::Serialize;

use super::drawing::{Drawing, Point};
use super::layers;
use super::profile::Line;
use super::steps::{self, MOST_PATHS, Path};
use crate::explore::headline;
use crate::text::{clipped, counted, grouped};

pub const MOST_STATES: u64 = 48;
const MOST_TRANSITIONS: usize = 96;
const MOST_STEPS: u64 = 200_000;

const LAYER: i32 = 54;
/// Half the height of an edge's label.
const LABEL: i32 = 14;
const CHARACTER: i32 = 7;
const OUTCOME_WIDTH: usize = 28;

#[derive(Serialize)]
pub struct Reductions {
    caption: String,
    drawing: Drawing,
    paths: Vec<Path>,
}

/// Every order of steps if they are few, or else one of each class. `None` if even those are too many.
pub fn view(start: &State<'_>, sources: &Sources, omitted: &mut Vec<String>) -> Option<Reductions> {
    [false, true].into_iter().find_map(|reduces| {
        let mut explorer = Explorer::default();
        explorer.reduces = reduces;
        explorer.max_states = MOST_STATES;
        explorer.max_steps = MOST_STEPS;
        let found = explorer.explore(start);
        if !found.is_complete() || !(1..=MOST_TRANSITIONS).contains(&found.transitions().len()) {
            return None;
        }
        let states = counted(found.states() as u64, "state");
        let outcomes = counted(found.outcomes.len() as u64, "outcome");
        let orders = if reduces { "Orders of steps that cannot change the outcome are drawn once." } else { "" };
        let caption = format!("Every schedule, in {states} with {outcomes}. {orders}");
        // A reader looks for the failures first.
        let mut listed: Vec<_> = found.outcomes.iter().collect();
        listed.sort_by_key(|reached| reached.outcome.is_ok());
        if listed.len() > MOST_PATHS {
            omitted
                .push(format!("The steps to all but {MOST_PATHS} outcomes. `heddle explore` gives each a schedule."));
        }
        let paths = listed.iter().take(MOST_PATHS).map(|reached| steps::view(start, reached, sources)).collect();
        Some(Reductions { caption, drawing: draw(&found, sources), paths })
    })
}

fn draw(found: &Exploration, sources: &Sources) -> Drawing {
    let mut names = vec![None; found.states()];
    names[0] = Some(("start".to_owned(), "state"));
    for (node, reached) in found.outcomes.iter().filter_map(|reached| Some((reached.node?, reached))) {
        let class = if reached.outcome.is_ok() { "state good" } else { "state bad" };
        names[node] = Some((clipped(&headline(reached), OUTCOME_WIDTH), class));
    }
    let width = |text: &str| 16 + CHARACTER * text.chars().count() as i32;
    let labels = found.transitions().map(|edge| {
        let step = edge.first;
        let line = Line::of(edge.first.span, sources);
        let more = if edge.steps > 1 { format!(" +{}", grouped(edge.steps as u64 - 1)) } else { String::new() };
        (format!("{} {}", step.actor, step.rule.name()), format!("{}{more}", clipped(&line.name(sources), 24)), line)
    });
    let labels: Vec<_> = labels.collect();
    let edges = found
        .transitions()
        .zip(&labels)
        .map(|(edge, (step, place, _))| (edge.from, edge.to, width(step).max(width(place))));
    let nodes: Vec<_> = names.iter().map(|name| name.as_ref().map_or(16, |(text, _)| width(text))).collect();
    let laid = layers::lay_out(&nodes, &edges.collect::<Vec<_>>());

    let mut drawing = Drawing::default();
    let at = |(x, layer): Point| (x + 20, 18 + layer * LAYER);
    for (edge, route) in found.transitions().zip(&laid.routes) {
        let mut points = route.iter().copied().map(at).collect::<Vec<_>>();
        let end = at(laid.nodes[edge.to]);
        let is_back = points[1].1 > end.1;
        let gap = if names[edge.to].is_some() { 12 } else { 5 };
        let ((x, y), head) = if is_back { ((end.0 + 6, end.1 + gap), 6) } else { ((end.0, end.1 - gap), -6) };
        // It runs straight down behind its own label, so that it is never taken for a neighbour's.
        let (label_x, label_y) = points[1];
        points.splice(1..2, [(label_x, label_y - LABEL), (label_x, label_y + LABEL)]);
        points.push((x, y + head));
        drawing.wire(&points, if is_back { "edge back" } else { "edge" });
        drawing.path(format!("M{x} {y}l-3 {head}h6z"), "mark");
    }
    for (route, (step, place, line)) in laid.routes.iter().zip(labels) {
        let (x, y) = at(route[1]);
        let width = width(&step).max(width(&place)) - 8;
        drawing.rect((x - width / 2, y - LABEL), (width, 2 * LABEL), "label").leads_to(line.key());
        drawing.text((x, y - 2), "middle mono", step);
        drawing.text((x, y + 10), "small middle faint", place);
    }
    for ((name, width), (x, y)) in names.into_iter().zip(nodes).zip(laid.nodes.iter().copied().map(at)) {
        if let Some((text, class)) = name {
            drawing.rect((x - width / 2, y - 12), (width, 24), class);
            drawing.text((x, y + 4), "middle mono", text);
        } else {
            drawing.circle((x, y), 4, "mark");
        }
    }
    drawing.sized(laid.width + 40, (laid.layers - 1) * LAYER + 40)
}
