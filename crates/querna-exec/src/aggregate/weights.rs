//! Weights as a column, in which form they can be set aside and spilled with their rows.

use std::sync::Arc;

use arrow::array::UInt64Array;
use arrow::buffer::ScalarBuffer;
use querna_expr::types::storage;
use querna_expr::{Batch, Column};
use querna_source::Result;

use crate::pipeline::Transform;

/// Moves each batch's weights into one more column.
#[derive(Clone)]
pub(super) struct WeightsToColumn;

impl Transform for WeightsToColumn {
    fn fork(&self) -> Box<dyn Transform> {
        Box::new(Self)
    }

    fn push(&mut self, mut batch: Batch) -> Result<Batch> {
        let weights = batch.weights.take().unwrap_or_else(|| vec![1; batch.rows].into());
        batch.columns.push(Column::Flat(Arc::new(UInt64Array::new(weights, None))));
        Ok(batch)
    }
}

/// The weights in such a column, unless all are one.
pub(super) fn weights_in(column: &Column) -> Result<Option<ScalarBuffer<u64>>> {
    let weights = storage::<u64>(&column.to_array()?);
    Ok(weights.iter().any(|&weight| weight > 1).then_some(weights))
}
