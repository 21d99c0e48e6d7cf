//! Makes compact column chunks with zones, from new values or from an old chunk and what replaces some of its values.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{concat, max, min};
use arrow::datatypes::{DataType, Float64Type};
use querna_expr::padded::PaddedTexts;
use querna_expr::types::storage;
use querna_expr::{Column, gather, integer_bounds};
use querna_source::Result;
use querna_source::prune::{Bound, Zone};

use super::chunk::Chunk;
use super::column::{ColumnChunk, Stored};
use super::dictionary::Dictionary;
use super::garbage::without_garbage;
use super::narrow::NarrowColumn;
use crate::files::joined;

/// The parts as one chunk, which is coded if the dictionary has all of their values.
pub(super) fn encode(parts: &[Column], dictionary: Option<&Dictionary>) -> Result<ColumnChunk> {
    if let Some(dictionary) = dictionary
        && let Some((codes, zone)) = dictionary.look_up(parts)?
    {
        return Ok(ColumnChunk::coded(codes, zone));
    }
    Ok(encode_array(joined(parts)?))
}

/// Ids or stamps, which take no space as long as they are evenly spaced.
pub(super) fn encode_hidden(parts: &[Column]) -> Result<ColumnChunk> {
    let array = joined(parts)?;
    let values = storage::<i64>(&array);
    let (first, step) = (values[0], values.get(1).map_or(0, |second| second - values[0]));
    let is_sequence = values.windows(2).all(|pair| pair[1] - pair[0] == step);
    Ok(if is_sequence { Stored::Sequence { first, step }.into() } else { encode_array(array) })
}

/// A column of a chunk with the values of `parts` at `positions`, which ascend.
pub(super) fn overwrite(
    (chunk, column): (&Chunk, usize),
    positions: &[u32],
    parts: &[Column],
    dictionary: Option<&Dictionary>,
) -> Result<ColumnChunk> {
    if positions.len() == chunk.stored_rows {
        return encode(parts, dictionary);
    }
    let old_zone = chunk.zone(column);
    if let (Stored::Coded(old_codes), Some(dictionary)) = (&chunk.columns[column].stored, dictionary)
        && let Some((new_codes, new_zone)) = dictionary.look_up(parts)?
    {
        let mut codes = old_codes.codes(0..chunk.stored_rows, None).to_vec();
        positions.iter().zip(new_codes).for_each(|(&position, code)| codes[position as usize] = code);
        return Ok(ColumnChunk::coded(codes, either([old_zone, &new_zone])));
    }

    let old = chunk.read(column, None, dictionary.map(Dictionary::entries))?.to_array()?;
    let new = joined(parts)?;
    let mut sources: Vec<_> = (0..old.len() as u32).collect();
    positions.iter().zip(old.len() as u32..).for_each(|(&position, source)| sources[position as usize] = source);
    let array = without_garbage(gather::array(&concat(&[&old, &new])?, &sources)?)?;
    // To find the bounds of text anew would cost many times the copy of its views.
    if array.data_type() == &DataType::Utf8View && old_zone.bounds.is_some() {
        return Ok(ColumnChunk::new(Stored::Plain(Column::Flat(array)), either([old_zone, &zone_of(&new)])));
    }
    Ok(encode_array(array))
}

/// The zone of rows that each lie in one of `zones`.
pub(super) fn either<'a>(zones: impl IntoIterator<Item = &'a Zone>) -> Zone {
    let (mut never_null, mut always_null, mut is_bounded) = (true, true, true);
    let mut bounds: Option<(&Bound, &Bound)> = None;
    for zone in zones {
        never_null &= zone.never_null;
        always_null &= zone.always_null;
        is_bounded &= zone.always_null || zone.bounds.is_some();
        if let Some((min, max)) = &zone.bounds {
            bounds = Some(bounds.map_or((min, max), |(least, greatest)| (least.min(min), greatest.max(max))));
        }
    }
    let bounds = bounds.filter(|_| is_bounded).map(|(min, max)| (min.clone(), max.clone()));
    Zone { bounds, never_null, always_null }
}

fn encode_array(array: ArrayRef) -> ColumnChunk {
    let zone = zone_of(&array);
    let integers = zone.numbers().filter(|_| !array.data_type().is_floating());
    let narrow = integers.and_then(|(min, max)| NarrowColumn::new(&array, min, max));
    ColumnChunk::new(narrow.map_or(Stored::Plain(Column::Flat(array)), Stored::Narrow), zone)
}

fn zone_of(array: &ArrayRef) -> Zone {
    let nulls = array.logical_null_count();
    let integers = integer_bounds(array).map(|(min, max)| (Bound::Number(min), Bound::Number(max)));
    Zone { bounds: integers.or_else(|| other_bounds(array)), never_null: nulls == 0, always_null: nulls == array.len() }
}

fn other_bounds(array: &ArrayRef) -> Option<(Bound, Bound)> {
    if let Some(texts) = array.as_string_view_opt() {
        let (least, greatest) = PaddedTexts::new(texts).bounds()?;
        return Some((Bound::Bytes(least.into()), Bound::Bytes(greatest.into())));
    }
    // Arrow orders NaNs by their sign, so a NaN at either end means that the other values are not bounded by it.
    let floats = array.as_primitive_opt::<Float64Type>()?;
    let least = min(floats).filter(|least| !least.is_nan())?;
    Some((Bound::float(least), Bound::float(max(floats)?)))
}
