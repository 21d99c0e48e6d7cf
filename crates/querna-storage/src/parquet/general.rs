//! Reads any column with the `parquet` crate's own reader.

use std::io::BufReader;
use std::ops::Range;

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::file::reader::{ChunkReader, Length};
use querna_expr::Column;

use super::footer::Footer;
use super::retype::uuids_as_text;
use crate::error::{Attempt, guarded};
use crate::files::{FileStream, OpenFile};

/// Reads consecutive spans of one column chunk.
pub(super) struct GeneralReader {
    batches: ParquetRecordBatchReader,
    /// The row that the next batch starts at.
    next_row: usize,
    is_text: bool,
}

impl GeneralReader {
    /// Starts at the span `first`. Later spans have its length, or end the piece.
    pub(super) fn new(
        file: &OpenFile,
        footer: &Footer,
        group: usize,
        column: usize,
        first: Range<usize>,
    ) -> Attempt<Self> {
        if footer.columns[column].has_intervals {
            // The crate would drop their months.
            return Err("intervals that are nested, or in this encoding or compression, are not supported".into());
        }
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), footer.arrow.clone())
            .with_projection(ProjectionMask::roots(footer.arrow.parquet_schema(), [column]))
            .with_row_groups(vec![group])
            .with_offset(first.start)
            .with_batch_size(first.len());
        let is_text = footer.schema.field(column).data_type().is_string();
        guarded(|| Ok(Self { batches: builder.build()?, next_row: first.start, is_text }))
    }

    pub(super) fn read(&mut self, span: Range<usize>, rows: Option<&[u32]>) -> Attempt<Column> {
        guarded(|| {
            while let Some(batch) = self.batches.next().transpose()? {
                let start = self.next_row;
                self.next_row += batch.num_rows();
                if start == span.start && self.next_row >= span.end {
                    let column = Column::import(&batch.column(0).slice(0, span.len()))?;
                    let column = if let Some(rows) = rows { column.take(rows)? } else { column };
                    if self.is_text
                        && let DataType::FixedSizeBinary(_) = column.data_type()
                    {
                        return Ok(Column::Flat(uuids_as_text(column.to_array()?.as_fixed_size_binary())));
                    }
                    return Ok(column);
                }
            }
            Err("it has fewer values than its row group has rows".into())
        })
    }
}

impl Length for OpenFile {
    fn len(&self) -> u64 {
        OpenFile::len(self)
    }
}

impl ChunkReader for OpenFile {
    type T = BufReader<FileStream>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(self.stream(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        Ok(self.bytes_at(start, length as u64)?.into())
    }
}
