//! Holds on to the rows of the last result as they are printed, so that a plot shows those very rows.

use querna::Stream;
use querna::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchReader};
use querna::arrow::compute::concat_batches;
use querna::arrow::datatypes::SchemaRef;

use super::column::PlotColumn;
use super::{figure, refusal};
use crate::failure::ShellError;

const MOST_MEBIBYTES: usize = 64;

/// What is left of the last result.
#[derive(Default)]
pub enum Kept {
    #[default]
    Nothing,
    Rows(Vec<RecordBatch>),
    /// No kind of plot takes these columns.
    Unfit(SchemaRef),
    TooLarge,
}

impl Kept {
    /// The columns, which have at least one row.
    pub(super) fn columns(&self) -> Result<Vec<PlotColumn>, ShellError> {
        match self {
            Self::Nothing => Err(refusal("there is no result; run a query first")),
            Self::Unfit(schema) => Err(figure::wrong_shape(schema.fields().iter().map(AsRef::as_ref), None)),
            Self::TooLarge => Err(refusal(format!(
                "the last result was over {MOST_MEBIBYTES} MiB and was not kept; group, filter or sample it"
            ))),
            Self::Rows(batches) => {
                let schema = batches.first().ok_or_else(|| refusal("the last result has no rows"))?.schema();
                let rows = concat_batches(&schema, batches).map_err(refusal)?;
                schema.fields().iter().zip(rows.columns()).map(|(field, array)| PlotColumn::new(field, array)).collect()
            }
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
    /// Keeps nothing unless a plot `may_follow`.
    pub fn new(stream: Stream, may_follow: bool) -> Self {
        let kept = match stream.schema() {
            _ if !may_follow => Kept::Nothing,
            schema if figure::may_fit(&schema) => Kept::Rows(Vec::new()),
            schema => Kept::Unfit(schema),
        };
        Self { stream, kept, bytes: 0 }
    }

    pub fn schema(&self) -> SchemaRef {
        self.stream.schema()
    }

    pub fn next_batch(&mut self) -> querna::Result<Option<RecordBatch>> {
        let batch = self.stream.next_batch()?;
        if let (Some(batch), Kept::Rows(batches)) = (&batch, &mut self.kept) {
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
