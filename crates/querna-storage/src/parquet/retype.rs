//! Corrects the types that the `parquet` crate would give some columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, FixedSizeBinaryArray, StringViewArray};
use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type;
use parquet::schema::types::ColumnDescPtr;

use crate::error::Attempt;

/// Reads the INT96 timestamps of Spark and Hive as microseconds. As nanoseconds, `9999-12-31` would wrap around.
pub(super) fn int96_as_micros(found: ArrowReaderMetadata) -> Attempt<ArrowReaderMetadata> {
    let leaves = found.parquet_schema().columns();
    if leaves.iter().all(|leaf| leaf.physical_type() != Type::INT96) {
        return Ok(found);
    }
    let mut leaves = leaves.iter();
    let fields: Vec<_> = found.schema().fields().iter().map(|field| with_micros(field, &mut leaves)).collect();
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    Ok(ArrowReaderMetadata::try_new(found.metadata().clone(), options)?)
}

/// `leaves` starts with those of this field, and is moved past them.
fn with_micros(field: &FieldRef, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(|field| with_micros(field, leaves)).collect()),
        List(item) => List(with_micros(item, leaves)),
        LargeList(item) => LargeList(with_micros(item, leaves)),
        FixedSizeList(item, len) => FixedSizeList(with_micros(item, leaves), *len),
        Map(entries, sorted) => Map(with_micros(entries, leaves), *sorted),
        leaf => match (leaves.next().map(|leaf| leaf.physical_type()), leaf) {
            (Some(Type::INT96), Timestamp(_, zone)) => Timestamp(TimeUnit::Microsecond, zone.clone()),
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

/// UUIDs as they are spelled. The engine has no type for them, and as text they order alike.
pub(super) fn uuids_as_text(uuids: &FixedSizeBinaryArray) -> ArrayRef {
    let texts = uuids.iter().map(|bytes| {
        let hex = format!("{:032x}", u128::from_be_bytes(bytes?.try_into().ok()?));
        Some([&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
    });
    Arc::new(StringViewArray::from_iter(texts))
}
