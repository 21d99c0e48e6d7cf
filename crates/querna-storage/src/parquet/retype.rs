//! Corrects the types that the `parquet` crate would give some columns, and finds those whose values need amending.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::file::metadata::{FileMetaData, KeyValue, ParquetMetaData};
use parquet::schema::types::{ColumnDescriptor, SchemaDescriptor, Type as Node, TypePtr};
use querna_expr::types::leaves::with_leaf_fields;

use super::spark::{Interval, SparkFile};
use crate::amend::{Amendment, Amendments};
use crate::error::Attempt;
use crate::ipc::Holder;

/// What bytes are that the file says no more of. Impala and old versions of Spark store text so.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bytes {
    AsBlobs,
    AsText,
}

/// The columns as they are to be decoded, and the amendments of each.
pub(super) fn columns(
    metadata: Arc<ParquetMetaData>,
    bytes: Bytes,
) -> Attempt<(ArrowReaderMetadata, Vec<Option<Amendments>>)> {
    let metadata = if bytes == Bytes::AsText { with_text_for_bytes(&metadata)? } else { metadata };
    let (found, wide_integers) = match ArrowReaderMetadata::try_new(metadata.clone(), ArrowReaderOptions::new()) {
        Ok(found) => (found, Vec::new()),
        Err(error) => with_wide_integers(&metadata).ok_or(error)?,
    };
    let found = if wide_integers.is_empty() { with_plain_lists(found)? } else { found };
    let (spark, leaves) = (SparkFile::of(metadata.file_metadata())?, found.parquet_schema().columns());
    let is_plain = |leaf: &ColumnDescriptor| {
        leaf.physical_type() != Type::INT96 && !is_uuid(leaf) && !is_enum(leaf) && !is_json(leaf)
    };
    if spark.is_none() && wide_integers.is_empty() && leaves.iter().all(|leaf| is_plain(leaf)) {
        return Ok((found, Vec::new()));
    }
    let (mut leaves, mut fields, mut amendments) = (leaves.iter().enumerate(), Vec::new(), Vec::new());
    for field in found.schema().fields() {
        let mut own = Vec::new();
        let field = with_leaf_fields(field, &mut |field| {
            let Some((number, leaf)) = leaves.next() else { return field.clone() };
            let interval = spark.as_ref().and_then(|spark| spark.interval(number));
            own.push(match field.data_type() {
                DataType::Int32 if interval == Some(Interval::Months) => Some(Amendment::Months),
                DataType::FixedSizeBinary(16) => wide_integers.get(number).cloned().flatten(),
                DataType::Date32 | DataType::Timestamp(..) => spark.as_ref().and_then(|spark| spark.calendar(leaf)),
                _ => None,
            });
            corrected(field, leaf, spark.is_some(), interval)
        });
        amendments.push(Amendments::of(&field, own));
        fields.push(Arc::new(field));
    }
    let is_changed = fields[..] != found.schema().fields()[..];
    Ok((if is_changed { read_as(&metadata, Schema::new(fields))? } else { found }, amendments))
}

/// Has lists of flat values read in the engine's own layout, which is what their decoder gives.
fn with_plain_lists(found: ArrowReaderMetadata) -> Attempt<ArrowReaderMetadata> {
    use DataType::*;
    let plain = |field: &FieldRef| match field.data_type() {
        List(item) | LargeList(item) if !item.data_type().is_nested() => {
            let viewed = if matches!(item.data_type(), Utf8 | LargeUtf8) { &Utf8View } else { item.data_type() };
            let item = item.as_ref().clone().with_data_type(viewed.clone());
            Arc::new(field.as_ref().clone().with_data_type(List(item.into())))
        }
        _ => field.clone(),
    };
    let fields: Fields = found.schema().fields().iter().map(plain).collect();
    if fields == *found.schema().fields() {
        return Ok(found);
    }
    read_as(found.metadata(), Schema::new_with_metadata(fields, found.schema().metadata().clone()))
}

/// The footer as if it had declared such bytes to be text, so that every decoder checks them as that.
fn with_text_for_bytes(metadata: &ParquetMetaData) -> Attempt<Arc<ParquetMetaData>> {
    fn declared(node: &TypePtr) -> Attempt<TypePtr> {
        let (info, is_bare) = (node.get_basic_info(), node.get_basic_info().converted_type() == ConvertedType::NONE);
        Ok(Arc::new(match &**node {
            Node::GroupType { basic_info, fields } => Node::GroupType {
                basic_info: basic_info.clone(),
                fields: fields.iter().map(declared).collect::<Attempt<_>>()?,
            },
            Node::PrimitiveType { physical_type: Type::BYTE_ARRAY, .. }
                if is_bare && info.logical_type_ref().is_none() =>
            {
                Node::primitive_type_builder(info.name(), Type::BYTE_ARRAY)
                    .with_repetition(info.repetition())
                    .with_id(info.has_id().then(|| info.id()))
                    .with_logical_type(Some(LogicalType::String))
                    .build()?
            }
            other => other.clone(),
        }))
    }
    let file = metadata.file_metadata();
    let schema = Arc::new(SchemaDescriptor::new(declared(&file.schema_descr().root_schema_ptr())?));
    // Arrow's schema would say bytes again.
    let entries = file.key_value_metadata().into_iter().flatten().filter(|entry| entry.key != ARROW_SCHEMA_META_KEY);
    let (writer, orders) = (file.created_by().map(str::to_owned), file.column_orders().cloned());
    let file =
        FileMetaData::new(file.version(), file.num_rows(), writer, Some(entries.cloned().collect()), schema, orders);
    Ok(Arc::new(ParquetMetaData::new(file, metadata.row_groups().to_vec())))
}

fn read_as(metadata: &Arc<ParquetMetaData>, schema: Schema) -> Attempt<ArrowReaderMetadata> {
    Ok(ArrowReaderMetadata::try_new(metadata.clone(), ArrowReaderOptions::new().with_schema(Arc::new(schema)))?)
}

fn corrected(field: &Field, leaf: &ColumnDescriptor, is_sparks: bool, interval: Option<Interval>) -> Field {
    use DataType::*;
    let mut field = field.clone();
    match field.data_type() {
        // As nanoseconds, `9999-12-31` would wrap around. Spark's are instants, and other writers' local times.
        Timestamp(_, zone) if leaf.physical_type() == Type::INT96 => {
            let zone = zone.clone().or_else(|| is_sparks.then(|| "UTC".into()));
            field.set_data_type(Timestamp(TimeUnit::Microsecond, zone));
        }
        Int64 if interval == Some(self::Interval::Microseconds) => field.set_data_type(Duration(TimeUnit::Microsecond)),
        Binary if is_enum(leaf) => field.set_data_type(Utf8),
        FixedSizeBinary(16) if is_uuid(leaf) => {
            field.metadata_mut().extend(querna_expr::Type::Uuid.field("").metadata())
        }
        Utf8 | LargeUtf8 | Utf8View if is_json(leaf) => {
            field.metadata_mut().extend(querna_expr::Type::Json.field("").metadata())
        }
        _ => {}
    }
    field
}

fn is_uuid(leaf: &ColumnDescriptor) -> bool {
    leaf.logical_type_ref() == Some(&LogicalType::Uuid)
}

fn is_json(leaf: &ColumnDescriptor) -> bool {
    leaf.converted_type() == ConvertedType::JSON
}

fn is_enum(leaf: &ColumnDescriptor) -> bool {
    leaf.converted_type() == ConvertedType::ENUM
}

/// Reads a footer whose Arrow schema has Polars' integers of 128 bits, and gives each leaf's amendment.
fn with_wide_integers(metadata: &Arc<ParquetMetaData>) -> Option<(ArrowReaderMetadata, Vec<Option<Amendment>>)> {
    let file = metadata.file_metadata();
    let encoded = file.key_value_metadata()?.iter().find(|entry| entry.key == ARROW_SCHEMA_META_KEY)?.value.as_ref()?;
    let mut bytes = BASE64_STANDARD.decode(encoded).ok()?;
    let start = if bytes.starts_with(&[0xFF; 4]) { 8 } else { 0 };
    let leaves = Holder::Message.read(bytes.get_mut(start..)?).ok()?.leaves.concat();
    let entries = vec![KeyValue::new(ARROW_SCHEMA_META_KEY.to_owned(), BASE64_STANDARD.encode(bytes))];
    Some((read_as(metadata, parquet_to_arrow_schema(file.schema_descr(), Some(&entries)).ok()?).ok()?, leaves))
}
