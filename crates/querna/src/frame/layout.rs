//! Gives a result's columns the Arrow types and the nullability that the host gave its tables.

use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};
use querna_expr::{Batch, Expr, Symbol, Type};
use querna_plan::{JoinKind, Plan};

use crate::schemas::result_schema;

/// How the batches of one plan leave the engine.
#[derive(Clone)]
pub(super) struct Layout {
    /// In the engine's own choice of types.
    usual: SchemaRef,
    pub schema: SchemaRef,
}

impl Layout {
    pub fn of(plan: &Plan, keeps_input_types: bool) -> Self {
        let usual = result_schema(plan);
        if !keeps_input_types {
            return Self { schema: usual.clone(), usual };
        }
        let mut given = plan.scans().flat_map(|scan| scan.columns.iter().map(|(at, _)| scan.source.given_field(*at)));
        let is_text = |layout: &DataType| matches!(layout, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View);
        let text = given.find_map(|field| Some(field?.data_type().clone()).filter(is_text)).unwrap_or(DataType::Utf8);
        let field = |(column, usual): (Symbol, &Arc<Field>)| match origin(plan, &column) {
            Some(given) if Type::of(&given) == *column.data_type() => {
                Field::clone(usual).with_data_type(given.data_type().clone()).with_nullable(given.is_nullable())
            }
            _ if *column.data_type() == Type::Text => Field::clone(usual).with_data_type(text.clone()),
            _ => Field::clone(usual),
        };
        let fields: Fields = plan.output().into_iter().zip(usual.fields()).map(field).collect();
        Self { schema: Arc::new(Schema::new(fields)), usual }
    }

    pub fn export(&self, batch: &Batch) -> querna_expr::Result<RecordBatch> {
        let rows = batch.export(&self.usual)?;
        if Arc::ptr_eq(&self.usual, &self.schema) {
            return Ok(rows);
        }
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let columns = rows.columns().iter().zip(self.schema.fields());
        let columns = columns.map(|(column, field)| cast_with_options(column, field.data_type(), &strict));
        let options = RecordBatchOptions::new().with_row_count(Some(batch.rows));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns.collect::<Result<_, _>>()?, &options)?)
    }
}

/// The host's column that this one comes from unchanged. It is nullable if the plan may pad it with NULLs.
fn origin(plan: &Plan, column: &Symbol) -> Option<Field> {
    let passed = |columns: &[(Symbol, Expr)], input| {
        let (_, value) = columns.iter().find(|(own, _)| own == column)?;
        origin(input, value.as_column()?)
    };
    match plan {
        Plan::Scan(scan) => scan.source.given_field(scan.columns.iter().find(|(_, own)| own == column)?.0),
        Plan::Project { input, columns } | Plan::Aggregate { input, keys: columns, .. } => passed(columns, input),
        Plan::Join(join) => {
            let padded =
                |is_padded: bool| move |field: Field| if is_padded { field.with_nullable(true) } else { field };
            let pads_left = matches!(join.kind, JoinKind::Right | JoinKind::Full);
            let pads_right = matches!(join.kind, JoinKind::Left | JoinKind::Full | JoinKind::Single);
            let from_left = origin(&join.left, column).map(padded(pads_left));
            from_left.or_else(|| origin(&join.right, column).map(padded(pads_right)))
        }
        Plan::Filter { input, .. }
        | Plan::Sort { input, .. }
        | Plan::Limit { input, .. }
        | Plan::Unnest { input, .. }
        | Plan::With { input, .. } => origin(input, column),
        Plan::Window(window) => origin(&window.input, column),
        _ => None,
    }
}
