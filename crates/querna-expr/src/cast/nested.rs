//! Casts of nested values, part by part. A lenient one makes NULL of just the part that does not convert.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListArray, StructArray, UInt32Array, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{interleave, take};
use arrow::datatypes::FieldRef;

use super::{cast, field, is_possible, json, split, union};
use crate::Type::{self, *};
use crate::args::Args;
use crate::list::{Lists, laid_out};
use crate::{Error, Result};

/// Converts every row. What it cannot convert is NULL if it is told to be lenient, and else an error.
pub(super) type NestedConversion = fn(&Args, bool) -> Result<ArrayRef>;

pub(super) fn conversion(from: &Type, to: &Type) -> Option<NestedConversion> {
    let fit = |from: &Type, to: &[Type]| to.iter().all(|to| is_possible(from, to));
    let (convert, is_possible): (NestedConversion, _) = match (from, to) {
        (Null, _) | (_, Text) | (Text, Json) => return None,
        (_, Union(_)) => return union::conversion(from, to),
        (_, Json) => (|args, _| crate::json::of_values(args), true),
        (Json, _) => (|args, lenient| json::read(&args.arrays[0], args.data_type, lenient), json::can_read(to)),
        (Text | Enum(_), _) if to.is_nested() => (split::from_text, parts(to).is_some_and(|parts| fit(&Text, &parts))),
        (Struct(fields), Struct(_)) => {
            let mut pairs = sources(from, to)?.into_iter().zip(parts(to)?);
            (of_structs, pairs.all(|(source, to)| source.is_none_or(|it| is_possible(&Type::of(&fields[it]), &to))))
        }
        (Struct(_), Map(..)) if !from.is_tuple() => {
            let [key, value] = to.entry()?;
            (structs_to_maps, is_possible(&Text, &key) && parts(from)?.iter().all(|from| is_possible(from, &value)))
        }
        (Map(..), Map(..)) => (of_maps, from.entry()?.iter().zip(&to.entry()?).all(|(from, to)| is_possible(from, to))),
        _ if from.is_list() => (of_lists, is_possible(&from.item()?, &to.item()?)),
        _ => return None,
    };
    is_possible.then_some(convert)
}

/// The type of a list's items, those of a map's keys and values, or those of a struct's fields.
pub(super) fn parts(data_type: &Type) -> Option<Vec<Type>> {
    match data_type {
        Struct(fields) => Some(fields.iter().map(|field| Type::of(field)).collect()),
        Map(..) => data_type.entry().map(Vec::from),
        _ => data_type.item().map(|item| vec![item]),
    }
}

/// The field of a name: the one that is spelled so, or else the first that differs only in letter case.
pub(crate) fn position_of(fields: &[FieldRef], name: &str) -> Option<usize> {
    let exact = fields.iter().position(|field| field.name() == name);
    exact.or_else(|| fields.iter().position(|field| field.name().eq_ignore_ascii_case(name)))
}

/// For each field of `to`, the field of `from` that fills it: any of the same name, or else by position if the structs
/// have no names in common.
fn sources(from: &Type, to: &Type) -> Option<Vec<Option<usize>>> {
    let (Struct(given), Struct(wanted)) = (from, to) else { return None };
    let named: Vec<_> = wanted.iter().map(|field| position_of(given, field.name())).collect();
    if !from.is_tuple() && !to.is_tuple() && (given.is_empty() || named.iter().any(Option::is_some)) {
        return Some(named);
    }
    (given.len() == wanted.len()).then(|| (0..wanted.len()).map(Some).collect())
}

pub(super) fn unexpected(args: &Args) -> Error {
    Error::Internal(format!("a cast of {} to {}", args.types[0], args.data_type))
}

/// One field of the argument as another type.
pub(super) fn field_as(args: &Args, position: usize, to: &Type, lenient: bool) -> Result<ArrayRef> {
    let from = Type::of(&args.arrays[0].as_struct().fields()[position]);
    cast(&field(&args.arrays[0], position)?, &from, to, lenient)
}

fn of_structs(args: &Args, lenient: bool) -> Result<ArrayRef> {
    let to = args.data_type;
    let (sources, parts) = sources(&args.types[0], to).zip(parts(to)).ok_or_else(|| unexpected(args))?;
    let columns = sources.into_iter().zip(parts).map(|(source, to)| match source {
        Some(position) => field_as(args, position, &to, lenient),
        None => Ok(new_null_array(&to.physical(), args.rows)),
    });
    structs(to, columns.collect::<Result<_>>()?, args.nulls.clone(), args.rows)
}

/// The structs or unions of these fields, which have the engine's types.
pub(crate) fn structs(to: &Type, columns: Vec<ArrayRef>, nulls: Option<NullBuffer>, rows: usize) -> Result<ArrayRef> {
    let (Struct(fields) | Union(fields)) = to else { return Err(Error::Internal(format!("{to} has no fields"))) };
    let columns = columns.iter().zip(fields).map(|(column, field)| laid_out(column, field)).collect::<Result<_>>()?;
    Ok(Arc::new(StructArray::try_new_with_length(fields.clone(), columns, nulls, rows)?))
}

fn of_lists(args: &Args, lenient: bool) -> Result<ArrayRef> {
    let (from, to) = args.types[0].item().zip(args.data_type.item()).ok_or_else(|| unexpected(args))?;
    let Lists { offsets, items } = Lists::of(&args.arrays[0])?;
    lists(args.data_type, Lists { offsets, items: cast(&items, &from, &to, lenient)? }, args.nulls.clone(), lenient)
}

/// The lists or arrays of items that have the right type.
pub(crate) fn lists(to: &Type, lists: Lists, nulls: Option<NullBuffer>, lenient: bool) -> Result<ArrayRef> {
    let FixedSizeList(item, length) = to else { return lists.into_array(to, nulls) };
    let Lists { offsets, items } = lists;
    let (rows, size) = (offsets.len() - 1, *length as usize);
    let mut lengths =
        offsets.lengths().enumerate().filter(|(row, _)| nulls.as_ref().is_none_or(|it| it.is_valid(*row)));
    if !lenient && let Some((_, found)) = lengths.find(|&(_, found)| found != size) {
        return Err(Error::Value(format!("cannot convert a list of {found} items to {to}")));
    }
    // A list of another length becomes NULL, and even that has its items.
    let fits: NullBuffer = offsets.lengths().map(|found| found == size).collect();
    let places = (0..rows).flat_map(|row| {
        let start = fits.is_valid(row).then_some(offsets[row] as u32);
        (0..size as u32).map(move |place| Some(start? + place))
    });
    let items = match () {
        () if fits.null_count() == 0 => items,
        () if items.is_empty() => new_null_array(items.data_type(), rows * size),
        () => take(&items, &places.collect::<UInt32Array>(), None)?,
    };
    let nulls = NullBuffer::union(nulls.as_ref(), Some(&fits)).filter(|nulls| nulls.null_count() > 0);
    Ok(Arc::new(FixedSizeListArray::try_new_with_length(item.clone(), *length, laid_out(&items, item)?, nulls, rows)?))
}

fn of_maps(args: &Args, lenient: bool) -> Result<ArrayRef> {
    let (from, to) = args.types[0].entry().zip(args.data_type.entry()).ok_or_else(|| unexpected(args))?;
    let Lists { offsets, items } = Lists::of(&args.arrays[0])?;
    let [keys, values] = [0, 1].map(|part| cast(&field(&items, part)?, &from[part], &to[part], lenient));
    let entries = crate::map::Entries { offsets, keys: keys?, values: values? };
    match from[0] == to[0] {
        true => entries.into_maps(args.data_type, args.nulls.clone()),
        false => entries.into_checked_maps(args.data_type, args.nulls.clone(), lenient),
    }
}

/// The names of the fields become the keys.
fn structs_to_maps(args: &Args, lenient: bool) -> Result<ArrayRef> {
    let (Struct(fields), Some([key, value])) = (&args.types[0], args.data_type.entry()) else {
        return Err(unexpected(args));
    };
    let names: ArrayRef = Arc::new(arrow::array::StringViewArray::from_iter_values(fields.iter().map(|it| it.name())));
    let columns = (0..fields.len()).map(|position| field_as(args, position, &value, lenient));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let present = (0..args.rows).filter(|&row| args.is_valid(row));
    let picks: Vec<_> = present.flat_map(|row| (0..fields.len()).map(move |position| (position, row))).collect();
    let positions: Vec<_> = picks.iter().map(|&(position, _)| position as u32).collect();
    let entries = crate::map::Entries {
        offsets: OffsetBuffer::from_lengths((0..args.rows).map(|row| usize::from(args.is_valid(row)) * fields.len())),
        keys: crate::gather::array(&cast(&names, &Text, &key, lenient)?, &positions)?,
        values: match picks.is_empty() {
            true => new_null_array(&value.physical(), 0),
            false => interleave(&columns.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &picks)?,
        },
    };
    entries.into_checked_maps(args.data_type, args.nulls.clone(), lenient)
}
