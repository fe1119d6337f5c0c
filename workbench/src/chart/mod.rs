//! An SVG chart in panels: lines along numbers, and bars along any other labels.

mod scale;

use crate::report::Drawing;
use crate::text::clipped;
use scale::{Scale, tick};

pub const MOST_SERIES: usize = 16;

const MARGIN: i32 = 24;
const PANEL: (i32, i32) = (380, 210);
const BAR: i32 = 14;
/// About the width of a character of a label.
const CHARACTER: i32 = 7;

/// What every panel runs along.
pub struct Along {
    pub name: String,
    pub labels: Vec<String>,
    /// The labels' values, if there are enough to draw lines along.
    pub numbers: Option<Vec<f64>>,
}

impl Along {
    /// `numbers` has the value of each label that is one.
    pub fn new(name: String, labels: Vec<String>, numbers: impl IntoIterator<Item = Option<f64>>) -> Self {
        let numbers =
            numbers.into_iter().map(|number| number.filter(|number| number.is_finite())).collect::<Option<Vec<_>>>();
        Self { name, labels, numbers: numbers.filter(|numbers| numbers.len() > 2) }
    }

    /// The most marks of a panel that can be told apart.
    pub fn most_marks(&self) -> usize {
        if self.numbers.is_some() { 10_000 } else { 400 }
    }
}

pub struct Chart<'a> {
    /// Left out if it is empty.
    pub title: String,
    pub notes: Vec<String>,
    pub along: &'a Along,
    /// The legend leaves out one that has no name.
    pub series: Vec<String>,
    pub panels: Vec<Panel>,
}

pub struct Panel {
    pub title: String,
    pub marks: Vec<Mark>,
}

pub struct Mark {
    /// Among the labels of [`Along`].
    pub position: usize,
    pub series: usize,
    pub value: Option<f64>,
    /// The value as it is written beside a bar, or why there is none.
    pub text: String,
    pub tip: String,
    pub has_failed: bool,
    pub is_best: bool,
}

impl Panel {
    fn values(&self) -> Vec<f64> {
        self.marks.iter().filter_map(|mark| mark.value).collect()
    }
}

/// There are eight colours, and a second round of them is paler or dashed.
fn style(kind: &str, series: usize) -> String {
    format!("{kind} c{}{}", series % 8, if series >= 8 { " again" } else { "" })
}

impl Chart<'_> {
    /// `name` is for those who cannot see it.
    pub fn svg(&self, name: &str) -> String {
        let mut drawing = Drawing::default();
        let longest = self.along.labels.iter().map(|label| label.chars().count()).max().unwrap_or(0);
        let gutter = if self.along.numbers.is_some() { 48 } else { 12 + CHARACTER * longest as i32 };
        let columns = self.panels.len().clamp(1, 2);
        let pitch = gutter + PANEL.0 + 64;
        let width = (MARGIN + columns as i32 * pitch).max(640);
        let mut top = self.heading(&mut drawing, width);
        for pair in self.panels.chunks(columns) {
            let bottoms = (0..).zip(pair).map(|(column, panel)| {
                let corner = (MARGIN + gutter + column * pitch, top + 34);
                match &self.along.numbers {
                    Some(numbers) => self.lines(&mut drawing, panel, numbers, corner),
                    None => self.bars(&mut drawing, panel, corner),
                }
            });
            top = bottoms.max().unwrap_or(top) + 10;
        }
        drawing.sized(width, top + 8).standalone(name, include_str!("chart.css"))
    }

    /// The title, the notes and the legend. Gives the height that they take.
    fn heading(&self, drawing: &mut Drawing, width: i32) -> i32 {
        let room = ((width - 2 * MARGIN) / CHARACTER) as usize;
        let mut y = 4;
        if !self.title.is_empty() {
            drawing.text((MARGIN, 32), "title", clipped(&self.title, room * 3 / 4));
            y = 36;
        }
        for note in self.notes.iter().filter(|note| !note.is_empty()) {
            y += 17;
            drawing.text((MARGIN, y), "faint", clipped(note, room));
        }
        let mut x = width;
        for (series, name) in self.series.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let name = clipped(name, room - 6);
            let length = 44 + CHARACTER * name.chars().count() as i32;
            if x + length > width {
                x = MARGIN;
                y += 22;
            }
            drawing.rect((x, y - 10), (12, 12), style("fill", series));
            drawing.text((x + 18, y), "", name);
            x += length;
        }
        y + 10
    }

    /// Gives the panel's bottom.
    fn lines(&self, drawing: &mut Drawing, panel: &Panel, numbers: &[f64], (left, top): (i32, i32)) -> i32 {
        let (width, height) = PANEL;
        let across = Scale::through(numbers);
        let up = Scale::spread(&panel.values());
        let bottom = top + height;
        let x_of = |value| left + 12 + across.place(value, width - 24);
        drawing.text((left, top - 14), "strong", format!("{}{}", panel.title, up.note()));
        for &value in &up.ticks {
            let y = bottom - up.place(value, height);
            drawing.line((left, y), (left + width, y), "grid");
            drawing.text((left - 8, y + 4), "faint end", tick(value));
        }
        let mut free_from = i32::MIN;
        for &value in &across.ticks {
            let label = if value.abs() < 1e9 { clipped(&value.to_string(), 10) } else { tick(value) };
            let half = CHARACTER * label.len() as i32 / 2 + 4;
            if x_of(value) - half >= free_from {
                free_from = x_of(value) + half;
                drawing.line((x_of(value), bottom), (x_of(value), bottom + 5), "grid");
                drawing.text((x_of(value), bottom + 19), "faint middle", label);
            }
        }
        drawing.text((left + width / 2, bottom + 37), "middle", format!("{}{}", self.along.name, across.note()));
        let mut all = vec![Vec::new(); self.series.len()];
        for mark in &panel.marks {
            let y = mark.value.map(|value| bottom - up.place(value, height));
            all[mark.series].push((x_of(numbers[mark.position]), y, mark));
        }
        for (series, points) in all.iter_mut().enumerate() {
            points.sort_by_key(|&(x, ..)| x);
            // A mark without a number breaks the line.
            let segments = points.windows(2).filter_map(|pair| Some((pair[0].0, pair[0].1?, pair[1].0, pair[1].1?)));
            let path: String = segments.map(|(x, y, to_x, to_y)| format!("M{x} {y}L{to_x} {to_y}")).collect();
            drawing.path(path, style("stroke", series));
            // Earlier series get larger dots, so that equal ones do not hide them.
            let radius = if numbers.len() > 40 { 2 } else { 3 + (self.series.len() - 1 - series).min(3) as i32 };
            for &(x, y, mark) in &*points {
                match y {
                    Some(y) => drawing.circle((x, y), radius, style("fill", series)).tip(mark.tip.clone()),
                    None if mark.has_failed => {
                        let cross = format!("M{} {}l8 8m0-8l-8 8", x - 4, bottom - 4);
                        drawing.path(cross, style("failed", series)).tip(mark.tip.clone());
                    }
                    None => {}
                }
                if let Some(y) = y.filter(|_| mark.is_best) {
                    drawing.circle((x, y), 10, "best");
                }
            }
        }
        bottom + 44
    }

    /// Gives the panel's bottom.
    fn bars(&self, drawing: &mut Drawing, panel: &Panel, (left, top): (i32, i32)) -> i32 {
        let labels = &self.along.labels;
        let scale = Scale::linear(&panel.values());
        let pitch = self.series.len() as i32 * BAR + 10;
        let bottom = top + pitch * labels.len() as i32;
        let zero = left + scale.place(0.0, PANEL.0);
        drawing.text((left, top - 14), "strong", &panel.title);
        for &value in &scale.ticks {
            let x = left + scale.place(value, PANEL.0);
            drawing.line((x, top), (x, bottom), "grid");
            drawing.text((x, bottom + 16), "faint middle", tick(value));
        }
        for (position, label) in (0..).zip(labels) {
            drawing.text((left - 8, top + position * pitch + pitch / 2 + 4), "end", label);
        }
        for mark in &panel.marks {
            let y = top + 5 + mark.position as i32 * pitch + mark.series as i32 * BAR;
            let Some(value) = mark.value else {
                drawing.text((zero + 4, y + 10), "small bad", &mark.text).tip(mark.tip.clone());
                continue;
            };
            let end = left + scale.place(value, PANEL.0);
            let x = end.min(zero);
            let length = (end - zero).abs().max(1);
            drawing.rect((x, y), (length, BAR - 2), style("fill", mark.series)).tip(mark.tip.clone());
            drawing.text((x + length + 6, y + 10), "small faint", &mark.text);
            if mark.is_best {
                drawing.rect((x - 2, y - 1), (length + 4, BAR), "best");
            }
        }
        bottom + 24
    }
}

/// The title of an SVG that [`Chart::svg`] made, as it is written there. `None` for any other text.
pub fn title_of(svg: &str) -> Option<&str> {
    let (title, rest) = svg.split_once("<title>")?.1.split_once("</title>")?;
    rest.contains(include_str!("chart.css").lines().next()?).then_some(title)
}
