//! Makes ENUMs of ordered dictionaries, as pandas and R write their ordered categoricals.
//!
//! A schema says only that a dictionary is ordered. Its labels come with the values, and it stays text unless they are
//! the same throughout.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{FieldRef, Schema};
use querna_expr::types::{categorical_field, is_categorical};

pub(crate) fn has_any(schema: &Schema) -> bool {
    schema.fields().iter().any(|field| is_categorical(field))
}

/// `entries` gives each dictionary that a column has, unless that cannot be told.
pub(crate) fn marked(schema: &Schema, entries: impl Fn(usize) -> Option<Vec<ArrayRef>>) -> Schema {
    let field = |(column, field): (usize, &FieldRef)| {
        let all = is_categorical(field).then(|| entries(column)).flatten().unwrap_or_default();
        let shared = all.first().filter(|first| all.iter().all(|other| Arc::ptr_eq(first, other) || other == *first));
        shared.and_then(|labels| categorical_field(field, labels)).map_or(field.clone(), Arc::new)
    };
    let fields: Vec<_> = schema.fields().iter().enumerate().map(field).collect();
    Schema::new_with_metadata(fields, schema.metadata().clone())
}

pub(crate) fn of_batches(schema: &Schema, batches: &[RecordBatch]) -> Schema {
    marked(schema, |column| {
        batches
            .iter()
            .map(|batch| Some(batch.columns().get(column)?.as_any_dictionary_opt()?.values().clone()))
            .collect()
    })
}
