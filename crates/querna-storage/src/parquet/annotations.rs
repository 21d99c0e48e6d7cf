//! Declares the UUIDs and JSON in the schema of a file that is being written, which the `parquet` crate leaves as bare
//! bytes and text.

use std::sync::Arc;

use arrow::datatypes::Schema;
use parquet::basic::LogicalType;
use parquet::errors::Result;
use parquet::schema::types::{SchemaDescriptor, Type as Node, TypePtr};
use querna_expr::Type;
use querna_expr::types::leaves::with_leaf_fields;

/// `stored` is what the crate made of `schema`.
pub(super) fn declare(stored: SchemaDescriptor, schema: &Schema) -> Result<SchemaDescriptor> {
    let mut annotations = Vec::new();
    for field in schema.fields() {
        with_leaf_fields(field, &mut |leaf| {
            annotations.push(match Type::of(leaf) {
                Type::Uuid => Some(LogicalType::Uuid),
                Type::Json => Some(LogicalType::Json),
                _ => None,
            });
            leaf.clone()
        });
    }
    if annotations.iter().all(Option::is_none) {
        return Ok(stored);
    }
    Ok(SchemaDescriptor::new(rebuild(&stored.root_schema_ptr(), &mut annotations.into_iter())?))
}

fn rebuild(node: &TypePtr, annotations: &mut impl Iterator<Item = Option<LogicalType>>) -> Result<TypePtr> {
    Ok(match &**node {
        Node::GroupType { basic_info, fields } => {
            let fields = fields.iter().map(|field| rebuild(field, annotations)).collect::<Result<_>>()?;
            Arc::new(Node::GroupType { basic_info: basic_info.clone(), fields })
        }
        Node::PrimitiveType { basic_info, physical_type, type_length, .. } => {
            let Some(annotation) = annotations.next().flatten() else { return Ok(node.clone()) };
            let leaf = Node::primitive_type_builder(node.name(), *physical_type).with_length(*type_length);
            Arc::new(leaf.with_repetition(basic_info.repetition()).with_logical_type(Some(annotation)).build()?)
        }
    })
}
