//! Reads any column with the `parquet` crate's own reader.

use std::ops::Range;

use arrow::datatypes::{DataType, FieldRef};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowSelector};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use querna_expr::Column;

use super::footer::Footer;
use super::intervals;
use super::shared::OpenPart;
use super::vetted::VettedGroup;
use crate::error::{Attempt, guarded};
use crate::files::OpenFile;

/// Reads consecutive spans of one column chunk.
pub(super) struct GeneralReader {
    batches: ParquetRecordBatchReader,
    /// The row that the next batch starts at.
    next_row: usize,
    /// The type of the column, if it has intervals, which come as bytes.
    with_intervals: Option<DataType>,
}

impl GeneralReader {
    /// Starts at the span `first`. Later spans have its length, or end the morsel.
    pub(super) fn new(
        file: &OpenFile,
        footer: &Footer,
        group: usize,
        part: Option<&OpenPart>,
        column: usize,
        first: Range<usize>,
    ) -> Attempt<Self> {
        let (metadata, leaves) = (footer.metadata(), footer.arrow.parquet_schema());
        let pages = VettedGroup { file, metadata, group: metadata.row_group(group), part };
        let rest = [RowSelector::skip(first.start), RowSelector::select(footer.group_rows[group] - first.start)];
        let selection = (first.start > 0).then(|| Vec::from(rest).into());
        guarded(|| {
            let (fields, mask) = (footer.arrow.schema().fields(), ProjectionMask::roots(leaves, [column]));
            let with_intervals =
                footer.columns[column].has_intervals.then(|| intervals::with_months(fields[column].data_type()));
            let levels = if with_intervals.is_some() {
                let as_bytes =
                    |field: &FieldRef| field.as_ref().clone().with_data_type(intervals::as_bytes(field.data_type()));
                parquet_to_arrow_field_levels(
                    &intervals::undeclared(leaves)?,
                    mask,
                    Some(&fields.iter().map(as_bytes).collect()),
                )?
            } else {
                parquet_to_arrow_field_levels(leaves, mask, Some(fields))?
            };
            let batches = ParquetRecordBatchReader::try_new_with_row_groups(&levels, &pages, first.len(), selection)?;
            Ok(Self { batches, next_row: first.start, with_intervals })
        })
    }

    pub(super) fn read(&mut self, span: Range<usize>, rows: Option<&[u32]>) -> Attempt<Column> {
        guarded(|| {
            while let Some(batch) = self.batches.next().transpose()? {
                let start = self.next_row;
                self.next_row += batch.num_rows();
                if start == span.start && self.next_row >= span.end {
                    let mut values = batch.column(0).slice(0, span.len());
                    if let Some(data_type) = &self.with_intervals {
                        values = intervals::decode_all(values, data_type)?;
                    }
                    let column = Column::import_field(&values, batch.schema_ref().field(0))?;
                    return Ok(if let Some(rows) = rows { column.take(rows)? } else { column });
                }
            }
            Err("it has fewer values than its row group has rows".into())
        })
    }
}
