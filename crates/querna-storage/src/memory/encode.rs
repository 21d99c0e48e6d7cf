//! Turns the batches of a load into compact chunks with zones.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{max, max_string_view, min, min_string_view};
use arrow::datatypes::{DataType, Float64Type, Schema};
use querna_expr::{Batch, Column, integer_bounds};
use querna_source::prune::{Bound, Zone};
use querna_source::{Result, Workers};

use super::chunk::{CHUNK_ROWS, Chunk, Stored};
use super::dictionary;
use super::narrow::NarrowColumn;
use crate::files::{Regrouper, joined};

pub(super) fn encode(schema: &Schema, batches: Vec<Batch>, workers: &dyn Workers) -> Result<Vec<Chunk>> {
    let mut regrouper = Regrouper::new(CHUNK_ROWS);
    batches.into_iter().for_each(|batch| regrouper.push(batch));
    let mut chunks = Vec::new();
    // For each column and chunk, the parts that make it up. A column is freed as soon as it is encoded.
    let mut columns: Vec<Vec<Vec<Column>>> = vec![Vec::new(); schema.fields().len()];
    for group in regrouper.take_all() {
        for (column, parts) in columns.iter_mut().enumerate() {
            parts.push(group.iter().map(|batch| batch.columns[column].clone()).collect());
        }
        chunks.push(Chunk { rows: group.iter().map(|batch| batch.rows).sum(), columns: Vec::new(), zones: Vec::new() });
    }
    for (field, parts) in schema.fields().iter().zip(columns) {
        let coded = if field.data_type() == &DataType::Utf8View { dictionary::encode(&parts, workers)? } else { None };
        let encoded = match coded {
            Some(coded) => coded,
            None => workers.map(parts, |parts| encode_values(&parts))?,
        };
        for (chunk, (stored, zone)) in chunks.iter_mut().zip(encoded) {
            chunk.columns.push(stored);
            chunk.zones.push(zone);
        }
    }
    Ok(chunks)
}

fn encode_values(parts: &[Column]) -> Result<(Stored, Zone)> {
    let array = joined(parts)?;
    let nulls = array.logical_null_count();
    let integers = integer_bounds(&array);
    let bounds = integers.map(|(min, max)| (Bound::Number(min), Bound::Number(max))).or_else(|| other_bounds(&array));
    let zone = Zone { bounds, never_null: nulls == 0, always_null: nulls == array.len() };
    let narrow = integers.and_then(|(min, max)| NarrowColumn::new(&array, min, max));
    Ok((narrow.map_or(Stored::Plain(Column::Flat(array)), Stored::Narrow), zone))
}

fn other_bounds(array: &ArrayRef) -> Option<(Bound, Bound)> {
    if let Some(texts) = array.as_string_view_opt() {
        let bound = |text: &str| Bound::Bytes(text.as_bytes().into());
        return Some((bound(min_string_view(texts)?), bound(max_string_view(texts)?)));
    }
    // Arrow orders NaNs by their sign, so a NaN at either end means that the other values are not bounded by it.
    let floats = array.as_primitive_opt::<Float64Type>()?;
    let least = min(floats).filter(|least| !least.is_nan())?;
    Some((Bound::float(least), Bound::float(max(floats)?)))
}
