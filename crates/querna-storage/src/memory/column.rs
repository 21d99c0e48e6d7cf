//! One column of one chunk, in one of several layouts.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::{Array, ArrayRef, Int64Array, RecordBatch};
use arrow::datatypes::FieldRef;
use querna_expr::types::{internal_field, is_stored_as_integer};
use querna_expr::{Batch, Column, integer_bounds, size};
use querna_source::prune::{Bound, Zone};
use querna_source::{Error, Result};

use super::narrow::{Narrow, NarrowColumn};
use crate::import::import;

pub(super) struct ColumnChunk {
    pub stored: Stored,
    /// It covers deleted rows too. That of a column which was not encoded waits for its first use.
    zone: OnceLock<Zone>,
    bytes: OnceLock<usize>,
}

pub(super) enum Stored {
    Plain(Column),
    Narrow(NarrowColumn),
    /// Codes into the dictionary of the whole column.
    Coded(Narrow),
    /// Evenly spaced BIGINTs, as the hidden columns mostly are.
    Sequence {
        first: i64,
        step: i64,
    },
    /// A user's array, in any Arrow type. The entries of a dictionary are converted once, on first use.
    Foreign {
        array: ArrayRef,
        field: FieldRef,
        entries: Arc<OnceLock<ArrayRef>>,
    },
}

impl From<Stored> for ColumnChunk {
    fn from(stored: Stored) -> Self {
        Self { stored, zone: OnceLock::new(), bytes: OnceLock::new() }
    }
}

impl ColumnChunk {
    pub(super) fn new(stored: Stored, zone: Zone) -> Self {
        Self { stored, zone: zone.into(), bytes: OnceLock::new() }
    }

    pub(super) fn coded(codes: Vec<u32>, zone: Zone) -> Self {
        let highest = codes.iter().copied().max().unwrap_or(0);
        Self::new(Stored::Coded(Narrow::new(codes.into_iter(), highest)), zone)
    }

    /// A batch's number of rows, and its columns as they are.
    pub(super) fn of_batch(batch: Batch) -> (usize, Vec<Self>) {
        (batch.rows, batch.columns.into_iter().map(|column| Stored::Plain(column).into()).collect())
    }

    /// Likewise for each run of `chunk_rows` rows of a user's batch.
    pub(super) fn cut_arrow(
        batch: &RecordBatch,
        fields: &[FieldRef],
        chunk_rows: usize,
    ) -> impl Iterator<Item = (usize, Vec<Self>)> {
        let entries: Vec<_> = batch.columns().iter().map(|_| Arc::default()).collect();
        (0..batch.num_rows()).step_by(chunk_rows).map(move |start| {
            let rows = chunk_rows.min(batch.num_rows() - start);
            let columns = batch.columns().iter().zip(fields).zip(&entries);
            let columns = columns.map(|((array, field), entries)| Stored::Foreign {
                field: field.clone(),
                array: array.slice(start, rows),
                entries: Arc::clone(entries),
            });
            (rows, columns.map(Self::from).collect())
        })
    }

    /// About the memory that it takes, apart from dictionaries.
    pub(super) fn bytes(&self) -> usize {
        *self.bytes.get_or_init(|| match &self.stored {
            Stored::Plain(Column::Flat(array)) | Stored::Foreign { array, .. } => size::of_array(array),
            Stored::Plain(Column::Dictionary { codes, .. }) => codes.inner().len(),
            Stored::Plain(Column::Constant { .. }) | Stored::Sequence { .. } => 0,
            Stored::Narrow(column) => column.bytes(),
            Stored::Coded(codes) => codes.bytes(),
        })
    }

    /// Whether it has no NULL, as far as that shows with no value read.
    pub(super) fn is_plainly_without_nulls(&self) -> bool {
        matches!(&self.stored, Stored::Foreign { array, .. } if array.logical_null_count() == 0)
    }

    /// What is certain of its `rows` values.
    pub(super) fn zone(&self, rows: usize) -> &Zone {
        // Nothing is certain of a column that cannot be converted. Its scan reports why.
        self.zone.get_or_init(|| self.cheap_zone(rows).unwrap_or_default())
    }

    /// A zone with the bounds of integers only, since the table may be meant for a single query.
    fn cheap_zone(&self, rows: usize) -> Result<Zone> {
        let (nulls, bounds) = match &self.stored {
            Stored::Foreign { array, field, .. } if !is_stored_as_integer(internal_field(field).data_type()) => {
                (array.logical_null_count(), None)
            }
            stored => {
                let column = stored.read(0..rows, None, None)?;
                let is_integer = is_stored_as_integer(column.data_type());
                let bounds = if is_integer { integer_bounds(&column.to_array()?) } else { None };
                (column.nulls().map_or(0, |nulls| nulls.null_count()), bounds)
            }
        };
        let bounds = bounds.map(|(min, max)| (Bound::Number(min), Bound::Number(max)));
        Ok(Zone { bounds, never_null: nulls == 0, always_null: nulls == rows })
    }
}

impl Stored {
    /// The rows of `span`, or those at the offsets `rows` within it. `entries` are those of the column's dictionary.
    pub(super) fn read(&self, span: Range<usize>, rows: Option<&[u32]>, entries: Option<&ArrayRef>) -> Result<Column> {
        let whole = match self {
            Self::Narrow(column) => return column.read(span, rows),
            Self::Coded(codes) => {
                let entries = entries.ok_or_else(|| Error::internal("a coded column has no dictionary"))?;
                return Ok(Column::Dictionary { codes: codes.codes(span, rows), entries: entries.clone() });
            }
            Self::Sequence { first, step } => {
                let value = |row: usize| first + step * row as i64;
                let values: Vec<_> = match rows {
                    Some(rows) => rows.iter().map(|&row| value(span.start + row as usize)).collect(),
                    None => span.map(value).collect(),
                };
                return Ok(Column::Flat(Arc::new(Int64Array::from(values))));
            }
            Self::Plain(column) if column.rows() == span.len() => column.clone(),
            Self::Plain(column) => column.slice(span.start, span.len()),
            Self::Foreign { array, field, entries } => {
                return import(&array.slice(span.start, span.len()), field, entries, rows);
            }
        };
        Ok(if let Some(rows) = rows { whole.take(rows)? } else { whole })
    }
}
