//! Random arguments, by their types.
//!
//! Each test has a *size*, which most lengths and many integers take, so that arrays often fit each other and a count
//! often fits its array. It also has one *style* for its numbers, since a fault that needs tame data is otherwise hidden
//! behind a trap that wild data cause.

use std::sync::Arc;

use heddle_calculus::{Array, Extents, Scalar, ScalarType, Shape, StructType, Type, Value};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Around the sizes of warps and blocks.
const SIZES: [usize; 20] = [0, 1, 2, 3, 4, 5, 7, 8, 15, 16, 17, 31, 32, 33, 63, 64, 65, 129, 256, 257];
/// The largest size of the first tests, which doubles after each such number of them.
const FIRST_TESTS: usize = 8;
/// About the most scalars of one test.
const MOST_SCALARS: usize = 2_000;
/// The greatest [`weight`] of a parameter.
pub const MOST_WEIGHT: usize = 10_000;

/// An argument, in a form that stays well-formed as it shrinks.
#[derive(Clone, Debug, PartialEq)]
pub enum Drawn {
    Scalar(Scalar),
    Tuple(Vec<Drawn>),
    /// With its variant, if it is an enum.
    Struct(Arc<StructType>, Option<usize>, Vec<Drawn>),
    /// With the extents that its type states, those that it has, and its cells in row-major order.
    Array(Extents, Vec<usize>, Vec<Drawn>),
    /// A CSR struct: its rows and columns, and the row, the column and the value of each entry, in order.
    Matrix(Arc<StructType>, [usize; 2], Vec<([usize; 2], Scalar)>),
    /// One that the request gives.
    Given(Value),
}

fn element(ty: &Type) -> Option<ScalarType> {
    if let Type::Array(element, extents) = ty {
        element.scalar().filter(|_| *extents == Extents::unknown(1))
    } else {
        None
    }
}

/// The type of a CSR struct's values, which is `bool` if it has none. `None` for any other struct.
fn matrix_values(definition: &StructType) -> Option<ScalarType> {
    let is_index = |ty: Option<ScalarType>| ty.is_some_and(|ty| ty.is_integer() && !ty.is_small());
    let fits = |(name, ty): &(String, Type)| match name.as_str() {
        "rows" | "cols" => is_index(ty.scalar()),
        "ptr" | "idx" => is_index(element(ty)),
        _ => name == "val" && element(ty).is_some(),
    };
    let values = definition.position("val").and_then(|position| element(&definition.fields[position].1));
    (definition.position("ptr").is_some() && definition.fields.iter().all(fits))
        .then(|| values.unwrap_or(ScalarType::Bool))
}

/// The scalars of a value of this type, if each array whose length is open has one element. A subtree counts as one.
pub fn weight(ty: &Type) -> usize {
    fn inside(ty: &Type, open: &mut Vec<String>) -> usize {
        let all = |parts: &mut dyn Iterator<Item = &Type>, open: &mut _| {
            parts.fold(0, |sum: usize, part| sum.saturating_add(inside(part, open)))
        };
        match ty {
            Type::Tuple(parts) => all(&mut parts.iter(), open),
            Type::Struct(of) if !open.contains(&of.name) => {
                open.push(of.name.clone());
                let weight = all(&mut of.fields.iter().map(|(_, ty)| ty), open);
                open.pop();
                weight
            }
            Type::Array(element, stated) => stated
                .0
                .iter()
                .flatten()
                .fold(inside(element, open).max(1), |weight, &n| weight.saturating_mul(n as usize)),
            _ => 1,
        }
    }
    inside(ty, &mut Vec::new()).max(1)
}

impl Drawn {
    pub fn value(&self) -> Value {
        let values = |parts: &[Self]| Vec::from_iter(parts.iter().map(Self::value));
        match self {
            Self::Scalar(scalar) => (*scalar).into(),
            Self::Tuple(parts) => Value::tuple(values(parts)),
            Self::Struct(ty, None, fields) => Value::structure(ty.clone(), values(fields)),
            Self::Struct(ty, Some(variant), fields) => Value::of_variant(ty, *variant, values(fields)),
            Self::Array(stated, extents, cells) => {
                // No literal can tell an open extent after an empty one, and the value must have a literal to be replayed.
                let is_told = |axis: usize| stated.0[axis].is_some() || !extents[..axis].contains(&0);
                let told = Vec::from_iter((0..extents.len()).map(|axis| if is_told(axis) { extents[axis] } else { 0 }));
                array(values(cells), &told).into()
            }
            Self::Matrix(ty, [rows, columns], entries) => {
                let fields = ty.fields.iter().map(|(name, of_field)| {
                    let index = |index: usize| {
                        let ty = element(of_field).or(of_field.scalar()).expect("it is a CSR struct");
                        Value::from(Scalar::from_bits(ty, index as u64))
                    };
                    let before = |row| index(entries.partition_point(|([own, _], _)| *own < row));
                    let list = |cells: Vec<Value>| Value::array(cells).expect("it is short");
                    match name.as_str() {
                        "rows" => index(*rows),
                        "cols" => index(*columns),
                        "ptr" => list((0..=*rows).map(before).collect()),
                        "idx" => list(entries.iter().map(|([_, column], _)| index(*column)).collect()),
                        _ => list(entries.iter().map(|&(_, value)| value.into()).collect()),
                    }
                });
                Value::structure(ty.clone(), fields.collect())
            }
            Self::Given(value) => value.clone(),
        }
    }
}

fn array(cells: Vec<Value>, extents: &[usize]) -> Array {
    let flat = heddle_calculus::ArrayBuilder::from_iter(cells).finish();
    flat.zip(Shape::new(extents)).and_then(|(flat, shape)| flat.reshaped(shape)).expect("it has a cell for each place")
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    /// From 0 to below the size, so that they can index an array.
    Indices,
    Small,
    /// With the ends of each type among them.
    Wild,
}

pub struct Dice {
    seed: u64,
    thrown: u64,
    size: usize,
    style: Style,
    /// Whether floats are small whole numbers, whose sums no order can change.
    is_exact: bool,
    scalars_left: usize,
}

impl Dice {
    /// Those of one test of a campaign.
    pub fn new(seed: u64, test: u64, is_exact: bool) -> Self {
        let seed = xxh3_64_with_seed(&test.to_le_bytes(), seed);
        let mut dice = Self { seed, thrown: 0, size: 0, style: Style::Small, is_exact, scalars_left: MOST_SCALARS };
        let largest = FIRST_TESTS << (test / FIRST_TESTS as u64).min(6);
        let size = if dice.chance(70) { dice.pick(&SIZES) } else { dice.below(300) };
        dice.size = size % (largest + 1);
        dice.style = dice.pick(&[Style::Indices, Style::Indices, Style::Small, Style::Small, Style::Wild]);
        dice
    }

    pub fn bits(&mut self) -> u64 {
        self.thrown += 1;
        xxh3_64_with_seed(&self.thrown.to_le_bytes(), self.seed)
    }

    /// 0 if `end` is.
    pub fn below(&mut self, end: usize) -> usize {
        (self.bits() % end.max(1) as u64) as usize
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    fn float(&mut self, ty: ScalarType) -> Scalar {
        let whole = self.below(9) as f64 - 4.0;
        let style = self.style;
        let value = match style {
            _ if self.is_exact => whole,
            Style::Wild if self.chance(10) => whole * 2f64.powi(self.below(200) as i32 - 100),
            Style::Wild if self.chance(30) => {
                self.pick(&[0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 1e-40, 3e38])
            }
            Style::Indices => whole,
            _ => whole + self.below(1000) as f64 / 1000.0,
        };
        Scalar::from_float(ty, value)
    }

    fn integer(&mut self, ty: ScalarType, is_in_array: bool) -> Scalar {
        let ([least, most], size) = (ty.bounds(), self.size as i128);
        let style = self.style;
        let value = match style {
            _ if !is_in_array && self.chance(60) => size,
            Style::Indices => self.below(self.size) as i128,
            Style::Wild if self.chance(40) => self.pick(&[least, least + 1, -1, 0, 1, most - 1, most]),
            Style::Wild if self.chance(30) => least + i128::from(self.bits()) % (most - least + 1),
            _ => self.below(21) as i128 - if ty.is_signed() { 10 } else { 0 },
        };
        Scalar::from_integer(ty, value.clamp(least, most)).expect("it is within the type's bounds")
    }

    fn scalar(&mut self, ty: ScalarType, is_in_array: bool) -> Scalar {
        self.scalars_left = self.scalars_left.saturating_sub(1);
        match ty {
            ScalarType::Bool => self.chance(50).into(),
            _ if ty.is_float() => self.float(ty),
            _ => self.integer(ty, is_in_array),
        }
    }

    /// Inside `depth` arrays. Rows are ragged: many are empty, and a few are long.
    fn length(&mut self, depth: usize) -> usize {
        let length = match depth {
            0 if self.chance(85) => self.size,
            0 => self.below(self.size + 2),
            1 if self.chance(5) => self.size,
            1..6 => self.pick(&[0, 0, 1, 2, 2, 3, 5]),
            _ => 0,
        };
        if depth == 0 { length } else { length.min(self.scalars_left) }
    }

    fn matrix(&mut self, ty: &Arc<StructType>, values: ScalarType, depth: usize) -> Drawn {
        let rows = self.length(depth);
        // With no `cols`, it can only be taken for a square.
        let columns = if ty.position("cols").is_some() { self.length(depth) } else { rows };
        let mut entries = Vec::new();
        for row in 0..rows {
            let count = if columns == 0 { 0 } else { self.length(depth + 1) };
            let own = std::collections::BTreeSet::from_iter((0..count).map(|_| self.below(columns)));
            entries.extend(own.into_iter().map(|column| ([row, column], self.scalar(values, true))));
        }
        Drawn::Matrix(ty.clone(), [rows, columns], entries)
    }

    /// A value of a type of data, inside `depth` arrays.
    pub fn draw(&mut self, ty: &Type, depth: usize) -> Drawn {
        match ty {
            &Type::Scalar(scalar) => Drawn::Scalar(self.scalar(scalar, depth > 0)),
            Type::Tuple(parts) => Drawn::Tuple(parts.iter().map(|part| self.draw(part, depth)).collect()),
            Type::Struct(of) if let Some(values) = matrix_values(of) => self.matrix(of, values, depth),
            Type::Struct(of) => {
                let variant = (!of.variants.is_empty()).then(|| self.below(of.variants.len()));
                let fields = variant.map_or(0..of.fields.len(), |variant| of.variants[variant].fields.clone());
                Drawn::Struct(of.clone(), variant, fields.map(|field| self.draw(&of.fields[field].1, depth)).collect())
            }
            Type::Array(element, stated) => {
                // No extent of a grid may make it much larger than a list.
                let longest = [usize::MAX, 66, 18][stated.rank() - 1].min(2 + MOST_WEIGHT / weight(ty));
                let extents = Vec::from_iter(
                    stated.0.iter().map(|own| own.map_or_else(|| self.length(depth) % longest, |n| n as usize)),
                );
                self.scalars_left = self.scalars_left.saturating_sub(1);
                let cells = (0..extents.iter().product()).map(|_: usize| self.draw(element, depth + 1)).collect();
                Drawn::Array(stated.clone(), extents, cells)
            }
            _ => unreachable!("a well-typed `main` takes only data"),
        }
    }
}
