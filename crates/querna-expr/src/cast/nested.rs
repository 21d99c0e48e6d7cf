//! Casts of lists and structs, item by item.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListArray, Int32Array, ListArray, StructArray, new_null_array};
use arrow::compute::take;
use arrow::datatypes::{DataType, Field, Fields};

use super::{cast, field};
use crate::args::Args;
use crate::list::Lists;
use crate::{Error, Result, Type};

/// Converts to a field's type, which need not be one of the engine's.
fn convert(values: &ArrayRef, from: &Type, to: &Field) -> Result<ArrayRef> {
    let converted = cast(values, from, &Type::of(to), true)?;
    Ok(arrow::compute::cast(&converted, to.data_type())?)
}

/// The field of a name: the one that is spelled so, or else the first that differs only in letter case.
pub(crate) fn position_of(fields: &Fields, name: &str) -> Option<usize> {
    let exact = fields.iter().position(|field| field.name() == name);
    exact.or_else(|| fields.iter().position(|field| field.name().eq_ignore_ascii_case(name)))
}

/// For each field of `to`, the field of `from` that fills it: the one of the same name, or else by position if the
/// fields have no names in common.
pub(super) fn sources(from: &Fields, to: &Fields) -> Option<Vec<usize>> {
    let named = |wanted: &Arc<Field>| position_of(from, wanted.name());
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
    let (fields, sources) = field_sources(args.arrays[0].data_type(), &args.data_type.physical())?;
    let from = args.arrays[0].as_struct().fields();
    let columns = fields
        .iter()
        .zip(sources)
        .map(|(to, source)| convert(&field(&args.arrays[0], source)?, &Type::of(&from[source]), to));
    let columns = columns.collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(fields, columns, args.nulls.clone(), args.rows)?))
}

pub(super) fn lists(args: &Args) -> Result<ArrayRef> {
    let (Some(from), Type::List(item) | Type::FixedSizeList(item, _)) = (args.types[0].item(), args.data_type) else {
        return super::by_arrow(args);
    };
    let Lists { offsets, items } = Lists::of(&args.arrays[0])?;
    let items = convert(&items, &from, item)?;
    let &Type::FixedSizeList(_, length) = args.data_type else {
        return Ok(Arc::new(ListArray::try_new(item.clone(), offsets, items, args.nulls.clone())?));
    };
    // A list of another length becomes NULL, and even that has its items.
    let fits = |row: usize| offsets[row + 1] - offsets[row] == length;
    let places = (0..args.rows).flat_map(|row| {
        let start = fits(row).then_some(offsets[row]);
        (0..length).map(move |place| Some(start? + place))
    });
    let items = match items.is_empty() {
        true => new_null_array(item.data_type(), args.rows * length as usize),
        false => take(&items, &places.collect::<Int32Array>(), None)?,
    };
    let nulls = super::nulls_or_misfits(args, (0..args.rows).map(fits).collect());
    Ok(Arc::new(FixedSizeListArray::try_new(item.clone(), length, items, nulls)?))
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
