//! A picture as a list of shapes, which a template turns into SVG.

use serde::Serialize;

use super::markup;

pub type Point = (i32, i32);

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Form {
    Rect { x: i32, y: i32, width: i32, height: i32 },
    Circle { x: i32, y: i32, radius: i32 },
    Path { path: String },
    Text { x: i32, y: i32, text: String },
}

#[derive(Serialize)]
pub struct Shape {
    form: Form,
    class: String,
    tip: Option<String>,
    /// The key of the source line that a click leads to.
    line: Option<String>,
}

impl Shape {
    /// What pointing at it shows.
    pub fn tip(&mut self, tip: String) {
        self.tip = Some(tip);
    }

    pub fn leads_to(&mut self, line: String) -> &mut Self {
        self.line = Some(line);
        self
    }
}

#[derive(Default, Serialize)]
pub struct Drawing {
    width: i32,
    height: i32,
    /// Later ones cover earlier ones.
    shapes: Vec<Shape>,
}

impl Drawing {
    fn add(&mut self, form: Form, class: impl Into<String>) -> &mut Shape {
        self.shapes.push(Shape { form, class: class.into(), tip: None, line: None });
        self.shapes.last_mut().expect("it has just been added")
    }

    pub fn rect(&mut self, (x, y): Point, (width, height): Point, class: impl Into<String>) -> &mut Shape {
        self.add(Form::Rect { x, y, width, height }, class)
    }

    pub fn circle(&mut self, (x, y): Point, radius: i32, class: impl Into<String>) -> &mut Shape {
        self.add(Form::Circle { x, y, radius }, class)
    }

    pub fn path(&mut self, path: String, class: impl Into<String>) -> &mut Shape {
        self.add(Form::Path { path }, class)
    }

    pub fn line(&mut self, (x, y): Point, (to_x, to_y): Point, class: impl Into<String>) -> &mut Shape {
        self.path(format!("M{x} {y}L{to_x} {to_y}"), class)
    }

    /// A curve that leaves each point and meets the next vertically.
    pub fn wire(&mut self, points: &[Point], class: impl Into<String>) -> &mut Shape {
        let start = points.first().map(|(x, y)| format!("M{x} {y}"));
        let curves = points.windows(2).map(|pair| {
            let (x, y) = pair[0];
            let (to_x, to_y) = pair[1];
            format!("C{x} {0} {to_x} {0} {to_x} {to_y}", y.midpoint(to_y))
        });
        self.path(start.into_iter().chain(curves).collect(), class)
    }

    pub fn text(&mut self, (x, y): Point, class: &str, text: impl ToString) -> &mut Shape {
        self.add(Form::Text { x, y, text: text.to_string() }, class)
    }

    pub fn sized(self, width: i32, height: i32) -> Self {
        Self { width, height, ..self }
    }

    /// An SVG file.
    pub fn standalone(&self, title: &str, style: &'static str) -> String {
        markup::render("standalone.svg", &serde_json::json!({ "drawing": self, "title": title, "style": style }))
    }
}
