//! The columns of a plan, in Arrow's terms.

use std::sync::Arc;

use arrow::datatypes::{Fields, Schema, SchemaRef};
use querna_expr::{Symbol, types};
use querna_plan::Plan;

/// As sources and sinks see them.
pub(crate) fn schema_of(plan: &Plan) -> SchemaRef {
    Arc::new(Schema::new(plan.output().iter().map(Symbol::field).collect::<Fields>()))
}

/// As they leave the engine.
pub(crate) fn result_schema(plan: &Plan) -> SchemaRef {
    let fields = plan.output().into_iter().map(|column| types::external_field(&column.field()));
    Arc::new(Schema::new(fields.collect::<Fields>()))
}
