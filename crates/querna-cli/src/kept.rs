//! Holds on to the rows of the last result as they are printed, for `_`, `.last` and `.plot`.

use querna::Stream;
use querna::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchReader};
use querna::arrow::datatypes::SchemaRef;

const MOST_MEBIBYTES: usize = 64;

/// What is left of the last result.
pub enum Kept {
    Nothing,
    Rows(SchemaRef, Vec<RecordBatch>),
    TooLarge,
}

impl Kept {
    /// The rows, or why there are none.
    pub fn rows(&self) -> Result<(&SchemaRef, &[RecordBatch]), String> {
        match self {
            Self::Rows(schema, batches) => Ok((schema, batches)),
            Self::Nothing => Err("there is no result; run a query first".into()),
            Self::TooLarge => Err(format!(
                "the last result was over {MOST_MEBIBYTES} MiB and was not kept; group, filter or sample it"
            )),
        }
    }
}

/// A result that keeps the batches it gives out. They are shared, not copied.
pub struct Recorder {
    stream: Stream,
    kept: Kept,
    bytes: usize,
}

impl Recorder {
    /// Keeps nothing unless the rows `may_be_wanted` again.
    pub fn new(stream: Stream, may_be_wanted: bool) -> Self {
        let kept = if may_be_wanted { Kept::Rows(stream.schema(), Vec::new()) } else { Kept::Nothing };
        Self { stream, kept, bytes: 0 }
    }

    pub fn schema(&self) -> SchemaRef {
        self.stream.schema()
    }

    pub fn next_batch(&mut self) -> querna::Result<Option<RecordBatch>> {
        let batch = self.stream.next_batch()?;
        if let (Some(batch), Kept::Rows(_, batches)) = (&batch, &mut self.kept) {
            batches.push(batch.clone());
            self.bytes += batch.columns().iter().map(bytes_of_values).sum::<usize>();
            if self.bytes > MOST_MEBIBYTES << 20 {
                self.kept = Kept::TooLarge;
            }
        }
        Ok(batch)
    }

    pub fn finish(self) -> Kept {
        self.kept
    }
}

/// Batches are often slices of one table, whose whole buffers must not count for each.
fn bytes_of_values(array: &ArrayRef) -> usize {
    match (array.data_type().primitive_width(), array.as_string_view_opt()) {
        (Some(width), _) => width * array.len(),
        (_, Some(text)) => text.views().inner().len() + text.total_buffer_bytes_used(),
        _ => array.to_data().get_slice_memory_size().unwrap_or_else(|_| array.get_buffer_memory_size()),
    }
}
