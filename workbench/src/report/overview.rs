//! The time line of a whole run, and its critical path.
//!
//! The widest bars are drawn one by one, with their names. All others are painted into a row of narrow cells, each of
//! which takes the colour that fills most of it, and is pale if it is mostly empty. So the picture does not grow with the run.

use std::collections::BTreeMap;

use serde::Serialize;

use super::drawing::Drawing;
use super::profile::{Line, NAME_WIDTH};
use crate::text::{clipped, counted, duration, grouped, percent};
use crate::timeline::{Bar, Row, Rows, Track};

const LEFT: i32 = 120;
const TOP: i32 = 8;
const WIDTH: i32 = 1000;
const ROW_HEIGHT: i32 = 22;
const BAR_HEIGHT: i32 = 16;
const CELL_WIDTH: i32 = 2;
const LETTER_WIDTH: i32 = 6;
const NARROWEST_BAR: i32 = 3;
const MOST_BARS: usize = 600;
const MOST_ROWS: usize = 32;
const MOST_STEPS: usize = 8;
/// Each category of bar, with its colour.
const COLOURS: [(&str, &str); 5] =
    [("kernel", "c2"), ("launch", "c10"), ("copy", "c4"), ("migration", "c1"), ("wait", "waits")];

#[derive(Serialize)]
pub struct Overview {
    caption: String,
    drawing: Drawing,
    legends: Vec<(&'static str, &'static str)>,
    steps: Vec<Step>,
}

/// All that one line has on the critical path, of one sort.
#[derive(Serialize)]
struct Step {
    line: String,
    place: String,
    cells: [String; 4],
}

fn colour_of(bar: &Bar<'_>) -> usize {
    COLOURS.iter().position(|&(category, _)| category == bar.category()).unwrap_or_default()
}

/// `None` if nothing took any time.
pub fn view(rows: &Rows<'_>, omitted: &mut Vec<String>) -> Option<Overview> {
    let timetable = rows.timetable;
    let total = timetable.slots().last()?.end;
    let mut canvas = Canvas { rows, total, drawing: Drawing::default() };
    let (tops, bottom) = canvas.frame(&shown_rows(rows, omitted));
    let placed = || {
        let on_path = rows.critical_path.iter().map(|&slot| (TOP, rows.bar(slot)));
        on_path.chain(rows.bars().filter_map(|bar| Some((*tops.get(&bar.row)?, bar))))
    };
    let mut widths: Vec<_> = placed().map(|(_, bar)| canvas.width(&bar)).collect();
    widths.sort_unstable_by(|a, b| b.cmp(a));
    let narrowest = widths.get(MOST_BARS).map_or(0, |width| width + 1).max(NARROWEST_BAR);
    let (wide, narrow) = placed().partition::<Vec<_>, _>(|(_, bar)| canvas.width(bar) >= narrowest);
    canvas.paint(&narrow);
    wide.iter().for_each(|(top, bar)| canvas.bar(*top, bar));
    if narrow.len() > MOST_BARS {
        omitted
            .push("The names of the narrow bars of the time line. `heddle run --timeline` saves them all.".to_owned());
    }
    let overlapped = match timetable.overlapped_seconds() {
        0.0 => "Nothing overlaps".to_owned(),
        seconds => format!("Overlap saves {}", duration(seconds)),
    };
    let is_used = |category| rows.bars().any(|bar| bar.category() == category);
    Some(Overview {
        caption: format!("The run takes a modelled {}. {overlapped}.", duration(total)),
        drawing: canvas.drawing.sized(LEFT + WIDTH + 30, bottom + 20),
        legends: COLOURS.into_iter().filter(|&(category, _)| is_used(category)).collect(),
        steps: steps(rows, total),
    })
}

/// The host, the engines, and then the busiest streams.
fn shown_rows(rows: &Rows<'_>, omitted: &mut Vec<String>) -> Vec<Row> {
    let mut busy = Vec::from_iter(rows.busy_seconds());
    if busy.len() > MOST_ROWS {
        let rank = |row: &Row| (*row != Row::Host, matches!(row, Row::Device(_, Track::Stream(_))));
        busy.sort_by(|a, b| rank(&a.0).cmp(&rank(&b.0)).then(b.1.total_cmp(&a.1)));
        let rest = counted((busy.len() - MOST_ROWS) as u64, "row");
        omitted.push(format!("{rest} of the time line: the least busy. `heddle run --timeline` saves them all."));
    }
    let mut shown: Vec<_> = busy.into_iter().take(MOST_ROWS).map(|(row, _)| row).collect();
    shown.sort();
    shown
}

fn steps(rows: &Rows<'_>, total: f64) -> Vec<Step> {
    let mut groups = BTreeMap::<_, (u64, f64)>::new();
    for bar in rows.critical_path.iter().map(|&slot| rows.bar(slot)) {
        let Some(span) = bar.span else { continue };
        let (count, seconds) = groups.entry((Line::of(span, rows.sources), rows.name(&bar))).or_default();
        *count += 1;
        *seconds += bar.seconds.end - bar.seconds.start;
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by(|(_, (_, a)), (_, (_, b))| b.total_cmp(a));
    let step = |((line, name), (count, seconds)): ((Line, String), _)| Step {
        line: line.key(),
        place: line.name(rows.sources),
        cells: [clipped(&name, NAME_WIDTH), grouped(count), duration(seconds), percent(seconds, total * (1.0 - 1e-9))],
    };
    groups.into_iter().take(MOST_STEPS).map(step).collect()
}

struct Canvas<'a> {
    rows: &'a Rows<'a>,
    total: f64,
    drawing: Drawing,
}

impl Canvas<'_> {
    fn x(&self, seconds: f64) -> i32 {
        LEFT + (seconds / self.total * f64::from(WIDTH)).round() as i32
    }

    fn width(&self, bar: &Bar<'_>) -> i32 {
        self.x(bar.seconds.end) - self.x(bar.seconds.start)
    }

    /// Draws the names and the axis, and gives the top of each row and the bottom of all.
    fn frame(&mut self, shown: &[Row]) -> (BTreeMap<Row, i32>, i32) {
        self.drawing.text((LEFT - 8, TOP + 12), "small end", "critical path");
        let mut tops = BTreeMap::new();
        let mut top = TOP + ROW_HEIGHT + 6;
        for group in shown.chunk_by(|a, b| a.device() == b.device()) {
            if let Some(device) = group[0].device() {
                self.drawing.text((0, top + 14), "small", clipped(&self.rows.device_name(device), NAME_WIDTH));
                top += ROW_HEIGHT;
            }
            for &row in group {
                self.drawing.text((LEFT - 8, top + 12), "small faint end", row.name());
                self.drawing.rect((LEFT, top), (WIDTH, BAR_HEIGHT), "unused");
                tops.insert(row, top);
                top += ROW_HEIGHT;
            }
        }
        let power = 10f64.powf((self.total / 10.0).log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|step| step * power * 10.0 >= self.total).unwrap_or(10.0) * power;
        for seconds in (0..=10).map(|tick| f64::from(tick) * step).filter(|&seconds| seconds <= self.total) {
            let x = self.x(seconds);
            self.drawing.line((x, top - 4), (x, top + 1), "edge");
            self.drawing.text((x, top + 13), "small faint middle", duration(seconds));
        }
        (tops, top)
    }

    fn bar(&mut self, top: i32, bar: &Bar<'_>) {
        let x = self.x(bar.seconds.start);
        let width = self.width(bar);
        let name = clipped(&self.rows.name(bar), NAME_WIDTH);
        let mut tip = format!("{name}\n{}", duration(bar.seconds.end - bar.seconds.start));
        tip += &format!(", from {}", duration(bar.seconds.start));
        tip.extend(bar.work.filter(|work| work.bytes > 0).map(|work| format!("\n{}", counted(work.bytes, "byte"))));
        let outline = if bar.is_critical && top != TOP { " critical" } else { "" };
        let class = format!("fill {}{outline}", COLOURS[colour_of(bar)].1);
        let shape = self.drawing.rect((x, top), (width - 1, BAR_HEIGHT), class);
        if let Some(line) = bar.span.map(|span| Line::of(span, self.rows.sources)) {
            tip += &format!("\n{}", line.name(self.rows.sources));
            shape.leads_to(line.key());
        }
        shape.tip(tip);
        let fits = |text: &&str| LETTER_WIDTH * (text.chars().count() as i32 + 1) <= width;
        if let Some(text) = [&name, bar.category()].into_iter().find(fits) {
            self.drawing.text((x + 4, top + 12), "small dark", text);
        }
    }

    fn paint(&mut self, bars: &[(i32, Bar<'_>)]) {
        const CELLS: usize = (WIDTH / CELL_WIDTH) as usize;
        let mut rows = BTreeMap::new();
        for (top, bar) in bars {
            let cells = rows.entry(*top).or_insert_with(|| vec![[0.0; COLOURS.len()]; CELLS]);
            let [start, end] = [bar.seconds.start, bar.seconds.end].map(|seconds| seconds / self.total * CELLS as f64);
            for (number, cell) in cells.iter_mut().enumerate().take(end.ceil() as usize).skip(start as usize) {
                cell[colour_of(bar)] += end.min(number as f64 + 1.0) - start.max(number as f64);
            }
        }
        let commonest = |cell: &[f64; COLOURS.len()]| {
            let present = (0..COLOURS.len()).filter(|&colour| cell[colour] > 0.0);
            let paleness = if cell.iter().sum::<f64>() < 0.5 { " pale" } else { "" };
            Some((present.max_by(|&a, &b| cell[a].total_cmp(&cell[b]))?, paleness))
        };
        let mut paths = BTreeMap::<_, String>::new();
        for (top, cells) in rows {
            let mut x = LEFT;
            for run in cells.iter().map(commonest).collect::<Vec<_>>().chunk_by(|a, b| a == b) {
                let width = CELL_WIDTH * run.len() as i32;
                if let Some(colour) = run[0] {
                    *paths.entry(colour).or_default() += &format!("M{x} {top}h{width}v{BAR_HEIGHT}h-{width}z");
                }
                x += width;
            }
        }
        for ((colour, paleness), path) in paths {
            self.drawing.path(path, format!("fill {}{paleness}", COLOURS[colour].1));
        }
    }
}
