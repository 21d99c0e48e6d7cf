//! Declares the UUIDs in the schema of a file that is being written, which the `parquet` crate leaves as bare bytes.

use std::sync::Arc;

use arrow::datatypes::{DataType, FieldRef, Schema};
use parquet::basic::{LogicalType, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};
use querna_expr::Type;

/// `stored` is what the crate made of `schema`.
pub(super) fn declare(stored: SchemaDescriptor, schema: &Schema) -> Result<SchemaDescriptor> {
    let mut are_uuids = Vec::new();
    schema.fields().iter().for_each(|field| find(field, &mut are_uuids));
    if !are_uuids.contains(&true) {
        return Ok(stored);
    }
    Ok(SchemaDescriptor::new(rebuild(&stored.root_schema_ptr(), &mut are_uuids.into_iter())?))
}

/// Notes for each leaf whether it is a UUID.
fn find(field: &FieldRef, are_uuids: &mut Vec<bool>) {
    use DataType::*;
    match field.data_type() {
        Struct(fields) => fields.iter().for_each(|field| find(field, are_uuids)),
        List(item) | LargeList(item) | FixedSizeList(item, _) | Map(item, _) => find(item, are_uuids),
        ListView(item) | LargeListView(item) => find(item, are_uuids),
        _ => are_uuids.push(Type::of(field) == Type::Uuid),
    }
}

fn rebuild(node: &TypePtr, are_uuids: &mut impl Iterator<Item = bool>) -> Result<TypePtr> {
    Ok(match &**node {
        Node::GroupType { basic_info, fields } => {
            let fields = fields.iter().map(|field| rebuild(field, are_uuids)).collect::<Result<_>>()?;
            Arc::new(Node::GroupType { basic_info: basic_info.clone(), fields })
        }
        Node::PrimitiveType { basic_info, .. } if are_uuids.next() == Some(true) => {
            let bytes = Node::primitive_type_builder(node.name(), Physical::FIXED_LEN_BYTE_ARRAY).with_length(16);
            Arc::new(bytes.with_repetition(basic_info.repetition()).with_logical_type(Some(LogicalType::Uuid)).build()?)
        }
        Node::PrimitiveType { .. } => node.clone(),
    })
}
