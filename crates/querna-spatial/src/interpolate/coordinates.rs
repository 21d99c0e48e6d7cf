//! Brings a coordinate of the source and that of the targets to one scale of floats.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array};
use querna_expr::types::storage;
use querna_expr::{Batch, Column, Evaluator, Expr, Symbol, Type, with_integer_storage};
use querna_source::Result;

use super::{NamedColumn, invalid};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Latitude,
    Longitude,
    Plain,
}

impl Kind {
    /// By CF's units, or else by a word of the name.
    fn of(column: &Symbol) -> Self {
        let units = column.attributes().get("units").map(|units| units.to_ascii_lowercase()).unwrap_or_default();
        let direction = units.strip_prefix("degree").map(|rest| rest.trim_start_matches(['s', '_', ' ']));
        let name = column.name().to_ascii_lowercase();
        let has_word = |words: &[&str]| name.split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word));
        match direction {
            _ if !column.data_type().is_numeric() => Self::Plain,
            Some("north" | "n") => Self::Latitude,
            Some("east" | "e") => Self::Longitude,
            _ if has_word(&["lat", "latitude", "rlat", "xlat"]) => Self::Latitude,
            _ if has_word(&["lon", "long", "lng", "longitude", "rlon", "xlong"]) => Self::Longitude,
            _ => Self::Plain,
        }
    }
}

/// One of `dims`, on both sides. NULL is NaN.
pub(super) struct Coordinates {
    pub name: String,
    pub kind: Kind,
    /// Whether either side has only 32 bits, in which the two then meet.
    pub is_single: bool,
    pub source: Vec<f64>,
    pub targets: Vec<f64>,
    /// The bounds of the cells on each side, if they are known.
    pub bounds: [Option<Vec<f64>>; 2],
}

impl Coordinates {
    pub(super) fn new(source: &NamedColumn, targets: &NamedColumn, bounds: [Option<&NamedColumn>; 2]) -> Result<Self> {
        let (name, own, other) = (source.0.name(), source.0.data_type(), targets.0.data_type());
        let common = match own {
            _ if own.is_numeric() && (other.is_numeric() || other.is_null() || *other == Type::Text) => Type::Float64,
            _ if own.has_date() && *other == Type::Text => own.clone(),
            _ if let Some(common) = own.common(other).filter(Type::has_date) => common,
            _ => {
                return Err(invalid(format!(
                    "'{name}' is {own} in the grid and {other} in onto, not two numbers or times"
                )));
            }
        };
        let (from, to) = (converted(source, &common)?, converted(targets, &common)?);
        // Nanoseconds since 1970 have too many digits for a float.
        let origin = querna_expr::integer_bounds(&from).map_or(0, |(least, _)| least);
        let [own_bounds, other_bounds] =
            bounds.map(|bounds| bounds.map(|it| converted(it, &common).map(|it| floats(&it, origin))).transpose());
        Ok(Self {
            bounds: [own_bounds?, other_bounds?],
            name: name.to_owned(),
            kind: [&source.0, &targets.0]
                .map(Kind::of)
                .into_iter()
                .find(|&kind| kind != Kind::Plain)
                .unwrap_or(Kind::Plain),
            is_single: [own, other].iter().any(|data_type| *data_type.computed() == Type::Float32),
            source: floats(&from, origin),
            targets: floats(&to, origin),
        })
    }
}

/// Floats as an array in which NaN is NULL.
pub(super) fn with_nulls(values: Vec<f64>) -> ArrayRef {
    let nulls = values.iter().any(|value| value.is_nan()).then(|| values.iter().map(|value| !value.is_nan()).collect());
    Arc::new(Float64Array::new(values.into(), nulls))
}

pub(super) fn converted((column, values): &NamedColumn, to: &Type) -> Result<ArrayRef> {
    let mut cast = Evaluator::new(&[Expr::column(column).cast(to)?], std::slice::from_ref(column))?;
    if values.is_empty() {
        return Ok(arrow::array::new_empty_array(&to.physical()));
    }
    Ok(cast.evaluate(&Batch::new(vec![Column::Flat(values.clone())], values.len()))?[0].to_array()?)
}

fn floats(array: &ArrayRef, origin: i128) -> Vec<f64> {
    fn above<T: Copy + Into<i128>>(values: &[T], origin: i128) -> Vec<f64> {
        values.iter().map(|&value| (value.into() - origin) as f64).collect()
    }
    let mut values = with_integer_storage!(array.data_type(), T => above(&storage::<T>(array), origin), _ => storage(array).to_vec());
    if let Some(nulls) = array.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| values[row] = f64::NAN);
    }
    values
}
