//! Casts of lists and structs, item by item.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray};
use arrow::datatypes::{DataType, Field, Fields};

use super::{cast, field};
use crate::args::Args;
use crate::list::Lists;
use crate::{Error, Result, types};

/// Converts to a field's type, which need not be one of the engine's.
fn convert(values: &ArrayRef, to: &Field) -> Result<ArrayRef> {
    let converted = cast(values, &types::internal(to.data_type()), true)?;
    Ok(arrow::compute::cast(&converted, to.data_type())?)
}

/// For each field of `to`, the field of `from` that fills it: the one of the same name, or else by position if the
/// fields have no names in common.
pub(super) fn sources(from: &Fields, to: &Fields) -> Option<Vec<usize>> {
    let named = |wanted: &Arc<Field>| from.iter().position(|field| field.name().eq_ignore_ascii_case(wanted.name()));
    if to.iter().any(|field| named(field).is_some()) {
        return to.iter().map(named).collect();
    }
    (from.len() == to.len()).then(|| (0..to.len()).collect())
}

fn field_sources(from: &DataType, to: &DataType) -> Result<(Fields, Vec<usize>)> {
    if let (DataType::Struct(from), DataType::Struct(to)) = (from, to)
        && let Some(sources) = sources(from, to)
    {
        return Ok((to.clone(), sources));
    }
    Err(Error::Internal(format!("a cast of {from} to {to}")))
}

pub(super) fn structs(args: &Args) -> Result<ArrayRef> {
    let (fields, sources) = field_sources(args.arrays[0].data_type(), args.data_type)?;
    let columns = fields.iter().zip(sources).map(|(to, source)| convert(&field(&args.arrays[0], source)?, to));
    let columns = columns.collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(fields, columns, args.nulls.clone(), args.rows)?))
}

pub(super) fn lists(args: &Args) -> Result<ArrayRef> {
    let DataType::List(item) = args.data_type else { return super::by_arrow(args) };
    let Lists { offsets, items } = Lists::of(&args.arrays[0])?;
    Ok(Arc::new(ListArray::try_new(item.clone(), offsets, convert(&items, item)?, args.nulls.clone())?))
}

pub(super) fn first_lost(before: &ArrayRef, after: &ArrayRef) -> Result<Option<usize>> {
    match after.data_type() {
        _ if before.data_type().is_null() => Ok(None),
        DataType::Struct(_) => {
            let (_, sources) = field_sources(before.data_type(), after.data_type())?;
            let lost = (0..after.as_struct().num_columns())
                .map(|position| super::first_lost(&field(before, sources[position])?, &field(after, position)?));
            lost.filter_map(Result::transpose).next().transpose()
        }
        _ if after.null_count() > before.null_count() => {
            Ok((0..before.len()).find(|&row| before.is_valid(row) && after.is_null(row)))
        }
        _ => {
            let (before, after) = (Lists::of(before)?, Lists::of(after)?);
            let item = super::first_lost(&before.items, &after.items)?;
            Ok(item.map(|item| before.offsets.partition_point(|&start| start as usize <= item) - 1))
        }
    }
}
