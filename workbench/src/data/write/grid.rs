//! Flattens a scalar or a rectangular array, for the formats that hold a shape and its cells.

use std::sync::Arc;

use heddle_calculus::{Packed, Value};

use crate::data::error::{Result, refuse};
use crate::data::layout::GridType;

/// Scalars in row-major order.
pub struct Grid {
    pub extents: Vec<u32>,
    pub cells: Arc<Packed>,
}

impl Grid {
    pub fn of(value: &Value, ty: &GridType) -> Result<Self> {
        if let (Value::Array(array), [_]) = (value, &ty.levels[..])
            && let Some(cells) = array.packed(ty.element)
        {
            return Ok(Self { extents: array.shape().extents().to_vec(), cells });
        }
        let extents = first_extents(value, ty);
        let mut cells = Packed::zeros(ty.element, 0);
        flatten(value, &extents, &mut cells)?;
        Ok(Self { extents, cells: Arc::new(cells) })
    }
}

/// The extents along the first element of each level. Inside an empty array, only the type can tell them.
fn first_extents(value: &Value, ty: &GridType) -> Vec<u32> {
    let mut extents = Vec::new();
    let mut first = Some(value.clone());
    while let Some(Value::Array(array)) = first {
        extents.extend(array.shape().extents());
        first = array.iter().next();
    }
    extents.extend(ty.axes().iter().skip(extents.len()).map(|extent| extent.unwrap_or(0)));
    extents
}

fn flatten(value: &Value, extents: &[u32], cells: &mut Packed) -> Result<()> {
    match value {
        Value::Scalar(scalar) if extents.is_empty() && scalar.ty() == cells.element() => cells.push(*scalar),
        Value::Array(array) => {
            let Some(inner) = extents.strip_prefix(array.shape().extents()) else {
                refuse!(
                    "found a row of shape {} where the first has {extents:?}, but the format is rectangular; \
                     write `.json` or `.csv` instead",
                    array.shape()
                );
            };
            array.iter().try_for_each(|element| flatten(&element, inner, cells))?;
        }
        _ => refuse!("found {}, which does not have the result's type", value.describe()),
    }
    Ok(())
}
