//! Rows held in memory, as the start of a pipeline.

use std::sync::Arc;

use querna_expr::Batch;
use querna_plan::Result;

use crate::memory::Reservation;
use crate::pipeline::{Batches, Producer};

/// Enough that opening a piece costs nothing, and few enough that threads end together.
const BATCHES_IN_A_PIECE: usize = 8;

/// Batches that can be read any number of times.
#[derive(Clone)]
pub(crate) struct Buffer(Arc<(Vec<Batch>, Reservation)>);

impl Buffer {
    /// Keeps `reservation` for as long as the batches.
    pub(crate) fn new(batches: Vec<Batch>, reservation: Reservation) -> Self {
        Self(Arc::new((batches, reservation)))
    }

    fn batches(&self) -> &[Batch] {
        &self.0.0
    }
}

impl Producer for Buffer {
    fn pieces(&self) -> usize {
        self.batches().len().div_ceil(BATCHES_IN_A_PIECE)
    }

    fn open(self: Arc<Self>, piece: usize) -> Result<Batches> {
        let indices = (piece * BATCHES_IN_A_PIECE..self.batches().len()).take(BATCHES_IN_A_PIECE);
        Ok(Box::new(indices.map(move |index| Ok(self.batches()[index].clone()))))
    }
}

/// Cuts a batch of any length into slices of at most `batch_rows` rows.
pub(crate) fn slices(batch: Batch, batch_rows: usize) -> impl Iterator<Item = Batch> + Send {
    (0..batch.rows).step_by(batch_rows).map(move |start| batch.slice(start, batch_rows.min(batch.rows - start)))
}
