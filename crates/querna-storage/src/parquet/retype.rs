//! Corrects the types that the `parquet` crate would give some columns.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::{LogicalType, Type};
use parquet::schema::types::ColumnDescPtr;

use crate::error::Attempt;

/// Reads the INT96 timestamps of Spark and Hive as microseconds, since as nanoseconds `9999-12-31` would wrap around.
/// Marks the fields of UUIDs as such.
pub(super) fn corrected(found: ArrowReaderMetadata) -> Attempt<ArrowReaderMetadata> {
    let leaves = found.parquet_schema().columns();
    if leaves.iter().all(|leaf| leaf.physical_type() != Type::INT96 && !is_uuid(leaf)) {
        return Ok(found);
    }
    let mut leaves = leaves.iter();
    let fields: Vec<_> = found.schema().fields().iter().map(|field| correct(field, &mut leaves)).collect();
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    Ok(ArrowReaderMetadata::try_new(found.metadata().clone(), options)?)
}

/// `leaves` starts with those of this field, and is moved past them.
fn correct(field: &FieldRef, leaves: &mut std::slice::Iter<ColumnDescPtr>) -> FieldRef {
    use DataType::*;
    let data_type = match field.data_type() {
        Struct(fields) => Struct(fields.iter().map(|field| correct(field, leaves)).collect()),
        List(item) => List(correct(item, leaves)),
        LargeList(item) => LargeList(correct(item, leaves)),
        FixedSizeList(item, len) => FixedSizeList(correct(item, leaves), *len),
        Map(entries, sorted) => Map(correct(entries, leaves), *sorted),
        leaf => match (leaves.next(), leaf) {
            (Some(stored), Timestamp(_, zone)) if stored.physical_type() == Type::INT96 => {
                Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            (Some(stored), FixedSizeBinary(16)) if is_uuid(stored) => {
                let mut field = field.as_ref().clone();
                field.metadata_mut().extend(querna_expr::Type::Uuid.field("").metadata());
                return field.into();
            }
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}

fn is_uuid(leaf: &ColumnDescPtr) -> bool {
    leaf.logical_type_ref() == Some(&LogicalType::Uuid)
}
