//! The *resident form* of a value, in which it stays on the device, and the functions that take it there and back.
//!
//! A scalar is itself, and a tuple, a struct or a closure is a tuple of its parts. An array is one flat tuple: its number
//! of cells, its extents if it has several, and then a table of its elements. A table has a buffer for each scalar. For
//! each array in an element it has a buffer of offsets, the longest length or -1, and then that array's form again.

use std::sync::Arc;

use heddle_calculus::{BufferType, Extents, Permission, ScalarType, Space, Span, Type};

use super::flatten::{Kind, extents_of};
use super::text::{Line, Text, tuple};

/// An array whose type has a constant length gets it back by being written out, up to this length.
const LONGEST_WRITTEN_OUT: u32 = 4096;

fn buffer(element: ScalarType) -> Type {
    Type::Buffer(BufferType {
        permission: Permission::Read,
        space: Space::Global,
        element,
        extents: Extents::unknown(1),
    })
}

fn table_types(kind: &Kind) -> Vec<Type> {
    match kind {
        Kind::Scalar(ty) => vec![buffer(*ty)],
        Kind::Group(_, parts) => parts.iter().flat_map(table_types).collect(),
        Kind::Array(element, rank) => {
            let extents = vec![buffer(ScalarType::I32); extents_of(*rank)];
            [vec![buffer(ScalarType::I32), Type::I32, Type::I32], extents, table_types(element)].concat()
        }
    }
}

pub fn resident_type(kind: &Kind) -> Type {
    match kind {
        Kind::Scalar(ty) => Type::Scalar(*ty),
        Kind::Group(_, parts) => Type::Tuple(parts.iter().map(resident_type).collect()),
        Kind::Array(element, rank) => {
            Type::Tuple([vec![Type::I32; 1 + extents_of(*rank)], table_types(element)].concat().into())
        }
    }
}

/// The type as it can be written, with `()` for `!`.
pub fn written(ty: &Type) -> Type {
    match ty {
        Type::Never => Type::unit(),
        Type::Tuple(parts) => Type::Tuple(parts.iter().map(written).collect()),
        Type::Array(element, extents) => Type::Array(Arc::new(written(element)), extents.clone()),
        _ => ty.clone(),
    }
}

/// The name and the type of each part of a tuple or a struct.
fn fields(ty: &Type) -> Vec<(String, &Type)> {
    match ty {
        Type::Tuple(parts) => parts.iter().enumerate().map(|(at, ty)| (at.to_string(), ty)).collect(),
        Type::Struct(it) => it.fields.iter().map(|(name, ty)| (name.clone(), ty)).collect(),
        _ => Vec::new(),
    }
}

fn built(ty: &Type, parts: &[String]) -> String {
    let Type::Struct(it) = ty else { return tuple(parts) };
    let fields: Vec<_> = it.fields.iter().zip(parts).map(|((name, _), part)| format!("{name}: {part}")).collect();
    format!("{} {{ {} }}", it.name, fields.join(", "))
}

/// The functions that have been written: for each, whether it uploads, its type and its name.
#[derive(Default)]
pub struct Transfers(Vec<(bool, Type, String)>);

impl Transfers {
    /// The function from a value to its resident form, unless the two are the same.
    pub fn upload(&mut self, text: &mut Text, ty: &Type, span: Span) -> Option<String> {
        self.function(text, true, ty, span)
    }

    pub fn download(&mut self, text: &mut Text, ty: &Type, span: Span) -> Option<String> {
        self.function(text, false, ty, span)
    }

    fn function(&mut self, text: &mut Text, uploads: bool, ty: &Type, span: Span) -> Option<String> {
        let (ty, resident) = (written(ty), resident_type(&Kind::of(ty)?));
        if let Some((.., name)) = self.0.iter().find(|it| it.0 == uploads && it.1 == ty) {
            return Some(name.clone());
        }
        if ty == resident {
            return None;
        }
        let (name, param) = (text.name(if uploads { "to_device" } else { "to_host" }), text.name("value"));
        let mut writer = Writer { text, span, lines: Vec::new() };
        let (result, takes, gives) =
            if uploads { (writer.up(&param, &ty), &ty, &resident) } else { (writer.down(&param, &ty), &resident, &ty) };
        let mut lines = writer.lines;
        lines.push(Line::Text { text: result, span, defines: Vec::new() });
        text.function(format!("fn {name}({param}: {takes}) -> {}", attainable(gives)), span, lines);
        self.0.push((uploads, ty, name.clone()));
        Some(name)
    }
}

/// Whether a value that is fetched from the device can be given just this type again.
pub fn can_return(ty: &Type) -> bool {
    !ty.holds_buffer() && attainable(&written(ty)) == *ty
}

/// The type without the constant extents that no term can be given.
fn attainable(ty: &Type) -> Type {
    match ty {
        Type::Tuple(parts) => Type::Tuple(parts.iter().map(attainable).collect()),
        Type::Array(element, extents) => {
            let kept = if written_out(extents).is_some() { extents.clone() } else { Extents::unknown(extents.rank()) };
            Type::Array(Arc::new(attainable(element)), kept)
        }
        _ => ty.clone(),
    }
}

/// The constant length of an array that is short enough to be written element by element.
pub fn written_out(extents: &Extents) -> Option<u32> {
    if let [Some(count)] = extents.0[..] { Some(count).filter(|it| *it <= LONGEST_WRITTEN_OUT) } else { None }
}

struct Writer<'t> {
    text: &'t mut Text,
    span: Span,
    lines: Vec<Line>,
}

impl Writer<'_> {
    fn bind(&mut self, stem: &str, value: String) -> String {
        let name = self.text.name(stem);
        self.lines.push(Line::Text {
            text: format!("let {name} = {value};"),
            span: self.span,
            defines: vec![name.clone()],
        });
        name
    }

    /// `[element for row in rows]`
    fn each(&mut self, rows: &str, element: impl FnOnce(&mut Self, &str) -> String) -> String {
        let row = self.text.name("row");
        format!("[{} for {row} in {rows}]", element(self, &row))
    }

    fn up(&mut self, value: &str, ty: &Type) -> String {
        match ty {
            Type::Scalar(_) => value.to_owned(),
            Type::Array(element, extents) => {
                let rank = extents.rank();
                let cells = if rank == 1 { value.to_owned() } else { self.bind("cells", format!("flatten({value})")) };
                let extents = (0..extents_of(rank)).map(|axis| format!("dim({value}, {axis})"));
                tuple(
                    &[format!("len({cells})")]
                        .into_iter()
                        .chain(extents)
                        .chain(self.up_table(&cells, element))
                        .collect::<Vec<_>>(),
                )
            }
            _ => tuple(
                &fields(ty).into_iter().map(|(field, ty)| self.up(&format!("{value}.{field}"), ty)).collect::<Vec<_>>(),
            ),
        }
    }

    fn up_table(&mut self, rows: &str, ty: &Type) -> Vec<String> {
        match ty {
            Type::Scalar(_) => vec![self.bind("column", format!("upload({rows})"))],
            Type::Array(element, extents) => {
                let given = self.bind("rows", rows.to_owned());
                let flattened = self.each(&given, |_, row| format!("flatten({row})"));
                let rows = if extents.rank() == 1 { given.clone() } else { self.bind("rows", flattened) };
                let lengths = self.each(&rows, |_, row| format!("len({row})"));
                let (lengths, cells) = (self.bind("lengths", lengths), self.bind("cells", format!("flatten({rows})")));
                let offsets = self.bind("offsets", format!("upload(scan(|a, b| a + b, 0, concat({lengths}, [0])))"));
                let mut texts = vec![offsets, format!("reduce(max, 0, {lengths})"), format!("len({cells})")];
                for axis in 0..extents_of(extents.rank()) {
                    texts.push(format!("upload({})", self.each(&given, |_, row| format!("dim({row}, {axis})"))));
                }
                [texts, self.up_table(&cells, element)].concat()
            }
            _ => {
                let rows = self.bind("rows", rows.to_owned());
                let columns = fields(ty).into_iter().flat_map(|(field, ty)| {
                    let column = self.each(&rows, |_, row| format!("{row}.{field}"));
                    self.up_table(&column, ty)
                });
                columns.collect()
            }
        }
    }

    fn down(&mut self, value: &str, ty: &Type) -> String {
        match ty {
            Type::Scalar(_) => value.to_owned(),
            Type::Array(element, extents) => {
                let mut parts = (0..).map(|at| format!("{value}.{at}"));
                let counts: Vec<_> = parts.by_ref().take(1 + extents_of(extents.rank())).collect();
                let cells = self.down_table(&counts[0], element, &mut parts);
                self.shaped(&cells, &counts[1..], element, extents)
            }
            _ => {
                let parts =
                    fields(ty).into_iter().enumerate().map(|(at, (_, ty))| self.down(&format!("{value}.{at}"), ty));
                built(ty, &parts.collect::<Vec<_>>())
            }
        }
    }

    /// The name of an array with the `count` elements of the table that the next `parts` hold.
    fn down_table(&mut self, count: &str, ty: &Type, parts: &mut dyn Iterator<Item = String>) -> String {
        let mut next = || parts.next().unwrap_or_default();
        let all = format!("0..{count}");
        let value = match ty {
            Type::Scalar(_) => format!("download({})", next()),
            Type::Array(element, extents) => {
                let (offsets, _, total) = (self.bind("offsets", format!("download({})", next())), next(), next());
                let sizes: Vec<_> = (0..extents_of(extents.rank()))
                    .map(|_| self.bind("extents", format!("download({})", next())))
                    .collect();
                let cells = self.down_table(&total, element, parts);
                let rows = format!(
                    "partition({cells}, {})",
                    self.each(&all, |_, i| format!("{offsets}[{i} + 1] - {offsets}[{i}]"))
                );
                if *extents == Extents::unknown(1) {
                    rows
                } else {
                    let rows = self.bind("rows", rows);
                    self.each(&all, |this, i| {
                        let sizes: Vec<_> = sizes.iter().map(|it| format!("{it}[{i}]")).collect();
                        this.shaped(&format!("{rows}[{i}]"), &sizes, element, extents)
                    })
                }
            }
            _ => {
                let columns: Vec<_> = fields(ty).into_iter().map(|(_, ty)| self.down_table(count, ty, parts)).collect();
                match ty {
                    Type::Tuple(_) if columns.len() > 1 => format!("zip({})", columns.join(", ")),
                    _ => self.each(&all, |_, i| {
                        built(ty, &columns.iter().map(|it| format!("{it}[{i}]")).collect::<Vec<_>>())
                    }),
                }
            }
        };
        self.bind("column", value)
    }

    /// The array of these extents with these cells.
    fn shaped(&mut self, cells: &str, sizes: &[String], element: &Type, extents: &Extents) -> String {
        let [i, j, k, grid] = ["i", "j", "k", "grid"].map(|it| self.text.name(it));
        match (sizes, written_out(extents)) {
            ([], Some(count @ 1..)) => {
                format!("[{}]", (0..count).map(|at| format!("{cells}[{at}]")).collect::<Vec<_>>().join(", "))
            }
            ([], Some(_)) => "[]".to_owned(),
            ([rows, columns], _) => format!("tabulate2({rows}, {columns}, |{i}, {j}| {cells}[{i} * {columns} + {j}])"),
            // Only a buffer can be given three dimensions, and only data files have them, so the cells are scalars.
            ([a, b, c], _) => format!(
                "{{ let {grid} = alloc host [{element}; {a}, {b}, {c}]; for {i} in 0..{a} {{ for {j} in 0..{b} {{ for {k} in 0..{c} \
                 {{ {grid}[{i}, {j}, {k}] = {cells}[({i} * {b} + {j}) * {c} + {k}]; }} }} }} download({grid}) }}"
            ),
            _ => cells.to_owned(),
        }
    }
}
