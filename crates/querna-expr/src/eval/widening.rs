//! Expressions such as `repeat(s, n)`, whose values may be far larger than the rows that they are made from.
//!
//! Nothing tells their size beforehand, so they are first tried on a few rows of each batch.

use std::collections::BTreeMap;

use super::Evaluator;
use super::frame::{Frame, Memory};
use crate::{Batch, Column, Result, size};

const MOST_SAMPLED_ROWS: usize = 16;
/// The sample adds no more than this fraction to the work.
const ROWS_PER_SAMPLED_ROW: usize = 8;

impl Evaluator {
    /// Whether [`fitting_rows`](Self::fitting_rows) may be fewer than all.
    pub fn widens(&self) -> bool {
        self.program.widens
    }

    /// How many rows of `batch` to evaluate at a time, so that no value on the way is much larger than a batch should be.
    pub fn fitting_rows(&self, batch: &Batch) -> usize {
        let sampled_rows = MOST_SAMPLED_ROWS.min(batch.rows / ROWS_PER_SAMPLED_ROW);
        if !self.widens() || sampled_rows == 0 {
            return batch.rows;
        }
        // The drifting offset keeps a period in the data from hiding the wide rows.
        let stride = batch.rows / sampled_rows;
        let sample: Vec<_> = (0..sampled_rows).map(|number| (number * stride + number % stride) as u32).collect();
        // A row that fails here will fail again, and be reported then.
        let bytes = batch.take(&sample).and_then(|sample| self.bytes_made(&sample)).unwrap_or(0);
        size::rows_in_batch(bytes / sampled_rows, batch.rows)
    }

    /// The bytes of the outputs, or of the largest value on the way to them if that is more.
    fn bytes_made(&self, batch: &Batch) -> Result<usize> {
        let mut memories = vec![Memory::measuring(); self.memories.len()];
        let no_days = BTreeMap::new();
        let frame = Frame::of_batch(&self.program, batch, &no_days);
        let outputs = self.outputs.iter().map(|&output| frame.value(output, &mut memories));
        let output_bytes = size::of_values(&outputs.collect::<Result<Vec<Column>>>()?);
        Ok(memories.iter().filter_map(|memory| memory.bytes_made).fold(output_bytes, usize::max))
    }
}
