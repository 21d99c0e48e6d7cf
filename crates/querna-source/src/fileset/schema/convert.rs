//! Brings the values of one file's column to the type of the table's, or fails where a value would change.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray, new_null_array};
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use querna_expr::{Batch, Column, Evaluator, Expr, Lists, Scalar, Symbol, Type};

use super::identity;
use super::names::{Matching, item, numbered, numbered_within};
use crate::{Failure, Result};

/// How the values of one field become those of another.
#[derive(Debug)]
pub struct Conversion {
    to: Field,
    how: How,
}

#[derive(Debug)]
enum How {
    Keep,
    Nulls,
    Cast {
        from: Field,
    },
    /// The stored field for each of the new ones, or else the one that is absent.
    Fields(Fields, Vec<Result<(usize, Conversion), FieldRef>>),
    Items(Box<Conversion>),
}

impl Conversion {
    /// From a file's column to the one that [`unite`](super::unite) has made of it.
    pub fn new(from: &Field, to: &Field) -> Self {
        Self::matching(from, to, Matching::ByName)
    }

    pub(crate) fn matching(from: &Field, to: &Field, matching: Matching) -> Self {
        use DataType::*;
        let (a, b, renamed) = (from.data_type(), to.data_type(), numbered_within(to));
        let how = match (a, b, item(a).zip(item(b))) {
            _ if a == b && b == renamed.data_type() && Type::of(from) == Type::of(to) => How::Keep,
            (Null, ..) => How::Nulls,
            (Struct(from), Struct(to), _) => Self::fields(from, to, matching.positions(from, to), matching),
            (Map(..), Map(..), Some((from, to))) => How::Items(Box::new(Self::entries(from, to, matching))),
            (.., Some((from, to))) => How::Items(Box::new(Self::matching(from, to, matching))),
            _ => How::Cast { from: from.clone() },
        };
        Self { to: renamed, how }
    }

    fn fields(from: &Fields, to: &Fields, positions: Vec<Option<usize>>, matching: Matching) -> How {
        let source = |(to, position): (&Arc<Field>, Option<usize>)| {
            let stored = position.and_then(|position| Some((position, from.get(position)?)));
            stored.map(|(position, from)| (position, Self::matching(from, to, matching))).ok_or_else(|| to.clone())
        };
        How::Fields(numbered(to), to.iter().zip(positions).map(source).collect())
    }

    fn entries(from: &Field, to: &Field, matching: Matching) -> Self {
        let (DataType::Struct(a), DataType::Struct(b)) = (from.data_type(), to.data_type()) else {
            return Self::matching(from, to, matching);
        };
        Self { to: numbered_within(to), how: Self::fields(a, b, vec![Some(0), Some(1)], matching) }
    }

    /// Whether the values stay as they are.
    pub fn is_identity(&self) -> bool {
        matches!(self.how, How::Keep)
    }

    /// The values in their new type.
    pub fn apply(&self, values: &ArrayRef) -> Result<ArrayRef> {
        let to = self.to.data_type();
        match &self.how {
            How::Keep => Ok(values.clone()),
            How::Nulls => Ok(new_null_array(to, values.len())),
            How::Cast { from } => laid_out(&exactly(values, from, &self.to)?, to),
            How::Fields(fields, sources) => {
                let structs = values.as_struct();
                let column = |source: &Result<(usize, Self), FieldRef>| match source {
                    Ok((position, conversion)) => conversion.apply(structs.column(*position)),
                    Err(absent) => {
                        Ok(Column::Constant { value: absent_value(absent)?, rows: structs.len() }.to_array()?)
                    }
                };
                let columns =
                    sources.iter().map(column).zip(fields).map(|(values, field)| laid_out(&values?, field.data_type()));
                let columns = columns.collect::<Result<_>>()?;
                let nulls = structs.nulls().cloned();
                Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, structs.len())?))
            }
            How::Items(items) => self.items(values, items),
        }
    }

    fn items(&self, values: &ArrayRef, conversion: &Self) -> Result<ArrayRef> {
        let (field, nulls) = (Arc::new(conversion.to.clone()), values.nulls().cloned());
        if let (Some(maps), DataType::Map(_, is_sorted)) = (values.as_map_opt(), self.to.data_type()) {
            let entries = conversion.apply(&(Arc::new(maps.entries().clone()) as _))?.as_struct().clone();
            return Ok(Arc::new(MapArray::try_new(field, maps.offsets().clone(), entries, nulls, *is_sorted)?));
        }
        // The items come in the engine's layout, which need not be the stored one.
        let Lists { offsets, items } = Lists::of(values)?;
        let items = laid_out(&conversion.apply(&items)?, field.data_type())?;
        laid_out(&(Arc::new(ListArray::try_new(field, offsets, items, nulls)?) as _), self.to.data_type())
    }
}

/// The value of a field in a file that lacks it.
pub(crate) fn absent_value(field: &Field) -> Result<Scalar> {
    let data_type = Type::of(&numbered_within(field));
    Ok(match identity::default(field) {
        Some(text) => Expr::literal(text).cast(data_type)?.evaluate_constant()?,
        None => Scalar::null(data_type),
    })
}

/// The same values in another of Arrow's layouts.
fn laid_out(values: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    Ok(cast_with_options(values, to, &CastOptions { safe: false, ..CastOptions::default() })?)
}

fn exactly(values: &ArrayRef, from: &Field, to: &Field) -> Result<ArrayRef> {
    let (values, own, wanted) = (Column::import(values)?.to_array()?, Type::of(from), Type::of(to));
    if wanted == Type::Blob {
        // The cast of SQL would take backslashes for escapes.
        return laid_out(&values, &DataType::Binary);
    }
    let converted = evaluate(&values, &own, |values| values.cast(&wanted))?;
    if wanted == Type::Float64 && matches!(own, Type::Int64 | Type::UInt64 | Type::HugeInt) {
        let restored = evaluate(&converted, &wanted, |values| values.try_cast(&own))?;
        if let Some(row) = distinct(&values, &restored)?.values().set_indices().next() {
            let value = Scalar::typed(&values, row, own);
            let cause = format!("it is DOUBLE in another file, and {value} would lose digits as one");
            return Err(Failure::invalid(cause).into());
        }
    }
    Ok(converted)
}

fn evaluate(values: &ArrayRef, own: &Type, expr: impl FnOnce(Expr) -> querna_expr::Result<Expr>) -> Result<ArrayRef> {
    let input = Symbol::new("value", own);
    let mut evaluator = Evaluator::new(&[expr(Expr::column(&input))?], &[input])?;
    let columns = evaluator.evaluate(&Batch::new(vec![Column::Flat(values.clone())], values.len()))?;
    Ok(columns[0].to_array()?)
}
